#include "exchange/schedule.h"

#include <math.h>

#define MIN_BLOCK_BYTES (2 * BCJ_KIB)
#define MAX_BLOCK_BYTES BCJ_MIB
/* Over TCP, Open MPI sends 64 KiB at once and the rest of a message only after a round trip. */
#define MAX_EAGER_BLOCK_BYTES (60 * BCJ_KIB)
#define ETHERNET_BYTES_PER_SECOND 1.5e9
#define MAX_MESSAGE_BYTES (64 * BCJ_MIB)
#define MAX_WIDE_TREE_NODES (1U << 2 * (BCJ_MAX_CHILDREN / 3))
#define MIN_WINDOW 2
/* A wide window rides out a late neighbour, but blocks under way together may also arrive together, which delays each
 * hop. The window is as wide as it can be if even that is to add no more than this share to the time. */
#define WINDOW_DELAY_SHARE 0.12
/* More would only queue, and hold up the acknowledgements that share the link. */
#define WINDOW_SECONDS 0.01
/* Each block also costs processor time, so blocks are made larger for as long as that adds only this share. */
#define BLOCK_DELAY_SHARE 0.015
#define LZ4_GOOD_RATIO 4
#define LZ4_BYTES_PER_SECOND 500e6

/* A node's parent is its number with the last non-zero digit cleared. The largest subtree comes first. */
static bcj_route digit_tree_route(unsigned radix, unsigned n_nodes, unsigned node) {
    uint64_t span = 1;
    while (span < n_nodes && node % (span * radix) == 0) span *= radix;
    bcj_route route = {.parent = node ? (unsigned)(node - node % (span * radix)) : BCJ_NO_NODE};
    for (uint64_t step = span / radix; step; step /= radix)
        for (uint64_t digit = 1; digit < radix && node + digit * step < n_nodes; digit++)
            route.children[route.n_children++] = (unsigned)(node + digit * step);
    return route;
}

static bcj_route chain_route(unsigned n_nodes, unsigned node) {
    return (bcj_route){node ? node - 1 : BCJ_NO_NODE, node + 1 < n_nodes, {node + 1}};
}

/* Positions 1 to n as an in-order binary tree: a position's height is its number of trailing zeros. */
static unsigned in_order_root(unsigned n) { return 1U << bcj_bit_width(n / 2); }

static bcj_route in_order_route(unsigned n, unsigned position) {
    bcj_route route = {.parent = position};
    if (position == in_order_root(n)) route.parent = BCJ_NO_NODE;
    else do {
            unsigned low = route.parent & -route.parent;
            route.parent = (route.parent - low) | low << 1;
        } while (route.parent > n);
    unsigned step = (position & -position) / 2;
    if (step) route.children[route.n_children++] = position - step;
    while (position + step > n) step /= 2;
    if (step) route.children[route.n_children++] = position + step;
    return route;
}

static unsigned mirrored(unsigned n, unsigned lane, unsigned position) { return lane ? n + 1 - position : position; }

/* Sanders, Speck and Träff, "Two-tree algorithms for full bandwidth broadcast, reduction and scan" (2009). An even
 * number of receivers form a tree whose leaves are the odd ones. Its mirror image is the second lane, so each node
 * forwards half the blocks twice and the other half not at all. An odd receiver out relays both lanes. */
static bcj_route double_tree_route(unsigned n_nodes, unsigned node, unsigned lane) {
    unsigned n = (n_nodes - 1) & ~1U, feeder = n + 1 < n_nodes ? n + 1 : 0;
    if (node == feeder) return (bcj_route){node ? 0 : BCJ_NO_NODE, n > 0, {mirrored(n, lane, in_order_root(n))}};
    if (node == 0) return (bcj_route){BCJ_NO_NODE, 1, {feeder}};
    bcj_route route = in_order_route(n, mirrored(n, lane, node));
    route.parent = route.parent == BCJ_NO_NODE ? feeder : mirrored(n, lane, route.parent);
    for (unsigned i = 0; i < route.n_children; i++) route.children[i] = mirrored(n, lane, route.children[i]);
    return route;
}

static unsigned radix_of(bcj_broadcast_shape shape) { return shape == BCJ_SHAPE_WIDE_TREE ? 4 : 2; }

bcj_route bcj_schedule_route(bcj_broadcast_shape shape, unsigned n_nodes, unsigned node, unsigned lane) {
    switch (shape) {
    case BCJ_SHAPE_CHAIN: return chain_route(n_nodes, node);
    case BCJ_SHAPE_DOUBLE_TREE: return double_tree_route(n_nodes, node, lane);
    default: return digit_tree_route(radix_of(shape), n_nodes, node);
    }
}

const char *bcj_shape_name(bcj_broadcast_shape shape) {
    static const char *const names[] = {"tree", "wide tree", "pipeline", "double tree", "mpi"};
    return names[shape];
}

/* What the cost of a shape depends on. */
typedef struct {
    double n_hops;   /* to the farthest node */
    double n_copies; /* of the whole, sent by the busiest node */
    double n_waits;  /* the block transfers by which the farthest node lags behind the busiest */
} geometry;

/* A node serves all its children at once, and the first of them has nearly as many. */
static geometry digit_tree_geometry(unsigned radix, unsigned n_nodes) {
    geometry form = {0};
    for (unsigned node = 0;;) {
        bcj_route route = digit_tree_route(radix, n_nodes, node);
        if (!route.n_children) return form;
        form.n_hops++;
        *(node ? &form.n_waits : &form.n_copies) += route.n_children;
        node = route.children[0];
        for (unsigned i = 1; i < route.n_children; i++)
            if (digit_tree_route(radix, n_nodes, route.children[i]).n_children >
                digit_tree_route(radix, n_nodes, node).n_children)
                node = route.children[i];
    }
}

static geometry geometry_of(bcj_broadcast_shape shape, unsigned n_nodes) {
    unsigned n_tree_hops = bcj_bit_width(n_nodes - 2) + (n_nodes % 2 == 0);
    switch (shape) {
    case BCJ_SHAPE_CHAIN: return (geometry){n_nodes - 1, 1, n_nodes - 2};
    case BCJ_SHAPE_DOUBLE_TREE: return (geometry){n_tree_hops, 1, 2.0 * (n_tree_hops - 1)};
    default: return digit_tree_geometry(radix_of(shape), n_nodes);
    }
}

static double clamp(double value, double least, double most) { return fmin(fmax(value, least), most); }

/* Each window's worth of blocks pays the latency once, and the lag grows with the blocks: the best size balances them.
 */
static bcj_schedule plan(bcj_broadcast_shape shape, uint64_t block_bytes, uint64_t size_bytes, unsigned n_nodes,
                         bcj_wire_model link) {
    bcj_schedule out = {shape, n_nodes, size_bytes, .n_lanes = shape == BCJ_SHAPE_DOUBLE_TREE ? 2 : 1};
    geometry form = geometry_of(shape, n_nodes);
    double size = (double)size_bytes, lag = fmax(form.n_waits, 1);
    double best = sqrt(link.latency_seconds * link.bytes_per_second * size / (out.n_lanes * lag)) / MIN_WINDOW;
    bool is_ethernet = link.bytes_per_second < ETHERNET_BYTES_PER_SECOND;
    double largest = is_ethernet ? MAX_EAGER_BLOCK_BYTES : MAX_BLOCK_BYTES;
    best = fmax(best, BLOCK_DELAY_SHARE * size / lag);
    if (!block_bytes && shape == BCJ_SHAPE_MPI) block_bytes = MAX_MESSAGE_BYTES;
    if (!block_bytes) block_bytes = bcj_align_up((size_t)clamp(best, MIN_BLOCK_BYTES, largest), 64);
    out.block_bytes = BCJ_MIN(BCJ_MIN(block_bytes, MAX_MESSAGE_BYTES), BCJ_MAX(size_bytes, 1));
    out.n_blocks = bcj_divide_up(size_bytes, out.block_bytes);
    double block = (double)out.block_bytes;
    double enough = fmax(WINDOW_SECONDS * link.bytes_per_second, 2 * MIN_WINDOW * block);
    double under_way = fmin(WINDOW_DELAY_SHARE * size / lag, enough);
    unsigned n_under_way = (unsigned)clamp(round(under_way / block), MIN_WINDOW, BCJ_MAX_WINDOW);
    out.window_bytes = n_under_way * out.block_bytes;
    out.window = is_ethernet ? BCJ_MIN(n_under_way * LZ4_GOOD_RATIO, BCJ_MAX_WINDOW) : n_under_way;
    double n_rounds = ceil((double)out.n_blocks / (n_under_way * out.n_lanes));
    double burst = fmin(MIN_WINDOW * block, size / out.n_lanes);
    out.seconds = (form.n_hops + fmax(n_rounds - 1, 0)) * link.latency_seconds +
                  (form.n_copies * size + form.n_waits * burst) / link.bytes_per_second;
    return out;
}

bcj_schedule bcj_schedule_choose(bcj_algorithm algorithm, uint64_t block_bytes, uint64_t size_bytes, unsigned n_nodes,
                                 bcj_wire_model link) {
    assert(n_nodes >= 2);
    if (algorithm == BCJ_BROADCAST_MPI) return plan(BCJ_SHAPE_MPI, block_bytes, size_bytes, n_nodes, link);
    bcj_schedule tree = plan(BCJ_SHAPE_BINOMIAL, block_bytes, size_bytes, n_nodes, link);
    if (n_nodes <= MAX_WIDE_TREE_NODES) {
        bcj_schedule wide = plan(BCJ_SHAPE_WIDE_TREE, block_bytes, size_bytes, n_nodes, link);
        if (wide.seconds < tree.seconds) tree = wide;
    }
    bcj_schedule chain = plan(BCJ_SHAPE_CHAIN, block_bytes, size_bytes, n_nodes, link);
    bcj_schedule double_tree = plan(BCJ_SHAPE_DOUBLE_TREE, block_bytes, size_bytes, n_nodes, link);
    bcj_schedule pipeline = n_nodes > 3 && double_tree.seconds < chain.seconds ? double_tree : chain;
    if (algorithm == BCJ_BROADCAST_AUTO) return tree.seconds < pipeline.seconds ? tree : pipeline;
    return algorithm == BCJ_BROADCAST_TREE ? tree : pipeline;
}

bool bcj_link_is_slower_than_lz4(bcj_wire_model link, unsigned n_threads) {
    return link.bytes_per_second < LZ4_BYTES_PER_SECOND * n_threads;
}

size_t bcj_link_message_bytes(bcj_wire_model link) {
    return link.bytes_per_second < ETHERNET_BYTES_PER_SECOND ? MAX_EAGER_BLOCK_BYTES : BCJ_FAST_MESSAGE_BYTES;
}
