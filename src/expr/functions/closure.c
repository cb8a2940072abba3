#include "expr/functions/closure.h"

#include "column/nested_view.h"

/* Its arguments are the parameters and then the body. It lives only until its call is bound. */
static const bcj_function lambda_function = {.name = "lambda"};

const bcj_expr *bcj_expr_lambda(bcj_arena *arena, const bcj_expr *const *parameters, uint32_t n_parameters,
                                const bcj_expr *body) {
    const bcj_expr **args = BCJ_ARENA_NEW(arena, const bcj_expr *, (size_t)n_parameters + 1);
    for (uint32_t i = 0; i < n_parameters; i++) args[i] = parameters[i];
    args[n_parameters] = body;
    bcj_expr *lambda = BCJ_ARENA_NEW(arena, bcj_expr, 1);
    *lambda = (bcj_expr){.kind = BCJ_EXPR_CALL,
                         .type = body->type,
                         .span = body->span,
                         .function = &lambda_function,
                         .n_args = n_parameters + 1,
                         .args = args};
    return lambda;
}

uint32_t bcj_lambda_n_parameters(const bcj_expr *lambda) {
    return lambda->function == &lambda_function ? lambda->n_args - 1 : 0;
}

const bcj_expr *bcj_lambda_body(const bcj_expr *lambda) {
    return lambda->function == &lambda_function ? lambda->args[lambda->n_args - 1] : lambda;
}

typedef struct {
    bcj_binding *binding;
    const bcj_expr *lambda;
    uint32_t n_operands;
} closing;

static const bcj_expr *capture(const closing *c, const bcj_expr *value) {
    bcj_binding *binding = c->binding;
    if (value->kind == BCJ_EXPR_LITERAL) return value;
    uint32_t at = c->n_operands;
    while (at < binding->n_args && !bcj_expr_equal(binding->args[at], value)) at++;
    if (at == binding->n_args) binding->args[binding->n_args++] = value;
    const char *name = value->kind == BCJ_EXPR_SLOT ? value->name : bcj_arena_printf(binding->arena, "$%u", at + 1);
    return bcj_expr_slot(binding->arena, BCJ_MAX_LAMBDA_PARAMETERS + at - c->n_operands, name, value->type);
}

/* NULL for an expression that can be computed outside the lambda, once for each row. */
static const bcj_expr *close_over(const closing *c, const bcj_expr *expr) {
    bcj_arena *arena = c->binding->arena;
    for (uint32_t i = 0; expr->kind == BCJ_EXPR_SLOT && i < bcj_lambda_n_parameters(c->lambda); i++)
        if (c->lambda->args[i]->slot == expr->slot) return bcj_expr_slot(arena, i, expr->name, expr->type);
    const bcj_expr **args = BCJ_ARENA_NEW(arena, const bcj_expr *, expr->n_args);
    bool stays_inside = expr->can_fail || expr->is_volatile;
    for (uint32_t i = 0; i < expr->n_args; i++) stays_inside |= (args[i] = close_over(c, expr->args[i])) != NULL;
    if (!stays_inside) return NULL;
    for (uint32_t i = 0; i < expr->n_args; i++)
        if (!args[i]) args[i] = capture(c, expr->args[i]);
    return bcj_expr_with_args(arena, expr, args);
}

void bcj_bind_closure(bcj_binding *binding, const bcj_expr *body) {
    uint32_t n_operands = --binding->n_args;
    closing c = {binding, binding->args[n_operands], n_operands};
    const bcj_expr **args = BCJ_ARENA_NEW(binding->arena, const bcj_expr *, (size_t)n_operands + body->n_nodes + 1);
    for (uint32_t i = 0; i < n_operands; i++) args[i] = binding->args[i];
    binding->args = args;

    const char *names = "";
    for (uint32_t i = 0; i < bcj_lambda_n_parameters(c.lambda); i++)
        names = bcj_arena_printf(binding->arena, "%s%s%s", names, i ? ", " : "", c.lambda->args[i]->name);
    if (bcj_lambda_n_parameters(c.lambda) != 1) names = bcj_arena_printf(binding->arena, "(%s)", names);
    const bcj_expr *closed = close_over(&c, body);
    bcj_lambda *lambda = BCJ_ARENA_NEW(binding->arena, bcj_lambda, 1);
    *lambda = (bcj_lambda){names, n_operands, closed ? closed : capture(&c, body)};
    binding->lambda = lambda;
}

bcj_status bcj_closure_of(bcj_call *call, bcj_closure **out) {
    if (!*call->state) *call->state = BCJ_ARENA_NEW(call->lasting, bcj_closure, 1);
    bcj_closure *closure = *out = *call->state;
    assert(closure); /* the arena is guarded */
    bcj_arena *arenas[] = {&closure->temporaries, &closure->stretch, &closure->rounds[0], &closure->rounds[1], NULL};
    for (size_t i = 0; arenas[i]; i++) {
        arenas[i]->budget = call->lasting->budget;
        arenas[i]->guard = call->scratch->guard;
    }
    if (closure->evaluator) return BCJ_OK;
    return bcj_evaluator_new(call->expr->lambda->body, call->lasting->budget, &closure->evaluator, call->err);
}

void bcj_closure_release(void *state) {
    bcj_closure *closure = state;
    bcj_evaluator_free(closure->evaluator);
    bcj_arena_free(&closure->temporaries);
    bcj_arena_free(&closure->stretch);
    for (size_t i = 0; i < BCJ_COUNT(closure->rounds); i++) bcj_arena_free(&closure->rounds[i]);
}

typedef struct {
    const bcj_call *call;
    const bcj_applications *applications;
    uint32_t first;
    bcj_input input;
} batch;

static bcj_status fetch(void *context, bcj_slot slot, bcj_vector *out, bcj_error *err) {
    const batch *b = context;
    if (slot < BCJ_MAX_LAMBDA_PARAMETERS) {
        *out = bcj_vector_from(b->applications->parameters[slot], b->first);
        return BCJ_OK;
    }
    bcj_operand captured = b->call->args[b->call->expr->lambda->n_operands + slot - BCJ_MAX_LAMBDA_PARAMETERS];
    const uint32_t *rows = bcj_operand_is_constant(captured) ? bcj_rows_zero() : b->applications->rows + b->first;
    *out = (bcj_vector){captured.layout, captured.nulls, .values = captured.values};
    return bcj_vector_take(out, rows, b->input.n_rows, b->input.scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}

static void keep_strings(bcj_string *strings, const uint8_t *nulls, size_t n, bcj_arena *arena) {
    size_t size = 0;
    for (size_t i = 0; i < n; i++) size += strings[i].size = nulls[i] ? 0 : strings[i].size;
    char *at = bcj_arena_vector(arena, size, 1);
    for (size_t i = 0; i < n; at += strings[i++].size) {
        bcj_string_copy(at, strings[i]);
        strings[i].data = at;
    }
}

bcj_status bcj_closure_run(const bcj_call *call, const bcj_applications *applications, bcj_arena *arena,
                           bcj_vector *out) {
    bcj_closure *closure = *call->state;
    bcj_layout layout = bcj_type_layout(call->expr->lambda->body->type);
    size_t width = bcj_layout_width(layout);
    char *values = bcj_arena_vector(arena, applications->n, width);
    uint8_t *nulls = bcj_arena_vector(arena, applications->n, 1);
    bool has_nulls = false;
    batch b = {call, applications, 0, {.fetch = fetch, .context = &b, .scratch = &closure->temporaries}};
    for (; b.first < applications->n; b.first += b.input.n_rows) {
        uint32_t n = b.input.n_rows = BCJ_MIN(applications->n - b.first, BCJ_BATCH_ROWS);
        bcj_vector result;
        bcj_arena_reset(b.input.scratch);
        BCJ_TRY(bcj_evaluator_run(closure->evaluator, &b.input, &result, call->err));
        if (!bcj_vector_flatten(&result, n, b.input.scratch, &result)) return bcj_fail_memory(call->err);
        void *kept = memcpy(values + b.first * width, result.values, n * width);
        memcpy(nulls + b.first, bcj_flags_or_zeros(result.nulls), n);
        has_nulls |= result.nulls != NULL;
        if (layout == BCJ_LAYOUT_BYTES) keep_strings(kept, nulls + b.first, n, arena);
    }
    *out = (bcj_vector){layout, has_nulls ? nulls : NULL, .values = values};
    return BCJ_OK;
}
