/* Reads the usual spellings of numbers, dates and timestamps without a branch, eight bytes to a vector lane. */
#ifndef BCJ_FORMAT_CSV_KERNELS_H
#define BCJ_FORMAT_CSV_KERNELS_H

#include "format/csv/rows.h"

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
    uint64_t max_magnitude;                                        /* of an integer */
    enum { BCJ_YEAR_FIRST, BCJ_DAY_FIRST, BCJ_MONTH_FIRST } order; /* the latter two also read 31/01/2024 or so */
} bcj_kernel;

typedef struct {
    void *values;
    uint8_t *nulls; /* 1 for an empty field */
    uint8_t *odd;   /* 1 for a field that is spelled some other way, and is still to be read */
} bcj_kernel_output;

/* For the `n` listed rows of the batch. */
void bcj_kernel_run(bcj_kernel kernel, const bcj_csv_rows *rows, uint32_t field, const uint32_t *listed, uint32_t n,
                    bcj_kernel_output out);

#endif
