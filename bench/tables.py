"""Makes a suite's tables, once, with the writer and codec that each names."""

import shutil
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet as pq

Suite = dict[str, Any]


def load_suite(path: Path) -> Suite:
    suite = tomllib.loads(path.read_text())
    if "tables_from" in suite:
        suite["tables"] |= load_suite(path.with_name(suite["tables_from"]))["tables"]
    return suite


def spark_session(cores: int) -> Any:
    from pyspark.sql import SparkSession

    settings: dict[str, Any] = {
        "spark.driver.memory": "12g",
        "spark.driver.maxResultSize": "0",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.shuffle.partitions": 4 * cores,
    }
    return SparkSession.builder.master(f"local[{cores}]").config(map=settings).getOrCreate()


def write_with_spark(db: duckdb.DuckDBPyConnection, select: str, path: str, codec: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        db.execute(f"COPY ({select}) TO '{folder}/rows.parquet'")
        rows = spark_session(1).read.parquet(f"{folder}/rows.parquet")
        rows.coalesce(1).write.parquet(f"{folder}/out", compression=codec)
        shutil.move(next(Path(folder, "out").glob("part-*")), path)


def write_file(db: duckdb.DuckDBPyConnection, select: str, stem: Path, spec: dict[str, Any]) -> None:
    writer, codec, path = spec["writer"], spec.get("compression", "snappy"), f"{stem}.parquet"
    if writer == "pyarrow":
        pq.write_table(db.sql(select).to_arrow_table(), path, compression=codec, row_group_size=spec.get("row_group"))
    elif writer == "duckdb":
        db.execute(f"COPY ({select}) TO '{path}' (COMPRESSION {codec})")
    elif writer == "polars":
        db.sql(select).pl().write_parquet(path, compression=codec)
    elif writer == "json":
        db.execute(f"COPY ({select}) TO '{stem}.jsonl' (FORMAT json)")
    elif writer == "spark":
        write_with_spark(db, select, path, codec)
    else:
        db.execute(f"COPY ({select}) TO '{stem}.csv{'.gz' if codec == 'gzip' else ''}'")


def make_table(suite: Suite, name: str, scale: float, data: Path) -> Path:
    folder = data / f"x{scale:g}" / name
    if folder.exists():
        return folder
    specs = suite["tables"]
    counts = {n: t["rows"] if t.get("fixed") else max(1, int(t["rows"] * scale)) for n, t in specs.items()}
    spec, rows, files = specs[name], counts[name], specs[name].get("files", 1)
    columns = specs[spec.get("like", name)]["columns"].format(**counts)
    staging = folder.with_suffix(".partial")
    staging.mkdir(parents=True, exist_ok=True)
    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    db.execute("CREATE MACRO pick(i, salt, n) AS (hash(i * 1000 + salt) % n)::BIGINT")
    for part in range(files):
        select = f"SELECT {columns} FROM range({rows * part // files}, {rows * (part + 1) // files}) t(i)"
        write_file(db, select, staging / f"part-{part:03}", spec)
    return staging.rename(folder)
