/* What a WINDOW node computes: functions that share one partitioning and one order. */
#ifndef BCJ_EXEC_WINDOW_SPEC_H
#define BCJ_EXEC_WINDOW_SPEC_H

#include "exec/aggregate/spec.h"

typedef enum {
    BCJ_EDGE_UNBOUNDED,
    BCJ_EDGE_ROWS,  /* `offset` rows after the current one */
    BCJ_EDGE_PEERS, /* the first or last row that ties with the current one */
    BCJ_EDGE_VALUE, /* where `key` passes the current row's `bound`; as PEERS if that is NULL */
} bcj_edge_kind;

/* The first or the last row of a frame. */
typedef struct {
    bcj_edge_kind kind;
    int64_t offset;
    const bcj_expr *key, *bound; /* from bcj_expr_comparable; `key` orders as the window's only sort key does */
} bcj_frame_edge;

/* The binder writes lag, lead, ntile, percent_rank and cume_dist in terms of these. */
typedef enum {
    BCJ_WINDOW_ROW_NUMBER, /* these three are INT, and have no frame */
    BCJ_WINDOW_RANK,
    BCJ_WINDOW_DENSE_RANK,
    BCJ_WINDOW_NTH_VALUE,
    BCJ_WINDOW_AGGREGATE,
} bcj_window_kind;

typedef struct {
    bcj_window_kind kind;
    bcj_aggregate call; /* every kind has its slot here, and NTH_VALUE its argument */
    bcj_frame_edge start, end;
    int64_t nth; /* 1 is the frame's first row, and -1 its last */
    bool ignores_nulls;
} bcj_window_function;

typedef struct bcj_window {
    bcj_exprs partition;
    uint32_t n_keys;
    const bcj_sort_key *keys;
    uint32_t n_functions;
    const bcj_window_function *functions;
    /* If not 0, rows whose rank is higher may be dropped, because a filter above will drop them. */
    uint32_t top;
    bool is_top_dense;
} bcj_window;

/* Whether rows really are dropped: other functions than ranks would miss them. */
BCJ_INLINE bool bcj_window_keeps_top(const bcj_window *window) {
    for (uint32_t f = 0; f < window->n_functions; f++)
        if (window->functions[f].kind > BCJ_WINDOW_DENSE_RANK) return false;
    return window->top && window->n_keys;
}

#endif
