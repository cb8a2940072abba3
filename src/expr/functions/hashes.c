/* Spark's hashes of a row's values, which queries use to salt, bucket and sample. Each value's bytes are hashed with
 * the hash so far as the seed. */
#include <math.h>

#include "base/hash.h"
#include "expr/function.h"

#define FIRST_SEED 42

static uint32_t rotate(uint32_t word, unsigned bits) { return word << bits | word >> (32 - bits); }

static uint32_t murmur_step(uint32_t hash, uint32_t word) {
    return rotate(hash ^ rotate(word * 0xcc9e2d51, 15) * 0x1b873593, 13) * 5 + 0xe6546b64;
}

/* MurmurHash3, but for the last bytes, which Spark takes singly and with their signs. */
static uint32_t murmur(bcj_string bytes, uint32_t hash) {
    size_t at = 0;
    for (; at + 4 <= bytes.size; at += 4) hash = murmur_step(hash, bcj_load32(bytes.data + at));
    for (; at < bytes.size; at++) hash = murmur_step(hash, (uint32_t)(int32_t)(int8_t)bytes.data[at]);
    hash ^= (uint32_t)bytes.size;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return hash ^ hash >> 16;
}

/* Big-endian and as short as its sign allows, as Java writes a BigInteger. */
static bcj_string wide_bytes(bcj_int128 value, char *room) {
    size_t size = 1;
    for (bcj_int128 rest = value; rest != (int8_t)rest; rest >>= 8) size++;
    for (size_t i = 0; i < size; i++) room[i] = (char)(value >> 8 * (size - 1 - i));
    return (bcj_string){room, size};
}

static bcj_string hashed_bytes(bcj_layout layout, bcj_value value, char *room) {
    if (layout == BCJ_LAYOUT_BYTES) return value.string;
    if (layout == BCJ_LAYOUT_I128) return wide_bytes(value.integer, room);
    if (layout == BCJ_LAYOUT_F32 || layout == BCJ_LAYOUT_F64) value.real = isnan(value.real) ? NAN : value.real + 0.0;
    if (layout == BCJ_LAYOUT_BOOL) layout = BCJ_LAYOUT_I32;
    bcj_value_store(layout, value, room, 0);
    return (bcj_string){room, bcj_layout_width(layout)};
}

static bcj_status hash_row(bcj_call *call, size_t row) {
    uint64_t hash = FIRST_SEED;
    for (size_t i = 0; i < call->expr->n_args; i++) {
        if (bcj_arg_is_null(call, i, row)) continue;
        _Alignas(bcj_int128) char room[sizeof(bcj_int128)] = {0};
        bcj_string bytes = hashed_bytes(call->args[i].layout, bcj_arg_value(call, i, row), room);
        assert(bytes.data);
        hash = call->layout == BCJ_LAYOUT_I32 ? murmur(bytes, (uint32_t)hash) : XXH64(bytes.data, bytes.size, hash);
    }
    return bcj_put_integer(call, row, hash);
}

static bcj_status bind_hash(bcj_binding *binding) {
    for (uint32_t i = 0; i < binding->n_args; i++) {
        if (bcj_type_is_nested(binding->args[i]->type)) return bcj_bind_refuse(binding);
        if (binding->args[i]->type.kind == BCJ_TIMESTAMP_NS) BCJ_TRY(bcj_bind_letter(binding, i, 't'));
    }
    return BCJ_OK;
}

// clang-format off
static const bcj_function rows[] = {
    {"hash", "hash(x, ...)", "Spark's Murmur3 hash of flat values, as an INT. NULLs are left out.",
     .takes = "x*", .gives = BCJ_INT, .bind = bind_hash, .row = hash_row, .sees_nulls = true},
    {"xxhash64", "xxhash64(x, ...)", "The same by XXH64, as a BIGINT.",
     .takes = "x*", .gives = BCJ_BIGINT, .bind = bind_hash, .row = hash_row, .sees_nulls = true},
};
// clang-format on

const bcj_function_rows bcj_hash_functions = {"Hashes", rows, BCJ_COUNT(rows)};
