#include "format/reader.h"

#include "format/table/catalog.h"
#include "format/table/widen.h"

#define NO_FILE UINT64_MAX

typedef struct {
    bcj_dictionary dictionary; /* of a key=value column: one entry, for as long as the value stays */
    _Alignas(16) uint8_t entry[sizeof(bcj_int128) + BCJ_PADDING];
    bool is_converted;
    bcj_vector converted; /* all rows of a CSV batch */
} column_state;

struct bcj_reader {
    bcj_table *table;
    const bcj_scan *scan;
    bcj_arena arena;
    column_state *columns;

    uint64_t morsel, file;
    int fd;
    bool has_rows;
    bool is_ruled_out; /* its rows are read only to check the guessed types */
    const bcj_shape *shape;
    uint32_t *fields; /* of the scan's columns in this file */

    bcj_parquet_reader *parquet;
    bcj_table_footer *footer;
    bcj_parquet_request request;
    bcj_bound *bounds;

    bcj_csv_rows rows;
    bcj_arena batch;
};

bcj_status bcj_reader_new(bcj_table *table, const bcj_scan *scan, bcj_budget *budget, bcj_reader **out,
                          bcj_error *err) {
    bcj_reader *reader = *out = BCJ_NEW(budget, bcj_reader, 1);
    if (!reader) return bcj_fail_memory(err);
    *reader = (bcj_reader){table,
                           scan,
                           .arena.budget = budget,
                           .file = NO_FILE,
                           .fd = -1,
                           .rows.source.budget = budget,
                           .batch.budget = budget};
    reader->columns = BCJ_ARENA_NEW(&reader->arena, column_state, scan->n_columns);
    reader->fields = BCJ_ARENA_NEW(&reader->arena, uint32_t, scan->n_columns);
    reader->bounds = BCJ_ARENA_NEW(&reader->arena, bcj_bound, scan->n_bounds);
    bcj_status st = reader->columns && reader->fields && reader->bounds ? BCJ_OK : bcj_fail_memory(err);
    if (st == BCJ_OK && table->info.format == BCJ_FORMAT_PARQUET)
        st = bcj_parquet_reader_new(scan->n_columns, budget, &reader->parquet, err);
    if (st == BCJ_OK) return BCJ_OK;
    bcj_reader_free(reader);
    *out = NULL;
    return st;
}

static void leave_file(bcj_reader *reader) {
    bcj_input_close(&reader->fd);
    bcj_table_footer_release(reader->footer);
    reader->footer = NULL;
    reader->file = NO_FILE;
}

void bcj_reader_free(bcj_reader *reader) {
    if (!reader) return;
    bcj_parquet_reader_free(reader->parquet);
    leave_file(reader);
    bcj_csv_rows_close(&reader->rows);
    bcj_arena_free(&reader->batch);
    bcj_arena_free(&reader->arena);
    bcj_free(reader);
}

static const bcj_input_file *input_of(const bcj_reader *reader) {
    return &reader->table->all.files[reader->file].input;
}

static const bcj_table_column *column_of(const bcj_reader *reader, uint32_t index) {
    return &reader->table->columns[reader->scan->columns[index]];
}

/* Whether a bound excludes the one value that a column has throughout the file. */
static bool is_ruled_out(const bcj_reader *reader, uint64_t file) {
    const bcj_table *table = reader->table;
    for (const bcj_bound *bound = reader->scan->bounds; bound != reader->scan->bounds + reader->scan->n_bounds;
         bound++) {
        const bcj_table_column *column = &table->columns[bound->column];
        if (table->all.shapes[table->all.files[file].shape].fields[bound->column] != BCJ_ABSENT) continue;
        if (!column->partition_values || column->partition_values[file].is_null) return true;
        bcj_layout layout = bcj_type_layout(column->reading.type);
        bcj_value value = column->partition_values[file];
        if (!bound->low.is_null && bcj_value_compare(layout, value, bound->low) < 0) return true;
        if (!bound->high.is_null && bcj_value_compare(layout, value, bound->high) > 0) return true;
    }
    return false;
}

static bool relies_on_guesses(const bcj_reader *reader) {
    for (uint32_t i = 0; reader->table->info.is_guessed && i < reader->scan->n_columns; i++) {
        const bcj_csv_column *column = &column_of(reader, i)->reading;
        if (column->is_inferred && bcj_csv_column_can_misfit(column)) return true;
    }
    return false;
}

static bcj_value clamp_to_int(bcj_value value) {
    if (!value.is_null) value.integer = BCJ_MIN(BCJ_MAX(value.integer, INT32_MIN), INT32_MAX);
    return value;
}

/* Restates the bounds in the file's own fields and types, where that takes no rounding. */
static uint32_t translate_bounds(bcj_reader *reader) {
    uint32_t n = 0;
    for (uint32_t i = 0; i < reader->scan->n_bounds; i++) {
        bcj_bound bound = reader->scan->bounds[i];
        bcj_type wide = reader->table->columns[bound.column].reading.type;
        bound.column = reader->shape->fields[bound.column];
        if (bound.column == BCJ_ABSENT) continue;
        bcj_type own = reader->shape->schema.fields[bound.column].type;
        if (bcj_widen_is_needless(own, wide)) reader->bounds[n++] = bound;
        else if (bcj_type_is_integer(own) && wide.kind == BCJ_BIGINT)
            reader->bounds[n++] = (bcj_bound){bound.column, clamp_to_int(bound.low), clamp_to_int(bound.high)};
    }
    return n;
}

static void set_partition_value(column_state *state, bcj_layout layout, bcj_value value) {
    if (value.is_null) return;
    bcj_vector known = {.layout = layout, .values = state->entry};
    if (state->dictionary.id && bcj_value_compare(layout, bcj_vector_value(&known, 0), value) == 0 &&
        layout != BCJ_LAYOUT_F64) /* whose zeros compare equal */
        return;
    bcj_value_store(layout, value, state->entry, 0);
    state->dictionary = (bcj_dictionary){bcj_dictionary_new_id(), 1, state->entry};
}

static bcj_status enter_file(bcj_reader *reader, uint64_t index, bcj_error *err) {
    bcj_table *table = reader->table;
    const bcj_table_file *file = &table->all.files[index];
    leave_file(reader);
    BCJ_TRY(bcj_input_open(&file->input, &reader->fd, err));
    reader->shape = &table->all.shapes[file->shape];
    for (uint32_t i = 0; i < reader->scan->n_columns; i++) {
        const bcj_table_column *column = column_of(reader, i);
        reader->fields[i] = reader->shape->fields[reader->scan->columns[i]];
        if (column->partition_values)
            set_partition_value(&reader->columns[i], bcj_type_layout(column->reading.type),
                                column->partition_values[index]);
    }
    if (reader->parquet) {
        BCJ_TRY(bcj_table_footer_get(table, index - table->first_file, &file->input, reader->fd, NULL, &reader->footer,
                                     err));
        bcj_scan scan = {reader->scan->n_columns, reader->fields, translate_bounds(reader), reader->bounds};
        reader->request = (bcj_parquet_request){reader->fd,   file->input.path,      reader->footer->parsed,
                                                .scan = scan, .input = &file->input, .shelf = table->shelf};
    }
    reader->file = index;
    return BCJ_OK;
}

bcj_status bcj_reader_start(bcj_reader *reader, uint64_t index, unsigned share, unsigned n_shares, bcj_error *err) {
    assert(reader->parquet || n_shares == 1);
    reader->morsel = reader->table->first_morsel + index;
    reader->has_rows = false;
    const bcj_morsel *morsel = &reader->table->all.morsels[reader->morsel];
    reader->is_ruled_out = is_ruled_out(reader, morsel->file);
    if (reader->is_ruled_out && !relies_on_guesses(reader)) return BCJ_OK;
    if (morsel->file != reader->file) BCJ_TRY(enter_file(reader, morsel->file, err));
    uint64_t first = morsel->n_rows * share / n_shares, end = morsel->n_rows * (share + 1) / n_shares;
    reader->request.slice = (bcj_parquet_slice){morsel->row_group, morsel->first + first, end - first};
    BCJ_TRY(reader->parquet ? bcj_parquet_reader_start(reader->parquet, &reader->request, err)
                            : bcj_table_start_rows(reader->table, reader->morsel, reader->fd, &reader->rows, err));
    reader->has_rows = true;
    return BCJ_OK;
}

/* Converts at once the columns that could hold a value of the wrong type, as that must show in every row. */
static bcj_status check_columns(bcj_reader *reader, uint8_t *rejected, bcj_error *err) {
    bcj_arena_reset(&reader->batch);
    for (uint32_t i = 0; i < reader->scan->n_columns; i++) {
        const bcj_csv_column *column = &column_of(reader, i)->reading;
        column_state *state = &reader->columns[i];
        bool can_fail = column->is_inferred ? reader->rows.is_tentative && bcj_csv_column_can_misfit(column)
                                            : bcj_type_layout(column->type) != BCJ_LAYOUT_BYTES;
        state->is_converted = can_fail && reader->fields[i] != BCJ_ABSENT;
        if (state->is_converted)
            BCJ_TRY(bcj_csv_convert(&reader->rows, reader->fields[i], column, bcj_rows_ascending(), reader->rows.n_rows,
                                    rejected, &reader->batch, &state->converted, err));
    }
    return BCJ_OK;
}

static bcj_status check_leniently(bcj_reader *reader, bcj_error *err) {
    bcj_csv_rows *rows = &reader->rows;
    uint8_t rejected[BCJ_BATCH_ROWS + BCJ_PADDING] = {0};
    BCJ_TRY(check_columns(reader, rejected, err));
    uint32_t n_rejected = bcj_count_flags(rejected, rows->n_rows);
    rows->n_odd[BCJ_ROW_MALFORMED] += n_rejected;
    if (!n_rejected || reader->table->options.mode == BCJ_MODE_PERMISSIVE) return BCJ_OK;
    bcj_csv_rows_remove(rows, rejected);
    return check_columns(reader, NULL, err);
}

static bcj_status next_csv(bcj_reader *reader, uint32_t *n_rows, bcj_error *err) {
    _Atomic uint64_t *counts = reader->table->n_odd + reader->morsel * BCJ_N_ODDITIES;
    bool is_strict = reader->table->options.mode == BCJ_MODE_FAILFAST;
    while (!*n_rows && !bcj_csv_rows_are_done(&reader->rows)) {
        BCJ_TRY(bcj_csv_rows_next(&reader->rows, err));
        BCJ_TRY(is_strict ? check_columns(reader, NULL, err) : check_leniently(reader, err));
        if (reader->is_ruled_out) continue;
        for (unsigned kind = 0; kind < BCJ_N_ODDITIES; kind++)
            if (reader->rows.n_odd[kind] > counts[kind]) counts[kind] = reader->rows.n_odd[kind];
        *n_rows = reader->rows.n_rows;
    }
    return BCJ_OK;
}

/* A file that has changed may look damaged, and the change is then the better explanation. */
static bcj_status explain(const bcj_reader *reader, bcj_status st, bcj_error *err) {
    if (st == BCJ_FAILED) BCJ_TRY(bcj_input_check(input_of(reader), reader->fd, err));
    return st;
}

bcj_status bcj_reader_next(bcj_reader *reader, uint32_t *n_rows, bcj_error *err) {
    *n_rows = 0;
    if (!reader->has_rows) return BCJ_OK;
    if (!reader->parquet) return next_csv(reader, n_rows, err);
    BCJ_TRY(explain(reader, bcj_parquet_reader_next(reader->parquet, n_rows, err), err));
    return *n_rows ? BCJ_OK : bcj_input_check(input_of(reader), reader->fd, err);
}

static bcj_status read_constant(bcj_reader *reader, uint32_t index, uint32_t n, bcj_arena *scratch, bcj_vector *out,
                                bcj_error *err) {
    const bcj_table_column *column = column_of(reader, index);
    bcj_layout layout = bcj_type_layout(column->reading.type);
    if (!column->partition_values || column->partition_values[reader->file].is_null)
        return bcj_vector_repeat(layout, (bcj_value){.is_null = true}, n, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
    *out = (bcj_vector){.layout = layout, .dictionary = &reader->columns[index].dictionary, .codes = bcj_rows_zero()};
    return BCJ_OK;
}

static bcj_status read_parquet(bcj_reader *reader, uint32_t index, const uint32_t *rows, uint32_t n, bcj_arena *scratch,
                               bcj_vector *out, bcj_error *err) {
    const bcj_csv_column *column = &column_of(reader, index)->reading;
    bcj_type own = reader->shape->schema.fields[reader->fields[index]].type;
    BCJ_TRY(explain(reader, bcj_parquet_reader_column(reader->parquet, index, rows, n, scratch, out, err), err));
    if (bcj_widen_is_needless(own, column->type)) return BCJ_OK;
    if (bcj_widen_vector(own, column->type, n, scratch, out, err) == BCJ_OK) return BCJ_OK;
    return bcj_error_prefix(err, "\"%s\", column \"%s\": ", input_of(reader)->path, column->name);
}

bcj_status bcj_reader_column(bcj_reader *reader, uint32_t index, const uint32_t *rows, uint32_t n, bcj_arena *scratch,
                             bcj_vector *out, bcj_error *err) {
    const column_state *state = &reader->columns[index];
    if (reader->fields[index] == BCJ_ABSENT) return read_constant(reader, index, n, scratch, out, err);
    if (reader->parquet) return read_parquet(reader, index, rows, n, scratch, out, err);
    if (!state->is_converted)
        return bcj_csv_convert(&reader->rows, reader->fields[index], &column_of(reader, index)->reading,
                               rows ? rows : bcj_rows_ascending(), n, NULL, scratch, out, err);
    *out = state->converted;
    return !rows || bcj_vector_take(out, rows, n, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}

bcj_parquet_reader *bcj_reader_parquet(bcj_reader *reader) { return reader->has_rows ? reader->parquet : NULL; }
