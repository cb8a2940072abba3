/* The binder on trees that only a DataFrame client builds. */
#include "harness.h"

#include "sql/sql.h"

static bcj_budget budget = {.limit_bytes = 64 * BCJ_MIB};
static bcj_arena arena = {.budget = &budget};
static uint64_t last_plan_id;

static bcj_terms list(const char *text) {
    bcj_error err;
    bcj_terms terms = {0};
    CU_ASSERT(bcj_sql_parse_select_list(&arena, text, 0, &terms, &err) == BCJ_OK);
    return terms;
}

static bcj_query *frame(bcj_query_kind kind, const bcj_query *left, const bcj_query *right, bcj_terms terms) {
    bcj_query *query = bcj_query_new(&arena, kind, (bcj_span){0, 0}, left, right);
    query->plan_id = ++last_plan_id;
    query->terms = terms;
    return query;
}

static bcj_query *over(bcj_query_kind kind, const bcj_query *input, const char *terms) {
    return frame(kind, input, NULL, list(terms));
}

/* As in frame["name"]. */
static bcj_terms column_of(const bcj_query *query, const char *name) {
    bcj_terms terms = list(name);
    ((bcj_term *)terms.items[0])->plan_id = query->plan_id;
    return terms;
}

/* "name TYPE?, ...", where ? marks a nullable column; or the error's condition. */
static const char *schema_of(const bcj_query *query) {
    bcj_plan_options options = {.catalog = &(bcj_catalog){0}, .only_binds = true};
    bcj_planned planned;
    bcj_error err;
    if (bcj_query_plan(&arena, query, &options, &planned, &err) != BCJ_OK)
        return bcj_arena_printf(&arena, "%s", err.condition);
    const char *text = "";
    for (uint32_t i = 0; i < planned.plan.schema.n_fields; i++) {
        const bcj_field *field = &planned.plan.schema.fields[i];
        text = bcj_arena_printf(&arena, "%s%s%s %s%s", text, i ? ", " : "", field->name,
                                bcj_type_name(field->type).text, planned.is_nullable[i] ? "?" : "");
    }
    return text;
}

static const char *selected(const bcj_query *input, const bcj_query *of, const char *name) {
    return schema_of(frame(BCJ_QUERY_SELECT, input, NULL, column_of(of, name)));
}

TEST(bind, a_frame_names_its_own_column_across_a_join) {
    const bcj_query *a = over(BCJ_QUERY_SELECT, NULL, "1 AS k, 'x' AS v"),
                    *b = over(BCJ_QUERY_SELECT, NULL, "1L AS k, true AS v");
    bcj_query *both = frame(BCJ_QUERY_JOIN, a, b, list("k"));
    both->join_type = BCJ_JOIN_LEFT;
    CU_ASSERT_STRING_EQUAL(schema_of(both), "k INT, v STRING, v BOOLEAN?");
    CU_ASSERT_STRING_EQUAL(selected(both, b, "v"), "v BOOLEAN?");
    CU_ASSERT_STRING_EQUAL(selected(both, b, "*"), "k BIGINT?, v BOOLEAN?");
    CU_ASSERT_STRING_EQUAL(selected(over(BCJ_QUERY_WITH_COLUMNS, both, "2 AS w"), b, "k"), "k BIGINT?");
    CU_ASSERT_STRING_EQUAL(schema_of(over(BCJ_QUERY_SELECT, both, "v")), "AMBIGUOUS_REFERENCE");
    CU_ASSERT_STRING_EQUAL(schema_of(frame(BCJ_QUERY_DROP, both, NULL, column_of(a, "v"))), "k INT, v BOOLEAN?");
    CU_ASSERT_STRING_EQUAL(selected(a, b, "k"), "CANNOT_RESOLVE_DATAFRAME_COLUMN");
    CU_ASSERT_STRING_EQUAL(selected(over(BCJ_QUERY_WITH_COLUMNS, a, "2 AS k"), a, "k"),
                           "CANNOT_RESOLVE_DATAFRAME_COLUMN");
    bcj_arena_free(&arena);
}

TEST(bind, in_a_self_join_the_direct_input_wins) {
    const bcj_query *a = over(BCJ_QUERY_SELECT, NULL, "1 AS k, 'x' AS v"),
                    *more = over(BCJ_QUERY_WITH_COLUMNS, a, "2 AS w");
    bcj_query *direct = frame(BCJ_QUERY_JOIN, more, a, list("k"));
    direct->join_type = BCJ_JOIN_LEFT;
    CU_ASSERT_STRING_EQUAL(selected(direct, a, "v"), "v STRING?");
    CU_ASSERT_STRING_EQUAL(selected(direct, more, "v"), "v STRING");
    CU_ASSERT_STRING_EQUAL(selected(frame(BCJ_QUERY_JOIN, a, a, list("k")), a, "v"), "AMBIGUOUS_COLUMN_REFERENCE");
    bcj_arena_free(&arena);
}

TEST(bind, only_a_filter_or_a_sort_reaches_a_dropped_column) {
    const bcj_query *a = over(BCJ_QUERY_SELECT, NULL, "true AS keeps, 'x' AS v"),
                    *narrow = over(BCJ_QUERY_SELECT, a, "v");
    const bcj_term *keeps = column_of(a, "keeps").items[0];
    CU_ASSERT_STRING_EQUAL(schema_of(bcj_query_filter(&arena, narrow, keeps)), "v STRING");
    CU_ASSERT_STRING_EQUAL(schema_of(over(BCJ_QUERY_SELECT, narrow, "keeps")), "UNRESOLVED_COLUMN.WITH_SUGGESTION");
    CU_ASSERT_STRING_EQUAL(schema_of(bcj_query_filter(&arena, bcj_query_alias(&arena, narrow, "t"), keeps)),
                           "CANNOT_RESOLVE_DATAFRAME_COLUMN");
    bcj_arena_free(&arena);
}

TEST(bind, stored_rows_recall_their_frames) {
    const bcj_query *a = over(BCJ_QUERY_SELECT, NULL, "1 AS k"), *b = over(BCJ_QUERY_SELECT, NULL, "1L AS k");
    const bcj_query *both = frame(BCJ_QUERY_JOIN, a, bcj_query_alias(&arena, b, "b"), list(""));
    bcj_planned planned;
    bcj_error err;
    ASSERT_OK(bcj_query_plan(&arena, both, &(bcj_plan_options){.only_binds = true}, &planned, &err), &err);
    const bcj_query *rows = over(BCJ_QUERY_SELECT, NULL, "NULL::INT AS k, NULL::BIGINT AS k");
    const bcj_query *recalled = frame(BCJ_QUERY_RECALL, rows, NULL, bcj_lineage_copy(&arena, planned.lineage));
    CU_ASSERT_STRING_EQUAL(selected(recalled, a, "k"), "k INT");
    CU_ASSERT_STRING_EQUAL(schema_of(over(BCJ_QUERY_SELECT, recalled, "b.k")), "k BIGINT");
    bcj_arena_free(&arena);
}

TEST(bind, verbs_keep_the_order_of_columns) {
    const bcj_query *a = over(BCJ_QUERY_SELECT, NULL, "1 AS k, 'x' AS v, named_struct('p', 1) AS s");
    CU_ASSERT_STRING_EQUAL(schema_of(over(BCJ_QUERY_WITH_COLUMNS, a, "k / 2 AS half, 5L AS S")),
                           "k INT, v STRING, S BIGINT, half DOUBLE?");
    CU_ASSERT_STRING_EQUAL(schema_of(over(BCJ_QUERY_RENAME, a, "v AS w, absent AS x, w AS z")),
                           "k INT, z STRING, s STRUCT<p: INT>");
    bcj_query *united = frame(
        BCJ_QUERY_UNION, a, over(BCJ_QUERY_SELECT, NULL, "true AS b, named_struct('q', 'y') AS s, 2L AS k"), list(""));
    united->by_name = united->allows_missing = true;
    CU_ASSERT_STRING_EQUAL(schema_of(united), "k BIGINT, v STRING?, s STRUCT<p: INT, q: STRING>?, b BOOLEAN?");
    bcj_arena_free(&arena);
}

TEST(bind, parameters_are_values_or_names) {
    const bcj_query *a = over(BCJ_QUERY_SELECT, NULL, "1 AS `a.b`");
    const bcj_query *named = over(BCJ_QUERY_SELECT, a, ":x AS x, IDENTIFIER(:c)");
    CU_ASSERT_STRING_EQUAL(schema_of(over(BCJ_QUERY_PARAMETERS, named, "'`a.b`' AS c, '1 + 1' AS x")),
                           "x STRING, a.b INT");
    CU_ASSERT_STRING_EQUAL(
        schema_of(over(BCJ_QUERY_PARAMETERS, over(BCJ_QUERY_SELECT, a, "? AS p, ? AS q"), "1L, true")),
        "p BIGINT, q BOOLEAN");
    CU_ASSERT_STRING_EQUAL(schema_of(named), "UNBOUND_SQL_PARAMETER");
    bcj_arena_free(&arena);
}
