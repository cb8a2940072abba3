"""What DESCRIBE, SHOW and ANALYZE say of a table."""

from test_output import OutputTest

MAKE = "CREATE TABLE t PARTITIONED BY (a, `b'`) AS SELECT id AS v, id % 2 AS a, nullif(id, 1) AS `b'` FROM range(3);"


class Listings(OutputTest):
    def test_partitions_and_columns(self):
        self.run_sql(MAKE + "ANALYZE TABLE t COMPUTE STATISTICS FOR ALL COLUMNS")
        partitions = ["partition", "a=0/b'=0", "a=0/b'=2", "a=1/b'=__HIVE_DEFAULT_PARTITION__"]
        self.assertEqual(self.run_sql("SHOW PARTITIONS t", ranks=2).split(), partitions)
        self.assertEqual(self.run_sql("SHOW COLUMNS IN t").split(), ["col_name", "v", "a", "b'"])
        described = [line.split(",")[0].strip('"') for line in self.run_sql("DESCRIBE t").splitlines()[1:]]
        self.assertEqual(described, ["v", "a", "b'", "# Partition Information", "# col_name", "a", "b'"])

    def test_the_table_must_exist_and_have_partitions(self):
        for statement in ("ANALYZE TABLE t COMPUTE STATISTICS", "SHOW PARTITIONS t", "SHOW COLUMNS IN t"):
            self.run_sql(statement, status=1, says="unknown table")
        self.run_sql("CREATE TABLE t AS SELECT 1; SHOW PARTITIONS t", status=1, says="PARTITIONED BY")
