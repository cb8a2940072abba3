#include "exec/sort/top.h"

#include "exec/sort/splitters.h"

#define MIN_SURPLUS_ROWS 64

bool bcj_top_trim(bcj_top *top) {
    const bcj_rows *rows = &top->rows;
    if (rows->n_rows <= top->n_wanted) return true;
    bcj_buffer space = {.budget = rows->budget};
    bcj_rows kept = {.budget = rows->budget};
    const uint32_t *sorted = bcj_order_sort(top->order, rows, &space);
    bool is_ok = sorted && bcj_rows_reserve(&kept, rows->columns, rows->n_columns, rows->n_rows);
    for (size_t first = 0; is_ok && first < top->n_wanted; first += BCJ_BATCH_ROWS) {
        uint32_t n = (uint32_t)BCJ_MIN(top->n_wanted - first, BCJ_BATCH_ROWS);
        is_ok = bcj_rows_append_picked(&kept, rows->columns, rows->n_columns, sorted + first, n);
    }
    bcj_buffer_free(&space);
    bcj_rows_free(&top->rows);
    top->rows = kept;
    top->has_threshold = is_ok;
    return is_ok;
}

/* Any `n_wanted` rows give a bound too, and the batch's last ones give a good one when the input comes in the opposite
 * order, where each row would beat the threshold. */
BCJ_CLONES static void flag_candidates(const uint64_t *words, size_t n, uint64_t bound, uint64_t n_wanted,
                                       uint8_t *restrict flags) {
    if (n_wanted < n) {
        uint64_t greatest = 0;
        for (size_t i = n - n_wanted; i < n; i++) greatest = BCJ_MAX(greatest, words[i]);
        bound = BCJ_MIN(bound, greatest);
    }
    for (size_t i = 0; i < n; i++) flags[i] = words[i] <= bound;
}

bool bcj_top_screen(const bcj_top *top, const bcj_vector *first_key, uint32_t n, bool will_all_come, bcj_arena *scratch,
                    uint8_t *is_candidate) {
    uint64_t words[BCJ_BATCH_ROWS], bound = UINT64_MAX;
    bcj_vector flat;
    if (top->has_threshold) {
        flat = bcj_vector_from(top->rows.columns, top->n_wanted - 1);
        bcj_order_words(top->order.keys, &flat, BCJ_FIRST_PIECE, 1, &bound);
    }
    if (!bcj_vector_flatten(first_key, n, scratch, &flat)) return false;
    bcj_order_words(top->order.keys, &flat, BCJ_FIRST_PIECE, n, words);
    flag_candidates(words, n, bound, will_all_come ? top->n_wanted : n, is_candidate);
    return true;
}

/* Keeps those of the `*n` rows that come before the threshold. */
static bool drop_beaten(const bcj_top *top, const bcj_batch *batch, bcj_arena *scratch, uint32_t *rows, uint32_t *n) {
    uint32_t n_keys = top->order.n_keys, lows[BCJ_BATCH_ROWS], highs[BCJ_BATCH_ROWS], n_kept = 0;
    bcj_vector *threshold = BCJ_ARENA_NEW(scratch, bcj_vector, n_keys),
               *keys = BCJ_ARENA_NEW(scratch, bcj_vector, n_keys);
    if (!threshold || !keys) return false;
    for (uint32_t k = 0; k < n_keys; k++) {
        threshold[k] = bcj_vector_from(&top->rows.columns[k], top->n_wanted - 1);
        if (!bcj_vector_take(&batch->columns[k], rows, *n, scratch, &keys[k]) ||
            !bcj_vector_flatten(&keys[k], *n, scratch, &keys[k]))
            return false;
    }
    if (!bcj_splitters_locate(top->order, threshold, 1, &(bcj_batch){*n, n_keys, keys}, scratch, lows, highs))
        return false;
    for (uint32_t i = 0; i < *n; i++) {
        rows[n_kept] = rows[i];
        n_kept += highs[i] == 0;
    }
    *n = n_kept;
    return true;
}

bool bcj_top_add(bcj_top *top, const bcj_batch *batch, bcj_arena *scratch) {
    uint8_t is_candidate[BCJ_BATCH_ROWS + BCJ_PADDING];
    if (!bcj_top_screen(top, batch->columns, batch->n_rows, true, scratch, is_candidate)) return false;
    uint32_t rows[BCJ_BATCH_ROWS + BCJ_PADDING], n = bcj_select(is_candidate, batch->n_rows, true, rows);
    if (n && top->has_threshold && !drop_beaten(top, batch, scratch, rows, &n)) return false;
    if (!bcj_rows_append_picked(&top->rows, batch->columns, batch->n_columns, rows, n)) return false;
    return top->rows.n_rows < top->n_wanted + BCJ_MAX(top->n_wanted, MIN_SURPLUS_ROWS) || bcj_top_trim(top);
}
