/* Cuts a slice into batches, and hands each column that is asked for to its decoders. */
#include "format/parquet/assemble.h"
#include "format/parquet/copy.h"
#include "format/parquet/skip.h"

/* Batches of very wide rows are shortened to about this size. */
#define BATCH_BYTES (16 * BCJ_MIB)

typedef struct {
    /* What the streams stand in. They keep their place and dictionary for a later slice of the same chunks. */
    uint64_t footer_id;
    uint32_t row_group, column;
    uint32_t n_streams;
    bcj_parquet_stream *streams;
} column_reader;

struct bcj_parquet_reader {
    bcj_budget *budget;
    bcj_parquet_request request;
    bcj_parquet_source source;
    bcj_buffer gaps;
    uint64_t gaps_footer_id; /* 0 unless `gaps` are those of the request's row group */
    size_t n_gaps_passed;
    uint64_t first_row, end_row; /* of the batch */
    uint32_t batch_rows, n_columns;
    column_reader columns[];
};

bcj_status bcj_parquet_reader_new(uint32_t n_columns, bcj_budget *budget, bcj_parquet_reader **out, bcj_error *err) {
    bcj_parquet_reader *reader = *out = bcj_alloc_zeroed(budget, 1, sizeof *reader + n_columns * sizeof(column_reader));
    if (!reader) return bcj_fail_memory(err);
    reader->budget = reader->source.staging.budget = reader->source.held.budget = reader->gaps.budget = budget;
    reader->n_columns = n_columns;
    return BCJ_OK;
}

static void free_streams(column_reader *column) {
    for (uint32_t i = 0; i < column->n_streams; i++) bcj_parquet_stream_release(&column->streams[i]);
    bcj_free(column->streams);
    column->streams = NULL;
    column->n_streams = 0;
}

void bcj_parquet_reader_free(bcj_parquet_reader *reader) {
    if (!reader) return;
    for (uint32_t i = 0; i < reader->n_columns; i++) free_streams(&reader->columns[i]);
    bcj_buffer_free(&reader->source.staging);
    bcj_page_cache_release_all(&reader->source.held);
    bcj_codecs_free(&reader->source.codecs);
    bcj_buffer_free(&reader->gaps);
    bcj_free(reader);
}

static const bcj_parquet_group *group_of(const bcj_parquet_request *request) {
    return &request->footer->groups[request->slice.row_group];
}

static uint32_t choose_batch_rows(const bcj_parquet_request *request) {
    const bcj_parquet_group *group = group_of(request);
    uint64_t row_bytes = 1;
    for (uint32_t i = 0; i < request->scan.n_columns; i++) {
        if (request->scan.columns[i] == BCJ_PARQUET_ABSENT) continue;
        const bcj_parquet_node *node = &request->footer->tree.columns[request->scan.columns[i]];
        for (uint32_t leaf = node->first_leaf; leaf < node->first_leaf + node->n_leaves; leaf++)
            row_bytes += BCJ_MIN(group->chunks[leaf].raw_bytes / group->n_rows, BATCH_BYTES);
    }
    return (uint32_t)BCJ_MIN(bcj_divide_up(BATCH_BYTES, row_bytes), BCJ_BATCH_ROWS);
}

bcj_status bcj_parquet_reader_start(bcj_parquet_reader *reader, const bcj_parquet_request *request, bcj_error *err) {
    assert(request->scan.n_columns <= reader->n_columns);
    bool has_gaps =
        reader->gaps_footer_id == request->footer->id && reader->request.slice.row_group == request->slice.row_group;
    reader->request = *request;
    reader->source.fd = request->fd;
    reader->source.path = request->path;
    reader->first_row = reader->end_row = request->slice.first_row;
    reader->batch_rows = choose_batch_rows(request);
    reader->n_gaps_passed = 0;
    bcj_status st =
        has_gaps ? BCJ_OK : bcj_parquet_find_gaps(&reader->source, request, BCJ_SKIP_BY_HEADERS, &reader->gaps, err);
    reader->gaps_footer_id = st == BCJ_OK ? request->footer->id : 0;
    return st;
}

bcj_status bcj_parquet_reader_next(bcj_parquet_reader *reader, uint32_t *n_rows, bcj_error *err) {
    const bcj_parquet_gap *gaps = (const bcj_parquet_gap *)reader->gaps.data;
    size_t n_gaps = reader->gaps.size / sizeof *gaps, at = reader->n_gaps_passed;
    uint64_t row = reader->end_row, end = reader->request.slice.first_row + reader->request.slice.n_rows;
    for (; at < n_gaps && gaps[at].first_row <= row; at++) row = BCJ_MAX(row, gaps[at].end_row);
    if (at < n_gaps) end = BCJ_MIN(end, gaps[at].first_row);
    *n_rows = row < end ? (uint32_t)BCJ_MIN(end - row, reader->batch_rows) : 0;
    if (*n_rows && reader->end_row == reader->request.slice.first_row)
        bcj_page_cache_reserve(&reader->source, &reader->request);
    reader->n_gaps_passed = at;
    reader->first_row = row;
    reader->end_row = row + *n_rows;
    (void)err;
    return BCJ_OK;
}

static bcj_status start_streams(bcj_parquet_reader *reader, uint32_t index, const bcj_parquet_node *node,
                                bcj_error *err) {
    column_reader *column = &reader->columns[index];
    const bcj_parquet_group *group = group_of(&reader->request);
    if (node->refusal) return bcj_fail(err, "%s", node->refusal);
    if (column->n_streams < node->n_leaves) {
        free_streams(column);
        column->streams = BCJ_NEW(reader->budget, bcj_parquet_stream, node->n_leaves);
        if (!column->streams) return bcj_fail_memory(err);
        column->n_streams = node->n_leaves;
        for (uint32_t i = 0; i < node->n_leaves; i++)
            bcj_parquet_stream_init(&column->streams[i], &reader->source, reader->budget);
    }
    for (uint32_t i = node->n_leaves, n_unused = 0; i--;) {
        bcj_parquet_stream *stream = &column->streams[i];
        const bcj_parquet_chunk *chunk = &group->chunks[node->first_leaf + i];
        stream->n_unused = n_unused =
            bcj_parquet_uses_leaf(&reader->request, index, node->first_leaf + i) ? 0 : n_unused + 1;
        if (n_unused) continue;
        if (chunk->refusal) return bcj_fail(err, "%s", chunk->refusal);
        bcj_parquet_stream_start(stream, &reader->request.footer->tree.leaves[node->first_leaf + i], chunk,
                                 group->n_rows, bcj_type_is_nested(node->type));
    }
    return BCJ_OK;
}

static bcj_status read_column(bcj_parquet_reader *reader, uint32_t index, bcj_parquet_rows wanted, bcj_arena *scratch,
                              bcj_vector *out, bcj_error *err) {
    const bcj_parquet_request *request = &reader->request;
    column_reader *column = &reader->columns[index];
    const bcj_parquet_node *node = &request->footer->tree.columns[request->scan.columns[index]];
    if (column->footer_id != request->footer->id || column->row_group != request->slice.row_group ||
        column->column != request->scan.columns[index]) {
        BCJ_TRY(start_streams(reader, index, node, err));
        column->footer_id = request->footer->id;
        column->row_group = request->slice.row_group;
        column->column = request->scan.columns[index];
    }
    if (bcj_type_is_nested(node->type))
        return bcj_parquet_read_nested(node, column->streams, wanted, scratch, out, err);
    bool is_void = node->type.kind == BCJ_VOID;
    if (!is_void && !column->streams->n_unused)
        return bcj_parquet_read_flat(&column->streams->decoder, wanted, scratch, out, err);
    if (!bcj_vector_repeat(bcj_type_layout(node->type), (bcj_value){.is_null = true}, wanted.n, scratch, out))
        return bcj_fail_memory(err);
    if (!is_void) out->nulls = NULL; /* all that is wanted of the column is that it has none */
    return BCJ_OK;
}

bcj_status bcj_parquet_reader_column(bcj_parquet_reader *reader, uint32_t index, const uint32_t *rows, uint32_t n,
                                     bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    const bcj_parquet_request *request = &reader->request;
    bcj_parquet_rows wanted = {reader->first_row, rows, rows ? n : (uint32_t)(reader->end_row - reader->first_row)};
    bcj_status st = read_column(reader, index, wanted, scratch, out, err);
    if (st == BCJ_OK) return st;
    reader->columns[index].footer_id = 0;
    bcj_error_prefix(err, "\"%s\", row group %u, column \"%s\": ", request->path, request->slice.row_group,
                     request->footer->tree.members.all.fields[request->scan.columns[index]].name);
    return st;
}

const bcj_parquet_request *bcj_parquet_reader_whole_group(const bcj_parquet_reader *reader) {
    const bcj_parquet_request *request = &reader->request;
    return request->footer && request->slice.n_rows == group_of(request)->n_rows && !reader->gaps.size ? request : NULL;
}
