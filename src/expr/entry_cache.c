/* An expression over one coded column is computed for each entry of the dictionary, and once for NULL; rows then
 * only keep or look up their codes. The results last while the dictionary does, which is at least for a batch.
 * Dates are treated alike, and timestamps of which only the date matters: see days.h. */
#include "expr/compiled.h"
#include "expr/days.h"
#include "expr/flag_table.h"

/* Entries are computed once about as many rows have been: that never costs more than twice the better choice. */
#define FREE_ENTRIES 1024
#define MAX_ENTRIES (1U << 22)
/* Each thread has its own cache, and the rows can be computed without one. */
#define BUDGET_SHARE 64

struct bcj_entry_cache {
    bcj_arena arena;
    uint64_t source_id, n_rows_seen;
    enum { EMPTY, FILLED, GIVEN_UP } state;
    bcj_dictionary *results; /* with a last entry for NULL, if that gives a value */
    bool null_gives_value, entry_gives_null;
    bcj_flag_table truth, nulls;
    bool codes_days, holds_days;
    bcj_days days;
};

static bool gains_by_days(const bcj_compiled *node) {
    bcj_type type = node->sole_slot->type;
    if (bcj_type_is_timestamp(type)) return bcj_count_date_uses(node->expr) > node->is_cheap;
    return type.kind == BCJ_DATE && !node->is_cheap;
}

bcj_entry_cache *bcj_entry_cache_new(const bcj_compiled *node, bcj_arena *arena) {
    bcj_entry_cache *cache = BCJ_ARENA_NEW(arena, bcj_entry_cache, 1);
    cache->arena.budget = arena->budget;
    cache->codes_days = gains_by_days(node);
    return cache;
}

void bcj_entry_cache_free(bcj_entry_cache *cache) {
    if (cache) bcj_arena_free(&cache->arena);
}

bool bcj_entry_cache_is_filled(const bcj_entry_cache *cache) { return cache && cache->state == FILLED; }

static bcj_status compute_on(bcj_compiled *node, bcj_selection scope, bcj_vector flat, uint32_t n_rows,
                             bcj_vector *out) {
    scope.sole = &flat;
    scope.rows = NULL;
    scope.n_rows = n_rows;
    return bcj_compiled_compute(node, &scope, out);
}

static size_t allowance_bytes(const bcj_entry_cache *cache) {
    return bcj_budget_left(cache->arena.budget) / BUDGET_SHARE;
}

/* False if they would take too much memory. */
static bool keep_strings(bcj_entry_cache *cache, bcj_string *strings, uint32_t n) {
    size_t size = 0;
    for (uint32_t i = 0; i < n; i++) size += strings[i].size;
    if (cache->arena.size_bytes + size > allowance_bytes(cache)) return false;
    char *at = bcj_arena_vector(&cache->arena, size, 1);
    for (uint32_t i = 0; i < n; at += strings[i++].size) {
        bcj_string_copy(at, strings[i]);
        strings[i].data = at;
    }
    return true;
}

/* Computes entries [first, first + n), the one past the end being NULL. BCJ_FAILED means only that the cache is of no
 * use: an entry that fails may belong to no row. */
static bcj_status fill_some(bcj_compiled *node, bcj_selection scope, bcj_vector column, uint32_t first, uint32_t n,
                            void *values, uint8_t *nulls) {
    const char *entries = column.dictionary->entries;
    bcj_vector some = {.layout = column.layout, .values = entries + first * bcj_layout_width(column.layout)}, result;
    scope.scratch = &scope.evaluator->entry_scratch;
    bcj_arena_reset(scope.scratch);
    if (first == column.dictionary->n_entries &&
        !bcj_vector_repeat(column.layout, (bcj_value){.is_null = true}, 1, scope.scratch, &some))
        return bcj_fail_memory(scope.err);
    BCJ_TRY(compute_on(node, scope, some, n, &result));
    if (!bcj_vector_flatten(&result, n, scope.scratch, &result)) return bcj_fail_memory(scope.err);
    scope.n_rows = n;
    bcj_compiled_widen(node, &scope, &result);
    size_t width = bcj_layout_width(result.layout);
    void *kept = memcpy((char *)values + first * width, result.values, n * width);
    memcpy(nulls + first, bcj_flags_or_zeros(result.nulls), n);
    return result.layout != BCJ_LAYOUT_BYTES || keep_strings(node->cache, kept, n) ? BCJ_OK : BCJ_FAILED;
}

static bcj_layout result_layout(const bcj_compiled *node) {
    return node->labels ? BCJ_LAYOUT_BYTES : bcj_type_layout(node->expr->type);
}

static bcj_status fill(bcj_compiled *node, const bcj_selection *scope, bcj_vector column) {
    bcj_entry_cache *cache = node->cache;
    uint32_t n = column.dictionary->n_entries;
    size_t width = bcj_layout_width(result_layout(node));
    cache->state = GIVEN_UP;
    if (n * width > allowance_bytes(cache)) return BCJ_FAILED;
    cache->arena.guard = scope->scratch->guard;
    /* The range of days may grow, or be given up, in the middle of a batch. */
    bool is_days = column.dictionary == &cache->days.dictionary;
    if (!is_days && !cache->holds_days) bcj_arena_reset(&cache->arena);
    cache->holds_days = is_days;
    void *values = bcj_arena_vector(&cache->arena, n + 1, width);
    uint8_t *nulls = bcj_arena_vector(&cache->arena, n + 1, 1);
    for (uint32_t first = 0; first < n; first += BCJ_BATCH_ROWS)
        BCJ_TRY(fill_some(node, *scope, column, first, BCJ_MIN(n - first, BCJ_BATCH_ROWS), values, nulls));
    BCJ_TRY(fill_some(node, *scope, column, n, 1, values, nulls));

    cache->null_gives_value = !nulls[n];
    cache->entry_gives_null = memchr(nulls, 1, n);
    cache->results = BCJ_ARENA_NEW(&cache->arena, bcj_dictionary, 1);
    *cache->results = (bcj_dictionary){bcj_dictionary_new_id(), n + cache->null_gives_value, values};
    if (cache->entry_gives_null) bcj_flag_table_init(&cache->nulls, nulls, cache->results->n_entries);
    if (result_layout(node) == BCJ_LAYOUT_BOOL) bcj_flag_table_init(&cache->truth, values, cache->results->n_entries);
    cache->state = FILLED;
    return BCJ_OK;
}

static const uint8_t *look_up(const bcj_flag_table *table, const uint32_t *codes, const bcj_selection *scope) {
    uint8_t *flags = bcj_arena_vector(scope->scratch, scope->n_rows, 1);
    bcj_flag_table_look_up(table, codes, scope->n_rows, flags);
    return flags;
}

static bcj_vector recode(const bcj_compiled *node, const bcj_selection *scope, bcj_vector column) {
    const bcj_entry_cache *cache = node->cache;
    bcj_vector out = {result_layout(node), column.nulls, NULL, cache->results, column.codes};
    if (column.nulls && cache->null_gives_value) {
        uint32_t last = cache->results->n_entries - 1;
        uint32_t *codes = bcj_arena_vector(scope->scratch, scope->n_rows, sizeof *codes);
        out.codes = memcpy(codes, column.codes, scope->n_rows * sizeof *codes);
        bcj_blend((bcj_operand){BCJ_LAYOUT_I32, &last, NULL, 0}, column.nulls, scope->n_rows, codes);
        out.nulls = NULL;
    }
    if (cache->entry_gives_null)
        out.nulls = bcj_flags_union(out.nulls, look_up(&cache->nulls, out.codes, scope), scope->n_rows, scope->scratch);
    if (out.layout != BCJ_LAYOUT_BOOL) return out;
    return (bcj_vector){.layout = out.layout, .nulls = out.nulls, .values = look_up(&cache->truth, out.codes, scope)};
}

static bool is_time_to_fill(bcj_entry_cache *cache, const bcj_dictionary *dictionary, uint32_t n_rows) {
    if (cache->source_id != dictionary->id) {
        cache->source_id = dictionary->id;
        cache->n_rows_seen = 0;
        cache->state = EMPTY;
    }
    cache->n_rows_seen += n_rows;
    return cache->state == EMPTY && dictionary->n_entries <= BCJ_MIN(cache->n_rows_seen + FREE_ENTRIES, MAX_ENTRIES);
}

bcj_status bcj_entry_cache_run(bcj_compiled *node, const bcj_selection *scope, bcj_vector column, bcj_vector *out) {
    bcj_entry_cache *cache = node->cache;
    bcj_vector coded = column;
    /* A dictionary of timestamps is seldom small, and lasts for a row group alone. */
    if (cache->codes_days && (!column.dictionary || node->sole_slot->type.kind != BCJ_DATE)) {
        if (!bcj_vector_flatten(&column, scope->n_rows, scope->scratch, &column)) return bcj_fail_memory(scope->err);
        coded = bcj_days_code(&cache->days, node->sole_slot->type, column, scope->n_rows, scope->scratch,
                              &scope->evaluator->arena);
        cache->codes_days = coded.dictionary;
    }
    if (coded.dictionary) {
        bcj_status st = is_time_to_fill(cache, coded.dictionary, scope->n_rows) ? fill(node, scope, coded) : BCJ_OK;
        if (st == BCJ_NO_MEMORY) return st;
        if (cache->state == FILLED) {
            *out = recode(node, scope, coded);
            return BCJ_OK;
        }
    }
    if (!bcj_vector_flatten(&column, scope->n_rows, scope->scratch, &column)) return bcj_fail_memory(scope->err);
    return compute_on(node, *scope, column, scope->n_rows, out);
}
