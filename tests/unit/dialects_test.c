/* The readers of JSON and of Java's regular expressions, on text that is put together at random. */
#include "harness.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "column/json.h"
#include "expr/functions/java_pattern.h"

static bcj_string jumble(const char *const *pieces, size_t n_pieces, uint64_t *seed, bcj_buffer *room) {
    room->size = 0;
    for (size_t n = 1 + test_random(seed) % 9; n; n--) bcj_buffer_add_text(room, pieces[test_random(seed) % n_pieces]);
    return (bcj_string){(const char *)room->data, room->size};
}

static bool add_first_value(bcj_json_parser *parser, bcj_string text, bcj_buffer *out) {
    bcj_error err;
    const bcj_json_node *root;
    ASSERT_OK(bcj_json_start(parser, text, &err), &err);
    ASSERT_OK(bcj_json_next(parser, &root, &err), &err);
    out->size = 0;
    if (root) bcj_json_add_compact(root, out);
    return root;
}

/* A parser that allows comments reads byte by byte. */
TEST(dialects, json_is_read_alike_with_and_without_the_index) {
    static const char *const pieces[] = {"[",     "[",  "]", "]",    "{\"k\":",  "{'k':",   "}",    "}",    ",",
                                         " ",     "\n", "1", "-0.5", "e7",       "null",    "NaN",  "\"",   "'",
                                         "\"a\"", "\\", ":", "é",    "\"\\\"\"", "\"\\u00", "\xff", "[[]]", "{}"};
    bcj_budget budget = {0};
    bcj_json_parser indexed = {.budget = &budget, .allows = BCJ_JSON_SPARK_DEFAULTS}, scanned = indexed;
    scanned.allows |= BCJ_JSON_COMMENTS;
    bcj_buffer room = {.budget = &budget}, first = room, second = room;
    uint64_t seed = 1, n_read = 0;
    for (size_t trial = 0; trial < 50000; trial++) {
        bcj_string text = jumble(pieces, BCJ_COUNT(pieces), &seed, &room);
        n_read += add_first_value(&indexed, text, &first);
        add_first_value(&scanned, text, &second);
        CU_ASSERT_STRING_EQUAL(bcj_buffer_text(&first), bcj_buffer_text(&second));
    }
    CU_ASSERT(n_read > 5000 && n_read < 45000);
    bcj_json_parser_free(&indexed);
    bcj_json_parser_free(&scanned);
    bcj_buffer_free(&room);
    bcj_buffer_free(&first);
    bcj_buffer_free(&second);
    CU_ASSERT(budget.used_bytes == 0);
}

TEST(dialects, a_translated_pattern_compiles) {
    static const char *const pieces[] = {"a",    "é",    "(",     ")",    ")",   "(?:",    "(?<=",   "(?<!", "(?i)",
                                         "(?x)", "(?U)", "[",     "[^",   "]",   "]",      "&&",     "-",    "|",
                                         "*",    "?",    "{1,2}", "{",    "^",   "$",      ".",      "\\Q",  "\\E",
                                         "\\W",  "\\b",  " #",    "\\x{", "\\0", "\\p{L}", "\\ud800"};
    bcj_budget budget = {0};
    bcj_arena arena = {.budget = &budget};
    bcj_buffer room = {.budget = &budget}, out = room;
    uint64_t seed = 2, n_translated = 0;
    for (size_t trial = 0; trial < 30000; trial++, out.size = 0) {
        bcj_arena_reset(&arena);
        if (bcj_java_pattern_translate(jumble(pieces, BCJ_COUNT(pieces), &seed, &room), &arena, &out)) continue;
        int problem;
        size_t offset;
        pcre2_code *code =
            pcre2_compile((PCRE2_SPTR)bcj_buffer_text(&out), out.size, PCRE2_UTF, &problem, &offset, NULL);
        if (!code) printf("%s became %s\n", bcj_buffer_text(&room), bcj_buffer_text(&out));
        CU_ASSERT_PTR_NOT_NULL(code);
        pcre2_code_free(code);
        n_translated++;
    }
    CU_ASSERT(n_translated > 3000);
    bcj_buffer_free(&room);
    bcj_buffer_free(&out);
    bcj_arena_free(&arena);
}
