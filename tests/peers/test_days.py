"""What depends on a timestamp's date alone is computed once a day, and must be what each row would give."""

import csv
import datetime as dt
import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
DAY_MICROS = 86400 * 10**6
FUNCTIONS = {
    "CAST(t AS DATE)": lambda t: t.strftime("%Y-%m-%d"),
    "date_format(t, 'yyyy/MM/dd')": lambda t: t.strftime("%Y/%m/%d"),
    "date_format(t, 'dd HH')": lambda t: t.strftime("%d %H"),
    "year(t) * 100 + month(t)": lambda t: t.year * 100 + t.month,
    "weekofyear(t)": lambda t: t.isocalendar().week,
    "weekofyear(t) * 100 + hour(t)": lambda t: t.isocalendar().week * 100 + t.hour,
    "date_format(date_trunc('month', t), 'yyyy-MM-dd')": lambda t: t.strftime("%Y-%m-01"),
    "date_format(date_trunc('hour', t), 'HH')": lambda t: t.strftime("%H"),
}


class Days(unittest.TestCase):
    def check(self, zone, unit, days):
        rng = random.Random(0)
        offsets = [0, 1, DAY_MICROS - 1] + [rng.randrange(DAY_MICROS) for _ in range(200)]
        micros = [None if rng.random() < 0.02 else day * DAY_MICROS + rng.choice(offsets) for day in days]
        column = pa.array(micros, pa.timestamp("us", "UTC")).cast(pa.timestamp(unit, "UTC"))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "t.parquet"
            pq.write_table(pa.table({"id": range(len(days)), "t": column}), path, use_dictionary=unit == "us")
            items = ", ".join(f"{sql} AS c{n}" for n, sql in enumerate(FUNCTIONS))
            sql = f"SET TIME ZONE '{zone}'; SELECT {items} FROM t ORDER BY id"
            command = [os.environ["BCJOIN"], "-t", f"t={path}", "--threads", "1", "--format", "csv", "-e", sql]
            text = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
        for found, value in zip(csv.reader(text.splitlines()[1:]), micros, strict=True):
            local = None if value is None else (EPOCH + dt.timedelta(microseconds=value)).astimezone(ZoneInfo(zone))
            self.assertEqual(found, [str(function(local)) if local else "" for function in FUNCTIONS.values()], local)

    def test_ranges_that_grow_in_any_zone(self):
        days = [n // 8 * (-1) ** n for n in range(9000)] + [15330 + n % 20 for n in range(30000)]
        for zone, unit in [("UTC", "us"), ("UTC", "ns"), ("America/Sao_Paulo", "us"), ("Pacific/Apia", "ns")]:
            with self.subTest(zone=zone, unit=unit):
                self.check(zone, unit, days)

    def test_days_too_far_apart(self):
        self.check("UTC", "us", [n % 100 for n in range(5000)] + [-300000, 2000000] * 2500)


if __name__ == "__main__":
    unittest.main()
