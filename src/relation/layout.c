/* Where everything lies in the image. */
#include "relation/builder.h"
#include "relation/index.h"

/* A Bloom filter turns an absent key away sooner than a table does, as long as it fits the shared cache. */
#define MAX_FILTERED_KEYS 12000000
#define FILTER_BITS_PER_KEY 10
#define SMALL_FILTER_BITS_PER_KEY 24 /* while that fits the nearest cache */
#define SMALL_FILTER_BITS (16 * BCJ_KIB * 8)
#define CACHED_BYTES (512 * BCJ_KIB)
#define MIN_WORD_SLOTS 3
#define ROWS_PER_STRETCH 4 /* of a guide, which then stays in the cache, while a search stays in a line or two */

/* Every array is followed by padding, so that loops may run over its end. */
static uint64_t reserve(bcj_image_header *plan, uint64_t n, size_t width) {
    uint64_t offset = bcj_align_up(plan->size_bytes, 64);
    plan->size_bytes = offset + n * width + BCJ_PADDING;
    return offset;
}

static size_t value_width(const bcj_image_column *column) {
    return column->layout == BCJ_LAYOUT_BYTES ? sizeof(uint64_t) : bcj_layout_width(column->layout);
}

static void plan_key_copy(const bcj_builder *builder) {
    const bcj_image_header *plan = builder->plan;
    bcj_image_column *key = bcj_image_columns(plan), *copy = key + builder->spec->key_copy;
    if (copy == key || !plan->is_direct || bcj_image_indexes(plan)->kind != BCJ_INDEX_ARRAY || key->has_nulls ||
        (key->layout != BCJ_LAYOUT_I32 && key->layout != BCJ_LAYOUT_I64))
        return;
    copy->is_row_number = true;
    copy->is_stored = false;
}

/* Settles whether rows are records, and whether those lie in the table, which is then sized anew. */
static void plan_records(const bcj_builder *builder) {
    bcj_image_header *plan = builder->plan;
    bcj_image_index *index = bcj_image_indexes(plan);
    size_t record_bytes = 0, n_fields = 0;
    for (const bcj_image_column *column = bcj_image_columns(plan); column < (bcj_image_column *)index; column++) {
        if (!column->is_stored) continue;
        record_bytes += column->has_nulls + (column->code_width ? column->code_width : value_width(column));
        n_fields += column->has_nulls + 1;
    }
    plan->record_bytes = plan->group_bytes = plan->group_shift = 0;
    size_t n_word_slots = BCJ_BUCKET_BYTES / (index->word_width + record_bytes);
    if (plan->is_direct && index->kind == BCJ_INDEX_TABLE && n_fields && n_word_slots >= MIN_WORD_SLOTS &&
        index->n_buckets * BCJ_BUCKET_BYTES > CACHED_BYTES && index->n_distinct < BCJ_RELATION_MAX_ROWS / 4) {
        bcj_buckets_size_for(index, index->n_distinct, (unsigned)n_word_slots);
        plan->record_bytes = (uint32_t)record_bytes;
        plan->group_bytes = BCJ_BUCKET_BYTES;
        plan->group_shift = bcj_bit_width(BCJ_BUCKET_BYTES / index->word_width - 1);
    } else if (n_fields > 1 && record_bytes <= BCJ_BUCKET_BYTES && plan->n_rows * record_bytes > CACHED_BYTES)
        plan->record_bytes = plan->group_bytes = (uint32_t)record_bytes;
}

static void lay_out_index(const bcj_builder *builder, bcj_image_index *index) {
    bcj_image_header *plan = builder->plan;
    if (index->kind == BCJ_INDEX_BITMAP) index->cells = reserve(plan, bcj_bitmap_size(index), 1);
    if (index->kind == BCJ_INDEX_SORTED) index->cells = reserve(plan, index->n_distinct + BCJ_SORTED_SENTINELS, 8);
    if (index->kind == BCJ_INDEX_TABLE) {
        index->cells = reserve(plan, index->n_buckets, BCJ_BUCKET_BYTES);
        if (index->n_distinct <= MAX_FILTERED_KEYS) {
            uint64_t least_bits = BCJ_MIN(index->n_distinct * SMALL_FILTER_BITS_PER_KEY, SMALL_FILTER_BITS);
            index->n_filter_words = BCJ_MAX(index->n_distinct * FILTER_BITS_PER_KEY, least_bits) / 64 + 1;
            index->filter = reserve(plan, index->n_filter_words, sizeof(uint64_t));
        }
    }
    if (plan->is_direct) return;
    index->starts = reserve(plan, index->n_entries + 1, sizeof(uint32_t));
    if (plan->n_indexes > 1) {
        index->rows = reserve(plan, plan->n_rows, sizeof(uint32_t));
        index->entry_of_row = reserve(plan, plan->n_rows, sizeof(uint32_t));
    }
    if (index == bcj_image_indexes(plan) && bcj_spec_has_intervals(builder->spec)) {
        index->lows = reserve(plan, plan->n_rows, sizeof(int64_t));
        index->highs = reserve(plan, plan->n_rows, sizeof(int64_t));
        index->higher = reserve(plan, plan->n_rows, sizeof(uint32_t));
        index->n_stretches = index->keys.n_columns ? 0 : bcj_divide_up(plan->n_rows, ROWS_PER_STRETCH);
        if (index->n_stretches) index->guide = reserve(plan, index->n_stretches + 1, sizeof(uint32_t));
    }
}

/* Distinct strings go to the first chunk's place. Otherwise each chunk gets a place of its own. */
static void lay_out_strings(const bcj_builder *builder, uint32_t c) {
    bcj_image_header *plan = builder->plan;
    bcj_image_column *column = &bcj_image_columns(plan)[c];
    const bcj_string_set *distinct = &builder->threads[0].surveys[c].distinct;
    if (column->code_width) column->values = reserve(plan, column->n_values, sizeof(uint64_t));
    uint64_t n_chunks = builder->input->n_chunks, next_byte = reserve(plan, 0, 1);
    for (uint64_t at = c * n_chunks; at < (c + 1) * n_chunks; at++) {
        builder->string_places[at] = (bcj_string_place){distinct, next_byte};
        if (!column->code_width) next_byte += builder->string_bytes[at];
    }
    for (uint32_t i = 0; column->code_width && i < distinct->n_strings; i++)
        next_byte += bcj_stored_string_size(distinct->strings[i].size);
    plan->size_bytes = next_byte + BCJ_PADDING;
}

/* An array of its own, or the next field of row 0's record. */
static uint64_t reserve_per_row(bcj_image_header *plan, size_t width, uint64_t *next_field) {
    if (!plan->record_bytes) return reserve(plan, plan->n_slots, width);
    *next_field += width;
    return *next_field - width;
}

static void lay_out_columns(const bcj_builder *builder) {
    bcj_image_header *plan = builder->plan;
    const bcj_image_index *index = bcj_image_indexes(plan);
    uint64_t next_field = plan->group_shift ? index->cells + (size_t)index->n_word_slots * index->word_width
                                            : reserve(plan, plan->n_slots, plan->record_bytes);
    for (uint32_t c = 0; c < plan->n_columns; c++) {
        bcj_image_column *column = &bcj_image_columns(plan)[c];
        if (column->layout == BCJ_LAYOUT_BYTES && (column->is_stored || column->is_numbered))
            lay_out_strings(builder, c);
        if (!column->is_stored) continue;
        if (column->has_nulls) column->nulls = reserve_per_row(plan, 1, &next_field);
        if (column->code_width) column->codes = reserve_per_row(plan, column->code_width, &next_field);
        else column->values = reserve_per_row(plan, value_width(column), &next_field);
    }
}

static void store_distinct_strings(const bcj_builder *builder, uint32_t c) {
    const bcj_image_column *column = &bcj_image_columns(builder->image)[c];
    if (!column->n_values || !column->values || !builder->input->n_chunks) return;
    bcj_string_place place = builder->string_places[c * builder->input->n_chunks];
    uint64_t *references = bcj_image_at(builder->image, column->values);
    for (uint32_t i = 0; i < place.distinct->n_strings; i++)
        references[i] = bcj_column_add_string(builder->image, place.distinct->strings[i], &place);
}

bcj_status bcj_builder_make_image(bcj_builder *builder, bcj_error *err) {
    bcj_image_header *plan = builder->plan;
    size_t head_size = plan->size_bytes = bcj_image_head_size(plan->n_columns, plan->n_indexes);
    plan_key_copy(builder);
    plan_records(builder);
    plan->n_slots = BCJ_MAX(plan->is_direct ? bcj_image_indexes(plan)->n_entries : plan->n_rows, 1);
    for (uint32_t i = 0; i < plan->n_indexes; i++) lay_out_index(builder, &bcj_image_indexes(plan)[i]);
    lay_out_columns(builder);
    if (plan->size_bytes >= BCJ_IMAGE_MAX_BYTES) return bcj_fail_memory(err);
    uint8_t *memory;
    BCJ_TRY(builder->input->allocate(builder->input->context, plan->size_bytes, &memory, err));
    builder->image = memcpy(memory, plan, head_size);
    for (uint32_t c = 0; c < plan->n_columns; c++) store_distinct_strings(builder, c);
    return BCJ_OK;
}
