/* A database is a folder of the warehouse, or the first part of a table's name. All these calls are collective. */
#ifndef BCJ_API_DATABASES_H
#define BCJ_API_DATABASES_H

#include "api/warehouse.h"

/* Fails unless the database of `name` exists. */
BCJ_NODISCARD bcj_status bcj_database_check(bcj_session *session, const bcj_qualified_name *name, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_database_create(bcj_session *session, const char *name, bool if_not_exists,
                                             bcj_error *err);
BCJ_NODISCARD bcj_status bcj_database_drop(bcj_session *session, const char *name, bool if_exists, bool cascades,
                                           bcj_error *err);
BCJ_NODISCARD bcj_status bcj_database_use(bcj_session *session, const char *name, bcj_error *err);

/* The answers to SHOW; on failure the frame has failed. A NULL `database` is the current one. In `pattern`, which may
 * be NULL, * is any text and | parts alternatives. */
bcj_df *bcj_list_tables(bcj_session *session, const char *database, const char *pattern);
bcj_df *bcj_list_databases(bcj_session *session, const char *pattern);

#endif
