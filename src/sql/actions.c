/* The grammar's actions for expressions and queries. Until parsing ends the trees are the parser's own, so it may
 * extend them in place. */
#include "sql/actions.h"

#include <stdarg.h>
#include <stdio.h>

bcj_error *bcj_parser_fail(bcj_parser *parser, bcj_span span, const char *format, ...) {
    bcj_error *err = parser->failed ? &parser->later_error : parser->err;
    *err = (bcj_error){.status = BCJ_FAILED, .span = span};
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    parser->failed = true;
    return err;
}

void bcj_parser_refuse(bcj_parser *parser, bcj_span span, const char *feature) {
    bcj_parser_fail(parser, span, "%s is not supported", feature);
}

bcj_term *bcj_make_term(bcj_parser *parser, bcj_term_kind kind, bcj_span span, const char *name, const bcj_term *a,
                        const bcj_term *b, const bcj_term *c) {
    bcj_term *term = bcj_term_new(parser->arena, kind, span, name, a != NULL, &a);
    if (b) BCJ_PUSH(parser->arena, term->args, b);
    if (c) BCJ_PUSH(parser->arena, term->args, c);
    return term;
}

const bcj_term *bcj_make_negated(bcj_parser *parser, bool negate, const bcj_term *term) {
    return negate ? bcj_make_term(parser, BCJ_TERM_OPERATOR, term->span, "not", term, NULL, NULL) : term;
}

const bcj_term *bcj_make_chain(bcj_parser *parser, bcj_span span, const char *name, const bcj_term *left,
                               const bcj_term *right) {
    if (!bcj_term_is_operator(left, name))
        return bcj_make_term(parser, BCJ_TERM_OPERATOR, span, name, left, right, NULL);
    bcj_term *chain = (bcj_term *)left;
    chain->span = span;
    BCJ_PUSH(parser->arena, chain->args, right);
    return chain;
}

bcj_term *bcj_make_list(bcj_parser *parser, bcj_term_kind kind, bcj_span span, const char *name, const bcj_term *first,
                        bcj_terms list) {
    bcj_term *term = bcj_make_term(parser, kind, span, name, first, NULL, NULL);
    if (!first) term->args = list;
    for (uint32_t i = 0; first && i < list.n; i++) BCJ_PUSH(parser->arena, term->args, list.items[i]);
    return term;
}

const bcj_term *bcj_make_subquery(bcj_parser *parser, bcj_term_kind kind, bcj_span span, const bcj_term *value,
                                  const bcj_query *query) {
    bcj_term *term = bcj_make_term(parser, kind, span, NULL, value, NULL, NULL);
    term->query = query;
    return term;
}

const bcj_term *bcj_make_cast(bcj_parser *parser, bcj_span span, const char *function, const bcj_term *value,
                              const char *type, bcj_span type_span) {
    if (bcj_word_in(function, "struct")) { /* struct(x AS name) has the shape of a cast */
        const bcj_term *field = bcj_make_term(parser, BCJ_TERM_ALIAS, type_span, type, value, NULL, NULL);
        return bcj_make_term(parser, BCJ_TERM_CALL, span, function, field, NULL, NULL);
    }
    const char *name = bcj_word_in(function, "cast") ? "cast" : "try_cast";
    if (!bcj_word_in(function, name)) bcj_parser_fail(parser, span, "syntax error: %s() does not take AS", function);
    bcj_term *term = bcj_make_term(parser, BCJ_TERM_CAST, span, name, value, NULL, NULL);
    if (!bcj_type_parse((bcj_string){type, strlen(type)}, &term->type))
        bcj_error_hint(bcj_parser_fail(parser, type_span, "cannot cast to the type \"%s\"", type),
                       "Types are BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL(p, s) of up to 38 "
                       "digits, STRING, BINARY, DATE and TIMESTAMP.");
    return term;
}

const bcj_term *bcj_make_call_from(bcj_parser *parser, bcj_span span, const char *function, const bcj_term *a,
                                   const bcj_term *b, const bcj_term *c) {
    if (bcj_word_in(function, "extract") && !c) {
        if (a->kind == BCJ_TERM_NAME) a = bcj_make_string(parser, a->span, (bcj_string){a->name, strlen(a->name)});
        return bcj_make_term(parser, BCJ_TERM_OPERATOR, span, "extract", a, b, NULL);
    }
    if (!bcj_word_in(function, c ? "substring substr" : "substring substr trim"))
        bcj_parser_fail(parser, span, "syntax error: %s() does not take %s", function, c ? "FROM and FOR" : "FROM");
    return bcj_make_term(parser, BCJ_TERM_CALL, span, function, a, b, c);
}

const bcj_term *bcj_make_like_list(bcj_parser *parser, bcj_span span, const char *like, const char *connective,
                                   bool negate, const bcj_term *value, bcj_terms patterns) {
    bcj_term *list = bcj_make_term(parser, BCJ_TERM_OPERATOR, span, connective, NULL, NULL, NULL);
    for (uint32_t i = 0; i < patterns.n; i++) {
        const bcj_term *test = bcj_make_term(parser, BCJ_TERM_OPERATOR, span, like, value, patterns.items[i], NULL);
        BCJ_PUSH(parser->arena, list->args, bcj_make_negated(parser, negate, test));
    }
    return patterns.n == 1 ? list->args.items[0] : list;
}

const bcj_term *bcj_make_star(bcj_parser *parser, bcj_span span, const bcj_term *of, bcj_terms except) {
    bcj_term *star = bcj_make_list(parser, BCJ_TERM_STAR, span, "*", NULL, except);
    star->operand = of;
    return star;
}

const bcj_term *bcj_make_sort_key(bcj_parser *parser, const bcj_term *value, bool descending, bool nulls_first) {
    bcj_term *key = bcj_make_term(parser, BCJ_TERM_ORDER, value->span, NULL, value, NULL, NULL);
    key->descending = descending;
    key->nulls_first = nulls_first;
    return key;
}

const bcj_term *bcj_make_group_key(const bcj_term *key) {
    if (key->kind != BCJ_TERM_CALL || !bcj_word_in(key->name, "rollup cube")) return key;
    bcj_term *grouping = (bcj_term *)key;
    grouping->kind = BCJ_TERM_GROUPING;
    grouping->name = bcj_word_in(key->name, "cube") ? "cube" : "rollup";
    return grouping;
}

const bcj_query *bcj_make_table(bcj_parser *parser, bcj_span span, const char *qualifier, const char *name) {
    bcj_query *query = bcj_query_new(parser->arena, BCJ_QUERY_TABLE, span, NULL, NULL);
    query->name = name;
    if (!qualifier || bcj_word_in(qualifier, "default")) return query;
    query->kind = BCJ_QUERY_FILES;
    query->format = bcj_word_in(qualifier, "csv") ? BCJ_FORMAT_CSV : BCJ_FORMAT_PARQUET;
    if (!bcj_word_in(qualifier, "parquet csv"))
        bcj_error_hint(bcj_parser_fail(parser, span, "unknown table \"%s.%s\"", qualifier, name),
                       "There are no databases. Name a table with -t NAME=PATH, or write parquet.`path`.");
    return query;
}

const bcj_query *bcj_make_alias(bcj_parser *parser, bcj_span span, const bcj_query *input, const bcj_term *alias) {
    bcj_query *query = bcj_query_new(parser->arena, BCJ_QUERY_ALIAS, span, input, NULL);
    if (alias) {
        query->name = alias->name;
        query->terms = alias->args;
    }
    return query;
}

const bcj_query *bcj_make_join(bcj_parser *parser, bcj_span span, const bcj_query *left, const bcj_query *right,
                               bcj_join_words words, const bcj_term *criteria, bool is_using) {
    if (words.natural && criteria) bcj_parser_fail(parser, span, "syntax error: a NATURAL join takes no ON or USING");
    bcj_query *query = bcj_query_new(parser->arena, BCJ_QUERY_JOIN, span, left, right);
    query->join_type = words.type;
    query->natural = words.natural;
    if (criteria && is_using) query->terms = criteria->args;
    else query->condition = criteria;
    return query;
}

const bcj_query *bcj_make_set_operation(bcj_parser *parser, bcj_query_kind kind, bcj_span span, bool distinct,
                                        const bcj_query *left, const bcj_query *right) {
    if (kind != BCJ_QUERY_UNION && !distinct)
        bcj_parser_refuse(parser, span, kind == BCJ_QUERY_EXCEPT ? "EXCEPT ALL" : "INTERSECT ALL");
    bool extends = kind == BCJ_QUERY_UNION && left->kind == kind && (distinct || !left->distinct);
    bcj_query *query = extends ? (bcj_query *)left : bcj_query_new(parser->arena, kind, span, left, NULL);
    BCJ_PUSH(parser->arena, query->inputs, right);
    query->distinct = distinct;
    return query;
}

const bcj_query *bcj_make_clause(bcj_parser *parser, bcj_query_kind kind, bcj_span span, const bcj_query *input,
                                 bcj_terms terms) {
    if (!terms.n) return input;
    bcj_query *query = bcj_query_new(parser->arena, kind, span, input, NULL);
    query->terms = terms;
    return query;
}

const bcj_query *bcj_make_limit(bcj_parser *parser, bcj_span span, const bcj_query *input, const bcj_term *limit,
                                const bcj_term *offset) {
    if (limit && bcj_term_is_name(limit, "all")) limit = NULL;
    if (!limit && !offset) return input;
    bcj_query *query = bcj_query_new(parser->arena, BCJ_QUERY_LIMIT, span, input, NULL);
    query->limit = limit;
    query->offset = offset;
    return query;
}
