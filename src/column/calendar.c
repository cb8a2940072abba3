/* Spark's datetime patterns, which are those of Java's DateTimeFormatter in English. */
#include "column/calendar.h"

#include <stdlib.h>

#include "column/text_digits.h"
#include "column/text_scan.h"
#include "column/zone.h"

#define MAX_PATTERN_BYTES 1024
#define MAX_LETTERS 9
#define MAX_ITEM_BYTES 48 /* a zone's name */
#define LITERAL '\''

/* A run of one letter, a bracket of an optional section, or one byte of literal text. */
typedef struct {
    char letter, literal;
    unsigned count;
    unsigned n_reserved; /* the digits that fixed-width fields right after it need */
} item;

struct bcj_pattern {
    bool has_era; /* so years count within it */
    size_t n_items;
    item items[];
};

static const char *const months[] = {"January", "February", "March",     "April",   "May",      "June",
                                     "July",    "August",   "September", "October", "November", "December"};
static const char *const weekdays[] = {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};
static const char *const half_days[] = {"AM", "PM"};

/* How often a letter may be repeated; 0 if it is not supported. */
static unsigned max_count(char letter) {
    if (letter == 'a' || letter == 'F') return 1;
    if (strchr("dHhKkmsV", letter)) return 2;
    if (strchr("Dz", letter)) return 3;
    if (strchr("MLEQqGO", letter)) return 4;
    if (strchr("XxZ", letter)) return 5;
    if (letter == 'y') return 6;
    return letter == 'S' ? MAX_LETTERS : 0;
}

static bcj_status fail_pattern(bcj_string text, const char *start, const char *end, const char *fault, bcj_error *err) {
    bcj_status st = bcj_fail(err, "%s \"%.*s\" in the datetime pattern \"%.*s\"", fault, (int)(end - start), start,
                             (int)text.size, text.data);
    bcj_error_hint(err, "Patterns are made of y M d D E F Q H h k K m s S a G X x Z O z and V, as in "
                        "yyyy-MM-dd HH:mm:ss; other letters go in single quotes.");
    bcj_error_condition(err, "INVALID_DATETIME_PATTERN.WITH_SUGGESTION");
    return st;
}

bcj_status bcj_pattern_compile(bcj_string text, bcj_arena *arena, const bcj_pattern **out, bcj_error *err) {
    if (text.size > MAX_PATTERN_BYTES)
        return bcj_fail(err, "a datetime pattern may have at most %d bytes", MAX_PATTERN_BYTES);
    bcj_pattern *pattern = bcj_arena_zeroed(arena, 1, sizeof *pattern + text.size * sizeof(item));
    if (!pattern) return bcj_fail_memory(err);
    const char *open_quote = NULL;
    int depth = 0;
    for (bcj_text_scan scan = bcj_text_scan_of(text); !bcj_text_is_done(&scan);) {
        const char *start = scan.at++;
        item next = {LITERAL, *start, 1, 0};
        if (*start == '\'' && !bcj_text_take(&scan, '\'')) {
            open_quote = open_quote ? NULL : start;
            continue;
        }
        if (!open_quote && (*start == '[' || *start == ']')) {
            next.letter = *start;
            depth += *start == '[' ? 1 : -1;
            if (depth < 0) return fail_pattern(text, start, scan.at, "unmatched", err);
        } else if (!open_quote && (unsigned)((*start | 0x20) - 'a') < 26) {
            for (next.letter = *start; bcj_text_take(&scan, *start);) next.count++;
            if (next.count > max_count(*start)) return fail_pattern(text, start, scan.at, "unsupported", err);
        }
        pattern->has_era |= next.letter == 'G';
        pattern->items[pattern->n_items++] = next;
    }
    if (open_quote) return fail_pattern(text, open_quote, open_quote + 1, "unmatched", err);
    for (size_t i = pattern->n_items; i-- > 1;) {
        item later = pattern->items[i];
        if (later.count == 2 && strchr("MdHhKkms", later.letter))
            pattern->items[i - 1].n_reserved = later.n_reserved + 2;
    }
    *out = pattern;
    return BCJ_OK;
}

/* What has been read so far. The hour and the half day are -1 until then, the others 0. */
typedef struct {
    bcj_text_scan scan;
    int32_t year, month, day, day_of_year, hour, short_hour, half_day, minute, second, nanos, offset;
    bool is_before_christ, has_zone;
    const bcj_zone *zone; /* if it has that in place of an offset */
} reading;

static bool take_name(bcj_text_scan *scan, const char *const *names, int32_t n_names, bool whole, int32_t *index) {
    for (*index = 0; *index < n_names; ++*index)
        if (bcj_text_take_word(scan, names[*index], whole ? strlen(names[*index]) : 3)) return true;
    return false;
}

static bool take_within(bcj_text_scan *scan, unsigned count, int32_t low, int32_t high, int32_t *out) {
    return bcj_text_take_number(scan, count, high > 99 ? 3 : 2, out) && *out >= low && *out <= high;
}

static bool take_year(bcj_text_scan *scan, item it, int32_t *year) {
    const char *start = scan->at;
    unsigned count = it.count, n_digits = 0;
    bool is_negative = count != 2 && bcj_text_take_sign(scan), is_open = scan->at != start || count % 2 == 1;
    for (bcj_text_scan ahead = *scan; n_digits < 6 + it.n_reserved && bcj_text_at_digit(&ahead); ahead.at++) n_digits++;
    if (!bcj_text_take_number(scan, count, is_open ? n_digits - BCJ_MIN(n_digits, it.n_reserved) : count, year))
        return false;
    if (count == 2) *year += 2000;
    if (is_negative) *year = -*year;
    return true;
}

/* As in Java, an abbreviation stands for a region, whatever the season. */
static const char *const regions[][2] = {
    {"EST EDT", "America/New_York"},    {"CST CDT", "America/Chicago"},     {"MST MDT", "America/Denver"},
    {"PST PDT", "America/Los_Angeles"}, {"AKST AKDT", "America/Anchorage"}, {"AST ADT", "America/Halifax"},
    {"WET WEST", "Europe/Lisbon"},      {"CET CEST", "Europe/Paris"},       {"EET EEST", "Europe/Bucharest"},
    {"BST", "Europe/London"},           {"MSK", "Europe/Moscow"},           {"KST", "Asia/Seoul"},
    {"AEST AEDT", "Australia/Sydney"},  {"NZST NZDT", "Pacific/Auckland"},
};

static bcj_string region_abbreviated(bcj_string name) {
    for (size_t i = 0; i < BCJ_COUNT(regions); i++)
        for (const char *at = regions[i][0]; *at; at += strspn(at, " ")) {
            bcj_string letters = {at, strcspn(at, " ")};
            if (bcj_string_equal(name, letters)) return (bcj_string){regions[i][1], strlen(regions[i][1])};
            at += letters.size;
        }
    return name;
}

static bool is_in_zone_name(char c) {
    return (unsigned)((c | 0x20) - 'a') < 26 || (unsigned)(c - '0') < 10 || (c && strchr("/_+-:", c));
}

static bool take_zone(item it, reading *r) {
    bcj_text_scan *scan = &r->scan;
    r->has_zone = true;
    if (it.letter != 'z' && it.letter != 'V') return bcj_text_take_offset(scan, &r->offset);
    bcj_string name = {scan->at, 0};
    while (scan->at + name.size < scan->end && is_in_zone_name(name.data[name.size])) name.size++;
    bcj_error unknown;
    if (bcj_zone_find(it.letter == 'z' ? region_abbreviated(name) : name, &r->zone, &unknown) != BCJ_OK)
        return bcj_text_take_offset(scan, &r->offset);
    scan->at += name.size;
    return true;
}

static bool take_item(item it, reading *r) {
    bcj_text_scan *scan = &r->scan;
    int32_t n = 0;
    bool found;
    switch (it.letter) {
    case LITERAL:
        if ((unsigned)((it.literal | 0x20) - 'a') < 26) return bcj_text_take_word(scan, &it.literal, 1);
        return bcj_text_take(scan, it.literal);
    case 'y': return take_year(scan, it, &r->year);
    case 'M':
    case 'L':
        if (it.count <= 2) return take_within(scan, it.count, 1, 12, &r->month);
        found = take_name(scan, months, 12, it.count == 4, &n);
        r->month = n + 1;
        return found;
    case 'd': return take_within(scan, it.count, 1, 31, &r->day);
    case 'D': return take_within(scan, it.count, 1, 366, &r->day_of_year);
    case 'E': return take_name(scan, weekdays, 7, it.count == 4, &n);
    case 'Q':
    case 'q': return take_within(scan, it.count, 1, 4, &n);
    case 'H': return take_within(scan, it.count, 0, 23, &r->hour);
    case 'k': return take_within(scan, it.count, 1, 24, &r->hour);
    case 'K': return take_within(scan, it.count, 0, 11, &r->short_hour);
    case 'h': return take_within(scan, it.count, 1, 12, &r->short_hour);
    case 'a': return take_name(scan, half_days, 2, true, &r->half_day);
    case 'm': return take_within(scan, it.count, 0, 59, &r->minute);
    case 's': return take_within(scan, it.count, 0, 59, &r->second);
    case 'S':
        found = bcj_text_at_digit(scan);
        r->nanos = bcj_text_take_nanos(scan, it.count);
        return found;
    case 'G': return (r->is_before_christ = bcj_text_take_word(scan, "BC", 2)) || bcj_text_take_word(scan, "AD", 2);
    case 'F': return false;
    default: return take_zone(it, r);
    }
}

/* Reads the items from *index to the bracket that closes their section. An inner section that fails is as if absent. */
static bool take_section(const bcj_pattern *pattern, size_t *index, reading *r) {
    bool matches = true;
    while (*index < pattern->n_items) {
        item it = pattern->items[(*index)++];
        if (it.letter == ']') break;
        if (it.letter == '[') {
            reading attempt = *r;
            if (take_section(pattern, index, &attempt)) *r = attempt;
        } else if (matches) matches = take_item(it, r);
    }
    return matches;
}

bool bcj_pattern_parse(const bcj_pattern *pattern, bcj_string text, bcj_reading *out) {
    reading r = {.scan = bcj_text_scan_of(text), .year = 1970, .hour = -1, .half_day = -1};
    if (!take_section(pattern, &(size_t){0}, &r) || !bcj_text_is_done(&r.scan)) return false;
    bcj_civil civil = {r.is_before_christ ? 1 - r.year : r.year, BCJ_MAX(r.month, 1), BCJ_MAX(r.day, 1)};
    if (r.day_of_year) {
        int64_t eve = bcj_days_from_civil((bcj_civil){civil.year - 1, 12, 31});
        bcj_civil named = bcj_civil_from_days((int32_t)(eve + r.day_of_year));
        if (named.year != civil.year || (r.month && r.month != named.month) || (r.day && r.day != named.day))
            return false;
        civil = named;
    }
    int64_t hour = r.hour >= 0 ? r.hour % 24 : r.short_hour % 12 + (r.half_day == 1 ? 12 : 0);
    if (!bcj_civil_is_valid(civil) || (r.half_day >= 0 && hour / 12 != r.half_day)) return false;
    int64_t seconds = bcj_days_from_civil(civil) * BCJ_SECONDS_PER_DAY + (hour * 60 + r.minute) * 60 + r.second;
    *out = (bcj_reading){seconds, r.nanos, r.has_zone, r.offset + bcj_zone_offset_of(r.zone, seconds)};
    return true;
}

size_t bcj_pattern_max_size(const bcj_pattern *pattern) { return pattern->n_items * MAX_ITEM_BYTES; }

BCJ_INLINE char *print_pair(char *out, unsigned n) {
    out[0] = (char)('0' + n / 10);
    out[1] = (char)('0' + n % 10);
    return out + 2;
}

BCJ_INLINE char *print_number(char *out, int64_t n, unsigned count) {
    if (count == 2 && (uint64_t)n < 100) return print_pair(out, (unsigned)n);
    if (count == 4 && (uint64_t)n < 10000) return print_pair(print_pair(out, (unsigned)n / 100), (unsigned)n % 100);
    while (bcj_magnitude(n) >= (uint64_t)bcj_power_of_ten(count)) count++;
    return bcj_print_padded(bcj_put_sign(out, n < 0), bcj_magnitude(n), count);
}

static char *print_name(char *out, const char *name, bool whole) {
    return mempcpy(out, name, whole ? strlen(name) : 3);
}

typedef struct {
    bcj_instant instant; /* by the zone's clocks */
    bcj_civil civil;
    bool counts_in_era;
    const bcj_zone *zone;
    int64_t utc_seconds;
    int32_t offset;
} shown_time;

/* Hours, then from `least` to `most` further parts. Those beyond the least are shown unless they are zero. */
static char *print_offset(char *out, int32_t offset, unsigned hour_digits, bool has_colons, int least, int most) {
    int32_t size = abs(offset), parts[] = {size / 60 % 60, size % 60};
    *out++ = offset < 0 ? '-' : '+';
    out = print_number(out, size / 3600, hour_digits);
    for (int i = 0; i < most && (i < least || parts[i] || (most == 2 && parts[1])); i++) {
        if (has_colons) *out++ = ':';
        out = print_number(out, parts[i], 2);
    }
    return out;
}

static char *print_zone(char *out, item it, const shown_time *time) {
    const char *name = bcj_zone_name(time->zone);
    if (it.letter == 'z' && strchr(name, '/')) name = bcj_zone_abbreviation(time->zone, time->utc_seconds);
    if (it.letter == 'V' || (it.letter == 'z' && name)) return print_name(out, name, true);
    if (it.letter == 'O' || it.letter == 'z' || (it.letter == 'Z' && it.count == 4)) {
        bool is_short = it.letter == 'O' && it.count == 1;
        out = print_name(out, "GMT", true);
        return time->offset ? print_offset(out, time->offset, is_short ? 1 : 2, true, !is_short, 2) : out;
    }
    if (it.letter == 'Z') it = it.count == 5 ? (item){.letter = 'X', .count = 5} : (item){.letter = 'x', .count = 2};
    if (it.letter == 'X' && !time->offset) return print_name(out, "Z", true);
    return print_offset(out, time->offset, 2, it.count == 3 || it.count == 5, it.count > 1, it.count > 3 ? 2 : 1);
}

static char *print_item(char *out, item it, const shown_time *time) {
    static const char *const quarters[] = {"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"};
    bcj_instant instant = time->instant;
    bcj_civil civil = time->civil;
    unsigned hour = instant.seconds / 3600;
    switch (it.letter) {
    case '[':
    case ']': return out;
    case LITERAL: return mempcpy(out, &it.literal, 1);
    case 'y':
        if (time->counts_in_era && civil.year < 1) civil.year = 1 - civil.year;
        if (it.count == 2) return bcj_print_padded(out, bcj_magnitude(civil.year), 2);
        if (it.count >= 4 && civil.year >= bcj_power_of_ten(it.count)) *out++ = '+';
        return print_number(out, civil.year, it.count);
    case 'M':
    case 'L':
        if (it.count > 2) return print_name(out, months[civil.month - 1], it.count == 4);
        return print_number(out, civil.month, it.count);
    case 'd': return print_number(out, civil.day, it.count);
    case 'D': return print_number(out, instant.days - bcj_days_from_civil((bcj_civil){civil.year, 1, 1}) + 1, it.count);
    case 'E': return print_name(out, weekdays[bcj_weekday(instant.days)], it.count == 4);
    case 'F': return print_number(out, (civil.day - 1) % 7 + 1, 1);
    case 'Q':
    case 'q':
        if (it.count == 4) return print_name(out, quarters[(civil.month - 1) / 3], true);
        if (it.count == 3) *out++ = 'Q';
        return print_number(out, (civil.month + 2) / 3, it.count == 2 ? 2 : 1);
    case 'H': return print_number(out, hour, it.count);
    case 'k': return print_number(out, (hour + 23) % 24 + 1, it.count);
    case 'K': return print_number(out, hour % 12, it.count);
    case 'h': return print_number(out, (hour + 11) % 12 + 1, it.count);
    case 'a': return print_name(out, half_days[hour >= 12], true);
    case 'm': return print_number(out, instant.seconds / 60 % 60, it.count);
    case 's': return print_number(out, instant.seconds % 60, it.count);
    case 'S': return print_number(out, instant.nanos / (uint32_t)bcj_power_of_ten(MAX_LETTERS - it.count), it.count);
    case 'G':
        if (it.count == 4) return print_name(out, civil.year > 0 ? "Anno Domini" : "Before Christ", true);
        return print_name(out, civil.year > 0 ? "AD" : "BC", true);
    default: return print_zone(out, it, time);
    }
}

BCJ_INLINE void split_ticks(int64_t ticks, int64_t per_second, shown_time *time) {
    time->utc_seconds = bcj_floor_divide(ticks, per_second);
    time->offset = bcj_zone_offset_at(time->zone, time->utc_seconds);
    time->instant = bcj_instant_of(time->utc_seconds + time->offset, 1);
    time->instant.nanos = (uint32_t)(bcj_floor_modulo(ticks, per_second) * (BCJ_NANOS_PER_SECOND / per_second));
}

char *bcj_pattern_print(const bcj_pattern *pattern, char *out, bcj_type type, int64_t value) {
    shown_time time = {.counts_in_era = pattern->has_era, .zone = type.zone, .instant.days = (int32_t)value};
    if (type.kind == BCJ_TIMESTAMP) split_ticks(value, BCJ_MICROS_PER_SECOND, &time);
    else if (type.kind != BCJ_DATE) split_ticks(value, BCJ_NANOS_PER_SECOND, &time);
    time.civil = bcj_civil_from_days(time.instant.days);
    for (size_t i = 0; i < pattern->n_items; i++) out = print_item(out, pattern->items[i], &time);
    return out;
}
