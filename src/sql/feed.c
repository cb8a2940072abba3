/* Feeds tokens to the grammar, deciding on the way which words are keywords. */
#include "column/text.h"
#include "sql/parser.h"

#define MAX_LISTED_TOKENS 4
#define MAX_KEYWORD 16

typedef struct {
    bool accepts[TOKEN_LAST_KEYWORD + 1];
} expectation;

static expectation expected(const bcj_parser *parser) {
    expectation result = {{false}};
    bcj_grammar_accepts(parser, result.accepts);
    return result;
}

/* TOKEN_NAME if it is none. */
static int keyword_of(bcj_token token) {
    if (token.kind != TOKEN_WORD || token.text.size > MAX_KEYWORD) return TOKEN_NAME;
    int initial = token.text.data[0] & ~('a' - 'A');
    for (int kind = TOKEN_FIRST_KEYWORD; kind <= TOKEN_LAST_KEYWORD; kind++) {
        const char *name = bcj_grammar_token_name(kind);
        if (name[0] == initial && bcj_word_in(token.text.data, name)) return kind;
    }
    return TOKEN_NAME;
}

/* Where a name would do as well, what follows tells them apart. */
static bool acts_as_keyword(int keyword, bcj_token next) {
    int after = next.kind == TOKEN_WORD ? keyword_of(next) : next.kind;
    switch (keyword) {
    case TOKEN_EXISTS:
    case TOKEN_POSITION:
    case TOKEN_FILTER:
    case TOKEN_PIVOT:
    case TOKEN_TABLESAMPLE:
    case TOKEN_REPEATABLE:
    case TOKEN_ANY:
    case TOKEN_SOME: return after == TOKEN_OPEN;
    case TOKEN_INTERVAL: return after == TOKEN_STRING || after == TOKEN_NUMBER || after == TOKEN_DASH;
    case TOKEN_GROUPING: return after == TOKEN_SETS;
    case TOKEN_UNBOUNDED: return after == TOKEN_PRECEDING || after == TOKEN_FOLLOWING;
    case TOKEN_CURRENT: return after == TOKEN_ROW;
    case TOKEN_BUCKET: return after == TOKEN_NUMBER;
    case TOKEN_UNPIVOT: return after == TOKEN_OPEN || after == TOKEN_INCLUDE || after == TOKEN_EXCLUDE;
    case TOKEN_WITHIN: return after == TOKEN_GROUP;
    case TOKEN_COLLATE: return after == TOKEN_NAME;
    case TOKEN_QUERY: return after == TOKEN_OPEN || next.kind == TOKEN_WORD;
    case TOKEN_STREAM: return after == TOKEN_OPEN;
    case TOKEN_PARTITION:
    case TOKEN_GROUP:
    case TOKEN_ORDER:
    case TOKEN_SORT:
    case TOKEN_CLUSTER:
    case TOKEN_DISTRIBUTE: return after == TOKEN_BY;
    case TOKEN_WINDOW:
        return after == TOKEN_NAME || bcj_word_in(next.text.data, "first last current preceding following range rows");
    case TOKEN_LEADING:
    case TOKEN_TRAILING:
    case TOKEN_BOTH: return after != TOKEN_COMMA && after != TOKEN_CLOSE && after != TOKEN_AS;
    default:
        return after != TOKEN_COMMA && after != TOKEN_CLOSE && after != TOKEN_DOT && after != TOKEN_EQUAL &&
               after != TOKEN_FROM && after != TOKEN_AS;
    }
}

static int classify(const bcj_parser *parser, int before, bcj_token word, bcj_token next) {
    if (before == TOKEN_DOT) return TOKEN_NAME;
    int keyword = bcj_is_interval_unit(word.text.data) ? TOKEN_UNIT : keyword_of(word);
    bool is_reserved = keyword >= TOKEN_FIRST_KEYWORD && keyword <= TOKEN_LAST_RESERVED;
    if (keyword == TOKEN_NAME || (is_reserved && before != TOKEN_AS)) return keyword;
    expectation can = expected(parser);
    if (!can.accepts[keyword]) return TOKEN_NAME;
    return !can.accepts[TOKEN_NAME] || keyword == TOKEN_UNIT || acts_as_keyword(keyword, next) ? keyword : TOKEN_NAME;
}

static void hint_at_expected(const bcj_parser *parser, bcj_error *err) {
    expectation can = expected(parser);
    const char *list = "";
    int n = 0;
    for (int kind = 0; kind <= TOKEN_LAST_KEYWORD; kind++) {
        if (!can.accepts[kind] || kind == TOKEN_TYPE || kind == TOKEN_STREAM) continue;
        const char *quote = kind >= TOKEN_OPEN && kind < TOKEN_FIRST_KEYWORD ? "\"" : "";
        list = bcj_arena_printf(parser->arena, "%s%s%s%s%s", list, n++ ? " or " : "", quote,
                                bcj_grammar_token_name(kind), quote);
    }
    int found = parser->token.kind;
    if (n <= MAX_LISTED_TOKENS) bcj_error_hint(err, "Expected %s.", list);
    else if (found == TOKEN_HINT_OPEN) bcj_error_hint(err, "A hint goes right after SELECT.");
    else if (can.accepts[TOKEN_NULL]) bcj_error_hint(err, "Expected an expression.");
    else if (can.accepts[TOKEN_CLOSE]) bcj_error_hint(err, "Is a \")\" or a \",\" missing before this?");
}

void bcj_grammar_syntax_error(bcj_parser *parser) {
    bcj_span span = parser->token.span;
    const char *text = parser->text + (span.offset - parser->origin);
    bcj_error *err;
    if (parser->token.kind == TOKEN_END_OF_TEXT) {
        while (span.offset > parser->origin && strchr(" \t\r\n", *--text)) span.offset--;
        if (span.offset > parser->origin) span = (bcj_span){span.offset - 1, 1};
        err = bcj_parser_fail(parser, span, "syntax error at the end of the text");
    } else {
        size_t size = bcj_utf8_valid_prefix(text, BCJ_MIN(BCJ_MIN(span.length, strcspn(text, "\r\n")), 40));
        err = bcj_parser_fail(parser, span, "syntax error at \"%.*s\"", (int)size, text);
    }
    hint_at_expected(parser, err);
}

static bool push(bcj_parser *parser, bcj_token token) {
    BCJ_GRAMMAR_STYPE value = {.TOKEN_NAME = token.text.data};
    if (token.kind == TOKEN_STRING) value.TOKEN_STRING = token.text;
    parser->token = token;
    int state = bcj_grammar_push_parse(parser->grammar, token.kind, &value, &token.span, parser);
    return state == YYPUSH_MORE && !parser->failed;
}

/* A minus sign belongs to the number, so that the least INT and BIGINT can be written. */
static bcj_token signed_number(bcj_parser *parser, bcj_token minus, bcj_token number) {
    number.span = (bcj_span){minus.span.offset, number.span.offset + number.span.length - minus.span.offset};
    number.text.data = bcj_arena_printf(parser->arena, "-%s", number.text.data);
    return number;
}

/* A type that is nested or has several words is one token, for bcj_ddl_parse_type to read. */
static bool starts_long_type(const bcj_parser *parser, bcj_token word, bcj_token next) {
    bool is_nested =
        bcj_word_in(word.text.data, "array map struct") && (next.kind == TOKEN_LESS || next.kind == TOKEN_UNEQUAL);
    bool is_interval =
        bcj_word_in(word.text.data, "interval") && next.kind == TOKEN_WORD && bcj_is_interval_unit(next.text.data);
    bool is_zoneless =
        bcj_word_in(word.text.data, "timestamp") && next.kind == TOKEN_WORD && bcj_word_in(next.text.data, "without");
    return (is_nested || is_interval || is_zoneless) && expected(parser).accepts[TOKEN_TYPE];
}

static bcj_token long_type(bcj_parser *parser, bcj_token word, bcj_token *next) {
    bcj_token last;
    int depth = 0;
    do {
        last = *next;
        *next = bcj_lexer_next(parser);
        if (last.kind == TOKEN_LESS) depth++;
        else if (last.kind == TOKEN_GREATER || last.kind == TOKEN_SHIFT_RIGHT || last.kind == TOKEN_SHIFT_UNSIGNED)
            depth -= (int)last.span.length;
    } while (next->kind != TOKEN_END_OF_TEXT &&
             (depth > 0 || keyword_of(last) == TOKEN_TO || keyword_of(*next) == TOKEN_TO ||
              bcj_word_in(last.text.data, "without time")));
    bcj_span span = {word.span.offset, last.span.offset + last.span.length - word.span.offset};
    return (bcj_token){TOKEN_TYPE, span, {bcj_parser_text(parser, span), span.length}};
}

static bcj_status feed(void *context, bcj_error *err) {
    bcj_parser *parser = context;
    bcj_lexer_start(parser);
    bcj_token token = {.kind = parser->start}, next = bcj_lexer_next(parser);
    while (!parser->failed && push(parser, token)) {
        int before = token.kind;
        token = next;
        if (token.kind != TOKEN_END_OF_TEXT) next = bcj_lexer_next(parser);
        if (token.kind == TOKEN_WORD && starts_long_type(parser, token, next)) {
            token = long_type(parser, token, &next);
        } else if (token.kind == TOKEN_WORD) {
            token.kind = classify(parser, before, token, next);
        } else if (token.kind == TOKEN_DASH && next.kind == TOKEN_NUMBER) {
            expectation can = expected(parser);
            if (!can.accepts[TOKEN_NUMBER] || can.accepts[TOKEN_SLASH]) continue;
            token = signed_number(parser, token, next);
            next = bcj_lexer_next(parser);
        }
    }
    bcj_require_windows(parser);
    return parser->failed ? err->status : BCJ_OK;
}

static bcj_status parse(bcj_parser *parser, bcj_arena *arena, const char *text, uint32_t origin, int start,
                        bcj_error *err) {
    *parser = (bcj_parser){.arena = arena, .text = text, .origin = origin, .start = start, .err = err};
    parser->in_statement = start != TOKEN_START_SCRIPT;
    size_t size = strlen(text), valid = bcj_utf8_valid_prefix(text, size);
    if (size > BCJ_MAX_SQL_BYTES) return bcj_fail(err, "the SQL is longer than %zu MiB", BCJ_MAX_SQL_BYTES / BCJ_MIB);
    if (valid < size) return bcj_fail_at(err, ((bcj_span){origin + (uint32_t)valid, 1}), "the SQL is not UTF-8 text");
    parser->grammar = bcj_grammar_pstate_new();
    if (!parser->grammar) return bcj_fail_memory(err);
    bcj_status st = bcj_arena_guard(arena, feed, parser, err);
    bcj_grammar_pstate_delete(parser->grammar);
    return st;
}

bcj_status bcj_sql_parse_script(bcj_arena *arena, const char *text, uint32_t origin, bcj_script *out, bcj_error *err) {
    bcj_parser parser;
    BCJ_TRY(parse(&parser, arena, text, origin, TOKEN_START_SCRIPT, err));
    *out = parser.script;
    return BCJ_OK;
}

static bcj_status parse_terms(bcj_arena *arena, const char *text, uint32_t origin, int start, bcj_terms *out,
                              bcj_error *err) {
    bcj_parser parser;
    BCJ_TRY(parse(&parser, arena, text, origin, start, err));
    *out = parser.terms;
    return BCJ_OK;
}

bcj_status bcj_sql_parse_expression(bcj_arena *arena, const char *text, uint32_t origin, const bcj_term **out,
                                    bcj_error *err) {
    bcj_terms terms;
    BCJ_TRY(parse_terms(arena, text, origin, TOKEN_START_EXPRESSION, &terms, err));
    *out = terms.items[0];
    return BCJ_OK;
}

bcj_status bcj_sql_parse_select_list(bcj_arena *arena, const char *text, uint32_t origin, bcj_terms *out,
                                     bcj_error *err) {
    return parse_terms(arena, text, origin, TOKEN_START_SELECT_LIST, out, err);
}

bcj_status bcj_sql_parse_order_list(bcj_arena *arena, const char *text, uint32_t origin, bcj_terms *out,
                                    bcj_error *err) {
    return parse_terms(arena, text, origin, TOKEN_START_ORDER_LIST, out, err);
}
