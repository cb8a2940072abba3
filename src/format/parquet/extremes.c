#include "format/parquet/extremes.h"

#include <math.h>

#include "format/parquet/intern.h"

/* Longer strings are left out of statistics. A shortened one would be a value that no row has. */
#define MAX_STRING_BYTES 1024

BCJ_INLINE void find_integers_body(const void *values, size_t width, size_t n, bcj_value *min, bcj_value *max) {
    int64_t least = INT64_MAX, greatest = INT64_MIN;
    for (size_t i = 0; i < n; i++) {
        int64_t value = width == 1   ? ((const uint8_t *)values)[i]
                        : width == 4 ? ((const int32_t *)values)[i]
                                     : ((const int64_t *)values)[i];
        least = BCJ_MIN(least, value);
        greatest = BCJ_MAX(greatest, value);
    }
    min->integer = least;
    max->integer = greatest;
}

BCJ_CLONES static void find_integers(const void *values, size_t width, size_t n, bcj_value *min, bcj_value *max) {
    if (width == 1) find_integers_body(values, 1, n, min, max);
    else if (width == 4) find_integers_body(values, 4, n, min, max);
    else find_integers_body(values, 8, n, min, max);
}

static void find_wide_integers(const bcj_int128 *values, size_t n, bcj_value *min, bcj_value *max) {
    bcj_int128 least = *values, greatest = *values;
    for (size_t i = 1; i < n; i++) {
        least = BCJ_MIN(least, values[i]);
        greatest = BCJ_MAX(greatest, values[i]);
    }
    min->integer = least;
    max->integer = greatest;
}

/* Returns whether there is a NaN. The format asks for zeros with the sign that includes both. */
static bool find_reals(const void *values, bool are_floats, size_t n, bcj_value *min, bcj_value *max) {
    double least = INFINITY, greatest = -INFINITY;
    bool has_nan = false;
    for (size_t i = 0; i < n; i++) {
        double value = are_floats ? ((const float *)values)[i] : ((const double *)values)[i];
        least = BCJ_MIN(least, value);
        greatest = BCJ_MAX(greatest, value);
        has_nan |= isnan(value);
    }
    min->real = least == 0 ? -0.0 : least;
    max->real = greatest == 0 ? 0.0 : greatest;
    return has_nan;
}

/* Orders as the first 16 bytes do, which settles most comparisons. */
BCJ_INLINE bcj_uint128 prefix_of(bcj_string string) {
    static const uint8_t masks[32] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
    const uint8_t *mask = masks + 16 - BCJ_MIN(string.size, (size_t)16);
    return (bcj_uint128)__builtin_bswap64(bcj_load64(string.data) & bcj_load64(mask)) << 64 |
           __builtin_bswap64(bcj_load64(string.data + 8) & bcj_load64(mask + 8));
}

static void find_strings(const uint8_t *plain, size_t n, bcj_value *min, bcj_value *max) {
    bcj_string least = bcj_plain_string_at(plain), greatest = least, string = least;
    bcj_uint128 low = prefix_of(least), high = low;
    while (--n) {
        string = bcj_plain_string_at((const uint8_t *)string.data + string.size);
        bcj_uint128 prefix = prefix_of(string);
        if (BCJ_UNLIKELY(prefix <= low) && bcj_string_compare(string, least) < 0) {
            least = string;
            low = prefix;
        }
        if (BCJ_UNLIKELY(prefix >= high) && bcj_string_compare(string, greatest) > 0) {
            greatest = string;
            high = prefix;
        }
    }
    min->string = least;
    max->string = greatest;
}

/* Keeps `value` if it lies beyond what is kept, on the side that `sign` gives. */
static void keep_if_beyond(bcj_buffer *kept, bcj_layout layout, bcj_value value, int sign) {
    bool is_string = layout == BCJ_LAYOUT_BYTES;
    if (kept->size) {
        bcj_value old = is_string ? (bcj_value){.string = bcj_plain_string_at(kept->data)}
                                  : bcj_vector_value(&(bcj_vector){.layout = layout, .values = kept->data}, 0);
        int order = bcj_value_compare(layout, value, old);
        if (sign < 0 ? order >= 0 : order <= 0) return;
    }
    kept->size = 0;
    uint8_t *at = bcj_buffer_extend(kept, is_string ? sizeof(uint32_t) + value.string.size : bcj_layout_width(layout));
    if (at && is_string) bcj_plain_put_string(at, value.string);
    else if (at) bcj_value_store(layout, value, at, 0);
}

uint64_t bcj_extremes_note(bcj_extremes *extremes, bcj_layout layout, const void *values, size_t n) {
    bcj_value min = {0}, max = {0};
    switch (layout) {
    case BCJ_LAYOUT_I128: find_wide_integers(values, n, &min, &max); break;
    case BCJ_LAYOUT_F32:
    case BCJ_LAYOUT_F64: extremes->has_nan |= find_reals(values, layout == BCJ_LAYOUT_F32, n, &min, &max); break;
    case BCJ_LAYOUT_BYTES: find_strings(values, n, &min, &max); break;
    default: find_integers(values, bcj_layout_width(layout), n, &min, &max);
    }
    keep_if_beyond(&extremes->min, layout, min, -1);
    keep_if_beyond(&extremes->max, layout, max, 1);
    return (uint64_t)max.integer - (uint64_t)min.integer;
}

void bcj_parquet_to_stored(const bcj_parquet_leaf *leaf, bcj_buffer *values) {
    uint8_t *data = values->data;
    if (leaf->conversion == BCJ_CONVERT_INT32) {
        values->size /= 2;
        for (size_t at = 0, size = values->size; at < size; at += 4) memmove(data + at, data + 2 * at, 4);
    } else if (leaf->conversion == BCJ_CONVERT_BIG_ENDIAN) {
        size_t from_width = bcj_layout_width(leaf->layout), width = leaf->width, n = values->size / from_width;
        for (size_t i = 0; i < n; i++) {
            const uint8_t *value = data + i * from_width;
            uint8_t swapped[16];
            memcpy(swapped, &(uint64_t){from_width > 8 ? __builtin_bswap64(bcj_load64(value + 8)) : 0}, 8);
            memcpy(swapped + 8, &(uint64_t){__builtin_bswap64(bcj_load64(value))}, 8);
            const uint8_t *last = swapped + sizeof swapped - width;
            for (size_t byte = 0; byte < width; byte++) data[i * width + byte] = last[byte];
        }
        values->size = n * width;
    }
}

static bcj_bytes take_one(bcj_buffer *kept, const bcj_parquet_leaf *leaf) {
    bcj_parquet_to_stored(leaf, kept);
    size_t size = kept->size, skipped = leaf->width ? 0 : sizeof(uint32_t);
    kept->size = 0;
    return size && size - skipped <= MAX_STRING_BYTES ? (bcj_bytes){kept->data + skipped, size - skipped}
                                                      : (bcj_bytes){0};
}

/* Readers that take NaN for the greatest value would skip it wrongly, so a chunk that has one gets neither. */
void bcj_extremes_take(bcj_extremes *extremes, const bcj_parquet_leaf *leaf, bcj_parquet_statistics *out) {
    out->min = take_one(&extremes->min, leaf);
    out->max = take_one(&extremes->max, leaf);
    if (extremes->has_nan) out->min = out->max = (bcj_bytes){0};
    extremes->has_nan = false;
}
