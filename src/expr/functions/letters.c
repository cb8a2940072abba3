/* Letter case, by Unicode's full mappings and in no particular language. */
#include <utf8proc.h>

#include "expr/function.h"
#include "expr/functions/utf8.h"

enum { LOWER, UPPER, TITLE };
enum { DOTTED_I = 0x130, DOT_ABOVE = 0x307, SIGMA = 0x3a3, FINAL_SIGMA = 0x3c2, CAPITAL_SHARP_S = 0x1e9e };

static bool is_case_ignorable(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_LM || category == UTF8PROC_CATEGORY_SK ||
           category == UTF8PROC_CATEGORY_CF || code == '\'' || code == '.' || code == ':';
}

/* Whether the nearest letter before `at`, or from it on, has case. */
static bool has_cased_neighbour(bcj_string text, size_t at, bool is_before) {
    while (is_before ? at > 0 : at < text.size) {
        size_t start = is_before ? bcj_char_start(text, at) : at;
        int32_t code = bcj_char_code(bcj_char_at(text, start));
        if (!is_case_ignorable(code))
            return code >= 0 && (utf8proc_toupper(code) != code || utf8proc_tolower(code) != code);
        at = is_before ? start : bcj_char_end(text, at);
    }
    return false;
}

static void add_lower(bcj_buffer *out, int32_t code, bcj_string text, size_t at) {
    bool is_final = code == SIGMA && has_cased_neighbour(text, at, true) &&
                    !has_cased_neighbour(text, bcj_char_end(text, at), false);
    bcj_add_char(out, is_final ? FINAL_SIGMA : utf8proc_tolower(code));
    if (code == DOTTED_I) bcj_add_char(out, DOT_ABOVE);
}

/* The letters that grow in upper case, such as the sharp s, are those that grow when folded. */
static void add_upper(bcj_buffer *out, int32_t code, bool is_title) {
    int32_t folded[4];
    utf8proc_ssize_t n = utf8proc_decompose_char(code, folded, BCJ_COUNT(folded), UTF8PROC_CASEFOLD, NULL);
    if (n < 2 || n > (utf8proc_ssize_t)BCJ_COUNT(folded) || code == DOTTED_I || code == CAPITAL_SHARP_S) {
        n = 1;
        folded[0] = code;
    }
    bcj_add_char(out, is_title ? utf8proc_totitle(folded[0]) : utf8proc_toupper(folded[0]));
    for (utf8proc_ssize_t i = 1; i < n; i++) bcj_add_char(out, is_title ? folded[i] : utf8proc_toupper(folded[i]));
}

static bcj_status change_row(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    for (size_t at = 0; at < text.size; at = bcj_char_end(text, at)) {
        bcj_string character = bcj_char_at(text, at);
        int32_t code = bcj_char_code(character);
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

/* `lower` is `text` in lower case. */
static void capitalize_ascii(char *restrict lower, bcj_string text) {
    for (size_t i = 0; i < text.size; i++)
        lower[i] ^= (i == 0 || text.data[i - 1] == ' ') & ((uint8_t)(lower[i] - 'a') < 26) ? 'a' - 'A' : 0;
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
    bool is_ascii = change_ascii((uint8_t *)copy, size, call->variant == UPPER ? 'a' : 'A');
    at = copy;
    for (size_t i = 0; call->variant == TITLE && i < call->n_rows; at += texts[i++].size)
        capitalize_ascii(at, texts[i]);
    for (size_t i = 0; !is_ascii && i < call->n_rows; i++)
        if (!bcj_is_ascii(texts[i])) BCJ_TRY(change_row(call, i));
    return BCJ_OK;
}

static bcj_status first_code(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    int32_t code = text.size ? bcj_char_code(bcj_char_at(text, 0)) : 0;
    return bcj_put_integer(call, row, code < 0 ? 0xfffd : code);
}

static bcj_status from_code(bcj_call *call, size_t row) {
    int64_t code = bcj_arg_integer(call, 0, row);
    if (code >= 0) bcj_add_char(call->buffer, (int32_t)(code & 0xff));
    return bcj_put_buffer(call, row);
}

static bcj_status bind_mask(bcj_binding *binding) {
    static const char *const defaults[] = {NULL, "X", "x", "n", NULL};
    const bcj_expr **args = BCJ_ARENA_NEW(binding->arena, const bcj_expr *, BCJ_COUNT(defaults));
    for (uint32_t i = 0; i < BCJ_COUNT(defaults); i++) {
        args[i] = i < binding->n_args ? binding->args[i]
                  : defaults[i]       ? bcj_expr_text(binding->arena, defaults[i])
                                      : bcj_expr_null(binding->arena, binding->type);
        if (i && (args[i]->kind != BCJ_EXPR_LITERAL ||
                  (!args[i]->value.is_null && bcj_count_chars(args[i]->value.string) != 1)))
            return bcj_fail_at(binding->err, binding->span,
                               "argument %u of \"mask\" must be one constant character, or NULL", i + 1);
    }
    binding->args = args;
    binding->n_args = BCJ_COUNT(defaults);
    return BCJ_OK;
}

/* Spark masks units of UTF-16, so a character beyond them counts as two others. */
static bcj_status mask(bcj_call *call, size_t row) {
    if (bcj_arg_is_null(call, 0, row)) return bcj_put_null(call, row);
    bcj_string text = bcj_well_formed(bcj_arg_string(call, 0, row), call->scratch);
    for (size_t at = 0; at < text.size; at = bcj_char_end(text, at)) {
        bcj_string character = bcj_char_at(text, at);
        bool is_pair = character.size == 4;
        utf8proc_category_t category = is_pair ? UTF8PROC_CATEGORY_CS : utf8proc_category(bcj_char_code(character));
        size_t arg = category == UTF8PROC_CATEGORY_LU   ? 1
                     : category == UTF8PROC_CATEGORY_LL ? 2
                     : category == UTF8PROC_CATEGORY_ND ? 3
                                                        : 4;
        if (!bcj_arg_is_null(call, arg, row)) {
            character = bcj_arg_string(call, arg, row);
            if (is_pair) bcj_buffer_add(call->buffer, character.data, character.size);
        }
        bcj_buffer_add(call->buffer, character.data, character.size);
    }
    return bcj_put_buffer(call, row);
}

static bcj_status soundex(bcj_call *call, size_t row) {
    static const char sounds[] = "0123012-02245501262301-202"; /* of A to Z. H and W do not part equal sounds. */
    bcj_string text = bcj_arg_string(call, 0, row);
    char code[] = {bcj_ascii_upper(text.data[0]), '0', '0', '0'};
    if (!text.size || code[0] < 'A' || code[0] > 'Z') return bcj_put_string(call, row, text);
    char last = sounds[code[0] - 'A'];
    for (size_t at = 1, n = 1; at < text.size && n < sizeof code; at++) {
        char letter = bcj_ascii_upper(text.data[at]),
             sound = (char)(letter >= 'A' && letter <= 'Z' ? sounds[letter - 'A'] : '0');
        if (sound == '-') continue;
        if (sound != '0' && sound != last) code[n++] = sound;
        last = sound;
    }
    return bcj_put_copy(call, row, code, sizeof code);
}

// clang-format off
static const bcj_function rows[] = {
    {"lower", "lower(s)", "In lower case.", .aliases = {"lcase"}, .takes = "s", .kernel = change, .variant = LOWER},
    {"upper", "upper(s)", "In upper case.", .aliases = {"ucase"}, .takes = "s", .kernel = change, .variant = UPPER},
    {"initcap", "initcap(s)", "In lower case, with a capital at the start and after each space.",
     .takes = "s", .kernel = change, .variant = TITLE},
    {"ascii", "ascii(s)", "The first character's code point; 0 for the empty string.",
     .takes = "s", .gives = BCJ_INT, .row = first_code},
    {"chr", "chr(n)", "The character whose code point is `n` modulo 256.",
     .aliases = {"char"}, .takes = "l", .gives = BCJ_STRING, .row = from_code},
    {"mask", "mask(s[, upper[, lower[, digit[, other]]]])",
     "With each kind of character replaced: by default by `X`, `x` and `n`. NULL leaves a kind as it is.",
     .takes = "s?ssss", .bind = bind_mask, .row = mask, .sees_nulls = true},
    {"soundex", "soundex(s)", "The Soundex code of an English name, such as `R163`.", .takes = "s", .row = soundex},
};
// clang-format on

const bcj_function_rows bcj_letter_functions = {"Strings", rows, BCJ_COUNT(rows)};
