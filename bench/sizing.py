#!/usr/bin/env python3
"""Measure how bcjoin copes with size: memory limits, the choice of strategy, skew, growth, and a huge relation.

Needs GNU time, and what compare.py needs.
"""

import argparse
import json
import math
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
from engines import CORES
from tables import load_suite, make_table

SUITE = load_suite(Path(__file__).with_name("suite.toml"))
FACT_COLUMNS = "(hash({key}) >> 1)::BIGINT AS account_id, pick(i, 26, 100000) AS cents"
EVEN_KEY, HEAVY_KEY = "pick(i, 25, 1000000)", "CASE WHEN pick(i, 24, 10) > 0 THEN 7 ELSE pick(i, 25, 1000000) END"
for table, n_rows, n_files, key in [
    ("even", 40_000_000, 10, EVEN_KEY),
    ("even_tenth", 4_000_000, 1, EVEN_KEY),
    ("lopsided", 36_000_000, 1, EVEN_KEY),
    ("heavy", 40_000_000, 10, HEAVY_KEY),
]:
    columns = FACT_COLUMNS.format(key=key)
    SUITE["tables"][table] = {"rows": n_rows, "files": n_files, "writer": "pyarrow", "columns": columns}
HINTS = {"default": "", "broadcast": "BROADCAST(a)", "shuffle hash": "SHUFFLE_HASH(a)", "merge": "MERGE(a)"}


@dataclass
class Run:
    seconds: float
    peak_mib: float
    rows: list[Any]
    warned: bool
    metrics: dict[str, Any]


class Bench:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch

    def table(self, name: str) -> Path:
        return make_table(SUITE, name, self.args.scale, self.args.data)

    def once(self, sql: str, tables: list[str], options: list[str]) -> Run:
        metrics, peak = self.scratch / "metrics.json", self.scratch / "peak"
        # A child of this process would start with its peak, so GNU time stands between them.
        launch = ["time", "-f", "%M", "-o", str(peak), *shlex.split(self.args.launcher), self.args.bcjoin]
        named = [f"--table={name}={self.table(name)}" for name in tables]
        start = time.perf_counter()
        command = [*launch, *named, *options, "--metrics", str(metrics), "-e", sql]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(done.stderr)
        figures = json.loads(metrics.read_text())
        seconds = figures["seconds"] if self.args.launcher else seconds
        rows = sorted(done.stdout.splitlines()[1:])
        return Run(seconds, int(peak.read_text()) / 1024, rows, "warning:" in done.stderr, figures)

    def best(self, sql: str, tables: list[str], *options: str) -> Run:
        return min((self.once(sql, tables, list(options)) for _ in range(self.args.runs)), key=lambda run: run.seconds)

    def limited_duckdb(self, sql: str, tables: list[str]) -> float:
        db = duckdb.connect(config={"threads": CORES, "memory_limit": "256MiB", "temp_directory": str(self.scratch)})
        db.execute("SET enable_progress_bar = false")
        for name in tables:
            db.execute(f"CREATE VIEW {name} AS FROM '{self.table(name)}/*.parquet'")
        start = time.perf_counter()
        try:
            db.execute(sql).fetchall()
        except duckdb.OutOfMemoryException:
            return math.inf
        return time.perf_counter() - start


def join_sql(hint: str, fact: str, n_build_rows: int) -> str:
    """The build side is generated, so that any size can be had, and its keys are scattered."""
    build = f"SELECT id * 1000003 AS k, id % 2000 AS branch FROM range({n_build_rows})"
    select = f"SELECT /*+ {hint} */" if hint else "SELECT"
    key = f"t.account_id % {n_build_rows} * 1000003"
    return f"{select} a.branch, sum(t.cents) AS cents FROM {fact} t JOIN ({build}) a ON {key} = a.k GROUP BY a.branch"


def limits(bench: Bench) -> None:
    grouped = "SELECT account_id, count(*) AS n, sum(credit) AS credit FROM accounts GROUP BY account_id"
    ordered = "SELECT order_id, revenue, cost FROM sales ORDER BY revenue, order_id, cost"
    for name, sql, tables in [
        ("big-dimension", SUITE["workloads"]["big-dimension"]["sql"], ["transactions", "accounts"]),
        ("GROUP BY", grouped, ["accounts"]),
        ("ORDER BY", ordered, ["sales"]),
    ]:
        ours, theirs = bench.scratch / "ours.parquet", bench.scratch / "theirs.parquet"
        run = bench.best(sql, tables, "--memory-limit", "256MB", "--overwrite", "-o", str(ours))
        seconds = bench.limited_duckdb(f"COPY ({sql}) TO '{theirs}'", tables)
        views = "".join(f"CREATE VIEW {table} AS FROM '{bench.table(table)}/*.parquet';" for table in tables)
        digest = "SELECT count(*), sum(hash(*COLUMNS(*))) FROM"
        expected = duckdb.connect().execute(f"{views} {digest} ({sql.split('ORDER BY')[0]})").fetchall()
        is_right = duckdb.connect().execute(f"{digest} '{ours}'").fetchall() == expected
        print(
            f"{name:14} {run.seconds:5.2f} s, {run.peak_mib:.0f} MiB, warned: {run.warned}, right: {is_right}", end=""
        )
        print(f"; DuckDB {seconds:.2f} s", flush=True)


def choice(bench: Bench) -> None:
    for n_rows in (1000, 100_000, 3_000_000, 30_000_000):
        n_rows = max(1000, int(n_rows * bench.args.scale))
        runs = {
            name: bench.best(join_sql(hint, "transactions", n_rows), ["transactions"]) for name, hint in HINTS.items()
        }
        ratio = runs["default"].seconds / min(run.seconds for name, run in runs.items() if name != "default")
        chosen = runs["default"].metrics["queries"][0]["joins"][0]["operator"]
        figures = ", ".join(f"{name} {run.seconds:.2f} s" for name, run in runs.items())
        agree = all(run.rows == runs["default"].rows for run in runs.values())
        print(f"{n_rows:>10} build rows: {figures}; {chosen}, {ratio:.2f}x the best; same rows: {agree}", flush=True)


def skew(bench: Bench) -> None:
    in_one_file = "(SELECT * FROM lopsided UNION ALL SELECT * FROM even_tenth)"
    for name in ("broadcast", "shuffle hash"):
        even, one_file, one_key = (
            bench.best(join_sql(HINTS[name], fact, 1_000_000), tables).seconds
            for fact, tables in [("even", ["even"]), (in_one_file, ["lopsided", "even_tenth"]), ("heavy", ["heavy"])]
        )
        print(f"{name}: even {even:.2f} s, 90% in one file {one_file / even:.2f}x, on one key {one_key / even:.2f}x")


def growth(bench: Bench) -> None:
    small, large = (bench.best(join_sql("BROADCAST(a)", fact, 1_000_000), [fact]) for fact in ("even_tenth", "even"))
    print(f"ten times the fact rows: {small.peak_mib:.0f} to {large.peak_mib:.0f} MiB", end="")
    print(f", {small.seconds:.3f} to {large.seconds:.3f} s")


def huge(bench: Bench) -> None:
    n_rows, n_probes = 9_000_000, 1_000_000
    build = f"SELECT id * 1000003 AS k, concat(repeat('x', 1000), id) AS text FROM range({n_rows})"
    join = f"range({n_probes}) t JOIN ({build}) a ON t.id * 9 * 1000003 = a.k"
    sql = f"SELECT /*+ BROADCAST(a) */ sum(CAST(substr(text, 1001 + t.id * 0) AS BIGINT)) AS total FROM {join}"
    run = bench.once(sql, [], ["--conf", "bcjoin.broadcast.memoryFraction=0.6"])
    figures = run.metrics["queries"][0]["joins"][0]
    is_right = run.rows == [str(9 * sum(range(n_probes)))]
    print(
        f"{figures['operator']} of {figures['relation_bytes'] / 2**30:.1f} GiB, {run.seconds:.1f} s, right: {is_right}"
    )


STUDIES: dict[str, Callable[[Bench], None]] = {f.__name__: f for f in (limits, choice, skew, growth, huge)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--bcjoin", required=True)
    parser.add_argument("--launcher", default="", help="such as 'mpirun -n 4'; its start-up is left out of the times")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "bcjoin-workloads")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for study in args.studies:
            STUDIES[study](Bench(args, Path(scratch)))


if __name__ == "__main__":
    main()
