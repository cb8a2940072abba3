/* A query as it was written, before any name is looked up. The parser and the DataFrame verbs both build these trees.
 * They never change once built, so they can be shared and bound again. Constructors run under bcj_arena_guard, and
 * borrow their arguments. */
#ifndef BCJ_PLAN_SYNTAX_H
#define BCJ_PLAN_SYNTAX_H

#include "exec/operator.h"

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
    BCJ_TERM_COLUMN,   /* the input's column at the position `value`, from 0 */
    BCJ_TERM_LITERAL,  /* if it has a `name`, that is its text, which is read in the session's zone */
    BCJ_TERM_CALL,     /* the function `name`; `operand` is its FILTER */
    BCJ_TERM_OPERATOR, /* `name` is one of bcj_expr_call's, "between" or "case_of" */
    BCJ_TERM_CAST,     /* args[0] to `type`; `name` is "cast", "try_cast" or "ansi_cast" */
    BCJ_TERM_TUPLE,
    BCJ_TERM_SCALAR, /* `query` as a value */
    BCJ_TERM_EXISTS,
    BCJ_TERM_IN_QUERY,  /* args[0] IN `query` */
    BCJ_TERM_ALIAS,     /* args[0] AS `name` */
    BCJ_TERM_ALIASES,   /* a generator, args[0], AS the names in `operand`, a tuple */
    BCJ_TERM_LAMBDA,    /* the names `args` -> `operand` */
    BCJ_TERM_PARAMETER, /* :`name`, or without one the ? whose position, from 0, is `value` */
    BCJ_TERM_ORDER,     /* args[0] as a sort key */
    BCJ_TERM_HINT,      /* `name`, on the tables `args` */
    BCJ_TERM_GROUPING,  /* in GROUP BY: `name` is "rollup", "cube" or "sets"; `operand` lists further keys */
} bcj_term_kind;

/* In the order in which they lie in a partition. */
typedef enum {
    BCJ_BOUND_UNBOUNDED_PRECEDING,
    BCJ_BOUND_PRECEDING,
    BCJ_BOUND_CURRENT_ROW,
    BCJ_BOUND_FOLLOWING,
    BCJ_BOUND_UNBOUNDED_FOLLOWING,
} bcj_bound_kind;

typedef struct {
    bcj_bound_kind kind;
    const bcj_term *offset; /* of PRECEDING and FOLLOWING */
} bcj_bound_term;

/* What follows OVER. The parser has put a named window's definition in its place. */
typedef struct {
    bcj_span span;
    const char *name; /* only while the parser has not yet met the definition */
    bcj_terms partition_by, order_by;
    enum { BCJ_OVER_DEFAULT, BCJ_OVER_ROWS, BCJ_OVER_RANGE } frame;
    bcj_bound_term start, end; /* unless the frame is the default */
} bcj_over;

struct bcj_term {
    bcj_term_kind kind;
    bcj_span span;
    const char *name;
    bcj_terms args;
    const bcj_term *operand;
    const bcj_query *query;
    bcj_type type;
    bcj_value value;
    const bcj_over *over;         /* of a call; NULL unless it is a window function's */
    bcj_terms within_group;       /* of a call: sort keys */
    uint64_t plan_id;             /* of a name or star: the query whose column it is, or 0 */
    bool distinct, ignores_nulls; /* of a call */
    bool is_never_null;           /* of an alias: what the result's schema is to say of it */
    bool descending, nulls_first; /* of a sort key */
};

typedef enum {
    BCJ_QUERY_TABLE,    /* the table, view or WITH query `name`, which has a dot after its `database` if there is one */
    BCJ_QUERY_FILES,    /* the path `name`, read as `format` */
    BCJ_QUERY_VALUES,   /* `terms` are the rows */
    BCJ_QUERY_FUNCTION, /* `name`(`terms`), such as range(10) */
    BCJ_QUERY_ALIAS,    /* the input as `name`, its columns renamed to `terms` if there are any */
    BCJ_QUERY_FILTER,   /* of one row if there is no input */
    BCJ_QUERY_JOIN,     /* on `condition`, or using the names `terms`; LATERAL VIEW is a `lateral` one */
    BCJ_QUERY_HINT,     /* `terms` */
    BCJ_QUERY_SELECT,   /* `terms`, from one row if there is no input; `condition` is HAVING */
    BCJ_QUERY_ORDER,    /* by `terms` */
    BCJ_QUERY_LIMIT,
    BCJ_QUERY_UNION,
    BCJ_QUERY_INTERSECT,
    BCJ_QUERY_EXCEPT,
    BCJ_QUERY_WITH,    /* the inputs are aliases that name queries, and last the query that uses them */
    BCJ_QUERY_PIVOT,   /* the aggregates `terms` FOR `keys` IN `values`, grouped by the other columns or `group_by` */
    BCJ_QUERY_UNPIVOT, /* the names `terms` FOR `name` IN `values`, beside the other columns or `group_by` */
    BCJ_QUERY_PARAMETERS, /* the input, whose parameters are `terms`: aliases if they have names */

    BCJ_QUERY_WITH_COLUMNS, /* `terms` are aliases, which replace the columns of their names or are added */
    BCJ_QUERY_DROP,         /* without the columns `terms`, and all that have one of the names `keys` */
    BCJ_QUERY_RENAME,       /* `terms` are aliases of names */
    BCJ_QUERY_DEDUPLICATE,  /* one row for each value of the names `terms`, or of all columns */
    /* The input, which holds a frame's cached rows, with that frame's columns. `terms` have for each its qualifier as
     * `name`, `is_never_null`, and `args` with the plan ids on its way, nearest first, NULL where they do not mean it.
     */
    BCJ_QUERY_RECALL,
} bcj_query_kind;

struct bcj_query {
    bcj_query_kind kind;
    bcj_span span;
    bcj_queries inputs;
    uint64_t plan_id; /* by which names can say that they mean this query's columns, or 0 */
    const char *name, *database;
    bcj_terms terms, group_by, keys, values;
    const bcj_term *condition, *limit, *offset;
    bcj_format format;
    bcj_join_type join_type;
    bool natural, lateral;        /* of a join */
    bool distinct;                /* of a select or a set operation */
    bool by_name, allows_missing; /* of a union */
    bool recursive;               /* of WITH; a definition's `limit` is its MAX RECURSION LEVEL */
    bool has_group_by;            /* of PIVOT and UNPIVOT: `group_by` holds, even if it is empty */
    bool keeps_nulls;             /* of UNPIVOT */
    /* Those under which it and its inputs were written. NULL for those of the query around it. */
    const bcj_sql_settings *settings;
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
/* Whether they are written alike. Either may be NULL. */
bool bcj_term_equal(const bcj_term *a, const bcj_term *b);
/* Whether `word` is among the space-separated `words`, in any case. */
bool bcj_word_in(const char *word, const char *words);

/* The table or the files that a name with its qualifiers stands for. NULL if it names an unknown catalog. */
const bcj_query *bcj_query_of_path(bcj_arena *arena, const bcj_term *path);

/* A deep copy of the terms of a RECALL. */
bcj_terms bcj_lineage_copy(bcj_arena *arena, bcj_terms lineage);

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

/* The term without its alias, if it has one. */
BCJ_INLINE const bcj_term *bcj_unaliased(const bcj_term *term) {
    return term->kind == BCJ_TERM_ALIAS || term->kind == BCJ_TERM_ALIASES ? term->args.items[0] : term;
}

#endif
