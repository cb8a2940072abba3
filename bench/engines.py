"""The ways of running one workload: the peers, and bcjoin as a command and as a Python package."""

import functools
import json
import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
from tables import spark_session

CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Job:
    sql: str
    tables: dict[str, Path]  # in the order in which the SQL names them
    output: str | None  # the file format, or None for rows that go back to the caller
    one_file: bool
    target: Path
    partition_by: str | None = None
    own_spark_sql: str | None = None  # where Spark spells more than its quotes differently

    @property
    def spark_sql(self) -> str:
        return self.own_spark_sql or self.sql.replace('"', "`")

    @property
    def destination(self) -> str:
        return str(self.target) if self.one_file else f"{self.target}/"


def file_format(folder: Path) -> str:
    suffixes = next(folder.iterdir()).suffixes
    return "csv" if ".csv" in suffixes else "json" if ".jsonl" in suffixes else "parquet"


def duckdb_session(job: Job) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"threads": CORES, "preserve_insertion_order": "ORDER BY" in job.sql})
    db.execute("SET enable_progress_bar = false")
    db.execute("SET default_null_order = 'nulls_first_on_asc_last_on_desc'")  # as in Spark
    for name, folder in job.tables.items():
        db.execute(f"CREATE VIEW {name} AS FROM read_{file_format(folder)}('{folder}/*')")
    return db


def run_duckdb(job: Job) -> None:
    layout = (
        f", PARTITION_BY ({job.partition_by})" if job.partition_by else "" if job.one_file else ", PER_THREAD_OUTPUT"
    )
    options = f"FORMAT {job.output}{layout}"
    duckdb_session(job).execute(f"COPY ({job.sql}) TO '{job.target}' ({options})" if job.output else job.sql).fetchall()


def run_polars(engine: Any, job: Job) -> None:
    import polars as pl

    scans: dict[str, Any] = {"csv": pl.scan_csv, "json": pl.scan_ndjson, "parquet": pl.scan_parquet}
    frames = {name: scans[file_format(path)](path / "*") for name, path in job.tables.items()}
    plan = pl.SQLContext(frames).execute(re.sub(r"/\*\+.*?\*/", "", job.sql))  # Polars refuses hints
    is_ordered = "ORDER BY" in job.sql
    if job.output == "parquet":
        target = pl.PartitionBy(job.target, key=job.partition_by, include_key=False) if job.partition_by else job.target
        plan.sink_parquet(target, mkdir=True, compression="snappy", maintain_order=is_ordered, engine=engine)
    elif job.output == "csv":
        plan.sink_csv(job.target, maintain_order=is_ordered, engine=engine)
    else:
        plan.collect(engine=engine)


def run_spark(job: Job) -> None:
    spark = spark_session(CORES)
    for name, folder in job.tables.items():
        spark.read.load(str(folder), file_format(folder), header=True, inferSchema=True).createOrReplaceTempView(name)
    result = spark.sql(job.spark_sql)
    if job.output:
        result.write.save(str(job.target), job.output, partitionBy=job.partition_by, header=True)
    else:
        result.collect()


PEERS: dict[str, list[Callable[[Job], None]]] = {
    "duckdb": [run_duckdb],
    "polars": [functools.partial(run_polars, "streaming"), functools.partial(run_polars, "in-memory")],
    "spark": [run_spark],
}


def run_command(launch: list[str], job: Job) -> str:
    tables = [f"--table={name}={folder}" for name, folder in job.tables.items()]
    output = ["-o", job.destination, "--format", job.output] if job.output else ["--format", "jsonl"]
    output += ["--partition-by", job.partition_by] if job.partition_by else []
    command = [*launch, *tables, *output, "-e", job.spark_sql]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def command_rows(launch: list[str], job: Job) -> list[list[Any]]:
    lines = run_command(launch, job).splitlines()
    return [json.loads(line, object_pairs_hook=lambda pairs: [value for _, value in pairs]) for line in lines]


def run_floor(program: str, job: Job) -> None:
    subprocess.run([program, job.sql, *job.tables.values()], check=True)


def deliver(frame: Any, job: Job) -> object:
    if not job.output:
        return frame.to_arrow()
    return frame.write(job.destination, format=job.output, partition_by=job.partition_by or ())


def run_package(job: Job) -> None:
    import bcjoin

    with bcjoin.Session() as session:
        for name, folder in job.tables.items():
            session.register(name, folder)
        deliver(session.sql(job.spark_sql), job)
