"""The ways of running one workload: the peers, and bcjoin as a command and as a library."""

import ctypes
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

    @property
    def destination(self) -> str:
        return str(self.target) if self.one_file else f"{self.target}/"


def file_format(folder: Path) -> str:
    return "csv" if ".csv" in next(folder.iterdir()).suffixes else "parquet"


def duckdb_session(job: Job) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"threads": CORES, "preserve_insertion_order": "ORDER BY" in job.sql})
    db.execute("SET enable_progress_bar = false")
    for name, folder in job.tables.items():
        db.execute(f"CREATE VIEW {name} AS FROM read_{file_format(folder)}('{folder}/*')")
    return db


def run_duckdb(job: Job) -> None:
    options = f"FORMAT {job.output}{'' if job.one_file else ', PER_THREAD_OUTPUT'}"
    duckdb_session(job).execute(f"COPY ({job.sql}) TO '{job.target}' ({options})" if job.output else job.sql).fetchall()


def run_polars(engine: Any, job: Job) -> None:
    import polars as pl

    frames = {name: getattr(pl, f"scan_{file_format(path)}")(path / "*") for name, path in job.tables.items()}
    plan = pl.SQLContext(frames).execute(re.sub(r"/\*\+.*?\*/", "", job.sql))  # Polars refuses hints
    is_ordered = "ORDER BY" in job.sql
    if job.output == "parquet":
        plan.sink_parquet(job.target, compression="snappy", maintain_order=is_ordered, engine=engine)
    elif job.output == "csv":
        plan.sink_csv(job.target, maintain_order=is_ordered, engine=engine)
    else:
        plan.collect(engine=engine)


def run_spark(job: Job) -> None:
    spark = spark_session(CORES)
    for name, folder in job.tables.items():
        spark.read.load(str(folder), file_format(folder), header=True, inferSchema=True).createOrReplaceTempView(name)
    result = spark.sql(job.sql)
    if job.output:
        result.write.save(str(job.target), job.output, header=True)
    else:
        result.collect()


PEERS: dict[str, list[Callable[[Job], None]]] = {
    "duckdb": [run_duckdb],
    "polars": [functools.partial(run_polars, "streaming"), functools.partial(run_polars, "in-memory")],
    "spark": [run_spark],
}


def run_command(launch: list[str], job: Job) -> list[list[Any]]:
    tables = [f"--table={name}={folder}" for name, folder in job.tables.items()]
    output = ["-o", job.destination, "--format", job.output] if job.output else ["--format", "jsonl"]
    done = subprocess.run([*launch, *tables, *output, "-e", job.sql], check=True, stdout=subprocess.PIPE, text=True)
    return [list(json.loads(line).values()) for line in done.stdout.splitlines()]


def run_floor(program: str, job: Job) -> None:
    subprocess.run([program, job.sql, *job.tables.values()], check=True)


class Target(ctypes.Structure):
    _fields_ = (("path", ctypes.c_char_p), ("fd", ctypes.c_int), ("format", ctypes.c_char_p), ("flags", ctypes.c_int))


def run_library(path: str, job: Job) -> None:
    library = ctypes.CDLL(path)
    library.bcj_read.restype = library.bcj_sql.restype = ctypes.c_void_p
    session = ctypes.c_void_p()
    code = library.bcj_session_open(None, ctypes.byref(session))
    for name, folder in job.tables.items():
        frame = ctypes.c_void_p(library.bcj_read(session, bytes(folder), None))
        code |= library.bcj_df_create_view(frame, name.encode())
    target = Target((job.destination if job.output else os.devnull).encode(), 0, (job.output or "jsonl").encode(), 0)
    code |= library.bcj_df_write(ctypes.c_void_p(library.bcj_sql(session, job.sql.encode())), ctypes.byref(target))
    library.bcj_session_close(session)
    if code:
        raise RuntimeError("the library failed")
