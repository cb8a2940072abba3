/* Two estimates of each node: a guess at its rows, and the size that Spark would compare with its threshold. */
#include <math.h>

#include "plan/planner.h"

#define ROW_OVERHEAD_BYTES 8   /* Spark's */
#define INDEX_BYTES_PER_ROW 32 /* what a built row costs besides its columns */
#define GROUPS_PER_ROW 0.1
#define MAX_ESTIMATE 1e30

/* Spark's default sizes. */
static double type_bytes(bcj_type type) {
    double bytes = 0;
    for (uint32_t i = 0; i < type.n_fields; i++) bytes += type_bytes(type.fields[i].type);
    switch (type.kind) {
    case BCJ_TINYINT: return 1;
    case BCJ_SMALLINT: return 2;
    case BCJ_STRING: return 20;
    case BCJ_BINARY: return 100;
    default: return bcj_type_is_nested(type) ? bytes : (double)bcj_layout_width(bcj_type_layout(type));
    }
}

static double schema_bytes(bcj_schema schema) {
    return type_bytes((bcj_type){.kind = BCJ_STRUCT, .n_fields = schema.n_fields, .fields = schema.fields});
}

static double selectivity(const bcj_expr *condition) {
    bool is_or = bcj_expr_is_call(condition, "or");
    if (is_or || bcj_expr_is_call(condition, "and")) {
        double product = 1;
        for (uint32_t i = 0; i < condition->n_args; i++) {
            double share = selectivity(condition->args[i]);
            product *= is_or ? 1 - share : share;
        }
        return is_or ? 1 - product : product;
    }
    if (bcj_expr_is_call(condition, "not")) return BCJ_MAX(1 - selectivity(condition->args[0]), 0.1);
    if (bcj_is_equality(condition) || bcj_expr_is_call(condition, "isnull")) return 0.1;
    if (bcj_expr_is_call(condition, "isnotnull") || bcj_expr_is_call(condition, "<>")) return 0.9;
    return bcj_expr_is_call(condition, "in") ? BCJ_MIN(0.1 * (condition->n_args - 1), 0.5) : 0.5;
}

double bcj_selectivity(bcj_planner *p, bcj_exprs conjuncts) {
    (void)p;
    double share = 1;
    for (uint32_t i = 0; i < conjuncts.n; i++) share *= selectivity(conjuncts.items[i]);
    return BCJ_MAX(share, 1e-4);
}

double bcj_estimate_groups(bcj_planner *p, bcj_exprs keys, double n_rows) {
    (void)p, (void)keys;
    return n_rows * GROUPS_PER_ROW;
}

bcj_estimate bcj_estimate_exactly(double n_rows) { return (bcj_estimate){n_rows, n_rows, n_rows}; }

bcj_estimate bcj_estimate_stored(uint64_t n_rows, double size_bytes, bcj_schema schema) {
    return (bcj_estimate){(double)n_rows, (double)n_rows, size_bytes / (ROW_OVERHEAD_BYTES + schema_bytes(schema))};
}

double bcj_spark_bytes(const bcj_logical *node) {
    return node->estimate.spark_rows * (ROW_OVERHEAD_BYTES + node->row_bytes);
}

/* With a key or a range, each row of the larger side is taken to have one match in the smaller, filters aside. */
bcj_estimate bcj_estimate_join(bcj_planner *p, const bcj_logical *node, bcj_estimate input) {
    (void)input;
    const bcj_join *join = &node->join;
    bcj_estimate sides[2] = {node->children[0]->estimate, node->children[1]->estimate}, result = sides[0];
    if (join->type == BCJ_JOIN_SEMI || join->type == BCJ_JOIN_ANTI) result.rows /= 2;
    if (bcj_join_hides_right(join->type) || join->type == BCJ_JOIN_SINGLE) return result;

    double pairs = sides[0].rows * sides[1].rows, all_pairs = sides[0].unfiltered_rows * sides[1].unfiltered_rows;
    double share = join->residual.n > 1 || bcj_join_has_key(p, node)
                       ? 1 / BCJ_MAX(BCJ_MIN(sides[0].unfiltered_rows, sides[1].unfiltered_rows), 1)
                       : bcj_selectivity(p, join->residual);
    result = (bcj_estimate){pairs * share, all_pairs * share, 1};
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

void bcj_estimate_node(bcj_planner *p, bcj_logical *node) {
    bcj_estimate result = {0};
    for (uint32_t i = 0; i < node->n_children; i++) {
        result.rows += node->children[i]->estimate.rows;
        result.unfiltered_rows += node->children[i]->estimate.unfiltered_rows;
        result.spark_rows += node->children[i]->estimate.spark_rows;
    }
    const bcj_operator_methods *methods = bcj_methods_of(node->kind);
    if (methods->estimate) result = methods->estimate(p, node, result);
    node->estimate = (bcj_estimate){BCJ_MIN(result.rows, MAX_ESTIMATE), BCJ_MIN(result.unfiltered_rows, MAX_ESTIMATE),
                                    BCJ_MIN(result.spark_rows, MAX_ESTIMATE)};
    node->row_bytes = 0;
    for (uint32_t i = 0; i < node->outputs.n; i++)
        node->row_bytes += type_bytes(p->fields.items[node->outputs.items[i]].type);
}

void bcj_estimate_tree(bcj_planner *p, bcj_logical *root) {
    for (uint32_t i = 0; i < root->n_children; i++) bcj_estimate_tree(p, root->children[i]);
    bcj_estimate_node(p, root);
}

/* What filters keep is only a guess, so it counts for half, geometrically. */
double bcj_build_weight(const bcj_logical *node) {
    return sqrt(node->estimate.rows * node->estimate.unfiltered_rows) * (INDEX_BYTES_PER_ROW + node->row_bytes);
}

double bcj_all_pairs(const bcj_logical *node) {
    const bcj_join *join = &node->join;
    if (join->keys.n || join->n_alternatives || join->interval.build_low || join->interval.build_high) return 0;
    return node->children[0]->estimate.rows * node->children[1]->estimate.rows;
}
