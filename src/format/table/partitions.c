/* Folders called key=value, as columns. */
#include "column/text.h"
#include "format/names.h"
#include "format/table/catalog.h"

#define MAX_KEYS 256

static int hex_digit(char c) {
    if (c >= '0' && c <= '9') return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* Undoes %XX. */
static bcj_string unescape(const char *at, const char *end, bcj_arena *arena) {
    char *text = bcj_arena_copy(arena, at, (size_t)(end - at));
    size_t size = 0;
    for (; at < end; at++) {
        bool is_escape = *at == '%' && end - at > 2 && hex_digit(at[1]) >= 0 && hex_digit(at[2]) >= 0;
        text[size++] = (char)(is_escape ? hex_digit(at[1]) * 16 + hex_digit(at[2]) : *at);
        at += is_escape ? 2 : 0;
    }
    text[size] = '\0';
    return (bcj_string){text, size};
}

typedef struct {
    bcj_table *table;
    bcj_names names;
    bcj_table_column *columns;
    uint32_t n_columns;
} finder;

static bcj_status add_folder(finder *f, uint64_t file, const char *start, const char *end, bcj_error *err) {
    const char *equals = memchr(start, '=', (size_t)(end - start)), *path = f->table->all.files[file].input.path;
    if (!equals || equals == start) return BCJ_OK;
    bcj_arena *arena = &f->table->arena;
    bcj_string key = unescape(start, equals, arena), text = unescape(equals + 1, end, arena);
    if (bcj_utf8_valid_prefix(key.data, key.size) < key.size || bcj_utf8_valid_prefix(text.data, text.size) < text.size)
        return bcj_fail(err, "a key=value folder in \"%s\" is not UTF-8", path);
    if (!f->columns) {
        f->columns = BCJ_ARENA_NEW(arena, bcj_table_column, MAX_KEYS);
        f->names = bcj_names_make(MAX_KEYS, arena);
    }
    uint32_t index = bcj_names_claim(&f->names, key.data, f->n_columns);
    if (index == MAX_KEYS) return bcj_fail(err, "\"%s\" brings the table over %d key=value columns", path, MAX_KEYS);
    bcj_table_column *column = &f->columns[index];
    if (index == f->n_columns) {
        f->n_columns++;
        column->reading.name = key.data;
        column->partition_values = BCJ_ARENA_NEW(arena, bcj_value, f->table->all.n_files);
        for (uint64_t i = 0; i < f->table->all.n_files; i++) column->partition_values[i].is_null = true;
    }
    bool is_null = !text.size || strcmp(text.data, "__HIVE_DEFAULT_PARTITION__") == 0;
    column->partition_values[file] = (bcj_value){.is_null = is_null, .string = text};
    return BCJ_OK;
}

/* By the rules for CSV columns, except that dates which read both ways stay text. */
static void give_type(bcj_table_column *column, uint64_t n_files) {
    static const bcj_read_options no_options;
    bcj_value *values = column->partition_values, typed;
    bcj_traits traits = BCJ_ALL_TRAITS;
    for (uint64_t i = 0; i < n_files; i++)
        if (!values[i].is_null) traits &= bcj_spelling_traits(&no_options, values[i].string);
    bcj_traits form = bcj_spelling_form(traits & ~BCJ_READS_COMMA, false);
    for (uint64_t i = 0; form && i < n_files; i++)
        if (!values[i].is_null && bcj_spelling_read(&no_options, form, values[i].string, &typed) != BCJ_SPELLING_READ)
            form = 0;
    for (uint64_t i = 0; form && i < n_files; i++)
        if (!values[i].is_null) bcj_spelling_read(&no_options, form, values[i].string, &values[i]);
    column->reading.type = bcj_spelling_type(form);
}

bcj_status bcj_table_find_partitions(bcj_table *table, bcj_table_column **columns, uint32_t *n, bcj_error *err) {
    finder f = {.table = table};
    for (uint64_t i = 0; i < table->all.n_files && !table->options.ignores_partitions; i++) {
        const char *at = table->all.files[i].input.path + table->all.files[i].root_size;
        for (const char *slash; (slash = strchr(at, '/')); at = slash + 1) BCJ_TRY(add_folder(&f, i, at, slash, err));
    }
    for (uint32_t i = 0; i < f.n_columns; i++) give_type(&f.columns[i], table->all.n_files);
    *columns = f.columns;
    *n = f.n_columns;
    return BCJ_OK;
}
