"""The cost-based rewrites: that each takes place where it should, and that none changes an answer."""

import os
import random
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

BCJOIN = os.path.abspath(os.environ["BCJOIN"])
REWRITES = "joinOrder,runtimeFilters,sharedSubplans,eagerAggregation,dependentKeys,stepReorder,directGroups"
TABLES = {
    "sales": "SELECT id sale, nullif(id * 7 % 30011, 5) buyer, id * 13 % 5003 item, id % 365 day, id % 7 land, "
    "nullif(id % 11, 3) qty, CAST(id % 997 / 10 AS DECIMAL(9, 2)) price FROM range(1200000)",
    "buyers": "SELECT id buyer, id % 7 land, concat('buyer ', id) name, repeat(id % 89, 9) street FROM range(30000)",
    "items": "SELECT id % 5000 item, id % 250 brand, concat('kind ', id % 40) kind FROM range(5020)",
    "days": "SELECT id day, id DIV 7 week, concat('d', id % 7) weekday FROM range(360)",
    "orders": "SELECT id sale, id * 7 % 30011 buyer FROM range(300000)",
    "visits": "SELECT nullif(id DIV 3 * 16 - 999, 601) trip, id * 7 % 101 guide, id % 13 stars, "
    "concat(id * 11 % 25, '-', id) phone FROM range(3000000)",
}
MEAN_BY_ITEM = (
    "SELECT sum(price) FROM sales s JOIN items i USING (item) "
    "WHERE brand = 7 AND qty < (SELECT avg(qty) FROM sales t WHERE t.item = i.item)"
)


class Optimizer(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        for name, query in TABLES.items():
            subprocess.run([BCJOIN, "-o", cls.folder / f"{name}.parquet", "-e", query], check=True)

    def run_script(self, script, n_ranks=1, status=0):
        launcher = [*shlex.split(os.environ["MPIRUN"]), "-n", str(n_ranks)] if n_ranks > 1 else []
        tables = [f"--table={name}={self.folder / name}.parquet" for name in TABLES]
        done = subprocess.run([*launcher, BCJOIN, *tables, "-e", script], capture_output=True, text=True, timeout=300)
        self.assertEqual(done.returncode, status, f"{script}\n{done.stderr[:1000]}")
        return done.stderr if status else done.stdout

    def same_both_ways(self, query, n_ranks=1):
        plain = self.run_script(f"SET bcjoin.fastPaths.disabled={REWRITES}; {query}")
        self.assertEqual(self.run_script(query, n_ranks), plain, query)

    def plan_of(self, query):
        self.same_both_ways(query)
        return re.sub(r"#\d+", "", self.run_script(f"EXPLAIN {query}"))

    def test_a_second_equality_does_not_turn_a_chain_of_keys_into_an_explosion(self):
        for name in ("sales", "orders", "buyers"):
            self.run_script(
                f"INSERT OVERWRITE DIRECTORY '{self.folder}/{name}' USING csv OPTIONS (header true) "
                f"SELECT * FROM {name} LIMIT {40000 if name == 'sales' else 30000 if name == 'orders' else 9000}"
            )
        views = "".join(
            f"CREATE OR REPLACE TEMP VIEW {name} USING csv OPTIONS (path '{self.folder}/{name}', header true);"
            for name in ("sales", "orders", "buyers")
        )
        for with_statistics in ("", views):
            plan = self.run_script(
                f"{with_statistics} EXPLAIN SELECT count(*) FROM sales s JOIN orders o ON s.sale = o.sale "
                "JOIN buyers b ON o.buyer = b.buyer AND s.land = b.land"
            )
            self.assertNotRegex(plan, r"Join \[land#\d+ = land#\d+\]")

    def test_keys_filter_a_scan_below_an_aggregate_and_its_twin_reads_the_same_rows(self):
        plan = self.plan_of(MEAN_BY_ITEM)
        self.assertIn("RuntimeFilter [item = item]", plan)
        self.assertEqual(plan.count("FileScan parquet sales"), 1)

    def test_two_subqueries_with_one_key_read_their_table_once(self):
        for first, second, n_scans in (
            ("", "AND c.stars > 4", 2),
            ("AND b.stars < 9", "", 2),
            ("AND b.stars < 9", "AND c.stars > 4", 3),
        ):
            query = (
                "SELECT count(*), sum(trip) FROM visits a WHERE guide = 5 AND stars < 6 "
                f"AND EXISTS (SELECT 1 FROM visits b WHERE b.trip = a.trip AND b.guide <> a.guide {first}) "
                f"AND NOT EXISTS (SELECT 1 FROM visits c WHERE c.trip = a.trip AND c.guide > a.guide {second})"
            )
            self.assertEqual(self.plan_of(query).count("FileScan"), n_scans, query)
            self.same_both_ways(query, n_ranks=2)

    def test_rows_and_their_mean_under_the_same_condition_are_read_once(self):
        wanted = "substring(phone, 1, 2) IN ('13', '17', '21', '7-')"
        rows = f"visits WHERE {wanted} AND stars > (SELECT avg(stars) FROM visits WHERE guide > 9 AND {wanted})"
        self.assertEqual(self.plan_of(f"SELECT count(*), sum(trip) FROM {rows}").count("FileScan"), 1)
        self.same_both_ways(f"SELECT count(*), sum(trip) FROM {rows}", n_ranks=2)
        for in_order in (f"SELECT phone FROM {rows} LIMIT 5", f"SELECT first(phone), last(phone) FROM {rows}"):
            self.assertEqual(self.plan_of(in_order).count("FileScan"), 2)

    def test_clustered_keys_are_tested_before_the_filters_and_against_a_wide_bitmap(self):
        for kind in ("SEMI", "ANTI", "INNER"):
            query = (
                "SELECT count(*), sum(k) FROM (SELECT id DIV 2 * 399 - 999 k FROM range(80000)) "
                f"{kind} JOIN (SELECT * FROM visits WHERE guide > stars) ON k = trip"
            )
            self.same_both_ways(query)
            self.same_both_ways(query, n_ranks=2)
            self.assertIn("index: bitmap", self.run_script(f"EXPLAIN ANALYZE {query}"))

    def test_clustered_groups_are_merged_whole(self):
        groups = "SELECT trip, count(*) n, sum(stars) s, max(phone) p FROM visits GROUP BY 1"
        query = f"SELECT count(*), min(n), max(n), bit_xor(xxhash64(*)) FROM ({groups})"
        self.assertIn("\n1000000,3,3,", self.run_script(query))
        for n_ranks in (1, 3):
            self.same_both_ways(query, n_ranks)

    def test_the_key_of_an_array_is_read_back_from_its_place(self):
        for kind in ("INT", "BIGINT"):
            rows = self.run_script(
                f"SELECT /*+ BROADCAST(d) */ count(*), count(k), sum(k), sum(sale) "
                f"FROM (SELECT CAST(sale - 9 AS {kind}) sale FROM orders) "
                f"FULL JOIN (SELECT CAST(50000 - id AS {kind}) k FROM range(100001)) d ON k = sale"
            )
            self.assertEqual(rows.splitlines()[1], f"349991,100001,0,{sum(range(-9, 299991))}")

    def test_a_far_relation_is_probed_in_slices(self):
        rows = self.run_script(
            "SELECT /*+ BROADCAST(d) */ count(*), count(v), sum(v) FROM range(3300000) f "
            "LEFT JOIN (SELECT xxhash64(id) k, id v FROM range(3000000)) d ON k = xxhash64(f.id) WHERE f.id % 9 > 0"
        )
        matched = [i for i in range(3000000) if i % 9]
        self.assertEqual(rows.splitlines()[1], f"2933333,{len(matched)},{sum(matched)}")

    def test_random_scans_of_one_table(self):
        rng = random.Random(int(os.environ.get("SEED", "1")))
        self.same_both_ways(";".join(random_twins(rng) for _ in range(int(os.environ.get("QUERIES", "12")))), 2)

    def test_keys_of_text_pass_through_a_union_and_a_window(self):
        plan = self.plan_of(
            "SELECT count(*), sum(r) FROM (SELECT k, rank() OVER (PARTITION BY k ORDER BY sale) r FROM "
            "(SELECT concat('buyer ', buyer) k, sale FROM sales "
            "UNION ALL SELECT concat('buyer ', buyer), sale FROM orders)) JOIN buyers ON k = name WHERE buyer < 20"
        )
        self.assertEqual(plan.count("RuntimeFilter"), 2)

    def test_keys_do_not_pass_a_limit_or_enter_a_kept_side(self):
        for query in (
            "SELECT count(*) FROM (SELECT item FROM sales GROUP BY item, day ORDER BY day, item LIMIT 9000) "
            "JOIN items USING (item) WHERE brand = 7",
            "SELECT count(*), count(brand) FROM (SELECT item FROM sales GROUP BY item, day) "
            "LEFT JOIN (SELECT * FROM items WHERE brand = 7) USING (item)",
        ):
            self.assertNotIn("RuntimeFilter", self.plan_of(query))

    def test_a_subquerys_value_and_a_range_of_keys_bound_the_scan(self):
        for source in (
            "sales WHERE sale = (SELECT max(day) FROM days)",
            "sales WHERE sale <= (SELECT max(day) FROM days) - 7",
            "sales WHERE sale > (SELECT day FROM days WHERE week = 3 AND weekday = 'd1') * 54000",
            "sales JOIN days d ON sale BETWEEN d.day AND d.day + 1",
        ):
            query = f"SELECT count(*), sum(price) FROM {source}"
            self.same_both_ways(query, n_ranks=2)
            plan = self.run_script(f"EXPLAIN ANALYZE {query}")
            n_scanned = re.search(r"FileScan parquet sales .*\{rows: ([\d,]+)", plan)[1]
            self.assertLess(int(n_scanned.replace(",", "")), 1_100_000, source)

    def test_a_subquery_that_bounds_a_scan_is_still_a_value(self):
        count = "SELECT count(*) n FROM items WHERE"
        self.assertIn("more than one row", self.run_script(f"{count} item = (SELECT day FROM days)", status=1))
        self.assertEqual(self.run_script(f"{count} item < (SELECT day FROM days WHERE day < 0)"), "n\n0\n")
        guarded = f"{count} brand = (SELECT max(day) % 250 FROM days) AND 1 / (brand - 3) > 0"
        self.assertEqual(self.run_script(guarded), "n\n20\n")

    def test_keys_of_text_rule_out_folders(self):
        table = self.folder / "by_weekday"
        create = f"CREATE TABLE t USING parquet PARTITIONED BY (weekday) LOCATION '{table}'"
        self.run_script(f"{create} AS SELECT * FROM days")
        next(table.glob("weekday=d3/*.parquet")).write_text("damaged")
        for condition, n_days in (
            ("weekday = (SELECT max(weekday) FROM days)", 51),
            ("upper(weekday) IN (SELECT upper(weekday) FROM days WHERE day IN (0, 5))", 103),
        ):
            query = f"SELECT count(day) n FROM parquet.`{table}` WHERE {condition}"
            self.assertEqual(self.run_script(query, n_ranks=2), f"n\n{n_days}\n")

    def test_the_best_rows_so_far_screen_the_rows_before_the_joins(self):
        for order in ("price DESC, sale", "sale DESC", "name, sale", "qty, hash(sale)"):
            query = (
                "SELECT sale, name FROM sales s JOIN buyers b USING (buyer) LEFT JOIN days USING (day) "
                f"WHERE b.land = 3 AND item % 5 = 0 ORDER BY {order} LIMIT 7 OFFSET 2"
            )
            in_order = self.run_script(f"SET bcjoin.fastPaths.disabled=stepReorder; {query}")
            self.assertEqual(self.run_script(query), in_order, query)

    def test_a_large_side_is_aggregated_before_it_meets_wide_keys(self):
        for query in (
            "SELECT name, street, sum(price), count(qty) FROM sales JOIN buyers USING (buyer) "
            "GROUP BY ALL ORDER BY 1 LIMIT 9",
            "SELECT name, street, count(*), count(sale) FROM buyers "
            "LEFT JOIN (SELECT * FROM sales WHERE buyer > 3) USING (buyer) GROUP BY ALL ORDER BY 1 LIMIT 9",
            "SELECT week, " + ", ".join(f"sum(CASE WHEN weekday = 'd{d}' THEN price END)" for d in range(7)) + " "
            "FROM sales JOIN days USING (day) GROUP BY 1 ORDER BY 1",
        ):
            self.assertRegex(self.plan_of(query), r"(?s)HashAggregate.*Join.*HashAggregate.*FileScan parquet sales")

    def test_a_side_without_statistics_is_not_aggregated_before_a_table_with_more_rows(self):
        maxima = ", ".join(f"max(qty + {i})" for i in range(20))
        plan = self.run_script(
            "CACHE TABLE c AS SELECT * FROM sales; "
            f"EXPLAIN SELECT {maxima}, concat('name ', id) FROM c LEFT JOIN range(2000000) ON sale = id GROUP BY ALL"
        )
        self.assertEqual(plan.count("HashAggregate"), 1, plan)

    def test_a_key_that_the_others_decide_is_not_grouped_by(self):
        plan = self.plan_of(
            "SELECT item, total, count(*) FROM items "
            "JOIN (SELECT item, sum(price) total FROM sales GROUP BY 1) USING (item) GROUP BY ALL ORDER BY 1 LIMIT 30"
        )
        self.assertIn("HashAggregate keys=[item AS item], functions=[count(*)", plan)

    def test_totals_over_slices_of_one_table_take_one_scan(self):
        totals = (
            f"(SELECT {f}(price) FROM sales WHERE day BETWEEN {d} AND {d + 9})"
            for f in ("count", "avg")
            for d in (0, 5, 900)
        )
        self.assertEqual(self.plan_of(f"SELECT {', '.join(totals)}").count("FileScan"), 1)

    def test_every_use_of_a_sum_of_doubles_sees_the_same_digits(self):
        sums = "SELECT land, sum(sale / 7D) s FROM sales GROUP BY 1"
        for query in (
            f"WITH r AS ({sums}) SELECT count(*) n FROM r WHERE s = (SELECT max(s) FROM r)",
            f"CREATE TEMP VIEW r AS {sums}; SELECT count(*) n FROM r WHERE s = (SELECT max(s) FROM r)",
            f"SELECT count(*) n FROM ({sums}) WHERE s = (SELECT max(s) FROM ({sums}))",
        ):
            self.assertEqual(self.run_script(query, 2), "n\n1\n")
            head, _, last = query.rpartition(";")
            self.assertEqual(self.run_script(f"{head}; EXPLAIN {last}").count("FileScan"), 1)

    def test_build_sides_that_print_alike_are_not_one_relation(self):
        side = (
            "LEFT JOIN (SELECT id FROM d WHERE array_contains(array(CAST(X'{0}' AS STRING)), s)) {0} ON f.id = {0}.id"
        )
        rows = self.run_script(
            "WITH d (id, s) AS (VALUES (1, CAST(X'FF' AS STRING)), (2, CAST(X'FE' AS STRING))) "
            f"SELECT /*+ BROADCAST(FF, FE) */ * FROM range(1, 3) f {side.format('FF')} {side.format('FE')} ORDER BY 1"
        )
        self.assertEqual(rows.splitlines()[1:], ["1,1,", "2,,2"])

    def test_unique_keys_are_asked_of_the_hinted_side_or_else_the_right(self):
        for hint, tables, has_duplicates in (
            ("", "days JOIN sales USING (day)", True),
            ("", "sales JOIN days USING (day)", False),
            ("", "days JOIN sales USING (day) JOIN buyers USING (buyer)", True),
            ("BROADCAST(days)", "days JOIN sales USING (day)", False),
            ("MERGE(sales)", "sales JOIN days USING (day)", True),
            ("", "sales s, buyers b, days d WHERE s.buyer = b.buyer AND s.day = d.day", False),
        ):
            script = f"SET bcjoin.join.duplicateKeys=fail; SELECT /*+ {hint} */ count(*) FROM {tables}"
            self.assertEqual("duplicate" in self.run_script(script, status=has_duplicates), has_duplicates)

    def test_random_joins_of_joins(self):
        rng = random.Random(int(os.environ.get("SEED", "1")))
        self.same_both_ways(";".join(random_query(rng) for _ in range(int(os.environ.get("QUERIES", "12")))), 2)


def random_query(rng):
    """Sales, or their totals, joined in any way to filtered dimensions, and summed."""
    facts = rng.choice(
        [
            "sales",
            "(SELECT buyer, item, day, land, max(qty) qty, sum(price) price FROM sales WHERE day < 99 GROUP BY ALL)",
        ]
    )
    joins, columns, filters = "", ["f.land"], ["true"]
    for table, key, column, conditions in rng.sample(
        [
            ("buyers", "buyer", "name", ["land = 2", "buyer < 300", "true"]),
            ("items", "item", "kind", ["brand = 7", "kind LIKE '%1'", "true"]),
            ("days", "day", "weekday", ["week = 3", "weekday <> 'd1'", "true"]),
            ("(SELECT buyer, count(*) n FROM orders GROUP BY 1)", "buyer", "n", ["n > 9", "buyer % 100 = 1"]),
        ],
        rng.randint(2, 4),
    ):
        kind = rng.choice(["INNER", "INNER", "INNER", "LEFT", "LEFT", "SEMI", "ANTI", "FULL"])
        side = f"(SELECT * FROM {table} WHERE {rng.choice(conditions)}) {column}_side"
        joins += f" {kind} JOIN {side} ON f.{key} {rng.choice(['=', '=', '<=>'])} {column}_side.{key}"
        if kind not in ("SEMI", "ANTI"):
            columns.append(column)
            filters += [f"({column} IS NULL OR qty > 4)"] * (rng.random() < 0.3)
    keys = ", ".join(rng.sample(columns, rng.randint(1, len(columns))))
    totals = "count(*) a, count(qty) b, sum(price) c, min(qty) d"
    groups = f"SELECT {keys}, {totals} FROM {facts} f{joins} WHERE {' AND '.join(filters)} GROUP BY ALL"
    return f"SELECT count(*), bit_xor(xxhash64(*)) FROM ({groups})"


def random_twins(rng):
    """Visits that are compared with others of their trip, or with totals, under conditions that may be the same."""
    shared = rng.choice(["phone LIKE '13-%'", "substring(phone, 1, 2) IN ('11', '12', '3-', '4-')", "trip % 50 = 9"])

    def conditions():
        return " AND ".join(["true", *rng.sample([shared, shared, "stars > 3", "guide < 70"], rng.randint(0, 3))])

    def subquery():
        others = f"FROM visits b WHERE {conditions()}"
        same_trip = f"{others} AND b.trip {rng.choice(['=', '=', '<=>'])} a.trip"
        return rng.choice(
            [
                f"{rng.choice(['', 'NOT'])} EXISTS (SELECT 1 {same_trip} AND b.guide > a.guide)",
                f"{rng.choice(['', 'NOT'])} EXISTS (SELECT 1 {same_trip} AND b.stars <> a.stars)",
                f"stars >= (SELECT avg(stars) {same_trip})",
                f"phone < (SELECT max(phone) {others})",
                f"trip {rng.choice(['', 'NOT'])} IN (SELECT trip {others})",
            ]
        )

    own = rng.choice([shared, shared, "guide = 5 AND stars < 6"])
    subqueries = " AND ".join(subquery() for _ in range(rng.randint(1, 3)))
    return f"SELECT count(*), bit_xor(xxhash64(*)) FROM visits a WHERE {own} AND {conditions()} AND {subqueries}"


if __name__ == "__main__":
    unittest.main()
