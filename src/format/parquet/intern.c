#include "format/parquet/intern.h"

#include "format/parquet/bits.h"

#define FIRST_SLOT_BITS 9
#define SPARSE_SLOT_BITS 16 /* tables up to this size are kept a quarter full, larger ones half */
#define UNSEEN UINT32_MAX
#define MAX_MAPPED_ENTRIES (UINT32_C(1) << 21)

void bcj_interner_init(bcj_interner *interner, bcj_layout layout, bcj_budget *budget) {
    *interner =
        (bcj_interner){.layout = layout, .entries.budget = budget, .starts.budget = budget, .map.budget = budget};
}

void bcj_interner_release(bcj_interner *interner) {
    bcj_buffer_free(&interner->entries);
    bcj_buffer_free(&interner->starts);
    bcj_buffer_free(&interner->map);
    bcj_free(interner->slots);
}

void bcj_interner_clear(bcj_interner *interner) {
    if (interner->n_entries) memset(interner->slots, 0, sizeof *interner->slots << interner->n_slot_bits);
    interner->n_entries = 0;
    interner->entries.size = interner->starts.size = 0;
    interner->mapped_id = 0;
}

static uint32_t capacity(const bcj_interner *interner) {
    return (UINT32_C(1) << interner->n_slot_bits) / (interner->n_slot_bits <= SPARSE_SLOT_BITS ? 4 : 2);
}

static bool grow(bcj_interner *interner) {
    unsigned n_bits = interner->slots ? interner->n_slot_bits + 1 : FIRST_SLOT_BITS;
    size_t n_slots = (size_t)1 << n_bits;
    uint64_t *slots = BCJ_NEW(interner->entries.budget, uint64_t, n_slots);
    if (!slots) return false;
    for (size_t i = 0; interner->slots && i < n_slots / 2; i++) {
        uint64_t slot = interner->slots[i];
        size_t at = slot >> (64 - n_bits);
        while (slot && slots[at]) at = (at + 1) & (n_slots - 1);
        slots[at] |= slot;
    }
    bcj_free(interner->slots);
    interner->slots = slots;
    interner->n_slot_bits = n_bits;
    return true;
}

BCJ_INLINE bcj_string string_of(const bcj_interner *interner, uint32_t code) {
    return bcj_plain_string_at(interner->entries.data + ((const uint64_t *)interner->starts.data)[code]);
}

/* A width of 0 stands for strings. Reals are equal only if their bits are. */
BCJ_INLINE bool is_entry(const bcj_interner *interner, uint32_t code, const void *value, size_t width) {
    if (!width) return bcj_string_equal(string_of(interner, code), *(const bcj_string *)value);
    return memcmp(interner->entries.data + code * width, value, width) == 0;
}

BCJ_INLINE bool add_entry(bcj_interner *interner, const void *value, size_t width) {
    if (width) bcj_buffer_add(&interner->entries, value, width);
    else {
        bcj_string string = *(const bcj_string *)value;
        bcj_buffer_add_u64(&interner->starts, interner->entries.size);
        uint8_t *at = bcj_buffer_extend(&interner->entries, sizeof(uint32_t) + string.size);
        if (at) bcj_plain_put_string(at, string);
    }
    return !interner->entries.failed && !interner->starts.failed;
}

/* Goes on from value *done until all have codes or the table is full. */
BCJ_INLINE bool find_codes(bcj_interner *interner, const uint8_t *values, size_t width, const uint64_t *hashes,
                           uint32_t n, uint32_t *done, uint32_t *restrict codes) {
    uint64_t *slots = interner->slots;
    unsigned shift = 64 - interner->n_slot_bits;
    size_t mask = UINT64_MAX >> shift, i = *done;
    for (uint32_t room = capacity(interner) - interner->n_entries; i < n && room; i++) {
        const void *value = values + i * (width ? width : sizeof(bcj_string));
        size_t at = hashes[i] >> shift;
        BCJ_PREFETCH(&slots[hashes[i + BCJ_PREFETCH_ROWS] >> shift]);
        while (slots[at] &&
               !((slots[at] ^ hashes[i]) >> 32 == 0 && is_entry(interner, (uint32_t)slots[at] - 1, value, width)))
            at = (at + 1) & mask;
        if (!slots[at]) {
            if (!add_entry(interner, value, width)) return false;
            slots[at] = hashes[i] >> 32 << 32 | ++interner->n_entries;
            room--;
        }
        codes[i] = (uint32_t)slots[at] - 1;
    }
    *done = (uint32_t)i;
    return true;
}

static bool add_by_hash(bcj_interner *interner, const bcj_vector *values, uint32_t n, bcj_arena *scratch,
                        uint32_t *codes) {
    _Alignas(64) uint64_t hashes[BCJ_BATCH_ROWS + BCJ_PREFETCH_ROWS];
    bcj_vector flat;
    if (!bcj_vector_flatten(values, n, scratch, &flat)) return false;
    bcj_vector_hash(&flat, n, true, hashes);
    /* A partition's keys share some bits of their hashes, and would crowd into one run of slots. */
    for (size_t i = 0; i < n; i++) hashes[i] *= UINT64_C(0x9fb21c651e98df25);
    memset(hashes + n, 0, BCJ_PREFETCH_ROWS * sizeof *hashes);
    bool ok = true;
    for (uint32_t done = 0; ok && done < n;) {
        if (interner->n_entries == capacity(interner) && !grow(interner)) return false;
        switch (interner->layout == BCJ_LAYOUT_BYTES ? 0 : bcj_layout_width(interner->layout)) {
        case 0: ok = find_codes(interner, flat.values, 0, hashes, n, &done, codes); break;
        case 4: ok = find_codes(interner, flat.values, 4, hashes, n, &done, codes); break;
        case 8: ok = find_codes(interner, flat.values, 8, hashes, n, &done, codes); break;
        default: ok = find_codes(interner, flat.values, 16, hashes, n, &done, codes);
        }
    }
    return ok;
}

static uint32_t *map_of(bcj_interner *interner, const bcj_dictionary *dictionary) {
    if (interner->mapped_id == dictionary->id) return (uint32_t *)interner->map.data;
    size_t size = dictionary->n_entries * sizeof(uint32_t);
    uint8_t *map = bcj_buffer_reserve(&interner->map, size);
    if (!map) return NULL;
    interner->mapped_id = dictionary->id;
    return memset(map, 0xff, size);
}

/* Only entries that no earlier batch has used are hashed. */
static bool add_by_map(bcj_interner *interner, const bcj_vector *values, uint32_t n, bcj_arena *scratch,
                       uint32_t *codes) {
    uint32_t *map = map_of(interner, values->dictionary);
    if (!map) return false;
    bcj_gather_among(map, values->dictionary->n_entries, sizeof *map, values->codes, n, codes);
    if (bcj_largest(codes, n) != UNSEEN) return true;
    uint8_t *are_seen = bcj_arena_vector(scratch, n, 1);
    uint32_t *rows = bcj_arena_vector(scratch, n, sizeof *rows),
             *new_codes = bcj_arena_vector(scratch, n, sizeof *codes);
    if (!are_seen || !rows || !new_codes) return false;
    bcj_levels_to_nulls(codes, n, UNSEEN, are_seen);
    uint32_t n_unseen = bcj_select(are_seen, n, false, rows);
    bcj_vector unseen;
    if (!bcj_vector_take(values, rows, n_unseen, scratch, &unseen) ||
        !add_by_hash(interner, &unseen, n_unseen, scratch, new_codes))
        return false;
    for (size_t i = 0; i < n_unseen; i++) codes[rows[i]] = map[unseen.codes[i]] = new_codes[i];
    return true;
}

bool bcj_interner_add(bcj_interner *interner, const bcj_vector *values, uint32_t n, bcj_arena *scratch,
                      uint32_t *codes) {
    bool is_mapped = values->dictionary && values->dictionary->n_entries <= MAX_MAPPED_ENTRIES;
    return is_mapped ? add_by_map(interner, values, n, scratch, codes)
                     : add_by_hash(interner, values, n, scratch, codes);
}

bool bcj_interner_look_up(const bcj_interner *interner, const uint32_t *codes, uint32_t n, bcj_arena *scratch,
                          bcj_vector *out) {
    size_t width = bcj_layout_width(interner->layout);
    void *values = bcj_arena_vector(scratch, n, width);
    if (!values) return false;
    if (interner->layout != BCJ_LAYOUT_BYTES) bcj_gather(interner->entries.data, width, codes, n, values);
    else
        for (size_t i = 0; i < n; i++) ((bcj_string *)values)[i] = string_of(interner, codes[i]);
    *out = (bcj_vector){.layout = interner->layout, .values = values};
    return true;
}

uint64_t bcj_interner_plain_bytes(const bcj_interner *interner, const uint32_t *codes, size_t n) {
    if (interner->layout != BCJ_LAYOUT_BYTES) return n * bcj_layout_width(interner->layout);
    uint64_t size = n * sizeof(uint32_t);
    for (size_t i = 0; i < n; i++) size += string_of(interner, codes[i]).size;
    return size;
}
