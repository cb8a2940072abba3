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
    "package": "Python",
    "floor": "Floor",
}
TICKS = (1, 2, 3, 5, 10, 20)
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
        if engine in ("bcjoin", "mpirun", "package")
        else ""
        for engine in engines
    ]
    print(f"| Geometric mean of the speed-ups | {' | '.join(means)} | |")


def plot(suites: dict[str, dict[str, Seconds]], path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bcjoin", "font.size": 9})
    figure, axes = plt.subplots(figsize=(6.4, 0.8 + 0.5 * len(suites)), layout="constrained")
    for row, results in enumerate(suites.values()):
        speedups = [min(speedup(seconds), MEAN_CAP) for seconds in results.values()]
        mean = statistics.geometric_mean(speedups)
        axes.scatter(speedups, [row + 0.05 * (i % 5 - 2) for i in range(len(speedups))], 12, "#2a6f97", alpha=0.6)
        axes.vlines(mean, row - 0.2, row + 0.2, "#c1121f")
        axes.text(mean, row - 0.24, f"{mean:.1f}×", color="#c1121f", horizontalalignment="center")
    axes.axvline(1, color="#444444", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick}×" for tick in TICKS])
    axes.minorticks_off()
    axes.set_yticks(range(len(suites)), list(suites))
    axes.set_ylim(len(suites) - 0.6, -0.6)
    axes.set_xlabel(f"Times faster than the fastest peer, up to {MEAN_CAP}: each query, and the geometric mean")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="one for each suite, named after it")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    suites = {file.stem: json.loads(file.read_text()) for file in args.files}
    print("# Results\n\nSeconds, as `report.py` prints them. [Performance](../docs/performance.md) has the method.")
    for name, results in suites.items():
        print(f"\n## {name}\n")
        print_table(results)
    if args.plot:
        plot(suites, args.plot)


if __name__ == "__main__":
    main()
