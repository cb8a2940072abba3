/* A file lists the changes of the past, and ends with a rule for the future. That rule is written out for one cycle of
 * the calendar, so that every look-up is the same: one bucket, and a step or two from there. */
#include "column/zone_rules.h"

#include "column/text_scan.h"

#define MAX_LISTED 4096
#define RULE_YEARS 404
#define MAX_OFFSET_SECONDS (26 * 3600)
#define EARLIEST_CHANGE (-BCJ_ZONE_CYCLE_SECONDS) /* some files begin with one at the Big Bang */
#define TYPE_BYTES 6

typedef struct {
    uint32_t n_universal, n_standard, n_leaps, n_changes, n_types, n_letters;
} header;

typedef struct {
    bcj_zone_period *items;
    size_t n;
} periods;

/* When a year's daylight saving begins or ends: on that weekday (0 is Sunday) of that week (5 is the last). */
typedef struct {
    int32_t month, week, weekday, seconds;
} yearly_change;

static int64_t big_endian(const uint8_t *at, size_t size) {
    uint64_t n = at[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++) n = n << 8 | at[i];
    return (int64_t)n;
}

/* Takes a header and the block after it. NULL if either is malformed. */
static const uint8_t *take_block(bcj_bytes *file, size_t time_bytes, header *out) {
    enum { COUNTS_AT = 20, HEADER_BYTES = 44 };
    uint32_t n[6];
    if (file->size < HEADER_BYTES || memcmp(file->data, "TZif", 4) != 0) return NULL;
    for (size_t i = 0; i < BCJ_COUNT(n); i++)
        if ((n[i] = (uint32_t)big_endian(file->data + COUNTS_AT + 4 * i, 4)) > MAX_LISTED) return NULL;
    *out = (header){n[0], n[1], n[2], n[3], n[4], n[5]};
    size_t size = HEADER_BYTES + out->n_changes * (time_bytes + 1) + (size_t)out->n_types * TYPE_BYTES +
                  out->n_letters + out->n_leaps * (time_bytes + 4) + out->n_standard + out->n_universal;
    if (size > file->size) return NULL;
    const uint8_t *block = file->data + HEADER_BYTES;
    *file = (bcj_bytes){file->data + size, file->size - size};
    return block;
}

static void add_period(periods *list, bcj_zone_period period, int64_t start) {
    period.start = start;
    if (start < EARLIEST_CHANGE) {
        period.start = INT64_MIN;
        list->n = 0;
    }
    if (!list->n || start > list->items[list->n - 1].start) list->items[list->n++] = period;
}

static void abbreviate(bcj_zone_period *period, const char *letters, size_t size) {
    memcpy(period->abbreviation, letters, strnlen(letters, BCJ_MIN(size, sizeof period->abbreviation - 1)));
}

static bool add_listed(const uint8_t *block, header counts, periods *list) {
    const uint8_t *type_numbers = block + counts.n_changes * sizeof(int64_t), *types = type_numbers + counts.n_changes;
    const char *letters = (const char *)types + (size_t)counts.n_types * TYPE_BYTES;
    for (size_t i = 0; i <= counts.n_changes; i++) {
        size_t number = i ? type_numbers[i - 1] : 0;
        int64_t start = i ? big_endian(block + (i - 1) * sizeof(int64_t), sizeof(int64_t)) : INT64_MIN;
        if (number >= counts.n_types || start > BCJ_ZONE_CYCLE_SECONDS) return false;
        const uint8_t *type = types + number * TYPE_BYTES;
        int64_t offset = big_endian(type, 4);
        if (type[5] >= counts.n_letters || offset > MAX_OFFSET_SECONDS || offset < -MAX_OFFSET_SECONDS) return false;
        bcj_zone_period period = {.offset = (int32_t)offset};
        abbreviate(&period, letters + type[5], counts.n_letters - type[5]);
        add_period(list, period, start);
    }
    return true;
}

static bool take_hours(bcj_text_scan *scan, int32_t *seconds) {
    bool is_negative = bcj_text_take_sign(scan);
    int32_t hour, minute = 0, second = 0;
    if (!bcj_text_take_number(scan, 1, 3, &hour)) return false;
    if (bcj_text_take(scan, ':')) bcj_text_take_number(scan, 1, 2, &minute);
    if (bcj_text_take(scan, ':')) bcj_text_take_number(scan, 1, 2, &second);
    *seconds = ((hour * 60 + minute) * 60 + second) * (is_negative ? -1 : 1);
    return true;
}

/* "CET-1" or "<+0530>-5:30". Without hours, the period keeps its offset. */
static void take_period(bcj_text_scan *scan, bcj_zone_period *period) {
    bool is_quoted = bcj_text_take(scan, '<');
    const char *start = scan->at;
    while (!bcj_text_is_done(scan) && (is_quoted ? *scan->at != '>' : *scan->at >= 'A')) scan->at++;
    abbreviate(period, start, (size_t)(scan->at - start));
    bcj_text_take(scan, '>');
    int32_t west;
    if (take_hours(scan, &west)) period->offset = -west;
}

/* ",M3.5.0/2" */
static bool take_change(bcj_text_scan *scan, yearly_change *out) {
    out->seconds = 2 * 3600;
    return bcj_text_take_word(scan, ",M", 2) && bcj_text_take_number(scan, 1, 2, &out->month) && out->month >= 1 &&
           out->month <= 12 && bcj_text_take(scan, '.') && bcj_text_take_number(scan, 1, 1, &out->week) &&
           bcj_text_take(scan, '.') && bcj_text_take_number(scan, 1, 1, &out->weekday) &&
           (!bcj_text_take(scan, '/') || take_hours(scan, &out->seconds));
}

static int64_t change_in(int32_t year, yearly_change change, int32_t offset_before) {
    int64_t first = bcj_days_from_civil((bcj_civil){year, change.month, 1});
    int64_t day = (change.weekday + 13 - bcj_weekday(first)) % 7 + 7 * (change.week - 1);
    if (day >= bcj_days_in_month(year, change.month)) day -= 7;
    return (first + day) * BCJ_SECONDS_PER_DAY + change.seconds - offset_before;
}

/* The database gives changes by day of the year only to say that there are none. */
static void add_future(bcj_text_scan rule, int32_t first_year, periods *list) {
    bcj_zone_period standard = {0}, summer = {0};
    yearly_change begin, end;
    bcj_text_take(&rule, '\n');
    take_period(&rule, &standard);
    summer.offset = standard.offset + 3600;
    take_period(&rule, &summer);
    if (!take_change(&rule, &begin) || !take_change(&rule, &end)) return;
    for (int32_t year = first_year; year < first_year + RULE_YEARS; year++) {
        int64_t begins = change_in(year, begin, standard.offset), ends = change_in(year, end, summer.offset);
        add_period(list, begins < ends ? summer : standard, BCJ_MIN(begins, ends));
        add_period(list, begins < ends ? standard : summer, BCJ_MAX(begins, ends));
    }
}

bcj_status bcj_zone_rules_read(bcj_bytes file, bcj_arena *arena, bcj_zone_rules *out) {
    header counts;
    const uint8_t *block =
        take_block(&file, sizeof(int32_t), &counts) ? take_block(&file, sizeof(int64_t), &counts) : NULL;
    if (!block) return BCJ_FAILED;
    periods list = {BCJ_ARENA_NEW(arena, bcj_zone_period, counts.n_changes + 2 * RULE_YEARS + 2), 0};
    if (!list.items) return BCJ_NO_MEMORY;
    if (!add_listed(block, counts, &list)) return BCJ_FAILED;
    int64_t last_listed = list.n > 1 ? list.items[list.n - 1].start : 0;
    int32_t year = bcj_civil_from_days((int32_t)(last_listed / BCJ_SECONDS_PER_DAY)).year;
    add_future((bcj_text_scan){(const char *)file.data, (const char *)file.data + file.size}, year, &list);
    list.items[list.n].start = INT64_MAX;

    *out = (bcj_zone_rules){.periods = list.items, .first = list.n > 1 ? list.items[1].start - 1 : 0};
    out->last = bcj_days_from_civil((bcj_civil){year + RULE_YEARS - 2, 1, 1}) * BCJ_SECONDS_PER_DAY;
    size_t n_buckets = (size_t)((out->last - out->first) >> BCJ_ZONE_BUCKET_BITS) + 1;
    uint16_t *buckets = BCJ_ARENA_NEW(arena, uint16_t, n_buckets), at = 0;
    if (!(out->buckets = buckets)) return BCJ_NO_MEMORY;
    for (size_t i = 0; i < n_buckets; i++) {
        while (list.items[at + 1].start <= out->first + (int64_t)(i << BCJ_ZONE_BUCKET_BITS)) at++;
        buckets[i] = at;
    }
    return BCJ_OK;
}
