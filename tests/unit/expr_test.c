/* What SQL cases cannot reach: coded vectors, values under NULLs, whole batches, and the shape of bound trees. */
#include <stdio.h>
#include <stdlib.h>

#include "column/text.h"
#include "column/zone.h"
#include "expr/evaluator.h"
#include "expr/functions/decimal.h"
#include "harness.h"

#define N_ROWS 1500

/* The columns, each named by its letter. */
static const char letters[] = "ijlmfdtns";
static const char *const column_types[] = {"int",  "int",       "bigint",       "decimal(12,2)", "double",
                                           "date", "timestamp", "timestamp_ns", "string"};

static bcj_budget budget;
static bcj_arena arena = {.budget = &budget};
static bcj_expr_context binding_context = {.arena = &arena};
static bcj_vector columns[sizeof letters];
static bcj_error err;

static bcj_vector *column(char letter) { return &columns[strchr(letters, letter) - letters]; }

static bcj_type type_named(const char *name) {
    bcj_type type = bcj_type_of(BCJ_TIMESTAMP_NS);
    if (strcmp(name, "timestamp_ns") != 0) CU_ASSERT_FATAL(bcj_type_parse((bcj_string){name, strlen(name)}, &type));
    return type;
}

static const char *next_word(const char **text) {
    size_t size = strcspn(*text, " ]");
    const char *word = bcj_arena_copy(&arena, *text, size);
    *text += size + ((*text)[size] == ' ');
    return word;
}

static const bcj_expr *leaf(const char *word) {
    const char *letter = strchr(letters, word[0]), *point = strchr(word, '.');
    bcj_value value = {.string = {word + 1, strlen(word) - 1}};
    if (word[0] == '\'') return bcj_expr_literal(&arena, bcj_type_of(BCJ_STRING), value);
    if (strcmp(word, "null") == 0) return bcj_expr_literal(&arena, bcj_type_of(BCJ_VOID), (bcj_value){.is_null = true});
    if (letter)
        return bcj_expr_slot(&arena, (bcj_slot)(letter - letters), word, type_named(column_types[letter - letters]));
    value = (bcj_value){.integer = strtoll(word, NULL, 10)};
    bcj_type type = bcj_type_of(value.integer == (int32_t)value.integer ? BCJ_INT : BCJ_BIGINT);
    if (point) {
        type = bcj_type_decimal((unsigned)strlen(word) - 1, (unsigned)strlen(point) - 1);
        CU_ASSERT_FATAL(
            bcj_parse_decimal((bcj_string){word, strlen(word)}, type.precision, type.scale, &value.integer));
    }
    return bcj_expr_literal(&arena, type, value);
}

/* Reads prefix notation, such as "[+ i [as bigint '5]]". */
static const bcj_expr *read_expr(const char **text) {
    if (**text != '[') return leaf(next_word(text));
    ++*text;
    const char *name = next_word(text), *type = strcmp(name, "as") == 0 ? next_word(text) : NULL;
    const bcj_expr *args[16] = {0}, *call;
    uint32_t n = 0;
    while (**text != ']') args[n++] = read_expr(text);
    *text += 1 + ((*text)[1] == ' ');
    bcj_span span = {7, 3};
    ASSERT_OK(type ? bcj_expr_cast(&binding_context, args[0], type_named(type), false, span, &call, &err)
                   : bcj_expr_call(&binding_context, name, args, n, span, &call, &err),
              &err);
    return call;
}

static const bcj_expr *parse(const char *text) { return read_expr(&text); }

static bcj_status fetch(void *context, bcj_slot slot, bcj_vector *out, bcj_error *error) {
    (void)context;
    (void)error;
    *out = columns[slot];
    return BCJ_OK;
}

/* The result lasts until the next run. */
static bcj_status run(const bcj_expr *expr, uint32_t n_rows, bcj_vector *out) {
    static bcj_evaluator *evaluator;
    bcj_evaluator_free(evaluator);
    BCJ_TRY(bcj_evaluator_new(expr, &budget, &evaluator, &err));
    return bcj_evaluator_run(evaluator, &(bcj_input){n_rows, fetch, NULL, &arena}, out, &err);
}

static const char *kept_text(bcj_buffer *buffer) {
    const char *text = bcj_arena_printf(&arena, "%s", bcj_buffer_text(buffer));
    bcj_buffer_free(buffer);
    return text;
}

static const char *row_text(const bcj_expr *expr, const bcj_vector *vector, size_t row) {
    bcj_buffer buffer = {.budget = &budget};
    bcj_value_print(expr->type, bcj_vector_value(vector, row), &buffer);
    return kept_text(&buffer);
}

static void expect_text(const char *what, const char *got, const char *wanted) {
    if (strcmp(got, wanted) != 0) fprintf(stderr, "\n%s: got %s, wanted %s\n", what, got, wanted);
    CU_ASSERT_FATAL(strcmp(got, wanted) == 0);
}

static void expect_printed(const char *source, const char *wanted) {
    bcj_buffer buffer = {.budget = &budget};
    bcj_expr_print(parse(source), NULL, NULL, &buffer);
    expect_text(source, kept_text(&buffer), wanted);
}

static void *set_flat(char letter, uint32_t n) {
    bcj_layout layout = bcj_type_layout(type_named(column_types[column(letter) - columns]));
    void *values = bcj_arena_zeroed(&arena, n, bcj_layout_width(layout));
    *column(letter) = (bcj_vector){.layout = layout, .values = values};
    return values;
}

/* Entry e stands for e - 3: as a number, or as its digits. */
static void set_coded(char letter, uint32_t n_entries, uint64_t *seed) {
    void *entries = set_flat(letter, n_entries);
    bcj_layout layout = column(letter)->layout;
    for (uint32_t e = 0; e < n_entries; e++) {
        const char *digits = bcj_arena_printf(&arena, "%d", (int)e - 3);
        bcj_value value = {.integer = (int)e - 3};
        if (layout == BCJ_LAYOUT_BYTES) value.string = (bcj_string){digits, strlen(digits)};
        if (layout == BCJ_LAYOUT_F64) value.real = (int)e - 3;
        bcj_value_store(layout, value, entries, e);
    }
    bcj_dictionary *dictionary = BCJ_ARENA_NEW(&arena, bcj_dictionary, 1);
    *dictionary = (bcj_dictionary){bcj_dictionary_new_id(), n_entries, entries};
    uint32_t *codes = BCJ_ARENA_NEW(&arena, uint32_t, N_ROWS);
    uint8_t *nulls = BCJ_ARENA_NEW(&arena, uint8_t, N_ROWS);
    for (size_t i = 0; i < N_ROWS; i++) {
        codes[i] = (uint32_t)(test_random(seed) % n_entries);
        nulls[i] = test_random(seed) % 7 == 0;
    }
    *column(letter) = (bcj_vector){layout, nulls, NULL, dictionary, codes};
}

static const char *const samples[] = {
    "[= s '5]",
    "[like s '%1%]",
    "[in s '1 '-2 '17 '300 null]",
    "[in l 1 2 3 5 8 13 21 34 55 89 9000000000]",
    "[in i 1 2 3 5 8 13 21 34 55 89 j]",
    "[and [>= i 2] [< i 40] [<> j 1]]",
    "[or [isnull s] [> [length s] 1] [< f 0]]",
    "[not [<=> i 3]]",
    "[nullif [% i 3] 1]",
    "[coalesce s 'none]",
    "[coalesce [nullif i 0] j [as int s]]",
    "[case [< i 0] 'low [< i 9] null [< i 20] 'high]",
    "[case [= i 0] j [> j 2] [div l i] [as bigint s]]",
    "[if [<> j 0] [if [<> i 0] [/ m i] [/ m j]] [* m l]]",
    "[upper [concat 'a s]]",
    "[regexp_replace s '(\\d)$ '<$1>]",
    "[greatest i j 2]",
    "[date_format d 'yyyy/MM]",
    "[month d]",
};

TEST(expr, coded_batches_agree_with_single_flat_rows) {
    static const uint32_t sizes[] = {1, 6, 32, 33, 700, 1024, 2000, 9000};
    uint64_t seed = 1;
    for (size_t i = 0; i < BCJ_COUNT(sizes) * BCJ_COUNT(samples); i++) {
        for (const char *letter = letters; *letter; letter++) set_coded(*letter, sizes[i / BCJ_COUNT(samples)], &seed);
        const char *source = samples[i % BCJ_COUNT(samples)];
        const bcj_expr *expr = parse(source);
        bcj_vector whole, one, coded[BCJ_COUNT(columns)];
        const char *texts[N_ROWS];
        ASSERT_OK(run(expr, N_ROWS, &whole), &err);
        for (uint32_t row = 0; row < N_ROWS; row += 13) texts[row] = row_text(expr, &whole, row);
        memcpy(coded, columns, sizeof coded);
        for (uint32_t row = 0; row < N_ROWS; row += 13) {
            for (size_t c = 0; letters[c]; c++)
                CU_ASSERT_FATAL(
                    bcj_vector_repeat(coded[c].layout, bcj_vector_value(&coded[c], row), 1, &arena, &columns[c]));
            ASSERT_OK(run(expr, 1, &one), &err);
            expect_text(source, texts[row], row_text(expr, &one, 0));
        }
        bcj_arena_reset(&arena);
    }
}

TEST(expr, a_coded_result_keeps_its_id_while_the_input_does) {
    uint64_t seed = 2, ids[4];
    bcj_evaluator *evaluator;
    ASSERT_OK(bcj_evaluator_new(parse("[concat s 'x]"), &budget, &evaluator, &err), &err);
    for (size_t i = 0; i < BCJ_COUNT(ids); i++) {
        bcj_vector out;
        if (i % 2 == 0) set_coded('s', 50, &seed);
        ASSERT_OK(bcj_evaluator_run(evaluator, &(bcj_input){N_ROWS, fetch, NULL, &arena}, &out, &err), &err);
        ids[i] = out.dictionary ? out.dictionary->id : 0;
    }
    CU_ASSERT(ids[0] == ids[1] && ids[1] != ids[2] && ids[2] == ids[3]);
    bcj_evaluator_free(evaluator);
}

TEST(expr, only_a_row_that_is_there_can_fail) {
    uint64_t seed = 3;
    bcj_vector out;
    set_coded('i', 10, &seed);
    uint8_t *nulls = (uint8_t *)column('i')->nulls;
    for (size_t i = 0; i < N_ROWS; i++) nulls[i] = column('i')->codes[i] == 3;
    ASSERT_OK(run(parse("[/ 6 i]"), N_ROWS, &out), &err);
    *(uint8_t *)memchr(nulls, 1, N_ROWS) = 0;
    CU_ASSERT_EQUAL(run(parse("[/ 6 i]"), N_ROWS, &out), BCJ_FAILED);
    expect_text("message", err.message, "division by zero: 6.0 / 0.0");
    CU_ASSERT(err.span.offset == 7 && err.span.length == 3);
}

TEST(expr, overflow_is_found_in_any_row_but_a_null_one) {
    static const char *const sources[] = {"[+ i 1]",     "[- -2 i]",        "[* i i]",    "[+ l l]",
                                          "[- l -1]",    "[* l 2]",         "[as int l]", "[as decimal(18,0) l]",
                                          "[abs [~ i]]", "[negative [~ l]]"};
    for (uint32_t row = 0; row < N_ROWS; row += 149) {
        ((int32_t *)set_flat('i', N_ROWS))[row] = INT32_MAX;
        ((int64_t *)set_flat('l', N_ROWS))[row] = INT64_MAX;
        uint8_t *nulls = BCJ_ARENA_NEW(&arena, uint8_t, N_ROWS);
        column('i')->nulls = column('l')->nulls = nulls;
        for (size_t i = 0; i < BCJ_COUNT(sources); i++) {
            bcj_vector out;
            nulls[row] = 0;
            CU_ASSERT(run(parse(sources[i]), N_ROWS, &out) == BCJ_FAILED && strstr(err.message, "overflow"));
            nulls[row] = 1;
            ASSERT_OK(run(parse(sources[i]), N_ROWS, &out), &err);
        }
    }
}

static void check_division(char letter, int64_t divisor) {
    static const char *const names[] = {"div", "%", "pmod"};
    for (size_t operation = 0; operation < BCJ_COUNT(names); operation++) {
        bcj_vector out;
        const char *source = bcj_arena_printf(&arena, "[%s %c %lld]", names[operation], letter, (long long)divisor);
        ASSERT_OK(run(parse(source), N_ROWS, &out), &err);
        bool all_agree = true;
        for (size_t i = 0; i < N_ROWS; i++) {
            bcj_int128 n = bcj_vector_value(column(letter), i).integer;
            bcj_int128 wanted[] = {n / divisor, n % divisor, (n % divisor + divisor) % divisor};
            all_agree &= bcj_vector_value(&out, i).integer == wanted[operation];
        }
        CU_ASSERT_FATAL(all_agree);
    }
}

TEST(expr, division_by_a_constant_is_exact) {
    uint64_t seed = 4;
    int32_t *narrow = set_flat('i', N_ROWS);
    int64_t *wide = set_flat('l', N_ROWS);
    for (size_t i = 0; i < N_ROWS; i++) {
        wide[i] = i < 2 ? (i ? INT64_MIN : INT64_MAX) : (int64_t)test_random(&seed) >> i % 3 * 16;
        narrow[i] = (int32_t)(wide[i] >> 32);
    }
    for (unsigned bits = 1; bits < 64; bits++)
        for (uint64_t divisor = (UINT64_C(1) << bits) - 1; divisor <= (UINT64_C(1) << bits) + 1 && divisor <= INT64_MAX;
             divisor++) {
            check_division('i', (int64_t)divisor);
            check_division('l', (int64_t)divisor);
        }
}

static bcj_int128 random_unscaled(uint64_t *seed) {
    bcj_uint128 bits = (bcj_uint128)test_random(seed) << 64 | test_random(seed);
    return (bcj_int128)(bits % (bcj_uint128)bcj_power_of_ten(1 + (unsigned)(test_random(seed) % BCJ_MAX_PRECISION))) +
           1;
}

/* Against long division, a digit at a time. */
TEST(expr, wide_quotients_and_remainders_are_exact) {
    uint64_t seed = 5;
    for (unsigned trial = 0; trial < 20000; trial++) {
        bcj_int128 a = random_unscaled(&seed), b = random_unscaled(&seed), quotient = a / b, got;
        bcj_uint128 rest = (bcj_uint128)(a % b);
        int digits = (int)(test_random(&seed) % 39);
        bool fits = true;
        for (int i = 0; i < digits; i++) {
            bcj_uint128 tenth = rest;
            fits &= !__builtin_mul_overflow(quotient, 10, &quotient);
            for (unsigned j = 1; j < 10; j++) {
                if ((rest += tenth) < (bcj_uint128)b) continue;
                rest -= (bcj_uint128)b;
                fits &= !__builtin_add_overflow(quotient, 1, &quotient);
            }
        }
        bool is_given = bcj_decimal_divide((bcj_decimal){-a, 0}, (bcj_decimal){b, 0}, digits, BCJ_TOWARD_ZERO, &got);
        CU_ASSERT_FATAL(is_given == fits && (!fits || got == -quotient));
        CU_ASSERT_FATAL(bcj_decimal_remainder((bcj_decimal){a, 0}, (bcj_decimal){b, digits}).unscaled ==
                        (bcj_int128)rest);
    }
}

TEST(expr, types_prove_that_some_calls_cannot_fail) {
    static const char *const safe[] = {"[* [as bigint i] j]",
                                       "[+ [as bigint i] 1]",
                                       "[/ i 2]",
                                       "[% l 7]",
                                       "[* m i]",
                                       "[+ m 1]",
                                       "[/ m 3]",
                                       "[* f f]",
                                       "[as double l]",
                                       "[as date t]",
                                       "[like s 'a%]",
                                       "[try_add i j]",
                                       "[< d '2024-01-01]",
                                       "[= m '1.5]",
                                       "[+ [% i 10] 1]"};
    static const char *const unsafe[] = {"[+ i j]",
                                         "[* l i]",
                                         "[/ i j]",
                                         "[/ f 0]",
                                         "[div l -1]",
                                         "[as int l]",
                                         "[negative i]",
                                         "[= s 1]",
                                         "[as decimal(11,1) m]",
                                         "[isnull [/ 1 0]]",
                                         "[* [* [as bigint i] j] 2]",
                                         "[* [* m l] l]"};
    for (size_t i = 0; i < BCJ_COUNT(safe); i++)
        expect_text(safe[i], parse(safe[i])->can_fail ? "unsafe" : "safe", "safe");
    for (size_t i = 0; i < BCJ_COUNT(unsafe); i++)
        expect_text(unsafe[i], parse(unsafe[i])->can_fail ? "unsafe" : "safe", "unsafe");
}

TEST(expr, a_literal_that_fits_takes_the_type_of_the_column) {
    expect_printed("[< 3 m]", "(m > 3.00)");
    expect_printed("[= i 7.0]", "(i = 7)");
    expect_printed("[= i '7]", "(i = 7)");
    expect_printed("[<= m '1.5]", "(m <= 1.50)");
    expect_printed("[>= d [as timestamp '2024-01-31]]", "(d >= DATE '2024-01-31')");
    expect_printed("[in d '2024-1-2 null]", "(d IN (DATE '2024-01-02', NULL))");
    expect_printed("[< i 3000000000]", "(CAST(i AS BIGINT) < 3000000000)");
    expect_printed("[= i 7.5]", "(CAST(i AS DECIMAL(11,1)) = 7.5)");
    expect_printed("[= l [as double 9007199254740992]]", "(CAST(l AS DOUBLE) = 9.007199254740992E15)");
    expect_printed("[= s 7]", "(CAST(s AS BIGINT) = 7)");
}

TEST(expr, conditions_fuse_only_on_one_slot_and_when_safe) {
    const bcj_expr *above = parse("[>= i 1]");
    CU_ASSERT(
        bcj_expr_equal(bcj_expr_fuse_conditions(&arena, above, parse("[<= i 3]")), parse("[and [>= i 1] [<= i 3]]")));
    CU_ASSERT_PTR_NULL(bcj_expr_fuse_conditions(&arena, above, parse("[<= j 3]")));
    CU_ASSERT_PTR_NULL(bcj_expr_fuse_conditions(&arena, above, parse("[<= [/ 1 i] 3]")));
}

TEST(expr, constants_fold_unless_they_fail) {
    expect_printed("[and [< 1 2] [and [> i [+ 1 2]] [isnull s]]]", "((i > 3) AND (s IS NULL))");
    expect_printed("[case [> 1 2] i [= j 0] [div 1 0] 5]", "CASE WHEN (j = 0) THEN (1L DIV 0L) ELSE 5L END");
    expect_printed("[+ i null]", "CAST(NULL AS INT)");
    expect_printed("[* m [as decimal(9,2) 1]]", "(m * CAST(1.00 AS DECIMAL(9,2)))");
}

TEST(expr, strings_and_decimals_compare_exactly) {
    static const char *const ascending[] = {"-inf",
                                            "-1e30",
                                            "-10",
                                            "-1.51",
                                            "-1.5",
                                            "-0.001",
                                            "0",
                                            "1e-50",
                                            "0.1",
                                            "1.5",
                                            "1.500000000000000000000000000000000000000001",
                                            "9",
                                            "10",
                                            "NaN"};
    bcj_string *texts = set_flat('s', BCJ_COUNT(ascending));
    for (size_t i = 0; i < BCJ_COUNT(ascending); i++)
        texts[i] = leaf(bcj_arena_printf(&arena, "'%s", ascending[i]))->value.string;
    for (size_t pivot = 0; pivot < BCJ_COUNT(ascending); pivot++) {
        if (strpbrk(ascending[pivot], "eaf") || strlen(ascending[pivot]) > 9) continue;
        const char *decimal = bcj_arena_printf(&arena, "[as decimal(38,4) '%s]", ascending[pivot]);
        bcj_vector out;
        ASSERT_OK(run(parse(bcj_arena_printf(&arena, "[case [< s %s] -1 [= s %s] 0 1]", decimal, decimal)),
                      BCJ_COUNT(ascending), &out),
                  &err);
        for (size_t i = 0; i < BCJ_COUNT(ascending); i++)
            CU_ASSERT(bcj_vector_value(&out, i).integer == (i > pivot) - (i < pivot));
    }
}

TEST(expr, timestamps_of_two_units_compare_exactly) {
    static const int64_t micros[] = {1, 1, -1, INT64_MAX, INT64_MIN},
                         nanos[] = {1000, 1001, -1001, INT64_MAX, INT64_MIN};
    static const int order[] = {0, -1, 1, 1, -1};
    memcpy(set_flat('t', BCJ_COUNT(micros)), micros, sizeof micros);
    memcpy(set_flat('n', BCJ_COUNT(nanos)), nanos, sizeof nanos);
    bcj_vector out = {.layout = BCJ_LAYOUT_I32, .values = bcj_rows_zero()};
    ASSERT_OK(run(parse("[case [< t n] -1 [= t n] 0 1]"), BCJ_COUNT(order), &out), &err);
    for (size_t i = 0; i < BCJ_COUNT(order); i++) CU_ASSERT(bcj_vector_value(&out, i).integer == order[i]);
    ASSERT_OK(run(parse("[and [< n '9999-12-31] [> n '1970-01-01T00:00:00.000001]]"), BCJ_COUNT(order), &out), &err);
    for (size_t i = 0; i < BCJ_COUNT(order); i++) CU_ASSERT(bcj_vector_value(&out, i).integer == (nanos[i] > 1000));
}

TEST(expr, an_average_keeps_digits_that_a_quotient_would_lose) {
    const bcj_expr *sum = parse("[as decimal(38,10) 2]"), *average;
    ASSERT_OK(
        bcj_expr_average(&binding_context, sum, parse("l"), bcj_type_decimal(38, 14), (bcj_span){0, 0}, &average, &err),
        &err);
    *(int64_t *)set_flat('l', 2) = 3;
    bcj_vector out;
    ASSERT_OK(run(average, 2, &out), &err);
    expect_text("2 / 3", row_text(average, &out, 0), "0.66666666666667");
    expect_text("2 / 0", row_text(average, &out, 1), "NULL");
}

TEST(expr, running_out_of_memory_at_any_point_leaks_nothing) {
    uint64_t seed = 6;
    for (const char *letter = letters; *letter; letter++) set_coded(*letter, 40, &seed);
    for (size_t i = 0; i < BCJ_COUNT(samples); i++) {
        const bcj_expr *expr = parse(samples[i]);
        bcj_status st = BCJ_NO_MEMORY;
        for (size_t limit = 1; st == BCJ_NO_MEMORY; limit += 1 + limit / 16) {
            bcj_budget tight = {.limit_bytes = limit};
            bcj_arena scratch = {.budget = &tight};
            bcj_evaluator *evaluator;
            bcj_vector out;
            st = bcj_evaluator_new(expr, &tight, &evaluator, &err);
            if (st == BCJ_OK)
                st = bcj_evaluator_run(evaluator, &(bcj_input){N_ROWS, fetch, NULL, &scratch}, &out, &err);
            bcj_evaluator_free(evaluator);
            bcj_arena_free(&scratch);
            CU_ASSERT_EQUAL_FATAL(tight.used_bytes, 0);
        }
        ASSERT_OK(st, &err);
    }
}

TEST(expr, no_two_functions_share_a_name) {
    bcj_function_doc a, b;
    for (size_t i = 0; bcj_function_describe(i, &a); i++)
        for (size_t j = 0; bcj_function_describe(j, &b); j++) {
            CU_ASSERT_FATAL(i == j || strcmp(a.name, b.name) != 0);
            for (const char *const *alias = b.aliases; *alias; alias++) CU_ASSERT_FATAL(strcmp(a.name, *alias) != 0);
        }
}

#define N_EDGES 12
#define N_TRIALS 800

static const char *const edges[][N_EDGES + 1] = {
    {"tinyint", "0", "1", "-1", "127", "-128", "5"},
    {"int", "0", "1", "-1", "2", "-2147483648", "12", "-40", "3", "60"},
    {"bigint", "0", "1", "-1", "7", "-9223372036854775808", "9223372036854775807", "2147483648"},
    {"decimal(5,2)", "0", "999.99", "-999.99", "0.01", "2.5"},
    {"decimal(18,0)", "0", "999999999999999999", "-1", "9007199254740993"},
    {"decimal(38,0)", "0", "99999999999999999999999999999999999999", "-99999999999999999999999999999999999999", "3"},
    {"decimal(38,38)", "0", "0.99999999999999999999999999999999999999", "-1e-38", "0.5"},
    {"float", "0", "0.1", "-3.4e38", "NaN", "2.5"},
    {"double", "0", "-0", "0.5", "-1e308", "NaN", "inf", "4.9e-324", "9223372036854775808", "1.005"},
    {"boolean", "true", "false"},
    {"date", "1970-01-01", "2024-02-29", "0001-01-01", "5881580-07-11", "-5877641-06-23"},
    {"timestamp", "1969-12-31 23:59:59.5", "2024-01-31 12:00:00", "294247-01-10", "-290308-12-22"},
    {"timestamp_ns", "1969-12-31 23:59:59.999999999", "2262-04-11", "1677-09-22"},
    {"string", "", "a", "1", "month", "(a)|$1", "%\\", "é_%", "yyyy-MM", "2024-01", "\xff\x80", " -1.5e3 ", "second"},
    {"timestamp_ntz", "2024-03-10 02:30:00", "294247-01-10", "-290308-12-22"},
    {"interval year to month", "0-0", "1-1", "-178956970-8", "178956970-7"},
    {"interval day", "0", "-1", "106751991"},
    {"interval day to second", "0 0:0:0.5", "-106751991 04:00:54.775808", "106751991 04:00:54.775807"},
    {"interval", "1 month -1 day 1 hour", "-2147483648 months 2147483647 days 9223372036854 seconds"},
    {"binary", "", "\x80\x80", "abc"},
};

/* NULL now and then. */
static const bcj_expr *edge_value(size_t kind, uint64_t *seed) {
    const char *text = NULL;
    while (!text && test_random(seed) % 24) text = edges[kind][1 + test_random(seed) % N_EDGES];
    const bcj_expr *value = leaf(text ? bcj_arena_printf(&arena, "'%s", text) : "null");
    ASSERT_OK(bcj_expr_cast(&(bcj_expr_context){.arena = &arena}, value, type_named(edges[kind][0]), false,
                            (bcj_span){0, 0}, &value, &err),
              &err);
    CU_ASSERT_FATAL(value->kind == BCJ_EXPR_LITERAL);
    return value;
}

static bcj_status bind_named(const char *name, bcj_type cast_type, const bcj_expr *const *args, uint32_t n,
                             const bcj_expr **out) {
    if (!strstr(name, "cast")) return bcj_expr_call(&binding_context, name, args, n, (bcj_span){0, 0}, out, &err);
    return n ? bcj_expr_cast(&binding_context, args[0], cast_type, name[0] == 't', (bcj_span){0, 0}, out, &err)
             : BCJ_FAILED;
}

static bool is_malformed(const bcj_expr *literal) {
    bcj_string text = literal->value.string;
    return literal->type.kind >= BCJ_STRING && !literal->value.is_null &&
           bcj_utf8_valid_prefix(text.data, text.size) < text.size;
}

/* Binds the function twice: to literals, and with some of them in columns. */
static void check_on_edges(const char *name, uint64_t *seed) {
    const bcj_expr *literals[4], *mixed[4], *folded, *call;
    uint32_t n = (uint32_t)(1 + test_random(seed) % 7 * 4 / 7);
    for (uint32_t i = 0; i < n; i++) {
        mixed[i] = literals[i] = edge_value(test_random(seed) % BCJ_COUNT(edges), seed);
        if (test_random(seed) % 3) mixed[i] = bcj_expr_slot(&arena, i, "x", literals[i]->type);
        CU_ASSERT_FATAL(
            bcj_vector_repeat(bcj_type_layout(literals[i]->type), literals[i]->value, 70, &arena, &columns[i]));
    }
    bcj_type cast_type = type_named(edges[test_random(seed) % BCJ_COUNT(edges)][0]);
    if (bind_named(name, cast_type, mixed, n, &call) != BCJ_OK) return;
    bcj_buffer printed = {.budget = &budget};
    bcj_expr_print(call, NULL, NULL, &printed);
    const char *source = kept_text(&printed);
    bcj_vector out;
    bcj_status st = run(call, 70, &out);
    if (st == BCJ_FAILED && !call->can_fail && !strstr(err.message, "longer than 2 GB"))
        expect_text(source, err.message, "no error");
    for (uint32_t i = 0; i < n; i++)
        if (is_malformed(literals[i])) return; /* on which PCRE2's interpreter and its compiler differ */
    if (st == BCJ_OK && bind_named(name, cast_type, literals, n, &folded) == BCJ_OK &&
        folded->kind == BCJ_EXPR_LITERAL && bcj_type_equal(folded->type, call->type)) {
        const char *got = row_text(call, &out, 69);
        ASSERT_OK(run(folded, 1, &out), &err);
        expect_text(source, got, row_text(call, &out, 0));
    }
}

TEST(expr, on_edge_values_columns_agree_with_literals_and_only_what_can_fail_does) {
    uint64_t seed = 7;
    bcj_function_doc doc;
    const bcj_zone *zone;
    ASSERT_OK(bcj_zone_find((bcj_string){"EST5EDT", 7}, &zone, &err), &err);
    budget.limit_bytes = 64 * BCJ_MIB;
    for (size_t i = 0; bcj_function_describe(i, &doc); i++)
        for (unsigned trial = 0; trial < N_TRIALS; trial++) {
            binding_context.settings = (bcj_sql_settings){.is_lenient = trial % 2, .zone = trial % 4 < 2 ? NULL : zone};
            check_on_edges(doc.name, &seed);
            bcj_arena_reset(&arena);
        }
    budget.limit_bytes = 0;
    binding_context.settings = (bcj_sql_settings){0};
}
