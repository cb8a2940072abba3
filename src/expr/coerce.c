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

/* Field by field. The names are those of `a`. */
static bool common_nested(const bcj_expr_context *context, bcj_type a, bcj_type b, bcj_type *out) {
    if (a.kind != b.kind || a.n_fields != b.n_fields) return false;
    bcj_field *fields = BCJ_ARENA_NEW(context->arena, bcj_field, a.n_fields);
    for (uint32_t i = 0; i < a.n_fields; i++) {
        fields[i].name = a.fields[i].name;
        if (!bcj_type_common(context, a.fields[i].type, b.fields[i].type, &fields[i].type)) return false;
    }
    *out = a;
    out->fields = fields;
    return true;
}

/* In ANSI mode text becomes the other type. Otherwise the other becomes text. */
static bool common_with_text(bool is_lenient, bcj_type other, bcj_type *out) {
    if (is_lenient) *out = bcj_type_of(BCJ_STRING);
    else *out = !bcj_type_is_number(other) ? other : bcj_type_of(bcj_type_is_integer(other) ? BCJ_BIGINT : BCJ_DOUBLE);
    return !is_lenient || other.kind != BCJ_BOOLEAN;
}

bool bcj_type_common(const bcj_expr_context *context, bcj_type a, bcj_type b, bcj_type *out) {
    bool is_lenient = context->settings.is_lenient;
    if (a.kind > b.kind) return bcj_type_common(context, b, a, out);
    if (a.kind == BCJ_VOID || (a.kind == BCJ_STRING && b.kind == BCJ_BINARY)) {
        *out = b;
    } else if (bcj_type_equal(a, b)) {
        *out = a;
    } else if (bcj_type_is_nested(b)) {
        return common_nested(context, a, b, out);
    } else if (bcj_type_is_number(a) && bcj_type_is_number(b)) {
        *out = is_lenient && b.kind == BCJ_FLOAT ? b : common_number(a, b);
    } else if (b.kind == BCJ_STRING) {
        return common_with_text(is_lenient, a, out);
    } else if (bcj_type_is_datetime(a) && bcj_type_is_timestamp(b)) {
        *out = b;
        out->zoneless &= a.zoneless || a.kind == BCJ_DATE;
    } else if (bcj_type_is_interval(a) && a.kind == b.kind) {
        *out = bcj_type_interval(BCJ_MIN(a.first_unit, b.first_unit), BCJ_MAX(a.last_unit, b.last_unit));
    } else {
        return false;
    }
    return true;
}

bcj_status bcj_bind_common(bcj_binding *binding, uint32_t first) {
    bcj_type common = bcj_type_of(BCJ_VOID);
    /* Types that have nothing else in common may still all become text. */
    for (uint32_t i = first; i < binding->n_args && binding->context->settings.is_lenient; i++)
        if (binding->args[i]->type.kind == BCJ_STRING) common = bcj_type_of(BCJ_STRING);
    for (uint32_t i = first; i < binding->n_args; i++) {
        bcj_type so_far = common, next = binding->args[i]->type;
        if (bcj_type_common(binding->context, so_far, next, &common)) continue;
        bcj_error_set(binding->err, BCJ_FAILED, binding->span, 0, "\"%s\" cannot mix %s and %s",
                      binding->function->name, bcj_type_name(so_far).text, bcj_type_name(next).text);
        bcj_error_hint(binding->err, "CAST one of them to the other's type.");
        bcj_error_condition(binding->err, "DATATYPE_MISMATCH.DATA_DIFF_TYPES");
        return BCJ_FAILED;
    }
    for (uint32_t i = first; i < binding->n_args; i++) BCJ_TRY(bcj_bind_cast(binding, &binding->args[i], common));
    binding->type = common;
    return BCJ_OK;
}

static bool is_pair(bcj_type a, bcj_type b, bcj_kind one, bcj_kind other) {
    return (a.kind == one && b.kind == other) || (a.kind == other && b.kind == one);
}

bool bcj_types_compare_specially(const bcj_binding *binding, bcj_type a, bcj_type b) {
    return (is_pair(a, b, BCJ_STRING, BCJ_DECIMAL) && !binding->context->settings.is_lenient) ||
           is_pair(a, b, BCJ_TIMESTAMP_NS, BCJ_TIMESTAMP) || is_pair(a, b, BCJ_TIMESTAMP_NS, BCJ_DATE) ||
           is_pair(a, b, BCJ_TIMESTAMP_NS, BCJ_STRING);
}

static bcj_status to_number_key(const bcj_binding *binding, const bcj_expr **expr) {
    BCJ_TRY(bcj_bind_cast(binding, expr, bcj_type_of(BCJ_STRING)));
    return bcj_bind_apply(binding, &bcj_function_number_key, bcj_type_of(BCJ_BINARY), expr);
}

/* Nanoseconds span only 584 years, so other values are not cast to them. */
static bcj_status to_instant(const bcj_binding *binding, bool is_zoneless, const bcj_expr **expr) {
    const bcj_expr *fine = *expr;
    bcj_type micros = {.kind = BCJ_TIMESTAMP, .zoneless = is_zoneless};
    bcj_type nanos = {.kind = BCJ_TIMESTAMP_NS, .zoneless = is_zoneless};
    BCJ_TRY(bcj_bind_cast(binding, expr, fine->type.kind == BCJ_TIMESTAMP_NS ? nanos : micros));
    BCJ_TRY(bcj_bind_cast(binding, expr, INSTANT_TYPE));
    if (fine->type.kind != BCJ_STRING) return BCJ_OK;
    BCJ_TRY(bcj_bind_apply(binding, &bcj_function_try_cast, nanos, &fine));
    BCJ_TRY(bcj_bind_cast(binding, &fine, INSTANT_TYPE));
    return bcj_bind_call(binding, "coalesce", (const bcj_expr *[]){fine, *expr}, 2, expr);
}

static bool is_instant(bcj_type type) { return bcj_type_is_timestamp(type) && !type.zoneless; }

/* Outside ANSI mode, text takes the other side's type, and a BOOLEAN counts as 0 or 1. */
static bool lenient_comparison_type(bcj_type a, bcj_type b, bcj_type *out) {
    if (a.kind > b.kind) return lenient_comparison_type(b, a, out);
    if (a.kind == BCJ_BOOLEAN && bcj_type_is_number(b)) {
        *out = b.kind == BCJ_DECIMAL && b.precision == b.scale ? bcj_type_of(BCJ_DOUBLE) : b;
        return true;
    }
    *out = a.kind == BCJ_DECIMAL && a.scale ? bcj_type_of(BCJ_DOUBLE) : a;
    return b.kind == BCJ_STRING && a.kind != BCJ_VOID;
}

static bool comparison_type(const bcj_binding *binding, const bcj_expr *left, const bcj_expr *right, bcj_type *out) {
    if (binding->context->settings.is_lenient && lenient_comparison_type(left->type, right->type, out)) return true;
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
    if (bcj_types_compare_specially(binding, a, b)) {
        bool is_number = a.kind == BCJ_DECIMAL || b.kind == BCJ_DECIMAL;
        bool is_zoneless = !is_instant(a) && !is_instant(b);
        BCJ_TRY(is_number ? to_number_key(binding, left) : to_instant(binding, is_zoneless, left));
        return is_number ? to_number_key(binding, right) : to_instant(binding, is_zoneless, right);
    }
    if (!comparison_type(binding, *left, *right, &common)) {
        bcj_error_set(binding->err, BCJ_FAILED, binding->span, 0, "cannot compare %s with %s", bcj_type_name(a).text,
                      bcj_type_name(b).text);
        bcj_error_hint(binding->err, "CAST one side to the other's type.");
        bcj_error_condition(binding->err, "DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES");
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
    if (type.zoneless && is_instant(literal->type) && binding->context->settings.zone) return false; /* clocks skip */
    if (bcj_types_compare_specially(binding, type, literal->type)) return true;
    if (!comparison_type(binding, other, literal, &common)) return false;
    if (common.kind == BCJ_DECIMAL) return common.scale >= type.scale;
    if (common.kind == BCJ_FLOAT) return type.kind == BCJ_FLOAT || type.kind <= BCJ_SMALLINT;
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
