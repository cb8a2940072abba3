/* Arrow streams into and out of a session. */
#include <errno.h>

#include "api/actions.h"
#include "api/session.h"
#include "base/hash.h"
#include "base/units.h"
#include "column/arrow.h"
#include "exec/handover.h"

static bcj_status fail_stream(struct ArrowArrayStream *stream, int number, bcj_error *err) {
    const char *reason = stream->get_last_error(stream);
    if (reason) return bcj_fail(err, "the Arrow stream failed: %s", reason);
    return bcj_fail_errno(err, number, "the Arrow stream failed");
}

static bcj_status read_schema(struct ArrowArrayStream *stream, bcj_arena *arena, bcj_arrow_importer **out,
                              bcj_error *err) {
    struct ArrowSchema schema;
    if (!stream->release) return bcj_fail_as(err, BCJ_USAGE, "the Arrow stream has already been released");
    int number = stream->get_schema(stream, &schema);
    if (number) return fail_stream(stream, number, err);
    bcj_status st = bcj_arrow_importer_new(&schema, arena, out, err);
    schema.release(&schema);
    return st;
}

static bcj_status read_arrays(struct ArrowArrayStream *stream, const bcj_arrow_importer *importer, bcj_df *df,
                              bcj_error *err) {
    for (;;) {
        struct ArrowArray array;
        int number = stream->get_next(stream, &array);
        if (number) return fail_stream(stream, number, err);
        if (!array.release) return BCJ_OK;
        BCJ_TRY(bcj_dataset_add_arrow(df->dataset, importer, &array, err));
    }
}

static uint64_t hash_schema(bcj_schema schema, bcj_buffer *scratch) {
    for (uint32_t i = 0; i < schema.n_fields; i++) {
        bcj_buffer_add_sized(scratch, schema.fields[i].name, strlen(schema.fields[i].name));
        bcj_type_print(schema.fields[i].type, scratch);
    }
    return bcj_hash_bytes(bcj_buffer_text(scratch), scratch->size);
}

/* Collective. The rows' fingerprint is the time: nothing else says that two streams held the same rows. */
static bcj_status agree_on_schema(bcj_df *df, bcj_status mine, bcj_error *err) {
    bcj_buffer scratch = {.budget = df->arena.budget};
    uint64_t hash = mine == BCJ_OK ? hash_schema(bcj_dataset_describe(df->dataset)->schema, &scratch) : 0;
    uint64_t most[] = {hash, ~hash, bcj_epoch_nanoseconds()};
    if (mine == BCJ_OK) mine = bcj_buffer_check(&scratch, err);
    bcj_buffer_free(&scratch);
    BCJ_TRY(bcj_cluster_reduce(df->session->cluster, mine, BCJ_REDUCE_MAX, most, BCJ_COUNT(most), err));
    df->dataset_fingerprint = most[2];
    if (most[0] == ~most[1]) return BCJ_OK;
    return bcj_fail_as(err, BCJ_USAGE, "the ranks' Arrow streams differ in their columns' names or types");
}

/* Collective. */
static bcj_status learn_drivers_schema(const bcj_team *team, bcj_status mine, bcj_arena *arena, bcj_schema *schema,
                                       bcj_error *err) {
    bcj_buffer packed = {.budget = team->budget};
    const bcj_bytes *all;
    if (mine == BCJ_OK && team->rank == 0)
        bcj_type_pack((bcj_type){BCJ_STRUCT, .n_fields = schema->n_fields, .fields = schema->fields}, &packed);
    if (mine == BCJ_OK) mine = bcj_buffer_check(&packed, err);
    bcj_status st = team->share(team, mine, bcj_buffer_bytes(&packed), arena, &all, err);
    bcj_buffer_free(&packed);
    if (st != BCJ_OK || schema->fields) return st;
    bcj_cursor cursor = bcj_cursor_over(all[0]);
    bcj_type row;
    if (!bcj_type_unpack(&cursor, arena, &row)) return bcj_fail_memory(err);
    *schema = (bcj_schema){row.n_fields, row.fields};
    return BCJ_OK;
}

bcj_df *bcj_read_arrow(bcj_session *session, struct ArrowArrayStream *stream) {
    bcj_error err;
    bcj_arena arena = {.budget = session->team->budget};
    bcj_arrow_importer *importer = NULL;
    bcj_status st = stream                ? read_schema(stream, &arena, &importer, &err)
                    : session->team->rank ? BCJ_OK
                                          : bcj_fail_as(&err, BCJ_USAGE, "the driver has no Arrow stream");
    bcj_schema schema = st == BCJ_OK && stream ? bcj_arrow_importer_schema(importer) : (bcj_schema){0};
    st = learn_drivers_schema(session->team, st, &arena, &schema, &err);
    bcj_df *df = st == BCJ_OK ? bcj_df_of_rows(session, "arrow", schema) : bcj_df_of_failure(session, &err);
    if (st == BCJ_OK) st = bcj_df_check(df, &err);
    if (st == BCJ_OK && stream) st = read_arrays(stream, importer, df, &err);
    if (stream && stream->release) stream->release(stream);
    if (df->dataset) df->arrow_schema = arena;
    else bcj_arena_free(&arena);
    st = agree_on_schema(df, st, &err);
    if (st == BCJ_OK) st = bcj_dataset_seal(df->dataset, session->cluster, st, &err);
    return bcj_df_or_failure(session, df, st, &err);
}

typedef struct {
    bcj_df *rows; /* NULL once the session has closed */
    bcj_error err;
} outflow;

static int error_number(bcj_status status) { return status == BCJ_OK ? 0 : status == BCJ_NO_MEMORY ? ENOMEM : EIO; }

static bcj_status find_schema(outflow *flow, bcj_schema *out) {
    if (!flow->rows) return bcj_fail(&flow->err, "the stream's session has been closed");
    *out = bcj_dataset_describe(flow->rows->dataset)->schema;
    return BCJ_OK;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    outflow *flow = stream->private_data;
    bcj_schema schema;
    bcj_status st = find_schema(flow, &schema);
    return error_number(st == BCJ_OK ? bcj_arrow_export_schema(schema, &bcj_callers_budget, out, &flow->err) : st);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    outflow *flow = stream->private_data;
    bcj_schema schema;
    out->release = NULL;
    bcj_status st = find_schema(flow, &schema);
    return error_number(st == BCJ_OK ? bcj_handover_next(flow->rows->dataset, out, &flow->err) : st);
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    return ((outflow *)stream->private_data)->err.message;
}

static void release(struct ArrowArrayStream *stream) {
    outflow *flow = stream->private_data;
    bcj_df_free(flow->rows);
    bcj_free(flow);
    stream->release = NULL;
}

static bcj_status open_outflow(bcj_df *df, bcj_df *rows, bool on_driver, outflow **out, bcj_error *err) {
    const bcj_team *team = df->session->team;
    *out = BCJ_NEW(&bcj_callers_budget, outflow, 1);
    BCJ_TRY(bcj_agree(team, *out ? bcj_df_check(rows, err) : bcj_fail_memory(err), err));
    return bcj_action_collect(df, "result", (bcj_destination){.on_driver = on_driver, .hands_over = true},
                              &rows->dataset, err);
}

static bcj_code give_stream(bcj_df *df, bool on_driver, struct ArrowArrayStream *out) {
    bcj_error err;
    outflow *flow;
    bcj_df *rows = bcj_df_new(df->session, NULL, NULL);
    bcj_status st = open_outflow(df, rows, on_driver, &flow, &err);
    if (st == BCJ_OK) {
        flow->rows = rows;
        rows->watcher = &flow->rows;
        *out = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, flow};
    } else {
        bcj_free(flow);
        bcj_df_free(rows);
        out->release = NULL;
    }
    return bcj_session_conclude(df->session, st, &err);
}

bcj_code bcj_df_to_arrow(bcj_df *df, struct ArrowArrayStream *out) { return give_stream(df, false, out); }

bcj_code bcj_df_collect(bcj_df *df, struct ArrowArrayStream *out) { return give_stream(df, true, out); }
