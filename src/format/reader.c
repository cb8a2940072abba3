/* Adds to a format's cursor what all formats have alike: files, key=value columns, and columns that a file lacks. */
#include "format/reader.h"

#include "base/file.h"
#include "format/io/read_ahead.h"
#include "format/io/threads.h"
#include "format/table/methods.h"

/* A key=value column: a dictionary of one entry, for as long as the value stays. */
typedef struct {
    bcj_dictionary dictionary;
    _Alignas(16) uint8_t entry[sizeof(bcj_int128) + BCJ_PADDING];
} constant;

struct bcj_reader {
    bcj_table *table;
    const bcj_scan *scan;
    void *cursor;
    const bcj_table_file *file; /* the one that is open, or NULL */
    bcj_cursor_task task;
    bool has_rows;
    bcj_read_counts counts;
    uint32_t *fields;
    bcj_read_ahead *ahead;
    uint32_t n_batches, *n_uses; /* in this morsel; of each column */
    constant constants[];
};

bcj_status bcj_reader_new(bcj_table *table, const bcj_scan *scan, bcj_budget *budget, bcj_reader **out,
                          bcj_error *err) {
    bcj_reader *reader = *out =
        bcj_alloc_zeroed(budget, 1, sizeof *reader + scan->n_columns * (sizeof(constant) + 2 * sizeof(uint32_t)));
    if (!reader) return bcj_fail_memory(err);
    reader->table = table;
    reader->scan = scan;
    reader->task.fields = reader->fields = (uint32_t *)(reader->constants + scan->n_columns);
    reader->n_uses = reader->fields + scan->n_columns;
    bcj_status st = table->methods->cursor_new(table, scan, budget, &reader->cursor, err);
    if (st == BCJ_OK) return BCJ_OK;
    bcj_reader_free(reader);
    *out = NULL;
    return st;
}

static void leave_file(bcj_reader *reader) {
    if (reader->file) bcj_table_close_file(reader->table, reader->file);
    reader->file = NULL;
}

void bcj_reader_free(bcj_reader *reader) {
    if (!reader) return;
    if (reader->cursor) reader->table->methods->cursor_free(reader->cursor);
    leave_file(reader);
    bcj_free(reader);
}

void bcj_reader_inform(bcj_reader *reader, bcj_read_ahead *ahead) { reader->ahead = ahead; }

/* A call into the format. */
typedef struct {
    uint64_t bytes_before;
    bcj_io_watch watch;
} format_call;

/* Watching for waits takes a system call, so it is done for a morsel's first reads alone. */
static format_call begin_call(const bcj_reader *reader, bool is_first) {
    bool is_watched = is_first && reader->ahead && !bcj_read_ahead_is_active(reader->ahead);
    return (format_call){bcj_bytes_read, is_watched ? bcj_io_watch_start() : (bcj_io_watch){0}};
}

static bcj_status end_call(bcj_reader *reader, format_call call, bcj_status st) {
    reader->counts.n_bytes += bcj_bytes_read - call.bytes_before;
    if (call.watch.start_seconds > 0 && bcj_io_watch_saw_wait(call.watch)) bcj_read_ahead_wake(reader->ahead);
    return st;
}

bcj_read_counts bcj_reader_counts(const bcj_reader *reader) { return reader->counts; }

static void set_constant(constant *state, bcj_layout layout, bcj_value value) {
    if (value.is_null) return;
    bcj_vector known = {.layout = layout, .values = state->entry};
    if (state->dictionary.id && bcj_value_compare(layout, bcj_vector_value(&known, 0), value) == 0 &&
        layout != BCJ_LAYOUT_F64) /* whose zeros compare equal */
        return;
    bcj_value_store(layout, value, state->entry, 0);
    state->dictionary = (bcj_dictionary){bcj_dictionary_new_id(), 1, state->entry};
}

static bcj_status enter_file(bcj_reader *reader, const bcj_table_file *file, bcj_error *err) {
    const bcj_table *table = reader->table;
    leave_file(reader);
    BCJ_TRY(bcj_table_open_file(table, file, &reader->task.fd, err));
    reader->file = file;
    for (uint32_t i = 0; i < reader->scan->n_columns; i++) {
        const bcj_partition *partition = table->columns[reader->scan->columns[i]].partition;
        reader->fields[i] = table->all.shapes[file->shape].fields[reader->scan->columns[i]];
        if (partition)
            set_constant(&reader->constants[i], bcj_type_layout(partition->field.type), partition->values[file->index]);
    }
    return BCJ_OK;
}

bcj_status bcj_reader_start(bcj_reader *reader, uint64_t morsel, unsigned share, unsigned n_shares, bcj_error *err) {
    const bcj_table *table = reader->table;
    assert(table->info.has_indexed_rows || n_shares == 1);
    bool is_again = reader->file && reader->task.morsel == table->first_morsel + morsel;
    reader->task.morsel = table->first_morsel + morsel;
    reader->task.share = share;
    reader->task.n_shares = n_shares;
    reader->has_rows = false;
    const bcj_table_file *file = &table->all.files[table->all.morsels[reader->task.morsel].file];
    if (bcj_file_is_ruled_out(table, file, reader->scan)) return BCJ_OK;
    if (reader->ahead) bcj_read_ahead_count_uses(reader->ahead, reader->n_batches, reader->n_uses);
    reader->counts.n_files += reader->task.morsel == file->first_morsel && !share && !is_again;
    reader->n_batches = 0;
    memset(reader->n_uses, 0, reader->scan->n_columns * sizeof *reader->n_uses);
    format_call call = begin_call(reader, true);
    if (file != reader->file) BCJ_TRY(enter_file(reader, file, err));
    BCJ_TRY(end_call(reader, call, table->methods->start(reader->cursor, &reader->task, err)));
    reader->has_rows = true;
    return BCJ_OK;
}

bcj_status bcj_reader_next(bcj_reader *reader, uint32_t *n_rows, bcj_error *err) {
    *n_rows = 0;
    if (!reader->has_rows) return BCJ_OK;
    format_call call = begin_call(reader, !reader->n_batches && !reader->table->info.has_indexed_rows);
    bcj_status st = end_call(reader, call, reader->table->methods->next(reader->cursor, n_rows, err));
    reader->n_batches += *n_rows > 0;
    return st;
}

bcj_status bcj_reader_column(bcj_reader *reader, uint32_t index, const uint32_t *rows, uint32_t n, bcj_arena *scratch,
                             bcj_vector *out, bcj_error *err) {
    const bcj_table *table = reader->table;
    bool is_first = reader->n_uses[index]++ == 0;
    if (reader->fields[index] != BCJ_ABSENT) {
        format_call call = begin_call(reader, is_first && table->info.has_indexed_rows);
        return end_call(reader, call, table->methods->column(reader->cursor, index, rows, n, scratch, out, err));
    }
    const bcj_partition *partition = table->columns[reader->scan->columns[index]].partition;
    bcj_layout layout = bcj_type_layout(table->fields[reader->scan->columns[index]].type);
    if (!partition || partition->values[reader->file->index].is_null)
        return bcj_vector_repeat(layout, (bcj_value){.is_null = true}, n, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
    *out = (bcj_vector){.layout = layout, .dictionary = &reader->constants[index].dictionary, .codes = bcj_rows_zero()};
    return BCJ_OK;
}

struct bcj_parquet_reader *bcj_reader_parquet(bcj_reader *reader) {
    const bcj_format_methods *methods = reader->table->methods;
    return reader->has_rows && methods->chunk_source ? methods->chunk_source(reader->cursor) : NULL;
}
