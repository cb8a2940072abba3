/* Who gets which of a node's cores and how much of its memory. Pure functions: the node's ranks all come to the same
 * answer, and any machine can be tested. */
#ifndef BCJ_TOPO_PLACEMENT_H
#define BCJ_TOPO_PLACEMENT_H

#include "topo/machine.h"

/* A limit that all the ranks which name the same `holder`, such as one cgroup, must share. */
typedef struct {
    uint64_t amount; /* 0: none */
    uint64_t holder;
} bcj_limit;

enum { BCJ_LIMIT_SYSTEM, BCJ_LIMIT_CGROUP, BCJ_LIMIT_SLURM, BCJ_LIMIT_PROCESS, BCJ_N_LIMITS };

/* What a rank may use, and what its user asked for. */
typedef struct {
    bcj_id_set cpus;
    bcj_limit n_cpus[BCJ_N_LIMITS], memory_bytes[BCJ_N_LIMITS];
    unsigned asked_threads;      /* or 0 */
    uint64_t asked_memory_bytes; /* or 0 */
} bcj_claim;

/* What it gets. */
typedef struct {
    bcj_id_set cpus;
    unsigned n_threads;
    uint64_t memory_bytes;
} bcj_allotment;

/* Ranks whose claims overlap divide them, by whole cores if there are enough. Each hardware thread gets one worker.
 * For a single rank the machine need not have been discovered. */
void bcj_place_ranks(const bcj_machine *machine, const bcj_claim *claims, unsigned n_ranks, bcj_allotment *allotments);

/* Where a worker may run. Workers that fill at least half of the allotment are pinned. Fewer are left to the scheduler,
 * which knows what else is running: pinned, several such programs would crowd onto the same CPUs. */
bcj_id_set bcj_place_thread(const bcj_machine *machine, const bcj_allotment *allotment, unsigned thread);

/* The allotment of `rank` while the others sleep: it takes over those of theirs that lie within its claim. */
bcj_allotment bcj_place_borrower(const bcj_claim *claims, const bcj_allotment *allotments, unsigned n_ranks,
                                 unsigned rank);

/* Adds the NUMA nodes on which the allotment's workers run. False if one of them can move between nodes. */
bool bcj_place_numa_nodes(const bcj_machine *machine, const bcj_allotment *allotment, bcj_id_set *numa_nodes);

/* Whether Open MPI, told nothing, could have bound a rank to `cpus`: with up to two ranks it takes the node's first
 * cores in order, and with more a whole NUMA node or package. Any other mask was set on purpose. */
bool bcj_place_is_default_binding(const bcj_machine *machine, const bcj_id_set *cpus, unsigned rank_on_node,
                                  unsigned n_ranks_in_job);

#endif
