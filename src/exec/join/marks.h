/* A bit for each build row that has matched. The threads of a broadcast join start on one array. Every bit that one
 * sets costs the others that cache line, so a thread that sets many moves to an array of its own. */
#ifndef BCJ_EXEC_JOIN_MARKS_H
#define BCJ_EXEC_JOIN_MARKS_H

#include "relation/relation.h"

/* One thread's view. */
typedef struct {
    uint64_t *bits;
    size_t n_words;
    uint64_t *shared;   /* the common array, if there is one */
    bcj_budget *budget; /* for an array of its own, or NULL if it may not have one */
    uint64_t n_shared_writes;
} bcj_marks;

BCJ_INLINE size_t bcj_marks_length(const bcj_relation *relation) {
    return bcj_relation_describe(relation)->n_numbers / 64 + 1;
}

/* Returns whether this thread could see the row marked already. */
bool bcj_marks_test_and_set(bcj_marks *marks, uint64_t row);
void bcj_marks_set(bcj_marks *marks, const uint32_t *rows, size_t n);
/* Adds the thread's own marks to the common ones, and returns to those. Threads may do so at the same time. */
void bcj_marks_merge(bcj_marks *marks);

/* Relations built without a pool from the same chunks number their rows alike, so they can pass marks to each other.
 * In `pooled` the rows have consecutive bits from `first` on, since how many numbers they take is not known before. */
void bcj_marks_export(const bcj_marks *marks, const bcj_relation *relation, uint64_t *pooled, uint64_t first);
void bcj_marks_import(bcj_marks *marks, const bcj_relation *relation, const uint64_t *pooled, uint64_t first);

#endif
