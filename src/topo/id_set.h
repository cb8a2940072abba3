/* A set of CPUs or NUMA nodes, by the system's numbers. It has the kernel's layout and can be sent to other ranks. */
#ifndef BCJ_TOPO_ID_SET_H
#define BCJ_TOPO_ID_SET_H

#include "base/macros.h"

#define BCJ_MAX_IDS 4096

typedef struct {
    uint64_t words[BCJ_MAX_IDS / 64];
} bcj_id_set;

BCJ_INLINE bool bcj_id_set_has(const bcj_id_set *set, unsigned id) { return set->words[id / 64] >> id % 64 & 1; }
BCJ_INLINE void bcj_id_set_add(bcj_id_set *set, unsigned id) { set->words[id / 64] |= UINT64_C(1) << id % 64; }
BCJ_INLINE bool bcj_id_set_equal(const bcj_id_set *a, const bcj_id_set *b) { return memcmp(a, b, sizeof *a) == 0; }

static inline void bcj_id_set_add_all(bcj_id_set *set, const bcj_id_set *more) {
    for (size_t i = 0; i < BCJ_COUNT(set->words); i++) set->words[i] |= more->words[i];
}

static inline bool bcj_id_set_includes(const bcj_id_set *set, const bcj_id_set *part) {
    uint64_t outside = 0;
    for (size_t i = 0; i < BCJ_COUNT(set->words); i++) outside |= part->words[i] & ~set->words[i];
    return !outside;
}

static inline unsigned bcj_id_set_count(const bcj_id_set *set) {
    unsigned n = 0;
    for (size_t i = 0; i < BCJ_COUNT(set->words); i++) n += (unsigned)__builtin_popcountll(set->words[i]);
    return n;
}

/* The least member that is at least `id`, or BCJ_MAX_IDS. */
static inline unsigned bcj_id_set_next(const bcj_id_set *set, unsigned id) {
    while (id < BCJ_MAX_IDS && !bcj_id_set_has(set, id)) id += set->words[id / 64] >> id % 64 ? 1 : 64 - id % 64;
    return id;
}

#define BCJ_EACH_ID(id, set)                                                                                           \
    for (unsigned id = bcj_id_set_next(set, 0); (id) < BCJ_MAX_IDS; (id) = bcj_id_set_next(set, (id) + 1))

#endif
