/* What all operators have in common: their table, and the walks that need no more than `visit`. */
#include "plan/planner.h"

const bcj_operator_methods *bcj_methods_of(bcj_node_kind kind) {
    static const bcj_operator_methods *const methods[] = {
        [BCJ_NODE_SCAN] = &bcj_scan_methods,           [BCJ_NODE_DATASET] = &bcj_dataset_methods,
        [BCJ_NODE_VALUES] = &bcj_values_methods,       [BCJ_NODE_RANGE] = &bcj_range_methods,
        [BCJ_NODE_SHARED] = &bcj_shared_methods,       [BCJ_NODE_FILTER] = &bcj_filter_methods,
        [BCJ_NODE_PROJECT] = &bcj_project_methods,     [BCJ_NODE_GENERATE] = &bcj_generate_methods,
        [BCJ_NODE_NUMBER] = &bcj_number_methods,       [BCJ_NODE_JOIN] = &bcj_join_methods,
        [BCJ_NODE_AGGREGATE] = &bcj_aggregate_methods, [BCJ_NODE_SORT] = &bcj_sort_methods,
        [BCJ_NODE_LIMIT] = &bcj_limit_methods,         [BCJ_NODE_UNION] = &bcj_union_methods,
        [BCJ_NODE_WINDOW] = &bcj_window_methods,       [BCJ_NODE_RECURSION] = &bcj_recursion_methods,
        [BCJ_NODE_PREVIOUS] = &bcj_previous_methods,
    };
    assert(kind < BCJ_COUNT(methods) && methods[kind]);
    return methods[kind];
}

void bcj_logical_add_child(bcj_planner *p, bcj_logical *node, bcj_logical *child) {
    node->children = bcj_array_append(p->arena, node->children, node->n_children++, &child, sizeof(void *));
}

bcj_logical *bcj_logical_new(bcj_planner *p, bcj_node_kind kind, bcj_logical *child) {
    bcj_logical *node = BCJ_ARENA_NEW(p->arena, bcj_logical, 1);
    node->kind = kind;
    if (child) bcj_logical_add_child(p, node, child);
    p->n_parts += 8;
    return node;
}

/* Arrays are copied before they change, so that a clone can start as a shallow copy. */
void *bcj_visit_array(bcj_visitor *v, const void *items, size_t n, size_t width) {
    bcj_visit_setting(v, n);
    return v->rewrites ? bcj_array_copy(v->p->arena, items, n, width) : (void *)items;
}

void bcj_visit_setting(bcj_visitor *v, uint64_t word) {
    if (v->setting) v->setting(v, word);
}

void bcj_visit_expr(bcj_visitor *v, const bcj_expr **expr) {
    bcj_visit_setting(v, *expr != NULL);
    if (*expr && v->reads) v->reads(v, expr);
}

void bcj_visit_exprs(bcj_visitor *v, bcj_exprs *exprs) {
    if (!v->reads) return;
    const bcj_expr **items = (const bcj_expr **)bcj_visit_array(v, exprs->items, exprs->n, sizeof(void *));
    for (uint32_t i = 0; i < exprs->n; i++) bcj_visit_expr(v, &items[i]);
    exprs->items = items;
}

void bcj_visit_sort_keys(bcj_visitor *v, const bcj_sort_key **keys, uint32_t n_keys) {
    bcj_sort_key *items = bcj_visit_array(v, *keys, n_keys, sizeof *items);
    for (uint32_t i = 0; i < n_keys; i++) {
        bcj_visit_expr(v, &items[i].expr);
        bcj_visit_setting(v, items[i].descending * 2 + items[i].nulls_first);
    }
    *keys = items;
}

void bcj_visit_read_slots(bcj_visitor *v, bcj_slots *slots) {
    if (!v->reads) return;
    bcj_slot *items = bcj_visit_array(v, slots->items, slots->n, sizeof *items);
    for (uint32_t i = 0; i < slots->n; i++) {
        const bcj_expr *read = bcj_slot_expr(v->p, items[i]);
        bcj_visit_expr(v, &read);
        assert(read->kind == BCJ_EXPR_SLOT);
        if (v->rewrites) items[i] = read->slot;
    }
    if (v->rewrites) slots->items = items;
}

void bcj_visit_defined(bcj_visitor *v, bcj_slot *slot) {
    if (v->defines) v->defines(v, slot);
}

void bcj_visit_all_defined(bcj_visitor *v, bcj_slots *slots) {
    if (!v->defines) return;
    bcj_slot *items = bcj_visit_array(v, slots->items, slots->n, sizeof *items);
    for (uint32_t i = 0; i < slots->n; i++) bcj_visit_defined(v, &items[i]);
    slots->items = items;
}

typedef struct {
    bcj_visitor visitor;
    bcj_mapper map;
    void *context;
} mapping;

static void map_expr(bcj_visitor *v, const bcj_expr **expr) {
    const mapping *m = (mapping *)v;
    *expr = m->map(m->context, *expr);
}

void bcj_map_node(bcj_planner *p, bcj_logical *node, bcj_mapper map, void *context) {
    mapping m = {{.p = p, .rewrites = true, .reads = map_expr}, map, context};
    bcj_methods_of(node->kind)->visit(&m.visitor, node);
}

typedef struct {
    bcj_visitor visitor;
    bcj_slots *slots;
} listing;

static void list_slot(bcj_visitor *v, bcj_slot *slot) { BCJ_PUSH(v->p->arena, *((listing *)v)->slots, *slot); }

void bcj_add_defined(bcj_planner *p, bcj_slots *slots, const bcj_logical *node) {
    listing list = {{.p = p, .defines = list_slot}, slots};
    bcj_methods_of(node->kind)->visit(&list.visitor, (bcj_logical *)node);
}

void bcj_add_visible(bcj_planner *p, bcj_slots *slots, const bcj_logical *node) {
    bcj_add_defined(p, slots, node);
    for (uint32_t i = 0; i < bcj_n_visible_children(node); i++) bcj_add_visible(p, slots, node->children[i]);
}

typedef struct {
    bcj_visitor visitor;
    bool is_volatile;
} volatility;

static void note_volatile(bcj_visitor *v, const bcj_expr **expr) {
    ((volatility *)v)->is_volatile |= (*expr)->is_volatile;
}

bool bcj_is_volatile(bcj_planner *p, bcj_logical *node) {
    volatility found = {{.p = p, .reads = note_volatile}, false};
    bcj_methods_of(node->kind)->visit(&found.visitor, node);
    return found.is_volatile;
}

static bool search(bcj_planner *p, bcj_logical *node, bool (*test)(bcj_planner *, bcj_logical *), uint32_t visit) {
    if (test(p, node)) return true;
    if (node->kind == BCJ_NODE_SHARED && node->shared.subplan->visit != visit) {
        node->shared.subplan->visit = visit;
        return search(p, node->shared.subplan->root, test, visit);
    }
    for (uint32_t i = 0; i < node->n_children; i++)
        if (search(p, node->children[i], test, visit)) return true;
    return false;
}

bool bcj_tree_has(bcj_planner *p, bcj_logical *node, bool (*test)(bcj_planner *p, bcj_logical *node)) {
    return search(p, node, test, ++p->last_tag);
}

const char *bcj_name_of(const bcj_logical *node) {
    while (!node->name && (node->n_children || node->kind == BCJ_NODE_SHARED))
        node = !node->n_children             ? node->shared.subplan->root
               : node->kind == BCJ_NODE_JOIN ? bcj_probe_side(node)
                                             : node->children[0];
    if (node->name) return node->name;
    return node->kind == BCJ_NODE_RANGE ? "range" : "VALUES";
}

bcj_slots bcj_replaced_slots(bcj_planner *p, bcj_slots slots) {
    bcj_slots result = {0};
    for (uint32_t i = 0; i < slots.n; i++)
        BCJ_PUSH(p->arena, result, bcj_replaced(p, bcj_slot_expr(p, slots.items[i]))->slot);
    return result;
}

void bcj_replace_in_node(bcj_planner *p, bcj_logical *node) { bcj_map_node(p, node, bcj_replaced, p); }

static void replace_expr(bcj_visitor *v, const bcj_expr **expr) { *expr = bcj_replaced(v->p, *expr); }

static void renew_slot(bcj_visitor *v, bcj_slot *slot) {
    const bcj_expr *old = bcj_slot_expr(v->p, *slot), *fresh = bcj_slot_new(v->p, old->name, old->type);
    bcj_replace(v->p, *slot, fresh);
    *slot = fresh->slot;
}

bcj_logical *bcj_logical_clone(bcj_planner *p, const bcj_logical *node) {
    bcj_logical *copy = bcj_logical_new(p, node->kind, NULL);
    *copy = *node;
    p->n_joins += node->kind == BCJ_NODE_JOIN;
    copy->n_children = 0;
    for (uint32_t i = 0; i < node->n_children; i++)
        bcj_logical_add_child(p, copy, bcj_logical_clone(p, node->children[i]));
    bcj_methods_of(node->kind)->visit(&(bcj_visitor){p, true, replace_expr, renew_slot, NULL}, copy);
    copy->outputs = bcj_replaced_slots(p, copy->outputs);
    return copy;
}
