/* What a session keeps from one statement to the next: tables whose files may not have changed, and the contents of
 * pipes, which can be read only once. */
#ifndef BCJ_FORMAT_TABLE_CACHE_H
#define BCJ_FORMAT_TABLE_CACHE_H

#include "format/table.h"

#define BCJ_MAX_CACHED_TABLES 64

/* Start one as zeros. */
typedef struct bcj_table_cache {
    unsigned n_tables;
    bcj_table *tables[BCJ_MAX_CACHED_TABLES]; /* the latest last */
    bcj_buffer spools;                        /* pipe.c's */
} bcj_table_cache;

/* In place of bcj_table_close, after a statement that succeeded. */
void bcj_table_cache_keep(bcj_table_cache *cache, bcj_table *table);
void bcj_table_cache_free(bcj_table_cache *cache);

/* Whether it has that table with every folder listed. */
bool bcj_table_cache_has_whole(const bcj_table_cache *cache, const bcj_table_spec *spec);
/* Collective. *table has just been listed. Replaces it by the cached one if every rank has that and no file has
 * changed. Otherwise *stale is the cached one or NULL, for the caller to close. */
BCJ_NODISCARD bcj_status bcj_table_cache_reuse(bcj_table_cache *cache, const bcj_team *team, bcj_table **table,
                                               bcj_table **stale, bcj_error *err);

#endif
