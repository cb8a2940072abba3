/* The table of SQL's aggregate functions, each written in terms of the few that the engine runs. */
#include "base/suggest.h"
#include "plan/bind/aggregate_call.h"

enum {
    IGNORES_DISTINCT = 1, /* it would change nothing */
    IMPLIES_DISTINCT = 2, /* in a GROUP BY, so that a group holds each value once */
    SORTS_WITHIN = 4,     /* WITHIN GROUP gives the values' order */
    IS_OF_WITHIN = 8,     /* WITHIN GROUP's one key is the first argument */
    NEEDS_WITHIN = 16,
    MAY_IGNORE_NULLS = 32,
    NEEDS_GROUPS = 64,
};

#define ALL UINT32_MAX

typedef struct {
    const char *names;
    bcj_aggregate_binder *bind;
    int variant;
    uint32_t min_args, max_args;
    uint32_t n_values; /* the arguments after these are options */
    unsigned flags;
} aggregate_function;

bool bcj_exprs_equal(bcj_exprs a, bcj_exprs b) {
    bool same = a.n == b.n;
    for (uint32_t i = 0; i < a.n && same; i++) same = bcj_expr_equal(a.items[i], b.items[i]);
    return same;
}

const bcj_expr *bcj_request(const bcj_aggregate_call *call, bcj_aggregate function, bcj_type type) {
    if (call->framing) return bcj_request_over_frames(call->p, call->framing, function, type);
    return bcj_grouping_request(call->p, call->grouping, (bcj_pending_aggregate){function, call->distinct_list}, type);
}

static const bcj_expr *filtered(const bcj_aggregate_call *call, const bcj_expr *value) {
    return call->filter ? BCJ_APPLY(call, "case", call->filter, value) : value;
}

const bcj_expr *bcj_call_position(const bcj_aggregate_call *call) {
    return call->framing ? NULL : filtered(call, bcj_grouping_position(call->p, call->grouping));
}

static const bcj_expr *argument_as(const bcj_aggregate_call *call, uint32_t index, bool is_allowed, bcj_kind kind,
                                   const char *wanted) {
    const bcj_expr *arg = call->args.items[index];
    if (!is_allowed && arg->type.kind != BCJ_STRING && arg->type.kind != BCJ_VOID)
        bcj_refuse(call->p, call->span, "%s() takes %s, not %s", call->term->name, wanted,
                   bcj_type_name(arg->type).text);
    return bcj_cast(call->p, call->span, arg, bcj_type_of(kind));
}

const bcj_expr *bcj_real_argument(const bcj_aggregate_call *call, uint32_t index) {
    return argument_as(call, index, bcj_type_is_number(call->args.items[index]->type), BCJ_DOUBLE, "a number");
}

static const bcj_expr *boolean_argument(const bcj_aggregate_call *call) {
    return argument_as(call, 0, call->args.items[0]->type.kind == BCJ_BOOLEAN, BCJ_BOOLEAN, "a BOOLEAN");
}

const bcj_expr *bcj_constant_argument(const bcj_aggregate_call *call, uint32_t index, bcj_kind kind, const char *what) {
    const bcj_expr *arg = call->args.items[index];
    bool is_allowed = kind == BCJ_BOOLEAN ? arg->type.kind == kind : bcj_type_is_integer(arg->type);
    if (is_allowed) arg = bcj_cast(call->p, call->span, arg, bcj_type_of(kind));
    if (is_allowed && arg->kind == BCJ_EXPR_LITERAL && !arg->value.is_null) return arg;
    bcj_refuse(call->p, call->span, "the %s of %s() must be a constant %s", what, call->term->name,
               bcj_type_name(bcj_type_of(kind)).text);
    return bcj_constant(call->p, kind, 0);
}

const bcj_expr *bcj_with_all_units(const bcj_aggregate_call *call, const bcj_expr *value) {
    if (value->type.kind == BCJ_YEAR_MONTH)
        return bcj_cast(call->p, call->span, value, bcj_type_interval(BCJ_YEAR, BCJ_MONTH));
    if (value->type.kind == BCJ_DAY_TIME)
        return bcj_cast(call->p, call->span, value, bcj_type_interval(BCJ_DAY, BCJ_SECOND));
    return value;
}

const bcj_expr *bcj_count_of(const bcj_aggregate_call *call, const bcj_expr *value) {
    /* A cast that cannot fail leaves NULLs as they are, and counts that are written alike are shared. */
    if (value->op == BCJ_OP_CAST && !value->can_fail && bcj_type_is_number(value->args[0]->type))
        value = value->args[0];
    bool counts_all = value->kind == BCJ_EXPR_LITERAL && !value->value.is_null;
    return bcj_request(call, (bcj_aggregate){BCJ_AGGREGATE_COUNT, .argument = counts_all ? NULL : value},
                       bcj_type_of(BCJ_BIGINT));
}

static const bcj_expr *bind_count(const bcj_aggregate_call *call, int is_approximate) {
    bcj_planner *p = call->p;
    if (is_approximate && call->framing)
        return bcj_cast(p, call->span, BCJ_APPLY(call, "size", bcj_bind_collect(call, true)), bcj_type_of(BCJ_BIGINT));
    if (is_approximate || call->args.n == 1) return bcj_count_of(call, call->args.items[0]);
    bcj_exprs present = {0};
    for (uint32_t i = 0; i < call->args.n; i++)
        BCJ_PUSH(p->arena, present, BCJ_APPLY(call, "isnotnull", call->args.items[i]));
    return bcj_count_of(
        call, BCJ_APPLY(call, "case", bcj_connect(p, call->span, "and", present), bcj_constant(p, BCJ_BOOLEAN, true)));
}

static const bcj_expr *bind_count_if(const bcj_aggregate_call *call, int variant) {
    (void)variant;
    return bcj_count_of(call,
                        BCJ_APPLY(call, "case", boolean_argument(call), bcj_constant(call->p, BCJ_BOOLEAN, true)));
}

static bcj_type widened(bcj_type decimal, unsigned digits, unsigned scale) {
    return bcj_type_decimal(BCJ_MIN(decimal.precision + digits, BCJ_MAX_PRECISION),
                            BCJ_MIN(decimal.scale + scale, BCJ_MAX_PRECISION));
}

static const bcj_expr *sum_of_reals(const bcj_aggregate_call *call, const bcj_expr *value) {
    return bcj_request(call, (bcj_aggregate){BCJ_AGGREGATE_SUM, .argument = value}, value->type);
}

/* Spark sums instants as seconds. */
static const bcj_expr *real_addend(const bcj_aggregate_call *call) {
    bcj_type type = call->args.items[0]->type;
    return argument_as(call, 0, bcj_type_is_number(type) || (bcj_type_is_timestamp(type) && !type.zoneless), BCJ_DOUBLE,
                       "a number");
}

static const bcj_expr *bind_sum(const bcj_aggregate_call *call, int tries) {
    const bcj_expr *arg = call->args.items[0];
    bool is_lenient = call->p->context.settings.is_lenient;
    bcj_aggregate sum = {BCJ_AGGREGATE_SUM, arg, .overflow = tries ? BCJ_SUM_IS_NULL : BCJ_SUM_FAILS};
    if (arg->type.kind == BCJ_YEAR_MONTH || arg->type.kind == BCJ_DAY_TIME) return bcj_request(call, sum, arg->type);
    if (is_lenient && !tries) sum.overflow = arg->type.kind == BCJ_DECIMAL ? BCJ_SUM_IS_NULL : BCJ_SUM_WRAPS;
    if (arg->type.kind == BCJ_DECIMAL) return bcj_request(call, sum, widened(arg->type, 10, 0));
    if (!bcj_type_is_integer(arg->type)) return sum_of_reals(call, real_addend(call));
    /* Integers of any width are summed as BIGINT, so widening them first is wasted. */
    if (arg->op == BCJ_OP_CAST && arg->type.kind == BCJ_BIGINT && bcj_type_is_integer(arg->args[0]->type))
        sum.argument = arg->args[0];
    return bcj_request(call, sum, bcj_type_of(BCJ_BIGINT));
}

const bcj_expr *bcj_per_count(const bcj_aggregate_call *call, const bcj_expr *total, const bcj_expr *count, int least) {
    const bcj_expr *floor = bcj_constant(call->p, BCJ_BIGINT, least);
    const bcj_expr *divisor = least ? BCJ_APPLY(call, "-", count, floor) : count;
    return BCJ_APPLY(call, "case", BCJ_APPLY(call, ">", count, floor), BCJ_APPLY(call, "/", total, divisor));
}

const bcj_expr *bcj_average_of_reals(const bcj_aggregate_call *call, const bcj_expr *value) {
    const bcj_expr *count = bcj_count_of(call, value);
    return bcj_per_count(call, sum_of_reals(call, value), count, 0);
}

const bcj_expr *bcj_bind_average(const bcj_aggregate_call *call, int tries) {
    bcj_planner *p = call->p;
    const bcj_expr *arg = call->args.items[0];
    if (arg->type.kind != BCJ_DECIMAL && !bcj_type_is_interval(arg->type))
        return bcj_average_of_reals(call, real_addend(call));
    const bcj_expr *count = bcj_count_of(call, arg), *sum = bind_sum(call, tries), *average = sum;
    if (arg->type.kind != BCJ_DECIMAL) return bcj_per_count(call, bcj_with_all_units(call, sum), count, 0);
    bcj_expr_context context = p->context;
    context.settings.is_lenient |= tries;
    if (!p->failed)
        bcj_planner_check(
            p, bcj_expr_average(&context, sum, count, widened(arg->type, 4, 4), call->span, &average, p->err));
    return p->failed ? sum : average;
}

static const bcj_expr *bind_pick(const bcj_aggregate_call *call, int kind) {
    bcj_aggregate function = {(bcj_aggregate_kind)kind, call->args.items[0],
                              .by = call->args.n > 1 ? call->args.items[1] : NULL};
    bcj_require_order(call->p, (function.by ? function.by : function.argument)->type, call->span);
    return bcj_request(call, function, function.argument->type);
}

enum { FIRST, LAST, ANY };

static const bcj_expr *bind_first(const bcj_aggregate_call *call, int variant) {
    const bcj_expr *value = call->args.items[0];
    bool skips_nulls = call->term->ignores_nulls ||
                       (call->args.n > 1 && bcj_constant_argument(call, 1, BCJ_BOOLEAN, "flag")->value.integer);
    if (call->framing && call->filter && !skips_nulls)
        bcj_refuse(call->p, call->span, "%s() OVER takes FILTER only with IGNORE NULLS", call->term->name);
    if (call->framing) return bcj_request_nth(call->p, call->framing, value, variant == LAST ? -1 : 1, skips_nulls);
    if (variant == ANY && (skips_nulls || !call->filter))
        return bcj_request(call,
                           (bcj_aggregate){skips_nulls ? BCJ_AGGREGATE_ANY : BCJ_AGGREGATE_ANY_ROW, .argument = value},
                           value->type);
    const bcj_expr *by = bcj_call_position(call);
    if (skips_nulls) by = BCJ_APPLY(call, "case", BCJ_APPLY(call, "isnotnull", value), by);
    return bcj_request(call,
                       (bcj_aggregate){variant == LAST ? BCJ_AGGREGATE_MAX_BY : BCJ_AGGREGATE_MIN_BY, value, .by = by},
                       value->type);
}

static const bcj_expr *bind_logical(const bcj_aggregate_call *call, int kind) {
    return bcj_request(call, (bcj_aggregate){(bcj_aggregate_kind)kind, .argument = boolean_argument(call)},
                       bcj_type_of(BCJ_BOOLEAN));
}

static const bcj_expr *bind_bits(const bcj_aggregate_call *call, int kind) {
    bcj_type type = call->args.items[0]->type;
    const bcj_expr *value = argument_as(call, 0, bcj_type_is_integer(type), BCJ_BIGINT, "an integer");
    if (type.kind == BCJ_VOID) type = bcj_type_of(BCJ_INT);
    const bcj_expr *bits = bcj_request(call, (bcj_aggregate){(bcj_aggregate_kind)kind, .argument = value}, value->type);
    return bcj_type_is_integer(type) ? bcj_cast(call->p, call->span, bits, type) : bits;
}

static const bcj_expr *bind_product(const bcj_aggregate_call *call, int kind) {
    return bcj_request(call, (bcj_aggregate){(bcj_aggregate_kind)kind, .argument = bcj_real_argument(call, 0)},
                       bcj_type_of(BCJ_DOUBLE));
}

static const bcj_expr *bind_grouping(const bcj_aggregate_call *call, int is_id) {
    bcj_planner *p = call->p;
    const bcj_grouping *grouping = call->grouping;
    bcj_exprs keys = call->args.n ? call->args : grouping->keys, branches = {0};
    if (!grouping->sets.n) bcj_refuse(p, call->span, "%s() needs ROLLUP, CUBE or GROUPING SETS", call->term->name);
    for (uint32_t set = 0; set < grouping->sets.n && !p->failed; set++) {
        uint64_t absent = 0;
        for (uint32_t i = 0; i < keys.n; i++) {
            uint32_t key = bcj_find_equivalent(grouping->keys, keys.items[i]);
            if (key == grouping->keys.n) bcj_refuse(p, call->span, "%s() takes keys of GROUP BY", call->term->name);
            absent = absent << 1 | (~grouping->sets.items[set] >> key & 1);
        }
        const bcj_expr *is_set = BCJ_CALL(p, call->span, "=", grouping->set_number, bcj_constant(p, BCJ_INT, set));
        bcj_add_exprs(p, &branches,
                      BCJ_EXPRS(is_set, bcj_constant(p, is_id ? BCJ_BIGINT : BCJ_TINYINT, (int64_t)absent)));
    }
    return bcj_call_list(p, call->span, "case", branches);
}

static const aggregate_function functions[] = {
    {"count", bind_count, false, 1, ALL, ALL, 0},
    {"approx_count_distinct", bind_count, true, 1, 2, 1, IMPLIES_DISTINCT},
    {"count_if", bind_count_if, 0, 1, 1, 1, 0},
    {"sum", bind_sum, false, 1, 1, 1, 0},
    {"try_sum", bind_sum, true, 1, 1, 1, 0},
    {"avg mean", bcj_bind_average, false, 1, 1, 1, 0},
    {"try_avg", bcj_bind_average, true, 1, 1, 1, 0},
    {"product", bind_product, BCJ_AGGREGATE_PRODUCT, 1, 1, 1, 0},
    {"min", bind_pick, BCJ_AGGREGATE_MIN, 1, 1, 1, IGNORES_DISTINCT},
    {"max", bind_pick, BCJ_AGGREGATE_MAX, 1, 1, 1, IGNORES_DISTINCT},
    {"min_by", bind_pick, BCJ_AGGREGATE_MIN_BY, 2, 2, 2, IGNORES_DISTINCT},
    {"max_by", bind_pick, BCJ_AGGREGATE_MAX_BY, 2, 2, 2, IGNORES_DISTINCT},
    {"any_value", bind_first, ANY, 1, 2, 1, IGNORES_DISTINCT | MAY_IGNORE_NULLS},
    {"first first_value", bind_first, FIRST, 1, 2, 1, IGNORES_DISTINCT | MAY_IGNORE_NULLS},
    {"last last_value", bind_first, LAST, 1, 2, 1, IGNORES_DISTINCT | MAY_IGNORE_NULLS},
    {"bool_and every", bind_logical, BCJ_AGGREGATE_MIN, 1, 1, 1, IGNORES_DISTINCT},
    {"bool_or any some", bind_logical, BCJ_AGGREGATE_MAX, 1, 1, 1, IGNORES_DISTINCT},
    {"bit_and", bind_bits, BCJ_AGGREGATE_BIT_AND, 1, 1, 1, IGNORES_DISTINCT},
    {"bit_or", bind_bits, BCJ_AGGREGATE_BIT_OR, 1, 1, 1, IGNORES_DISTINCT},
    {"bit_xor", bind_bits, BCJ_AGGREGATE_BIT_XOR, 1, 1, 1, 0},
    {"var_samp variance", bcj_bind_spread, BCJ_OF_SAMPLE, 1, 1, 1, 0},
    {"var_pop", bcj_bind_spread, 0, 1, 1, 1, 0},
    {"stddev stddev_samp std", bcj_bind_spread, BCJ_OF_SAMPLE | BCJ_ROOT, 1, 1, 1, 0},
    {"stddev_pop", bcj_bind_spread, BCJ_ROOT, 1, 1, 1, 0},
    {"skewness", bcj_bind_shape, BCJ_AGGREGATE_CUBES, 1, 1, 1, 0},
    {"kurtosis", bcj_bind_shape, BCJ_AGGREGATE_FOURTH_POWERS, 1, 1, 1, 0},
    {"corr", bcj_bind_regression, BCJ_CORR, 2, 2, 2, 0},
    {"covar_pop", bcj_bind_regression, BCJ_COVAR_POP, 2, 2, 2, 0},
    {"covar_samp", bcj_bind_regression, BCJ_COVAR_SAMP, 2, 2, 2, 0},
    {"regr_count", bcj_bind_regression, BCJ_REGR_COUNT, 2, 2, 2, 0},
    {"regr_avgx", bcj_bind_regression, BCJ_REGR_AVGX, 2, 2, 2, 0},
    {"regr_avgy", bcj_bind_regression, BCJ_REGR_AVGY, 2, 2, 2, 0},
    {"regr_sxx", bcj_bind_regression, BCJ_REGR_SXX, 2, 2, 2, 0},
    {"regr_syy", bcj_bind_regression, BCJ_REGR_SYY, 2, 2, 2, 0},
    {"regr_sxy", bcj_bind_regression, BCJ_REGR_SXY, 2, 2, 2, 0},
    {"regr_slope", bcj_bind_regression, BCJ_REGR_SLOPE, 2, 2, 2, 0},
    {"regr_intercept", bcj_bind_regression, BCJ_REGR_INTERCEPT, 2, 2, 2, 0},
    {"regr_r2", bcj_bind_regression, BCJ_REGR_R2, 2, 2, 2, 0},
    {"collect_list array_agg", bcj_bind_collect, false, 1, 1, 1, 0},
    {"collect_set", bcj_bind_collect, true, 1, 1, 1, IMPLIES_DISTINCT},
    {"listagg string_agg", bcj_bind_listagg, 0, 1, 2, 1, SORTS_WITHIN},
    {"mode", bcj_bind_mode, 0, 1, 2, 1, IMPLIES_DISTINCT | IS_OF_WITHIN},
    {"median", bcj_bind_percentile, BCJ_MEDIAN, 1, 1, 1, 0},
    {"percentile", bcj_bind_percentile, BCJ_PERCENTILE, 2, 3, 1, 0},
    {"percentile_cont", bcj_bind_percentile, BCJ_PERCENTILE_CONT, 2, 2, 1, IS_OF_WITHIN | NEEDS_WITHIN},
    {"percentile_disc", bcj_bind_percentile, BCJ_PERCENTILE_DISC, 2, 2, 1, IS_OF_WITHIN | NEEDS_WITHIN},
    {"percentile_approx approx_percentile", bcj_bind_percentile, BCJ_PERCENTILE_APPROX, 2, 3, 1, 0},
    {"histogram_numeric", bcj_bind_histogram, 0, 2, 2, 1, 0},
    {"grouping", bind_grouping, false, 1, 1, 0, NEEDS_GROUPS},
    {"grouping_id", bind_grouping, true, 0, BCJ_MAX_SET_KEYS, 0, NEEDS_GROUPS},
};

static const aggregate_function *find_function(const char *name) {
    for (size_t i = 0; i < BCJ_COUNT(functions); i++)
        if (bcj_word_in(name, functions[i].names)) return &functions[i];
    return NULL;
}

void bcj_suggest_function(bcj_planner *p, const char *name, bcj_error *err) {
    bcj_suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < BCJ_COUNT(functions); i++)
        bcj_suggestion_offer(&suggestion,
                             bcj_arena_copy(p->arena, functions[i].names, strcspn(functions[i].names, " ")));
    bcj_function_doc scalar;
    for (size_t i = 0; bcj_function_describe(i, &scalar); i++) {
        bcj_suggestion_offer(&suggestion, scalar.name);
        for (const char *const *alias = scalar.aliases; *alias; alias++) bcj_suggestion_offer(&suggestion, *alias);
    }
    if (suggestion.distance) bcj_suggestion_hint(&suggestion, err);
}

bool bcj_is_aggregate_name(const char *name) { return find_function(name) != NULL; }

bool bcj_is_aggregate(const bcj_term *term) {
    return term->kind == BCJ_TERM_CALL && !term->over && bcj_is_aggregate_name(term->name);
}

bool bcj_counts_rows(const bcj_term *call) {
    const bcj_term *arg = call->args.n == 1 ? call->args.items[0] : NULL;
    return arg && arg->kind == BCJ_TERM_STAR && !arg->operand && !arg->args.n && !call->distinct &&
           bcj_word_in(call->name, "count");
}

bool bcj_any_has_aggregate(bcj_terms terms) {
    for (uint32_t i = 0; i < terms.n; i++)
        if (bcj_has_aggregate(terms.items[i])) return true;
    return false;
}

bool bcj_has_aggregate(const bcj_term *term) {
    if (!term) return false;
    if (term->over && (bcj_any_has_aggregate(term->over->partition_by) || bcj_any_has_aggregate(term->over->order_by)))
        return true;
    return bcj_is_aggregate(term) || bcj_any_has_aggregate(term->args) || bcj_any_has_aggregate(term->within_group) ||
           bcj_has_aggregate(term->operand);
}

static void check_clauses(bcj_planner *p, const aggregate_function *function, const bcj_term *term) {
    const char *name = term->name;
    if (term->within_group.n && !(function->flags & (SORTS_WITHIN | IS_OF_WITHIN)))
        bcj_refuse(p, term->span, "%s() takes no WITHIN GROUP", name);
    if (function->flags & NEEDS_WITHIN && !term->within_group.n)
        bcj_refuse(p, term->span, "%s() needs WITHIN GROUP (ORDER BY ...)", name);
    if (function->flags & IS_OF_WITHIN && term->within_group.n > 1)
        bcj_refuse(p, term->span, "%s() takes one key in WITHIN GROUP", name);
    if (term->ignores_nulls && !(function->flags & MAY_IGNORE_NULLS))
        bcj_refuse(p, term->span, "%s() takes no IGNORE NULLS", name);
    if (term->over && function->flags & NEEDS_GROUPS) bcj_refuse(p, term->span, "%s() takes no OVER", name);
    if (function->flags & NEEDS_GROUPS && (term->distinct || term->operand))
        bcj_refuse(p, term->span, "%s() takes no DISTINCT or FILTER", name);
    if (term->over && term->distinct)
        bcj_error_hint(bcj_refuse(p, term->span, "%s(DISTINCT) is not allowed as a window function, as in Spark", name),
                       "To count distinct values, write size(collect_set(x) OVER (...)).");
}

/* What the call's parts are bound in. A window's rows may be groups, and then its arguments are about those. */
typedef struct {
    bcj_scope scope;
    const bcj_term *term;
} inside;

static const bcj_expr *settled(bcj_planner *p, const inside *in, const bcj_expr *value) {
    bcj_planner_spend(p, value->n_nodes, in->term->span);
    return bcj_computed_once(p, in->scope.inputs[0], bcj_grouped(p, in->scope.grouping, value, in->term->span));
}

static bcj_sort_key *bind_within_group(bcj_planner *p, const inside *in) {
    bcj_terms terms = in->term->within_group;
    bcj_sort_key *keys = terms.n ? BCJ_ARENA_NEW(p->arena, bcj_sort_key, terms.n) : NULL;
    for (uint32_t i = 0; i < terms.n; i++) {
        const bcj_term *key = terms.items[i];
        keys[i] = (bcj_sort_key){settled(p, in, bcj_bind_term(p, &in->scope, key->args.items[0])), key->descending,
                                 key->nulls_first};
        bcj_require_order(p, keys[i].expr->type, key->span);
    }
    return keys;
}

/* As in Spark, distinct values can only be ordered by themselves. */
static void order_distinct(const bcj_aggregate_call *call, const bcj_expr *written, bcj_sort_key *keys) {
    const bcj_expr *value = call->args.items[0];
    for (uint32_t i = 0; i < call->term->within_group.n; i++) {
        if (!bcj_expr_equal(keys[i].expr, written))
            bcj_refuse(call->p, call->span, "with DISTINCT, %s() can be ordered only by its own argument",
                       call->term->name);
        keys[i].expr = value;
    }
}

static const bcj_expr *bind_call(bcj_aggregate_call call, const aggregate_function *function, inside in) {
    bcj_planner *p = call.p;
    const bcj_term *term = call.term;
    bcj_sort_key *order = bind_within_group(p, &in);
    bcj_exprs written = {0};
    if (order && function->flags & IS_OF_WITHIN) BCJ_PUSH(p->arena, written, order->expr);
    bcj_exprs own =
        bcj_counts_rows(term) ? BCJ_EXPRS(bcj_constant(p, BCJ_INT, 1)) : bcj_bind_arguments(p, &in.scope, term);
    for (uint32_t i = 0; i < own.n; i++) BCJ_PUSH(p->arena, written, settled(p, &in, own.items[i]));
    if (written.n < function->min_args || written.n > function->max_args)
        bcj_refuse(p, term->span, "%s() does not take %u argument%s", term->name, own.n, own.n == 1 ? "" : "s");
    in.scope.clause = "FILTER";
    if (term->operand) {
        const bcj_expr *filter =
            bcj_connect(p, term->span, "and", bcj_bind_condition(p, &in.scope, term->operand, false));
        call.filter = bcj_computed_once(p, in.scope.inputs[0], filter);
    }
    if (p->failed) return NULL;
    const bcj_expr **args = bcj_array_copy(p->arena, written.items, written.n, sizeof(void *));
    uint32_t n_values = BCJ_MIN(function->n_values, written.n);
    for (uint32_t i = 0; i < written.n; i++)
        if (i < n_values || args[i]->kind != BCJ_EXPR_LITERAL) args[i] = filtered(&call, args[i]);
    call.args = (bcj_exprs){written.n, args};
    call.order = order;
    if (call.grouping &&
        (function->flags & IMPLIES_DISTINCT || (term->distinct && !(function->flags & IGNORES_DISTINCT)))) {
        assert(written.items);
        call.distinct_list = bcj_grouping_make_distinct(p, call.grouping, args, n_values);
        order_distinct(&call, written.items[0], order);
    }
    return p->failed ? NULL : function->bind(&call, function->variant);
}

const bcj_expr *bcj_bind_aggregate(bcj_planner *p, const bcj_scope *scope, const bcj_term *term, bcj_framing *framing) {
    const aggregate_function *function = find_function(term->name);
    const bcj_expr *result = NULL;
    check_clauses(p, function, term);
    if (framing) {
        result =
            bind_call((bcj_aggregate_call){p, term, term->span, .framing = framing}, function, (inside){*scope, term});
    } else if (scope->grouping) {
        bcj_scope rows = {scope->surroundings,
                          "another aggregate",
                          .columns = scope->columns,
                          .items = scope->items,
                          .parameters = scope->parameters,
                          .dropped = scope->dropped,
                          .inputs = {&scope->grouping->node->children[0]}};
        result = bind_call((bcj_aggregate_call){p, term, term->span, .grouping = scope->grouping}, function,
                           (inside){rows, term});
    } else {
        bcj_error *err =
            bcj_refuse(p, term->span, "the aggregate %s() is not allowed in %s", term->name, scope->clause);
        if (strcmp(scope->clause, "WHERE") == 0)
            bcj_error_hint(bcj_with_condition(err, "INVALID_WHERE_CONDITION"), "Filter groups with HAVING.");
    }
    return p->failed ? bcj_null(p, bcj_type_of(BCJ_VOID)) : result;
}
