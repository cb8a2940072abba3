/* Builds expression trees, folding the constant ones. */
#include "base/hash.h"
#include "column/calendar.h"
#include "column/zone.h"
#include "expr/evaluator.h"
#include "expr/function.h"

static bcj_expr *new_expr(bcj_arena *arena, bcj_expr fields) {
    bcj_expr *expr = BCJ_ARENA_NEW(arena, bcj_expr, 1);
    *expr = fields;
    return expr;
}

const bcj_expr *bcj_expr_slot(bcj_arena *arena, bcj_slot slot, const char *name, bcj_type type) {
    return new_expr(arena, (bcj_expr){.kind = BCJ_EXPR_SLOT, .type = type, .slot = slot, .name = name});
}

const bcj_expr *bcj_expr_literal(bcj_arena *arena, bcj_type type, bcj_value value) {
    bcj_layout layout = bcj_type_layout(type);
    if (value.is_null || type.kind == BCJ_VOID) value = (bcj_value){.is_null = true};
    else if (layout == BCJ_LAYOUT_BYTES)
        value.string.data = bcj_arena_copy(arena, value.string.data, value.string.size);
    else if (layout == BCJ_LAYOUT_F32) value.real = (float)value.real;
    return new_expr(arena, (bcj_expr){.kind = BCJ_EXPR_LITERAL, .type = type, .value = value});
}

const bcj_expr *bcj_expr_integer(bcj_arena *arena, bcj_kind kind, int64_t value) {
    return bcj_expr_literal(arena, bcj_type_of(kind), (bcj_value){.integer = value});
}

const bcj_expr *bcj_expr_text(bcj_arena *arena, const char *text) {
    return bcj_expr_literal(arena, bcj_type_of(BCJ_STRING), (bcj_value){.string = {text, strlen(text)}});
}

const bcj_expr *bcj_expr_null(bcj_arena *arena, bcj_type type) {
    return bcj_expr_literal(arena, type, (bcj_value){.is_null = true});
}

const bcj_expr *bcj_expr_as_folded(bcj_arena *arena, const bcj_expr *expr) {
    if (expr->kind != BCJ_EXPR_LITERAL || expr->is_folded) return expr;
    bcj_expr *copy = new_expr(arena, *expr);
    copy->is_folded = true;
    return copy;
}

/* Kernels find the session's zone in the types of their arguments. */
static const bcj_expr *in_zone(bcj_arena *arena, const bcj_expr *expr, const bcj_zone *zone) {
    bcj_type type = bcj_type_in_zone(arena, expr->type, zone);
    if (type.zone == expr->type.zone && type.fields == expr->type.fields) return expr;
    bcj_expr *copy = new_expr(arena, *expr);
    copy->type = type;
    return copy;
}

static void include(bcj_expr *call, const bcj_expr *part) {
    call->can_fail |= part->can_fail;
    call->is_volatile |= part->is_volatile;
    call->depth = BCJ_MAX(call->depth, part->depth + 1);
    call->n_nodes = BCJ_MIN(call->n_nodes + part->n_nodes + 1, BCJ_EXPR_MAX_NODES + 1);
}

/* A call of the function, type and settings of `model`. */
static bcj_expr *new_call(bcj_arena *arena, const bcj_expr *model, const bcj_expr *const *args) {
    const bcj_function *function = model->function;
    const bcj_expr **own_args = BCJ_ARENA_NEW(arena, const bcj_expr *, model->n_args);
    bcj_expr *call = new_expr(arena, (bcj_expr){.kind = BCJ_EXPR_CALL,
                                                .type = bcj_type_in_zone(arena, model->type, model->settings.zone),
                                                .span = model->span,
                                                .is_volatile = function->is_volatile,
                                                .function = function,
                                                .op = function->op,
                                                .settings = model->settings,
                                                .today = model->today,
                                                .nulls_on_failure = model->nulls_on_failure,
                                                .n_args = model->n_args,
                                                .args = own_args,
                                                .lambda = model->lambda});
    for (uint32_t i = 0; i < call->n_args; i++) {
        own_args[i] = in_zone(arena, args[i], call->settings.zone);
        include(call, args[i]);
    }
    if (call->lambda) include(call, call->lambda->body);
    call->can_fail |= function->can_fail && !call->nulls_on_failure && function->can_fail(call);
    call->can_fail |= function->can_fail_anyway && function->can_fail_anyway(call);
    return call;
}

/* The value's bytes are left in `arena`. */
static bcj_status evaluate_constant(bcj_arena *arena, const bcj_expr *call, bcj_value *out, bcj_error *err) {
    bcj_evaluator *evaluator;
    bcj_vector result;
    BCJ_TRY(bcj_evaluator_new(call, arena->budget, &evaluator, err));
    bcj_status st = bcj_evaluator_run(evaluator, &(bcj_input){.n_rows = 1, .scratch = arena}, &result, err);
    if (st == BCJ_OK) *out = bcj_vector_value(&result, 0);
    bcj_evaluator_free(evaluator);
    return st;
}

/* Fails only for want of memory, and then leaves the call as it is. */
static bcj_status fold(bcj_arena *arena, bcj_expr *call, bcj_error *err) {
    bool is_constant = !call->is_volatile, has_null = false;
    for (uint32_t i = 0; i < call->n_args; i++) {
        const bcj_expr *arg = call->args[i];
        is_constant &= arg->kind == BCJ_EXPR_LITERAL;
        has_null |= arg->kind == BCJ_EXPR_LITERAL && arg->value.is_null;
    }
    bcj_value value = {.is_null = true};
    if (!has_null || call->function->sees_nulls) {
        if (!is_constant) return BCJ_OK;
        bcj_error failure;
        bcj_status st = evaluate_constant(arena, call, &value, &failure);
        if (st == BCJ_NO_MEMORY) return bcj_fail_memory(err);
        if (st != BCJ_OK) return BCJ_OK;
    }
    /* A minus sign is part of the literal that it stands before. */
    bool is_written = call->function->op == BCJ_OP_NEGATE && !call->args[0]->is_folded;
    *call = (bcj_expr){
        .kind = BCJ_EXPR_LITERAL, .type = call->type, .span = call->span, .value = value, .is_folded = !is_written};
    return BCJ_OK;
}

bcj_status bcj_binding_finish(const bcj_binding *binding, const bcj_expr **out) {
    const bcj_function *function = binding->function;
    bcj_expr model = {.type = binding->type,
                      .span = binding->span,
                      .function = function,
                      .settings = binding->context->settings,
                      .n_args = binding->n_args,
                      .lambda = binding->lambda};
    int64_t local_now = bcj_zone_to_local(model.settings.zone, binding->context->now_micros, BCJ_MICROS_PER_SECOND);
    model.today = (int32_t)bcj_floor_divide(local_now, BCJ_MICROS_PER_DAY);
    model.settings.is_lenient &=
        !function->nulls_on_failure; /* try_add is NULL where ANSI mode fails, in either mode */
    model.nulls_on_failure = binding->nulls_on_failure || function->nulls_on_failure ||
                             (function->nulls_if_lenient && model.settings.is_lenient);
    bcj_expr *call = new_call(binding->arena, &model, binding->args);
    BCJ_TRY(bcj_expr_check_size(call, binding->err));
    BCJ_TRY(fold(binding->arena, call, binding->err));
    *out = call;
    return BCJ_OK;
}

bcj_status bcj_expr_check_size(const bcj_expr *expr, bcj_error *err) {
    if (expr->depth > BCJ_EXPR_MAX_DEPTH)
        return bcj_fail_at(err, expr->span, "the expression is nested more than %d deep", BCJ_EXPR_MAX_DEPTH);
    if (expr->n_nodes > BCJ_EXPR_MAX_NODES)
        return bcj_fail_at(err, expr->span, "the expression has more than %d parts", BCJ_EXPR_MAX_NODES);
    return BCJ_OK;
}

const bcj_expr *bcj_expr_with_args(bcj_arena *arena, const bcj_expr *call, const bcj_expr *const *args) {
    bcj_expr *copy = new_call(arena, call, args);
    bcj_error ignored;
    fold(arena, copy, &ignored); /* unfolded, it means the same */
    return copy;
}

/* Whether it reads no slot but *slot, which it sets if that is NULL. */
static bool reads_only(const bcj_expr *expr, const bcj_expr **slot) {
    if (expr->kind == BCJ_EXPR_SLOT && !*slot) *slot = expr;
    for (uint32_t i = 0; i < expr->n_args; i++)
        if (!reads_only(expr->args[i], slot)) return false;
    return expr->kind != BCJ_EXPR_SLOT || expr->slot == (*slot)->slot;
}

const bcj_expr *bcj_expr_fuse_conditions(bcj_arena *arena, const bcj_expr *first, const bcj_expr *second) {
    const bcj_expr *slot = NULL, *both;
    bcj_error ignored; /* apart, they mean the same */
    if (first->can_fail || second->can_fail || first->is_volatile || second->is_volatile) return NULL;
    if (!reads_only(first, &slot) || !reads_only(second, &slot)) return NULL;
    bcj_status st = bcj_expr_call(&(bcj_expr_context){.arena = arena}, "and", (const bcj_expr *[]){first, second}, 2,
                                  first->span, &both, &ignored);
    return st == BCJ_OK ? both : NULL;
}

bool bcj_expr_is_call(const bcj_expr *expr, const char *name) {
    return expr->kind == BCJ_EXPR_CALL && strcmp(expr->function->name, name) == 0;
}

bool bcj_expr_propagates_nulls(const bcj_expr *call) { return !call->function->sees_nulls; }

static bool same_value(bcj_type type, bcj_value a, bcj_value b) {
    if (a.is_null || b.is_null) return a.is_null == b.is_null;
    if (bcj_type_is_real(type)) return bcj_load64(&a.real) == bcj_load64(&b.real); /* -0.0 is not 0.0 */
    return bcj_value_compare(bcj_type_layout(type), a, b) == 0;
}

static bool same_settings(bcj_sql_settings a, bcj_sql_settings b) {
    return a.is_lenient == b.is_lenient && a.zone == b.zone && a.last_map_key_wins == b.last_map_key_wins;
}

bool bcj_expr_equal(const bcj_expr *a, const bcj_expr *b) {
    if (a == b) return true;
    if (a->kind != b->kind) return false;
    if (a->kind == BCJ_EXPR_SLOT) return a->slot == b->slot;
    if (!bcj_type_equal(a->type, b->type)) return false;
    if (a->kind == BCJ_EXPR_LITERAL) return same_value(a->type, a->value, b->value);
    if (a->is_volatile || a->nulls_on_failure != b->nulls_on_failure || !same_settings(a->settings, b->settings))
        return false;
    if (a->function != b->function || a->n_args != b->n_args || a->n_nodes != b->n_nodes) return false;
    for (uint32_t i = 0; i < a->n_args; i++)
        if (!bcj_expr_equal(a->args[i], b->args[i])) return false;
    if (!a->lambda || !b->lambda) return a->lambda == b->lambda;
    return a->lambda->n_operands == b->lambda->n_operands && bcj_expr_equal(a->lambda->body, b->lambda->body);
}

static uint64_t hash_value(bcj_type type, bcj_value value) {
    if (value.is_null) return 0;
    if (bcj_type_is_real(type)) return bcj_hash_bytes(&value.real, sizeof value.real);
    if (bcj_type_layout(type) == BCJ_LAYOUT_BYTES) return bcj_hash_bytes(value.string.data, value.string.size);
    return bcj_hash_bytes(&value.integer, sizeof value.integer);
}

uint64_t bcj_expr_hash(const bcj_expr *expr, bcj_slot_numberer number_slot, void *context) {
    uint64_t hash = bcj_hash_combine(bcj_type_hash(expr->type), expr->kind);
    if (expr->kind == BCJ_EXPR_SLOT)
        return bcj_hash_combine(hash, number_slot ? number_slot(context, expr) : expr->slot);
    if (expr->kind == BCJ_EXPR_LITERAL) return bcj_hash_combine(hash, hash_value(expr->type, expr->value));
    hash = bcj_hash_combine(hash, bcj_name_hash(expr->function->name));
    hash = bcj_hash_combine(hash, (uint64_t)expr->function->variant << 3 |
                                      (uint64_t)expr->settings.last_map_key_wins << 2 |
                                      (uint64_t)expr->settings.is_lenient << 1 | expr->nulls_on_failure);
    if (expr->settings.zone) hash = bcj_hash_combine(hash, bcj_name_hash(bcj_zone_name(expr->settings.zone)));
    for (uint32_t i = 0; i < expr->n_args; i++)
        hash = bcj_hash_combine(hash, bcj_expr_hash(expr->args[i], number_slot, context));
    return expr->lambda ? bcj_hash_combine(hash, bcj_expr_hash(expr->lambda->body, NULL, NULL)) : hash;
}
