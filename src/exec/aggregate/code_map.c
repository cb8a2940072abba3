#include "exec/aggregate/code_map.h"

#include "exec/aggregate/groups.h"

#define SLOTS_PER_ROW 16        /* each row that has been met pays for clearing so many */
#define MAX_COMBINATIONS 131072 /* past the cache, looking up each column on its own is faster */

bool bcj_code_map_meet(bcj_code_map *map, const bcj_vector *columns, uint32_t n_columns, uint32_t n, size_t max_bytes) {
    if (!n_columns || n_columns > BCJ_CODE_MAP_COLUMNS) return false;
    uint64_t n_slots = 1,
             max_slots = BCJ_MIN(max_bytes / sizeof(uint32_t), n_columns > 1 ? MAX_COMBINATIONS : INT32_MAX);
    for (uint32_t c = 0; c < n_columns; c++)
        if (!columns[c].dictionary || (n_slots *= columns[c].dictionary->n_entries + UINT64_C(1)) > max_slots)
            return false;
    for (uint32_t c = 0; c < n_columns; c++) {
        if (columns[c].dictionary->id != map->dictionary_ids[c]) bcj_code_map_forget(map);
        map->dictionary_ids[c] = columns[c].dictionary->id;
    }
    map->n_slots = n_slots;
    map->n_rows += n;
    return map->n_rows * SLOTS_PER_ROW >= n_slots;
}

/* NULL is the code after the last entry's. `slots` may be `earlier`. */
BCJ_CLONES static void append_codes(const bcj_vector *column, const uint32_t *earlier, size_t n, uint32_t *slots) {
    uint32_t n_entries = column->dictionary->n_entries;
    const uint32_t *codes = column->codes;
    const uint8_t *nulls = column->nulls;
    if (nulls)
#pragma GCC ivdep
        for (size_t i = 0; i < n; i++)
            slots[i] = earlier[i] * (n_entries + 1) + BCJ_MAX(codes[i], n_entries & -(uint32_t)nulls[i]);
    else
#pragma GCC ivdep
        for (size_t i = 0; i < n; i++) slots[i] = earlier[i] * (n_entries + 1) + codes[i];
}

bool bcj_code_map_number(bcj_code_map *map, const bcj_vector *columns, uint32_t n_columns, uint32_t n,
                         bcj_numbering_fn number, void *context, bcj_arena *scratch, uint32_t *numbers) {
    if (!map->numbers.size) {
        if (!bcj_buffer_extend(&map->numbers, map->n_slots * sizeof *numbers)) return false;
        memset(map->numbers.data, 0xff, map->numbers.size);
    }
    _Alignas(64) uint32_t combined[BCJ_BATCH_ROWS];
    const uint32_t *slots = columns->nulls ? bcj_rows_zero() : columns->codes;
    for (uint32_t c = !columns->nulls; c < n_columns; c++, slots = combined)
        append_codes(&columns[c], slots, n, combined);
    uint32_t *known = (uint32_t *)map->numbers.data, missed[BCJ_BATCH_ROWS + BCJ_PADDING];
    bcj_gather_among(known, map->n_slots, sizeof *numbers, slots, n, numbers);
    uint32_t n_missed = bcj_select_misses(numbers, n, missed), n_asked = 0;
    if (!n_missed) return true;

    uint32_t *asked = bcj_arena_vector(scratch, n_missed, sizeof *asked);
    uint32_t *answers = bcj_arena_vector(scratch, n_missed, sizeof *answers);
    if (!asked || !answers) return false;
    /* Equal neighbours go first, or each would wait for the other's store to `known`. */
    uint32_t n_runs = 0;
    for (uint32_t i = 0, previous = UINT32_MAX; i < n_missed; i++) {
        uint32_t slot = slots[asked[n_runs] = missed[i]];
        n_runs += slot != previous;
        previous = slot;
    }
    for (uint32_t i = 0; i < n_runs; i++) {
        uint32_t row = asked[n_asked] = asked[i];
        n_asked += known[slots[row]] == UINT32_MAX;
        known[slots[row]] = 0;
    }
    bcj_vector firsts[BCJ_CODE_MAP_COLUMNS];
    for (uint32_t c = 0; c < n_columns; c++)
        if (!bcj_vector_take(&columns[c], asked, n_asked, scratch, &firsts[c])) return false;
    if (!number(context, firsts, n_asked, scratch, answers)) return false;
    for (uint32_t i = 0; i < n_asked; i++) known[slots[asked[i]]] = answers[i];
    for (uint32_t i = 0; i < n_missed; i++) numbers[missed[i]] = known[slots[missed[i]]];
    return true;
}
