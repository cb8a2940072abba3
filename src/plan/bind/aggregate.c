/* SQL's aggregate functions, in terms of the few that the engine runs. */
#include "base/suggest.h"
#include "plan/bind/bind.h"

typedef struct {
    bcj_planner *p;
    bcj_grouping *grouping;
    const bcj_term *call;
    bcj_span span;
    bcj_exprs args; /* NULL in the rows that FILTER rejects */
} invocation;

typedef struct {
    const char *names;
    const bcj_expr *(*bind)(const invocation *in, int variant);
    int variant;
    uint32_t min_args, max_args;
} aggregate_function;

enum { OF_SAMPLE = 1, ROOT = 2 };

static bool same_or_absent(const bcj_expr *a, const bcj_expr *b) { return a && b ? bcj_expr_equal(a, b) : a == b; }

bool bcj_exprs_equal(bcj_exprs a, bcj_exprs b) {
    bool same = a.n == b.n;
    for (uint32_t i = 0; i < a.n && same; i++) same = bcj_expr_equal(a.items[i], b.items[i]);
    return same;
}

static const bcj_expr *request(const invocation *in, bcj_aggregate function, bcj_exprs distinct, bcj_type type) {
    bcj_planner *p = in->p;
    bcj_count_search(p, in->grouping->aggregates.n);
    for (uint32_t i = 0; i < in->grouping->aggregates.n; i++) {
        const bcj_pending_aggregate *known = &in->grouping->aggregates.items[i];
        if (known->function.kind == function.kind && same_or_absent(known->function.argument, function.argument) &&
            same_or_absent(known->function.by, function.by) && bcj_exprs_equal(known->distinct, distinct))
            return bcj_slot_expr(p, known->function.slot);
    }
    const bcj_expr *slot = bcj_slot_new(p, bcj_aggregate_name(function.kind), type);
    bcj_pending_aggregate pending = {.function = function};
    pending.function.slot = slot->slot;
    bcj_add_exprs(p, &pending.distinct, distinct);
    BCJ_PUSH(p->arena, in->grouping->aggregates, pending);
    return slot;
}

/* Of the argument's distinct values, if the call asks for that. */
static const bcj_expr *request_of(const invocation *in, bcj_aggregate_kind kind, const bcj_expr *arg, bcj_type type) {
    bcj_aggregate function = {.kind = kind, .argument = arg};
    return request(in, function, (bcj_exprs){in->call->distinct, &arg}, type);
}

static const bcj_expr *count_of(const invocation *in, bcj_exprs args, bool distinct) {
    bcj_planner *p = in->p;
    bcj_aggregate function = {.kind = BCJ_AGGREGATE_COUNT, .argument = bcj_unless_any_null(p, in->span, args)};
    const bcj_expr *arg = function.argument;
    if (!distinct && arg->kind == BCJ_EXPR_LITERAL && !arg->value.is_null) function.argument = NULL;
    const bcj_expr *count = request(in, function, distinct ? args : (bcj_exprs){0}, bcj_type_of(BCJ_BIGINT));
    /* Beside a DISTINCT, a count is a sum of counts, and there may be none. */
    bool may_be_null = in->grouping->has_distinct && !distinct && !in->grouping->keys.n;
    return may_be_null ? BCJ_CALL(p, in->span, "coalesce", count, bcj_constant(p, BCJ_BIGINT, 0)) : count;
}

const bcj_expr *bcj_unless_any_null(bcj_planner *p, bcj_span span, bcj_exprs args) {
    if (args.n == 1) return args.items[0];
    bcj_exprs present = {0};
    for (uint32_t i = 0; i < args.n; i++) BCJ_PUSH(p->arena, present, BCJ_CALL(p, span, "isnotnull", args.items[i]));
    return BCJ_CALL(p, span, "case", bcj_connect(p, span, "and", present), bcj_constant(p, BCJ_BOOLEAN, true));
}

static const bcj_expr *argument_as(const invocation *in, bool is_allowed, bcj_type type, const char *wanted) {
    const bcj_expr *arg = in->args.items[0];
    if (!is_allowed && arg->type.kind != BCJ_STRING && arg->type.kind != BCJ_VOID)
        bcj_refuse(in->p, in->span, "%s() takes %s, not %s", in->call->name, wanted, bcj_type_name(arg->type).text);
    return bcj_cast(in->p, in->span, arg, type);
}

static const bcj_expr *as_double(const invocation *in) {
    return argument_as(in, bcj_type_is_number(in->args.items[0]->type), bcj_type_of(BCJ_DOUBLE), "a number");
}

static const bcj_expr *as_boolean(const invocation *in) {
    return argument_as(in, in->args.items[0]->type.kind == BCJ_BOOLEAN, bcj_type_of(BCJ_BOOLEAN), "a BOOLEAN");
}

static bcj_type widened(bcj_type decimal, unsigned digits, unsigned scale) {
    return bcj_type_decimal(BCJ_MIN(decimal.precision + digits, BCJ_MAX_PRECISION),
                            BCJ_MIN(decimal.scale + scale, BCJ_MAX_PRECISION));
}

static const bcj_expr *bind_count(const invocation *in, int is_approximate) {
    if (is_approximate) return count_of(in, (bcj_exprs){1, in->args.items}, true);
    return count_of(in, in->args, in->call->distinct);
}

static const bcj_expr *bind_count_if(const invocation *in, int variant) {
    (void)variant;
    const bcj_expr *yes = BCJ_CALL(in->p, in->span, "case", as_boolean(in), bcj_constant(in->p, BCJ_BOOLEAN, true));
    return count_of(in, BCJ_EXPRS(yes), in->call->distinct);
}

static const bcj_expr *bind_sum(const invocation *in, int variant) {
    (void)variant;
    const bcj_expr *arg = in->args.items[0];
    if (arg->type.kind == BCJ_DECIMAL) return request_of(in, BCJ_AGGREGATE_SUM, arg, widened(arg->type, 10, 0));
    /* Integers of any width are summed as BIGINT, so widening them first is wasted. */
    bool is_widened =
        bcj_expr_is_call(arg, "cast") && arg->type.kind == BCJ_BIGINT && bcj_type_is_integer(arg->args[0]->type);
    if (bcj_type_is_integer(arg->type))
        return request_of(in, BCJ_AGGREGATE_SUM, is_widened ? arg->args[0] : arg, bcj_type_of(BCJ_BIGINT));
    return request_of(in, BCJ_AGGREGATE_SUM, as_double(in), bcj_type_of(BCJ_DOUBLE));
}

/* NULL unless the count is above `least`. */
static const bcj_expr *divided(const invocation *in, const bcj_expr *total, const bcj_expr *count, int least) {
    bcj_planner *p = in->p;
    const bcj_expr *floor = bcj_constant(p, BCJ_BIGINT, least);
    const bcj_expr *divisor = least ? BCJ_CALL(p, in->span, "-", count, floor) : count;
    return BCJ_CALL(p, in->span, "case", BCJ_CALL(p, in->span, ">", count, floor),
                    BCJ_CALL(p, in->span, "/", total, divisor));
}

static const bcj_expr *bind_average(const invocation *in, int variant) {
    bcj_planner *p = in->p;
    const bcj_expr *arg = in->args.items[0], *count = count_of(in, in->args, in->call->distinct);
    if (arg->type.kind != BCJ_DECIMAL)
        return divided(in, request_of(in, BCJ_AGGREGATE_SUM, as_double(in), bcj_type_of(BCJ_DOUBLE)), count, 0);
    const bcj_expr *sum = bind_sum(in, variant), *average = sum;
    bcj_type type = widened(arg->type, 4, 4);
    if (!p->failed) bcj_planner_check(p, bcj_expr_average(&p->context, sum, count, type, in->span, &average, p->err));
    return p->failed ? sum : average;
}

static const bcj_expr *bind_spread(const invocation *in, int variant) {
    const bcj_expr *squares = request_of(in, BCJ_AGGREGATE_SQUARES, as_double(in), bcj_type_of(BCJ_DOUBLE));
    const bcj_expr *variance = divided(in, squares, count_of(in, in->args, in->call->distinct), variant & OF_SAMPLE);
    return variant & ROOT ? BCJ_CALL(in->p, in->span, "sqrt", variance) : variance;
}

/* These pick one of the values, so DISTINCT changes nothing. */
static const bcj_expr *bind_pick(const invocation *in, int kind) {
    bcj_aggregate function = {.kind = (bcj_aggregate_kind)kind, .argument = in->args.items[0]};
    if (kind == BCJ_AGGREGATE_MIN_BY || kind == BCJ_AGGREGATE_MAX_BY) function.by = in->args.items[1];
    if (kind != BCJ_AGGREGATE_ANY)
        bcj_require_order(in->p, (function.by ? function.by : function.argument)->type, in->span);
    return request(in, function, (bcj_exprs){0}, function.argument->type);
}

bcj_sort_key bcj_merge_sort_keys(bcj_planner *p, const bcj_sort_key *keys, uint32_t n_keys, bcj_span span) {
    if (n_keys == 1) return keys[0];
    bcj_exprs fields = {0};
    for (uint32_t i = 0; i < n_keys && !p->failed; i++) {
        const bcj_expr *value = keys[i].expr;
        BCJ_PUSH(p->arena, fields, BCJ_CALL(p, span, keys[i].nulls_first ? "isnotnull" : "isnull", value));
        if (keys[i].descending)
            bcj_planner_check(p, bcj_expr_order_key(p->arena, &value, true, span, bcj_planner_error(p)));
        BCJ_PUSH(p->arena, fields, value);
    }
    return (bcj_sort_key){.expr = bcj_call_list(p, span, "struct", fields)};
}

const bcj_expr *bcj_first_in_order(bcj_planner *p, bcj_grouping *grouping, const bcj_expr *value,
                                   const bcj_sort_key *key, bool skips_nulls, bcj_span span) {
    const invocation in = {.p = p, .grouping = grouping};
    const bcj_exprs none = {0};
    if (!key) return request(&in, (bcj_aggregate){.kind = BCJ_AGGREGATE_ANY, .argument = value}, none, value->type);
    const bcj_expr *by = key->expr, *is_null = BCJ_CALL(p, span, "isnull", by);
    if (skips_nulls) {
        by = BCJ_CALL(p, span, "case", BCJ_CALL(p, span, "isnotnull", value), by);
        is_null = BCJ_CALL(p, span, "case", BCJ_CALL(p, span, "isnotnull", value), is_null);
    }
    /* min_by and max_by pass over the rows whose key is NULL, so those are dealt with apart. */
    bcj_aggregate best = {key->descending ? BCJ_AGGREGATE_MAX_BY : BCJ_AGGREGATE_MIN_BY, value, .by = by};
    bcj_aggregate null_wins = {.kind = key->nulls_first ? BCJ_AGGREGATE_MAX : BCJ_AGGREGATE_MIN, .argument = is_null};
    bcj_aggregate at_null = {.kind = BCJ_AGGREGATE_ANY, .argument = BCJ_CALL(p, span, "case", is_null, value)};
    const bcj_expr *test = request(&in, null_wins, none, is_null->type),
                   *other = request(&in, at_null, none, value->type);
    return BCJ_CALL(p, span, "case", test, other, request(&in, best, none, value->type));
}

/* Rows reach an aggregate in no order. Where a subquery sorts them, first() and last() go by its keys instead. */
static const bcj_expr *bind_first(const invocation *in, int is_last) {
    const bcj_logical *sort = in->grouping->node->children[0];
    while (sort->kind == BCJ_NODE_FILTER || sort->kind == BCJ_NODE_PROJECT || sort->kind == BCJ_NODE_LIMIT ||
           sort->is_subquery || sort->is_expand)
        sort = sort->children[0];
    struct {
        uint32_t n;
        bcj_sort_key *items;
    } keys = {0};
    for (uint32_t i = 0; sort->kind == BCJ_NODE_SORT && i < sort->order.n_keys; i++) {
        const bcj_sort_key *next = &sort->order.keys[i];
        if (bcj_find_expr(in->grouping->node->aggregate.keys, next->expr) == in->grouping->node->aggregate.keys.n)
            BCJ_PUSH(in->p->arena, keys, {next->expr, next->descending != is_last, next->nulls_first != is_last});
    }
    bcj_sort_key key = keys.n ? bcj_merge_sort_keys(in->p, keys.items, keys.n, in->span) : (bcj_sort_key){0};
    const bcj_expr *flag = in->args.n > 1 ? in->args.items[1] : NULL;
    if (key.expr && in->call->operand)
        bcj_refuse(in->p, in->span, "%s() of sorted rows takes no FILTER", in->call->name);
    bool skips_nulls = in->call->ignores_nulls || (flag && flag->kind == BCJ_EXPR_LITERAL && flag->value.integer);
    return bcj_first_in_order(in->p, in->grouping, in->args.items[0], key.expr ? &key : NULL, skips_nulls, in->span);
}

static const bcj_expr *bind_logical(const invocation *in, int kind) {
    bcj_aggregate function = {.kind = (bcj_aggregate_kind)kind, .argument = as_boolean(in)};
    return request(in, function, (bcj_exprs){0}, bcj_type_of(BCJ_BOOLEAN));
}

static const bcj_expr *bind_grouping(const invocation *in, int is_id) {
    bcj_planner *p = in->p;
    const bcj_grouping *grouping = in->grouping;
    bcj_exprs keys = in->args.n ? in->args : grouping->keys, branches = {0};
    if (!grouping->sets.n) bcj_refuse(p, in->span, "%s() needs ROLLUP, CUBE or GROUPING SETS", in->call->name);
    for (uint32_t set = 0; set < grouping->sets.n && !p->failed; set++) {
        uint64_t absent = 0;
        for (uint32_t i = 0; i < keys.n; i++) {
            uint32_t key = bcj_find_expr(grouping->keys, keys.items[i]);
            if (key == grouping->keys.n) bcj_refuse(p, in->span, "%s() takes keys of GROUP BY", in->call->name);
            absent = absent << 1 | (~grouping->sets.items[set] >> key & 1);
        }
        const bcj_expr *is_set = BCJ_CALL(p, in->span, "=", grouping->set_number, bcj_constant(p, BCJ_BIGINT, set));
        bcj_add_exprs(p, &branches,
                      BCJ_EXPRS(is_set, bcj_constant(p, is_id ? BCJ_BIGINT : BCJ_TINYINT, (int64_t)absent)));
    }
    return bcj_call_list(p, in->span, "case", branches);
}

static const aggregate_function functions[] = {
    {"count", bind_count, false, 1, UINT32_MAX},
    {"approx_count_distinct", bind_count, true, 1, 2},
    {"count_if", bind_count_if, 0, 1, 1},
    {"sum", bind_sum, 0, 1, 1},
    {"avg mean", bind_average, 0, 1, 1},
    {"min", bind_pick, BCJ_AGGREGATE_MIN, 1, 1},
    {"max", bind_pick, BCJ_AGGREGATE_MAX, 1, 1},
    {"min_by", bind_pick, BCJ_AGGREGATE_MIN_BY, 2, 2},
    {"max_by", bind_pick, BCJ_AGGREGATE_MAX_BY, 2, 2},
    {"any_value", bind_pick, BCJ_AGGREGATE_ANY, 1, 2},
    {"first first_value", bind_first, false, 1, 2},
    {"last last_value", bind_first, true, 1, 2},
    {"bool_and every", bind_logical, BCJ_AGGREGATE_MIN, 1, 1},
    {"bool_or any some", bind_logical, BCJ_AGGREGATE_MAX, 1, 1},
    {"var_samp variance", bind_spread, OF_SAMPLE, 1, 1},
    {"var_pop", bind_spread, 0, 1, 1},
    {"stddev stddev_samp std", bind_spread, OF_SAMPLE | ROOT, 1, 1},
    {"stddev_pop", bind_spread, ROOT, 1, 1},
    {"grouping", bind_grouping, false, 1, 1},
    {"grouping_id", bind_grouping, true, 0, BCJ_MAX_SET_KEYS},
    {"approx_percentile array_agg bit_and bit_or bit_xor collect_list collect_set corr covar_pop covar_samp kurtosis "
     "listagg median mode percentile percentile_approx regr_intercept regr_r2 regr_slope skewness string_agg try_avg "
     "try_sum",
     NULL, 0, 0, 0},
};

static const aggregate_function *find_function(const bcj_term *term) {
    for (size_t i = 0; term->kind == BCJ_TERM_CALL && i < BCJ_COUNT(functions); i++)
        if (bcj_word_in(term->name, functions[i].names)) return &functions[i];
    return NULL;
}

void bcj_suggest_function(bcj_planner *p, const char *name, bcj_error *err) {
    bcj_suggestion suggestion = {.wanted = name};
    for (size_t i = 0; functions[i].bind; i++)
        bcj_suggestion_offer(&suggestion,
                             bcj_arena_copy(p->arena, functions[i].names, strcspn(functions[i].names, " ")));
    bcj_function_doc scalar;
    for (size_t i = 0; bcj_function_describe(i, &scalar); i++) {
        bcj_suggestion_offer(&suggestion, scalar.name);
        for (const char *const *alias = scalar.aliases; *alias; alias++) bcj_suggestion_offer(&suggestion, *alias);
    }
    if (suggestion.distance) bcj_suggestion_hint(&suggestion, err);
}

bool bcj_is_aggregate(const bcj_term *term) { return find_function(term) != NULL; }

bool bcj_counts_rows(const bcj_term *call) {
    const bcj_term *arg = call->args.n == 1 ? call->args.items[0] : NULL;
    return arg && arg->kind == BCJ_TERM_STAR && !arg->operand && !arg->args.n && !call->distinct &&
           bcj_word_in(call->name, "count");
}

bool bcj_has_aggregate(const bcj_term *term, bool only_distinct) {
    if (!term) return false;
    const aggregate_function *function = find_function(term);
    if (function) return !only_distinct || term->distinct || (function->bind == bind_count && function->variant);
    for (uint32_t i = 0; i < term->args.n; i++)
        if (bcj_has_aggregate(term->args.items[i], only_distinct)) return true;
    return false;
}

static bcj_exprs bind_arguments(bcj_planner *p, const bcj_scope *scope, const bcj_term *call) {
    bcj_scope inside = {scope->surroundings, "another aggregate", .columns = scope->columns, .items = scope->items,
                        .inputs = {&scope->grouping->node->children[0]}};
    bcj_exprs args =
        bcj_counts_rows(call) ? BCJ_EXPRS(bcj_constant(p, BCJ_INT, 1)) : bcj_bind_arguments(p, &inside, call);
    inside.clause = "FILTER";
    bcj_exprs conjuncts = call->operand ? bcj_bind_condition(p, &inside, call->operand, false) : (bcj_exprs){0};
    const bcj_expr *filter = bcj_connect(p, call->span, "and", conjuncts);
    bcj_exprs filtered = {0};
    for (uint32_t i = 0; i < args.n; i++) {
        const bcj_expr *arg = call->operand ? BCJ_CALL(p, call->span, "case", filter, args.items[i]) : args.items[i];
        bcj_planner_spend(p, arg->n_nodes, call->span);
        BCJ_PUSH(p->arena, filtered, arg);
    }
    return filtered;
}

const bcj_expr *bcj_bind_aggregate(bcj_planner *p, const bcj_scope *scope, const bcj_term *call) {
    const aggregate_function *function = find_function(call);
    if (!function->bind) {
        bcj_refuse(p, call->span, "the aggregate %s() is not supported", call->name);
    } else if (!scope->grouping) {
        bcj_error *err =
            bcj_refuse(p, call->span, "the aggregate %s() is not allowed in %s", call->name, scope->clause);
        if (strcmp(scope->clause, "WHERE") == 0) bcj_error_hint(err, "Filter groups with HAVING.");
    } else {
        invocation in = {p, scope->grouping, call, call->span, bind_arguments(p, scope, call)};
        if (in.args.n < function->min_args || in.args.n > function->max_args)
            bcj_refuse(p, call->span, "%s() does not take %u argument%s", call->name, in.args.n,
                       in.args.n == 1 ? "" : "s");
        if (!p->failed) return function->bind(&in, function->variant);
    }
    return bcj_null(p, bcj_type_of(BCJ_VOID));
}
