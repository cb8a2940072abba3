/* The aggregates that keep every value of a group, and work out their result when all have come. */
#ifndef BCJ_EXEC_AGGREGATE_HOLISTIC_H
#define BCJ_EXEC_AGGREGATE_HOLISTIC_H

#include "exec/aggregate/state.h"

/* Walks a group's values, a piece at a time and in order. A piece is items as column/nested.h encodes them: for each
 * row the argument, and then `by` unless that is the row's position. */
typedef struct {
    const bcj_state *state;
    uint32_t n_pieces, next;
    size_t size_bytes; /* of all the pieces */
    bcj_buffer pieces, pairs, spare;
    bcj_arena scratch; /* for whoever works out a result; reset for each group */
} bcj_group_values;

BCJ_INLINE void bcj_group_values_rewind(bcj_group_values *values) { values->next = 0; }
/* *piece lasts until the next call, and is empty at the end. */
BCJ_NODISCARD bcj_status bcj_group_values_next(bcj_group_values *values, bcj_string *piece, bcj_error *err);

/* Each gives one group's result, whose bytes it puts in `scratch`. */
BCJ_NODISCARD bcj_status bcj_finish_sorted(bcj_group_values *values, bcj_arena *scratch, bcj_value *out,
                                           bcj_error *err);
BCJ_NODISCARD bcj_status bcj_finish_percentile(bcj_group_values *values, bcj_arena *scratch, bcj_value *out,
                                               bcj_error *err);
BCJ_NODISCARD bcj_status bcj_finish_histogram(bcj_group_values *values, bcj_arena *scratch, bcj_value *out,
                                              bcj_error *err);

/* All the pieces end to end, in `arena`: the result of BCJ_AGGREGATE_LIST. */
BCJ_NODISCARD bcj_status bcj_finish_list(bcj_group_values *values, bcj_arena *arena, bcj_value *out, bcj_error *err);
/* Undoes the turning of a value of that type into a real. */
bcj_value bcj_value_of_real(bcj_type type, double real);
/* A list that has been built in `items`, which is freed. */
BCJ_NODISCARD bcj_status bcj_finish_items(bcj_buffer *items, bcj_arena *scratch, bcj_value *out, bcj_error *err);

#endif
