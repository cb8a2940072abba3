/* Arrow arrays as vectors. Arrow promises nothing past a buffer's last value, so values near its end are copied. */
#include <math.h>

#include "column/arrow_source.h"
#include "column/calendar.h"
#include "column/nested.h"
#include "column/uuid.h"

#define STRING_SLACK 32 /* what bcj_string promises */
#define MAX_INLINE_VIEW 12

typedef struct ArrowArray arrow_array;

static bcj_status fail_malformed(const bcj_arrow_source *source, const char *fault, bcj_error *err) {
    return bcj_fail(err, "column \"%s\" is not a valid Arrow array: %s", source->column, fault);
}

static int64_t count_buffers(bcj_arrow_form form) {
    if (form == BCJ_ARROW_NULLS) return 0;
    if (form == BCJ_ARROW_STRUCT || form == BCJ_ARROW_FIXED_LIST) return 1;
    return form >= BCJ_ARROW_LIST_VIEW ? 3 : 2;
}

/* The interface gives no sizes of buffers, so this is all that can be checked beforehand. */
static bcj_status check_shape(const bcj_arrow_source *source, const arrow_array *array, bcj_error *err) {
    if (source->unsupported && array) return BCJ_OK;
    if (!array || array->length < 0 || array->offset < 0 || array->n_buffers < count_buffers(source->form) ||
        array->n_children != source->n_children || !array->dictionary != !source->dictionary)
        return fail_malformed(source, "it does not match its schema", err);
    for (uint32_t i = 0; i < source->n_children; i++) {
        BCJ_TRY(check_shape(&source->children[i], array->children[i], err));
        if (source->form == BCJ_ARROW_STRUCT && array->children[i]->length < array->offset + array->length)
            return fail_malformed(&source->children[i], "it is too short", err);
    }
    return source->dictionary ? check_shape(source->dictionary, array->dictionary, err) : BCJ_OK;
}

/* From here on `at` counts from the start of the buffers: the array's offset has been added. */
BCJ_INLINE bool bit_at(const void *bits, int64_t at) { return ((const uint8_t *)bits)[at >> 3] >> (at & 7) & 1; }

static bool may_have_nulls(const bcj_arrow_source *source, const arrow_array *array) {
    return source->form == BCJ_ARROW_NULLS || (array->null_count != 0 && array->buffers[0]);
}

BCJ_INLINE bool is_null_at(const bcj_arrow_source *source, const arrow_array *array, int64_t at) {
    return may_have_nulls(source, array) && (source->form == BCJ_ARROW_NULLS || !bit_at(array->buffers[0], at));
}

/* Of 256 bits, the low half: 38 digits fit it. */
BCJ_INLINE bcj_int128 integer_at(const void *values, uint32_t width, bool is_signed, int64_t at) {
    const uint8_t *value = (const uint8_t *)values + at * width;
    uint16_t half;
    switch (width) {
    case 1: return is_signed ? (int8_t)*value : *value;
    case 2: memcpy(&half, value, sizeof half); return is_signed ? (int16_t)half : half;
    case 4: return is_signed ? (int64_t)(int32_t)bcj_load32(value) : (int64_t)bcj_load32(value);
    case 8: return is_signed ? (bcj_int128)(int64_t)bcj_load64(value) : (bcj_int128)bcj_load64(value);
    default: return (bcj_int128)((bcj_uint128)bcj_load64(value + 8) << 64 | bcj_load64(value));
    }
}

BCJ_INLINE int64_t offset_at(const void *offsets, uint32_t width, int64_t at) {
    return width == 4 ? (int64_t)integer_at(offsets, 4, true, at) : (int64_t)integer_at(offsets, 8, true, at);
}

static double real_at(const void *values, uint32_t width, int64_t at) {
    float narrow;
    double wide;
    if (width == 8) return memcpy(&wide, (const uint8_t *)values + at * 8, 8), wide;
    if (width == 4) return memcpy(&narrow, (const uint8_t *)values + at * 4, 4), narrow;
    int bits = (int)integer_at(values, 2, false, at), exponent = bits >> 10 & 31, fraction = bits & 1023;
    if (exponent == 31) wide = fraction ? NAN : INFINITY;
    else wide = exponent ? ldexp(fraction + 1024, exponent - 25) : ldexp(fraction, -24);
    return bits >> 15 ? -wide : wide;
}

/* *room is the number of bytes known to be readable from the string's start; less than its size if it is malformed. */
BCJ_INLINE bcj_string string_at(const bcj_arrow_source *source, const arrow_array *array, int64_t at, int64_t *room) {
    const char *values = array->buffers[1];
    int64_t width = source->width, end = array->offset + array->length, start = at * width, size = width;
    *room = (end - at) * width;
    if (source->form == BCJ_ARROW_BYTES) {
        start = offset_at(values, source->width, at);
        size = offset_at(values, source->width, at + 1) - start;
        *room = offset_at(values, source->width, end) - start;
        values = array->buffers[2];
    } else if (source->form == BCJ_ARROW_VIEW) {
        const char *view = values + start;
        size = offset_at(view, 4, 0);
        start += 4;
        *room -= 4;
        if (size > MAX_INLINE_VIEW) {
            int64_t buffer = bcj_load32(view + 8);
            bool exists = buffer < array->n_buffers - 3;
            start = offset_at(view, 4, 3);
            *room = exists ? offset_at(array->buffers[array->n_buffers - 1], 8, buffer) - start : 0;
            if (exists) values = array->buffers[2 + buffer];
        }
    }
    if (start < 0 || *room < 0) *room = 0;
    return size ? (bcj_string){values + start, (size_t)size} : bcj_string_empty();
}

/* The value of a form that has no children and is not NULL here; for a dictionary, the index. */
BCJ_INLINE bcj_status value_at(const bcj_arrow_source *source, const arrow_array *array, int64_t at, bcj_value *out,
                               bcj_error *err) {
    const void *values = array->buffers[1];
    int64_t room;
    *out = (bcj_value){0};
    switch (source->form) {
    case BCJ_ARROW_BITS: out->integer = bit_at(values, at); return BCJ_OK;
    case BCJ_ARROW_REAL: out->real = real_at(values, source->width, at); return BCJ_OK;
    case BCJ_ARROW_SIGNED:
    case BCJ_ARROW_UNSIGNED:
        out->integer = integer_at(values, source->width, source->form == BCJ_ARROW_SIGNED, at);
        break;
    default:
        out->string = string_at(source, array, at, &room);
        return out->string.size <= (uint64_t)room ? BCJ_OK : fail_malformed(source, "a string is out of bounds", err);
    }
    if (source->dictionary && (out->integer < 0 || out->integer >= array->dictionary->length))
        return fail_malformed(source, "an index is outside its dictionary", err);
    if (source->type.kind == BCJ_BOOLEAN && !source->dictionary) out->integer = out->integer != 0;
    if (!source->factor) return BCJ_OK;
    if (source->factor > 0) out->integer *= source->factor;
    else out->integer = bcj_floor_divide((int64_t)out->integer, -source->factor);
    if (out->integer == (source->type.kind == BCJ_DATE ? (int32_t)out->integer : (int64_t)out->integer)) return BCJ_OK;
    return bcj_fail(err, "column \"%s\" has a value that overflows %s", source->column,
                    bcj_type_name(source->type).text);
}

static bcj_status add_item(const bcj_arrow_source *source, const arrow_array *array, int64_t at, bcj_buffer *out,
                           bcj_error *err);

/* A map's keys and values are the items of its entries, laid end to end. */
static bcj_status add_items(const bcj_arrow_source *source, const arrow_array *array, int64_t at, bcj_buffer *out,
                            bcj_error *err) {
    if (source->form == BCJ_ARROW_STRUCT) {
        for (uint32_t i = 0; i < source->n_children; i++)
            BCJ_TRY(add_item(&source->children[i], array->children[i], array->children[i]->offset + at, out, err));
        return BCJ_OK;
    }
    const arrow_array *child = array->children[0];
    int64_t first = at * source->width, n = source->width;
    if (source->form != BCJ_ARROW_FIXED_LIST) {
        first = offset_at(array->buffers[1], source->width, at);
        n = source->form == BCJ_ARROW_LIST ? offset_at(array->buffers[1], source->width, at + 1) - first
                                           : offset_at(array->buffers[2], source->width, at);
    }
    if (first < 0 || n < 0 || n > child->length - first) return fail_malformed(source, "a list is out of bounds", err);
    for (int64_t i = child->offset + first; i < child->offset + first + n; i++)
        BCJ_TRY((source->type.kind == BCJ_MAP ? add_items : add_item)(source->children, child, i, out, err));
    return BCJ_OK;
}

static bcj_status add_item(const bcj_arrow_source *source, const arrow_array *array, int64_t at, bcj_buffer *out,
                           bcj_error *err) {
    bcj_value value = {.is_null = is_null_at(source, array, at)};
    if (!value.is_null && !source->dictionary && bcj_type_is_nested(source->type)) {
        size_t mark = bcj_nested_begin(out);
        BCJ_TRY(add_items(source, array, at, out, err));
        bcj_nested_end(out, mark);
        return BCJ_OK;
    }
    if (!value.is_null) BCJ_TRY(value_at(source, array, at, &value, err));
    if (!value.is_null && source->dictionary)
        return add_item(source->dictionary, array->dictionary, array->dictionary->offset + (int64_t)value.integer, out,
                        err);
    char text[BCJ_UUID_TEXT_BYTES + STRING_SLACK];
    if (!value.is_null && source->is_uuid)
        value.string = (bcj_string){text, (size_t)(bcj_print_uuid(text, (const uint8_t *)value.string.data) - text)};
    bcj_nested_add(out, bcj_type_layout(source->type), value);
    return BCJ_OK;
}

/* A stretch of one array on its way to becoming a vector. */
typedef struct {
    const bcj_arrow_source *source;
    const arrow_array *array;
    int64_t first;
    size_t n;
    bcj_arena *arena;
    uint8_t *nulls;
    void *values;
} stretch;

/* By way of nested.h's items, which suits any type. */
static bcj_status fill_generally(stretch *s, bcj_layout layout, bcj_error *err) {
    bcj_buffer packed = {.budget = s->arena->budget};
    bcj_status st = BCJ_OK;
    for (size_t i = 0; st == BCJ_OK && i < s->n; i++)
        st = add_item(s->source, s->array, s->first + (int64_t)i, &packed, err);
    if (st == BCJ_OK) st = bcj_buffer_check(&packed, err);
    bcj_string items = {st == BCJ_OK ? bcj_arena_copy(s->arena, packed.data, packed.size) : NULL, packed.size};
    bcj_buffer_free(&packed);
    BCJ_TRY(st);
    if (!items.data || !(s->nulls = bcj_arena_vector(s->arena, s->n, 1))) return bcj_fail_memory(err);
    bcj_value value;
    for (size_t i = 0; bcj_nested_next(&items, layout, &value); i++) {
        s->nulls[i] = value.is_null;
        bcj_value_store(layout, value, s->values, i);
    }
    return BCJ_OK;
}

/* The usual case: 32-bit offsets that ascend, and bytes enough after the last string. */
BCJ_CLONES static bool point_at_strings(const stretch *s) {
    if (s->source->form != BCJ_ARROW_BYTES || s->source->width != 4) return false;
    const char *offsets = (const char *)s->array->buffers[1] + 4 * s->first, *bytes = s->array->buffers[2];
    int64_t end = offset_at(s->array->buffers[1], 4, s->array->offset + s->array->length);
    if (offset_at(offsets, 4, 0) < 0 || end - offset_at(offsets, 4, (int64_t)s->n) < STRING_SLACK) return false;
    uint32_t descents = 0;
    for (size_t i = 0, n = s->n; i < n; i++)
        descents |= (int32_t)bcj_load32(offsets + 4 * i + 4) < (int32_t)bcj_load32(offsets + 4 * i);
    bcj_string *restrict strings = s->values;
    for (size_t i = 0, n = descents ? 0 : s->n; i < n; i++)
        strings[i] = (bcj_string){bytes + bcj_load32(offsets + 4 * i),
                                  bcj_load32(offsets + 4 * i + 4) - bcj_load32(offsets + 4 * i)};
    return !descents;
}

static bcj_status fill_strings(const stretch *s, bcj_error *err) {
    if (point_at_strings(s)) return BCJ_OK;
    bcj_string *strings = s->values;
    for (size_t i = 0; i < s->n; i++) {
        int64_t room = STRING_SLACK;
        bool is_null = s->nulls && s->nulls[i];
        bcj_string text = is_null ? bcj_string_empty() : string_at(s->source, s->array, s->first + (int64_t)i, &room);
        if (text.size > (uint64_t)room) return fail_malformed(s->source, "a string is out of bounds", err);
        if ((uint64_t)room - text.size < STRING_SLACK && !(text.data = bcj_arena_copy(s->arena, text.data, text.size)))
            return bcj_fail_memory(err);
        strings[i] = text;
    }
    return BCJ_OK;
}

/* Decimals of up to 18 digits, and the other usual cases of integers that only change their width. */
BCJ_CLONES static bool resize_integers(const stretch *s, bcj_layout layout) {
    const bcj_arrow_source *source = s->source;
    if (source->form != BCJ_ARROW_SIGNED || source->factor || source->dictionary) return false;
    const uint8_t *values = (const uint8_t *)s->array->buffers[1] + (size_t)s->first * source->width;
    if (layout == BCJ_LAYOUT_I64 && source->width == 16)
        for (size_t i = 0, n = s->n; i < n; i++) ((uint64_t *)s->values)[i] = bcj_load64(values + 16 * i);
    else if (layout == BCJ_LAYOUT_I32)
        for (size_t i = 0, n = s->n, width = source->width; i < n; i++)
            ((int32_t *)s->values)[i] = (int32_t)integer_at(values, (uint32_t)width, true, (int64_t)i);
    else return false;
    return true;
}

static bcj_status fill_fixed(const stretch *s, bcj_layout layout, bcj_error *err) {
    if (resize_integers(s, layout)) return BCJ_OK;
    for (size_t i = 0; i < s->n; i++) {
        bcj_value value = {.is_null = true};
        if (!s->nulls || !s->nulls[i]) BCJ_TRY(value_at(s->source, s->array, s->first + (int64_t)i, &value, err));
        bcj_value_store(layout, value, s->values, i);
    }
    return BCJ_OK;
}

static bool unpack_nulls(stretch *s) {
    if (!may_have_nulls(s->source, s->array)) return true;
    if (!(s->nulls = bcj_arena_vector(s->arena, s->n, 1))) return false;
    uint8_t *restrict nulls = s->nulls;
    const void *validity = s->source->form == BCJ_ARROW_NULLS ? NULL : s->array->buffers[0];
    for (int64_t i = 0, n = (int64_t)s->n, first = s->first; i < n; i++)
        nulls[i] = !validity || !bit_at(validity, first + i);
    return true;
}

static bcj_status import_flat(stretch s, bcj_vector *out, bcj_error *err) {
    const bcj_arrow_source *source = s.source;
    bcj_layout layout = bcj_type_layout(source->type);
    size_t width = bcj_layout_width(layout);
    bool is_general = source->dictionary || source->is_uuid || bcj_type_is_nested(source->type);
    bool agrees = !is_general && (source->form == BCJ_ARROW_SIGNED || source->form == BCJ_ARROW_REAL) &&
                  source->width == width && !source->factor;
    if (!is_general && !unpack_nulls(&s)) return bcj_fail_memory(err);
    const uint8_t *theirs = agrees ? (const uint8_t *)s.array->buffers[1] + (size_t)s.first * width : NULL;
    size_t n_after = (size_t)(s.array->offset + s.array->length - s.first) - s.n;
    *out = (bcj_vector){.layout = layout, .nulls = s.nulls, .values = theirs};
    if (agrees && (uintptr_t)theirs % width == 0 && n_after * width >= BCJ_PADDING) return BCJ_OK;

    if (!(out->values = s.values = bcj_arena_vector(s.arena, s.n, width))) return bcj_fail_memory(err);
    if (agrees) memcpy(s.values, theirs, s.n * width);
    else if (is_general) BCJ_TRY(fill_generally(&s, layout, err));
    else BCJ_TRY(layout == BCJ_LAYOUT_BYTES ? fill_strings(&s, err) : fill_fixed(&s, layout, err));
    out->nulls = s.nulls;
    return BCJ_OK;
}

typedef struct {
    bcj_dictionary dictionary; /* without entries if the column is taken flat */
    const uint8_t *nulls;      /* of the entries */
} entry_list;

static bcj_status import_entries(const bcj_arrow_source *source, const arrow_array *array, bcj_arena *arena,
                                 entry_list *out, bcj_error *err) {
    const arrow_array *entries = array->dictionary;
    /* Many short batches may share one long dictionary. */
    if (!source->dictionary || entries->length == 0 || entries->length > BCJ_MIN(array->length, INT32_MAX))
        return BCJ_OK;
    stretch all = {source->dictionary, entries, entries->offset, (size_t)entries->length, arena, NULL, NULL};
    bcj_vector flat;
    BCJ_TRY(import_flat(all, &flat, err));
    *out = (entry_list){{bcj_dictionary_new_id(), (uint32_t)entries->length, flat.values}, flat.nulls};
    return BCJ_OK;
}

static bcj_status import_coded(stretch s, const entry_list *entries, bcj_vector *out, bcj_error *err) {
    uint32_t *codes = s.values = bcj_arena_vector(s.arena, s.n, sizeof *codes);
    if (!codes || !unpack_nulls(&s)) return bcj_fail_memory(err);
    BCJ_TRY(fill_fixed(&s, BCJ_LAYOUT_I32, err));
    if (entries->nulls) {
        if (!s.nulls && !(s.nulls = bcj_arena_zeroed(s.arena, s.n, 1))) return bcj_fail_memory(err);
        for (size_t i = 0; i < s.n; i++) s.nulls[i] |= entries->nulls[codes[i]];
    }
    *out = (bcj_vector){bcj_type_layout(s.source->type), s.nulls, NULL, &entries->dictionary, codes};
    return BCJ_OK;
}

struct bcj_arrow_rows {
    const bcj_arrow_source *root;
    const arrow_array *array;
    entry_list entries[];
};

bcj_status bcj_arrow_rows_new(const bcj_arrow_importer *importer, const struct ArrowArray *array, bcj_arena *arena,
                              const bcj_arrow_rows **out, bcj_error *err) {
    const bcj_arrow_source *root = &importer->root;
    if (!array->release || array->n_children != root->n_children || array->null_count > 0)
        return bcj_fail_as(err, BCJ_USAGE,
                           "an Arrow batch must be a struct array of its schema's %u columns, with no "
                           "NULL rows, that has not been released",
                           root->n_children);
    BCJ_TRY(check_shape(root, array, err));
    bcj_arrow_rows *rows = bcj_arena_zeroed(arena, 1, sizeof *rows + root->n_children * sizeof(entry_list));
    if (!rows) return bcj_fail_memory(err);
    *rows = (bcj_arrow_rows){root, array};
    for (uint32_t i = 0; i < root->n_children; i++)
        BCJ_TRY(import_entries(&root->children[i], array->children[i], arena, &rows->entries[i], err));
    *out = rows;
    return BCJ_OK;
}

uint64_t bcj_arrow_rows_size_bytes(const bcj_arrow_rows *rows) {
    uint64_t size_bytes = 0;
    int64_t n = rows->array->length;
    for (uint32_t i = 0; n && i < rows->root->n_children; i++) {
        const bcj_arrow_source *source = &rows->root->children[i];
        const arrow_array *child = rows->array->children[i];
        int64_t first = child->offset + rows->array->offset;
        if (source->form != BCJ_ARROW_BYTES)
            size_bytes += (uint64_t)n * bcj_layout_width(bcj_type_layout(source->type));
        else
            size_bytes += 4 * (uint64_t)n + (uint64_t)offset_at(child->buffers[1], source->width, first + n) -
                          (uint64_t)offset_at(child->buffers[1], source->width, first);
    }
    return size_bytes;
}

bcj_status bcj_arrow_rows_read(const bcj_arrow_rows *rows, uint32_t column, int64_t first, uint32_t n,
                               bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    const arrow_array *child = rows->array->children[column];
    const entry_list *entries = &rows->entries[column];
    const bcj_arrow_source *source = &rows->root->children[column];
    if (source->unsupported)
        return bcj_fail(err, "column \"%s\" has an Arrow type that is not supported: %s", source->column,
                        source->unsupported);
    stretch s = {source, child, child->offset + rows->array->offset + first, n, scratch, NULL, NULL};
    return entries->dictionary.entries ? import_coded(s, entries, out, err) : import_flat(s, out, err);
}
