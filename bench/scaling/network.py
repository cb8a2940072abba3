#!/usr/bin/env python3
"""Measures what the network carries, on virtual hosts, and prints CSV. Needs root. Each row is the median run.

usage: [BCJOIN=PROGRAM] [RUNS=3] network.py algorithms    a large relation by each algorithm, on 2 to 16 hosts
       [BCJOIN=PROGRAM] [RUNS=3] network.py strategies    broadcast beside shuffle, on 4 hosts
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from virtual_hosts import Hosts

BCJOIN = os.path.abspath(shutil.which(os.environ.get("BCJOIN", "bcjoin")) or sys.exit("cannot find bcjoin"))
RUNS = int(os.environ.get("RUNS", "3"))
QUERY = """SELECT /*+ {hint} */ s.region, max(s.name), sum(f.amount), sum(f.quantity), max(f.day), max(f.sale_id)
           FROM sales f JOIN stores s USING (store_id) GROUP BY s.region"""


def generate(data: Path, fact_rows: str, dimension_rows: str) -> None:
    sizes = ["--fact-rows", fact_rows, "--dimension-rows", dimension_rows]
    subprocess.run([f"{BCJOIN}-generate", *sizes, "--keys", "sparse", data], check=True)


def join_once(hosts: Hosts, data: Path, hint: str, algorithm: str, ranks_per_host: int) -> dict[str, Any]:
    before = hosts.bytes_sent()
    command = ["mpirun", "--map-by", f"ppr:{ranks_per_host}:node", "-n", str(ranks_per_host * len(hosts.names)), BCJOIN]
    command += ["-t", f"sales={data}/sales", "-t", f"stores={data}/stores", "--metrics", f"{data}/metrics.json"]
    done = hosts.run([*command, "--conf", f"bcjoin.broadcast.algorithm={algorithm}", "-e", QUERY.format(hint=hint)])
    if done.returncode:
        sys.exit(done.stderr)
    query = json.loads((data / "metrics.json").read_text())["queries"][0]
    sent = [after - earlier for after, earlier in zip(hosts.bytes_sent(), before, strict=True)]
    traffic = {"driver_sent": sent[0], "most_sent": max(sent), "all_sent": sum(sent)}
    return {**query["joins"][0], "query_seconds": query["seconds"], **traffic}


def median_run(runs: list[dict[str, Any]], key: str) -> dict[str, Any]:
    return sorted(runs, key=lambda run: run[key])[len(runs) // 2]


def compare_algorithms(data: Path) -> None:
    generate(data, "1m", "1m")
    print("hosts,ranks_per_host,algorithm,wire_bytes,wire_seconds,seconds,driver_sent,all_sent")
    for count in 2, 4, 8, 16:
        with Hosts(count, "200mbit") as hosts:
            for algorithm, ranks in ("auto", 1), ("auto", 2), ("pipeline", 1), ("tree", 1), ("mpi", 1):
                runs = [join_once(hosts, data, "BROADCAST(s)", algorithm, ranks) for _ in range(RUNS)]
                run = median_run(runs, "broadcast_seconds")
                times = f"{run['wire_bytes'] / 25e6:.3f},{run['broadcast_seconds']:.3f}"
                sent = f"{run['driver_sent']},{run['all_sent']}"
                print(count, ranks, algorithm, run["wire_bytes"], times, sent, sep=",", flush=True)


def compare_strategies(data: Path) -> None:
    generate(data, "42m", "180k")
    sizes = [sum(file.stat().st_size for file in (data / table).iterdir()) for table in ("sales", "stores")]
    print("rate,operator,fact_bytes,dimension_bytes,seconds,all_sent,busiest_link_seconds")
    for mbit in 200, 1000:
        rate = f"{mbit}mbit"
        with Hosts(4, rate) as hosts:
            for hint in "BROADCAST(s)", "SHUFFLE_HASH(s)":
                run = median_run([join_once(hosts, data, hint, "auto", 1) for _ in range(RUNS)], "query_seconds")
                seconds = f"{run['query_seconds']:.3f}"
                least = f"{run['most_sent'] * 8e-6 / mbit:.3f}"
                print(rate, run["operator"], *sizes, seconds, run["all_sent"], least, sep=",", flush=True)


if __name__ == "__main__":
    comparisons = {"algorithms": compare_algorithms, "strategies": compare_strategies}
    if len(sys.argv) != 2 or sys.argv[1] not in comparisons:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        comparisons[sys.argv[1]](Path(folder))
