/* The layout of a relation's image: a header, its columns' and indexes' descriptors, then their arrays. Every
 * reference is an offset from the image's start, and 0 means that there is no such array.
 *
 * A row's key columns become one word (words.h): packed in mixed radix if their ranges allow, else hashed. An
 * index maps words to entries. In a direct relation the entry is the row's number; otherwise it names a run of
 * rows. So rows are numbered in the order of their entries, unless there are several indexes. */
#ifndef BCJ_RELATION_IMAGE_H
#define BCJ_RELATION_IMAGE_H

#include "relation/affixes.h"
#include "relation/relation.h"
#include "relation/string_set.h"
#include "relation/words.h"

typedef enum {
    BCJ_INDEX_ARRAY,  /* every word of the range is present: the entry is the word less 1 */
    BCJ_INDEX_BITMAP, /* cells of 32 bits, with the count of the bits up to their end: the entry is the bit's rank */
    BCJ_INDEX_TABLE,  /* buckets of one cache line: the entry is the slot */
    BCJ_INDEX_SORTED, /* the entry is the word's position */
} bcj_index_kind;

typedef struct {
    bcj_layout layout;
    bool has_nulls, null_safe, is_stored;
    bool is_numbered;    /* a key of few distinct strings, which is packed as their number in `values` */
    bool is_row_number;  /* plus `low`: the key of an array, which need not be stored */
    bool has_stems;      /* a key of strings that is packed as their stems, from `low` to `high` */
    uint8_t code_width;  /* of a row's code, or 0 if `values` has one value per row */
    int64_t low, high;   /* integers: the range, and a code counts from `low`. Reals: the range of their order. */
    uint64_t multiplier; /* of a packed key */
    uint64_t n_values;   /* of coded strings, the distinct ones in `values` */
    uint64_t nulls, codes, values;
    bcj_affixes affixes;
} bcj_image_column;

typedef struct {
    bcj_index_kind kind;
    bcj_key_set keys;
    bool is_hashed; /* equal words do not prove equal keys, so the keys are stored and compared */
    uint8_t word_width;
    uint8_t n_word_slots; /* of a bucket: the first so many, if records take the place of the others */
    uint64_t max_word, n_entries, n_distinct;
    uint64_t n_buckets, n_filter_words;
    uint64_t cells;  /* the bitmap, buckets or sorted words */
    uint64_t filter; /* a Bloom filter in front of a table that outgrows the cache */
    uint64_t starts; /* entry e has the positions from starts[e] up to starts[e + 1] */
    /* With several indexes: each position's row, and each row's entry, to tell that an earlier index has found a pair.
     */
    uint64_t rows, entry_of_row;
    /* Per position; an entry's ascend by low. `higher` is 1 + the nearest earlier position with a
     * greater high, or the entry's start. */
    uint64_t lows, highs, higher;
    bool has_overlaps; /* among an entry's intervals */
    /* Without keys: for each stretch of 2^guide_shift values from the least low, the position of its first low. */
    uint64_t guide, n_stretches;
    unsigned guide_shift;
} bcj_image_index;

typedef struct {
    uint64_t size_bytes, n_rows;
    uint64_t n_slots; /* the length of the columns: at least 1 */
    uint64_t n_duplicates, duplicate_row;
    uint64_t seed;
    uint32_t n_columns, first_payload, n_indexes;
    bool is_direct;
    /* Beyond the cache, a row's NULL flags, codes and values lie together as a record, so that they cost one miss; or
     * none, if the records fit in the table's buckets. They come in groups of 2^group_shift, group_bytes apart, and a
     * column's offsets are those of row 0. With no record_bytes, each column has plain arrays. */
    uint32_t record_bytes, group_bytes, group_shift;
} bcj_image_header;

BCJ_INLINE size_t bcj_image_head_size(uint32_t n_columns, uint32_t n_indexes) {
    return sizeof(bcj_image_header) + n_columns * sizeof(bcj_image_column) + n_indexes * sizeof(bcj_image_index);
}
BCJ_INLINE bcj_image_column *bcj_image_columns(const bcj_image_header *header) {
    return (bcj_image_column *)(header + 1);
}
BCJ_INLINE bcj_image_index *bcj_image_indexes(const bcj_image_header *header) {
    return (bcj_image_index *)(bcj_image_columns(header) + header->n_columns);
}
BCJ_INLINE void *bcj_image_at(const bcj_image_header *header, uint64_t offset) { return (uint8_t *)header + offset; }

/* How far the row's element of a per-row array lies from row 0's. */
BCJ_INLINE size_t bcj_image_row_offset(const bcj_image_header *header, size_t width, size_t row) {
    if (!header->record_bytes) return row * width;
    return (row >> header->group_shift) * header->group_bytes +
           (row & ((1U << header->group_shift) - 1)) * header->record_bytes;
}

BCJ_INLINE bool bcj_layout_is_integer(bcj_layout layout) { return layout <= BCJ_LAYOUT_I64; }

BCJ_INLINE uint64_t bcj_guide_stretch(const bcj_image_index *index, int64_t least_low, int64_t value) {
    uint64_t stretch = value < least_low ? 0 : ((uint64_t)value - (uint64_t)least_low) >> index->guide_shift;
    return BCJ_MIN(stretch, index->n_stretches - 1);
}

/* A stored string is 40 bits of offset and 24 of size. A longer one has its size in the 8 bytes before it. */
#define BCJ_LONG_STRING ((UINT64_C(1) << 24) - 1)
#define BCJ_IMAGE_MAX_BYTES (UINT64_C(1) << 40)

BCJ_INLINE size_t bcj_stored_string_size(size_t size) { return size + (size >= BCJ_LONG_STRING ? 8 : 0); }

BCJ_INLINE bcj_string bcj_image_string(const bcj_image_header *header, uint64_t reference) {
    const char *data = bcj_image_at(header, reference >> 24);
    size_t size = reference & BCJ_LONG_STRING;
    return (bcj_string){data, BCJ_UNLIKELY(size == BCJ_LONG_STRING) ? bcj_load64(data - 8) : size};
}

struct bcj_relation {
    const bcj_image_header *header;
    bcj_relation_info info;
    bcj_arena arena;
    bcj_dictionary *dictionaries; /* per column; the id is 0 where there is none */
    bcj_string_set *numberings;   /* per column; those of numbered keys are filled */
};

#endif
