/* A message is a run of chunks, each after an envelope. Chunks wait for their message in outboxes that a rank's threads
 * share, so buffers grow with the ranks plus the threads, and not with their product. */
#include "exec/shuffle/exchange.h"

#include <pthread.h>

#include "exec/rows.h"
#include "exec/shuffle/heavy_keys.h"
#include "exec/shuffle/scatter.h"

#define TAGGED UINT32_MAX /* in place of a partition: each row's is in the block's last columns */

typedef struct {
    _Alignas(16) uint64_t size_bytes;
    uint32_t partition, n_columns;
} envelope;

typedef struct {
    _Alignas(64) pthread_mutex_t lock;
    bcj_buffer message;
} outbox;

typedef struct {
    _Alignas(64) bcj_exchange *exchange;
    bcj_worker worker;
    bool is_sending;
    uint32_t n_columns; /* without the tags */
    bcj_scatter *sender, *receiver;
    bcj_store_writer writer;
    bcj_heavy_keys *heavy_keys;
    bcj_buffer spare_message;
    bcj_arena scratch; /* of the receiver */
} exchange_thread;

struct bcj_exchange {
    bcj_query_state *query;
    bcj_exchange_spec spec;
    bcj_exchange_layout layout;
    unsigned n_owners; /* among which partitions are numbered */
    bcj_store *store;
    size_t n_outboxes;
    outbox *outboxes;            /* by lane, then by rank */
    _Atomic unsigned *n_senders; /* by lane: its threads that have yet to flush */
    _Atomic uint64_t sent_bytes;
    exchange_thread threads[];
};

bcj_job_size bcj_query_job_size(const bcj_query_state *query) {
    unsigned n_ranks = query->team->n_ranks;
    return (bcj_job_size){n_ranks, (unsigned)bcj_divide_up(bcj_cluster_total_threads(query->cluster), n_ranks),
                          bcj_query_thread_memory(query), bcj_cluster_message_bytes(query->cluster)};
}

static bcj_status set_up(bcj_exchange *self, bcj_error *err) {
    const bcj_team *team = self->query->team;
    if (team->n_ranks == 1) self->spec.kind = BCJ_EXCHANGE_LOCAL;
    self->n_owners = self->spec.kind == BCJ_EXCHANGE_SPREAD ? team->n_ranks : 1;
    self->layout = bcj_layout_exchange(bcj_query_job_size(self->query), self->n_owners, self->spec.n_partitions);
    BCJ_TRY(
        bcj_store_new(self->query->spill, self->spec.n_partitions + self->spec.keeps_heavy_keys, &self->store, err));
    for (unsigned t = 0; t < self->query->n_threads; t++)
        self->threads[t] = (exchange_thread){self, .writer = bcj_store_writer_on(self->store),
                                             .spare_message.budget = team->budget, .scratch.budget = team->budget};
    if (self->spec.kind == BCJ_EXCHANGE_LOCAL) return BCJ_OK;
    size_t n_outboxes = (size_t)self->layout.n_lanes * self->n_owners;
    self->outboxes = BCJ_NEW(team->budget, outbox, n_outboxes);
    self->n_senders = BCJ_NEW(team->budget, _Atomic unsigned, self->layout.n_lanes);
    if (!self->outboxes || !self->n_senders) return bcj_fail_memory(err);
    for (; self->n_outboxes < n_outboxes; self->n_outboxes++)
        self->outboxes[self->n_outboxes] = (outbox){PTHREAD_MUTEX_INITIALIZER, .message.budget = team->budget};
    return BCJ_OK;
}

bcj_status bcj_exchange_new(bcj_query_state *query, const bcj_exchange_spec *spec, bcj_exchange **out, bcj_error *err) {
    *out = bcj_alloc_zeroed(query->team->budget, 1, sizeof **out + query->n_threads * sizeof(exchange_thread));
    if (!*out) return bcj_fail_memory(err);
    **out = (bcj_exchange){query, .spec = *spec};
    bcj_status st = set_up(*out, err);
    if (st == BCJ_OK) return BCJ_OK;
    bcj_exchange_free(*out);
    *out = NULL;
    return st;
}

void bcj_exchange_free(bcj_exchange *exchange) {
    if (!exchange) return;
    for (exchange_thread *self = exchange->threads; self < exchange->threads + exchange->query->n_threads; self++) {
        bcj_scatter_free(self->sender);
        bcj_scatter_free(self->receiver);
        bcj_store_writer_free(&self->writer);
        bcj_free(self->heavy_keys);
        bcj_buffer_free(&self->spare_message);
        bcj_arena_free(&self->scratch);
    }
    for (size_t i = 0; i < exchange->n_outboxes; i++) bcj_buffer_free(&exchange->outboxes[i].message);
    bcj_free(exchange->outboxes);
    bcj_free((void *)exchange->n_senders);
    bcj_store_free(exchange->store);
    bcj_free(exchange);
}

bcj_store *bcj_exchange_take_store(bcj_exchange *exchange) {
    bcj_store *store = exchange->store;
    exchange->store = NULL;
    return store;
}

bcj_store *bcj_exchange_store(const bcj_exchange *exchange) { return exchange->store; }
bcj_exprs bcj_exchange_keys(const bcj_exchange *exchange) { return exchange->spec.keys; }

void bcj_exchange_keep_rows_local(bcj_exchange *exchange) {
    if (exchange->spec.kind != BCJ_EXCHANGE_SPREAD) return;
    for (unsigned t = 0; t < exchange->query->n_threads; t++) assert(!exchange->threads[t].sender);
    exchange->spec.kind = BCJ_EXCHANGE_LOCAL;
    exchange->n_owners = 1;
    exchange->layout = bcj_layout_exchange(bcj_query_job_size(exchange->query), 1, exchange->spec.n_partitions);
}

bcj_exchange_kind bcj_exchange_kind_of(const bcj_exchange *exchange) { return exchange->spec.kind; }
uint64_t bcj_exchange_sent_bytes(const bcj_exchange *exchange) { return exchange->sent_bytes; }

void bcj_exchange_list_heavy_hashes(const bcj_exchange *exchange, bcj_buffer *out) {
    for (unsigned t = 0; t < exchange->query->n_threads; t++)
        if (exchange->threads[t].heavy_keys) bcj_heavy_keys_list(exchange->threads[t].heavy_keys, out);
}

/* Receiving. */

static bcj_status deal_tagged_block(exchange_thread *self, const uint8_t *block, uint32_t n_columns, bcj_error *err) {
    const bcj_exchange *all = self->exchange;
    if (!self->receiver) {
        BCJ_TRY(bcj_scatter_new(all->store, all->layout.scatter_bytes, self->scratch.budget, &self->receiver, err));
        bcj_scatter_narrow(self->receiver, all->query->fast_paths_off);
    }
    bcj_batch batch;
    bcj_arena_reset(&self->scratch);
    if (!bcj_batch_of_block(block, n_columns + all->layout.n_tag_bytes, &self->scratch, &batch))
        return bcj_fail_memory(err);
    uint32_t partitions[BCJ_BATCH_ROWS];
    const uint8_t *low = batch.columns[n_columns].values;
    const uint8_t *high = all->layout.n_tag_bytes > 1 ? batch.columns[n_columns + 1].values : bcj_rows_zero();
    for (size_t i = 0; i < batch.n_rows; i++) partitions[i] = low[i] | (uint32_t)high[i] << 8;
    batch.n_columns = n_columns;
    return bcj_scatter_add(self->receiver, &batch, partitions, &self->scratch, err);
}

static bcj_status keep_chunk(exchange_thread *self, envelope head, const uint8_t *blocks, bcj_error *err) {
    if (head.partition == TAGGED) return deal_tagged_block(self, blocks, head.n_columns, err);
    return bcj_store_writer_add(&self->writer, head.partition, (bcj_bytes){blocks, head.size_bytes}, err);
}

static bcj_status unpack(void *context, unsigned thread, bcj_bytes message, bcj_error *err) {
    for (size_t at = 0; at < message.size;) {
        const envelope *head = (const envelope *)(message.data + at);
        BCJ_TRY(keep_chunk(&((bcj_exchange *)context)->threads[thread], *head, (const uint8_t *)(head + 1), err));
        at += sizeof *head + head->size_bytes;
    }
    return BCJ_OK;
}

static bcj_status end_unpacking(void *context, unsigned thread, bcj_error *err) {
    exchange_thread *self = &((bcj_exchange *)context)->threads[thread];
    if (self->receiver) BCJ_TRY(bcj_scatter_flush(self->receiver, err));
    return bcj_store_writer_flush(&self->writer, err);
}

bcj_unpacker bcj_exchange_unpacker(bcj_exchange *exchange) {
    if (!exchange || exchange->spec.kind == BCJ_EXCHANGE_LOCAL) return (bcj_unpacker){0};
    return (bcj_unpacker){unpack, end_unpacking, exchange};
}

/* Sending. */

static unsigned lane_of(const exchange_thread *self) { return self->worker.thread % self->exchange->layout.n_lanes; }

static bcj_status send_message(exchange_thread *self, unsigned to, bcj_bytes message, bcj_error *err) {
    self->exchange->sent_bytes += message.size;
    return bcj_job_send_to_workers(self->worker.job, self->worker.thread, to, message, err);
}

/* Adds a chunk, if there is one, to the owner's outbox, and sends that if it is full or there is none. */
static bcj_status post_chunk(exchange_thread *self, unsigned owner, envelope head, const uint8_t *blocks,
                             bcj_error *err) {
    bcj_exchange *all = self->exchange;
    const bcj_team *team = all->query->team;
    outbox *box = &all->outboxes[(size_t)lane_of(self) * all->n_owners + owner];
    pthread_mutex_lock(&box->lock);
    if (blocks) {
        bcj_buffer_add(&box->message, &head, sizeof head);
        bcj_buffer_add(&box->message, blocks, head.size_bytes);
    }
    bcj_buffer message = box->message;
    bool is_due =
        message.failed || (blocks ? message.size + head.size_bytes >= all->layout.message_bytes : message.size);
    if (is_due) box->message = self->spare_message;
    pthread_mutex_unlock(&box->lock);
    if (!is_due) return BCJ_OK;
    bcj_status st = bcj_buffer_check(&message, err);
    bool is_for_all = all->spec.kind == BCJ_EXCHANGE_REPLICATE;
    for (unsigned i = 1; st == BCJ_OK && i < (is_for_all ? team->n_ranks : 2); i++)
        st = send_message(self, is_for_all ? (team->rank + i) % team->n_ranks : owner, bcj_buffer_bytes(&message), err);
    if (message.size > 2 * all->layout.message_bytes) bcj_buffer_free(&message);
    message.size = 0;
    self->spare_message = message;
    return st;
}

/* `place` is one of the sender's partitions. */
static bcj_status route_chunk(void *context, uint32_t place, bcj_bytes blocks, bcj_error *err) {
    exchange_thread *self = context;
    const bcj_exchange *all = self->exchange;
    uint32_t n_partitions = all->spec.n_partitions;
    envelope head = {blocks.size, n_partitions, self->n_columns};
    if (place == all->layout.n_sender_partitions - 1) return keep_chunk(self, head, blocks.data, err);
    unsigned owner = all->layout.n_tag_bytes ? place : place / n_partitions;
    head.partition = all->layout.n_tag_bytes ? TAGGED : place % n_partitions;
    bool is_replicated = all->spec.kind == BCJ_EXCHANGE_REPLICATE;
    bool is_own = all->spec.kind == BCJ_EXCHANGE_LOCAL || owner == all->query->team->rank;
    if (is_own || is_replicated) BCJ_TRY(keep_chunk(self, head, blocks.data, err));
    return is_own && !is_replicated ? BCJ_OK : post_chunk(self, owner, head, blocks.data, err);
}

static exchange_thread *begin_sending(bcj_exchange *exchange, bcj_worker worker) {
    exchange_thread *self = &exchange->threads[worker.thread];
    self->worker = worker;
    if (!self->is_sending && exchange->spec.kind != BCJ_EXCHANGE_LOCAL) exchange->n_senders[lane_of(self)]++;
    self->is_sending = true;
    return self;
}

/* Turns partitions into ranks, and appends to the batch what is left of them. */
static bool tag_rows(const bcj_exchange *all, bcj_batch *batch, const uint32_t **partitions, bcj_arena *scratch) {
    uint32_t n = batch->n_rows, n_partitions = all->spec.n_partitions;
    bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, batch->n_columns + 2);
    uint32_t *ranks = bcj_arena_vector(scratch, n, sizeof *ranks);
    uint8_t *low = bcj_arena_vector(scratch, n, 1), *high = bcj_arena_vector(scratch, n, 1);
    if (!columns || !ranks || !low || !high) return false;
    for (size_t i = 0; i < n; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the caller fills one for each row
        uint32_t partition = (*partitions)[i], on_rank = partition % n_partitions;
        ranks[i] = partition == BCJ_NO_PARTITION ? BCJ_NO_PARTITION : partition / n_partitions;
        low[i] = (uint8_t)on_rank;
        high[i] = (uint8_t)(on_rank >> 8);
    }
    for (uint32_t c = 0; c < batch->n_columns; c++) columns[c] = batch->columns[c];
    columns[batch->n_columns] = (bcj_vector){BCJ_LAYOUT_BOOL, .values = low};
    columns[batch->n_columns + 1] = (bcj_vector){BCJ_LAYOUT_BOOL, .values = high};
    *batch = (bcj_batch){n, batch->n_columns + all->layout.n_tag_bytes, columns};
    *partitions = ranks;
    return true;
}

bcj_status bcj_exchange_add(bcj_exchange *exchange, bcj_worker worker, const bcj_batch *batch,
                            const uint32_t *partitions, bcj_arena *scratch, bcj_error *err) {
    exchange_thread *self = begin_sending(exchange, worker);
    const bcj_exchange_layout *layout = &exchange->layout;
    if (!self->sender) {
        BCJ_TRY(bcj_scatter_new_into((bcj_scatter_outlet){layout->n_sender_partitions, route_chunk, self},
                                     layout->scatter_bytes, self->scratch.budget, &self->sender, err));
        bcj_scatter_narrow(self->sender, exchange->query->fast_paths_off);
    }
    bcj_batch rows = *batch;
    self->n_columns = batch->n_columns;
    if (!partitions) partitions = bcj_rows_zero();
    if (layout->n_tag_bytes && !tag_rows(exchange, &rows, &partitions, scratch)) return bcj_fail_memory(err);
    BCJ_TRY(bcj_scatter_add(self->sender, &rows, partitions, scratch, err));
    return bcj_job_unpack_arrivals(worker.job, worker.thread, err);
}

BCJ_CLONES static void assign_partitions(const uint64_t *hashes, size_t n, uint32_t n_partitions,
                                         uint32_t *restrict partitions) {
    for (size_t i = 0; i < n; i++) partitions[i] = bcj_partition_of_hash(hashes[i], n_partitions);
}

bcj_status bcj_exchange_add_hashed(bcj_exchange *exchange, bcj_worker worker, const bcj_batch *batch,
                                   const uint64_t *hashes, bcj_arena *scratch, bcj_error *err) {
    exchange_thread *self = &exchange->threads[worker.thread];
    uint32_t partitions[BCJ_BATCH_ROWS], n_partitions = exchange->n_owners * exchange->spec.n_partitions;
    assign_partitions(hashes, batch->n_rows, n_partitions, partitions);
    if (exchange->spec.keeps_heavy_keys && exchange->n_owners > 1) {
        if (!self->heavy_keys && !(self->heavy_keys = bcj_heavy_keys_new(exchange->n_owners, self->scratch.budget)))
            return bcj_fail_memory(err);
        bcj_heavy_keys_divert(self->heavy_keys, hashes, batch->n_rows, n_partitions, partitions);
    }
    return bcj_exchange_add(exchange, worker, batch, partitions, scratch, err);
}

bcj_status bcj_exchange_add_blocks(bcj_exchange *exchange, bcj_worker worker, uint32_t partition, bcj_bytes blocks,
                                   bcj_error *err) {
    assert(exchange->n_owners == 1 && partition < exchange->spec.n_partitions);
    BCJ_TRY(route_chunk(begin_sending(exchange, worker), partition, blocks, err));
    return bcj_job_unpack_arrivals(worker.job, worker.thread, err);
}

bcj_status bcj_exchange_flush(bcj_exchange *exchange, bcj_worker worker, bcj_error *err) {
    exchange_thread *self = &exchange->threads[worker.thread];
    if (!self->is_sending) return BCJ_OK;
    self->is_sending = false;
    if (self->sender) BCJ_TRY(bcj_scatter_flush(self->sender, err));
    if (exchange->spec.kind == BCJ_EXCHANGE_LOCAL) return bcj_store_writer_flush(&self->writer, err);
    if (--exchange->n_senders[lane_of(self)]) return BCJ_OK;
    /* Each rank starts with another peer, so that they do not all send to one. */
    for (unsigned i = 1; i <= exchange->n_owners; i++)
        BCJ_TRY(post_chunk(self, (exchange->query->team->rank + i) % exchange->n_owners, (envelope){0}, NULL, err));
    return BCJ_OK;
}

typedef struct {
    const bcj_query_state *query;
    bcj_exchange *exchange;
    bcj_exchange_task task;
    void *context;
} task_list;

static bcj_status run_tasks(void *context, bcj_job *job, unsigned thread, bcj_error *err) {
    const task_list *list = context;
    bcj_arena scratch = {.budget = list->query->team->budget};
    bcj_worker worker = {.job = job, .thread = thread};
    bcj_status st = BCJ_OK;
    bcj_thread_progress *progress = &list->query->progress[thread];
    for (; st == BCJ_OK && bcj_job_next(job, &worker.morsel); bcj_arena_reset(&scratch)) {
        progress->unfinished = 1;
        st = list->task(list->context, worker, &scratch, err);
        progress->unfinished = 0;
    }
    bcj_arena_free(&scratch);
    return st == BCJ_OK && list->exchange ? bcj_exchange_flush(list->exchange, worker, err) : st;
}

bcj_status bcj_exchange_run(bcj_query_state *query, bcj_status mine, bcj_exchange *exchange, const char *phase,
                            uint64_t n_tasks, bcj_exchange_task task, void *context, bcj_error *err) {
    task_list list = {query, exchange, task, context};
    bcj_job_spec spec = {BCJ_MORSELS_LOCAL, n_tasks, &list, run_tasks, .unpacker = bcj_exchange_unpacker(exchange)};
    return bcj_query_run_job(query, mine, phase, &spec, err);
}

typedef struct {
    bcj_exchange *exchange;
    bcj_store *store;
} gathering;

static bcj_status send_chunk(void *context, bcj_worker worker, bcj_arena *scratch, bcj_error *err) {
    const gathering *all = context;
    bcj_buffer spare = {.budget = scratch->budget};
    bcj_bytes blocks;
    bcj_status st = bcj_store_read(all->store, 0, worker.morsel, &spare, &blocks, err);
    if (st == BCJ_OK) st = bcj_exchange_add_blocks(all->exchange, worker, 0, blocks, err);
    bcj_store_release(all->store, 0, worker.morsel);
    bcj_buffer_free(&spare);
    return st;
}

bcj_status bcj_exchange_gather(bcj_query_state *query, const char *phase, bcj_store *store, bcj_error *err) {
    gathering all = {.store = store};
    bool is_driver = query->team->rank == 0;
    bcj_status st =
        bcj_exchange_new(query, &(bcj_exchange_spec){BCJ_EXCHANGE_GATHER, .n_partitions = 1}, &all.exchange, err);
    st = bcj_exchange_run(query, st, all.exchange, phase, is_driver ? 0 : bcj_store_measure(store, 0).n_chunks,
                          send_chunk, &all, err);
    if (st == BCJ_OK && !is_driver) bcj_store_clear(store);
    if (st == BCJ_OK) st = bcj_agree(query->team, bcj_store_move(all.exchange->store, 0, store, err), err);
    bcj_exchange_free(all.exchange);
    return st;
}
