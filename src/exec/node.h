/* The physical plan. Every rank holds the same one, in the statement's arena.
 *
 * Columns are named by slots. A slot is defined once in a plan, by one node, and keeps its number on the way up; the
 * padded side of an outer join keeps its slots too. The plan is a tree: a view used twice is planned twice. */
#ifndef BCJ_EXEC_NODE_H
#define BCJ_EXEC_NODE_H

#include "exec/metrics.h"
#include "expr/expr.h"
#include "format/reader.h"

typedef struct bcj_node bcj_node;
typedef struct bcj_dataset bcj_dataset;

typedef struct {
    uint32_t n;
    const bcj_slot *items;
} bcj_slots;

typedef struct {
    uint32_t n;
    const bcj_expr *const *items;
} bcj_exprs;

typedef enum {
    BCJ_NODE_SCAN,
    BCJ_NODE_DATASET,
    BCJ_NODE_VALUES,
    BCJ_NODE_RANGE,
    BCJ_NODE_FILTER,
    BCJ_NODE_PROJECT,
    BCJ_NODE_JOIN,
    BCJ_NODE_AGGREGATE,
    BCJ_NODE_SORT,
    BCJ_NODE_LIMIT,
    BCJ_NODE_UNION,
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

    bcj_strategy strategy; /* any type but MARK and SINGLE may build either side */
    bool build_left;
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
    bcj_dataset *cache;    /* the cached table that alone feeds the build side, and so keeps its relation; or NULL */
    bcj_join_stats *stats; /* zeroed by the planner, filled in by the run */
} bcj_join;

/* The planner writes avg, count_if, FILTER, DISTINCT and the like in terms of these. NULL arguments are skipped. */
typedef enum {
    BCJ_AGGREGATE_COUNT, /* BIGINT; of all rows if there is no argument */
    BCJ_AGGREGATE_SUM,   /* integers to BIGINT, reals to DOUBLE, decimals to the slot's type; overflow is an error */
    BCJ_AGGREGATE_MIN,
    BCJ_AGGREGATE_MAX,
    BCJ_AGGREGATE_ANY,    /* one of the values */
    BCJ_AGGREGATE_MIN_BY, /* the argument, even if NULL, where `by` is least */
    BCJ_AGGREGATE_MAX_BY,
    BCJ_AGGREGATE_SQUARES, /* of a DOUBLE: the sum of squared deviations from the mean */
} bcj_aggregate_kind;

typedef struct {
    bcj_aggregate_kind kind;
    const bcj_expr *argument, *by;
    bcj_slot slot;
} bcj_aggregate;

typedef struct {
    const bcj_expr *expr;
    bool descending, nulls_first;
} bcj_sort_key;

#define BCJ_NO_LIMIT UINT64_MAX

struct bcj_node {
    bcj_node_kind kind;
    uint32_t n_children;
    bcj_node **children; /* a join's are left and right */
    /* The slots that the nodes above use, the parent's own expressions included; each once. */
    bcj_slots outputs;
    double estimated_rows, estimated_bytes; /* of the outputs, filters taken into account */
    uint64_t *measured_rows;                /* zeroed by the planner; the run stores the job's total there */
    union {
        struct {
            bcj_table *table;
            bcj_scan scan; /* column i defines outputs.items[i] */
        } scan;
        struct {
            bcj_dataset *dataset;
            const uint32_t *columns; /* likewise */
        } dataset;
        struct {
            uint32_t n_rows;
            const bcj_expr *const *cells; /* row by row, one per output, of its type and without slots */
        } values;
        struct {
            int64_t start, step;
            uint64_t n_rows; /* defines outputs.items[0], if there is one */
        } range;
        bcj_exprs filter; /* conjuncts; one that can fail runs after all those before it */
        struct {
            bcj_slots slots; /* defined by `exprs`; the child's slots stay visible */
            bcj_exprs exprs;
        } project;
        bcj_join join;
        struct {
            bcj_slots key_slots; /* defined by `keys`. With none there is exactly one row. */
            bcj_exprs keys;
            uint32_t n_aggregates;
            const bcj_aggregate *aggregates;
        } aggregate;
        struct {
            uint32_t n_keys; /* none in a LIMIT node */
            const bcj_sort_key *keys;
            uint64_t offset, limit;
        } order;                       /* SORT and LIMIT. The order survives FILTER and PROJECT nodes above. */
        const bcj_slots *union_inputs; /* per child, the slots that become `outputs`, of the same types */
    };
};

typedef struct {
    bcj_node *root;
    uint32_t n_slots;
    const bcj_field *slots; /* each slot's name and type */
    bcj_schema schema;      /* of the result */
    const bcj_slot *result; /* the slot of each of its columns: among the root's outputs, maybe more than once */
} bcj_plan;

BCJ_INLINE bcj_node *bcj_join_build_child(const bcj_node *node) { return node->children[!node->join.build_left]; }
BCJ_INLINE bcj_node *bcj_join_probe_child(const bcj_node *node) { return node->children[node->join.build_left]; }

/* Spark's name for the operator. */
const char *bcj_strategy_name(bcj_strategy strategy);

#endif
