/* Names a tree or a relation by its structure, so that those which are made alike can be made once. */
#include <inttypes.h>

#include "base/hash.h"
#include "plan/planner.h"

/* Writes a tree's structure into the planner's text. Slots are numbered as they appear, by tagging them. */
typedef struct {
    bcj_visitor visitor;
    uint32_t first_tag;
    bool is_volatile;
} signing;

static void add_word(bcj_visitor *v, uint64_t word) { bcj_buffer_add_u64(&v->p->text, word); }

static uint64_t number_slot(void *context, const bcj_expr *slot) {
    signing *s = context;
    uint32_t *tag = &s->visitor.p->slots.items[slot->slot].tag;
    if (*tag < s->first_tag) *tag = ++s->visitor.p->last_tag;
    return *tag - s->first_tag;
}

static void add_expr(bcj_visitor *v, const bcj_expr **expr) {
    ((signing *)v)->is_volatile |= (*expr)->is_volatile;
    add_word(v, bcj_expr_hash(*expr, number_slot, v));
}

static void add_slot(bcj_visitor *v, bcj_slot *slot) {
    add_word(v, bcj_expr_hash(bcj_slot_expr(v->p, *slot), number_slot, v));
}

static void add_node(bcj_visitor *v, bcj_logical *node) {
    add_word(v, node->kind);
    add_word(v, node->n_children);
    for (uint32_t i = 0; i < node->n_children; i++) {
        add_word(v, node->children[i]->hint ? node->children[i]->hint->kind + 1 : 0);
        add_node(v, node->children[i]);
    }
    bcj_methods_of(node->kind)->visit(v, node);
    bcj_visit_all_defined(v, &node->outputs);
}

static void add_build_keys(bcj_visitor *v, bcj_join_keys keys, bool build_left) {
    add_word(v, keys.n);
    for (uint32_t i = 0; i < keys.n; i++) {
        bcj_join_key key = keys.items[i];
        add_word(v, key.null_safe);
        bcj_visit_expr(v, build_left ? &key.left : &key.right);
    }
}

bcj_dataset *bcj_cache_under(const bcj_logical *node) {
    while (node->n_children == 1) node = node->children[0];
    return node->kind == BCJ_NODE_DATASET ? node->dataset.dataset : NULL;
}

static signing begin(bcj_planner *p) {
    return (signing){{p, false, add_expr, add_slot, add_word}, p->last_tag + 1, false};
}

static const char *finish(const signing *s) {
    bcj_planner *p = s->visitor.p;
    if (!bcj_planner_check(p, bcj_buffer_check(&p->text, bcj_planner_error(p)))) return NULL;
    XXH128_hash_t hash = XXH3_128bits(p->text.data, p->text.size);
    p->text.size = 0;
    return s->is_volatile ? NULL : bcj_arena_printf(p->arena, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

const char *bcj_sign_tree(bcj_planner *p, bcj_logical *node) {
    signing s = begin(p);
    add_node(&s.visitor, node);
    return finish(&s);
}

const char *bcj_sign_relation(bcj_planner *p, bcj_logical *node) {
    if (!bcj_planner_may_use(p, BCJ_FAST_RELATION_REUSE)) return NULL;
    bcj_join *join = &node->join;
    signing s = begin(p);
    bcj_visitor *v = &s.visitor;
    add_node(v, bcj_build_side(node));
    add_build_keys(v, join->keys, join->build_left);
    for (uint32_t i = 0; i < join->n_alternatives; i++) add_build_keys(v, join->alternatives[i], join->build_left);
    bcj_visit_expr(v, &join->interval.build_low);
    bcj_visit_expr(v, &join->interval.build_high);
    bcj_visit_setting(v, join->interval.excludes_low * 2U + join->interval.excludes_high);
    return finish(&s);
}
