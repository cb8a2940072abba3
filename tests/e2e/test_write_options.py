"""--write-option, and what the name of an output says."""

import csv
import gzip
import io
import json

from test_output import THREE, OutputTest

AWKWARD = "SELECT * FROM VALUES (-1.5, 'a;b'), (NULL, ''), (2, 'NA'), (3, 'it\\'s \"x\"\\t\\\\\\n'), (4, NULL) t(n, s)"


class Options(OutputTest):
    def written(self, sql, *options, **how):
        return self.run_sql(sql, *(f"--write-option={option}" for option in options), **how)

    def read_back(self, name, *options):
        given = [f"--option=t.{option}" for option in options]
        lines = self.run_sql("SELECT * FROM t", "-t", f"t={name}", *given, "--format", "jsonl").splitlines()
        return [list(json.loads(line).values()) for line in lines]

    def test_dialects_of_csv(self):
        wanted = [["-1.5", "a;b"], ["", ""], ["2.0", "NA"], ["3.0", 'it\'s "x"\t\\\n'], ["4.0", ""]]
        for options, dialect in [
            (["sep=;"], {"delimiter": ";"}),
            (["sep=."], {"delimiter": "."}),
            (["sep=\\t", "quote='", "lineSep=\\r\\n"], {"delimiter": "\t", "quotechar": "'"}),
            (["escape=\\", "quoteAll=true"], {"escapechar": "\\", "doublequote": False}),
        ]:
            text = self.written(AWKWARD, "header=false", *options)
            self.assertEqual(list(csv.reader(io.StringIO(text, newline=""), **dialect)), wanted, options)
        self.assertEqual(
            self.written(f"{AWKWARD} LIMIT 3", "nullValue=NA", "sep=||"), 'n||s\n-1.5||a;b\nNA||""\n2.0||"NA"\n'
        )
        self.assertEqual(
            self.written("SELECT 'a\"' s, DATE'2024-01-31' d", "quote=", "dateFormat=d/M"), 's,d\na",31/1\n'
        )
        self.written(AWKWARD, "quote=", status=1, says="without quotes")

    def test_mistakes_are_named(self):
        for option, says in [
            ("seperator=;", "no write option"),
            ("header=yes", "true or false"),
            ('sep="', "quote"),
            ("compression=snappy", "gzip, zstd or none"),
        ]:
            self.written(THREE, option, status=2, says=says)
        self.run_sql(THREE, "-o", "out.csv", "--write-option", "compression=gzip", status=2, says="disagree")

    def test_names_mean_what_they_say(self):
        sql = "SELECT id, 'a,b' AS s FROM range(200000)"
        for name in ("out.csv.gz", "out.tsv", "out.jsonl.zst", "parts.tsv.gz/"):
            self.run_sql(sql, "-o", name, ranks=2)
            check = self.run_sql("SELECT count(DISTINCT id), min(s) = 'a,b' FROM t", "-t", f"t={name}")
            self.assertEqual(check.split()[-1], "200000,true")
        self.assertEqual(len(gzip.decompress((self.folder / "out.csv.gz").read_bytes()).split()), 200001)
        self.assertRegex(self.text("out.tsv"), r"^id\ts\n\d+\ta,b\n")
        self.assertEqual((self.folder / "out.jsonl.zst").read_bytes()[:4], b"\x28\xb5\x2f\xfd")
        self.assertEqual(self.names("parts.tsv.gz")[1], "part-00000.tsv.gz")

    def test_parts_count_from_zero_and_obey_a_row_limit(self):
        for order in ("", "ORDER BY id"):
            options = ("--format=csv", "--overwrite", "--write-option=maxRecordsPerFile=30000")
            self.run_sql(f"SELECT id FROM range(200000) {order}", "-o", "out/", *options, ranks=2)
            names = self.names("out")[1:]
            self.assertEqual(names, [f"part-{i:05}.csv" for i in range(len(names))])
            parts = [[int(line) for line in self.text(f"out/{name}").split()[1:]] for name in names]
            self.assertLessEqual(max(map(len, parts)), 30000)
            ids = [number for part in parts for number in part]
            self.assertEqual(ids if order else sorted(ids), list(range(200000)))

    def test_a_sorted_file_from_several_ranks(self):
        self.run_sql("SELECT id * 7919 % 1500007 AS k FROM range(1500007) ORDER BY k", "-o", "out.csv", ranks=3)
        self.assertTrue(self.text("out.csv").split()[1:] == list(map(str, range(1500007))))

    def test_rows_of_nulls_read_back(self):
        for rows in (
            [[1, "a"], [None, None]],
            [["a", 1], [None, None], ["", None]],
            [["a"], [None], [""]],
            [["a", "b"], [None, None], ["", None]],
            [[1], [None]],
        ):
            values = ", ".join(f"({json.dumps(row)[1:-1]})" for row in rows)
            self.run_sql(f"VALUES {values}", "-o", "out.csv", "--overwrite")
            self.assertEqual(self.read_back("out.csv"), rows)

    def test_the_hour_that_comes_twice_reads_back(self):
        zone = "SET TIME ZONE 'Europe/Paris';"
        self.run_sql(f"{zone} SELECT timestamp_seconds(1729989000 + id * 3600) AS t FROM range(2)", "-o", "out.csv")
        self.assertEqual(
            self.run_sql(f"{zone} SELECT unix_seconds(t) s FROM t", "-t", "t=out.csv"), "s\n1729989000\n1729992600\n"
        )

    def test_only_local_paths(self):
        self.run_sql(THREE, "-o", "s3a://bucket/out/", status=1, says="s3a")
        self.run_sql(THREE, "-o", f"file://{self.folder}/out.csv")
        self.assertEqual(self.names(), ["out.csv"])
