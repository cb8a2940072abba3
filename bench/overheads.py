#!/usr/bin/env python3
"""Measure what surrounds a join: a second core, start-up, the DataFrame calls, and tables that come as Arrow.

The last two need the Python package bcjoin.
"""

import argparse
import functools
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet as pq
from compare import clear, empty_program_seconds, launch_seconds, make_job
from engines import Job, deliver, run_command
from tables import load_suite

SUITE = load_suite(Path(__file__).with_name("suite.toml"))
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
    start_up = launch_seconds(MPIRUN, args.bcjoin)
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
    empty = empty_program_seconds(MPIRUN)
    print(
        f"alone {alone * 1e3:.1f} ms; on two ranks {launched * 1e3:.0f} ms, an empty MPI program {empty * 1e3:.0f} ms"
    )


def run_frames(name: str, job: Job) -> None:
    import bcjoin

    joins, verbs = FRAMES[name]
    with bcjoin.Session() as session:
        frame: Any = None
        for folder, (alias, condition) in zip(job.tables.values(), joins, strict=True):
            table = session.read(folder).alias(alias)
            frame = frame.join(table, condition) if condition else table
        for verb, *arguments in verbs:
            frame = getattr(frame, verb)(*arguments)
        deliver(frame, job)


def frames(args: argparse.Namespace) -> None:
    for name in FRAMES:
        job = make_job(SUITE, name, args, args.target)
        runs = functools.partial(run_command, [args.bcjoin], job), functools.partial(run_frames, name, job)
        command, calls = best(args, *runs)
        print(f"{name:16} command {command:.3f} s, DataFrame calls {calls:.3f} s: {calls / command:.2f}x")


def arrow(args: argparse.Namespace) -> None:
    for name in ("star-profit", "star-all-rows", "enrich"):
        job = make_job(SUITE, name, args, args.target)
        tables, db = {table: pq.read_table(folder) for table, folder in job.tables.items()}, duckdb.connect()
        db.execute("SET enable_progress_bar = false")
        for table, rows in tables.items():
            db.register(table, rows)
        runs = functools.partial(join_arrow, tables, job.sql), functools.partial(collect, db, job.sql)
        ours, theirs = best(args, *runs)
        print(f"{name:16} bcjoin {ours:.3f} s, DuckDB {theirs:.3f} s: {theirs / ours:.1f}x")


def join_arrow(tables: dict[str, Any], sql: str) -> object:
    import bcjoin

    with bcjoin.Session() as session:
        for name, rows in tables.items():
            session.register(name, rows)
        return session.sql(sql).to_arrow()


def collect(db: duckdb.DuckDBPyConnection, sql: str) -> object:
    return db.sql(sql).to_arrow_table()


STUDIES: dict[str, Callable[[argparse.Namespace], None]] = {f.__name__: f for f in (cores, start, frames, arrow)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--bcjoin", required=True)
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
