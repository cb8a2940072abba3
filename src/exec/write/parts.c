#include "exec/write/parts.h"

#define PARTS_WANTED 1024
#define GOOD_PART_ROWS 250000
#define MIN_PART_ROWS 16384
#define MAX_PART_INPUT_BYTES (512 * BCJ_MIB)
#define MAX_PART_MORSELS ((UINT64_C(1) << BCJ_RANGE_LENGTH_BITS) - 1)
#define MAX_COUNTED_PART_ROWS 8000000

uint64_t bcj_part_input_rows(uint64_t n_rows, uint64_t size_bytes, uint64_t n_threads) {
    uint64_t wanted = BCJ_MAX(n_rows / PARTS_WANTED, GOOD_PART_ROWS);
    uint64_t for_threads = BCJ_MAX(n_rows / n_threads, MIN_PART_ROWS);
    uint64_t for_bytes = BCJ_MAX(n_rows / (size_bytes / MAX_PART_INPUT_BYTES + 1), 1);
    return BCJ_MIN(BCJ_MIN(wanted, for_threads), for_bytes);
}

static uint64_t end_of_part(const bcj_parted_input *input, uint64_t first, uint64_t limit, uint64_t part_rows) {
    uint64_t end = first;
    for (uint64_t n_rows = 0; end < limit && n_rows < part_rows; end++)
        n_rows += input->count_rows(input->context, end);
    return end;
}

/* The first layout of a run's folder counted its parts, and this is how it divided a table among them. */
static void list_counted_parts(const bcj_output *output, const bcj_parted_input *input, bcj_buffer *tasks) {
    uint64_t part_rows = BCJ_MIN(BCJ_MAX(input->n_rows / PARTS_WANTED, GOOD_PART_ROWS), MAX_COUNTED_PART_ROWS);
    for (bcj_task task = {0}; task.end_morsel < input->n_morsels; task.part++) {
        task.first_morsel = task.end_morsel;
        task.end_morsel = end_of_part(input, task.first_morsel, input->n_morsels, part_rows);
        if (!bcj_output_has_part(output, task.part)) bcj_buffer_add(tasks, &task, sizeof task);
    }
}

void bcj_list_parts(const bcj_query_state *query, const bcj_output *output, const bcj_parted_input *input,
                    bcj_buffer *tasks) {
    uint64_t n_finished = bcj_output_describe(output)->n_resumed_parts;
    if (n_finished && bcj_output_resumed_part(output, 0) < BCJ_PART_RANGE) {
        list_counted_parts(output, input, tasks);
        return;
    }
    uint64_t part_rows =
        bcj_part_input_rows(input->n_rows, input->size_bytes, bcj_cluster_total_threads(query->cluster));
    for (uint64_t first = 0, next = 0; first < input->n_morsels;) {
        uint64_t limit = next < n_finished ? bcj_range_first(bcj_output_resumed_part(output, next)) : input->n_morsels;
        if (first == limit) {
            first = bcj_range_end(bcj_output_resumed_part(output, next++));
            continue;
        }
        limit = BCJ_MIN(BCJ_MIN(limit, input->n_morsels), first + MAX_PART_MORSELS);
        uint64_t end = end_of_part(input, first, limit, part_rows);
        bcj_buffer_add(tasks, &(bcj_task){bcj_part_of_range(first, end), first, end}, sizeof(bcj_task));
        first = end;
    }
}
