"""Random queries, in the SQL whose meaning Spark and DuckDB share, give DuckDB's rows.

N_QUERIES and SEED in the environment choose how many and which.
"""

import datetime
import json
import os
import random
import subprocess
import tempfile
import unittest
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

import duckdb

N_QUERIES, SEED = int(os.environ.get("N_QUERIES", "400")), int(os.environ.get("SEED", "1"))
QUERIES_PER_RUN = 100
TABLE_ROWS = {"t0": 0, "t1": 1, "t2": 12, "t3": 30, "t4": 70}
COLUMNS = {
    "i": ("int", "(n % 9 - 2)::INT"),
    "j": ("int", "(n % 25)::BIGINT"),
    "s": ("text", "['', 'a', 'ab', 'B', 'abc d', 'é', 'a long string, past sixteen bytes'][(1 + n % 7)::INT]"),
    "d": ("date", "DATE '2023-12-25' + (n % 12 * 9)::INT"),
    "m": ("money", "((n % 14)::INT * 0.5 - 1)::DECIMAL(7, 2)"),
}
LITERALS = {
    "int": ["0", "1", "3", "-1", "10"],
    "text": ["'a'", "'ab'", "''", "'b'"],
    "date": ["DATE '2024-01-12'", "DATE '2024-02-29'"],
    "money": ["1.50", "2.00", "0.25"],
}
# A template's fields name the kind of expression that goes there.
TEMPLATES = {
    "int": "({int} + {int})|({int} - {int})|({int} * 2)|({int} % 4)|abs({int})|length({text})|month({date})",
    "text": "upper({text})|({text} || {text})|substring({text}, 2, 3)|CAST({int} AS STRING)|trim({text})",
    "date": "({date} + 9)|last_day({date})",
    "money": "CAST({money} + {money} AS DECIMAL(12, 2))|CAST({int} AS DECIMAL(12, 2))|abs({money})",
}
SETTINGS = [
    [],
    ["spark.sql.autoBroadcastJoinThreshold=-1"],
    ["spark.sql.autoBroadcastJoinThreshold=300", "bcjoin.broadcast.keptSide=false"],
    ["spark.sql.adaptive.enabled=false"],
]


class Filler(dict):
    def __init__(self, make):
        super().__init__()
        self.make = make

    def __missing__(self, kind):
        return self.make(kind)


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.n_aliases = 0

    def column(self, kind, scope):
        return f"{self.rng.choice(scope)}.{self.rng.choice([c for c, (k, _) in COLUMNS.items() if k == kind])}"

    def kind(self):
        return self.rng.choice(["int", "int", *LITERALS])

    def value(self, kind, scope, depth=1):
        luck = self.rng.random()
        if depth == 0 or luck < 0.6:
            return self.column(kind, scope)
        inner = Filler(lambda k: self.value(k, scope, depth - 1))
        if luck < 0.85:
            return (
                self.rng.choice(TEMPLATES[kind].replace(" || ", " ~ ").split("|")).replace("~", "||").format_map(inner)
            )
        literal = self.rng.choice(LITERALS[kind])
        return self.rng.choice(
            [
                f"coalesce({inner[kind]}, {literal})",
                f"nullif({inner[kind]}, {literal})",
                f"CASE WHEN {self.test(scope, 0)} THEN {inner[kind]} ELSE {literal} END",
            ]
        )

    def comparison(self, left, right, operators=("=", "=", "=", "<", ">=", "<>", "IS NOT DISTINCT FROM")):
        kind = self.kind()
        return f"({self.value(kind, left)} {self.rng.choice(operators)} {self.value(kind, right)})"

    def test(self, scope, depth=1):
        kind, luck = self.kind(), self.rng.random()
        if depth and luck < 0.35:
            joined = f"({self.test(scope, depth - 1)} {self.rng.choice(['AND', 'OR'])} {self.test(scope, depth - 1)})"
            return self.rng.choice([joined, joined, f"(NOT {joined})"])
        value, literals = self.value(kind, scope, depth), LITERALS[kind]
        return self.rng.choice(
            [
                f"({value} {self.rng.choice(['=', '<', '>=', '<>'])} {self.rng.choice(literals)})",
                f"({value} {self.rng.choice(['IS NULL', 'IS NOT NULL'])})",
                f"({value} {self.rng.choice(['IN', 'NOT IN'])} ({', '.join(self.rng.sample(literals, 2))}))",
                f"({self.column('text', scope)} LIKE '{self.rng.choice(['a%', '%b%', '_', '%d'])}')",
                f"({self.column(kind, scope)} <= {self.column(kind, scope)})",
            ]
        )

    def table(self, depth):
        self.n_aliases += 1
        alias, luck = f"x{self.n_aliases}", self.rng.random()
        if depth == 0 or luck < 0.7:
            return f"{self.rng.choices(list(TABLE_ROWS), [1, 2, 9, 9, 6])[0]} {alias}", alias
        if luck < 0.8:
            operator = self.rng.choice(["UNION ALL", "UNION ALL", "UNION", "EXCEPT", "INTERSECT"])
            return f"({self.rows(0, 0)} {operator} {self.rows(0, 0)}) {alias}", alias
        if luck < 0.9:
            return f"({self.rows(depth - 1, 1)}) {alias}", alias
        source, inner = self.table(0)
        columns = f"i, count({inner}.j) AS j, max(s) AS s, min(d) AS d, max(m) AS m"
        return f"(SELECT {columns} FROM {source} GROUP BY i) {alias}", alias

    def join_condition(self, scope, alias):
        luck = self.rng.random()
        if luck < 0.1:
            return f"{self.comparison(scope, [alias], ['='])} OR {self.comparison(scope, [alias], ['='])}"
        if luck < 0.2:
            return f"{self.column('int', scope)} BETWEEN {alias}.i AND {alias}.j"
        more = [self.comparison(scope, [alias]), self.test([alias]), self.test(scope), self.test([*scope, alias])]
        first = self.comparison(scope, [alias], ["="] * 6 + ["<", "IS NOT DISTINCT FROM"])
        return " AND ".join([first, *self.rng.sample(more, self.rng.choice([0, 0, 1, 2]))])

    def subquery_test(self, scope):
        source, alias = self.table(0)
        kind = self.kind()
        correlation, negation = self.comparison(scope, [alias]), self.rng.choice(["", "NOT "])
        where = self.rng.choice(["", f"WHERE {self.test([alias])}", f"WHERE {correlation}"])
        equality = self.comparison(scope, [alias], ["="])
        return self.rng.choice(
            [
                f"{self.value(kind, scope)} {negation}IN (SELECT {self.value(kind, [alias])} FROM {source} {where})",
                f"{negation}EXISTS (SELECT 1 FROM {source} WHERE {correlation} AND {self.test([alias])})",
                f"{self.value(kind, scope)} < (SELECT max({self.value(kind, [alias])}) FROM {source})",
                f"{self.value('int', scope)} >= (SELECT count(*) FROM {source} WHERE {equality})",
            ]
        )

    def from_where(self, depth, n_joins):
        text, alias = self.table(depth)
        scope = [alias]
        for _ in range(n_joins):
            source, alias = self.table(depth)
            kind = self.rng.choice(["INNER", "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
            text += f" {kind} JOIN {source} ON {self.join_condition(scope, alias)}"
            scope += [] if kind in ("SEMI", "ANTI") else [alias]
        subquery, test = self.subquery_test(scope), self.test(scope)
        where = self.rng.choice(["TRUE", "TRUE", test, test, subquery, f"{subquery} OR {test}"])
        return f"FROM {text} WHERE {where}", scope

    def rows(self, depth, n_joins):
        source, scope = self.from_where(depth, n_joins)
        return f"SELECT {', '.join(f'{self.value(k, scope)} AS {c}' for c, (k, _) in COLUMNS.items())} {source}"

    def aggregate(self, scope):
        any_value, number = self.value(self.kind(), scope), self.value(self.rng.choice(["int", "money"]), scope)
        choices = ["count(*)", f"count({any_value})", f"count(DISTINCT {any_value})", f"sum({number})"]
        choices += [f"min({any_value})", f"max({any_value})", f"sum({number}) FILTER (WHERE {self.test(scope)})"]
        return self.rng.choice(choices)

    def query(self, number):
        source, scope = self.from_where(1, self.rng.choice([1, 1, 2, 2, 3]))
        hint = self.rng.choice(["BROADCAST", "MERGE", "SHUFFLE_HASH", None, None, None])
        items = [self.value(self.kind(), scope, 2) for _ in range(self.rng.randint(1, 3))]
        select, tail = self.rng.choice(["SELECT", "SELECT", "SELECT DISTINCT"]), ""
        if self.rng.random() < 0.45:
            items = list(dict.fromkeys(items[1:]))
            tail = f" GROUP BY {', '.join(str(2 + n) for n in range(len(items)))}" if items else ""
            tail += self.rng.choice(["", "", " HAVING count(*) > 1"])
            items += [self.aggregate(scope) for _ in range(self.rng.randint(1, 3))]
        if self.rng.random() < 0.25:
            order = ["ASC NULLS FIRST", "DESC NULLS LAST", "ASC NULLS LAST"]
            keys = ", ".join(f"c{n} {self.rng.choice(order)}" for n in range(len(items)))
            tail += f" ORDER BY {keys} LIMIT {self.rng.choice([1, 5, 50])} OFFSET {self.rng.choice([0, 0, 2])}"
        if hint:
            select = select.replace("SELECT", f"SELECT /*+ {hint}({self.rng.choice(scope)}) */")
        return f"{select} {number} AS q, {', '.join(f'{item} AS c{n}' for n, item in enumerate(items))} {source}{tail}"


def spelled(row):
    return tuple(str(value) if isinstance(value, Decimal | datetime.date) else value for value in row)


class RandomQueries(unittest.TestCase):
    def check_run(self, seed, folder):
        db = duckdb.connect(config={"threads": 1})
        for name, n_rows in TABLE_ROWS.items():
            # Each column draws its own n, and is NULL in a share of the rows that depends on the table.
            columns = ", ".join(
                f"(SELECT CASE WHEN n % 31 >= {(seed + n_rows + k) % 3 * 4} THEN {formula} END "
                f"FROM (SELECT (hash(r, {seed}, {k}, {n_rows}) % 100003)::BIGINT AS n)) AS {column}"
                for k, (column, (_, formula)) in enumerate(COLUMNS.items())
            )
            db.execute(f"CREATE TABLE {name} AS SELECT {columns} FROM range({n_rows}) t(r)")
            db.execute(f"COPY {name} TO '{folder}/{name}.parquet'")
        generator, queries = Generator(seed), []
        while len(queries) < QUERIES_PER_RUN:
            sql = generator.query(len(queries))
            try:
                queries.append((sql, Counter(map(spelled, db.execute(sql).fetchall()))))
            except duckdb.NotImplementedException:
                continue
        (folder / "queries.sql").write_text(";\n".join(sql for sql, _ in queries))
        options = [f"--table={name}={folder}/{name}.parquet" for name in TABLE_ROWS]
        options += [f"--conf={setting}" for setting in SETTINGS[seed % len(SETTINGS)]]
        command = [os.environ["BCJOIN"], *options, "--format", "jsonl", "-f", folder / "queries.sql"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
        self.assertEqual(done.returncode, 0, f"seed {seed}: {done.stderr[-1500:]}")
        answers = defaultdict(Counter)
        for line in done.stdout.splitlines():
            row = tuple(json.loads(line).values())
            answers[row[0]][row] += 1
        for number, (sql, rows) in enumerate(queries):
            self.assertEqual((answers[number] - rows, rows - answers[number]), ({}, {}), f"seed {seed}: {sql}")

    def test_agree_with_duckdb(self):
        for run in range(N_QUERIES // QUERIES_PER_RUN):
            with self.subTest(run=run), tempfile.TemporaryDirectory() as folder:
                self.check_run(SEED * 1000 + run, Path(folder))
