/* Reads as little of each listed file as tells its format, its columns and its morsels. */
#include <strings.h>

#include "base/file.h"
#include "base/hash.h"
#include "format/csv/head.h"
#include "format/table/catalog.h"

typedef struct {
    bcj_format format;
    bcj_schema schema;
    uint64_t schema_hash;
    const bcj_parquet_slice *slices;
    size_t n_slices;
} finding;

typedef struct {
    _Alignas(64) bcj_arena kept; /* until the inventory is packed */
    bcj_arena scratch;
    bcj_buffer packed;
    finding last; /* whose schema the next file most likely has */
} worker;

typedef struct {
    bcj_table *table;
    bcj_inventory *inventory;
    worker *workers;
    finding *findings;
    bcj_csv_head first_head;
    bcj_pool *pool;
    bcj_arena *arena;
} inspection;

static bool has_extension(const char *path, const char *const *extensions) {
    size_t size = strlen(path);
    for (; *extensions; extensions++) {
        size_t n = strlen(*extensions);
        if (size > n && strcasecmp(path + size - n, *extensions) == 0) return true;
    }
    return false;
}

static bcj_status find_format(const bcj_input_file *input, int fd, bcj_format *format, bcj_error *err) {
    static const char *const parquet[] = {".parquet", ".parq", ".pq", NULL}, *const csv[] = {".csv", ".tsv", NULL};
    static const char *const other[] = {".json", ".jsonl", ".ndjson", ".json.gz", ".jsonl.gz",
                                        ".orc",  ".avro",  ".arrow",  ".feather", ".xls",
                                        ".xlsx", ".zip",   ".bz2",    ".xz",      NULL};
    *format = has_extension(input->path, parquet) ? BCJ_FORMAT_PARQUET : BCJ_FORMAT_CSV;
    if (*format == BCJ_FORMAT_PARQUET || has_extension(input->path, csv)) return BCJ_OK;
    if (has_extension(input->path, other)) {
        bcj_status st = bcj_fail(err, "\"%s\" is neither Parquet nor CSV (plain, gzip or zstd)", input->path);
        bcj_error_hint(err, "Convert it, or leave it out with a glob such as 'folder/*.csv'.");
        return st;
    }
    char magic[4] = "";
    BCJ_TRY(bcj_read_at(fd, input->path, magic, BCJ_MIN(sizeof magic, input->size_bytes), 0, err));
    if (memcmp(magic, "PAR1", 4) == 0) *format = BCJ_FORMAT_PARQUET;
    return BCJ_OK;
}

/* Many files have one schema, which is then kept once for each thread. */
static bcj_status keep_schema(worker *w, bcj_schema schema, finding *found, bcj_error *err) {
    w->packed.size = 0;
    bcj_schema_pack(schema, &w->packed);
    BCJ_TRY(bcj_buffer_check(&w->packed, err));
    uint64_t hash = bcj_hash_bytes(w->packed.data, w->packed.size);
    if (hash != w->last.schema_hash) {
        bcj_cursor cursor = bcj_cursor_over(bcj_buffer_bytes(&w->packed));
        if (!bcj_schema_unpack(&cursor, &w->kept, &w->last.schema)) return bcj_fail_memory(err);
    }
    found->schema = w->last.schema;
    found->schema_hash = w->last.schema_hash = hash;
    return BCJ_OK;
}

static bcj_status inspect_parquet(inspection *in, size_t index, int fd, worker *w, bcj_error *err) {
    finding *found = &in->findings[index];
    bcj_table_footer *footer;
    bcj_arena *home = &in->table->footer_homes[w - in->workers];
    BCJ_TRY(bcj_table_footer_get(in->table, index, &in->inventory->files[index].input, fd, home, &footer, err));
    const bcj_parquet_slice *slices = bcj_parquet_slices(footer->parsed, &found->n_slices);
    bcj_parquet_slice *copy = BCJ_ARENA_NEW(&w->kept, bcj_parquet_slice, found->n_slices);
    if (copy && found->n_slices) found->slices = memcpy(copy, slices, found->n_slices * sizeof *slices);
    bcj_status st = copy ? keep_schema(w, bcj_parquet_schema(footer->parsed), found, err) : bcj_fail_memory(err);
    bcj_table_footer_release(footer);
    return st;
}

static bcj_status inspect_csv(inspection *in, size_t index, int fd, worker *w, bcj_error *err) {
    bcj_table_file *file = &in->inventory->files[index];
    bcj_csv_head head;
    bcj_arena_reset(&w->scratch);
    BCJ_TRY(bcj_csv_head_read(bcj_table_csv_file(in->table, file, fd), &in->first_head, index ? &w->scratch : &w->kept,
                              &head, err));
    if (index == 0) in->first_head = head;
    file->layout = head.layout;
    return keep_schema(w, head.schema, &in->findings[index], err);
}

static bcj_status inspect_file(inspection *in, size_t index, unsigned thread, bcj_error *err) {
    const bcj_input_file *input = &in->inventory->files[index].input;
    if (!input->size_bytes) return BCJ_OK;
    int fd;
    BCJ_TRY(bcj_input_open(input, &fd, err));
    bcj_format *format = &in->findings[index].format;
    *format = in->table->options.format;
    bcj_status st = *format == BCJ_FORMAT_AUTO ? find_format(input, fd, format, err) : BCJ_OK;
    if (st == BCJ_OK)
        st = (*format == BCJ_FORMAT_CSV ? inspect_csv : inspect_parquet)(in, index, fd, &in->workers[thread], err);
    bcj_input_close(&fd);
    return st;
}

static bcj_status inspect_later_file(void *context, size_t index, unsigned thread, bcj_error *err) {
    return inspect_file(context, index + 1, thread, err);
}

static bcj_status agree_on_format(inspection *in, bcj_error *err) {
    bcj_inventory *inventory = in->inventory;
    const char *witness = NULL;
    for (size_t i = 0; i < inventory->n_files; i++) {
        bcj_format format = in->findings[i].format;
        const char *path = inventory->files[i].input.path;
        if (format == BCJ_FORMAT_AUTO || (witness && format == inventory->format)) continue;
        if (witness) {
            bcj_status st =
                bcj_fail(err, "\"%s\" is Parquet but \"%s\" is not: a table's files have one format",
                         format == BCJ_FORMAT_CSV ? witness : path, format == BCJ_FORMAT_CSV ? path : witness);
            bcj_error_hint(err, "Choose the files with a glob, or with the option pathGlobFilter=*.parquet.");
            return st;
        }
        witness = path;
        inventory->format = format;
    }
    return BCJ_OK;
}

static void gather_shapes(inspection *in, bcj_arena *arena) {
    bcj_inventory *inventory = in->inventory;
    inventory->shapes = BCJ_ARENA_NEW(arena, bcj_shape, inventory->n_files);
    uint64_t *hashes = BCJ_ARENA_NEW(arena, uint64_t, inventory->n_files);
    for (size_t i = 0; i < inventory->n_files; i++) {
        const finding *found = &in->findings[i];
        uint32_t shape = 0;
        while (shape < inventory->n_shapes && hashes[shape] != found->schema_hash) shape++;
        inventory->files[i].shape = shape;
        if (shape < inventory->n_shapes) continue;
        bcj_traits *traits = BCJ_ARENA_NEW(arena, bcj_traits, found->schema.n_fields);
        for (uint32_t field = 0; field < found->schema.n_fields; field++) traits[field] = BCJ_ALL_TRAITS;
        hashes[shape] = found->schema_hash;
        inventory->shapes[inventory->n_shapes++] = (bcj_shape){found->schema, i, traits, NULL};
    }
}

static void gather_slices(inspection *in, bcj_arena *arena) {
    bcj_inventory *inventory = in->inventory;
    for (size_t i = 0; i < inventory->n_files; i++) {
        inventory->files[i].first_morsel = inventory->n_morsels;
        inventory->n_morsels += inventory->files[i].n_morsels = in->findings[i].n_slices;
    }
    bcj_morsel *morsel = inventory->morsels = BCJ_ARENA_NEW(arena, bcj_morsel, inventory->n_morsels);
    for (size_t i = 0; i < inventory->n_files; i++)
        for (size_t k = 0; k < in->findings[i].n_slices; k++) {
            bcj_parquet_slice slice = in->findings[i].slices[k];
            *morsel++ = (bcj_morsel){i, slice.first_row, slice.n_rows, slice.row_group, true};
        }
}

static bcj_status inspect_all(void *context, bcj_error *err) {
    inspection *in = context;
    size_t n_files = in->inventory->n_files;
    in->findings = BCJ_ARENA_NEW(in->arena, finding, n_files);
    if (n_files) BCJ_TRY(inspect_file(in, 0, 0, err));
    if (n_files > 1) /* a few are not worth waking the threads */
        BCJ_TRY(bcj_pool_for_each(n_files > 16 ? in->pool : NULL, n_files - 1, inspect_later_file, in, err));
    BCJ_TRY(agree_on_format(in, err));
    gather_shapes(in, in->arena);
    if (in->inventory->format == BCJ_FORMAT_CSV)
        return bcj_sample_csv_files(in->table, in->pool, in->arena, in->inventory, err);
    gather_slices(in, in->arena);
    return BCJ_OK;
}

bcj_status bcj_inspect_files(bcj_table *table, const bcj_team *team, bcj_arena *arena, bcj_inventory *inventory,
                             bcj_buffer *packed, bcj_error *err) {
    unsigned n_threads = bcj_table_n_threads(team->pool);
    bcj_budget *budget = arena->budget;
    inspection in = {table, inventory, BCJ_ARENA_NEW(arena, worker, n_threads), .pool = team->pool, .arena = arena};
    table->footer_homes = BCJ_ARENA_NEW(&table->arena, bcj_arena, n_threads);
    if (!in.workers || !table->footer_homes) return bcj_fail_memory(err);
    table->n_footer_homes = n_threads;
    for (unsigned i = 0; i < n_threads; i++) table->footer_homes[i].budget = budget;
    for (unsigned i = 0; i < n_threads; i++)
        in.workers[i] = (worker){.kept.budget = budget, .scratch.budget = budget, .packed.budget = budget};
    bcj_status st = bcj_arena_guard(arena, inspect_all, &in, err);
    if (st == BCJ_OK) bcj_inventory_pack(inventory, team, packed);
    for (unsigned i = 0; i < n_threads; i++) {
        bcj_arena_free(&in.workers[i].kept);
        bcj_arena_free(&in.workers[i].scratch);
        bcj_buffer_free(&in.workers[i].packed);
    }
    return st;
}
