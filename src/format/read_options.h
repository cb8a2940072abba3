/* A table's reader options, by Spark's names. */
#ifndef BCJ_FORMAT_READ_OPTIONS_H
#define BCJ_FORMAT_READ_OPTIONS_H

#include "column/dialect.h"
#include "format/table.h"

#define BCJ_MAX_SEPARATOR 8

/* Texts are NULL unless given. */
typedef struct {
    bcj_format format;
    bool is_sparks; /* the table is named in Spark's syntax, and so is read by Spark's rules */
    const char *name_filter, *base_path;
    bool ignores_partitions;
    const char *idle_keys[BCJ_FORMAT_TEXT + 1]; /* for each format, an option that it has no use for */

    bcj_dialect dialect; /* whose separator is NULL if it is to be found */
    struct {
        const char *schema, *column_types, *null_texts;
    } given;                         /* as text, from which those below are made */
    bcj_schema schema, column_types; /* no fields unless given */
    const bcj_pattern *date_pattern, *timestamp_pattern;
    const bcj_zone *zone; /* of a timestamp that names none */
    bool spans_lines, takes_whole_text;

    /* CSV */
    bool is_escape_stated, is_header_stated, is_footer_stated, finds_titles;
    uint64_t n_skipped_lines, n_footer_lines;
    uint64_t n_header_rows;      /* 0 unless given */
    const char *skipped_pattern; /* empty: no row is taken for totals or a note */
    enum { BCJ_HEADERS_SKIPPED, BCJ_HEADERS_KEPT, BCJ_HEADERS_JUDGED } repeated_header;
    bool keeps_blank_rows, infers_types;
    char decimal_mark; /* 0 unless given */
    const char *thousands_mark;
    uint32_t n_null_texts;
    const bcj_string *null_texts; /* each with a NUL after it */
} bcj_read_options;

/* *out points into `arena`, which is guarded, and into the spec's options. */
BCJ_NODISCARD bcj_status bcj_read_options_parse(const bcj_table_spec *spec, const bcj_warnings *warnings,
                                                bcj_arena *arena, bcj_read_options *out, bcj_error *err);

#endif
