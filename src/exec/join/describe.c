/* From a join in the plan to the relation that serves it. */
#include "exec/join/join.h"

static bool mentions(const bcj_expr *expr, bcj_slot slot) {
    if (expr->kind == BCJ_EXPR_SLOT) return expr->slot == slot;
    for (uint32_t i = 0; expr->kind == BCJ_EXPR_CALL && i < expr->n_args; i++)
        if (mentions(expr->args[i], slot)) return true;
    return false;
}

static void find_payload(bcj_join_run *join) {
    const bcj_node *node = join->node;
    bcj_slots offered = bcj_join_build_child(node)->outputs;
    bool *is_wanted = BCJ_ARENA_NEW(&join->arena, bool, join->query->plan->n_slots);
    for (uint32_t i = 0; i < node->outputs.n; i++) is_wanted[node->outputs.items[i]] = true;
    bcj_slot *payload = BCJ_ARENA_NEW(&join->arena, bcj_slot, offered.n);
    char *choice = BCJ_ARENA_NEW(&join->arena, char, offered.n + 1);
    for (uint32_t i = 0; i < offered.n; i++) {
        bcj_slot slot = offered.items[i];
        for (uint32_t r = 0; r < node->join.residual.n && !is_wanted[slot]; r++)
            is_wanted[slot] = mentions(node->join.residual.items[r], slot);
        if (is_wanted[slot]) payload[join->payload.n++] = slot;
        choice[i] = is_wanted[slot] ? '+' : '-';
    }
    join->payload.items = payload;
    if (!node->join.signature || !bcj_query_uses(join->query, BCJ_FAST_RELATION_REUSE)) return;
    join->signature = bcj_arena_printf(&join->arena, "%s %s %d%d%d", node->join.signature, choice,
                                       join->spec.lists_rows, join->spec.tests_membership, node->join.null_aware);
}

bool bcj_join_marks_build_rows(const bcj_join *plan) {
    if (plan->type == BCJ_JOIN_INNER) return false;
    return plan->type == BCJ_JOIN_FULL || plan->build_left != (plan->type == BCJ_JOIN_RIGHT);
}

static void find_roles(bcj_join_run *join) {
    const bcj_join *plan = &join->node->join;
    bool keeps_left = plan->type == BCJ_JOIN_LEFT || plan->type == BCJ_JOIN_FULL || plan->type == BCJ_JOIN_SINGLE;
    bool keeps_right = plan->type == BCJ_JOIN_RIGHT || plan->type == BCJ_JOIN_FULL;
    join->emits_pairs = plan->type == BCJ_JOIN_INNER || keeps_left || keeps_right;
    join->keeps_probe_rows = plan->build_left ? keeps_right : keeps_left;
    join->marks_build_rows = bcj_join_marks_build_rows(plan);
    join->warns_of_no_match = (keeps_left || keeps_right) && plan->type != BCJ_JOIN_SINGLE && plan->keys.n;
    join->spec.strips_affixes = bcj_query_uses(join->query, BCJ_FAST_KEY_AFFIXES);
    join->spec.has_clustered_probes = plan->has_clustered_probes;
    join->spec.lists_rows = join->marks_build_rows;
    join->spec.tests_membership = !join->emits_pairs && !join->marks_build_rows && !plan->residual.n;
}

static void find_columns(bcj_join_run *join) {
    const bcj_join *plan = &join->node->join;
    bcj_relation_spec *spec = &join->spec;
    const bcj_join_keys *sets = plan->n_alternatives ? plan->alternatives : &plan->keys;
    spec->n_key_sets = BCJ_MAX(plan->n_alternatives, 1);
    uint32_t most = 2 + join->payload.n, n = 0;
    for (uint32_t s = 0; s < spec->n_key_sets; s++) most += sets[s].n;
    const bcj_expr **inputs = BCJ_ARENA_NEW(&join->arena, const bcj_expr *, most);
    const bcj_expr **probe_keys = BCJ_ARENA_NEW(&join->arena, const bcj_expr *, most);
    bcj_key_set *key_sets = BCJ_ARENA_NEW(&join->arena, bcj_key_set, spec->n_key_sets);
    bool *null_safe = BCJ_ARENA_NEW(&join->arena, bool, most);
    for (uint32_t s = 0; s < spec->n_key_sets; s++) {
        key_sets[s] = (bcj_key_set){n, sets[s].n};
        for (uint32_t k = 0; k < sets[s].n; k++, n++) {
            bcj_join_key key = sets[s].items[k];
            inputs[n] = bcj_build_key(plan, key);
            probe_keys[n] = bcj_probe_key(plan, key);
            null_safe[n] = key.null_safe;
        }
    }
    join->probe_keys = (bcj_exprs){n, probe_keys};
    spec->low_column = (inputs[n] = plan->interval.build_low) ? n++ : BCJ_NO_COLUMN;
    spec->high_column = (inputs[n] = plan->interval.build_high) ? n++ : BCJ_NO_COLUMN;
    spec->excludes_low = plan->interval.excludes_low, spec->excludes_high = plan->interval.excludes_high;
    join->probes_points = plan->interval.probe_low && plan->interval.probe_high &&
                          bcj_expr_equal(plan->interval.probe_low, plan->interval.probe_high);
    spec->first_payload = n;
    bcj_exprs payload = bcj_query_slot_exprs(join->query, join->payload, &join->arena);
    for (uint32_t i = 0; i < payload.n; i++) {
        if (plan->keys.n == 1 && bcj_expr_equal(payload.items[i], inputs[0])) spec->key_copy = n;
        inputs[n++] = payload.items[i];
    }
    bcj_layout *layouts = BCJ_ARENA_NEW(&join->arena, bcj_layout, n);
    for (uint32_t c = 0; c < n; c++) layouts[c] = bcj_type_layout(inputs[c]->type);
    join->build_inputs = (bcj_exprs){n, inputs};
    spec->n_columns = n, spec->layouts = layouts, spec->null_safe = null_safe, spec->key_sets = key_sets;
}

static bcj_status describe(void *context, bcj_error *err) {
    (void)err;
    bcj_join_run *join = context;
    find_roles(join);
    find_payload(join);
    find_columns(join);
    join->threads = BCJ_ARENA_NEW(&join->arena, bcj_join_thread, join->query->n_threads);
    return BCJ_OK;
}

bcj_status bcj_join_describe(bcj_join_run *join, bcj_error *err) {
    join->arena.budget = join->query->team->budget;
    return bcj_arena_guard(&join->arena, describe, join, err);
}

bool bcj_join_is_lookup(const bcj_join_run *join, const bcj_relation *relation) {
    const bcj_relation_info *info = bcj_relation_describe(relation);
    return join->spec.tests_membership || info->is_direct || (join->probes_points && info->has_disjoint_intervals);
}

bool bcj_join_drops_unmatched(const bcj_join_run *join) {
    bcj_join_type type = join->node->join.type;
    return join->emits_pairs ? !join->keeps_probe_rows : join->marks_build_rows || type == BCJ_JOIN_SEMI;
}
