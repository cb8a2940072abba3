/* Reads as little of each file as tells its format, its columns and its morsels. */
#include "base/hash.h"
#include "format/io/threads.h"
#include "format/lines/source.h"
#include "format/table/methods.h"
#include "format/table/nodes.h"

#define MIN_FILES_PER_RANK 32
#define SNIFFED_BYTES 64

typedef struct {
    _Alignas(64) bcj_arena scratch;
    bcj_buffer packed_schema;
} worker;

/* The files that have one schema. */
typedef struct {
    uint64_t schema_hash;
    bcj_shape shape;
} group;

typedef struct {
    bcj_table *table;
    const bcj_team *team;
    bcj_inventory inventory; /* of this rank's share of the files */
    worker *workers;
    bcj_findings first;
    bool has_first, skips_damaged;
    size_t n_done_alone; /* the files up to the first that is not empty */

    pthread_mutex_t lock; /* over what follows */
    bcj_arena kept;
    bcj_buffer groups;
    const bcj_morsel **morsels; /* of each file */
} inspection;

/* Parquet by its mark, JSON by an object or an array of them, and otherwise CSV. */
static bcj_status sniff_format(bcj_text_file file, bcj_budget *budget, bcj_format *format, bcj_error *err) {
    char text[SNIFFED_BYTES + 1] = "";
    BCJ_TRY(bcj_text_find_packing(&file, err));
    BCJ_TRY(bcj_text_read_start(&file, budget, text, SNIFFED_BYTES, err));
    const char *first = text + bcj_text_mark_size(text, SNIFFED_BYTES);
    first += strspn(first, "[ \t\r\n");
    bool is_json = *first == '{' && strchr("\"'}", first[1 + strspn(first + 1, " \t\r\n")]);
    bool is_parquet = file.packing == BCJ_UNPACKED && memcmp(text, "PAR1", 4) == 0;
    *format = is_parquet ? BCJ_FORMAT_PARQUET : is_json ? BCJ_FORMAT_JSONL : BCJ_FORMAT_CSV;
    return BCJ_OK;
}

static bcj_status find_format(const inspection *in, const bcj_input_file *input, int fd, bcj_format *format,
                              bcj_error *err) {
    bcj_file_kind kind = bcj_format_of_path(input->path);
    *format = kind.format;
    if (kind.is_foreign || (kind.format != BCJ_FORMAT_AUTO && !bcj_format_methods_of(kind.format))) {
        bcj_status st =
            bcj_fail(err, "\"%s\" is neither Parquet nor CSV or JSON Lines (plain, gzip or zstd)", input->path);
        bcj_error_hint(err, "Convert it, or leave it out with a glob such as 'folder/*.csv'.");
        return st;
    }
    if (kind.format != BCJ_FORMAT_AUTO) return BCJ_OK;
    return sniff_format((bcj_text_file){input, fd, .encoding = in->table->options.dialect.encoding}, in->team->budget,
                        format, err);
}

static bcj_status find_group(inspection *in, uint64_t hash, bcj_bytes packed_schema, group **out, bcj_error *err) {
    group *groups = (group *)in->groups.data;
    for (size_t i = 0; i < in->groups.size / sizeof *groups; i++)
        if ((*out = &groups[i])->schema_hash == hash) return BCJ_OK;
    group added = {.schema_hash = hash};
    bcj_cursor cursor = bcj_cursor_over(packed_schema);
    if (!bcj_schema_unpack(&cursor, &in->kept, &added.shape.schema) ||
        !(*out = bcj_buffer_extend(&in->groups, sizeof added)))
        return bcj_fail_memory(err);
    **out = added;
    return BCJ_OK;
}

/* Under the lock. */
static bcj_status keep(inspection *in, size_t index, const bcj_findings *found, bcj_bytes packed_schema,
                       uint64_t schema_hash, bcj_error *err) {
    bcj_table_file *file = &in->inventory.files[index];
    group *g;
    BCJ_TRY(find_group(in, schema_hash, packed_schema, &g, err));
    bcj_shape *shape = &g->shape;
    file->shape = (uint32_t)(g - (group *)in->groups.data);
    uint32_t n_summaries = found->summarized.n_fields;
    if (n_summaries && !shape->summaries && !(shape->summaries = BCJ_ARENA_NEW(&in->kept, bcj_summary, n_summaries)))
        return bcj_fail_memory(err);
    shape->n_summaries = n_summaries;
    for (uint32_t i = 0; i < n_summaries; i++)
        bcj_summary_merge(&shape->summaries[i], bcj_type_layout(found->summarized.fields[i].type),
                          &found->summaries[i]);
    bcj_morsel *morsels = BCJ_ARENA_NEW(&in->kept, bcj_morsel, found->n_morsels);
    if (!morsels) return bcj_fail_memory(err);
    for (size_t i = 0; i < found->n_morsels; i++) morsels[i] = found->morsels[i];
    in->morsels[index] = morsels;
    file->n_morsels = found->n_morsels;
    return BCJ_OK;
}

/* Called once the format is known, and before there are other threads. */
static bcj_status make_details(inspection *in, bcj_error *err) {
    size_t size = bcj_align_up(in->table->methods->file_details_size, 16);
    uint8_t *details = bcj_arena_zeroed(&in->kept, in->inventory.n_files, size);
    if (!details) return bcj_fail_memory(err);
    for (size_t i = 0; i < in->inventory.n_files; i++) in->inventory.files[i].details = details + i * size;
    in->inventory.format = in->table->info.format;
    return BCJ_OK;
}

static bcj_status read_findings(inspection *in, bcj_table_file *file, int fd, worker *w, bcj_findings *out,
                                bcj_error *err) {
    bcj_table *table = in->table;
    bool is_compared = !table->is_shared && in->team->n_nodes > 1;
    BCJ_TRY(bcj_input_examine(&file->input, fd, is_compared ? &file->identity : NULL, err));
    if (!file->input.size_bytes) return BCJ_OK;
    bcj_format format = table->options.format;
    if (format == BCJ_FORMAT_AUTO) BCJ_TRY(find_format(in, &file->input, fd, &format, err));
    BCJ_TRY(bcj_table_adopt_format(table, in->team, format, file->input.path, err));
    if (in->has_first) {
        bcj_arena_reset(&w->scratch);
        return table->methods->inspect(table, file, fd, &in->first, &w->scratch, out, err);
    }
    if (in->inventory.format == BCJ_FORMAT_AUTO) BCJ_TRY(make_details(in, err));
    BCJ_TRY(table->methods->inspect(table, file, fd, NULL, &in->kept, out, err));
    in->first = *out;
    in->has_first = true;
    return BCJ_OK;
}

static bcj_status inspect_file(inspection *in, size_t index, unsigned thread, bcj_error *err) {
    bcj_table_file *file = &in->inventory.files[index];
    worker *w = &in->workers[thread];
    bcj_findings found = {0};
    int fd;
    BCJ_TRY(bcj_table_open_file(in->table, file, &fd, err));
    bcj_status st = read_findings(in, file, fd, w, &found, err);
    bcj_table_close_file(in->table, file);
    BCJ_TRY(st);
    w->packed_schema.size = 0;
    bcj_schema_pack(found.schema, &w->packed_schema);
    BCJ_TRY(bcj_buffer_check(&w->packed_schema, err));
    uint64_t hash = bcj_hash_bytes(w->packed_schema.data, w->packed_schema.size);
    pthread_mutex_lock(&in->lock);
    st = keep(in, index, &found, bcj_buffer_bytes(&w->packed_schema), hash, err);
    pthread_mutex_unlock(&in->lock);
    return st;
}

static bcj_status inspect_or_skip(void *context, size_t task, unsigned thread, bcj_error *err) {
    inspection *in = context;
    bcj_status st = inspect_file(in, in->n_done_alone + task, thread, err);
    return st == BCJ_FAILED && in->skips_damaged ? BCJ_OK : st;
}

static void drop_skipped_files(inspection *in) {
    bcj_inventory *inventory = &in->inventory;
    size_t n_kept = 0;
    for (size_t i = 0; i < inventory->n_files; i++) {
        if (inventory->files[i].shape == BCJ_ABSENT) continue;
        in->morsels[n_kept] = in->morsels[i];
        inventory->files[n_kept++] = inventory->files[i];
    }
    inventory->n_files = n_kept;
}

/* Numbers the shapes in the order of their files, whichever thread came first. */
static void gather_shapes(inspection *in) {
    bcj_inventory *inventory = &in->inventory;
    const group *groups = (const group *)in->groups.data;
    size_t n_groups = in->groups.size / sizeof *groups;
    uint32_t *numbers = BCJ_ARENA_NEW(&in->kept, uint32_t, n_groups); /* from 1 */
    inventory->shapes = BCJ_ARENA_NEW(&in->kept, bcj_shape, n_groups);
    for (size_t i = 0; i < inventory->n_files; i++) {
        bcj_table_file *file = &inventory->files[i];
        bcj_shape shape = groups[file->shape].shape;
        if (!numbers[file->shape]) {
            shape.first_file = i;
            if (shape.schema.n_fields)
                shape.details =
                    bcj_arena_zeroed(&in->kept, shape.schema.n_fields, in->table->methods->field_details_size);
            inventory->shapes[inventory->n_shapes++] = shape;
            numbers[file->shape] = (uint32_t)inventory->n_shapes;
        }
        file->shape = numbers[file->shape] - 1;
    }
}

static void gather_morsels(inspection *in) {
    bcj_inventory *inventory = &in->inventory;
    for (size_t i = 0; i < inventory->n_files; i++) {
        inventory->files[i].first_morsel = inventory->n_morsels;
        inventory->n_morsels += inventory->files[i].n_morsels;
    }
    bcj_morsel *morsel = inventory->morsels = BCJ_ARENA_NEW(&in->kept, bcj_morsel, inventory->n_morsels);
    for (size_t i = 0; i < inventory->n_files; i++)
        for (size_t k = 0; k < inventory->files[i].n_morsels; k++, morsel++) {
            *morsel = in->morsels[i][k];
            morsel->file = i;
        }
}

static bcj_status gather(void *context, bcj_error *err) {
    inspection *in = context;
    drop_skipped_files(in);
    gather_shapes(in);
    gather_morsels(in);
    if (in->inventory.format == BCJ_FORMAT_AUTO || !in->table->methods->sample) return BCJ_OK;
    return in->table->methods->sample(in->table, in->team->pool, &in->kept, &in->inventory, err);
}

static bcj_status inspect_all(inspection *in, const uint64_t *indexes, size_t n, bcj_error *err) {
    in->inventory = (bcj_inventory){.n_files = n, .files = BCJ_ARENA_NEW(&in->kept, bcj_table_file, n)};
    in->morsels = BCJ_ARENA_NEW(&in->kept, const bcj_morsel *, n);
    if (!in->inventory.files || !in->morsels) return bcj_fail_memory(err);
    for (size_t i = 0; i < n; i++) in->inventory.files[i] = in->table->all.files[indexes[i]];
    bcj_io_watch watch = bcj_io_watch_start();
    for (; in->n_done_alone < n && !in->has_first; in->n_done_alone++) BCJ_TRY(inspect_or_skip(in, 0, 0, err));
    in->table->was_slow |= bcj_io_watch_saw_wait(watch);
    BCJ_TRY(bcj_io_for_each(in->team, n - in->n_done_alone, inspect_or_skip, in, err));
    return bcj_arena_guard(&in->kept, gather, in, err);
}

static bcj_status inspect_share(bcj_table *table, const bcj_team *team, const uint64_t *indexes, size_t n,
                                bool skips_damaged, bcj_buffer *packed, bcj_error *err) {
    bcj_budget *budget = team->budget;
    unsigned n_workers = n > 1 ? bcj_io_n_threads(team) : 1;
    inspection in = {table,
                     team,
                     .workers = BCJ_NEW(budget, worker, n_workers),
                     .skips_damaged = skips_damaged,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .kept.budget = budget,
                     .groups.budget = budget};
    if (!in.workers) return bcj_fail_memory(err);
    for (unsigned i = 0; i < n_workers; i++) in.workers[i].scratch.budget = in.workers[i].packed_schema.budget = budget;
    bcj_status st = inspect_all(&in, indexes, n, err);
    if (st == BCJ_OK) bcj_inventory_pack(table, &in.inventory, packed);
    for (unsigned i = 0; i < n_workers; i++) {
        bcj_arena_free(&in.workers[i].scratch);
        bcj_buffer_free(&in.workers[i].packed_schema);
    }
    bcj_free(in.workers);
    bcj_buffer_free(&in.groups);
    bcj_arena_free(&in.kept);
    return st;
}

/* The stretch of `indexes` that this rank inspects. */
static void choose_share(const bcj_table *table, const bcj_team *team, const uint64_t *indexes, size_t n, size_t *first,
                         size_t *end) {
    *first = *end = 0;
    if (table->info.is_local) {
        for (size_t i = 0; i < n && !team->rank_on_node; i++) {
            *first += indexes[i] < table->first_file;
            *end += indexes[i] < table->first_file + table->n_files;
        }
        return;
    }
    bcj_format likely = table->options.format;
    if (likely == BCJ_FORMAT_AUTO) likely = bcj_format_of_path(table->all.files[indexes[0]].input.path).format;
    const bcj_format_methods *methods = bcj_format_methods_of(likely);
    size_t n_ranks = table->is_shared && methods && methods->has_indexed_rows ? team->n_ranks : 1;
    n_ranks = BCJ_MIN(n_ranks, bcj_divide_up(n, MIN_FILES_PER_RANK));
    if (team->rank >= n_ranks) return;
    *first = n * team->rank / n_ranks;
    *end = n * (team->rank + 1) / n_ranks;
}

typedef struct {
    bcj_table *table;
    const bcj_team *team;
    const bcj_bytes *packed;
} joining;

static bcj_status join(void *context, bcj_error *err) {
    const joining *j = context;
    return bcj_inventory_join(j->table, j->team, j->packed, err);
}

bcj_status bcj_inspect_files(bcj_table *table, const bcj_team *team, const uint64_t *indexes, size_t n,
                             bool skips_damaged, bcj_error *err) {
    size_t first, end;
    choose_share(table, team, indexes, n, &first, &end);
    bcj_arena arena = {.budget = team->budget};
    bcj_buffer packed = {.budget = team->budget};
    joining j = {table, team, NULL};
    bcj_status st =
        first < end ? inspect_share(table, team, indexes + first, end - first, skips_damaged, &packed, err) : BCJ_OK;
    st = bcj_share_buffer(team, st, &packed, &arena, &j.packed, err);
    if (st == BCJ_OK) st = bcj_agree(team, bcj_arena_guard(&table->arena, join, &j, err), err);
    bcj_arena_free(&arena);
    if (st != BCJ_OK || table->is_shared || team->n_nodes == 1) return st;
    if (table->info.is_local) return bcj_agree(team, bcj_check_files_distinct(table, err), err);
    return bcj_check_same_contents(table, team, indexes, n, err);
}
