/* When a batch's columns are converted, and what the modes do with a row that does not fit. */
#include "format/lines/table.h"

bcj_status bcj_text_cursor_new(const bcj_text_cursor_methods *methods, size_t size, const bcj_table *table,
                               const bcj_scan *scan, bcj_budget *budget, void **out, bcj_error *err) {
    bcj_text_cursor *cursor = *out = bcj_alloc_zeroed(budget, 1, size);
    if (!cursor) return bcj_fail_memory(err);
    *cursor = (bcj_text_cursor){
        methods, table, scan, .arena.budget = budget, .batch_arena.budget = budget, .corrupt_index = BCJ_ABSENT};
    bool has_corrupt = table->options.schema.n_fields ||
                       (table->info.format == BCJ_FORMAT_JSONL && table->options.dialect.mode == BCJ_MODE_PERMISSIVE);
    uint32_t corrupt = has_corrupt ? bcj_text_corrupt_field(&table->options, table->info.schema) : BCJ_ABSENT;
    for (uint32_t i = 0; i < scan->n_columns; i++)
        if (scan->columns[i] == corrupt) cursor->corrupt_index = i;
    cursor->columns = BCJ_ARENA_NEW(&cursor->arena, bcj_text_column, scan->n_columns);
    return cursor->columns ? BCJ_OK : bcj_fail_memory(err);
}

void bcj_text_cursor_free(bcj_text_cursor *cursor) {
    bcj_arena_free(&cursor->arena);
    bcj_arena_free(&cursor->batch_arena);
    bcj_free(cursor);
}

void bcj_text_cursor_start(bcj_text_cursor *cursor, const bcj_cursor_task *task) {
    cursor->task = task;
    cursor->is_done = false;
    cursor->n_rejected = 0;
}

static bcj_status check_columns(bcj_text_cursor *cursor, uint32_t n_rows, uint8_t *rejected, bcj_error *err) {
    bcj_arena_reset(&cursor->batch_arena);
    for (uint32_t i = 0; n_rows && i < cursor->scan->n_columns; i++)
        if (cursor->columns[i].can_fail)
            BCJ_TRY(cursor->methods->convert(cursor, i, bcj_rows_ascending(), n_rows, rejected, &cursor->batch_arena,
                                             &cursor->columns[i].converted, err));
    return BCJ_OK;
}

static bcj_status check_leniently(bcj_text_cursor *cursor, bcj_text_batch *batch, bcj_error *err) {
    if (batch->malformed) memcpy(cursor->malformed, batch->malformed, batch->n_rows);
    else memset(cursor->malformed, 0, batch->n_rows);
    uint32_t n_counted = bcj_count_flags(cursor->malformed, batch->n_rows);
    BCJ_TRY(check_columns(cursor, batch->n_rows, cursor->malformed, err));
    uint32_t n_rejected = bcj_count_flags(cursor->malformed, batch->n_rows) - n_counted;
    cursor->n_rejected += n_rejected;
    if (!n_rejected || cursor->table->options.dialect.mode == BCJ_MODE_PERMISSIVE) return BCJ_OK;
    cursor->methods->remove(cursor, cursor->malformed);
    memset(cursor->malformed, 0, batch->n_rows);
    batch->n_rows -= n_rejected;
    return check_columns(cursor, batch->n_rows, NULL, err);
}

bcj_status bcj_text_cursor_next(void *context, uint32_t *n_rows, bcj_error *err) {
    bcj_text_cursor *cursor = context;
    const bcj_text_table *state = cursor->table->format_state;
    _Atomic uint64_t *counts = state->n_odd + cursor->task->morsel * BCJ_N_ODDITIES;
    bool is_strict = cursor->table->options.dialect.mode == BCJ_MODE_FAILFAST;
    while (!*n_rows && !cursor->is_done) {
        bcj_text_batch batch;
        BCJ_TRY(cursor->methods->split(cursor, &batch, err));
        BCJ_TRY(is_strict ? check_columns(cursor, batch.n_rows, NULL, err) : check_leniently(cursor, &batch, err));
        for (unsigned kind = 0; batch.n_odd && kind < BCJ_N_ODDITIES; kind++) {
            uint64_t count = batch.n_odd[kind] + (kind == BCJ_ROW_MALFORMED ? cursor->n_rejected : 0);
            if (count > counts[kind]) counts[kind] = count;
        }
        cursor->is_done = batch.is_last;
        *n_rows = batch.n_rows;
    }
    return BCJ_OK;
}

static bcj_status read_corrupt(bcj_text_cursor *cursor, const uint32_t *rows, uint32_t n, bcj_arena *scratch,
                               bcj_vector *out, bcj_error *err) {
    bcj_string *texts = bcj_arena_vector(scratch, n, sizeof *texts);
    uint8_t *nulls = bcj_arena_vector(scratch, n, 1);
    if (!texts || !nulls) return bcj_fail_memory(err);
    for (uint32_t i = 0; i < n; i++) {
        nulls[i] = !cursor->malformed[rows[i]];
        texts[i] = nulls[i] ? bcj_string_empty() : cursor->methods->row_text(cursor, rows[i]);
    }
    *out = (bcj_vector){BCJ_LAYOUT_BYTES, nulls, .values = texts};
    return BCJ_OK;
}

bcj_status bcj_text_cursor_column(void *context, uint32_t index, const uint32_t *rows, uint32_t n, bcj_arena *scratch,
                                  bcj_vector *out, bcj_error *err) {
    bcj_text_cursor *cursor = context;
    const uint32_t *listed = rows ? rows : bcj_rows_ascending();
    if (index == cursor->corrupt_index) return read_corrupt(cursor, listed, n, scratch, out, err);
    if (!cursor->columns[index].can_fail)
        return cursor->methods->convert(cursor, index, listed, n, NULL, scratch, out, err);
    *out = cursor->columns[index].converted;
    return !rows || bcj_vector_take(out, rows, n, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}
