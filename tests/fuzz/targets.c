#include "targets.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "api/catalog.h"
#include "api/session.h"
#include "base/file.h"

#define TICK_MICROSECONDS 200000 /* of CPU time; each tick interrupts the query, which may well be endless */
#define MAX_TICKS 100
#define MAX_QUERIED_COLUMNS 3

static const char *folder;
static void (*feed)(bcj_bytes input);
static bcj_session *session;
static int nowhere;
static atomic_int n_ticks;

/* A CSV input's first byte picks one of these. */
static const char *const csv_options[][7] = {
    {NULL},
    {"header", "false", NULL},
    {"mode", "DROPMALFORMED", NULL},
    {"encoding", "latin1", "sep", ";", NULL},
    {"encoding", "UTF-16", NULL},
    {"escape", "\\", "quote", "'", "comment", "#", NULL},
    {"sep", "||", "nullValue", "-", "skipRows", "1", NULL},
    {"dateFormat", "dd.MM.yyyy", "timestampFormat", "d MMM yy h:mm a", NULL},
    {"skipFooter", "2", "headerRows", "2", "decimalMark", ",", NULL},
    {"schema", "a INT, _corrupt_record STRING, b DECIMAL(9,2), c TIME, d DATE", "mode", "PERMISSIVE", NULL},
};

/* Likewise a JSON input's. */
static const char *const json_options[][7] = {
    {NULL},
    {"mode", "PERMISSIVE", NULL},
    {"mode", "DROPMALFORMED", "multiLine", "true", NULL},
    {"allowComments", "true", "allowUnquotedFieldNames", "true", "prefersDecimal", "true", NULL},
    {"schema", "a INT, b ARRAY<STRUCT<c: DOUBLE>>, d DATE, e MAP<STRING, BINARY>, f STRING", NULL},
    {"schema", "a TIMESTAMP, b STRUCT<c: ARRAY<BIGINT>>, d DECIMAL(5,2)", "mode", "DROPMALFORMED", NULL},
    {"format", "text", NULL},
    {"format", "text", "lineSep", "},", NULL},
};

static void require(bool is_true, const char *complaint) {
    if (is_true) return;
    fprintf(stderr, "%s\n", complaint);
    abort();
}

/* Whatever path the SQL names, only the target's own files are read. */
// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's --wrap prescribes these names
__typeof__(bcj_table_open) __real_bcj_table_open, __wrap_bcj_table_open;
bcj_status __wrap_bcj_table_open(const bcj_table_spec *spec, const bcj_team *team, bcj_table **out, bcj_error *err) {
    *out = NULL;
    if (strncmp(spec->path, folder, strlen(folder)) != 0 || strstr(spec->path, ".."))
        return bcj_fail(err, "no such table");
    return __real_bcj_table_open(spec, team, out, err);
}

static bcj_df *table_of(const char *name, bcj_bytes content, const char *const *options) {
    char path[PATH_MAX];
    bcj_error err;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    require(bcj_write(fd, path, content.data, content.size, &err) == BCJ_OK, "cannot write the input");
    require(ftruncate(fd, (off_t)content.size) == 0 && close(fd) == 0, "cannot write the input");
    return bcj_read(session, path, options);
}

static bcj_code drain(bcj_df *rows, const char *format) {
    return bcj_df_write(rows, &(bcj_target){.fd = nowhere, .format = format});
}

/* A join with a few of the column's own values makes the reader skip, and decode only some rows. */
static void select_by(bcj_df *table, const char *column) {
    bcj_df *keys = bcj_df_broadcast(bcj_df_limit(bcj_df_select(table, column), 2));
    drain(bcj_df_join_using(table, keys, column, "semi"), "csv");
}

static void read_in_every_way(bcj_df *table) {
    bcj_preview preview;
    char columns[MAX_QUERIED_COLUMNS][64];
    if (bcj_df_preview(table, 1, &preview) != BCJ_SUCCESS) return;
    size_t n = BCJ_MIN(preview.n_columns, MAX_QUERIED_COLUMNS);
    for (size_t i = 0; i < n; i++)
        snprintf(columns[i], sizeof columns[i], "`%s`", preview.headings[i * preview.n_columns / n].name);
    drain(table, "jsonl");
    drain(table, "parquet");
    for (size_t i = 0; i < n; i++) select_by(table, columns[i]);
}

static void feed_parquet(bcj_bytes input) { read_in_every_way(table_of("t.parquet", input, NULL)); }

static void feed_csv(bcj_bytes input) {
    if (!input.size) return;
    bcj_bytes text = {input.data + 1, input.size - 1};
    uint32_t magic = text.size < 4 ? 0 : bcj_load32(text.data);
    const char *name = magic == 0xfd2fb528 ? "t.csv.zst" : (magic & 0xffff) == 0x8b1f ? "t.csv.gz" : "t.csv";
    read_in_every_way(table_of(name, text, csv_options[input.data[0] % BCJ_COUNT(csv_options)]));
}

static void feed_json(bcj_bytes input) {
    if (!input.size) return;
    bcj_bytes text = {input.data + 1, input.size - 1};
    read_in_every_way(table_of("t.json", text, json_options[input.data[0] % BCJ_COUNT(json_options)]));
}

static bcj_code take_answer(void *context, const bcj_answer *answer) {
    (void)context;
    return answer->rows ? drain(answer->rows, "jsonl") : BCJ_SUCCESS;
}

static void feed_sql(bcj_bytes input) {
    static const char rows[] = "k,s,d,x\n1,one,2024-01-31,0.5\n2,,2024-02-29,\n2,zwölf,,-1e300\n,\"\",1970-01-01,NaN\n";
    bcj_df_create_view(table_of("t.csv", (bcj_bytes){(const uint8_t *)rows, sizeof rows - 1}, NULL), "t");
    char *script = strndup((const char *)input.data, input.size);
    bcj_run(session, script, take_answer, NULL);
    free(script);
}

static void on_tick(int number) {
    (void)number;
    if (++n_ticks >= MAX_TICKS) abort(); /* the query ignores interrupts */
    bcj_session_interrupt(session);      // NOLINT(bugprone-signal-handler): made to be safe here
}

/* Cheaper than a new session. */
static void reset_session(void) {
    bcj_error err;
    bcj_views_drop_all(session);
    while (session->newest_frame) bcj_df_destroy(session->newest_frame);
    bcj_table_cache_free(&session->tables);
    bcj_history_clear(&session->history);
    bcj_arena_free(&session->returned);
    bcj_buffer_free(&session->warned);
    require(bcj_session_configure(session, NULL, NULL, &err) == BCJ_OK, "cannot reset the settings");
    session->is_interrupted = false;
    bcj_cluster_clear_interrupt(session->cluster);
}

void fuzz_start(const char *target, const char *own_folder) {
    folder = own_folder;
    feed = !strcmp(target, "sql")    ? feed_sql
           : !strcmp(target, "csv")  ? feed_csv
           : !strcmp(target, "json") ? feed_json
                                     : feed_parquet;
    nowhere = open("/dev/null", O_WRONLY);
    bcj_session_options options = {.n_threads = 1, .memory_limit = "128MB", .temp_dir = folder};
    require(bcj_session_open(&options, &session) == BCJ_SUCCESS, "cannot open a session");
    signal(SIGVTALRM, on_tick);
}

void fuzz_try(bcj_bytes input) {
    size_t used_bytes = session->team->budget->used_bytes;
    n_ticks = 0;
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, TICK_MICROSECONDS}, {0, TICK_MICROSECONDS}}, NULL);
    feed(input);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    reset_session();
    require(session->team->budget->used_bytes == used_bytes, "memory was not returned to the budget");
}
