"""pyarrow tables through the shared library."""

import os
import runpy
import subprocess
import sys
import unittest
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

EXAMPLE = Path(__file__).resolve().parents[2] / "docs/examples/join_arrow.py"
LIBRARY = Path(os.environ["BCJOIN"]).absolute().parent / ".libs/libbcjoin.so"


class PythonExample(unittest.TestCase):
    def setUp(self):
        if b"__asan_init" in LIBRARY.read_bytes():
            self.skipTest("a sanitized library does not load into a plain Python")

    def test_tables_go_in_and_come_out(self):
        done = subprocess.run([sys.executable, EXAMPLE, LIBRARY], capture_output=True, text=True, timeout=60)
        expected = {"region": [None, "north", "south"], "revenue": [7.5, 15.0, 20.0]}
        self.assertEqual(done.stdout, f"{expected}\n", done.stderr)

    def test_a_long_batch_with_an_offset_is_read_whole(self):
        example = runpy.run_path(str(EXAMPLE))
        ids = range(300_000)
        names = pa.array([None if n % 7 == 0 else f"n{n % 1000}" for n in ids])
        plain = pa.table({"id": ids, "name": names, "odd": [n % 2 == 1 for n in ids]}).slice(3)
        coded = plain.set_column(1, "name", names[3:].dictionary_encode())
        for table in (plain, coded):
            found = example["query"](example["load"](str(LIBRARY)), "SELECT * FROM t ORDER BY id", t=table)
            self.assertTrue(found.cast(plain.schema).equals(plain))

    def test_an_unordered_result_outlives_its_session(self):
        example = runpy.run_path(str(EXAMPLE))
        ids = range(200_000)
        prices = pa.array([None if n % 5 == 0 else Decimal(n - 99) / 100 for n in ids], pa.decimal128(12, 2))
        table = pa.table({"id": ids, "price": prices, "small": pa.array([n % 200 - 100 for n in ids], pa.int8())})
        found = example["query"](example["load"](str(LIBRARY)), "SELECT * FROM t", t=table)
        self.assertTrue(found.sort_by("id").equals(table))
