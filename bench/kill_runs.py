#!/usr/bin/env python3
"""Kill jobs at random moments, check what they leave, and resume them. Then time a run resumed at 80%.

Nothing else should make files in /dev/shm meanwhile. MPIRUN holds the launcher and its options.
"""

import argparse
import os
import random
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MAX_ENDING_SECONDS = 5
ROWS_PER_FILE = 250_000
JOIN = "SELECT f.id, upper(f.note) || d.name AS text FROM f JOIN d USING (k) WHERE f.id % 8 > 0"
SUMMARY = "SELECT count_if(id < 0), count_if(id >= 0), sum(if(id < 0, 0, xxhash64(id, text) % 1000003)) FROM t"
KEYED = f"SELECT id, text, id % 40 AS p FROM ({JOIN})"
EARLIER = "SELECT -1L AS id, '' AS text"
# Its first partition also gets rows from KEYED.
EARLIER_KEYED = ["--partition-by", "p", "-e", "SELECT -1L - id AS id, '' AS text, 1 + 99 * id AS p FROM range(2)"]


class Job(NamedTuple):
    output: str
    arguments: list[str]
    earlier: Sequence[str] = ("-e", EARLIER)
    n_kept_rows: int = 0  # of the earlier output, which is then always there


REPLACE = ["--overwrite", "-e", JOIN]
PARTITIONED = ["--partition-by", "p", "-e", KEYED]
JOBS = [
    Job("out/", REPLACE),
    Job("out.parquet", REPLACE),
    Job("out/", ["--memory-limit", "48MB", "--conf", "spark.sql.autoBroadcastJoinThreshold=-1", *REPLACE]),
    Job("out/", ["--append", "-e", JOIN], n_kept_rows=1),
    Job("out/", ["--overwrite", *PARTITIONED], EARLIER_KEYED),
    Job("out/", ["--append", *PARTITIONED], EARLIER_KEYED, 2),
    Job("out/", ["--overwrite", "--write-option", "partitionOverwriteMode=dynamic", *PARTITIONED], EARLIER_KEYED, 1),
]
BLOWS = [
    (signal.SIGKILL, "one rank"),
    (signal.SIGKILL, "all ranks"),
    (signal.SIGTERM, "one rank"),
    (signal.SIGTERM, "all ranks"),
    (signal.SIGTERM, "the launcher"),
    (signal.SIGINT, "one rank"),
    (signal.SIGINT, "the launcher"),
]


def members(job: subprocess.Popen[bytes]) -> list[int]:
    """The living processes of the session that the job leads."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, session = path.read_text().rpartition(")")[2].split()[:4]
            if int(session) == job.pid and state != "Z":
                found.append(int(path.parent.name))
    return found


def send(number: int, processes: list[int]) -> None:
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)


def require(is_true: object, complaint: str) -> None:
    if not is_true:
        raise AssertionError(complaint)


class Trial:
    """Works in the current folder."""

    def __init__(self, program: Path, n_files: int) -> None:
        self.program = program
        self.slowest_ending_seconds = 0.0
        Path("spill").mkdir()
        for i in range(n_files):
            rows = f"range({i * ROWS_PER_FILE}, {(i + 1) * ROWS_PER_FILE})"
            self.query(f"SELECT id, id * 7919 % 50000 k, 'note ' || id note FROM {rows}", "-o", f"f/{i}.parquet")
        self.query("SELECT id AS k, 'name ' || id AS name FROM range(50000)", "-o", "d.parquet")
        self.expected = self.query(f"WITH t AS ({JOIN}) {SUMMARY}", "-t", "f=f", "-t", "d=d.parquet").partition(",")[2]

    def result_of(self, work: Job) -> str:
        return f"{work.n_kept_rows},{self.expected}"

    def query(self, sql: str, *options: str) -> str:
        return subprocess.check_output([self.program, *options, "-e", sql], text=True).partition("\n")[2]

    def summary(self, output: str) -> str | None:
        return self.query(SUMMARY, "-t", f"t={output}") if Path(output).exists() else None

    def start(self, work: Job, n_ranks: int) -> subprocess.Popen[bytes]:
        """With 0 ranks, there is no launcher."""
        launcher = [*shlex.split(os.environ.get("MPIRUN", "mpirun --oversubscribe")), "-n", str(n_ranks)]
        options = ["-t", "f=f", "-t", "d=d.parquet", "--temp-dir", "spill", "-o", work.output, "--resume"]
        command = [*(launcher if n_ranks else []), str(self.program), *options, *work.arguments]
        with Path("log").open("w") as log:
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)

    def finish(self, work: Job, n_ranks: int) -> float:
        start = time.monotonic()
        require(self.start(work, n_ranks).wait() == 0, "the run failed")
        seconds = time.monotonic() - start
        require(self.summary(work.output) == self.result_of(work), "the finished output is wrong")
        require(not list(Path().glob(".*.bcjoin/v2-*")), "staged files are left")
        return seconds

    def clear(self) -> None:
        Path("out.parquet").unlink(missing_ok=True)
        for path in Path("out"), *Path().glob(".*.bcjoin"):
            shutil.rmtree(path, ignore_errors=True)

    def prepare(self, work: Job, has_earlier: bool) -> None:
        self.clear()
        if has_earlier or work.n_kept_rows:
            subprocess.check_call([self.program, "-o", work.output, *work.earlier])

    def await_end(self, job: subprocess.Popen[bytes], n_ranks: int) -> None:
        start = time.monotonic()
        while set(members(job)) - ({job.pid} if n_ranks else set()) and time.monotonic() < start + MAX_ENDING_SECONDS:
            time.sleep(0.02)
        seconds = time.monotonic() - start
        self.slowest_ending_seconds = max(self.slowest_ending_seconds, seconds)
        with suppress(subprocess.TimeoutExpired):
            job.wait(2 * MAX_ENDING_SECONDS)
        left = members(job)
        send(signal.SIGKILL, left)
        job.wait()
        require(seconds < MAX_ENDING_SECONDS, "a rank lived on")
        require(not left, "the launcher lived on")

    def kill_one(self, rng: random.Random, seconds_of: dict[tuple[int, int], float]) -> str | None:
        """Says what the killed job left, or None if it had ended before the signal."""
        kind, n_ranks = rng.choice(list(seconds_of))
        work, (number, victim) = JOBS[kind], rng.choice(BLOWS)
        self.prepare(work, rng.random() < 0.5)
        before, segments = self.summary(work.output), set(os.listdir("/dev/shm"))
        job = self.start(work, n_ranks)
        time.sleep(rng.uniform(0, seconds_of[kind, n_ranks]))
        ranks = [process for process in members(job) if process != job.pid or not n_ranks]
        if not ranks:
            job.wait()
            return None
        Path("blow").write_text(f"{number.name} to {victim} of {n_ranks}, job {kind}")
        send(number, {"one rank": [rng.choice(ranks)], "all ranks": ranks, "the launcher": [job.pid]}[victim])
        self.await_end(job, n_ranks)
        after = self.summary(work.output)
        is_whole = after == self.result_of(work)
        require(is_whole or (after == before and job.returncode != 0), "the output is wrong or partial")
        require(not os.listdir("spill"), "a spill file is left")
        require(set(os.listdir("/dev/shm")) <= segments, "shared memory is left")
        has_parts = any(Path().glob(".out.bcjoin/*/done/*"))
        self.finish(work, rng.choice([n for n in (0, 2, 3) if n != n_ranks]))
        state = "the whole output" if is_whole else "the earlier output" if after else "no output"
        return state + (", and finished parts" if has_parts else "")

    def time_resuming(self) -> tuple[float, float, float]:
        """A full run's seconds, the share of its parts that were done at the kill, and the resumed run's seconds."""
        self.clear()
        full_seconds = self.finish(JOBS[0], 0)
        n_parts = len(list(Path("out").glob("part-*")))
        self.clear()
        job = self.start(JOBS[0], 0)
        while job.poll() is None and len(list(Path().glob(".out.bcjoin/*/done/*"))) < 0.8 * n_parts:
            time.sleep(0.002)
        job.kill()
        job.wait()
        return full_seconds, len(list(Path().glob(".out.bcjoin/*/done/*"))) / n_parts, self.finish(JOBS[0], 0)


def kill_many(trial: Trial, n_runs: int, rng: random.Random) -> bool:
    seconds_of = {}
    for kind, job in enumerate(JOBS):
        for n_ranks in 0, 2, 3:
            trial.prepare(job, has_earlier=False)
            seconds_of[kind, n_ranks] = trial.finish(job, n_ranks)
    outcomes: Counter[str] = Counter()
    while outcomes.total() < n_runs:
        try:
            outcomes.update(filter(None, [trial.kill_one(rng, seconds_of)]))
        except AssertionError as failure:
            print(f"{Path('blow').read_text()}: {failure}\n{Path('log').read_text()}", flush=True)
            outcomes["FAILED"] += 1
    for outcome, count in outcomes.most_common():
        print(f"{count:4} {outcome}")
    print(f"The ranks were gone after at most {trial.slowest_ending_seconds:.1f} s")
    return "FAILED" not in outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the bcjoin to try")
    parser.add_argument("--runs", type=int, default=200, help="how many to kill")
    parser.add_argument("--timings", type=int, default=5, help="how often to time a resumed run")
    parser.add_argument("--files", type=int, default=12, help=f"of input, with {ROWS_PER_FILE:,} rows each")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    program = options.program.absolute()
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        os.chdir(folder)
        trial = Trial(program, options.files)
        has_passed = not options.runs or kill_many(trial, options.runs, random.Random(options.seed))
        if options.timings:
            full, share, resumed = map(statistics.median, zip(*(trial.time_resuming() for _ in range(options.timings))))
            print(f"A full run took {full:.2f} s; resumed at {share:.0%}, {resumed:.2f} s ({resumed / full:.0%})")
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
