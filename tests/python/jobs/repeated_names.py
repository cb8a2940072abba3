"""Missing values after a join whose sides share column names."""

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
staff = spark.createDataFrame(
    [(1, "Al", 10, 3000.0), (2, None, 20, None), (3, "Cy", 50, float("nan"))],
    "id int, name string, unit int, pay double",
).alias("s")
units = spark.createDataFrame(
    [(10, "Finance", (1, None)), (20, "Sales", (2, 7))], "unit int, name string, place struct<floor:int,room:int>"
).alias("u")
joined = staff.join(F.broadcast(units), staff.unit == units.unit, "left")
joined.fillna(0).orderBy("id").show()
joined.fillna("?").orderBy("id").show()
joined.fillna({"u.name": "none"}).orderBy("id").show()
joined.fillna({"pay": "1.5"}).orderBy("id").show()
joined.replace("Finance", "F").orderBy("id").show()
joined.dropna(subset=["u.name"]).orderBy("id").show()
joined.dropna(subset=["place.room"]).orderBy("id").show()
joined.fillna("?").select("s.id", staff.pay).orderBy("id").show()
joined.select("id", F.expr("id + 1 AS next").cast("string").alias("text")).orderBy("id").show()
