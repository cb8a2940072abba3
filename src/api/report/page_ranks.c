/* The ranks in the report: a timeline, and their placement, work and memory. Neither grows past a screen. */
#include <math.h>
#include <string.h>

#include "api/report/page.h"

#define LEFT 64.0 /* the timeline's measures, in the drawing's units */
#define WIDTH 1000.0
#define TOP 20.0
#define ROW_HEIGHT 22.0
#define MAX_HEIGHT 500.0
#define LABEL_HEIGHT 16.0
#define N_COLOURS 8
#define MAX_RANKS_WITH_TIPS 128

/* Phases are coloured by their first word; the last colour is shared by any that are left over. */
typedef struct {
    FILE *out;
    double scale, row_height;
    bool has_tips;
    char kinds[N_COLOURS][24];
    unsigned n_kinds;
} timeline;

static unsigned colour_of(timeline *chart, const char *phase) {
    char kind[sizeof *chart->kinds];
    snprintf(kind, sizeof kind, "%.*s", (int)strcspn(phase, " "), phase);
    for (unsigned i = 0; i < chart->n_kinds; i++)
        if (!strcmp(chart->kinds[i], kind)) return i;
    if (chart->n_kinds < N_COLOURS) chart->n_kinds++;
    snprintf(chart->kinds[chart->n_kinds - 1], sizeof kind, "%s", chart->n_kinds < N_COLOURS ? kind : "other");
    return chart->n_kinds - 1;
}

static void draw_phase(timeline *chart, const json_t *phase, double y) {
    double x = LEFT + bcj_page_number(phase, "start_seconds") * chart->scale,
           seconds = bcj_page_number(phase, "seconds");
    double busy = fmin(bcj_page_number(phase, "busy_seconds"), seconds);
    double height = chart->row_height > 6 ? chart->row_height * 0.8 : chart->row_height;
    if (!chart->has_tips && seconds * chart->scale < 0.3) return;
    fprintf(chart->out, "<g class=c%u>", colour_of(chart, bcj_page_text(phase, "name")));
    if (chart->has_tips)
        bcj_page_print(chart->out, "<title>{}: {}, working for {}</title>", bcj_page_text(phase, "name"),
                       bcj_seconds_text(seconds).text, bcj_seconds_text(busy).text);
    fprintf(chart->out, "<rect class=idle x=%.1f y=%.2f width=%.1f height=%.2f />", x, y, seconds * chart->scale,
            height);
    fprintf(chart->out, "<rect x=%.1f y=%.2f width=%.1f height=%.2f /></g>\n", x, y, busy * chart->scale, height);
}

/* 1, 2 or 5 times a power of ten. */
static double round_step(double at_least) {
    double power = pow(10, floor(log10(at_least))), ratio = at_least / power;
    return power * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
}

static void draw_axis(const timeline *chart, double seconds, double height) {
    double step = round_step(seconds / 8);
    for (int i = 0; i * step <= seconds; i++) {
        double x = LEFT + i * step * chart->scale;
        fprintf(chart->out, "<line x1=%.1f x2=%.1f y1=%.0f y2=%.0f /><text x=%.1f y=12 text-anchor=middle>%s</text>\n",
                x, x, TOP - 4, TOP + height, x, i ? bcj_seconds_text(i * step).text : "0");
    }
}

void bcj_page_timeline(FILE *out, const json_t *run) {
    const json_t *ranks = json_object_get(run, "placement"), *rank, *phase;
    double n_ranks = (double)json_array_size(ranks), seconds = fmax(bcj_page_number(run, "seconds"), 1e-4);
    timeline chart = {out, WIDTH / seconds, fmin(ROW_HEIGHT, MAX_HEIGHT / n_ranks),
                      .has_tips = n_ranks <= MAX_RANKS_WITH_TIPS};
    size_t label_step = (size_t)round_step(fmax(1, LABEL_HEIGHT / chart.row_height)), i, j;
    fprintf(out, "<h2>Timeline</h2>\n<svg viewBox='0 0 %.0f %.0f' role=img aria-label='Phases of each rank'>\n",
            LEFT + WIDTH + 24, TOP + n_ranks * chart.row_height + 6);
    draw_axis(&chart, seconds, n_ranks * chart.row_height);
    json_array_foreach(ranks, i, rank) {
        double y = TOP + (double)i * chart.row_height;
        if (i % label_step == 0)
            fprintf(out, "<text x=%.0f y=%.1f text-anchor=end>rank %zu</text>", LEFT - 6,
                    y + chart.row_height * 0.4 + 4, i);
        json_array_foreach(json_object_get(rank, "phases"), j, phase) { draw_phase(&chart, phase, y); }
    }
    fputs("</svg>\n<p class=faint>Solid is the share of a phase spent working, pale is waiting.", out);
    for (unsigned kind = 0; kind < chart.n_kinds; kind++) {
        fprintf(out, "<span class='key c%u'></span>", kind);
        bcj_page_print(out, "{}", chart.kinds[kind]);
    }
}

/* As runs: "0-3, 8". */
static void print_ids(FILE *out, const json_t *ids) {
    fputs("<td class=text>", out);
    for (size_t i = 0, n = json_array_size(ids); i < n; i++) {
        json_int_t first = json_integer_value(json_array_get(ids, i)), last = first;
        fprintf(out, "%s%" JSON_INTEGER_FORMAT, i ? ", " : "", first);
        while (i + 1 < n && json_integer_value(json_array_get(ids, i + 1)) == last + 1) i++, last++;
        if (last > first) fprintf(out, "-%" JSON_INTEGER_FORMAT, last);
    }
}

static void print_bar(FILE *out, double part, double whole) {
    bcj_page_print(out, "<span class=bar><i style='width:{}'></i></span>",
                   bcj_page_percent(fmin(part, whole), whole).text);
}

static void print_spread(FILE *out, const json_t *run, const char *label, const char *key,
                         bcj_short_text (*show)(double)) {
    bcj_spread spread = bcj_page_spread(run, key);
    bcj_page_print(out, "<tr><td class=text>{}<td>{}<td>{}<td>{}<td>{}\n", label, show(spread.least).text,
                   show(spread.mean).text, show(spread.most).text, BCJ_COUNT_OF(spread.rank_with_most, "rank"));
}

void bcj_page_ranks(FILE *out, const json_t *run) {
    const json_t *ranks = json_object_get(run, "placement"), *rank;
    size_t i;
    fputs("<h2>Placement and memory</h2>\n", out);
    if (json_array_size(ranks) > 1) {
        fputs("<div class=scroll><table><tr><th class=text>Per rank<th>Least<th>Mean<th>Most<th>On rank", out);
        print_spread(out, run, "Rows scanned", "rows_scanned", bcj_page_count);
        print_spread(out, run, "Working", "busy_seconds", bcj_seconds_text);
        print_spread(out, run, "Peak memory", "peak_bytes", bcj_page_bytes);
        print_spread(out, run, "Spilled", "spilled_bytes", bcj_page_bytes);
        fputs("</table></div>\n", out);
    }
    fputs("<div class='scroll long'><table><tr><th>Rank<th class=text>Host<th class=text>CPUs<th class=text>NUMA nodes"
          "<th>Rows scanned<th>Working<th>Peak memory of the budget<th>Spilled",
          out);
    json_array_foreach(ranks, i, rank) {
        bcj_page_print(out, "<tr><td>{}<td class=text>{}", BCJ_COUNT_OF(rank, "rank"), bcj_page_text(rank, "host"));
        print_ids(out, json_object_get(rank, "cpus"));
        print_ids(out, json_object_get(rank, "numa_nodes"));
        bcj_page_print(out, "<td>{}<td>{}", BCJ_COUNT_OF(rank, "rows_scanned"), BCJ_SECONDS_OF(rank, "busy_seconds"));
        print_bar(out, bcj_page_number(rank, "busy_seconds"), bcj_page_number(run, "seconds"));
        bcj_page_print(out, "<td>{} of {}", BCJ_BYTES_OF(rank, "peak_bytes"), BCJ_BYTES_OF(rank, "limit_bytes"));
        print_bar(out, bcj_page_number(rank, "peak_bytes"), bcj_page_number(rank, "limit_bytes"));
        bcj_page_print(out, "<td>{}\n", BCJ_BYTES_OF(rank, "spilled_bytes"));
    }
    fputs("</table></div>\n", out);
}
