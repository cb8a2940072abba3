"""Three virtual hosts, each with a network link and a disk of its own. Needs root."""

import csv
import json
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "bench" / "scaling"))
import virtual_hosts

BCJOIN = os.path.abspath(os.environ["BCJOIN"])
JOIN = """SELECT /*+ BROADCAST(d) */ count(*) AS n, sum(d.v) AS total FROM range({rows}) f
          JOIN (SELECT id * 1000003 AS k, id AS v FROM range(200000)) d ON f.id % 200000 * 1000003 = d.k"""


@unittest.skipUnless(virtual_hosts.are_possible(), "needs root, iproute2 and network namespaces")
class Hosts(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.hosts = self.enterContext(virtual_hosts.Hosts(3, "1gbit"))

    def bcjoin(self, *arguments, status=0, ranks=3):
        done = self.hosts.run(["mpirun", "-n", str(ranks), "--map-by", "node", BCJOIN, *arguments], cwd=self.folder)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def write_local_files(self):
        for k, name in enumerate(self.hosts.names):
            (self.hosts.disk_of(name) / "t.csv").write_text("x\n" + f"{10**k}\n" * (k + 1))

    def test_each_algorithm_sends_the_relation_once_to_each_host(self):
        for algorithm, ranks in ("tree", 3), ("pipeline", 3), ("mpi", 3), ("auto", 6):
            before = self.hosts.bytes_sent()
            options = ["--conf", f"bcjoin.broadcast.algorithm={algorithm}", "--metrics", "m.json"]
            done = self.bcjoin(*options, "-e", JOIN.format(rows=4000000), ranks=ranks)
            self.assertEqual(done.stdout, "n,total\n4000000,399998000000\n")
            metrics = json.loads((self.folder / "m.json").read_text())
            self.assertEqual((metrics["ranks"], metrics["nodes"]), (ranks, 3))
            if algorithm in ("pipeline", "auto"):
                wire_bytes = metrics["queries"][0]["joins"][0]["wire_bytes"]
                self.assertAlmostEqual((self.hosts.bytes_sent()[0] - before[0]) / wire_bytes, 1, delta=0.2)

    def test_a_local_table_is_the_union_of_the_hosts_files(self):
        self.write_local_files()
        for ranks in 3, 5:
            done = self.bcjoin("--local-table", f"t={self.hosts.local}", "-e", "SELECT sum(x) s FROM t", ranks=ranks)
            self.assertEqual(done.stdout, "s\n321\n")

    def test_a_table_of_the_wrong_kind_is_refused(self):
        self.write_local_files()
        (self.folder / "t.csv").write_text("x\n1\n")
        query = ["-e", "SELECT sum(x) FROM t"]
        self.assertIn("--local-table", self.bcjoin("-t", f"t={self.hosts.local}", *query, status=1).stderr)
        self.assertEqual(self.bcjoin("--local-table", f"t={self.folder}", *query, status=1).stdout, "")

    def test_output_goes_to_the_hosts_disks_only_if_its_path_says_so(self):
        query = ["--format", "csv", "-e", "SELECT id FROM range(3000000) WHERE id % 1000 = 0"]
        self.assertIn("{host}", self.bcjoin("-o", f"{self.hosts.local}/out/", *query, status=1).stderr)
        self.bcjoin("-o", f"{self.hosts.local}/{{host}}/", *query)
        ids = []
        for name in self.hosts.names:
            self.assertEqual([path.name for path in self.hosts.disk_of(name).iterdir()], [name])
            self.assertTrue((self.hosts.disk_of(name) / name / "_SUCCESS").exists())
            for part in (self.hosts.disk_of(name) / name).glob("part-*"):
                ids += [int(row["id"]) for row in csv.DictReader(part.read_text().splitlines())]
        self.assertEqual(sorted(ids), list(range(0, 3000000, 1000)))

    def test_a_cut_link_ends_every_rank_with_one_message(self):
        command = ["mpirun", BCJOIN, "--conf", "bcjoin.network.timeout=5", "-e", JOIN.format(rows=10**14)]
        job = self.enterContext(self.hosts.start(command, stderr=subprocess.PIPE))
        self.addCleanup(job.kill)
        while job.poll() is None and self.hosts.bytes_sent()[0] < 500000:
            time.sleep(0.05)
        self.hosts.cut_off("host3")
        deadline = time.monotonic() + 300
        while any(len(self.hosts.processes_on(name)) > 1 for name in self.hosts.names):  # more than the launcher
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.2)
        errors = b""
        while b" seconds\n" not in errors and select.select([job.stderr], [], [], 300)[0]:
            errors += (piece := os.read(job.stderr.fileno(), 65536))
            self.assertTrue(piece, errors)
        job.kill()  # mpirun itself waits for the lost host until TCP gives up
        messages = re.findall("^bcjoin: .*", errors.decode(), re.MULTILINE)
        self.assertEqual(messages, ["bcjoin: rank 2 has given no sign of life for 5 seconds"])

    def test_a_signal_to_one_host_cuts_a_broadcast_short(self):
        query = """SELECT /*+ BROADCAST(d) */ max(v) FROM range(9) f
                   JOIN (SELECT id * 1000003 AS k, sqrt(id) AS v FROM range(1000000)) d ON f.id = d.k"""
        with virtual_hosts.Hosts(2, "8mbit") as hosts:  # on which the broadcast would take many seconds
            job = hosts.start(["mpirun", BCJOIN, "-e", query], stderr=subprocess.PIPE)
            while job.poll() is None and hosts.bytes_sent()[0] < 500000:
                time.sleep(0.02)
            for process in hosts.processes_on("host2"):
                if Path(f"/proc/{process}/comm").read_text() != "orted\n":
                    os.kill(process, signal.SIGTERM)
            sent_before = hosts.bytes_sent()[0]
            self.assertIn("bcjoin: interrupted (on host2)", job.communicate(timeout=300)[1])
            self.assertLess(hosts.bytes_sent()[0] - sent_before, 3500000)

    def test_the_exchange_by_itself(self):
        program = Path(BCJOIN).with_name("exchange-check")
        if not program.exists():
            self.skipTest("needs `make test-programs`")
        done = self.hosts.run(["mpirun", "-n", "4", "--map-by", "node", str(program)])
        self.assertEqual((done.returncode, done.stdout.count("ok ")), (0, 8), done.stderr)
