#include "topo/placement.h"

/* The rest is for code, stacks, MPI's buffers and the page cache. */
#define USABLE_MEMORY_PERCENT 80

/* Some of a machine's CPUs, in its order. */
typedef struct {
    unsigned n_cpus, n_cores;
    struct {
        uint16_t id, core; /* `core` counts within the list */
    } cpus[BCJ_MAX_IDS];
} cpu_list;

static void list_cpus(const bcj_machine *machine, const bcj_id_set *wanted, const bcj_id_set *taken, cpu_list *list) {
    list->n_cpus = list->n_cores = 0;
    const bcj_cpu *previous = NULL;
    for (const bcj_cpu *cpu = machine->cpus; cpu < machine->cpus + machine->n_cpus; cpu++) {
        if (!bcj_id_set_has(wanted, cpu->id) || (taken && bcj_id_set_has(taken, cpu->id))) continue;
        list->n_cores += !previous || previous->core != cpu->core;
        list->cpus[list->n_cpus].id = (uint16_t)cpu->id;
        list->cpus[list->n_cpus++].core = (uint16_t)(list->n_cores - 1);
        previous = cpu;
    }
}

/* One of `n_parts` even runs of the list. With more parts than CPUs, neighbours get the same CPU. */
static bcj_id_set slice(const cpu_list *list, unsigned part, unsigned n_parts) {
    bool by_core = n_parts <= list->n_cores;
    uint64_t n_units = by_core ? list->n_cores : list->n_cpus;
    uint64_t first = n_units * part / n_parts, end = BCJ_MAX(n_units * (part + 1) / n_parts, first + 1);
    bcj_id_set cpus = {0};
    for (unsigned i = 0; i < list->n_cpus; i++) {
        unsigned unit = by_core ? list->cpus[i].core : i;
        if (unit >= first && unit < end) bcj_id_set_add(&cpus, list->cpus[i].id);
    }
    return cpus;
}

/* Serves all the ranks that claim exactly `cpus`. If they outnumber what is free, they float with one worker each. */
static void allot_to_group(const bcj_machine *machine, const bcj_claim *claims, unsigned n_ranks,
                           const bcj_id_set *cpus, bcj_id_set *taken, bcj_allotment *allotments) {
    unsigned n_members = 0;
    for (unsigned rank = 0; rank < n_ranks; rank++) n_members += bcj_id_set_equal(&claims[rank].cpus, cpus);
    cpu_list vacant;
    list_cpus(machine, cpus, taken, &vacant);
    for (unsigned rank = 0, member = 0; rank < n_ranks; rank++) {
        if (!bcj_id_set_equal(&claims[rank].cpus, cpus)) continue;
        bool fits = n_members <= vacant.n_cpus;
        allotments[rank].cpus = fits ? slice(&vacant, member++, n_members) : *cpus;
        allotments[rank].n_threads = fits ? bcj_id_set_count(&allotments[rank].cpus) : 1;
    }
    bcj_id_set_add_all(taken, cpus);
}

/* The narrowest claims go first, because the wider ones have somewhere else to go. */
static void divide_cpus(const bcj_machine *machine, const bcj_claim *claims, unsigned n_ranks,
                        bcj_allotment *allotments) {
    bcj_id_set taken = {0};
    for (;;) {
        const bcj_id_set *narrowest = NULL;
        for (unsigned rank = 0; rank < n_ranks; rank++) {
            const bcj_id_set *cpus = &claims[rank].cpus;
            if (allotments[rank].n_threads) continue;
            if (!narrowest || bcj_id_set_count(cpus) < bcj_id_set_count(narrowest)) narrowest = cpus;
        }
        if (!narrowest) return;
        allot_to_group(machine, claims, n_ranks, narrowest, &taken, allotments);
    }
}

static const bcj_limit *cpu_limits(const bcj_claim *claim) { return claim->n_cpus; }
static const bcj_limit *memory_limits(const bcj_claim *claim) { return claim->memory_bytes; }

/* The rank's part of the tightest of its limits; at least 1. */
static uint64_t share_of(const bcj_limit *(*limits)(const bcj_claim *), const bcj_claim *claims, unsigned n_ranks,
                         unsigned rank) {
    uint64_t least = UINT64_MAX;
    for (unsigned kind = 0; kind < BCJ_N_LIMITS; kind++) {
        bcj_limit limit = limits(&claims[rank])[kind];
        if (!limit.amount) continue;
        unsigned n_before = 0, n_sharing = 1;
        for (unsigned other = 0; other < n_ranks; other++) {
            if (other == rank || limits(&claims[other])[kind].holder != limit.holder) continue;
            n_sharing++;
            n_before += other < rank;
        }
        least = BCJ_MIN(least, limit.amount / n_sharing + (n_before < limit.amount % n_sharing));
    }
    return BCJ_MAX(least, 1);
}

void bcj_place_ranks(const bcj_machine *machine, const bcj_claim *claims, unsigned n_ranks, bcj_allotment *allotments) {
    memset(allotments, 0, n_ranks * sizeof *allotments);
    if (n_ranks == 1) *allotments = (bcj_allotment){.cpus = claims->cpus, .n_threads = bcj_id_set_count(&claims->cpus)};
    else divide_cpus(machine, claims, n_ranks, allotments);
    for (unsigned rank = 0; rank < n_ranks; rank++) {
        const bcj_claim *claim = &claims[rank];
        bcj_allotment *allotment = &allotments[rank];
        uint64_t n_cpus = share_of(cpu_limits, claims, n_ranks, rank);
        uint64_t memory = share_of(memory_limits, claims, n_ranks, rank);
        allotment->n_threads =
            claim->asked_threads ? claim->asked_threads : (unsigned)BCJ_MIN(allotment->n_threads, n_cpus);
        allotment->memory_bytes = claim->asked_memory_bytes ? BCJ_MIN(claim->asked_memory_bytes, memory)
                                                            : bcj_divide_up(memory, 100) * USABLE_MEMORY_PERCENT;
    }
}

bcj_id_set bcj_place_thread(const bcj_machine *machine, const bcj_allotment *allotment, unsigned thread) {
    cpu_list list;
    list_cpus(machine, &allotment->cpus, NULL, &list);
    if (!list.n_cpus || allotment->n_threads < (list.n_cpus + 1) / 2) return allotment->cpus;
    return slice(&list, thread, allotment->n_threads);
}

bcj_allotment bcj_place_borrower(const bcj_claim *claims, const bcj_allotment *allotments, unsigned n_ranks,
                                 unsigned rank) {
    bcj_allotment wide = allotments[rank];
    for (unsigned other = 0; other < n_ranks; other++) {
        if (other == rank || !bcj_id_set_includes(&claims[rank].cpus, &allotments[other].cpus)) continue;
        bcj_id_set_add_all(&wide.cpus, &allotments[other].cpus);
        wide.n_threads += allotments[other].n_threads;
    }
    unsigned n_cpus = bcj_id_set_count(&wide.cpus);
    wide.n_threads = BCJ_MAX(BCJ_MIN(wide.n_threads, n_cpus), allotments[rank].n_threads);
    return wide;
}

bool bcj_place_numa_nodes(const bcj_machine *machine, const bcj_allotment *allotment, bcj_id_set *numa_nodes) {
    bool stays = true;
    for (unsigned thread = 0; thread < allotment->n_threads; thread++) {
        bcj_id_set cpus = bcj_place_thread(machine, allotment, thread),
                   nodes = bcj_machine_numa_nodes_of(machine, &cpus);
        stays &= bcj_id_set_count(&nodes) == 1;
        bcj_id_set_add_all(numa_nodes, &nodes);
    }
    return stays;
}

bool bcj_place_is_default_binding(const bcj_machine *machine, const bcj_id_set *cpus, unsigned rank_on_node,
                                  unsigned n_ranks_in_job) {
    const bcj_cpu *first = machine->cpus, *end = first + machine->n_cpus;
    while (first < end && !bcj_id_set_has(cpus, first->id)) first++;
    if (first == end) return false;
    bcj_id_set core = {0}, numa_node = {0}, package = {0};
    unsigned n_cores = 0;
    for (const bcj_cpu *cpu = machine->cpus, *previous = NULL; cpu < end; cpu++) {
        if (!cpu->is_allowed) continue;
        n_cores += !previous || previous->core != cpu->core;
        previous = cpu;
        if (n_cores == rank_on_node + 1) bcj_id_set_add(&core, cpu->id);
        if (cpu->numa_node == first->numa_node) bcj_id_set_add(&numa_node, cpu->id);
        if (cpu->package == first->package) bcj_id_set_add(&package, cpu->id);
    }
    if (n_ranks_in_job <= 2 && bcj_id_set_equal(cpus, &core)) return true;
    return bcj_id_set_equal(cpus, &numa_node) || bcj_id_set_equal(cpus, &package);
}
