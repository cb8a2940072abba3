"""What make install places."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

JOB = "from pyspark.sql import SparkSession\nprint(SparkSession.builder.getOrCreate().range(7).count())"


class Install(unittest.TestCase):
    def test_the_installed_submit_runs_a_job_from_under_the_prefix(self):
        prefix = Path(self.enterContext(tempfile.TemporaryDirectory()))
        install = ["make", "-C", Path(os.environ["BCJOIN"]).parent, "install", f"prefix={prefix}"]
        subprocess.run(install, check=True, capture_output=True)
        self.assertEqual(len(list(prefix.rglob("bcjoin/connect/server.py"))), 1)
        (prefix / "job.py").write_text(JOB)
        environment = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        done = subprocess.run(["bin/bcjoin-submit", "job.py"], cwd=prefix, env=environment, capture_output=True)
        self.assertEqual(done.stdout, b"7\n", done.stderr)
