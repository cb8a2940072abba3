/* Says what was decided about a CSV table. Lines are counted only here, as that takes reading the file again. */
#include <inttypes.h>
#include <stdio.h>

#include "format/csv/state.h"

#define MOST_CAUSES 3
#define QUICKLY_COUNTED_BYTES (16 * BCJ_MIB)

uint64_t bcj_csv_count_lines(const bcj_table *table, const bcj_witness *witness) {
    const bcj_table_file *file = &table->all.files[witness->file];
    bcj_error ignored;
    int fd;
    if (witness->file - table->first_file >= table->n_files ||
        bcj_table_open_file(table, file, &fd, &ignored) != BCJ_OK)
        return 0;
    bcj_text_file text = bcj_table_text_file(table, file, fd);
    uint64_t line = bcj_text_line_at(&text, witness->offset, table->arena.budget);
    bcj_table_close_file(table, file);
    return line;
}

typedef struct {
    char text[32];
} place;

static place place_of(const bcj_table *table, const bcj_csv_table_column *column) {
    place found = {""};
    uint64_t line = column->witness_line ? column->witness_line : bcj_csv_count_lines(table, &column->tally.witness);
    if (line) snprintf(found.text, sizeof found.text, ", line %" PRIu64, line);
    return found;
}

static bool quotes(const char *message, const char *text) {
    for (const char *at = message + 1; *text && (at = strstr(at, text)); at++)
        if ((at[-1] == '"' || at[-1] == '\'') && at[strlen(text)] == at[-1]) return true;
    return false;
}

/* A refusal for a doubt ends in its cause, and lacks only the line. A failed cast knows nothing of files: the cause
 * is then a column that is text because of the value that it quotes, or failing that, because of a few odd values. */
void bcj_csv_explain_failure(const bcj_table *table, bcj_error *err) {
    const bcj_csv_table_column *columns = bcj_csv_table_of(table)->columns;
    const bcj_error given = *err;
    bool is_cast = strcmp(given.condition, "CAST_INVALID_INPUT") == 0;
    for (unsigned round = 0, n_causes = 0; round < 3 && !n_causes && *given.message; round++)
        for (uint32_t i = 0; i < table->info.schema.n_fields && n_causes < MOST_CAUSES; i++) {
            const bcj_csv_table_column *column = &columns[i];
            const char *doubt = table->fields[i].type.doubted_uses ? table->fields[i].type.doubt : NULL;
            if (!column->cause || !(round == 0   ? strstr(given.message, column->cause) != NULL
                                    : round == 1 ? is_cast && quotes(given.message, column->tally.witness.text)
                                                 : is_cast && doubt))
                continue;
            size_t size = strlen(err->message);
            snprintf(err->message + size, sizeof err->message - size, "%s%s%s", round ? "; " : "",
                     round ? column->cause : "", place_of(table, column).text);
            if (doubt && !n_causes++) bcj_error_hint(err, "%s", strrchr(doubt, '\n') + 1);
            n_causes += !doubt;
        }
}

bcj_status bcj_csv_report(bcj_table *table, const bcj_team *team, bcj_error *err) {
    for (uint32_t i = 0, n_warned = 0; !team->rank && i < table->info.schema.n_fields; i++) {
        bcj_csv_table_column *column = &bcj_csv_table_of(table)->columns[i];
        if (!atomic_exchange(&column->is_scanned, false) || !column->deserves_warning || n_warned++ >= MOST_CAUSES)
            continue;
        place line = column->tally.witness.offset < QUICKLY_COUNTED_BYTES ? place_of(table, column) : (place){""};
        bcj_warn(&team->warnings, "%s%s. %s", column->cause, line.text, strrchr(table->fields[i].type.doubt, '\n') + 1);
    }
    return bcj_text_report(table, team, err);
}

static void add_pair(bcj_buffer *out, const char *key, const char *value) {
    bcj_buffer_add(out, key, strlen(key) + 1);
    bcj_buffer_add(out, value, strlen(value) + 1);
}

static void add_number(bcj_buffer *out, const char *key, uint64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    add_pair(out, key, text);
}

static void add_layout(const bcj_table *table, const bcj_table_file *file, bcj_buffer *out) {
    const bcj_csv_layout *layout = bcj_csv_layout_of(file);
    char separator[BCJ_MAX_SEPARATOR + 1] = "";
    memcpy(separator, layout->separator, layout->separator_size);
    if (table->all.n_files > 1) add_pair(out, "Layout of", file->input.path);
    add_pair(out, "Separator", strcmp(separator, "\t") == 0 ? "\\t" : separator);
    if (layout->header_line) add_number(out, "Header line", layout->header_line);
    else add_pair(out, "Header line", "none");
    add_number(out, "Lines skipped above",
               layout->header_line ? layout->header_line - 1 : table->options.n_skipped_lines);
    add_number(out, "Lines skipped below", table->options.n_footer_lines);
    if (layout->escapes_quotes) add_pair(out, "Escape", "\\");
    if (layout->quotes_needlessly) add_pair(out, "Empty quotes", "NULL");
}

static bool are_alike(const bcj_csv_layout *a, const bcj_csv_layout *b) {
    return memcmp(a->separator, b->separator, sizeof a->separator) == 0 && a->header_line == b->header_line &&
           a->escapes_quotes == b->escapes_quotes && a->quotes_needlessly == b->quotes_needlessly;
}

void bcj_csv_details_print(const bcj_table *table, bcj_buffer *out) {
    const bcj_csv_layout *last = NULL;
    for (const bcj_table_file *file = table->all.files; file < table->all.files + table->all.n_files; file++) {
        const bcj_csv_layout *layout = bcj_csv_layout_of(file);
        if (!layout->n_fields || (last && are_alike(last, layout))) continue;
        add_layout(table, file, out);
        last = layout;
    }
    for (uint32_t i = 0; i < table->info.schema.n_fields; i++) {
        const bcj_csv_table_column *column = &bcj_csv_table_of(table)->columns[i];
        if (!column->is_inferred || (!column->cause && table->fields[i].type.kind != BCJ_STRING)) continue;
        bcj_buffer_printf(out, "Type of %s%c", table->fields[i].name, '\0');
        if (column->cause) bcj_buffer_printf(out, "%s%s%c", column->cause, place_of(table, column).text, '\0');
        else bcj_buffer_printf(out, "column \"%s\" is text because it has no values%c", table->fields[i].name, '\0');
    }
}
