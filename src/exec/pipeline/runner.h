/* One thread's run of a program. */
#ifndef BCJ_EXEC_PIPELINE_RUNNER_H
#define BCJ_EXEC_PIPELINE_RUNNER_H

#include "exec/pipeline/frame.h"

typedef struct {
    bcj_frame_context context;
    bcj_arena arena;
    bcj_frame *frames;
    uint32_t *order; /* of the steps */
    /* Per step and then for the source: in all, before the current morsel, and lately. */
    bcj_step_counts *counts, *counts_before, *recent;
    uint64_t n_batches;
    uint64_t *n_numbered; /* per step, in the current morsel */
    bcj_vector *inputs;   /* of the sink */

    /* Copying: which inputs the sink takes from the file, and how many rows of the row group it has yet to get. */
    uint32_t *copy_sources;
    uint64_t n_copy_rows_left;
    bool is_copying;
    int copy_credit;
} bcj_runner;

/* `runner` is zeroed, and is closed even if this fails. */
BCJ_NODISCARD bcj_status bcj_runner_open(bcj_runner *runner, const bcj_program *program, bcj_worker worker,
                                         bcj_error *err);
void bcj_runner_close(bcj_runner *runner);

/* Returns early, without an error, if the job is stopping. */
BCJ_NODISCARD bcj_status bcj_runner_run_morsel(bcj_runner *runner, uint64_t morsel, bcj_error *err);
/* Takes a frame through the steps from `position` on, and into the sink. */
BCJ_NODISCARD bcj_status bcj_runner_push(bcj_runner *runner, uint32_t position, bcj_frame *frame, bcj_error *err);

/* Runs the probe at `position`. Pairs that it pushes on itself aside, *frame becomes the rows that go on, or NULL. */
BCJ_NODISCARD bcj_status bcj_probe(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err);
/* Likewise a generator, which pushes all its rows on itself. */
BCJ_NODISCARD bcj_status bcj_generate(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_number(bcj_runner *runner, uint32_t position, bcj_frame *frame, bcj_error *err);

#endif
