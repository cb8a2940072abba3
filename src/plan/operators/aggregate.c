/* GROUP BY, and aggregates over all rows. */
#include "plan/operators/aggregate.h"

#include "expr/doubt.h"
#include "plan/explain.h"

const bcj_expr *bcj_group_key_add(bcj_planner *p, bcj_logical *node, const bcj_expr *key) {
    bcj_aggregation *aggregate = &node->aggregate;
    bcj_planner_check(p, bcj_doubt_check(key->type, BCJ_USE_KEY, key->span, bcj_planner_error(p)));
    uint32_t at = aggregate->sets.n_keys; /* the key must be in every set */
    while (at < aggregate->keys.n && !bcj_expr_equal(aggregate->keys.items[at], key)) at++;
    if (at == aggregate->keys.n) {
        const bcj_expr *slot = bcj_slot_new(p, key->kind == BCJ_EXPR_SLOT ? key->name : "key", key->type);
        BCJ_PUSH(p->arena, aggregate->key_slots, slot->slot);
        BCJ_PUSH(p->arena, aggregate->keys, key);
    }
    return bcj_slot_expr(p, aggregate->key_slots.items[at]);
}

void bcj_aggregate_place(bcj_planner *p, bcj_logical *node, bcj_aggregate function) {
    node->aggregate.aggregates = bcj_array_append(p->arena, node->aggregate.aggregates, node->aggregate.n_aggregates++,
                                                  &function, sizeof function);
}

const bcj_expr *bcj_aggregate_add(bcj_planner *p, bcj_logical *aggregate, bcj_aggregate function, bcj_type type) {
    const bcj_expr *slot = bcj_slot_new(p, bcj_aggregate_name(function.kind), type);
    function.slot = slot->slot;
    bcj_aggregate_place(p, aggregate, function);
    return slot;
}

void bcj_visit_aggregate_call(bcj_visitor *v, bcj_aggregate *function) {
    bcj_visit_setting(v, function->kind);
    bcj_visit_setting(v, function->overflow);
    bcj_visit_expr(v, &function->argument);
    bcj_visit_expr(v, &function->by);
    bcj_visit_expr(v, &function->parameter);
}

static void visit_aggregate(bcj_visitor *v, bcj_logical *node) {
    bcj_aggregation *aggregate = &node->aggregate;
    bcj_aggregate *functions = bcj_visit_array(v, aggregate->aggregates, aggregate->n_aggregates, sizeof *functions);
    aggregate->aggregates = functions;
    bcj_visit_exprs(v, &aggregate->keys);
    bcj_visit_setting(v, aggregate->sets.n);
    for (size_t i = 0; v->setting && i < (size_t)aggregate->sets.n * aggregate->sets.n_keys; i++)
        bcj_visit_setting(v, aggregate->sets.has_keys[i]);
    for (uint32_t i = 0; i < aggregate->n_aggregates; i++) bcj_visit_aggregate_call(v, &functions[i]);
    bcj_visit_all_defined(v, &aggregate->key_slots);
    if (aggregate->sets.n) bcj_visit_defined(v, &aggregate->sets.slot);
    for (uint32_t i = 0; i < aggregate->n_aggregates; i++) bcj_visit_defined(v, &functions[i].slot);
}

void bcj_print_aggregate_call(const bcj_printer *pr, const bcj_aggregate *function) {
    const bcj_expr *args[] = {function->argument, function->by, function->parameter};
    bcj_print_text(pr, "%s%s(%s", function->overflow == BCJ_SUM_IS_NULL ? "try_" : "",
                   bcj_aggregate_name(function->kind), function->argument ? "" : "*");
    for (size_t i = 0; i < BCJ_COUNT(args); i++) {
        if (!args[i]) continue;
        if (i) bcj_print_text(pr, ", ");
        bcj_print_expr(pr, args[i]);
    }
    bcj_print_text(pr, ")");
}

static void explain_sets(const bcj_printer *pr, const bcj_aggregation *aggregate) {
    bcj_print_text(pr, ", sets=[");
    for (uint32_t set = 0; bcj_print_next(pr, set, aggregate->sets.n, ", "); set++) {
        bcj_print_text(pr, "(");
        for (uint32_t k = 0, n = 0; k < aggregate->keys.n; k++) {
            if (!bcj_set_has_key(&aggregate->sets, set, k)) continue;
            if (n++) bcj_print_text(pr, ", ");
            bcj_print_slot(pr, aggregate->key_slots.items[k]);
        }
        bcj_print_text(pr, ")");
    }
    bcj_print_text(pr, "] AS ");
    bcj_print_slot(pr, aggregate->sets.slot);
}

static void explain_aggregate(const bcj_printer *pr, const bcj_logical *node) {
    bcj_print_text(pr, "%s", pr->physical ? "HashAggregate keys=" : "Aggregate keys=");
    bcj_print_definitions(pr, node->aggregate.keys, node->aggregate.key_slots);
    if (node->aggregate.sets.n) explain_sets(pr, &node->aggregate);
    bcj_print_text(pr, ", functions=[");
    for (uint32_t i = 0; bcj_print_next(pr, i, node->aggregate.n_aggregates, ", "); i++) {
        bcj_print_aggregate_call(pr, &node->aggregate.aggregates[i]);
        bcj_print_text(pr, " AS ");
        bcj_print_slot(pr, node->aggregate.aggregates[i].slot);
    }
    bcj_print_text(pr, "]");
}

static bool is_in_every_set(const bcj_key_sets *sets, uint32_t key) {
    for (uint32_t set = 0; set < sets->n; set++)
        if (!bcj_set_has_key(sets, set, key)) return false;
    return true;
}

static bcj_logical *prune_aggregate(const bcj_pruning *pass, bcj_logical *node) {
    bcj_aggregation all = node->aggregate;
    node->aggregate.n_aggregates = 0;
    for (uint32_t i = 0; i < all.n_aggregates; i++)
        if (bcj_slot_is_used(pass, all.aggregates[i].slot)) bcj_aggregate_place(pass->p, node, all.aggregates[i]);
    return all.keys.n || node->aggregate.n_aggregates ? node : bcj_one_row(pass->p);
}

static bcj_logical *push_into_aggregate(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts,
                                        const bcj_applied_later *later) {
    (void)later;
    for (uint32_t k = 0; k < node->aggregate.keys.n; k++)
        if (is_in_every_set(&node->aggregate.sets, k))
            bcj_replace(p, node->aggregate.key_slots.items[k], node->aggregate.keys.items[k]);
    bcj_exprs below = node->aggregate.keys.n ? bcj_take_inlined(p, &conjuncts, bcj_is_over_keys) : (bcj_exprs){0};
    node->children[0] = bcj_push_unordered(p, node->children[0], below, NULL);
    return bcj_stop_at(p, node, conjuncts);
}

static bcj_estimate estimate_aggregate(bcj_planner *p, const bcj_logical *node, bcj_estimate input) {
    if (!node->aggregate.keys.n) return bcj_estimate_exactly(1);
    return (bcj_estimate){bcj_estimate_groups(p, node->aggregate.keys, input.rows),
                          bcj_estimate_groups(p, node->aggregate.keys, input.unfiltered_rows), input.spark_rows};
}

static const bcj_expr *trace_aggregate(const bcj_planner *p, const bcj_logical *node, uint32_t child, bcj_slot slot) {
    (void)p, (void)child;
    for (uint32_t i = 0; i < node->aggregate.keys.n; i++)
        if (node->aggregate.key_slots.items[i] == slot && is_in_every_set(&node->aggregate.sets, i))
            return node->aggregate.keys.items[i];
    return NULL;
}

const bcj_operator_methods bcj_aggregate_methods = {.hides_input = true,
                                                    .is_costly = true,
                                                    .visit = visit_aggregate,
                                                    .explain = explain_aggregate,
                                                    .prune = prune_aggregate,
                                                    .push = push_into_aggregate,
                                                    .estimate = estimate_aggregate,
                                                    .trace = trace_aggregate};
