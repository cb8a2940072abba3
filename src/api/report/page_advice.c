/* What the report advises, drawn from the run's warnings and numbers. */
#include <string.h>

#include "api/report/page.h"

#define MANY_UNMATCHED 0.25
#define NEAR_LIMIT 0.7
#define STRAGGLER_RATIO 1.3
#define NOTICEABLE_SECONDS 0.25

typedef struct {
    FILE *out;
    size_t n_items;
    size_t query; /* from 1, or 0 if there is only one */
} advice;

static FILE *item(advice *list) {
    fputs(list->n_items++ ? "\n<li>" : "<ul class=advice><li>", list->out);
    if (list->query) fprintf(list->out, "Query %zu: ", list->query);
    return list->out;
}

static void advise_on_join(advice *list, const json_t *join) {
    const char *table = bcj_page_text(join, "build_table"), *type = bcj_page_text(join, "type");
    bool is_test =
        strstr("semi anti mark", type) != NULL; /* of existence: it neither repeats rows nor expects a match */
    double probed = bcj_page_number(join, "probe_rows"), unmatched = bcj_page_number(join, "unmatched_probe_rows");
    double size = bcj_page_number(join, "relation_bytes"), limit = bcj_page_number(join, "limit_bytes");
    if (!is_test && bcj_page_number(join, "duplicate_build_keys") > 0)
        bcj_page_print(
            item(list),
            "<b>Duplicate keys in {}.</b> {} of its {} rows repeat a key, so a row that matches one comes out "
            "more than once and totals grow. If keys should be unique, set bcjoin.join.duplicateKeys=fail.",
            table, BCJ_COUNT_OF(join, "duplicate_build_keys"), BCJ_COUNT_OF(join, "build_rows"));
    bool is_filtered = json_is_true(json_object_get(join, "build_is_filtered"));
    if (!is_test && !is_filtered && probed > 0 && unmatched >= MANY_UNMATCHED * probed)
        bcj_page_print(item(list),
                       "<b>{} of rows found no match in {}</b> ({} of {}). If that is unexpected, compare the "
                       "keys' types, letter case and padding.",
                       bcj_page_percent(unmatched, probed).text, table, bcj_page_count(unmatched).text,
                       bcj_page_count(probed).text);
    if (limit > 0 && size >= NEAR_LIMIT * limit && strstr(bcj_page_text(join, "operator"), "Broadcast"))
        bcj_page_print(item(list),
                       "<b>The relation of {} is near its limit</b> ({} of {}), past which it is no longer broadcast. "
                       "Select fewer of its columns, or raise bcjoin.broadcast.memoryFraction or --memory-limit.",
                       table, bcj_page_bytes(size).text, bcj_page_bytes(limit).text);
}

static void advise_on_ranks(advice *list, const json_t *run) {
    bcj_spread busy = bcj_page_spread(run, "busy_seconds"), spilled = bcj_page_spread(run, "spilled_bytes");
    if (busy.most > STRAGGLER_RATIO * busy.mean && busy.most - busy.mean > NOTICEABLE_SECONDS)
        bcj_page_print(item(list),
                       "<b>Rank {} on {} is a straggler.</b> It worked for {} against a mean of {}. Look for uneven "
                       "node-local files, a heavy key in a shuffle, or a slow node.",
                       BCJ_COUNT_OF(busy.rank_with_most, "rank"), bcj_page_text(busy.rank_with_most, "host"),
                       bcj_seconds_text(busy.most).text, bcj_seconds_text(busy.mean).text);
    if (spilled.total > 0)
        bcj_page_print(item(list),
                       "<b>{} went to spill files.</b> A higher --memory-limit, or more nodes, avoids that.",
                       bcj_page_bytes(spilled.total).text);
}

void bcj_page_advice(FILE *out, const json_t *run) {
    advice list = {.out = out};
    const json_t *queries = json_object_get(run, "queries"), *failure, *warning, *query, *join;
    size_t i, j;
    fputs("<h2>Advice</h2>\n", out);
    json_array_foreach(json_object_get(run, "failures"), i, failure) {
        bcj_page_print(item(&list), "<b>A query failed after {}:</b> {}<pre class=sql>{}</pre>",
                       BCJ_SECONDS_OF(failure, "seconds"), bcj_page_text(failure, "message"),
                       bcj_page_text(failure, "sql"));
    }
    json_array_foreach(json_object_get(run, "warnings"), i, warning) {
        bcj_page_print(item(&list), "<b>Warning:</b> {}", json_string_value(warning));
    }
    advise_on_ranks(&list, run);
    json_array_foreach(queries, i, query) {
        list.query = json_array_size(queries) > 1 ? i + 1 : 0;
        json_array_foreach(json_object_get(query, "joins"), j, join) { advise_on_join(&list, join); }
    }
    fputs(list.n_items ? "</ul>\n" : "<p class=faint>Nothing stands out.\n", out);
}
