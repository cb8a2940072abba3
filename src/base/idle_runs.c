#include "base/idle_runs.h"

#include "base/hash.h"

#define UNIT_BYTES (4 * BCJ_KIB)
#define MAX_MISFITS 16 /* that are passed over in a class, before a larger run is split */

typedef enum { START, END } edge;

/* Four classes for each doubling. */
static unsigned class_of(size_t size_bytes) {
    size_t n_units = size_bytes / UNIT_BYTES;
    unsigned shift = BCJ_MAX(bcj_bit_width(n_units), 3) - 3;
    return (unsigned)BCJ_MIN(4 * (size_t)shift + (n_units >> shift), BCJ_N_IDLE_CLASSES - 1);
}

static const uint8_t *address_of(bcj_idle_run run, edge at) {
    return at == START ? run.data : run.data + run.size_bytes;
}

/* The link to the run that has that edge at `address`, or else the last link of its bucket. */
static uint16_t *find_link(bcj_idle_runs *runs, edge at, const uint8_t *address) {
    uint16_t *link = &runs->buckets[at][(uintptr_t)address * BCJ_GOLDEN_RATIO >> (64 - BCJ_IDLE_BUCKET_BITS)];
    while (*link && address_of(runs->entries[*link].run, at) != address) link = &runs->entries[*link].next_by_edge[at];
    return link;
}

static bcj_idle_run remove_run(bcj_idle_runs *runs, uint16_t index) {
    bcj_idle_entry *entry = &runs->entries[index];
    unsigned size_class = class_of(entry->run.size_bytes);
    for (edge at = START; at <= END; at++) *find_link(runs, at, address_of(entry->run, at)) = entry->next_by_edge[at];
    *(entry->previous ? &runs->entries[entry->previous].next : &runs->classes[size_class]) = entry->next;
    runs->entries[entry->next].previous = entry->previous;
    if (!runs->classes[size_class]) runs->filled_classes &= ~(UINT64_C(1) << size_class);
    entry->next = runs->first_spare;
    runs->first_spare = index;
    return entry->run;
}

/* At the head of its class, so that memory is used again while it is still in a cache. */
static bool insert_run(bcj_idle_runs *runs, bcj_idle_run run) {
    if (!runs->first_spare && runs->n_entries == BCJ_MAX_IDLE_RUNS) return false;
    uint16_t index = runs->first_spare ? runs->first_spare : ++runs->n_entries;
    unsigned size_class = class_of(run.size_bytes);
    runs->first_spare = runs->entries[index].next;
    runs->entries[index] = (bcj_idle_entry){run, .next = runs->classes[size_class]};
    runs->entries[runs->classes[size_class]].previous = index;
    runs->classes[size_class] = index;
    runs->filled_classes |= UINT64_C(1) << size_class;
    for (edge at = START; at <= END; at++) *find_link(runs, at, address_of(run, at)) = index;
    return true;
}

bool bcj_idle_runs_add(bcj_idle_runs *runs, bcj_idle_run added) {
    uint16_t before = *find_link(runs, END, added.data), after = *find_link(runs, START, address_of(added, END));
    if (after) added.size_bytes += remove_run(runs, after).size_bytes;
    if (before) {
        bcj_idle_run earlier = remove_run(runs, before);
        added = (bcj_idle_run){earlier.data, earlier.size_bytes + added.size_bytes};
    }
    return insert_run(runs, added);
}

static uint16_t find_fit(const bcj_idle_runs *runs, size_t least_bytes) {
    unsigned size_class = class_of(least_bytes), n_misfits = 0;
    for (uint16_t index = runs->classes[size_class]; index && n_misfits < MAX_MISFITS;
         index = runs->entries[index].next, n_misfits++)
        if (runs->entries[index].run.size_bytes >= least_bytes) return index;
    uint64_t larger = runs->filled_classes & ~UINT64_C(1) << size_class;
    return larger ? runs->classes[__builtin_ctzll(larger)] : 0;
}

bcj_idle_run bcj_idle_runs_take(bcj_idle_runs *runs, size_t least_bytes, size_t most_bytes) {
    uint16_t index = find_fit(runs, least_bytes);
    if (!index) return (bcj_idle_run){0};
    bcj_idle_run run = remove_run(runs, index);
    if (run.size_bytes <= most_bytes) return run;
    insert_run(runs, (bcj_idle_run){run.data + most_bytes, run.size_bytes - most_bytes});
    return (bcj_idle_run){run.data, most_bytes};
}
