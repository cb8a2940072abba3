/* Gathers batches into a row group: a chunk for each leaf, encoded here or copied from the input. */
#include "format/parquet/chunk_writer.h"
#include "format/parquet/copy.h"
#include "format/parquet/write.h"

#define GROUP_ROWS (UINT64_C(1) << 20)
#define GROUP_BYTES (128 * BCJ_MIB)
/* A row group below both is merged with others, not copied. */
#define MIN_COPIED_ROWS 16384
#define MIN_COPIED_BYTES (4 * BCJ_MIB)

struct bcj_parquet_encoder {
    bcj_arena arena;
    bcj_parquet_tree tree;
    size_t max_bytes;
    uint64_t n_rows;
    uint64_t n_copied_rows; /* 0 unless a copy has begun */
    bool is_taken;
    bcj_page_scratch page;
    bcj_chunk_writer *writers; /* these two per leaf */
    bcj_copied_chunk *copies;
    bcj_copier copier;
    bcj_buffer extents, summary;
};

static bcj_status make_writers(bcj_parquet_encoder *encoder, bcj_error *err) {
    uint32_t n = encoder->tree.n_leaves;
    encoder->copies = BCJ_ARENA_NEW(&encoder->arena, bcj_copied_chunk, n);
    if (encoder->copies) encoder->writers = BCJ_ARENA_NEW(&encoder->arena, bcj_chunk_writer, n);
    if (!encoder->writers) return bcj_fail_memory(err);
    for (uint32_t i = 0; i < n; i++)
        bcj_chunk_writer_init(&encoder->writers[i], &encoder->tree.leaves[i], &encoder->page);
    return BCJ_OK;
}

bcj_status bcj_parquet_encoder_new(bcj_schema schema, size_t max_bytes, bcj_budget *budget, bcj_parquet_encoder **out,
                                   bcj_error *err) {
    bcj_parquet_encoder *encoder = BCJ_NEW(budget, bcj_parquet_encoder, 1);
    *out = NULL;
    if (!encoder) return bcj_fail_memory(err);
    encoder->arena.budget = budget;
    encoder->page.raw = encoder->page.compressed = encoder->page.header = encoder->extents = encoder->summary =
        (bcj_buffer){.budget = budget};
    /* Buffers are larger than their contents, and two exist while one grows. */
    encoder->max_bytes = BCJ_MIN(max_bytes / 2, GROUP_BYTES);
    bcj_copier_init(&encoder->copier, budget);
    bcj_status st = bcj_parquet_tree_of_result(schema, &encoder->arena, &encoder->tree, err);
    if (st == BCJ_OK) st = make_writers(encoder, err);
    bcj_write_options defaults = bcj_write_options_of(BCJ_FORMAT_PARQUET);
    bcj_parquet_encoder_configure(encoder, &defaults);
    if (st == BCJ_OK) *out = encoder;
    else bcj_parquet_encoder_free(encoder);
    return st;
}

void bcj_parquet_encoder_configure(bcj_parquet_encoder *encoder, const bcj_write_options *options) {
    static const bcj_codec codecs[] = {[BCJ_WRITE_PLAIN] = BCJ_CODEC_NONE,
                                       [BCJ_WRITE_SNAPPY] = BCJ_CODEC_SNAPPY,
                                       [BCJ_WRITE_GZIP] = BCJ_CODEC_GZIP,
                                       [BCJ_WRITE_ZSTD] = BCJ_CODEC_ZSTD,
                                       [BCJ_WRITE_LZ4] = BCJ_CODEC_LZ4_RAW};
    encoder->page.compressor = (bcj_compressor){.codec = options->codec, .level = options->level};
    encoder->page.codec = codecs[options->codec];
    encoder->page.uses_v2 = encoder->copier.allows_v2 = options->uses_parquet_v2;
    encoder->copier.codecs = options->is_codec_chosen ? 1U << encoder->page.codec : BCJ_COMMON_CODECS;
}

void bcj_parquet_encoder_free(bcj_parquet_encoder *encoder) {
    if (!encoder) return;
    for (uint32_t i = 0; encoder->writers && i < encoder->tree.n_leaves; i++)
        bcj_chunk_writer_release(&encoder->writers[i]);
    bcj_copier_release(&encoder->copier);
    bcj_compressor_free(&encoder->page.compressor);
    bcj_buffer_free(&encoder->page.raw);
    bcj_buffer_free(&encoder->page.compressed);
    bcj_buffer_free(&encoder->page.header);
    bcj_buffer_free(&encoder->extents);
    bcj_buffer_free(&encoder->summary);
    bcj_arena_free(&encoder->arena);
    bcj_free(encoder);
}

void bcj_parquet_encoder_discard(bcj_parquet_encoder *encoder) {
    for (uint32_t i = 0; i < encoder->tree.n_leaves; i++) {
        bcj_chunk_writer_clear(&encoder->writers[i]);
        encoder->copies[i].n_extents = 0;
    }
    bcj_copier_clear(&encoder->copier);
    encoder->n_rows = encoder->n_copied_rows = 0;
    encoder->is_taken = false;
}

/* A piece points into the writers, so they are cleared only by the call after it was taken. */
static void forget_piece(bcj_parquet_encoder *encoder) {
    if (encoder->is_taken) bcj_parquet_encoder_discard(encoder);
}

bool bcj_parquet_is_worth_copying(const struct bcj_parquet_reader *reader) {
    const bcj_parquet_request *request = bcj_parquet_reader_whole_group(reader);
    if (!request) return false;
    const bcj_parquet_group *group = &request->footer->groups[request->slice.row_group];
    uint64_t size_bytes = 0;
    for (uint32_t i = 0; i < group->n_chunks; i++) size_bytes += group->chunks[i].pages.size;
    return group->n_rows >= MIN_COPIED_ROWS || size_bytes >= MIN_COPIED_BYTES;
}

uint64_t bcj_parquet_encoder_begin_copy(bcj_parquet_encoder *encoder, struct bcj_parquet_reader *reader,
                                        uint32_t *sources) {
    const bcj_parquet_request *request = bcj_parquet_reader_whole_group(reader);
    forget_piece(encoder);
    assert(!encoder->n_rows);
    for (uint32_t i = 0; i < encoder->tree.schema.n_fields; i++) {
        const bcj_parquet_node *column = &encoder->tree.columns[i];
        bcj_copied_chunk *copy = &encoder->copies[column->first_leaf];
        for (uint32_t leaf = 0; leaf < column->n_leaves; leaf++) copy[leaf].n_extents = 0;
        if (request && sources[i] != BCJ_NOT_COPIED)
            bcj_copier_plan(&encoder->copier, request, sources[i], &encoder->tree, column, copy);
        if (request && copy->n_extents) encoder->n_copied_rows = request->slice.n_rows;
        else sources[i] = BCJ_NOT_COPIED;
    }
    return encoder->n_copied_rows;
}

bcj_status bcj_parquet_encoder_add(bcj_parquet_encoder *encoder, const bcj_batch *batch, bcj_arena *scratch,
                                   bcj_error *err) {
    forget_piece(encoder);
    for (uint32_t i = 0; i < encoder->tree.schema.n_fields; i++) {
        const bcj_parquet_node *column = &encoder->tree.columns[i];
        const bcj_vector *vector = &batch->columns[i];
        if (encoder->copies[column->first_leaf].n_extents) continue;
        BCJ_TRY(bcj_type_is_nested(column->type)
                    ? bcj_chunk_writer_add_nested(encoder->writers, column, vector, batch->n_rows, scratch, err)
                    : bcj_chunk_writer_add_flat(&encoder->writers[column->first_leaf], vector, batch->n_rows, scratch,
                                                err));
    }
    encoder->n_rows += batch->n_rows;
    return BCJ_OK;
}

bool bcj_parquet_encoder_is_full(const bcj_parquet_encoder *encoder) {
    if (encoder->is_taken || encoder->n_copied_rows) return false;
    size_t size = 0;
    for (uint32_t i = 0; i < encoder->tree.n_leaves; i++) size += bcj_chunk_writer_size_bytes(&encoder->writers[i]);
    return encoder->n_rows >= GROUP_ROWS || size > encoder->max_bytes;
}

static bcj_status add_chunk(bcj_parquet_encoder *encoder, uint32_t leaf, bcj_error *err) {
    const bcj_copied_chunk *copy = &encoder->copies[leaf];
    bcj_chunk_writer *writer = &encoder->writers[leaf];
    if (copy->n_extents) {
        const bcj_extent *planned = (const bcj_extent *)encoder->copier.extents.data;
        bcj_buffer_add(&encoder->extents, planned + copy->first_extent, copy->n_extents * sizeof *planned);
    } else {
        BCJ_TRY(bcj_chunk_writer_finish(writer, err));
        bcj_buffer_add(&encoder->extents, writer->pages.data, writer->pages.size);
    }
    bcj_chunk_summary_pack(copy->n_extents ? &copy->summary : &writer->summary, &encoder->summary);
    return BCJ_OK;
}

bcj_status bcj_parquet_encoder_take(bcj_parquet_encoder *encoder, bcj_piece *out, bcj_error *err) {
    forget_piece(encoder);
    assert(!encoder->n_copied_rows || encoder->n_rows == encoder->n_copied_rows);
    encoder->is_taken = true;
    encoder->extents.size = encoder->summary.size = 0;
    *out = (bcj_piece){0};
    if (!encoder->n_rows) return BCJ_OK;
    bcj_buffer_add_u64(&encoder->summary, encoder->n_rows);
    for (uint32_t i = 0; i < encoder->tree.n_leaves; i++) BCJ_TRY(add_chunk(encoder, i, err));
    if (encoder->extents.failed || encoder->summary.failed) return bcj_fail_memory(err);
    *out = (bcj_piece){encoder->n_rows, (uint32_t)(encoder->extents.size / sizeof(bcj_extent)),
                       (const bcj_extent *)encoder->extents.data, bcj_buffer_bytes(&encoder->summary)};
    return BCJ_OK;
}
