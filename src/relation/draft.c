/* Builds an index outside the image to learn how many keys are distinct, then moves it in at its right size. */
#include "base/radix.h"
#include "relation/builder.h"
#include "relation/index.h"
#include "relation/keys.h"

#define SLOTS_PER_TASK (64 * (size_t)BCJ_BATCH_ROWS)

#define CELLS_PER_TASK ((size_t)1 << 16)

static bcj_image_index drafted_table(const bcj_builder *builder) {
    bcj_image_index table = bcj_image_indexes(builder->plan)[builder->index];
    bcj_buckets_size_for(&table, builder->plan->n_rows, 0);
    return table;
}

static bcj_status draft_block(const bcj_builder_block *block, bcj_error *err) {
    const bcj_builder *builder = block->builder;
    const bcj_image_index *index = &bcj_image_indexes(builder->plan)[builder->index];
    void *cells = builder->drafts[builder->index].cells;
    const void *words = bcj_builder_words(block, builder->index);
    if (!words) return bcj_fail_memory(err);
    uint32_t n = block->n_rows, slots[BCJ_BATCH_ROWS];
    block->thread->n_keyed_rows += bcj_keys_count_matchable(index, words, n);
    if (index->kind == BCJ_INDEX_BITMAP) bcj_bitmap_set(cells, words, n, builder->n_threads > 1);
    else if (index->kind == BCJ_INDEX_TABLE) {
        bcj_image_index table = drafted_table(builder);
        block->thread->n_new_keys += bcj_buckets_insert(&table, cells, words, n, builder->n_threads > 1, slots);
    } else {
        bcj_sort_pair *pairs = (bcj_sort_pair *)cells + block->first_row;
        for (uint32_t i = 0; i < n; i++)
            pairs[i] = (bcj_sort_pair){((const uint64_t *)words)[i], (uint32_t)block->first_row + i};
    }
    return BCJ_OK;
}

/* The draft holds the pairs and as many to spare. It ends with the distinct words at its start. */
static uint64_t sort_words(bcj_index_draft *draft, uint32_t n_rows) {
    bcj_sort_pair *pairs = draft->cells;
    bcj_radix_sort(pairs, n_rows, pairs + n_rows);
    uint64_t n_distinct = 0, last = 0;
    for (size_t i = 0; i < n_rows; i++) {
        bcj_sort_pair pair = pairs[i];
        memcpy((uint8_t *)pairs + n_distinct * sizeof last, &pair.key, sizeof last);
        n_distinct += pair.key != last;
        last = pair.key;
        draft->entry_of_row[pair.row] = (uint32_t)n_distinct - 1;
    }
    return n_distinct;
}

static size_t count_cells(const bcj_builder *builder) {
    const bcj_image_index *index = &bcj_image_indexes(builder->plan)[builder->index];
    return (index->kind == BCJ_INDEX_TABLE ? index->n_buckets * BCJ_BUCKET_BYTES : bcj_bitmap_size(index)) /
           sizeof(uint64_t);
}

static bcj_status count_stretch(void *context, size_t task, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    const bcj_builder *builder = context;
    const bcj_index_draft *draft = &builder->drafts[builder->index];
    size_t first = task * CELLS_PER_TASK;
    draft->ranks[task + 1] =
        bcj_bitmap_count((const uint32_t *)draft->cells + first, BCJ_MIN(count_cells(builder) - first, CELLS_PER_TASK));
    return BCJ_OK;
}

static bcj_status count_bits(bcj_builder *builder, uint64_t *n_bits, bcj_error *err) {
    size_t n_tasks = bcj_divide_up(count_cells(builder), CELLS_PER_TASK);
    uint64_t *ranks = builder->drafts[builder->index].ranks = BCJ_ARENA_NEW(&builder->arena, uint64_t, n_tasks + 1);
    if (!ranks) return bcj_fail_memory(err);
    BCJ_TRY(bcj_pool_for_each(builder->pool, n_tasks, count_stretch, builder, err));
    for (size_t task = 0; task < n_tasks; task++) ranks[task + 1] += ranks[task];
    *n_bits = ranks[n_tasks];
    return BCJ_OK;
}

static bcj_status adopt_stretch(void *context, size_t task, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    const bcj_builder *builder = context;
    const bcj_index_draft *draft = &builder->drafts[builder->index];
    const bcj_image_index *index = &bcj_image_indexes(builder->image)[builder->index];
    size_t first = task * CELLS_PER_TASK, n = BCJ_MIN(count_cells(builder) - first, CELLS_PER_TASK);
    uint64_t *cells = (uint64_t *)bcj_image_at(builder->image, index->cells) + first;
    if (index->kind == BCJ_INDEX_BITMAP)
        bcj_bitmap_rank((const uint32_t *)draft->cells + first, n, draft->ranks[task], cells);
    else memcpy(cells, (const uint64_t *)draft->cells + first, n * sizeof *cells);
    return BCJ_OK;
}

bcj_status bcj_builder_draft(bcj_builder *builder, uint32_t number, uint64_t *n_keyed_rows, bcj_error *err) {
    bcj_image_index *index = &bcj_image_indexes(builder->plan)[number];
    bcj_index_draft *draft = &builder->drafts[number];
    bcj_budget *budget = builder->arena.budget;
    uint64_t n_rows = builder->plan->n_rows;
    builder->index = number;
    size_t size_bytes = index->kind == BCJ_INDEX_BITMAP  ? bcj_bitmap_size(index) / 2
                        : index->kind == BCJ_INDEX_TABLE ? drafted_table(builder).n_buckets * BCJ_BUCKET_BYTES
                                                         : 2 * n_rows * sizeof(bcj_sort_pair);
    if (!(draft->cells = bcj_alloc_zeroed(budget, size_bytes, 1))) return bcj_fail_memory(err);
    for (unsigned t = 0; t < builder->n_threads; t++)
        builder->threads[t].n_keyed_rows = builder->threads[t].n_new_keys = 0;
    BCJ_TRY(bcj_builder_pass(builder, index->keys, draft_block, err));
    *n_keyed_rows = index->n_distinct = 0;
    for (unsigned t = 0; t < builder->n_threads; t++) {
        *n_keyed_rows += builder->threads[t].n_keyed_rows;
        index->n_distinct += builder->threads[t].n_new_keys;
    }
    /* A draft that is full enough keeps its size, and is then copied rather than filled again. */
    if (index->kind == BCJ_INDEX_TABLE)
        bcj_buckets_size_for(index, index->n_distinct >= n_rows - n_rows / 8 ? n_rows : index->n_distinct, 0);
    else if (index->kind == BCJ_INDEX_BITMAP) {
        BCJ_TRY(count_bits(builder, &index->n_distinct, err));
        index->n_entries = index->n_distinct;
        if (index->n_distinct == index->max_word) index->kind = BCJ_INDEX_ARRAY;
    } else {
        if (!(draft->entry_of_row = bcj_alloc(budget, n_rows * sizeof(uint32_t)))) return bcj_fail_memory(err);
        index->n_entries = index->n_distinct = sort_words(draft, (uint32_t)n_rows);
    }
    return BCJ_OK;
}

/* Hands the words of a table's occupied slots to `take`. Slots follow the hash, so a table or filter that is filled
 * from them is written in order. */
typedef struct {
    const bcj_builder *builder;
    bcj_image_index table;
    const void *cells;
    void (*take)(const bcj_builder *builder, const bcj_image_index *index, const void *words, uint32_t n);
} sweep;

static bcj_status sweep_slots(void *context, size_t task, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    const sweep *run = context;
    uint64_t end = BCJ_MIN((task + 1) * SLOTS_PER_TASK, run->table.n_entries);
    size_t width = run->table.word_width;
    bcj_words words;
    for (uint64_t slot = task * SLOTS_PER_TASK; slot < end; slot += BCJ_BATCH_ROWS) {
        uint32_t n = (uint32_t)BCJ_MIN(end - slot, BCJ_BATCH_ROWS), n_occupied = 0;
        bcj_buckets_words(&run->table, run->cells, slot, n, &words);
        for (size_t i = 0; i < n; i++) {
            uint64_t word = bcj_word_at(&words, width, i);
            bcj_word_put(&words, width, n_occupied, word);
            n_occupied += word != 0;
        }
        run->take(run->builder, &bcj_image_indexes(run->builder->image)[run->builder->index], &words, n_occupied);
    }
    return BCJ_OK;
}

static bcj_status run_sweep(sweep run, bcj_error *err) {
    return bcj_pool_for_each(run.builder->pool, bcj_divide_up(run.table.n_entries, SLOTS_PER_TASK), sweep_slots, &run,
                             err);
}

static void take_into_table(const bcj_builder *builder, const bcj_image_index *index, const void *words, uint32_t n) {
    uint32_t slots[BCJ_BATCH_ROWS];
    bcj_buckets_insert(index, bcj_image_at(builder->image, index->cells), words, n, builder->n_threads > 1, slots);
}

static void take_into_filter(const bcj_builder *builder, const bcj_image_index *index, const void *words, uint32_t n) {
    bcj_bloom_add(bcj_index_filter(builder->image, index), words, index->word_width, n, builder->n_threads > 1);
}

static bool is_shaped_as_draft(const bcj_builder *builder, const bcj_image_index *table) {
    bcj_image_index drafted = drafted_table(builder);
    return table->n_buckets == drafted.n_buckets && table->n_word_slots == drafted.n_word_slots;
}

bcj_status bcj_builder_adopt_draft(bcj_builder *builder, uint32_t number, bcj_error *err) {
    const bcj_image_index *index = &bcj_image_indexes(builder->image)[number];
    bcj_index_draft *draft = &builder->drafts[number];
    uint64_t *cells = bcj_image_at(builder->image, index->cells);
    builder->index = number;
    if (index->kind == BCJ_INDEX_BITMAP || (index->kind == BCJ_INDEX_TABLE && is_shaped_as_draft(builder, index)))
        BCJ_TRY(bcj_pool_for_each(builder->pool, bcj_divide_up(count_cells(builder), CELLS_PER_TASK), adopt_stretch,
                                  builder, err));
    else if (index->kind == BCJ_INDEX_TABLE)
        BCJ_TRY(run_sweep((sweep){builder, drafted_table(builder), draft->cells, take_into_table}, err));
    else if (index->kind == BCJ_INDEX_SORTED) {
        memcpy(cells, draft->cells, index->n_distinct * sizeof *cells);
        memset(cells + index->n_distinct, 0xff, BCJ_SORTED_SENTINELS * sizeof *cells);
    }
    bcj_free(draft->cells);
    draft->cells = NULL;
    return BCJ_OK;
}

bcj_status bcj_builder_fill_filter(bcj_builder *builder, uint32_t number, bcj_error *err) {
    const bcj_image_index *index = &bcj_image_indexes(builder->image)[number];
    builder->index = number;
    if (!index->filter) return BCJ_OK;
    return run_sweep((sweep){builder, *index, bcj_image_at(builder->image, index->cells), take_into_filter}, err);
}
