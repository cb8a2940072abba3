/* Reads the usual spellings of numbers, dates and timestamps without a branch, eight bytes to a vector lane. */
#ifndef BCJ_FORMAT_LINES_KERNELS_H
#define BCJ_FORMAT_LINES_KERNELS_H

#include "base/macros.h"

typedef struct {
    uint32_t start, end;
} bcj_field_extent;

/* One field of every row, laid out so that a loop over rows has no branch. */
typedef struct {
    const uint32_t *befores, *ends;
    size_t before_stride, end_stride;
    uint32_t gap;
} bcj_field_extents;

/* The fields that a short row lacks all end where it does. */
BCJ_INLINE bcj_field_extent bcj_field_extent_at(bcj_field_extents extents, size_t row) {
    uint32_t start = extents.befores[row * extents.before_stride] + extents.gap;
    uint32_t end = extents.ends[row * extents.end_stride];
    return (bcj_field_extent){BCJ_MIN(start, end), end};
}

/* The scales that a fraction may have. */
typedef struct {
    uint8_t least, most, most_padded;
} bcj_scales;

#define BCJ_ANY_SCALE ((bcj_scales){0, UINT8_MAX, UINT8_MAX})

typedef enum {
    BCJ_KERNEL_NONE,
    BCJ_KERNEL_INT32,     /* -123, with no leading zero */
    BCJ_KERNEL_INT64,     /* the same */
    BCJ_KERNEL_DOUBLE,    /* -123.45, up to 15 digits */
    BCJ_KERNEL_DATE,      /* 2024-01-31 */
    BCJ_KERNEL_TIMESTAMP, /* 2024-01-31 12:00:00, perhaps with a T, microseconds and a Z */
} bcj_kernel_kind;

typedef struct {
    bcj_kernel_kind kind;
    char decimal_mark;
    bcj_scales scales;
    uint64_t max_magnitude;                                        /* of an integer */
    enum { BCJ_YEAR_FIRST, BCJ_DAY_FIRST, BCJ_MONTH_FIRST } order; /* the latter two also read 31/01/2024 or so */
} bcj_kernel;

typedef struct {
    const char *text; /* may be read 32 bytes to either side of a field */
    bcj_field_extents extents;
    bool is_padded, has_quotes; /* a space before a field, and quotes around it, are no part of it */
    int quote;
} bcj_kernel_input;

typedef struct {
    void *values;
    uint8_t *nulls; /* 1 for an empty field */
    uint8_t *odd;   /* 1 for a field that is spelled some other way, and is still to be read */
} bcj_kernel_output;

typedef struct {
    uint32_t shortest, longest; /* of the fields that are not empty */
} bcj_field_sizes;

#define BCJ_NO_FIELD_SIZES ((bcj_field_sizes){UINT32_MAX, 0})

/* For the `n` listed rows of the batch. BCJ_KERNEL_NONE measures nothing. */
bcj_field_sizes bcj_kernel_run(bcj_kernel kernel, bcj_kernel_input in, const uint32_t *listed, uint32_t n,
                               bcj_kernel_output out);

#endif
