#include "format/read_options.h"

#include <strings.h>

#include "base/suggest.h"
#include "column/ddl.h"
#include "column/json.h"
#include "column/text.h"
#include "column/zone.h"

#define MAX_FOOTER_LINES 1000
#define MAX_HEADER_ROWS 16
#define MAX_NULL_TEXTS 64

typedef struct {
    const char *value; /* in the arena */
    void *target;
    unsigned flag;
    bcj_read_options *options;
    bcj_arena *arena;
} setting;

static bcj_string string_of(const char *text) { return (bcj_string){text, strlen(text)}; }

/* Whether `word` is one of those that `list` parts with '|'. */
static bool is_among(const char *word, const char *list) {
    for (size_t size = strlen(word); *list; list += *list == '|') {
        size_t listed = strcspn(list, "|");
        if (listed == size && strncasecmp(word, list, size) == 0) return true;
        list += listed;
    }
    return false;
}

static bcj_status set_text(setting given, bcj_error *err) {
    (void)err;
    *(const char **)given.target = given.value;
    return BCJ_OK;
}

static bcj_status set_flag(setting given, bcj_error *err) {
    *(bool *)given.target = is_among(given.value, "true");
    return is_among(given.value, "true|false") ? BCJ_OK : bcj_fail(err, "it must be true or false");
}

static bcj_status set_header(setting given, bcj_error *err) {
    given.options->is_header_stated = true;
    return set_flag(given, err);
}

static bcj_status set_character(setting given, bcj_error *err) {
    const char *value = strcmp(given.value, "\\u0000") == 0 ? "" : given.value;
    if (strlen(value) > 1 || strpbrk(value, "\r\n") || (uint8_t)*value > 127)
        return bcj_fail(err, "it must be one ASCII character, or empty for none");
    *(int *)given.target = *value ? *value : BCJ_NO_CHARACTER;
    return BCJ_OK;
}

static bcj_status set_separator(setting given, bcj_error *err) {
    if (is_among(given.value, "\\t|tab")) given.value = "\t";
    if (strcmp(given.value, "\\u0001") == 0) given.value = "\1"; /* Hive's */
    if (!*given.value || strlen(given.value) > BCJ_MAX_SEPARATOR || strpbrk(given.value, "\r\n"))
        return bcj_fail(err, "it must have 1 to %d bytes and no line end", BCJ_MAX_SEPARATOR);
    return set_text(given, err);
}

static bcj_status set_encoding(setting given, bcj_error *err) {
    if (is_among(given.value, "UTF-8|UTF8|UTF-8-SIG")) given.value = NULL;
    return set_text(given, err);
}

static bcj_status set_escape(setting given, bcj_error *err) {
    given.options->is_escape_stated = true;
    return set_character(given, err);
}

static bcj_status set_count(setting given, bcj_error *err) {
    int64_t n;
    if (!bcj_parse_integer(string_of(given.value), &n) || n < 0) return bcj_fail(err, "it must be a number of lines");
    *(uint64_t *)given.target = (uint64_t)n;
    return BCJ_OK;
}

static bcj_status set_skipped_lines(setting given, bcj_error *err) {
    given.options->finds_titles = false;
    return set_count(given, err);
}

static bcj_status set_footer_lines(setting given, bcj_error *err) {
    given.options->is_footer_stated = true;
    BCJ_TRY(set_count(given, err));
    return given.options->n_footer_lines <= MAX_FOOTER_LINES ? BCJ_OK
                                                             : bcj_fail(err, "the limit is %d", MAX_FOOTER_LINES);
}

static bcj_status set_header_rows(setting given, bcj_error *err) {
    BCJ_TRY(set_count(given, err));
    uint64_t n = given.options->n_header_rows;
    return n >= 1 && n <= MAX_HEADER_ROWS ? BCJ_OK : bcj_fail(err, "it must be from 1 to %d", MAX_HEADER_ROWS);
}

static bcj_status set_repeated_header(setting given, bcj_error *err) {
    given.options->repeated_header = is_among(given.value, "skip") ? BCJ_HEADERS_SKIPPED : BCJ_HEADERS_KEPT;
    return is_among(given.value, "skip|keep") ? BCJ_OK : bcj_fail(err, "it must be skip or keep");
}

static bcj_status set_decimal_mark(setting given, bcj_error *err) {
    given.options->decimal_mark = *given.value;
    return is_among(given.value, ".|,") ? BCJ_OK : bcj_fail(err, "it must be a point or a comma");
}

static bcj_status set_thousands_mark(setting given, bcj_error *err) {
    if (strpbrk(given.value, "0123456789+-")) return bcj_fail(err, "it must be a mark, or empty for none");
    return set_text(given, err);
}

static void add_null_text(setting given, const char *text, size_t size) {
    bcj_read_options *options = given.options;
    bcj_string *texts = BCJ_ARENA_NEW(given.arena, bcj_string, options->n_null_texts + 1);
    for (uint32_t i = 0; i < options->n_null_texts; i++) texts[i] = options->null_texts[i];
    texts[options->n_null_texts++] = (bcj_string){bcj_arena_copy(given.arena, text, size), size};
    options->null_texts = texts;
}

static bcj_status set_null_text(setting given, bcj_error *err) {
    (void)err;
    add_null_text(given, given.value, strlen(given.value));
    return BCJ_OK;
}

static bcj_status set_null_texts(setting given, bcj_error *err) {
    for (const char *at = given.value; given.options->n_null_texts < MAX_NULL_TEXTS; at++) {
        size_t size = strcspn(at, "|");
        add_null_text(given, at, size);
        if (!*(at += size)) return BCJ_OK;
    }
    return bcj_fail(err, "the limit is %d spellings", MAX_NULL_TEXTS);
}

static bcj_status set_json_flag(setting given, bcj_error *err) {
    bool is_on;
    given.target = &is_on;
    BCJ_TRY(set_flag(given, err));
    given.options->json_allows = (given.options->json_allows & ~given.flag) | (is_on ? given.flag : 0);
    return BCJ_OK;
}

static bcj_status set_line_separator(setting given, bcj_error *err) {
    if (is_among(given.value, "\\n|\\r\\n|\\r"))
        given.value = given.value[1] == 'n' ? "\n" : given.value[2] ? "\r\n" : "\r";
    if (given.options->format != BCJ_FORMAT_TEXT && !is_among(given.value, "\n|\r\n|\r"))
        return bcj_fail(err, "only the format text takes other line ends than \\n, \\r\\n and \\r");
    return *given.value ? set_text(given, err) : bcj_fail(err, "it must not be empty");
}

static bcj_status set_mode(setting given, bcj_error *err) {
    if (is_among(given.value, "FAILFAST")) given.options->mode = BCJ_MODE_FAILFAST;
    else if (is_among(given.value, "DROPMALFORMED")) given.options->mode = BCJ_MODE_DROPMALFORMED;
    else if (is_among(given.value, "PERMISSIVE")) given.options->mode = BCJ_MODE_PERMISSIVE;
    else return bcj_fail(err, "it must be FAILFAST, DROPMALFORMED or PERMISSIVE");
    return BCJ_OK;
}

static bcj_status set_format(setting given, bcj_error *err) {
    return bcj_format_parse(given.value, given.target) ? BCJ_OK
                                                       : bcj_fail(err, "it must be csv, json, parquet or text");
}

static bcj_status set_pattern(setting given, bcj_error *err) {
    return bcj_pattern_compile(string_of(given.value), given.arena, given.target, err);
}

static bcj_status set_zone(setting given, bcj_error *err) {
    return bcj_zone_find(string_of(given.value), given.target, err);
}

static bcj_status set_columns(setting given, bcj_error *err) {
    bcj_type columns;
    BCJ_TRY(bcj_ddl_parse_schema(given.arena, given.value, &columns, err));
    if (columns.kind != BCJ_STRUCT || !columns.n_fields)
        return bcj_fail(err, "it needs names and types, as in 'id INT, price DECIMAL(12,2)'");
    if (columns.n_fields > BCJ_MAX_COLUMNS) return bcj_fail(err, "it has more than %d columns", BCJ_MAX_COLUMNS);
    *(bcj_schema *)given.target = (bcj_schema){columns.n_fields, columns.fields};
    return BCJ_OK;
}

#define AT(member) .target = offsetof(bcj_read_options, member)

enum { CSV = 1 << BCJ_FORMAT_CSV, JSON = 1 << BCJ_FORMAT_JSONL, TEXT = 1 << BCJ_FORMAT_TEXT, ANY = 0xff };

static const struct {
    const char *key;
    unsigned formats;
    bcj_status (*set)(setting given, bcj_error *err);
    size_t target;
    unsigned flag;
} settable[] = {
    {"format", ANY, set_format, AT(format)},
    {"pathGlobFilter", ANY, set_text, AT(name_filter)},
    {"basePath", ANY, set_text, AT(base_path)},
    {"recursiveFileLookup", ANY, set_flag, AT(ignores_partitions)},
    {"schema", ANY, set_columns, AT(schema)},
    {"encoding", CSV | JSON | TEXT, set_encoding, AT(encoding)},
    {"charset", CSV | JSON | TEXT, set_encoding, AT(encoding)},
    {"lineSep", CSV | JSON | TEXT, set_line_separator, AT(line_separator)},
    {"mode", CSV | JSON, set_mode, AT(mode)},
    {"columnTypes", CSV | JSON, set_columns, AT(column_types)},
    {"columnNameOfCorruptRecord", CSV | JSON, set_text, AT(corrupt_column)},
    {"dateFormat", CSV | JSON, set_pattern, AT(date_pattern)},
    {"timestampFormat", CSV | JSON, set_pattern, AT(timestamp_pattern)},
    {"timestampNTZFormat", CSV | JSON, set_pattern, AT(timestamp_pattern)},
    {"timeZone", ANY, set_zone, AT(zone)},
    {"multiLine", CSV | JSON, set_flag, AT(spans_lines)},
    {"sep", CSV, set_separator, AT(separator)},
    {"delimiter", CSV, set_separator, AT(separator)},
    {"quote", CSV, set_character, AT(quote)},
    {"escape", CSV, set_escape, AT(escape)},
    {"comment", CSV, set_character, AT(comment)},
    {"header", CSV, set_header, AT(has_header)},
    {"headerRows", CSV, set_header_rows, AT(n_header_rows)},
    {"repeatedHeader", CSV, set_repeated_header, AT(repeated_header)},
    {"skipRows", CSV, set_skipped_lines, AT(n_skipped_lines)},
    {"skipFooter", CSV, set_footer_lines, AT(n_footer_lines)},
    {"skipMatching", CSV, set_text, AT(skipped_pattern)},
    {"keepBlankRows", CSV, set_flag, AT(keeps_blank_rows)},
    {"ignoreLeadingWhiteSpace", CSV, set_flag, AT(trims_start)},
    {"ignoreTrailingWhiteSpace", CSV, set_flag, AT(trims_end)},
    {"inferSchema", CSV, set_flag, AT(infers_types)},
    {"preferDate", CSV, set_flag, AT(prefers_dates)},
    {"decimalMark", CSV, set_decimal_mark, AT(decimal_mark)},
    {"thousandsMark", CSV, set_thousands_mark, AT(thousands_mark)},
    {"nullValue", CSV, set_null_text, AT(null_texts)},
    {"nullValues", CSV, set_null_texts, AT(null_texts)},
    {"emptyValue", CSV, set_text, AT(empty_text)},
    {"nanValue", CSV, set_text, AT(nan_text)},
    {"positiveInf", CSV, set_text, AT(infinity_text)},
    {"negativeInf", CSV, set_text, AT(minus_infinity_text)},
    {"primitivesAsString", JSON, set_flag, AT(takes_primitives_as_strings)},
    {"prefersDecimal", JSON, set_flag, AT(prefers_decimals)},
    {"dropFieldIfAllNull", JSON, set_flag, AT(drops_null_fields)},
    {"allowComments", JSON, set_json_flag, .flag = BCJ_JSON_COMMENTS},
    {"allowSingleQuotes", JSON, set_json_flag, .flag = BCJ_JSON_SINGLE_QUOTES},
    {"allowNonNumericNumbers", JSON, set_json_flag, .flag = BCJ_JSON_NON_NUMERIC_NUMBERS},
    {"allowUnquotedFieldNames", JSON, set_json_flag, .flag = BCJ_JSON_UNQUOTED_FIELD_NAMES},
    {"allowUnquotedControlChars", JSON, set_json_flag, .flag = BCJ_JSON_UNQUOTED_CONTROL_CHARS},
    {"allowNumericLeadingZeros", JSON, set_json_flag, .flag = BCJ_JSON_NUMERIC_LEADING_ZEROS},
    {"allowBackslashEscapingAnyCharacter", JSON, set_json_flag, .flag = BCJ_JSON_BACKSLASH_ESCAPING_ANY_CHARACTER},
    {"wholetext", TEXT, set_flag, AT(takes_whole_text)},
};

/* Options that can only ask for what is done anyway. */
static const struct {
    const char *key, *values;
} fixed[] = {
    {"inferTimestamp", "false"},
    {"mergeSchema", "true|false"},
    {"enforceSchema", "true"},
    {"locale", "en-US|en"},
    {"compression", "gzip|zstd|snappy|none|uncompressed"},
    {"datetimeRebaseMode", "CORRECTED|EXCEPTION"},
    {"int96RebaseMode", "CORRECTED|EXCEPTION"},
};

/* Spark's, and unable to change a result here. */
static const char harmless[] = "samplingRatio|maxColumns|maxCharsPerColumn|inputBufferSize|quoteAll|escapeQuotes|codec|"
                               "unescapedQuoteHandling|ignoreCorruptFiles|ignoreMissingFiles|"
                               "enableDateTimeParsingFallback|charToEscapeQuoteEscaping|columnPruning";

static bcj_status apply(bcj_option option, bcj_arena *arena, bcj_read_options *options, bcj_error *err) {
    bcj_suggestion suggestion = {.wanted = option.key};
    for (size_t i = 0; i < BCJ_COUNT(settable); i++) {
        bcj_suggestion_offer(&suggestion, settable[i].key);
        if (strcasecmp(option.key, settable[i].key) != 0) continue;
        for (unsigned format = 0; format < BCJ_COUNT(options->idle_keys); format++)
            if (!(settable[i].formats >> format & 1)) options->idle_keys[format] = settable[i].key;
        const char *value = bcj_arena_copy(arena, option.value, strlen(option.value));
        return settable[i].set((setting){value, (char *)options + settable[i].target, settable[i].flag, options, arena},
                               err);
    }
    for (size_t i = 0; i < BCJ_COUNT(fixed); i++) {
        bcj_suggestion_offer(&suggestion, fixed[i].key);
        if (strcasecmp(option.key, fixed[i].key) != 0) continue;
        if (is_among(option.value, fixed[i].values)) return BCJ_OK;
        return bcj_fail(err, "the supported values are %s", fixed[i].values);
    }
    (void)bcj_fail(err, "there is no such option");
    return bcj_suggestion_hint(&suggestion, err);
}

bcj_status bcj_read_options_parse(const bcj_table_spec *spec, const bcj_warnings *warnings, bcj_arena *arena,
                                  bcj_read_options *out, bcj_error *err) {
    bool as_spark = spec->spark_defaults;
    *out = (bcj_read_options){.format = spec->format,
                              .is_sparks = as_spark,
                              .zone = spec->zone,
                              .corrupt_column = "_corrupt_record",
                              .is_escape_stated = as_spark,
                              .is_footer_stated = as_spark,
                              .skipped_pattern = as_spark ? "" : NULL,
                              .repeated_header = as_spark ? BCJ_HEADERS_KEPT : BCJ_HEADERS_JUDGED,
                              .prefers_dates = true,
                              .json_allows = BCJ_JSON_SPARK_DEFAULTS,
                              .separator = as_spark ? "," : NULL,
                              .quote = '"',
                              .escape = as_spark ? '\\' : BCJ_NO_CHARACTER,
                              .comment = BCJ_NO_CHARACTER,
                              .has_header = !as_spark,
                              .is_header_stated = as_spark,
                              .finds_titles = !as_spark,
                              .keeps_blank_rows = as_spark,
                              .infers_types = !as_spark};
    for (uint32_t i = 0; i < spec->n_options; i++) {
        bcj_option option = spec->options[i];
        if (is_among(option.key, harmless)) {
            bcj_warn(warnings, "option %s of table \"%s\" does nothing here", option.key, spec->name);
        } else if (!is_among(option.key, "path") && apply(option, arena, out, err) != BCJ_OK) {
            if (err->status == BCJ_FAILED && !as_spark) err->status = BCJ_USAGE;
            return bcj_error_prefix(err, "table \"%s\", option %s=%.100s: ", spec->name, option.key, option.value);
        }
    }
    if (out->escape == out->quote) out->escape = BCJ_NO_CHARACTER; /* a doubled quote is always understood */
    if (as_spark && out->n_null_texts == 1 && !out->null_texts->size) out->n_null_texts = 0; /* its default */
    char thousands_mark = out->thousands_mark ? *out->thousands_mark : '\0';
    if (!out->decimal_mark && (thousands_mark == '.' || thousands_mark == ','))
        out->decimal_mark = thousands_mark == '.' ? ',' : '.';
    if (out->decimal_mark && out->decimal_mark == thousands_mark)
        return bcj_fail(err, "table \"%s\": options decimalMark and thousandsMark must differ", spec->name);
    if (out->separator && out->quote != BCJ_NO_CHARACTER && strchr(out->separator, out->quote))
        return bcj_fail(err, "table \"%s\": options sep and quote must differ", spec->name);
    return BCJ_OK;
}
