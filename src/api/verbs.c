/* The DataFrame verbs. Each parses its arguments and puts one node on top of its inputs' trees. */
#include <strings.h>

#include "api/session.h"
#include "api/variables.h"
#include "api/verb_text.h"
#include "base/hash.h"

#define MAX_READ_OPTIONS 64

typedef enum { ALIAS, FILTER, SELECT, JOIN_ON, JOIN_USING, HINT, AGGREGATE, ORDER, LIMIT } verb;

typedef struct {
    verb verb;
    const char *first, *second;
    uint64_t n_rows;
} call;

static bcj_status parse_join_type(const char *how, bcj_join_type *out, bcj_error *err) {
    static const struct {
        const char *name;
        bcj_join_type type;
    } types[] = {
        {"inner", BCJ_JOIN_INNER},      {"cross", BCJ_JOIN_INNER},       {"left", BCJ_JOIN_LEFT},
        {"leftouter", BCJ_JOIN_LEFT},   {"left_outer", BCJ_JOIN_LEFT},   {"right", BCJ_JOIN_RIGHT},
        {"rightouter", BCJ_JOIN_RIGHT}, {"right_outer", BCJ_JOIN_RIGHT}, {"full", BCJ_JOIN_FULL},
        {"outer", BCJ_JOIN_FULL},       {"fullouter", BCJ_JOIN_FULL},    {"full_outer", BCJ_JOIN_FULL},
        {"semi", BCJ_JOIN_SEMI},        {"leftsemi", BCJ_JOIN_SEMI},     {"left_semi", BCJ_JOIN_SEMI},
        {"anti", BCJ_JOIN_ANTI},        {"leftanti", BCJ_JOIN_ANTI},     {"left_anti", BCJ_JOIN_ANTI},
    };
    for (size_t i = 0; i < BCJ_COUNT(types); i++) {
        *out = types[i].type;
        if (!strcasecmp(how, types[i].name)) return BCJ_OK;
    }
    bcj_error_set(err, BCJ_USAGE, (bcj_span){0, 0}, 0, "unknown join type \"%s\"", how);
    return bcj_error_hint(err, "Write inner, cross, left, right, full, semi or anti.");
}

static bcj_status build_join(bcj_df *df, const call *args, const bcj_query **out, bcj_error *err) {
    bcj_query *join =
        bcj_query_new(&df->arena, BCJ_QUERY_JOIN, (bcj_span){0, 0}, &df->inputs[0]->node, &df->inputs[1]->node);
    *out = join;
    BCJ_TRY(parse_join_type(bcj_df_keep(df, args->second ? args->second : "inner"), &join->join_type, err));
    if (args->verb == JOIN_ON)
        return args->first ? bcj_verb_parse_condition(df, args->first, &join->condition, err) : BCJ_OK;
    BCJ_TRY(bcj_verb_parse_list(df, args->first, false, &join->terms, err));
    if (join->terms.n == 0) return bcj_fail_as(err, BCJ_USAGE, "bcj_df_join_using needs at least one column");
    for (uint32_t i = 0; i < join->terms.n; i++) {
        const bcj_term *column = join->terms.items[i];
        if (column->kind == BCJ_TERM_NAME && column->args.n == 0) continue;
        return bcj_fail_at(err, column->span, "bcj_df_join_using takes bare column names; bcj_df_join, a condition");
    }
    return BCJ_OK;
}

static bcj_status build_tree(bcj_df *df, const call *args, const bcj_query **out, bcj_error *err) {
    bcj_arena *arena = &df->arena;
    const bcj_query *input = &df->inputs[0]->node;
    const bcj_term *condition;
    bcj_terms first, second;
    switch (args->verb) {
    case JOIN_ON:
    case JOIN_USING: return build_join(df, args, out, err);
    case ALIAS: *out = bcj_query_alias(arena, input, df->alias = bcj_df_keep(df, args->first)); break;
    case HINT: *out = bcj_query_hint(arena, input, df->hint = bcj_df_keep(df, args->first)); break;
    case LIMIT: *out = bcj_query_limit(arena, input, args->n_rows); break;
    case FILTER:
        BCJ_TRY(bcj_verb_parse_condition(df, args->first, &condition, err));
        *out = bcj_query_filter(arena, input, condition);
        break;
    case ORDER:
        BCJ_TRY(bcj_verb_parse_list(df, args->first, true, &first, err));
        *out = bcj_query_order(arena, input, first);
        break;
    case SELECT:
    case AGGREGATE:
        BCJ_TRY(bcj_verb_parse_list(df, args->first, false, &first, err));
        BCJ_TRY(bcj_verb_parse_list(df, args->second, false, &second, err));
        if (first.n + second.n == 0) return bcj_fail_as(err, BCJ_USAGE, "a frame needs at least one column");
        *out = args->verb == SELECT ? bcj_query_select(arena, input, first)
                                    : bcj_query_aggregate(arena, input, first, second);
        break;
    }
    return BCJ_OK;
}

static bcj_status build_verb(bcj_df *df, const void *context, bcj_error *err) {
    const call *args = context;
    const bcj_df *input = df->inputs[0];
    df->fingerprint = bcj_hash_combine(bcj_hash_combine(df->fingerprint, args->verb), args->n_rows);
    if (!df->inputs[1]) {
        df->hint = input->hint;
        df->alias = args->verb == SELECT || args->verb == AGGREGATE ? NULL : input->alias;
        df->is_unmetered = input->is_unmetered;
        df->sql = args->verb == LIMIT ? input->sql : NULL; /* a preview stands for its statement */
    }
    const bcj_query *tree = NULL;
    BCJ_TRY(build_tree(df, args, &tree, err));
    bcj_df_define(df, tree);
    return BCJ_OK;
}

static bcj_df *apply(bcj_df *left, bcj_df *right, call args) {
    return bcj_df_build(bcj_df_new(left->session, left, right), build_verb, &args);
}

bcj_df *bcj_df_alias(bcj_df *df, const char *name) { return apply(df, NULL, (call){ALIAS, .first = name}); }

bcj_df *bcj_df_filter(bcj_df *df, const char *condition) { return apply(df, NULL, (call){FILTER, .first = condition}); }

bcj_df *bcj_df_select(bcj_df *df, const char *columns) { return apply(df, NULL, (call){SELECT, .first = columns}); }

bcj_df *bcj_df_join(bcj_df *left, bcj_df *right, const char *condition, const char *how) {
    return apply(left, right, (call){JOIN_ON, .first = condition, .second = how});
}

bcj_df *bcj_df_join_using(bcj_df *left, bcj_df *right, const char *columns, const char *how) {
    return apply(left, right, (call){JOIN_USING, .first = columns, .second = how});
}

bcj_df *bcj_df_hint(bcj_df *df, const char *name) { return apply(df, NULL, (call){HINT, .first = name}); }

bcj_df *bcj_df_broadcast(bcj_df *df) { return bcj_df_hint(df, "broadcast"); }

bcj_df *bcj_df_aggregate(bcj_df *df, const char *keys, const char *aggregates) {
    return apply(df, NULL, (call){AGGREGATE, .first = keys, .second = aggregates});
}

bcj_df *bcj_df_order_by(bcj_df *df, const char *keys) { return apply(df, NULL, (call){ORDER, .first = keys}); }

bcj_df *bcj_df_limit(bcj_df *df, uint64_t n_rows) { return apply(df, NULL, (call){LIMIT, .n_rows = n_rows}); }

static bcj_status build_sql(bcj_df *df, const void *text, bcj_error *err) {
    const bcj_query *query;
    BCJ_TRY(bcj_verb_parse_query(df, text, NULL, 0, &query, err));
    df->sql = df->texts[0].data;
    bcj_df_define(df, query);
    return BCJ_OK;
}

bcj_df *bcj_sql(bcj_session *session, const char *query) {
    bcj_error err;
    bcj_buffer text = {.budget = session->team->budget};
    bcj_df *df = bcj_substitute_variables(&session->settings, query, &session->team->warnings, &text, &err) == BCJ_OK
                     ? bcj_df_build(bcj_df_new(session, NULL, NULL), build_sql, text.data)
                     : bcj_df_of_failure(session, &err);
    bcj_buffer_free(&text);
    return df;
}

static bcj_status take_format(const char *name, bcj_table_spec *spec, bcj_error *err) {
    if (bcj_format_parse(name, &spec->format)) return BCJ_OK;
    return bcj_fail_as(err, BCJ_USAGE, "a table's format is parquet, csv, json or text, not \"%s\"", name);
}

static bcj_status take_options(const char *const *given, bcj_table_spec *spec, bcj_option *options, bcj_error *err) {
    for (; given && given[0]; given += 2) {
        bcj_option option = {given[0], given[1]};
        if (!option.value) return bcj_fail_as(err, BCJ_USAGE, "the option \"%s\" has no value", option.key);
        if (spec->n_options == MAX_READ_OPTIONS)
            return bcj_fail_as(err, BCJ_USAGE, "a table takes at most %d options", MAX_READ_OPTIONS);
        if (strcasecmp(option.key, "format") != 0) options[spec->n_options++] = option;
        else BCJ_TRY(take_format(option.value, spec, err));
    }
    return BCJ_OK;
}

static bcj_df *read_files(bcj_session *session, bcj_table_spec spec, const char *const *given) {
    bcj_error err;
    bcj_option options[MAX_READ_OPTIONS];
    spec.options = options;
    if (take_options(given, &spec, options, &err) == BCJ_OK) return bcj_df_of_files(session, &spec);
    return bcj_df_of_failure(session, &err);
}

bcj_df *bcj_read(bcj_session *session, const char *path, const char *const *options) {
    return read_files(session, (bcj_table_spec){.path = path}, options);
}

bcj_df *bcj_read_local(bcj_session *session, const char *path, const char *const *options) {
    return read_files(session, (bcj_table_spec){.path = path, .is_local = true}, options);
}

bcj_df *bcj_read_as_spark(bcj_session *session, const char *format, const char *path, const char *const *options) {
    bcj_error err;
    bcj_table_spec spec = {.path = path, .spark_defaults = true};
    return take_format(format, &spec, &err) == BCJ_OK ? read_files(session, spec, options)
                                                      : bcj_df_of_failure(session, &err);
}
