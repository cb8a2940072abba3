/* A batch is probed in rounds, without a branch that depends on the data: a row takes the slot that is empty or has its
 * whole hash, or else waits for the next round and the next slot. The keys are compared afterwards, column by column,
 * and a row whose hash alone was equal goes back to probing. */
#include "exec/aggregate/groups.h"

#include <math.h>

#include "column/nested_key.h"
#include "column/string_word.h"

#define EMPTY UINT32_MAX
#define MIN_SLOTS 64
#define SLOTS_PER_GROUP 4 /* at least */

static bool canonical_reals(bcj_vector *vector, uint32_t n, bcj_arena *scratch) {
    void *out = bcj_arena_vector(scratch, n, bcj_layout_width(vector->layout));
    if (!out) return false;
    const float *floats = vector->values;
    const double *doubles = vector->values;
    if (vector->layout == BCJ_LAYOUT_F32)
        for (size_t i = 0; i < n; i++) ((float *)out)[i] = isnan(floats[i]) ? NAN : floats[i] + 0.0F;
    else
        for (size_t i = 0; i < n; i++) ((double *)out)[i] = isnan(doubles[i]) ? NAN : doubles[i] + 0.0;
    vector->values = out;
    return true;
}

bool bcj_groups_hash(const bcj_groups *groups, const bcj_vector *keys, uint32_t n, bcj_arena *scratch,
                     uint64_t *hashes) {
    if (groups->exprs.n == 0) memset(hashes, 0, n * sizeof *hashes);
    for (uint32_t k = 0; k < groups->exprs.n; k++) {
        bcj_vector key = keys[k];
        if (groups->exprs.items && !bcj_nested_canonical(groups->exprs.items[k]->type, &key, n, scratch, &key))
            return false;
        bcj_vector_hash(&key, n, k == 0, hashes);
    }
    return true;
}

const bcj_vector *bcj_canonical_keys(bcj_exprs exprs, const bcj_vector *keys, uint32_t n, bcj_arena *scratch) {
    bcj_vector *canonical = BCJ_ARENA_NEW(scratch, bcj_vector, exprs.n);
    for (uint32_t k = 0; canonical && k < exprs.n; k++) {
        bool is_real = keys[k].layout == BCJ_LAYOUT_F32 || keys[k].layout == BCJ_LAYOUT_F64;
        if (!bcj_vector_flatten(&keys[k], n, scratch, &canonical[k]) ||
            (is_real && !canonical_reals(&canonical[k], n, scratch)) ||
            (exprs.items && !bcj_nested_canonical(exprs.items[k]->type, &canonical[k], n, scratch, &canonical[k])))
            return NULL;
    }
    return canonical;
}

BCJ_CLONES static bool flag_misses(const uint32_t *numbers, size_t n, uint8_t *restrict flags) {
    if (bcj_largest(numbers, n) != UINT32_MAX) return false;
    for (size_t i = 0; i < n; i++) flags[i] = numbers[i] == UINT32_MAX;
    return true;
}

uint32_t bcj_select_misses(const uint32_t *numbers, uint32_t n, uint32_t *rows) {
    uint8_t flags[BCJ_BATCH_ROWS + BCJ_PADDING];
    return flag_misses(numbers, n, flags) ? bcj_select(flags, n, true, rows) : 0;
}

static void enter_groups(bcj_groups *groups, uint32_t first) {
    const uint64_t *hashes = groups->hashes;
    uint32_t *restrict directory = groups->directory;
    size_t mask = groups->n_slots - 1;
    for (uint32_t id = first, n_groups = groups->keys.n_rows; id < n_groups; id++) {
        if (id + BCJ_PREFETCH_ROWS < n_groups) BCJ_PREFETCH(&directory[hashes[id + BCJ_PREFETCH_ROWS] & mask]);
        size_t slot = hashes[id] & mask;
        while (directory[slot] != EMPTY) slot = (slot + 1) & mask;
        directory[slot] = id;
    }
}

static bool make_room(bcj_groups *groups, uint32_t n_more) {
    size_t n_groups = groups->keys.n_rows, needed = SLOTS_PER_GROUP * (n_groups + n_more);
    if (needed <= groups->n_slots) return true;
    size_t n_slots = (size_t)1 << bcj_bit_width(BCJ_MAX(needed, MIN_SLOTS) - 1);
    if (n_slots > UINT32_MAX) return false;
    uint64_t *hashes = bcj_realloc(groups->keys.budget, groups->hashes, n_slots / SLOTS_PER_GROUP * sizeof *hashes);
    if (!hashes) return false;
    groups->hashes = hashes;
    bcj_free(groups->directory);
    uint32_t *directory = groups->directory = bcj_alloc(groups->keys.budget, n_slots * sizeof *directory);
    groups->n_slots = directory ? (uint32_t)n_slots : 0;
    if (!directory) return false;
    memset(directory, 0xff, n_slots * sizeof *directory);
    enter_groups(groups, 0);
    return true;
}

bool bcj_groups_add(bcj_groups *groups, const bcj_vector *keys, uint32_t n, bcj_arena *scratch) {
    uint32_t first = groups->keys.n_rows;
    if (!make_room(groups, n) || !bcj_groups_hash(groups, keys, n, scratch, groups->hashes + first) ||
        !bcj_rows_append_picked(&groups->keys, keys, groups->exprs.n, NULL, n))
        return false;
    enter_groups(groups, first);
    return true;
}

typedef struct {
    uint64_t hashes[BCJ_BATCH_ROWS + BCJ_PREFETCH_ROWS];
    uint32_t steps[BCJ_BATCH_ROWS]; /* past the slot that the hash names */
    uint32_t waiting[BCJ_BATCH_ROWS + BCJ_PADDING], founders[BCJ_BATCH_ROWS];
    uint32_t n_waiting, n_founders;
} probe;

/* Gives each waiting row the group in its next slot, a new one if that is empty. */
BCJ_INLINE void take_slots(bcj_groups *groups, probe *restrict rows, bool is_first, uint32_t *restrict ids) {
    uint32_t *restrict directory = groups->directory;
    uint32_t mask = groups->n_slots - 1, first_new = groups->keys.n_rows, n_founders = rows->n_founders;
    for (uint32_t i = 0; is_first && i < BCJ_MIN(rows->n_waiting, BCJ_PREFETCH_ROWS); i++)
        BCJ_PREFETCH(&directory[rows->hashes[i] & mask]);
    for (uint32_t i = 0, n = rows->n_waiting; i < n; i++) {
        uint32_t row = is_first ? i : rows->waiting[i];
        if (is_first) BCJ_PREFETCH(&directory[rows->hashes[row + BCJ_PREFETCH_ROWS] & mask]);
        size_t slot = (rows->hashes[row] + (is_first ? 0 : ++rows->steps[row])) & mask;
        uint32_t found = directory[slot];
        directory[slot] = ids[row] = BCJ_MIN(found, first_new + n_founders);
        rows->founders[n_founders] = row;
        n_founders += found == EMPTY;
    }
    for (uint32_t f = rows->n_founders; f < n_founders; f++)
        groups->hashes[first_new + f] = rows->hashes[rows->founders[f]];
    rows->n_founders = n_founders;
}

/* Keeps waiting the rows whose group has another hash. Apart from the above, so that the misses overlap. */
BCJ_INLINE void check_hashes(const bcj_groups *groups, probe *restrict rows, bool is_first, const uint32_t *ids) {
    uint32_t n = rows->n_waiting, n_left = 0;
    if (is_first) {
        uint8_t differ[BCJ_BATCH_ROWS + BCJ_PADDING];
        const uint64_t *hashes = groups->hashes;
        for (size_t i = 0; i < n; i++) {
            BCJ_PREFETCH(&hashes[ids[BCJ_MIN(i + BCJ_PREFETCH_ROWS, n - 1)]]);
            differ[i] = hashes[ids[i]] != rows->hashes[i];
        }
        n_left = bcj_select(differ, n, true, rows->waiting);
    } else
        for (uint32_t i = 0; i < n; i++) {
            uint32_t row = rows->waiting[n_left] = rows->waiting[i];
            n_left += groups->hashes[ids[row]] != rows->hashes[row];
        }
    rows->n_waiting = n_left;
}

BCJ_INLINE void probe_round(bcj_groups *groups, probe *rows, bool is_first, uint32_t *ids) {
    take_slots(groups, rows, is_first, ids);
    check_hashes(groups, rows, is_first, ids);
}

static void compare_strings(const bcj_string *strings, const bcj_string *kept, const uint32_t *ids, size_t n,
                            uint8_t *restrict differ) {
    for (size_t i = 0; i < n; i++) {
        BCJ_PREFETCH(&kept[ids[BCJ_MIN(i + BCJ_PREFETCH_ROWS, n - 1)]]);
        bcj_string_prefetch(kept[ids[BCJ_MIN(i + BCJ_PREFETCH_ROWS / 2, n - 1)]]);
        differ[i] = !bcj_string_same(strings[i], kept[ids[i]]);
    }
}

BCJ_INLINE void compare_body(size_t width, const char *values, const char *kept, const uint32_t *ids, size_t n,
                             uint8_t *restrict differ) {
    for (size_t i = 0; i < n; i++) differ[i] = memcmp(values + i * width, kept + ids[i] * width, width) != 0;
}

static void mark_strangers(const bcj_vector *key, const bcj_vector *kept, const uint32_t *ids, uint32_t n,
                           uint8_t *restrict strangers) {
    uint8_t differ[BCJ_BATCH_ROWS];
    switch (key->layout == BCJ_LAYOUT_BYTES ? 0 : bcj_layout_width(key->layout)) {
    case 0: compare_strings(key->values, kept->values, ids, n, differ); break;
    case 1: compare_body(1, key->values, kept->values, ids, n, differ); break;
    case 4: compare_body(4, key->values, kept->values, ids, n, differ); break;
    case 8: compare_body(8, key->values, kept->values, ids, n, differ); break;
    default: compare_body(16, key->values, kept->values, ids, n, differ);
    }
    const uint8_t *nulls = key->nulls ? key->nulls : (const uint8_t *)bcj_rows_zero(), *kept_nulls = kept->nulls;
    if (kept_nulls)
        for (size_t i = 0; i < n; i++) strangers[i] |= (nulls[i] ^ kept_nulls[ids[i]]) | (differ[i] & ~nulls[i]);
    else
        for (size_t i = 0; i < n; i++) strangers[i] |= nulls[i] | differ[i];
}

/* The hash of one integer is a bijection, so without NULLs it tells keys apart by itself. */
static bool hash_decides(const bcj_groups *groups, const bcj_vector *keys) {
    return groups->exprs.n == 1 && keys->layout <= BCJ_LAYOUT_I64 && !keys->nulls && !groups->keys.columns->nulls;
}

/* Leaves waiting the rows whose group has other keys. If many rows have just founded theirs, only the rest are
 * compared. */
static bool find_strangers(const bcj_groups *groups, const bcj_vector *keys, const uint32_t *ids, uint32_t n,
                           bcj_arena *scratch, probe *rows) {
    uint8_t flags[BCJ_BATCH_ROWS + BCJ_PADDING];
    uint32_t others[BCJ_BATCH_ROWS + BCJ_PADDING], their_ids[BCJ_BATCH_ROWS];
    bool skips_founders = rows->n_founders > n / 2;
    if (skips_founders) {
        memset(flags, 0, n);
        for (uint32_t f = 0; f < rows->n_founders; f++) flags[rows->founders[f]] = 1;
        n = bcj_select(flags, n, false, others);
        bcj_gather(ids, sizeof *ids, others, n, their_ids);
    }
    memset(flags, 0, n);
    for (uint32_t k = 0; n && k < groups->exprs.n; k++) {
        bcj_vector key = keys[k];
        if (skips_founders && !bcj_vector_take(&key, others, n, scratch, &key)) return false;
        mark_strangers(&key, &groups->keys.columns[k], skips_founders ? their_ids : ids, n, flags);
    }
    rows->n_waiting = memchr(flags, 1, n) ? bcj_select(flags, n, true, rows->waiting) : 0;
    for (uint32_t i = 0; skips_founders && i < rows->n_waiting; i++) rows->waiting[i] = others[rows->waiting[i]];
    return true;
}

bool bcj_groups_find(bcj_groups *groups, const bcj_vector *keys, const uint64_t *hashes, uint32_t n, bcj_arena *scratch,
                     uint32_t *ids) {
    probe rows;
    const bcj_vector *canonical = bcj_canonical_keys(groups->exprs, keys, n, scratch);
    if (hashes) memcpy(rows.hashes, hashes, n * sizeof *hashes);
    if (!canonical || !make_room(groups, n) || (!hashes && !bcj_groups_hash(groups, keys, n, scratch, rows.hashes)))
        return false;
    memset(rows.hashes + n, 0, BCJ_PREFETCH_ROWS * sizeof *rows.hashes);
    memset(rows.steps, 0, n * sizeof *rows.steps);
    rows.n_waiting = n;
    rows.n_founders = 0;
    probe_round(groups, &rows, true, ids);
    do {
        while (rows.n_waiting) probe_round(groups, &rows, false, ids);
        if (!bcj_rows_append_picked(&groups->keys, canonical, groups->exprs.n, rows.founders, rows.n_founders) ||
            (!hash_decides(groups, canonical) && !find_strangers(groups, canonical, ids, n, scratch, &rows)))
            return false;
        rows.n_founders = 0;
    } while (rows.n_waiting);
    return true;
}

size_t bcj_groups_size_bytes(const bcj_groups *groups) {
    return bcj_rows_size_bytes(&groups->keys) +
           groups->keys.n_rows * (sizeof *groups->hashes + SLOTS_PER_GROUP * sizeof *groups->directory);
}

void bcj_groups_clear(bcj_groups *groups) {
    if (groups->keys.n_rows && groups->directory)
        memset(groups->directory, 0xff, groups->n_slots * sizeof *groups->directory);
    bcj_rows_clear(&groups->keys);
}

void bcj_groups_free(bcj_groups *groups) {
    bcj_rows_free(&groups->keys);
    bcj_free(groups->hashes);
    bcj_free(groups->directory);
    *groups = (bcj_groups){.exprs = groups->exprs, .keys = groups->keys};
}
