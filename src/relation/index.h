/* The kernels that map words to entries. `cells` is passed apart from the index because it may lie outside the image
 * while the relation is built. Words have the index's width. */
#ifndef BCJ_RELATION_INDEX_H
#define BCJ_RELATION_INDEX_H

#include "relation/bloom.h"
#include "relation/image.h"

#define BCJ_BUCKET_BYTES 64
/* Sorted words are followed by this many of the greatest, so that a merge need not test for the end. */
#define BCJ_SORTED_SENTINELS 5

/* The bitmap, whose draft has the bits alone. With `is_shared`, other threads set bits too. Ranking copies `n` cells
 * with the count of the bits up to the end of each, given the count before the first. */
BCJ_INLINE size_t bcj_bitmap_size(const bcj_image_index *index) { return (index->max_word / 32 + 1) * 8; }
void bcj_bitmap_set(uint32_t *cells, const uint32_t *words, uint32_t n, bool is_shared);
uint64_t bcj_bitmap_count(const uint32_t *cells, size_t n);
void bcj_bitmap_rank(const uint32_t *cells, size_t n, uint64_t rank, uint64_t *out);
/* Flags the words that are present, in half the time that it takes to find their entries. */
void bcj_bitmap_test(const bcj_image_index *index, const uint64_t *cells, const uint32_t *words, uint32_t n,
                     uint8_t *flags);

/* The table. Sizing sets n_buckets and n_entries; with no `n_word_slots`, words fill the buckets. */
void bcj_buckets_size_for(bcj_image_index *index, uint64_t n_words, unsigned n_word_slots);
/* Writes each word's slot, and returns how many were new. */
uint32_t bcj_buckets_insert(const bcj_image_index *index, void *cells, const void *words, uint32_t n, bool is_shared,
                            uint32_t *slots);
/* The words of `n` slots, 0 where one is empty. */
void bcj_buckets_words(const bcj_image_index *index, const void *cells, uint64_t first_slot, uint32_t n, void *words);
void bcj_buckets_find(const bcj_image_index *index, const void *cells, const void *words, uint32_t n,
                      uint32_t *entries);

BCJ_INLINE bcj_bloom bcj_index_filter(const bcj_image_header *header, const bcj_image_index *index) {
    return (bcj_bloom){bcj_image_at(header, index->filter), (uint32_t)index->n_filter_words};
}

/* Any kind of index. `cursor` is where a merge stands; any value is safe. */
void bcj_index_find(const bcj_image_index *index, const void *cells, const void *words, uint32_t n, uint64_t *cursor,
                    uint32_t *entries);

#endif
