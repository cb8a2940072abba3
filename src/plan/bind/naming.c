/* The names that Spark gives to select items without an alias, such as count(1) and (a + 1). */
#include "column/text.h"
#include "plan/bind/bind.h"

/* Past this size, the operands that remain are left out. */
#define MAX_NAME_BYTES (64 * BCJ_KIB)

static void print_term(bcj_buffer *out, const bcj_term *term);

static void print_list(bcj_buffer *out, bcj_terms terms, uint32_t first, const char *separator) {
    for (uint32_t i = first; i < terms.n; i++) {
        if (i > first) bcj_buffer_add_text(out, separator);
        print_term(out, terms.items[i]);
    }
}

/* In `form`, a digit stands for that argument, and after a # for the list from it on. */
static void print_form(bcj_buffer *out, const char *form, bcj_terms args) {
    for (; *form; form++) {
        if (*form == '#') print_list(out, args, (uint32_t)(*++form - '0'), ", ");
        else if (*form >= '0' && *form <= '9') print_term(out, args.items[*form - '0']);
        else bcj_buffer_add_byte(out, (uint8_t)*form);
    }
}

static void print_case(bcj_buffer *out, bcj_terms args, bool has_operand) {
    bcj_buffer_add_text(out, "CASE");
    uint32_t i = has_operand;
    for (; i + 1 < args.n; i += 2) {
        const bcj_term *parts[] = {args.items[0], args.items[i], args.items[i + 1]};
        print_form(out, has_operand ? " WHEN (0 = 1) THEN 2" : " WHEN 1 THEN 2", (bcj_terms){3, parts});
    }
    if (i < args.n) print_form(out, " ELSE 0", (bcj_terms){1, &args.items[i]});
    bcj_buffer_add_text(out, " END");
}

static void print_operator(bcj_buffer *out, const bcj_term *term) {
    static const char *const forms[][2] = {
        {"not", "(NOT 0)"},
        {"negative", "(- 0)"},
        {"~", "~0"},
        {"isnull", "(0 IS NULL)"},
        {"<>", "(NOT (0 = 1))"},
        {"isnotnull", "(0 IS NOT NULL)"},
        {"in", "(0 IN (#1))"},
        {"between", "between(#0)"},
        {"||", "concat(#0)"},
        {"like", "0 LIKE 1"},
        {"ilike", "ilike(#0)"},
        {"rlike", "RLIKE(#0)"},
        {"subscript", "0[1]"},
        {"extract", "extract(0 FROM 1)"},
    };
    for (size_t i = 0; i < BCJ_COUNT(forms); i++) {
        if (!bcj_term_is_operator(term, forms[i][0])) continue;
        print_form(out, forms[i][1], term->args);
        return;
    }
    if (bcj_word_in(term->name, "case case_of")) {
        print_case(out, term->args, bcj_term_is_operator(term, "case_of"));
        return;
    }
    const char *name = bcj_term_is_operator(term, "and") ? "AND" : bcj_term_is_operator(term, "or") ? "OR" : term->name;
    for (uint32_t i = 1; i < term->args.n; i++) bcj_buffer_add_byte(out, '(');
    print_term(out, term->args.items[0]);
    for (uint32_t i = 1; i < term->args.n; i++) {
        bcj_buffer_printf(out, " %s ", name);
        print_form(out, "0)", (bcj_terms){1, &term->args.items[i]});
    }
}

static void print_call(bcj_buffer *out, const bcj_term *call) {
    if (bcj_word_in(call->name, "if")) {
        print_form(out, "(IF(#0))", call->args);
        return;
    }
    for (const char *at = call->name; *at; at++)
        bcj_buffer_add_byte(out, (uint8_t)(*at >= 'A' && *at <= 'Z' ? *at + ('a' - 'A') : *at));
    if (bcj_counts_rows(call)) bcj_buffer_add_text(out, "(1)");
    else print_form(out, call->distinct ? "(DISTINCT #0)" : "(#0)", call->args);
    if (call->operand) print_form(out, " FILTER (WHERE 0)", (bcj_terms){1, &call->operand});
}

static void print_literal(bcj_buffer *out, const bcj_term *term) {
    bcj_kind kind = term->type.kind;
    if (kind == BCJ_BINARY) {
        bcj_buffer_add_text(out, "X'");
        for (size_t i = 0; i < term->value.string.size; i++)
            bcj_buffer_printf(out, "%02X", (uint8_t)term->value.string.data[i]);
    } else {
        if (kind >= BCJ_DATE && kind <= BCJ_TIMESTAMP) bcj_buffer_printf(out, "%s '", bcj_type_name(term->type).text);
        bcj_value_print(term->type, term->value, out);
    }
    if (kind == BCJ_BINARY || (kind >= BCJ_DATE && kind <= BCJ_TIMESTAMP)) bcj_buffer_add_byte(out, '\'');
}

static void print_term(bcj_buffer *out, const bcj_term *term) {
    if (out->size > MAX_NAME_BYTES) return;
    switch (term->kind) {
    case BCJ_TERM_LITERAL: print_literal(out, term); break;
    case BCJ_TERM_CALL: print_call(out, term); break;
    case BCJ_TERM_OPERATOR: print_operator(out, term); break;
    case BCJ_TERM_TUPLE: print_form(out, "struct(#0)", term->args); break;
    case BCJ_TERM_SCALAR: bcj_buffer_add_text(out, "scalarsubquery()"); break;
    case BCJ_TERM_EXISTS: bcj_buffer_add_text(out, "exists()"); break;
    case BCJ_TERM_IN_QUERY: print_form(out, "(0 IN (listquery()))", term->args); break;
    case BCJ_TERM_CAST:
        print_form(out, strcmp(term->name, "cast") == 0 ? "CAST(0" : "TRY_CAST(0", term->args);
        bcj_buffer_printf(out, " AS %s)", bcj_type_name(term->type).text);
        break;
    case BCJ_TERM_COLUMN:
    case BCJ_TERM_PARAMETER: break;
    default: bcj_buffer_add_text(out, term->name);
    }
}

const char *bcj_term_name(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    (void)scope;
    bool is_cast =
        term->kind == BCJ_TERM_CAST ||
        (term->kind == BCJ_TERM_CALL && term->args.n == 1 &&
         bcj_word_in(term->name,
                     "boolean tinyint smallint int bigint float double decimal date timestamp string binary"));
    if (is_cast && term->args.items[0]->kind == BCJ_TERM_NAME) term = term->args.items[0];
    print_term(&p->text, term);
    return bcj_planner_take_text(p);
}
