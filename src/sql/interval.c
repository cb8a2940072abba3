/* INTERVAL literals. */
#include "column/interval.h"
#include "sql/actions.h"

static bcj_string string_of(const char *text) { return (bcj_string){text, strlen(text)}; }

bool bcj_is_interval_unit(const char *word) {
    bcj_interval_unit unit;
    return word && bcj_interval_unit_named(string_of(word), &unit);
}

static const bcj_term *refuse(bcj_parser *parser, bcj_span span) {
    bcj_error_hint(bcj_parser_fail(parser, span, "this INTERVAL is malformed or out of range"),
                   "Write it like INTERVAL 3 DAYS, INTERVAL '1 day 2 hours' or INTERVAL '1:30' HOUR TO MINUTE.");
    return bcj_term_literal(parser->arena, span, bcj_type_of(BCJ_VOID), (bcj_value){.is_null = true});
}

const bcj_term *bcj_make_interval(bcj_parser *parser, bcj_span span, const char *text) {
    bcj_type type;
    bcj_value value = {0};
    if (strlen(text) > BCJ_MAX_INTERVAL_TEXT || !bcj_parse_interval_units(string_of(text), &type, &value.integer))
        return refuse(parser, span);
    return bcj_term_literal(parser->arena, span, type, value);
}

const bcj_term *bcj_make_interval_range(bcj_parser *parser, bcj_span span, const char *text, const char *from,
                                        const char *to) {
    bcj_type type;
    bcj_value value = {0};
    if (!bcj_type_parse(string_of(bcj_arena_printf(parser->arena, "INTERVAL %s TO %s", from, to)), &type) ||
        !bcj_parse_interval(string_of(text), type, &value.integer))
        return refuse(parser, span);
    return bcj_term_literal(parser->arena, span, type, value);
}
