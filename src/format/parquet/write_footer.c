/* Turns the summaries of a file's pieces into its footer. */
#include "column/spark_schema.h"
#include "format/parquet/summary.h"
#include "format/parquet/write.h"

void bcj_chunk_summary_pack(const bcj_chunk_summary *summary, bcj_buffer *out) {
    const bcj_parquet_statistics *statistics = &summary->statistics;
    bool has_extremes = statistics->min.data && statistics->max.data && !statistics->is_inexact;
    bcj_buffer_add(out, &summary->pages, sizeof summary->pages);
    bcj_buffer_add_u64(out, (uint64_t)statistics->n_nulls);
    bcj_buffer_add_u64(out, has_extremes);
    if (!has_extremes) return;
    bcj_buffer_add_sized(out, statistics->min.data, statistics->min.size);
    bcj_buffer_add_sized(out, statistics->max.data, statistics->max.size);
}

static bcj_chunk_summary unpack_summary(bcj_cursor *in) {
    bcj_chunk_summary summary = {0};
    bcj_cursor_read(in, &summary.pages, sizeof summary.pages);
    summary.statistics.n_nulls = (int64_t)bcj_cursor_u64(in);
    if (bcj_cursor_u64(in)) {
        summary.statistics.min = bcj_cursor_sized(in);
        summary.statistics.max = bcj_cursor_sized(in);
    }
    return summary;
}

static void write_statistics(const bcj_parquet_statistics *statistics, bcj_thrift_writer *writer) {
    bcj_thrift_begin(writer, 12);
    if (statistics->n_nulls >= 0) bcj_thrift_put_i64(writer, 3, (uint64_t)statistics->n_nulls);
    if (statistics->min.data) {
        bcj_thrift_put_binary(writer, 5, statistics->max.data, statistics->max.size);
        bcj_thrift_put_binary(writer, 6, statistics->min.data, statistics->min.size);
    }
    bcj_thrift_end(writer);
}

static void write_chunk(const bcj_parquet_leaf *leaf, const bcj_chunk_summary *chunk, uint64_t offset,
                        bcj_thrift_writer *writer) {
    bcj_thrift_begin(writer, BCJ_THRIFT_ELEMENT);
    bcj_thrift_put_i64(writer, 2, 0);
    bcj_thrift_begin(writer, 3);
    bcj_thrift_put_i32(writer, 1, leaf->physical);
    bcj_thrift_put_list(writer, 2, BCJ_THRIFT_I32, (size_t)__builtin_popcount(chunk->pages.encodings));
    for (uint32_t left = chunk->pages.encodings; left; left &= left - 1)
        bcj_thrift_put_i32(writer, BCJ_THRIFT_ELEMENT, __builtin_ctz(left));
    bcj_thrift_put_list(writer, 3, BCJ_THRIFT_BINARY, leaf->depth);
    for (uint32_t i = 0; i < leaf->depth; i++)
        bcj_thrift_put_binary(writer, BCJ_THRIFT_ELEMENT, leaf->path[i], strlen(leaf->path[i]));
    bcj_thrift_put_i32(writer, 4, chunk->pages.codec);
    bcj_thrift_put_i64(writer, 5, chunk->pages.n_values);
    bcj_thrift_put_i64(writer, 6, chunk->pages.raw_bytes);
    bcj_thrift_put_i64(writer, 7, chunk->pages.stored_bytes);
    bcj_thrift_put_i64(writer, 9, offset + chunk->pages.dictionary_bytes);
    if (chunk->pages.dictionary_bytes) bcj_thrift_put_i64(writer, 11, offset);
    write_statistics(&chunk->statistics, writer);
    bcj_thrift_end(writer);
    bcj_thrift_end(writer);
}

static uint64_t rows_of(const bcj_parquet_placed *piece) {
    return piece->summary.size ? bcj_load64(piece->summary.data) : 0;
}

static void write_group(const bcj_parquet_tree *tree, const bcj_parquet_placed *piece, bcj_thrift_writer *writer) {
    bcj_cursor in = bcj_cursor_over(piece->summary);
    uint64_t n_rows = bcj_cursor_u64(&in), stored_bytes = 0, raw_bytes = 0;
    bcj_thrift_begin(writer, BCJ_THRIFT_ELEMENT);
    bcj_thrift_put_list(writer, 1, BCJ_THRIFT_STRUCT, tree->n_leaves);
    for (uint32_t i = 0; i < tree->n_leaves; i++) {
        bcj_chunk_summary chunk = unpack_summary(&in);
        write_chunk(&tree->leaves[i], &chunk, piece->offset + stored_bytes, writer);
        stored_bytes += chunk.pages.stored_bytes;
        raw_bytes += chunk.pages.raw_bytes;
    }
    assert(!in.failed && !in.left);
    bcj_thrift_put_i64(writer, 2, raw_bytes);
    bcj_thrift_put_i64(writer, 3, n_rows);
    bcj_thrift_put_i64(writer, 5, piece->offset);
    bcj_thrift_put_i64(writer, 6, stored_bytes);
    bcj_thrift_end(writer);
}

static void write_pair(const char *key, const void *value, size_t size, bcj_thrift_writer *writer) {
    bcj_thrift_begin(writer, BCJ_THRIFT_ELEMENT);
    bcj_thrift_put_binary(writer, 1, key, strlen(key));
    bcj_thrift_put_binary(writer, 2, value, size);
    bcj_thrift_end(writer);
}

static bool has_interval(const bcj_field *fields, uint32_t n) {
    for (uint32_t i = 0; i < n; i++)
        if (bcj_type_is_interval(fields[i].type) || has_interval(fields[i].type.fields, fields[i].type.n_fields))
            return true;
    return false;
}

/* Without a version, Spark cannot tell the calendar of early dates, and refuses them. Intervals show only in its own
 * schema. */
static void write_notes_for_spark(bcj_schema schema, bcj_thrift_writer *writer) {
    bcj_buffer types = {.budget = writer->out->budget};
    if (has_interval(schema.fields, schema.n_fields)) bcj_schema_print_spark(schema, NULL, true, &types);
    bcj_thrift_put_list(writer, 5, BCJ_THRIFT_STRUCT, types.size ? 2 : 1);
    write_pair("org.apache.spark.version", "4.0.0", strlen("4.0.0"), writer);
    if (types.size) write_pair("org.apache.spark.sql.parquet.row.metadata", types.data, types.size, writer);
    writer->out->failed |= types.failed;
    bcj_buffer_free(&types);
}

static void write_metadata(bcj_schema schema, const bcj_parquet_tree *tree, const bcj_parquet_placed *pieces,
                           size_t n_pieces, bcj_buffer *out) {
    static const char created_by[] = "bcjoin version " PACKAGE_VERSION " (build release)";
    bcj_thrift_writer writer = {.out = out};
    uint64_t n_rows = 0, n_groups = 0;
    for (size_t i = 0; i < n_pieces; i++) {
        n_rows += rows_of(&pieces[i]);
        n_groups += rows_of(&pieces[i]) != 0;
    }
    bcj_thrift_put_i32(&writer, 1, 1);
    bcj_thrift_put_list(&writer, 2, BCJ_THRIFT_STRUCT, tree->n_elements);
    for (uint32_t i = 0; i < tree->n_elements; i++) bcj_parquet_element_write(&tree->elements[i], &writer);
    bcj_thrift_put_i64(&writer, 3, n_rows);
    bcj_thrift_put_list(&writer, 4, BCJ_THRIFT_STRUCT, n_groups);
    for (size_t i = 0; i < n_pieces; i++)
        if (rows_of(&pieces[i])) write_group(tree, &pieces[i], &writer);
    write_notes_for_spark(schema, &writer);
    bcj_thrift_put_binary(&writer, 6, created_by, strlen(created_by));
    bcj_thrift_put_list(&writer, 7, BCJ_THRIFT_STRUCT, tree->n_leaves);
    for (uint32_t i = 0; i < tree->n_leaves; i++)
        bcj_thrift_put_choice(&writer, BCJ_THRIFT_ELEMENT, BCJ_TYPE_DEFINED_ORDER);
    bcj_thrift_end(&writer);
}

bcj_status bcj_parquet_write_footer(bcj_schema schema, const bcj_parquet_placed *pieces, size_t n_pieces,
                                    bcj_buffer *out, bcj_error *err) {
    bcj_arena arena = {.budget = out->budget};
    bcj_parquet_tree tree;
    size_t start = out->size;
    bcj_status st = bcj_parquet_tree_of_result(schema, &arena, &tree, err);
    if (st == BCJ_OK) write_metadata(schema, &tree, pieces, n_pieces, out);
    bcj_arena_free(&arena);
    BCJ_TRY(st);
    if (out->size - start > BCJ_PARQUET_MAX_FOOTER_BYTES)
        return bcj_fail(err, "the Parquet footer would be larger than 1 GiB: write a folder instead of one file");
    bcj_buffer_add(out, &(uint32_t){(uint32_t)(out->size - start)}, sizeof(uint32_t));
    bcj_buffer_add_text(out, BCJ_PARQUET_MAGIC);
    return bcj_buffer_check(out, err);
}
