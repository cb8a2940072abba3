/* The state of a build, shared by its steps. Each step is a pass over the input on all threads:
 *
 *   survey   ranges, NULLs and distinct strings, which settle every column's form
 *   draft    each index outside the image, because the number of distinct keys settles the image's size
 *   group    each row's entry, and each entry's rows, unless the relation is direct
 *   fill     the columns
 *
 * A large table of unique keys is the case that counts most, so it is first tried without a draft: keys and columns go
 * straight to their final place in one pass, and the first duplicate starts the build again. */
#ifndef BCJ_RELATION_BUILDER_H
#define BCJ_RELATION_BUILDER_H

#include "relation/columns.h"

typedef struct {
    int64_t low, high;
    bool has_nulls, has_many_strings;
    uint64_t n_strings_seen;
    bcj_string_set distinct;
    bcj_affixes affixes; /* of a key */
} bcj_column_survey;

typedef struct {
    _Alignas(64) bcj_buffer spare;
    bcj_arena scratch;
    bcj_column_survey *surveys; /* per column */
    uint64_t n_keyed_rows, n_new_keys;
} bcj_builder_thread;

typedef struct {
    void *cells;
    uint64_t *ranks;               /* of a bitmap: the bits before each stretch of cells */
    uint32_t *entry_of_row, *rows; /* where the image has no such arrays; both name rows by their place in the input */
} bcj_index_draft;

typedef struct {
    const bcj_relation_spec *spec;
    const bcj_relation_input *input;
    bcj_pool *pool;
    bcj_arena arena;
    unsigned n_threads;
    bcj_builder_thread *threads;

    uint64_t *first_rows;            /* per chunk */
    uint64_t *string_bytes;          /* per column and chunk: what its strings take when stored */
    bcj_string_place *string_places; /* likewise */
    bcj_image_header *plan;          /* the image's head, before there is an image */
    bcj_index_draft *drafts;
    bcj_image_header *image;
    uint32_t *number_of_row; /* in the relation, by place in the input; unless that follows from the index */

    int64_t *given_ends; /* while intervals are ordered: the lows and then the highs, by place in the input */

    uint32_t index;      /* that a pass works on */
    bool assumes_unique; /* trying unique keys without a draft */
    _Atomic bool must_restart;
} bcj_builder;

typedef struct {
    bcj_builder *builder;
    bcj_builder_thread *thread;
    uint64_t chunk, first_row;
    uint32_t n_rows;
    const bcj_vector *columns; /* only those that the pass asked for are set; flat, but for strings in the payload */
} bcj_builder_block;

typedef bcj_status (*bcj_block_fn)(const bcj_builder_block *block, bcj_error *err);

/* Visits every block, unless a visit sets `must_restart`. */
BCJ_NODISCARD bcj_status bcj_builder_pass(bcj_builder *builder, bcj_key_set columns, bcj_block_fn visit,
                                          bcj_error *err);
/* In the block's scratch memory; NULL if that fails. */
const void *bcj_builder_words(const bcj_builder_block *block, uint32_t index);
uint32_t *bcj_builder_entry_of_row(const bcj_builder *builder, uint32_t index);
uint32_t *bcj_builder_rows(const bcj_builder *builder, uint32_t index);

BCJ_NODISCARD bcj_status bcj_builder_survey(bcj_builder *builder, bcj_error *err);

/* Counts the index's distinct keys and the rows that have a key, and settles its kind and size. */
BCJ_NODISCARD bcj_status bcj_builder_draft(bcj_builder *builder, uint32_t index, uint64_t *n_keyed_rows,
                                           bcj_error *err);
/* Moves a draft into the image. */
BCJ_NODISCARD bcj_status bcj_builder_adopt_draft(bcj_builder *builder, uint32_t index, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_builder_fill_filter(bcj_builder *builder, uint32_t index, bcj_error *err);

/* Lays the image out, has it allocated, and writes its head and its distinct strings. */
BCJ_NODISCARD bcj_status bcj_builder_make_image(bcj_builder *builder, bcj_error *err);

BCJ_INLINE bool bcj_spec_has_intervals(const bcj_relation_spec *spec) {
    return spec->low_column != BCJ_NO_COLUMN || spec->high_column != BCJ_NO_COLUMN;
}

BCJ_NODISCARD bcj_status bcj_builder_group(bcj_builder *builder, uint32_t index, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_builder_order_intervals(bcj_builder *builder, bcj_error *err);
/* Numbers the rows by their positions in the only index, and after them those that have no key. */
BCJ_NODISCARD bcj_status bcj_builder_number_rows(bcj_builder *builder, bcj_error *err);

#endif
