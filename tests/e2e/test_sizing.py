"""The choice between broadcast and shuffle, the guard, reuse, and what a join says about its keys."""

import json
import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

DIMENSION = "CREATE TEMPORARY VIEW dim AS SELECT id * 1000003 AS k, id % 10 AS v FROM range(200000)"
JOIN = "count(*) AS n, sum(v) AS total FROM range(600000) f JOIN dim ON f.id * 1000003 = dim.k"
HINTED, ANSWER = f"SELECT /*+ BROADCAST(dim) */ {JOIN}", "n,total\n200000,900000\n"


class Sizing(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_sql(self, *statements, options=(), ranks=1, status=0):
        launcher = [*shlex.split(os.environ["MPIRUN"]), "-n", str(ranks)] if ranks > 1 else []
        script = ";".join([DIMENSION, *statements])
        command = [*launcher, os.environ["BCJOIN"], *options, "--metrics", self.folder / "m.json", "-e", script]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def metrics(self):
        return json.loads((self.folder / "m.json").read_text())

    def joins(self):
        return [join for query in self.metrics()["queries"] for join in query["joins"]]

    def test_what_fits_is_broadcast_without_a_hint(self):
        done = self.run_sql(f"SELECT {JOIN}", ranks=2)
        self.assertEqual((done.stdout, done.stderr), (ANSWER, ""))
        (join,) = self.joins()
        self.assertEqual((join["operator"], join["build_rows"], join["copies"]), ("BroadcastHashJoin", 200000, 1))

    def test_what_does_not_fit_is_shuffled_and_warns_only_if_hinted(self):
        for sql, n_warnings in ((f"SELECT {JOIN}", 0), (HINTED, 1)):
            done = self.run_sql("SET bcjoin.broadcast.memoryFraction=0.01", sql, options=["--memory-limit", "64MB"])
            self.assertEqual((done.stdout, done.stderr.count("too large to broadcast")), (ANSWER, n_warnings))
            self.assertEqual(self.joins()[0]["operator"], "ShuffledHashJoin")

    def test_the_measured_size_decides_and_not_the_estimate(self):
        threshold = "SET spark.sql.autoBroadcastJoinThreshold=100KB"
        self.run_sql(threshold, f"SELECT {JOIN} WHERE dim.k < 1000003000")
        self.assertEqual(self.joins()[0]["operator"], "BroadcastHashJoin")
        wide = "(SELECT id AS k, repeat('x', 5000) AS text FROM range(1000)) wide ON f.id = wide.k"
        self.run_sql(threshold, f"SELECT max(text) AS t FROM range(600000) f JOIN {wide}")
        self.assertEqual(self.joins()[0]["operator"], "SortMergeJoin")

    def test_the_guard_falls_back(self):
        for setting in ("maxRows=199999", "maxBytes=1MB"):
            done = self.run_sql(f"SET bcjoin.broadcast.{setting}", HINTED, ranks=3)
            self.assertEqual((done.stdout, done.stderr.count("warning:")), (ANSWER, 1))
            self.assertIn(setting.split("=")[0], done.stderr)

    def test_the_guard_fails_before_the_fact_side_is_read(self):
        settings = ["SET bcjoin.broadcast.maxRows=1000", "SET bcjoin.broadcast.onTooLarge=fail"]
        poisoned = HINTED.replace("f.id * 1000003", "f.id DIV (f.id - f.id)")
        done = self.run_sql(*settings, poisoned, ranks=2, status=1)
        self.assertRegex(done.stderr, r'"dim" is too large to broadcast: it has 200000 rows .* is 1000\n')
        self.assertNotIn("by zero", done.stderr)

    def test_resident_relations_share_one_allowance(self):
        options = ["--memory-limit", "100MB", "--conf", "bcjoin.broadcast.memoryFraction=0.04"]
        other = "(SELECT id * 1000033 AS k, id % 7 AS w FROM range(200000)) other ON f.id * 1000033 = other.k"
        self.run_sql(f"SELECT {JOIN.replace('sum(v)', 'sum(v + w)')} JOIN {other}", options=options)
        self.assertEqual(sorted(join["operator"] for join in self.joins()), ["BroadcastHashJoin", "ShuffledHashJoin"])

    def test_one_build_side_is_built_once_in_a_query(self):
        twice = "range(600000) f JOIN dim a ON f.id * 1000003 = a.k JOIN dim b ON (f.id + 1) * 1000003 = b.k"
        done = self.run_sql(f"SELECT /*+ BROADCAST(a, b) */ sum(a.v * 10 + b.v) AS n FROM {twice}", ranks=2)
        self.assertEqual(done.stdout, f"n\n{sum(i % 10 * 10 + (i + 1) % 10 for i in range(199999))}\n")
        self.assertEqual(sorted(join["reused"] for join in self.joins()), [False, True])

    def test_a_cached_table_keeps_its_relation(self):
        done = self.run_sql(HINTED, "CACHE TABLE dim", HINTED, HINTED, "UNCACHE TABLE dim", HINTED, ranks=2)
        self.assertEqual(done.stdout, ANSWER * 4)
        self.assertEqual([join["reused"] for join in self.joins()], [False, False, True, False])

    def test_duplicates_and_unmatched_rows_are_counted(self):
        for hint in ("BROADCAST", "SHUFFLE_HASH"):
            sql = f"SELECT /*+ {hint}(dim) */ count(*) AS n FROM range(25) f LEFT JOIN dim ON f.id = dim.v"
            self.run_sql(sql, ranks=2)
            (join,) = self.joins()
            counts = [
                join[key] for key in ("duplicate_build_keys", "probe_rows", "unmatched_probe_rows", "output_rows")
            ]
            self.assertEqual(counts, [199990, 25, 15, 200015], hint)

    def test_duplicate_keys_can_be_forbidden(self):
        for hint in ("BROADCAST", "SHUFFLE_HASH"):
            join = "range(9) f JOIN VALUES ('1'), ('7'), ('3'), ('7') AS d(k) ON CAST(f.id AS STRING) = d.k"
            done = self.run_sql(
                "SET bcjoin.join.duplicateKeys=fail", f"SELECT /*+ {hint}(d) */ * FROM {join}", status=1
            )
            self.assertIn('duplicate join keys, such as "7"', done.stderr)
        self.assertEqual(self.run_sql("SET bcjoin.join.duplicateKeys=fail", HINTED).stdout, ANSWER)

    def test_an_outer_join_that_matches_nothing_shows_keys(self):
        join = "VALUES ('007'), ('008') AS f(k) LEFT JOIN VALUES ('7'), ('8') AS d(k) ON f.k = d.k"
        for ranks in (1, 3):
            done = self.run_sql(f"SELECT f.k, d.k FROM {join}", ranks=ranks)
            self.assertEqual(done.stderr.count("matched none"), 1)
            self.assertIn('"007", "008"', done.stderr)
            self.assertIn('"7", "8"', done.stderr)

    def test_memory_does_not_grow_with_the_fact_side(self):
        peaks = []
        for n_rows in ("600000", "6000000"):
            self.run_sql(HINTED.replace("600000", n_rows), options=["--threads", "1"])
            peaks.append(self.metrics()["placement"][0]["peak_bytes"])
        self.assertLess(peaks[1], 1.2 * peaks[0])

    def test_a_heavy_key_stays_where_it_is(self):
        heavy = "range(3000000) f JOIN dim ON if(f.id % 10 = 0, f.id % 200000, 7) * 1000003 = dim.k"
        done = self.run_sql(f"SELECT /*+ SHUFFLE_HASH(dim) */ sum(v) AS n FROM {heavy}", ranks=2)
        self.assertEqual(done.stdout, f"n\n{2700000 * 7}\n")
        self.assertLess(self.joins()[0]["shuffled_bytes"], 6_000_000)
