/* Bit-packing, and the hybrid of repeated and packed runs that holds levels and dictionary codes. Every input may be
 * read, and every output written, BCJ_PADDING past its end. */
#ifndef BCJ_FORMAT_PARQUET_BITS_H
#define BCJ_FORMAT_PARQUET_BITS_H

#include "base/buffer.h"

/* The value of `width` (at most 57) bits that starts at `bit`. */
BCJ_INLINE uint64_t bcj_bits_at(const uint8_t *packed, uint64_t bit, unsigned width) {
    return bcj_load64(packed + bit / 8) >> bit % 8 & ((UINT64_C(1) << width) - 1);
}

/* `width` is at most 32. */
void bcj_bits_unpack(const uint8_t *packed, unsigned width, uint32_t n, uint32_t *out);

/* A decoder of the hybrid. Start one as `(bcj_runs){.in = cursor, .width = width}`, with a width of at most 32. */
typedef struct {
    bcj_cursor in;
    unsigned width;
    uint32_t left;         /* in the current run */
    uint32_t value;        /* of a repeated run */
    const uint8_t *packed; /* NULL in a repeated run */
    uint64_t bit;          /* of the next packed value */
} bcj_runs;

/* Each passes `n` values, and is false if there are fewer. A value may be larger than the width allows. */
BCJ_NODISCARD bool bcj_runs_read(bcj_runs *runs, uint32_t n, uint32_t *out);
/* Gives only those at the ascending `picks`, of which there may be none. */
BCJ_NODISCARD bool bcj_runs_pick(bcj_runs *runs, uint32_t n, const uint32_t *picks, uint32_t n_picks, uint32_t *out);
/* Moves to the start of the next run. */
BCJ_NODISCARD bool bcj_runs_next(bcj_runs *runs);
/* Whether the next `n` values are one run of `value`. */
bool bcj_runs_repeat(bcj_runs runs, uint32_t n, uint32_t value);

/* Sets nulls[i] where levels[i] is not `present`, and returns the number of the others. */
uint32_t bcj_levels_to_nulls(const uint32_t *levels, uint32_t n, uint32_t present, uint8_t *nulls);

/* Append runs. The first zeroes the 8 values after the last. */
void bcj_runs_write(uint32_t *values, size_t n, unsigned width, bcj_buffer *out);
void bcj_runs_write_repeat(uint32_t value, size_t n, unsigned width, bcj_buffer *out);

#endif
