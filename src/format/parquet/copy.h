/* Carries a column chunk from an input file to an output without decoding its values. */
#ifndef BCJ_FORMAT_PARQUET_COPY_H
#define BCJ_FORMAT_PARQUET_COPY_H

#include "format/encoder.h"
#include "format/parquet/decoder.h"
#include "format/parquet/summary.h"

/* The reader's request if it will deliver every row of a row group, else NULL. */
const bcj_parquet_request *bcj_parquet_reader_whole_group(const bcj_parquet_reader *reader);

/* Those that every common reader has. An uncompressed chunk is worth compressing. */
#define BCJ_COMMON_CODECS (1U << BCJ_CODEC_SNAPPY | 1U << BCJ_CODEC_GZIP | 1U << BCJ_CODEC_ZSTD)

/* Must not be moved. */
typedef struct {
    uint32_t codecs; /* a bit for each that may be copied */
    bool allows_v2;  /* its pages and encodings, which older readers lack */
    bcj_parquet_source source;
    const bcj_input_file *input;
    bcj_parquet_decoder decoder;
    bcj_buffer are_used; /* a byte for each entry of a dictionary */
    bcj_buffer extents;  /* of all the chunks planned */
    bcj_buffer header;
    bcj_arena headers; /* that the extents point to */
} bcj_copier;

void bcj_copier_init(bcj_copier *copier, bcj_budget *budget);
void bcj_copier_release(bcj_copier *copier);
void bcj_copier_clear(bcj_copier *copier);

typedef struct {
    size_t first_extent, n_extents; /* among the copier's */
    bcj_chunk_summary summary;
} bcj_copied_chunk;

/* Plans column `index` of the request's scan as the chunks of `target`, a column of `result`. `out` has one for each
 * of its leaves, and starts without extents. On any obstacle, a fault of the input included, it stays so: the column is
 * then decoded, which reports what there is to report. */
void bcj_copier_plan(bcj_copier *copier, const bcj_parquet_request *request, uint32_t index,
                     const bcj_parquet_tree *result, const bcj_parquet_node *target, bcj_copied_chunk *out);

#endif
