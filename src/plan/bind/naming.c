/* The names that Spark gives to select items without an alias, such as count(1) and (a + 1). */
#include <inttypes.h>

#include "column/ddl.h"
#include "column/text.h"
#include "plan/bind/bind.h"

/* Past this size, the operands that remain are left out. */
#define MAX_NAME_BYTES (64 * BCJ_KIB)
#define ANY_COUNT UINT32_MAX

typedef struct namer {
    bcj_planner *p;
    bcj_columns columns;
    const bcj_term *lambda; /* the innermost one around the term */
    const struct namer *around;
} namer;

#define NULL_TEST "(namedlambdavariable() IS NULL)"

/* In a form, $1 stands for that argument, #1 for the list from it on, and @ and ^ for the name in lower and in upper
 * case. The first row that fits counts. */
static const struct {
    const char *names;
    uint32_t n_args;
    const char *form;
} forms[] = {
    {"not", 1, "(NOT $0)"},
    {"positive", 1, "(+ $0)"},
    {"isnull", 1, "($0 IS NULL)"},
    {"isnotnull", 1, "($0 IS NOT NULL)"},
    {"<>", 2, "(NOT ($0 = $1))"},
    {"~", 1, "~$0"},
    {"in", ANY_COUNT, "($0 IN (#1))"},
    {"||", 2, "concat(#0)"},
    {"like", 2, "$0 LIKE $1"},
    {"like", 3, "$0 LIKE $1 ESCAPE '$2'"},
    {"between", 3, "between(#0)"},
    {"ilike", 2, "ilike(#0)"},
    {"ilike", 3, "ilike($0, $1)"},
    {"extract datepart", 2, "@($0 FROM $1)"},
    {"if", 3, "(IF(#0))"},
    {"boolean tinyint smallint int bigint float double decimal date timestamp string binary", 1, "$0"},
    {"acos acosh asin asinh atan atan2 atanh cbrt cos cosh cot csc degrees e exp expm1 hypot log10 log1p log2 pi power "
     "radians sec signum sin sinh sqrt tan tanh regexp regexp_like rlike spark_partition_id rank dense_rank "
     "percent_rank",
     ANY_COUNT, "^(#0)"},
    {"ceil floor", 1, "^($0)"},
    {"log", 1, "LOG(E(), $0)"},
    {"log", 2, "LOG(#0)"},
    {"trim", 2, "TRIM(BOTH $0 FROM $1)"},
    {"ltrim", 2, "TRIM(LEADING $0 FROM $1)"},
    {"rtrim", 2, "TRIM(TRAILING $0 FROM $1)"},
    {"first first_value last last_value any_value approx_count_distinct from_json from_csv to_json to_csv "
     "schema_of_json schema_of_csv",
     ANY_COUNT, "@($0)"},
    {"mode", 2, "mode($0)"},
    {"try_make_timestamp", 7, "@($0, $1, $2, $3, $4, $5)"},
    {"array_agg", 1, "collect_list(#0)"},
    {"random", ANY_COUNT, "rand(#0)"},
    {"to_varchar", 2, "to_char(#0)"},
    {"curdate", 0, "current_date()"},
    {"current_database", 0, "current_schema()"},
    {"dateadd", 2, "date_add(#0)"},
    {"dateadd date_add", 3, "timestampadd(#0)"},
    {"datediff date_diff timediff", 3, "timestampdiff(#0)"},
    {"unix_timestamp", 0, "unix_timestamp(current_timestamp(), yyyy-MM-dd HH:mm:ss)"},
    {"convert_timezone", 2, "convert_timezone(current_timezone(), #0)"},
    {"assert_true", 1, "assert_true($0, '$0' is not true!)"},
    {"raise_error", 1, "raise_error(USER_RAISED_EXCEPTION, map(errorMessage, $0))"},
    {"array_sort", 1,
     "array_sort($0, lambdafunction((IF((" NULL_TEST " AND " NULL_TEST "), 0, (IF(" NULL_TEST ", 1, (IF(" NULL_TEST
     ", -1, (IF((namedlambdavariable() < namedlambdavariable()), -1, (IF((namedlambdavariable() > "
     "namedlambdavariable()), 1, 0)))))))))), namedlambdavariable(), namedlambdavariable()))"},
};

/* The optional arguments that a name shows even if the call has none. */
static const struct {
    const char *names;
    uint32_t first;
    const char *values[7];
} defaults[] = {
    {"round bround", 1, {"0"}},
    {"substring substr", 2, {"2147483647"}},
    {"lpad rpad", 2, {" "}},
    {"locate position regexp_extract regexp_extract_all percentile", 2, {"1"}},
    {"regexp_instr", 2, {"0"}},
    {"regexp_replace", 3, {"1"}},
    {"replace", 2, {""}},
    {"split", 2, {"-1"}},
    {"overlay", 3, {"-1"}},
    {"mask", 1, {"X", "x", "n", "NULL"}},
    {"sentences", 1, {"", ""}},
    {"str_to_map", 1, {",", ":"}},
    {"sort_array", 1, {"true"}},
    {"months_between", 2, {"true"}},
    {"from_unixtime unix_timestamp to_unix_timestamp", 1, {"yyyy-MM-dd HH:mm:ss"}},
    {"make_interval try_make_interval", 0, {"0", "0", "0", "0", "0", "0", "0.000000"}},
    {"make_dt_interval", 0, {"0", "0", "0", "0.000000"}},
    {"make_ym_interval", 0, {"0", "0"}},
    {"listagg string_agg", 1, {"NULL"}},
    {"percentile_approx approx_percentile", 2, {"10000"}},
    {"lag lead", 1, {"1", "NULL"}},
    {"ntile", 0, {"1"}},
};

static void print_term(const namer *n, const bcj_term *term);

static void print_text(const namer *n, const char *text) { bcj_buffer_add_text(&n->p->text, text); }

static void print_list(const namer *n, bcj_terms terms, uint32_t first) {
    for (uint32_t i = first; i < terms.n; i++) {
        if (i > first) print_text(n, ", ");
        print_term(n, terms.items[i]);
    }
}

static void print_arguments(const namer *n, const bcj_term *call, uint32_t first) {
    if (call->distinct) print_text(n, "DISTINCT ");
    print_list(n, call->args, first);
    for (size_t i = 0; call->kind == BCJ_TERM_CALL && i < BCJ_COUNT(defaults); i++) {
        if (call->args.n < defaults[i].first || !bcj_word_in(call->name, defaults[i].names)) continue;
        for (uint32_t at = call->args.n - defaults[i].first;
             at < BCJ_COUNT(defaults[i].values) && defaults[i].values[at]; at++)
            bcj_buffer_printf(&n->p->text, "%s%s", at + defaults[i].first ? ", " : "", defaults[i].values[at]);
    }
}

static void print_cased(const namer *n, const char *word, bool is_upper) {
    assert(word);
    for (char from = is_upper ? 'a' : 'A'; *word; word++)
        bcj_buffer_add_byte(&n->p->text, (uint8_t)(*word >= from && *word - from < 26 ? *word ^ ('a' - 'A') : *word));
}

static void print_form(const namer *n, const char *form, const bcj_term *term) {
    for (; *form; form++) {
        if (*form == '#') print_arguments(n, term, (uint32_t)(*++form - '0'));
        else if (*form == '@' || *form == '^') print_cased(n, term->name, *form == '^');
        else if (*form != '$') bcj_buffer_add_byte(&n->p->text, (uint8_t)*form);
        else if ((uint32_t)(*++form - '0') < term->args.n) print_term(n, term->args.items[*form - '0']);
    }
}

#define PRINT(n, form, ...)                                                                                            \
    print_form(n, form,                                                                                                \
               &(bcj_term){.args = {sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *),                            \
                                    (const bcj_term *[]){__VA_ARGS__}}})

static const char *form_of(const bcj_term *term) {
    for (size_t i = 0; i < BCJ_COUNT(forms); i++)
        if ((forms[i].n_args == ANY_COUNT || forms[i].n_args == term->args.n) &&
            bcj_word_in(term->name, forms[i].names))
            return forms[i].form;
    return NULL;
}

static bool is_lambda_parameter(const namer *n, const bcj_term *name) {
    for (; n->lambda; n = n->around)
        for (uint32_t i = 0; i < n->lambda->args.n; i++)
            if (bcj_term_is_name(name, n->lambda->args.items[i]->name)) return true;
    return false;
}

static const char *text_of(const bcj_term *term) {
    bool is_text = term->kind == BCJ_TERM_LITERAL && term->type.kind == BCJ_STRING && !term->value.is_null;
    return is_text ? term->value.string.data : NULL;
}

/* Of a column or a part of one, where a list counts as its element. VOID for any other term. */
static bcj_type type_of(const namer *n, const bcj_term *term) {
    const bcj_column *column = is_lambda_parameter(n, term) ? NULL : bcj_resolve_column(n->p, n->columns, term);
    bcj_type type = column ? column->expr->type : bcj_type_of(BCJ_VOID);
    if (!column && term->args.n && (term->kind == BCJ_TERM_NAME || bcj_term_is_operator(term, "subscript"))) {
        bcj_type whole = type_of(n, term->args.items[0]);
        const char *field = term->kind == BCJ_TERM_NAME ? term->name : text_of(term->args.items[1]);
        type = whole.kind == BCJ_MAP ? whole.fields[1].type : whole;
        for (uint32_t i = 0; field && whole.kind == BCJ_STRUCT && i < whole.n_fields; i++)
            if (bcj_name_equal(whole.fields[i].name, field)) type = whole.fields[i].type;
    }
    while (type.kind == BCJ_LIST) type = type.fields[0].type;
    return type;
}

/* A column goes without its table's name, but a field with its struct's. */
static void print_name(const namer *n, const bcj_term *term) {
    const bcj_term *base = term->args.n ? term->args.items[0] : NULL;
    bool is_column = bcj_resolve_column(n->p, n->columns, term);
    if (is_lambda_parameter(n, term)) {
        print_text(n, "namedlambdavariable()");
    } else if (!is_column && bcj_function_without_brackets(term)) {
        print_form(n, "@()", &(bcj_term){.name = bcj_function_without_brackets(term)});
    } else if (base && !is_column &&
               (base->kind != BCJ_TERM_NAME || is_lambda_parameter(n, base) || type_of(n, base).kind != BCJ_VOID)) {
        print_term(n, base);
        bcj_buffer_printf(&n->p->text, type_of(n, base).kind == BCJ_MAP ? "[%s]" : ".%s", term->name);
    } else {
        print_text(n, term->name);
    }
}

static void print_star(const namer *n, const bcj_term *star) {
    bcj_planner *p = n->p;
    bcj_columns columns = bcj_expand_star(p, &(bcj_scope){.columns = n->columns}, star);
    for (uint32_t i = 0; i < columns.n; i++) bcj_buffer_printf(&p->text, "%s%s", i ? ", " : "", columns.items[i].name);
}

static void print_case(const namer *n, bcj_terms args, bool has_operand) {
    print_text(n, "CASE");
    uint32_t i = has_operand;
    for (; i + 1 < args.n; i += 2)
        PRINT(n, has_operand ? " WHEN ($0 = $1) THEN $2" : " WHEN $1 THEN $2", args.items[0], args.items[i],
              args.items[i + 1]);
    if (i < args.n) PRINT(n, " ELSE $0", args.items[i]);
    print_text(n, " END");
}

static void print_operator(const namer *n, const bcj_term *term) {
    const char *form = form_of(term);
    if (bcj_term_is_operator(term, "negative")) form = "(- $0)";
    if (bcj_term_is_operator(term, "subscript"))
        form = text_of(term->args.items[1]) && type_of(n, term->args.items[0]).kind == BCJ_STRUCT ? "$0.$1" : "$0[$1]";
    if (form) {
        print_form(n, form, term);
    } else if (bcj_word_in(term->name, "case case_of")) {
        print_case(n, term->args, bcj_term_is_operator(term, "case_of"));
    } else {
        for (uint32_t i = 1; i < term->args.n; i++) print_text(n, "(");
        print_term(n, term->args.items[0]);
        for (uint32_t i = 1; i < term->args.n; i++)
            print_form(n, bcj_word_in(term->name, "and or") ? " ^ $0)" : " @ $0)",
                       &(bcj_term){.name = term->name, .args = {1, &term->args.items[i]}});
    }
}

static void print_bound(const namer *n, bcj_bound_term bound) {
    static const char *const words[] = {"UNBOUNDED PRECEDING", "$0 PRECEDING", "CURRENT ROW", "$0 FOLLOWING",
                                        "UNBOUNDED FOLLOWING"};
    PRINT(n, words[bound.kind], bound.offset);
}

static void print_frame(const namer *n, const bcj_term *call) {
    const bcj_over *over = call->over;
    if (over->frame != BCJ_OVER_DEFAULT) {
        print_text(n, over->frame == BCJ_OVER_ROWS ? "ROWS BETWEEN " : "RANGE BETWEEN ");
        print_bound(n, over->start);
        print_text(n, " AND ");
        print_bound(n, over->end);
    } else if (bcj_word_in(call->name, "lag lead")) {
        const bcj_term *given = call->args.n > 1 ? call->args.items[1] : NULL;
        int64_t offset = given && bcj_type_is_integer(given->type) ? (int32_t)given->value.integer : 1;
        if (bcj_word_in(call->name, "lag")) offset = -offset;
        bcj_buffer_printf(&n->p->text, "ROWS BETWEEN %" PRId64 " FOLLOWING AND %" PRId64 " FOLLOWING", offset, offset);
    } else if (!over->order_by.n) {
        print_text(n, "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING");
    } else {
        print_text(n, bcj_word_in(call->name, "row_number rank dense_rank percent_rank ntile") ? "ROWS" : "RANGE");
        print_text(n, " BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW");
    }
}

static void print_over(const namer *n, const bcj_term *call) {
    const bcj_over *over = call->over;
    if (call->ignores_nulls && bcj_word_in(call->name, "nth_value")) print_text(n, " ignore nulls");
    print_text(n, " OVER (");
    if (over->partition_by.n) print_form(n, "PARTITION BY #0 ", &(bcj_term){.args = over->partition_by});
    if (over->order_by.n) print_form(n, "ORDER BY #0 ", &(bcj_term){.args = over->order_by});
    print_frame(n, call);
    print_text(n, ")");
}

static void print_call(const namer *n, const bcj_term *call) {
    const char *form = bcj_counts_rows(call) ? "count(1)" : form_of(call);
    if (bcj_word_in(call->name, "mode") && call->args.n == 2 && call->args.items[1]->value.integer)
        form = "mode() WITHIN GROUP (ORDER BY $0 DESC)";
    print_form(n, form ? form : "@(#0)", call);
    if (call->within_group.n && bcj_word_in(call->name, "listagg string_agg")) {
        print_form(n, " WITHIN GROUP (ORDER BY #0)", &(bcj_term){.args = call->within_group});
    } else if (call->within_group.n) {
        const bcj_term *key = call->within_group.items[0];
        bool is_reversed = key->descending != bcj_word_in(call->name, "mode"); /* sic */
        print_form(n, is_reversed ? " WITHIN GROUP (ORDER BY $0 DESC)" : " WITHIN GROUP (ORDER BY $0)", key);
    }
    if (call->operand) PRINT(n, " FILTER (WHERE $0)", call->operand);
    if (call->over) print_over(n, call);
}

static void print_literal(const namer *n, const bcj_term *term) {
    bcj_buffer *out = &n->p->text;
    const bcj_expr *literal = bcj_bind_term(n->p, &(bcj_scope){0}, term);
    bcj_kind kind = term->type.kind;
    bool is_quoted = kind == BCJ_BINARY || (kind >= BCJ_DATE && kind <= BCJ_TIMESTAMP);
    if (literal->kind != BCJ_EXPR_LITERAL || literal->value.is_null) {
        print_text(n, "NULL");
        return;
    }
    if (kind == BCJ_BINARY) {
        print_text(n, "X'");
        for (size_t i = 0; i < term->value.string.size; i++)
            bcj_buffer_printf(out, "%02X", (uint8_t)term->value.string.data[i]);
    } else {
        if (is_quoted) bcj_buffer_printf(out, "%s '", bcj_type_name(term->type).text);
        bcj_value_print(literal->type, literal->value, out);
    }
    if (is_quoted) print_text(n, "'");
}

static void print_cast(const namer *n, const bcj_term *cast) {
    if (bcj_type_is_nested(cast->type)) print_form(n, "$0", cast);
    else print_form(n, strcmp(cast->name, "try_cast") == 0 ? "TRY_CAST($0" : "CAST($0", cast);
    if (!bcj_type_is_nested(cast->type)) bcj_buffer_printf(&n->p->text, " AS %s)", bcj_type_name(cast->type).text);
}

static void print_tuple(const namer *n, bcj_terms members) {
    for (uint32_t i = 0; i < members.n; i++) {
        const bcj_term *member = members.items[i];
        print_text(n, i ? ", " : "named_struct(");
        if (member->kind == BCJ_TERM_NAME || member->kind == BCJ_TERM_ALIAS) print_text(n, member->name);
        else bcj_buffer_printf(&n->p->text, "col%u", i + 1);
        PRINT(n, ", $0", bcj_unaliased(member));
    }
    print_text(n, ")");
}

static void print_term(const namer *n, const bcj_term *term) {
    bcj_planner *p = n->p;
    if (!term || p->failed || p->text.size > MAX_NAME_BYTES) return;
    const namer inside = {p, n->columns, term, n};
    const bcj_column *column = term->kind == BCJ_TERM_COLUMN ? bcj_resolve_column(p, n->columns, term) : NULL;
    switch (term->kind) {
    case BCJ_TERM_NAME: print_name(n, term); break;
    case BCJ_TERM_COLUMN: print_text(n, column ? column->name : ""); break;
    case BCJ_TERM_STAR: print_star(n, term); break;
    case BCJ_TERM_LITERAL: print_literal(n, term); break;
    case BCJ_TERM_CALL: print_call(n, term); break;
    case BCJ_TERM_OPERATOR: print_operator(n, term); break;
    case BCJ_TERM_CAST: print_cast(n, term); break;
    case BCJ_TERM_TUPLE: print_tuple(n, term->args); break;
    case BCJ_TERM_SCALAR: print_text(n, "scalarsubquery()"); break;
    case BCJ_TERM_EXISTS: print_text(n, "exists()"); break;
    case BCJ_TERM_IN_QUERY: print_form(n, "($0 IN (listquery()))", term); break;
    case BCJ_TERM_PARAMETER: print_term(n, bcj_parameter_value(p, term)); break;
    case BCJ_TERM_LAMBDA:
        PRINT(&inside, "lambdafunction($0, ", term->operand);
        print_form(&inside, "#0)", term);
        break;
    case BCJ_TERM_ORDER:
        print_form(n, term->descending ? "$0 DESC" : "$0 ASC", term);
        print_text(n, term->nulls_first ? " NULLS FIRST" : " NULLS LAST");
        break;
    case BCJ_TERM_ALIAS: print_form(n, "$0 AS ", term); /* fall through */
    default: print_text(n, term->name);
    }
}

static bool spells_map(bcj_planner *p, const bcj_term *schema) {
    if (schema->kind != BCJ_TERM_LITERAL || schema->type.kind != BCJ_STRING || schema->value.is_null) return false;
    const char *text = bcj_arena_copy(p->arena, schema->value.string.data, schema->value.string.size);
    bcj_type type;
    return bcj_ddl_parse_type(p->arena, text, &type, &(bcj_error){0}) == BCJ_OK && type.kind == BCJ_MAP;
}

const char *bcj_term_name(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    const bcj_term *inner = term->kind == BCJ_TERM_CAST ? term->args.items[0] : term;
    if (bcj_term_is_name(inner, "grouping__id") || inner->kind == BCJ_TERM_ALIAS || inner->kind == BCJ_TERM_ALIASES)
        return inner->name;
    if (inner->kind == BCJ_TERM_NAME &&
        (inner->args.n ? inner->args.items[0]->kind == BCJ_TERM_NAME : !bcj_function_without_brackets(inner)))
        return inner->name;
    if (term->kind == BCJ_TERM_CALL && bcj_word_in(term->name, "from_json") && term->args.n > 1 &&
        spells_map(p, term->args.items[1]))
        return "entries";
    print_term(&(namer){.p = p, .columns = scope->columns}, inner->kind == BCJ_TERM_COLUMN ? inner : term);
    return bcj_planner_take_text(p);
}
