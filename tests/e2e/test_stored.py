"""What version 0.1.0 wrote, which tests/stored/0.1.0 holds, still opens."""

import json
import os
import shutil
from pathlib import Path

from test_output import OutputTest

ROWS = """SELECT id, id * 1000000007 AS wide, if(id % 3 = 0, NULL, if(id % 3 = 1, '', 'a,"b')) AS s,
    CAST(id / 4 AS DECIMAL(9, 2)) AS price, DATE'2024-02-28' + CAST(id AS INT) AS day FROM range(6)"""
INTERRUPTED = "SELECT id FROM t WHERE regexp_replace(id, '[0-9]', 'ab') <> ''"
INPUT_TIME = 1700000000


class Stored(OutputTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(
            Path(__file__).parents[1] / "stored/0.1.0", self.folder, dirs_exist_ok=True, copy_function=shutil.copyfile
        )
        for path in (self.folder, *self.folder.rglob("*")):
            path.chmod(0o700)

    def test_outputs_read_back(self):
        sql = "SELECT id, wide, s, CAST(price AS DECIMAL(9, 2)) AS price, CAST(day AS DATE) AS day FROM t ORDER BY id"
        for name in ("rows", "rows.csv", "rows.jsonl"):
            self.assertEqual(self.run_sql(sql, "-t", f"t={name}"), self.run_sql(ROWS), name)

    def test_a_folder_is_still_an_output(self):
        for option, n_rows in [("--append", 12), ("--overwrite", 6)]:
            self.run_sql(ROWS, "-o", "rows/", option)
            self.assertEqual(self.run_sql("SELECT count(*) n FROM t", "-t", "t=rows"), f"n\n{n_rows}\n")

    def test_an_interrupted_run_is_resumed(self):
        (self.folder / "interrupted").rename(self.folder / ".out.bcjoin")
        for path in (self.folder / "in").iterdir():
            os.utime(path, (INPUT_TIME, INPUT_TIME))
        self.run_sql(INTERRUPTED, "-t", "t=in", "-o", "out/", "--resume", "--metrics", "m.json", ranks=2)
        self.assertEqual(json.loads(self.text("m.json"))["queries"][0]["resumed_parts"], 1)
        self.assertEqual(
            self.run_sql("SELECT count(*) n, count(DISTINCT id) d FROM t", "-t", "t=out"), "n,d\n750000,750000\n"
        )
