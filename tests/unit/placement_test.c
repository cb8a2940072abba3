#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "harness.h"
#include "topo/cgroup.h"
#include "topo/workers.h"

#define MAX_RANKS 40

/* The last numbers a core's hardware threads far apart, as Linux does. */
static const char *const machines[] = {"pack:2 numa:1 core:4 pu:1", "pack:2 numa:1 core:4 pu:2",
                                       "pack:2 numa:4 core:2 pu:1", "pack:2 numa:4 core:2 pu:2(indexes=pu:core)"};

static bcj_machine imagine(const char *description) {
    bcj_machine machine = {0};
    bcj_error err;
    ASSERT_OK(bcj_machine_imagine(&machine, description, &err), &err);
    return machine;
}

static bcj_id_set range(unsigned first, unsigned end) {
    bcj_id_set set = {0};
    while (first < end) bcj_id_set_add(&set, first++);
    return set;
}

static bool is_range(bcj_id_set set, unsigned first, unsigned end) {
    bcj_id_set wanted = range(first, end);
    return bcj_id_set_equal(&set, &wanted);
}

static void place_alike(const bcj_machine *machine, bcj_claim claim, unsigned n_ranks, bcj_allotment *allotments) {
    bcj_claim claims[MAX_RANKS];
    for (unsigned rank = 0; rank < n_ranks; rank++) claims[rank] = claim;
    bcj_place_ranks(machine, claims, n_ranks, allotments);
}

static void expect_each_cpu_once(const bcj_machine *machine, const bcj_allotment *allotments, unsigned n_ranks) {
    bcj_id_set used = {0}, all = bcj_machine_all_cpus(machine);
    unsigned n_threads = 0;
    for (const bcj_allotment *allotment = allotments; allotment < allotments + n_ranks; allotment++)
        for (unsigned thread = 0; thread < allotment->n_threads; thread++, n_threads++) {
            bcj_id_set cpus = bcj_place_thread(machine, allotment, thread);
            CU_ASSERT_EQUAL(bcj_id_set_count(&cpus), 1);
            bcj_id_set_add_all(&used, &cpus);
        }
    CU_ASSERT(n_threads == machine->n_cpus && bcj_id_set_equal(&used, &all));
}

static bool splits_a_core(const bcj_machine *machine, const bcj_id_set *cpus) {
    for (const bcj_cpu *cpu = machine->cpus + 1; cpu < machine->cpus + machine->n_cpus; cpu++)
        if (cpu[-1].core == cpu->core && bcj_id_set_has(cpus, cpu[-1].id) != bcj_id_set_has(cpus, cpu->id)) return true;
    return false;
}

TEST(placement, unbound_ranks_use_each_cpu_once_and_keep_cores_whole) {
    for (size_t i = 0; i < BCJ_COUNT(machines); i++) {
        bcj_machine machine = imagine(machines[i]);
        unsigned n_cores = machine.cpus[machine.n_cpus - 1].core + 1;
        for (unsigned n_ranks = 1; n_ranks <= machine.n_cpus; n_ranks++) {
            bcj_allotment allotments[MAX_RANKS];
            place_alike(&machine, (bcj_claim){.cpus = bcj_machine_all_cpus(&machine)}, n_ranks, allotments);
            expect_each_cpu_once(&machine, allotments, n_ranks);
            for (unsigned rank = 0; n_ranks <= n_cores && rank < n_ranks; rank++)
                CU_ASSERT_FALSE(splits_a_core(&machine, &allotments[rank].cpus));
        }
        bcj_machine_free(&machine);
    }
}

TEST(placement, a_rank_per_numa_node_stays_on_it) {
    for (size_t i = 0; i < BCJ_COUNT(machines); i++) {
        bcj_machine machine = imagine(machines[i]);
        unsigned n_nodes = i < 2 ? 2 : 8;
        bcj_allotment allotments[MAX_RANKS];
        place_alike(&machine, (bcj_claim){.cpus = bcj_machine_all_cpus(&machine)}, n_nodes, allotments);
        for (unsigned rank = 0; rank < n_nodes; rank++) {
            bcj_id_set nodes = {0};
            CU_ASSERT(bcj_place_numa_nodes(&machine, &allotments[rank], &nodes) && is_range(nodes, rank, rank + 1));
        }
        bcj_machine_free(&machine);
    }
}

TEST(placement, overlapping_masks_are_divided_and_never_left) {
    bcj_machine machine = imagine(machines[0]);
    bcj_claim claims[] = {{.cpus = range(0, 8)}, {.cpus = range(0, 4)}, {.cpus = range(0, 4)}, {.cpus = range(7, 8)}};
    bcj_allotment allotments[BCJ_COUNT(claims)];
    bcj_place_ranks(&machine, claims, 4, allotments);
    expect_each_cpu_once(&machine, allotments, 4);
    CU_ASSERT(is_range(allotments[0].cpus, 4, 7) && is_range(allotments[1].cpus, 0, 2) &&
              is_range(allotments[2].cpus, 2, 4));
    CU_ASSERT(is_range(bcj_place_borrower(claims, allotments, 4, 0).cpus, 0, 8));
    CU_ASSERT(is_range(bcj_place_borrower(claims, allotments, 4, 1).cpus, 0, 4));
    CU_ASSERT_EQUAL(bcj_place_borrower(claims, allotments, 4, 3).n_threads, 1);
    bcj_machine_free(&machine);
}

TEST(placement, too_many_ranks_get_one_floating_thread_each) {
    bcj_machine machine = imagine(machines[0]);
    bcj_allotment allotments[MAX_RANKS];
    place_alike(&machine, (bcj_claim){.cpus = range(2, 6)}, 5, allotments);
    for (unsigned rank = 0; rank < 5; rank++)
        CU_ASSERT(allotments[rank].n_threads == 1 && is_range(bcj_place_thread(&machine, &allotments[rank], 0), 2, 6));
    bcj_machine_free(&machine);
}

TEST(placement, fewer_threads_take_a_core_each_and_few_are_not_pinned) {
    bcj_machine machine = imagine(machines[1]);
    bcj_allotment allotment;
    bcj_id_set nodes = {0};
    place_alike(&machine, (bcj_claim){.cpus = range(0, 16), .asked_threads = 8}, 1, &allotment);
    for (unsigned thread = 0; thread < 8; thread++)
        CU_ASSERT(is_range(bcj_place_thread(&machine, &allotment, thread), 2 * thread, 2 * thread + 2));
    place_alike(&machine, (bcj_claim){.cpus = range(0, 16), .asked_threads = 2}, 1, &allotment);
    CU_ASSERT(is_range(bcj_place_thread(&machine, &allotment, 1), 0, 16));
    CU_ASSERT_FALSE(bcj_place_numa_nodes(&machine, &allotment, &nodes));
    bcj_machine_free(&machine);
}

TEST(placement, limits_are_shared_by_those_who_hold_them) {
    bcj_machine machine = imagine(machines[1]);
    bcj_claim claim = {.cpus = range(0, 16),
                       .n_cpus[BCJ_LIMIT_CGROUP] = {5, 1},
                       .memory_bytes = {[BCJ_LIMIT_SYSTEM] = {9000, 0}, [BCJ_LIMIT_CGROUP] = {2000, 1}}};
    bcj_claim claims[] = {claim, claim, claim};
    claims[1].asked_memory_bytes = 5000;
    claims[2].n_cpus[BCJ_LIMIT_CGROUP] = (bcj_limit){0};
    claims[2].memory_bytes[BCJ_LIMIT_CGROUP] = (bcj_limit){4000, 2};
    bcj_allotment allotments[3];
    bcj_place_ranks(&machine, claims, 3, allotments);
    CU_ASSERT(allotments[0].n_threads == 3 && allotments[1].n_threads == 2 && allotments[2].n_threads == 6);
    CU_ASSERT(allotments[0].memory_bytes == 800 && allotments[1].memory_bytes == 1000 &&
              allotments[2].memory_bytes == 2400);
    bcj_machine_free(&machine);
}

TEST(placement, only_open_mpis_own_choices_count_as_its_default) {
    static const struct {
        unsigned first, end, rank_on_node, n_ranks;
        bool is_default;
    } cases[] = {{0, 2, 0, 1, true},  {2, 4, 1, 2, true},  {8, 16, 1, 3, true}, {2, 4, 0, 1, false},
                 {0, 1, 0, 1, false}, {0, 2, 0, 3, false}, {0, 6, 0, 3, false}};
    bcj_machine machine = imagine(machines[1]);
    for (size_t i = 0; i < BCJ_COUNT(cases); i++) {
        bcj_id_set cpus = range(cases[i].first, cases[i].end);
        CU_ASSERT_EQUAL(bcj_place_is_default_binding(&machine, &cpus, cases[i].rank_on_node, cases[i].n_ranks),
                        cases[i].is_default);
    }
    bcj_machine_free(&machine);
}

typedef struct {
    const char *path, *text; /* a folder has no text */
} entry;

static void expect_limits(const entry *entries, size_t n, uint64_t n_cpus, uint64_t memory_bytes) {
    char root[] = "/tmp/bcjoin-cgroup-XXXXXX", path[128];
    CU_ASSERT_PTR_NOT_NULL_FATAL(mkdtemp(root));
    for (size_t i = 0; i < n; i++) {
        snprintf(path, sizeof path, "%s/%s", root, entries[i].path);
        FILE *file = entries[i].text ? fopen(path, "w") : NULL;
        CU_ASSERT(file ? fputs(entries[i].text, file) >= 0 && fclose(file) == 0 : mkdir(path, 0700) == 0);
    }
    bcj_limit cpus, memory;
    snprintf(path, sizeof path, "%s/self", root);
    bcj_cgroup_limits(path, root, &cpus, &memory);
    CU_ASSERT(cpus.amount == n_cpus && memory.amount == memory_bytes);
    while (n--) {
        snprintf(path, sizeof path, "%s/%s", root, entries[n].path);
        remove(path);
    }
    remove(root);
}

TEST(cgroup, version_2_takes_the_tightest_ancestor) {
    static const entry entries[] = {{"self", "0::/job/step\n"},
                                    {"job", NULL},
                                    {"job/memory.max", "4096\n"},
                                    {"job/cpu.max", "max 100000\n"},
                                    {"job/step", NULL},
                                    {"job/step/memory.max", "max\n"},
                                    {"job/step/memory.high", "8192\n"},
                                    {"job/step/cpu.max", "250000 100000\n"}};
    expect_limits(entries, BCJ_COUNT(entries), 3, 4096);
}

TEST(cgroup, version_1_in_a_container_is_at_the_mount) {
    static const entry entries[] = {{"self", "4:memory:/docker/1\n3:cpuset:/\n2:cpu,cpuacct:/docker/1\n0::/\n"},
                                    {"memory", NULL},
                                    {"memory/memory.limit_in_bytes", "1048576\n"},
                                    {"cpu", NULL},
                                    {"cpu/cpu.cfs_quota_us", "100000\n"},
                                    {"cpu/cpu.cfs_period_us", "50000\n"}};
    expect_limits(entries, BCJ_COUNT(entries), 2, 1048576);
}

TEST(cgroup, version_1_spells_no_limit_as_numbers) {
    static const entry entries[] = {{"self", "4:memory:/\n1:cpu:/\n"},
                                    {"memory", NULL},
                                    {"memory/memory.limit_in_bytes", "9223372036854771712\n"},
                                    {"cpu", NULL},
                                    {"cpu/cpu.cfs_quota_us", "-1\n"},
                                    {"cpu/cpu.cfs_period_us", "100000\n"}};
    expect_limits(entries, BCJ_COUNT(entries), 0, 0);
}

static bcj_status fail_from_100(void *context, size_t index, unsigned thread, bcj_error *err) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    if (thread < 4 && sigismember(&blocked, SIGINT)) atomic_fetch_add((_Atomic size_t *)context, 1);
    return index < 100 ? BCJ_OK : bcj_fail(err, "task %zu", index);
}

TEST(pool, reports_the_first_failure_and_leaves_its_caller_alone) {
    bcj_machine machine = {0};
    bcj_allotment allotment = {.n_threads = 4};
    bcj_id_set after;
    sched_getaffinity(0, sizeof allotment.cpus, (cpu_set_t *)&allotment.cpus);
    bcj_pool *pool = bcj_pool_new(&machine, &allotment);
    bcj_error err;
    _Atomic size_t n_on_workers = 0;
    ASSERT_OK(bcj_pool_for_each(pool, 1, fail_from_100, &n_on_workers, &err), &err);
    CU_ASSERT(n_on_workers == 0 && !machine.topology);
    ASSERT_OK(bcj_pool_for_each(pool, 100, fail_from_100, &n_on_workers, &err), &err);
    CU_ASSERT_EQUAL(n_on_workers, 100);
    CU_ASSERT_EQUAL(bcj_pool_for_each(pool, SIZE_MAX / 2, fail_from_100, &n_on_workers, &err), BCJ_FAILED);
    CU_ASSERT_STRING_EQUAL(err.message, "task 100");
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    sched_getaffinity(0, sizeof after, (cpu_set_t *)&after);
    CU_ASSERT(!sigismember(&blocked, SIGINT) && bcj_id_set_equal(&after, &allotment.cpus));
    bcj_pool_free(pool);
    bcj_machine_free(&machine);
}
