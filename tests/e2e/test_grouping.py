"""Large groupings, whose rows take the shortcuts of the partial tables, the glossary and narrow blocks."""

import collections
import json
import os
import shlex
import subprocess
import unittest

N = 400_000


class GroupingTest(unittest.TestCase):
    def check(self, expected):
        """Each query gives its one row: alone, on three ranks, and with so little memory that tables often drain."""
        for ranks, limit in (1, "1GB"), (3, "1GB"), (3, "24MB"):
            launcher = [*shlex.split(os.environ["MPIRUN"]), "-n", str(ranks)] if ranks > 1 else []
            options = ["--threads", "2", "--memory-limit", limit, "--temp-dir", ".", "--format", "jsonl"]
            command = [*launcher, os.environ["BCJOIN"], *options, "-e", ";".join(expected)]
            done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
            self.assertEqual(done.returncode, 0, done.stderr)
            rows = [list(json.loads(line).values()) for line in done.stdout.splitlines()]
            self.assertEqual(dict(zip(expected, rows, strict=True)), expected, (ranks, limit))

    def test_lists_keep_the_order_of_the_input(self):
        expected = {}
        for n in 3, 20_000, 200_000:
            lists = f"SELECT id % {n} k, collect_list(id) l FROM range({N}) GROUP BY 1"
            expected[f"SELECT count_if(l = sequence(k, {N - 1}, {n})) FROM ({lists})"] = [n]
        odd = "collect_list('v' || id) FILTER (WHERE id % 2 = 1)"
        wanted = f"transform(filter(sequence(k, {N - 1}, 999), x -> x % 2 = 1), x -> 'v' || x)"
        expected[f"SELECT count_if(l = {wanted}) FROM (SELECT id % 999 k, {odd} l FROM range({N}) GROUP BY 1)"] = [999]
        self.check(expected)

    def test_string_keys_meet_however_many_there_are(self):
        expected = {}
        for n in 7, 30_011, 300_007:
            pairs = [(None if i % n == 3 else i % n, i % 50_000 // 2) for i in range(N)]
            rows = f"(SELECT 's' || nullif(id % {n}, 3) s, id % 50000 DIV 2 k FROM range({N}))"
            totals = "count(*), sum(n), count(s), sum(CAST(substr(s, 2) AS INT))"
            rolled = [*set(pairs), *{(s, None) for s, _ in pairs}, (None, None)]
            for keys, groups, n_sets in ("s, k", set(pairs), 1), ("ROLLUP(s, k)", rolled, 3):
                present = [s for s, _ in groups if s is not None]
                query = f"SELECT {totals} FROM (SELECT s, k, count(*) n FROM {rows} GROUP BY {keys})"
                expected[query] = [len(groups), n_sets * N, len(present), sum(present)]
        self.check(expected)

    def test_keys_that_ascend_and_then_fall(self):
        expected = {}
        keys = {"id % 100000 DIV 4": 25_000, "CAST(id % 10000 DIV 3 - 50 AS INT)": 3334}
        for key, n_groups in (keys | {"if(id = 9000, NULL, id DIV 5)": N // 5 + 1}).items():
            groups = f"SELECT {key} k, count(*) n FROM range({N}) GROUP BY 1"
            expected[f"SELECT count(*), sum(n) FROM ({groups})"] = [n_groups, N]
        self.check(expected)

    def test_sums_and_extremes_however_rows_fall_into_groups(self):
        keys = {
            "id % 7": lambda i: i % 7,
            "id % 500": lambda i: i % 500,
            "id % 9001": lambda i: i % 9001,
            "id DIV 10000": lambda i: i // 10_000,
            "if(id % 31 = 0, id % 40, 0)": lambda i: 0 if i % 31 else i % 40,
        }
        expected = {}
        for (key, key_of), unit in zip(keys.items(), (2**45, 1, 3, 2**45, 1), strict=True):
            groups = collections.defaultdict(list)
            for i in range(N):
                groups[key_of(i)] += [i * 7919 % 1009 - 504] if i % 11 else []
            for kind, factor in ("INT", 1), ("DOUBLE", 1), ("DECIMAL(18)", unit):
                value = f"CAST(if(id % 11 = 0, NULL, id * 7919 % 1009 - 504) * {factor} AS {kind})"
                figures = "sum(v) + 3 * min(v) + 5 * max(v) + 7 * count(v)"
                rows = f"SELECT k, {figures} f FROM (SELECT {key} k, {value} v FROM range({N})) GROUP BY k"
                total = sum(
                    (k + 1) * (factor * (sum(v) + 3 * min(v) + 5 * max(v)) + 7 * len(v)) for k, v in groups.items() if v
                )
                expected[f"SELECT sum((k + 1) * f) = {total} FROM ({rows})"] = [True]
        self.check(expected)

    def test_strings_that_a_join_repeats(self):
        """Neighbours may begin at one address and yet differ, in length or by being NULL."""
        names = "SELECT id, md5(CAST(id % 30000 AS STRING)) name FROM range(60000)"
        matches = "SELECT id DIV 6 id, id % 6 j FROM range(360000)"
        pairs = f"SELECT /*+ BROADCAST(m) */ * FROM ({names}) JOIN ({matches}) m USING (id)"
        sizes = {"name": [12], "substr(name, 1, 20 + j DIV 4)": [8, 4], "if(j < 5, name, NULL)": [10]}
        expected = {}
        for key, counts in sizes.items():
            groups = f"SELECT {key} k, count(*) n FROM ({pairs}) GROUP BY 1"
            expected[f"SELECT count(k), sum(n * n) FILTER (WHERE k IS NOT NULL), sum(n) FROM ({groups})"] = [
                30_000 * len(counts),
                30_000 * sum(n * n for n in counts),
                360_000,
            ]
        self.check(expected)

    def test_integers_of_any_spread_cross_the_exchange(self):
        expected = {}
        for low, step in (-(2**63), 127), (2**63 - 2**15 - 1, 2**15), (-(2**31), 2**31), (-(2**63), 2**63 - 1):
            groups = f"SELECT id, max({low}L + id % 2 * {step}L) m FROM range(100000) GROUP BY id"
            expected[f"SELECT count_if(m = {low}L + id % 2 * {step}L) FROM ({groups})"] = [100_000]
        large = f"SELECT id % 3, sum(CAST(id + {2**55} AS DECIMAL(18))) s FROM range(9000) GROUP BY 1"
        expected[f"SELECT sum(s) = {sum(range(2**55, 2**55 + 9000))} FROM ({large})"] = [True]
        self.check(expected)
