#!/usr/bin/env python3
"""Time bcjoin beside DuckDB on tables of 10,000 small Parquet files, and count the files that a pruned query opens.

The tables are made once under --data. They are read through --mount, a view of that folder on a file system whose
requests wait, such as NFS. Engines take turns, and the best of --runs counts. Fails if an answer differs, if a query
on one folder opens a file of another, or if bcjoin is less than --least times as fast. Counting needs strace.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ROWS_PER_FILE = 1000
ONE_FOLDER = "SELECT count(*) AS n, sum(v) AS total FROM t WHERE k = 7"
ALL_FILES = "SELECT count(*) AS n, sum(v) AS total FROM t"
PATTERNS = {"folders": "*/*.parquet", "flat": "*.parquet"}
WORKLOADS = {
    "one-folder": ("folders", ONE_FOLDER),
    "all-folders": ("folders", ALL_FILES),
    "flat": ("flat", ALL_FILES),
}


def make_tables(root: Path, n_files: int) -> None:
    if root.exists():
        return
    staging = root.with_name(f"{root.name}.partial")
    for k in range(n_files):
        rows = pa.table({"v": pa.array(range(k, k + ROWS_PER_FILE), pa.int64())})
        for path in (staging / f"folders/k={k}/part-0.parquet", staging / f"flat/part-{k}.parquet"):
            path.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(rows, path)
    staging.rename(root)


def run_bcjoin(command: list[str], table: Path, sql: str) -> Any:
    printed = subprocess.check_output([*command, "-t", f"t={table}", "--format", "jsonl", "-e", sql])
    return tuple(json.loads(printed).values())


def run_duckdb(table: Path, sql: str) -> Any:
    db = duckdb.connect(config={"threads": len(os.sched_getaffinity(0))})
    db.execute("SET enable_progress_bar = false")
    return db.execute(sql.replace("FROM t", f"FROM read_parquet('{table}/{PATTERNS[table.name]}')")).fetchone()


def files_opened(program: str, table: Path, sql: str) -> set[str]:
    with tempfile.NamedTemporaryFile("r") as log:
        run_bcjoin(["strace", "-f", "-e", "trace=open,openat", "-o", log.name, program], table, sql)
        return set(re.findall(r'/(k=[^"]*\.parquet)"', log.read()))


def compare(program: str, table: Path, sql: str, runs: int) -> tuple[float, float]:
    """The best seconds of bcjoin and of DuckDB."""
    engines: list[Callable[[], Any]] = [lambda: run_bcjoin([program], table, sql), lambda: run_duckdb(table, sql)]
    best, answers = [math.inf, math.inf], set()
    for _ in range(runs):
        for place, engine in enumerate(engines):
            time.sleep(1.1)  # so that neither finds what the other looked up still valid in the kernel
            start = time.perf_counter()
            answers.add(engine())
            best[place] = min(best[place], time.perf_counter() - start)
    if len(answers) > 1:
        sys.exit(f"the answers differ: {answers}")
    return best[0], best[1]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bcjoin", default="bcjoin", help="the program to time")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "bcjoin-workloads"))
    parser.add_argument("--mount", type=Path, help="where --data is read from (default: itself)")
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=2, help="0 only makes the tables")
    parser.add_argument("--least", type=float, default=3, help="the smallest speed-up that passes")
    parser.add_argument("--only", choices=WORKLOADS, action="append", help="a workload (default: all)")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    name = f"files-{args.files}"
    make_tables(args.data / name, args.files)
    if not args.runs:
        return 0
    root = (args.mount or args.data) / name
    opened = files_opened(args.bcjoin, root / "folders", ONE_FOLDER)
    print(f"one-folder opens {', '.join(sorted(opened)[:5])} ({len(opened)} in all)", flush=True)
    has_failed = opened != {"k=7/part-0.parquet"}
    for workload in args.only or WORKLOADS:
        table, sql = WORKLOADS[workload]
        own, peer = compare(args.bcjoin, root / table, sql, args.runs)
        has_failed |= peer / own < args.least
        print(f"{workload:12} DuckDB {peer:7.2f} s   bcjoin {own:6.2f} s {peer / own:7.1f}x", flush=True)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
