#include "exchange/schedule.h"
#include "harness.h"

#define MAX_NODES 1100

static const bcj_wire_model fast = {2e-6, 12.5e9}, slow = {50e-6, 25e6};

/* Follows a lane from the root, adding to each node's count of children. Returns the depth, or 0 unless every node is
 * reached exactly once, from the node that it calls its parent. */
static unsigned walk(bcj_broadcast_shape shape, unsigned n_nodes, unsigned lane, unsigned *n_sent) {
    unsigned queue[MAX_NODES] = {0}, depths[MAX_NODES] = {0}, n_reached = 1;
    for (unsigned at = 0; at < n_reached; at++) {
        unsigned node = queue[at];
        bcj_route route = bcj_schedule_route(shape, n_nodes, node, lane);
        n_sent[node] += route.n_children;
        for (unsigned i = 0; i < route.n_children; i++) {
            unsigned child = route.children[i];
            if (!child || child >= n_nodes || depths[child]) return 0;
            if (bcj_schedule_route(shape, n_nodes, child, lane).parent != node) return 0;
            depths[queue[n_reached++] = child] = depths[node] + 1;
        }
    }
    return n_reached == n_nodes ? depths[queue[n_nodes - 1]] : 0;
}

TEST(schedule, trees_reach_every_node_in_few_steps) {
    for (unsigned n = 2; n <= MAX_NODES; n++) {
        unsigned n_sent[MAX_NODES] = {0}, n_bits = bcj_bit_width(n - 1);
        unsigned binomial = walk(BCJ_SHAPE_BINOMIAL, n, 0, n_sent), wide = walk(BCJ_SHAPE_WIDE_TREE, n, 0, n_sent);
        CU_ASSERT_FATAL(binomial && binomial <= n_bits && wide && wide <= (n_bits + 1) / 2);
    }
}

TEST(schedule, pipelines_reach_every_node_and_none_sends_more_than_one_copy) {
    for (unsigned n = 2; n <= MAX_NODES; n++) {
        unsigned n_copies[MAX_NODES] = {0}, n_halves[MAX_NODES] = {0}, most_copies = 0, most_halves = 0;
        CU_ASSERT_FATAL(walk(BCJ_SHAPE_CHAIN, n, 0, n_copies) == n - 1);
        for (unsigned lane = 0; lane < 2; lane++) {
            unsigned depth = walk(BCJ_SHAPE_DOUBLE_TREE, n, lane, n_halves);
            CU_ASSERT_FATAL(depth && depth <= bcj_bit_width(n) + 1);
        }
        for (unsigned node = 0; node < n; node++) {
            most_copies = BCJ_MAX(most_copies, n_copies[node]);
            most_halves = BCJ_MAX(most_halves, n_halves[node]);
        }
        CU_ASSERT_FATAL(most_copies == 1 && most_halves == 2);
    }
}

TEST(schedule, the_choice_follows_size_and_nodes) {
    CU_ASSERT_EQUAL(bcj_schedule_choose(BCJ_BROADCAST_AUTO, 0, BCJ_KIB, 1024, fast).shape, BCJ_SHAPE_WIDE_TREE);
    CU_ASSERT_EQUAL(bcj_schedule_choose(BCJ_BROADCAST_AUTO, 0, BCJ_GIB, 1024, fast).shape, BCJ_SHAPE_DOUBLE_TREE);
    CU_ASSERT_EQUAL(bcj_schedule_choose(BCJ_BROADCAST_AUTO, 0, BCJ_GIB, 3, slow).shape, BCJ_SHAPE_CHAIN);
    CU_ASSERT_EQUAL(bcj_schedule_choose(BCJ_BROADCAST_TREE, 0, BCJ_GIB, 16, slow).shape, BCJ_SHAPE_BINOMIAL);
    CU_ASSERT(bcj_link_is_slower_than_lz4(slow, 1) && !bcj_link_is_slower_than_lz4(fast, 8));
}

TEST(schedule, blocks_cover_any_size_and_fit_an_int) {
    static const uint64_t sizes[] = {0, 1, 4097, 100 * BCJ_GIB + 1}, blocks[] = {0, 1, 4 * BCJ_MIB, UINT64_MAX};
    for (bcj_algorithm algorithm = BCJ_BROADCAST_AUTO; algorithm <= BCJ_BROADCAST_MPI; algorithm++)
        for (size_t i = 0; i < 16; i++) {
            bcj_schedule chosen = bcj_schedule_choose(algorithm, blocks[i % 4], sizes[i / 4], 7, slow);
            CU_ASSERT(chosen.block_bytes && chosen.block_bytes < BCJ_GIB);
            CU_ASSERT(chosen.n_blocks * chosen.block_bytes - sizes[i / 4] < chosen.block_bytes);
            CU_ASSERT(chosen.window && chosen.window <= BCJ_MAX_WINDOW && chosen.window_bytes);
        }
}
