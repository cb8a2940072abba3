#include "exec/join/marks.h"

#define WORDS_PER_SHARED_WRITE 16 /* that can be cleared and merged in the time of one */

bool bcj_marks_test_and_set(bcj_marks *marks, uint64_t row) {
    uint64_t bit = UINT64_C(1) << row % 64, *word = &marks->bits[row / 64];
    if (__atomic_load_n(word, __ATOMIC_RELAXED) & bit) return true;
    marks->n_shared_writes++;
    return __atomic_fetch_or(word, bit, __ATOMIC_RELAXED) & bit;
}

/* Without memory, the thread stays where it is. */
static void leave_shared(bcj_marks *marks) {
    uint64_t *own = BCJ_NEW(marks->budget, uint64_t, marks->n_words);
    if (own) marks->bits = own;
    marks->budget = NULL;
}

BCJ_CLONES void bcj_marks_set(bcj_marks *marks, const uint32_t *rows, size_t n) {
    if (marks->budget && marks->n_shared_writes > marks->n_words / WORDS_PER_SHARED_WRITE) leave_shared(marks);
    uint64_t *bits = marks->bits;
    if (bits == marks->shared)
        for (size_t i = 0; i < n; i++) bcj_marks_test_and_set(marks, rows[i]);
    else
        for (size_t i = 0; i < n; i++) bits[rows[i] / 64] |= UINT64_C(1) << rows[i] % 64;
}

void bcj_marks_merge(bcj_marks *marks) {
    if (marks->bits == marks->shared) return;
    for (size_t i = 0; i < marks->n_words; i++)
        if (marks->bits[i] & ~__atomic_load_n(&marks->shared[i], __ATOMIC_RELAXED))
            __atomic_fetch_or(&marks->shared[i], marks->bits[i], __ATOMIC_RELAXED);
    bcj_free(marks->bits);
    marks->bits = marks->shared;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the atomic operation writes it
void bcj_marks_export(const bcj_marks *marks, const bcj_relation *relation, uint64_t *pooled, uint64_t first) {
    bcj_marks common = {.bits = pooled};
    for (uint64_t number = 0, end = bcj_relation_describe(relation)->n_numbers; number < end; number += 64)
        for (uint64_t rows = bcj_relation_rows_at(relation, number); rows; rows &= rows - 1, first++)
            if (marks->bits[number / 64] & rows & -rows) bcj_marks_test_and_set(&common, first);
}

void bcj_marks_import(bcj_marks *marks, const bcj_relation *relation, const uint64_t *pooled, uint64_t first) {
    for (uint64_t number = 0, end = bcj_relation_describe(relation)->n_numbers; number < end; number += 64)
        for (uint64_t rows = bcj_relation_rows_at(relation, number); rows; rows &= rows - 1, first++)
            if (pooled[first / 64] >> first % 64 & 1) marks->bits[number / 64] |= rows & -rows;
}
