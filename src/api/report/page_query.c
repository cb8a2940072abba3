/* One query in the report: its SQL, its plan as a diagram, and its joins. */
#include <string.h>

#include "api/report/page.h"

#define MAX_LISTED_COLUMNS 4

typedef struct {
    FILE *out;
    const json_t *nodes, *joins; /* the nodes come parents first, each with its depth */
} diagram;

static bool is_broadcast(const json_t *join) { return strstr(bcj_page_text(join, "operator"), "Broadcast") != NULL; }

static void print_columns(FILE *out, const json_t *columns) {
    size_t n = json_array_size(columns);
    fputs("<small>", out);
    for (size_t i = 0; i < n && i < MAX_LISTED_COLUMNS; i++) {
        const char *name = json_string_value(json_array_get(columns, i));
        bcj_page_print(out, "{}{}", i ? ", " : "", name ? name : "");
    }
    if (n > MAX_LISTED_COLUMNS) fprintf(out, " and %zu more", n - MAX_LISTED_COLUMNS);
    fputs("</small>", out);
}

static void print_box(FILE *out, const json_t *node, const json_t *join) {
    bcj_page_print(out, "<div class='node {}' title='{}'><b>{}</b> {}<br>{} rows", join ? "join" : "",
                   bcj_page_text(node, "detail"), bcj_page_text(node, "operator"),
                   join ? bcj_page_text(join, "type") : bcj_page_text(node, "table"), BCJ_COUNT_OF(node, "rows"));
    bcj_page_print(out, ", {}", BCJ_SECONDS_OF(node, "thread_seconds"));
    if (bcj_page_number(node, "files_read") > 0)
        bcj_page_print(out, "<br>read {} from {} files", BCJ_BYTES_OF(node, "bytes_read"),
                       BCJ_COUNT_OF(node, "files_read"));
    if (*bcj_page_text(node, "table")) bcj_page_print(out, ", table of {}", BCJ_BYTES_OF(node, "table_bytes"));
    if (join && bcj_page_number(join, "shuffled_bytes") > 0)
        bcj_page_print(out, ", {} shuffled", BCJ_BYTES_OF(join, "shuffled_bytes"));
    if (strcmp(bcj_page_text(node, "operator"), "Filter") == 0)
        bcj_page_print(out, "<small>{}</small>",
                       bcj_page_text(node, "detail") + strcspn(bcj_page_text(node, "detail"), " "));
    else print_columns(out, json_object_get(node, "columns"));
    fputs("</div>", out);
}

static void print_exchange(FILE *out, const json_t *join) {
    bcj_page_print(out, "<div class=link><div class='node exchange'><b>BroadcastExchange</b><br>{} rows, {}",
                   BCJ_COUNT_OF(join, "build_rows"), BCJ_BYTES_OF(join, "relation_bytes"));
    if (json_is_true(json_object_get(join, "reused"))) fputs("<small>reused</small>", out);
    else
        bcj_page_print(out, "<small>collect {}, build {}, broadcast {}</small>",
                       BCJ_SECONDS_OF(join, "collect_seconds"), BCJ_SECONDS_OF(join, "build_seconds"),
                       BCJ_SECONDS_OF(join, "broadcast_seconds"));
    fputs("</div></div>", out);
}

static double depth_at(const diagram *plan, size_t at) {
    return bcj_page_number(json_array_get(plan->nodes, at), "depth");
}

/* The child of `parent` that follows the one at `at`, or the first if that is the parent; 0 if there is none. */
static size_t next_child(const diagram *plan, size_t parent, size_t at) {
    double depth = depth_at(plan, parent) + 1;
    for (at++; depth_at(plan, at) > depth;) at++;
    return depth_at(plan, at) == depth ? at : 0;
}

/* The rows that stream run in a straight line, and other inputs branch off it, so a star join stays narrow. */
static void print_subtree(const diagram *plan, size_t at, bool goes_down) {
    const json_t *node = json_array_get(plan->nodes, at), *index = json_object_get(node, "join");
    const json_t *join = json_is_integer(index) ? json_array_get(plan->joins, (size_t)json_integer_value(index)) : NULL;
    size_t first = next_child(plan, at, at), second = first ? next_child(plan, at, first) : 0;
    size_t streamed = strcmp(bcj_page_text(join, "build_side"), "left") == 0 ? second : first;
    const char *along = goes_down ? "down" : "across", *aside = goes_down ? "across" : "down";
    bcj_page_print(plan->out, "<div class={}><div class='{}'><div class={}><div class='{}'>", along,
                   first ? "link" : "", aside, second ? "link" : "");
    print_box(plan->out, node, join);
    fputs("</div>", plan->out);
    if (is_broadcast(join)) print_exchange(plan->out, join);
    bcj_page_print(plan->out, "<div class='{} {}'>", along, second && !join ? "many" : "");
    for (size_t child = first; child; child = next_child(plan, at, child))
        if (child != streamed) print_subtree(plan, child, !goes_down);
    fputs("</div></div></div>\n", plan->out);
    if (streamed) print_subtree(plan, streamed, goes_down);
    fputs("</div>", plan->out);
}

static void print_joins(FILE *out, const json_t *joins) {
    const json_t *join;
    size_t i;
    fputs("<div class=scroll><table><tr><th class=text>Build side<th class=text>Operator<th class=text>Why"
          "<th>Build rows<th>Duplicate keys<th>Probe rows<th>Unmatched<th>Output rows",
          out);
    json_array_foreach(joins, i, join) {
        bcj_page_print(
            out, "<tr><td class=text>{}<td class=text>{}<td class=text title='{}'>{}<td>{}<td>{}<td>{}<td>{}<td>{}\n",
            bcj_page_text(join, "build_table"), bcj_page_text(join, "operator"), bcj_page_text(join, "decision"),
            bcj_page_text(join, "reason"), BCJ_COUNT_OF(join, "build_rows"), BCJ_COUNT_OF(join, "duplicate_build_keys"),
            BCJ_COUNT_OF(join, "probe_rows"), BCJ_COUNT_OF(join, "unmatched_probe_rows"),
            BCJ_COUNT_OF(join, "output_rows"));
    }
    fputs("</table></div>\n<div class=scroll><table><tr><th class=text>Exchange<th class=text>Index"
          "<th class=text>Algorithm<th>Relation<th>Of its limit<th>Sent<th>Copies<th>Collect<th>Build<th>Broadcast",
          out);
    json_array_foreach(joins, i, join) {
        bcj_short_text share =
            bcj_page_percent(bcj_page_number(join, "relation_bytes"), bcj_page_number(join, "limit_bytes"));
        bcj_page_print(
            out, "<tr><td class=text>{}<td class=text>{}<td class=text>{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{}\n",
            bcj_page_text(join, "build_table"), bcj_page_text(join, "index"),
            is_broadcast(join) ? bcj_page_text(join, "algorithm") : "shuffle", BCJ_BYTES_OF(join, "relation_bytes"),
            is_broadcast(join) ? share.text : "",
            BCJ_BYTES_OF(join, is_broadcast(join) ? "wire_bytes" : "shuffled_bytes"), BCJ_COUNT_OF(join, "copies"),
            BCJ_SECONDS_OF(join, "collect_seconds"), BCJ_SECONDS_OF(join, "build_seconds"),
            BCJ_SECONDS_OF(join, "broadcast_seconds"));
    }
    fputs("</table></div>\n", out);
}

void bcj_page_query(FILE *out, const json_t *query) {
    diagram plan = {out, json_object_get(query, "plan"), json_object_get(query, "joins")};
    if (*bcj_page_text(query, "sql")) bcj_page_print(out, "<pre class=sql>{}</pre>\n", bcj_page_text(query, "sql"));
    fputs("<p class=faint>Rows flow up and to the left. Times are summed over the threads.<div class=scroll>", out);
    print_subtree(&plan, 0, true);
    fputs("</div>\n", out);
    if (json_array_size(plan.joins)) print_joins(out, plan.joins);
    bcj_page_print(out, "<details><summary>EXPLAIN ANALYZE</summary><pre>{}</pre></details>\n",
                   bcj_page_text(query, "explain"));
}
