/* Parquet files as a table: their footers are kept while there is room, and their values widened to the table's
 * types. */
#include "format/parquet/ranges.h"
#include "format/parquet/statistics.h"
#include "format/table/methods.h"
#include "format/table/widen.h"

#define MAX_FOOTER_BYTES (256 * BCJ_MIB)
#define FOOTER_SHARE_OF_BUDGET 32

typedef struct {
    bcj_arena arena;
    const bcj_parquet_footer *parsed;
    uint64_t file_version;
    bool is_cached; /* the table owns it */
} held_footer;

typedef struct {
    _Atomic(held_footer *) *footers, *inherited; /* for each file; the latter may be stale */
    _Atomic size_t footer_bytes;
    bcj_page_cache *page_cache;
} parquet_table;

static bcj_status open_table(bcj_table *table, const bcj_team *team, bcj_error *err) {
    (void)err;
    if (table->options.idle_keys[BCJ_FORMAT_PARQUET])
        bcj_warn(&team->warnings, "option %s does nothing, as table \"%s\" is Parquet",
                 table->options.idle_keys[BCJ_FORMAT_PARQUET], table->info.name);
    parquet_table *state = BCJ_ARENA_NEW(&table->arena, parquet_table, 1);
    state->footers = BCJ_ARENA_NEW(&table->arena, _Atomic(held_footer *), table->all.n_files);
    state->inherited = BCJ_ARENA_NEW(&table->arena, _Atomic(held_footer *), table->all.n_files);
    state->page_cache = bcj_page_cache_new(&table->arena);
    table->format_state = state;
    return BCJ_OK;
}

static void free_footer(held_footer *footer) {
    if (footer) bcj_arena_free(&footer->arena);
    bcj_free(footer);
}

static void close_table(bcj_table *table) {
    parquet_table *state = table->format_state;
    for (uint64_t i = 0; i < table->all.n_files; i++) {
        free_footer(state->footers[i]);
        free_footer(state->inherited[i]);
    }
}

static size_t memory_bytes(const bcj_table *table) {
    return ((const parquet_table *)table->format_state)->footer_bytes;
}

static void inherit(bcj_table *table, uint64_t file, bcj_table *earlier, uint64_t earlier_file) {
    parquet_table *state = table->format_state, *earlier_state = earlier->format_state;
    state->inherited[file] = atomic_exchange(&earlier_state->footers[earlier_file], NULL);
}

/* The table takes the footer over if it has room. */
static held_footer *offer(const bcj_table *table, const bcj_table_file *file, held_footer *footer) {
    parquet_table *state = table->format_state;
    size_t limit_bytes = table->arena.budget->limit_bytes;
    size_t room = limit_bytes ? BCJ_MIN(limit_bytes / FOOTER_SHARE_OF_BUDGET, MAX_FOOTER_BYTES) : MAX_FOOTER_BYTES;
    held_footer *none = NULL;
    footer->is_cached = state->footer_bytes < room;
    if (footer->is_cached && atomic_compare_exchange_strong(&state->footers[file->index], &none, footer))
        state->footer_bytes += footer->arena.size_bytes;
    else footer->is_cached = false;
    return footer;
}

static bcj_status get_footer(const bcj_table *table, const bcj_table_file *file, int fd, held_footer **out,
                             bcj_error *err) {
    parquet_table *state = table->format_state;
    if ((*out = state->footers[file->index])) return BCJ_OK;
    held_footer *inherited = atomic_exchange(&state->inherited[file->index], NULL);
    if (inherited && file->input.version && inherited->file_version == file->input.version) {
        *out = offer(table, file, inherited);
        return BCJ_OK;
    }
    free_footer(inherited);
    bcj_budget *budget = table->arena.budget;
    held_footer *footer = BCJ_NEW(budget, held_footer, 1);
    if (!footer) return bcj_fail_memory(err);
    footer->arena.budget = budget;
    footer->file_version = file->input.version;
    bcj_status st =
        bcj_parquet_footer_read(fd, file->input.path, file->input.size_bytes, &footer->arena, &footer->parsed, err);
    if (st != BCJ_OK) {
        free_footer(footer);
        return st;
    }
    *out = offer(table, file, footer);
    return BCJ_OK;
}

static void release_footer(held_footer *footer) {
    if (footer && !footer->is_cached) free_footer(footer);
}

/* A schema may not point into a footer that is about to be freed. */
static bool copy_schema(bcj_schema schema, bcj_arena *arena, bcj_schema *out) {
    bcj_buffer packed = {.budget = arena->budget};
    bcj_schema_pack(schema, &packed);
    bcj_cursor cursor = bcj_cursor_over(bcj_buffer_bytes(&packed));
    bool is_copied = !packed.failed && bcj_schema_unpack(&cursor, arena, out);
    bcj_buffer_free(&packed);
    return is_copied;
}

static bool describe(const held_footer *footer, bcj_arena *arena, bcj_findings *out) {
    const bcj_parquet_slice *slices = bcj_parquet_slices(footer->parsed, &out->n_morsels);
    bcj_morsel *morsels = BCJ_ARENA_NEW(arena, bcj_morsel, out->n_morsels);
    for (size_t i = 0; morsels && i < out->n_morsels; i++)
        morsels[i] = (bcj_morsel){0, slices[i].first_row, slices[i].n_rows, slices[i].row_group, true};
    out->morsels = morsels;
    out->schema = bcj_parquet_schema(footer->parsed);
    out->summarized = footer->parsed->tree.members.all;
    out->summaries = bcj_parquet_summarize(footer->parsed, arena);
    if (!morsels || !out->summaries) return false;
    if (footer->is_cached) return true;
    return copy_schema(out->schema, arena, &out->schema) && copy_schema(out->summarized, arena, &out->summarized);
}

static bcj_status inspect(const bcj_table *table, bcj_table_file *file, int fd, const bcj_findings *first,
                          bcj_arena *arena, bcj_findings *out, bcj_error *err) {
    (void)first;
    held_footer *footer;
    BCJ_TRY(get_footer(table, file, fd, &footer, err));
    bool has_memory = describe(footer, arena, out);
    release_footer(footer);
    return has_memory ? BCJ_OK : bcj_fail_memory(err);
}

static bcj_value clamp_to_int(bcj_value value) {
    if (!value.is_null) value.integer = BCJ_MIN(BCJ_MAX(value.integer, INT32_MIN), INT32_MAX);
    return value;
}

/* Restates the bounds in the file's own fields and types, where that takes no rounding. */
static uint32_t translate_bounds(const bcj_table *table, const bcj_scan *scan, const bcj_shape *shape, bcj_bound *out) {
    uint32_t n = 0;
    for (uint32_t i = 0; !table->spec.ignores_statistics && i < scan->n_bounds; i++) {
        bcj_bound bound = scan->bounds[i];
        bcj_type wide = table->fields[bound.column].type;
        bound.column = shape->fields[bound.column];
        if (bound.column == BCJ_ABSENT) continue;
        bcj_type own = shape->members.all.fields[bound.column].type;
        if (bcj_widen_is_needless(own, wide)) out[n++] = bound;
        else if (bcj_type_is_integer(own) && wide.kind == BCJ_BIGINT)
            out[n++] =
                (bcj_bound){bound.column, clamp_to_int(bound.low), clamp_to_int(bound.high), bound.keys, bound.n_keys};
    }
    return n;
}

typedef struct {
    const bcj_table *table;
    const bcj_scan *scan;
    bcj_parquet_reader *reader;
    const bcj_table_file *file; /* of the footer */
    held_footer *footer;
    bcj_parquet_request request;
    const bcj_field_use **uses;
    bcj_bound bounds[];
} parquet_cursor;

/* It has no reader yet. */
static parquet_cursor *make_cursor(const bcj_table *table, const bcj_scan *scan, bcj_budget *budget) {
    parquet_cursor *cursor = bcj_alloc_zeroed(
        budget, 1, sizeof *cursor + scan->n_bounds * sizeof(bcj_bound) + scan->n_columns * sizeof(void *));
    if (!cursor) return NULL;
    *cursor = (parquet_cursor){table, scan, .uses = (const bcj_field_use **)(cursor->bounds + scan->n_bounds)};
    for (uint32_t i = 0; scan->uses && i < scan->n_columns; i++) cursor->uses[i] = &scan->uses[scan->columns[i]];
    return cursor;
}

static bcj_status cursor_new(bcj_table *table, const bcj_scan *scan, bcj_budget *budget, void **out, bcj_error *err) {
    parquet_cursor *cursor = *out = make_cursor(table, scan, budget);
    if (!cursor) return bcj_fail_memory(err);
    return bcj_parquet_reader_new(scan->n_columns, budget, &cursor->reader, err);
}

static void cursor_free(void *context) {
    parquet_cursor *cursor = context;
    bcj_parquet_reader_free(cursor->reader);
    release_footer(cursor->footer);
    bcj_free(cursor);
}

static bcj_status make_request(parquet_cursor *cursor, const bcj_cursor_task *task, bcj_error *err) {
    const bcj_table *table = cursor->table;
    const bcj_morsel *morsel = &table->all.morsels[task->morsel];
    const bcj_table_file *file = &table->all.files[morsel->file];
    if (!cursor->footer || file != cursor->file) {
        release_footer(cursor->footer);
        BCJ_TRY(get_footer(table, file, task->fd, &cursor->footer, err));
        cursor->file = file;
    }
    uint64_t first = morsel->n_rows * task->share / task->n_shares;
    uint64_t end = morsel->n_rows * (task->share + 1) / task->n_shares;
    uint32_t n_bounds = translate_bounds(table, cursor->scan, &table->all.shapes[file->shape], cursor->bounds);
    cursor->request = (bcj_parquet_request){
        .fd = task->fd,
        .path = file->input.path,
        .footer = cursor->footer->parsed,
        .slice = {morsel->section, morsel->first + first, end - first},
        .scan = {.n_columns = cursor->scan->n_columns, .columns = task->fields, n_bounds, cursor->bounds},
        .input = &file->input,
        .uses = cursor->uses,
        .ignores_statistics = table->spec.ignores_statistics,
        .page_cache = ((const parquet_table *)table->format_state)->page_cache,
    };
    return BCJ_OK;
}

static bcj_status list_ranges(const bcj_table *table, const bcj_scan *scan, const bcj_cursor_task *task,
                              bcj_buffer *ranges, bcj_error *err) {
    parquet_cursor *cursor = make_cursor(table, scan, ranges->budget);
    if (!cursor) return bcj_fail_memory(err);
    bcj_status st = make_request(cursor, task, err);
    if (st == BCJ_OK) st = bcj_parquet_list_ranges(&cursor->request, ranges, err);
    cursor_free(cursor);
    return st;
}

/* A file that has changed may look damaged, and the change is then the better explanation. */
static bcj_status explain(const parquet_cursor *cursor, bcj_status st, bcj_error *err) {
    if (st == BCJ_FAILED) BCJ_TRY(bcj_input_check(cursor->request.input, cursor->request.fd, err));
    return st;
}

static bcj_status start(void *context, const bcj_cursor_task *task, bcj_error *err) {
    parquet_cursor *cursor = context;
    BCJ_TRY(make_request(cursor, task, err));
    return explain(cursor, bcj_parquet_reader_start(cursor->reader, &cursor->request, err), err);
}

static bcj_status next(void *context, uint32_t *n_rows, bcj_error *err) {
    parquet_cursor *cursor = context;
    BCJ_TRY(explain(cursor, bcj_parquet_reader_next(cursor->reader, n_rows, err), err));
    return *n_rows ? BCJ_OK : bcj_input_check(cursor->request.input, cursor->request.fd, err);
}

static bcj_status column(void *context, uint32_t index, const uint32_t *rows, uint32_t n, bcj_arena *scratch,
                         bcj_vector *out, bcj_error *err) {
    parquet_cursor *cursor = context;
    const bcj_field *wide = &cursor->table->fields[cursor->scan->columns[index]];
    bcj_type own = cursor->request.footer->tree.members.all.fields[cursor->request.scan.columns[index]].type;
    BCJ_TRY(explain(cursor, bcj_parquet_reader_column(cursor->reader, index, rows, n, scratch, out, err), err));
    if (bcj_widen_is_needless(own, wide->type)) return BCJ_OK;
    if (bcj_widen_vector(own, wide->type, n, scratch, out, err) == BCJ_OK) return BCJ_OK;
    return bcj_error_prefix(err, "\"%s\", column \"%s\": ", cursor->request.path, wide->name);
}

static bcj_parquet_reader *chunk_source(void *context) { return ((parquet_cursor *)context)->reader; }

const bcj_format_methods bcj_parquet_format = {
    .has_indexed_rows = true,
    .stores_members_apart = true,
    .open = open_table,
    .close = close_table,
    .memory_bytes = memory_bytes,
    .inherit = inherit,
    .inspect = inspect,
    .list_ranges = list_ranges,
    .cursor_new = cursor_new,
    .cursor_free = cursor_free,
    .start = start,
    .next = next,
    .column = column,
    .chunk_source = chunk_source,
};
