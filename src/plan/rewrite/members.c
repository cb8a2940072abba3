/* Has a scan give the fields of its structs as columns, so that they are filtered, joined, skipped and estimated like
 * any other, and the struct itself is not read unless something else needs it. */
#include "expr/functions/structs.h"
#include "plan/planner.h"

typedef struct {
    bcj_logical *scan; /* NULL unless the slot is a struct with members */
    uint32_t first_member;
    const bcj_expr **fields; /* those that the scan gives so far */
} scanned_struct;

typedef struct {
    bcj_planner *p;
    uint32_t n;
    scanned_struct *items; /* per slot */
} scanned_structs;

static void note_output(scanned_structs *structs, bcj_logical *scan, uint32_t output) {
    bcj_arena *arena = structs->p->arena;
    bcj_members members = bcj_table_describe(scan->scan.table)->members;
    uint32_t column = scan->scan.scan.columns[output], n_fields = bcj_members_count(members, column);
    if (!n_fields) return;
    bcj_slot slot = scan->outputs.items[output];
    while (structs->n <= slot) BCJ_PUSH(arena, *structs, {0});
    structs->items[slot] =
        (scanned_struct){scan, members.firsts[column], BCJ_ARENA_NEW(arena, const bcj_expr *, n_fields)};
}

static void note_scan(scanned_structs *structs, bcj_logical *node) {
    bcj_arena *arena = structs->p->arena;
    bcj_scan *scan = &node->scan.scan;
    if (!bcj_table_describe(node->scan.table)->members.firsts) return;
    /* Both may grow, and clones share them. */
    scan->columns = bcj_array_copy(arena, scan->columns, scan->n_columns, sizeof *scan->columns);
    node->outputs.items = bcj_array_copy(arena, node->outputs.items, node->outputs.n, sizeof *node->outputs.items);
    for (uint32_t i = 0; i < node->outputs.n; i++) note_output(structs, node, i);
}

static const bcj_expr *add_column(scanned_structs *structs, bcj_logical *node, uint32_t column) {
    bcj_planner *p = structs->p;
    bcj_scan *scan = &node->scan.scan;
    bcj_field member = bcj_table_describe(node->scan.table)->members.all.fields[column];
    const bcj_expr *slot = bcj_slot_new(p, member.name, member.type);
    scan->columns = bcj_array_append(p->arena, scan->columns, scan->n_columns++, &column, sizeof column);
    BCJ_PUSH(p->arena, node->outputs, slot->slot);
    note_output(structs, node, node->outputs.n - 1);
    return slot;
}

static const bcj_expr *read_members(void *context, const bcj_expr *expr) {
    scanned_structs *structs = context;
    if (expr->kind == BCJ_EXPR_SLOT) return bcj_replaced(structs->p, expr);
    expr = bcj_map_args(structs->p, expr, read_members, structs);
    if (!bcj_expr_is_call(expr, "field")) return expr;
    const bcj_expr *whole = expr->args[0];
    if (whole->kind != BCJ_EXPR_SLOT || whole->slot >= structs->n || !structs->items[whole->slot].scan) return expr;
    scanned_struct source = structs->items[whole->slot];
    uint32_t index = bcj_expr_field_index(expr, structs->p->arena);
    if (!source.fields[index]) source.fields[index] = add_column(structs, source.scan, source.first_member + index);
    return source.fields[index];
}

static void read_members_under(scanned_structs *structs, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) read_members_under(structs, node->children[i]);
    if (node->kind == BCJ_NODE_SCAN) note_scan(structs, node);
    if (!structs->n) return;
    bcj_map_node(structs->p, node, read_members, structs);
    bcj_replace_renamed(structs->p, node);
}

void bcj_scan_members(bcj_planner *p, bcj_subplan *subplan) {
    if (!bcj_planner_may_use(p, BCJ_FAST_STRUCT_FIELDS)) return;
    read_members_under(&(scanned_structs){.p = p}, subplan->root);
    if (p->replaced.n) subplan->columns = bcj_replaced_slots(p, subplan->columns);
    bcj_end_replacing(p);
}
