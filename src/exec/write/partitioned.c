/* But for those of large partitions, an exchange brings each key's rows together in one bucket, so a thread has one
 * file open at a time however many keys there are. A bucket of many keys is sorted by them. One that looks like a
 * single key, or is more than a thread's share, is streamed instead: the rows of its first key are written, by several
 * threads if need be, and any others go round again, into buckets of this rank's by another hash. */
#include "exec/write/partitioned.h"

#include <stdlib.h>

#include "base/hash.h"
#include "exec/scheduler.h"
#include "exec/shuffle/exchange.h"
#include "exec/sort/sorter.h"
#include "exec/write/large_partitions.h"
#include "exec/write/partition_key.h"

#define N_ROUNDS 3
#define MIN_BUCKETS 128U /* in the job, so that few keys seldom share one */
#define BUCKETS_PER_THREAD 4
#define MIN_SHARE_BYTES (64 * BCJ_MIB) /* a key's rows are not divided into less */
#define N_POSITION_COLUMNS 2

typedef struct {
    _Alignas(64) bcj_file_writer writer;
    bcj_sorter sorter;
    bcj_store_cursor cursor;
    bcj_value *key; /* of the partition being written */
    bcj_arena key_strings, scratch;
    uint64_t n_rows;
} partition_thread;

typedef struct {
    uint32_t bucket;
    bool is_streamed;
    uint64_t first_chunk, end_chunk, size_bytes;
} task;

/* In the exchange, a row has its key, then its position if the rows are ordered, and then what the files hold. */
typedef struct {
    bcj_sink base;
    bcj_query_state *query;
    bcj_arena arena;
    uint32_t n_keys, n_positions, n_data;
    bool has_begun, is_single_part;
    partition_thread *threads;
    bcj_large_partitions *large;

    unsigned round;
    bcj_store *store;
    bcj_buffer tasks;
} partitioner;

static uint32_t count_columns(const partitioner *self) { return self->n_keys + self->n_positions + self->n_data; }

static void hash_keys(const partitioner *self, const bcj_vector *keys, uint32_t n, uint64_t *hashes) {
    for (uint32_t k = 0; k < self->n_keys; k++) bcj_vector_hash(&keys[k], n, k == 0, hashes);
    for (size_t i = 0; self->round && i < n; i++) hashes[i] = bcj_hash_combine(hashes[i], self->round);
}

/* Adds the rows `picks` to the exchange or, with NULL, the first `n`. */
static bcj_status deal(partitioner *self, bcj_worker worker, const bcj_vector *columns, const uint32_t *picks,
                       uint32_t n, bcj_arena *scratch, bcj_error *err) {
    _Alignas(64) uint64_t hashes[BCJ_BATCH_ROWS + BCJ_PADDING];
    if (!n) return BCJ_OK;
    if (picks && !(columns = bcj_pick_rows(columns, count_columns(self), picks, n, scratch)))
        return bcj_fail_memory(err);
    hash_keys(self, columns, n, hashes);
    return bcj_exchange_add_hashed(self->base.exchange, worker, &(bcj_batch){n, count_columns(self), columns}, hashes,
                                   scratch, err);
}

/* Where the rows lie in the order: their rank and morsel, and their count within the thread. */
static bool add_positions(const partitioner *self, bcj_worker worker, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    int64_t *counts = bcj_arena_vector(scratch, n, sizeof *counts);
    for (uint32_t i = 0; counts && i < n; i++) counts[i] = (int64_t)self->threads[worker.thread].n_rows + i;
    out[1] = (bcj_vector){BCJ_LAYOUT_I64, .values = counts};
    bcj_value place = {.integer = (bcj_int128)((uint64_t)self->query->team->rank << 40 | worker.morsel)};
    return counts && bcj_vector_repeat(BCJ_LAYOUT_I64, place, n, scratch, &out[0]);
}

static bcj_status consume(bcj_sink *sink, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                          bcj_error *err) {
    partitioner *self = (partitioner *)sink;
    bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, count_columns(self));
    if (!columns || (self->n_positions && !add_positions(self, worker, batch->n_rows, scratch, columns + self->n_keys)))
        return bcj_fail_memory(err);
    memcpy(columns, batch->columns + self->n_data, self->n_keys * sizeof *columns);
    memcpy(columns + self->n_keys + self->n_positions, batch->columns, self->n_data * sizeof *columns);
    self->threads[worker.thread].n_rows += batch->n_rows;
    uint32_t others[BCJ_BATCH_ROWS + BCJ_PADDING], n = batch->n_rows;
    if (!self->n_positions) {
        _Alignas(64) uint64_t hashes[BCJ_BATCH_ROWS + BCJ_PADDING];
        hash_keys(self, columns, n, hashes);
        BCJ_TRY(bcj_large_partitions_take(self->large, worker.thread, batch, hashes, scratch, others, &n, err));
    }
    return deal(self, worker, columns, n < batch->n_rows ? others : NULL, n, scratch, err);
}

static bcj_status end_thread(bcj_sink *sink, bcj_worker worker, bcj_error *err) {
    return bcj_job_is_stopping(worker.job)
               ? BCJ_OK
               : bcj_large_partitions_flush(((partitioner *)sink)->large, worker.thread, err);
}

/* Keys. */

static bool has_key(const partitioner *self, const bcj_value *key, const bcj_vector *columns, size_t row) {
    return bcj_row_has_key(columns, row, key, self->n_keys);
}

/* Aims the thread's writer, which holds no rows, at the row's partition. */
static bcj_status take_key(const partitioner *self, partition_thread *thread, const bcj_vector *columns, size_t row,
                           bcj_error *err) {
    bcj_arena_reset(&thread->key_strings);
    bcj_large_partitions_direct(self->large, columns, row, &thread->writer);
    return bcj_copy_key(columns, row, self->n_keys, &thread->key_strings, thread->key) ? BCJ_OK : bcj_fail_memory(err);
}

/* Writes the rows `picks` of the exchange's columns, or with NULL the first `n`. */
static bcj_status write_rows(const partitioner *self, partition_thread *thread, const bcj_vector *columns,
                             const uint32_t *picks, uint32_t n, bcj_error *err) {
    const bcj_vector *data = columns + self->n_keys + self->n_positions;
    if (picks && !(data = bcj_pick_rows(data, self->n_data, picks, n, &thread->scratch))) return bcj_fail_memory(err);
    return bcj_file_writer_add(&thread->writer, &(bcj_batch){n, self->n_data, data}, &thread->scratch, err);
}

/* Sorting a bucket. */

/* The number of leading rows of `sorted` that have the thread's key. */
static uint32_t count_run(const partitioner *self, const partition_thread *thread, const bcj_vector *columns,
                          const uint32_t *sorted, uint32_t n) {
    uint32_t low = 0;
    while (low < n) {
        uint32_t middle = low + (n - low) / 2;
        if (has_key(self, thread->key, columns, sorted[middle])) low = middle + 1;
        else n = middle;
    }
    return low;
}

static bcj_status write_sorted(const partitioner *self, bcj_worker worker, uint32_t bucket, bcj_error *err) {
    partition_thread *thread = &self->threads[worker.thread];
    bcj_sorter_open(&thread->sorter, self->store, bucket, 0, UINT64_MAX);
    bool has_begun = false;
    for (bcj_sorted_piece piece = {0}; !piece.is_last && !bcj_job_is_stopping(worker.job);) {
        BCJ_TRY(bcj_sorter_next(&thread->sorter, &piece, err));
        const bcj_vector *columns = piece.rows->columns;
        for (uint32_t at = 0, n; at < piece.n_rows; at += n) {
            if (!has_begun || !has_key(self, thread->key, columns, piece.sorted[at])) {
                BCJ_TRY(bcj_file_writer_end(&thread->writer, err));
                BCJ_TRY(take_key(self, thread, columns, piece.sorted[at], err));
                has_begun = true;
            }
            n = count_run(self, thread, columns, piece.sorted + at, BCJ_MIN(piece.n_rows - at, BCJ_BATCH_ROWS));
            bcj_arena_reset(&thread->scratch);
            BCJ_TRY(write_rows(self, thread, columns, piece.sorted + at, n, err));
        }
    }
    return BCJ_OK;
}

/* Streaming a bucket. */

static bcj_status split_block(partitioner *self, bcj_worker worker, const bcj_batch *block, bcj_error *err) {
    partition_thread *thread = &self->threads[worker.thread];
    uint32_t own[BCJ_BATCH_ROWS + BCJ_PADDING], others[BCJ_BATCH_ROWS + BCJ_PADDING], n_own = 0, n_others = 0;
    for (uint32_t row = 0; row < block->n_rows; row++) {
        if (has_key(self, thread->key, block->columns, row)) own[n_own++] = row;
        else others[n_others++] = row;
    }
    if (n_own) BCJ_TRY(write_rows(self, thread, block->columns, n_others ? own : NULL, n_own, err));
    return deal(self, worker, block->columns, others, n_others, &thread->scratch, err);
}

static bcj_status read_block(const partitioner *self, partition_thread *thread, bcj_batch *out, bcj_error *err) {
    return bcj_store_cursor_next_batch(&thread->cursor, count_columns(self), &thread->scratch, out, err);
}

/* Takes the key of the bucket's first row. */
static bcj_status take_first_key(const partitioner *self, partition_thread *thread, uint32_t bucket, bcj_error *err) {
    bcj_batch block;
    bcj_store_cursor_seek(&thread->cursor, (bcj_chunks){self->store, bucket, 0, 1});
    BCJ_TRY(read_block(self, thread, &block, err));
    assert(block.n_rows);
    return take_key(self, thread, block.columns, 0, err);
}

static bcj_status looks_like_one_key(const partitioner *self, partition_thread *thread, const task *work, bool *out,
                                     bcj_error *err) {
    *out = true;
    for (uint64_t half = 0; *out && half <= 2; half++) {
        uint64_t chunk = (work->end_chunk - 1) * half / 2;
        bcj_batch block;
        bcj_store_cursor_seek(&thread->cursor, (bcj_chunks){self->store, work->bucket, chunk, chunk + 1});
        BCJ_TRY(read_block(self, thread, &block, err));
        for (uint32_t row = 0; *out && row < block.n_rows; row++) *out = has_key(self, thread->key, block.columns, row);
    }
    return BCJ_OK;
}

static bcj_status write_streamed(partitioner *self, bcj_worker worker, const task *work, bcj_error *err) {
    partition_thread *thread = &self->threads[worker.thread];
    bcj_store_cursor_seek(&thread->cursor, (bcj_chunks){self->store, work->bucket, work->first_chunk, work->end_chunk});
    while (!bcj_job_is_stopping(worker.job)) {
        bcj_batch block;
        BCJ_TRY(read_block(self, thread, &block, err));
        if (!block.n_rows) break;
        BCJ_TRY(split_block(self, worker, &block, err));
    }
    return BCJ_OK;
}

/* Rounds. */

static bool may_stream(const partitioner *self) { return !self->n_positions && self->round < N_ROUNDS; }

static bcj_status run_task(void *context, bcj_worker worker, bcj_arena *scratch, bcj_error *err) {
    (void)scratch;
    partitioner *self = context;
    partition_thread *thread = &self->threads[worker.thread];
    const task *work = (const task *)self->tasks.data + worker.morsel;
    bool is_streamed = work->is_streamed;
    if (may_stream(self)) BCJ_TRY(take_first_key(self, thread, work->bucket, err));
    if (may_stream(self) && !is_streamed) BCJ_TRY(looks_like_one_key(self, thread, work, &is_streamed, err));
    BCJ_TRY(is_streamed ? write_streamed(self, worker, work, err) : write_sorted(self, worker, work->bucket, err));
    for (uint64_t chunk = work->first_chunk; !work->is_streamed && chunk < work->end_chunk; chunk++)
        bcj_store_release(self->store, work->bucket, chunk);
    return bcj_job_is_stopping(worker.job) ? BCJ_OK : bcj_file_writer_end(&thread->writer, err);
}

static int compare_larger_first(const void *a, const void *b) {
    uint64_t first = ((const task *)a)->size_bytes, second = ((const task *)b)->size_bytes;
    return (first < second) - (first > second);
}

static bcj_status list_tasks(partitioner *self, bcj_error *err) {
    uint32_t n_buckets = bcj_store_n_partitions(self->store);
    uint64_t total_bytes = 0;
    for (uint32_t b = 0; b < n_buckets; b++) total_bytes += bcj_store_measure(self->store, b).size_bytes;
    uint64_t share_bytes = BCJ_MAX(total_bytes / self->query->n_threads, MIN_SHARE_BYTES);
    for (uint32_t b = 0; b < n_buckets; b++) {
        bcj_store_size size = bcj_store_measure(self->store, b);
        uint64_t n = BCJ_MIN(
            may_stream(self) && !self->is_single_part ? (size.size_bytes + share_bytes * 3 / 4) / share_bytes : 1,
            size.n_chunks);
        if (size.n_chunks) n = BCJ_MAX(n, 1);
        for (uint64_t i = 0; i < n; i++) {
            task work = {b, n > 1, size.n_chunks * i / n, size.n_chunks * (i + 1) / n, size.size_bytes / n};
            bcj_buffer_add(&self->tasks, &work, sizeof work);
        }
    }
    BCJ_TRY(bcj_buffer_check(&self->tasks, err));
    if (self->tasks.size) qsort(self->tasks.data, self->tasks.size / sizeof(task), sizeof(task), compare_larger_first);
    return BCJ_OK;
}

/* Collective. Writes what the exchange holds, and leaves in its place one with the rows that go round again. */
static bcj_status run_round(partitioner *self, bool *is_last, bcj_error *err) {
    bcj_query_state *query = self->query;
    self->round++;
    self->store = bcj_exchange_take_store(self->base.exchange);
    bcj_exchange_free(self->base.exchange);
    self->base.exchange = NULL;
    self->tasks.size = 0;
    bcj_status st = list_tasks(self, err);
    uint64_t n_tasks = self->tasks.size / sizeof(task);
    st = bcj_cluster_reduce(query->cluster, st, BCJ_REDUCE_MAX, &n_tasks, 1, err);
    *is_last = !n_tasks || !may_stream(self);
    if (st == BCJ_OK && n_tasks) {
        bcj_exchange_spec again = {BCJ_EXCHANGE_LOCAL,
                                   .n_partitions = bcj_layout_fan_out(bcj_query_thread_memory(query)) / 2};
        if (!*is_last) st = bcj_exchange_new(query, &again, &self->base.exchange, err);
        st = bcj_exchange_run(query, st, self->base.exchange, "write", self->tasks.size / sizeof(task), run_task, self,
                              err);
    }
    for (unsigned t = 0; t < query->n_threads; t++) bcj_splits_clear(&self->threads[t].sorter.splits);
    bcj_store_free(self->store);
    return st;
}

static bcj_status prepare_sorters(partitioner *self, bcj_error *err) {
    bcj_sort_layout layout = {{self->n_keys + self->n_positions, NULL}, count_columns(self), BCJ_SORT_BYTES_PER_ROW};
    if (!(layout.order.keys = BCJ_ARENA_NEW(&self->arena, bcj_sort_key, layout.order.n_keys)))
        return bcj_fail_memory(err);
    for (uint32_t c = 0; c < self->base.inputs.n; c++)
        if (bcj_type_layout(self->base.inputs.items[c]->type) == BCJ_LAYOUT_BYTES)
            layout.extra_row_bytes += sizeof(bcj_string);
    for (unsigned t = 0; t < self->query->n_threads; t++) self->threads[t].sorter.layout = layout;
    return BCJ_OK;
}

/* Ordered rows keep their order within each file. */
static bcj_status begin_stage(bcj_sink *sink, const bcj_source *source, bcj_error *err) {
    partitioner *self = (partitioner *)sink;
    if (self->has_begun) return BCJ_OK;
    self->has_begun = true;
    self->n_positions = source->is_ordered ? N_POSITION_COLUMNS : 0;
    return prepare_sorters(self, err);
}

static bcj_status set_up(partitioner *self, bcj_output *output, bcj_error *err) {
    bcj_query_state *query = self->query;
    bcj_budget *budget = self->arena.budget;
    self->base.inputs =
        bcj_query_slot_exprs(query, (bcj_slots){query->plan->schema.n_fields, query->plan->result}, &self->arena);
    self->threads = BCJ_ARENA_NEW(&self->arena, partition_thread, query->n_threads);
    if (!self->base.inputs.items || !self->threads) return bcj_fail_memory(err);
    for (unsigned t = 0; t < query->n_threads; t++) {
        bcj_value *key = BCJ_ARENA_NEW(&self->arena, bcj_value, self->n_keys);
        if (!key) return bcj_fail_memory(err);
        self->threads[t] = (partition_thread){
            {query, bcj_query_thread_memory(query) / 4, .series = {.output = output, .partition = key}},
            bcj_sorter_for(query, (bcj_sort_layout){.n_columns = 0}),
            .cursor.spare.budget = budget,
            .key = key,
            .key_strings.budget = budget,
            .scratch.budget = budget};
    }
    BCJ_TRY(bcj_large_partitions_new(query, output, &self->large, err));
    bcj_job_size job = bcj_query_job_size(query);
    uint32_t n_buckets = BCJ_MAX(MIN_BUCKETS / job.n_ranks, BUCKETS_PER_THREAD * job.n_threads);
    bcj_exchange_spec spec = {BCJ_EXCHANGE_SPREAD, BCJ_MIN(n_buckets, bcj_layout_fan_out(job.thread_memory_bytes)),
                              .keeps_heavy_keys = !self->is_single_part};
    return bcj_exchange_new(query, &spec, &self->base.exchange, err);
}

bcj_status bcj_write_partitioned(bcj_query_state *query, bcj_output *output, uint64_t *n_rows, bcj_error *err) {
    const bcj_output_info *info = bcj_output_describe(output);
    partitioner self = {
        .base = {.phase = "partition", .consume = consume, .begin_stage = begin_stage, .end_thread = end_thread},
        .query = query,
        .arena.budget = query->team->budget,
        .n_keys = info->spec->n_partition_columns,
        .is_single_part = info->spec->is_single_part,
        .n_data = info->file_schema.n_fields,
        .tasks.budget = query->team->budget};
    bcj_status st = bcj_run_stages(query, set_up(&self, output, err), &self.base, err);
    for (bool is_done = false; st == BCJ_OK && !is_done;) st = run_round(&self, &is_done, err);
    if (st == BCJ_OK) st = bcj_agree(query->team, bcj_large_partitions_end(self.large, err), err);
    bcj_large_partitions_free(self.large);
    for (unsigned t = 0; self.threads && t < query->n_threads; t++) {
        partition_thread *thread = &self.threads[t];
        *n_rows += thread->n_rows;
        bcj_file_writer_free(&thread->writer);
        bcj_sorter_free(&thread->sorter);
        bcj_buffer_free(&thread->cursor.spare);
        bcj_arena_free(&thread->key_strings);
        bcj_arena_free(&thread->scratch);
    }
    bcj_exchange_free(self.base.exchange);
    bcj_buffer_free(&self.tasks);
    bcj_arena_free(&self.arena);
    return st;
}
