#include "api/df.h"

#include <inttypes.h>

#include "api/session.h"
#include "base/hash.h"

bcj_df *bcj_df_hold(bcj_df *df) {
    if (df) df->n_holders++;
    return df;
}

static void inherit(bcj_df *df, size_t side, bcj_df *input) {
    if (!input || df->failure.status != BCJ_OK) return;
    if (input->session != df->session) {
        bcj_error_set(&df->failure, BCJ_USAGE, (bcj_span){0, 0}, 0, "the frames belong to different sessions");
        return;
    }
    df->inputs[side] = bcj_df_hold(input);
    df->fingerprint = bcj_hash_combine(df->fingerprint, input->fingerprint);
    df->failure = input->failure;
}

bcj_df *bcj_df_new(bcj_session *session, bcj_df *left, bcj_df *right) {
    bcj_budget *budget = session->team->budget;
    bcj_df *df = BCJ_NEW(budget, bcj_df, 1), *older = session->newest_frame;
    if (!df) return &session->no_memory;
    df->session = session;
    df->serial = bcj_dictionary_new_id();
    df->n_holders = 1;
    df->arena.budget = budget;
    df->older = older;
    df->next_origin = older ? older->next_origin : 0;
    if (older) older->newer = df;
    session->newest_frame = df;
    inherit(df, 0, left);
    inherit(df, 1, right);
    return df;
}

void bcj_df_destroy(bcj_df *df) {
    *(df->newer ? &df->newer->older : &df->session->newest_frame) = df->older;
    if (df->older) df->older->newer = df->newer;
    if (df->watcher) *df->watcher = NULL;
    bcj_dataset_free(df->dataset);
    bcj_arena_free(&df->arrow_schema);
    bcj_buffer_free(&df->cached_paths);
    bcj_arena_free(&df->arena);
    bcj_free(df);
}

void bcj_df_free(bcj_df *df) {
    while (df && df != &df->session->no_memory && --df->n_holders == 0) {
        bcj_df *left = df->inputs[0], *right = df->inputs[1];
        bcj_df_destroy(df);
        bcj_df_free(right);
        df = left; /* a chain of verbs may be long */
    }
}

typedef struct {
    bcj_df *df;
    bcj_df_builder build;
    const void *context;
} building;

static bcj_status run_builder(void *context, bcj_error *err) {
    const building *work = context;
    return work->build(work->df, work->context, err);
}

bcj_df *bcj_df_build(bcj_df *df, bcj_df_builder build, const void *context) {
    bcj_error err;
    if (df->failure.status != BCJ_OK) return df;
    if (bcj_arena_guard(&df->arena, run_builder, &(building){df, build, context}, &err) != BCJ_OK) df->failure = err;
    return df;
}

bcj_status bcj_df_check(const bcj_df *df, bcj_error *err) {
    if (df->failure.status != BCJ_OK) *err = df->failure;
    return df->failure.status;
}

const char *bcj_df_keep(bcj_df *df, const char *text) {
    size_t size = strlen(text);
    df->fingerprint = bcj_hash_combine(df->fingerprint, bcj_hash_bytes(text, size));
    return bcj_arena_copy(&df->arena, text, size);
}

bcj_status bcj_df_add_text(bcj_df *df, const char *text, bcj_placed_text *out, bcj_error *err) {
    assert(df == df->session->newest_frame && df->n_texts < BCJ_COUNT(df->texts));
    size_t size = strlen(text);
    if (size >= UINT32_MAX - df->next_origin) return bcj_fail(err, "the session holds more than 4 GiB of SQL");
    *out = (bcj_placed_text){bcj_df_keep(df, text), df->next_origin, (uint32_t)size};
    df->texts[df->n_texts++] = *out;
    df->next_origin += out->size + 1; /* an error may lie just past the end */
    return BCJ_OK;
}

void bcj_df_define(bcj_df *df, const bcj_query *definition) {
    df->definition = definition;
    df->node = *definition;
}

void bcj_df_use_cache(bcj_df *df, bool is_used) {
    df->node = is_used ? *df->recall : *df->definition;
    df->node.plan_id = df->definition->plan_id;
}

const bcj_query *bcj_df_name_source(bcj_df *df, const char *label) {
    if (!df->source_name)
        df->source_name = bcj_arena_printf(&df->arena, "%s#%" PRIu64, label, ++df->session->n_sources);
    return bcj_query_table(&df->arena, df->source_name);
}

static const char *last_component(bcj_arena *arena, const char *path) {
    const char *end = path + strlen(path), *start;
    while (end > path && end[-1] == '/') end--;
    for (start = end; start > path && start[-1] != '/';) start--;
    return bcj_arena_copy(arena, start, (size_t)(end - start));
}

void bcj_df_define_files(bcj_df *df, const bcj_table_spec *given) {
    bcj_table_spec *spec = BCJ_ARENA_NEW(&df->arena, bcj_table_spec, 1);
    bcj_option *options = BCJ_ARENA_NEW(&df->arena, bcj_option, given->n_options);
    for (uint32_t i = 0; i < given->n_options; i++) {
        options[i].key = bcj_df_keep(df, given->options[i].key);
        options[i].value = bcj_df_keep(df, given->options[i].value);
    }
    *spec = *given;
    spec->path = bcj_df_keep(df, given->path);
    spec->name = last_component(&df->arena, spec->path);
    spec->options = options;
    df->files = spec;
    bcj_df_define(df, bcj_df_name_source(df, spec->name));
}

static bcj_status build_files(bcj_df *df, const void *spec, bcj_error *err) {
    (void)err;
    bcj_df_define_files(df, spec);
    return BCJ_OK;
}

bcj_df *bcj_df_of_files(bcj_session *session, const bcj_table_spec *spec) {
    return bcj_df_build(bcj_df_new(session, NULL, NULL), build_files, spec);
}

static bcj_status build_rows(bcj_df *df, const void *label, bcj_error *err) {
    (void)err;
    bcj_df_define(df, bcj_df_name_source(df, label));
    return BCJ_OK;
}

bcj_df *bcj_df_of_rows(bcj_session *session, const char *label, bcj_schema schema) {
    bcj_error err;
    bcj_df *df = bcj_df_build(bcj_df_new(session, NULL, NULL), build_rows, label);
    if (df->failure.status != BCJ_OK) return df;
    if (bcj_dataset_new(df->source_name, schema, session->team, &df->dataset, &err) != BCJ_OK) df->failure = err;
    return df;
}

bcj_df *bcj_df_of_failure(bcj_session *session, const bcj_error *err) {
    bcj_df *df = bcj_df_new(session, NULL, NULL);
    if (df->failure.status == BCJ_OK) df->failure = *err;
    return df;
}

bcj_df *bcj_df_or_failure(bcj_session *session, bcj_df *df, bcj_status status, const bcj_error *err) {
    if (status == BCJ_OK) return df;
    bcj_df_free(df);
    return bcj_df_of_failure(session, err);
}
