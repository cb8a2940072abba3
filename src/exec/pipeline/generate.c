/* The steps that make values of their own: the items of a collection, and row numbers. */
#include "column/nested.h"
#include "exec/pipeline/runner.h"

typedef struct {
    const bcj_generator *plan;
    bcj_vector collections;
    uint32_t n_rows, next_row;
    bcj_string unread; /* of the row before `next_row` */
    int32_t next_position;
} item_walk;

typedef struct {
    bcj_layout layout;
    void *values;
    uint8_t *nulls;
} column;

/* Moves one item, or a NULL if there is none. A fixed-width value is stored as it lies, which spares decoding it. */
BCJ_INLINE void take_item(bcj_string *unread, size_t width, column to, uint32_t n) {
    bcj_value item = {.is_null = true};
    if (!bcj_nested_next_raw(unread, &item)) unread->size = 0;
    to.nulls[n] = item.is_null;
    if (item.is_null) item.string = bcj_string_empty();
    if (width) memcpy((char *)to.values + n * width, item.string.data, width);
    else bcj_value_store(to.layout, bcj_nested_decode(to.layout, item), to.values, n);
}

/* Fills a position and the items for up to a batch of rows. `width` is that of a list's fixed-width items, or 0. */
BCJ_INLINE uint32_t take_items_body(item_walk *state, size_t width, uint32_t *rows, const column *columns) {
    item_walk walk = *state;
    const column positions = columns[0], first = columns[1];
    uint32_t n = 0;
    while (n < BCJ_BATCH_ROWS) {
        bool is_padding = false;
        if (!walk.unread.size) {
            if (walk.next_row == walk.n_rows) break;
            bcj_value collection = bcj_vector_value(&state->collections, walk.next_row++);
            if (!collection.is_null) walk.unread = collection.string;
            walk.next_position = 0;
            is_padding = !walk.unread.size;
            if (is_padding && !walk.plan->is_outer) continue;
        }
        ((int32_t *)positions.values)[n] = walk.next_position++;
        positions.nulls[n] = is_padding;
        take_item(&walk.unread, width, first, n);
        if (!width && walk.plan->items.n == 2) take_item(&walk.unread, 0, columns[2], n);
        rows[n++] = walk.next_row - 1;
    }
    *state = walk;
    return n;
}

static uint32_t take_items(item_walk *walk, uint32_t *rows, const column *columns) {
    size_t width = walk->plan->items.n == 1 ? bcj_layout_width(columns[1].layout) : 0;
    if (width == 4) return take_items_body(walk, 4, rows, columns);
    if (width == 8) return take_items_body(walk, 8, rows, columns);
    return take_items_body(walk, 0, rows, columns);
}

bcj_status bcj_generate(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err) {
    uint32_t number = runner->order[position];
    const bcj_step *step = &runner->context.program->steps[number];
    item_walk walk = {.plan = &step->node->generate, .n_rows = (*frame)->n_rows};
    BCJ_TRY(bcj_frame_evaluate(*frame, step->first_formula, &walk.collections, err));
    bcj_frame_lift_limit(*frame);
    while (!bcj_job_is_stopping(runner->context.worker.job)) {
        bcj_frame *branch = bcj_frame_branch(*frame);
        uint32_t *rows = bcj_arena_vector(branch->scratch, BCJ_BATCH_ROWS, sizeof *rows);
        column columns[3] = {{0}};
        for (uint32_t c = 0; c <= walk.plan->items.n; c++) {
            bcj_layout layout = c ? bcj_type_layout(walk.plan->collection->type.fields[c - 1].type) : BCJ_LAYOUT_I32;
            columns[c] = (column){layout, bcj_arena_vector(branch->scratch, BCJ_BATCH_ROWS, bcj_layout_width(layout)),
                                  bcj_arena_vector(branch->scratch, BCJ_BATCH_ROWS, 1)};
            if (!rows || !columns[c].values || !columns[c].nulls) return bcj_fail_memory(err);
        }
        branch->rows = rows;
        if (!(branch->n_rows = take_items(&walk, rows, columns))) break;
        for (uint32_t c = 0; c <= walk.plan->items.n; c++) {
            const uint8_t *nulls = bcj_count_flags(columns[c].nulls, branch->n_rows) ? columns[c].nulls : NULL;
            bcj_frame_set(branch, step->first_defined + c,
                          (bcj_vector){.layout = columns[c].layout, .nulls = nulls, .values = columns[c].values});
        }
        runner->counts[number].n_out += branch->n_rows;
        BCJ_TRY(bcj_runner_push(runner, position + 1, branch, err));
    }
    *frame = NULL;
    return BCJ_OK;
}

bcj_status bcj_number(bcj_runner *runner, uint32_t position, bcj_frame **rows, bcj_error *err) {
    bcj_frame *frame = *rows;
    uint32_t number = runner->order[position];
    const bcj_step *step = &runner->context.program->steps[number];
    uint64_t morsel = step->first_morsel + runner->context.worker.morsel, first = runner->n_numbered[number];
    runner->n_numbered[number] += frame->n_rows;
    if (morsel >> (63 - BCJ_RUN_SHIFT) || runner->n_numbered[number] >> BCJ_RUN_SHIFT)
        return bcj_fail(err, "there are too many rows to number in the order of the input");
    int64_t *values = bcj_arena_vector(frame->scratch, frame->n_rows, sizeof *values);
    if (!values) return bcj_fail_memory(err);
    first += morsel << BCJ_RUN_SHIFT;
    for (size_t i = 0, n = frame->n_rows; i < n; i++) values[i] = (int64_t)(first + i);
    bcj_frame_set(frame, step->first_defined, (bcj_vector){.layout = BCJ_LAYOUT_I64, .values = values});
    return BCJ_OK;
}
