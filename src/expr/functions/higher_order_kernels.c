#include "expr/functions/collection.h"
#include "expr/functions/higher_order.h"

/* Rows are unpacked a stretch at a time, so that a large collection that many rows share is not copied for them all. */
#define STRETCH_BYTES (256 * BCJ_KIB)

typedef struct {
    bcj_call *call;
    bcj_closure *closure;
    bcj_arena *arena;
    uint32_t first, n_rows; /* of the call */
    bcj_nested_view views[2];
} stretch;

static uint32_t *new_indexes(bcj_arena *arena, size_t n) { return bcj_arena_vector(arena, n, sizeof(uint32_t)); }

/* The arena is guarded, so this cannot fail. */
static bcj_vector taken(bcj_vector vector, const uint32_t *entries, uint32_t n, bcj_arena *arena) {
    bool is_taken = bcj_vector_take(&vector, entries, n, arena, &vector);
    assert(is_taken);
    (void)is_taken;
    return vector;
}

/* NULL where the entry is BCJ_NO_ITEM. */
static bcj_vector taken_or_null(bcj_vector flat, const uint32_t *entries, uint32_t n, bcj_arena *arena) {
    void *values = bcj_arena_vector(arena, n, bcj_layout_width(flat.layout));
    uint8_t *nulls = bcj_arena_vector(arena, n, 1);
    for (size_t i = 0; i < n; i++) {
        bcj_value value =
            entries[i] == BCJ_NO_ITEM ? (bcj_value){.is_null = true} : bcj_vector_value(&flat, entries[i]);
        bcj_value_store(flat.layout, value, values, i);
        nulls[i] = value.is_null;
    }
    return (bcj_vector){flat.layout, memchr(nulls, 1, n) ? nulls : NULL, .values = values};
}

static uint32_t length_of(const bcj_nested_view *view, size_t row) {
    return view->offsets[row + 1] - view->offsets[row];
}

static bool is_true(bcj_vector flags, size_t i) {
    return ((const uint8_t *)flags.values)[i] & !(flags.nulls && flags.nulls[i]);
}

/* One for each entry. The parameters are an element and its index, or a key and its value. */
static bcj_applications each_entry(const stretch *s, const bcj_nested_view *view) {
    uint32_t n = bcj_nested_n_entries(view), *rows = new_indexes(s->arena, n), *indexes = new_indexes(s->arena, n);
    for (uint32_t row = 0; row < s->n_rows; row++)
        for (uint32_t start = view->offsets[row], end = view->offsets[row + 1], i = start; i < end; i++) {
            rows[i] = s->first + row;
            indexes[i] = i - start;
        }
    bcj_vector second = view->n_children == 2 ? view->children[1] : (bcj_vector){BCJ_LAYOUT_I32, .values = indexes};
    return (bcj_applications){n, rows, {view->children[0], second}};
}

static bcj_status put_view(const stretch *s, const bcj_nested_view *view) {
    bcj_vector packed;
    if (!bcj_nested_pack(view, s->call->scratch, &packed)) return bcj_fail_memory(s->call->err);
    memcpy((bcj_string *)s->call->values + s->first, packed.values, s->n_rows * sizeof(bcj_string));
    return BCJ_OK;
}

static bcj_status transform(stretch *s) {
    bcj_nested_view *view = s->views;
    bcj_applications all = each_entry(s, view);
    bool is_keys = s->call->variant == BCJ_TRANSFORM_KEYS;
    BCJ_TRY(bcj_closure_run(s->call, &all, s->arena, &view->children[is_keys ? 0 : view->n_children - 1]));
    BCJ_TRY(put_view(s, view));
    bcj_item_set keys = bcj_item_set_new(bcj_part_type(s->call->expr->type, 0), s->arena);
    for (size_t row = s->first; is_keys && row < s->first + s->n_rows; row++)
        BCJ_TRY(bcj_put_map(s->call, row, &keys, ((const bcj_string *)s->call->values)[row]));
    return BCJ_OK;
}

static bcj_status filter(stretch *s) {
    bcj_nested_view *view = s->views;
    bcj_applications all = each_entry(s, view);
    bcj_vector flags;
    BCJ_TRY(bcj_closure_run(s->call, &all, s->arena, &flags));
    uint32_t *kept = new_indexes(s->arena, all.n), *offsets = new_indexes(s->arena, s->n_rows + 1), n = offsets[0] = 0;
    for (uint32_t row = 0; row < s->n_rows; offsets[++row] = n)
        for (uint32_t i = view->offsets[row], end = view->offsets[row + 1]; i < end; i++) {
            kept[n] = i;
            n += is_true(flags, i);
        }
    view->offsets = offsets;
    for (uint32_t i = 0; i < view->n_children; i++) view->children[i] = taken(view->children[i], kept, n, s->arena);
    return put_view(s, view);
}

/* Goes through the elements of many rows side by side. */
typedef struct {
    bcj_applications applications; /* their rows are those that have another element */
    uint32_t *rows, *entries, n_rounds;
    bcj_arena *arena; /* of this round. What the round before left in its own is still there. */
} sweep;

static sweep start_sweep(const stretch *s) {
    sweep w = {.rows = new_indexes(s->arena, s->n_rows), .entries = new_indexes(s->arena, s->n_rows)};
    w.applications.rows = w.rows;
    for (uint32_t row = 0; row < s->n_rows; row++)
        if (length_of(s->views, row)) w.rows[w.applications.n++] = s->first + row;
    return w;
}

static bcj_vector next_elements(const stretch *s, sweep *w) {
    for (uint32_t i = 0; i < w->applications.n; i++)
        w->entries[i] = s->views->offsets[w->rows[i] - s->first] + w->n_rounds;
    w->arena = &s->closure->rounds[w->n_rounds++ % 2];
    bcj_arena_reset(w->arena);
    return taken(s->views->children[0], w->entries, w->applications.n, w->arena);
}

static bool has_more(const stretch *s, const sweep *w, uint32_t row) {
    return length_of(s->views, row - s->first) > w->n_rounds;
}

/* A row's outcome is the greatest among its elements. */
enum { UNDECIDED, UNKNOWN, DECIDED };

static uint8_t outcome_of(const stretch *s, bcj_vector flags, size_t i) {
    if (flags.nulls && flags.nulls[i]) return UNKNOWN;
    return ((const uint8_t *)flags.values)[i] == (s->call->variant == BCJ_EXISTS) ? DECIDED : UNDECIDED;
}

/* An error counts only if no element before it has decided the row. */
static bcj_status quantify_in_order(const stretch *s, uint8_t *outcomes) {
    for (sweep w = start_sweep(s); w.applications.n;) {
        bcj_vector flags;
        w.applications.parameters[0] = next_elements(s, &w);
        BCJ_TRY(bcj_closure_run(s->call, &w.applications, w.arena, &flags));
        uint32_t n_left = 0;
        for (uint32_t i = 0; i < w.applications.n; i++) {
            uint32_t row = w.rows[i];
            outcomes[row] = BCJ_MAX(outcomes[row], outcome_of(s, flags, i));
            if (outcomes[row] != DECIDED && has_more(s, &w, row)) w.rows[n_left++] = row;
        }
        w.applications.n = n_left;
    }
    return BCJ_OK;
}

static bcj_status quantify(stretch *s) {
    uint8_t *outcomes = s->call->values;
    memset(outcomes + s->first, UNDECIDED, s->n_rows);
    bcj_applications all = each_entry(s, s->views);
    bcj_vector flags;
    bcj_status st = bcj_closure_run(s->call, &all, s->arena, &flags);
    for (size_t i = 0; st == BCJ_OK && i < all.n; i++) {
        uint8_t outcome = outcome_of(s, flags, i);
        outcomes[all.rows[i]] = BCJ_MAX(outcomes[all.rows[i]], outcome);
    }
    BCJ_TRY(st == BCJ_FAILED ? quantify_in_order(s, outcomes) : st);
    for (size_t row = s->first; row < s->first + s->n_rows; row++) {
        if (outcomes[row] == UNKNOWN) bcj_put_null(s->call, row);
        else outcomes[row] = (outcomes[row] == DECIDED) == (s->call->variant == BCJ_EXISTS);
    }
    return BCJ_OK;
}

static bcj_status put_total(bcj_call *call, size_t row, bcj_layout layout, bcj_value total) {
    if (call->variant == BCJ_FOLD_TO_LIST) {
        bcj_nested_add(call->buffer, layout, total);
        return bcj_put_buffer(call, row);
    }
    if (total.is_null || layout != BCJ_LAYOUT_BYTES) return bcj_put_value(call, row, total);
    return bcj_put_copy(call, row, total.string.data, total.string.size);
}

static bcj_status fold(stretch *s) {
    bcj_call *call = s->call;
    bcj_operand start = call->args[1];
    for (uint32_t row = s->first; row < s->first + s->n_rows; row++)
        if (!length_of(s->views, row - s->first))
            BCJ_TRY(put_total(call, row, start.layout, bcj_arg_value(call, 1, row)));
    sweep w = start_sweep(s);
    bcj_vector totals = taken((bcj_vector){start.layout, start.nulls, .values = start.values},
                              bcj_operand_is_constant(start) ? bcj_rows_zero() : w.rows, w.applications.n, s->arena);
    while (w.applications.n) {
        w.applications.parameters[0] = totals;
        w.applications.parameters[1] = next_elements(s, &w);
        BCJ_TRY(bcj_closure_run(call, &w.applications, w.arena, &totals));
        uint32_t n_left = 0, *places = w.entries;
        for (uint32_t i = 0; i < w.applications.n; i++) {
            uint32_t row = w.rows[n_left] = w.rows[i];
            if (has_more(s, &w, row)) places[n_left++] = i;
            else BCJ_TRY(put_total(call, row, totals.layout, bcj_vector_value(&totals, i)));
        }
        if (n_left < w.applications.n) totals = taken(totals, places, n_left, w.arena);
        w.applications.n = n_left;
    }
    return BCJ_OK;
}

/* Each writes, for every entry of a row's result, the entry of either side that it comes from, and counts them. */
static uint32_t pair_elements(const stretch *s, size_t row, uint32_t *const entries[2]) {
    uint32_t n = BCJ_MAX(length_of(&s->views[0], row), length_of(&s->views[1], row));
    for (size_t side = 0; side < 2; side++)
        for (uint32_t i = 0; i < n; i++)
            entries[side][i] = i < length_of(&s->views[side], row) ? s->views[side].offsets[row] + i : BCJ_NO_ITEM;
    return n;
}

static uint32_t pair_keys(const stretch *s, size_t row, bcj_item_set *keys, uint32_t *const entries[2]) {
    bcj_item_set_clear(keys, (size_t)length_of(&s->views[0], row) + length_of(&s->views[1], row));
    for (size_t side = 0; side < 2; side++)
        for (uint32_t i = s->views[side].offsets[row]; i < s->views[side].offsets[row + 1]; i++) {
            uint32_t n_before = keys->n;
            uint32_t at = bcj_item_set_add(keys, bcj_raw_item(bcj_operand_of(s->views[side].children[0]), i));
            if (at == n_before) entries[0][at] = entries[1][at] = BCJ_NO_ITEM;
            if (entries[side][at] == BCJ_NO_ITEM) entries[side][at] = i;
        }
    return keys->n;
}

static bcj_vector keys_of_either(const stretch *s, uint32_t *const entries[2], uint32_t n) {
    bcj_layout layout = s->views->children->layout;
    void *keys = bcj_arena_vector(s->arena, n, bcj_layout_width(layout));
    for (size_t i = 0; i < n; i++) {
        size_t side = entries[0][i] == BCJ_NO_ITEM;
        bcj_value_store(layout, bcj_vector_value(s->views[side].children, entries[side][i]), keys, i);
    }
    return (bcj_vector){layout, .values = keys};
}

static bcj_status zip_with(stretch *s) {
    size_t most = (size_t)bcj_nested_n_entries(&s->views[0]) + bcj_nested_n_entries(&s->views[1]);
    uint32_t *entries[] = {new_indexes(s->arena, most), new_indexes(s->arena, most)},
             *rows = new_indexes(s->arena, most);
    uint32_t *offsets = new_indexes(s->arena, s->n_rows + 1), n = offsets[0] = 0;
    bool is_map = s->views->n_children == 2;
    bcj_item_set keys = bcj_item_set_new(bcj_part_type(s->call->expr->type, 0), s->arena);
    for (uint32_t row = 0; row < s->n_rows; offsets[++row] = n) {
        uint32_t *const rest[] = {entries[0] + n, entries[1] + n};
        for (uint32_t k = is_map ? pair_keys(s, row, &keys, rest) : pair_elements(s, row, rest); k; k--)
            rows[n++] = s->first + row;
    }
    bcj_applications all = {.n = n, .rows = rows};
    if (is_map) s->views->children[0] = all.parameters[0] = keys_of_either(s, entries, n);
    for (size_t side = 0; side < 2; side++)
        all.parameters[is_map + side] = taken_or_null(s->views[side].children[is_map], entries[side], n, s->arena);
    s->views->offsets = offsets;
    BCJ_TRY(bcj_closure_run(s->call, &all, s->arena, &s->views->children[is_map]));
    return put_view(s, s->views);
}

/* Two neighbouring sorted runs of one row's entries, and what is left of each. */
typedef struct {
    uint32_t row, left, left_end, right, right_end, out;
} merge;

/* Every merge takes one step, by one comparison. Returns those that are not done in *n. */
static bcj_status step_merges(const stretch *s, merge *merges, uint32_t *n, const uint32_t *order, uint32_t *merged) {
    bcj_arena *arena = &s->closure->rounds[0];
    bcj_arena_reset(arena);
    uint32_t *rows = new_indexes(arena, *n), *lefts = new_indexes(arena, *n), *rights = new_indexes(arena, *n);
    for (uint32_t i = 0; i < *n; i++) {
        rows[i] = s->first + merges[i].row;
        lefts[i] = order[merges[i].left];
        rights[i] = order[merges[i].right];
    }
    bcj_vector elements = s->views->children[0], signs;
    bcj_applications all = {*n, rows, {taken(elements, rights, *n, arena), taken(elements, lefts, *n, arena)}};
    BCJ_TRY(bcj_closure_run(s->call, &all, arena, &signs));
    if (signs.nulls && memchr(signs.nulls, 1, all.n)) {
        bcj_error_set(s->call->err, BCJ_FAILED, s->call->expr->span, 0, "the comparator of \"array_sort\" gave NULL");
        return bcj_error_condition(s->call->err, "COMPARATOR_RETURNS_NULL");
    }
    *n = 0;
    for (uint32_t i = 0; i < all.n; i++) {
        merge m = merges[i];
        merged[m.out++] = order[((const int32_t *)signs.values)[i] < 0 ? m.right++ : m.left++];
        if (m.left < m.left_end && m.right < m.right_end) {
            merges[(*n)++] = m;
            continue;
        }
        while (m.left < m.left_end) merged[m.out++] = order[m.left++];
        while (m.right < m.right_end) merged[m.out++] = order[m.right++];
    }
    return BCJ_OK;
}

/* A stable merge sort from the bottom up, of all rows at once. */
static bcj_status sort_with(stretch *s) {
    bcj_nested_view *view = s->views;
    uint32_t n = bcj_nested_n_entries(view), *order = new_indexes(s->arena, n), *merged = new_indexes(s->arena, n);
    merge *merges = bcj_arena_vector(s->arena, n / 2, sizeof *merges);
    for (uint32_t i = 0; i < n; i++) order[i] = merged[i] = i;
    for (size_t run = 1;; run *= 2) {
        uint32_t n_merges = 0;
        for (uint32_t row = 0; row < s->n_rows; row++)
            for (size_t at = view->offsets[row], end = view->offsets[row + 1]; at + run < end; at += 2 * run) {
                uint32_t left = (uint32_t)at, right = (uint32_t)(at + run);
                merges[n_merges++] = (merge){row, left, right, right, (uint32_t)BCJ_MIN(at + 2 * run, end), left};
            }
        if (!n_merges) break;
        while (n_merges) BCJ_TRY(step_merges(s, merges, &n_merges, order, merged));
        memcpy(order, merged, n * sizeof *order);
    }
    view->children[0] = taken(view->children[0], order, n, s->arena);
    return put_view(s, view);
}

/* A constant is seen as a dictionary of one entry. */
static bcj_vector collection_of(const bcj_call *call, size_t arg, const uint8_t *nulls) {
    bcj_vector vector = {BCJ_LAYOUT_BYTES, nulls, .values = call->args[arg].values};
    if (!bcj_operand_is_constant(call->args[arg])) return vector;
    bcj_dictionary *one = BCJ_ARENA_NEW(call->scratch, bcj_dictionary, 1);
    *one = (bcj_dictionary){bcj_dictionary_new_id(), 1, vector.values};
    return (bcj_vector){BCJ_LAYOUT_BYTES, nulls, NULL, one, bcj_rows_zero()};
}

bcj_status bcj_higher_order_kernel(bcj_call *call) {
    static bcj_status (*const kernels[])(stretch *) = {[BCJ_TRANSFORM] = transform, [BCJ_TRANSFORM_KEYS] = transform,
                                                       [BCJ_FILTER] = filter,       [BCJ_EXISTS] = quantify,
                                                       [BCJ_FORALL] = quantify,     [BCJ_ZIP_WITH] = zip_with,
                                                       [BCJ_SORT_WITH] = sort_with, [BCJ_FOLD] = fold,
                                                       [BCJ_FOLD_TO_LIST] = fold};
    size_t n_collections = call->variant == BCJ_ZIP_WITH ? 2 : 1;
    const uint8_t *nulls = call->nulls =
        bcj_flags_union(call->args[0].nulls, call->args[n_collections - 1].nulls, call->n_rows, call->scratch);
    stretch s = {.call = call};
    BCJ_TRY(bcj_closure_of(call, &s.closure));
    for (s.arena = &s.closure->stretch; s.first < call->n_rows; s.first += s.n_rows) {
        bcj_arena_reset(s.arena);
        s.n_rows = 0;
        for (size_t n_bytes = 0; n_bytes < STRETCH_BYTES && s.first + s.n_rows < call->n_rows; s.n_rows++)
            for (size_t i = 0; i < n_collections; i++) n_bytes += bcj_arg_string(call, i, s.first + s.n_rows).size;
        for (size_t i = 0; i < n_collections; i++) {
            bcj_vector packed = bcj_vector_from(collection_of(call, i, nulls), s.first);
            if (!bcj_nested_unpack(bcj_arg_type(call, i), &packed, s.n_rows, s.arena, &s.views[i]))
                return bcj_fail_memory(call->err);
        }
        BCJ_TRY(kernels[call->variant](&s));
    }
    return BCJ_OK;
}
