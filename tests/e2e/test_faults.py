"""Spoils one call in each run (see tests/faults), and expects the right rows or one clean error.

By default each sweep tries a few calls, spread over the run. BCJOIN_FAULTS=all tries every call, a number that many.
"""

import gzip
import json
import os
import random
import select
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BCJOIN = Path(os.environ["BCJOIN"]).absolute()
SERVER, REPLAY = BCJOIN.with_name("fault-server"), BCJOIN.with_name("fuzz-replay")
WANTED = os.environ.get("BCJOIN_FAULTS", "6")
PATIENCE_SECONDS = 300
OLD_ROWS = ["earlier"]

TABLES = ["-t", "f=in/facts", "-t", "d=in/dimension.csv", "-t", "r=in/regions.csv.gz", "--threads", "2"]
SPILL = ["--memory-limit", "6MB", "--temp-dir", "spill"]
WIDE = "(SELECT id, repeat('x', 200) || id AS s FROM range(12000))"
STAR = "SELECT /*+ BROADCAST(d, r) */ {} FROM f JOIN d USING (k) JOIN r USING (region)"
KEPT = "SELECT /*+ BROADCAST(d) */ d.k, count(id) FROM d LEFT JOIN f ON d.k = f.k AND id % 3 = d.k % 4 GROUP BY 1"
LARGE = "SELECT /*+ {}(b) */ count(*), max(a.s), min(b.s) FROM " + f"{WIDE} a FULL JOIN {WIDE} b ON a.id = b.id + 9"
CACHED = "CACHE TABLE c AS SELECT * FROM d; " + "SELECT /*+ BROADCAST(c) */ max(name) FROM f JOIN c USING (k);" * 2
ENRICHED = "SELECT id, name, region FROM f JOIN d USING (k)"
ONE_REGION = "SELECT id, '' AS name, 'r1' AS region FROM range(3)"
STAGES = (
    "WITH RECURSIVE n(k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM n WHERE k < 3), s AS (SELECT k, max(id) m FROM f "
    "GROUP BY k) SELECT count(*) FROM (SELECT k FROM n UNION ALL SELECT m FROM s) u JOIN s USING (k)"
)
BY_REGION = ["-o", "t/", "--partition-by", "region"]
DYNAMIC = ["--overwrite", "--write-option", "partitionOverwriteMode=dynamic"]
# Each command, and the number of lines that it gives.
COMMANDS = {
    "star": (["-e", STAR.format("label, sum(price), count(DISTINCT note)") + " GROUP BY 1"], 6),
    "kept side": (["--metrics", "metrics.json", "-e", KEPT], 401),
    "shuffle": ([*SPILL, "-e", LARGE.format("SHUFFLE_HASH")], 2),
    "merge": ([*SPILL, "-e", LARGE.format("MERGE")], 2),
    "sort": ([*SPILL, "-e", f"SELECT id FROM {WIDE} ORDER BY reverse(s)"], 12001),
    "window": (
        [
            *SPILL,
            "--memory-limit",
            "24MB",
            "-e",
            f"SELECT max(s) OVER (ORDER BY id ROWS 99 PRECEDING) FROM {WIDE} LIMIT 7",
        ],
        8,
    ),
    "rollup": (["-e", "SELECT note, median(price), size(collect_list(id)) FROM f GROUP BY ROLLUP (note)"], 52),
    "stages": (["-e", STAGES], 2),
    "folder": (["-o", "out/", "--overwrite", "--resume", "-e", STAR.format("f.*, name")], 3000),
    "file": (["-o", "out.jsonl", "--overwrite", "-e", "SELECT id, name FROM f LEFT JOIN d USING (k)"], 3000),
    "partitions": ([*BY_REGION, "--overwrite", "-e", ENRICHED], 3000),
    "append": ([*BY_REGION, "--append", "-e", ENRICHED], 3002),
    "dynamic": ([*BY_REGION, *DYNAMIC, "-e", ENRICHED], 3001),
    "two renames": (["-o", "on-nfs/", *BY_REGION[2:], *DYNAMIC, "-e", ONE_REGION], 4),
    "insert": (["-o", "t/", "--conf", "spark.sql.warehouse.dir=.", "-e", f"INSERT INTO default.t {ENRICHED}"], 3002),
    "cache": (["-e", CACHED + "UNCACHE TABLE c"], 4),
}


def bcjoin(folder, *arguments):
    return subprocess.run([BCJOIN, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


@unittest.skipUnless(SERVER.exists(), "needs `make test-programs`")
class OneRank(unittest.TestCase):
    n_ranks = ranks_per_node = 1
    intact = None  # the output that the last run was seen to leave as it was

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(dir="."))).absolute()
        cls.originals = cls.folder / "originals"
        for part in range(3):
            ids = f"range({part * 1000}, {part * 1000 + 1000})"
            columns = "id, id * 7 % 300 k, cast(id / 8 AS DECIMAL(9,2)) price, 'n' || id % 50 note, array(id) tags"
            bcjoin(cls.folder, "-o", f"originals/in/facts/{part}.parquet", "-e", f"SELECT {columns} FROM {ids}")
        rows = "".join(f"{k},name of {k},r{k % 5}\n" for k in range(400))
        (cls.originals / "in/dimension.csv").write_text("k,name,region\n" + rows)
        regions = "region,label\n" + "".join(f"r{k},region {k}\n" for k in range(5))
        (cls.originals / "in/regions.csv.gz").write_bytes(gzip.compress(regions.encode()))
        for place in "out/", "out.jsonl":
            bcjoin(cls.originals, "-o", place, "-e", "SELECT 'earlier' AS v")
        earlier = "SELECT * FROM VALUES (-1L, 'a', 'r1'), (-2L, 'b', 'r9') t(id, name, region)"
        bcjoin(
            cls.originals, "-e", f"SET spark.sql.warehouse.dir=.; CREATE TABLE t PARTITIONED BY (region) AS {earlier}"
        )
        shutil.copytree(cls.originals / "t", cls.originals / "on-nfs")
        (cls.originals / "spill").mkdir()
        cls.work = cls.folder / "work"
        cls.work.mkdir()
        cls.server = None
        cls.addClassCleanup(cls.stop_server)

    @classmethod
    def stop_server(cls):
        server, cls.server = cls.server, None
        if not server:
            return
        with server:
            try:
                server.communicate(timeout=PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                server.terminate()
        assert server.returncode == 0, f"the fault server ended with status {server.returncode}"

    def restore(self, names):
        for name in names:
            original = self.originals / name
            shutil.rmtree(self.work / f".{name}.bcjoin", ignore_errors=True)
            if name != self.intact:
                shutil.rmtree(self.work / name, ignore_errors=True)
                (shutil.copytree if original.is_dir() else shutil.copy)(original, self.work / name)

    def ask(self, *request):
        if not self.server:
            launcher = [*shlex.split(os.environ["MPIRUN"]), "-n", str(self.n_ranks)] if self.n_ranks > 1 else []
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            type(self).server = subprocess.Popen([*launcher, SERVER], cwd=self.work, **pipes)
        print(*request, sep="\t", file=self.server.stdin, flush=True)
        has_answered = select.select([self.server.stdout], [], [], PATIENCE_SECONDS)[0]
        line = self.server.stdout.readline() if has_answered else ""
        if not line.startswith("[{"):
            with self.server as server:
                type(self).server = None
                server.terminate()
            self.fail(("it crashed: " if has_answered else "it hangs: ") + (self.work / "stderr").read_text())
        return json.loads(line)

    def rows_at(self, place):
        if place.endswith("/"):
            self.assertTrue((self.work / place / "_SUCCESS").exists())
            if self.listing(self.work / place) == self.listing(self.originals / place):
                return OLD_ROWS
            return sorted(bcjoin(self.work, "--format", "jsonl", "-e", f"SELECT * FROM parquet.`{place}`").splitlines())
        lines = (self.work / place).read_text().splitlines()
        return OLD_ROWS if lines == ['{"v":"earlier"}'] else lines

    @staticmethod
    def listing(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def attempt(self, name, kind, number, rank):
        """Returns each rank's account of the run, its error message, and its rows if it succeeded."""
        arguments = COMMANDS[name][0]
        place = arguments[1] if arguments[0] == "-o" else "stdout"
        self.restore([place.rstrip("/")] * (place != "stdout") + ["in"] * (kind in ("shrink", "rewrite")))
        self.intact = None
        ranks = self.ask(kind, number, rank, self.ranks_per_node, *TABLES, *arguments)
        said = (self.work / "stderr").read_text()
        errors = [line for line in said.splitlines() if line.startswith("bcjoin: ")]
        story = f"after a fault in {ranks[rank]['spoiled']}: {said}"
        self.assertEqual([(kind, n) for each in ranks for kind, n in each["leaks"].items() if n], [], story)
        self.assertEqual({each["code"] for each in ranks}, {ranks[0]["code"]}, story)
        self.assertEqual(len(errors), ranks[0]["code"] != 0, story)
        self.assertEqual(list((self.work / "spill").iterdir()), [], story)
        if errors and place != "stdout":
            self.assertTrue(self.rows_at(place) == OLD_ROWS, "the old output is gone " + story)
            self.intact = place.rstrip("/")
        rows = None if errors else self.rows_at(place)
        return ranks, "".join(errors), rows if errors or name == "sort" else sorted(rows)

    def sweep(self, kind, names, cause, may_pass=True):
        """Returns the errors, each of which matches `cause`."""
        errors = []
        for name in names:
            self.restore(["in", "spill"])
            ranks, error, expected = self.attempt(name, kind, 0, 0)
            self.assertEqual((error, len(expected or [])), ("", COMMANDS[name][1]), name)
            for rank in range(self.n_ranks):
                numbers = range(1, ranks[rank]["calls"] + 1)
                if WANTED != "all":
                    numbers = random.Random(name).sample(numbers, min(int(WANTED), len(numbers)))
                for number in numbers:
                    with self.subTest(name, number=number, rank=rank):
                        accounts, error, rows = self.attempt(name, kind, number, rank)
                        spoiled = accounts[rank]["spoiled"]
                        if error:
                            self.assertTrue(spoiled, error)
                            self.assertRegex(error, cause, spoiled)
                        else:
                            self.assertTrue(rows == expected, f"wrong rows after a fault in {spoiled}")
                            self.assertTrue(may_pass or not spoiled, "the fault went unnoticed")
                        errors.append(error)
        if "BCJOIN_FAULTS" in os.environ:
            print(f"{self.id()}: {len(errors)} runs, {sum(map(bool, errors))} errors", flush=True)
        return "\n".join(errors)

    def test_memory_is_refused(self):
        self.assertIn("memory", self.sweep("memory", COMMANDS, "memory|thread"))

    def test_a_call_on_a_file_fails(self):
        self.assertIn("Input/output error", self.sweep("io", COMMANDS, "Input/output error"))

    def test_a_block_is_corrupt(self):
        errors = self.sweep("block", ["star", "shuffle", "sort"], "block is corrupt", may_pass=False)
        self.assertIn("spilled" if self.n_ranks == 1 else "shuffle", errors)
        self.assertEqual("broadcast" in errors, self.ranks_per_node < self.n_ranks)

    def test_an_input_changes(self):
        for kind in "shrink", "rewrite":
            self.assertIn("changed", self.sweep(kind, ["star", "folder"], "has changed while being read"))


class ThreeRanksOnTwoNodes(OneRank):
    n_ranks, ranks_per_node = 3, 2


@unittest.skipUnless(os.geteuid() == 0 and subprocess.call(["unshare", "-m", "true"]) == 0, "needs to mount")
class FullDisk(unittest.TestCase):
    def on_small_disk(self, script, n_ranks):
        """The script has `run` for bcjoin, and 1 MiB in the folder `disk`."""
        launcher = f"{os.environ['MPIRUN']} -n {n_ranks}" if n_ranks > 1 else ""
        prelude = f'mkdir disk; mount -t tmpfs -o size=1m disk disk; run() {{ {launcher} "$0" "$@"; }}; '
        with tempfile.TemporaryDirectory(dir=".") as folder:
            command = ["unshare", "-m", "sh", "-c", prelude + script, BCJOIN]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
        errors = [line for line in done.stderr.splitlines() if line.startswith("bcjoin: ")]
        self.assertEqual(len(errors), 1, done.stderr)
        self.assertIn("No space left on device", errors[0])
        return done.stdout.split()

    def test_the_old_output_stays_until_a_resumed_run_has_room(self):
        for n_ranks, place in (1, "disk/out.csv"), (3, "disk/out.parquet"), (1, "disk/out/"), (3, "disk/out/"):
            count = f"\"$0\" -t t={place} -e 'SELECT count(*) n FROM t'"
            write = f"run -o {place} --overwrite --resume -e 'SELECT xxhash64(id) FROM range(500000)'; echo $?"
            script = f"\"$0\" -o {place} -e 'SELECT 1 x'; {write}; {count}"
            script += f"; mount -o remount,size=64m disk; {write}; {count}"
            with self.subTest(place, n_ranks=n_ranks):
                self.assertEqual(self.on_small_disk(script, n_ranks), ["1", "n", "1", "0", "n", "500000"])

    def test_no_spill_file_stays(self):
        sort = "SELECT xxhash64(id) FROM range(3000000) ORDER BY 1"
        script = f"run --threads 2 --memory-limit 16MB --temp-dir disk -o out.csv -e '{sort}'; echo $?; ls -A . disk"
        for n_ranks in 1, 3:
            self.assertEqual(self.on_small_disk(script, n_ranks), ["1", ".:", "disk", "disk:"])


@unittest.skipUnless(REPLAY.exists(), "needs `make test-programs`")
class FuzzTargets(unittest.TestCase):
    def test_findings_and_a_seed_of_each(self):
        tests = Path(__file__).parents[1]
        inputs = [(path.parent.name, path.read_bytes()) for path in (tests / "fuzz/findings").glob("*/*")]
        inputs += [("sql", b"SELECT max(id % 7) FROM t, range(1000000000000000)"), ("csv", b'\0a,b\n1,"x')]
        inputs.append(("parquet", min((tests / "cases").rglob("*.parquet")).read_bytes()))
        for target, content in inputs:
            with self.subTest(content[:80]), tempfile.TemporaryDirectory() as folder:
                command = [REPLAY, target, folder]
                done = subprocess.run(command, input=content, capture_output=True, timeout=PATIENCE_SECONDS)
                self.assertEqual((done.returncode, done.stderr), (0, b""))
