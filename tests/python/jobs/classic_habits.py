"""What scripts for classic Spark do around their queries."""

import os

from pyspark.context import SparkContext
from pyspark.errors import AnalysisException
from pyspark.sql import Observation, SparkSession, SQLContext
from pyspark.sql import functions as F

context = SparkContext.getOrCreate()
spark = SparkSession(context)
path = os.path.abspath("rows")
rows = SQLContext(context).range(6).withColumn("odd", F.col("id") % 2)

for attempt in (lambda: spark.read.parquet(path), lambda: spark.table("absent"), lambda: rows["absent"]):
    try:
        attempt()
    except AnalysisException as error:
        print(error.getCondition())
print(int(spark.conf.get("spark.sql.autoBroadcastJoinThreshold").rstrip("b")))

seen = Observation()
rows.observe(seen, F.count(F.lit(1)).alias("n"), F.max("id").alias("top")).where("id > 1").write.parquet(path)
print(seen.get)
kept = spark.read.parquet(path).localCheckpoint()
spark.catalog.clearCache()
kept.where("odd = 1").write.mode("overwrite").parquet(path)
print(kept.count(), spark.read.parquet(path).count())

rows.withColumn("n", F.lit(1)).write.partitionBy("odd").bucketBy(2, "id").sortBy("id").saveAsTable("bucketed")
spark.sql("DESCRIBE bucketed").show(truncate=False)
print([column.name for column in spark.catalog.listColumns("bucketed") if column.isPartition])
spark.sql("DROP TABLE bucketed").show()

noted = rows.withMetadata("id", {"unit": "kg"}).select(F.col("id").alias("mass"), "odd").where("odd = 1")
print([field.metadata for field in noted.schema], noted.withColumn("mass", F.lit(0)).schema["mass"].metadata)
spark.createDataFrame([(1, 2)], "a int NOT NULL, b int").printSchema()
print(19000 < spark.range(10000).sample(True, 2.0, 1).count() < 21000)
