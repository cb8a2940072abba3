/* A node at a time, from the leaves up: each becomes a vector of all its values in the batch, which its parent packs.
 */
#include "format/parquet/assemble.h"

#include "column/nested_view.h"

#define MAX_VALUE_BYTES BCJ_GIB

/* A node has a value, perhaps NULL, for each of the `n` entries of the nearest list or map around it, or else for each
 * row. An entry begins at each level that is defined at least so deep, and repeats at most so deep. */
typedef struct {
    uint8_t definition, repetition;
    uint32_t n;
} entries;

BCJ_INLINE bool begins_entry(entries of, uint8_t definition, uint8_t repetition) {
    return (definition >= of.definition) & (repetition <= of.repetition);
}

BCJ_CLONES static uint32_t count_entries(const bcj_parquet_stream *stream, entries of) {
    const uint8_t *definitions = stream->definitions.data, *repetitions = stream->repetitions.data;
    uint32_t count = 0;
    for (size_t i = 0, n = stream->definitions.size; i < n; i++)
        count += begins_entry(of, definitions[i], repetitions[i]);
    return count;
}

/* Flags the entries in which the node is NULL. *out is NULL if there is none. */
static bool find_nulls(const bcj_parquet_node *node, const bcj_parquet_stream *stream, entries of, bcj_arena *scratch,
                       const uint8_t **out) {
    const uint8_t *definitions = stream->definitions.data, *repetitions = stream->repetitions.data;
    uint8_t present = node->definition;
    *out = NULL;
    if (count_entries(stream, (entries){present, of.repetition, 0}) == of.n) return true;
    uint8_t *restrict nulls = bcj_arena_vector(scratch, of.n, 1);
    for (size_t i = 0, at = 0, n = nulls ? stream->definitions.size : 0; i < n; i++) {
        nulls[at] = definitions[i] < present;
        at += begins_entry(of, definitions[i], repetitions[i]);
    }
    return (*out = nulls);
}

/* Where each entry's `items` begin. */
static const uint32_t *find_offsets(const bcj_parquet_stream *stream, entries of, entries items, bcj_arena *scratch) {
    const uint8_t *definitions = stream->definitions.data, *repetitions = stream->repetitions.data;
    uint32_t *restrict offsets = bcj_arena_vector(scratch, (size_t)of.n + 1, sizeof *offsets), n_items = 0;
    if (!offsets) return NULL;
    for (size_t i = 0, at = 0, n = stream->definitions.size; i < n; i++) {
        offsets[at] = n_items;
        at += begins_entry(of, definitions[i], repetitions[i]);
        n_items += begins_entry(items, definitions[i], repetitions[i]);
    }
    offsets[of.n] = n_items;
    return offsets;
}

/* Lays the stored values out among the NULLs, which take a blank that is put after them. */
static bcj_status spread_values(bcj_parquet_stream *stream, const uint8_t *nulls, uint32_t n, bcj_arena *scratch,
                                bcj_vector *out, bcj_error *err) {
    bcj_layout layout = stream->decoder.leaf->layout;
    size_t width = bcj_layout_width(layout);
    uint32_t n_stored = (uint32_t)(stream->values.size / width);
    if (n_stored != n - (nulls ? bcj_count_flags(nulls, n) : 0)) return bcj_parquet_levels_disagree(err);
    if (!bcj_buffer_reserve(&stream->values, width)) return bcj_fail_memory(err);
    *out = (bcj_vector){.layout = layout, .values = stream->values.data};
    if (!nulls) return BCJ_OK;
    bcj_value_store(layout, (bcj_value){.is_null = true}, stream->values.data, n_stored);
    uint32_t *places = bcj_arena_vector(scratch, n, sizeof *places);
    for (uint32_t i = 0, place = 0; places && i < n; i++) {
        places[i] = place + nulls[i] * (n_stored - place);
        place += !nulls[i];
    }
    if (!places || !bcj_vector_take(out, places, n, scratch, out)) return bcj_fail_memory(err);
    out->nulls = nulls;
    return BCJ_OK;
}

/* `streams` begin with the node's. One that is not read is left without values. */
static bcj_status assemble(const bcj_parquet_node *node, bcj_parquet_stream *streams, entries of, bcj_arena *scratch,
                           bcj_vector *out, bcj_error *err) {
    *out = (bcj_vector){.layout = bcj_type_layout(node->type)};
    if (streams->n_unused >= node->n_leaves || node->type.kind == BCJ_VOID) return BCJ_OK;
    bcj_parquet_stream *stream = streams + streams->n_unused;
    bcj_nested_view view = {.n_rows = of.n, .n_children = node->type.n_fields};
    if (count_entries(stream, of) != of.n) return bcj_parquet_levels_disagree(err);
    if (!find_nulls(node, stream, of, scratch, &view.nulls)) return bcj_fail_memory(err);
    if (!bcj_type_is_nested(node->type)) return spread_values(stream, view.nulls, of.n, scratch, out, err);
    entries items = of;
    if (node->type.kind != BCJ_STRUCT) {
        items = (entries){(uint8_t)(node->definition + 1), node->repetition, 0};
        if (!(view.offsets = find_offsets(stream, of, items, scratch))) return bcj_fail_memory(err);
        items.n = bcj_nested_n_entries(&view);
    }
    if (!(view.children = BCJ_ARENA_NEW(scratch, bcj_vector, view.n_children))) return bcj_fail_memory(err);
    for (uint32_t i = 0; i < view.n_children; i++) {
        const bcj_parquet_node *child = &node->children[i];
        BCJ_TRY(
            assemble(child, streams + (child->first_leaf - node->first_leaf), items, scratch, &view.children[i], err));
    }
    return bcj_nested_pack(&view, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
}

bcj_status bcj_parquet_read_nested(const bcj_parquet_node *column, bcj_parquet_stream *streams, bcj_parquet_rows wanted,
                                   bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    for (uint32_t i = 0; i < column->n_leaves; i++)
        if (!streams[i].n_unused) BCJ_TRY(bcj_parquet_stream_read(&streams[i], wanted, scratch, err));
    BCJ_TRY(assemble(column, streams, (entries){.n = wanted.n}, scratch, out, err));
    const bcj_string *values = out->values;
    for (size_t i = 0; i < wanted.n; i++)
        if (values[i].size > MAX_VALUE_BYTES) return bcj_fail(err, "a nested value is larger than 1 GiB");
    return BCJ_OK;
}
