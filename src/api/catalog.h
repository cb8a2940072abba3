/* The names that SQL knows. Each stands for a frame. */
#ifndef BCJ_API_CATALOG_H
#define BCJ_API_CATALOG_H

#include "api/df.h"

/* Collective. The view holds `df`, and takes the place of any other of that name. */
BCJ_NODISCARD bcj_status bcj_view_create(bcj_session *session, bcj_status mine, const char *name, bcj_df *df,
                                         bcj_error *err);
void bcj_view_drop(bcj_session *session, const char *name);
void bcj_views_drop_all(bcj_session *session);

/* NULL if there is none. */
bcj_df *bcj_view_find(const bcj_session *session, const char *name);
/* As above, but knows the names of frames' own files and rows too. */
bcj_df *bcj_view_resolve(const bcj_session *session, const char *name);
/* NULL past the last. */
const char *bcj_view_name_at(const bcj_session *session, size_t index);

#endif
