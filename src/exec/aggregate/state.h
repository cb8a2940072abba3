/* One aggregate's running values, in arrays by group.
 *
 * There is one way to update them: by merging partial results. An input row is first lifted to the partial result of
 * itself alone, which for most aggregates is no work, so a row that bypasses the table is already in the right form. */
#ifndef BCJ_EXEC_AGGREGATE_STATE_H
#define BCJ_EXEC_AGGREGATE_STATE_H

#include "exec/aggregate/backlog.h"
#include "exec/aggregate/function.h"
#include "exec/store.h"

#define BCJ_STATE_ARRAYS 5
#define BCJ_MAX_PARTIALS 5
/* The partial result of an exact sum that has passed 128 bits. No DECIMAL has this value. */
#define BCJ_SUM_OVERFLOWED (INT64_MIN * ((bcj_int128)1 << 64))

typedef struct {
    const bcj_aggregate *aggregate;
    const struct bcj_state_methods *methods;
    bcj_type type; /* of the result */
    uint32_t n_partials;
    uint32_t capacity;
    void *arrays[BCJ_STATE_ARRAYS];   /* all zeros for a group without rows */
    uint8_t widths[BCJ_STATE_ARRAYS]; /* 0: no such array */
    bool has_empty_groups;            /* some may have met only NULLs */
    bool has_fixed_layouts;           /* otherwise partial results are as narrow as they can be */
    bcj_arena strings;
    bcj_backlog backlog;
    uint64_t backlog_start, backlog_end; /* the positions in the input of its first row, and after its last */
    /* If `spill` is set, large groups' values go to `overflow` once they take more than `max_bytes`. */
    bcj_spill *spill;
    size_t max_bytes;
    bcj_store *overflow;
} bcj_state;

typedef struct {
    uint32_t n_rows;
    const uint32_t *ids;
    uint32_t first_new, n_groups; /* each group from `first_new` on begins with one of these rows */
    bcj_arena *scratch;
} bcj_update;

/* Groups `first` to `first + n - 1`, as vectors. */
typedef struct {
    uint32_t first, n;
    bcj_arena *scratch;
} bcj_state_range;

typedef struct bcj_state_methods {
    /* Sets `n_partials` and `widths`. */
    void (*start)(bcj_state *state);
    /* From the argument and `by`, where the aggregate has them. False if `scratch` fails. */
    bool (*lift)(const bcj_state *state, const bcj_vector *inputs, uint32_t n, bcj_arena *scratch,
                 bcj_vector *partials);
    bcj_status (*merge)(bcj_state *state, const bcj_vector *partials, const bcj_update *update, bcj_error *err);
    bcj_status (*partials)(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err);
    bcj_status (*finish)(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err);
    /* Optional. Does what merging has put off. False for want of memory. */
    bool (*settle)(bcj_state *state, uint32_t n_groups);
} bcj_state_methods;

extern const bcj_state_methods bcj_count_methods, bcj_integer_sum_methods, bcj_real_sum_methods, bcj_pick_methods,
    bcj_any_methods, bcj_fold_methods, bcj_moment_methods, bcj_co_moment_methods, bcj_holistic_methods;

bcj_state bcj_state_of(const bcj_aggregate *aggregate, bcj_type type, bcj_budget *budget);
/* Also makes any array whose width has just been set. False for want of memory. */
BCJ_NODISCARD bool bcj_state_reserve(bcj_state *state, uint32_t n_groups);
/* Makes room for the new groups, and merges. */
BCJ_NODISCARD bcj_status bcj_state_merge(bcj_state *state, const bcj_vector *partials, const bcj_update *update,
                                         bcj_error *err);
/* After merging, and before the groups are read. */
BCJ_NODISCARD bcj_status bcj_state_settle(bcj_state *state, uint32_t n_groups, bcj_error *err);
size_t bcj_state_size_bytes(const bcj_state *state, uint32_t n_groups);
void bcj_state_clear(bcj_state *state, uint32_t n_groups);
void bcj_state_free(bcj_state *state);

/* A view of one of the arrays. `present` is the array of flags without which a group is NULL, or NULL. */
BCJ_NODISCARD bcj_status bcj_state_view(const void *array, bcj_layout layout, const uint8_t *present,
                                        bcj_state_range range, bcj_vector *out, bcj_error *err);
/* 1 for each row that is not NULL, as a BOOLEAN vector. False if `scratch` fails. */
BCJ_NODISCARD bool bcj_flags_present(const uint8_t *nulls, uint32_t n, bcj_arena *scratch, bcj_vector *out);

#endif
