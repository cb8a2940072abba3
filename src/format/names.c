#include "format/names.h"

#include <utf8proc.h>

#include "base/hash.h"

static uint64_t hash_without_case(const char *name) {
    uint64_t hash = 0;
    for (const uint8_t *at = (const uint8_t *)name; *at;) {
        utf8proc_int32_t letter;
        utf8proc_ssize_t size = utf8proc_iterate(at, -1, &letter);
        hash = bcj_hash_combine(hash, size > 0 ? (uint64_t)utf8proc_tolower(utf8proc_toupper(letter)) : *at);
        at += size > 0 ? size : 1;
    }
    return hash;
}

bcj_names bcj_names_make(uint32_t n, bcj_arena *arena) {
    uint32_t n_slots = 2 * n + 1;
    return (bcj_names){n_slots, BCJ_ARENA_NEW(arena, bcj_name_slot, n_slots)};
}

bcj_name_slot *bcj_names_find(const bcj_names *names, const char *name) {
    for (uint32_t at = bcj_hash_reduce(hash_without_case(name), names->n_slots);; at = (at + 1) % names->n_slots) {
        bcj_name_slot *slot = &names->slots[at];
        if (!slot->name || bcj_name_equal(slot->name, name)) return slot;
    }
}

uint32_t bcj_names_claim(bcj_names *names, const char *name, uint32_t column) {
    bcj_name_slot *slot = bcj_names_find(names, name);
    if (!slot->name) *slot = (bcj_name_slot){name, column};
    return slot->column;
}
