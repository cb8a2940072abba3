/* Takes out of a GROUP BY the keys that its other keys decide, so that they are neither hashed nor compared: values
 * computed from them, equal to them, or aggregated by them. That a file's key is unique shows only as the query runs,
 * where the aggregate finds it out for itself. */
#include "plan/planner.h"

#define MAX_KEYS 64

typedef struct {
    bcj_planner *p;
    uint32_t tag; /* of the slots that are decided */
    bool has_grown;
} closure;

static bool is_decided(const closure *c, const bcj_expr *expr) {
    return !expr->is_volatile && bcj_tags_of(c->p, expr, c->tag) <= 1;
}

static void decide(closure *c, bcj_slot slot) {
    c->has_grown |= c->p->slots.items[slot].tag != c->tag;
    c->p->slots.items[slot].tag = c->tag;
}

/* Equal reals may still differ, in the sign of zero. */
static void decide_equal(closure *c, const bcj_expr *known, const bcj_expr *other) {
    if (other->kind == BCJ_EXPR_SLOT && !bcj_type_is_real(other->type) && is_decided(c, known)) decide(c, other->slot);
}

static void spread_over_aggregate(closure *c, const bcj_aggregation *aggregate) {
    for (uint32_t i = 0; i < aggregate->key_slots.n; i++)
        if (!is_decided(c, bcj_slot_expr(c->p, aggregate->key_slots.items[i]))) return;
    for (uint32_t i = 0; i < aggregate->n_aggregates && !aggregate->sets.n; i++)
        decide(c, aggregate->aggregates[i].slot);
}

/* A side that may be padded is left out: its NULLs are no values of its own. */
static void spread(closure *c, const bcj_logical *node) {
    if (node->kind == BCJ_NODE_AGGREGATE) spread_over_aggregate(c, &node->aggregate);
    for (uint32_t i = 0; node->kind == BCJ_NODE_PROJECT && i < node->project.slots.n; i++) {
        const bcj_expr *value = node->project.exprs.items[i];
        if (is_decided(c, value)) decide(c, node->project.slots.items[i]);
        decide_equal(c, bcj_slot_expr(c->p, node->project.slots.items[i]), value);
    }
    for (uint32_t i = 0; bcj_is_inner_join(node) && i < node->join.residual.n; i++) {
        const bcj_expr *condition = node->join.residual.items[i];
        if (!bcj_is_equality(condition) || !bcj_type_equal(condition->args[0]->type, condition->args[1]->type))
            continue;
        decide_equal(c, condition->args[0], condition->args[1]);
        decide_equal(c, condition->args[1], condition->args[0]);
    }
    for (uint32_t i = 0; i < bcj_n_visible_children(node); i++)
        if (node->kind != BCJ_NODE_JOIN || !bcj_join_keeps(node->join.type, !i)) spread(c, node->children[i]);
}

static bool follows_from_the_others(bcj_planner *p, const bcj_logical *node, uint32_t key) {
    bcj_exprs keys = node->aggregate.keys;
    closure c = {p, ++p->last_tag, true};
    for (uint32_t i = 0; i < keys.n; i++)
        if (i != key && keys.items[i]->kind == BCJ_EXPR_SLOT && !bcj_type_is_real(keys.items[i]->type) &&
            !bcj_type_is_nested(keys.items[i]->type))
            decide(&c, keys.items[i]->slot);
    while (c.has_grown && !is_decided(&c, keys.items[key])) {
        c.has_grown = false;
        spread(&c, node->children[0]);
    }
    return is_decided(&c, keys.items[key]);
}

static void *without_item(bcj_planner *p, const void *items, uint32_t n, size_t width, uint32_t at) {
    uint8_t *copy = bcj_array_copy(p->arena, items, n, width);
    memmove(copy + at * width, copy + (at + 1) * width, (n - at - 1) * width);
    return copy;
}

/* Grouping would make 0.0 of -0.0, so keys that may hold a real stay. */
static void drop_keys(bcj_planner *p, bcj_logical *node) {
    bcj_aggregation *aggregate = &node->aggregate;
    for (uint32_t k = aggregate->keys.n; k-- > 0 && aggregate->keys.n > 1;) {
        const bcj_expr *key = aggregate->keys.items[k];
        if (bcj_type_is_real(key->type) || bcj_type_is_nested(key->type) || !follows_from_the_others(p, node, k))
            continue;
        bcj_aggregate_place(
            p, node,
            (bcj_aggregate){.kind = BCJ_AGGREGATE_ANY_ROW, .argument = key, .slot = aggregate->key_slots.items[k]});
        uint32_t n = aggregate->keys.n;
        aggregate->keys = (bcj_exprs){n - 1, without_item(p, aggregate->keys.items, n, sizeof(void *), k)};
        aggregate->key_slots = (bcj_slots){n - 1, without_item(p, aggregate->key_slots.items, n, sizeof(bcj_slot), k)};
    }
}

static void drop_keys_under(bcj_planner *p, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) drop_keys_under(p, node->children[i]);
    if (node->kind == BCJ_NODE_AGGREGATE && !node->aggregate.sets.n && node->aggregate.keys.n <= MAX_KEYS)
        drop_keys(p, node);
}

void bcj_drop_dependent_keys(bcj_planner *p, bcj_subplan *subplan) {
    if (bcj_planner_may_use(p, BCJ_FAST_DEPENDENT_KEYS)) drop_keys_under(p, subplan->root);
}
