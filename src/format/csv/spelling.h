/* Which types a text can be read as without loss. Each text has a set of traits, and a column has those that all of
 * its texts share, so threads and ranks combine what they have seen with a bitwise AND. */
#ifndef BCJ_FORMAT_CSV_SPELLING_H
#define BCJ_FORMAT_CSV_SPELLING_H

#include <ctype.h>

#include "format/read_options.h"

typedef uint32_t bcj_traits;

#define BCJ_COMMA_SHIFT 4

enum {
    /* With a decimal point. Shifted by BCJ_COMMA_SHIFT, with a decimal comma: "1.234" is a DOUBLE, or else an INT. */
    BCJ_READS_INT = 1 << 0,
    BCJ_READS_BIGINT = 1 << 1,
    BCJ_READS_DOUBLE = 1 << 2,
    BCJ_READS_DECIMAL = 1 << 3,
    BCJ_READS_POINT = 15,
    BCJ_READS_COMMA = BCJ_READS_POINT << BCJ_COMMA_SHIFT,
    BCJ_READS_NUMBER = BCJ_READS_POINT | BCJ_READS_COMMA,
    BCJ_READS_BOOLEAN = 1 << 8,
    BCJ_READS_DAY_FIRST = 1 << 9,
    BCJ_READS_MONTH_FIRST = 1 << 10, /* a date that is written in neither order has both */
    BCJ_READS_DATE = BCJ_READS_DAY_FIRST | BCJ_READS_MONTH_FIRST,
    BCJ_READS_ANY = BCJ_READS_NUMBER | BCJ_READS_BOOLEAN | BCJ_READS_DATE,
    BCJ_HAS_NO_TIME = 1 << 11,

    /* What it stands for, whether or not it can be read: "$5", "31.01.24", "9:30". */
    BCJ_LIKE_NUMBER = 1 << 12,
    BCJ_LIKE_DATE = 1 << 13,
    BCJ_LIKE_TIME = 1 << 14,
    BCJ_LIKE_QUANTITY = BCJ_LIKE_NUMBER | BCJ_LIKE_DATE | BCJ_LIKE_TIME,
    BCJ_SORTS_AS_TEXT = 1 << 15, /* among others of its size: "007", "09:30" */

    BCJ_HAS_NO_MARK = 1 << 16, /* neither point nor comma */
    BCJ_HAS_NO_FRACTION = 1 << 17,
    BCJ_HAS_NO_PLUS = 1 << 18,
    BCJ_IS_NO_CODE = 1 << 19,  /* unlike "1E5" and "12 345", which are numbers only beside fractions */
    BCJ_MAY_BE_LIST = 1 << 20, /* its marks, if any, could part whole numbers: "101,102" */
    BCJ_IS_ROUND = 1 << 21,    /* its fraction, if any, ends in 0 */

    /* A survey clears these. Twins are two spellings of one number. */
    BCJ_HAS_NO_WORD = 1 << 22,
    BCJ_HAS_NO_TWINS = 1 << 23,          /* "7" and "007", "2" and "2.0" */
    BCJ_HAS_NO_FRACTION_TWINS = 1 << 24, /* "1.1" and "1.10" */
    BCJ_IS_SEARCHED_FOR_TWINS = 1 << 25, /* each value against all the others */
    BCJ_IS_FOUND_TO_SORT = 1 << 26,      /* digits whose order as text is that of their values: "007", "12" */
    BCJ_COLUMN_TRAITS = BCJ_HAS_NO_WORD | BCJ_IS_FOUND_TO_SORT | BCJ_HAS_NO_TWINS | BCJ_HAS_NO_FRACTION_TWINS |
                        BCJ_IS_SEARCHED_FOR_TWINS,

    BCJ_IS_BARE = 1 << 27, /* a number or a time without signs or units, unlike "$5" and "9h30" */
    BCJ_IS_MISSING = 1 << 28,
    BCJ_ALL_TRAITS = (1 << 29) - 1, /* of a missing value, and so of a column with no other */
    BCJ_INTEGER_TRAITS = BCJ_READS_NUMBER | BCJ_LIKE_NUMBER | BCJ_SORTS_AS_TEXT | BCJ_HAS_NO_MARK |
                         BCJ_HAS_NO_FRACTION | BCJ_HAS_NO_PLUS | BCJ_IS_NO_CODE | BCJ_MAY_BE_LIST | BCJ_IS_BARE |
                         BCJ_IS_ROUND, /* of "12" */
};

/* 0 for a word. */
bcj_traits bcj_spelling_traits(const bcj_read_options *options, bcj_string text);
/* Whether an option makes it NULL, in a text column too. */
bool bcj_spelling_is_null(const bcj_read_options *options, bcj_string text);

typedef enum { BCJ_SPELLING_READ, BCJ_SPELLING_WRONG, BCJ_SPELLING_AMBIGUOUS } bcj_spelling_result;

/* Reads a text as a guessed type other than STRING. It must have the traits `needed`, which also choose the decimal
 * mark and the order of day and month. */
bcj_spelling_result bcj_spelling_read(const bcj_read_options *options, bcj_type type, bcj_traits needed,
                                      bcj_string text, bcj_value *out);
/* Reads a text as a declared type, which allows what a cast allows, and currency signs. Of two readings it takes the
 * one that is `preferred`. */
bcj_spelling_result bcj_spelling_cast(const bcj_read_options *options, bcj_type type, bcj_traits preferred,
                                      bcj_string text, bcj_value *out);

/* number.c. The texts are trimmed and not empty. */

bcj_traits bcj_number_traits(const bcj_read_options *options, bcj_string text);
bool bcj_number_read(const bcj_read_options *options, bcj_type type, bcj_traits needed, bcj_string text,
                     bcj_value *out);
bool bcj_number_cast(const bcj_read_options *options, bcj_type type, char decimal_mark, bcj_string text,
                     bcj_value *out);
/* NaN and the infinities. */
bool bcj_number_is_special(const bcj_read_options *options, bcj_string text, double *out);
/* Spelled as for a cast. */
bool bcj_number_parse(bcj_type type, bcj_string text, bcj_value *out);

typedef struct {
    uint8_t n_whole;   /* digits */
    uint8_t scale;     /* digits after the last mark */
    bool ends_in_zero; /* after a mark */
    bool is_all_zeros; /* or has no digits */
} bcj_digits;

bcj_digits bcj_number_digits(bcj_string text);

/* moment.c. A date in any spelling that needs no option, perhaps with a time and a zone. */

typedef struct {
    bcj_reading day_first, month_first; /* each valid if its trait is returned */
} bcj_moment;

bcj_traits bcj_spelling_moment(const bcj_read_options *options, bcj_string text, bcj_moment *out);
/* In English, in full or in three letters. */
bool bcj_is_month_name(bcj_string word);
/* "9:30" or "1:05:30 PM". */
bool bcj_spelling_clock(bcj_string text, int64_t *micros);
/* As a DATE or a timestamp. False if it is out of range. */
bool bcj_moment_value(const bcj_read_options *options, bcj_type type, bcj_reading reading, bcj_value *out);
/* Spelled as for a cast. */
bool bcj_moment_parse(const bcj_read_options *options, bcj_type type, bcj_string text, bcj_value *out);

/* likeness.c. The texts are trimmed and not empty. */

/* Of a text that neither of the above reads: BCJ_LIKE_NUMBER or its like, or 0. */
bcj_traits bcj_likeness(const bcj_read_options *options, bcj_string text);
/* Such as "-" or "unknown", which may stand for a missing value. */
bool bcj_is_placeholder(bcj_string text);

/* spark.c. Spark's own rules, which replace all of the above for a table that is named in Spark's syntax. */

bcj_traits bcj_spark_traits(const bcj_read_options *options, bcj_string text);
bool bcj_spark_read(const bcj_read_options *options, bcj_type type, bcj_string text, bcj_value *out);

BCJ_INLINE bool bcj_is_word(bcj_string text, const char *word) {
    return word && text.size == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

BCJ_INLINE bool bcj_is_digit(char c) { return c >= '0' && c <= '9'; }
/* Any byte beyond ASCII counts as one. */
BCJ_INLINE bool bcj_is_letter(char c) { return isalpha((uint8_t)c) || (uint8_t)c > 127; }
bool bcj_spelling_boolean(bcj_string text, bcj_value *out);

#endif
