/* Builds the nodes of a GROUP BY. Grouping sets and several DISTINCT aggregates both repeat each row, with a number
 * that says what the copy is for. */
#include "plan/bind/bind.h"

#define MAX_KEYS 4096

static const bcj_span nowhere = {0, 0};

/* Repeats each row of *input with the numbers in [first, end), and returns the slot that holds them. */
static const bcj_expr *expand(bcj_planner *p, bcj_logical **input, uint32_t first, uint32_t end) {
    const bcj_expr *number = bcj_slot_new(p, "copy", bcj_type_of(BCJ_BIGINT));
    bcj_logical *range = bcj_logical_new(p, BCJ_NODE_RANGE, NULL);
    range->range.start = first;
    range->range.step = 1;
    range->range.n_rows = end - first;
    BCJ_PUSH(p->arena, range->outputs, number->slot);
    *input = bcj_join_new(p, BCJ_JOIN_INNER, *input, range, (bcj_exprs){0});
    (*input)->is_expand = true;
    return number;
}

uint32_t bcj_grouping_add_key(bcj_planner *p, bcj_grouping *grouping, const bcj_expr *key) {
    uint32_t at = bcj_find_expr(grouping->keys, key);
    if (at < grouping->keys.n) return at;
    if (at == MAX_KEYS) bcj_refuse(p, key->span, "GROUP BY has more than %d keys", MAX_KEYS);
    BCJ_PUSH(p->arena, grouping->keys, key);
    return at;
}

static const bcj_expr *only_in_its_sets(bcj_planner *p, const bcj_grouping *grouping, uint32_t key,
                                        const bcj_expr *number) {
    bcj_exprs test = {0};
    BCJ_PUSH(p->arena, test, number);
    for (uint32_t set = 0; set < grouping->sets.n; set++)
        if (grouping->sets.items[set] >> key & 1) BCJ_PUSH(p->arena, test, bcj_constant(p, BCJ_BIGINT, set));
    const bcj_expr *value = grouping->keys.items[key];
    if (test.n == 1) return bcj_null(p, value->type);
    if (test.n > grouping->sets.n) return value;
    return BCJ_CALL(p, nowhere, "case", bcj_call_list(p, nowhere, "in", test), value);
}

void bcj_grouping_start(bcj_planner *p, bcj_grouping *grouping) {
    bcj_logical *node = grouping->node;
    const bcj_expr *number = grouping->sets.n ? expand(p, &node->children[0], 0, grouping->sets.n) : NULL;
    for (uint32_t i = 0; i < grouping->keys.n; i++) {
        const bcj_expr *key = number ? only_in_its_sets(p, grouping, i, number) : grouping->keys.items[i];
        BCJ_PUSH(p->arena, grouping->key_slots, bcj_group_key_add(p, node, key));
    }
    if (number) grouping->set_number = bcj_group_key_add(p, node, number);
}

typedef struct {
    bcj_planner *p;
    bcj_exprs from, to;
} matching;

static const bcj_expr *match(void *context, const bcj_expr *expr) {
    const matching *m = context;
    if (expr->kind == BCJ_EXPR_LITERAL) return expr;
    uint32_t at = bcj_find_expr(m->from, expr);
    return at < m->from.n ? m->to.items[at] : bcj_map_args(m->p, expr, match, context);
}

const bcj_expr *bcj_match_parts(bcj_planner *p, const bcj_expr *expr, bcj_exprs from, bcj_exprs to) {
    return match(&(matching){p, from, to}, expr);
}

const bcj_expr *bcj_grouped(bcj_planner *p, const bcj_grouping *grouping, const bcj_expr *expr, bcj_span span) {
    if (!grouping || p->failed) return expr;
    bcj_count_search(p, grouping->keys.n);
    expr = bcj_match_parts(p, expr, grouping->keys, grouping->key_slots);
    const bcj_expr *loose = bcj_find_slot(expr, grouping->first_input, grouping->end_input);
    if (loose)
        bcj_error_hint(bcj_refuse(p, span, "the column \"%s\" is neither in GROUP BY nor in an aggregate", loose->name),
                       "Add it to GROUP BY, or write any_value(%s).", loose->name);
    return expr;
}

/* With DISTINCT there are two aggregates: the lower one groups by the distinct arguments too. */
typedef struct {
    bcj_logical *lower, *upper;
    const bcj_expr *number, *number_key; /* of the row's copy, below and above `lower`; NULL if rows are not copied */
    struct {
        uint32_t n;
        bcj_exprs *items;
    } lists; /* of distinct arguments; copy i + 1 is for list i, and copy 0 for the other aggregates */
} two_levels;

static uint32_t find_list(const two_levels *levels, bcj_exprs arguments) {
    uint32_t at = 0;
    while (at < levels->lists.n && !bcj_exprs_equal(levels->lists.items[at], arguments)) at++;
    return at;
}

static const bcj_expr *only_in_copy(bcj_planner *p, const bcj_expr *number, uint32_t copy, const bcj_expr *value) {
    if (!number) return value;
    return BCJ_CALL(p, nowhere, "case", BCJ_CALL(p, nowhere, "=", number, bcj_constant(p, BCJ_BIGINT, copy)), value);
}

static void place_distinct(bcj_planner *p, const two_levels *levels, bcj_pending_aggregate pending) {
    uint32_t copy = find_list(levels, pending.distinct) + 1;
    bcj_exprs keys = {0};
    for (uint32_t i = 0; i < pending.distinct.n; i++) {
        const bcj_expr *key = only_in_copy(p, levels->number, copy, pending.distinct.items[i]);
        BCJ_PUSH(p->arena, keys, bcj_group_key_add(p, levels->lower, key));
    }
    pending.function.argument = bcj_unless_any_null(p, nowhere, keys);
    bcj_aggregate_place(p, levels->upper, pending.function);
}

static void place_in_two_steps(bcj_planner *p, const two_levels *levels, bcj_aggregate function) {
    const bcj_expr *partial = bcj_aggregate_add(p, levels->lower, function, bcj_slot_expr(p, function.slot)->type);
    bcj_aggregate total = {function.kind, only_in_copy(p, levels->number_key, 0, partial), .slot = function.slot};
    if (levels->number) {
        total.kind = BCJ_AGGREGATE_ANY;
    } else if (function.kind == BCJ_AGGREGATE_COUNT) {
        total.kind = BCJ_AGGREGATE_SUM;
    } else if (function.by) {
        bcj_aggregate_kind best = function.kind == BCJ_AGGREGATE_MIN_BY ? BCJ_AGGREGATE_MIN : BCJ_AGGREGATE_MAX;
        total.by = bcj_aggregate_add(p, levels->lower, (bcj_aggregate){.kind = best, .argument = function.by},
                                     function.by->type);
    }
    bcj_aggregate_place(p, levels->upper, total);
}

static void add_lower_level(bcj_planner *p, two_levels *levels, bool copies_rows, bool has_plain) {
    bcj_logical *upper = levels->upper, *lower = bcj_logical_new(p, BCJ_NODE_AGGREGATE, upper->children[0]);
    upper->children[0] = levels->lower = lower;
    bcj_exprs keys = {0};
    for (uint32_t i = 0; i < upper->aggregate.keys.n; i++)
        BCJ_PUSH(p->arena, keys, bcj_group_key_add(p, lower, upper->aggregate.keys.items[i]));
    upper->aggregate.keys = keys;
    if (!copies_rows) return;
    levels->number = expand(p, &lower->children[0], !has_plain, levels->lists.n + 1);
    levels->number_key = bcj_group_key_add(p, lower, levels->number);
}

void bcj_grouping_finish(bcj_planner *p, bcj_grouping *grouping) {
    two_levels levels = {.upper = grouping->node};
    bool has_plain = false, has_unmergeable = false;
    for (uint32_t i = 0; i < grouping->aggregates.n; i++) {
        const bcj_pending_aggregate *pending = &grouping->aggregates.items[i];
        has_plain |= !pending->distinct.n;
        has_unmergeable |= !pending->distinct.n && pending->function.kind == BCJ_AGGREGATE_SQUARES;
        if (pending->distinct.n && find_list(&levels, pending->distinct) == levels.lists.n)
            BCJ_PUSH(p->arena, levels.lists, pending->distinct);
    }
    if (levels.lists.n) add_lower_level(p, &levels, levels.lists.n > 1 || has_unmergeable, has_plain);
    for (uint32_t i = 0; i < grouping->aggregates.n; i++) {
        bcj_pending_aggregate pending = grouping->aggregates.items[i];
        if (!levels.lower) bcj_aggregate_place(p, levels.upper, pending.function);
        else if (pending.distinct.n) place_distinct(p, &levels, pending);
        else place_in_two_steps(p, &levels, pending.function);
    }
}
