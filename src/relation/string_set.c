#include "relation/string_set.h"

#include "base/hash.h"

/* Most strings that repeat are short, and those are hashed without a branch on their size. */
BCJ_INLINE uint64_t hash_of(bcj_string string) {
    if (string.size > 16) return bcj_hash_bytes(string.data, string.size);
    return bcj_hash_combine(bcj_string_word(string, 1) + string.size, bcj_string_word(string, 0));
}

/* The string's slot, or the empty one where it belongs; *tag is what a slot holds of its hash. */
BCJ_INLINE uint32_t *locate(const bcj_string_set *set, bcj_string string, uint32_t *tag) {
    uint64_t hash = hash_of(string);
    *tag = (uint32_t)(hash >> 48) << 16;
    for (;; hash++) {
        uint32_t *slot = &set->slots[hash & (set->n_slots - 1)];
        if (!*slot || (*slot >> 16 == *tag >> 16 && bcj_string_same(set->strings[(uint16_t)*slot - 1], string)))
            return slot;
    }
}

static bool grow(bcj_string_set *set) {
    uint32_t n_slots = BCJ_MAX(4 * set->n_slots, 256), tag;
    uint32_t *slots = BCJ_ARENA_NEW(&set->arena, uint32_t, n_slots);
    bcj_string *strings = BCJ_ARENA_NEW(&set->arena, bcj_string, n_slots / 4);
    if (!slots || !strings) return false;
    if (set->n_strings) memcpy(strings, set->strings, set->n_strings * sizeof *strings);
    set->slots = slots, set->strings = strings, set->n_slots = n_slots;
    for (uint32_t i = 0; i < set->n_strings; i++) {
        uint32_t *slot = locate(set, strings[i], &tag);
        *slot = tag | (i + 1);
    }
    return true;
}

bool bcj_string_set_add(bcj_string_set *set, bcj_string string) {
    if (set->n_strings == set->n_slots / 4 && !grow(set)) return false;
    uint32_t tag, *slot = locate(set, string, &tag);
    if (*slot) return true;
    const char *copy =
        set->n_strings < BCJ_STRING_SET_MAX ? bcj_arena_copy(&set->arena, string.data, string.size) : NULL;
    if (!copy) return false;
    set->strings[set->n_strings] = (bcj_string){copy, string.size};
    *slot = tag | ++set->n_strings;
    return true;
}

uint32_t bcj_string_set_find(const bcj_string_set *set, bcj_string string) {
    uint32_t tag;
    return set->n_strings ? (uint16_t)*locate(set, string, &tag) - 1U : UINT32_MAX;
}

void bcj_string_set_free(bcj_string_set *set) {
    bcj_arena_free(&set->arena);
    *set = (bcj_string_set){.arena = set->arena};
}
