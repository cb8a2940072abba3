/* Splits lists, structs and maps into their leaves' levels and values: the reverse of assemble.c. */
#include "column/nested.h"
#include "format/parquet/chunk_writer.h"

static void add_levels(bcj_chunk_writer *writer, uint32_t repetition, uint32_t definition) {
    if (writer->leaf->max_repetition) bcj_buffer_add(&writer->repetitions, &repetition, sizeof repetition);
    bcj_buffer_add(&writer->definitions, &definition, sizeof definition);
    writer->n_levels++;
}

static bcj_value take_item(bcj_string *items, const bcj_parquet_node *node) {
    bcj_value item;
    bool exists = bcj_nested_next(items, bcj_type_layout(node->type), &item);
    return exists && node->type.kind != BCJ_VOID ? item : (bcj_value){.is_null = true};
}

/* False if a map has a NULL key, which Parquet cannot hold. */
static bool shred(bcj_chunk_writer *writers, const bcj_parquet_node *node, bcj_value value, uint32_t repetition) {
    bcj_chunk_writer *first = &writers[node->first_leaf];
    bool repeats = node->type.kind == BCJ_LIST || node->type.kind == BCJ_MAP;
    if (value.is_null || (repeats && !value.string.size)) {
        for (uint32_t i = 0; i < node->n_leaves; i++)
            add_levels(first + i, repetition, node->definition - value.is_null);
        return true;
    }
    if (!bcj_type_is_nested(node->type)) {
        void *at = bcj_buffer_extend(&first->staged, bcj_layout_width(first->leaf->layout));
        if (at) bcj_value_store(first->leaf->layout, value, at, 0);
        add_levels(first, repetition, node->definition);
        return true;
    }
    do {
        for (uint32_t i = 0; i < node->type.n_fields; i++) {
            bcj_value item = take_item(&value.string, &node->children[i]);
            if (node->type.kind == BCJ_MAP && i == 0 && item.is_null) return false;
            if (!shred(writers, &node->children[i], item, repetition)) return false;
        }
        repetition = node->repetition;
    } while (repeats && value.string.size);
    return true;
}

bcj_status bcj_chunk_writer_add_nested(bcj_chunk_writer *writers, const bcj_parquet_node *column,
                                       const bcj_vector *vector, uint32_t n, bcj_arena *scratch, bcj_error *err) {
    bcj_chunk_writer *first = &writers[column->first_leaf], *end = first + column->n_leaves;
    for (bcj_chunk_writer *writer = first; writer < end; writer++) writer->staged.size = 0;
    for (uint32_t row = 0; row < n; row++)
        if (!shred(writers, column, bcj_vector_value(vector, row), 0))
            return bcj_fail(err, "cannot write column \"%s\" as Parquet: a map has a NULL key", *first->leaf->path);
    for (bcj_chunk_writer *writer = first; writer < end; writer++) {
        bcj_vector values = {.layout = writer->leaf->layout, .values = writer->staged.data};
        BCJ_TRY(bcj_buffer_check(&writer->staged, err));
        BCJ_TRY(bcj_chunk_writer_add_values(writer, &values, writer->staged.size / bcj_layout_width(values.layout),
                                            scratch, err));
    }
    return BCJ_OK;
}
