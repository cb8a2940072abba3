"""Variables in SQL, and the files that --metrics and --report may write."""

import json
import os

from test_output import OutputTest


class Variables(OutputTest):
    def value(self, sql, *options, **how):
        return next(iter(json.loads(self.run_sql(sql, "--format", "jsonl", *options, **how)).values()))

    def test_values_come_from_the_command_and_from_earlier_statements(self):
        self.assertEqual(self.value("SELECT '${a}/${hivevar:a}'", "--hivevar", "a=x y", ranks=2), "x y/x y")
        self.assertEqual(self.value("SET a='p -- q'; SET hivevar:b=${a} || '!'; SET a=2; SELECT ${b}"), "p -- q!")
        self.assertEqual(self.value("SELECT '${env:WHO}'", env={**os.environ, "WHO": "me"}), "me")
        self.assertEqual(self.value("SET a=1; RESET a; SELECT '[${a}]' -- end", says="${a} is not set"), "[]")

    def test_what_is_no_reference_stays(self):
        self.assertEqual(self.value("SELECT '${} ${a b} ${other:a} $a; ${'"), "${} ${a b} ${other:a} $a; ${")
        self.assertEqual(self.value("SET spark.sql.variable.substitute=false; SELECT '${a}'"), "${a}")
        self.assertEqual(self.value("SET a=1; /* ' /* ; */ */ SELECT r'\\' || ';${a}'"), "\\;1")

    def test_a_value_stays_within_its_statement(self):
        for value in ("1; SELECT 2", "'", "1 --", "1 /*"):
            self.run_sql("SELECT ${a}; SELECT 3", "--hivevar", f"a={value}", status=1, says="end its statement")
        self.run_sql("SELECT ${a}", "--hivevar", "a=${a}", status=1, says="refers to itself")

    def test_any_key_reads_back(self):
        self.assertEqual(self.run_sql(f"SET my.key={'v' * 500}; SET my.key"), f"key,value\nmy.key,{'v' * 500}\n")
        self.run_sql("SET bcjoin.fastPaths.disabled='chunkCopy, joinOrder'")
        self.run_sql("SET bcjoin.fastPaths.disabled=chunkCopy,nothing", status=1, says="not a value")

    def test_an_older_sparks_answers_are_refused(self):
        for key in ("optimizer.decorrelateSubqueryLegacyIncorrectCountHandling.enabled", "legacy.charVarcharAsString"):
            self.run_sql(f"SET spark.sql.{key}=true", status=1, says="would change answers")
        self.run_sql("SET spark.sql.parquet.writeLegacyFormat=true")


class Figures(OutputTest):
    def test_only_an_earlier_file_of_the_same_kind_is_replaced(self):
        for option in ("--metrics", "--report"):
            for other in ("id\n1\n", '{"version": "1.0", "name": "app"}', "<!DOCTYPE html>\n<title>mine</title>"):
                (self.folder / "f").write_text(other)
                self.run_sql("SELECT 1", option, "f", status=1, says="another kind")
                self.assertEqual(self.text("f"), other)
            (self.folder / "f").write_text("")
            for number in ("111", "222"):
                self.run_sql(f"SELECT {number}", option, "f")
                self.assertIn(f"SELECT {number}", self.text("f"))

    def test_a_failed_run_saves_them_too(self):
        options = ("--metrics", "m.json", "--report", "r.html")
        self.run_sql("SELECT 1; SELECT 1 DIV id FROM range(2)", *options, status=1, says="zero", ranks=2)
        self.assertEqual(json.loads(self.text("m.json"))["queries"][0]["sql"], "SELECT 1")
        self.assertIn("</html>", self.text("r.html"))
