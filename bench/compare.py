#!/usr/bin/env python3
"""Time bcjoin beside DuckDB, Polars and Spark on a suite of joins, and check its answers against DuckDB's.

bcjoin and the floor are timed as whole processes. A peer, and the package, is timed inside an interpreter that is
already running, from opening the files to the last row; Polars gets the better of its two engines. Engines take turns,
the best of --runs counts, and the page cache is warm. Under mpirun, the time of the launch itself is subtracted.
The mean counts no speed-up above 20, so that one peer's time-out cannot carry it.

Needs the Python packages duckdb, polars and pyarrow, and pyspark for Spark or for the tables that it writes.
"""

import argparse
import functools
import json
import math
import multiprocessing
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from engines import PEERS, Job, command_rows, duckdb_session, run_command, run_floor, run_package
from tables import Suite, load_suite, make_table

TIMEOUT_SECONDS = 90
MEAN_CAP = 20
Run = Callable[[Job], object]


def clear(target: Path) -> None:
    if target.is_dir():
        shutil.rmtree(target)
    target.unlink(missing_ok=True)


def timed(run: Run, job: Job) -> float:
    clear(job.target)
    start = time.perf_counter()
    run(job)
    return time.perf_counter() - start


class Engine:
    """One way of running a job, in a process of its own so that a hang or a crash costs only its figure."""

    def __init__(self, name: str, run: Run) -> None:
        self.name, self.run, self.has_failed = name, run, False
        self.pool = multiprocessing.get_context("spawn").Pool(1)

    def seconds(self, job: Job) -> float:
        if not self.has_failed:
            try:
                return self.pool.apply_async(timed, (self.run, job)).get(TIMEOUT_SECONDS)
            except Exception as error:
                print(f"  {self.name}: {type(error).__name__} {str(error)[:100]!r}", file=sys.stderr)
                self.has_failed = True
                self.pool.terminate()
        return math.inf


def measure(job: Job, runs: list[tuple[str, Run]], n_runs: int) -> dict[str, float]:
    engines = [Engine(name, run) for name, run in runs]
    best = {name: math.inf for name, _ in runs}
    for _ in range(n_runs):
        for engine in engines:
            best[engine.name] = min(best[engine.name], engine.seconds(job))
    for engine in engines:
        engine.pool.terminate()
    return best


def least_seconds(command: list[str]) -> float:
    run = functools.partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    return min(timeit.repeat(run, repeat=7, number=1))


def empty_program_seconds(mpirun: list[str]) -> float:
    source = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mpicc", "-x", "c", "-", "-o", f"{folder}/empty"], input=source, text=True, check=True)
        return least_seconds([*mpirun, f"{folder}/empty"])


def launch_seconds(mpirun: list[str], bcjoin: str) -> float:
    """bcjoin can leave MPI sooner than an empty program does, which must not count towards its queries."""
    trivial = [bcjoin, "-e", "SELECT 1"]
    return min(empty_program_seconds(mpirun), least_seconds([*mpirun, *trivial]) - least_seconds(trivial))


def same_value(ours: Any, theirs: Any) -> bool:
    """Spark rounds a quotient of decimals to its scale, where DuckDB gives a double."""
    if ours is not None and isinstance(theirs, datetime):  # Python pads a second's fraction with zeros
        return datetime.fromisoformat(ours) == theirs
    if ours is None or not isinstance(theirs, float | Decimal):
        return str(ours) == str(theirs)
    if isinstance(theirs, Decimal):
        return Decimal(str(ours)) == theirs
    if isinstance(ours, str) and Decimal(ours).is_finite():
        last_digit = 10.0 ** int(Decimal(ours).as_tuple().exponent)
        return math.isclose(float(ours), theirs, rel_tol=1e-6, abs_tol=last_digit)
    return math.isclose(float(ours), theirs, rel_tol=1e-9)


def same_rows(ours: list[Any], theirs: list[Any]) -> bool:
    def agree(left: list[Any], right: list[Any]) -> bool:
        return all(all(map(same_value, *pair)) for pair in zip(left, right, strict=True))

    def in_order(rows: list[Any]) -> list[Any]:
        return sorted(rows, key=lambda row: [str(value) for value in row])

    return len(ours) == len(theirs) and (agree(ours, theirs) or agree(in_order(ours), in_order(theirs)))


def answers_are_right(launches: Iterable[list[str]], job: Job) -> bool:
    db = duckdb_session(job)
    db.execute("SET disabled_optimizers = 'join_filter_pushdown'")  # with it, 1.5.1 at times loses a row
    digest = "SELECT count(*), sum(hash(*COLUMNS(*))) FROM"
    expected = db.execute(f"{digest} ({job.sql})" if job.output else job.sql).fetchall()
    for launch in launches:
        clear(job.target)
        try:
            rows: list[Any] = command_rows(launch, job)
        except subprocess.CalledProcessError:
            return False
        if job.output:
            files = job.target if job.one_file else f"{job.target}/**/*.{job.output}"
            # CSV has no types of its own: read by guess, a decimal would come back as a double.
            types = f", types = {[str(kind) for kind in db.sql(job.sql).types]}" if job.output == "csv" else ""
            columns = ", ".join(db.sql(job.sql).columns) if job.partition_by else "*"
            rows = db.execute(f"{digest} (SELECT {columns} FROM read_{job.output}('{files}'{types}))").fetchall()
        if not same_rows(rows, expected):
            return False
    return True


def find_tables(suite: Suite, sql: str, args: argparse.Namespace) -> dict[str, Path]:
    """A table is a ready `folder` beside the suite's file, or is made from its `columns`."""
    specs = suite["tables"]
    ready = [name for name in specs if "folder" in specs[name] and re.search(rf"\b{name}\b", sql, re.IGNORECASE)]
    made = [name for name in re.findall(r"(?:FROM|JOIN)\s+(\w+)", sql) if name in specs and name not in ready]
    tables = {name: make_table(suite, name, args.scale, args.data) for name in made}
    return tables | {name: args.suite.parent / specs[name]["folder"] for name in ready}


def make_job(suite: Suite, name: str, args: argparse.Namespace, target: Path) -> Job:
    workload = suite["workloads"][name]
    return Job(
        workload["sql"],
        find_tables(suite, workload["sql"], args),
        workload.get("output"),
        workload.get("one_file", False),
        target,
        workload.get("partition_by"),
        workload.get("spark_sql"),
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", help="default: all")
    parser.add_argument("--bcjoin", required=True, help="the program to time")
    parser.add_argument("--ranks", type=int, help="also time it under mpirun, with its default binding")
    parser.add_argument("--package", action="store_true", help="also time the Python package bcjoin")
    parser.add_argument("--floor", help="also time this bench-floor")
    parser.add_argument("--suite", type=Path, default=Path(__file__).with_name("suite.toml"))
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "bcjoin-workloads")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--peers", default="duckdb,polars", help="of duckdb, polars, spark")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--each", type=float, default=0, help="fail if any speed-up is below this")
    parser.add_argument("--mean", type=float, default=0, help="fail if their geometric mean is below this")
    parser.add_argument("--json", type=Path, help="write the seconds there, for report.py")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    suite, peers = load_suite(args.suite), args.peers.split(",")
    launches, start_up = {"bcjoin": [args.bcjoin]}, 0.0
    if args.ranks:
        mpirun = ["mpirun", "--mca", "pml", "ob1", "-n", str(args.ranks)]  # ob1 starts quickly and steadily
        launches["mpirun"], start_up = [*mpirun, args.bcjoin], launch_seconds(mpirun, args.bcjoin)
    runs: list[tuple[str, Run]] = [(name, run) for name in peers for run in PEERS[name]]
    runs += [(name, functools.partial(run_command, launch)) for name, launch in launches.items()]
    runs += [("package", run_package)] if args.package else []
    runs += [("floor", functools.partial(run_floor, args.floor))] if args.floor else []

    results: dict[str, dict[str, float]] = {}
    speedups: dict[str, float] = {}
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        for name in args.workloads or suite["workloads"]:
            job = make_job(suite, name, args, Path(scratch) / "out")
            if not answers_are_right(launches.values(), job):
                speedups[name] = 0
                print(f"{name:18} FAILED OR WRONG", flush=True)
                continue
            best = results[name] = measure(job, runs, args.runs)
            if best.get("mpirun", 0) > 1.25 * start_up:  # a smaller remainder is noise
                best["mpirun"] -= start_up
            speedups[name] = min(*(best[peer] for peer in peers), TIMEOUT_SECONDS) / best["bcjoin"]
            figures = "".join(f"  {engine} {seconds:6.3f}" for engine, seconds in best.items())
            print(f"{name:18}{figures}  {speedups[name]:5.2f}x the fastest peer", flush=True)
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))
    worst = min(speedups, key=speedups.__getitem__)
    mean = statistics.geometric_mean(min(s, MEAN_CAP) for s in speedups.values()) if speedups[worst] else 0
    print(f"geometric mean {mean:.2f}x, worst {worst} {speedups[worst]:.2f}x")
    return int(not speedups[worst] or speedups[worst] < args.each or mean < args.mean)


if __name__ == "__main__":
    sys.exit(main())
