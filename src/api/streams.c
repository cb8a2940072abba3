/* Arrow streams into and out of a session. */
#include <errno.h>
#include <time.h>

#include "api/actions.h"
#include "api/session.h"
#include "base/hash.h"
#include "column/arrow.h"

#define SLICE_ROWS ((int64_t)32 * BCJ_BATCH_ROWS)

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

/* A stretch of one record batch, which one thread converts. */
typedef struct {
    struct ArrowArray rows; /* a view of the batch, never released */
    bcj_buffer batches;     /* of bcj_batch */
} slice;

typedef struct {
    const bcj_arrow_importer *importer;
    bcj_buffer slices;
    bcj_arena *arenas;
} conversion;

static void add_slices(const struct ArrowArray *array, bcj_buffer *slices) {
    int64_t step = SLICE_ROWS;
    for (int64_t i = 0; i < array->n_children; i++)
        if (array->children[i]->dictionary) step = array->length; /* each slice would convert it anew */
    for (int64_t first = 0; first < array->length; first += step) {
        slice part = {*array, {.budget = slices->budget}};
        part.rows.offset += first;
        part.rows.length = BCJ_MIN(step, array->length - first);
        bcj_buffer_add(slices, &part, sizeof part);
    }
}

static bcj_status take_arrays(struct ArrowArrayStream *stream, bcj_df *df, bcj_buffer *slices, bcj_error *err) {
    for (;;) {
        struct ArrowArray *array = (struct ArrowArray *)bcj_buffer_reserve(&df->borrowed_arrays, sizeof *array);
        if (!array) return bcj_fail_memory(err);
        int number = stream->get_next(stream, array);
        if (number) return fail_stream(stream, number, err);
        if (!array->release) return bcj_buffer_check(slices, err);
        df->borrowed_arrays.size += sizeof *array;
        add_slices(array, slices);
    }
}

static bcj_status keep_batch(void *batches, const bcj_batch *batch, bcj_error *err) {
    bcj_buffer_add(batches, batch, sizeof *batch);
    return bcj_buffer_check(batches, err);
}

static bcj_status convert_slice(void *context, size_t index, unsigned thread, bcj_error *err) {
    const conversion *work = context;
    slice *part = (slice *)work->slices.data + index;
    return bcj_arrow_import(work->importer, &part->rows, &work->arenas[thread], keep_batch, &part->batches, err);
}

static bcj_status read_arrays(struct ArrowArrayStream *stream, const bcj_arrow_importer *importer, bcj_df *df,
                              bcj_error *err) {
    BCJ_TRY(bcj_df_check(df, err));
    const bcj_team *team = df->session->team;
    df->converted = BCJ_ARENA_NEW(&df->arena, bcj_arena, bcj_pool_n_threads(team->pool));
    if (!df->converted) return bcj_fail_memory(err);
    for (unsigned i = 0; i < bcj_pool_n_threads(team->pool); i++) df->converted[i].budget = team->budget;

    conversion work = {importer, {.budget = team->budget}, df->converted};
    bcj_status st = take_arrays(stream, df, &work.slices, err);
    slice *slices = (slice *)work.slices.data;
    size_t n_slices = work.slices.size / sizeof *slices;
    if (st == BCJ_OK) st = bcj_pool_for_each(team->pool, n_slices, convert_slice, &work, err);
    for (size_t i = 0; i < n_slices; i++) {
        const bcj_batch *batches = (const bcj_batch *)slices[i].batches.data;
        for (size_t j = 0; st == BCJ_OK && j < slices[i].batches.size / sizeof *batches; j++)
            st = bcj_dataset_add(df->dataset, &batches[j], true, err);
        bcj_buffer_free(&slices[i].batches);
    }
    bcj_buffer_free(&work.slices);
    return st;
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
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t hash = mine == BCJ_OK ? hash_schema(bcj_dataset_describe(df->dataset)->schema, &scratch) : 0;
    uint64_t most[] = {hash, ~hash, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec};
    if (mine == BCJ_OK) mine = bcj_buffer_check(&scratch, err);
    bcj_buffer_free(&scratch);
    BCJ_TRY(bcj_cluster_reduce(df->session->cluster, mine, BCJ_REDUCE_MAX, most, BCJ_COUNT(most), err));
    df->dataset_fingerprint = most[2];
    if (most[0] == ~most[1]) return BCJ_OK;
    return bcj_fail_as(err, BCJ_USAGE, "the ranks' Arrow streams differ in their columns' names or types");
}

bcj_df *bcj_read_arrow(bcj_session *session, struct ArrowArrayStream *stream) {
    bcj_error err;
    bcj_arena arena = {.budget = session->team->budget};
    bcj_arrow_importer *importer = NULL;
    bcj_status st = read_schema(stream, &arena, &importer, &err);
    bcj_df *df = st == BCJ_OK ? bcj_df_of_rows(session, "arrow", bcj_arrow_importer_schema(importer))
                              : bcj_df_of_failure(session, &err);
    if (st == BCJ_OK) st = read_arrays(stream, importer, df, &err);
    if (stream->release) stream->release(stream);
    bcj_arena_free(&arena);
    st = agree_on_schema(df, st, &err);
    if (st == BCJ_OK) st = bcj_dataset_seal(df->dataset, session->cluster, st, &err);
    return bcj_df_or_failure(session, df, st, &err);
}

/* What is exported belongs to the caller and may outlive the session, so no session's budget covers it. */
static bcj_budget exported;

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
    return error_number(st == BCJ_OK ? bcj_arrow_export_schema(schema, &exported, out, &flow->err) : st);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    outflow *flow = stream->private_data;
    bcj_schema schema;
    bcj_batch batch;
    out->release = NULL;
    bcj_status st = find_schema(flow, &schema);
    if (st == BCJ_OK) st = bcj_dataset_cursor_next(flow->rows->cursor, &batch, &flow->err);
    if (st == BCJ_OK && batch.n_rows) st = bcj_arrow_export_batch(schema, &batch, &exported, out, &flow->err);
    return error_number(st);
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

static bcj_status open_outflow(bcj_df *df, bcj_df *rows, outflow **out, bcj_error *err) {
    const bcj_team *team = df->session->team;
    *out = BCJ_NEW(&exported, outflow, 1);
    BCJ_TRY(bcj_agree(team, *out ? bcj_df_check(rows, err) : bcj_fail_memory(err), err));
    BCJ_TRY(bcj_action_collect(df, "result", false, &rows->dataset, NULL, err));
    return bcj_agree(team, bcj_dataset_cursor_new(rows->dataset, &rows->cursor, err), err);
}

bcj_code bcj_df_to_arrow(bcj_df *df, struct ArrowArrayStream *out) {
    bcj_error err;
    outflow *flow;
    bcj_df *rows = bcj_df_new(df->session, NULL, NULL);
    bcj_status st = open_outflow(df, rows, &flow, &err);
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
