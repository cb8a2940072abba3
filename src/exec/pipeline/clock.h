/* Shares a thread's time out among accounts. It switches many times a batch, so it reads the processor's own counter.
 */
#ifndef BCJ_EXEC_PIPELINE_CLOCK_H
#define BCJ_EXEC_PIPELINE_CLOCK_H

#include "base/units.h"

typedef struct {
    uint64_t *ticks; /* by account */
    uint64_t since;
    uint32_t account;
} bcj_clock;

/* In any steady unit. */
BCJ_INLINE uint64_t bcj_clock_ticks(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return (uint64_t)(bcj_now_seconds() * 1e9);
#endif
}

/* Returns the account that was being charged. */
BCJ_INLINE uint32_t bcj_clock_charge(bcj_clock *clock, uint32_t account) {
    uint32_t previous = clock->account;
    if (account == previous) return previous;
    uint64_t now = bcj_clock_ticks();
    clock->ticks[previous] += now - BCJ_MIN(clock->since, now);
    clock->since = now;
    clock->account = account;
    return previous;
}

#endif
