/* GROUP BY, and aggregates over all rows. */
#include "plan/explain.h"

const bcj_expr *bcj_group_key_add(bcj_planner *p, bcj_logical *aggregate, const bcj_expr *key) {
    uint32_t at = bcj_find_expr(aggregate->aggregate.keys, key);
    if (at == aggregate->aggregate.keys.n) {
        const bcj_expr *slot = bcj_slot_new(p, key->kind == BCJ_EXPR_SLOT ? key->name : "key", key->type);
        BCJ_PUSH(p->arena, aggregate->aggregate.key_slots, slot->slot);
        BCJ_PUSH(p->arena, aggregate->aggregate.keys, key);
    }
    return bcj_slot_expr(p, aggregate->aggregate.key_slots.items[at]);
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

const char *bcj_aggregate_name(bcj_aggregate_kind kind) {
    static const char *const names[] = {"count", "sum", "min", "max", "any_value", "min_by", "max_by", "squares"};
    return names[kind];
}

static void visit_aggregate(bcj_visitor *v, bcj_logical *node) {
    bcj_aggregation *aggregate = &node->aggregate;
    bcj_aggregate *functions = bcj_visit_array(v, aggregate->aggregates, aggregate->n_aggregates, sizeof *functions);
    aggregate->aggregates = functions;
    bcj_visit_exprs(v, &aggregate->keys);
    for (uint32_t i = 0; i < aggregate->n_aggregates; i++) {
        bcj_visit_setting(v, functions[i].kind);
        bcj_visit_expr(v, &functions[i].argument);
        bcj_visit_expr(v, &functions[i].by);
    }
    bcj_visit_all_defined(v, &aggregate->key_slots);
    for (uint32_t i = 0; i < aggregate->n_aggregates; i++) bcj_visit_defined(v, &functions[i].slot);
}

static void explain_aggregate(const bcj_printer *pr, const bcj_logical *node) {
    bcj_print_text(pr, "%s", pr->physical ? "HashAggregate keys=" : "Aggregate keys=");
    bcj_print_definitions(pr, node->aggregate.keys, node->aggregate.key_slots);
    bcj_print_text(pr, ", functions=[");
    for (uint32_t i = 0; bcj_print_next(pr, i, node->aggregate.n_aggregates, ", "); i++) {
        const bcj_aggregate *function = &node->aggregate.aggregates[i];
        bcj_print_text(pr, "%s(%s", bcj_aggregate_name(function->kind), function->argument ? "" : "*");
        uint32_t n_args = (function->argument != NULL) + (function->by != NULL);
        bcj_print_exprs(pr, (bcj_exprs){n_args, (const bcj_expr *[]){function->argument, function->by}}, ", ");
        bcj_print_text(pr, ") AS ");
        bcj_print_slot(pr, function->slot);
    }
    bcj_print_text(pr, "]");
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
    bcj_replace_all(p, node->aggregate.key_slots, node->aggregate.keys);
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
        if (node->aggregate.key_slots.items[i] == slot) return node->aggregate.keys.items[i];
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
