/* Where partitions, peers and frames begin and end. */
#include "column/string_word.h"
#include "exec/window/sequence.h"

BCJ_INLINE bool differs_from_next(bcj_layout layout, const void *values, size_t i) {
    switch (layout) {
    case BCJ_LAYOUT_F32:
        return bcj_real_order(((const float *)values)[i]) != bcj_real_order(((const float *)values)[i + 1]);
    case BCJ_LAYOUT_F64:
        return bcj_real_order(((const double *)values)[i]) != bcj_real_order(((const double *)values)[i + 1]);
    case BCJ_LAYOUT_BYTES:
        return !bcj_string_same(((const bcj_string *)values)[i], ((const bcj_string *)values)[i + 1]);
    case BCJ_LAYOUT_BOOL: return ((const uint8_t *)values)[i] != ((const uint8_t *)values)[i + 1];
    case BCJ_LAYOUT_I32: return ((const int32_t *)values)[i] != ((const int32_t *)values)[i + 1];
    case BCJ_LAYOUT_I64: return ((const int64_t *)values)[i] != ((const int64_t *)values)[i + 1];
    default: return ((const bcj_int128 *)values)[i] != ((const bcj_int128 *)values)[i + 1];
    }
}

BCJ_INLINE void flag_body(bcj_layout layout, const bcj_vector *key, size_t n, uint8_t *restrict changes) {
    const uint8_t *nulls = key->nulls ? key->nulls : (const uint8_t *)bcj_rows_zero();
    const void *values = key->values;
    for (size_t i = 0; i < n; i++)
        changes[i] |= (nulls[i] ^ nulls[i + 1]) | (differs_from_next(layout, values, i) & ~nulls[i]);
}

/* Flags each of `n` rows whose next one has another key. */
BCJ_CLONES static void flag_changes(const bcj_vector *key, size_t n, uint8_t *changes) {
    switch (key->layout) {
    case BCJ_LAYOUT_I32: flag_body(BCJ_LAYOUT_I32, key, n, changes); break;
    case BCJ_LAYOUT_I64: flag_body(BCJ_LAYOUT_I64, key, n, changes); break;
    case BCJ_LAYOUT_BYTES: flag_body(BCJ_LAYOUT_BYTES, key, n, changes); break;
    default: flag_body(key->layout, key, n, changes);
    }
}

bcj_status bcj_find_runs(const bcj_window_call *call, uint32_t n_keys, bcj_key_runs *runs) {
    const bcj_tape *rows = &call->sequence->rows;
    BCJ_TRY(bcj_window_start_tape(call, &runs->numbers));
    BCJ_TRY(bcj_window_start_tape(call, &runs->starts));
    uint64_t numbers[BCJ_BATCH_ROWS + BCJ_PADDING], starts[BCJ_BATCH_ROWS + BCJ_PADDING], number = 0, last_start = 0;
    starts[0] = runs->longest = 0;
    BCJ_TRY(bcj_window_write_numbers(call, &runs->starts, starts, 1));
    for (uint64_t first = 0, n; first < rows->n_rows; first += n) {
        uint32_t n_seen = bcj_window_next_batch(call, first, rows->n_rows), n_found = 0;
        uint8_t changes[BCJ_BATCH_ROWS] = {0};
        for (uint32_t k = 0; k < n_keys; k++) {
            bcj_vector key;
            BCJ_TRY(bcj_tape_slice(rows, &call->thread->reader, k, first, n_seen, call->scratch, &key, call->err));
            flag_changes(&key, n_seen - 1, changes);
        }
        /* The last row that was seen is left for the next batch, unless it ends the sequence and so its run. */
        changes[n_seen - 1] = 1;
        n = n_seen - (first + n_seen < rows->n_rows);
        for (size_t i = 0; i < n; i++) {
            numbers[i] = number + n_found;
            starts[n_found] = first + i + 1;
            n_found += changes[i];
        }
        number += n_found;
        for (size_t i = 0; i < n_found; last_start = starts[i++])
            // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): a change is 0 or 1
            runs->longest = BCJ_MAX(runs->longest, starts[i] - last_start);
        BCJ_TRY(bcj_window_write_numbers(call, &runs->numbers, numbers, (uint32_t)n));
        BCJ_TRY(bcj_window_write_numbers(call, &runs->starts, starts, n_found));
    }
    BCJ_TRY(bcj_tape_seal(&runs->numbers, call->err));
    return bcj_tape_seal(&runs->starts, call->err);
}

bcj_status bcj_run_edges(const bcj_window_call *call, const bcj_key_runs *runs, int side, const uint64_t *positions,
                         uint32_t n, const uint64_t **out) {
    const uint64_t *numbers;
    uint64_t next[BCJ_BATCH_ROWS];
    BCJ_TRY(bcj_window_read_numbers(call, &runs->numbers, positions, n, &numbers));
    for (size_t i = 0; side == BCJ_END && i < n; i++) next[i] = numbers[i] + 1;
    return bcj_window_read_numbers(call, &runs->starts, side == BCJ_END ? next : numbers, n, out);
}

static const bcj_frame_edge *edge_of(const bcj_window_call *call, int side) {
    return side == BCJ_START ? &bcj_function_of(call)->start : &bcj_function_of(call)->end;
}

/* An edge that moves through the rows, never backwards, with a batch of their keys in hand. */
typedef struct {
    int side;
    uint64_t position, first, end;
    bcj_vector keys;
} moving_edge;

/* A start moves past the keys that come before the bound, and an end also past those that equal it. */
static bcj_status move_edge(const bcj_window_call *call, moving_edge *edge, bcj_value bound, uint64_t limit) {
    const bcj_sort_key *order = call->sequence->layout->window->keys;
    const bcj_tape *rows = &call->sequence->rows;
    for (; edge->position < limit; edge->position++) {
        if (edge->position >= edge->end) {
            bcj_arena *scratch = &call->thread->frame_scratch;
            bcj_arena_reset(scratch);
            edge->first = edge->position;
            uint32_t most = bcj_sequence_batch_rows(call->sequence, edge->first);
            edge->end = BCJ_MIN(edge->first + most, rows->n_rows);
            BCJ_TRY(bcj_tape_slice(rows, &call->thread->reader, bcj_columns_of(call)->keys[edge->side], edge->first,
                                   (uint32_t)(edge->end - edge->first), scratch, &edge->keys, call->err));
        }
        bcj_value key = bcj_vector_value(&edge->keys, edge->position - edge->first);
        int sign = order->nulls_first ? -1 : 1;
        if (!key.is_null) sign = bcj_value_compare(edge->keys.layout, key, bound) * (order->descending ? -1 : 1);
        if (sign > 0 || (sign == 0 && edge->side == BCJ_START)) break;
    }
    return BCJ_OK;
}

static bcj_status find_edges_by_value(const bcj_window_call *call, int side) {
    const bcj_sequence *sequence = call->sequence;
    bcj_tape *tape = &bcj_tapes_of(call)->edges[side];
    BCJ_TRY(bcj_window_start_tape(call, tape));
    moving_edge edge = {.side = side};
    uint32_t n;
    for (uint64_t first = 0; (n = bcj_window_next_batch(call, first, sequence->rows.n_rows)); first += n) {
        uint64_t positions[BCJ_BATCH_ROWS + BCJ_PADDING];
        for (size_t i = 0; i < n; i++) positions[i] = first + i;
        const uint64_t *starts, *ends, *peers;
        bcj_vector bounds;
        BCJ_TRY(bcj_run_edges(call, &sequence->partitions, BCJ_START, positions, n, &starts));
        BCJ_TRY(bcj_run_edges(call, &sequence->partitions, BCJ_END, positions, n, &ends));
        BCJ_TRY(bcj_run_edges(call, &sequence->peers, side, positions, n, &peers));
        BCJ_TRY(bcj_tape_slice(&sequence->rows, &call->thread->reader, bcj_columns_of(call)->bounds[side], first, n,
                               call->scratch, &bounds, call->err));
        for (size_t i = 0; i < n; i++) {
            bcj_value bound = bcj_vector_value(&bounds, i);
            edge.position = BCJ_MAX(edge.position, starts[i]);
            if (!bound.is_null) BCJ_TRY(move_edge(call, &edge, bound, ends[i]));
            positions[i] = bound.is_null ? peers[i] : edge.position;
        }
        BCJ_TRY(bcj_window_write_numbers(call, tape, positions, n));
    }
    return bcj_tape_seal(tape, call->err);
}

bcj_status bcj_frames_prepare(const bcj_window_call *call) {
    for (int side = BCJ_START; side <= BCJ_END; side++)
        if (edge_of(call, side)->kind == BCJ_EDGE_VALUE) BCJ_TRY(find_edges_by_value(call, side));
    return BCJ_OK;
}

static bcj_status edges_at(const bcj_window_call *call, int side, const uint64_t *positions, uint32_t n,
                           uint64_t *restrict out) {
    const bcj_sequence *sequence = call->sequence;
    const bcj_frame_edge *edge = edge_of(call, side);
    const uint64_t *found;
    int64_t offset = edge->offset + (side == BCJ_END);
    if (edge->kind == BCJ_EDGE_ROWS && edge->offset == 0) {
        for (size_t i = 0; i < n; i++) out[i] = positions[i] + (uint64_t)offset;
        return BCJ_OK;
    }
    if (edge->kind == BCJ_EDGE_VALUE)
        BCJ_TRY(bcj_window_read_numbers(call, &bcj_tapes_of(call)->edges[side], positions, n, &found));
    else if (edge->kind == BCJ_EDGE_PEERS) BCJ_TRY(bcj_run_edges(call, &sequence->peers, side, positions, n, &found));
    else
        BCJ_TRY(bcj_run_edges(call, &sequence->partitions, edge->kind == BCJ_EDGE_ROWS ? edge->offset > 0 : side,
                              positions, n, &found));
    if (edge->kind != BCJ_EDGE_ROWS) memcpy(out, found, n * sizeof *out);
    else if (edge->offset > 0)
        for (size_t i = 0; i < n; i++) out[i] = BCJ_MIN(positions[i] + (uint64_t)offset, found[i]);
    else
        for (size_t i = 0; i < n; i++) out[i] = (uint64_t)BCJ_MAX((int64_t)positions[i] + offset, (int64_t)found[i]);
    return BCJ_OK;
}

bcj_status bcj_frames_at(const bcj_window_call *call, const uint64_t *positions, uint32_t n, bcj_frames *out) {
    uint64_t *starts = bcj_arena_vector(call->scratch, n, sizeof *starts);
    uint64_t *ends = bcj_arena_vector(call->scratch, n, sizeof *ends);
    if (!starts || !ends) return bcj_fail_memory(call->err);
    BCJ_TRY(edges_at(call, BCJ_START, positions, n, starts));
    BCJ_TRY(edges_at(call, BCJ_END, positions, n, ends));
    for (size_t i = 0; i < n; i++) ends[i] = BCJ_MAX(starts[i], ends[i]);
    *out = (bcj_frames){n, starts, ends};
    return BCJ_OK;
}
