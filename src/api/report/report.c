#include "api/report/report.h"

#include <errno.h>

#include "api/report/page.h"

#define MAX_OPEN_QUERIES 5 /* in a longer script, all but the last start folded */

static const char head[] =
    "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8><title>bcjoin run</title>\n"
    "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<style>\n"
    ":root{color-scheme:light dark;--page:#fff;--card:#f5f6f8;--ink:#1b1f24;--faint:#59636e;--line:#c9d0d8;"
    "--accent:#0b62d6;--warn:#b45309}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#11151a;--card:#1b2129;--ink:#e4e9ef;--faint:#98a3b0;"
    "--line:#3b4552;--accent:#5ca3ff;--warn:#f0a93b}}\n"
    "body{font:15px/1.45 system-ui,sans-serif;background:var(--page);color:var(--ink);max-width:1120px;"
    "margin:0 auto;padding:16px 24px 48px}\n"
    "h1{font-size:22px}h2,summary.query{font-size:18px;font-weight:600;margin:32px 0 8px}h3{font-size:15px}\n"
    "summary{cursor:pointer}small,.faint,th{color:var(--faint)}\n"
    "pre{background:var(--card);padding:12px;border-radius:6px;overflow:auto;max-height:420px;font-size:13px}\n"
    "pre.sql{white-space:pre-wrap}\n"
    ".tiles{display:flex;flex-wrap:wrap;gap:10px}.tiles div{flex:1 1 auto;background:var(--card);padding:10px 14px;"
    "border-radius:6px}.tiles b{display:block;font-size:20px}\n"
    ".advice{padding:0;list-style:none}.advice li{border-left:4px solid var(--warn);background:var(--card);"
    "padding:8px 12px;margin:6px 0;overflow-wrap:anywhere}\n"
    ".scroll{overflow:auto;margin:12px 0}.scroll.long{max-height:440px}\n"
    "table{border-collapse:collapse;width:100%;font-size:14px;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:5px 8px;text-align:right;border-bottom:1px solid var(--line);white-space:nowrap}\n"
    "th{position:sticky;top:0;background:var(--page);font-weight:500}.text{text-align:left}\n"
    ".bar{display:inline-block;width:70px;height:8px;margin-left:8px;background:var(--line)}"
    ".bar i{display:block;height:100%;background:var(--accent)}\n"
    ".down,.across{display:flex;align-items:flex-start}.down{flex-direction:column}\n"
    ".link{background:linear-gradient(var(--faint),var(--faint)) no-repeat}\n"
    ".down>.link{padding-bottom:16px;background-size:2px 100%;background-position:120px 0}\n"
    ".across>.link{padding-right:22px;background-size:100% 2px;background-position:0 24px}\n"
    ".many{gap:8px;padding:8px;border:2px solid var(--faint);border-radius:8px}\n"
    ".node{background:var(--card);border:1px solid var(--line);border-radius:6px;padding:5px "
    "10px;width:242px;box-sizing:border-box;"
    "font-size:13px;text-align:center;overflow-wrap:anywhere}.node "
    "small{display:block;max-height:5.8em;overflow:auto}\n"
    ".node.join{border:2px solid var(--accent)}.node.exchange{border:1px dashed var(--accent)}\n"
    "svg{width:100%}svg text{fill:var(--faint);font-size:12px}svg line{stroke:var(--line)}.idle{opacity:.28}\n"
    ".key{display:inline-block;width:11px;height:11px;margin:0 5px 0 14px;background:var(--c)}rect{fill:var(--c)}\n"
    ".c0{--c:#3b82d9}.c1{--c:#e69f00}.c2{--c:#0fa57c}.c3{--c:#cc79a7}.c4{--c:#56b4e9}.c5{--c:#d55e00}"
    ".c6{--c:#9a86e8}.c7{--c:#8b949e}\n</style>\n";

static void print_tile(FILE *out, const char *label, const char *value) {
    bcj_page_print(out, "<div><small>{}</small><b>{}</b></div>", label, value);
}

static void print_summary(FILE *out, const json_t *run) {
    bcj_page_print(out, "<h1>bcjoin run <small>{}</small></h1>\n<div class=tiles>", bcj_page_text(run, "version"));
    print_tile(out, "Time", BCJ_SECONDS_OF(run, "seconds"));
    print_tile(out, "Nodes", BCJ_COUNT_OF(run, "nodes"));
    print_tile(out, "Ranks", BCJ_COUNT_OF(run, "ranks"));
    print_tile(out, "Threads", bcj_page_count(bcj_page_spread(run, "threads").total).text);
    print_tile(out, "Rows scanned", bcj_page_count(bcj_page_spread(run, "rows_scanned").total).text);
    print_tile(out, "Largest rank", bcj_page_bytes(bcj_page_spread(run, "peak_bytes").most).text);
    print_tile(out, "Spilled", bcj_page_bytes(bcj_page_spread(run, "spilled_bytes").total).text);
    fputs("</div>\n", out);
}

static void print_queries(FILE *out, const json_t *run) {
    const json_t *queries = json_object_get(run, "queries"), *query;
    size_t i, n = json_array_size(queries);
    json_array_foreach(queries, i, query) {
        bcj_page_print(out, "<details {}><summary class=query>Query {} <small>{} rows in {}</small></summary>\n",
                       n <= MAX_OPEN_QUERIES || i + 1 == n ? "open" : "", bcj_page_count((double)i + 1).text,
                       BCJ_COUNT_OF(query, "rows"), BCJ_SECONDS_OF(query, "seconds"));
        bcj_page_query(out, query);
        fputs("</details>\n", out);
    }
}

bool bcj_report_write(FILE *out, const char *metrics_json) {
    json_t *run = json_loads(metrics_json, 0, NULL);
    if (!run) {
        errno = ENOMEM;
        return false;
    }
    fputs(head, out);
    print_summary(out, run);
    bcj_page_advice(out, run);
    print_queries(out, run);
    bcj_page_timeline(out, run);
    bcj_page_ranks(out, run);
    fputs("</html>\n", out);
    json_decref(run);
    return true;
}
