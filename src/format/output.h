/* Where a result goes. Files and folders are staged beside their place and appear whole or not at all. */
#ifndef BCJ_FORMAT_OUTPUT_H
#define BCJ_FORMAT_OUTPUT_H

#include "format/encoder.h"

/* What happens to an output that exists. */
typedef enum {
    BCJ_OUTPUT_CREATE, /* it is an error */
    BCJ_OUTPUT_IGNORE, /* nothing is written */
    BCJ_OUTPUT_REPLACE,
    BCJ_OUTPUT_APPEND,
    BCJ_OUTPUT_REPLACE_PARTITIONS, /* those that get rows, or else `replaced_partition` */
} bcj_output_mode;

BCJ_INLINE bool bcj_output_mode_merges(bcj_output_mode mode) { return mode >= BCJ_OUTPUT_APPEND; }

typedef struct {
    const char *path; /* a file, or with a trailing "/" a folder; "{host}" is the node's name. NULL: `fd`. */
    int fd;           /* on the driver */
    bcj_write_options options;
    bcj_output_mode mode;
    bool resume;
    bool is_single_part; /* a folder, or each partition, gets one file however large */
    bcj_schema schema;
    uint32_t n_partition_columns;   /* the last so many, whose values name folders and are not in the files */
    const char *replaced_partition; /* such as "year=2024/month=1" */
    const char *definition;         /* optional: the text of a table's definition, kept in its folder */
    /* Of the query, its settings and its inputs. Parts, or a finished output, count for `resume` only if it is the
     * same. */
    uint64_t fingerprint;
    bool parts_are_independent; /* a part depends on its number alone, so finished ones can be kept */
    bcj_bytes input_paths;      /* each ends in a NUL; they are never overwritten */
} bcj_output_spec;

typedef struct bcj_output bcj_output;

typedef struct {
    const bcj_output_spec *spec;
    bcj_schema file_schema; /* without the partition columns */
    bool is_folder;         /* every rank writes parts; otherwise there is one part, 0, and the driver writes it */
    bool is_resumable;
    bool is_finished;         /* there is nothing to do: this very job is complete, or the mode ignores the output */
    const char *earlier_file; /* one of those that the result will join, or NULL */
    uint64_t n_resumed_parts, n_resumed_rows; /* on all nodes */
} bcj_output_info;

/* Whether the path leads to a device, a pipe or an open descriptor here. */
bool bcj_output_is_stream(const char *path, const char *host);

/* Collective. Refuses a place that is taken, is in use by another job, or that some rank cannot see. Borrows what
 * `spec` points to. */
BCJ_NODISCARD bcj_status bcj_output_open(const bcj_output_spec *spec, const bcj_team *team, bcj_output **out,
                                         bcj_error *err);
const bcj_output_info *bcj_output_describe(const bcj_output *output);
/* The numbers of the parts that an earlier run finished, with rows or without, on any node: the least first, for an
 * index below info.n_resumed_parts. */
uint64_t bcj_output_resumed_part(const bcj_output *output, uint64_t index);
/* Thread-safe. */
bool bcj_output_has_part(const bcj_output *output, uint64_t part);
/* Collective; frees `output`. Publishes the result if `mine` is BCJ_OK on every rank. Otherwise the earlier output is
 * untouched, and what was staged is removed unless it can be resumed. */
BCJ_NODISCARD bcj_status bcj_output_close(bcj_output *output, bcj_status mine, bcj_error *err);

/* Local. Removes a folder in one step, if it holds nothing but an output. */
BCJ_NODISCARD bcj_status bcj_output_remove(const char *folder, const bcj_team *team, bcj_error *err);
/* Local. Appends the path of one data file of a file or folder, and the keys of the partitions that it lies in, each
 * with a NUL; or nothing if there is none. */
BCJ_NODISCARD bcj_status bcj_output_find_file(const char *path, const bcj_team *team, bcj_buffer *out, bcj_error *err);

/* One file of an output. In a folder, the parts are renamed from 0 in the order of their numbers. */
typedef struct bcj_part bcj_part;

/* Numbers are unique in the job. Below the first of these they mean what their maker likes. What a transient part
 * holds depends on the run, so it is never kept for `resume`. A range's number says which morsels it holds. */
#define BCJ_PART_TRANSIENT (UINT64_C(1) << 47)
#define BCJ_PART_RANGE (UINT64_C(1) << 62)
#define BCJ_RANGE_LENGTH_BITS 22

BCJ_INLINE uint64_t bcj_part_of_range(uint64_t first, uint64_t end) {
    return BCJ_PART_RANGE | first << BCJ_RANGE_LENGTH_BITS | (end - first);
}
BCJ_INLINE uint64_t bcj_range_first(uint64_t part) { return (part - BCJ_PART_RANGE) >> BCJ_RANGE_LENGTH_BITS; }
BCJ_INLINE uint64_t bcj_range_end(uint64_t part) {
    return bcj_range_first(part) + part % (UINT64_C(1) << BCJ_RANGE_LENGTH_BITS);
}

/* Thread-safe. A transient number that follows all that this rank and the ranks before it get. */
uint64_t bcj_output_next_part(bcj_output *output);

/* Thread-safe. A folder's part that gets no rows leaves no file, but an empty result is still readable. */
BCJ_NODISCARD bcj_status bcj_part_open(bcj_output *output, uint64_t number, bcj_part **out, bcj_error *err);
/* Likewise, in the partition that has these values. */
BCJ_NODISCARD bcj_status bcj_part_open_in(bcj_output *output, const bcj_value *values, bcj_part **out, bcj_error *err);
/* Thread-safe: pieces are laid in the order in which the calls begin. */
BCJ_NODISCARD bcj_status bcj_part_add(bcj_part *part, const bcj_piece *piece, bcj_error *err);
/* Ends the file. It is synced and recorded as finished in the background: a failure there is returned by a later call,
 * bcj_output_close at the latest. */
BCJ_NODISCARD bcj_status bcj_part_finish(bcj_part *part, bcj_error *err);
/* Drops the part unless it was finished. */
void bcj_part_free(bcj_part *part);

#endif
