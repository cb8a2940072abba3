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

static double joint_selectivity(bcj_exprs conjuncts) {
    double share = 1;
    for (uint32_t i = 0; i < conjuncts.n; i++) share *= selectivity(conjuncts.items[i]);
    return BCJ_MAX(share, 1e-4);
}

typedef struct {
    double rows, unfiltered_rows;
    double spark_rows; /* Spark's size over its size of a row, which carries over when columns are dropped */
} estimate;

static estimate exactly(double n_rows) { return (estimate){n_rows, n_rows, n_rows}; }

static estimate estimate_of(const bcj_node *node) {
    const bcj_operator *op = bcj_operator_of(node);
    return (estimate){node->estimated_rows, op->unfiltered_rows,
                      op->spark_bytes / (ROW_OVERHEAD_BYTES + op->row_bytes)};
}

static estimate estimate_stored(uint64_t n_rows, double size_bytes, bcj_schema schema) {
    return (estimate){(double)n_rows, (double)n_rows, size_bytes / (ROW_OVERHEAD_BYTES + schema_bytes(schema))};
}

/* With a key or a range, each row of the larger side is taken to have one match in the smaller, filters aside. */
static estimate estimate_join(bcj_planner *p, const bcj_node *node) {
    const bcj_join *join = &node->join;
    estimate sides[2] = {estimate_of(node->children[0]), estimate_of(node->children[1])}, result = sides[0];
    if (join->type == BCJ_JOIN_SEMI || join->type == BCJ_JOIN_ANTI) result.rows /= 2;
    if (bcj_join_hides_right(join->type) || join->type == BCJ_JOIN_SINGLE) return result;

    double pairs = sides[0].rows * sides[1].rows, all_pairs = sides[0].unfiltered_rows * sides[1].unfiltered_rows;
    double share = join->residual.n > 1 || bcj_join_has_key(p, node)
                       ? 1 / BCJ_MAX(BCJ_MIN(sides[0].unfiltered_rows, sides[1].unfiltered_rows), 1)
                       : joint_selectivity(join->residual);
    result = (estimate){pairs * share, all_pairs * share, 1};
    double row_bytes = ROW_OVERHEAD_BYTES;
    for (int side = 0; side < 2; side++) {
        const bcj_operator *child = bcj_operator_of(node->children[side]);
        result.spark_rows *= BCJ_MAX(child->spark_bytes, 1);
        row_bytes += child->row_bytes;
        if (!bcj_join_keeps(join->type, side)) continue;
        result.rows = BCJ_MAX(result.rows, sides[side].rows);
        result.unfiltered_rows = BCJ_MAX(result.unfiltered_rows, sides[side].unfiltered_rows);
    }
    result.spark_rows /= row_bytes;
    return result;
}

static estimate estimate_rows(bcj_planner *p, const bcj_node *node) {
    estimate input = {0};
    for (uint32_t i = 0; i < node->n_children; i++) {
        estimate child = estimate_of(node->children[i]);
        input = (estimate){input.rows + child.rows, input.unfiltered_rows + child.unfiltered_rows,
                           input.spark_rows + child.spark_rows};
    }
    switch (node->kind) {
    case BCJ_NODE_SCAN: {
        const bcj_table_info *table = bcj_table_describe(node->scan.table);
        double factor = p->options->settings.file_compression_factor;
        return estimate_stored(table->n_rows, (double)table->size_bytes * factor, table->schema);
    }
    case BCJ_NODE_DATASET: {
        const bcj_dataset_info *dataset = bcj_dataset_describe(node->dataset.dataset);
        return estimate_stored(dataset->n_rows, (double)dataset->size_bytes, dataset->schema);
    }
    case BCJ_NODE_VALUES: return exactly(node->values.n_rows);
    case BCJ_NODE_RANGE:
        return (estimate){(double)node->range.n_rows, (double)node->range.n_rows, (double)node->range.n_rows / 2};
    case BCJ_NODE_FILTER: input.rows *= joint_selectivity(node->filter); return input;
    case BCJ_NODE_JOIN: return estimate_join(p, node);
    case BCJ_NODE_AGGREGATE:
        if (!node->aggregate.keys.n) return exactly(1);
        return (estimate){input.rows * GROUPS_PER_ROW, input.unfiltered_rows * GROUPS_PER_ROW, input.spark_rows};
    case BCJ_NODE_SORT:
    case BCJ_NODE_LIMIT: {
        double limit = (double)node->order.limit;
        if (node->order.limit == BCJ_NO_LIMIT) return input;
        return (estimate){BCJ_MIN(input.rows, limit), BCJ_MIN(input.unfiltered_rows, limit),
                          BCJ_MIN(input.unfiltered_rows, limit)};
    }
    default: return input;
    }
}

void bcj_estimate_node(bcj_planner *p, bcj_node *node) {
    bcj_operator *op = bcj_operator_of(node);
    estimate result = estimate_rows(p, node);
    op->row_bytes = 0;
    for (uint32_t i = 0; i < node->outputs.n; i++)
        op->row_bytes += type_bytes(p->fields.items[node->outputs.items[i]].type);
    node->estimated_rows = BCJ_MIN(result.rows, MAX_ESTIMATE);
    node->estimated_bytes = node->estimated_rows * op->row_bytes;
    op->unfiltered_rows = BCJ_MIN(result.unfiltered_rows, MAX_ESTIMATE);
    op->spark_bytes = BCJ_MIN(result.spark_rows, MAX_ESTIMATE) * (ROW_OVERHEAD_BYTES + op->row_bytes);
}

void bcj_estimate_tree(bcj_planner *p, bcj_node *root) {
    for (uint32_t i = 0; i < root->n_children; i++) bcj_estimate_tree(p, root->children[i]);
    bcj_estimate_node(p, root);
}

/* What filters keep is only a guess, so it counts for half, geometrically. */
double bcj_build_weight(const bcj_node *node) {
    const bcj_operator *op = bcj_operator_of(node);
    return sqrt(node->estimated_rows * op->unfiltered_rows) * (INDEX_BYTES_PER_ROW + op->row_bytes);
}

double bcj_all_pairs(const bcj_node *node) {
    const bcj_join *join = &node->join;
    if (join->keys.n || join->n_alternatives || join->interval.build_low || join->interval.build_high) return 0;
    return node->children[0]->estimated_rows * node->children[1]->estimated_rows;
}
