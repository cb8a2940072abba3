/* Names a relation by how it is made, so that joins which would build the same one can share it. */
#include <inttypes.h>

#include "base/hash.h"
#include "plan/planner.h"

/* Slots are numbered in the order in which they appear, by tagging them. */
typedef struct {
    bcj_planner *p;
    uint32_t first_tag;
} signing;

static void print_slot(void *context, const bcj_expr *slot, bcj_buffer *out) {
    const signing *s = context;
    uint32_t *tag = &s->p->slots.items[slot->slot].tag;
    if (*tag < s->first_tag) *tag = ++s->p->last_tag;
    bcj_buffer_printf(out, "#%u:", *tag - s->first_tag);
    bcj_type_print(slot->type, out);
}

static const bcj_expr *add_expr(void *context, const bcj_expr *expr) {
    bcj_buffer *text = &((signing *)context)->p->text;
    if (expr) bcj_expr_print(expr, print_slot, context, text);
    bcj_buffer_add_byte(text, ';');
    return expr;
}

static void add_slots(signing *s, bcj_slots slots) {
    bcj_buffer_add_u64(&s->p->text, slots.n);
    for (uint32_t i = 0; i < slots.n; i++) add_expr(s, bcj_slot_expr(s->p, slots.items[i]));
}

static void add_words(signing *s, size_t n, const uint64_t *words) {
    bcj_buffer_add(&s->p->text, words, n * sizeof *words);
}
#define ADD_WORDS(s, ...) add_words(s, BCJ_COUNT(((uint64_t[]){__VA_ARGS__})), (uint64_t[]){__VA_ARGS__})

/* All but the node's expressions. */
static void add_settings(signing *s, const bcj_node *node) {
    bcj_buffer *text = &s->p->text;
    switch (node->kind) {
    case BCJ_NODE_SCAN:
        ADD_WORDS(s, bcj_table_describe(node->scan.table)->fingerprint, bcj_table_describe(node->scan.table)->is_local);
        bcj_buffer_printf(text, "%s;", bcj_table_describe(node->scan.table)->name);
        bcj_buffer_add(text, node->scan.scan.columns, node->outputs.n * sizeof(uint32_t));
        break;
    case BCJ_NODE_DATASET:
        ADD_WORDS(s, bcj_dataset_describe(node->dataset.dataset)->id);
        bcj_buffer_add(text, node->dataset.columns, node->outputs.n * sizeof(uint32_t));
        break;
    case BCJ_NODE_VALUES:
        ADD_WORDS(s, node->values.n_rows);
        for (size_t i = 0; i < (size_t)node->values.n_rows * node->outputs.n; i++) add_expr(s, node->values.cells[i]);
        break;
    case BCJ_NODE_RANGE:
        ADD_WORDS(s, (uint64_t)node->range.start, (uint64_t)node->range.step, node->range.n_rows);
        break;
    case BCJ_NODE_PROJECT: add_slots(s, node->project.slots); break;
    case BCJ_NODE_JOIN:
        ADD_WORDS(s, node->join.type, node->join.null_aware, node->join.keys.n, node->join.residual.n);
        for (uint32_t i = 0; i < node->join.keys.n; i++) ADD_WORDS(s, node->join.keys.items[i].null_safe);
        break;
    case BCJ_NODE_AGGREGATE:
        add_slots(s, node->aggregate.key_slots);
        for (uint32_t i = 0; i < node->aggregate.n_aggregates; i++) {
            const bcj_aggregate *function = &node->aggregate.aggregates[i];
            ADD_WORDS(s, function->kind, function->argument != NULL);
            add_slots(s, (bcj_slots){1, &function->slot});
        }
        break;
    case BCJ_NODE_SORT:
    case BCJ_NODE_LIMIT:
        ADD_WORDS(s, node->order.offset, node->order.limit);
        for (uint32_t i = 0; i < node->order.n_keys; i++)
            ADD_WORDS(s, node->order.keys[i].descending, node->order.keys[i].nulls_first);
        break;
    case BCJ_NODE_UNION:
        for (uint32_t i = 0; i < node->n_children; i++) add_slots(s, node->union_inputs[i]);
        break;
    case BCJ_NODE_FILTER: ADD_WORDS(s, node->filter.n); break;
    }
}

static void add_node(signing *s, bcj_node *node) {
    ADD_WORDS(s, node->kind, node->n_children);
    for (uint32_t i = 0; i < node->n_children; i++) add_node(s, node->children[i]);
    add_settings(s, node);
    bcj_map_node(s->p, node, add_expr, s);
    add_slots(s, node->outputs);
}

static void add_build_keys(signing *s, bcj_join_keys keys, bool build_left) {
    ADD_WORDS(s, keys.n);
    for (uint32_t i = 0; i < keys.n; i++) {
        ADD_WORDS(s, keys.items[i].null_safe);
        add_expr(s, build_left ? keys.items[i].left : keys.items[i].right);
    }
}

bcj_dataset *bcj_cache_under(const bcj_node *node) {
    while (node->n_children == 1) node = node->children[0];
    return node->kind == BCJ_NODE_DATASET ? node->dataset.dataset : NULL;
}

void bcj_sign_relation(bcj_planner *p, bcj_node *node) {
    bcj_join *join = &node->join;
    signing s = {p, p->last_tag + 1};
    add_node(&s, bcj_join_build_child(node));
    add_build_keys(&s, join->keys, join->build_left);
    for (uint32_t i = 0; i < join->n_alternatives; i++) add_build_keys(&s, join->alternatives[i], join->build_left);
    add_expr(&s, join->interval.build_low);
    add_expr(&s, join->interval.build_high);
    if (!bcj_planner_check(p, bcj_buffer_check(&p->text, bcj_planner_error(p)))) return;
    XXH128_hash_t hash = XXH3_128bits(p->text.data, p->text.size);
    p->text.size = 0;
    join->signature = bcj_arena_printf(p->arena, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    join->cache = bcj_cache_under(bcj_join_build_child(node));
}
