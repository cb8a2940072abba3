#include "format/write_options.h"

#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "base/file.h"
#include "column/dialect.h"

enum { PARQUET = BCJ_FOR_PARQUET, LINES = BCJ_FOR_LINES, ANY = BCJ_FOR_ANY_FORMAT };

static bcj_dialect default_dialect(bool is_sparks) {
    bcj_dialect dialect = bcj_dialect_of_spark(is_sparks, NULL);
    dialect.has_header = !is_sparks;
    dialect.omits_nulls = is_sparks;
    if (!is_sparks) dialect.escape = BCJ_NO_CHARACTER; /* whatever the quote is */
    dialect.timestamp_format = is_sparks ? BCJ_SPARK_TIMESTAMP "XXX" : NULL;
    dialect.local_timestamp_format = is_sparks ? BCJ_SPARK_TIMESTAMP : NULL;
    return dialect;
}

static void adopt_dialect(bcj_write_options *options, const bcj_dialect *dialect) {
    bool is_csv = options->format == BCJ_FORMAT_CSV, is_json = options->format == BCJ_FORMAT_JSONL;
    char quote = (char)(options->format == BCJ_FORMAT_TEXT ? 0 : BCJ_MAX(dialect->quote, 0));
    options->text = (bcj_text_style){.separator = dialect->separator,
                                     .line_end = dialect->line_end ? dialect->line_end : "\n",
                                     .null_text = dialect->null_text ? dialect->null_text : "",
                                     .empty_text = dialect->empty_text,
                                     .quote = quote,
                                     .escape = (char)(dialect->escape == BCJ_NO_CHARACTER ? quote : dialect->escape),
                                     .has_header = is_csv && dialect->has_header,
                                     .quotes_all = dialect->quotes_all,
                                     .keeps_quotes_bare = !dialect->escapes_quotes,
                                     .trims_start = is_csv && dialect->trims_start,
                                     .trims_end = is_csv && dialect->trims_end,
                                     .omits_nulls = is_json && dialect->omits_nulls};
    if (!is_csv && !is_json) return;
    options->date_pattern = dialect->date_format;
    options->timestamp_pattern = dialect->timestamp_format;
    options->local_timestamp_pattern = dialect->local_timestamp_format;
}

bcj_write_options bcj_write_options_of(bcj_format format) {
    bcj_write_options options = {format, .codec = format == BCJ_FORMAT_PARQUET ? BCJ_WRITE_SNAPPY : BCJ_WRITE_PLAIN};
    bcj_dialect dialect = default_dialect(false);
    adopt_dialect(&options, &dialect);
    snprintf(options.extension, sizeof options.extension, "%s", bcj_format_suffix(format));
    return options;
}

static bcj_status set_second_choice(const char *value, const char *words, bool *target, bcj_error *err) {
    unsigned choice;
    BCJ_TRY(bcj_option_choose(value, words, &choice, err));
    *target = choice % 2;
    return BCJ_OK;
}

static bcj_status set_overwrite_mode(const char *value, void *target, bcj_error *err) {
    return set_second_choice(value, "static|dynamic", target, err);
}

static bcj_status set_version(const char *value, void *target, bcj_error *err) {
    return set_second_choice(value, "v1|v2|PARQUET_1_0|PARQUET_2_0", target, err);
}

static bcj_status set_codec(const char *value, void *target, bcj_error *err) {
    static const bcj_write_codec codecs[] = {BCJ_WRITE_SNAPPY, BCJ_WRITE_LZ4, BCJ_WRITE_GZIP, BCJ_WRITE_ZSTD,
                                             BCJ_WRITE_PLAIN};
    bcj_write_options *options = target;
    bool is_parquet = options->format == BCJ_FORMAT_PARQUET;
    if (!strcasecmp(value, "uncompressed")) value = "none";
    if (!strcasecmp(value, "lz4_raw")) value = "lz4";
    if (!strcasecmp(value, "org.apache.hadoop.io.compress.GzipCodec")) value = "gzip";
    unsigned choice;
    BCJ_TRY(bcj_option_choose(value, is_parquet ? "snappy|lz4|gzip|zstd|none" : "gzip|zstd|none", &choice, err));
    options->codec = codecs[is_parquet ? choice : choice + 2];
    options->is_codec_chosen = true;
    return BCJ_OK;
}

static bcj_status set_level(const char *value, void *target, bcj_error *err) {
    int64_t level;
    BCJ_TRY(bcj_option_parse_integer(value, 1, 22, &level, err));
    *(int *)target = (int)level;
    return BCJ_OK;
}

/* As in Spark, a number below 1 is no limit. */
static bcj_status set_file_rows(const char *value, void *target, bcj_error *err) {
    int64_t n;
    BCJ_TRY(bcj_option_parse_integer(value, INT64_MIN, INT64_MAX, &n, err));
    *(uint64_t *)target = (uint64_t)BCJ_MAX(n, 0);
    return BCJ_OK;
}

#define AT(member) .offset = offsetof(bcj_write_options, member)

/* Besides those of the dialect. A codec's target is all of the options. */
static const bcj_option_rule rules[] = {
    {"compression", ANY, .set = set_codec},
    {"codec", LINES, .set = set_codec},
    {"parquet.compression", PARQUET, .set = set_codec},
    {"compressionLevel", ANY, set_level, AT(level)},
    {"parquet.compression.codec.zstd.level", PARQUET, set_level, AT(level)},
    {"parquet.writer.version", PARQUET, set_version, AT(uses_parquet_v2)},
    {"mergeSchema", PARQUET, bcj_option_set_flag, AT(merges_schemas)},
    {"maxRecordsPerFile", ANY, set_file_rows, AT(max_file_rows)},
    {"partitionOverwriteMode", ANY, set_overwrite_mode, AT(replaces_written_partitions)},
};

static bcj_status apply(bcj_option option, bool passes_over, bcj_write_options *options, bcj_dialect *dialect,
                        bcj_error *err) {
    bcj_option_request request = {BCJ_BY_WRITERS, 1U << options->format, option.value, .key.wanted = option.key};
    if (bcj_option_apply((bcj_option_table){rules, BCJ_COUNT(rules), options}, &request, err) != BCJ_OK ||
        bcj_option_apply(bcj_dialect_table(dialect), &request, err) != BCJ_OK) {
        err->status = BCJ_USAGE;
        return bcj_error_prefix(err, "write option %s=%.100s: ", option.key, option.value);
    }
    if (request.rule || passes_over) return BCJ_OK;
    bcj_error_set(err, BCJ_USAGE, (bcj_span){0, 0}, 0, "%s has no write option \"%s\"",
                  bcj_format_title(options->format), option.key);
    return bcj_suggestion_hint(&request.key, err);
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
    if (options->codec == BCJ_WRITE_GZIP) options->level = BCJ_MIN(options->level, 12); /* the library's highest */
    if (options->format != BCJ_FORMAT_CSV) return BCJ_OK;
    if (strpbrk(text->null_text, "\r\n") || (text->empty_text && strpbrk(text->empty_text, "\r\n")))
        return bcj_fail_as(err, BCJ_USAGE, "the write options nullValue and emptyValue must be without a line end");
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
    out->spark_defaults = request->spark_defaults;
    bcj_dialect dialect = default_dialect(request->spark_defaults);
    if (named.has_tabs && format == BCJ_FORMAT_CSV) dialect.separator = "\t";
    out->shows_offsets = format != BCJ_FORMAT_PARQUET && !request->is_stream;
    out->max_file_rows = is_folder ? request->max_file_rows : 0;
    out->replaces_written_partitions = request->replaces_written_partitions;
    const char *codec = format == BCJ_FORMAT_PARQUET ? request->parquet_codec : named.codec;
    if (codec) BCJ_TRY(apply((bcj_option){"compression", codec}, false, out, &dialect, err));
    bcj_write_codec named_codec = out->codec;
    for (uint32_t i = 0; i < request->n_options; i++)
        BCJ_TRY(apply(request->options[i], request->passes_over_options, out, &dialect, err));
    adopt_dialect(out, &dialect);
    bool is_named = named.codec || !(is_folder || request->is_stream);
    if (format != BCJ_FORMAT_PARQUET && is_named && out->codec != named_codec)
        return refuse_name(path, "its name and the option compression disagree",
                           "End the name with .gz or .zst, and leave the option out.", err);
    BCJ_TRY(check_together(out, err));
    name_parts(out);
    return BCJ_OK;
}
