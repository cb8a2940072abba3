#include "format/parquet/stream.h"

#define STEP 1024                      /* levels decoded at a time */
#define MAX_LEVELS (UINT32_C(1) << 30) /* of a batch */

void bcj_parquet_stream_init(bcj_parquet_stream *stream, bcj_parquet_source *source, bcj_budget *budget) {
    bcj_parquet_decoder_init(&stream->decoder, source, budget);
    stream->ahead.memory = (bcj_arena){.budget = budget};
    stream->definitions = stream->repetitions = stream->values = (bcj_buffer){.budget = budget};
}

void bcj_parquet_stream_release(bcj_parquet_stream *stream) {
    bcj_parquet_decoder_release(&stream->decoder);
    bcj_arena_free(&stream->ahead.memory);
    bcj_buffer_free(&stream->definitions);
    bcj_buffer_free(&stream->repetitions);
    bcj_buffer_free(&stream->values);
}

void bcj_parquet_stream_start(bcj_parquet_stream *stream, const bcj_parquet_leaf *leaf, const bcj_parquet_chunk *chunk,
                              uint64_t n_rows, bool is_nested) {
    bcj_parquet_decoder_start(&stream->decoder, leaf, chunk, n_rows);
    stream->decoder.gives_levels = is_nested;
    stream->next_row = stream->ahead.at = stream->ahead.n_levels = 0;
    stream->definitions.failed = stream->repetitions.failed = stream->values.failed = false;
}

/* At the chunk's end this gives no levels. */
static bcj_status decode_ahead(bcj_parquet_stream *stream, bcj_error *err) {
    bcj_parquet_decoder *decoder = &stream->decoder;
    bcj_arena *memory = &stream->ahead.memory;
    bool must_begin_row = !stream->ahead.n_levels;
    stream->ahead.at = stream->ahead.n_levels = stream->ahead.value_at = 0;
    if (!decoder->left) BCJ_TRY(bcj_parquet_decoder_advance(decoder, err));
    uint32_t n = BCJ_MIN(decoder->left, STEP);
    if (!n) return BCJ_OK;
    bcj_arena_reset(memory);
    uint32_t *definitions = stream->ahead.definitions = bcj_arena_vector(memory, n, sizeof(uint32_t));
    uint32_t *repetitions = stream->ahead.repetitions = bcj_arena_vector(memory, n, sizeof(uint32_t));
    if (!definitions || !repetitions) return bcj_fail_memory(err);
    BCJ_TRY(bcj_parquet_decoder_levels(&decoder->definitions, n, definitions, err));
    BCJ_TRY(bcj_parquet_decoder_levels(&decoder->repetitions, n, repetitions, err));
    if (bcj_largest(definitions, n) > decoder->leaf->max_definition ||
        bcj_largest(repetitions, n) > decoder->leaf->max_repetition || (must_begin_row && repetitions[0]))
        return bcj_parquet_levels_disagree(err);
    uint8_t nulls[STEP];
    uint32_t n_present = bcj_levels_to_nulls(definitions, n, decoder->leaf->max_definition, nulls);
    decoder->left -= n;
    stream->ahead.n_levels = n;
    return bcj_parquet_decoder_values(decoder, n_present, NULL, 0, memory, &stream->ahead.values, err);
}

/* Leaves out the pages before `row`, where that is possible. */
static bcj_status approach(bcj_parquet_stream *stream, uint64_t row, bcj_error *err) {
    if (row >= stream->next_row && row - stream->next_row <= stream->ahead.n_levels - stream->ahead.at) return BCJ_OK;
    bool has_moved = true;
    if (stream->decoder.leaf->max_repetition) {
        BCJ_TRY(bcj_parquet_decoder_jump(&stream->decoder, row, &stream->next_row, &has_moved, err));
    } else {
        BCJ_TRY(bcj_parquet_decoder_seek(&stream->decoder, row, err));
        stream->next_row = row;
    }
    if (has_moved) stream->ahead.at = stream->ahead.n_levels = 0;
    return BCJ_OK;
}

/* The rows that are passed, and which of them are kept. */
typedef struct {
    uint64_t first_row, end_row;
    const uint8_t *is_kept; /* from the first row on; NULL if none is */
    bool keeps_all;
} stretch;

/* Without a branch but the loop's own, since no predictor knows where rows end. Returns the number of `picks`, which
 * are the places of the kept values. */
BCJ_INLINE uint32_t pass_levels(bcj_parquet_stream *stream, stretch rows, uint32_t *restrict picks) {
    const uint32_t *definitions = stream->ahead.definitions, *repetitions = stream->ahead.repetitions;
    uint8_t *restrict kept_definitions = picks ? stream->definitions.data + stream->definitions.size : NULL;
    uint8_t *restrict kept_repetitions = picks ? stream->repetitions.data + stream->repetitions.size : NULL;
    uint32_t present = stream->decoder.leaf->max_definition, value_at = stream->ahead.value_at;
    uint64_t next_row = stream->next_row;
    size_t at = stream->ahead.at, n_kept = 0, n_picks = 0;
    for (size_t n = stream->ahead.n_levels; at < n; at++) {
        uint32_t definition = definitions[at], repetition = repetitions[at];
        if (BCJ_UNLIKELY(next_row + (repetition == 0) > rows.end_row)) break;
        next_row += repetition == 0;
        if (picks) {
            size_t is_kept = rows.is_kept[next_row - 1 - rows.first_row];
            kept_definitions[n_kept] = (uint8_t)definition;
            kept_repetitions[n_kept] = (uint8_t)repetition;
            picks[n_picks] = value_at;
            n_kept += is_kept;
            n_picks += is_kept & (definition == present);
        }
        value_at += definition == present;
    }
    stream->ahead.at = (uint32_t)at;
    stream->ahead.value_at = value_at;
    stream->next_row = next_row;
    stream->definitions.size = stream->repetitions.size += n_kept;
    return (uint32_t)n_picks;
}

/* Keeps all the levels that are left, unless they reach beyond the rows. The buffers have room. */
BCJ_CLONES static bool pass_all_levels(bcj_parquet_stream *stream, uint64_t end_row) {
    const uint32_t *definitions = stream->ahead.definitions + stream->ahead.at;
    const uint32_t *repetitions = stream->ahead.repetitions + stream->ahead.at;
    uint8_t *restrict kept_definitions = stream->definitions.data + stream->definitions.size;
    uint8_t *restrict kept_repetitions = stream->repetitions.data + stream->repetitions.size;
    uint32_t present = stream->decoder.leaf->max_definition, n_rows = 0, n_values = 0;
    size_t n = stream->ahead.n_levels - stream->ahead.at;
    for (size_t i = 0; i < n; i++) {
        kept_definitions[i] = (uint8_t)definitions[i];
        n_values += definitions[i] == present;
    }
    for (size_t i = 0; i < n; i++) {
        kept_repetitions[i] = (uint8_t)repetitions[i];
        n_rows += repetitions[i] == 0;
    }
    if (stream->next_row + n_rows > end_row) return false;
    stream->ahead.at = stream->ahead.n_levels;
    stream->ahead.value_at += n_values;
    stream->next_row += n_rows;
    stream->definitions.size = stream->repetitions.size += n;
    return true;
}

static bcj_status keep_levels(bcj_parquet_stream *stream, stretch rows, bcj_arena *scratch, bcj_error *err) {
    const bcj_vector *values = &stream->ahead.values;
    if (stream->definitions.size > MAX_LEVELS) return bcj_fail(err, "a batch of nested values has too many items");
    if (!bcj_buffer_reserve(&stream->definitions, STEP) || !bcj_buffer_reserve(&stream->repetitions, STEP))
        return bcj_fail_memory(err);
    uint32_t some[STEP], codes[STEP], first = stream->ahead.value_at;
    bool is_all = rows.keeps_all && pass_all_levels(stream, rows.end_row);
    uint32_t n = is_all ? stream->ahead.value_at - first : pass_levels(stream, rows, some);
    const uint32_t *picks = is_all ? bcj_rows_ascending() + first : some;
    size_t width = bcj_layout_width(values->layout);
    void *kept = bcj_buffer_extend(&stream->values, n * width);
    if (!kept) return bcj_fail_memory(err);
    if (values->dictionary) {
        if (!is_all) bcj_gather(values->codes, sizeof *codes, picks, n, codes);
        bcj_gather_among(values->dictionary->entries, values->dictionary->n_entries, width,
                         is_all ? values->codes + first : codes, n, kept);
        return BCJ_OK;
    }
    bcj_gather(values->values, width, picks, n, kept);
    bool is_safe = values->layout != BCJ_LAYOUT_BYTES || bcj_parquet_copy_strings(kept, n, scratch);
    return is_safe ? BCJ_OK : bcj_fail_memory(err);
}

static bcj_status pass_rows(bcj_parquet_stream *stream, stretch rows, bcj_arena *scratch, bcj_error *err) {
    while (stream->next_row < rows.end_row || stream->decoder.leaf->max_repetition) {
        if (stream->ahead.at == stream->ahead.n_levels) BCJ_TRY(decode_ahead(stream, err));
        if (!stream->ahead.n_levels) break;
        if (rows.is_kept) BCJ_TRY(keep_levels(stream, rows, scratch, err));
        else pass_levels(stream, rows, NULL);
        if (stream->ahead.at < stream->ahead.n_levels) break;
    }
    return stream->next_row == rows.end_row ? BCJ_OK : bcj_parquet_levels_disagree(err);
}

bcj_status bcj_parquet_stream_read(bcj_parquet_stream *stream, bcj_parquet_rows wanted, bcj_arena *scratch,
                                   bcj_error *err) {
    uint32_t first = wanted.rows ? wanted.rows[0] : 0, end = wanted.rows ? wanted.rows[wanted.n - 1] + 1 : wanted.n;
    uint8_t is_wanted[BCJ_BATCH_ROWS];
    memset(is_wanted, !wanted.rows, end);
    for (size_t i = 0; wanted.rows && i < wanted.n; i++) is_wanted[wanted.rows[i]] = 1;
    stream->definitions.size = stream->repetitions.size = stream->values.size = 0;
    BCJ_TRY(approach(stream, wanted.first_row + first, err));
    BCJ_TRY(pass_rows(stream, (stretch){.end_row = wanted.first_row + first}, scratch, err));
    return pass_rows(stream, (stretch){wanted.first_row, wanted.first_row + end, is_wanted, end - first == wanted.n},
                     scratch, err);
}
