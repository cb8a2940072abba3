#include "api/report/page.h"

#include <stdarg.h>
#include <string.h>

static void print_escaped(FILE *out, const char *text) {
    for (; *text; text++) {
        if (strchr("&<>\"'", *text)) fprintf(out, "&#%d;", *text);
        else fputc(*text, out);
    }
}

void bcj_page_print(FILE *out, const char *markup, ...) {
    va_list args;
    va_start(args, markup);
    for (const char *gap; (gap = strstr(markup, "{}")); markup = gap + 2) {
        fwrite(markup, 1, (size_t)(gap - markup), out);
        print_escaped(out, va_arg(args, const char *));
    }
    fputs(markup, out);
    va_end(args);
}

double bcj_page_number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

const char *bcj_page_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

bcj_short_text bcj_page_count(double n) { return bcj_count_text((uint64_t)(n + 0.5)); }
bcj_short_text bcj_page_bytes(double size_bytes) { return bcj_size_text((uint64_t)(size_bytes + 0.5)); }

bcj_short_text bcj_page_percent(double part, double whole) {
    bcj_short_text figure;
    double percent = whole > 0 ? 100 * part / whole : 0;
    snprintf(figure.text, sizeof figure.text, "%.*f%%", percent < 10 || (percent > 99 && percent < 100), percent);
    return figure;
}

bcj_spread bcj_page_spread(const json_t *run, const char *key) {
    bcj_spread spread = {0};
    const json_t *ranks = json_object_get(run, "placement"), *rank;
    size_t i;
    json_array_foreach(ranks, i, rank) {
        double value = bcj_page_number(rank, key);
        if (i == 0 || value < spread.least) spread.least = value;
        if (i == 0 || value > spread.most) spread.most = value, spread.rank_with_most = rank;
        spread.total += value;
        spread.mean = spread.total / (double)(i + 1);
    }
    return spread;
}
