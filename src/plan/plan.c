/* The planner's passes, in order. */
#include "plan/planner.h"

typedef struct {
    bcj_planner planner;
    const bcj_query *query;
    bcj_planned *out;
} planning;

static void prune_and_estimate(bcj_planner *p, bcj_plan *plan) {
    bcj_prune(p, plan);
    bcj_estimate_tree(p, plan->root);
}

static void choose_strategies(bcj_planner *p, bcj_node *node) {
    for (uint32_t i = 0; i < node->n_children; i++) choose_strategies(p, node->children[i]);
    if (node->kind == BCJ_NODE_JOIN) bcj_choose_strategy(p, node);
}

static void finish(bcj_planner *p, bcj_node *node, bcj_planned *out) {
    for (uint32_t i = 0; i < node->n_children; i++) finish(p, node->children[i], out);
    if (node->kind == BCJ_NODE_FILTER && node->children[0]->kind == BCJ_NODE_SCAN)
        bcj_bound_scan(p, node->children[0], node->filter);
    if (node->kind != BCJ_NODE_JOIN) return;
    bcj_sign_relation(p, node);
    if (!bcj_operator_of(node)->is_expand)
        out->joins = bcj_array_append(p->arena, out->joins, out->n_joins++, &node, sizeof(void *));
}

static bcj_status run_passes(void *context, bcj_error *err) {
    planning *job = context;
    bcj_planner *p = &job->planner;
    bcj_plan *plan = &job->out->plan;
    job->out->notes = p->notes = BCJ_ARENA_NEW(p->arena, struct bcj_plan_notes, 1);

    plan->root = bcj_bind_statement(p, job->query, plan);
    if (!bcj_planner_spend(p, 0, job->query->span)) return err->status;
    bcj_move_hints_to_joins(p, plan->root);
    if (p->options->keep_logical_plans) p->notes->analyzed = bcj_explain_logical(p, plan->root);

    plan->root = bcj_push_filters(p, plan->root);
    prune_and_estimate(p, plan);
    plan->root = bcj_order_joins(p, bcj_sink_semi_joins(p, plan->root));
    prune_and_estimate(p, plan);
    if (p->options->keep_logical_plans) p->notes->optimized = bcj_explain_logical(p, plan->root);

    choose_strategies(p, plan->root);
    bcj_shrink_payloads(p, plan);
    prune_and_estimate(p, plan);
    finish(p, plan->root, job->out);
    job->out->clock_hash = p->clock_hash;
    plan->n_slots = p->fields.n;
    plan->slots = p->fields.items;
    return p->failed ? err->status : BCJ_OK;
}

bcj_status bcj_query_plan(bcj_arena *arena, const bcj_query *query, const bcj_plan_options *options, bcj_planned *out,
                          bcj_error *err) {
    *out = (bcj_planned){0};
    planning job = {{.arena = arena, .options = options, .err = err, .text = {.budget = arena->budget}}, query, out};
    bcj_references checked; /* the binder relies on that walk's checks */
    BCJ_TRY(bcj_query_references(arena, query, options->catalog, &checked, err));
    bcj_status st = bcj_arena_guard(arena, run_passes, &job, err);
    bcj_buffer_free(&job.planner.text);
    return st;
}
