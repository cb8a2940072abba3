/* Encodes one leaf of a row group, a page at a time. A chunk starts with a dictionary and goes on without it once that
 * stops paying. Values are then PLAIN or, in version 2, DELTA_BINARY_PACKED if that is smaller on a sample. */
#ifndef BCJ_FORMAT_PARQUET_CHUNK_WRITER_H
#define BCJ_FORMAT_PARQUET_CHUNK_WRITER_H

#include "format/compressor.h"
#include "format/encoder.h"
#include "format/parquet/extremes.h"
#include "format/parquet/intern.h"
#include "format/parquet/summary.h"

/* A page on its way out, shared by an encoder's leaves. */
typedef struct {
    bcj_buffer raw, compressed, header;
    bcj_compressor compressor;
    bcj_codec codec;
    bool uses_v2;
} bcj_page_scratch;

typedef struct {
    const bcj_parquet_leaf *leaf;
    bcj_page_scratch *page;

    /* The page being filled. Levels and codes take 32 bits; a flat leaf has no levels until it has a NULL. */
    size_t n_levels, n_values;
    bcj_buffer repetitions, definitions, codes, values;

    bool is_coding, came_coded, has_chosen, prefers_delta;
    bool coding_was_futile; /* in an earlier chunk, whose dictionary grew large and saved nothing */
    uint32_t n_first_page_entries;
    bcj_interner dictionary;
    bcj_extremes extremes;
    bcj_chunk_summary summary;
    bcj_buffer pages; /* of bcj_extent, in the order of the file; it owns their bytes */
} bcj_chunk_writer;

void bcj_chunk_writer_init(bcj_chunk_writer *writer, const bcj_parquet_leaf *leaf, bcj_page_scratch *page);
void bcj_chunk_writer_release(bcj_chunk_writer *writer);
void bcj_chunk_writer_clear(bcj_chunk_writer *writer);

BCJ_NODISCARD bcj_status bcj_chunk_writer_add_flat(bcj_chunk_writer *writer, const bcj_vector *vector, uint32_t n,
                                                   bcj_arena *scratch, bcj_error *err);
/* Splits a nested column among `writers`, which are those of all leaves. */
BCJ_NODISCARD bcj_status bcj_chunk_writer_add_nested(bcj_chunk_writer *writers, const bcj_parquet_node *column,
                                                     const bcj_vector *vector, uint32_t n, bcj_arena *scratch,
                                                     bcj_error *err);
/* Adds the values, none NULL, that belong to the levels added since the last call. These end with a whole row. */
BCJ_NODISCARD bcj_status bcj_chunk_writer_add_values(bcj_chunk_writer *writer, const bcj_vector *values, size_t n,
                                                     bcj_arena *scratch, bcj_error *err);
size_t bcj_chunk_writer_size_bytes(const bcj_chunk_writer *writer);
/* Completes `pages` and `summary`. */
BCJ_NODISCARD bcj_status bcj_chunk_writer_finish(bcj_chunk_writer *writer, bcj_error *err);

#endif
