#include "exec/handover.h"

#include "column/arrow.h"
#include "exec/dataset_internal.h"

bcj_budget bcj_callers_budget;

typedef struct {
    struct ArrowArray array;
    size_t charged_bytes;
} ready_array;

/* One thread's arrays. */
typedef struct {
    _Alignas(64) bcj_arrow_exporter exporter;
    bcj_buffer ready; /* of ready_array */
    size_t n_handed;
} array_queue;

typedef struct {
    bcj_budget *budget;
    bcj_dataset_cursor *cursor;
    unsigned n_queues;
    array_queue queues[];
} handover;

static bool take_ready(handover *self, struct ArrowArray *out) {
    for (array_queue *from = self->queues; from < self->queues + self->n_queues; from++) {
        if (from->n_handed == from->ready.size / sizeof(ready_array)) continue;
        const ready_array *ready = (const ready_array *)from->ready.data + from->n_handed++;
        bcj_budget_refund(self->budget, ready->charged_bytes);
        *out = ready->array;
        return true;
    }
    return false;
}

static void free_handover(void *data, const bcj_dataset *dataset) {
    (void)dataset;
    handover *self = data;
    for (struct ArrowArray array; take_ready(self, &array);) array.release(&array);
    for (unsigned t = 0; t < self->n_queues; t++) {
        bcj_arrow_exporter_close(&self->queues[t].exporter);
        bcj_buffer_free(&self->queues[t].ready);
    }
    bcj_dataset_cursor_free(self->cursor);
    bcj_free(self);
}

bcj_status bcj_handover_open(bcj_dataset *dataset, const bcj_team *team, bcj_error *err) {
    unsigned n_queues = bcj_pool_n_threads(team->pool);
    handover *self = bcj_alloc_zeroed(team->budget, 1, sizeof *self + n_queues * sizeof(array_queue));
    if (!self) return bcj_fail_memory(err);
    *self = (handover){.budget = team->budget, .n_queues = n_queues};
    for (unsigned t = 0; t < n_queues; t++)
        self->queues[t] = (array_queue){bcj_arrow_exporter_on(&bcj_callers_budget), .ready.budget = team->budget};
    *bcj_dataset_attachment(dataset) = (bcj_attachment){self, free_handover};
    return BCJ_OK;
}

bcj_status bcj_handover_offer(bcj_dataset *dataset, unsigned thread, const bcj_batch *batch, bool *is_taken,
                              bcj_error *err) {
    handover *self = bcj_dataset_attachment(dataset)->data;
    array_queue *mine = &self->queues[thread];
    /* These arrays cannot spill, so they stop well before the stores do. */
    size_t limit = self->budget->limit_bytes, carved_before = mine->exporter.carver.carved_bytes;
    *is_taken = !limit || self->budget->used_bytes < limit / 4;
    if (!*is_taken) return BCJ_OK;
    ready_array *ready = (ready_array *)bcj_buffer_reserve(&mine->ready, sizeof *ready);
    if (!ready) return bcj_fail_memory(err);
    BCJ_TRY(bcj_arrow_export_batch(&mine->exporter, bcj_dataset_describe(dataset)->schema, batch, &ready->array, err));
    ready->charged_bytes = mine->exporter.carver.carved_bytes - carved_before;
    *is_taken = bcj_budget_charge(self->budget, ready->charged_bytes);
    if (*is_taken) mine->ready.size += sizeof *ready;
    else ready->array.release(&ready->array);
    return BCJ_OK;
}

bcj_status bcj_handover_next(bcj_dataset *dataset, struct ArrowArray *out, bcj_error *err) {
    handover *self = bcj_dataset_attachment(dataset)->data;
    out->release = NULL;
    if (take_ready(self, out)) return BCJ_OK;
    if (!self->cursor) BCJ_TRY(bcj_dataset_cursor_new(dataset, &self->cursor, err));
    bcj_batch batch;
    BCJ_TRY(bcj_dataset_cursor_next(self->cursor, &batch, err));
    if (!batch.n_rows) return BCJ_OK;
    return bcj_arrow_export_batch(&self->queues->exporter, bcj_dataset_describe(dataset)->schema, &batch, out, err);
}
