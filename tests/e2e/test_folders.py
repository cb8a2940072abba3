"""Tables of many files."""

import ctypes
import json
import os
import resource
import struct
import subprocess
import threading
import time
import unittest

from tables import TableTest


IN_OPEN, IN_ISDIR = 0x20, 0x40000000


class FolderTest(TableTest):
    def write_parquet(self, name, query):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([os.environ["BCJOIN"], "-e", query, "-o", path], check=True, capture_output=True)
        return path

    def opened(self, sql, **how):
        """The rows, and the folder of a file each time that one is opened."""
        libc = ctypes.CDLL(None)
        with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
            folders = {
                libc.inotify_add_watch(events.fileno(), bytes(path), IN_OPEN): path.name
                for path in self.table.iterdir()
            }
            rows, found = self.rows(sql, **how), []
            data = events.read() or b""
        while data:
            watch, mask, _, size = struct.unpack_from("iIII", data)
            found += [] if mask & IN_ISDIR else [folders[watch]]
            data = data[16 + size :]
        return rows, sorted(found)


class Pruning(FolderTest):
    def fill(self, n_folders):
        content = self.write_parquet("one.parquet", "SELECT id v FROM range(3)").read_bytes()
        for k in range(n_folders):
            self.write(f"t/k={k}/a.parquet", content)
        self.table = self.folder / "t"
        return content

    def test_only_the_wanted_folder_is_opened(self):
        self.fill(20)
        self.assertEqual(self.opened("SELECT sum(v) FROM t WHERE k = 13"), ([[3]], ["k=13"]))

    def test_of_many_folders_only_the_wanted_are_listed(self):
        content = self.fill(40)
        self.write("t/k=3/_delta_log/0.json", "")  # which a listing would refuse
        self.write("t/k=39/day=2/a.parquet", content)
        self.assertEqual(self.opened("SELECT sum(v) FROM t WHERE k = 13"), ([[3]], ["k=13"]))
        self.assertEqual(self.rows("SELECT count(*), min(k) FROM t WHERE k BETWEEN 8 AND 11", ranks=2), [[12, 8]])
        self.assertEqual(self.rows("SELECT count(*) FROM t WHERE k > 37"), [[9]])
        self.refused("SELECT count(*) FROM t WHERE k <> 13", "Delta")
        (self.table / "k=3/_delta_log/0.json").unlink()
        (self.table / "k=3/_delta_log").rmdir()
        self.write("t/k=7/day=2/a.parquet", content)
        self.assertEqual(self.rows("SELECT count(*) FROM t WHERE k = 7 OR day = 2"), [[9]])
        self.assertEqual(self.rows("SELECT count(day) FROM t WHERE k = 13"), [[0]])
        self.write("t/k=37/a.parquet", content[:-9])
        self.assertEqual(self.rows("SELECT count(*) FROM t WHERE k > 37"), [[9]])

    def test_damaged_files_in_excluded_folders_do_no_harm(self):
        content = self.fill(12)
        for k in set(range(12)) - {5, 6}:
            self.write(f"t/k={k}/a.parquet", content[:-9])
        for source in (
            "t WHERE k IN (5, 6)",
            "t WHERE k % 7 > 4 AND v >= 0",
            "t WHERE (k = 5 AND v < 9) OR (concat(k, '') LIKE '6%' AND v > -1)",
            "t JOIN (SELECT id + 5 k FROM range(2)) d USING (k)",
            "t WHERE k IN (SELECT id + 5 FROM range(2))",
        ):
            sql = f"SELECT /*+ BROADCAST(d) */ sum(v), count(*) FROM {source}"
            self.assertEqual(self.rows(sql), [[6, 6]], source)
        self.assertEqual(self.rows("SELECT count(*) FROM t JOIN (SELECT 5 k) d USING (k)", ranks=2), [[3]])
        self.assertEqual(self.rows("SELECT * FROM t WHERE k = 99"), [])
        self.refused("SELECT count(*) FROM t WHERE k > 5", "truncated")

    def test_the_columns_are_those_of_the_files_that_are_read(self):
        self.write_parquet("k=1/a.parquet", "SELECT 1 v, 'old' was")
        self.write_parquet("k=2/a.parquet", "SELECT 5000000000 v, 'new' added")
        self.assertEqual(self.rows("SELECT * FROM t WHERE k + 0 > 1"), [[5000000000, "new", 2]])
        self.assertEqual(self.rows("SELECT * FROM t WHERE k = 1", {"mergeSchema": "true"}), [[1, "old", None, 1]])
        self.assertEqual(self.rows("SELECT added FROM t WHERE k = 1"), [[None]])
        self.assertEqual(self.rows("SELECT added FROM t ORDER BY k"), [[None], ["new"]])
        joined = "SELECT v FROM (SELECT 0 v UNION ALL SELECT v FROM t JOIN range(2, 3) ON k = id)"
        self.assertEqual(sorted(self.rows(joined)), [[0], [5000000000]])

    def test_ranks_divide_many_folders(self):
        self.fill(600)
        self.assertEqual(self.rows("SELECT count(*), sum(k) FROM t WHERE k >= 100", ranks=3), [[1500, 524250]])

    def test_a_session_keeps_what_it_learnt_of_unchanged_files(self):
        self.fill(3)
        time.sleep(0.05)  # a file is trusted only once its clock has ticked
        _, opened = self.opened("DESCRIBE t; DESCRIBE t; DESCRIBE t")
        self.assertEqual(opened, ["k=0", "k=1", "k=2"])


class Folders(FolderTest):
    def test_folders_become_typed_columns(self):
        self.write("day=2024-01-31/n=7/code=007/a.csv", "v\n1\n")
        self.write("day=2024-02-01/n=__HIVE_DEFAULT_PARTITION__/code=a%2Fb/a.csv", "v\n2\n")
        self.write("loose/a.csv", "v\n3\n")
        wanted = [[1, "2024-01-31", 7, "007"], [2, "2024-02-01", None, "a/b"], [3, None, None, None]]
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY v"), wanted)
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY v", {"recursiveFileLookup": "true"}), [[1], [2], [3]])

    def test_whole_numbers_are_integers_and_colliding_fractions_text(self):
        self.write("month=01/rate=0.5/release=3.1/code=12e4/a.csv", "v\n1\n")
        self.write("month=10/rate=2/release=3.10/code=13e4/a.csv", "v\n2\n")
        wanted = [[1, 1, 0.5, "3.1", "12e4"], [2, 10, 2.0, "3.10", "13e4"]]
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY v"), wanted)
        self.assertEqual(self.rows(f"SELECT DISTINCT typeof(month) FROM csv.`{self.folder}`"), [["int"]])

    def test_a_file_outside_the_folders_does_not_lose_its_own_column(self):
        self.write("shop=1/a.csv", "v\n1\n")
        self.write("late.csv", "v,shop\n2,2\n")
        self.refused("SELECT * FROM t WHERE shop = 2", "late.csv", "shop")

    def test_a_declared_schema_types_folders_and_chooses_parquet_columns(self):
        self.write("k=007/_SUCCESS", "")
        schema = {"schema": "b BIGINT, lacking STRING, k STRING", "format": "parquet"}
        self.assertEqual(self.rows("SELECT b, k FROM t", schema), [])
        self.write_parquet("k=007/a.parquet", "SELECT 1 a, 2 b")
        self.assertEqual(self.rows("SELECT * FROM t", schema), [[2, None, "007"]])
        self.refused("SELECT * FROM t", "a.parquet", "DATE", options={"schema": "b DATE"})
        self.refused("SELECT * FROM t", '"k"', "BOOLEAN", options={"schema": "b INT, k BOOLEAN"})

    def test_only_committed_files_count(self):
        for name in ("a", "b", "c", "uncommitted"):
            self.write(f"k=x%3Ay/{name}.csv", f"v\n{name}\n")

        def log(*names):
            entries = [{"path": f"file:///moved/k=x%253Ay/{name}.csv", "action": "add"} for name in names]
            return "\n".join(["v1", *map(json.dumps, entries)])

        self.write("_spark_metadata/0", log("expired"))
        self.write("_spark_metadata/1.compact", log("a", "b"))
        self.write("_spark_metadata/2", log("c"))
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY v"), [[v, "x:y"] for v in "abc"])
        self.write("_spark_metadata/3", log("lost"))
        self.refused("SELECT * FROM t", "lost.csv")

    def test_a_file_that_hadoop_is_copying_is_skipped(self):
        self.write("a.csv", "v\n1\n")
        self.write("b.csv._COPYING_", "v\n2\n")
        self.assertEqual(self.rows("SELECT * FROM t"), [[1]])

    def test_file_is_the_only_scheme(self):
        path = self.write("a.csv", "v\n1\n")
        for self.table in (f"file://{path}", f"file:{path}", f"file://localhost{path}"):
            self.assertEqual(self.rows("SELECT * FROM t"), [[1]])
        self.table = "s3a://bucket/a.csv"
        self.refused("SELECT * FROM t", "scheme s3a")

    def test_links_back_to_a_folder_above_are_refused(self):
        self.write("a/a.csv", "v\n1\n")
        for name in ("up", "again"):
            (self.folder / "a" / name).symlink_to("..")
        self.refused("SELECT * FROM t", "symbolic links")

    def test_pipes_can_be_read_more_than_once(self):
        text = "v\n" + "1\n" * 100000
        sql = "SELECT count(*) FROM t; SELECT sum(a.v) FROM t a JOIN (SELECT DISTINCT v FROM t) b USING (v)"
        for self.table in ("-", "/dev/stdin"):
            self.assertEqual(self.rows(sql, input=text), [[100000], [100000]])
        self.assertEqual(self.rows(sql, input=text, ranks=2), [[100000], [100000]])
        self.refused("SELECT * FROM t", '"/dev/stdin", line 3', input="a,b\n1,2\n1,2,3\n4,5\n")
        self.table = self.folder / "pipe"
        os.mkfifo(self.table)
        parquet = self.write_parquet("a.parquet", "SELECT 7 v").read_bytes()
        threading.Thread(target=self.table.write_bytes, args=[parquet], daemon=True).start()
        self.assertEqual(self.rows(sql), [[1], [7]])

    def test_a_filter_on_a_folder_column_leaves_other_files_unread(self):
        self.write("k=1/a.csv", "v\n1\n")
        self.write("k=2/a.csv", "v\nnot a number\n")
        self.assertEqual(self.rows("SELECT v FROM t WHERE k = 1", {"schema": "v INT"}), [[1]])
        self.refused("SELECT v FROM t", "k=2", options={"schema": "v INT"})

    def test_globs(self):
        for name in ("y=1/a.csv", "y=2/b.csv", "y=2/_c.csv", "y=3/d.csv", "_tmp/e.csv"):
            self.write(name, "v\n1\n")
        self.write("y=1/notes.txt", "Read me\nfirst\n")
        for pattern, wanted in (("*/*.csv", [1, 2, 3]), ("y={2,3,3}", [2, 3]), ("y=[12]/?.csv", [1, 2])):
            self.table = self.folder / pattern
            self.assertEqual(self.rows("SELECT y FROM t ORDER BY y"), [[y] for y in wanted])
        self.table = self.folder
        self.refused("SELECT count(*) FROM t", "notes.txt")
        self.assertEqual(self.rows("SELECT count(*) FROM t", {"pathGlobFilter": "*.csv"}), [[3]])
        self.table = self.folder / "*.parquet"
        self.refused("SELECT * FROM t", "*.parquet")

    def test_each_file_has_its_own_layout(self):
        self.write("a.csv", "k,v\n1,2\n")
        self.write("b.csv", "Title\n\nV;extra;K\n2.5;x;3\n")
        self.write("c", "")
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY k"), [[1, 2.0, None], [3, 2.5, "x"]])

    def test_an_iceberg_root_is_refused(self):
        self.write("data/a.csv", "v\n1\n")
        self.write("metadata/v1.metadata.json", "{}")
        self.refused("SELECT * FROM t", "Iceberg")

    def test_more_files_than_descriptors(self):
        for i in range(3000):
            self.write(f"{i % 10}/{i}.csv", f"v\n{i}\n")
        rows = self.rows(
            "SELECT count(*), sum(v) FROM t", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        )
        self.assertEqual(rows, [[3000, sum(range(3000))]])


if __name__ == "__main__":
    unittest.main()
