/* A broadcast relation in this rank's memory. It is kept while a join uses it or a later one of the query can, or, if
 * it comes from a cached table, as long as that table or until its memory is wanted. All ranks keep the same ones. */
#ifndef BCJ_EXEC_JOIN_RESIDENT_H
#define BCJ_EXEC_JOIN_RESIDENT_H

#include "exec/join/join.h"

typedef struct bcj_resident {
    struct bcj_resident *next;
    bcj_arena arena;
    const char *signature;
    bcj_image *image;
    bcj_relation **relations; /* per copy */
    bcj_join_stats stats;     /* of its making */
    bool has_null_key;
    bcj_key_sample key_sample;
    unsigned n_users;
    bcj_relation_cache *cache;  /* that lists it */
    const bcj_dataset *dataset; /* that it comes from, or NULL */
} bcj_resident;

/* Takes over the image, even if it fails. */
BCJ_NODISCARD bcj_status bcj_resident_new(const bcj_join_run *join, bcj_image *image, bcj_resident **out,
                                          bcj_error *err);
void bcj_resident_free(bcj_resident *resident);

/* Hands the relation to the query or the cached table. Every rank must do the same. */
void bcj_resident_register(const bcj_join_run *join, bcj_resident *resident);
bcj_resident *bcj_resident_find(const bcj_join_run *join);
/* Frees the query's relations that nothing needs any more, or all of them. */
void bcj_residents_sweep(bcj_query_state *query, bool all);

void bcj_resident_touch(bcj_resident *resident);
/* Frees the cached tables' relation that has gone unused for longest. False if all are in use. */
bool bcj_residents_evict_one(const bcj_query_state *query);
/* Frees cached tables' relations that this query has no use for, until they leave it most of the memory. */
void bcj_residents_begin_query(const bcj_query_state *query);

#endif
