/* Dates and times as people and programs write them. */
#include <strings.h>

#include "column/interval.h"
#include "column/text.h"
#include "format/csv/spelling.h"

typedef struct {
    const char *at, *end;
} scanner;

static bool take(scanner *in, char c) {
    bool found = in->at < in->end && *in->at == c;
    in->at += found;
    return found;
}

static bool take_word(scanner *in, const char *word, size_t size) {
    bool found = (size_t)(in->end - in->at) >= size && strncasecmp(in->at, word, size) == 0;
    if (found) in->at += size;
    return found;
}

/* Takes up to `most` digits and returns their number. */
static int take_digits(scanner *in, int most, int32_t *value) {
    int n = 0;
    for (*value = 0; n < most && in->at < in->end && *in->at >= '0' && *in->at <= '9'; n++)
        *value = *value * 10 + (*in->at++ - '0');
    return n;
}

static bool take_month_name(scanner *in, int32_t *month) {
    static const char *const names[] = {"january", "february", "march",     "april",   "may",      "june",
                                        "july",    "august",   "september", "october", "november", "december"};
    if (in->at == in->end || *in->at < 'A') return false;
    for (*month = 1; *month <= 12; ++*month) {
        const char *name = names[*month - 1];
        if (take_word(in, name, strlen(name)) || take_word(in, name, 3)) return true;
    }
    return false;
}

bool bcj_is_month_name(bcj_string word) {
    scanner in = {word.data, word.data + word.size};
    return take_month_name(&in, &(int32_t){0}) && in.at == in.end;
}

/* *other is the date with day and month exchanged where the spelling allows that, else the same date. */
static bool take_date(scanner *in, bcj_civil *date, bcj_civil *other) {
    bool may_swap = false;
    if (take_month_name(in, &date->month)) {
        if (!(take(in, ' ') || take(in, '-')) || !take_digits(in, 2, &date->day)) return false;
        take(in, ',');
        if (!(take(in, ' ') || take(in, '-')) || take_digits(in, 4, &date->year) != 4) return false;
    } else {
        int32_t first, last;
        int n_first = take_digits(in, 4, &first);
        if (!n_first || n_first == 3 || in->at == in->end) return false;
        char mark = *in->at++;
        bool is_named = take_month_name(in, &date->month);
        if (mark != '-' && mark != '/' && mark != '.' && !(mark == ' ' && is_named)) return false;
        if ((!is_named && !take_digits(in, 2, &date->month)) || !take(in, mark)) return false;
        if (n_first == 4 ? !take_digits(in, 2, &last) : take_digits(in, 4, &last) != 4) return false;
        date->year = n_first == 4 ? first : last;
        date->day = n_first == 4 ? last : first;
        may_swap = n_first != 4 && !is_named;
    }
    *other = may_swap ? (bcj_civil){date->year, date->day, date->month} : *date;
    return date->year > 0;
}

/* False if it is finer than microseconds. */
static bool take_fraction(scanner *in, int32_t *micros) {
    int n = take_digits(in, 6, micros);
    for (int i = n; i < 6; i++) *micros *= 10;
    int32_t finer;
    take_digits(in, 3, &finer);
    return n && !finer;
}

static bool take_zone(scanner *in, int32_t *east_minutes) {
    *east_minutes = 0;
    if (in->at == in->end || take(in, 'Z') || take_word(in, "UTC", 3) || take_word(in, "GMT", 3)) return true;
    bool is_west = take(in, '-');
    int32_t hours, minutes = 0;
    if ((!is_west && !take(in, '+')) || take_digits(in, 2, &hours) != 2) return false;
    if ((take(in, ':') || in->at < in->end) && take_digits(in, 2, &minutes) != 2) return false;
    *east_minutes = (hours * 60 + minutes) * (is_west ? -1 : 1);
    return hours <= 18 && minutes < 60;
}

static bool take_clock(scanner *in, int64_t *micros_of_day) {
    int32_t hour, minute, second = 0, micros = 0;
    if (!take_digits(in, 2, &hour) || !take(in, ':') || take_digits(in, 2, &minute) != 2) return false;
    if (take(in, ':') && (take_digits(in, 2, &second) != 2 || (take(in, '.') && !take_fraction(in, &micros))))
        return false;
    if (!take(in, ' ')) take_word(in, "\u202F", 3);
    bool is_afternoon = take_word(in, "PM", 2);
    if (is_afternoon || take_word(in, "AM", 2)) {
        if (hour < 1 || hour > 12) return false;
        hour = hour % 12 + 12 * is_afternoon;
        take(in, ' ');
    }
    *micros_of_day = ((hour * 60 + minute) * 60 + second) * BCJ_MICROS_PER_SECOND + micros;
    return hour < 24 && minute < 60 && second < 60;
}

bool bcj_spelling_clock(bcj_string text, int64_t *micros) {
    scanner in = {text.data, text.data + text.size};
    return take_clock(&in, micros) && in.at == in.end;
}

static bool read_by_pattern(const bcj_pattern *pattern, bcj_string text, bcj_moment *out) {
    if (!pattern || !bcj_pattern_parse(pattern, text, &out->day_first)) return false;
    out->month_first = out->day_first;
    return out->day_first.nanos % 1000 == 0;
}

bcj_traits bcj_spelling_moment(const bcj_read_options *options, bcj_string text, bcj_moment *out) {
    bcj_traits traits = BCJ_LIKE_DATE;
    if (read_by_pattern(options->date_pattern, text, out))
        return traits | BCJ_READS_DATE |
               (out->day_first.seconds % BCJ_SECONDS_PER_DAY || out->day_first.nanos ? 0 : BCJ_HAS_NO_TIME);
    if (read_by_pattern(options->timestamp_pattern, text, out)) return traits | BCJ_READS_DATE;
    scanner in = {text.data, text.data + text.size};
    bcj_civil date = {0}, other = {0};
    int64_t time = 0;
    int32_t east_minutes = 0;
    bool has_zone = false;
    if (!take_date(&in, &date, &other)) return 0;
    if (in.at == in.end) {
        traits |= BCJ_HAS_NO_TIME;
    } else {
        take(&in, ',');
        bool has_clock = (take(&in, ' ') || take(&in, 'T')) && take_clock(&in, &time);
        has_zone = in.at != in.end;
        if (!has_clock || !take_zone(&in, &east_minutes) || in.at != in.end) return 0;
    }
    if (text.data[4] == '-' && text.data[7] == '-' && !east_minutes && (in.end[-1] | 0x20) != 'm')
        traits |= BCJ_SORTS_AS_TEXT;
    if (bcj_civil_is_valid(date)) traits |= BCJ_READS_DAY_FIRST;
    if (bcj_civil_is_valid(other)) traits |= BCJ_READS_MONTH_FIRST;
    bcj_reading clock = {time / BCJ_MICROS_PER_SECOND, (int32_t)(time % BCJ_MICROS_PER_SECOND) * 1000, has_zone,
                         east_minutes * 60};
    *out = (bcj_moment){clock, clock};
    out->day_first.seconds += bcj_days_from_civil(date) * BCJ_SECONDS_PER_DAY;
    out->month_first.seconds += bcj_days_from_civil(other) * BCJ_SECONDS_PER_DAY;
    return traits;
}

static bcj_type in_zone(const bcj_read_options *options, bcj_type type) {
    type.zone = type.zoneless ? NULL : options->zone;
    return type;
}

bool bcj_moment_value(const bcj_read_options *options, bcj_type type, bcj_reading reading, bcj_value *out) {
    int64_t ticks = bcj_floor_divide(reading.seconds, BCJ_SECONDS_PER_DAY);
    bool is_read = type.kind == BCJ_DATE ? ticks == (int32_t)ticks
                                         : bcj_reading_as_timestamp(reading, in_zone(options, type), &ticks);
    out->integer = ticks;
    return is_read;
}

bool bcj_moment_parse(const bcj_read_options *options, bcj_type type, bcj_string text, bcj_value *out) {
    if (bcj_type_is_interval(type)) return bcj_parse_interval(text, type, &out->integer);
    int32_t days = 0;
    int64_t ticks = 0;
    bool is_read = type.kind == BCJ_DATE   ? bcj_parse_date(text, &days)
                   : type.kind == BCJ_TIME ? bcj_parse_time(text, &ticks)
                                           : bcj_parse_timestamp(text, in_zone(options, type), &ticks);
    out->integer = days + ticks;
    return is_read;
}
