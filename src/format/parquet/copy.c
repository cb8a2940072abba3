#include "format/parquet/copy.h"

#include "format/parquet/snappy_pages.h"

#define MAX_SIZE_BYTES 5 /* of the size that a snappy stream begins with */

void bcj_copier_init(bcj_copier *copier, bcj_budget *budget) {
    *copier = (bcj_copier){.source.staging.budget = budget,
                           .are_used.budget = budget,
                           .extents.budget = budget,
                           .header.budget = budget,
                           .headers.budget = budget};
    bcj_parquet_decoder_init(&copier->decoder, &copier->source, budget);
}

void bcj_copier_release(bcj_copier *copier) {
    bcj_parquet_decoder_release(&copier->decoder);
    bcj_buffer_free(&copier->source.staging);
    bcj_codecs_free(&copier->source.codecs);
    bcj_buffer_free(&copier->are_used);
    bcj_buffer_free(&copier->extents);
    bcj_buffer_free(&copier->header);
    bcj_arena_free(&copier->headers);
}

void bcj_copier_clear(bcj_copier *copier) {
    copier->extents.size = 0;
    bcj_arena_reset(&copier->headers);
}

static bool is_stored_alike(const bcj_parquet_leaf *a, const bcj_parquet_leaf *b) {
    return a->physical == b->physical && a->width == b->width && a->conversion == b->conversion &&
           a->calendar == b->calendar && bcj_type_equal(a->type, b->type) && a->type.kind != BCJ_VOID;
}

static void add_range(bcj_copier *copier, bcj_parquet_range range, bcj_copied_chunk *out) {
    out->summary.pages.stored_bytes += range.size;
    if (out->n_extents && !copier->extents.failed) {
        bcj_extent *last = (bcj_extent *)(copier->extents.data + copier->extents.size) - 1;
        if (!last->data && last->offset + last->size == range.offset) {
            last->size += range.size;
            return;
        }
    }
    bcj_extent extent = {.size = range.size, .fd = copier->source.fd, .input = copier->input, .offset = range.offset};
    bcj_buffer_add(&copier->extents, &extent, sizeof extent);
    out->n_extents++;
}

/* Adds `copier->header`, which ends in the first `n_own` bytes of the page's body, and then the rest of the body. */
static bool add_rewritten(bcj_copier *copier, const bcj_parquet_page *page, size_t n_own, bcj_parquet_range rest,
                          bcj_copied_chunk *out) {
    const bcj_buffer *header = &copier->header;
    bcj_extent extent = {.data = (uint8_t *)bcj_arena_copy(&copier->headers, header->data, header->size),
                         .size = header->size};
    if (header->failed || !extent.data) return false;
    bcj_buffer_add(&copier->extents, &extent, sizeof extent);
    out->n_extents++;
    out->summary.pages.stored_bytes += extent.size;
    out->summary.pages.raw_bytes += extent.size - n_own + page->raw_bytes;
    add_range(copier, rest, out);
    return true;
}

/* A REQUIRED column's page lacks the levels that the result's OPTIONAL one needs. Snappy's copies count backwards, so
 * they can be put before its stream as a literal. */
static bool add_with_levels_in_snappy(bcj_copier *copier, bcj_parquet_page page, bcj_copied_chunk *out) {
    uint8_t levels[16], *end = bcj_varint_write(levels + sizeof(uint32_t), 2 * (uint64_t)page.n_values),
                        stored[MAX_SIZE_BYTES];
    *end++ = 1;
    size_t n_levels = (size_t)(end - levels), n_skipped = bcj_varint_size(page.raw_bytes);
    memcpy(levels, &(uint32_t){(uint32_t)(n_levels - sizeof(uint32_t))}, sizeof(uint32_t));
    bcj_varint_write(stored, page.raw_bytes);
    bcj_bytes found;
    bcj_error err;
    if (page.body.size <= n_skipped ||
        bcj_parquet_stage(&copier->source, (bcj_parquet_range){page.body.offset, n_skipped}, &found, &err) != BCJ_OK ||
        memcmp(found.data, stored, n_skipped) != 0)
        return false;
    bcj_parquet_range rest = {page.body.offset + n_skipped, page.body.size - n_skipped};
    page.raw_bytes += (uint32_t)n_levels;
    size_t n_own = bcj_varint_size(page.raw_bytes) + 1 + n_levels;
    page.body.size = n_own + rest.size;
    copier->header.size = 0;
    bcj_parquet_page_write_header(&page, &copier->header);
    bcj_snappy_write_start(page.raw_bytes, (bcj_bytes){levels, n_levels}, &copier->header);
    return add_rewritten(copier, &page, n_own, rest, out);
}

/* With any other codec it takes a V2 page, which keeps its levels outside its compressed bytes. */
static bool add_with_levels(bcj_copier *copier, bcj_parquet_page page, bcj_copied_chunk *out) {
    if (page.kind == BCJ_PAGE_DATA && out->summary.pages.codec == BCJ_CODEC_SNAPPY)
        return add_with_levels_in_snappy(copier, page, out);
    bcj_parquet_range body = page.body;
    if (!copier->allows_v2 || page.definition_bytes || page.repetition_bytes) return false;
    page.kind = BCJ_PAGE_DATA_V2;
    page.definition_bytes = (uint32_t)bcj_varint_size(2 * (uint64_t)page.n_values) + 1;
    page.raw_bytes += page.definition_bytes;
    page.body.size += page.definition_bytes;
    copier->header.size = 0;
    bcj_parquet_page_write_header(&page, &copier->header);
    bcj_runs_write_repeat(1, page.n_values, 1, &copier->header);
    return add_rewritten(copier, &page, page.definition_bytes, body, out);
}

/* A dictionary may hold values that no row has, as those of pandas' categories do; an output must not. */
static bool mark_used(bcj_copier *copier, const bcj_parquet_page *page, uint32_t *n_unused) {
    uint32_t codes[BCJ_BATCH_ROWS + BCJ_PADDING], n, n_entries = (uint32_t)copier->are_used.size;
    uint8_t *are_used = copier->are_used.data;
    bcj_error err;
    if (bcj_parquet_decoder_load(&copier->decoder, page, &n, &err) != BCJ_OK) return false;
    for (uint32_t step; n; n -= step) {
        step = BCJ_MIN(n, BCJ_BATCH_ROWS);
        if (!bcj_runs_read(&copier->decoder.codes, step, codes) || bcj_largest(codes, step) >= n_entries) return false;
        for (size_t i = 0; i < step; i++) are_used[codes[i]] = 1;
    }
    *n_unused = n_entries - bcj_count_flags(are_used, n_entries);
    return true;
}

static bool note_dictionary(bcj_copier *copier, const bcj_parquet_page *page, uint32_t *n_unused) {
    copier->are_used.size = 0;
    uint8_t *are_used = page->n_values <= page->raw_bytes ? bcj_buffer_extend(&copier->are_used, page->n_values) : NULL;
    if (are_used) memset(are_used, 0, page->n_values);
    *n_unused = page->n_values;
    return are_used;
}

static bool add_page(bcj_copier *copier, const bcj_parquet_page *page, uint64_t offset, bcj_copied_chunk *out) {
    uint64_t header_bytes = page->body.offset - offset;
    bool is_v1 = page->kind != BCJ_PAGE_DATA_V2 && (page->encoding == BCJ_ENCODING_PLAIN || bcj_page_is_coded(page));
    if (page->encoding > BCJ_ENCODING_RLE_DICTIONARY || !(is_v1 || copier->allows_v2)) return false;
    out->summary.pages.encodings |= 1U << page->encoding;
    if (bcj_page_has_data(page)) {
        out->summary.pages.n_values += page->n_values;
        if (!copier->decoder.leaf->max_definition) return add_with_levels(copier, *page, out);
        if (page->kind == BCJ_PAGE_DATA &&
            (page->definition_encoding != BCJ_ENCODING_RLE ||
             (copier->decoder.leaf->max_repetition && page->repetition_encoding != BCJ_ENCODING_RLE)))
            return false;
    } else out->summary.pages.dictionary_bytes = header_bytes + page->body.size;
    out->summary.pages.raw_bytes += header_bytes + page->raw_bytes;
    add_range(copier, (bcj_parquet_range){offset, header_bytes + page->body.size}, out);
    return true;
}

static bool add_pages(bcj_copier *copier, const bcj_parquet_chunk *chunk, bcj_copied_chunk *out) {
    bcj_parquet_pages *pages = &copier->decoder.pages;
    bcj_parquet_page page;
    bcj_bytes body;
    bcj_error err;
    uint32_t n_unused = 0;
    for (uint64_t offset = chunk->pages.offset; out->summary.pages.n_values < chunk->n_values;
         offset = page.body.offset + page.body.size) {
        if (bcj_parquet_page_header(pages, offset, &page, &err) != BCJ_OK) return false;
        if (page.has_checksum && bcj_parquet_page_fetch(pages, &page, &body, &err) != BCJ_OK) return false;
        if (page.kind == BCJ_PAGE_DICTIONARY && offset == chunk->pages.offset) {
            if (!note_dictionary(copier, &page, &n_unused)) return false;
        } else if (!bcj_page_has_data(&page) ||
                   (n_unused && bcj_page_is_coded(&page) && !mark_used(copier, &page, &n_unused)))
            return false;
        if (!add_page(copier, &page, offset, out)) return false;
    }
    return !n_unused && out->summary.pages.n_values == chunk->n_values && !copier->extents.failed;
}

static bool plan_chunk(bcj_copier *copier, const bcj_parquet_request *request, uint32_t index,
                       const bcj_parquet_leaf *target, bcj_copied_chunk *out) {
    *out = (bcj_copied_chunk){.first_extent = copier->extents.size / sizeof(bcj_extent)};
    const bcj_parquet_group *group = &request->footer->groups[request->slice.row_group];
    const bcj_parquet_leaf *leaf = &request->footer->tree.leaves[index];
    const bcj_parquet_chunk *chunk = &group->chunks[index];
    if (chunk->refusal || !is_stored_alike(leaf, target) || chunk->codec > BCJ_CODEC_LZ4_RAW ||
        !(copier->codecs >> chunk->codec & 1))
        return false;
    copier->source.fd = request->fd;
    copier->source.path = request->path;
    copier->input = request->input;
    bcj_parquet_decoder_start(&copier->decoder, leaf, chunk, group->n_rows);
    out->summary = (bcj_chunk_summary){.pages = {.codec = chunk->codec, .encodings = 1U << BCJ_ENCODING_RLE},
                                       .statistics = chunk->statistics};
    /* Most writers leave NaN out of the extremes, and Spark would then skip it. */
    out->summary.statistics.is_inexact |= bcj_type_is_real(leaf->type);
    if (leaf->depth > 1) out->summary.statistics.n_nulls = -1; /* writers disagree on what counts */
    return add_pages(copier, chunk, out) && out->n_extents;
}

/* Whether levels mean the same in both. */
static bool has_same_levels(const bcj_parquet_node *a, const bcj_parquet_node *b) {
    if (a->definition != b->definition) return false;
    for (uint32_t i = 0; i < a->type.n_fields; i++)
        if (!has_same_levels(&a->children[i], &b->children[i])) return false;
    return true;
}

void bcj_copier_plan(bcj_copier *copier, const bcj_parquet_request *request, uint32_t index,
                     const bcj_parquet_tree *result, const bcj_parquet_node *target, bcj_copied_chunk *out) {
    if (request->scan.columns[index] == BCJ_PARQUET_ABSENT) return;
    const bcj_parquet_node *column = &request->footer->tree.columns[request->scan.columns[index]];
    if (column->refusal || !bcj_type_equal(column->type, target->type)) return;
    bool is_required = !bcj_type_is_nested(column->type) && !column->definition; /* its levels are added */
    bool is_whole = is_required || has_same_levels(column, target);
    for (uint32_t i = 0; is_whole && i < target->n_leaves; i++)
        is_whole =
            plan_chunk(copier, request, column->first_leaf + i, &result->leaves[target->first_leaf + i], &out[i]);
    for (uint32_t i = 0; !is_whole && i < target->n_leaves; i++) out[i].n_extents = 0;
}
