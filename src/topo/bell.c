#include "topo/bell.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void bcj_bell_ring(bcj_bell *bell) {
    atomic_fetch_add(&bell->n_rings, 1);
    if (atomic_load(&bell->n_sleepers)) syscall(SYS_futex, &bell->n_rings, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void bcj_bell_sleep(bcj_bell *bell, uint32_t count, double seconds) {
    struct timespec span = {.tv_sec = (time_t)seconds};
    span.tv_nsec = (long)((seconds - (double)span.tv_sec) * 1e9);
    atomic_fetch_add(&bell->n_sleepers, 1);
    syscall(SYS_futex, &bell->n_rings, FUTEX_WAIT, count, &span, NULL, 0);
    atomic_fetch_sub(&bell->n_sleepers, 1);
}
