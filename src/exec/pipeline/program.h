/* A pipeline laid out for running, shared by the stage's threads. */
#ifndef BCJ_EXEC_PIPELINE_PROGRAM_H
#define BCJ_EXEC_PIPELINE_PROGRAM_H

#include "exec/pipeline/pipeline.h"

/* Time is measured for the source, for the sink, and for each link. */
enum { BCJ_SOURCE_ACCOUNT, BCJ_SINK_ACCOUNT, BCJ_FIRST_LINK_ACCOUNT };

typedef struct bcj_runner bcj_runner;
typedef struct bcj_frame bcj_frame;

/* Runs the step at `position`. Rows that it pushes on itself aside, *frame becomes the rows that go on, or NULL. */
typedef bcj_status (*bcj_step_fn)(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err);

typedef enum {
    BCJ_FROM_SOURCE,  /* its column `index` */
    BCJ_FROM_FORMULA, /* number `index` */
    BCJ_FROM_PAYLOAD, /* column `index` of the step's relation */
    BCJ_FROM_STEP,    /* a step sets it, such as the matching build rows, or a mark */
} bcj_variable_origin;

/* A value that each row has. A slot is one, and so is the row of a relation that a probe found. */
typedef struct {
    bcj_variable_origin origin;
    uint32_t index, step;
    uint64_t needs; /* a bit for each step that must have run first, modulo 64 */
    bool can_fail;
    unsigned cost;
    uint32_t account;
} bcj_variable;

typedef struct {
    const bcj_node *node; /* NULL for the sink's own */
    bcj_step_fn run;
    uint32_t account;
    bcj_join_run *join;
    /* A filter's condition; or a probe's keys, then the low and high of its interval, then its residual. */
    uint32_t first_formula;
    uint32_t build_rows, mark; /* variables */
    uint32_t first_defined;    /* the first of the other variables that it sets */
    uint64_t first_morsel;     /* of a numbering: the place of this rank's morsel 0 among all that pass it */
    bool is_movable;           /* it neither fails nor adds rows, so its place among such steps is free */
    bool is_far;               /* its lookups miss every cache, so it may run in slices */
    bool is_optional;          /* it only drops rows that a later step would drop */
    /* It runs within a batch's memory, or else slice by slice, and lifts that limit once it has its operands. */
    bool is_bounded;
    uint64_t needs;
    unsigned cost;
} bcj_step;

typedef struct {
    bcj_query_state *query;
    bcj_source *source;
    bcj_sink *sink;
    bcj_arena *arena;       /* guarded, while it is compiled */
    double rows_per_morsel; /* a guess, or 0 */
    uint32_t n_accounts;
    uint32_t *variable_of_slot;
    uint32_t n_variables, n_steps, n_formulas;
    bcj_variable *variables;
    bcj_step *steps;
    const bcj_expr **formulas; /* NULL where a probe's interval lacks an end */
    uint32_t first_input;      /* the sink's formulas */
    uint32_t max_depth;        /* of frames */
    /* Per input of the sink, the source's column that it is, or BCJ_NOT_COPIED. NULL if rows can be repeated. */
    uint32_t *copy_sources;
} bcj_program;

/* Rows whose values outgrow a batch's memory go on in slices, and those in smaller slices, so many times at most. */
#define BCJ_MAX_SLICINGS 4

/* `arena` is guarded. */
void bcj_program_compile(bcj_program *program, bcj_query_state *query, const bcj_pipeline *pipeline, bcj_arena *arena);

/* The operators' `compile` methods. */
void bcj_compile_filter(bcj_program *program, const bcj_link *link);
void bcj_compile_projection(bcj_program *program, const bcj_link *link);
void bcj_compile_generator(bcj_program *program, const bcj_link *link);
void bcj_compile_numbering(bcj_program *program, const bcj_link *link);
void bcj_compile_probe(bcj_program *program, const bcj_link *link);
void bcj_compile_union(bcj_program *program, const bcj_link *link);

/* What a thread has seen of a step. */
typedef struct {
    uint64_t n_in, n_out, n_unmatched;
} bcj_step_counts;

/* Within each run of movable steps, puts first those that drop most rows for their cost. `counts` are recent ones. */
void bcj_program_reorder(const bcj_program *program, const bcj_step_counts *counts, uint32_t *order);

#endif
