#include "exec/aggregate/coder.h"

#include "exec/aggregate/code_map.h"
#include "exec/aggregate/vocabulary.h"

#define ROWS_PER_CHEAP_ENTRY 2
#define SAMPLED_ROWS 64
#define GROUPS_BEFORE_JUDGING 16384

typedef struct {
    bcj_groups strings;
    bcj_code_map codes;
    bcj_buffer shared_numbers; /* in the glossary, of the first strings */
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
        coder->coders[k] = (string_coder){{{1, &keys.items[k]}, .keys.budget = budget},
                                          .codes.numbers.budget = budget,
                                          .shared_numbers.budget = budget};
    return coder;
}

void bcj_key_coder_free(bcj_key_coder *coder) {
    for (uint32_t k = 0; coder && k < coder->keys.n; k++) {
        bcj_groups_free(&coder->coders[k].strings);
        bcj_buffer_free(&coder->coders[k].codes.numbers);
        bcj_buffer_free(&coder->coders[k].shared_numbers);
        bcj_free(coder->coders[k].vocabulary);
    }
    bcj_free(coder);
}

size_t bcj_key_coder_size_bytes(const bcj_key_coder *coder) {
    size_t size_bytes = 0;
    for (uint32_t k = 0; k < coder->keys.n; k++)
        size_bytes += bcj_groups_size_bytes(&coder->coders[k].strings) + coder->coders[k].codes.numbers.size;
    return size_bytes;
}

void bcj_key_coder_close_unique(const bcj_key_coder *coder, bcj_glossary *glossary, uint64_t n_groups) {
    for (uint32_t k = 0; n_groups >= GROUPS_BEFORE_JUDGING && k < coder->keys.n; k++)
        if (bcj_glossary_is_open(glossary, k) && coder->coders[k].strings.keys.n_rows > n_groups - n_groups / 64)
            bcj_glossary_close(glossary, k);
}

void bcj_key_coder_clear(bcj_key_coder *coder) {
    for (string_coder *self = coder->coders; self < coder->coders + coder->keys.n; self++) {
        bcj_groups_clear(&self->strings);
        bcj_code_map_forget(&self->codes);
        self->shared_numbers.size = 0;
    }
}

static bool look_up_strings(void *strings, bcj_vector *column, uint32_t n, bcj_arena *scratch, uint32_t *numbers) {
    return bcj_groups_find(strings, column, NULL, n, scratch, numbers);
}

/* Flags the rows that are not the very string of the row before, and counts them. */
static uint32_t flag_run_starts(const bcj_vector *flat, uint32_t n, uint8_t *restrict starts) {
    const bcj_string *strings = flat->values;
    const uint8_t *nulls = flat->nulls ? flat->nulls : (const uint8_t *)bcj_rows_zero();
    uint32_t n_starts = starts[0] = 1;
    for (size_t i = 1; i < n; i++)
        n_starts += starts[i] = (strings[i].data != strings[i - 1].data) | (strings[i].size != strings[i - 1].size) |
                                (nulls[i] ^ nulls[i - 1]);
    return n_starts;
}

/* A join repeats a row's strings for each of its matches. */
static bool has_runs(const bcj_vector *column, uint32_t n) {
    uint8_t starts[SAMPLED_ROWS];
    return !column->dictionary && n >= SAMPLED_ROWS &&
           flag_run_starts(column, SAMPLED_ROWS, starts) < SAMPLED_ROWS * 2 / 3;
}

static bool look_up_runs(bcj_groups *strings, const bcj_vector *flat, uint32_t n, bcj_arena *scratch,
                         uint32_t *numbers) {
    uint8_t starts[BCJ_BATCH_ROWS + BCJ_PADDING];
    uint32_t first_rows[BCJ_BATCH_ROWS + BCJ_PADDING], run_numbers[BCJ_BATCH_ROWS];
    bcj_vector firsts;
    flag_run_starts(flat, n, starts);
    uint32_t n_runs = bcj_select(starts, n, true, first_rows);
    if (!bcj_vector_take(flat, first_rows, n_runs, scratch, &firsts) ||
        !look_up_strings(strings, &firsts, n_runs, scratch, run_numbers))
        return false;
    for (size_t i = 0, n_begun = 0; i < n; i++) {
        n_begun += starts[i];
        numbers[i] = run_numbers[n_begun - 1];
    }
    return true;
}

/* Flat strings get codes too while they are few and short. *has_codes says whether they did. */
static bool try_vocabulary(string_coder *self, const bcj_vector *column, uint32_t n, uint32_t *codes, bool *has_codes) {
    *has_codes = false;
    /* What lies under a NULL of a nested column need not be a value. */
    if (self->has_many_strings || bcj_type_is_nested(self->strings.exprs.items[0]->type)) return true;
    if (!self->vocabulary && self->strings.keys.n_rows + n < BCJ_VOCABULARY_SIZE) return true;
    if (!self->vocabulary && !(self->vocabulary = bcj_vocabulary_new(self->strings.keys.budget))) return false;
    *has_codes = bcj_vocabulary_code(self->vocabulary, column->values, n, (int32_t *)codes);
    self->has_many_strings = !*has_codes;
    return true;
}

static bool number_by_vocabulary(string_coder *self, const bcj_vector *column, const uint32_t *codes, uint32_t n,
                                 bcj_arena *scratch, uint32_t *numbers) {
    bcj_dictionary entries = bcj_vocabulary_entries(self->vocabulary);
    bcj_vector coded = {BCJ_LAYOUT_BYTES, column->nulls, .dictionary = &entries, .codes = codes};
    bcj_code_map_meet(&self->codes, &coded, 1, n, SIZE_MAX);
    return bcj_code_map_number(&self->codes, &coded, 1, n, look_up_strings, &self->strings, scratch, numbers);
}

static bool encode_strings(string_coder *self, bcj_vector *column, uint32_t n, bool takes_shortcuts, bool only_if_cheap,
                           bcj_arena *scratch) {
    bool is_mapped = takes_shortcuts && bcj_code_map_meet(&self->codes, column, 1, n, SIZE_MAX);
    if (only_if_cheap && !(is_mapped && self->codes.n_rows / ROWS_PER_CHEAP_ENTRY >= self->codes.n_slots)) return true;
    uint32_t *numbers = bcj_arena_vector(scratch, n, sizeof *numbers), codes[BCJ_BATCH_ROWS];
    bool has_codes = false, is_ok = numbers;
    if (is_ok && takes_shortcuts && !column->dictionary) is_ok = try_vocabulary(self, column, n, codes, &has_codes);
    if (!is_ok) return false;
    if (has_codes) is_ok = number_by_vocabulary(self, column, codes, n, scratch, numbers);
    else if (is_mapped)
        is_ok = bcj_code_map_number(&self->codes, column, 1, n, look_up_strings, &self->strings, scratch, numbers);
    else if (takes_shortcuts && has_runs(column, n)) is_ok = look_up_runs(&self->strings, column, n, scratch, numbers);
    else is_ok = look_up_strings(&self->strings, column, n, scratch, numbers);
    *column = (bcj_vector){BCJ_LAYOUT_I32, column->nulls, .values = numbers};
    return is_ok;
}

bool bcj_key_coder_encode(bcj_key_coder *coder, bcj_vector *keys, uint32_t n, bool only_if_cheap,
                          const bcj_glossary *glossary, bcj_arena *scratch) {
    for (uint32_t k = 0; k < coder->keys.n; k++)
        if (keys[k].layout == BCJ_LAYOUT_BYTES &&
            !encode_strings(&coder->coders[k], &keys[k], n, coder->takes_shortcuts,
                            only_if_cheap && !bcj_glossary_is_open(glossary, k), scratch))
            return false;
    return true;
}

/* Leaves the column as it is if the glossary has closed. */
static bool renumber(string_coder *self, bcj_glossary *glossary, uint32_t key, bcj_vector *column, uint32_t n,
                     bcj_arena *scratch, bool *is_done) {
    const bcj_rows *strings = &self->strings.keys;
    if (!bcj_glossary_number(glossary, key, strings->columns, strings->n_rows, &self->shared_numbers)) return false;
    if (!(*is_done = bcj_glossary_is_open(glossary, key))) return true;
    uint32_t *numbers = bcj_arena_vector(scratch, n, sizeof *numbers);
    if (numbers) bcj_gather(self->shared_numbers.data, sizeof *numbers, column->values, n, numbers);
    return (column->values = numbers);
}

bool bcj_key_coder_decode(bcj_key_coder *coder, bcj_glossary *glossary, uint32_t key, bcj_vector *column, uint32_t n,
                          bcj_arena *scratch, uint64_t *hashes) {
    if (bcj_type_layout(coder->keys.items[key]->type) != BCJ_LAYOUT_BYTES) {
        bcj_vector_hash(column, n, false, hashes);
        return true;
    }
    const bcj_groups *strings = &coder->coders[key].strings;
    bool is_encoded = column->layout != BCJ_LAYOUT_BYTES, is_renumbered = false;
    uint64_t own[BCJ_BATCH_ROWS];
    if (is_encoded) bcj_gather_among(strings->hashes, strings->keys.n_rows, sizeof *own, column->values, n, own);
    else if (!bcj_groups_hash(strings, column, n, scratch, own)) return false;
    bcj_vector_hash(&(bcj_vector){BCJ_LAYOUT_I64, column->nulls, .values = own}, n, false, hashes);
    if (bcj_glossary_is_open(glossary, key) &&
        !renumber(&coder->coders[key], glossary, key, column, n, scratch, &is_renumbered))
        return false;
    if (!is_encoded || is_renumbered) return true;
    bcj_dictionary numbered = {0, strings->keys.n_rows, strings->keys.columns->values};
    bcj_vector coded = {BCJ_LAYOUT_BYTES, column->nulls, .dictionary = &numbered, .codes = column->values};
    return bcj_vector_flatten(&coded, n, scratch, column);
}
