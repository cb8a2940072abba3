/* Deals a join's rows into an exchange, leaving out those that can make no difference. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/radix.h"
#include "exec/join/partitioned.h"
#include "exec/rows.h"

#define CHUNKS_PER_TASK 8
#define REPEAT_SLOTS 256
#define ROWS_TO_JUDGE_FILTER 65536
#define MOST_PASSING 0.8
#define ROWS_WITHOUT_FILTER (16 * ROWS_TO_JUDGE_FILTER)

/* The keys are a batch's first columns. */
static void hash_keys(const bcj_join_run *join, const bcj_vector *keys, uint32_t n, uint64_t *hashes) {
    assert(join->node->join.keys.n > 0);
    for (uint32_t k = 0; k < join->node->join.keys.n; k++) bcj_vector_hash(&keys[k], n, k == 0, hashes);
}

/* Flags the rows whose keys can match. Returns whether some may not. */
static bool flag_matchable(const bcj_join_run *join, const bcj_vector *keys, uint32_t n, uint8_t *restrict flags) {
    bool has_nulls = false;
    memset(flags, 1, n);
    for (uint32_t k = 0; k < join->node->join.keys.n; k++) {
        const uint8_t *nulls = join->spec.null_safe[k] ? NULL : keys[k].nulls;
        for (size_t i = 0; nulls && i < n; i++) flags[i] &= nulls[i] ^ 1;
        has_nulls |= nulls != NULL;
    }
    return has_nulls;
}

/* Rows that match nothing may go anywhere, and would overload the owner of NULL. */
static void scatter_unmatchable(const uint8_t *is_matchable, uint32_t n, uint64_t seed, uint64_t *hashes) {
    for (size_t i = 0; i < n; i++) hashes[i] = is_matchable[i] ? hashes[i] : bcj_hash_word(seed + i + 1);
}

static bool have_equal_keys(const bcj_batch *batch, uint32_t a, uint32_t b) {
    for (const bcj_vector *key = batch->columns; key < batch->columns + batch->n_columns; key++) {
        if (key->nulls && key->nulls[a] != key->nulls[b]) return false;
        bcj_vector x = bcj_vector_from(key, a), y = bcj_vector_from(key, b);
        if (key->layout == BCJ_LAYOUT_BYTES
                ? !bcj_string_equal(*(const bcj_string *)x.values, *(const bcj_string *)y.values)
                : memcmp(x.values, y.values, bcj_layout_width(key->layout)) != 0)
            return false;
    }
    return true;
}

/* Where only a key's presence matters, a frequent one would fill its partition for nothing. */
static void unflag_repeats(const bcj_batch *keys, const uint64_t *hashes, uint8_t *flags) {
    uint32_t latest[REPEAT_SLOTS] = {0};
    for (uint32_t i = 1; i < keys->n_rows; i++) {
        uint32_t *earlier = &latest[hashes[i] % REPEAT_SLOTS];
        if (hashes[*earlier] == hashes[i] && have_equal_keys(keys, *earlier, i)) flags[i] = 0;
        else *earlier = i;
    }
}

static bool keep_flagged(const uint8_t *flags, bcj_batch *batch, uint64_t *hashes, bcj_arena *scratch) {
    uint32_t rows[BCJ_BATCH_ROWS + BCJ_PADDING], n = bcj_select(flags, batch->n_rows, true, rows);
    if (n == batch->n_rows) return true;
    bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, batch->n_columns);
    for (uint32_t c = 0; c < batch->n_columns; c++)
        if (!columns || !bcj_vector_take(&batch->columns[c], rows, n, scratch, &columns[c])) return false;
    for (size_t i = 0; i < n; i++) hashes[i] = hashes[rows[i]];
    *batch = (bcj_batch){n, batch->n_columns, columns};
    return true;
}

/* The build side. */

typedef struct build_dealing {
    bcj_partitioned *sides;
    bcj_exchange *exchange;
    const bcj_chunks *tasks;
    bcj_status (*deal)(const struct build_dealing *all, bcj_worker worker, bcj_batch batch, bcj_arena *scratch,
                       bcj_error *err);
    const uint64_t *heavy_hashes; /* ascending */
    size_t n_heavy_hashes;
} build_dealing;

static bcj_status deal_build_batch(const build_dealing *all, bcj_worker worker, bcj_batch batch, bcj_arena *scratch,
                                   bcj_error *err) {
    const bcj_join_run *join = all->sides->join;
    if (!join->node->join.keys.n) return bcj_exchange_add(all->exchange, worker, &batch, NULL, scratch, err);
    uint64_t hashes[BCJ_BATCH_ROWS];
    uint8_t flags[BCJ_BATCH_ROWS + BCJ_PADDING];
    hash_keys(join, batch.columns, batch.n_rows, hashes);
    bool has_nulls = flag_matchable(join, batch.columns, batch.n_rows, flags);
    if (join->spec.tests_membership)
        unflag_repeats(&(bcj_batch){batch.n_rows, join->probe_keys.n, batch.columns}, hashes, flags);
    if (join->marks_build_rows && has_nulls)
        scatter_unmatchable(flags, batch.n_rows, bcj_hash_word((uint64_t)join->query->team->rank << 32 | worker.morsel),
                            hashes);
    if (!join->marks_build_rows && !keep_flagged(flags, &batch, hashes, scratch)) return bcj_fail_memory(err);
    if (!batch.n_rows) return BCJ_OK;
    if (all->sides->filter.n_cells)
        bcj_bloom_add(all->sides->filter, hashes, sizeof *hashes, batch.n_rows, join->query->n_threads > 1);
    return bcj_exchange_add_hashed(all->exchange, worker, &batch, hashes, scratch, err);
}

static bcj_status deal_chunks(void *context, bcj_worker worker, bcj_arena *scratch, bcj_error *err) {
    const build_dealing *all = context;
    bcj_chunks chunks = all->tasks[worker.morsel];
    bcj_store_cursor cursor = {.spare.budget = scratch->budget};
    bcj_store_cursor_seek(&cursor, chunks);
    bcj_status st;
    bcj_batch batch;
    while ((st = bcj_store_cursor_next_batch(&cursor, all->sides->join->spec.n_columns, scratch, &batch, err)) ==
               BCJ_OK &&
           batch.n_rows)
        if ((st = all->deal(all, worker, batch, scratch, err)) != BCJ_OK) break;
    for (uint64_t c = chunks.first_chunk; chunks.store == all->sides->join->staged && c < chunks.end_chunk; c++)
        bcj_store_release(chunks.store, chunks.partition, c);
    bcj_buffer_free(&cursor.spare);
    return st;
}

static void list_tasks(bcj_store *store, uint32_t partition, bcj_buffer *tasks) {
    for (uint64_t c = 0, n = bcj_store_measure(store, partition).n_chunks; c < n; c += CHUNKS_PER_TASK)
        bcj_buffer_add(tasks, &(bcj_chunks){store, partition, c, BCJ_MIN(c + CHUNKS_PER_TASK, n)}, sizeof(bcj_chunks));
}

/* Collective. Frees `tasks`. */
static bcj_status run_dealing(build_dealing *all, bcj_status mine, const char *phase, const bcj_exchange_spec *spec,
                              bcj_buffer *tasks, bcj_store **out, bcj_error *err) {
    bcj_join_run *join = all->sides->join;
    if (mine == BCJ_OK) mine = bcj_buffer_check(tasks, err);
    if (mine == BCJ_OK) mine = bcj_exchange_new(join->query, spec, &all->exchange, err);
    all->tasks = (const bcj_chunks *)tasks->data;
    bcj_status st = bcj_exchange_run(join->query, mine, all->exchange, phase, tasks->size / sizeof(bcj_chunks),
                                     deal_chunks, all, err);
    if (st == BCJ_OK) {
        join->stats->shuffled_bytes += bcj_exchange_sent_bytes(all->exchange);
        *out = bcj_exchange_take_store(all->exchange);
    }
    bcj_exchange_free(all->exchange);
    bcj_buffer_free(tasks);
    return st;
}

bcj_status bcj_join_exchange_build_rows(bcj_partitioned *sides, bcj_status mine, const bcj_exchange_spec *spec,
                                        bcj_error *err) {
    bcj_join_run *join = sides->join;
    bcj_buffer tasks = {.budget = join->query->team->budget};
    list_tasks(join->staged, 0, &tasks);
    BCJ_TRY(run_dealing(&(build_dealing){sides, .deal = deal_build_batch}, mine, "shuffle build side", spec, &tasks,
                        join->node->join.keys.n ? &sides->build : &sides->replicated, err));
    bcj_store_free(join->staged);
    join->staged = NULL;
    if (!sides->filter.n_cells) return BCJ_OK;
    return bcj_cluster_reduce(join->query->cluster, BCJ_OK, BCJ_REDUCE_OR, sides->filter.cells, sides->filter.n_cells,
                              err);
}

/* Heavy keys. */

/* Leaves the buffer's hashes ascending and distinct, and returns their number. */
static size_t sort_hashes(bcj_buffer *buffer) {
    uint64_t *hashes = (uint64_t *)buffer->data;
    size_t n = buffer->size / sizeof *hashes, n_distinct = 0;
    bcj_sort_words(hashes, n);
    for (size_t i = 0; i < n; i++)
        if (!n_distinct || hashes[i] != hashes[n_distinct - 1]) hashes[n_distinct++] = hashes[i];
    buffer->size = n_distinct * sizeof *hashes;
    return n_distinct;
}

static bcj_status keep_remainder(const build_dealing *all, uint32_t partition, const bcj_batch *batch,
                                 const uint32_t *destinations, bcj_error *err) {
    uint32_t rows[BCJ_BATCH_ROWS + BCJ_PADDING] = {0}, n = 0;
    for (uint32_t i = 0; i < batch->n_rows; i++)
        if (destinations[i] == BCJ_NO_PARTITION) rows[n++] = i;
    bcj_buffer block = {.budget = all->sides->join->query->team->budget};
    if (n) bcj_block_pack(batch->columns, batch->n_columns, rows, n, &block);
    bcj_status st = bcj_buffer_check(&block, err);
    if (st == BCJ_OK) st = bcj_store_add(all->sides->remainders, partition, bcj_buffer_bytes(&block), err);
    bcj_buffer_free(&block);
    return st;
}

static bcj_status deal_heavy_batch(const build_dealing *all, bcj_worker worker, bcj_batch batch, bcj_arena *scratch,
                                   bcj_error *err) {
    uint64_t hashes[BCJ_BATCH_ROWS];
    uint32_t partitions[BCJ_BATCH_ROWS];
    hash_keys(all->sides->join, batch.columns, batch.n_rows, hashes);
    for (size_t i = 0; i < batch.n_rows; i++)
        partitions[i] = bsearch(&hashes[i], all->heavy_hashes, all->n_heavy_hashes, sizeof *hashes, bcj_compare_words)
                            ? 0
                            : BCJ_NO_PARTITION;
    if (all->sides->remainders)
        BCJ_TRY(keep_remainder(all, all->tasks[worker.morsel].partition, &batch, partitions, err));
    return bcj_exchange_add(all->exchange, worker, &batch, partitions, scratch, err);
}

/* The partitions here that hold those hashes. */
static void list_heavy_tasks(const build_dealing *all, bcj_buffer *tasks) {
    const bcj_team *team = all->sides->join->query->team;
    uint32_t n_partitions = bcj_store_n_partitions(all->sides->build);
    bool is_listed[BCJ_MAX_PARTITIONS] = {0};
    for (size_t i = 0; i < all->n_heavy_hashes; i++) {
        uint32_t number = bcj_partition_of_hash(all->heavy_hashes[i], team->n_ranks * n_partitions),
                 partition = number % n_partitions;
        if (number / n_partitions != team->rank || is_listed[partition]) continue;
        is_listed[partition] = true;
        if (all->sides->remainders) all->sides->is_remainder[partition] = true;
        list_tasks(all->sides->build, partition, tasks);
    }
}

static bcj_status open_remainders(bcj_partitioned *sides, bcj_error *err) {
    uint32_t n_partitions = bcj_store_n_partitions(sides->build);
    if (!(sides->is_remainder = BCJ_ARENA_NEW(&sides->join->arena, bool, n_partitions))) return bcj_fail_memory(err);
    return bcj_store_new(sides->join->query->spill, n_partitions, &sides->remainders, err);
}

bcj_status bcj_join_replicate_heavy_keys(bcj_partitioned *sides, bcj_error *err) {
    bcj_buffer *hashes = &sides->heavy_hashes;
    const bcj_team *team = sides->join->query->team;
    bcj_arena arena = {.budget = team->budget};
    const bcj_bytes *ranks;
    sort_hashes(hashes);
    bcj_status st = team->share(team, bcj_buffer_check(hashes, err), bcj_buffer_bytes(hashes), &arena, &ranks, err);
    for (unsigned r = 0; st == BCJ_OK && r < team->n_ranks; r++) bcj_buffer_add(hashes, ranks[r].data, ranks[r].size);
    bcj_arena_free(&arena);
    BCJ_TRY(st);
    build_dealing all = {sides, .deal = deal_heavy_batch, .heavy_hashes = (const uint64_t *)hashes->data,
                         .n_heavy_hashes = sort_hashes(hashes)};
    bcj_buffer tasks = {.budget = team->budget};
    st = bcj_buffer_check(hashes, err);
    if (st == BCJ_OK && sides->join->marks_build_rows) st = open_remainders(sides, err);
    list_heavy_tasks(&all, &tasks);
    return run_dealing(&all, st, "replicate heavy keys",
                       &(bcj_exchange_spec){BCJ_EXCHANGE_REPLICATE, .n_partitions = 1}, &tasks, &sides->replicated,
                       err);
}

/* The probe side. */

typedef struct {
    _Alignas(64) uint64_t n_dealt, n_dropped;
    uint64_t n_tested, n_passed, n_to_leave_untested; /* by the filter, lately */
} probe_thread;

typedef struct {
    bcj_sink sink;
    const bcj_partitioned *sides;
    bool is_by_hash;
    uint32_t n_partitions; /* in the job */
    uint32_t *stored;      /* the input that each stored column is */
    probe_thread *threads;
    uint64_t n_heavy_rows;
} probe_sink;

bool bcj_join_screens_probe_rows(const bcj_join_run *join) {
    return join->node->join.keys.n && bcj_join_drops_unmatched(join) && !join->warns_of_no_match;
}

static void apply_filter(const probe_sink *all, probe_thread *self, const bcj_vector *keys, uint32_t n,
                         uint8_t *restrict wanted) {
    if (self->n_to_leave_untested) {
        self->n_to_leave_untested -= BCJ_MIN(self->n_to_leave_untested, n);
        return;
    }
    uint64_t hashes[BCJ_BATCH_ROWS];
    uint8_t passes[BCJ_BATCH_ROWS + BCJ_PADDING];
    hash_keys(all->sides->join, keys, n, hashes);
    bcj_bloom_test(all->sides->filter, hashes, sizeof *hashes, n, passes);
    for (size_t i = 0; i < n; i++) wanted[i] &= passes[i];
    self->n_passed += bcj_count_flags(passes, n);
    if ((self->n_tested += n) < ROWS_TO_JUDGE_FILTER) return;
    if ((double)self->n_passed > MOST_PASSING * (double)self->n_tested)
        self->n_to_leave_untested = (uint64_t)ROWS_WITHOUT_FILTER;
    self->n_tested = self->n_passed = 0;
}

static bcj_status screen(bcj_sink *sink, bcj_worker worker, const bcj_vector *keys, uint32_t n, bcj_arena *scratch,
                         uint8_t *wanted, bcj_error *err) {
    (void)scratch, (void)err;
    const probe_sink *all = (probe_sink *)sink;
    probe_thread *self = &all->threads[worker.thread];
    flag_matchable(all->sides->join, keys, n, wanted);
    if (all->sides->filter.n_cells) apply_filter(all, self, keys, n, wanted);
    self->n_dropped += n - bcj_count_flags(wanted, n);
    return BCJ_OK;
}

static bcj_status consume(bcj_sink *sink, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                          bcj_error *err) {
    const probe_sink *all = (probe_sink *)sink;
    const bcj_join_run *join = all->sides->join;
    uint32_t n = batch->n_rows, n_columns = all->sides->n_probe_columns;
    /* Threads start at different partitions, in case each has only a few rows. */
    uint64_t place = bcj_hash_word((uint64_t)join->query->team->rank << 32 | worker.thread) / 2 +
                     all->threads[worker.thread].n_dealt;
    all->threads[worker.thread].n_dealt += n;
    bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, n_columns);
    if (!columns) return bcj_fail_memory(err);
    for (uint32_t c = 0; c < n_columns; c++) columns[c] = batch->columns[all->stored[c]];
    bcj_batch rows = {n, n_columns, columns};
    if (!all->is_by_hash) {
        uint32_t partitions[BCJ_BATCH_ROWS], next = (uint32_t)(place % all->n_partitions);
        for (size_t i = 0; i < n; i++, next = next + 1 == all->n_partitions ? 0 : next + 1) partitions[i] = next;
        return bcj_exchange_add(sink->exchange, worker, &rows, partitions, scratch, err);
    }
    uint64_t hashes[BCJ_BATCH_ROWS];
    uint8_t is_matchable[BCJ_BATCH_ROWS];
    hash_keys(join, batch->columns, n, hashes);
    if (join->marks_build_rows && flag_matchable(join, batch->columns, n, is_matchable))
        scatter_unmatchable(is_matchable, n, place, hashes);
    return bcj_exchange_add_hashed(sink->exchange, worker, &rows, hashes, scratch, err);
}

static bcj_status count_heavy_rows(bcj_sink *sink, bcj_error *err) {
    (void)err;
    const bcj_store *store = bcj_exchange_store(sink->exchange);
    *sink->sums = bcj_store_measure(store, bcj_store_n_partitions(store) - 1).n_rows;
    return BCJ_OK;
}

/* The inputs are the keys and then the other outputs. A key is stored if it is an output, or rows are sorted by it. */
static bcj_status choose_columns(probe_sink *all, bcj_partitioned *sides, bcj_error *err) {
    bcj_join_run *join = sides->join;
    bcj_exprs outputs = bcj_query_slot_exprs(join->query, bcj_join_probe_child(join->node)->outputs, &join->arena);
    uint32_t n_keys = all->is_by_hash ? join->node->join.keys.n : 0, n_inputs = 0, n_stored = 0;
    const bcj_expr **inputs = BCJ_ARENA_NEW(&join->arena, const bcj_expr *, n_keys + outputs.n);
    all->stored = BCJ_ARENA_NEW(&join->arena, uint32_t, n_keys + outputs.n);
    sides->probe_columns = BCJ_ARENA_NEW(&join->arena, uint32_t, outputs.n);
    if (!outputs.items || !inputs || !all->stored || !sides->probe_columns) return bcj_fail_memory(err);
    for (; n_inputs < n_keys; n_inputs++) inputs[n_inputs] = join->probe_keys.items[n_inputs];
    for (; join->spec.merges && n_stored < n_keys; n_stored++) all->stored[n_stored] = n_stored;
    for (uint32_t i = 0; i < outputs.n; i++) {
        uint32_t input = 0;
        while (input < n_keys && !bcj_expr_equal(inputs[input], outputs.items[i])) input++;
        if (input == n_keys) inputs[input = n_inputs++] = outputs.items[i];
        bool is_stored = join->spec.merges && input < n_keys;
        sides->probe_columns[i] = is_stored ? input : n_stored;
        if (!is_stored) all->stored[n_stored++] = input;
    }
    sides->n_probe_columns = n_stored;
    all->sink.inputs = (bcj_exprs){n_inputs, inputs};
    return BCJ_OK;
}

bcj_status bcj_join_begin_dealing(bcj_partitioned *sides, bool by_hash, bcj_error *err) {
    bcj_join_run *join = sides->join;
    bcj_query_state *query = join->query;
    probe_sink *all = BCJ_ARENA_NEW(&join->arena, probe_sink, 1);
    probe_thread *threads = BCJ_ARENA_NEW(&join->arena, probe_thread, query->n_threads);
    if (!all || !threads) return bcj_fail_memory(err);
    *all = (probe_sink){
        {.phase = by_hash ? "shuffle probe side" : "spread probe side", .consume = consume, .consumer = join->node},
        sides,
        by_hash,
        sides->n_partitions * query->team->n_ranks,
        .threads = threads};
    bcj_sink *sink = sides->dealer = &all->sink;
    bcj_exchange_spec spec = {BCJ_EXCHANGE_SPREAD, sides->n_partitions,
                              .keeps_heavy_keys = by_hash && query->team->n_ranks > 1};
    if (by_hash && bcj_join_screens_probe_rows(join)) sink->screen = screen, sink->n_screened = join->node->join.keys.n;
    if (spec.keeps_heavy_keys) sink->tally = count_heavy_rows, sink->sums = &all->n_heavy_rows, sink->n_sums = 1;
    BCJ_TRY(choose_columns(all, sides, err));
    return bcj_exchange_new(query, &spec, &sink->exchange, err);
}

void bcj_join_end_dealing(bcj_partitioned *sides) {
    const probe_sink *all = (probe_sink *)sides->dealer;
    bcj_join_stats *stats = sides->join->stats;
    stats->shuffled_bytes += bcj_exchange_sent_bytes(all->sink.exchange);
    stats->has_heavy_keys = all->n_heavy_rows > 0;
    for (unsigned t = 0; t < sides->join->query->n_threads; t++) {
        stats->probe_rows += all->threads[t].n_dropped;
        stats->unmatched_probe_rows += all->threads[t].n_dropped;
    }
    if (all->n_heavy_rows) bcj_exchange_list_heavy_hashes(all->sink.exchange, &sides->heavy_hashes);
    sides->probe = bcj_exchange_take_store(all->sink.exchange);
    bcj_exchange_free(all->sink.exchange);
    bcj_free(sides->filter.cells);
    sides->dealer = NULL;
    sides->filter = (bcj_bloom){0};
}
