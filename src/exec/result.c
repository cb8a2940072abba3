/* Each thread turns its batches into pieces: of a file, or blocks for a dataset. Unordered pieces of a folder go to the
 * thread's own parts. Any other goes to the one place that the threads share: the rank's parts or share of a dataset,
 * or the driver's. If the rows are ordered, threads take turns by morsel, and keep their pieces until then. */
#include "exec/result.h"

#include "exec/dataset_internal.h"
#include "exec/handover.h"
#include "exec/scheduler.h"
#include "exec/write/file_writer.h"
#include "exec/write/partitioned.h"
#include "exec/write/turns.h"

#define DATASET_PIECE_BYTES (256 * BCJ_KIB)

typedef struct result_sink result_sink;

typedef struct {
    _Alignas(64) result_sink *result;
    bcj_worker worker;
    bcj_file_writer writer;
    bcj_buffer packed;  /* a piece on its way, or a dataset's blocks */
    bcj_buffer waiting; /* packed pieces, each after 16 bytes that hold its size */
    uint64_t n_rows, n_rows_before_copy;
} result_thread;

struct result_sink {
    bcj_sink base;
    bcj_query_state *query;
    const bcj_output_info *target; /* or NULL */
    pthread_mutex_t lock;          /* guards `shared` */
    bcj_part_series shared;
    bcj_store *store;
    bcj_dataset *handed_over; /* or NULL */
    bool is_remote;           /* this rank's pieces go to the driver */
    bool is_ordered;
    bcj_turns turns;
    result_thread *threads;
};

static bool is_one_file(const result_sink *result) {
    return result->target && (!result->target->is_folder || result->target->spec->is_single_part);
}

static result_thread *thread_of(bcj_sink *sink, bcj_worker worker) {
    result_thread *thread = &((result_sink *)sink)->threads[worker.thread];
    thread->worker = worker;
    return thread;
}

static bcj_status accept_piece(result_sink *result, const bcj_piece *piece, bcj_error *err) {
    pthread_mutex_lock(&result->lock);
    bcj_status st = bcj_part_series_add(&result->shared, piece, err);
    pthread_mutex_unlock(&result->lock);
    return st;
}

static bcj_status accept_packed(result_sink *result, bcj_bytes packed, bcj_error *err) {
    if (result->store) return bcj_store_add(result->store, 0, packed, err);
    bcj_extent extent;
    bcj_piece piece;
    bcj_piece_unpack(packed, &extent, &piece);
    return accept_piece(result, &piece, err);
}

static bcj_status receive(bcj_sink *sink, unsigned from, uint64_t label, bcj_bytes message, bcj_error *err) {
    (void)from;
    result_sink *result = (result_sink *)sink;
    if (label != BCJ_TURN_LABEL) return accept_packed(result, message, err);
    bcj_turns_receive(&result->turns);
    return BCJ_OK;
}

static bcj_status pass_on(result_thread *thread, bcj_bytes packed, bcj_error *err) {
    result_sink *result = thread->result;
    return result->is_remote ? bcj_job_send(thread->worker.job, 0, 0, packed, err) : accept_packed(result, packed, err);
}

/* Waits for the morsel's turn, and passes on the pieces that were kept. */
static bcj_status take_turn(result_thread *thread, bcj_error *err) {
    BCJ_TRY(bcj_turns_wait(&thread->result->turns, thread->worker, err));
    bcj_buffer *waiting = &thread->waiting;
    for (size_t at = 0, size; at < waiting->size; at += 16 + bcj_align_up(size, 16)) {
        size = bcj_load64(waiting->data + at);
        BCJ_TRY(pass_on(thread, (bcj_bytes){waiting->data + at + 16, size}, err));
    }
    waiting->size = 0;
    return BCJ_OK;
}

static bcj_status keep_for_turn(result_thread *thread, bcj_bytes packed, bcj_error *err) {
    uint8_t *at = bcj_buffer_extend(&thread->waiting, 16 + bcj_align_up(packed.size, 16));
    if (!at) return bcj_fail_memory(err);
    memcpy(at, &(uint64_t){packed.size}, sizeof(uint64_t));
    memcpy(at + 16, packed.data, packed.size);
    return thread->waiting.size > bcj_query_thread_memory(thread->result->query) / 4 ? take_turn(thread, err) : BCJ_OK;
}

/* Passes on a file's piece or, with NULL, the blocks that the thread has packed. */
static bcj_status share_piece(void *context, const bcj_piece *piece, bcj_error *err) {
    result_thread *thread = context;
    result_sink *result = thread->result;
    bool must_wait = result->is_ordered && !bcj_turns_is_due(&result->turns, thread->worker);
    if (!must_wait && thread->waiting.size) BCJ_TRY(take_turn(thread, err));
    if (piece && !must_wait && !result->is_remote) return accept_piece(result, piece, err);
    if (piece) BCJ_TRY(bcj_piece_pack(piece, &thread->packed, err));
    bcj_bytes packed = bcj_buffer_bytes(&thread->packed);
    thread->packed.size = 0;
    return must_wait ? keep_for_turn(thread, packed, err) : pass_on(thread, packed, err);
}

static bcj_status flush(result_thread *thread, bcj_error *err) {
    return thread->packed.size ? share_piece(thread, NULL, err) : bcj_file_writer_flush(&thread->writer, err);
}

static bcj_status consume(bcj_sink *sink, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                          bcj_error *err) {
    result_sink *result = (result_sink *)sink;
    result_thread *thread = thread_of(sink, worker);
    thread->n_rows += batch->n_rows;
    if (result->target) return bcj_file_writer_add(&thread->writer, batch, scratch, err);
    bool is_taken = false;
    if (result->handed_over && !result->is_ordered && !result->is_remote)
        BCJ_TRY(bcj_handover_offer(result->handed_over, worker.thread, batch, &is_taken, err));
    if (is_taken || !result->store) return BCJ_OK;
    bcj_block_pack(batch->columns, batch->n_columns, NULL, batch->n_rows, &thread->packed);
    BCJ_TRY(bcj_buffer_check(&thread->packed, err));
    return thread->packed.size >= DATASET_PIECE_BYTES ? flush(thread, err) : BCJ_OK;
}

static bcj_status begin_stage(bcj_sink *sink, const bcj_source *source, bcj_error *err) {
    (void)err;
    result_sink *result = (result_sink *)sink;
    result->is_ordered = source->is_ordered;
    bcj_turns_start(&result->turns, result->query->team, source);
    for (unsigned t = 0; t < result->query->n_threads; t++)
        result->threads[t].writer.outlet = is_one_file(result) || result->is_ordered ? share_piece : NULL;
    return BCJ_OK;
}

static bcj_status end_morsel(bcj_sink *sink, bcj_worker worker, bcj_error *err) {
    result_sink *result = (result_sink *)sink;
    result_thread *thread = thread_of(sink, worker);
    if (result->is_ordered || thread->writer.is_copying) BCJ_TRY(flush(thread, err));
    if (!result->is_ordered) return BCJ_OK;
    BCJ_TRY(take_turn(thread, err));
    return bcj_turns_pass(&result->turns, worker, err);
}

static bcj_status begin_task(bcj_sink *sink, bcj_worker worker, uint64_t part, bcj_error *err) {
    return bcj_part_series_open(&thread_of(sink, worker)->writer.series, part, err);
}

/* Ends a task, or a thread's share of a stage. A job that is stopping has failed, and its parts are incomplete. */
static bcj_status end_part(bcj_sink *sink, bcj_worker worker, bcj_error *err) {
    result_thread *thread = thread_of(sink, worker);
    if (bcj_job_is_stopping(worker.job)) return BCJ_OK;
    BCJ_TRY(flush(thread, err));
    return bcj_part_series_end(&thread->writer.series, err);
}

static bcj_status begin_copy(bcj_sink *sink, bcj_worker worker, struct bcj_parquet_reader *reader, uint32_t *sources,
                             uint64_t *n_rows, bcj_error *err) {
    result_thread *thread = thread_of(sink, worker);
    thread->n_rows_before_copy = thread->n_rows;
    return bcj_file_writer_begin_copy(&thread->writer, reader, sources, n_rows, err);
}

static void cancel_copy(bcj_sink *sink, bcj_worker worker) {
    result_thread *thread = thread_of(sink, worker);
    bcj_file_writer_cancel_copy(&thread->writer);
    thread->n_rows = thread->n_rows_before_copy;
}

static const bcj_chunk_copying copying = {begin_copy, cancel_copy};

static bool may_copy_chunks(const result_sink *result) {
    const bcj_write_options *options = &result->target->spec->options;
    return options->format == BCJ_FORMAT_PARQUET && !options->max_file_rows &&
           bcj_query_uses(result->query, BCJ_FAST_CHUNK_COPY);
}

static bcj_status set_up(result_sink *result, const bcj_destination *destination, bcj_arena *arena, bcj_error *err) {
    const bcj_query_state *query = result->query;
    bcj_output *output = destination->output;
    bcj_sink *sink = &result->base;
    sink->inputs = bcj_query_slot_exprs(query, (bcj_slots){query->plan->schema.n_fields, query->plan->result}, arena);
    result->threads = BCJ_ARENA_NEW(arena, result_thread, query->n_threads);
    if (!sink->inputs.items || !result->threads) return bcj_fail_memory(err);
    for (result_thread *thread = result->threads; thread < result->threads + query->n_threads; thread++)
        *thread = (result_thread){
            result, .writer = {query, bcj_query_thread_memory(query) / 2, .series.output = output, .context = thread},
            .packed.budget = arena->budget, .waiting.budget = arena->budget};
    bool is_gathered = output ? is_one_file(result) : destination->on_driver;
    sink->wants_order_on_driver = destination->dataset || is_one_file(result);
    sink->takes_order_in_turns = is_one_file(result);
    result->is_remote = is_gathered && query->team->rank != 0;
    if (is_gathered) sink->receive = receive;
    assert(!output || result->target);
    if (output && result->target->is_resumable) sink->begin_task = begin_task, sink->end_task = end_part;
    if (sink->begin_task && bcj_plan_is_resumable(query->plan)) sink->parted_output = output;
    if (output && may_copy_chunks(result)) sink->copying = &copying;
    if (destination->hands_over)
        BCJ_TRY(bcj_handover_open(result->handed_over = destination->dataset, query->team, err));
    if (destination->dataset) return bcj_store_new(bcj_dataset_spill(destination->dataset), 1, &result->store, err);
    bool owns_file = output && !result->target->is_folder && !result->is_remote;
    return owns_file ? bcj_part_series_open(&result->shared, 0, err) : BCJ_OK;
}

bcj_status bcj_result_feed(bcj_query_state *query, const bcj_destination *destination, uint64_t *n_rows,
                           bcj_error *err) {
    bcj_output *output = destination->output;
    const bcj_output_info *target = output ? bcj_output_describe(output) : NULL;
    if (target && target->spec->n_partition_columns) return bcj_write_partitioned(query, output, n_rows, err);
    bcj_arena arena = {.budget = query->team->budget};
    result_sink result = {.base = {.phase = output ? "write" : "gather",
                                   .consume = consume,
                                   .begin_stage = begin_stage,
                                   .end_morsel = end_morsel,
                                   .end_thread = end_part},
                          .query = query,
                          .target = target,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .shared.output = output};
    bcj_status st = bcj_run_stages(query, set_up(&result, destination, &arena, err), &result.base, err);
    if (st == BCJ_OK) st = bcj_part_series_end(&result.shared, err);
    bcj_part_free(result.shared.part);
    for (unsigned t = 0; result.threads && t < query->n_threads; t++) {
        result_thread *thread = &result.threads[t];
        *n_rows += thread->n_rows;
        bcj_file_writer_free(&thread->writer);
        bcj_buffer_free(&thread->packed);
        bcj_buffer_free(&thread->waiting);
    }
    if (result.store) bcj_dataset_adopt(destination->dataset, result.store, result.is_ordered);
    bcj_arena_free(&arena);
    return destination->dataset ? bcj_dataset_seal(destination->dataset, query->cluster, st, err)
                                : bcj_agree(query->team, st, err);
}
