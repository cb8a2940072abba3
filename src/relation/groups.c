/* Lists each entry's rows, and numbers the rows. A task owns a range of entries, so that no counter is shared. A few
 * tasks each pick their rows out of them all; for more, the rows are divided among them first. */
#include "relation/parts.h"

#define MAX_PICKING_TASKS 4
#define TASKS_PER_THREAD 4
#define ROWS_PER_TASK (16 * (size_t)BCJ_BATCH_ROWS)

typedef struct {
    const uint32_t *entry_of_row;
    uint64_t n_rows, n_entries, entries_per_task;
    uint32_t *counts; /* by entry: first its number of rows, then where its next row goes */
    uint32_t *rows;
    bcj_parts parts; /* by task; without `items`, only the starts are known, once the rows are counted */
    _Atomic uint32_t repeated_start; /* the greatest position at which an entry of several rows starts */
} grouping;

BCJ_CLONES static uint32_t pick_rows(const uint32_t *entries, uint32_t n, uint32_t first, uint32_t n_owned,
                                     uint32_t *picked) {
    uint8_t is_owned[BCJ_BATCH_ROWS];
    for (size_t i = 0; i < n; i++) is_owned[i] = entries[i] - first < n_owned;
    return bcj_select(is_owned, n, true, picked);
}

/* Advances the counts of the entries of rows `base + picks[i]`, and lists those rows if `rows` is given. */
BCJ_INLINE void advance(const grouping *run, uint32_t base, const uint32_t *picks, size_t n, uint32_t *rows) {
    const uint32_t *entries = run->entry_of_row + base;
    uint32_t *counts = run->counts;
    for (size_t i = 0; i < n; i++) {
        if (i + BCJ_PREFETCH_ROWS < n) BCJ_PREFETCH(&counts[entries[picks[i + BCJ_PREFETCH_ROWS]]]);
        uint32_t position = counts[entries[picks[i]]]++;
        if (rows) rows[position] = base + picks[i];
    }
}

static uint64_t first_entry(const grouping *run, size_t task) {
    return BCJ_MIN(task * run->entries_per_task, run->n_entries);
}

/* Returns how many rows the task has. */
BCJ_INLINE uint32_t visit_rows(const grouping *run, size_t task, uint32_t *rows) {
    if (run->parts.items) {
        uint32_t n = run->parts.starts[task + 1] - run->parts.starts[task];
        advance(run, 0, run->parts.items + run->parts.starts[task], n, rows);
        return n;
    }
    uint32_t first = (uint32_t)first_entry(run, task), n_owned = (uint32_t)(first_entry(run, task + 1) - first);
    uint32_t picked[BCJ_BATCH_ROWS + BCJ_PADDING], total = 0;
    for (uint64_t row = 0; row < run->n_rows; row += BCJ_BATCH_ROWS) {
        uint32_t n = pick_rows(run->entry_of_row + row, (uint32_t)BCJ_MIN(run->n_rows - row, BCJ_BATCH_ROWS), first,
                               n_owned, picked);
        advance(run, (uint32_t)row, picked, n, rows);
        total += n;
    }
    return total;
}

static bcj_status count_rows(void *context, size_t task, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    grouping *run = context;
    uint32_t n = visit_rows(run, task, NULL);
    if (!run->parts.items) run->parts.starts[task + 1] = n;
    return BCJ_OK;
}

static bcj_status list_rows(void *context, size_t task, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    grouping *run = context;
    uint32_t start = run->parts.starts[task], repeated_start = 0, *counts = run->counts;
    for (size_t e = first_entry(run, task), end = first_entry(run, task + 1); e < end; e++) {
        uint32_t count = counts[e];
        repeated_start = count > 1 ? start : repeated_start;
        counts[e] = start;
        start += count;
    }
    for (uint32_t known = run->repeated_start; known < repeated_start;)
        if (atomic_compare_exchange_weak(&run->repeated_start, &known, repeated_start)) break;
    visit_rows(run, task, run->rows);
    return BCJ_OK;
}

static void assign_tasks(const void *context, const uint32_t *rows, uint32_t n, uint32_t *tasks) {
    const grouping *run = context;
    uint32_t shift = bcj_bit_width(run->entries_per_task - 1),
             n_tasks = (uint32_t)bcj_divide_up(run->n_entries, run->entries_per_task);
    const uint32_t *entries = run->entry_of_row + rows[0];
    for (size_t i = 0; i < n; i++) tasks[i] = entries[i] == BCJ_NO_ENTRY ? n_tasks : entries[i] >> shift;
}

bcj_status bcj_builder_group(bcj_builder *builder, uint32_t number, bcj_error *err) {
    bcj_image_header *image = builder->image;
    const bcj_image_index *index = &bcj_image_indexes(image)[number];
    if (!index->n_entries) return BCJ_OK;
    bool divides = BCJ_MIN(builder->n_threads, index->n_entries) > MAX_PICKING_TASKS;
    grouping run = {bcj_builder_entry_of_row(builder, number),
                    image->n_rows,
                    index->n_entries,
                    bcj_divide_up(index->n_entries, divides
                                                        ? BCJ_MIN(builder->n_threads * TASKS_PER_THREAD, BCJ_MAX_PARTS)
                                                        : builder->n_threads),
                    (uint32_t *)bcj_image_at(image, index->starts) + 1,
                    .rows = bcj_builder_rows(builder, number)};
    if (divides) run.entries_per_task = UINT64_C(1) << bcj_bit_width(run.entries_per_task - 1);
    uint32_t n_tasks = (uint32_t)bcj_divide_up(run.n_entries, run.entries_per_task);
    bcj_parts_spec division = {(uint32_t)run.n_rows, n_tasks, NULL, assign_tasks, &run};
    bcj_status st = divides ? bcj_builder_divide(builder, &division, &run.parts, err) : BCJ_OK;
    if (st == BCJ_OK) st = bcj_pool_for_each(builder->pool, n_tasks, count_rows, &run, err);
    for (uint32_t task = 0; !divides && task < n_tasks; task++) run.parts.starts[task + 1] += run.parts.starts[task];
    if (st == BCJ_OK) st = bcj_pool_for_each(builder->pool, n_tasks, list_rows, &run, err);
    if (st == BCJ_OK && number == 0) image->duplicate_row = run.rows[run.repeated_start];
    bcj_free(run.parts.items);
    return st;
}

typedef struct {
    const bcj_builder *builder;
    uint32_t n_keyed;
    _Atomic uint32_t next_unkeyed;
} numbering;

static bcj_status number_stretch(void *context, size_t task, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    numbering *run = context;
    const uint32_t *rows = bcj_builder_rows(run->builder, 0), *entry_of_row = bcj_builder_entry_of_row(run->builder, 0);
    size_t n_rows = run->builder->image->n_rows, first = task * ROWS_PER_TASK,
           end = BCJ_MIN(first + ROWS_PER_TASK, n_rows);
    uint32_t *numbers = run->builder->number_of_row, n_unkeyed = 0;
    for (size_t position = first; position < BCJ_MIN(end, run->n_keyed); position++)
        numbers[rows[position]] = (uint32_t)position;
    if (run->n_keyed == n_rows) return BCJ_OK;
    for (size_t row = first; row < end; row++) n_unkeyed += entry_of_row[row] == BCJ_NO_ENTRY;
    uint32_t next = atomic_fetch_add(&run->next_unkeyed, n_unkeyed);
    for (size_t row = first; row < end; row++)
        if (entry_of_row[row] == BCJ_NO_ENTRY) numbers[row] = next++;
    return BCJ_OK;
}

bcj_status bcj_builder_number_rows(bcj_builder *builder, bcj_error *err) {
    const bcj_image_index *index = bcj_image_indexes(builder->image);
    uint64_t n_rows = builder->image->n_rows;
    uint32_t n_keyed = ((const uint32_t *)bcj_image_at(builder->image, index->starts))[index->n_entries];
    if (!(builder->number_of_row = bcj_alloc(builder->arena.budget, n_rows * sizeof(uint32_t))))
        return bcj_fail_memory(err);
    return bcj_pool_for_each(builder->pool, bcj_divide_up(n_rows, ROWS_PER_TASK), number_stretch,
                             &(numbering){builder, n_keyed, n_keyed}, err);
}
