/* Stands between the engine and the system, by the linker's --wrap (see linker-options), and spoils one call. */
#ifndef BCJ_TESTS_FAULTS_INJECT_H
#define BCJ_TESTS_FAULTS_INJECT_H

#include <stdbool.h>

typedef struct {
    /* "memory": an allocation or a thread is refused. "io": a call on a file fails. "block": a bit of a packed block
     * flips. "shrink", "rewrite": an input is cut in half, or changed in place, just before it is read. */
    char kind[16];
    long number;   /* which of the calls of that kind, from 1; 0 for none */
    char host[16]; /* the name that this rank takes for its node's */
} fault_plan;

typedef struct {
    char spoiled[32]; /* the call's name, or empty if the run made fewer calls */
    long n_calls;
    long leaked_blocks, leaked_mapped_bytes, leaked_budget_bytes, leaked_descriptors, leaked_threads;
} fault_outcome;

void fault_begin(const fault_plan *plan);
fault_outcome fault_end(void);

#endif
