/* LIMIT is a sort by position in the input, and stops the job when the rows that it has are sure to do.
 *
 * A lone rank, and the driver over an ordered source, waits until the morsels from the first on hold enough, so the
 * result is the input's first rows. Otherwise any rows do, and a rank that has enough stops the others. People expect
 * the first rows even then, so the driver sees to the first morsel before it does, and the others give it time to. */
#include <pthread.h>

#include "base/units.h"
#include "exec/sort/sort.h"

#define MORSEL_BITS 36
#define DRIVER_HEAD_START_SECONDS 1.0

enum { BY_MORSEL, BY_ROW, N_KEYS };

typedef struct {
    uint64_t morsel, n_rows;
} morsel_count;

typedef struct {
    _Alignas(64) uint64_t n_taken; /* in all stages */
    uint64_t n_in_morsel;
} limit_thread;

typedef struct {
    bcj_sort sort;
    limit_thread *threads;
    uint64_t n_stages;
    bool needs_first_rows;
    double start_seconds; /* of the stage */
    pthread_mutex_t lock;
    uint64_t n_rows;                 /* all that this rank has met */
    uint64_t n_leading, next_morsel; /* the rows before the first unfinished morsel, and that morsel */
    bcj_buffer finished;             /* of morsel_count: those after it */
    bool has_stopped;
} limit;

static bcj_status begin_stage(bcj_sink *sink, const bcj_source *source, bcj_error *err) {
    (void)err;
    limit *all = (limit *)sink;
    const bcj_team *team = all->sort.query->team;
    all->n_stages++;
    all->needs_first_rows = source->is_ordered || team->n_ranks == 1;
    all->start_seconds = bcj_now_seconds();
    all->n_leading = all->n_rows;
    all->next_morsel = all->finished.size = 0;
    return BCJ_OK;
}

static bool has_enough(const limit *all, bcj_worker worker) {
    bool is_driver = all->sort.query->team->rank == 0;
    uint64_t n_wanted = all->sort.spec.end_row;
    uint64_t n_leading =
        all->n_leading + (worker.morsel == all->next_morsel ? all->threads[worker.thread].n_in_morsel : 0);
    if (is_driver && n_leading >= n_wanted) return true;
    if (all->needs_first_rows || all->n_rows < n_wanted) return false;
    return (is_driver && all->next_morsel) || bcj_now_seconds() - all->start_seconds > DRIVER_HEAD_START_SECONDS;
}

/* Under the lock. */
static void stop_if_enough(limit *all, bcj_worker worker) {
    if (!has_enough(all, worker)) return;
    all->has_stopped = true;
    bcj_job_stop(worker.job);
}

/* Under the lock. */
static void advance(limit *all) {
    morsel_count *finished = (morsel_count *)all->finished.data;
    for (size_t i = 0; i < all->finished.size / sizeof *finished;) {
        if (finished[i++].morsel != all->next_morsel) continue;
        all->n_leading += finished[i - 1].n_rows;
        all->next_morsel++;
        all->finished.size -= sizeof *finished;
        finished[i - 1] = finished[all->finished.size / sizeof *finished];
        i = 0;
    }
}

static bcj_status end_morsel(bcj_sink *sink, bcj_worker worker, bcj_error *err) {
    limit *all = (limit *)sink;
    limit_thread *self = &all->threads[worker.thread];
    pthread_mutex_lock(&all->lock);
    if (all->needs_first_rows || (!all->next_morsel && all->sort.query->team->rank == 0))
        bcj_buffer_add(&all->finished, &(morsel_count){worker.morsel, self->n_in_morsel}, sizeof(morsel_count));
    self->n_in_morsel = 0;
    advance(all);
    stop_if_enough(all, worker);
    bcj_status st = bcj_buffer_check(&all->finished, err);
    pthread_mutex_unlock(&all->lock);
    return st;
}

static bcj_status take_rows(limit *all, bcj_worker worker, const bcj_batch *batch, uint32_t n, bcj_arena *scratch,
                            bcj_error *err) {
    const bcj_team *team = all->sort.query->team;
    limit_thread *self = &all->threads[worker.thread];
    bcj_value morsel = {.integer = ((all->n_stages * team->n_ranks + team->rank) << MORSEL_BITS) + worker.morsel};
    bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, N_KEYS + batch->n_columns);
    uint64_t *rows = bcj_arena_vector(scratch, n, sizeof *rows);
    if (!columns || !rows || !bcj_vector_repeat(BCJ_LAYOUT_I64, morsel, n, scratch, &columns[BY_MORSEL]))
        return bcj_fail_memory(err);
    for (uint32_t i = 0; i < n; i++) rows[i] = self->n_taken + i;
    self->n_taken += n;
    columns[BY_ROW] = (bcj_vector){BCJ_LAYOUT_I64, .values = rows};
    for (uint32_t c = 0; c < batch->n_columns; c++) columns[N_KEYS + c] = batch->columns[c];
    return bcj_sort_add(&all->sort, worker.thread, &(bcj_batch){n, N_KEYS + batch->n_columns, columns}, scratch, err);
}

static bcj_status consume(bcj_sink *sink, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                          bcj_error *err) {
    limit *all = (limit *)sink;
    limit_thread *self = &all->threads[worker.thread];
    uint32_t n = (uint32_t)BCJ_MIN(all->sort.spec.end_row - self->n_taken, batch->n_rows);
    if (n) BCJ_TRY(take_rows(all, worker, batch, n, scratch, err));
    pthread_mutex_lock(&all->lock);
    self->n_in_morsel += batch->n_rows;
    all->n_rows += batch->n_rows;
    stop_if_enough(all, worker);
    pthread_mutex_unlock(&all->lock);
    return BCJ_OK;
}

bcj_status bcj_limit_open_sink(bcj_node_run *run, bcj_sink **out, bcj_error *err) {
    static const bcj_sort_key position[N_KEYS];
    bcj_query_state *query = run->query;
    limit *all = run->state = BCJ_NEW(query->team->budget, limit, 1);
    if (!all) return bcj_fail_memory(err);
    bcj_sink sink = {.phase = "limit", .consume = consume, .begin_stage = begin_stage, .end_morsel = end_morsel};
    *all = (limit){{sink, query, run->node, .spec.layout.order = {N_KEYS, position}},
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .finished.budget = query->team->budget};
    BCJ_TRY(bcj_sort_prepare(&all->sort, out, err));
    all->threads = BCJ_ARENA_NEW(&all->sort.arena, limit_thread, query->n_threads);
    return all->threads ? BCJ_OK : bcj_fail_memory(err);
}

bcj_status bcj_limit_open_source(bcj_node_run *run, bcj_source **out, bcj_error *err) {
    uint64_t has_stopped = ((limit *)run->state)->has_stopped;
    BCJ_TRY(bcj_cluster_reduce(run->query->cluster, BCJ_OK, BCJ_REDUCE_OR, &has_stopped, 1, err));
    if (has_stopped) run->query->read_inputs_whole = false;
    return bcj_sort_open_source(run, out, err);
}

void bcj_limit_close(void *state) {
    bcj_buffer_free(&((limit *)state)->finished);
    bcj_sort_close(state);
}
