#include "format/table.h"

#include "base/hash.h"
#include "base/units.h"
#include "format/table/catalog.h"

#define MAX_FOOTER_BYTES (256 * BCJ_MIB)
#define FOOTER_SHARE_OF_BUDGET 32

typedef struct {
    const bcj_table_spec *spec;
    const bcj_team *team;
    bcj_table *table;
    bcj_arena arena; /* until the table is open */
    const char *path;
    bcj_inventory listed;
    const bcj_bytes *inventories;
} opening;

static const char *expand_path(const char *path, const char *host, bcj_arena *arena) {
    if (strncmp(path, "file://", 7) == 0) path += 7;
    const char *mark = strstr(path, "{host}");
    if (!mark) return path;
    return bcj_arena_printf(arena, "%.*s%s%s", (int)(mark - path), path, host, expand_path(mark + 6, host, arena));
}

static bcj_status read_spec(void *context, bcj_error *err) {
    opening *o = context;
    bcj_table *table = o->table;
    bcj_table_spec spec = *o->spec;
    if (!spec.name) spec.name = spec.path;
    table->info =
        (bcj_table_info){bcj_arena_copy(&table->arena, spec.name, strlen(spec.name)), .is_local = spec.is_local};
    table->misfit = BCJ_ARENA_NEW(&table->arena, bcj_buffer, 1);
    table->misfit->budget = o->team->budget;
    o->path = expand_path(spec.path, o->team->host, &table->arena);
    if (spec.format == BCJ_FORMAT_JSONL) return bcj_fail(err, "table \"%s\": JSON cannot be read", spec.name);
    return bcj_read_options_parse(&spec, &o->team->warnings, &table->arena, &table->options, err);
}

static bool make_room_for_footers(bcj_table *table, uint64_t n_files) {
    if (!table->footers) table->footers = BCJ_ARENA_NEW(&table->arena, _Atomic(bcj_table_footer *), n_files);
    if (table->footers) table->n_files = n_files;
    return table->footers;
}

/* Every node lists, so that the listings can be compared, but a shared table's files are read by the driver alone. */
static bcj_status take_inventory(opening *o, bcj_buffer *packed, bcj_error *err) {
    o->table = BCJ_NEW(o->team->budget, bcj_table, 1);
    if (!o->table) return bcj_fail_memory(err);
    o->table->arena.budget = o->team->budget;
    BCJ_TRY(bcj_arena_guard(&o->table->arena, read_spec, o, err));
    if (o->team->rank_on_node) return BCJ_OK;
    BCJ_TRY(bcj_list_files(o->path, &o->table->options, &o->arena, &o->listed, err));
    if (o->team->rank && !o->spec->is_local) return BCJ_OK;
    if (!make_room_for_footers(o->table, o->listed.n_files)) return bcj_fail_memory(err);
    return bcj_inspect_files(o->table, o->team, &o->arena, &o->listed, packed, err);
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return bcj_hash_combine(hash, bcj_hash_bytes(text, strlen(text)));
}

static void summarise(bcj_table *table, const bcj_table_spec *spec) {
    bcj_table_info *info = &table->info;
    info->format = table->all.format == BCJ_FORMAT_AUTO ? BCJ_FORMAT_CSV : table->all.format;
    info->is_guessed = table->all.is_guessed;
    info->n_files = table->all.n_files;
    uint64_t hash = bcj_hash_combine(info->format, spec->spark_defaults);
    for (uint32_t i = 0; i < spec->n_options; i++)
        hash = hash_text(hash_text(hash, spec->options[i].key), spec->options[i].value);
    for (const bcj_table_file *file = table->all.files; file < table->all.files + info->n_files; file++) {
        info->size_bytes += file->input.size_bytes;
        hash = bcj_hash_combine(hash_text(hash, file->input.path), file->input.size_bytes);
        hash = bcj_hash_combine(hash, file->input.modified_ns);
    }
    for (uint64_t i = 0; i < table->all.n_morsels; i++) info->n_rows += table->all.morsels[i].n_rows;
    info->fingerprint = hash;
}

static bcj_status fail_no_files(const opening *o, bcj_error *err) {
    bcj_status st = bcj_fail(err, "table \"%s\": no file found at \"%s\"%s", o->table->info.name, o->spec->path,
                             o->spec->is_local ? " on any node" : "");
    bcj_error_hint(err, strstr(o->path, "://") ? "Only files are read: mount or copy the data first."
                                               : "Check the path. Names that start with _ or . are skipped.");
    return st;
}

static bcj_status assemble(void *context, bcj_error *err) {
    opening *o = context;
    bcj_table *table = o->table;
    BCJ_TRY(bcj_inventory_join(table, o->team, o->inventories, err));
    if (!table->all.n_files) return fail_no_files(o, err);
    if (table->all.format == BCJ_FORMAT_PARQUET && table->options.schema.n_fields)
        return bcj_fail(err, "table \"%s\" is Parquet, whose files have their own schema: cast its columns instead",
                        table->info.name);
    if (table->all.format == BCJ_FORMAT_PARQUET && table->options.first_csv_key)
        bcj_warn(&o->team->warnings, "option %s does nothing, as table \"%s\" is Parquet", table->options.first_csv_key,
                 table->info.name);
    if (table->info.is_local && o->team->n_nodes > 1) BCJ_TRY(bcj_check_files_distinct(table, err));
    make_room_for_footers(table, table->n_files);
    if (table->all.format == BCJ_FORMAT_CSV)
        table->n_odd = BCJ_ARENA_NEW(&table->arena, _Atomic uint64_t, table->all.n_morsels *BCJ_N_ODDITIES);
    table->shelf = bcj_parquet_shelf_new(&table->arena);
    summarise(table, o->spec);
    BCJ_TRY(bcj_table_derive_columns(table, err));
    if (!table->info.schema.n_fields)
        bcj_warn(&o->team->warnings, "table \"%s\" has no columns, as \"%s\" is empty", table->info.name,
                 o->spec->path);
    return BCJ_OK;
}

bcj_status bcj_table_open(const bcj_table_spec *spec, const bcj_team *team, bcj_table **out, bcj_error *err) {
    opening o = {spec, team, .arena.budget = team->budget};
    bcj_buffer packed = {.budget = team->budget};
    bcj_status st = take_inventory(&o, &packed, err);
    st = bcj_share_buffer(team, st, &packed, &o.arena, &o.inventories, err);
    if (st == BCJ_OK) st = bcj_agree(team, bcj_arena_guard(&o.table->arena, assemble, &o, err), err);
    if (st == BCJ_OK && !spec->is_local && team->n_nodes > 1)
        st = bcj_check_files_agree(o.table, team, team->rank_on_node ? NULL : &o.listed, err);
    bcj_arena_free(&o.arena);
    if (st != BCJ_OK) bcj_table_close(o.table);
    *out = st == BCJ_OK ? o.table : NULL;
    return st;
}

static void free_footer(bcj_table_footer *footer) {
    if (footer) bcj_arena_free(&footer->arena);
    bcj_free(footer);
}

void bcj_table_close(bcj_table *table) {
    if (!table) return;
    for (uint64_t i = 0; table->footers && i < table->n_files; i++) free_footer(table->footers[i]);
    for (unsigned i = 0; i < table->n_footer_homes; i++) bcj_arena_free(&table->footer_homes[i]);
    if (table->misfit) bcj_buffer_free(table->misfit);
    bcj_arena_free(&table->arena);
    bcj_free(table);
}

bcj_status bcj_table_footer_get(bcj_table *table, uint64_t index, const bcj_input_file *input, int fd, bcj_arena *home,
                                bcj_table_footer **out, bcj_error *err) {
    if ((*out = table->footers[index])) return BCJ_OK;
    bcj_budget *budget = table->arena.budget;
    bcj_table_footer *footer = BCJ_NEW(budget, bcj_table_footer, 1), *none = NULL;
    if (!footer) return bcj_fail_memory(err);
    footer->arena.budget = budget;
    size_t room = budget->limit_bytes ? budget->limit_bytes / FOOTER_SHARE_OF_BUDGET : MAX_FOOTER_BYTES;
    footer->is_shared = table->footer_bytes < BCJ_MIN(room, MAX_FOOTER_BYTES);
    if (!home || !footer->is_shared) home = &footer->arena;
    size_t bytes_before = home->size_bytes;
    bcj_status st = bcj_parquet_footer_read(fd, input->path, input->size_bytes, home, &footer->parsed, err);
    if (st != BCJ_OK) {
        free_footer(footer);
        return st;
    }
    if (footer->is_shared && atomic_compare_exchange_strong(&table->footers[index], &none, footer))
        table->footer_bytes += home->size_bytes - bytes_before;
    else footer->is_shared = false;
    *out = footer;
    return BCJ_OK;
}

void bcj_table_footer_release(bcj_table_footer *footer) {
    if (footer && !footer->is_shared) free_footer(footer);
}

const bcj_table_info *bcj_table_describe(const bcj_table *table) { return &table->info; }

uint64_t bcj_table_morsel_rows(const bcj_table *table, uint64_t morsel) {
    return table->all.morsels[table->first_morsel + morsel].n_rows;
}

const char *bcj_table_file_path(const bcj_table *table, uint64_t index) {
    return index < table->n_files ? table->all.files[table->first_file + index].input.path : NULL;
}

static void warn_of_odd_rows(const bcj_table *table, const bcj_team *team, const uint64_t *totals) {
    uint64_t n_malformed = totals[BCJ_ROW_MALFORMED], n_blank = totals[BCJ_ROW_BLANK];
    bool drops = table->options.mode == BCJ_MODE_DROPMALFORMED;
    if (n_malformed)
        bcj_warn(&team->warnings, "%s %s malformed row%s of table \"%s\" (mode=%s)", drops ? "skipped" : "kept",
                 bcj_count_text(n_malformed).text, n_malformed == 1 ? "" : "s", table->info.name,
                 drops ? "DROPMALFORMED" : "PERMISSIVE");
    if (n_blank)
        bcj_warn(&team->warnings,
                 "skipped %s row%s of nothing but separators in table \"%s\" (the option keepBlankRows=true reads "
                 "such rows as NULLs)",
                 bcj_count_text(n_blank).text, n_blank == 1 ? "" : "s", table->info.name);
}

/* A morsel may have been read more than once, and by several ranks, so counts are kept by morsel. */
bcj_status bcj_table_report(bcj_table *table, const bcj_team *team, bcj_error *err) {
    _Atomic uint64_t *counts = table->n_odd;
    if (!counts) return BCJ_OK;
    uint64_t n_counts = table->all.n_morsels * BCJ_N_ODDITIES, totals[BCJ_N_ODDITIES] = {0};
    bcj_buffer message = {.budget = team->budget};
    for (uint64_t i = 0; i < n_counts; i++)
        if (counts[i]) bcj_buffer_add(&message, (uint64_t[]){i, counts[i]}, 2 * sizeof(uint64_t));
    bcj_arena arena = {.budget = team->budget};
    const bcj_bytes *all;
    bcj_status st = bcj_share_buffer(team, BCJ_OK, &message, &arena, &all, err);
    for (unsigned rank = 0; st == BCJ_OK && rank < team->n_ranks; rank++)
        for (bcj_cursor cursor = bcj_cursor_over(all[rank]); cursor.left;) {
            uint64_t i = bcj_cursor_u64(&cursor), count = bcj_cursor_u64(&cursor);
            if (count > counts[i]) counts[i] = count;
        }
    bcj_arena_free(&arena);
    for (uint64_t i = 0; i < n_counts; i++) totals[i % BCJ_N_ODDITIES] += atomic_exchange(&counts[i], 0);
    if (st == BCJ_OK) warn_of_odd_rows(table, team, totals);
    return st;
}
