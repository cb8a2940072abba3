/* Values to text and back, shared by casts, the CSV reader and the text writers. */
#ifndef BCJ_COLUMN_TEXT_H
#define BCJ_COLUMN_TEXT_H

#include "column/vector.h"

/* Room for any value that is not a string or nested, with slack for wide stores. */
#define BCJ_TEXT_MAX 64

/* Each writes without a NUL and returns the end. */
char *bcj_print_integer(char *out, int64_t value);
char *bcj_print_decimal(char *out, bcj_int128 unscaled, unsigned scale);
char *bcj_print_date(char *out, int32_t days);
char *bcj_print_time(char *out, int64_t nanoseconds);                    /* no trailing zeros in the fraction */
char *bcj_print_timestamp(char *out, int64_t ticks, int64_t per_second); /* likewise */
/* The shortest digits that read back the same, laid out as Spark does: 80.0, 1.0E7, 1.2E-4, NaN, -Infinity. */
char *bcj_print_real(char *out, double value, bool is_float);

/* A value that is not NULL, of a type up to TIMESTAMP_NS. */
char *bcj_print_fixed(char *out, const bcj_type *type, bcj_value value);

/* Those digits of a finite value: |value| reads back from digits * 10^exponent. */
void bcj_real_digits(double value, bool is_float, uint64_t *digits, int *exponent);

/* Any value as a CSV field holds it before quoting: BINARY in base64, nested values as JSON, NULL as "NULL". */
void bcj_value_print(bcj_type type, bcj_value value, bcj_buffer *out);
/* A decimal as Java writes it, which below a millionth is like 1.5E-7. */
void bcj_decimal_print_java(bcj_type type, bcj_value value, bcj_buffer *out);
/* Any value as JSON Lines spells it. */
void bcj_value_print_json(bcj_type type, bcj_value value, bcj_buffer *out);

/* Each takes the whole text, with no spaces around it, as Spark's casts do, and is false if that is no such value. */
BCJ_NODISCARD bool bcj_parse_integer(bcj_string text, int64_t *out);            /* a sign and digits */
BCJ_NODISCARD bool bcj_parse_real(bcj_string text, bool is_float, double *out); /* correctly rounded; NaN, inf... */
/* Rounds halves away from zero. False too if the value needs more than `precision` digits. */
BCJ_NODISCARD bool bcj_parse_decimal(bcj_string text, unsigned precision, unsigned scale, bcj_int128 *out);
BCJ_NODISCARD bool bcj_parse_date(bcj_string text, int32_t *days); /* y[-m[-d[ anything]]] */
BCJ_NODISCARD bool bcj_parse_time(bcj_string text, int64_t *nanoseconds);
/* A date, then optionally a time and a zone, as a value of a timestamp type. See bcj_reading_as_timestamp. */
BCJ_NODISCARD bool bcj_parse_timestamp(bcj_string text, bcj_type type, int64_t *ticks);

/* Without the spaces and control characters at its ends, which a cast ignores. */
BCJ_INLINE bcj_string bcj_string_trimmed(bcj_string text) {
    while (text.size && ((uint8_t)text.data[0] <= ' ' || text.data[0] == 0x7f))
        text = (bcj_string){text.data + 1, text.size - 1};
    while (text.size && ((uint8_t)text.data[text.size - 1] <= ' ' || text.data[text.size - 1] == 0x7f)) text.size--;
    return text;
}

/* The number of leading bytes that are well-formed UTF-8. */
size_t bcj_utf8_valid_prefix(const void *data, size_t size);

/* 10^n for n up to BCJ_MAX_PRECISION. */
bcj_int128 bcj_power_of_ten(unsigned n);

#endif
