#include <math.h>

#include "column/text.h"
#include "expr/function.h"
#include "expr/functions/arithmetic.h"

/* Past this many places either way, every result is the same. */
#define MAX_PLACES 400

static bcj_type rounded_decimal(bcj_type type, int places) {
    int whole = type.precision - type.scale + 1, scale = BCJ_MAX(BCJ_MIN(places, type.scale), 0);
    return bcj_type_decimal((unsigned)BCJ_MIN(BCJ_MAX(whole + scale, 1 - places), BCJ_MAX_PRECISION), (unsigned)scale);
}

static int clamped(bcj_int128 places) { return (int)BCJ_MAX(BCJ_MIN(places, MAX_PLACES), -MAX_PLACES); }

static int literal_places(const bcj_expr *const *args, uint32_t n_args) {
    return n_args > 1 && bcj_expr_is_value(args[1]) ? clamped(args[1]->value.integer) : 0;
}

static bcj_status bind_round(bcj_binding *binding) {
    if (binding->type.kind != BCJ_DECIMAL) return BCJ_OK;
    if (binding->n_args > 1 && binding->args[1]->kind != BCJ_EXPR_LITERAL)
        return bcj_fail_at(binding->err, binding->span, "the places that \"%s\" rounds a decimal to must be a constant",
                           binding->function->name);
    binding->type = rounded_decimal(binding->type, literal_places(binding->args, binding->n_args));
    return BCJ_OK;
}

static bcj_status bind_floor(bcj_binding *binding) {
    bcj_type type = binding->type;
    if (binding->n_args > 1) {
        if (bcj_type_is_real(type)) type = type.kind == BCJ_FLOAT ? bcj_type_decimal(14, 7) : bcj_type_decimal(30, 15);
        binding->type = bcj_type_as_decimal(type);
        BCJ_TRY(bcj_bind_cast(binding, &binding->args[0], binding->type));
    } else if (bcj_type_is_real(type)) {
        binding->type = bcj_type_of(BCJ_BIGINT);
        return bcj_bind_letter(binding, 0, 'f');
    } else if (!type.scale) {
        if (type.kind != BCJ_DECIMAL) BCJ_TRY(bcj_bind_letter(binding, 0, 'l'));
        binding->replacement = binding->args[0];
    }
    return bind_round(binding);
}

static bool can_fail(const bcj_expr *call) {
    if (bcj_type_is_real(call->args[0]->type)) return false;
    if (call->type.kind == BCJ_DECIMAL) return call->type.precision == BCJ_MAX_PRECISION;
    return call->n_args > 1 && (!bcj_expr_is_value(call->args[1]) || call->args[1]->value.integer < 0);
}

/* Spark rounds a real's shortest digits. */
static double round_real(double real, int places, bcj_rounding rounding, bool is_float) {
    if (!isfinite(real)) return real;
    if (places >= 0 && places <= (is_float ? 10 : 18)) { /* so that the unit is exact in the type */
        double unit = (double)(int64_t)bcj_power_of_ten((unsigned)places), nearest;
        if (bcj_real_round_quickly(real, unit, &nearest) && (!is_float || fabs(nearest) <= 0x1p24))
            return nearest / unit;
    }
    bcj_decimal digits = bcj_decimal_of_real(real), rounded = {0, places};
    if (digits.scale <= places || !bcj_decimal_rescale(digits, places, rounding, &rounded.unscaled)) return real + 0.0;
    return bcj_decimal_to_real(rounded, is_float);
}

/* As Java converts: NaN is 0, and the rest saturate. */
static int64_t to_bigint(double whole) {
    if (fabs(whole) < 0x1p63) return (int64_t)whole;
    return isnan(whole) ? 0 : whole > 0 ? INT64_MAX : INT64_MIN;
}

static bcj_status round_row(bcj_call *call, size_t row) {
    bcj_type from = bcj_arg_type(call, 0);
    int places = call->expr->n_args > 1 ? clamped(bcj_arg_integer(call, 1, row)) : 0;
    if (bcj_type_is_real(from)) {
        double real = bcj_arg_real(call, 0, row);
        if (call->variant == BCJ_FLOOR) return bcj_put_integer(call, row, to_bigint(floor(real)));
        if (call->variant == BCJ_CEILING) return bcj_put_integer(call, row, to_bigint(ceil(real)));
        return bcj_put_real(call, row, round_real(real, places, call->variant, from.kind == BCJ_FLOAT));
    }
    bcj_decimal value = {bcj_arg_unscaled(call, 0, row), from.scale}, rounded = {0, BCJ_MIN(places, from.scale)};
    if (!bcj_decimal_rescale(value, rounded.scale, call->variant, &rounded.unscaled) ||
        (places < 0 && !bcj_decimal_rescale(rounded, 0, call->variant, &rounded.unscaled)))
        return bcj_call_overflow(call, row);
    return bcj_put_wrapping(call, row, rounded.unscaled);
}

/* The few that lie near a half go the long way. */
static bcj_status round_doubles(bcj_call *call, int places) {
    const double *values = call->args[0].values;
    double unit = (double)(int64_t)bcj_power_of_ten((unsigned)places), nearest;
    for (size_t i = 0, n = call->n_rows; i < n; i++) {
        if (bcj_real_round_quickly(values[i], unit, &nearest)) ((double *)call->values)[i] = nearest / unit;
        else BCJ_TRY(round_row(call, i));
    }
    return BCJ_OK;
}

BCJ_CLONES static void to_bigints(const double *values, bool is_floor, size_t n, int64_t *restrict out) {
    for (size_t i = 0; i < n; i++) out[i] = to_bigint(is_floor ? floor(values[i]) : ceil(values[i]));
}

static bcj_status round_vector(bcj_call *call) {
    bcj_type from = bcj_arg_type(call, 0);
    int places = literal_places(call->expr->args, call->expr->n_args);
    if (places < 0 || places > 18 || (call->expr->n_args > 1 && !bcj_operand_is_constant(call->args[1])))
        return bcj_call_rows(call);
    if (from.kind == BCJ_DOUBLE && call->layout == BCJ_LAYOUT_F64) return round_doubles(call, places);
    if (from.kind == BCJ_DOUBLE)
        to_bigints(call->args[0].values, call->variant == BCJ_FLOOR, call->n_rows, call->values);
    else if (from.kind != BCJ_DECIMAL ||
             !bcj_decimal_drop_digits(call, call->args[0], from.scale - call->expr->type.scale, call->variant))
        return bcj_call_rows(call);
    return BCJ_OK;
}

#define ROUNDING(how)                                                                                                  \
    .takes = "n?i", .kernel = round_vector, .takes_narrow = true, .row = round_row, .variant = (how),                  \
    .can_fail = can_fail

// clang-format off
static const bcj_function rows[] = {
    {"round", "round(x[, places])", "Rounds halves away from zero; a DOUBLE by its shortest digits.",
     ROUNDING(BCJ_HALF_UP), .bind = bind_round},
    {"bround", "bround(x[, places])", "Rounds halves to the even neighbour.",
     ROUNDING(BCJ_HALF_EVEN), .bind = bind_round},
    {"floor", "floor(x[, places])", "Rounds down: to a BIGINT, or to a DECIMAL if `x` is one or `places` is given.",
     ROUNDING(BCJ_FLOOR), .bind = bind_floor},
    {"ceil", "ceil(x[, places])", "Rounds up, likewise.",
     .aliases = {"ceiling"}, ROUNDING(BCJ_CEILING), .bind = bind_floor},
};
// clang-format on

const bcj_function_rows bcj_rounding_functions = {"Mathematics", rows, BCJ_COUNT(rows)};
