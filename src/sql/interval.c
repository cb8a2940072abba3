/* INTERVAL literals, as months, days and microseconds. */
#include "column/calendar.h"
#include "column/text.h"
#include "sql/actions.h"

enum { MONTHS, DAYS, MICROS, N_PARTS, HAS_TIME = N_PARTS, N_SUMS };

typedef struct {
    const char *names;
    int64_t size;
    int part;
    char separator; /* what precedes it in a literal such as '1 12:30' DAY TO MINUTE */
} unit;

static const unit units[] = {
    {"year years", 12, MONTHS, 0},
    {"month months", 1, MONTHS, '-'},
    {"week weeks", 7, DAYS, 0},
    {"day days", 1, DAYS, 0},
    {"hour hours", 3600 * BCJ_MICROS_PER_SECOND, MICROS, ' '},
    {"minute minutes", 60 * BCJ_MICROS_PER_SECOND, MICROS, ':'},
    {"second seconds", BCJ_MICROS_PER_SECOND, MICROS, ':'},
    {"millisecond milliseconds", 1000, MICROS, 0},
    {"microsecond microseconds", 1, MICROS, 0},
};

static const unit *find_unit(const char *word) {
    for (size_t i = 0; word && i < BCJ_COUNT(units); i++)
        if (bcj_word_in(word, units[i].names)) return &units[i];
    return NULL;
}

bool bcj_is_interval_unit(const char *word) { return find_unit(word) != NULL; }

static bool add_amount(bcj_int128 *parts, bcj_string amount, const unit *of) {
    parts[HAS_TIME] |= of->part == MICROS;
    if (of->size == BCJ_MICROS_PER_SECOND) {
        bcj_int128 micros;
        if (!bcj_parse_decimal(amount, 19, 6, &micros)) return false;
        parts[MICROS] += micros;
        return true;
    }
    int64_t count;
    if (!bcj_parse_integer(amount, &count)) return false;
    parts[of->part] += (bcj_int128)count * of->size;
    return true;
}

static const bcj_term *finish(bcj_parser *parser, bcj_span span, const bcj_int128 *parts, bool is_valid) {
    const bcj_term *terms[N_PARTS];
    for (int i = 0; i < N_PARTS; i++) {
        int64_t greatest = i == MICROS ? INT64_MAX : INT32_MAX;
        is_valid &= parts[i] <= greatest && parts[i] >= -greatest;
        bcj_type type = bcj_type_of(i == MICROS ? BCJ_BIGINT : BCJ_INT);
        terms[i] = bcj_term_literal(parser->arena, span, type, (bcj_value){.integer = parts[i]});
    }
    if (!is_valid)
        bcj_error_hint(bcj_parser_fail(parser, span, "this INTERVAL is malformed or out of range"),
                       "Write it like INTERVAL 3 DAYS, INTERVAL '1 day 2 hours' or INTERVAL '1:30' HOUR TO MINUTE.");
    const char *written = bcj_arena_copy(parser->arena, parser->text + (span.offset - parser->origin), span.length);
    bcj_term *interval = bcj_term_new(parser->arena, BCJ_TERM_INTERVAL, span, written, N_PARTS, terms);
    interval->value.integer = parts[HAS_TIME];
    return interval;
}

const bcj_term *bcj_make_interval(bcj_parser *parser, bcj_span span, const char *text) {
    bcj_int128 parts[N_SUMS] = {0};
    char *rest = NULL, *amount = strtok_r(bcj_arena_printf(parser->arena, "%s", text), " ", &rest);
    if (amount && bcj_word_in(amount, "interval")) amount = strtok_r(NULL, " ", &rest);
    bool is_valid = amount && strlen(text) <= BCJ_MAX_INTERVAL_TEXT;
    for (; amount && is_valid; amount = strtok_r(NULL, " ", &rest)) {
        const unit *of = find_unit(strtok_r(NULL, " ", &rest));
        is_valid = of && add_amount(parts, (bcj_string){amount, strlen(amount)}, of);
    }
    return finish(parser, span, parts, is_valid);
}

const bcj_term *bcj_make_interval_range(bcj_parser *parser, bcj_span span, const char *text, const char *from,
                                        const char *to) {
    bcj_int128 parts[N_SUMS] = {0};
    const unit *first = find_unit(from), *last = find_unit(to);
    bool is_negative = *text == '-', is_valid = first < last;
    text += is_negative || *text == '+';
    for (const unit *at = first; is_valid && at <= last; at++) {
        if (at != first) is_valid = at->separator && *text && *text++ == at->separator;
        bcj_string amount = {text, strspn(text, "0123456789.")};
        is_valid = is_valid && add_amount(parts, amount, at);
        text += amount.size;
    }
    for (int i = 0; is_negative && i < N_PARTS; i++) parts[i] = -parts[i];
    return finish(parser, span, parts, is_valid && !*text);
}
