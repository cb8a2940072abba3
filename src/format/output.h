/* Where a result goes. Files and folders are staged beside their place and appear whole or not at all. */
#ifndef BCJ_FORMAT_OUTPUT_H
#define BCJ_FORMAT_OUTPUT_H

#include "format/encoder.h"

typedef struct {
    const char *path;  /* a file, or with a trailing "/" a folder; "{host}" is the node's name. NULL: `fd`. */
    int fd;            /* on the driver */
    bcj_format format; /* BCJ_FORMAT_AUTO: by the extension, Parquet for a folder, CSV for `fd` */
    bool overwrite, resume;
    bcj_schema schema;
    /* Of the query, its settings and its inputs. Parts, or a finished output, count for `resume` only if it is the
     * same. */
    uint64_t fingerprint;
    bool parts_are_independent; /* a part depends on its number alone, so finished ones can be kept */
    bcj_bytes input_paths;      /* each ends in a NUL; they are never overwritten */
} bcj_output_spec;

typedef struct bcj_output bcj_output;

typedef struct {
    bcj_format format;
    bool is_folder;   /* every rank writes parts; otherwise there is one part, 0, and the driver writes it */
    bool is_finished; /* `resume` found this very job complete: there is nothing to do */
    uint64_t n_resumed_parts, n_resumed_rows; /* on all nodes */
} bcj_output_info;

/* Collective. Refuses a place that is taken, is in use by another job, or that some rank cannot see. */
BCJ_NODISCARD bcj_status bcj_output_open(const bcj_output_spec *spec, const bcj_team *team, bcj_output **out,
                                         bcj_error *err);
const bcj_output_info *bcj_output_describe(const bcj_output *output);
/* Whether an earlier run finished this part, with rows or without, on any node. Thread-safe. */
bool bcj_output_has_part(const bcj_output *output, uint64_t part);
/* Collective; frees `output`. Publishes the result if `mine` is BCJ_OK on every rank. Otherwise the earlier output is
 * untouched, and what was staged is removed unless it can be resumed. */
BCJ_NODISCARD bcj_status bcj_output_close(bcj_output *output, bcj_status mine, bcj_error *err);

/* One file of an output. Names sort as the part numbers do, which are unique in the job and below 2^48. */
typedef struct bcj_part bcj_part;

/* What a part numbered from here up holds depends on the run, so it is never kept for `resume`. */
#define BCJ_PART_TRANSIENT (UINT64_C(1) << 47)

/* Thread-safe. A folder's part that gets no rows leaves no file, but an empty result is still readable. */
BCJ_NODISCARD bcj_status bcj_part_open(bcj_output *output, uint64_t number, bcj_part **out, bcj_error *err);
/* Thread-safe: pieces are laid in the order in which the calls begin. */
BCJ_NODISCARD bcj_status bcj_part_add(bcj_part *part, const bcj_piece *piece, bcj_error *err);
/* Ends the file. It is synced and recorded as finished in the background: a failure there is returned by a later call,
 * bcj_output_close at the latest. */
BCJ_NODISCARD bcj_status bcj_part_finish(bcj_part *part, bcj_error *err);
/* Drops the part unless it was finished. */
void bcj_part_free(bcj_part *part);

#endif
