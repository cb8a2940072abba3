/* The steps of a build in order, and the image's layout. builder.h describes them. */
#include "relation/builder.h"
#include "relation/index.h"
#include "relation/keys.h"

/* A bitmap takes two bits for each word of the range. It is used while that is about a table's size, or fits the
 * cache. */
#define BITMAP_WORDS_PER_ROW 64
#define CACHED_BITMAP_WORDS (UINT64_C(1) << 22)
/* A Bloom filter pays where the table outgrows a core's cache and the filter itself still fits the shared one. */
#define MIN_FILTERED_KEYS 60000
#define MAX_FILTERED_KEYS 12000000
#define FILTER_BITS_PER_KEY 10

static bool has_intervals(const bcj_relation_spec *spec) {
    return spec->low_column != BCJ_NO_COLUMN || spec->high_column != BCJ_NO_COLUMN;
}

static bool may_be_direct(const bcj_relation_spec *spec) {
    return spec->n_key_sets == 1 && !has_intervals(spec) && !spec->lists_rows;
}

static void plan_indexes(bcj_builder *builder) {
    uint64_t n_rows = builder->plan->n_rows;
    uint64_t most_words = BCJ_MAX(BITMAP_WORDS_PER_ROW * n_rows, BCJ_MIN(4096 * (n_rows + 1), CACHED_BITMAP_WORDS));
    for (uint32_t i = 0; i < builder->spec->n_key_sets; i++) {
        bcj_image_index *index = &bcj_image_indexes(builder->plan)[i];
        *index = (bcj_image_index){.keys = builder->spec->key_sets[i]};
        bcj_keys_plan(bcj_image_columns(builder->plan), index);
        index->kind = builder->spec->merges           ? BCJ_INDEX_SORTED
                      : index->max_word <= most_words ? BCJ_INDEX_BITMAP
                                                      : BCJ_INDEX_TABLE;
    }
}

/* Every array is followed by padding, so that loops may run over its end. */
static uint64_t reserve(bcj_image_header *plan, uint64_t n, size_t width) {
    uint64_t offset = bcj_align_up(plan->size_bytes, 64);
    plan->size_bytes = offset + n * width + BCJ_PADDING;
    return offset;
}

static void lay_out_index(const bcj_builder *builder, bcj_image_index *index) {
    bcj_image_header *plan = builder->plan;
    if (index->kind == BCJ_INDEX_BITMAP) index->cells = reserve(plan, bcj_bitmap_size(index), 1);
    if (index->kind == BCJ_INDEX_SORTED) index->cells = reserve(plan, index->n_distinct + BCJ_SORTED_SENTINELS, 8);
    if (index->kind == BCJ_INDEX_TABLE) {
        index->cells = reserve(plan, index->n_buckets, BCJ_BUCKET_BYTES);
        if (index->n_distinct >= MIN_FILTERED_KEYS && index->n_distinct <= MAX_FILTERED_KEYS) {
            index->n_filter_words = index->n_distinct * FILTER_BITS_PER_KEY / 64;
            index->filter = reserve(plan, index->n_filter_words, sizeof(uint64_t));
        }
    }
    if (plan->is_direct) return;
    index->starts = reserve(plan, index->n_entries + 1, sizeof(uint32_t));
    index->rows = reserve(plan, plan->n_rows, sizeof(uint32_t));
    if (plan->n_indexes > 1) index->entry_of_row = reserve(plan, plan->n_rows, sizeof(uint32_t));
    if (index == bcj_image_indexes(plan) && has_intervals(builder->spec)) {
        index->lows = reserve(plan, plan->n_rows, sizeof(int64_t));
        index->highs = reserve(plan, plan->n_rows, sizeof(int64_t));
        index->higher = reserve(plan, plan->n_rows, sizeof(uint32_t));
        index->n_stretches = index->keys.n_columns ? 0 : plan->n_rows;
        if (index->n_stretches) index->guide = reserve(plan, index->n_stretches + 1, sizeof(uint32_t));
    }
}

/* Distinct strings go to the first chunk's place. Otherwise each chunk gets a place of its own. */
static void lay_out_strings(const bcj_builder *builder, uint32_t c) {
    bcj_image_header *plan = builder->plan;
    const bcj_string_set *distinct = &builder->threads[0].surveys[c].distinct;
    bool is_coded = bcj_image_columns(plan)[c].code_width;
    uint64_t n_chunks = builder->input->n_chunks, next_byte = reserve(plan, 0, 1);
    for (uint64_t at = c * n_chunks; at < (c + 1) * n_chunks; at++) {
        builder->string_places[at] = (bcj_string_place){distinct, next_byte};
        if (!is_coded) next_byte += builder->string_bytes[at];
    }
    for (uint32_t i = 0; is_coded && i < distinct->n_strings; i++)
        next_byte += bcj_stored_string_size(distinct->strings[i].size);
    plan->size_bytes = next_byte + BCJ_PADDING;
}

static void lay_out_column(const bcj_builder *builder, uint32_t c) {
    bcj_image_header *plan = builder->plan;
    bcj_image_column *column = &bcj_image_columns(plan)[c];
    bool is_text = column->layout == BCJ_LAYOUT_BYTES;
    if (column->has_nulls) column->nulls = reserve(plan, plan->n_slots, 1);
    if (column->code_width) column->codes = reserve(plan, plan->n_slots, column->code_width);
    else column->n_values = plan->n_slots;
    if (column->n_values)
        column->values = reserve(plan, column->n_values, is_text ? sizeof(uint64_t) : bcj_layout_width(column->layout));
    if (is_text) lay_out_strings(builder, c);
}

static void store_distinct_strings(const bcj_builder *builder, uint32_t c) {
    const bcj_image_column *column = &bcj_image_columns(builder->image)[c];
    if (column->layout != BCJ_LAYOUT_BYTES || !column->code_width || !builder->input->n_chunks) return;
    bcj_string_place place = builder->string_places[c * builder->input->n_chunks];
    uint64_t *references = bcj_image_at(builder->image, column->values);
    for (uint32_t i = 0; i < place.distinct->n_strings; i++)
        references[i] = bcj_column_add_string(builder->image, place.distinct->strings[i], &place);
}

static bcj_status make_image(bcj_builder *builder, bcj_error *err) {
    bcj_image_header *plan = builder->plan;
    size_t head_size = plan->size_bytes = bcj_image_head_size(plan->n_columns, plan->n_indexes);
    plan->n_slots = BCJ_MAX(plan->is_direct ? bcj_image_indexes(plan)->n_entries : plan->n_rows, 1);
    for (uint32_t i = 0; i < plan->n_indexes; i++) lay_out_index(builder, &bcj_image_indexes(plan)[i]);
    for (uint32_t c = 0; c < plan->n_columns; c++)
        if (bcj_image_columns(plan)[c].is_stored) lay_out_column(builder, c);
    if (plan->size_bytes >= BCJ_IMAGE_MAX_BYTES) return bcj_fail_memory(err);
    uint8_t *memory;
    BCJ_TRY(builder->input->allocate(builder->input->context, plan->size_bytes, &memory, err));
    builder->image = memcpy(memory, plan, head_size);
    for (uint32_t c = 0; c < plan->n_columns; c++)
        if (bcj_image_columns(plan)[c].is_stored) store_distinct_strings(builder, c);
    return BCJ_OK;
}

static bool find_entries(const bcj_builder_block *block, uint32_t number, uint32_t *entries) {
    bcj_builder *builder = block->builder;
    const bcj_image_index *index = &bcj_image_indexes(builder->image)[number];
    void *cells = bcj_image_at(builder->image, index->cells);
    const uint64_t *words = bcj_builder_words(block, number);
    if (!words) return false;
    if (!builder->is_hopeful) {
        bcj_index_find(index, cells, words, block->n_rows, NULL, entries);
        return true;
    }
    uint32_t n_keyed = 0;
    for (size_t i = 0; i < block->n_rows; i++) n_keyed += words[i] != 0;
    if (bcj_buckets_insert(index, cells, words, block->n_rows, builder->n_threads > 1, entries) < n_keyed)
        builder->must_restart = true;
    return true;
}

static bcj_status fill_block(const bcj_builder_block *block, bcj_error *err) {
    const bcj_builder *builder = block->builder;
    const bcj_image_header *image = builder->image;
    uint32_t slots[BCJ_BATCH_ROWS], *rows = slots;
    for (uint32_t i = 0; i < image->n_indexes; i++) {
        uint32_t *entry_of_row = bcj_builder_entry_of_row(builder, i);
        rows = entry_of_row ? entry_of_row + block->first_row : slots;
        if (!builder->spec->merges && !find_entries(block, i, rows)) return bcj_fail_memory(err);
    }
    if (builder->must_restart) return BCJ_OK;
    if (!image->is_direct) {
        rows = slots;
        for (uint32_t i = 0; i < block->n_rows; i++) rows[i] = (uint32_t)block->first_row + i;
    }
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
    if (builder->is_hopeful) bcj_buckets_size_for(first, first->n_distinct = plan->n_rows);
    for (uint32_t i = 0; i < plan->n_indexes && !builder->is_hopeful; i++) {
        uint64_t n_keyed_rows;
        BCJ_TRY(bcj_builder_draft(builder, i, &n_keyed_rows, err));
        if (i == 0) plan->n_duplicates = n_keyed_rows - first->n_distinct;
    }
    bool rows_are_alike = builder->spec->tests_membership && !first->is_hashed;
    plan->is_direct = may_be_direct(builder->spec) && (!plan->n_duplicates || rows_are_alike);
    return BCJ_OK;
}

static bcj_status fill(bcj_builder *builder, bcj_error *err) {
    const bcj_image_header *image = builder->image;
    bool stores_anything = builder->is_hopeful || !image->is_direct || image->first_payload < image->n_columns;
    for (uint32_t i = 0; i < image->n_indexes; i++) {
        stores_anything |= bcj_image_indexes(image)[i].is_hashed;
        if (!builder->is_hopeful) BCJ_TRY(bcj_builder_adopt_draft(builder, i, err));
        if (image->is_direct || bcj_builder_entry_of_row(builder, i)) continue;
        builder->drafts[i].entry_of_row = bcj_alloc(builder->arena.budget, image->n_rows * sizeof(uint32_t));
        if (!builder->drafts[i].entry_of_row) return bcj_fail_memory(err);
    }
    return stores_anything ? bcj_builder_pass(builder, (bcj_key_set){0, image->n_columns}, fill_block, err) : BCJ_OK;
}

static bcj_status attempt(bcj_builder *builder, bcj_error *err) {
    BCJ_TRY(draft_indexes(builder, err));
    BCJ_TRY(make_image(builder, err));
    BCJ_TRY(fill(builder, err));
    for (uint32_t i = 0; i < builder->plan->n_indexes && !builder->must_restart; i++) {
        const bcj_image_index *index = &bcj_image_indexes(builder->image)[i];
        BCJ_TRY(bcj_builder_fill_filter(builder, i, err));
        if (builder->image->is_direct) continue;
        BCJ_TRY(bcj_builder_group(builder, i, err));
        builder->index = i;
        if (index->is_hashed) BCJ_TRY(bcj_builder_pass(builder, index->keys, check_block, err));
    }
    return has_intervals(builder->spec) && !builder->must_restart ? bcj_builder_order_intervals(builder, err) : BCJ_OK;
}

static void drop_drafts(bcj_builder *builder) {
    for (uint32_t i = 0; i < builder->spec->n_key_sets; i++) {
        bcj_free(builder->drafts[i].cells);
        bcj_free(builder->drafts[i].entry_of_row);
        builder->drafts[i] = (bcj_index_draft){0};
    }
}

static bcj_status build(bcj_builder *builder, bcj_error *err) {
    BCJ_TRY(bcj_builder_survey(builder, err));
    if (builder->plan->n_rows > BCJ_RELATION_MAX_ROWS) return bcj_fail_memory(err);
    for (;; builder->plan->seed++) {
        plan_indexes(builder);
        builder->is_hopeful = builder->plan->seed == 0 && may_be_direct(builder->spec) &&
                              bcj_image_indexes(builder->plan)->kind == BCJ_INDEX_TABLE;
        builder->must_restart = false;
        bcj_status st = attempt(builder, err);
        drop_drafts(builder);
        /* Room for a key per row may be refused where the distinct keys would fit. */
        bool may_shrink = st == BCJ_NO_MEMORY && builder->is_hopeful && builder->spec->tests_membership;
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
