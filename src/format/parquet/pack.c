/* Encodes packed bits, runs and deltas. */
#include "format/parquet/bits.h"
#include "format/parquet/transcode.h"

#define GROUP 8 /* values, which fill a whole number of bytes at any width */
#define MAX_PACKED_RUN 4096
#define MINIBLOCK 32 /* as parquet-java has it; some readers take no more */
#define MINIBLOCKS 4
#define BLOCK ((size_t)MINIBLOCKS * MINIBLOCK)

/* Joins `together` values into a word of at most 56 bits at each step. */
BCJ_INLINE uint8_t *pack_body(const void *values, size_t value_bytes, size_t n, unsigned width, unsigned together,
                              uint8_t *restrict out) {
    uint64_t pending = 0;
    unsigned n_pending = 0;
    for (size_t i = 0; i < n; i += together) {
        uint64_t word = 0;
        for (unsigned j = 0; j < together; j++)
            word |= (value_bytes == 4 ? ((const uint32_t *)values)[i + j] : ((const uint64_t *)values)[i + j])
                    << j * width;
        pending |= word << n_pending;
        n_pending += together * width;
        memcpy(out, &pending, sizeof pending);
        out += n_pending / 8;
        pending >>= n_pending & 56;
        n_pending %= 8;
    }
    return out;
}

BCJ_INLINE uint8_t *pack(const void *values, size_t value_bytes, size_t n, unsigned width, uint8_t *out) {
    if (width <= 7) return pack_body(values, value_bytes, n, width, 8, out);
    if (width <= 14) return pack_body(values, value_bytes, n, width, 4, out);
    if (width <= 28) return pack_body(values, value_bytes, n, width, 2, out);
    return pack_body(values, value_bytes, n, width, 1, out);
}

BCJ_CLONES static uint8_t *pack32(const uint32_t *values, size_t n, unsigned width, uint8_t *out) {
    return pack(values, 4, n, width, out);
}

BCJ_CLONES static uint8_t *pack64(const uint64_t *values, size_t n, unsigned width, uint8_t *out) {
    return pack(values, 8, n, width, out);
}

static uint8_t *put_repeat(uint32_t value, size_t n, unsigned width, uint8_t *out) {
    out = bcj_varint_write(out, n << 1);
    memcpy(out, &value, sizeof value);
    return out + (width + 7) / 8;
}

static uint8_t *put_packed(const uint32_t *values, size_t n, unsigned width, uint8_t *out) {
    for (size_t from = 0; from < n; from += MAX_PACKED_RUN) {
        size_t step = bcj_align_up(BCJ_MIN(n - from, MAX_PACKED_RUN), GROUP);
        out = pack32(values + from, step, width, bcj_varint_write(out, step / GROUP << 1 | 1));
    }
    return out;
}

void bcj_runs_write_repeat(uint32_t value, size_t n, unsigned width, bcj_buffer *out) {
    uint8_t *at = bcj_buffer_reserve(out, 16);
    if (at) out->size += (size_t)(put_repeat(value, n, width, at) - at);
}

/* One test, and so one branch, for `n` values. */
BCJ_INLINE bool are_equal(const uint32_t *values, size_t n) {
    uint64_t twice = values[0] * UINT64_C(0x100000001), differences = 0;
    for (size_t i = 0; i < n; i += 2) differences |= bcj_load64(values + i) ^ twice;
    return !differences;
}

BCJ_INLINE uint8_t *put_runs(const uint32_t *values, size_t n, unsigned width, size_t min_repeat, uint8_t *out) {
    size_t from = 0;
    for (size_t i = 0; i + min_repeat <= n;) {
        if (!are_equal(values + i, min_repeat)) {
            i += GROUP;
            continue;
        }
        size_t end = i + min_repeat;
        while (end < n && values[end] == values[i]) end++;
        out = put_repeat(values[i], end - i, width, put_packed(values + from, i - from, width, out));
        from = i = end;
    }
    return put_packed(values + from, n - from, width, out);
}

void bcj_runs_write(uint32_t *values, size_t n, unsigned width, bcj_buffer *out) {
    uint8_t *start = bcj_buffer_reserve(out, (n + GROUP) * (width + 8) / 8), *end;
    if (!start) return;
    memset(values + n, 0, GROUP * sizeof *values);
    /* A repeat has to save more bits than its header and that of the next run take. */
    if (width >= 8) end = put_runs(values, n, width, 4, start);
    else if (width >= 3) end = put_runs(values, n, width, 8, start);
    else end = put_runs(values, n, width, 32, start);
    out->size += (size_t)(end - start);
}

/* Finds the differences between `n` + 1 values, less the least of them, and the width of each miniblock. */
BCJ_CLONES static int64_t find_deltas(const void *values, size_t width, size_t n, uint64_t *restrict deltas,
                                      uint8_t *restrict widths) {
    const int32_t *narrow = values;
    const int64_t *wide = values;
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < n; i++) {
        int64_t delta = width == 4 ? narrow[i + 1] - narrow[i] : wide[i + 1] - wide[i];
        deltas[i] = (uint64_t)delta;
        least = BCJ_MIN(least, delta);
    }
    for (size_t i = n; i < BLOCK; i++) deltas[i] = (uint64_t)least;
    for (size_t block = 0; block < MINIBLOCKS; block++) {
        uint64_t bits = 0;
        for (size_t i = block * MINIBLOCK; i < (block + 1) * MINIBLOCK; i++) bits |= deltas[i] -= (uint64_t)least;
        widths[block] = (uint8_t)bcj_bit_width(bits);
    }
    return least;
}

void bcj_delta_write(const void *values, size_t width, size_t n, bcj_buffer *out) {
    uint8_t *start = bcj_buffer_reserve(out, (n + BLOCK) * (width + 1));
    if (!start) return;
    uint8_t *at = bcj_varint_write(bcj_varint_write(bcj_varint_write(start, BLOCK), MINIBLOCKS), n);
    at = bcj_varint_write(at, bcj_zigzag(width == 4 ? *(const int32_t *)values : *(const int64_t *)values));
    for (size_t from = 0; from + 1 < n; from += BLOCK) {
        _Alignas(64) uint64_t deltas[BLOCK];
        uint8_t widths[MINIBLOCKS];
        int64_t least =
            find_deltas((const uint8_t *)values + from * width, width, BCJ_MIN(n - 1 - from, BLOCK), deltas, widths);
        at = mempcpy(bcj_varint_write(at, bcj_zigzag(least)), widths, MINIBLOCKS);
        for (size_t i = 0; i < MINIBLOCKS; i++)
            if (widths[i]) at = pack64(deltas + i * MINIBLOCK, MINIBLOCK, widths[i], at);
    }
    out->size += (size_t)(at - start);
}
