/* How many rows a plan's nodes will give, and how long they will take. Estimates start from the files' statistics, take
 * columns of different tables to be independent, and are the same on every rank. */
#ifndef BCJ_PLAN_COST_COST_H
#define BCJ_PLAN_COST_COST_H

#include "plan/logical.h"

typedef struct bcj_column_estimate {
    const bcj_logical *table;     /* the leaf, aggregate or union whose rows it belongs to; NULL for a constant */
    double table_rows, kept_rows; /* before and after that table's filters */
    double domain, distinct;      /* the values, likewise; 0 if unknown */
    double null_share;
    bool has_range;
    double low, high; /* as stored: a date's days, or a decimal's digits */
} bcj_column_estimate;

/* estimate.c: nodes. These need each node's outputs. */

void bcj_estimate_tree(bcj_planner *p, bcj_logical *root);
/* Its children have been estimated. */
void bcj_estimate_node(bcj_planner *p, bcj_logical *node);
bcj_estimate bcj_estimate_exactly(double n_rows);
bcj_estimate bcj_estimate_stored(uint64_t n_rows, double size_bytes, bcj_schema schema);
bcj_estimate bcj_estimate_join(bcj_planner *p, const bcj_logical *node, bcj_estimate input);
/* The rows that a join which is not inner gives for each left row. The left is kept, and both sides are loaded. */
double bcj_join_fanout(bcj_planner *p, const bcj_logical *node);
double bcj_type_bytes(bcj_type type);
double bcj_exprs_bytes(bcj_exprs exprs);
BCJ_INLINE double bcj_estimated_bytes(const bcj_logical *node) { return node->estimate.rows * node->row_bytes; }
/* The size that Spark would compare with its threshold, which ignores filters. */
double bcj_spark_bytes(const bcj_logical *node);
/* Of the pairs of rows, the share that a range matches: it is taken to pick one row of the smaller side. */
double bcj_range_selectivity(const bcj_logical *a, const bcj_logical *b);
/* The pairs that a join compares one by one, or 0 if it has a key or an index. */
double bcj_all_pairs(const bcj_logical *node);

/* columns.c: expressions, over the outputs of the nodes that were loaded last. A node's `estimate` method finds its
 * children loaded. */

void bcj_load_columns(bcj_planner *p, const bcj_logical *node);
void bcj_set_column(bcj_planner *p, bcj_slot slot, bcj_column_estimate estimate);
bcj_column_estimate bcj_estimate_expr(const bcj_planner *p, const bcj_expr *expr);
/* The most values that the column can have among so many rows. */
double bcj_distinct_among(bcj_column_estimate column, double n_rows);
/* The groups that `n_rows` rows fall into. */
double bcj_estimate_groups(bcj_planner *p, bcj_exprs keys, double n_rows);

/* selectivity.c */

/* The share of rows that pass. */
double bcj_selectivity(bcj_planner *p, bcj_exprs conjuncts);
/* Likewise, and leaves the loaded columns of `input` as they are after that filter. */
double bcj_apply_filter(bcj_planner *p, bcj_exprs conjuncts, const bcj_logical *input);

/* The two sides of an equality between tables. */
typedef struct {
    bcj_column_estimate sides[2];
} bcj_key_estimate;

typedef struct {
    double of_pairs, of_unfiltered_pairs;
    double n_right_keys;
} bcj_match_share;

/* Of the pairs of rows, the share in which all keys are equal. Where nothing is known of their values, the keys are
 * taken to be `part` of what it takes to pick one row of the smaller table. */
bcj_match_share bcj_key_selectivity(const bcj_key_estimate *keys, uint32_t n_keys, double part);

/* time.c: nanoseconds of one thread */

typedef struct {
    bcj_estimate estimate;
    double row_bytes;
} bcj_input_size;

BCJ_INLINE bcj_input_size bcj_size_of(const bcj_logical *node) {
    return (bcj_input_size){node->estimate, node->row_bytes};
}
double bcj_build_time(bcj_input_size build, bool is_kept);
double bcj_probe_time(double n_probes, bcj_input_size build);
/* To put rows in a store and read them back. */
double bcj_store_time(bcj_input_size rows);
double bcj_group_time(double n_rows, double n_groups, double key_bytes, uint32_t n_aggregates);
/* Of a join, aggregate or the like, the time that goes with the rows of that child. */
double bcj_time_for_input(const bcj_logical *node, uint32_t child);

#endif
