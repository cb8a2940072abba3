#include "expr/function.h"
#include "expr/functions/utf8.h"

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

static bcj_status bind_count(bcj_binding *binding) {
    if (binding->args[0]->type.kind == BCJ_BOOLEAN) return bcj_bind_replace(binding, "int", binding->args, 1);
    return bcj_bind_letter(binding, 0, 'w');
}

static bcj_status count_bits(bcj_call *call, size_t row) {
    return bcj_put_integer(call, row, __builtin_popcountll((uint64_t)bcj_arg_integer(call, 0, row)));
}

static bcj_status get_bit(bcj_call *call, size_t row) {
    int64_t position = bcj_arg_integer(call, 1, row), width = 8 << (bcj_arg_type(call, 0).kind - BCJ_TINYINT);
    if (position < 0 || position >= width) return bcj_call_fail(call, row, "the type has no such bit");
    return bcj_put_integer(call, row, bcj_arg_integer(call, 0, row) >> position & 1);
}

/* The variant asks for the bucket. */
static bcj_status bitmap_place(bcj_call *call, size_t row) {
    enum { BITMAP_BITS = 32768 };
    int64_t n = bcj_arg_integer(call, 0, row);
    if (call->variant) return bcj_put_integer(call, row, n > 0 ? 1 + (n - 1) / BITMAP_BITS : n / BITMAP_BITS);
    return bcj_put_integer(call, row, n > 0 ? (n - 1) % BITMAP_BITS : -(n % BITMAP_BITS));
}

static bcj_status bitmap_count(bcj_call *call, size_t row) {
    bcj_string bytes = bcj_arg_string(call, 0, row);
    int64_t n = 0;
    for (size_t at = 0; at < bytes.size; at += 8)
        n += __builtin_popcountll(bcj_first_bytes(bcj_load64(bytes.data + at), bytes.size - at));
    return bcj_put_integer(call, row, n);
}

#define BITWISE .takes = "xx", .bind = bind_pair, .kernel = combine, .is_cheap = true, .is_infix = true

// clang-format off
static const bcj_function rows[] = {
    {"&", "a & b", "The bits set in both integers.", BITWISE, .variant = BIT_AND},
    {"|", "a | b", "The bits set in either.", BITWISE, .variant = BIT_OR},
    {"^", "a ^ b", "The bits set in just one.", BITWISE, .variant = BIT_XOR},
    {"~", "~a", "Every bit flipped.", .takes = "w", .row = invert},
    {"shiftleft", "shiftleft(a, n)", "The bits moved up by `n`, which is taken modulo the width.",
     .aliases = {"<<"}, .takes = "xi", .bind = bind_shift, .row = shift, .variant = SHIFT_LEFT},
    {"shiftright", "shiftright(a, n)", "The bits moved down, keeping the sign.",
     .aliases = {">>"}, .takes = "xi", .bind = bind_shift, .row = shift, .variant = SHIFT_RIGHT},
    {"shiftrightunsigned", "shiftrightunsigned(a, n)", "The bits moved down, with zeros coming in.",
     .aliases = {">>>"}, .takes = "xi", .bind = bind_shift, .row = shift, .variant = SHIFT_UNSIGNED},
    {"bit_count", "bit_count(a)", "The number of bits set in `a` as a BIGINT.",
     .takes = "x", .gives = BCJ_INT, .bind = bind_count, .row = count_bits},
    {"bit_get", "bit_get(a, n)", "Bit `n`, counting from 0 at the lowest, as a TINYINT.",
     .aliases = {"getbit"}, .takes = "wi", .gives = BCJ_TINYINT, .row = get_bit, .can_fail = bcj_always,
     .condition = "INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE"},
    {"bitmap_bucket_number", "bitmap_bucket_number(n)", "Which bitmap of 32,768 bits holds `n`.",
     .takes = "l", .row = bitmap_place, .variant = true},
    {"bitmap_bit_position", "bitmap_bit_position(n)", "Which bit of it.", .takes = "l", .row = bitmap_place},
    {"bitmap_count", "bitmap_count(bytes)", "The number of bits set.",
     .takes = "y", .gives = BCJ_BIGINT, .row = bitmap_count},
};
// clang-format on

const bcj_function_rows bcj_bit_functions = {"Bits", rows, BCJ_COUNT(rows)};
