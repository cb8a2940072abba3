#include "format/lines/table.h"

#include "base/file.h"
#include "base/suggest.h"
#include "base/units.h"

#define MIN_MORSEL_BYTES BCJ_MIB
#define MAX_MORSEL_BYTES (4 * BCJ_MIB)
#define WANTED_MORSELS 64
#define SEARCH_BYTES (16 * BCJ_KIB)

void bcj_text_table_open(bcj_table *table, const bcj_team *team, size_t state_size) {
    table->format_state = bcj_arena_zeroed(&table->arena, 1, state_size);
    const char *key = table->options.idle_keys[table->info.format];
    if (key)
        bcj_warn(&team->warnings, "option %s does nothing, as table \"%s\" is %s", key, table->info.name,
                 bcj_format_title(table->info.format));
}

void bcj_text_table_close(bcj_table *table) { (void)table; /* all is in its arena */ }

bcj_status bcj_text_inspect(const bcj_table *table, bcj_table_file *file, int fd, bcj_error *err) {
    bcj_text_file text = bcj_table_text_file(table, file, fd);
    BCJ_TRY(bcj_text_find_packing(&text, err));
    *bcj_text_details_of(file) = (bcj_text_details){text.packing, true, .is_indivisible = bcj_text_is_stream(&text)};
    return BCJ_OK;
}

bcj_status bcj_text_cut_morsels(const bcj_table *table, bcj_pool *pool, bcj_arena *arena, bcj_inventory *inventory,
                                bcj_error *err) {
    (void)table, (void)pool, (void)err;
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < inventory->n_files; i++) total_bytes += inventory->files[i].input.size_bytes;
    uint64_t morsel_bytes = BCJ_MIN(BCJ_MAX(total_bytes / WANTED_MORSELS, MIN_MORSEL_BYTES), MAX_MORSEL_BYTES);
    for (bcj_table_file *file = inventory->files; file < inventory->files + inventory->n_files; file++) {
        const bcj_text_details *details = bcj_text_details_of(file);
        uint64_t size = file->input.size_bytes - BCJ_MIN(file->input.size_bytes, details->data_offset);
        file->first_morsel = inventory->n_morsels;
        file->n_morsels = !details->has_rows ? 0 : details->is_indivisible ? 1 : bcj_divide_up(size, morsel_bytes);
        inventory->n_morsels += file->n_morsels;
    }
    bcj_morsel *morsel = inventory->morsels = BCJ_ARENA_NEW(arena, bcj_morsel, inventory->n_morsels);
    for (size_t i = 0; i < inventory->n_files; i++) {
        const bcj_table_file *file = &inventory->files[i];
        uint64_t first = bcj_text_details_of(file)->data_offset;
        for (uint64_t k = 0; k < file->n_morsels; k++)
            *morsel++ =
                (bcj_morsel){i, first + k * ((file->input.size_bytes - first) / file->n_morsels), .is_exact = k == 0};
    }
    return BCJ_OK;
}

/* The first start of a line from `offset` on, or `limit` if there is none before that. */
static bcj_status find_line(const bcj_input_file *input, int fd, uint64_t offset, uint64_t limit, uint64_t *start,
                            bcj_error *err) {
    char text[SEARCH_BYTES];
    for (uint64_t at = offset - 1; at + 1 < limit; at += sizeof text) {
        size_t size = BCJ_MIN(sizeof text, limit - 1 - at);
        BCJ_TRY(bcj_read_at(fd, input->path, text, size, at, err));
        const char *found = memchr(text, '\n', size);
        if (!found) continue;
        *start = at + (uint64_t)(found - text) + 1;
        return BCJ_OK;
    }
    *start = limit;
    return BCJ_OK;
}

bcj_status bcj_text_find_lines(const bcj_table *table, uint64_t index, int fd, uint64_t *from, uint64_t *to,
                               bcj_error *err) {
    const bcj_morsel *morsel = &table->all.morsels[index];
    const bcj_table_file *file = &table->all.files[morsel->file];
    bool is_last = index + 1 == file->first_morsel + file->n_morsels;
    uint64_t end = is_last ? file->input.size_bytes : morsel[1].first;
    *from = morsel->first;
    if (!morsel->is_exact) BCJ_TRY(find_line(&file->input, fd, morsel->first, end, from, err));
    *to = is_last ? BCJ_TEXT_END : end;
    return is_last || *from == end ? BCJ_OK : find_line(&file->input, fd, end, file->input.size_bytes, to, err);
}

uint32_t bcj_text_corrupt_field(const bcj_read_options *options, bcj_schema schema) {
    for (uint32_t i = 0; i < schema.n_fields; i++)
        if (schema.fields[i].type.kind == BCJ_STRING &&
            strcmp(schema.fields[i].name, options->dialect.corrupt_column) == 0)
            return i;
    return BCJ_ABSENT;
}

const bcj_type *bcj_text_declared_type(const bcj_read_options *options, const char *name) {
    for (uint32_t i = 0; i < options->column_types.n_fields; i++)
        if (bcj_name_equal(options->column_types.fields[i].name, name)) return &options->column_types.fields[i].type;
    return NULL;
}

bcj_status bcj_text_check_declared(const bcj_table *table, bcj_error *err) {
    bcj_schema declared = table->options.column_types, schema = table->info.schema;
    if (!declared.n_fields) return BCJ_OK;
    for (uint64_t i = 0; i < table->all.n_files; i++)
        if (!table->all.files[i].is_inspected) return BCJ_OK; /* that one may have it */
    for (const bcj_field *field = declared.fields; field != declared.fields + declared.n_fields; field++) {
        bcj_suggestion suggestion = {.wanted = field->name};
        uint32_t at = 0;
        for (; at < schema.n_fields && !bcj_name_equal(schema.fields[at].name, field->name); at++)
            bcj_suggestion_offer(&suggestion, schema.fields[at].name);
        if (at < schema.n_fields && !table->columns[at].partition) continue;
        (void)bcj_fail(err, "the option columnTypes names \"%s\", which the files of table \"%s\" lack", field->name,
                       table->info.name);
        return bcj_suggestion_hint(&suggestion, err);
    }
    return BCJ_OK;
}

static void warn_of_odd_rows(const bcj_table *table, const bcj_team *team, const uint64_t *totals) {
    uint64_t n_malformed = totals[BCJ_ROW_MALFORMED], n_blank = totals[BCJ_ROW_BLANK],
             n_headers = totals[BCJ_ROW_HEADER], n_matching = totals[BCJ_ROW_MATCHING];
    bool drops = table->options.dialect.mode == BCJ_MODE_DROPMALFORMED;
    if (n_malformed)
        bcj_warn(&team->warnings, "%s %s malformed row%s of table \"%s\" (mode=%s)", drops ? "skipped" : "kept",
                 bcj_count_text(n_malformed).text, n_malformed == 1 ? "" : "s", table->info.name,
                 drops ? "DROPMALFORMED" : "PERMISSIVE");
    if (n_blank)
        bcj_warn(&team->warnings,
                 "skipped %s row%s of nothing but separators in table \"%s\" (the option keepBlankRows=true reads "
                 "such rows as NULLs)",
                 bcj_count_text(n_blank).text, n_blank == 1 ? "" : "s", table->info.name);
    if (n_headers && table->options.repeated_header == BCJ_HEADERS_JUDGED)
        bcj_warn(&team->warnings,
                 "skipped %s repeat%s of the header in table \"%s\" (the option repeatedHeader=keep "
                 "reads such rows as data)",
                 bcj_count_text(n_headers).text, n_headers == 1 ? "" : "s", table->info.name);
    if (n_matching)
        bcj_warn(&team->warnings, "skipped %s row%s of table \"%s\" (skipMatching=%s)", bcj_count_text(n_matching).text,
                 n_matching == 1 ? "" : "s", table->info.name, table->options.skipped_pattern);
}

/* A morsel may have been read more than once, and by several ranks, so counts are kept by morsel. */
bcj_status bcj_text_report(bcj_table *table, const bcj_team *team, bcj_error *err) {
    _Atomic uint64_t *counts = ((bcj_text_table *)table->format_state)->n_odd;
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
