/* Committing and resuming across nodes, which threads stand for, and after deaths at chosen moments. */
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "exec/write/parts.h"
#include "format/output/place.h"
#include "harness.h"

#define MAX_NODES 3
#define N_PARTS 12

typedef struct run run;

typedef struct {
    bcj_team team; /* first, so that it leads to the rest */
    run *run;
    bcj_budget budget;
    bcj_status offered, status;
    bcj_bytes bytes;
    bcj_error err;
    bcj_output_info info;
    unsigned n_warnings;
} node;

/* Part i holds the one row i, but for part 1, which is empty. */
struct run {
    const char *hosts; /* one letter each */
    const char *path;
    const char *stranger_path; /* what the last node takes the path to mean */
    bool resume, overwrite;
    uint64_t fingerprint, first_part;
    unsigned stop_after; /* fail once this many parts have been dealt out */
    node nodes[MAX_NODES];
    pthread_barrier_t barrier;
};

static char root[64];

static bcj_path at(const char *name) { return bcj_path_join(root, name); }

static void make_root(void) {
    snprintf(root, sizeof root, "/tmp/bcjoin-output-XXXXXX");
    CU_ASSERT_FATAL(mkdtemp(root) != NULL);
}

static bcj_status share(const bcj_team *team, bcj_status mine, bcj_bytes bytes, bcj_arena *arena, const bcj_bytes **all,
                        bcj_error *err) {
    node *nodes = ((const node *)team)->run->nodes, *self = &nodes[team->rank];
    self->offered = mine;
    self->bytes = bytes;
    pthread_barrier_wait(&self->run->barrier);
    bcj_bytes *copies = all ? BCJ_ARENA_NEW(arena, bcj_bytes, team->n_ranks) : NULL;
    bcj_error agreed = {0};
    for (unsigned i = team->n_ranks; i--;) {
        bcj_bytes theirs = nodes[i].bytes;
        if (nodes[i].offered != BCJ_OK) agreed = nodes[i].err;
        if (!copies || !theirs.size) continue;
        copies[i] = (bcj_bytes){memcpy(bcj_arena_alloc(arena, theirs.size), theirs.data, theirs.size), theirs.size};
    }
    pthread_barrier_wait(&self->run->barrier);
    if (all) *all = copies;
    if (agreed.status != BCJ_OK) *err = agreed;
    return agreed.status;
}

static bcj_status write_part(bcj_output *output, uint64_t number, unsigned row, bcj_error *err) {
    char line[16];
    bcj_extent extent = {.data = (uint8_t *)line, .size = (uint64_t)snprintf(line, sizeof line, "%u\n", row)};
    bcj_part *part;
    BCJ_TRY(bcj_part_open(output, number, &part, err));
    bcj_status st = bcj_part_add(part, &(bcj_piece){.n_rows = row != 1, .n_extents = 1, .extents = &extent}, err);
    if (st == BCJ_OK) st = bcj_part_finish(part, err);
    bcj_part_free(part);
    return st;
}

static void *work(void *context) {
    node *self = context;
    const run *r = self->run;
    bool is_stranger = r->stranger_path && self->team.rank == self->team.n_ranks - 1;
    bcj_path path = at(is_stranger ? r->stranger_path : r->path);
    bcj_output_spec spec = {.path = path.text,
                            .options = bcj_write_options_of(BCJ_FORMAT_JSONL),
                            .mode = r->overwrite ? BCJ_OUTPUT_REPLACE : BCJ_OUTPUT_CREATE,
                            .resume = r->resume,
                            .fingerprint = r->fingerprint,
                            .parts_are_independent = true};
    bcj_output *output;
    bcj_status st = self->status = bcj_output_open(&spec, &self->team, &output, &self->err);
    if (st != BCJ_OK) return NULL;
    self->info = *bcj_output_describe(output);
    for (unsigned i = self->team.rank; st == BCJ_OK && !self->info.is_finished && i < N_PARTS;
         i += self->team.n_ranks) {
        if (r->stop_after && i >= r->stop_after) st = bcj_fail(&self->err, "stopped");
        else if (!bcj_output_has_part(output, r->first_part + i))
            st = write_part(output, r->first_part + i, i, &self->err);
    }
    self->status = bcj_output_close(output, st, &self->err);
    return NULL;
}

static void count_warning(void *context, const char *text) { ((node *)context)->n_warnings += *text != '\0'; }

/* Returns the driver, having checked that the others agree with it. */
static node perform(run r) {
    unsigned n = (unsigned)strlen(r.hosts);
    pthread_t threads[MAX_NODES];
    char hosts[MAX_NODES][2] = {""};
    pthread_barrier_init(&r.barrier, NULL, n);
    for (unsigned i = 0; i < n; i++) {
        node *self = &r.nodes[i];
        hosts[i][0] = r.hosts[i];
        self->run = &r;
        self->team =
            (bcj_team){i, n, i, n, 0, 1, hosts[i], NULL, &self->budget, root, {count_warning, self}, share, share};
    }
    for (unsigned i = 0; i < n; i++) pthread_create(&threads[i], NULL, work, &r.nodes[i]);
    for (unsigned i = 0; i < n; i++) pthread_join(threads[i], NULL);
    for (unsigned i = 0; i < n; i++) CU_ASSERT(r.nodes[i].status == r.nodes[0].status && !r.nodes[i].budget.used_bytes);
    pthread_barrier_destroy(&r.barrier);
    r.nodes[0].run = NULL;
    return r.nodes[0];
}

/* The first match, or "". */
static bcj_path find(const char *pattern) {
    glob_t found = {0};
    bcj_path path = bcj_path_printf("%s", glob(at(pattern).text, 0, NULL, &found) == 0 ? found.gl_pathv[0] : "");
    globfree(&found);
    return path;
}

static bool holds_each_row_once(const char *pattern) {
    glob_t found = {0};
    unsigned counts[N_PARTS] = {[1] = 1};
    glob(at(pattern).text, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "r");
        for (char line[16]; fgets(line, sizeof line, file);) counts[strtoul(line, NULL, 10) % N_PARTS]++;
        fclose(file);
    }
    globfree(&found);
    for (size_t i = 0; i < N_PARTS; i++)
        if (counts[i] != 1) return false;
    return true;
}

TEST(output, resumes_on_other_ranks_without_the_damaged_part) {
    make_root();
    CU_ASSERT(perform((run){"abc", "out/", .stop_after = 7}).status == BCJ_FAILED && !*find("out").text);
    CU_ASSERT(truncate(find(".out.bcjoin/v2-*/data/part-*3.jsonl").text, 1) == 0);
    node driver = perform((run){"ab", "out/", .resume = true});
    CU_ASSERT(driver.status == BCJ_OK && driver.info.n_resumed_parts == 6 && driver.info.n_resumed_rows == 5);
    CU_ASSERT(driver.n_warnings == 0 && holds_each_row_once("out/part-*") && !*find(".out*").text);
    driver = perform((run){"a", "out/", .resume = true});
    CU_ASSERT(driver.status == BCJ_OK && driver.info.is_finished && driver.info.n_resumed_rows == N_PARTS - 1);
    CU_ASSERT(perform((run){"a", "out/", .resume = true, .fingerprint = 1}).status == BCJ_FAILED);
    CU_ASSERT(unlink(find("out/part-*").text) == 0 && perform((run){"a", "out/", .resume = true}).status == BCJ_FAILED);
    bcj_path_remove(root, NULL);
}

TEST(output, keeps_no_part_of_another_job_nor_a_transient_one) {
    make_root();
    perform((run){"ab", "out/", .stop_after = 5, .first_part = 100});
    node driver = perform((run){"ab", "out/", .resume = true, .fingerprint = 1});
    CU_ASSERT(driver.n_warnings == 1 && driver.info.n_resumed_parts == 0 && holds_each_row_once("out/part-*"));
    perform((run){"ab", "new/", .stop_after = 5, .first_part = BCJ_PART_TRANSIENT});
    CU_ASSERT(!*find(".new*").text);
    bcj_path_remove(root, NULL);
}

TEST(output, a_node_that_was_away_adds_no_second_copy) {
    make_root();
    perform((run){"ab", "{host}/out/", .stop_after = 6});
    perform((run){"a", "{host}/out/", .resume = true, .stop_after = 8});
    node driver = perform((run){"bac", "{host}/out/", .resume = true});
    CU_ASSERT(driver.status == BCJ_OK && driver.info.n_resumed_parts == 8 && holds_each_row_once("?/out/part-*"));
    CU_ASSERT(perform((run){"abc", "{host}/out/", .resume = true}).info.is_finished);
    bcj_path_remove(at("b/out").text, NULL); /* as if killed before this node had published */
    driver = perform((run){"abc", "{host}/out/", .resume = true});
    CU_ASSERT(driver.status == BCJ_OK && !driver.info.is_finished && holds_each_row_once("?/out/part-*"));
    bcj_path_remove(root, NULL);
}

TEST(output, parts_keep_every_thread_busy_and_stay_of_a_size) {
    const uint64_t n_threads = UINT64_C(1024) * 128, n_rows = UINT64_C(8000000000);
    CU_ASSERT(n_rows / bcj_part_input_rows(n_rows, 40 * n_rows, n_threads) >= n_threads);
    CU_ASSERT(bcj_part_input_rows(n_rows, 4000 * n_rows, 2) * 4000 <= 512 * BCJ_MIB);
    CU_ASSERT(bcj_part_input_rows(10000, BCJ_MIB, n_threads) >= 10000 && bcj_part_input_rows(0, 0, 1) >= 1);
}

TEST(output, keeps_no_range_that_overlaps_another) {
    make_root();
    perform((run){"a", "{host}/out/", .stop_after = 1, .first_part = bcj_part_of_range(0, 4)});
    perform((run){"b", "{host}/out/", .stop_after = 1, .first_part = bcj_part_of_range(3, 5)});
    perform((run){"c", "{host}/out/", .stop_after = 1, .first_part = bcj_part_of_range(4, 9)});
    node driver =
        perform((run){"abc", "{host}/out/", .resume = true, .stop_after = 1, .first_part = BCJ_PART_TRANSIENT});
    CU_ASSERT(driver.info.n_resumed_parts == 2 && !*find("b/.out.bcjoin/*/done/*").text);
    bcj_path_remove(root, NULL);
}

TEST(output, puts_back_a_partition_whose_swap_was_cut_short) {
    make_root();
    CU_ASSERT(bcj_folders_make(root, "out") == 0 && bcj_folders_make(root, ".out.bcjoin/old") == 0);
    CU_ASSERT(bcj_file_put(at(".out.bcjoin/old-place").text, "out/a=1") == 0);
    CU_ASSERT(perform((run){"a", "out/", .fingerprint = 1}).status == BCJ_FAILED && *find("out/a=1").text);
    bcj_path_remove(root, NULL);
}

TEST(output, refuses_a_place_that_a_rank_cannot_see) {
    make_root();
    node driver = perform((run){"ab", "made/for/it/", .stranger_path = "elsewhere/it/"});
    CU_ASSERT(driver.status == BCJ_FAILED && strstr(driver.err.message, "rank 1 on b cannot see") && !*find("*").text);
    bcj_path_remove(root, NULL);
}

TEST(output, mends_a_swap_that_was_cut_short) {
    make_root();
    perform((run){"a", "out/", .fingerprint = 1});
    CU_ASSERT(mkdir(at(".out.bcjoin").text, 0700) == 0 && rename(at("out").text, at(".out.bcjoin/old").text) == 0);
    CU_ASSERT(perform((run){"a", "out/", .overwrite = true, .stop_after = 1}).status == BCJ_FAILED);
    CU_ASSERT(holds_each_row_once("out/part-*"));
    bcj_path_remove(root, NULL);
}
