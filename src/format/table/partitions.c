/* Folders called key=value, as columns. */
#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "column/text.h"
#include "format/names.h"
#include "format/table/catalog.h"
#include "format/table/source.h"

#define MAX_KEYS 256
#define DIGITS "0123456789"

static int hex_digit(char c) { return isdigit((unsigned char)c) ? c - '0' : (c | 0x20) - 'a' + 10; }

size_t bcj_percent_decode(char *text, size_t size) {
    size_t n = 0;
    for (size_t at = 0; at < size; at++) {
        bool is_escape = text[at] == '%' && size - at > 2 && isxdigit((unsigned char)text[at + 1]) &&
                         isxdigit((unsigned char)text[at + 2]);
        text[n++] = (char)(is_escape ? hex_digit(text[at + 1]) * 16 + hex_digit(text[at + 2]) : text[at]);
        at += is_escape ? 2 : 0;
    }
    return n;
}

static bcj_string unescape(const char *at, const char *end, bcj_arena *arena) {
    char *text = bcj_arena_copy(arena, at, (size_t)(end - at));
    size_t size = bcj_percent_decode(text, (size_t)(end - at));
    text[size] = '\0';
    return (bcj_string){text, size};
}

static bcj_status add_folder(bcj_table *table, bcj_names *names, uint64_t file, const char *start, const char *end,
                             bcj_error *err) {
    const char *equals = memchr(start, '=', (size_t)(end - start)), *path = table->all.files[file].input.path;
    if (!equals || equals == start) return BCJ_OK;
    bcj_arena *arena = &table->arena;
    bcj_string key = unescape(start, equals, arena), text = unescape(equals + 1, end, arena);
    if (bcj_utf8_valid_prefix(key.data, key.size) < key.size || bcj_utf8_valid_prefix(text.data, text.size) < text.size)
        return bcj_fail(err, "a key=value folder in \"%s\" is not UTF-8", path);
    if (!table->partitions) {
        table->partitions = BCJ_ARENA_NEW(arena, bcj_partition, MAX_KEYS);
        *names = bcj_names_make(MAX_KEYS, arena);
    }
    uint32_t index = bcj_names_claim(names, key.data, table->n_partitions);
    if (index == MAX_KEYS) return bcj_fail(err, "\"%s\" brings the table over %d key=value columns", path, MAX_KEYS);
    bcj_partition *partition = &table->partitions[index];
    if (index == table->n_partitions) {
        table->n_partitions++;
        partition->field.name = key.data;
        partition->values = BCJ_ARENA_NEW(arena, bcj_value, table->all.n_files);
        partition->has_folder = BCJ_ARENA_NEW(arena, bool, table->all.n_files);
        for (uint64_t i = 0; i < table->all.n_files; i++) partition->values[i].is_null = true;
    }
    bool is_null = !text.size || strcmp(text.data, "__HIVE_DEFAULT_PARTITION__") == 0;
    partition->values[file] = (bcj_value){.is_null = is_null, .string = text};
    partition->has_folder[file] = true;
    return BCJ_OK;
}

/* The casts also take a year alone, or a date with anything after it. */
static bool starts_with_date(bcj_string text) {
    return text.size >= 10 && strspn(text.data, DIGITS "-") == 10 && text.data[4] == '-' && text.data[7] == '-';
}

/* Whether the digits survive in a DOUBLE. A code such as 12e4 is no number, but Spark writes 1.2E7. */
static bool is_plain_real(bcj_string text) {
    size_t n_digits = 0, mantissa = strspn(text.data, DIGITS "+-.");
    for (size_t i = strspn(text.data, "+-.0"); i < mantissa; i++) n_digits += text.data[i] != '.';
    bool has_point = memchr(text.data, '.', mantissa);
    return n_digits <= (has_point ? DBL_DECIMAL_DIG : DBL_DIG) && (has_point || mantissa == text.size);
}

/* A declared type takes all that a cast does. */
static bool parse(bcj_type type, bool is_declared, bcj_string text, bcj_value *out) {
    int64_t integer = 0;
    int32_t days = 0;
    bool fits = true;
    *out = (bcj_value){.string = text};
    switch (type.kind) {
    case BCJ_TINYINT: fits = bcj_parse_integer(text, &integer) && integer == (int8_t)integer; break;
    case BCJ_SMALLINT: fits = bcj_parse_integer(text, &integer) && integer == (int16_t)integer; break;
    case BCJ_INT: fits = bcj_parse_integer(text, &integer) && integer == (int32_t)integer; break;
    case BCJ_BIGINT: fits = bcj_parse_integer(text, &integer); break;
    case BCJ_DECIMAL:
        return (is_declared || strspn(text.data, DIGITS "+-") == text.size) &&
               bcj_parse_decimal(text, type.precision, type.scale, &out->integer);
    case BCJ_FLOAT:
    case BCJ_DOUBLE:
        return bcj_parse_real(text, type.kind == BCJ_FLOAT, &out->real) &&
               (is_declared || (is_plain_real(text) && isfinite(out->real)));
    case BCJ_DATE:
        fits = (is_declared || (text.size == 10 && starts_with_date(text))) && bcj_parse_date(text, &days);
        integer = days;
        break;
    case BCJ_TIMESTAMP:
        fits = (is_declared || ((text.size == 10 || text.size >= 16) && starts_with_date(text))) &&
               bcj_parse_timestamp(text, type, &integer);
        break;
    case BCJ_BOOLEAN:
        integer = strcasecmp(text.data, "true") == 0;
        fits = integer || strcasecmp(text.data, "false") == 0;
        break;
    case BCJ_TIME: fits = bcj_parse_time(text, &integer); break;
    default: return type.kind == BCJ_STRING || type.kind == BCJ_BINARY;
    }
    out->integer = integer;
    return fits;
}

typedef struct {
    bcj_value value;
    const char *text;
} reading;

static int compare_readings(const void *a, const void *b, void *layout) {
    return bcj_value_compare(*(bcj_layout *)layout, ((const reading *)a)->value, ((const reading *)b)->value);
}

/* `readings` has room for every file. Fractions that differ only as text, such as the releases 3.1 and 3.10, are no
 * numbers. */
static bool try_type(const bcj_table *table, bcj_partition *partition, bcj_type type, bool is_declared,
                     reading *readings) {
    uint64_t n_files = table->all.n_files, n = 0, n_distinct = 0;
    partition->field.type = type;
    if (type.kind == BCJ_TIMESTAMP && !type.zoneless) type.zone = table->options.zone;
    for (const bcj_value *value = partition->values; value < partition->values + n_files; value++) {
        if (value->is_null) continue;
        readings[n].text = value->string.data;
        if (!parse(type, is_declared, value->string, &readings[n++].value)) return false;
    }
    if (!n && !is_declared && type.kind != BCJ_STRING) return false;
    bcj_layout layout = bcj_type_layout(type);
    qsort_r(readings, n, sizeof *readings, compare_readings, &layout);
    for (uint64_t i = 0; i < n; i++) {
        bool is_new = !i || compare_readings(&readings[i - 1], &readings[i], &layout) != 0;
        if (!is_new && !is_declared && type.kind == BCJ_DOUBLE && strcmp(readings[i - 1].text, readings[i].text) != 0)
            return false;
        n_distinct += is_new;
    }
    for (bcj_value *value = partition->values; value < partition->values + n_files; value++)
        if (!value->is_null) parse(type, is_declared, value->string, value);
    bcj_value unknown = {.is_null = true};
    partition->statistics =
        (bcj_column_statistics){n ? readings[0].value : unknown, n ? readings[n - 1].value : unknown,
                                n == n_files ? 0 : -1, .n_distinct = n_distinct};
    return true;
}

/* The first type that every value fits. Spark's own syntax has INT and lacks BOOLEAN, as Spark does. */
static void give_type(const bcj_table *table, bcj_partition *partition, reading *readings) {
    static const bcj_kind kinds[] = {BCJ_INT,  BCJ_BIGINT,    BCJ_DECIMAL, BCJ_DOUBLE,
                                     BCJ_DATE, BCJ_TIMESTAMP, BCJ_BOOLEAN, BCJ_STRING};
    for (const bcj_kind *kind = kinds;; kind++) {
        if (*kind == (table->spec.spark_defaults ? BCJ_BOOLEAN : BCJ_INT)) continue;
        bcj_type type = *kind == BCJ_DECIMAL ? bcj_type_decimal(BCJ_MAX_PRECISION, 0) : bcj_type_of(*kind);
        if (try_type(table, partition, type, false, readings)) return;
    }
}

/* Whole numbers that a few other values leave as text must not be ordered by their letters, unless all have one size.
 */
static void doubt_order(bcj_table *table, bcj_partition *partition) {
    uint64_t n_numbers = 0, n_others = 0, odd = 0;
    size_t shortest = SIZE_MAX, longest = 0;
    for (uint64_t i = 0; i < table->all.n_files; i++) {
        bcj_value value = partition->values[i];
        if (value.is_null) continue;
        if (!bcj_parse_integer(value.string, &(int64_t){0})) {
            if (!n_others++) odd = i;
            continue;
        }
        n_numbers++;
        shortest = BCJ_MIN(shortest, value.string.size);
        longest = BCJ_MAX(longest, value.string.size);
    }
    if (!n_others || n_numbers <= n_others || shortest == longest) return;
    bcj_field *field = &partition->field;
    field->type.doubted_uses = BCJ_USE_ORDER;
    field->type.doubt = bcj_arena_printf(&table->arena,
                                         "column \"%s\" is text because of the folder of \"%s\"\nUse try_cast(%s AS "
                                         "BIGINT), or name the column as a STRING in the option schema if it is text.",
                                         field->name, table->all.files[odd].input.path, field->name);
}

/* Takes the column out of the declared schema, which is then that of the files themselves. */
static bool take_declared(bcj_table *table, bcj_field *field) {
    bcj_schema *schema = &table->options.schema;
    bcj_field *fields = (bcj_field *)schema->fields;
    uint32_t at = 0;
    while (at < schema->n_fields && !bcj_name_equal(fields[at].name, field->name)) at++;
    if (at == schema->n_fields) return false;
    *field = fields[at];
    memmove(fields + at, fields + at + 1, (--schema->n_fields - at) * sizeof *fields);
    return true;
}

static bcj_status type_partition(bcj_table *table, bcj_partition *partition, reading *readings, bcj_error *err) {
    if (take_declared(table, &partition->field)) {
        if (try_type(table, partition, partition->field.type, true, readings)) return BCJ_OK;
        return bcj_fail(err, "table \"%s\": a folder's value of \"%s\" does not fit its declared type %s",
                        table->info.name, partition->field.name, bcj_type_name(partition->field.type).text);
    }
    give_type(table, partition, readings);
    if (partition->field.type.kind == BCJ_STRING && !table->spec.spark_defaults) doubt_order(table, partition);
    return BCJ_OK;
}

bcj_status bcj_table_find_partitions(bcj_table *table, bcj_error *err) {
    bcj_names names = {0};
    uint64_t n_files = table->all.n_files;
    for (uint64_t i = 0; i < n_files && !table->options.ignores_partitions; i++) {
        const char *at = table->all.files[i].input.path + table->all.files[i].root_size;
        for (const char *slash; (slash = strchr(at, '/')); at = slash + 1)
            BCJ_TRY(add_folder(table, &names, i, at, slash, err));
    }
    if (!table->n_partitions) return BCJ_OK;
    reading *readings = BCJ_NEW(table->arena.budget, reading, n_files);
    if (!readings) return bcj_fail_memory(err);
    bcj_status st = BCJ_OK;
    for (uint32_t i = 0; st == BCJ_OK && i < table->n_partitions; i++)
        st = type_partition(table, &table->partitions[i], readings, err);
    bcj_free(readings);
    return st;
}
