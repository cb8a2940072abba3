"""Windows and holistic aggregates over more than the memory limit, and the plans that keep them quick."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

N = 600_000
SHUFFLED = f"(SELECT id * 7919 % {N} AS v FROM range({N}))"  # each of 0 to N - 1 once


def bcjoin(sql, *options):
    done = subprocess.run([os.environ["BCJOIN"], *options, "-e", sql], capture_output=True, text=True, timeout=120)
    if done.returncode:
        raise AssertionError(done.stderr)
    return done.stdout


class BeyondMemory(unittest.TestCase):
    def row(self, sql):
        with tempfile.TemporaryDirectory() as folder:
            options = ["--memory-limit=32MB", "--threads=2", "--format=jsonl", f"--temp-dir={folder}"]
            row = list(json.loads(bcjoin(sql, *options)).values())
            self.assertEqual(list(Path(folder).iterdir()), [])
        return row

    def test_one_partition(self):
        wrong = [
            "row_number() OVER w <> v + 1",
            "sum(v) OVER w <> v * (v + 1) DIV 2",
            "lead(string(v), 5000) OVER w <> string(v + 5000)",
            "min(v) OVER (ORDER BY v RANGE 100000 PRECEDING) <> greatest(v - 100000, 0)",
            f"count(v) OVER () <> {N}",
        ]
        flags = f"SELECT {' OR '.join(wrong)} AS is_wrong FROM {SHUFFLED} WINDOW w AS (ORDER BY v)"
        self.assertEqual(self.row(f"SELECT count(*), count_if(is_wrong) FROM ({flags})"), [N, 0])

    def test_top_rows_of_many_partitions(self):
        ranked = f"SELECT v, rank() OVER (PARTITION BY string(v DIV 3) ORDER BY v DESC) AS r FROM {SHUFFLED}"
        self.assertEqual(self.row(f"SELECT count(*), min(v % 3) FROM ({ranked}) WHERE r = 1"), [N // 3, 2])

    def test_percentiles_of_one_group(self):
        self.assertEqual(self.row("SELECT percentile(id, array(0.5, 1)) FROM range(2000001)"), [[1e6, 2e6]])

    def test_lists_keep_their_order(self):
        lists = f"SELECT id % 600 AS k, collect_list(id) AS ids FROM range({N}) GROUP BY 1"
        self.assertEqual(self.row(f"SELECT count_if(ids = sequence(k, {N - 1}, 600)) FROM ({lists})"), [600])


class Plans(unittest.TestCase):
    def test_functions_share_a_sort(self):
        calls = "rank() OVER w, lag(id) OVER w, sum(id) OVER (PARTITION BY id % 3)"
        plan = bcjoin(f"EXPLAIN SELECT {calls} FROM range(9) WINDOW w AS (PARTITION BY id % 3 ORDER BY id)")
        self.assertEqual(plan.count("Window partition="), 1)

    def test_a_filter_on_a_rank_keeps_the_top_rows(self):
        sql = "EXPLAIN SELECT * FROM (SELECT rank() OVER (ORDER BY id) AS r FROM range(9)) WHERE r < 4"
        self.assertIn("top 3", bcjoin(sql))
        self.assertNotIn("top 3", bcjoin(sql, "--conf=bcjoin.fastPaths.disabled=all"))
