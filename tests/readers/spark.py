"""Spark's part in check.py: copies each output into a folder, and writes some of its own there."""

import sys

from pyspark.sql import SparkSession

folder, *outputs = sys.argv[1:]
settings = {
    "spark.driver.host": "localhost",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
    # These govern only what Spark writes.
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}
builder = SparkSession.builder.master("local[1]")
for key, value in settings.items():
    builder = builder.config(key, value)
spark = builder.getOrCreate()
for path in outputs:
    spark.read.parquet(path).coalesce(1).write.parquet(f"{folder}/{path}")

rows = spark.read.parquet("spark-source.parquet", datetimeRebaseMode="CORRECTED").where("id < 2000")
micros = {"timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"}
rows.write.partitionBy("name", "year", "day").parquet(f"{folder}/partitioned.parquet")
rows.write.partitionBy("name", "year", "day").options(**micros).json(f"{folder}/partitioned.json")
rows.write.options(**micros).json(f"{folder}/whole.json", compression="gzip")
print("Spark", spark.version)
print(", ".join(f"{field.name} {field.dataType.simpleString()}" for field in rows.schema))
