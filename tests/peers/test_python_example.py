"""pyarrow tables through the shared library."""

import os
import subprocess
import sys
import unittest
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[2] / "docs/examples/join_arrow.py"
LIBRARY = Path(os.environ["BCJOIN"]).absolute().parent / ".libs/libbcjoin.so"


class PythonExample(unittest.TestCase):
    def test_tables_go_in_and_come_out(self):
        if b"__asan_init" in LIBRARY.read_bytes():
            self.skipTest("a sanitized library does not load into a plain Python")
        done = subprocess.run([sys.executable, EXAMPLE, LIBRARY], capture_output=True, text=True, timeout=60)
        expected = {"region": [None, "north", "south"], "revenue": [7.5, 15.0, 20.0]}
        self.assertEqual(done.stdout, f"{expected}\n", done.stderr)
