/* The node's CPUs and NUMA nodes as hwloc finds them, and the binding of threads and memory. */
#ifndef BCJ_TOPO_MACHINE_H
#define BCJ_TOPO_MACHINE_H

#include <pthread.h>

#include "base/error.h"
#include "topo/id_set.h"

/* One hardware thread. `core` and `package` count from 0; the others are the system's numbers. */
typedef struct {
    unsigned id, core, package, numa_node;
    bool is_allowed; /* by this process's cpuset cgroup; other ranks may be in other ones */
} bcj_cpu;

/* Starts zeroed. Discovery takes longer than a tiny query, so it waits until something needs it. */
typedef struct {
    struct hwloc_topology *topology;
    unsigned n_cpus;
    bcj_cpu *cpus; /* with a core's and a NUMA node's side by side */
} bcj_machine;

/* Does nothing the second time. */
BCJ_NODISCARD bcj_status bcj_machine_discover(bcj_machine *machine, bcj_error *err);
/* An imaginary machine in hwloc's notation, such as "pack:2 numa:1 core:4 pu:2". Binding does nothing on it. */
BCJ_NODISCARD bcj_status bcj_machine_imagine(bcj_machine *machine, const char *description, bcj_error *err);
void bcj_machine_free(bcj_machine *machine);

bcj_id_set bcj_machine_all_cpus(const bcj_machine *machine);
bcj_id_set bcj_machine_numa_nodes_of(const bcj_machine *machine, const bcj_id_set *cpus);

/* Placement only affects speed, so a refusal (containers often forbid mbind) is ignored. */
void bcj_machine_bind_thread(const bcj_machine *machine, pthread_t thread, const bcj_id_set *cpus);
/* Before the first touch. With several nodes, the pages are interleaved. */
void bcj_machine_bind_memory(const bcj_machine *machine, void *start, size_t size_bytes, const bcj_id_set *numa_nodes);

#endif
