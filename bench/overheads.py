#!/usr/bin/env python3
"""Measure what surrounds a join: a second core, start-up, the DataFrame calls, and tables that come as Arrow."""

import argparse
import ctypes
import functools
import importlib
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from compare import clear, launch_seconds, make_job
from engines import Job, Target, run_command

SUITE = tomllib.loads(Path(__file__).with_name("suite.toml").read_text())
MPIRUN = ["mpirun", "--mca", "pml", "ob1", "-n", "2"]
# A workload as verbs: each table's alias and join condition, then the verbs that follow the joins.
FRAMES: dict[str, tuple[list[tuple[str, str]], list[tuple[str, ...]]]] = {
    "star-profit": (
        [
            ("f", ""),
            ("c", "f.customer_id = c.customer_id"),
            ("s", "f.supplier_id = s.supplier_id"),
            ("p", "f.product_id = p.product_id"),
            ("d", "f.day_id = d.day_id"),
        ],
        [
            ("filter", "c_region = 'region-2' AND s_region = 'region-2' AND maker IN ('maker-0', 'maker-1')"),
            ("aggregate", "d_year, c_nation", "sum(CAST(revenue - cost AS BIGINT)) AS profit"),
        ],
    ),
    "enrich": ([("f", ""), ("d", "f.customer_id = d.customer_id")], [("select", "f.*, customer_name, segment")]),
}


def best(args: argparse.Namespace, *runs: Callable[[], object]) -> list[float]:
    def timed(run: Callable[[], object]) -> float:
        clear(args.target)
        start = time.perf_counter()
        result = run()
        seconds = time.perf_counter() - start
        del result  # freeing a large result is not part of making it
        return seconds

    rounds = [[timed(run) for run in runs] for _ in range(args.runs)]
    return [min(times) for times in zip(*rounds, strict=True)]


def cores(args: argparse.Namespace) -> None:
    start_up = launch_seconds(MPIRUN)
    for name in ("star-profit", "star-all-rows", "enrich-filtered", "csv-report", "string-key", "big-dimension"):
        job = make_job(SUITE, name, args, args.target)
        launches = [["taskset", "-c", "0", args.bcjoin], [args.bcjoin], [*MPIRUN, args.bcjoin]]
        one, threads, ranks = best(args, *(functools.partial(run_command, launch, job) for launch in launches))
        gains = f"two threads {one / threads:.2f}x, two ranks {one / (ranks - start_up):.2f}x"
        print(f"{name:16} one core {one:.3f} s; {gains}", flush=True)


def start(args: argparse.Namespace) -> None:
    tables = []
    for name in "ab":
        path = args.target.with_name(f"{name}.csv")
        path.write_text(f"k,{name}\n" + "".join(f"{k},text {k}\n" for k in range(1000)))
        tables.append(f"--table={name}={path}")
    command = [args.bcjoin, *tables, "-e", "SELECT * FROM a JOIN b USING (k)"]
    run = functools.partial(subprocess.run, stdout=subprocess.DEVNULL, check=True)
    alone, launched = best(args, lambda: run(command), lambda: run([*MPIRUN, *command]))
    empty = launch_seconds(MPIRUN)
    print(
        f"alone {alone * 1e3:.1f} ms; on two ranks {launched * 1e3:.0f} ms, an empty MPI program {empty * 1e3:.0f} ms"
    )


def run_frames(path: str, name: str, job: Job) -> None:
    library, session = ctypes.CDLL(path), ctypes.c_void_p()

    def verb(function: str, *arguments: object) -> ctypes.c_void_p:
        call = getattr(library, f"bcj_{function}")
        call.restype = ctypes.c_void_p
        return ctypes.c_void_p(call(*(word.encode() if isinstance(word, str) else word for word in arguments)))

    code = library.bcj_session_open(None, ctypes.byref(session))
    joins, verbs = FRAMES[name]
    frame = None
    for folder, (alias, condition) in zip(job.tables.values(), joins, strict=True):
        table = verb("df_alias", verb("read", session, str(folder), None), alias)
        frame = verb("df_join", frame, table, condition, None) if frame else table
    for function, *arguments in verbs:
        frame = verb(f"df_{function}", frame, *arguments)
    code |= library.bcj_df_write(frame, ctypes.byref(Target(job.destination.encode())))
    library.bcj_session_close(session)
    if code:
        raise RuntimeError("the library failed")


def frames(args: argparse.Namespace) -> None:
    for name in FRAMES:
        job = make_job(SUITE, name, args, args.target)
        runs = (
            functools.partial(run_command, [args.bcjoin], job),
            functools.partial(run_frames, args.library, name, job),
        )
        command, calls = best(args, *runs)
        print(f"{name:16} command {command:.3f} s, DataFrame calls {calls:.3f} s: {calls / command:.2f}x")


def arrow(args: argparse.Namespace) -> None:
    sys.path.append(str(Path(__file__).parent.parent / "docs" / "examples"))
    example = importlib.import_module("join_arrow")
    library = example.load(args.library)
    for name in ("star-profit", "star-all-rows", "enrich"):
        job = make_job(SUITE, name, args, args.target)
        tables, db = {table: pq.read_table(folder) for table, folder in job.tables.items()}, duckdb.connect()
        db.execute("SET enable_progress_bar = false")
        for table, rows in tables.items():
            db.register(table, rows)
        runs = functools.partial(example.query, library, job.sql, **tables), functools.partial(collect, db, job.sql)
        ours, theirs = best(args, *runs)
        print(f"{name:16} bcjoin {ours:.3f} s, DuckDB {theirs:.3f} s: {theirs / ours:.1f}x")


def collect(db: duckdb.DuckDBPyConnection, sql: str) -> object:
    return db.sql(sql).to_arrow_table()


STUDIES: dict[str, Callable[[argparse.Namespace], None]] = {f.__name__: f for f in (cores, start, frames, arrow)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--bcjoin", required=True)
    parser.add_argument("--library", default="libbcjoin.so.0")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "bcjoin-workloads")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        args.target = Path(scratch) / "out"
        for study in args.studies:
            STUDIES[study](args)


if __name__ == "__main__":
    main()
