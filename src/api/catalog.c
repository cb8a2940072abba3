#include "api/catalog.h"

#include "api/actions.h"
#include "api/session.h"

struct bcj_view {
    struct bcj_view *next;
    bcj_df *df;
    bool is_stale;
    char name[];
};

static void unlink_view(struct bcj_view **link) {
    struct bcj_view *view = *link;
    *link = view->next;
    bcj_df_free(view->df);
    bcj_free(view);
}

void bcj_view_drop(bcj_session *session, const char *name) {
    struct bcj_view **link = &session->views;
    while (*link && !bcj_name_equal((*link)->name, name)) link = &(*link)->next;
    if (*link) unlink_view(link);
}

void bcj_views_drop_all(bcj_session *session) {
    while (session->views) unlink_view(&session->views);
}

typedef struct {
    const bcj_session *session;
    const char *name;
    bool is_used;
} dependency;

static bool find_definition(void *context, const char *name, bcj_format format, bcj_source *out) {
    dependency *wanted = context;
    if (format != BCJ_FORMAT_AUTO) return true;
    const bcj_df *df = bcj_view_find(wanted->session, name);
    if (bcj_name_equal(name, wanted->name)) wanted->is_used = true;
    else if (df) out->view = df->definition;
    return true;
}

/* Marks the cached views that read `name`, directly or through other views. */
static bcj_status mark_stale(bcj_session *session, const char *name, bcj_error *err) {
    bcj_arena arena = {.budget = session->team->budget};
    bcj_status st = BCJ_OK;
    for (struct bcj_view *view = session->views; view && st == BCJ_OK; view = view->next) {
        dependency wanted = {session, name, false};
        bcj_catalog catalog = {&wanted, find_definition, NULL};
        bcj_references unused;
        if (view->df->is_cached) st = bcj_query_references(&arena, view->df->definition, &catalog, &unused, err);
        view->is_stale = wanted.is_used;
    }
    bcj_arena_free(&arena);
    return st;
}

bcj_status bcj_view_create(bcj_session *session, bcj_status mine, const char *name, bcj_df *df, bcj_error *err) {
    size_t name_size = strlen(name) + 1;
    struct bcj_view *view = bcj_alloc(session->team->budget, sizeof *view + name_size);
    if (mine == BCJ_OK) mine = view ? bcj_df_check(df, err) : bcj_fail_memory(err);
    if (mine == BCJ_OK) mine = mark_stale(session, name, err);
    mine = bcj_agree(session->team, mine, err);
    if (mine != BCJ_OK) {
        bcj_free(view);
        return mine;
    }
    for (const struct bcj_view *other = session->views; other; other = other->next)
        if (other->is_stale) bcj_action_unpersist(other->df);
    memcpy(view->name, name, name_size);
    view->df = bcj_df_hold(df);
    bcj_view_drop(session, view->name);
    view->next = session->views;
    session->views = view;
    return BCJ_OK;
}

bcj_code bcj_df_create_view(bcj_df *df, const char *name) {
    bcj_error err;
    return bcj_session_conclude(df->session, bcj_view_create(df->session, BCJ_OK, name, df, &err), &err);
}

bcj_df *bcj_view_find(const bcj_session *session, const char *name) {
    for (const struct bcj_view *view = session->views; view; view = view->next)
        if (bcj_name_equal(view->name, name)) return view->df;
    return NULL;
}

bcj_df *bcj_view_resolve(const bcj_session *session, const char *name) {
    for (bcj_df *df = session->newest_frame; df; df = df->older)
        if (df->source_name && !strcmp(df->source_name, name)) return df;
    return bcj_view_find(session, name);
}

const char *bcj_view_name_at(const bcj_session *session, size_t index) {
    const struct bcj_view *view = session->views;
    for (; view && index; index--) view = view->next;
    return view ? view->name : NULL;
}
