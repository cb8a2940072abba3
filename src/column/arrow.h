/* Batches from and to the Arrow C data interface. A record batch is a struct array with one child a column. */
#ifndef BCJ_COLUMN_ARROW_H
#define BCJ_COLUMN_ARROW_H

#include <bcjoin/arrow.h>

#include "base/slab.h"
#include "column/vector.h"

/* Importing borrows: it never calls `release`. The importer lives in its arena. */
typedef struct bcj_arrow_importer bcj_arrow_importer;

/* Copies what it needs of `schema`. A type that has no counterpart is an error that names the column. */
BCJ_NODISCARD bcj_status bcj_arrow_importer_new(const struct ArrowSchema *schema, bcj_arena *arena,
                                                bcj_arrow_importer **out, bcj_error *err);
bcj_schema bcj_arrow_importer_schema(const bcj_arrow_importer *importer);

/* A record batch that has been checked against its schema. It lives in its arena, and no longer than the array. */
typedef struct bcj_arrow_rows bcj_arrow_rows;

BCJ_NODISCARD bcj_status bcj_arrow_rows_new(const bcj_arrow_importer *importer, const struct ArrowArray *array,
                                            bcj_arena *arena, const bcj_arrow_rows **out, bcj_error *err);
/* About what the rows would take as blocks. */
uint64_t bcj_arrow_rows_size_bytes(const bcj_arrow_rows *rows);
/* 1 to BCJ_BATCH_ROWS values of a column. The vector points into the array where the layouts agree. Thread-safe. */
BCJ_NODISCARD bcj_status bcj_arrow_rows_read(const bcj_arrow_rows *rows, uint32_t column, int64_t first, uint32_t n,
                                             bcj_arena *scratch, bcj_vector *out, bcj_error *err);

/* Exports are copies that the consumer releases, on any thread; `budget` must last until then. After a failure
 * out->release is NULL. */
BCJ_NODISCARD bcj_status bcj_arrow_export_schema(bcj_schema schema, bcj_budget *budget, struct ArrowSchema *out,
                                                 bcj_error *err);

/* For one thread at a time. Its arrays outlive it. */
typedef struct {
    bcj_carver carver;
    bcj_arena scratch;
} bcj_arrow_exporter;

bcj_arrow_exporter bcj_arrow_exporter_on(bcj_budget *budget);
void bcj_arrow_exporter_close(bcj_arrow_exporter *exporter);
BCJ_NODISCARD bcj_status bcj_arrow_export_batch(bcj_arrow_exporter *exporter, bcj_schema schema, const bcj_batch *batch,
                                                struct ArrowArray *out, bcj_error *err);

#endif
