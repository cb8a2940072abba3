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
    bool is_json;
    uint32_t n_step_rows;
    size_t dictionary_bytes; /* for each column */
    column *columns;
    bcj_string *cells; /* of one step, row by row */
    bcj_string *keys;  /* what precedes each value in JSON */
    size_t keys_bytes;
    bcj_arena arena, step_arena;
    bcj_buffer spare;
};

static bcj_string name_of(const bcj_field *field) { return (bcj_string){field->name, strlen(field->name)}; }

void bcj_csv_add_header(bcj_schema schema, bcj_buffer *out) {
    for (uint32_t i = 0; i < schema.n_fields; i++) {
        if (i) bcj_buffer_add_byte(out, ',');
        /* Readers tell the separator from the header, so a name may not show another one. */
        bool misleads = strpbrk(schema.fields[i].name, ";|\t") && !strchr(schema.fields[i].name, '"');
        if (misleads) bcj_buffer_printf(out, "\"%s\"", schema.fields[i].name);
        else bcj_csv_add_field(name_of(&schema.fields[i]), out);
    }
    bcj_buffer_add_byte(out, '\n');
}

static bool spell_keys(bcj_lines *lines) {
    bcj_buffer *text = &lines->spare;
    if (!(lines->keys = BCJ_ARENA_NEW(&lines->arena, bcj_string, lines->schema.n_fields))) return false;
    for (uint32_t i = 0; i < lines->schema.n_fields; i++) {
        text->size = 0;
        bcj_value_print_json(bcj_type_of(BCJ_STRING), (bcj_value){.string = name_of(&lines->schema.fields[i])}, text);
        bcj_buffer_add_byte(text, ':');
        if (text->failed) return false;
        lines->keys[i] = (bcj_string){bcj_arena_copy(&lines->arena, text->data, text->size), text->size};
        lines->keys_bytes += text->size;
        if (!lines->keys[i].data) return false;
    }
    return true;
}

bcj_lines *bcj_lines_new(bcj_schema schema, bool is_json, size_t max_bytes, bcj_budget *budget) {
    bcj_lines *lines = BCJ_NEW(budget, bcj_lines, 1);
    if (!lines) return NULL;
    uint32_t n_columns = BCJ_MAX(schema.n_fields, 1);
    *lines = (bcj_lines){.schema = schema,
                         .is_json = is_json,
                         .n_step_rows = BCJ_MAX(CELLS_PER_STEP / n_columns, MIN_ROWS_PER_STEP),
                         .dictionary_bytes = BCJ_MIN(max_bytes / n_columns, MAX_DICTIONARY_BYTES),
                         .arena.budget = budget,
                         .step_arena.budget = budget,
                         .spare.budget = budget};
    lines->columns = BCJ_ARENA_NEW(&lines->arena, column, n_columns);
    for (uint32_t i = 0; lines->columns && i < n_columns; i++) lines->columns[i].arena.budget = budget;
    lines->cells = bcj_arena_vector(&lines->arena, (size_t)lines->n_step_rows * n_columns, sizeof(bcj_string));
    if (lines->columns && lines->cells && (!is_json || spell_keys(lines))) return lines;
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

static bool spell_dictionary(bcj_lines *lines, bcj_type type, column *col) {
    const bcj_dictionary *dictionary = col->vector.dictionary;
    size_t n = dictionary->n_entries, size = n * (sizeof(bcj_string) + BCJ_TEXT_MAX);
    if (size <= lines->dictionary_bytes && col->vector.layout == BCJ_LAYOUT_BYTES)
        size += total_size(dictionary->entries, n);
    if (size > lines->dictionary_bytes) return true;
    bcj_arena_reset(&col->arena);
    bcj_string *entries = bcj_arena_vector(&col->arena, n, sizeof *entries);
    bcj_speller speller = {lines->is_json, lines->schema.n_fields == 1, &lines->step_arena, &lines->spare, 0};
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
    if (!was_due && col->n_rows_seen >= dictionary->n_entries &&
        !spell_dictionary(lines, lines->schema.fields[index].type, col))
        return false;
    return col->entries || bcj_vector_flatten(&col->vector, batch->n_rows, scratch, &col->vector);
}

static bool spell_column(bcj_lines *lines, uint32_t index, size_t first, size_t n, size_t n_following) {
    const column *col = &lines->columns[index];
    const uint8_t *nulls = col->vector.nulls ? col->vector.nulls + first : NULL;
    bcj_string *cells = lines->cells + index;
    size_t stride = lines->schema.n_fields;
    if (!col->vector.dictionary) {
        const uint8_t *values = (const uint8_t *)col->vector.values + first * bcj_layout_width(col->vector.layout);
        bcj_speller speller = {lines->is_json, lines->schema.n_fields == 1, &lines->step_arena, &lines->spare,
                               n_following};
        return bcj_cells_spell(&speller, lines->schema.fields[index].type, values, nulls, n, cells, stride);
    }
    const bcj_string *entries = col->entries;
    const uint32_t *codes = col->vector.codes + first;
    for (size_t i = 0; i < n; i++) cells[i * stride] = entries[codes[i]];
    bcj_cells_set_nulls(lines->is_json, nulls, n, cells, stride);
    return true;
}

BCJ_INLINE uint8_t *put_string(uint8_t *out, bcj_string text) {
    bcj_string_copy(out, text);
    return out + text.size;
}

BCJ_INLINE uint8_t *join_body(const bcj_string *cells, const bcj_string *keys, bool is_json, size_t n_rows,
                              size_t n_columns, uint8_t *out) {
    for (size_t row = 0; row < n_rows; row++) {
        if (is_json) *out++ = '{';
        for (size_t i = 0; i < n_columns; i++) {
            out = put_string(is_json ? put_string(out, keys[i]) : out, *cells++);
            *out++ = ',';
        }
        out -= n_columns != 0;
        if (is_json) *out++ = '}';
        *out++ = '\n';
    }
    return out;
}

BCJ_CLONES static bool join_cells(const bcj_lines *lines, size_t n_rows, bcj_buffer *out) {
    size_t n_columns = lines->schema.n_fields, size = n_rows * (lines->keys_bytes + n_columns + sizeof "{}");
    for (size_t i = 0; i < n_rows * n_columns; i++) size += lines->cells[i].size;
    uint8_t *at = bcj_buffer_reserve(out, size);
    if (!at) return false;
    at = lines->is_json ? join_body(lines->cells, lines->keys, true, n_rows, n_columns, at)
                        : join_body(lines->cells, NULL, false, n_rows, n_columns, at);
    out->size = (size_t)(at - out->data);
    return true;
}

bool bcj_lines_add(bcj_lines *lines, const bcj_batch *batch, bcj_arena *scratch, bcj_buffer *out) {
    for (uint32_t i = 0; i < lines->schema.n_fields; i++)
        if (!prepare_column(lines, i, batch, scratch)) return false;
    for (uint32_t first = 0; first < batch->n_rows; first += lines->n_step_rows) {
        uint32_t n = BCJ_MIN(batch->n_rows - first, lines->n_step_rows);
        bcj_arena_reset(&lines->step_arena);
        for (uint32_t i = 0; i < lines->schema.n_fields; i++)
            if (!spell_column(lines, i, first, n, batch->n_rows - first - n)) return false;
        if (!join_cells(lines, n, out)) return false;
    }
    return true;
}
