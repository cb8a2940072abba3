/* Parses a footer and checks it against the file, so that readers can rely on its counts and offsets. */
#include "format/parquet/footer.h"

#include <stdlib.h>

#include "base/file.h"
#include "format/parquet/spark_types.h"

#define MAGIC_BYTES 4
#define TAIL_BYTES 8
#define SMALL_FOOTER_BYTES 4096 /* read together with the tail */
#define MAX_GROUP_ROWS (UINT64_C(1) << 40)
#define WHOLE_GROUP_ROWS (UINT64_C(1) << 21)
#define SLICE_ROWS (UINT64_C(1) << 20)
#define MAX_DICTIONARY_HEADER_BYTES 100
#define MAX_GROUP_SLICES 4096

typedef struct {
    int fd;
    const char *path;
    uint64_t size_bytes;
    bcj_arena *arena;
    bcj_parquet_footer *footer;
    bcj_cursor in;
    uint32_t n_elements, n_orders;
    bcj_parquet_element *elements;
    int32_t *orders;
    const char *writer, *spark_version, *spark_zone;
    bcj_bytes spark_types;
    bool says_legacy, says_legacy_int96;
} parser;

static const char *read_text(parser *p, bcj_thrift_type type) {
    bcj_bytes text = bcj_thrift_binary(&p->in, type);
    return bcj_arena_copy(p->arena, text.data, text.size);
}

static uint64_t read_size(bcj_cursor *in, bcj_thrift_type type) { return (uint64_t)bcj_thrift_integer(in, type); }

bcj_parquet_statistics bcj_parquet_read_statistics(bcj_cursor *in) {
    bcj_parquet_statistics statistics = {.n_nulls = -1};
    bcj_bytes old_min = {0}, old_max = {0};
    for (bcj_thrift_field f = {0}; bcj_thrift_next(in, &f);) {
        switch (f.id) {
        case 1: old_max = bcj_thrift_binary(in, f.type); break;
        case 2: old_min = bcj_thrift_binary(in, f.type); break;
        case 3: statistics.n_nulls = bcj_thrift_integer(in, f.type); break;
        case 4: statistics.n_distinct = bcj_thrift_integer(in, f.type); break;
        case 5: statistics.max = bcj_thrift_binary(in, f.type); break;
        case 6: statistics.min = bcj_thrift_binary(in, f.type); break;
        case 7:
        case 8: statistics.is_inexact |= f.type == BCJ_THRIFT_FALSE; break;
        default: bcj_thrift_skip(in, f.type);
        }
    }
    statistics.is_deprecated = !statistics.min.data && !statistics.max.data;
    if (statistics.is_deprecated) {
        statistics.min = old_min;
        statistics.max = old_max;
    }
    return statistics;
}

static void read_chunk_details(bcj_cursor *in, bcj_parquet_chunk *chunk) {
    uint64_t data = 0, dictionary = 0;
    for (bcj_thrift_field f = {0}; bcj_thrift_next(in, &f);) {
        switch (f.id) {
        case 4: chunk->codec = (bcj_codec)bcj_thrift_int32(in, f.type); break;
        case 5: chunk->n_values = read_size(in, f.type); break;
        case 6: chunk->raw_bytes = read_size(in, f.type); break;
        case 7: chunk->pages.size = read_size(in, f.type); break;
        case 9: data = read_size(in, f.type); break;
        case 11: dictionary = read_size(in, f.type); break;
        case 12: chunk->statistics = bcj_parquet_read_statistics(in); break;
        default: bcj_thrift_skip(in, f.type);
        }
    }
    /* Some writers give 0 for a page that is absent. */
    chunk->pages.offset = dictionary >= MAGIC_BYTES && (dictionary < data || data < MAGIC_BYTES) ? dictionary : data;
    chunk->dictionary_bytes = data - BCJ_MIN(data, chunk->pages.offset);
}

static void read_chunk(bcj_cursor *in, bcj_parquet_chunk *chunk) {
    chunk->statistics.n_nulls = -1;
    for (bcj_thrift_field f = {0}; bcj_thrift_next(in, &f);) {
        switch (f.id) {
        case 1:
            if (bcj_thrift_binary(in, f.type).size) chunk->refusal = "its data is in another file";
            break;
        case 3: read_chunk_details(in, chunk); break;
        case 4: chunk->offset_index.offset = read_size(in, f.type); break;
        case 5: chunk->offset_index.size = read_size(in, f.type); break;
        case 6: chunk->column_index.offset = read_size(in, f.type); break;
        case 7: chunk->column_index.size = read_size(in, f.type); break;
        case 8:
            chunk->refusal = "it is encrypted, which is not supported";
            bcj_thrift_skip(in, f.type);
            break;
        default: bcj_thrift_skip(in, f.type);
        }
    }
}

static void read_group(parser *p, bcj_parquet_group *group) {
    for (bcj_thrift_field f = {0}; bcj_thrift_next(&p->in, &f);) {
        if (f.id == 1) {
            group->n_chunks = bcj_thrift_list(&p->in, f.type);
            group->chunks = BCJ_ARENA_NEW(p->arena, bcj_parquet_chunk, group->n_chunks);
            for (uint32_t i = 0; i < group->n_chunks; i++) read_chunk(&p->in, &group->chunks[i]);
        } else if (f.id == 3) group->n_rows = read_size(&p->in, f.type);
        else bcj_thrift_skip(&p->in, f.type);
    }
}

static void read_property(parser *p) {
    const char *key = "";
    for (bcj_thrift_field f = {0}; bcj_thrift_next(&p->in, &f);) {
        if (f.id == 1) key = read_text(p, f.type);
        else if (strcmp(key, "org.apache.spark.version") == 0) p->spark_version = read_text(p, f.type);
        else if (strcmp(key, "org.apache.spark.timeZone") == 0) p->spark_zone = read_text(p, f.type);
        else if (strcmp(key, BCJ_SPARK_TYPES_KEY) == 0) p->spark_types = bcj_thrift_binary(&p->in, f.type);
        else bcj_thrift_skip(&p->in, f.type);
    }
    p->says_legacy |= strcmp(key, "org.apache.spark.legacyDateTime") == 0;
    p->says_legacy_int96 |= strcmp(key, "org.apache.spark.legacyINT96") == 0;
}

static void read_metadata(parser *p) {
    bcj_cursor *in = &p->in;
    bcj_parquet_footer *footer = p->footer;
    for (bcj_thrift_field f = {0}; bcj_thrift_next(in, &f);) {
        switch (f.id) {
        case 2:
            p->n_elements = bcj_thrift_list(in, f.type);
            p->elements = BCJ_ARENA_NEW(p->arena, bcj_parquet_element, p->n_elements);
            for (uint32_t i = 0; i < p->n_elements; i++) p->elements[i] = bcj_parquet_element_read(in, p->arena);
            break;
        case 4:
            footer->n_groups = bcj_thrift_list(in, f.type);
            footer->groups = BCJ_ARENA_NEW(p->arena, bcj_parquet_group, footer->n_groups);
            for (uint32_t i = 0; i < footer->n_groups; i++) read_group(p, &footer->groups[i]);
            break;
        case 5:
            for (uint32_t n = bcj_thrift_list(in, f.type); n; n--) read_property(p);
            break;
        case 6: p->writer = read_text(p, f.type); break;
        case 7:
            p->n_orders = bcj_thrift_list(in, f.type);
            p->orders = BCJ_ARENA_NEW(p->arena, int32_t, p->n_orders);
            for (uint32_t i = 0; i < p->n_orders; i++) p->orders[i] = bcj_thrift_choice(in);
            break;
        default: bcj_thrift_skip(in, f.type);
        }
    }
}

/* Whether `text` is `prefix` and then a version below major.minor. */
static bool is_before(const char *text, const char *prefix, long major, long minor) {
    if (!text || strncmp(text, prefix, strlen(prefix)) != 0) return false;
    char *end;
    long found = strtol(text + strlen(prefix), &end, 10);
    return found < major || (found == major && *end == '.' && strtol(end + 1, NULL, 10) < minor);
}

/* As Spark decides it. A file that names no zone is read in the session's, which is UTC. */
static bcj_calendars find_calendars(const parser *p) {
    static const char *const names_of_utc[] = {"UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00"};
    bcj_calendar hybrid = p->spark_zone ? BCJ_CALENDAR_HYBRID_ZONED : BCJ_CALENDAR_HYBRID;
    for (size_t i = 0; p->spark_zone && i < BCJ_COUNT(names_of_utc); i++)
        if (strcmp(p->spark_zone, names_of_utc[i]) == 0) hybrid = BCJ_CALENDAR_HYBRID;
    return (bcj_calendars){
        .of_int96 = p->says_legacy_int96 || is_before(p->spark_version, "", 3, 1) ? hybrid : BCJ_CALENDAR_GREGORIAN,
        .of_others = p->says_legacy || is_before(p->spark_version, "", 3, 0) ? hybrid : BCJ_CALENDAR_GREGORIAN};
}

static bool sorts_as_signed(const bcj_parquet_leaf *leaf) {
    return leaf->physical <= BCJ_PHYSICAL_INT64 && !leaf->is_unsigned;
}

static bool starts_with(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Decimals that are stored as bytes must be compared with their sign, and many writers do not: Polars, parquet-go,
 * parquet-cpp before 4.0, and parquet-rs where the lengths vary. So only those known to be right are believed. */
static bool orders_byte_decimals(const char *writer, const bcj_parquet_leaf *leaf) {
    if (starts_with(writer, "parquet-cpp-arrow version "))
        return !is_before(writer, "parquet-cpp-arrow version ", 4, 0);
    if (starts_with(writer, "parquet-rs version ")) return leaf->physical == BCJ_PHYSICAL_FIXED_BYTES;
    return starts_with(writer, "parquet-mr") || starts_with(writer, "DuckDB") ||
           (starts_with(writer, "bcjoin version ") &&
            !is_before(writer, "bcjoin version ", 0, 2)); /* it copied others' */
}

static bool is_ordered(const parser *p, uint32_t index) {
    const bcj_parquet_leaf *leaf = &p->footer->tree.leaves[index];
    if (leaf->physical == BCJ_PHYSICAL_INT96 || leaf->type.kind == BCJ_INTERVAL ||
        leaf->calendar != BCJ_CALENDAR_GREGORIAN)
        return false;
    if (index >= p->n_orders) return sorts_as_signed(leaf);
    if (p->orders[index] != BCJ_TYPE_DEFINED_ORDER) return false;
    if (sorts_as_signed(leaf)) return true;
    /* These ordered everything as signed. */
    if (is_before(p->writer, "parquet-mr version ", 1, 10) || is_before(p->writer, "parquet-cpp version ", 1, 3))
        return false;
    return leaf->conversion != BCJ_CONVERT_BIG_ENDIAN || orders_byte_decimals(p->writer, leaf);
}

void bcj_parquet_vet_statistics(const bcj_parquet_footer *footer, uint32_t leaf, bcj_parquet_statistics *statistics) {
    if (!footer->is_ordered[leaf] || (statistics->is_deprecated && !sorts_as_signed(&footer->tree.leaves[leaf])))
        statistics->min = statistics->max = (bcj_bytes){0};
}

static bool lies_within(bcj_parquet_range range, uint64_t size_bytes) {
    return range.offset >= MAGIC_BYTES && range.offset <= size_bytes && range.size <= size_bytes - range.offset;
}

static void vet_chunk(const parser *p, uint32_t index, bcj_parquet_chunk *chunk) {
    if (!chunk->refusal && !lies_within(chunk->pages, p->size_bytes)) chunk->refusal = "its pages lie outside the file";
    /* The first writers left the dictionary's header out of a chunk's size. A flat column is read no further than its
     * rows go, so it can be allowed more. */
    bool is_early =
        p->writer && (strcmp(p->writer, "parquet-mr") == 0 || is_before(p->writer, "parquet-mr version ", 1, 3));
    if (is_early && !chunk->refusal && !p->footer->tree.leaves[index].max_repetition &&
        p->footer->tree.leaves[index].depth == 1)
        chunk->pages.size =
            BCJ_MIN(chunk->pages.size + MAX_DICTIONARY_HEADER_BYTES, p->size_bytes - chunk->pages.offset);
    if (chunk->refusal || !lies_within(chunk->offset_index, p->size_bytes)) chunk->offset_index.size = 0;
    if (chunk->refusal || !lies_within(chunk->column_index, p->size_bytes)) chunk->column_index.size = 0;
    bcj_parquet_vet_statistics(p->footer, index, &chunk->statistics);
}

static bcj_status vet_groups(const parser *p, bcj_error *err) {
    bcj_parquet_footer *footer = p->footer;
    bool *ordered = BCJ_ARENA_NEW(p->arena, bool, footer->tree.n_leaves);
    for (uint32_t i = 0; i < footer->tree.n_leaves; i++) ordered[i] = is_ordered(p, i);
    footer->is_ordered = ordered;
    for (uint32_t g = 0; g < footer->n_groups; g++) {
        bcj_parquet_group *group = &footer->groups[g];
        bool is_sound = group->n_chunks == footer->tree.n_leaves && group->n_rows <= MAX_GROUP_ROWS;
        for (uint32_t i = 0; is_sound && i < group->n_chunks; i++) {
            bcj_parquet_chunk *chunk = &group->chunks[i];
            bool is_flat = footer->tree.leaves[i].depth == 1 && !footer->tree.leaves[i].max_repetition;
            is_sound = chunk->refusal || !is_flat || chunk->n_values == group->n_rows;
            vet_chunk(p, i, chunk);
        }
        if (!is_sound) return bcj_fail(err, "the footer is corrupt: the counts of row group %u disagree", g);
    }
    return BCJ_OK;
}

static uint64_t slice_rows(uint64_t group_rows) {
    if (group_rows <= WHOLE_GROUP_ROWS) return WHOLE_GROUP_ROWS;
    uint64_t n_slices = BCJ_MIN(bcj_divide_up(group_rows, SLICE_ROWS), MAX_GROUP_SLICES);
    return bcj_align_up(bcj_divide_up(group_rows, n_slices), BCJ_BATCH_ROWS);
}

static void cut_slices(bcj_parquet_footer *footer, bcj_arena *arena) {
    for (uint32_t g = 0; g < footer->n_groups; g++)
        footer->n_slices += bcj_divide_up(footer->groups[g].n_rows, slice_rows(footer->groups[g].n_rows));
    bcj_parquet_slice *slice = BCJ_ARENA_NEW(arena, bcj_parquet_slice, footer->n_slices);
    footer->slices = slice;
    for (uint32_t g = 0; g < footer->n_groups; g++) {
        uint64_t n_rows = footer->groups[g].n_rows, step = slice_rows(n_rows);
        for (uint64_t row = 0; row < n_rows; row += step)
            *slice++ = (bcj_parquet_slice){g, row, BCJ_MIN(step, n_rows - row)};
    }
}

static bcj_status load_footer(parser *p, bcj_error *err) {
    uint8_t last[SMALL_FOOTER_BYTES] = {0}, *tail = last + sizeof last - TAIL_BYTES;
    size_t n_last = BCJ_MIN(p->size_bytes, sizeof last);
    if (p->size_bytes >= MAGIC_BYTES + TAIL_BYTES)
        BCJ_TRY(bcj_read_at(p->fd, p->path, last + sizeof last - n_last, n_last, p->size_bytes - n_last, err));
    if (memcmp(tail + 4, "PARE", MAGIC_BYTES) == 0)
        return bcj_fail(err, "\"%s\" is an encrypted Parquet file, which is not supported", p->path);
    if (memcmp(tail + 4, "PAR1", MAGIC_BYTES) != 0)
        return bcj_fail(err, "\"%s\" is not a Parquet file, or is truncated: it does not end in PAR1", p->path);
    size_t size = bcj_load32(tail);
    if (size > p->size_bytes - MAGIC_BYTES - TAIL_BYTES || size > BCJ_PARQUET_MAX_FOOTER_BYTES)
        return bcj_fail(err, "\"%s\": the footer is corrupt, or larger than 1 GiB", p->path);
    uint8_t *bytes = bcj_arena_alloc(p->arena, size);
    p->in = bcj_cursor_over((bcj_bytes){bytes, size});
    if (size + TAIL_BYTES > n_last)
        return bcj_read_at(p->fd, p->path, bytes, size, p->size_bytes - TAIL_BYTES - size, err);
    if (size) memcpy(bytes, tail - size, size);
    return BCJ_OK;
}

static bcj_status parse(void *context, bcj_error *err) {
    parser *p = context;
    BCJ_TRY(load_footer(p, err));
    p->footer = BCJ_ARENA_NEW(p->arena, bcj_parquet_footer, 1);
    p->footer->id = bcj_dictionary_new_id();
    read_metadata(p);
    if (p->in.failed || !p->n_elements) return bcj_fail(err, "\"%s\": the footer is corrupt", p->path);
    if (bcj_parquet_tree_of_file(p->elements, p->n_elements, find_calendars(p), p->arena, &p->footer->tree, err) ||
        vet_groups(p, err))
        return bcj_error_prefix(err, "\"%s\": ", p->path);
    if (!bcj_parquet_apply_spark_types(p->spark_types, &p->footer->tree)) return bcj_fail_memory(err);
    bcj_parquet_tree_add_members(&p->footer->tree, p->arena);
    cut_slices(p->footer, p->arena);
    return BCJ_OK;
}

bcj_status bcj_parquet_footer_read(int fd, const char *path, uint64_t size_bytes, bcj_arena *arena,
                                   const bcj_parquet_footer **out, bcj_error *err) {
    parser p = {.fd = fd, .path = path, .size_bytes = size_bytes, .arena = arena};
    bcj_status st = bcj_arena_guard(arena, parse, &p, err);
    *out = st == BCJ_OK ? p.footer : NULL;
    return st;
}

/* A struct of which this file has no wanted field still needs one leaf, which says where it is NULL. */
static bool is_used(const bcj_parquet_node *node, const bcj_field_use *use, uint32_t leaf) {
    if (use->is_whole || node->type.kind == BCJ_MAP || !bcj_type_is_nested(node->type)) return true;
    if (node->type.kind == BCJ_LIST) return is_used(node->children, use, leaf);
    bool has_wanted = false;
    for (uint32_t i = 0; i < node->type.n_fields; i++) {
        const bcj_parquet_node *child = &node->children[i];
        const bcj_field_use *field = bcj_field_use_find(use, node->type.fields[i].name);
        if (field && leaf - child->first_leaf < child->n_leaves) return is_used(child, field, leaf);
        has_wanted |= field != NULL;
    }
    return !has_wanted && leaf == node->first_leaf;
}

/* Arrow before version 6 counted no NULLs in strings that it was given as a dictionary, and missed those of
 * the structs around a leaf. */
static bool has_no_nulls(const bcj_parquet_request *request, uint32_t leaf) {
    const bcj_parquet_leaf *column = &request->footer->tree.leaves[leaf];
    const bcj_parquet_chunk *chunk = &request->footer->groups[request->slice.row_group].chunks[leaf];
    bool is_trusted = !request->ignores_statistics && column->depth == 1 && (column->width || !chunk->dictionary_bytes);
    return !column->max_definition || (is_trusted && chunk->statistics.n_nulls == 0);
}

bool bcj_parquet_uses_leaf(const bcj_parquet_request *request, uint32_t index, uint32_t leaf) {
    const bcj_field_use *use = request->uses ? request->uses[index] : NULL;
    const bcj_parquet_node *column = &request->footer->tree.columns[request->scan.columns[index]];
    if (!use || use->is_whole) return true;
    return bcj_type_is_nested(column->type) ? is_used(column, use, leaf) : !has_no_nulls(request, leaf);
}

bcj_schema bcj_parquet_schema(const bcj_parquet_footer *footer) { return footer->tree.schema; }

const bcj_parquet_slice *bcj_parquet_slices(const bcj_parquet_footer *footer, size_t *n_slices) {
    *n_slices = footer->n_slices;
    return footer->slices;
}
