#!/usr/bin/env python3
"""Draws the results of the scripts beside it. Needs matplotlib.

usage: plot.py sweep FOLDER OUT.svg         from sweep.sh; also prints the figures
       plot.py algorithms IN.csv OUT.svg    from network.py algorithms
       plot.py simulated IN.csv OUT.svg     from simulate.sh
"""

import csv
import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib import pyplot

Run = dict[str, Any]


def read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def median_runs(folder: Path, kind: str) -> dict[int, Run]:
    runs = defaultdict(list)
    for path in folder.glob(f"{kind}-*.json"):
        run = json.loads(path.read_text())
        runs[run["ranks"]].append(run)
    return {count: sorted(runs[count], key=seconds_of)[len(runs[count]) // 2] for count in sorted(runs)}


def seconds_of(run: Run) -> float:
    return float(run["queries"][0]["seconds"])


def phases_of(run: Run) -> dict[str, float]:
    join = run["queries"][0]["joins"][0]
    phases = {name: join[f"{name}_seconds"] for name in ("collect", "build", "broadcast")}
    return phases | {"probe and the rest": seconds_of(run) - sum(phases.values())}


def draw_sweep(folder: Path) -> None:
    strong, weak = median_runs(folder, "strong"), median_runs(folder, "weak")
    counts, least = list(strong), min(strong)
    labels = [str(count) for count in counts]
    speedups = [seconds_of(strong[least]) / seconds_of(run) for run in strong.values()]
    efficiencies = {
        "strong": [speedup * least / count for speedup, count in zip(speedups, counts, strict=True)],
        "weak": [seconds_of(weak[least]) / seconds_of(weak[count]) for count in counts],
    }
    print("ranks,strong_seconds,speedup,strong_efficiency,weak_efficiency")
    for count, *figures in zip(counts, map(seconds_of, strong.values()), speedups, *efficiencies.values(), strict=True):
        print(count, *(f"{figure:.3f}" for figure in figures), sep=",")

    times, gains, shares = pyplot.subplots(1, 3, figsize=(10, 3))[1]
    bottoms = [0.0] * len(counts)
    for phase in phases_of(strong[least]):
        heights = [phases_of(run)[phase] for run in strong.values()]
        times.bar(labels, heights, bottom=bottoms, label=phase)
        bottoms = [bottom + height for bottom, height in zip(bottoms, heights, strict=True)]
    gains.plot(labels, speedups, "o-", label="measured")
    gains.plot(labels, [count / least for count in counts], "k:", label="ideal")
    for kind, values in efficiencies.items():
        shares.plot(labels, values, "o-", label=kind)
    for axes, title in (times, "Seconds by phase"), (gains, "Speed-up"), (shares, "Efficiency"):
        axes.set(title=f"{title} (measured)", xlabel="ranks", ylim=(0, 1.5 * axes.get_ylim()[1]))
        axes.legend(loc="upper center", ncols=2, fontsize=8)


def draw_algorithms(path: Path) -> None:
    rows = [row for row in read_rows(path) if row["ranks_per_host"] == "1"]
    axes = pyplot.subplots(figsize=(6, 3))[1]
    for algorithm in "auto", "tree", "mpi":
        own = [row for row in rows if row["algorithm"] == algorithm]
        ratios = [float(row["seconds"]) / float(row["wire_seconds"]) for row in own]
        axes.plot([row["hosts"] for row in own], ratios, "o-", label=algorithm)
    axes.set(title="Broadcast at 200 Mbit/s (measured)", xlabel="hosts", ylabel="time ÷ one transfer", ylim=(0, None))
    axes.legend()


def draw_simulated(path: Path) -> None:
    rows = read_rows(path)
    counts = sorted({int(row["hosts"]) for row in rows})
    panels = pyplot.subplots(1, len(counts), figsize=(10, 3), sharey=True, squeeze=False)[1][0]
    lines = (
        ("seconds", "o-", "bcjoin"),
        ("mpi_bcast_seconds", "o-", "MPI_Bcast"),
        ("wire_seconds", "k:", "one transfer"),
    )
    for axes, count in zip(panels, counts, strict=True):
        own = [row for row in rows if int(row["hosts"]) == count]
        for column, style, label in lines:
            axes.loglog([int(row["bytes"]) for row in own], [float(row[column]) for row in own], style, label=label)
        axes.set(title=f"{count:,} hosts (simulated)", xlabel="bytes", ylim=(3e-6, None))
        axes.minorticks_off()
    panels[0].set(ylabel="seconds")
    panels[0].legend()


if __name__ == "__main__":
    drawings = {"sweep": draw_sweep, "algorithms": draw_algorithms, "simulated": draw_simulated}
    if len(sys.argv) != 4 or sys.argv[1] not in drawings:
        sys.exit(__doc__)
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9, "lines.markersize": 4})
    drawings[sys.argv[1]](Path(sys.argv[2]))
    pyplot.savefig(sys.argv[3], bbox_inches="tight", metadata={"Date": None})
