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
    bool is_sparks; /* the table is named in Spark's syntax, and so is read by Spark's rules */
    const char *name_filter, *base_path;
    bool ignores_partitions;
    const char *idle_keys[BCJ_FORMAT_TEXT + 1]; /* for each format, an option that it has no use for */

    const char *encoding;
    bcj_read_mode mode;
    bcj_schema schema, column_types; /* no fields unless given */
    const char *corrupt_column;      /* never NULL */
    const bcj_pattern *date_pattern, *timestamp_pattern;
    const bcj_zone *zone; /* of a timestamp that names none */
    bool spans_lines;

    /* CSV */
    const char *separator;
    int quote, escape, comment; /* bytes, or BCJ_NO_CHARACTER */
    bool is_escape_stated, has_header, is_header_stated, finds_titles, is_footer_stated;
    uint64_t n_skipped_lines, n_footer_lines;
    const char *skipped_pattern; /* empty: no row is taken for totals or a note */
    uint64_t n_header_rows;      /* 0 unless given */
    enum { BCJ_HEADERS_JUDGED, BCJ_HEADERS_SKIPPED, BCJ_HEADERS_KEPT } repeated_header;
    bool keeps_blank_rows, trims_start, trims_end, infers_types, prefers_dates;
    char decimal_mark; /* 0 unless given */
    const char *thousands_mark, *empty_text, *nan_text, *infinity_text, *minus_infinity_text;
    uint32_t n_null_texts;
    const bcj_string *null_texts; /* each with a NUL after it */

    /* JSON */
    unsigned json_allows; /* flags of column/json.h */
    bool takes_primitives_as_strings, prefers_decimals, drops_null_fields;

    /* text */
    const char *line_separator;
    bool takes_whole_text;
} bcj_read_options;

/* `arena` is guarded, and holds all that *out points to. */
BCJ_NODISCARD bcj_status bcj_read_options_parse(const bcj_table_spec *spec, const bcj_warnings *warnings,
                                                bcj_arena *arena, bcj_read_options *out, bcj_error *err);

#endif
