/* Reading Parquet files, as a table needs it. */
#ifndef BCJ_FORMAT_PARQUET_PARQUET_H
#define BCJ_FORMAT_PARQUET_PARQUET_H

#include "format/input.h"
#include "format/reader.h"

/* Rows of one row group. A huge row group is several slices. */
typedef struct {
    uint32_t row_group;
    uint64_t first_row, n_rows;
} bcj_parquet_slice;

/* A parsed footer: immutable, so threads share it. */
typedef struct bcj_parquet_footer bcj_parquet_footer;

/* Everything lives in `arena`. */
BCJ_NODISCARD bcj_status bcj_parquet_footer_read(int fd, const char *path, uint64_t size_bytes, bcj_arena *arena,
                                                 const bcj_parquet_footer **out, bcj_error *err);
bcj_schema bcj_parquet_schema(const bcj_parquet_footer *footer);
/* The file's rows in pieces that are worth a morsel each; none is empty. They depend on the file alone. */
const bcj_parquet_slice *bcj_parquet_slices(const bcj_parquet_footer *footer, size_t *n_slices);

#define BCJ_PARQUET_ABSENT BCJ_ABSENT

/* Where the readers of a table share huge pages. It outlives them, in a guarded `arena`. */
typedef struct bcj_page_cache bcj_page_cache;
bcj_page_cache *bcj_page_cache_new(bcj_arena *arena);

/* What to read of a file. Columns and bounds are in the file's own schema and types; the table widens. */
typedef struct {
    int fd;
    const char *path;
    const bcj_parquet_footer *footer;
    bcj_parquet_slice slice;
    bcj_scan scan;                    /* a column may be BCJ_PARQUET_ABSENT, and is then never asked for */
    const bcj_input_file *input;      /* needed only to copy chunks */
    const bcj_field_use *const *uses; /* for each of the scan's columns; or NULL */
    bcj_page_cache *page_cache;       /* or NULL */
    bool ignores_statistics;
} bcj_parquet_request;

typedef struct bcj_parquet_reader bcj_parquet_reader;

/* These mirror bcj_reader's calls. Buffers are kept from one slice to the next. What the request points to is
 * borrowed until the next start. */
BCJ_NODISCARD bcj_status bcj_parquet_reader_new(uint32_t n_columns, bcj_budget *budget, bcj_parquet_reader **out,
                                                bcj_error *err);
void bcj_parquet_reader_free(bcj_parquet_reader *reader);
BCJ_NODISCARD bcj_status bcj_parquet_reader_start(bcj_parquet_reader *reader, const bcj_parquet_request *request,
                                                  bcj_error *err);
BCJ_NODISCARD bcj_status bcj_parquet_reader_next(bcj_parquet_reader *reader, uint32_t *n_rows, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_parquet_reader_column(bcj_parquet_reader *reader, uint32_t index, const uint32_t *rows,
                                                   uint32_t n, bcj_arena *scratch, bcj_vector *out, bcj_error *err);

#endif
