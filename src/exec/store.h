/* Rows that wait between stages, in numbered partitions. A partition is a list of chunks, and a chunk is blocks laid
 * end to end. Chunks stay in memory while the budget has room, and otherwise go to a spill file as lz4 frames. */
#ifndef BCJ_EXEC_STORE_H
#define BCJ_EXEC_STORE_H

#include "base/slab.h"
#include "column/block.h"
#include "topo/team.h"

#define BCJ_NO_PARTITION UINT32_MAX

/* The stores that share a spill make room for each other: when memory is short, any of them may be written out. New
 * chunks go straight to the file once half of the budget is in use; older ones move only in bcj_spill_make_room. */
typedef struct bcj_spill bcj_spill;
typedef struct bcj_store bcj_store;

BCJ_NODISCARD bcj_status bcj_spill_new(const bcj_team *team, bcj_spill **out, bcj_error *err);
/* After its stores. */
void bcj_spill_free(bcj_spill *spill);
/* Writes out stores until `size_bytes` of the budget are free or nothing is left to write. Between jobs only. */
BCJ_NODISCARD bcj_status bcj_spill_make_room(bcj_spill *spill, size_t size_bytes, bcj_error *err);

/* Making and freeing stores is thread-safe. */
BCJ_NODISCARD bcj_status bcj_store_new(bcj_spill *spill, uint32_t n_partitions, bcj_store **out, bcj_error *err);
void bcj_store_free(bcj_store *store);

/* Thread-safe. Copies whole blocks into a new chunk at the partition's end. */
BCJ_NODISCARD bcj_status bcj_store_add(bcj_store *store, uint32_t partition, bcj_bytes blocks, bcj_error *err);

/* One thread's way of adding many chunks: it has its own slabs, its own stretch of the file and its own list, so it
 * takes no lock until it is flushed. Zeroed, it is empty and can only be flushed and freed. */
typedef struct {
    bcj_store *store;
    bcj_carver carver;
    uint64_t file_at, file_end, n_written_bytes;
    bcj_buffer chunks;   /* that the store does not list yet */
    uint64_t size_bytes; /* of those */
} bcj_store_writer;

bcj_store_writer bcj_store_writer_on(bcj_store *store);
BCJ_NODISCARD bcj_status bcj_store_writer_add(bcj_store_writer *writer, uint32_t partition, bcj_bytes blocks,
                                              bcj_error *err);
/* Puts the chunks at their partitions' ends. */
BCJ_NODISCARD bcj_status bcj_store_writer_flush(bcj_store_writer *writer, bcj_error *err);
/* Drops what was not flushed. The store may be gone. */
void bcj_store_writer_free(bcj_store_writer *writer);

typedef struct {
    uint64_t n_chunks, n_rows;
    uint64_t size_bytes; /* once read: narrow blocks count as wide ones */
} bcj_store_size;

uint32_t bcj_store_n_partitions(const bcj_store *store);
bcj_store_size bcj_store_measure(const bcj_store *store, uint32_t partition);
bcj_store_size bcj_store_measure_chunk(const bcj_store *store, uint32_t partition, uint64_t chunk);

/* Some of a partition's chunks. */
typedef struct {
    bcj_store *store;
    uint32_t partition;
    uint64_t first_chunk, end_chunk;
} bcj_chunks;

bcj_chunks bcj_whole_partition(bcj_store *store, uint32_t partition);
BCJ_INLINE bool bcj_chunks_are_left(bcj_chunks rest) { return rest.first_chunk < rest.end_chunk; }
/* Takes from `rest` its first chunks, until they have so many rows or so many bytes. */
bcj_chunks bcj_chunks_take(bcj_chunks *rest, uint64_t n_rows, uint64_t size_bytes);

/* Thread-safe while nothing is added to that partition. *out points into the store, and then lasts until the job ends,
 * or into `spare`, whose contents it replaces. It is aligned and padded as bcj_block_column needs. */
BCJ_NODISCARD bcj_status bcj_store_read(bcj_store *store, uint32_t partition, uint64_t chunk, bcj_buffer *spare,
                                        bcj_bytes *out, bcj_error *err);
/* Thread-safe. The chunk will not be read again. Memory comes back when its neighbours in time are released too. */
void bcj_store_release(bcj_store *store, uint32_t partition, uint64_t chunk);

/* Walks the rows of some chunks. Start one as `(bcj_store_cursor){.spare.budget = budget}`, and free `spare`. */
typedef struct {
    bcj_chunks rest;
    bcj_bytes unread;
    bcj_buffer spare;
    bcj_joined_blocks batch;
    uint64_t first_row; /* of the batch, since the start of the walk */
} bcj_store_cursor;

void bcj_store_cursor_seek(bcj_store_cursor *cursor, bcj_chunks chunks);
/* Moves `batch` on. It has no rows at the end. */
BCJ_NODISCARD bcj_status bcj_store_cursor_next(bcj_store_cursor *cursor, bcj_error *err);

/* The same, with a view of the first `n_columns` columns. Resets `scratch`. */
BCJ_NODISCARD bcj_status bcj_store_cursor_next_batch(bcj_store_cursor *cursor, uint32_t n_columns, bcj_arena *scratch,
                                                     bcj_batch *out, bcj_error *err);

/* While neither is in use. Moves a partition's chunks to the end of the first partition of `into`. */
BCJ_NODISCARD bcj_status bcj_store_move(bcj_store *store, uint32_t partition, bcj_store *into, bcj_error *err);
/* Between jobs. Puts a partition's chunks in an order that depends on their bytes alone, so that ranks with the same
 * chunks have the same rows in the same places. */
BCJ_NODISCARD bcj_status bcj_store_order_by_content(bcj_store *store, uint32_t partition, bcj_error *err);
/* Between jobs. Leaves the store empty. */
void bcj_store_clear(bcj_store *store);

#endif
