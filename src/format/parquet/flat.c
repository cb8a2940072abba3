/* Reads the wanted rows of a column that is not nested. Those in one page are a piece; most batches are one piece. */
#include "format/parquet/decoder.h"

/* Lays the `n_present` values that come next out over `n` rows. */
static bcj_status read_among_nulls(bcj_parquet_decoder *decoder, const uint8_t *nulls, uint32_t n, uint32_t n_present,
                                   bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    BCJ_TRY(bcj_parquet_decoder_values(decoder, n_present, NULL, 0, scratch, out, err));
    size_t width = out->dictionary ? sizeof *out->codes : bcj_layout_width(out->layout);
    bcj_int128 filler = 0;
    if (!out->dictionary) bcj_value_store(out->layout, (bcj_value){.is_null = true}, &filler, 0);
    void *spread = bcj_arena_vector(scratch, n, width);
    if (!spread) return bcj_fail_memory(err);
    bcj_spread(out->dictionary ? out->codes : out->values, width, nulls, n, &filler, spread);
    if (out->dictionary) out->codes = spread;
    else out->values = spread;
    out->nulls = nulls;
    return BCJ_OK;
}

/* Passes `n` rows of the current page and gives those at `picks`, or all. */
static bcj_status read_piece(bcj_parquet_decoder *decoder, uint32_t n, const uint32_t *picks, uint32_t n_picks,
                             bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    decoder->left -= n;
    if (decoder->has_nulls) {
        _Alignas(64) uint32_t levels[BCJ_BATCH_ROWS + BCJ_PADDING];
        uint8_t *nulls = bcj_arena_vector(scratch, n, 1);
        if (!nulls) return bcj_fail_memory(err);
        BCJ_TRY(bcj_parquet_decoder_levels(&decoder->definitions, n, levels, err));
        if (bcj_bits_largest(levels, n) > decoder->leaf->max_definition)
            return bcj_fail(err, "a page is corrupt: a level is too high");
        uint32_t n_present = bcj_levels_to_nulls(levels, n, decoder->leaf->max_definition, nulls);
        if (n_present < n) {
            BCJ_TRY(read_among_nulls(decoder, nulls, n, n_present, scratch, out, err));
            return !picks || bcj_vector_take(out, picks, n_picks, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
        }
    }
    return bcj_parquet_decoder_values(decoder, n, picks, n_picks, scratch, out, err);
}

static uint32_t count_below(const uint32_t *rows, uint32_t n, uint64_t limit) {
    if (rows[n - 1] < limit) return n;
    uint32_t low = 0;
    for (uint32_t high = n; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (rows[middle] < limit) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* Reads the wanted rows after the first `done` that share a page, and counts them in *n. */
static bcj_status next_piece(bcj_parquet_decoder *decoder, bcj_parquet_rows wanted, uint32_t done, bcj_arena *scratch,
                             bcj_vector *out, uint32_t *n, bcj_error *err) {
    if (!wanted.rows) {
        BCJ_TRY(bcj_parquet_decoder_seek(decoder, wanted.first_row + done, err));
        *n = BCJ_MIN(wanted.n - done, decoder->left);
        return read_piece(decoder, *n, NULL, 0, scratch, out, err);
    }
    const uint32_t *picks = wanted.rows + done;
    /* Where the current page allows, starting from the batch's first row lets the rows serve as picks. */
    uint64_t page_end = decoder->next.first_row;
    bool is_at_hand = page_end - decoder->left <= wanted.first_row && wanted.first_row + picks[0] < page_end;
    uint32_t from = is_at_hand ? 0 : picks[0];
    BCJ_TRY(bcj_parquet_decoder_seek(decoder, wanted.first_row + from, err));
    *n = count_below(picks, wanted.n - done, (uint64_t)from + decoder->left);
    uint32_t span = picks[*n - 1] + 1 - from;
    if (span == *n) return read_piece(decoder, span, NULL, 0, scratch, out, err);
    if (from) {
        uint32_t *shifted = bcj_arena_vector(scratch, *n, sizeof *shifted);
        if (!shifted) return bcj_fail_memory(err);
        for (size_t i = 0, count = *n; i < count; i++) shifted[i] = picks[i] - from;
        picks = shifted;
    }
    return read_piece(decoder, span, picks, *n, scratch, out, err);
}

/* Pieces joined into one vector, which is coded for as long as they all are. */
typedef struct {
    uint32_t n, capacity;
    uint8_t *nulls, *values;
    uint32_t *codes;
} joined;

static bool copy_strings(bcj_string *strings, uint32_t n, bcj_arena *scratch) {
    size_t size = 0;
    for (size_t i = 0; i < n; i++) size += strings[i].size;
    char *at = bcj_arena_vector(scratch, size, 1);
    for (size_t i = 0; at && i < n; i++) {
        bcj_string_copy(at, strings[i]);
        strings[i].data = at;
        at += strings[i].size;
    }
    return at;
}

static bool join_nulls(joined *all, const uint8_t *nulls, uint32_t n, bcj_arena *scratch) {
    if (!nulls) return true;
    if (!all->nulls) all->nulls = bcj_arena_zeroed(scratch, all->capacity, 1);
    if (all->nulls) memcpy(all->nulls + all->n, nulls, n);
    return all->nulls;
}

static bool join_values(joined *all, const bcj_dictionary *dictionary, const bcj_vector *piece, uint32_t n,
                        bcj_arena *scratch) {
    size_t width = bcj_layout_width(piece->layout);
    if (piece->dictionary && !all->values) {
        if (!all->codes) all->codes = bcj_arena_vector(scratch, all->capacity, sizeof *all->codes);
        if (all->codes) memcpy(all->codes + all->n, piece->codes, n * sizeof *all->codes);
        return all->codes;
    }
    if (!all->values) {
        all->values = bcj_arena_vector(scratch, all->capacity, width);
        if (!all->values) return false;
        bcj_gather(dictionary->entries, width, all->codes, all->n, all->values);
    }
    void *at = all->values + all->n * width;
    if (piece->dictionary) bcj_gather(dictionary->entries, width, piece->codes, n, at);
    else memcpy(at, piece->values, n * width);
    bool loses_its_page = !piece->dictionary && piece->layout == BCJ_LAYOUT_BYTES && all->n + n < all->capacity;
    return !loses_its_page || copy_strings(at, n, scratch);
}

bcj_status bcj_parquet_read_flat(bcj_parquet_decoder *decoder, bcj_parquet_rows wanted, bcj_arena *scratch,
                                 bcj_vector *out, bcj_error *err) {
    joined all = {.capacity = wanted.n};
    while (all.n < wanted.n) {
        uint32_t n;
        BCJ_TRY(next_piece(decoder, wanted, all.n, scratch, out, &n, err));
        if (n == wanted.n) return BCJ_OK;
        if (!join_nulls(&all, out->nulls, n, scratch) || !join_values(&all, &decoder->dictionary, out, n, scratch))
            return bcj_fail_memory(err);
        all.n += n;
    }
    *out = (bcj_vector){.layout = decoder->leaf->layout, .nulls = all.nulls, .values = all.values};
    if (!all.values) {
        out->dictionary = &decoder->dictionary;
        out->codes = all.codes;
    }
    return BCJ_OK;
}
