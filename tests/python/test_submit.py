"""bcjoin-submit with the real PySpark client. Each job's NAME.out is what Spark 4.1.2 prints."""

import json
import os
import re
import shutil
import signal
import stat
import subprocess
import tempfile
import unittest
from pathlib import Path

import grpc
from launching import SUBMIT, on_ranks
from pyspark.sql.connect import proto
from pyspark.sql.connect.proto import base_pb2_grpc

JOBS = sorted(Path(__file__).with_name("jobs").glob("*.py"))
START = "from pyspark.sql import SparkSession, functions as F\nspark = SparkSession.builder.getOrCreate()\n"


class Submit(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def submit(self, text, *arguments, n_ranks=1, options=(), **variables):
        (self.folder / "job.py").write_text(text)
        command = [*on_ranks(n_ranks), *SUBMIT, *options, "job.py", *arguments]
        return subprocess.run(
            command, cwd=self.folder, env=os.environ | variables, capture_output=True, text=True, timeout=600
        )

    def test_jobs_print_what_spark_prints(self):
        for number, job in enumerate(JOBS):
            with self.subTest(job.stem):
                done = self.submit(job.read_text(), n_ranks=3 if number % 3 == 0 else 1)
                self.assertEqual(done.stdout, job.with_suffix(".out").read_text(), done.stderr[-2000:])
                shutil.rmtree(self.folder)
                self.folder.mkdir()

    def test_the_script_has_its_arguments_and_settings_and_gives_the_status(self):
        script = START + "import sys\nprint(sys.argv[1:], spark.conf.get('spark.team'))\nsys.exit(3)"
        done = self.submit(script, "--conf", "x", n_ranks=2, options=["--conf", "spark.team=blue", "--master", "yarn"])
        self.assertEqual((done.stdout, done.returncode), ("['--conf', 'x'] blue\n", 3), done.stderr)

    def test_unordered_rows_of_every_rank_reach_the_driver(self):
        script = """
many, few = spark.range(3_000_000), spark.range(50)
print(many.toArrow().num_rows, len(many.join(few.hint("merge"), "id").collect()))
print(len(many.groupBy(F.col("id") % 9000).count().toPandas()), len(list(many.where("id % 999 = 0").toLocalIterator())))
"""
        done = self.submit(START + script, n_ranks=3)
        self.assertEqual(done.stdout, "3000000 50\n9000 3004\n", done.stderr)

    def test_collected_rows_keep_the_order_of_their_source(self):
        script = """
rows = spark.range(2_000_000).join(F.broadcast(spark.range(3).toDF("k")), F.col("id") % 999 == F.col("k"))
print([row.id for row in rows.collect()] == [n for n in range(2_000_000) if n % 999 < 3])
"""
        done = self.submit(START + script, n_ranks=3)
        self.assertEqual(done.stdout, "True\n", done.stderr)

    def test_the_zone_and_the_working_folder_are_the_scripts(self):
        script = """
import datetime, os
os.mkdir("elsewhere")
os.chdir("elsewhere")
spark.createDataFrame([(datetime.datetime(2024, 7, 1, 9),)], ["t"]).write.parquet("times")
print(*spark.read.parquet("times").select(F.col("t").cast("string"), F.unix_seconds("t")).first())
"""
        done = self.submit(START + script, n_ranks=2, TZ="Asia/Tokyo")
        self.assertEqual(done.stdout, "2024-07-01 09:00:00 1719792000\n", done.stderr)
        self.assertTrue((self.folder / "elsewhere/times/_SUCCESS").exists())

    def test_a_session_after_stop_is_a_new_one(self):
        script = """
spark.conf.set("spark.sql.ansi.enabled", False)
spark.range(1).createTempView("v")
spark.stop()
spark = SparkSession.builder.getOrCreate()
print(spark.conf.get("spark.sql.ansi.enabled"), spark.conf.get("team"), spark.catalog.tableExists("v"))
"""
        (self.folder / "defaults.conf").write_text("# for all jobs\nteam  blue\n")
        done = self.submit(START + script, options=["--properties-file", "defaults.conf"])
        self.assertEqual(done.stdout, "true blue False\n", done.stderr)

    def test_frames_that_the_servers_own_thread_collects_are_freed(self):
        script = """
import gc, bcjoin
gc.disable()
usual = bcjoin.Frame.schema
bcjoin.Frame.schema = lambda frame: (gc.collect(), usual(frame))[1]
for _ in range(8):
    cycle = [spark.range(1_000_000).select(F.xxhash64("id")).localCheckpoint()]
    cycle.append(cycle)
print(cycle[0].count())
"""
        done = self.submit(START + script, options=["--metrics", "m.json", "--threads", "1"])
        self.assertEqual(done.stdout, "1000000\n", done.stderr)
        self.assertLess(json.loads((self.folder / "m.json").read_text())["placement"][0]["peak_bytes"], 5 * 8_000_000)

    def test_a_script_that_dies_ends_all_ranks(self):
        for ending, words in (("1 / 0", "ZeroDivisionError"), ("import os; os.abort()", "Abort")):
            done = self.submit(START + "spark.range(9).count()\n" + ending, n_ranks=2)
            self.assertNotEqual(done.returncode, 0)
            self.assertIn(words, done.stderr)

    def test_what_is_not_supported_is_named(self):
        script = """
for attempt in (
    lambda: spark.sparkContext.parallelize([1]),
    lambda: spark.range(1).select(F.udf(lambda n: n)("id")).collect(),
    lambda: spark.readStream.format("rate").load().columns,
):
    try:
        attempt()
    except Exception as error:
        print(error)
"""
        lines = self.submit(START + script).stdout.splitlines()
        self.assertEqual(
            [re.findall("RDDs|user-defined|streaming", line)[0] for line in lines],
            ["RDDs", "user-defined", "streaming"],
        )

    def test_a_cached_dimension_is_built_once_and_keeps_its_columns_identity(self):
        script = """
import pandas
a = spark.createDataFrame(pandas.DataFrame({"k": range(200_000)})).alias("a")
b = spark.range(5).alias("b")
dim = a.join(b, a.k == b.id).cache()
for n in (3, 9):
    print(spark.range(n).toDF("n").join(F.broadcast(dim), F.col("n") == a.k).select("b.id").count())
"""
        done = self.submit(START + script, n_ranks=2, options=["--metrics", "m.json", "--report", "r.html"])
        self.assertEqual(done.stdout, "3\n5\n", done.stderr)
        self.assertEqual((self.folder / "m.json").read_text().count('"reused": true'), 1)
        self.assertIn("BroadcastExchange", (self.folder / "r.html").read_text())
        self.assertIn("another kind", self.submit(START, options=["--report", "job.py"]).stderr)

    def test_serving_answers_only_the_holder_of_the_token(self):
        server = self.enterContext(subprocess.Popen([*SUBMIT, "--serve"], stdout=subprocess.PIPE, text=True))
        self.addCleanup(server.send_signal, signal.SIGTERM)
        log = server.stdout.readline() + server.stdout.readline()
        path = Path(re.search(r"open\('(.*?)'\)", log)[1])
        port, token = re.fullmatch(r"sc://localhost:(\d+)/;token=(.*)", path.read_text()).groups()
        self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)
        self.assertNotIn(token, log + Path(f"/proc/{server.pid}/cmdline").read_text())
        stub = base_pb2_grpc.SparkConnectServiceStub(self.enterContext(grpc.insecure_channel(f"127.0.0.1:{port}")))
        request = proto.ExecutePlanRequest(plan=proto.Plan(root=proto.Relation(sql=proto.SQL(query="SELECT 1"))))
        for metadata in ([], [("authorization", "Bearer " + token[:-1])]):
            with self.assertRaises(grpc.RpcError) as caught:
                list(stub.ExecutePlan(request, metadata=metadata))
            self.assertEqual(caught.exception.code(), grpc.StatusCode.UNAUTHENTICATED)
        answers = stub.ExecutePlan(request, metadata=[("authorization", f"Bearer {token}")])
        self.assertEqual(sum(answer.arrow_batch.row_count for answer in answers), 1)
