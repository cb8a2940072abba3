/* Passes a join's keys sideways, so that rows which cannot match are dropped at their scan, before they are grouped,
 * sorted or built into a relation. A small subtree of one side becomes a shared subplan, and its keys a semi join as
 * deep in the other side as the key can be traced: through projections, aggregates, windows, unions and other joins. */
#include <math.h>

#include "plan/rewrite/trace.h"

#define MAX_FILTERS 64
#define MAX_STEPS 200000
/* Nanoseconds that a filter must save besides its own time: it takes two more stages. */
#define LEAST_GAIN 500000
#define MAX_SHARE_KEPT 0.5
#define DECODE_BYTE 0.05

typedef struct {
    bcj_planner *p;
    uint32_t n_filters, n_steps;
} transfer;

/* A subtree that has every key of its side. */
typedef struct {
    transfer *run;
    bcj_logical *node;
    const bcj_expr *key;
    bcj_column_estimate column;
    double n_keys;
    bool null_safe;
    bcj_subplan *subplan; /* set once filters are really being added */
} source;

/* What lies between a place and the join. */
typedef struct {
    double time;   /* that goes with the rows from there */
    double n_rows; /* that reach the nearest operator which holds them; 0 if there is none */
} way_up;

static const bcj_expr *trace(transfer *run, const bcj_logical *node, uint32_t child, const bcj_expr *key) {
    return ++run->n_steps > MAX_STEPS ? NULL : bcj_trace_key(run->p, node, child, key);
}

static bcj_column_estimate column_at(bcj_planner *p, const bcj_logical *node, const bcj_expr *key) {
    bcj_load_columns(p, node);
    return bcj_estimate_expr(p, key);
}

static void add_filter(const source *from, bcj_logical **link, const bcj_expr *key) {
    bcj_planner *p = from->run->p;
    bcj_logical *keys = bcj_read_shared(p, from->subplan);
    for (uint32_t i = 0; i < keys->outputs.n; i++)
        bcj_replace(p, from->subplan->columns.items[i], bcj_slot_expr(p, keys->outputs.items[i]));
    bcj_join_key pair = {key, bcj_replaced(p, from->key), from->null_safe};
    bcj_end_replacing(p);
    bcj_estimate_node(p, keys);
    bcj_logical *filter = bcj_join_new(p, BCJ_JOIN_SEMI, *link, keys, (bcj_exprs){0});
    BCJ_PUSH(p->arena, filter->join.keys, pair);
    filter->join.is_runtime_filter = true;
    filter->join.strategy = filter->join.fallback = BCJ_BROADCAST_HASH_JOIN;
    filter->join.reason = "filter";
    filter->join.why = "a later join would drop the other rows";
    filter->join.build_name = bcj_name_of(keys);
    filter->outputs = (*link)->outputs;
    bcj_estimate_node(p, filter);
    *link = filter;
    from->run->n_filters++;
}

static double share_kept_of(const source *from, const bcj_logical *node, const bcj_expr *key) {
    bcj_column_estimate column = column_at(from->run->p, node, key);
    return from->n_keys * bcj_key_selectivity(&(bcj_key_estimate){{column, from->column}}, 1, 1).of_pairs;
}

/* What a filter on the node's rows would gain. */
static double filter_here(const source *from, bcj_logical **link, const bcj_expr *key, way_up way) {
    const bcj_logical *node = *link;
    double share_kept = share_kept_of(from, node, key);
    bcj_input_size keys = {from->node->estimate, 0};
    double gain = (1 - share_kept) * (way.time + node->estimate.rows * node->row_bytes * DECODE_BYTE) -
                  bcj_probe_time(way.n_rows, keys) - bcj_build_time(keys, false) - LEAST_GAIN;
    if (!way.n_rows || share_kept > MAX_SHARE_KEPT || gain <= 0) return 0;
    if (from->subplan) add_filter(from, link, key);
    return gain;
}

/* A relation that a cached table keeps is the same for every statement. */
static bool is_cached_build_side(const bcj_logical *node, uint32_t child) {
    return node->kind == BCJ_NODE_JOIN && node->children[child] == bcj_build_side(node) &&
           bcj_cache_under(node->children[child]);
}

static way_up down_to(const bcj_logical *node, uint32_t child, way_up way) {
    double time = bcj_time_for_input(node, child);
    bool holds_rows = node->kind == BCJ_NODE_JOIN ? node->children[child] == bcj_build_side(node) : time > 0;
    return (way_up){way.time + time, holds_rows ? node->children[child]->estimate.rows : way.n_rows};
}

/* The gain of all the filters under *link. */
static double filter_under(const source *from, bcj_logical **link, const bcj_expr *key, way_up way) {
    bcj_planner *p = from->run->p;
    bcj_logical *node = *link;
    bcj_column_estimate column = column_at(p, node, key);
    if (column.distinct && column.distinct * MAX_SHARE_KEPT < from->n_keys && column.distinct < column.domain) return 0;
    double gain = 0;
    /* Filtering a join's smaller side drops the same rows above it for less. */
    bool is_join = node->kind == BCJ_NODE_JOIN,
         is_backwards = is_join && node->children[1]->estimate.rows < node->children[0]->estimate.rows;
    for (uint32_t i = 0; i < node->n_children && !bcj_filtered_leaf(node); i++) {
        uint32_t child = is_backwards ? !i : i;
        const bcj_expr *below = trace(from->run, node, child, key);
        if (!below || is_cached_build_side(node, child)) continue;
        way_up own = is_join && gain ? (way_up){0} : way;
        if (node->kind == BCJ_NODE_UNION) {
            double share = node->children[child]->estimate.rows / fmax(node->estimate.rows, 1);
            own = (way_up){way.time * share, way.n_rows * share};
        }
        gain += filter_under(from, &node->children[child], below, down_to(node, child, own));
    }
    if (gain && from->subplan) bcj_estimate_node(p, node);
    return gain ? gain : filter_here(from, link, key, way);
}

typedef struct {
    bcj_logical *join;
    uint32_t target; /* the side */
    const bcj_expr *target_key;
    source best;
    double best_gain;
} offer;

static double filter_side(const offer *o, const source *from) {
    way_up way = down_to(o->join, o->target, (way_up){0});
    return filter_under(from, &o->join->children[o->target], o->target_key, way);
}

static void count_keys(source *from) {
    from->column = column_at(from->run->p, from->node, from->key);
    from->n_keys = bcj_distinct_among(from->column, from->node->estimate.rows);
}

/* `streams` says that the node's rows go straight to the result, where storing them would cost resumption. */
static void try_sources(offer *o, source from, bool streams) {
    bcj_logical *node = from.node;
    count_keys(&from);
    if (!streams && node->estimate.rows < node->estimate.unfiltered_rows * MAX_SHARE_KEPT + 1) {
        double gain = filter_side(o, &from) - (node->kind == BCJ_NODE_SHARED ? 0 : bcj_store_time(bcj_size_of(node)));
        if (gain > o->best_gain) o->best = from, o->best_gain = gain;
    }
    for (uint32_t i = 0; i < node->n_children && node->kind != BCJ_NODE_UNION; i++) {
        source below = {from.run, node->children[i], trace(from.run, node, i, from.key), .null_safe = from.null_safe};
        if (below.key && !is_cached_build_side(node, i)) try_sources(o, below, streams && bcj_streams_input(node, i));
    }
}

static void share_source(source *from) {
    bcj_planner *p = from->run->p;
    bcj_logical *node = from->node;
    if (node->kind != BCJ_NODE_SHARED) bcj_share_in_place(p, node, node->outputs, NULL);
    bcj_estimate_node(p, node);
    from->subplan = node->shared.subplan;
    for (uint32_t i = 0; i < node->outputs.n; i++) {
        bcj_slot column = from->subplan->columns.items[node->shared.columns[i]];
        if (column != node->outputs.items[i]) bcj_replace(p, node->outputs.items[i], bcj_slot_expr(p, column));
    }
    from->key = bcj_replaced(p, from->key);
    bcj_end_replacing(p);
}

static void transfer_to(transfer *run, bcj_logical *join, uint32_t target, bcj_join_key pair, bool streams) {
    offer o = {join, target, .target_key = target ? pair.right : pair.left};
    source from = {run, join->children[!target], target ? pair.left : pair.right, .null_safe = pair.null_safe};
    if (!bcj_drops_unmatched(join, target) || !bcj_can_filter_by(o.target_key) || !bcj_can_filter_by(from.key) ||
        is_cached_build_side(join, target))
        return;
    try_sources(&o, from, streams && bcj_streams_input(join, !target));
    if (!o.best.node) return;
    share_source(&o.best);
    filter_side(&o, &o.best);
}

/* Joins higher up go first, as a filter cannot enter a subtree that has become shared. */
static void transfer_under(transfer *run, bcj_logical *node, bool streams) {
    bool is_join = node->kind == BCJ_NODE_JOIN && !node->join.is_runtime_filter;
    for (uint32_t k = 0; is_join && k < node->join.keys.n && run->n_filters < MAX_FILTERS; k++) {
        transfer_to(run, node, node->join.build_left, node->join.keys.items[k], streams);
        transfer_to(run, node, !node->join.build_left, node->join.keys.items[k], streams);
    }
    for (uint32_t i = 0; i < node->n_children; i++)
        transfer_under(run, node->children[i], streams && bcj_streams_input(node, i));
    if (node->kind == BCJ_NODE_SHARED && !node->shared.subplan->has_runtime_filters) {
        node->shared.subplan->has_runtime_filters = true;
        transfer_under(run, node->shared.subplan->root, false);
    }
}

static bool may_add_filters(const bcj_planner *p) {
    const bcj_join_settings *settings = &p->options->settings;
    return bcj_planner_may_use(p, BCJ_FAST_RUNTIME_FILTERS) && settings->threshold_bytes == BCJ_THRESHOLD_AUTO &&
           !settings->fail_on_duplicate_keys;
}

void bcj_add_runtime_filters(bcj_planner *p, bcj_subplan *statement) {
    if (may_add_filters(p)) transfer_under(&(transfer){.p = p}, statement->root, true);
}

void bcj_filter_probe_scan(bcj_planner *p, bcj_logical *join, bcj_join_key pair, double max_share_kept) {
    bool builds_left = join->join.build_left;
    bcj_logical **scan = &join->children[builds_left];
    if ((*scan)->kind == BCJ_NODE_FILTER) scan = (*scan)->children;
    const bcj_expr *key = bcj_probe_key(&join->join, pair);
    source from = {&(transfer){.p = p}, bcj_build_side(join), .key = bcj_build_key(&join->join, pair)};
    if (!may_add_filters(p) || !bcj_can_filter_by(from.key) || is_cached_build_side(join, !builds_left)) return;
    count_keys(&from);
    if (fmax(share_kept_of(&from, *scan, key), from.node->estimate.rows / (*scan)->estimate.rows) >= max_share_kept)
        return;
    share_source(&from);
    add_filter(&from, scan, key);
    join->join.probes_follow_build = true;
}
