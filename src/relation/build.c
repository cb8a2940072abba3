/* The steps of a build in order. builder.h describes them. */
#include "relation/builder.h"
#include "relation/index.h"
#include "relation/keys.h"

#define BITMAP_WORDS_PER_ROW 64
#define CACHED_BITMAP_WORDS (UINT64_C(1) << 22)
#define CLUSTERED_WORDS_PER_ROW 256
#define CLUSTERED_MEMORY_SHARE 64

/* A bitmap takes two bits for each word of the range. It is used while that is about a table's size, or fits the
 * cache. Clustered probes repay a larger one, if memory is plentiful. */
static uint64_t most_bitmap_words(const bcj_builder *builder) {
    uint64_t n_rows = builder->plan->n_rows;
    uint64_t most = BCJ_MAX(BITMAP_WORDS_PER_ROW * n_rows, BCJ_MIN(4096 * (n_rows + 1), CACHED_BITMAP_WORDS));
    uint64_t affordable = bcj_budget_left(builder->arena.budget) / CLUSTERED_MEMORY_SHARE * 4;
    if (builder->spec->has_clustered_probes)
        most = BCJ_MAX(most, BCJ_MIN(CLUSTERED_WORDS_PER_ROW * n_rows, affordable));
    return BCJ_MIN(most, UINT32_MAX);
}

static void plan_indexes(bcj_builder *builder) {
    uint64_t most_words = most_bitmap_words(builder);
    for (uint32_t i = 0; i < builder->spec->n_key_sets; i++) {
        bcj_image_index *index = &bcj_image_indexes(builder->plan)[i];
        *index = (bcj_image_index){.keys = builder->spec->key_sets[i]};
        bcj_keys_plan(bcj_image_columns(builder->plan), index);
        index->kind = builder->spec->merges           ? BCJ_INDEX_SORTED
                      : index->max_word <= most_words ? BCJ_INDEX_BITMAP
                                                      : BCJ_INDEX_TABLE;
        index->word_width = index->max_word <= UINT32_MAX && index->kind != BCJ_INDEX_SORTED ? 4 : 8;
    }
}

static bool find_entries(const bcj_builder_block *block, uint32_t number, uint32_t *entries) {
    bcj_builder *builder = block->builder;
    const bcj_image_index *index = &bcj_image_indexes(builder->image)[number];
    void *cells = bcj_image_at(builder->image, index->cells);
    const void *words = bcj_builder_words(block, number);
    if (!words) return false;
    if (!builder->assumes_unique) {
        bcj_index_find(index, cells, words, block->n_rows, NULL, entries);
        return true;
    }
    if (bcj_buckets_insert(index, cells, words, block->n_rows, builder->n_threads > 1, entries) <
        (builder->spec->lists_rows ? block->n_rows : bcj_keys_count_matchable(index, words, block->n_rows)))
        builder->must_restart = true;
    return true;
}

static bcj_status note_entries(const bcj_builder_block *block, bcj_error *err) {
    uint32_t *entries = bcj_builder_entry_of_row(block->builder, block->builder->index) + block->first_row;
    return find_entries(block, block->builder->index, entries) ? BCJ_OK : bcj_fail_memory(err);
}

static bcj_status fill_block(const bcj_builder_block *block, bcj_error *err) {
    const bcj_builder *builder = block->builder;
    const bcj_image_header *image = builder->image;
    uint32_t numbers[BCJ_BATCH_ROWS], *rows = numbers;
    if (builder->number_of_row) rows = builder->number_of_row + block->first_row;
    else if (!image->is_direct)
        for (uint32_t i = 0; i < block->n_rows; i++) rows[i] = (uint32_t)block->first_row + i;
    else if (builder->spec->merges) rows = bcj_builder_entry_of_row(builder, 0) + block->first_row;
    else if (!find_entries(block, 0, rows)) return bcj_fail_memory(err);
    if (builder->must_restart) return BCJ_OK;
    for (uint32_t c = 0; c < image->n_columns; c++) {
        bcj_string_place *place = &builder->string_places[c * builder->input->n_chunks + block->chunk];
        if (bcj_image_columns(image)[c].is_stored)
            bcj_column_write(image, c, &block->columns[c], rows, block->n_rows, place);
    }
    return BCJ_OK;
}

/* Two different keys with one hash would share an entry. */
static bcj_status check_block(const bcj_builder_block *block, bcj_error *err) {
    bcj_builder *builder = block->builder;
    const bcj_image_index *index = &bcj_image_indexes(builder->image)[builder->index];
    uint32_t n_strangers, *entries = bcj_builder_entry_of_row(builder, builder->index) + block->first_row;
    if (!bcj_keys_verify(builder->image, index, block->columns + index->keys.first_column, block->n_rows,
                         &block->thread->scratch, entries, &n_strangers))
        return bcj_fail_memory(err);
    if (n_strangers) builder->must_restart = true;
    return BCJ_OK;
}

static bcj_status draft_indexes(bcj_builder *builder, bcj_error *err) {
    bcj_image_header *plan = builder->plan;
    bcj_image_index *first = bcj_image_indexes(plan);
    plan->n_duplicates = 0;
    if (builder->assumes_unique) bcj_buckets_size_for(first, first->n_distinct = plan->n_rows, 0);
    for (uint32_t i = 0; i < plan->n_indexes && !builder->assumes_unique; i++) {
        uint64_t n_keyed_rows;
        BCJ_TRY(bcj_builder_draft(builder, i, &n_keyed_rows, err));
        if (i == 0) plan->n_duplicates = n_keyed_rows - first->n_distinct;
    }
    bool rows_are_alike = builder->spec->tests_membership && !first->is_hashed;
    bool has_entry_per_row = builder->spec->lists_rows ? first->n_distinct == plan->n_rows : !plan->n_duplicates;
    /* Where a key has one row, there are no intervals to choose among. */
    plan->is_direct = plan->n_indexes == 1 && (has_entry_per_row || rows_are_alike);
    return BCJ_OK;
}

static bcj_status group(bcj_builder *builder, bcj_error *err) {
    const bcj_image_header *image = builder->image;
    size_t size_bytes = image->n_rows * sizeof(uint32_t);
    for (uint32_t i = 0; i < image->n_indexes; i++) {
        bcj_index_draft *draft = &builder->drafts[builder->index = i];
        if (!bcj_builder_entry_of_row(builder, i)) draft->entry_of_row = bcj_alloc(builder->arena.budget, size_bytes);
        if (!bcj_builder_rows(builder, i)) draft->rows = bcj_alloc_zeroed(builder->arena.budget, 1, size_bytes);
        if (!bcj_builder_entry_of_row(builder, i) || !bcj_builder_rows(builder, i)) return bcj_fail_memory(err);
        if (!builder->spec->merges)
            BCJ_TRY(bcj_builder_pass(builder, bcj_image_indexes(image)[i].keys, note_entries, err));
        BCJ_TRY(bcj_builder_group(builder, i, err));
    }
    if (bcj_spec_has_intervals(builder->spec)) BCJ_TRY(bcj_builder_order_intervals(builder, err));
    return image->n_indexes == 1 ? bcj_builder_number_rows(builder, err) : BCJ_OK;
}

static bcj_status attempt(bcj_builder *builder, bcj_error *err) {
    BCJ_TRY(draft_indexes(builder, err));
    BCJ_TRY(bcj_builder_make_image(builder, err));
    const bcj_image_header *image = builder->image;
    for (uint32_t i = 0; i < image->n_indexes && !builder->assumes_unique; i++)
        BCJ_TRY(bcj_builder_adopt_draft(builder, i, err));
    if (!image->is_direct) BCJ_TRY(group(builder, err));
    bool stores_anything = builder->assumes_unique;
    for (uint32_t c = 0; c < image->n_columns; c++) stores_anything |= bcj_image_columns(image)[c].is_stored;
    if (stores_anything) BCJ_TRY(bcj_builder_pass(builder, (bcj_key_set){0, image->n_columns}, fill_block, err));
    for (uint32_t i = 0; i < image->n_indexes && !builder->must_restart; i++) {
        const bcj_image_index *index = &bcj_image_indexes(image)[builder->index = i];
        if (index->is_hashed && !image->is_direct) BCJ_TRY(bcj_builder_pass(builder, index->keys, check_block, err));
        BCJ_TRY(bcj_builder_fill_filter(builder, i, err));
    }
    return BCJ_OK;
}

static void drop_drafts(bcj_builder *builder) {
    for (uint32_t i = 0; i < builder->spec->n_key_sets; i++) {
        bcj_free(builder->drafts[i].cells);
        bcj_free(builder->drafts[i].entry_of_row);
        bcj_free(builder->drafts[i].rows);
        builder->drafts[i] = (bcj_index_draft){0};
    }
    bcj_free(builder->number_of_row);
    builder->number_of_row = NULL;
}

static bcj_status build(bcj_builder *builder, bcj_error *err) {
    BCJ_TRY(bcj_builder_survey(builder, err));
    if (builder->plan->n_rows > BCJ_RELATION_MAX_ROWS) return bcj_fail_memory(err);
    for (;; builder->plan->seed++) {
        plan_indexes(builder);
        builder->assumes_unique = builder->plan->seed == 0 && builder->plan->n_indexes == 1 &&
                                  !bcj_spec_has_intervals(builder->spec) &&
                                  bcj_image_indexes(builder->plan)->kind == BCJ_INDEX_TABLE;
        builder->must_restart = false;
        bcj_status st = attempt(builder, err);
        drop_drafts(builder);
        /* Room for a key per row may be refused where the distinct keys would fit. */
        bool may_shrink = st == BCJ_NO_MEMORY && builder->assumes_unique && builder->spec->tests_membership;
        if (!may_shrink && (st != BCJ_OK || !builder->must_restart)) return st;
    }
}

static bcj_status set_up(void *context, bcj_error *err) {
    (void)err;
    bcj_builder *builder = context;
    const bcj_relation_spec *spec = builder->spec;
    bcj_arena *arena = &builder->arena;
    uint64_t n_chunks = builder->input->n_chunks;
    builder->first_rows = BCJ_ARENA_NEW(arena, uint64_t, n_chunks);
    builder->string_bytes = BCJ_ARENA_NEW(arena, uint64_t, n_chunks * spec->n_columns);
    builder->string_places = BCJ_ARENA_NEW(arena, bcj_string_place, n_chunks * spec->n_columns);
    builder->drafts = BCJ_ARENA_NEW(arena, bcj_index_draft, spec->n_key_sets);
    builder->plan = bcj_arena_zeroed(arena, 1, bcj_image_head_size(spec->n_columns, spec->n_key_sets));
    builder->plan->n_columns = spec->n_columns;
    builder->plan->first_payload = spec->first_payload;
    builder->plan->n_indexes = spec->n_key_sets;
    bcj_builder_thread *threads = BCJ_ARENA_NEW(arena, bcj_builder_thread, builder->n_threads);
    for (unsigned t = 0; t < builder->n_threads; t++) {
        threads[t].spare.budget = threads[t].scratch.budget = arena->budget;
        threads[t].surveys = BCJ_ARENA_NEW(arena, bcj_column_survey, spec->n_columns);
        for (uint32_t c = 0; c < spec->n_columns; c++)
            threads[t].surveys[c] =
                (bcj_column_survey){.low = INT64_MAX, .high = INT64_MIN, .distinct.arena.budget = arena->budget};
    }
    builder->threads = threads;
    return BCJ_OK;
}

bcj_status bcj_relation_build(const bcj_relation_spec *spec, const bcj_relation_input *input, bcj_pool *pool,
                              bcj_budget *budget, bcj_error *err) {
    bcj_builder builder = {.spec = spec, .input = input, .pool = pool, .arena = {.budget = budget}};
    builder.n_threads = pool ? bcj_pool_n_threads(pool) : 1;
    bcj_status st = bcj_arena_guard(&builder.arena, set_up, &builder, err);
    if (st == BCJ_OK) st = build(&builder, err);
    for (unsigned t = 0; builder.threads && t < builder.n_threads; t++) {
        bcj_buffer_free(&builder.threads[t].spare);
        bcj_arena_free(&builder.threads[t].scratch);
        for (uint32_t c = 0; c < spec->n_columns; c++) bcj_string_set_free(&builder.threads[t].surveys[c].distinct);
    }
    bcj_arena_free(&builder.arena);
    return st;
}
