/* WITH queries and views. Each is bound once, and every use reads that one subplan, so all uses see the same rows. */
#include "plan/bind/bind.h"

/* Queries that each read the one before twice soon stand for more rows than any run could make. */
#define MAX_WRITTEN_OUT 1e10

bcj_with *bcj_with_new(bcj_planner *p, const bcj_query *definition, bcj_surroundings surroundings) {
    bcj_with *with = BCJ_ARENA_NEW(p->arena, bcj_with, 1);
    *with = (bcj_with){definition, surroundings, surroundings.with ? surroundings.with->n_visible + 1 : 1,
                       BCJ_ARENA_NEW(p->arena, bcj_shared_query, 1), false};
    if (with->n_visible > BCJ_MAX_NESTING)
        bcj_refuse(p, definition->span, "there are more than %d WITH queries", BCJ_MAX_NESTING);
    return with;
}

const bcj_with *bcj_find_with(const bcj_with *with, const char *name) {
    while (with && !bcj_name_equal(with->definition->name, name)) with = with->surroundings.with;
    return with;
}

bcj_surroundings bcj_define_with(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    const bcj_with *before = surroundings.with;
    for (uint32_t i = 0; i + 1 < query->inputs.n && !p->failed; i++) {
        const bcj_query *definition = query->inputs.items[i];
        if (bcj_find_with(surroundings.with, definition->name) != bcj_find_with(before, definition->name))
            BCJ_REFUSE(p, "DUPLICATED_CTE_NAMES", definition->span, "WITH defines \"%s\" twice", definition->name);
        bcj_with *with = bcj_with_new(p, definition, surroundings);
        with->sees_itself = query->recursive;
        surroundings.with = with;
    }
    return surroundings;
}

static bcj_bound_query read_shared(bcj_planner *p, const bcj_shared_query *shared) {
    bcj_bound_query bound = {.node = bcj_read_shared(p, shared->subplan)};
    for (uint32_t i = 0; i < shared->columns.n; i++)
        bcj_replace(p, shared->subplan->columns.items[i], bcj_slot_expr(p, bound.node->outputs.items[i]));
    for (uint32_t i = 0; i < shared->columns.n; i++)
        BCJ_PUSH(p->arena, bound.columns,
                 {.name = shared->columns.items[i].name, .expr = bcj_replaced(p, shared->columns.items[i].expr)});
    bcj_end_replacing(p);
    return bound;
}

static double count_written_out(const bcj_planner *p) { return (double)p->n_parts + p->binder->n_shared_parts; }

static bcj_bound_query read_again(bcj_planner *p, const bcj_shared_query *shared, bcj_span span) {
    p->binder->n_shared_parts += shared->n_parts;
    if (count_written_out(p) > MAX_WRITTEN_OUT)
        bcj_refuse(
            p, span,
            "the query is too large: with each use of a view or a WITH query written out, it has more than %.0f parts",
            MAX_WRITTEN_OUT);
    return read_shared(p, shared);
}

/* A query that uses outer columns has other rows for each outer row, so each use gets its own. */
static bcj_bound_query share(bcj_planner *p, bcj_shared_query *shared, const char *name, bcj_bound_query bound,
                             bool may_be_correlated) {
    *shared = (bcj_shared_query){.n_parts = shared->n_parts + count_written_out(p)};
    if (!bound.node->name || bound.node->kind == BCJ_NODE_VALUES) bound.node->name = name;
    if (p->failed || (may_be_correlated && bcj_free_slots(p, bound.node).n)) return bound;
    bcj_slots columns = {0};
    for (uint32_t i = 0; i < bound.columns.n; i++) BCJ_PUSH(p->arena, columns, bound.columns.items[i].expr->slot);
    shared->subplan = bcj_share(p, bound.node, columns);
    shared->columns = bound.columns;
    bcj_unnest(p, &shared->subplan->root);
    return read_shared(p, shared);
}

bcj_bound_query bcj_bind_with_query(bcj_planner *p, const bcj_with *with, bcj_span span) {
    if (with->shared->subplan) return read_again(p, with->shared, span);
    if (with->shared->is_being_bound) return bcj_bind_previous_level(p, with, span);
    with->shared->is_being_bound = true;
    with->shared->n_parts = -count_written_out(p);
    bcj_bound_query bound =
        with->sees_itself ? bcj_bind_recursive(p, with) : bcj_bind_sealed(p, with->definition, with->surroundings);
    return share(p, with->shared, with->definition->name, bound, with->surroundings.outer);
}

bcj_bound_query bcj_bind_view(bcj_planner *p, const char *name, const bcj_query *view) {
    bcj_binder *binder = p->binder;
    uint32_t at = 0;
    while (at < binder->views.n && binder->views.items[at].query != view) at++;
    if (at == binder->views.n) BCJ_PUSH(p->arena, binder->views, {view, BCJ_ARENA_NEW(p->arena, bcj_shared_query, 1)});
    bcj_shared_query *shared = binder->views.items[at].shared;
    if (shared->subplan) return read_again(p, shared, view->span);
    shared->n_parts = -count_written_out(p);
    return share(p, shared, name, bcj_bind_sealed(p, view, (bcj_surroundings){0}), false);
}
