/* EXPLAIN: a plan as a tree of text, one operator a line, with Spark's names. */
#include <inttypes.h>

#include "base/units.h"
#include "column/text.h"
#include "plan/planner.h"

#define MAX_LISTED 25
#define MAX_EXPR_BYTES 400

typedef struct {
    const bcj_field *slots;
    bcj_explain_mode mode;
    bool is_logical;
    bcj_buffer *out;
} printer;

/* The lines that lead to a node, from its own up. */
typedef struct branch {
    const struct branch *parent;
    bool is_last;
} branch;

static void text(const printer *pr, const char *words) { bcj_buffer_add_text(pr->out, words); }

static bcj_short_text count_text(double n) { return bcj_count_text((uint64_t)BCJ_MIN(n + 0.5, 1e19)); }
static bcj_short_text size_text(double bytes) { return bcj_size_text((uint64_t)BCJ_MIN(bytes + 0.5, 1e19)); }

static void print_slot(const printer *pr, bcj_slot slot) {
    bcj_buffer_printf(pr->out, "%s#%u", pr->slots[slot].name, slot);
}

static void print_slot_expr(void *context, const bcj_expr *slot, bcj_buffer *out) {
    (void)out;
    print_slot(context, slot->slot);
}

static void print_expr(const printer *pr, const bcj_expr *expr) {
    size_t start = pr->out->size;
    bcj_expr_print(expr, print_slot_expr, (void *)pr, pr->out);
    if (pr->out->size - start <= MAX_EXPR_BYTES) return;
    pr->out->size = start + bcj_utf8_valid_prefix(pr->out->data + start, MAX_EXPR_BYTES);
    text(pr, "...");
}

/* Starts item `i` of `n`. False at the end of the list, or where it is cut short. */
static bool next_item(const printer *pr, uint32_t i, uint32_t n, const char *separator) {
    if (i >= n) return false;
    if (i) text(pr, separator);
    if (i == MAX_LISTED) bcj_buffer_printf(pr->out, "... %u more", n - i);
    return i < MAX_LISTED;
}

static void print_slots(const printer *pr, bcj_slots slots) {
    text(pr, " [");
    for (uint32_t i = 0; next_item(pr, i, slots.n, ", "); i++) print_slot(pr, slots.items[i]);
    text(pr, "]");
}

static void print_exprs(const printer *pr, bcj_exprs exprs, const char *separator) {
    for (uint32_t i = 0; i < exprs.n && next_item(pr, i, exprs.n, separator); i++) print_expr(pr, exprs.items[i]);
}

static void print_definitions(const printer *pr, bcj_exprs exprs, bcj_slots slots) {
    text(pr, "[");
    for (uint32_t i = 0; next_item(pr, i, exprs.n, ", "); i++) {
        print_expr(pr, exprs.items[i]);
        text(pr, " AS ");
        print_slot(pr, slots.items[i]);
    }
    text(pr, "]");
}

static void print_scan(const printer *pr, const bcj_node *node) {
    const bcj_table_info *table = bcj_table_describe(node->scan.table);
    bcj_buffer_printf(pr->out, "FileScan %s %s", table->format == BCJ_FORMAT_CSV ? "csv" : "parquet", table->name);
    print_slots(pr, node->outputs);
    const bcj_scan *scan = &node->scan.scan;
    if (scan->n_bounds) text(pr, ", PushedFilters: [");
    for (uint32_t i = 0; next_item(pr, i, scan->n_bounds, ", "); i++) {
        const bcj_bound *bound = &scan->bounds[i];
        const bcj_field *field = &table->schema.fields[bound->column];
        if (!bound->low.is_null) bcj_value_print(field->type, bound->low, pr->out);
        bcj_buffer_printf(pr->out, "%s%s%s", bound->low.is_null ? "" : " <= ", field->name,
                          bound->high.is_null ? "" : " <= ");
        if (!bound->high.is_null) bcj_value_print(field->type, bound->high, pr->out);
    }
    if (scan->n_bounds) text(pr, "]");
}

static void print_aggregate(const printer *pr, const bcj_node *node) {
    text(pr, pr->is_logical ? "Aggregate keys=" : "HashAggregate keys=");
    print_definitions(pr, node->aggregate.keys, node->aggregate.key_slots);
    text(pr, ", functions=[");
    for (uint32_t i = 0; next_item(pr, i, node->aggregate.n_aggregates, ", "); i++) {
        const bcj_aggregate *function = &node->aggregate.aggregates[i];
        bcj_buffer_printf(pr->out, "%s(%s", bcj_aggregate_name(function->kind), function->argument ? "" : "*");
        uint32_t n_args = (function->argument != NULL) + (function->by != NULL);
        print_exprs(pr, (bcj_exprs){n_args, (const bcj_expr *[]){function->argument, function->by}}, ", ");
        text(pr, ") AS ");
        print_slot(pr, function->slot);
    }
    text(pr, "]");
}

static void print_order(const printer *pr, const bcj_node *node) {
    text(pr, node->kind == BCJ_NODE_SORT ? "Sort [" : "Limit");
    for (uint32_t i = 0; next_item(pr, i, node->order.n_keys, ", "); i++) {
        const bcj_sort_key *key = &node->order.keys[i];
        print_expr(pr, key->expr);
        bcj_buffer_printf(pr->out, " %s NULLS %s", key->descending ? "DESC" : "ASC",
                          key->nulls_first ? "FIRST" : "LAST");
    }
    if (node->kind == BCJ_NODE_SORT) text(pr, node->order.limit == BCJ_NO_LIMIT ? "]" : "], limit");
    if (node->order.limit != BCJ_NO_LIMIT) bcj_buffer_printf(pr->out, " %" PRIu64, node->order.limit);
    if (node->order.offset) bcj_buffer_printf(pr->out, ", offset %" PRIu64, node->order.offset);
}

static void print_keys(const printer *pr, bcj_join_keys keys) {
    text(pr, "[");
    for (uint32_t i = 0; next_item(pr, i, keys.n, ", "); i++)
        print_exprs(pr, BCJ_EXPRS(keys.items[i].left, keys.items[i].right), keys.items[i].null_safe ? " <=> " : " = ");
    text(pr, "]");
}

static void print_lookup(const printer *pr, const bcj_node *node) {
    const bcj_join *join = &node->join;
    const bcj_interval *interval = &join->interval;
    if (join->n_alternatives) text(pr, ", hash probes: ");
    for (uint32_t i = 0; next_item(pr, i, join->n_alternatives, " or "); i++) print_keys(pr, join->alternatives[i]);
    if (interval->build_low || interval->build_high) {
        text(pr, ", interval index: [");
        if (interval->build_low) print_exprs(pr, BCJ_EXPRS(interval->build_low, interval->probe_high), " <= ");
        if (interval->build_low && interval->build_high) text(pr, ", ");
        if (interval->build_high) print_exprs(pr, BCJ_EXPRS(interval->build_high, interval->probe_low), " >= ");
        text(pr, "]");
    }
    if (bcj_all_pairs(node) > 0)
        bcj_buffer_printf(pr->out, ", all pairs: about %s comparisons", count_text(bcj_all_pairs(node)).text);
}

/* What ran, or else what is planned. */
static const char *operator_of(const printer *pr, const bcj_join *join) {
    bool ran = pr->mode == BCJ_EXPLAIN_ANALYZE && join->stats->ran && join->stats->operator_name;
    return ran ? join->stats->operator_name : bcj_strategy_name(join->strategy);
}

static bool runs_as(const printer *pr, const bcj_join *join, bcj_strategy strategy) {
    return strcmp(operator_of(pr, join), bcj_strategy_name(strategy)) == 0;
}

static void print_reason(const printer *pr, const bcj_join *join) {
    bcj_buffer_printf(pr->out, " (%s", join->why);
    if (pr->mode == BCJ_EXPLAIN_ANALYZE && join->stats->decision[0])
        bcj_buffer_printf(pr->out, "; %s", join->stats->decision);
    else if (pr->mode != BCJ_EXPLAIN_ANALYZE && join->adaptive) text(pr, "; adaptive: its measured size decides");
    text(pr, ")");
}

static void print_join(const printer *pr, const bcj_node *node) {
    const bcj_join *join = &node->join;
    bcj_buffer_printf(pr->out, "%s ", pr->is_logical ? "Join" : operator_of(pr, join));
    if (join->keys.n) print_keys(pr, join->keys);
    bcj_buffer_printf(pr->out, "%s%s", join->keys.n ? ", " : "", bcj_join_type_name(join->type));
    if (join->type == BCJ_JOIN_MARK) print_slots(pr, (bcj_slots){1, &join->mark});
    if (!pr->is_logical && !runs_as(pr, join, BCJ_SORT_MERGE_JOIN) && !runs_as(pr, join, BCJ_CARTESIAN_PRODUCT))
        text(pr, join->build_left ? ", BuildLeft" : ", BuildRight");
    if (join->null_aware) text(pr, ", null-aware");
    if (join->residual.n) text(pr, ", ");
    print_exprs(pr, join->residual, " AND ");
    for (int side = 0; pr->is_logical && side < 2; side++) {
        const bcj_hint *hint = bcj_operator_of(node)->side_hints[side];
        if (hint) bcj_buffer_printf(pr->out, ", %sHint=%s", side ? "right" : "left", hint->text);
    }
    if (pr->is_logical) return;
    print_lookup(pr, node);
    print_reason(pr, join);
}

static void print_operator(const printer *pr, const bcj_node *node) {
    const bcj_operator *op = bcj_operator_of(node);
    switch (node->kind) {
    case BCJ_NODE_SCAN: print_scan(pr, node); return;
    case BCJ_NODE_AGGREGATE: print_aggregate(pr, node); return;
    case BCJ_NODE_SORT:
    case BCJ_NODE_LIMIT: print_order(pr, node); return;
    case BCJ_NODE_FILTER:
        text(pr, "Filter ");
        print_exprs(pr, node->filter, " AND ");
        return;
    case BCJ_NODE_PROJECT:
        text(pr, "Project ");
        print_definitions(pr, node->project.exprs, node->project.slots);
        return;
    case BCJ_NODE_JOIN:
        if (op->is_expand) text(pr, "Expand");
        else print_join(pr, node);
        return;
    case BCJ_NODE_DATASET:
        bcj_buffer_printf(pr->out, "InMemoryTableScan %s", bcj_dataset_describe(node->dataset.dataset)->name);
        break;
    case BCJ_NODE_VALUES: bcj_buffer_printf(pr->out, "LocalTableScan %s", op->name ? op->name : "VALUES"); break;
    case BCJ_NODE_RANGE:
        bcj_buffer_printf(pr->out, "Range (start=%" PRId64 ", step=%" PRId64 ", rows=%" PRIu64 ")", node->range.start,
                          node->range.step, node->range.n_rows);
        break;
    case BCJ_NODE_UNION: text(pr, "Union"); break;
    }
    print_slots(pr, node->outputs);
}

static void print_figures(const printer *pr, const bcj_node *node) {
    if (pr->mode == BCJ_EXPLAIN_COST)
        bcj_buffer_printf(pr->out, ", Statistics(sizeInBytes=%s, rowCount=%s, sizeAfterFilters=%s)",
                          size_text(bcj_operator_of(node)->spark_bytes).text, count_text(node->estimated_rows).text,
                          size_text(node->estimated_bytes).text);
    if (pr->mode != BCJ_EXPLAIN_ANALYZE) return;
    bcj_buffer_printf(pr->out, " {rows: %s", bcj_count_text(*node->measured_rows).text);
    const bcj_join_stats *stats = node->kind == BCJ_NODE_JOIN ? node->join.stats : NULL;
    if (stats && stats->ran)
        bcj_buffer_printf(pr->out, ", probed: %s, unmatched: %s", bcj_count_text(stats->probe_rows).text,
                          bcj_count_text(stats->unmatched_probe_rows).text);
    if (stats && stats->shuffled_bytes)
        bcj_buffer_printf(pr->out, ", shuffled: %s", bcj_size_text(stats->shuffled_bytes).text);
    text(pr, "}");
}

/* Not %f, whose point depends on the locale. */
static void print_time(const printer *pr, const char *label, double seconds) {
    uint64_t tenths = (uint64_t)(BCJ_MAX(seconds, 0) * 1e4 + 0.5);
    bcj_buffer_printf(pr->out, ", %s: %" PRIu64 ".%" PRIu64 " ms", label, tenths / 10, tenths % 10);
}

static void print_broadcast(const printer *pr, const bcj_join *join) {
    const bcj_join_stats *stats = join->stats;
    bcj_buffer_printf(pr->out, "BroadcastExchange %s", join->build_name);
    if (pr->mode != BCJ_EXPLAIN_ANALYZE || !stats->ran) return;
    bcj_buffer_printf(pr->out, " {%srows: %s, duplicate keys: %s, index: %s, size: %s, sent: %s",
                      stats->reused ? "reused, " : "", bcj_count_text(stats->build_rows).text,
                      bcj_count_text(stats->duplicate_build_keys).text, stats->index ? stats->index : "none",
                      bcj_size_text(stats->relation_bytes).text, bcj_size_text(stats->broadcast.wire_bytes).text);
    print_time(pr, "collect", stats->collect_seconds);
    print_time(pr, "build", stats->build_seconds);
    print_time(pr, "broadcast", stats->broadcast.seconds);
    text(pr, "}");
}

static void print_shuffle(const printer *pr, const bcj_join *join, bool is_right) {
    text(pr, "Exchange hashpartitioning(");
    for (uint32_t i = 0; next_item(pr, i, join->keys.n, ", "); i++)
        print_expr(pr, is_right ? join->keys.items[i].right : join->keys.items[i].left);
    text(pr, ")");
}

static void print_indent(const printer *pr, const branch *at, bool is_own) {
    if (!at) return;
    print_indent(pr, at->parent, false);
    text(pr, is_own ? (at->is_last ? "+- " : ":- ") : (at->is_last ? "   " : ":  "));
}

/* Names and literals may hold line breaks and terminal codes. */
static void blank_controls(bcj_buffer *out, size_t start) {
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] < ' ' || out->data[i] == 0x7f) out->data[i] = ' ';
}

static void end_line(const printer *pr, size_t start) {
    blank_controls(pr->out, start);
    text(pr, "\n");
}

/* Prints the line of the exchange that a side of a join goes through, if it has one. */
static bool print_exchange(const printer *pr, const bcj_join *join, bool is_right, const branch *at) {
    bool is_shuffled = runs_as(pr, join, BCJ_SHUFFLED_HASH_JOIN) || runs_as(pr, join, BCJ_SORT_MERGE_JOIN);
    if (!is_shuffled && (is_right == join->build_left || runs_as(pr, join, BCJ_CARTESIAN_PRODUCT))) return false;
    size_t start = pr->out->size;
    print_indent(pr, at, true);
    if (is_shuffled) print_shuffle(pr, join, is_right);
    else print_broadcast(pr, join);
    end_line(pr, start);
    return true;
}

static void print_tree(const printer *pr, const bcj_node *node, const branch *at) {
    size_t start = pr->out->size;
    print_indent(pr, at, true);
    print_operator(pr, node);
    print_figures(pr, node);
    end_line(pr, start);
    uint32_t n_shown = bcj_operator_of(node)->is_expand ? 1 : node->n_children;
    for (uint32_t i = 0; i < n_shown; i++) {
        branch child = {at, i + 1 == n_shown};
        bool is_exchanged = node->kind == BCJ_NODE_JOIN && n_shown == 2 && !pr->is_logical &&
                            print_exchange(pr, &node->join, i, &child);
        print_tree(pr, node->children[i], is_exchanged ? &(branch){&child, true} : &child);
    }
}

const char *bcj_explain_logical(bcj_planner *p, const bcj_node *root) {
    print_tree(&(printer){p->fields.items, BCJ_EXPLAIN_PLAIN, true, &p->text}, root, NULL);
    return bcj_planner_take_text(p);
}

void bcj_plan_explain(const bcj_planned *planned, bcj_explain_mode mode, bcj_buffer *out) {
    const struct bcj_plan_notes *notes = planned->notes;
    printer pr = {planned->plan.slots, mode, false, out};
    if (mode == BCJ_EXPLAIN_EXTENDED && notes->analyzed)
        bcj_buffer_printf(out, "== Analyzed Logical Plan ==\n%s\n== Optimized Logical Plan ==\n%s\n", notes->analyzed,
                          notes->optimized);
    text(&pr, "== Physical Plan ==\n");
    print_tree(&pr, planned->plan.root, NULL);
    if (notes->hints.n) text(&pr, "\n== Hints ==\n");
    for (uint32_t i = 0; i < notes->hints.n; i++) {
        size_t start = out->size;
        text(&pr, notes->hints.items[i]);
        end_line(&pr, start);
    }
}

void bcj_plan_explain_node(const bcj_plan *plan, const bcj_node *node, bcj_buffer *out) {
    size_t start = out->size;
    print_operator(&(printer){plan->slots, BCJ_EXPLAIN_ANALYZE, false, out}, node);
    blank_controls(out, start);
}
