#include "exec/sort/sort.h"

#include "column/nested_key.h"
#include "exec/shuffle/scatter.h"
#include "exec/sort/distribute.h"
#include "exec/sort/top.h"

#define MAX_TOP_ROWS (1 << 20) /* a longer limit sorts faster by ranges */

typedef struct bcj_sort_thread {
    _Alignas(64) bcj_top top;
    bool stores_all;
    bcj_scatter *scatter;
} sort_thread;

/* Hands the thread's best rows to the store. */
static bcj_status store_top(sort_thread *self, bcj_error *err) {
    bcj_rows *rows = &self->top.rows;
    bcj_arena scratch = {.budget = rows->budget};
    bcj_vector *columns = BCJ_ARENA_NEW(&scratch, bcj_vector, rows->n_columns);
    bcj_status st = columns && bcj_top_trim(&self->top) ? BCJ_OK : bcj_fail_memory(err);
    for (uint32_t first = 0; st == BCJ_OK && first < rows->n_rows; first += BCJ_BATCH_ROWS) {
        for (uint32_t c = 0; c < rows->n_columns; c++) columns[c] = bcj_vector_from(&rows->columns[c], first);
        bcj_batch batch = {BCJ_MIN(rows->n_rows - first, BCJ_BATCH_ROWS), rows->n_columns, columns};
        st = bcj_scatter_add(self->scatter, &batch, NULL, &scratch, err);
    }
    bcj_arena_free(&scratch);
    bcj_rows_free(rows);
    self->top.has_threshold = false;
    return st;
}

static bool has_room(const sort_thread *self, const bcj_batch *batch, size_t max_bytes) {
    const bcj_rows *rows = &self->top.rows;
    size_t size_bytes = bcj_rows_size_bytes(rows) + rows->n_rows * BCJ_SORT_BYTES_PER_ROW;
    /* Once there is a threshold, few of a batch's strings are copied. */
    return size_bytes + (self->top.has_threshold ? 0 : bcj_batch_string_bytes(batch, 0, batch->n_rows)) <= max_bytes;
}

bcj_status bcj_sort_add(bcj_sort *sort, unsigned thread, const bcj_batch *batch, bcj_arena *scratch, bcj_error *err) {
    sort_thread *self = &sort->threads[thread];
    size_t memory_bytes = bcj_query_thread_memory(sort->query);
    if (!self->scatter) {
        BCJ_TRY(bcj_scatter_new(sort->store, memory_bytes / 2, self->top.rows.budget, &self->scatter, err));
        bcj_scatter_narrow(self->scatter, sort->query->fast_paths_off);
    }
    if (!self->stores_all && !has_room(self, batch, memory_bytes / 3)) {
        self->stores_all = true;
        BCJ_TRY(store_top(self, err));
    }
    if (self->stores_all) return bcj_scatter_add(self->scatter, batch, NULL, scratch, err);
    return bcj_top_add(&self->top, batch, scratch) ? BCJ_OK : bcj_fail_memory(err);
}

static bcj_status end_thread(bcj_sink *sink, bcj_worker worker, bcj_error *err) {
    sort_thread *self = &((bcj_sort *)sink)->threads[worker.thread];
    if (!self->scatter) return BCJ_OK;
    BCJ_TRY(store_top(self, err));
    return bcj_scatter_flush(self->scatter, err);
}

/* An output that is a key as well is stored once. */
static uint32_t column_of_key(bcj_order order, bcj_slot slot) {
    for (uint32_t k = 0; k < order.n_keys; k++) {
        const bcj_expr *key = order.keys[k].expr;
        if (key && key->kind == BCJ_EXPR_SLOT && key->slot == slot && !bcj_type_is_nested(key->type)) return k;
    }
    return UINT32_MAX;
}

static bool choose_columns(bcj_sort *sort) {
    bcj_sort_spec *spec = &sort->spec;
    bcj_exprs outputs = bcj_query_slot_exprs(sort->query, spec->outputs, &sort->arena);
    const bcj_expr **inputs =
        BCJ_ARENA_NEW(&sort->arena, const bcj_expr *, spec->layout.order.n_keys + spec->outputs.n);
    uint32_t *columns = BCJ_ARENA_NEW(&sort->arena, uint32_t, spec->outputs.n), n_inputs = 0;
    if (!outputs.items || !inputs || !columns) return false;
    for (; spec->layout.n_columns < spec->layout.order.n_keys; spec->layout.n_columns++)
        if (spec->layout.order.keys[spec->layout.n_columns].expr)
            inputs[n_inputs++] = spec->layout.order.keys[spec->layout.n_columns].expr;
    for (uint32_t i = 0; i < outputs.n; i++) {
        columns[i] = column_of_key(spec->layout.order, spec->outputs.items[i]);
        if (columns[i] != UINT32_MAX) continue;
        columns[i] = spec->layout.n_columns++;
        inputs[n_inputs++] = outputs.items[i];
    }
    spec->output_columns = columns;
    spec->layout.extra_row_bytes = BCJ_SORT_BYTES_PER_ROW;
    for (uint32_t i = 0; i < n_inputs; i++)
        if (bcj_type_layout(inputs[i]->type) == BCJ_LAYOUT_BYTES) spec->layout.extra_row_bytes += sizeof(bcj_string);
    sort->sink.inputs = (bcj_exprs){n_inputs, inputs};
    return true;
}

bcj_status bcj_sort_prepare(bcj_sort *sort, bcj_sink **out, bcj_error *err) {
    bcj_query_state *query = sort->query;
    *out = sort->node->order.limit ? &sort->sink : NULL;
    if (!*out) query->read_inputs_whole = false;
    bcj_sort_spec *spec = &sort->spec;
    sort->sink.end_thread = end_thread;
    sort->arena.budget = query->team->budget;
    spec->outputs = sort->node->outputs;
    spec->first_row = sort->node->order.offset;
    if (__builtin_add_overflow(spec->first_row, sort->node->order.limit, &spec->end_row)) spec->end_row = UINT64_MAX;
    sort->threads = BCJ_ARENA_NEW(&sort->arena, sort_thread, query->n_threads);
    if (!sort->threads || !choose_columns(sort)) return bcj_fail_memory(err);
    for (unsigned t = 0; t < query->n_threads; t++)
        sort->threads[t] = (sort_thread){{spec->layout.order, spec->end_row, .rows.budget = query->team->budget},
                                         .stores_all = spec->end_row > MAX_TOP_ROWS};
    return bcj_store_new(query->spill, 1, &sort->store, err);
}

static void free_threads(bcj_sort *sort) {
    for (unsigned t = 0; sort->threads && t < sort->query->n_threads; t++) {
        bcj_rows_free(&sort->threads[t].top.rows);
        bcj_scatter_free(sort->threads[t].scatter);
    }
    sort->threads = NULL;
}

static bcj_order_placement wanted_placement(const bcj_node_run *run) {
    if (!bcj_links_keep_order(run->links)) return BCJ_ORDER_BY_RANK;
    if (run->sink->takes_order_in_turns) return BCJ_ORDER_IN_TURNS;
    return run->sink->wants_order_on_driver ? BCJ_ORDER_ON_DRIVER : BCJ_ORDER_BY_RANK;
}

bcj_status bcj_sort_open_source(bcj_node_run *run, bcj_source **out, bcj_error *err) {
    bcj_sort *sort = run->state;
    free_threads(sort);
    bcj_ranges ranges = {sort->store, .placement = wanted_placement(run)};
    bcj_status st = bcj_sort_distribute(run->query, &sort->spec, &sort->arena, &ranges, err);
    if (st == BCJ_OK)
        st = bcj_agree_if_failed(run->query,
                                 bcj_range_source_new(run->query, &sort->spec, ranges, &sort->arena, out, err), err);
    sort->store = *out ? NULL : ranges.store;
    return st;
}

void bcj_sort_close(void *state) {
    bcj_sort *sort = state;
    free_threads(sort);
    bcj_store_free(sort->store);
    bcj_arena_free(&sort->arena);
    bcj_free(sort);
}

static bcj_status consume(bcj_sink *sink, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                          bcj_error *err) {
    bcj_sort *sort = (bcj_sort *)sink;
    bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, batch->n_columns);
    if (!columns) return bcj_fail_memory(err);
    memcpy(columns, batch->columns, batch->n_columns * sizeof *columns);
    for (uint32_t k = 0; k < sort->spec.layout.order.n_keys; k++)
        if (!bcj_nested_order_keys(sink->inputs.items[k]->type, &columns[k], batch->n_rows, scratch, &columns[k]))
            return bcj_fail_memory(err);
    return bcj_sort_add(sort, worker.thread, &(bcj_batch){batch->n_rows, batch->n_columns, columns}, scratch, err);
}

static bool flag_candidates(bcj_sink *sink, bcj_worker worker, const bcj_vector *first, uint32_t n, bool will_all_come,
                            bcj_arena *scratch, uint8_t *wanted) {
    bcj_vector key;
    return bcj_nested_order_keys(sink->inputs.items[0]->type, first, n, scratch, &key) &&
           bcj_top_screen(&((bcj_sort *)sink)->threads[worker.thread].top, &key, n, will_all_come, scratch, wanted);
}

static bcj_status screen(bcj_sink *sink, bcj_worker worker, const bcj_vector *first, uint32_t n, bcj_arena *scratch,
                         uint8_t *wanted, bcj_error *err) {
    return flag_candidates(sink, worker, first, n, true, scratch, wanted) ? BCJ_OK : bcj_fail_memory(err);
}

static bcj_status prescreen(bcj_sink *sink, bcj_worker worker, const bcj_vector *first, uint32_t n, bcj_arena *scratch,
                            uint8_t *wanted, bcj_error *err) {
    return flag_candidates(sink, worker, first, n, false, scratch, wanted) ? BCJ_OK : bcj_fail_memory(err);
}

bcj_status bcj_sort_open_sink(bcj_node_run *run, bcj_sink **out, bcj_error *err) {
    const bcj_ordering *order = &run->node->order;
    assert(order->n_keys);
    bcj_sort *sort = run->state = BCJ_NEW(run->query->team->budget, bcj_sort, 1);
    if (!sort) return bcj_fail_memory(err);
    *sort = (bcj_sort){{.phase = "sort", .consume = consume},
                       run->query,
                       run->node,
                       .spec.layout.order = {order->n_keys, order->keys}};
    if (order->limit != BCJ_NO_LIMIT) sort->sink.screen = screen, sort->sink.prescreen = prescreen;
    return bcj_sort_prepare(sort, out, err);
}
