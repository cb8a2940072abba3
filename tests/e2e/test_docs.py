"""The manual's console blocks, its links, and the C examples."""

import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
PROGRAMS = Path(os.environ["BCJOIN"]).absolute().parent
MPIRUN = shlex.split(os.environ["MPIRUN"])


def transcript(page):
    """Pairs of a command, which follows "$ " and continues after "> ", and what it prints."""
    for block in re.findall(r"^```console\n(.*?)^```", page.read_text(), re.M | re.S):
        for command, output in re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", block, re.M):
            yield command.replace("\n> ", "\n"), output


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())

    def run_program(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=300)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout


class Manual(InFolder):
    def test_console_blocks_print_what_they_show(self):
        prelude = f'PATH={shlex.quote(str(PROGRAMS))}:$PATH; mpirun() {{ command $MPIRUN "$@"; }}; exec 2>&1\n'
        for page in PAGES:
            self.setUp()
            for command, output in transcript(page):
                with self.subTest(page=page.name, command=command):
                    self.assertEqual(self.run_program("bash", "-c", f"{prelude}{command}true"), output)

    def test_links_lead_somewhere(self):
        for page in PAGES:
            prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
            for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", prose):
                with self.subTest(page=page.name, target=target):
                    self.assertTrue((page.parent / target).exists())

    def test_every_option_and_setting_is_described(self):
        manual_page = (ROOT / "docs/bcjoin.1").read_text().replace("\\-", "-")
        for option in re.findall(r"--[a-z-]+", self.run_program(PROGRAMS / "bcjoin", "--help")):
            self.assertIn(option, manual_page)
        for line in self.run_program(PROGRAMS / "bcjoin", "-e", "SET").splitlines()[1:]:
            self.assertIn(f"`{line.split(',')[0]}`", (ROOT / "docs/settings.md").read_text())


class Library(InFolder):
    def test_sales_example(self):
        Path(self.folder, "sales.csv").write_text("store_id,quantity,amount\n1,1,10\n2,0,99\n2,3,7\n1,2,5\n9,1,1\n")
        Path(self.folder, "stores.csv").write_text("store_id,region\n1,west\n2,east\n")
        for launcher in ([], [*MPIRUN, "-n", "2"]):
            printed = self.run_program(*launcher, PROGRAMS / "example-sales", "sales.csv", "stores.csv")
            self.assertEqual(printed, "region,sales,revenue\neast,1,7\nwest,2,15\n")

    def test_particles_example(self):
        total_mass = 2 * 30000 * (1 + 4 + 12)
        expected = "".join(f"step {speed}: energy {total_mass * speed**2 // 2}\n" for speed in (1, 2, 3))
        self.assertEqual(self.run_program(*MPIRUN, "-n", "3", PROGRAMS / "example-particles"), expected)

    def test_public_calls(self):
        for n_ranks in ("1", "3"):
            self.setUp()
            self.assertEqual(self.run_program(*MPIRUN, "-n", n_ranks, PROGRAMS / "test-library"), "")

    def test_exactly_the_header_is_exported(self):
        listed = self.run_program("nm", "-D", "--defined-only", "-j", PROGRAMS / ".libs/libbcjoin.so")
        declared = re.findall(r"^BCJ_API [^(]*?(\w+)\(", (ROOT / "include/bcjoin/bcjoin.h").read_text(), re.M)
        self.assertEqual(sorted(listed.split()), sorted(declared))
