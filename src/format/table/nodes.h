/* A path that means other files on another node would give half the rows, or twice. */
#ifndef BCJ_FORMAT_TABLE_NODES_H
#define BCJ_FORMAT_TABLE_NODES_H

#include "format/table/catalog.h"

/* Collective. Whether every node sees the driver's own files, judging by the table's path and a `sample` below it. */
BCJ_NODISCARD bcj_status bcj_find_if_shared(const bcj_table *table, const bcj_team *team, const char *sample,
                                            bool *is_shared, bcj_error *err);

/* These two are for a table that is not shared. The first compares this node's sorted listing with the driver's. The
 * second is collective, and compares the contents of the files with these indexes. */
BCJ_NODISCARD bcj_status bcj_check_same_paths(const bcj_table *table, const bcj_team *team, const bcj_table_file *mine,
                                              uint64_t n, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_check_same_contents(bcj_table *table, const bcj_team *team, const uint64_t *indexes,
                                                 size_t n, bcj_error *err);

/* For a local table. */
BCJ_NODISCARD bcj_status bcj_check_files_distinct(const bcj_table *table, bcj_error *err);

#endif
