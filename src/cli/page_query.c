/* One query in the report: its SQL, its plan as a diagram, and its joins. */
#include <string.h>

#include "cli/page.h"

#define MAX_LISTED_COLUMNS 4

typedef struct {
    FILE *out;
    const json_t *nodes, *joins; /* the nodes come parents first, each with its depth */
    size_t next;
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
    bcj_page_print(out, "<div class='node exchange'><b>BroadcastExchange</b><br>{} rows, {}",
                   BCJ_COUNT_OF(join, "build_rows"), BCJ_BYTES_OF(join, "relation_bytes"));
    if (json_is_true(json_object_get(join, "reused"))) fputs("<small>reused</small>", out);
    else
        bcj_page_print(out, "<small>collect {}, build {}, broadcast {}</small>",
                       BCJ_SECONDS_OF(join, "collect_seconds"), BCJ_SECONDS_OF(join, "build_seconds"),
                       BCJ_SECONDS_OF(join, "broadcast_seconds"));
    fputs("</div>", out);
}

static void print_subtree(diagram *plan) {
    const json_t *node = json_array_get(plan->nodes, plan->next++), *index = json_object_get(node, "join");
    const json_t *join = json_is_integer(index) ? json_array_get(plan->joins, (size_t)json_integer_value(index)) : NULL;
    size_t build_side = strcmp(bcj_page_text(join, "build_side"), "left") != 0, side = 0;
    fputs("<li>", plan->out);
    print_box(plan->out, node, join);
    for (; bcj_page_number(json_array_get(plan->nodes, plan->next), "depth") > bcj_page_number(node, "depth"); side++) {
        bool has_exchange = is_broadcast(join) && side == build_side;
        if (side == 0) fputs("<ul>", plan->out);
        if (has_exchange) {
            fputs("<li>", plan->out);
            print_exchange(plan->out, join);
            fputs("<ul>", plan->out);
        }
        print_subtree(plan);
        if (has_exchange) fputs("</ul></li>", plan->out);
    }
    fputs(side ? "</ul></li>\n" : "</li>\n", plan->out);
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
        bcj_figure share =
            bcj_figure_percent(bcj_page_number(join, "relation_bytes"), bcj_page_number(join, "limit_bytes"));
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
    diagram plan = {out, json_object_get(query, "plan"), json_object_get(query, "joins"), 0};
    if (*bcj_page_text(query, "sql")) bcj_page_print(out, "<pre class=sql>{}</pre>\n", bcj_page_text(query, "sql"));
    fputs("<div class='scroll plan'><ul>", out);
    print_subtree(&plan);
    fputs("</ul></div>\n", out);
    if (json_array_size(plan.joins)) print_joins(out, plan.joins);
    bcj_page_print(out, "<details><summary>EXPLAIN ANALYZE</summary><pre>{}</pre></details>\n",
                   bcj_page_text(query, "explain"));
}
