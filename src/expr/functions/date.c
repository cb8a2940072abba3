#include "expr/functions/datetime.h"

enum { YEAR, QUARTER, MONTH, DAY, DAY_OF_YEAR, DAY_OF_WEEK, WEEKDAY, WEEK, YEAR_OF_WEEK };

#define MICROS_PER_WEEK (7 * BCJ_MICROS_PER_DAY)

/* Whether the name, in any case, is among the lower-case words, each of which has a space after it. */
static bool is_among(bcj_string name, const char *words) {
    for (const char *end; (end = strchr(words, ' ')); words = end + 1) {
        size_t n_same = 0, size = (size_t)(end - words);
        while (size == name.size && n_same < size && bcj_ascii_lower(name.data[n_same]) == words[n_same]) n_same++;
        if (n_same == size) return true;
    }
    return false;
}

bcj_time_unit bcj_time_unit_named(bcj_string name) {
    static const struct {
        const char *names;
        bcj_time_unit unit;
    } units[] = {
        {"year yyyy yy ", {12, 0}},
        {"quarter ", {3, 0}},
        {"month mm mon ", {1, 0}},
        {"week ", {0, MICROS_PER_WEEK}},
        {"day dd dayofyear ", {0, BCJ_MICROS_PER_DAY}},
        {"hour ", {0, 3600 * BCJ_MICROS_PER_SECOND}},
        {"minute ", {0, 60 * BCJ_MICROS_PER_SECOND}},
        {"second ", {0, BCJ_MICROS_PER_SECOND}},
        {"millisecond ", {0, 1000}},
        {"microsecond ", {0, 1}},
    };
    for (size_t i = 0; i < BCJ_COUNT(units); i++)
        if (is_among(name, units[i].names)) return units[i].unit;
    return (bcj_time_unit){0, 0};
}

int64_t bcj_add_months(int32_t days, int32_t months) {
    bcj_civil civil = bcj_civil_from_days(days);
    int64_t total = civil.year * INT64_C(12) + civil.month - 1 + months;
    civil.year = (int32_t)bcj_floor_divide(total, 12);
    civil.month = (int32_t)(total - civil.year * INT64_C(12)) + 1;
    civil.day = BCJ_MIN(civil.day, bcj_days_in_month(civil.year, civil.month));
    return bcj_days_from_civil(civil);
}

int64_t bcj_truncate_date(int32_t days, bcj_time_unit unit) {
    if (!unit.months) return (int64_t)days - bcj_weekday(days);
    bcj_civil civil = bcj_civil_from_days(days);
    if (unit.months == 1) return (int64_t)days - (civil.day - 1);
    return bcj_days_from_civil((bcj_civil){civil.year, unit.months == 3 ? (civil.month - 1) / 3 * 3 + 1 : 1, 1});
}

BCJ_INLINE int32_t field_of(int field, int32_t days, bool is_near) {
    /* An ISO week belongs to the year of its Thursday. */
    if (field >= WEEK) days = (int32_t)((int64_t)days - bcj_weekday(days) + 3);
    bcj_civil civil = bcj_civil_from_days_within(days, is_near);
    int32_t days_into_year = (int32_t)(days - bcj_days_from_civil((bcj_civil){civil.year, 1, 1}));
    switch (field) {
    case QUARTER: return (civil.month + 2) / 3;
    case MONTH: return civil.month;
    case DAY: return civil.day;
    case DAY_OF_YEAR: return days_into_year + 1;
    case DAY_OF_WEEK: return (days % 7 + 11) % 7 + 1;
    case WEEKDAY: return (days % 7 + 10) % 7;
    case WEEK: return days_into_year / 7 + 1;
    default: return civil.year;
    }
}

BCJ_INLINE void fields_body(int field, bool is_near, const int32_t *days, size_t n, int32_t *restrict out) {
    for (size_t i = 0; i < n; i++) out[i] = field_of(field, days[i], is_near);
}

BCJ_CLONES static void compute_fields(int field, bool is_near, const int32_t *days, size_t n, int32_t *out) {
    switch (is_near ? field : -1) {
    case YEAR: fields_body(YEAR, true, days, n, out); break;
    case QUARTER: fields_body(QUARTER, true, days, n, out); break;
    case MONTH: fields_body(MONTH, true, days, n, out); break;
    case DAY: fields_body(DAY, true, days, n, out); break;
    case DAY_OF_WEEK: fields_body(DAY_OF_WEEK, true, days, n, out); break;
    case WEEKDAY: fields_body(WEEKDAY, true, days, n, out); break;
    default: fields_body(field, false, days, n, out);
    }
}

BCJ_CLONES static bool are_near(const uint32_t *days, size_t n) {
    uint32_t most = 0;
    for (size_t i = 0; i < n; i++) most = BCJ_MAX(most, days[i] + BCJ_NEAR_DAYS);
    return most < 2 * BCJ_NEAR_DAYS;
}

static bcj_status fields(bcj_call *call) {
    compute_fields(call->variant, are_near(call->args[0].values, call->n_rows), call->args[0].values, call->n_rows,
                   call->values);
    return BCJ_OK;
}

/* As in Spark, days wrap around, five million years from now. */
BCJ_CLONES static bool shift_pairs(const bcj_call *call, bcj_pairs pairs) {
    const uint32_t *a = pairs.left, *b = pairs.right;
    uint32_t *restrict out = pairs.out, flip = call->variant < 0 ? UINT32_MAX : 0;
    for (size_t i = 0; i < pairs.n; i++) out[i] = a[i] + ((b[i] ^ flip) - flip);
    return false;
}

static bcj_status shift(bcj_call *call) {
    bcj_call_pairs(call, shift_pairs);
    return BCJ_OK;
}

/* With a unit first, these are other names for functions of timestamps. */
static bcj_status bind_shift(bcj_binding *binding) {
    bool is_difference = binding->type.kind == BCJ_INT;
    if (binding->n_args == 3)
        return bcj_bind_replace(binding, is_difference ? "timestampdiff" : "timestampadd", binding->args, 3);
    BCJ_TRY(bcj_bind_letter(binding, 0, 'd'));
    return bcj_bind_letter(binding, 1, is_difference ? 'd' : 'i');
}

static int32_t date_arg(const bcj_call *call, size_t row) { return (int32_t)bcj_arg_integer(call, 0, row); }

static bcj_status add_months(bcj_call *call, size_t row) {
    return bcj_put_checked(call, row, bcj_add_months(date_arg(call, row), (int32_t)bcj_arg_integer(call, 1, row)));
}

static bcj_status last_day(bcj_call *call, size_t row) {
    bcj_civil civil = bcj_civil_from_days(date_arg(call, row));
    return bcj_put_integer(call, row,
                           (int64_t)date_arg(call, row) + bcj_days_in_month(civil.year, civil.month) - civil.day);
}

static bcj_status next_day(bcj_call *call, size_t row) {
    static const char *const names[] = {"mo mon monday ", "tu tue tuesday ",  "we wed wednesday ", "th thu thursday ",
                                        "fr fri friday ", "sa sat saturday ", "su sun sunday "};
    int64_t days = date_arg(call, row);
    for (int32_t weekday = 0; weekday < 7; weekday++)
        if (is_among(bcj_arg_string(call, 1, row), names[weekday]))
            return bcj_put_integer(call, row, days + 7 - bcj_weekday(days - weekday));
    return bcj_call_fail(call, row, "not a day of the week");
}

static bcj_status truncate(bcj_call *call) {
    bcj_time_unit unit = {0, 0};
    for (size_t i = 0; i < call->n_rows; i++) {
        if (!i || !bcj_operand_is_constant(call->args[1])) unit = bcj_time_unit_named(bcj_arg_string(call, 1, i));
        if (!unit.months && unit.micros != MICROS_PER_WEEK) bcj_put_null(call, i);
        else bcj_put_integer(call, i, bcj_truncate_date(date_arg(call, i), unit));
    }
    return BCJ_OK;
}

static bcj_status make_date(bcj_call *call, size_t row) {
    bcj_civil civil = {date_arg(call, row), (int32_t)bcj_arg_integer(call, 1, row),
                       (int32_t)bcj_arg_integer(call, 2, row)};
    if (!bcj_civil_is_valid(civil)) return bcj_call_fail(call, row, "invalid date");
    return bcj_put_checked(call, row, bcj_days_from_civil(civil));
}

static bcj_status iso_day_of_week(bcj_binding *binding) {
    const bcj_expr *args[] = {NULL, bcj_expr_integer(binding->arena, BCJ_INT, 1)};
    BCJ_TRY(bcj_bind_call(binding, "weekday", &binding->args[1], 1, &args[0]));
    return bcj_bind_replace(binding, "+", args, 2);
}

static bcj_status bind_extract(bcj_binding *binding) {
    /* The first six are in the order of bcj_interval_unit. */
    static const char *const functions[][2] = {
        {"year", "year y years yr yrs "},
        {"month", "month mon mons months "},
        {"day", "day d days "},
        {"hour", "hour h hours hr hrs "},
        {"minute", "minute m min mins minutes "},
        {"exact_second", "second s sec seconds secs "},
        {"yearofweek", "yearofweek "},
        {"quarter", "quarter qtr "},
        {"weekofyear", "week w weeks "},
        {"dayofweek", "dayofweek dow "},
        {"dayofyear", "doy "},
    };
    if (binding->args[0]->kind == BCJ_EXPR_LITERAL && binding->args[0]->value.is_null) {
        binding->replacement = bcj_expr_null(binding->arena, bcj_type_of(BCJ_DOUBLE));
        return BCJ_OK;
    }
    bcj_string field;
    BCJ_TRY(bcj_bind_word(binding, 0, &field));
    if (is_among(field, "dayofweek_iso dow_iso ")) return iso_day_of_week(binding);
    for (size_t i = 0; i < BCJ_COUNT(functions); i++) {
        if (!is_among(field, functions[i][1])) continue;
        if (i <= BCJ_SECOND && bcj_type_is_interval(binding->args[1]->type)) return bcj_bind_interval_field(binding, i);
        return bcj_bind_replace(binding, functions[i][0], &binding->args[1], 1);
    }
    bcj_error_set(binding->err, BCJ_FAILED, binding->span, 0, "cannot extract \"%.*s\"", (int)BCJ_MIN(field.size, 64),
                  field.data);
    bcj_error_hint(binding->err, "The fields are %s", binding->function->summary);
    bcj_error_condition(binding->err, "INVALID_EXTRACT_FIELD");
    return BCJ_FAILED;
}

#define FIELD(which)                                                                                                   \
    .is_cheap = (which) != DAY_OF_YEAR && (which) < WEEK, .takes = "d", .gives = BCJ_INT, .kernel = fields,            \
    .variant = (which)

// clang-format off
static const bcj_function rows[] = {
    {"year", "year(date)", "The year.", FIELD(YEAR)},
    {"quarter", "quarter(date)", "1 to 4.", FIELD(QUARTER)},
    {"month", "month(date)", "1 to 12.", FIELD(MONTH)},
    {"day", "day(date)", "1 to 31.", .aliases = {"dayofmonth"}, FIELD(DAY)},
    {"dayofyear", "dayofyear(date)", "1 to 366.", FIELD(DAY_OF_YEAR)},
    {"dayofweek", "dayofweek(date)", "1 for Sunday to 7 for Saturday.", FIELD(DAY_OF_WEEK)},
    {"weekday", "weekday(date)", "0 for Monday to 6 for Sunday.", FIELD(WEEKDAY)},
    {"weekofyear", "weekofyear(date)", "The ISO week, 1 to 53.", FIELD(WEEK)},
    {"yearofweek", "yearofweek(date)", "The year that the ISO week belongs to.", FIELD(YEAR_OF_WEEK)},
    {"extract", "extract(field FROM x)",
     "YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, DAYOFWEEK, DAYOFWEEK_ISO, DOY, HOUR, MINUTE or SECOND (with its "
     "fraction).",
     .aliases = {"date_part", "datepart"}, .takes = "sx", .bind = bind_extract},
    {"date_add", "date_add(date, n)", "`n` days later. With three arguments, `timestampadd`.",
     .op = BCJ_OP_DATE_ADD,
     .aliases = {"dateadd"}, .takes = "xx?x", .gives = BCJ_DATE, .bind = bind_shift, .kernel = shift, .is_cheap = true},
    {"date_sub", "date_sub(date, n)", "`n` days earlier.",
     .op = BCJ_OP_DATE_SUB,
     .takes = "di", .kernel = shift, .variant = -1, .is_cheap = true},
    {"datediff", "datediff(end, start)", "The days from `start` to `end`. With three arguments, `timestampdiff`.",
     .op = BCJ_OP_DATEDIFF,
     .aliases = {"date_diff"}, .takes = "xx?x", .gives = BCJ_INT, .bind = bind_shift, .kernel = shift, .variant = -1,
     .is_cheap = true},
    {"add_months", "add_months(date, n)", "`n` months later, or that month's last day if it is too short.",
     .takes = "di", .row = add_months, .can_fail = bcj_always},
    {"last_day", "last_day(date)", "The last day of the month.", .takes = "d", .row = last_day},
    {"next_day", "next_day(date, weekday)", "The first later date on a weekday such as `'Mon'`.",
     .takes = "ds", .row = next_day, .can_fail = bcj_always, .nulls_if_lenient = true, .condition = "ILLEGAL_DAY_OF_WEEK"},
    {"trunc", "trunc(date, unit)",
     "The first day of the `'YEAR'`, `'QUARTER'`, `'MONTH'` or `'WEEK'`; NULL for another unit.",
     .takes = "ds", .kernel = truncate},
    {"make_date", "make_date(year, month, day)", "That date; an error if there is none.",
     .takes = "iii", .gives = BCJ_DATE, .row = make_date, .can_fail = bcj_always, .nulls_if_lenient = true,
     .condition = BCJ_FIELD_OUT_OF_BOUNDS},
    {"unix_date", "unix_date(date)", "The days since 1970-01-01.",
     .takes = "d", .gives = BCJ_INT, .kernel = bcj_call_same},
    {"date_from_unix_date", "date_from_unix_date(n)", "The date `n` days after 1970-01-01.",
     .takes = "i", .gives = BCJ_DATE, .kernel = bcj_call_same},
};
// clang-format on

const bcj_function_rows bcj_date_functions = {"Dates", rows, BCJ_COUNT(rows)};
