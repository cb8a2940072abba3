#include "relation/prober.h"

#include "expr/flag_table.h"
#include "relation/index.h"
#include "relation/keys.h"

#define SEARCHED_ROWS 512 /* whose lows stay in the nearest cache from step to step */
#define LOWS_PER_LINE 8
#define ROWS_THAT_REPAY_AN_ENTRY 1.5

/* What is known of the lookups in one index. */
typedef struct {
    uint64_t dictionary_id;                        /* the last seen */
    double rows_per_entry, earlier_rows_per_entry; /* of that dictionary, and of the one before */
    bool knows_dictionary;
    bcj_buffer dictionary_entries;
    bcj_flag_table presence; /* of those, once it has been asked for; the flags follow them in the buffer */
    uint64_t cursor;
    bool mostly_misses;
} lookup;

struct bcj_prober {
    const bcj_image_header *header;
    const bcj_string_set *numberings;
    bcj_known_numbers *known; /* per key column */
    /* The walk. In index `key_set`, probe row found[i] has the positions from firsts[i] up to ends[i] left. */
    const uint32_t *const *entries;
    const int64_t *lows, *highs;
    uint32_t *found, *firsts, *ends;
    uint32_t n_rows, n_found, at, key_set;
    lookup lookups[];
};

bcj_status bcj_prober_new(const bcj_relation *relation, bcj_budget *budget, bcj_prober **out, bcj_error *err) {
    const bcj_image_header *header = relation->header;
    bcj_prober *prober = *out = bcj_alloc_zeroed(budget, 1,
                                                 sizeof *prober + header->n_indexes * sizeof(lookup) +
                                                     header->first_payload * sizeof(bcj_known_numbers));
    if (!prober) return bcj_fail_memory(err);
    prober->header = header;
    prober->numberings = relation->numberings;
    prober->known = (bcj_known_numbers *)(prober->lookups + header->n_indexes);
    for (uint32_t i = 0; i < header->n_indexes; i++) prober->lookups[i].dictionary_entries.budget = budget;
    return BCJ_OK;
}

void bcj_prober_free(bcj_prober *prober) {
    for (uint32_t i = 0; prober && i < prober->header->n_indexes; i++)
        bcj_buffer_free(&prober->lookups[i].dictionary_entries);
    for (uint32_t c = 0; prober && c < prober->header->first_payload; c++) bcj_buffer_free(&prober->known[c].numbers);
    bcj_free(prober);
}

BCJ_CLONES static uint32_t count_found(const uint32_t *entries, uint32_t n) {
    uint32_t count = 0;
    for (size_t i = 0; i < n; i++) count += entries[i] != BCJ_NO_ENTRY;
    return count;
}

/* Looks up only the words that pass the Bloom filter, and returns how many did. */
static uint32_t find_filtered(const bcj_image_header *header, const bcj_image_index *index, const void *words,
                              uint32_t n, uint32_t *entries) {
    uint8_t flags[BCJ_BATCH_ROWS];
    uint32_t rows[BCJ_BATCH_ROWS + BCJ_PADDING], found[BCJ_BATCH_ROWS];
    bcj_words passed;
    bcj_bloom_test(bcj_index_filter(header, index), words, index->word_width, n, flags);
    uint32_t n_passed = bcj_select(flags, n, true, rows);
    bcj_gather(words, index->word_width, rows, n_passed, &passed);
    bcj_buckets_find(index, bcj_image_at(header, index->cells), &passed, n_passed, found);
    memset(entries, 0xff, n * sizeof *entries);
    for (size_t i = 0; i < n_passed; i++) entries[rows[i]] = found[i];
    return n_passed;
}

static bool find_words(const bcj_prober *prober, const bcj_image_index *index, const bcj_vector *keys, uint32_t n,
                       bcj_arena *scratch, void *words) {
    bcj_vector *plain = bcj_arena_alloc(scratch, index->keys.n_columns * sizeof *plain);
    for (uint32_t k = 0, c = index->keys.first_column; plain && k < index->keys.n_columns; k++, c++) {
        plain[k] = keys[k];
        if (bcj_image_columns(prober->header)[c].is_numbered &&
            !bcj_keys_number(&prober->numberings[c], &prober->known[c], n, scratch, &plain[k]))
            return false;
    }
    return plain && bcj_keys_to_words(prober->header, index, plain, n, scratch, words);
}

static bool find_rows(bcj_prober *prober, uint32_t key_set, const bcj_vector *keys, uint32_t n, bcj_arena *scratch,
                      uint32_t *entries) {
    const bcj_image_header *header = prober->header;
    const bcj_image_index *index = &bcj_image_indexes(header)[key_set];
    lookup *state = &prober->lookups[key_set];
    bcj_words words;
    if (!find_words(prober, index, keys, n, scratch, &words)) return false;
    if (state->mostly_misses) state->mostly_misses = find_filtered(header, index, &words, n, entries) < n / 2;
    else {
        bcj_index_find(index, bcj_image_at(header, index->cells), &words, n, &state->cursor, entries);
        state->mostly_misses = index->filter && count_found(entries, n) < n / 2;
    }
    uint32_t n_withdrawn;
    return !index->is_hashed || bcj_keys_verify(header, index, keys, n, scratch, entries, &n_withdrawn);
}

static bool learn_dictionary(bcj_prober *prober, uint32_t key_set, const bcj_vector *key) {
    lookup *state = &prober->lookups[key_set];
    const bcj_dictionary *dictionary = key->dictionary;
    state->dictionary_entries.size = state->presence.n_entries = 0;
    uint32_t *entries = bcj_buffer_extend(&state->dictionary_entries, dictionary->n_entries * (sizeof *entries + 1));
    bcj_arena scratch = {.budget = state->dictionary_entries.budget};
    bool ok = entries;
    for (uint32_t from = 0; ok && from < dictionary->n_entries; from += BCJ_BATCH_ROWS) {
        const uint8_t *values = (const uint8_t *)dictionary->entries + from * bcj_layout_width(key->layout);
        uint32_t n = BCJ_MIN(dictionary->n_entries - from, BCJ_BATCH_ROWS);
        ok = find_rows(prober, key_set, &(bcj_vector){.layout = key->layout, .values = values}, n, &scratch,
                       entries + from);
        bcj_arena_reset(&scratch);
    }
    bcj_arena_free(&scratch);
    state->knows_dictionary = ok;
    return ok;
}

/* A dictionary is looked up entry by entry once the rows that use it look likely to outnumber them well. A column's
 * dictionaries are alike, so the one before is a guide. */
static bool is_worth_learning(lookup *state, const bcj_dictionary *dictionary, uint32_t n) {
    if (state->dictionary_id != dictionary->id) {
        state->earlier_rows_per_entry = state->rows_per_entry;
        state->dictionary_id = dictionary->id;
        state->rows_per_entry = 0;
        state->knows_dictionary = false;
    }
    state->rows_per_entry += (double)n / dictionary->n_entries;
    return state->knows_dictionary || dictionary->n_entries <= BCJ_LEARNED_ENTRIES_PER_ROW * n ||
           BCJ_MAX(state->rows_per_entry, state->earlier_rows_per_entry) > ROWS_THAT_REPAY_AN_ENTRY;
}

/* Whether the rows are found by way of their dictionary. */
static bool is_coded(const bcj_prober *prober, const bcj_image_index *index, const bcj_vector *keys) {
    return index->keys.n_columns == 1 && keys->dictionary && index->kind != BCJ_INDEX_SORTED &&
           !(keys->nulls && bcj_image_columns(prober->header)[index->keys.first_column].null_safe);
}

bool bcj_prober_find(bcj_prober *prober, uint32_t key_set, const bcj_vector *keys, uint32_t n, bcj_arena *scratch,
                     uint32_t *entries) {
    const bcj_image_index *index = &bcj_image_indexes(prober->header)[key_set];
    lookup *state = &prober->lookups[key_set];
    if (!is_coded(prober, index, keys) || !is_worth_learning(state, keys->dictionary, n))
        return find_rows(prober, key_set, keys, n, scratch, entries);
    if (!state->knows_dictionary && !learn_dictionary(prober, key_set, keys)) return false;
    bcj_gather_among(state->dictionary_entries.data, keys->dictionary->n_entries, sizeof *entries, keys->codes, n,
                     entries);
    const uint8_t *restrict nulls = keys->nulls;
    if (nulls)
        for (size_t i = 0; i < n; i++) entries[i] |= -(uint32_t)nulls[i];
    return true;
}

bool bcj_prober_can_test(const bcj_prober *prober, const bcj_vector *keys) {
    const bcj_image_index *index = bcj_image_indexes(prober->header);
    if (prober->header->n_indexes > 1) return false;
    return index->kind == BCJ_INDEX_BITMAP || (is_coded(prober, index, keys) && prober->lookups->knows_dictionary &&
                                               prober->lookups->dictionary_id == keys->dictionary->id);
}

BCJ_CLONES static void test_codes(lookup *state, const bcj_vector *key, size_t n, uint8_t *restrict is_found) {
    uint32_t n_entries = key->dictionary->n_entries, *entries = (uint32_t *)state->dictionary_entries.data;
    if (!state->presence.n_entries) {
        uint8_t *flags = (uint8_t *)(entries + n_entries);
        bcj_entries_flag(entries, n_entries, flags);
        bcj_flag_table_init(&state->presence, flags, n_entries);
    }
    bcj_flag_table_look_up(&state->presence, key->codes, n, is_found);
    const uint8_t *nulls = key->nulls;
    for (size_t i = 0; nulls && i < n; i++) is_found[i] &= nulls[i] ^ 1;
}

bool bcj_prober_test(bcj_prober *prober, const bcj_vector *keys, uint32_t n, bcj_arena *scratch, uint8_t *is_found) {
    const bcj_image_index *index = bcj_image_indexes(prober->header);
    if (is_coded(prober, index, keys) && is_worth_learning(prober->lookups, keys->dictionary, n)) {
        if (!prober->lookups->knows_dictionary && !learn_dictionary(prober, 0, keys)) return false;
        test_codes(prober->lookups, keys, n, is_found);
        return true;
    }
    bcj_words words;
    if (!find_words(prober, index, keys, n, scratch, &words)) return false;
    bcj_bitmap_test(index, bcj_image_at(prober->header, index->cells), words.narrow, n, is_found);
    return true;
}

bool bcj_prober_sort_keys(const bcj_prober *prober, const bcj_vector *keys, uint32_t n, bcj_arena *scratch,
                          uint64_t *words) {
    return find_words(prober, bcj_image_indexes(prober->header), keys, n, scratch, words);
}

static const int64_t *bounds_of(const bcj_vector *bound, int64_t open, uint32_t n, bcj_arena *scratch) {
    int64_t *bounds = bcj_arena_vector(scratch, n, sizeof *bounds);
    bcj_vector flat;
    if (!bounds || (bound && !bcj_vector_flatten(bound, n, scratch, &flat))) return NULL;
    bcj_keys_bounds(bound ? &flat : NULL, open, n, bounds);
    return bounds;
}

/* The first and last position at which each row's search may end. Returns the OR of their distances. */
BCJ_CLONES static uint32_t find_search_ranges(const bcj_image_header *header, const uint32_t *entries,
                                              const int64_t *highs, size_t n, uint32_t *restrict firsts,
                                              uint32_t *restrict lasts) {
    const bcj_image_index index = *bcj_image_indexes(header);
    const uint32_t *starts = bcj_image_at(header, index.guide ? index.guide : index.starts);
    int64_t least_low = *(const int64_t *)bcj_image_at(header, index.lows);
    uint32_t *places = lasts, distances = 0, reaches_back = index.guide != 0;
    if (index.guide)
        for (size_t i = 0; i < n; i++) places[i] = (uint32_t)bcj_guide_stretch(&index, least_low, highs[i]);
    else
        for (size_t i = 0; i < n; i++) places[i] = entries[i] == BCJ_NO_ENTRY ? 0 : entries[i];
    bcj_gather_among(starts, index.guide ? index.n_stretches : index.n_entries, sizeof *starts, places, n, firsts);
    bcj_gather(starts + 1, sizeof *starts, places, n, lasts);
    for (size_t i = 0; i < n; i++) {
        firsts[i] -= reaches_back & (firsts[i] > 0);
        lasts[i] -= lasts[i] > firsts[i];
        distances |= lasts[i] - firsts[i];
    }
    return distances;
}

BCJ_CLONES static void take_step(const int64_t *lows, size_t n_lows, const int64_t *highs, const uint32_t *lasts,
                                 uint32_t step, size_t n, uint32_t *restrict positions) {
    _Alignas(64) uint32_t tried[SEARCHED_ROWS];
    _Alignas(64) int64_t tried_lows[SEARCHED_ROWS];
    if (!n) return;
    for (size_t i = 0; i < n; i++) tried[i] = positions[i] + BCJ_MIN(step, lasts[i] - positions[i]);
    bcj_gather_among(lows, n_lows, sizeof *lows, tried, n, tried_lows);
    for (size_t i = 0; i < n; i++) positions[i] += (tried[i] - positions[i]) & -(uint32_t)(tried_lows[i] <= highs[i]);
}

/* Gives each row the last of its entry's positions whose low is at most the row's high, or else the first. Many rows
 * take each step of the binary search together, so that their cache misses overlap. */
static void search_lows(const bcj_image_header *header, const uint32_t *entries, const int64_t *highs, size_t n,
                        uint32_t *positions) {
    const int64_t *lows = bcj_image_at(header, bcj_image_indexes(header)->lows);
    for (size_t from = 0; from < n; from += SEARCHED_ROWS) {
        size_t n_here = BCJ_MIN(n - from, SEARCHED_ROWS), n_distant = header->n_rows;
        uint32_t lasts[SEARCHED_ROWS];
        uint32_t distances = find_search_ranges(header, entries + from, highs + from, n_here, positions + from, lasts);
        for (uint32_t step = (uint32_t)((UINT64_C(1) << bcj_bit_width(distances)) / 2); step; step /= 2) {
            take_step(lows, n_distant, highs + from, lasts, step, n_here, positions + from);
            if (step < LOWS_PER_LINE) n_distant = 0;
        }
    }
}

bool bcj_prober_pick_intervals(const bcj_prober *prober, const bcj_vector *points, uint32_t n, bcj_arena *scratch,
                               uint32_t *entries) {
    uint32_t positions[BCJ_BATCH_ROWS];
    const int64_t *highs = bounds_of(points, INT64_MAX, n, scratch);
    if (!highs) return false;
    search_lows(prober->header, entries, highs, n, positions);
    for (size_t i = 0; i < n; i++) entries[i] = entries[i] == BCJ_NO_ENTRY ? BCJ_NO_ENTRY : positions[i];
    return true;
}

/* Cuts each found row's positions down to those that start early enough. */
static void narrow_to_lows(bcj_prober *prober, const bcj_image_index *index) {
    const int64_t *lows = bcj_image_at(prober->header, index->lows);
    int64_t highs[BCJ_BATCH_ROWS];
    uint32_t entries[BCJ_BATCH_ROWS], *restrict ends = prober->ends;
    size_t n = prober->n_found;
    bcj_gather(prober->entries[0], sizeof *entries, prober->found, n, entries);
    bcj_gather(prober->highs, sizeof *highs, prober->found, n, highs);
    search_lows(prober->header, entries, highs, n, ends);
    for (size_t i = 0; i < n; i++) ends[i] += lows[ends[i]] <= highs[i];
}

BCJ_CLONES uint32_t bcj_entries_flag(const uint32_t *entries, uint32_t n, uint8_t *restrict is_found) {
    uint32_t count = 0;
    for (size_t i = 0; i < n; i++) count += is_found[i] = entries[i] != BCJ_NO_ENTRY;
    return count;
}

static void begin_key_set(bcj_prober *prober, uint32_t key_set) {
    const bcj_image_header *header = prober->header;
    const bcj_image_index *index = &bcj_image_indexes(header)[key_set];
    const uint32_t *entries = prober->entries[key_set], *starts = bcj_image_at(header, index->starts);
    uint8_t is_found[BCJ_BATCH_ROWS];
    bcj_entries_flag(entries, prober->n_rows, is_found);
    prober->n_found = bcj_select(is_found, prober->n_rows, true, prober->found);
    uint32_t n = prober->n_found, *firsts = prober->firsts, *ends = prober->ends;
    bcj_gather(entries, sizeof *entries, prober->found, n, firsts);
    if (header->is_direct)
        for (size_t i = 0; i < n; i++) ends[i] = firsts[i] + 1;
    else {
        bcj_gather_among(starts + 1, index->n_entries, sizeof *starts, firsts, n, ends);
        bcj_gather(starts, sizeof *starts, firsts, n, firsts);
    }
    if (index->lows) narrow_to_lows(prober, index);
    prober->key_set = key_set;
    prober->at = 0;
}

uint32_t bcj_prober_first_row(const bcj_prober *prober, uint32_t entry) {
    const bcj_image_header *header = prober->header;
    const bcj_image_index *index = bcj_image_indexes(header);
    return header->is_direct ? entry : ((const uint32_t *)bcj_image_at(header, index->starts))[entry];
}

bool bcj_prober_begin(bcj_prober *prober, const uint32_t *const *entries, const bcj_vector *low, const bcj_vector *high,
                      uint32_t n, bcj_arena *scratch) {
    prober->entries = entries;
    prober->n_rows = n;
    prober->found = bcj_arena_vector(scratch, n, sizeof *prober->found);
    prober->firsts = bcj_arena_vector(scratch, n, sizeof *prober->firsts);
    prober->ends = bcj_arena_vector(scratch, n, sizeof *prober->ends);
    if (!prober->found || !prober->firsts || !prober->ends) return false;
    if (bcj_image_indexes(prober->header)->lows) {
        prober->lows = bounds_of(low, INT64_MIN, n, scratch);
        prober->highs = bounds_of(high, INT64_MAX, n, scratch);
        if (!prober->lows || !prober->highs) return false;
    }
    begin_key_set(prober, 0);
    return true;
}

/* Most rows have few matches, so eight places are written whatever their number. */
static uint32_t walk_ranges(bcj_prober *prober, const uint8_t *settled, uint32_t *restrict probe_rows,
                            uint32_t *restrict positions) {
    uint32_t n = 0, at = prober->at;
    for (; at < prober->n_found; at++) {
        uint32_t row = prober->found[at], first = prober->firsts[at];
        uint32_t left = settled && settled[row] ? 0 : prober->ends[at] - first;
        uint32_t taken = BCJ_MIN(left, BCJ_BATCH_ROWS - n), done = 0;
        do {
            for (size_t j = 0; j < 8; j++) {
                probe_rows[n + done + j] = row;
                positions[n + done + j] = first + done + (uint32_t)j;
            }
        } while ((done += 8) < taken);
        n += taken;
        if (taken < left) {
            prober->firsts[at] += taken;
            break;
        }
    }
    prober->at = at;
    return n;
}

/* Goes down from the last interval that starts early enough, leaping over those that end too soon. In each round every
 * row that has positions left takes one step, without a branch. */
static uint32_t walk_intervals(bcj_prober *prober, const bcj_image_index *index, const uint8_t *settled,
                               uint32_t *restrict probe_rows, uint32_t *restrict positions) {
    const int64_t *highs = bcj_image_at(prober->header, index->highs), *lows = prober->lows;
    const uint32_t *higher = bcj_image_at(prober->header, index->higher);
    uint32_t *restrict found = prober->found, *restrict firsts = prober->firsts, *restrict ends = prober->ends, n = 0;
    if (!settled) settled = (const uint8_t *)bcj_rows_zero();
    while (prober->n_found && n + prober->n_found <= BCJ_BATCH_ROWS) {
        uint32_t n_found = prober->n_found, steps[BCJ_BATCH_ROWS], picked[BCJ_BATCH_ROWS + BCJ_PADDING];
        uint8_t is_pair[BCJ_BATCH_ROWS], goes_on[BCJ_BATCH_ROWS];
        int64_t step_highs[BCJ_BATCH_ROWS];
        for (size_t i = 0; i < n_found; i++) steps[i] = ends[i] - (ends[i] > 0);
        bcj_gather_among(highs, prober->header->n_rows, sizeof *highs, steps, n_found, step_highs);
        bcj_gather_among(higher, prober->header->n_rows, sizeof *higher, steps, n_found, picked);
        for (size_t i = 0; i < n_found; i++) {
            uint32_t row = found[i], is_live = (ends[i] > firsts[i]) & !settled[row],
                     overlaps = step_highs[i] >= lows[row];
            ends[i] = (steps[i] & -overlaps) | (picked[i] & (overlaps - 1));
            is_pair[i] = (uint8_t)(is_live & overlaps);
            goes_on[i] = (uint8_t)(is_live & (ends[i] > firsts[i]));
        }
        uint32_t n_pairs = bcj_select(is_pair, n_found, true, picked);
        bcj_gather(found, sizeof *found, picked, n_pairs, probe_rows + n);
        bcj_gather(steps, sizeof *steps, picked, n_pairs, positions + n);
        n += n_pairs;
        prober->n_found = bcj_select(goes_on, n_found, true, picked);
        for (size_t i = 0; i < prober->n_found; i++)
            found[i] = found[picked[i]], firsts[i] = firsts[picked[i]], ends[i] = ends[picked[i]];
    }
    return n;
}

static uint32_t drop_found_earlier(const bcj_prober *prober, uint32_t n, uint32_t *probe_rows, uint32_t *build_rows) {
    for (uint32_t earlier = 0; earlier < prober->key_set; earlier++) {
        const uint32_t *entry_of_row =
            bcj_image_at(prober->header, bcj_image_indexes(prober->header)[earlier].entry_of_row);
        uint32_t n_kept = 0;
        for (size_t i = 0; i < n; i++) {
            uint32_t probe_row = probe_rows[i], build_row = build_rows[i], entry = prober->entries[earlier][probe_row];
            probe_rows[n_kept] = probe_row;
            build_rows[n_kept] = build_row;
            n_kept += (entry == BCJ_NO_ENTRY) | (entry != entry_of_row[build_row]);
        }
        n = n_kept;
    }
    return n;
}

uint32_t bcj_prober_next(bcj_prober *prober, const uint8_t *settled, uint32_t *probe_rows, uint32_t *build_rows) {
    const bcj_image_header *header = prober->header;
    for (;;) {
        if (prober->at == prober->n_found) {
            if (prober->key_set + 1 == header->n_indexes) return 0;
            begin_key_set(prober, prober->key_set + 1);
        }
        const bcj_image_index *index = &bcj_image_indexes(header)[prober->key_set];
        uint32_t n = index->lows ? walk_intervals(prober, index, settled, probe_rows, build_rows)
                                 : walk_ranges(prober, settled, probe_rows, build_rows);
        if (index->rows) bcj_gather(bcj_image_at(header, index->rows), sizeof *build_rows, build_rows, n, build_rows);
        n = drop_found_earlier(prober, n, probe_rows, build_rows);
        if (n) return n;
    }
}
