#!/usr/bin/env python3
"""Time bcjoin on the same fact rows in their usual layout, as one file of one row group, and as 2,000 files.

Each layout is written once by pyarrow and once by DuckDB, and kept under --data. Layouts take turns, the best of --runs
counts, and the page cache is warm. Fails if an answer differs, or a layout takes over --most times the usual one.
Making the tables at scale 1 takes minutes, and DuckDB needs about 10 GB of memory for its one group.
"""

import argparse
import dataclasses
import math
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet as pq
from compare import clear, make_job
from engines import Job, command_rows, run_command
from tables import load_suite

WORKLOADS = {"star-filter": "sales", "star-all-rows": "sales", "enrich-filtered": "orders"}
WRITERS = ("pyarrow", "duckdb")
FILE_COUNTS = {"one-group": 1, "2000-files": 2000}


def cut(usual: Path, n_rows: int) -> list[Any]:
    table = pq.read_table(usual)
    return [table[first : first + n_rows] for first in range(0, len(table), n_rows)]


def make_layout(usual: Path, layout: str, writer: str) -> Path:
    folder = usual.with_name(f"{usual.name}-{layout}-{writer}")
    if folder.exists():
        return folder
    staging = folder.with_name(f"{folder.name}.partial")
    clear(staging)
    staging.mkdir()
    db = duckdb.connect(config={"threads": 1, "preserve_insertion_order": False})  # to need less memory
    db.execute("SET enable_progress_bar = false")
    source, files = db.read_parquet(f"{usual}/*.parquet"), FILE_COUNTS[layout]
    group = math.ceil(len(source) / files)
    pieces: list[Any] = [source] if (writer, files) == ("duckdb", 1) else cut(usual, group)
    for part, rows in enumerate(pieces):
        path = str(staging / f"part-{part:04}.parquet")
        if writer == "pyarrow":
            pq.write_table(rows, path, row_group_size=group)
        else:
            (rows if files == 1 else db.from_arrow(rows)).write_parquet(path, row_group_size=max(group, 2048))
    return staging.rename(folder)


def answer(program: str, job: Job) -> list[Any]:
    clear(job.target)
    rows = command_rows([program], job)
    if job.output:
        return duckdb.sql(f"SELECT count(*), sum(hash(t)) FROM '{job.target}/*.parquet' t").fetchall()
    return sorted(rows)


def measure(program: str, jobs: dict[str, Job], runs: int) -> dict[str, float]:
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(runs):
        for name, job in jobs.items():
            clear(job.target)
            start = time.perf_counter()
            run_command([program], job)
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bcjoin", default="bcjoin", help="the program to time")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "bcjoin-workloads"))
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=3, help="0 only makes the tables")
    parser.add_argument("--most", type=float, default=1.5, help="the largest ratio that passes")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    suite = load_suite(Path(__file__).with_name("suite.toml"))
    has_failed = False
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        for workload, fact in WORKLOADS.items():
            usual = make_job(suite, workload, args, Path(scratch) / "out")
            jobs = {"usual": usual}
            for writer in WRITERS:
                for layout in FILE_COUNTS:
                    tables = usual.tables | {fact: make_layout(usual.tables[fact], layout, writer)}
                    jobs[f"{layout}, {writer}"] = dataclasses.replace(usual, tables=tables)
            if not args.runs:
                continue
            answers = {name: answer(args.bcjoin, job) for name, job in jobs.items()}
            best = measure(args.bcjoin, jobs, args.runs)
            for name, seconds in best.items():
                ratio, is_wrong = seconds / best["usual"], answers[name] != answers["usual"]
                has_failed |= is_wrong or ratio > args.most
                print(f"{workload:17}{name:21}{seconds:6.3f} s {ratio:5.2f}x{' WRONG' * is_wrong}", flush=True)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
