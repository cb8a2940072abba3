"""Several threads give what one gives, on files large enough to keep them all busy. Meant for ThreadSanitizer too."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BCJOIN = os.path.abspath(os.environ["BCJOIN"])
N_FILES, ROWS_PER_FILE, N_KEYS, N_THREADS = 6, 50_000, 140_000, 4
FACT = f"id, id * 7919 % {N_KEYS + 999} k, 'key ' || id * 31 % {N_KEYS} s, cast(id / 8 AS DECIMAL(9,2)) price"
DIMENSION = "id k, id * 1000003 sparse, 'key ' || id s, id % 5000 repeated, 'a name of some length ' || id % 700 name"
TABLES = ["-t", "f=facts", "-t", "d=dimension.csv"]


class Threads(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        for part in range(N_FILES):
            ids = f"range({part * ROWS_PER_FILE}, {(part + 1) * ROWS_PER_FILE})"
            cls.bcjoin(f"SELECT {FACT} FROM {ids}", "-o", f"facts/{part}.parquet")
        cls.bcjoin(f"SELECT {DIMENSION} FROM range({N_KEYS})", "-o", "dimension.csv")

    @classmethod
    def bcjoin(cls, sql, *options, n_threads=N_THREADS):
        command = [BCJOIN, "--threads", str(n_threads), "--metrics", "m.json", *options, "-e", sql]
        done = subprocess.run(command, cwd=cls.folder, capture_output=True, text=True, timeout=300, check=False)
        assert done.returncode == 0, done.stderr
        assert json.loads((cls.folder / "m.json").read_text())["placement"][0]["threads"] == n_threads
        return done.stdout

    def digest(self, sql, *options, **how):
        answer = self.bcjoin(f"SELECT count(*), sum(xxhash64(a, b) % 1000003) FROM ({sql}) t(a, b)", *options, **how)
        self.assertNotRegex(answer, "\n0,")
        return answer

    def check(self, *queries):
        for sql in queries:
            with self.subTest(sql):
                self.assertEqual(self.digest(sql, *TABLES), self.digest(sql, *TABLES, n_threads=1))

    def test_each_kind_of_key(self):
        conditions = ["f.k = d.k", "f.k * 1000003 = sparse", "f.s = d.s", "f.k = repeated", "f.k = d.k AND f.s <> d.s"]
        conditions.append("f.k = d.k AND f.k % 5000 = repeated")
        self.check(*(f"SELECT /*+ BROADCAST(d) */ id, name FROM f JOIN d ON {each}" for each in conditions))

    def test_a_broadcast_side_whose_matches_are_marked(self):
        self.check("SELECT /*+ BROADCAST(d) */ id, name FROM f FULL JOIN d ON f.k = d.k AND id % 4 = 0")

    def test_aggregates(self):
        self.check(
            "SELECT name, sum(price) FROM f JOIN d USING (k) GROUP BY 1",
            "SELECT k, max(s) FROM f GROUP BY 1",
            "SELECT s, count(DISTINCT k) FROM f GROUP BY 1",
        )

    def test_seeded_random_values_in_a_row_group_that_threads_could_share(self):
        self.bcjoin("SELECT id FROM range(120000)", "-o", "one.parquet", n_threads=1)
        for sql in "SELECT id, rand(3) FROM o", "SELECT id, 0 FROM o TABLESAMPLE (10 PERCENT) REPEATABLE (3)":
            table = "-t", "o=one.parquet"
            self.assertEqual(self.digest(sql, *table), self.digest(sql, *table, n_threads=1))

    def test_sorts(self):
        for end in "", "LIMIT 500":
            sql = f"SELECT id FROM f ORDER BY s, id {end}"
            self.assertTrue(self.bcjoin(sql, *TABLES) == self.bcjoin(sql, *TABLES, n_threads=1), sql)

    def test_a_row_group_whose_dictionaries_are_shared_and_then_given_up(self):
        rows = "SELECT 'a ' || id % 20000 a, 'b ' || if(id < 150000, id % 20000, id) b FROM range(400000)"
        self.bcjoin(rows, "-o", "group.parquet", n_threads=1)
        self.assertEqual(self.digest("SELECT * FROM g", "-t", "g=group.parquet"), self.digest(rows))

    def test_extremes_that_come_late(self):
        values = "SELECT nullif(id % 1000 + if(id = 290001, 7000, 0) - if(id = 200007, 9000, 0), 0) v FROM f"
        sql = f"SELECT min(v), max(v), min(int(v)), max(int(v)), min(nullif(v, -8993)) FROM ({values})"
        self.assertEqual(self.bcjoin(sql, *TABLES).split()[-1], "-8993,7001,-8993,7001,1")

    def test_spills(self):
        sql = "SELECT /*+ SHUFFLE_HASH(y) */ x.s || y.id, max(y.s) FROM f x JOIN f y USING (id) GROUP BY 1"
        spilled = self.digest(sql, *TABLES, "--memory-limit", "24MB", "--temp-dir", ".")
        self.assertGreater(json.loads((self.folder / "m.json").read_text())["placement"][0]["spilled_bytes"], 0)
        self.assertEqual(spilled, self.digest(sql, *TABLES, n_threads=1))

    def test_writers(self):
        sql = "SELECT id, name FROM f JOIN d USING (k)"
        expected = self.digest(sql, *TABLES, n_threads=1)
        for place in "out.parquet", "out.csv", "parts/", "parts.csv/":
            with self.subTest(place):
                self.bcjoin(sql, *TABLES, "-o", place)
                self.assertEqual(self.digest("SELECT bigint(id), name FROM o", "-t", f"o={place}"), expected)
