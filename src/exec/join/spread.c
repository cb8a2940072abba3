/* A join whose work is in its pairs may have too few probe rows to make a morsel for every thread. Those rows are dealt
 * out evenly first. */
#include "exec/join/partitioned.h"

#define MIN_PAIRS_PER_ROW 16
#define MIN_PAIRS 4e6
#define AMPLE_ROWS_PER_THREAD 500000 /* the source's own morsels then do */
#define PARTITIONS_PER_THREAD 8
#define PAIRS_PER_PARTITION 1e6
#define PART_IN_AN_INTERVAL 0.01 /* of a key's rows, as a guess */

static double count_pairs_per_row(const bcj_join_run *join) {
    const bcj_relation_info *relation = bcj_relation_describe(join->threads->relation);
    if (!join->emits_pairs && !join->node->join.residual.n) return 1;
    double n_pairs = (double)relation->n_rows / (double)BCJ_MAX(relation->n_rows - relation->n_duplicates, 1);
    const bcj_interval *interval = &join->node->join.interval;
    if (!interval->build_low || !interval->build_high) return n_pairs;
    /* Spreading costs more than a lookup that finds one interval. */
    double expected = join->node->estimated_rows / BCJ_MAX(bcj_join_probe_child(join->node)->estimated_rows, 1);
    return BCJ_MIN(n_pairs * PART_IN_AN_INTERVAL, expected);
}

bool bcj_join_should_spread_probe_rows(const bcj_join_run *join) {
    unsigned n_threads = bcj_cluster_total_threads(join->query->cluster);
    double n_rows = BCJ_MAX(bcj_join_probe_child(join->node)->estimated_rows, 1), n_pairs = count_pairs_per_row(join);
    return n_threads > 1 && n_pairs >= MIN_PAIRS_PER_ROW && n_rows * n_pairs >= MIN_PAIRS &&
           n_rows < (double)n_threads * AMPLE_ROWS_PER_THREAD;
}

bcj_status bcj_join_begin_spreading(bcj_partitioned *sides, bcj_error *err) {
    const bcj_join_run *join = sides->join;
    bcj_job_size job = bcj_query_job_size(join->query);
    double n_pairs = bcj_join_probe_child(join->node)->estimated_rows * (double)join->n_build_rows / job.n_ranks;
    sides->n_partitions = (uint32_t)BCJ_MIN(n_pairs / PAIRS_PER_PARTITION + 1,
                                            BCJ_MIN(job.n_threads * PARTITIONS_PER_THREAD, BCJ_MAX_PARTITIONS));
    return bcj_join_begin_dealing(sides, false, err);
}
