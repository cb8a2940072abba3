/* A table's reader options, by Spark's names. */
#ifndef BCJ_FORMAT_READ_OPTIONS_H
#define BCJ_FORMAT_READ_OPTIONS_H

#include "column/calendar.h"
#include "format/table.h"

#define BCJ_NO_CHARACTER (-1)
#define BCJ_MAX_SEPARATOR 8

typedef enum { BCJ_MODE_FAILFAST, BCJ_MODE_DROPMALFORMED, BCJ_MODE_PERMISSIVE } bcj_read_mode;

/* Texts are NULL unless given. */
typedef struct {
    bcj_format format;
    const char *name_filter, *base_path;
    bool ignores_partitions;

    const char *first_csv_key; /* of the options below, which Parquet has no use for */
    const char *separator, *encoding;
    int quote, escape, comment; /* bytes, or BCJ_NO_CHARACTER */
    bool has_header, is_header_stated;
    bool finds_titles;
    uint64_t n_skipped_lines;
    bool keeps_blank_rows, trims_start, trims_end;
    bcj_read_mode mode;
    bool infers_types;
    bcj_schema schema; /* no fields unless given */
    const bcj_pattern *date_pattern, *timestamp_pattern;
    const char *null_text, *empty_text, *nan_text, *infinity_text, *minus_infinity_text;
} bcj_read_options;

/* `arena` is guarded, and holds all that *out points to. */
BCJ_NODISCARD bcj_status bcj_read_options_parse(const bcj_table_spec *spec, const bcj_warnings *warnings,
                                                bcj_arena *arena, bcj_read_options *out, bcj_error *err);

#endif
