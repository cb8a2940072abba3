#include "format/parquet/ranges.h"

#include "format/parquet/skip.h"

/* Less is quicker read than asked around. */
#define SMALL_GAP_BYTES (32 * BCJ_KIB)

typedef struct {
    const bcj_parquet_request *request;
    uint64_t n_group_rows;
    bcj_parquet_source source;
    bcj_buffer gaps, marks, *ranges;
} lister;

static void add_range(bcj_buffer *ranges, uint64_t from, uint64_t to) {
    bcj_byte_range *last = ranges->size ? (bcj_byte_range *)(ranges->data + ranges->size) - 1 : NULL;
    if (from >= to) return;
    if (last && from >= last->offset && from <= last->offset + last->size + SMALL_GAP_BYTES)
        last->size = BCJ_MAX(last->size, to - last->offset);
    else bcj_buffer_add(ranges, &(bcj_byte_range){from, to - from}, sizeof(bcj_byte_range));
}

/* Where the page that holds `row` starts, or with `wants_end` where it ends. Without an offset index, rows are taken to
 * be of one size. */
static uint64_t locate(const lister *l, const bcj_parquet_chunk *chunk, uint64_t row, bool wants_end) {
    const bcj_parquet_mark *marks = (const bcj_parquet_mark *)l->marks.data;
    size_t n_marks = l->marks.size / sizeof *marks, n_before = bcj_parquet_count_marks(&l->marks, row);
    uint64_t end = chunk->pages.offset + chunk->pages.size;
    if (n_marks) return !wants_end ? marks[n_before - 1].offset : n_before < n_marks ? marks[n_before].offset : end;
    uint64_t data_bytes = chunk->pages.size - BCJ_MIN(chunk->dictionary_bytes, chunk->pages.size);
    return end - (uint64_t)((bcj_uint128)data_bytes * (l->n_group_rows - row - wants_end) / l->n_group_rows);
}

static bcj_status add_chunk(lister *l, const bcj_parquet_chunk *chunk, bcj_error *err) {
    bcj_parquet_slice slice = l->request->slice;
    const bcj_parquet_gap *gaps = (const bcj_parquet_gap *)l->gaps.data;
    size_t n_gaps = l->gaps.size / sizeof *gaps;
    uint64_t row = slice.first_row, end = slice.first_row + slice.n_rows;
    bool is_first = true;
    for (size_t i = 0; row < end; row = i < n_gaps ? BCJ_MAX(row, gaps[i].end_row) : end, i++) {
        uint64_t stop = i < n_gaps ? BCJ_MIN(gaps[i].first_row, end) : end;
        if (stop <= row) continue;
        if (is_first) {
            l->marks.size = 0;
            if (stop - row < l->n_group_rows)
                BCJ_TRY(bcj_parquet_read_marks(&l->source, chunk, l->n_group_rows, &l->marks, err));
            add_range(l->ranges, chunk->pages.offset, locate(l, chunk, 0, false)); /* the dictionary */
        }
        is_first = false;
        add_range(l->ranges, locate(l, chunk, row, false), locate(l, chunk, stop - 1, true));
    }
    return BCJ_OK;
}

static bcj_status add_columns(lister *l, bcj_error *err) {
    const bcj_parquet_request *request = l->request;
    const bcj_parquet_group *group = &request->footer->groups[request->slice.row_group];
    l->n_group_rows = group->n_rows;
    BCJ_TRY(bcj_parquet_find_gaps(&l->source, request, BCJ_SKIP_BY_INDEX, &l->gaps, err));
    for (uint32_t i = 0; i < request->scan.n_columns; i++) {
        if (request->scan.columns[i] == BCJ_PARQUET_ABSENT) continue;
        const bcj_parquet_node *node = &request->footer->tree.columns[request->scan.columns[i]];
        for (uint32_t leaf = node->first_leaf; leaf < node->first_leaf + node->n_leaves; leaf++)
            if (!group->chunks[leaf].refusal && bcj_parquet_uses_leaf(request, i, leaf))
                BCJ_TRY(add_chunk(l, &group->chunks[leaf], err));
    }
    return bcj_buffer_check(l->ranges, err);
}

bcj_status bcj_parquet_list_ranges(const bcj_parquet_request *request, bcj_buffer *ranges, bcj_error *err) {
    bcj_budget *budget = ranges->budget;
    lister l = {request, .source = {request->fd, request->path, .staging.budget = budget}, .gaps.budget = budget,
                .marks.budget = budget, .ranges = ranges};
    bcj_status st = add_columns(&l, err);
    bcj_buffer_free(&l.source.staging);
    bcj_buffer_free(&l.gaps);
    bcj_buffer_free(&l.marks);
    return st;
}
