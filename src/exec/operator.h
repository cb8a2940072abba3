/* What each operator does, as the logical and the physical plan both say it.
 *
 * Columns are named by slots. A slot is defined once in a tree, by one node, and keeps its number on the way up; the
 * padded side of an outer join keeps its slots too. */
#ifndef BCJ_EXEC_OPERATOR_H
#define BCJ_EXEC_OPERATOR_H

#include "exec/aggregate/spec.h"

#include "format/reader.h"

typedef struct bcj_dataset bcj_dataset;

typedef enum {
    BCJ_NODE_SCAN,
    BCJ_NODE_DATASET,
    BCJ_NODE_VALUES,
    BCJ_NODE_RANGE,
    BCJ_NODE_SHARED,
    BCJ_NODE_FILTER,
    BCJ_NODE_PROJECT,
    BCJ_NODE_GENERATE,
    BCJ_NODE_NUMBER,
    BCJ_NODE_JOIN,
    BCJ_NODE_AGGREGATE,
    BCJ_NODE_WINDOW,
    BCJ_NODE_SORT,
    BCJ_NODE_LIMIT,
    BCJ_NODE_UNION,
    BCJ_NODE_RECURSION,
    BCJ_NODE_PREVIOUS,
} bcj_node_kind;

typedef enum {
    BCJ_JOIN_INNER, /* cross joins too */
    BCJ_JOIN_LEFT,
    BCJ_JOIN_RIGHT,
    BCJ_JOIN_FULL,
    BCJ_JOIN_SEMI,
    BCJ_JOIN_ANTI,
    BCJ_JOIN_MARK,   /* every left row once, with `mark` saying whether it has a match. Builds the right. */
    BCJ_JOIN_SINGLE, /* a left join in which a second match is an error: a scalar subquery. Builds the right. */
} bcj_join_type;

enum { BCJ_ON_LEFT = 1, BCJ_ON_RIGHT = 2, BCJ_ON_BOTH = 3 };

typedef enum {
    BCJ_BROADCAST_HASH_JOIN,
    BCJ_BROADCAST_NESTED_LOOP_JOIN,
    BCJ_SHUFFLED_HASH_JOIN,
    BCJ_SORT_MERGE_JOIN,
    BCJ_CARTESIAN_PRODUCT,
} bcj_strategy;

/* An equality between an expression over the left side and one over the right, made by bcj_expr_comparable. */
typedef struct {
    const bcj_expr *left, *right;
    bool null_safe;
} bcj_join_key;

typedef struct {
    uint32_t n;
    const bcj_join_key *items;
} bcj_join_keys;

/* Every match has build_low <= probe_high and build_high >= probe_low. Each pair comes from bcj_expr_comparable, and
 * either pair may be NULL. It only narrows the candidates: the conditions are still in `residual`. */
typedef struct {
    const bcj_expr *build_low, *probe_high;
    const bcj_expr *build_high, *probe_low;
    bool excludes_low, excludes_high; /* the comparison is strict */
} bcj_interval;

typedef struct {
    bcj_join_type type;
    bcj_join_keys keys;
    bcj_exprs residual; /* conjuncts over both sides */
    /* With no `keys`: every match satisfies at least one of these sets of keys. The OR is still in `residual`. */
    uint32_t n_alternatives;
    const bcj_join_keys *alternatives;
    bcj_interval interval;
    /* ANTI or MARK with one key and no residual, built on the right: IN's rules for NULL. */
    bool null_aware;
    bcj_slot mark;
    /* The side, as BCJ_ON_LEFT or BCJ_ON_RIGHT, whose keys bcjoin.join.duplicateKeys=fail is about; or 0. */
    unsigned unique_side;
    /* A semi join that only drops rows which would be dropped later. If its relation is not small, it is left out. */
    bool is_runtime_filter;

    bcj_strategy strategy; /* any type but MARK and SINGLE may build either side */
    bool build_left;
    bool probes_follow_build;  /* they are filtered by its keys, so if it is larger than expected, so are they */
    bool has_clustered_probes; /* rows that probe together are expected to have keys that lie close together */
    /* With keys: the build side's measured size decides between a broadcast and `fallback`. Otherwise `strategy`
     * stands, unless it is a broadcast that the guard refuses, which then warns. */
    bool adaptive;
    bcj_strategy fallback;  /* a shuffle join */
    const char *reason;     /* one word for the metrics: "hint", "size", ... */
    const char *why;        /* a phrase for EXPLAIN */
    const char *build_name; /* the build side's table or alias, for messages */
    /* Joins with the same signature build the same relation: same rows, keys, interval, and the build child's
     * `outputs` in the same order. NULL if it must not be shared. */
    const char *signature;
    bcj_dataset *cache; /* the cached table that alone feeds the build side, and so keeps its relation; or NULL */
} bcj_join;

#define BCJ_NO_LIMIT UINT64_MAX

typedef struct {
    bcj_table *table;
    bcj_scan scan; /* column i defines the node's output i */
} bcj_table_scan;

typedef struct {
    bcj_dataset *dataset;
    const uint32_t *columns; /* likewise */
} bcj_dataset_scan;

/* A reader of a subplan that runs once, however many read it. */
typedef struct {
    struct bcj_subplan *subplan;        /* in the logical plan */
    const struct bcj_shared_plan *plan; /* in the physical one */
    const uint32_t *columns;            /* of either; column i defines the node's output i */
} bcj_shared_scan;

typedef struct {
    uint32_t n_rows;
    const bcj_expr *const *cells; /* row by row, one per output, of its type and without slots */
} bcj_values;

typedef struct {
    int64_t start, step;
    uint64_t n_rows; /* defines the node's output, if it has one */
} bcj_range;

typedef struct {
    bcj_slots slots; /* defined by `exprs`; the child's slots stay visible */
    bcj_exprs exprs;
    bool is_eager; /* computed before a join multiplies the rows, and not when first asked for */
} bcj_projection;

/* Repeats each row for every item of a list or map. */
typedef struct {
    const bcj_expr *collection;
    bcj_slot position; /* an INT, from 0 */
    bcj_slots items;   /* the element, or the key and the value */
    bool is_outer;     /* a row without items comes out once, with NULLs */
} bcj_generator;

typedef struct {
    uint32_t n_keys; /* none in a LIMIT node */
    const bcj_sort_key *keys;
    uint64_t offset, limit;
} bcj_ordering;

/* The members of a node's union, one for each kind. */
#define BCJ_OPERATOR_DETAILS                                                                                           \
    bcj_table_scan scan;                                                                                               \
    bcj_dataset_scan dataset;                                                                                          \
    bcj_shared_scan shared;                                                                                            \
    bcj_values values;                                                                                                 \
    bcj_range range;                                                                                                   \
    bcj_exprs filter; /* conjuncts; one that can fail runs after all those before it */                                \
    bcj_projection project;                                                                                            \
    bcj_generator generate;                                                                                            \
    bcj_slot number; /* a BIGINT that grows, with gaps, in the order of the child's rows */                            \
    bcj_join join;                                                                                                     \
    bcj_aggregation aggregate;                                                                                         \
    struct bcj_window *window;                                                                                         \
    struct bcj_recursion *recursion;                                                                                   \
    bcj_ordering order;            /* SORT and LIMIT. The order survives the nodes that act row by row. */             \
    const bcj_slots *union_inputs; /* per child, the slots that become the outputs, of the same types */

typedef union {
    BCJ_OPERATOR_DETAILS
} bcj_operator_details;

/* Spark's name for the operator. */
const char *bcj_strategy_name(bcj_strategy strategy);

BCJ_INLINE bool bcj_strategy_is_broadcast(bcj_strategy strategy) {
    return strategy == BCJ_BROADCAST_HASH_JOIN || strategy == BCJ_BROADCAST_NESTED_LOOP_JOIN;
}

BCJ_INLINE const bcj_expr *bcj_build_key(const bcj_join *join, bcj_join_key pair) {
    return join->build_left ? pair.left : pair.right;
}

BCJ_INLINE const bcj_expr *bcj_probe_key(const bcj_join *join, bcj_join_key pair) {
    return join->build_left ? pair.right : pair.left;
}

BCJ_INLINE bool bcj_join_may_broadcast(const bcj_join *join) {
    return join->adaptive || bcj_strategy_is_broadcast(join->strategy);
}

#endif
