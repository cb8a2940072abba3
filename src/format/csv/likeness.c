/* What a text stands for when it cannot be read: "9 kg", "9. Januar 2024" and "9h30" would all be misordered by their
 * letters. Nothing here makes a value, so it goes by outlines and need not know every spelling. */
#include <ctype.h>

#include "column/words.h"
#include "format/csv/spelling.h"
#include "format/csv/split.h"

#define MAX_BYTES 48
#define MAX_NUMBERS 10
#define MAX_UNIT_BYTES 8

/* The runs of digits in a text, and what lies before, between and after them. */
typedef struct {
    unsigned n_numbers;
    bcj_string numbers[MAX_NUMBERS], gaps[MAX_NUMBERS + 1];
    unsigned n_months, n_words; /* not counting those that go with any date */
} outline;

static bcj_string take_while(bcj_string *text, bool (*is_wanted)(char), bool wanted) {
    bcj_string taken = {text->data, 0};
    while (taken.size < text->size && is_wanted(text->data[taken.size]) == wanted) taken.size++;
    *text = (bcj_string){text->data + taken.size, text->size - taken.size};
    return taken;
}

static void count_words(bcj_string gap, outline *out) {
    static const char unread_months[] =
        "sept|januar|februar|mär|mrz|märz|mai|juni|juli|okt|oktober|dez|dezember|janv|janvier|févr|février|mars|avr|"
        "avril|juin|juil|juillet|août|septembre|octobre|novembre|déc|décembre|ene|enero|febrero|marzo|abr|abril|mayo|"
        "junio|julio|ago|agosto|septiembre|octubre|noviembre|dic|diciembre";
    static const char fillers[] = "st|nd|rd|th|of|de|at|t|z|am|pm|mon|tue|wed|thu|fri|sat|sun|monday|tuesday|wednesday|"
                                  "thursday|friday|saturday|sunday|q|w|年|月|日|년|월|일";
    for (take_while(&gap, bcj_is_letter, false); gap.size; take_while(&gap, bcj_is_letter, false)) {
        bcj_string word = take_while(&gap, bcj_is_letter, true);
        if (out->n_words > 1 || bcj_word_is_among(word, fillers)) continue;
        ++*(bcj_is_month_name(word) || bcj_word_is_among(word, unread_months) ? &out->n_months : &out->n_words);
    }
}

static bool find_outline(bcj_string text, outline *out) {
    *out = (outline){0};
    for (; out->gaps[out->n_numbers] = take_while(&text, bcj_is_digit, false), text.size; out->n_numbers++) {
        if (out->n_numbers == MAX_NUMBERS) return false;
        out->numbers[out->n_numbers] = take_while(&text, bcj_is_digit, true);
    }
    for (unsigned i = 0; out->n_numbers && i <= out->n_numbers; i++) count_words(out->gaps[i], out);
    return out->n_numbers;
}

static bool is_year(bcj_string number) { return number.size == 4 && strchr("012", *number.data); }
static bool is_day(bcj_string number) {
    return number.size == 1 || (number.size == 2 && memcmp(number.data, "31", 2) <= 0);
}

/* "31.01.24" or "9/2024", but neither the version 1.2.10 nor the address 10.1.20.3. */
static bool starts_with_day_or_month(const outline *o) {
    bcj_string mark = bcj_csv_trim(o->gaps[1]), last = o->numbers[2];
    if (o->gaps[0].size || !is_day(o->numbers[0]) || !bcj_word_is_among(mark, ".|/|-")) return false;
    if (o->n_numbers == 2) return is_year(o->numbers[1]) && *o->numbers[1].data != '0' && *mark.data != '.';
    bool has_short_year = last.size == 2 && (*mark.data != '.' || o->numbers[0].size == 2);
    return is_day(o->numbers[1]) && bcj_string_equal(o->gaps[1], o->gaps[2]) && (is_year(last) || has_short_year) &&
           !bcj_string_equal(o->gaps[2], o->gaps[3]);
}

static bcj_traits date_likeness(bcj_string text, const outline *o) {
    bool has_clock = o->n_numbers > 3 || memchr(text.data, ':', text.size);
    if (o->n_words > has_clock) return 0; /* a zone's name */
    bcj_traits traits = BCJ_LIKE_DATE | (has_clock ? 0 : BCJ_HAS_NO_TIME);
    bcj_string first = o->numbers[0], second = o->numbers[1];
    if (o->n_months) return first.size <= 2 || is_year(first) ? traits : 0;
    if (o->n_numbers < 2) return 0;
    if (!o->gaps[0].size && is_year(first) && second.size <= 2 && o->numbers[2].size <= 2)
        return traits | (bcj_is_letter(text.data[text.size - 1]) && has_clock ? 0 : BCJ_SORTS_AS_TEXT);
    bool is_quarter = bcj_word_is_among(o->gaps[0], "q|w") && o->n_numbers == 2 && is_year(second);
    return is_quarter || starts_with_day_or_month(o) ? traits : 0;
}

/* "9:30", "9h30", "1h 5m" or "1:05:30 p.m." */
static bcj_traits time_likeness(const outline *o) {
    bcj_string mark = o->gaps[1];
    if (o->gaps[0].size || o->n_numbers < 2 || o->n_numbers > 4) return 0;
    bcj_string end = bcj_csv_trim(o->gaps[o->n_numbers]);
    if (bcj_word_is_among(mark, "d |h |m |min ")) return bcj_word_is_among(end, "h|m|min|s") ? BCJ_LIKE_TIME : 0;
    if (!bcj_word_is_among(mark, ":|h") || o->numbers[1].size != 2) return 0;
    if (!end.size) return BCJ_LIKE_TIME | (o->numbers[0].size > 1 ? BCJ_SORTS_AS_TEXT : 0);
    return bcj_word_is_among(end, "am|pm|a.m.|p.m.|h|uhr") ? BCJ_LIKE_TIME : 0;
}

static bool has_ascii_letter(bcj_string text) {
    for (size_t i = 0; i < text.size; i++)
        if (isalpha((uint8_t)text.data[i])) return true;
    return false;
}

/* "kg", " days" or "*", but neither the "a" of the code 12a, nor the "th" of 12th, nor the street of 12 Broadway. */
static bool is_unit(bcj_string after, bool follows_fraction) {
    bcj_string unit = bcj_csv_trim(after);
    if (unit.size > MAX_UNIT_BYTES || memchr(unit.data, ' ', unit.size)) return false;
    if (follows_fraction || !has_ascii_letter(unit)) return true;
    if (unit.size < after.size) return unit.size <= 3 || !isupper((uint8_t)*unit.data);
    if (unit.size == 1) return strchr("kKmMgsh", *unit.data);
    return unit.size <= 4 && bcj_is_letter(*unit.data) && !bcj_word_is_among(unit, "st|nd|rd|th");
}

/* A number with a sign before it, such as "<" or "–", or with a unit after it. */
static bcj_traits amount_likeness(const bcj_read_options *options, const outline *o) {
    bcj_string before = bcj_csv_trim(o->gaps[0]), after = o->gaps[o->n_numbers];
    bcj_string number = {o->numbers[0].data, (size_t)(after.data - o->numbers[0].data)};
    bool is_sign = bcj_word_is_among(before, "|-|+|<|>|<=|>=|~|'|.|-.|≤|≥|≈|±|–|—|-$|$|€|£");
    return is_sign && is_unit(after, o->n_numbers > 1) && bcj_number_traits(options, number) ? BCJ_LIKE_NUMBER : 0;
}

bcj_traits bcj_likeness(const bcj_read_options *options, bcj_string text) {
    outline o;
    if (text.size > MAX_BYTES || !find_outline(text, &o)) return 0;
    bcj_traits traits = date_likeness(text, &o);
    if (!traits) traits = time_likeness(&o) | (bcj_spelling_clock(text, &(int64_t){0}) ? BCJ_IS_BARE : 0);
    return traits ? traits : amount_likeness(options, &o);
}

bool bcj_is_placeholder(bcj_string text) {
    bcj_string rest = text;
    take_while(&rest, bcj_is_digit, false);
    if (!rest.size && !has_ascii_letter(text) && (uint8_t)*text.data < 128) return true;
    bool is_error = *text.data == '#' && strchr("!?", text.data[text.size - 1]); /* a spreadsheet's, as in #DIV/0! */
    return is_error || bcj_word_is_among(text, "unknown|none|missing|absent|pending|nil|tbd|tba|tbc|nd|n.d.|n.a.|n.a|"
                                               "na|n/d|k.a.|x|error|(blank)|(null)|<na>|nat|–|—|…");
}
