/* The join. Its place and its strategy are chosen in rewrite/ and choose/. */
#include "base/units.h"
#include "plan/explain.h"

const char *bcj_join_type_name(bcj_join_type type) {
    static const char *const names[] = {"Inner",    "LeftOuter", "RightOuter",    "FullOuter",
                                        "LeftSemi", "LeftAnti",  "ExistenceJoin", "LeftSingle"};
    return names[type];
}

bool bcj_join_keeps(bcj_join_type type, int side) {
    if (type == BCJ_JOIN_INNER || type == BCJ_JOIN_FULL) return type == BCJ_JOIN_FULL;
    return side == (type == BCJ_JOIN_RIGHT);
}

bcj_logical *bcj_join_new(bcj_planner *p, bcj_join_type type, bcj_logical *left, bcj_logical *right,
                          bcj_exprs conjuncts) {
    bcj_logical *node = bcj_logical_new(p, BCJ_NODE_JOIN, left);
    bcj_logical_add_child(p, node, right);
    node->join.type = type;
    for (uint32_t i = 0; i < conjuncts.n; i++) bcj_add_conjuncts(p, &node->join.residual, conjuncts.items[i]);
    p->n_joins++;
    return node;
}

bool bcj_join_has_key(bcj_planner *p, const bcj_logical *node) {
    uint32_t first = bcj_tag_children(p, node);
    bcj_exprs conjuncts = node->join.residual;
    for (uint32_t i = 0; i < conjuncts.n; i++)
        if (bcj_is_equality(conjuncts.items[i]) && bcj_compares_sides(p, conjuncts.items[i], first)) return true;
    return node->join.keys.n > 0;
}

static void visit_keys(bcj_visitor *v, bcj_join_keys *keys) {
    bcj_join_key *items = bcj_visit_array(v, keys->items, keys->n, sizeof *items);
    for (uint32_t i = 0; i < keys->n; i++) {
        bcj_visit_expr(v, &items[i].left);
        bcj_visit_expr(v, &items[i].right);
        bcj_visit_setting(v, items[i].null_safe);
    }
    keys->items = items;
}

static void visit_join(bcj_visitor *v, bcj_logical *node) {
    bcj_join *join = &node->join;
    bcj_visit_setting(v, join->type * 2 + join->null_aware);
    visit_keys(v, &join->keys);
    bcj_visit_exprs(v, &join->residual);
    bcj_join_keys *alternatives = bcj_visit_array(v, join->alternatives, join->n_alternatives, sizeof *alternatives);
    for (uint32_t i = 0; i < join->n_alternatives; i++) visit_keys(v, &alternatives[i]);
    join->alternatives = alternatives;
    bcj_visit_expr(v, &join->interval.build_low);
    bcj_visit_expr(v, &join->interval.probe_high);
    bcj_visit_expr(v, &join->interval.build_high);
    bcj_visit_expr(v, &join->interval.probe_low);
    if (join->type == BCJ_JOIN_MARK) bcj_visit_defined(v, &join->mark);
}

static bcj_logical *prune_join(const bcj_pruning *pass, bcj_logical *node) {
    return node->join.type == BCJ_JOIN_MARK && !bcj_slot_is_used(pass, node->join.mark) ? node->children[0] : node;
}

static void print_keys(const bcj_printer *pr, bcj_join_keys keys) {
    bcj_print_text(pr, "[");
    for (uint32_t i = 0; bcj_print_next(pr, i, keys.n, ", "); i++)
        bcj_print_exprs(pr, BCJ_EXPRS(keys.items[i].left, keys.items[i].right),
                        keys.items[i].null_safe ? " <=> " : " = ");
    bcj_print_text(pr, "]");
}

static void print_lookup(const bcj_printer *pr, const bcj_logical *node) {
    const bcj_join *join = &node->join;
    const bcj_interval *interval = &join->interval;
    if (join->n_alternatives) bcj_print_text(pr, ", hash probes: ");
    for (uint32_t i = 0; bcj_print_next(pr, i, join->n_alternatives, " or "); i++)
        print_keys(pr, join->alternatives[i]);
    if (interval->build_low || interval->build_high) {
        bcj_print_text(pr, ", interval index: [");
        if (interval->build_low) bcj_print_exprs(pr, BCJ_EXPRS(interval->build_low, interval->probe_high), " <= ");
        if (interval->build_low && interval->build_high) bcj_print_text(pr, ", ");
        if (interval->build_high) bcj_print_exprs(pr, BCJ_EXPRS(interval->build_high, interval->probe_low), " >= ");
        bcj_print_text(pr, "]");
    }
    if (bcj_all_pairs(node) > 0)
        bcj_print_text(pr, ", all pairs: about %s comparisons",
                       bcj_count_text((uint64_t)BCJ_MIN(bcj_all_pairs(node) + 0.5, 1e19)).text);
}

const bcj_join_stats *bcj_printed_join_stats(const bcj_printer *pr) {
    const bcj_join_stats *stats = pr->mode == BCJ_EXPLAIN_ANALYZE ? &pr->profile->nodes[pr->physical->id].join : NULL;
    return stats && stats->ran ? stats : NULL;
}

bcj_strategy bcj_printed_join_strategy(const bcj_printer *pr) {
    const bcj_join_stats *stats = bcj_printed_join_stats(pr);
    return stats ? stats->strategy : pr->physical->join.strategy;
}

bool bcj_printed_join_builds_left(const bcj_printer *pr) {
    const bcj_join_stats *stats = bcj_printed_join_stats(pr);
    return pr->physical->join.build_left != (stats && stats->is_swapped);
}

static void print_reason(const bcj_printer *pr, const bcj_join *join) {
    bcj_print_text(pr, " (%s", join->why);
    const bcj_join_stats *stats = bcj_printed_join_stats(pr);
    if (stats && stats->decision[0]) bcj_print_text(pr, "; %s", stats->decision);
    else if (pr->mode != BCJ_EXPLAIN_ANALYZE && join->adaptive)
        bcj_print_text(pr, "; adaptive: its measured size decides");
    bcj_print_text(pr, ")");
}

static void explain_join(const bcj_printer *pr, const bcj_logical *node) {
    const bcj_join *join = &node->join;
    bcj_print_text(pr, "%s ",
                   !pr->physical             ? "Join"
                   : join->is_runtime_filter ? "RuntimeFilter"
                                             : bcj_strategy_name(bcj_printed_join_strategy(pr)));
    if (join->keys.n) print_keys(pr, join->keys);
    bcj_print_text(pr, "%s%s", join->keys.n ? ", " : "", bcj_join_type_name(join->type));
    if (join->type == BCJ_JOIN_MARK) bcj_print_slots(pr, (bcj_slots){1, &join->mark});
    if (pr->physical && !bcj_printed_join_is(pr, BCJ_SORT_MERGE_JOIN) &&
        !bcj_printed_join_is(pr, BCJ_CARTESIAN_PRODUCT))
        bcj_print_text(pr, "%s", bcj_printed_join_builds_left(pr) ? ", BuildLeft" : ", BuildRight");
    if (join->null_aware) bcj_print_text(pr, ", null-aware");
    if (join->residual.n) bcj_print_text(pr, ", ");
    bcj_print_exprs(pr, join->residual, " AND ");
    for (int side = 0; !pr->physical && side < 2; side++) {
        const bcj_hint *hint = node->side_hints[side];
        if (hint) bcj_print_text(pr, ", %sHint=%s", side ? "right" : "left", hint->text);
    }
    if (!pr->physical) return;
    print_lookup(pr, node);
    print_reason(pr, &pr->physical->join);
}

const bcj_operator_methods bcj_join_methods = {.visit = visit_join,
                                               .explain = explain_join,
                                               .prune = prune_join,
                                               .push = bcj_push_into_join,
                                               .estimate = bcj_estimate_join};
