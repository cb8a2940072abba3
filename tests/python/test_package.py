"""The package without PySpark."""

import gc
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
from launching import on_ranks

import bcjoin

SALES = {"store": [1, 2, 1, 3], "price": [5.0, 20.0, 10.0, 7.5]}
STORES = {"store": [1, 2], "region": ["north", "south"]}
REVENUE = "SELECT region, sum(price) AS revenue FROM sales LEFT JOIN stores USING (store) GROUP BY 1 ORDER BY 1"
EXPECTED = {"region": [None, "north", "south"], "revenue": [7.5, 15.0, 20.0]}


class Package(unittest.TestCase):
    def setUp(self):
        self.session = self.enterContext(bcjoin.Session())

    def test_tables_of_each_library_go_in_and_come_out(self):
        for make in (pa.table, pd.DataFrame, pl.DataFrame):
            self.session.register("sales", make(SALES))
            self.session.register("stores", make(STORES))
            result = self.session.sql(REVENUE)
            self.assertEqual(result.to_arrow().to_pydict(), EXPECTED)
            self.assertEqual(result.to_polars().to_dict(as_series=False), EXPECTED)
            self.assertEqual(list(result.to_pandas().revenue), EXPECTED["revenue"])
            self.assertEqual(pa.table(result).to_pydict(), EXPECTED)

    def test_a_long_batch_with_an_offset_is_read_whole(self):
        ids = range(300_000)
        names = pa.array([None if n % 7 == 0 else f"n{n % 1000}" for n in ids])
        plain = pa.table({"id": ids, "name": names, "odd": [n % 2 == 1 for n in ids]}).slice(3)
        for table in (plain, plain.set_column(1, "name", names[3:].dictionary_encode())):
            found = self.session.from_arrow(table).order_by("id").to_arrow()
            self.assertTrue(found.cast(plain.schema).equals(plain))

    def test_an_unordered_result_outlives_its_session(self):
        ids = range(200_000)
        prices = pa.array([None if n % 5 == 0 else Decimal(n - 99) / 100 for n in ids], pa.decimal128(12, 2))
        table = pa.table({"id": ids, "price": prices, "small": pa.array([n % 200 - 100 for n in ids], pa.int8())})
        found = self.session.from_arrow(table).to_arrow()
        self.session.close()
        self.assertTrue(found.sort_by("id").equals(table))

    def test_a_table_is_used_in_place_and_let_go_with_its_frame(self):
        before = pa.total_allocated_bytes()
        frame = self.session.from_arrow(pa.table({"n": pa.array(range(100_000))}))
        self.assertGreaterEqual(pa.total_allocated_bytes() - before, 800_000)
        del frame
        gc.collect()
        self.session.set("note", 1)
        self.assertEqual(pa.total_allocated_bytes(), before)

    def test_verbs_tell_the_sides_of_a_join_apart(self):
        sales = self.session.from_arrow(pa.table(SALES)).identify(1)
        stores = self.session.from_arrow(pa.table(STORES)).identify(2)
        joined = sales.join(stores.broadcast(), "`#1`.store = `#2`.store").drop("`#2`.store").rename("price AS paid")
        self.assertEqual(joined.with_columns("paid * 2 AS twice").columns, ["store", "paid", "region", "twice"])
        self.assertIn("BroadcastHashJoin", joined.explain())

    def test_a_filter_reaches_a_column_that_a_cached_frame_dropped(self):
        stores = self.session.from_arrow(pa.table(SALES)).select("store").cache()
        self.assertEqual(stores.filter("price > 15").to_arrow().to_pydict(), {"store": [2]})
        self.assertRaisesRegex(bcjoin.QueryError, "absent", stores.filter("absent > 1").to_arrow)
        self.assertIn("cached", stores.filter("store > 1").explain())

    def test_writes_and_statements(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()), "out")
        sales = self.session.from_arrow(pa.table(SALES))
        for mode in ("error", "append"):
            sales.write(f"{folder}/", mode=mode, partition_by=["store"])
        self.session.register("back", folder)
        answers = self.session.run("SET least = 2; CACHE TABLE back; SELECT count(*) FROM back WHERE store < ${least}")
        self.assertEqual(answers[-1].to_arrow().column(0).to_pylist(), [4])

    def test_errors_and_warnings_are_pythons_own(self):
        with self.assertRaises(bcjoin.QueryError) as caught:
            self.session.sql("SELECT 1 / (id - id) FROM range(1)").to_arrow()
        self.assertEqual(caught.exception.condition, "DIVIDE_BY_ZERO")
        self.assertRaises(ValueError, self.session.set, "spark.sql.adaptive.enabled", "perhaps")
        with self.assertWarnsRegex(bcjoin.QueryWarning, "could not find a table"):
            self.session.sql("SELECT /*+ BROADCAST(x) */ * FROM range(1) JOIN range(1) USING (id)").to_arrow()
        with ThreadPoolExecutor() as pool:
            self.assertRaisesRegex(bcjoin.UsageError, "thread", pool.submit(self.session.sql, "SELECT 1").result)
        frame = self.session.sql("SELECT 1")
        self.session.close()
        self.assertRaisesRegex(bcjoin.UsageError, "closed", frame.to_arrow)

    def test_ctrl_c_stops_a_query_and_leaves_the_session_usable(self):
        endless = self.session.sql("SELECT max(xxhash64(id)) FROM range(10000000000000)")

        def press_once_the_query_listens():
            while signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)

        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        threading.Thread(target=press_once_the_query_listens, daemon=True).start()
        self.assertRaises(KeyboardInterrupt, endless.to_arrow)
        self.assertEqual(self.session.sql("SELECT 7 AS n").to_arrow().to_pydict(), {"n": [7]})

    def test_each_rank_of_a_communicator_brings_its_rows(self):
        program = f"""
import bcjoin, pandas
from mpi4py import MPI
with bcjoin.Session(MPI.COMM_WORLD, threads=1) as session:
    session.register("sales", pandas.DataFrame({SALES})[session.rank::2])
    session.register("stores", session.from_arrow(None if session.rank else pandas.DataFrame({STORES})))
    shares = MPI.COMM_WORLD.gather(session.sql({REVENUE!r}).to_arrow(gather=True).to_pydict())
    if session.rank == 0:
        print(shares)
"""
        done = subprocess.run(
            [*on_ranks(2), sys.executable, "-c", program], capture_output=True, text=True, timeout=300
        )
        self.assertEqual(done.stdout, f"{[EXPECTED, {'region': [], 'revenue': []}]}\n", done.stderr)
