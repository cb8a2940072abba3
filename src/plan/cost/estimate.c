/* Two estimates of each node: its rows, and the size that Spark would compare with its threshold. */
#include <math.h>

#include "plan/planner.h"

#define ROW_OVERHEAD_BYTES 8 /* Spark's */
#define MAX_ESTIMATE 1e30
#define LEAST_ANTI_SHARE 0.1

/* Spark's default sizes. */
double bcj_type_bytes(bcj_type type) {
    double bytes = 0;
    for (uint32_t i = 0; i < type.n_fields; i++) bytes += bcj_type_bytes(type.fields[i].type);
    switch (type.kind) {
    case BCJ_TINYINT: return 1;
    case BCJ_SMALLINT: return 2;
    case BCJ_STRING: return 20;
    case BCJ_BINARY: return 100;
    default: return bcj_type_is_nested(type) ? bytes : (double)bcj_layout_width(bcj_type_layout(type));
    }
}

double bcj_exprs_bytes(bcj_exprs exprs) {
    double bytes = 0;
    for (uint32_t i = 0; i < exprs.n; i++) bytes += bcj_type_bytes(exprs.items[i]->type);
    return bytes;
}

static double schema_bytes(bcj_schema schema) {
    return bcj_type_bytes((bcj_type){.kind = BCJ_STRUCT, .n_fields = schema.n_fields, .fields = schema.fields});
}

bcj_estimate bcj_estimate_exactly(double n_rows) { return (bcj_estimate){n_rows, n_rows, n_rows}; }

bcj_estimate bcj_estimate_stored(uint64_t n_rows, double size_bytes, bcj_schema schema) {
    return (bcj_estimate){(double)n_rows, (double)n_rows, size_bytes / (ROW_OVERHEAD_BYTES + schema_bytes(schema))};
}

double bcj_spark_bytes(const bcj_logical *node) {
    return node->estimate.spark_rows * (ROW_OVERHEAD_BYTES + node->row_bytes);
}

typedef struct {
    uint32_t n;
    bcj_key_estimate *items;
} key_estimates;

/* Both sides are left with the values that they have in common, if rows without a match are dropped. */
static void add_key(bcj_planner *p, const bcj_logical *node, const bcj_expr *left, const bcj_expr *right,
                    key_estimates *keys) {
    bcj_key_estimate key = {{bcj_estimate_expr(p, left), bcj_estimate_expr(p, right)}};
    BCJ_PUSH(p->arena, *keys, key);
    if (node->join.type != BCJ_JOIN_INNER && node->join.type != BCJ_JOIN_SEMI) return;
    double common = BCJ_MIN(bcj_distinct_among(key.sides[0], node->children[0]->estimate.rows),
                            bcj_distinct_among(key.sides[1], node->children[1]->estimate.rows));
    for (int side = 0; side < 2; side++) {
        const bcj_expr *expr = side ? right : left;
        key.sides[side].distinct = common;
        if (expr->kind == BCJ_EXPR_SLOT) bcj_set_column(p, expr->slot, key.sides[side]);
    }
}

double bcj_range_selectivity(const bcj_logical *a, const bcj_logical *b) {
    return 1 / BCJ_MAX(BCJ_MIN(a->estimate.unfiltered_rows, b->estimate.unfiltered_rows), 1);
}

static bcj_match_share match_share(bcj_planner *p, const bcj_logical *node) {
    const bcj_join *join = &node->join;
    key_estimates keys = {0};
    bcj_exprs others = {0};
    uint32_t first_tag = bcj_tag_children(p, node);
    for (uint32_t i = 0; i < join->keys.n; i++)
        add_key(p, node, join->keys.items[i].left, join->keys.items[i].right, &keys);
    for (uint32_t i = 0; i < join->residual.n; i++) {
        const bcj_expr *conjunct = join->residual.items[i];
        if (bcj_is_equality(conjunct) && bcj_compares_sides(p, conjunct, first_tag)) {
            bool is_flipped = bcj_tags_of(p, conjunct->args[0], first_tag) == BCJ_ON_RIGHT;
            add_key(p, node, conjunct->args[is_flipped], conjunct->args[!is_flipped], &keys);
        } else {
            BCJ_PUSH(p->arena, others, conjunct);
        }
    }
    bcj_estimate right = node->children[1]->estimate;
    if (!keys.n && others.n > 1 && BCJ_MIN(node->children[0]->estimate.unfiltered_rows, right.unfiltered_rows) > 1) {
        double share = bcj_range_selectivity(node->children[0], node->children[1]);
        return (bcj_match_share){share, share, right.rows};
    }
    bcj_match_share share = bcj_key_selectivity(keys.items, keys.n, 1);
    share.of_pairs *= bcj_selectivity(p, others);
    share.n_right_keys = keys.n ? BCJ_MIN(share.n_right_keys, right.rows) : right.rows;
    return share;
}

double bcj_join_fanout(bcj_planner *p, const bcj_logical *node) {
    if (node->join.type == BCJ_JOIN_MARK || node->join.type == BCJ_JOIN_SINGLE) return 1;
    bcj_match_share share = match_share(p, node);
    double matched = BCJ_MIN(share.n_right_keys * share.of_pairs, 1);
    if (node->join.type == BCJ_JOIN_SEMI) return matched;
    if (node->join.type == BCJ_JOIN_ANTI) return BCJ_MAX(1 - matched, LEAST_ANTI_SHARE);
    return BCJ_MAX(node->children[1]->estimate.rows * share.of_pairs, 1);
}

bcj_estimate bcj_estimate_join(bcj_planner *p, const bcj_logical *node, bcj_estimate input) {
    (void)input;
    const bcj_join *join = &node->join;
    bcj_estimate sides[2] = {node->children[0]->estimate, node->children[1]->estimate}, result = sides[0];
    if (bcj_join_hides_right(join->type) || join->type == BCJ_JOIN_SINGLE) {
        result.rows *= bcj_join_fanout(p, node);
        return result;
    }
    bcj_match_share share = match_share(p, node);
    result = (bcj_estimate){sides[0].rows * sides[1].rows * share.of_pairs,
                            sides[0].unfiltered_rows * sides[1].unfiltered_rows * share.of_unfiltered_pairs, 1};
    double row_bytes = ROW_OVERHEAD_BYTES;
    for (int side = 0; side < 2; side++) {
        const bcj_logical *child = node->children[side];
        result.spark_rows *= BCJ_MAX(bcj_spark_bytes(child), 1);
        row_bytes += child->row_bytes;
        if (!bcj_join_keeps(join->type, side)) continue;
        result.rows = BCJ_MAX(result.rows, sides[side].rows);
        result.unfiltered_rows = BCJ_MAX(result.unfiltered_rows, sides[side].unfiltered_rows);
    }
    result.spark_rows /= row_bytes;
    return result;
}

static bcj_column_estimate unite(bcj_column_estimate a, bcj_column_estimate b) {
    bool are_labels = a.domain && b.domain == 1, are_known = a.domain && b.domain;
    a.domain = are_labels ? a.domain + 1 : are_known * BCJ_MAX(a.domain, b.domain);
    a.distinct = are_labels ? a.distinct + 1 : are_known * BCJ_MAX(a.distinct, b.distinct);
    a.has_range &= b.has_range;
    a.low = BCJ_MIN(a.low, b.low);
    a.high = BCJ_MAX(a.high, b.high);
    return a;
}

/* What is known of the value that the slot stands for, or what the `estimate` method has set, if anything. */
static void define_column(bcj_planner *p, const bcj_logical *node, bcj_slot slot) {
    const bcj_operator_methods *methods = bcj_methods_of(node->kind);
    bcj_column_estimate column = bcj_estimate_expr(p, bcj_slot_expr(p, slot));
    for (uint32_t i = 0; methods->trace && i < node->n_children; i++) {
        const bcj_expr *source = methods->trace(p, node, i, slot);
        bcj_column_estimate one = source ? bcj_estimate_expr(p, source) : (bcj_column_estimate){0};
        if (one.distinct) one.distinct = bcj_distinct_among(one, node->children[i]->estimate.rows);
        column = i ? unite(column, one) : one;
    }
    if (methods->hides_input || !column.table || !node->n_children) {
        column.table = node;
        column.table_rows = node->estimate.unfiltered_rows;
        column.kept_rows = node->estimate.rows;
    }
    bcj_set_column(p, slot, column);
}

void bcj_estimate_node(bcj_planner *p, bcj_logical *node) {
    bcj_estimate result = {0};
    for (uint32_t i = 0; i < node->n_children; i++) {
        bcj_load_columns(p, node->children[i]);
        result.rows += node->children[i]->estimate.rows;
        result.unfiltered_rows += node->children[i]->estimate.unfiltered_rows;
        result.spark_rows += node->children[i]->estimate.spark_rows;
    }
    bcj_slots defined = {0};
    bcj_add_defined(p, &defined, node);
    for (uint32_t i = 0; i < defined.n; i++) p->slots.items[defined.items[i]].estimate = NULL;
    const bcj_operator_methods *methods = bcj_methods_of(node->kind);
    if (methods->estimate) result = methods->estimate(p, node, result);
    node->estimate = (bcj_estimate){BCJ_MIN(result.rows, MAX_ESTIMATE),
                                    BCJ_MIN(BCJ_MAX(result.unfiltered_rows, result.rows), MAX_ESTIMATE),
                                    BCJ_MIN(result.spark_rows, MAX_ESTIMATE)};
    for (uint32_t i = 0; i < defined.n; i++) define_column(p, node, defined.items[i]);
    node->row_bytes = 0;
    node->column_estimates = BCJ_ARENA_NEW(p->arena, const bcj_column_estimate *, node->outputs.n);
    for (uint32_t i = 0; i < node->outputs.n; i++) {
        node->row_bytes += bcj_type_bytes(p->fields.items[node->outputs.items[i]].type);
        node->column_estimates[i] = p->slots.items[node->outputs.items[i]].estimate;
    }
}

void bcj_estimate_tree(bcj_planner *p, bcj_logical *root) {
    for (uint32_t i = 0; i < root->n_children; i++) bcj_estimate_tree(p, root->children[i]);
    bcj_estimate_node(p, root);
}

double bcj_all_pairs(const bcj_logical *node) {
    const bcj_join *join = &node->join;
    if (join->keys.n || join->n_alternatives || join->interval.build_low || join->interval.build_high) return 0;
    return node->children[0]->estimate.rows * node->children[1]->estimate.rows;
}
