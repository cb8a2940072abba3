"""What stages and the exchange promise: skew, filters, reused partitions, shared work, and batches bounded in bytes."""

import json
import os
import pathlib
import shlex
import subprocess
import tempfile
import unittest

N = 600_000


class ExchangeTest(unittest.TestCase):
    def run_sql(self, *statements, ranks=1, threads=2, limit="1GB"):
        """Returns each statement's rows, and the metrics."""
        launcher = [*shlex.split(os.environ["MPIRUN"]), "-n", str(ranks)] if ranks > 1 else []
        with tempfile.TemporaryDirectory(dir=".") as folder:
            metrics = pathlib.Path(folder, "metrics.json")
            options = ["--threads", str(threads), "--memory-limit", limit, "--temp-dir", folder, "--format", "jsonl"]
            command = [*launcher, os.environ["BCJOIN"], *options, "--metrics", metrics, "-e", ";".join(statements)]
            done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
            self.assertEqual(done.returncode, 0, done.stderr)
            rows = [list(json.loads(line).values()) for line in done.stdout.splitlines()]
            return rows, json.loads(metrics.read_text())

    def test_a_heavy_key_stays_where_it_is_in_every_kind_of_join(self):
        sides = f"(SELECT id, if(id % 2 = 0, 5, if(id % 7 = 0, NULL, id)) k FROM range({N})) a {{}} JOIN "
        sides += "(SELECT id % 1000 k FROM range(2000) UNION ALL SELECT -1) b ON a.k = b.k"
        matched = sum(i % 2 == 0 or (i < 1000 and i % 7 != 0) for i in range(N))
        lone = 1 + 2 * sum(k != 5 and (k % 2 == 0 or k % 7 == 0) for k in range(1000))
        expected = {"INNER": 2 * matched, "LEFT": N + matched, "RIGHT": 2 * matched + lone, "SEMI": matched}
        expected |= {"FULL": N + matched + lone, "ANTI": N - matched}
        queries = [f"SELECT /*+ SHUFFLE_HASH(b) */ count(*) FROM {sides.format(kind)}" for kind in expected]
        rows, metrics = self.run_sql("SET bcjoin.fastPaths.disabled=eagerAggregation", *queries, ranks=3)
        self.assertEqual(rows[-len(expected) :], [[n] for n in expected.values()])
        for query in metrics["queries"]:
            self.assertTrue(query["joins"][0]["heavy_keys"], query["sql"])

    def test_a_heavy_key_is_spread_when_build_rows_are_kept(self):
        """Each build row of the heavy key matches one probe row or none, so marks must come from every slice."""
        n_built, n_probing, step = 40_000, 240_000, 3499
        probe = f"(SELECT id, if(id % 4 > 0, 4, id) k FROM range({n_probing})) a"
        build = f"(SELECT id, if(id % 500 = 0, 4, id + 5) k, id DIV 500 * {step} twin FROM range({n_built})) b"
        matches = {
            i: i // 500 * step for i in range(0, n_built, 500) if i // 500 * step % 4 and i // 500 * step < n_probing
        }
        matches |= {i: i + 5 for i in range(n_built) if i % 500 and (i + 5) % 4 == 0}
        total, matched = sum(range(n_built)), sum(matches)
        expected = {
            "LEFT": [n_built, total],
            "FULL": [n_built + n_probing - len(matches), total],
            "SEMI": [len(matches), matched],
            "ANTI": [n_built - len(matches), total - matched],
        }
        keys = ["'k' || a.k = 'k' || b.k", "nullif(a.k, 4) <=> nullif(b.k, 4)"]
        queries = [
            f"SELECT /*+ {hint}(b) */ count(*), sum(b.id) FROM {build} {kind} JOIN {probe} "
            f"ON {key} AND (a.k <> 4 OR a.id - b.twin = 0)"
            for hint, key in zip(("SHUFFLE_HASH", "MERGE"), keys)
            for kind in expected
        ]
        for ranks, limit in (1, "1GB"), (3, "1GB"), (2, "16MB"):
            rows, metrics = self.run_sql(*queries, ranks=ranks, limit=limit)
            self.assertEqual(rows, 2 * list(expected.values()))
            for query in metrics["queries"][: len(expected)]:
                join = query["joins"][0]
                self.assertEqual((join["build_side"], join["heavy_keys"]), ("left", ranks > 1))
                self.assertGreaterEqual(join["split_partitions"], 1)

    def test_a_key_heavy_among_the_build_rows_is_divided_among_threads(self):
        """A probe row of that key matches one build row or none, so its fate rests on every slice."""
        n_built, n_probing, step = 200_000, 600, 49_983
        build = f"(SELECT id, if(id % 8 > 0, 4, id) k FROM range({n_built})) b"
        probe = f"(SELECT id, if(id % 100 = 0, 4, id + 5) k, id DIV 100 * {step} twin FROM range({n_probing})) a"
        matches = {
            i: i // 100 * step for i in range(0, n_probing, 100) if i // 100 * step % 8 and i // 100 * step < n_built
        }
        matches |= {i: i + 5 for i in range(n_probing) if i % 100 and (i + 5) % 8 == 0}
        n, total, matched = len(matches), sum(range(n_built)), sum(matches.values())
        expected = {"INNER": [n, matched], "LEFT": [n_built, total], "RIGHT": [n_probing, matched]}
        expected |= {
            "FULL": [n_built + n_probing - n, total],
            "SEMI": [n, matched],
            "ANTI": [n_built - n, total - matched],
        }
        queries = [
            f"SELECT /*+ {hint}(b) */ count(*), sum(b.id) FROM {build} {kind} JOIN {probe} "
            "ON a.k = b.k AND (a.k <> 4 OR b.id - a.twin = 0)"
            for hint in ("SHUFFLE_HASH", "MERGE")
            for kind in expected
        ]
        for ranks, limit in (1, "12MB"), (3, "1GB"):
            rows, metrics = self.run_sql(*queries, ranks=ranks, limit=limit)
            self.assertEqual(rows, 2 * list(expected.values()))
            for query in metrics["queries"][: len(expected)]:
                join = query["joins"][0]
                self.assertEqual((join["build_side"], join["split_partitions"]), ("left", 1))
                self.assertEqual((join["probe_rows"], join["unmatched_probe_rows"]), (n_probing, n_probing - n))

    def test_kept_build_rows_without_keys_are_marked_by_every_rank(self):
        build = "(SELECT id, repeat('x', 100) || id s FROM range(70000)) b"
        query = f"SELECT /*+ SHUFFLE_REPLICATE_NL(b) */ count(*), count(a.id), sum(length(s)) FROM {build} FULL JOIN "
        query += "range(300) a ON b.id % 1000 + a.id = 2 * a.id + 900"
        rows, metrics = self.run_sql("SET bcjoin.broadcast.maxRows=1", query, ranks=3, limit="24MB")
        self.assertEqual(rows[-1], [70_200, 7200, sum(100 + len(str(i)) for i in range(70000))])
        self.assertEqual(metrics["queries"][-1]["joins"][0]["operator"], "CartesianProduct")

    def test_narrowed_integers_change_the_bytes_alone(self):
        side = f"(SELECT id, nullif(id % 200 - 100, 7) v, id - 9223372036854775807 w FROM range({N}))"
        query = (
            f"SELECT /*+ SHUFFLE_HASH(b) */ sum(a.v * b.v), count(b.v), max(b.w) FROM {side} a JOIN {side} b USING (id)"
        )
        rows, metrics = self.run_sql(query, "SET bcjoin.fastPaths.disabled=narrowBlocks", query, ranks=2)
        self.assertEqual(rows[0], rows[-1])
        narrow, wide = (query["joins"][0]["shuffled_bytes"] for query in metrics["queries"])
        self.assertLess(narrow * 1.5, wide)

    def test_many_partitions_are_split_at_the_receiver(self):
        join = f"range({N}) a JOIN (SELECT id k, 'v' || id v FROM range({N})) b ON a.id = k"
        query = f"SELECT /*+ SHUFFLE_HASH(b) */ count(*), sum(k), count_if(v = 'v' || a.id) FROM {join}"
        rows, metrics = self.run_sql(query, ranks=3, limit="12MB")
        self.assertEqual(rows, [[N, N * (N - 1) // 2, N]])
        self.assertFalse(metrics["queries"][0]["joins"][0]["heavy_keys"])

    def test_probe_rows_without_a_match_are_not_sent(self):
        few = f"(SELECT id k FROM range({N}) WHERE xxhash64(id) % 100 = 0)"
        query = f"SELECT /*+ SHUFFLE_HASH(b) */ count(*), max(a.id) FROM range({N}) a JOIN {few} b ON a.id = k"
        rows, metrics = self.run_sql(query, "SET bcjoin.fastPaths.disabled=runtimeFilters", query, ranks=2)
        self.assertEqual(rows[0], rows[-1])
        filtered, whole = (query["joins"][0] for query in metrics["queries"])
        self.assertLess(filtered["shuffled_bytes"] * 5, whole["shuffled_bytes"])
        self.assertEqual(filtered["probe_rows"], N)

    def test_groups_on_a_shuffled_key_are_complete(self):
        keys = {"INNER": ["a.k", "b.k", "a.k % 1000"], "LEFT": ["a.k", "b.k"], "FULL": ["a.k", "b.k"]}
        left, right = "(SELECT nullif(id % 90000, 3) k FROM range(200000)) a", "(SELECT id * 2 k FROM range(70000)) b"
        queries = [
            f"SELECT count(*), sum(n * n) FROM (SELECT /*+ SHUFFLE_HASH(b) */ count(*) n "
            f"FROM {left} {kind} JOIN {right} ON a.k = b.k GROUP BY {key})"
            for kind in keys
            for key in keys[kind]
        ]
        self.assertEqual(self.run_sql(*queries, ranks=3)[0], self.run_sql(*queries)[0])

    def test_a_broadcast_join_adds_at_most_eight_collectives(self):
        def collectives(n_joins):
            joins = "".join(f" JOIN range({1000 + i}) d{i} ON f.id % {900 + i} = d{i}.id" for i in range(n_joins))
            return self.run_sql(f"SELECT count(*) FROM range({N}) f{joins}", ranks=2)[1]["collectives"]

        none, one, three = collectives(0), collectives(1), collectives(3)
        self.assertLessEqual(one - none, 8)
        self.assertLess(three - one, 2 * (one - none))

    def test_all_pairs_of_few_rows_are_shared_by_the_ranks(self):
        query = "SELECT count(*) FROM range(3000) a JOIN range(3000) b ON (a.id + b.id) % 3 = 0"
        rows, metrics = self.run_sql(query, ranks=2)
        self.assertEqual(rows, [[3_000_000]])
        self.assertGreater(metrics["queries"][0]["joins"][0]["shuffled_bytes"], 2 * 3000 // 3)  # two bytes a row

    def test_a_build_side_far_larger_than_expected_is_swapped(self):
        large = f"(SELECT id k FROM range({N}) WHERE {' AND '.join(f'id * 0 + {i} = {i}' for i in range(6))})"
        counts = {"INNER": 40_000, "LEFT": 50_000, "FULL": N + 10_000, "SEMI": 40_000, "ANTI": 10_000}
        queries = [f"SELECT count(*) FROM range(-10000, 40000) a {kind} JOIN {large} b ON a.id = k" for kind in counts]
        rows, metrics = self.run_sql(*queries, ranks=2)
        self.assertEqual(rows, [[n] for n in counts.values()])
        self.assertTrue(all(query["joins"][0]["swapped"] for query in metrics["queries"]))

    def test_many_threads_build_the_same_relations(self):
        spans = "(SELECT id, nullif(id % 5003, 1) k, id * 7919 % 1000003 lo, 's' || id % 999 s FROM range(200000)) b"
        conditions = [
            "a.id = k",
            "a.id * 97 BETWEEN lo AND lo + if(b.id % 5000 = 0, 90000, b.id % 9)",
            "a.id % 2 = if(b.id % 9 = 0, k, 0) AND a.id * 97 BETWEEN lo AND lo + b.id % 40",
        ]
        queries = [
            "SELECT /*+ BROADCAST(b) */ count(*), sum(hash(a.id, b.id, s)) "
            f"FROM range(10000) a FULL JOIN {spans} ON {on}"
            for on in conditions
        ]
        self.assertEqual(self.run_sql(*queries, threads=9)[0], self.run_sql(*queries, threads=1)[0])

    def test_long_strings_go_through_in_slices(self):
        computed = "SELECT sum(length(reverse(repeat('x', 50000 + CAST(id % 2 AS INT))))) FROM range(3000)"
        long = "(SELECT id k, repeat('y', 50000 + CAST(id AS INT)) s FROM range(1))"
        repeated = f"SELECT count(*) FROM range(3000) JOIN {long} ON id % 1 = k WHERE s || id LIKE '%y7'"
        self.assertEqual(self.run_sql(computed, repeated, limit="64MB")[0], [[150_001_500], [1]])

    def test_long_strings_are_keys_of_every_operator(self):
        """The strings, 60 MB in all, differ only at their ends."""
        view = "CREATE TEMPORARY VIEW t AS SELECT id, lpad(id + 1000, 50000, 'x') s FROM range(1200)"
        one = "(SELECT lpad(1007, 50000, 'x') z)"
        expected = {
            f"SELECT /*+ BROADCAST(o) */ count(*), count(z) FROM t LEFT JOIN {one} o ON s = z": [1200, 1],
            "SELECT count(*) FROM t JOIN VALUES ('a', 'z'), ('b', 'c') r(lo, hi) ON s BETWEEN lo AND hi": [1200],
            "SELECT /*+ SHUFFLE_HASH(b) */ count(*) FROM t a JOIN t b ON a.s = b.s AND b.id < 300": [300],
            "SELECT id FROM t ORDER BY s DESC LIMIT 1": [1199],
            "SELECT sum(id) FROM (SELECT id FROM t ORDER BY s DESC LIMIT 600 OFFSET 600)": [sum(range(600))],
            "SELECT count(*) FROM (SELECT explode(array(s, s)) e FROM t) WHERE e LIKE '%7'": [240],
            "SELECT count_if(r = id + 1), count(l) FROM "
            "(SELECT id, rank() OVER w r, lag(s) OVER w l FROM t WINDOW w AS (ORDER BY s))": [1200, 1199],
        }
        self.assertEqual(self.run_sql(view, *expected, limit="32MB")[0], list(expected.values()))

    def test_keys_larger_than_a_range_are_sorted(self):
        rows = "(SELECT id, rpad(id * 7 % 150 + 100, 600000, 'x') s FROM range(150))"
        query = f"SELECT int(left(s, 3)) FROM (SELECT s FROM {rows} ORDER BY s LIMIT 149)"
        self.assertEqual(self.run_sql(query, limit="64MB")[0], [[100 + i] for i in range(149)])

    def test_long_computed_keys_meet_a_partition_built_in_rounds(self):
        build = "(SELECT lpad(id % 400 + 1000, 30000, 'x') z FROM range(800)) b"
        probe = "(SELECT id, lpad(id + 1000, 30000, 'x') s FROM range(0, 1200, 2)) a"
        join = f"SELECT /*+ SHUFFLE_HASH(b) */ count(*), count(z) FROM {probe} LEFT JOIN {build} "
        query = (
            join + "ON lpad(1000 + id % 2, 30000, 'x') = lpad(1000, length(z), 'x') AND id + 1000 = int(right(z, 4))"
        )
        self.assertEqual(self.run_sql(query, limit="32MB")[0], [[800, 400]])

    def test_a_few_long_keys_in_a_window_of_many_short_ones(self):
        keys = "SELECT if(id % 25000 = 0, repeat('z', 200000) || id, repeat('z', int(id % 2))) w FROM range(500000)"
        for before, n_long in (("''", 0), ("lag(w) OVER (ORDER BY w)", 19)):
            ranked = f"SELECT dense_rank() OVER (ORDER BY w) r, {before} b FROM ({keys})"
            rows = self.run_sql(f"SELECT sum(r), count_if(length(b) > 1) FROM ({ranked})", limit="32MB")[0]
            self.assertEqual(rows, [[249980 + 2 * 250000 + sum(range(3, 23)), n_long]])

    def test_the_smaller_side_is_not_grouped_on_a_guess(self):
        columns = ", ".join(f"id * {i} c{i}" for i in range(20))
        maxes = ", ".join(f"max(c{i})" for i in range(20))
        cache = f"CACHE TABLE f AS SELECT id k, {columns} FROM range(10000)"
        plan = self.run_sql(cache, f"SELECT {maxes} FROM f JOIN range({N}) r ON k = r.id")[1]["queries"][-1]["plan"]
        self.assertEqual([node["operator"] for node in plan].count("HashAggregate"), 1)

    def test_totals_over_all_rows_leave_the_rows_on_their_ranks(self):
        n = 200_000
        rows = f"(SELECT id, nullif(id % 10, 3) v, rand() r FROM range({n}))"
        totals = "count(*) OVER () n, sum(v) OVER () s, max_by('i' || id, id) OVER () m, median(id) OVER () h, "
        totals += "size(collect_set(v) OVER ()) c, r / sum(r) OVER () share"
        first = (
            f"SELECT min(n), max(s), min(m), max(h), min(c), round(sum(share), 6) FROM (SELECT {totals} FROM {rows})"
        )
        second = f"SELECT count(*), max(b) FROM (SELECT sum(a) OVER () b FROM (SELECT count(*) OVER () a FROM {rows}))"
        none = f"SELECT count(s) FROM (SELECT sum(id) OVER () s FROM range({3 * n}) WHERE sin(id) > 2)"
        expected = [[n, n // 10 * 42, f"i{n - 1}", (n - 1) / 2, 9, 1], [n, n * n], [0]]
        for disabled, has_window in ("none", False), ("sharedSubplans", True):
            found, metrics = self.run_sql(f"SET bcjoin.fastPaths.disabled={disabled}", first, second, none, ranks=3)
            self.assertEqual(found[-3:], expected)
            for query in metrics["queries"][-3:-1]:
                self.assertEqual("Window" in [node["operator"] for node in query["plan"]], has_window)

    def test_cached_relations_give_way(self):
        join = "SELECT /*+ BROADCAST(d) */ max(v) FROM range(5000) JOIN d ON id = k WHERE v < {}"
        cache = "CACHE TABLE d AS SELECT id k, id * 2 v FROM range(300000)"
        queries = [join.format(600_000 + i) for i in (*range(24), 23)]
        rows, metrics = self.run_sql(cache, *queries, threads=1, limit="40MB")
        joins = [query["joins"][0] for query in metrics["queries"] if query["joins"]]
        self.assertEqual(rows, [[9998]] * 25)
        self.assertEqual({join["operator"] for join in joins}, {"BroadcastHashJoin"})
        self.assertTrue(joins[-1]["reused"])

    def test_the_metrics_give_stages_and_each_operators_time(self):
        query = f"SELECT count(*) FROM range({N}) a JOIN range(9) b ON a.id % 9 = b.id WHERE string(a.id) < '5'"
        measured = self.run_sql(query)[1]["queries"][0]
        self.assertEqual(sorted(stage["edge"] for stage in measured["stages"]), ["broadcast", "gather", "result"])
        for node in measured["plan"]:
            if node["operator"] in ("Range", "Filter", "BroadcastHashJoin", "HashAggregate"):
                self.assertGreater(node["thread_seconds"], 0, node["operator"])

    def test_fast_paths_change_no_answer(self):
        facts = "(SELECT id, id % 1000 k, 'SKU-' || lpad(id % 5000, 6, '0') sku FROM range(200000)) f"
        items = "(SELECT id, 'SKU-' || lpad(id * 2, 6, '0') sku FROM range(2000))"
        queries = [
            f"SELECT count(*), sum(i.id) FROM {facts} JOIN {items} i USING (sku) WHERE f.id % 3 > 0 AND k % 50 = 2",
            f"SELECT count(*), sum(x.id * y.id) FROM {facts} JOIN {items} x ON k = x.id JOIN {items} y ON k + 1 = y.id",
            f"SELECT count(*), sum(n) FROM (SELECT /*+ MERGE(i) */ count(*) n FROM {facts} JOIN {items} i USING (sku) "
            "GROUP BY sku)",
            f"SELECT sum(r) FROM (SELECT /*+ SHUFFLE_HASH(i) */ rank() OVER (PARTITION BY k ORDER BY f.id) r "
            f"FROM {facts} JOIN {items} i ON k = i.id)",
        ]
        fast = self.run_sql(*queries, ranks=2)[0]
        plain = self.run_sql("SET bcjoin.fastPaths.disabled=all", *queries, ranks=2)[0]
        self.assertEqual(fast, plain[-len(queries) :])

    def test_a_failed_run_reports_its_query(self):
        with tempfile.TemporaryDirectory(dir=".") as folder:
            report = pathlib.Path(folder, "report.html")
            command = [os.environ["BCJOIN"], "--report", report, "-e", "SELECT 1 DIV (id - 7) AS ratio FROM range(9)"]
            self.assertEqual(subprocess.run(command, capture_output=True, check=False).returncode, 1)
            self.assertRegex(report.read_text(), "A query failed.*zero.*AS ratio")
