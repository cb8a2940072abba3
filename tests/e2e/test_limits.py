"""Past a limit comes a quick refusal; below it, time grows in step with the input. Times are CPU times."""

import functools
import json
import os
import resource
import struct
import subprocess

from tables import TableTest

QUICK_SECONDS = 30  # of processor time, where the alternative is hours
with open(os.environ["BCJOIN"], "rb") as program:
    IS_SANITIZED = b"__asan_init" in program.read()


def chain(glue, term, n):
    return glue.join(term.format(i=i, next=i + 1) for i in range(n))


def nest(opening, core, closing, n):
    return opening * n + core + closing * n


def count_where(condition):
    return f"SELECT count(*) FROM range(10) WHERE {condition}"


def joins(kind, n):
    return "SELECT count(*) FROM range(10) t0 " + chain(" ", kind + " range(10) t{next} ON t{i}.id = t{next}.id", n)


def doubling(step, n):
    steps = chain(", ", "v{next} AS (" + step + ")", n)
    return f"WITH v0 AS (SELECT id x FROM range(1)), {steps} SELECT * FROM v{n}"


def wide(n):
    return f"(SELECT {chain(', ', 'id + {i} c{i}', n)} FROM range(10))"


# The largest size tried, the query of a size, and its answer.
GROWING = {
    "AND": (20000, lambda n: count_where(chain(" AND ", "id * 2 <> {i} + 10", n)), lambda n: 5),
    "OR": (20000, lambda n: count_where(chain(" OR ", "id * {next} = 7", n)), lambda n: 2),
    "OR of pairs": (10000, lambda n: count_where(chain(" OR ", "id = {i} AND id % 3 = {i} % 2", n)), lambda n: 4),
    "IN": (100000, lambda n: count_where(f"id IN ({chain(', ', '{i}5', n)})"), lambda n: 1),
    "CASE": (20000, lambda n: count_where(f"CASE {chain(' ', 'WHEN id = {i} THEN {next}', n)} END > 3"), lambda n: 7),
    "coalesce": (20000, lambda n: count_where(f"coalesce({chain(', ', 'nullif(id, {i})', n)}) > 3"), lambda n: 6),
    "VALUES": (100000, lambda n: "SELECT count(col2) FROM VALUES " + chain(", ", "({i}, '{i}')", n), lambda n: n),
    "UNION ALL": (4000, lambda n: f"SELECT count(*) FROM ({chain(' UNION ALL ', 'SELECT {i}', n)})", lambda n: n),
    "UNION": (4000, lambda n: f"SELECT count(*) FROM ({chain(' UNION ', 'SELECT {i}', n)})", lambda n: n),
    "WITH": (1000, lambda n: f"WITH {chain(', ', 'v{i} AS (SELECT {i} x)', n)} SELECT * FROM v7", lambda n: 7),
    "views": (10000, lambda n: chain("", "CREATE TEMP VIEW v{i} AS SELECT {i};", n) + "SELECT * FROM v7", lambda n: 7),
    "joins": (496, lambda n: joins("JOIN", n), lambda n: 10),
    "outer joins": (496, lambda n: joins("LEFT JOIN", n), lambda n: 10),
    "subqueries": (480, lambda n: nest("SELECT x + 1 x FROM (", "SELECT 0 x", ")", n), lambda n: n),
    "columns": (10000, lambda n: f"SELECT {chain(', ', 'c{i}', n)} FROM {wide(n)} ORDER BY 1", lambda n: 0),
    "sums": (10000, lambda n: f"SELECT {chain(', ', 'sum(c{i})', n)} FROM {wide(n)}", lambda n: 45),
    "keys": (10000, lambda n: f"SELECT count(*) FROM (SELECT DISTINCT * FROM {wide(n)})", lambda n: 10),
    "USING": (4000, lambda n: f"SELECT count(*) FROM {wide(n)} a NATURAL JOIN {wide(n)} b", lambda n: 10),
}

REFUSED = {
    "length": "SELECT 1" + " " * (64 << 20),
    "brackets": "SELECT " + nest("(", "1", ")", 100000),
    "calls": "SELECT " + nest("abs(", "1", ")", 100000),
    "NOT": "SELECT " + nest("NOT ", "true", "", 100000),
    "sum": count_where("0 < " + chain(" + ", "id", 100000)),
    "casts": "SELECT 1" + "::int" * 100000,
    "values": "SELECT " + nest("array(", "1", ")", 100),
    "subqueries": nest("SELECT * FROM (", "SELECT 1", ")", 100000),
    "EXCEPT": chain(" EXCEPT ", "SELECT {i}", 50000),
    "joins": joins("JOIN", 501),
    "columns": "SELECT " + chain(", ", "{i}", 65536),
    "grouping sets": f"SELECT count(*) FROM {wide(40)} GROUP BY CUBE({chain(', ', 'c{i}', 40)})",
    "rows that double": doubling("SELECT * FROM v{i} UNION ALL SELECT * FROM v{i}", 60),
    "columns that double": doubling("SELECT *, * FROM v{i}", 60),
    "fields that double": doubling("SELECT named_struct('a', x, 'b', x) x FROM v{i}", 60),
}


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def parquet_file(groups=0, page_bytes=4, n_columns=1):
    """One row of the required INT32 7, inside so many groups. In Thrift, 0x15 is an i32, 0x16 an i64, 0x18 a string,
    0x19 a list and 0x1c a struct, each the next field."""
    page = b"\x15\0\x15" + varint(2 * page_bytes) + b"\x15\x0c\x2c\x15\x02\x15\0\x15\0\x15\0\0\0" + b"\x04\x0c\7\0\0\0"
    schema = b"\x48\1r\x15" + varint(2 * n_columns) + b"\0" + b"\x35\0\x18\1g\x15\2\0" * groups
    schema += b"".join(b"\x15\2\x25\0\x18\6" + b"c%05d\0" % i for i in range(n_columns))
    size = b"\x16" + varint(2 * len(page))
    codec = b"\x15\2" if page_bytes == 4 else b"\x15\4"  # a size that snappy cannot reach needs gzip
    chunk = b"\x26\x08\x1c\x15\2\x19\x15\0\x19\x18\1c" + codec + b"\x16\2" + size + size + b"\x26\x08\0\0"
    group = b"\x19\xfc" + varint(n_columns) + chunk * n_columns + size + b"\x16\2\0"
    footer = b"\x15\2\x19\xfc" + varint(1 + groups + n_columns) + schema + b"\x16\2\x19\x1c" + group + b"\0"
    return b"PAR1" + page + footer + struct.pack("<I", len(footer)) + b"PAR1"


class Limits(TableTest):
    def timed(self, sql):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = [os.environ["BCJOIN"], "-t", f"t={self.table}", "--threads", "2", "--format", "jsonl", "-f", "-"]
        done = subprocess.run(command, input=sql, capture_output=True, text=True, timeout=600, check=False)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return done, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def seconds(self, sql, answer):
        done, seconds = self.timed(sql)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(next(iter(json.loads(done.stdout.partition("\n")[0]).values())), answer)
        return seconds

    def assert_in_step(self, seconds_at, size):
        """At a quarter of the size, a square would show as 16. A busy machine may too, but not five times in a row."""
        for _ in range(5):
            small, large = seconds_at(size // 4), seconds_at(size)
            if IS_SANITIZED or large < 10 * small + 0.3:  # sanitizers distort the ratio
                return
        self.fail(f"{small} s at a quarter of the size, and {large} s at the whole")

    def assert_refused(self, sql, words=r"more than|too deep|over \d|longer than|larger than|limit"):
        done, seconds = self.timed(sql)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertRegex(done.stderr.partition("\n")[0], words)
        self.assertLess(seconds, QUICK_SECONDS)

    def test_long_queries(self):
        for name, (size, query, answer) in GROWING.items():
            with self.subTest(name):
                self.assert_in_step(lambda n, query=query, answer=answer: self.seconds(query(n), answer(n)), size)

    def test_queries_past_a_limit(self):
        for name, sql in REFUSED.items():
            with self.subTest(name):
                self.assert_refused(sql)

    def test_an_expression_that_would_double_is_not_written_out(self):
        self.assertLess(self.seconds(doubling("SELECT x + x - x AS x FROM v{i}", 100), 0), QUICK_SECONDS)

    def write_columns(self, kind, n):
        text = chain(",", "c{i}", n) + "\n" + chain(",", "7", n) + "\n"
        self.table = self.write(f"t.{kind}", text if kind == "csv" else parquet_file(n_columns=n))

    def seconds_for_columns(self, kind, n):
        self.write_columns(kind, n)
        return self.seconds("SELECT * FROM t", 7)

    def test_wide_files(self):
        for kind in "csv", "parquet":
            with self.subTest(kind):
                self.assert_in_step(functools.partial(self.seconds_for_columns, kind), 10000)
                self.write_columns(kind, 65536)
                self.assert_refused("SELECT * FROM t")

    def test_long_fields(self):
        def seconds_at(n):
            self.table = self.write("t.csv", 'k,s\n1,"' + 'a,\n""' * n + '"\n')
            return self.seconds("SELECT length(s) FROM t", 4 * n)

        self.assert_in_step(seconds_at, 8 << 20)

    def test_a_row_past_the_limit(self):
        self.table = self.write("t.csv", "k,s\n" + "1,a\n" * 1000 + '2,"')
        with self.table.open("ab") as file:
            file.writelines([b"x" * (1 << 20)] * 257 + [b'"\n'])
        self.assert_refused("SELECT max(s) FROM t", "line 1002.*256.0 MiB")

    def test_parquet_past_a_limit(self):
        self.table = self.write("t.parquet", parquet_file(groups=60))
        self.assertIn('{"c00000":7}', self.run_sql("SELECT * FROM t").stdout)
        for content in parquet_file(groups=70), parquet_file(groups=100000), parquet_file(page_bytes=2**31 - 1):
            self.write("t.parquet", content)
            self.assert_refused("SELECT * FROM t")
        with self.table.open("wb") as file:
            file.write(b"PAR1")
            file.seek(2**31)
            file.write(struct.pack("<I", 2**30 + 1) + b"PAR1")
        self.assert_refused("SELECT * FROM t")

    def test_keys_that_collide_by_pattern(self):
        n, prefix = 200000, "repeat('k', 100)"
        random = "xxhash64(id)"
        pairs = [(f"id * {step}", random) for step in (2**32, 2**44, 2**32 + 1)]
        pairs.append((f"{prefix} || {random}", f"{random} || {prefix}"))
        pairs.append((f"cast(id * {2**32} AS DECIMAL(38,0)) * {2**32}", f"cast({random} AS DECIMAL(38,0)) * 3"))
        pairs.append((f"double(id * {2**32})", f"double({random})"))
        join = "SELECT /*+ {}(b) */ count(*) FROM keys a JOIN keys b USING (k)"
        queries = [*map(join.format, ["BROADCAST", "SHUFFLE_HASH"]), "SELECT count(DISTINCT k) FROM keys"]
        for pair in pairs:
            for query in queries:
                with self.subTest(query, key=pair[0]):
                    scripts = [f"WITH keys AS (SELECT {key} AS k FROM range({n})) {query}" for key in pair]
                    for _ in range(8):  # a busy machine can spoil a pair of times, but not every pair
                        patterned, spread = (self.seconds(script, n) for script in scripts)
                        if patterned < 2 * spread + 0.05:
                            break
                    else:
                        self.fail(f"{patterned} s for keys with a pattern, and {spread} s for others")
