#include "column/interval.h"

#include <inttypes.h>

#include "column/text_digits.h"
#include "column/text_scan.h"

#define MAX_AMOUNT (INT64_MAX / 10) /* so that no sum of amounts times units leaves 128 bits */

typedef struct {
    const char *name;
    bcj_interval_unit nearest;
    int64_t size; /* in months or microseconds */
} named_unit;

/* The first six are in the order of bcj_interval_unit. */
static const named_unit units[] = {
    {"year", BCJ_YEAR, 12},
    {"month", BCJ_MONTH, 1},
    {"day", BCJ_DAY, BCJ_MICROS_PER_DAY},
    {"hour", BCJ_HOUR, BCJ_MICROS_PER_HOUR},
    {"minute", BCJ_MINUTE, BCJ_MICROS_PER_MINUTE},
    {"second", BCJ_SECOND, BCJ_MICROS_PER_SECOND},
    {"week", BCJ_DAY, 7 * BCJ_MICROS_PER_DAY},
    {"millisecond", BCJ_SECOND, 1000},
    {"microsecond", BCJ_SECOND, 1},
};

/* What stands before a unit that is not the first. */
static const char separators[] = {[BCJ_MONTH] = '-', [BCJ_HOUR] = ' ', [BCJ_MINUTE] = ':', [BCJ_SECOND] = ':'};

static void print_fraction(uint64_t micros, bcj_buffer *out) {
    int n_digits = 6;
    for (; micros && micros % 10 == 0; n_digits--) micros /= 10;
    if (micros) bcj_buffer_printf(out, ".%0*" PRIu64, n_digits, micros);
}

static void print_calendar(bcj_calendar_interval parts, bcj_buffer *out) {
    int64_t left[] = {parts.months,
                      parts.months % 12,
                      parts.days * INT64_C(1),
                      parts.micros,
                      parts.micros % BCJ_MICROS_PER_HOUR,
                      parts.micros % BCJ_MICROS_PER_MINUTE};
    const char *gap = "";
    for (bcj_interval_unit unit = BCJ_YEAR; unit <= BCJ_SECOND; unit++) {
        uint64_t size = unit == BCJ_DAY ? 1 : (uint64_t)units[unit].size, amount = bcj_magnitude(left[unit]);
        if (unit == BCJ_SECOND ? !amount && *gap : amount < size) continue;
        bcj_buffer_printf(out, "%s%s%" PRIu64, gap, left[unit] < 0 ? "-" : "", amount / size);
        if (unit == BCJ_SECOND) print_fraction(amount % size, out);
        bcj_buffer_printf(out, " %ss", units[unit].name);
        gap = " ";
    }
}

/* Such as " DAY TO HOUR". */
static bcj_type_text qualifier_of(bcj_type type) {
    bcj_type_text name = bcj_type_name(type);
    memmove(name.text, name.text + strlen("INTERVAL"), sizeof name.text - strlen("INTERVAL"));
    return name;
}

void bcj_interval_print(bcj_type type, bcj_int128 value, bcj_buffer *out) {
    if (type.kind == BCJ_INTERVAL) {
        print_calendar(bcj_interval_parts(type.kind, value), out);
        return;
    }
    uint64_t left = bcj_magnitude((int64_t)value);
    bcj_buffer_add_text(out, value < 0 ? "INTERVAL '-" : "INTERVAL '");
    for (unsigned unit = type.first_unit; unit <= type.last_unit; left %= (uint64_t)units[unit++].size) {
        if (unit != type.first_unit) bcj_buffer_add_byte(out, (uint8_t)separators[unit]);
        bcj_buffer_printf(out, "%0*" PRIu64, unit >= BCJ_HOUR ? 2 : 1, left / (uint64_t)units[unit].size);
    }
    if (type.last_unit == BCJ_SECOND) print_fraction(left, out);
    bcj_buffer_printf(out, "'%s", qualifier_of(type).text);
}

static void skip_spaces(bcj_text_scan *scan) {
    while (!bcj_text_is_done(scan) && (uint8_t)*scan->at <= ' ') scan->at++;
}

static bool take_keyword(bcj_text_scan *scan, const char *word, size_t size) {
    skip_spaces(scan);
    bool found = bcj_text_take_word(scan, word, size);
    skip_spaces(scan);
    return found;
}

static bool take_whole(bcj_text_scan *scan, int64_t *out) {
    const char *start = scan->at;
    for (*out = 0; bcj_text_at_digit(scan) && *out < MAX_AMOUNT; scan->at++) *out = *out * 10 + (*scan->at - '0');
    return scan->at != start;
}

/* Digits finer than microseconds are dropped. */
static int64_t take_fraction(bcj_text_scan *scan) {
    return bcj_text_take(scan, '.') ? bcj_text_take_nanos(scan, 9) / 1000 : 0;
}

static const named_unit *take_unit(bcj_text_scan *scan) {
    for (const named_unit *unit = units; unit < units + BCJ_COUNT(units); unit++) {
        if (!bcj_text_take_word(scan, unit->name, strlen(unit->name))) continue;
        bcj_text_take_word(scan, "s", 1);
        return bcj_text_is_done(scan) || (uint8_t)*scan->at <= ' ' ? unit : NULL;
    }
    return NULL;
}

bool bcj_interval_unit_named(bcj_string word, bcj_interval_unit *out) {
    bcj_text_scan scan = bcj_text_scan_of(word);
    const named_unit *unit = take_unit(&scan);
    if (unit) *out = unit->nearest;
    return unit && bcj_text_is_done(&scan);
}

/* Sums of what a list of units gives. Days are in microseconds too. */
typedef struct {
    bcj_int128 months, days, micros;
    bcj_interval_unit first, last;
} unit_sums;

static bool take_amount(bcj_text_scan *scan, unit_sums *sums) {
    bool is_negative = bcj_text_take_sign(scan);
    int64_t whole;
    skip_spaces(scan);
    const char *start = scan->at;
    take_whole(scan, &whole);
    bool has_point = !bcj_text_is_done(scan) && *scan->at == '.';
    int64_t fraction = take_fraction(scan);
    if (scan->at - start == has_point) return false;
    skip_spaces(scan);
    const named_unit *unit = take_unit(scan);
    if (!unit || (has_point && unit != &units[BCJ_SECOND])) return false;
    bcj_int128 amount = (bcj_int128)whole * unit->size + fraction;
    bcj_int128 *sum = unit->nearest <= BCJ_MONTH ? &sums->months
                      : unit->nearest == BCJ_DAY ? &sums->days
                                                 : &sums->micros;
    *sum += is_negative ? -amount : amount;
    sums->first = BCJ_MIN(sums->first, unit->nearest);
    sums->last = BCJ_MAX(sums->last, unit->nearest);
    skip_spaces(scan);
    return *sum >> 120 == *sum >> 127;
}

static bool sum_units(bcj_string text, unit_sums *sums) {
    bcj_text_scan scan = bcj_text_scan_of(text);
    *sums = (unit_sums){.first = BCJ_SECOND, .last = BCJ_YEAR};
    take_keyword(&scan, "interval", strlen("interval"));
    do
        if (!take_amount(&scan, sums)) return false;
    while (!bcj_text_is_done(&scan));
    return true;
}

static bool fits(bcj_kind kind, bcj_int128 value) {
    return kind == BCJ_YEAR_MONTH ? value == (int32_t)value : value == (int64_t)value;
}

static bool pack_sums(const unit_sums *sums, bcj_int128 *out) {
    bcj_int128 days = sums->days / BCJ_MICROS_PER_DAY;
    *out = bcj_interval_pack((bcj_calendar_interval){(int32_t)sums->months, (int32_t)days, (int64_t)sums->micros});
    return fits(BCJ_YEAR_MONTH, sums->months) && days == (int32_t)days && fits(BCJ_DAY_TIME, sums->micros);
}

bool bcj_parse_interval_units(bcj_string text, bcj_type *type, bcj_int128 *out) {
    unit_sums sums;
    if (!sum_units(text, &sums)) return false;
    if (sums.first <= BCJ_MONTH && sums.last >= BCJ_DAY) {
        *type = bcj_type_of(BCJ_INTERVAL);
        return pack_sums(&sums, out);
    }
    *type = bcj_type_interval(sums.first, sums.last);
    *out = sums.months + sums.days + sums.micros;
    return fits(type->kind, *out);
}

/* Such as "-1 02:03". */
static bool take_fields(bcj_text_scan *scan, bcj_type type, bcj_int128 *out) {
    bool is_negative = bcj_text_take_sign(scan);
    *out = 0;
    for (unsigned unit = type.first_unit; unit <= type.last_unit; unit++) {
        bool is_first = unit == type.first_unit;
        int64_t amount;
        if ((!is_first && !bcj_text_take(scan, separators[unit])) || !take_whole(scan, &amount)) return false;
        if (!is_first && amount >= units[unit - 1].size / units[unit].size) return false;
        *out += (bcj_int128)amount * units[unit].size;
    }
    if (type.last_unit == BCJ_SECOND) *out += take_fraction(scan);
    if (is_negative) *out = -*out;
    return true;
}

static bool take_qualifier(bcj_text_scan *scan, bcj_type type) {
    if (!take_keyword(scan, units[type.first_unit].name, strlen(units[type.first_unit].name))) return false;
    const char *last = units[type.last_unit].name;
    return type.first_unit == type.last_unit || (take_keyword(scan, "to", 2) && take_keyword(scan, last, strlen(last)));
}

bool bcj_parse_interval(bcj_string text, bcj_type type, bcj_int128 *out) {
    unit_sums sums;
    if (type.kind == BCJ_INTERVAL) return sum_units(text, &sums) && pack_sums(&sums, out);
    bcj_text_scan scan = bcj_text_scan_of(text);
    bool is_literal = take_keyword(&scan, "interval", strlen("interval"));
    bool is_negated = is_literal && bcj_text_take_sign(&scan);
    if ((is_literal && !bcj_text_take(&scan, '\'')) || !take_fields(&scan, type, out)) return false;
    if (is_literal && !(bcj_text_take(&scan, '\'') && take_qualifier(&scan, type))) return false;
    if (is_negated) *out = -*out;
    skip_spaces(&scan);
    return bcj_text_is_done(&scan) && fits(type.kind, *out);
}
