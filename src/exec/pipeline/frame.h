/* A batch on its way through a pipeline is a stack of frames. Each step that changes the rows adds a frame, which
 * lists its rows in the one below. Values are fetched only when asked for, and only for the rows of the frame that
 * asks: from a lower frame that has them, or else from the source, a relation or a formula. */
#ifndef BCJ_EXEC_PIPELINE_FRAME_H
#define BCJ_EXEC_PIPELINE_FRAME_H

#include "exec/pipeline/clock.h"
#include "exec/pipeline/program.h"
#include "expr/evaluator.h"

typedef struct {
    uint64_t stamp; /* the vector is current if this is the frame's */
    bcj_vector vector;
} bcj_fetched;

/* One thread's state, as frames need it. */
typedef struct {
    const bcj_program *program;
    bcj_worker worker;
    bcj_evaluator **evaluators; /* per formula */
    bcj_clock *clock;
    size_t batch_bytes; /* that one step may compute, or the sink be given, at once */
} bcj_frame_context;

/* The frames of a thread are an array: the one below is `frame - 1`. */
struct bcj_frame {
    const bcj_frame_context *context;
    uint32_t depth, n_rows;
    const uint32_t *rows;
    const uint32_t **rows_below; /* per depth, once worked out */
    /* The highest frame whose rows ascend in the source and that has no sibling: the source is read for that one. */
    uint32_t source_depth;
    bcj_arena *scratch, own_scratch;
    uint64_t stamp;
    bcj_fetched *fetched; /* per variable */
};

/* Starts the lowest frame on a new batch of the source. */
void bcj_frame_start(bcj_frame *frame, uint32_t n_rows);
/* The frame above, with some rows in ascending order; `frame` itself if they are all. `rows` lasts as `frame` does. */
bcj_frame *bcj_frame_narrow(bcj_frame *frame, const uint32_t *rows, uint32_t n_rows);
/* The frame above, as one of several in turn, with fresh scratch memory. The caller sets `rows`, which may repeat, and
 * `n_rows`. */
bcj_frame *bcj_frame_branch(bcj_frame *frame);

/* The frame's rows as rows of a frame below it, or of itself. NULL for want of memory. */
const uint32_t *bcj_frame_rows_in(bcj_frame *frame, const bcj_frame *below);

void bcj_frame_set(bcj_frame *frame, uint32_t variable, bcj_vector vector);
BCJ_NODISCARD bcj_status bcj_frame_fetch(bcj_frame *frame, uint32_t variable, bcj_vector *out, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_frame_evaluate(bcj_frame *frame, uint32_t formula, bcj_vector *out, bcj_error *err);

/* Runs `work` on the frame within a batch's memory. If that is too little, runs it on slices of the rows instead, each
 * as a branch. `work` lifts the limit before it does what cannot be repeated. */
typedef bcj_status (*bcj_slice_fn)(void *context, bcj_frame *slice, uint32_t first_row, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_frame_run_bounded(bcj_frame *frame, bcj_slice_fn work, void *context, bcj_error *err);
/* The same, but in slices from the start. */
BCJ_NODISCARD bcj_status bcj_frame_run_slices(bcj_frame *frame, bcj_slice_fn work, void *context, bcj_error *err);
BCJ_INLINE void bcj_frame_lift_limit(bcj_frame *frame) {
    frame->scratch->max_bytes = 0;
    frame->scratch->has_hit_max = false;
}

/* These narrow *frame to the rows where a formula is true, or a flag is as wanted; to NULL if there is none. */
BCJ_NODISCARD bcj_status bcj_frame_filter(bcj_frame **frame, uint32_t formula, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_frame_keep(bcj_frame **frame, const uint8_t *flags, bool wanted, bcj_error *err);

#endif
