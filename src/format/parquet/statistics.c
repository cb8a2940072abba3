#include "format/parquet/statistics.h"

#include <math.h>

#define PAGE_HEADER_BYTES 14
#define MAX_DICTIONARY_RATIO 4 /* of compression, which distinct values allow little of */
/* Most writers stop adding to a dictionary at 1 MiB, and store the later values plainly. */
#define FULL_DICTIONARY_BYTES 1000000
#define MAX_CODE_BYTES 3

bool bcj_parquet_decode_extreme(const bcj_parquet_leaf *leaf, bcj_bytes stored, bcj_arena *arena, bcj_value *out) {
    bcj_string string = {(const char *)stored.data, stored.size};
    bcj_vector vector = {.layout = leaf->layout};
    bcj_error err;
    *out = (bcj_value){.is_null = true};
    if (!stored.data || (leaf->width && stored.size != leaf->width)) return true;
    bcj_status st = bcj_parquet_convert(leaf, leaf->width ? (const void *)stored.data : &string, NULL, 1, arena,
                                        &vector.values, &err);
    if (st != BCJ_OK) return st != BCJ_NO_MEMORY;
    *out = bcj_vector_value(&vector, 0);
    out->is_null = bcj_type_is_real(leaf->type) && isnan(out->real);
    return true;
}

/* Few writers state the number. The others show their dictionary's compressed size; and as the codes after it hardly
 * compress, what the chunk has saved is taken to be the dictionary's. */
static uint64_t count_distinct(const bcj_parquet_leaf *leaf, const bcj_parquet_chunk *chunk, uint64_t n_rows) {
    const bcj_parquet_statistics *statistics = &chunk->statistics;
    if (statistics->n_distinct > 0) return (uint64_t)statistics->n_distinct;
    if (chunk->dictionary_bytes <= PAGE_HEADER_BYTES || chunk->dictionary_bytes > chunk->pages.size) return 0;
    if (chunk->raw_bytes > FULL_DICTIONARY_BYTES + n_rows * MAX_CODE_BYTES) return 0; /* plain values follow it */
    uint64_t stored = chunk->dictionary_bytes - PAGE_HEADER_BYTES;
    uint64_t saved = chunk->raw_bytes - BCJ_MIN(chunk->raw_bytes, chunk->pages.size);
    uint64_t raw_bytes = stored + BCJ_MIN(saved, stored * (MAX_DICTIONARY_RATIO - 1));
    uint64_t width = leaf->width ? leaf->width : sizeof(uint32_t) + (statistics->min.size + statistics->max.size) / 2;
    return raw_bytes < FULL_DICTIONARY_BYTES ? bcj_divide_up(raw_bytes, width) : 0;
}

bcj_summary *bcj_parquet_summarize(const bcj_parquet_footer *footer, bcj_arena *arena) {
    const bcj_parquet_tree *tree = &footer->tree;
    bcj_summary *summaries = BCJ_ARENA_NEW(arena, bcj_summary, tree->members.all.n_fields);
    for (uint32_t i = 0; summaries && i < tree->members.all.n_fields; i++) {
        const bcj_parquet_node *column = &tree->columns[i];
        if (column->refusal || bcj_type_is_nested(column->type) || column->type.kind == BCJ_VOID) continue;
        const bcj_parquet_leaf *leaf = &tree->leaves[column->first_leaf];
        for (const bcj_parquet_group *group = footer->groups; group < footer->groups + footer->n_groups; group++) {
            const bcj_parquet_chunk *chunk = &group->chunks[column->first_leaf];
            bcj_value low, high;
            if (!bcj_parquet_decode_extreme(leaf, chunk->statistics.min, arena, &low) ||
                !bcj_parquet_decode_extreme(leaf, chunk->statistics.max, arena, &high))
                return NULL;
            bcj_summary_add_chunk(&summaries[i], leaf->layout, group->n_rows,
                                  leaf->max_definition ? chunk->statistics.n_nulls : 0,
                                  count_distinct(leaf, chunk, group->n_rows), low, high);
        }
    }
    return summaries;
}
