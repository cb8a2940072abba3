"""Runs queries over a table `t` made of the files that a test writes."""

import json
import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path


class TableTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = self.table = Path(folder.name)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run_sql(self, sql, options=None, ranks=1, **how):
        launcher = [*shlex.split(os.environ["MPIRUN"]), "-n", str(ranks)] if ranks > 1 else []
        given = [word for key, value in (options or {}).items() for word in ("--option", f"t.{key}={value}")]
        command = [*launcher, os.environ["BCJOIN"], "-t", f"t={self.table}", *given, "--format", "jsonl", "-e", sql]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **how)

    def rows(self, sql, options=None, **how):
        done = self.run_sql(sql, options, **how)
        self.assertEqual(done.returncode, 0, done.stderr)
        return [list(json.loads(line).values()) for line in done.stdout.splitlines()]

    def refused(self, sql, *words, status=1, **how):
        done = self.run_sql(sql, **how)
        self.assertEqual(done.returncode, status, done.stderr)
        for word in words:
            self.assertIn(word, done.stderr)
