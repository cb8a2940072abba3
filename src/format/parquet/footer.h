/* What a footer says of a file's row groups. The numbers in the enums are those of parquet.thrift. */
#ifndef BCJ_FORMAT_PARQUET_FOOTER_H
#define BCJ_FORMAT_PARQUET_FOOTER_H

#include "format/parquet/parquet.h"
#include "format/parquet/schema.h"

#define BCJ_PARQUET_MAX_FOOTER_BYTES BCJ_GIB
#define BCJ_TYPE_DEFINED_ORDER 1

typedef enum {
    BCJ_CODEC_NONE,
    BCJ_CODEC_SNAPPY,
    BCJ_CODEC_GZIP,
    BCJ_CODEC_LZO,
    BCJ_CODEC_BROTLI,
    BCJ_CODEC_LZ4_HADOOP,
    BCJ_CODEC_ZSTD,
    BCJ_CODEC_LZ4_RAW,
} bcj_codec;

typedef enum {
    BCJ_ENCODING_PLAIN,
    BCJ_ENCODING_PLAIN_DICTIONARY = 2,
    BCJ_ENCODING_RLE,
    BCJ_ENCODING_BIT_PACKED,
    BCJ_ENCODING_DELTA_BINARY_PACKED,
    BCJ_ENCODING_DELTA_LENGTH_BYTE_ARRAY,
    BCJ_ENCODING_DELTA_BYTE_ARRAY,
    BCJ_ENCODING_RLE_DICTIONARY,
    BCJ_ENCODING_BYTE_STREAM_SPLIT,
} bcj_encoding;

typedef bcj_byte_range bcj_parquet_range;

/* Of a chunk or a page. */
typedef struct {
    bcj_bytes min, max; /* as stored; `data` is NULL if unknown or not to be trusted */
    int64_t n_nulls;    /* negative if unknown */
    int64_t n_distinct; /* 0 if unknown */
    bool is_inexact;    /* min and max are bounds, not values */
    bool is_deprecated; /* they come from the fields that were ordered as signed, whatever the type */
} bcj_parquet_statistics;

typedef struct {
    bcj_parquet_range pages, offset_index, column_index; /* all within the file; an index that is absent is empty */
    uint64_t n_values, raw_bytes;
    uint64_t dictionary_bytes; /* as stored, with its header; 0 if unknown */
    bcj_codec codec;
    bcj_parquet_statistics statistics;
    const char *refusal; /* why it cannot be read, or NULL */
} bcj_parquet_chunk;

typedef struct {
    uint64_t n_rows;
    uint32_t n_chunks;
    bcj_parquet_chunk *chunks; /* one per leaf */
} bcj_parquet_group;

struct bcj_parquet_footer {
    uint64_t id; /* unlike the footer's address, never reused */
    bcj_parquet_tree tree;
    const bool *is_ordered; /* per leaf: its writer ordered minimums and maximums as SQL does */
    uint32_t n_groups;
    bcj_parquet_group *groups;
    size_t n_slices;
    const bcj_parquet_slice *slices;
};

/* The result points into the cursor's bytes. */
bcj_parquet_statistics bcj_parquet_read_statistics(bcj_cursor *in);
/* Forgets a minimum and a maximum that are not to be trusted. */
void bcj_parquet_vet_statistics(const bcj_parquet_footer *footer, uint32_t leaf, bcj_parquet_statistics *statistics);

/* Whether the request's column `index` needs the leaf, which is one of its own. */
bool bcj_parquet_uses_leaf(const bcj_parquet_request *request, uint32_t index, uint32_t leaf);

#endif
