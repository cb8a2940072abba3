/* How an imported Arrow column lays out its values, as read from its schema. */
#ifndef BCJ_COLUMN_ARROW_SOURCE_H
#define BCJ_COLUMN_ARROW_SOURCE_H

#include "column/arrow.h"

typedef enum {
    BCJ_ARROW_NULLS,
    BCJ_ARROW_BITS,
    BCJ_ARROW_SIGNED, /* integers, decimals and times of `width` bytes */
    BCJ_ARROW_UNSIGNED,
    BCJ_ARROW_REAL,
    BCJ_ARROW_FIXED_BYTES,
    BCJ_ARROW_STRUCT,
    BCJ_ARROW_FIXED_LIST, /* of `width` items */
    BCJ_ARROW_LIST,       /* or map; with offsets of `width` bytes */
    BCJ_ARROW_LIST_VIEW,
    BCJ_ARROW_BYTES, /* with offsets of `width` bytes */
    BCJ_ARROW_VIEW,
} bcj_arrow_form;

typedef struct bcj_arrow_source {
    bcj_arrow_form form;
    uint32_t width;
    int32_t factor; /* from Arrow's unit to ours: a multiplier, or if negative a divisor; 0 if they agree */
    bcj_type type;
    const char *column;      /* for messages */
    const char *unsupported; /* the Arrow type in it that cannot be read, or NULL */
    bool is_uuid;
    uint32_t n_children;
    const struct bcj_arrow_source *children;
    const struct bcj_arrow_source *dictionary; /* then the form is that of the indexes, and the type the entries' */
} bcj_arrow_source;

struct bcj_arrow_importer {
    bcj_arrow_source root;
};

#endif
