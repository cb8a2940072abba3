/* EXPLAIN: a plan as a tree of text, one operator a line, with Spark's names. */
#include "plan/explain.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/units.h"
#include "column/text.h"

#define MAX_LISTED 25
#define MAX_EXPR_BYTES 400

/* The lines that lead to a node, from its own up. */
typedef struct branch {
    const struct branch *parent;
    bool is_last;
} branch;

void bcj_print_text(const bcj_printer *pr, const char *format, ...) {
    va_list args;
    va_start(args, format);
    bcj_buffer_vprintf(pr->out, format, args);
    va_end(args);
}

static bcj_short_text count_text(double n) { return bcj_count_text((uint64_t)BCJ_MIN(n + 0.5, 1e19)); }
static bcj_short_text size_text(double bytes) { return bcj_size_text((uint64_t)BCJ_MIN(bytes + 0.5, 1e19)); }

void bcj_print_slot(const bcj_printer *pr, bcj_slot slot) { bcj_print_text(pr, "%s#%u", pr->slots[slot].name, slot); }

static void print_slot_expr(void *context, const bcj_expr *slot, bcj_buffer *out) {
    (void)out;
    bcj_print_slot(context, slot->slot);
}

void bcj_print_expr(const bcj_printer *pr, const bcj_expr *expr) {
    size_t start = pr->out->size;
    bcj_expr_print(expr, print_slot_expr, (void *)pr, pr->out);
    if (pr->out->size - start <= MAX_EXPR_BYTES) return;
    pr->out->size = start + bcj_utf8_valid_prefix(pr->out->data + start, MAX_EXPR_BYTES);
    bcj_print_text(pr, "...");
}

bool bcj_print_next(const bcj_printer *pr, uint32_t i, uint32_t n, const char *separator) {
    if (i >= n) return false;
    if (i) bcj_print_text(pr, "%s", separator);
    if (i == MAX_LISTED) bcj_print_text(pr, "... %u more", n - i);
    return i < MAX_LISTED;
}

void bcj_print_slots(const bcj_printer *pr, bcj_slots slots) {
    bcj_print_text(pr, " [");
    for (uint32_t i = 0; bcj_print_next(pr, i, slots.n, ", "); i++) bcj_print_slot(pr, slots.items[i]);
    bcj_print_text(pr, "]");
}

void bcj_print_exprs(const bcj_printer *pr, bcj_exprs exprs, const char *separator) {
    for (uint32_t i = 0; i < exprs.n && bcj_print_next(pr, i, exprs.n, separator); i++)
        bcj_print_expr(pr, exprs.items[i]);
}

void bcj_print_definitions(const bcj_printer *pr, bcj_exprs exprs, bcj_slots slots) {
    bcj_print_text(pr, "[");
    for (uint32_t i = 0; bcj_print_next(pr, i, exprs.n, ", "); i++) {
        bcj_print_expr(pr, exprs.items[i]);
        bcj_print_text(pr, " AS ");
        bcj_print_slot(pr, slots.items[i]);
    }
    bcj_print_text(pr, "]");
}

void bcj_print_sort_keys(const bcj_printer *pr, const bcj_sort_key *keys, uint32_t n_keys) {
    bcj_print_text(pr, "[");
    for (uint32_t i = 0; bcj_print_next(pr, i, n_keys, ", "); i++) {
        bcj_print_expr(pr, keys[i].expr);
        bcj_print_text(pr, " %s NULLS %s", keys[i].descending ? "DESC" : "ASC", keys[i].nulls_first ? "FIRST" : "LAST");
    }
    bcj_print_text(pr, "]");
}

/* Not %f, whose point depends on the locale. */
static void print_time(const bcj_printer *pr, const char *label, double seconds) {
    uint64_t tenths = (uint64_t)(BCJ_MAX(seconds, 0) * 1e4 + 0.5);
    bcj_print_text(pr, ", %s: %" PRIu64 ".%" PRIu64 " ms", label, tenths / 10, tenths % 10);
}

static void print_figures(const bcj_printer *pr, const bcj_node *node) {
    if (pr->mode == BCJ_EXPLAIN_COST)
        bcj_print_text(pr, ", Statistics(sizeInBytes=%s, rowCount=%s, sizeAfterFilters=%s)",
                       size_text(bcj_spark_bytes(node->origin)).text, count_text(node->estimated_rows).text,
                       size_text(node->estimated_bytes).text);
    if (pr->mode != BCJ_EXPLAIN_ANALYZE) return;
    const bcj_node_stats *measured = &pr->profile->nodes[node->id];
    bcj_print_text(pr, " {rows: %s", bcj_count_text(measured->n_rows).text);
    const bcj_join_stats *stats = bcj_printed_join_stats(pr);
    if (stats && stats->is_left_out) bcj_print_text(pr, ", left out");
    else if (stats)
        bcj_print_text(pr, ", probed: %s, unmatched: %s", bcj_count_text(stats->probe_rows).text,
                       bcj_count_text(stats->unmatched_probe_rows).text);
    if (stats && stats->shuffled_bytes) bcj_print_text(pr, ", shuffled: %s", bcj_size_text(stats->shuffled_bytes).text);
    if (node->kind == BCJ_NODE_SCAN)
        bcj_print_text(pr, ", files: %s, read: %s", bcj_count_text(measured->n_files).text,
                       bcj_size_text(measured->n_bytes).text);
    print_time(pr, "time", (double)measured->nanoseconds * 1e-9);
    bcj_print_text(pr, "}");
}

static void print_broadcast(const bcj_printer *pr, const bcj_join *join) {
    const bcj_join_stats *stats = bcj_printed_join_stats(pr);
    bcj_print_text(pr, "BroadcastExchange %s", stats && stats->is_swapped ? "after a swap" : join->build_name);
    if (!stats || stats->is_left_out) return;
    bcj_print_text(pr, " {%srows: %s, duplicate keys: %s, index: %s, size: %s, sent: %s",
                   stats->reused ? "reused, " : "", bcj_count_text(stats->build_rows).text,
                   bcj_count_text(stats->duplicate_build_keys).text, stats->index ? stats->index : "none",
                   bcj_size_text(stats->relation_bytes).text, bcj_size_text(stats->broadcast.wire_bytes).text);
    print_time(pr, "collect", stats->collect_seconds);
    print_time(pr, "build", stats->build_seconds);
    print_time(pr, "broadcast", stats->broadcast.seconds);
    bcj_print_text(pr, "}");
}

static void print_shuffle(const bcj_printer *pr, const bcj_join *join, bool is_right) {
    bcj_print_text(pr, "Exchange hashpartitioning(");
    for (uint32_t i = 0; bcj_print_next(pr, i, join->keys.n, ", "); i++)
        bcj_print_expr(pr, is_right ? join->keys.items[i].right : join->keys.items[i].left);
    bcj_print_text(pr, ")");
}

static void print_indent(const bcj_printer *pr, const branch *at, bool is_own) {
    if (!at) return;
    print_indent(pr, at->parent, false);
    bcj_print_text(pr, "%s", is_own ? (at->is_last ? "+- " : ":- ") : (at->is_last ? "   " : ":  "));
}

/* Names and literals may hold line breaks and terminal codes. */
static void blank_controls(bcj_buffer *out, size_t start) {
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] < ' ' || out->data[i] == 0x7f) out->data[i] = ' ';
}

static void end_line(const bcj_printer *pr, size_t start) {
    blank_controls(pr->out, start);
    bcj_print_text(pr, "\n");
}

/* Prints the line of the exchange that a side of a join goes through, if it has one. */
static bool print_exchange(const bcj_printer *pr, const bcj_join *join, bool is_right, const branch *at) {
    bool is_shuffled = bcj_printed_join_is(pr, BCJ_SHUFFLED_HASH_JOIN) || bcj_printed_join_is(pr, BCJ_SORT_MERGE_JOIN);
    if (!is_shuffled &&
        (is_right == bcj_printed_join_builds_left(pr) || bcj_printed_join_is(pr, BCJ_CARTESIAN_PRODUCT)))
        return false;
    size_t start = pr->out->size;
    print_indent(pr, at, true);
    if (is_shuffled) print_shuffle(pr, join, is_right);
    else print_broadcast(pr, join);
    end_line(pr, start);
    return true;
}

static void print_operator(const bcj_printer *pr, const bcj_logical *node) {
    const bcj_operator_methods *methods = bcj_methods_of(node->kind);
    if (methods->name) bcj_print_text(pr, "%s", methods->name);
    methods->explain(pr, node);
}

static void print_physical(bcj_printer pr, const bcj_node *node, const branch *at) {
    size_t start = pr.out->size;
    pr.physical = node;
    print_indent(&pr, at, true);
    print_operator(&pr, node->origin);
    print_figures(&pr, node);
    end_line(&pr, start);
    for (uint32_t i = 0; i < node->n_children; i++) {
        branch child = {at, i + 1 == node->n_children};
        bool is_exchanged = node->kind == BCJ_NODE_JOIN && print_exchange(&pr, &node->join, i, &child);
        print_physical(pr, node->children[i], is_exchanged ? &(branch){&child, true} : &child);
    }
}

/* A shared subplan stands under its first reader. */
static void print_logical(const bcj_printer *pr, const bcj_logical *node, const branch *at, uint32_t visit) {
    size_t start = pr->out->size;
    print_indent(pr, at, true);
    print_operator(pr, node);
    end_line(pr, start);
    for (uint32_t i = 0; i < node->n_children; i++)
        print_logical(pr, node->children[i], &(branch){at, i + 1 == node->n_children}, visit);
    if (node->kind != BCJ_NODE_SHARED || node->shared.subplan->visit == visit) return;
    node->shared.subplan->visit = visit;
    print_logical(pr, node->shared.subplan->root, &(branch){at, true}, visit);
}

const char *bcj_explain_logical(bcj_planner *p, bcj_subplan *statement) {
    print_logical(&(bcj_printer){p->fields.items, BCJ_EXPLAIN_PLAIN, .out = &p->text}, statement->root, NULL,
                  ++p->last_tag);
    return bcj_planner_take_text(p);
}

void bcj_plan_explain(const bcj_planned *planned, bcj_explain_mode mode, bcj_buffer *out) {
    const struct bcj_plan_notes *notes = planned->notes;
    bcj_printer pr = {planned->plan.slots, mode, NULL, out, &planned->profile};
    if (mode == BCJ_EXPLAIN_EXTENDED && notes->analyzed)
        bcj_buffer_printf(out, "== Analyzed Logical Plan ==\n%s\n== Optimized Logical Plan ==\n%s\n", notes->analyzed,
                          notes->optimized);
    bcj_print_text(&pr, "== Physical Plan ==\n");
    print_physical(pr, planned->plan.root, NULL);
    if (notes->hints.n) bcj_print_text(&pr, "\n== Hints ==\n");
    for (uint32_t i = 0; i < notes->hints.n; i++) {
        size_t start = out->size;
        bcj_print_text(&pr, "%s", notes->hints.items[i]);
        end_line(&pr, start);
    }
}

void bcj_plan_explain_node(const bcj_planned *planned, const bcj_node *node, bcj_buffer *out) {
    size_t start = out->size;
    print_operator(&(bcj_printer){planned->plan.slots, BCJ_EXPLAIN_ANALYZE, node, out, &planned->profile},
                   node->origin);
    blank_controls(out, start);
}
