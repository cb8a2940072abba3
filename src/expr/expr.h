/* Typed, immutable expression trees with Spark's rules for types. Every function here that takes an arena or a context
 * must run under bcj_arena_guard. A slot is a column's number, unique within a statement. */
#ifndef BCJ_EXPR_EXPR_H
#define BCJ_EXPR_EXPR_H

#include "column/vector.h"

/* Larger expressions are refused. A shared argument counts each time it is used. */
#define BCJ_EXPR_MAX_DEPTH 2000
#define BCJ_EXPR_MAX_NODES 2000000

typedef uint32_t bcj_slot;
typedef struct bcj_function bcj_function;

typedef enum { BCJ_EXPR_SLOT, BCJ_EXPR_LITERAL, BCJ_EXPR_CALL } bcj_expr_kind;

/* The calls whose meaning a planner relies on. Outside ANSI mode a sum may wrap around or give NULL; a cast that may
 * is none of them. */
typedef enum {
    BCJ_OP_OTHER, /* a slot or a literal, too */
    BCJ_OP_AND,
    BCJ_OP_OR,
    BCJ_OP_NOT,
    BCJ_OP_IS_NULL,
    BCJ_OP_IS_NOT_NULL,
    BCJ_OP_EQUAL,
    BCJ_OP_NULL_SAFE_EQUAL,
    BCJ_OP_NOT_EQUAL,
    BCJ_OP_LESS,
    BCJ_OP_LESS_EQUAL,
    BCJ_OP_GREATER,
    BCJ_OP_GREATER_EQUAL,
    BCJ_OP_IN,
    BCJ_OP_CASE,
    BCJ_OP_COALESCE,
    BCJ_OP_CAST,
    BCJ_OP_ADD,
    BCJ_OP_SUBTRACT,
    BCJ_OP_MULTIPLY,
    BCJ_OP_DIVIDE,
    BCJ_OP_NEGATE,
    BCJ_OP_ABS,
    BCJ_OP_ADD_INTERVAL,
    BCJ_OP_DATE_ADD,
    BCJ_OP_DATE_SUB,
    BCJ_OP_DATEDIFF,
} bcj_op;

/* The settings that change what an expression means. All zero: ANSI mode, in UTC. */
typedef struct {
    bool is_lenient;        /* spark.sql.ansi.enabled=false */
    const bcj_zone *zone;   /* spark.sql.session.timeZone */
    bool last_map_key_wins; /* spark.sql.mapKeyDedupPolicy=LAST_WIN */
    const char *database;   /* the current one, or NULL for "default" */
} bcj_sql_settings;

/* What the expressions of one statement are bound in. */
typedef struct {
    bcj_arena *arena;
    bcj_sql_settings settings;
    int64_t now_micros;  /* since 1970, and the same on every rank */
    uint64_t clock_hash; /* of what calls have read from that clock; 0 if none has */
} bcj_expr_context;

/* A function of a collection's items, given to a call such as transform. Walks over arguments do not enter it. */
typedef struct {
    const char *parameters;      /* as written, for printing */
    uint32_t n_operands;         /* the call's arguments after these are values that the body captures */
    const struct bcj_expr *body; /* reads slots of its own: see lambda.h */
} bcj_lambda;

typedef struct bcj_expr {
    bcj_expr_kind kind;
    bcj_type type;
    bcj_span span;
    bool can_fail; /* it or an argument raises an error on some values, so it must not see rows a filter guards */
    /* It or an argument may differ from one evaluation to the next, as rand() does. It must be computed once for each
     * row, where it is written: never folded, moved, copied, shared or resumed. */
    bool is_volatile;
    bcj_slot slot;
    const char *name; /* of a slot, for printing */
    bcj_value value;  /* of a literal */
    const bcj_function *function;
    bcj_op op;
    bcj_sql_settings settings; /* that the call was bound under */
    int32_t today;             /* likewise the date, for text that gives only a time of day */
    bool nulls_on_failure;     /* the call gives NULL where it would fail */
    uint32_t n_args;
    const struct bcj_expr *const *args;
    const bcj_lambda *lambda;
    bool is_folded;          /* a literal that was computed: beside a decimal it counts as its type, not its digits */
    bool stays_narrow;       /* see bcj_expr_left_narrow */
    uint32_t depth, n_nodes; /* below this one */
} bcj_expr;

const bcj_expr *bcj_expr_slot(bcj_arena *arena, bcj_slot slot, const char *name, bcj_type type);
/* Copies a string's bytes. */
const bcj_expr *bcj_expr_literal(bcj_arena *arena, bcj_type type, bcj_value value);

/* Finds the function, inserts the casts that its arguments need, and folds constants; a constant that would fail is
 * left to fail when a row reaches it. `name` is a function's SQL name in any case, or one of these operators:
 *
 *   and or        two or more arguments, taken left to right; nested ones are flattened
 *   not  isnull  isnotnull  negative
 *   = <> < <= > >= <=>     afterwards both arguments have one type, and a lone literal comes second
 *   + - * / % div & | ^ ~ ||
 *   in            the value, then the list
 *   case          condition, result, ..., and the else result if the count is odd
 *   like ilike rlike       with an optional third argument, the escape character
 *   extract       the field's name as a string literal, then the value
 *   field         a struct, and the field's name as a string literal
 *   subscript     a list or map, and the index (from 0) or key
 *
 * An unknown name is an error that suggests a near one. */
BCJ_NODISCARD bcj_status bcj_expr_call(bcj_expr_context *context, const char *name, const bcj_expr *const *args,
                                       uint32_t n_args, bcj_span span, const bcj_expr **out, bcj_error *err);
/* CAST, or TRY_CAST. Returns `expr` itself if it has the type. */
BCJ_NODISCARD bcj_status bcj_expr_cast(bcj_expr_context *context, const bcj_expr *expr, bcj_type type,
                                       bool null_on_failure, bcj_span span, const bcj_expr **out, bcj_error *err);

/* Makes *expr a BINARY whose bytes order as its values do, or in reverse. */
BCJ_NODISCARD bcj_status bcj_expr_order_key(bcj_arena *arena, const bcj_expr **expr, bool descending, bcj_span span,
                                            bcj_error *err);

/* A decimal sum over a BIGINT count, rounded once to the decimal `type` as Spark's avg is. NULL if the count is 0. */
BCJ_NODISCARD bcj_status bcj_expr_average(bcj_expr_context *context, const bcj_expr *sum, const bcj_expr *count,
                                          bcj_type type, bcj_span span, const bcj_expr **out, bcj_error *err);

/* The type that UNION, CASE and coalesce give two types. */
BCJ_NODISCARD bool bcj_type_common(const bcj_expr_context *context, bcj_type a, bcj_type b, bcj_type *out);
/* Turns the two sides of a comparison into expressions of one type and layout, whose values are equal, and ordered,
 * exactly as the comparison has it. Join keys are made this way. */
BCJ_NODISCARD bcj_status bcj_expr_comparable(bcj_expr_context *context, const bcj_expr **left, const bcj_expr **right,
                                             bcj_span span, bcj_error *err);

/* Two conditions as one, if that is quicker than one after the other: both read the same one slot and cannot fail, so
 * they make one range test or one look-up of dictionary codes. Otherwise NULL. */
const bcj_expr *bcj_expr_fuse_conditions(bcj_arena *arena, const bcj_expr *first, const bcj_expr *second);

/* Whether `expr` calls the function of that (lower-case, canonical) name. For those that have no `op`. */
bool bcj_expr_is_call(const bcj_expr *expr, const char *name);
/* The same call on other arguments of the same types; a literal if they are all literals and it does not fail. */
const bcj_expr *bcj_expr_with_args(bcj_arena *arena, const bcj_expr *call, const bcj_expr *const *args);
/* Whether the call is NULL whenever any argument is. */
bool bcj_expr_propagates_nulls(const bcj_expr *call);
/* A volatile expression equals only itself. */
bool bcj_expr_equal(const bcj_expr *a, const bcj_expr *b);
/* Of the structure: the same for equal expressions, on every rank and in every run. `number_slot` says what stands for
 * a slot; if it is NULL, the slot's own number does. */
typedef uint64_t (*bcj_slot_numberer)(void *context, const bcj_expr *slot);
uint64_t bcj_expr_hash(const bcj_expr *expr, bcj_slot_numberer number_slot, void *context);

/* As SQL. `print_slot` may be NULL, for the slot's name. For people only: compare with bcj_expr_equal. */
typedef void (*bcj_slot_printer)(void *context, const bcj_expr *slot, bcj_buffer *out);
void bcj_expr_print(const bcj_expr *expr, bcj_slot_printer print_slot, void *context, bcj_buffer *out);

/* The table of functions, for the reference page. False past its end. */
typedef struct {
    const char *name, *group, *signature, *summary;
    const char *const *aliases; /* ends with NULL */
} bcj_function_doc;
bool bcj_function_describe(size_t index, bcj_function_doc *out);

#endif
