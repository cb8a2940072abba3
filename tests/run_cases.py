#!/usr/bin/env python3
"""Run the *.jsonl case files under some folders through $BCJOIN, alone or under $MPIRUN.

Each line is a case: `name`, `query`, and optionally `setup` (statements that come first) and `tables` (names and paths
relative to the file). The answer is either `columns` and `rows`, spelled as --format jsonl spells them and compared in
order if `ordered` is set, or `error`, a text that the message of a run that ends with status 1 must hold. A case
with rows may also have `or_error`: its input can be doubted, so a refusal that holds this text is right too.
"""

import argparse
import json
import math
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

PATIENCE_SECONDS = 60


class Case(NamedTuple):
    label: str
    arguments: list[str]
    expected: dict[str, Any]


class Outcome(NamedTuple):
    status: int | str
    output: str
    messages: str


def load(text: str) -> Any:
    """An object becomes a list of pairs, since a result may have two columns of one name."""
    return json.loads(text, object_pairs_hook=lambda members: [[key, value] for key, value in members])


def read_cases(file: Path, extra: list[str]) -> list[Case]:
    cases = []
    for case in map(json.loads, filter(None, file.read_bytes().splitlines())):
        statements = [*case.get("setup", []), case["query"]]
        sql = ";\n".join(statements).replace("OPTIONS (path '", f"OPTIONS (path '{file.parent}/")
        tables = [f"--table={name}={file.parent / path}" for name, path in case.get("tables", {}).items()]
        cases.append(Case(f"{file}: {case['name']}", [*extra, *tables, "--format=jsonl", "-e", sql], case))
    return cases


def order_of(value: Any) -> tuple[int, Any]:
    """Orders any values, and reals that differ only by rounding alike."""
    if isinstance(value, list):
        return 3, [order_of(item) for item in value]
    if isinstance(value, int | float):
        is_exact = abs(value) < 2**63 and value == int(value)
        return 1, value if is_exact else float(f"{value:.8g}")
    return (0, 0) if value is None else (2, value)


def agrees(found: Any, expected: Any) -> bool:
    if isinstance(expected, float) and type(found) in (int, float):
        return math.isclose(found, expected, rel_tol=1e-9)
    if isinstance(expected, list) and isinstance(found, list):
        return len(found) == len(expected) and all(agrees(*pair) for pair in zip(found, expected, strict=True))
    return type(found) is type(expected) and bool(found == expected)


def compare_rows(output: str, case: dict[str, Any]) -> str | None:
    try:
        records = [load(line) for line in output.split("\n")[:-1]]
    except ValueError as error:
        return f"the output is not JSON Lines: {error}"
    for record in records:
        if [name for name, _ in record] != case["columns"]:
            return f"the columns are {[name for name, _ in record]}, not {case['columns']}"
    rows, expected = [[value for _, value in record] for record in records], load(json.dumps(case["rows"]))
    if len(rows) != len(expected):
        return f"there are {len(rows)} rows, not {len(expected)}"
    if not case.get("ordered"):
        rows.sort(key=order_of)
        expected.sort(key=order_of)
    wrong = [(row, right) for row, right in zip(rows, expected, strict=True) if not agrees(row, right)]
    return "a row is {}, not {}".format(*wrong[0]) if wrong else None


def judge(case: dict[str, Any], outcome: Outcome) -> str | None:
    refusal = case.get("error", case.get("or_error") if outcome.status else None)
    if outcome.status != (0 if refusal is None else 1) or "Sanitizer" in outcome.messages:
        return f"status {outcome.status}: {outcome.messages}"
    if refusal is None:
        return compare_rows(outcome.output, case)
    # The indented lines only echo the SQL.
    own_words = " ".join(line for line in outcome.messages.split("\n") if not line.startswith(" "))
    return None if refusal.lower() in own_words.lower() else f"the error lacks {refusal!r}: {outcome.messages}"


def run_alone(case: Case) -> Outcome:
    try:
        done = subprocess.run([os.environ["BCJOIN"], *case.arguments], capture_output=True, timeout=PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        return Outcome("unknown", "", "no answer in time")
    return Outcome(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))


def launch(folder: Path, first: int, n_ranks: int) -> tuple[int, str]:
    """Runs the commands from `first` on, for as long as they advance. Returns the job's status and messages."""
    runner = Path(os.environ["BCJOIN"]).absolute().with_name("run-commands")
    command = [*shlex.split(os.environ["MPIRUN"]), "-n", str(n_ranks), str(runner), str(folder), str(first)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
        while True:
            try:
                messages = job.communicate(timeout=1)[1]
                return job.returncode, messages.decode(errors="replace")
            except subprocess.TimeoutExpired:
                if time.time() - folder.stat().st_mtime > PATIENCE_SECONDS:
                    job.terminate()


def run_on_ranks(cases: list[Case], n_ranks: int) -> list[Outcome]:
    """One launch runs many cases. After a case that ends the job, another launch takes up the rest."""
    outcomes: list[Outcome] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def text(suffix: str) -> str:
            file = folder / f"{len(outcomes)}.{suffix}"
            return file.read_bytes().decode(errors="replace") if file.exists() else ""

        for number, case in enumerate(cases):
            (folder / f"{number}.args").write_bytes("".join(f"{word}\0" for word in case.arguments).encode())
        while len(outcomes) < len(cases):
            folder.touch()
            status, messages = launch(folder, len(outcomes), n_ranks)
            while text("status"):
                outcomes.append(Outcome(int(text("status")), text("out"), text("err")))
            if len(outcomes) < len(cases):
                outcomes.append(Outcome("unknown", "", f"the job ended here: {text('err')}{messages}"))
            elif status:
                outcomes[-1] = Outcome("unknown", "", f"the job failed after its last case: {messages}")
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path, help="case files, or folders of them")
    parser.add_argument("--ranks", type=int)
    parser.add_argument("--conf", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--only", default="", metavar="TEXT", help="the cases whose file or name holds this")
    args = parser.parse_args()
    files = [file for path in args.paths for file in (sorted(path.rglob("*.jsonl")) if path.is_dir() else [path])]
    extra = [f"--conf={setting}" for setting in args.conf]
    cases = [case for file in files for case in read_cases(file, extra) if args.only in case.label]
    if args.ranks:
        outcomes = run_on_ranks(cases, args.ranks)
    else:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            outcomes = list(pool.map(run_alone, cases))
    n_failed = 0
    for case, outcome in zip(cases, outcomes, strict=True):
        if problem := judge(case.expected, outcome):
            n_failed += 1
            print(f"{case.label}: {problem.strip()[:2000]}")
    print(f"{len(cases) - n_failed} passed, {n_failed} failed")
    return int(n_failed > 0 or not cases)


if __name__ == "__main__":
    sys.exit(main())
