"""Checks that other programs read bcjoin's default outputs rightly, and that bcjoin reads Spark's.

usage: BCJOIN=PROGRAM python tests/readers/check.py [SPARK_PYTHON...]
This Python needs pyarrow, duckdb, polars and fastparquet. Each argument is a Python with some version of pyspark.
"""

import datetime as dt
import math
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import fastparquet
import polars
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq

HERE = Path(__file__).absolute().parent
sys.path.append(str(HERE.parent / "peers"))
from test_parquet_roundtrip import FLAT_TYPES, random_value  # noqa: E402

BCJOIN = os.path.abspath(os.environ["BCJOIN"])
N_ROWS = 17_000  # enough for chunks to be copied
NOT_SPARKS = [pa.timestamp("ns"), pa.time64("ns")]
PAIR = pa.struct([("a", pa.int32()), ("b", pa.string())])
NESTED = [pa.list_(pa.int64()), pa.list_(pa.string()), PAIR, pa.map_(pa.string(), pa.float64())]
DEEP = [pa.list_(pa.list_(pa.date32())), pa.list_(PAIR), pa.map_(pa.string(), pa.list_(pa.decimal128(25, 2)))]
KEYS = {"name": ["a b", "x/y=z", "50%", "é:#", None], "year": [2024, -1, None], "day": [dt.date(2024, 2, 29)]}
# Each output's options, and which of the source's rows it has.
OUTPUTS = {
    "copied.parquet": ([], "true"),
    "encoded/": ([], "id % 7 > 0"),
    "partitioned/": (["--partition-by", ",".join(KEYS)], "id < 2000"),
    "empty/": ([], "id < 0"),
}


def make_source(kinds):
    """Each type in two columns: one for a dictionary, and one of many values."""
    rng = random.Random(1)
    columns = {"id": pa.array(range(N_ROWS)), "wide": pa.array([(1 << 43) + 7919 * i for i in range(N_ROWS)])}
    for i, kind in enumerate(kinds):
        pool = [random_value(rng, kind, 0.2) for _ in range(20)]
        columns[f"few{i}"] = pa.array(rng.choices(pool, k=N_ROWS), kind)
        if not pa.types.is_nested(kind):
            columns[f"many{i}"] = pa.array([random_value(rng, kind, 0.02) for _ in range(N_ROWS)], kind)
    columns["odd"] = pa.array(rng.choices([math.nan, -math.inf, 5e-324, None], k=N_ROWS))
    columns["old"] = pa.array(rng.choices([dt.date(1, 1, 1), dt.date(1582, 10, 10), dt.date(9999, 12, 31)], k=N_ROWS))
    return pa.table(columns | {key: rng.choices(values, k=N_ROWS) for key, values in KEYS.items()})


def bcjoin(*arguments):
    subprocess.run([BCJOIN, *arguments], check=True)


def select(table, condition):
    ids = duckdb.sql(f"SELECT id FROM range({N_ROWS}) t(id) WHERE {condition}").fetchall()
    return table.take(pa.array([each for (each,) in ids], pa.int64()))


def differences(found, wanted):
    """The columns that differ. Types may, where a cast that loses nothing makes them alike."""
    if found.num_rows != wanted.num_rows or set(found.column_names) != set(wanted.column_names):
        return [f"{found.num_rows} rows of {found.column_names}"]
    found, wrong = found.sort_by("id"), []
    for field in wanted.schema:
        mine, theirs = found[field.name], wanted[field.name]
        if pa.types.is_map(field.type) and pa.types.is_large_list(mine.type):  # Polars has no maps
            theirs = theirs.cast(pa.list_(pa.struct([field.type.key_field, field.type.item_field])))
        mine = mine.cast(theirs.type)
        if not mine.equals(theirs) and str(mine.to_pylist()) != str(theirs.to_pylist()):  # NaN differs from itself
            wrong.append(f"{field.name} {field.type}")
    return wrong


def read_arrow(path):
    return pyarrow.dataset.dataset(path, partitioning="hive").to_table()


def files_of(path):
    return path + "**/*.parquet" * path.endswith("/")


def read_duckdb(path):
    return duckdb.read_parquet(files_of(path), hive_partitioning=True).to_arrow_table()


READERS = {
    f"pyarrow {pa.__version__}": read_arrow,
    f"DuckDB {duckdb.__version__}": read_duckdb,
    f"Polars {polars.__version__}": lambda path: polars.read_parquet(files_of(path), hive_partitioning=True).to_arrow(),
}


def fastparquet_differences(path, wanted):
    """It flattens structs and makes reals of decimals, so it should say what it says of pyarrow's files."""
    control = "control/" + path
    if "partitioned" in path:
        pq.write_to_dataset(wanted, control, list(KEYS))
    else:
        control = control.rstrip("/") + ".parquet"
        pq.write_table(wanted, control)
    names = [name for name in fastparquet.ParquetFile(control).columns if name != "old"]  # beyond pandas's dates
    found, right = (
        fastparquet.ParquetFile(each.rstrip("/")).to_pandas(names).sort_values("id", ignore_index=True)
        for each in (path, control)
    )
    return [name for name in names if list(map(str, found[name])) != list(map(str, right[name]))]


def report(label, find_differences, *arguments):
    try:
        wrong = find_differences(*arguments)
    except Exception as error:
        wrong = [repr(error)[:300]]
    print(f"{label}: {'; '.join(wrong) or 'right'}", flush=True)
    return not wrong


def write_outputs(prefix, source):
    pq.write_table(source, f"{prefix}-source.parquet")
    for name, (options, condition) in OUTPUTS.items():
        query = f"SELECT * FROM parquet.`{prefix}-source.parquet` WHERE {condition}"
        bcjoin("-o", f"{prefix}-{name}", *options, "-e", query)
    return {f"{prefix}-{name}": select(source, condition) for name, (_, condition) in OUTPUTS.items()}


def check_libraries():
    Path("control").mkdir()
    for path, wanted in write_outputs("all", make_source(FLAT_TYPES + NESTED + DEEP)).items():
        for name, read in READERS.items():
            yield report(f"{name} reads {path}", lambda: differences(read(path), wanted))  # noqa: B023
        yield report(f"fastparquet {fastparquet.__version__} reads {path}", fastparquet_differences, path, wanted)


def read_by_bcjoin(path, columns, wanted):
    form = path.rstrip("/").rpartition(".")[2]
    view = f"CREATE TEMPORARY VIEW t {'' if form == 'parquet' else f'({columns})'} USING {form} OPTIONS (path '{path}')"
    bcjoin("-o", "again.parquet", "--overwrite", "-e", f"{view}; SELECT * FROM t")
    return differences(pq.read_table("again.parquet"), wanted)


def check_sparks(pythons):
    source = make_source([kind for kind in FLAT_TYPES if kind not in NOT_SPARKS] + NESTED + DEEP)
    outputs = write_outputs("spark", source)
    small = select(source, "id < 2000")
    for i, python in enumerate(pythons):
        said = subprocess.check_output([python, HERE / "spark.py", f"by-{i}", *outputs], text=True)
        name, columns = said.splitlines()
        for path, wanted in outputs.items():
            yield report(f"{name} reads {path}", lambda: differences(read_arrow(f"by-{i}/{path}"), wanted))  # noqa: B023
        for path in "partitioned.parquet/", "partitioned.json/", "whole.json/":
            yield report(f"bcjoin reads {name}'s {path}", read_by_bcjoin, f"by-{i}/{path}", columns, small)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        results = [*check_libraries(), *check_sparks(sys.argv[1:])]
    print(f"{sum(results)} passed, {results.count(False)} failed")
    sys.exit(not all(results))
