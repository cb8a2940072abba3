/* The table of functions. Each file under functions/ ends with its rows; a row says how a call is typed, how it is
 * computed, and what the reference page says of it. */
#ifndef BCJ_EXPR_FUNCTION_H
#define BCJ_EXPR_FUNCTION_H

#include "expr/call.h"

/* A call while it is being typed. */
typedef struct {
    bcj_expr_context *context;
    bcj_arena *arena; /* the context's */
    const bcj_function *function;
    const bcj_expr **args;
    uint32_t n_args;
    bcj_span span;
    bcj_type type;
    const bcj_expr *replacement; /* set if the call stands for another expression */
    bcj_error *err;
    bool nulls_on_failure; /* makes this one call do so, whatever its function does */
    const bcj_lambda *lambda;
} bcj_binding;

BCJ_INLINE bcj_binding bcj_binding_start(bcj_expr_context *context, bcj_span span, bcj_error *err) {
    return (bcj_binding){.context = context, .arena = context->arena, .span = span, .err = err};
}

/* The evaluator itself runs all but plain functions, since they choose the rows that their arguments see, or do not
 * need their values. */
typedef enum {
    BCJ_FORM_PLAIN,
    BCJ_FORM_AND,
    BCJ_FORM_OR,
    BCJ_FORM_CASE,
    BCJ_FORM_COALESCE,
    BCJ_FORM_IS_NULL,
    BCJ_FORM_IS_NOT_NULL,
} bcj_form;

struct bcj_function {
    const char *name, *signature, *summary;
    const char *aliases[4];

    /* A letter for each argument, which is cast to:
     *   b BOOLEAN   i INT   l BIGINT   f DOUBLE   s STRING   d DATE   t TIMESTAMP
     * or kept if it is, and else cast to the first of:
     *   n DOUBLE or any number   w BIGINT or any integer   y STRING or BINARY   T TIMESTAMP of either unit   x anything
     * Those after `?` are optional, and a final `*` repeats the last. */
    const char *takes;
    bcj_kind gives; /* BCJ_VOID: the first argument's type */
    /* Optional: goes on from there, and may change any part of the binding. */
    bcj_status (*bind)(bcj_binding *binding);

    bcj_op op;
    bcj_form form;
    bcj_status (*kernel)(bcj_call *call); /* bcj_call_rows if NULL */
    bcj_status (*row)(bcj_call *call, size_t row);
    void (*release)(void *state);
    int variant;            /* tells apart functions that share code */
    double (*math)(double); /* likewise */

    bool (*can_fail)(const bcj_expr *call);        /* NULL: never */
    bool (*can_fail_anyway)(const bcj_expr *call); /* likewise, in a way that does not become NULL */
    bool (*needs_only_date)(const bcj_expr *call); /* of a timestamp argument, in its zone. NULL: never */
    const char *hint;                              /* advice for when it does */
    const char *condition;                         /* Spark's name for that failure */
    bool nulls_on_failure; /* always, as a try_ function. Kernels ask the call, not the function. */
    bool nulls_if_lenient; /* the same, when ANSI mode is off */
    bool is_volatile;
    bool sees_nulls;   /* a NULL argument need not make it NULL */
    bool is_cheap;     /* on narrow values, computing a row costs less than picking it out */
    bool takes_narrow; /* a wide DECIMAL argument may come in the I64 layout */
    bool is_infix;
    bool picks_element;      /* of its first argument, and reads none of the others */
    bool only_counts;        /* its argument's elements */
    bool needs_first_vector; /* its kernel cannot take a constant there, even beside an argument that varies */
};

typedef struct {
    const char *group;
    const bcj_function *functions;
    size_t n_functions;
} bcj_function_rows;

extern const bcj_function_rows bcj_logic_functions, bcj_comparison_functions, bcj_in_functions,
    bcj_arithmetic_functions, bcj_bit_functions, bcj_rounding_functions, bcj_math_functions, bcj_cast_functions,
    bcj_string_functions, bcj_search_functions, bcj_letter_functions, bcj_encoding_functions, bcj_like_functions,
    bcj_regex_functions, bcj_date_functions, bcj_timestamp_functions, bcj_date_text_functions, bcj_nested_functions,
    bcj_hash_functions, bcj_zone_functions, bcj_time_window_functions, bcj_interval_functions, bcj_session_functions,
    bcj_number_format_functions;

/* Functions that SQL cannot name. */
extern const bcj_function bcj_function_cast, bcj_function_try_cast, bcj_function_lenient_cast;
extern const bcj_function bcj_function_between;    /* integers: a value, and literal bounds that count as inside */
extern const bcj_function bcj_function_number_key; /* a number's text to bytes that order as the numbers do */

BCJ_INLINE char bcj_ascii_lower(char c) { return (char)(c + ((uint8_t)(c - 'A') < 26) * 32); }
BCJ_INLINE char bcj_ascii_upper(char c) { return (char)(c - ((uint8_t)(c - 'a') < 26) * 32); }

bool bcj_always(const bcj_expr *call);

bcj_type bcj_type_list(bcj_arena *arena, bcj_type element);
/* The smallest decimal that holds every value of an integer type; a decimal itself. */
bcj_type bcj_type_as_decimal(bcj_type type);
BCJ_INLINE bool bcj_type_is_exact(bcj_type type) { return bcj_type_is_integer(type) || type.kind == BCJ_DECIMAL; }

BCJ_INLINE bool bcj_expr_is_value(const bcj_expr *expr) {
    return expr->kind == BCJ_EXPR_LITERAL && !expr->value.is_null;
}
const bcj_expr *bcj_expr_integer(bcj_arena *arena, bcj_kind kind, int64_t value);
const bcj_expr *bcj_expr_text(bcj_arena *arena, const char *text);
/* The statement's clock as a DATE, TIME or TIMESTAMP, or in seconds as a BIGINT. */
const bcj_expr *bcj_expr_now(bcj_expr_context *context, bcj_type type);
const bcj_expr *bcj_expr_null(bcj_arena *arena, bcj_type type);
/* For the result of a call or cast that turns out to be one of its arguments. */
const bcj_expr *bcj_expr_as_folded(bcj_arena *arena, const bcj_expr *expr);
BCJ_NODISCARD bcj_status bcj_expr_check_size(const bcj_expr *expr, bcj_error *err);
/* The finished call, or the literal that it folds to. */
BCJ_NODISCARD bcj_status bcj_binding_finish(const bcj_binding *binding, const bcj_expr **out);
/* A call on values instead of its arguments, long strings cut short. For messages. */
void bcj_expr_print_with_values(const bcj_expr *call, const bcj_value *values, bcj_buffer *out);

/* Helpers for `bind`. Each leaves its error in the binding. */
BCJ_NODISCARD bcj_status bcj_bind_call(const bcj_binding *binding, const char *name, const bcj_expr *const *args,
                                       uint32_t n_args, const bcj_expr **out);
BCJ_NODISCARD bcj_status bcj_bind_replace(bcj_binding *binding, const char *name, const bcj_expr *const *args,
                                          uint32_t n_args);
BCJ_NODISCARD bcj_status bcj_bind_apply(const bcj_binding *binding, const bcj_function *function, bcj_type type,
                                        const bcj_expr **expr); /* wraps *expr in a call */
BCJ_NODISCARD bcj_status bcj_bind_cast(const bcj_binding *binding, const bcj_expr **expr, bcj_type type);
BCJ_NODISCARD bcj_status bcj_bind_letter(bcj_binding *binding, uint32_t arg, char letter); /* as in `takes` */
/* Casts the arguments from `first` on to their common type, which becomes the binding's. */
BCJ_NODISCARD bcj_status bcj_bind_common(bcj_binding *binding, uint32_t first);
/* Says that the function does not take arguments of these types. */
BCJ_NODISCARD bcj_status bcj_bind_refuse(const bcj_binding *binding);
/* An argument that must be a literal string. */
BCJ_NODISCARD bcj_status bcj_bind_word(const bcj_binding *binding, uint32_t arg, bcj_string *out);

/* Beside a decimal, an integer literal has as many digits as it is written with. */
bcj_type bcj_expr_decimal_type(const bcj_expr *expr);
/* Whether two types compare by some means other than a cast to their common type. */
bool bcj_types_compare_specially(const bcj_binding *binding, bcj_type a, bcj_type b);
/* Replaces two lists or structs of one type with bytes that compare as they do. */
BCJ_NODISCARD bcj_status bcj_bind_order_keys(const bcj_binding *binding, const bcj_expr **left, const bcj_expr **right);
/* Gives *literal the type of `other` if every comparison of the two then has the same result. */
BCJ_NODISCARD bcj_status bcj_bind_narrow(const bcj_binding *binding, const bcj_expr *other, const bcj_expr **literal);

#endif
