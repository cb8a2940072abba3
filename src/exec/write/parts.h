/* Which morsels of a scan make each part of a folder that can be resumed. */
#ifndef BCJ_EXEC_WRITE_PARTS_H
#define BCJ_EXEC_WRITE_PARTS_H

#include "exec/stage.h"

typedef struct {
    uint64_t n_morsels, n_rows, size_bytes;
    uint64_t (*count_rows)(const void *context, uint64_t morsel);
    const void *context;
} bcj_parted_input;

/* The input rows of a part: so few that every thread of the job has one to write, and a failure loses little. */
uint64_t bcj_part_input_rows(uint64_t n_rows, uint64_t size_bytes, uint64_t n_threads);

/* Appends a bcj_task for each part, leaving out the morsels that an earlier run finished. */
void bcj_list_parts(const bcj_query_state *query, const bcj_output *output, const bcj_parted_input *input,
                    bcj_buffer *tasks);

#endif
