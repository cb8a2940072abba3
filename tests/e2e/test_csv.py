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

    def test_types_come_from_the_folders_that_are_read(self):
        self.write("part=1/t.csv", "id,v\n1,3\n")
        self.write("part=2/t.csv", numbered(MANY, {200_123: "x"}))
        self.assertEqual(self.rows("SELECT v FROM t WHERE part = 1"), [[3]])
        self.assertEqual(self.rows("SELECT v FROM t WHERE id = 1"), [["3"]])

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
        self.assertEqual(self.rows("SELECT count(*), count_if(v = 'x') FROM t"), [[MANY, 1]])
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
        self.assertEqual(self.rows("SELECT count(*), count_if(v = 'x') FROM t"), [[MANY, 1]])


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
            ("id,name,\n1,x,\n2,y,\n3,z,\n", "id", [1, 2, 3]),
            ("id,\nA,\nB,\nC,\nD,check this\nE,\nF,\n", "id", list("ABCDEF")),
            ("\n".join(["mail", *addresses]), "mail", sorted(addresses)),
            ("Name, Vorname;Betrag, EUR\nMeier, Jo;1,5\nKurz, Al;2,5\n", "`Betrag, EUR`", [1.5, 2.5]),
            ("Customer ids\n\nid\n1\n2\n", "id", [1, 2]),
            ("Sales report, January 2024\nid,amount\n1,2\n3,4\n", "id", [1, 3]),
            ("city,zip\n\nParis,unknown\nLyon,69000\nNice,6000\n", "city", ["Lyon", "Nice", "Paris"]),
            ("name,score,\nalice,absent,late\nbob,1,x\ncarl,3,y\n", "name", ["alice", "bob", "carl"]),
            ("Sales by shop, 2024\n\nshop,town\nAsh,x\nElm,y\n", "shop", ["Ash", "Elm"]),
            ("Account,12345\nYear,2024\nIn,EUR\n\nday,to,sum\n2024-01-01,Al,3\n2024-01-02,Bo,4\n", "sum", [3, 4]),
            ("film,gross\nAlien,5\nJaws,3\nTotal Recall,7\n", "gross", [3, 5, 7]),
            ("stat,v\nmean,5\nmin,2\nsum,7\nmax,9\n", "v", [2, 5, 7, 9]),
            ("company,rev\nShell,5\nBP,7\nTotal,9\nEni,3\n", "rev", [3, 5, 7, 9]),
            ("company,land\nShell,NL\nBP,UK\nTotal,FR\n", "land", ["FR", "NL", "UK"]),
            ("product,id\nCrest,1\nOral B,2\nColgate Total,3\nZendium,4\n", "id", [1, 2, 3, 4]),
            ("shop,qty\nS1,100\nS2,200\nS3,300\nS4,600\n", "qty", [100, 200, 300, 600]),
            ("Full Name,Home Town\nann,paris\nBob,Rome\nCy,Oslo\n", "`Full Name`", ["Bob", "Cy", "ann"]),
            ("Column,Meaning\nid,key\nname,label\ncity,town\n", "Meaning", ["key", "label", "town"]),
            ("name,mail,tel\nAl,a,1\nBo,b,2\nVan der Berg,,\nCy,c,3\n", "tel", [None, 1, 2, 3]),
            ("town,7 days,<18,Q1 2024\nAsh,1,2,3\nElm,4,5,6\n", "`<18`", [2, 5]),
            ("name,Status 2024\nAl,in\nBo,out\n", "name", ["Al", "Bo"]),
            ("k1,v\nk10,a\nk22,b\n", "v", ["a", "b"]),
            ("k,kg\n1,1.250\n2,2.125\n", "kg", [1.25, 2.125]),
            ("Shop list\nid,town\nA1,x\nB2,y\n", "id", ["A1", "B2"]),
            ("Report:,Sales\nBy:,Jo\nid,qty\n1,2\n2,3\n", "id", [1, 2]),
            ("Sales\nshop,qty\nS1,9,\nS2,3,\n", "qty", [3, 9]),
            ("shop,qty,\nS1,9\nS2,3\n", "qty", [3, 9]),
            ("town,2024-01-31,2024-02-29\nAsh,1,2\nElm,3,4\n", "town", ["Ash", "Elm"]),
            ("Item name, Price\nWidget,TBD\nGadget,3\n", "`Item name`", ["Gadget", "Widget"]),
            ("id,name,qty\t\n1,a,3\t\n2,b,4\t\n", "id", [1, 2]),
            ("id,name,tags|kind\n1,a,x|y\n2,b,z|w\n", "id", [1, 2]),
            ("Report,Sales,\nAuthor,Bob,\nUnit,EUR,\n,,\nid,name,qty\n1,a,2\n", "id", [1]),
            ("Report,Sales\nAuthor,Bob\nDate,2024-01-01\nid,name,qty\n1,a,2\n2,b,3\n3,c,4\n", "id", [1, 2, 3]),
            ("売上報告\n東京支店\n単位\n作成者\n\nid,name\nA,x\nB,y\n", "id", ["A", "B"]),
            ("Sales report\n2024-01-01\n2024-03-31\n2024-04-02\n\nid,qty\n1,2\n2,3\n", "id", [1, 2]),
            ("Sales by month,,,\n,,,\nname,01,02,03\na,1,2,3\nb,4,5,6\n", "`02`", [2, 5]),
            ("Guest list,\nname,note\nAl,\nBo,\nCy,vegan\nDi,\nEd,\n", "name", ["Al", "Bo", "Cy", "Di", "Ed"]),
            ("Report\r\r\n\r\r\nname,qty\r\r\nBob,3\r\r\nAl,4\r\r\n", "qty", [3, 4]),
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
        self.assertEqual(self.rows("SELECT amount FROM t ORDER BY id"), [[1234.0], [2.5]])
        self.write("a.csv", "id,day\n1,03/25/2024\n2,04/03/2024\n")
        self.write("b.csv", "id,day\n3,25/03/2024\n4,04/03/2024\n")
        self.assertEqual(self.rows("SELECT day FROM t WHERE id % 2 = 0 ORDER BY id"), [["2024-04-03"], ["2024-03-04"]])
        self.write("b.csv", "id,day\n4,04/03/2024\n")
        self.refused("SELECT day FROM t", "b.csv", "line 2", "dateFormat")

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
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY price"), [[1234, 2.5], [17, 3.0]])
        self.write("t.csv", "n;name\n1.000;x\n999;y\n")
        self.assertEqual(self.rows("SELECT n FROM t ORDER BY name"), [["1.000"], ["999"]])
        self.write("t.csv", "n;price\n1.200;1.045,5\n17;3,5\n")
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY n"), [[17, 3.5], [1200, 1045.5]])

    def test_typeset_numbers_are_read_unless_in_doubt(self):
        for texts, wanted in (
            (["1,234.5", "-12,345,678.25", "7"], [1234.5, -12345678.25, 7.0]),
            (["1.234,5", "2,125"], [1234.5, 2.125]),
            (["1 234,50", "\u22121\u00a0000,5", "1\u202f000\u202f000,25"], [1234.5, -1000.5, 1000000.25]),
            (["1'234.50", "n/a", "#N/A", "null"], [1234.5, None, None, None]),
            (["\u22125", "3"], [-5, 3]),
            (["1,234.5", "2,000"], [1234.5, 2000.0]),
            (["1,234,567", "950"], [1234567, 950]),
            (["1.234.567", "1.200"], [1234567, 1200]),
            (["2 000", "1 234,5"], [2000.0, 1234.5]),
            *((texts, texts) for texts in (["1,234.5", "1.234,5"], ["123 456"], ["101,102,103"], ["192.168.100.101"])),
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
            ('a,b\n1,"say "hi" now"\n', "line 2", "escape"),
            ("a,b\n1,03/04/2024 10:00\n", "line 2", "timestampFormat"),
            ("a,b\n1,2\n".encode("utf-16-le"), "line 1", "encoding"),
        ):
            with self.subTest(text):
                self.write("t.csv", text)
                self.refused("SELECT * FROM t", "t.csv", *words)


class Doubts(TableTest):
    def follow_hint(self, text, sql, line, option, wanted):
        """The refusal names the place and the option, which then gives the answer."""
        with self.subTest(text[:80]):
            self.write("t.csv", text)
            key, value = option.split("=", 1)
            named = f"{key}='{value}'" if "*" in value else option if key.startswith(("skip", "header")) else key
            self.refused(sql, "t.csv", f"line {line}", named)
            self.assertEqual(self.rows(sql, {key: value}), wanted)

    def test_a_line_that_may_not_be_data(self):
        count = "SELECT count(*) FROM t"
        for text, line, option, n_rows in (
            ("tags\nred;green\nblue;black\nred;blue\n", 2, "header=true", 3),
            ("product,price\nwidget,\ngadget,ask,gone\nbolt,1,ok\nnut,2,ok\npin,3,ok\n", 3, "skipRows=2", 3),
            ("Station,Harbour\nUnit,mm\n\nday,rain\n2024-03-04,3\n2024-03-05,4\n", 4, "skipRows=3", 2),
            ("Station,Harbour\nUnit,mm\nday,rain\n2024-03-04,3\n2024-03-05,4\n", 3, "skipRows=2", 2),
            (",Actual,Plan\nregion,q1,q2\nN,1,2\nS,2,3\n", 2, "skipRows=1", 2),
            ("shop,weight\n,kg\nS1,9\nS2,3\n", 2, "headerRows=2", 2),
            ("shop,price\n,$\nS1,9\nS2,3\n", 2, "headerRows=2", 2),
            ("name,score\nal,sick\nbo,1\ncy,3\n", 2, "headerRows=1", 3),
            ("shop\nS1\nS3\n\nExported by,shop system\nExported on,2024-05-01\n", 5, "skipRows=4", 1),
            ("18.09.2023;S1;-33,75\n19.09.2023;S2;-23,5\n", 1, "header=false", 2),
            ("S1,west\nS2,east\nS3,west\n", 1, "header=false", 3),
            ("shop,qty\nS1,9\nS2,3\nTotal,12\n", 4, "skipFooter=1", 2),
            ("shop,qty\nS1,9\nS2,3\nTotal,12\n", 4, "skipFooter=0", 3),
            ("shop,qty\nS1,9\nS2,3\nS3,5\n,17\n,\n", 5, "skipFooter=1", 3),
            ("shop,qty\nS1,9\nS2,3\nSumme:,12\n\nSource: the till,\n", 4, "skipFooter=2", 2),
            ("shop,qty\nS1,9\nS2,3\nAll shops,12\n", 4, "skipFooter=1", 2),
            ("shop,qty\nTotal,12\nS1,9\nS2,3\n", 2, "headerRows=2", 2),
            ("name,town\nAl,x\nBo,y\n\nExported,by,Jo\nChecked,by,Di\n", 5, "skipRows=4", 1),
            ("shop,town\nS1,Ash\nshop,town\nS2,Elm\n", 3, "repeatedHeader=skip", 2),
            ("Shop list,Northern region\nname,town\nAl,Ash\nBo,Elm\n", 2, "skipRows=1", 2),
            ("Fruit colours,compiled by Jo\nfruit,colour\napple,red\nlime,green\n", 2, "skipRows=1", 2),
            ("Staff\tHuman Resources\nFirst Name\tLast Name\nAnn\tLee\n", 2, "skipRows=1", 1),
            ("Filialen 2024;Stand Mai\nfiliale;ort\nF1;Ulm\nF2;Hof\n", 2, "skipRows=1", 2),
            ("shop,town\nShop code,Name of the town\nS1,a\nS2,b\n", 2, "headerRows=2", 2),
            ("shop,town\n----,----\nS1,a\nS2,b\n", 2, "headerRows=2", 2),
            ("AB-12,Paris\nCD-345,Rome\nEF-6,Oslo\n", 1, "header=false", 3),
            ("shop,qty\nS1,9\nS2,120\nS3,45\nUkupno,174\n", 5, "skipFooter=1", 3),
            ("qty,shop\n9,a\n3,b\n12,** TOTAL **\n", 4, "skipFooter=1", 2),
            ("shop,qty,kg\nS1,9,1\nS2,3,2\nEND OF REPORT,,\n", 4, "skipFooter=1", 2),
            ("shop\nS1\nS2\n(2 rows)\n", 4, "skipFooter=1", 2),
            ("shop,qty\nS1,9\nS2,3\nSubtotal,12\nS3,4\nSubtotal,4\n", 4, "skipMatching=*Subtotal*", 3),
            ("shop,qty\nS1,9\nS2,3\nSubtotal,12\nS3,4\nSubtotal,4\n", 4, "skipMatching=", 5),
            ("area;shop;qty\nW;a;9,5\nW;b;3\nW;total;12,5\nE;c;4\nE;d;1\n", 4, "skipMatching=*total*", 4),
            ("shop,qty\nS1,9\nS2,3\n,12\nS3,4\nS4,1\n", 4, "skipMatching=,*", 4),
            ("shop,qty,kg\nS1,9,1\nS2,3,2\nEast side,,\nS3,4,1\n", 4, "skipMatching=East side,*", 3),
            ("Sales,\nshop,qty\nS1,9\nS2,3\nSales,\nshop,qty\nS3,4\n", 5, "skipMatching=Sales,*", 3),
            (numbered(MANY) + "Subtotal,5\n" + numbered(9999)[5:], MANY + 2, "skipMatching=*Subtotal*", MANY + 9999),
            (numbered(MANY) + "Total,5\n", MANY + 2, "skipFooter=1", MANY),
        ):
            self.follow_hint(text, count, line, option, [[n_rows]])

    def test_quantities_are_not_ordered_by_their_letters(self):
        for values, line, option, highest in (
            ("9.5|.|15.25", 3, "nullValues=.", 15.25),
            ("9|-|-|-|10", 3, "nullValues=-", 10),
            ("9|120|n.a.", 4, "nullValues=n.a.", 120),
            ("$9.50|$120.00", 2, "columnTypes=v DOUBLE", 120.0),
            ("EUR 9|EUR 12", 2, "columnTypes=v INT", 12),
            ("(35)|9 zł|120", 2, "columnTypes=v INT", 120),
            ("9kg|12kg", 2, "columnTypes=v STRING", "9kg"),
            ("9h30|10h15", 2, "columnTypes=v STRING", "9h30"),
            ("9. Januar 2024|1. Mai 2024", 2, "columnTypes=v STRING", "9. Januar 2024"),
            ("Mon, 8 Jan 2024|Fri, 2 Feb 2024", 2, "dateFormat=EEE, d MMM yyyy", "2024-02-02"),
            ("09JAN2024|01FEB2024", 2, "dateFormat=ddMMMyyyy", "2024-02-01"),
            ("2024年1月9日|2024年1月10日", 2, "dateFormat=yyyy年M月d日", "2024-01-10"),
            ("9|n.a.|-|?|10", 3, "nullValues=n.a.|-|?", 10),
            ("9%|12%", 2, "columnTypes=v INT", 12),
            ("9|12|007", 4, "columnTypes=v INT", 12),
            ("9|12|12b", 4, "columnTypes=v STRING", "9"),
            ("9:30|1:05 PM", 2, "columnTypes=v TIME", "13:05:00"),
            ("15.02.24|10.01.25", 2, "dateFormat=dd.MM.yy", "2025-01-10"),
            ("1.1|1.9|1.10", 4, "columnTypes=v DOUBLE", 1.9),
            ("950|1.250", 3, "decimalMark=,", 1250),
        ):
            text = "k;v\n" + "".join(f"{k};{value}\n" for k, value in enumerate(values.split("|")))
            self.follow_hint(text, "SELECT max(v) FROM t", line, option, [[highest]])
        self.write("t.csv", "k,v\n1,9\n2,-\n3,10\n")
        for sql in ("* FROM t ORDER BY v", "greatest(v, '5') FROM t", "* FROM t a JOIN t b ON a.v < b.v"):
            self.refused(f"SELECT {sql}", "letters", "line 3")
        self.assertIn('"v" is text because of "-"', self.run_sql("SELECT v FROM t").stderr)
        self.assertEqual(self.run_sql("SELECT k FROM t").stderr, "")
        self.refused("CACHE TABLE t; SELECT min(v) FROM t", "letters", "t.csv")
        self.write("t.csv", numbered(MANY, {200_123: "?"}))
        for ranks in (1, 3):
            self.refused("SELECT max(v) FROM t", "letters", "line 200125", ranks=ranks)

    def test_text_that_sorts_rightly_is_not_refused(self):
        for values in (
            ["01067", "10115"],
            ["007", "12"],
            ["09:30", "13:15"],
            ["1984", "Dune", "Emma"],
            ["1.2.10", "1.3.0"],
            ["12 Broadway", "9 Elm Rd"],
            ["10th", "2nd"],
            ["12a", "9c"],
            ["10.0.0.1", "9.1.1.1"],
            ["2024-Q1", "2024-Q2"],
        ):
            self.write("t.csv", "k,v\n" + "".join(f"{k},{value}\n" for k, value in enumerate(values)))
            self.assertEqual(self.rows("SELECT v FROM t ORDER BY v"), [[value] for value in values])

    def test_a_mark_that_may_part_thousands_is_not_cast(self):
        for text in ("k;v\n1;950\n2;1.250\n", "k,v\n1,950\n2,1.250\n"):
            self.follow_hint(text, "SELECT sum(CAST(v AS DOUBLE)) FROM t", 3, "decimalMark=,", [[2200.0]])
        self.follow_hint("k,v\n1,1.200\n2,12.000\n", "SELECT sum(v) FROM t", 2, "decimalMark=.", [[13.2]])
        self.write("t.csv", "k,v\n1,$950\n2,$1.250\n")
        self.refused("SELECT v FROM t", "line 3", "decimalMark", options={"columnTypes": "v DOUBLE"})
        self.write("t.csv", "k;v\n1;1.250\n")
        self.refused("SELECT v FROM t", "line 2", "decimalMark", options={"schema": "k INT, v DOUBLE"})

    def test_different_codes_stay_different(self):
        for codes in (["1.1", "1.10"], ["1E3", "10E2"], ["007", "7"]):
            self.write("t.csv", "n,v\n" + "".join(f"7,{code}\n" for code in codes))
            self.assertEqual(self.rows("SELECT count(DISTINCT v) FROM t"), [[2]])
            self.refused("SELECT * FROM t a JOIN t b ON a.n = b.v", "one key", "columnTypes")
            self.refused("SELECT * FROM t WHERE n IN (SELECT v FROM t)", "one key")
        self.write("t.csv", "n,v\n7,007\n8,12\n")
        self.assertEqual(self.rows("SELECT a.n FROM t a JOIN t b ON a.n = b.v"), [[7]])
        self.write(
            "t.csv", numbered(MANY, {i: "1.1" if i < 10 else "1.10" if i == 200_123 else "1.2" for i in range(MANY)})
        )
        self.refused("SELECT v FROM t GROUP BY v", "one key", '"1.10"', "line 200125")
        self.write("t.csv", numbered(MANY, {i: "7" if i == 200_123 else "007" for i in range(MANY)}))
        self.refused("SELECT count(*) FROM t JOIN range(9) r ON v = r.id", "one key")

    def test_different_codes_in_different_files_stay_different(self):
        for codes, sql in (
            (["1.1", "1.10"], "v FROM t GROUP BY v"),
            (["7", "007"], "* FROM t JOIN range(9) ON v = id"),
        ):
            for name, code in zip("ab", codes):
                self.write(f"{name}.csv", f"k,v\n1,{code}\n")
            self.refused(f"SELECT {sql}", "one key", "columnTypes")

    def test_numbered_folders_are_not_ordered_by_their_letters(self):
        for week in ("9", "10", "late"):
            self.write(f"week={week}/t.csv", "v\n1\n")
        self.refused("SELECT max(week) FROM t", "letters", "week=late")
        self.assertEqual(self.rows("SELECT max(try_cast(week AS BIGINT)) FROM t"), [[10]])
        self.assertEqual(self.rows("SELECT min(week) FROM t", {"schema": "week STRING"}), [["10"]])

    def test_all_that_a_job_wrote_is_rows(self):
        self.write("part-00000.csv", "shop,qty\n,kg\nS1,9\n,\nshop,qty\nS2,3\nTotal,12\n")
        self.assertEqual(self.rows("SELECT count(*) FROM t"), [[6]])

    def test_a_rollup_reads_back_until_its_file_is_edited(self):
        self.table = self.folder / "t.csv"
        sql = "SELECT k, sum(v) v FROM VALUES ('a', 9), ('b', 3) t(k, v) GROUP BY ROLLUP (k) ORDER BY k NULLS LAST"
        subprocess.run([os.environ["BCJOIN"], "-o", self.table, "-e", sql], check=True, capture_output=True)
        if not os.listxattr(self.table):
            self.skipTest("the file system has no extended attributes")
        self.assertEqual(self.rows("SELECT count(*) FROM t"), [[3]])
        with self.table.open("a") as file:
            file.write("Total,24\n")
        self.refused("SELECT count(*) FROM t", "totals")

    def test_json_is_known_without_its_extension(self):
        for text in ('\ufeff{"a":1}\n', ' { "a":1}\n', '[{"a":1}]', '{"a":\n1}\n', gzip.compress(b'{"a":1}\n')):
            self.write("events", text)
            self.assertEqual(self.rows("SELECT a FROM t"), [[1]])

    def test_an_unsampled_file_must_show_its_own_order_of_dates(self):
        for name in range(40):
            self.write(
                f"{name:02}.csv", numbered(2000, {i: "03/04/2024" if name == 18 else "25/03/2024" for i in range(2000)})
            )
        self.refused("SELECT max(v) FROM t", "18.csv", "line 2", "dateFormat")

    def test_a_repeated_header_is_skipped_and_counted(self):
        self.write("t.csv", numbered(MANY) + "\ufeff" + numbered(10) + numbered(10, header='"ID", V'))
        done = self.run_sql("SELECT count(*) AS n, max(v) AS v FROM t")
        self.assertEqual(json.loads(done.stdout), {"n": MANY + 20, "v": 6})
        self.assertIn("2 repeats of the header", done.stderr)

    def test_escapes_that_show_only_late(self):
        for n_rows in (5000, MANY):
            self.write("t.csv", numbered(n_rows, {n_rows - 999: '"5\\" disk, \\\\"'}))
            self.assertEqual(self.rows("SELECT v FROM t WHERE length(v) > 1", ranks=3), [['5" disk, \\']])

    def test_rows_of_nulls_read_back(self):
        for values in (
            "('x'), (NULL), ('')",
            "(1), (NULL)",
            "('x', 'y'), (NULL, NULL), ('', NULL)",
            "('x', 1), (NULL, NULL)",
        ):
            sql = f"SELECT * FROM VALUES {values}"
            subprocess.run(
                [os.environ["BCJOIN"], "--overwrite", "-o", self.folder / "t.csv", "-e", sql],
                check=True,
                capture_output=True,
            )
            self.assertCountEqual(self.rows("SELECT * FROM t"), self.rows(sql))

    def test_describe_extended_says_what_was_decided(self):
        self.write("t.csv", "Rates\n\nk;v\n1;9\n2;-\n")
        said = {row[0]: row[1] for row in self.rows("DESCRIBE EXTENDED t")}
        self.assertEqual([said[key] for key in ("Separator", "Header line", "Lines skipped above")], [";", "3", "2"])
        self.assertRegex(said["Type of v"], 'text because of "-" in .*t.csv", line 5')

    def test_empty_quotes(self):
        self.write("t.csv", '"k","v"\n"1",""\n"",""\n"2","x"\n')
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY k"), [[1, None], [2, "x"]])
        self.write("t.csv", 'k,v\n"" ,\n"",x\n')
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY k"), [[None, None], ["", "x"]])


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
            (
                {"timeZone": "+02:00"},
                "a\n2024-01-31 10:00:00\n2024-01-31T09:00:00Z\n2024-01-31 12:00\n",
                [["2024-01-31 08:00:00"], ["2024-01-31 09:00:00"], ["2024-01-31 10:00:00"]],
            ),
            ({"nullValues": "-|***"}, "a,b\n1,-\n2,***\n3,4\n", [[1, None], [2, None], [3, 4]]),
            ({"thousandsMark": ","}, 'a\n"12,34,567"\n"101,102"\n', [[101102], [1234567]]),
            (
                {"columnTypes": "a DECIMAL(6,2)"},
                'a,b\n$9.50,1\n"($1,040.00)",2\n5-,3\n',
                [["-1040.00", 2], ["-5.00", 3], ["9.50", 1]],
            ),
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
        self.refused("SELECT * FROM t", "Oslow", options={"timeZone": "Europe/Oslow"}, status=2)
        self.refused("SELECT * FROM t", "columnTypes", '"c"', options={"columnTypes": "c INT"})
        self.refused("SELECT * FROM t", "line 2", '"x"', "INT", options={"schema": "a INT, b INT"})
        self.assertIn("warning", self.run_sql("SELECT * FROM t", {"samplingRatio": "0.1"}).stderr)


if __name__ == "__main__":
    unittest.main()
