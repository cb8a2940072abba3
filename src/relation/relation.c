#include "relation/columns.h"
#include "relation/index.h"

/* Up to this many strings, a table of pointers to them is worth making in every process. */
#define MAX_DICTIONARY_ENTRIES (UINT32_C(1) << 19)

static bool open_dictionary(bcj_relation *relation, uint32_t column, bool is_long_lived, bool is_payload) {
    const bcj_image_header *header = relation->header;
    const bcj_image_column *stored = &bcj_image_columns(header)[column];
    if (!is_payload || stored->layout != BCJ_LAYOUT_BYTES) return true;
    if (!stored->code_width && (!is_long_lived || stored->n_values > MAX_DICTIONARY_ENTRIES)) return true;
    bcj_string *strings = bcj_arena_vector(&relation->arena, stored->n_values, sizeof *strings);
    if (!strings) return false;
    const uint64_t *references = bcj_image_at(header, stored->values);
    for (size_t i = 0; i < stored->n_values; i++) strings[i] = bcj_image_string(header, references[i]);
    relation->dictionaries[column] = (bcj_dictionary){bcj_dictionary_new_id(), (uint32_t)stored->n_values, strings};
    return true;
}

bcj_relation_info bcj_relation_inspect(const uint8_t *image) {
    const bcj_image_header *header = (const bcj_image_header *)image;
    static const char *const names[] = {"array", "bitmap", "hash table", "sorted keys"};
    const bcj_image_index *index = bcj_image_indexes(header);
    unsigned cost = index->kind < BCJ_INDEX_TABLE ? 2 : index->n_buckets * BCJ_BUCKET_BYTES < BCJ_MIB ? 6 : 12;
    return (bcj_relation_info){
        .size_bytes = header->size_bytes,
        .n_rows = header->n_rows,
        .n_duplicates = header->n_duplicates,
        .duplicate_row = header->duplicate_row,
        .is_direct = header->is_direct,
        .probe_cost = index->is_hashed ? 4 * cost : cost,
        .index_name = index->lows             ? "interval index"
                      : index->keys.n_columns ? names[index->kind]
                                              : "list of rows",
    };
}

bcj_status bcj_relation_open(const uint8_t *image, bool is_long_lived, bcj_budget *budget, bcj_relation **out,
                             bcj_error *err) {
    const bcj_image_header *header = (const bcj_image_header *)image;
    bcj_relation *relation = *out = BCJ_NEW(budget, bcj_relation, 1);
    if (!relation) return bcj_fail_memory(err);
    *relation = (bcj_relation){.header = header, .info = bcj_relation_inspect(image), .arena = {.budget = budget}};
    bool ok = (relation->dictionaries = BCJ_ARENA_NEW(&relation->arena, bcj_dictionary, header->n_columns));
    for (uint32_t c = 0; ok && c < header->n_columns; c++)
        ok = open_dictionary(relation, c, is_long_lived, c >= header->first_payload);
    if (ok) return BCJ_OK;
    bcj_relation_close(relation);
    *out = NULL;
    return bcj_fail_memory(err);
}

void bcj_relation_close(bcj_relation *relation) {
    if (relation) bcj_arena_free(&relation->arena);
    bcj_free(relation);
}

const bcj_relation_info *bcj_relation_describe(const bcj_relation *relation) { return &relation->info; }

bool bcj_relation_key_range(const bcj_relation *relation, uint32_t column, int64_t *low, int64_t *high) {
    const bcj_image_column *key = &bcj_image_columns(relation->header)[column];
    *low = key->low;
    *high = key->high;
    return bcj_layout_is_integer(key->layout);
}

bool bcj_relation_read(const bcj_relation *relation, uint32_t column, const uint32_t *rows, const uint8_t *padded,
                       uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    const bcj_dictionary *dictionary = &relation->dictionaries[column];
    if (!bcj_column_read(relation->header, column, dictionary->id ? dictionary : NULL, rows, n, scratch, out))
        return false;
    if (!out->nulls) out->nulls = padded;
    else if (padded) {
        uint8_t *nulls = (uint8_t *)out->nulls; /* made in `scratch` just now */
        for (size_t i = 0; i < n; i++) nulls[i] |= padded[i];
    }
    return true;
}
