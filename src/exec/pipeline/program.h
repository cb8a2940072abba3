/* A pipeline laid out for running, shared by the stage's threads. */
#ifndef BCJ_EXEC_PIPELINE_PROGRAM_H
#define BCJ_EXEC_PIPELINE_PROGRAM_H

#include "exec/pipeline/pipeline.h"

typedef enum {
    BCJ_FROM_SOURCE,  /* its column `index` */
    BCJ_FROM_FORMULA, /* number `index` */
    BCJ_FROM_PAYLOAD, /* column `index` of the step's relation */
    BCJ_FROM_STEP,    /* a step sets it, such as the matching build rows, or a mark */
} bcj_origin;

/* A value that each row has. A slot is one, and so is the row of a relation that a probe found. */
typedef struct {
    bcj_origin origin;
    uint32_t index, step;
    uint64_t needs; /* a bit for each step that must have run first, modulo 64 */
    bool can_fail;
    unsigned cost;
} bcj_variable;

typedef struct {
    const bcj_node *node; /* a filter, join, generator, numbering or volatile projection */
    bcj_join_run *join;
    /* A filter's condition; or a probe's keys, then the low and high of its interval, then its residual. */
    uint32_t first_formula;
    uint32_t build_rows, mark; /* variables */
    uint32_t
        first_defined; /* likewise: a row's number, a volatile value, or a generator's position and then its items */
    uint64_t first_morsel; /* of a numbering: the place of this rank's morsel 0 among all that pass it */
    bool is_movable;       /* it neither fails nor adds rows, so its place among such steps is free */
    uint64_t needs;
    unsigned cost;
} bcj_step;

typedef struct {
    bcj_query_state *query;
    bcj_source *source;
    bcj_sink *sink;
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

BCJ_NODISCARD bcj_status bcj_program_compile(bcj_program *program, const bcj_link *links, bcj_arena *arena,
                                             bcj_error *err);

/* What a thread has seen of a step. */
typedef struct {
    uint64_t n_in, n_out, n_unmatched;
} bcj_step_counts;

/* Within each run of movable steps, puts first those that drop most rows for their cost. `counts` are recent ones. */
void bcj_program_reorder(const bcj_program *program, const bcj_step_counts *counts, uint32_t *order);

#endif
