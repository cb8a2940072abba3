/* The step that joins a frame with a relation, for every join type and strategy. Where a probe row has at most one
 * match the frame just goes on. Otherwise the candidate pairs are walked a batch at a time, each as a branch. */
#include "exec/join/join.h"
#include "exec/pipeline/runner.h"

typedef struct {
    bcj_runner *runner;
    uint32_t position;
    const bcj_step *step;
    const bcj_join *plan;
    const bcj_join_run *join;
    bcj_join_thread *thread;
    bcj_step_counts *counts;
    bcj_frame *frame;
    bcj_vector *keys;
    uint32_t **entries; /* per key set */
    uint8_t *is_matched;
} probing;

static bcj_vector as_rows(const uint32_t *rows, const uint8_t *padded) {
    return (bcj_vector){.layout = BCJ_LAYOUT_I32, .values = rows, .nulls = padded};
}

static bcj_status evaluate_keys(probing *run, bcj_error *err) {
    const bcj_join_run *join = run->join;
    bcj_arena *scratch = run->frame->scratch;
    uint32_t n = run->frame->n_rows;
    run->keys = bcj_arena_alloc(scratch, join->probe_keys.n * sizeof *run->keys);
    run->entries = bcj_arena_alloc(scratch, join->spec.n_key_sets * sizeof *run->entries);
    run->is_matched = bcj_arena_vector(scratch, n, 1);
    if (!run->keys || !run->entries || !run->is_matched) return bcj_fail_memory(err);
    for (uint32_t k = 0; k < join->probe_keys.n; k++)
        BCJ_TRY(bcj_frame_evaluate(run->frame, run->step->first_formula + k, &run->keys[k], err));
    /* An interval's ends are used later, but strings must be found to fit now. A call might fail on a row that the keys
     * would drop. */
    const bcj_expr *ends[] = {run->plan->interval.probe_low, run->plan->interval.probe_high};
    for (uint32_t e = 0; e < BCJ_COUNT(ends); e++)
        if (ends[e] && bcj_type_layout(ends[e]->type) == BCJ_LAYOUT_BYTES &&
            (!join->probe_keys.n || ends[e]->kind == BCJ_EXPR_SLOT))
            BCJ_TRY(bcj_frame_evaluate(run->frame, run->step->first_formula + join->probe_keys.n + e, &(bcj_vector){0},
                                       err));
    if (join->warns_of_no_match && !run->thread->key_sample.text[0])
        bcj_join_sample_keys(join, join->probe_keys, run->keys, n, &run->thread->key_sample);
    return BCJ_OK;
}

static bcj_status find_entries(const probing *run, bcj_error *err) {
    bcj_arena *scratch = run->frame->scratch;
    uint32_t n = run->frame->n_rows;
    for (uint32_t set = 0; set < run->join->spec.n_key_sets; set++) {
        const bcj_vector *keys = run->keys + run->join->spec.key_sets[set].first_column;
        uint32_t *entries = run->entries[set] = bcj_arena_vector(scratch, n, sizeof *entries);
        if (!entries || !bcj_prober_find(run->thread->prober, set, keys, n, scratch, entries))
            return bcj_fail_memory(err);
    }
    return BCJ_OK;
}

static bcj_status test_keys(const probing *run, bcj_error *err) {
    bool ok = bcj_prober_test(run->thread->prober, run->keys, run->frame->n_rows, run->frame->scratch, run->is_matched);
    return ok ? BCJ_OK : bcj_fail_memory(err);
}

/* Narrows the frame to the rows whose key is present; to NULL if there is none. */
static bcj_status keep_present(probing *run, uint32_t *n_dropped, bcj_error *err) {
    uint32_t n_before = run->frame->n_rows;
    BCJ_TRY(test_keys(run, err));
    BCJ_TRY(bcj_frame_keep(&run->frame, run->is_matched, true, err));
    *n_dropped = n_before - (run->frame ? run->frame->n_rows : 0);
    run->counts->n_unmatched += *n_dropped;
    return BCJ_OK;
}

/* The same, and its keys with it. */
static bcj_status drop_absent(probing *run, bcj_error *err) {
    uint32_t n_dropped;
    BCJ_TRY(keep_present(run, &n_dropped, err));
    for (uint32_t k = 0; run->frame && n_dropped && k < run->join->probe_keys.n; k++)
        if (!bcj_vector_take(&run->keys[k], run->frame->rows, run->frame->n_rows, run->frame->scratch, &run->keys[k]))
            return bcj_fail_memory(err);
    return BCJ_OK;
}

static bcj_status apply_residual(const probing *run, bcj_frame **frame, bcj_error *err) {
    uint32_t first = run->step->first_formula + run->join->probe_keys.n + 2;
    for (uint32_t i = 0; *frame && i < run->plan->residual.n; i++) BCJ_TRY(bcj_frame_filter(frame, first + i, err));
    return BCJ_OK;
}

BCJ_CLONES static void invert(const uint8_t *flags, uint32_t n, uint8_t *restrict out) {
    for (size_t i = 0; i < n; i++) out[i] = flags[i] ^ 1;
}

/* Semi, anti and mark joins, once it is known which probe rows match. */
static bcj_status pass_judgement(const probing *run, bcj_frame **frame, bcj_error *err) {
    if (run->join->marks_build_rows) {
        *frame = NULL;
        return BCJ_OK;
    }
    /* IN has a third answer: no match, but a NULL on either side might have been one. */
    const uint8_t *is_unknown = run->plan->null_aware && run->join->n_build_rows ? run->keys->nulls : NULL;
    if (run->plan->null_aware && run->join->has_null_key) {
        uint8_t *is_unmatched = bcj_arena_vector(run->frame->scratch, run->frame->n_rows, 1);
        if (!is_unmatched) return bcj_fail_memory(err);
        invert(run->is_matched, run->frame->n_rows, is_unmatched);
        is_unknown = is_unmatched;
    }
    if (run->plan->type == BCJ_JOIN_MARK) {
        bcj_vector mark = {.layout = BCJ_LAYOUT_BOOL, .values = run->is_matched, .nulls = is_unknown};
        bcj_frame_set(*frame, run->step->mark, mark);
        return BCJ_OK;
    }
    for (size_t i = 0, n = run->frame->n_rows; is_unknown && i < n; i++) run->is_matched[i] |= is_unknown[i];
    return bcj_frame_keep(frame, run->is_matched, run->plan->type == BCJ_JOIN_SEMI, err);
}

BCJ_CLONES static void zero_absent(uint32_t *entries, uint32_t n) {
    for (size_t i = 0; i < n; i++) entries[i] = entries[i] == BCJ_NO_ENTRY ? 0 : entries[i];
}

static void mark_matched(const probing *run, uint32_t n_matched) {
    uint32_t n = run->frame->n_rows, matched[BCJ_BATCH_ROWS + BCJ_PADDING], *rows = run->entries[0];
    if (n_matched < n) {
        bcj_select(run->is_matched, n, true, matched);
        bcj_gather(rows, sizeof *rows, matched, n_matched, matched);
    }
    bcj_marks_set(&run->thread->marks, n_matched < n ? matched : rows, n_matched);
}

static bcj_status pick_intervals(const probing *run, bcj_error *err) {
    bcj_vector points;
    BCJ_TRY(bcj_frame_evaluate(run->frame, run->step->first_formula + run->join->probe_keys.n, &points, err));
    bool ok = bcj_prober_pick_intervals(run->thread->prober, &points, run->frame->n_rows, run->frame->scratch,
                                        run->entries[0]);
    return ok ? BCJ_OK : bcj_fail_memory(err);
}

/* Takes the entry from each row that fails the residual with it. That runs as a branch, since all rows may go on. */
static bcj_status withdraw_by_residual(const probing *run, bcj_error *err) {
    bcj_frame *branch = bcj_frame_branch(run->frame), *survivors = branch;
    uint32_t n = run->frame->n_rows, *entries = run->entries[0];
    uint32_t *probe_rows = bcj_arena_vector(branch->scratch, n, sizeof *probe_rows);
    uint32_t *build_rows = bcj_arena_vector(branch->scratch, n, sizeof *build_rows);
    if (!probe_rows || !build_rows) return bcj_fail_memory(err);
    if (!bcj_entries_flag(entries, n, run->is_matched)) return BCJ_OK;
    branch->rows = probe_rows;
    branch->n_rows = bcj_select(run->is_matched, n, true, probe_rows);
    bcj_gather(entries, sizeof *entries, probe_rows, branch->n_rows, build_rows);
    bcj_frame_set(branch, run->step->build_rows, as_rows(build_rows, NULL));
    BCJ_TRY(apply_residual(run, &survivors, err));
    const uint32_t *pairs = survivors ? bcj_frame_rows_in(survivors, branch) : NULL;
    if (survivors && !pairs) return bcj_fail_memory(err);
    memset(entries, 0xff, n * sizeof *entries);
    for (size_t i = 0, n_pairs = survivors ? survivors->n_rows : 0; i < n_pairs; i++)
        entries[probe_rows[pairs[i]]] = build_rows[pairs[i]];
    return BCJ_OK;
}

static bool needs_build_rows(const probing *run) {
    return run->join->payload.n || run->join->marks_build_rows || run->plan->residual.n;
}

/* Sets `is_matched`, and the entries if they are needed. An inner join's residual is left for later. */
static bcj_status match_rows(const probing *run, uint32_t *n_matched, bcj_error *err) {
    if (!needs_build_rows(run) && bcj_prober_can_test(run->thread->prober, run->keys)) {
        BCJ_TRY(test_keys(run, err));
        *n_matched = bcj_count_flags(run->is_matched, run->frame->n_rows);
        return BCJ_OK;
    }
    BCJ_TRY(find_entries(run, err));
    if (bcj_relation_describe(run->thread->relation)->has_disjoint_intervals) BCJ_TRY(pick_intervals(run, err));
    if (run->plan->residual.n && run->plan->type != BCJ_JOIN_INNER) BCJ_TRY(withdraw_by_residual(run, err));
    *n_matched = bcj_entries_flag(run->entries[0], run->frame->n_rows, run->is_matched);
    return BCJ_OK;
}

static bcj_status join_by_lookup(const probing *run, bcj_frame **frame, bcj_error *err) {
    uint32_t n = run->frame->n_rows, n_matched;
    bool needs_rows = needs_build_rows(run);
    BCJ_TRY(match_rows(run, &n_matched, err));
    run->counts->n_unmatched += n - n_matched;
    if (run->join->marks_build_rows) mark_matched(run, n_matched);
    if (!run->join->emits_pairs) return pass_judgement(run, frame, err);
    uint8_t *padded = NULL;
    if (needs_rows && run->join->keeps_probe_rows && n_matched < n) {
        if (!(padded = bcj_arena_vector(run->frame->scratch, n, 1))) return bcj_fail_memory(err);
        invert(run->is_matched, n, padded);
        zero_absent(run->entries[0], n);
    }
    if (needs_rows) bcj_frame_set(*frame, run->step->build_rows, as_rows(run->entries[0], padded));
    if (run->join->keeps_probe_rows) return BCJ_OK;
    if (n_matched < n) BCJ_TRY(bcj_frame_keep(frame, run->is_matched, true, err));
    if (run->plan->type == BCJ_JOIN_INNER) BCJ_TRY(apply_residual(run, frame, err));
    run->counts->n_unmatched += n_matched - (*frame ? (*frame)->n_rows : 0);
    return BCJ_OK;
}

/* Whether any row with an entry has a match, and nothing more needs to be learnt of it from its pairs. */
static bool do_keys_decide(const probing *run) {
    return run->join->emits_pairs && !run->plan->residual.n && run->plan->type != BCJ_JOIN_SINGLE &&
           !run->thread->matched_earlier;
}

/* Notes the pairs of `branch` that are left in `survivors`. */
static bcj_status note_matches(const probing *run, bcj_frame *branch, bcj_frame *survivors, const uint32_t *build_rows,
                               bcj_error *err) {
    const uint32_t *pairs = bcj_frame_rows_in(survivors, branch), *probe_rows = branch->rows;
    if (!pairs) return bcj_fail_memory(err);
    uint8_t *is_matched = run->is_matched;
    uint32_t n = survivors->n_rows;
    for (size_t i = 0; run->plan->type == BCJ_JOIN_SINGLE && i < n; i++)
        if (is_matched[probe_rows[pairs[i]]]++)
            return bcj_fail(err, "a subquery that is used as a value returned more than one row");
    if (!do_keys_decide(run))
        for (size_t i = 0; i < n; i++) is_matched[probe_rows[pairs[i]]] = 1;
    if (!run->join->marks_build_rows) return BCJ_OK;
    uint32_t *matched = bcj_arena_vector(branch->scratch, n, sizeof *matched);
    if (!matched) return bcj_fail_memory(err);
    bcj_gather(build_rows, sizeof *build_rows, pairs, n, matched);
    bcj_marks_set(&run->thread->marks, matched, n);
    return BCJ_OK;
}

static bcj_status begin_walk(const probing *run, bcj_error *err) {
    const bcj_interval *interval = &run->plan->interval;
    uint32_t formula = run->step->first_formula + run->join->probe_keys.n;
    bcj_vector low, high;
    if (interval->probe_low) BCJ_TRY(bcj_frame_evaluate(run->frame, formula, &low, err));
    if (interval->probe_high) BCJ_TRY(bcj_frame_evaluate(run->frame, formula + 1, &high, err));
    bool ok =
        bcj_prober_begin(run->thread->prober, (const uint32_t *const *)run->entries, interval->probe_low ? &low : NULL,
                         interval->probe_high ? &high : NULL, run->frame->n_rows, run->frame->scratch);
    return ok ? BCJ_OK : bcj_fail_memory(err);
}

/* When the keys alone decide and only marks are wanted, the first probe row with a key marks its rows for all. */
static void settle_repeated_keys(const probing *run) {
    for (size_t i = 0; i < run->frame->n_rows; i++) {
        uint32_t entry = run->entries[0][i];
        if (entry == BCJ_NO_ENTRY ||
            !bcj_marks_test_and_set(&run->thread->marks, bcj_prober_first_row(run->thread->prober, entry)))
            continue;
        run->is_matched[i] = 1;
        run->entries[0][i] = BCJ_NO_ENTRY;
    }
}

static bcj_status walk_pairs(const probing *run, bcj_error *err) {
    const bcj_join_run *join = run->join;
    if (join->marks_build_rows && !join->emits_pairs && !run->plan->residual.n) settle_repeated_keys(run);
    BCJ_TRY(begin_walk(run, err));
    const uint8_t *settled = join->emits_pairs || join->marks_build_rows ? NULL : run->is_matched;
    while (!bcj_job_is_stopping(run->runner->context.worker.job)) {
        bcj_frame *branch = bcj_frame_branch(run->frame), *survivors = branch;
        uint32_t *probe_rows = bcj_arena_vector(branch->scratch, BCJ_BATCH_ROWS, sizeof *probe_rows);
        uint32_t *build_rows = bcj_arena_vector(branch->scratch, BCJ_BATCH_ROWS, sizeof *build_rows);
        if (!probe_rows || !build_rows) return bcj_fail_memory(err);
        branch->rows = probe_rows;
        if (!(branch->n_rows = bcj_prober_next(run->thread->prober, settled, probe_rows, build_rows))) break;
        bcj_runner_note_step(run->runner);
        bcj_frame_set(branch, run->step->build_rows, as_rows(build_rows, NULL));
        BCJ_TRY(apply_residual(run, &survivors, err));
        if (!survivors) continue;
        BCJ_TRY(note_matches(run, branch, survivors, build_rows, err));
        if (!join->emits_pairs) continue;
        run->counts->n_out += survivors->n_rows;
        BCJ_TRY(bcj_runner_push(run->runner, run->position + 1, survivors, err));
    }
    return BCJ_OK;
}

static bcj_status pad_unmatched(const probing *run, bcj_frame **frame, bcj_error *err) {
    bcj_frame *branch = bcj_frame_branch(run->frame);
    uint32_t *rows = bcj_arena_vector(branch->scratch, run->frame->n_rows, sizeof *rows);
    uint8_t *padded = bcj_arena_vector(branch->scratch, run->frame->n_rows, 1);
    if (!rows || !padded) return bcj_fail_memory(err);
    branch->rows = rows;
    branch->n_rows = bcj_select(run->is_matched, run->frame->n_rows, false, rows);
    memset(padded, 1, branch->n_rows);
    bcj_frame_set(branch, run->step->build_rows, as_rows(bcj_rows_zero(), padded));
    *frame = branch->n_rows ? branch : NULL;
    return BCJ_OK;
}

/* Of the source's batch or a slice of it. */
static uint32_t first_source_row(const bcj_frame *frame) {
    uint32_t row = 0;
    for (; frame->depth; frame--) row = frame->rows[row];
    return row;
}

static bcj_status join_by_walk(probing *run, bcj_frame **frame, bcj_error *err) {
    const bcj_join_run *join = run->join;
    uint32_t n = run->frame->n_rows, n_found = n;
    BCJ_TRY(find_entries(run, err));
    if (run->thread->matched_earlier) run->is_matched = run->thread->matched_earlier + first_source_row(run->frame);
    else memset(run->is_matched, 0, n);
    if (join->emits_pairs && !join->keeps_probe_rows && join->spec.n_key_sets == 1 && !run->thread->matched_earlier) {
        /* Rows without a candidate leave first, so that the source need not decode their columns. */
        bcj_entries_flag(run->entries[0], n, run->is_matched);
        BCJ_TRY(bcj_frame_keep(&run->frame, run->is_matched, true, err));
        n_found = run->frame ? run->frame->n_rows : 0;
        if (n_found && n_found < n)
            bcj_gather(run->entries[0], sizeof(uint32_t), run->frame->rows, n_found, run->entries[0]);
        memset(run->is_matched, 0, n_found);
    }
    if (do_keys_decide(run)) bcj_entries_flag(run->entries[0], n_found, run->is_matched);
    if (n_found) BCJ_TRY(walk_pairs(run, err));
    if (run->thread->has_more_rounds) {
        *frame = NULL;
        return BCJ_OK;
    }
    run->counts->n_unmatched += n - bcj_count_flags(run->is_matched, n_found);
    if (join->keeps_probe_rows) return pad_unmatched(run, frame, err);
    if (!join->emits_pairs) return pass_judgement(run, frame, err);
    *frame = NULL;
    return BCJ_OK;
}

/* It pays to test the keys first if that spares most rows the search for their entry. */
static bool should_drop_absent(const probing *run, bool is_lookup) {
    return (!is_lookup || needs_build_rows(run)) && run->counts->n_unmatched > run->counts->n_in / 3 * 2 &&
           !run->thread->matched_earlier && bcj_join_drops_unmatched(run->join) &&
           bcj_prober_can_test(run->thread->prober, run->keys);
}

static probing begin_probing(bcj_runner *runner, uint32_t position, uint32_t number, bcj_frame *frame) {
    const bcj_step *step = &runner->context.program->steps[number];
    return (probing){runner,
                     position,
                     step,
                     &step->node->join,
                     step->join,
                     .thread = &step->join->threads[runner->context.worker.thread],
                     .counts = &runner->counts[number],
                     .frame = frame};
}

/* The rows that it drops count as its join's, whose step has the next number. */
bcj_status bcj_sieve(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err) {
    probing run = begin_probing(runner, position, runner->order[position] + 1, *frame);
    BCJ_TRY(evaluate_keys(&run, err));
    bcj_frame_lift_limit(run.frame);
    if (!bcj_prober_can_test(run.thread->prober, run.keys)) return BCJ_OK;
    uint32_t n_dropped;
    BCJ_TRY(keep_present(&run, &n_dropped, err));
    run.counts->n_in += n_dropped;
    *frame = run.frame;
    return BCJ_OK;
}

bcj_status bcj_probe(bcj_runner *runner, uint32_t position, bcj_frame **frame, bcj_error *err) {
    probing run = begin_probing(runner, position, runner->order[position], *frame);
    if (run.thread->listed_rows) {
        bcj_frame_set(*frame, run.step->build_rows, as_rows(run.thread->listed_rows, NULL));
        return BCJ_OK;
    }
    BCJ_TRY(evaluate_keys(&run, err));
    bcj_frame_lift_limit(run.frame);
    if (!run.thread->has_more_rounds) run.counts->n_in += run.frame->n_rows;
    bool is_lookup = !run.thread->matched_earlier && bcj_join_is_lookup(run.join, run.thread->relation);
    if (should_drop_absent(&run, is_lookup)) BCJ_TRY(drop_absent(&run, err));
    if (!(*frame = run.frame)) return BCJ_OK;
    return is_lookup ? join_by_lookup(&run, frame, err) : join_by_walk(&run, frame, err);
}
