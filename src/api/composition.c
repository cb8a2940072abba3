/* The verbs by which a frame refers to others: by an id, as the tables of a query, or as the views that it names. */
#include "api/catalog.h"
#include "api/session.h"
#include "api/verb_text.h"
#include "base/hash.h"
#include "plan/list.h"
#include "plan/plan.h"

static bcj_status build_identified(bcj_df *df, const void *id, bcj_error *err) {
    (void)err;
    const bcj_df *input = df->inputs[0];
    /* A node has room for one id, and a copy of it would not follow the input into the cache. */
    bool is_copied = !input->node.plan_id && !input->is_cached;
    bcj_query *query = is_copied ? bcj_array_copy(&df->arena, &input->node, 1, sizeof *query)
                                 : bcj_query_new(&df->arena, BCJ_QUERY_HINT, (bcj_span){0, 0}, &input->node, NULL);
    query->plan_id = *(const uint64_t *)id;
    df->alias = input->alias;
    df->hint = input->hint;
    df->sql = input->sql;
    bcj_df_define(df, query);
    return BCJ_OK;
}

bcj_df *bcj_df_identify(bcj_df *df, uint64_t id) {
    return bcj_df_build(bcj_df_new(df->session, df, NULL), build_identified, &id);
}

/* A new frame that holds `first` and all the others, through a chain of frames that do nothing else. */
static bcj_df *holder_of(bcj_session *session, bcj_df *first, bcj_df *const *others, size_t n_others) {
    bcj_df *chain = NULL;
    for (size_t i = 0; i < n_others; i++) {
        bcj_df *longer = bcj_df_new(session, chain, others[i]);
        bcj_df_free(chain);
        chain = longer;
    }
    bcj_df *df = bcj_df_new(session, chain, first);
    bcj_df_free(chain);
    return df;
}

typedef struct {
    const char *text;
    bcj_df *const *frames;
    size_t n_frames;
} composition;

static bcj_status build_over(bcj_df *df, const void *context, bcj_error *err) {
    const composition *given = context;
    const bcj_query *query;
    BCJ_TRY(bcj_verb_parse_query(df, given->text, given->frames, given->n_frames, &query, err));
    df->hint = given->n_frames == 1 ? given->frames[0]->hint : NULL;
    bcj_df_define(df, query);
    return BCJ_OK;
}

bcj_df *bcj_sql_over(bcj_session *session, const char *query, bcj_df *const *frames, size_t n_frames) {
    return bcj_df_build(holder_of(session, NULL, frames, n_frames), build_over,
                        &(composition){query, frames, n_frames});
}

typedef struct {
    bcj_references names;
    bcj_df **views; /* per name; NULL where it is no view's */
} pinning;

/* Every name is found, as a table, so that the search goes into no view. */
static bool find_any(void *context, const char *name, bcj_format format, bcj_catalog_entry *out) {
    (void)context, (void)name, (void)format;
    *out = (bcj_catalog_entry){0};
    return true;
}

static bcj_status build_pinned(bcj_df *df, const void *context, bcj_error *err) {
    (void)err;
    const pinning *found = context;
    const bcj_df *input = df->inputs[1];
    bcj_query *with = bcj_query_new(&df->arena, BCJ_QUERY_WITH, (bcj_span){0, 0}, NULL, NULL);
    for (uint32_t i = 0; i < found->names.n; i++) {
        if (!found->views[i]) continue;
        const char *name = bcj_df_keep(df, found->names.items[i].name);
        BCJ_PUSH(&df->arena, with->inputs, bcj_query_alias(&df->arena, &found->views[i]->node, name));
    }
    BCJ_PUSH(&df->arena, with->inputs, &input->node);
    df->sql = input->sql;
    df->is_unmetered = input->is_unmetered;
    bcj_df_define(df, with->inputs.n > 1 ? with : &input->node);
    return BCJ_OK;
}

bcj_df *bcj_df_pin_views(bcj_df *df) {
    bcj_session *session = df->session;
    bcj_error err;
    bcj_arena arena = {.budget = session->team->budget};
    pinning found = {0};
    bcj_status st = bcj_df_check(df, &err);
    if (st == BCJ_OK)
        st = bcj_query_references(&arena, &df->node, &(bcj_catalog){.find = find_any}, &found.names, &err);
    if (st == BCJ_OK && !(found.views = BCJ_ARENA_NEW(&arena, bcj_df *, found.names.n))) st = bcj_fail_memory(&err);
    for (uint32_t i = 0; st == BCJ_OK && i < found.names.n; i++)
        if (found.names.items[i].format == BCJ_FORMAT_AUTO)
            found.views[i] = bcj_view_find(session, found.names.items[i].name);
    bcj_df *pinned = st == BCJ_OK
                         ? bcj_df_build(holder_of(session, df, found.views, found.names.n), build_pinned, &found)
                         : bcj_df_of_failure(session, &err);
    bcj_arena_free(&arena);
    return pinned;
}
