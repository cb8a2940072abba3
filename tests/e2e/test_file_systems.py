"""Outputs on file systems that lack something: stand-ins by strace, and a real overlay."""

import itertools
import os
import shutil
import subprocess
import unittest

from test_output import THREE, OutputTest

BCJOIN = os.path.abspath(os.environ["BCJOIN"])
WAREHOUSE = "SET spark.sql.warehouse.dir=w"


def succeeds(*command):
    return bool(shutil.which(command[0])) and subprocess.call(command, stderr=subprocess.DEVNULL) == 0


@unittest.skipUnless(succeeds("strace", "-o", os.devnull, "true"), "needs strace")
class Lacking(OutputTest):
    def without(self, failures, sql, *options, check=True):
        calls = ",".join(failure.partition(":")[0] for failure in failures)
        tracer = ["strace", "-f", "-o", os.devnull, f"--trace={calls}", *(f"--inject={each}" for each in failures)]
        untraced_leaks = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
        command = [*tracer, BCJOIN, *options, "-e", sql]
        return subprocess.run(command, cwd=self.folder, env=untraced_leaks, check=check).returncode

    def test_no_locks_links_or_exchange(self):
        failures = ["flock:error=524", "?link,linkat:error=EPERM", "renameat2:error=EINVAL:when=1"]
        options = ("-o", "out/", "--partition-by", "a,b", "--append")
        for value in range(2):
            self.without(failures, f"SELECT 1 AS a, id AS b, {value} AS v FROM range(2)", *options)
        self.assertEqual(self.run_sql("SELECT count(*) n, sum(v) s FROM t", "-t", "t=out"), "n,s\n4,2\n")
        self.assertEqual(self.names(), ["out"])

    def test_the_group_keeps_its_rights_without_chown(self):
        self.run_sql(THREE, "-o", "out/")
        (self.folder / "out").chmod(0o770)
        self.without(["?chown,fchownat:error=EPERM"], THREE, "-o", "out/", "--overwrite")
        self.assertEqual((self.folder / "out").stat().st_mode & 0o777, 0o770)

    def kill_between_renames(self, replaced, sql, *options):
        """Kills the job at each of its renames in turn, until it leaves the folder `replaced` missing."""
        for number in itertools.count(1):
            failures = ["renameat2:error=EINVAL", f"?rename,?renameat:signal=KILL:when={number}"]
            self.assertNotEqual(self.without(failures, sql, *options, check=False), 0)
            if not (self.folder / replaced).exists():
                return

    def make_table(self):
        self.run_sql(f"{WAREHOUSE}; CREATE TABLE t PARTITIONED BY (p) AS SELECT 1 AS v, id AS p FROM range(2)")

    def test_a_reader_puts_back_what_a_killed_job_had_set_aside(self):
        self.make_table()
        (self.folder / "link").symlink_to("w/t")
        whole = ("w/t", f"{WAREHOUSE}; INSERT OVERWRITE t VALUES (5, 1)")
        partition = ("w/t/p=1", f"{WAREHOUSE}; INSERT OVERWRITE t PARTITION (p = 1) VALUES (5)")
        total = "SELECT sum(v) AS v FROM "
        for write, read, expected in [
            (whole, f"{WAREHOUSE}; {total} t", "v\n2\n"),
            (whole, f"{WAREHOUSE}; SHOW TABLES", "default,t,false"),
            (whole, total + "parquet.`w/t/p=1`", "v\n1\n"),
            (whole, total + "parquet.`w`", "v\n2\n"),
            (whole, total + "parquet.`w/*/p=1/*.parquet`", "v\n1\n"),
            (partition, total + "parquet.`link`", "v\n2\n"),
            (partition, total + "parquet.`w/t/*/*.parquet`", "v\n2\n"),
            (partition, total + "parquet.`w/t` WHERE p = 1", "v\n1\n"),
        ]:
            with self.subTest(write[0], read=read):
                self.kill_between_renames(*write)
                self.assertIn(expected, self.run_sql(read))
                self.assertEqual(self.names("w/t"), ["_SUCCESS", "_table.json", "p=0", "p=1"])
        self.kill_between_renames(*partition)
        self.run_sql(f"{WAREHOUSE}; INSERT INTO t VALUES (10, 1)")
        self.assertEqual((self.run_sql(total + "parquet.`w/t`"), self.names("w")), ("v\n12\n", ["t"]))

    @unittest.skipUnless(os.geteuid() == 0, "needs to give files away")
    def test_a_reader_who_may_not_put_a_partition_back_fails(self):
        self.make_table()
        self.kill_between_renames("w/t/p=1", f"{WAREHOUSE}; INSERT OVERWRITE t PARTITION (p = 1) VALUES (5)")
        os.chown(self.folder / "w/.t.bcjoin", 12345, -1)
        self.run_sql("SELECT sum(v) FROM parquet.`w/t`", status=1, says="a job stopped while replacing a folder")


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
