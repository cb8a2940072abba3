/* A shuffle join's slices, as a source. For each slice a thread builds the partition's relation, hands out
 * the probe rows for the join's step to look up, and then lists the build rows that come out on their own. Build rows
 * that outgrow the thread's memory are taken in rounds. A sort-merge join sorts the probe rows on the way. */
#include "base/radix.h"
#include "exec/join/partitioned.h"
#include "exec/rows.h"

typedef struct {
    _Alignas(64) uint32_t picked[BCJ_BATCH_ROWS + BCJ_PADDING]; /* the listed build rows, or the sorted probe rows */
    const bcj_join_slice *slice;
    bcj_chunks rest;        /* the build rows for later rounds, */
    bool awaits_replicated; /* and after those the replicated ones */
    bool is_first_round;
    uint64_t first_mark, n_round_rows;
    bcj_buffer image, marks, matched;
    bcj_relation *relation;
    uint64_t n_listed, n_duplicates;

    bcj_store_cursor cursor;
    bool is_sorting;
    bcj_rows run; /* of probe rows being sorted */
    bcj_buffer pairs;
    uint32_t n_run_rows_given;
    bcj_arena scratch;
} slice_thread;

typedef struct {
    bcj_source base;
    const bcj_partitioned *sides;
    const bcj_join_slice *slices;
    slice_thread *threads;
} slice_source;

static void *zeroed(bcj_buffer *buffer, size_t size_bytes) {
    buffer->size = 0;
    void *data = bcj_buffer_extend(buffer, size_bytes);
    return data ? memset(data, 0, size_bytes) : NULL;
}

static bcj_status allocate_image(void *context, size_t size_bytes, uint8_t **out, bcj_error *err) {
    return (*out = zeroed(context, size_bytes)) ? BCJ_OK : bcj_fail_memory(err);
}

static void close_relation(slice_thread *thread, bcj_join_thread *probe) {
    bcj_prober_free(probe->prober);
    bcj_relation_close(thread->relation);
    probe->relation = thread->relation = NULL;
    probe->prober = NULL;
}

bcj_chunks bcj_join_take_round(const bcj_join_run *join, bcj_chunks *rest, uint64_t *n_rows) {
    uint64_t first = rest->first_chunk, most = BCJ_MIN(bcj_query_thread_memory(join->query), 32 * BCJ_GIB);
    *n_rows = 0;
    for (uint64_t needed = 0; bcj_chunks_are_left(*rest); rest->first_chunk++) {
        bcj_store_size size = bcj_store_measure_chunk(rest->store, rest->partition, rest->first_chunk);
        needed += bcj_join_build_memory(size.n_rows, size.size_bytes);
        if (rest->first_chunk > first && needed > most) break;
        *n_rows += size.n_rows;
    }
    return (bcj_chunks){rest->store, rest->partition, first, rest->first_chunk};
}

static bcj_chunks choose_round(const bcj_partitioned *sides, slice_thread *thread) {
    const bcj_join_run *join = sides->join;
    thread->first_mark += thread->n_round_rows;
    if (!thread->is_first_round && !bcj_chunks_are_left(thread->rest)) {
        thread->rest = bcj_whole_partition(sides->replicated, 0);
        thread->first_mark = 0;
        thread->awaits_replicated = false;
    }
    bcj_chunks round = bcj_join_take_round(join, &thread->rest, &thread->n_round_rows);
    /* Once every probe row is known to match, one more pass gives the answers. */
    if (!join->emits_pairs && !join->marks_build_rows && !thread->is_first_round &&
        (!thread->matched.size || !memchr(thread->matched.data, 0, thread->matched.size)))
        thread->rest.end_chunk = thread->rest.first_chunk;
    return round;
}

static bool pools_marks(const slice_thread *thread) { return thread->slice->first_mark != BCJ_OWN_MARKS; }

static bool is_last_round(const slice_thread *thread) {
    return !bcj_chunks_are_left(thread->rest) && !thread->awaits_replicated;
}

static bool adds_to_pooled_matches(const bcj_join_slice *slice) {
    return slice->pooled_matches && bcj_chunks_are_left(slice->build);
}

/* Whether a probe row's fate rests on more than one relation. */
static bool remembers_matches(const slice_thread *thread) {
    return !thread->is_first_round || !is_last_round(thread) || thread->slice->pooled_matches;
}

static bcj_status begin_round(const bcj_partitioned *sides, slice_thread *thread, bcj_join_thread *probe,
                              bcj_error *err) {
    const bcj_join_run *join = sides->join;
    bcj_budget *budget = join->query->team->budget;
    close_relation(thread, probe);
    bcj_chunks round = choose_round(sides, thread);
    BCJ_TRY(bcj_join_build(join, round, NULL, allocate_image, &thread->image, err));
    BCJ_TRY(bcj_join_check_duplicates(join, round, thread->image.data, err));
    BCJ_TRY(bcj_relation_open(thread->image.data, false, budget, &thread->relation, err));
    BCJ_TRY(bcj_prober_new(thread->relation, budget, &probe->prober, err));
    const bcj_relation_info *relation = bcj_relation_describe(probe->relation = thread->relation);
    const bcj_join_slice *slice = thread->slice;
    if (join->node->join.keys.n && (slice->only_counts || (slice->answers_for_build_rows && !slice->leaves_count)))
        thread->n_duplicates += relation->n_duplicates;
    if (!(probe->marks.bits = zeroed(&thread->marks, bcj_marks_length(thread->relation) * sizeof *probe->marks.bits)))
        return bcj_fail_memory(err);
    assert(!pools_marks(thread) || relation->n_rows == thread->n_round_rows);
    if (pools_marks(thread) && thread->slice->answers_for_build_rows)
        bcj_marks_import(&probe->marks, thread->relation, sides->pooled_marks, thread->first_mark);
    probe->has_more_rounds = !is_last_round(thread) || adds_to_pooled_matches(thread->slice);
    probe->listed_rows = NULL;
    probe->matched_earlier = NULL;
    /* Between rounds a probe row is known by its place, so they must come in one order. */
    thread->is_sorting = join->spec.merges && !remembers_matches(thread);
    thread->n_listed = thread->n_run_rows_given = 0;
    bcj_rows_clear(&thread->run);
    bcj_store_cursor_seek(&thread->cursor, slice->probe);
    return BCJ_OK;
}

static bcj_status start(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err) {
    const bcj_partitioned *sides = ((slice_source *)source)->sides;
    slice_thread *thread = &((slice_source *)source)->threads[worker.thread];
    thread->slice = &((slice_source *)source)->slices[morsel];
    thread->rest = thread->slice->build;
    thread->awaits_replicated = thread->slice->meets_replicated;
    thread->first_mark = thread->slice->first_mark;
    thread->is_first_round = true;
    thread->n_round_rows = thread->matched.size = 0;
    return begin_round(sides, thread, &sides->join->threads[worker.thread], err);
}

static bool add_sort_pairs(const bcj_partitioned *sides, slice_thread *thread, const bcj_prober *prober,
                           uint32_t first) {
    uint32_t n = BCJ_MIN(thread->run.n_rows - first, BCJ_BATCH_ROWS), n_keys = sides->join->probe_keys.n;
    bcj_arena_reset(&thread->scratch);
    bcj_vector *keys = BCJ_ARENA_NEW(&thread->scratch, bcj_vector, n_keys);
    if (!keys) return false;
    for (uint32_t k = 0; k < n_keys; k++) keys[k] = bcj_vector_from(&thread->run.columns[k], first);
    uint64_t words[BCJ_BATCH_ROWS];
    if (!bcj_prober_sort_keys(prober, keys, n, &thread->scratch, words)) return false;
    bcj_sort_pair *pairs = (bcj_sort_pair *)thread->pairs.data + first;
    for (uint32_t i = 0; i < n; i++) pairs[i] = (bcj_sort_pair){words[i], first + i};
    return true;
}

/* Reads and sorts as many probe rows as suit the cache, or as the relation has. */
static bcj_status sort_run(const bcj_partitioned *sides, slice_thread *thread, const bcj_prober *prober,
                           bcj_error *err) {
    size_t most_bytes =
        BCJ_MIN(bcj_query_thread_memory(sides->join->query) / 8, BCJ_MAX(thread->image.size * 2, BCJ_MIB));
    bcj_rows_clear(&thread->run);
    thread->n_run_rows_given = 0;
    while (bcj_rows_size_bytes(&thread->run) < most_bytes) {
        bcj_batch batch;
        BCJ_TRY(bcj_store_cursor_next_batch(&thread->cursor, sides->n_probe_columns, &thread->scratch, &batch, err));
        if (!batch.n_rows) break;
        if (!bcj_rows_append(&thread->run, &batch)) return bcj_fail_memory(err);
    }
    uint32_t n = thread->run.n_rows;
    bcj_sort_pair *pairs = (bcj_sort_pair *)bcj_buffer_reserve(&thread->pairs, 2 * (size_t)n * sizeof *pairs);
    if (!pairs) return bcj_fail_memory(err);
    for (uint32_t first = 0; first < n; first += BCJ_BATCH_ROWS)
        if (!add_sort_pairs(sides, thread, prober, first)) return bcj_fail_memory(err);
    bcj_radix_sort(pairs, n, pairs + n);
    return BCJ_OK;
}

static bcj_status next_probe_rows(const bcj_partitioned *sides, slice_thread *thread, bcj_join_thread *probe,
                                  uint32_t *n_rows, bcj_error *err) {
    if (thread->is_sorting) {
        if (thread->n_run_rows_given == thread->run.n_rows) BCJ_TRY(sort_run(sides, thread, probe->prober, err));
        const bcj_sort_pair *pairs = (const bcj_sort_pair *)thread->pairs.data + thread->n_run_rows_given;
        *n_rows = BCJ_MIN(thread->run.n_rows - thread->n_run_rows_given, BCJ_BATCH_ROWS);
        for (size_t i = 0, n = *n_rows; i < n; i++) thread->picked[i] = pairs[i].row;
        thread->n_run_rows_given += *n_rows;
        return BCJ_OK;
    }
    BCJ_TRY(bcj_store_cursor_next(&thread->cursor, err));
    *n_rows = thread->cursor.batch.n_rows;
    if (!remembers_matches(thread)) return BCJ_OK;
    if (thread->is_first_round) bcj_buffer_add(&thread->matched, bcj_rows_zero(), *n_rows);
    BCJ_TRY(bcj_buffer_check(&thread->matched, err));
    bool gives_pooled = thread->slice->pooled_matches && !adds_to_pooled_matches(thread->slice);
    probe->matched_earlier =
        (gives_pooled ? thread->slice->pooled_matches : thread->matched.data) + thread->cursor.first_row;
    return BCJ_OK;
}

static bcj_status next(bcj_source *source, bcj_worker worker, uint32_t *n_rows, bcj_error *err) {
    const bcj_partitioned *sides = ((slice_source *)source)->sides;
    const bcj_join_run *join = sides->join;
    slice_thread *thread = &((slice_source *)source)->threads[worker.thread];
    bcj_join_thread *probe = &join->threads[worker.thread];
    for (;;) {
        *n_rows = 0;
        if (!probe->listed_rows) BCJ_TRY(next_probe_rows(sides, thread, probe, n_rows, err));
        if (!*n_rows && join->marks_build_rows && thread->slice->answers_for_build_rows) {
            uint64_t end = bcj_relation_describe(thread->relation)->n_numbers;
            *n_rows = bcj_join_list_build_rows(join, probe, &thread->n_listed, end, thread->picked);
            probe->listed_rows = thread->picked;
        }
        if (*n_rows) return BCJ_OK;
        if (pools_marks(thread) && !thread->slice->answers_for_build_rows)
            bcj_marks_export(&probe->marks, thread->relation, sides->pooled_marks, thread->first_mark);
        if (is_last_round(thread)) break;
        thread->is_first_round = false;
        BCJ_TRY(begin_round(sides, thread, probe, err));
    }
    for (size_t i = 0; adds_to_pooled_matches(thread->slice) && i < thread->matched.size; i++)
        if (thread->matched.data[i]) __atomic_store_n(&thread->slice->pooled_matches[i], 1, __ATOMIC_RELAXED);
    return BCJ_OK;
}

static bcj_status column(bcj_source *source, bcj_worker worker, uint32_t index, const uint32_t *rows, uint32_t n,
                         bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    const bcj_join_run *join = ((slice_source *)source)->sides->join;
    const slice_thread *thread = &((slice_source *)source)->threads[worker.thread];
    if (join->threads[worker.thread].listed_rows) return bcj_join_null_column(join, index, n, scratch, out, err);
    index = ((slice_source *)source)->sides->probe_columns[index];
    uint32_t picked[BCJ_BATCH_ROWS];
    if (thread->is_sorting) {
        if (rows) bcj_gather(thread->picked, sizeof *picked, rows, n, picked);
        rows = rows ? picked : thread->picked;
        *out = thread->run.columns[index];
    } else if (!bcj_joined_blocks_column(&thread->cursor.batch, index, scratch, out)) return bcj_fail_memory(err);
    return !rows || bcj_vector_take(out, rows, n, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}

bcj_status bcj_partitioned_feed(const bcj_partitioned *sides, bcj_status mine, const bcj_buffer *slices,
                                const bcj_link *link, bcj_sink *sink, bcj_error *err) {
    bcj_join_run *join = sides->join;
    bcj_budget *budget = join->query->team->budget;
    slice_source source = {.base = {.slots = bcj_join_probe_child(join->node)->outputs,
                                    .sharing = BCJ_MORSELS_LOCAL,
                                    .n_morsels = slices->size / sizeof(bcj_join_slice),
                                    .start = start,
                                    .next = next,
                                    .column = column},
                           .sides = sides,
                           .slices = (const bcj_join_slice *)slices->data,
                           .threads = BCJ_ARENA_NEW(&join->arena, slice_thread, join->query->n_threads)};
    unsigned n_threads = source.threads ? join->query->n_threads : 0;
    for (unsigned t = 0; t < n_threads; t++) {
        slice_thread *thread = &source.threads[t];
        thread->image.budget = thread->marks.budget = thread->matched.budget = thread->pairs.budget = budget;
        thread->cursor.spare.budget = thread->run.budget = thread->scratch.budget = budget;
    }
    if (mine == BCJ_OK && (!source.threads || slices->failed)) mine = bcj_fail_memory(err);
    bcj_status st = bcj_pipelines_run(join->query, mine, &(bcj_pipeline){NULL, &source.base, link, sink}, 1, err);
    for (unsigned t = 0; t < n_threads; t++) {
        slice_thread *thread = &source.threads[t];
        join->stats->duplicate_build_keys += thread->n_duplicates;
        close_relation(thread, &join->threads[t]);
        bcj_buffer_free(&thread->image);
        bcj_buffer_free(&thread->marks);
        bcj_buffer_free(&thread->matched);
        bcj_buffer_free(&thread->pairs);
        bcj_buffer_free(&thread->cursor.spare);
        bcj_rows_free(&thread->run);
        bcj_arena_free(&thread->scratch);
    }
    return st;
}
