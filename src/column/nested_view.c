#include "column/nested_view.h"

#include "column/nested.h"

#define HEADER_BYTES sizeof(uint32_t)

BCJ_INLINE bcj_string row_of(const bcj_vector *packed, size_t row) {
    if (packed->nulls && packed->nulls[row]) return bcj_string_empty();
    if (packed->dictionary) return ((const bcj_string *)packed->dictionary->entries)[packed->codes[row]];
    return ((const bcj_string *)packed->values)[row];
}

size_t bcj_nested_count(bcj_type type, bcj_string packed) {
    size_t n_items = 0;
    for (size_t at = 0; at + HEADER_BYTES <= packed.size; n_items++) {
        uint32_t size = bcj_load32(packed.data + at);
        /* A branch, not a select: predicted, it frees the next load from waiting for this one. */
        if (BCJ_LIKELY(size == 8)) at += HEADER_BYTES + 8;
        else if (size == 4) at += HEADER_BYTES + 4;
        else at += HEADER_BYTES + (size == BCJ_NESTED_NULL ? 0 : size);
    }
    return type.kind == BCJ_MAP ? n_items / 2 : n_items;
}

void bcj_nested_pick(const bcj_vector *packed, size_t n_rows, size_t index, bcj_layout layout, void *values,
                     uint8_t *nulls) {
    const bcj_vector rows = *packed;
#define PICK(width)                                                                                                    \
    for (size_t row = 0; row < n_rows; row++) {                                                                        \
        bcj_string items = bcj_nested_skip(row_of(&rows, row), index);                                                 \
        nulls[row] = bcj_nested_take(&items, width, values, row);                                                      \
    }
    BCJ_WITH_NESTED_WIDTH(layout, PICK)
}

static void unpack_lists(const bcj_vector *packed, const bcj_nested_view *view, void *values, uint8_t *nulls) {
#define EACH_ELEMENT(width)                                                                                            \
    for (uint32_t row = 0; row < view->n_rows; row++) {                                                                \
        bcj_string items = row_of(packed, row);                                                                        \
        for (size_t i = view->offsets[row], end = view->offsets[row + 1]; i < end; i++)                                \
            nulls[i] = bcj_nested_take(&items, width, values, i);                                                      \
    }
    BCJ_WITH_NESTED_WIDTH(view->children[0].layout, EACH_ELEMENT)
}

static void unpack_maps(const bcj_vector *packed, const bcj_nested_view *view) {
    for (uint32_t row = 0; row < view->n_rows; row++) {
        bcj_string items = row_of(packed, row);
        for (size_t i = view->offsets[row]; i < view->offsets[row + 1]; i++)
            for (const bcj_vector *side = view->children; side < view->children + 2; side++) {
#define ONE_SIDE(width) ((uint8_t *)side->nulls)[i] = bcj_nested_take(&items, width, (void *)side->values, i)
                BCJ_WITH_NESTED_WIDTH(side->layout, ONE_SIDE)
            }
    }
}

static bool unpack_structs(const bcj_vector *packed, const bcj_nested_view *view, bcj_arena *scratch) {
    bcj_string *rest = bcj_arena_vector(scratch, view->n_rows, sizeof *rest);
    if (!rest) return false;
    for (uint32_t row = 0; row < view->n_rows; row++) rest[row] = row_of(packed, row);
    for (const bcj_vector *field = view->children; field < view->children + view->n_children; field++) {
        uint8_t *nulls = (uint8_t *)field->nulls;
        void *values = (void *)field->values;
#define EACH_ROW(width)                                                                                                \
    for (uint32_t row = 0; row < view->n_rows; row++) nulls[row] = bcj_nested_take(&rest[row], width, values, row)
        BCJ_WITH_NESTED_WIDTH(field->layout, EACH_ROW)
    }
    return true;
}

static const uint32_t *count_entries(bcj_type type, const bcj_vector *packed, uint32_t n_rows, bcj_arena *scratch) {
    uint32_t *offsets = bcj_arena_vector(scratch, (size_t)n_rows + 1, sizeof *offsets);
    if (!offsets) return NULL;
    size_t total = offsets[0] = 0;
    for (uint32_t row = 0; row < n_rows; row++)
        offsets[row + 1] = (uint32_t)(total += bcj_nested_count(type, row_of(packed, row)));
    return total <= UINT32_MAX ? offsets : NULL;
}

/* Takes every element to be `width` bytes and not NULL, as it mostly is. Sizes then give the offsets, and one loop runs
 * through all rows, with no branch to mispredict at each one's end. False if that was wrong, or memory is short. */
BCJ_INLINE bool unpack_even_lists(const bcj_vector *packed, size_t width, bcj_arena *scratch, bcj_nested_view *view) {
    size_t n_rows = view->n_rows, stride = HEADER_BYTES + width, n = 0, misfit = 0;
    uint32_t *offsets = width ? bcj_arena_vector(scratch, n_rows + 1, sizeof *offsets) : NULL;
    if (!offsets) return false;
    for (size_t row = 0; row < n_rows; row++) {
        size_t size = row_of(packed, row).size;
        offsets[row] = (uint32_t)n;
        n += size / stride;
        misfit |= size % stride;
    }
    offsets[n_rows] = (uint32_t)n;
    if (misfit || n > UINT32_MAX) return false;
    ptrdiff_t *jumps = BCJ_ARENA_NEW(scratch, ptrdiff_t, n + 1); /* before each element */
    char *values = bcj_arena_vector(scratch, n, width);
    if (!jumps || !values) return false;
    const char *at = bcj_string_empty().data, *end = at;
    for (size_t row = 0; row < n_rows; row++) {
        bcj_string items = row_of(packed, row);
        jumps[offsets[row]] += (intptr_t)items.data - (intptr_t)end;
        end = items.data + items.size;
    }
    for (size_t i = 0; i < n; i++, at += stride) {
        at += jumps[i];
        misfit |= bcj_load32(at) ^ width;
        memcpy(values + i * width, at + HEADER_BYTES, width);
    }
    view->offsets = offsets;
    view->children->values = values;
    return !misfit;
}

bool bcj_nested_unpack(bcj_type type, const bcj_vector *packed, uint32_t n_rows, bcj_arena *scratch,
                       bcj_nested_view *out) {
    assert(bcj_type_is_nested(type));
    *out = (bcj_nested_view){.n_rows = n_rows, .nulls = packed->nulls, .n_children = type.n_fields};
    if (!(out->children = BCJ_ARENA_NEW(scratch, bcj_vector, type.n_fields))) return false;
    for (uint32_t i = 0; i < type.n_fields; i++) out->children[i].layout = bcj_type_layout(type.fields[i].type);
#define IF_EVEN(width)                                                                                                 \
    if (unpack_even_lists(packed, width, scratch, out)) return true
    if (type.kind == BCJ_LIST) BCJ_WITH_NESTED_WIDTH(out->children->layout, IF_EVEN)
    if (type.kind != BCJ_STRUCT && !(out->offsets = count_entries(type, packed, n_rows, scratch))) return false;
    size_t n_entries = bcj_nested_n_entries(out);
    for (uint32_t i = 0; i < type.n_fields; i++) {
        bcj_vector *child = &out->children[i];
        child->nulls = bcj_arena_vector(scratch, n_entries, 1);
        child->values = bcj_arena_vector(scratch, n_entries, bcj_layout_width(child->layout));
        if (!child->nulls || !child->values) return false;
    }
    if (type.kind == BCJ_LIST)
        unpack_lists(packed, out, (void *)out->children->values, (uint8_t *)out->children->nulls);
    else if (type.kind == BCJ_MAP) unpack_maps(packed, out);
    else if (!unpack_structs(packed, out, scratch)) return false;
    for (uint32_t i = 0; i < type.n_fields; i++)
        if (!memchr(out->children[i].nulls, 1, n_entries)) out->children[i].nulls = NULL;
    return true;
}

/* Writes up to 32 bytes past the item. */
BCJ_INLINE char *put_item(const bcj_vector *flat, size_t width, size_t entry, char *at) {
    if (flat->nulls && flat->nulls[entry]) return (char *)memset(at, 0xff, HEADER_BYTES) + HEADER_BYTES;
    uint32_t size = (uint32_t)(width ? width : ((const bcj_string *)flat->values)[entry].size);
    memcpy(at, &size, HEADER_BYTES);
    if (width) memcpy(at + HEADER_BYTES, (const char *)flat->values + entry * width, width);
    else bcj_string_copy(at + HEADER_BYTES, ((const bcj_string *)flat->values)[entry]);
    return at + HEADER_BYTES + size;
}

/* A child that has values, and the number of those before it that have none. */
typedef struct {
    bcj_vector flat;
    size_t n_absent;
} part;

/* Writes up to 32 bytes past them. */
BCJ_INLINE char *put_nulls(size_t n, char *at) {
    for (size_t done = 0; done < n * HEADER_BYTES; done += 32) memset(at + done, 0xff, 32);
    return at + n * HEADER_BYTES;
}

static bool is_even(const part *parts, size_t n_parts) {
    for (const part *child = parts; child < parts + n_parts; child++)
        if (child->flat.nulls || child->flat.layout == BCJ_LAYOUT_BYTES) return false;
    return true;
}

/* Entries that are all of one size are written a child at a time. */
static void put_even_entries(const part *parts, size_t n_parts, size_t size, size_t n, char *at, char **starts) {
    size_t stride = n ? size / n : 0;
    for (size_t i = 0; i <= n; i++) starts[i] = at + i * stride;
    memset(at, 0xff, size);
    for (const part *child = parts; n && child < parts + n_parts; child++) {
        const bcj_vector flat = {.values = child->flat.values};
        at += child->n_absent * HEADER_BYTES;
#define EACH_ENTRY(width)                                                                                              \
    for (size_t i = 0; i < n; i++) put_item(&flat, width, i, at + i * stride)
        BCJ_WITH_NESTED_WIDTH(child->flat.layout, EACH_ENTRY)
        at += HEADER_BYTES + bcj_layout_width(child->flat.layout);
    }
}

/* All entries lie end to end, whichever rows they belong to. `starts` gets one more than there are. */
static void put_entries(const part *parts, size_t n_parts, size_t n_absent_last, size_t n, char *at, char **starts) {
    if (n_parts == 1) {
        part only = *parts;
#define EACH_ITEM(width)                                                                                               \
    for (size_t i = 0; i < n; i++)                                                                                     \
    at = put_nulls(n_absent_last, put_item(&only.flat, width, i, put_nulls(only.n_absent, starts[i] = at)))
        BCJ_WITH_NESTED_WIDTH(only.flat.layout, EACH_ITEM)
    } else {
        for (size_t i = 0; i < n; i++) {
            starts[i] = at;
            for (const part *child = parts; child < parts + n_parts; child++) {
#define ONE_ITEM(width) at = put_item(&child->flat, width, i, put_nulls(child->n_absent, at))
                BCJ_WITH_NESTED_WIDTH(child->flat.layout, ONE_ITEM)
            }
            at = put_nulls(n_absent_last, at);
        }
    }
    starts[n] = at;
}

static size_t most_bytes(const bcj_vector *flat, size_t n) {
    if (flat->layout != BCJ_LAYOUT_BYTES) return n * (HEADER_BYTES + bcj_layout_width(flat->layout));
    size_t size = n * HEADER_BYTES;
    for (size_t i = 0; i < n; i++) size += ((const bcj_string *)flat->values)[i].size;
    return size;
}

bool bcj_nested_pack(const bcj_nested_view *view, bcj_arena *scratch, bcj_vector *out) {
    uint32_t n = bcj_nested_n_entries(view);
    part *parts = BCJ_ARENA_NEW(scratch, part, (size_t)view->n_children + 1), *last = parts;
    bcj_string *rows = bcj_arena_vector(scratch, view->n_rows, sizeof *rows);
    char **starts = (char **)bcj_arena_vector(scratch, (size_t)n + 1, sizeof *starts);
    if (!parts || !rows || !starts) return false;
    size_t size = 0;
    for (const bcj_vector *child = view->children; child < view->children + view->n_children; child++) {
        if (child->values || child->dictionary) {
            if (!bcj_vector_flatten(child, n, scratch, &last->flat)) return false;
            size += most_bytes(&last++->flat, n);
        } else {
            last->n_absent++;
            size += n * HEADER_BYTES;
        }
    }
    char *bytes = bcj_arena_vector(scratch, size, 1);
    if (!bytes) return false;
    size_t n_parts = (size_t)(last - parts);
    if (is_even(parts, n_parts)) put_even_entries(parts, n_parts, size, n, bytes, starts);
    else put_entries(parts, n_parts, last->n_absent, n, bytes, starts);
    for (size_t row = 0; row < view->n_rows; row++) {
        size_t first = view->offsets ? view->offsets[row] : row, end = view->offsets ? view->offsets[row + 1] : row + 1;
        bool has_value = !view->nulls || !view->nulls[row];
        rows[row] = (bcj_string){starts[first], (size_t)(starts[end] - starts[first]) * has_value};
        if (rows[row].size >= BCJ_NESTED_NULL) return false;
    }
    *out = (bcj_vector){.layout = BCJ_LAYOUT_BYTES, .nulls = view->nulls, .values = rows};
    return true;
}
