/* Up to two counting passes order the pairs by the leading bits of their range: a few more bits than it takes to number
 * them, so that most end up alone. Those that still tie are sorted again on their own, narrower range. */
#include "base/radix.h"

#include <stdlib.h>

#define INSERTION_MAX 24
#define DIGIT_BITS 11
#define SPARE_BITS 4

static void insertion_sort(bcj_sort_pair *pairs, uint32_t n) {
    for (uint32_t i = 1; i < n; i++) {
        bcj_sort_pair pair = pairs[i];
        uint32_t at = i;
        for (; at > 0 && pairs[at - 1].key > pair.key; at--) pairs[at] = pairs[at - 1];
        pairs[at] = pair;
    }
}

typedef struct {
    uint64_t least;
    unsigned shift;
    uint32_t mask;
} digit;

BCJ_INLINE uint32_t digit_of(digit d, uint64_t key) { return (uint32_t)((key - d.least) >> d.shift) & d.mask; }

/* `counts` has the number of pairs with each digit. */
BCJ_INLINE void distribute(const bcj_sort_pair *restrict from, uint32_t n, digit d, uint32_t *restrict counts,
                           bcj_sort_pair *restrict to) {
    for (uint32_t value = 0, start = 0; value <= d.mask; value++) {
        uint32_t count = counts[value];
        counts[value] = start;
        start += count;
    }
    for (size_t i = 0; i < n; i++) to[counts[digit_of(d, from[i].key)]++] = from[i];
}

/* Orders by `n_bits` bits of key - least, from bit `shift` up. */
BCJ_CLONES static void sort_by_bits(bcj_sort_pair *pairs, uint32_t n, bcj_sort_pair *spare, uint64_t least,
                                    unsigned shift, unsigned n_bits) {
    unsigned low_bits = n_bits > DIGIT_BITS || n_bits > bcj_bit_width(n) ? n_bits / 2 : 0;
    digit low = {least, shift, (1U << low_bits) - 1}, high = {least, shift + low_bits, (1U << (n_bits - low_bits)) - 1};
    uint32_t low_counts[1 << DIGIT_BITS], high_counts[1 << DIGIT_BITS];
    memset(low_counts, 0, (low.mask + 1) * sizeof *low_counts);
    memset(high_counts, 0, (high.mask + 1) * sizeof *high_counts);
    if (low_bits) {
        for (size_t i = 0; i < n; i++) {
            low_counts[digit_of(low, pairs[i].key)]++;
            high_counts[digit_of(high, pairs[i].key)]++;
        }
        distribute(pairs, n, low, low_counts, spare);
    } else {
        for (size_t i = 0; i < n; i++) high_counts[digit_of(high, pairs[i].key)]++;
        memcpy(spare, pairs, n * sizeof *pairs);
    }
    distribute(spare, n, high, high_counts, pairs);
}

void bcj_radix_sort(bcj_sort_pair *pairs, uint32_t n, bcj_sort_pair *spare) {
    if (n <= INSERTION_MAX) {
        insertion_sort(pairs, n);
        return;
    }
    uint64_t least = pairs[0].key, greatest = least;
    bool is_sorted = true;
    for (size_t i = 1; i < n; i++) {
        uint64_t key = pairs[i].key;
        is_sorted &= key >= greatest;
        least = BCJ_MIN(least, key);
        greatest = BCJ_MAX(greatest, key);
    }
    if (is_sorted) return;
    unsigned range_bits = bcj_bit_width(greatest - least);
    unsigned n_bits = BCJ_MIN(BCJ_MIN(bcj_bit_width(n) + SPARE_BITS, 2 * DIGIT_BITS), range_bits);
    unsigned shift = range_bits - n_bits;
    sort_by_bits(pairs, n, spare, least, shift, n_bits);
    if (shift == 0) return;
    /* Only a pair that is less than the one before it calls for more work. */
    for (uint32_t i = 1; i < n; i++) {
        if (BCJ_LIKELY(pairs[i].key >= pairs[i - 1].key)) continue;
        uint64_t leading = (pairs[i].key - least) >> shift;
        uint32_t first = i - 1;
        while (first > 0 && (pairs[first - 1].key - least) >> shift == leading) first--;
        while (i + 1 < n && (pairs[i + 1].key - least) >> shift == leading) i++;
        bcj_radix_sort(pairs + first, i + 1 - first, spare);
    }
}

void bcj_sort_words(uint64_t *words, size_t n) {
    if (n) qsort(words, n, sizeof *words, bcj_compare_words);
}
