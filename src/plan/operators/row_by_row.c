/* The operators that take rows one at a time: filters, projections, generators and numbering. */
#include "plan/planner.h"

#define ITEMS_PER_COLLECTION 4

bcj_logical *bcj_filter_over(bcj_planner *p, bcj_logical *child, bcj_exprs conjuncts) {
    bcj_exprs all = child->kind == BCJ_NODE_FILTER ? child->filter : (bcj_exprs){0};
    for (uint32_t i = 0; i < conjuncts.n; i++) bcj_add_conjuncts(p, &all, conjuncts.items[i]);
    if (!all.n) return child;
    bcj_logical *node = child->kind == BCJ_NODE_FILTER ? child : bcj_logical_new(p, BCJ_NODE_FILTER, child);
    node->filter = all;
    return node;
}

static void visit_filter(bcj_visitor *v, bcj_logical *node) { bcj_visit_exprs(v, &node->filter); }

static void explain_filter(const bcj_printer *pr, const bcj_logical *node) {
    bcj_print_text(pr, " ");
    bcj_print_exprs(pr, node->filter, " AND ");
}

static bcj_logical *push_into_filter(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts,
                                     const bcj_applied_later *later) {
    bcj_add_exprs(p, &node->filter, conjuncts);
    return bcj_push(p, node->children[0], node->filter, later);
}

static bcj_estimate estimate_filter(bcj_planner *p, const bcj_logical *node, bcj_estimate input) {
    input.rows *= bcj_apply_filter(p, node->filter, node->children[0]);
    return input;
}

const bcj_operator_methods bcj_filter_methods = {"Filter",
                                                 .is_row_by_row = true,
                                                 .visit = visit_filter,
                                                 .explain = explain_filter,
                                                 .push = push_into_filter,
                                                 .estimate = estimate_filter};

const bcj_expr *bcj_project_add(bcj_planner *p, bcj_logical *project, const char *name, const bcj_expr *value) {
    if (value->kind == BCJ_EXPR_SLOT) return value;
    const bcj_expr *slot = bcj_slot_new(p, name, value->type);
    BCJ_PUSH(p->arena, project->project.slots, slot->slot);
    BCJ_PUSH(p->arena, project->project.exprs, value);
    return slot;
}

void bcj_replace_renamed(bcj_planner *p, const bcj_logical *node) {
    for (uint32_t i = 0; node->kind == BCJ_NODE_PROJECT && i < node->project.slots.n; i++)
        if (node->project.exprs.items[i]->kind == BCJ_EXPR_SLOT)
            bcj_replace(p, node->project.slots.items[i], node->project.exprs.items[i]);
}

static void visit_project(bcj_visitor *v, bcj_logical *node) {
    bcj_visit_exprs(v, &node->project.exprs);
    bcj_visit_all_defined(v, &node->project.slots);
}

static void explain_project(const bcj_printer *pr, const bcj_logical *node) {
    bcj_print_text(pr, " ");
    bcj_print_definitions(pr, node->project.exprs, node->project.slots);
}

static bcj_logical *prune_project(const bcj_pruning *pass, bcj_logical *node) {
    bcj_projection *project = &node->project;
    project->exprs.items = bcj_used_items(pass, project->slots, project->exprs.items, sizeof(void *), 1);
    project->slots = bcj_used_slots(pass, project->slots);
    project->exprs.n = project->slots.n;
    return project->slots.n ? node : node->children[0];
}

static bcj_logical *push_into_project(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts,
                                      const bcj_applied_later *later) {
    bcj_replace_all(p, node->project.slots, node->project.exprs);
    bcj_exprs below = bcj_take_inlined(p, &conjuncts, NULL);
    node->children[0] = bcj_push(p, node->children[0], below, &(bcj_applied_later){conjuncts, later});
    return bcj_stop_at(p, node, conjuncts);
}

static const bcj_expr *trace_project(const bcj_planner *p, const bcj_logical *node, uint32_t child, bcj_slot slot) {
    (void)p, (void)child;
    for (uint32_t i = 0; i < node->project.slots.n; i++)
        if (node->project.slots.items[i] == slot) return node->project.exprs.items[i];
    return NULL;
}

const bcj_operator_methods bcj_project_methods = {"Project",
                                                  .is_row_by_row = true,
                                                  .visit = visit_project,
                                                  .explain = explain_project,
                                                  .prune = prune_project,
                                                  .push = push_into_project,
                                                  .trace = trace_project};

bcj_logical *bcj_generate_over(bcj_planner *p, bcj_logical *child, const bcj_expr *collection, bool is_outer) {
    bcj_type type = collection->type;
    assert(type.kind == BCJ_LIST || type.kind == BCJ_MAP);
    bcj_logical *node = bcj_logical_new(p, BCJ_NODE_GENERATE, child);
    node->generate = (bcj_generator){collection, bcj_slot_new(p, "pos", bcj_type_of(BCJ_INT))->slot, {0}, is_outer};
    for (uint32_t i = 0; i < type.n_fields; i++) {
        const char *name = type.kind == BCJ_LIST ? "col" : i ? "value" : "key";
        BCJ_PUSH(p->arena, node->generate.items, bcj_slot_new(p, name, type.fields[i].type)->slot);
    }
    return node;
}

static void visit_generate(bcj_visitor *v, bcj_logical *node) {
    bcj_visit_setting(v, node->generate.is_outer);
    bcj_visit_expr(v, &node->generate.collection);
    bcj_visit_defined(v, &node->generate.position);
    bcj_visit_all_defined(v, &node->generate.items);
}

static void explain_generate(const bcj_printer *pr, const bcj_logical *node) {
    bcj_print_text(pr, " explode%s(", node->generate.is_outer ? "_outer" : "");
    bcj_print_expr(pr, node->generate.collection);
    bcj_print_text(pr, "),");
    bcj_print_slots(pr, node->generate.items);
}

/* One that can fail stays, since a row without items would not have reached it. */
static bcj_logical *push_into_generate(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts,
                                       const bcj_applied_later *later) {
    uint32_t first_tag = bcj_tag_children(p, node);
    bcj_exprs below = {0}, kept = {0};
    for (uint32_t i = 0; i < conjuncts.n; i++) {
        const bcj_expr *conjunct = conjuncts.items[i];
        bool goes_down = !conjunct->can_fail && bcj_tags_of(p, conjunct, first_tag) <= BCJ_ON_LEFT;
        bcj_add_exprs(p, goes_down ? &below : &kept, BCJ_EXPRS(conjunct));
    }
    node->children[0] = bcj_push(p, node->children[0], below, &(bcj_applied_later){kept, later});
    return bcj_stop_at(p, node, kept);
}

static bcj_estimate estimate_generate(bcj_planner *p, const bcj_logical *node, bcj_estimate input) {
    (void)p, (void)node;
    input.rows *= ITEMS_PER_COLLECTION;
    input.unfiltered_rows *= ITEMS_PER_COLLECTION;
    return input;
}

const bcj_operator_methods bcj_generate_methods = {"Generate",
                                                   .is_row_by_row = true,
                                                   .visit = visit_generate,
                                                   .explain = explain_generate,
                                                   .push = push_into_generate,
                                                   .estimate = estimate_generate};

const bcj_expr *bcj_number_rows(bcj_planner *p, bcj_logical **input) {
    if ((*input)->kind != BCJ_NODE_NUMBER) {
        *input = bcj_logical_new(p, BCJ_NODE_NUMBER, *input);
        (*input)->number = bcj_slot_new(p, "position", bcj_type_of(BCJ_BIGINT))->slot;
    }
    return bcj_slot_expr(p, (*input)->number);
}

static void visit_number(bcj_visitor *v, bcj_logical *node) { bcj_visit_defined(v, &node->number); }

static void explain_number(const bcj_printer *pr, const bcj_logical *node) {
    bcj_print_slots(pr, (bcj_slots){1, &node->number});
}

static bcj_logical *prune_number(const bcj_pruning *pass, bcj_logical *node) {
    return bcj_slot_is_used(pass, node->number) ? node : node->children[0];
}

const bcj_operator_methods bcj_number_methods = {
    "NumberRows",          .is_row_by_row = true,     .is_costly = true,
    .visit = visit_number, .explain = explain_number, .prune = prune_number};
