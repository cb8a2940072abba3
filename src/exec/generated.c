/* Rows that come from the query itself. */
#include "exec/leaves.h"
#include "expr/evaluator.h"

#define ROWS_PER_MORSEL (32 * (uint64_t)BCJ_BATCH_ROWS)

typedef struct {
    _Alignas(64) uint64_t first, next, end; /* rows: of the batch, after it, and after the morsel */
} position;

typedef struct {
    bcj_source base;
    bcj_query_state *query;
    const bcj_node *node;
    uint64_t n_rows;
    position threads[];
} generated_source;

static bcj_status start(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err) {
    (void)err;
    generated_source *rows = (generated_source *)source;
    uint64_t first = morsel * ROWS_PER_MORSEL;
    rows->threads[worker.thread] = (position){first, first, first + BCJ_MIN(ROWS_PER_MORSEL, rows->n_rows - first)};

    return BCJ_OK;
}

static bcj_status next(bcj_source *source, bcj_worker worker, uint32_t *n_rows, bcj_error *err) {
    (void)err;
    position *at = &((generated_source *)source)->threads[worker.thread];
    *n_rows = (uint32_t)BCJ_MIN(at->end - at->next, BCJ_BATCH_ROWS);
    at->first = at->next;
    at->next += *n_rows;
    return BCJ_OK;
}

BCJ_CLONES static void fill_range(uint64_t first, uint64_t step, const uint32_t *rows, uint32_t n,
                                  uint64_t *restrict out) {
    for (size_t i = 0; i < n; i++) out[i] = first + rows[i] * step;
}

/* A cell that is no literal is a constant that fails, or one that was not folded. */
static bcj_status evaluate_cell(const bcj_expr *cell, bcj_arena *scratch, bcj_value *out, bcj_error *err) {
    *out = cell->value;
    if (cell->kind == BCJ_EXPR_LITERAL) return BCJ_OK;
    bcj_evaluator *evaluator = NULL;
    bcj_vector vector;
    bcj_status st = bcj_evaluator_new(cell, scratch->budget, &evaluator, err);
    if (st == BCJ_OK) st = bcj_evaluator_run(evaluator, &(bcj_input){.n_rows = 1, .scratch = scratch}, &vector, err);
    if (st == BCJ_OK) *out = bcj_vector_value(&vector, 0);
    if (st == BCJ_OK && vector.layout == BCJ_LAYOUT_BYTES && !out->is_null &&
        !(out->string.data = bcj_arena_copy(scratch, out->string.data, out->string.size)))
        st = bcj_fail_memory(err);
    bcj_evaluator_free(evaluator);
    return st;
}

static bcj_status column(bcj_source *source, bcj_worker worker, uint32_t index, const uint32_t *rows, uint32_t n,
                         bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    const generated_source *generated = (generated_source *)source;
    const bcj_node *node = generated->node;
    uint64_t first = generated->threads[worker.thread].first;
    bcj_layout layout = bcj_type_layout(generated->query->plan->slots[node->outputs.items[index]].type);
    void *values = bcj_arena_vector(scratch, n, bcj_layout_width(layout));
    uint8_t *nulls = bcj_arena_vector(scratch, n, 1);
    if (!values || !nulls) return bcj_fail_memory(err);
    if (!rows) rows = bcj_rows_ascending();
    *out = (bcj_vector){.layout = layout, .values = values};
    if (node->kind == BCJ_NODE_RANGE) {
        uint64_t step = (uint64_t)node->range.step;
        fill_range((uint64_t)node->range.start + first * step, step, rows, n, values);
        return BCJ_OK;
    }
    for (size_t i = 0; i < n; i++) {
        bcj_value value;
        BCJ_TRY(evaluate_cell(node->values.cells[(first + rows[i]) * node->outputs.n + index], scratch, &value, err));
        bcj_value_store(layout, value, values, i);
        if ((nulls[i] = value.is_null)) out->nulls = nulls;
    }
    return BCJ_OK;
}

static void free_source(bcj_source *source) { bcj_free(source); }

bcj_status bcj_generated_source_new(bcj_query_state *query, const bcj_node *node, bcj_source **out, bcj_error *err) {
    generated_source *rows =
        bcj_alloc_zeroed(query->team->budget, 1, sizeof *rows + query->n_threads * sizeof(position));
    if (!rows) return bcj_fail_memory(err);
    rows->query = query;
    rows->node = node;
    rows->n_rows = node->kind == BCJ_NODE_RANGE ? node->range.n_rows : node->values.n_rows;
    rows->base = (bcj_source){.slots = node->outputs,
                              .sharing = BCJ_MORSELS_SHARED,
                              .n_morsels = bcj_divide_up(rows->n_rows, ROWS_PER_MORSEL),
                              .start = start,
                              .next = next,
                              .column = column,
                              .free = free_source};
    *out = &rows->base;
    return BCJ_OK;
}
