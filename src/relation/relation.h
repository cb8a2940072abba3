/* The hashed relation: a join's build side as one image without pointers, valid at any address and on any rank. It is
 * filled once and then read-only, so threads probe it without locks. */
#ifndef BCJ_RELATION_RELATION_H
#define BCJ_RELATION_RELATION_H

#include "column/vector.h"
#include "topo/pool.h"

/* Rows and table slots are numbered in 32 bits; sizes and offsets are 64-bit. */
#define BCJ_RELATION_MAX_ROWS UINT64_C(2500000000)
#define BCJ_NO_ENTRY UINT32_MAX
#define BCJ_NO_COLUMN UINT32_MAX

/* Consecutive columns that are looked up together. With none, every row is a candidate. */
typedef struct {
    uint32_t first_column, n_columns;
} bcj_key_set;

typedef struct {
    uint32_t n_columns;
    const bcj_layout *layouts;
    const bool *null_safe; /* per column: NULL matches NULL */
    uint32_t n_key_sets;   /* at least 1; a row is a candidate if any set matches */
    const bcj_key_set *key_sets;
    uint32_t low_column, high_column; /* of each row's interval; either may be BCJ_NO_COLUMN */
    bool excludes_low, excludes_high; /* an interval lacks that end itself */
    uint32_t first_payload;           /* the columns from here on can be read back */
    uint32_t key_copy;                /* one of those that repeats the only key; or 0 */
    bool lists_rows;                  /* rows whose key cannot match are kept too */
    bool tests_membership;            /* only whether a key is present matters */
    bool merges;                      /* keys are kept sorted, for a probe side that is sorted too */
    bool has_clustered_probes;        /* they pass through a bitmap in order, so it need not fit the cache */
    bool strips_affixes;              /* string keys may be packed without the ends that they all share */
} bcj_relation_spec;

/* The rows, as chunks of blocks that can be read more than once and from several threads. */
typedef struct {
    uint64_t n_chunks;
    bcj_status (*read)(void *context, uint64_t chunk, bcj_buffer *spare, bcj_bytes *out, bcj_error *err);
    /* Gives zeroed, padded memory for the image. A later call replaces the earlier one's memory. */
    bcj_status (*allocate)(void *context, size_t size_bytes, uint8_t **out, bcj_error *err);
    void *context;
} bcj_relation_input;

/* `pool` may be NULL. The image is what `allocate` gave last. */
BCJ_NODISCARD bcj_status bcj_relation_build(const bcj_relation_spec *spec, const bcj_relation_input *input,
                                            bcj_pool *pool, bcj_budget *budget, bcj_error *err);

typedef struct {
    uint64_t size_bytes, n_rows;
    uint64_t n_numbers;          /* rows have numbers below this, though not every number has a row */
    uint64_t n_duplicates;       /* rows whose key an earlier row has */
    uint64_t duplicate_row;      /* the place in the input of one of them, unless only membership is tested */
    bool is_direct;              /* a key has at most one row, and its entry is that row's number */
    bool has_disjoint_intervals; /* among the rows of each key */
    bool is_far;                 /* a lookup misses every cache, and its row is then read */
    unsigned probe_cost;         /* of a lookup, against that of comparing two integers */
    const char *index_name;
} bcj_relation_info;

bcj_relation_info bcj_relation_inspect(const uint8_t *image);

/* A process's view of an image, which must outlive it. */
typedef struct bcj_relation bcj_relation;

/* If the relation `is_long_lived`, strings that hardly repeat are offered as a dictionary too. */
BCJ_NODISCARD bcj_status bcj_relation_open(const uint8_t *image, bool is_long_lived, bcj_budget *budget,
                                           bcj_relation **out, bcj_error *err);
void bcj_relation_close(bcj_relation *relation);
const bcj_relation_info *bcj_relation_describe(const bcj_relation *relation);
/* The least and greatest value of a column of integer layout. False for other layouts. */
bool bcj_relation_key_range(const bcj_relation *relation, uint32_t column, int64_t *low, int64_t *high);
/* Lists such a column's distinct values in ascending order, and counts them. The list is NULL unless the column is the
 * only key, has at most `most` values and leaves gaps between them; or if there is no memory. */
const int64_t *bcj_relation_list_keys(const bcj_relation *relation, uint32_t column, size_t most, bcj_arena *arena,
                                      size_t *n);

/* A bit for each of the 64 numbers from `first`, a multiple of 64, that has a row. For a relation that lists rows. */
uint64_t bcj_relation_rows_at(const bcj_relation *relation, uint64_t first);

/* A payload column for `rows`. Where `padded` is given and set, the row is 0 and the result NULL. */
BCJ_NODISCARD bool bcj_relation_read(const bcj_relation *relation, uint32_t column, const uint32_t *rows,
                                     const uint8_t *padded, uint32_t n, bcj_arena *scratch, bcj_vector *out);

#endif
