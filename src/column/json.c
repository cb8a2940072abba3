/* One walk over tokens builds the nodes. The tokens come from simdjson's index; where that cannot be had, or the walk
 * fails on it, they are found byte by byte, which also knows single quotes and comments. */
#include "column/json.h"

#include <math.h>
#include <utf8proc.h>

#include "column/text.h"

#define MAX_DEPTH 1000
#define LEAST_CAPACITY (4 * BCJ_KIB)

static const char *text_end(const bcj_json_parser *parser) { return parser->text.data + parser->text.size; }
static bool is_space(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }
static bool is_digit(char c) { return (uint8_t)(c - '0') < 10; }
static bool is_punctuation(char c) { return c == ',' || c == ':' || (c | 32) == '{' || (c | 32) == '}'; }

static void drop_indexer(bcj_json_parser *parser) {
    bcj_json_indexer_free(parser->indexer);
    bcj_budget_refund(parser->budget, parser->capacity * sizeof(uint32_t));
    parser->indexer = NULL;
    parser->capacity = 0;
}

void bcj_json_parser_free(bcj_json_parser *parser) {
    if (parser->capacity) drop_indexer(parser);
    bcj_buffer_free(&parser->nodes);
}

static const char *find_backslash(const bcj_json_parser *parser, const char *from) {
    const char *found = memchr(from, '\\', (size_t)(text_end(parser) - from));
    return found ? found : text_end(parser);
}

bcj_status bcj_json_start(bcj_json_parser *parser, bcj_string text, bcj_error *err) {
    assert(text.size <= UINT32_MAX);
    if (!parser->indexer || text.size > parser->capacity) {
        size_t capacity = BCJ_MIN(BCJ_MAX(text.size + text.size / 4, LEAST_CAPACITY), UINT32_MAX);
        drop_indexer(parser);
        if (!bcj_budget_charge(parser->budget, capacity * sizeof(uint32_t))) return bcj_fail_memory(err);
        parser->capacity = capacity;
        if (!(parser->indexer = bcj_json_indexer_new(capacity))) return bcj_fail_memory(err);
    }
    uint32_t n_tokens = 0;
    bool is_indexed = !(parser->allows & BCJ_JSON_COMMENTS);
    parser->starts = is_indexed ? bcj_json_index(parser->indexer, text.data, text.size, &n_tokens) : NULL;
    parser->starts_end = parser->starts ? parser->starts + n_tokens : NULL;
    parser->nodes.budget = parser->budget;
    parser->text = text;
    parser->at = text.data;
    parser->backslash = find_backslash(parser, text.data);
    return BCJ_OK;
}

void bcj_json_seek(bcj_json_parser *parser, const uint32_t *token, size_t size) {
    parser->starts = token;
    parser->at = parser->text.data + *token;
    const char *backslash = memchr(parser->at, '\\', size);
    parser->backslash = backslash ? backslash : parser->at + size;
}

static const char *skip_blanks(const bcj_json_parser *parser, const char *at) {
    for (const char *end = text_end(parser);;) {
        while (at < end && is_space(*at)) at++;
        if (!(parser->allows & BCJ_JSON_COMMENTS) || end - at < 2 || *at != '/' || (at[1] != '/' && at[1] != '*'))
            return at;
        const char *closer = at[1] == '/' ? "\n" : "*/";
        const char *found = memmem(at + 2, (size_t)(end - at - 2), closer, strlen(closer));
        if (!found) return at[1] == '/' ? end : at;
        at = found + strlen(closer);
    }
}

/* Empty at the end, and for a string that is not well formed. */
static bcj_string scan_token(bcj_json_parser *parser) {
    const char *start = skip_blanks(parser, parser->at), *at = start + 1, *end = text_end(parser);
    bcj_string none = bcj_string_empty();
    if (start == end) return none;
    if (*start == '"' || (*start == '\'' && parser->allows & BCJ_JSON_SINGLE_QUOTES)) {
        for (; at < end && *at != *start; at += *at == '\\' ? 2 : 1)
            if ((uint8_t)*at < ' ' && !(parser->allows & BCJ_JSON_UNQUOTED_CONTROL_CHARS)) return none;
        if (at++ >= end) return none;
    } else if (!is_punctuation(*start)) {
        while (at < end && !is_space(*at) && !is_punctuation(*at) && *at != '/') at++;
    }
    parser->at = at;
    return (bcj_string){start, (size_t)(at - start)};
}

BCJ_INLINE bcj_string next_token(bcj_json_parser *parser) {
    if (BCJ_UNLIKELY(!parser->starts)) return scan_token(parser);
    if (BCJ_UNLIKELY(parser->starts == parser->starts_end)) return bcj_string_empty();
    const char *start = parser->text.data + *parser->starts++;
    const char *end = parser->starts < parser->starts_end ? parser->text.data + *parser->starts : text_end(parser);
    while (is_space(end[-1])) end--;
    parser->at = end;
    return (bcj_string){start, (size_t)(end - start)};
}

bool bcj_json_is_done(bcj_json_parser *parser) {
    return parser->starts ? parser->starts == parser->starts_end : skip_blanks(parser, parser->at) == text_end(parser);
}

BCJ_INLINE bool is_word(bcj_string text, const char *word) {
    return text.size == strlen(word) && memcmp(text.data, word, strlen(word)) == 0;
}

bool bcj_json_is_not_finite(bcj_string text) {
    return is_word(text, "NaN") || is_word(text, "Infinity") || is_word(text, "+Infinity") ||
           is_word(text, "-Infinity") || is_word(text, "+INF") || is_word(text, "-INF");
}

/* Negative unless there are four hexadecimal digits. */
static int32_t hex_code(const char *at, const char *end) {
    int32_t code = 0;
    for (int i = 0; i < 4; i++) {
        if (at + i >= end || (!is_digit(at[i]) && (uint8_t)((at[i] | 32) - 'a') >= 6)) return -1;
        code = code * 16 + (is_digit(at[i]) ? at[i] - '0' : (at[i] | 32) - 'a' + 10);
    }
    return code;
}

static bool has_valid_escapes(const bcj_json_parser *parser, bcj_string text) {
    const char *end = text.data + text.size;
    for (const char *at = text.data; at < end && (at = memchr(at, '\\', (size_t)(end - at))); at += 2) {
        bool is_known = (at[1] && strchr("\"\\/bfnrt", at[1])) ||
                        (at[1] == '\'' && parser->allows & BCJ_JSON_SINGLE_QUOTES) ||
                        parser->allows & BCJ_JSON_BACKSLASH_ESCAPING_ANY_CHARACTER;
        if (at[1] == 'u' ? hex_code(at + 2, end) < 0 : !is_known) return false;
    }
    return true;
}

BCJ_INLINE bool add_node(bcj_json_parser *parser, bcj_json_kind kind, bcj_string text, bool has_escapes) {
    bcj_json_node *node = bcj_buffer_extend(&parser->nodes, sizeof *node);
    if (node) *node = (bcj_json_node){text, 1, (uint8_t)kind, has_escapes};
    return node;
}

/* The index knows nothing of single quotes. */
BCJ_INLINE bool is_string(const bcj_json_parser *parser, bcj_string token) {
    return *token.data == '"' || (*token.data == '\'' && !parser->starts && parser->allows & BCJ_JSON_SINGLE_QUOTES);
}

BCJ_INLINE bool add_string(bcj_json_parser *parser, bcj_string token) {
    bcj_string text = {token.data + 1, token.size - 2};
    if (BCJ_LIKELY(parser->backslash >= parser->at)) return add_node(parser, BCJ_JSON_STRING, text, false);
    parser->backslash = find_backslash(parser, parser->at);
    return has_valid_escapes(parser, text) && add_node(parser, BCJ_JSON_STRING, text, true);
}

BCJ_INLINE bool skip_digits(const char **at, const char *end) {
    const char *start = *at;
    while (*at < end && is_digit(**at)) ++*at;
    return *at > start;
}

BCJ_INLINE bool add_number(bcj_json_parser *parser, bcj_string token) {
    const char *first = token.data + (*token.data == '-'), *at = first, *end = token.data + token.size;
    if (!skip_digits(&at, end))
        return parser->allows & BCJ_JSON_NON_NUMERIC_NUMBERS && bcj_json_is_not_finite(token) &&
               add_node(parser, BCJ_JSON_NOT_FINITE, token, false);
    if (*first == '0' && at - first > 1 && !(parser->allows & BCJ_JSON_NUMERIC_LEADING_ZEROS)) return false;
    if (at == end) return add_node(parser, BCJ_JSON_INTEGER, token, false);
    if (*at == '.' && (at++, !skip_digits(&at, end))) return false;
    if (at < end && (*at | 32) == 'e') {
        at += 1 + (at + 1 < end && (at[1] == '+' || at[1] == '-'));
        if (!skip_digits(&at, end)) return false;
    }
    return at == end && add_node(parser, BCJ_JSON_REAL, token, false);
}

static bool add_bare_key(bcj_json_parser *parser, bcj_string token) {
    for (size_t i = 0; i < token.size; i++) {
        char c = token.data[i];
        if (!(c & 0x80) && !is_digit(c) && (uint8_t)((c | 32) - 'a') >= 26 && !(c && strchr("_$@#*+-", c)))
            return false;
    }
    return token.size && parser->allows & BCJ_JSON_UNQUOTED_FIELD_NAMES &&
           add_node(parser, BCJ_JSON_STRING, token, false);
}

static bool add_container(bcj_json_parser *parser, bcj_string opener, unsigned depth);

BCJ_INLINE bool add_value(bcj_json_parser *parser, bcj_string token, unsigned depth) {
    if (is_string(parser, token)) return add_string(parser, token);
    switch (*token.data) {
    case '[':
    case '{': return depth < MAX_DEPTH && add_container(parser, token, depth + 1);
    case 'n': return is_word(token, "null") && add_node(parser, BCJ_JSON_NULL, token, false);
    case 't': return is_word(token, "true") && add_node(parser, BCJ_JSON_TRUE, token, false);
    case 'f': return is_word(token, "false") && add_node(parser, BCJ_JSON_FALSE, token, false);
    default: return add_number(parser, token);
    }
}

static bool add_container(bcj_json_parser *parser, bcj_string opener, unsigned depth) {
    bool is_object = *opener.data == '{';
    char closer = is_object ? '}' : ']';
    size_t offset = parser->nodes.size;
    if (!add_node(parser, is_object ? BCJ_JSON_OBJECT : BCJ_JSON_ARRAY, opener, false)) return false;
    bcj_string token = next_token(parser);
    for (bool has_more = *token.data != closer; has_more;) {
        if (is_object) {
            if (!(is_string(parser, token) ? add_string(parser, token) : add_bare_key(parser, token))) return false;
            if (*next_token(parser).data != ':') return false;
            token = next_token(parser);
        }
        if (!add_value(parser, token, depth)) return false;
        token = next_token(parser);
        has_more = *token.data == ',';
        if (has_more) token = next_token(parser);
        else if (*token.data != closer) return false;
    }
    bcj_json_node *node = (bcj_json_node *)(parser->nodes.data + offset);
    node->text.size = (size_t)(token.data + 1 - opener.data);
    node->n_nodes = (uint32_t)((parser->nodes.size - offset) / sizeof *node);
    return true;
}

bcj_status bcj_json_next(bcj_json_parser *parser, const bcj_json_node **root, bcj_error *err) {
    const char *start = parser->at, *backslash = parser->backslash;
    parser->nodes.size = 0;
    bool is_read = add_value(parser, next_token(parser), 0);
    BCJ_TRY(bcj_buffer_check(&parser->nodes, err));
    *root = is_read ? (const bcj_json_node *)parser->nodes.data : NULL;
    if (is_read || !parser->starts || parser->at == start) return BCJ_OK;
    parser->starts = NULL;
    parser->at = start;
    parser->backslash = backslash;
    return bcj_json_next(parser, root, err);
}

/* Reads what follows \u. Half of a surrogate pair becomes a question mark, as it does in Java. */
static const char *add_code(const char *at, const char *end, bcj_buffer *out) {
    int32_t code = hex_code(at, end), low = end - at > 6 && at[4] == '\\' && at[5] == 'u' ? hex_code(at + 6, end) : 0;
    bool is_pair = code >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10;
    if (is_pair) code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
    uint8_t bytes[4];
    bcj_buffer_add(out, bytes, (size_t)utf8proc_encode_char(utf8proc_codepoint_valid(code) ? code : '?', bytes));
    return at + (is_pair ? 10 : 4);
}

void bcj_json_add_string(const bcj_json_node *node, bcj_buffer *out) {
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    const char *at = node->text.data, *end = at + node->text.size;
    for (const char *escape; node->has_escapes && (escape = memchr(at, '\\', (size_t)(end - at)));) {
        bcj_buffer_add(out, at, (size_t)(escape - at));
        const char *letter = memchr(letters, escape[1], sizeof letters - 1);
        at = escape + 2;
        if (escape[1] == 'u') at = add_code(at, end, out);
        else bcj_buffer_add(out, letter ? &meanings[letter - letters] : &escape[1], 1);
    }
    bcj_buffer_add(out, at, (size_t)(end - at));
}

bcj_string bcj_json_string(const bcj_json_node *node, bcj_buffer *room) {
    if (!node->has_escapes) return node->text;
    room->size = 0;
    bcj_json_add_string(node, room);
    return room->failed || !room->size ? bcj_string_empty() : (bcj_string){(const char *)room->data, room->size};
}

double bcj_json_real(const bcj_json_node *node, bool is_float) {
    double real = NAN;
    return bcj_parse_real(node->text, is_float, &real) ? real : NAN;
}

/* Spark escapes what takes two units of UTF-16. */
static void add_compact_string(const bcj_json_node *node, bcj_buffer *out) {
    bcj_buffer room = {.budget = out->budget};
    size_t at = out->size;
    bcj_value_print_json(bcj_type_of(BCJ_STRING), (bcj_value){.string = bcj_json_string(node, &room)}, out);
    while (at < out->size && out->data[at] < 0xf0) at++;
    room.size = 0;
    if (at < out->size) bcj_buffer_add(&room, out->data + at, out->size - at);
    out->size = at;
    for (size_t i = 0; i < room.size;) {
        int32_t code = room.data[i];
        i += code < 0xf0 ? 1 : (size_t)utf8proc_iterate(room.data + i, 4, &code);
        if (code <= 0xffff) bcj_buffer_add_byte(out, (uint8_t)code);
        else bcj_buffer_printf(out, "\\u%04X\\u%04X", 0xd800 | (code - 0x10000) >> 10, 0xdc00 | (code & 0x3ff));
    }
    out->failed |= room.failed;
    bcj_buffer_free(&room);
}

static void add_compact_integer(bcj_string text, bcj_buffer *out) {
    size_t at = *text.data == '-';
    while (at + 1 < text.size && text.data[at] == '0') at++;
    if (*text.data == '-' && text.data[at] != '0') bcj_buffer_add_byte(out, '-');
    bcj_buffer_add(out, text.data + at, text.size - at);
}

void bcj_json_add_compact(const bcj_json_node *node, bcj_buffer *out) {
    if (node->kind == BCJ_JSON_STRING) {
        add_compact_string(node, out);
    } else if (node->kind == BCJ_JSON_INTEGER) {
        add_compact_integer(node->text, out);
    } else if (node->kind == BCJ_JSON_REAL || node->kind == BCJ_JSON_NOT_FINITE) {
        bcj_value_print_json(bcj_type_of(BCJ_DOUBLE), (bcj_value){.real = bcj_json_real(node, false)}, out);
    } else if (node->kind < BCJ_JSON_ARRAY) {
        bcj_buffer_add(out, node->text.data, node->text.size);
    } else {
        bool is_object = node->kind == BCJ_JSON_OBJECT;
        size_t n_items = 0;
        bcj_buffer_add_byte(out, is_object ? '{' : '[');
        BCJ_JSON_EACH_ELEMENT(item, node) {
            if (n_items++) bcj_buffer_add_byte(out, is_object && n_items % 2 == 0 ? ':' : ',');
            bcj_json_add_compact(item, out);
        }
        bcj_buffer_add_byte(out, is_object ? '}' : ']');
    }
}
