/* A statement's parameters, and IDENTIFIER(), which makes a name of one. Neither is ever read as SQL. */
#include "plan/bind/bind.h"

const bcj_term *bcj_parameter_value(const bcj_planner *p, const bcj_term *parameter) {
    bcj_terms values = p->binder->parameters;
    for (uint32_t i = 0; i < values.n; i++) {
        const bcj_term *value = values.items[i];
        bool has_name = value->kind == BCJ_TERM_ALIAS;
        if (parameter->name ? has_name && !strcmp(value->name, parameter->name)
                            : !has_name && i == parameter->value.integer)
            return bcj_unaliased(value);
    }
    return NULL;
}

static void refuse_unbound(bcj_planner *p, const bcj_term *parameter) {
    BCJ_REFUSE(p, "UNBOUND_SQL_PARAMETER", parameter->span, "the parameter %s%s has no value",
               parameter->name ? ":" : "?", parameter->name ? parameter->name : "");
}

const bcj_expr *bcj_bind_parameter(bcj_planner *p, const bcj_term *parameter) {
    const bcj_term *value = bcj_parameter_value(p, parameter);
    if (value) return bcj_bind_term(p, &(bcj_scope){.clause = "a parameter"}, value);
    refuse_unbound(p, parameter);
    return bcj_null(p, bcj_type_of(BCJ_VOID));
}

bool bcj_is_identifier_clause(const char *name, bcj_terms args) {
    return args.n == 1 && bcj_word_in(name, "identifier");
}

/* Tables are listed before anything is bound, so the text is made of strings, parameters and || alone. */
static const char *text_of(bcj_planner *p, const bcj_term *term) {
    const bcj_term *value = term->kind == BCJ_TERM_PARAMETER ? bcj_parameter_value(p, term) : term;
    if (!value) refuse_unbound(p, term);
    else if (value->kind == BCJ_TERM_LITERAL && value->type.kind == BCJ_STRING && !value->value.is_null)
        return bcj_arena_copy(p->arena, value->value.string.data, value->value.string.size);
    else if (bcj_term_is_operator(term, "||"))
        return bcj_arena_printf(p->arena, "%s%s", text_of(p, term->args.items[0]), text_of(p, term->args.items[1]));
    else BCJ_REFUSE(p, "NOT_A_CONSTANT_STRING.NOT_CONSTANT", term->span, "IDENTIFIER() takes a constant string");
    return "";
}

const bcj_term *bcj_identifier(bcj_planner *p, const bcj_term *text) {
    const bcj_term *name = NULL;
    const char *at = text_of(p, text);
    char *part = BCJ_ARENA_NEW(p->arena, char, strlen(at) + 1), *end = part;
    for (bool is_quoted = false;; at++) {
        if (*at == '`' && !(is_quoted && at[1] == '`')) {
            is_quoted = !is_quoted;
        } else if (*at && (is_quoted || *at != '.')) {
            *end++ = *at;
            at += *at == '`';
        } else {
            name = bcj_term_new(p->arena, BCJ_TERM_NAME, text->span, part, name != NULL, &name);
            if (!*at || !bcj_planner_spend(p, BCJ_MAX_PARTS / BCJ_MAX_NESTING, text->span)) return name;
            part = ++end;
        }
    }
}

const bcj_query *bcj_table_of_identifier(bcj_planner *p, const bcj_query *query) {
    if (query->kind != BCJ_QUERY_FUNCTION || !bcj_is_identifier_clause(query->name, query->terms)) return query;
    const bcj_query *table = bcj_query_of_path(p->arena, bcj_identifier(p, query->terms.items[0]));
    if (!table)
        BCJ_REFUSE(p, "TABLE_OR_VIEW_NOT_FOUND", query->span, "unknown table: the only catalog is spark_catalog");
    return table ? table : query;
}
