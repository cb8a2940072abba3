#include "format/parquet/chunk_writer.h"

#include "format/parquet/bits.h"
#include "format/parquet/page.h"
#include "format/parquet/snappy_pages.h"
#include "format/parquet/transcode.h"

#define PAGE_LEVELS 65536
#define PAGE_BYTES BCJ_MIB
#define MAX_DICTIONARY_BYTES (16 * BCJ_MIB)
#define FREE_ENTRIES 25000 /* a dictionary may have this many before it has to show repetition */
/* What snappy must save to be used. It is several times slower on numbers, for readers too. */
#define NUMBERS_SAVED_PERCENT 25
#define STRINGS_SAVED_PERCENT 15
#define SAMPLE_VALUES 4096
#define SAMPLE_BYTES (32 * BCJ_KIB)

void bcj_chunk_writer_init(bcj_chunk_writer *writer, const bcj_parquet_leaf *leaf, bcj_page_scratch *page) {
    bcj_buffer empty = {.budget = page->raw.budget};
    *writer = (bcj_chunk_writer){.leaf = leaf, .page = page, .extremes = {empty, empty, false}};
    writer->repetitions = writer->definitions = writer->codes = writer->values = writer->pages = empty;
    bcj_interner_init(&writer->dictionary, leaf->layout, empty.budget);
    bcj_chunk_writer_clear(writer);
}

static void free_pages(bcj_buffer *pages) {
    for (size_t i = 0; i < pages->size / sizeof(bcj_extent); i++) bcj_free((void *)((bcj_extent *)pages->data)[i].data);
    pages->size = 0;
}

void bcj_chunk_writer_release(bcj_chunk_writer *writer) {
    bcj_buffer_free(&writer->repetitions);
    bcj_buffer_free(&writer->definitions);
    bcj_buffer_free(&writer->codes);
    bcj_buffer_free(&writer->values);
    bcj_buffer_free(&writer->extremes.min);
    bcj_buffer_free(&writer->extremes.max);
    free_pages(&writer->pages);
    bcj_buffer_free(&writer->pages);
    bcj_interner_release(&writer->dictionary);
}

static void clear_page(bcj_chunk_writer *writer) {
    writer->n_levels = writer->n_values = 0;
    writer->repetitions.size = writer->definitions.size = writer->codes.size = writer->values.size = 0;
}

void bcj_chunk_writer_clear(bcj_chunk_writer *writer) {
    clear_page(writer);
    bcj_interner_clear(&writer->dictionary);
    writer->is_coding = writer->leaf->layout != BCJ_LAYOUT_BOOL;
    writer->has_chosen = writer->extremes.has_nan = false;
    writer->extremes.min.size = writer->extremes.max.size = 0;
    free_pages(&writer->pages);
    writer->summary = (bcj_chunk_summary){.pages = {.encodings = 1U << BCJ_ENCODING_RLE}};
}

size_t bcj_chunk_writer_size_bytes(const bcj_chunk_writer *writer) {
    return writer->repetitions.size + writer->definitions.size + writer->codes.size + writer->values.size +
           writer->dictionary.entries.size + writer->dictionary.n_entries * (3 * sizeof(uint64_t)) +
           writer->summary.pages.stored_bytes;
}

static uint64_t count_values(const bcj_chunk_writer *writer) {
    return writer->summary.pages.n_values - (uint64_t)writer->summary.statistics.n_nulls + writer->n_values;
}

/* Compressing a large dictionary takes longer than encoding all its rows. If its entries come back often and far apart,
 * it has already saved more than snappy could, and is left as it is unless a sample shrinks by half. */
static bool is_left_uncompressed(const bcj_chunk_writer *writer, const bcj_buffer *entries) {
    bcj_buffer *trial = &writer->page->compressed;
    size_t size = BCJ_MIN(entries->size, SAMPLE_BYTES);
    if (writer->n_first_page_entries < FREE_ENTRIES || count_values(writer) / 4 < writer->dictionary.n_entries)
        return false;
    trial->size = 0;
    bcj_compress(&writer->page->compressor, (bcj_bytes){entries->data, size}, trial);
    return trial->size > size / 2;
}

static bool is_stored_as_literals(const bcj_chunk_writer *writer, const bcj_parquet_page *page, const bcj_buffer *raw) {
    const bcj_parquet_leaf *leaf = writer->leaf;
    bool is_dictionary = page->kind == BCJ_PAGE_DICTIONARY;
    if (writer->page->codec != BCJ_CODEC_SNAPPY) return false;
    if (is_dictionary && is_left_uncompressed(writer, raw)) return true;
    if (leaf->physical == BCJ_PHYSICAL_BOOLEAN || !(is_dictionary || page->encoding == BCJ_ENCODING_PLAIN))
        return false;
    return bcj_snappy_is_futile(bcj_buffer_bytes(raw), leaf->width ? NUMBERS_SAVED_PERCENT : STRINGS_SAVED_PERCENT,
                                &writer->page->compressed);
}

/* Each page has memory of its own: one buffer for the chunk would be copied whenever it grew. */
static bool keep_page(bcj_chunk_writer *writer, bool is_dictionary, const bcj_buffer *header, const bcj_buffer *body) {
    bcj_buffer *pages = &writer->pages;
    size_t size = header->size + body->size, place = is_dictionary ? 0 : pages->size;
    uint8_t *bytes = bcj_buffer_reserve(pages, sizeof(bcj_extent)) ? bcj_alloc(pages->budget, size) : NULL;
    if (!bytes) return false;
    memcpy(mempcpy(bytes, header->data, header->size), body->data, body->size);
    memmove(pages->data + place + sizeof(bcj_extent), pages->data + place, pages->size - place);
    *(bcj_extent *)(pages->data + place) = (bcj_extent){.data = bytes, .size = size};
    pages->size += sizeof(bcj_extent);
    writer->summary.pages.stored_bytes += size;
    if (is_dictionary) writer->summary.pages.dictionary_bytes = size;
    return true;
}

/* Compresses a page and keeps it. */
static bcj_status emit(bcj_chunk_writer *writer, bcj_parquet_page page, const bcj_buffer *raw, bcj_error *err) {
    bcj_buffer *compressed = &writer->page->compressed, *header = &writer->page->header;
    BCJ_TRY(bcj_buffer_check(raw, err));
    if (raw->size > BCJ_PARQUET_MAX_PAGE_BYTES)
        return bcj_fail(err, "cannot write column \"%s\" as Parquet: a page would be larger than 1 GiB",
                        *writer->leaf->path);
    bool is_literal = is_stored_as_literals(writer, &page, raw);
    compressed->size = 0;
    if (is_literal) bcj_snappy_write_literals(bcj_buffer_bytes(raw), compressed);
    else bcj_compress(&writer->page->compressor, bcj_buffer_bytes(raw), compressed);
    page.raw_bytes = (uint32_t)raw->size;
    page.body.size = compressed->size;
    header->size = 0;
    bcj_parquet_page_write_header(&page, header);
    writer->summary.pages.raw_bytes += header->size + raw->size;
    writer->summary.pages.encodings |= 1U << page.encoding;
    bool failed = compressed->failed || header->failed || writer->extremes.min.failed || writer->extremes.max.failed;
    return !failed && keep_page(writer, page.kind == BCJ_PAGE_DICTIONARY, header, compressed) ? BCJ_OK
                                                                                              : bcj_fail_memory(err);
}

/* Without any `levels`, all `n` are the highest. */
static void put_levels(bcj_buffer *levels, size_t n, unsigned highest, bcj_buffer *out) {
    size_t start = out->size;
    if (!highest || !bcj_buffer_extend(out, sizeof(uint32_t))) return;
    if (levels->size) bcj_runs_write((uint32_t *)levels->data, n, bcj_bit_width(highest), out);
    else bcj_runs_write_repeat(highest, n, bcj_bit_width(highest), out);
    memcpy(out->data + start, &(uint32_t){(uint32_t)(out->size - start - sizeof(uint32_t))}, sizeof(uint32_t));
}

static unsigned code_width(const bcj_chunk_writer *writer) {
    return bcj_bit_width((writer->dictionary.n_entries - 1) | 1);
}

static void put_booleans(bcj_buffer *values, bcj_buffer *out) {
    size_t size = bcj_divide_up(values->size, 8);
    uint8_t *bits = bcj_buffer_extend(out, size);
    memset(values->data + values->size, 0, 8);
    for (size_t i = 0; bits && i < size; i++)
        bits[i] = (uint8_t)(bcj_load64(values->data + 8 * i) * UINT64_C(0x0102040810204080) >> 56);
}

static bool is_integer(const bcj_parquet_leaf *leaf) {
    return leaf->physical == BCJ_PHYSICAL_INT32 || leaf->physical == BCJ_PHYSICAL_INT64;
}

static bool takes_deltas(const bcj_chunk_writer *writer, uint64_t range) {
    return writer->page->uses_v2 && is_integer(writer->leaf) && bcj_delta_suits(range, writer->leaf->width);
}

/* About what each of a chunk's integers would take without a dictionary. */
static uint64_t uncoded_bits(const bcj_chunk_writer *writer, uint64_t range) {
    unsigned n_bits = bcj_bit_width(range) + 1;
    return takes_deltas(writer, range) ? n_bits : BCJ_MIN(n_bits + 16, 8 * writer->leaf->width);
}

/* As parquet-java names them: readers of the first version know no other. */
static bcj_encoding coded_encoding(const bcj_chunk_writer *writer) {
    return writer->page->uses_v2 ? BCJ_ENCODING_RLE_DICTIONARY : BCJ_ENCODING_PLAIN_DICTIONARY;
}

static bool delta_is_smaller(bcj_chunk_writer *writer) {
    size_t n = BCJ_MIN(writer->n_values, SAMPLE_VALUES), width = writer->leaf->width;
    bcj_buffer *trial = &writer->page->compressed;
    trial->size = 0;
    bcj_delta_write(writer->values.data, width, n, trial);
    size_t delta_bytes = trial->size;
    bcj_compress(&writer->page->compressor, (bcj_bytes){writer->values.data, n * width}, trial);
    return delta_bytes < trial->size - delta_bytes;
}

static bcj_encoding put_values(bcj_chunk_writer *writer, bcj_buffer *out) {
    const bcj_parquet_leaf *leaf = writer->leaf;
    if (writer->is_coding && writer->dictionary.n_entries) {
        bcj_buffer_add_byte(out, (uint8_t)code_width(writer));
        if (writer->n_values) bcj_runs_write((uint32_t *)writer->codes.data, writer->n_values, code_width(writer), out);
        return coded_encoding(writer);
    }
    if (!writer->n_values) return BCJ_ENCODING_PLAIN;
    uint64_t range = bcj_extremes_note(&writer->extremes, leaf->layout, writer->values.data, writer->n_values);
    bcj_parquet_to_stored(leaf, &writer->values);
    if (takes_deltas(writer, range)) {
        if (!writer->has_chosen) writer->prefers_delta = delta_is_smaller(writer);
        writer->has_chosen = true;
        if (writer->prefers_delta) {
            bcj_delta_write(writer->values.data, leaf->width, writer->n_values, out);
            return BCJ_ENCODING_DELTA_BINARY_PACKED;
        }
    }
    if (leaf->physical == BCJ_PHYSICAL_BOOLEAN) put_booleans(&writer->values, out);
    else bcj_buffer_add(out, writer->values.data, writer->values.size);
    return BCJ_ENCODING_PLAIN;
}

static bcj_status end_page(bcj_chunk_writer *writer, bcj_error *err) {
    if (!writer->n_levels) return BCJ_OK;
    bcj_buffer *raw = &writer->page->raw;
    raw->size = 0;
    put_levels(&writer->repetitions, writer->n_levels, writer->leaf->max_repetition, raw);
    put_levels(&writer->definitions, writer->n_levels, writer->leaf->max_definition, raw);
    bcj_parquet_page page = {
        .kind = BCJ_PAGE_DATA, .n_values = (uint32_t)writer->n_levels, .encoding = put_values(writer, raw)};
    if (!writer->summary.pages.n_values) writer->n_first_page_entries = writer->dictionary.n_entries;
    writer->summary.pages.n_values += writer->n_levels;
    writer->summary.statistics.n_nulls += (int64_t)(writer->n_levels - writer->n_values);
    clear_page(writer);
    return emit(writer, page, raw, err);
}

static bool add_plain(bcj_chunk_writer *writer, const bcj_vector *values, uint32_t n, bcj_arena *scratch) {
    bcj_vector flat;
    if (!bcj_vector_flatten(values, n, scratch, &flat)) return false;
    if (flat.layout != BCJ_LAYOUT_BYTES) {
        bcj_buffer_add(&writer->values, flat.values, n * bcj_layout_width(flat.layout));
        return !writer->values.failed;
    }
    const bcj_string *strings = flat.values;
    size_t size = n * sizeof(uint32_t);
    for (size_t i = 0; i < n; i++) size += strings[i].size;
    uint8_t *at = bcj_buffer_extend(&writer->values, size);
    for (size_t i = 0; at && i < n; i++) at = bcj_plain_put_string(at, strings[i]);
    return at;
}

/* Strings that come coded are cheap to number and dear to spell out, so they keep their dictionary unless nearly every
 * one is new. */
static bool has_outgrown_dictionary(const bcj_chunk_writer *writer) {
    uint64_t n_values = count_values(writer);
    bool is_lenient = writer->came_coded && writer->leaf->layout == BCJ_LAYOUT_BYTES;
    uint64_t allowed = FREE_ENTRIES + n_values / 5;
    if (is_lenient) allowed = BCJ_BATCH_ROWS + n_values / 10 * 9;
    else if (writer->coding_was_futile) allowed = BCJ_MIN(allowed, SAMPLE_VALUES / 16 + n_values / 8 * 7);
    return writer->dictionary.n_entries > allowed || writer->dictionary.entries.size > MAX_DICTIONARY_BYTES;
}

/* Spells the page's codes out, unless an earlier page needs the dictionary or it saves a quarter of the page. */
static bcj_status drop_idle_dictionary(bcj_chunk_writer *writer, bcj_error *err) {
    const uint32_t *codes = (const uint32_t *)writer->codes.data;
    size_t n = writer->n_values, coded_bytes = writer->dictionary.entries.size + n * code_width(writer) / 8;
    if (writer->summary.pages.encodings >> coded_encoding(writer) & 1 ||
        coded_bytes < bcj_interner_plain_bytes(&writer->dictionary, codes, n) / 4 * 3)
        return BCJ_OK;
    writer->coding_was_futile |= writer->dictionary.n_entries >= FREE_ENTRIES;
    bcj_arena scratch = {.budget = writer->values.budget};
    bool ok = true;
    for (size_t from = 0; ok && from < n; from += BCJ_BATCH_ROWS) {
        uint32_t step = (uint32_t)BCJ_MIN(n - from, BCJ_BATCH_ROWS);
        bcj_vector values;
        ok = bcj_interner_look_up(&writer->dictionary, codes + from, step, &scratch, &values) &&
             add_plain(writer, &values, step, &scratch);
        bcj_arena_reset(&scratch);
    }
    bcj_arena_free(&scratch);
    bcj_interner_clear(&writer->dictionary);
    writer->codes.size = 0;
    writer->is_coding = false;
    return ok ? BCJ_OK : bcj_fail_memory(err);
}

static bcj_status stop_coding(bcj_chunk_writer *writer, bcj_error *err) {
    BCJ_TRY(drop_idle_dictionary(writer, err));
    if (writer->is_coding) BCJ_TRY(end_page(writer, err));
    writer->is_coding = false;
    return BCJ_OK;
}

static bool add_coded(bcj_chunk_writer *writer, const bcj_vector *values, uint32_t n, bcj_arena *scratch) {
    uint32_t *codes = bcj_buffer_extend(&writer->codes, n * sizeof *codes);
    writer->came_coded = values->dictionary;
    return codes && bcj_interner_add(&writer->dictionary, values, n, scratch, codes);
}

bcj_status bcj_chunk_writer_add_values(bcj_chunk_writer *writer, const bcj_vector *values, size_t n, bcj_arena *scratch,
                                       bcj_error *err) {
    assert(!values->dictionary || n <= BCJ_BATCH_ROWS);
    bcj_vector part = *values;
    part.nulls = NULL;
    for (size_t from = 0; from < n; from += BCJ_BATCH_ROWS) {
        uint32_t step = (uint32_t)BCJ_MIN(n - from, BCJ_BATCH_ROWS);
        if (from) part.values = (const uint8_t *)values->values + from * bcj_layout_width(part.layout);
        if (!(writer->is_coding ? add_coded : add_plain)(writer, &part, step, scratch)) return bcj_fail_memory(err);
    }
    writer->n_values += n;
    if (writer->repetitions.failed || writer->definitions.failed) return bcj_fail_memory(err);
    if (writer->is_coding && has_outgrown_dictionary(writer)) BCJ_TRY(stop_coding(writer, err));
    return writer->n_levels >= PAGE_LEVELS || writer->values.size >= PAGE_BYTES ? end_page(writer, err) : BCJ_OK;
}

/* A NULL `nulls` gives every row the level `otherwise`. */
static void add_definitions(bcj_buffer *definitions, const uint8_t *nulls, size_t n, uint32_t otherwise) {
    uint32_t *restrict levels = bcj_buffer_extend(definitions, n * sizeof *levels);
    for (size_t i = 0; levels && i < n; i++) levels[i] = nulls ? !nulls[i] : otherwise;
}

bcj_status bcj_chunk_writer_add_flat(bcj_chunk_writer *writer, const bcj_vector *vector, uint32_t n, bcj_arena *scratch,
                                     bcj_error *err) {
    bool is_void = writer->leaf->type.kind == BCJ_VOID;
    uint32_t n_present = is_void ? 0 : vector->nulls ? n - bcj_count_flags(vector->nulls, n) : n;
    bcj_vector present = *vector;
    if (n_present < n && !writer->definitions.size) add_definitions(&writer->definitions, NULL, writer->n_levels, 1);
    if (n_present < n || writer->definitions.size)
        add_definitions(&writer->definitions, is_void ? NULL : vector->nulls, n, !is_void);
    writer->n_levels += n;
    if (n_present && n_present < n) {
        uint32_t *rows = bcj_arena_vector(scratch, n, sizeof *rows);
        present.nulls = NULL;
        if (!rows || !bcj_vector_take(&present, rows, bcj_select(vector->nulls, n, false, rows), scratch, &present))
            return bcj_fail_memory(err);
    }
    return bcj_chunk_writer_add_values(writer, &present, n_present, scratch, err);
}

bcj_status bcj_chunk_writer_finish(bcj_chunk_writer *writer, bcj_error *err) {
    bcj_interner *dictionary = &writer->dictionary;
    if (writer->is_coding) BCJ_TRY(stop_coding(writer, err));
    BCJ_TRY(end_page(writer, err));
    if (dictionary->n_entries) {
        bcj_parquet_page page = {.kind = BCJ_PAGE_DICTIONARY, .n_values = dictionary->n_entries};
        if (!writer->page->uses_v2) page.encoding = BCJ_ENCODING_PLAIN_DICTIONARY;
        uint64_t range =
            bcj_extremes_note(&writer->extremes, dictionary->layout, dictionary->entries.data, dictionary->n_entries);
        bcj_parquet_to_stored(writer->leaf, &dictionary->entries);
        BCJ_TRY(emit(writer, page, &dictionary->entries, err));
        uint64_t uncoded_bytes = count_values(writer) * uncoded_bits(writer, range) / 8;
        writer->coding_was_futile = dictionary->n_entries >= FREE_ENTRIES && is_integer(writer->leaf) &&
                                    writer->summary.pages.stored_bytes > uncoded_bytes / 10 * 9;
    }
    writer->summary.pages.codec = writer->page->codec;
    bcj_extremes_take(&writer->extremes, writer->leaf, &writer->summary.statistics);
    return BCJ_OK;
}
