/* What the operators may do with a dataset. */
#ifndef BCJ_EXEC_DATASET_INTERNAL_H
#define BCJ_EXEC_DATASET_INTERNAL_H

#include "exec/stage.h"
#include "exec/store.h"

/* This rank's share, ordered if the dataset is. Slot i is column columns[i]. Borrows all that it is given. */
BCJ_NODISCARD bcj_status bcj_dataset_source_new(const bcj_query_state *query, bcj_dataset *dataset, bcj_slots slots,
                                                const uint32_t *columns, bcj_source **out, bcj_error *err);

bcj_spill *bcj_dataset_spill(bcj_dataset *dataset);
/* The empty dataset takes over a store that was made on its spill and has one partition. Seal it afterwards. */
void bcj_dataset_adopt(bcj_dataset *dataset, bcj_store *store, bool is_ordered);

/* Something that lives as long as the dataset: the relations built from it. Zeroed at first. */
typedef struct {
    void *data;
    void (*free)(void *data, const bcj_dataset *dataset);
} bcj_attachment;

bcj_attachment *bcj_dataset_attachment(bcj_dataset *dataset);

#endif
