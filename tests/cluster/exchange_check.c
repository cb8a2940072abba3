/* Checks the exchange by itself, on however many ranks it is started with: what SQL cannot steer, such as a failure on
 * one chosen rank. Prints one line for each check, and stops at the first that fails.
 *
 * usage: exchange-check                 the checks
 *        exchange-check SIZE [ALGORITHM]   broadcasts incompressible bytes, and prints the figures and each copy's
 * pages */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/units.h"
#include "exchange/broadcast.h"
#include "exchange/job.h"
#include "exchange/launch.h"

#define MAX_RANKS 64

static bcj_launch launch;
static bcj_cluster *cluster;
static const bcj_team *team;
static bcj_error error;

#define CHECK(condition)                                                                                               \
    do {                                                                                                               \
        if (condition) break;                                                                                          \
        fprintf(stderr, "line %d: %s is false; last error: %s\n", __LINE__, #condition, error.message);                \
        bcj_launch_abort(&launch, 1);                                                                                  \
    } while (0)

static uint64_t total(uint64_t value) {
    CHECK(bcj_cluster_reduce(cluster, BCJ_OK, BCJ_REDUCE_SUM, &value, 1, &error) == BCJ_OK);
    return value;
}

static void a_cause_outranks_cancellations(void) {
    bcj_status mine = team->rank == team->n_ranks - 1 ? bcj_fail_as(&error, BCJ_MISFIT, "the cause")
                                                      : bcj_fail_as(&error, BCJ_CANCELLED, "cancelled");
    CHECK(bcj_agree(team, mine, &error) == BCJ_MISFIT && strstr(error.message, "the cause"));
}

static void all_hear_from_all(void) {
    static uint8_t own[MAX_RANKS * 1000];
    memset(own, (int)team->rank, sizeof own);
    bcj_arena arena = {.budget = team->budget};
    const bcj_bytes *all;
    CHECK(team->share(team, BCJ_OK, (bcj_bytes){own, (size_t)team->rank * 999}, &arena, &all, &error) == BCJ_OK);
    for (size_t rank = 0; rank < team->n_ranks; rank++)
        CHECK(all[rank].size == rank * 999 && (!rank || all[rank].data[rank * 999 - 1] == rank));
    bcj_arena_free(&arena);
    uint64_t greatest = team->rank ? 1 : UINT64_MAX;
    CHECK(bcj_cluster_reduce(cluster, BCJ_OK, BCJ_REDUCE_MAX, &greatest, 1, &error) == BCJ_OK &&
          greatest == UINT64_MAX);
}

typedef struct {
    _Atomic uint64_t sum; /* of the morsels' hashes */
    uint64_t fail_at, stop_at;
    bool sends, receiver_fails;
    _Atomic uint64_t n_sent;
    uint64_t n_received, next_from[MAX_RANKS][8];
} tally;

static size_t message_size(uint64_t sequence) { return sequence % 7 ? sequence % 5 * 1001 : 700000; }

static bcj_status tally_work(void *context, bcj_job *job, unsigned thread, bcj_error *err) {
    static const uint8_t zeros[700000];
    tally *counts = context;
    for (uint64_t morsel, sequence = 0; bcj_job_next(job, &morsel); sequence++) {
        counts->sum += bcj_hash_word(morsel + 1);
        if (morsel + 1 == counts->fail_at) return bcj_fail(err, "bad morsel");
        if (morsel + 1 == counts->stop_at) bcj_job_stop(job);
        for (unsigned to = 0; counts->sends && thread < 8 && to < team->n_ranks; to++) {
            if (to == team->rank) continue;
            BCJ_TRY(bcj_job_send(job, to, sequence * 8 + thread, (bcj_bytes){zeros, message_size(sequence)}, err));
            counts->n_sent++;
        }
    }
    return BCJ_OK;
}

static bcj_status tally_receive(void *context, unsigned from, uint64_t label, bcj_bytes message, bcj_error *err) {
    tally *counts = context;
    CHECK(label / 8 == counts->next_from[from][label % 8]++ && message.size == message_size(label / 8));
    counts->n_received++;
    return counts->receiver_fails ? bcj_fail(err, "bad message") : BCJ_OK;
}

static bcj_status run(bcj_sharing sharing, uint64_t n_morsels, tally *counts) {
    bcj_job_spec spec = {sharing, n_morsels, counts, tally_work, .receive = counts->sends ? tally_receive : NULL};
    return bcj_job_run(cluster, BCJ_OK, &spec, &error);
}

static void each_morsel_is_taken_once(void) {
    static const uint64_t sizes[] = {0, 1, 2, 3, 5, 8, 13, 100, 100000};
    const uint64_t n_groups[] = {1, team->n_nodes, team->n_ranks};
    for (bcj_sharing sharing = BCJ_MORSELS_SHARED; sharing <= BCJ_MORSELS_LOCAL; sharing++)
        for (size_t i = 0; i < BCJ_COUNT(sizes); i++) {
            tally counts = {0};
            uint64_t expected = 0;
            for (uint64_t morsel = 0; morsel < sizes[i]; morsel++) expected += bcj_hash_word(morsel + 1);
            CHECK(run(sharing, sizes[i], &counts) == BCJ_OK && total(counts.sum) == expected * n_groups[sharing]);
        }
}

static void messages_arrive_in_order_even_after_a_stop(void) {
    tally whole = {.sends = true}, stopped = {.sends = true, .stop_at = 20};
    CHECK(run(BCJ_MORSELS_SHARED, 60, &whole) == BCJ_OK && total(whole.n_received) == total(whole.n_sent));
    CHECK(run(BCJ_MORSELS_SHARED, UINT32_MAX, &stopped) == BCJ_OK &&
          total(stopped.n_received) == total(stopped.n_sent));
}

static void one_failure_stops_every_rank(void) {
    bool is_last = team->rank == team->n_ranks - 1;
    tally worker = {.sends = true, .fail_at = is_last ? 3 : 0}, receiver = {.sends = true, .receiver_fails = is_last};
    CHECK(run(BCJ_MORSELS_LOCAL, UINT64_C(1) << 50, &worker) == BCJ_FAILED && strstr(error.message, "bad morsel"));
    if (team->n_ranks == 1) return;
    CHECK(run(BCJ_MORSELS_SHARED, UINT32_MAX, &receiver) == BCJ_FAILED && strstr(error.message, "bad message"));
    size_t hoard = is_last ? bcj_budget_left(team->budget) - 100000 : 0;
    CHECK(bcj_budget_charge(team->budget, hoard));
    CHECK(run(BCJ_MORSELS_LOCAL, is_last ? 0 : UINT32_MAX, &(tally){.sends = true}) == BCJ_NO_MEMORY);
    bcj_budget_refund(team->budget, hoard);
    if (is_last) bcj_cluster_interrupt(cluster);
    CHECK(run(BCJ_MORSELS_SHARED, 1, &(tally){0}) == BCJ_FAILED && strstr(error.message, "interrupted"));
    bcj_cluster_clear_interrupt(cluster);
}

static bcj_status dawdle(void *context, bcj_pool *pool, bcj_error *err) {
    (void)context, (void)pool, (void)err;
    sleep(5);
    return BCJ_OK;
}

static void a_slow_rank_is_not_silent(void) {
    if (team->n_ranks == 1) return;
    bcj_cluster_set_peer_timeout(cluster, 4);
    if (team->rank == 1) sleep(5);
    CHECK(bcj_agree(team, bcj_cluster_on_driver(cluster, dawdle, NULL, &error), &error) == BCJ_OK);
    bcj_cluster_set_peer_timeout(cluster, 60);
}

typedef struct {
    size_t n_words;
    uint64_t mask; /* of the bits that vary */
    bcj_image *image;
} pattern;

static bcj_status draw(void *context, bcj_pool *pool, bcj_error *err) {
    (void)pool;
    pattern *wanted = context;
    uint8_t *data;
    BCJ_TRY(bcj_image_new(cluster, wanted->n_words * 8, &wanted->image, &data, err));
    for (size_t i = 0; i < wanted->n_words; i++) ((uint64_t *)data)[i] = bcj_hash_word(i) & wanted->mask;
    return BCJ_OK;
}

static bcj_broadcast_stats send_and_compare(pattern *wanted, bcj_broadcast_options options) {
    bcj_broadcast_stats stats;
    CHECK(bcj_cluster_on_driver(cluster, draw, wanted, &error) == BCJ_OK);
    CHECK(bcj_image_broadcast(cluster, BCJ_OK, &options, &wanted->image, &stats, &error) == BCJ_OK);
    for (unsigned copy = 0; copy < bcj_image_n_copies(wanted->image); copy++) {
        bcj_bytes bytes = bcj_image_copy(wanted->image, copy);
        CHECK(bytes.size == wanted->n_words * 8);
        for (size_t i = 0; i < wanted->n_words; i++)
            CHECK(bcj_load64(bytes.data + i * 8) == (bcj_hash_word(i) & wanted->mask));
    }
    return stats;
}

static void every_algorithm_delivers_the_image(void) {
    static const size_t sizes[] = {0, 1, 5001, 200003};
    for (bcj_algorithm algorithm = BCJ_BROADCAST_AUTO; algorithm <= BCJ_BROADCAST_MPI; algorithm++)
        for (size_t i = 0; i < 2 * BCJ_COUNT(sizes); i++) {
            pattern wanted = {sizes[i / 2], 0xf, NULL};
            bcj_broadcast_options options = {algorithm, i % 2 ? BCJ_COMPRESS_ALWAYS : BCJ_COMPRESS_NEVER, i % 2 * 4001,
                                             0};
            bcj_broadcast_stats stats = send_and_compare(&wanted, options);
            CHECK(stats.copies >= team->n_nodes);
            if (team->n_nodes > 1 && wanted.n_words > 1) CHECK((stats.wire_bytes < wanted.n_words * 8) == i % 2);
            bcj_image_free(wanted.image);
        }
}

static void a_rank_without_room_fails_the_broadcast(void) {
    if (team->n_ranks == 1) return;
    pattern wanted = {BCJ_MIB, 1, NULL};
    bcj_broadcast_stats stats;
    CHECK(bcj_cluster_on_driver(cluster, draw, &wanted, &error) == BCJ_OK);
    size_t hoard = team->rank == team->n_ranks - 1 ? bcj_budget_left(team->budget) - 100000 : 0;
    CHECK(bcj_budget_charge(team->budget, hoard));
    CHECK(bcj_image_broadcast(cluster, BCJ_OK, &(bcj_broadcast_options){0}, &wanted.image, &stats, &error) ==
          BCJ_NO_MEMORY);
    bcj_budget_refund(team->budget, hoard);
    bcj_image_free(wanted.image);
}

static void run_checks(void) {
#define NAMED(check)                                                                                                   \
    { #check, check }
    static const struct {
        const char *name;
        void (*body)(void);
    } checks[] = {NAMED(a_cause_outranks_cancellations),     NAMED(all_hear_from_all),
                  NAMED(each_morsel_is_taken_once),          NAMED(messages_arrive_in_order_even_after_a_stop),
                  NAMED(one_failure_stops_every_rank),       NAMED(a_slow_rank_is_not_silent),
                  NAMED(every_algorithm_delivers_the_image), NAMED(a_rank_without_room_fails_the_broadcast)};
    CHECK(team->n_ranks <= MAX_RANKS);
    for (size_t i = 0; i < BCJ_COUNT(checks); i++) {
        double start = bcj_now_seconds();
        checks[i].body();
        CHECK(total(team->budget->used_bytes) == 0);
        if (launch.is_driver) printf("ok %s (%.3f s)\n", checks[i].name, bcj_now_seconds() - start);
    }
}

static uint64_t huge_kib(void) {
    uint64_t sum = 0;
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    for (char line[256]; file && fgets(line, sizeof line, file);)
        if (strstr(line, "AnonHugePages:") || strstr(line, "ShmemPmdMapped:"))
            sum += strtoull(strchr(line, ':') + 1, NULL, 10);
    if (file) fclose(file);
    return sum;
}

/* Asks the kernel where the pages really are. */
static void print_pages(const bcj_image *image) {
    printf("rank %u: %llu KiB in huge pages; thread 0 reads copy %u", team->rank, (unsigned long long)huge_kib(),
           bcj_image_copy_of_thread(image, 0));
    for (unsigned copy = 0; copy < bcj_image_n_copies(image); copy++) {
        bcj_bytes bytes = bcj_image_copy(image, copy);
        unsigned n_on[8] = {0};
        for (size_t at = 0; at < bytes.size; at += 63 * BCJ_KIB) {
            const void *page = bytes.data + at;
            int node = -1;
            if (syscall(SYS_move_pages, 0, 1, &page, NULL, &node, 0) == 0 && node >= 0) n_on[node % 8]++;
        }
        printf("; copy %u has sampled pages on", copy);
        for (unsigned node = 0; node < 8; node++)
            if (n_on[node]) printf(" node %u: %u", node, n_on[node]);
    }
    printf("\n");
}

static void time_broadcast(const char *size, const char *algorithm) {
    static const char *const names[] = {"auto", "tree", "pipeline", "mpi"};
    bcj_broadcast_options options = {.timeout_seconds = 60};
    while (options.algorithm < BCJ_COUNT(names) && strcmp(algorithm, names[options.algorithm]) != 0)
        options.algorithm++;
    uint64_t size_bytes;
    CHECK(options.algorithm < BCJ_COUNT(names) && bcj_size_parse(size, &size_bytes));
    pattern wanted = {size_bytes / 8, UINT64_MAX, NULL};
    bcj_broadcast_stats stats = send_and_compare(&wanted, options);
    if (launch.is_driver)
        printf("%s: %llu bytes in blocks of %llu, %u copies, %.4f s, expected %.4f s\n", stats.algorithm,
               (unsigned long long)stats.wire_bytes, (unsigned long long)stats.block_bytes, stats.copies, stats.seconds,
               bcj_broadcast_cost(cluster, size_bytes));
    print_pages(wanted.image);
    bcj_image_free(wanted.image);
}

int main(int argc, char **argv) {
    CHECK(bcj_launch_begin(&launch, &error) == BCJ_OK);
    bcj_cluster_options options = {.communicator = launch.communicator, .may_widen_binding = true};
    CHECK(bcj_cluster_open(&options, &cluster, &error) == BCJ_OK);
    team = bcj_cluster_team(cluster);
    if (argc > 1) time_broadcast(argv[1], argc > 2 ? argv[2] : "auto");
    else run_checks();
    bcj_cluster_close(cluster);
    bcj_launch_end(&launch);
    return 0;
}
