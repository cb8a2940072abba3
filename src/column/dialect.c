#include "column/dialect.h"

#include "column/json.h"
#include "column/words.h"
#include "column/zone.h"

bcj_dialect bcj_dialect_of_spark(bool is_writing, const bcj_zone *zone) {
    return (bcj_dialect){.mode = BCJ_MODE_PERMISSIVE,
                         .corrupt_column = "_corrupt_record",
                         .zone = zone,
                         .separator = ",",
                         .quote = '"',
                         .escape = '\\',
                         .comment = BCJ_NO_CHARACTER,
                         .trims_start = is_writing,
                         .trims_end = is_writing,
                         .escapes_quotes = true,
                         .prefers_dates = true,
                         .json_allows = BCJ_JSON_SPARK_DEFAULTS,
                         .omits_nulls = true};
}

bcj_status bcj_dialect_pattern(const char *format, bcj_arena *arena, const bcj_pattern **out, bcj_error *err) {
    *out = NULL;
    if (!format) return BCJ_OK;
    return bcj_pattern_compile(bcj_word_of(bcj_arena_copy(arena, format, strlen(format))), arena, out, err);
}

static bcj_status set_mode(const char *value, void *target, bcj_error *err) {
    return bcj_option_choose(value, "FAILFAST|DROPMALFORMED|PERMISSIVE", target, err);
}

static bcj_status set_zone(const char *value, void *target, bcj_error *err) {
    return bcj_zone_find(bcj_word_of(value), target, err);
}

static bcj_status set_encoding(const char *value, void *target, bcj_error *err) {
    return bcj_option_set_text(bcj_word_is_among(bcj_word_of(value), "UTF-8|UTF8|UTF-8-SIG") ? NULL : value, target,
                               err);
}

static bcj_status allow(unsigned flag, const char *value, unsigned *flags, bcj_error *err) {
    bool is_on;
    BCJ_TRY(bcj_option_set_flag(value, &is_on, err));
    *flags = is_on ? *flags | flag : *flags & ~flag;
    return BCJ_OK;
}

#define ALLOWER(name, flag)                                                                                            \
    static bcj_status name(const char *value, void *target, bcj_error *err) { return allow(flag, value, target, err); }

ALLOWER(allow_comments, BCJ_JSON_COMMENTS)
ALLOWER(allow_single_quotes, BCJ_JSON_SINGLE_QUOTES)
ALLOWER(allow_non_numbers, BCJ_JSON_NON_NUMERIC_NUMBERS)
ALLOWER(allow_bare_names, BCJ_JSON_UNQUOTED_FIELD_NAMES)
ALLOWER(allow_controls, BCJ_JSON_UNQUOTED_CONTROL_CHARS)
ALLOWER(allow_leading_zeros, BCJ_JSON_NUMERIC_LEADING_ZEROS)
ALLOWER(allow_any_escape, BCJ_JSON_BACKSLASH_ESCAPING_ANY_CHARACTER)

#define AT(member) .offset = offsetof(bcj_dialect, member)

enum { CSV = BCJ_FOR_CSV, JSON = BCJ_FOR_JSON, LINES = BCJ_FOR_LINES };
enum { READERS = BCJ_BY_READERS, WRITERS = BCJ_BY_WRITERS, FUNCTIONS = BCJ_BY_FUNCTIONS };

static const bcj_option_rule rules[] = {
    {"encoding", LINES, set_encoding, AT(encoding), .unknown = FUNCTIONS, .fixed = WRITERS, "UTF-8|UTF8"},
    {"charset", LINES, set_encoding, AT(encoding), .unknown = FUNCTIONS, .fixed = WRITERS, "UTF-8|UTF8"},
    {"lineSep", LINES, bcj_option_set_delimiter, AT(line_end), .unknown = FUNCTIONS},
    {"mode", CSV | JSON, set_mode, AT(mode), .unknown = WRITERS},
    {"columnNameOfCorruptRecord", CSV | JSON, bcj_option_set_text, AT(corrupt_column), .unknown = WRITERS},
    {"dateFormat", CSV | JSON, bcj_option_set_text, AT(date_format)},
    {"timestampFormat", CSV | JSON, bcj_option_set_text, AT(timestamp_format)},
    {"timestampNTZFormat", CSV | JSON, bcj_option_set_text, AT(local_timestamp_format)},
    {"timeZone", BCJ_FOR_ANY_FORMAT, set_zone, AT(zone), .unknown = WRITERS},
    {"timeZone", CSV | JSON, .fixed = WRITERS},
    {"locale", CSV | JSON, .unknown = WRITERS, .fixed = BCJ_BY_ALL, "en-US|en"},

    {"sep", CSV, bcj_option_set_delimiter, AT(separator)},
    {"delimiter", CSV, bcj_option_set_delimiter, AT(separator)},
    {"quote", CSV, bcj_option_set_character, AT(quote)},
    {"escape", CSV, bcj_option_set_character, AT(escape)},
    {"header", CSV, bcj_option_set_flag, AT(has_header), .unknown = FUNCTIONS},
    {"ignoreLeadingWhiteSpace", CSV, bcj_option_set_flag, AT(trims_start)},
    {"ignoreTrailingWhiteSpace", CSV, bcj_option_set_flag, AT(trims_end)},
    {"quoteAll", CSV, bcj_option_set_flag, AT(quotes_all), .unknown = READERS},
    {"escapeQuotes", CSV, bcj_option_set_flag, AT(escapes_quotes), .unknown = READERS, .fixed = FUNCTIONS, "true"},
    {"nullValue", CSV, bcj_option_set_text, AT(null_text)},
    {"emptyValue", CSV, bcj_option_set_text, AT(empty_text), .fixed = FUNCTIONS, ""},
    {"comment", CSV, bcj_option_set_character, AT(comment), .unknown = WRITERS, .fixed = FUNCTIONS, ""},
    {"nanValue", CSV, bcj_option_set_text, AT(nan_text), .unknown = WRITERS, .fixed = FUNCTIONS, "NaN"},
    {"positiveInf", CSV, bcj_option_set_text, AT(infinity_text), .unknown = WRITERS, .fixed = FUNCTIONS, "Inf"},
    {"negativeInf", CSV, bcj_option_set_text, AT(minus_infinity_text), .unknown = WRITERS, .fixed = FUNCTIONS, "-Inf"},
    {"preferDate", CSV, bcj_option_set_flag, AT(prefers_dates), .unknown = WRITERS, .fixed = FUNCTIONS, "true"},
    {"unescapedQuoteHandling", CSV, .unknown = READERS | WRITERS, .fixed = FUNCTIONS, "STOP_AT_DELIMITER"},
    {"charToEscapeQuoteEscaping", CSV, .unknown = READERS | FUNCTIONS, .fixed = WRITERS},

    {"ignoreNullFields", JSON, bcj_option_set_flag, AT(omits_nulls), .unknown = READERS},
    {"primitivesAsString", JSON, bcj_option_set_flag, AT(takes_primitives_as_strings), .unknown = WRITERS},
    {"prefersDecimal", JSON, bcj_option_set_flag, AT(prefers_decimals), .unknown = WRITERS},
    {"dropFieldIfAllNull", JSON, bcj_option_set_flag, AT(drops_null_fields), .unknown = WRITERS},
    {"allowComments", JSON, allow_comments, AT(json_allows), .unknown = WRITERS},
    {"allowSingleQuotes", JSON, allow_single_quotes, AT(json_allows), .unknown = WRITERS},
    {"allowNonNumericNumbers", JSON, allow_non_numbers, AT(json_allows), .unknown = WRITERS},
    {"allowUnquotedFieldNames", JSON, allow_bare_names, AT(json_allows), .unknown = WRITERS},
    {"allowUnquotedControlChars", JSON, allow_controls, AT(json_allows), .unknown = WRITERS},
    {"allowNumericLeadingZeros", JSON, allow_leading_zeros, AT(json_allows), .unknown = WRITERS},
    {"allowBackslashEscapingAnyCharacter", JSON, allow_any_escape, AT(json_allows), .unknown = WRITERS},
    {"inferTimestamp", JSON, .unknown = WRITERS, .fixed = BCJ_BY_ALL, "false"},
    {"pretty", JSON, .unknown = READERS, .fixed = BCJ_BY_ALL, "false"},
    {"writeNonAsciiCharacterAsCodePoint", JSON, .unknown = READERS, .fixed = BCJ_BY_ALL, "false"},
    {"singleVariantColumn", CSV | JSON, .unknown = WRITERS, .fixed = BCJ_BY_ALL, ""},
};

bcj_option_table bcj_dialect_table(bcj_dialect *dialect) {
    return (bcj_option_table){rules, BCJ_COUNT(rules), dialect};
}
