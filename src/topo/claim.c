#include "topo/claim.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "topo/cgroup.h"

#define ADDRESSES_PER_THREAD (64 * BCJ_MIB)

uint64_t bcj_environment_number(const char *name) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : 0;
}

static bool read_mask(pid_t process, bcj_id_set *cpus) {
    return sched_getaffinity(process, sizeof *cpus, (cpu_set_t *)cpus) == 0;
}

/* The nearest ancestor that is Open MPI's launcher or daemon, or 0: scripts may lie between. */
static pid_t find_launcher(void) {
    static const char *const launchers[] = {"(mpirun", "(mpiexec", "(orterun", "(orted", "(prte"};
    if (!getenv("OMPI_MCA_orte_launch") && !getenv("PRTE_LAUNCHED")) return 0;
    for (pid_t process = getppid(); process > 0;) {
        char path[32], line[128]; /* pid (name) state parent ... */
        snprintf(path, sizeof path, "/proc/%d/stat", (int)process);
        FILE *file = fopen(path, "re");
        if (!file) return 0;
        const char *name_end = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
        fclose(file);
        if (!name_end) return 0;
        for (size_t i = 0; i < BCJ_COUNT(launchers); i++)
            if (strstr(line, launchers[i])) return process;
        process = (pid_t)strtol(name_end + strlen(") S"), NULL, 10);
    }
    return 0;
}

/* Open MPI 5 tells the ranks nothing of its options. On mpirun's own node they can be read from its command line. */
static bool may_have_been_told_to_bind(pid_t launcher) {
    static const char *const choices[] = {"-bind-to",  "-cpu-list", "-cpu-set", "-cpus-per-",
                                          "-rankfile", "-rf",       "-tune"};
    static const char *const parts[] = {"pe=", "pe-list=", "rankfile:", "binding_policy", "default_cpu_list"};
    char path[32], *word = NULL;
    snprintf(path, sizeof path, "/proc/%d/cmdline", (int)launcher);
    FILE *file = fopen(path, "re");
    size_t room = 0;
    bool is_told = !file || getdelim(&word, &room, '\0', file) < 0 || !strstr(word, "prterun");
    /* The ranks' own arguments follow the program's name. */
    const char *command = getenv("OMPI_COMMAND");
    while (!is_told && getdelim(&word, &room, '\0', file) > 0 &&
           !(command && strcmp(basename(word), basename(command)) == 0)) {
        for (size_t i = 0; i < BCJ_COUNT(choices); i++) is_told |= *word == '-' && strstr(word, choices[i]);
        for (size_t i = 0; i < BCJ_COUNT(parts); i++) is_told |= strcasestr(word, parts[i]) != NULL;
    }
    free(word);
    if (file) fclose(file);
    return is_told;
}

/* Open MPI 4 hands its options to the ranks as variables, and either version takes them so. */
static bool user_chose_binding(void) {
    static const char *const choices[] = {"OMPI_MCA_hwloc_base_binding_policy",    "OMPI_MCA_hwloc_base_bind_to_core",
                                          "OMPI_MCA_hwloc_base_bind_to_socket",    "OMPI_MCA_hwloc_base_cpu_set",
                                          "OMPI_MCA_hwloc_base_cpu_list",          "OMPI_MCA_hwloc_base_slot_list",
                                          "OMPI_MCA_rmaps_base_cpus_per_proc",     "OMPI_MCA_rmaps_base_cpus_per_rank",
                                          "OMPI_MCA_rmaps_rank_file_path",         "OMPI_MCA_orte_rankfile",
                                          "PRTE_MCA_hwloc_default_binding_policy", "PRTE_MCA_hwloc_default_cpu_list"};
    for (size_t i = 0; i < BCJ_COUNT(choices); i++)
        if (getenv(choices[i])) return true;
    const char *mapping = getenv("OMPI_MCA_rmaps_base_mapping_policy");
    if (!mapping) mapping = getenv("PRTE_MCA_rmaps_default_mapping_policy");
    return mapping &&
           (strcasestr(mapping, "pe=") || strcasestr(mapping, "pe-list=") || strcasestr(mapping, "rankfile"));
}

static bcj_status widen(bcj_machine *machine, bcj_id_set *cpus, bcj_error *err) {
    bcj_id_set launcher;
    bool is_version_5 = getenv("PRTE_LAUNCHED");
    pid_t process = is_version_5 || getenv("OMPI_MCA_orte_bound_at_launch") ? find_launcher() : 0;
    if (!process || user_chose_binding() || (is_version_5 && may_have_been_told_to_bind(process)) ||
        !read_mask(process, &launcher))
        return BCJ_OK;
    /* Version 5 may bind to cores however many ranks there are. */
    unsigned n_ranks = is_version_5 ? 1 : (unsigned)bcj_environment_number("OMPI_COMM_WORLD_SIZE");
    BCJ_TRY(bcj_machine_discover(machine, err));
    if (bcj_place_is_default_binding(machine, cpus, (unsigned)bcj_environment_number("OMPI_COMM_WORLD_LOCAL_RANK"),
                                     n_ranks))
        *cpus = launcher;
    return BCJ_OK;
}

/* What `ulimit -v` and `ulimit -d` still allow, or 0 without them. */
static uint64_t free_addresses(void) {
    struct rlimit all = {RLIM_INFINITY, RLIM_INFINITY}, data = all;
    getrlimit(RLIMIT_AS, &all);
    getrlimit(RLIMIT_DATA, &data);
    if (all.rlim_cur == RLIM_INFINITY && data.rlim_cur == RLIM_INFINITY) return 0;
    char line[128] = ""; /* starts with the pages that are mapped */
    FILE *file = fopen("/proc/self/statm", "re");
    uint64_t used =
        file && fgets(line, sizeof line, file) ? strtoull(line, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
    if (file) fclose(file);
    return BCJ_MIN(all.rlim_cur > used ? all.rlim_cur - used : 1, data.rlim_cur);
}

static void find_limits(bcj_claim *claim) {
    /* Stacks, and the slack around aligned mappings, take addresses but no memory: a third is left to them. */
    uint64_t addresses = free_addresses(), process = (uint64_t)getpid();
    claim->memory_bytes[BCJ_LIMIT_PROCESS] = (bcj_limit){addresses - addresses / 3, process};
    claim->n_cpus[BCJ_LIMIT_PROCESS] = (bcj_limit){bcj_divide_up(addresses, ADDRESSES_PER_THREAD), process};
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
    /* `srun --exclusive` takes whole nodes for the job, but one CPU a task for the step unless it is told otherwise. */
    uint64_t of_step = bcj_environment_number("SLURM_CPUS_ON_NODE");
    uint64_t of_job = getenv("SLURM_CPUS_PER_TASK") ? 0 : bcj_environment_number("SLURM_JOB_CPUS_PER_NODE");
    if (of_step) return (unsigned)BCJ_MAX(of_step, of_job);
    pid_t process = find_launcher();
    return process && read_mask(process, &launcher) ? bcj_id_set_count(&launcher) : 0;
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
