/* Aggregates over frames, with the states that GROUP BY uses: each distinct frame of a batch is a group, into which
 * partial results are merged. Where these come from depends on the frame:
 *
 *   the whole partition       its result is worked out once, beforehand
 *   from the first row on     one running partial result, if the aggregate has them
 *   any other                 a few nodes on each level of a segment tree, whose leaves are the rows
 *
 * Narrow frames need no levels but the rows, and holistic aggregates gain nothing from any. */
#include "exec/window/sequence.h"

#define FAN_OUT 4
#define HOLISTIC_ROWS 65536 /* the frames that are held at once have about so many */

typedef enum { BY_WIDTH, BY_PARTITION, BY_RUNNING, BY_TREE } method;

static method method_of(const bcj_window_function *function) {
    if (!function->call.argument) return BY_WIDTH;
    if (function->start.kind != BCJ_EDGE_UNBOUNDED) return BY_TREE;
    if (function->end.kind == BCJ_EDGE_UNBOUNDED) return BY_PARTITION;
    return bcj_can_run(&function->call) ? BY_RUNNING : BY_TREE;
}

/* The thread's state for the function, with `n` empty groups. */
static bcj_status start_groups(const bcj_window_call *call, uint32_t n, bcj_state **out) {
    const bcj_query_state *query = call->sequence->layout->query;
    const bcj_aggregate *aggregate = &bcj_function_of(call)->call;
    bcj_state *state = *out = &call->thread->states[call->function];
    if (!state->methods) {
        *state = bcj_state_of(aggregate, query->plan->slots[aggregate->slot].type, query->team->budget);
        state->has_fixed_layouts = true;
        state->spill = query->spill;
        state->max_bytes = bcj_query_thread_memory(query) / 8;
    }
    return bcj_state_reserve(state, n) ? BCJ_OK : bcj_fail_memory(call->err);
}

typedef struct {
    const bcj_window_call *call;
    bcj_state *state;
    uint32_t n_groups;
    const bcj_tape *partials; /* NULL for the rows themselves */
} merging;

static bcj_status merge_positions(const merging *m, const uint64_t *positions, const uint32_t *ids, uint32_t n) {
    const bcj_window_call *call = m->call;
    bcj_state *state = m->state;
    bcj_arena *scratch = &call->thread->frame_scratch;
    bcj_arena_reset(scratch);
    bcj_vector inputs[2], partials[BCJ_MAX_PARTIALS];
    for (uint32_t c = 0; m->partials && c < state->n_partials; c++)
        BCJ_TRY(bcj_tape_gather(m->partials, &call->thread->reader, c, positions, n, scratch, &partials[c], call->err));
    for (uint32_t c = 0; !m->partials && c < 1U + (state->aggregate->by != NULL); c++)
        BCJ_TRY(bcj_tape_gather(&call->sequence->rows, &call->thread->reader, bcj_columns_of(call)->arguments[c],
                                positions, n, scratch, &inputs[c], call->err));
    if (!m->partials && !state->methods->lift(state, inputs, n, scratch, partials)) return bcj_fail_memory(call->err);
    state->has_empty_groups = true;
    return bcj_state_merge(state, partials, &(bcj_update){n, ids, m->n_groups, m->n_groups, scratch}, call->err);
}

/* Merges the positions from starts[id] up to ends[id] into each group. */
static bcj_status merge_ranges(const merging *m, const uint64_t *starts, const uint64_t *ends) {
    uint64_t positions[BCJ_BATCH_ROWS];
    uint32_t ids[BCJ_BATCH_ROWS], n = 0, most = m->call->sequence->most_arguments;
    for (uint32_t id = 0; id < m->n_groups; id++)
        for (uint64_t position = starts[id], end = ends[id]; position < end; position++) {
            positions[n] = position;
            ids[n++] = id;
            if (BCJ_LIKELY(n < most)) continue;
            BCJ_TRY(merge_positions(m, positions, ids, n));
            n = 0;
        }
    return n ? merge_positions(m, positions, ids, n) : BCJ_OK;
}

/* At each level the nodes at both ends that do not fill their parent are merged, and the frame moves up. */
static bcj_status merge_tree(merging m, bcj_frames frames) {
    const bcj_function_tapes *tapes = bcj_tapes_of(m.call);
    uint64_t inner_starts[BCJ_BATCH_ROWS], inner_ends[BCJ_BATCH_ROWS];
    for (uint32_t level = 0; level < tapes->n_levels; m.partials = &tapes->levels[level++]) {
        for (size_t i = 0; i < frames.n; i++) {
            inner_starts[i] = BCJ_MIN(bcj_align_up(frames.starts[i], FAN_OUT), frames.ends[i]);
            inner_ends[i] = BCJ_MAX(frames.ends[i] / FAN_OUT * FAN_OUT, inner_starts[i]);
        }
        BCJ_TRY(merge_ranges(&m, frames.starts, inner_starts));
        BCJ_TRY(merge_ranges(&m, inner_ends, frames.ends));
        for (size_t i = 0; i < frames.n; i++) {
            frames.starts[i] = inner_starts[i] / FAN_OUT;
            frames.ends[i] = inner_ends[i] / FAN_OUT;
        }
    }
    return merge_ranges(&m, frames.starts, frames.ends);
}

/* Copies the results of `n` groups, which may point into their state, to rows `first` on of *out. */
static bool keep_results(const bcj_vector *results, uint32_t first, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    bcj_vector rest = bcj_vector_from(out, first);
    memcpy((void *)rest.values, results->values, n * bcj_layout_width(out->layout));
    memcpy((void *)rest.nulls, results->nulls ? (const void *)results->nulls : bcj_rows_zero(), n);
    bcj_string *strings = (bcj_string *)rest.values;
    for (uint32_t i = 0; out->layout == BCJ_LAYOUT_BYTES && i < n; i++)
        if (!(strings[i].data = bcj_arena_copy(scratch, strings[i].data, strings[i].size))) return false;
    return true;
}

/* How many of the frames, from `first` on, can be held at once. */
static uint32_t count_held(const bcj_aggregate *aggregate, bcj_frames frames, uint32_t first) {
    if (!bcj_aggregate_is_holistic(aggregate->kind)) return frames.n - first;
    uint32_t end = first;
    for (uint64_t n_rows = 0; end < frames.n && n_rows < HOLISTIC_ROWS; end++)
        n_rows += frames.ends[end] - frames.starts[end];
    return end - first;
}

/* Uses up the frames. */
static bcj_status aggregate_frames(const bcj_window_call *call, bcj_frames frames, bcj_vector *out) {
    const bcj_window_function *function = bcj_function_of(call);
    merging m = {.call = call};
    BCJ_TRY(start_groups(call, frames.n, &m.state));
    bcj_layout layout = bcj_type_layout(m.state->type);
    *out = (bcj_vector){layout, bcj_arena_vector(call->scratch, frames.n, 1),
                        .values = bcj_arena_vector(call->scratch, frames.n, bcj_layout_width(layout))};
    if (!out->nulls || !out->values) return bcj_fail_memory(call->err);
    if (method_of(function) == BY_RUNNING) {
        m.partials = bcj_tapes_of(call)->levels;
        for (size_t i = 0; i < frames.n; i++) frames.starts[i] = frames.ends[i] - (frames.starts[i] < frames.ends[i]);
    }
    for (uint32_t first = 0; first < frames.n; first += m.n_groups) {
        m.n_groups = count_held(&function->call, frames, first);
        BCJ_TRY(merge_tree(m, (bcj_frames){m.n_groups, frames.starts + first, frames.ends + first}));
        BCJ_TRY(bcj_state_settle(m.state, m.n_groups, call->err));
        bcj_vector results;
        bcj_state_range all = {0, m.n_groups, &call->thread->frame_scratch};
        BCJ_TRY(m.state->methods->finish(m.state, all, &results, call->err));
        if (!keep_results(&results, first, m.n_groups, call->scratch, out)) return bcj_fail_memory(call->err);
        bcj_state_clear(m.state, m.n_groups);
    }
    if (!memchr(out->nulls, 1, frames.n)) out->nulls = NULL;
    return BCJ_OK;
}

static bcj_status aggregate_partitions(const bcj_window_call *call, bcj_tape *tape) {
    const bcj_tape *edges = &call->sequence->partitions.starts;
    BCJ_TRY(bcj_window_start_tape(call, tape));
    uint32_t n;
    for (uint64_t first = 0; (n = bcj_window_next_batch(call, first, edges->n_rows - 1)); first += n) {
        uint64_t both[2][BCJ_BATCH_ROWS];
        bcj_vector column;
        for (int side = BCJ_START; side <= BCJ_END; side++) {
            BCJ_TRY(
                bcj_tape_slice(edges, &call->thread->reader, 0, first + side, n, call->scratch, &column, call->err));
            memcpy(both[side], column.values, n * sizeof **both);
        }
        bcj_frames frames = {n, both[BCJ_START], both[BCJ_END]};
        n = frames.n = count_held(&bcj_function_of(call)->call, frames, 0);
        BCJ_TRY(aggregate_frames(call, frames, &column));
        BCJ_TRY(bcj_tape_append(tape, 0, &(bcj_batch){n, 1, &column}, call->err));
    }
    return bcj_tape_seal(tape, call->err);
}

/* `below` is NULL for the rows. A node that would not be full is never asked for. */
static bcj_status build_level(const bcj_window_call *call, const bcj_tape *below, bcj_tape *level) {
    uint64_t n_nodes = (below ? below : &call->sequence->rows)->n_rows / FAN_OUT, edges[BCJ_BATCH_ROWS + 1];
    merging m = {call, .partials = below};
    BCJ_TRY(bcj_window_start_tape(call, level));
    for (uint64_t first = 0; (m.n_groups = bcj_window_next_batch(call, first, n_nodes)); first += m.n_groups) {
        for (size_t i = 0; i <= m.n_groups; i++) edges[i] = (first + i) * FAN_OUT;
        bcj_vector partials[BCJ_MAX_PARTIALS];
        BCJ_TRY(start_groups(call, m.n_groups, &m.state));
        BCJ_TRY(merge_ranges(&m, edges, edges + 1));
        BCJ_TRY(
            m.state->methods->partials(m.state, (bcj_state_range){0, m.n_groups, call->scratch}, partials, call->err));
        BCJ_TRY(bcj_tape_append(level, 0, &(bcj_batch){m.n_groups, m.state->n_partials, partials}, call->err));
        bcj_state_clear(m.state, m.n_groups);
    }
    return bcj_tape_seal(level, call->err);
}

static bcj_status build_tree(const bcj_window_call *call) {
    const bcj_window_function *function = bcj_function_of(call);
    bcj_function_tapes *tapes = bcj_tapes_of(call);
    uint64_t width = bcj_aggregate_is_holistic(function->call.kind) ? 0 : call->sequence->partitions.longest;
    if (function->start.kind == BCJ_EDGE_ROWS && function->end.kind == BCJ_EDGE_ROWS)
        width = BCJ_MIN(width, (uint64_t)BCJ_MAX(function->end.offset - function->start.offset, 0));
    for (const bcj_tape *below = NULL; width >= 4 * FAN_OUT && tapes->n_levels < BCJ_MAX_TREE_LEVELS;
         width /= FAN_OUT) {
        BCJ_TRY(build_level(call, below, &tapes->levels[tapes->n_levels]));
        below = &tapes->levels[tapes->n_levels++];
    }
    return BCJ_OK;
}

bcj_status bcj_window_aggregate_prepare(const bcj_window_call *call) {
    bcj_function_tapes *tapes = bcj_tapes_of(call);
    tapes->n_levels = 0;
    switch (method_of(bcj_function_of(call))) {
    case BY_PARTITION: return aggregate_partitions(call, tapes->levels);
    case BY_RUNNING: return bcj_write_running(call, tapes->levels);
    case BY_TREE: return build_tree(call);
    default: return BCJ_OK;
    }
}

/* Keeps each frame once, and says which one each row has. */
static void drop_repeats(bcj_frames *frames, uint32_t *restrict kept) {
    uint64_t *restrict starts = frames->starts, *restrict ends = frames->ends, start = UINT64_MAX, end = 0;
    uint32_t n = 0;
    for (size_t i = 0; i < frames->n; i++) {
        n += (starts[i] != start) | (ends[i] != end);
        starts[n - 1] = start = starts[i];
        ends[n - 1] = end = ends[i];
        kept[i] = n - 1;
    }
    frames->n = n;
}

bcj_status bcj_window_aggregate_evaluate(const bcj_window_call *call, const uint64_t *positions, uint32_t n,
                                         bcj_vector *out) {
    method how = method_of(bcj_function_of(call));
    if (how == BY_PARTITION) {
        BCJ_TRY(bcj_window_read_numbers(call, &call->sequence->partitions.numbers, positions, n, &positions));
        return bcj_tape_gather(bcj_tapes_of(call)->levels, &call->thread->reader, 0, positions, n, call->scratch, out,
                               call->err);
    }
    bcj_frames frames;
    BCJ_TRY(bcj_frames_at(call, positions, n, &frames));
    if (how == BY_WIDTH) {
        for (size_t i = 0; i < n; i++) frames.ends[i] -= frames.starts[i];
        *out = (bcj_vector){BCJ_LAYOUT_I64, .values = frames.ends};
        return BCJ_OK;
    }
    uint32_t kept[BCJ_BATCH_ROWS];
    drop_repeats(&frames, kept);
    BCJ_TRY(aggregate_frames(call, frames, out));
    return frames.n == n || bcj_vector_take(out, kept, n, call->scratch, out) ? BCJ_OK : bcj_fail_memory(call->err);
}
