#include "format/table.h"

#include <strings.h>

#include "base/file.h"
#include "base/hash.h"
#include "column/zone.h"
#include "format/table/cache.h"
#include "format/table/methods.h"
#include "format/table/scope.h"

typedef struct {
    const bcj_table_spec *spec;
    const bcj_team *team;
    bcj_table *table;
} opening;

static const char *expand_host(const char *path, const char *host, bcj_arena *arena) {
    const char *mark = strstr(path, "{host}");
    if (!mark) return path;
    return bcj_arena_printf(arena, "%.*s%s%s", (int)(mark - path), path, host, expand_host(mark + 6, host, arena));
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return bcj_hash_combine(hash, bcj_hash_bytes(text, strlen(text)));
}

static const char *copy_text(const char *text, bcj_arena *arena) { return bcj_arena_copy(arena, text, strlen(text)); }

static const bcj_option *copy_options(const bcj_option *options, uint32_t n, bcj_arena *arena) {
    bcj_option *copies = BCJ_ARENA_NEW(arena, bcj_option, n);
    for (uint32_t i = 0; i < n; i++)
        copies[i] = (bcj_option){copy_text(options[i].key, arena), copy_text(options[i].value, arena)};
    return copies;
}

static bcj_table_spec copy_spec(bcj_table_spec spec, bcj_arena *arena) {
    spec.options = copy_options(spec.options, spec.n_options, arena);
    spec.hints = copy_options(spec.hints, spec.n_hints, arena);
    spec.path = copy_text(spec.path, arena);
    spec.name = spec.name ? copy_text(spec.name, arena) : spec.path;
    return spec;
}

static bcj_status read_spec(void *context, bcj_error *err) {
    const opening *o = context;
    bcj_table *table = o->table;
    bcj_table_spec spec = table->spec = copy_spec(*o->spec, &table->arena);
    table->info = (bcj_table_info){spec.name, .is_local = spec.is_local};
    BCJ_TRY(bcj_local_path(spec.path, &table->path, err));
    table->path = expand_host(table->path, o->team->host, &table->arena);
    bcj_read_options *options = &table->options;
    BCJ_TRY(bcj_read_options_parse(&spec, &o->team->warnings, &table->arena, options, err));
    if (options->format != BCJ_FORMAT_AUTO && !bcj_format_methods_of(options->format))
        return bcj_fail(err, "table \"%s\": %s cannot be read", spec.name, bcj_format_title(options->format));
    return options->base_path ? bcj_local_path(options->base_path, &options->base_path, err) : BCJ_OK;
}

static bcj_status find_partitions(void *context, bcj_error *err) {
    const opening *o = context;
    if (o->table->all.n_files) return bcj_table_find_partitions(o->table, err);
    if (o->table->options.schema.n_fields && !o->table->is_path_missing && !strpbrk(o->table->path, "*?[{"))
        return BCJ_OK;
    bcj_status st = bcj_fail(err, "table \"%s\": no file found at \"%s\"%s", o->table->info.name, o->spec->path,
                             o->spec->is_local ? " on any node" : "");
    bcj_error_hint(err, "Check the path. Names that start with _ or . are skipped.");
    bcj_error_condition(err, "PATH_NOT_FOUND");
    return st;
}

/* Both tables' files are in the order of their paths, node by node. */
static void inherit(bcj_table *table) {
    bcj_table *earlier = table->earlier;
    uint64_t at = earlier->first_file, end = at + earlier->n_files;
    for (uint64_t i = table->first_file; i < table->first_file + table->n_files; i++) {
        const char *path = table->all.files[i].input.path;
        while (at < end && strcmp(earlier->all.files[at].input.path, path) < 0) at++;
        if (at < end && strcmp(earlier->all.files[at].input.path, path) == 0)
            table->methods->inherit(table, i, earlier, at);
    }
}

static bcj_status open_format(void *context, bcj_error *err) {
    const opening *o = context;
    bcj_table *table = o->table;
    void *no_details = bcj_arena_zeroed(&table->arena, 1, table->methods->file_details_size);
    for (uint64_t i = 0; i < table->all.n_files; i++) table->all.files[i].details = no_details;
    BCJ_TRY(table->methods->open(table, o->team, err));
    if (table->earlier && table->earlier->methods == table->methods && table->methods->inherit) inherit(table);
    return BCJ_OK;
}

bcj_status bcj_table_adopt_format(bcj_table *table, const bcj_team *team, bcj_format format, const char *witness,
                                  bcj_error *err) {
    if (table->methods && format == table->info.format) return BCJ_OK;
    if (table->methods) {
        bcj_status st =
            bcj_fail(err, "\"%s\" is %s but \"%s\" is %s: a table's files have one format", table->format_witness,
                     bcj_format_title(table->info.format), witness, bcj_format_title(format));
        bcj_error_hint(err, "Choose the files with a glob, or with the option pathGlobFilter=*.parquet.");
        return st;
    }
    table->info.format = table->all.format = format;
    table->methods = bcj_format_methods_of(format);
    table->info.has_indexed_rows = table->methods->has_indexed_rows;
    table->info.may_lack_columns = format == BCJ_FORMAT_JSONL;
    table->format_witness = witness;
    return bcj_arena_guard(&table->arena, open_format, &(opening){.team = team, .table = table}, err);
}

static void add_up(bcj_table *table) {
    bcj_table_info *info = &table->info;
    info->n_files = table->all.n_files;
    info->is_guessed = table->all.is_guessed;
    info->size_bytes = info->n_rows = info->n_morsels = table->first_morsel = 0;
    uint64_t hash = bcj_hash_combine(info->format, table->spec.spark_defaults);
    if (table->options.zone) hash = hash_text(hash, bcj_zone_name(table->options.zone));
    for (uint32_t i = 0; i < table->spec.n_options; i++)
        hash = hash_text(hash_text(hash, table->spec.options[i].key), table->spec.options[i].value);
    for (const bcj_table_file *file = table->all.files; file < table->all.files + info->n_files; file++) {
        info->size_bytes += file->input.size_bytes;
        hash = bcj_hash_combine(hash_text(hash, file->input.path), file->input.size_bytes);
        hash = bcj_hash_combine(hash, file->original_ns);
        if (file->index < table->first_file) table->first_morsel += file->n_morsels;
        else if (file->index < table->first_file + table->n_files) info->n_morsels += file->n_morsels;
    }
    for (uint64_t i = 0; i < table->all.n_morsels; i++) info->n_rows += table->all.morsels[i].n_rows;
    info->fingerprint = hash;
}

static bcj_status derive(void *context, bcj_error *err) {
    const opening *o = context;
    bcj_table *table = o->table;
    bcj_format stated = table->options.format; /* empty files show none */
    if (!table->methods)
        BCJ_TRY(bcj_table_adopt_format(table, o->team, stated ? stated : BCJ_FORMAT_CSV, table->path, err));
    add_up(table);
    return bcj_table_derive_columns(table, err);
}

static uint64_t hash_schema(bcj_schema schema) {
    uint64_t hash = schema.n_fields;
    for (const bcj_field *field = schema.fields; field != schema.fields + schema.n_fields; field++) {
        bcj_type type = field->type;
        hash = hash_text(hash_text(hash, field->name ? field->name : ""), bcj_type_name(type).text);
        hash = bcj_hash_combine(hash, hash_schema((bcj_schema){type.n_fields, type.fields}));
        hash = bcj_hash_combine(hash, (uint64_t)type.doubted_uses << 1 | type.zoneless);
    }
    return hash;
}

/* The folders that have not been listed are taken to be like those that have. */
static double estimate_files(const bcj_table *table) {
    uint64_t n_listed = table->all.n_files - table->n_unlisted, n_folders = 0;
    const char *last = "";
    for (const bcj_table_file *file = table->all.files;
         table->n_unlisted && file < table->all.files + table->all.n_files; file++) {
        const char *path = file->input.path, *below = path + strlen(table->path) + 1;
        if (bcj_file_is_unlisted(file)) continue;
        n_folders += strncmp(path, last, (size_t)(below - path) + strcspn(below, "/") + 1) != 0;
        last = path;
    }
    return (double)n_listed * (1 + (double)table->n_unlisted / (double)BCJ_MAX(n_folders, 1));
}

/* The files that have not been inspected are taken to be like those that have. */
static void conclude(bcj_table *table) {
    bcj_table_info *info = &table->info;
    uint64_t n_inspected = 0, n_rows = 0;
    info->size_bytes = 0;
    for (const bcj_table_file *file = table->all.files; file < table->all.files + info->n_files; file++) {
        n_inspected += file->is_inspected;
        info->size_bytes += file->input.size_bytes;
    }
    info->schema_hash = hash_schema(info->schema);
    info->is_partial = n_inspected < info->n_files;
    if (!info->is_partial || !n_inspected) return;
    for (uint64_t i = 0; i < table->all.n_morsels; i++) n_rows += table->all.morsels[i].n_rows;
    double scale = estimate_files(table) / (double)n_inspected;
    info->n_rows = (uint64_t)((double)n_rows * scale);
    info->size_bytes = (uint64_t)((double)info->size_bytes * scale);
}

bcj_status bcj_table_digest(bcj_table *table, const bcj_team *team, bcj_error *err) {
    opening o = {.team = team, .table = table};
    BCJ_TRY(bcj_agree(team, bcj_arena_guard(&table->arena, derive, &o, err), err));
    if (table->methods->settle) BCJ_TRY(table->methods->settle(table, team, err));
    conclude(table);
    return BCJ_OK;
}

void bcj_table_forget_files(bcj_table *table) {
    if (table->format_state) table->methods->close(table);
    table->format_state = NULL;
    table->methods = NULL;
    table->all = (bcj_inventory){.n_files = table->all.n_files, .files = table->all.files};
    for (bcj_table_file *file = table->all.files; file < table->all.files + table->all.n_files; file++) {
        bcj_descriptor_close(&table->descriptors[file->index]);
        *file = (bcj_table_file){{.path = file->input.path, .location = file->input.location},
                                 .index = file->index,
                                 .root_size = file->root_size,
                                 .node = file->node,
                                 .shape = BCJ_ABSENT};
    }
}

static bool merges_schemas(const bcj_table_spec *spec) {
    bool merges = false;
    for (const bcj_option *option = spec->options; option != spec->options + spec->n_options; option++)
        if (strcasecmp(option->key, "mergeSchema") == 0) merges = strcasecmp(option->value, "true") == 0;
    return merges;
}

static bcj_status inspect_first(bcj_table *table, const bcj_table_spec *spec, const bcj_team *team, bcj_error *err) {
    table->info.is_partial = true;
    if (!table->all.n_files) return bcj_table_digest(table, team, err);
    if (spec->is_lazy && table->n_partitions && table->all.n_files > 1 && !table->info.is_local &&
        !merges_schemas(spec))
        return bcj_table_peek(table, team, spec->hints, spec->n_hints, err);
    return bcj_table_need(table, team, NULL, err);
}

static bcj_status open_listed(opening *o, bcj_table **stale, bcj_error *err) {
    const bcj_table *listed = o->table;
    bool is_reusable = o->spec->cache && !o->spec->is_fresh;
    if (is_reusable) BCJ_TRY(bcj_table_cache_reuse(o->spec->cache, o->team, &o->table, stale, err));
    bcj_table *table = o->table;
    if (table != listed) return BCJ_OK;
    table->earlier = *stale;
    BCJ_TRY(bcj_agree(o->team, bcj_arena_guard(&table->arena, find_partitions, o, err), err));
    BCJ_TRY(inspect_first(table, o->spec, o->team, err));
    table->earlier = NULL;
    if (!table->info.schema.n_fields)
        bcj_warn(&o->team->warnings, "table \"%s\" has no columns, as \"%s\" is empty", table->info.name, table->path);
    return BCJ_OK;
}

/* A table that the session knows whole stays so, and keeps the columns that it has been said to have. */
static bool may_narrow(const bcj_table *table) {
    const bcj_table_spec *spec = &table->spec;
    return !table->options.ignores_partitions &&
           (!spec->cache || spec->is_fresh || !bcj_table_cache_has_whole(spec->cache, spec));
}

static bcj_status open_within(const bcj_table_spec *spec, const bcj_team *team, const bcj_listing_scope *scope,
                              bcj_table **out, bcj_error *err) {
    opening o = {spec, team, BCJ_NEW(team->budget, bcj_table, 1)};
    bcj_table *stale = NULL;
    if (o.table) o.table->arena.budget = team->budget;
    bcj_status st =
        bcj_agree(team, o.table ? bcj_arena_guard(&o.table->arena, read_spec, &o, err) : bcj_fail_memory(err), err);
    if (st == BCJ_OK) st = bcj_table_list(o.table, team, may_narrow(o.table) ? scope : NULL, err);
    bool is_narrowed = st == BCJ_OK && o.table && o.table->n_unlisted;
    if (st == BCJ_OK) st = open_listed(&o, &stale, err);
    bcj_table_close(stale);
    if (st != BCJ_OK) bcj_table_close(o.table);
    *out = st == BCJ_OK ? o.table : NULL;
    /* The listed folders may be empty or damaged, and yet not be wanted. */
    return st == BCJ_FAILED && is_narrowed ? open_within(spec, team, NULL, out, err) : st;
}

bcj_status bcj_table_open(const bcj_table_spec *spec, const bcj_team *team, bcj_table **out, bcj_error *err) {
    bool narrows = spec->is_lazy && spec->n_hints && !spec->is_local && !merges_schemas(spec);
    return open_within(spec, team, narrows ? &(bcj_listing_scope){.spec = spec} : NULL, out, err);
}

bcj_status bcj_table_relist(bcj_table **table, const bcj_team *team, const uint8_t *is_wanted, bcj_error *err) {
    bcj_table *earlier = *table, *wider;
    bcj_listing_scope scope = {&earlier->spec, earlier, is_wanted};
    BCJ_TRY(open_within(&earlier->spec, team, is_wanted ? &scope : NULL, &wider, err));
    bcj_table_close(earlier);
    *table = wider;
    return BCJ_OK;
}

void bcj_table_close(bcj_table *table) {
    if (!table) return;
    if (table->format_state) table->methods->close(table);
    for (uint64_t i = 0; i < table->all.n_files; i++) bcj_descriptor_close(&table->descriptors[i]);
    bcj_arena_free(&table->arena);
    bcj_free(table);
}

const bcj_table_info *bcj_table_describe(const bcj_table *table) { return &table->info; }

uint64_t bcj_table_morsel_rows(const bcj_table *table, uint64_t morsel) {
    return table->all.morsels[table->first_morsel + morsel].n_rows;
}

const char *bcj_table_file_path(const bcj_table *table, uint64_t index) {
    return index < table->n_files ? table->all.files[table->first_file + index].input.path : NULL;
}

bcj_status bcj_table_confirm(bcj_table *table, const bcj_team *team, bool *changed, bcj_error *err) {
    *changed = false;
    if (!table->info.is_guessed || table->has_failed) return BCJ_OK;
    BCJ_TRY(table->methods->confirm(table, team, changed, err));
    conclude(table);
    return BCJ_OK;
}

void bcj_table_explain_failure(const bcj_table *table, bcj_error *err) {
    if (!table->has_failed && table->methods->explain_failure) table->methods->explain_failure(table, err);
}

void bcj_table_details(const bcj_table *table, bcj_buffer *out) {
    if (table->methods->details) table->methods->details(table, out);
}

bcj_status bcj_table_report(bcj_table *table, const bcj_team *team, bcj_error *err) {
    return table->methods->report ? table->methods->report(table, team, err) : BCJ_OK;
}
