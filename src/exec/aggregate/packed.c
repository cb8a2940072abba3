#include "exec/aggregate/packed.h"

#define MISS UINT32_MAX
#define MAX_SLOTS ((size_t)16 << 20)
#define FREE_SLOTS 16384
#define SLOTS_PER_ROW 8 /* each row that has been met pays for clearing so many */
#define MAX_SPAN (UINT64_C(1) << 62)
#define FIRST_SLACK_SHIFT 5

/* Of a key, or of one half of a wide decimal. */
typedef struct {
    int64_t least;
    uint64_t n_values; /* 0 while there is none. NULL, if allowed, is the digit after these. */
    bool has_null;
    bool is_whole; /* the range is too wide: the value is a word of its own, and its NULL flag another */
    unsigned n_widenings;
    uint32_t word;
} digit;

struct bcj_packed_groups {
    bcj_rows keys;
    uint32_t n_keys, n_digits;
    uint32_t n_words; /* 0 while the digits have not been fitted */
    uint64_t n_slots; /* that an array would need, or UINT64_MAX */
    uint64_t n_rows, max_slots;
    bool uses_array;
    bool is_indexed; /* else there is one key, and it has never fallen */
    bcj_buffer array;
    bcj_groups hashed;
    digit digits[];
};

bcj_packed_groups *bcj_packed_groups_new(bcj_budget *budget, uint32_t n_keys, size_t array_bytes) {
    bcj_packed_groups *groups = bcj_alloc_zeroed(budget, 1, sizeof *groups + 2 * sizeof(digit) * n_keys);
    if (groups)
        *groups = (bcj_packed_groups){.keys.budget = budget,
                                      .n_keys = n_keys,
                                      .max_slots = BCJ_MIN(array_bytes / sizeof(uint32_t), MAX_SLOTS),
                                      .array.budget = budget,
                                      .hashed.keys.budget = budget};
    return groups;
}

void bcj_packed_groups_free(bcj_packed_groups *groups) {
    if (!groups) return;
    bcj_rows_free(&groups->keys);
    bcj_buffer_free(&groups->array);
    bcj_groups_free(&groups->hashed);
    bcj_free(groups);
}

const bcj_rows *bcj_packed_groups_keys(const bcj_packed_groups *groups) { return &groups->keys; }

size_t bcj_packed_groups_size_bytes(const bcj_packed_groups *groups) {
    return bcj_rows_size_bytes(&groups->keys) + bcj_groups_size_bytes(&groups->hashed);
}

void bcj_packed_groups_clear(bcj_packed_groups *groups, bool keeps_ranges) {
    bcj_rows_clear(&groups->keys);
    bcj_groups_clear(&groups->hashed);
    groups->n_words = 0;
    groups->n_rows = 0;
    groups->is_indexed = false;
    for (digit *d = groups->digits; !keeps_ranges && d < groups->digits + groups->n_digits; d++) d->n_values = 0;
}

/* Rows `first` on of flat keys as integers, one vector for each digit. NULL for want of memory. */
static const bcj_vector *view_as_integers(bcj_packed_groups *groups, const bcj_vector *keys, uint32_t first, uint32_t n,
                                          bcj_arena *scratch) {
    bcj_vector *integers = bcj_arena_alloc(scratch, 2 * sizeof *integers * groups->n_keys), *next = integers;
    for (uint32_t k = 0; integers && k < groups->n_keys; k++) {
        bcj_vector key = bcj_vector_from(&keys[k], first);
        if (key.layout == BCJ_LAYOUT_F32) key.layout = BCJ_LAYOUT_I32;
        if (key.layout == BCJ_LAYOUT_F64) key.layout = BCJ_LAYOUT_I64;
        if (key.layout == BCJ_LAYOUT_I128) {
            int64_t *halves = bcj_arena_vector(scratch, n, 2 * sizeof *halves);
            if (!halves) return NULL;
            for (size_t i = 0; i < n; i++) {
                halves[i] = (int64_t)((const bcj_int128 *)key.values)[i];
                halves[n + i] = (int64_t)(((const bcj_int128 *)key.values)[i] >> 64);
            }
            *next++ = (bcj_vector){BCJ_LAYOUT_I64, key.nulls, .values = halves};
            key = (bcj_vector){BCJ_LAYOUT_I64, key.nulls, .values = halves + n};
        }
        *next++ = key;
    }
    if (integers) groups->n_digits = (uint32_t)(next - integers);
    return integers;
}

BCJ_INLINE int64_t integer_at(const void *values, size_t width, size_t i) {
    if (width == 1) return ((const uint8_t *)values)[i];
    return width == 4 ? (int32_t)bcj_load32((const char *)values + 4 * i)
                      : (int64_t)bcj_load64((const char *)values + 8 * i);
}

BCJ_INLINE const uint8_t *nulls_of(const bcj_vector *key) {
    return key->nulls ? key->nulls : (const uint8_t *)bcj_rows_zero();
}

/* An array's slots take 32 bits, where the arithmetic is twice as fast. */
BCJ_INLINE bool append_to_slots(const digit *d, const bcj_vector *key, size_t width, bool has_nulls, size_t n,
                                uint32_t *restrict slots) {
    uint32_t n_values = (uint32_t)d->n_values, radix = n_values + d->has_null, strays = 0;
    uint64_t least = (uint64_t)d->least;
    const uint8_t *nulls = nulls_of(key);
    const void *values = key->values;
    for (size_t i = 0; i < n; i++) {
        uint64_t offset = (uint64_t)integer_at(values, width, i) - least;
        uint32_t stray = width == 8 ? offset >= n_values : (uint32_t)offset >= n_values;
        uint32_t present = has_nulls ? (uint32_t)nulls[i] - 1 : UINT32_MAX;
        strays |= stray & present;
        slots[i] = slots[i] * radix + (((uint32_t)offset & present) | (n_values & ~present));
    }
    return !strays;
}

BCJ_INLINE bool append_to_words(const digit *d, const bcj_vector *key, size_t width, bool has_nulls, size_t n,
                                uint64_t *restrict words) {
    uint64_t n_values = d->n_values, least = (uint64_t)d->least, strays = 0;
    unsigned n_bits = bcj_bit_width(n_values + d->has_null - 1);
    const uint8_t *nulls = nulls_of(key);
    const void *values = key->values;
    for (size_t i = 0; i < n; i++) {
        uint64_t offset = (uint64_t)integer_at(values, width, i) - least;
        uint64_t present = has_nulls ? (uint64_t)nulls[i] - 1 : UINT64_MAX;
        strays |= (offset | (n_values - 1 - offset)) & present;
        words[i] = words[i] << n_bits | (offset & present) | (n_values & ~present);
    }
    return !(strays >> 63);
}

BCJ_INLINE bool append_body(const digit *d, const bcj_vector *key, size_t width, bool has_nulls, size_t n,
                            bool to_slots, void *out) {
    return to_slots ? append_to_slots(d, key, width, has_nulls, n, out)
                    : append_to_words(d, key, width, has_nulls, n, out);
}

/* False if a value has no digit. */
BCJ_CLONES static bool append_digit(const digit *d, const bcj_vector *key, size_t n, bool to_slots, void *out) {
    if (key->layout == BCJ_LAYOUT_BOOL) return append_body(d, key, 1, true, n, to_slots, out);
    if (key->layout == BCJ_LAYOUT_I64) return append_body(d, key, 8, true, n, to_slots, out);
    return key->nulls ? append_body(d, key, 4, true, n, to_slots, out)
                      : append_body(d, key, 4, false, n, to_slots, out);
}

static void put_whole(const digit *d, const bcj_vector *key, size_t n, uint64_t *restrict words, size_t stride) {
    const uint8_t *nulls = nulls_of(key);
    for (size_t i = 0; i < n; i++) words[i] = (uint64_t)integer_at(key->values, 8, i) & (nulls[i] - UINT64_C(1));
    for (size_t i = 0; d->has_null && i < n; i++) words[stride + i] = nulls[i];
}

static size_t stride_for(uint32_t n) { return bcj_align_up(n, 8); }

/* Gives the rows' slots in the array, or else their words, column after column. *out is NULL if a value has no digit.
 */
static bool pack(const bcj_packed_groups *groups, const bcj_vector *integers, uint32_t n, bcj_arena *scratch,
                 void **out) {
    size_t stride = stride_for(n), size_bytes = stride * (groups->uses_array ? 4 : 8 * (size_t)groups->n_words);
    uint64_t *words = bcj_arena_vector(scratch, size_bytes, 1);
    *out = NULL;
    if (!words || !groups->n_words) return words;
    memset(words, 0, size_bytes);
    for (uint32_t i = 0; i < groups->n_digits; i++) {
        const digit *d = &groups->digits[i];
        if (integers[i].nulls && !d->has_null) return true;
        if (d->is_whole) put_whole(d, &integers[i], n, words + d->word * stride, stride);
        else if (!append_digit(d, &integers[i], n, groups->uses_array, words + d->word * stride)) return true;
    }
    *out = words;
    return true;
}

static const bcj_vector *view_words(const bcj_packed_groups *groups, const uint64_t *words, uint32_t n,
                                    bcj_arena *scratch) {
    bcj_vector *columns = bcj_arena_alloc(scratch, groups->n_words * sizeof *columns);
    for (uint32_t w = 0; columns && w < groups->n_words; w++)
        columns[w] = (bcj_vector){BCJ_LAYOUT_I64, .values = words + w * stride_for(n)};
    return columns;
}

BCJ_INLINE void range_body(const bcj_vector *key, size_t width, size_t n, int64_t *least, int64_t *greatest) {
    const uint8_t *nulls = nulls_of(key);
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

/* A side that grows gets slack: little at first, as a random key has shown most of its range, and in the end as much
 * again, so that a key that moves on seldom widens. */
static void widen(digit *d, const bcj_vector *key, uint32_t n) {
    int64_t least, greatest;
    d->has_null |= key->nulls != NULL;
    find_range(key, n, &least, &greatest);
    if (least > greatest || d->is_whole) return;
    bcj_int128 low = least, high = greatest, old_low = d->least, old_high = old_low + d->n_values - 1;
    if (d->n_values) {
        bool is_far = low < old_low - d->n_values / 8 || high > old_high + d->n_values / 8;
        if (low < old_low || high > old_high)
            d->n_widenings = is_far && d->n_values > 64 ? FIRST_SLACK_SHIFT : d->n_widenings + 1;
        bcj_int128 slack = d->n_values >> (FIRST_SLACK_SHIFT - BCJ_MIN(d->n_widenings, FIRST_SLACK_SHIFT));
        low = low < old_low ? low - slack : old_low;
        high = high > old_high ? high + slack : old_high;
    }
    bool is_wide = key->layout == BCJ_LAYOUT_I64;
    low = BCJ_MAX(low, is_wide ? INT64_MIN : INT32_MIN);
    high = BCJ_MIN(high, is_wide ? INT64_MAX : INT32_MAX);
    d->is_whole = high - low >= MAX_SPAN;
    d->least = (int64_t)low;
    d->n_values = (uint64_t)(high - low + 1);
}

static void assign_words(bcj_packed_groups *groups) {
    groups->n_words = 0;
    groups->n_slots = 1;
    unsigned n_free_bits = 0;
    for (digit *d = groups->digits; d < groups->digits + groups->n_digits; d++) {
        uint64_t radix = d->n_values + d->has_null;
        unsigned n_bits = d->is_whole ? 64 : bcj_bit_width(radix - 1);
        if (d->is_whole || __builtin_mul_overflow(groups->n_slots, radix, &groups->n_slots))
            groups->n_slots = UINT64_MAX;
        if (!groups->n_words || n_bits > n_free_bits || d->is_whole) {
            groups->n_words++;
            n_free_bits = 64;
        }
        d->word = groups->n_words - 1;
        n_free_bits -= n_bits;
        groups->n_words += d->is_whole && d->has_null;
    }
}

static bool would_use_array(const bcj_packed_groups *groups) {
    return groups->n_slots <= BCJ_MIN(groups->max_slots, FREE_SLOTS + SLOTS_PER_ROW * groups->n_rows);
}

static bool index_groups(bcj_packed_groups *groups, uint32_t first, bcj_arena *scratch) {
    uint32_t n = BCJ_MIN(groups->keys.n_rows - first, BCJ_BATCH_ROWS);
    const bcj_vector *integers = view_as_integers(groups, groups->keys.columns, first, n, scratch);
    void *packed;
    if (!integers || !pack(groups, integers, n, scratch, &packed)) return false;
    assert(packed);
    if (groups->uses_array) {
        for (uint32_t i = 0; i < n; i++) ((uint32_t *)groups->array.data)[((const uint32_t *)packed)[i]] = first + i;
        return true;
    }
    const bcj_vector *words = view_words(groups, packed, n, scratch);
    return words && bcj_groups_add(&groups->hashed, words, n, scratch);
}

static bool refit(bcj_packed_groups *groups, const bcj_vector *integers, uint32_t n) {
    for (uint32_t i = 0; i < groups->n_digits; i++) widen(&groups->digits[i], &integers[i], n);
    assign_words(groups);
    groups->uses_array = would_use_array(groups);
    bcj_groups_clear(&groups->hashed);
    if (groups->hashed.exprs.n != groups->n_words) bcj_groups_free(&groups->hashed);
    groups->hashed.exprs.n = groups->n_words;
    if (groups->uses_array) {
        size_t size_bytes = groups->n_slots * sizeof(uint32_t);
        if (size_bytes >= groups->array.capacity) bcj_buffer_free(&groups->array);
        if (!bcj_buffer_reserve(&groups->array, size_bytes)) return false;
        memset(groups->array.data, 0xff, size_bytes);
    }
    bcj_arena scratch = {.budget = groups->keys.budget};
    bool is_ok = true;
    for (uint32_t first = 0; is_ok && first < groups->keys.n_rows; first += BCJ_BATCH_ROWS) {
        bcj_arena_reset(&scratch);
        is_ok = index_groups(groups, first, &scratch);
    }
    bcj_arena_free(&scratch);
    return is_ok;
}

/* Returns the number of new groups, and lists a row of each. */
static uint32_t look_up_slots(bcj_packed_groups *groups, const uint32_t *slots, uint32_t n, uint32_t *restrict ids,
                              uint32_t *restrict founders) {
    uint32_t *restrict array = (uint32_t *)groups->array.data, first_new = groups->keys.n_rows, n_new = 0;
    bcj_gather_among(array, groups->n_slots, sizeof *ids, slots, n, ids);
    uint32_t missed[BCJ_BATCH_ROWS + BCJ_PADDING], n_missed = bcj_select_misses(ids, n, missed);
    for (uint32_t i = 0; i < n_missed; i++) {
        uint32_t row = missed[i], found = array[slots[row]];
        array[slots[row]] = ids[row] = BCJ_MIN(found, first_new + n_new);
        founders[n_new] = row;
        n_new += found == MISS;
    }
    return n_new;
}

BCJ_INLINE bool ascends_body(const void *values, size_t width, size_t n) {
    unsigned falls = 0;
    for (size_t i = 1; i < n; i++) falls |= integer_at(values, width, i) < integer_at(values, width, i - 1);
    return !falls;
}

BCJ_CLONES static bool ascends(const void *values, size_t width, size_t n) {
    return width == 4 ? ascends_body(values, 4, n) : ascends_body(values, 8, n);
}

static int64_t kept_key(const bcj_packed_groups *groups, size_t id) {
    return integer_at(groups->keys.columns->values, bcj_layout_width(groups->keys.columns->layout), id);
}

/* Whether the rows go on from the groups in ascending order, so that each is in the last group or founds the next. */
static bool continues_ascent(const bcj_packed_groups *groups, const bcj_vector *key, uint32_t n) {
    size_t width = bcj_layout_width(key->layout), n_groups = groups->keys.n_rows;
    if (!groups->max_slots || groups->n_digits > 1 || key->nulls || width == 1) return false;
    return (!n_groups || integer_at(key->values, width, 0) >= kept_key(groups, n_groups - 1)) &&
           ascends(key->values, width, n);
}

BCJ_INLINE uint32_t number_runs(const bcj_packed_groups *groups, const void *values, size_t width, uint32_t n,
                                uint32_t *restrict ids, uint32_t *restrict founders) {
    uint32_t first_new = groups->keys.n_rows, n_new = 0;
    int64_t last = first_new ? kept_key(groups, first_new - 1) : ~integer_at(values, width, 0);
    for (uint32_t i = 0; i < n; i++) {
        int64_t value = integer_at(values, width, i);
        founders[n_new] = i;
        n_new += value != last;
        ids[i] = first_new + n_new - 1;
        last = value;
    }
    return n_new;
}

/* The groups that came in order have yet to widen their digit. */
static void end_ascent(bcj_packed_groups *groups) {
    groups->is_indexed = true;
    if (!groups->keys.n_rows) return;
    bcj_vector key = *groups->keys.columns;
    key.layout = bcj_layout_width(key.layout) == 4 ? BCJ_LAYOUT_I32 : BCJ_LAYOUT_I64;
    const uint32_t ends[] = {0, groups->keys.n_rows - 1};
    int64_t values[BCJ_COUNT(ends)];
    bcj_gather(key.values, bcj_layout_width(key.layout), ends, BCJ_COUNT(ends), values);
    key.values = values;
    widen(groups->digits, &key, BCJ_COUNT(ends));
}

bool bcj_packed_groups_find(bcj_packed_groups *groups, const bcj_vector *keys, uint32_t n, bcj_arena *scratch,
                            uint32_t *ids) {
    const bcj_vector *flat = bcj_canonical_keys((bcj_exprs){groups->n_keys, NULL}, keys, n, scratch);
    const bcj_vector *integers = flat ? view_as_integers(groups, flat, 0, n, scratch) : NULL;
    void *packed = NULL;
    groups->n_rows += n;
    if (!integers) return false;
    uint32_t founders[BCJ_BATCH_ROWS + 1], first_new = groups->keys.n_rows, n_new;
    if (!groups->is_indexed && continues_ascent(groups, integers, n)) {
        n_new = integers->layout == BCJ_LAYOUT_I32 ? number_runs(groups, integers->values, 4, n, ids, founders)
                                                   : number_runs(groups, integers->values, 8, n, ids, founders);
        return bcj_rows_append_picked(&groups->keys, flat, 1, founders, n_new);
    }
    if (!groups->is_indexed) end_ascent(groups);
    if (groups->uses_array == would_use_array(groups) && !pack(groups, integers, n, scratch, &packed)) return false;
    if (!packed && (!refit(groups, integers, n) || !pack(groups, integers, n, scratch, &packed))) return false;
    assert(packed);
    if (groups->uses_array) n_new = look_up_slots(groups, packed, n, ids, founders);
    else {
        const bcj_vector *words = view_words(groups, packed, n, scratch);
        if (!words || !bcj_groups_find(&groups->hashed, words, NULL, n, scratch, ids)) return false;
        n_new = groups->hashed.keys.n_rows - first_new;
        for (uint32_t i = 0; n_new && i < n; i++) founders[BCJ_MIN(ids[i] - first_new, BCJ_BATCH_ROWS)] = i;
    }
    return bcj_rows_append_picked(&groups->keys, flat, groups->n_keys, founders, n_new);
}
