/* A result on its way to the caller as Arrow arrays. The threads that make the rows export them on the spot, which
 * saves a copy, for as long as the budget has room. The rest waits in the dataset, and is exported as it is asked for.
 */
#ifndef BCJ_EXEC_HANDOVER_H
#define BCJ_EXEC_HANDOVER_H

#include <bcjoin/arrow.h>

#include "exec/dataset.h"

/* What is exported belongs to the caller and may outlive the session, so no session's budget covers it for long. */
extern bcj_budget bcj_callers_budget;

/* Before the empty dataset is filled. It then serves bcj_handover_next alone. */
BCJ_NODISCARD bcj_status bcj_handover_open(bcj_dataset *dataset, const bcj_team *team, bcj_error *err);
/* Unless *is_taken, the rows belong in the dataset. */
BCJ_NODISCARD bcj_status bcj_handover_offer(bcj_dataset *dataset, unsigned thread, const bcj_batch *batch,
                                            bool *is_taken, bcj_error *err);
/* out->release is NULL at the end. */
BCJ_NODISCARD bcj_status bcj_handover_next(bcj_dataset *dataset, struct ArrowArray *out, bcj_error *err);

#endif
