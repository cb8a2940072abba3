#include "expr/days.h"

#include "column/calendar.h"
#include "column/zone.h"
#include "expr/function.h"

#define MAX_DAYS 65536
#define LEAST_SPARE_DAYS 128

/* Whether it is the slot, perhaps cast to another timestamp on the same date. */
static bool is_the_timestamp(const bcj_expr *expr) {
    if (!bcj_type_is_timestamp(expr->type)) return false;
    return expr->kind == BCJ_EXPR_SLOT ||
           (expr->op == BCJ_OP_CAST && expr->type.kind == BCJ_TIMESTAMP &&
            expr->type.zone == expr->args[0]->type.zone && is_the_timestamp(expr->args[0]));
}

uint32_t bcj_count_date_uses(const bcj_expr *expr) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < expr->n_args; i++) {
        const bcj_expr *arg = expr->args[i];
        if (arg->kind == BCJ_EXPR_LITERAL) continue;
        bool takes_date =
            is_the_timestamp(arg) && expr->function->needs_only_date && expr->function->needs_only_date(expr);
        uint32_t n_uses = takes_date ? 1 : bcj_count_date_uses(arg);
        if (!n_uses) return 0;
        count += n_uses;
    }
    return count;
}

/* No vector instruction divides 64-bit integers. But a day has 2^13 times an odd number of microseconds, and what is
 * left after that shift is exact as a double. The bias keeps it positive, so that truncating rounds down. */
BCJ_CLONES static void dates_of_micros(const int64_t *micros, size_t n, int32_t *restrict out) {
    const int32_t bias_days = 1 << 27;
    const double per_day = (double)(BCJ_MICROS_PER_DAY >> 13), bias = bias_days * per_day - 0x1p52 - 0x1p50;
    for (size_t i = 0; i < n; i++) {
        uint64_t bits = ((uint64_t)micros[i] ^ UINT64_C(1) << 63) >> 13 | UINT64_C(0x433) << 52;
        double shifted;
        memcpy(&shifted, &bits, sizeof shifted);
        out[i] = (int32_t)((shifted + bias) / per_day) - bias_days;
    }
}

BCJ_INLINE void dates_body(const bcj_zone *zone, int64_t per_second, const int64_t *ticks, size_t n,
                           int32_t *restrict out) {
    for (size_t i = 0; i < n; i++)
        out[i] = (int32_t)bcj_floor_divide(zone ? bcj_zone_to_local(zone, ticks[i], per_second) : ticks[i],
                                           per_second * BCJ_SECONDS_PER_DAY);
}

void bcj_dates_of(bcj_type type, const int64_t *ticks, size_t n, int32_t *out) {
    if (type.kind == BCJ_TIMESTAMP_NS) dates_body(type.zone, BCJ_NANOS_PER_SECOND, ticks, n, out);
    else if (type.zone) dates_body(type.zone, BCJ_MICROS_PER_SECOND, ticks, n, out);
    else dates_of_micros(ticks, n, out);
}

/* Whether any date is not among the `n_days` from `first`. */
BCJ_CLONES static bool code_dates(const int32_t *dates, size_t n, int32_t first, uint32_t n_days,
                                  uint32_t *restrict codes) {
    uint32_t most = 0;
    for (size_t i = 0; i < n; i++) {
        codes[i] = (uint32_t)dates[i] - (uint32_t)first;
        most = BCJ_MAX(most, codes[i]);
    }
    return most >= n_days;
}

/* The noon of each date. NULL if the zone has skipped one. */
static const int64_t *noons_of(bcj_type type, const int32_t *dates, size_t n, bcj_arena *arena) {
    int64_t *noons = bcj_arena_vector(arena, n, sizeof *noons), per_second = bcj_ticks_per_second(type);
    for (size_t i = 0; i < n; i++) {
        int64_t local = (dates[i] * BCJ_SECONDS_PER_DAY + BCJ_SECONDS_PER_DAY / 2) * per_second;
        int32_t date;
        noons[i] = bcj_zone_to_instant(type.zone, local, per_second);
        bcj_dates_of(type, &noons[i], 1, &date);
        if (date != dates[i]) return NULL;
    }
    return noons;
}

/* The range grows by half at each end that is passed, so it is computed anew only a few times. */
static bool cover(bcj_days *days, bcj_type type, const int32_t *dates, size_t n, bcj_arena *arena) {
    int64_t n_known = days->dictionary.n_entries, spare = BCJ_MAX(n_known / 2, LEAST_SPARE_DAYS);
    int64_t first = n_known ? days->first : INT64_MAX, last = n_known ? first + n_known - 1 : INT64_MIN;
    for (size_t i = 0; i < n; i++) {
        if (dates[i] < first) first = dates[i] - spare;
        if (dates[i] > last) last = dates[i] + spare;
    }
    int64_t limit =
        type.kind == BCJ_DATE ? INT32_MAX : INT64_MAX / BCJ_SECONDS_PER_DAY / bcj_ticks_per_second(type) - 2;
    if (last - first >= MAX_DAYS || first < -limit || last > limit) return false;
    uint32_t n_days = (uint32_t)(last - first + 1);
    int32_t *all = bcj_arena_vector(arena, n_days, sizeof *all);
    for (uint32_t i = 0; i < n_days; i++) all[i] = (int32_t)(first + i);
    const void *entries = type.kind == BCJ_DATE ? (const void *)all : noons_of(type, all, n_days, arena);
    *days = (bcj_days){{bcj_dictionary_new_id(), n_days, entries}, (int32_t)first};
    return entries;
}

bcj_vector bcj_days_code(bcj_days *days, bcj_type type, bcj_vector column, size_t n, bcj_arena *scratch,
                         bcj_arena *lasting) {
    uint32_t *codes = bcj_arena_vector(scratch, n, sizeof *codes);
    int32_t *dates = type.kind == BCJ_DATE ? (int32_t *)column.values : bcj_arena_vector(scratch, n, sizeof *dates);
    if (type.kind != BCJ_DATE) bcj_dates_of(type, column.values, n, dates);
    while (code_dates(dates, n, days->first, days->dictionary.n_entries, codes))
        if (!cover(days, type, dates, n, lasting)) return column;
    return (bcj_vector){column.layout, column.nulls, NULL, &days->dictionary, codes};
}
