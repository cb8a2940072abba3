/* Builds the nodes of a GROUP BY. With DISTINCT there are two aggregates, of which the lower also groups by the
 * distinct arguments; if calls differ in those, it has a grouping set for each. */
#include "expr/doubt.h"
#include "plan/bind/bind.h"

#define MAX_KEYS 4096

static const bcj_span nowhere = {0, 0};

uint32_t bcj_grouping_add_key(bcj_planner *p, bcj_grouping *grouping, const bcj_term *term, const bcj_expr *key) {
    uint32_t at = bcj_find_equivalent(grouping->keys, key);
    if (at < grouping->keys.n) return at;
    if (at == MAX_KEYS) bcj_refuse(p, key->span, "GROUP BY has more than %d keys", MAX_KEYS);
    BCJ_PUSH(p->arena, grouping->keys, key);
    BCJ_PUSH(p->arena, grouping->key_terms, term);
    return at;
}

const bcj_expr *bcj_written_key(bcj_planner *p, const bcj_grouping *grouping, const bcj_term *term,
                                bool is_whole_item) {
    if (!grouping || p->failed) return NULL;
    bcj_count_search(p, grouping->keys.n);
    for (uint32_t i = 0; i < grouping->keys.n; i++) {
        const bcj_expr *key = grouping->keys.items[i];
        /* A constant stays one, except where a grouping set makes it NULL. */
        bool counts = key->kind == BCJ_EXPR_LITERAL ? is_whole_item && grouping->sets.n : !key->is_volatile;
        if (counts && bcj_term_equal(grouping->key_terms.items[i], term)) return grouping->key_slots.items[i];
    }
    return NULL;
}

static void start_sets(bcj_planner *p, bcj_grouping *grouping) {
    bcj_aggregation *aggregate = &grouping->node->aggregate;
    uint32_t n_keys = grouping->keys.n;
    bool *has_keys = BCJ_ARENA_NEW(p->arena, bool, (size_t)grouping->sets.n *n_keys);
    for (size_t i = 0; i < (size_t)grouping->sets.n * n_keys; i++)
        has_keys[i] = grouping->sets.items[i / n_keys] >> i % n_keys & 1;
    grouping->set_number = bcj_slot_new(p, "set", bcj_type_of(BCJ_INT));
    aggregate->sets = (bcj_key_sets){grouping->sets.n, n_keys, has_keys, grouping->set_number->slot};
    /* No keys would mean one row, even of no input. */
    if (!n_keys) bcj_group_key_add(p, grouping->node, bcj_constant(p, BCJ_BOOLEAN, true));
}

void bcj_grouping_start(bcj_planner *p, bcj_grouping *grouping) {
    for (uint32_t i = 0; i < grouping->keys.n; i++)
        BCJ_PUSH(p->arena, grouping->key_slots, bcj_group_key_add(p, grouping->node, grouping->keys.items[i]));
    if (grouping->sets.n && !p->failed) start_sets(p, grouping);
}

typedef struct {
    bcj_planner *p;
    bcj_exprs from, to;
} matching;

static const bcj_expr *match(void *context, const bcj_expr *expr) {
    const matching *m = context;
    if (expr->kind == BCJ_EXPR_LITERAL) return expr;
    uint32_t at = bcj_find_equivalent(m->from, expr);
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
        bcj_error_hint(BCJ_REFUSE(p, grouping->keys.n ? "MISSING_AGGREGATION" : "MISSING_GROUP_BY", span,
                                  "the column \"%s\" is neither in GROUP BY nor in an aggregate", loose->name),
                       "Add it to GROUP BY, or write any_value(%s).", loose->name);
    return expr;
}

const bcj_expr *bcj_computed_once(bcj_planner *p, bcj_logical **input, const bcj_expr *value) {
    if (!value->is_volatile) return value;
    *input = bcj_logical_new(p, BCJ_NODE_PROJECT, *input);
    return bcj_project_add(p, *input, "value", value);
}

const bcj_expr *bcj_grouping_request(bcj_planner *p, bcj_grouping *grouping, bcj_pending_aggregate pending,
                                     bcj_type type) {
    bcj_count_search(p, grouping->aggregates.n);
    for (uint32_t i = 0; i < grouping->aggregates.n; i++) {
        const bcj_pending_aggregate *known = &grouping->aggregates.items[i];
        if (known->distinct_list == pending.distinct_list && bcj_aggregate_equal(&known->function, &pending.function))
            return bcj_slot_expr(p, known->function.slot);
    }
    const bcj_expr *slot = bcj_slot_new(p, bcj_aggregate_name(pending.function.kind), type);
    pending.function.slot = slot->slot;
    BCJ_PUSH(p->arena, grouping->aggregates, pending);
    return slot;
}

uint32_t bcj_grouping_make_distinct(bcj_planner *p, bcj_grouping *grouping, const bcj_expr **values, uint32_t n) {
    bcj_count_search(p, grouping->distinct_values.n + grouping->distinct_lists.n);
    bcj_exprs list = {0};
    for (uint32_t i = 0; i < n; i++) {
        uint32_t at = bcj_find_expr(grouping->distinct_values, values[i]);
        if (at == MAX_KEYS) bcj_refuse(p, values[i]->span, "a query has more than %d DISTINCT arguments", MAX_KEYS);
        if (at == grouping->distinct_values.n) {
            const char *name = values[i]->kind == BCJ_EXPR_SLOT ? values[i]->name : "key";
            bcj_planner_check(p, bcj_doubt_check(values[i]->type, BCJ_USE_KEY, values[i]->span, bcj_planner_error(p)));
            BCJ_PUSH(p->arena, grouping->distinct_values, values[i]);
            BCJ_PUSH(p->arena, grouping->distinct_slots, bcj_slot_new(p, name, values[i]->type));
        }
        values[i] = grouping->distinct_slots.items[at];
        BCJ_PUSH(p->arena, list, values[i]);
    }
    for (uint32_t i = 0; i < grouping->distinct_lists.n; i++)
        if (bcj_exprs_equal(grouping->distinct_lists.items[i], list)) return i + 1;
    BCJ_PUSH(p->arena, grouping->distinct_lists, list);
    return grouping->distinct_lists.n;
}

const bcj_expr *bcj_grouping_frequency(bcj_planner *p, bcj_grouping *grouping) {
    if (!grouping->frequency) grouping->frequency = bcj_slot_new(p, "frequency", bcj_type_of(BCJ_BIGINT));
    return grouping->frequency;
}

const bcj_expr *bcj_grouping_position(bcj_planner *p, bcj_grouping *grouping) {
    if (!grouping->position) grouping->position = bcj_slot_new(p, "position", bcj_type_of(BCJ_BIGINT));
    return grouping->position;
}

/* Each of the query's sets becomes `n_kinds` sets of the lower aggregate: one with each list of distinct arguments, and
 * maybe a last one with none, for the other aggregates. */
typedef struct {
    bcj_logical *lower, *upper;
    uint32_t n_kinds;
    const bcj_expr *kind; /* of a row of the lower aggregate; NULL if there is only one */
} two_levels;

static void add_lower_sets(bcj_planner *p, const bcj_grouping *grouping, two_levels *levels) {
    bcj_aggregation *upper = &levels->upper->aggregate, *lower = &levels->lower->aggregate;
    uint32_t n_sets = BCJ_MAX(upper->sets.n, 1) * levels->n_kinds, n_keys = lower->keys.n, n_own = upper->keys.n;
    if (!bcj_planner_spend(p, (uint64_t)n_sets * n_keys / 8, nowhere)) return;
    bool *has_keys = BCJ_ARENA_NEW(p->arena, bool, (size_t)n_sets *n_keys);
    for (uint32_t set = 0; set < n_sets; set++) {
        bool *flags = has_keys + (size_t)set * n_keys;
        uint32_t kind = set % levels->n_kinds;
        for (uint32_t k = 0; k < n_own; k++) flags[k] = bcj_set_has_key(&upper->sets, set / levels->n_kinds, k);
        bcj_exprs list = kind < grouping->distinct_lists.n ? grouping->distinct_lists.items[kind] : (bcj_exprs){0};
        for (uint32_t i = 0; i < list.n; i++)
            flags[n_own + bcj_find_expr(grouping->distinct_slots, list.items[i])] = true;
    }
    const bcj_expr *number = bcj_slot_new(p, "set", bcj_type_of(BCJ_INT));
    const bcj_expr *n_kinds = bcj_constant(p, BCJ_INT, levels->n_kinds);
    lower->sets = (bcj_key_sets){n_sets, n_keys, has_keys, number->slot};
    if (levels->n_kinds > 1) levels->kind = upper->sets.n ? BCJ_CALL(p, nowhere, "%", number, n_kinds) : number;
    if (!upper->sets.n) return;
    BCJ_PUSH(p->arena, upper->key_slots, upper->sets.slot);
    BCJ_PUSH(p->arena, upper->keys, bcj_cast(p, nowhere, BCJ_CALL(p, nowhere, "div", number, n_kinds), number->type));
    upper->sets = (bcj_key_sets){0};
}

static void add_lower_level(bcj_planner *p, const bcj_grouping *grouping, two_levels *levels) {
    bcj_logical *upper = levels->upper, *lower = bcj_logical_new(p, BCJ_NODE_AGGREGATE, upper->children[0]);
    upper->children[0] = levels->lower = lower;
    bcj_exprs keys = {0};
    for (uint32_t i = 0; i < upper->aggregate.keys.n; i++)
        BCJ_PUSH(p->arena, keys, bcj_group_key_add(p, lower, upper->aggregate.keys.items[i]));
    upper->aggregate.keys = keys;
    bcj_add_exprs(p, &lower->aggregate.keys, grouping->distinct_values);
    for (uint32_t i = 0; i < grouping->distinct_slots.n; i++)
        BCJ_PUSH(p->arena, lower->aggregate.key_slots, grouping->distinct_slots.items[i]->slot);
    if (grouping->frequency)
        bcj_aggregate_place(p, lower, (bcj_aggregate){BCJ_AGGREGATE_COUNT, .slot = grouping->frequency->slot});
    if (levels->n_kinds > 1 || upper->aggregate.sets.n) add_lower_sets(p, grouping, levels);
}

static const bcj_expr *only_of_kind(bcj_planner *p, const two_levels *levels, uint32_t kind, const bcj_expr *value) {
    if (!levels->kind || !value) return value;
    return BCJ_CALL(p, nowhere, "case", BCJ_CALL(p, nowhere, "=", levels->kind, bcj_constant(p, BCJ_INT, kind)), value);
}

static void place_in_two_steps(bcj_planner *p, const two_levels *levels, bcj_aggregate function) {
    const bcj_expr *partial = bcj_aggregate_add(p, levels->lower, function, bcj_slot_expr(p, function.slot)->type);
    partial = only_of_kind(p, levels, levels->n_kinds - 1, partial);
    bcj_aggregate total = {levels->kind ? BCJ_AGGREGATE_ANY : function.kind, partial, .slot = function.slot,
                           .overflow = function.overflow};
    if (function.kind == BCJ_AGGREGATE_COUNT)
        total = (bcj_aggregate){function.kind, .by = partial, .slot = function.slot};
    bcj_aggregate_place(p, levels->upper, total);
}

/* The other aggregates need no set of their own if they can be put together from the parts that one list makes. */
static uint32_t count_kinds(const bcj_grouping *grouping) {
    bool has_plain = false, all_decompose = true;
    for (uint32_t i = 0; i < grouping->aggregates.n; i++) {
        const bcj_pending_aggregate *pending = &grouping->aggregates.items[i];
        bcj_aggregate_kind total;
        has_plain |= !pending->distinct_list;
        all_decompose &= pending->distinct_list || bcj_aggregate_decomposes(&pending->function, &total);
    }
    return grouping->distinct_lists.n == 1 && all_decompose ? 1 : grouping->distinct_lists.n + has_plain;
}

void bcj_grouping_finish(bcj_planner *p, bcj_grouping *grouping) {
    bcj_logical *node = grouping->node;
    if (p->failed) return;
    /* Last, so that no subquery's join comes between: lists rely on one thread meeting each run of positions. */
    if (grouping->position) {
        node->children[0] = bcj_logical_new(p, BCJ_NODE_NUMBER, node->children[0]);
        node->children[0]->number = grouping->position->slot;
    }
    two_levels levels = {.upper = node, .n_kinds = count_kinds(grouping)};
    if (grouping->distinct_lists.n) add_lower_level(p, grouping, &levels);
    for (uint32_t i = 0; i < grouping->aggregates.n; i++) {
        bcj_pending_aggregate pending = grouping->aggregates.items[i];
        bcj_aggregate *function = &pending.function;
        if (levels.lower && !pending.distinct_list) {
            place_in_two_steps(p, &levels, *function);
            continue;
        }
        function->argument = only_of_kind(p, &levels, pending.distinct_list - 1, function->argument);
        function->by = only_of_kind(p, &levels, pending.distinct_list - 1, function->by);
        bcj_aggregate_place(p, node, *function);
    }
}
