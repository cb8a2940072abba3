#include "exec/store_splits.h"

bcj_status bcj_splits_push(bcj_splits *splits, bcj_spill *spill, uint32_t n_partitions, bcj_store **out,
                           bcj_error *err) {
    assert(splits->depth < BCJ_MAX_SPLITS);
    BCJ_TRY(bcj_store_new(spill, n_partitions, out, err));
    splits->stores[splits->depth] = *out;
    splits->next_partitions[splits->depth++] = 0;
    return BCJ_OK;
}

bool bcj_splits_next(bcj_splits *splits, bcj_store **store, uint32_t *partition) {
    for (; splits->depth; bcj_store_free(splits->stores[--splits->depth])) {
        *store = splits->stores[splits->depth - 1];
        for (uint32_t *next = &splits->next_partitions[splits->depth - 1]; *next < bcj_store_n_partitions(*store);) {
            *partition = (*next)++;
            if (bcj_store_measure(*store, *partition).n_rows) return true;
        }
    }
    return false;
}

void bcj_splits_clear(bcj_splits *splits) {
    while (splits->depth) bcj_store_free(splits->stores[--splits->depth]);
}
