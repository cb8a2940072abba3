/* A frame owns a syntax tree, the texts that it was parsed from, and any rows that stand behind it. Views, tables and
 * scripts are frames too. Frames are counted, because a tree borrows the trees of its inputs. */
#ifndef BCJ_API_DF_H
#define BCJ_API_DF_H

#include <bcjoin/bcjoin.h>

#include "exec/dataset.h"
#include "plan/syntax.h"

/* The live texts of a session share one range of offsets, so that a span says which of them it is in. */
typedef struct {
    const char *data;
    uint32_t origin, size;
} bcj_placed_text;

struct bcj_df {
    bcj_session *session;
    bcj_df *older, *newer;
    uint64_t serial; /* unlike its address, never reused */
    size_t n_holders;
    bcj_df *inputs[2];
    bcj_arena arena;
    bcj_error failure; /* BCJ_OK in a sound frame */

    bcj_placed_text texts[4];
    unsigned n_texts;
    uint32_t next_origin;

    const bcj_query *definition;
    /* What other trees point to: a copy of `definition`, or while the frame is cached a reference to its rows. */
    bcj_query node;
    const bcj_query *recall;  /* that reference */
    const char *alias, *hint; /* that apply to the whole frame, and so outlast caching */
    const char *sql;          /* of a statement, for the metrics */
    const char *database;     /* of a view that names tables without theirs: the one in use when it was made */
    uint64_t fingerprint;     /* of the definition */

    /* Files or rows, which trees refer to by `source_name`. */
    const char *source_name;
    const bcj_table_spec *files;
    const struct bcj_definition *table; /* if CREATE TABLE declared the files, or the warehouse has them */
    bcj_dataset *dataset;
    uint64_t dataset_fingerprint;
    bool is_cached;
    bcj_buffer cached_paths; /* the input paths of the execution that cached it */
    bcj_terms lineage;       /* of the columns of `dataset` */
    bool is_unmetered;       /* a listing, not a query of the user's */
    bcj_arena arrow_schema;  /* which `dataset` reads its Arrow batches by */

    /* Of a result that an Arrow stream is reading. */
    bcj_df **watcher; /* set to NULL when the frame goes */
};

/* The caller is its one holder. If an input has failed, or there is no memory, the frame has failed. */
bcj_df *bcj_df_new(bcj_session *session, bcj_df *left, bcj_df *right);
bcj_df *bcj_df_hold(bcj_df *df);
/* Frees the frame whoever holds it. */
void bcj_df_destroy(bcj_df *df);

/* Unless the frame has failed, runs `build` under the guard of its arena and keeps the failure, if any. */
typedef bcj_status (*bcj_df_builder)(bcj_df *df, const void *context, bcj_error *err);
bcj_df *bcj_df_build(bcj_df *df, bcj_df_builder build, const void *context);
BCJ_NODISCARD bcj_status bcj_df_check(const bcj_df *df, bcj_error *err);

/* These are for builders. Texts go into the session's newest frame only. */
BCJ_NODISCARD bcj_status bcj_df_add_text(bcj_df *df, const char *text, bcj_placed_text *out, bcj_error *err);
/* A copy that counts in the fingerprint. */
const char *bcj_df_keep(bcj_df *df, const char *text);
void bcj_df_define(bcj_df *df, const bcj_query *definition);
/* Makes `node` the reference to the cached rows, or the definition again. */
void bcj_df_use_cache(bcj_df *df, bool is_used);
void bcj_df_define_files(bcj_df *df, const bcj_table_spec *given);
/* Gives the frame a `source_name` that shows `label` in plans, and returns the tree that refers to it. */
const bcj_query *bcj_df_name_source(bcj_df *df, const char *label);

bcj_df *bcj_df_of_failure(bcj_session *session, const bcj_error *err);
/* `df` if `status` is BCJ_OK. Otherwise frees it, and returns a frame of the failure. */
bcj_df *bcj_df_or_failure(bcj_session *session, bcj_df *df, bcj_status status, const bcj_error *err);
/* A frame of the files that `spec` describes. */
bcj_df *bcj_df_of_files(bcj_session *session, const bcj_table_spec *spec);
/* A frame of an empty dataset, for the caller to fill and seal. */
bcj_df *bcj_df_of_rows(bcj_session *session, const char *label, bcj_schema schema);

#endif
