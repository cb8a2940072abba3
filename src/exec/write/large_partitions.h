/* A partition that fills row groups on every thread gains nothing from an exchange. Once a thread has seen enough of
 * one, it encodes its further rows where they are, into a file that the rank's threads share. Memory and the limit on
 * open files say how many partitions may be written so. */
#ifndef BCJ_EXEC_WRITE_LARGE_PARTITIONS_H
#define BCJ_EXEC_WRITE_LARGE_PARTITIONS_H

#include "exec/write/file_writer.h"

typedef struct bcj_large_partitions bcj_large_partitions;

BCJ_NODISCARD bcj_status bcj_large_partitions_new(const bcj_query_state *query, bcj_output *output,
                                                  bcj_large_partitions **out, bcj_error *err);
void bcj_large_partitions_free(bcj_large_partitions *large);

/* Writes those rows of the batch, whose keys come last and have these hashes, that lie in large partitions, and lists
 * the others unless that is all of them. `others` has room for the whole batch. */
BCJ_NODISCARD bcj_status bcj_large_partitions_take(bcj_large_partitions *large, unsigned thread, const bcj_batch *batch,
                                                   const uint64_t *hashes, bcj_arena *scratch, uint32_t *others,
                                                   uint32_t *n_others, bcj_error *err);
/* After the thread's last batch of a stage. */
BCJ_NODISCARD bcj_status bcj_large_partitions_flush(bcj_large_partitions *large, unsigned thread, bcj_error *err);

/* Once all batches have been taken: sends the writer's pieces to this rank's file for the row's key, if it has one, and
 * otherwise to parts of the writer's own. */
void bcj_large_partitions_direct(bcj_large_partitions *large, const bcj_vector *keys, size_t row,
                                 bcj_file_writer *writer);
BCJ_NODISCARD bcj_status bcj_large_partitions_end(bcj_large_partitions *large, bcj_error *err);

#endif
