#include "topo/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Version 1 spells "no limit" as a huge number or as -1, and version 2 as "max". */
#define UNLIMITED (UINT64_C(1) << 60)

/* The number at `position` in the file's first line, or 0. */
static uint64_t read_number(const char *folder, const char *name, unsigned position) {
    char path[PATH_MAX + 32], line[64], *at = line;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    uint64_t number = 0;
    if (fgets(line, sizeof line, file))
        for (unsigned i = 0; i <= position; i++) number = strtoull(at, &at, 10);
    fclose(file);
    return number < UNLIMITED ? number : 0;
}

static uint64_t memory_v1(const char *folder) { return read_number(folder, "memory.limit_in_bytes", 0); }

static uint64_t memory_v2(const char *folder) {
    uint64_t hard = read_number(folder, "memory.max", 0), throttled = read_number(folder, "memory.high", 0);
    return hard && throttled ? BCJ_MIN(hard, throttled) : hard + throttled;
}

static uint64_t quota(const char *folder, const char *time_file, const char *period_file, unsigned period_position) {
    uint64_t time = read_number(folder, time_file, 0);
    uint64_t period = time ? read_number(folder, period_file, period_position) : 0;
    return period ? bcj_divide_up(time, period) : 0;
}

static uint64_t cpus_v1(const char *folder) { return quota(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us", 0); }
static uint64_t cpus_v2(const char *folder) { return quota(folder, "cpu.max", "cpu.max", 1); }

/* Climbs to the mount itself, which in a container is the process's own group whatever its path says. */
static void tighten(const char *root, const char *controller, const char *group, uint64_t (*read_limit)(const char *),
                    bcj_limit *limit) {
    char folder[PATH_MAX];
    size_t mount_length = strlen(root) + strlen(controller);
    if (snprintf(folder, sizeof folder, "%s%s%s", root, controller, group) >= (int)sizeof folder) return;
    for (;;) {
        uint64_t amount = read_limit(folder);
        struct stat status;
        if (amount && (!limit->amount || amount <= limit->amount) && stat(folder, &status) == 0)
            *limit = (bcj_limit){amount, status.st_ino};
        char *slash = strrchr(folder + mount_length, '/');
        if (!slash) return;
        *slash = '\0';
    }
}

void bcj_cgroup_limits(const char *membership, const char *root, bcj_limit *n_cpus, bcj_limit *memory_bytes) {
    *n_cpus = *memory_bytes = (bcj_limit){0};
    FILE *file = fopen(membership, "re");
    if (!file) return;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) { /* number:controller,controller:/group */
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group) continue;
        if (!strcmp(group, "/")) *group = '\0';
        if (!*controllers) {
            tighten(root, "", group, cpus_v2, n_cpus);
            tighten(root, "", group, memory_v2, memory_bytes);
        }
        for (const char *name; (name = strsep(&controllers, ","));) {
            if (!strcmp(name, "cpu")) tighten(root, "/cpu", group, cpus_v1, n_cpus);
            if (!strcmp(name, "memory")) tighten(root, "/memory", group, memory_v1, memory_bytes);
        }
    }
    fclose(file);
}
