"""What -o, --overwrite and --resume promise."""

import csv
import io
import json
import os
import resource
import shlex
import shutil
import signal
import stat
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

THREE = "SELECT id FROM range(3)"
N_FILES, ROWS_PER_FILE = 48, 20_000
SLOW = "SELECT id, length(regexp_replace(repeat(note, 4), '[0-9]', 'ab')) AS n FROM t"


class OutputTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, sql, *options, ranks=1, **how):
        launcher = [*shlex.split(os.environ["MPIRUN"]), "-n", str(ranks)] if ranks > 1 else []
        command = [*launcher, os.path.abspath(os.environ["BCJOIN"]), *options, "-e", sql]
        how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **how}
        process = subprocess.Popen(command, cwd=self.folder, **how)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def run_sql(self, sql, *options, status=0, says="", **how):
        process = self.start(sql, *options, **how)
        out, err = process.communicate(timeout=300)
        self.assertEqual(process.returncode, status, err)
        self.assertIn(says, err.decode())
        return (out or b"").decode()

    def names(self, folder="."):
        return sorted(path.name for path in (self.folder / folder).iterdir())

    def text(self, name):
        return (self.folder / name).read_text()

    def ids(self, folder):
        parts = (self.folder / folder).glob("part-*.csv")
        return sorted(int(line.split(",")[0]) for part in parts for line in part.read_text().splitlines()[1:])


class Formats(OutputTest):
    def test_text_reads_back(self):
        values = ["", " a", "b ", 'say "x"', "1,5", "two\nlines", "cr\rhere", "é\\\t", "x" * 40 + ","]
        rows = ", ".join(f"({i}, '{value.replace(chr(92), chr(92) * 2)}')" for i, value in enumerate(values))
        sql = f"SELECT * FROM VALUES {rows}, (99, NULL) AS t(id, `a,b`)"
        wanted = [{"id": i, "a,b": value} for i, value in enumerate(values)] + [{"id": 99, "a,b": None}]
        self.assertEqual([json.loads(line) for line in self.run_sql(sql, "--format", "jsonl").splitlines()], wanted)
        read = csv.DictReader(io.StringIO(self.run_sql(sql), newline=""))
        self.assertEqual([row["a,b"] for row in read], [*values, ""])
        for name in ("out.csv", "out.parquet"):
            self.run_sql(sql, "-o", name)
            again = self.run_sql("SELECT * FROM t", "-t", f"t={name}", "--format", "jsonl")
            self.assertEqual([json.loads(line) for line in again.splitlines()], wanted)

    def test_an_empty_result_keeps_its_columns(self):
        for name in ("none.csv", "none.parquet", "parts/", "parts.csv/"):
            self.run_sql("SELECT id FROM range(3) WHERE id > 5", "-o", name)
            self.assertEqual(self.run_sql("SELECT * FROM t", "-t", f"t={name}"), "id\n")
        self.assertEqual(self.names("parts.csv"), ["_SUCCESS", "part-empty.csv"])

    def test_a_name_never_promises_other_content(self):
        for name in ("out.csv.bz2", "out.xlsx", "out.parquet.gz"):
            self.run_sql(THREE, "-o", name, "--format", "csv", status=2, says="not supported")
        self.run_sql(THREE, "-o", "out.dat", status=2, says="--format")
        self.assertEqual(self.names(), [])

    def test_large_files_from_several_ranks(self):
        self.run_sql("SELECT id FROM range(700000)", "-o", "a/b/one.csv", ranks=2)
        self.assertEqual(sorted(map(int, self.text("a/b/one.csv").split()[1:])), list(range(700000)))
        self.run_sql("SELECT id FROM range(700000)", "-o", "{host}/", "--format", "csv", ranks=2)
        (host,) = set(self.names()) - {"a"}
        self.assertEqual(self.ids(host), list(range(700000)))


class Replacing(OutputTest):
    def test_only_with_overwrite_and_only_when_complete(self):
        for name in ("out.csv", "out/"):
            self.run_sql(THREE, "-o", name)
            (self.folder / name).chmod(0o700)
            self.run_sql("SELECT 7 AS id", "-o", name, status=1, says="--overwrite")
            self.run_sql("SELECT 1 DIV (id - 2) AS id FROM range(3)", "-o", name, "--overwrite", status=1, says="zero")
            self.assertEqual(self.run_sql("SELECT * FROM t", "-t", f"t={name}"), "id\n0\n1\n2\n")
            self.run_sql("SELECT 7 AS id", "-o", name, "--overwrite")
            self.assertEqual(self.run_sql("SELECT * FROM t", "-t", f"t={name}"), "id\n7\n")
            self.assertEqual(stat.S_IMODE((self.folder / name).stat().st_mode), 0o700)
        self.assertEqual(self.names(), ["out", "out.csv"])

    def test_never_a_folder_of_other_files(self):
        (self.folder / "out").mkdir()
        self.run_sql(THREE, "-o", "out/")
        (self.folder / "out/notes.txt").write_text("mine")
        self.run_sql(THREE, "-o", "out/", "--overwrite", status=1, says="notes.txt")
        self.run_sql(THREE, "-o", "out", "--format", "csv", "--overwrite", status=1, says="not a file")
        self.assertEqual(self.text("out/notes.txt"), "mine")
        for name in ("notes.txt", "_SUCCESS"):
            (self.folder / "out" / name).unlink()
        self.run_sql(THREE, "-o", "out/", "--overwrite", status=1, says="_SUCCESS")

    def test_never_an_input(self):
        self.run_sql(THREE, "-o", "in/")
        self.run_sql(THREE, "-o", "in.csv")
        (self.folder / "link").symlink_to("in")
        (self.folder / "link.csv").symlink_to("in.csv")
        for table, name in [("in", "in/"), ("link/*.parquet", "./in/"), ("in", "link/"), ("in.csv", "link.csv")]:
            self.run_sql(
                "SELECT * FROM t LIMIT 1", "-t", f"t={table}", "-o", name, "--overwrite", status=1, says="input"
            )
            self.assertEqual(self.run_sql("SELECT * FROM t", "-t", f"t={table}"), "id\n0\n1\n2\n")

    def test_never_an_input_that_is_cached(self):
        self.run_sql(THREE, "-o", "in.csv")
        script = "CACHE TABLE t; CACHE TABLE u AS SELECT * FROM t; UNCACHE TABLE t; SELECT * FROM u LIMIT 1"
        self.run_sql(script, "-t", "t=in.csv", "-o", "in.csv", "--overwrite", status=1, says="input")
        self.assertEqual(self.text("in.csv"), "id\n0\n1\n2\n")

    def test_figures_stay_out_of_the_folder(self):
        self.run_sql(THREE, "-o", "out/", "--metrics", "out/m.json", status=1, says="inside the output")

    def test_a_link_stays_a_link(self):
        (self.folder / "link.csv").symlink_to("real.csv")
        self.run_sql(THREE, "-o", "link.csv")
        self.assertTrue((self.folder / "link.csv").is_symlink())
        self.assertEqual(self.text("real.csv"), "id\n0\n1\n2\n")

    def test_pipes_and_descriptors_are_written(self):
        os.mkfifo(self.folder / "pipe")
        read = []
        reader = threading.Thread(target=lambda: read.append(self.text("pipe")), daemon=True)
        reader.start()
        self.run_sql(THREE, "-o", "pipe", "--overwrite")
        reader.join(300)
        self.assertEqual(read, ["id\n0\n1\n2\n"])
        self.assertTrue((self.folder / "pipe").is_fifo())
        with (self.folder / "log").open("w") as log:
            print("before", file=log, flush=True)
            self.run_sql(THREE, "-o", "/dev/stdout", stdout=log)
        self.assertEqual(self.text("log"), "before\nid\n0\n1\n2\n")

    def test_a_full_disk_spares_the_old_output(self):
        def limit():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1001, 1001))

        self.run_sql(THREE, "-o", "out.csv")
        for n_rows in (500, 2_000_000):
            sql = f"SELECT id FROM range({n_rows})"
            self.run_sql(sql, "-o", "out.csv", "--overwrite", status=1, says='write "out.csv"', preexec_fn=limit)
        self.assertEqual((self.names(), self.text("out.csv")), (["out.csv"], "id\n0\n1\n2\n"))
        with open("/dev/full", "wb") as full:
            self.run_sql(THREE, status=1, says="No space left", stdout=full)


class Interruptions(OutputTest):
    OPTIONS = ("-t", "t=in", "-o", "out/", "--format", "csv")
    ALL_IDS = range(N_FILES * ROWS_PER_FILE)

    def setUp(self):
        super().setUp()
        (self.folder / "in").mkdir()
        for first in self.ALL_IDS[::ROWS_PER_FILE]:
            rows = "".join(f"{i},n{i}\n" for i in range(first, first + ROWS_PER_FILE))
            (self.folder / f"in/{first}.csv").write_text(f"id,note\n{rows}")

    def start_and_pause(self):
        """Returns a job that has finished a part and is now stopped. One that was too quick is started again."""

        def n_lines_written():
            return sum(part.read_bytes().count(b"\n") for part in self.folder.glob(".out.bcjoin/*/data/*"))

        for _ in range(20):
            job = self.start(SLOW, *self.OPTIONS, "--threads", "1")
            while job.poll() is None and not any(self.folder.glob(".out.bcjoin/*/done/*")):
                time.sleep(0.001)
            job.send_signal(signal.SIGSTOP)
            if job.returncode is None:
                os.waitid(os.P_PID, job.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                if 0 < n_lines_written() < len(self.ALL_IDS) - ROWS_PER_FILE:
                    return job
            job.send_signal(signal.SIGCONT)
            self.assertEqual(job.wait(300), 0)
            shutil.rmtree(self.folder / "out")
        self.fail("the job always ended before it could be interrupted")

    def kill_midway(self):
        job = self.start_and_pause()
        job.kill()
        job.wait()
        self.assertEqual(self.names(), [".out.bcjoin", "in"])

    def resume(self, **how):
        self.run_sql(SLOW, *self.OPTIONS, "--resume", "--metrics", "run.json", **how)
        self.assertEqual(self.names(), ["in", "out", "run.json"])
        return json.loads(self.text("run.json"))["queries"][0]

    def test_resumes_on_more_ranks_and_then_has_nothing_to_do(self):
        self.kill_midway()
        query = self.resume(ranks=2)
        self.assertGreater(query["resumed_parts"], 0)
        self.assertEqual((query["rows"], self.ids("out")), (len(self.ALL_IDS), list(self.ALL_IDS)))
        receipt = self.text("out/_SUCCESS")
        self.resume()
        self.assertEqual(self.text("out/_SUCCESS"), receipt)

    def test_a_changed_input_starts_afresh(self):
        self.kill_midway()
        (self.folder / "in/0.csv").write_text("id,note\n-1,x\n")
        self.assertEqual(self.resume(says="changed")["resumed_parts"], 0)
        self.assertEqual(self.ids("out"), [-1, *self.ALL_IDS[ROWS_PER_FILE:]])

    def test_an_aggregate_starts_afresh(self):
        self.run_sql("SELECT count(*) AS n FROM t", *self.OPTIONS, "--resume", says="depend on each other")
        self.assertEqual(self.ids("out"), [len(self.ALL_IDS)])

    def test_a_second_job_is_turned_away(self):
        first = self.start_and_pause()
        self.run_sql(THREE, *self.OPTIONS, "--overwrite", status=1, says="in use by another job")
        first.send_signal(signal.SIGCONT)
        self.assertEqual(first.wait(300), 0)
        self.assertEqual(self.ids("out"), list(self.ALL_IDS))
