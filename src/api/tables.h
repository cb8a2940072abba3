/* Making, filling and dropping tables. One is a folder of the warehouse, a location that the session knows by a name,
 * or the files that a view reads. All these calls are collective. */
#ifndef BCJ_API_TABLES_H
#define BCJ_API_TABLES_H

#include "api/warehouse.h"
#include "api/write.h"

/* Makes sure that the session knows those tables of the warehouse that `query` names. *uses_database, if it is asked
 * for, says whether the current database decides what any name means. */
BCJ_NODISCARD bcj_status bcj_tables_load(bcj_session *session, const bcj_query *query, bool *uses_database,
                                         bcj_error *err);
/* The same for one name. */
BCJ_NODISCARD bcj_status bcj_table_load(bcj_session *session, const char *name, bcj_error *err);
/* The table or view of that name, which must exist. */
BCJ_NODISCARD bcj_status bcj_table_find(bcj_session *session, const char *name, bcj_df **out, bcj_error *err);

/* CREATE TABLE, and Spark's saveAsTable. The mode says what happens to a table that exists. With
 * `insertion.has_no_rows`, files that lie at the target's path become the table as they are. */
BCJ_NODISCARD bcj_status bcj_table_save(bcj_df *df, const char *name, const bcj_write *write, bcj_error *err);
/* INSERT, and Spark's insertInto. Of `write`, the mode, the insertion and the options count. */
BCJ_NODISCARD bcj_status bcj_table_insert(bcj_df *df, const char *name, const bcj_write *write, bcj_error *err);
/* Removes the files only of a table in the warehouse. */
BCJ_NODISCARD bcj_status bcj_table_drop(bcj_session *session, const char *name, bool if_exists, bcj_error *err);
/* Forgets what the session has cached from it. */
BCJ_NODISCARD bcj_status bcj_table_refresh(bcj_session *session, const char *name, bcj_error *err);

/* Local. */
bcj_format bcj_default_format(const bcj_session *session);
/* Local. The path with a "/" at its end; NULL if the arena fails. */
const char *bcj_as_folder(const char *path, bcj_arena *arena);

#endif
