/* Surveys a CSV table: a few samples when it is opened, and all of it when a guess has to be confirmed.
 *
 * The morsels are read in parallel, with guessed boundaries. Those are all right if every morsel is well formed and
 * ends outside quotes. A file where one does not is walked from its start by one thread, which finds either the first
 * malformed row, or the true boundaries and escapes; the survey is then repeated. */
#include <inttypes.h>

#include "base/hash.h"
#include "format/csv/state.h"

typedef struct {
    _Alignas(64) bcj_csv_rows rows;
    bcj_spellings *fields; /* these two are of one sample */
    bcj_tally *tallies;
} worker;

typedef struct {
    bcj_table *table;
    const bcj_team *team;
    unsigned n_threads;
    worker *workers;
    _Atomic bool *is_suspect; /* for each file */
    bool has_suspects, has_changed;

    pthread_mutex_t lock; /* over what follows, which is this rank's */
    bcj_arena arena;
    bcj_spellings **files;
    bcj_tally *tallies;
} survey;

static bcj_status start_of(const bcj_csv_file *file, const bcj_morsel *morsel, uint64_t *start, bcj_error *err) {
    *start = morsel->first;
    return morsel->is_exact ? BCJ_OK : bcj_csv_guess_row_start(file, morsel->first, start, err);
}

static bcj_status start_rows(const bcj_table *table, uint64_t index, int fd, bool is_tentative, bool reads_on,
                             bcj_csv_rows *rows, bcj_error *err) {
    const bcj_morsel *morsel = &table->all.morsels[index];
    const bcj_table_file *file = &table->all.files[morsel->file];
    bcj_csv_file csv = bcj_table_csv_file(table, file, fd);
    reads_on |= index + 1 == file->first_morsel + file->n_morsels;
    uint64_t from, to = BCJ_TEXT_END;
    BCJ_TRY(start_of(&csv, morsel, &from, err));
    if (!reads_on) BCJ_TRY(start_of(&csv, morsel + 1, &to, err));
    if (from != BCJ_TEXT_END && from <= to && (reads_on || to != BCJ_TEXT_END))
        return bcj_csv_rows_start(rows, &csv, from, to, is_tentative, err);
    return bcj_fail_as(err, is_tentative ? BCJ_MISFIT : BCJ_FAILED, "\"%s\": no row starts near byte %" PRIu64,
                       file->input.path, morsel->first);
}

bcj_status bcj_csv_start_morsel(const bcj_table *table, uint64_t morsel, int fd, bool is_tentative, bcj_csv_rows *rows,
                                bcj_error *err) {
    return start_rows(table, morsel, fd, is_tentative, false, rows, err);
}

static bcj_spellings *no_spellings(bcj_spellings *fields, uint32_t n) {
    for (uint32_t i = 0; fields && i < n; i++) fields[i] = BCJ_NO_SPELLINGS;
    return fields;
}

/* Adds to the spellings of a file, which are made in `arena` if it has none yet. */
static bool merge_file(const bcj_table_file *file, bcj_spellings **into, const void *found, bcj_arena *arena) {
    uint32_t n = bcj_csv_layout_of(file)->n_fields;
    if (!*into && !(*into = no_spellings(BCJ_ARENA_NEW(arena, bcj_spellings, n), n))) return false;
    for (uint32_t i = 0; i < n; i++) {
        bcj_spellings other;
        memcpy(&other, (const char *)found + i * sizeof other, sizeof other);
        bcj_spellings_merge(&(*into)[i], other);
    }
    return true;
}

static bcj_status keep_findings(survey *s, const bcj_table_file *file, worker *w, bcj_error *err) {
    pthread_mutex_lock(&s->lock);
    bool is_kept = merge_file(file, &s->files[file->index], w->fields, &s->arena);
    for (uint32_t i = 0; i < s->table->info.schema.n_fields; i++) {
        bcj_witness *witness = &w->tallies[i].witness;
        if (!witness->weight) continue;
        bcj_traits traits = w->fields[bcj_csv_field_of(s->table, file, i)].traits;
        if (witness->weight > BCJ_WITNESS_FIRST && (traits & BCJ_READS_POINT) && (traits & BCJ_READS_COMMA))
            witness->weight = BCJ_MAX(witness->weight, BCJ_WITNESS_AMBIGUOUS);
        witness->file = file->index;
        bcj_tally_merge(&s->tallies[i], &w->tallies[i]);
    }
    pthread_mutex_unlock(&s->lock);
    return is_kept ? BCJ_OK : bcj_fail_memory(err);
}

/* Samples start where morsels do, so that a wrong guess of a row's start cannot spoil the types unnoticed. */
static bcj_status read_rows(survey *s, const bcj_table_file *file, worker *w, bcj_sample *sample, bcj_error *err) {
    const bcj_table *table = s->table;
    const bcj_text_window *window = &w->rows.window;
    uint32_t n_columns = table->info.schema.n_fields;
    BCJ_TRY(start_rows(table, sample->morsel, sample->fd, true, sample->most_bytes != BCJ_TEXT_END, &w->rows, err));
    w->rows.is_sample = sample->most_bytes != BCJ_TEXT_END;
    no_spellings(w->fields, w->rows.file.layout.n_fields);
    memset(w->tallies, 0, n_columns * sizeof *w->tallies);
    for (uint64_t start = window->offset;
         !bcj_text_window_is_done(window) && sample->size_bytes < sample->most_bytes;) {
        BCJ_TRY(bcj_csv_rows_next(&w->rows, err));
        for (uint32_t i = 0; w->rows.n_rows && i < n_columns; i++) {
            uint32_t field =
                bcj_csv_table_of(table)->columns[i].is_surveyed ? bcj_csv_field_of(table, file, i) : BCJ_ABSENT;
            if (field != BCJ_ABSENT) bcj_csv_survey(&w->rows, field, &w->fields[field], &w->tallies[i]);
        }
        sample->n_rows += w->rows.n_rows;
        sample->size_bytes = bcj_text_window_position(window) - start;
    }
    sample->is_whole = bcj_text_window_is_done(window) && file->n_morsels == 1;
    return keep_findings(s, file, w, err);
}

static bcj_status read_sample(void *context, unsigned thread, bcj_sample *sample, bcj_error *err) {
    survey *s = context;
    const bcj_table_file *file = bcj_file_of_morsel(s->table, sample->morsel);
    bcj_status st = s->is_suspect[file->index] ? BCJ_OK : read_rows(s, file, &s->workers[thread], sample, err);
    if (st != BCJ_MISFIT) return st;
    /* Where a sample's start was a guess, a scan of that morsel will fail alike, and settle it. */
    if (sample->most_bytes == BCJ_TEXT_END || s->table->all.morsels[sample->morsel].is_exact)
        s->is_suspect[file->index] = true;
    return BCJ_OK;
}

static void pack(void *context, bcj_buffer *out) {
    const survey *s = context;
    const bcj_table *table = s->table;
    for (const bcj_tally *tally = s->tallies; tally < s->tallies + table->info.schema.n_fields; tally++) {
        bool is_beyond_driver = table->info.is_local && table->first_file && tally->witness.weight > BCJ_WITNESS_MARKED;
        bcj_buffer_add(out, tally, sizeof *tally);
        bcj_buffer_add_u64(out, is_beyond_driver ? bcj_csv_count_lines(table, &tally->witness) : 0);
    }
    for (uint64_t i = table->first_file; i < table->first_file + table->n_files; i++) {
        if (!s->files[i] && !s->is_suspect[i]) continue;
        size_t n_fields = s->is_suspect[i] ? 0 : bcj_csv_layout_of(&table->all.files[i])->n_fields;
        bcj_buffer_add_u64(out, i);
        bcj_buffer_add_sized(out, s->files[i], n_fields * sizeof(bcj_spellings));
    }
}

static bcj_status unpack(void *context, bcj_cursor *found, bcj_error *err) {
    survey *s = context;
    bcj_table *table = s->table;
    bcj_csv_table *state = bcj_csv_table_of(table);
    for (bcj_csv_table_column *column = state->columns; column < state->columns + table->info.schema.n_fields;
         column++) {
        bcj_tally tally;
        bcj_cursor_read(found, &tally, sizeof tally);
        uint64_t line = bcj_cursor_u64(found);
        bcj_tally_merge(&column->tally, &tally);
        if (column->tally.witness.file == tally.witness.file && column->tally.witness.offset == tally.witness.offset)
            column->witness_line = line;
    }
    while (found->left) {
        uint64_t file = bcj_cursor_u64(found);
        bcj_bytes fields = bcj_cursor_sized(found);
        if (!fields.size) s->is_suspect[file] = s->has_suspects = true;
        else if (!merge_file(&table->all.files[file], &state->files[file].fields, fields.data, &table->arena))
            return bcj_fail_memory(err);
    }
    return BCJ_OK;
}

static bcj_status forget_findings(survey *s, bcj_error *err) {
    bcj_table *table = s->table;
    bcj_csv_table *state = bcj_csv_table_of(table);
    uint32_t n_columns = table->info.schema.n_fields;
    for (uint32_t i = 0; i < n_columns; i++) state->columns[i].tally = (bcj_tally){0};
    s->has_suspects = false;
    s->is_suspect = BCJ_ARENA_NEW(&s->arena, _Atomic bool, table->all.n_files);
    s->files = BCJ_ARENA_NEW(&s->arena, bcj_spellings *, table->all.n_files);
    s->tallies = BCJ_ARENA_NEW(&s->arena, bcj_tally, n_columns);
    bcj_csv_evidence *files = BCJ_ARENA_NEW(&table->arena, bcj_csv_evidence, table->all.n_files);
    if (files) state->files = files;
    return s->is_suspect && s->files && s->tallies && files ? BCJ_OK : bcj_fail_memory(err);
}

/* Moves each morsel's start forward to a true start of a row. Those of a footer stay where it starts. */
static bcj_status walk_rows(bcj_table *table, const bcj_table_file *file, int fd, bcj_csv_rows *rows, bcj_error *err) {
    bcj_csv_file csv = bcj_table_csv_file(table, file, fd);
    bcj_morsel *next = table->all.morsels + file->first_morsel + 1, *end = next - 1 + file->n_morsels;
    BCJ_TRY(bcj_csv_rows_start(rows, &csv, csv.layout.data_offset, BCJ_TEXT_END, false, err));
    while (!bcj_text_window_is_done(&rows->window)) {
        uint64_t before = bcj_text_window_position(&rows->window);
        BCJ_TRY(bcj_csv_rows_next(rows, err));
        bool is_done = bcj_text_window_is_done(&rows->window);
        for (; next < end && (next->first <= before || is_done); next++) next->first = before;
    }
    return BCJ_OK;
}

static bcj_status walk_file(void *context, size_t task, unsigned thread, bcj_error *err) {
    survey *s = context;
    bcj_text_share share = bcj_text_share_of(s->table, s->team);
    const bcj_table_file *file = &s->table->all.files[s->table->first_file + task];
    if (!s->is_suspect[file->index] || task % share.n_places != share.place) return BCJ_OK;
    int fd;
    BCJ_TRY(bcj_table_open_file(s->table, file, &fd, err));
    bcj_status st = walk_rows(s->table, file, fd, &s->workers[thread].rows, err);
    bcj_csv_layout *layout = bcj_csv_layout_of(file);
    if (st == BCJ_FAILED && bcj_csv_may_escape(&s->table->options)) {
        bcj_error later;
        layout->escapes_quotes = !layout->escapes_quotes;
        if (walk_rows(s->table, file, fd, &s->workers[thread].rows, &later) == BCJ_OK) st = BCJ_OK;
        else layout->escapes_quotes = !layout->escapes_quotes;
    }
    bcj_table_close_file(s->table, file);
    return st;
}

/* Collective. */
static bcj_status walk_suspects(survey *s, bcj_error *err) {
    bcj_table *table = s->table;
    bcj_text_share share = bcj_text_share_of(table, s->team);
    bcj_status st = bcj_pool_for_each(s->team->pool, table->n_files, walk_file, s, err);
    bcj_buffer message = {.budget = s->arena.budget};
    for (uint64_t task = share.place; task < table->n_files; task += share.n_places) {
        const bcj_table_file *file = &table->all.files[table->first_file + task];
        if (!s->is_suspect[file->index]) continue;
        bcj_buffer_add_u64(&message, file->index);
        bcj_buffer_add_u64(&message, bcj_csv_layout_of(file)->escapes_quotes);
        for (uint64_t i = 0; i < file->n_morsels; i++)
            bcj_buffer_add_u64(&message, table->all.morsels[file->first_morsel + i].first);
    }
    const bcj_bytes *all;
    BCJ_TRY(bcj_share_buffer(s->team, st, &message, &s->arena, &all, err));
    for (unsigned rank = 0; rank < s->team->n_ranks; rank++)
        for (bcj_cursor cursor = bcj_cursor_over(all[rank]); cursor.left;) {
            const bcj_table_file *file = &table->all.files[bcj_cursor_u64(&cursor)];
            bcj_csv_layout_of(file)->escapes_quotes = bcj_cursor_u64(&cursor);
            for (uint64_t i = file->first_morsel; i < file->first_morsel + file->n_morsels; i++) {
                for (unsigned kind = 0; kind < BCJ_N_ODDITIES; kind++)
                    bcj_csv_table_of(table)->text.n_odd[i * BCJ_N_ODDITIES + kind] = 0;
                table->all.morsels[i].first = bcj_cursor_u64(&cursor);
                table->all.morsels[i].is_exact = true;
                table->info.fingerprint = bcj_hash_combine(table->info.fingerprint, table->all.morsels[i].first);
            }
        }
    s->has_changed = true;
    return BCJ_OK;
}

static bcj_status prepare(void *context, bcj_error *err) {
    (void)err;
    survey *s = context;
    uint32_t n_columns = s->table->info.schema.n_fields, n_fields = 0;
    for (uint64_t i = 0; i < s->table->all.n_files; i++)
        n_fields = BCJ_MAX(n_fields, bcj_csv_layout_of(&s->table->all.files[i])->n_fields);
    s->workers = BCJ_ARENA_NEW(&s->arena, worker, s->n_threads);
    for (worker *w = s->workers; w < s->workers + s->n_threads; w++) {
        w->rows.window.source.budget = s->arena.budget;
        w->fields = BCJ_ARENA_NEW(&s->arena, bcj_spellings, n_fields);
        w->tallies = BCJ_ARENA_NEW(&s->arena, bcj_tally, n_columns);
    }
    return BCJ_OK;
}

static bcj_status infer(void *context, bcj_error *err) {
    (void)err;
    survey *s = context;
    s->has_changed |= bcj_csv_infer_columns(s->table);
    return BCJ_OK;
}

static bool rests_on_samples(const bcj_table *table) {
    for (uint32_t i = 0; i < table->info.schema.n_fields; i++)
        if (bcj_csv_table_of(table)->columns[i].is_inferred) return true;
    for (uint64_t i = 0; i < table->all.n_morsels; i++)
        if (!table->all.morsels[i].is_exact) return true;
    return false;
}

/* Collective. */
static bcj_status run(bcj_table *table, const bcj_team *team, bcj_status st, bool reads_all, bool *changed,
                      bcj_error *err) {
    survey s = {table, team, bcj_pool_n_threads(team->pool), .lock = PTHREAD_MUTEX_INITIALIZER,
                .arena.budget = team->budget};
    const bcj_surveyor surveyor = {&s, read_sample, pack, unpack};
    bool is_whole = reads_all;
    if (st == BCJ_OK) st = bcj_arena_guard(&s.arena, prepare, &s, err);
    st = bcj_text_survey(table, team, st == BCJ_OK ? forget_findings(&s, err) : st, &surveyor, &is_whole, err);
    if (st == BCJ_OK && s.has_suspects) {
        st = walk_suspects(&s, err);
        is_whole = reads_all;
        if (st == BCJ_OK) st = bcj_text_survey(table, team, forget_findings(&s, err), &surveyor, &is_whole, err);
        if (st == BCJ_OK && s.has_suspects) st = walk_suspects(&s, err); /* which now finds an error */
    }
    if (st == BCJ_OK) st = bcj_agree(team, bcj_arena_guard(&table->arena, infer, &s, err), err);
    if (st == BCJ_OK) table->info.is_guessed = !is_whole && rests_on_samples(table);
    for (unsigned t = 0; s.workers && t < s.n_threads; t++) bcj_csv_rows_close(&s.workers[t].rows);
    bcj_arena_free(&s.arena);
    *changed = s.has_changed;
    return st;
}

static bcj_status declare(void *context, bcj_error *err) { return bcj_csv_declare_columns(context, err); }

bcj_status bcj_csv_settle(bcj_table *table, const bcj_team *team, bcj_error *err) {
    return run(table, team, bcj_arena_guard(&table->arena, declare, table, err), false, &(bool){false}, err);
}

bcj_status bcj_csv_confirm(bcj_table *table, const bcj_team *team, bool *changed, bcj_error *err) {
    return run(table, team, BCJ_OK, true, changed, err);
}
