#include "plan/rewrite/join_graph.h"

#define ABOVE_THE_JOINS BCJ_UNTAGGED

static bool is_cross_join(bcj_planner *p, const bcj_logical *node) {
    return !node->is_subquery && !bcj_join_has_key(p, node);
}

static bool has_cross_join(bcj_planner *p, const bcj_logical *node) {
    return bcj_is_inner_join(node) &&
           (is_cross_join(p, node) || has_cross_join(p, node->children[0]) || has_cross_join(p, node->children[1]));
}

static bool is_safe_anywhere(const bcj_expr *expr) { return !expr->is_volatile && bcj_can_only_overflow(expr); }

static bool are_safe_anywhere(bcj_exprs exprs) {
    for (uint32_t i = 0; i < exprs.n; i++)
        if (!is_safe_anywhere(exprs.items[i])) return false;
    return true;
}

/* A hint for a shuffle is about the join as written. A condition that can fail may rely on the joins below it to drop
 * rows, unless those are cross joins, which Spark reorders too. So may a subquery that fails on a second match. */
static bool is_movable(bcj_planner *p, const bcj_logical *node) {
    if (node->kind == BCJ_NODE_FILTER) return are_safe_anywhere(node->filter) && is_movable(p, node->children[0]);
    if (node->kind != BCJ_NODE_JOIN || bcj_join_keeps(node->join.type, 1)) return false;
    const bcj_join *join = &node->join;
    for (int side = 0; side < 2; side++)
        if (node->side_hints[side] && node->side_hints[side]->kind != BCJ_HINT_BROADCAST) return false;
    bool is_safe = are_safe_anywhere(join->residual) && (!join->keys.n || is_safe_anywhere(join->keys.items[0].left));
    if (join->type == BCJ_JOIN_INNER)
        return is_safe || has_cross_join(p, node->children[0]) || has_cross_join(p, node->children[1]);
    return is_safe && !node->side_hints[0] && (join->type != BCJ_JOIN_SINGLE || !join->residual.n);
}

static void add_conditions(bcj_join_graph *graph, bcj_exprs conjuncts) {
    for (uint32_t i = 0; i < conjuncts.n; i++)
        BCJ_PUSH(graph->p->arena, graph->conditions, {.expr = conjuncts.items[i], .share = 1, .unfiltered_share = 1});
}

static void gather(bcj_join_graph *graph, bcj_logical **link, const bcj_hint *hint) {
    bcj_planner *p = graph->p;
    bcj_logical *node = *link;
    if (hint || graph->tables.n > BCJ_MAX_TAGS || !is_movable(p, node)) {
        BCJ_PUSH(p->arena, graph->tables, {.link = link, .hint = hint});
        return;
    }
    gather(graph, &node->children[0], node->side_hints[0]);
    if (node->kind == BCJ_NODE_FILTER) {
        add_conditions(graph, node->filter);
    } else if (node->join.type == BCJ_JOIN_INNER) {
        gather(graph, &node->children[1], node->side_hints[1]);
        add_conditions(graph, node->join.residual);
        if (graph->tables.n <= BCJ_MAX_TAGS && is_cross_join(p, node)) graph->has_cross_join = true;
    } else {
        BCJ_PUSH(p->arena, graph->tables, {.link = &node->children[1], .join = node});
    }
}

bcj_join_graph bcj_join_graph_gather(bcj_planner *p, bcj_logical **root) {
    bcj_join_graph graph = {.p = p};
    gather(&graph, root, NULL);
    return graph;
}

static void load_tables(const bcj_join_graph *graph) {
    for (uint32_t t = 0; t < graph->tables.n; t++) bcj_load_columns(graph->p, *graph->tables.items[t].link);
}

static uint32_t tag_tables(const bcj_join_graph *graph) {
    bcj_logical *nodes[BCJ_MAX_TAGS];
    for (uint32_t t = 0; t < graph->tables.n; t++) nodes[t] = *graph->tables.items[t].link;
    uint32_t first_tag = bcj_tag_nodes(graph->p, nodes, graph->tables.n);
    for (uint32_t t = 0; t < graph->tables.n; t++) {
        const bcj_logical *join = graph->tables.items[t].join;
        if (join && join->join.type == BCJ_JOIN_MARK) graph->p->slots.items[join->join.mark].tag = first_tag + t;
    }
    return first_tag;
}

static bcj_exprs conditions_of(bcj_planner *p, const bcj_join *join) {
    bcj_exprs all = {0};
    bcj_add_exprs(p, &all, join->residual);
    for (uint32_t k = 0; k < join->keys.n; k++)
        bcj_add_exprs(p, &all, BCJ_EXPRS(join->keys.items[k].left, join->keys.items[k].right));
    return all;
}

static void link_tables(bcj_join_graph *graph, bcj_table_set some, bcj_table_set others) {
    for (uint32_t t = 0; t < graph->tables.n; t++) {
        if (some & bcj_table_bit(t)) graph->tables.items[t].neighbours |= others;
        if (others & bcj_table_bit(t)) graph->tables.items[t].neighbours |= some;
    }
}

static void locate_conditions(bcj_join_graph *graph, uint32_t first_tag) {
    bcj_planner *p = graph->p;
    bcj_table_set attached = 0;
    for (uint32_t t = 0; t < graph->tables.n; t++) {
        bcj_graph_table *table = &graph->tables.items[t];
        if (!table->join) continue;
        attached |= bcj_table_bit(t);
        table->needs = bcj_tags_of_all(p, conditions_of(p, &table->join->join), first_tag) & ~bcj_table_bit(t);
        link_tables(graph, table->needs, table->needs | bcj_table_bit(t));
    }
    for (uint32_t c = 0; c < graph->conditions.n; c++) {
        bcj_graph_condition *at = &graph->conditions.items[c];
        at->tables = bcj_tags_of(p, at->expr, first_tag);
        /* One that is over a single table was kept from going down to it, because it can fail. */
        if (__builtin_popcountll(at->tables) < 2 && !(at->tables & attached)) {
            at->tables = bcj_table_bit(graph->tables.n) - 1;
            continue;
        }
        link_tables(graph, at->tables, at->tables);
        for (int side = 0; side < 2 && bcj_is_equality(at->expr); side++)
            at->key_sides[side] = bcj_tags_of(p, at->expr->args[side], first_tag);
        if (!at->key_sides[0] || !at->key_sides[1] || (at->key_sides[0] & at->key_sides[1]))
            at->key_sides[0] = at->key_sides[1] = 0;
    }
}

/* Tables that no condition links are cross joined, wherever that costs least. */
static void connect_components(bcj_join_graph *graph) {
    bcj_table_set all = bcj_table_bit(graph->tables.n) - 1, reached = 1, plain = 0;
    for (uint32_t t = 0; t < graph->tables.n; t++) {
        bcj_graph_table *table = &graph->tables.items[t];
        if (!table->join) plain |= bcj_table_bit(t);
        else if (!table->needs) link_tables(graph, bcj_table_bit(t), all);
    }
    for (bcj_table_set before = 0; reached != plain;) {
        if (reached == before) link_tables(graph, reached, plain & ~reached);
        before = reached;
        for (uint32_t t = 0; t < graph->tables.n; t++)
            if (before & bcj_table_bit(t)) reached |= graph->tables.items[t].neighbours & plain;
    }
}

static uint32_t last_table(bcj_table_set tables) { return 63 - (uint32_t)__builtin_clzll(tables); }

/* Whether no earlier condition of its kind, key or not, is over the same tables. */
static bool is_first_of_link(const bcj_join_graph *graph, uint32_t condition) {
    const bcj_graph_condition *all = graph->conditions.items, *at = &all[condition];
    for (uint32_t c = 0; c < condition; c++)
        if (all[c].tables == at->tables && !all[c].key_sides[0] == !at->key_sides[0]) return false;
    return true;
}

/* Where statistics are lacking, a table's links to those written before it are taken to pick one row together. Any one
 * of them alone then looks as explosive as it may be. */
static double part_of_key(const bcj_join_graph *graph, bcj_table_set tables) {
    bcj_table_set earlier = 0;
    for (uint32_t c = 0; c < graph->conditions.n; c++) {
        const bcj_graph_condition *at = &graph->conditions.items[c];
        if (at->key_sides[0] && last_table(at->tables) == last_table(tables)) earlier |= at->tables;
    }
    return 1.0 / (__builtin_popcountll(earlier) - 1);
}

/* The first condition over some tables gets the share of them all, as they are seldom independent. */
static void weigh_link(bcj_join_graph *graph, uint32_t first) {
    bcj_planner *p = graph->p;
    bcj_graph_condition *link = &graph->conditions.items[first];
    struct {
        uint32_t n;
        bcj_key_estimate *items;
    } keys = {0};
    bcj_exprs others = {0};
    for (uint32_t c = first; c < graph->conditions.n; c++) {
        const bcj_graph_condition *at = &graph->conditions.items[c];
        if (at->tables != link->tables) continue;
        bool is_flipped = at->key_sides[0] > at->key_sides[1];
        if (!at->key_sides[0]) BCJ_PUSH(p->arena, others, at->expr);
        else
            BCJ_PUSH(p->arena, keys,
                     {{bcj_estimate_expr(p, at->expr->args[is_flipped]),
                       bcj_estimate_expr(p, at->expr->args[!is_flipped])}});
    }
    if (link->key_sides[0]) {
        bcj_match_share share = bcj_key_selectivity(keys.items, keys.n, part_of_key(graph, link->tables));
        link->share = share.of_pairs;
        link->unfiltered_share = share.of_unfiltered_pairs;
        return;
    }
    link->share = bcj_selectivity(p, others);
    if (others.n < 2 || __builtin_popcountll(link->tables) != 2 || keys.n) return;
    const bcj_graph_table *a = &graph->tables.items[__builtin_ctzll(link->tables)],
                          *b = &graph->tables.items[last_table(link->tables)];
    if (!a->join && !b->join && bcj_inequality_sign(link->expr))
        link->share = link->unfiltered_share = bcj_range_selectivity(*a->link, *b->link);
}

static void add_user(bcj_table_set *users, const bcj_expr *expr, bcj_table_set tables) {
    if (expr->kind == BCJ_EXPR_SLOT) users[expr->slot] |= tables;
    for (uint32_t i = 0; i < expr->n_args; i++) add_user(users, expr->args[i], tables);
}

static void list_columns(bcj_join_graph *graph, bcj_slots outputs) {
    bcj_planner *p = graph->p;
    bcj_table_set *users = BCJ_ARENA_NEW(p->arena, bcj_table_set, p->slots.n);
    for (uint32_t i = 0; i < outputs.n; i++) users[outputs.items[i]] = ABOVE_THE_JOINS;
    for (uint32_t c = 0; c < graph->conditions.n; c++)
        add_user(users, graph->conditions.items[c].expr, graph->conditions.items[c].tables);
    for (uint32_t t = 0; t < graph->tables.n; t++) {
        const bcj_graph_table *table = &graph->tables.items[t];
        bcj_exprs conditions = table->join ? conditions_of(p, &table->join->join) : (bcj_exprs){0};
        for (uint32_t c = 0; c < conditions.n; c++)
            add_user(users, conditions.items[c], table->needs | bcj_table_bit(t));
    }
    for (uint32_t t = 0; t < graph->tables.n; t++) {
        bcj_slots slots = (*graph->tables.items[t].link)->outputs;
        for (uint32_t i = 0, first = graph->columns.n; i < slots.n; i++) {
            uint32_t at = first;
            while (at < graph->columns.n && graph->columns.items[at].users != users[slots.items[i]]) at++;
            if (at == graph->columns.n)
                BCJ_PUSH(p->arena, graph->columns, {bcj_table_bit(t), users[slots.items[i]], 0});
            graph->columns.items[at].size_bytes += bcj_type_bytes(p->fields.items[slots.items[i]].type);
        }
    }
}

void bcj_join_graph_measure(bcj_join_graph *graph, bcj_slots outputs) {
    locate_conditions(graph, tag_tables(graph));
    connect_components(graph);
    list_columns(graph, outputs);
    load_tables(graph);
    for (uint32_t c = 0; c < graph->conditions.n; c++)
        if (is_first_of_link(graph, c)) weigh_link(graph, c);
    for (uint32_t t = 0; t < graph->tables.n; t++) {
        bcj_graph_table *table = &graph->tables.items[t];
        if (!table->join) continue;
        table->has_key = bcj_join_has_key(graph->p, table->join);
        table->fanout = bcj_join_fanout(graph->p, table->join);
        load_tables(graph);
    }
}
