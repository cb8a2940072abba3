/* An expression as one thread runs it: the same tree, with what each call keeps between batches. */
#ifndef BCJ_EXPR_COMPILED_H
#define BCJ_EXPR_COMPILED_H

#include "expr/evaluator.h"
#include "expr/function.h"

typedef struct bcj_entry_cache bcj_entry_cache;

typedef struct bcj_compiled {
    const bcj_expr *expr;
    struct bcj_compiled *args;
    uint32_t n_args;
    bcj_operand *operands; /* those of literals are set once */
    uint32_t *varying;     /* the other arguments */
    uint32_t n_varying;
    bool has_null_literal;
    bool is_cheap;                /* so it is tried on every row, not only on those that reach it */
    bool has_failed;              /* when it was so tried */
    const bcj_expr *sole_slot;    /* if it depends on just one */
    bcj_entry_cache *cache;       /* on each largest call that does */
    const bcj_dictionary *labels; /* of a CASE of literal strings, which is run as a CASE of their codes */
    void *state;
    void (*release)(void *state);
} bcj_compiled;

struct bcj_evaluator {
    bcj_arena arena;
    bcj_arena entry_scratch;
    bcj_buffer buffer;
    bcj_compiled root;
    bool input_failed; /* so the error is not the expression's, and nothing may be tried again */
};

/* The rows that a node is run on. */
typedef struct {
    bcj_evaluator *evaluator;
    const bcj_input *input;
    const bcj_vector *sole; /* stands in for the input below a node with a cache */
    const uint32_t *rows;   /* of the input; NULL for its first n_rows */
    uint32_t n_rows;
    const bcj_compiled *filter; /* a node whose NULL is as good as false */
    bcj_arena *scratch;
    bcj_error *err;
} bcj_selection;

/* All of these run under a guard of the arenas that they use. */
void bcj_expr_compile(bcj_compiled *node, const bcj_expr *expr, bcj_arena *arena);
/* A flat result of a wide DECIMAL type may be narrow, in the I64 layout, until bcj_compiled_widen is given it. */
void bcj_compiled_widen(const bcj_compiled *node, const bcj_selection *scope, bcj_vector *result);
BCJ_NODISCARD bcj_status bcj_compiled_run(bcj_compiled *node, const bcj_selection *scope, bcj_vector *out);
BCJ_NODISCARD bcj_status bcj_compiled_run_flat(bcj_compiled *node, const bcj_selection *scope, bcj_vector *out);
/* Passes over the node's cache. */
BCJ_NODISCARD bcj_status bcj_compiled_compute(bcj_compiled *node, const bcj_selection *scope, bcj_vector *out);
BCJ_NODISCARD bcj_status bcj_compiled_compute_form(bcj_compiled *node, const bcj_selection *scope, bcj_vector *out);
/* 1 where a flat BOOLEAN is true. */
const uint8_t *bcj_flags_true(bcj_vector condition, const bcj_selection *scope);

bcj_entry_cache *bcj_entry_cache_new(const bcj_compiled *node, bcj_arena *arena);
void bcj_entry_cache_free(bcj_entry_cache *cache);
bool bcj_entry_cache_is_filled(const bcj_entry_cache *cache);
/* Runs the node on `column`, the scope's rows of its slot: once for each dictionary entry where that pays. */
BCJ_NODISCARD bcj_status bcj_entry_cache_run(bcj_compiled *node, const bcj_selection *scope, bcj_vector column,
                                             bcj_vector *out);

#endif
