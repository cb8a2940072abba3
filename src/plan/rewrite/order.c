/* Orders inner joins so that the largest table streams past all the others, whatever the order in FROM. A table that
 * joins only a dimension is joined to that dimension first, and the result is built once. */
#include <math.h>

#include "plan/planner.h"

typedef uint64_t table_set;

/* One table, or several that are joined already. */
typedef struct {
    bcj_logical *node;
    table_set tables;
    const bcj_hint *hint;
} part;

typedef struct {
    const bcj_expr *expr; /* NULL once a join has it */
    table_set tables, key_sides[2];
} condition;

typedef struct {
    bcj_planner *p;
    struct {
        uint32_t n;
        part *items;
    } tables;
    struct {
        uint32_t n;
        condition *items;
    } conditions;
    table_set taken;
    bool makes_snowflakes;
} cluster;

static bool has_cross_join(bcj_planner *p, const bcj_logical *node) {
    return bcj_is_inner_join(node) &&
           (!bcj_join_has_key(p, node) || has_cross_join(p, node->children[0]) || has_cross_join(p, node->children[1]));
}

static bool can_fail(const bcj_join *join) {
    bool can = join->keys.n && join->keys.items[0].left->can_fail;
    for (uint32_t i = 0; i < join->residual.n; i++) can |= join->residual.items[i]->can_fail;
    return can;
}

/* A hint for a shuffle is about the join as written. A condition that can fail may rely on the joins below it to drop
 * rows, unless those are cross joins, which Spark reorders too. */
static bool is_movable(bcj_planner *p, const bcj_logical *node) {
    if (!bcj_is_inner_join(node)) return false;
    for (int side = 0; side < 2; side++) {
        const bcj_hint *hint = node->side_hints[side];
        if (hint && hint->kind != BCJ_HINT_BROADCAST) return false;
    }
    return !can_fail(&node->join) || has_cross_join(p, node->children[0]) || has_cross_join(p, node->children[1]);
}

static void gather(cluster *c, bcj_logical *node, const bcj_hint *hint) {
    if (hint || c->tables.n > BCJ_MAX_TAGS || !is_movable(c->p, node)) {
        BCJ_PUSH(c->p->arena, c->tables, {node, UINT64_C(1) << c->tables.n % 64, hint});
        return;
    }
    for (int side = 0; side < 2; side++) gather(c, node->children[side], node->side_hints[side]);
    for (uint32_t i = 0; i < node->join.residual.n; i++)
        BCJ_PUSH(c->p->arena, c->conditions, {.expr = node->join.residual.items[i]});
}

static void locate_conditions(cluster *c) {
    bcj_logical *nodes[BCJ_MAX_TAGS];
    for (uint32_t i = 0; i < c->tables.n; i++) nodes[i] = c->tables.items[i].node;
    uint32_t first = bcj_tag_nodes(c->p, nodes, c->tables.n);
    for (uint32_t i = 0; i < c->conditions.n; i++) {
        condition *at = &c->conditions.items[i];
        at->tables = bcj_tags_of(c->p, at->expr, first);
        if (__builtin_popcountll(at->tables) < 2) at->tables = (UINT64_C(1) << c->tables.n) - 1; /* it can fail */
        else if (bcj_is_equality(at->expr))
            for (int side = 0; side < 2; side++) at->key_sides[side] = bcj_tags_of(c->p, at->expr->args[side], first);
    }
}

static bool is_within(table_set some, table_set all) { return some && !(some & ~all); }

static bool are_linked(const cluster *c, table_set a, table_set b, bool by_key) {
    for (uint32_t i = 0; i < c->conditions.n; i++) {
        const condition *at = &c->conditions.items[i];
        bool has_key = (is_within(at->key_sides[0], a) && is_within(at->key_sides[1], b)) ||
                       (is_within(at->key_sides[0], b) && is_within(at->key_sides[1], a));
        if (by_key ? has_key : is_within(at->tables, a | b) && (at->tables & a) && (at->tables & b)) return true;
    }
    return false;
}

/* The sides keep their written order, and the result the hint of `main`. */
static part join_parts(cluster *c, part main, part added) {
    table_set tables = main.tables | added.tables;
    bcj_exprs conjuncts = {0};
    for (uint32_t i = 0; i < c->conditions.n; i++) {
        condition *at = &c->conditions.items[i];
        if (!at->expr || !is_within(at->tables, tables)) continue;
        BCJ_PUSH(c->p->arena, conjuncts, at->expr);
        at->expr = NULL;
    }
    bool is_right = __builtin_ctzll(added.tables) > __builtin_ctzll(main.tables);
    bcj_logical *node =
        bcj_join_new(c->p, BCJ_JOIN_INNER, (is_right ? main : added).node, (is_right ? added : main).node, conjuncts);
    node->side_hints[is_right] = added.hint;
    bcj_estimate_node(c->p, node);
    return (part){node, tables, main.hint};
}

static double size_of(part table) { return table.node->estimate.unfiltered_rows; }
static double share_kept(part table) { return table.node->estimate.rows / BCJ_MAX(size_of(table), 1); }

static void sort_parts(part *parts, uint32_t n, double (*measure)(part)) {
    for (uint32_t i = 1; i < n; i++) {
        part moved = parts[i];
        uint32_t at = i;
        for (; at && measure(parts[at - 1]) > measure(moved); at--) parts[at] = parts[at - 1];
        parts[at] = moved;
    }
}

/* Takes the free tables that have a key with `tree`. A dimension takes only smaller ones, which should not multiply
 * its rows. */
static uint32_t take_neighbours(cluster *c, part tree, double most_rows, part *found) {
    uint32_t n = 0;
    for (uint32_t i = 0; i < c->tables.n; i++) {
        part table = c->tables.items[i];
        if ((c->taken & table.tables) || size_of(table) > most_rows || !are_linked(c, tree.tables, table.tables, true))
            continue;
        c->taken |= table.tables;
        found[n++] = table;
    }
    return n;
}

/* Joins all that keys lead to, the most selective first. */
static part grow(cluster *c, part tree, double most_rows) {
    part *found = BCJ_ARENA_NEW(c->p->arena, part, c->tables.n);
    for (uint32_t n; (n = take_neighbours(c, tree, most_rows, found));) {
        sort_parts(found, n, size_of);
        for (uint32_t i = n; c->makes_snowflakes && i-- > 0;) found[i] = grow(c, found[i], size_of(found[i]));
        sort_parts(found, n, share_kept);
        for (uint32_t i = 0; i < n; i++) tree = join_parts(c, tree, found[i]);
    }
    return tree;
}

/* With no key left: the smallest table that some condition links, or else just the smallest. */
static part next_without_key(cluster *c, part tree) {
    part best = {0};
    bool is_best_linked = false;
    for (uint32_t i = 0; i < c->tables.n; i++) {
        part table = c->tables.items[i];
        if (c->taken & table.tables) continue;
        bool is_linked = are_linked(c, tree.tables, table.tables, false);
        if (best.node && (is_linked == is_best_linked ? size_of(table) >= size_of(best) : is_best_linked)) continue;
        best = table;
        is_best_linked = is_linked;
    }
    c->taken |= best.tables;
    return c->makes_snowflakes ? grow(c, best, size_of(best)) : best;
}

static uint32_t heaviest(const cluster *c) {
    uint32_t best = 0;
    for (uint32_t i = 1; i < c->tables.n; i++)
        if (bcj_build_weight(c->tables.items[i].node) > bcj_build_weight(c->tables.items[best].node)) best = i;
    return best;
}

static bcj_logical *rejoin(cluster *c, uint32_t stream) {
    for (uint32_t i = 0; i < c->tables.n; i++) c->tables.items[i].node = bcj_order_joins(c->p, c->tables.items[i].node);
    locate_conditions(c);
    part tree = c->tables.items[stream];
    c->taken = tree.tables;
    for (;;) {
        tree = grow(c, tree, INFINITY);
        if (__builtin_popcountll(tree.tables) == (int)c->tables.n) return tree.node;
        tree = join_parts(c, tree, next_without_key(c, tree));
    }
}

/* Moves a semi or anti join onto the one dimension that it refers to, so that less is built. */
static bcj_logical *sink_onto_dimension(bcj_planner *p, bcj_logical *node) {
    if (can_fail(&node->join) || node->side_hints[0]) return node;
    bcj_exprs used = {0};
    bcj_add_exprs(p, &used, node->join.residual);
    if (node->join.keys.n) BCJ_PUSH(p->arena, used, node->join.keys.items[0].left);
    bcj_logical *top = node->children[0], **link = &top;
    while (bcj_is_inner_join(*link)) {
        uint64_t sides = bcj_tags_of_all(p, used, bcj_tag_children(p, *link)) & BCJ_ON_BOTH;
        if (sides != BCJ_ON_LEFT && sides != BCJ_ON_RIGHT) break;
        link = &(*link)->children[sides == BCJ_ON_RIGHT];
    }
    if ((*link)->estimate.unfiltered_rows >= top->estimate.unfiltered_rows || bcj_is_inner_join(*link)) return node;
    node->children[0] = *link;
    node->outputs = (*link)->outputs;
    *link = node;
    bcj_estimate_node(p, node);
    return top;
}

bcj_logical *bcj_sink_semi_joins(bcj_planner *p, bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) node->children[i] = bcj_sink_semi_joins(p, node->children[i]);
    bool is_filter =
        node->kind == BCJ_NODE_JOIN && (node->join.type == BCJ_JOIN_SEMI || node->join.type == BCJ_JOIN_ANTI);
    return is_filter ? sink_onto_dimension(p, node) : node;
}

bcj_logical *bcj_order_joins(bcj_planner *p, bcj_logical *node) {
    /* Spark's estimate of a join is the product of its sides, so by estimates alone no snowflake would be broadcast. */
    const bcj_join_settings *settings = &p->options->settings;
    cluster c = {.p = p, .makes_snowflakes = settings->adaptive || settings->threshold_bytes == BCJ_THRESHOLD_AUTO};
    gather(&c, node, NULL);
    uint32_t stream = heaviest(&c);
    if (c.tables.n > 2 && c.tables.n <= BCJ_MAX_TAGS && !c.tables.items[stream].hint) return rejoin(&c, stream);
    for (uint32_t i = 0; i < node->n_children; i++) node->children[i] = bcj_order_joins(p, node->children[i]);
    return node;
}
