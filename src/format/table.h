/* A table of files: their listing, one schema for them all, and their division into morsels. */
#ifndef BCJ_FORMAT_TABLE_H
#define BCJ_FORMAT_TABLE_H

#include "column/vector.h"
#include "format/format.h"
#include "format/members.h"
#include "topo/team.h"

typedef struct {
    const char *key, *value;
} bcj_option;

typedef struct {
    const char *name; /* for messages */
    const char *path; /* a file, folder or glob; "{host}" is the node's name */
    bcj_format format;
    bool is_local;       /* each node has its own files there */
    bool spark_defaults; /* declared in SQL with USING: no header and no inference unless an option asks */
    uint32_t n_options;
    const bcj_option *options;
    const bcj_zone *zone; /* of timestamps in text that name none, unless an option gives another */

    /* The rest is optional, and set for one opening. */
    struct bcj_table_cache *cache;
    uint64_t owner;          /* tells one reader of a named pipe from the next */
    uint64_t settings_hash;  /* a cached table is reused only under the same */
    bool ignores_statistics; /* bounds rule out whole files at most */
    bool is_fresh;           /* it is not reused, so that what is known of it depends on this statement alone */
    /* Of a table in key=value folders one file is inspected at first, and the others by bcj_table_need. The hints are
     * columns and values that the wanted folders are likely to have. */
    bool is_lazy;
    uint32_t n_hints;
    const bcj_option *hints;
} bcj_table_spec;

typedef struct bcj_table bcj_table;

/* Collective. Copies what it needs of `spec`. Every rank ends with the same schema and sizes. */
BCJ_NODISCARD bcj_status bcj_table_open(const bcj_table_spec *spec, const bcj_team *team, bcj_table **out,
                                        bcj_error *err);
void bcj_table_close(bcj_table *table);

typedef struct {
    const char *name;
    bcj_format format;
    bcj_schema schema;
    bcj_members members; /* what a scan can read. Only Parquet adds to the schema. */
    bool is_local;
    bool has_indexed_rows; /* so threads can share a morsel */
    bool is_guessed;       /* types or row boundaries rest on samples */
    bool is_partial; /* some files have not been inspected: they may change the columns, and sizes are estimates */
    bool may_lack_columns; /* confirming can add some */
    uint64_t schema_hash;
    uint64_t n_files;     /* these three cover all nodes */
    uint64_t size_bytes;  /* on disk */
    uint64_t n_rows;      /* exact for Parquet, else an estimate */
    uint64_t n_morsels;   /* of a local table, this node's. They depend on the files alone. */
    uint64_t fingerprint; /* of paths, sizes, times and options */
} bcj_table_info;

const bcj_table_info *bcj_table_describe(const bcj_table *table);

/* For estimates, not proofs: writers leave statistics out, and a string is cut to its first bytes. */
typedef struct {
    bcj_value low, high; /* in the column's type; NULL if unknown */
    int64_t n_nulls;     /* negative if unknown */
    uint64_t n_distinct; /* 0 if unknown */
    bool is_clustered;   /* each row group has a stretch of the range nearly to itself */
} bcj_column_statistics;

/* From Parquet's footers or the names of folders. It reads nothing, and is the same on every rank. */
bcj_column_statistics bcj_table_column_statistics(const bcj_table *table, uint32_t column);

/* An estimate. */
uint64_t bcj_table_morsel_rows(const bcj_table *table, uint64_t morsel);
/* The files that this rank can see; NULL past the last. */
const char *bcj_table_file_path(const bcj_table *table, uint64_t index);

/* Flags of files, as below, are for all nodes' files; in a lazy table, a folder that has not been listed counts as one.
 */
bool bcj_table_is_partitioned_by(const bcj_table *table, uint32_t column);
/* A file's value of such a column. NULL if it is not known before the file is listed or inspected. */
const bcj_value *bcj_table_partition_value(const bcj_table *table, uint32_t column, uint64_t file);
/* Whether any of the flagged files, or with NULL any at all, is such a folder. */
bool bcj_table_wants_unlisted(const bcj_table *table, const uint8_t *is_wanted);
/* Collective. Opens the table anew with those folders listed. Plans over it must be bound again. */
BCJ_NODISCARD bcj_status bcj_table_relist(bcj_table **table, const bcj_team *team, const uint8_t *is_wanted,
                                          bcj_error *err);
/* Collective. Inspects those of the flagged files that have not been. If the schema's hash changes, plans over the
 * table must be bound again; otherwise they and their readers stay valid. */
BCJ_NODISCARD bcj_status bcj_table_need(bcj_table *table, const bcj_team *team, const uint8_t *is_wanted,
                                        bcj_error *err);
/* Likewise for all files, but passes over the damaged ones. */
BCJ_NODISCARD bcj_status bcj_table_need_all_sound(bcj_table *table, const bcj_team *team, bcj_error *err);
/* Adds the numbers of this node's morsels of the flagged files, or all if that is NULL, in the order of the files.
 * Returns how many files are flagged. */
uint64_t bcj_table_list_morsels(const bcj_table *table, const uint8_t *is_wanted, bcj_buffer *morsels);

/* Collective. Reads a guessed table whole, so that it is guessed no more. *changed says whether a type or a boundary
 * was wrong, in which case plans over it must be bound again. */
BCJ_NODISCARD bcj_status bcj_table_confirm(bcj_table *table, const bcj_team *team, bool *changed, bcj_error *err);
/* Adds to a query's error what may have caused it, such as: column "k" is text because of "12b" ("a.csv", line 9). */
void bcj_table_explain_failure(const bcj_table *table, bcj_error *err);
/* Adds what was decided about the files, for DESCRIBE EXTENDED: keys and values in turn, each with a NUL after it. */
void bcj_table_details(const bcj_table *table, bcj_buffer *out);
/* Collective, after a query has succeeded: warns of the rows that mode=DROPMALFORMED skipped. */
BCJ_NODISCARD bcj_status bcj_table_report(bcj_table *table, const bcj_team *team, bcj_error *err);

#endif
