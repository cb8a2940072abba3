/* Reads the wanted rows of a column that is not nested. Those in one page are a piece; most batches are one piece. */
#include "format/parquet/decoder.h"

/* Spreading values over all rows costs about as much as locating one in this many. */
#define SPREAD_RATIO 4

/* All are NULL. The vector is coded if its page is, so that joining it to other pieces need not flatten them. */
static bcj_status give_nulls(const bcj_parquet_decoder *decoder, uint32_t n, bcj_arena *scratch, bcj_vector *out,
                             bcj_error *err) {
    if (!bcj_vector_repeat(decoder->leaf->layout, (bcj_value){.is_null = true}, n, scratch, out))
        return bcj_fail_memory(err);
    if (decoder->is_coded)
        *out = (bcj_vector){out->layout, out->nulls, .dictionary = &decoder->dictionary, .codes = bcj_rows_zero()};
    return BCJ_OK;
}

/* Only the picked rows' values are decoded. */
static bcj_status pick_among_nulls(bcj_parquet_decoder *decoder, bcj_validity rows, uint32_t n_present,
                                   const uint32_t *picks, uint32_t n_picks, bcj_arena *scratch, bcj_vector *out,
                                   bcj_error *err) {
    _Alignas(64) uint32_t places[BCJ_BATCH_ROWS + BCJ_PADDING];
    uint8_t *nulls = bcj_arena_vector(scratch, n_picks, 1);
    if (!nulls) return bcj_fail_memory(err);
    bool has_nulls = bcj_validity_locate(rows, picks, n_picks, nulls, places);
    BCJ_TRY(bcj_parquet_decoder_values(decoder, n_present, places, n_picks, scratch, out, err));
    out->nulls = has_nulls ? nulls : NULL;
    return BCJ_OK;
}

static bcj_status spread_among_nulls(bcj_parquet_decoder *decoder, bcj_validity rows, uint32_t n_present, size_t width,
                                     bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    uint8_t *nulls = bcj_arena_vector(scratch, rows.n, 1);
    void *spread = bcj_arena_vector(scratch, rows.n, width);
    if (!nulls || !spread) return bcj_fail_memory(err);
    BCJ_TRY(bcj_parquet_decoder_values(decoder, n_present, NULL, 0, scratch, out, err));
    bcj_validity_spread(rows, out->dictionary ? out->codes : out->values, width, spread);
    if (out->dictionary) out->codes = spread;
    else out->values = spread;
    bcj_validity_to_nulls(rows, nulls);
    out->nulls = nulls;
    return BCJ_OK;
}

/* Passes `n` rows of the current page and gives those at `picks`, or all. */
static bcj_status read_piece(bcj_parquet_decoder *decoder, uint32_t n, const uint32_t *picks, uint32_t n_picks,
                             bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    assert(decoder->validity || !decoder->has_nulls);
    bcj_validity rows = bcj_parquet_decoder_validity(decoder, n);
    uint32_t n_present = decoder->validity ? bcj_validity_count(rows) : n;
    decoder->left -= n;
    if (n_present == n) return bcj_parquet_decoder_values(decoder, n, picks, n_picks, scratch, out, err);
    if (!n_present) return give_nulls(decoder, picks ? n_picks : n, scratch, out, err);
    size_t width = decoder->is_coded ? sizeof *out->codes : bcj_layout_width(decoder->leaf->layout);
    if ((width != 4 && width != 8) || (picks && n_picks < n / SPREAD_RATIO))
        return pick_among_nulls(decoder, rows, n_present, picks ? picks : bcj_rows_ascending(), picks ? n_picks : n,
                                scratch, out, err);
    BCJ_TRY(spread_among_nulls(decoder, rows, n_present, width, scratch, out, err));
    return !picks || bcj_vector_take(out, picks, n_picks, scratch, out) ? BCJ_OK : bcj_fail_memory(err);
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

bool bcj_parquet_copy_strings(bcj_string *strings, uint32_t n, bcj_arena *scratch) {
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
    return !loses_its_page || bcj_parquet_copy_strings(at, n, scratch);
}

/* Writers turn to plain pages once a dictionary is large. No vector of a batch that begins in one points into it. */
static bool is_past_dictionary(const bcj_parquet_decoder *decoder, uint64_t first_row) {
    return decoder->dictionary.id && !decoder->is_coded && decoder->left &&
           first_row >= decoder->next.first_row - decoder->n_levels;
}

bcj_status bcj_parquet_read_flat(bcj_parquet_decoder *decoder, bcj_parquet_rows wanted, bcj_arena *scratch,
                                 bcj_vector *out, bcj_error *err) {
    if (is_past_dictionary(decoder, wanted.first_row)) bcj_parquet_decoder_drop_dictionary(decoder);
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
