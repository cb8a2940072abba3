"""Fields of structs are read as columns of their own, and give what the whole structs would."""

import json
import os
import random
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from test_parquet_roundtrip import write_randomly

N_ROWS = 6000
INNER = pa.struct([("n", pa.int32()), ("tags", pa.list_(pa.string()))])
SHAPES = [  # of one struct in several files
    pa.struct([("k", pa.int64()), ("name", pa.string()), ("inner", INNER)]),
    pa.struct([("inner", pa.struct(list(INNER)[::-1])), pa.field("k", pa.int32(), False), ("name", pa.string())]),
    pa.struct([("name", pa.string())]),
    pa.null(),
]
QUERIES = [
    "SELECT id, s.k, s.name, s.inner.n, s.inner.tags, s.inner, s IS NULL a, s.inner IS NULL b FROM t",
    "SELECT id, s FROM t WHERE s.k = 3 AND s.inner.n > 10",
    "SELECT id, s.inner.tags FROM t WHERE id % 997 = 5",
    "SELECT id FROM t WHERE s.k IS NULL",
    "SELECT count(s.k) a, count(s.inner.n) b, count(s.inner) c, count(s) d FROM t",
    "SELECT i.n, count(*) c FROM (SELECT s.inner AS i FROM t) GROUP BY i.n",
    "SELECT g.k, c FROM (SELECT s AS g, count(*) c FROM t GROUP BY s)",
    "SELECT a.id, b.s.name, b.s.inner.n FROM t a LEFT JOIN t b ON a.s.k = b.id",
    "SELECT id FROM t a WHERE EXISTS (SELECT 1 FROM t b WHERE b.s.inner.n = a.s.k AND b.s.name < a.s.name)",
    "WITH x AS (SELECT s FROM t WHERE s.k < 2) SELECT s.name FROM x UNION ALL SELECT get(s.inner.tags, 0) FROM x",
    "SELECT id, pos, item.k, item.inner.n FROM t LATERAL VIEW OUTER posexplode(items) v AS pos, item",
    "SELECT id, size(items) a, get(items, 1).name b, try_element_at(items, -1).inner c, items.k d FROM t",
]


def random_value(rng, kind, may_be_null=True):
    if pa.types.is_null(kind) or (may_be_null and rng.random() < 0.15):
        return None
    if pa.types.is_struct(kind):
        return {field.name: random_value(rng, field.type, field.nullable) for field in kind}
    if pa.types.is_list(kind):
        return [random_value(rng, kind.value_type) for _ in range(rng.randrange(4))]
    return f"w{rng.randrange(50)}" if pa.types.is_string(kind) else rng.randrange(40)


class NestedFields(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.table = self.folder / "t"
        self.table.mkdir()

    def run_sql(self, sql, *options, table=None):
        command = [os.environ["BCJOIN"], "-t", f"t={table or self.table}", *options, "-e", sql]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout

    def rows(self, sql, *options, table=None):
        lines = self.run_sql(sql, "--format", "jsonl", *options, table=table).splitlines()
        return sorted(json.dumps(json.loads(line), sort_keys=True) for line in lines)

    def test_files_that_differ_agree_with_json(self):
        rng, text = random.Random(1), self.folder / "t.jsonl"
        with text.open("w") as lines:
            for n, kind in enumerate(SHAPES):
                schema = pa.schema([("id", pa.int64()), ("s", kind), ("items", pa.list_(kind))])
                ids = range(n * N_ROWS, (n + 1) * N_ROWS)
                rows = [random_value(rng, pa.struct(schema), False) | {"id": i} for i in ids]
                write_randomly(rng, pa.Table.from_pylist(rows, schema), self.table / f"{n}.parquet")
                lines.writelines(json.dumps(row) + "\n" for row in rows)
        for sql in QUERIES:
            with self.subTest(sql=sql):
                expected = self.rows(sql, table=text)
                self.assertTrue(expected)
                self.assertTrue(self.rows(sql) == expected)
                self.assertTrue(self.rows(sql, "--conf", "bcjoin.fastPaths.disabled=structFields") == expected)

    def kibibytes_read(self, sql):
        size, unit = re.search(r"read: ([\d.]+) (\w+)", self.run_sql(f"EXPLAIN ANALYZE {sql}")).groups()
        return float(size) * {"B": 1 / 1024, "KiB": 1, "MiB": 1024}[unit]

    def test_only_the_wanted_leaves_and_row_groups_are_read(self):
        values = [{"k": n, "pad": f"{n:0200}"} for n in range(20000)]
        table = pa.table({"s": values, "items": [[value] for value in values]})
        pq.write_table(table, self.table / "a.parquet", compression="none", row_group_size=1000)
        whole = self.kibibytes_read("SELECT max(s.pad) FROM t")
        for sql in [
            "SELECT max(s.pad) FROM t WHERE s.k = 7777",
            "SELECT sum(item.k) FROM t LATERAL VIEW explode(items) v AS item",
            "SELECT sum(items[0].k + size(items)) FROM t",
        ]:
            self.assertLess(self.kibibytes_read(sql) * 10, whole, sql)

    def test_nested_chunks_are_copied_only_where_levels_mean_the_same(self):
        rng, result = random.Random(2), self.folder / "result.parquet"
        kinds = {"alike": pa.list_(SHAPES[0]), "unlike": SHAPES[1]}
        columns = {
            name: pa.array([random_value(rng, kind) for _ in range(17000)], kind) for name, kind in kinds.items()
        }
        pq.write_table(pa.table(columns), self.table / "a.parquet", compression="zstd")
        self.run_sql("SELECT alike, unlike, unlike.k, unlike.name FROM t", "-o", result)
        found, group = pq.read_table(result), pq.read_metadata(result).row_group(0)
        for name, column in columns.items():
            self.assertTrue(found[name].to_pylist() == column.to_pylist(), name)
        for name in ("k", "name"):
            self.assertTrue(found[name].to_pylist() == [s and s[name] for s in columns["unlike"].to_pylist()], name)
        copied = {c.path_in_schema for c in map(group.column, range(group.num_columns)) if c.compression == "ZSTD"}
        self.assertEqual({path.split(".")[0] for path in copied}, {"alike", "k"})


if __name__ == "__main__":
    unittest.main()
