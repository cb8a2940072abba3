#!/usr/bin/env python3
"""Turn the seconds that `compare.py --json` wrote into Markdown tables and a plot of the speed-ups."""

import argparse
import json
import math
import statistics
from pathlib import Path

import matplotlib.pyplot as plt
from compare import MEAN_CAP, TIMEOUT_SECONDS

TITLES = {
    "duckdb": "DuckDB",
    "polars": "Polars",
    "spark": "Spark",
    "bcjoin": "bcjoin",
    "mpirun": "2 ranks",
    "library": "C API",
    "floor": "Floor",
}
Seconds = dict[str, float]


def speedup(seconds: Seconds, interface: str = "bcjoin") -> float:
    peers = [seconds[peer] for peer in ("duckdb", "polars", "spark") if peer in seconds]
    return min(*peers, TIMEOUT_SECONDS) / seconds[interface]


def print_table(results: dict[str, Seconds]) -> None:
    engines = [engine for engine in TITLES if engine in next(iter(results.values()))]
    print(f"| Workload | {' | '.join(TITLES[engine] for engine in engines)} | Speed-up |")
    print(f"|---|{'--:|' * (len(engines) + 1)}")
    for name, seconds in results.items():
        cells = ["failed" if math.isinf(seconds[engine]) else f"{seconds[engine]:.3f}" for engine in engines]
        print(f"| `{name}` | {' | '.join(cells)} | {speedup(seconds):.1f}× |")
    means = [
        f"{statistics.geometric_mean(min(speedup(s, engine), MEAN_CAP) for s in results.values()):.1f}×"
        if engine in ("bcjoin", "mpirun", "library")
        else ""
        for engine in engines
    ]
    print(f"| Geometric mean of the speed-ups | {' | '.join(means)} | |\n")


def plot(results: dict[str, Seconds], path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bcjoin", "font.size": 9})
    speedups = sorted((speedup(seconds), name) for name, seconds in results.items())
    figure, axes = plt.subplots(figsize=(6.4, 0.8 + 0.24 * len(speedups)), layout="constrained")
    bars = axes.barh([name for _, name in speedups], [min(s, MEAN_CAP) for s, _ in speedups], color="#2a6f97")
    axes.bar_label(bars, [f"{s:.1f}×" for s, _ in speedups], padding=3)
    axes.axvline(1, color="#444444", linewidth=0.8)
    axes.set_xlabel(f"Times faster than the faster of DuckDB and Polars (bars end at {MEAN_CAP})")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0.1, y=0.01)
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--plot", type=Path, help="of the first file")
    args = parser.parse_args()
    runs = [json.loads(file.read_text()) for file in args.files]
    for results in runs:
        print_table(results)
    if args.plot:
        plot(runs[0], args.plot)


if __name__ == "__main__":
    main()
