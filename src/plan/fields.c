/* Finds the fields of structs that a plan reads, so that scans can leave out the others, and the columns of which it
 * only asks whether they are NULL. All scans of a table's column read the same, so equal subplans still give equal
 * rows. */
#include "plan/fields.h"

#include "expr/function.h"
#include "plan/planner.h"

typedef struct {
    bcj_table *table;
    bcj_field_use *columns;
} table_uses;

typedef struct {
    bcj_visitor visitor;
    bcj_field_use **of_slots; /* the part of a column that a slot holds, or NULL */
    const bcj_logical *node;  /* that is being visited */
    struct {
        uint32_t n;
        table_uses *items;
    } tables;
} finder;

static void use(bcj_field_use *part, bool is_whole) {
    if (part) part->is_whole |= is_whole;
}

/* What is used of such an element is used of all the list's. */
static bool is_element(const bcj_expr *expr) {
    return expr->function && expr->function->picks_element && expr->args[0]->type.kind == BCJ_LIST;
}

static bool needs_values(const bcj_expr *expr) {
    return expr->op != BCJ_OP_IS_NULL && expr->op != BCJ_OP_IS_NOT_NULL &&
           !(expr->function && expr->function->only_counts);
}

/* The part of a column that the expression is, or NULL. Any part that it needs otherwise is needed whole. */
static bcj_field_use *follow(finder *f, const bcj_expr *expr) {
    if (expr->kind == BCJ_EXPR_SLOT) return f->of_slots[expr->slot];
    if (!bcj_expr_is_call(expr, "field")) {
        for (uint32_t i = is_element(expr); i < expr->n_args; i++) use(follow(f, expr->args[i]), needs_values(expr));
        return is_element(expr) ? follow(f, expr->args[0]) : NULL;
    }
    bcj_field_use *parent = follow(f, expr->args[0]);
    if (!parent) return NULL;
    bcj_arena *arena = f->visitor.p->arena;
    const char *name = bcj_arena_copy(arena, expr->args[1]->value.string.data, expr->args[1]->value.string.size);
    bcj_field_use *field = (bcj_field_use *)bcj_field_use_find(parent, name);
    if (field) return field;
    field = BCJ_ARENA_NEW(arena, bcj_field_use, 1);
    *field = (bcj_field_use){.name = name, .next = parent->fields};
    parent->fields = field;
    return field;
}

static bool is_only_counted(const bcj_logical *node, const bcj_expr **expr) {
    for (uint32_t i = 0; node->kind == BCJ_NODE_AGGREGATE && i < node->aggregate.n_aggregates; i++) {
        const bcj_aggregate *function = &node->aggregate.aggregates[i];
        if (expr == &function->argument) return function->kind == BCJ_AGGREGATE_COUNT;
    }
    return false;
}

static void see_expr(bcj_visitor *visitor, const bcj_expr **expr) {
    finder *f = (finder *)visitor;
    use(follow(f, *expr), !is_only_counted(f->node, expr));
}

static void see_scan(finder *f, bcj_node *node) {
    bcj_arena *arena = f->visitor.p->arena;
    bcj_schema schema = bcj_table_describe(node->scan.table)->members.all;
    bcj_scan *scan = &node->scan.scan;
    uint32_t at = 0;
    while (at < f->tables.n && f->tables.items[at].table != node->scan.table) at++;
    if (at == f->tables.n)
        BCJ_PUSH(arena, f->tables, {node->scan.table, BCJ_ARENA_NEW(arena, bcj_field_use, schema.n_fields)});
    scan->uses = f->tables.items[at].columns;
    for (uint32_t i = 0; i < scan->n_columns; i++)
        f->of_slots[node->outputs.items[i]] = &f->tables.items[at].columns[scan->columns[i]];
}

static void use_outputs_whole(finder *f, const bcj_node *node) {
    for (uint32_t i = 0; i < node->outputs.n; i++) use(f->of_slots[node->outputs.items[i]], true);
}

/* Whether its input's slots matter to it only through its expressions. */
static bool reads_by_expressions(bcj_node_kind kind) {
    return kind == BCJ_NODE_FILTER || kind == BCJ_NODE_GENERATE || kind == BCJ_NODE_NUMBER || kind == BCJ_NODE_JOIN ||
           kind == BCJ_NODE_AGGREGATE || kind == BCJ_NODE_WINDOW || kind == BCJ_NODE_SORT || kind == BCJ_NODE_LIMIT;
}

static void walk(finder *f, bcj_node *node) {
    for (uint32_t c = 0; c < node->n_children; c++) walk(f, node->children[c]);
    if (node->kind == BCJ_NODE_SCAN) see_scan(f, node);
    if (node->kind == BCJ_NODE_PROJECT) {
        for (uint32_t i = 0; i < node->project.slots.n; i++)
            f->of_slots[node->project.slots.items[i]] = follow(f, node->project.exprs.items[i]);
        return;
    }
    if (node->kind == BCJ_NODE_GENERATE && node->generate.collection->type.kind == BCJ_LIST) {
        f->of_slots[node->generate.items.items[0]] = follow(f, node->generate.collection);
        return;
    }
    f->node = node->origin;
    bcj_methods_of(node->kind)->visit(&f->visitor, (bcj_logical *)node->origin);
    for (uint32_t c = 0; !reads_by_expressions(node->kind) && c < node->n_children; c++)
        use_outputs_whole(f, node->children[c]);
}

void bcj_find_used_fields(bcj_planner *p, const bcj_plan *plan) {
    finder f = {{.p = p, .reads = see_expr}, BCJ_ARENA_NEW(p->arena, bcj_field_use *, plan->n_slots), NULL, {0}};
    walk(&f, plan->root);
    use_outputs_whole(&f, plan->root);
}
