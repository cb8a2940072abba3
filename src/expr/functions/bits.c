#include "expr/function.h"

enum { BIT_AND, BIT_OR, BIT_XOR, SHIFT_LEFT, SHIFT_RIGHT, SHIFT_UNSIGNED };

static bcj_status bind_pair(bcj_binding *binding) {
    BCJ_TRY(bcj_bind_common(binding, 0));
    for (uint32_t i = 0; i < 2; i++) BCJ_TRY(bcj_bind_letter(binding, i, 'w'));
    binding->type = binding->args[0]->type;
    return BCJ_OK;
}

/* Bytewise, so one loop serves every width. */
BCJ_CLONES static bool combine_pairs(const bcj_call *call, bcj_pairs pairs) {
    const uint8_t *a = pairs.left, *b = pairs.right;
    uint8_t *restrict out = pairs.out;
    uint8_t keep_both = call->variant == BIT_XOR ? 0 : 0xff, keep_one = call->variant == BIT_AND ? 0 : 0xff;
    for (size_t i = 0, n = pairs.n * bcj_layout_width(call->layout); i < n; i++)
        out[i] = (a[i] & b[i] & keep_both) | ((a[i] ^ b[i]) & keep_one);
    return false;
}

static bcj_status combine(bcj_call *call) {
    bcj_call_pairs(call, combine_pairs);
    return BCJ_OK;
}

static bcj_status invert(bcj_call *call, size_t row) {
    return bcj_put_integer(call, row, ~bcj_arg_integer(call, 0, row));
}

static bcj_status bind_shift(bcj_binding *binding) {
    if (binding->type.kind == BCJ_BIGINT) return BCJ_OK;
    binding->type = bcj_type_of(BCJ_INT);
    return bcj_bind_letter(binding, 0, 'i');
}

static bcj_status shift(bcj_call *call, size_t row) {
    bool is_narrow = call->layout == BCJ_LAYOUT_I32;
    int64_t value = bcj_arg_integer(call, 0, row), bits = bcj_arg_integer(call, 1, row) & (is_narrow ? 31 : 63);
    if (call->variant == SHIFT_RIGHT) return bcj_put_integer(call, row, value >> bits);
    uint64_t word = is_narrow ? (uint32_t)value : (uint64_t)value;
    return bcj_put_integer(call, row, call->variant == SHIFT_LEFT ? word << bits : word >> bits);
}

static bcj_status count_bits(bcj_call *call, size_t row) {
    return bcj_put_integer(call, row, __builtin_popcountll((uint64_t)bcj_arg_integer(call, 0, row)));
}

#define BITWISE .takes = "xx", .bind = bind_pair, .kernel = combine, .is_cheap = true, .is_infix = true

// clang-format off
static const bcj_function rows[] = {
    {"&", "a & b", "The bits set in both integers.", BITWISE, .variant = BIT_AND},
    {"|", "a | b", "The bits set in either.", BITWISE, .variant = BIT_OR},
    {"^", "a ^ b", "The bits set in just one.", BITWISE, .variant = BIT_XOR},
    {"~", "~a", "Every bit flipped.", .takes = "w", .row = invert},
    {"shiftleft", "shiftleft(a, n)", "The bits moved up by `n`, which is taken modulo the width.",
     .aliases = {"<<"}, .takes = "wi", .bind = bind_shift, .row = shift, .variant = SHIFT_LEFT},
    {"shiftright", "shiftright(a, n)", "The bits moved down, keeping the sign.",
     .aliases = {">>"}, .takes = "wi", .bind = bind_shift, .row = shift, .variant = SHIFT_RIGHT},
    {"shiftrightunsigned", "shiftrightunsigned(a, n)", "The bits moved down, with zeros coming in.",
     .aliases = {">>>"}, .takes = "wi", .bind = bind_shift, .row = shift, .variant = SHIFT_UNSIGNED},
    {"bit_count", "bit_count(a)", "The number of bits set in `a` as a BIGINT.",
     .takes = "w", .gives = BCJ_INT, .row = count_bits},
};
// clang-format on

const bcj_function_rows bcj_bit_functions = {"Bits", rows, BCJ_COUNT(rows)};
