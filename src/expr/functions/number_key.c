/* A string meets a decimal exactly, whatever its number of digits: both become bytes that order as the numbers do.
 * These are a class, the place of the first digit that is not 0, and the digits from it to the last such one. */
#include <math.h>

#include "column/text.h"
#include "expr/function.h"
#include "expr/functions/convert.h"

enum { MINUS_INFINITY, NEGATIVE, ZERO, POSITIVE, PLUS_INFINITY, NOT_A_NUMBER };

#define HEAD_BYTES 9
#define MAX_EXPONENT (INT64_C(1) << 40)

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static int64_t read_exponent(const char *at, const char *end) {
    if (at == end || bcj_ascii_lower(*at++) != 'e') return 0;
    bool is_negative = at < end && *at == '-';
    int64_t exponent = 0;
    for (; at < end; at++)
        if (is_digit(*at)) exponent = BCJ_MIN(exponent * 10 + (*at - '0'), MAX_EXPONENT);
    return is_negative ? -exponent : exponent;
}

/* Of a number in digits. Returns the key's size. */
static size_t write_key(const char *at, const char *end, bool is_negative, char *key) {
    size_t size = HEAD_BYTES, kept = HEAD_BYTES;
    int64_t place = 0;
    for (bool is_fraction = false; at < end && (is_digit(*at) || *at == '.'); at++) {
        is_fraction |= *at == '.';
        if (*at == '.') continue;
        if (*at != '0' || size > HEAD_BYTES) key[size++] = *at;
        if (*at != '0') kept = size;
        place += (size > HEAD_BYTES) - is_fraction;
    }
    key[0] = (char)(kept == HEAD_BYTES ? ZERO : is_negative ? NEGATIVE : POSITIVE);
    if (kept == HEAD_BYTES) return 1;
    uint64_t ordered = __builtin_bswap64((uint64_t)(place + read_exponent(at, end)) ^ UINT64_C(1) << 63);
    memcpy(key + 1, &ordered, sizeof ordered);
    key[kept++] = 0; /* once inverted, it puts a shorter negative number above a longer one */
    for (size_t i = 1; is_negative && i < kept; i++) key[i] = (char)~key[i];
    return kept;
}

static bcj_status number_key(bcj_call *call, size_t row) {
    bcj_string text = bcj_string_trimmed(bcj_arg_string(call, 0, row));
    double real;
    if (!bcj_parse_real(text, false, &real)) return bcj_call_fail(call, row, "not a number, to compare with a decimal");
    const char *at = text.data + (text.data[0] == '-' || text.data[0] == '+');
    char *key = bcj_put_new_string(call, row, text.size + HEAD_BYTES + 1);
    key[0] = (char)(isnan(real) ? NOT_A_NUMBER : real < 0 ? MINUS_INFINITY : PLUS_INFINITY);
    size_t size = is_digit(*at) || *at == '.' ? write_key(at, text.data + text.size, text.data[0] == '-', key) : 1;
    return bcj_put_string(call, row, (bcj_string){key, size});
}

const bcj_function bcj_function_number_key = {.name = "number_key",
                                              .row = number_key,
                                              .can_fail = bcj_always,
                                              .hint = "Correct the value, or use TRY_CAST to get NULL."};
