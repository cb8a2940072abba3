/* What operators take, in nanoseconds of one thread. Only the ratios matter. */
#include <math.h>

#include "plan/planner.h"

#define CACHE_BYTES (16.0 * BCJ_MIB)
#define CACHE_MISS 6 /* with many in flight */
#define PROBE 1.5
#define BUILD_ROW 10
#define BUILD_BYTE 0.5
#define STORE_BYTE 0.3
#define SORT_ROW 60
/* Building a kept side costs marks and a last pass, and rules out copying the probe side's pages to the output. */
#define KEPT_SIDE_PENALTY 2
/* Building far more than was expected is the costly mistake, so filters are trusted only this far, geometrically. */
#define TRUST 0.8

static double cautious_rows(bcj_estimate estimate) {
    double rows = BCJ_MAX(estimate.rows, 1);
    return pow(rows, TRUST) * pow(BCJ_MAX(estimate.unfiltered_rows, rows), 1 - TRUST);
}

static double miss_share(double size_bytes) { return size_bytes / (size_bytes + CACHE_BYTES); }

double bcj_build_time(bcj_input_size build, bool is_kept) {
    return cautious_rows(build.estimate) * (BUILD_ROW + BUILD_BYTE * build.row_bytes) *
           (is_kept ? KEPT_SIDE_PENALTY : 1);
}

double bcj_probe_time(double n_probes, bcj_input_size build) {
    return n_probes * (PROBE + CACHE_MISS * miss_share(build.estimate.rows * (4 + build.row_bytes)));
}

double bcj_store_time(bcj_input_size rows) { return cautious_rows(rows.estimate) * (1 + STORE_BYTE * rows.row_bytes); }

double bcj_group_time(double n_rows, double n_groups, double key_bytes, uint32_t n_aggregates) {
    double group_bytes = 8 + key_bytes + 8.0 * n_aggregates, misses = miss_share(4 * n_groups * group_bytes);
    double per_row = 1 + 0.7 * n_aggregates + 0.03 * key_bytes + misses * (2 * CACHE_MISS + 0.4 * key_bytes);
    return n_rows * per_row + n_groups * (20 + group_bytes);
}

double bcj_time_for_input(const bcj_logical *node, uint32_t child) {
    const bcj_logical *input = node->children[child];
    if (node->kind == BCJ_NODE_JOIN) {
        if (input == bcj_probe_side(node))
            return bcj_probe_time(input->estimate.rows, bcj_size_of(bcj_build_side(node)));
        return bcj_build_time(bcj_size_of(input), bcj_join_keeps(node->join.type, (int)child));
    }
    if (node->kind == BCJ_NODE_AGGREGATE)
        return bcj_group_time(input->estimate.rows, node->estimate.rows, bcj_exprs_bytes(node->aggregate.keys),
                              node->aggregate.n_aggregates);
    bool streams = bcj_methods_of(node->kind)->is_row_by_row || node->kind == BCJ_NODE_UNION;
    return streams ? 0 : input->estimate.rows * SORT_ROW;
}
