"""Aggregates, sorts and limits far larger than the memory limit, on one rank and on three."""

import collections
import json
import os
import pathlib
import shlex
import subprocess
import tempfile
import unittest

N_ROWS = 600_000
KEY = "id * 7919 % 300007"
# The first rows reduce well, the middle ones not at all, and one key is frequent.
SKEWED_KEY = "CASE WHEN id < 100000 THEN id % 10 WHEN id % 3 = 0 THEN NULL ELSE id END"


def key(i):
    return i * 7919 % 300007


def skewed_key(i):
    return i % 10 if i < 100000 else None if i % 3 == 0 else i


class SpillTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(dir=".")
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def run_sql(self, sql, ranks=1, limit="24MB", temp_dir=None):
        launcher = [*shlex.split(os.environ["MPIRUN"]), "-n", str(ranks)] if ranks > 1 else []
        options = ["--threads", "2", "--memory-limit", limit, "--temp-dir", str(temp_dir or self.folder)]
        options += ["--metrics", str(self.folder / "metrics.json")]
        command = [*launcher, os.environ["BCJOIN"], *options, "-e", sql]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)

    def check(self, sql, expected, ordered, spills=True):
        lines = [",".join("" if value is None else str(value) for value in row) for row in expected]
        for ranks in (1, 3):
            with self.subTest(ranks=ranks):
                done = self.run_sql(sql, ranks)
                self.assertEqual(done.returncode, 0, done.stderr)
                got = done.stdout.splitlines()[1:]
                self.assertEqual(len(got), len(lines))
                pairs = zip(got, lines) if ordered else zip(sorted(got), sorted(lines))
                self.assertIsNone(next((pair for pair in pairs if pair[0] != pair[1]), None))
                placement = json.loads((self.folder / "metrics.json").read_text())["placement"]
                self.assertLessEqual(max(rank["peak_bytes"] for rank in placement), 24 << 20)
                if ranks == 1:
                    self.assertEqual(placement[0]["spilled_bytes"] > 0, spills)
                self.assertEqual([path.name for path in self.folder.iterdir()], ["metrics.json"])

    def test_many_groups(self):
        groups = collections.defaultdict(list)
        for i in range(N_ROWS):
            groups[key(i)].append(i)
        expected = [(f"key-{k}", len(ids), sum(ids), f"v{ids[-1]}") for k, ids in groups.items()]
        sql = f"SELECT 'key-' || {KEY} AS k, count(*), sum(id), max_by('v' || id, id) FROM range({N_ROWS}) GROUP BY k"
        self.check(sql, expected, ordered=False)

    def test_groups_of_changing_density(self):
        sizes = collections.Counter(map(skewed_key, range(2 * N_ROWS)))
        wide = "min(xxhash64(id)) AS m, max(xxhash64(id)) AS x"
        inner = f"SELECT {SKEWED_KEY} AS k, count(*) AS n, {wide} FROM range({2 * N_ROWS}) GROUP BY k"
        expected = collections.Counter(sizes.values()).items()
        self.check(f"SELECT n, count_if(m <= x) FROM ({inner}) GROUP BY n", expected, ordered=False)

    def test_count_distinct(self):
        sql = f"SELECT count(DISTINCT 'a long prefix of every value ' || {KEY}) FROM range({N_ROWS})"
        self.check(sql, [(len({key(i) for i in range(N_ROWS)}),)], ordered=True)

    def test_sort(self):
        expected = sorted(((f"key-{key(i)}", i) for i in range(N_ROWS)), key=lambda row: (row[0], -row[1]))
        self.check(f"SELECT 'key-' || {KEY} AS k, id FROM range({N_ROWS}) ORDER BY k, id DESC", expected, ordered=True)

    def test_sort_of_equal_keys(self):
        expected = [(i * 2 // N_ROWS, "x" * 30) for i in range(N_ROWS)]
        sql = f"SELECT id % 2 AS k, repeat('x', 30 + CAST(id DIV {N_ROWS} AS INT)) FROM range({N_ROWS}) ORDER BY k"
        self.check(sql, expected, ordered=True)

    def test_far_offset(self):
        expected = sorted((key(i) << 40, i << 40) for i in range(2 * N_ROWS))[1_000_000:1_000_005]
        wide = f"{KEY} * {1 << 40} AS k, id * {1 << 40} AS i"
        sql = f"SELECT {wide} FROM range({2 * N_ROWS}) ORDER BY k, i LIMIT 5 OFFSET 1000000"
        self.check(sql, expected, ordered=True)

    def test_top_rows_need_no_spill(self):
        expected = sorted(((key(i), i) for i in range(N_ROWS)), reverse=True)[3:1003]
        sql = f"SELECT {KEY} AS k, id FROM range({N_ROWS}) ORDER BY k DESC, id DESC LIMIT 1000 OFFSET 3"
        self.check(sql, expected, ordered=True, spills=False)

    def test_limit_stops_an_endless_input(self):
        self.check("SELECT count(*) FROM (SELECT id FROM range(10000000000000) LIMIT 5)", [(5,)], True, spills=False)

    def test_limit_gives_the_first_rows_on_one_rank(self):
        done = self.run_sql("SELECT id FROM range(10000000000000) WHERE id % 100000 = 0 LIMIT 50 OFFSET 2")
        self.assertEqual(done.stdout.split()[1:], [str(i * 100000) for i in range(2, 52)])

    def test_only_a_sums_total_can_overflow(self):
        big = "CASE WHEN id < 5000 THEN 9000000000000000000 ELSE -9000000000000000000 END"
        sql = f"SELECT id % 10 AS k, sum({big} + 1) FROM range(10000) GROUP BY k"
        self.check(sql, [(k, 1000) for k in range(10)], ordered=False, spills=False)
        done = self.run_sql(f"SELECT id % 10 AS k, sum({big}) FROM range(9000) GROUP BY k")
        self.assertEqual(done.returncode, 1)
        self.assertIn("overflow", done.stderr)

    def test_missing_temp_dir(self):
        done = self.run_sql(f"SELECT id FROM range(3000000) ORDER BY {KEY}", temp_dir=self.folder / "missing")
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("--temp-dir", done.stderr)
        self.assertEqual(done.stdout, "")


if __name__ == "__main__":
    unittest.main()
