/* The first half of a window: rows go through the exchange by the hash of their partition's keys, or to the driver if
 * there are none. */
#include "exec/window/window.h"

#include "column/nested_key.h"
#include "exec/shuffle/exchange.h"
#include "exec/window/source.h"
#include "exec/window/top.h"

#define ESTIMATE_MARGIN 4 /* too many partitions cost less than too few */

typedef struct {
    bcj_sink sink;
    bcj_window_layout layout;
    bcj_window_outputs outputs;
    const bcj_expr **inputs;
    bcj_exprs group_keys;     /* stand for the partition's columns, in which nested values are order keys */
    bcj_top_per_group **tops; /* by thread; NULL if all rows are wanted */
    bcj_arena arena;
} window_sink;

static const bcj_expr constant_key = {.kind = BCJ_EXPR_LITERAL, .type.kind = BCJ_BOOLEAN};
static const bcj_expr order_key = {.kind = BCJ_EXPR_SLOT, .type.kind = BCJ_BINARY};

static bcj_status send_rows(void *context, bcj_worker worker, const bcj_batch *rows, bcj_arena *scratch,
                            bcj_error *err) {
    const window_sink *self = context;
    uint32_t n_keys = self->layout.window->partition.n;
    if (!n_keys) return bcj_exchange_add(self->sink.exchange, worker, rows, NULL, scratch, err);
    uint64_t hashes[BCJ_BATCH_ROWS];
    for (uint32_t k = 0; k < n_keys; k++) bcj_vector_hash(&rows->columns[k], rows->n_rows, k == 0, hashes);
    return bcj_exchange_add_hashed(self->sink.exchange, worker, rows, hashes, scratch, err);
}

static bcj_status consume(bcj_sink *sink, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                          bcj_error *err) {
    window_sink *self = (window_sink *)sink;
    bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, batch->n_columns);
    if (!columns) return bcj_fail_memory(err);
    memcpy(columns, batch->columns, batch->n_columns * sizeof *columns);
    for (uint32_t k = 0; k < self->layout.rows.order.n_keys; k++)
        if (!bcj_nested_order_keys(self->inputs[k]->type, &columns[k], batch->n_rows, scratch, &columns[k]))
            return bcj_fail_memory(err);
    bcj_batch rows = {batch->n_rows, batch->n_columns, columns};
    if (!self->tops) return send_rows(self, worker, &rows, scratch, err);
    bcj_top_per_group **top = &self->tops[worker.thread];
    if (!*top && !(*top = bcj_top_per_group_new(&self->layout, self->group_keys, send_rows, self)))
        return bcj_fail_memory(err);
    return bcj_top_per_group_add(*top, worker, &rows, scratch, err);
}

static bcj_status end_thread(bcj_sink *sink, bcj_worker worker, bcj_error *err) {
    const window_sink *self = (window_sink *)sink;
    bcj_top_per_group *top = self->tops ? self->tops[worker.thread] : NULL;
    return top ? bcj_top_per_group_flush(top, worker, err) : BCJ_OK;
}

/* Each value is stored once, but for a nested key, whose column is not the value. */
static uint32_t column_of(window_sink *self, const bcj_expr *expr) {
    bcj_sort_layout *rows = &self->layout.rows;
    if (!expr) return UINT32_MAX;
    for (uint32_t c = bcj_type_is_nested(expr->type) ? rows->order.n_keys : 0; c < rows->n_columns; c++)
        if (bcj_expr_equal(self->inputs[c], expr)) return c;
    self->inputs[rows->n_columns] = expr;
    return rows->n_columns++;
}

static bool choose_keys(window_sink *self) {
    const bcj_window *window = self->layout.window;
    uint32_t n_partition = window->partition.n, n_keys = n_partition + window->n_keys;
    bcj_sort_key *keys = BCJ_ARENA_NEW(&self->arena, bcj_sort_key, n_keys + 1);
    const bcj_expr **group_keys = BCJ_ARENA_NEW(&self->arena, const bcj_expr *, n_partition);
    if (!keys || !group_keys) return false;
    for (uint32_t k = 0; k < n_partition; k++) {
        keys[k] = (bcj_sort_key){window->partition.items[k], .nulls_first = true};
        group_keys[k] = bcj_type_is_nested(keys[k].expr->type) ? &order_key : keys[k].expr;
    }
    for (uint32_t k = n_partition; k < n_keys; k++) keys[k] = window->keys[k - n_partition];
    if (!n_keys) keys[n_keys++].expr = &constant_key;
    for (uint32_t k = 0; k < n_keys; k++) self->inputs[k] = keys[k].expr;
    self->layout.rows = (bcj_sort_layout){{n_keys, keys}, n_keys, BCJ_SORT_BYTES_PER_ROW};
    self->group_keys = (bcj_exprs){n_partition, group_keys};
    return true;
}

static bool is_defined_by(const bcj_window *window, bcj_slot slot) {
    for (uint32_t f = 0; f < window->n_functions; f++)
        if (window->functions[f].call.slot == slot) return true;
    return false;
}

static bool choose_columns(window_sink *self, const bcj_node *node) {
    const bcj_window *window = node->window;
    bcj_arena *arena = &self->arena;
    size_t max_columns = window->partition.n + window->n_keys + 1 + node->outputs.n + 6 * (size_t)window->n_functions;
    bcj_exprs outputs = bcj_query_slot_exprs(self->layout.query, node->outputs, arena);
    bcj_slot *slots = BCJ_ARENA_NEW(arena, bcj_slot, node->outputs.n + window->n_functions);
    uint32_t *columns = BCJ_ARENA_NEW(arena, uint32_t, node->outputs.n), n = 0;
    bcj_function_columns *functions = BCJ_ARENA_NEW(arena, bcj_function_columns, window->n_functions);
    self->inputs = BCJ_ARENA_NEW(arena, const bcj_expr *, max_columns);
    if (!outputs.items || !slots || !columns || !functions || !self->inputs || !choose_keys(self)) return false;
    for (uint32_t i = 0; i < outputs.n; i++) {
        if (is_defined_by(window, node->outputs.items[i])) continue;
        slots[n] = node->outputs.items[i];
        columns[n++] = column_of(self, outputs.items[i]);
    }
    for (uint32_t f = 0; f < window->n_functions; f++) {
        const bcj_window_function *function = &window->functions[f];
        slots[n++] = function->call.slot;
        functions[f].arguments[0] = column_of(self, function->call.argument);
        functions[f].arguments[1] = column_of(self, function->call.by);
        for (int side = BCJ_START; side <= BCJ_END; side++) {
            const bcj_frame_edge *edge = side == BCJ_START ? &function->start : &function->end;
            functions[f].keys[side] = column_of(self, edge->key);
            functions[f].bounds[side] = column_of(self, edge->bound);
        }
    }
    self->outputs = (bcj_window_outputs){{n, slots}, columns};
    self->layout.columns = functions;
    self->sink.inputs = (bcj_exprs){self->layout.rows.n_columns, self->inputs};
    for (uint32_t c = 0; c < self->sink.inputs.n; c++)
        if (bcj_type_layout(self->inputs[c]->type) == BCJ_LAYOUT_BYTES)
            self->layout.rows.extra_row_bytes += sizeof(bcj_string);
    return true;
}

static bcj_status prepare(window_sink *self, bcj_query_state *query, const bcj_node *node, bcj_error *err) {
    const bcj_window *window = node->window;
    if (!choose_columns(self, node)) return bcj_fail_memory(err);
    if (bcj_window_keeps_top(window) &&
        !(self->tops = BCJ_ARENA_NEW(&self->arena, bcj_top_per_group *, query->n_threads)))
        return bcj_fail_memory(err);
    bcj_exchange_spec exchange = {BCJ_EXCHANGE_GATHER, .n_partitions = 1};
    if (window->partition.n) {
        const bcj_node *child = node->children[0];
        double n_rows = ESTIMATE_MARGIN * child->estimated_rows;
        double size_bytes =
            ESTIMATE_MARGIN * child->estimated_bytes + n_rows * (double)self->layout.rows.extra_row_bytes;
        uint32_t n_partitions = bcj_layout_count_partitions(bcj_query_job_size(query),
                                                            (bcj_workload){n_rows, size_bytes, .n_rows = n_rows});
        exchange = (bcj_exchange_spec){BCJ_EXCHANGE_SPREAD, n_partitions, .keys = window->partition};
    }
    return bcj_exchange_new(query, &exchange, &self->sink.exchange, err);
}

bcj_status bcj_window_open_sink(bcj_node_run *run, bcj_sink **out, bcj_error *err) {
    bcj_budget *budget = run->query->team->budget;
    window_sink *self = run->state = BCJ_NEW(budget, window_sink, 1);
    if (!self) return bcj_fail_memory(err);
    *self = (window_sink){{.phase = "window", .consume = consume, .end_thread = end_thread},
                          {run->query, .window = run->node->window},
                          .arena.budget = budget};
    *out = &self->sink;
    return prepare(self, run->query, run->node, err);
}

static void free_input_buffers(window_sink *self) {
    for (unsigned t = 0; self->tops && t < self->layout.query->n_threads; t++) bcj_top_per_group_free(self->tops[t]);
    bcj_exchange_free(self->sink.exchange);
    self->tops = NULL;
    self->sink.exchange = NULL;
}

bcj_status bcj_window_open_source(bcj_node_run *run, bcj_source **out, bcj_error *err) {
    window_sink *self = run->state;
    bcj_store *store = bcj_exchange_take_store(self->sink.exchange);
    free_input_buffers(self);
    return bcj_window_source_new(run->query, &self->layout, self->outputs, store, &self->arena, out, err);
}

void bcj_window_close(void *state) {
    window_sink *self = state;
    free_input_buffers(self);
    bcj_arena_free(&self->arena);
    bcj_free(self);
}
