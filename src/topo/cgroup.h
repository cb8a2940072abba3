/* The limits of the process's control groups, of version 1 or 2. */
#ifndef BCJ_TOPO_CGROUP_H
#define BCJ_TOPO_CGROUP_H

#include "topo/placement.h"

/* `membership` is a file like /proc/self/cgroup and `root` a folder like /sys/fs/cgroup. Each limit is the tightest of
 * the group and its ancestors, and a quota is rounded up to whole CPUs. What cannot be read is no limit. */
void bcj_cgroup_limits(const char *membership, const char *root, bcj_limit *n_cpus, bcj_limit *memory_bytes);

#endif
