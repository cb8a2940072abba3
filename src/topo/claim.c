#include "topo/claim.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "topo/cgroup.h"

uint64_t bcj_environment_number(const char *name) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : 0;
}

static bool read_mask(pid_t process, bcj_id_set *cpus) {
    return sched_getaffinity(process, sizeof *cpus, (cpu_set_t *)cpus) == 0;
}

/* The mask of the nearest ancestor that is Open MPI's launcher or daemon: scripts may lie between. */
static bool read_launcher_mask(bcj_id_set *cpus) {
    static const char *const launchers[] = {"(mpirun", "(mpiexec", "(orterun", "(orted"};
    if (!getenv("OMPI_MCA_orte_launch")) return false;
    for (pid_t process = getppid(); process > 0;) {
        char path[32], line[128]; /* pid (name) state parent ... */
        snprintf(path, sizeof path, "/proc/%d/stat", (int)process);
        FILE *file = fopen(path, "re");
        if (!file) return false;
        const char *name_end = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
        fclose(file);
        if (!name_end) return false;
        for (size_t i = 0; i < BCJ_COUNT(launchers); i++)
            if (strstr(line, launchers[i])) return read_mask(process, cpus);
        process = (pid_t)strtol(name_end + strlen(") S"), NULL, 10);
    }
    return false;
}

/* mpirun hands its options to the ranks as these variables. */
static bool user_chose_binding(void) {
    static const char *const choices[] = {"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_bind_to_core",
                                          "OMPI_MCA_hwloc_base_bind_to_socket", "OMPI_MCA_hwloc_base_cpu_set",
                                          "OMPI_MCA_hwloc_base_cpu_list",       "OMPI_MCA_hwloc_base_slot_list",
                                          "OMPI_MCA_rmaps_base_cpus_per_proc",  "OMPI_MCA_rmaps_base_cpus_per_rank",
                                          "OMPI_MCA_rmaps_rank_file_path",      "OMPI_MCA_orte_rankfile"};
    for (size_t i = 0; i < BCJ_COUNT(choices); i++)
        if (getenv(choices[i])) return true;
    const char *mapping = getenv("OMPI_MCA_rmaps_base_mapping_policy");
    return mapping && strcasestr(mapping, "pe=");
}

static bcj_status widen(bcj_machine *machine, bcj_id_set *cpus, bcj_error *err) {
    bcj_id_set launcher;
    if (!getenv("OMPI_MCA_orte_bound_at_launch") || user_chose_binding() || !read_launcher_mask(&launcher))
        return BCJ_OK;
    BCJ_TRY(bcj_machine_discover(machine, err));
    if (bcj_place_is_default_binding(machine, cpus, (unsigned)bcj_environment_number("OMPI_COMM_WORLD_LOCAL_RANK"),
                                     (unsigned)bcj_environment_number("OMPI_COMM_WORLD_SIZE")))
        *cpus = launcher;
    return BCJ_OK;
}

static void find_limits(bcj_claim *claim) {
    claim->memory_bytes[BCJ_LIMIT_SYSTEM].amount = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    bcj_cgroup_limits("/proc/self/cgroup", "/sys/fs/cgroup", &claim->n_cpus[BCJ_LIMIT_CGROUP],
                      &claim->memory_bytes[BCJ_LIMIT_CGROUP]);
    /* Slurm need not enforce an allocation, so masks and cgroups may not show it. */
    uint64_t n_cpus = bcj_environment_number("SLURM_CPUS_ON_NODE"), mib = bcj_environment_number("SLURM_MEM_PER_NODE");
    claim->n_cpus[BCJ_LIMIT_SLURM].amount = n_cpus;
    claim->memory_bytes[BCJ_LIMIT_SLURM].amount =
        (mib ? mib : n_cpus * bcj_environment_number("SLURM_MEM_PER_CPU")) * BCJ_MIB;
}

bcj_status bcj_claim_find(bcj_machine *machine, bool may_widen, bcj_claim *out, bcj_error *err) {
    memset(out, 0, sizeof *out);
    find_limits(out);
    if (getenv("HWLOC_SYNTHETIC")) { /* the real mask says nothing of an imaginary machine */
        BCJ_TRY(bcj_machine_discover(machine, err));
        out->cpus = bcj_machine_all_cpus(machine);
        return BCJ_OK;
    }
    if (!read_mask(0, &out->cpus)) return bcj_fail_errno(err, errno, "cannot find the CPUs that this process may use");
    return may_widen ? widen(machine, &out->cpus, err) : BCJ_OK;
}

unsigned bcj_claim_allocated_cpus(void) {
    bcj_id_set launcher;
    if (getenv("SLURM_CPUS_ON_NODE")) return (unsigned)bcj_environment_number("SLURM_CPUS_ON_NODE");
    return read_launcher_mask(&launcher) ? bcj_id_set_count(&launcher) : 0;
}

const char *bcj_claim_temp_dir(void) {
    static const char *const disks[] = {"/var/tmp", "/tmp"};
    const char *usual = getenv("TMPDIR");
    if (!usual || !*usual) usual = "/tmp";
    if (!bcj_folder_is_in_memory(usual)) return usual;
    for (size_t i = 0; i < BCJ_COUNT(disks); i++)
        if (access(disks[i], W_OK | X_OK) == 0 && !bcj_folder_is_in_memory(disks[i])) return disks[i];
    return usual;
}
