/* The aggregates that need all of a group's values: lists, percentiles, the mode and histograms. */
#include "expr/functions/collection.h"
#include "plan/bind/aggregate_call.h"

static const bcj_expr *order_key(bcj_planner *p, const bcj_expr *value, bool descending, bcj_span span) {
    if (!p->failed) bcj_planner_check(p, bcj_expr_order_key(p->arena, &value, descending, span, p->err));
    return value;
}

const bcj_expr *bcj_order_bytes(bcj_planner *p, const bcj_sort_key *keys, uint32_t n_keys, bcj_span span) {
    bcj_exprs fields = {0};
    for (const bcj_sort_key *key = keys; key < keys + n_keys; key++) {
        const bcj_expr *is_later = BCJ_CALL(p, span, key->nulls_first ? "isnotnull" : "isnull", key->expr);
        bcj_add_exprs(p, &fields,
                      BCJ_EXPRS(is_later, key->descending ? order_key(p, key->expr, true, span) : key->expr));
    }
    return order_key(p, bcj_call_list(p, span, "struct", fields), false, span);
}

static const bcj_expr *collect(const bcj_aggregate_call *call, const bcj_expr *value, bool is_set) {
    bcj_aggregate function = {BCJ_AGGREGATE_LIST, .argument = value};
    if (call->order)
        function = (bcj_aggregate){BCJ_AGGREGATE_SORTED_LIST, value,
                                   .by = bcj_order_bytes(call->p, call->order, call->term->within_group.n, call->span)};
    else if (is_set || call->distinct_list) function.kind = BCJ_AGGREGATE_SET;
    else function.by = bcj_call_position(call);
    if (function.kind == BCJ_AGGREGATE_SET && bcj_type_is_nested(value->type))
        bcj_require_order(call->p, value->type, call->span);
    return bcj_request(call, function, bcj_type_list(call->p->arena, value->type));
}

const bcj_expr *bcj_bind_collect(const bcj_aggregate_call *call, int is_set) {
    const bcj_expr *list = collect(call, call->args.items[0], is_set);
    if (!call->grouping || call->grouping->keys.n) return list;
    /* The one group may come from another aggregate or a join, and be NULL where it has no rows. */
    return BCJ_APPLY(call, "coalesce", list,
                     bcj_expr_literal(call->p->arena, list->type, (bcj_value){.string = bcj_string_empty()}));
}

const bcj_expr *bcj_bind_listagg(const bcj_aggregate_call *call, int variant) {
    (void)variant;
    bcj_planner *p = call->p;
    const bcj_expr *value = call->args.items[0], *separator = bcj_text(p, "");
    bcj_type text = separator->type;
    if (bcj_type_is_nested(value->type))
        bcj_refuse(p, call->span, "%s() takes text, not %s", call->term->name, bcj_type_name(value->type).text);
    if (call->args.n > 1 && call->args.items[1]->kind != BCJ_EXPR_LITERAL)
        bcj_refuse(p, call->span, "the separator of %s() must be a constant", call->term->name);
    if (call->args.n > 1 && !call->args.items[1]->value.is_null)
        separator = bcj_cast(p, call->span, call->args.items[1], text);
    const bcj_expr *list = collect(call, bcj_cast(p, call->span, value, text), false);
    const bcj_expr *has_items = BCJ_APPLY(call, ">", BCJ_APPLY(call, "size", list), bcj_constant(p, BCJ_INT, 0));
    const bcj_expr *joined = BCJ_APPLY(call, "case", has_items, BCJ_APPLY(call, "array_join", list, separator));
    return value->type.kind == BCJ_BINARY ? bcj_cast(p, call->span, joined, value->type) : joined;
}

/* In a GROUP BY each value is counted by the aggregate below, so the mode is the value with the best count. */
const bcj_expr *bcj_bind_mode(const bcj_aggregate_call *call, int variant) {
    (void)variant;
    bcj_planner *p = call->p;
    const bcj_expr *value = call->args.items[0];
    bool prefers_greatest = call->order && call->order->descending;
    if (call->args.n > 1) bcj_constant_argument(call, 1, BCJ_BOOLEAN, "flag");
    if (bcj_type_is_nested(value->type)) bcj_require_order(p, value->type, call->span);
    if (call->framing)
        return bcj_request(
            call,
            (bcj_aggregate){BCJ_AGGREGATE_MODE, value, .parameter = bcj_constant(p, BCJ_BOOLEAN, prefers_greatest)},
            value->type);
    const bcj_expr *count =
        call->term->distinct ? bcj_constant(p, BCJ_BIGINT, 1) : bcj_grouping_frequency(p, call->grouping);
    const bcj_expr *merit = BCJ_APPLY(call, "struct", count, order_key(p, value, !prefers_greatest, call->span));
    merit = BCJ_APPLY(call, "case", BCJ_APPLY(call, "isnotnull", value), merit);
    return bcj_request(call, (bcj_aggregate){BCJ_AGGREGATE_MAX_BY, value, .by = merit}, value->type);
}

static bcj_value fraction_of(const bcj_aggregate_call *call, const bcj_expr *fraction) {
    bcj_planner *p = call->p;
    if (bcj_type_is_number(fraction->type) || fraction->type.kind == BCJ_STRING)
        fraction = bcj_cast(p, call->span, fraction, bcj_type_of(BCJ_DOUBLE));
    if (fraction->kind != BCJ_EXPR_LITERAL || fraction->type.kind != BCJ_DOUBLE || fraction->value.is_null ||
        !(fraction->value.real >= 0 && fraction->value.real <= 1))
        bcj_refuse(p, call->span, "the percentage of %s() must be a constant between 0 and 1, or an array of them",
                   call->term->name);
    return fraction->value;
}

/* A literal DOUBLE, or a list of them. */
static const bcj_expr *fractions_of(const bcj_aggregate_call *call, const bcj_expr *written) {
    bcj_planner *p = call->p;
    bcj_type real = bcj_type_of(BCJ_DOUBLE);
    if (written->kind != BCJ_EXPR_LITERAL || written->type.kind != BCJ_LIST || written->value.is_null)
        return bcj_expr_literal(p->arena, real, fraction_of(call, written));
    bcj_type type = written->type.fields->type;
    bcj_exprs fractions = {0};
    bcj_value item;
    for (bcj_string rest = written->value.string; bcj_nested_next(&rest, bcj_type_layout(type), &item);)
        BCJ_PUSH(p->arena, fractions,
                 bcj_expr_literal(p->arena, real, fraction_of(call, bcj_expr_literal(p->arena, type, item))));
    if (fractions.n) return bcj_call_list(p, call->span, "array", fractions);
    return bcj_expr_literal(p->arena, bcj_type_list(p->arena, real), written->value);
}

static bool is_ordered_interval(bcj_type type) { return type.kind == BCJ_YEAR_MONTH || type.kind == BCJ_DAY_TIME; }

/* The first argument, for a function whose results have its type. */
static const bcj_expr *measure_argument(const bcj_aggregate_call *call) {
    bcj_type type = call->args.items[0]->type;
    bool is_measure = bcj_type_is_number(type) || bcj_type_is_datetime(type) || is_ordered_interval(type);
    return is_measure ? call->args.items[0] : bcj_real_argument(call, 0);
}

static const bcj_expr *negated(const bcj_aggregate_call *call, const bcj_expr *value) {
    if (value->type.kind != BCJ_DOUBLE) return BCJ_APPLY(call, "negative", value);
    return BCJ_APPLY(call, "-", bcj_constant(call->p, BCJ_INT, 0), value); /* which makes no -0.0 */
}

static const bcj_expr *frequency_argument(const bcj_aggregate_call *call) {
    const bcj_expr *frequency = call->args.items[2];
    if (!bcj_type_is_integer(frequency->type) && frequency->type.kind != BCJ_VOID)
        bcj_refuse(call->p, call->span, "the frequency of %s() must be an integer", call->term->name);
    if (frequency->kind == BCJ_EXPR_LITERAL && !frequency->value.is_null && frequency->value.integer == 1) return NULL;
    if (call->distinct_list) bcj_refuse(call->p, call->span, "%s(DISTINCT) takes no frequency", call->term->name);
    return bcj_cast(call->p, call->span, frequency, bcj_type_of(BCJ_BIGINT));
}

const bcj_expr *bcj_bind_percentile(const bcj_aggregate_call *call, int variant) {
    bcj_planner *p = call->p;
    bool is_discrete = variant == BCJ_PERCENTILE_DISC || variant == BCJ_PERCENTILE_APPROX;
    bool keeps_type = variant == BCJ_PERCENTILE_APPROX || is_ordered_interval(call->args.items[0]->type);
    bcj_aggregate function = {is_discrete ? BCJ_AGGREGATE_DISCRETE_PERCENTILE : BCJ_AGGREGATE_PERCENTILE,
                              .argument = keeps_type ? measure_argument(call) : bcj_real_argument(call, 0)};
    function.parameter = variant == BCJ_MEDIAN
                             ? bcj_expr_literal(p->arena, bcj_type_of(BCJ_DOUBLE), (bcj_value){.real = 0.5})
                             : fractions_of(call, call->args.items[1]);
    if (call->args.n > 2 && variant == BCJ_PERCENTILE) function.by = frequency_argument(call);
    else if (call->args.n > 2 && bcj_constant_argument(call, 2, BCJ_BIGINT, "accuracy")->value.integer <= 0)
        bcj_refuse(p, call->span, "the accuracy of %s() must be positive", call->term->name);
    if (variant != BCJ_PERCENTILE_APPROX) function.argument = bcj_with_all_units(call, function.argument);
    bcj_type type = function.argument->type;
    bool is_list = function.parameter->type.kind == BCJ_LIST, descending = call->order && call->order->descending;
    if (is_list && descending)
        bcj_refuse(p, call->span, "%s() in descending order takes one percentage", call->term->name);
    if (descending) function.argument = negated(call, function.argument);
    const bcj_expr *result = bcj_request(call, function, is_list ? bcj_type_list(p->arena, type) : type);
    return descending ? negated(call, result) : result;
}

const bcj_expr *bcj_bind_histogram(const bcj_aggregate_call *call, int variant) {
    (void)variant;
    bcj_planner *p = call->p;
    const bcj_expr *value = measure_argument(call), *n_bins = bcj_constant_argument(call, 1, BCJ_INT, "number of bins");
    if (n_bins->value.integer < 2) bcj_refuse(p, call->span, "%s() needs at least 2 bins", call->term->name);
    bcj_type bin = bcj_type_struct(p->arena, (bcj_field[]){{"x", value->type}, {"y", bcj_type_of(BCJ_DOUBLE)}}, 2);
    const bcj_expr *position = call->distinct_list ? NULL : bcj_call_position(call);
    return bcj_request(call, (bcj_aggregate){BCJ_AGGREGATE_HISTOGRAM, value, position, .parameter = n_bins},
                       bcj_type_list(p->arena, bin));
}
