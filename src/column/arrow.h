/* Batches from and to the Arrow C data interface. A record batch is a struct array with one child a column. */
#ifndef BCJ_COLUMN_ARROW_H
#define BCJ_COLUMN_ARROW_H

#include <bcjoin/arrow.h>

#include "column/vector.h"

/* Importing borrows: it never calls `release`. The importer lives in its arena. */
typedef struct bcj_arrow_importer bcj_arrow_importer;

/* Copies what it needs of `schema`. A type that has no counterpart is an error that names the column. */
BCJ_NODISCARD bcj_status bcj_arrow_importer_new(const struct ArrowSchema *schema, bcj_arena *arena,
                                                bcj_arrow_importer **out, bcj_error *err);
bcj_schema bcj_arrow_importer_schema(const bcj_arrow_importer *importer);

typedef bcj_status (*bcj_batch_fn)(void *context, const bcj_batch *batch, bcj_error *err);

/* Hands a record batch to `receive` in slices of 1 to BCJ_BATCH_ROWS rows. Their vectors point into `array` where the
 * layouts agree and otherwise into `arena`, and last as long as both. */
BCJ_NODISCARD bcj_status bcj_arrow_import(const bcj_arrow_importer *importer, const struct ArrowArray *array,
                                          bcj_arena *arena, bcj_batch_fn receive, void *context, bcj_error *err);

/* Exports are copies that the consumer releases, on any thread; `budget` must last until then. After a failure
 * out->release is NULL. */
BCJ_NODISCARD bcj_status bcj_arrow_export_schema(bcj_schema schema, bcj_budget *budget, struct ArrowSchema *out,
                                                 bcj_error *err);
BCJ_NODISCARD bcj_status bcj_arrow_export_batch(bcj_schema schema, const bcj_batch *batch, bcj_budget *budget,
                                                struct ArrowArray *out, bcj_error *err);

#endif
