#include "format/names.h"

#include "base/hash.h"

bcj_names bcj_names_make(uint32_t n, bcj_arena *arena) {
    uint32_t n_slots = 2 * n + 1;
    return (bcj_names){n_slots, BCJ_ARENA_NEW(arena, bcj_name_slot, n_slots)};
}

bcj_name_slot *bcj_names_find(const bcj_names *names, const char *name) {
    for (uint32_t at = bcj_hash_reduce(bcj_name_hash(name), names->n_slots);; at = (at + 1) % names->n_slots) {
        bcj_name_slot *slot = &names->slots[at];
        if (!slot->name || bcj_name_equal(slot->name, name)) return slot;
    }
}

uint32_t bcj_names_claim(bcj_names *names, const char *name, uint32_t column) {
    bcj_name_slot *slot = bcj_names_find(names, name);
    if (!slot->name) *slot = (bcj_name_slot){name, column};
    return slot->column;
}
