/* Printing and parsing, against the C library and against answers taken from Spark's documented spellings. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <utf8proc.h>

#include "column/calendar.h"
#include "column/nested.h"
#include "column/text.h"
#include "harness.h"

#ifndef N_SAMPLES
#define N_SAMPLES 20000
#endif

static char printed[256];

static bcj_string string_of(const char *text) { return (bcj_string){text, strlen(text)}; }

static bool is_printed(char *end, const char *wanted) {
    *end = '\0';
    if (strcmp(printed, wanted) != 0) fprintf(stderr, "printed %s, wanted %s\n", printed, wanted);
    return strcmp(printed, wanted) == 0;
}

static double read_back(const char *text, bool is_float) { return is_float ? strtof(text, NULL) : strtod(text, NULL); }

TEST(text, integers_match_printf) {
    uint64_t seed = 1;
    for (int i = 0; i < N_SAMPLES; i++) {
        int64_t value = i ? (int64_t)test_random(&seed) >> i % 64 : INT64_MIN, parsed;
        char wanted[32];
        snprintf(wanted, sizeof wanted, "%" PRId64, value);
        CU_ASSERT_FATAL(is_printed(bcj_print_integer(printed, value), wanted));
        CU_ASSERT_FATAL(bcj_parse_integer(string_of(wanted), &parsed) && parsed == value);
    }
    int64_t n;
    CU_ASSERT(bcj_parse_integer(string_of("+0000000000000000000000012"), &n) && n == 12);
    const char *bad[] = {"", "-", "1.0", " 1", "1234567:", "9223372036854775808", "18446744073709551617"};
    for (size_t i = 0; i < BCJ_COUNT(bad); i++) CU_ASSERT(!bcj_parse_integer(string_of(bad[i]), &n));
}

/* It reads back, one digit fewer does not, and of its length it is printf's rounding whenever that reads back. */
static bool is_shortest(double value, bool is_float) {
    uint64_t digits;
    int exponent;
    char text[64];
    bcj_real_digits(value, is_float, &digits, &exponent);
    *bcj_print_real(printed, value, is_float) = '\0';
    if (read_back(printed, is_float) != value) return false;
    for (uint64_t fewer = digits / 10; digits >= 10 && fewer <= digits / 10 + 1; fewer++) {
        snprintf(text, sizeof text, "%" PRIu64 "e%d", fewer, exponent + 1);
        if (read_back(text, is_float) == fabs(value)) return false;
    }
    int n_digits = snprintf(text, sizeof text, "%" PRIu64, digits);
    snprintf(text, sizeof text, "%" PRIu64 "e%d", digits, exponent);
    long double exact = strtold(text, NULL);
    if (exact != fabsl(strtold(printed, NULL))) return false;
    snprintf(text, sizeof text, "%.*e", n_digits - 1, fabs(value));
    return read_back(text, is_float) != fabs(value) || strtold(text, NULL) == exact;
}

TEST(text, reals_are_shortest) {
    uint64_t seed = 2;
    for (int i = 0; i < N_SAMPLES; i++) {
        uint64_t bits = test_random(&seed);
        double wide, typed = (double)((int64_t)bits >> (14 + i % 50)) / pow(10, i % 13);
        float narrow;
        memcpy(&wide, &bits, sizeof wide);
        memcpy(&narrow, &bits, sizeof narrow);
        CU_ASSERT_FATAL(!isfinite(wide) || is_shortest(wide, false));
        CU_ASSERT_FATAL(!isfinite(narrow) || is_shortest(narrow, true));
        CU_ASSERT_FATAL(is_shortest(typed, false) && is_shortest((float)typed, true));
    }
    for (int power = -1074; power <= 1023; power++) CU_ASSERT_FATAL(is_shortest(ldexp(1, power), false));
    for (int power = -149; power <= 127; power++) CU_ASSERT_FATAL(is_shortest(ldexp(1, power), true));
}

TEST(text, reals_are_laid_out_as_in_spark) {
    const struct {
        double value;
        const char *text;
    } cases[] = {{80, "80.0"},       {0, "0.0"},   {-0.0, "-0.0"},           {1e7, "1.0E7"},   {0.001, "0.001"},
                 {1.2e-4, "1.2E-4"}, {NAN, "NaN"}, {-INFINITY, "-Infinity"}, {1e23, "1.0E23"}, {9999999, "9999999.0"}};
    for (size_t i = 0; i < BCJ_COUNT(cases); i++) {
        CU_ASSERT(is_printed(bcj_print_real(printed, cases[i].value, false), cases[i].text));
        CU_ASSERT(is_printed(bcj_print_real(printed, (float)cases[i].value, true), cases[i].text));
    }
    CU_ASSERT(is_printed(bcj_print_real(printed, 0.1 + 0.2, false), "0.30000000000000004"));
    CU_ASSERT(is_printed(bcj_print_real(printed, DBL_MAX, false), "1.7976931348623157E308"));
}

static bool parses_as_strtod(const char *text) {
    double wide, narrow;
    bool same = bcj_parse_real(string_of(text), false, &wide) && bcj_parse_real(string_of(text), true, &narrow) &&
                wide == strtod(text, NULL) && narrow == strtof(text, NULL) && !signbit(wide) == (*text != '-');
    if (!same) fprintf(stderr, "misread %s\n", text);
    return same;
}

TEST(text, reals_parse_as_strtod) {
    uint64_t seed = 3;
    char text[1200];
    for (int i = 0; i < N_SAMPLES; i++) {
        uint64_t digits = test_random(&seed) >> i % 64;
        int exponent = i % 2 ? (int)(test_random(&seed) % 700) - 360 : i / 2 % 80 - 45;
        snprintf(text, sizeof text, "%" PRIu64 "e%d", digits, exponent);
        CU_ASSERT_FATAL(parses_as_strtod(text));
        double value = strtod(text, NULL);
        long double midpoint = ((long double)value + nextafter(value, 0)) / 2;
        snprintf(text, sizeof text, "%.*Le", i % 50 ? 14 + i % 9 : 1100, -midpoint);
        CU_ASSERT_FATAL(parses_as_strtod(text));
    }
    const char *good[] = {".5",
                          "5.",
                          "-0",
                          "0e999999999999",
                          "1e-99999999999",
                          "9007199254740993",
                          "16777217",
                          "0.000000000000000000000000012",
                          "000000000000000000000.00000",
                          "+Infinity",
                          "-inf"};
    const char *bad[] = {"", ".", "e5", "1e", "1e+", "1.2.3", "0x10", "1,5", "infinit", "1 "};
    double value;
    for (size_t i = 0; i < BCJ_COUNT(good); i++) CU_ASSERT(parses_as_strtod(good[i]));
    for (size_t i = 0; i < BCJ_COUNT(bad); i++) CU_ASSERT(!bcj_parse_real(string_of(bad[i]), false, &value));
    CU_ASSERT(bcj_parse_real(string_of("NaN"), false, &value) && isnan(value));
}

TEST(text, decimals_round_and_print) {
    const struct {
        const char *text;
        unsigned precision, scale;
        const char *wanted;
    } cases[] = {
        {"12.5", 4, 2, "12.50"},
        {"-0.005", 3, 2, "-0.01"},
        {"0.0049", 3, 2, "0.00"},
        {"5e-9", 3, 2, "0.00"},
        {"1.25e3", 4, 0, "1250"},
        {"0e50", 1, 0, "0"},
        {"99.995", 4, 2, NULL},
        {"1e38", 38, 0, NULL},
        {"1.5", 18, 12, "1.500000000000"},
        {"-1e-38", 38, 38, "-0.00000000000000000000000000000000000001"},
        {"0099999999999999999999999999999999999999.4", 38, 0, "99999999999999999999999999999999999999"},
        {"12345678901234567890.123456789", 30, 5, "12345678901234567890.12346"},
        {"NaN", 10, 0, NULL},
    };
    for (size_t i = 0; i < BCJ_COUNT(cases); i++) {
        bcj_int128 value;
        bool fits = bcj_parse_decimal(string_of(cases[i].text), cases[i].precision, cases[i].scale, &value);
        CU_ASSERT(fits == (cases[i].wanted != NULL));
        if (fits && cases[i].wanted)
            CU_ASSERT(is_printed(bcj_print_decimal(printed, value, cases[i].scale), cases[i].wanted));
    }
}

TEST(text, timestamps_match_gmtime) {
    uint64_t seed = 4;
    for (int i = 0; i < N_SAMPLES; i++) {
        time_t seconds = (time_t)(test_random(&seed) % UINT64_C(283000000000)) - INT64_C(30000000000);
        int64_t micros = (int64_t)(test_random(&seed) % 1000000), parsed;
        micros -= micros % (int64_t)bcj_power_of_ten((unsigned)i % 7);
        char wanted[64];
        struct tm parts;
        char *end = wanted + strftime(wanted, sizeof wanted, "%F %T", gmtime_r(&seconds, &parts));
        if (micros)
            for (end += sprintf(end, ".%06d", (int)micros); end[-1] == '0';) *--end = '\0';
        micros += seconds * BCJ_MICROS_PER_SECOND;
        CU_ASSERT_FATAL(is_printed(bcj_print_timestamp(printed, micros, BCJ_MICROS_PER_SECOND), wanted));
        CU_ASSERT_FATAL(bcj_parse_timestamp(string_of(wanted), bcj_type_of(BCJ_TIMESTAMP), &parsed) &&
                        parsed == micros);
    }
}

TEST(text, dates_and_times_at_their_edges) {
    CU_ASSERT(is_printed(bcj_print_date(printed, INT32_MAX), "+5881580-07-11"));
    CU_ASSERT(is_printed(bcj_print_date(printed, INT32_MIN), "-5877641-06-23"));
    CU_ASSERT(is_printed(bcj_print_date(printed, -719528), "0000-01-01"));
    CU_ASSERT(is_printed(bcj_print_time(printed, 1), "00:00:00.000000001"));
    int64_t ticks;
    const char *earliest = "1677-09-21 00:12:43.145224192";
    CU_ASSERT(is_printed(bcj_print_timestamp(printed, INT64_MIN, BCJ_NANOS_PER_SECOND), earliest));
    CU_ASSERT(bcj_parse_timestamp(string_of(earliest), bcj_type_of(BCJ_TIMESTAMP_NS), &ticks) && ticks == INT64_MIN);
    CU_ASSERT(!bcj_parse_timestamp(string_of("2263-01-01"), bcj_type_of(BCJ_TIMESTAMP_NS), &ticks));
    const char *same[] = {"1970-1-1 1", "1970-01-01T01:00Z", "1970-01-01 02:30:00+01:30", "1970-01-01 00:00:00.0 -0100",
                          "1970-01-01 03:00:00 UTC+2"};
    for (size_t i = 0; i < BCJ_COUNT(same); i++)
        CU_ASSERT(bcj_parse_timestamp(string_of(same[i]), bcj_type_of(BCJ_TIMESTAMP), &ticks) &&
                  ticks == BCJ_MICROS_PER_HOUR);
    const char *bad[] = {
        "", "70-01-01", "2023-02-29", "2024-01 10:00", "2024-01-01 24:00:00", "2024-01-01 10:00:00+19"};
    for (size_t i = 0; i < BCJ_COUNT(bad); i++)
        CU_ASSERT(!bcj_parse_timestamp(string_of(bad[i]), bcj_type_of(BCJ_TIMESTAMP), &ticks));
    int32_t days;
    CU_ASSERT(bcj_parse_date(string_of("1970-02-01Tanything"), &days) && days == 31);
    CU_ASSERT(!bcj_parse_date(string_of("1970-02-011"), &days));
    CU_ASSERT(bcj_parse_time(string_of("00:01:02.5"), &ticks) && ticks == INT64_C(62500000000));
}

TEST(text, patterns_print_and_parse) {
    const char *cases[][2] = {
        {"dd/MM/yyyy HH:mm:ss.SSS", "05/03/2024 14:07:09.250"},
        {"yyyyMMddHHmmssSS", "2024030514070925"},
        {"EEEE, MMMM d, y 'at' h:m:s.SS a", "Tuesday, March 5, 2024 at 2:7:9.25 PM"},
        {"yy-DDD'T'kk''mm[:ss[.SS]]XXX", "24-065T14'07:09.25Z"},
        {"E d-MMM-yyyy G Q KK:mm:ss.SS a Z", "Tue 5-Mar-2024 AD 1 02:07:09.25 PM +0000"},
    };
    bcj_arena arena = {.budget = &(bcj_budget){0}};
    bcj_error err;
    const bcj_pattern *pattern;
    bcj_reading reading;
    for (size_t i = 0; i < BCJ_COUNT(cases); i++) {
        ASSERT_OK(bcj_pattern_compile(string_of(cases[i][0]), &arena, &pattern, &err), &err);
        CU_ASSERT(
            is_printed(bcj_pattern_print(pattern, printed, bcj_type_of(BCJ_TIMESTAMP), 1709647629250000), cases[i][1]));
        CU_ASSERT(bcj_pattern_parse(pattern, string_of(cases[i][1]), &reading) && reading.seconds == 1709647629 &&
                  reading.nanos == 250000000);
    }
    ASSERT_OK(bcj_pattern_compile(string_of("dd/MM/yyyy[ HH:mm]"), &arena, &pattern, &err), &err);
    CU_ASSERT(bcj_pattern_parse(pattern, string_of("02/01/1970"), &reading) && reading.seconds == 86400);
    const char *bad[] = {"2/01/1970", "31/02/1970", "02/01/1970 10", "02/13/1970"};
    for (size_t i = 0; i < BCJ_COUNT(bad); i++) CU_ASSERT(!bcj_pattern_parse(pattern, string_of(bad[i]), &reading));
    CU_ASSERT(bcj_pattern_compile(string_of("YYYY-MM"), &arena, &pattern, &err) != BCJ_OK &&
              strstr(err.message, "\"YYYY\""));
    bcj_arena_free(&arena);
}

TEST(text, utf8_agrees_with_utf8proc) {
    static const uint8_t alphabet[] = {0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf,
                                       0xc1, 0xc2, 0xe0, 0xed, 0xf0, 0xf4, 0xf5};
    uint64_t seed = 5;
    for (int i = 0; i < N_SAMPLES; i++) {
        uint8_t text[140];
        size_t size = 4 + (size_t)i % 136, wanted = 0;
        memset(text, 'a', size);
        for (size_t at = test_random(&seed) % (size - 3), end = at + 4; at < end; at++)
            text[at] = alphabet[test_random(&seed) % sizeof alphabet];
        int32_t point;
        for (ssize_t n; (n = utf8proc_iterate(text + wanted, (ssize_t)(size - wanted), &point)) > 0;)
            wanted += (size_t)n;
        CU_ASSERT_FATAL(bcj_utf8_valid_prefix(text, size) == wanted);
    }
}

TEST(text, types_and_nested_values) {
    bcj_arena arena = {.budget = &(bcj_budget){0}};
    bcj_buffer items = {.budget = arena.budget}, text = items;
    bcj_field pair[] = {{"key", bcj_type_of(BCJ_STRING)}, {"value", bcj_type_of(BCJ_BINARY)}};
    bcj_field fields[] = {
        {"m", {.kind = BCJ_MAP, .n_fields = 2, .fields = pair}}, {"d", {0}}, {"n", {.kind = BCJ_INT}}};
    bcj_type type = {.kind = BCJ_STRUCT, .n_fields = 3, .fields = fields}, copy;
    CU_ASSERT(!bcj_type_parse(string_of("decimal(39)"), &copy) && !bcj_type_parse(string_of("int(3)"), &copy));
    CU_ASSERT(bcj_type_parse(string_of("Numeric(12, 2)"), &fields[1].type));
    CU_ASSERT_STRING_EQUAL(bcj_type_name(type).text, "STRUCT<m: MAP<STRING, BINARY>, d: DECIMAL(12,2), n: INT>");
    CU_ASSERT(bcj_name_equal("Größe", "gRÖße") && !bcj_name_equal("é", "e") && !bcj_name_equal("\xff", "\xfe"));

    size_t mark = bcj_nested_begin(&items);
    bcj_nested_add(&items, BCJ_LAYOUT_BYTES, (bcj_value){.string = string_of("\"\n\x01\xff")});
    bcj_nested_add(&items, BCJ_LAYOUT_BYTES, (bcj_value){.string = string_of("foob")});
    bcj_nested_end(&items, mark);
    bcj_nested_add(&items, BCJ_LAYOUT_I64, (bcj_value){.integer = -1250});
    bcj_nested_add(&items, BCJ_LAYOUT_I32, (bcj_value){.is_null = true});
    bcj_value_print_json(type, (bcj_value){.string = {(const char *)items.data, items.size}}, &text);
    CU_ASSERT_STRING_EQUAL(bcj_buffer_text(&text),
                           "{\"m\":[[\"\\\"\\n\\u0001\xef\xbf\xbd\",\"Zm9vYg==\"]],\"d\":\"-12.50\",\"n\":null}");

    text.size = 0;
    bcj_type_pack(type, &text);
    for (size_t size = 0; size <= text.size; size++) {
        bcj_cursor cursor = bcj_cursor_over((bcj_bytes){text.data, size});
        CU_ASSERT(bcj_type_unpack(&cursor, &arena, &copy) == (size == text.size));
    }
    CU_ASSERT(bcj_type_equal(type, copy));
    bcj_buffer_free(&items);
    bcj_buffer_free(&text);
    bcj_arena_free(&arena);
}
