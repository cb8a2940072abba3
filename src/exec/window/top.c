#include "exec/window/top.h"

#include "exec/aggregate/coder.h"
#include "exec/aggregate/packed.h"

#define MIN_SIFTED_ROWS 65536
#define KEPT_PER_WANTED 3 /* at which the kept rows are sifted */
#define UNCHECKED_BATCHES 15
#define MAX_GROUPS (4 << 20)
#define BYPASS_FACTOR 16 /* the rows that go straight on, for each that could not be dropped */

enum { GROUP, WORD, N_MARKS }; /* the columns that a kept row has before its own */

struct bcj_top_per_group {
    const bcj_window_layout *layout;
    bcj_top_outlet outlet;
    void *context;
    bcj_key_coder *coder;
    bcj_packed_groups *groups; /* NULL if there are no keys */
    bcj_buffer best;           /* `top` words for each group, ascending */
    bcj_rows kept, spare;
    unsigned n_to_keep_whole;               /* batches */
    uint64_t n_seen, n_to_bypass, n_sifted; /* the last is how many were kept when they were last sifted */
};

bcj_top_per_group *bcj_top_per_group_new(const bcj_window_layout *layout, bcj_exprs keys, bcj_top_outlet outlet,
                                         void *context) {
    const bcj_query_state *query = layout->query;
    bcj_budget *budget = query->team->budget;
    bcj_top_per_group *top = BCJ_NEW(budget, bcj_top_per_group, 1);
    if (!top) return NULL;
    bool takes_shortcuts = bcj_query_uses(query, BCJ_FAST_DIRECT_GROUPS);
    size_t array_bytes = takes_shortcuts ? bcj_query_thread_memory(query) / 8 : 0;
    *top = (bcj_top_per_group){layout,
                               outlet,
                               context,
                               bcj_key_coder_new(budget, keys, takes_shortcuts),
                               keys.n ? bcj_packed_groups_new(budget, keys.n, array_bytes) : NULL,
                               .best.budget = budget,
                               .kept.budget = budget,
                               .spare.budget = budget};
    if (top->coder && (top->groups || !keys.n)) return top;
    bcj_top_per_group_free(top);
    return NULL;
}

void bcj_top_per_group_free(bcj_top_per_group *top) {
    if (!top) return;
    bcj_key_coder_free(top->coder);
    bcj_packed_groups_free(top->groups);
    bcj_buffer_free(&top->best);
    bcj_rows_free(&top->kept);
    bcj_rows_free(&top->spare);
    bcj_free(top);
}

static size_t count_groups(const bcj_top_per_group *top) {
    return top->groups ? bcj_packed_groups_keys(top->groups)->n_rows : 1;
}

static bool find_groups(bcj_top_per_group *top, const bcj_batch *batch, bcj_arena *scratch, uint32_t *ids) {
    bcj_vector *keys = bcj_arena_alloc(scratch, batch->n_columns * sizeof *keys);
    if (!keys) return false;
    memcpy(keys, batch->columns, batch->n_columns * sizeof *keys);
    if (!top->groups) memset(ids, 0, batch->n_rows * sizeof *ids);
    else if (!bcj_key_coder_encode(top->coder, keys, batch->n_rows, false, NULL, scratch) ||
             !bcj_packed_groups_find(top->groups, keys, batch->n_rows, scratch, ids))
        return false;
    size_t more = count_groups(top) * sizeof(uint64_t) * top->layout->window->top - top->best.size;
    void *added = bcj_buffer_extend(&top->best, more);
    return added && memset(added, 0xff, more);
}

/* The first word of a wide decimal is mostly its sign, so it is clamped to 64 bits instead. */
static bool find_words(const bcj_sort_key *key, const bcj_vector *column, uint32_t n, bcj_arena *scratch,
                       uint64_t *words) {
    bcj_vector flat;
    if (!bcj_vector_flatten(column, n, scratch, &flat)) return false;
    int64_t clamped[BCJ_BATCH_ROWS];
    if (flat.layout == BCJ_LAYOUT_I128) {
        const bcj_int128 *wide = flat.values;
        for (size_t i = 0; i < n; i++) clamped[i] = (int64_t)BCJ_MIN(BCJ_MAX(wide[i], INT64_MIN), INT64_MAX);
        flat = (bcj_vector){BCJ_LAYOUT_I64, flat.nulls, .values = clamped};
    }
    bcj_order_words(key, &flat, BCJ_FIRST_PIECE, n, words);
    return true;
}

static void insert_word(uint64_t *best, size_t n_best, uint64_t word, bool is_dense) {
    size_t at = n_best - 1;
    while (at > 0 && best[at - 1] > word) at--;
    if (is_dense && at > 0 && best[at - 1] == word) return;
    memmove(best + at + 1, best + at, (n_best - 1 - at) * sizeof *best);
    best[at] = word;
}

static void note_words(bcj_top_per_group *top, const uint32_t *ids, const uint64_t *words, size_t n) {
    const bcj_window *window = top->layout->window;
    uint64_t *best = (uint64_t *)top->best.data;
    size_t n_best = window->top;
    for (size_t i = 0; i < n; i++) {
        BCJ_PREFETCH(&best[(ids[BCJ_MIN(i + BCJ_PREFETCH_ROWS, n - 1)] + 1) * n_best - 1]);
        uint64_t *own = &best[ids[i] * n_best];
        if (n_best == 1) *own = BCJ_MIN(*own, words[i]);
        else if (words[i] < own[n_best - 1]) insert_word(own, n_best, words[i], window->is_top_dense);
    }
}

/* Of `n` rows from `first` on, lists those that their groups' words do not rule out. */
static uint32_t select_candidates(const bcj_top_per_group *top, const bcj_vector *marks, uint32_t first, uint32_t n,
                                  uint32_t *restrict rows) {
    size_t n_best = top->layout->window->top;
    const uint64_t *limits = (const uint64_t *)top->best.data + n_best - 1, *words = marks[WORD].values;
    const uint32_t *ids = marks[GROUP].values;
    uint32_t n_selected = 0;
    for (uint32_t row = first, last = first + n - 1; row <= last; row++) {
        BCJ_PREFETCH(&limits[ids[BCJ_MIN(row + BCJ_PREFETCH_ROWS, last)] * n_best]);
        rows[n_selected] = row;
        n_selected += words[row] <= limits[ids[row] * n_best];
    }
    return n_selected;
}

static bool keep_candidates(const bcj_top_per_group *top, const bcj_vector *columns, uint32_t n_rows, bcj_rows *kept) {
    for (uint32_t first = 0, rows[BCJ_BATCH_ROWS]; first < n_rows; first += BCJ_BATCH_ROWS) {
        uint32_t n = select_candidates(top, columns, first, BCJ_MIN(n_rows - first, BCJ_BATCH_ROWS), rows);
        if (!bcj_rows_append_picked(kept, columns, N_MARKS + top->layout->rows.n_columns, rows, n)) return false;
    }
    return true;
}

/* Where the input gets ever better, nearly all rows of a batch are candidates, and it is cheaper to copy whole. */
static bool keep_batch(bcj_top_per_group *top, const bcj_vector *columns, uint32_t n) {
    uint32_t n_before = top->kept.n_rows;
    if (top->n_to_keep_whole) {
        top->n_to_keep_whole--;
        return bcj_rows_append(&top->kept, &(bcj_batch){n, N_MARKS + top->layout->rows.n_columns, columns});
    }
    if (!keep_candidates(top, columns, n, &top->kept)) return false;
    if (top->kept.n_rows - n_before > n - n / 8) top->n_to_keep_whole = UNCHECKED_BATCHES;
    return true;
}

/* Drops the kept rows that later ones have beaten. */
static bool sift(bcj_top_per_group *top) {
    bcj_rows before = top->kept;
    top->kept = top->spare;
    top->spare = before;
    bool is_ok = keep_candidates(top, before.columns, before.n_rows, &top->kept);
    bcj_rows_clear(&top->spare);
    top->n_sifted = top->kept.n_rows;
    return is_ok;
}

static bcj_status hand_on(bcj_top_per_group *top, bcj_worker worker, uint32_t first, bcj_arena *scratch,
                          bcj_error *err) {
    uint32_t rows[BCJ_BATCH_ROWS], n_columns = top->layout->rows.n_columns;
    uint32_t n =
        select_candidates(top, top->kept.columns, first, BCJ_MIN(top->kept.n_rows - first, BCJ_BATCH_ROWS), rows);
    bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, n_columns);
    if (!columns) return bcj_fail_memory(err);
    for (uint32_t c = 0; c < n_columns; c++)
        if (!bcj_vector_take(&top->kept.columns[N_MARKS + c], rows, n, scratch, &columns[c]))
            return bcj_fail_memory(err);
    top->n_sifted += n;
    return n ? top->outlet(top->context, worker, &(bcj_batch){n, n_columns, columns}, scratch, err) : BCJ_OK;
}

bcj_status bcj_top_per_group_flush(bcj_top_per_group *top, bcj_worker worker, bcj_error *err) {
    bcj_arena scratch = {.budget = top->kept.budget};
    bcj_status st = BCJ_OK;
    top->n_sifted = 0;
    for (uint32_t first = 0; st == BCJ_OK && first < top->kept.n_rows; first += BCJ_BATCH_ROWS) {
        bcj_arena_reset(&scratch);
        st = hand_on(top, worker, first, &scratch, err);
    }
    bcj_arena_free(&scratch);
    top->n_to_bypass = 4 * top->n_sifted > 3 * top->n_seen ? BYPASS_FACTOR * top->n_seen : 0;
    top->n_seen = top->n_sifted = top->best.size = 0;
    bcj_rows_clear(&top->kept);
    bcj_key_coder_clear(top->coder);
    if (top->groups) bcj_packed_groups_clear(top->groups, false);
    return st;
}

static bool is_full(const bcj_top_per_group *top, size_t max_bytes) {
    size_t size_bytes = bcj_rows_size_bytes(&top->kept) + bcj_key_coder_size_bytes(top->coder) + top->best.size;
    if (top->groups) size_bytes += bcj_packed_groups_size_bytes(top->groups);
    return count_groups(top) > MAX_GROUPS || size_bytes > max_bytes;
}

bcj_status bcj_top_per_group_add(bcj_top_per_group *top, bcj_worker worker, const bcj_batch *batch, bcj_arena *scratch,
                                 bcj_error *err) {
    uint32_t n = batch->n_rows, n_keys = top->layout->window->partition.n;
    if (top->n_to_bypass) {
        top->n_to_bypass -= BCJ_MIN(top->n_to_bypass, n);
        return top->outlet(top->context, worker, batch, scratch, err);
    }
    uint32_t *ids = bcj_arena_vector(scratch, n, sizeof *ids);
    uint64_t *words = bcj_arena_vector(scratch, n, sizeof *words);
    bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, N_MARKS + batch->n_columns);
    if (!ids || !words || !columns || !find_groups(top, batch, scratch, ids) ||
        !find_words(top->layout->window->keys, &batch->columns[n_keys], n, scratch, words))
        return bcj_fail_memory(err);
    note_words(top, ids, words, n);
    columns[GROUP] = (bcj_vector){BCJ_LAYOUT_I32, .values = ids};
    columns[WORD] = (bcj_vector){BCJ_LAYOUT_I64, .values = words};
    memcpy(columns + N_MARKS, batch->columns, batch->n_columns * sizeof *columns);
    if (!keep_batch(top, columns, n)) return bcj_fail_memory(err);
    top->n_seen += n;
    size_t max_bytes = BCJ_MIN(bcj_query_thread_memory(top->layout->query) / 4, BCJ_GIB);
    uint64_t n_wanted = BCJ_MAX(top->best.size / sizeof *words, top->n_sifted);
    if (top->kept.n_rows < KEPT_PER_WANTED * n_wanted + MIN_SIFTED_ROWS && !is_full(top, max_bytes)) return BCJ_OK;
    if (!sift(top)) return bcj_fail_memory(err);
    return is_full(top, max_bytes / 4 * 3) ? bcj_top_per_group_flush(top, worker, err) : BCJ_OK;
}
