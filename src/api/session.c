#include "api/session.h"

#include <stdio.h>
#include <stdlib.h>

#include "api/catalog.h"
#include "base/hash.h"
#include "base/units.h"

#define MIN_MEMORY_BYTES BCJ_MIB

const char *bcj_version(void) { return PACKAGE_VERSION; }

static bool is_repeated(bcj_session *session, const char *text) {
    uint64_t hash = bcj_hash_bytes(text, strlen(text));
    for (size_t at = 0; at < session->warned.size; at += sizeof hash)
        if (bcj_load64(session->warned.data + at) == hash) return true;
    bcj_buffer_add_u64(&session->warned, hash);
    return false;
}

static void receive_warning(void *context, const char *text) {
    bcj_session *session = context;
    if (!session->team) {
        size_t used = strlen(session->early_warnings);
        snprintf(session->early_warnings + used, sizeof session->early_warnings - used, "%s\n", text);
        return;
    }
    if (session->team->rank != 0 || is_repeated(session, text)) return;
    bcj_history_add_warning(&session->history, text);
    if (session->options.on_warning) session->options.on_warning(session->options.context, text);
}

static bcj_status parse_memory_limit(const char *text, size_t *out, bcj_error *err) {
    uint64_t size_bytes = 0;
    if (text && (!bcj_size_parse(text, &size_bytes) || size_bytes < MIN_MEMORY_BYTES)) {
        bcj_error_set(err, BCJ_USAGE, (bcj_span){0, 0}, 0, "\"%s\" is not a memory limit", text);
        return bcj_error_hint(err, "Write a size of at least 1MB, such as 512MB or 4GB.");
    }
    *out = size_bytes;
    return BCJ_OK;
}

static void furnish(bcj_session *session, bcj_cluster *cluster) {
    session->cluster = cluster;
    session->team = bcj_cluster_team(cluster);
    bcj_budget *budget = session->team->budget;
    session->warned.budget = session->returned.budget = session->history.stats.phases.budget = budget;
    session->no_memory = (bcj_df){.session = session, .arena.budget = budget};
    bcj_error_set_memory(&session->no_memory.failure);
    session->settings.sql.database = memcpy(session->database, BCJ_DEFAULT_DATABASE, sizeof BCJ_DEFAULT_DATABASE);
    session->settings.given.budget = budget;
    bcj_settings_reset_all(&session->settings);
    bcj_cluster_set_peer_timeout(cluster, session->settings.peer_timeout_seconds);
    session->history.start_seconds = bcj_now_seconds();
    for (char *rest = session->early_warnings, *line; (line = strsep(&rest, "\n")) && *line;)
        receive_warning(session, line);
}

bcj_code bcj_session_start(const bcj_session_options *options, bool is_program, bcj_session **out) {
    bcj_error err, open_err;
    bcj_cluster_options wanted = {.communicator = options->communicator,
                                  .n_threads = options->n_threads,
                                  .temp_dir = options->temp_dir,
                                  .may_widen_binding = is_program};
    /* A rank that has already failed still opens the cluster: that is how the others hear of it. */
    bcj_session *session = calloc(1, sizeof *session);
    bcj_status st =
        session ? parse_memory_limit(options->memory_limit, &wanted.memory_limit_bytes, &err) : bcj_fail_memory(&err);
    if (st == BCJ_OK) {
        session->options = *options;
        session->history.is_on = options->record_metrics;
        wanted.warnings = (bcj_warnings){receive_warning, session};
    }
    bcj_cluster *cluster = NULL;
    if (bcj_cluster_open(&wanted, &cluster, &open_err) == BCJ_OK) st = bcj_agree(bcj_cluster_team(cluster), st, &err);
    else st = (err = open_err).status;
    *out = NULL;
    if (st != BCJ_OK || !session) {
        bcj_cluster_close(cluster);
        free(session);
        return bcj_session_conclude(NULL, st, &err);
    }
    furnish(session, cluster);
    *out = session;
    return BCJ_SUCCESS;
}

bcj_code bcj_session_open(const bcj_session_options *options, bcj_session **out) {
    return bcj_session_start(options ? options : &(bcj_session_options){0}, false, out);
}

void bcj_session_close(bcj_session *session) {
    if (!session) return;
    bcj_views_drop_all(session);
    while (session->newest_frame) bcj_df_destroy(session->newest_frame);
    bcj_table_cache_free(&session->tables);
    bcj_history_clear(&session->history);
    bcj_settings_reset_all(&session->settings);
    bcj_arena_free(&session->returned);
    bcj_buffer_free(&session->warned);
    bcj_cluster_close(session->cluster);
    free(session);
}

unsigned bcj_session_rank(const bcj_session *session) { return session->team->rank; }

unsigned bcj_session_n_ranks(const bcj_session *session) { return session->team->n_ranks; }

bcj_status bcj_session_configure(bcj_session *session, const char *key, const char *value, bcj_error *err) {
    bcj_status st = bcj_settings_set(&session->settings, key, value, &session->team->warnings, err);
    bcj_cluster_set_peer_timeout(session->cluster, session->settings.peer_timeout_seconds);
    return bcj_agree(session->team, st, err);
}

bcj_code bcj_session_set(bcj_session *session, const char *key, const char *value) {
    bcj_error err;
    return bcj_session_conclude(session, bcj_session_configure(session, key, value, &err), &err);
}

const char *bcj_session_get(const bcj_session *session, const char *key) {
    return bcj_settings_get(&session->settings, key);
}

const char *bcj_session_database(const bcj_session *session) { return session->database; }

void bcj_session_interrupt(bcj_session *session) {
    atomic_store(&session->is_interrupted, true);
    bcj_cluster_interrupt(session->cluster);
}

bcj_code bcj_session_agree(bcj_session *session, const char *failure) {
    bcj_error err;
    bcj_status st = failure ? bcj_fail(&err, "%s", failure) : BCJ_OK;
    return bcj_session_conclude(session, bcj_agree(session->team, st, &err), &err);
}

bcj_code bcj_session_relay(bcj_session *session, const void **data, size_t *size) {
    const bcj_team *team = session->team;
    bcj_error err;
    const bcj_bytes *all;
    bcj_arena received = {.budget = team->budget};
    bcj_status st =
        team->share(team, BCJ_OK, team->rank ? (bcj_bytes){0} : (bcj_bytes){*data, *size}, &received, &all, &err);
    bcj_arena_free(&session->returned);
    session->returned = received;
    if (st == BCJ_OK) *data = all[0].data, *size = all[0].size;
    return bcj_session_conclude(session, st, &err);
}

bcj_status bcj_session_return_text(bcj_session *session, bcj_status mine, bcj_buffer *text, const char **out,
                                   bcj_error *err) {
    bcj_arena_free(&session->returned);
    const char *copy = bcj_arena_copy(&session->returned, text->data, text->size);
    if (mine == BCJ_OK && (text->failed || !copy)) mine = bcj_fail_memory(err);
    mine = bcj_agree(session->team, mine, err);
    *out = mine == BCJ_OK ? copy : "";
    return mine;
}
