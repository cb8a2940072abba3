#include "exec/aggregate/direct.h"

#include "exec/aggregate/vocabulary.h"

#define MISS UINT32_MAX
#define MAX_SLOTS ((size_t)4 << 20)
#define SLOTS_PER_ROW 4   /* each row seen pays for clearing so many */
#define WARM_UP_ROWS 2048 /* fewer are not worth a cache */
#define NO_LEADER UINT32_MAX
#define MAX_WRONG_LEADERS 2
#define REST_BATCHES 16 /* after keys that do not suit */

typedef struct {
    uint64_t dictionary_id; /* 0 for flat values */
    int64_t least;
    uint32_t n_values; /* NULL, if allowed, is the digit after these */
    bool has_null;
    bcj_vocabulary *vocabulary;
} digit;

struct bcj_direct {
    bcj_groups *groups;
    uint32_t *ids;
    size_t n_slots; /* 0 while the cache is void */
    size_t capacity, max_slots, credit_slots;
    uint64_t n_rows;
    uint32_t leader; /* the key that is taken to decide the others */
    unsigned n_resting, n_wrong_leaders;
    bool has_sparse_values;
    digit digits[];
};

bcj_direct *bcj_direct_new(bcj_groups *groups, size_t max_bytes) {
    bcj_direct *direct = bcj_alloc_zeroed(groups->keys.budget, 1, sizeof *direct + groups->exprs.n * sizeof(digit));
    if (direct) *direct = (bcj_direct){groups, .max_slots = BCJ_MIN(max_bytes / sizeof *direct->ids, MAX_SLOTS)};
    return direct;
}

void bcj_direct_free(bcj_direct *direct) {
    if (!direct) return;
    for (uint32_t k = 0; k < direct->groups->exprs.n; k++) bcj_free(direct->digits[k].vocabulary);
    bcj_free(direct->ids);
    bcj_free(direct);
}

void bcj_direct_forget(bcj_direct *direct) { direct->n_slots = 0; }

BCJ_INLINE int64_t integer_at(const void *values, size_t width, size_t i) {
    return width == 1   ? ((const uint8_t *)values)[i]
           : width == 4 ? ((const int32_t *)values)[i]
                        : ((const int64_t *)values)[i];
}

/* Ranges of narrow values lie within 32 bits, where the arithmetic is twice as fast. */
BCJ_INLINE bool append_body(const digit *d, const void *values, size_t width, const uint8_t *nulls, bool has_nulls,
                            size_t n, uint32_t *restrict slots) {
    uint32_t n_values = d->n_values, radix = n_values + d->has_null, strays = 0;
    uint64_t least = (uint64_t)d->least;
    for (size_t i = 0; i < n; i++) {
        uint64_t offset = (uint64_t)integer_at(values, width, i) - least;
        uint32_t stray = width == 8 ? offset >= n_values : (uint32_t)offset >= n_values;
        uint32_t present = has_nulls ? (uint32_t)nulls[i] - 1 : UINT32_MAX;
        strays |= stray & present;
        slots[i] = slots[i] * radix + (((uint32_t)offset & present) | (n_values & ~present));
    }
    return !strays;
}

/* False if a value has no digit. */
BCJ_CLONES static bool append_digit(const digit *d, const bcj_vector *key, size_t n, uint32_t *slots) {
    const uint8_t *nulls = key->nulls ? key->nulls : (const uint8_t *)bcj_rows_zero();
    if (key->layout == BCJ_LAYOUT_BOOL) return append_body(d, key->values, 1, nulls, true, n, slots);
    if (key->layout == BCJ_LAYOUT_I64) return append_body(d, key->values, 8, nulls, true, n, slots);
    return key->nulls ? append_body(d, key->values, 4, nulls, true, n, slots)
                      : append_body(d, key->values, 4, nulls, false, n, slots);
}

static uint32_t radix_of(const digit *d) { return d->n_values + d->has_null; }

/* The slots; and if there is a leader, then each other key's digits. All are `n` long. False if the cache has no place
 * for a row. */
static bool compute_slots(const bcj_direct *direct, const bcj_vector *keys, const bcj_vector *integers, uint32_t n,
                          uint32_t *slots) {
    if (!direct->n_slots) return false;
    uint32_t n_keys = direct->groups->exprs.n, *others = slots;
    bool has_leader = direct->leader != NO_LEADER;
    memset(slots, 0, (size_t)n * (has_leader ? n_keys : 1) * sizeof *slots);
    for (uint32_t k = 0; k < n_keys; k++) {
        const digit *d = &direct->digits[k];
        bool is_follower = has_leader && k != direct->leader;
        if (is_follower) others += n;
        uint32_t *out = is_follower ? others : slots;
        if (d->dictionary_id != (keys[k].dictionary ? keys[k].dictionary->id : 0)) return false;
        if ((keys[k].nulls && !d->has_null) || !append_digit(d, &integers[k], n, out)) return false;
    }
    for (size_t i = 0; has_leader && i < n; i++) slots[i] *= n_keys;
    return true;
}

BCJ_INLINE void range_body(const bcj_vector *key, size_t width, size_t n, int64_t *least, int64_t *greatest) {
    const uint8_t *nulls = key->nulls ? key->nulls : (const uint8_t *)bcj_rows_zero();
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (size_t i = 0; i < n; i++) {
        int64_t value = integer_at(key->values, width, i), present = (int64_t)nulls[i] - 1;
        int64_t for_low = (value & present) | (INT64_MAX & ~present),
                for_high = (value & present) | (INT64_MIN & ~present);
        low = BCJ_MIN(low, for_low);
        high = BCJ_MAX(high, for_high);
    }
    *least = low;
    *greatest = high;
}

/* *least is above *greatest if every row is NULL. */
BCJ_CLONES static void find_range(const bcj_vector *key, size_t n, int64_t *least, int64_t *greatest) {
    if (key->layout == BCJ_LAYOUT_BOOL) range_body(key, 1, n, least, greatest);
    else if (key->layout == BCJ_LAYOUT_I32) range_body(key, 4, n, least, greatest);
    else range_body(key, 8, n, least, greatest);
}

/* Covers the batch and what was covered before. A side that grows gets slack, so that a drifting key seldom widens. */
static bool widen_range(digit *d, const bcj_vector *key, uint32_t n) {
    int64_t least, greatest;
    find_range(key, n, &least, &greatest);
    if (least > greatest) return true;
    bcj_int128 low = least, high = greatest;
    if (d->n_values) {
        bcj_int128 old_low = d->least, old_high = old_low + d->n_values - 1, slack = d->n_values / 4;
        low = low < old_low ? low - slack : old_low;
        high = high > old_high ? high + slack : old_high;
    }
    bool is_wide = key->layout == BCJ_LAYOUT_I64;
    low = BCJ_MAX(low, is_wide ? INT64_MIN : INT32_MIN);
    high = BCJ_MIN(high, is_wide ? INT64_MAX : INT32_MAX);
    if (high - low >= INT32_MAX) return false;
    d->least = (int64_t)low;
    d->n_values = (uint32_t)(high - low + 1);
    return true;
}

/* The key of the most values that has room. Returns the number of slots, or 0. */
static size_t choose_leader(bcj_direct *direct) {
    size_t n_slots = 0;
    for (uint32_t k = 0, n_keys = direct->groups->exprs.n; k < n_keys && direct->n_wrong_leaders < MAX_WRONG_LEADERS;
         k++) {
        size_t needed = (size_t)radix_of(&direct->digits[k]) * n_keys;
        if (needed <= n_slots || needed > direct->max_slots) continue;
        n_slots = needed;
        direct->leader = k;
    }
    return n_slots;
}

/* Fits the digits to the batch, and returns the number of slots that they need: 0 if too many. */
static size_t fit_digits(bcj_direct *direct, const bcj_vector *keys, const bcj_vector *integers, uint32_t n) {
    size_t n_slots = 1;
    direct->leader = NO_LEADER;
    for (uint32_t k = 0; k < direct->groups->exprs.n; k++) {
        digit *d = &direct->digits[k];
        const bcj_dictionary *dictionary = keys[k].dictionary;
        if (dictionary || d->dictionary_id) {
            d->dictionary_id = dictionary ? dictionary->id : 0;
            d->least = 0;
            d->n_values = dictionary ? dictionary->n_entries : 0;
        }
        d->has_null |= keys[k].nulls != NULL;
        if (!dictionary && !widen_range(d, &integers[k], n)) return 0;
        n_slots = BCJ_MIN(n_slots * radix_of(d), direct->max_slots + 1);
    }
    return n_slots <= direct->max_slots ? n_slots : choose_leader(direct);
}

static void rest(bcj_direct *direct) {
    direct->n_slots = 0;
    direct->n_resting = REST_BATCHES;
    for (uint32_t k = 0; k < direct->groups->exprs.n; k++) direct->digits[k].n_values = 0;
}

/* Starts the cache afresh, if that is worth it. False for want of memory. */
static bool reshape(bcj_direct *direct, const bcj_vector *keys, const bcj_vector *integers, uint32_t n) {
    size_t n_slots = fit_digits(direct, keys, integers, n);
    direct->n_slots = 0;
    direct->has_sparse_values |= n_slots == 0;
    if (n_slots == 0) rest(direct);
    if (n_slots == 0 || n_slots > direct->credit_slots) return true;
    if (n_slots > direct->capacity) {
        bcj_free(direct->ids);
        direct->ids = bcj_alloc(direct->groups->keys.budget, n_slots * sizeof *direct->ids);
        direct->capacity = direct->ids ? n_slots : 0;
        if (!direct->ids) return false;
    }
    memset(direct->ids, 0xff, n_slots * sizeof *direct->ids);
    direct->credit_slots -= n_slots;
    direct->n_slots = n_slots;
    return true;
}

/* Each row group brings a new dictionary, and a large one takes long to learn. Its integers may serve for good. */
static const bcj_vector *prefer_values(const bcj_direct *direct, const bcj_vector *keys, uint32_t n,
                                       bcj_arena *scratch) {
    bcj_vector *chosen = bcj_arena_alloc(scratch, direct->groups->exprs.n * sizeof *chosen);
    for (uint32_t k = 0; chosen && k < direct->groups->exprs.n; k++) {
        chosen[k] = keys[k];
        bool is_large = keys[k].dictionary && keys[k].dictionary->n_entries > BCJ_BATCH_ROWS;
        if (is_large && keys[k].layout <= BCJ_LAYOUT_I64 && !direct->has_sparse_values &&
            !bcj_vector_flatten(&keys[k], n, scratch, &chosen[k]))
            return NULL;
    }
    return chosen;
}

/* Sees each key as flat integers, or makes the cache rest. False for want of memory. */
static bool view_as_integers(bcj_direct *direct, const bcj_vector *keys, uint32_t n, bcj_arena *scratch,
                             bcj_vector *integers) {
    for (uint32_t k = 0; k < direct->groups->exprs.n && !direct->n_resting; k++) {
        const bcj_vector *key = &keys[k];
        if (key->dictionary) integers[k] = (bcj_vector){BCJ_LAYOUT_I32, key->nulls, .values = key->codes};
        else if (key->layout <= BCJ_LAYOUT_I64) integers[k] = *key;
        else if (key->layout == BCJ_LAYOUT_BYTES) {
            digit *d = &direct->digits[k];
            if (!d->vocabulary) d->vocabulary = bcj_vocabulary_new(direct->groups->keys.budget);
            int32_t *codes = bcj_arena_vector(scratch, n, sizeof *codes);
            if (!d->vocabulary || !codes) return false;
            integers[k] = (bcj_vector){BCJ_LAYOUT_I32, key->nulls, .values = codes};
            if (!bcj_vocabulary_code(d->vocabulary, key->values, n, codes)) rest(direct);
        } else rest(direct);
    }
    return true;
}

BCJ_CLONES static bool has_miss(const uint32_t *ids, size_t n) {
    uint32_t greatest = 0;
    for (size_t i = 0; i < n; i++) greatest = BCJ_MAX(greatest, ids[i]);
    return greatest == MISS;
}

static bool ask_groups(const bcj_direct *direct, const bcj_vector *keys, const uint32_t *rows, uint32_t n,
                       bcj_arena *scratch, uint32_t *ids) {
    bcj_vector *asked = BCJ_ARENA_NEW(scratch, bcj_vector, direct->groups->exprs.n);
    for (uint32_t k = 0; asked && k < direct->groups->exprs.n; k++)
        if (!bcj_vector_take(&keys[k], rows, n, scratch, &asked[k])) return false;
    return asked && bcj_groups_find(direct->groups, asked, n, scratch, ids);
}

/* Asks about the first row of each missing slot. */
static bool fill_misses(bcj_direct *direct, const bcj_vector *keys, const uint32_t *slots, uint32_t n,
                        bcj_arena *scratch, uint32_t *ids) {
    uint32_t rows[BCJ_BATCH_ROWS], n_missed = 0, *cached = direct->ids;
    for (uint32_t i = 0; i < n; i++) {
        uint32_t id = cached[slots[i]];
        rows[n_missed] = i;
        n_missed += id == MISS;
        cached[slots[i]] = BCJ_MIN(id, MISS - 1);
    }
    assert(n_missed);
    if (!ask_groups(direct, keys, rows, n_missed, scratch, ids)) return false;
    for (uint32_t i = 0; i < n_missed; i++) cached[slots[rows[i]]] = ids[i];
    bcj_gather(cached, sizeof *ids, slots, n, ids);
    return true;
}

BCJ_CLONES static void flag_differences(const uint32_t *a, const uint32_t *b, size_t n, uint8_t *restrict flags) {
    for (size_t i = 0; i < n; i++) flags[i] |= a[i] != b[i];
}

/* Asks about the rows whose entry has other digits. An empty entry has: no digit is MISS. */
static bool check_followers(bcj_direct *direct, const bcj_vector *keys, const uint32_t *slots, uint32_t n,
                            bcj_arena *scratch, uint32_t *ids) {
    uint32_t found[BCJ_BATCH_ROWS], rows[BCJ_BATCH_ROWS + BCJ_PADDING], n_replaced = 0;
    uint8_t differs[BCJ_BATCH_ROWS + BCJ_PADDING] = {0};
    size_t n_keys = direct->groups->exprs.n;
    for (size_t k = 1; k < n_keys; k++) {
        bcj_gather(direct->ids + k, sizeof *found, slots, n, found);
        flag_differences(found, slots + k * n, n, differs);
    }
    uint32_t n_missed = bcj_select(differs, n, true, rows);
    if (n_missed && !ask_groups(direct, keys, rows, n_missed, scratch, found)) return false;
    for (uint32_t i = 0; i < n_missed; i++) {
        uint32_t row = rows[i], *entry = direct->ids + slots[row];
        n_replaced += *entry != MISS && *entry != found[i];
        *entry = ids[row] = found[i];
        for (size_t k = 1; k < n_keys; k++) entry[k] = slots[k * n + row];
    }
    if (n_replaced > n / 8) {
        direct->n_wrong_leaders++;
        rest(direct);
    }
    return true;
}

bool bcj_direct_find(bcj_direct *direct, const bcj_vector *keys, uint32_t n, bcj_arena *scratch, uint32_t *ids) {
    direct->credit_slots = BCJ_MIN(direct->credit_slots + (size_t)n * SLOTS_PER_ROW, direct->max_slots);
    direct->n_rows += n;
    direct->n_resting -= direct->n_resting > 0;
    if (direct->n_rows < WARM_UP_ROWS) return bcj_groups_find(direct->groups, keys, n, scratch, ids);
    if (!(keys = prefer_values(direct, keys, n, scratch))) return false;
    bcj_vector *integers = BCJ_ARENA_NEW(scratch, bcj_vector, direct->groups->exprs.n);
    uint32_t *slots = bcj_arena_vector(scratch, (size_t)n * direct->groups->exprs.n, sizeof *slots);
    if (!integers || !slots || !view_as_integers(direct, keys, n, scratch, integers)) return false;
    if (!compute_slots(direct, keys, integers, n, slots)) {
        if (!direct->n_resting && !reshape(direct, keys, integers, n)) return false;
        if (!compute_slots(direct, keys, integers, n, slots))
            return bcj_groups_find(direct->groups, keys, n, scratch, ids);
    }
    bcj_gather_among(direct->ids, direct->n_slots, sizeof *ids, slots, n, ids);
    if (direct->leader != NO_LEADER) return check_followers(direct, keys, slots, n, scratch, ids);
    return !has_miss(ids, n) || fill_misses(direct, keys, slots, n, scratch, ids);
}
