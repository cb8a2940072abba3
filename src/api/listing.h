/* The small tables of text that DESCRIBE and SET answer with. Collective; on failure the frame has failed. */
#ifndef BCJ_API_LISTING_H
#define BCJ_API_LISTING_H

#include "api/df.h"

bcj_df *bcj_list_columns(bcj_df *df);
/* All of them if `key` is NULL. */
bcj_df *bcj_list_settings(bcj_session *session, const char *key);

#endif
