/* The grammar's actions for expressions. Until parsing ends the trees are the parser's own, so it may
 * extend them in place. */
#include "sql/actions.h"

#include <stdarg.h>
#include <stdio.h>

#include "column/ddl.h"

bcj_error *bcj_parser_fail(bcj_parser *parser, bcj_span span, const char *format, ...) {
    bcj_error *err = parser->failed ? &parser->later_error : parser->err;
    *err = (bcj_error){.status = BCJ_FAILED, .span = span};
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    bcj_error_condition(err, "PARSE_SYNTAX_ERROR");
    parser->failed = true;
    return err;
}

bcj_error *bcj_parser_refuse(bcj_parser *parser, bcj_span span, const char *feature) {
    bcj_error *err = bcj_parser_fail(parser, span, "%s is not supported", feature);
    bcj_error_condition(err, "UNSUPPORTED_FEATURE");
    return err;
}

const char *bcj_parser_text(bcj_parser *parser, bcj_span span) {
    return bcj_arena_copy(parser->arena, parser->text + (span.offset - parser->origin), span.length);
}

bcj_term *bcj_make_term(bcj_parser *parser, bcj_term_kind kind, bcj_span span, const char *name, const bcj_term *a,
                        const bcj_term *b, const bcj_term *c) {
    bcj_term *term = bcj_term_new(parser->arena, kind, span, name, a != NULL, &a);
    if (b) BCJ_PUSH(parser->arena, term->args, b);
    if (c) BCJ_PUSH(parser->arena, term->args, c);
    return term;
}

const bcj_term *bcj_make_negated(bcj_parser *parser, bool negate, const bcj_term *term) {
    return negate ? bcj_make_term(parser, BCJ_TERM_OPERATOR, term->span, "not", term, NULL, NULL) : term;
}

const bcj_term *bcj_make_chain(bcj_parser *parser, bcj_span span, const char *name, const bcj_term *left,
                               const bcj_term *right) {
    if (!bcj_term_is_operator(left, name))
        return bcj_make_term(parser, BCJ_TERM_OPERATOR, span, name, left, right, NULL);
    bcj_term *chain = (bcj_term *)left;
    chain->span = span;
    BCJ_PUSH(parser->arena, chain->args, right);
    return chain;
}

bcj_term *bcj_make_list(bcj_parser *parser, bcj_term_kind kind, bcj_span span, const char *name, const bcj_term *first,
                        bcj_terms list) {
    bcj_term *term = bcj_make_term(parser, kind, span, name, first, NULL, NULL);
    if (!first) term->args = list;
    for (uint32_t i = 0; first && i < list.n; i++) BCJ_PUSH(parser->arena, term->args, list.items[i]);
    return term;
}

const bcj_term *bcj_make_subquery(bcj_parser *parser, bcj_term_kind kind, bcj_span span, const bcj_term *value,
                                  const bcj_query *query) {
    bcj_term *term = bcj_make_term(parser, kind, span, NULL, value, NULL, NULL);
    term->query = query;
    return term;
}

const bcj_term *bcj_make_cast(bcj_parser *parser, bcj_span span, const char *function, const bcj_term *value,
                              const char *type, bcj_span type_span) {
    const char *name = bcj_word_in(function, "cast") ? "cast" : "try_cast";
    bcj_term *term = bcj_make_term(parser, BCJ_TERM_CAST, span, name, value, NULL, NULL);
    bcj_error problem;
    if (bcj_ddl_parse_type(parser->arena, type, &term->type, &problem) == BCJ_OK) return term;
    bcj_error *err = bcj_parser_fail(parser, type_span, "cannot cast: %s", problem.message);
    bcj_error_hint(err, "%s", problem.hint);
    if (*problem.condition) bcj_error_condition(err, problem.condition);
    return term;
}

const bcj_term *bcj_make_call_from(bcj_parser *parser, bcj_span span, const char *function, const bcj_term *a,
                                   const bcj_term *b, const bcj_term *c) {
    if (bcj_word_in(function, "extract") && !c) {
        if (a->kind == BCJ_TERM_NAME) a = bcj_make_string(parser, a->span, (bcj_string){a->name, strlen(a->name)});
        return bcj_make_term(parser, BCJ_TERM_OPERATOR, span, "extract", a, b, NULL);
    }
    if (!bcj_word_in(function, c ? "substring substr" : "substring substr trim"))
        bcj_parser_fail(parser, span, "syntax error: %s() does not take %s", function, c ? "FROM and FOR" : "FROM");
    return bcj_make_term(parser, BCJ_TERM_CALL, span, function, a, b, c);
}

const bcj_term *bcj_make_like_list(bcj_parser *parser, bcj_span span, const char *like, const char *connective,
                                   bool negate, const bcj_term *value, bcj_terms patterns) {
    bcj_term *list = bcj_make_term(parser, BCJ_TERM_OPERATOR, span, connective, NULL, NULL, NULL);
    for (uint32_t i = 0; i < patterns.n; i++) {
        const bcj_term *test = bcj_make_term(parser, BCJ_TERM_OPERATOR, span, like, value, patterns.items[i], NULL);
        BCJ_PUSH(parser->arena, list->args, bcj_make_negated(parser, negate, test));
    }
    return patterns.n == 1 ? list->args.items[0] : list;
}

const bcj_term *bcj_make_star(bcj_parser *parser, bcj_span span, const bcj_term *of, bcj_terms except) {
    bcj_term *star = bcj_make_list(parser, BCJ_TERM_STAR, span, "*", NULL, except);
    star->operand = of;
    return star;
}

const bcj_term *bcj_make_sort_key(bcj_parser *parser, const bcj_term *value, bool descending, bool nulls_first) {
    bcj_term *key = bcj_make_term(parser, BCJ_TERM_ORDER, value->span, NULL, value, NULL, NULL);
    key->descending = descending;
    key->nulls_first = nulls_first;
    return key;
}

const bcj_term *bcj_make_group_key(const bcj_term *key) {
    if (key->kind != BCJ_TERM_CALL || !bcj_word_in(key->name, "rollup cube")) return key;
    bcj_term *grouping = (bcj_term *)key;
    grouping->kind = BCJ_TERM_GROUPING;
    grouping->name = bcj_word_in(key->name, "cube") ? "cube" : "rollup";
    return grouping;
}

bcj_terms bcj_make_members(bcj_parser *parser, const bcj_term *term) {
    if (term->kind == BCJ_TERM_TUPLE) return term->args;
    bcj_terms members = {0};
    BCJ_PUSH(parser->arena, members, term);
    return members;
}

const bcj_term *bcj_make_lambda(bcj_parser *parser, bcj_span span, const bcj_term *names, const bcj_term *body) {
    bcj_term *lambda = bcj_make_list(parser, BCJ_TERM_LAMBDA, span, "a lambda", NULL, bcj_make_members(parser, names));
    lambda->operand = body;
    for (uint32_t i = 0; i < lambda->args.n; i++) {
        const bcj_term *name = lambda->args.items[i];
        if (name->kind != BCJ_TERM_NAME || name->args.n)
            bcj_parser_fail(parser, name->span, "syntax error: only names can come before ->");
    }
    return lambda;
}

const bcj_term *bcj_make_aliases(bcj_parser *parser, bcj_span span, const bcj_term *generator, bcj_terms names) {
    bcj_term *aliases = bcj_make_term(parser, BCJ_TERM_ALIASES, span, "a list of aliases", generator, NULL, NULL);
    aliases->operand = bcj_make_list(parser, BCJ_TERM_TUPLE, span, NULL, NULL, names);
    return aliases;
}

const bcj_term *bcj_make_parameter(bcj_parser *parser, bcj_span span, const char *name) {
    bcj_term *parameter = bcj_make_term(parser, BCJ_TERM_PARAMETER, span, name, NULL, NULL, NULL);
    if (!name) parameter->value.integer = parser->n_parameters++;
    return parameter;
}

#define MAX_PARAMETERS 5

static const struct signature {
    const char *functions, *parameters[MAX_PARAMETERS], *defaults[MAX_PARAMETERS];
} signatures[] = {
    {"explode explode_outer posexplode posexplode_outer", {"collection"}, {NULL}},
    {"inline inline_outer", {"input"}, {NULL}},
    {"mask", {"str", "upperChar", "lowerChar", "digitChar", "otherChar"}, {NULL, "X", "x", "n"}},
};

static const struct signature *signature_of(const char *function) {
    for (size_t i = 0; i < BCJ_COUNT(signatures); i++)
        if (bcj_word_in(function, signatures[i].functions)) return &signatures[i];
    return NULL;
}

/* MAX_PARAMETERS if there is none. */
static uint32_t place_of(const struct signature *signature, const char *name) {
    for (uint32_t i = 0; signature && i < MAX_PARAMETERS && signature->parameters[i]; i++)
        if (strcmp(name, signature->parameters[i]) == 0) return i;
    return MAX_PARAMETERS;
}

bcj_terms bcj_place_arguments(bcj_parser *parser, const char *function, bcj_terms args) {
    if (!args.n || args.items[args.n - 1]->kind != BCJ_TERM_HINT) return args;
    const struct signature *signature = signature_of(function);
    const bcj_term *given[MAX_PARAMETERS] = {NULL};
    bcj_span span = args.items[args.n - 1]->span;
    uint32_t n = 0;
    for (uint32_t i = 0; i < args.n; i++) {
        const bcj_term *arg = args.items[i];
        bool is_named = arg->kind == BCJ_TERM_HINT;
        uint32_t at = is_named ? place_of(signature, arg->name) : i;
        if (at >= MAX_PARAMETERS || given[at]) {
            bcj_parser_fail(parser, arg->span, "%s() does not take this argument by name, or has it already", function);
            return (bcj_terms){0};
        }
        given[at] = is_named ? arg->args.items[0] : arg;
        n = BCJ_MAX(n, at + 1);
    }
    bcj_terms placed = {0};
    for (uint32_t i = 0; i < n; i++) {
        const char *text = signature->defaults[i];
        if (!given[i] && !text) bcj_parser_fail(parser, span, "%s() needs %s", function, signature->parameters[i]);
        else
            BCJ_PUSH(parser->arena, placed,
                     given[i] ? given[i] : bcj_make_string(parser, span, (bcj_string){text, strlen(text)}));
    }
    return placed;
}

const bcj_term *bcj_finish_call(bcj_parser *parser, const bcj_term *call) {
    bool is_cast = bcj_word_in(call->name, "cast try_cast");
    for (uint32_t i = 0; i < call->args.n && !bcj_word_in(call->name, "struct"); i++) {
        const bcj_term *arg = call->args.items[i];
        if (arg->kind != BCJ_TERM_ALIAS) continue;
        if (is_cast && call->args.n == 1 && !call->operand)
            return bcj_make_cast(parser, call->span, call->name, arg->args.items[0], arg->name, arg->span);
        bcj_parser_fail(parser, call->span, "syntax error: %s() does not take AS here", call->name);
    }
    return call;
}
