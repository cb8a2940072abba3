/* The steps that make values of their own: the items of a collection, and row numbers. */
#include "column/nested.h"
#include "exec/pipeline/runner.h"

/* Over the collections that give rows. No branch depends on where one ends, since no predictor knows. */
typedef struct {
    bool is_map;
    const uint32_t *rows;
    const bcj_string *collections; /* with an empty one after the last */
    uint32_t n_collections, at;
    bcj_string unread;
    int32_t next_position;
} item_walk;

typedef struct {
    bcj_layout layout;
    void *values;
    uint8_t *nulls;
} column;

static bool start_walk(const bcj_generator *plan, bcj_vector given, uint32_t n, bcj_arena *scratch, item_walk *out) {
    uint32_t *rows = bcj_arena_vector(scratch, n, sizeof *rows), n_kept = 0;
    bcj_string *collections = bcj_arena_vector(scratch, (size_t)n + 1, sizeof *collections);
    if (!rows || !collections || !bcj_vector_flatten(&given, n, scratch, &given)) return false;
    for (uint32_t row = 0, is_outer = plan->is_outer; row < n; row++) {
        bcj_string items = ((const bcj_string *)given.values)[row];
        if (given.nulls) items.size *= !given.nulls[row];
        rows[n_kept] = row;
        collections[n_kept] = items;
        n_kept += is_outer | (items.size != 0);
    }
    collections[n_kept] = bcj_string_empty();
    *out = (item_walk){plan->items.n == 2, rows, collections, n_kept, .unread = *collections};
    return true;
}

/* Fills a position and the items for up to a batch of rows. `width` is that of the first item, or 0 for a string. */
BCJ_INLINE uint32_t take_items_body(item_walk *state, size_t width, uint32_t *rows, const column *columns) {
    item_walk walk = *state;
    const column positions = columns[0], first = columns[1], second = columns[2];
    size_t second_width = bcj_nested_width(second.layout);
    uint32_t n = 0;
    for (; n < BCJ_BATCH_ROWS && walk.at < walk.n_collections; n++) {
        rows[n] = walk.rows[walk.at];
        ((int32_t *)positions.values)[n] = walk.next_position;
        positions.nulls[n] = !walk.unread.size;
        first.nulls[n] = bcj_nested_take(&walk.unread, width, first.values, n);
        if (walk.is_map) second.nulls[n] = bcj_nested_take(&walk.unread, second_width, second.values, n);
        bcj_string next = walk.collections[walk.at + 1];
        intptr_t has_ended = -(intptr_t)!walk.unread.size;
        walk.unread.data += ((intptr_t)next.data - (intptr_t)walk.unread.data) & has_ended;
        walk.unread.size |= next.size & (size_t)has_ended;
        walk.next_position = (walk.next_position + 1) & (int32_t)~has_ended;
        walk.at -= (uint32_t)has_ended;
    }
    *state = walk;
    return n;
}

static uint32_t take_items(item_walk *walk, uint32_t *rows, const column *columns) {
#define TAKE(width) return take_items_body(walk, width, rows, columns)
    BCJ_WITH_NESTED_WIDTH(columns[1].layout, TAKE)
}

bcj_status bcj_generate(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err) {
    uint32_t number = runner->order[position];
    const bcj_step *step = &runner->context.program->steps[number];
    const bcj_generator *plan = &step->node->generate;
    bcj_vector collections;
    item_walk walk;
    BCJ_TRY(bcj_frame_evaluate(*frame, step->first_formula, &collections, err));
    bcj_frame_lift_limit(*frame);
    if (!start_walk(plan, collections, (*frame)->n_rows, (*frame)->scratch, &walk)) return bcj_fail_memory(err);
    while (!bcj_job_is_stopping(runner->context.worker.job)) {
        bcj_frame *branch = bcj_frame_branch(*frame);
        uint32_t *rows = bcj_arena_vector(branch->scratch, BCJ_BATCH_ROWS, sizeof *rows);
        column columns[3] = {{0}};
        for (uint32_t c = 0; c <= plan->items.n; c++) {
            bcj_layout layout = c ? bcj_type_layout(plan->collection->type.fields[c - 1].type) : BCJ_LAYOUT_I32;
            columns[c] = (column){layout, bcj_arena_vector(branch->scratch, BCJ_BATCH_ROWS, bcj_layout_width(layout)),
                                  bcj_arena_vector(branch->scratch, BCJ_BATCH_ROWS, 1)};
            if (!rows || !columns[c].values || !columns[c].nulls) return bcj_fail_memory(err);
        }
        branch->rows = rows;
        if (!(branch->n_rows = take_items(&walk, rows, columns))) break;
        for (uint32_t c = 0; c <= plan->items.n; c++) {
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
