/* Wakes a sleeping thread early. A bell may lie in memory that several processes share. */
#ifndef BCJ_TOPO_BELL_H
#define BCJ_TOPO_BELL_H

#include <stdatomic.h>

#include "base/macros.h"

/* Starts zeroed. */
typedef struct {
    _Alignas(64) _Atomic uint32_t n_rings;
    _Atomic uint32_t n_sleepers;
} bcj_bell;

/* Safe in a signal handler, and no system call unless someone sleeps. */
void bcj_bell_ring(bcj_bell *bell);

/* Read this before testing what you wait for, and pass it to bcj_bell_sleep: no ring can then be missed. */
BCJ_INLINE uint32_t bcj_bell_count(bcj_bell *bell) { return atomic_load(&bell->n_rings); }

/* Returns once the bell has rung since `count`, or after `seconds`, or sooner on a signal. */
void bcj_bell_sleep(bcj_bell *bell, uint32_t count, double seconds);

#endif
