#include "format/csv/spelling.h"

#include <strings.h>

#include "format/csv/split.h"

BCJ_INLINE bool is_word_in_any_case(bcj_string text, const char *word) {
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

bool bcj_spelling_is_null(const bcj_read_options *options, bcj_string text) {
    for (uint32_t i = 0; i < options->n_null_texts; i++)
        if (bcj_string_equal(text, options->null_texts[i])) return true;
    return false;
}

static bool is_missing(const bcj_read_options *options, bcj_string text) {
    return !text.size || bcj_is_word(text, "NA") || is_word_in_any_case(text, "N/A") || bcj_is_word(text, "#N/A") ||
           is_word_in_any_case(text, "NULL") || bcj_is_word(text, "\\N") || bcj_spelling_is_null(options, text);
}

bool bcj_spelling_boolean(bcj_string text, bcj_value *out) {
    out->integer = is_word_in_any_case(text, "true");
    return out->integer || is_word_in_any_case(text, "false");
}

bcj_traits bcj_spelling_traits(const bcj_read_options *options, bcj_string text) {
    if (options->is_sparks) return bcj_spark_traits(options, text);
    bcj_value flag;
    bcj_moment moment;
    text = bcj_csv_trim(text);
    if (is_missing(options, text)) return BCJ_ALL_TRAITS;
    if (bcj_spelling_boolean(text, &flag)) return BCJ_READS_BOOLEAN;
    bcj_traits traits = bcj_number_traits(options, text) | bcj_spelling_moment(options, text, &moment);
    return traits ? traits : bcj_likeness(options, text);
}

static bcj_spelling_result result_of(bool is_read) { return is_read ? BCJ_SPELLING_READ : BCJ_SPELLING_WRONG; }

static bcj_spelling_result read_as_spark(const bcj_read_options *options, bcj_type type, bcj_string text,
                                         bcj_value *out) {
    *out = (bcj_value){.is_null = !text.size || bcj_spelling_is_null(options, text)};
    return result_of(out->is_null || bcj_spark_read(options, type, text, out));
}

/* `orders` has one order of day and month, or both if either must give the same date. */
static bcj_spelling_result read_moment(const bcj_read_options *options, bcj_type type, bcj_traits orders,
                                       bcj_string text, bcj_value *out) {
    bcj_moment moment;
    bcj_traits needed = orders | (type.kind == BCJ_DATE ? BCJ_HAS_NO_TIME : 0);
    if (needed & ~bcj_spelling_moment(options, text, &moment)) return BCJ_SPELLING_WRONG;
    if (orders == BCJ_READS_DATE && moment.day_first.seconds != moment.month_first.seconds)
        return BCJ_SPELLING_AMBIGUOUS;
    return result_of(
        bcj_moment_value(options, type, orders & BCJ_READS_DAY_FIRST ? moment.day_first : moment.month_first, out));
}

bcj_spelling_result bcj_spelling_read(const bcj_read_options *options, bcj_type type, bcj_traits needed,
                                      bcj_string text, bcj_value *out) {
    if (options->is_sparks) {
        if (needed & ~bcj_spark_traits(options, text)) return BCJ_SPELLING_WRONG;
        return read_as_spark(options, type, text, out);
    }
    text = bcj_csv_trim(text);
    *out = (bcj_value){.is_null = is_missing(options, text)};
    if (out->is_null) return BCJ_SPELLING_READ;
    if (type.kind == BCJ_BOOLEAN) return result_of(bcj_spelling_boolean(text, out));
    if (bcj_type_is_number(type)) return result_of(bcj_number_read(options, type, needed, text, out));
    return read_moment(options, type, needed & BCJ_READS_DATE, text, out);
}

static bcj_spelling_result cast_number(const bcj_read_options *options, bcj_type type, bcj_traits preferred,
                                       bcj_string text, bcj_value *out) {
    char mark = options->decimal_mark;
    if (mark) return result_of(bcj_number_cast(options, type, mark, text, out));
    mark = preferred & BCJ_READS_COMMA ? ',' : '.';
    bool is_read = bcj_number_cast(options, type, mark, text, out);
    if (is_read && (preferred & BCJ_READS_NUMBER)) return BCJ_SPELLING_READ;
    bcj_value other = {0};
    bool is_other_read = bcj_number_cast(options, type, mark == '.' ? ',' : '.', text, &other);
    if (is_read && is_other_read && bcj_value_compare(bcj_type_layout(type), *out, other) != 0)
        return BCJ_SPELLING_AMBIGUOUS;
    /* "1.200" is no INT where the point is known to be the decimal mark. */
    if (is_read || (bcj_type_is_integer(type) && (preferred & BCJ_READS_NUMBER))) return result_of(is_read);
    *out = other;
    return result_of(is_other_read);
}

static bcj_spelling_result cast_moment(const bcj_read_options *options, bcj_type type, bcj_traits preferred,
                                       bcj_string text, bcj_value *out) {
    bcj_traits orders = preferred & BCJ_READS_DATE ? preferred & BCJ_READS_DATE : BCJ_READS_DATE;
    bool is_coarse = type.kind == BCJ_DATE || type.kind == BCJ_TIMESTAMP;
    bcj_spelling_result result = is_coarse ? read_moment(options, type, orders, text, out) : BCJ_SPELLING_WRONG;
    if (result != BCJ_SPELLING_WRONG) return result;
    if (bcj_moment_parse(options, type, text, out)) return BCJ_SPELLING_READ;
    int64_t micros = 0;
    bool is_clock = type.kind == BCJ_TIME && bcj_spelling_clock(text, &micros);
    out->integer = (bcj_int128)micros * 1000;
    return result_of(is_clock);
}

bcj_spelling_result bcj_spelling_cast(const bcj_read_options *options, bcj_type type, bcj_traits preferred,
                                      bcj_string text, bcj_value *out) {
    if (options->is_sparks) return read_as_spark(options, type, text, out);
    text = bcj_csv_trim(text);
    *out = (bcj_value){.is_null = is_missing(options, text)};
    if (out->is_null) return BCJ_SPELLING_READ;
    if (type.kind == BCJ_BOOLEAN) return result_of(bcj_spelling_boolean(text, out));
    if (bcj_type_is_number(type)) return cast_number(options, type, preferred, text, out);
    return type.kind == BCJ_VOID ? BCJ_SPELLING_WRONG : cast_moment(options, type, preferred, text, out);
}
