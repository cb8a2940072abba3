#include "exec/sort/splitters.h"

#include "base/hash.h"
#include "column/string_word.h"

#define SAMPLES_PER_READ 4 /* at least, so that sampling reads a small part of a large spill file */
#define BUCKET_BITS_PER_SPLITTER 4
#define MAX_GUIDE_BITS 16
#define MAX_PIECES (BCJ_LONG_TIE_BYTES / BCJ_WORD_LETTERS)

uint64_t bcj_splitters_sample_size(bcj_store_size size, uint32_t n_ranges, size_t max_bytes) {
    uint64_t affordable = max_bytes / (size.size_bytes / size.n_rows + BCJ_SORT_BYTES_PER_ROW + sizeof(bcj_string));
    return BCJ_MAX(BCJ_MIN((uint64_t)BCJ_SAMPLES_PER_RANGE * n_ranges, affordable), 1);
}

static bool sample_block(bcj_order order, const uint8_t *block, uint32_t n, bcj_arena *scratch, bcj_rows *sample) {
    bcj_batch keys;
    bcj_arena_reset(scratch);
    if (!bcj_batch_of_block(block, order.n_keys, scratch, &keys)) return false;
    uint32_t picks[BCJ_BATCH_ROWS];
    for (uint32_t i = 0; i < n; i++) picks[i] = bcj_hash_reduce(bcj_hash_word(sample->n_rows + i + 1), keys.n_rows);
    return bcj_rows_append_picked(sample, keys.columns, order.n_keys, picks, n);
}

bcj_status bcj_splitters_sample(bcj_order order, bcj_store *store, uint32_t partition, double share, bcj_rows *sample,
                                bcj_error *err) {
    bcj_buffer spare = {.budget = sample->budget};
    bcj_arena scratch = {.budget = sample->budget};
    bcj_status st = BCJ_OK;
    double n_due = 1;
    for (uint64_t c = 0, n_chunks = bcj_store_measure(store, partition).n_chunks; st == BCJ_OK && c < n_chunks; c++) {
        double n_rows = (double)bcj_store_measure_chunk(store, partition, c).n_rows;
        n_due += share * n_rows;
        if (n_due < BCJ_MIN(n_rows, SAMPLES_PER_READ) && c + 1 < n_chunks) continue;
        uint32_t n = (uint32_t)BCJ_MIN(n_due, BCJ_BATCH_ROWS);
        n_due -= n;
        bcj_bytes blocks;
        st = bcj_store_read(store, partition, c, &spare, &blocks, err);
        if (st == BCJ_OK && !sample_block(order, blocks.data, n, &scratch, sample)) st = bcj_fail_memory(err);
    }
    bcj_buffer_free(&spare);
    bcj_arena_free(&scratch);
    return st;
}

/* The first bucket is for the words below the least splitter's, and the last for those past the greatest's bucket. */
BCJ_INLINE size_t bucket_of(const bcj_splitters *splitters, uint64_t word) {
    uint64_t bucket = BCJ_MIN((word - splitters->least_word) >> splitters->shift, splitters->n_buckets - 2) + 1;
    return word < splitters->least_word ? 0 : bucket;
}

static bool make_guide(bcj_order order, bcj_splitters *splitters) {
    uint32_t n = splitters->rows.n_rows;
    uint64_t *words = BCJ_NEW(splitters->rows.budget, uint64_t, n + 1);
    if (!words) return false;
    if (n) bcj_order_words(order.keys, splitters->rows.columns, BCJ_FIRST_PIECE, n, words);
    unsigned n_bits = BCJ_MIN(bcj_bit_width(n) + BUCKET_BITS_PER_SPLITTER, MAX_GUIDE_BITS);
    uint64_t span = n ? words[n - 1] - words[0] : 0;
    splitters->least_word = words[0];
    splitters->shift = BCJ_MAX(bcj_bit_width(span), n_bits) - n_bits;
    splitters->n_buckets = (span >> splitters->shift) + 3;
    uint32_t *guide = splitters->guide = BCJ_NEW(splitters->rows.budget, uint32_t, splitters->n_buckets + 1);
    for (uint32_t i = 0; guide && i < n; i++) guide[bucket_of(splitters, words[i]) + 1]++;
    for (size_t bucket = 0; guide && bucket < splitters->n_buckets; bucket++) guide[bucket + 1] += guide[bucket];
    bcj_free(words);
    return guide;
}

void bcj_splitters_free(bcj_splitters *splitters) {
    bcj_rows_free(&splitters->rows);
    bcj_free(splitters->guide);
    splitters->guide = NULL;
}

/* Long keys make a sample of fewer rows than there are ranges, and must not be copied for each. */
static void repeat_last(bcj_rows *splitters) {
    for (uint32_t k = 0; k < splitters->n_columns; k++) {
        bcj_vector last = bcj_vector_from(&splitters->columns[k], splitters->n_rows - 1);
        size_t width = bcj_layout_width(last.layout);
        memcpy((uint8_t *)last.values + width, last.values, width);
        if (last.nulls) ((uint8_t *)last.nulls)[1] = last.nulls[0];
    }
    splitters->n_rows++;
}

bcj_status bcj_splitters_choose(bcj_order order, const bcj_rows *sample, uint32_t n_ranges, double share,
                                bcj_splitters *out, bcj_error *err) {
    bcj_buffer space = {.budget = sample->budget};
    const uint32_t *sorted = bcj_order_sort(order, sample, &space);
    bool is_ok = sorted && (!sample->n_rows || bcj_rows_reserve(&out->rows, sample->columns, order.n_keys, n_ranges));
    uint64_t n_cut = (uint64_t)(sample->n_rows * BCJ_MIN(share, 1));
    for (uint64_t i = 1; is_ok && i < n_ranges; i++) {
        uint64_t place = i * n_cut / n_ranges;
        if (i > 1 && place == (i - 1) * n_cut / n_ranges) repeat_last(&out->rows);
        else is_ok = bcj_rows_append_picked(&out->rows, sample->columns, order.n_keys, &sorted[place], 1);
    }
    bcj_buffer_free(&space);
    return is_ok && make_guide(order, out) ? BCJ_OK : bcj_fail_memory(err);
}

/* The rows that tie with some splitters so far, which are those from lows[row] to highs[row]. */
typedef struct {
    bcj_sort_pair *tied;
    uint32_t n_tied, n_splitters;
    uint32_t *lows, *highs;
    uint64_t *words; /* the splitters' current piece */
    uint32_t *ends;  /* of the run of equal words that each splitter is in */
} search;

static void advance_bases(const uint64_t *words, const bcj_sort_pair *tied, const uint32_t *lasts, size_t n,
                          uint32_t step, uint32_t *restrict bases) {
#pragma GCC unroll 4
    for (size_t i = 0; i < n; i++)
        bases[i] += step & -(uint32_t)(words[BCJ_MIN(bases[i] + step - 1, lasts[i])] < tied[i].key);
}

static void load_piece(search *self, const bcj_sort_key *key, const bcj_vector *splitters, size_t piece) {
    const uint64_t *words = self->words;
    bcj_order_words(key, splitters, piece, self->n_splitters, self->words);
    for (uint32_t i = self->n_splitters; i-- > 0;)
        self->ends[i] = i + 1 < self->n_splitters && words[i] == words[i + 1] ? self->ends[i + 1] : i + 1;
}

/* Moves each tied row's low to the first of its splitters that is not below it. The rows take each step of the binary
 * search together, so that none waits for its own last load. */
static void raise_lows(const search *self) {
    const uint64_t *words = self->words;
    uint32_t widest = 0, bases[BCJ_BATCH_ROWS], lasts[BCJ_BATCH_ROWS], n = self->n_tied;
    for (size_t i = 0; i < n; i++) {
        uint32_t low = bases[i] = self->lows[self->tied[i].row], last = lasts[i] = self->highs[self->tied[i].row] - 1;
        widest = BCJ_MAX(widest, words[low] == words[last] ? 0 : last - low);
    }
    for (uint32_t step = (1U << bcj_bit_width(widest)) / 2; step; step /= 2)
        advance_bases(words, self->tied, lasts, n, step, bases);
    for (size_t i = 0; i < n; i++)
        self->lows[self->tied[i].row] = words[lasts[i]] < self->tied[i].key ? lasts[i] + 1 : bases[i];
}

static void narrow(search *self, const bcj_sort_key *key, const bcj_vector *splitters, const bcj_vector *column,
                   size_t piece) {
    load_piece(self, key, splitters, piece);
    bcj_order_pairs(key, column, piece, self->tied, self->n_tied);
    raise_lows(self);
    uint32_t n_left = 0;
    for (uint32_t i = 0, n = self->n_tied; i < n; i++) {
        bcj_sort_pair pair = self->tied[i];
        uint32_t low = self->lows[pair.row], high = self->highs[pair.row];
        bool is_tied = low < high && self->words[low] == pair.key;
        self->highs[pair.row] = is_tied ? BCJ_MIN(self->ends[low], high) : low;
        if (is_tied) self->tied[n_left++] = pair;
    }
    self->n_tied = n_left;
}

static bool any_continues(const search *self, const bcj_vector *column, size_t piece) {
    if (column->layout != BCJ_LAYOUT_BYTES && column->layout != BCJ_LAYOUT_I128) return false;
    for (uint32_t i = 0; i < self->n_tied; i++)
        if (bcj_order_continues(column, self->tied[i].row, piece)) return true;
    return false;
}

/* How many of the splitters from `low` to `high` come before the string; or, with `or_tie`, do not come after it. */
static uint32_t count_before(const bcj_sort_key *key, const bcj_string *splitters, uint32_t low, uint32_t high,
                             bcj_string string, bool or_tie) {
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        int sign = bcj_string_compare(splitters[middle], string);
        if (sign ? (sign < 0) != key->descending : or_tie) low = middle + 1;
        else high = middle;
    }
    return low;
}

static void narrow_by_whole_strings(search *self, const bcj_sort_key *key, const bcj_vector *splitters,
                                    const bcj_vector *column) {
    uint32_t n_left = 0;
    for (uint32_t i = 0; i < self->n_tied; i++) {
        uint32_t row = self->tied[i].row, *low = &self->lows[row], *high = &self->highs[row];
        if (!column->nulls || !column->nulls[row]) {
            bcj_string string = ((const bcj_string *)column->values)[row];
            *low = count_before(key, splitters->values, *low, *high, string, false);
            *high = count_before(key, splitters->values, *low, *high, string, true);
        }
        if (*low < *high) self->tied[n_left++].row = row;
    }
    self->n_tied = n_left;
}

static bool start_search(search *self, uint32_t n_rows, bcj_arena *scratch) {
    self->tied = bcj_arena_vector(scratch, n_rows, sizeof *self->tied);
    self->words = bcj_arena_vector(scratch, self->n_splitters, sizeof *self->words);
    self->ends = bcj_arena_vector(scratch, self->n_splitters, sizeof *self->ends);
    return self->tied && self->words && self->ends;
}

/* The first word comes before the NULL piece: it settles most rows, and puts NULLs at the right end already. */
static void settle_ties(search *self, bcj_order order, const bcj_vector *splitters, const bcj_batch *batch) {
    for (uint32_t k = 0; k < order.n_keys && self->n_tied; k++) {
        const bcj_vector *column = &batch->columns[k];
        narrow(self, &order.keys[k], &splitters[k], column, BCJ_FIRST_PIECE);
        if (self->n_tied && (column->nulls || splitters[k].nulls))
            narrow(self, &order.keys[k], &splitters[k], column, BCJ_NULL_PIECE);
        size_t piece = BCJ_FIRST_PIECE;
        for (; piece < MAX_PIECES && any_continues(self, column, piece); piece++)
            narrow(self, &order.keys[k], &splitters[k], column, piece + 1);
        if (piece == MAX_PIECES) narrow_by_whole_strings(self, &order.keys[k], &splitters[k], column);
    }
}

bool bcj_splitters_locate(bcj_order order, const bcj_vector *splitters, uint32_t n_splitters, const bcj_batch *batch,
                          bcj_arena *scratch, uint32_t *lows, uint32_t *highs) {
    search self = {.n_tied = batch->n_rows, .n_splitters = n_splitters, .lows = lows, .highs = highs};
    if (!start_search(&self, batch->n_rows, scratch)) return false;
    for (uint32_t i = 0; i < batch->n_rows; i++) {
        self.tied[i].row = i;
        lows[i] = 0;
        highs[i] = n_splitters;
    }
    settle_ties(&self, order, splitters, batch);
    return true;
}

/* Lists the rows whose buckets hold splitters. */
BCJ_CLONES static uint32_t consult_guide(bcj_splitters splitters, const uint64_t *words, uint32_t n,
                                         uint32_t *restrict lows, uint32_t *restrict highs,
                                         uint32_t *restrict unsettled) {
    uint32_t n_unsettled = 0;
    for (uint32_t i = 0; i < n; i++) {
        const uint32_t *bounds = splitters.guide + bucket_of(&splitters, words[i]);
        lows[i] = bounds[0];
        highs[i] = bounds[1];
        unsettled[n_unsettled] = i;
        n_unsettled += bounds[0] != bounds[1];
    }
    return n_unsettled;
}

bool bcj_splitters_assign(bcj_order order, const bcj_splitters *splitters, const bcj_batch *batch, uint64_t first_row,
                          bcj_arena *scratch, uint32_t *ranges) {
    uint64_t words[BCJ_BATCH_ROWS];
    uint32_t highs[BCJ_BATCH_ROWS], n = batch->n_rows;
    search self = {.n_splitters = splitters->rows.n_rows, .lows = ranges, .highs = highs};
    uint32_t *unsettled = bcj_arena_vector(scratch, n, sizeof *unsettled);
    if (!unsettled || !start_search(&self, n, scratch)) return false;
    bcj_order_words(order.keys, batch->columns, BCJ_FIRST_PIECE, n, words);
    uint32_t n_unsettled = self.n_tied = consult_guide(*splitters, words, n, ranges, highs, unsettled);
    for (uint32_t i = 0; i < n_unsettled; i++) self.tied[i].row = unsettled[i];
    settle_ties(&self, order, splitters->rows.columns, batch);
    for (const uint32_t *row = unsettled; row < unsettled + n_unsettled; row++)
        ranges[*row] += bcj_hash_reduce((first_row + *row) * BCJ_GOLDEN_RATIO, highs[*row] - ranges[*row] + 1);
    return true;
}
