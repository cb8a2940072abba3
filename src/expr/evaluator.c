/* Walks the nodes, one vector at a time. A run is guarded, so that running out of memory abandons it wherever it is;
 * whatever must be released is therefore reachable from the evaluator. */
#include "expr/compiled.h"

static bcj_status compile_root(void *context, bcj_error *err) {
    bcj_evaluator *evaluator = context;
    BCJ_TRY(bcj_expr_check_size(evaluator->root.expr, err));
    bcj_expr_compile(&evaluator->root, evaluator->root.expr, &evaluator->arena);
    return BCJ_OK;
}

bcj_status bcj_evaluator_new(const bcj_expr *expr, bcj_budget *budget, bcj_evaluator **out, bcj_error *err) {
    bcj_evaluator *evaluator = *out = BCJ_NEW(budget, bcj_evaluator, 1);
    if (!evaluator) return bcj_fail_memory(err);
    evaluator->arena.budget = evaluator->entry_scratch.budget = evaluator->buffer.budget = budget;
    evaluator->root.expr = expr;
    bcj_status st = bcj_arena_guard(&evaluator->arena, compile_root, evaluator, err);
    if (st == BCJ_OK) return BCJ_OK;
    bcj_evaluator_free(evaluator);
    *out = NULL;
    return st;
}

const bcj_expr *bcj_expr_left_narrow(bcj_arena *arena, const bcj_expr *expr) {
    bcj_expr *copy = BCJ_ARENA_NEW(arena, bcj_expr, 1);
    if (!copy) return NULL;
    *copy = *expr;
    copy->stays_narrow = true;
    return copy;
}

/* The expression may be gone by now. */
static void release(bcj_compiled *node) {
    if (node->state && node->release) node->release(node->state);
    bcj_entry_cache_free(node->cache);
    for (uint32_t i = 0; i < node->n_args; i++) release(&node->args[i]);
}

void bcj_evaluator_free(bcj_evaluator *evaluator) {
    if (!evaluator) return;
    release(&evaluator->root);
    bcj_arena_free(&evaluator->arena);
    bcj_arena_free(&evaluator->entry_scratch);
    bcj_buffer_free(&evaluator->buffer);
    bcj_free(evaluator);
}

/* The input's code is not ours to abandon halfway, so it runs unguarded. */
static bcj_status fetch(const bcj_selection *scope, bcj_slot slot, bcj_vector *out) {
    jmp_buf *guard = scope->scratch->guard;
    scope->scratch->guard = NULL;
    bcj_status st = scope->input->fetch(scope->input->context, slot, out, scope->err);
    scope->scratch->guard = guard;
    scope->evaluator->input_failed = st != BCJ_OK;
    return st;
}

static bcj_status read_slot(const bcj_expr *slot, const bcj_selection *scope, bcj_vector *out) {
    if (scope->sole) *out = *scope->sole;
    else BCJ_TRY(fetch(scope, slot->slot, out));
    if (scope->rows && !bcj_vector_take(out, scope->rows, scope->n_rows, scope->scratch, out))
        return bcj_fail_memory(scope->err);
    return BCJ_OK;
}

static bcj_status run_kernel(bcj_compiled *node, const bcj_selection *scope, bcj_vector *out) {
    const bcj_function *function = node->expr->function;
    bcj_layout layout = bcj_type_layout(node->expr->type);
    bcj_call call = {.expr = node->expr,
                     .variant = function->variant,
                     .n_rows = scope->n_rows,
                     .args = node->operands,
                     .layout = layout,
                     .values = bcj_arena_vector(scope->scratch, scope->n_rows, bcj_layout_width(layout)),
                     .scratch = scope->scratch,
                     .lasting = &scope->evaluator->arena,
                     .state = &node->state,
                     .buffer = &scope->evaluator->buffer,
                     .err = scope->err};
    if (!function->sees_nulls) {
        if (node->has_null_literal) call.nulls = bcj_flags_filled(true);
        for (uint32_t i = 0; i < node->n_varying; i++)
            call.nulls = bcj_flags_union(call.nulls, call.args[node->varying[i]].nulls, call.n_rows, call.scratch);
    }
    BCJ_TRY(function->kernel ? function->kernel(&call) : bcj_call_rows(&call));
    *out = (bcj_vector){.layout = call.layout, .nulls = call.nulls, .values = call.values};
    return BCJ_OK;
}

void bcj_compiled_widen(const bcj_compiled *node, const bcj_selection *scope, bcj_vector *result) {
    if (result->layout != BCJ_LAYOUT_I64 || bcj_type_layout(node->expr->type) != BCJ_LAYOUT_I128) return;
    assert(!result->dictionary);
    result->values = bcj_operand_widened(bcj_operand_of(*result), scope->n_rows, scope->scratch).values;
    result->layout = BCJ_LAYOUT_I128;
}

bcj_status bcj_compiled_compute(bcj_compiled *node, const bcj_selection *scope, bcj_vector *out) {
    if (node->expr->function->form != BCJ_FORM_PLAIN) return bcj_compiled_compute_form(node, scope, out);
    for (uint32_t i = 0; i < node->n_varying; i++) {
        BCJ_TRY(bcj_compiled_run_flat(&node->args[node->varying[i]], scope, out));
        if (!node->expr->function->takes_narrow) bcj_compiled_widen(&node->args[node->varying[i]], scope, out);
        node->operands[node->varying[i]] = bcj_operand_of(*out);
    }
    return run_kernel(node, scope, out);
}

bcj_status bcj_compiled_run(bcj_compiled *node, const bcj_selection *scope, bcj_vector *out) {
    const bcj_expr *expr = node->expr;
    if (expr->kind == BCJ_EXPR_SLOT) return read_slot(expr, scope, out);
    if (expr->kind == BCJ_EXPR_LITERAL) {
        bool is_made = bcj_vector_repeat(bcj_type_layout(expr->type), expr->value, scope->n_rows, scope->scratch, out);
        return is_made ? BCJ_OK : bcj_fail_memory(scope->err);
    }
    if (!node->cache) return bcj_compiled_compute(node, scope, out);
    BCJ_TRY(read_slot(node->sole_slot, scope, out));
    return bcj_entry_cache_run(node, scope, *out, out);
}

bcj_status bcj_compiled_run_flat(bcj_compiled *node, const bcj_selection *scope, bcj_vector *out) {
    BCJ_TRY(bcj_compiled_run(node, scope, out));
    return bcj_vector_flatten(out, scope->n_rows, scope->scratch, out) ? BCJ_OK : bcj_fail_memory(scope->err);
}

typedef struct {
    bcj_evaluator *evaluator;
    const bcj_input *input;
    bool is_filter;
    bcj_vector result; /* of a filter: flat, and false for NULL */
} run;

static bcj_status run_root(void *context, bcj_error *err) {
    run *r = context;
    bcj_compiled *root = &r->evaluator->root;
    bcj_selection scope = {.evaluator = r->evaluator,
                           .input = r->input,
                           .n_rows = r->input->n_rows,
                           .filter = r->is_filter ? root : NULL,
                           .scratch = r->input->scratch,
                           .err = err};
    r->evaluator->arena.guard = r->evaluator->entry_scratch.guard = scope.scratch->guard;
    if (!r->is_filter) {
        BCJ_TRY(bcj_compiled_run(root, &scope, &r->result));
        if (!root->expr->stays_narrow) bcj_compiled_widen(root, &scope, &r->result);
        return BCJ_OK;
    }
    BCJ_TRY(bcj_compiled_run_flat(root, &scope, &r->result));
    r->result.values = bcj_flags_true(r->result, &scope);
    return BCJ_OK;
}

bcj_status bcj_evaluator_run(bcj_evaluator *evaluator, const bcj_input *input, bcj_vector *out, bcj_error *err) {
    run r = {.evaluator = evaluator, .input = input};
    BCJ_TRY(bcj_arena_guard(input->scratch, run_root, &r, err));
    *out = r.result;
    return BCJ_OK;
}

bcj_status bcj_evaluator_select(bcj_evaluator *evaluator, const bcj_input *input, uint32_t *rows, uint32_t *n_selected,
                                bcj_error *err) {
    run r = {.evaluator = evaluator, .input = input, .is_filter = true};
    BCJ_TRY(bcj_arena_guard(input->scratch, run_root, &r, err));
    *n_selected = bcj_select(r.result.values, input->n_rows, true, rows);
    return BCJ_OK;
}
