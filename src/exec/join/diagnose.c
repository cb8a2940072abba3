/* What a join says about suspicious keys: duplicates that would inflate totals, and outer joins that match nothing. */
#include <stdio.h>

#include "base/units.h"
#include "column/text.h"
#include "exec/join/join.h"

#define SAMPLE_KEYS 3
#define SAMPLE_STRING_BYTES 40

/* False, and prints nothing, if a part of the key is NULL and `skip_nulls`. */
static bool print_key(const bcj_join_run *join, bcj_exprs exprs, const bcj_vector *keys, uint32_t row, bool skip_nulls,
                      bcj_buffer *out) {
    uint32_t n_keys = join->node->join.keys.n;
    for (uint32_t k = 0; k < n_keys && skip_nulls; k++)
        if (keys[k].nulls && keys[k].nulls[row]) return false;
    bcj_buffer_add_text(out, out->size ? ", " : "");
    bcj_buffer_add_text(out, n_keys > 1 ? "(" : "");
    for (uint32_t k = 0; k < n_keys; k++) {
        bcj_value value = bcj_vector_value(&keys[k], row);
        bcj_type type = exprs.items[k]->type;
        if (type.kind == BCJ_STRING && !value.is_null)
            value.string.size =
                bcj_utf8_valid_prefix(value.string.data, BCJ_MIN(value.string.size, SAMPLE_STRING_BYTES));
        bcj_buffer_add_text(out, k ? ", " : "");
        bcj_value_print_json(type, value, out);
    }
    bcj_buffer_add_text(out, n_keys > 1 ? ")" : "");
    return true;
}

void bcj_join_sample_keys(const bcj_join_run *join, bcj_exprs exprs, const bcj_vector *keys, uint32_t n,
                          bcj_key_sample *out) {
    bcj_buffer text = {.budget = join->query->team->budget};
    for (uint32_t row = 0, n_keys = 0; row < n && n_keys < SAMPLE_KEYS; row++)
        n_keys += print_key(join, exprs, keys, row, true, &text);
    snprintf(out->text, sizeof out->text, "%s", text.size ? bcj_buffer_text(&text) : "NULL");
    bcj_buffer_free(&text);
}

bool bcj_join_forbids_duplicates(const bcj_join_run *join) {
    return join->node->join.unique_side && join->emits_pairs && join->node->join.keys.n;
}

static bcj_status print_staged_key(const bcj_join_run *join, bcj_chunks chunks, uint64_t row, bcj_buffer *out,
                                   bcj_error *err) {
    bcj_store_cursor cursor = {.spare.budget = out->budget};
    bcj_arena scratch = {.budget = out->budget};
    bcj_store_cursor_seek(&cursor, chunks);
    bcj_batch keys;
    bcj_status st;
    do st = bcj_store_cursor_next_batch(&cursor, join->probe_keys.n, &scratch, &keys, err);
    while (keys.n_rows && row >= cursor.first_row + keys.n_rows);
    if (keys.n_rows) print_key(join, join->build_inputs, keys.columns, (uint32_t)(row - cursor.first_row), false, out);
    bcj_buffer_free(&cursor.spare);
    bcj_arena_free(&scratch);
    return st;
}

bcj_status bcj_join_check_duplicates(const bcj_join_run *join, bcj_chunks chunks, const uint8_t *image,
                                     bcj_error *err) {
    bcj_relation_info relation = bcj_relation_inspect(image);
    if (!bcj_join_forbids_duplicates(join) || !relation.n_duplicates) return BCJ_OK;
    bcj_buffer key = {.budget = join->query->team->budget};
    bcj_status st = print_staged_key(join, chunks, relation.duplicate_row, &key, err);
    if (st == BCJ_OK) {
        st = bcj_fail(err, "\"%s\" has duplicate join keys, such as %s, and bcjoin.join.duplicateKeys is fail",
                      join->node->join.build_name, bcj_buffer_text(&key));
        bcj_error_hint(err,
                       "Each duplicate repeats the rows that match it. Make the key unique, or join on more columns.");
    }
    bcj_buffer_free(&key);
    return st;
}

/* Every rank has one for each such join, in the same order. */
typedef struct {
    const bcj_join_stats *stats; /* this rank's */
    char build_name[128];
    bcj_key_sample probe, build;
} samples;

void bcj_join_keep_samples(const bcj_join_run *join) {
    if (!join->warns_of_no_match) return;
    samples kept = {.stats = join->stats, .build = join->key_sample};
    snprintf(kept.build_name, sizeof kept.build_name, "%s", join->node->join.build_name);
    for (unsigned t = 0; t < join->query->n_threads && !kept.probe.text[0]; t++)
        kept.probe = join->threads[t].key_sample;
    bcj_buffer_add(&join->query->key_samples, &kept, sizeof kept);
}

static bool matched_nothing(const bcj_join_stats *stats) {
    return stats->build_rows && stats->probe_rows && stats->unmatched_probe_rows == stats->probe_rows;
}

bcj_status bcj_joins_warn_of_no_match(bcj_query_state *query, bcj_error *err) {
    const bcj_team *team = query->team;
    const samples *mine = (const samples *)query->key_samples.data;
    size_t n = query->key_samples.size / sizeof *mine;
    bcj_arena arena = {.budget = team->budget};
    const bcj_bytes *all = NULL;
    bcj_status st = BCJ_OK;
    for (size_t i = 0; st == BCJ_OK && i < n; i++) {
        if (!matched_nothing(mine[i].stats)) continue;
        if (!all &&
            (st = team->share(team, BCJ_OK, bcj_buffer_bytes(&query->key_samples), &arena, &all, err)) != BCJ_OK)
            break;
        const char *probe = "", *build = "";
        for (unsigned rank = 0; rank < team->n_ranks; rank++) {
            const samples *theirs = (const samples *)all[rank].data + i;
            if (!*probe) probe = theirs->probe.text;
            if (!*build) build = theirs->build.text;
        }
        bcj_warn(&team->warnings,
                 "the outer join with \"%s\" matched none of %s rows. Its keys look like %s; the other side's like %s.",
                 mine[i].build_name, bcj_count_text(mine[i].stats->probe_rows).text, build, probe);
    }
    bcj_arena_free(&arena);
    return st;
}
