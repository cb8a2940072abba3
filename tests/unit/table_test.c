/* Opening and reading tables: on several nodes, with little memory, and while their files change. */
#include "harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/reader.h"

#define MAX_NODES 2

/* Each node is a thread with a working folder of its own. One runs at a time, as they share the real one. */
typedef struct {
    bcj_team team;
    bcj_budget budget;
    const char *folder;
    bcj_table_spec spec;
    bcj_status status, offered_status;
    bcj_error err, offered_err;
    bcj_bytes offered;
    int64_t sum;
    char warning[128];
} node;

static node nodes[MAX_NODES];
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t meeting;
static char root[64];
static int home;

static void enter(const char *folder) {
    if (chdir(root) != 0 || chdir(folder) != 0) abort();
}

static void meet(const node *self) {
    pthread_mutex_unlock(&turn);
    pthread_barrier_wait(&meeting);
    pthread_mutex_lock(&turn);
    enter(self->folder);
}

static bcj_status share(const bcj_team *team, bcj_status mine, bcj_bytes bytes, bcj_arena *arena, const bcj_bytes **all,
                        bcj_error *err) {
    node *self = &nodes[team->rank];
    self->offered = bytes;
    self->offered_status = mine;
    if (mine != BCJ_OK) self->offered_err = *err;
    meet(self);
    bcj_status st = BCJ_OK;
    for (unsigned i = 0; st == BCJ_OK && i < team->n_ranks; i++)
        if ((st = nodes[i].offered_status) != BCJ_OK) *err = nodes[i].offered_err;
    bcj_bytes *copies = st == BCJ_OK && all ? BCJ_ARENA_NEW(arena, bcj_bytes, team->n_ranks) : NULL;
    if (st == BCJ_OK && all && !(*all = copies)) st = bcj_fail_memory(err);
    for (unsigned i = 0; st == BCJ_OK && copies && i < team->n_ranks; i++) {
        bcj_bytes offered = nodes[i].offered;
        void *copy = bcj_arena_alloc(arena, offered.size);
        if (!copy) st = bcj_fail_memory(err);
        else if (offered.size) copies[i] = (bcj_bytes){memcpy(copy, offered.data, offered.size), offered.size};
    }
    meet(self);
    return st;
}

static bcj_status sum_first_column(bcj_table *table, bcj_budget *budget, int64_t *sum, bcj_error *err) {
    bcj_scan scan = {.n_columns = 1, .columns = bcj_rows_zero()};
    bcj_arena scratch = {.budget = budget};
    bcj_reader *reader;
    bcj_status st = bcj_reader_new(table, &scan, budget, &reader, err);
    for (uint64_t morsel = 0; st == BCJ_OK && morsel < bcj_table_describe(table)->n_morsels; morsel++) {
        uint32_t n = 0;
        st = bcj_reader_start(reader, morsel, 0, 1, err);
        while (st == BCJ_OK && (st = bcj_reader_next(reader, &n, err)) == BCJ_OK && n) {
            bcj_vector vector;
            bcj_arena_reset(&scratch);
            st = bcj_reader_column(reader, 0, NULL, n, &scratch, &vector, err);
            for (uint32_t i = 0; st == BCJ_OK && i < n; i++) *sum += (int64_t)bcj_vector_value(&vector, i).integer;
        }
    }
    bcj_reader_free(reader);
    bcj_arena_free(&scratch);
    return st;
}

static void (*after_opening)(void);

static void *run_node(void *context) {
    node *self = context;
    pthread_mutex_lock(&turn);
    enter(self->folder);
    bcj_table *table;
    bool changed;
    self->status = bcj_table_open(&self->spec, &self->team, &table, &self->err);
    if (self->status == BCJ_OK) self->status = bcj_table_confirm(table, &self->team, &changed, &self->err);
    if (after_opening) after_opening();
    if (self->status == BCJ_OK) self->status = sum_first_column(table, &self->budget, &self->sum, &self->err);
    bcj_table_close(table);
    pthread_mutex_unlock(&turn);
    return NULL;
}

static void keep_warning(void *context, const char *text) {
    node *self = context;
    snprintf(self->warning, sizeof self->warning, "%s", text);
}

/* Node 0 works in folder "a", node 1 in "b". */
static void run(unsigned n_nodes, const char *path, bool is_local, size_t limit_bytes) {
    pthread_t threads[MAX_NODES];
    pthread_barrier_init(&meeting, NULL, n_nodes);
    for (unsigned i = 0; i < n_nodes; i++) {
        const char *name = i ? "b" : "a";
        nodes[i] = (node){{i, n_nodes, i, n_nodes, 0, 1, name, .budget = &nodes[i].budget,
                           .warnings = {keep_warning, &nodes[i]}, .share = share},
                          {.limit_bytes = limit_bytes},
                          name,
                          .spec = {"t", path, .is_local = is_local}};
    }
    for (unsigned i = 0; i < n_nodes; i++) pthread_create(&threads[i], NULL, run_node, &nodes[i]);
    for (unsigned i = 0; i < n_nodes; i++) {
        pthread_join(threads[i], NULL);
        CU_ASSERT_EQUAL(nodes[i].budget.used_bytes, 0);
    }
    pthread_barrier_destroy(&meeting);
}

static void put(const char *path, const char *header, const char *row, size_t n_rows, const char *last_row) {
    enter(".");
    FILE *file = fopen(path, "w");
    if (!file) abort();
    fputs(header, file);
    for (size_t i = 0; i < n_rows; i++) fputs(i + 1 == n_rows * 3 / 4 && last_row ? last_row : row, file);
    fclose(file);
}

static void begin(void) {
    home = open(".", O_RDONLY | O_CLOEXEC);
    snprintf(root, sizeof root, "/tmp/bcjoin-tables-XXXXXX");
    if (!mkdtemp(root) || chdir(root) != 0 || mkdir("a", 0700) != 0 || mkdir("b", 0700) != 0) abort();
    after_opening = NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void end(void) {
    CU_ASSERT(fchdir(home) == 0 && close(home) == 0 && nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static bool all_fail_with(const char *words) {
    return nodes[0].status == BCJ_FAILED && nodes[1].status == BCJ_FAILED && strstr(nodes[0].err.message, words);
}

static bool all_sum_to(int64_t first, int64_t second) {
    return test_is_ok(nodes[0].status, &nodes[0].err) && test_is_ok(nodes[1].status, &nodes[1].err) &&
           nodes[0].sum == first && nodes[1].sum == second;
}

TEST(table, a_shared_table_is_the_same_on_every_node) {
    begin();
    put("a/1.csv", "v\n", "1\n", 5, NULL);
    run(2, "../a", false, 0);
    CU_ASSERT(all_sum_to(5, 5));
    run(2, ".", false, 0);
    CU_ASSERT(all_fail_with("is missing on b"));
    put("b/1.csv", "v\n", "1\n", 5, NULL);
    CU_ASSERT(utimensat(AT_FDCWD, "b/1.csv", (struct timespec[2]){0}, 0) == 0);
    run(2, ".", false, 0);
    CU_ASSERT(all_sum_to(5, 5));
    put("b/1.csv", "v\n", "2\n", 5, NULL);
    run(2, ".", false, 0);
    CU_ASSERT(all_fail_with("other contents"));
    put("b/0.csv", "v\n", "2\n", 5, NULL);
    run(2, ".", false, 0);
    CU_ASSERT(all_fail_with("0.csv"));
    end();
}

TEST(table, a_local_table_is_the_union_of_distinct_files) {
    begin();
    put("b/1.csv", "v\n", "1\n", 5, NULL);
    run(2, "../{host}/1.csv", true, 0);
    CU_ASSERT(all_sum_to(0, 5) && strstr(nodes[0].warning, "1 of 2 nodes, such as a"));
    run(2, ".", true, 0);
    CU_ASSERT(all_sum_to(0, 5) && !*nodes[0].warning);
    put("a/1.csv", "w,v\n", "1000000000,1\n", 200000, "10000000000,1\n");
    run(2, ".", true, 0);
    CU_ASSERT(all_sum_to(INT64_C(200009000000000), 0));
    run(2, "../b", true, 0);
    CU_ASSERT(all_fail_with("several nodes"));
    run(2, "nothing", true, 0);
    CU_ASSERT(all_fail_with("any node"));
    end();
}

static void shrink(void) { CU_ASSERT(truncate("1.csv", 4) == 0); }

TEST(table, a_file_that_shrinks_is_an_error) {
    begin();
    put("a/1.csv", "v\n", "1\n", 5, NULL);
    after_opening = shrink;
    run(1, ".", false, 0);
    CU_ASSERT(nodes[0].status == BCJ_FAILED && strstr(nodes[0].err.message, "has changed"));
    end();
}

TEST(table, too_little_memory_is_a_clean_error) {
    begin();
    put("a/1.csv", "Title\n\nv,note\n", "1,\"a \"\"b\"\"\n2,c\"\n", 70000, "2,5\" disk\n");
    put("a/2.csv", "note;v\n", "x;3\n", 5, NULL);
    size_t limit_bytes = 100;
    for (run(1, ".", false, limit_bytes); nodes[0].status == BCJ_NO_MEMORY; run(1, ".", false, limit_bytes))
        limit_bytes += limit_bytes / 16;
    CU_ASSERT(test_is_ok(nodes[0].status, &nodes[0].err) && nodes[0].sum == 70001 + 15);
    CU_ASSERT(limit_bytes < BCJ_MIB);
    end();
}
