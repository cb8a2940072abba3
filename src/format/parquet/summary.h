/* What the footer needs to know of a chunk that has been encoded or copied. A piece's summary is its number of rows
 * and then one of these for each leaf. */
#ifndef BCJ_FORMAT_PARQUET_SUMMARY_H
#define BCJ_FORMAT_PARQUET_SUMMARY_H

#include "format/parquet/footer.h"

typedef struct {
    struct {
        uint64_t stored_bytes, raw_bytes, dictionary_bytes, n_values;
        uint32_t codec, encodings; /* a bit for each encoding */
    } pages;
    bcj_parquet_statistics statistics;
} bcj_chunk_summary;

void bcj_chunk_summary_pack(const bcj_chunk_summary *summary, bcj_buffer *out);

#endif
