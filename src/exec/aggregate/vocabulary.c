#include "exec/aggregate/vocabulary.h"

#include "base/hash.h"
#include "column/string_word.h"

#define SLOT_BITS 12
#define MAX_LETTERS 23

typedef struct {
    uint64_t words[3]; /* the last byte is the size plus one, so an empty slot matches nothing */
    int32_t code;
} entry;

struct bcj_vocabulary {
    entry slots[1 << SLOT_BITS];
    int32_t n_entries;
    uint64_t id;
    bcj_string entries[BCJ_VOCABULARY_SIZE];
    char letters[BCJ_VOCABULARY_SIZE][MAX_LETTERS];
};

bcj_vocabulary *bcj_vocabulary_new(bcj_budget *budget) {
    bcj_vocabulary *vocabulary = BCJ_NEW(budget, bcj_vocabulary, 1);
    if (!vocabulary) return NULL;
    vocabulary->id = bcj_dictionary_new_id();
    for (size_t i = 0; i < BCJ_VOCABULARY_SIZE; i++) vocabulary->entries[i] = bcj_string_empty();
    return vocabulary;
}

bcj_dictionary bcj_vocabulary_entries(const bcj_vocabulary *vocabulary) {
    return (bcj_dictionary){vocabulary->id, BCJ_VOCABULARY_SIZE, vocabulary->entries};
}

static int32_t add_entry(bcj_vocabulary *vocabulary, bcj_string string) {
    int32_t code = vocabulary->n_entries++;
    vocabulary->entries[code] = (bcj_string){memcpy(vocabulary->letters[code], string.data, string.size), string.size};
    return code;
}

bool bcj_vocabulary_code(bcj_vocabulary *vocabulary, const bcj_string *strings, uint32_t n, int32_t *restrict codes) {
    for (size_t i = 0; i < n; i++) {
        bcj_string string = strings[i];
        if (BCJ_UNLIKELY(string.size > MAX_LETTERS)) return false;
        uint64_t a = bcj_string_word(string, 0), b = bcj_string_word(string, 1);
        uint64_t c = bcj_string_word(string, 2) | (string.size + 1) << 56;
        uint64_t hash = a * BCJ_GOLDEN_RATIO + b * UINT64_C(0xd6e8feb86659fd93) + c * UINT64_C(0xbf58476d1ce4e5b9);
        entry *slot = &vocabulary->slots[hash >> (64 - SLOT_BITS)];
        while (BCJ_UNLIKELY((slot->words[0] ^ a) | (slot->words[1] ^ b) | (slot->words[2] ^ c))) {
            if (slot->words[2]) slot = &vocabulary->slots[(slot - vocabulary->slots + 1) % (1 << SLOT_BITS)];
            else if (vocabulary->n_entries == BCJ_VOCABULARY_SIZE) return false;
            else *slot = (entry){{a, b, c}, add_entry(vocabulary, string)};
        }
        codes[i] = slot->code;
    }
    return true;
}
