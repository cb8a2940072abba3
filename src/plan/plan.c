/* The planner's passes, in order. */
#include "plan/planner.h"

typedef struct {
    bcj_planner planner;
    const bcj_query *query;
    bcj_planned *out;
} planning;

/* Runs `pass` on the statement and on each shared subplan, those that are read before their readers. */
static void for_each_subplan(bcj_planner *p, bcj_subplan *statement, void (*pass)(bcj_planner *, bcj_subplan *)) {
    bcj_subplans all = bcj_list_subplans(p, statement);
    for (uint32_t i = 0; i < all.n; i++) pass(p, all.items[i]);
}

static void move_hints(bcj_planner *p, bcj_subplan *subplan) { bcj_move_hints_to_joins(p, subplan->root); }

static void estimate(bcj_planner *p, bcj_subplan *subplan) { bcj_estimate_tree(p, subplan->root); }

static void prune_and_estimate(bcj_planner *p, bcj_subplan *statement) {
    bcj_prune(p, statement);
    for_each_subplan(p, statement, estimate);
}

static void choose_strategies_under(bcj_planner *p, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) choose_strategies_under(p, node->children[i]);
    if (node->kind == BCJ_NODE_JOIN) bcj_choose_strategy(p, node);
}

static void choose_strategies(bcj_planner *p, bcj_subplan *subplan) { choose_strategies_under(p, subplan->root); }

static bcj_status run_passes(void *context, bcj_error *err) {
    planning *job = context;
    bcj_planner *p = &job->planner;
    bcj_plan *plan = &job->out->plan;
    job->out->notes = p->notes = BCJ_ARENA_NEW(p->arena, struct bcj_plan_notes, 1);

    bcj_logical *root = bcj_bind_statement(p, job->query, job->out);
    if (!bcj_planner_spend(p, 0, job->query->span)) return err->status;
    if (p->options->only_binds) return BCJ_OK;
    bcj_subplan *statement = bcj_share(p, root, (bcj_slots){plan->schema.n_fields, plan->result});
    bcj_inline_subplans(p, statement);
    bcj_share_repeats(p, statement);
    bcj_merge_totals(p, statement);
    for_each_subplan(p, statement, move_hints);
    if (p->options->keep_logical_plans) p->notes->analyzed = bcj_explain_logical(p, statement);

    for_each_subplan(p, statement, bcj_scan_members);
    bcj_push_filters(p, statement);
    prune_and_estimate(p, statement);
    for_each_subplan(p, statement, bcj_order_joins);
    prune_and_estimate(p, statement);
    for_each_subplan(p, statement, bcj_aggregate_eagerly);
    for_each_subplan(p, statement, bcj_drop_dependent_keys);
    prune_and_estimate(p, statement);
    if (bcj_join_window_totals(p, statement)) prune_and_estimate(p, statement);
    if (p->options->keep_logical_plans) p->notes->optimized = bcj_explain_logical(p, statement);

    for_each_subplan(p, statement, choose_strategies);
    bcj_add_runtime_filters(p, statement);
    for_each_subplan(p, statement, bcj_share_twin_scans);
    prune_and_estimate(p, statement);
    for_each_subplan(p, statement, bcj_shrink_payloads);
    prune_and_estimate(p, statement);
    bcj_lower(p, statement, job->out);
    job->out->clock_hash = p->context.clock_hash;
    return p->failed ? err->status : BCJ_OK;
}

bcj_status bcj_query_plan(bcj_arena *arena, const bcj_query *query, const bcj_plan_options *options, bcj_planned *out,
                          bcj_error *err) {
    *out = (bcj_planned){0};
    planning job = {{.arena = arena, .options = options, .err = err, .text = {.budget = arena->budget}}, query, out};
    job.planner.context =
        (bcj_expr_context){.arena = arena, .settings = options->sql, .now_micros = options->now_micros};
    bcj_references checked; /* the binder relies on that walk's checks */
    BCJ_TRY(bcj_query_references(arena, query, options->catalog, &checked, err));
    bcj_status st = bcj_arena_guard(arena, run_passes, &job, err);
    bcj_buffer_free(&job.planner.text);
    return st;
}
