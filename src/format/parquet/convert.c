/* From values as Parquet stores them to the layouts of SQL types. */
#include <math.h>

#include "column/interval.h"
#include "column/uuid.h"
#include "format/parquet/schema.h"

#define MICROS_PER_DAY (BCJ_SECONDS_PER_DAY * BCJ_MICROS_PER_SECOND)
#define JULIAN_DAY_OF_1970 2440588
#define FIRST_GREGORIAN_DAY (-141427) /* 1582-10-15 */
#define FIRST_DAY_OF_1900 (-25567)

typedef struct {
    const uint8_t *data;
    size_t width;
    const uint32_t *picks;
    size_t n;
} stored_values;

BCJ_INLINE const uint8_t *value_at(stored_values in, size_t i) {
    return in.data + (in.picks ? in.picks[i] : i) * in.width;
}

/* Decimals of up to 9 digits, which is most prices. */
BCJ_CLONES static void widen_int32(stored_values in, int64_t *restrict out) {
    if (in.picks)
        for (size_t i = 0; i < in.n; i++) out[i] = (int32_t)bcj_load32(in.data + sizeof(int32_t) * in.picks[i]);
    else
        for (size_t i = 0; i < in.n; i++) out[i] = (int32_t)bcj_load32(in.data + sizeof(int32_t) * i);
}

static bool scale_int64(stored_values in, int64_t factor, int64_t *restrict out) {
    bool overflows = false;
    for (size_t i = 0; i < in.n; i++)
        overflows |= __builtin_mul_overflow((int64_t)bcj_load64(value_at(in, i)), factor, &out[i]);
    return !overflows;
}

/* Wraps around as Spark does when it writes them, so that its most distant instants read back. */
static void from_int96(stored_values in, int64_t *restrict out) {
    for (size_t i = 0; i < in.n; i++) {
        const uint8_t *at = value_at(in, i);
        int64_t days = (int64_t)(int32_t)bcj_load32(at + 8) - JULIAN_DAY_OF_1970;
        out[i] = (int64_t)((uint64_t)days * MICROS_PER_DAY + (uint64_t)((int64_t)bcj_load64(at) / 1000));
    }
}

static bool read_big_endian(const uint8_t *bytes, size_t size, bcj_int128 *out) {
    uint8_t sign = size && bytes[0] >= 0x80 ? 0xff : 0;
    for (; size > 16; size--)
        if (*bytes++ != sign) return false;
    bcj_uint128 bits =
        (bcj_uint128)__builtin_bswap64(bcj_load64(bytes)) << 64 | __builtin_bswap64(bcj_load64(bytes + 8));
    *out = size ? (bcj_int128)bits >> (128 - 8 * size) : 0;
    return (*out < 0) == (sign != 0);
}

static bool from_big_endian(const bcj_parquet_leaf *leaf, stored_values in, void *out) {
    bool is_narrow = leaf->layout == BCJ_LAYOUT_I64;
    int64_t *restrict narrow = out;
    if (is_narrow && leaf->width && leaf->width <= 8) {
        for (size_t i = 0; i < in.n; i++)
            narrow[i] = (int64_t)__builtin_bswap64(bcj_load64(value_at(in, i))) >> (64 - 8 * in.width);
        return true;
    }
    for (size_t i = 0; i < in.n; i++) {
        bcj_string bytes = {(const char *)value_at(in, i), in.width};
        if (!leaf->width) memcpy(&bytes, value_at(in, i), sizeof bytes);
        bcj_int128 value;
        if (!read_big_endian((const uint8_t *)bytes.data, bytes.size, &value)) return false;
        if (is_narrow && value != (int64_t)value) return false;
        if (is_narrow) narrow[i] = (int64_t)value;
        else ((bcj_int128 *)out)[i] = value;
    }
    return true;
}

static bool from_uuid(stored_values in, bcj_arena *arena, bcj_string *out) {
    char *text = bcj_arena_vector(arena, in.n, BCJ_UUID_TEXT_BYTES);
    for (size_t i = 0; text && i < in.n; i++) {
        out[i] = (bcj_string){text, BCJ_UUID_TEXT_BYTES};
        text = bcj_print_uuid(text, value_at(in, i));
    }
    return text;
}

static float from_float16(const uint8_t *bytes) {
    int exponent = bytes[1] >> 2 & 31, fraction = (bytes[1] & 3) << 8 | bytes[0];
    float size = ldexpf((float)(exponent ? fraction + 1024 : fraction), BCJ_MAX(exponent, 1) - 25);
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    return bytes[1] >> 7 ? -size : size;
}

static void copy_values(stored_values in, void *out) {
    if (in.picks) bcj_gather(in.data, in.width, in.picks, in.n, out);
    else memcpy(out, in.data, in.n * in.width);
}

static bcj_status convert(const bcj_parquet_leaf *leaf, stored_values in, bcj_arena *arena, void *out, bcj_error *err) {
    int64_t *restrict integers = out, factor = leaf->factor;
    switch (leaf->conversion) {
    case BCJ_CONVERT_NOTHING: copy_values(in, out); break;
    case BCJ_CONVERT_INT32:
        widen_int32(in, integers);
        for (size_t i = 0; factor != 1 && i < in.n; i++) integers[i] *= factor;
        break;
    case BCJ_CONVERT_INT64:
        return scale_int64(in, factor, out) ? BCJ_OK
                                            : bcj_fail(err, "a value overflows %s", bcj_type_name(leaf->type).text);
    case BCJ_CONVERT_UINT32:
        for (size_t i = 0; i < in.n; i++) integers[i] = bcj_load32(value_at(in, i));
        break;
    case BCJ_CONVERT_UINT64:
        for (size_t i = 0; i < in.n; i++) ((bcj_int128 *)out)[i] = bcj_load64(value_at(in, i));
        break;
    case BCJ_CONVERT_INTERVAL:
        for (size_t i = 0; i < in.n; i++) {
            const uint8_t *at = value_at(in, i); /* months, days and milliseconds */
            ((bcj_int128 *)out)[i] = bcj_interval_pack((bcj_calendar_interval){
                (int32_t)bcj_load32(at), (int32_t)bcj_load32(at + 4), (int64_t)bcj_load32(at + 8) * 1000});
        }
        break;
    case BCJ_CONVERT_INT96: from_int96(in, out); break;
    case BCJ_CONVERT_BIG_ENDIAN:
        return from_big_endian(leaf, in, out) ? BCJ_OK
                                              : bcj_fail(err, "a value overflows %s", bcj_type_name(leaf->type).text);
    case BCJ_CONVERT_FIXED_BYTES:
        for (size_t i = 0; i < in.n; i++)
            ((bcj_string *)out)[i] = (bcj_string){(const char *)value_at(in, i), in.width};
        break;
    case BCJ_CONVERT_UUID: return from_uuid(in, arena, out) ? BCJ_OK : bcj_fail_memory(err);
    case BCJ_CONVERT_FLOAT16:
        for (size_t i = 0; i < in.n; i++) ((float *)out)[i] = from_float16(value_at(in, i));
        break;
    case BCJ_CONVERT_VOID: memset(out, 0, in.n); break;
    }
    return BCJ_OK;
}

/* The day that has the same year, month and day in the Gregorian calendar as this one has in the hybrid. */
static int64_t rebase_day(int64_t day) {
    if (day >= FIRST_GREGORIAN_DAY) return day;
    int64_t since_march = day + 719470; /* of the Julian year 0 */
    int64_t year = bcj_floor_divide(4 * since_march + 3, 1461),
            day_of_year = since_march - bcj_floor_divide(1461 * year, 4);
    return bcj_days_from_civil((bcj_civil){(int32_t)year, 3, 1}) + day_of_year;
}

static bcj_status rebase(const bcj_parquet_leaf *leaf, void *values, size_t n, bcj_error *err) {
    if (leaf->type.kind == BCJ_DATE) {
        for (int32_t *day = values; n--; day++) *day = (int32_t)rebase_day(*day);
        return BCJ_OK;
    }
    for (int64_t *micros = values; n--; micros++) {
        if (*micros >= FIRST_DAY_OF_1900 * MICROS_PER_DAY) continue;
        int64_t day = bcj_floor_divide(*micros, MICROS_PER_DAY);
        if (leaf->calendar == BCJ_CALENDAR_HYBRID_ZONED ||
            __builtin_add_overflow(*micros, (rebase_day(day) - day) * MICROS_PER_DAY, micros)) {
            bcj_status st =
                bcj_fail(err, "a timestamp before 1900 is in Spark's legacy calendar, in a zone other than UTC");
            bcj_error_hint(err, "Rewrite the file with spark.sql.parquet.datetimeRebaseModeInWrite and "
                                "spark.sql.parquet.int96RebaseModeInWrite set to CORRECTED.");
            return st;
        }
    }
    return BCJ_OK;
}

bcj_status bcj_parquet_convert(const bcj_parquet_leaf *leaf, const void *stored, const uint32_t *picks, size_t n,
                               bcj_arena *arena, const void **out, bcj_error *err) {
    stored_values in = {stored, leaf->width ? leaf->width : sizeof(bcj_string), picks, n};
    bool is_gregorian = leaf->calendar == BCJ_CALENDAR_GREGORIAN;
    *out = stored;
    if (leaf->conversion == BCJ_CONVERT_NOTHING && is_gregorian && !picks && !((uintptr_t)stored & (in.width - 1)))
        return BCJ_OK;
    void *values = bcj_arena_vector(arena, n, bcj_layout_width(leaf->layout));
    if (!values) return bcj_fail_memory(err);
    *out = values;
    BCJ_TRY(convert(leaf, in, arena, values, err));
    return is_gregorian ? BCJ_OK : rebase(leaf, values, n, err);
}
