/* Threads that work on ordered morsels side by side pass on their results in turn. With BCJ_ORDER_IN_TURNS the ranks
 * take turns too: after each morsel of its own, the driver calls on each of the others, so it never holds their bytes.
 */
#ifndef BCJ_EXEC_WRITE_TURNS_H
#define BCJ_EXEC_WRITE_TURNS_H

#include <pthread.h>

#include "exec/stage.h"

#define BCJ_TURN_LABEL 1 /* of the messages for bcj_turns_receive */
#define BCJ_TURN_SIGNALS 256

typedef struct {
    const bcj_team *team;
    bool spans_ranks;
    pthread_mutex_t lock;
    pthread_cond_t reached[BCJ_TURN_SIGNALS]; /* by count, so that a turn wakes the thread whose turn it is */
    _Atomic uint64_t n_ended;                 /* of this rank's morsels */
    _Atomic uint64_t n_received; /* calls from the driver or, on it, the ends of the other ranks' morsels */
} bcj_turns;

/* Before a stage. */
void bcj_turns_start(bcj_turns *turns, const bcj_team *team, const bcj_source *source);
bool bcj_turns_is_due(const bcj_turns *turns, bcj_worker worker);
/* BCJ_CANCELLED if the job is stopping. */
BCJ_NODISCARD bcj_status bcj_turns_wait(bcj_turns *turns, bcj_worker worker, bcj_error *err);
/* Ends the morsel whose turn it is. */
BCJ_NODISCARD bcj_status bcj_turns_pass(bcj_turns *turns, bcj_worker worker, bcj_error *err);
void bcj_turns_receive(bcj_turns *turns);

#endif
