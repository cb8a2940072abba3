/* Spark's ANSI rules for bringing two types together. */
#include "column/nested_key.h"
#include "expr/function.h"

/* Seconds, to the nanosecond, of a timestamp of either unit. */
#define INSTANT_TYPE bcj_type_decimal(22, 9)
#define EXACT_DOUBLE_DIGITS 15

bcj_type bcj_type_as_decimal(bcj_type type) {
    static const uint8_t digits[] = {[BCJ_TINYINT] = 3, [BCJ_SMALLINT] = 5, [BCJ_INT] = 10, [BCJ_BIGINT] = 20};
    return bcj_type_is_integer(type) ? bcj_type_decimal(digits[type.kind], 0) : type;
}

bcj_type bcj_expr_decimal_type(const bcj_expr *expr) {
    if (!bcj_expr_is_value(expr) || expr->is_folded || !bcj_type_is_integer(expr->type) ||
        expr->type.kind == BCJ_TINYINT)
        return bcj_type_as_decimal(expr->type);
    bcj_type type = bcj_type_decimal(1, 0);
    while (!bcj_type_holds(type, expr->value.integer)) type.precision++;
    return type;
}

static bcj_type common_number(bcj_type a, bcj_type b) {
    if (bcj_type_is_real(a) || bcj_type_is_real(b)) return bcj_type_of(BCJ_DOUBLE);
    if (bcj_type_is_integer(a) && bcj_type_is_integer(b)) return a.kind > b.kind ? a : b;
    a = bcj_type_as_decimal(a);
    b = bcj_type_as_decimal(b);
    unsigned whole = (unsigned)BCJ_MAX(a.precision - a.scale, b.precision - b.scale);
    unsigned scale = BCJ_MIN((unsigned)BCJ_MAX(a.scale, b.scale), BCJ_MAX_PRECISION - whole);
    return bcj_type_decimal(whole + scale, scale);
}

/* Whether `wide` has the shape of `narrow` and is the common type at each of its leaves. */
static bool covers(const bcj_expr_context *context, bcj_type wide, bcj_type narrow) {
    bcj_type common;
    if (!bcj_type_is_nested(wide) || wide.kind != narrow.kind)
        return bcj_type_common(context, wide, narrow, &common) && bcj_type_equal(common, wide);
    if (wide.n_fields != narrow.n_fields) return false;
    for (uint32_t i = 0; i < wide.n_fields; i++)
        if (!covers(context, wide.fields[i].type, narrow.fields[i].type)) return false;
    return true;
}

bool bcj_type_common(const bcj_expr_context *context, bcj_type a, bcj_type b, bcj_type *out) {
    if (a.kind > b.kind) return bcj_type_common(context, b, a, out);
    if (a.kind == BCJ_VOID) {
        *out = b;
    } else if (bcj_type_equal(a, b)) {
        *out = a;
    } else if (bcj_type_is_nested(b)) {
        *out = a.kind == b.kind && covers(context, a, b) ? a : b;
        return a.kind == b.kind && (out->fields == a.fields || covers(context, b, a));
    } else if (bcj_type_is_number(a) && bcj_type_is_number(b)) {
        *out = common_number(a, b);
    } else if (b.kind == BCJ_STRING) {
        *out = !bcj_type_is_number(a) ? a : bcj_type_of(bcj_type_is_integer(a) ? BCJ_BIGINT : BCJ_DOUBLE);
    } else if (a.kind == BCJ_STRING && b.kind == BCJ_BINARY) {
        *out = b;
    } else if (bcj_type_is_datetime(a) && bcj_type_is_timestamp(b)) {
        *out = b;
        out->zoneless &= a.zoneless || a.kind == BCJ_DATE;
    } else {
        return false;
    }
    return true;
}

bcj_status bcj_bind_common(bcj_binding *binding, uint32_t first) {
    bcj_type common = bcj_type_of(BCJ_VOID);
    for (uint32_t i = first; i < binding->n_args; i++) {
        bcj_type so_far = common, next = binding->args[i]->type;
        if (bcj_type_common(binding->context, so_far, next, &common)) continue;
        bcj_error_set(binding->err, BCJ_FAILED, binding->span, 0, "\"%s\" cannot mix %s and %s",
                      binding->function->name, bcj_type_name(so_far).text, bcj_type_name(next).text);
        bcj_error_hint(binding->err, "CAST one of them to the other's type.");
        return BCJ_FAILED;
    }
    for (uint32_t i = first; i < binding->n_args; i++) BCJ_TRY(bcj_bind_cast(binding, &binding->args[i], common));
    binding->type = common;
    return BCJ_OK;
}

static bool is_pair(bcj_type a, bcj_type b, bcj_kind one, bcj_kind other) {
    return (a.kind == one && b.kind == other) || (a.kind == other && b.kind == one);
}

bool bcj_types_compare_specially(bcj_type a, bcj_type b) {
    return is_pair(a, b, BCJ_STRING, BCJ_DECIMAL) || is_pair(a, b, BCJ_TIMESTAMP_NS, BCJ_TIMESTAMP) ||
           is_pair(a, b, BCJ_TIMESTAMP_NS, BCJ_DATE) || is_pair(a, b, BCJ_TIMESTAMP_NS, BCJ_STRING);
}

static bcj_status to_number_key(const bcj_binding *binding, const bcj_expr **expr) {
    BCJ_TRY(bcj_bind_cast(binding, expr, bcj_type_of(BCJ_STRING)));
    return bcj_bind_apply(binding, &bcj_function_number_key, bcj_type_of(BCJ_BINARY), expr);
}

/* Nanoseconds span only 584 years, so other values are not cast to them. */
static bcj_status to_instant(const bcj_binding *binding, const bcj_expr **expr) {
    const bcj_expr *fine = *expr;
    if (fine->type.kind != BCJ_TIMESTAMP_NS) BCJ_TRY(bcj_bind_cast(binding, expr, bcj_type_of(BCJ_TIMESTAMP)));
    BCJ_TRY(bcj_bind_cast(binding, expr, INSTANT_TYPE));
    if (fine->type.kind != BCJ_STRING) return BCJ_OK;
    BCJ_TRY(bcj_bind_apply(binding, &bcj_function_try_cast, bcj_type_of(BCJ_TIMESTAMP_NS), &fine));
    BCJ_TRY(bcj_bind_cast(binding, &fine, INSTANT_TYPE));
    return bcj_bind_call(binding, "coalesce", (const bcj_expr *[]){fine, *expr}, 2, expr);
}

static bool comparison_type(const bcj_binding *binding, const bcj_expr *left, const bcj_expr *right, bcj_type *out) {
    if (left->type.kind == BCJ_DECIMAL || right->type.kind == BCJ_DECIMAL)
        return bcj_type_common(binding->context, bcj_expr_decimal_type(left), bcj_expr_decimal_type(right), out);
    return bcj_type_common(binding->context, left->type, right->type, out) && out->kind != BCJ_MAP;
}

bcj_status bcj_bind_order_keys(const bcj_binding *binding, const bcj_expr **left, const bcj_expr **right) {
    BCJ_TRY(bcj_expr_order_key(binding->arena, left, false, binding->span, binding->err));
    return bcj_expr_order_key(binding->arena, right, false, binding->span, binding->err);
}

static bcj_status widen_both(const bcj_binding *binding, const bcj_expr **left, const bcj_expr **right) {
    bcj_type a = (*left)->type, b = (*right)->type, common;
    if (bcj_types_compare_specially(a, b)) {
        bool is_number = a.kind == BCJ_DECIMAL || b.kind == BCJ_DECIMAL;
        BCJ_TRY(is_number ? to_number_key(binding, left) : to_instant(binding, left));
        return is_number ? to_number_key(binding, right) : to_instant(binding, right);
    }
    if (!comparison_type(binding, *left, *right, &common)) {
        bcj_error_set(binding->err, BCJ_FAILED, binding->span, 0, "cannot compare %s with %s", bcj_type_name(a).text,
                      bcj_type_name(b).text);
        bcj_error_hint(binding->err, "CAST one side to the other's type.");
        return BCJ_FAILED;
    }
    BCJ_TRY(bcj_bind_cast(binding, left, common));
    BCJ_TRY(bcj_bind_cast(binding, right, common));
    /* Equal reals may differ in their bytes. */
    return bcj_type_holds_reals(common) ? bcj_bind_order_keys(binding, left, right) : BCJ_OK;
}

/* Whether no value of `other` but the one nearest the literal comes to equal it when both are widened. */
static bool widens_exactly(const bcj_binding *binding, const bcj_expr *other, const bcj_expr *literal) {
    bcj_type type = other->type, common;
    if (type.kind == BCJ_STRING || type.kind == BCJ_VOID || bcj_type_is_nested(type)) return false;
    if (bcj_types_compare_specially(type, literal->type)) return true;
    if (!comparison_type(binding, other, literal, &common)) return false;
    if (common.kind == BCJ_DECIMAL) return common.scale >= type.scale;
    if (common.kind != BCJ_DOUBLE) return true;
    if (type.kind == BCJ_BIGINT) return literal->value.real > -0x1p53 && literal->value.real < 0x1p53;
    return type.kind != BCJ_DECIMAL || type.precision <= EXACT_DOUBLE_DIGITS;
}

bcj_status bcj_bind_narrow(const bcj_binding *binding, const bcj_expr *other, const bcj_expr **literal) {
    const bcj_expr *wide = *literal, *narrow = wide;
    if (wide->kind != BCJ_EXPR_LITERAL || bcj_type_equal(wide->type, other->type) ||
        !widens_exactly(binding, other, wide))
        return BCJ_OK;
    BCJ_TRY(bcj_bind_apply(binding, &bcj_function_try_cast, other->type, &narrow));
    const bcj_expr *back = narrow;
    if (!wide->value.is_null) {
        BCJ_TRY(widen_both(binding, &back, &wide));
        if (!bcj_expr_is_value(back) || !bcj_expr_is_value(wide) ||
            bcj_value_compare(bcj_type_layout(wide->type), back->value, wide->value) != 0)
            return BCJ_OK;
    }
    *literal = narrow;
    return BCJ_OK;
}

bcj_status bcj_expr_comparable(bcj_expr_context *context, const bcj_expr **left, const bcj_expr **right, bcj_span span,
                               bcj_error *err) {
    bcj_binding binding = bcj_binding_start(context, span, err);
    BCJ_TRY(bcj_bind_narrow(&binding, *left, right));
    BCJ_TRY(bcj_bind_narrow(&binding, *right, left));
    return widen_both(&binding, left, right);
}
