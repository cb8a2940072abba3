/* A table held by the ranks: a cached one, a caller's own rows, or a result. Each rank has its share, in memory or,
 * when that is short, in a spill file. */
#ifndef BCJ_EXEC_DATASET_H
#define BCJ_EXEC_DATASET_H

#include "column/arrow.h"
#include "exchange/cluster.h"

typedef struct bcj_dataset bcj_dataset;

typedef struct {
    const char *name;
    bcj_schema schema;
    uint64_t n_rows, size_bytes; /* on all ranks, once sealed */
    uint64_t id;                 /* unique in the process */
} bcj_dataset_info;

/* Copies the name and the schema. */
BCJ_NODISCARD bcj_status bcj_dataset_new(const char *name, bcj_schema schema, const bcj_team *team, bcj_dataset **out,
                                         bcj_error *err);
/* Frees the relations that were built from it too. */
void bcj_dataset_free(bcj_dataset *dataset);
const bcj_dataset_info *bcj_dataset_describe(const bcj_dataset *dataset);

/* Copies rows into this rank's share. */
BCJ_NODISCARD bcj_status bcj_dataset_add(bcj_dataset *dataset, const bcj_batch *batch, bcj_error *err);
/* Takes over a record batch, even on failure. Its columns are converted when a query reads them, so the importer must
 * outlive the dataset. */
BCJ_NODISCARD bcj_status bcj_dataset_add_arrow(bcj_dataset *dataset, const bcj_arrow_importer *importer,
                                               struct ArrowArray *array, bcj_error *err);
/* Collective, after the last add. bcj_execute seals the dataset that it fills. */
BCJ_NODISCARD bcj_status bcj_dataset_seal(bcj_dataset *dataset, bcj_cluster *cluster, bcj_status mine, bcj_error *err);

/* Reads this rank's share of a result in order. A batch lasts until the next call, and has 0 rows at the end. */
typedef struct bcj_dataset_cursor bcj_dataset_cursor;
BCJ_NODISCARD bcj_status bcj_dataset_cursor_new(bcj_dataset *dataset, bcj_dataset_cursor **out, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_dataset_cursor_next(bcj_dataset_cursor *cursor, bcj_batch *out, bcj_error *err);
void bcj_dataset_cursor_free(bcj_dataset_cursor *cursor);

#endif
