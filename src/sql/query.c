/* The grammar's actions for queries. */
#include <math.h>

#include "sql/actions.h"

const bcj_query *bcj_make_table(bcj_parser *parser, const bcj_term *path) {
    const bcj_query *table = bcj_query_of_path(parser->arena, path);
    if (table) return table;
    bcj_error_hint(bcj_parser_fail(parser, path->span, "unknown table \"%.200s\"", bcj_parser_text(parser, path->span)),
                   "The only catalog is spark_catalog.");
    return bcj_query_table(parser->arena, path->name);
}

/* NaN unless it is a number. */
static double number_of(const bcj_term *term) {
    if (term->kind != BCJ_TERM_LITERAL || !bcj_type_is_number(term->type)) return NAN;
    return bcj_type_is_real(term->type) ? term->value.real : (double)term->value.integer / pow(10, term->type.scale);
}

const bcj_query *bcj_make_relation(bcj_parser *parser, const bcj_query *input, bcj_table_sample sample,
                                   const bcj_term *alias) {
    if (sample.n_rows) input = bcj_make_limit(parser, sample.span, input, sample.n_rows, NULL);
    if (sample.part) {
        double fraction = number_of(sample.part) / number_of(sample.whole);
        if (!(fraction >= 0 && fraction <= 1))
            bcj_parser_fail(parser, sample.span, "TABLESAMPLE takes a constant fraction, from 0 to 100 percent");
        const bcj_term *random = bcj_make_term(parser, BCJ_TERM_CALL, sample.span, "rand", sample.seed, NULL, NULL);
        const bcj_term *bound =
            bcj_term_literal(parser->arena, sample.span, bcj_type_of(BCJ_DOUBLE), (bcj_value){.real = fraction});
        input = bcj_query_filter(parser->arena, input,
                                 bcj_make_term(parser, BCJ_TERM_OPERATOR, sample.span, "<", random, bound, NULL));
    }
    return alias ? bcj_make_alias(parser, alias->span, input, alias) : input;
}

const bcj_query *bcj_make_select(bcj_parser *parser, bcj_span span, bcj_select_clause head, const bcj_query *from,
                                 bcj_filter_clauses rest) {
    if (rest.where) from = bcj_query_filter(parser->arena, from, rest.where);
    bcj_query *select = bcj_query_new(parser->arena, BCJ_QUERY_SELECT, span, from, NULL);
    select->distinct = head.distinct;
    select->terms = head.items;
    select->group_by = rest.group_by;
    select->condition = rest.having;
    return bcj_make_clause(parser, BCJ_QUERY_HINT, head.hints_span, select, head.hints);
}

const bcj_query *bcj_make_with(bcj_parser *parser, bcj_span span, bool recursive, bcj_queries definitions,
                               const bcj_query *body) {
    bcj_query *with = bcj_query_new(parser->arena, BCJ_QUERY_WITH, span, NULL, NULL);
    with->recursive = recursive;
    with->inputs = definitions;
    BCJ_PUSH(parser->arena, with->inputs, body);
    return with;
}

const bcj_query *bcj_make_distribute(bcj_parser *parser, bcj_span span, const bcj_query *input, bcj_terms by,
                                     bcj_terms order) {
    for (uint32_t i = 0; i < by.n; i++)
        if (by.items[i]->kind != BCJ_TERM_LITERAL)
            BCJ_PUSH(parser->arena, order, bcj_make_sort_key(parser, by.items[i], false, true));
    return bcj_make_clause(parser, BCJ_QUERY_ORDER, span, input, order);
}

bcj_query *bcj_make_alias(bcj_parser *parser, bcj_span span, const bcj_query *input, const bcj_term *alias) {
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
    query->lateral = words.lateral;
    if (criteria && is_using) query->terms = criteria->args;
    else query->condition = criteria;
    return query;
}

const bcj_query *bcj_make_set_operation(bcj_parser *parser, bcj_query_kind kind, bcj_span span, bool distinct,
                                        const bcj_query *left, const bcj_query *right) {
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
