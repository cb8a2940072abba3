/* libbcjoin: Spark's joins inside a C or MPI program. Build with `pkg-config --cflags --libs bcjoin`.
 *
 *     bcj_session *session;
 *     if (bcj_session_open(&(bcj_session_options){.communicator = &comm}, &session)) ...
 *     bcj_df *sales = bcj_read(session, "sales/", NULL), *stores = bcj_read(session, "stores.csv", NULL);
 *     bcj_df *joined = bcj_df_join_using(sales, bcj_df_broadcast(stores), "store_id", "left");
 *     if (bcj_df_write(joined, &(bcj_target){.path = "out/"})) fputs(bcj_last_error()->message, stderr);
 *     bcj_session_close(session);
 *
 * Ranks. A call marked "collective" is made by every rank of the session, in the same order and with the same
 * arguments, and returns the same code and diagnostic on all of them. Other calls do not communicate, but every rank
 * must make them alike too, so that all hold the same tables, settings and frames. Rank 0 is the driver.
 *
 * Threads. Use a session only on the thread that opened it, which must be one that may call MPI. Its worker threads
 * never call MPI, so MPI_THREAD_FUNNELED is enough. Sessions are independent of each other.
 *
 * A session never initialises, finalises or aborts MPI, never prints or exits, and leaves the caller's thread binding
 * and signal handlers as they were. Text is UTF-8. Arguments are copied unless a comment says otherwise.
 *
 * Before version 1.0 a minor release may change this interface, and then changes the library's soname. */
#ifndef BCJOIN_BCJOIN_H
#define BCJOIN_BCJOIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arrow.h"

#ifdef __cplusplus
extern "C" {
#endif

#define BCJ_API __attribute__((visibility("default")))

/* Such as "0.2.0". */
BCJ_API const char *bcj_version(void);

/* ---- Errors ---- */

typedef enum {
    BCJ_SUCCESS = 0,
    BCJ_ERROR_QUERY,     /* the query, its data or its output; or an interrupt */
    BCJ_ERROR_USAGE,     /* a wrong argument, option or setting */
    BCJ_ERROR_MEMORY,    /* the memory limit, or the system, refused an allocation */
    BCJ_ERROR_PEER_LOST, /* a rank fell silent. Close the session, and end the process without MPI_Finalize. */
} bcj_code;

typedef struct {
    bcj_code code;
    char message[1024]; /* one line that states the cause */
    char hint[512];     /* what to do about it, or empty */
    /* Where in the SQL, or in a verb's argument. `line` counts from 1, and is 0 if the error has no place. */
    unsigned line, column;
    char excerpt[256];                 /* that line, or the part of it around the place */
    unsigned mark_offset, mark_length; /* the place within the excerpt, in bytes */
    char condition[96];                /* Spark's name for the kind of error, such as DIVIDE_BY_ZERO, or empty */
} bcj_diagnostic;

/* Why this thread's latest failed call failed. After any error but a lost peer, the session is still usable. */
BCJ_API const bcj_diagnostic *bcj_last_error(void);

/* ---- Sessions ---- */

typedef struct bcj_session bcj_session;

typedef struct {
    const char *phase;
    uint64_t n_rows; /* read by the driver in this phase */
    double fraction_done, elapsed_seconds;
} bcj_progress_report;

/* Zero is the default for every field. Threads, memory and the folder are per rank, and may differ between ranks. */
typedef struct {
    const void *communicator; /* the address of an MPI_Comm, which is duplicated. NULL: one rank, and no MPI call. */
    unsigned n_threads;       /* default: the rank's share of the cores that it is bound to */
    const char *memory_limit; /* such as "4GB". Default: the rank's share of the node, cgroup or Slurm allocation. */
    const char *temp_dir;     /* for spill files. Default: $TMPDIR, or a disk if that is memory. */
    bool record_metrics;      /* for bcj_session_metrics */
    /* Called on the driver alone, on the session's thread. They must not call the library. */
    void (*on_warning)(void *context, const char *text);
    void (*on_progress)(void *context, const bcj_progress_report *progress); /* NULL `progress`: the query has ended */
    void *context;
} bcj_session_options;

/* Collective over the communicator. `options` may be NULL. On failure *out is NULL. */
BCJ_API bcj_code bcj_session_open(const bcj_session_options *options, bcj_session **out);
/* Collective. Frees the session's frames too. Accepts NULL. */
BCJ_API void bcj_session_close(bcj_session *session);

BCJ_API unsigned bcj_session_rank(const bcj_session *session);
BCJ_API unsigned bcj_session_n_ranks(const bcj_session *session);

/* Collective. As `SET key=value`. A NULL `value` restores the default. */
BCJ_API bcj_code bcj_session_set(bcj_session *session, const char *key, const char *value);
/* A setting's or variable's value, which lasts until that key is set again. NULL if it has none. */
BCJ_API const char *bcj_session_get(const bcj_session *session, const char *key);

/* The one that USE chose last, or "default". */
BCJ_API const char *bcj_session_database(const bcj_session *session);

/* Makes the running query, or else the next, fail on every rank. Safe in a signal handler and from any thread. */
BCJ_API void bcj_session_interrupt(bcj_session *session);

/* Collective, for the caller's own steps between calls: fails on every rank if any passes a message and not NULL. */
BCJ_API bcj_code bcj_session_agree(bcj_session *session, const char *failure);

/* Collective. Gives every rank the driver's bytes, so that the driver alone can decide what all do next. *data lasts
 * until the next call that returns text. */
BCJ_API bcj_code bcj_session_relay(bcj_session *session, const void **data, size_t *size);

/* Collective. The figures of the queries since the previous such call, as JSON. *json is "" except on the driver, and
 * lasts until the next call that returns text. Needs `record_metrics`. */
BCJ_API bcj_code bcj_session_metrics(bcj_session *session, const char **json);

/* Collective. The driver writes those figures as JSON and as an HTML page; either path may be NULL. A file that the
 * queries read, or that holds anything but earlier figures, is refused. The check alone foresees that before a long
 * run. */
BCJ_API bcj_code bcj_session_save_figures(bcj_session *session, const char *metrics_path, const char *report_path);
BCJ_API bcj_code bcj_session_check_figures(bcj_session *session, const char *metrics_path, const char *report_path);

/* Whether `path` is one of the files that the session's queries have read on this rank. Needs `record_metrics`. */
BCJ_API bool bcj_session_has_read(const bcj_session *session, const char *path);

/* ---- Frames ----
 *
 * A frame is a query that has not run. Verbs make a new frame and leave their inputs as they were; actions run one,
 * and only then are names resolved and files listed, afresh each time. Expressions are written in Spark SQL.
 * In them, `#@0` (with the backquotes) is the first column of a verb's input, whatever its name.
 *
 * A verb never returns NULL. One that fails returns a frame that holds the error, which further verbs pass on and the
 * first action reports, so a chain of verbs needs no checks. */

typedef struct bcj_df bcj_df;

/* Optional, since closing the session frees its frames. Frames and views made from `df` stay valid. Accepts NULL. */
BCJ_API void bcj_df_free(bcj_df *df);

/* A file, folder or glob of Parquet, CSV, JSON or text that every rank sees. `options` is NULL, or keys and values in
 * turn and then NULL: Spark's reader options, and "format" ("parquet", "csv", "json" or "text") where the files' names
 * do not tell. */
BCJ_API bcj_df *bcj_read(bcj_session *session, const char *path, const char *const *options);
/* The union of the files that each node has of its own. "{host}" in `path` is the node's name. */
BCJ_API bcj_df *bcj_read_local(bcj_session *session, const char *path, const char *const *options);
/* As spark.read.format(format).options(...).load(path), with Spark's defaults: a CSV file has no header, and columns of
 * text, unless the options say otherwise. */
BCJ_API bcj_df *bcj_read_as_spark(bcj_session *session, const char *format, const char *path,
                                  const char *const *options);
/* Collective. The union of the ranks' streams, which have the same schema; ranks other than the driver may pass NULL.
 * Reads `stream` to its end and releases it, also on failure. Arrays are used in place where they can be, so their
 * memory must not change until they are released, which is when no frame or view needs them any more. */
BCJ_API bcj_df *bcj_read_arrow(bcj_session *session, struct ArrowArrayStream *stream);
/* One query, whose ${variables} are replaced as in a script. `SELECT * FROM name` gives a view. */
BCJ_API bcj_df *bcj_sql(bcj_session *session, const char *query);

/* As bcj_sql, without variables. The tables `#0`, `#1`, ... (with the backquotes) are the `frames`. */
BCJ_API bcj_df *bcj_sql_over(bcj_session *session, const char *query, bcj_df *const *frames, size_t n_frames);
/* Gives values to a query's parameters: "7, 'north'" to each ?, or "7 AS size" to :size. */
BCJ_API bcj_df *bcj_df_with_parameters(bcj_df *df, const char *values);
/* The views that the frame names keep their present meaning in it, even if they are later dropped or replaced. */
BCJ_API bcj_df *bcj_df_pin_views(bcj_df *df);

/* Gives the frame an `id` above 0. In verbs on the frames made from it, `#id`.name (with the backquotes) is this very
 * frame's column, as df.name is in PySpark, and `#id`.* all of them. */
BCJ_API bcj_df *bcj_df_identify(bcj_df *df, uint64_t id);
/* Names the frame for qualified columns ("s.region") and hints. */
BCJ_API bcj_df *bcj_df_alias(bcj_df *df, const char *name);
/* "price > 10 AND region = 'north'" */
BCJ_API bcj_df *bcj_df_filter(bcj_df *df, const char *condition);
/* "s.*, price * quantity AS total" */
BCJ_API bcj_df *bcj_df_select(bcj_df *df, const char *columns);
/* `how` is Spark's: "inner" (or NULL), "cross", "left", "right", "full", "semi", "anti", or one of their other
 * spellings. `condition` may be NULL. */
BCJ_API bcj_df *bcj_df_join(bcj_df *left, bcj_df *right, const char *condition, const char *how);
/* On equal columns, each of which appears once in the result: "store_id, day". */
BCJ_API bcj_df *bcj_df_join_using(bcj_df *left, bcj_df *right, const char *columns, const char *how);
/* For the nearest join above: "broadcast", "merge", "shuffle_hash" or "shuffle_replicate_nl". */
BCJ_API bcj_df *bcj_df_hint(bcj_df *df, const char *name);
BCJ_API bcj_df *bcj_df_broadcast(bcj_df *df);
/* Spark's groupBy(keys).agg(aggregates): ("region", "sum(total) AS revenue"). With NULL `keys` there is one row. */
BCJ_API bcj_df *bcj_df_aggregate(bcj_df *df, const char *keys, const char *aggregates);
/* "revenue DESC, region" */
BCJ_API bcj_df *bcj_df_order_by(bcj_df *df, const char *keys);
BCJ_API bcj_df *bcj_df_limit(bcj_df *df, uint64_t n_rows);
/* "price * quantity AS total": each replaces the columns of its name, or is added. */
BCJ_API bcj_df *bcj_df_with_columns(bcj_df *df, const char *columns);
/* Without the `columns` ("s.id"), and without all that have one of the `names`. Either may be NULL. */
BCJ_API bcj_df *bcj_df_drop(bcj_df *df, const char *columns, const char *names);
/* "old AS new", where there is such a column. */
BCJ_API bcj_df *bcj_df_rename(bcj_df *df, const char *renamings);
/* Spark's toDF: "a, b, c". `is_never_null` is NULL, or for each column a promise that only the schema shows. */
BCJ_API bcj_df *bcj_df_name_columns(bcj_df *df, const char *names, const bool *is_never_null);
/* One row for each value of the columns, or of all if they are NULL. */
BCJ_API bcj_df *bcj_df_drop_duplicates(bcj_df *df, const char *columns);
/* With `allows_missing`, a column that one side lacks is NULL there. */
BCJ_API bcj_df *bcj_df_union_by_name(bcj_df *left, bcj_df *right, bool allows_missing);
/* Spark's groupBy(keys).pivot(column, values).agg(aggregates). */
BCJ_API bcj_df *bcj_df_pivot(bcj_df *df, const char *keys, const char *column, const char *values,
                             const char *aggregates);
/* Spark's unpivot: the `columns`, or with NULL all but the `ids`, become rows. `names` are those of the two new
 * columns. */
BCJ_API bcj_df *bcj_df_unpivot(bcj_df *df, const char *ids, const char *columns, const char *names);

/* ---- Actions: all collective ---- */

/* The columns, in the JSON of Spark's StructType. It opens the tables, but runs nothing. *json lasts until the next
 * call that returns text. */
BCJ_API bcj_code bcj_df_schema(bcj_df *df, const char **json);

/* Gives the frame a name in SQL, in place of any view of that name. */
BCJ_API bcj_code bcj_df_create_view(bcj_df *df, const char *name);

/* Runs the frame now and keeps its rows, and any hashed relation later built from them, for every frame and view made
 * from it. A broadcast of it is then built and sent once. */
BCJ_API bcj_code bcj_df_cache(bcj_df *df);
BCJ_API bcj_code bcj_df_unpersist(bcj_df *df);
/* As bcj_df_cache, but for good: the frame is its rows from now on, so the files that they came from may be replaced.
 */
BCJ_API bcj_code bcj_df_checkpoint(bcj_df *df);

typedef struct {
    /* One file, or with a trailing "/" a folder of parts; it appears whole or not at all. With "{host}" in it, each
     * node writes its own parts. NULL: the driver writes to `fd`. */
    const char *path;
    int fd;
    const char *format; /* "parquet", "csv" or "jsonl". NULL: by the extension, Parquet for a folder, CSV for `fd`. */
    bool overwrite;     /* replace an earlier output, once the new one is complete */
    bool resume;        /* keep the finished parts of an interrupted run of the same query on the same input */
} bcj_target;

BCJ_API bcj_code bcj_df_write(bcj_df *df, const bcj_target *target);

/* Spark's DataFrameWriter. Zero is the default for every field, and those of bcj_target mean the same here. */
typedef struct {
    const char *path; /* with `table`: its location, if it is not to lie in the warehouse */
    int fd;
    const char *format;              /* "text" too */
    const char *mode;                /* for what exists: "error" (or NULL), "ignore", "append" or "overwrite" */
    const char *const *partition_by; /* names of columns, and then NULL */
    const char *const *options;      /* Spark's writer options: keys and values in turn, and then NULL */
    const char *table;               /* saveAsTable: "table" or "database.table". A table has Spark's defaults. */
    bool inserts;        /* insertInto: the table exists, columns go by position, and "error" means "append" */
    bool spark_defaults; /* `path` is a folder whatever its name, CSV has no header, JSON no NULLs, and so on */
    bool resume;
    bool single_part; /* as after coalesce(1): one file in the folder, or in each of its partitions */
} bcj_save_options;

BCJ_API bcj_code bcj_df_save(bcj_df *df, const bcj_save_options *options);

/* This rank's share of the rows; those of an ordered frame are all on the driver. The stream is used and released on
 * the session's thread, and fails once the session has closed. Its arrays are the caller's, and may outlive both. */
BCJ_API bcj_code bcj_df_to_arrow(bcj_df *df, struct ArrowArrayStream *out);
/* Likewise, but the driver gets all the rows. */
BCJ_API bcj_code bcj_df_collect(bcj_df *df, struct ArrowArrayStream *out);

/* The plan as a text tree. `mode` is NULL, "extended", "cost" or "analyze", which runs the query and drops its rows.
 * *text lasts until the next call that returns text. */
BCJ_API bcj_code bcj_df_explain(bcj_df *df, const char *mode, const char **text);

typedef struct {
    const char *data; /* NULL for SQL's NULL */
    size_t size;
} bcj_cell;

typedef struct {
    const char *name, *type;
    bool is_number;
} bcj_heading;

typedef struct {
    size_t n_columns, n_rows;
    const bcj_heading *headings;
    const bcj_cell *cells; /* row by row, spelled as in CSV */
    bool has_more_rows;
} bcj_preview;

/* The first rows as text, on the driver; other ranks get none. Lasts until the next call that returns text. */
BCJ_API bcj_code bcj_df_preview(bcj_df *df, size_t max_rows, bcj_preview *out);

/* ---- Scripts ---- */

/* What a statement gives. Both pointers last until the handler returns. */
typedef struct {
    bcj_df *rows;       /* of a query, not yet run, or of DESCRIBE, SET or SHOW; else NULL */
    const char *plan;   /* of EXPLAIN; else NULL */
    bool is_last_query; /* no query follows this one in the script */
} bcj_answer;

/* Called on every rank, and must return the same code on all: that of an action, or of bcj_session_agree. */
typedef bcj_code (*bcj_answer_fn)(void *context, const bcj_answer *answer);

/* Collective. Parses the driver's `script` (other ranks may pass NULL) and runs its statements in order, until one
 * fails. With a NULL `handler`, answers are dropped. */
BCJ_API bcj_code bcj_run(bcj_session *session, const char *script, bcj_answer_fn handler, void *context);

/* ---- Whole programs ----
 *
 * For a program that does not use MPI itself, and is to run both alone and under mpirun or srun. */

/* As bcj_session_open, once in a process. Starts MPI only if a launcher started the process, and undoes the
 * launcher's default binding to one core. `options->communicator` is ignored. */
BCJ_API bcj_code bcj_program_start(const bcj_session_options *options, bcj_session **out);
/* After bcj_program_start, even one that failed. */
BCJ_API bool bcj_program_is_launched(void);
/* Whether this process is the one to report the latest error, so that it appears once. */
BCJ_API bool bcj_program_should_report(void);
/* Collective. Closes `session`, which may be NULL, and ends MPI if it was started. */
BCJ_API void bcj_program_finish(bcj_session *session);

#ifdef __cplusplus
}
#endif

#endif
