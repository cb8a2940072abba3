/* Columns and the constants that a query's filters compare them with, before any name is looked up. They decide nothing
 * but which file of a partitioned table is opened first: one that the query is likely to need anyway. */
#ifndef BCJ_API_FOLDER_HINTS_H
#define BCJ_API_FOLDER_HINTS_H

#include "plan/plan.h"

#define BCJ_MAX_FOLDER_HINTS 16

typedef struct {
    uint32_t n;
    bcj_option items[BCJ_MAX_FOLDER_HINTS];
} bcj_folder_hints;

/* The query's references must have been checked. Texts go into `arena`; there are fewer if that fails. */
bcj_folder_hints bcj_find_folder_hints(const bcj_query *query, const bcj_catalog *catalog, bcj_arena *arena);

#endif
