#include "exec/write/large_partitions.h"

#include <pthread.h>
#include <sys/resource.h>

#include "exec/write/partition_key.h"

#define MAX_LARGE 32U
#define WRITER_BYTES (16 * BCJ_MIB) /* the least with which one makes row groups of a useful size */
#define COUNTER_BITS 12
#define MIN_SHARE 32 /* of a thread's rows: a rarer key has too few in each batch */
#define MIN_ROWS_ALONE 4096
#define MIN_ROWS_AMONG_RANKS 131072 /* each rank makes a file of its own */

typedef struct {
    pthread_mutex_t lock;
    bcj_part_series series;
} shared_file;

/* Follows the commonest hash among those that fall to it. */
typedef struct {
    uint64_t hash;
    uint32_t count;
    uint32_t large; /* 1 + the index of its file, or 0 */
} counter;

typedef struct {
    uint64_t n_rows;
    counter counters[1 << COUNTER_BITS];
    bcj_file_writer writers[MAX_LARGE];
} large_thread;

struct bcj_large_partitions {
    const bcj_query_state *query;
    bcj_output *output;
    uint32_t n_keys, max_files, min_rows;
    pthread_mutex_t lock; /* guards the arena, and the making of files */
    bcj_arena arena;
    uint32_t n_files;
    shared_file files[MAX_LARGE];
    large_thread *threads[];
};

bcj_status bcj_large_partitions_new(const bcj_query_state *query, bcj_output *output, bcj_large_partitions **out,
                                    bcj_error *err) {
    bcj_budget *budget = query->team->budget;
    bcj_large_partitions *large = *out =
        bcj_alloc_zeroed(budget, 1, sizeof *large + query->n_threads * sizeof(large_thread *));
    if (!large) return bcj_fail_memory(err);
    const bcj_output_spec *spec = bcj_output_describe(output)->spec;
    bool is_alone = query->team->n_ranks == 1;
    struct rlimit open_files = {0};
    getrlimit(RLIMIT_NOFILE, &open_files);
    uint64_t most = BCJ_MIN(bcj_query_thread_memory(query) / 2 / WRITER_BYTES, open_files.rlim_cur / 8);
    *large =
        (bcj_large_partitions){query,
                               output,
                               spec->n_partition_columns,
                               .max_files = spec->is_single_part && !is_alone ? 0 : (uint32_t)BCJ_MIN(most, MAX_LARGE),
                               .min_rows = is_alone ? MIN_ROWS_ALONE : MIN_ROWS_AMONG_RANKS,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .arena.budget = budget};
    return BCJ_OK;
}

void bcj_large_partitions_free(bcj_large_partitions *large) {
    if (!large) return;
    for (unsigned t = 0; t < large->query->n_threads; t++) {
        for (uint32_t i = 0; large->threads[t] && i < large->n_files; i++)
            bcj_file_writer_free(&large->threads[t]->writers[i]);
        bcj_free(large->threads[t]);
    }
    for (uint32_t i = 0; i < large->n_files; i++) bcj_part_free(large->files[i].series.part);
    bcj_arena_free(&large->arena);
    bcj_free(large);
}

static bcj_status add_piece(void *context, const bcj_piece *piece, bcj_error *err) {
    shared_file *file = context;
    pthread_mutex_lock(&file->lock);
    bcj_status st = bcj_part_series_add(&file->series, piece, err);
    pthread_mutex_unlock(&file->lock);
    return st;
}

/* `n_files` if there is none. */
static uint32_t find_file(const bcj_large_partitions *large, const bcj_vector *keys, size_t row) {
    uint32_t at = 0;
    while (at < large->n_files && !bcj_row_has_key(keys, row, large->files[at].series.partition, large->n_keys)) at++;
    return at;
}

/* 1 + the index of the row's file, or 0 if there is no room for another. */
static uint32_t find_or_make_file(bcj_large_partitions *large, const bcj_vector *keys, size_t row) {
    pthread_mutex_lock(&large->lock);
    uint32_t at = find_file(large, keys, row);
    bcj_value *key =
        at == large->n_files && at < large->max_files ? BCJ_ARENA_NEW(&large->arena, bcj_value, large->n_keys) : NULL;
    if (key && bcj_copy_key(keys, row, large->n_keys, &large->arena, key))
        large->files[large->n_files++] =
            (shared_file){PTHREAD_MUTEX_INITIALIZER, {.output = large->output, .partition = key}};
    bool exists = at < large->n_files;
    pthread_mutex_unlock(&large->lock);
    return exists ? at + 1 : 0;
}

static void count_row(bcj_large_partitions *large, large_thread *self, counter *slot, const bcj_vector *keys,
                      size_t row, uint64_t hash) {
    if (slot->hash != hash) {
        if (slot->count) slot->count--;
        else slot->hash = hash;
    } else if (++slot->count % large->min_rows == 0 && slot->count >= self->n_rows / MIN_SHARE) {
        slot->large = find_or_make_file(large, keys, row);
    }
}

static bcj_status write_rows(bcj_large_partitions *large, large_thread *self, uint32_t index, const bcj_batch *batch,
                             const uint32_t *picks, uint32_t n, bcj_arena *scratch, bcj_error *err) {
    bcj_file_writer *writer = &self->writers[index];
    if (!writer->query)
        *writer =
            (bcj_file_writer){large->query, bcj_query_thread_memory(large->query) / 2 / large->max_files,
                              .series.output = large->output, .outlet = add_piece, .context = &large->files[index]};
    bcj_batch rows = {n, batch->n_columns - large->n_keys, batch->columns};
    if (n < batch->n_rows && !(rows.columns = bcj_pick_rows(rows.columns, rows.n_columns, picks, n, scratch)))
        return bcj_fail_memory(err);
    return bcj_file_writer_add(writer, &rows, scratch, err);
}

bcj_status bcj_large_partitions_take(bcj_large_partitions *large, unsigned thread, const bcj_batch *batch,
                                     const uint64_t *hashes, bcj_arena *scratch, uint32_t *others, uint32_t *n_others,
                                     bcj_error *err) {
    *n_others = batch->n_rows;
    if (!large->max_files) return BCJ_OK;
    if (!large->threads[thread] && !(large->threads[thread] = BCJ_NEW(large->arena.budget, large_thread, 1)))
        return bcj_fail_memory(err);
    large_thread *self = large->threads[thread];
    const bcj_vector *keys = batch->columns + batch->n_columns - large->n_keys;
    uint8_t groups[BCJ_BATCH_ROWS];
    uint32_t ends[MAX_LARGE + 2] = {0};
    self->n_rows += batch->n_rows;
    for (size_t i = 0; i < batch->n_rows; i++) {
        counter *slot = &self->counters[hashes[i] >> (64 - COUNTER_BITS)];
        uint32_t group = slot->large;
        if (!group) count_row(large, self, slot, keys, i, hashes[i]);
        else if (slot->hash != hashes[i] ||
                 !bcj_row_has_key(keys, i, large->files[group - 1].series.partition, large->n_keys))
            group = 0;
        groups[i] = (uint8_t)group;
        ends[group + 1]++;
    }
    if ((*n_others = ends[1]) == batch->n_rows) return BCJ_OK;
    for (uint32_t group = 1; group <= MAX_LARGE; group++) ends[group] += ends[group - 1];
    for (uint32_t i = 0; i < batch->n_rows; i++) others[ends[groups[i]]++] = i;
    for (uint32_t i = 0; i < MAX_LARGE; i++)
        if (ends[i + 1] > ends[i])
            BCJ_TRY(write_rows(large, self, i, batch, others + ends[i], ends[i + 1] - ends[i], scratch, err));
    return BCJ_OK;
}

bcj_status bcj_large_partitions_flush(bcj_large_partitions *large, unsigned thread, bcj_error *err) {
    for (uint32_t i = 0; large->threads[thread] && i < MAX_LARGE; i++) {
        bcj_file_writer *writer = &large->threads[thread]->writers[i];
        BCJ_TRY(bcj_file_writer_flush(writer, err));
        bcj_file_writer_free(writer);
        *writer = (bcj_file_writer){0};
    }
    return BCJ_OK;
}

void bcj_large_partitions_direct(bcj_large_partitions *large, const bcj_vector *keys, size_t row,
                                 bcj_file_writer *writer) {
    uint32_t at = find_file(large, keys, row);
    writer->outlet = at < large->n_files ? add_piece : NULL;
    writer->context = large->files + at;
}

bcj_status bcj_large_partitions_end(bcj_large_partitions *large, bcj_error *err) {
    for (uint32_t i = 0; i < large->n_files; i++) BCJ_TRY(bcj_part_series_end(&large->files[i].series, err));
    return BCJ_OK;
}
