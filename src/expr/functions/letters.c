/* Letter case, by Unicode's full mappings and in no particular language. */
#include <utf8proc.h>

#include "expr/function.h"
#include "expr/functions/utf8.h"

enum { LOWER, UPPER, TITLE };
enum { DOTTED_I = 0x130, DOT_ABOVE = 0x307, SIGMA = 0x3a3, FINAL_SIGMA = 0x3c2, CAPITAL_SHARP_S = 0x1e9e };

/* Negative if malformed. */
static int32_t decode(bcj_string character) {
    int32_t code;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)character.data, (utf8proc_ssize_t)character.size, &code);
    return size == (utf8proc_ssize_t)character.size ? code : -1;
}

static void add_code(bcj_buffer *out, int32_t code) {
    uint8_t bytes[4];
    bcj_buffer_add(out, bytes, (size_t)utf8proc_encode_char(code, bytes));
}

static bool is_case_ignorable(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_LM || category == UTF8PROC_CATEGORY_SK ||
           category == UTF8PROC_CATEGORY_CF || code == '\'' || code == '.' || code == ':';
}

/* Whether the nearest letter before `at`, or from it on, has case. */
static bool has_cased_neighbour(bcj_string text, size_t at, bool is_before) {
    while (is_before ? at > 0 : at < text.size) {
        size_t start = is_before ? bcj_char_start(text, at) : at;
        int32_t code = decode(bcj_char_at(text, start));
        if (!is_case_ignorable(code))
            return code >= 0 && (utf8proc_toupper(code) != code || utf8proc_tolower(code) != code);
        at = is_before ? start : bcj_char_end(text, at);
    }
    return false;
}

static void add_lower(bcj_buffer *out, int32_t code, bcj_string text, size_t at) {
    bool is_final = code == SIGMA && has_cased_neighbour(text, at, true) &&
                    !has_cased_neighbour(text, bcj_char_end(text, at), false);
    add_code(out, is_final ? FINAL_SIGMA : utf8proc_tolower(code));
    if (code == DOTTED_I) add_code(out, DOT_ABOVE);
}

/* The letters that grow in upper case, such as the sharp s, are those that grow when folded. */
static void add_upper(bcj_buffer *out, int32_t code, bool is_title) {
    int32_t folded[4];
    utf8proc_ssize_t n = utf8proc_decompose_char(code, folded, BCJ_COUNT(folded), UTF8PROC_CASEFOLD, NULL);
    if (n < 2 || n > (utf8proc_ssize_t)BCJ_COUNT(folded) || code == DOTTED_I || code == CAPITAL_SHARP_S) {
        n = 1;
        folded[0] = code;
    }
    add_code(out, is_title ? utf8proc_totitle(folded[0]) : utf8proc_toupper(folded[0]));
    for (utf8proc_ssize_t i = 1; i < n; i++) add_code(out, is_title ? folded[i] : utf8proc_toupper(folded[i]));
}

static bcj_status change_row(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    for (size_t at = 0; at < text.size; at = bcj_char_end(text, at)) {
        bcj_string character = bcj_char_at(text, at);
        int32_t code = decode(character);
        bool is_title = call->variant == TITLE && (!at || text.data[at - 1] == ' ');
        if (code < 0) bcj_buffer_add(call->buffer, character.data, character.size);
        else if (is_title || call->variant == UPPER) add_upper(call->buffer, code, is_title);
        else add_lower(call->buffer, code, text, at);
    }
    return bcj_put_buffer(call, row);
}

/* Returns whether every byte is ASCII. */
BCJ_CLONES static bool change_ascii(uint8_t *bytes, size_t n, uint8_t first_changed) {
    uint8_t bits = 0;
    for (size_t i = 0; i < n; i++) {
        bits |= bytes[i];
        bytes[i] ^= (uint8_t)(bytes[i] - first_changed) < 26 ? 'a' - 'A' : 0;
    }
    return bits < 0x80;
}

/* Changes a copy of the whole batch as ASCII, and then does again the rows that are not. */
static bcj_status change(bcj_call *call) {
    const bcj_string *texts = call->args[0].values;
    size_t size = 0;
    for (size_t i = 0; i < call->n_rows; i++) size += texts[i].size;
    char *copy = bcj_arena_vector(call->scratch, size, 1), *at = copy;
    for (size_t i = 0; i < call->n_rows; at += texts[i++].size) {
        bcj_string_copy(at, texts[i]);
        bcj_put_string(call, i, (bcj_string){at, texts[i].size});
    }
    if (change_ascii((uint8_t *)copy, size, call->variant == UPPER ? 'a' : 'A')) return BCJ_OK;
    for (size_t i = 0; i < call->n_rows; i++)
        if (!bcj_is_ascii(texts[i])) BCJ_TRY(change_row(call, i));
    return BCJ_OK;
}

static bcj_status first_code(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    int32_t code = text.size ? decode(bcj_char_at(text, 0)) : 0;
    return bcj_put_integer(call, row, code < 0 ? 0xfffd : code);
}

static bcj_status from_code(bcj_call *call, size_t row) {
    int64_t code = bcj_arg_integer(call, 0, row);
    if (code >= 0) add_code(call->buffer, (int32_t)(code & 0xff));
    return bcj_put_buffer(call, row);
}

// clang-format off
static const bcj_function rows[] = {
    {"lower", "lower(s)", "In lower case.", .aliases = {"lcase"}, .takes = "s", .kernel = change, .variant = LOWER},
    {"upper", "upper(s)", "In upper case.", .aliases = {"ucase"}, .takes = "s", .kernel = change, .variant = UPPER},
    {"initcap", "initcap(s)", "In lower case, with a capital at the start and after each space.",
     .takes = "s", .row = change_row, .variant = TITLE},
    {"ascii", "ascii(s)", "The first character's code point; 0 for the empty string.",
     .takes = "s", .gives = BCJ_INT, .row = first_code},
    {"chr", "chr(n)", "The character whose code point is `n` modulo 256.",
     .aliases = {"char"}, .takes = "l", .gives = BCJ_STRING, .row = from_code},
};
// clang-format on

const bcj_function_rows bcj_letter_functions = {"Strings", rows, BCJ_COUNT(rows)};
