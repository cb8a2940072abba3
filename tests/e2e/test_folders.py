"""Tables of many files."""

import resource
import unittest

from tables import TableTest


class Folders(TableTest):
    def test_folder_columns_are_typed_like_csv_columns(self):
        self.write("day=2024-01-31/n=7/code=007/a.csv", "v\n1\n")
        self.write("day=2024-02-01/n=__HIVE_DEFAULT_PARTITION__/code=a%2Fb/a.csv", "v\n2\n")
        self.write("loose/a.csv", "v\n3\n")
        wanted = [[1, "2024-01-31", 7, "007"], [2, "2024-02-01", None, "a/b"], [3, None, None, None]]
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY v"), wanted)
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY v", {"recursiveFileLookup": "true"}), [[1], [2], [3]])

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
