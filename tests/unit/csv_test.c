/* The vector paths of the CSV reader against its scalar ones, and the rules for types. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/csv/convert.h"

static const bcj_read_options options = {
    .dialect = {.quote = '"', .escape = BCJ_NO_CHARACTER, .comment = BCJ_NO_CHARACTER}};

typedef struct {
    bcj_input_file input;
    bcj_csv_rows rows;
} batch;

/* The first rows of a text whose fields are parted by semicolons. */
static void open_batch(batch *b, bcj_bytes text, uint32_t n_fields, bcj_budget *budget) {
    int fd = memfd_create("csv", 0);
    CU_ASSERT_FATAL(write(fd, text.data, text.size) == (ssize_t)text.size &&
                    futimens(fd, (struct timespec[2]){0}) == 0);
    *b = (batch){{.path = "values", .size_bytes = text.size}, .rows.window.source.budget = budget};
    bcj_csv_file file = {
        {&b->input, .fd = fd}, &options, {.n_fields = n_fields, .separator = ";", .separator_size = 1}};
    bcj_error err;
    ASSERT_OK(bcj_csv_rows_start(&b->rows, &file, 0, BCJ_TEXT_END, false, &err), &err);
    ASSERT_OK(bcj_csv_rows_next(&b->rows, &err), &err);
}

static void close_batch(batch *b) {
    close(b->rows.file.text.fd);
    bcj_csv_rows_close(&b->rows);
}

static bcj_kind kind_of(const char *texts) {
    char copy[256] = "";
    snprintf(copy, sizeof copy - BCJ_PADDING, "%s", texts);
    for (char *at = copy; (at = strchr(at, '|'));) *at = '\n';
    bcj_budget budget = {0};
    batch b;
    open_batch(&b, (bcj_bytes){(const uint8_t *)copy, strlen(copy)}, 1, &budget);
    bcj_spellings seen = BCJ_NO_SPELLINGS;
    bcj_csv_survey(&b.rows, 0, &seen, &(bcj_tally){0});
    close_batch(&b);
    bcj_guess guess = BCJ_NO_GUESS;
    bcj_guess_add(&guess, seen, (bcj_conventions){'\t', bcj_spellings_shown_mark(seen)});
    return bcj_guess_type(&options, &guess).kind;
}

TEST(csv, types_lose_nothing) {
    static const struct {
        bcj_kind kind;
        const char *texts;
    } cases[] = {
        {BCJ_BOOLEAN, "true|FALSE|NA"},
        {BCJ_INT, "0|-2147483648| 2147483647 ||N/A|NULL|\\N"},
        {BCJ_BIGINT, "1|-9223372036854775808"},
        {BCJ_DOUBLE, "1|2.5|1e3|-Infinity|NaN|.5"},
        {BCJ_DOUBLE, "0.30000000000000004|1.000000000000000056e-01|1.500000000000000000|4.9E-324"},
        {BCJ_DOUBLE, "1,234|2,5"},
        {BCJ_DOUBLE, "0,125"},
        {BCJ_DATE, "2024-02-29|2024/3/4|04-Mar-2024|4 March 2024|Mar 4, 2024|31.12.2024"},
        {BCJ_TIMESTAMP, "2024-01-01|2024-01-01T10:00:00.25Z|2024-01-01 10:00+05:30|12/31/2024 1:05 PM"},
        {BCJ_STRING, "7|007"},
        {BCJ_STRING, "9223372036854775808"},
        {BCJ_DECIMAL, "9007199254740993|0.5"},
        {BCJ_DECIMAL, "123456789012345.68|1234567890123456.78"},
        {BCJ_INT, "1,234,567|950|12,000"},
        {BCJ_DOUBLE, "1.10|2.5|7"},
        {BCJ_STRING, "1.1|1.10"},
        {BCJ_STRING, "1E3|10E2|5"},
        {BCJ_STRING, "950|1.200"},
        {BCJ_STRING, "101,102,103|205"},
        {BCJ_STRING, "10.100.200.250"},
        {BCJ_STRING, "1e400"},
        {BCJ_STRING, "+4915112345678"},
        {BCJ_STRING, "1,234|12"},
        {BCJ_STRING, "1.5|2,5"},
        {BCJ_STRING, "NA|"},
        {BCJ_STRING, "true|1"},
        {BCJ_STRING, "-"},
        {BCJ_STRING, "2023-02-29"},
        {BCJ_STRING, "13/01/2024|01/13/2024"},
        {BCJ_STRING, "2024-01-01 00:00:00.123456789"},
    };
    for (size_t i = 0; i < BCJ_COUNT(cases); i++) {
        if (kind_of(cases[i].texts) != cases[i].kind) printf("wrong type for %s\n", cases[i].texts);
        CU_ASSERT_EQUAL(kind_of(cases[i].texts), cases[i].kind);
    }
}

static unsigned below(uint64_t *seed, unsigned n) { return (unsigned)(test_random(seed) % n); }

static int add_digits(char *out, unsigned n, uint64_t *seed) {
    for (unsigned i = 0; i < n; i++) out[i] = (char)('0' + below(seed, 10));
    return (int)n;
}

/* A value in the kernel's own spelling, though perhaps out of range. */
static int make_value(char *out, bcj_kernel kernel, unsigned most_digits, uint64_t *seed) {
    int size = 0;
    if (kernel.kind < BCJ_KERNEL_DATE) {
        if (!below(seed, 3)) out[size++] = '-';
        size += add_digits(out + size, 1 + below(seed, most_digits), seed);
        if (kernel.kind != BCJ_KERNEL_DOUBLE || !below(seed, 5)) return size;
        out[size++] = kernel.decimal_mark;
        return size + add_digits(out + size, 1 + below(seed, most_digits), seed);
    }
    unsigned year = below(seed, 2) ? below(seed, 10000) : 100 * below(seed, 100);
    size = sprintf(out, "%04u-%02u-%02u", year, below(seed, 14), below(seed, 33));
    if (kernel.order != BCJ_YEAR_FIRST && below(seed, 4)) {
        char mark = "/.-"[below(seed, 3)];
        unsigned day = below(seed, 33), month = below(seed, 14), is_day_first = kernel.order == BCJ_DAY_FIRST;
        sprintf(out, "%02u%c%02u%c%04u", is_day_first ? day : month, mark, is_day_first ? month : day, mark, year);
    }
    if (kernel.kind == BCJ_KERNEL_DATE) return size;
    size += sprintf(out + size, "%c%02u:%02u:%02u", " T"[below(seed, 2)], below(seed, 25), below(seed, 61),
                    below(seed, 61));
    if (most_digits > 3 && below(seed, 2)) {
        out[size++] = '.';
        size += add_digits(out + size, below(seed, 8), seed);
    }
    if (most_digits > 3 && below(seed, 2)) out[size++] = 'Z';
    return size;
}

static void check_kernel(bcj_kernel kernel, bcj_kind kind, bcj_traits form, unsigned most_digits) {
    enum { N = 2000 };
    uint64_t seed = most_digits;
    bcj_budget budget = {0};
    bcj_buffer text = {.budget = &budget};
    for (int i = 0; i < N; i++) {
        char value[64];
        int size = make_value(value, kernel, most_digits, &seed);
        if (!below(&seed, 4)) value[below(&seed, (unsigned)size)] = "0-+.,:/ TZe9"[below(&seed, 12)];
        bcj_buffer_printf(&text, i % 7 ? "x;%.*s\n" : "x;\"%.*s\"\n", i % 50 ? size : 0, value);
    }
    batch b;
    open_batch(&b, bcj_buffer_bytes(&text), 2, &budget);
    CU_ASSERT_FATAL(b.rows.n_rows == N);

    static uint64_t values[N];
    uint8_t nulls[N], odd[N];
    bcj_kernel_run(kernel, bcj_csv_kernel_input(&b.rows, 1), bcj_rows_ascending(), N,
                   (bcj_kernel_output){values, nulls, odd});
    bcj_vector vector = {bcj_type_layout(bcj_type_of(kind)), nulls, .values = values};
    unsigned n_taken = 0;
    for (uint32_t i = 0; i < N; i++) {
        if (odd[i]) continue;
        bcj_string field = bcj_csv_field_at(&b.rows, bcj_csv_extents_of(&b.rows, 1), i).text;
        bcj_value got = bcj_vector_value(&vector, i), wanted;
        bool agrees = bcj_spelling_read(&options, bcj_type_of(kind), form, field, &wanted) == BCJ_SPELLING_READ &&
                      got.is_null == wanted.is_null && (int64_t)got.integer == (int64_t)wanted.integer;
        if (!agrees) printf("the kernel misreads \"%.*s\"\n", (int)field.size, field.data);
        CU_ASSERT_FATAL(agrees);
        n_taken++;
    }
    CU_ASSERT(n_taken > N / 5);
    close_batch(&b);
    bcj_buffer_free(&text);
}

TEST(csv, kernels_agree_with_the_scalar_reading) {
    for (unsigned digits = 1; digits <= 21; digits++) {
        check_kernel((bcj_kernel){BCJ_KERNEL_INT32, .max_magnitude = INT32_MAX}, BCJ_INT, BCJ_READS_INT, digits);
        check_kernel((bcj_kernel){BCJ_KERNEL_INT64, .max_magnitude = INT64_MAX}, BCJ_BIGINT, BCJ_READS_BIGINT, digits);
        check_kernel((bcj_kernel){BCJ_KERNEL_DOUBLE, '.', .scales = BCJ_ANY_SCALE}, BCJ_DOUBLE, BCJ_READS_DOUBLE,
                     BCJ_MIN(digits, 16));
        check_kernel((bcj_kernel){BCJ_KERNEL_DOUBLE, ',', .scales = BCJ_ANY_SCALE}, BCJ_DOUBLE,
                     BCJ_READS_DOUBLE << BCJ_COMMA_SHIFT, BCJ_MIN(digits, 16));
        check_kernel((bcj_kernel){.kind = BCJ_KERNEL_DATE}, BCJ_DATE, BCJ_READS_DATE, digits);
        check_kernel((bcj_kernel){.kind = BCJ_KERNEL_TIMESTAMP}, BCJ_TIMESTAMP, BCJ_READS_DATE, digits);
        check_kernel((bcj_kernel){BCJ_KERNEL_DATE, .order = BCJ_DAY_FIRST}, BCJ_DATE, BCJ_READS_DAY_FIRST, digits);
        check_kernel((bcj_kernel){BCJ_KERNEL_TIMESTAMP, .order = BCJ_MONTH_FIRST}, BCJ_TIMESTAMP, BCJ_READS_MONTH_FIRST,
                     digits);
    }
}

TEST(csv, long_fractions_are_doubles_only_if_they_print_back) {
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        char text[96] = "", again[64];
        unsigned n_whole = 1 + below(&seed, 12), n_fraction = 16 + below(&seed, 3) - n_whole;
        add_digits(text, n_whole + 1 + n_fraction, &seed);
        text[0] = text[n_whole + n_fraction] = (char)('1' + below(&seed, 9));
        text[n_whole] = '.';
        double wanted = strtod(text, NULL);
        snprintf(again, sizeof again, "%.*f", (int)n_fraction, wanted);
        bcj_value got;
        bool is_read = bcj_spelling_read(&options, bcj_type_of(BCJ_DOUBLE), BCJ_READS_DOUBLE,
                                         (bcj_string){text, strlen(text)}, &got) == BCJ_SPELLING_READ;
        CU_ASSERT_FATAL(is_read == (strcmp(text, again) == 0) && (!is_read || got.real == wanted));
    }
}

/* False if a quote is misplaced. Empty lines have no ends. */
static bool split_slowly(const bcj_csv_file *file, const char *text, uint32_t size, uint32_t *ends, uint32_t *n) {
    *n = 0;
    for (uint32_t at = 0; at < size;) {
        bcj_csv_row row = bcj_csv_split_row(file, text, at, size, ends + *n, size);
        if (row.is_broken || row.has_stray_quote || !row.is_whole) return false;
        if (row.next > at + 1) *n += row.n_fields;
        at = row.next;
    }
    return true;
}

TEST(csv, every_instruction_set_splits_as_the_scalar_code_does) {
    static const char *const pieces[] = {"a,", "12345,", ",", "b\n", "\r\n", "\"q,\n\",", "\"\"\"\"\r", "\"\",", "é"};
    bcj_csv_file file = {.options = &options, .layout = {.separator = ",", .separator_size = 1}};
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        char text[512] = "";
        uint32_t size = 0, wanted[512], n_wanted, got[512 + 128];
        for (unsigned n = below(&seed, 60); n > 0; n--)
            size += (uint32_t)sprintf(text + size, "%s", pieces[below(&seed, BCJ_COUNT(pieces) - (round & 1))]);
        text[size++] = '\n';
        bool is_regular = split_slowly(&file, text, size, wanted, &n_wanted);
        for (bcj_csv_instructions set = BCJ_CSV_PORTABLE; set <= bcj_csv_best_instructions(); set++) {
            bcj_csv_marks marks = bcj_csv_mark(set, &file, text, 0, size, got, size);
            CU_ASSERT_FATAL(marks.has_misplaced_quotes == !is_regular);
            CU_ASSERT_FATAL(marks.is_ascii == !strstr(text, "é"));
            CU_ASSERT_FATAL(!is_regular || (marks.n_ends == n_wanted && !memcmp(got, wanted, n_wanted * sizeof *got)));
        }
    }
}
