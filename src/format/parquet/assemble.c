#include "format/parquet/assemble.h"

#include "column/nested.h"

#define STEP 1024 /* levels decoded at a time */
#define MAX_VALUE_BYTES BCJ_GIB

typedef struct {
    bcj_parquet_stream *streams;
    uint32_t first_leaf;
    bcj_buffer *out;
    size_t row_start;
} assembler;

BCJ_INLINE bcj_status disagree(bcj_error *err) {
    return bcj_fail(err, "the chunk is corrupt: its levels do not fit together");
}

/* At the chunk's end this gives no levels. */
static bcj_status refill(bcj_parquet_stream *stream, bcj_error *err) {
    bcj_parquet_decoder *decoder = &stream->decoder;
    stream->at = stream->n_levels = stream->value_at = 0;
    if (!decoder->left) BCJ_TRY(bcj_parquet_decoder_advance(decoder, err));
    uint32_t n = BCJ_MIN(decoder->left, STEP);
    if (!n) return BCJ_OK;
    bcj_arena_reset(&stream->memory);
    stream->definitions = bcj_arena_vector(&stream->memory, n, sizeof(uint32_t));
    stream->repetitions = bcj_arena_vector(&stream->memory, n, sizeof(uint32_t));
    if (!stream->definitions || !stream->repetitions) return bcj_fail_memory(err);
    BCJ_TRY(bcj_parquet_decoder_levels(&decoder->definitions, n, stream->definitions, err));
    BCJ_TRY(bcj_parquet_decoder_levels(&decoder->repetitions, n, stream->repetitions, err));
    if (bcj_bits_largest(stream->definitions, n) > decoder->leaf->max_definition) return disagree(err);
    uint8_t nulls[STEP];
    uint32_t n_present = bcj_levels_to_nulls(stream->definitions, n, decoder->leaf->max_definition, nulls);
    decoder->left -= n;
    stream->n_levels = n;
    BCJ_TRY(bcj_parquet_decoder_values(decoder, n_present, NULL, 0, &stream->memory, &stream->values, err));
    return bcj_vector_flatten(&stream->values, n_present, &stream->memory, &stream->values) ? BCJ_OK
                                                                                            : bcj_fail_memory(err);
}

/* The next repetition level: 0 at the chunk's end, as before any new row. */
BCJ_INLINE bcj_status peek_repetition(bcj_parquet_stream *stream, uint32_t *level, bcj_error *err) {
    if (stream->at == stream->n_levels) BCJ_TRY(refill(stream, err));
    *level = stream->n_levels ? stream->repetitions[stream->at] : 0;
    return BCJ_OK;
}

BCJ_INLINE bcj_status peek_definition(bcj_parquet_stream *stream, uint32_t *level, bcj_error *err) {
    if (stream->at == stream->n_levels) BCJ_TRY(refill(stream, err));
    if (!stream->n_levels) return disagree(err);
    *level = stream->definitions[stream->at];
    return BCJ_OK;
}

static bcj_status pass_level(bcj_parquet_stream *stream, bcj_error *err) {
    uint32_t level;
    BCJ_TRY(peek_definition(stream, &level, err));
    stream->value_at += level == stream->decoder.leaf->max_definition;
    stream->at++;
    return BCJ_OK;
}

static bcj_status move_to(bcj_parquet_stream *stream, uint64_t row, bcj_error *err) {
    bool has_moved = false;
    if (row < stream->row || row - stream->row > stream->n_levels - stream->at) {
        if (stream->decoder.leaf->max_repetition) {
            BCJ_TRY(bcj_parquet_decoder_jump(&stream->decoder, row, &stream->row, &has_moved, err));
        } else {
            BCJ_TRY(bcj_parquet_decoder_seek(&stream->decoder, row, err));
            stream->row = row;
            has_moved = true;
        }
    }
    if (has_moved) stream->at = stream->n_levels = 0;
    uint32_t repetition;
    for (; stream->row < row; stream->row += repetition == 0) {
        BCJ_TRY(pass_level(stream, err));
        BCJ_TRY(peek_repetition(stream, &repetition, err));
    }
    BCJ_TRY(peek_repetition(stream, &repetition, err));
    stream->row++;
    return repetition ? disagree(err) : BCJ_OK;
}

static bcj_parquet_stream *streams_of(const assembler *a, const bcj_parquet_node *node) {
    return &a->streams[node->first_leaf - a->first_leaf];
}

/* The first that is read. */
static bcj_parquet_stream *stream_of(const assembler *a, const bcj_parquet_node *node) {
    return streams_of(a, node) + streams_of(a, node)->n_unused;
}

/* What is NULL or empty has one level in each of its leaves. */
static bcj_status pass_leaves(const assembler *a, const bcj_parquet_node *node, bcj_error *err) {
    for (uint32_t i = 0; i < node->n_leaves; i++)
        if (!streams_of(a, node)[i].n_unused) BCJ_TRY(pass_level(streams_of(a, node) + i, err));
    return BCJ_OK;
}

static bcj_status add_item(const assembler *a, const bcj_parquet_node *node, bcj_error *err);

/* The usual list, of plain values: adds those that follow in the decoded levels, but for the last, and stops at a NULL.
 */
static void add_run_of_values(const assembler *a, const bcj_parquet_node *list) {
    bcj_parquet_stream *stream = stream_of(a, list);
    const uint32_t *definitions = stream->definitions, *repetitions = stream->repetitions;
    uint32_t at = stream->at, value_at = stream->value_at, present = stream->decoder.leaf->max_definition;
    for (; at + 1 < stream->n_levels && definitions[at] == present && repetitions[at + 1] == list->repetition; at++)
        bcj_nested_add_stored(a->out, stream->values.layout, stream->values.values, value_at++);
    stream->at = at;
    stream->value_at = value_at;
}

/* The items of a nested value that is not NULL. */
static bcj_status add_items(const assembler *a, const bcj_parquet_node *node, uint32_t definition, bcj_error *err) {
    bool repeats = node->type.kind != BCJ_STRUCT;
    if (repeats && definition == node->definition) return pass_leaves(a, node, err);
    bool has_plain_values = node->type.kind == BCJ_LIST && !bcj_type_is_nested(node->children->type) &&
                            node->children->type.kind != BCJ_VOID && !streams_of(a, node)->n_unused;
    for (uint32_t repetition = node->repetition; repetition == node->repetition;) {
        if (has_plain_values) add_run_of_values(a, node);
        for (uint32_t i = 0; i < node->type.n_fields; i++) BCJ_TRY(add_item(a, &node->children[i], err));
        BCJ_TRY(bcj_buffer_check(a->out, err));
        if (a->out->size - a->row_start > MAX_VALUE_BYTES) return bcj_fail(err, "a nested value is larger than 1 GiB");
        if (!repeats) break;
        BCJ_TRY(peek_repetition(stream_of(a, node), &repetition, err));
    }
    return BCJ_OK;
}

static bcj_status add_item(const assembler *a, const bcj_parquet_node *node, bcj_error *err) {
    if (streams_of(a, node)->n_unused >= node->n_leaves) {
        bcj_buffer_add(a->out, &(uint32_t){BCJ_NESTED_NULL}, sizeof(uint32_t));
        return BCJ_OK;
    }
    bcj_parquet_stream *stream = stream_of(a, node);
    uint32_t definition;
    BCJ_TRY(peek_definition(stream, &definition, err));
    if (definition < node->definition || node->type.kind == BCJ_VOID) {
        bcj_nested_add(a->out, bcj_type_layout(node->type), (bcj_value){.is_null = true});
        return pass_leaves(a, node, err);
    }
    if (!bcj_type_is_nested(node->type)) {
        bcj_nested_add_stored(a->out, stream->values.layout, stream->values.values, stream->value_at++);
        stream->at++;
        return BCJ_OK;
    }
    size_t mark = bcj_nested_begin(a->out);
    BCJ_TRY(add_items(a, node, definition, err));
    bcj_nested_end(a->out, mark);
    return BCJ_OK;
}

static bcj_status add_row(const assembler *a, const bcj_parquet_node *column, uint64_t row, uint8_t *is_null,
                          bcj_error *err) {
    uint32_t definition;
    for (uint32_t i = 0; i < column->n_leaves; i++)
        if (!a->streams[i].n_unused) BCJ_TRY(move_to(&a->streams[i], row, err));
    BCJ_TRY(peek_definition(stream_of(a, column), &definition, err));
    *is_null = definition < column->definition;
    return *is_null ? pass_leaves(a, column, err) : add_items(a, column, definition, err);
}

bcj_status bcj_parquet_read_nested(const bcj_parquet_node *column, bcj_parquet_stream *streams, bcj_parquet_rows wanted,
                                   bcj_buffer *bytes, bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    assembler a = {.streams = streams, .first_leaf = column->first_leaf, .out = bytes};
    bcj_string *values = bcj_arena_vector(scratch, wanted.n, sizeof *values);
    uint8_t *nulls = bcj_arena_vector(scratch, wanted.n, 1);
    bytes->size = 0;
    bytes->failed = false;
    if (!values || !nulls || !bcj_buffer_reserve(bytes, 1)) return bcj_fail_memory(err);
    for (uint32_t i = 0; i < wanted.n; i++) {
        a.row_start = bytes->size;
        BCJ_TRY(add_row(&a, column, wanted.first_row + (wanted.rows ? wanted.rows[i] : i), &nulls[i], err));
        values[i].size = bytes->size - a.row_start;
    }
    const char *at = (const char *)bytes->data;
    for (uint32_t i = 0; i < wanted.n; at += values[i++].size) values[i].data = at;
    *out = (bcj_vector){
        .layout = BCJ_LAYOUT_BYTES, .nulls = bcj_count_flags(nulls, wanted.n) ? nulls : NULL, .values = values};
    return BCJ_OK;
}
