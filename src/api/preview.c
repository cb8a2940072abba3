/* A frame's first rows as text. */
#include "api/actions.h"
#include "api/session.h"
#include "column/text.h"

typedef struct {
    bcj_arena *arena;
    bcj_dataset *rows;
    size_t max_rows;
    bcj_dataset_cursor *cursor;
    bcj_buffer text;
    bcj_preview preview;
} previewing;

static bcj_cell take_text(previewing *work) {
    bcj_cell cell = {bcj_arena_copy(work->arena, work->text.data, work->text.size), work->text.size};
    work->text.size = 0;
    return cell;
}

static const bcj_heading *make_headings(previewing *work, bcj_schema schema) {
    bcj_heading *headings = BCJ_ARENA_NEW(work->arena, bcj_heading, schema.n_fields);
    for (uint32_t i = 0; i < schema.n_fields; i++) {
        const bcj_field *field = &schema.fields[i];
        bcj_type_print(field->type, &work->text);
        headings[i] = (bcj_heading){bcj_arena_copy(work->arena, field->name, strlen(field->name)), take_text(work).data,
                                    bcj_type_is_number(field->type)};
    }
    return headings;
}

static bcj_status make_preview(void *context, bcj_error *err) {
    previewing *work = context;
    const bcj_dataset_info *info = bcj_dataset_describe(work->rows);
    size_t n_rows = BCJ_MIN(info->n_rows, work->max_rows), n_columns = info->schema.n_fields;
    bcj_cell *cell = BCJ_ARENA_NEW(work->arena, bcj_cell, n_rows * n_columns);
    bcj_preview *preview = &work->preview;
    *preview = (bcj_preview){n_columns, 0, make_headings(work, info->schema), cell, info->n_rows > n_rows};
    BCJ_TRY(bcj_dataset_cursor_new(work->rows, &work->cursor, err));
    while (preview->n_rows < n_rows) {
        bcj_batch batch;
        BCJ_TRY(bcj_dataset_cursor_next(work->cursor, &batch, err));
        if (batch.n_rows == 0) break;
        for (uint32_t row = 0; row < batch.n_rows && preview->n_rows < n_rows; row++, preview->n_rows++) {
            for (size_t column = 0; column < n_columns; column++, cell++) {
                bcj_value value = bcj_vector_value(&batch.columns[column], row);
                if (value.is_null) continue;
                bcj_value_print(info->schema.fields[column].type, value, &work->text);
                *cell = take_text(work);
            }
        }
    }
    return bcj_buffer_check(&work->text, err);
}

bcj_code bcj_df_preview(bcj_df *df, size_t max_rows, bcj_preview *out) {
    bcj_session *session = df->session;
    bcj_error err;
    previewing work = {.arena = &session->returned, .max_rows = max_rows, .text.budget = session->team->budget};
    bcj_df *head = bcj_df_limit(df, BCJ_MIN(max_rows, (size_t)INT32_MAX - 1) + 1);
    bcj_status st = bcj_action_collect(head, "preview", (bcj_destination){.on_driver = true}, &work.rows, &err);
    if (st == BCJ_OK) {
        bcj_arena_free(work.arena);
        if (session->team->rank == 0) st = bcj_arena_guard(work.arena, make_preview, &work, &err);
        st = bcj_agree(session->team, st, &err);
    }
    *out = st == BCJ_OK ? work.preview : (bcj_preview){0};
    bcj_buffer_free(&work.text);
    bcj_dataset_cursor_free(work.cursor);
    bcj_dataset_free(work.rows);
    bcj_df_free(head);
    return bcj_session_conclude(session, st, &err);
}
