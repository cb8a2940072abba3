/* The verbs that change a frame's set of columns, for which SQL has no words. */
#include "api/session.h"
#include "api/verb_text.h"
#include "base/hash.h"

typedef struct {
    bcj_query_kind kind;
    const char *verb;
    const char *terms, *keys, *values, *group_by; /* the query's lists, as text */
    bool allows_missing;
    const bool *is_never_null;
} reshaping;

static bcj_status parse_lists(bcj_df *df, const reshaping *how, bcj_query *query, bcj_error *err) {
    df->fingerprint =
        bcj_hash_combine(df->fingerprint, bcj_hash_bytes(how->verb, strlen(how->verb)) + how->allows_missing);
    BCJ_TRY(bcj_verb_parse_list(df, how->terms, false, &query->terms, err));
    BCJ_TRY(bcj_verb_parse_list(df, how->keys, false, &query->keys, err));
    BCJ_TRY(bcj_verb_parse_list(df, how->values, false, &query->values, err));
    return bcj_verb_parse_list(df, how->group_by, false, &query->group_by, err);
}

/* Each name becomes an alias of the column in its position. */
static bcj_status name_by_position(bcj_df *df, const reshaping *how, bcj_query *select, bcj_error *err) {
    BCJ_TRY(bcj_verb_check_names(select->terms, false, how->verb, err));
    bcj_query *counted = bcj_query_new(&df->arena, BCJ_QUERY_ALIAS, select->span, select->inputs.items[0], NULL);
    counted->name = "columns";
    counted->terms = select->terms;
    const bcj_term **items = BCJ_ARENA_NEW(&df->arena, const bcj_term *, counted->terms.n);
    for (uint32_t i = 0; i < counted->terms.n; i++) {
        const bcj_term *name = counted->terms.items[i];
        bcj_term *column = bcj_term_new(&df->arena, BCJ_TERM_COLUMN, name->span, NULL, 0, NULL);
        column->value.integer = i;
        bcj_term *alias =
            bcj_term_new(&df->arena, BCJ_TERM_ALIAS, name->span, name->name, 1, (const bcj_term *[]){column});
        alias->is_never_null = how->is_never_null && how->is_never_null[i];
        items[i] = alias;
    }
    *select = *bcj_query_select(&df->arena, counted, (bcj_terms){counted->terms.n, items});
    return BCJ_OK;
}

static bcj_status name_unpivoted(const reshaping *how, bcj_query *query, bcj_error *err) {
    BCJ_TRY(bcj_verb_check_names(query->terms, false, how->verb, err));
    if (query->terms.n != 2) return bcj_fail_as(err, BCJ_USAGE, "%s takes the names of two new columns", how->verb);
    query->name = query->terms.items[0]->name;
    query->terms = (bcj_terms){1, query->terms.items + 1};
    query->keeps_nulls = true;
    return BCJ_OK;
}

static bcj_status finish_query(bcj_df *df, const reshaping *how, bcj_query *query, bcj_error *err) {
    query->has_group_by = how->kind == BCJ_QUERY_PIVOT || how->kind == BCJ_QUERY_UNPIVOT;
    query->by_name = how->kind == BCJ_QUERY_UNION;
    query->allows_missing = how->allows_missing;
    switch (how->kind) {
    case BCJ_QUERY_WITH_COLUMNS:
    case BCJ_QUERY_RENAME: return bcj_verb_check_names(query->terms, true, how->verb, err);
    case BCJ_QUERY_DROP: return bcj_verb_check_names(query->keys, false, how->verb, err);
    case BCJ_QUERY_DEDUPLICATE: return bcj_verb_check_names(query->terms, false, how->verb, err);
    case BCJ_QUERY_SELECT: return name_by_position(df, how, query, err);
    case BCJ_QUERY_UNPIVOT: return name_unpivoted(how, query, err);
    case BCJ_QUERY_PIVOT:
        if (query->keys.n == 1 && query->terms.n) return BCJ_OK;
        return bcj_fail_as(err, BCJ_USAGE, "%s takes one column and at least one aggregate", how->verb);
    default: return BCJ_OK;
    }
}

static bcj_status build(bcj_df *df, const void *context, bcj_error *err) {
    const reshaping *how = context;
    const bcj_df *left = df->inputs[0], *right = df->inputs[1];
    bcj_query *query = bcj_query_new(&df->arena, how->kind, (bcj_span){0, 0}, &left->node, right ? &right->node : NULL);
    BCJ_TRY(parse_lists(df, how, query, err));
    BCJ_TRY(finish_query(df, how, query, err));
    df->hint = right ? NULL : left->hint;
    df->sql = how->kind == BCJ_QUERY_PARAMETERS ? left->sql : NULL;
    bcj_df_define(df, query);
    return BCJ_OK;
}

static bcj_df *apply(bcj_df *left, bcj_df *right, reshaping how) {
    return bcj_df_build(bcj_df_new(left->session, left, right), build, &how);
}

bcj_df *bcj_df_with_columns(bcj_df *df, const char *columns) {
    return apply(df, NULL, (reshaping){BCJ_QUERY_WITH_COLUMNS, __func__, .terms = columns});
}

bcj_df *bcj_df_drop(bcj_df *df, const char *columns, const char *names) {
    return apply(df, NULL, (reshaping){BCJ_QUERY_DROP, __func__, .terms = columns, .keys = names});
}

bcj_df *bcj_df_rename(bcj_df *df, const char *renamings) {
    return apply(df, NULL, (reshaping){BCJ_QUERY_RENAME, __func__, .terms = renamings});
}

bcj_df *bcj_df_name_columns(bcj_df *df, const char *names, const bool *is_never_null) {
    return apply(df, NULL, (reshaping){BCJ_QUERY_SELECT, __func__, .terms = names, .is_never_null = is_never_null});
}

bcj_df *bcj_df_drop_duplicates(bcj_df *df, const char *columns) {
    return apply(df, NULL, (reshaping){BCJ_QUERY_DEDUPLICATE, __func__, .terms = columns});
}

bcj_df *bcj_df_union_by_name(bcj_df *left, bcj_df *right, bool allows_missing) {
    return apply(left, right, (reshaping){BCJ_QUERY_UNION, __func__, .allows_missing = allows_missing});
}

bcj_df *bcj_df_pivot(bcj_df *df, const char *keys, const char *column, const char *values, const char *aggregates) {
    return apply(df, NULL, (reshaping){BCJ_QUERY_PIVOT, __func__, aggregates, column, values, .group_by = keys});
}

bcj_df *bcj_df_unpivot(bcj_df *df, const char *ids, const char *columns, const char *names) {
    return apply(df, NULL, (reshaping){BCJ_QUERY_UNPIVOT, __func__, names, .values = columns, .group_by = ids});
}

bcj_df *bcj_df_with_parameters(bcj_df *df, const char *values) {
    return apply(df, NULL, (reshaping){BCJ_QUERY_PARAMETERS, __func__, .terms = values});
}
