#include "exec/aggregate/backlog.h"

#define GROUPS_PER_ROW_TO_SCAN 8 /* with more, the groups are found through the rows */

/* 0 is for strings. */
static size_t item_width(bcj_layout layout) { return layout == BCJ_LAYOUT_BYTES ? 0 : bcj_layout_width(layout); }

BCJ_INLINE char *put_item(char *at, const void *values, size_t width, size_t row) {
    bcj_string item =
        width ? (bcj_string){(const char *)values + row * width, width} : ((const bcj_string *)values)[row];
    memcpy(at, &(uint32_t){(uint32_t)item.size}, sizeof(uint32_t));
    if (width) memcpy(at + sizeof(uint32_t), item.data, width);
    else bcj_string_copy(at + sizeof(uint32_t), item);
    return at + sizeof(uint32_t) + item.size;
}

BCJ_INLINE void encode_body(const void *values, size_t width, const bcj_vector *second, const uint32_t *ids,
                            const uint32_t *rows, size_t n, char *restrict at, bcj_backlog_row *restrict out) {
    for (size_t i = 0; i < n; i++) {
        char *end = put_item(at, values, width, rows[i]);
        if (second) end = put_item(end, second->values, item_width(second->layout), rows[i]);
        out[i] = (bcj_backlog_row){ids[rows[i]], (uint32_t)(end - at)};
        at = end;
    }
}

bool bcj_backlog_add(bcj_backlog *backlog, const bcj_vector *columns, uint32_t n_columns, const uint32_t *ids,
                     const uint32_t *rows, uint32_t n) {
    assert(n_columns == 1 || n_columns == 2);
    size_t size_bytes = 0, width = item_width(columns->layout);
    for (const bcj_vector *column = columns; column < columns + n_columns; column++) {
        size_bytes += n * (sizeof(uint32_t) + item_width(column->layout));
        for (size_t i = 0; column->layout == BCJ_LAYOUT_BYTES && i < n; i++)
            size_bytes += ((const bcj_string *)column->values)[rows[i]].size;
    }
    char *at = size_bytes <= INT32_MAX ? bcj_buffer_extend(&backlog->items, size_bytes) : NULL;
    bcj_backlog_row *out = at ? bcj_buffer_extend(&backlog->rows, n * sizeof *out) : NULL;
    if (!out) return false;
    if (n_columns == 2) encode_body(columns->values, width, &columns[1], ids, rows, n, at, out);
    else if (width == 4) encode_body(columns->values, 4, NULL, ids, rows, n, at, out);
    else if (width == 8) encode_body(columns->values, 8, NULL, ids, rows, n, at, out);
    else encode_body(columns->values, width, NULL, ids, rows, n, at, out);
    return true;
}

/* Adds up each group's bytes in its place, and lists the groups that have any: by number if that is cheap, so that
 * whoever reads the groups in turn finds their pieces in turn. */
static uint32_t measure_groups(const bcj_backlog_row *rows, size_t n_rows, uintptr_t *restrict places,
                               uint32_t n_groups, uint32_t *restrict listed) {
    uint32_t n_listed = 0;
    bool scans = n_groups <= GROUPS_PER_ROW_TO_SCAN * n_rows;
    for (size_t i = 0; i < n_rows; i++) {
        BCJ_PREFETCH(&places[rows[BCJ_MIN(i + BCJ_PREFETCH_ROWS, n_rows - 1)].id]);
        if (!scans && !places[rows[i].id]) listed[n_listed++] = rows[i].id;
        places[rows[i].id] += rows[i].size_bytes;
    }
    for (uint32_t id = 0; scans && id < n_groups; id++) {
        listed[n_listed] = id;
        n_listed += places[id] != 0;
    }
    return n_listed;
}

static void move_items(const bcj_backlog_row *rows, size_t n_rows, const char *items, uintptr_t *places) {
    for (size_t i = 0; i < n_rows; i++) {
        BCJ_PREFETCH(&places[rows[BCJ_MIN(i + BCJ_PREFETCH_ROWS, n_rows - 1)].id]);
        BCJ_PREFETCH((char *)places[rows[BCJ_MIN(i + BCJ_PREFETCH_ROWS / 3, n_rows - 1)].id] + 8);
        size_t size_bytes = rows[i].size_bytes;
        char *to = (char *)places[rows[i].id];
        places[rows[i].id] += size_bytes;
        if (size_bytes >= 8 && size_bytes <= 16) {
            memcpy(to, items, 8);
            memcpy(to + size_bytes - 8, items + size_bytes - 8, 8);
        } else memcpy(to, items, size_bytes);
        items += size_bytes;
    }
}

bool bcj_backlog_deal(bcj_backlog *backlog, uintptr_t *places, uint32_t n_groups, bcj_backlog_room room,
                      void *context) {
    size_t n_rows = bcj_backlog_n_rows(backlog);
    if (!n_rows) return true;
    size_t most_listed = BCJ_MIN(n_rows, n_groups) + 1; /* the scan writes a group before it knows to list it */
    uint32_t *listed = (uint32_t *)bcj_buffer_reserve(&backlog->rows, most_listed * sizeof *listed);
    if (!listed) return false;
    const bcj_backlog_row *rows = (const bcj_backlog_row *)backlog->rows.data;
    uint32_t n_listed = measure_groups(rows, n_rows, places, n_groups, listed);
    bool is_ok = true;
    for (uint32_t i = 0; is_ok && i < n_listed; i++) {
        places[listed[i]] = (uintptr_t)room(context, listed[i], places[listed[i]]);
        is_ok = places[listed[i]];
    }
    if (is_ok) move_items(rows, n_rows, (const char *)backlog->items.data, places);
    for (uint32_t i = 0; i < n_listed; i++) places[listed[i]] = 0;
    bcj_backlog_clear(backlog);
    return is_ok;
}

void bcj_backlog_free(bcj_backlog *backlog) {
    bcj_buffer_free(&backlog->rows);
    bcj_buffer_free(&backlog->items);
}
