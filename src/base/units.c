#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

uint64_t bcj_epoch_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

double bcj_now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

bool bcj_size_parse(const char *text, uint64_t *size_bytes) {
    static const char units[] = "kmgtp";
    bcj_uint128 digits = 0;
    uint64_t divisor = 0; /* 0 until the point */
    if (!isdigit((unsigned char)*text)) return false;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !divisor); text++) {
        if (*text == '.') divisor = 1;
        else digits = digits * 10 + (unsigned)(*text - '0'), divisor *= 10;
        if (digits > INT64_MAX || divisor > 1000000000) return false;
    }
    while (*text == ' ') text++;
    const char *unit = *text ? strchr(units, tolower((unsigned char)*text)) : NULL;
    if (unit) {
        digits <<= 10 * (unit - units + 1);
        text++;
    }
    digits /= BCJ_MAX(divisor, 1);
    *size_bytes = (uint64_t)digits;
    return digits <= INT64_MAX && (!*text || !strcasecmp(text, "b") || (unit && !strcasecmp(text, "ib")));
}

bcj_short_text bcj_size_text(uint64_t size_bytes) {
    bcj_short_text out;
    unsigned power = size_bytes ? (bcj_bit_width(size_bytes) - 1) / 10 : 0;
    if (power == 0) snprintf(out.text, sizeof out.text, "%" PRIu64 " B", size_bytes);
    else {
        double scaled = (double)size_bytes / (double)(UINT64_C(1) << (10 * power));
        snprintf(out.text, sizeof out.text, "%.1f %ciB", scaled, "KMGTPE"[power - 1]);
    }
    return out;
}

bcj_short_text bcj_count_text(uint64_t n) {
    char digits[24];
    int n_digits = snprintf(digits, sizeof digits, "%" PRIu64, n);
    bcj_short_text out;
    char *at = out.text;
    for (int i = 0; i < n_digits; i++) {
        if (i && (n_digits - i) % 3 == 0) *at++ = ',';
        *at++ = digits[i];
    }
    *at = '\0';
    return out;
}
