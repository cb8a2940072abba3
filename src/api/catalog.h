/* The names that SQL knows. Each stands for a frame. */
#ifndef BCJ_API_CATALOG_H
#define BCJ_API_CATALOG_H

#include "api/df.h"

/* Collective. The view holds `df`, and takes the place of any other of that name. */
BCJ_NODISCARD bcj_status bcj_view_create(bcj_session *session, bcj_status mine, const char *name, bcj_df *df,
                                         bcj_error *err);
void bcj_view_drop(bcj_session *session, const char *name);
void bcj_views_drop_all(bcj_session *session);

/* A hidden name is unknown to queries, but keeps the place of its files for a table that is made again. */
void bcj_view_hide(bcj_session *session, const char *name, bool is_hidden);
/* Local. Unpersists `changed`, which may be NULL, and every frame that reads it. */
BCJ_NODISCARD bcj_status bcj_uncache_readers(bcj_session *session, bcj_df *changed, bcj_error *err);

/* These give NULL if there is none. A table's name has its database's and a dot before it. */
bcj_df *bcj_view_named(const bcj_session *session, const char *name);
/* The same, hidden or not. */
bcj_df *bcj_view_place(const bcj_session *session, const char *name);
/* What a name in SQL means: a view, or else a table of the current database. The first gives its name here. */
const char *bcj_view_entry(const bcj_session *session, const char *name);
bcj_df *bcj_view_find(const bcj_session *session, const char *name);
/* As above, but knows the names of frames' own files and rows too. */
bcj_df *bcj_view_resolve(const bcj_session *session, const char *name);
/* NULL past the last. */
const char *bcj_view_name_at(const bcj_session *session, size_t index);

#endif
