/* The options that the JSON and CSV functions take as a constant map. As in Spark, an unknown name is ignored. */
#ifndef BCJ_EXPR_FUNCTIONS_TEXT_OPTIONS_H
#define BCJ_EXPR_FUNCTIONS_TEXT_OPTIONS_H

#include "column/calendar.h"
#include "column/json_value.h"
#include "expr/function.h"

typedef struct {
    bool fails_fast;
    bcj_string corrupt_column;
    const bcj_zone *zone;
    const bcj_pattern *date_pattern, *timestamp_pattern, *local_timestamp_pattern; /* NULL unless given */
    const bcj_pattern *default_patterns[2];                                        /* for printing the last two */

    unsigned json_allows;
    bool ignores_null_fields, primitives_as_string, prefers_decimal, drops_field_if_all_null;

    bcj_string separator, quote, escape, null_text;
    bool trims_start, trims_end, quotes_all;
} bcj_text_options;

/* From args[at], if there is one. */
BCJ_NODISCARD bcj_status bcj_text_options_read(const bcj_expr *const *args, uint32_t n_args, uint32_t at,
                                               bool is_writing, const bcj_zone *zone, bcj_arena *arena,
                                               bcj_text_options *out, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_bind_text_options(bcj_binding *binding, uint32_t at, bcj_text_options *out);
/* Makes the call's type that of its second argument: a schema in DDL, or in the JSON that PySpark sends. */
BCJ_NODISCARD bcj_status bcj_bind_schema(bcj_binding *binding);

bcj_time_spelling bcj_text_options_times(bcj_text_options *options);
/* The field of a struct that takes the text of a malformed record, or else the number of fields. */
uint32_t bcj_corrupt_field(const bcj_text_options *options, bcj_type type);
/* As schema_of_json and schema_of_csv give it. */
BCJ_NODISCARD bcj_status bcj_put_schema(bcj_call *call, size_t row, bcj_type type);

#endif
