#include "format/parquet/transcode.h"

#include "format/parquet/bits.h"
#include "format/parquet/page.h"

#define STEP 512 /* values unpacked at a time */

BCJ_INLINE bcj_status corrupt(bcj_error *err) {
    return bcj_fail(err, "a page is corrupt: its values cannot be decoded");
}

static bcj_status allocate(bcj_arena *arena, uint64_t size, uint8_t **out, bcj_error *err) {
    if (size > BCJ_PARQUET_MAX_PAGE_BYTES) return bcj_fail(err, "a page is corrupt, or decodes to more than 1 GiB");
    *out = bcj_arena_vector(arena, size, 1);
    return *out ? BCJ_OK : bcj_fail_memory(err);
}

/* Adds up one miniblock's differences from `sum`, and returns the last value. */
BCJ_INLINE uint64_t sum_deltas(const uint8_t *packed, unsigned n_bits, size_t n, uint64_t least, uint64_t sum,
                               size_t width, uint8_t *restrict out) {
    uint32_t deltas[STEP + BCJ_PADDING];
    for (size_t from = 0; from < n; from += STEP, packed += (size_t)STEP / 8 * n_bits) {
        size_t step = BCJ_MIN(n - from, STEP);
        if (n_bits <= 32) bcj_bits_unpack(packed, n_bits, (uint32_t)step, deltas);
        for (size_t i = 0; i < step; i++) {
            sum += least + (n_bits <= 32 ? deltas[i]
                                         : bcj_bits_at(packed, i * n_bits, 32) |
                                               bcj_bits_at(packed, i * n_bits + 32, n_bits - 32) << 32);
            memcpy(out + (from + i) * width, &sum, width);
        }
    }
    return sum;
}

/* Reads `n` integers of 4 or 8 bytes in DELTA_BINARY_PACKED, and leaves `in` after them. */
static bcj_status read_deltas(bcj_cursor *in, size_t width, size_t n, bcj_arena *arena, uint8_t **out, bcj_error *err) {
    uint64_t block_size = bcj_varint_read(in), n_miniblocks = bcj_varint_read(in), count = bcj_varint_read(in);
    uint64_t sum = (uint64_t)bcj_unzigzag(bcj_varint_read(in)), size = n_miniblocks ? block_size / n_miniblocks : 0;
    if (in->failed || count != n || !size || size % 8 || size > INT32_MAX) return corrupt(err);
    BCJ_TRY(allocate(arena, n * width, out, err));
    memcpy(*out, &sum, width);
    for (size_t done = 1; done < n;) {
        uint64_t least = (uint64_t)bcj_unzigzag(bcj_varint_read(in));
        const uint8_t *widths = bcj_cursor_take(in, n_miniblocks);
        if (!widths) return corrupt(err);
        for (size_t i = 0; i < n_miniblocks && done < n; i++) {
            size_t step = BCJ_MIN(n - done, size), size_bytes = size / 8 * widths[i];
            if (widths[i] > 64 || step * widths[i] > 8 * in->left) return corrupt(err);
            const uint8_t *packed = bcj_cursor_take(in, BCJ_MIN(size_bytes, in->left));
            sum = width == 4 ? sum_deltas(packed, widths[i], step, least, sum, 4, *out + done * 4)
                             : sum_deltas(packed, widths[i], step, least, sum, 8, *out + done * 8);
            done += step;
        }
    }
    return BCJ_OK;
}

/* Each string is a prefix of the one before, if `has_prefixes`, and then a suffix of its own. */
static bcj_status from_delta_strings(const bcj_parquet_leaf *leaf, bool has_prefixes, size_t n, bcj_cursor *in,
                                     bcj_arena *arena, bcj_bytes *out, bcj_error *err) {
    uint8_t *prefixes = NULL, *suffixes, *at;
    if (has_prefixes) BCJ_TRY(read_deltas(in, 4, n, arena, &prefixes, err));
    BCJ_TRY(read_deltas(in, 4, n, arena, &suffixes, err));
    uint64_t total = 0, suffix_bytes = 0, last_size = 0;
    for (size_t i = 0; i < n; i++) {
        uint64_t prefix = prefixes ? bcj_load32(prefixes + 4 * i) : 0, suffix = bcj_load32(suffixes + 4 * i);
        suffix_bytes += suffix;
        if (prefix > last_size || suffix_bytes > in->left || (leaf->width && prefix + suffix != leaf->width))
            return corrupt(err);
        last_size = prefix + suffix;
        total += last_size + (leaf->width ? 0 : 4);
    }
    BCJ_TRY(allocate(arena, total, &at, err));
    *out = (bcj_bytes){at, total};
    const uint8_t *last = at, *suffix_at = in->at;
    for (size_t i = 0; i < n; i++) {
        uint32_t prefix = prefixes ? bcj_load32(prefixes + 4 * i) : 0, suffix = bcj_load32(suffixes + 4 * i);
        uint32_t size = prefix + suffix;
        if (!leaf->width) at = mempcpy(at, &size, sizeof size);
        if (prefix) memcpy(at, last, prefix);
        bcj_string_copy(at + prefix, (bcj_string){(const char *)suffix_at, suffix});
        suffix_at += suffix;
        last = at;
        at += size;
    }
    return BCJ_OK;
}

BCJ_INLINE void join_streams_body(const uint8_t *streams, size_t width, size_t n, uint8_t *restrict out) {
    for (size_t i = 0; i < n; i++)
        for (size_t byte = 0; byte < width; byte++) out[i * width + byte] = streams[byte * n + i];
}

static void join_streams(const uint8_t *streams, size_t width, size_t n, uint8_t *out) {
    if (width == 4) join_streams_body(streams, 4, n, out);
    else if (width == 8) join_streams_body(streams, 8, n, out);
    else join_streams_body(streams, width, n, out);
}

static bool from_bits(bcj_encoding encoding, uint32_t n, bcj_cursor in, uint8_t *out) {
    bcj_runs runs = {.width = 1, .packed = in.at, .left = (uint32_t)BCJ_MIN(n, 8 * in.left)};
    if (encoding == BCJ_ENCODING_RLE) {
        bcj_cursor_take(&in, sizeof(uint32_t));
        runs = (bcj_runs){.in = in, .width = 1};
    }
    uint32_t bits[STEP + BCJ_PADDING];
    for (uint32_t from = 0; from < n; from += STEP) {
        uint32_t step = BCJ_MIN(n - from, STEP);
        if (!bcj_runs_read(&runs, step, bits)) return false;
        bcj_levels_to_nulls(bits, step, 0, out + from);
    }
    return true;
}

static bcj_status transcode(const bcj_parquet_leaf *leaf, bcj_encoding encoding, uint32_t n, bcj_cursor *in,
                            bcj_arena *arena, bcj_bytes *out, bcj_error *err) {
    bool is_boolean = leaf->physical == BCJ_PHYSICAL_BOOLEAN;
    bool is_integer = leaf->physical == BCJ_PHYSICAL_INT32 || leaf->physical == BCJ_PHYSICAL_INT64;
    bool has_prefixes = encoding == BCJ_ENCODING_DELTA_BYTE_ARRAY;
    size_t size = (size_t)n * leaf->width;
    uint8_t *plain;
    if (leaf->physical >= BCJ_PHYSICAL_BYTE_ARRAY && (has_prefixes || encoding == BCJ_ENCODING_DELTA_LENGTH_BYTE_ARRAY))
        return from_delta_strings(leaf, has_prefixes, n, in, arena, out, err);
    if (is_integer && encoding == BCJ_ENCODING_DELTA_BINARY_PACKED) {
        BCJ_TRY(read_deltas(in, leaf->width, n, arena, &plain, err));
    } else if (is_boolean && (encoding == BCJ_ENCODING_PLAIN || encoding == BCJ_ENCODING_RLE)) {
        BCJ_TRY(allocate(arena, size, &plain, err));
        if (!from_bits(encoding, n, *in, plain)) return corrupt(err);
    } else if (!is_boolean && leaf->width && encoding == BCJ_ENCODING_BYTE_STREAM_SPLIT) {
        if (in->left != size) return corrupt(err);
        BCJ_TRY(allocate(arena, size, &plain, err));
        join_streams(in->at, leaf->width, n, plain);
    } else return bcj_fail(err, "a page has encoding %u, which is not supported for its type", (unsigned)encoding);
    *out = (bcj_bytes){plain, size};
    return BCJ_OK;
}

bcj_status bcj_parquet_to_plain(const bcj_parquet_leaf *leaf, bcj_encoding encoding, uint32_t n, bcj_arena *arena,
                                bcj_cursor *values, bcj_error *err) {
    bcj_bytes plain = {values->at, 0};
    if (n) BCJ_TRY(transcode(leaf, encoding, n, values, arena, &plain, err));
    *values = bcj_cursor_over(plain);
    return BCJ_OK;
}
