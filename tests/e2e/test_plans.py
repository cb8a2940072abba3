"""The planner as EXPLAIN shows it: Spark's choice of join, hints, rewrites, and the limits on a query's size."""

import csv
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

BCJOIN = os.path.abspath(os.environ["BCJOIN"])
CHOICES = Path(__file__).parent.parent / "cases" / "join-choices.tsv"
JOIN_LINE = re.compile(r"^[^A-Za-z]*(\w+Join|CartesianProduct)\b(?:.*?\bBuild(Left|Right)\b)?", re.MULTILINE)
AS_IN_SPARK = (
    "SET spark.sql.autoBroadcastJoinThreshold=16KB; SET spark.sql.adaptive.enabled=false;"
    "SET bcjoin.broadcast.keptSide=false;"
)
STAR = {
    "sales": ("sale,shop,item,qty", [f"{i},{i % 50},{i % 200},{i % 9}" for i in range(5000)]),
    "items": ("item,kind,cost", [f"{i},k{i % 4},{i}" for i in range(200)]),
    "shops": ("shop,town,opened", [f"{i},{i % 5},{2000 + i}" for i in range(50)]),
    "towns": ("town,land", [f"{i},l{i % 2}" for i in range(5)]),
}


def joins(plan):
    return [(operator, side.lower() or "none") for operator, side in JOIN_LINE.findall(plan)]


class Plans(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.tables = []
        for name, (header, rows) in STAR.items():
            self.add_table(name, header, rows)

    def add_table(self, name, header, rows):
        (self.folder / f"{name}.csv").write_text("\n".join([header, *rows, ""]))
        self.tables += ["-t", f"{name}={name}.csv"]

    def run_script(self, script, status=0):
        (self.folder / "script.sql").write_text(script)
        command = [BCJOIN, *self.tables, "-f", "script.sql"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=300)
        self.assertEqual(done.returncode, status, done.stderr[:1000])
        return done

    def explain(self, query, before="", mode=""):
        """The plan, without the numbers that tell columns of one name apart."""
        return re.sub(r"#\d+", "", self.run_script(f"{before} EXPLAIN {mode} {query}").stdout)


class SparksChoices(Plans):
    def test_every_row(self):
        """One process plans them all. A warning names its hint's alias, and so its row."""
        rows = list(csv.DictReader(CHOICES.read_text().splitlines(), delimiter="\t"))
        for size in {row[side] for row in rows for side in ("left_size", "right_size")}:
            self.add_table(f"t{size}", "k", map(str, range(int(size))))
        queries = [self.query(number, row) for number, row in enumerate(rows)]
        done = self.run_script(AS_IN_SPARK + ";".join(queries))
        warned = {int(number) for number in re.findall(r"^warning: hint \w+\([lr](\d+)\)", done.stderr, re.MULTILINE)}
        planned = joins(done.stdout)
        self.assertEqual(len(planned), len(rows))
        for number, row in enumerate(rows):
            wanted = (row["operator"], row["build_side"], row["warned"] == "yes")
            self.assertEqual((*planned[number], number in warned), wanted, queries[number])

    @staticmethod
    def query(number, row):
        left, right = f"l{number}", f"r{number}"
        hints = [f"{hint}({name})" for name, hint in ((left, row["left_hint"]), (right, row["right_hint"]))]
        comment = " ".join(hint for hint in hints if not hint.startswith("none"))
        operator = {"equi": "=", "nonequi": "<"}.get(row["condition"])
        return (
            f"EXPLAIN SELECT /*+ {comment} */ * FROM t{row['left_size']} {left} {row['join_type']} JOIN "
            f"t{row['right_size']} {right} {f'ON {left}.k {operator} {right}.k' if operator else ''}"
        )

    def test_estimate_shrinks_with_columns_and_limit_but_not_with_filters(self):
        for side, operator in (
            ("SELECT * FROM sales WHERE qty = 1", "SortMergeJoin"),
            ("SELECT * FROM sales LIMIT 10", "BroadcastHashJoin"),
        ):
            plan = self.explain(f"SELECT * FROM sales JOIN ({side}) USING (sale)", AS_IN_SPARK)
            self.assertEqual(joins(plan)[0][0], operator)
        query = "SELECT {} FROM sales a JOIN sales b USING (sale)"
        threshold = AS_IN_SPARK + "SET spark.sql.autoBroadcastJoinThreshold=40KB;"
        self.assertEqual(joins(self.explain(query.format("*"), threshold))[0][0], "SortMergeJoin")
        self.assertEqual(joins(self.explain(query.format("a.*"), threshold)), [("BroadcastHashJoin", "right")])

    def test_not_in_broadcasts_at_any_threshold(self):
        off = "SET spark.sql.autoBroadcastJoinThreshold=-1;"
        plan = self.explain("SELECT * FROM shops WHERE shop NOT IN (SELECT shop FROM sales)", off)
        self.assertEqual(joins(plan), [("BroadcastHashJoin", "right")])
        plan = self.explain("SELECT * FROM shops WHERE (shop, town) NOT IN (SELECT shop, qty FROM sales)", off)
        self.assertEqual(joins(plan), [("BroadcastNestedLoopJoin", "right")])

    def test_kept_side(self):
        query = "SELECT * FROM shops LEFT JOIN sales USING (shop)"
        self.assertEqual(joins(self.explain(query)), [("BroadcastHashJoin", "left")])
        self.assertEqual(joins(self.explain(query, AS_IN_SPARK)), [("SortMergeJoin", "none")])
        self.assertEqual(joins(self.explain(query + " WHERE qty > 1", AS_IN_SPARK)), [("BroadcastHashJoin", "left")])


class Hints(Plans):
    def test_names_that_a_hint_can_use(self):
        view = "CREATE TEMPORARY VIEW v AS SELECT * FROM sales WHERE qty > 1;"
        for hint, table in (
            ("MAPJOIN(SALES)", "sales"),
            ("broadcastjoin(f)", "sales f"),
            ("BROADCAST(sales)", "sales f"),
            ("BROADCAST(v)", "v"),
            ("BROADCAST(q)", "(SELECT shop, sale, count(*) FROM sales GROUP BY ALL) q"),
            ("", "(SELECT /*+ BROADCAST(sales) */ * FROM sales WHERE qty > 1)"),
            ("", "(SELECT /*+ BROADCAST */ * FROM sales)"),
        ):
            done = self.run_script(f"{view} EXPLAIN SELECT /*+ {hint} */ * FROM {table} JOIN shops USING (shop)")
            self.assertEqual((joins(done.stdout), done.stderr), ([("BroadcastHashJoin", "left")], ""), table)

    def test_a_hint_steers_only_its_own_join(self):
        plan = self.explain("SELECT /*+ MERGE(shops) */ * FROM sales JOIN shops USING (shop) JOIN items USING (item)")
        self.assertEqual(joins(plan), [("BroadcastHashJoin", "right"), ("SortMergeJoin", "none")])

    def test_warnings_give_the_reason_and_explain_repeats_it(self):
        for hints, tables, words in (
            ("BRODCAST(s)", "shops s JOIN sales USING (shop)", "Did you mean BROADCAST"),
            ("BROADCAST(shop)", "shops JOIN sales USING (shop)", 'Did you mean "shops"'),
            ("BROADCAST(shops)", "(SELECT * FROM shops) JOIN sales USING (shop)", "does not see into subqueries"),
            ("BROADCAST(shops)", "shops a JOIN shops b USING (shop)", "several aliases"),
            ("BROADCAST(shops)", "shops", "not part of a join"),
            ("MERGE(s), BROADCAST(s)", "shops s JOIN sales USING (shop)", "MERGE(s) comes first"),
            ("SHUFFLE_HASH(s)", "shops s JOIN towns t ON s.town < t.town", "no equality"),
        ):
            done = self.run_script(f"EXPLAIN SELECT /*+ {hints} */ * FROM {tables}")
            self.assertIn(words, done.stderr)
            self.assertIn("is not applied", done.stdout)

    def test_a_hint_that_loses_across_sides_is_explained_without_a_warning(self):
        done = self.run_script("EXPLAIN SELECT /*+ MERGE(f) BROADCAST(s) */ * FROM sales f JOIN shops s USING (shop)")
        self.assertEqual(done.stderr, "")
        self.assertIn("MERGE(f) is not applied: hint BROADCAST(s) goes first", done.stdout)


class Rewrites(Plans):
    def test_order_in_from_does_not_matter(self):
        where = "WHERE f.item = i.item AND f.shop = s.shop AND s.town = t.town"
        for tables in ("sales f, items i, shops s, towns t", "towns t, items i, shops s, sales f"):
            plan = self.explain(f"SELECT land, kind, sum(qty) FROM {tables} {where} GROUP BY ALL")
            self.assertCountEqual(re.findall(r"BroadcastExchange (\w+)", plan), ["items", "shops", "towns"])
            self.assertRegex(plan, r"BroadcastExchange shops\n.*BroadcastHashJoin \[town = town\]")

    def test_filters_and_columns_reach_the_scans(self):
        plan = self.explain("SELECT kind FROM sales JOIN items USING (item) WHERE item IN (3, 7) AND qty < 5")
        self.assertIn("sales [item, qty], PushedFilters: [3 <= item <= 7, qty <= 4]", plan)
        self.assertIn("items [item, kind], PushedFilters: [3 <= item <= 7]", plan)

    def test_an_or_gives_a_key_and_a_filter_for_each_side(self):
        branch = "(f.item = i.item AND qty = {0} AND cost = {0})".format
        plan = self.explain(f"SELECT count(*) FROM sales f, items i WHERE {branch(1)} OR {branch(4)}")
        self.assertEqual(joins(plan), [("BroadcastHashJoin", "right")])
        self.assertIn("[1 <= qty <= 4]", plan)
        self.assertIn("[1 <= cost <= 4]", plan)

    def test_a_filter_that_can_fail_goes_to_its_side_behind_its_guard(self):
        query = "SELECT count(*) FROM sales JOIN items USING (item) WHERE cost <> 0 AND qty + 1 > 2 AND 10 / cost > 1"
        plan = self.explain(query)
        self.assertRegex(plan, r"BroadcastExchange items\n(.*Project.*\n)?.*Filter .*cost <> 0.* / ")
        self.assertRegex(plan, r"Filter .*qty \+ 1.*\n.*Scan.*sales")
        self.run_script(query)

    def test_subqueries_become_semi_and_anti_joins(self):
        plan = self.explain(
            "SELECT count(*) FROM sales f JOIN shops s USING (shop) WHERE town IN (SELECT town FROM towns) "
            "AND NOT EXISTS (SELECT 1 FROM items i WHERE i.item = f.item)"
        )
        self.assertIn("LeftAnti", plan)
        self.assertRegex(plan, r"BroadcastExchange shops\n.*LeftSemi")

    def test_an_expression_over_a_dimension_is_computed_before_the_broadcast(self):
        plan = self.explain("SELECT upper(kind), sum(qty) FROM sales JOIN items USING (item) GROUP BY 1")
        self.assertRegex(plan, r"BroadcastExchange items\n.*Project \[upper\(kind\)")

    def test_conditions_that_an_index_serves(self):
        for condition, words in (
            ("qty BETWEEN town AND s.shop", "interval index: [town <= qty, shop >= qty]"),
            ("f.shop = s.shop AND sale < opened", "interval index: [opened >= sale]"),
            ("abs(sale - opened) <= 3", "interval index"),
            ("f.shop = s.shop OR qty = town", "hash probes: [shop = shop] or [qty = town]"),
            ("sale % opened = 1", "all pairs: about 250,000 comparisons"),
        ):
            self.assertIn(words, self.explain(f"SELECT count(*) FROM sales f JOIN shops s ON {condition}"))

    def test_a_vast_loop_warns_before_it_starts_but_not_in_explain(self):
        query = "SELECT * FROM range(1000000) a JOIN range(100000) b ON a.id <> b.id LIMIT 1"
        self.assertIn("100,000,000,000 comparisons", self.run_script(query).stderr)
        self.assertEqual(self.run_script(f"EXPLAIN {query}").stderr, "")

    def test_order_by_takes_the_limit(self):
        self.assertIn("], limit 3, offset 2", self.explain("SELECT qty + 1 FROM sales ORDER BY sale LIMIT 3 OFFSET 2"))


class Modes(Plans):
    QUERY = "SELECT count(*) FROM sales JOIN shops USING (shop) WHERE town = 1"

    def test_extended(self):
        headings = re.findall(r"== (\w+)", self.explain(self.QUERY, mode="EXTENDED"))
        self.assertEqual(headings, ["Analyzed", "Optimized", "Physical"])

    def test_cost(self):
        self.assertRegex(self.explain(self.QUERY, mode="COST"), r"shops \[.*sizeInBytes=\d+ B, rowCount=50,")

    def test_analyze(self):
        plan = self.explain(self.QUERY, mode="ANALYZE")
        self.assertRegex(plan, r"BroadcastHashJoin .*\{rows: 1,000, probed: ")
        self.assertRegex(plan, r"BroadcastExchange shops \{rows: 10, duplicate keys: 0, .* build: \d+\.\d ms")

    def test_analyze_shows_what_ran(self):
        plan = self.explain(self.QUERY, "SET spark.sql.adaptive.autoBroadcastJoinThreshold=1;", "ANALYZE")
        self.assertEqual(joins(plan), [("ShuffledHashJoin", "right")])
        self.assertEqual(plan.count("Exchange hashpartitioning(shop)"), 2)


class Sizes(Plans):
    def test_long_lists_and_chains(self):
        numbers = range(0, 20000, 2)
        for source, count in (
            (f"sales WHERE sale IN ({', '.join(map(str, numbers))})", 2500),
            (f"sales WHERE {' OR '.join(f'sale = {i}' for i in numbers)}", 2500),
            (f"sales JOIN shops USING (shop) WHERE {' AND '.join(f'sale <> {i}' for i in numbers)}", 2500),
            (f"VALUES {', '.join(f'({i}, {i}.5)' for i in numbers)}", 10000),
            (f"({' UNION ALL '.join(f'SELECT {i} AS n' for i in numbers[:2000])}) WHERE n > 0", 1999),
            ("towns " + " ".join(f"JOIN towns t{i} USING (town)" for i in range(100)), 5),
        ):
            self.assertEqual(self.run_script(f"SELECT count(*) AS n FROM {source}").stdout, f"n\n{count}\n")

    def test_what_would_double_at_each_step_is_not_inlined(self):
        query = "SELECT id AS n FROM range(3)"
        for _ in range(60):
            query = f"SELECT greatest(n, n) AS n FROM ({query})"
        self.assertEqual(self.run_script(f"SELECT * FROM ({query}) WHERE n > 1").stdout, "n\n2\n")

    def test_subqueries_under_inequalities_do_not_copy_each_other(self):
        counts = " + ".join(f"(SELECT count(*) FROM range(50) b WHERE b.id < a.id + {i})" for i in range(20))
        self.assertEqual(self.run_script(f"SELECT sum({counts}) AS n FROM range(2) a").stdout, "n\n400\n")

    def test_refusals(self):
        steps = range(60)
        doubled = ", ".join(f"t{i + 1} AS (SELECT * FROM t{i} UNION ALL SELECT * FROM t{i})" for i in steps)
        for query, words in (
            ("SELECT " + "(" * 100000 + "1" + ")" * 100000, "nested"),
            ("SELECT 1" + " + 1" * 100000, "nested"),
            ("SELECT * FROM " + "(SELECT * FROM " * 600 + "towns" + ")" * 600, "nested"),
            (f"WITH t0 AS (SELECT 1), {doubled} SELECT * FROM t60", "too large"),
            ("SELECT sale AS a0, " + ", ".join(f"a{i} + a{i} AS a{i + 1}" for i in steps) + " FROM sales", "parts"),
            ("SELECT " + "(" * 60 + "qty > 1" + " BETWEEN true AND true)" * 60 + " FROM sales", "parts"),
            ("SELECT 1 FROM towns" + ", towns" * 600, "joins"),
            (f"SELECT 1 FROM sales GROUP BY CUBE ({', '.join(f'qty + {i}' for i in range(20))})", "grouping sets"),
        ):
            self.assertIn(words, self.run_script(query, status=1).stderr.splitlines()[0], query[:60])


if __name__ == "__main__":
    unittest.main()
