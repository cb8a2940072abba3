/* A query as it was written, before any name is looked up. The parser and the DataFrame verbs both build these trees.
 * They never change once built, so they can be shared and bound again. Constructors run under bcj_arena_guard, and
 * borrow their arguments. */
#ifndef BCJ_PLAN_SYNTAX_H
#define BCJ_PLAN_SYNTAX_H

#include "exec/node.h"

typedef struct bcj_term bcj_term;
typedef struct bcj_query bcj_query;

typedef struct {
    uint32_t n;
    const bcj_term *const *items;
} bcj_terms;

typedef struct {
    uint32_t n;
    const bcj_query *const *items;
} bcj_queries;

typedef enum {
    BCJ_TERM_NAME,     /* `name`, after the qualifier or struct args[0] if there is one */
    BCJ_TERM_STAR,     /* of `operand` or of everything, except `args` */
    BCJ_TERM_LITERAL,  /* `type` and `value` */
    BCJ_TERM_INTERVAL, /* args: months, days and microseconds. value: whether it names hours or less */
    BCJ_TERM_CALL,     /* the function `name`; `operand` is its FILTER */
    BCJ_TERM_OPERATOR, /* `name` is one of bcj_expr_call's, "between" or "case_of" */
    BCJ_TERM_CAST,     /* args[0] to `type`; `name` is "cast" or "try_cast" */
    BCJ_TERM_TUPLE,
    BCJ_TERM_SCALAR, /* `query` as a value */
    BCJ_TERM_EXISTS,
    BCJ_TERM_IN_QUERY, /* args[0] IN `query` */
    BCJ_TERM_ALIAS,    /* args[0] AS `name` */
    BCJ_TERM_ORDER,    /* args[0] as a sort key */
    BCJ_TERM_HINT,     /* `name`, on the tables `args` */
    BCJ_TERM_GROUPING, /* in GROUP BY: `name` is "rollup", "cube" or "sets"; `operand` lists further keys */
} bcj_term_kind;

struct bcj_term {
    bcj_term_kind kind;
    bcj_span span;
    const char *name;
    bcj_terms args;
    const bcj_term *operand;
    const bcj_query *query;
    bcj_type type;
    bcj_value value;
    bool distinct, ignores_nulls; /* of a call */
    bool descending, nulls_first; /* of a sort key */
};

typedef enum {
    BCJ_QUERY_TABLE,    /* the table, view or WITH query `name` */
    BCJ_QUERY_FILES,    /* the path `name`, read as `format` */
    BCJ_QUERY_VALUES,   /* `terms` are the rows */
    BCJ_QUERY_FUNCTION, /* `name`(`terms`), such as range(10) */
    BCJ_QUERY_ALIAS,    /* the input as `name`, its columns renamed to `terms` if there are any */
    BCJ_QUERY_FILTER,   /* of one row if there is no input */
    BCJ_QUERY_JOIN,     /* on `condition`, or using the names `terms` */
    BCJ_QUERY_HINT,     /* `terms` */
    BCJ_QUERY_SELECT,   /* `terms`, from one row if there is no input; `condition` is HAVING */
    BCJ_QUERY_ORDER,    /* by `terms` */
    BCJ_QUERY_LIMIT,
    BCJ_QUERY_UNION,
    BCJ_QUERY_INTERSECT,
    BCJ_QUERY_EXCEPT,
    BCJ_QUERY_WITH, /* the inputs are aliases that name queries, and last the query that uses them */
} bcj_query_kind;

struct bcj_query {
    bcj_query_kind kind;
    bcj_span span;
    bcj_queries inputs;
    const char *name;
    bcj_terms terms, group_by;
    const bcj_term *condition, *limit, *offset;
    bcj_format format;
    bcj_join_type join_type;
    bool natural, distinct;
};

bcj_term *bcj_term_new(bcj_arena *arena, bcj_term_kind kind, bcj_span span, const char *name, uint32_t n_args,
                       const bcj_term *const *args);
const bcj_term *bcj_term_literal(bcj_arena *arena, bcj_span span, bcj_type type, bcj_value value);
/* `left` and `right` may be NULL. */
bcj_query *bcj_query_new(bcj_arena *arena, bcj_query_kind kind, bcj_span span, const bcj_query *left,
                         const bcj_query *right);

/* Whether `term` is the operator `name`, or the unqualified name `name` in any case. */
bool bcj_term_is_operator(const bcj_term *term, const char *name);
bool bcj_term_is_name(const bcj_term *term, const char *name);
/* Whether `word` is among the space-separated `words`, in any case. */
bool bcj_word_in(const char *word, const char *words);

/* The DataFrame verbs. */
const bcj_query *bcj_query_table(bcj_arena *arena, const char *name);
const bcj_query *bcj_query_alias(bcj_arena *arena, const bcj_query *input, const char *name);
const bcj_query *bcj_query_filter(bcj_arena *arena, const bcj_query *input, const bcj_term *condition);
const bcj_query *bcj_query_select(bcj_arena *arena, const bcj_query *input, bcj_terms items);
/* The result has the keys, then the aggregates. Both are select lists; either may be empty. */
const bcj_query *bcj_query_aggregate(bcj_arena *arena, const bcj_query *input, bcj_terms keys, bcj_terms aggregates);
/* A hint such as "broadcast" on the whole of `input`. */
const bcj_query *bcj_query_hint(bcj_arena *arena, const bcj_query *input, const char *name);
const bcj_query *bcj_query_order(bcj_arena *arena, const bcj_query *input, bcj_terms keys);
const bcj_query *bcj_query_limit(bcj_arena *arena, const bcj_query *input, uint64_t n_rows);

#endif
