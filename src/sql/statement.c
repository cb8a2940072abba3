/* The grammar's actions for statements. */
#include <stdlib.h>

#include "base/suggest.h"
#include "sql/catalog_statement.h"

#define SPACES " \t\r\n"
#define QUOTES "'\"`"

bcj_statement *bcj_make_statement(bcj_parser *parser, bcj_statement_kind kind, const char *name, bcj_span name_span,
                                  const bcj_query *query) {
    bcj_statement *statement = BCJ_ARENA_NEW(parser->arena, bcj_statement, 1);
    *statement = (bcj_statement){.kind = kind, .name = name, .name_span = name_span, .query = query};
    return statement;
}

/* Without the spaces around it, a comment after it, or one of `quotes` at both its ends. */
static const char *stripped(bcj_parser *parser, const char *text, size_t size, const char *quotes) {
    const char *end = text + size;
    char open_quote = 0;
    for (const char *at = text; at + 1 < end; at++) {
        if (*at == '\\') at++;
        else if (open_quote ? *at == open_quote : *at == '\'' || *at == '"') open_quote ^= *at;
        else if (!open_quote && at > text && at[0] == '-' && at[1] == '-' && strchr(SPACES, at[-1])) end = at;
    }
    while (text < end && strchr(SPACES, *text)) text++;
    while (text < end && strchr(SPACES, end[-1])) end--;
    if (end - text >= 2 && strchr(quotes, *text) && end[-1] == *text) text++, end--;
    return bcj_arena_copy(parser->arena, text, (size_t)(end - text));
}

/* Advances *text past the next word if that is `word`. */
static bool take_word(bcj_parser *parser, const char **text, const char *word) {
    const char *start = *text + strspn(*text, SPACES);
    size_t size = strcspn(start, SPACES "'\"");
    bool found = bcj_word_in(bcj_arena_copy(parser->arena, start, size), word);
    if (found) *text = start + size;
    return found;
}

/* An INTERVAL stands for that offset. */
static const char *zone_of(bcj_parser *parser, const char *text) {
    const bcj_term *offset;
    if (!take_word(parser, &(const char *){text}, "interval") ||
        bcj_sql_parse_expression(parser->arena, text, 0, &offset, &(bcj_error){0}) != BCJ_OK ||
        offset->kind != BCJ_TERM_LITERAL || offset->type.kind != BCJ_DAY_TIME || offset->value.integer % 60000000)
        return text;
    long long minutes = llabs((long long)(offset->value.integer / 60000000));
    return bcj_arena_printf(parser->arena, "%c%02lld:%02lld", offset->value.integer < 0 ? '-' : '+', minutes / 60,
                            minutes % 60);
}

bcj_statement *bcj_make_setting(bcj_parser *parser, bcj_statement_kind kind, bcj_span span, const char *text) {
    uint32_t indent = (uint32_t)strspn(text, SPACES);
    span = (bcj_span){span.offset + indent, span.length - indent};
    bcj_statement *statement = bcj_make_statement(parser, kind, NULL, span, NULL);
    const char *rest = text;
    if (take_word(parser, &rest, "time") && take_word(parser, &rest, "zone")) {
        statement->name = "spark.sql.session.timeZone";
        statement->value = zone_of(parser, stripped(parser, rest, strlen(rest), QUOTES));
        return statement;
    }
    size_t key_size = strcspn(text, "=");
    const char *key = stripped(parser, text, key_size, QUOTES);
    if (*key && strcmp(key, "-v") != 0) statement->name = key;
    if (text[key_size]) statement->value = stripped(parser, text + key_size + 1, strlen(text + key_size + 1), "`");
    if (strpbrk(key, SPACES) || (statement->value && (!statement->name || kind == BCJ_STATEMENT_RESET)))
        bcj_parser_fail(parser, span, "syntax error: expected %s", kind == BCJ_STATEMENT_SET ? "KEY=VALUE" : "a key");
    return statement;
}

static char *add_quoted_name(char *out, const char *name) {
    *out++ = '`';
    for (; *name; name++) {
        if (*name == '`') *out++ = '`';
        *out++ = *name;
    }
    return stpcpy(out, "` ");
}

const char *bcj_make_schema_text(bcj_parser *parser, bcj_terms columns) {
    size_t size = 1;
    for (uint32_t i = 0; i < columns.n; i++) {
        const bcj_term *column = columns.items[i];
        if (!column->args.n) {
            bcj_parser_fail(parser, column->span, "syntax error: the column \"%s\" needs a type", column->name);
            return "";
        }
        size += 2 * strlen(column->name) + strlen(column->args.items[0]->name) + sizeof ", `` ";
    }
    char *text = bcj_arena_alloc(parser->arena, size), *end = text;
    for (uint32_t i = 0; i < columns.n; i++) {
        end = add_quoted_name(i ? stpcpy(end, ", ") : end, columns.items[i]->name);
        end = stpcpy(end, columns.items[i]->args.items[0]->name);
    }
    return text;
}

bcj_format bcj_make_format(bcj_parser *parser, bcj_span span, const char *name) {
    bcj_format format;
    if (!bcj_format_parse(name, &format))
        bcj_error_hint(bcj_parser_fail(parser, span, "the format \"%s\" is not supported", name),
                       "The formats are parquet, csv, json and text.");
    return format;
}

void bcj_make_table_spec(bcj_parser *parser, bcj_statement *statement, const char *format, bcj_span format_span,
                         bcj_terms columns, bcj_options options) {
    bcj_table_spec spec = {.name = statement->name, .spark_defaults = true};
    spec.format = bcj_make_format(parser, format_span, format);
    bcj_options kept = {0};
    for (uint32_t i = 0; i < options.n; i++) {
        if (bcj_word_in(options.items[i].key, "path")) spec.path = options.items[i].value;
        else BCJ_PUSH(parser->arena, kept, options.items[i]);
    }
    if (columns.n) BCJ_PUSH(parser->arena, kept, {"schema", bcj_make_schema_text(parser, columns)});
    if (!spec.path)
        bcj_error_hint(bcj_parser_fail(parser, format_span, "the view \"%s\" has no path", statement->name),
                       "Add OPTIONS (path '...').");
    spec.n_options = kept.n;
    spec.options = kept.items;
    statement->kind = BCJ_STATEMENT_CREATE_USING;
    statement->table = spec;
}

void bcj_refuse_statement(bcj_parser *parser, bcj_span span, const char *word) {
    static const char *const known[] = {"SELECT",  "WITH",   "VALUES", "EXPLAIN", "DESCRIBE", "SET", "CACHE",
                                        "UNCACHE", "CREATE", "DROP",   "RESET",   "INSERT",   "SHOW"};
    if (bcj_word_in(word, "update delete merge alter load repair grant "
                          "revoke call declare begin add list comment execute optimize vacuum")) {
        bcj_error_hint(bcj_parser_fail(parser, span, "the %s statement is not supported", word),
                       "Tables are written whole, by CREATE TABLE and INSERT.");
        return;
    }
    bcj_suggestion suggestion = {.wanted = word};
    for (size_t i = 0; i < BCJ_COUNT(known); i++) bcj_suggestion_offer(&suggestion, known[i]);
    bcj_suggestion_hint(&suggestion, bcj_parser_fail(parser, span, "syntax error at \"%.40s\"", word));
}
