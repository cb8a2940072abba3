/* What a format must provide for its files to be read as a table. format.c lists the formats. */
#ifndef BCJ_FORMAT_TABLE_METHODS_H
#define BCJ_FORMAT_TABLE_METHODS_H

#include "format/table/catalog.h"

/* What inspecting one file finds. */
typedef struct {
    bcj_schema schema;
    const bcj_morsel *morsels; /* unless `sample` cuts them; their `file` is filled in later */
    size_t n_morsels;
    bcj_schema summarized; /* the fields and their members, or nothing */
    const bcj_summary *summaries;
    const void *model; /* whatever makes the next files quicker to inspect */
} bcj_findings;

/* A morsel that a cursor is to read. All of it is borrowed until the next start. */
typedef struct {
    uint64_t morsel;          /* in table->all.morsels */
    unsigned share, n_shares; /* 0 of 1 unless the format has indexed rows */
    int fd;
    const uint32_t *fields; /* of the scan's columns in the file. One that is BCJ_ABSENT is never asked for. */
} bcj_cursor_task;

typedef struct bcj_format_methods {
    size_t file_details_size;  /* plain bytes that travel with each file, and start as zeros */
    size_t field_details_size; /* likewise with each field of a shape */
    /* Each file states its types and where its rows are. So ranks can inspect files apart, and threads can share a
     * morsel. */
    bool has_indexed_rows;
    bool stores_members_apart; /* the fields of structs, which can then be read as columns */

    /* These two make and free table->format_state, once the table's files are listed. The arena is guarded. */
    bcj_status (*open)(bcj_table *table, const bcj_team *team, bcj_error *err);
    void (*close)(bcj_table *table);
    /* Optional: what that state holds outside the table's arena; and moving what it knows of a file out of an earlier
     * opening of the table, in case the file's version is still the same. */
    size_t (*memory_bytes)(const bcj_table *table);
    void (*inherit)(bcj_table *table, uint64_t file, bcj_table *earlier, uint64_t earlier_file);

    /* Called on many threads, for files that are not empty; fills file->details. `first` is what the first file gave,
     * or NULL for that one. *out may point into `arena` or into `first`. */
    bcj_status (*inspect)(const bcj_table *table, bcj_table_file *file, int fd, const bcj_findings *first,
                          bcj_arena *arena, bcj_findings *out, bcj_error *err);
    /* Optional. Adds the morsels and the shapes' details to the files that were just inspected, which may be only some
     * of the table's. It may replace the shapes too. `arena` is guarded. */
    bcj_status (*sample)(const bcj_table *table, bcj_pool *pool, bcj_arena *arena, bcj_inventory *inventory,
                         bcj_error *err);
    /* Optional and collective, with an agreed status. Called whenever files have been added and the columns derived
     * anew. It and `confirm` may change the types in table->fields, call bcj_table_set_columns, and revise the morsels,
     * the files' details, and info's n_rows, is_guessed and fingerprint. */
    bcj_status (*settle)(bcj_table *table, const bcj_team *team, bcj_error *err);

    /* Optional: as bcj_table_confirm, bcj_table_explain_failure, bcj_table_report and bcj_table_details. */
    bcj_status (*confirm)(bcj_table *table, const bcj_team *team, bool *changed, bcj_error *err);
    void (*explain_failure)(const bcj_table *table, bcj_error *err);
    bcj_status (*report)(bcj_table *table, const bcj_team *team, bcj_error *err);
    void (*details)(const bcj_table *table, bcj_buffer *out);

    /* Optional. Adds the bcj_byte_ranges that a cursor will read for the task, so that they can be fetched ahead.
     * Without it, they are taken to be the bytes from the morsel's `first` up to the next one's. */
    bcj_status (*list_ranges)(const bcj_table *table, const bcj_scan *scan, const bcj_cursor_task *task,
                              bcj_buffer *ranges, bcj_error *err);

    /* One thread's cursor, with the calls of reader.h. Vectors have the types of the table's columns. */
    bcj_status (*cursor_new)(bcj_table *table, const bcj_scan *scan, bcj_budget *budget, void **out, bcj_error *err);
    void (*cursor_free)(void *cursor); /* also after a failure of cursor_new, unless that left NULL */
    bcj_status (*start)(void *cursor, const bcj_cursor_task *task, bcj_error *err);
    bcj_status (*next)(void *cursor, uint32_t *n_rows, bcj_error *err);
    bcj_status (*column)(void *cursor, uint32_t index, const uint32_t *rows, uint32_t n, bcj_arena *scratch,
                         bcj_vector *out, bcj_error *err);
    /* Optional: as bcj_reader_parquet. */
    struct bcj_parquet_reader *(*chunk_source)(void *cursor);
} bcj_format_methods;

extern const bcj_format_methods bcj_parquet_format, bcj_csv_format;

#endif
