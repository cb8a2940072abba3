/* The columns that a write hands to its output: cast to the table's, with the partition columns last, and with what the
 * options spell in their own way already made text. */
#ifndef BCJ_API_WRITE_COLUMNS_H
#define BCJ_API_WRITE_COLUMNS_H

#include "api/write.h"

typedef struct {
    const bcj_query *query; /* the frame's own, if nothing had to change */
    bcj_schema schema;      /* as a table would declare it */
    uint32_t n_partition_columns, n_fixed_partitions;
    const char *fixed_partition; /* the folder of the leading ones that have one value, or NULL */
    const bool *holds_json;
} bcj_written_columns;

/* Local. The frame has been planned. What it makes lies in the execution's arena. */
BCJ_NODISCARD bcj_status bcj_write_arrange_columns(bcj_execution *execution, const bcj_write *write,
                                                   const bcj_write_options *options, bcj_written_columns *out,
                                                   bcj_error *err);

#endif
