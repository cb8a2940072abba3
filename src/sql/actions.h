/* What the lexer and the grammar share. The first error is remembered; after it the functions here still return valid
 * trees, and parsing stops at the next token. */
#ifndef BCJ_SQL_ACTIONS_H
#define BCJ_SQL_ACTIONS_H

#include "plan/list.h"
#include "sql/sql.h"

typedef struct {
    int kind;
    bcj_span span;
    bcj_string text; /* a name or string without its quotes and escapes; anything else as written */
} bcj_token;

typedef struct {
    const char *name;
    bcj_over *window;
} bcj_named_window;

typedef struct {
    uint32_t n;
    bcj_named_window *items;
} bcj_named_windows;

typedef struct {
    bcj_arena *arena;
    const char *text;
    uint32_t origin;
    int start; /* the token that tells the grammar what the text is */
    bcj_error *err, later_error;
    bool failed;

    void *lexer;
    struct bcj_grammar_pstate *grammar;
    uint32_t position, comment_start, comment_depth;
    bool in_statement;
    bcj_token token;

    bcj_named_windows undefined_windows; /* a WINDOW clause comes after the uses of its names */
    uint32_t n_parameters;

    bcj_script script;
    bcj_terms terms;
} bcj_parser;

typedef struct {
    uint32_t n;
    const bcj_option *items;
} bcj_options;

typedef struct {
    bcj_join_type type;
    bool natural, lateral;
} bcj_join_words;

typedef struct {
    bcj_terms hints;
    bcj_span hints_span;
    bool distinct;
    bcj_terms items;
} bcj_select_clause;

typedef struct {
    const bcj_term *where;
    bcj_terms group_by;
    const bcj_term *having;
} bcj_filter_clauses;

/* TABLESAMPLE: so many rows, or a part of a whole, or all if neither is there. */
typedef struct {
    bcj_span span;
    const bcj_term *n_rows, *part, *whole, *seed;
} bcj_table_sample;

/* Returns the error, to add a hint to. */
bcj_error *bcj_parser_fail(bcj_parser *parser, bcj_span span, const char *format, ...) BCJ_PRINTF(3, 4);
bcj_error *bcj_parser_refuse(bcj_parser *parser, bcj_span span, const char *feature);
const char *bcj_parser_text(bcj_parser *parser, bcj_span span);

void bcj_lexer_start(bcj_parser *parser);
bcj_token bcj_lexer_next(bcj_parser *parser);

/* literal.c */
bcj_string bcj_unquote_string(bcj_parser *parser, bcj_string quoted);
bcj_string bcj_unquote_name(bcj_parser *parser, bcj_string quoted);
const bcj_term *bcj_make_number(bcj_parser *parser, bcj_span span, const char *text);
const bcj_term *bcj_make_string(bcj_parser *parser, bcj_span span, bcj_string text);
/* Adjacent strings are one. */
const bcj_term *bcj_make_strings(bcj_parser *parser, bcj_span span, bcj_terms pieces);
const bcj_term *bcj_make_boolean(bcj_parser *parser, bcj_span span, bool value);
const bcj_term *bcj_make_typed_literal(bcj_parser *parser, bcj_span span, const char *type, bcj_string text);

/* interval.c */
#define BCJ_MAX_INTERVAL_TEXT 256
bool bcj_is_interval_unit(const char *word);
/* `text` alternates amounts and units, as in "1 day 2 hours". */
const bcj_term *bcj_make_interval(bcj_parser *parser, bcj_span span, const char *text);
/* Such as '1 12:30' DAY TO MINUTE. */
const bcj_term *bcj_make_interval_range(bcj_parser *parser, bcj_span span, const char *text, const char *from,
                                        const char *to);

/* actions.c. Arguments that are NULL are left out. */
bcj_term *bcj_make_term(bcj_parser *parser, bcj_term_kind kind, bcj_span span, const char *name, const bcj_term *a,
                        const bcj_term *b, const bcj_term *c);
const bcj_term *bcj_make_negated(bcj_parser *parser, bool negate, const bcj_term *term);
/* Extends `left` if it is the same operator, so that a long chain is not a deep tree. */
const bcj_term *bcj_make_chain(bcj_parser *parser, bcj_span span, const char *name, const bcj_term *left,
                               const bcj_term *right);
/* `first`, if there is one, then the list. */
bcj_term *bcj_make_list(bcj_parser *parser, bcj_term_kind kind, bcj_span span, const char *name, const bcj_term *first,
                        bcj_terms list);
const bcj_term *bcj_make_subquery(bcj_parser *parser, bcj_term_kind kind, bcj_span span, const bcj_term *value,
                                  const bcj_query *query);
const bcj_term *bcj_make_cast(bcj_parser *parser, bcj_span span, const char *function, const bcj_term *value,
                              const char *type, bcj_span type_span);
/* extract(a FROM b), substring(a FROM b FOR c) or trim(a FROM b). */
const bcj_term *bcj_make_call_from(bcj_parser *parser, bcj_span span, const char *function, const bcj_term *a,
                                   const bcj_term *b, const bcj_term *c);
const bcj_term *bcj_make_like_list(bcj_parser *parser, bcj_span span, const char *like, const char *connective,
                                   bool negate, const bcj_term *value, bcj_terms patterns);
const bcj_term *bcj_make_star(bcj_parser *parser, bcj_span span, const bcj_term *of, bcj_terms except);
const bcj_term *bcj_make_sort_key(bcj_parser *parser, const bcj_term *value, bool descending, bool nulls_first);
/* Turns the calls rollup(...) and cube(...) into groupings. */
const bcj_term *bcj_make_group_key(const bcj_term *key);
/* The members of a tuple, or the term alone. */
bcj_terms bcj_make_members(bcj_parser *parser, const bcj_term *term);
const bcj_term *bcj_make_lambda(bcj_parser *parser, bcj_span span, const bcj_term *names, const bcj_term *body);
const bcj_term *bcj_make_aliases(bcj_parser *parser, bcj_span span, const bcj_term *generator, bcj_terms names);
const bcj_term *bcj_make_parameter(bcj_parser *parser, bcj_span span, const char *name);
/* Puts the arguments that are given by name, which come last and are held as hints, in their places. */
bcj_terms bcj_place_arguments(bcj_parser *parser, const char *function, bcj_terms args);
/* cast(x AS type) has been read as a call. */
const bcj_term *bcj_finish_call(bcj_parser *parser, const bcj_term *call);

/* window.c */
bcj_over *bcj_make_window(bcj_parser *parser);
bcj_over *bcj_make_frame(bcj_parser *parser, bool counts_rows, bcj_bound_term start, bcj_bound_term end);
/* Empty until bcj_define_windows fills it in. */
bcj_over *bcj_make_window_name(bcj_parser *parser, bcj_span span, const char *name);
/* For the names that are used within `span`. */
void bcj_define_windows(bcj_parser *parser, bcj_span span, bcj_named_windows definitions);
void bcj_require_windows(bcj_parser *parser);

/* query.c */
/* `path` is a name, with its qualifiers. */
const bcj_query *bcj_make_table(bcj_parser *parser, const bcj_term *path);
/* `alias` may be NULL. */
const bcj_query *bcj_make_relation(bcj_parser *parser, const bcj_query *input, bcj_table_sample sample,
                                   const bcj_term *alias);
const bcj_query *bcj_make_select(bcj_parser *parser, bcj_span span, bcj_select_clause head, const bcj_query *from,
                                 bcj_filter_clauses rest);
const bcj_query *bcj_make_with(bcj_parser *parser, bcj_span span, bool recursive, bcj_queries definitions,
                               const bcj_query *body);
/* A result is one partition, so DISTRIBUTE BY and SORT BY are a sort: by `order`, and then `by`. */
const bcj_query *bcj_make_distribute(bcj_parser *parser, bcj_span span, const bcj_query *input, bcj_terms by,
                                     bcj_terms order);
/* `alias` may be NULL; it holds a name, and the columns' names as its arguments. */
bcj_query *bcj_make_alias(bcj_parser *parser, bcj_span span, const bcj_query *input, const bcj_term *alias);
/* `criteria` is NULL, a condition, or with `is_using` a tuple of names. */
const bcj_query *bcj_make_join(bcj_parser *parser, bcj_span span, const bcj_query *left, const bcj_query *right,
                               bcj_join_words words, const bcj_term *criteria, bool is_using);
const bcj_query *bcj_make_set_operation(bcj_parser *parser, bcj_query_kind kind, bcj_span span, bool distinct,
                                        const bcj_query *left, const bcj_query *right);
/* `input` itself if there are no terms. */
const bcj_query *bcj_make_clause(bcj_parser *parser, bcj_query_kind kind, bcj_span span, const bcj_query *input,
                                 bcj_terms terms);
const bcj_query *bcj_make_limit(bcj_parser *parser, bcj_span span, const bcj_query *input, const bcj_term *limit,
                                const bcj_term *offset);

/* statement.c */
bcj_statement *bcj_make_statement(bcj_parser *parser, bcj_statement_kind kind, const char *name, bcj_span name_span,
                                  const bcj_query *query);
bcj_statement *bcj_make_setting(bcj_parser *parser, bcj_statement_kind kind, bcj_span span, const char *text);
/* `columns` are names, each with its type's name as an argument. */
void bcj_make_table_spec(bcj_parser *parser, bcj_statement *statement, const char *format, bcj_span format_span,
                         bcj_terms columns, bcj_options options);
void bcj_refuse_statement(bcj_parser *parser, bcj_span span, const char *word);

#endif
