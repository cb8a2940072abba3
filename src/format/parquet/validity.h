/* Which rows of a flat column's page have a value: its definition levels, as a bit for each row. */
#ifndef BCJ_FORMAT_PARQUET_VALIDITY_H
#define BCJ_FORMAT_PARQUET_VALIDITY_H

#include "format/parquet/bits.h"

/* `levels` are one bit wide and not yet read. `bits` has room for n / 8 + BCJ_PADDING bytes. False if there are too
 * few levels, or one is above 1. */
BCJ_NODISCARD bool bcj_validity_decode(bcj_runs levels, uint32_t n, uint8_t *bits);

/* Likewise for levels of any width, which go up to `present`. */
BCJ_NODISCARD bool bcj_validity_decode_deep(bcj_runs levels, uint32_t n, uint32_t present, uint8_t *bits);

/* Some rows of a page. */
typedef struct {
    const uint8_t *bits;
    uint32_t first, n;
} bcj_validity;

uint32_t bcj_validity_count(bcj_validity rows);
/* Sets a flag for each row that is NULL. The output is padded. */
void bcj_validity_to_nulls(bcj_validity rows, uint8_t *nulls);
/* For each of the ascending `picks` among at most BCJ_BATCH_ROWS rows: whether it is NULL, and its place among the
 * stored values, of which there is at least one. A NULL row gets a neighbour's place. Returns whether any is NULL. */
bool bcj_validity_locate(bcj_validity rows, const uint32_t *picks, uint32_t n_picks, uint8_t *nulls, uint32_t *places);
/* Lays stored values of 4 or 8 bytes out over the rows, with zeros for NULL. Both arrays are padded. */
void bcj_validity_spread(bcj_validity rows, const void *stored, size_t width, void *out);

#endif
