/* Finds the columns of a JSON table: from a few samples when it is opened, and from all of it to confirm them. */
#include "base/hash.h"
#include "column/json_infer.h"
#include "format/json/state.h"

typedef struct {
    _Alignas(64) bcj_json_rows rows;
    const bcj_table *table;
    bcj_sample *sample;
    bcj_arena arena;
    bcj_json_inference inference;
    bcj_type seen;
    bool has_malformed;
} worker;

typedef struct {
    bcj_table *table;
    unsigned n_threads;
    worker *workers;
    bcj_json_inference inference; /* in the table's arena */
    bcj_type seen;
    bool has_malformed, has_changed;
} survey;

static bcj_json_inference inference_in(bcj_arena *arena, const bcj_read_options *options) {
    return (bcj_json_inference){arena, options->dialect.takes_primitives_as_strings, options->dialect.prefers_decimals,
                                options->dialect.drops_null_fields, .room.budget = arena->budget};
}

bcj_status bcj_json_start_morsel(const bcj_table *table, uint64_t morsel, int fd, bcj_json_rows *rows, bcj_error *err) {
    const bcj_table_file *file = bcj_file_of_morsel(table, morsel);
    bcj_text_file text = bcj_table_text_file(table, file, fd);
    uint64_t from, to;
    BCJ_TRY(bcj_text_find_lines(table, morsel, fd, &from, &to, err));
    return bcj_json_rows_start(rows, &text, ((const bcj_json_details *)file->details)->spans_lines, from, to, err);
}

static bcj_status widen(void *context, const bcj_json_node *row, bcj_error *err) {
    worker *w = context;
    if (w->table->options.schema.n_fields) return BCJ_OK;
    bcj_status st = bcj_json_widen(&w->inference, &w->seen, row, err);
    if (st != BCJ_FAILED) return st;
    bcj_error_hint(err, "Declare the columns with the option schema, and such objects as MAP or STRING.");
    return bcj_text_window_blame(&w->rows.window, (uint32_t)(row->text.data - w->rows.window.text), err);
}

static bcj_status read_rows(void *context, bcj_error *err) {
    worker *w = context;
    bcj_sample *sample = w->sample;
    const bcj_text_window *window = &w->rows.window;
    if (!w->rows.keys) bcj_json_rows_init(&w->rows, &w->table->options, NULL, NULL, 0, &w->arena);
    BCJ_TRY(bcj_json_start_morsel(w->table, sample->morsel, sample->fd, &w->rows, err));
    for (uint64_t start = window->offset;
         !bcj_text_window_is_done(window) && sample->size_bytes < sample->most_bytes;) {
        BCJ_TRY(bcj_json_rows_next(&w->rows, err));
        w->has_malformed |= w->rows.has_malformed;
        sample->n_rows += w->rows.n_rows;
        sample->size_bytes = bcj_text_window_position(window) - start;
    }
    sample->is_whole = bcj_text_window_is_done(window);
    return BCJ_OK;
}

static bcj_status read_sample(void *context, unsigned thread, bcj_sample *sample, bcj_error *err) {
    const survey *s = context;
    worker *w = &s->workers[thread];
    w->sample = sample;
    return bcj_arena_guard(&w->arena, read_rows, w, err);
}

static bcj_status merge_threads(void *context, bcj_error *err) {
    const survey *s = context;
    for (const worker *w = s->workers + 1; w < s->workers + s->n_threads; w++) {
        BCJ_TRY(bcj_json_widen_by_type(&s->workers->inference, &s->workers->seen, w->seen, err));
        s->workers->has_malformed |= w->has_malformed;
    }
    return BCJ_OK;
}

static void pack(void *context, bcj_buffer *out) {
    survey *s = context;
    bcj_error ignored;
    out->failed |= bcj_arena_guard(&s->workers->arena, merge_threads, s, &ignored) != BCJ_OK;
    bcj_buffer_add_u64(out, s->workers->has_malformed);
    bcj_type_pack(s->workers->seen, out);
}

static bcj_status unpack(void *context, bcj_cursor *found, bcj_error *err) {
    survey *s = context;
    bcj_type seen;
    s->has_malformed |= bcj_cursor_u64(found) != 0;
    bcj_arena_reset(&s->workers->arena); /* what it held has been sent */
    if (!bcj_type_unpack(found, &s->workers->arena, &seen)) return bcj_fail_memory(err);
    return bcj_json_widen_by_type(&s->inference, &s->seen, seen, err);
}

static bcj_status finish_members(survey *s, bcj_type *out, bcj_error *err) {
    bcj_field corrupt = {s->table->options.dialect.corrupt_column, bcj_type_of(BCJ_STRING)};
    bcj_type extra = {.kind = BCJ_STRUCT, .n_fields = s->has_malformed, .fields = &corrupt};
    BCJ_TRY(bcj_json_widen_by_type(&s->inference, &s->seen, extra, err));
    *out = bcj_type_of(BCJ_VOID);
    BCJ_TRY(bcj_json_widen_by_type(&s->inference, out, s->seen, err)); /* a copy */
    bcj_json_finish_type(&s->inference, out);
    return BCJ_OK;
}

static bcj_status set_columns(void *context, bcj_error *err) {
    survey *s = context;
    bcj_table *table = s->table;
    bcj_json_table *state = bcj_json_table_of(table);
    bcj_schema schema = table->options.schema;
    bcj_type found = {.kind = BCJ_STRUCT, .n_fields = schema.n_fields, .fields = schema.fields};
    if (!schema.n_fields) BCJ_TRY(finish_members(s, &found, err));
    bcj_field *fields = BCJ_ARENA_NEW(&table->arena, bcj_field, found.n_fields);
    for (uint32_t i = 0; i < found.n_fields; i++) {
        const bcj_type *declared = bcj_text_declared_type(&table->options, found.fields[i].name);
        fields[i] = (bcj_field){found.fields[i].name, declared ? *declared : found.fields[i].type};
    }
    found.fields = fields;
    state->seen = s->seen;
    s->has_changed = !bcj_type_equal(found, state->members);
    if (!s->has_changed) return BCJ_OK;
    state->members = found;
    table->info.fingerprint = bcj_hash_combine(table->info.fingerprint, found.n_fields);
    return bcj_table_set_columns(table, (bcj_schema){found.n_fields, fields}, err);
}

/* Collective. */
static bcj_status run(bcj_table *table, const bcj_team *team, bool is_whole, bool *changed, bcj_error *err) {
    const bcj_read_options *options = &table->options;
    survey s = {table, bcj_pool_n_threads(team->pool), .inference = inference_in(&table->arena, options)};
    s.workers = BCJ_NEW(team->budget, worker, s.n_threads);
    for (worker *w = s.workers; w && w < s.workers + s.n_threads; w++) {
        w->table = table;
        w->arena.budget = team->budget;
        w->inference = inference_in(&w->arena, options);
        w->rows.visit = widen;
        w->rows.context = w;
    }
    bcj_status st = bcj_text_survey(table, team, s.workers ? BCJ_OK : bcj_fail_memory(err),
                                    &(bcj_surveyor){&s, read_sample, pack, unpack}, &is_whole, err);
    if (st == BCJ_OK) st = bcj_agree(team, bcj_arena_guard(&table->arena, set_columns, &s, err), err);
    if (st == BCJ_OK) table->info.is_guessed = !is_whole && !options->schema.n_fields;
    for (worker *w = s.workers; w && w < s.workers + s.n_threads; w++) {
        bcj_json_rows_close(&w->rows);
        bcj_buffer_free(&w->inference.room);
        bcj_arena_free(&w->arena);
    }
    bcj_free(s.workers);
    *changed = s.has_changed;
    return st == BCJ_OK && !table->info.is_guessed ? bcj_text_check_declared(table, err) : st;
}

bcj_status bcj_json_settle(bcj_table *table, const bcj_team *team, bcj_error *err) {
    bcj_json_table_of(table)->members = bcj_type_of(BCJ_VOID);
    return run(table, team, false, &(bool){false}, err);
}

bcj_status bcj_json_confirm(bcj_table *table, const bcj_team *team, bool *changed, bcj_error *err) {
    return run(table, team, true, changed, err);
}
