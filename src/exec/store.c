/* Chunks are carved out of slabs that all partitions share. What a store has of the spill file comes back when the
 * store is freed. */
#include "exec/store.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/frame.h"
#include "base/hash.h"
#include "exec/rows.h"
#include "exec/spill_file.h"

#define UNSPILLED_BYTES (32 * BCJ_KIB) /* a store this small is never worth a file */
#define PREFETCHED_BYTES (2 * BCJ_KIB)
#define MIN_EXTENT_BYTES (16 * BCJ_KIB)
#define MAX_EXTENT_BYTES (4 * BCJ_MIB)

typedef struct {
    uint8_t *blocks; /* NULL unless it is in memory */
    uint64_t offset;
    uint32_t size_bytes, wide_bytes, n_rows;
    uint32_t frame_bytes; /* 0 unless it is in the file */
    uint32_t partition;
} chunk_entry;

typedef struct {
    bcj_buffer chunks;
    bcj_store_size size;
} partition_entry;

typedef struct {
    partition_entry *partitions;
    _Atomic uint64_t size_bytes;
    bcj_store_writer writer; /* for bcj_store_add, under the lock */
    bcj_buffer extents;
    _Atomic uint64_t charged_file_bytes;
} contents;

struct bcj_store {
    bcj_spill *spill;
    bcj_budget *budget;
    bcj_store *next;
    uint32_t n_partitions;
    pthread_mutex_t lock, extents_lock;
    contents held;
};

struct bcj_spill {
    const bcj_team *team;
    pthread_mutex_t lock;
    bcj_store *stores;
    bcj_spill_file file;
};

bcj_status bcj_spill_new(const bcj_team *team, bcj_spill **out, bcj_error *err) {
    *out = BCJ_NEW(team->budget, bcj_spill, 1);
    if (!*out) return bcj_fail_memory(err);
    **out = (bcj_spill){.team = team, .lock = PTHREAD_MUTEX_INITIALIZER};
    bcj_spill_file_init(&(*out)->file, team->temp_dir, team->budget);
    return BCJ_OK;
}

void bcj_spill_free(bcj_spill *spill) {
    if (!spill) return;
    assert(!spill->stores);
    bcj_spill_file_close(&spill->file);
    bcj_free(spill);
}

bcj_status bcj_store_new(bcj_spill *spill, uint32_t n_partitions, bcj_store **out, bcj_error *err) {
    bcj_budget *budget = spill->team->budget;
    bcj_store *store = BCJ_NEW(budget, bcj_store, 1);
    partition_entry *partitions = store ? BCJ_NEW(budget, partition_entry, n_partitions) : NULL;
    *out = partitions ? store : NULL;
    if (!partitions) {
        bcj_free(store);
        return bcj_fail_memory(err);
    }
    for (uint32_t p = 0; p < n_partitions; p++) partitions[p].chunks.budget = budget;
    pthread_mutex_lock(&spill->lock);
    *store = (bcj_store){spill,
                         budget,
                         spill->stores,
                         n_partitions,
                         PTHREAD_MUTEX_INITIALIZER,
                         PTHREAD_MUTEX_INITIALIZER,
                         {.partitions = partitions, .extents.budget = budget}};
    store->held.writer = bcj_store_writer_on(store);
    spill->stores = store;
    pthread_mutex_unlock(&spill->lock);
    return BCJ_OK;
}

static chunk_entry *chunk_at(const bcj_store *store, uint32_t partition, uint64_t chunk) {
    assert(partition < store->n_partitions && chunk < store->held.partitions[partition].size.n_chunks);
    return (chunk_entry *)store->held.partitions[partition].chunks.data + chunk;
}

void bcj_store_release(bcj_store *store, uint32_t partition, uint64_t chunk) {
    chunk_entry *entry = chunk_at(store, partition, chunk);
    bcj_carved_free(entry->blocks);
    entry->blocks = NULL;
}

void bcj_store_clear(bcj_store *store) {
    contents *held = &store->held;
    for (uint32_t p = 0; p < store->n_partitions; p++) {
        for (uint64_t c = 0, n = held->partitions[p].size.n_chunks; c < n; c++) {
            const uint8_t *coming = chunk_at(store, p, BCJ_MIN(c + 8, n - 1))->blocks;
            if (coming) BCJ_PREFETCH(coming - 1); /* where a carved piece names its slab */
            bcj_store_release(store, p, c);
        }
        bcj_buffer_free(&held->partitions[p].chunks);
        held->partitions[p].size = (bcj_store_size){0};
    }
    bcj_store_writer_free(&held->writer);
    for (size_t i = 0; i < held->extents.size / sizeof(bcj_spill_extent); i++)
        bcj_spill_file_release(&store->spill->file, ((const bcj_spill_extent *)held->extents.data)[i]);
    bcj_buffer_free(&held->extents);
    bcj_budget_refund(store->budget, held->charged_file_bytes);
    *held = (contents){held->partitions, .writer = bcj_store_writer_on(store), .extents.budget = store->budget};
}

void bcj_store_free(bcj_store *store) {
    if (!store) return;
    pthread_mutex_lock(&store->spill->lock);
    bcj_store **link = &store->spill->stores;
    while (*link != store) link = &(*link)->next;
    *link = store->next;
    pthread_mutex_unlock(&store->spill->lock);
    bcj_store_clear(store);
    bcj_free(store->held.partitions);
    bcj_free(store);
}

bcj_store_writer bcj_store_writer_on(bcj_store *store) {
    return (bcj_store_writer){store, .carver.budget = store->budget, .chunks.budget = store->budget};
}

void bcj_store_writer_free(bcj_store_writer *writer) {
    for (size_t i = 0; i < writer->chunks.size / sizeof(chunk_entry); i++)
        bcj_carved_free(((chunk_entry *)writer->chunks.data)[i].blocks);
    bcj_buffer_free(&writer->chunks);
    bcj_carver_close(&writer->carver);
}

static bcj_status claim_extent(bcj_store_writer *writer, uint32_t frame_bytes, bcj_error *err) {
    bcj_store *store = writer->store;
    size_t wanted = BCJ_MIN(BCJ_MAX(writer->n_written_bytes / 2, MIN_EXTENT_BYTES), MAX_EXTENT_BYTES);
    bcj_spill_extent extent;
    BCJ_TRY(bcj_spill_file_claim(&store->spill->file, (uint32_t)BCJ_MAX(wanted, frame_bytes), &extent, err));
    writer->file_at = extent.offset;
    writer->file_end = extent.offset + extent.size_bytes;
    pthread_mutex_lock(&store->extents_lock);
    bcj_buffer_add(&store->held.extents, &extent, sizeof extent);
    bcj_status st = bcj_buffer_check(&store->held.extents, err);
    pthread_mutex_unlock(&store->extents_lock);
    return st;
}

static bcj_status claim_file_room(bcj_store_writer *writer, chunk_entry *chunk, bcj_error *err) {
    bcj_store *store = writer->store;
    const bcj_spill_file *file = &store->spill->file;
    if (chunk->frame_bytes > writer->file_end - writer->file_at) BCJ_TRY(claim_extent(writer, chunk->frame_bytes, err));
    if (file->is_in_memory && !bcj_budget_charge(store->budget, chunk->frame_bytes)) {
        bcj_error_set_memory(err);
        bcj_error_hint(err, "\"%s\" is in memory, so what spills there counts too. Name a disk with --temp-dir.",
                       file->folder);
        return BCJ_NO_MEMORY;
    }
    if (file->is_in_memory) store->held.charged_file_bytes += chunk->frame_bytes;
    chunk->offset = writer->file_at;
    writer->file_at += chunk->frame_bytes;
    writer->n_written_bytes += chunk->frame_bytes;
    return BCJ_OK;
}

/* The store's own writer is shared, and is locked only while room is claimed. */
static void lock_if_shared(bcj_store_writer *writer) {
    if (writer == &writer->store->held.writer) pthread_mutex_lock(&writer->store->lock);
}

static void unlock_if_shared(bcj_store_writer *writer) {
    if (writer == &writer->store->held.writer) pthread_mutex_unlock(&writer->store->lock);
}

/* Sets the chunk's place in the file. */
static bcj_status write_chunk(bcj_store_writer *writer, bcj_bytes blocks, chunk_entry *chunk, bcj_error *err) {
    bcj_store *store = writer->store;
    const bcj_spill_file *file = &store->spill->file;
    uint8_t *frame = bcj_alloc(store->budget, BCJ_FRAME_HEADER_BYTES + blocks.size);
    if (!frame) return bcj_fail_memory(err);
    chunk->frame_bytes = (uint32_t)bcj_frame_pack(blocks, true, frame);
    lock_if_shared(writer);
    bcj_status st = claim_file_room(writer, chunk, err);
    unlock_if_shared(writer);
    if (st == BCJ_OK) {
        st = bcj_write_at(file->fd, file->folder, frame, chunk->frame_bytes, chunk->offset, err);
        if (st == BCJ_OK) store->budget->spilled_bytes += chunk->frame_bytes;
        else bcj_error_hint(err, "Rows that do not fit in memory spill there. Name a larger disk with --temp-dir.");
    }
    bcj_free(frame);
    return st;
}

/* Leaves chunk->blocks NULL if the chunk belongs in the file. */
static bcj_status claim_memory(bcj_store_writer *writer, chunk_entry *chunk, bcj_error *err) {
    const bcj_store *store = writer->store;
    size_t growth = bcj_carver_growth(&writer->carver, chunk->size_bytes), limit = store->budget->limit_bytes;
    if (growth && limit && store->budget->used_bytes + growth > limit / 2 &&
        store->held.size_bytes + writer->size_bytes + chunk->size_bytes > UNSPILLED_BYTES)
        return BCJ_OK;
    chunk->blocks = bcj_carve(&writer->carver, chunk->size_bytes);
    return chunk->blocks ? BCJ_OK : bcj_fail_memory(err);
}

/* Copies the blocks to memory or to the file. */
static bcj_status make_chunk(bcj_store_writer *writer, uint32_t partition, bcj_bytes blocks, chunk_entry *out,
                             bcj_error *err) {
    assert(partition < writer->store->n_partitions && blocks.size % 16 == 0);
    if (blocks.size > BCJ_FRAME_MAX_BYTES) return bcj_fail(err, "a row is too large to keep: the limit is about 2 GB");
    *out = (chunk_entry){.size_bytes = (uint32_t)blocks.size, .partition = partition};
    size_t wide_bytes = 0;
    for (size_t at = 0; at < blocks.size; at += bcj_block_size(blocks.data + at)) {
        out->n_rows += bcj_block_n_rows(blocks.data + at);
        wide_bytes += bcj_block_wide_size(blocks.data + at);
    }
    out->wide_bytes = (uint32_t)BCJ_MIN(wide_bytes, UINT32_MAX);
    lock_if_shared(writer);
    bcj_status st = claim_memory(writer, out, err);
    unlock_if_shared(writer);
    if (out->blocks) memcpy(out->blocks, blocks.data, blocks.size);
    return st == BCJ_OK && !out->blocks ? write_chunk(writer, blocks, out, err) : st;
}

/* Takes over the chunks, even if it fails. */
static bcj_status list_chunks(bcj_store *store, chunk_entry *chunks, size_t n, bcj_error *err) {
    bcj_status st = BCJ_OK;
    uint64_t size_bytes = 0;
    pthread_mutex_lock(&store->lock);
    for (chunk_entry *chunk = chunks; chunk < chunks + n; chunk++) {
        partition_entry *entry = &store->held.partitions[chunk->partition];
        if (!entry->chunks.failed) bcj_buffer_add(&entry->chunks, chunk, sizeof *chunk);
        if (entry->chunks.failed) {
            bcj_carved_free(chunk->blocks);
            st = bcj_fail_memory(err);
            continue;
        }
        entry->size.n_chunks++;
        entry->size.n_rows += chunk->n_rows;
        entry->size.size_bytes += chunk->wide_bytes;
        size_bytes += chunk->wide_bytes;
    }
    store->held.size_bytes += size_bytes;
    pthread_mutex_unlock(&store->lock);
    return st;
}

bcj_status bcj_store_add(bcj_store *store, uint32_t partition, bcj_bytes blocks, bcj_error *err) {
    if (blocks.size == 0) return BCJ_OK;
    chunk_entry chunk;
    BCJ_TRY(make_chunk(&store->held.writer, partition, blocks, &chunk, err));
    return list_chunks(store, &chunk, 1, err);
}

bcj_status bcj_store_writer_add(bcj_store_writer *writer, uint32_t partition, bcj_bytes blocks, bcj_error *err) {
    if (blocks.size == 0) return BCJ_OK;
    chunk_entry *chunk = (chunk_entry *)bcj_buffer_reserve(&writer->chunks, sizeof *chunk);
    if (!chunk) return bcj_fail_memory(err);
    BCJ_TRY(make_chunk(writer, partition, blocks, chunk, err));
    writer->chunks.size += sizeof *chunk;
    writer->size_bytes += blocks.size;
    return BCJ_OK;
}

bcj_status bcj_store_writer_flush(bcj_store_writer *writer, bcj_error *err) {
    size_t n = writer->chunks.size / sizeof(chunk_entry);
    bcj_status st = n ? list_chunks(writer->store, (chunk_entry *)writer->chunks.data, n, err) : BCJ_OK;
    writer->chunks.size = writer->size_bytes = 0;
    bcj_store_writer_free(writer);
    return st;
}

static bcj_status write_store(bcj_store *store, bcj_error *err) {
    bcj_carver_close(&store->held.writer.carver);
    for (uint32_t p = 0; p < store->n_partitions; p++)
        for (uint64_t c = 0; c < store->held.partitions[p].size.n_chunks; c++) {
            chunk_entry *chunk = chunk_at(store, p, c), written = *chunk;
            if (!chunk->blocks) continue;
            BCJ_TRY(write_chunk(&store->held.writer, (bcj_bytes){chunk->blocks, chunk->size_bytes}, &written, err));
            *chunk = written;
            bcj_store_release(store, p, c);
        }
    return BCJ_OK;
}

bcj_status bcj_spill_make_room(bcj_spill *spill, size_t size_bytes, bcj_error *err) {
    for (bcj_store *store = spill->stores; store && bcj_budget_left(store->budget) < size_bytes; store = store->next)
        if (store->held.size_bytes > UNSPILLED_BYTES) BCJ_TRY(write_store(store, err));
    return BCJ_OK;
}

uint32_t bcj_store_n_partitions(const bcj_store *store) { return store->n_partitions; }

bcj_store_size bcj_store_measure(const bcj_store *store, uint32_t partition) {
    assert(partition < store->n_partitions);
    return store->held.partitions[partition].size;
}

bcj_store_size bcj_store_measure_chunk(const bcj_store *store, uint32_t partition, uint64_t chunk) {
    const chunk_entry *entry = chunk_at(store, partition, chunk);
    return (bcj_store_size){1, entry->n_rows, entry->wide_bytes};
}

bcj_status bcj_store_read(bcj_store *store, uint32_t partition, uint64_t chunk, bcj_buffer *spare, bcj_bytes *out,
                          bcj_error *err) {
    const chunk_entry *entry = chunk_at(store, partition, chunk);
    if (entry->blocks) {
        *out = (bcj_bytes){entry->blocks, entry->size_bytes};
        return BCJ_OK;
    }
    assert(entry->frame_bytes);
    spare->size = 0;
    uint8_t *blocks = bcj_buffer_reserve(spare, (size_t)entry->size_bytes + entry->frame_bytes);
    if (!blocks) return bcj_fail_memory(err);
    uint8_t *frame = blocks + entry->size_bytes;
    BCJ_TRY(
        bcj_read_at(store->spill->file.fd, store->spill->file.folder, frame, entry->frame_bytes, entry->offset, err));
    spare->size = entry->size_bytes;
    *out = bcj_buffer_bytes(spare);
    return bcj_frame_unpack((bcj_bytes){frame, entry->frame_bytes}, blocks, entry->size_bytes, "spilled", err);
}

bcj_chunks bcj_whole_partition(bcj_store *store, uint32_t partition) {
    return (bcj_chunks){store, partition, 0, bcj_store_measure(store, partition).n_chunks};
}

static const chunk_entry *first_chunk(bcj_chunks chunks) {
    return chunk_at(chunks.store, chunks.partition, chunks.first_chunk);
}

bcj_chunks bcj_chunks_take(bcj_chunks *rest, uint64_t n_rows, uint64_t size_bytes) {
    uint64_t first = rest->first_chunk;
    for (bcj_store_size taken = {0};
         bcj_chunks_are_left(*rest) && taken.n_rows < n_rows && taken.size_bytes < size_bytes; rest->first_chunk++) {
        taken.n_rows += first_chunk(*rest)->n_rows;
        taken.size_bytes += first_chunk(*rest)->wide_bytes;
    }
    return (bcj_chunks){rest->store, rest->partition, first, rest->first_chunk};
}

void bcj_store_cursor_seek(bcj_store_cursor *cursor, bcj_chunks chunks) {
    *cursor = (bcj_store_cursor){chunks, .spare = cursor->spare};
}

/* A partition's chunks are small and far apart, so the hardware cannot foresee the next. */
static void prefetch_chunk(const chunk_entry *chunk) {
    if (!chunk->blocks) return;
    for (size_t at = 0; at < BCJ_MIN(chunk->size_bytes, PREFETCHED_BYTES); at += 64) BCJ_PREFETCH(chunk->blocks + at);
}

/* A chunk from the file would overwrite the last one's blocks, so it begins a batch. */
static bool may_read_on(const bcj_store_cursor *cursor) {
    if (!bcj_chunks_are_left(cursor->rest)) return false;
    const chunk_entry *chunk = first_chunk(cursor->rest);
    return !cursor->batch.n_blocks ||
           (chunk->blocks && bcj_joined_blocks_have_room(&cursor->batch, chunk->n_rows, chunk->size_bytes));
}

bcj_status bcj_store_cursor_next(bcj_store_cursor *cursor, bcj_error *err) {
    bcj_joined_blocks *batch = &cursor->batch;
    cursor->first_row += batch->n_rows;
    batch->n_rows = batch->n_blocks = batch->size_bytes = 0;
    while (cursor->unread.size || may_read_on(cursor)) {
        if (!cursor->unread.size) {
            bcj_chunks *rest = &cursor->rest;
            BCJ_TRY(bcj_store_read(rest->store, rest->partition, rest->first_chunk++, &cursor->spare, &cursor->unread,
                                   err));
            if (bcj_chunks_are_left(*rest)) prefetch_chunk(first_chunk(*rest));
        }
        if (!bcj_joined_blocks_add(batch, cursor->unread.data)) break;
        size_t size = bcj_block_size(cursor->unread.data);
        cursor->unread = (bcj_bytes){cursor->unread.data + size, cursor->unread.size - size};
    }
    return BCJ_OK;
}

bcj_status bcj_store_cursor_next_batch(bcj_store_cursor *cursor, uint32_t n_columns, bcj_arena *scratch, bcj_batch *out,
                                       bcj_error *err) {
    *out = (bcj_batch){0};
    bcj_arena_reset(scratch);
    BCJ_TRY(bcj_store_cursor_next(cursor, err));
    return !cursor->batch.n_rows || bcj_batch_of_blocks(&cursor->batch, n_columns, scratch, out) ? BCJ_OK
                                                                                                 : bcj_fail_memory(err);
}

bcj_status bcj_store_move(bcj_store *store, uint32_t partition, bcj_store *into, bcj_error *err) {
    bcj_buffer spare = {.budget = store->budget};
    bcj_status st = BCJ_OK;
    for (uint64_t c = 0; st == BCJ_OK && c < bcj_store_measure(store, partition).n_chunks; c++) {
        chunk_entry *chunk = chunk_at(store, partition, c),
                    moved = {chunk->blocks, .size_bytes = chunk->size_bytes, .wide_bytes = chunk->wide_bytes,
                             .n_rows = chunk->n_rows};
        chunk->blocks = NULL;
        bcj_bytes blocks;
        if (moved.blocks) st = list_chunks(into, &moved, 1, err);
        else if ((st = bcj_store_read(store, partition, c, &spare, &blocks, err)) == BCJ_OK)
            st = bcj_store_add(into, 0, blocks, err);
    }
    bcj_buffer_free(&spare);
    if (st != BCJ_OK) return st;
    partition_entry *entry = &store->held.partitions[partition];
    store->held.size_bytes -= entry->size.size_bytes;
    entry->size = (bcj_store_size){0};
    entry->chunks.size = 0;
    return BCJ_OK;
}

typedef struct {
    XXH128_hash_t digest;
    chunk_entry chunk;
} digested_chunk;

bcj_status bcj_store_order_by_content(bcj_store *store, uint32_t partition, bcj_error *err) {
    uint64_t n = bcj_store_measure(store, partition).n_chunks;
    digested_chunk *chunks = BCJ_NEW(store->budget, digested_chunk, n);
    if (!chunks) return bcj_fail_memory(err);
    bcj_buffer spare = {.budget = store->budget};
    bcj_status st = BCJ_OK;
    bcj_bytes blocks;
    for (uint64_t c = 0; c < n && (st = bcj_store_read(store, partition, c, &spare, &blocks, err)) == BCJ_OK; c++)
        chunks[c] = (digested_chunk){XXH3_128bits(blocks.data, blocks.size), *chunk_at(store, partition, c)};
    if (st == BCJ_OK) qsort(chunks, n, sizeof *chunks, XXH128_cmp);
    for (uint64_t c = 0; st == BCJ_OK && c < n; c++) *chunk_at(store, partition, c) = chunks[c].chunk;
    bcj_buffer_free(&spare);
    bcj_free(chunks);
    return st;
}
