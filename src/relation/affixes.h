/* String keys such as "SKU-001234" often differ only in a few letters. Up to seven of those make an integer, which
 * needs neither a hash nor a stored string to compare with. */
#ifndef BCJ_RELATION_AFFIXES_H
#define BCJ_RELATION_AFFIXES_H

#include "column/vector.h"

#define BCJ_AFFIX_LETTERS 32

/* What some strings have in common. Zeroed, it has seen none. */
typedef struct {
    bool has_strings;
    uint8_t prefix_size, suffix_size;
    uint64_t shortest, longest;
    char prefix[BCJ_AFFIX_LETTERS], suffix[BCJ_AFFIX_LETTERS];
} bcj_affixes;

void bcj_affixes_note(bcj_affixes *affixes, const bcj_string *strings, const uint8_t *nulls, uint32_t n);
void bcj_affixes_merge(bcj_affixes *affixes, const bcj_affixes *other);
/* After the last of those. Returns the greatest stem, or 0 if the strings differ in too many letters. */
int64_t bcj_affixes_settle(bcj_affixes *affixes);

/* A string's stem is what lies between the affixes, as a positive integer; 0 if it lacks them or is too long. */
void bcj_affixes_stems(const bcj_affixes *affixes, const bcj_string *strings, uint32_t n, int64_t *stems);

#endif
