/* A group's values are a chain of pieces, already encoded as the items of a list. A piece holds the group's rows from
 * one unbroken stretch of the input, so the input's order is restored by sorting pieces rather than rows. Rows wait in
 * a backlog until their stretch ends, or they are enough for pieces of useful size.
 *
 * A partial result is a string of pieces, each after its header, beside a BOOLEAN column that marks it as such. A
 * lifted row is its argument and `by` as they are. */
#include "exec/aggregate/holistic.h"

#include "base/radix.h"
#include "column/nested.h"
#include "exec/rows.h"

#define GOOD_PIECE_ROWS 64
#define MAX_BACKLOG_BYTES (32 * BCJ_MIB)
#define SPILLED_GROUP_BYTES (32 * BCJ_KIB) /* smaller groups are better split among partitions than spilled */

enum { CHAIN, PLACE };
enum { ARGUMENT, BY };

typedef struct __attribute__((packed)) {
    uint64_t position; /* where its stretch begins */
    uint32_t size_bytes;
} header;

typedef struct piece {
    struct piece *earlier;
    header head;
    char items[];
} piece;

/* Pieces that have gone to the overflow are one string in a chunk there. */
typedef struct {
    uint64_t chunk, offset;
} stub;

#define SPILLED UINT32_C(0x80000000) /* in a piece's size: it holds a stub in place of the items */

typedef struct {
    piece *last;
} chain;

static bool is_ordered_by_position(const bcj_state *state) {
    bcj_aggregate_kind kind = state->aggregate->kind;
    return state->aggregate->by && (kind == BCJ_AGGREGATE_LIST || kind == BCJ_AGGREGATE_HISTOGRAM);
}

static void start(bcj_state *state) {
    state->n_partials = 2;
    state->widths[CHAIN] = sizeof(chain);
    state->widths[PLACE] = sizeof(uintptr_t);
}

static bool make_reals(bcj_vector *vector, uint32_t n, bcj_arena *scratch) {
    if (vector->layout == BCJ_LAYOUT_F64) return true;
    double *reals = bcj_arena_vector(scratch, n, sizeof *reals);
    for (size_t i = 0; reals && i < n; i++) {
        bcj_value value = bcj_vector_value(vector, i);
        reals[i] = vector->layout == BCJ_LAYOUT_F32 ? value.real : (double)value.integer;
    }
    *vector = (bcj_vector){BCJ_LAYOUT_F64, vector->nulls, .values = reals};
    return reals;
}

bcj_value bcj_value_of_real(bcj_type type, double real) {
    if (bcj_type_is_real(type)) return (bcj_value){.real = real};
    bcj_int128 greatest = type.kind == BCJ_DECIMAL ? 0 : INT64_MAX; /* which rounding may have passed */
    for (unsigned digit = 0; type.kind == BCJ_DECIMAL && digit < type.precision; digit++) greatest = 10 * greatest + 9;
    bcj_int128 least = type.kind == BCJ_DECIMAL ? -greatest : INT64_MIN, integer = (bcj_int128)real;
    return (bcj_value){.integer = BCJ_MIN(BCJ_MAX(integer, least), greatest)};
}

static bool lift(const bcj_state *state, const bcj_vector *inputs, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    out[BY] = (bcj_vector){BCJ_LAYOUT_I32, .values = bcj_rows_zero()};
    return bcj_vector_flatten(&inputs[ARGUMENT], n, scratch, &out[ARGUMENT]) &&
           (state->aggregate->kind < BCJ_AGGREGATE_PERCENTILE || make_reals(&out[ARGUMENT], n, scratch)) &&
           (!state->aggregate->by || bcj_vector_flatten(&inputs[BY], n, scratch, &out[BY]));
}

static piece *add_piece(bcj_arena *arena, chain *group, header head, size_t room_bytes) {
    piece *added = bcj_arena_aligned(arena, sizeof *added + room_bytes, _Alignof(piece));
    if (!added) return NULL;
    added->earlier = group->last;
    added->head = head;
    *group = (chain){.last = added};
    return added;
}

static char *add_room(bcj_state *state, uint32_t id, uint64_t position, size_t size_bytes) {
    chain *group = (chain *)state->arrays[CHAIN] + id;
    header head = {position, (uint32_t)size_bytes};
    piece *added = size_bytes < SPILLED ? add_piece(&state->strings, group, head, size_bytes) : NULL;
    return added ? added->items : NULL;
}

static char *add_room_for_backlog(void *context, uint32_t id, size_t size_bytes) {
    bcj_state *state = context;
    return add_room(state, id, state->backlog_start, size_bytes);
}

static bool settle(bcj_state *state, uint32_t n_groups) {
    return bcj_backlog_deal(&state->backlog, state->arrays[PLACE], n_groups, add_room_for_backlog, state);
}

/* Whether the listed rows' positions are `start` plus their numbers. */
static bool are_unbroken(const uint64_t *positions, const uint32_t *rows, size_t n, uint64_t start) {
    uint64_t differences = 0;
    for (size_t i = 0; i < n; i++) differences |= positions[rows[i]] - start - rows[i];
    return !differences;
}

/* Makes a piece of each row in the backlog. */
static bool settle_singly(bcj_state *state, const uint64_t *positions, const uint32_t *rows) {
    const bcj_backlog_row *waiting = (const bcj_backlog_row *)state->backlog.rows.data;
    const uint8_t *items = state->backlog.items.data;
    for (size_t i = 0, n = bcj_backlog_n_rows(&state->backlog); i < n; items += waiting[i++].size_bytes) {
        char *room = add_room(state, waiting[i].id, positions[rows[i]], waiting[i].size_bytes);
        if (!room) return false;
        memcpy(room, items, waiting[i].size_bytes);
    }
    bcj_backlog_clear(&state->backlog);
    return true;
}

/* Lists the rows that count, in `room` unless that is all of them. */
static const uint32_t *list_present(const bcj_vector *columns, uint32_t *n, uint32_t *room) {
    const uint8_t *nulls = columns[ARGUMENT].nulls, *by_nulls = columns[BY].nulls;
    if (!nulls && !by_nulls) return bcj_rows_ascending();
    uint8_t is_absent[BCJ_BATCH_ROWS + BCJ_PADDING];
    for (size_t i = 0; i < *n; i++) is_absent[i] = (nulls && nulls[i]) | (by_nulls && by_nulls[i]);
    *n = bcj_select(is_absent, *n, false, room);
    return room;
}

static bool add_rows(bcj_state *state, const bcj_vector *columns, const bcj_update *update) {
    uint32_t room[BCJ_BATCH_ROWS + BCJ_PADDING], n = update->n_rows;
    const uint32_t *rows = list_present(columns, &n, room);
    if (!n) return true;
    bcj_backlog *backlog = &state->backlog;
    const uint64_t *positions = is_ordered_by_position(state) ? columns[BY].values : NULL;
    uint64_t start = positions ? positions[rows[0]] - rows[0] : 0;
    bool is_unbroken = !positions || are_unbroken(positions, rows, n, start);
    if ((!is_unbroken || start != state->backlog_end) && !settle(state, update->n_groups)) return false;
    if (!bcj_backlog_n_rows(backlog)) state->backlog_start = positions ? positions[rows[0]] : 0;
    state->backlog_end = positions ? start + update->n_rows : 0;
    if (!bcj_backlog_add(backlog, columns, state->aggregate->by && !positions ? 2 : 1, update->ids, rows, n))
        return false;
    if (!is_unbroken) return settle_singly(state, positions, rows);
    size_t max_bytes = state->spill ? BCJ_MIN(state->max_bytes / 4, MAX_BACKLOG_BYTES) : MAX_BACKLOG_BYTES;
    bool can_wait = bcj_backlog_n_rows(backlog) < (size_t)GOOD_PIECE_ROWS * update->n_groups &&
                    bcj_backlog_size_bytes(backlog) < max_bytes;
    return can_wait || settle(state, update->n_groups);
}

/* Takes the first piece off a partial result. */
static bcj_string next_packed(bcj_string *packed, header *head) {
    memcpy(head, packed->data, sizeof *head);
    bcj_string items = {packed->data + sizeof *head, head->size_bytes};
    *packed = (bcj_string){items.data + items.size, packed->size - sizeof *head - items.size};
    return items;
}

static bool add_packed(bcj_state *state, const bcj_string *partials, const bcj_update *update) {
    if (!settle(state, update->n_groups)) return false;
    for (size_t i = 0; i < update->n_rows; i++)
        for (bcj_string packed = partials[i]; packed.size;) {
            header head;
            bcj_string items = next_packed(&packed, &head);
            char *room = add_room(state, update->ids[i], head.position, items.size);
            if (!room) return false;
            memcpy(room, items.data, items.size);
        }
    return true;
}

static bcj_status read_items(const bcj_state *state, const piece *from, bcj_buffer *spare, bcj_arena *scratch,
                             bcj_string *out, bcj_error *err) {
    *out = (bcj_string){from->items, from->head.size_bytes & ~SPILLED};
    if (!(from->head.size_bytes & SPILLED)) return BCJ_OK;
    stub place;
    memcpy(&place, from->items, sizeof place);
    bcj_bytes block;
    bcj_vector column;
    BCJ_TRY(bcj_store_read(state->overflow, 0, place.chunk, spare, &block, err));
    if (!bcj_block_column(block.data, 0, scratch, &column)) return bcj_fail_memory(err);
    out->data = ((const bcj_string *)column.values)->data + place.offset;
    return BCJ_OK;
}

typedef struct {
    bcj_arena kept;
    bcj_buffer items, block;
} spilling;

static bcj_status flush_items(bcj_state *state, spilling *s, bcj_error *err) {
    if (!s->items.size) return bcj_buffer_check(&s->items, err);
    bcj_vector column = {BCJ_LAYOUT_BYTES, .values = &(bcj_string){(const char *)s->items.data, s->items.size}};
    s->items.size = s->block.size = 0;
    bcj_block_pack(&column, 1, NULL, 1, &s->block);
    if (s->items.failed || s->block.failed) return bcj_fail_memory(err);
    return bcj_store_add(state->overflow, 0, bcj_buffer_bytes(&s->block), err);
}

/* Puts a stub in the place of each of the group's pieces. */
static bcj_status spill_group(bcj_state *state, chain *group, spilling *s, bcj_error *err) {
    for (piece **link = &group->last; *link; link = &(*link)->earlier) {
        const piece *old = *link;
        piece *moved = add_piece(&s->kept, &(chain){.last = old->earlier}, old->head, sizeof(stub));
        if (!moved) return bcj_fail_memory(err);
        stub place = {bcj_store_measure(state->overflow, 0).n_chunks, s->items.size};
        if (old->head.size_bytes & SPILLED) memcpy(&place, old->items, sizeof place);
        else bcj_buffer_add(&s->items, old->items, old->head.size_bytes);
        memcpy(moved->items, &place, sizeof place);
        moved->head.size_bytes |= SPILLED;
        *link = moved;
        if (s->items.size >= SPILLED_GROUP_BYTES) BCJ_TRY(flush_items(state, s, err));
    }
    return BCJ_OK;
}

static bcj_status spill_groups(bcj_state *state, uint32_t n_groups, bcj_error *err) {
    if (!state->overflow) BCJ_TRY(bcj_store_new(state->spill, 1, &state->overflow, err));
    bcj_budget *budget = state->strings.budget;
    spilling s = {.kept.budget = budget, .items.budget = budget, .block.budget = budget};
    bcj_status st = BCJ_OK;
    for (uint32_t id = 0; st == BCJ_OK && id < n_groups; id++)
        st = spill_group(state, (chain *)state->arrays[CHAIN] + id, &s, err);
    if (st == BCJ_OK) st = flush_items(state, &s, err);
    bcj_arena_free(&state->strings);
    state->strings = s.kept;
    state->max_bytes = BCJ_MAX(state->max_bytes, 2 * s.kept.size_bytes);
    bcj_buffer_free(&s.items);
    bcj_buffer_free(&s.block);
    return st;
}

static bcj_status merge(bcj_state *state, const bcj_vector *partials, const bcj_update *update, bcj_error *err) {
    bool is_packed = partials[BY].layout == BCJ_LAYOUT_BOOL;
    if (!(is_packed ? add_packed(state, partials->values, update) : add_rows(state, partials, update)))
        return bcj_fail_memory(err);
    size_t size_bytes = state->strings.size_bytes;
    bool must_spill =
        state->spill && size_bytes > state->max_bytes && size_bytes / update->n_groups > SPILLED_GROUP_BYTES;
    return must_spill ? spill_groups(state, update->n_groups, err) : BCJ_OK;
}

/* Fills the string from its end, so that the earliest piece comes first. */
static bcj_status pack_group(const bcj_state *state, const piece *last, bcj_buffer *spare, bcj_arena *scratch,
                             bcj_string *out, bcj_error *err) {
    size_t size_bytes = 0;
    for (const piece *p = last; p; p = p->earlier) size_bytes += sizeof(header) + (p->head.size_bytes & ~SPILLED);
    char *start = bcj_arena_aligned(scratch, size_bytes, 1);
    if (!start) return bcj_fail_memory(err);
    *out = (bcj_string){start, size_bytes};
    char *at = start + size_bytes;
    for (const piece *p = last; p; p = p->earlier) {
        bcj_string items;
        BCJ_TRY(read_items(state, p, spare, scratch, &items, err));
        at -= sizeof(header) + items.size;
        memcpy(at, &(header){p->head.position, (uint32_t)items.size}, sizeof(header));
        memcpy(at + sizeof(header), items.data, items.size);
    }
    return BCJ_OK;
}

static bcj_status partials(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    bcj_string *packed = bcj_arena_vector(range.scratch, range.n, sizeof *packed);
    if (!packed) return bcj_fail_memory(err);
    out[ARGUMENT] = (bcj_vector){BCJ_LAYOUT_BYTES, .values = packed};
    out[BY] = (bcj_vector){BCJ_LAYOUT_BOOL, .values = bcj_rows_zero()};
    const chain *groups = (const chain *)state->arrays[CHAIN] + range.first;
    bcj_buffer spare = {.budget = state->strings.budget};
    bcj_status st = BCJ_OK;
    for (uint32_t i = 0; st == BCJ_OK && i < range.n; i++)
        st = pack_group(state, groups[i].last, &spare, range.scratch, &packed[i], err);
    bcj_buffer_free(&spare);
    return st;
}

/* Lists the group's pieces by position. Those that tie stay in the order in which they came. */
static bool open_group(bcj_group_values *values, const piece *last) {
    uint32_t n = 0;
    values->size_bytes = 0;
    for (const piece *p = last; p; p = p->earlier, n++) values->size_bytes += p->head.size_bytes & ~SPILLED;
    const piece **pieces = (const piece **)bcj_buffer_reserve(&values->pieces, n * sizeof(void *));
    bcj_sort_pair *pairs = (bcj_sort_pair *)bcj_buffer_reserve(&values->pairs, 2 * sizeof *pairs * n);
    if (!pieces || !pairs) return false;
    values->n_pieces = n;
    values->next = 0;
    for (const piece *p = last; n--; p = p->earlier) {
        pieces[n] = p;
        pairs[n] = (bcj_sort_pair){p->head.position, n};
    }
    bcj_radix_sort(pairs, values->n_pieces, pairs + values->n_pieces);
    bcj_arena_reset(&values->scratch);
    return true;
}

bcj_status bcj_group_values_next(bcj_group_values *values, bcj_string *out, bcj_error *err) {
    *out = bcj_string_empty();
    if (values->next == values->n_pieces) return BCJ_OK;
    uint32_t at = ((const bcj_sort_pair *)values->pairs.data)[values->next++].row;
    return read_items(values->state, ((const piece **)values->pieces.data)[at], &values->spare, &values->scratch, out,
                      err);
}

bcj_status bcj_finish_list(bcj_group_values *values, bcj_arena *arena, bcj_value *out, bcj_error *err) {
    char *at = bcj_arena_aligned(arena, values->size_bytes, 1);
    if (!at) return bcj_fail_memory(err);
    *out = (bcj_value){.string = {at, values->size_bytes}};
    for (bcj_string items;; at += items.size) {
        BCJ_TRY(bcj_group_values_next(values, &items, err));
        if (!items.size) return BCJ_OK;
        memcpy(at, items.data, items.size);
    }
}

bcj_status bcj_finish_items(bcj_buffer *items, bcj_arena *scratch, bcj_value *out, bcj_error *err) {
    *out =
        (bcj_value){.string = {items->failed ? NULL : bcj_arena_copy(scratch, items->data, items->size), items->size}};
    bcj_buffer_free(items);
    return out->string.data ? BCJ_OK : bcj_fail_memory(err);
}

static bcj_status finish_group(bcj_group_values *values, bcj_arena *scratch, bcj_value *out, bcj_error *err) {
    switch (values->state->aggregate->kind) {
    case BCJ_AGGREGATE_LIST: return bcj_finish_list(values, scratch, out, err);
    case BCJ_AGGREGATE_PERCENTILE:
    case BCJ_AGGREGATE_DISCRETE_PERCENTILE: return bcj_finish_percentile(values, scratch, out, err);
    case BCJ_AGGREGATE_HISTOGRAM: return bcj_finish_histogram(values, scratch, out, err);
    default: return bcj_finish_sorted(values, scratch, out, err);
    }
}

static bcj_status finish(const bcj_state *state, bcj_state_range range, bcj_vector *out, bcj_error *err) {
    bcj_layout layout = bcj_type_layout(state->type);
    void *results = bcj_arena_vector(range.scratch, range.n, bcj_layout_width(layout));
    uint8_t *nulls = bcj_arena_vector(range.scratch, range.n, 1);
    if (!results || !nulls) return bcj_fail_memory(err);
    *out = (bcj_vector){layout, nulls, .values = results};
    bcj_budget *budget = state->strings.budget;
    bcj_group_values values = {state, .pieces.budget = budget, .pairs.budget = budget, .spare.budget = budget,
                               .scratch.budget = budget};
    const chain *groups = (const chain *)state->arrays[CHAIN] + range.first;
    bcj_status st = BCJ_OK;
    for (uint32_t i = 0; st == BCJ_OK && i < range.n; i++) {
        bcj_value result = {.is_null = true};
        st = open_group(&values, groups[i].last) ? finish_group(&values, range.scratch, &result, err)
                                                 : bcj_fail_memory(err);
        nulls[i] = result.is_null;
        bcj_value_store(layout, result, results, i);
    }
    bcj_buffer_free(&values.pieces);
    bcj_buffer_free(&values.pairs);
    bcj_buffer_free(&values.spare);
    bcj_arena_free(&values.scratch);
    return st;
}

const bcj_state_methods bcj_holistic_methods = {start, lift, merge, partials, finish, settle};
