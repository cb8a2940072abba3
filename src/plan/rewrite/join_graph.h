/* A tree of joins that may be done in any order, taken apart into tables and the conditions among them. */
#ifndef BCJ_PLAN_REWRITE_JOIN_GRAPH_H
#define BCJ_PLAN_REWRITE_JOIN_GRAPH_H

#include "plan/planner.h"

/* A bit for each table, in the written order. */
typedef uint64_t bcj_table_set;

typedef struct {
    bcj_logical **link; /* to its node */
    const bcj_hint *hint;
    bcj_table_set neighbours;
    /* The right side of a left, semi, anti, mark or single join is joined alone, to rows that have what it `needs`. */
    bcj_logical *join;
    bcj_table_set needs;
    double fanout;
    bool has_key;
} bcj_graph_table;

typedef struct {
    const bcj_expr *expr;
    bcj_table_set tables;
    bcj_table_set key_sides[2]; /* of an equality */
    double share, unfiltered_share;
} bcj_graph_condition;

/* Columns that are carried until all their users have been joined. */
typedef struct {
    bcj_table_set table, users;
    double size_bytes;
} bcj_graph_column;

typedef struct {
    bcj_planner *p;
    struct {
        uint32_t n;
        bcj_graph_table *items;
    } tables;
    struct {
        uint32_t n;
        bcj_graph_condition *items;
    } conditions;
    struct {
        uint32_t n;
        bcj_graph_column *items;
    } columns;
    bool has_cross_join; /* as it is written */
} bcj_join_graph;

/* Lists the tables and conditions, and changes nothing. */
bcj_join_graph bcj_join_graph_gather(bcj_planner *p, bcj_logical **root);
/* Fills in the rest, for at most BCJ_MAX_TAGS tables. `outputs` are used above the joins. */
void bcj_join_graph_measure(bcj_join_graph *graph, bcj_slots outputs);

BCJ_INLINE bcj_table_set bcj_table_bit(uint32_t table) { return UINT64_C(1) << table; }
BCJ_INLINE bool bcj_is_within(bcj_table_set some, bcj_table_set all) { return !(some & ~all); }

#endif
