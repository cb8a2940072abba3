/* Binds a query of WITH RECURSIVE: first its anchor, which gives the columns their types, and then its step. */
#include "exec/recursion.h"
#include "plan/bind/bind.h"

static bcj_bound_query new_node(bcj_planner *p, bcj_node_kind kind, const bcj_with *with) {
    bcj_bound_query bound = {.node = bcj_logical_new(p, kind, NULL)};
    bcj_recursion *recursion = bound.node->recursion = BCJ_ARENA_NEW(p->arena, bcj_recursion, 1);
    *recursion = (bcj_recursion){.id = with->shared->recursion_id, .name = with->definition->name};
    for (uint32_t i = 0; i < with->shared->columns.n; i++) {
        const bcj_column *column = &with->shared->columns.items[i];
        BCJ_PUSH(p->arena, bound.columns,
                 {.name = column->name, .expr = bcj_slot_new(p, column->name, column->expr->type)});
        BCJ_PUSH(p->arena, recursion->slots, bound.columns.items[i].expr->slot);
    }
    return bound;
}

bcj_bound_query bcj_bind_previous_level(bcj_planner *p, const bcj_with *with, bcj_span span) {
    if (!with->shared->columns.n)
        bcj_error_hint(BCJ_REFUSE(p, "INVALID_RECURSIVE_CTE", span,
                                  "\"%s\" can refer to itself only after its last UNION ALL", with->definition->name),
                       "Write it as the first rows, UNION ALL, and a query that makes more rows of those.");
    with->shared->is_recursive = true;
    return new_node(p, BCJ_NODE_PREVIOUS, with);
}

/* The step's columns are cast to the anchor's types, which must hold their values. */
static void add_input(bcj_planner *p, const bcj_with *with, bcj_logical *node, bcj_bound_query input, bcj_span span) {
    bcj_logical *project = bcj_logical_new(p, BCJ_NODE_PROJECT, input.node);
    for (uint32_t i = 0; i < input.columns.n; i++) {
        const bcj_column *column = &with->shared->columns.items[i];
        const bcj_expr *value = input.columns.items[i].expr;
        bcj_type type = column->expr->type, common;
        if (!bcj_type_common(&p->context, type, value->type, &common) || !bcj_type_equal(type, common))
            bcj_error_hint(BCJ_REFUSE(p, "CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE", span,
                                      "\"%s\" is %s in the first rows, but %s in the recursive ones", column->name,
                                      bcj_type_name(type).text, bcj_type_name(value->type).text),
                           "Cast both to one type.");
        BCJ_PUSH(p->arena, node->recursion->inputs[node->n_children],
                 bcj_project_add(p, project, column->name, bcj_cast(p, span, value, type))->slot);
    }
    bcj_logical_add_child(p, node, project);
}

static bcj_bound_query loop(bcj_planner *p, const bcj_with *with, const bcj_bound_query *inputs, bcj_span span) {
    const bcj_term *limit = with->definition->limit;
    bcj_bound_query bound = new_node(p, BCJ_NODE_RECURSION, with);
    bound.node->recursion->max_levels =
        limit ? (uint64_t)bcj_bind_integer(p, limit, "MAX RECURSION LEVEL") : p->options->settings.max_recursion_levels;
    for (int i = 0; i < 2; i++) add_input(p, with, bound.node, inputs[i], span);
    return bound;
}

bcj_bound_query bcj_bind_recursive(bcj_planner *p, const bcj_with *with) {
    const bcj_query *body = with->definition->inputs.items[0];
    bcj_surroundings inside = {with, with->surroundings.outer}, around = inside;
    if (body->kind == BCJ_QUERY_WITH) {
        around = bcj_define_with(p, body, inside);
        body = body->inputs.items[body->inputs.n - 1];
    }
    if (body->kind != BCJ_QUERY_UNION || body->distinct) return bcj_bind_sealed(p, with->definition, inside);
    bcj_query anchors = *body;
    const bcj_query *step = body->inputs.items[--anchors.inputs.n];
    bcj_bound_query inputs[2] = {bcj_bind_sealed(p, anchors.inputs.n > 1 ? &anchors : anchors.inputs.items[0], around)};
    bcj_rename_columns(p, with->definition, inputs[0].columns);
    with->shared->columns = inputs[0].columns;
    with->shared->recursion_id = p->binder->n_recursions++;
    if (p->binder->n_recursions > BCJ_MAX_RECURSIONS)
        bcj_refuse(p, with->definition->span, "there are more than %d recursive queries", BCJ_MAX_RECURSIONS);
    inputs[1] = bcj_bind_sealed(p, step, around);
    bcj_require_same_width(p, inputs[0].columns, inputs[1].columns, step->span);
    if (p->failed) return inputs[0];
    return with->shared->is_recursive ? loop(p, with, inputs, step->span) : bcj_unite(p, inputs, 2, body->span);
}
