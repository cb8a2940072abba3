/* What code below the exchange may know of the job: its threads, its place, and one way to hear from the others. */
#ifndef BCJ_TOPO_TEAM_H
#define BCJ_TOPO_TEAM_H

#include "base/arena.h"
#include "topo/pool.h"

typedef struct bcj_team bcj_team;

struct bcj_team {
    unsigned rank, n_ranks; /* rank 0 is the driver */
    unsigned node, n_nodes; /* the driver's node is 0 */
    unsigned rank_on_node, n_ranks_on_node;
    const char *host;
    bcj_pool *pool;
    bcj_budget *budget;
    const char *temp_dir;
    bcj_warnings warnings;

    /* Collective. If `mine` is a failure on any rank, every rank gets the same status and *err. Otherwise *all is
     * every rank's bytes, in `arena`, each aligned to 16 bytes. With a NULL `all`, only agrees. */
    bcj_status (*share)(const bcj_team *team, bcj_status mine, bcj_bytes bytes, bcj_arena *arena, const bcj_bytes **all,
                        bcj_error *err);
    /* Likewise, but only the driver gets the bytes; elsewhere *all is NULL. */
    bcj_status (*gather)(const bcj_team *team, bcj_status mine, bcj_bytes bytes, bcj_arena *arena,
                         const bcj_bytes **all, bcj_error *err);
};

/* Collective. Call it after local work that can fail and before the next communication. */
BCJ_NODISCARD BCJ_INLINE bcj_status bcj_agree(const bcj_team *team, bcj_status mine, bcj_error *err) {
    bcj_status agreed = team->share(team, mine, (bcj_bytes){0}, NULL, NULL, err);
    return agreed == BCJ_OK ? mine : agreed; /* tells the linter that a failure never turns into success */
}

#endif
