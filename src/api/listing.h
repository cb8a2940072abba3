/* The small tables of text that DESCRIBE and SET answer with. Collective; on failure the frame has failed. */
#ifndef BCJ_API_LISTING_H
#define BCJ_API_LISTING_H

#include "api/df.h"

/* `cells` has the texts row by row, each with a NUL after it. */
bcj_df *bcj_list_cells(bcj_session *session, const char *const *names, uint32_t n_columns, const bcj_buffer *cells);
/* Each says more than the one before. The details are what was decided about the frame's files. */
typedef enum { BCJ_LIST_NAMES, BCJ_LIST_TYPES, BCJ_LIST_DETAILS } bcj_list_depth;
bcj_df *bcj_list_columns(bcj_df *df, bcj_list_depth depth);
/* All of them if `key` is NULL. */
bcj_df *bcj_list_settings(bcj_session *session, const char *key);

#endif
