/* What a finished output says of the job that made it: the contents of a folder's _SUCCESS, or an extended attribute
 * of a file. docs/output.md gives the format. */
#ifndef BCJ_FORMAT_OUTPUT_RECEIPT_H
#define BCJ_FORMAT_OUTPUT_RECEIPT_H

#include "base/error.h"

typedef struct {
    uint64_t job, run;
    uint64_t n_places, n_rows;    /* of the whole run, which has one place a node with "{host}" */
    uint64_t n_files, size_bytes; /* in this place */
} bcj_receipt;

/* False if there is none of a version that this release knows. */
bool bcj_receipt_read(const char *output, bool is_folder, bcj_receipt *out);
/* Returns 0 or an errno value. A file on a file system without attributes goes without. */
BCJ_NODISCARD int bcj_receipt_write(const char *output, bool is_folder, const bcj_receipt *receipt);

#endif
