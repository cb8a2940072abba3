/* The actions that statements and streams share with the DataFrame calls. All are collective. */
#ifndef BCJ_API_ACTIONS_H
#define BCJ_API_ACTIONS_H

#include "api/execution.h"

/* As bcj_df_perform, once the tables of the warehouse that the frame names are known. */
BCJ_NODISCARD bcj_status bcj_action_perform(bcj_df *df, const bcj_action *action, bcj_error *err);
/* Runs the frame into a new dataset, in the manner of `how`. */
BCJ_NODISCARD bcj_status bcj_action_collect(bcj_df *df, const char *name, bcj_destination how, bcj_dataset **out,
                                            bcj_error *err);
/* `name` is what plans call the rows. */
BCJ_NODISCARD bcj_status bcj_action_cache(bcj_df *df, const char *name, bcj_error *err);
void bcj_action_unpersist(bcj_df *df);
BCJ_NODISCARD bcj_status bcj_action_explain(bcj_df *df, bcj_explain_mode mode, const char **text, bcj_error *err);

#endif
