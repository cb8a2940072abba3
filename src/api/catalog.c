#include "api/catalog.h"

#include <strings.h>

#include "api/actions.h"
#include "api/session.h"
#include "api/warehouse.h"

typedef struct {
    uint64_t name_hash;
    char *name;
    bcj_df *df;
    bool is_stale, is_hidden;
} view;

static view *first_view(const bcj_session *session) { return (view *)session->views.data; }
static size_t count_views(const bcj_session *session) { return session->views.size / sizeof(view); }

static view *find_view(const bcj_session *session, const char *name) {
    uint64_t hash = bcj_name_hash(name);
    view *views = first_view(session);
    for (size_t i = 0, n = count_views(session); i < n; i++)
        if (views[i].name_hash == hash && bcj_name_equal(views[i].name, name)) return &views[i];
    return NULL;
}

static void remove_view(bcj_session *session, view *gone) {
    bcj_df_free(gone->df);
    bcj_free(gone->name);
    session->views.size -= sizeof *gone;
    *gone = first_view(session)[count_views(session)];
}

void bcj_view_drop(bcj_session *session, const char *name) {
    view *found = find_view(session, name);
    if (found) remove_view(session, found);
}

void bcj_views_drop_all(bcj_session *session) {
    while (session->views.size) remove_view(session, first_view(session));
    bcj_buffer_free(&session->views);
}

void bcj_view_hide(bcj_session *session, const char *name, bool is_hidden) {
    find_view(session, name)->is_hidden = is_hidden;
}

typedef struct {
    const bcj_session *session;
    const bcj_df *wanted;
    bool is_used;
} dependency;

static bool find_definition(void *context, const char *name, bcj_format format, bcj_catalog_entry *out) {
    dependency *search = context;
    const bcj_df *df = format == BCJ_FORMAT_AUTO ? bcj_view_resolve(search->session, name) : NULL;
    if (df && df == search->wanted) search->is_used = true;
    else if (df && !df->files && (df->is_cached || !df->dataset)) out->view = df->definition;
    return true;
}

/* Whether `reader` is cached, and reads `wanted` directly or through views. */
static bcj_status is_cached_from(const bcj_df *reader, const bcj_df *wanted, bool *out, bcj_error *err) {
    bcj_arena arena = {.budget = reader->arena.budget};
    dependency search = {reader->session, wanted, false};
    bcj_references unused;
    bcj_status st = BCJ_OK;
    if (reader->is_cached && wanted)
        st = bcj_query_references(&arena, reader->definition, &(bcj_catalog){&search, find_definition, NULL}, &unused,
                                  err);
    bcj_arena_free(&arena);
    *out = search.is_used;
    return st;
}

static bcj_status mark_stale(bcj_session *session, const char *name, bcj_error *err) {
    const bcj_df *replaced = session->has_cached ? bcj_view_named(session, name) : NULL;
    for (view *other = first_view(session); session->has_cached && other < first_view(session) + count_views(session);
         other++)
        BCJ_TRY(is_cached_from(other->df, replaced, &other->is_stale, err));
    return BCJ_OK;
}

bcj_status bcj_uncache_readers(bcj_session *session, bcj_df *changed, bcj_error *err) {
    for (bcj_df *df = session->newest_frame; changed && df; df = df->older) {
        bool is_stale;
        BCJ_TRY(is_cached_from(df, changed, &is_stale, err));
        if (is_stale || df == changed) bcj_action_unpersist(df);
    }
    return BCJ_OK;
}

bcj_status bcj_view_create(bcj_session *session, bcj_status mine, const char *name, bcj_df *df, bcj_error *err) {
    size_t name_size = strlen(name) + 1;
    char *copy = bcj_alloc(session->team->budget, name_size);
    session->views.budget = session->team->budget;
    session->views.failed = false;
    bool has_room = copy && bcj_buffer_reserve(&session->views, sizeof(view));
    if (mine == BCJ_OK) mine = has_room ? bcj_df_check(df, err) : bcj_fail_memory(err);
    if (mine == BCJ_OK) mine = mark_stale(session, name, err);
    mine = bcj_agree(session->team, mine, err);
    if (mine != BCJ_OK) {
        bcj_free(copy);
        return mine;
    }
    for (size_t i = 0; session->has_cached && i < count_views(session); i++)
        if (first_view(session)[i].is_stale) bcj_action_unpersist(first_view(session)[i].df);
    view made = {bcj_name_hash(name), memcpy(copy, name, name_size), bcj_df_hold(df), false, false};
    bcj_view_drop(session, made.name);
    bcj_buffer_add(&session->views, &made, sizeof made);
    return BCJ_OK;
}

bcj_code bcj_df_create_view(bcj_df *df, const char *name) {
    bcj_error err;
    return bcj_session_conclude(df->session, bcj_view_create(df->session, BCJ_OK, name, df, &err), &err);
}

bcj_df *bcj_view_place(const bcj_session *session, const char *name) {
    const view *found = find_view(session, name);
    return found ? found->df : NULL;
}

static const view *find_shown(const bcj_session *session, const char *name) {
    const view *found = find_view(session, name);
    return found && !found->is_hidden ? found : NULL;
}

bcj_df *bcj_view_named(const bcj_session *session, const char *name) {
    const view *found = find_shown(session, name);
    return found ? found->df : NULL;
}

static const view *find_meant(const bcj_session *session, const char *name) {
    static const char in_default[] = BCJ_DEFAULT_DATABASE ".";
    const view *found = find_shown(session, name);
    if (found) return found;
    if (!strncasecmp(name, in_default, strlen(in_default))) return find_shown(session, name + strlen(in_default));
    bcj_qualified_name qualified;
    bcj_error unused;
    return bcj_qualify_table(session, name, &qualified, &unused) == BCJ_OK ? find_shown(session, qualified.whole)
                                                                           : NULL;
}

const char *bcj_view_entry(const bcj_session *session, const char *name) {
    const view *found = find_meant(session, name);
    return found ? found->name : NULL;
}

bcj_df *bcj_view_find(const bcj_session *session, const char *name) {
    const view *found = find_meant(session, name);
    return found ? found->df : NULL;
}

bcj_df *bcj_view_resolve(const bcj_session *session, const char *name) {
    for (bcj_df *df = session->newest_frame; df; df = df->older)
        if (df->source_name && !strcmp(df->source_name, name)) return df;
    return bcj_view_find(session, name);
}

const char *bcj_view_name_at(const bcj_session *session, size_t index) {
    return index < count_views(session) ? first_view(session)[index].name : NULL;
}
