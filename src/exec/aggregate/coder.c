#include "exec/aggregate/coder.h"

#include "exec/aggregate/vocabulary.h"

#define VOCABULARY_ID UINT64_MAX /* in place of a dictionary's */
#define ENTRIES_PER_ROW 16       /* each row that has been met with a dictionary pays for clearing so many */
#define ROWS_PER_CHEAP_ENTRY 2

typedef struct {
    bcj_groups strings;
    uint64_t dictionary_id, n_rows; /* the last dictionary, and how many rows have had it */
    bcj_buffer numbers;             /* of its entries, as far as they are known; empty until that pays */
    bcj_vocabulary *vocabulary;
    bool has_many_strings;
} string_coder;

struct bcj_key_coder {
    bcj_exprs keys;
    bool takes_shortcuts;
    string_coder coders[];
};

bcj_key_coder *bcj_key_coder_new(bcj_budget *budget, bcj_exprs keys, bool takes_shortcuts) {
    bcj_key_coder *coder = bcj_alloc_zeroed(budget, 1, sizeof *coder + keys.n * sizeof(string_coder));
    if (!coder) return NULL;
    *coder = (bcj_key_coder){keys, takes_shortcuts};
    for (uint32_t k = 0; k < keys.n; k++)
        coder->coders[k] = (string_coder){{{1, &keys.items[k]}, .keys.budget = budget}, .numbers.budget = budget};
    return coder;
}

void bcj_key_coder_free(bcj_key_coder *coder) {
    for (uint32_t k = 0; coder && k < coder->keys.n; k++) {
        bcj_groups_free(&coder->coders[k].strings);
        bcj_buffer_free(&coder->coders[k].numbers);
        bcj_free(coder->coders[k].vocabulary);
    }
    bcj_free(coder);
}

size_t bcj_key_coder_size_bytes(const bcj_key_coder *coder) {
    size_t size_bytes = 0;
    for (uint32_t k = 0; k < coder->keys.n; k++)
        size_bytes += bcj_groups_size_bytes(&coder->coders[k].strings) + coder->coders[k].numbers.size;
    return size_bytes;
}

void bcj_key_coder_clear(bcj_key_coder *coder) {
    for (string_coder *self = coder->coders; self < coder->coders + coder->keys.n; self++) {
        bcj_groups_clear(&self->strings);
        self->numbers.size = self->n_rows = 0;
    }
}

static void meet_dictionary(string_coder *self, uint64_t id, uint32_t n) {
    if (id != self->dictionary_id) self->numbers.size = self->n_rows = 0;
    self->dictionary_id = id;
    self->n_rows += n;
}

/* Looks up the first row of each code whose number is not known. */
static bool number_by_codes(string_coder *self, const bcj_vector *column, const uint32_t *codes, uint32_t n_entries,
                            uint32_t n, bcj_arena *scratch, uint32_t *out) {
    if (!self->numbers.size) {
        if (!bcj_buffer_extend(&self->numbers, n_entries * sizeof *out)) return false;
        memset(self->numbers.data, 0xff, self->numbers.size);
    }
    uint32_t *numbers = (uint32_t *)self->numbers.data, rows[BCJ_BATCH_ROWS + BCJ_PADDING], n_asked = 0;
    bcj_gather_among(numbers, n_entries, sizeof *out, codes, n, out);
    for (uint32_t i = 0, n_missed = bcj_select_misses(out, n, rows); i < n_missed; i++) {
        uint32_t row = rows[n_asked] = rows[i];
        n_asked += numbers[codes[row]] == UINT32_MAX;
        numbers[codes[row]] = 0;
    }
    if (!n_asked) return true;
    bcj_vector asked = *column;
    asked.nulls = NULL;
    if (!bcj_vector_take(&asked, rows, n_asked, scratch, &asked) ||
        !bcj_groups_find(&self->strings, &asked, NULL, n_asked, scratch, out))
        return false;
    for (uint32_t i = 0; i < n_asked; i++) numbers[codes[rows[i]]] = out[i];
    bcj_gather(numbers, sizeof *out, codes, n, out);
    return true;
}

/* Flat strings get codes too while they are few and short. *has_codes says whether they did. */
static bool try_vocabulary(string_coder *self, const bcj_vector *column, uint32_t n, uint32_t *codes, bool *has_codes) {
    *has_codes = false;
    /* What lies under a NULL of a nested column need not be a value. */
    if (self->has_many_strings || bcj_type_is_nested(self->strings.exprs.items[0]->type)) return true;
    if (!self->vocabulary && self->strings.keys.n_rows + n < BCJ_VOCABULARY_SIZE) return true;
    if (!self->vocabulary && !(self->vocabulary = bcj_vocabulary_new(self->numbers.budget))) return false;
    *has_codes = bcj_vocabulary_code(self->vocabulary, column->values, n, (int32_t *)codes);
    self->has_many_strings = !*has_codes;
    return true;
}

static bool encode_strings(string_coder *self, bcj_vector *column, uint32_t n, bool takes_shortcuts, bool only_if_cheap,
                           bcj_arena *scratch) {
    const bcj_dictionary *dictionary = takes_shortcuts ? column->dictionary : NULL;
    if (dictionary) meet_dictionary(self, dictionary->id, n);
    if (only_if_cheap && !(dictionary && self->n_rows / ROWS_PER_CHEAP_ENTRY >= dictionary->n_entries)) return true;
    uint32_t *numbers = bcj_arena_vector(scratch, n, sizeof *numbers), codes[BCJ_BATCH_ROWS];
    bool has_codes = false, is_ok = numbers;
    if (is_ok && takes_shortcuts && !dictionary) is_ok = try_vocabulary(self, column, n, codes, &has_codes);
    if (!is_ok) return false;
    if (has_codes) {
        meet_dictionary(self, VOCABULARY_ID, n);
        is_ok = number_by_codes(self, column, codes, BCJ_VOCABULARY_SIZE, n, scratch, numbers);
    } else if (dictionary && self->n_rows * ENTRIES_PER_ROW >= dictionary->n_entries)
        is_ok = number_by_codes(self, column, column->codes, dictionary->n_entries, n, scratch, numbers);
    else is_ok = bcj_groups_find(&self->strings, column, NULL, n, scratch, numbers);
    *column = (bcj_vector){BCJ_LAYOUT_I32, column->nulls, .values = numbers};
    return is_ok;
}

bool bcj_key_coder_encode(bcj_key_coder *coder, bcj_vector *keys, uint32_t n, bool only_if_cheap, bcj_arena *scratch) {
    for (uint32_t k = 0; k < coder->keys.n; k++)
        if (keys[k].layout == BCJ_LAYOUT_BYTES &&
            !encode_strings(&coder->coders[k], &keys[k], n, coder->takes_shortcuts, only_if_cheap, scratch))
            return false;
    return true;
}

bool bcj_key_coder_decode(const bcj_key_coder *coder, uint32_t key, bcj_vector *column, uint32_t n, bcj_arena *scratch,
                          uint64_t *hashes) {
    if (bcj_type_layout(coder->keys.items[key]->type) != BCJ_LAYOUT_BYTES) {
        bcj_vector_hash(column, n, false, hashes);
        return true;
    }
    const bcj_groups *strings = &coder->coders[key].strings;
    uint64_t own[BCJ_BATCH_ROWS];
    if (column->layout != BCJ_LAYOUT_BYTES) {
        bcj_gather_among(strings->hashes, strings->keys.n_rows, sizeof *own, column->values, n, own);
        bcj_dictionary numbered = {0, strings->keys.n_rows, strings->keys.columns->values};
        bcj_vector coded = {BCJ_LAYOUT_BYTES, column->nulls, .dictionary = &numbered, .codes = column->values};
        if (!bcj_vector_flatten(&coded, n, scratch, column)) return false;
    } else if (!bcj_groups_hash(strings, column, n, scratch, own)) return false;
    bcj_vector_hash(&(bcj_vector){BCJ_LAYOUT_I64, column->nulls, .values = own}, n, false, hashes);
    return true;
}
