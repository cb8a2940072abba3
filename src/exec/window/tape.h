/* Rows that are written once, in order, and then read by position from any thread. A short tape lies in arrays, and a
 * long one in the pages of a store, which spills; the window functions are written once, for both. */
#ifndef BCJ_EXEC_WINDOW_TAPE_H
#define BCJ_EXEC_WINDOW_TAPE_H

#include "exec/rows.h"
#include "exec/store.h"

#define BCJ_CACHED_PAGES 6

/* Start one zeroed. */
typedef struct {
    uint64_t n_rows;
    const bcj_rows *rows;  /* `own_rows`, or borrowed */
    const uint32_t *order; /* if set, the row at each position */
    bcj_rows own_rows;
    bcj_store *store;
    bcj_buffer pages;
} bcj_tape;

/* One thread's copies of the spilled pages that it has read last. Start one as `(bcj_tape_reader){.scratch.budget =
 * budget}`. */
typedef struct {
    bcj_arena scratch;
    uint64_t n_reads;
    struct bcj_cached_page {
        uint64_t id, last_read;
        bcj_buffer bytes;
        const uint8_t *block;
    } cached[BCJ_CACHED_PAGES];
} bcj_tape_reader;

/* Empties the tape. It is written in arrays, or with a `spill` in pages, to `n_segments` that follow one another. */
BCJ_NODISCARD bcj_status bcj_tape_start(bcj_tape *tape, bcj_budget *budget, bcj_spill *spill, uint32_t n_segments,
                                        bcj_error *err);
/* The batches of one tape have the same layouts. Threads may write different segments at once. */
BCJ_NODISCARD bcj_status bcj_tape_append(bcj_tape *tape, uint32_t segment, const bcj_batch *batch, bcj_error *err);
/* Makes what has been written readable. */
BCJ_NODISCARD bcj_status bcj_tape_seal(bcj_tape *tape, bcj_error *err);
/* How many rows from `first` on take about `max_bytes` at most when they are read: from 2 to BCJ_BATCH_ROWS. A lone
 * large row does not lower it. */
uint32_t bcj_tape_rows_from(const bcj_tape *tape, uint64_t first, size_t max_bytes);
/* The same wherever they start. */
uint32_t bcj_tape_rows_within(const bcj_tape *tape, size_t max_bytes);
void bcj_tape_free(bcj_tape *tape);

/* A flat vector of 1 to BCJ_BATCH_ROWS values, which lasts as long as both `scratch` and the tape. Positions that
 * mostly ascend are the quickest. */
BCJ_NODISCARD bcj_status bcj_tape_gather(const bcj_tape *tape, bcj_tape_reader *reader, uint32_t column,
                                         const uint64_t *positions, uint32_t n, bcj_arena *scratch, bcj_vector *out,
                                         bcj_error *err);
/* The same for the positions from `first` on. */
BCJ_NODISCARD bcj_status bcj_tape_slice(const bcj_tape *tape, bcj_tape_reader *reader, uint32_t column, uint64_t first,
                                        uint32_t n, bcj_arena *scratch, bcj_vector *out, bcj_error *err);
void bcj_tape_reader_free(bcj_tape_reader *reader);

#endif
