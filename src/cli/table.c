#include "cli/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "cli/display.h"

#define NARROWEST_CUT 20 /* rather than cut cells further, leave columns out */
#define GAP 3            /* "| " before a cell and " " after it */

typedef struct {
    FILE *out;
    const bcj_preview *preview;
    size_t *widths, n_shown;
    bool has_cut_cells;
} layout;

/* Row 0 is the heading. */
static bcj_cell cell_at(const bcj_preview *preview, size_t row, size_t column) {
    const char *name = preview->headings[column].name;
    bcj_cell cell = row ? preview->cells[(row - 1) * preview->n_columns + column] : (bcj_cell){name, strlen(name)};
    return cell.data ? cell : (bcj_cell){"NULL", 4};
}

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static size_t line_width(const layout *table, size_t cap) {
    size_t width = 1;
    for (size_t column = 0; column < table->n_shown; column++) width += smaller(table->widths[column], cap) + GAP;
    return width;
}

static void fit(layout *table, size_t max_width) {
    const bcj_preview *preview = table->preview;
    for (size_t column = 0; column < preview->n_columns; column++) {
        for (size_t row = 0; row <= preview->n_rows; row++) {
            bcj_cell cell = cell_at(preview, row, column);
            size_t width = bcj_display_text(NULL, cell.data, cell.size, SIZE_MAX);
            if (width > table->widths[column]) table->widths[column] = width;
        }
    }
    table->n_shown = preview->n_columns;
    if (line_width(table, SIZE_MAX) <= max_width) return;
    table->n_shown = smaller(table->n_shown, max_width);
    while (table->n_shown > 1 && line_width(table, NARROWEST_CUT) > max_width) table->n_shown--;
    size_t cap = max_width;
    while (cap > NARROWEST_CUT && line_width(table, cap) > max_width) cap--;
    for (size_t column = 0; column < table->n_shown; column++) {
        table->has_cut_cells |= table->widths[column] > cap;
        table->widths[column] = smaller(table->widths[column], cap);
    }
}

static void repeat(FILE *out, char character, size_t n) {
    while (n--) fputc(character, out);
}

static void print_rule(const layout *table) {
    for (size_t column = 0; column < table->n_shown; column++) {
        fputc('+', table->out);
        repeat(table->out, '-', table->widths[column] + 2);
    }
    fputs("+\n", table->out);
}

static void print_row(const layout *table, size_t row) {
    for (size_t column = 0; column < table->n_shown; column++) {
        bcj_cell cell = cell_at(table->preview, row, column);
        size_t width = table->widths[column], spare = width - bcj_display_text(NULL, cell.data, cell.size, width);
        size_t before = table->preview->headings[column].is_number ? spare : 0;
        fputc('|', table->out);
        repeat(table->out, ' ', before + 1);
        bcj_display_text(table->out, cell.data, cell.size, width);
        repeat(table->out, ' ', spare - before + 1);
    }
    fputs("|\n", table->out);
}

static void print_summary(const layout *table) {
    const bcj_preview *preview = table->preview;
    bool lacks_columns = table->n_shown < preview->n_columns;
    fprintf(table->out, "%s%s row%s", preview->has_more_rows ? "truncated: only the first " : "",
            bcj_count_text(preview->n_rows).text, preview->n_rows == 1 ? "" : "s");
    if (lacks_columns) fprintf(table->out, ", only %zu of %zu columns", table->n_shown, preview->n_columns);
    if (table->has_cut_cells) fputs(", long values cut", table->out);
    if (preview->has_more_rows || lacks_columns || table->has_cut_cells) fputs(" (--format csv gives all)", table->out);
    fputc('\n', table->out);
}

bool bcj_print_table(FILE *out, const bcj_preview *preview, size_t max_width) {
    layout table = {out, preview, .widths = calloc(preview->n_columns + 1, sizeof *table.widths)};
    if (!table.widths) return false;
    fit(&table, max_width);
    print_rule(&table);
    for (size_t row = 0; row <= preview->n_rows; row++) {
        print_row(&table, row);
        if (row == 0 || row == preview->n_rows) print_rule(&table);
    }
    print_summary(&table);
    free(table.widths);
    return true;
}
