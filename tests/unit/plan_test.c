#include "harness.h"

#include "sql/sql.h"

static const char *const queries[] = {
    "SELECT /*+ BROADCAST(b), MERGE(c) */ a.k, count(DISTINCT b.v), avg(c.d), stddev(a.k) FROM t a JOIN t b USING (k) "
    "LEFT JOIN t c ON c.k BETWEEN a.k - 1 AND a.k + 1 WHERE b.v LIKE ANY ('a%', 'b') GROUP BY ROLLUP (a.k) "
    "HAVING count(*) > 1 ORDER BY 2 DESC NULLS FIRST LIMIT 3 OFFSET 1",
    "WITH w (x, y) AS (SELECT k, v FROM t UNION SELECT id, 'z' FROM range(1, 9, 2)) SELECT DISTINCT * EXCEPT (y), "
    "(SELECT count(*) FROM t WHERE k < x) AS n, x IN (SELECT k FROM t WHERE v = y) FROM w WHERE (x, y) NOT IN "
    "(SELECT k, v FROM t) AND EXISTS (SELECT 1 FROM t WHERE k = x LIMIT 1) ORDER BY ALL",
    "SELECT CASE k WHEN 1 THEN DATE '2024-01-01' + INTERVAL '1 2' DAY TO HOUR END AS m, year(m), d::DOUBLE, "
    "trim(LEADING 'a' FROM v), (SELECT v FROM t u WHERE u.k = t.k ORDER BY d LIMIT 1), X'0f', struct(k).k FROM t "
    "NATURAL FULL JOIN (VALUES (1, 2.5e0)) AS o (k, e), range(4) r WHERE id = k OR id = e",
    "SELECT first(a.v), grouping_id(), count(a.k, b.d) FILTER (WHERE abs(a.d - b.d) < 2) FROM (SELECT * FROM t ORDER "
    "BY "
    "d) a, t b, t c WHERE a.k = b.k AND b.k = c.k AND c.k IN (1, 2) GROUP BY GROUPING SETS ((a.k, b.v), ()) "
    "EXCEPT SELECT 'a', 1, 2",
};

static bool find_view(void *context, const char *name, bcj_format format, bcj_catalog_entry *out) {
    *out = (bcj_catalog_entry){.view = context};
    return format == BCJ_FORMAT_AUTO && bcj_name_equal(name, "t");
}

static const char *view_name(void *context, size_t index) {
    (void)context;
    return index ? NULL : "t";
}

static bcj_status explain(bcj_budget *budget, const char *text, bcj_error *err) {
    static const char view[] = "VALUES (1, 'a', 1.5), (2, NULL, 2.25) AS t(k, v, d)";
    bcj_arena arena = {.budget = budget};
    bcj_buffer out = {.budget = budget};
    bcj_script views, script = {0};
    bcj_status st = bcj_sql_parse_script(&arena, view, 0, &views, err);
    if (st == BCJ_OK) st = bcj_sql_parse_script(&arena, text, sizeof view, &script, err);
    for (uint32_t i = 0; st == BCJ_OK && i < script.n && script.items[i].query; i++) {
        bcj_catalog catalog = {(void *)views.items[0].query, find_view, view_name};
        bcj_plan_options options = {.catalog = &catalog, .broadcast_limit_bytes = BCJ_MIB, .keep_logical_plans = true};
        options.settings = (bcj_join_settings){.threshold_bytes = BCJ_THRESHOLD_AUTO, .kept_side = true};
        bcj_planned planned;
        st = bcj_query_plan(&arena, script.items[i].query, &options, &planned, err);
        if (st == BCJ_OK) bcj_plan_explain(&planned, BCJ_EXPLAIN_EXTENDED, &out);
        if (st == BCJ_OK) st = bcj_buffer_check(&out, err);
    }
    if (st == BCJ_FAILED) CU_ASSERT(err->span.offset + err->span.length <= sizeof view + strlen(text));
    bcj_buffer_free(&out);
    bcj_arena_free(&arena);
    return st;
}

TEST(plan, any_budget_gives_a_plan_or_says_that_memory_ran_out) {
    for (size_t i = 0; i < BCJ_COUNT(queries); i++) {
        bcj_error err;
        bcj_status st = BCJ_NO_MEMORY;
        for (size_t limit = 1; st == BCJ_NO_MEMORY; limit += BCJ_KIB) {
            bcj_budget budget = {.limit_bytes = limit};
            st = explain(&budget, queries[i], &err);
            CU_ASSERT(budget.used_bytes == 0);
        }
        ASSERT_OK(st, &err);
    }
}

static size_t word_start(const char *text, uint64_t *seed) {
    size_t at = test_random(seed) % strlen(text);
    while (at && !strchr(" (),", text[at - 1])) at--;
    return at;
}

static size_t skip_words(const char *text, size_t at, uint64_t n_words) {
    for (; n_words && text[at]; n_words--) at += BCJ_MAX(strcspn(text + at, " (),"), 1);
    return at;
}

/* Puts a few words of any query in place of a few of this one's. */
static void mangle(char *text, uint64_t *seed) {
    const char *other = queries[test_random(seed) % BCJ_COUNT(queries)];
    size_t from = word_start(other, seed), size = skip_words(other, from, test_random(seed) % 5) - from;
    size_t start = word_start(text, seed), end = skip_words(text, start, test_random(seed) % 3);
    memmove(text + start + size, text + end, strlen(text + end) + 1);
    memcpy(text + start, other + from, size);
}

TEST(plan, mangled_queries_are_planned_or_refused) {
    uint64_t seed = 1, n_planned = 0;
    for (size_t i = 0; i < 5000; i++) {
        char text[2048];
        stpcpy(text, queries[i % BCJ_COUNT(queries)]);
        for (size_t j = 0; j <= i % 3 / 2; j++) mangle(text, &seed);
        bcj_budget budget = {0};
        bcj_error err;
        bcj_status st = explain(&budget, text, &err);
        CU_ASSERT(st == BCJ_OK || (st == BCJ_FAILED && err.message[0]));
        n_planned += st == BCJ_OK;
    }
    CU_ASSERT(n_planned > 100);
}

TEST(plan, statements) {
    static const char text[] = "set a.b = x y -- why\n; ;SET TIME ZONE 'UTC'; RESET; uncache table if exists `a b`; "
                               "CREATE OR REPLACE TEMP VIEW v (a INT, `b``` DECIMAL(5, 2)) USING CSV "
                               "OPTIONS (PATH = 'x;y', 'header' true); DESC EXTENDED v; EXPLAIN COST TABLE v";
    bcj_budget budget = {0};
    bcj_arena arena = {.budget = &budget};
    bcj_script script;
    bcj_error err;
    ASSERT_OK(bcj_sql_parse_script(&arena, text, 100, &script, &err), &err);
    CU_ASSERT_FATAL(script.n == 7);
    const bcj_statement *s = script.items;
    CU_ASSERT(s[0].kind == BCJ_STATEMENT_SET && !strcmp(s[0].name, "a.b") && !strcmp(s[0].value, "x y"));
    CU_ASSERT(!strcmp(s[1].name, "spark.sql.session.timeZone") && !strcmp(s[1].value, "UTC"));
    CU_ASSERT(s[2].kind == BCJ_STATEMENT_RESET && !s[2].name && !strncmp(text + s[2].span.offset - 100, "RESET", 5));
    CU_ASSERT(s[3].kind == BCJ_STATEMENT_UNCACHE && s[3].if_exists && !strcmp(s[3].name, "a b"));
    CU_ASSERT_FATAL(s[4].kind == BCJ_STATEMENT_CREATE_USING && s[4].or_replace && s[4].table.n_options == 2);
    CU_ASSERT(!strcmp(s[4].table.path, "x;y") && !strcmp(s[4].table.options[0].value, "true"));
    CU_ASSERT_STRING_EQUAL(s[4].table.options[1].value, "`a` INT, `b``` DECIMAL(5,2)");
    CU_ASSERT(s[5].kind == BCJ_STATEMENT_DESCRIBE && !strcmp(s[5].query->name, "v"));
    CU_ASSERT(s[6].kind == BCJ_STATEMENT_EXPLAIN && s[6].explain == BCJ_EXPLAIN_COST);
    bcj_arena_free(&arena);
}
