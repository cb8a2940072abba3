/* What is known of a table's files, whatever their format, and the steps that learn it:
 *
 *   1. listing.c     finds the files, through a table source (source.h);
 *   2. partitions.c  makes columns of their key=value folders;
 *   3. inspect.c     has the format (methods.h) read footers or heads, of all files or of those that a query needs;
 *   4. inventory.c   sends the result to all ranks;
 *   5. nodes.c       checks that the nodes mean the same files, or for a local table different ones;
 *   6. schema.c      derives one schema, alike on every rank.
 *
 * Steps 3 to 6 are repeated when more files are needed. They add morsels, and never renumber them. */
#ifndef BCJ_FORMAT_TABLE_CATALOG_H
#define BCJ_FORMAT_TABLE_CATALOG_H

#include "format/input.h"
#include "format/read_options.h"
#include "format/reader.h"
#include "format/table/summary.h"

/* Until a file is inspected only its path is known, it has no morsels, and its details are zeros. */
typedef struct {
    bcj_input_file input;
    bcj_file_identity identity;
    uint64_t original_ns; /* its time on the rank that inspected it; a copy on another node has its own */
    uint64_t index;       /* in table->all.files */
    uint32_t root_size;   /* the bytes of the path before any key=value folder */
    uint32_t node, shape;
    bool is_inspected;
    uint64_t first_morsel, n_morsels;
    void *details; /* the format's */
} bcj_table_file;

/* It stands for a key=value folder whose files have not been listed (scope.c), and is never inspected. */
BCJ_INLINE bool bcj_file_is_unlisted(const bcj_table_file *file) {
    return file->input.path[strlen(file->input.path) - 1] == '/';
}

/* The columns that some of the files have. */
typedef struct {
    bcj_schema schema;
    uint64_t first_file;
    void *details; /* the format's, for each field */
    bcj_members members;
    uint32_t n_summaries; /* 0, or one for each of members.all */
    bcj_summary *summaries;
    uint32_t *fields; /* for each of the table's members.all, which of the shape's it is, or BCJ_ABSENT */
} bcj_shape;

typedef struct {
    uint64_t file;
    uint64_t first; /* a row of the section; in text, a row's offset or unless exact a place to guess it from */
    uint64_t n_rows;
    uint32_t section; /* of the file, such as a row group */
    bool is_exact;
} bcj_morsel;

typedef struct {
    bcj_format format; /* BCJ_FORMAT_AUTO if no file says */
    bool is_guessed;
    uint64_t n_files, n_shapes, n_morsels;
    bcj_table_file *files;
    bcj_shape *shapes;
    bcj_morsel *morsels;
} bcj_inventory;

/* A column that comes from the names of folders. */
typedef struct {
    bcj_field field;
    bcj_value *values; /* for each file */
    bool *has_folder;  /* likewise; without one, the value is NULL */
    bcj_column_statistics statistics;
} bcj_partition;

typedef struct {
    const bcj_partition *partition; /* or NULL */
    bcj_summary summary;
} bcj_table_column;

struct bcj_table {
    bcj_arena arena;
    bcj_table_info info;
    bcj_read_options options;
    bcj_table_spec spec;
    const char *path; /* on this node */
    bool is_path_missing;
    bool is_shared; /* every node sees the driver's own files, not copies */
    bool was_slow;  /* this rank had to wait for a footer or a head */
    bool is_peeked; /* the one inspected file was chosen for its columns, not because it is needed */
    bool has_failed;
    bcj_table *earlier; /* while it is being opened: the stale one from the cache, or NULL */

    bcj_inventory all;            /* every node's */
    uint64_t first_file, n_files; /* this node's */
    uint64_t first_morsel;        /* likewise */
    uint64_t n_unlisted;
    bcj_descriptor *descriptors; /* for each file */

    uint32_t n_partitions;
    bcj_partition *partitions;
    bcj_table_column *columns;
    bcj_field *fields; /* of info.schema and info.members */

    const struct bcj_format_methods *methods; /* of info.format; NULL until that is known */
    void *format_state;
    const char *format_witness; /* a file that showed the format */
};

/* Descriptors are shared by all threads. Each success of the first call needs the second. */
BCJ_NODISCARD BCJ_INLINE bcj_status bcj_table_open_file(const bcj_table *table, const bcj_table_file *file, int *fd,
                                                        bcj_error *err) {
    return bcj_descriptor_acquire(&table->descriptors[file->index], &file->input, fd, err);
}

BCJ_INLINE void bcj_table_close_file(const bcj_table *table, const bcj_table_file *file) {
    bcj_descriptor_release(&table->descriptors[file->index]);
}

struct bcj_listing_scope;

/* Collective. Sets the table's files, in the order of their paths. Finding none is no error. `scope` may be NULL. */
BCJ_NODISCARD bcj_status bcj_table_list(bcj_table *table, const bcj_team *team, const struct bcj_listing_scope *scope,
                                        bcj_error *err);

/* Collective. Inspects the `n` files with these ascending indexes, and adds them to table->all. */
BCJ_NODISCARD bcj_status bcj_inspect_files(bcj_table *table, const bcj_team *team, const uint64_t *indexes, size_t n,
                                           bool skips_damaged, bcj_error *err);
/* Collective. Derives the columns and the sizes from what has been inspected. */
BCJ_NODISCARD bcj_status bcj_table_digest(bcj_table *table, const bcj_team *team, bcj_error *err);
/* Collective. Inspects one file that has rows. */
BCJ_NODISCARD bcj_status bcj_table_peek(bcj_table *table, const bcj_team *team, const bcj_option *hints,
                                        uint32_t n_hints, bcj_error *err);
/* Leaves the table as it was listed. */
void bcj_table_forget_files(bcj_table *table);
bool bcj_file_is_ruled_out(const bcj_table *table, const bcj_table_file *file, const bcj_scan *scan);
/* Fails if the table has another format already. `witness` is a file that has this one. */
BCJ_NODISCARD bcj_status bcj_table_adopt_format(bcj_table *table, const bcj_team *team, bcj_format format,
                                                const char *witness, bcj_error *err);

void bcj_schema_pack(bcj_schema schema, bcj_buffer *out);
BCJ_NODISCARD bool bcj_schema_unpack(bcj_cursor *cursor, bcj_arena *arena, bcj_schema *out);
void bcj_inventory_pack(const bcj_table *table, const bcj_inventory *inventory, bcj_buffer *out);
/* Adds every rank's packed inventory to table->all. The table's arena is guarded. */
BCJ_NODISCARD bcj_status bcj_inventory_join(bcj_table *table, const bcj_team *team, const bcj_bytes *packed,
                                            bcj_error *err);

/* These three need the table's arena guarded. */
BCJ_NODISCARD bcj_status bcj_table_find_partitions(bcj_table *table, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_table_derive_columns(bcj_table *table, bcj_error *err);
/* For a format whose rows name their own fields: gives every shape this schema, which must last as long as the table,
 * and derives the columns again. */
BCJ_NODISCARD bcj_status bcj_table_set_columns(bcj_table *table, bcj_schema schema, bcj_error *err);

/* Collective. As team->share, for a buffer that may have failed. Frees the buffer. */
BCJ_NODISCARD bcj_status bcj_share_buffer(const bcj_team *team, bcj_status mine, bcj_buffer *bytes, bcj_arena *arena,
                                          const bcj_bytes **all, bcj_error *err);

#endif
