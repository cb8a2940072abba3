"""Ranks on one machine: the cores and memory they take, the copies they share, and how they fail."""

import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

BCJOIN = os.path.abspath(os.environ["BCJOIN"])
MPIRUN = shlex.split(os.environ["MPIRUN"])
CPUS = sorted(os.sched_getaffinity(0))
JOIN = """SELECT /*+ BROADCAST(d) */ count(*) AS n, sum(d.v) AS total FROM range({rows}) f
          JOIN (SELECT id * 1000003 AS k, id AS v FROM range(200000)) d ON f.id % 200000 * 1000003 = d.k"""
ENDLESS = JOIN.format(rows=10**14)


def is_running(process):
    try:
        return "zombie" not in Path(f"/proc/{process}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


class Ranks(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def join(self, *launcher, options=(), **variables):
        command = [*launcher, BCJOIN, *options, "--metrics", "m.json", "-e", JOIN.format(rows=4000000)]
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | variables, capture_output=True, text=True, timeout=300
        )
        self.assertEqual((done.returncode, done.stdout), (0, "n,total\n4000000,399998000000\n"), done.stderr)
        return json.loads((self.folder / "m.json").read_text())

    def each(self, metrics, key):
        return [rank[key] for rank in metrics["placement"]]

    def copies(self, metrics):
        return metrics["queries"][0]["joins"][0]["copies"]


@unittest.skipIf(len(CPUS) < 2, "needs two CPUs")
class Placement(Ranks):
    def test_a_launcher_changes_neither_the_cores_used_nor_the_copies(self):
        alone = self.join()
        n_threads = self.each(alone, "threads")[0]
        for n in 1, 2:
            metrics = self.join(*MPIRUN, "-n", str(n))
            cpus = [cpu for some in self.each(metrics, "cpus") for cpu in some]
            self.assertEqual(sum(self.each(metrics, "threads")), max(n_threads, n))
            self.assertLessEqual(set(cpus), set(CPUS))
            if n_threads == len(CPUS):  # under a quota the threads are not pinned
                self.assertEqual(len(cpus), len(set(cpus)))
                self.assertEqual(self.copies(metrics), self.copies(alone))
            self.assertAlmostEqual(sum(self.each(metrics, "limit_bytes")), self.each(alone, "limit_bytes")[0], -4)

    def test_a_chosen_mask_is_never_widened(self):
        taskset = ["taskset", "-c", str(CPUS[-1])]
        for launcher in taskset, [*taskset, *MPIRUN, "-n", "1"], [*MPIRUN, "-n", "1", *taskset]:
            self.assertEqual(self.each(self.join(*launcher), "cpus"), [CPUS[-1:]])

    def test_a_rank_bound_to_one_cpu_stays_there_and_warns(self):
        metrics = self.join(*MPIRUN, "--bind-to", "hwthread", "-n", "1")
        self.assertEqual(self.each(metrics, "threads"), [1])
        self.assertIn("--bind-to none", str(metrics["warnings"]))

    def test_each_numa_node_gets_one_copy(self):
        metrics = self.join(*MPIRUN, "-n", "2", "env", "HWLOC_SYNTHETIC=pack:2 numa:4 core:1 pu:1")
        if self.each(metrics, "threads") != [4, 4]:
            self.skipTest("a cgroup limits the CPUs")
        self.assertEqual(self.copies(metrics), 8)


class Slurm(Ranks):
    def test_a_batch_script_runs_alone_within_its_allocation(self):
        job = {"SLURM_JOB_ID": "1", "SLURM_NTASKS": "4", "SLURM_PROCID": "0"}
        metrics = self.join(options=["--memory-limit", "1t"], SLURM_CPUS_ON_NODE="1", SLURM_MEM_PER_CPU="300", **job)
        self.assertEqual((self.each(metrics, "threads"), self.each(metrics, "limit_bytes")), ([1], [300 << 20]))

    def test_a_step_that_got_one_cpu_unasked_warns(self):
        step = {"SLURM_CPUS_ON_NODE": "1", "SLURM_JOB_CPUS_PER_NODE": "128(x4)"}
        one_cpu = ["taskset", "-c", str(CPUS[0])]
        self.assertIn("1 of the job's 128 CPUs", str(self.join(*one_cpu, **step)["warnings"]))
        self.assertEqual(self.join(*one_cpu, **step, SLURM_CPUS_PER_TASK="1")["warnings"], [])

    def test_tasks_without_an_mpi_plugin_are_refused_once(self):
        for task, n_messages in ("0", 1), ("1", 0):
            step = {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": task}
            done = subprocess.run([BCJOIN, "-e", "SELECT 1"], env=os.environ | step, capture_output=True, text=True)
            self.assertEqual((done.returncode, done.stdout, done.stderr.count("--mpi=pmix")), (2, "", n_messages))

    def test_a_task_can_run_alone(self):
        step = {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "0", "PMIX_RANK": "0"}
        for reason in {"BCJOIN_ALONE": "1"}, {"SLURM_PTY_PORT": "1", "SLURM_TASK_PID": "1"}:
            self.assertEqual(len(self.each(self.join(**step, **reason), "threads")), 1)


class Site(Ranks):
    def test_another_mpis_launcher_is_refused_once(self):
        for rank, n_messages in ("0", 1), ("1", 0):
            foreign = {"MV2_COMM_WORLD_RANK": rank, "MV2_COMM_WORLD_SIZE": "2", "OMPI_MCA_pml": "ob1"}
            command = [BCJOIN, "-e", "SELECT 1"]
            done = subprocess.run(command, env=os.environ | foreign, capture_output=True, text=True, timeout=300)
            self.assertEqual((done.returncode, done.stdout, done.stderr.count("whole job")), (2, "", n_messages))

    def test_the_limit_on_address_space_bounds_the_budget(self):
        if b"__asan_init" in Path(BCJOIN).read_bytes():
            self.skipTest("the sanitizer reserves terabytes")
        metrics = self.join("sh", "-c", 'ulimit -v 700000 && exec "$@"', "sh")
        self.assertLess(self.each(metrics, "limit_bytes")[0], 400 << 20)


class Faults(Ranks):
    def start_endless(self, *options):
        """Returns the launcher and the three ranks' process ids, once all have mapped the broadcast relation."""
        note_id = ["sh", "-c", 'echo $$ >"${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" && exec "$@"', "sh"]
        command = [*MPIRUN, "-n", "3", *note_id, BCJOIN, *options, "-e", ENDLESS]
        job = self.enterContext(subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True))
        self.addCleanup(job.terminate)
        while job.poll() is None:
            time.sleep(0.05)
            ranks = [int(text) for file in sorted(self.folder.iterdir()) if (text := file.read_text())]
            if sum(Path(f"/proc/{rank}/maps").read_text().count("memfd:bcjoin") >= 2 for rank in ranks) == 3:
                return job, ranks
        self.fail(job.stderr.read())

    def expect_end(self, job, ranks):
        errors = job.communicate(timeout=300)[1]
        self.assertNotEqual(job.returncode, 0)
        deadline = time.monotonic() + 300
        while any(map(is_running, ranks)):
            self.assertLess(time.monotonic(), deadline, "a rank outlives its job")
            time.sleep(0.05)
        return re.findall("^bcjoin: .*", errors, re.MULTILINE)

    def test_a_killed_rank_ends_the_others(self):
        job, ranks = self.start_endless()
        os.kill(ranks[1], signal.SIGKILL)
        self.expect_end(job, ranks)

    def test_a_signal_to_one_rank_ends_all_with_one_message(self):
        job, ranks = self.start_endless()
        os.kill(ranks[2], signal.SIGTERM)
        self.assertEqual(self.expect_end(job, ranks), ["bcjoin: interrupted"])

    def test_a_silent_rank_is_given_up_after_the_timeout(self):
        job, ranks = self.start_endless("--conf", "bcjoin.network.timeout=5")
        os.kill(ranks[2], signal.SIGSTOP)
        self.assertEqual(self.expect_end(job, ranks), ["bcjoin: rank 2 has given no sign of life for 5 seconds"])


class Exchange(unittest.TestCase):
    def test_the_exchange_by_itself(self):
        program = Path(BCJOIN).with_name("exchange-check")
        if not program.exists():
            self.skipTest("needs `make test-programs`")
        done = subprocess.run([*MPIRUN, "-n", "3", program], capture_output=True, text=True, timeout=300)
        self.assertEqual((done.returncode, done.stdout.count("ok ")), (0, 8), done.stderr)
