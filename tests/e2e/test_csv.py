"""CSV files large enough to be guessed and split, and the reader's options and refusals."""

import csv
import gzip
import io
import json
import os
import random
import subprocess
import unittest

from tables import TableTest

MANY = 300_000  # rows that make several morsels


def numbered(n, odd_rows=(), header="id,v"):
    """Rows "i,v" in which v is i % 7, but for the given ones."""
    odd_rows = dict(odd_rows)
    return header + "\n" + "".join(f"{i + 10**8},{odd_rows.get(i, i % 7)}\n" for i in range(n))


class Guesses(TableTest):
    def test_late_values_widen_the_column(self):
        for odd, wanted in (("12b", "12b"), ("2.5", 2.5), ("8589934592", 8589934592), ("007", "007"), ("NA", None)):
            self.write("t.csv", numbered(MANY, {200_123: odd}))
            for ranks in (1, 3) if odd == "12b" else (1,):
                rows = self.rows("SELECT v FROM t WHERE id IN (100200123, 100000003) ORDER BY id", ranks=ranks)
                self.assertEqual(rows, [["3" if isinstance(wanted, str) else 3], [wanted]])

    def test_a_misfit_in_a_row_that_is_filtered_out_still_counts(self):
        self.write("t.csv", numbered(MANY, {200_123: "x"}))
        self.assertEqual(self.rows("SELECT v FROM t WHERE id = 100000003"), [["3"]])
        self.assertEqual(self.rows("SELECT v FROM t LIMIT 1"), [["0"]])

    def test_a_misfit_in_a_folder_that_is_filtered_out_still_counts(self):
        self.write("part=1/t.csv", "id,v\n1,3\n")
        self.write("part=2/t.csv", numbered(MANY, {200_123: "x"}))
        self.assertEqual(self.rows("SELECT v FROM t WHERE part = 1"), [["3"]])

    def test_a_failing_cast_names_the_misfit(self):
        self.write("t.csv", numbered(MANY, {200_123: "12b"}))
        self.refused("SELECT sum(v + 1) FROM t", '"12b"', "line 200125")

    def test_a_column_that_is_missing_in_the_samples_gets_its_type(self):
        for missing in ("", "NA"):
            self.write("t.csv", numbered(MANY, {i: 5 if i == 200_123 else missing for i in range(MANY)}))
            self.assertEqual(self.rows("SELECT max(v), count(v) FROM t"), [[5, 1]])

    def test_one_late_row_settles_day_or_month_first(self):
        self.write("t.csv", numbered(MANY, {i: "01/13/2024" if i == 200_123 else "03/04/2024" for i in range(MANY)}))
        self.assertEqual(self.rows("SELECT min(v), max(v) FROM t"), [["2024-01-13", "2024-03-04"]])

    def test_a_late_malformed_row_has_its_true_line(self):
        self.write("t.csv", numbered(MANY, {5: '"1\r\n2"', 250_000: "1,2"}).replace("\n1", "\r\n1"))
        for ranks in (1, 3):
            self.refused("SELECT count(*) FROM t", "t.csv", "line 250003", "DROPMALFORMED", ranks=ranks)
        done = self.run_sql("SELECT count(*) AS n FROM t a JOIN t b USING (id)", {"mode": "DROPMALFORMED"}, ranks=3)
        self.assertEqual(json.loads(done.stdout), {"n": MANY - 1})
        self.assertIn("skipped 1 malformed row", done.stderr)

    def test_quoted_lines_that_look_like_rows(self):
        """The longest fields are larger than what a morsel looks at to guess where it starts."""
        rng = random.Random(1)
        for most_lines, n_rows in ((3, 60_000), (40_000, 40)):
            notes = ['a "b"\n' + "7,copy,1\n" * rng.randrange(most_lines) + "7,é,1" for _ in range(n_rows)]
            text = io.StringIO()
            csv.writer(text).writerows([("id", "note", "n"), *((i, note, 2) for i, note in enumerate(notes))])
            self.write("t.csv", text.getvalue())
            wanted = [[n_rows, sum(range(n_rows)), sum(map(len, notes)), 2 * n_rows]]
            for ranks in (1, 3):
                got = self.rows("SELECT count(*), sum(id), sum(length(note)), sum(n) FROM t", ranks=ranks)
                self.assertEqual(got, wanted)

    def test_inch_marks_are_text(self):
        self.write("t.csv", numbered(MANY, {i: '5" disk' for i in range(0, MANY, 1001)}))
        self.assertEqual(self.rows("SELECT count(*), count_if(v = '5\" disk') FROM t"), [[MANY, 300]])

    def test_gzip_of_several_members_and_cut_short(self):
        text = numbered(MANY, {290_000: "x"}).encode()
        packed = gzip.compress(text[:1000], 1) + gzip.compress(text[1000:], 1)
        self.write("t.csv", packed)
        self.assertEqual(self.rows("SELECT count(*), max(v) FROM t"), [[MANY, "x"]])
        self.write("t.csv", packed[:-20])
        self.refused("SELECT count(*) FROM t", "t.csv", "cut short")
        self.write("t.csv", packed[:-8] + bytes(4) + packed[-4:])
        self.refused("SELECT count(*) FROM t", "t.csv", "checksum")

    def test_gzip_of_many_small_members_with_names(self):
        """As bgzip and log rotation make them: some headers straddle any read."""
        text, packed = numbered(MANY, {290_000: "x"}).encode(), io.BytesIO()
        for at in range(0, len(text), 499):
            with gzip.GzipFile("n" * 200, "wb", 1, packed, mtime=0) as member:
                member.write(text[at : at + 499])
        self.write("t.csv", packed.getvalue() + bytes(512))
        self.assertEqual(self.rows("SELECT count(*), max(v) FROM t"), [[MANY, "x"]])


class Layouts(TableTest):
    def test_the_same_table_however_it_is_saved(self):
        for text in (
            "k,name,kg\n1,elm,2.5\n2,oak,3\n",
            "\ufeffsep=;\r\nk;name;kg\r\n1;elm;2,5\r\n2;oak;3",
            'k, name, kg\n1, elm, 2.5\n2, "oak", 3\n',
            '"k","name","kg"\r"1","elm","2.5"\r"2","oak","3"\r',
            "k \tname \tkg \n1\telm\t 2.5\n\n   \n2\toak\t3\n\t\t\n",
            'k, name, kg\n1,"elm", 2.5\n2, oak, 3\n',
            "Trees,,\n,,\nk,name,kg\n1,elm,2.5E+0\n2,oak,3\n,,\n",
            "# Exported: today, at noon\n# Source: a yard\nk|name|kg\n1|elm|2.5\n2|oak|3\n",
            "# Exported on Monday, at noon, by hand\nk,name,kg\n1,elm,2.5\n2,oak,3\n",
            "Trees, felled, sawn\n\nk,name,kg\n1,elm,2.5\n2,oak,3\n",
            "\u00a0k ,name\u00a0,kg\n1,elm,2.5\n2,oak,3\n",
            "Details,,Values\nk,name,kg\r\r\n1,elm,2.5\r\r\n2,oak,3\r\r\n",
        ):
            with self.subTest(text):
                self.write("t.csv", text)
                self.assertEqual(self.rows("SELECT k, name, kg FROM t ORDER BY k"), [[1, "elm", 2.5], [2, "oak", 3.0]])

    def test_no_row_is_taken_for_a_title(self):
        addresses = [f"u{n}@x.org" for n in range(40)] + ["a@x.org;b@x.org"] * 2
        for text, column, wanted in (
            ('"","zip"\n"Dresden","01067"\n"Berlin","10115"\n', "zip", ["01067", "10115"]),
            ("zip,city\r\r\n01067,Dresden\r\r\n10115,Berlin\r\r\n", "zip", ["01067", "10115"]),
            ("zip,city\n\n01067,Dresden\n10115,Berlin\n", "zip", ["01067", "10115"]),
            ('"","since","staff"\n"Acme",1999,"unknown"\n"Bolt",2005,12\n', "since", [1999, 2005]),
            ("id,name,\n1,x,\n2,y,\n3,z,\n,,\nNotes,by,Jo\nRows,3,\n", "id", ["1", "2", "3", "Notes", "Rows"]),
            ("id,\nA,\nB,\nC,\nD,check this\nE,\nF,\n", "id", list("ABCDEF")),
            ("\n".join(["mail", *addresses]), "mail", sorted(addresses)),
            ("Name, Vorname;Betrag, EUR\nMeier, Jo;1,5\nKurz, Al;2,5\n", "`Betrag, EUR`", [1.5, 2.5]),
            ("Customer ids\n\nid\n1\n2\n", "id", [1, 2]),
            ("Sales report, January 2024\nid,amount\n1,2\n3,4\n", "id", [1, 3]),
            ("Order id,Amount\n1,10\n2,20\n\nCount,Total\n2,30\n", "Amount", ["10", "20", "30", "Total"]),
            ("Item name, Price\nWidget,TBD\nGadget,3\n", "Price", ["3", "TBD"]),
            ("id,name,qty\t\n1,a,3\t\n2,b,4\t\n", "id", [1, 2]),
            ("id,name,tags|kind\n1,a,x|y\n2,b,z|w\n", "id", [1, 2]),
            ("Report,Sales,\nAuthor,Bob,\nUnit,EUR,\n,,\nid,name,qty\n1,a,2\n", "id", [1]),
            ("Report,Sales\nAuthor,Bob\nDate,2024-01-01\nid,name,qty\n1,a,2\n2,b,3\n3,c,4\n", "id", [1, 2, 3]),
            ("売上報告\n東京支店\n単位\n作成者\n\nid,name\nA,x\nB,y\n", "id", ["A", "B"]),
            ("Sales report\n2024-01-01\n2024-03-31\n2024-04-02\n\nid,qty\n1,2\n2,3\n", "id", [1, 2]),
            ("Sales by month,,,\n,,,\nname,01,02,03\na,1,2,3\nb,4,5,6\n", "`02`", [2, 5]),
            ("Guest list,\nname,note\nAl,\nBo,\nCy,vegan\nDi,\nEd,\n", "name", ["Al", "Bo", "Cy", "Di", "Ed"]),
            (",Actual,Plan\nregion,q1,q2\nN,1,2\nS,2,3\n", "q1", [1, 2]),
            ("Report,Sales\r\r\n\r\r\nname,qty\r\r\nBob,3\r\r\nAl,4\r\r\n", "qty", [3, 4]),
            ("id;lat;w\n1;52.52001;9.500\n2;48.1;10.250\n", "w", [9.5, 10.25]),
        ):
            with self.subTest(text):
                self.write("t.csv", text)
                self.assertEqual(self.rows(f"SELECT {column} FROM t ORDER BY 1"), [[value] for value in wanted])

    def test_one_column_with_separators_reads_back(self):
        self.write("t.csv", 'n\np\n"a|b"\n"c|d"\n"e;f"\n')
        copy = self.folder / "_copy.csv"
        subprocess.run([os.environ["BCJOIN"], "-t", f"t={self.table}", "-o", copy, "-e", "SELECT * FROM t"], check=True)
        self.assertEqual(copy.read_text(), 'n\np\n"a|b"\n"c|d"\n"e;f"\n')

    def test_one_file_does_not_decide_how_another_is_read(self):
        self.write("a.csv", "id, name\n")
        self.write("b.csv", "id, name\n1, x\n2, y\n")
        self.assertEqual(self.rows("SELECT name FROM t ORDER BY 1"), [["x"], ["y"]])
        self.write("a.csv", 'id,amount\n1,"1,234"\n')
        self.write("b.csv", "id;amount\n2;2,5\n")
        self.assertEqual(self.rows("SELECT amount FROM t ORDER BY id"), [["1,234"], ["2,5"]])

    def test_titles_above_a_table_without_numbers(self):
        self.write("t.csv", "Shop list;;\nAs of;2024-01-01;\n;;\nid;name;town\nA;x;y\n")
        self.assertEqual(self.rows("SELECT id, name, town FROM t"), [["A", "x", "y"]])
        self.write("t.csv", "Shop list\n\nid,name\n")
        self.assertEqual(self.rows("SELECT id, name FROM t"), [])

    def test_one_column_with_decimal_commas(self):
        self.write("t.csv", "kg\n1,5\n3\n2,05\n")
        self.assertEqual(self.rows("SELECT kg FROM t ORDER BY kg"), [[1.5], [2.05], [3.0]])

    def test_empty_and_repeated_names(self):
        self.write("t.csv", ",a,A,b\n0,1,2,x\n")
        self.assertEqual(json.loads(self.run_sql("SELECT * FROM t").stdout), {"_c0": 0, "a1": 1, "A2": 2, "b": "x"})

    def test_points_between_thousands_are_not_taken_for_decimals(self):
        self.write("t.csv", "n;price\n1.234;2,5\n17;3\n")
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY price"), [["1.234", 2.5], ["17", 3.0]])
        self.write("t.csv", "n;name\n1.000;x\n999;y\n")
        self.assertEqual(self.rows("SELECT n FROM t ORDER BY name"), [["1.000"], ["999"]])
        self.write("t.csv", "n;price\n1.200;1.045,5\n17;3,5\n")
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY n"), [["1.200", 1045.5], ["17", 3.5]])

    def test_typeset_numbers_are_read_unless_in_doubt(self):
        for texts, wanted in (
            (["1,234.5", "-12,345,678.25", "7"], [1234.5, -12345678.25, 7.0]),
            (["1.234,5", "2,125"], [1234.5, 2.125]),
            (["1 234,50", "\u22121\u00a0000,5", "1\u202f000\u202f000,25"], [1234.5, -1000.5, 1000000.25]),
            (["1'234.50", "n/a", "#N/A", "null"], [1234.5, None, None, None]),
            (["\u22125", "3"], [-5, 3]),
            *((texts, texts) for texts in (["1,234.5", "2,000"], ["1,234.5", "1.234,5"], ["1,234,567"], ["123 456"])),
            *((texts, texts) for texts in (["12,34.5"], ["01,234.5"], ["1.234.5"], ["1,234.5x"], ["n/a", "null", "x"])),
        ):
            with self.subTest(texts):
                self.write("t.csv", "k;v\n" + "".join(f"{k};{text}\n" for k, text in enumerate(texts)))
                self.assertEqual(self.rows("SELECT v FROM t ORDER BY k"), [[value] for value in wanted])
        self.write("t.csv", "k;v\n1;1.234,5\n")
        self.assertEqual(self.rows("SELECT v FROM t", {"schema": "k INT, v DECIMAL(8,2)"}), [["1234.50"]])

    def test_rows_of_separators_are_counted_once(self):
        self.write("t.csv", ",\n" + numbered(MANY, {200_123: "x"}).replace("0000,", "0000,0\n,\n\n,,\n7,"))
        for ranks in (1, 3):
            done = self.run_sql("SELECT count(a.v) AS n FROM t a JOIN t b USING (id) WHERE id > 7", ranks=ranks)
            self.assertEqual(json.loads(done.stdout), {"n": MANY})
            self.assertEqual(done.stderr.count("skipped 30 rows of nothing but separators"), 1, done.stderr)
            self.assertIn("keepBlankRows=true", done.stderr)
        self.write("t.csv", "Trees,\n,\na,b\n\n1,2\n")
        self.assertEqual(self.run_sql("SELECT * FROM t").stderr, "")

    def test_an_empty_file_is_named_as_the_cause(self):
        self.write("t.csv", "")
        self.assertEqual(self.rows("SELECT count(*) FROM t"), [[0]])
        self.refused("SELECT k FROM t", "is empty")

    def test_refusals_name_the_line_and_the_option(self):
        for text, *words in (
            ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "line 2", "mode"),
            ("a,b\nx,y,z\np,q,r\n", "line 2", "mode"),
            ("name\nSmith, John\nDoe, Jane\n", "line 2", "skipRows"),
            ("name\nAcme\nBolt\nCorp\nDelta, Inc\nEcho, Ltd\n", "line 5", "mode"),
            ("sku,v\nA,a\nB,b\nC,c,new\nD,d,x\nE,e,y\nF,f,z\n", "line 4", "mode"),
            ("id;price\nA;1,5\nB;2,5\nC;3,5;x\nD;4,5;y\n", "line 4", "mode"),
            ("id\n1\n2\n3\n\nTotal,3\nChecked,yes\n", "line 6", "mode"),
            ("1,2\n3,4\n", "line 1", "header"),
            ('a,b\n1,2\n3,"open\n4,5\n', "line 3", "quote"),
            ('a,b\n1,"say \\"hi\\" now"\n', "line 2", "escape"),
            ("a,b\n1,03/04/2024 10:00\n", "line 2", "timestampFormat"),
            ("a,b\n1,2\n".encode("utf-16-le"), "line 1", "encoding"),
        ):
            with self.subTest(text):
                self.write("t.csv", text)
                self.refused("SELECT * FROM t", "t.csv", *words)


class Options(TableTest):
    def test_each_option(self):
        for options, text, wanted in (
            ({"header": "false"}, "1,x\n2,y\n", [[1, "x"], [2, "y"]]),
            ({"inferSchema": "false"}, 'a,b\n1,""\n2,\n', [["1", ""], ["2", None]]),
            ({"sep": "||"}, 'a||b\n1||"x||y"\n2||p|q\n', [[1, "x||y"], [2, "p|q"]]),
            ({"quote": "'"}, "a,b\n1,'x,''y'\n", [[1, "x,'y"]]),
            ({"quote": ""}, 'a,b\n1,"x\n', [[1, '"x']]),
            ({"escape": "\\"}, 'a,b\n1,"x\\",\\\\"\n', [[1, 'x",\\']]),
            ({"comment": "#"}, '#"\na,b\n1,#x\n#2,y\n', [[1, "#x"]]),
            ({"skipRows": "1"}, "x,y\na,b\np,q\n", [["p", "q"]]),
            ({"keepBlankRows": "true"}, "a,b\n,\n\n1,2\n", [[None, None], [1, 2]]),
            ({"nullValue": "-99"}, "a,b\n1,-99\n-99,x\n", [[None, "x"], [1, None]]),
            ({"ignoreLeadingWhiteSpace": "true", "ignoreTrailingWhiteSpace": "true"}, "a,b\n1, x \n", [[1, "x"]]),
            ({"dateFormat": "dd/MM/yyyy"}, "a,b\n03/04/2024,2024-01-02\n", [["2024-04-03", "2024-01-02"]]),
            ({"timestampFormat": "MM/dd/yy HH:mm"}, "a\n03/04/24 10:15\n", [["2024-03-04 10:15:00"]]),
            ({"encoding": "windows-1252"}, b"a\n\x80 \xe9\n", [["€ é"]]),
            ({"schema": "a INT, `b c` DECIMAL(5,2)"}, "007,1.5\n", [[7, "1.50"]]),
            ({"schema": "a INT, b STRING"}, "x,y\n1,2\n", [[1, "2"]]),
            ({"schema": "a TINYINT, b DATE", "mode": "DROPMALFORMED"}, "a,b\n300,\n1,x\n2,\n3\n", [[2, None]]),
            ({"schema": "a INT, b INT", "mode": "PERMISSIVE"}, "a,b\n1\n2,x\n3,4,5\n", [[1, None], [2, None], [3, 4]]),
        ):
            with self.subTest(options):
                self.write("t.csv", text)
                self.assertEqual(self.rows("SELECT * FROM t ORDER BY 1", options), wanted)

    def test_sql_views_have_sparks_defaults(self):
        path = self.write("t.csv", 'a,b\n1,"x\\"y"\n')
        sql = f"CREATE TEMPORARY VIEW v USING csv OPTIONS (path '{path}'); SELECT _c0, _c1 FROM v ORDER BY 1"
        self.assertEqual(self.rows(sql), [["1", 'x"y'], ["a", "b"]])

    def test_wrong_options(self):
        self.write("t.csv", "a,b\n1,x\n")
        self.refused("SELECT * FROM t", "header", options={"heder": "true"}, status=2)
        self.refused("SELECT * FROM t", "UTC", options={"timeZone": "Europe/Oslo"}, status=2)
        self.refused("SELECT * FROM t", "line 2", '"x"', "INT", options={"schema": "a INT, b INT"})
        self.assertIn("warning", self.run_sql("SELECT * FROM t", {"samplingRatio": "0.1"}).stderr)


if __name__ == "__main__":
    unittest.main()
