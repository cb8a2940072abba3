/* The build rows that come out on their own: the unmatched ones of a kept side, or the matched ones of a semi join. */
#include "exec/join/join.h"

#define ROWS_PER_MORSEL (16 * (uint64_t)BCJ_BATCH_ROWS)

uint32_t bcj_join_list_build_rows(const bcj_join_run *join, const bcj_join_thread *thread, uint64_t *next, uint64_t end,
                                  uint32_t *rows) {
    uint64_t flip = join->node->join.type == BCJ_JOIN_SEMI ? 0 : UINT64_MAX;
    uint32_t n = 0;
    for (; *next < end && n + 64 <= BCJ_BATCH_ROWS; *next += 64) {
        uint64_t bits = thread->marks.bits[*next / 64] ^ flip;
        if (bits) bits &= bcj_relation_rows_at(thread->relation, *next);
        for (; bits; bits &= bits - 1) rows[n++] = (uint32_t)*next + (uint32_t)__builtin_ctzll(bits);
    }
    return n;
}

bcj_status bcj_join_null_column(const bcj_join_run *join, uint32_t index, uint32_t n, bcj_arena *scratch,
                                bcj_vector *out, bcj_error *err) {
    bcj_type type = join->query->plan->slots[bcj_join_probe_child(join->node)->outputs.items[index]].type;
    bool ok = bcj_vector_repeat(bcj_type_layout(type), (bcj_value){.is_null = true}, n, scratch, out);
    return ok ? BCJ_OK : bcj_fail_memory(err);
}

typedef struct {
    _Alignas(64) uint32_t rows[BCJ_BATCH_ROWS];
    uint64_t next, end, padding[BCJ_PADDING / 8];
} listing;

typedef struct {
    bcj_source base;
    bcj_join_run *join;
    listing *threads;
} kept_source;

static bcj_status start(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err) {
    (void)err;
    const kept_source *kept = (kept_source *)source;
    listing *thread = &kept->threads[worker.thread];
    thread->next = morsel * ROWS_PER_MORSEL;
    thread->end =
        BCJ_MIN(thread->next + ROWS_PER_MORSEL, bcj_relation_describe(kept->join->threads->relation)->n_numbers);
    kept->join->threads[worker.thread].listed_rows = thread->rows;
    return BCJ_OK;
}

static bcj_status next(bcj_source *source, bcj_worker worker, uint32_t *n_rows, bcj_error *err) {
    (void)err;
    const kept_source *kept = (kept_source *)source;
    listing *thread = &kept->threads[worker.thread];
    *n_rows = bcj_join_list_build_rows(kept->join, &kept->join->threads[worker.thread], &thread->next, thread->end,
                                       thread->rows);
    return BCJ_OK;
}

static bcj_status column(bcj_source *source, bcj_worker worker, uint32_t index, const uint32_t *rows, uint32_t n,
                         bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    (void)worker, (void)rows;
    return bcj_join_null_column(((kept_source *)source)->join, index, n, scratch, out, err);
}

bcj_status bcj_join_feed_build_rows(bcj_join_run *join, const bcj_link *link, bcj_sink *sink, bcj_error *err) {
    bcj_query_state *query = join->query;
    kept_source kept = {
        .base = {.slots = bcj_join_probe_child(join->node)->outputs,
                 .sharing = BCJ_MORSELS_SHARED,
                 .n_morsels = bcj_divide_up(bcj_relation_describe(join->threads->relation)->n_numbers, ROWS_PER_MORSEL),
                 .start = start,
                 .next = next,
                 .column = column},
        .join = join};
    BCJ_TRY(bcj_cluster_reduce(query->cluster, BCJ_OK, BCJ_REDUCE_OR, join->threads->marks.bits,
                               join->threads->marks.n_words, err));
    kept.threads = BCJ_ARENA_NEW(&join->arena, listing, query->n_threads);
    return bcj_pipelines_run(query, kept.threads ? BCJ_OK : bcj_fail_memory(err),
                             &(bcj_pipeline){NULL, &kept.base, link, sink}, 1, err);
}
