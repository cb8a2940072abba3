/* What the public calls share. Each does its work with internal statuses, and ends in bcj_session_conclude. */
#ifndef BCJ_API_SESSION_H
#define BCJ_API_SESSION_H

#include <bcjoin/bcjoin.h>

#include "api/df.h"
#include "api/metrics.h"
#include "api/settings.h"
#include "api/warehouse.h"
#include "format/table/cache.h"

struct bcj_session {
    bcj_session_options options; /* for the flags and callbacks; its strings are not kept */
    bcj_cluster *cluster;
    const bcj_team *team;
    bcj_settings settings;
    bcj_df *newest_frame;
    uint64_t n_sources;                    /* that frames have named so far */
    bcj_df no_memory;                      /* the frame that a verb returns when it cannot make one */
    bcj_buffer views;                      /* catalog.c's */
    char database[BCJ_MAX_NAME_BYTES + 1]; /* the current one */
    bool has_cached;                       /* any frame, at any time */
    bcj_relation_cache relation_cache;
    bcj_buffer warned;         /* hashes of the present call's warnings, which a second attempt must not repeat */
    bcj_arena returned;        /* the text that the latest call returned */
    char early_warnings[1024]; /* lines from before the rank was known */
    bcj_table_cache tables;
    bcj_history history;
    atomic_bool is_interrupted;
};

/* Collective. `is_program`: the process is ours, so the launcher's default binding may be widened. */
bcj_code bcj_session_start(const bcj_session_options *options, bool is_program, bcj_session **out);

/* Collective. A NULL `value` restores the default, and a NULL `key` all of them. */
BCJ_NODISCARD bcj_status bcj_session_configure(bcj_session *session, const char *key, const char *value,
                                               bcj_error *err);

/* Collective. Keeps a copy of `text` for the caller, until the next call that returns text. */
BCJ_NODISCARD bcj_status bcj_session_return_text(bcj_session *session, bcj_status mine, bcj_buffer *text,
                                                 const char **out, bcj_error *err);

/* Ends a public call: a failure becomes the thread's diagnostic. `session` may be NULL. */
bcj_code bcj_session_conclude(bcj_session *session, bcj_status status, const bcj_error *err);

#endif
