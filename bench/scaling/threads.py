#!/usr/bin/env python3
"""Measures how the CPU time of a shuffle join, a large GROUP BY and a sort grows with the threads, and prints CSV.

usage: [BCJOIN=PROGRAM] [RUNS=3] threads.py FOLDER [THREADS...]     default: 2 128

FOLDER has the tables `transactions` and `accounts` of suite.toml. Each row is the least of consecutive runs: in a
virtual machine, the first also pays for memory that the guest has given back to its host.
"""

import os
import subprocess
import sys

BCJOIN = os.environ.get("BCJOIN", "bcjoin")
RUNS = int(os.environ.get("RUNS", "3"))
QUERIES = {
    "join": """SELECT /*+ SHUFFLE_HASH(a) */ a.branch, count(*), sum(t.cents)
               FROM transactions t JOIN accounts a USING (account_id) GROUP BY a.branch""",
    "group": "SELECT count(*), max(c) FROM (SELECT account_id, sum(cents) AS c FROM transactions GROUP BY account_id)",
    "sort": "EXPLAIN ANALYZE SELECT * FROM transactions ORDER BY account_id",
}


def measure(folder: str, query: str, threads: str) -> tuple[float, float]:
    """Seconds in the program and in the kernel."""
    tables = [f"--table={name}={folder}/{name}" for name in ("transactions", "accounts")]
    command = [BCJOIN, *tables, "--threads", threads, "--memory-limit", "12GB", "-e", query]
    before = os.times()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return after.children_user - before.children_user, after.children_system - before.children_system


def main(folder: str, counts: list[str]) -> None:
    print("operation,threads,user_seconds,system_seconds,ratio")
    for name, query in QUERIES.items():
        best = [min((measure(folder, query, threads) for _ in range(RUNS)), key=sum) for threads in counts]
        for threads, (user, system) in zip(counts, best, strict=True):
            print(f"{name},{threads},{user:.2f},{system:.2f},{(user + system) / sum(best[0]):.2f}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:] or ["2", "128"])
