/* Spark's hashes of a row's values, which queries use to salt, bucket and sample. Each value's bytes are hashed with
 * the hash so far as the seed. Also checksums and digests. */
#include "expr/functions/hashes.h"

#include <libdeflate.h>
#include <math.h>
#include <md5.h>
#include <sha1.h>
#include <sha2.h>

#include "base/hash.h"
#include "column/interval.h"
#include "expr/functions/collection.h"

#define FIRST_SEED 42

BCJ_INLINE uint32_t rotate(uint32_t word, unsigned bits) { return word << bits | word >> (32 - bits); }

BCJ_INLINE uint32_t murmur_step(uint32_t hash, uint32_t word) {
    return rotate(hash ^ rotate(word * 0xcc9e2d51, 15) * 0x1b873593, 13) * 5 + 0xe6546b64;
}

BCJ_INLINE uint32_t murmur_finish(uint32_t hash, size_t size) {
    hash ^= (uint32_t)size;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return hash ^ hash >> 16;
}

uint32_t bcj_murmur3(bcj_string bytes, uint32_t hash) {
    size_t at = 0;
    for (; at + 4 <= bytes.size; at += 4) hash = murmur_step(hash, bcj_load32(bytes.data + at));
    for (; at < bytes.size; at++) hash = murmur_step(hash, (uint32_t)(int32_t)(int8_t)bytes.data[at]);
    return murmur_finish(hash, bytes.size);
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

static uint64_t hash_value(bool is_murmur, bcj_type type, bcj_value value, uint64_t hash) {
    if (value.is_null) return hash;
    if (type.kind == BCJ_INTERVAL) {
        bcj_calendar_interval parts = bcj_interval_parts(type.kind, value.integer);
        hash = hash_value(is_murmur, bcj_type_of(BCJ_BIGINT), (bcj_value){.integer = parts.micros}, hash);
        hash = hash_value(is_murmur, bcj_type_of(BCJ_INT), (bcj_value){.integer = parts.days}, hash);
        return hash_value(is_murmur, bcj_type_of(BCJ_INT), (bcj_value){.integer = parts.months}, hash);
    }
    if (bcj_type_is_nested(type)) {
        bcj_value item;
        for (size_t i = 0; bcj_nested_next_raw(&value.string, &item); i++) {
            bcj_type inner = bcj_part_type(type, i % type.n_fields);
            hash = hash_value(is_murmur, inner, bcj_nested_decode(bcj_type_layout(inner), item), hash);
        }
        return hash;
    }
    if (type.kind == BCJ_TIMESTAMP_NS) value.integer = bcj_floor_divide((int64_t)value.integer, 1000);
    _Alignas(bcj_int128) char room[sizeof(bcj_int128)] = {0};
    bcj_string bytes = hashed_bytes(bcj_type_layout(type), value, room);
    assert(bytes.data);
    return is_murmur ? bcj_murmur3(bytes, (uint32_t)hash) : XXH64(bytes.data, bytes.size, hash);
}

BCJ_INLINE void murmur_words(const char *values, size_t n_words, const uint8_t *nulls, size_t n,
                             uint32_t *restrict hashes) {
    for (size_t i = 0; i < n; i++) {
        uint32_t hash = murmur_step(hashes[i], bcj_load32(values + 4 * i * n_words));
        hash = murmur_finish(n_words == 2 ? murmur_step(hash, bcj_load32(values + 8 * i + 4)) : hash, 4 * n_words);
        hashes[i] = nulls[i] ? hashes[i] : hash;
    }
}

BCJ_CLONES static void murmur_integers(bcj_operand column, size_t n, uint32_t *hashes) {
    if (column.layout == BCJ_LAYOUT_I32) murmur_words(column.values, 1, bcj_flags_or_zeros(column.nulls), n, hashes);
    else murmur_words(column.values, 2, bcj_flags_or_zeros(column.nulls), n, hashes);
}

static bcj_status hash_columns(bcj_call *call) {
    bool is_murmur = call->layout == BCJ_LAYOUT_I32;
    for (size_t row = 0; row < call->n_rows; row++) bcj_put_integer(call, row, FIRST_SEED);
    for (size_t i = 0; i < call->expr->n_args; i++) {
        bcj_type type = bcj_arg_type(call, i);
        if (is_murmur && bcj_type_is_integer(type) && !bcj_operand_is_constant(call->args[i])) {
            murmur_integers(call->args[i], call->n_rows, call->values);
            continue;
        }
        for (size_t row = 0; row < call->n_rows; row++) {
            uint64_t hash = is_murmur ? ((const uint32_t *)call->values)[row] : ((const uint64_t *)call->values)[row];
            bcj_put_integer(call, row, hash_value(is_murmur, type, bcj_arg_value(call, i, row), hash));
        }
    }
    return BCJ_OK;
}

static bcj_status bind_hash(bcj_binding *binding) {
    for (uint32_t i = 0; i < binding->n_args; i++)
        if (bcj_type_holds_maps(binding->args[i]->type)) return bcj_bind_refuse(binding);
    return BCJ_OK;
}

static bcj_status crc32(bcj_call *call, size_t row) {
    bcj_string bytes = bcj_arg_string(call, 0, row);
    return bcj_put_integer(call, row, libdeflate_crc32(0, bytes.data, bytes.size));
}

/* libmd lacks SHA-224, which is SHA-256 from another start and cut short. */
static void start_sha224(SHA2_CTX *context) {
    static const uint32_t start[] = {0xc1059ed8, 0x367cd507, 0x3070dd17, 0xf70e5939,
                                     0xffc00b31, 0x68581511, 0x64f98fa7, 0xbefa4fa4};
    SHA256Init(context);
    memcpy(context->state.st32, start, sizeof start);
}

/* The variant is the digest's bits, unless those are an argument. */
static bcj_status digest(bcj_call *call, size_t row) {
    bcj_string bytes = bcj_arg_string(call, 0, row);
    const uint8_t *data = (const uint8_t *)bytes.data;
    int64_t n_bits = call->variant ? call->variant : bcj_arg_integer(call, 1, row);
    char text[SHA512_DIGEST_STRING_LENGTH];
    if (call->variant) {
        (n_bits == 128 ? MD5Data : SHA1Data)(data, bytes.size, text);
    } else if (n_bits == 224) {
        SHA2_CTX context;
        start_sha224(&context);
        SHA256Update(&context, data, bytes.size);
        SHA256End(&context, text);
    } else if (!n_bits || n_bits == 256 || n_bits == 384 || n_bits == 512) {
        (n_bits == 512 ? SHA512Data : n_bits == 384 ? SHA384Data : SHA256Data)(data, bytes.size, text);
    } else {
        return bcj_put_null(call, row);
    }
    return bcj_put_copy(call, row, text, (size_t)(n_bits ? n_bits : 256) / 4);
}

// clang-format off
static const bcj_function rows[] = {
    {"hash", "hash(x, ...)", "Spark's Murmur3 hash of any values but maps, as an INT. NULLs are left out.",
     .takes = "x*", .gives = BCJ_INT, .bind = bind_hash, .kernel = hash_columns, .sees_nulls = true},
    {"xxhash64", "xxhash64(x, ...)", "The same by XXH64, as a BIGINT.",
     .takes = "x*", .gives = BCJ_BIGINT, .bind = bind_hash, .kernel = hash_columns, .sees_nulls = true},
    {"crc32", "crc32(bytes)", "The CRC-32, as a BIGINT.", .takes = "y", .gives = BCJ_BIGINT, .row = crc32},
    {"md5", "md5(bytes)", "The MD5 digest, in hexadecimal.", .takes = "y", .gives = BCJ_STRING, .row = digest, .variant = 128},
    {"sha1", "sha1(bytes)", "The SHA-1 digest.",
     .aliases = {"sha"}, .takes = "y", .gives = BCJ_STRING, .row = digest, .variant = 160},
    {"sha2", "sha2(bytes, bits)", "The SHA-2 digest of 224, 256 (also 0), 384 or 512 bits; NULL for any other number.",
     .takes = "yi", .gives = BCJ_STRING, .row = digest},
};
// clang-format on

const bcj_function_rows bcj_hash_functions = {"Hashes", rows, BCJ_COUNT(rows)};
