/* Reads all of a guessed CSV table.
 *
 * The ranks survey the morsels in parallel, with the guessed boundaries. Those are all right if every morsel is well
 * formed and ends outside quotes. A file where one does not is walked from its start by one thread, which finds either
 * the first malformed row or the true boundaries, and the survey is then repeated. */
#include <inttypes.h>

#include "base/hash.h"
#include "format/csv/table.h"

typedef struct {
    bcj_traits traits;
    bcj_csv_witness witness;
    uint64_t file, line;
} finding;

typedef struct {
    _Alignas(64) bcj_csv_rows rows;
    finding *findings; /* for each column */
} worker;

typedef struct {
    bcj_table *table;
    const bcj_team *team;
    bcj_arena arena;
    unsigned place, n_places; /* of this rank among those that see its files */
    unsigned n_threads;
    worker *workers;
    _Atomic bool *is_suspect; /* for each file */
    finding *findings;
} confirmation;

static bcj_status start_of(const bcj_csv_file *file, const bcj_morsel *morsel, uint64_t *start, bcj_error *err) {
    *start = morsel->first;
    return morsel->is_exact ? BCJ_OK : bcj_csv_guess_row_start(file, morsel->first, start, err);
}

bcj_status bcj_table_start_rows(const bcj_table *table, uint64_t index, int fd, bcj_csv_rows *rows, bcj_error *err) {
    const bcj_morsel *morsel = &table->all.morsels[index];
    const bcj_table_file *file = &table->all.files[morsel->file];
    bcj_csv_file csv = bcj_table_csv_file(table, file, fd);
    bool is_last = index + 1 == file->first_morsel + file->n_morsels;
    uint64_t from, to = BCJ_CSV_END;
    BCJ_TRY(start_of(&csv, morsel, &from, err));
    if (!is_last) BCJ_TRY(start_of(&csv, morsel + 1, &to, err));
    if (from != BCJ_CSV_END && from <= to && (is_last || to != BCJ_CSV_END))
        return bcj_csv_rows_start(rows, &csv, from, to, table->info.is_guessed, err);
    return bcj_fail_as(err, table->info.is_guessed ? BCJ_MISFIT : BCJ_FAILED,
                       "\"%s\": no row starts near byte %" PRIu64, file->input.path, morsel->first);
}

static void merge(finding *into, const finding *other) {
    bcj_traits traits = into->traits & other->traits;
    bool is_earlier =
        other->file != into->file ? other->file < into->file : other->witness.offset < into->witness.offset;
    if (other->witness.weight != into->witness.weight ? other->witness.weight > into->witness.weight : is_earlier)
        *into = *other;
    into->traits = traits;
}

static bcj_status survey_rows(const bcj_table *table, uint64_t file, worker *w, bcj_error *err) {
    const uint32_t *fields = table->all.shapes[table->all.files[file].shape].fields;
    while (!bcj_csv_rows_are_done(&w->rows)) {
        BCJ_TRY(bcj_csv_rows_next(&w->rows, err));
        for (uint32_t i = 0; i < table->info.schema.n_fields; i++) {
            if (fields[i] == BCJ_ABSENT || !bcj_csv_table_of(table)->columns[i].reading.is_inferred) continue;
            finding found = {.traits = w->findings[i].traits, .file = file};
            bcj_csv_survey(&w->rows, fields[i], &found.traits, bcj_csv_table_of(table)->columns[i].reading.form,
                           &found.witness);
            merge(&w->findings[i], &found);
        }
    }
    return BCJ_OK;
}

static bcj_status survey_morsel(void *context, size_t task, unsigned thread, bcj_error *err) {
    confirmation *c = context;
    uint64_t morsel = c->table->first_morsel + task * c->n_places + c->place, file = c->table->all.morsels[morsel].file;
    if (c->is_suspect[file]) return BCJ_OK;
    int fd;
    BCJ_TRY(bcj_table_open_file(c->table, &c->table->all.files[file], &fd, err));
    bcj_status st = bcj_table_start_rows(c->table, morsel, fd, &c->workers[thread].rows, err);
    if (st == BCJ_OK) st = survey_rows(c->table, file, &c->workers[thread], err);
    bcj_table_close_file(c->table, &c->table->all.files[file]);
    if (st != BCJ_MISFIT) return st;
    c->is_suspect[file] = true;
    return BCJ_OK;
}

static uint64_t count_lines(const bcj_table *table, uint64_t index, uint64_t offset) {
    bcj_error ignored;
    int fd;
    if (bcj_input_open(&table->all.files[index].input, &fd, &ignored) != BCJ_OK) return 0;
    bcj_csv_file file = bcj_table_csv_file(table, &table->all.files[index], fd);
    uint64_t line = bcj_csv_line_at(&file, offset, table->arena.budget);
    bcj_input_close(&fd);
    return line;
}

static size_t own_share(const confirmation *c, uint64_t n) { return (n + c->n_places - 1 - c->place) / c->n_places; }

static void forget(finding *findings, uint32_t n_columns) {
    for (uint32_t i = 0; i < n_columns; i++) findings[i] = (finding){.traits = BCJ_ALL_TRAITS};
}

/* Collective. */
static bcj_status survey(confirmation *c, bool *has_suspects, bcj_error *err) {
    const bcj_table *table = c->table;
    uint32_t n_columns = table->info.schema.n_fields;
    forget(c->findings, n_columns);
    for (unsigned t = 0; t < c->n_threads; t++) forget(c->workers[t].findings, n_columns);
    bcj_status st = bcj_pool_for_each(c->team->pool, own_share(c, table->info.n_morsels), survey_morsel, c, err);
    for (finding *found = c->findings; found < c->findings + n_columns; found++) {
        for (unsigned t = 0; t < c->n_threads; t++) merge(found, &c->workers[t].findings[found - c->findings]);
        if (found->witness.weight && table->info.is_local) /* the driver could not count them later */
            found->line = count_lines(table, found->file, found->witness.offset);
    }
    bcj_buffer message = {.budget = c->arena.budget};
    bcj_buffer_add(&message, c->findings, n_columns * sizeof *c->findings);
    for (uint64_t file = table->first_file; file < table->first_file + table->n_files; file++)
        if (c->is_suspect[file]) bcj_buffer_add_u64(&message, file);
    const bcj_bytes *all;
    BCJ_TRY(bcj_share_buffer(c->team, st, &message, &c->arena, &all, err));
    for (unsigned rank = 0; rank < c->team->n_ranks; rank++) {
        bcj_cursor cursor = bcj_cursor_over(all[rank]);
        for (uint32_t i = 0; i < n_columns; i++) merge(&c->findings[i], bcj_cursor_take(&cursor, sizeof(finding)));
        while (cursor.left) c->is_suspect[bcj_cursor_u64(&cursor)] = *has_suspects = true;
    }
    return BCJ_OK;
}

/* Moves each morsel's start forward to a true start of a row. */
static bcj_status walk_rows(bcj_table *table, const bcj_table_file *file, int fd, bcj_csv_rows *rows, bcj_error *err) {
    bcj_csv_file csv = bcj_table_csv_file(table, file, fd);
    bcj_morsel *next = table->all.morsels + file->first_morsel + 1, *end = next - 1 + file->n_morsels;
    BCJ_TRY(bcj_csv_rows_start(rows, &csv, bcj_csv_layout_of(file)->data_offset, BCJ_CSV_END, false, err));
    while (!bcj_csv_rows_are_done(rows)) {
        BCJ_TRY(bcj_csv_rows_next(rows, err));
        uint64_t position = bcj_csv_rows_position(rows);
        for (; next < end && next->first <= position; next++) next->first = BCJ_MIN(position, file->input.size_bytes);
    }
    return BCJ_OK;
}

static uint64_t own_file(const confirmation *c, size_t task) {
    return c->table->first_file + task * c->n_places + c->place;
}

static bcj_status walk_file(void *context, size_t task, unsigned thread, bcj_error *err) {
    confirmation *c = context;
    if (!c->is_suspect[own_file(c, task)]) return BCJ_OK;
    const bcj_table_file *file = &c->table->all.files[own_file(c, task)];
    int fd;
    bcj_status st = bcj_input_open(&file->input, &fd, err);
    if (st == BCJ_OK) st = walk_rows(c->table, file, fd, &c->workers[thread].rows, err);
    bcj_input_close(&fd);
    return st;
}

/* Collective. */
static bcj_status find_true_boundaries(confirmation *c, bcj_error *err) {
    bcj_table *table = c->table;
    size_t n_tasks = own_share(c, table->n_files);
    bcj_status st = bcj_pool_for_each(c->team->pool, n_tasks, walk_file, c, err);
    bcj_buffer message = {.budget = c->arena.budget};
    for (size_t task = 0; task < n_tasks; task++) {
        const bcj_table_file *file = &table->all.files[own_file(c, task)];
        for (uint64_t i = 0; c->is_suspect[own_file(c, task)] && i < file->n_morsels; i++) {
            bcj_buffer_add_u64(&message, file->first_morsel + i);
            bcj_buffer_add_u64(&message, table->all.morsels[file->first_morsel + i].first);
        }
    }
    const bcj_bytes *all;
    BCJ_TRY(bcj_share_buffer(c->team, st, &message, &c->arena, &all, err));
    for (unsigned rank = 0; rank < c->team->n_ranks; rank++)
        for (bcj_cursor cursor = bcj_cursor_over(all[rank]); cursor.left;) {
            uint64_t index = bcj_cursor_u64(&cursor);
            bcj_morsel *morsel = &table->all.morsels[index];
            for (unsigned kind = 0; kind < BCJ_N_ODDITIES; kind++)
                bcj_csv_table_of(table)->n_odd[index * BCJ_N_ODDITIES + kind] = 0;
            morsel->first = bcj_cursor_u64(&cursor);
            morsel->is_exact = true;
            c->is_suspect[morsel->file] = false;
            table->info.fingerprint = bcj_hash_combine(table->info.fingerprint, morsel->first);
        }
    return BCJ_OK;
}

static bool adopt_findings(bcj_table *table, const finding *findings) {
    for (uint32_t i = 0; i < table->info.schema.n_fields; i++) {
        bcj_csv_table_column *column = &bcj_csv_table_of(table)->columns[i];
        column->reading.traits = findings[i].traits;
        column->witness = findings[i].witness;
        column->witness_file = findings[i].file;
        column->witness_line = findings[i].line;
    }
    if (!bcj_table_settle_types(table)) return false;
    for (uint32_t i = 0; i < table->info.schema.n_fields; i++)
        table->info.fingerprint =
            bcj_hash_combine(table->info.fingerprint, bcj_csv_table_of(table)->columns[i].reading.form);
    return true;
}

static bcj_status prepare(void *context, bcj_error *err) {
    (void)err;
    confirmation *c = context;
    uint32_t n_columns = c->table->info.schema.n_fields;
    c->is_suspect = BCJ_ARENA_NEW(&c->arena, _Atomic bool, c->table->all.n_files);
    c->findings = BCJ_ARENA_NEW(&c->arena, finding, n_columns);
    c->workers = BCJ_ARENA_NEW(&c->arena, worker, c->n_threads);
    for (unsigned t = 0; t < c->n_threads; t++)
        c->workers[t] =
            (worker){.rows.source.budget = c->arena.budget, .findings = BCJ_ARENA_NEW(&c->arena, finding, n_columns)};
    return BCJ_OK;
}

bcj_status bcj_csv_confirm(bcj_table *table, const bcj_team *team, bool *changed, bcj_error *err) {
    bool is_local = table->info.is_local;
    confirmation c = {table,
                      team,
                      .arena.budget = team->budget,
                      .place = is_local ? team->rank_on_node : team->rank,
                      .n_places = is_local ? team->n_ranks_on_node : team->n_ranks,
                      .n_threads = bcj_pool_n_threads(team->pool)};
    bcj_status st = bcj_agree(team, bcj_arena_guard(&c.arena, prepare, &c, err), err);
    if (st == BCJ_OK) st = survey(&c, changed, err);
    if (st == BCJ_OK && *changed) st = find_true_boundaries(&c, err);
    table->info.is_guessed = st != BCJ_OK;
    if (st == BCJ_OK && *changed) st = survey(&c, changed, err);
    if (st == BCJ_OK) *changed |= adopt_findings(table, c.findings);
    table->info.is_guessed = st != BCJ_OK;
    for (unsigned t = 0; c.workers && t < c.n_threads; t++) bcj_csv_rows_close(&c.workers[t].rows);
    bcj_arena_free(&c.arena);
    return st;
}

/* Lines are counted only here, as that takes reading the file again and few queries ever ask. */
void bcj_csv_explain_failure(const bcj_table *table, bcj_error *err) {
    bcj_buffer *text = &bcj_csv_table_of(table)->misfit;
    text->size = 0;
    for (uint32_t i = 0; i < table->info.schema.n_fields; i++) {
        const bcj_csv_table_column *column = &bcj_csv_table_of(table)->columns[i];
        if (!column->witness.weight) continue;
        uint64_t line = column->witness_line;
        if (!line) line = count_lines(table, column->witness_file, column->witness.offset);
        bcj_buffer_printf(text, "%scolumn \"%s\" is %s because of \"%s\" (\"%s\", line %" PRIu64 ")",
                          text->size ? "; " : "", column->reading.name,
                          column->reading.form ? bcj_type_name(column->reading.type).text : "text",
                          column->witness.text, table->all.files[column->witness_file].input.path, line);
    }
    if (!text->size || text->failed) return;
    bcj_error cause = *err;
    bcj_error_set(err, cause.status, cause.span, 0, "%s; %s", cause.message, bcj_buffer_text(text));
    bcj_error_hint(err, "%s", cause.hint);
}
