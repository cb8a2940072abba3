/* Chunks are carved out of slabs that all partitions share. Each store has a spill file of its own, whose room comes
 * back when the store is freed. */
#include "exec/store.h"

#include <pthread.h>
#include <unistd.h>

#include "base/file.h"
#include "base/frame.h"
#include "base/slab.h"

#define UNSPILLED_BYTES (32 * BCJ_KIB) /* a store this small is never worth a file */

typedef struct {
    uint8_t *blocks; /* NULL unless it is in memory */
    uint64_t offset, sequence;
    uint32_t size_bytes, n_rows;
    uint32_t frame_bytes; /* 0 unless it is in the file */
} chunk_entry;

typedef struct {
    bcj_buffer chunks;
    bcj_store_size size;
} partition_entry;

typedef struct {
    partition_entry *partitions;
    uint64_t n_chunks, size_bytes;
    bcj_carver carver;
    bool has_file, is_file_in_memory;
    int fd;
    uint64_t file_bytes;
} contents;

struct bcj_store {
    bcj_spill *spill;
    bcj_budget *budget;
    bcj_store *next;
    uint32_t n_partitions;
    pthread_mutex_t lock;
    contents held;
};

struct bcj_spill {
    const bcj_team *team;
    pthread_mutex_t lock;
    bcj_store *stores;
};

bcj_status bcj_spill_new(const bcj_team *team, bcj_spill **out, bcj_error *err) {
    *out = BCJ_NEW(team->budget, bcj_spill, 1);
    if (!*out) return bcj_fail_memory(err);
    **out = (bcj_spill){.team = team, .lock = PTHREAD_MUTEX_INITIALIZER};
    return BCJ_OK;
}

void bcj_spill_free(bcj_spill *spill) {
    assert(!spill || !spill->stores);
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
                         {.partitions = partitions, .carver.budget = budget}};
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

void bcj_store_free(bcj_store *store) {
    if (!store) return;
    pthread_mutex_lock(&store->spill->lock);
    bcj_store **link = &store->spill->stores;
    while (*link != store) link = &(*link)->next;
    *link = store->next;
    pthread_mutex_unlock(&store->spill->lock);
    contents *held = &store->held;
    for (uint32_t p = 0; p < store->n_partitions; p++) {
        for (uint64_t c = 0; c < held->partitions[p].size.n_chunks; c++) bcj_store_release(store, p, c);
        bcj_buffer_free(&held->partitions[p].chunks);
    }
    bcj_carver_close(&held->carver);
    if (held->has_file) close(held->fd);
    if (held->is_file_in_memory) bcj_budget_refund(store->budget, held->file_bytes);
    bcj_free(held->partitions);
    bcj_free(store);
}

/* Under the lock. */
static bcj_status claim_file_room(bcj_store *store, chunk_entry *chunk, bcj_error *err) {
    contents *held = &store->held;
    const char *folder = store->spill->team->temp_dir;
    if (!held->has_file) {
        BCJ_TRY(bcj_open_unnamed(folder, &held->fd, err));
        held->has_file = true;
        held->is_file_in_memory = bcj_folder_is_in_memory(folder);
    }
    if (held->is_file_in_memory && !bcj_budget_charge(store->budget, chunk->frame_bytes)) {
        bcj_error_set_memory(err);
        bcj_error_hint(err, "\"%s\" is in memory, so what spills there counts too. Name a disk with --temp-dir.",
                       folder);
        return BCJ_NO_MEMORY;
    }
    chunk->offset = held->file_bytes;
    held->file_bytes += chunk->frame_bytes;
    return BCJ_OK;
}

/* Sets the chunk's place in the file. */
static bcj_status write_chunk(bcj_store *store, bcj_bytes blocks, chunk_entry *chunk, bcj_error *err) {
    uint8_t *frame = bcj_alloc(store->budget, BCJ_FRAME_HEADER_BYTES + blocks.size);
    if (!frame) return bcj_fail_memory(err);
    chunk->frame_bytes = (uint32_t)bcj_frame_pack(blocks, true, frame);
    pthread_mutex_lock(&store->lock);
    bcj_status st = claim_file_room(store, chunk, err);
    pthread_mutex_unlock(&store->lock);
    if (st == BCJ_OK) {
        st = bcj_write_at(store->held.fd, store->spill->team->temp_dir, frame, chunk->frame_bytes, chunk->offset, err);
        if (st == BCJ_OK) store->budget->spilled_bytes += chunk->frame_bytes;
        else bcj_error_hint(err, "Rows that do not fit in memory spill there. Name a larger disk with --temp-dir.");
    }
    bcj_free(frame);
    return st;
}

/* Under the lock. Leaves chunk->blocks NULL if the chunk belongs in the file. */
static bcj_status claim_memory(bcj_store *store, chunk_entry *chunk, bcj_error *err) {
    contents *held = &store->held;
    size_t growth = bcj_carver_growth(&held->carver, chunk->size_bytes), limit = store->budget->limit_bytes;
    bool is_small = held->size_bytes + chunk->size_bytes <= UNSPILLED_BYTES;
    if (growth && limit && !is_small && store->budget->used_bytes + growth > limit / 2) return BCJ_OK;
    chunk->blocks = bcj_carve(&held->carver, chunk->size_bytes);
    return chunk->blocks ? BCJ_OK : bcj_fail_memory(err);
}

/* Under the lock. */
static bcj_status list_chunk(bcj_store *store, uint32_t partition, chunk_entry *chunk, bcj_error *err) {
    partition_entry *entry = &store->held.partitions[partition];
    chunk->sequence = store->held.n_chunks;
    bcj_buffer_add(&entry->chunks, chunk, sizeof *chunk);
    if (entry->chunks.failed) {
        bcj_carved_free(chunk->blocks);
        return bcj_fail_memory(err);
    }
    entry->size.n_chunks++;
    entry->size.n_rows += chunk->n_rows;
    entry->size.size_bytes += chunk->size_bytes;
    store->held.n_chunks++;
    store->held.size_bytes += chunk->size_bytes;
    return BCJ_OK;
}

bcj_status bcj_store_add(bcj_store *store, uint32_t partition, bcj_bytes blocks, bcj_error *err) {
    assert(partition < store->n_partitions && blocks.size % 16 == 0);
    if (blocks.size == 0) return BCJ_OK;
    if (blocks.size > BCJ_FRAME_MAX_BYTES) return bcj_fail(err, "a row is too large to keep: the limit is about 2 GB");
    chunk_entry chunk = {.size_bytes = (uint32_t)blocks.size};
    for (size_t at = 0; at < blocks.size; at += bcj_block_size(blocks.data + at))
        chunk.n_rows += bcj_block_n_rows(blocks.data + at);
    pthread_mutex_lock(&store->lock);
    bcj_status st = claim_memory(store, &chunk, err);
    if (st == BCJ_OK && !chunk.blocks) {
        pthread_mutex_unlock(&store->lock);
        BCJ_TRY(write_chunk(store, blocks, &chunk, err));
        pthread_mutex_lock(&store->lock);
    }
    if (st == BCJ_OK) st = list_chunk(store, partition, &chunk, err);
    pthread_mutex_unlock(&store->lock);
    if (st == BCJ_OK && chunk.blocks) memcpy(chunk.blocks, blocks.data, blocks.size);
    return st;
}

static bcj_status write_store(bcj_store *store, bcj_error *err) {
    bcj_carver_close(&store->held.carver);
    for (uint32_t p = 0; p < store->n_partitions; p++)
        for (uint64_t c = 0; c < store->held.partitions[p].size.n_chunks; c++) {
            chunk_entry *chunk = chunk_at(store, p, c), written = *chunk;
            if (!chunk->blocks) continue;
            BCJ_TRY(write_chunk(store, (bcj_bytes){chunk->blocks, chunk->size_bytes}, &written, err));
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
    return (bcj_store_size){1, entry->n_rows, entry->size_bytes};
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
    BCJ_TRY(bcj_read_at(store->held.fd, store->spill->team->temp_dir, frame, entry->frame_bytes, entry->offset, err));
    spare->size = entry->size_bytes;
    *out = bcj_buffer_bytes(spare);
    return bcj_frame_unpack((bcj_bytes){frame, entry->frame_bytes}, blocks, entry->size_bytes, "spilled", err);
}

void bcj_store_cursor_seek(bcj_store_cursor *cursor, bcj_store *store, uint32_t partition, uint64_t first,
                           uint64_t end) {
    uint64_t n_chunks = bcj_store_measure(store, partition).n_chunks;
    *cursor = (bcj_store_cursor){store, partition, first, BCJ_MIN(end, n_chunks), .spare = cursor->spare};
}

/* A partition's chunks are small and far apart, so the hardware cannot foresee the next. */
static void prefetch_chunk(const chunk_entry *chunk) {
    if (!chunk->blocks) return;
    for (size_t at = 0; at < BCJ_MIN(chunk->size_bytes, 512); at += 64) BCJ_PREFETCH(chunk->blocks + at);
}

bcj_status bcj_store_cursor_next(bcj_store_cursor *cursor, const uint8_t **block, bcj_error *err) {
    *block = NULL;
    if (cursor->unread.size == 0) {
        if (cursor->next_chunk >= cursor->end_chunk) return BCJ_OK;
        BCJ_TRY(bcj_store_read(cursor->store, cursor->partition, cursor->next_chunk++, &cursor->spare, &cursor->unread,
                               err));
        if (cursor->next_chunk < cursor->end_chunk)
            prefetch_chunk(chunk_at(cursor->store, cursor->partition, cursor->next_chunk));
    }
    *block = cursor->unread.data;
    size_t size = bcj_block_size(*block);
    cursor->unread = (bcj_bytes){*block + size, cursor->unread.size - size};
    return BCJ_OK;
}

bcj_status bcj_store_detach(bcj_store *store, bcj_store **out, bcj_chunk_name **names, uint64_t *n_names,
                            bcj_error *err) {
    *names = NULL;
    *n_names = 0;
    BCJ_TRY(bcj_store_new(store->spill, store->n_partitions, out, err));
    *names = BCJ_NEW(store->budget, bcj_chunk_name, store->held.n_chunks);
    if (!*names) {
        bcj_store_free(*out);
        *out = NULL;
        return bcj_fail_memory(err);
    }
    *n_names = store->held.n_chunks;
    for (uint32_t p = 0; p < store->n_partitions; p++)
        for (uint64_t c = 0; c < store->held.partitions[p].size.n_chunks; c++)
            (*names)[chunk_at(store, p, c)->sequence] = (bcj_chunk_name){p, c};
    bcj_carver_close(&store->held.carver);
    contents empty = (*out)->held;
    (*out)->held = store->held;
    store->held = empty;
    return BCJ_OK;
}
