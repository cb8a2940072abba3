#include "format/write_options.h"

#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "base/file.h"
#include "base/suggest.h"
#include "column/text.h"

#define SPARK_TIMESTAMP "yyyy-MM-dd'T'HH:mm:ss.SSS"
#define MAX_SEPARATOR_BYTES 16

#define PARQUET (1U << BCJ_FORMAT_PARQUET)
#define CSV (1U << BCJ_FORMAT_CSV)
#define JSON (1U << BCJ_FORMAT_JSONL)
#define LINES (CSV | JSON | 1U << BCJ_FORMAT_TEXT)
#define ANY (PARQUET | LINES)

bcj_write_options bcj_write_options_of(bcj_format format) {
    bcj_write_options options = {.format = format,
                                 .codec = format == BCJ_FORMAT_PARQUET ? BCJ_WRITE_SNAPPY : BCJ_WRITE_PLAIN,
                                 .text = {",", "\n", "", .quote = format == BCJ_FORMAT_TEXT ? '\0' : '"',
                                          .has_header = format == BCJ_FORMAT_CSV}};
    options.text.escape = '"';
    snprintf(options.extension, sizeof options.extension, "%s", bcj_format_suffix(format));
    return options;
}

static void take_spark_defaults(bcj_write_options *options) {
    options->spark_defaults = true;
    options->text.has_header = false;
    options->text.escape = '\\';
    options->text.omits_nulls = options->format == BCJ_FORMAT_JSONL;
    options->text.trims_start = options->text.trims_end = options->format == BCJ_FORMAT_CSV;
    if (!((CSV | JSON) >> options->format & 1)) return;
    options->timestamp_pattern = SPARK_TIMESTAMP "XXX";
    options->local_timestamp_pattern = SPARK_TIMESTAMP;
}

typedef struct {
    const char *value;
    void *target;
    bcj_write_options *options;
} given;

static bcj_status refuse(const char *expected, bcj_error *err) {
    return bcj_fail_as(err, BCJ_USAGE, "it must be %s", expected);
}

static bcj_status choose(given option, const char *no, const char *yes, bcj_error *err) {
    *(bool *)option.target = !strcasecmp(option.value, yes);
    if (*(bool *)option.target || !strcasecmp(option.value, no)) return BCJ_OK;
    return bcj_fail_as(err, BCJ_USAGE, "it must be %s or %s", yes, no);
}

static bcj_status set_flag(given option, bcj_error *err) { return choose(option, "false", "true", err); }
static bcj_status set_opposite(given option, bcj_error *err) { return choose(option, "true", "false", err); }
static bcj_status set_overwrite_mode(given option, bcj_error *err) { return choose(option, "static", "dynamic", err); }

static bcj_status set_version(given option, bcj_error *err) {
    if (!strcasecmp(option.value, "PARQUET_1_0")) option.value = "v1";
    if (!strcasecmp(option.value, "PARQUET_2_0")) option.value = "v2";
    return choose(option, "v1", "v2", err);
}

static bcj_status set_text(given option, bcj_error *err) {
    (void)err;
    *(const char **)option.target = option.value;
    return BCJ_OK;
}

static bcj_status set_bare_text(given option, bcj_error *err) {
    return strpbrk(option.value, "\r\n") ? refuse("without a line end", err) : set_text(option, err);
}

/* A shell makes control characters hard to type. */
static const char *unescaped(const char *text) {
    static const char *const spellings[][2] = {{"\\t", "\t"}, {"tab", "\t"},      {"\\u0001", "\1"}, {"\\u0000", ""},
                                               {"\\n", "\n"}, {"\\r\\n", "\r\n"}, {"\\r", "\r"}};
    for (size_t i = 0; i < BCJ_COUNT(spellings); i++)
        if (!strcasecmp(text, spellings[i][0])) return spellings[i][1];
    return text;
}

static bcj_status set_delimiter(given option, bcj_error *err) {
    option.value = unescaped(option.value);
    if (!*option.value || strlen(option.value) > MAX_SEPARATOR_BYTES) return refuse("1 to 16 bytes long", err);
    return set_text(option, err);
}

static bcj_status set_character(given option, bcj_error *err) {
    const char *value = unescaped(option.value);
    *(char *)option.target = *value;
    bool is_sound = strlen(value) <= 1 && !strpbrk(value, "\r\n") && (uint8_t)*value < 128;
    return is_sound ? BCJ_OK : refuse("one ASCII character, or empty for none", err);
}

static bcj_status set_codec(given option, bcj_error *err) {
    static const struct {
        const char *name;
        bcj_write_codec codec;
        unsigned formats;
    } codecs[] = {
        {"none", BCJ_WRITE_PLAIN, ANY},        {"uncompressed", BCJ_WRITE_PLAIN, ANY},
        {"gzip", BCJ_WRITE_GZIP, ANY},         {"zstd", BCJ_WRITE_ZSTD, ANY},
        {"snappy", BCJ_WRITE_SNAPPY, PARQUET}, {"lz4", BCJ_WRITE_LZ4, PARQUET},
        {"lz4_raw", BCJ_WRITE_LZ4, PARQUET},   {"org.apache.hadoop.io.compress.GzipCodec", BCJ_WRITE_GZIP, LINES}};
    bcj_write_options *options = option.options;
    for (size_t i = 0; i < BCJ_COUNT(codecs); i++) {
        if (strcasecmp(option.value, codecs[i].name) != 0 || !(codecs[i].formats >> options->format & 1)) continue;
        options->codec = codecs[i].codec;
        options->is_codec_chosen = true;
        return BCJ_OK;
    }
    return refuse(options->format == BCJ_FORMAT_PARQUET ? "snappy, zstd, gzip, lz4 or none" : "gzip, zstd or none",
                  err);
}

static bool parse_integer(const char *text, int64_t *out) {
    char padded[BCJ_TEXT_MAX + BCJ_PADDING] = "";
    size_t size = (size_t)snprintf(padded, BCJ_TEXT_MAX, "%s", text);
    return size < BCJ_TEXT_MAX && bcj_parse_integer((bcj_string){padded, size}, out);
}

static bcj_status set_level(given option, bcj_error *err) {
    int64_t level;
    if (!parse_integer(option.value, &level) || level < 1 || level > 22) return refuse("from 1 to 22", err);
    option.options->level = (int)level;
    return BCJ_OK;
}

/* As in Spark, a number below 1 is no limit. */
static bcj_status set_file_rows(given option, bcj_error *err) {
    int64_t n;
    if (!parse_integer(option.value, &n)) return refuse("a whole number", err);
    option.options->max_file_rows = (uint64_t)BCJ_MAX(n, 0);
    return BCJ_OK;
}

static bcj_status check_encoding(given option, bcj_error *err) {
    return !strcasecmp(option.value, "UTF-8") || !strcasecmp(option.value, "UTF8") ? BCJ_OK : refuse("UTF-8", err);
}

static bcj_status refuse_always(given option, bcj_error *err) {
    (void)option;
    return bcj_fail_as(err, BCJ_USAGE, "it is not supported");
}

#define AT(member) offsetof(bcj_write_options, member)

static const struct {
    const char *key;
    unsigned formats;
    bcj_status (*set)(given option, bcj_error *err);
    size_t target;
} settable[] = {
    {"compression", ANY, set_codec, 0},
    {"codec", LINES, set_codec, 0},
    {"parquet.compression", PARQUET, set_codec, 0},
    {"compressionLevel", ANY, set_level, 0},
    {"parquet.compression.codec.zstd.level", PARQUET, set_level, 0},
    {"parquet.writer.version", PARQUET, set_version, AT(uses_parquet_v2)},
    {"mergeSchema", PARQUET, set_flag, AT(merges_schemas)},
    {"maxRecordsPerFile", ANY, set_file_rows, 0},
    {"partitionOverwriteMode", ANY, set_overwrite_mode, AT(replaces_written_partitions)},
    {"sep", CSV, set_delimiter, AT(text.separator)},
    {"delimiter", CSV, set_delimiter, AT(text.separator)},
    {"header", CSV, set_flag, AT(text.has_header)},
    {"quote", CSV, set_character, AT(text.quote)},
    {"escape", CSV, set_character, AT(text.escape)},
    {"quoteAll", CSV, set_flag, AT(text.quotes_all)},
    {"escapeQuotes", CSV, set_opposite, AT(text.keeps_quotes_bare)},
    {"nullValue", CSV, set_bare_text, AT(text.null_text)},
    {"emptyValue", CSV, set_bare_text, AT(text.empty_text)},
    {"ignoreLeadingWhiteSpace", CSV, set_flag, AT(text.trims_start)},
    {"ignoreTrailingWhiteSpace", CSV, set_flag, AT(text.trims_end)},
    {"ignoreNullFields", JSON, set_flag, AT(text.omits_nulls)},
    {"lineSep", LINES, set_delimiter, AT(text.line_end)},
    {"dateFormat", CSV | JSON, set_text, AT(date_pattern)},
    {"timestampFormat", CSV | JSON, set_text, AT(timestamp_pattern)},
    {"timestampNTZFormat", CSV | JSON, set_text, AT(local_timestamp_pattern)},
    {"encoding", LINES, check_encoding, 0},
    {"charset", LINES, check_encoding, 0},
    {"timeZone", CSV | JSON, refuse_always, 0},
    {"charToEscapeQuoteEscaping", CSV, refuse_always, 0},
};

static bcj_status apply(bcj_option option, bool passes_over, bcj_write_options *options, bcj_error *err) {
    bcj_suggestion near = {.wanted = option.key};
    for (size_t i = 0; i < BCJ_COUNT(settable); i++) {
        if (!(settable[i].formats >> options->format & 1)) continue;
        bcj_suggestion_offer(&near, settable[i].key);
        if (strcasecmp(option.key, settable[i].key) != 0) continue;
        if (settable[i].set((given){option.value, (char *)options + settable[i].target, options}, err) == BCJ_OK)
            return BCJ_OK;
        return bcj_error_prefix(err, "write option %s=%.100s: ", option.key, option.value);
    }
    if (passes_over) return BCJ_OK;
    bcj_error_set(err, BCJ_USAGE, (bcj_span){0, 0}, 0, "%s has no write option \"%s\"",
                  bcj_format_title(options->format), option.key);
    return bcj_suggestion_hint(&near, err);
}

static bcj_status refuse_name(const char *path, const char *fault, const char *hint, bcj_error *err) {
    BCJ_TRY(bcj_local_path(path, &(const char *){NULL}, err)); /* no name would help with an object store */
    bcj_error_set(err, BCJ_USAGE, (bcj_span){0, 0}, 0, "cannot write \"%s\": %s", path, fault);
    return bcj_error_hint(err, "%s", hint);
}

/* Spark reads nothing into a folder's name. */
static bcj_file_kind kind_of_name(const bcj_write_request *request) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s", request->path && !request->spark_defaults ? request->path : "");
    for (size_t size = strlen(name); size && name[size - 1] == '/';) name[--size] = '\0';
    return bcj_format_of_path(name);
}

static bcj_status choose_format(const bcj_write_request *request, bcj_file_kind named, bool is_folder, bcj_format *out,
                                bcj_error *err) {
    *out = request->format != BCJ_FORMAT_AUTO ? request->format : named.format;
    if (*out == BCJ_FORMAT_AUTO && !named.codec)
        *out = is_folder ? BCJ_FORMAT_PARQUET : request->is_stream ? BCJ_FORMAT_CSV : *out;
    if (named.is_foreign || (named.codec && *out == BCJ_FORMAT_PARQUET))
        return refuse_name(request->path, "output of that kind is not supported",
                           "Write .parquet; or .csv, .tsv or .jsonl, which .gz or .zst may follow.", err);
    if (*out != BCJ_FORMAT_AUTO) return BCJ_OK;
    return refuse_name(request->path, "the name does not say which format to write",
                       "End it with .parquet, .csv or .jsonl, or with / for a folder, or give --format.", err);
}

static bcj_status check_together(bcj_write_options *options, bcj_error *err) {
    bcj_text_style *text = &options->text;
    if (!text->escape) text->escape = text->quote;
    if (options->codec == BCJ_WRITE_GZIP) options->level = BCJ_MIN(options->level, 12); /* the library's highest */
    if (options->format != BCJ_FORMAT_CSV) return BCJ_OK;
    if ((text->quote && strchr(text->separator, text->quote)) || strpbrk(text->separator, "\r\n") ||
        strstr(text->null_text, text->separator) || (text->empty_text && strstr(text->empty_text, text->separator)))
        return bcj_fail_as(err, BCJ_USAGE,
                           "the separator of CSV cannot be part of its quote, line end, nullValue or emptyValue");
    return BCJ_OK;
}

static void name_parts(bcj_write_options *options) {
    const char *suffix = bcj_format_suffix(options->format), *packing = "";
    if (options->format == BCJ_FORMAT_JSONL && options->spark_defaults) suffix = ".json";
    if (options->format == BCJ_FORMAT_CSV && !options->spark_defaults && !strcmp(options->text.separator, "\t"))
        suffix = ".tsv";
    if (options->format != BCJ_FORMAT_PARQUET && options->codec != BCJ_WRITE_PLAIN)
        packing = options->codec == BCJ_WRITE_GZIP ? ".gz" : ".zst";
    snprintf(options->extension, sizeof options->extension, "%s%s", suffix, packing);
}

bcj_status bcj_write_options_parse(const bcj_write_request *request, bcj_write_options *out, bcj_error *err) {
    const char *path = request->path;
    bool is_folder = path && *path && path[strlen(path) - 1] == '/';
    bcj_file_kind named = kind_of_name(request);
    bcj_format format;
    BCJ_TRY(choose_format(request, named, is_folder, &format, err));
    *out = bcj_write_options_of(format);
    if (request->spark_defaults) take_spark_defaults(out);
    if (named.has_tabs && format == BCJ_FORMAT_CSV) out->text.separator = "\t";
    out->shows_offsets = format != BCJ_FORMAT_PARQUET && !request->is_stream;
    out->max_file_rows = is_folder ? request->max_file_rows : 0;
    out->replaces_written_partitions = request->replaces_written_partitions;
    const char *codec = format == BCJ_FORMAT_PARQUET ? request->parquet_codec : named.codec;
    if (codec) BCJ_TRY(apply((bcj_option){"compression", codec}, false, out, err));
    if (!request->spark_defaults) out->text.escape = '\0'; /* whatever the quote is, unless an option says */
    bcj_write_codec named_codec = out->codec;
    for (uint32_t i = 0; i < request->n_options; i++)
        BCJ_TRY(apply(request->options[i], request->passes_over_options, out, err));
    bool is_named = named.codec || !(is_folder || request->is_stream);
    if (format != BCJ_FORMAT_PARQUET && is_named && out->codec != named_codec)
        return refuse_name(path, "its name and the option compression disagree",
                           "End the name with .gz or .zst, and leave the option out.", err);
    BCJ_TRY(check_together(out, err));
    name_parts(out);
    return BCJ_OK;
}
