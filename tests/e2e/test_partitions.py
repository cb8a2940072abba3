"""--partition-by, --append and the replacing of partitions."""

import json
import os
import shutil
import subprocess
import unittest

from test_output import THREE, OutputTest

DYNAMIC = ("--overwrite", "--write-option", "partitionOverwriteMode=dynamic")


class Partitioned(OutputTest):
    def files(self, folder="out"):
        root = self.folder / folder
        return sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())

    def rows(self, sql, table="out"):
        lines = self.run_sql(sql, "-t", f"t={table}", "--format", "jsonl").splitlines()
        return [tuple(json.loads(line).values()) for line in lines]

    def write(self, values, *options, keys="a,b", **how):
        self.run_sql(f"SELECT * FROM VALUES {values} t(a, b, v)", "-o", "out/", "--partition-by", keys, *options, **how)


class Writing(Partitioned):
    def test_folders_are_named_as_in_spark(self):
        self.write("('x/y=%', 1, 1), ('..', NULL, 2), ('', 1, 3), (NULL, 1, 4), ('é z', -1, 5)", "--format", "csv")
        null = "__HIVE_DEFAULT_PARTITION__"
        folders = [f"a=../b={null}", f"a={null}/b=1", "a=x%2Fy%3D%25/b=1", "a=é z/b=-1"]
        self.assertEqual(self.files(), ["_SUCCESS", *(f"{folder}/part-00000.csv" for folder in folders)])
        self.assertEqual(self.text(f"out/{folders[2]}/part-00000.csv"), "v\n1\n")
        wanted = [(1, "x/y=%", 1), (2, "..", None), (3, None, 1), (4, None, 1), (5, "é z", -1)]
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY v"), wanted)

    def test_each_of_many_partitions_is_one_file_in_little_memory(self):
        sql = "SELECT id, repeat('x', 40) AS s, CAST(id * 7 % 700 AS INT) AS a, id % 3 AS b FROM range(600000)"
        for ranks in (1, 3):
            self.run_sql(sql, "-o", "out/", "--partition-by", "a,b", "--memory-limit=32MB", "--overwrite", ranks=ranks)
            self.assertEqual(len(self.files()), 301)
            check = "SELECT count(DISTINCT id), count(*), count_if(a = id * 7 % 700 AND b = id % 3) FROM t"
            self.assertEqual(self.rows(check), [(600000,) * 3])

    def test_a_heavy_key_among_light_ones(self):
        sql = "SELECT id, lpad(id, 200, 'x') AS s, if(id % 500 = 0, id DIV 500 % 400, 7) AS a FROM range(800000)"
        for ranks in (1, 2):
            self.run_sql(
                sql,
                "-o",
                "out/",
                "--partition-by",
                "a",
                "--threads=3",
                "--memory-limit=150MB",
                "--overwrite",
                ranks=ranks,
            )
            self.assertLess(len(self.files()), 410)
            check = "SELECT count(DISTINCT id), count_if(a = if(id % 500 = 0, id DIV 500 % 400, 7)) FROM t"
            self.assertEqual(self.rows(check), [(800000, 800000)])

    def test_large_partitions_are_one_file_each(self):
        sql = "SELECT id, nullif('k' || id % 4, 'k0') AS a FROM range(300000)"
        self.run_sql(sql, "-o", "out/", "--partition-by", "a", "--threads", "3", "--memory-limit", "4GB")
        self.assertEqual(len(self.files()), 5)
        check = "SELECT count(DISTINCT id), count_if(a <=> nullif('k' || id % 4, 'k0')) FROM t"
        self.assertEqual(self.rows(check), [(300000, 300000)])

    def test_ordered_rows_keep_their_order(self):
        sql = "SELECT id, id % 5 AS a FROM range(200000) ORDER BY id DESC"
        self.run_sql(sql, "-o", "out/", "--partition-by", "a", "--format", "csv", ranks=2)
        for name in self.files()[1:]:
            ids = [int(line) for line in self.text(f"out/{name}").split()[1:]]
            self.assertEqual(ids, sorted(ids, reverse=True))
        self.assertEqual(self.rows("SELECT count(*) FROM t"), [(200000,)])

    def test_what_cannot_be_partitioned(self):
        for keys, says in [("c", 'no column "c"'), ("a,b,v", "every column"), ("a,A", "twice")]:
            self.write("(1, 2, 3)", keys=keys, status=1, says=says)
        self.write("(array(1), 2, 3)", status=1, says="ARRAY")
        self.write("(repeat('x', 300), 2, 3)", status=1, says="too long")
        self.run_sql("SELECT 1 a, 2 b", "-o", "one.csv", "--partition-by", "a", status=2, says="need a folder")
        self.assertEqual(self.names(), [])

    def test_no_rows_leave_a_table_that_can_be_added_to(self):
        self.run_sql("SELECT 1 a, 2 b, 3 v WHERE false", "-o", "out/", "--partition-by", "a,b")
        self.assertEqual(self.run_sql("SELECT * FROM t", "-t", "t=out"), "v,a,b\n")
        self.write("(1, 2, 3)", "--append")
        self.assertEqual((len(self.files()), self.rows("SELECT * FROM t")), (2, [(3, 1, 2)]))

    def test_overwriting_spares_other_files_and_inputs(self):
        self.write("(1, 2, 3)")
        self.run_sql("SELECT * FROM t", "-t", "t=out/a=1", "-o", "out/", "--overwrite", status=1, says="an input")
        (self.folder / "out/a=1/b=2/notes.txt").write_text("mine")
        for options in (["--overwrite"], DYNAMIC):
            self.write("(1, 2, 4)", *options, status=1, says="notes.txt")
        self.write("(1, 3, 4)", *DYNAMIC)
        self.assertEqual(self.text("out/a=1/b=2/notes.txt"), "mine")


class Adding(Partitioned):
    def test_appends_keep_every_file(self):
        wanted = []
        for values in ([(1, 1, 1)], [(1, 1, 2)], [(1, 2, 3), (1, 1, 4)], [(2, 1, 5)], [(1, 1, 6), (3, 3, 7)]):
            before = set(self.files()) if wanted else set()
            self.write(str(values)[1:-1], "--append", ranks=1 + len(wanted) % 2)
            wanted += values
            self.assertEqual(self.rows("SELECT a, b, v FROM t ORDER BY v"), wanted)
            self.assertLess(before, set(self.files()))
        self.assertEqual([name[:10] for name in self.names("out/a=1/b=1")], [f"part-0000{i}" for i in range(4)])
        self.assertEqual(self.names(), ["out"])

    def test_only_the_partitions_that_get_rows_are_replaced(self):
        self.write("(1, 1, 1), (1, 2, 2), (2, 1, 3)")
        (self.folder / "out/a=1/b=2").chmod(0o750)
        self.write("(1, 2, 4)", *DYNAMIC)
        self.write("(1, 2, 5), (3, 1, 6)", "--overwrite", "--conf", "spark.sql.sources.partitionOverwriteMode=dynamic")
        self.assertEqual(self.rows("SELECT v FROM t ORDER BY v"), [(1,), (3,), (5,), (6,)])
        self.assertEqual((self.folder / "out/a=1/b=2").stat().st_mode & 0o777, 0o750)
        own = ("-t", "t=out", "-o", "out/", "--partition-by", "a,b", *DYNAMIC)
        self.run_sql("SELECT v * 10 AS v, a, b FROM t WHERE a = 1", *own)
        self.run_sql("SELECT * FROM t WHERE v < 0", *own)
        self.assertEqual(self.rows("SELECT v FROM t ORDER BY v"), [(3,), (6,), (10,), (50,)])

    def test_rows_that_do_not_fit_are_refused(self):
        self.write("(1, 1, 1)")
        before = self.files()
        self.write("(1, 1, 2)", "--append", keys="b,a", status=1, says="partitioned by a,b")
        self.write("(1, 1, 2)", "--append", "--format", "csv", status=1, says="another format")
        self.write("(1, 1, 'x')", "--append", status=1, says='"v" is INT')
        self.write("(1, 1, 1 DIV 0)", "--append", status=1, says="zero")
        other = ("SELECT 1 a, 1 b, 2 w", "-o", "out/", "--partition-by", "a,b", "--append")
        self.run_sql(*other, status=1, says='no column "w"')
        self.assertEqual((self.names(), self.files()), (["out"], before))
        self.run_sql(*other, "--write-option", "mergeSchema=true")

    def test_a_resumed_append_is_not_made_twice(self):
        for sql in (THREE, "SELECT 7L AS id", THREE):
            self.run_sql(sql, "-o", "out/", "--append", "--resume")
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY id"), [(0,), (1,), (2,), (7,)])

    def test_a_folder_of_other_files_stays_one(self):
        (self.folder / "out").mkdir()
        (self.folder / "out/part-7.csv").write_text("id\n-1\n")
        self.run_sql(
            "SELECT id FROM range(9)", "-o", "out/", "--format=csv", "--append", "--write-option=maxRecordsPerFile=4"
        )
        self.assertEqual(self.ids("out"), list(range(-1, 9)))
        self.run_sql(THREE, "-o", "out/", "--overwrite", status=1, says="_SUCCESS")

    def test_a_text_file_grows(self):
        (self.folder / "one.csv").write_text("id\n9")
        self.run_sql(THREE, "-o", "one.csv", "--append", ranks=2)
        self.run_sql("SELECT 1 AS other", "-o", "one.csv", "--append", status=1, says='"other"')
        self.assertEqual(self.text("one.csv"), "id\n9\n0\n1\n2\n")
        for _ in range(2):
            self.run_sql(THREE, "-o", "one.csv.gz", "--append")
        self.assertEqual(self.rows("SELECT sum(id), count(*) FROM t", "one.csv.gz"), [(6, 6)])
        self.run_sql(THREE, "-o", "one.parquet", "--append", status=2, says="a folder can")


class Access(OutputTest):
    @unittest.skipUnless(shutil.which("getfacl"), "needs the acl package")
    def test_a_replacement_has_the_earlier_acl(self):
        def acl(name):
            return subprocess.run(["getfacl", "-cn", name], cwd=self.folder, capture_output=True, check=True).stdout

        self.run_sql(THREE, "-o", "out.csv")
        (self.folder / "out").mkdir()
        for name, entries in [("out.csv", "u:4321:rw,g::-,o::-"), ("out", "u:4321:rx,g::-,d:u:4321:r")]:
            if subprocess.run(["setfacl", "-m", entries, name], cwd=self.folder, check=False).returncode:
                self.skipTest("this file system has no ACLs")
            before = acl(name)
            self.run_sql(THREE, "-o", name if "." in name else f"{name}/", "--overwrite")
            self.assertEqual(acl(name), before)
        self.assertIn(b"user:4321:r--", acl("out/part-00000.parquet"))

    @unittest.skipUnless(os.geteuid() == 0, "needs a second group")
    def test_parts_get_the_group_of_a_prepared_folder(self):
        (self.folder / "out").mkdir()
        os.chown(self.folder / "out", -1, 4321)
        (self.folder / "out").chmod(0o2770)
        self.run_sql(THREE, "-o", "out/")
        self.assertEqual((self.folder / "out/part-00000.parquet").stat().st_gid, 4321)
