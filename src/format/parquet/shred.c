/* Splits lists, structs and maps into their leaves' levels and values, a node at a time: the reverse of assemble.c. */
#include "column/nested_view.h"
#include "format/parquet/chunk_writer.h"

/* The levels that a batch would have if a node's parent were a leaf. The node has a value, perhaps NULL, for each of
 * those whose definition is `reached`. The others stand for a NULL or an empty list further up. */
typedef struct {
    uint32_t n, n_values, reached;
    const uint32_t *definitions, *repetitions;
} levels;

typedef struct {
    bcj_chunk_writer *writers;
    bcj_arena *scratch;
    bcj_error *err;
} shredder;

/* Takes the levels down to `definition` where the values are not NULL, and drops the other values. */
static bool enter_values(levels *at, uint32_t definition, bcj_vector *values, bcj_arena *scratch) {
    uint32_t *restrict definitions = bcj_arena_vector(scratch, at->n, sizeof *definitions);
    const uint32_t *above = at->definitions, reached = at->reached, step = definition - reached;
    const uint8_t *nulls = values->nulls;
    if (!definitions) return false;
    if (nulls) {
        for (size_t i = 0, value = 0, n = at->n; i < n; value += above[i++] == reached)
            definitions[i] = above[i] + step * ((above[i] == reached) & !nulls[value]);
        uint32_t *kept = bcj_arena_vector(scratch, (size_t)at->n_values + BCJ_PADDING, sizeof *kept);
        if (!kept) return false;
        at->n_values = bcj_select(nulls, at->n_values, false, kept);
        values->nulls = NULL;
        if (!bcj_vector_take(values, kept, at->n_values, scratch, values)) return false;
    } else {
        for (size_t i = 0, n = at->n; i < n; i++) definitions[i] = above[i] == reached ? definition : above[i];
    }
    at->definitions = definitions;
    at->reached = definition;
    return true;
}

/* Makes a level for each item. Most are alike, so all are filled in first, and then each list's first is mended. */
static bool enter_items(levels *at, const bcj_parquet_node *node, const uint32_t *offsets, bcj_arena *scratch) {
    uint32_t n_items = offsets[at->n_values], reached = at->reached, repetition = node->repetition;
    size_t most = (size_t)at->n + n_items, n = 0;
    uint32_t *restrict definitions = bcj_arena_vector(scratch, most, sizeof *definitions);
    uint32_t *restrict repetitions = bcj_arena_vector(scratch, most, sizeof *repetitions);
    if (!definitions || !repetitions || most > UINT32_MAX) return false;
    for (size_t i = 0; i < most; i++) definitions[i] = reached + 1;
    for (size_t i = 0; i < most; i++) repetitions[i] = repetition;
    for (size_t i = 0, list = 0, n_above = at->n; i < n_above; i++) {
        size_t next_list = list + (at->definitions[i] == reached);
        uint32_t count = offsets[next_list] - offsets[list];
        definitions[n] = at->definitions[i] + (count != 0);
        repetitions[n] = at->repetitions[i];
        n += count + (count == 0);
        list = next_list;
    }
    *at = (levels){(uint32_t)n, n_items, reached + 1, definitions, repetitions};
    return true;
}

static bcj_status write_leaf(const shredder *s, bcj_chunk_writer *writer, levels at, const bcj_vector *values) {
    if (writer->leaf->max_repetition) bcj_buffer_add(&writer->repetitions, at.repetitions, at.n * sizeof(uint32_t));
    bcj_buffer_add(&writer->definitions, at.definitions, at.n * sizeof(uint32_t));
    writer->n_levels += at.n;
    return bcj_chunk_writer_add_values(writer, values, at.n_values, s->scratch, s->err);
}

static bcj_status shred(const shredder *s, const bcj_parquet_node *node, levels at, bcj_vector values) {
    bcj_chunk_writer *first = &s->writers[node->first_leaf];
    bool is_void = node->type.kind == BCJ_VOID;
    if (node->definition == at.reached && at.n_values && (values.nulls || is_void))
        return bcj_fail(s->err, "cannot write column \"%s\" as Parquet: a map has a NULL key", *first->leaf->path);
    if (is_void) at.n_values = 0;
    else if (!enter_values(&at, node->definition, &values, s->scratch)) return bcj_fail_memory(s->err);
    if (!bcj_type_is_nested(node->type)) return write_leaf(s, first, at, &values);
    bcj_nested_view view;
    if (!bcj_nested_unpack(node->type, &values, at.n_values, s->scratch, &view) ||
        (view.offsets && !enter_items(&at, node, view.offsets, s->scratch)))
        return bcj_fail_memory(s->err);
    for (uint32_t i = 0; i < view.n_children; i++) BCJ_TRY(shred(s, &node->children[i], at, view.children[i]));
    return BCJ_OK;
}

bcj_status bcj_chunk_writer_add_nested(bcj_chunk_writer *writers, const bcj_parquet_node *column,
                                       const bcj_vector *vector, uint32_t n, bcj_arena *scratch, bcj_error *err) {
    levels rows = {n, n, 0, bcj_rows_zero(), bcj_rows_zero()};
    return shred(&(shredder){writers, scratch, err}, column, rows, *vector);
}
