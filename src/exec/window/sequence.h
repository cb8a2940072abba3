/* A sequence is whole partitions of a window's rows, in order. One thread prepares it, in a few passes that write what
 * the functions need to other tapes. After that, any thread can evaluate any function at any positions. */
#ifndef BCJ_EXEC_WINDOW_SEQUENCE_H
#define BCJ_EXEC_WINDOW_SEQUENCE_H

#include "exec/aggregate/state.h"
#include "exec/sort/sorter.h"
#include "exec/window/spec.h"
#include "exec/window/tape.h"

#define BCJ_MAX_TREE_LEVELS 16

enum { BCJ_START, BCJ_END };

/* Where a function's inputs are among the rows' columns. */
typedef struct {
    uint32_t arguments[2];       /* the argument and `by` */
    uint32_t keys[2], bounds[2]; /* of each BCJ_EDGE_VALUE */
} bcj_function_columns;

typedef struct {
    const bcj_query_state *query;
    const bcj_window *window;
    bcj_sort_layout rows; /* the partition's keys, the order's, and then the other columns */
    const bcj_function_columns *columns;
} bcj_window_layout;

/* Stretches of rows with equal keys. */
typedef struct {
    bcj_tape numbers; /* each row's run, from 0 */
    bcj_tape starts;  /* each run's first position, and then the number of rows */
    uint64_t longest;
} bcj_key_runs;

typedef struct {
    bcj_tape edges[2]; /* each row's, for a BCJ_EDGE_VALUE */
    uint32_t n_levels;
    bcj_tape levels[BCJ_MAX_TREE_LEVELS]; /* for the function's own use */
} bcj_function_tapes;

typedef struct {
    const bcj_window_layout *layout;
    bcj_tape rows;
    uint32_t most_arguments; /* that may be read at once from anywhere, for their size */
    bcj_key_runs partitions, peers;
    bcj_function_tapes functions[];
} bcj_sequence;

/* What one thread needs to work on sequences. */
typedef struct {
    bcj_tape_reader reader;
    bcj_arena scratch; /* for one batch of a pass */
    bcj_arena frame_scratch;
    bcj_state *states; /* by function, each made when first needed */
} bcj_window_thread;

/* What a batch of a sequence's rows may take. */
size_t bcj_window_batch_bytes(const bcj_query_state *query);

/* The rows of a batch that begins at `first`, unless the sequence ends sooner. */
uint32_t bcj_sequence_batch_rows(const bcj_sequence *sequence, uint64_t first);

/* NULL for want of memory. The caller fills in `rows`, and may do so anew before each bcj_sequence_prepare. */
bcj_sequence *bcj_sequence_new(const bcj_window_layout *layout);
void bcj_sequence_free(bcj_sequence *sequence);
BCJ_NODISCARD bcj_status bcj_sequence_prepare(bcj_sequence *sequence, bcj_window_thread *thread, bcj_error *err);

/* One thread at work on one function of a sequence. */
typedef struct {
    bcj_sequence *sequence;
    bcj_window_thread *thread;
    uint32_t function;
    bcj_arena *scratch;
    bcj_error *err;
} bcj_window_call;

/* The positions ascend. */
BCJ_NODISCARD bcj_status bcj_window_evaluate(const bcj_window_call *call, const uint64_t *positions, uint32_t n,
                                             bcj_vector *out);

/* The rest is for the functions. */

BCJ_INLINE const bcj_window_function *bcj_function_of(const bcj_window_call *call) {
    return &call->sequence->layout->window->functions[call->function];
}

BCJ_INLINE const bcj_function_columns *bcj_columns_of(const bcj_window_call *call) {
    return &call->sequence->layout->columns[call->function];
}

BCJ_INLINE bcj_function_tapes *bcj_tapes_of(const bcj_window_call *call) {
    return &call->sequence->functions[call->function];
}

/* Starts a tape in memory or in pages, as befits the sequence. */
BCJ_NODISCARD bcj_status bcj_window_start_tape(const bcj_window_call *call, bcj_tape *tape);
/* For the tapes that are one column of numbers. `n` may be 0 when they are written. */
BCJ_NODISCARD bcj_status bcj_window_write_numbers(const bcj_window_call *call, bcj_tape *tape, const uint64_t *numbers,
                                                  uint32_t n);
BCJ_NODISCARD bcj_status bcj_window_read_numbers(const bcj_window_call *call, const bcj_tape *tape,
                                                 const uint64_t *positions, uint32_t n, const uint64_t **out);
/* Starts a pass's batch at `first`, with fresh scratch memory, and returns its number of rows. */
uint32_t bcj_window_next_batch(const bcj_window_call *call, uint64_t first, uint64_t end);

/* frame.c */

BCJ_NODISCARD bcj_status bcj_find_runs(const bcj_window_call *call, uint32_t n_keys, bcj_key_runs *runs);
/* For each position, where its run starts or (one past its last row) ends. */
BCJ_NODISCARD bcj_status bcj_run_edges(const bcj_window_call *call, const bcj_key_runs *runs, int side,
                                       const uint64_t *positions, uint32_t n, const uint64_t **out);
BCJ_NODISCARD bcj_status bcj_frames_prepare(const bcj_window_call *call);

/* Frame i is the positions from starts[i] up to ends[i], which is no less. */
typedef struct {
    uint32_t n;
    uint64_t *starts, *ends;
} bcj_frames;

BCJ_NODISCARD bcj_status bcj_frames_at(const bcj_window_call *call, const uint64_t *positions, uint32_t n,
                                       bcj_frames *out);

/* aggregate.c */

BCJ_NODISCARD bcj_status bcj_window_aggregate_prepare(const bcj_window_call *call);
BCJ_NODISCARD bcj_status bcj_window_aggregate_evaluate(const bcj_window_call *call, const uint64_t *positions,
                                                       uint32_t n, bcj_vector *out);

/* running.c */

bool bcj_can_run(const bcj_aggregate *aggregate);
/* Writes, for each row, the partial result of its partition's rows up to and including it. */
BCJ_NODISCARD bcj_status bcj_write_running(const bcj_window_call *call, bcj_tape *tape);

#endif
