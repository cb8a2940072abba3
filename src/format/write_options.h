/* How a result's files are written: what their name, the format and Spark's writer options say together. */
#ifndef BCJ_FORMAT_WRITE_OPTIONS_H
#define BCJ_FORMAT_WRITE_OPTIONS_H

#include "format/compressor.h"
#include "format/table.h"

/* Texts are borrowed from the options. */
typedef struct {
    const char *separator, *line_end, *null_text;
    const char *empty_text; /* NULL: two quotes */
    char quote, escape;     /* without a quote, a value that needs one is an error */
    bool has_header, quotes_all;
    bool keeps_quotes_bare;      /* a quote in a value is no reason to quote it */
    bool trims_start, trims_end; /* of strings */
    bool omits_nulls;            /* JSON has no key for them */
    const bool *holds_json;      /* optional, by column: its strings are JSON already */
} bcj_text_style;

typedef struct {
    bcj_format format;
    bool spark_defaults;
    char extension[16]; /* of a folder's parts */
    bcj_write_codec codec;
    bool is_codec_chosen;             /* otherwise copied chunks may keep their own */
    int level;                        /* 0: the codec's usual one */
    bool uses_parquet_v2;             /* delta encoding, and V2 pages in copied chunks */
    uint64_t max_file_rows;           /* 0: any number */
    bool replaces_written_partitions; /* overwriting leaves the others */
    bool merges_schemas;              /* appended Parquet may have other columns */
    bcj_text_style text;

    /* The query that feeds a text writer sees to these. Each may be NULL. */
    const char *date_pattern, *timestamp_pattern, *local_timestamp_pattern;
    bool shows_offsets; /* outside UTC, where a clock shows one hour of the year twice */
} bcj_write_options;

typedef struct {
    const char *path; /* NULL for a descriptor */
    bool is_stream;
    bcj_format format; /* BCJ_FORMAT_AUTO: by the extension, else Parquet for a folder and CSV for a stream */
    bool spark_defaults;
    bool passes_over_options; /* those for readers or other formats, as Spark does */
    uint32_t n_options;
    const bcj_option *options;
    /* From the session's settings, for what no option says. */
    const char *parquet_codec;
    uint64_t max_file_rows;
    bool replaces_written_partitions;
} bcj_write_request;

bcj_write_options bcj_write_options_of(bcj_format format);
/* Fails with BCJ_USAGE, also for a name that promises what will not be written. */
BCJ_NODISCARD bcj_status bcj_write_options_parse(const bcj_write_request *request, bcj_write_options *out,
                                                 bcj_error *err);

#endif
