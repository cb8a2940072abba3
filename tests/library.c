/* The public API as a caller's MPI program sees it, through the shared library. Run on any number of ranks, in an
 * empty folder. The first check that fails ends the job. */
#include <bcjoin/bcjoin.h>
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == BCJ_SUCCESS)
#define FAILS(call, code, words) CHECK((call) == (code) && strstr(bcj_last_error()->message, words))

static bcj_session *session;
static int n_warnings;

static void check(bool holds, const char *condition, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\nlatest error: %s\n", line, condition, bcj_last_error()->message);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static bool is_driver(void) { return bcj_session_rank(session) == 0; }

/* `expected` has "," between cells and ";" after each row. */
static bool has_rows(bcj_df *df, const char *expected) {
    bcj_preview preview;
    char found[1024] = "";
    OK(bcj_df_preview(df, 20, &preview));
    for (size_t i = 0, used = 0; i < preview.n_rows * preview.n_columns && used < sizeof found; i++) {
        used += (size_t)snprintf(found + used, sizeof found - used, "%s%c",
                                 preview.cells[i].data ? preview.cells[i].data : "NULL",
                                 (i + 1) % preview.n_columns ? ',' : ';');
    }
    if (!is_driver() || strcmp(found, expected) == 0) return true;
    fprintf(stderr, "found %s\n", found);
    return false;
}

static bool metrics_hold(const char *words) {
    const char *json;
    OK(bcj_session_metrics(session, &json));
    return is_driver() ? strstr(json, words) != NULL : !*json;
}

static void write_file(const char *path, const char *text) {
    FILE *out = is_driver() ? fopen(path, "w") : NULL;
    if (out) CHECK(fputs(text, out) >= 0 && fclose(out) == 0);
    OK(bcj_session_agree(session, NULL));
}

static bcj_df *sales(void) {
    return bcj_df_alias(bcj_sql(session, "SELECT * FROM VALUES (1, 10), (1, 20), (2, 5), (4, 1) AS t(k, amount)"), "f");
}

static bcj_df *stores(void) {
    write_file("stores.txt", "k|region\n1|north\n2|south\n3|east\n");
    return bcj_df_alias(bcj_read(session, "stores.txt", (const char *[]){"format", "csv", "sep", "|", NULL}), "s");
}

static void test_verbs(void) {
    bcj_df *f = sales(), *s = stores();
    bcj_df *joined = bcj_df_join(f, bcj_df_broadcast(s), "f.k = s.k", NULL);
    CHECK(has_rows(bcj_df_order_by(bcj_df_aggregate(joined, "s.region", "sum(amount) AS total"), "total DESC"),
                   "north,30;south,5;"));
    CHECK(has_rows(bcj_df_select(bcj_df_filter(joined, "f.amount < 10"), "s.*, amount * 2"), "2,south,10;"));
    CHECK(has_rows(bcj_df_order_by(bcj_df_join_using(f, s, "k", "full_outer"), "k DESC, amount"),
                   "4,1,NULL;3,NULL,east;2,5,south;1,10,north;1,20,north;"));
    CHECK(has_rows(bcj_df_join_using(f, s, "k", "anti"), "4,1;"));
    CHECK(has_rows(bcj_df_aggregate(bcj_df_join(f, s, NULL, "cross"), NULL, "count(*)"), "12;"));
    CHECK(has_rows(bcj_df_limit(bcj_df_order_by(f, "amount DESC"), 1), "1,20;"));

    const char *plan;
    OK(bcj_df_explain(bcj_df_join_using(f, bcj_df_hint(s, "merge"), "k", "inner"), NULL, &plan));
    CHECK(strstr(plan, "SortMergeJoin"));
    OK(bcj_df_write(bcj_df_select(joined, "region, amount"), &(bcj_target){.path = "out/"}));
    CHECK(has_rows(bcj_df_aggregate(bcj_read(session, "out", NULL), NULL, "sum(amount)"), "35;"));
}

static void test_errors(void) {
    const char *plan;
    bcj_df *f = sales();
    FAILS(bcj_df_explain(bcj_df_limit(bcj_df_filter(f, "k > 0 AND amuont > 1"), 1), NULL, &plan), BCJ_ERROR_QUERY,
          "amuont");
    const bcj_diagnostic *error = bcj_last_error();
    CHECK(strstr(error->hint, "amount") && !strcmp(error->excerpt, "k > 0 AND amuont > 1"));
    CHECK(error->line == 1 && error->column == 11 && error->mark_offset == 10 && error->mark_length == 6);
    FAILS(bcj_df_cache(bcj_df_select(bcj_df_filter(f, "k >"), "k")), BCJ_ERROR_QUERY, "syntax");
    FAILS(bcj_df_cache(bcj_df_join(f, f, NULL, "sideways")), BCJ_ERROR_USAGE, "sideways");
    FAILS(bcj_df_cache(bcj_sql(session, "SET a=b")), BCJ_ERROR_USAGE, "one query");
    FAILS(bcj_session_set(session, "bcjoin.nothing", "1"), BCJ_ERROR_USAGE, "bcjoin.nothing");
    bool is_last = bcj_session_rank(session) + 1 == bcj_session_n_ranks(session);
    FAILS(bcj_session_agree(session, is_last ? "ours" : NULL), BCJ_ERROR_QUERY, "ours");

    if (is_last) bcj_session_interrupt(session);
    FAILS(bcj_df_explain(bcj_sql(session, "SELECT max(id % 7) FROM range(100000000000)"), "analyze", &plan),
          BCJ_ERROR_QUERY, "interrupted");
    CHECK(has_rows(bcj_df_aggregate(f, NULL, "count(*)"), "4;"));
}

static void test_cache(void) {
    bcj_df *s = bcj_df_broadcast(stores());
    bcj_df *regions = bcj_df_aggregate(bcj_df_join(sales(), s, "f.k = s.k", "inner"), NULL, "min(s.region)");
    n_warnings = 0;
    OK(bcj_df_cache(s));
    write_file("stores.txt", "k|region\n1|changed\n");
    CHECK(has_rows(regions, "north;") && metrics_hold("\"reason\": \"hint\""));
    CHECK(has_rows(regions, "north;") && metrics_hold("\"reused\": true"));
    OK(bcj_df_unpersist(s));
    CHECK(has_rows(regions, "changed;") && n_warnings == 0);
}

static void test_lifetimes(void) {
    bcj_df *numbers = bcj_sql(session, "SELECT id, concat('n', id) AS name FROM range(10000)");
    struct ArrowArrayStream stream;
    OK(bcj_df_to_arrow(numbers, &stream));
    bcj_df_free(numbers);
    bcj_df *copy = bcj_read_arrow(session, &stream), *odd = bcj_df_filter(copy, "id % 2 = 1");
    CHECK(!stream.release);
    OK(bcj_df_create_view(odd, "odd"));
    bcj_df_free(copy);
    bcj_df_free(odd);
    OK(bcj_run(session, is_driver() ? "CREATE TEMP VIEW total AS SELECT sum(id), max(name) FROM odd" : NULL, NULL,
               NULL));
    CHECK(has_rows(bcj_sql(session, "SELECT * FROM total"), "25000000,n9999;"));

    OK(bcj_df_to_arrow(bcj_sql(session, is_driver() ? "SELECT 1 AS a" : "SELECT 1 AS b"), &stream));
    CHECK(bcj_df_cache(bcj_read_arrow(session, &stream)) ==
          (bcj_session_n_ranks(session) > 1 ? BCJ_ERROR_USAGE : BCJ_SUCCESS));
}

/* Its first rows are exported at once, and the rest wait in a spill file. */
static void test_result_beyond_memory(void) {
    bcj_session *small;
    struct ArrowArrayStream stream;
    OK(bcj_session_open(&(bcj_session_options){.memory_limit = "16MB"}, &small));
    OK(bcj_df_to_arrow(bcj_sql(small, "SELECT id FROM range(3000000)"), &stream));
    int64_t sum = 0;
    for (struct ArrowArray batch; stream.get_next(&stream, &batch) == 0 && batch.release; batch.release(&batch)) {
        const struct ArrowArray *ids = batch.children[0];
        for (int64_t i = 0; i < ids->length; i++) sum += ((const int64_t *)ids->buffers[1])[i];
    }
    CHECK(sum == INT64_C(3000000) * 2999999 / 2);
    stream.release(&stream);
    bcj_session_close(small);
}

static void count_warning(void *context, const char *text) {
    (void)context, (void)text;
    n_warnings++;
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    cpu_set_t before, after;
    struct sigaction handler_before, handler_after;
    sched_getaffinity(0, sizeof before, &before);
    sigaction(SIGINT, NULL, &handler_before);

    MPI_Comm world = MPI_COMM_WORLD;
    FAILS(bcj_session_open(&(bcj_session_options){&world, .memory_limit = "lots"}, &session), BCJ_ERROR_USAGE, "lots");
    OK(bcj_session_open(&(bcj_session_options){&world, .record_metrics = true, .on_warning = count_warning}, &session));
    test_verbs();
    test_errors();
    test_cache();
    test_lifetimes();

    struct ArrowArrayStream orphan;
    struct ArrowArray batch;
    OK(bcj_df_to_arrow(sales(), &orphan));
    bcj_session_close(session);
    test_result_beyond_memory();
    CHECK(orphan.get_next(&orphan, &batch) != 0 && strstr(orphan.get_last_error(&orphan), "closed"));
    orphan.release(&orphan);

    sched_getaffinity(0, sizeof after, &after);
    sigaction(SIGINT, NULL, &handler_after);
    CHECK(CPU_EQUAL(&before, &after) && handler_before.sa_handler == handler_after.sa_handler);
    return MPI_Finalize();
}
