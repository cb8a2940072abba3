/* The operators that rows come from: files, datasets, VALUES and range(). */
#include <inttypes.h>

#include "column/text.h"
#include "plan/explain.h"

static void visit_columns(bcj_visitor *v, bcj_logical *node, const uint32_t *columns) {
    for (uint32_t i = 0; v->setting && i < node->outputs.n; i++) bcj_visit_setting(v, columns[i]);
    bcj_visit_all_defined(v, &node->outputs);
}

static bcj_logical *prune_columns(const bcj_pruning *pass, bcj_logical *node, const uint32_t **columns) {
    *columns = bcj_used_items(pass, node->outputs, *columns, sizeof **columns, 1);
    node->outputs = bcj_used_slots(pass, node->outputs);
    return node;
}

static void visit_scan(bcj_visitor *v, bcj_logical *node) {
    const bcj_table_info *table = bcj_table_describe(node->scan.table);
    bcj_visit_setting(v, table->fingerprint);
    bcj_visit_setting(v, table->is_local);
    if (v->setting) bcj_visit_setting(v, bcj_name_hash(table->name));
    visit_columns(v, node, node->scan.scan.columns);
}

static bcj_logical *prune_scan(const bcj_pruning *pass, bcj_logical *node) {
    prune_columns(pass, node, &node->scan.scan.columns);
    node->scan.scan.n_columns = node->outputs.n;
    return node;
}

static bcj_column_estimate estimate_column(bcj_column_statistics known, bcj_type type, double n_rows) {
    bcj_column_estimate column = {.domain = (double)known.n_distinct};
    if (known.n_nulls > 0) column.null_share = BCJ_MIN((double)known.n_nulls / n_rows, 1);
    column.has_range = !known.low.is_null && !known.high.is_null && bcj_type_layout(type) != BCJ_LAYOUT_BYTES;
    if (column.has_range) {
        column.low = bcj_type_is_real(type) ? known.low.real : (double)known.low.integer;
        column.high = bcj_type_is_real(type) ? known.high.real : (double)known.high.integer;
    }
    double width = BCJ_MAX(BCJ_MIN(column.high - column.low + 1, n_rows), 1);
    if (column.has_range && !bcj_type_is_real(type) && (!column.domain || width < column.domain)) column.domain = width;
    column.distinct = column.domain;
    return column;
}

static bcj_estimate estimate_scan(bcj_planner *p, const bcj_logical *node, bcj_estimate input) {
    (void)input;
    const bcj_table_info *table = bcj_table_describe(node->scan.table);
    for (uint32_t i = 0; i < node->outputs.n && table->n_rows; i++) {
        uint32_t column = node->scan.scan.columns[i];
        bcj_set_column(p, node->outputs.items[i],
                       estimate_column(bcj_table_column_statistics(node->scan.table, column),
                                       table->members.all.fields[column].type, (double)table->n_rows));
    }
    double factor = p->options->settings.file_compression_factor;
    return bcj_estimate_stored(table->n_rows, (double)table->size_bytes * factor, table->schema);
}

static void explain_scan(const bcj_printer *pr, const bcj_logical *node) {
    const bcj_table_info *table = bcj_table_describe(node->scan.table);
    bcj_print_text(pr, " %s %s", bcj_format_name(table->format), table->name);
    bcj_print_slots(pr, node->outputs);
    const bcj_scan *scan = &node->scan.scan;
    if (scan->n_bounds) bcj_print_text(pr, ", PushedFilters: [");
    for (uint32_t i = 0; bcj_print_next(pr, i, scan->n_bounds, ", "); i++) {
        const bcj_bound *bound = &scan->bounds[i];
        const bcj_field *field = &table->members.all.fields[bound->column];
        if (!bound->low.is_null) bcj_value_print(field->type, bound->low, pr->out);
        bcj_print_text(pr, "%s%s%s", bound->low.is_null ? "" : " <= ", field->name, bound->high.is_null ? "" : " <= ");
        if (!bound->high.is_null) bcj_value_print(field->type, bound->high, pr->out);
    }
    if (scan->n_bounds) bcj_print_text(pr, "]");
}

const bcj_operator_methods bcj_scan_methods = {"FileScan", .visit = visit_scan, .explain = explain_scan,
                                               .prune = prune_scan, .estimate = estimate_scan};

static void visit_dataset(bcj_visitor *v, bcj_logical *node) {
    bcj_visit_setting(v, bcj_dataset_describe(node->dataset.dataset)->id);
    visit_columns(v, node, node->dataset.columns);
}

static bcj_logical *prune_dataset(const bcj_pruning *pass, bcj_logical *node) {
    return prune_columns(pass, node, &node->dataset.columns);
}

static bcj_estimate estimate_dataset(bcj_planner *p, const bcj_logical *node, bcj_estimate input) {
    (void)p, (void)input;
    const bcj_dataset_info *dataset = bcj_dataset_describe(node->dataset.dataset);
    return bcj_estimate_stored(dataset->n_rows, (double)dataset->size_bytes, dataset->schema);
}

static void explain_dataset(const bcj_printer *pr, const bcj_logical *node) {
    bcj_print_text(pr, " %s", bcj_dataset_describe(node->dataset.dataset)->name);
    bcj_print_slots(pr, node->outputs);
}

const bcj_operator_methods bcj_dataset_methods = {"InMemoryTableScan", .visit = visit_dataset,
                                                  .explain = explain_dataset, .prune = prune_dataset,
                                                  .estimate = estimate_dataset};

bcj_logical *bcj_one_row(bcj_planner *p) {
    bcj_logical *node = bcj_logical_new(p, BCJ_NODE_VALUES, NULL);
    node->values.n_rows = 1;
    return node;
}

/* The cells have no slots, and may be very many, so only a visitor of settings sees them. */
static void visit_values(bcj_visitor *v, bcj_logical *node) {
    bcj_visit_setting(v, node->values.n_rows);
    if (v->setting) bcj_visit_exprs(v, &(bcj_exprs){node->values.n_rows * node->outputs.n, node->values.cells});
    bcj_visit_all_defined(v, &node->outputs);
}

static bcj_logical *prune_values(const bcj_pruning *pass, bcj_logical *node) {
    bcj_slots kept = bcj_used_slots(pass, node->outputs);
    if (kept.n < node->outputs.n)
        node->values.cells =
            bcj_used_items(pass, node->outputs, node->values.cells, sizeof(void *), node->values.n_rows);
    node->outputs = kept;
    return node;
}

static bcj_estimate estimate_values(bcj_planner *p, const bcj_logical *node, bcj_estimate input) {
    (void)p, (void)input;
    return bcj_estimate_exactly(node->values.n_rows);
}

static void explain_values(const bcj_printer *pr, const bcj_logical *node) {
    bcj_print_text(pr, " %s", node->name ? node->name : "VALUES");
    bcj_print_slots(pr, node->outputs);
}

const bcj_operator_methods bcj_values_methods = {"LocalTableScan", .visit = visit_values, .explain = explain_values,
                                                 .prune = prune_values, .estimate = estimate_values};

static void visit_range(bcj_visitor *v, bcj_logical *node) {
    bcj_visit_setting(v, (uint64_t)node->range.start);
    bcj_visit_setting(v, (uint64_t)node->range.step);
    bcj_visit_setting(v, node->range.n_rows);
    bcj_visit_all_defined(v, &node->outputs);
}

static bcj_estimate estimate_range(bcj_planner *p, const bcj_logical *node, bcj_estimate input) {
    (void)input;
    double n_rows = (double)node->range.n_rows, first = (double)node->range.start;
    double last = first + (n_rows - 1) * (double)node->range.step;
    bcj_column_estimate ids = {.domain = n_rows,
                               .distinct = n_rows,
                               .has_range = true,
                               .low = BCJ_MIN(first, last),
                               .high = BCJ_MAX(first, last)};
    if (node->outputs.n) bcj_set_column(p, node->outputs.items[0], ids);
    return (bcj_estimate){n_rows, n_rows, n_rows / 2};
}

static void explain_range(const bcj_printer *pr, const bcj_logical *node) {
    bcj_print_text(pr, " (start=%" PRId64 ", step=%" PRId64 ", rows=%" PRIu64 ")", node->range.start, node->range.step,
                   node->range.n_rows);
    bcj_print_slots(pr, node->outputs);
}

const bcj_operator_methods bcj_range_methods = {"Range", .visit = visit_range, .explain = explain_range,
                                                .estimate = estimate_range};

bcj_subplan *bcj_share(bcj_planner *p, bcj_logical *root, bcj_slots columns) {
    bcj_subplan *subplan = BCJ_ARENA_NEW(p->arena, bcj_subplan, 1);
    subplan->root = root;
    subplan->columns = columns;
    return subplan;
}

static void make_reader(bcj_planner *p, bcj_logical *node, bcj_subplan *subplan, bcj_slots outputs) {
    uint32_t *columns = BCJ_ARENA_NEW(p->arena, uint32_t, outputs.n);
    for (uint32_t i = 0; i < outputs.n; i++) columns[i] = i;
    node->kind = BCJ_NODE_SHARED;
    node->n_children = 0;
    node->outputs = outputs;
    node->shared = (bcj_shared_scan){.subplan = subplan, .columns = columns};
}

bcj_logical *bcj_read_shared(bcj_planner *p, bcj_subplan *subplan) {
    bcj_slots outputs = {0};
    for (uint32_t i = 0; i < subplan->columns.n; i++) {
        const bcj_expr *column = bcj_slot_expr(p, subplan->columns.items[i]);
        BCJ_PUSH(p->arena, outputs, bcj_slot_new(p, column->name, column->type)->slot);
    }
    bcj_logical *node = bcj_logical_new(p, BCJ_NODE_SHARED, NULL);
    make_reader(p, node, subplan, outputs);
    return node;
}

bcj_subplan *bcj_share_in_place(bcj_planner *p, bcj_logical *node, bcj_slots columns, bcj_subplan *twin) {
    bcj_subplan *subplan = twin ? twin : bcj_share(p, bcj_array_copy(p->arena, node, 1, sizeof *node), columns);
    subplan->root->hint = NULL;
    *node = (bcj_logical){.name = node->name, .hint = node->hint};
    make_reader(p, node, subplan, columns);
    return subplan;
}

static void visit_shared(bcj_visitor *v, bcj_logical *node) {
    bcj_visit_setting(v, (uintptr_t)node->shared.subplan);
    visit_columns(v, node, node->shared.columns);
}

static bcj_logical *prune_shared(const bcj_pruning *pass, bcj_logical *node) {
    prune_columns(pass, node, &node->shared.columns);
    for (uint32_t i = 0; i < node->outputs.n; i++) node->shared.subplan->is_read[node->shared.columns[i]] = true;
    return node;
}

/* The subplan need only give the rows that some reader wants. */
static bcj_logical *push_into_shared(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts,
                                     const bcj_applied_later *later) {
    (void)later;
    bcj_subplan *subplan = node->shared.subplan;
    bcj_exprs wanted = {0};
    for (uint32_t i = 0; i < node->outputs.n; i++) {
        bcj_slot column = subplan->columns.items[node->shared.columns[i]];
        if (column != node->outputs.items[i]) bcj_replace(p, node->outputs.items[i], bcj_slot_expr(p, column));
    }
    for (uint32_t i = 0; i < conjuncts.n; i++)
        if (!conjuncts.items[i]->can_fail) BCJ_PUSH(p->arena, wanted, bcj_replaced(p, conjuncts.items[i]));
    bcj_end_replacing(p);
    BCJ_PUSH(p->arena, subplan->filters, bcj_connect(p, (bcj_span){0}, "and", wanted));
    return bcj_stop_at(p, node, conjuncts);
}

static bcj_estimate estimate_shared(bcj_planner *p, const bcj_logical *node, bcj_estimate input) {
    (void)input;
    const bcj_subplan *subplan = node->shared.subplan;
    const bcj_logical *root = subplan->root;
    for (uint32_t i = 0; i < node->outputs.n; i++) {
        uint32_t at = bcj_position_of(root->outputs, subplan->columns.items[node->shared.columns[i]]);
        if (at == root->outputs.n) continue;
        bcj_column_estimate column = *root->column_estimates[at];
        if (column.distinct) column.distinct = bcj_distinct_among(column, root->estimate.rows);
        bcj_set_column(p, node->outputs.items[i], column);
    }
    return root->estimate;
}

static void explain_shared(const bcj_printer *pr, const bcj_logical *node) {
    if (pr->physical) bcj_print_text(pr, " %u", pr->physical->shared.plan->id + 1);
    if (node->name) bcj_print_text(pr, " %s", node->name);
    bcj_print_slots(pr, node->outputs);
}

const bcj_operator_methods bcj_shared_methods = {
    "SharedScan",          .visit = visit_shared,    .explain = explain_shared,
    .prune = prune_shared, .push = push_into_shared, .estimate = estimate_shared};
