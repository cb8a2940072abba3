"""Random aggregates and window functions give DuckDB's rows: in memory, spilling, on three ranks and without shortcuts.

N_QUERIES and SEED in the environment choose how many and which.
"""

import json
import math
import os
import random
import shlex
import subprocess
import tempfile
import unittest
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import duckdb

N_QUERIES, SEED = int(os.environ.get("N_QUERIES", "60")), int(os.environ.get("SEED", "1"))
COLUMNS = {
    "few": "(n % 3)::INT",
    "more": "(n % 41 - 9)::BIGINT",
    "many": "(n % 20011)::INT",
    "word": "['', 'a', 'ab', 'B', 'é', 'a long string, past sixteen bytes', 'a long string, too'][(1 + n % 7)::INT]",
    "day": "DATE '2023-12-25' + (n % 50 * 3)::INT",
    "money": "((n % 140)::INT * 0.25 - 9)::DECIMAL(7, 2)",
    "wide": "((n % 999)::HUGEINT * 10000000000000000000 - 7)::DECIMAL(26, 0)",
    "ratio": "((n % 1000) / 8 - 30)::DOUBLE",
}
NUMBERS, KEYS = ["few", "more", "many", "money", "ratio"], list(COLUMNS)
# Each is in Spark's spelling and, where that differs, DuckDB's.
ADDITIVE = [
    "count(*)", "count({any})", "sum({number})", "sum(wide)", "min({any})", "max({any})", "avg(ratio)", "avg(more)",
    "bit_and(more)", "bit_or(few)", "bit_xor(many)", "bool_or(more > 25)", "max_by(coalesce(word, 'x'), id)",
    "var_pop(ratio)", "stddev_samp(more)", "covar_pop(ratio, many)", "regr_sxy(ratio, more)",
    "regr_avgx(ratio, more)", "sum({number}) FILTER (WHERE few = 1)",
]  # fmt: skip
HOLISTIC = [
    "median(ratio)",
    "percentile(many, 0.9)|quantile_cont(many, 0.9)",
    "percentile_approx(more, 0.25)|quantile_disc(more, 0.25)",
    "size(collect_set({any}))|coalesce(len(list_distinct(list({any}) #)), 0)",
    "size(collect_list(word))|count(word)",
]
OF_GROUPS = [
    "count(DISTINCT {any})",
    "sum(DISTINCT {number})",
    "first({any})|first({any} ORDER BY id)",
    "last({any}, true)|last({any} ORDER BY id) FILTER (WHERE {any} IS NOT NULL)",
    "listagg(word, '/')|string_agg(word, '/' ORDER BY id)",
    "listagg(word) WITHIN GROUP (ORDER BY day DESC, id)|string_agg(word, '' ORDER BY day DESC, id)",
    "percentile_cont(0.3) WITHIN GROUP (ORDER BY ratio DESC)|quantile_cont(ratio, 0.7)",
]


class Generator:
    """Writes each query twice, for bcjoin and for DuckDB."""

    def __init__(self, seed, n_rows):
        self.rng, self.is_small = random.Random(seed), n_rows < 1000

    def call(self, templates, over=""):
        template = self.rng.choice(templates).format(any=self.rng.choice(KEYS), number=self.rng.choice(NUMBERS))
        ours, theirs = template.split("|")[0], template.split("|")[-1]
        ours = f"{ours[:-1]} {over})" if ours.startswith("size(") else f"{ours} {over}"
        return ours, theirs.replace("#", over) if "#" in theirs else f"{theirs} {over}"

    def order(self, *keys):
        ways = ["ASC NULLS FIRST", "ASC NULLS LAST", "DESC NULLS FIRST", "DESC NULLS LAST"]
        return "ORDER BY " + ", ".join(f"{key} {self.rng.choice(ways)}" for key in keys)

    def frame(self, unit, offsets):
        low, high = sorted(self.rng.choices(offsets, k=2))
        edges = [f"{-n} PRECEDING" if n < 0 else f"{n} FOLLOWING" if n else "CURRENT ROW" for n in (low, high)]
        start = self.rng.choice([edges[0], edges[0], "UNBOUNDED PRECEDING"])
        return f"{unit} BETWEEN {start} AND {self.rng.choice([edges[1], edges[1], 'UNBOUNDED FOLLOWING'])}"

    def window_call(self, partition):
        with_ties = f"{partition} {self.order(self.rng.choice(KEYS))}"
        total = f"{partition} {self.order(self.rng.choice(KEYS), 'id')}"
        by_rows = f"{total} {self.frame('ROWS', [-700, -20, -3, -1, 0, 1, 2, 30, 5000])}"
        by_range = f"{partition} {self.order(self.rng.choice(NUMBERS))} {self.frame('RANGE', [-40, -2, 0, 1, 7])}"
        nulls, n = self.rng.choice(["", "IGNORE NULLS"]), self.rng.choice([1, 2, 9])
        picks = [f"{name}({{any}}{more}) {nulls}|{name}({{any}}{more} {nulls})" for name, more in
                 [("first_value", ""), ("last_value", ""), ("nth_value", f", {n}")]]  # fmt: skip
        shifts = [f"{name}({args}) {nulls}|{name}({args} {nulls})" for name in ("lag", "lead")
                  for args in (f"{{any}}, {n}", f"more, {n}, few")]  # fmt: skip
        templates, over = self.rng.choice([
            (["rank()", "dense_rank()", "percent_rank()", "cume_dist()"], with_ties),
            (["row_number()", "ntile(7)", *shifts], total),
            (picks, by_rows),
            (ADDITIVE, self.rng.choice([by_rows, by_range])),
            (ADDITIVE, self.rng.choice([by_rows, by_range, with_ties, partition])),
            (HOLISTIC, self.rng.choice([by_rows, by_range, partition]) if self.is_small else "PARTITION BY many"),
        ])  # fmt: skip
        return self.call(templates, f"OVER ({over})")

    def window_query(self):
        keys = ", ".join(self.rng.sample(KEYS, self.rng.choice([0, 1, 1, 2])))
        partition = keys and f"PARTITION BY {keys}"
        if self.rng.random() < 0.25:
            name = self.rng.choice(["row_number", "rank", "dense_rank"])
            order = self.order(self.rng.choice(KEYS), *["id"] * (name == "row_number"))
            ranked = f"SELECT id, word, {name}() OVER ({partition} {order}) AS r FROM t"
            return [f"SELECT * FROM ({ranked}) WHERE r {self.rng.choice(['= 1', '<= 3', '< 40'])}"] * 2
        calls = [self.window_call(partition) for _ in range(self.rng.randint(1, 3))]
        sample = "" if self.is_small else "WHERE id % 97 < 2"
        return [
            f"SELECT * FROM (SELECT id, {', '.join(f'{call} AS c{n}' for n, call in enumerate(side))} FROM t) {sample}"
            for side in zip(*calls, strict=True)
        ]

    def group_query(self):
        keys = self.rng.sample([key for key in KEYS if self.is_small or key != "many"], self.rng.choice([0, 1, 1, 2]))
        listed = ", ".join(keys)
        group_by = self.rng.choice([listed, listed, f"ROLLUP ({listed})", f"CUBE ({listed})"]) if keys else ""
        if "(" in group_by:
            keys += [f"grouping({key})" for key in keys]
            group_by += " HAVING count(*) > 0"  # DuckDB has a total of no rows, and Spark has not
        calls = [self.call(self.rng.choice([ADDITIVE, HOLISTIC, OF_GROUPS])) for _ in range(self.rng.randint(1, 4))]
        return [
            f"SELECT {', '.join(f'{item} AS c{n}' for n, item in enumerate([*keys, *side]))} FROM t "
            + (group_by and f"GROUP BY {group_by}")
            for side in zip(*calls, strict=True)
        ]


def comparable(value):
    """Numbers and their text alike, since decimals are written as strings."""
    if value is None:
        return 0, 0
    try:
        return 1, float(value if isinstance(value, bool) else Decimal(str(value)))
    except ArithmeticError:
        return 2, str(value)


def is_close(ours, theirs):
    return ours == theirs or (ours[0] == theirs[0] == 1 and math.isclose(ours[1], theirs[1], abs_tol=1e-5))


class AgreesWithDuckDB(unittest.TestCase):
    def check(self, seed, n_rows, n_queries, options=(), ranks=1):
        seed += 1000 * SEED
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        path = Path(folder.name) / "t.parquet"
        db = duckdb.connect(config={"threads": 1})
        columns = ", ".join(
            f"(SELECT CASE WHEN n % 31 >= {(seed + k) % 3 * 4} THEN {formula} END "
            f"FROM (SELECT (hash(r, {seed}, {k}) % 1000003)::BIGINT AS n)) AS {column}"
            for k, (column, formula) in enumerate(COLUMNS.items())
        )
        db.execute(f"CREATE TABLE t AS SELECT r AS id, {columns} FROM range({n_rows}) t(r) ORDER BY r")
        db.execute(f"COPY t TO '{path}' (ROW_GROUP_SIZE 8192)")
        generator = Generator(seed, n_rows)
        queries = [(generator.window_query if n % 2 else generator.group_query)() for n in range(n_queries)]
        script = ";\n".join(f"SELECT {n} AS q, * FROM ({ours})" for n, (ours, _) in enumerate(queries))
        launcher = [*shlex.split(os.environ["MPIRUN"]), "-n", str(ranks)] if ranks > 1 else []
        command = [*launcher, os.environ["BCJOIN"], f"--table=t={path}", *options, "--format=jsonl", "-e", script]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
        self.assertEqual(done.returncode, 0, f"seed {seed}: {done.stderr[-1500:]}")
        answers = defaultdict(list)
        for line in done.stdout.splitlines():
            number, *row = json.loads(line).values()
            answers[number].append([*map(comparable, row)])
        for number, (ours, theirs) in enumerate(queries):
            with self.subTest(seed=seed, sql=ours):
                expected = sorted([*map(comparable, row)] for row in db.execute(theirs).fetchall())
                self.assertEqual(len(answers[number]), len(expected))
                for found, wanted in zip(sorted(answers[number]), expected, strict=True):
                    self.assertTrue(all(map(is_close, found, wanted)), f"{found} is not {wanted}")

    def test_small_tables(self):
        for seed, n_rows in enumerate([0, 1, 25, 300]):
            self.check(seed, n_rows, N_QUERIES)

    def test_spilling(self):
        self.check(10, 60000, N_QUERIES // 5, ["--memory-limit=32MB", "--threads=4"])

    def test_three_ranks(self):
        self.check(20, 20000, N_QUERIES // 5, ["--threads=2"], ranks=3)

    def test_without_shortcuts(self):
        self.check(30, 10000, N_QUERIES // 5, ["--conf=bcjoin.fastPaths.disabled=all"])
