/* One thread's run of a program. */
#ifndef BCJ_EXEC_PIPELINE_RUNNER_H
#define BCJ_EXEC_PIPELINE_RUNNER_H

#include "exec/pipeline/frame.h"

/* What is known of the strings in one of the sink's inputs. */
typedef struct {
    uint64_t dictionary_id, n_rows_seen;
    size_t longest; /* in that dictionary, or SIZE_MAX until it has been looked for */
} bcj_string_bound;

struct bcj_runner {
    bcj_frame_context context;
    bcj_clock clock;
    double start_seconds;
    bcj_thread_progress *progress;
    uint64_t n_claim_rows;           /* so far, in the current morsel or task */
    bcj_string_bound *string_bounds; /* per input */
    uint32_t *n_futile;              /* per optional step: the batches in a row in which it has dropped little */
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
};

/* `runner` is zeroed, and is closed even if this fails. */
BCJ_NODISCARD bcj_status bcj_runner_open(bcj_runner *runner, const bcj_program *program, bcj_worker worker,
                                         bcj_error *err);
void bcj_runner_close(bcj_runner *runner);
/* Adds the time since it was opened, by account. */
void bcj_runner_add_times(bcj_runner *runner, _Atomic uint64_t *nanoseconds);
/* For progress: the thread begins or ends a morsel or task that it has taken from the job. */
void bcj_runner_note_claim(bcj_runner *runner, bool begins);

BCJ_INLINE void bcj_runner_note_step(bcj_runner *runner) {
    atomic_store_explicit(&runner->progress->n_steps, runner->progress->n_steps + 1, memory_order_relaxed);
}

/* Returns early, without an error, if the job is stopping. */
BCJ_NODISCARD bcj_status bcj_runner_run_morsel(bcj_runner *runner, uint64_t morsel, bcj_error *err);
/* Takes a frame through the steps from `position` on, and into the sink. */
BCJ_NODISCARD bcj_status bcj_runner_push(bcj_runner *runner, uint32_t position, bcj_frame *frame, bcj_error *err);

/* The kinds of step. */
BCJ_NODISCARD bcj_status bcj_filter(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_define(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_prescreen(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_screen(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_sieve(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_probe(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_generate(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_number(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err);

#endif
