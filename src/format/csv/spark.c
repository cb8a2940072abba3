/* Spark reads numbers as Java does, and dates as its casts do. Only the options name a missing value. */
#include <math.h>

#include "column/text.h"
#include "format/csv/spelling.h"
#include "format/csv/split.h"

static bool read_real(const bcj_read_options *options, bcj_type type, bcj_string text, bcj_value *out) {
    const char *infinity = options->dialect.infinity_text, *minus_infinity = options->dialect.minus_infinity_text;
    if (bcj_is_word(text, options->dialect.nan_text)) out->real = NAN;
    else if (bcj_is_word(text, infinity ? infinity : "Inf")) out->real = INFINITY;
    else if (bcj_is_word(text, minus_infinity ? minus_infinity : "-Inf")) out->real = -INFINITY;
    else {
        text = bcj_csv_trim(text);
        size_t has_sign = text.size && (*text.data == '-' || *text.data == '+');
        bcj_string bare = {text.data + has_sign, text.size - has_sign};
        bool is_spelled_out = bcj_is_word(bare, "NaN") || bcj_is_word(bare, "Infinity");
        if (!is_spelled_out && bare.size > 1 && strchr("dDfF", text.data[text.size - 1])) text.size--;
        return bare.size && (is_spelled_out || bcj_is_digit(*bare.data) || *bare.data == '.') &&
               bcj_number_parse(type, text, out);
    }
    return true;
}

static bool read_decimal(bcj_type type, bcj_string text, bcj_value *out) {
    char plain[BCJ_TEXT_MAX + BCJ_PADDING];
    size_t size = 0;
    for (size_t i = 0; i < text.size && size < BCJ_TEXT_MAX; i++)
        if (text.data[i] != ',') plain[size++] = text.data[i];
    return size && bcj_number_parse(type, size < BCJ_TEXT_MAX ? (bcj_string){plain, size} : text, out);
}

static bool read_moment(const bcj_read_options *options, bcj_type type, bcj_string text, bcj_value *out) {
    bool is_date = type.kind == BCJ_DATE;
    const bcj_pattern *pattern = is_date ? options->date_pattern : options->timestamp_pattern;
    if (!pattern || (!is_date && type.kind != BCJ_TIMESTAMP))
        return bcj_moment_parse(options, type, bcj_csv_trim(text), out);
    bcj_reading reading;
    return bcj_pattern_parse(pattern, text, &reading) && bcj_moment_value(options, type, reading, out);
}

bool bcj_spark_read(const bcj_read_options *options, bcj_type type, bcj_string text, bcj_value *out) {
    if (type.kind == BCJ_BOOLEAN) return bcj_spelling_boolean(text, out);
    if (type.kind == BCJ_DECIMAL) return read_decimal(type, text, out);
    if (bcj_type_is_real(type)) return read_real(options, type, text, out);
    if (bcj_type_is_integer(type)) return bcj_number_parse(type, text, out);
    return type.kind != BCJ_VOID && read_moment(options, type, text, out);
}

static bcj_traits number_traits(const bcj_read_options *options, bcj_string text) {
    bcj_value value;
    if (!read_real(options, bcj_type_of(BCJ_DOUBLE), text, &value)) return 0;
    size_t first = *text.data == '-' || *text.data == '+', end = first;
    while (end < text.size && bcj_is_digit(text.data[end])) end++;
    bool is_whole = end > first && end - first <= BCJ_MAX_PRECISION && end + (text.data[end] == '.') >= text.size;
    return BCJ_LIKE_NUMBER | BCJ_IS_BARE | BCJ_READS_DOUBLE | (is_whole ? BCJ_READS_DECIMAL | BCJ_HAS_NO_MARK : 0) |
           (bcj_number_parse(bcj_type_of(BCJ_BIGINT), text, &value) ? BCJ_READS_BIGINT : 0) |
           (bcj_number_parse(bcj_type_of(BCJ_INT), text, &value) ? BCJ_READS_INT : 0);
}

bcj_traits bcj_spark_traits(const bcj_read_options *options, bcj_string text) {
    if (!text.size || bcj_spelling_is_null(options, text)) return BCJ_ALL_TRAITS;
    bcj_value value;
    bcj_traits traits = number_traits(options, text);
    if (traits) return traits;
    if (bcj_spelling_boolean(text, &value)) return BCJ_READS_BOOLEAN;
    bool is_spelled_as_date = options->date_pattern || (text.size == 10 && text.data[4] == '-' && text.data[7] == '-');
    bool is_date = options->dialect.prefers_dates && is_spelled_as_date &&
                   read_moment(options, bcj_type_of(BCJ_DATE), text, &value);
    if (!is_date && !read_moment(options, bcj_type_of(BCJ_TIMESTAMP), text, &value)) return 0;
    /* Dates and timestamps that have different patterns make no column together. */
    bool has_pattern = options->date_pattern || options->timestamp_pattern;
    traits = !has_pattern ? BCJ_READS_DATE : is_date ? BCJ_READS_DAY_FIRST : BCJ_READS_MONTH_FIRST;
    return traits | BCJ_LIKE_DATE | (is_date ? BCJ_HAS_NO_TIME : 0);
}
