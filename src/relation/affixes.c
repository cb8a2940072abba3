#include "relation/affixes.h"

#include "column/string_word.h"

/* Both only grow as strings are noted. */
static uint64_t longest_stem(const bcj_affixes *affixes) {
    return affixes->longest - BCJ_MIN((uint64_t)affixes->prefix_size + affixes->suffix_size, affixes->shortest);
}

static bool is_hopeless(const bcj_affixes *affixes) { return longest_stem(affixes) > BCJ_WORD_LETTERS; }

void bcj_affixes_merge(bcj_affixes *affixes, const bcj_affixes *other) {
    if (!other->has_strings) return;
    if (!affixes->has_strings) *affixes = *other;
    affixes->shortest = BCJ_MIN(affixes->shortest, other->shortest);
    affixes->longest = BCJ_MAX(affixes->longest, other->longest);
    uint8_t n = 0;
    while (n < BCJ_MIN(affixes->prefix_size, other->prefix_size) && affixes->prefix[n] == other->prefix[n]) n++;
    affixes->prefix_size = n;
    const char *end = affixes->suffix + affixes->suffix_size, *other_end = other->suffix + other->suffix_size;
    for (n = 0; n < BCJ_MIN(affixes->suffix_size, other->suffix_size) && end[-1 - n] == other_end[-1 - n];) n++;
    memmove(affixes->suffix, end - n, n);
    affixes->suffix_size = n;
}

/* Reads no further than strings allow, however short this one is. */
BCJ_INLINE bool has_affixes(const bcj_affixes *affixes, bcj_string string) {
    size_t suffix_at = string.size - BCJ_MIN(string.size, affixes->suffix_size);
    bcj_word_pair bits = bcj_letters_difference(string.data, affixes->prefix, affixes->prefix_size) |
                         bcj_letters_difference(string.data + suffix_at, affixes->suffix, affixes->suffix_size);
    return !(bits[0] | bits[1]);
}

void bcj_affixes_note(bcj_affixes *affixes, const bcj_string *strings, const uint8_t *nulls, uint32_t n) {
    for (size_t i = 0; i < n && !is_hopeless(affixes); i++) {
        bcj_string string = strings[i];
        bool is_like_the_others = affixes->has_strings && string.size >= affixes->shortest &&
                                  string.size <= affixes->longest && has_affixes(affixes, string);
        if (is_like_the_others || nulls[i]) continue;
        uint8_t size = (uint8_t)BCJ_MIN(string.size, BCJ_AFFIX_LETTERS);
        bcj_affixes own = {true, size, size, string.size, string.size, {0}, {0}};
        memcpy(own.prefix, string.data, size);
        memcpy(own.suffix, string.data + string.size - size, size);
        bcj_affixes_merge(affixes, &own);
    }
}

int64_t bcj_affixes_settle(bcj_affixes *affixes) {
    if (!affixes->has_strings || is_hopeless(affixes)) return 0;
    /* In the shortest string the two may overlap. */
    uint8_t size = (uint8_t)BCJ_MIN(affixes->suffix_size, affixes->shortest - affixes->prefix_size);
    memmove(affixes->suffix, affixes->suffix + affixes->suffix_size - size, size);
    affixes->suffix_size = size;
    return (INT64_C(2) << 8 * longest_stem(affixes)) - 1;
}

/* The same for affixes of up to a word each. */
BCJ_INLINE bool has_short_affixes(const bcj_affixes *affixes, bcj_string string) {
    size_t suffix_at = string.size - BCJ_MIN(string.size, affixes->suffix_size);
    uint64_t first = bcj_load64(string.data) ^ bcj_load64(affixes->prefix),
             last = bcj_load64(string.data + suffix_at) ^ bcj_load64(affixes->suffix);
    return !((first & bcj_load64(bcj_string_mask(affixes->prefix_size))) |
             (last & bcj_load64(bcj_string_mask(affixes->suffix_size))));
}

/* A bit above the letters tells "a" from "a\0". */
BCJ_INLINE void find_stems(bcj_affixes common, bool are_short, const bcj_string *strings, uint32_t n,
                           int64_t *restrict stems) {
    for (size_t i = 0; i < n; i++) {
        bcj_string string = strings[i];
        size_t size = string.size - common.prefix_size - common.suffix_size;
        uint64_t fits = -(uint64_t)(size <= BCJ_WORD_LETTERS), mark = UINT64_C(1) << 8 * (size & fits);
        uint64_t letters = bcj_load64(string.data + (common.prefix_size & fits)) & (mark - 1);
        bool agrees = are_short ? has_short_affixes(&common, string) : has_affixes(&common, string);
        stems[i] = (int64_t)((letters | mark) & fits & -(uint64_t)agrees);
    }
}

BCJ_CLONES void bcj_affixes_stems(const bcj_affixes *affixes, const bcj_string *strings, uint32_t n, int64_t *stems) {
    if (BCJ_MAX(affixes->prefix_size, affixes->suffix_size) > sizeof(uint64_t))
        find_stems(*affixes, false, strings, n, stems);
    else if (affixes->suffix_size) find_stems(*affixes, true, strings, n, stems);
    else {
        bcj_affixes only_prefix = *affixes;
        only_prefix.suffix_size = 0; /* as a constant */
        find_stems(only_prefix, true, strings, n, stems);
    }
}
