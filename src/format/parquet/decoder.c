#include "format/parquet/decoder.h"

#include "format/parquet/transcode.h"

#define STEP 1024 /* levels counted at a time */
/* Unpacking a run whole costs about as much as finding one in this many of its codes. */
#define SPARSE_RATIO 12

void bcj_parquet_decoder_init(bcj_parquet_decoder *decoder, bcj_parquet_source *source, bcj_budget *budget) {
    *decoder = (bcj_parquet_decoder){.pages = {.source = source, .window.budget = budget},
                                     .marks.budget = budget,
                                     .body.budget = budget,
                                     .page_memory.budget = budget,
                                     .dictionary_body.budget = budget,
                                     .dictionary_memory.budget = budget};
}

void bcj_parquet_decoder_drop_dictionary(bcj_parquet_decoder *decoder) {
    bcj_page_cache_release(decoder->shared_dictionary);
    decoder->shared_dictionary = NULL;
    bcj_buffer_free(&decoder->dictionary_body);
    bcj_arena_free(&decoder->dictionary_memory);
    decoder->dictionary.id = 0;
}

void bcj_parquet_decoder_release(bcj_parquet_decoder *decoder) {
    bcj_buffer_free(&decoder->pages.window);
    bcj_page_cache_release(decoder->shared_body);
    decoder->shared_body = NULL;
    bcj_buffer_free(&decoder->marks);
    bcj_buffer_free(&decoder->body);
    bcj_arena_free(&decoder->page_memory);
    bcj_parquet_decoder_drop_dictionary(decoder);
}

void bcj_parquet_decoder_start(bcj_parquet_decoder *decoder, const bcj_parquet_leaf *leaf,
                               const bcj_parquet_chunk *chunk, uint64_t n_rows) {
    bcj_parquet_pages_start(&decoder->pages, chunk);
    decoder->leaf = leaf;
    decoder->n_rows = n_rows;
    decoder->next = (bcj_parquet_mark){chunk->pages.offset, 0};
    decoder->marks.size = 0;
    decoder->marks.failed = false;
    decoder->has_read_index = false;
    decoder->left = 0;
    decoder->dictionary.id = 0;
}

BCJ_INLINE bcj_status ends_early(bcj_error *err) { return bcj_fail(err, "a page is corrupt: its values end early"); }

/* Counts the strings that have the same size from the start. Codes and identifiers do, and
 * then no string waits for the size of the one before it. */
BCJ_INLINE size_t split_even_strings(const bcj_cursor *plain, size_t n, size_t size, bcj_string *restrict out) {
    const char *at = (const char *)plain->at;
    size_t i = 0;
    for (n = BCJ_MIN(n, plain->left / (4 + size)); i < n && bcj_load32(at) == size; i++, at += 4 + size)
        if (out) out[i] = (bcj_string){at + 4, size};
    return i;
}

/* Passes `n` PLAIN strings, and notes them in `out` unless it is NULL. */
BCJ_INLINE bool split_strings(bcj_cursor *plain, size_t n, bcj_string *restrict out) {
    const char *bytes = (const char *)plain->at;
    size_t first_size = bcj_load32(bytes), n_even = split_even_strings(plain, n, first_size, out);
    size_t at = n_even * (4 + first_size), end = plain->left;
    for (size_t i = n_even; i < n; i++) {
        size_t size = bcj_load32(bytes + at); /* at worst from the padding */
        if (out) out[i] = (bcj_string){bytes + at + 4, size};
        at += 4 + size;
        if (BCJ_UNLIKELY(at > end)) return false;
    }
    return bcj_cursor_take(plain, at);
}

static bcj_status read_plain(const bcj_parquet_leaf *leaf, bcj_cursor *plain, size_t n, const uint32_t *picks,
                             size_t n_picks, bcj_arena *arena, const void **out, bcj_error *err) {
    const void *stored;
    if (leaf->width) {
        stored = bcj_cursor_take(plain, n * leaf->width);
        if (!stored) return ends_early(err);
    } else {
        if (n > plain->left / 4) return ends_early(err);
        bcj_string *strings = bcj_arena_vector(arena, n, sizeof *strings);
        if (!strings) return bcj_fail_memory(err);
        if (!split_strings(plain, n, strings)) return ends_early(err);
        stored = strings;
    }
    return bcj_parquet_convert(leaf, stored, picks, picks ? n_picks : n, arena, out, err);
}

static bcj_status load_dictionary(bcj_parquet_decoder *decoder, bcj_error *err) {
    const bcj_parquet_leaf *leaf = decoder->leaf;
    bcj_arena *arena = &decoder->dictionary_memory;
    bcj_parquet_page page;
    bcj_cursor plain;
    const void *entries;
    BCJ_TRY(bcj_parquet_page_header(&decoder->pages, decoder->pages.chunk->pages.offset, &page, err));
    if (page.kind != BCJ_PAGE_DICTIONARY ||
        (page.encoding != BCJ_ENCODING_PLAIN && page.encoding != BCJ_ENCODING_PLAIN_DICTIONARY))
        return bcj_fail(err, "the chunk is corrupt: it lacks its dictionary");
    BCJ_TRY(bcj_page_cache_load(&decoder->pages, &page, leaf, &decoder->dictionary_body, &decoder->shared_dictionary,
                                &plain, err));
    bcj_arena_reset(arena);
    if (leaf->physical == BCJ_PHYSICAL_BOOLEAN)
        BCJ_TRY(bcj_parquet_to_plain(leaf, BCJ_ENCODING_PLAIN, page.n_values, arena, &plain, err));
    if (page.n_values) BCJ_TRY(read_plain(leaf, &plain, page.n_values, NULL, 0, arena, &entries, err));
    else {
        /* The codes under NULLs need an entry. */
        bcj_vector blank;
        if (!bcj_vector_repeat(leaf->layout, (bcj_value){.is_null = true}, 1, arena, &blank))
            return bcj_fail_memory(err);
        entries = blank.values;
    }
    decoder->n_stored_entries = page.n_values;
    decoder->dictionary = (bcj_dictionary){bcj_dictionary_new_id(), BCJ_MAX(page.n_values, 1), entries};
    return BCJ_OK;
}

/* The deprecated encoding of levels fills each byte from its highest bit. Rewrites it from the lowest. */
static bcj_status open_bit_packed(bcj_cursor *body, uint32_t n, bcj_arena *arena, bcj_runs *out, bcj_error *err) {
    size_t width = out->width, size = bcj_divide_up(n * width, 8);
    const uint8_t *stored = bcj_cursor_take(body, size);
    if (!stored) return ends_early(err);
    uint8_t *packed = bcj_arena_zeroed(arena, size, 1);
    if (!packed) return bcj_fail_memory(err);
    for (size_t from = 0; from < n * width; from++) {
        size_t to = from - from % width + (width - 1 - from % width);
        packed[to / 8] |= (uint8_t)((stored[from / 8] >> (7 - from % 8) & 1) << to % 8);
    }
    out->packed = packed;
    out->left = n;
    return BCJ_OK;
}

static bcj_status open_levels(bcj_parquet_decoder *decoder, const bcj_parquet_page *page, bool are_definitions,
                              bcj_cursor *body, bcj_error *err) {
    bcj_runs *out = are_definitions ? &decoder->definitions : &decoder->repetitions;
    unsigned width = bcj_bit_width(are_definitions ? decoder->leaf->max_definition : decoder->leaf->max_repetition);
    bcj_encoding encoding = are_definitions ? page->definition_encoding : page->repetition_encoding;
    uint32_t size = are_definitions ? page->definition_bytes : page->repetition_bytes;
    *out = (bcj_runs){.width = width, .left = width ? 0 : page->n_values};
    if (page->kind == BCJ_PAGE_DATA && width) {
        if (encoding == BCJ_ENCODING_BIT_PACKED)
            return open_bit_packed(body, page->n_values, &decoder->page_memory, out, err);
        if (encoding != BCJ_ENCODING_RLE) return bcj_fail(err, "a page's levels have an unknown encoding");
        bcj_cursor_read(body, &size, sizeof size);
    }
    out->in = bcj_cursor_over((bcj_bytes){bcj_cursor_take(body, size), size});
    return body->failed ? ends_early(err) : BCJ_OK;
}

bcj_status bcj_parquet_decoder_levels(bcj_runs *levels, uint32_t n, uint32_t *out, bcj_error *err) {
    return bcj_runs_read(levels, n, out) ? BCJ_OK : bcj_fail(err, "a page is corrupt: its levels end early");
}

/* Passes `n` of `definitions` and counts those that have a value. */
static bcj_status count_present(const bcj_parquet_decoder *decoder, bcj_runs *definitions, uint32_t n,
                                uint32_t *n_present, bcj_error *err) {
    uint32_t levels[STEP + BCJ_PADDING];
    uint8_t nulls[STEP];
    if (decoder->validity) {
        *n_present = bcj_validity_count(bcj_parquet_decoder_validity(decoder, n));
        return BCJ_OK;
    }
    *n_present = decoder->has_nulls ? 0 : n;
    for (uint32_t from = 0; decoder->has_nulls && from < n; from += STEP) {
        uint32_t step = BCJ_MIN(n - from, STEP);
        BCJ_TRY(bcj_parquet_decoder_levels(definitions, step, levels, err));
        *n_present += bcj_levels_to_nulls(levels, step, decoder->leaf->max_definition, nulls);
    }
    return BCJ_OK;
}

static bcj_status read_validity(bcj_parquet_decoder *decoder, bcj_error *err) {
    decoder->validity = bcj_arena_vector(&decoder->page_memory, decoder->n_levels / 8, 1);
    if (!decoder->validity) return bcj_fail_memory(err);
    if (decoder->leaf->max_definition == 1
            ? bcj_validity_decode(decoder->definitions, decoder->n_levels, decoder->validity)
            : bcj_validity_decode_deep(decoder->definitions, decoder->n_levels, decoder->leaf->max_definition,
                                       decoder->validity))
        return BCJ_OK;
    return bcj_fail(err, "a page is corrupt: its levels end early or are too high");
}

bcj_status bcj_parquet_decoder_load(bcj_parquet_decoder *decoder, const bcj_parquet_page *page, uint32_t *n_present,
                                    bcj_error *err) {
    const bcj_parquet_leaf *leaf = decoder->leaf;
    bcj_cursor *body = &decoder->plain;
    bcj_arena_reset(&decoder->page_memory);
    BCJ_TRY(bcj_page_cache_load(&decoder->pages, page, leaf, &decoder->body, &decoder->shared_body, body, err));
    BCJ_TRY(open_levels(decoder, page, false, body, err));
    BCJ_TRY(open_levels(decoder, page, true, body, err));
    decoder->n_levels = decoder->left = page->n_values;
    decoder->has_nulls = !bcj_runs_repeat(decoder->definitions, page->n_values, leaf->max_definition);
    decoder->validity = NULL;
    if (decoder->has_nulls && !decoder->gives_levels) BCJ_TRY(read_validity(decoder, err));
    decoder->is_coded = bcj_page_is_coded(page);
    bool is_ready =
        decoder->is_coded || (page->encoding == BCJ_ENCODING_PLAIN && leaf->physical != BCJ_PHYSICAL_BOOLEAN);
    uint32_t n = 0;
    if (n_present || !is_ready) {
        bcj_runs definitions = decoder->definitions;
        BCJ_TRY(count_present(decoder, &definitions, page->n_values, &n, err));
        if (n_present) *n_present = n;
    }
    if (decoder->is_coded) {
        uint8_t width;
        bcj_cursor_read(body, &width, 1);
        if (width > 32) return bcj_fail(err, "a page is corrupt: its dictionary codes are too wide");
        decoder->codes = (bcj_runs){.in = *body, .width = width};
    }
    return is_ready ? BCJ_OK : bcj_parquet_to_plain(leaf, page->encoding, n, &decoder->page_memory, body, err);
}

static bcj_status enter_page(bcj_parquet_decoder *decoder, const bcj_parquet_page *page, bcj_error *err) {
    BCJ_TRY(bcj_parquet_decoder_load(decoder, page, NULL, err));
    return decoder->is_coded && !decoder->dictionary.id ? load_dictionary(decoder, err) : BCJ_OK;
}

/* Reads the next header. A page without data counts as one of no values. */
static bcj_status pass_header(bcj_parquet_decoder *decoder, bcj_parquet_page *page, bcj_error *err) {
    BCJ_TRY(bcj_parquet_page_header(&decoder->pages, decoder->next.offset, page, err));
    if (!bcj_page_has_data(page)) page->n_values = 0;
    decoder->next.offset = page->body.offset + page->body.size;
    decoder->next.first_row += page->n_values;
    decoder->left = 0;
    return BCJ_OK;
}

bcj_status bcj_parquet_decoder_advance(bcj_parquet_decoder *decoder, bcj_error *err) {
    bcj_parquet_range range = decoder->pages.chunk->pages;
    decoder->left = 0;
    while (decoder->next.offset < range.offset + range.size) {
        bcj_parquet_page page;
        BCJ_TRY(pass_header(decoder, &page, err));
        if (page.n_values) return enter_page(decoder, &page, err);
    }
    return BCJ_OK;
}

/* The last known start of a page at or before `row`. */
static bcj_status find_mark(bcj_parquet_decoder *decoder, uint64_t row, bcj_parquet_mark *out, bcj_error *err) {
    const bcj_parquet_chunk *chunk = decoder->pages.chunk;
    if (!decoder->has_read_index && chunk->offset_index.size)
        BCJ_TRY(bcj_parquet_read_marks(decoder->pages.source, chunk, decoder->n_rows, &decoder->marks, err));
    decoder->has_read_index = true;
    const bcj_parquet_mark *marks = (const bcj_parquet_mark *)decoder->marks.data;
    size_t low = bcj_parquet_count_marks(&decoder->marks, row);
    *out = low ? marks[low - 1] : (bcj_parquet_mark){chunk->pages.offset, 0};
    return BCJ_OK;
}

bcj_status bcj_parquet_decoder_jump(bcj_parquet_decoder *decoder, uint64_t wanted, uint64_t *row, bool *has_moved,
                                    bcj_error *err) {
    bcj_parquet_mark mark;
    BCJ_TRY(find_mark(decoder, wanted, &mark, err));
    *has_moved = wanted < *row || mark.first_row > *row;
    if (*has_moved) {
        decoder->next = mark;
        decoder->left = 0;
        *row = mark.first_row;
    }
    return BCJ_OK;
}

static bcj_status remember_next(bcj_parquet_decoder *decoder, bcj_error *err) {
    bcj_buffer *marks = &decoder->marks;
    const bcj_parquet_mark *known = (const bcj_parquet_mark *)marks->data;
    if (decoder->next.first_row > (marks->size ? known[marks->size / sizeof *known - 1].first_row : 0))
        bcj_buffer_add(marks, &decoder->next, sizeof decoder->next);
    return bcj_buffer_check(marks, err);
}

static bcj_status find_page(bcj_parquet_decoder *decoder, uint64_t row, bcj_error *err) {
    uint64_t from = decoder->next.first_row;
    bcj_parquet_page page;
    bool has_moved;
    if (row != from) BCJ_TRY(bcj_parquet_decoder_jump(decoder, row, &from, &has_moved, err));
    do {
        BCJ_TRY(remember_next(decoder, err));
        BCJ_TRY(pass_header(decoder, &page, err));
    } while (decoder->next.first_row <= row);
    if (decoder->next.first_row > decoder->n_rows)
        return bcj_fail(err, "the chunk is corrupt: it has more values than the row group has rows");
    return enter_page(decoder, &page, err);
}

static bcj_status skip_levels(bcj_parquet_decoder *decoder, uint32_t n, bcj_error *err) {
    uint32_t n_present;
    BCJ_TRY(count_present(decoder, &decoder->definitions, n, &n_present, err));
    decoder->left -= n;
    bool is_whole;
    if (decoder->is_coded) is_whole = bcj_runs_pick(&decoder->codes, n_present, NULL, 0, NULL);
    else if (decoder->leaf->width)
        is_whole = bcj_cursor_take(&decoder->plain, (size_t)n_present * decoder->leaf->width);
    else is_whole = split_strings(&decoder->plain, n_present, NULL);
    return is_whole ? BCJ_OK : ends_early(err);
}

bcj_status bcj_parquet_decoder_seek(bcj_parquet_decoder *decoder, uint64_t row, bcj_error *err) {
    if (row >= decoder->next.first_row || row < decoder->next.first_row - decoder->left)
        BCJ_TRY(find_page(decoder, row, err));
    uint32_t n = (uint32_t)(row - (decoder->next.first_row - decoder->left));
    return n ? skip_levels(decoder, n, err) : BCJ_OK;
}

static bcj_status read_codes(bcj_parquet_decoder *decoder, uint32_t n, const uint32_t *picks, uint32_t n_picks,
                             bcj_arena *scratch, const uint32_t **out, bcj_error *err) {
    uint32_t n_out = picks ? n_picks : n, *codes = bcj_arena_vector(scratch, n_out, sizeof *codes);
    if (!codes) return bcj_fail_memory(err);
    bool is_whole;
    if (!picks) is_whole = bcj_runs_read(&decoder->codes, n, codes);
    else if (n_picks < n / SPARSE_RATIO) is_whole = bcj_runs_pick(&decoder->codes, n, picks, n_picks, codes);
    else {
        _Alignas(64) uint32_t all[BCJ_BATCH_ROWS + BCJ_PADDING];
        is_whole = bcj_runs_read(&decoder->codes, n, all);
        if (is_whole) bcj_gather(all, sizeof *all, picks, n_picks, codes);
    }
    if (!is_whole) return ends_early(err);
    if (n_out && bcj_largest(codes, n_out) >= decoder->n_stored_entries)
        return bcj_fail(err, "a page is corrupt: a code lies outside the dictionary");
    *out = codes;
    return BCJ_OK;
}

bcj_status bcj_parquet_decoder_values(bcj_parquet_decoder *decoder, uint32_t n, const uint32_t *picks, uint32_t n_picks,
                                      bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    assert(n <= BCJ_BATCH_ROWS);
    *out = (bcj_vector){.layout = decoder->leaf->layout};
    if (!decoder->is_coded)
        return read_plain(decoder->leaf, &decoder->plain, n, picks, n_picks, scratch, &out->values, err);
    out->dictionary = &decoder->dictionary;
    return read_codes(decoder, n, picks, n_picks, scratch, &out->codes, err);
}
