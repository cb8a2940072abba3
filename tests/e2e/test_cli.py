"""The command as a user meets it: options, messages, terminals, signals, metrics and the report."""

import fcntl
import html.parser
import json
import os
import pty
import select
import shlex
import signal
import struct
import subprocess
import tempfile
import termios
import unittest
from pathlib import Path

BCJOIN = os.path.abspath(os.environ["BCJOIN"])
RANKS = [*shlex.split(os.environ["MPIRUN"]), "-n", "2"]
TABLES = ["-t", "f=f.csv", "-t", "d=d.csv"]
JOIN = "SELECT /*+ BROADCAST(d) */ f.k, v, name FROM f LEFT JOIN d ON f.k = d.k"
ENDLESS = "SELECT id FROM range(10000000000000) WHERE id % 1000003 = 5"


class Command(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "f.csv").write_text("k,v\n1,10\n2,20\n3,30\n4,40\n")
        (self.folder / "d.csv").write_text("k,name\n1,one\n2,two\n2,deux\n")

    def call(self, *arguments, launcher=(), status=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        done = subprocess.run([*launcher, BCJOIN, *arguments], cwd=self.folder, text=True, timeout=300, **options)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def start(self, *arguments, **options):
        process = self.enterContext(subprocess.Popen([BCJOIN, *arguments], cwd=self.folder, **options))
        self.addCleanup(process.kill)
        return process

    def open_terminal(self, width):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
        return ours, theirs

    def read_until(self, terminal, words):
        seen = b""
        while words.encode() not in seen:
            self.assertTrue(select.select([terminal], [], [], 300)[0], seen)
            seen += os.read(terminal, 65536)
        return seen.decode(errors="replace")


class Usage(Command):
    def test_help_fits_a_screen_and_opens_with_an_example(self):
        lines = self.call("--help").stdout.splitlines()
        self.assertTrue(lines[0].startswith("bcjoin -t"))
        self.assertLessEqual(len(lines), 24)
        self.assertLessEqual(max(map(len, lines)), 80)
        self.assertRegex(self.call("--version").stdout, r"\Abcjoin \d+\.\d+\.\d+\n\Z")

    def test_wrong_usage_names_the_mistake(self):
        for arguments, words in [
            ("--frobnicate", "--frobnicate"),
            ("-t f.csv", "NAME=PATH"),
            ("-t f=f.csv -t F=d.csv", "twice"),
            ("--option g.sep=;", '"g"'),
            ("--format xml", "xml"),
            ("--format table -o out.csv", "standard output"),
            ("--threads 0", "--threads"),
            ("--memory-limit plenty", "plenty"),
            ("--resume", "needs -o"),
            ("--conf bcjoin.broadcast.maxRow=1", "bcjoin.broadcast.maxRows"),
            ("--conf bcjoin.broadcast.memoryFraction=2", "at most 1"),
            ("stray", "stray"),
            ("-o", "needs a value"),
        ]:
            with self.subTest(arguments):
                done = self.call("-e", "SELECT 1", *arguments.split(), status=2)
                self.assertIn(words, done.stderr)
                self.assertEqual(done.stdout, "")
        self.assertIn("nothing to run", self.call(status=2).stderr)

    def test_a_job_says_each_thing_once(self):
        self.assertEqual(self.call("--frobnicate", launcher=RANKS, status=2).stderr.count("bcjoin: "), 1)
        done = self.call("--conf", "spark.executor.cores=4", "-e", "SELECT nothing", launcher=RANKS, status=1)
        self.assertEqual((done.stderr.count("warning: "), done.stderr.count("bcjoin: ")), (1, 1))

    def test_settings_that_change_answers_are_honoured_or_refused(self):
        self.assertEqual(self.call("-e", "SET spark.sql.session.timeZone=UTC").stderr, "")
        self.assertIn("not a value", self.call("-e", "SET spark.sql.session.timeZone=Mars/Olympus", status=1).stderr)
        for setting in ("caseSensitive=true", "legacy.timeParserPolicy=LEGACY"):
            self.assertIn("would change answers", self.call("-e", f"SET spark.sql.{setting}", status=1).stderr)


class Scripts(Command):
    def test_parts_run_in_order_and_the_last_query_goes_to_the_output(self):
        (self.folder / "view.sql").write_text("\ufeffCREATE TEMP VIEW v AS SELECT 2 AS b -- no semicolon")
        done = self.call("-e", "SELECT 1 AS a", "-f", "view.sql", "-e", "SELECT * FROM v; DESCRIBE v", "-o", "out.csv")
        self.assertEqual(done.stdout, "a\n1\ncol_name,data_type,comment\nb,int,\n")
        self.assertEqual((self.folder / "out.csv").read_text(), "b\n2\n")

    def test_only_the_driver_needs_the_script(self):
        self.assertEqual(self.call("-f", "-", launcher=RANKS, input="SELECT 7 AS n").stdout, "n\n7\n")
        self.assertIn("absent.sql", self.call("-f", "absent.sql", launcher=RANKS, status=1).stderr)

    def test_nothing_runs_before_a_syntax_error(self):
        self.assertEqual(self.call("-e", "SELECT 1; SELECT 1 +", status=1).stdout, "")

    def test_an_unused_table_is_not_opened(self):
        self.assertEqual(self.call("-t", "t=absent.csv", "-e", "SELECT 1 AS a").stdout, "a\n1\n")

    def test_the_place_is_underlined_in_screen_columns(self):
        lines = self.call(*TABLES, "-e", "SELECT\n\t'東京', nmae FROM d", status=1).stderr.splitlines()
        self.assertIn('"name"', lines[1])
        self.assertEqual(lines[2:], ["  line 2:  '東京', nmae FROM d", " " * 19 + "^^^^"])
        lines = self.call(*TABLES, "-e", f"SELECT {'k, ' * 99}nmae{', k' * 99} FROM d", status=1).stderr.splitlines()
        self.assertEqual(lines[2].index("nmae"), lines[3].index("^^^^"))
        self.assertLess(len(lines[2]), 160)

    def test_views_and_caches(self):
        for script, words in [
            ("CREATE TEMP VIEW d AS SELECT 1", "already exists"),
            ("CREATE OR REPLACE TEMP VIEW d AS SELECT * FROM d", "itself"),
            ("DROP VIEW d; SELECT * FROM d", '"d"'),
            ("UNCACHE TABLE absent", "absent"),
        ]:
            self.assertIn(words, self.call(*TABLES, "-e", script, status=1).stderr)
        self.call(*TABLES, "--metrics", "m.json", "-e", f"CACHE TABLE d; {JOIN}; {JOIN}; UNCACHE TABLE d; {JOIN}")
        queries = json.loads((self.folder / "m.json").read_text())["queries"]
        self.assertEqual([join["reused"] for query in queries for join in query["joins"]], [False, True, False])


class LateMisfit(Command):
    """One key, far from where the file is sampled, makes the column text."""

    N_ROWS, ODD_ROW = 400_000, 253_111

    def setUp(self):
        super().setUp()
        self.keys = [str(row) for row in range(self.N_ROWS)]
        self.keys[self.ODD_ROW] = "007"
        (self.folder / "f.csv").write_text("k,pad\n" + "".join(f"{key},{'x' * 20}\n" for key in self.keys))

    def test_no_row_is_delivered_under_the_guess(self):
        for launcher in ((), RANKS):
            done = self.call(*TABLES, "--format", "jsonl", "-e", "SELECT /*+ MERGE(z) */ k FROM f", launcher=launcher)
            self.assertTrue(sorted(done.stdout.split()) == sorted(f'{{"k":"{key}"}}' for key in self.keys))
            self.assertEqual(done.stderr.count("warning: "), 1)

    def test_queries_that_stop_early_or_read_nothing(self):
        self.assertIn('{"k":"', self.call(*TABLES, "--format", "jsonl", "-e", "SELECT k FROM f LIMIT 1").stdout)
        self.call(*TABLES, "-o", "one.jsonl", "-e", "SELECT k FROM f LIMIT 1")
        self.assertIn('{"k":"', (self.folder / "one.jsonl").read_text())
        self.assertIn("k,string", self.call(*TABLES, "-e", "DESCRIBE f").stdout)

    def test_a_failure_under_the_guess_is_not_the_answer(self):
        done = self.call(*TABLES, "-e", "SELECT count(*) AS n FROM f WHERE k = 'abc'")
        self.assertEqual(done.stdout, "n\n0\n")

    def test_a_failure_that_the_misfit_causes_names_it(self):
        self.assertIn("007", self.call(*TABLES, "-e", "SELECT max(CAST(k AS BOOLEAN)) FROM f", status=1).stderr)


class Terminal(Command):
    def test_table_aligns_wide_characters_and_escapes_controls(self):
        rows = "VALUES ('東京', 1), ('e\u0301', 22), (concat('a\\nb', '\x1b[0m'), NULL) AS t(name, n)"
        expected = [
            "+-------------+------+",
            "| name        |    n |",
            "+-------------+------+",
            "| a\\nb\\x1b[0m | NULL |",
            "| 東京        |    1 |",
            "| e\u0301           |   22 |",
            "+-------------+------+",
            "3 rows",
        ]
        done = self.call("--format", "table", "-e", f"SELECT * FROM {rows} ORDER BY n")
        self.assertEqual(done.stdout.splitlines(), expected)

    def test_table_fits_the_window_and_says_what_it_left_out(self):
        ours, theirs = self.open_terminal(60)
        columns = ", ".join(f"repeat('x', 50) AS c{i}" for i in range(5))
        self.call("--max-rows", "3", "-e", f"SELECT id, {columns} FROM range(1000) ORDER BY id DESC", stdout=theirs)
        *table, summary = self.read_until(ours, "gives all").splitlines()
        self.assertEqual([line[2:5] for line in table[3:6]], ["999", "998", "997"])
        self.assertLessEqual(max(map(len, table)), 60)
        self.assertIn("only the first 3 rows, only 3 of 6 columns, long values cut", summary)

    def test_progress_bar_is_cleared_by_an_interrupt_that_leaves_no_output(self):
        ours, theirs = self.open_terminal(100)
        process = self.start("-o", "out.csv", "-e", ENDLESS, stderr=theirs, env={**os.environ, "TERM": "xterm"})
        self.assertRegex(self.read_until(ours, " rows"), r"░+ +\d+% .*, [\d,]+ rows")
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(300), -signal.SIGTERM)
        self.assertIn("\r\x1b[Kbcjoin: interrupted", self.read_until(ours, "interrupted"))
        self.assertEqual(sorted(os.listdir(self.folder)), ["d.csv", "f.csv"])


class StandardOutput(Command):
    def test_a_failed_write_fails_the_run(self):
        for arguments in (["-e", "SELECT 1"], ["-e", "EXPLAIN SELECT 1"], ["--format", "table", "-e", "SELECT 1"]):
            with open("/dev/full", "w") as full:
                self.assertIn("No space left", self.call(*arguments, stdout=full, status=1).stderr)

    def test_a_reader_that_leaves_ends_it_quietly(self):
        process = self.start("-e", "SELECT * FROM range(10000000000)", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.assertEqual(process.stdout.readline(), b"id\n")
        process.stdout.close()
        self.assertEqual((process.wait(300), process.stderr.read()), (-signal.SIGPIPE, b""))


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


class Figures(Command):
    def test_metrics(self):
        self.call(*TABLES, "--metrics", "m.json", "-e", JOIN, launcher=RANKS)
        run = json.loads((self.folder / "m.json").read_text())
        self.assertEqual((run["ranks"], run["nodes"], [rank["rank"] for rank in run["placement"]]), (2, 1, [0, 1]))
        self.assertEqual(sum(rank["rows_scanned"] for rank in run["placement"]), 7)
        (query,) = run["queries"]
        expected = {"operator": "BroadcastHashJoin", "build_side": "right", "reason": "hint", "build_rows": 3}
        expected |= {"duplicate_build_keys": 1, "probe_rows": 4, "unmatched_probe_rows": 2, "output_rows": 5}
        self.assertEqual({key: query["joins"][0][key] for key in expected}, expected)
        self.assertEqual((query["rows"], query["sql"]), (5, JOIN))

    def test_report_advises_and_keeps_names_as_text(self):
        (self.folder / "d.csv").write_text("k,<script>\n1,one\n2,two\n2,deux\n")
        sql = "SELECT /*+ BROADCAST(`<img>`), MERGE(absent) */ * FROM f LEFT JOIN `<img>` USING (k)"
        self.call("-t", "f=f.csv", "-t", "<img>=d.csv", "--report", "run.html", "-e", sql)
        page = Page(self.folder / "run.html")
        self.assertFalse(page.tags & {"script", "img", "link"} or page.attributes & {"src", "href"})
        for words in (sql, "<script>", "BroadcastExchange", "Duplicate keys in <img>", "50% of rows", "Warning:"):
            self.assertIn(words, page.text)

    def test_inputs_are_never_overwritten(self):
        (self.folder / "t").mkdir()
        (self.folder / "t/part.csv").write_text("a\n1\n")
        (self.folder / "link").symlink_to("t/part.csv")
        (self.folder / "q.sql").write_text("SELECT * FROM t")
        for option, path in [("--metrics", "./f.csv"), ("--report", "q.sql"), ("--metrics", "link")]:
            before = (self.folder / path).read_text()
            done = self.call(*TABLES, "-t", "t=t/", "-f", "q.sql", option, path, status=1)
            self.assertIn("another kind" if path == "link" else "an input", done.stderr)
            self.assertEqual((self.folder / path).read_text(), before)

    def test_a_place_that_cannot_be_written_is_refused_first(self):
        done = self.call("--metrics", "absent/m.json", "-e", "SELECT 1", status=1)
        self.assertEqual(done.stdout, "")
        self.assertIn("absent/m.json", done.stderr)
