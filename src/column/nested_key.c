#include "column/nested_key.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "column/nested.h"

enum { END_MARK, NULL_MARK, VALUE_MARK };

static bcj_type item_type(bcj_type type, size_t index) { return type.fields[index % type.n_fields].type; }

int bcj_item_compare(bcj_type type, bcj_value a, bcj_value b) {
    if (a.is_null || b.is_null) return b.is_null - a.is_null;
    bcj_layout layout = bcj_type_layout(type);
    if (!bcj_type_is_nested(type))
        return bcj_value_compare(layout, bcj_nested_decode(layout, a), bcj_nested_decode(layout, b));
    for (size_t i = 0;; i++) {
        bcj_value left, right;
        bool has_left = bcj_nested_next_raw(&a.string, &left), has_right = bcj_nested_next_raw(&b.string, &right);
        if (!has_left || !has_right) return has_left - has_right;
        int order = bcj_item_compare(item_type(type, i), left, right);
        if (order) return order;
    }
}

uint64_t bcj_item_hash(bcj_type type, bcj_value item) {
    if (item.is_null) return 0;
    if (bcj_type_is_real(type))
        return bcj_hash_word((uint64_t)bcj_real_order(bcj_nested_decode(bcj_type_layout(type), item).real));
    if (!bcj_type_is_nested(type)) return bcj_hash_bytes(item.string.data, item.string.size);
    uint64_t hash = 1;
    bcj_value inner;
    for (size_t i = 0; bcj_nested_next_raw(&item.string, &inner); i++)
        hash = bcj_hash_combine(hash, bcj_item_hash(item_type(type, i), inner));
    return hash;
}

static void add_word(bcj_buffer *out, uint64_t word) { bcj_buffer_add_u64(out, __builtin_bswap64(word)); }

void bcj_add_order_key(bcj_type type, bcj_value value, bcj_buffer *out) {
    const uint64_t sign = UINT64_C(1) << 63;
    bcj_layout layout = bcj_type_layout(type);
    if (bcj_type_is_nested(type)) {
        bcj_value item;
        for (size_t i = 0;
             value.string.size && bcj_nested_next(&value.string, bcj_type_layout(item_type(type, i)), &item); i++) {
            bcj_buffer_add_byte(out, item.is_null ? NULL_MARK : VALUE_MARK);
            if (!item.is_null) bcj_add_order_key(item_type(type, i), item, out);
        }
        bcj_buffer_add_byte(out, END_MARK);
    } else if (layout == BCJ_LAYOUT_BYTES) {
        for (size_t i = 0; i < value.string.size; i++) {
            bcj_buffer_add_byte(out, (uint8_t)value.string.data[i]);
            if (!value.string.data[i]) bcj_buffer_add_byte(out, 1);
        }
        bcj_buffer_add(out, "\0", 2);
    } else if (bcj_type_is_real(type)) add_word(out, (uint64_t)bcj_real_order(value.real) ^ sign);
    else if (layout == BCJ_LAYOUT_I128) {
        add_word(out, (uint64_t)(value.integer >> 64) ^ sign);
        add_word(out, (uint64_t)value.integer);
    } else add_word(out, (uint64_t)value.integer ^ sign);
}

static int compare_entries(const void *a, const void *b, void *key_type) {
    bcj_string left = *(const bcj_string *)a, right = *(const bcj_string *)b;
    bcj_value keys[2] = {{.is_null = true}, {.is_null = true}};
    bcj_nested_next_raw(&left, &keys[0]);
    bcj_nested_next_raw(&right, &keys[1]);
    return bcj_item_compare(*(const bcj_type *)key_type, keys[0], keys[1]);
}

static void add_canonical_items(bcj_type type, bcj_value value, bcj_buffer *out);

static void add_canonical(bcj_type type, bcj_value value, bcj_buffer *out) {
    if (type.kind != BCJ_MAP) {
        add_canonical_items(type, value, out);
        return;
    }
    bcj_buffer list = {.budget = out->budget};
    for (bcj_string rest = value.string, after; rest.size; rest = after) {
        after = bcj_nested_skip(rest, 2);
        bcj_buffer_add(&list, &(bcj_string){rest.data, rest.size - after.size}, sizeof(bcj_string));
    }
    bcj_string *entries = (bcj_string *)list.data;
    size_t n = list.failed ? 0 : list.size / sizeof *entries;
    if (n > 1) qsort_r(entries, n, sizeof *entries, compare_entries, (void *)&type.fields[0].type);
    for (size_t i = 0; i < n; i++) add_canonical_items(type, (bcj_value){.string = entries[i]}, out);
    out->failed |= list.failed;
    bcj_buffer_free(&list);
}

static void add_canonical_items(bcj_type type, bcj_value value, bcj_buffer *out) {
    bcj_value item;
    for (size_t i = 0; value.string.size && bcj_nested_next(&value.string, bcj_type_layout(item_type(type, i)), &item);
         i++) {
        bcj_type inner = item_type(type, i);
        if (bcj_type_is_nested(inner) && !item.is_null) {
            size_t mark = bcj_nested_begin(out);
            add_canonical(inner, item, out);
            bcj_nested_end(out, mark);
            continue;
        }
        if (bcj_type_is_real(inner) && !item.is_null) item.real = isnan(item.real) ? NAN : item.real + 0.0;
        bcj_nested_add(out, bcj_type_layout(inner), item);
    }
}

static bool rewrite(void (*add)(bcj_type, bcj_value, bcj_buffer *), bcj_type type, const bcj_vector *vector, uint32_t n,
                    bcj_arena *scratch, bcj_vector *out) {
    bcj_string *strings = bcj_arena_vector(scratch, n, sizeof *strings);
    bcj_buffer bytes = {.budget = scratch->budget};
    bool is_ok = strings;
    for (uint32_t i = 0; is_ok && i < n; i++) {
        bcj_value value = bcj_vector_value(vector, i);
        bytes.size = 0;
        if (!value.is_null) add(type, value, &bytes);
        strings[i] = (bcj_string){bcj_arena_copy(scratch, bytes.data, bytes.size), bytes.size};
        is_ok = strings[i].data && !bytes.failed;
    }
    bcj_buffer_free(&bytes);
    *out = (bcj_vector){BCJ_LAYOUT_BYTES, vector->nulls, .values = strings};
    return is_ok;
}

bool bcj_nested_order_keys(bcj_type type, const bcj_vector *vector, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    if (bcj_type_is_nested(type)) return rewrite(bcj_add_order_key, type, vector, n, scratch, out);
    *out = *vector;
    return true;
}

bool bcj_type_holds_reals(bcj_type type) {
    for (uint32_t i = 0; bcj_type_is_nested(type) && i < type.n_fields; i++)
        if (bcj_type_is_real(type.fields[i].type) || bcj_type_holds_reals(type.fields[i].type)) return true;
    return false;
}

bool bcj_type_holds_maps(bcj_type type) {
    for (uint32_t i = 0; i < type.n_fields; i++)
        if (bcj_type_holds_maps(type.fields[i].type)) return true;
    return type.kind == BCJ_MAP;
}

bool bcj_nested_canonical(bcj_type type, const bcj_vector *vector, uint32_t n, bcj_arena *scratch, bcj_vector *out) {
    if (bcj_type_holds_reals(type) || bcj_type_holds_maps(type))
        return rewrite(add_canonical, type, vector, n, scratch, out);
    *out = *vector;
    return true;
}
