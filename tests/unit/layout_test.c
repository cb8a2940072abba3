/* How an exchange would divide its work in jobs far larger than a test can start. */
#include "exec/shuffle/heavy_keys.h"
#include "exec/shuffle/layout.h"
#include "harness.h"

#define BATCH 4096
#define MESSAGE (256 * BCJ_KIB)

static const bcj_job_size jobs[] = {
    {1, 1, 256 * BCJ_KIB, MESSAGE},      {1, 2, 512 * BCJ_MIB, MESSAGE},      {1, 128, 512 * BCJ_MIB, MESSAGE},
    {4, 2, 512 * BCJ_MIB, 60 * BCJ_KIB}, {3, 2, 2 * BCJ_MIB, MESSAGE},        {64, 128, 512 * BCJ_MIB, MESSAGE},
    {1024, 128, 512 * BCJ_MIB, MESSAGE}, {131072, 1, 512 * BCJ_MIB, MESSAGE},
};

static bcj_workload rows_of_64_bytes(double n_rows) { return (bcj_workload){n_rows, 64 * n_rows, .n_rows = n_rows}; }

TEST(layout, partitions_keep_threads_busy_and_fit_their_memory) {
    for (const bcj_job_size *job = jobs; job < jobs + BCJ_COUNT(jobs); job++) {
        CU_ASSERT_EQUAL(bcj_layout_count_partitions(*job, rows_of_64_bytes(0)), 1);
        CU_ASSERT_EQUAL(bcj_layout_count_partitions(*job, rows_of_64_bytes(1000)), 1);
        for (uint64_t per_thread = 1 << 20; per_thread <= 1 << 24; per_thread *= 4) {
            bcj_workload work = rows_of_64_bytes((double)per_thread * job->n_threads * job->n_ranks);
            uint32_t n = bcj_layout_count_partitions(*job, work);
            CU_ASSERT(n >= 2 * job->n_threads && n <= BCJ_MAX_PARTITIONS);
            CU_ASSERT(work.held_bytes / job->n_ranks / n <= (double)job->thread_memory_bytes);
        }
        uint64_t most = bcj_layout_count_partitions(*job, rows_of_64_bytes(1e30));
        CU_ASSERT(most <= BCJ_MAX_PARTITIONS && most * job->n_ranks < UINT32_MAX);
    }
}

TEST(layout, very_wide_rows_fill_few_partitions_at_once) {
    bcj_job_size job = {1, 2, 512 * BCJ_MIB, MESSAGE};
    bcj_workload work = rows_of_64_bytes(4e6);
    CU_ASSERT(bcj_layout_count_partitions(job, work) > 50);
    work.widest_row_bytes = 16000;
    CU_ASSERT_EQUAL(bcj_layout_count_partitions(job, work), 8);
}

TEST(layout, buffers_grow_with_ranks_plus_threads) {
    for (const bcj_job_size *job = jobs; job < jobs + BCJ_COUNT(jobs); job++)
        for (uint32_t n_partitions = 1; n_partitions <= 4096; n_partitions *= 4) {
            bcj_exchange_layout layout = bcj_layout_exchange(*job, job->n_ranks, n_partitions);
            uint64_t n_outboxes = (uint64_t)layout.n_lanes * job->n_ranks;
            uint32_t fan_out = bcj_layout_fan_out(job->thread_memory_bytes);
            CU_ASSERT(layout.message_bytes <= job->max_message_bytes);
            CU_ASSERT(n_outboxes <= job->n_ranks + job->n_threads);
            CU_ASSERT(layout.n_sender_partitions - 1 <=
                      BCJ_MAX(fan_out, job->n_ranks == 1 ? n_partitions : job->n_ranks));
            CU_ASSERT(!layout.n_tag_bytes || n_partitions <= 1U << 8 * layout.n_tag_bytes);
            uint64_t scatters_bytes = job->n_threads * layout.scatter_bytes * (layout.n_tag_bytes ? 2 : 1);
            CU_ASSERT(scatters_bytes + n_outboxes * layout.message_bytes < job->n_threads * job->thread_memory_bytes);
        }
    bcj_exchange_layout large = bcj_layout_exchange((bcj_job_size){1024, 128, 512 * BCJ_MIB, MESSAGE}, 1024, 512);
    CU_ASSERT(large.message_bytes >= 128 * BCJ_KIB && large.scatter_bytes / large.n_sender_partitions >= 64 * BCJ_KIB);
}

TEST(layout, a_hash_has_one_owner_and_owners_are_even) {
    enum { N_RANKS = 1024, PER_RANK = 1000 };
    uint32_t counts[N_RANKS] = {0}, n_moved = 0, least = UINT32_MAX, most = 0;
    for (uint64_t key = 0; key < (uint64_t)N_RANKS * PER_RANK; key++) {
        uint32_t owner = bcj_partition_of_hash(bcj_hash_word(key), N_RANKS);
        n_moved += bcj_partition_of_hash(bcj_hash_word(key), N_RANKS * 509) / 509 != owner;
        counts[owner]++;
    }
    for (size_t rank = 0; rank < N_RANKS; rank++)
        least = BCJ_MIN(least, counts[rank]), most = BCJ_MAX(most, counts[rank]);
    CU_ASSERT(n_moved == 0 && least > PER_RANK * 0.85 && most < PER_RANK * 1.15);
}

/* The number of heavy keys in a stream where one row in `period`, or none, has the key 7. */
static size_t count_heavy(unsigned n_ranks, uint64_t period) {
    bcj_budget budget = {0};
    bcj_buffer list = {.budget = &budget};
    bcj_heavy_keys *keys = bcj_heavy_keys_new(n_ranks, &budget);
    uint64_t hashes[BATCH], seed = 1;
    uint32_t partitions[BATCH], n_wrong = 0;
    for (uint64_t first = 0; first < 8000000; first += BATCH) {
        for (size_t i = 0; i < BATCH; i++)
            hashes[i] = bcj_hash_word(period && (first + i) % period == 0 ? 7 : 8 + test_random(&seed) % 1000000);
        memset(partitions, 0, sizeof partitions);
        bcj_heavy_keys_divert(keys, hashes, BATCH, 1, partitions);
        for (size_t i = 0; i < BATCH; i++) n_wrong += partitions[i] && hashes[i] != bcj_hash_word(7);
    }
    CU_ASSERT_EQUAL(n_wrong, 0);
    bcj_heavy_keys_list(keys, &list);
    size_t n = list.size / sizeof(uint64_t);
    bcj_buffer_free(&list);
    bcj_free(keys);
    return n;
}

TEST(layout, only_a_key_that_would_overload_its_rank_is_heavy) {
    CU_ASSERT_EQUAL(count_heavy(1024, 0), 0);
    CU_ASSERT_EQUAL(count_heavy(1024, 512), 1);
    CU_ASSERT_EQUAL(count_heavy(4, 512), 0);
    CU_ASSERT_EQUAL(count_heavy(4, 8), 1);
}
