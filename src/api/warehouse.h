/* Databases and tables as folders below spark.sql.warehouse.dir, in Spark's layout: DATABASE.db/TABLE, or TABLE alone
 * in the database "default". Only the driver looks at them. */
#ifndef BCJ_API_WAREHOUSE_H
#define BCJ_API_WAREHOUSE_H

#include "api/definition.h"
#include "api/df.h"
#include "format/output/path.h"

#define BCJ_DEFAULT_DATABASE "default"
#define BCJ_MAX_NAME_BYTES 128

/* In lower case. `table` is "" in the name of a database. */
typedef struct {
    char database[BCJ_MAX_NAME_BYTES + 1], table[BCJ_MAX_NAME_BYTES + 1];
    char whole[2 * BCJ_MAX_NAME_BYTES + 2];
} bcj_qualified_name;

/* Names become folders, so as in Spark they have only letters, digits and "_". A table's may follow a database's and a
 * dot; otherwise it is in the current one. */
BCJ_NODISCARD bcj_status bcj_qualify_table(const bcj_session *session, const char *name, bcj_qualified_name *out,
                                           bcj_error *err);
BCJ_NODISCARD bcj_status bcj_qualify_database(const char *name, bcj_qualified_name *out, bcj_error *err);

/* With a "/" at its end. */
BCJ_NODISCARD bcj_status bcj_warehouse_path(const bcj_session *session, const bcj_qualified_name *name, bcj_path *out,
                                            bcj_error *err);

/* These are collective, and put what they find in `arena`, which is not guarded. */

/* What the files at out->path show: their format, which is BCJ_FORMAT_AUTO if there are none, and their partitions. */
BCJ_NODISCARD bcj_status bcj_survey_files(const bcj_team *team, bcj_arena *arena, bcj_definition *out, bool *exists,
                                          bcj_error *err);
BCJ_NODISCARD bcj_status bcj_warehouse_find_table(const bcj_session *session, const bcj_qualified_name *name,
                                                  bcj_arena *arena, bcj_definition *out, bool *exists, bcj_error *err);
/* The tables of a database or, with NULL, the databases: each name ends in a NUL. */
BCJ_NODISCARD bcj_status bcj_warehouse_list(const bcj_session *session, const bcj_qualified_name *database,
                                            bcj_arena *arena, bcj_bytes *out, bcj_error *err);

#endif
