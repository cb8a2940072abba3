"""Outputs on file systems that lack something: stand-ins by strace, and a real overlay."""

import os
import shutil
import subprocess
import unittest

from test_output import THREE, OutputTest

BCJOIN = os.path.abspath(os.environ["BCJOIN"])


def succeeds(*command):
    return bool(shutil.which(command[0])) and subprocess.call(command, stderr=subprocess.DEVNULL) == 0


@unittest.skipUnless(succeeds("strace", "-o", os.devnull, "true"), "needs strace")
class Lacking(OutputTest):
    def without(self, failures, sql, *options):
        calls = ",".join(failure.partition(":")[0] for failure in failures)
        tracer = ["strace", "-f", "-o", os.devnull, f"--trace={calls}", *(f"--inject={each}" for each in failures)]
        untraced_leaks = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
        subprocess.run([*tracer, BCJOIN, *options, "-e", sql], cwd=self.folder, env=untraced_leaks, check=True)

    def test_no_locks_links_or_exchange(self):
        failures = ["flock:error=524", "?link,linkat:error=EPERM", "renameat2:error=EINVAL:when=1"]
        options = ("-o", "out/", "--partition-by", "a,b", "--append")
        for value in range(2):
            self.without(failures, f"SELECT 1 AS a, id AS b, {value} AS v FROM range(2)", *options)
        self.assertEqual(self.run_sql("SELECT count(*) n, sum(v) s FROM t", "-t", "t=out"), "n,s\n4,2\n")
        self.assertEqual(self.names(), ["out"])


@unittest.skipUnless(os.geteuid() == 0 and succeeds("unshare", "-m", "true"), "needs to mount")
class Overlay(OutputTest):
    def test_an_empty_folder_of_the_image_is_filled_and_then_replaced(self):
        script = f"""mkdir -p low/out up root; mount -t tmpfs up up; mkdir up/data up/work
            mount -t overlay root -o lowerdir=low,upperdir=up/data,workdir=up/work,redirect_dir=off,xino=off root ||
                exit 77
            for run in 1 2; do "$0" -o root/out/ --overwrite -e '{THREE}' --threads 1 || exit; done
            ls -A root root/out"""
        done = subprocess.run(
            ["unshare", "-m", "sh", "-c", script, BCJOIN], cwd=self.folder, capture_output=True, text=True
        )
        if done.returncode == 77:
            self.skipTest("needs overlayfs")
        self.assertEqual(
            done.stdout.split(), ["root:", "out", "root/out:", "_SUCCESS", "part-00000.parquet"], done.stderr
        )
