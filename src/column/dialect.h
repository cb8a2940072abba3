/* Spark's options for CSV and JSON, which readers, writers and functions such as from_json have in common. */
#ifndef BCJ_COLUMN_DIALECT_H
#define BCJ_COLUMN_DIALECT_H

#include "column/calendar.h"
#include "column/option.h"

#define BCJ_SPARK_TIMESTAMP "yyyy-MM-dd'T'HH:mm:ss.SSS"

typedef enum { BCJ_MODE_FAILFAST, BCJ_MODE_DROPMALFORMED, BCJ_MODE_PERMISSIVE } bcj_read_mode;

/* Texts are borrowed, and NULL where they have no default and are not given. */
typedef struct {
    bcj_read_mode mode;
    const char *corrupt_column, *encoding, *line_end;
    const char *date_format, *timestamp_format, *local_timestamp_format;
    const bcj_zone *zone; /* NULL for UTC */

    /* CSV */
    const char *separator;
    int quote, escape, comment; /* bytes, or BCJ_NO_CHARACTER */
    bool has_header, trims_start, trims_end, quotes_all, escapes_quotes, prefers_dates;
    const char *null_text, *empty_text, *nan_text, *infinity_text, *minus_infinity_text;

    /* JSON */
    unsigned json_allows; /* flags of column/json.h */
    bool omits_nulls, takes_primitives_as_strings, prefers_decimals, drops_null_fields;
} bcj_dialect;

bcj_dialect bcj_dialect_of_spark(bool is_writing, const bcj_zone *zone);
bcj_option_table bcj_dialect_table(bcj_dialect *dialect);
/* Of one of the formats above; *out is NULL if that is. `arena` is guarded. */
BCJ_NODISCARD bcj_status bcj_dialect_pattern(const char *format, bcj_arena *arena, const bcj_pattern **out,
                                             bcj_error *err);

#endif
