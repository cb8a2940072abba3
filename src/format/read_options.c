#include "format/read_options.h"

#include "column/ddl.h"
#include "column/words.h"

#define MAX_FOOTER_LINES 1000
#define MAX_HEADER_ROWS 16
#define MAX_NULL_TEXTS 64

static_assert(BCJ_FOR_CSV == 1 << BCJ_FORMAT_CSV && BCJ_FOR_TEXT == 1 << BCJ_FORMAT_TEXT, "formats are numbered alike");

static bcj_status set_skipped_lines(const char *value, void *target, bcj_error *err) {
    return bcj_option_parse_integer(value, 0, INT64_MAX, target, err);
}

static bcj_status set_footer_lines(const char *value, void *target, bcj_error *err) {
    return bcj_option_parse_integer(value, 0, MAX_FOOTER_LINES, target, err);
}

static bcj_status set_header_rows(const char *value, void *target, bcj_error *err) {
    return bcj_option_parse_integer(value, 1, MAX_HEADER_ROWS, target, err);
}

static bcj_status set_repeated_header(const char *value, void *target, bcj_error *err) {
    return bcj_option_choose(value, "skip|keep", target, err);
}

static bcj_status set_decimal_mark(const char *value, void *target, bcj_error *err) {
    *(char *)target = *value;
    return bcj_word_is_among(bcj_word_of(value), ".|,") ? BCJ_OK : bcj_fail(err, "it must be a point or a comma");
}

static bcj_status set_thousands_mark(const char *value, void *target, bcj_error *err) {
    if (strpbrk(value, "0123456789+-")) return bcj_fail(err, "it must be a mark, or empty for none");
    return bcj_option_set_text(value, target, err);
}

static bcj_status set_format(const char *value, void *target, bcj_error *err) {
    return bcj_format_parse(value, target) ? BCJ_OK : bcj_fail(err, "it must be csv, json, parquet or text");
}

#define AT(member) .offset = offsetof(bcj_read_options, member)

enum { CSV = BCJ_FOR_CSV, JSON = BCJ_FOR_JSON, ANY = BCJ_FOR_ANY_FORMAT };

/* Besides those of the dialect. */
static const bcj_option_rule rules[] = {
    {"format", ANY, set_format, AT(format)},
    {"pathGlobFilter", ANY, bcj_option_set_text, AT(name_filter)},
    {"basePath", ANY, bcj_option_set_text, AT(base_path)},
    {"recursiveFileLookup", ANY, bcj_option_set_flag, AT(ignores_partitions)},
    {"schema", ANY, bcj_option_set_text, AT(given.schema)},
    {"columnTypes", CSV | JSON, bcj_option_set_text, AT(given.column_types)},
    {"multiLine", CSV | JSON, bcj_option_set_flag, AT(spans_lines)},
    {"headerRows", CSV, set_header_rows, AT(n_header_rows)},
    {"repeatedHeader", CSV, set_repeated_header, AT(repeated_header)},
    {"skipRows", CSV, set_skipped_lines, AT(n_skipped_lines)},
    {"skipFooter", CSV, set_footer_lines, AT(n_footer_lines)},
    {"skipMatching", CSV, bcj_option_set_text, AT(skipped_pattern)},
    {"keepBlankRows", CSV, bcj_option_set_flag, AT(keeps_blank_rows)},
    {"inferSchema", CSV, bcj_option_set_flag, AT(infers_types)},
    {"decimalMark", CSV, set_decimal_mark, AT(decimal_mark)},
    {"thousandsMark", CSV, set_thousands_mark, AT(thousands_mark)},
    {"nullValues", CSV, bcj_option_set_text, AT(given.null_texts)},
    {"wholetext", BCJ_FOR_TEXT, bcj_option_set_flag, AT(takes_whole_text)},
    {"mergeSchema", ANY, .fixed = BCJ_BY_ALL, "true|false"},
    {"enforceSchema", ANY, .fixed = BCJ_BY_ALL, "true"},
    {"compression", ANY, .fixed = BCJ_BY_ALL, "gzip|zstd|snappy|none|uncompressed"},
    {"datetimeRebaseMode", ANY, .fixed = BCJ_BY_ALL, "CORRECTED|EXCEPTION"},
    {"int96RebaseMode", ANY, .fixed = BCJ_BY_ALL, "CORRECTED|EXCEPTION"},
};

/* Spark's, and unable to change a result here. */
static const char harmless[] = "samplingRatio|maxColumns|maxCharsPerColumn|inputBufferSize|quoteAll|escapeQuotes|codec|"
                               "unescapedQuoteHandling|ignoreCorruptFiles|ignoreMissingFiles|"
                               "enableDateTimeParsingFallback|charToEscapeQuoteEscaping|columnPruning";

static bcj_status apply(bcj_option option, bcj_read_options *options, bcj_error *err) {
    bcj_option_request request = {BCJ_BY_READERS, ANY, option.value, .key.wanted = option.key};
    BCJ_TRY(bcj_option_apply((bcj_option_table){rules, BCJ_COUNT(rules), options}, &request, err));
    BCJ_TRY(bcj_option_apply(bcj_dialect_table(&options->dialect), &request, err));
    if (!request.rule) {
        (void)bcj_fail(err, "there is no such option");
        return bcj_suggestion_hint(&request.key, err);
    }
    for (unsigned format = 0; format < BCJ_COUNT(options->idle_keys); format++)
        if (!(request.rule->formats >> format & 1)) options->idle_keys[format] = request.rule->key;
    return BCJ_OK;
}

static bcj_status parse_columns(const char *key, const char *text, bcj_arena *arena, bcj_schema *out, bcj_error *err) {
    if (!text) return BCJ_OK;
    bcj_type columns;
    bcj_status st = bcj_ddl_parse_schema(arena, text, &columns, err);
    if (st == BCJ_OK && (columns.kind != BCJ_STRUCT || !columns.n_fields))
        st = bcj_fail(err, "it needs names and types, as in 'id INT, price DECIMAL(12,2)'");
    if (st == BCJ_OK && columns.n_fields > BCJ_MAX_COLUMNS)
        st = bcj_fail(err, "it has more than %d columns", BCJ_MAX_COLUMNS);
    if (st != BCJ_OK) return bcj_error_prefix(err, "option %s=%.100s: ", key, text);
    *out = (bcj_schema){columns.n_fields, columns.fields};
    return BCJ_OK;
}

static bcj_status parse_pattern(const char *key, const char *text, bcj_arena *arena, const bcj_pattern **out,
                                bcj_error *err) {
    return bcj_dialect_pattern(text, arena, out, err) == BCJ_OK
               ? BCJ_OK
               : bcj_error_prefix(err, "option %s=%.100s: ", key, text);
}

static bcj_status list_null_texts(bcj_read_options *options, bcj_arena *arena, bcj_error *err) {
    const char *one = options->dialect.null_text;
    bcj_string *texts = BCJ_ARENA_NEW(arena, bcj_string, MAX_NULL_TEXTS);
    options->null_texts = texts;
    if (one && (*one || !options->is_sparks))
        texts[options->n_null_texts++] = bcj_word_of(one); /* "" is Spark's default */
    for (const char *at = options->given.null_texts, *end; at; at = *end ? end + 1 : NULL) {
        if (options->n_null_texts == MAX_NULL_TEXTS)
            return bcj_fail(err, "option nullValues: the limit is %d spellings", MAX_NULL_TEXTS);
        end = strchrnul(at, '|');
        texts[options->n_null_texts++] =
            (bcj_string){bcj_arena_copy(arena, at, (size_t)(end - at)), (size_t)(end - at)};
    }
    return BCJ_OK;
}

static bcj_status check_marks(bcj_read_options *options, bcj_error *err) {
    bcj_dialect *dialect = &options->dialect;
    const char *separator = dialect->separator ? dialect->separator : "";
    if (dialect->escape == dialect->quote)
        dialect->escape = BCJ_NO_CHARACTER; /* a doubled quote is always understood */
    char thousands_mark = options->thousands_mark ? *options->thousands_mark : '\0';
    if (!options->decimal_mark && (thousands_mark == '.' || thousands_mark == ','))
        options->decimal_mark = thousands_mark == '.' ? ',' : '.';
    if (options->decimal_mark && options->decimal_mark == thousands_mark)
        return bcj_fail(err, "options decimalMark and thousandsMark must differ");
    if (strlen(separator) > BCJ_MAX_SEPARATOR || strpbrk(separator, "\r\n"))
        return bcj_fail(err, "option sep must have 1 to %d bytes and no line end", BCJ_MAX_SEPARATOR);
    if (dialect->quote != BCJ_NO_CHARACTER && strchr(separator, dialect->quote))
        return bcj_fail(err, "options sep and quote must differ");
    if (dialect->line_end && options->format != BCJ_FORMAT_TEXT &&
        !bcj_word_is_among(bcj_word_of(dialect->line_end), "\n|\r\n|\r"))
        return bcj_fail(err, "option lineSep: only the format text takes other line ends than \\n, \\r\\n and \\r");
    return BCJ_OK;
}

/* In Spark's syntax nothing is guessed, as if all were stated. */
static bool is_stated(const bcj_table_spec *spec, const char *key) {
    for (uint32_t i = 0; i < spec->n_options; i++)
        if (strcasecmp(spec->options[i].key, key) == 0) return true;
    return spec->spark_defaults;
}

static bcj_status complete(const bcj_table_spec *spec, bcj_arena *arena, bcj_read_options *out, bcj_error *err) {
    const bcj_dialect *dialect = &out->dialect;
    out->is_header_stated = is_stated(spec, "header");
    out->is_escape_stated = is_stated(spec, "escape");
    out->is_footer_stated = is_stated(spec, "skipFooter");
    out->finds_titles = !is_stated(spec, "skipRows");
    out->zone = dialect->zone;
    const char *timestamp_format =
        dialect->timestamp_format ? dialect->timestamp_format : dialect->local_timestamp_format;
    BCJ_TRY(parse_pattern("dateFormat", dialect->date_format, arena, &out->date_pattern, err));
    BCJ_TRY(parse_pattern("timestampFormat", timestamp_format, arena, &out->timestamp_pattern, err));
    BCJ_TRY(parse_columns("schema", out->given.schema, arena, &out->schema, err));
    BCJ_TRY(parse_columns("columnTypes", out->given.column_types, arena, &out->column_types, err));
    BCJ_TRY(list_null_texts(out, arena, err));
    return check_marks(out, err);
}

static bcj_read_options defaults_of(const bcj_table_spec *spec) {
    bcj_read_options options = {.format = spec->format,
                                .is_sparks = spec->spark_defaults,
                                .dialect = bcj_dialect_of_spark(false, spec->zone),
                                .repeated_header = spec->spark_defaults ? BCJ_HEADERS_KEPT : BCJ_HEADERS_JUDGED,
                                .skipped_pattern = spec->spark_defaults ? "" : NULL,
                                .keeps_blank_rows = spec->spark_defaults,
                                .infers_types = !spec->spark_defaults};
    options.dialect.mode = BCJ_MODE_FAILFAST;
    if (spec->spark_defaults) return options;
    options.dialect.separator = NULL;
    options.dialect.escape = BCJ_NO_CHARACTER;
    options.dialect.has_header = true;
    return options;
}

bcj_status bcj_read_options_parse(const bcj_table_spec *spec, const bcj_warnings *warnings, bcj_arena *arena,
                                  bcj_read_options *out, bcj_error *err) {
    *out = defaults_of(spec);
    bcj_status st = BCJ_OK;
    for (uint32_t i = 0; st == BCJ_OK && i < spec->n_options; i++) {
        bcj_option option = spec->options[i];
        if (bcj_word_is_among(bcj_word_of(option.key), harmless))
            bcj_warn(warnings, "option %s of table \"%s\" does nothing here", option.key, spec->name);
        else if (strcasecmp(option.key, "path") != 0 && apply(option, out, err) != BCJ_OK)
            st = bcj_error_prefix(err, "option %s=%.100s: ", option.key, option.value);
    }
    if (st == BCJ_OK && complete(spec, arena, out, err) == BCJ_OK) return BCJ_OK;
    if (err->status == BCJ_FAILED && !spec->spark_defaults) err->status = BCJ_USAGE;
    return bcj_error_prefix(err, "table \"%s\", ", spec->name);
}
