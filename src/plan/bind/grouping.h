/* Binding GROUP BY and the aggregate functions. */
#ifndef BCJ_PLAN_BIND_GROUPING_H
#define BCJ_PLAN_BIND_GROUPING_H

#include "plan/planner.h"

#define BCJ_MAX_SET_KEYS 63
#define BCJ_MAX_SETS 4096

typedef struct bcj_scope bcj_scope;
typedef struct bcj_framing bcj_framing;

typedef struct {
    bcj_aggregate function;
    uint32_t distinct_list; /* 0, or 1 + the place of the list whose distinct values it is of */
} bcj_pending_aggregate;

/* Bit i of a set stands for key i. */
typedef struct {
    uint32_t n;
    uint64_t *items;
} bcj_grouping_sets;

typedef struct {
    bcj_logical *node;               /* gets its aggregates last, when all are known */
    bcj_slot first_input, end_input; /* the slots that must be grouped or aggregated */
    bcj_exprs keys, key_slots;       /* as written, and as they come out */
    bcj_terms key_terms;             /* NULL for a key that has none */
    bcj_grouping_sets sets;          /* none for a plain GROUP BY */
    const bcj_expr *set_number;
    struct {
        uint32_t n;
        bcj_pending_aggregate *items;
    } aggregates;
    /* The arguments of DISTINCT calls, and the slots that will have each value once. */
    bcj_exprs distinct_values, distinct_slots;
    struct {
        uint32_t n;
        bcj_exprs *items;
    } distinct_lists;                     /* each call's, as such slots */
    const bcj_expr *position, *frequency; /* slots, once they are asked for */
} bcj_grouping;

/* aggregate.c */
/* Whether the call is an aggregate of groups: one with OVER is not. */
bool bcj_is_aggregate(const bcj_term *term);
bool bcj_is_aggregate_name(const char *name);
/* count(*) */
bool bcj_counts_rows(const bcj_term *call);
/* Outside subqueries. */
bool bcj_has_aggregate(const bcj_term *term);
bool bcj_any_has_aggregate(bcj_terms terms);
/* Over the scope's groups, or over `framing` if that is given. */
const bcj_expr *bcj_bind_aggregate(bcj_planner *p, const bcj_scope *scope, const bcj_term *call, bcj_framing *framing);
/* If `name` is no function, but is near one or an aggregate, makes that the hint. */
void bcj_suggest_function(bcj_planner *p, const char *name, bcj_error *err);
bool bcj_exprs_equal(bcj_exprs a, bcj_exprs b);

/* aggregate_holistic.c: a BINARY, never NULL, that orders rows as the keys do. */
const bcj_expr *bcj_order_bytes(bcj_planner *p, const bcj_sort_key *keys, uint32_t n_keys, bcj_span span);

/* grouping.c */
/* Returns the key's position. */
uint32_t bcj_grouping_add_key(bcj_planner *p, bcj_grouping *grouping, const bcj_term *term, const bcj_expr *key);
/* The slot of the key that is written so, or NULL. This finds the keys that do not survive as parts of larger
 * expressions, and those with subqueries. */
const bcj_expr *bcj_written_key(bcj_planner *p, const bcj_grouping *grouping, const bcj_term *term, bool is_whole_item);
/* Once the keys and the sets are known, and before any aggregate. */
void bcj_grouping_start(bcj_planner *p, bcj_grouping *grouping);
/* The slot with the function's result. */
const bcj_expr *bcj_grouping_request(bcj_planner *p, bcj_grouping *grouping, bcj_pending_aggregate pending,
                                     bcj_type type);
/* Replaces the values with slots that have each combination of them once in a group, and returns their `distinct_list`.
 */
uint32_t bcj_grouping_make_distinct(bcj_planner *p, bcj_grouping *grouping, const bcj_expr **values, uint32_t n);
/* For the aggregates of distinct values: how many rows had each. */
const bcj_expr *bcj_grouping_frequency(bcj_planner *p, bcj_grouping *grouping);
/* For the others: each row's position in the input. */
const bcj_expr *bcj_grouping_position(bcj_planner *p, bcj_grouping *grouping);
void bcj_grouping_finish(bcj_planner *p, bcj_grouping *grouping);
/* Puts `to` in place of each part of `expr` that is in `from`. */
const bcj_expr *bcj_match_parts(bcj_planner *p, const bcj_expr *expr, bcj_exprs from, bcj_exprs to);
/* In terms of the keys; a column that is not grouped is an error. `grouping` may be NULL. */
const bcj_expr *bcj_grouped(bcj_planner *p, const bcj_grouping *grouping, const bcj_expr *expr, bcj_span span);
/* A volatile value as a slot that is computed on top of *input, so that all who use it see the same. */
const bcj_expr *bcj_computed_once(bcj_planner *p, bcj_logical **input, const bcj_expr *value);

#endif
