"""Random tables and joins under every strategy, on 1 to 4 ranks, against a nested loop in Python."""

import datetime
import itertools
import json
import math
import operator
import os
import random
import shlex
import subprocess
import tempfile
import unittest
from collections import Counter, defaultdict
from decimal import Decimal

SEED = int(os.environ.get("SEED", "1"))
DAY = datetime.date(1969, 12, 25)
# Per type: the n-th value as SQL, and as something that Python compares as Spark does.
KEYS = {
    "BOOLEAN": lambda n: (str(n % 2 == 0), n % 2 == 0),
    "TINYINT": lambda n: (str(n * 6 - 128), n),
    "INT": lambda n: (str(n * 100_000_007 - 2**31), n),
    "BIGINT": lambda n: (str(-(2**63) if n == 0 else 2**63 - 1 if n > 38 else n << 32), min(n, 39)),
    "DECIMAL(9,2)": lambda n: (str(Decimal(n - 3) / 4), n),
    "DECIMAL(38,1)": lambda n: (str((n - 3) * 2**64), n),
    "FLOAT": lambda n: (str(n / 8 - 1), n),
    "DOUBLE": lambda n: [("-0.0", 0), ("0.0", 0), ("NaN", math.inf), ("Infinity", 1e9)][n] if n < 4 else (str(n), n),
    "DATE": lambda n: (str(DAY + datetime.timedelta(n)), n),
    "TIMESTAMP": lambda n: (f"1969-12-31 23:59:59.{n:06}", n),
    "STRING": lambda n: ("long shared prefix " * (n % 3) + "x" * (n // 3),) * 2,
    "BINARY": lambda n: ("b" * n,) * 2,
}
JOINS = ["INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI"]
HINTS = [
    "",
    "BROADCAST(a)",
    "BROADCAST(b)",
    "SHUFFLE_HASH(a)",
    "SHUFFLE_HASH(b)",
    "MERGE(a)",
    "SHUFFLE_REPLICATE_NL(a)",
]


def known(*values):
    return None not in values


def equal(x, y):
    return known(x, y) and x == y


CONDITIONS = {
    "a.k = b.k": lambda a, b: equal(a["k"], b["k"]),
    "a.k <=> b.k": lambda a, b: a["k"] == b["k"],
    "a.k = b.k AND a.v = b.v": lambda a, b: equal(a["k"], b["k"]) and equal(a["v"], b["v"]),
    "a.k <=> b.k AND a.v <=> b.v": lambda a, b: (a["k"], a["v"]) == (b["k"], b["v"]),
    "a.k = b.k AND (a.id + b.id) % 3 > 0": lambda a, b: equal(a["k"], b["k"]) and (a["id"] + b["id"]) % 3 > 0,
    "a.k = b.k AND a.id BETWEEN b.v AND b.id": lambda a, b: (
        equal(a["k"], b["k"]) and known(b["v"]) and b["v"] <= a["id"] <= b["id"]
    ),
    "a.k = b.k OR a.v = b.id": lambda a, b: equal(a["k"], b["k"]) or equal(a["v"], b["id"]),
    "a.k < b.k": lambda a, b: known(a["k"], b["k"]) and a["k"] < b["k"],
    "a.v <= b.id AND b.v < a.id AND a.k >= b.k": lambda a, b: (
        known(a["v"], b["v"], a["k"], b["k"]) and a["v"] <= b["id"] and b["v"] < a["id"] and a["k"] >= b["k"]
    ),
}


def make_table(rng, name, key_type):
    n_rows, n_keys, null_share = rng.choice([0, 1, 7, 25, 40]), rng.choice([2, 9, 41]), rng.choice([0, 0.2, 0.2, 1])
    ordinals = rng.choice(
        [
            rng.sample(range(41), n_rows),
            [rng.randrange(n_keys) for _ in range(n_rows)],
            [int(n_keys * rng.random() ** 5) for _ in range(n_rows)],
        ]
    )
    rows, cells = [], ["(-1, '', 0)"]
    for number, ordinal in enumerate(ordinals):
        text, key = (None, None) if rng.random() < null_share else KEYS[key_type](ordinal)
        rows.append({"id": number, "k": key, "v": rng.choice([None, *range(6)])})
        cells.append(f"({number}, {text!r}, {rows[-1]['v']})".replace("None", "NULL"))
    values = f"(SELECT * FROM VALUES {', '.join(cells)} AS t(id, k, v) WHERE id >= 0 LIMIT 99)"
    return rows, f"CREATE OR REPLACE TEMPORARY VIEW {name} AS SELECT id, CAST(k AS {key_type}) AS k, v FROM {values}"


COMPARISONS = {"<": operator.lt, "<=": operator.le}


def make_periods(rng, key_type):
    """Each group's periods touch or leave gaps. Some are empty or lack an end, and a few tables have an overlap."""
    values = sorted((KEYS[key_type](n) for n in range(41)), key=lambda value: value[1])
    rows = []
    for group in range(rng.choice([1, 3])):
        for start, end in itertools.pairwise(sorted(rng.sample(range(41), 9))):
            ends = [values[start], values[end - rng.choice([0, 0, 1])]]
            rows.append((group, *(value if rng.random() < 0.95 else (None, None) for value in ends)))
    rows += [(0, values[10], values[30])] * (rng.random() < 0.2)
    rng.shuffle(rows)
    cells = ", ".join(f"({n}, {v}, {low[0]!r}, {high[0]!r})" for n, (v, low, high) in enumerate(rows))
    columns = f"id, v, CAST(low AS {key_type}) AS low, CAST(high AS {key_type}) AS high"
    view = f"CREATE OR REPLACE TEMPORARY VIEW b AS SELECT {columns} FROM VALUES {cells} AS t(id, v, low, high)"
    return [(v, low[1], high[1]) for v, low, high in rows], view.replace("None", "NULL")


def reference(kind, left, right, pairs):
    """The pairs of ids that the join gives, from those that satisfy its condition."""
    lone_left = [(a, None) for a in set(left) - {a for a, _ in pairs}]
    lone_right = [(None, b) for b in set(right) - {b for _, b in pairs}]
    if kind == "LEFT SEMI":
        return list({(a, None) for a, _ in pairs})
    if kind == "LEFT ANTI":
        return lone_left
    return pairs + lone_left * (kind in ("LEFT", "FULL")) + lone_right * (kind in ("RIGHT", "FULL"))


def right_id(kind):
    return "CAST(NULL AS INT)" if " " in kind else "b.id"


def run(statements, n_ranks, *options):
    """The rows of each query, by the number in its first column."""
    with tempfile.NamedTemporaryFile("w", suffix=".sql") as script:
        script.write(";\n".join(statements))
        script.flush()
        launcher = [*shlex.split(os.environ["MPIRUN"]), "-n", str(n_ranks)] if n_ranks > 1 else []
        command = [*launcher, os.environ["BCJOIN"], *options, "--format", "jsonl", "-f", script.name]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    if done.returncode:
        raise AssertionError(done.stderr[-2000:])
    answers = defaultdict(Counter)
    for line in done.stdout.splitlines():
        number, *row = json.loads(line).values()
        answers[number][tuple(row)] += 1
    return answers


class JoinProperties(unittest.TestCase):
    def check_small_tables(self, n_ranks, n_tables, n_joins):
        rng = random.Random(SEED * 10 + n_ranks)
        statements, expected = [], []
        for key_type in itertools.islice(itertools.cycle(rng.sample(list(KEYS), len(KEYS))), n_tables):
            (left, make_left), (right, make_right) = make_table(rng, "a", key_type), make_table(rng, "b", key_type)
            statements += [make_left, make_right]
            for _ in range(n_joins):
                kind, condition = rng.choice(JOINS), rng.choice(list(CONDITIONS))
                pairs = [(a["id"], b["id"]) for a in left for b in right if CONDITIONS[condition](a, b)]
                rows = Counter(reference(kind, range(len(left)), range(len(right)), pairs))
                for hint in HINTS:
                    select = f"SELECT /*+ {hint} */" if hint else "SELECT"
                    query = f"{select} {len(expected)} AS q, a.id AS x, {right_id(kind)} AS y"
                    statements.append(f"{query} FROM a {kind} JOIN b ON {condition}")
                    expected.append((rows, f"{make_left};\n{make_right};\n{statements[-1]}"))
        answers = run(statements, n_ranks)
        for number, (rows, script) in enumerate(expected):
            self.assertEqual(answers[number], rows, script)

    def test_alone(self):
        self.check_small_tables(1, 48, 8)

    def test_on_two_ranks(self):
        self.check_small_tables(2, 12, 2)

    def test_on_three_ranks(self):
        self.check_small_tables(3, 12, 1)

    def test_on_four_ranks(self):
        self.check_small_tables(4, 12, 1)

    def test_points_among_periods(self):
        rng = random.Random(SEED)
        statements, expected = [], []
        for key_type in [*KEYS] * 3:
            (left, make_left), (right, make_right) = make_table(rng, "a", key_type), make_periods(rng, key_type)
            statements += [make_left, make_right]
            for first, second, is_keyed in itertools.product(COMPARISONS, COMPARISONS, [False, True]):
                pairs = [
                    (a["id"], number)
                    for a in left
                    for number, (v, low, high) in enumerate(right)
                    if known(a["k"], low, high) and (a["v"] == v or not is_keyed)
                    if COMPARISONS[first](low, a["k"]) and COMPARISONS[second](a["k"], high)
                ]
                kind, hint = rng.choice(JOINS), rng.choice(["BROADCAST(b)", "BROADCAST(b)", "SHUFFLE_HASH(b)"])
                condition = f"b.low {first} a.k AND a.k {second} b.high" + " AND a.v = b.v" * is_keyed
                columns = f"{len(expected)} AS q, a.id AS x, {right_id(kind)} AS y"
                statements.append(f"SELECT /*+ {hint} */ {columns} FROM a {kind} JOIN b ON {condition}")
                rows = Counter(reference(kind, range(len(left)), range(len(right)), pairs))
                expected.append((rows, f"{make_left};\n{make_right};\n{statements[-1]}"))
        answers = run(statements, 1)
        for number, (rows, script) in enumerate(expected):
            self.assertEqual(answers[number], rows, script)

    def test_many_batches_of_which_few_rows_match(self):
        """Close keys make a bitmap and distant ones a table, and both then test the keys first."""
        n_left, n_right = 200_000, 6000
        statements, expected = [], []
        for stride, n_copies, kind in itertools.product([1, 1_000_003], [1, 2], JOINS):
            matches = [(a, a * 7 % 50_000 // 8 * n_copies) for a in range(n_left) if a * 7 % 50_000 % 8 == 0]
            pairs = [(a, b + copy) for a, b in matches for copy in range(n_copies) if b < n_right]
            rows = reference(kind, range(n_left), range(n_right), pairs)
            columns = f"{len(expected)} AS q, count(*) AS n, sum(coalesce(a.id, 0) * 3 + coalesce({right_id(kind)}, 0))"
            join = f"range({n_left}) a {kind} JOIN range({n_right}) b"
            condition = f"a.id * 7 % 50000 * {stride} = b.id DIV {n_copies} * 8 * {stride}"
            statements.append(f"SELECT /*+ BROADCAST(b) */ {columns} FROM {join} ON {condition}")
            expected.append((len(rows), sum((a or 0) * 3 + (b or 0) for a, b in rows)))
        answers = run(statements, 1, "--threads", "3")
        for number, totals in enumerate(expected):
            self.assertEqual(answers[number], Counter([totals]), statements[number])

    def check_large_tables(self, n_ranks, *options):
        """Many batches and partitions, with a heavy key on each side and NULL keys on both."""
        n_left, n_right, stride = 300_000, 150_000, 1_000_003

        def left_key(i):
            return None if i % 101 == 0 else 7 if i % 3 == 0 else 11 if i == 5 else 20 + i * 7 % 200_000

        def right_key(i):
            return None if i % 103 == 0 else 11 if i % 2 == 0 else 7 if i < 4 else 20 + i * 3 % 100_000

        left_sql = (
            "CASE WHEN id % 101 = 0 THEN NULL WHEN id % 3 = 0 THEN 7 WHEN id = 5 THEN 11 ELSE 20 + id * 7 % 200000 END"
        )
        right_sql = (
            "CASE WHEN id % 103 = 0 THEN NULL WHEN id % 2 = 0 THEN 11 WHEN id < 4 THEN 7 ELSE 20 + id * 3 % 100000 END"
        )
        statements = [
            f"CREATE TEMPORARY VIEW a AS SELECT id, {left_sql} * {stride} AS k FROM range({n_left})",
            f"CREATE TEMPORARY VIEW b AS SELECT id, {right_sql} * {stride} AS k FROM range({n_right})",
        ]
        by_key = defaultdict(list)
        for b in range(n_right):
            by_key[right_key(b)].append(b)
        by_key.pop(None)
        pairs = [(a, b) for a in range(n_left) for b in by_key.get(left_key(a), ()) if (a + b) % 5]
        expected = []
        for kind in JOINS:
            rows = reference(kind, range(n_left), range(n_right), pairs)
            totals = (len(rows), sum((a or 0) * 3 + (b or 0) + (a or 0) * (b or 0) % 7 for a, b in rows))
            x, y = "coalesce(a.id, 0)", f"coalesce({right_id(kind)}, 0)"
            for hint in HINTS[1:-1]:
                columns = f"{len(expected)} AS q, count(*) AS n, sum({x} * 3 + {y} + {x} * {y} % 7) AS total"
                join = f"a {kind} JOIN b ON a.k = b.k AND (a.id + b.id) % 5 > 0"
                statements.append(f"SELECT /*+ {hint} */ {columns} FROM {join}")
                expected.append((Counter([totals]), statements[-1]))
        answers = run(statements, n_ranks, *options)
        for number, (rows, query) in enumerate(expected):
            self.assertEqual(answers[number], rows, query)

    def test_large_tables(self):
        self.check_large_tables(1, "--threads", "4")

    def test_large_tables_in_little_memory(self):
        self.check_large_tables(1, "--memory-limit", "24MB", "--threads", "2")

    def test_large_tables_on_three_ranks(self):
        self.check_large_tables(3, "--memory-limit", "16MB", "--threads", "1")
