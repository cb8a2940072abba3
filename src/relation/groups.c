/* Lists each entry's rows, and orders them by their intervals. */
#include "base/radix.h"
#include "relation/builder.h"
#include "relation/keys.h"

#define MAX_TASKS 8

/* A task owns a range of entries and picks its rows out of them all, so that no counter is shared. */
typedef struct {
    const uint32_t *entry_of_row;
    uint64_t n_rows, n_entries, entries_per_task;
    uint32_t *counts; /* entry e's is at e + 1: first its number of rows, then where its next row goes */
    uint32_t *rows;   /* NULL while counting */
} grouping;

BCJ_CLONES static uint32_t pick_rows(const uint32_t *entries, uint32_t n, uint32_t first, uint32_t n_owned,
                                     uint32_t *picked) {
    uint8_t is_owned[BCJ_BATCH_ROWS];
    for (size_t i = 0; i < n; i++) is_owned[i] = entries[i] - first < n_owned;
    return bcj_select(is_owned, n, true, picked);
}

static bcj_status group_range(void *context, size_t task, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    const grouping *run = context;
    uint64_t first = task * run->entries_per_task, n_owned = BCJ_MIN(run->entries_per_task, run->n_entries - first);
    uint32_t picked[BCJ_BATCH_ROWS + BCJ_PADDING], *counts = run->counts + 1;
    for (uint64_t row = 0; row < run->n_rows; row += BCJ_BATCH_ROWS) {
        const uint32_t *entries = run->entry_of_row + row;
        uint32_t n = (uint32_t)BCJ_MIN(run->n_rows - row, BCJ_BATCH_ROWS);
        n = pick_rows(entries, n, (uint32_t)first, (uint32_t)n_owned, picked);
        for (size_t i = 0; i < n; i++) {
            if (i + BCJ_PREFETCH_ROWS < n) BCJ_PREFETCH(&counts[entries[picked[i + BCJ_PREFETCH_ROWS]]]);
            uint32_t position = counts[entries[picked[i]]]++;
            if (run->rows) run->rows[position] = (uint32_t)row + picked[i];
        }
    }
    return BCJ_OK;
}

bcj_status bcj_builder_group(bcj_builder *builder, uint32_t number, bcj_error *err) {
    bcj_image_header *image = builder->image;
    const bcj_image_index *index = &bcj_image_indexes(image)[number];
    if (!index->n_entries) return BCJ_OK;
    grouping run = {bcj_builder_entry_of_row(builder, number),
                    image->n_rows,
                    index->n_entries,
                    bcj_divide_up(index->n_entries, BCJ_MIN(builder->n_threads, MAX_TASKS)),
                    bcj_image_at(image, index->starts),
                    NULL};
    size_t n_tasks = bcj_divide_up(run.n_entries, run.entries_per_task);
    BCJ_TRY(bcj_pool_for_each(builder->pool, n_tasks, group_range, &run, err));
    uint32_t start = 0, repeated_start = 0;
    for (size_t e = 1; e <= run.n_entries; e++) {
        uint32_t count = run.counts[e];
        repeated_start = count > 1 ? start : repeated_start;
        run.counts[e] = start;
        start += count;
    }
    run.rows = bcj_builder_rows(builder, number);
    BCJ_TRY(bcj_pool_for_each(builder->pool, n_tasks, group_range, &run, err));
    if (number == 0) image->duplicate_row = run.rows[repeated_start];
    return BCJ_OK;
}

/* The ends arrive in input order, in the arrays that will hold them in their final order. */
static bcj_status note_ends(const bcj_builder_block *block, bcj_error *err) {
    (void)err;
    const bcj_relation_spec *spec = block->builder->spec;
    const bcj_image_header *image = block->builder->image;
    const bcj_image_index *index = bcj_image_indexes(image);
    bcj_keys_bounds(spec->low_column == BCJ_NO_COLUMN ? NULL : &block->columns[spec->low_column], INT64_MIN,
                    block->n_rows, (int64_t *)bcj_image_at(image, index->lows) + block->first_row);
    bcj_keys_bounds(spec->high_column == BCJ_NO_COLUMN ? NULL : &block->columns[spec->high_column], INT64_MAX,
                    block->n_rows, (int64_t *)bcj_image_at(image, index->highs) + block->first_row);
    return BCJ_OK;
}

/* `ends` are the lows and then the highs in input order. */
static void order_entry(const bcj_builder *builder, uint32_t first, uint32_t end, const int64_t *ends,
                        bcj_sort_pair *pairs) {
    const bcj_image_header *image = builder->image;
    const bcj_image_index *index = bcj_image_indexes(image);
    uint32_t *rows = bcj_builder_rows(builder, 0), *higher = bcj_image_at(image, index->higher);
    int64_t *lows = bcj_image_at(image, index->lows), *highs = bcj_image_at(image, index->highs);
    for (uint32_t at = first; at < end; at++)
        pairs[at - first] = (bcj_sort_pair){(uint64_t)ends[rows[at]] ^ UINT64_C(1) << 63, rows[at]};
    bcj_radix_sort(pairs, end - first, pairs + (end - first));
    for (uint32_t at = first; at < end; at++) {
        rows[at] = pairs[at - first].row;
        lows[at] = ends[rows[at]];
        highs[at] = ends[image->n_rows + rows[at]];
        uint32_t before = at;
        while (before > first && highs[before - 1] <= highs[at]) before = higher[before - 1];
        higher[at] = before;
    }
}

static void fill_guide(const bcj_image_header *image) {
    bcj_image_index *index = bcj_image_indexes(image);
    const int64_t *lows = bcj_image_at(image, index->lows);
    uint32_t *guide = bcj_image_at(image, index->guide), n = (uint32_t)image->n_rows, last = n - 1;
    while (last && lows[last] == INT64_MAX) last--; /* NULLs */
    index->guide_shift = BCJ_MIN(bcj_bit_width(((uint64_t)lows[last] - (uint64_t)lows[0]) / index->n_stretches), 63);
    for (uint32_t at = 0, stretch = 0; stretch <= index->n_stretches; stretch++) {
        while (at < n && bcj_guide_stretch(index, lows[0], lows[at]) < stretch) at++;
        guide[stretch] = at;
    }
}

bcj_status bcj_builder_order_intervals(bcj_builder *builder, bcj_error *err) {
    const bcj_image_header *image = builder->image;
    const bcj_image_index *index = bcj_image_indexes(image);
    BCJ_TRY(bcj_builder_pass(builder, (bcj_key_set){0, builder->spec->first_payload}, note_ends, err));
    size_t n = image->n_rows;
    int64_t *ends = bcj_alloc(builder->arena.budget, 2 * n * (sizeof *ends + sizeof(bcj_sort_pair)));
    if (!ends) return bcj_fail_memory(err);
    memcpy(ends, bcj_image_at(image, index->lows), n * sizeof *ends);
    memcpy(ends + n, bcj_image_at(image, index->highs), n * sizeof *ends);
    const uint32_t *starts = bcj_image_at(image, index->starts);
    for (size_t e = 0; e < index->n_entries; e++)
        if (starts[e] < starts[e + 1])
            order_entry(builder, starts[e], starts[e + 1], ends, (bcj_sort_pair *)(ends + 2 * n));
    bcj_free(ends);
    if (index->guide) fill_guide(image);
    return BCJ_OK;
}

bcj_status bcj_builder_number_rows(bcj_builder *builder, bcj_error *err) {
    const bcj_image_index *index = bcj_image_indexes(builder->image);
    const uint32_t *rows = bcj_builder_rows(builder, 0), *entry_of_row = bcj_builder_entry_of_row(builder, 0);
    uint32_t n_rows = (uint32_t)builder->image->n_rows;
    uint32_t n_keyed = ((const uint32_t *)bcj_image_at(builder->image, index->starts))[index->n_entries];
    uint32_t *numbers = builder->number_of_row = bcj_alloc(builder->arena.budget, n_rows * sizeof *numbers);
    if (!numbers) return bcj_fail_memory(err);
    for (uint32_t position = 0; position < n_keyed; position++) numbers[rows[position]] = position;
    for (uint32_t row = 0, next = n_keyed; next < n_rows; row++)
        if (entry_of_row[row] == BCJ_NO_ENTRY) numbers[row] = next++;
    return BCJ_OK;
}
