/* Spark's datetime patterns, which are those of Java's DateTimeFormatter in English and UTC. */
#include "column/calendar.h"

#include "column/text_digits.h"
#include "column/text_scan.h"

#define MAX_PATTERN_BYTES 1024
#define MAX_LETTERS 9
#define MAX_ITEM_BYTES 16
#define LITERAL '\''

/* A run of one letter, a bracket of an optional section, or one byte of literal text. */
typedef struct {
    char letter, literal;
    unsigned count;
} item;

struct bcj_pattern {
    size_t n_items;
    item items[];
};

static const char *const months[] = {"January", "February", "March",     "April",   "May",      "June",
                                     "July",    "August",   "September", "October", "November", "December"};
static const char *const weekdays[] = {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};
static const char *const half_days[] = {"AM", "PM"};

/* How often a letter may be repeated; 0 if it is not supported. */
static unsigned max_count(char letter) {
    if (letter == 'a') return 1;
    if (strchr("dHhKkmsQqV", letter)) return 2;
    if (strchr("DGz", letter)) return 3;
    if (strchr("MLE", letter)) return 4;
    if (strchr("XxZ", letter)) return 5;
    if (letter == 'y') return 6;
    return letter == 'S' ? MAX_LETTERS : 0;
}

static bcj_status fail_pattern(bcj_string text, const char *start, const char *end, const char *fault, bcj_error *err) {
    bcj_status st = bcj_fail(err, "%s \"%.*s\" in the datetime pattern \"%.*s\"", fault, (int)(end - start), start,
                             (int)text.size, text.data);
    bcj_error_hint(err, "Patterns are made of y M d D E Q H h k K m s S a G X x Z z and V, as in "
                        "yyyy-MM-dd HH:mm:ss; other letters go in single quotes.");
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
        item next = {LITERAL, *start, 1};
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
        pattern->items[pattern->n_items++] = next;
    }
    if (open_quote) return fail_pattern(text, open_quote, open_quote + 1, "unmatched", err);
    *out = pattern;
    return BCJ_OK;
}

/* What has been read so far. The hour and the half day are -1 until then, the others 0. */
typedef struct {
    bcj_text_scan scan;
    int32_t year, month, day, day_of_year, hour, short_hour, half_day, minute, second, nanos, offset;
    bool is_before_christ;
} reading;

static bool take_name(bcj_text_scan *scan, const char *const *names, int32_t n_names, bool whole, int32_t *index) {
    for (*index = 0; *index < n_names; ++*index)
        if (bcj_text_take_word(scan, names[*index], whole ? strlen(names[*index]) : 3)) return true;
    return false;
}

static bool take_within(bcj_text_scan *scan, unsigned count, int32_t low, int32_t high, int32_t *out) {
    return bcj_text_take_number(scan, count, high > 99 ? 3 : 2, out) && *out >= low && *out <= high;
}

static bool take_year(bcj_text_scan *scan, unsigned count, int32_t *year) {
    const char *start = scan->at;
    bool is_negative = count != 2 && bcj_text_take_sign(scan), is_open = scan->at != start || count % 2 == 1;
    if (!bcj_text_take_number(scan, count, is_open ? 6 : count, year)) return false;
    if (count == 2) *year += 2000;
    if (is_negative) *year = -*year;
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
    case 'y': return take_year(scan, it.count, &r->year);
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
    default: return bcj_text_take_offset(scan, &r->offset);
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

bool bcj_pattern_parse(const bcj_pattern *pattern, bcj_string text, int64_t *seconds, int32_t *nanos) {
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
    *seconds = bcj_days_from_civil(civil) * BCJ_SECONDS_PER_DAY + (hour * 60 + r.minute) * 60 + r.second - r.offset;
    *nanos = r.nanos;
    return true;
}

size_t bcj_pattern_max_size(const bcj_pattern *pattern) {
    size_t size = 0;
    for (size_t i = 0; i < pattern->n_items; i++) size += pattern->items[i].letter == LITERAL ? 1 : MAX_ITEM_BYTES;
    return size;
}

static char *print_number(char *out, int64_t n, unsigned count) {
    while (bcj_magnitude(n) >= (uint64_t)bcj_power_of_ten(count)) count++;
    return bcj_print_padded(bcj_put_sign(out, n < 0), bcj_magnitude(n), count);
}

static char *print_name(char *out, const char *name, bool whole) {
    return mempcpy(out, name, whole ? strlen(name) : 3);
}

static const char *zone_text(item it) {
    static const char *const offsets[] = {"+00", "+0000", "+00:00", "+0000", "+00:00"};
    if (it.letter == 'x') return offsets[it.count - 1];
    if (it.letter == 'Z' && it.count < 5) return it.count == 4 ? "GMT" : "+0000";
    return it.letter == 'z' || it.letter == 'V' ? "UTC" : "Z";
}

static char *print_item(char *out, item it, bcj_instant instant, bcj_civil civil) {
    unsigned hour = instant.seconds / 3600;
    switch (it.letter) {
    case '[':
    case ']': return out;
    case LITERAL: return mempcpy(out, &it.literal, 1);
    case 'y':
        if (it.count == 2) return bcj_print_padded(out, bcj_magnitude(civil.year), 2);
        if (it.count >= 4 && civil.year >= bcj_power_of_ten(it.count)) *out++ = '+';
        return print_number(out, civil.year, it.count);
    case 'M':
    case 'L':
        if (it.count > 2) return print_name(out, months[civil.month - 1], it.count == 4);
        return print_number(out, civil.month, it.count);
    case 'd': return print_number(out, civil.day, it.count);
    case 'D': return print_number(out, instant.days - bcj_days_from_civil((bcj_civil){civil.year, 1, 1}) + 1, it.count);
    case 'E': return print_name(out, weekdays[(instant.days % 7 + 10) % 7], it.count == 4);
    case 'Q':
    case 'q': return print_number(out, (civil.month + 2) / 3, it.count);
    case 'H': return print_number(out, hour, it.count);
    case 'k': return print_number(out, (hour + 23) % 24 + 1, it.count);
    case 'K': return print_number(out, hour % 12, it.count);
    case 'h': return print_number(out, (hour + 11) % 12 + 1, it.count);
    case 'a': return print_name(out, half_days[hour >= 12], true);
    case 'm': return print_number(out, instant.seconds / 60 % 60, it.count);
    case 's': return print_number(out, instant.seconds % 60, it.count);
    case 'S': return print_number(out, instant.nanos / (uint32_t)bcj_power_of_ten(MAX_LETTERS - it.count), it.count);
    case 'G': return print_name(out, civil.year > 0 ? "AD" : "BC", true);
    default: return print_name(out, zone_text(it), true);
    }
}

char *bcj_pattern_print(const bcj_pattern *pattern, char *out, int64_t seconds, int32_t nanos) {
    bcj_instant instant = bcj_instant_of(seconds, 1);
    bcj_civil civil = bcj_civil_from_days(instant.days);
    instant.nanos = (uint32_t)nanos;
    for (size_t i = 0; i < pattern->n_items; i++) out = print_item(out, pattern->items[i], instant, civil);
    return out;
}
