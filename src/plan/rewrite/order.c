/* Orders joins by their cost, whatever the order in FROM. Every way to join up to ten parts is tried, by dynamic
 * programming over connected sets; a larger graph is first shrunk to that many, greedily. */
#include <math.h>

#include "plan/rewrite/join_graph.h"

#define MAX_SEARCHED_PARTS 10
#define PASS_ON_ROW 0.5 /* nanoseconds, as the others are */
#define PASS_ON_BYTE 0.02
#define INTERVAL_PROBES 8 /* a look-up by range, against one by key */

/* One table, or several that are joined already. */
typedef struct part {
    bcj_table_set tables, neighbours; /* no tables: there is no such part */
    const bcj_graph_table *main;      /* the largest, whose hint the part has */
    const struct part *sides[2];      /* the one with `main`, and the one that is added to it */
    bcj_input_size size;
    double time;
} part;

typedef struct {
    bcj_join_graph graph;
    bool is_bushy;
    const bcj_graph_table *stream; /* if set, the others are joined to it one by one, and built */
} search;

static double rows_of(const bcj_graph_table *table) { return (*table->link)->estimate.unfiltered_rows; }

static double row_bytes_of(const bcj_join_graph *graph, bcj_table_set tables) {
    double size_bytes = 0;
    for (uint32_t i = 0; i < graph->columns.n; i++) {
        const bcj_graph_column *column = &graph->columns.items[i];
        if ((column->table & tables) && !bcj_is_within(column->users, tables)) size_bytes += column->size_bytes;
    }
    return size_bytes;
}

/* Whether the condition can first be applied at this join. */
static bool is_due(const bcj_graph_condition *condition, const part *a, const part *b) {
    bool is_applied = (a->sides[0] && bcj_is_within(condition->tables, a->tables)) ||
                      (b->sides[0] && bcj_is_within(condition->tables, b->tables));
    return bcj_is_within(condition->tables, a->tables | b->tables) && !is_applied;
}

static bool is_key(const bcj_graph_condition *condition, const part *a, const part *b) {
    const bcj_table_set *sides = condition->key_sides;
    return sides[0] && ((bcj_is_within(sides[0], a->tables) && bcj_is_within(sides[1], b->tables)) ||
                        (bcj_is_within(sides[1], a->tables) && bcj_is_within(sides[0], b->tables)));
}

static bool is_main(const search *s, const part *a, const part *b) {
    if (a->main->join || b->main->join) return !a->main->join;
    if (a->main == s->stream || b->main == s->stream) return a->main == s->stream;
    return rows_of(a->main) == rows_of(b->main) ? a->main < b->main : rows_of(a->main) > rows_of(b->main);
}

static bool can_join(const search *s, const part *main, const part *added) {
    if (!(main->neighbours & added->tables) || main->main->join) return false;
    if (s->stream && main->main != s->stream) return false;
    if (!s->is_bushy && added->sides[0]) return false;
    return bcj_is_within(added->main->needs, main->tables);
}

static double time_to_join(const part *probe, const part *build, bool is_kept, double probes_per_row) {
    return bcj_build_time(build->size, is_kept) +
           bcj_probe_time(probe->size.estimate.rows * probes_per_row, build->size);
}

/* A part without tables if they cannot be joined. */
static part join_parts(const search *s, const part *a, const part *b) {
    const part *main = is_main(s, a, b) ? a : b, *added = main == a ? b : a;
    if (!can_join(s, main, added)) return (part){0};
    const bcj_logical *join = added->main->join;
    bcj_estimate size = main->size.estimate;
    size.rows *= join ? added->main->fanout : added->size.estimate.rows;
    size.unfiltered_rows *= join ? BCJ_MAX(added->main->fanout, 1) : added->size.estimate.unfiltered_rows;
    bool has_key = added->main->has_key, has_range = false;
    for (uint32_t c = 0; c < s->graph.conditions.n; c++) {
        const bcj_graph_condition *condition = &s->graph.conditions.items[c];
        if (!is_due(condition, a, b)) continue;
        size.rows *= condition->share;
        size.unfiltered_rows *= condition->unfiltered_share;
        has_key |= !join && is_key(condition, a, b);
        has_range |= bcj_inequality_sign(condition->expr) != 0;
    }
    size.rows = fmin(fmax(size.rows, 1), 1e30);
    size.unfiltered_rows = fmin(size.unfiltered_rows, 1e30);
    double fewer_rows = fmax(fmin(a->size.estimate.rows, b->size.estimate.rows), 1);
    double probes = has_key ? 1 : has_range ? fmin(INTERVAL_PROBES, fewer_rows) : fewer_rows;
    double time = time_to_join(main, added, false, probes);
    bool is_fixed = join ? join->side_hints[1] || join->join.null_aware || join->join.type == BCJ_JOIN_MARK ||
                               join->join.type == BCJ_JOIN_SINGLE
                         : added->main->hint || s->stream;
    if (!is_fixed) time = fmin(time, time_to_join(added, main, join, probes));
    part joined = {
        a->tables | b->tables, a->neighbours | b->neighbours, main->main, {main, added}, .size.estimate = size};
    joined.size.row_bytes = row_bytes_of(&s->graph, joined.tables);
    joined.time = a->time + b->time + time + size.rows * (PASS_ON_ROW + PASS_ON_BYTE * joined.size.row_bytes);
    return joined;
}

/* Joins the two parts that give the fewest rows. False if none can be joined. */
static bool join_greedily(const search *s, const part **parts, uint32_t *n) {
    part best = {0};
    uint32_t first = 0, second = 0;
    for (uint32_t i = 0; i < *n; i++) {
        for (uint32_t j = i + 1; j < *n; j++) {
            part joined = join_parts(s, parts[i], parts[j]);
            if (joined.tables && (!best.tables || joined.size.estimate.rows < best.size.estimate.rows))
                best = joined, first = i, second = j;
        }
    }
    if (!best.tables) return false;
    parts[first] = bcj_array_copy(s->graph.p->arena, &best, 1, sizeof best);
    parts[second] = parts[--*n];
    return true;
}

/* NULL if there is no way. */
static const part *join_best(const search *s, const part *const *parts, uint32_t n) {
    uint32_t all = (1U << n) - 1;
    part *best = BCJ_ARENA_NEW(s->graph.p->arena, part, all + 1);
    for (uint32_t i = 0; i < n; i++) best[1U << i] = *parts[i];
    for (uint32_t set = 3; set <= all; set++) {
        for (uint32_t some = (set - 1) & set; some > (set ^ some); some = (some - 1) & set) {
            if (!best[some].tables || !best[set ^ some].tables) continue;
            part joined = join_parts(s, &best[some], &best[set ^ some]);
            if (joined.tables && (!best[set].tables || joined.time < best[set].time)) best[set] = joined;
        }
    }
    return best[all].tables ? &best[all] : NULL;
}

static const part *find_order(const search *s) {
    const part *parts[BCJ_MAX_TAGS];
    uint32_t n = s->graph.tables.n;
    for (uint32_t t = 0; t < n; t++) {
        const bcj_graph_table *table = &s->graph.tables.items[t];
        part alone = {bcj_table_bit(t), table->neighbours, table, .size = bcj_size_of(*table->link)};
        parts[t] = bcj_array_copy(s->graph.p->arena, &alone, 1, sizeof alone);
    }
    while (n > MAX_SEARCHED_PARTS)
        if (!join_greedily(s, parts, &n)) return NULL;
    return join_best(s, parts, n);
}

/* The sides of an inner join keep their written order. */
static bcj_logical *make_tree(const search *s, const part *whole) {
    if (!whole->sides[0]) return *whole->main->link;
    bcj_planner *p = s->graph.p;
    const part *main = whole->sides[0], *added = whole->sides[1];
    bcj_logical *sides[2] = {make_tree(s, main), make_tree(s, added)};
    bcj_exprs conjuncts = {0};
    for (uint32_t c = 0; c < s->graph.conditions.n; c++)
        if (is_due(&s->graph.conditions.items[c], main, added))
            BCJ_PUSH(p->arena, conjuncts, s->graph.conditions.items[c].expr);
    if (added->main->join) {
        bcj_logical *join = bcj_array_copy(p->arena, added->main->join, 1, sizeof *join);
        join->children = bcj_array_copy(p->arena, sides, 2, sizeof(void *));
        return bcj_filter_over(p, join, conjuncts);
    }
    bool is_right = __builtin_ctzll(added->tables) > __builtin_ctzll(main->tables);
    bcj_logical *join = bcj_join_new(p, BCJ_JOIN_INNER, sides[!is_right], sides[is_right], conjuncts);
    p->n_joins--;
    join->side_hints[is_right] = added->main->hint;
    join->join.unique_side = is_right ? BCJ_ON_RIGHT : BCJ_ON_LEFT;
    return join;
}

static const bcj_graph_table *largest_table(const bcj_join_graph *graph) {
    const bcj_graph_table *largest = graph->tables.items;
    for (uint32_t t = 1; t < graph->tables.n; t++)
        if (!graph->tables.items[t].join && rows_of(&graph->tables.items[t]) > rows_of(largest))
            largest = &graph->tables.items[t];
    return largest;
}

static bool is_worth_ordering(search *s) {
    const bcj_planner *p = s->graph.p;
    const bcj_join_settings *settings = &p->options->settings;
    if (s->graph.tables.n < 3 || s->graph.tables.n > BCJ_MAX_TAGS) return false;
    /* Which keys must be unique follows from the written order. Only cross joins are mended then, as Spark does. */
    if (settings->fail_on_duplicate_keys || !bcj_planner_may_use(p, BCJ_FAST_JOIN_ORDER)) {
        s->stream = s->graph.tables.items;
        return s->graph.has_cross_join && !s->stream->hint;
    }
    /* Spark's estimate of a join is the product of its sides, so by estimates alone no snowflake would be broadcast. */
    s->is_bushy = settings->adaptive || settings->threshold_bytes == BCJ_THRESHOLD_AUTO;
    if (!s->is_bushy) s->stream = largest_table(&s->graph);
    return !largest_table(&s->graph)->hint;
}

static void order_under(bcj_planner *p, bcj_logical **link) {
    bcj_logical *root = *link;
    search s = {.graph = bcj_join_graph_gather(p, link)};
    if (s.graph.tables.n == 1 || s.graph.tables.n > BCJ_MAX_TAGS) {
        for (uint32_t i = 0; i < root->n_children; i++) order_under(p, &root->children[i]);
        return;
    }
    for (uint32_t t = 0; t < s.graph.tables.n; t++) order_under(p, s.graph.tables.items[t].link);
    if (!is_worth_ordering(&s)) return;
    bcj_join_graph_measure(&s.graph, root->outputs);
    const part *best = find_order(&s);
    if (!best) return;
    /* The new root stands for the old one until the plan is pruned and estimated again. */
    bcj_logical *tree = *link = make_tree(&s, best);
    tree->name = root->name;
    tree->outputs = root->outputs;
    tree->column_estimates = root->column_estimates;
    tree->row_bytes = root->row_bytes;
    tree->estimate = root->estimate;
    tree->estimate.rows = best->size.estimate.rows;
}

void bcj_order_joins(bcj_planner *p, bcj_subplan *subplan) { order_under(p, &subplan->root); }
