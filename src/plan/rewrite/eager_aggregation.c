/* Aggregates one side of a join before it, by the columns that are still needed, where that leaves far fewer rows. The
 * aggregate above then adds up these partial results. A join that repeats a row repeats its partial result, as it must.
 */
#include <math.h>

#include "plan/planner.h"

#define MAX_TIME_SHARE 0.7
#define LEAST_GAIN 2e6 /* nanoseconds */
#define MAX_INLINED_PARTS 200

/* The way down from an aggregate, as far as one node. */
typedef struct {
    bcj_planner *p;
    const bcj_logical *aggregate;
    const bcj_expr **arguments; /* of its functions, over that node's outputs; NULL for count(*) */
    bcj_exprs needed;           /* the slots that anything else above reads */
    bool is_padded;
    double join_time;      /* for the node's rows, in the joins above */
    double n_partner_rows; /* of the largest table that they are joined with */
} descent;

typedef struct {
    descent way;
    bcj_logical **link;
    double gain;
} placement;

static const bcj_expr *note_needed(void *context, const bcj_expr *expr) {
    descent *d = context;
    bcj_add_slots_of(d->p, &d->needed, expr);
    return expr;
}

static bool is_condition(const bcj_expr *choice, uint32_t arg) { return arg % 2 == 0 && arg + 1 < choice->n_args; }

static bool gives_any_slot(const bcj_logical *node, const bcj_expr *expr) {
    for (uint32_t i = 0; i < expr->n_args; i++)
        if (gives_any_slot(node, expr->args[i])) return true;
    return expr->kind == BCJ_EXPR_SLOT && bcj_gives_all_slots(node, expr);
}

/* The argument must be the side's, or a CASE in which other sides choose among its values. */
static bool can_split(const bcj_logical *side, const bcj_expr *argument) {
    if (bcj_gives_all_slots(side, argument)) return bcj_can_only_overflow(argument) && !argument->is_volatile;
    for (uint32_t i = 0; argument->op == BCJ_OP_CASE && i < argument->n_args; i++)
        if (is_condition(argument, i) ? gives_any_slot(side, argument->args[i]) : !can_split(side, argument->args[i]))
            return false;
    return argument->op == BCJ_OP_CASE && !argument->is_volatile;
}

static bool can_split_all(const descent *d, bcj_logical *side) {
    uint32_t tag = d->is_padded ? bcj_tag_nodes(d->p, &side, 1) : 0;
    for (uint32_t i = 0; i < d->aggregate->aggregate.n_aggregates; i++) {
        const bcj_expr *argument = d->arguments[i];
        if (argument && (!can_split(side, argument) || (d->is_padded && !bcj_is_null_with(d->p, argument, tag))))
            return false;
    }
    return true;
}

/* None if a key would not come out of grouping as it went in. */
static bcj_exprs keys_at(const descent *d, const bcj_logical *side) {
    bcj_exprs keys = {0};
    for (uint32_t i = 0; i < d->needed.n; i++) {
        const bcj_expr *slot = d->needed.items[i];
        if (!bcj_gives_all_slots(side, slot)) continue;
        if (bcj_type_is_real(slot->type) || bcj_type_is_nested(slot->type)) return (bcj_exprs){0};
        BCJ_PUSH(d->p->arena, keys, slot);
    }
    return keys;
}

/* Adds the values that the side's own aggregate would compute: those of a CASE that it cannot decide. */
static void add_partials(bcj_planner *p, bcj_exprs *partials, const bcj_logical *side, const bcj_expr *argument) {
    bool is_own = bcj_gives_all_slots(side, argument);
    if (is_own && bcj_find_expr(*partials, argument) == partials->n) BCJ_PUSH(p->arena, *partials, argument);
    for (uint32_t i = 0; !is_own && i < argument->n_args; i++)
        if (!is_condition(argument, i)) add_partials(p, partials, side, argument->args[i]);
}

/* The aggregates that each of the side's rows would go into, once those that CASEs pick from are counted only once. */
static uint32_t count_partials(const descent *d, const bcj_logical *side) {
    bcj_exprs picked = {0};
    uint32_t n_plain = 0;
    for (uint32_t i = 0; i < d->aggregate->aggregate.n_aggregates; i++) {
        if (!d->arguments[i] || bcj_gives_all_slots(side, d->arguments[i])) n_plain++;
        else add_partials(d->p, &picked, side, d->arguments[i]);
    }
    return n_plain + picked.n;
}

/* A key that nothing is known of, as in text or a cached table, may refer to any row of the table that it joins. */
static double count_groups(const descent *d, bcj_exprs keys, double n_rows) {
    double n_groups = bcj_estimate_groups(d->p, keys, n_rows);
    for (uint32_t i = 0; i < keys.n; i++)
        if (!bcj_estimate_expr(d->p, keys.items[i]).distinct) return fmax(n_groups, fmin(d->n_partner_rows, n_rows));
    return n_groups;
}

static double gain_at(const descent *d, const bcj_logical *side) {
    bcj_exprs keys = keys_at(d, side);
    if (!keys.n) return 0;
    const bcj_logical *top = d->aggregate;
    bcj_load_columns(d->p, side);
    double n_rows = fmax(side->estimate.rows, 1), n_groups = count_groups(d, keys, n_rows), share = n_groups / n_rows;
    double top_rows = top->children[0]->estimate.rows, top_bytes = bcj_exprs_bytes(top->aggregate.keys);
    uint32_t n = top->aggregate.n_aggregates;
    double before = d->join_time + bcj_group_time(top_rows, top->estimate.rows, top_bytes, n);
    double after = bcj_group_time(n_rows, n_groups, bcj_exprs_bytes(keys), count_partials(d, side)) +
                   d->join_time * share +
                   bcj_group_time(top_rows * share, fmin(top->estimate.rows, top_rows * share), top_bytes, n);
    return after < before * MAX_TIME_SHARE ? before - after : 0;
}

static bool inline_projection(descent *d, const bcj_logical *project) {
    bcj_planner *p = d->p;
    bcj_exprs needed = d->needed;
    uint32_t n = d->aggregate->aggregate.n_aggregates;
    bool is_small = true;
    d->needed = (bcj_exprs){0};
    d->arguments = bcj_array_copy(p->arena, d->arguments, n, sizeof(void *));
    bcj_replace_all(p, project->project.slots, project->project.exprs);
    for (uint32_t i = 0; i < needed.n; i++) note_needed(d, bcj_replaced(p, needed.items[i]));
    for (uint32_t i = 0; i < n; i++) {
        if (d->arguments[i]) d->arguments[i] = bcj_replaced(p, d->arguments[i]);
        is_small &= !d->arguments[i] || d->arguments[i]->n_nodes <= MAX_INLINED_PARTS;
    }
    bcj_end_replacing(p);
    return is_small;
}

static void find_place(descent d, bcj_logical *node, placement *best) {
    bcj_planner *p = d.p;
    if ((node->kind != BCJ_NODE_PROJECT && node->kind != BCJ_NODE_FILTER && node->kind != BCJ_NODE_JOIN) ||
        bcj_is_volatile(p, node))
        return;
    d.needed.items = bcj_array_copy(p->arena, d.needed.items, d.needed.n, sizeof(void *));
    if (node->kind != BCJ_NODE_PROJECT) bcj_map_node(p, node, note_needed, &d);
    else if (d.is_padded || !inline_projection(&d, node)) return;
    if (node->kind != BCJ_NODE_JOIN) {
        find_place(d, node->children[0], best);
        return;
    }
    for (uint32_t i = 0; i < bcj_n_visible_children(node); i++) {
        bcj_logical *side = node->children[i];
        descent below = d;
        below.is_padded |= bcj_join_keeps(node->join.type, !i);
        if (node->side_hints[i] || (node->join.type == BCJ_JOIN_SINGLE && i) || !can_split_all(&below, side)) continue;
        below.join_time += fmin(bcj_build_time(bcj_size_of(side), false),
                                bcj_probe_time(side->estimate.rows, bcj_size_of(node->children[!i])));
        below.n_partner_rows = fmax(d.n_partner_rows, node->children[!i]->estimate.unfiltered_rows);
        double gain = gain_at(&below, side);
        if (gain > best->gain) *best = (placement){below, &node->children[i], gain};
        find_place(below, side, best);
    }
}

static const bcj_expr *partial_of(bcj_planner *p, bcj_logical *lower, bcj_aggregate function) {
    bcj_type type = bcj_slot_expr(p, function.slot)->type;
    const bcj_expr *argument = function.argument;
    if (argument && argument->kind == BCJ_EXPR_LITERAL && argument->value.is_null) return bcj_null(p, type);
    if (argument && !bcj_gives_all_slots(lower->children[0], argument)) {
        bcj_exprs args = {0};
        for (uint32_t i = 0; i < argument->n_args; i++) {
            function.argument = argument->args[i];
            BCJ_PUSH(p->arena, args, is_condition(argument, i) ? argument->args[i] : partial_of(p, lower, function));
        }
        return bcj_call_list(p, argument->span, "case", args);
    }
    for (uint32_t i = 0; i < lower->aggregate.n_aggregates; i++) {
        const bcj_expr *known = bcj_slot_expr(p, lower->aggregate.aggregates[i].slot);
        if (bcj_aggregate_equal(&lower->aggregate.aggregates[i], &function) && bcj_type_equal(known->type, type))
            return known;
    }
    return bcj_aggregate_add(p, lower, function, type);
}

static void replace_down_to(bcj_planner *p, bcj_logical *node, const bcj_logical *end) {
    if (node == end) return;
    bcj_replace_in_node(p, node);
    for (uint32_t i = 0; i < node->n_children; i++) replace_down_to(p, node->children[i], end);
}

/* A sum of no counts is NULL, so a projection on top makes that 0. */
static void split(bcj_planner *p, bcj_logical **link, const placement *place) {
    bcj_logical *upper = *link, *lower = bcj_logical_new(p, BCJ_NODE_AGGREGATE, *place->link);
    bcj_logical *counts = bcj_array_copy(p->arena, upper, 1, sizeof *upper);
    counts->kind = BCJ_NODE_PROJECT;
    counts->project = (bcj_projection){0};
    counts->children = bcj_array_copy(p->arena, &upper, 1, sizeof(void *));
    bcj_aggregation whole = upper->aggregate;
    upper->aggregate.n_aggregates = 0;
    for (uint32_t i = 0; i < whole.n_aggregates; i++) {
        bcj_aggregate function = whole.aggregates[i], total = function;
        function.argument = place->way.arguments[i];
        total.argument = partial_of(p, lower, function);
        (void)bcj_aggregate_decomposes(&function, &total.kind);
        if (function.kind != BCJ_AGGREGATE_COUNT) {
            bcj_aggregate_place(p, upper, total);
            continue;
        }
        bcj_span span = total.argument->span;
        if (!function.argument && place->way.is_padded)
            total.argument = BCJ_CALL(p, span, "coalesce", total.argument, bcj_constant(p, BCJ_BIGINT, 1));
        const bcj_expr *sum = bcj_aggregate_add(p, upper, total, bcj_type_of(BCJ_BIGINT));
        BCJ_PUSH(p->arena, counts->project.slots, function.slot);
        BCJ_PUSH(p->arena, counts->project.exprs, BCJ_CALL(p, span, "coalesce", sum, bcj_constant(p, BCJ_BIGINT, 0)));
    }
    bcj_exprs keys = keys_at(&place->way, *place->link);
    for (uint32_t i = 0; i < keys.n; i++)
        bcj_replace(p, keys.items[i]->slot, bcj_group_key_add(p, lower, keys.items[i]));
    *place->link = lower;
    replace_down_to(p, upper, lower);
    bcj_end_replacing(p);
    *link = counts;
}

static void aggregate_under(bcj_planner *p, bcj_logical **link) {
    bcj_logical *node = *link;
    for (uint32_t i = 0; i < node->n_children; i++) aggregate_under(p, &node->children[i]);
    if (node->kind != BCJ_NODE_AGGREGATE || bcj_is_volatile(p, node)) return;
    descent top = {p, node, .arguments = BCJ_ARENA_NEW(p->arena, const bcj_expr *, node->aggregate.n_aggregates)};
    for (uint32_t i = 0; i < node->aggregate.n_aggregates; i++) {
        bcj_aggregate_kind total;
        if (!bcj_aggregate_decomposes(&node->aggregate.aggregates[i], &total) || total == BCJ_AGGREGATE_ANY_ROW) return;
        top.arguments[i] = node->aggregate.aggregates[i].argument;
    }
    for (uint32_t i = 0; i < node->aggregate.keys.n; i++) note_needed(&top, node->aggregate.keys.items[i]);
    placement best = {.gain = LEAST_GAIN};
    find_place(top, node->children[0], &best);
    if (best.link) split(p, link, &best);
}

void bcj_aggregate_eagerly(bcj_planner *p, bcj_subplan *subplan) {
    if (bcj_planner_may_use(p, BCJ_FAST_EAGER_AGGREGATION) && !p->options->settings.fail_on_duplicate_keys)
        aggregate_under(p, &subplan->root);
}
