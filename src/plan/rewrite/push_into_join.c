/* Deals a join's condition, and the filter above it, out to its sides. */
#include "plan/planner.h"

static bool rejects_nulls(const bcj_planner *p, const bcj_expr *condition, uint32_t tag) {
    bool is_and = condition->op == BCJ_OP_AND;
    if (is_and || condition->op == BCJ_OP_OR) {
        for (uint32_t i = 0; i < condition->n_args; i++)
            if (rejects_nulls(p, condition->args[i], tag) == is_and) return is_and;
        return !is_and;
    }
    if (condition->op == BCJ_OP_IS_NOT_NULL) return bcj_is_null_with(p, condition->args[0], tag);
    if (condition->op == BCJ_OP_NOT && condition->args[0]->op == BCJ_OP_IS_NULL)
        return bcj_is_null_with(p, condition->args[0]->args[0], tag);
    return bcj_is_null_with(p, condition, tag);
}

static bool any_rejects_nulls(const bcj_planner *p, const bcj_applied_later *list, uint32_t tag) {
    for (; list; list = list->next)
        for (uint32_t i = 0; i < list->conjuncts.n; i++)
            if (rejects_nulls(p, list->conjuncts.items[i], tag)) return true;
    return false;
}

static void simplify_outer_join(const bcj_planner *p, bcj_join *join, const bcj_applied_later *above, uint32_t first) {
    if (join->type != BCJ_JOIN_LEFT && join->type != BCJ_JOIN_RIGHT && join->type != BCJ_JOIN_FULL) return;
    bool keeps_left = bcj_join_keeps(join->type, 0) && !any_rejects_nulls(p, above, first + 1);
    bool keeps_right = bcj_join_keeps(join->type, 1) && !any_rejects_nulls(p, above, first);
    if (keeps_left) join->type = keeps_right ? BCJ_JOIN_FULL : BCJ_JOIN_LEFT;
    else join->type = keeps_right ? BCJ_JOIN_RIGHT : BCJ_JOIN_INNER;
}

typedef struct {
    bcj_planner *p;
    bcj_join *join;
    uint32_t first_tag;
    bcj_exprs below[2], kept, compared;
} distribution;

/* 0 or 1 if the conjunct is over that side alone, else -1. Constants go to `preferred`. */
static int side_of(const distribution *d, const bcj_expr *conjunct, int preferred) {
    uint64_t tags = conjunct->is_volatile ? BCJ_ON_BOTH : bcj_tags_of(d->p, conjunct, d->first_tag);
    return tags == BCJ_ON_LEFT ? 0 : tags == BCJ_ON_RIGHT ? 1 : tags ? -1 : preferred;
}

static bool condition_can_filter(bcj_join_type type, int side) {
    return type == BCJ_JOIN_SEMI || !bcj_join_keeps(type, side);
}

static void distribute_condition(distribution *d, bcj_exprs conjuncts) {
    bcj_planner *p = d->p;
    bcj_join_type type = d->join->type;
    bcj_derive_from_ors(p, &conjuncts, d->first_tag);
    d->join->residual = (bcj_exprs){0};
    for (uint32_t i = 0; i < conjuncts.n; i++) {
        const bcj_expr *conjunct = conjuncts.items[i];
        int side = side_of(d, conjunct, !condition_can_filter(type, 0));
        bcj_exprs *to = side >= 0 && condition_can_filter(type, side) ? &d->below[side] : &d->join->residual;
        BCJ_PUSH(p->arena, *to, conjunct);
    }
}

/* Whether the conjunct compares the left side with the value of a scalar subquery that uses no outer column. */
static bool compares_with_subquery(const distribution *d, const bcj_expr *conjunct) {
    const bcj_join_settings *settings = &d->p->options->settings;
    if (d->join->type != BCJ_JOIN_SINGLE || d->join->keys.n || d->join->residual.n || conjunct->is_volatile ||
        settings->threshold_bytes == BCJ_THRESHOLD_OFF || settings->fail_on_duplicate_keys ||
        !bcj_planner_may_use(d->p, BCJ_FAST_RUNTIME_FILTERS))
        return false;
    if ((conjunct->op != BCJ_OP_EQUAL && !bcj_inequality_sign(conjunct)) ||
        !bcj_compares_sides(d->p, conjunct, d->first_tag))
        return false;
    const bcj_expr *left = conjunct->args[bcj_tags_of(d->p, conjunct->args[0], d->first_tag) == BCJ_ON_RIGHT];
    return bcj_can_only_overflow(left);
}

static void distribute_filter(distribution *d, bcj_exprs conjuncts) {
    bcj_join_type type = d->join->type;
    bcj_derive_from_ors(d->p, &conjuncts, d->first_tag);
    for (uint32_t i = 0; i < conjuncts.n; i++) {
        const bcj_expr *conjunct = conjuncts.items[i];
        int side = side_of(d, conjunct, type == BCJ_JOIN_RIGHT);
        /* To Spark a scalar subquery is a value, not a join, so a conjunct that uses one guards those after it. */
        bool is_guarded = type == BCJ_JOIN_SINGLE && conjunct->can_fail && (d->kept.n || d->compared.n);
        bool goes_down = side >= 0 && !bcj_join_keeps(type, !side) && !is_guarded;
        bcj_exprs *to = goes_down                                                                   ? &d->below[side]
                        : compares_with_subquery(d, conjunct) && !(conjunct->can_fail && d->kept.n) ? &d->compared
                                                                                                    : &d->kept;
        bcj_add_exprs(d->p, to, (bcj_exprs){1, &conjunct});
    }
}

static bool has_one_row_at_most(const bcj_logical *node) {
    if (node->kind == BCJ_NODE_AGGREGATE) return !node->aggregate.keys.n && !node->aggregate.sets.n;
    if (node->kind == BCJ_NODE_SHARED) return has_one_row_at_most(node->shared.subplan->root);
    if (node->kind == BCJ_NODE_LIMIT && node->order.limit <= 1) return true;
    bool adds_no_row = node->kind == BCJ_NODE_LIMIT || node->kind == BCJ_NODE_FILTER || node->kind == BCJ_NODE_PROJECT;
    return adds_no_row && has_one_row_at_most(node->children[0]);
}

/* A comparison with a scalar subquery is an inner join with its one row, whose value then skips folders and pages as
 * any key or range does. A subquery that could give more rows is checked for that on its own. */
static void join_with_subquery(bcj_planner *p, bcj_logical *node, bcj_exprs conditions) {
    if (!has_one_row_at_most(node->children[1])) {
        node->children[1] = bcj_join_new(p, BCJ_JOIN_SINGLE, bcj_one_row(p), node->children[1], (bcj_exprs){0});
        node->children[1]->is_subquery = true;
    }
    node->join.type = BCJ_JOIN_INNER;
    node->join.residual = conditions;
}

/* A filter on a mark makes the join a semi or an anti join, and the mark a constant. NULL if there is none. */
static bcj_logical *resolve_mark(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts) {
    for (uint32_t i = 0; i < conjuncts.n; i++) {
        bool is_negated = conjuncts.items[i]->op == BCJ_OP_NOT;
        const bcj_expr *mark = is_negated ? conjuncts.items[i]->args[0] : conjuncts.items[i];
        if (mark->kind != BCJ_EXPR_SLOT || mark->slot != node->join.mark) continue;
        node->join.type = is_negated ? BCJ_JOIN_ANTI : BCJ_JOIN_SEMI;
        node->join.null_aware &= is_negated;
        bcj_logical *project = bcj_logical_new(p, BCJ_NODE_PROJECT, node);
        BCJ_PUSH(p->arena, project->project.slots, mark->slot);
        BCJ_PUSH(p->arena, project->project.exprs, bcj_constant(p, BCJ_BOOLEAN, !is_negated));
        return project;
    }
    return NULL;
}

bcj_logical *bcj_push_into_join(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts,
                                const bcj_applied_later *later) {
    bcj_join *join = &node->join;
    bcj_logical *resolved = join->type == BCJ_JOIN_MARK ? resolve_mark(p, node, conjuncts) : NULL;
    if (resolved) return bcj_push(p, resolved, conjuncts, later);
    distribution d = {.p = p, .join = join, .first_tag = bcj_tag_children(p, node)};
    simplify_outer_join(p, join, &(bcj_applied_later){conjuncts, later}, d.first_tag);
    bcj_exprs condition = join->residual;
    if (bcj_is_inner_join(node)) bcj_add_exprs(p, &condition, conjuncts);
    distribute_condition(&d, condition);
    if (!bcj_is_inner_join(node)) distribute_filter(&d, conjuncts);
    if (d.compared.n) join_with_subquery(p, node, d.compared);
    for (int side = 0; side < 2; side++)
        if (condition_can_filter(join->type, side))
            bcj_derive_across_keys(p, join->residual, d.below[!side], &d.below[side], d.first_tag + side);

    bcj_applied_later kept = {d.kept, later};
    for (int side = 0; side < 2; side++) {
        bcj_applied_later all = {condition_can_filter(join->type, side) ? join->residual : (bcj_exprs){0},
                                 bcj_join_keeps(join->type, !side) ? NULL : &kept};
        node->children[side] = bcj_push_unordered(p, node->children[side], d.below[side], &all);
    }
    return bcj_stop_at(p, node, d.kept);
}
