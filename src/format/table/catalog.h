/* What is known of a table's files, and the steps that open it:
 *
 *   1. listing.c    one rank finds the files (of a local table, one rank on each node);
 *   2. inspect.c    it reads their footers, or their heads and (sample.c) some rows, and cuts them into morsels;
 *   3. inventory.c  it sends the result to all ranks;
 *   4. nodes.c      the nodes check that they mean the same files, or for a local table different ones;
 *   5. columns.c    every rank derives the same schema.
 *
 * confirm.c later replaces the samples of a CSV table by a reading of all of it. */
#ifndef BCJ_FORMAT_TABLE_CATALOG_H
#define BCJ_FORMAT_TABLE_CATALOG_H

#include "format/csv/convert.h"
#include "format/parquet/parquet.h"

#define BCJ_ABSENT BCJ_PARQUET_ABSENT

/* What tells one file from another, as far as two nodes can compare it. */
typedef struct {
    uint64_t inode, changed_ns;
    uint64_t device; /* of one running kernel; 0 on a file system that other machines may mount */
} bcj_file_identity;

typedef struct {
    bcj_input_file input;
    bcj_file_identity identity;
    uint32_t root_size; /* the bytes of the path before any key=value folder */
    uint32_t node, shape;
    uint64_t first_morsel, n_morsels;
    bcj_csv_layout layout;
} bcj_table_file;

/* The columns that some of the files have. */
typedef struct {
    bcj_schema schema;
    uint64_t first_file;
    bcj_traits *traits; /* of each field's sampled values */
    uint32_t *fields;   /* for each of the table's columns, its field or BCJ_ABSENT */
} bcj_shape;

typedef struct {
    uint64_t file;
    uint64_t first; /* Parquet: a row of the group. CSV: a row's offset, or unless exact a place to guess from. */
    uint64_t n_rows;
    uint32_t row_group;
    bool is_exact;
} bcj_morsel;

typedef struct {
    bcj_format format; /* BCJ_FORMAT_AUTO if no file says */
    bool is_guessed;
    bool is_path_missing;
    uint64_t n_files, n_shapes, n_morsels;
    bcj_table_file *files;
    bcj_shape *shapes;
    bcj_morsel *morsels;
} bcj_inventory;

typedef struct {
    bcj_csv_column reading;      /* of a Parquet column, just the name and the type */
    bcj_value *partition_values; /* for each file, if the column comes from folder names */

    /* Why the guessed type was wrong. The line is 0 until it has been counted. */
    bcj_csv_witness witness;
    uint64_t witness_file, witness_line;
} bcj_table_column;

typedef struct {
    bcj_arena arena;
    const bcj_parquet_footer *parsed;
    bool is_shared; /* the table owns it */
} bcj_table_footer;

struct bcj_table {
    bcj_arena arena;
    bcj_table_info info;
    bcj_read_options options;
    bcj_inventory all;            /* every node's */
    uint64_t first_file, n_files; /* this node's */
    uint64_t first_morsel;        /* likewise */
    bcj_table_column *columns;
    bcj_field *fields;
    _Atomic(bcj_table_footer *) *footers; /* for each of this node's files */
    _Atomic size_t footer_bytes;
    bcj_arena *footer_homes; /* one for each thread that inspected files, so that small footers lie together */
    unsigned n_footer_homes;
    bcj_parquet_shelf *shelf;
    _Atomic uint64_t *n_odd; /* BCJ_N_ODDITIES counts for each CSV morsel */
    bcj_buffer *misfit;
};

/* The files at `path` in order, with their paths, in `arena`. Finding none is no error. */
BCJ_NODISCARD bcj_status bcj_list_files(const char *path, const bcj_read_options *options, bcj_arena *arena,
                                        bcj_inventory *out, bcj_error *err);

/* Completes an inventory of listed files and packs it. Only its files remain valid. */
BCJ_NODISCARD bcj_status bcj_inspect_files(bcj_table *table, const bcj_team *team, bcj_arena *arena,
                                           bcj_inventory *inventory, bcj_buffer *packed, bcj_error *err);
/* Adds the morsels, and the shapes' traits. `arena` is guarded. */
BCJ_NODISCARD bcj_status bcj_sample_csv_files(const bcj_table *table, bcj_pool *pool, bcj_arena *arena,
                                              bcj_inventory *inventory, bcj_error *err);

BCJ_INLINE unsigned bcj_table_n_threads(const bcj_pool *pool) { return pool ? bcj_pool_n_threads(pool) : 1; }

void bcj_schema_pack(bcj_schema schema, bcj_buffer *out);
BCJ_NODISCARD bool bcj_schema_unpack(bcj_cursor *cursor, bcj_arena *arena, bcj_schema *out);
void bcj_inventory_pack(const bcj_inventory *inventory, const bcj_team *team, bcj_buffer *out);
/* Joins the packed inventories into table->all. The table's arena is guarded. */
BCJ_NODISCARD bcj_status bcj_inventory_join(bcj_table *table, const bcj_team *team, const bcj_bytes *packed,
                                            bcj_error *err);

/* Collective. `mine` is the listing of this node's first rank, and NULL on the others. */
BCJ_NODISCARD bcj_status bcj_check_files_agree(bcj_table *table, const bcj_team *team, const bcj_inventory *mine,
                                               bcj_error *err);
BCJ_NODISCARD bcj_status bcj_check_files_distinct(const bcj_table *table, bcj_error *err);

/* These two need the table's arena guarded. The second types the columns of the folders called key=value. */
BCJ_NODISCARD bcj_status bcj_table_derive_columns(bcj_table *table, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_table_find_partitions(bcj_table *table, bcj_table_column **columns, uint32_t *n,
                                                   bcj_error *err);
/* Gives each inferred column the type that its traits call for. True if any is now read differently. */
bool bcj_table_settle_types(bcj_table *table);

/* The footer of this node's file number `index`: the table's own copy while it has room for them, else the caller's.
 * The table's goes into `home`, if one is given. */
BCJ_NODISCARD bcj_status bcj_table_footer_get(bcj_table *table, uint64_t index, const bcj_input_file *input, int fd,
                                              bcj_arena *home, bcj_table_footer **out, bcj_error *err);
void bcj_table_footer_release(bcj_table_footer *footer);

BCJ_INLINE bcj_csv_file bcj_table_csv_file(const bcj_table *table, const bcj_table_file *file, int fd) {
    return (bcj_csv_file){&file->input, fd, &table->options, file->layout};
}

/* Starts on the rows of one of table->all.morsels. They are tentative while the table is guessed. */
BCJ_NODISCARD bcj_status bcj_table_start_rows(const bcj_table *table, uint64_t morsel, int fd, bcj_csv_rows *rows,
                                              bcj_error *err);

/* Collective. As team->share, for a buffer that may have failed. Frees the buffer. */
BCJ_NODISCARD bcj_status bcj_share_buffer(const bcj_team *team, bcj_status mine, bcj_buffer *bytes, bcj_arena *arena,
                                          const bcj_bytes **all, bcj_error *err);

#endif
