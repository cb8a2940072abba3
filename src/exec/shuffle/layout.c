#include "exec/shuffle/layout.h"

#define MEMORY_PER_PARTITION_BYTES (64 * BCJ_KIB)
#define MIN_FAN_OUT 16
#define MAX_FAN_OUT 512 /* more would make scattering cost more than small partitions gain */
#define CACHED_ROWS 65536
#define MAX_SCATTERED_BYTES (16 * BCJ_MIB) /* with more at once, a thread loses what cached partitions gain */
#define MIN_TASK_ROWS 32768
#define PARTITIONS_PER_THREAD 4
#define WORTH_A_SECOND_LEVEL 4 /* times the partitions that one level could fill */

uint32_t bcj_layout_fan_out(size_t thread_memory_bytes) {
    return (uint32_t)BCJ_MIN(BCJ_MAX(thread_memory_bytes / MEMORY_PER_PARTITION_BYTES, MIN_FAN_OUT), MAX_FAN_OUT);
}

uint32_t bcj_layout_count_partitions(bcj_job_size job, bcj_workload workload) {
    double fan_out = bcj_layout_fan_out(job.thread_memory_bytes);
    double for_threads = BCJ_MIN(workload.n_rows / job.n_ranks / MIN_TASK_ROWS, job.n_threads * PARTITIONS_PER_THREAD);
    double for_memory = 2 * workload.held_bytes / job.n_ranks / (double)job.thread_memory_bytes + 1;
    double for_cache = BCJ_MIN(workload.n_held_rows / job.n_ranks / CACHED_ROWS, fan_out);
    double row_bytes = BCJ_MAX(workload.held_bytes / (workload.n_held_rows + 1), workload.widest_row_bytes) + 1;
    for_cache = BCJ_MIN(for_cache, MAX_SCATTERED_BYTES / (BCJ_GOOD_CHUNK_ROWS * row_bytes));
    double needed = BCJ_MAX(for_threads, for_memory), in_one_level = fan_out / job.n_ranks;
    if (needed <= in_one_level && for_cache <= WORTH_A_SECOND_LEVEL * in_one_level)
        for_cache = BCJ_MIN(for_cache, in_one_level);
    double wanted = BCJ_MAX(needed, for_cache);
    return (uint32_t)BCJ_MIN(wanted, BCJ_MIN(BCJ_MAX_PARTITIONS, INT32_MAX / job.n_ranks));
}

bcj_exchange_layout bcj_layout_exchange(bcj_job_size job, unsigned n_owners, uint32_t n_partitions) {
    assert(n_owners >= 1 && n_owners <= job.n_ranks && n_partitions >= 1 && n_partitions <= BCJ_MAX_PARTITIONS);
    bcj_exchange_layout layout = {.n_sender_partitions = n_owners * n_partitions + 1,
                                  .scatter_bytes = job.thread_memory_bytes / 2,
                                  .n_lanes = (unsigned)bcj_divide_up(job.n_threads, 2 * (uint64_t)n_owners)};
    if (n_owners > 1 && n_partitions > 1 && n_owners * n_partitions > bcj_layout_fan_out(job.thread_memory_bytes)) {
        layout.n_sender_partitions = n_owners + 1;
        layout.n_tag_bytes = n_partitions <= 256 ? 1 : 2;
        layout.scatter_bytes /= 2;
    }
    size_t room_bytes = job.thread_memory_bytes * job.n_threads / 8;
    layout.message_bytes = BCJ_MIN(room_bytes / layout.n_lanes / n_owners, job.max_message_bytes);
    return layout;
}
