/* Building, walking and copying the plan's nodes. */
#include "plan/planner.h"

const char *bcj_join_type_name(bcj_join_type type) {
    static const char *const names[] = {"Inner",    "LeftOuter", "RightOuter",    "FullOuter",
                                        "LeftSemi", "LeftAnti",  "ExistenceJoin", "LeftSingle"};
    return names[type];
}

bool bcj_join_keeps(bcj_join_type type, int side) {
    if (type == BCJ_JOIN_INNER || type == BCJ_JOIN_FULL) return type == BCJ_JOIN_FULL;
    return side == (type == BCJ_JOIN_RIGHT);
}

void bcj_node_add_child(bcj_planner *p, bcj_node *node, bcj_node *child) {
    node->children = bcj_array_append(p->arena, node->children, node->n_children++, &child, sizeof(void *));
}

bcj_node *bcj_node_new(bcj_planner *p, bcj_node_kind kind, bcj_node *child) {
    bcj_operator *op = BCJ_ARENA_NEW(p->arena, bcj_operator, 1);
    op->node.kind = kind;
    op->node.measured_rows = &op->measured_rows;
    if (child) bcj_node_add_child(p, &op->node, child);
    p->n_parts += 8;
    return &op->node;
}

bcj_node *bcj_one_row(bcj_planner *p) {
    bcj_node *node = bcj_node_new(p, BCJ_NODE_VALUES, NULL);
    node->values.n_rows = 1;
    return node;
}

bcj_node *bcj_join_new(bcj_planner *p, bcj_join_type type, bcj_node *left, bcj_node *right, bcj_exprs conjuncts) {
    bcj_node *node = bcj_node_new(p, BCJ_NODE_JOIN, left);
    bcj_node_add_child(p, node, right);
    node->join.type = type;
    for (uint32_t i = 0; i < conjuncts.n; i++) bcj_add_conjuncts(p, &node->join.residual, conjuncts.items[i]);
    p->n_joins++;
    return node;
}

bcj_node *bcj_filter_over(bcj_planner *p, bcj_node *child, bcj_exprs conjuncts) {
    bcj_exprs all = child->kind == BCJ_NODE_FILTER ? child->filter : (bcj_exprs){0};
    for (uint32_t i = 0; i < conjuncts.n; i++) bcj_add_conjuncts(p, &all, conjuncts.items[i]);
    if (!all.n) return child;
    bcj_node *node = child->kind == BCJ_NODE_FILTER ? child : bcj_node_new(p, BCJ_NODE_FILTER, child);
    node->filter = all;
    return node;
}

bcj_node *bcj_limit_over(bcj_planner *p, bcj_node *child, uint64_t offset, uint64_t limit) {
    bcj_node *node = bcj_node_new(p, BCJ_NODE_LIMIT, child);
    node->order.offset = offset;
    node->order.limit = limit;
    return node;
}

const bcj_expr *bcj_project_add(bcj_planner *p, bcj_node *project, const char *name, const bcj_expr *value) {
    if (value->kind == BCJ_EXPR_SLOT) return value;
    const bcj_expr *slot = bcj_slot_new(p, name, value->type);
    BCJ_PUSH(p->arena, project->project.slots, slot->slot);
    BCJ_PUSH(p->arena, project->project.exprs, value);
    return slot;
}

const bcj_expr *bcj_group_key_add(bcj_planner *p, bcj_node *aggregate, const bcj_expr *key) {
    uint32_t at = bcj_find_expr(aggregate->aggregate.keys, key);
    if (at == aggregate->aggregate.keys.n) {
        const bcj_expr *slot = bcj_slot_new(p, key->kind == BCJ_EXPR_SLOT ? key->name : "key", key->type);
        BCJ_PUSH(p->arena, aggregate->aggregate.key_slots, slot->slot);
        BCJ_PUSH(p->arena, aggregate->aggregate.keys, key);
    }
    return bcj_slot_expr(p, aggregate->aggregate.key_slots.items[at]);
}

void bcj_aggregate_place(bcj_planner *p, bcj_node *node, bcj_aggregate function) {
    node->aggregate.aggregates = bcj_array_append(p->arena, node->aggregate.aggregates, node->aggregate.n_aggregates++,
                                                  &function, sizeof function);
}

const bcj_expr *bcj_aggregate_add(bcj_planner *p, bcj_node *aggregate, bcj_aggregate function, bcj_type type) {
    const bcj_expr *slot = bcj_slot_new(p, bcj_aggregate_name(function.kind), type);
    function.slot = slot->slot;
    bcj_aggregate_place(p, aggregate, function);
    return slot;
}

const char *bcj_aggregate_name(bcj_aggregate_kind kind) {
    static const char *const names[] = {"count", "sum", "min", "max", "any_value", "min_by", "max_by", "squares"};
    return names[kind];
}

bool bcj_join_has_key(bcj_planner *p, const bcj_node *node) {
    uint32_t first = bcj_tag_children(p, node);
    bcj_exprs conjuncts = node->join.residual;
    for (uint32_t i = 0; i < conjuncts.n; i++)
        if (bcj_is_equality(conjuncts.items[i]) && bcj_compares_sides(p, conjuncts.items[i], first)) return true;
    return node->join.keys.n > 0;
}

typedef struct {
    bcj_arena *arena;
    bcj_mapper map;
    void *context;
} mapping;

/* Arrays are copied before they change, so that a clone can start as a shallow copy. */
static void *own(mapping m, const void *items, size_t n, size_t width) {
    return bcj_array_copy(m.arena, items, n, width);
}

static void map_one(mapping m, const bcj_expr **expr) {
    if (*expr) *expr = m.map(m.context, *expr);
}

static void map_list(mapping m, bcj_exprs *list) {
    const bcj_expr **items = (const bcj_expr **)own(m, list->items, list->n, sizeof(void *));
    for (uint32_t i = 0; i < list->n; i++) map_one(m, &items[i]);
    list->items = items;
}

static void map_keys(mapping m, bcj_join_keys *keys) {
    bcj_join_key *items = own(m, keys->items, keys->n, sizeof *items);
    for (uint32_t i = 0; i < keys->n; i++) {
        map_one(m, &items[i].left);
        map_one(m, &items[i].right);
    }
    keys->items = items;
}

static void map_join(mapping m, bcj_join *join) {
    map_keys(m, &join->keys);
    map_list(m, &join->residual);
    bcj_join_keys *alternatives = own(m, join->alternatives, join->n_alternatives, sizeof *alternatives);
    for (uint32_t i = 0; i < join->n_alternatives; i++) map_keys(m, &alternatives[i]);
    join->alternatives = alternatives;
    map_one(m, &join->interval.build_low);
    map_one(m, &join->interval.probe_high);
    map_one(m, &join->interval.build_high);
    map_one(m, &join->interval.probe_low);
}

static void map_aggregate(mapping m, bcj_node *node) {
    map_list(m, &node->aggregate.keys);
    bcj_aggregate *functions = own(m, node->aggregate.aggregates, node->aggregate.n_aggregates, sizeof *functions);
    for (uint32_t i = 0; i < node->aggregate.n_aggregates; i++) {
        map_one(m, &functions[i].argument);
        map_one(m, &functions[i].by);
    }
    node->aggregate.aggregates = functions;
}

static void map_sort(mapping m, bcj_node *node) {
    bcj_sort_key *keys = own(m, node->order.keys, node->order.n_keys, sizeof *keys);
    for (uint32_t i = 0; i < node->order.n_keys; i++) map_one(m, &keys[i].expr);
    node->order.keys = keys;
}

void bcj_map_node(bcj_planner *p, bcj_node *node, bcj_mapper map, void *context) {
    mapping m = {p->arena, map, context};
    switch (node->kind) {
    case BCJ_NODE_FILTER: map_list(m, &node->filter); break;
    case BCJ_NODE_PROJECT: map_list(m, &node->project.exprs); break;
    case BCJ_NODE_JOIN: map_join(m, &node->join); break;
    case BCJ_NODE_AGGREGATE: map_aggregate(m, node); break;
    case BCJ_NODE_SORT: map_sort(m, node); break;
    default: break;
    }
}

bcj_slots bcj_replaced_slots(bcj_planner *p, bcj_slots slots) {
    bcj_slots result = {0};
    for (uint32_t i = 0; i < slots.n; i++)
        BCJ_PUSH(p->arena, result, bcj_replaced(p, bcj_slot_expr(p, slots.items[i]))->slot);
    return result;
}

void bcj_replace_in_node(bcj_planner *p, bcj_node *node) {
    bcj_map_node(p, node, bcj_replaced, p);
    if (node->kind != BCJ_NODE_UNION) return;
    bcj_slots *inputs = BCJ_ARENA_NEW(p->arena, bcj_slots, node->n_children);
    for (uint32_t i = 0; i < node->n_children; i++) inputs[i] = bcj_replaced_slots(p, node->union_inputs[i]);
    node->union_inputs = inputs;
}

static void renew_slot(bcj_planner *p, bcj_slot *slot) {
    const bcj_expr *old = bcj_slot_expr(p, *slot), *fresh = bcj_slot_new(p, old->name, old->type);
    bcj_replace(p, *slot, fresh);
    *slot = fresh->slot;
}

static void renew_slots(bcj_planner *p, bcj_slots *slots) {
    bcj_slot *items = bcj_array_copy(p->arena, slots->items, slots->n, sizeof *items);
    for (uint32_t i = 0; i < slots->n; i++) renew_slot(p, &items[i]);
    slots->items = items;
}

bcj_node *bcj_node_clone(bcj_planner *p, const bcj_node *node) {
    bcj_node *copy = bcj_node_new(p, node->kind, NULL);
    *copy = *node;
    copy->measured_rows = &bcj_operator_of(copy)->measured_rows;
    bcj_operator_of(copy)->name = bcj_operator_of(node)->name;
    bcj_operator_of(copy)->is_expand = bcj_operator_of(node)->is_expand;
    p->n_joins += node->kind == BCJ_NODE_JOIN;
    copy->n_children = 0;
    for (uint32_t i = 0; i < node->n_children; i++) bcj_node_add_child(p, copy, bcj_node_clone(p, node->children[i]));
    bcj_replace_in_node(p, copy);

    renew_slots(p, &copy->outputs);
    if (copy->kind == BCJ_NODE_PROJECT) renew_slots(p, &copy->project.slots);
    if (copy->kind == BCJ_NODE_JOIN && copy->join.type == BCJ_JOIN_MARK) renew_slot(p, &copy->join.mark);
    if (copy->kind == BCJ_NODE_AGGREGATE) {
        renew_slots(p, &copy->aggregate.key_slots);
        bcj_aggregate *functions = (bcj_aggregate *)copy->aggregate.aggregates;
        for (uint32_t i = 0; i < copy->aggregate.n_aggregates; i++) renew_slot(p, &functions[i].slot);
    }
    return copy;
}
