/* Each thread turns its batches into pieces: of a file, or blocks for a dataset. A piece of a folder goes to the
 * thread's own part. Any other goes to the one place that they all share, which is on the driver unless it is a
 * dataset's share; if the rows are ordered, threads take turns by morsel, and keep their pieces until then. */
#include "exec/result.h"

#include <pthread.h>
#include <time.h>

#include "exec/dataset_internal.h"
#include "exec/handover.h"

#define DATASET_PIECE_BYTES (256 * BCJ_KIB)
#define MAX_PART_BYTES BCJ_GIB
#define PARTS_PER_RANK_BITS 28
#define TURN_POLL_NANOSECONDS 20000000

typedef struct {
    _Alignas(64) bcj_encoder *encoder;
    bcj_buffer packed;  /* a piece on its way, or a dataset's blocks */
    bcj_buffer waiting; /* packed pieces, each after 16 bytes that hold its size */
    bcj_part *part;
    uint64_t part_bytes, n_rows, n_rows_before_copy;
    bool is_copying, is_in_task;
} result_thread;

typedef struct {
    bcj_sink base;
    bcj_query_state *query;
    bcj_output *output;
    const bcj_output_info *target;
    bcj_part *file;
    bcj_store *store;
    bcj_dataset *handed_over; /* or NULL */
    bool is_remote;           /* this rank's pieces go to the driver */
    bool is_ordered;
    _Atomic uint64_t n_parts;
    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
    _Atomic uint64_t turn;
    result_thread *threads;
} result_sink;

static bool is_folder(const result_sink *result) { return result->target && result->target->is_folder; }

static bcj_status accept_packed(result_sink *result, bcj_bytes packed, bcj_error *err) {
    if (result->store) return bcj_store_add(result->store, 0, packed, err);
    bcj_extent extent;
    bcj_piece piece;
    bcj_piece_unpack(packed, &extent, &piece);
    return bcj_part_add(result->file, &piece, err);
}

static bcj_status receive(bcj_sink *sink, unsigned from, uint64_t label, bcj_bytes message, bcj_error *err) {
    (void)from, (void)label;
    return accept_packed((result_sink *)sink, message, err);
}

static bcj_status pass_on(result_sink *result, bcj_worker worker, bcj_bytes packed, bcj_error *err) {
    return result->is_remote ? bcj_job_send(worker.job, 0, 0, packed, err) : accept_packed(result, packed, err);
}

/* Waits for the morsel's turn, and passes on the pieces that were kept. */
static bcj_status take_turn(result_sink *result, bcj_worker worker, bcj_error *err) {
    while (result->turn != worker.morsel) {
        if (bcj_job_is_stopping(worker.job)) return bcj_fail_as(err, BCJ_CANCELLED, "cancelled");
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + TURN_POLL_NANOSECONDS) / 1000000000;
        until.tv_nsec = (until.tv_nsec + TURN_POLL_NANOSECONDS) % 1000000000;
        pthread_mutex_lock(&result->lock);
        if (result->turn != worker.morsel) pthread_cond_timedwait(&result->turn_changed, &result->lock, &until);
        pthread_mutex_unlock(&result->lock);
    }
    bcj_buffer *waiting = &result->threads[worker.thread].waiting;
    for (size_t at = 0, size; at < waiting->size; at += 16 + bcj_align_up(size, 16)) {
        size = bcj_load64(waiting->data + at);
        BCJ_TRY(pass_on(result, worker, (bcj_bytes){waiting->data + at + 16, size}, err));
    }
    waiting->size = 0;
    return BCJ_OK;
}

static bcj_status keep_for_turn(result_sink *result, bcj_worker worker, bcj_bytes packed, bcj_error *err) {
    bcj_buffer *waiting = &result->threads[worker.thread].waiting;
    uint8_t *at = bcj_buffer_extend(waiting, 16 + bcj_align_up(packed.size, 16));
    if (!at) return bcj_fail_memory(err);
    memcpy(at, &(uint64_t){packed.size}, sizeof(uint64_t));
    memcpy(at + 16, packed.data, packed.size);
    return waiting->size > bcj_query_thread_memory(result->query) / 4 ? take_turn(result, worker, err) : BCJ_OK;
}

static bcj_status finish_part(result_thread *thread, bcj_error *err) {
    bcj_status st = thread->part ? bcj_part_finish(thread->part, err) : BCJ_OK;
    bcj_part_free(thread->part);
    thread->part = NULL;
    thread->part_bytes = 0;
    return st;
}

static bcj_status add_to_own_part(result_sink *result, bcj_worker worker, const bcj_piece *piece, bcj_error *err) {
    result_thread *thread = &result->threads[worker.thread];
    if (!thread->part) {
        uint64_t number = BCJ_PART_TRANSIENT | (uint64_t)result->query->team->rank << PARTS_PER_RANK_BITS;
        number |= result->is_ordered ? worker.morsel : result->n_parts++;
        BCJ_TRY(bcj_part_open(result->output, number, &thread->part, err));
    }
    BCJ_TRY(bcj_part_add(thread->part, piece, err));
    for (uint32_t e = 0; e < piece->n_extents; e++) thread->part_bytes += piece->extents[e].size;
    bool is_long = thread->part_bytes >= MAX_PART_BYTES && !thread->is_in_task && !result->is_ordered;
    return is_long ? finish_part(thread, err) : BCJ_OK;
}

static bcj_status flush(result_sink *result, bcj_worker worker, bcj_error *err) {
    result_thread *thread = &result->threads[worker.thread];
    bool must_wait = result->is_ordered && !is_folder(result) && result->turn != worker.morsel;
    if (!must_wait && thread->waiting.size) BCJ_TRY(take_turn(result, worker, err));
    if (thread->encoder) {
        bcj_piece piece;
        BCJ_TRY(bcj_encoder_take(thread->encoder, &piece, err));
        if (!piece.n_rows) return BCJ_OK;
        if (is_folder(result)) return add_to_own_part(result, worker, &piece, err);
        if (!must_wait && !result->is_remote) return bcj_part_add(result->file, &piece, err);
        BCJ_TRY(bcj_piece_pack(&piece, &thread->packed, err));
    }
    bcj_bytes packed = bcj_buffer_bytes(&thread->packed);
    thread->packed.size = 0;
    if (!packed.size) return BCJ_OK;
    return must_wait ? keep_for_turn(result, worker, packed, err) : pass_on(result, worker, packed, err);
}

static bcj_status need_encoder(const result_sink *result, result_thread *thread, bcj_error *err) {
    const bcj_query_state *query = result->query;
    if (thread->encoder) return BCJ_OK;
    return bcj_encoder_new(result->target->format, query->plan->schema, bcj_query_thread_memory(query) / 2,
                           query->team->budget, &thread->encoder, err);
}

static bcj_status consume(bcj_sink *sink, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                          bcj_error *err) {
    result_sink *result = (result_sink *)sink;
    result_thread *thread = &result->threads[worker.thread];
    thread->n_rows += batch->n_rows;
    bool is_taken = false;
    if (result->handed_over && !result->is_ordered)
        BCJ_TRY(bcj_handover_offer(result->handed_over, worker.thread, batch, &is_taken, err));
    if (is_taken) return BCJ_OK;
    if (result->store) {
        bcj_block_pack(batch->columns, batch->n_columns, NULL, batch->n_rows, &thread->packed);
        BCJ_TRY(bcj_buffer_check(&thread->packed, err));
        return thread->packed.size >= DATASET_PIECE_BYTES ? flush(result, worker, err) : BCJ_OK;
    }
    if (!result->output) return BCJ_OK;
    BCJ_TRY(need_encoder(result, thread, err));
    BCJ_TRY(bcj_encoder_add(thread->encoder, batch, scratch, err));
    return bcj_encoder_is_full(thread->encoder) ? flush(result, worker, err) : BCJ_OK;
}

static bcj_status begin_stage(bcj_sink *sink, const bcj_source *source, bcj_error *err) {
    (void)err;
    ((result_sink *)sink)->is_ordered = source->is_ordered;
    return BCJ_OK;
}

static bcj_status end_morsel(bcj_sink *sink, bcj_worker worker, bcj_error *err) {
    result_sink *result = (result_sink *)sink;
    result_thread *thread = &result->threads[worker.thread];
    if (result->is_ordered || thread->is_copying) BCJ_TRY(flush(result, worker, err));
    thread->is_copying = false;
    if (!result->is_ordered) return BCJ_OK;
    if (is_folder(result)) return finish_part(thread, err);
    BCJ_TRY(take_turn(result, worker, err));
    pthread_mutex_lock(&result->lock);
    result->turn++;
    pthread_cond_broadcast(&result->turn_changed);
    pthread_mutex_unlock(&result->lock);
    return BCJ_OK;
}

static bcj_status begin_task(bcj_sink *sink, bcj_worker worker, uint64_t part, bcj_error *err) {
    result_sink *result = (result_sink *)sink;
    result->threads[worker.thread].is_in_task = true;
    return bcj_part_open(result->output, part, &result->threads[worker.thread].part, err);
}

/* Ends a task, or a thread's share of a stage. A job that is stopping has failed, and its parts are incomplete. */
static bcj_status end_part(bcj_sink *sink, bcj_worker worker, bcj_error *err) {
    result_sink *result = (result_sink *)sink;
    if (bcj_job_is_stopping(worker.job)) return BCJ_OK;
    BCJ_TRY(flush(result, worker, err));
    return finish_part(&result->threads[worker.thread], err);
}

static bcj_status begin_copy(bcj_sink *sink, bcj_worker worker, struct bcj_parquet_reader *reader, uint32_t *sources,
                             uint64_t *n_rows, bcj_error *err) {
    result_sink *result = (result_sink *)sink;
    result_thread *thread = &result->threads[worker.thread];
    BCJ_TRY(need_encoder(result, thread, err));
    BCJ_TRY(flush(result, worker, err));
    *n_rows = bcj_encoder_begin_copy(thread->encoder, reader, sources);
    thread->is_copying = *n_rows;
    thread->n_rows_before_copy = thread->n_rows;
    return BCJ_OK;
}

static void cancel_copy(bcj_sink *sink, bcj_worker worker) {
    result_thread *thread = &((result_sink *)sink)->threads[worker.thread];
    bcj_encoder_discard(thread->encoder);
    thread->is_copying = false;
    thread->n_rows = thread->n_rows_before_copy;
}

static bcj_status set_up(result_sink *result, const bcj_destination *destination, bcj_arena *arena, bcj_error *err) {
    const bcj_query_state *query = result->query;
    bcj_sink *sink = &result->base;
    sink->inputs = bcj_query_slot_exprs(query, (bcj_slots){query->plan->schema.n_fields, query->plan->result}, arena);
    result->threads = BCJ_ARENA_NEW(arena, result_thread, query->n_threads);
    if (!sink->inputs.items || !result->threads) return bcj_fail_memory(err);
    for (unsigned t = 0; t < query->n_threads; t++)
        result->threads[t].packed.budget = result->threads[t].waiting.budget = arena->budget;
    result->target = result->output ? bcj_output_describe(result->output) : NULL;
    sink->wants_order_on_driver = destination->dataset || (result->output && !is_folder(result));
    bool is_gathered = result->output ? !is_folder(result) : destination->on_driver;
    result->is_remote = is_gathered && query->team->rank != 0;
    if (is_gathered) sink->receive = receive;
    if (is_folder(result)) sink->begin_task = begin_task, sink->end_task = end_part;
    if (result->output && result->target->format == BCJ_FORMAT_PARQUET)
        sink->begin_copy = begin_copy, sink->cancel_copy = cancel_copy;
    if (destination->hands_over)
        BCJ_TRY(bcj_handover_open(result->handed_over = destination->dataset, query->team, err));
    if (destination->dataset) return bcj_store_new(bcj_dataset_spill(destination->dataset), 1, &result->store, err);
    return is_gathered && !result->is_remote ? bcj_part_open(result->output, 0, &result->file, err) : BCJ_OK;
}

bcj_status bcj_result_feed(bcj_query_state *query, const bcj_destination *destination, uint64_t *n_rows, bcj_error *err) {
    bcj_arena arena = {.budget = query->team->budget};
    result_sink result = {.base = {.phase = destination->output ? "write" : "gather",
                                   .consume = consume,
                                   .begin_stage = begin_stage,
                                   .end_morsel = end_morsel,
                                   .end_thread = end_part},
                          .query = query,
                          .output = destination->output,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .turn_changed = PTHREAD_COND_INITIALIZER};
    bcj_status st = bcj_feed(query, set_up(&result, destination, &arena, err), query->plan->root, &result.base, err);
    if (st == BCJ_OK && result.file) st = bcj_part_finish(result.file, err);
    bcj_part_free(result.file);
    for (unsigned t = 0; result.threads && t < query->n_threads; t++) {
        result_thread *thread = &result.threads[t];
        *n_rows += thread->n_rows;
        bcj_encoder_free(thread->encoder);
        bcj_part_free(thread->part);
        bcj_buffer_free(&thread->packed);
        bcj_buffer_free(&thread->waiting);
    }
    if (result.store) bcj_dataset_adopt(destination->dataset, result.store, result.is_ordered);
    bcj_arena_free(&arena);
    return destination->dataset ? bcj_dataset_seal(destination->dataset, query->cluster, st, err)
                                : bcj_agree(query->team, st, err);
}
