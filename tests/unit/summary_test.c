/* Estimates from the statistics of a column's chunks. */
#include <math.h>

#include "format/table/summary.h"
#include "harness.h"

enum { N_CHUNKS = 50, CHUNK_ROWS = 100000, N_ROWS = N_CHUNKS * CHUNK_ROWS };

/* Chunk i spans `width` values from i * step on. */
static bcj_column_statistics estimate(int64_t step, int64_t width, uint64_t n_distinct, int64_t n_nulls) {
    bcj_summary summary = {0};
    for (int64_t i = 0; i < N_CHUNKS; i++)
        bcj_summary_add_chunk(&summary, BCJ_LAYOUT_I64, CHUNK_ROWS, n_nulls, n_distinct,
                              (bcj_value){.integer = i * step}, (bcj_value){.integer = i * step + width - 1});
    return bcj_summary_estimate(&summary, BCJ_LAYOUT_I64, N_ROWS);
}

static bool is_near(uint64_t found, double wanted) { return fabs((double)found - wanted) < wanted / 50; }

TEST(summary, distinct_values_add_up_if_sorted_and_level_off_if_shuffled) {
    CU_ASSERT(is_near(estimate(100000, 100000, 25000, 0).n_distinct, 25000.0 * N_CHUNKS));
    CU_ASSERT(is_near(estimate(0, 1000000, 70, 0).n_distinct, 70));
    CU_ASSERT(is_near(estimate(0, 1000000, 78694, 0).n_distinct, 200000)); /* 200,000 * (1 - e^-0.5) in each */
    CU_ASSERT_EQUAL(estimate(0, 1000000, 0, 0).n_distinct, 0);
}

TEST(summary, a_column_is_clustered_if_its_chunks_hardly_overlap) {
    CU_ASSERT(estimate(100000, 100000, 0, 0).is_clustered && estimate(100000, 150000, 0, 0).is_clustered);
    CU_ASSERT(!estimate(100000, 500000, 0, 0).is_clustered && !estimate(0, 100000, 0, 0).is_clustered);
}

TEST(summary, extremes_and_nulls_cover_all_chunks) {
    bcj_column_statistics found = estimate(10, 5, 0, 3);
    CU_ASSERT(found.low.integer == 0 && found.high.integer == 494 && found.n_nulls == 150);
    CU_ASSERT(estimate(10, 5, 0, -1).n_nulls < 0);
}
