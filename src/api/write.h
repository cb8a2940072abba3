/* The action that writes a frame's rows. */
#ifndef BCJ_API_WRITE_H
#define BCJ_API_WRITE_H

#include "api/definition.h"
#include "api/execution.h"

/* How the rows meet the columns of a table that has them already. */
typedef struct {
    bcj_terms columns;    /* those that the rows have, in their order. None: all, by position. */
    bcj_terms partitions; /* names, each with any value that all the rows have there as its argument */
    bool is_by_name;
    bool has_no_rows; /* and so the frame's columns do not matter */
} bcj_insertion;

typedef struct {
    bcj_definition target; /* without a `path`, the driver writes to `fd` */
    int fd;
    bcj_output_mode mode; /* BCJ_OUTPUT_REPLACE is narrowed to partitions if the options or `insertion` say so */
    bool replaces_whole;  /* whatever the options say */
    bool resume, spark_defaults, is_single_part;
    bool is_table;           /* whose options are its reader's too */
    bcj_insertion insertion; /* if the target has `columns` */
    bcj_buffer *columns;     /* optional: gets those that were written, in DDL */
} bcj_write;

/* Collective. */
BCJ_NODISCARD bcj_status bcj_action_write(bcj_df *df, const bcj_write *write, bcj_error *err);

#endif
