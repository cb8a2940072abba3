"""What other writers put in Parquet files beside the plain values."""

import json
import os
import re
import subprocess
import tempfile
import unittest
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq


class ParquetReading(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.path = self.folder / "a.parquet"

    def run_sql(self, sql):
        command = [os.environ["BCJOIN"], "-t", f"t={self.folder}", "--format", "jsonl", "-e", sql]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)

    def rows(self, sql):
        done = self.run_sql(sql)
        self.assertEqual(done.returncode, 0, done.stderr)
        return [list(json.loads(line).values()) for line in done.stdout.splitlines()]

    def test_sparks_record_of_types_is_obeyed(self):
        fields = [
            {"name": "months", "type": "interval year to month"},
            {"name": "waits", "type": {"type": "array", "elementType": "interval day to second"}},
            {"name": "name", "type": "string", "metadata": {"__COLLATIONS": {"name": "spark.UTF8_LCASE"}}},
            {"name": "v", "type": "variant"},
        ]
        columns = {
            "months": pa.array([2], pa.int32()),
            "waits": [[86400 * 10**6]],
            "name": ["a"],
            "v": [{"value": b""}],
        }
        record = {"org.apache.spark.sql.parquet.row.metadata": json.dumps({"type": "struct", "fields": fields})}
        pq.write_table(pa.table(columns).replace_schema_metadata(record), self.path)
        found = self.rows("SELECT DATE'2024-01-01' + months, waits[0] = INTERVAL 1 DAY FROM t")
        self.assertEqual(found, [["2024-03-01", True]])
        self.assertIn("collation", self.run_sql("SELECT DISTINCT name FROM t").stderr)
        self.assertIn("VARIANT", self.run_sql("SELECT v FROM t").stderr)

    def test_parquets_own_interval(self):
        duckdb.sql(f"COPY (SELECT INTERVAL '1 month 2 days 3 seconds' i) TO '{self.path}'")
        found = self.rows("SELECT CAST(TIMESTAMP'2024-01-01 00:00:00' + i AS STRING) FROM t")
        self.assertEqual(found, [["2024-02-03 00:00:03"]])

    def test_polars_extremes_of_wide_decimals_lose_no_row(self):
        amounts = [Decimal(-5 if n == 150_000 else n + 1) for n in range(200_000)]
        polars.DataFrame({"amount": amounts}, {"amount": polars.Decimal(38, 2)}).write_parquet(self.path)
        self.assertEqual(self.rows("SELECT count(*) FROM t WHERE amount = -5"), [[1]])

    def kibibytes_read(self, sql):
        plan = self.run_sql(sql).stdout
        number, unit = re.search(r"files: \d+, read: ([\d.]+) (\w+)", plan).groups()
        return float(number) * {"B": 2**-10, "KiB": 1, "MiB": 2**10}[unit]

    def test_filter_pushdown_can_be_switched_off(self):
        pq.write_table(pa.table({"id": range(100_000)}), self.path, row_group_size=5000)
        sql = "EXPLAIN ANALYZE SELECT * FROM t WHERE id = 7"
        off = "SET spark.sql.parquet.filterPushdown = false; "
        self.assertLess(self.kibibytes_read(sql) * 10, self.kibibytes_read(off + sql))

    def test_a_column_that_is_only_counted_is_read_only_where_it_has_nulls(self):
        ids = [None if n == 70_000 else n * 7919 for n in range(100_000)]
        names = [None if n is None else str(n) for n in ids]
        pq.write_table(pa.table({"id": ids, "name": names}), self.path, row_group_size=5000)
        counts = "SELECT count(id), count(name), count_if(id IS NULL) FROM t"
        self.assertEqual(self.rows(counts), [[99_999, 99_999, 1]])
        self.assertEqual(self.rows("SELECT count(id), max(id), count(DISTINCT id) FROM t"), [[99_999, ids[-1], 99_999]])
        counted, summed = (self.kibibytes_read(f"EXPLAIN ANALYZE SELECT {f}(id) FROM t") for f in ("count", "sum"))
        self.assertLess(counted * 10, summed)

    def test_files_that_are_not_cached_give_the_same_rows(self):
        table = pa.table({"id": range(400_000), "v": [n * 7919 % 1000 or None for n in range(400_000)]})
        for n in range(3):
            options = {"row_group_size": 50_000, "data_page_size": 9999, "write_page_index": n > 0}
            pq.write_table(table, self.folder / f"{n}.parquet", **options)
        for condition in ("true", "id BETWEEN 70000 AND 123456"):
            for path in self.folder.iterdir():  # so that reads wait, and threads read ahead
                with path.open("rb") as file:
                    os.fsync(file.fileno())
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            sql = f"SELECT count(v), sum(v), sum(id) FROM {{}} WHERE {condition}"
            found = self.rows(sql.format("t"))
            self.assertEqual(found, [list(duckdb.sql(sql.format(f"'{self.folder}/*.parquet'")).fetchone())])

    def test_one_field_is_read_without_the_others(self):
        def row(n):
            inner = None if n % 5 == 0 else {"pad": str(n) * 9, "y": n}
            return None if n % 7 == 0 else {"pad": uuid.UUID(int=n).hex, "inner": inner, "x": n % 3 or None}

        values = [row(n) for n in range(5000)]
        lists = [None if n % 11 == 0 else values[n : n + n % 3] for n in range(5000)]
        pq.write_table(pa.table({"id": range(5000), "s": values, "l": lists}), self.path, compression="none")
        pq.write_table(pa.table({"id": [5000], "s": [{"pad": "p"}], "l": [[{"pad": "p"}]]}), self.folder / "b.parquet")
        values.append({"pad": "p", "inner": None, "x": None})
        lists.append([values[-1]])
        wanted = [
            [s and s["x"], s and s["inner"] and s["inner"]["y"], items and [item and item["x"] for item in items]]
            for s, items in zip(values, lists, strict=True)
        ]
        self.assertEqual(self.rows("SELECT s.x a, s.inner.y b, l.x c FROM t ORDER BY id"), wanted)
        both = "SELECT a.s.x, b.s FROM t a JOIN (SELECT * FROM t UNION ALL SELECT * FROM t) b USING (id) WHERE id = 1"
        self.assertEqual(self.rows(both), [[1, values[1]]] * 2)

        narrow, wide = (self.kibibytes_read(f"EXPLAIN ANALYZE SELECT count(s.{name}) FROM t") for name in ("x", "pad"))
        self.assertLess(narrow * 20, wide)


if __name__ == "__main__":
    unittest.main()
