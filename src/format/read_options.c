#include "format/read_options.h"

#include <strings.h>

#include "base/suggest.h"
#include "column/text.h"

typedef struct {
    const char *value; /* in the arena */
    void *target;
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

static bcj_status set_skipped_lines(setting given, bcj_error *err) {
    int64_t n;
    if (!bcj_parse_integer(string_of(given.value), &n) || n < 0) return bcj_fail(err, "it must be a number of lines");
    given.options->n_skipped_lines = (uint64_t)n;
    given.options->finds_titles = false;
    return BCJ_OK;
}

static bcj_status set_mode(setting given, bcj_error *err) {
    if (is_among(given.value, "FAILFAST")) given.options->mode = BCJ_MODE_FAILFAST;
    else if (is_among(given.value, "DROPMALFORMED")) given.options->mode = BCJ_MODE_DROPMALFORMED;
    else if (is_among(given.value, "PERMISSIVE")) given.options->mode = BCJ_MODE_PERMISSIVE;
    else return bcj_fail(err, "it must be FAILFAST, DROPMALFORMED or PERMISSIVE");
    return BCJ_OK;
}

static bcj_status set_format(setting given, bcj_error *err) {
    given.options->format = is_among(given.value, "csv") ? BCJ_FORMAT_CSV : BCJ_FORMAT_PARQUET;
    return is_among(given.value, "csv|parquet") ? BCJ_OK : bcj_fail(err, "it must be csv or parquet");
}

static bcj_status set_pattern(setting given, bcj_error *err) {
    return bcj_pattern_compile(string_of(given.value), given.arena, given.target, err);
}

static const char *skip_spaces(const char *at) { return at + strspn(at, " \t\r\n"); }

/* Reads "name TYPE" or "`a name`: TYPE NOT NULL" up to the next comma outside brackets. */
static bcj_status take_field(const char **cursor, bcj_arena *arena, bcj_field *field, bcj_error *err) {
    const char *at = skip_spaces(*cursor);
    bool is_quoted = *at == '`';
    size_t size = strcspn(at += is_quoted, is_quoted ? "`" : " \t\r\n:,");
    field->name = bcj_arena_copy(arena, at, size);
    at = skip_spaces(at + size + (is_quoted && at[size]));
    at = skip_spaces(at + (*at == ':'));
    const char *end = at;
    for (int depth = 0; *end && (depth || *end != ','); end++) depth += (*end == '(') - (*end == ')');
    *cursor = end;
    while (end > at && strchr(" \t\r\n", end[-1])) end--;
    if (end - at > 9 && strncasecmp(end - 9, " NOT NULL", 9) == 0) end -= 9;
    if (size && bcj_type_parse((bcj_string){at, (size_t)(end - at)}, &field->type)) return BCJ_OK;
    return bcj_fail(err, "column \"%s\" needs a flat type, as in 'id INT, price DECIMAL(12,2)'", field->name);
}

static bcj_status set_schema(setting given, bcj_error *err) {
    uint32_t most = 1, n = 0;
    for (const char *at = given.value; *at; at++) most += *at == ',';
    bcj_field *fields = BCJ_ARENA_NEW(given.arena, bcj_field, most);
    const char *at = given.value;
    do BCJ_TRY(take_field(&at, given.arena, &fields[n++], err));
    while (*at++);
    if (n > BCJ_MAX_COLUMNS) return bcj_fail(err, "it has more than %d columns", BCJ_MAX_COLUMNS);
    given.options->schema = (bcj_schema){n, fields};
    return BCJ_OK;
}

#define AT(member) offsetof(bcj_read_options, member)

static const struct {
    const char *key;
    bcj_status (*set)(setting given, bcj_error *err);
    size_t target;
} settable[] = {
    {"format", set_format, AT(format)},
    {"pathGlobFilter", set_text, AT(name_filter)},
    {"basePath", set_text, AT(base_path)},
    {"recursiveFileLookup", set_flag, AT(ignores_partitions)},
    {"sep", set_separator, AT(separator)},
    {"delimiter", set_separator, AT(separator)},
    {"encoding", set_encoding, AT(encoding)},
    {"charset", set_encoding, AT(encoding)},
    {"quote", set_character, AT(quote)},
    {"escape", set_character, AT(escape)},
    {"comment", set_character, AT(comment)},
    {"header", set_header, AT(has_header)},
    {"skipRows", set_skipped_lines, AT(n_skipped_lines)},
    {"keepBlankRows", set_flag, AT(keeps_blank_rows)},
    {"ignoreLeadingWhiteSpace", set_flag, AT(trims_start)},
    {"ignoreTrailingWhiteSpace", set_flag, AT(trims_end)},
    {"mode", set_mode, AT(mode)},
    {"inferSchema", set_flag, AT(infers_types)},
    {"schema", set_schema, AT(schema)},
    {"dateFormat", set_pattern, AT(date_pattern)},
    {"timestampFormat", set_pattern, AT(timestamp_pattern)},
    {"timestampNTZFormat", set_pattern, AT(timestamp_pattern)},
    {"nullValue", set_text, AT(null_text)},
    {"emptyValue", set_text, AT(empty_text)},
    {"nanValue", set_text, AT(nan_text)},
    {"positiveInf", set_text, AT(infinity_text)},
    {"negativeInf", set_text, AT(minus_infinity_text)},
};

/* Options that can only ask for what is done anyway. */
static const struct {
    const char *key, *values;
} fixed[] = {
    {"multiLine", "true|false"},
    {"mergeSchema", "true|false"},
    {"enforceSchema", "true"},
    {"preferDate", "true"},
    {"locale", "en-US|en"},
    {"timeZone", "UTC|GMT|Z|Etc/UTC|+00:00"},
    {"lineSep", "\\n|\\r\\n|\\r|\n|\r\n|\r"},
    {"compression", "gzip|zstd|snappy|none|uncompressed"},
    {"datetimeRebaseMode", "CORRECTED|EXCEPTION"},
    {"int96RebaseMode", "CORRECTED|EXCEPTION"},
};

/* Spark's, and unable to change a result here. */
static const char harmless[] = "samplingRatio|maxColumns|maxCharsPerColumn|inputBufferSize|quoteAll|escapeQuotes|codec|"
                               "unescapedQuoteHandling|columnNameOfCorruptRecord|ignoreCorruptFiles|ignoreMissingFiles|"
                               "enableDateTimeParsingFallback|charToEscapeQuoteEscaping|columnPruning";

static bcj_status apply(bcj_option option, bcj_arena *arena, bcj_read_options *options, bcj_error *err) {
    bcj_suggestion suggestion = {.wanted = option.key};
    for (size_t i = 0; i < BCJ_COUNT(settable); i++) {
        bcj_suggestion_offer(&suggestion, settable[i].key);
        if (strcasecmp(option.key, settable[i].key) != 0) continue;
        if (settable[i].target > AT(first_csv_key) && !options->first_csv_key) options->first_csv_key = settable[i].key;
        const char *value = bcj_arena_copy(arena, option.value, strlen(option.value));
        return settable[i].set((setting){value, (char *)options + settable[i].target, options, arena}, err);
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
    if (out->separator && out->quote != BCJ_NO_CHARACTER && strchr(out->separator, out->quote))
        return bcj_fail(err, "table \"%s\": options sep and quote must differ", spec->name);
    return BCJ_OK;
}
