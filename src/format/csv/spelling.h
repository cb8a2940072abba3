/* Which types a text can be read as without loss. Each text has a set of traits, and a column has those that all of
 * its texts share, so threads and ranks combine what they have seen with a bitwise AND. */
#ifndef BCJ_FORMAT_CSV_SPELLING_H
#define BCJ_FORMAT_CSV_SPELLING_H

#include "format/read_options.h"

typedef uint16_t bcj_traits;

enum {
    BCJ_READS_BOOLEAN = 1 << 0,
    BCJ_READS_INT = 1 << 1,
    BCJ_READS_BIGINT = 1 << 2,
    BCJ_READS_POINT = 1 << 3, /* a DOUBLE with a decimal point, or with no mark */
    BCJ_READS_COMMA = 1 << 4, /* likewise with a decimal comma */
    BCJ_READS_DAY_FIRST = 1 << 5,
    BCJ_READS_MONTH_FIRST = 1 << 6, /* a date that is written in neither order has both */
    BCJ_HAS_NO_TIME = 1 << 7,
    BCJ_MAY_BE_GROUPED = 1 << 8, /* its mark, if any, could be one between thousands */
    BCJ_IS_MISSING = 1 << 9,
    BCJ_ALL_TRAITS = (1 << 10) - 1, /* of a missing value, and so of a column with no other */
    BCJ_READS_DATE = BCJ_READS_DAY_FIRST | BCJ_READS_MONTH_FIRST,
};

bcj_traits bcj_spelling_traits(const bcj_read_options *options, bcj_string text);

/* A column's form: the traits that each of its texts must have, or 0 for text. Where decimal commas are in use,
 * "1.234" is as doubtful as "1,234" always is. */
bcj_traits bcj_spelling_form(bcj_traits column, bool beside_commas);
/* Whether the column proves that this, BCJ_READS_POINT or BCJ_READS_COMMA, is the decimal mark. */
bool bcj_spelling_shows_mark(bcj_traits column, bcj_traits mark);
bcj_type bcj_spelling_type(bcj_traits form);

typedef enum { BCJ_SPELLING_READ, BCJ_SPELLING_WRONG, BCJ_SPELLING_AMBIGUOUS } bcj_spelling_result;

/* Reads a text in a form other than 0. */
bcj_spelling_result bcj_spelling_read(const bcj_read_options *options, bcj_traits form, bcj_string text,
                                      bcj_value *out);
/* Reads a text as a type that the user has declared, which allows what a cast allows. */
bcj_spelling_result bcj_spelling_cast(const bcj_read_options *options, bcj_type type, bcj_string text, bcj_value *out);

/* A date in any spelling that needs no option, perhaps with a time and a zone. */
typedef struct {
    int64_t day_first, month_first; /* microseconds, each valid if its trait is returned */
} bcj_moment;

bcj_traits bcj_spelling_moment(const bcj_read_options *options, bcj_string text, bcj_moment *out);

#endif
