/* A vector is one column of a batch. It owns nothing: its arrays live in a scratch arena, a reader or a relation,
 * and last until the batch has been consumed. The number of rows is the batch's. */
#ifndef BCJ_COLUMN_VECTOR_H
#define BCJ_COLUMN_VECTOR_H

#include "column/type.h"

#define BCJ_BATCH_ROWS 4096

/* Values that many batches refer to by code. Consumers work once per entry and keep the result for as long as they
 * see the same `id`. Entries are never NULL, need not be distinct, and may include values that no row has. */
typedef struct {
    uint64_t id;        /* from bcj_dictionary_new_id: equal ids mean equal entries */
    uint32_t n_entries; /* at least 1 */
    const void *entries;
} bcj_dictionary;

/* Flat (`values`) or coded (`dictionary` and `codes`). Every array may be read BCJ_PADDING past its end. What lies
 * under a NULL is unspecified but safe to use: a code in range, a string that can be read. */
typedef struct {
    bcj_layout layout;
    const uint8_t *nulls; /* 1 where the row is NULL, else 0; or NULL if no row is */
    const void *values;
    const bcj_dictionary *dictionary;
    const uint32_t *codes;
} bcj_vector;

typedef struct {
    uint32_t n_rows; /* at most BCJ_BATCH_ROWS */
    uint32_t n_columns;
    const bcj_vector *columns;
} bcj_batch;

/* 0, 1, 2 ... and zeros, for BCJ_BATCH_ROWS rows. */
const uint32_t *bcj_rows_ascending(void);
const uint32_t *bcj_rows_zero(void);

/* Never 0, and never the same twice in a process. */
uint64_t bcj_dictionary_new_id(void);

/* out[i] = values[rows[i]], for values of 1, 2, 4, 8 or 16 bytes. */
void bcj_gather(const void *values, size_t width, const uint32_t *rows, size_t n, void *out);
/* The same for rows that lie anywhere among `n_values`, which may be more than the cache holds. */
void bcj_gather_among(const void *values, size_t n_values, size_t width, const uint32_t *rows, size_t n, void *out);

/* Writes the positions of the bytes (each 0 or 1) that equal `wanted` and returns their number. `out` has room for
 * `n` and BCJ_PADDING. */
uint32_t bcj_select(const uint8_t *flags, uint32_t n, bool wanted, uint32_t *out);
uint32_t bcj_count_flags(const uint8_t *flags, uint32_t n);
uint32_t bcj_largest(const uint32_t *values, size_t n);

/* These allocate from `scratch`, and return false if that fails. `out` may be `vector`. */
BCJ_NODISCARD bool bcj_vector_take(const bcj_vector *vector, const uint32_t *rows, uint32_t n, bcj_arena *scratch,
                                   bcj_vector *out); /* stays coded if it was */
BCJ_NODISCARD bool bcj_vector_flatten(const bcj_vector *vector, uint32_t n, bcj_arena *scratch, bcj_vector *out);
BCJ_NODISCARD bool bcj_vector_repeat(bcj_layout layout, bcj_value value, uint32_t n, bcj_arena *scratch,
                                     bcj_vector *out); /* flat; borrows a string's bytes */

/* An empty string that obeys bcj_string's rule on reading past the end. */
bcj_string bcj_string_empty(void);

/* These two are inline because a value that passes through memory stalls the processor. */
BCJ_INLINE bcj_value bcj_vector_value(const bcj_vector *vector, size_t row) {
    if (vector->nulls && vector->nulls[row]) return (bcj_value){.is_null = true};
    const void *values = vector->dictionary ? vector->dictionary->entries : vector->values;
    size_t at = vector->dictionary ? vector->codes[row] : row;
    switch (vector->layout) {
    case BCJ_LAYOUT_BOOL: return (bcj_value){.integer = ((const uint8_t *)values)[at]};
    case BCJ_LAYOUT_I32: return (bcj_value){.integer = ((const int32_t *)values)[at]};
    case BCJ_LAYOUT_I64: return (bcj_value){.integer = ((const int64_t *)values)[at]};
    case BCJ_LAYOUT_I128: return (bcj_value){.integer = ((const bcj_int128 *)values)[at]};
    case BCJ_LAYOUT_F32: return (bcj_value){.real = ((const float *)values)[at]};
    case BCJ_LAYOUT_F64: return (bcj_value){.real = ((const double *)values)[at]};
    default: return (bcj_value){.string = ((const bcj_string *)values)[at]};
    }
}

/* Stores a value at values[row]; a NULL as zero or the empty string. */
BCJ_INLINE void bcj_value_store(bcj_layout layout, bcj_value value, void *values, size_t row) {
    if (value.is_null) value = layout == BCJ_LAYOUT_BYTES ? (bcj_value){.string = bcj_string_empty()} : (bcj_value){0};
    switch (layout) {
    case BCJ_LAYOUT_BOOL: ((uint8_t *)values)[row] = (uint8_t)value.integer; break;
    case BCJ_LAYOUT_I32: ((int32_t *)values)[row] = (int32_t)value.integer; break;
    case BCJ_LAYOUT_I64: ((int64_t *)values)[row] = (int64_t)value.integer; break;
    case BCJ_LAYOUT_I128: ((bcj_int128 *)values)[row] = value.integer; break;
    case BCJ_LAYOUT_F32: ((float *)values)[row] = (float)value.real; break;
    case BCJ_LAYOUT_F64: ((double *)values)[row] = value.real; break;
    default: ((bcj_string *)values)[row] = value.string;
    }
}

/* hashes[i] = the hash of the row's value, combined with hashes[i] unless `first`. Values that are equal as keys hash
 * alike: NULLs, NaNs, both zeros. Coded and flat vectors agree. */
void bcj_vector_hash(const bcj_vector *vector, uint32_t n, bool first, uint64_t *hashes);

/* An integer that orders as the real does in Spark, and is equal exactly where the reals are equal as keys. */
BCJ_INLINE int64_t bcj_real_order(double real) {
    int64_t bits;
    double positive_zero = real + 0.0;
    memcpy(&bits, &positive_zero, sizeof bits);
    if (real != real) return INT64_C(0x7ff8000000000000);
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

BCJ_INLINE bool bcj_string_equal(bcj_string a, bcj_string b) {
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

BCJ_INLINE int bcj_string_compare(bcj_string a, bcj_string b) {
    int order = memcmp(a.data, b.data, BCJ_MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Both its ends. Of a short one, 32 bytes are read all the same. */
BCJ_INLINE void bcj_string_prefetch(bcj_string string) {
    BCJ_PREFETCH(string.data);
    BCJ_PREFETCH(string.data + BCJ_MAX(string.size, 32) - 1);
}

/* Copies a string to a place that has 32 bytes to spare after it. */
BCJ_INLINE void bcj_string_copy(void *to, bcj_string string) {
    if (BCJ_LIKELY(string.size <= 32)) memcpy(to, string.data, 32);
    else memcpy(to, string.data, string.size);
}

#endif
