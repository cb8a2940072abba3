#include "topo/machine.h"

#include <errno.h>
#include <hwloc.h>
#include <stdlib.h>

/* Caches, devices and distances are most of the cost of discovery, and the x86 back end visits every CPU in turn. */
static void ask_for_little(hwloc_topology_t topology) {
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PACKAGE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
    unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
#if HWLOC_API_VERSION >= 0x20800
    flags |= HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING | HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
             HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS | HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
#endif
    hwloc_topology_set_flags(topology, flags);
}

/* The nearest NUMA node that has any. */
static unsigned find_memory(hwloc_topology_t topology, hwloc_obj_t unit) {
    for (hwloc_obj_t around = unit; around; around = around->parent)
        for (hwloc_obj_t node = NULL; (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node));)
            if (hwloc_bitmap_isset(around->nodeset, node->os_index) && node->attr->numanode.local_memory)
                return node->os_index;
    return (unsigned)hwloc_bitmap_first(hwloc_topology_get_topology_nodeset(topology));
}

static bcj_cpu describe(hwloc_topology_t topology, hwloc_obj_t unit) {
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, unit);
    hwloc_obj_t package = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, unit);
    return (bcj_cpu){unit->os_index, (core ? core : unit)->logical_index, package ? package->logical_index : 0,
                     find_memory(topology, unit) % BCJ_MAX_IDS,
                     hwloc_bitmap_isset(hwloc_topology_get_allowed_cpuset(topology), unit->os_index)};
}

static bcj_status list_cpus(bcj_machine *machine, bcj_error *err) {
    hwloc_topology_t topology = machine->topology;
    machine->cpus = calloc((size_t)hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU), sizeof *machine->cpus);
    if (!machine->cpus) return bcj_fail_memory(err);
    for (hwloc_obj_t unit = NULL; (unit = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, unit));)
        if (unit->os_index < BCJ_MAX_IDS) machine->cpus[machine->n_cpus++] = describe(topology, unit);
    return BCJ_OK;
}

bcj_status bcj_machine_imagine(bcj_machine *machine, const char *description, bcj_error *err) {
    if (hwloc_topology_init(&machine->topology) != 0) return bcj_fail_memory(err);
    ask_for_little(machine->topology);
    bool loaded = (!description || hwloc_topology_set_synthetic(machine->topology, description) == 0) &&
                  hwloc_topology_load(machine->topology) == 0;
    bcj_status st = loaded ? list_cpus(machine, err) : bcj_fail_errno(err, errno, "hwloc cannot find the node's CPUs");
    if (st != BCJ_OK) bcj_machine_free(machine);
    return st;
}

bcj_status bcj_machine_discover(bcj_machine *machine, bcj_error *err) {
    return machine->topology ? BCJ_OK : bcj_machine_imagine(machine, NULL, err);
}

void bcj_machine_free(bcj_machine *machine) {
    if (machine->topology) hwloc_topology_destroy(machine->topology);
    free(machine->cpus);
    *machine = (bcj_machine){0};
}

bcj_id_set bcj_machine_all_cpus(const bcj_machine *machine) {
    bcj_id_set all = {0};
    for (unsigned i = 0; i < machine->n_cpus; i++) bcj_id_set_add(&all, machine->cpus[i].id);
    return all;
}

bcj_id_set bcj_machine_numa_nodes_of(const bcj_machine *machine, const bcj_id_set *cpus) {
    bcj_id_set nodes = {0};
    for (unsigned i = 0; i < machine->n_cpus; i++)
        if (bcj_id_set_has(cpus, machine->cpus[i].id)) bcj_id_set_add(&nodes, machine->cpus[i].numa_node);
    return nodes;
}

static hwloc_bitmap_t to_bitmap(const bcj_id_set *set) {
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    if (!bitmap) return NULL;
    BCJ_EACH_ID(id, set) hwloc_bitmap_set(bitmap, id);
    return bitmap;
}

void bcj_machine_bind_thread(const bcj_machine *machine, pthread_t thread, const bcj_id_set *cpus) {
    hwloc_bitmap_t bitmap = to_bitmap(cpus);
    if (bitmap) hwloc_set_thread_cpubind(machine->topology, thread, bitmap, 0);
    hwloc_bitmap_free(bitmap);
}

void bcj_machine_bind_memory(const bcj_machine *machine, void *start, size_t size_bytes, const bcj_id_set *numa_nodes) {
    hwloc_bitmap_t bitmap = to_bitmap(numa_nodes);
    /* Without HWLOC_MEMBIND_STRICT a full node overflows into the others instead of killing the process. */
    hwloc_membind_policy_t policy = bcj_id_set_count(numa_nodes) > 1 ? HWLOC_MEMBIND_INTERLEAVE : HWLOC_MEMBIND_BIND;
    if (bitmap) hwloc_set_area_membind(machine->topology, start, size_bytes, bitmap, policy, HWLOC_MEMBIND_BYNODESET);
    hwloc_bitmap_free(bitmap);
}
