#include "format/parquet/skip.h"

#include <math.h>
#include <stdlib.h>

#include "format/parquet/statistics.h"

typedef enum { SOME_ROWS, NO_ROWS, ALL_VALUES } overlap;

/* If this page's values overlap the first page's, the column is in no order that would let pages be skipped. */
#define TELLING_PAGE 2
#define MIN_WALKED_ROWS (8 * (uint64_t)BCJ_BATCH_ROWS)

typedef struct {
    const bcj_parquet_footer *footer;
    uint32_t leaf_index;
    const bcj_parquet_leaf *leaf;
    const bcj_bound *bound;
    bcj_arena arena;
    bcj_buffer marks;
    bcj_buffer *gaps;
    bool is_out_of_memory;
} pruner;

/* False if the statistic is no usable value. */
static bool decode(pruner *p, bcj_bytes stored, bcj_value *out) {
    p->is_out_of_memory |= !bcj_parquet_decode_extreme(p->leaf, stored, &p->arena, out);
    return !out->is_null;
}

static bool has_key_between(const bcj_bound *bound, bcj_value min, bcj_value max) {
    size_t low = 0;
    for (size_t high = bound->n_keys; low < high;) {
        size_t middle = (low + high) / 2;
        if (bound->keys[middle] < min.integer) low = middle + 1;
        else high = middle;
    }
    return low < bound->n_keys && bound->keys[low] <= max.integer;
}

static overlap compare(pruner *p, const bcj_bound *bound, const bcj_parquet_statistics *statistics, uint64_t n_rows) {
    bcj_layout layout = p->leaf->layout;
    bcj_value min, max, low = bound->low, high = bound->high;
    if (statistics->n_nulls == (int64_t)n_rows && !statistics->min.size && !statistics->max.size) return NO_ROWS;
    if (!decode(p, statistics->min, &min) || !decode(p, statistics->max, &max) ||
        bcj_value_compare(layout, min, max) > 0)
        return SOME_ROWS;
    /* Statistics leave NaN out, and it is greater than any other value. */
    if (bcj_type_is_real(p->leaf->type) && (high.is_null || isnan(high.real))) return SOME_ROWS;
    if ((!low.is_null && bcj_value_compare(layout, max, low) < 0) ||
        (!high.is_null && bcj_value_compare(layout, min, high) > 0))
        return NO_ROWS;
    if (bound->keys) return has_key_between(bound, min, max) ? SOME_ROWS : NO_ROWS;
    bool is_within = (low.is_null || bcj_value_compare(layout, min, low) >= 0) &&
                     (high.is_null || bcj_value_compare(layout, max, high) <= 0);
    return is_within ? ALL_VALUES : SOME_ROWS;
}

static void add_gap(const pruner *p, uint64_t first_row, uint64_t end_row) {
    bcj_buffer_add(p->gaps, &(bcj_parquet_gap){first_row, end_row}, sizeof(bcj_parquet_gap));
}

/* A ColumnIndex: lists with an element for each page, read side by side. */
typedef struct {
    bcj_cursor are_null, mins, maxes, null_counts;
} column_index;

static bool open_index(bcj_bytes bytes, size_t n_pages, column_index *out) {
    bcj_cursor in = bcj_cursor_over(bytes);
    *out = (column_index){0};
    for (bcj_thrift_field f = {0}; bcj_thrift_next(&in, &f); bcj_thrift_skip(&in, f.type)) {
        if (f.id < 1 || f.id == 4 || f.id > 5) continue;
        bcj_cursor *list = f.id == 1   ? &out->are_null
                           : f.id == 2 ? &out->mins
                           : f.id == 3 ? &out->maxes
                                       : &out->null_counts;
        *list = in;
        if (bcj_thrift_list(list, f.type) != n_pages) return false;
    }
    return !in.failed && out->are_null.at && out->mins.at && out->maxes.at;
}

static bcj_parquet_statistics next_page(column_index *index) {
    bcj_parquet_statistics page = {.min = bcj_thrift_binary(&index->mins, BCJ_THRIFT_BINARY),
                                   .max = bcj_thrift_binary(&index->maxes, BCJ_THRIFT_BINARY),
                                   .n_nulls = bcj_thrift_integer(&index->null_counts, BCJ_THRIFT_I64)};
    /* Some writers call a page without statistics all NULL, so only its count of NULLs is believed. */
    if (bcj_thrift_integer(&index->are_null, BCJ_THRIFT_BYTE) == BCJ_THRIFT_TRUE) page.min = page.max = (bcj_bytes){0};
    return page;
}

static bcj_status prune_by_index(pruner *p, bcj_parquet_source *source, const bcj_parquet_chunk *chunk, uint64_t n_rows,
                                 bcj_error *err) {
    bcj_bytes bytes;
    column_index index;
    BCJ_TRY(bcj_parquet_read_marks(source, chunk, n_rows, &p->marks, err));
    const bcj_parquet_mark *marks = (const bcj_parquet_mark *)p->marks.data;
    size_t n_pages = p->marks.size / sizeof *marks;
    if (n_pages < 2) return BCJ_OK;
    BCJ_TRY(bcj_parquet_stage(source, chunk->column_index, &bytes, err));
    if (!open_index(bytes, n_pages, &index)) return BCJ_OK;
    for (size_t i = 0; i < n_pages; i++) {
        uint64_t end_row = i + 1 < n_pages ? marks[i + 1].first_row : n_rows;
        bcj_parquet_statistics page = next_page(&index);
        if (compare(p, p->bound, &page, end_row - marks[i].first_row) == NO_ROWS)
            add_gap(p, marks[i].first_row, end_row);
    }
    return BCJ_OK;
}

static bcj_parquet_statistics statistics_of(const pruner *p, bcj_parquet_page *page) {
    bcj_parquet_statistics statistics = bcj_parquet_read_statistics(&page->statistics);
    bcj_parquet_vet_statistics(p->footer, p->leaf_index, &statistics);
    return page->statistics.failed ? (bcj_parquet_statistics){.n_nulls = -1} : statistics;
}

static bool keep(pruner *p, bcj_bytes stored, bcj_value *out) {
    if (stored.data) stored.data = (const uint8_t *)bcj_arena_copy(&p->arena, stored.data, stored.size);
    return decode(p, stored, out);
}

/* Whether the headers were all worth reading, and are sound. Damage is for the decoder to report. */
static bool walk_headers(pruner *p, bcj_parquet_pages *pages, uint64_t n_rows) {
    const size_t earlier_gaps_bytes = p->gaps->size;
    bcj_bound first_page = {0};
    bool looks_ordered = false;
    uint64_t row = 0, offset = pages->chunk->pages.offset;
    for (size_t n_pages = 0; row < n_rows;) {
        bcj_parquet_page page;
        bcj_error ignored;
        if (bcj_parquet_page_header(pages, offset, &page, &ignored) != BCJ_OK) return false;
        offset = page.body.offset + page.body.size;
        if (!bcj_page_has_data(&page) || !page.n_values) continue;
        bcj_parquet_statistics statistics = statistics_of(p, &page);
        if (compare(p, p->bound, &statistics, page.n_values) == NO_ROWS) add_gap(p, row, row + page.n_values);
        looks_ordered |= p->gaps->size > earlier_gaps_bytes;
        if (!looks_ordered && n_pages == 0) {
            if (!keep(p, statistics.min, &first_page.low) || !keep(p, statistics.max, &first_page.high)) return false;
            looks_ordered = bcj_value_compare(p->leaf->layout, first_page.low, first_page.high) == 0;
        }
        if (!looks_ordered && n_pages == TELLING_PAGE && compare(p, &first_page, &statistics, page.n_values) != NO_ROWS)
            return false;
        n_pages++;
        row += page.n_values;
    }
    return row == n_rows;
}

/* Unless it is asked for a page index, Arrow puts each page's statistics in its header. */
static void prune_by_headers(pruner *p, bcj_parquet_source *source, const bcj_parquet_chunk *chunk, uint64_t n_rows) {
    bcj_parquet_pages pages = {source, .window.budget = p->arena.budget};
    size_t earlier_gaps_bytes = p->gaps->size;
    bcj_parquet_pages_start(&pages, chunk);
    if (!walk_headers(p, &pages, n_rows)) p->gaps->size = earlier_gaps_bytes;
    bcj_buffer_free(&pages.window);
}

static bcj_status prune(pruner *p, bcj_parquet_source *source, const bcj_parquet_request *request, bcj_skip_depth depth,
                        bcj_error *err) {
    const bcj_parquet_footer *footer = request->footer;
    const bcj_parquet_group *group = &footer->groups[request->slice.row_group];
    for (uint32_t i = 0; i < request->scan.n_bounds; i++) {
        p->bound = &request->scan.bounds[i];
        if (p->bound->column == BCJ_PARQUET_ABSENT) continue;
        const bcj_parquet_node *column = &footer->tree.columns[p->bound->column];
        if (column->refusal || bcj_type_is_nested(column->type)) continue;
        const bcj_parquet_chunk *chunk = &group->chunks[column->first_leaf];
        p->leaf_index = column->first_leaf;
        p->leaf = &footer->tree.leaves[column->first_leaf];
        overlap found = compare(p, p->bound, &chunk->statistics, group->n_rows);
        if (found == NO_ROWS) add_gap(p, 0, group->n_rows);
        if (depth == BCJ_SKIP_BY_FOOTER || found != SOME_ROWS || !footer->is_ordered[column->first_leaf]) continue;
        if (chunk->column_index.size) BCJ_TRY(prune_by_index(p, source, chunk, group->n_rows, err));
        else if (depth == BCJ_SKIP_BY_HEADERS && !chunk->refusal && group->n_rows >= MIN_WALKED_ROWS)
            prune_by_headers(p, source, chunk, group->n_rows);
    }
    return p->is_out_of_memory ? bcj_fail_memory(err) : bcj_buffer_check(p->gaps, err);
}

static int by_first_row(const void *a, const void *b) {
    uint64_t left = ((const bcj_parquet_gap *)a)->first_row, right = ((const bcj_parquet_gap *)b)->first_row;
    return (left > right) - (left < right);
}

/* The footer comes first: it costs no reading, and may rule the whole group out. */
bcj_status bcj_parquet_find_gaps(bcj_parquet_source *source, const bcj_parquet_request *request, bcj_skip_depth depth,
                                 bcj_buffer *gaps, bcj_error *err) {
    pruner p = {request->footer, .arena.budget = gaps->budget, .marks.budget = gaps->budget, .gaps = gaps};
    gaps->size = 0;
    gaps->failed = false;
    bcj_status st = prune(&p, source, request, BCJ_SKIP_BY_FOOTER, err);
    if (st == BCJ_OK && !gaps->size) st = prune(&p, source, request, depth, err);
    if (gaps->size) qsort(gaps->data, gaps->size / sizeof(bcj_parquet_gap), sizeof(bcj_parquet_gap), by_first_row);
    bcj_arena_free(&p.arena);
    bcj_buffer_free(&p.marks);
    return st;
}
