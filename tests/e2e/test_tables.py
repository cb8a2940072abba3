"""Tables and databases that SQL makes, fills and drops."""

from test_output import OutputTest


class Tables(OutputTest):
    def lines(self, sql, *options, **how):
        return self.run_sql(sql, *options, **how).splitlines()[1:]

    def test_the_next_run_finds_what_a_script_made(self):
        self.run_sql(
            """CREATE DATABASE Shop; USE shop;
            CREATE TABLE sales (day STRING, id INT NOT NULL COMMENT 'key', price DECIMAL(5, 2)) PARTITIONED BY (day);
            INSERT INTO sales VALUES (1, 2.5, '007'), (2, 3, '7');
            CREATE TABLE default.totals USING csv OPTIONS (sep '|')
            AS SELECT day, sum(price) AS total FROM sales GROUP BY 1""",
            ranks=2,
        )
        self.assertEqual(self.names("spark-warehouse/shop.db/sales"), ["_SUCCESS", "_table.json", "day=007", "day=7"])
        self.assertEqual(self.lines("SELECT * FROM shop.sales ORDER BY id"), ["1,2.50,007", "2,3.00,7"])
        self.assertEqual(self.lines("SELECT * FROM totals ORDER BY total", ranks=2), ["007,2.50", "7,3.00"])
        self.assertEqual(
            self.lines("CREATE TEMP VIEW v AS SELECT 1; SHOW TABLES IN shop"), ["shop,sales,false", '"",v,true']
        )
        self.assertEqual(self.lines("SHOW DATABASES LIKE 's*|x'"), ["shop"])
        self.assertEqual(self.lines("USE SHOP; SELECT current_schema(), current_database()"), ["shop,shop"])
        self.run_sql("DROP DATABASE shop", status=1, says="CASCADE")
        self.run_sql("DROP SCHEMA shop CASCADE; DROP TABLE totals; DROP TABLE IF EXISTS totals")
        self.assertEqual(self.names("spark-warehouse"), [])

    def test_inserts_take_the_columns_of_the_table(self):
        self.run_sql("CREATE TABLE t (a BIGINT, b STRING, c ARRAY<INT>) USING parquet")
        self.run_sql(
            "INSERT INTO t (c, a) SELECT array(1L), 1; WITH w AS (SELECT 2, 3, NULL) INSERT INTO TABLE t TABLE w"
        )
        for values, says in [
            ("('1', 'x', NULL)", "STRING into"),
            ("(1, 'x')", "takes 3"),
            ("(1e30, '', NULL)", "BIGINT"),
        ]:
            self.run_sql(f"INSERT INTO t VALUES {values}", status=1, says=says)
        self.assertEqual(
            self.lines("INSERT INTO t SELECT a + 2, b, c FROM t WHERE a = 1; TABLE t ORDER BY a"),
            ["1,,[1]", "2,3,", "3,,[1]"],
        )
        self.run_sql("INSERT OVERWRITE t SELECT * FROM t", status=1, says="an input")
        self.assertEqual(self.run_sql("TRUNCATE TABLE t; TABLE t"), "a,b,c\n")

    def test_a_value_that_does_not_fit_is_refused_with_ansi_mode_off(self):
        script = "SET spark.sql.ansi.enabled=false; CREATE TABLE t (a TINYINT) USING parquet; INSERT INTO t SELECT 300"
        self.run_sql(script, status=1, says="TINYINT")

    def test_partitions_are_replaced_as_in_spark(self):
        self.run_sql("CREATE TABLE t (v INT) USING parquet PARTITIONED BY (a INT, b DATE)")
        fill = "INSERT OVERWRITE t VALUES (1, 1, DATE'2024-01-01'), (2, 1, DATE'2024-01-02'), (3, 2, DATE'2024-01-01');"
        dynamic = "SET spark.sql.sources.partitionOverwriteMode=dynamic;"
        for change, wanted in [
            ("INSERT OVERWRITE t PARTITION (a = '01', b = '2024-1-1') VALUES (9)", "239"),
            ("INSERT OVERWRITE t PARTITION (a = 1, b) VALUES (9, DATE'2024-01-01')", "39"),
            (dynamic + "INSERT OVERWRITE t PARTITION (a = 1, b) VALUES (9, DATE'2024-01-01')", "239"),
            ("INSERT OVERWRITE t PARTITION (a = 1, b) SELECT 9, DATE'2024-01-01' WHERE false", "3"),
            ("INSERT INTO t PARTITION (a = 2, b = '2024-01-01') VALUES (9)", "1239"),
            (dynamic + "TRUNCATE TABLE t", ""),
        ]:
            self.assertEqual("".join(self.lines(f"{fill}{change}; SELECT v FROM t ORDER BY v")), wanted, change)
        self.run_sql("INSERT OVERWRITE t PARTITION (a, b = '2024-01-01') VALUES (1, 1)", status=1, says="cannot follow")

    def test_what_exists_is_kept_unless_asked(self):
        self.run_sql("CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE IF NOT EXISTS t AS SELECT 2 AS a")
        self.run_sql("CREATE TABLE t AS SELECT 3 AS a", status=1, says="already exists")
        self.run_sql("CREATE OR REPLACE TABLE t AS SELECT 1 DIV id FROM range(2)", status=1, says="zero")
        self.assertEqual(self.run_sql("TABLE t; CREATE OR REPLACE TABLE t AS SELECT 'x' AS b; TABLE t"), "a\n1\nb\nx\n")
        (self.folder / "spark-warehouse/t/notes.md").write_text("mine")
        self.run_sql("DROP TABLE t", status=1, says="notes.md")
        for sql, says in [
            ("CREATE TABLE `../t` AS SELECT 1", "cannot name"),
            ("CREATE TABLE no.t AS SELECT 1", "unknown database"),
            ("CREATE TABLE d USING delta AS SELECT 1", '"delta" is not supported'),
            ("CREATE TABLE s LOCATION 's3a://bucket/s' AS SELECT 1", "s3a"),
        ]:
            self.run_sql(sql, status=1, says=says)
        self.assertEqual(self.names(), ["spark-warehouse"])

    def test_a_table_with_a_location_outlives_its_name(self):
        self.run_sql(
            "CREATE TABLE t USING csv LOCATION 'here' AS SELECT 1 AS a, 'x' AS b;"
            "INSERT INTO t VALUES (2, 'y'); DROP TABLE t"
        )
        self.assertEqual(
            self.lines("CREATE TABLE t (a INT, b STRING) USING csv LOCATION 'here'; TABLE t ORDER BY a"), ["1,x", "2,y"]
        )
        self.assertEqual(self.names(), ["here"])

    def test_the_command_line_can_place_a_table(self):
        script = """DROP TABLE IF EXISTS db.t; CREATE TABLE db.t PARTITIONED BY (b) AS SELECT 1 AS a, 2 AS b;
            INSERT INTO db.t VALUES (3, 4)"""
        for _ in range(2):
            self.assertEqual(
                self.lines(f"{script}; USE db; SELECT * FROM t ORDER BY a", "-t", "db.t=there"), ["1,2", "3,4"]
            )
        self.assertEqual((self.names(), self.names("there")), (["there"], ["_SUCCESS", "b=2", "b=4"]))

    def test_cached_rows_follow_a_write(self):
        script = "CREATE TABLE t AS SELECT 1 AS a; CACHE TABLE t; CACHE TABLE n AS SELECT count(*) FROM t"
        self.assertEqual(self.lines(f"{script}; INSERT INTO t VALUES (2); TABLE n"), ["2"])

    def test_a_view_never_changes_its_table_with_the_database(self):
        script = (
            "CREATE DATABASE d; CREATE TABLE t AS SELECT 1; CREATE TABLE d.t AS SELECT 2; CREATE TEMP VIEW v AS TABLE t"
        )
        self.run_sql(f"{script}; USE d; TABLE v", status=1, says="in use when it was made")
        self.assertEqual(self.lines("USE d; SELECT * FROM t UNION ALL SELECT * FROM default.t ORDER BY 1"), ["1", "2"])

    def test_a_directory_has_the_defaults_of_spark(self):
        row = r"""SELECT ' a"b\\ ' s, '' e, NULL n, 1.50 d, TIMESTAMP'2024-01-02 03:04:05' t"""
        self.run_sql(f"INSERT OVERWRITE DIRECTORY 'c' USING csv {row}")
        self.assertEqual(self.text("c/part-00000.csv"), '"a\\"b\\\\","",,1.50,2024-01-02T03:04:05.000Z\n')
        self.run_sql(f"INSERT OVERWRITE DIRECTORY USING json OPTIONS (path 'j') {row}, map('k', 1) m")
        wanted = r'{"s":" a\"b\\ ","e":"","d":1.50,"t":"2024-01-02T03:04:05.000Z","m":{"k":1}}'
        self.assertEqual(self.text("j/part-00000.json"), wanted + "\n")
