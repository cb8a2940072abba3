#include "base/radix.h"
#include "relation/columns.h"
#include "relation/index.h"

/* Up to this many strings, a table of pointers to them is worth making in every process, if memory is plentiful. */
#define MAX_DICTIONARY_ENTRIES (UINT32_C(1) << 22)
#define DICTIONARY_MEMORY_SHARE 64
#define FAR_BYTES (32 * BCJ_MIB)

static bcj_string string_at(const bcj_image_header *header, const bcj_image_column *stored, size_t number) {
    size_t offset =
        stored->code_width ? number * sizeof(uint64_t) : bcj_image_row_offset(header, sizeof(uint64_t), number);
    return bcj_image_string(header, bcj_load64(bcj_image_at(header, stored->values + offset)));
}

/* Records in buckets leave out some of the numbers. */
static bool has_record(const bcj_image_header *header, size_t number) {
    return !header->group_shift ||
           (number & ((1U << header->group_shift) - 1)) < bcj_image_indexes(header)->n_word_slots;
}

static bool open_strings(bcj_relation *relation, uint32_t column, bool is_long_lived) {
    const bcj_image_header *header = relation->header;
    const bcj_image_column *stored = &bcj_image_columns(header)[column];
    relation->numberings[column].arena.budget = relation->arena.budget;
    for (size_t i = 0; stored->is_numbered && i < stored->n_values; i++)
        if (!bcj_string_set_add(&relation->numberings[column], string_at(header, stored, i))) return false;
    size_t n = stored->code_width ? stored->n_values : header->n_slots;
    bool is_affordable = n <= MAX_DICTIONARY_ENTRIES &&
                         n * sizeof(bcj_string) < bcj_budget_left(relation->arena.budget) / DICTIONARY_MEMORY_SHARE;
    if (column < header->first_payload || !(stored->code_width || (is_long_lived && is_affordable))) return true;
    bcj_string *strings = bcj_arena_vector(&relation->arena, n, sizeof *strings);
    if (!strings) return false;
    for (size_t i = 0; i < n; i++)
        strings[i] = stored->code_width || has_record(header, i) ? string_at(header, stored, i) : bcj_string_empty();
    relation->dictionaries[column] = (bcj_dictionary){bcj_dictionary_new_id(), (uint32_t)n, strings};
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
        .n_numbers = header->n_rows ? header->n_slots : 0,
        .n_duplicates = header->n_duplicates,
        .duplicate_row = header->duplicate_row,
        .is_direct = header->is_direct,
        .has_disjoint_intervals = index->lows && !index->has_overlaps,
        .is_far = header->size_bytes > FAR_BYTES && (header->group_shift || index->is_hashed),
        .probe_cost = (index->is_hashed ? 4 * cost : cost) + (index->lows ? 16 : 0),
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
    relation->dictionaries = BCJ_ARENA_NEW(&relation->arena, bcj_dictionary, header->n_columns);
    relation->numberings = BCJ_ARENA_NEW(&relation->arena, bcj_string_set, header->n_columns);
    bool ok = relation->dictionaries && relation->numberings;
    for (uint32_t c = 0; ok && c < header->n_columns; c++)
        ok = bcj_image_columns(header)[c].layout != BCJ_LAYOUT_BYTES || open_strings(relation, c, is_long_lived);
    if (ok) return BCJ_OK;
    bcj_relation_close(relation);
    *out = NULL;
    return bcj_fail_memory(err);
}

void bcj_relation_close(bcj_relation *relation) {
    if (!relation) return;
    for (uint32_t c = 0; relation->numberings && c < relation->header->n_columns; c++)
        bcj_string_set_free(&relation->numberings[c]);
    bcj_arena_free(&relation->arena);
    bcj_free(relation);
}

const bcj_relation_info *bcj_relation_describe(const bcj_relation *relation) { return &relation->info; }

bool bcj_relation_key_range(const bcj_relation *relation, uint32_t column, int64_t *low, int64_t *high) {
    const bcj_image_column *key = &bcj_image_columns(relation->header)[column];
    *low = key->low;
    *high = key->high;
    return bcj_layout_is_integer(key->layout);
}

static size_t list_bitmap_words(const bcj_image_index *index, const uint64_t *cells, uint64_t *words) {
    size_t n = 0;
    for (uint64_t cell = 0; cell <= index->max_word / 32; cell++)
        for (uint32_t bits = (uint32_t)cells[cell]; bits; bits &= bits - 1)
            words[n++] = cell * 32 + (unsigned)__builtin_ctz(bits);
    return n;
}

static size_t list_table_words(const bcj_image_index *index, const void *cells, uint64_t *words) {
    size_t n = 0;
    for (uint64_t slot = 0; slot < index->n_entries; slot++) {
        union {
            uint32_t narrow;
            uint64_t wide;
        } held;
        bcj_buckets_words(index, cells, slot, 1, &held);
        uint64_t word = bcj_word_at(&held, index->word_width, 0);
        if (word) words[n++] = word;
    }
    bcj_sort_words(words, n);
    return n;
}

const int64_t *bcj_relation_list_keys(const bcj_relation *relation, uint32_t column, size_t most, bcj_arena *arena,
                                      size_t *n) {
    const bcj_image_header *header = relation->header;
    const bcj_image_index *index = bcj_image_indexes(header);
    const bcj_image_column *key = &bcj_image_columns(header)[column];
    bool is_only_key = header->n_indexes == 1 && index->keys.n_columns == 1 && index->keys.first_column == column;
    bool has_gaps = index->kind == BCJ_INDEX_BITMAP || index->kind == BCJ_INDEX_TABLE;
    if (!is_only_key || !has_gaps || index->is_hashed || key->null_safe || !header->n_rows || index->n_distinct > most)
        return NULL;
    uint64_t *words = bcj_arena_vector(arena, index->n_entries, sizeof *words);
    if (!words) return NULL;
    const void *cells = bcj_image_at(header, index->cells);
    *n = index->kind == BCJ_INDEX_BITMAP ? list_bitmap_words(index, cells, words)
                                         : list_table_words(index, cells, words);
    for (size_t i = 0; i < *n; i++) words[i] += (uint64_t)key->low - 1;
    return (const int64_t *)words;
}

uint64_t bcj_relation_rows_at(const bcj_relation *relation, uint64_t first) {
    const bcj_image_index *index = bcj_image_indexes(relation->header);
    uint32_t n = (uint32_t)BCJ_MIN(relation->info.n_numbers - first, 64);
    if (!relation->header->is_direct || index->kind != BCJ_INDEX_TABLE) return UINT64_MAX >> (64 - n);
    bcj_words words;
    uint64_t bits = 0;
    bcj_buckets_words(index, bcj_image_at(relation->header, index->cells), first, n, &words);
    for (size_t i = 0; i < n; i++) bits |= (uint64_t)(bcj_word_at(&words, index->word_width, i) != 0) << i;
    return bits;
}

bool bcj_relation_read(const bcj_relation *relation, uint32_t column, const uint32_t *rows, const uint8_t *padded,
                       uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    const bcj_dictionary *dictionary = &relation->dictionaries[column];
    bcj_layout layout = bcj_image_columns(relation->header)[column].layout;
    if (padded && !memchr(padded, 0, n)) {
        *out = (bcj_vector){layout, padded, .dictionary = dictionary, .codes = rows};
        return dictionary->id || bcj_vector_repeat(layout, (bcj_value){.is_null = true}, n, scratch, out);
    }
    if (!bcj_column_read(relation->header, column, dictionary->id ? dictionary : NULL, rows, n, scratch, out))
        return false;
    if (!out->nulls) out->nulls = padded;
    else if (padded) {
        uint8_t *nulls = (uint8_t *)out->nulls; /* made in `scratch` just now */
        for (size_t i = 0; i < n; i++) nulls[i] |= padded[i];
    }
    return true;
}
