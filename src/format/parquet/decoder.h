/* A position in one column chunk, from which levels and values are decoded. It moves by page headers, so a page is
 * read only if a row in it is wanted. Errors do not name the chunk; the reader adds that. */
#ifndef BCJ_FORMAT_PARQUET_DECODER_H
#define BCJ_FORMAT_PARQUET_DECODER_H

#include "format/parquet/page_cache.h"
#include "format/parquet/validity.h"

typedef struct {
    const bcj_parquet_leaf *leaf;
    uint64_t n_rows;
    bcj_parquet_pages pages;

    bcj_parquet_mark next; /* the page after the current one; its row is not kept for a leaf that repeats */
    bcj_buffer marks;      /* from the offset index, or else of the pages passed so far */
    bool has_read_index;

    uint32_t n_levels, left; /* of the current page */
    bool is_coded, has_nulls;
    bool gives_levels; /* its user wants them, and so no validity */
    bcj_runs repetitions, definitions, codes;
    uint8_t *validity; /* in place of the definitions, if a flat column's page has NULLs */
    bcj_cursor plain;
    bcj_buffer body;
    bcj_cached_page *shared_body;
    bcj_arena page_memory;

    bcj_dictionary dictionary; /* its id is 0 until a page needs it */
    uint32_t n_stored_entries;
    bcj_buffer dictionary_body;
    bcj_cached_page *shared_dictionary;
    bcj_arena dictionary_memory;
} bcj_parquet_decoder;

void bcj_parquet_decoder_init(bcj_parquet_decoder *decoder, bcj_parquet_source *source, bcj_budget *budget);
void bcj_parquet_decoder_release(bcj_parquet_decoder *decoder);
/* A coded page that is entered later loads it again. */
void bcj_parquet_decoder_drop_dictionary(bcj_parquet_decoder *decoder);
void bcj_parquet_decoder_start(bcj_parquet_decoder *decoder, const bcj_parquet_leaf *leaf,
                               const bcj_parquet_chunk *chunk, uint64_t n_rows);

/* Moves to `row` of a leaf that does not repeat. */
BCJ_NODISCARD bcj_status bcj_parquet_decoder_seek(bcj_parquet_decoder *decoder, uint64_t row, bcj_error *err);
/* For a leaf that repeats and stands at *row: moves to the start of a page that is nearer before `wanted`, if one is
 * known, and then sets *has_moved and *row. */
BCJ_NODISCARD bcj_status bcj_parquet_decoder_jump(bcj_parquet_decoder *decoder, uint64_t wanted, uint64_t *row,
                                                  bool *has_moved, bcj_error *err);
/* Loads the next page that has levels. At the chunk's end, `left` is 0. */
BCJ_NODISCARD bcj_status bcj_parquet_decoder_advance(bcj_parquet_decoder *decoder, bcj_error *err);
/* Makes `page` the current one, without the dictionary that it may need, and counts its values that are not NULL if
 * `n_present` is given. */
BCJ_NODISCARD bcj_status bcj_parquet_decoder_load(bcj_parquet_decoder *decoder, const bcj_parquet_page *page,
                                                  uint32_t *n_present, bcj_error *err);

/* The page's next `n` rows, if it has `validity`. */
BCJ_INLINE bcj_validity bcj_parquet_decoder_validity(const bcj_parquet_decoder *decoder, uint32_t n) {
    return (bcj_validity){decoder->validity, decoder->n_levels - decoder->left, n};
}

/* The next `n` of the page's definition or repetition levels. */
BCJ_NODISCARD bcj_status bcj_parquet_decoder_levels(bcj_runs *levels, uint32_t n, uint32_t *out, bcj_error *err);
/* Passes the page's next `n` stored values and gives those at the ascending `picks`, or all if it is NULL. The vector
 * has no NULLs, and lasts until the next page or the reset of `scratch`. */
BCJ_NODISCARD bcj_status bcj_parquet_decoder_values(bcj_parquet_decoder *decoder, uint32_t n, const uint32_t *picks,
                                                    uint32_t n_picks, bcj_arena *scratch, bcj_vector *out,
                                                    bcj_error *err);

/* The wanted rows of a batch. */
typedef struct {
    uint64_t first_row;   /* of the batch, in its row group */
    const uint32_t *rows; /* within the batch, or NULL for the first `n` */
    uint32_t n;
} bcj_parquet_rows;

/* Moves the bytes of strings, whose page is about to go, into `scratch`. */
BCJ_NODISCARD bool bcj_parquet_copy_strings(bcj_string *strings, uint32_t n, bcj_arena *scratch);
/* Reads a column that is not nested. */
BCJ_NODISCARD bcj_status bcj_parquet_read_flat(bcj_parquet_decoder *decoder, bcj_parquet_rows wanted,
                                               bcj_arena *scratch, bcj_vector *out, bcj_error *err);

#endif
