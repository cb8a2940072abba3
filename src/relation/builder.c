#include "relation/builder.h"

#include "column/block.h"
#include "relation/keys.h"

typedef struct {
    bcj_builder *builder;
    bcj_key_set columns;
    bcj_block_fn visit;
} pass;

static bcj_status visit_chunk(void *context, size_t chunk, unsigned thread, bcj_error *err) {
    const pass *run = context;
    bcj_builder *builder = run->builder;
    if (builder->must_restart) return BCJ_OK;
    bcj_builder_block block = {builder, &builder->threads[thread], chunk, builder->first_rows[chunk], 0, NULL};
    bcj_arena *scratch = &block.thread->scratch;
    bcj_bytes bytes;
    BCJ_TRY(builder->input->read(builder->input->context, chunk, &block.thread->spare, &bytes, err));
    for (size_t at = 0; at < bytes.size && !builder->must_restart; at += bcj_block_size(bytes.data + at)) {
        bcj_arena_reset(scratch);
        bcj_vector *columns = BCJ_ARENA_NEW(scratch, bcj_vector, builder->spec->n_columns);
        if (!columns) return bcj_fail_memory(err);
        for (uint32_t c = run->columns.first_column; c < run->columns.first_column + run->columns.n_columns; c++)
            if (!(c < builder->spec->first_payload ? bcj_block_column : bcj_block_coded_column)(bytes.data + at, c,
                                                                                                scratch, &columns[c]))
                return bcj_fail_memory(err);
        block.columns = columns;
        block.n_rows = bcj_block_n_rows(bytes.data + at);
        BCJ_TRY(run->visit(&block, err));
        block.first_row += block.n_rows;
    }
    return BCJ_OK;
}

bcj_status bcj_builder_pass(bcj_builder *builder, bcj_key_set columns, bcj_block_fn visit, bcj_error *err) {
    pass run = {builder, columns, visit};
    return bcj_pool_for_each(builder->pool, builder->input->n_chunks, visit_chunk, &run, err);
}

const void *bcj_builder_words(const bcj_builder_block *block, uint32_t index) {
    const bcj_image_header *plan = block->builder->plan;
    const bcj_image_index *keyed = &bcj_image_indexes(plan)[index];
    bcj_arena *scratch = &block->thread->scratch;
    void *words = bcj_arena_vector(scratch, block->n_rows, keyed->word_width);
    bcj_vector *keys = BCJ_ARENA_NEW(scratch, bcj_vector, keyed->keys.n_columns);
    if (!words || !keys) return NULL;
    for (uint32_t k = 0, c = keyed->keys.first_column; k < keyed->keys.n_columns; k++, c++) {
        keys[k] = block->columns[c];
        const bcj_string_set *numbering = &block->builder->threads[0].surveys[c].distinct;
        if (bcj_image_columns(plan)[c].is_numbered &&
            !bcj_keys_number(numbering, NULL, block->n_rows, scratch, &keys[k]))
            return NULL;
    }
    return bcj_keys_to_words(plan, keyed, keys, block->n_rows, scratch, words) ? words : NULL;
}

uint32_t *bcj_builder_entry_of_row(const bcj_builder *builder, uint32_t index) {
    uint64_t offset = bcj_image_indexes(builder->image)[index].entry_of_row;
    return offset ? bcj_image_at(builder->image, offset) : builder->drafts[index].entry_of_row;
}

uint32_t *bcj_builder_rows(const bcj_builder *builder, uint32_t index) {
    uint64_t offset = bcj_image_indexes(builder->image)[index].rows;
    return offset ? bcj_image_at(builder->image, offset) : builder->drafts[index].rows;
}
