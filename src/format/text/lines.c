#include "format/text/lines.h"

#include "column/text.h"
#include "format/text/cells.h"

#define CELLS_PER_STEP 1024U
#define MIN_ROWS_PER_STEP 16U
#define MAX_DICTIONARY_BYTES BCJ_MIB /* beyond the cache, fetching a spelling costs more than making it */

typedef struct {
    bcj_vector vector; /* of the batch at hand */
    uint64_t dictionary_id, n_rows_seen;
    const bcj_string *entries; /* the dictionary, spelled; or NULL */
    bcj_arena arena;           /* holds them */
} column;

struct bcj_lines {
    bcj_schema schema;
    bcj_spelling spelling;
    uint32_t n_step_rows;
    size_t dictionary_bytes; /* for each column */
    column *columns;
    bcj_string *cells; /* of one step, row by row */
    bcj_string *keys;  /* what precedes each value in JSON */
    bcj_string separator, line_end;
    size_t frame_bytes; /* of a line, beside its cells */
    bcj_arena arena, step_arena;
    bcj_buffer spare;
};

static bcj_string name_of(const bcj_field *field) { return (bcj_string){field->name, strlen(field->name)}; }

static bool spell_keys(bcj_lines *lines) {
    bcj_buffer *text = &lines->spare;
    if (!(lines->keys = BCJ_ARENA_NEW(&lines->arena, bcj_string, lines->schema.n_fields))) return false;
    for (uint32_t i = 0; i < lines->schema.n_fields; i++) {
        text->size = 0;
        bcj_value_print_json(bcj_type_of(BCJ_STRING), (bcj_value){.string = name_of(&lines->schema.fields[i])}, text);
        bcj_buffer_add_byte(text, ':');
        if (text->failed) return false;
        lines->keys[i] = (bcj_string){bcj_arena_copy(&lines->arena, text->data, text->size), text->size};
        lines->frame_bytes += text->size;
        if (!lines->keys[i].data) return false;
    }
    return true;
}

static bool take_style(bcj_lines *lines, const bcj_write_options *options) {
    const char *separator = options->text.separator, *line_end = options->text.line_end;
    lines->separator = (bcj_string){bcj_arena_copy(&lines->arena, separator, strlen(separator)), strlen(separator)};
    lines->line_end = (bcj_string){bcj_arena_copy(&lines->arena, line_end, strlen(line_end)), strlen(line_end)};
    lines->frame_bytes = lines->schema.n_fields * lines->separator.size + lines->line_end.size + sizeof "{}";
    return lines->separator.data && lines->line_end.data &&
           bcj_spelling_init(&lines->spelling, options, lines->schema.n_fields, &lines->arena) &&
           (!lines->spelling.is_json || spell_keys(lines));
}

bcj_lines *bcj_lines_new(bcj_schema schema, const bcj_write_options *options, size_t max_bytes, bcj_budget *budget) {
    bcj_lines *lines = BCJ_NEW(budget, bcj_lines, 1);
    if (!lines) return NULL;
    uint32_t n_columns = BCJ_MAX(schema.n_fields, 1);
    *lines = (bcj_lines){.schema = schema,
                         .n_step_rows = BCJ_MAX(CELLS_PER_STEP / n_columns, MIN_ROWS_PER_STEP),
                         .dictionary_bytes = BCJ_MIN(max_bytes / n_columns, MAX_DICTIONARY_BYTES),
                         .arena.budget = budget,
                         .step_arena.budget = budget,
                         .spare.budget = budget};
    lines->columns = BCJ_ARENA_NEW(&lines->arena, column, n_columns);
    for (uint32_t i = 0; lines->columns && i < n_columns; i++) lines->columns[i].arena.budget = budget;
    lines->cells = bcj_arena_vector(&lines->arena, (size_t)lines->n_step_rows * n_columns, sizeof(bcj_string));
    if (lines->columns && lines->cells && take_style(lines, options)) return lines;
    bcj_lines_free(lines);
    return NULL;
}

void bcj_lines_free(bcj_lines *lines) {
    if (!lines) return;
    for (uint32_t i = 0; lines->columns && i < lines->schema.n_fields; i++) bcj_arena_free(&lines->columns[i].arena);
    bcj_arena_free(&lines->arena);
    bcj_arena_free(&lines->step_arena);
    bcj_buffer_free(&lines->spare);
    bcj_free(lines);
}

static size_t total_size(const bcj_string *strings, size_t n) {
    size_t size = 0;
    for (size_t i = 0; i < n; i++) size += strings[i].size;
    return size;
}

static bcj_speller speller_of(bcj_lines *lines, uint32_t index, size_t n_following) {
    const bool *holds_json = lines->spelling.style.holds_json;
    return (bcj_speller){&lines->spelling, holds_json && holds_json[index], &lines->step_arena, &lines->spare,
                         n_following};
}

static bool spell_dictionary(bcj_lines *lines, uint32_t index) {
    column *col = &lines->columns[index];
    bcj_type type = lines->schema.fields[index].type;
    const bcj_dictionary *dictionary = col->vector.dictionary;
    size_t n = dictionary->n_entries, size = n * (sizeof(bcj_string) + BCJ_TEXT_MAX);
    if (size <= lines->dictionary_bytes && col->vector.layout == BCJ_LAYOUT_BYTES)
        size += total_size(dictionary->entries, n);
    /* An entry that no row has must not count as a value that lacks its quotes. */
    if (size > lines->dictionary_bytes || !lines->spelling.style.quote) return true;
    bcj_arena_reset(&col->arena);
    bcj_string *entries = bcj_arena_vector(&col->arena, n, sizeof *entries);
    bcj_speller speller = speller_of(lines, index, 0);
    if (!entries || !bcj_cells_spell(&speller, type, dictionary->entries, NULL, n, entries, 1)) return false;
    char *text = bcj_arena_vector(&col->arena, total_size(entries, n), 1); /* the dictionary's own may not last */
    if (!text) return false;
    for (size_t i = 0; i < n; i++) {
        bcj_string_copy(text, entries[i]);
        entries[i].data = text;
        text += entries[i].size;
    }
    col->entries = entries;
    return true;
}

/* A dictionary is spelled once as many rows as it has entries have used it, so the work at most doubles. */
static bool prepare_column(bcj_lines *lines, uint32_t index, const bcj_batch *batch, bcj_arena *scratch) {
    column *col = &lines->columns[index];
    col->vector = batch->columns[index];
    const bcj_dictionary *dictionary = col->vector.dictionary;
    if (!dictionary) return true;
    if (dictionary->id != col->dictionary_id)
        *col = (column){.vector = col->vector, .dictionary_id = dictionary->id, .arena = col->arena};
    bool was_due = col->n_rows_seen >= dictionary->n_entries;
    col->n_rows_seen += batch->n_rows;
    bcj_arena_reset(&lines->step_arena);
    if (!was_due && col->n_rows_seen >= dictionary->n_entries && !spell_dictionary(lines, index)) return false;
    return col->entries || bcj_vector_flatten(&col->vector, batch->n_rows, scratch, &col->vector);
}

static bool spell_column(bcj_lines *lines, uint32_t index, size_t first, size_t n, size_t n_following) {
    const column *col = &lines->columns[index];
    const uint8_t *nulls = col->vector.nulls ? col->vector.nulls + first : NULL;
    bcj_string *cells = lines->cells + index;
    size_t stride = lines->schema.n_fields;
    if (!col->vector.dictionary) {
        const uint8_t *values = (const uint8_t *)col->vector.values + first * bcj_layout_width(col->vector.layout);
        bcj_speller speller = speller_of(lines, index, n_following);
        return bcj_cells_spell(&speller, lines->schema.fields[index].type, values, nulls, n, cells, stride);
    }
    const bcj_string *entries = col->entries;
    const uint32_t *codes = col->vector.codes + first;
    for (size_t i = 0; i < n; i++) cells[i * stride] = entries[codes[i]];
    bcj_cells_set_nulls(&lines->spelling, nulls, n, cells, stride);
    return true;
}

BCJ_INLINE uint8_t *put_string(uint8_t *out, bcj_string text) {
    bcj_string_copy(out, text);
    return out + text.size;
}

/* With a separator and a line end of one byte each, and no key left out. */
BCJ_INLINE uint8_t *join_usual(const bcj_lines *lines, bool is_json, size_t n_rows, uint8_t *out) {
    const bcj_string *cells = lines->cells, *keys = lines->keys;
    uint8_t separator = (uint8_t)*lines->separator.data, line_end = (uint8_t)*lines->line_end.data;
    for (size_t row = 0, n_columns = lines->schema.n_fields; row < n_rows; row++) {
        if (is_json) *out++ = '{';
        for (size_t i = 0; i < n_columns; i++) {
            out = put_string(is_json ? put_string(out, keys[i]) : out, *cells++);
            *out++ = separator;
        }
        out -= n_columns != 0;
        if (is_json) *out++ = '}';
        *out++ = line_end;
    }
    return out;
}

BCJ_INLINE uint8_t *join_any(const bcj_lines *lines, bool is_json, size_t n_rows, uint8_t *out) {
    const bcj_string *cells = lines->cells, *keys = lines->keys;
    bcj_string separator = lines->separator, line_end = lines->line_end;
    for (size_t row = 0, n_columns = lines->schema.n_fields; row < n_rows; row++) {
        if (is_json) *out++ = '{';
        const uint8_t *start = out;
        for (size_t i = 0; i < n_columns; i++, cells++)
            if (!is_json || cells->size)
                out = put_string(put_string(is_json ? put_string(out, keys[i]) : out, *cells), separator);
        if (out != start) out -= separator.size;
        if (is_json) *out++ = '}';
        out = put_string(out, line_end);
    }
    return out;
}

BCJ_CLONES static bool join_cells(const bcj_lines *lines, size_t n_rows, bcj_buffer *out) {
    size_t size = n_rows * lines->frame_bytes + total_size(lines->cells, n_rows * lines->schema.n_fields);
    uint8_t *at = bcj_buffer_reserve(out, size);
    if (!at) return false;
    bool is_usual = lines->separator.size == 1 && lines->line_end.size == 1 && !lines->spelling.style.omits_nulls;
    if (!is_usual) at = join_any(lines, lines->spelling.is_json, n_rows, at);
    else at = lines->spelling.is_json ? join_usual(lines, true, n_rows, at) : join_usual(lines, false, n_rows, at);
    out->size = (size_t)(at - out->data);
    return true;
}

static bool may_have_blank_rows(const bcj_lines *lines) {
    const bcj_spelling *spelling = &lines->spelling;
    if (spelling->is_json || spelling->is_sparks || spelling->null.size || !spelling->style.quote) return false;
    for (uint32_t i = 0; i < lines->schema.n_fields; i++)
        if (!lines->columns[i].vector.nulls) return false;
    return lines->schema.n_fields;
}

/* Readers skip a row of bare separators, as a spreadsheet leaves them. So a row of NULLs gets two quotes, in a column
 * where they cannot be the empty string; or, if all are text, two quotes and a blank. */
static bool mark_blank_rows(bcj_lines *lines, size_t n_rows) {
    uint32_t n_columns = lines->schema.n_fields, marked = 0;
    while (marked < n_columns && bcj_type_layout(lines->schema.fields[marked].type) == BCJ_LAYOUT_BYTES) marked++;
    char quote = lines->spelling.style.quote;
    bool has_blank = marked == n_columns && *lines->separator.data != ' ';
    bcj_string mark = {bcj_arena_copy(&lines->step_arena, (char[]){quote, quote, ' '}, 3), 2U + has_blank};
    for (bcj_string *row = lines->cells; n_rows--; row += n_columns)
        if (!total_size(row, n_columns)) row[marked < n_columns ? marked : 0] = mark;
    return mark.data;
}

static bool add_rows(bcj_lines *lines, const bcj_batch *batch, bcj_arena *scratch, bcj_buffer *out) {
    for (uint32_t i = 0; i < lines->schema.n_fields; i++)
        if (!prepare_column(lines, i, batch, scratch)) return false;
    bool marks_rows = may_have_blank_rows(lines);
    for (uint32_t first = 0; first < batch->n_rows; first += lines->n_step_rows) {
        uint32_t n = BCJ_MIN(batch->n_rows - first, lines->n_step_rows);
        bcj_arena_reset(&lines->step_arena);
        for (uint32_t i = 0; i < lines->schema.n_fields; i++)
            if (!spell_column(lines, i, first, n, batch->n_rows - first - n)) return false;
        if ((marks_rows && !mark_blank_rows(lines, n)) || !join_cells(lines, n, out)) return false;
    }
    return true;
}

static bcj_status conclude(const bcj_lines *lines, bool had_memory, bcj_error *err) {
    if (!had_memory) return bcj_fail_memory(err);
    if (!lines->spelling.lacks_quote) return BCJ_OK;
    bcj_status st = bcj_fail(err, "cannot write CSV without quotes: a value holds the separator or a line break");
    bcj_error_hint(err, "Leave the option quote unset, or choose another separator.");
    return st;
}

bcj_status bcj_lines_add(bcj_lines *lines, const bcj_batch *batch, bcj_arena *scratch, bcj_buffer *out,
                         bcj_error *err) {
    return conclude(lines, add_rows(lines, batch, scratch, out), err);
}

bcj_status bcj_lines_add_header(bcj_lines *lines, bcj_buffer *out, bcj_error *err) {
    if (!lines->spelling.style.has_header) return BCJ_OK;
    bool has_memory = true;
    for (uint32_t i = 0; has_memory && i < lines->schema.n_fields; i++) {
        bcj_speller speller = speller_of(lines, i, 0);
        has_memory = bcj_cells_spell_heading(&speller, lines->schema.fields[i].name, &lines->cells[i]);
    }
    return conclude(lines, has_memory && join_cells(lines, 1, out), err);
}
