/* Orders each entry's rows by their intervals. Tasks share the entries. An entry too large for one of them is cut into
 * parts by a sample of its lows; each part is ordered alone, and then linked to those before it. */
#include "base/hash.h"
#include "base/radix.h"
#include "relation/keys.h"
#include "relation/parts.h"

#define ROWS_PER_TASK (16 * (uint64_t)BCJ_BATCH_ROWS)
#define PARTS_PER_THREAD 4
#define SAMPLES_PER_PART 4

typedef struct {
    const bcj_builder *builder;
    const uint32_t *starts;
    uint64_t n_entries;
    int64_t *given_lows, *given_highs; /* in input order */
    bcj_sort_pair *pairs;              /* two for each position */
    uint32_t *rows, *higher;
    int64_t *lows, *highs;
    uint64_t most_rows_alone; /* of an entry that one task orders */
    _Atomic bool has_overlaps;
} ordering;

/* An end that is excluded moves inwards, so that intervals which touch do not overlap. Not where values may tie: among
 * strings, and at the extremes. */
static void note_end(const bcj_builder_block *block, uint32_t column, int64_t open, bool is_excluded, int64_t *ends) {
    const bcj_vector *given = column == BCJ_NO_COLUMN ? NULL : &block->columns[column];
    bcj_keys_bounds(given, open, block->n_rows, ends);
    if (!is_excluded || !given || given->layout == BCJ_LAYOUT_BYTES) return;
    for (size_t i = 0; i < block->n_rows; i++)
        if (ends[i] != INT64_MIN && ends[i] != INT64_MAX) ends[i] += open < 0 ? 1 : -1;
}

static bcj_status note_ends(const bcj_builder_block *block, bcj_error *err) {
    (void)err;
    const bcj_relation_spec *spec = block->builder->spec;
    int64_t *lows = block->builder->given_ends + block->first_row;
    note_end(block, spec->low_column, INT64_MIN, spec->excludes_low, lows);
    note_end(block, spec->high_column, INT64_MAX, spec->excludes_high, lows + block->builder->image->n_rows);
    return BCJ_OK;
}

static uint64_t sort_key(const ordering *run, uint32_t row) {
    return (uint64_t)run->given_lows[row] ^ UINT64_C(1) << 63;
}

/* Puts `given` rows at the positions from `first` up to `end`, as if they were a whole entry. Returns the greatest
 * high. */
static int64_t order_rows(const ordering *run, const uint32_t *given, uint32_t first, uint32_t end) {
    bcj_sort_pair *pairs = run->pairs + 2 * (size_t)first;
    int64_t *highs = run->highs, greatest = INT64_MIN;
    for (uint32_t i = 0; i < end - first; i++) pairs[i] = (bcj_sort_pair){sort_key(run, given[i]), given[i]};
    bcj_radix_sort(pairs, end - first, pairs + (end - first));
    for (uint32_t at = first; at < end; at++) {
        uint32_t row = run->rows[at] = pairs[at - first].row, before = at;
        run->lows[at] = run->given_lows[row];
        highs[at] = run->given_highs[row];
        greatest = BCJ_MAX(greatest, highs[at]);
        while (before > first && highs[before - 1] <= highs[at]) before = run->higher[before - 1];
        run->higher[at] = before;
    }
    return greatest;
}

static uint64_t first_entry_from(const ordering *run, uint64_t position) {
    uint64_t low = 0, high = run->n_entries;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (run->starts[middle] < position) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* The entries that start among the task's positions. */
static bcj_status order_entries(void *context, size_t task, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    const ordering *run = context;
    for (uint64_t e = first_entry_from(run, task * ROWS_PER_TASK),
                  end = first_entry_from(run, (task + 1) * ROWS_PER_TASK);
         e < end; e++) {
        uint32_t first = run->starts[e], n = run->starts[e + 1] - first;
        if (n && n <= run->most_rows_alone) order_rows(run, run->rows + first, first, first + n);
    }
    return BCJ_OK;
}

typedef struct {
    const ordering *run;
    uint32_t first, n_parts;
    uint64_t splitters[BCJ_MAX_PARTS]; /* the least key of each part; their number is a power of two */
    int64_t greatest_highs[BCJ_MAX_PARTS];
    bcj_parts parts;
} large_entry;

static void assign_parts(const void *context, const uint32_t *rows, uint32_t n, uint32_t *parts) {
    const large_entry *entry = context;
    for (size_t i = 0; i < n; i++) {
        uint64_t key = sort_key(entry->run, rows[i]);
        uint32_t part = 0;
        for (uint32_t step = entry->n_parts / 2; step; step /= 2)
            part += entry->splitters[part + step] <= key ? step : 0;
        parts[i] = part;
    }
}

static bcj_status order_part(void *context, size_t part, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    large_entry *entry = context;
    const uint32_t *starts = entry->parts.starts;
    entry->greatest_highs[part] = order_rows(entry->run, entry->parts.items + starts[part], entry->first + starts[part],
                                             entry->first + starts[part + 1]);
    return BCJ_OK;
}

/* Rows with no higher one before them in their part have ascending highs, so one walk back serves them all. It enters a
 * part only if that has a higher row, and so never reads the links that are being changed. */
static bcj_status link_part(void *context, size_t part, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    const large_entry *entry = context;
    const ordering *run = entry->run;
    const uint32_t *starts = entry->parts.starts;
    uint32_t first = entry->first + starts[part], before = first;
    for (size_t at = first, n_earlier = part; at < entry->first + starts[part + 1]; at++) {
        if (run->higher[at] != first) continue;
        while (n_earlier && entry->greatest_highs[n_earlier - 1] <= run->highs[at])
            before = entry->first + starts[--n_earlier];
        while (n_earlier && run->highs[before - 1] <= run->highs[at]) before = run->higher[before - 1];
        run->higher[at] = before;
    }
    return BCJ_OK;
}

static bcj_status order_large_entry(const ordering *run, uint32_t first, uint32_t n, bcj_error *err) {
    const bcj_builder *builder = run->builder;
    large_entry entry = {
        run, first, .n_parts = BCJ_MIN(1U << bcj_bit_width(builder->n_threads * PARTS_PER_THREAD - 1), BCJ_MAX_PARTS)};
    bcj_sort_pair sample[2 * SAMPLES_PER_PART * BCJ_MAX_PARTS];
    uint32_t n_samples = SAMPLES_PER_PART * entry.n_parts;
    for (uint32_t i = 0; i < n_samples; i++)
        sample[i] = (bcj_sort_pair){sort_key(run, run->rows[first + bcj_hash_reduce(bcj_hash_word(i + 1), n)]), 0};
    bcj_radix_sort(sample, n_samples, sample + n_samples);
    for (size_t part = 0; part < entry.n_parts; part++) entry.splitters[part] = sample[part * SAMPLES_PER_PART].key;
    bcj_status st = bcj_builder_divide(
        builder, &(bcj_parts_spec){n, entry.n_parts, run->rows + first, assign_parts, &entry}, &entry.parts, err);
    if (st == BCJ_OK) st = bcj_pool_for_each(builder->pool, entry.n_parts, order_part, &entry, err);
    if (st == BCJ_OK) st = bcj_pool_for_each(builder->pool, entry.n_parts, link_part, &entry, err);
    bcj_free(entry.parts.items);
    return st;
}

static bcj_status order_all_entries(ordering *run, bcj_error *err) {
    uint32_t n_keyed = run->starts[run->n_entries];
    BCJ_TRY(bcj_pool_for_each(run->builder->pool, bcj_divide_up(n_keyed, ROWS_PER_TASK), order_entries, run, err));
    /* A large entry holds one of these positions. */
    for (uint64_t position = 0; position < n_keyed; position += run->most_rows_alone) {
        uint64_t e = first_entry_from(run, position + 1) - 1;
        uint32_t first = run->starts[e], n = run->starts[e + 1] - first;
        if (n > run->most_rows_alone && position - first < run->most_rows_alone)
            BCJ_TRY(order_large_entry(run, first, n, err));
    }
    return BCJ_OK;
}

/* Compares each of the task's positions with the one before it in its entry. */
static bcj_status find_overlaps(void *context, size_t task, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    ordering *run = context;
    uint64_t at = task * ROWS_PER_TASK, end = BCJ_MIN(at + ROWS_PER_TASK, run->starts[run->n_entries]);
    for (uint64_t e = first_entry_from(run, at); at < end && !run->has_overlaps; at++) {
        while (run->starts[e] < at) e++;
        if (run->starts[e] != at && run->highs[at - 1] >= run->lows[at]) run->has_overlaps = true;
    }
    return BCJ_OK;
}

/* Each position fills in the stretches from just after the previous position's up to its own. */
static bcj_status fill_guide(void *context, size_t task, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    const ordering *run = context;
    const bcj_image_header *image = run->builder->image;
    const bcj_image_index *index = bcj_image_indexes(image);
    uint32_t *guide = bcj_image_at(image, index->guide);
    uint64_t at = task * ROWS_PER_TASK,
             stretch = at ? bcj_guide_stretch(index, run->lows[0], run->lows[at - 1]) + 1 : 0;
    for (; at < BCJ_MIN((task + 1) * ROWS_PER_TASK, image->n_rows + 1); at++) {
        uint64_t own = at < image->n_rows ? bcj_guide_stretch(index, run->lows[0], run->lows[at]) : index->n_stretches;
        while (stretch <= own) guide[stretch++] = (uint32_t)at;
    }
    return BCJ_OK;
}

static bcj_status make_guide(ordering *run, bcj_error *err) {
    const bcj_image_header *image = run->builder->image;
    bcj_image_index *index = bcj_image_indexes(image);
    uint64_t last = image->n_rows - 1;
    while (last && run->lows[last] == INT64_MAX) last--; /* NULLs */
    index->guide_shift =
        BCJ_MIN(bcj_bit_width(((uint64_t)run->lows[last] - (uint64_t)run->lows[0]) / index->n_stretches), 63);
    return bcj_pool_for_each(run->builder->pool, bcj_divide_up(image->n_rows + 1, ROWS_PER_TASK), fill_guide, run, err);
}

bcj_status bcj_builder_order_intervals(bcj_builder *builder, bcj_error *err) {
    const bcj_image_header *image = builder->image;
    bcj_image_index *index = bcj_image_indexes(image);
    size_t n = image->n_rows;
    int64_t *ends = builder->given_ends =
        bcj_alloc(builder->arena.budget, 2 * n * (sizeof *ends + sizeof(bcj_sort_pair)));
    if (!ends) return bcj_fail_memory(err);
    ordering run = {builder,
                    bcj_image_at(image, index->starts),
                    index->n_entries,
                    ends,
                    ends + n,
                    (bcj_sort_pair *)(ends + 2 * n),
                    bcj_builder_rows(builder, 0),
                    bcj_image_at(image, index->higher),
                    bcj_image_at(image, index->lows),
                    bcj_image_at(image, index->highs),
                    BCJ_MAX(n / builder->n_threads, ROWS_PER_TASK),
                    false};
    bcj_status st = bcj_builder_pass(builder, (bcj_key_set){0, builder->spec->first_payload}, note_ends, err);
    if (st == BCJ_OK) st = order_all_entries(&run, err);
    if (st == BCJ_OK && index->guide) st = make_guide(&run, err);
    if (st == BCJ_OK) st = bcj_pool_for_each(builder->pool, bcj_divide_up(n, ROWS_PER_TASK), find_overlaps, &run, err);
    index->has_overlaps = run.has_overlaps;
    bcj_free(ends);
    return st;
}
