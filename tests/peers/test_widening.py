"""Parquet files of one table that declare a column with different types."""

import json
import os
import subprocess
import tempfile
import unittest
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq


def query(columns, condition="true"):
    with tempfile.TemporaryDirectory() as folder:
        for i, (kind, value) in enumerate(columns):
            table = pa.table({"id": [2 * i, 2 * i + 1], "v": pa.array([value, None], kind)})
            pq.write_table(table, f"{folder}/{i}.parquet")
        sql = f"SELECT v FROM t WHERE {condition} ORDER BY id"
        command = [os.environ["BCJOIN"], "-t", f"t={folder}", "--format", "jsonl", "-e", sql]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    return [json.loads(line)["v"] for line in done.stdout.splitlines()], done.stderr


class Widening(unittest.TestCase):
    def test_values_survive(self):
        narrow = pa.struct([("a", pa.int32()), ("b", pa.list_(pa.float32()))])
        wide = pa.struct([("c", pa.string()), ("B", pa.list_(pa.float64())), ("a", pa.int64())])
        for first, second, wanted in (
            ((pa.int8(), -5), (pa.int64(), 2**40), [-5, 2**40]),
            ((pa.int64(), 3), (pa.float64(), 0.5), [3.0, 0.5]),
            ((pa.float32(), 0.25), (pa.int32(), 2**31 - 1), [0.25, 2147483647.0]),
            ((pa.int64(), -1), (pa.uint64(), 2**64 - 1), ["-1", "18446744073709551615"]),
            ((pa.decimal128(5, 3), Decimal("1.125")), (pa.decimal128(18, 1), Decimal(2)), ["1.125", "2.000"]),
            (
                (pa.date32(), date(1969, 1, 2)),
                (pa.timestamp("ms"), 1),
                ["1969-01-02 00:00:00", "1970-01-01 00:00:00.001"],
            ),
            ((pa.null(), None), (pa.string(), "x"), [None, "x"]),
            ((pa.list_(pa.null()), [None]), (pa.list_(pa.int64()), [1]), [[None], [1]]),
            (
                (pa.map_(pa.string(), pa.int32()), [("k", 1)]),
                (pa.map_(pa.string(), pa.int64()), [("j", 2**40)]),
                [[["k", 1]], [["j", 2**40]]],
            ),
            (
                (narrow, {"a": 1, "b": [0.5, None]}),
                (wide, {"a": 2**40, "B": [], "c": "x"}),
                [{"a": 1, "b": [0.5, None], "c": None}, {"a": 2**40, "b": [], "c": "x"}],
            ),
        ):
            with self.subTest(first=first[0], second=second[0]):
                self.assertEqual(query([first, second]), ([wanted[0], None, wanted[1], None], ""))

    def test_filters_see_widened_values(self):
        columns = [(pa.int32(), 7), (pa.int64(), 2**32 + 7)]
        self.assertEqual(query(columns, "v = 4294967303")[0], [2**32 + 7])
        self.assertEqual(query(columns, "v < 4294967296")[0], [7])
        columns = [(pa.decimal128(5, 1), Decimal("1.5")), (pa.decimal128(6, 2), Decimal("0.15"))]
        self.assertEqual(query(columns, "v = 1.50")[0], ["1.50"])

    def test_loss_is_refused(self):
        for columns in (
            [(pa.int64(), 2**53 + 1), (pa.float64(), 0.5)],
            [(pa.timestamp("us"), 2**62), (pa.timestamp("ns"), 1)],
            [(pa.int64(), 1), (pa.string(), "x")],
        ):
            message = query(columns)[1]
            self.assertIn("0.parquet", message)
            self.assertIn('column "v"', message)


if __name__ == "__main__":
    unittest.main()
