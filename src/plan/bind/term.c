/* Binds expressions. What the expression library has no function for is written here in terms of those it has. */
#include "expr/doubt.h"
#include "expr/lambda.h"
#include "expr/registry.h"
#include "plan/bind/bind.h"

static const bcj_expr *nothing(bcj_planner *p) { return bcj_null(p, bcj_type_of(BCJ_VOID)); }

bcj_terms bcj_members_of(const bcj_term *const *term) {
    return (*term)->kind == BCJ_TERM_TUPLE ? (*term)->args : (bcj_terms){1, term};
}

bcj_terms bcj_cells_of(const bcj_term *const *row) {
    return (*row)->kind == BCJ_TERM_CALL && bcj_word_in((*row)->name, "struct") ? (*row)->args : bcj_members_of(row);
}

static bcj_exprs bind_terms(bcj_planner *p, const bcj_scope *scope, bcj_terms terms) {
    bcj_exprs exprs = {0};
    for (uint32_t i = 0; i < terms.n; i++) BCJ_PUSH(p->arena, exprs, bcj_bind_term(p, scope, terms.items[i]));
    return exprs;
}

/* = and IN on tuples. As in Spark, whose tuples are structs, a NULL member equals a NULL. */
static const bcj_expr *bind_tuple_match(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    bcj_exprs wanted = bind_terms(p, scope, term->args.items[0]->args), matches = {0};
    for (uint32_t i = 1; i < term->args.n && !p->failed; i++) {
        bcj_exprs members = bind_terms(p, scope, term->args.items[i]->args), same = {0};
        if (members.n != wanted.n)
            bcj_refuse(p, term->args.items[i]->span, "%u values are compared with %u", wanted.n, members.n);
        for (uint32_t j = 0; j < wanted.n && !p->failed; j++) {
            bcj_planner_spend(p, wanted.items[j]->n_nodes, term->span);
            BCJ_PUSH(p->arena, same, BCJ_CALL(p, term->span, "<=>", wanted.items[j], members.items[j]));
        }
        BCJ_PUSH(p->arena, matches, bcj_connect(p, term->span, "and", same));
    }
    const bcj_expr *any = bcj_connect(p, term->span, "or", matches);
    return bcj_term_is_operator(term, "<>") ? BCJ_CALL(p, term->span, "not", any) : any;
}

static const bcj_expr *case_of(bcj_planner *p, bcj_span span, bcj_exprs args) {
    bcj_exprs branches = {0};
    for (uint32_t i = 1; i < args.n; i++) {
        bool is_value = i % 2 && i + 1 < args.n;
        BCJ_PUSH(p->arena, branches, is_value ? BCJ_CALL(p, span, "=", args.items[0], args.items[i]) : args.items[i]);
    }
    return bcj_call_list(p, span, "case", branches);
}

const bcj_expr *bcj_drawn_once(bcj_planner *p, const bcj_scope *scope, const bcj_expr *value, bcj_span span) {
    if (!value->is_volatile || !scope->inputs[0] || scope->inputs[1] || scope->parameters) return value;
    if (++p->binder->n_drawn > BCJ_MAX_NESTING)
        bcj_refuse(p, span, "the query names over %d random values", BCJ_MAX_NESTING);
    return bcj_computed_once(p, scope->inputs[0], bcj_grouped(p, scope->grouping, value, span));
}

/* As in Spark, s['a'] is the field of a struct, or of a list of structs. */
static const bcj_expr *bind_subscript(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    const bcj_expr *whole = bcj_bind_whole(p, scope, term->args.items[0]),
                   *index = bcj_bind_term(p, scope, term->args.items[1]);
    bcj_type type = whole->type.kind == BCJ_LIST ? whole->type.fields[0].type : whole->type;
    bool is_field = type.kind == BCJ_STRUCT && index->kind == BCJ_EXPR_LITERAL && index->type.kind == BCJ_STRING;
    return BCJ_CALL(p, term->span, is_field ? "field" : "subscript", whole, index);
}

static const bcj_expr *bind_operator(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    bool has_only_tuples = true;
    for (uint32_t i = 0; i < term->args.n; i++) has_only_tuples &= term->args.items[i]->kind == BCJ_TERM_TUPLE;
    if (has_only_tuples && bcj_word_in(term->name, "= <> <=> in")) return bind_tuple_match(p, scope, term);
    if (bcj_term_is_operator(term, "subscript")) return bind_subscript(p, scope, term);
    bcj_exprs args = bind_terms(p, scope, term->args);
    if (bcj_term_is_operator(term, "case_of")) return case_of(p, term->span, args);
    if (!bcj_term_is_operator(term, "between")) return bcj_call_list(p, term->span, term->name, args);
    assert(args.n == 3);
    const bcj_expr *value = bcj_drawn_once(p, scope, args.items[0], term->span);
    const bcj_expr *above = BCJ_CALL(p, term->span, ">=", value, args.items[1]);
    return BCJ_CALL(p, term->span, "and", above, BCJ_CALL(p, term->span, "<=", value, args.items[2]));
}

/* `args` has NULL for each lambda from `at` on. */
static const bcj_expr *bind_lambda(bcj_planner *p, const bcj_scope *scope, const bcj_term *call, const bcj_term *lambda,
                                   bcj_exprs args, uint32_t at) {
    bcj_type types[BCJ_MAX_LAMBDA_PARAMETERS];
    if (p->failed || !bcj_planner_check(p, bcj_lambda_parameter_types(p->arena, call->name, args.items, args.n, at,
                                                                      lambda->args.n, lambda->span, types, p->err)))
        return nothing(p);
    bcj_reach parameters = {.next = scope->parameters};
    bcj_exprs slots = {0};
    for (uint32_t i = 0; i < lambda->args.n; i++) {
        const bcj_term *name = lambda->args.items[i];
        if (bcj_first_column(p, parameters.columns, name->name))
            BCJ_REFUSE(p, "INVALID_LAMBDA_FUNCTION_CALL.DUPLICATE_ARG_NAMES", name->span,
                       "the lambda has two parameters \"%s\"", name->name);
        BCJ_PUSH(p->arena, slots, bcj_slot_new(p, name->name, types[i]));
        BCJ_PUSH(p->arena, parameters.columns, {.name = name->name, .expr = slots.items[i]});
    }
    bcj_scope inside = *scope;
    inside.parameters = &parameters;
    const bcj_expr *body = bcj_bind_term(p, &inside, lambda->operand);
    return p->failed ? nothing(p) : bcj_expr_lambda(p->arena, slots.items, slots.n, body);
}

bcj_exprs bcj_bind_arguments(bcj_planner *p, const bcj_scope *scope, const bcj_term *call) {
    bool takes_unit =
        call->args.n == 3 &&
        bcj_word_in(call->name, "timestampadd timestampdiff timediff dateadd datediff date_add date_diff");
    bcj_exprs args = {0};
    for (uint32_t i = 0; i < call->args.n; i++) {
        const bcj_term *arg = call->args.items[i];
        if (arg->kind == BCJ_TERM_STAR) {
            bcj_columns columns = bcj_expand_star(p, scope, arg);
            for (uint32_t j = 0; j < columns.n; j++) BCJ_PUSH(p->arena, args, columns.items[j].expr);
        } else if (arg->kind == BCJ_TERM_LAMBDA) {
            BCJ_PUSH(p->arena, args, NULL);
        } else {
            bool is_unit = takes_unit && i == 0 && arg->kind == BCJ_TERM_NAME;
            BCJ_PUSH(p->arena, args, is_unit ? bcj_text(p, arg->name) : bcj_bind_term(p, scope, arg));
        }
    }
    for (uint32_t i = 0, at = 0; at < args.n; at++) {
        if (args.items[at]) continue;
        while (call->args.items[i]->kind != BCJ_TERM_LAMBDA) i++;
        ((const bcj_expr **)args.items)[at] = bind_lambda(p, scope, call, call->args.items[i++], args, at);
    }
    return args;
}

/* That of its alias, column, field or key. NULL if it has none. */
static const char *field_name(bcj_planner *p, const bcj_term *field) {
    if (field->kind == BCJ_TERM_ALIAS || field->kind == BCJ_TERM_NAME) return field->name;
    const bcj_term *key = bcj_term_is_operator(field, "subscript") ? field->args.items[1] : NULL;
    if (!key || key->kind != BCJ_TERM_LITERAL || key->type.kind != BCJ_STRING || key->value.is_null) return NULL;
    return bcj_arena_copy(p->arena, key->value.string.data, key->value.string.size);
}

static const bcj_expr *bind_struct(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    bcj_exprs args = {0};
    for (uint32_t i = 0; i < term->args.n; i++) {
        const bcj_term *field = term->args.items[i];
        if (field->kind == BCJ_TERM_STAR) {
            bcj_columns columns = bcj_expand_star(p, scope, field);
            for (uint32_t j = 0; j < columns.n; j++)
                bcj_add_exprs(p, &args, BCJ_EXPRS(bcj_text(p, columns.items[j].name), columns.items[j].expr));
            continue;
        }
        const char *name = field_name(p, field);
        if (!name) name = bcj_arena_printf(p->arena, "col%u", args.n / 2 + 1);
        bcj_add_exprs(p, &args, BCJ_EXPRS(bcj_text(p, name), bcj_bind_term(p, scope, field)));
    }
    return bcj_call_list(p, term->span, args.n ? "named_struct" : "struct", args);
}

static const bcj_expr *bind_row_id(bcj_planner *p, const bcj_scope *scope, const bcj_term *call) {
    if (call->args.n) bcj_refuse(p, call->span, "%s() takes no arguments", call->name);
    else if (!scope->inputs[0] || scope->inputs[1])
        bcj_refuse(p, call->span, "%s() is not allowed in %s", call->name, scope->clause);
    else return bcj_number_rows(p, scope->inputs[0]);
    return nothing(p);
}

/* The number of the row's morsel. */
static const bcj_expr *bind_partition_id(bcj_planner *p, const bcj_scope *scope, const bcj_term *call) {
    const bcj_expr *id =
        BCJ_CALL(p, call->span, ">>", bind_row_id(p, scope, call), bcj_constant(p, BCJ_INT, BCJ_RUN_SHIFT));
    return bcj_cast(p, call->span, id, bcj_type_of(BCJ_INT));
}

static void refuse_misplaced(bcj_planner *p, const bcj_scope *scope, const bcj_term *call) {
    const bcj_term *first = call->args.n == 1 ? call->args.items[0] : NULL;
    if (bcj_is_generator(call->name))
        bcj_error_hint(BCJ_REFUSE(p, "UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS", call->span,
                                  "%s() gives rows, so it cannot be part of an expression", call->name),
                       "Make it a whole item of SELECT, or put it in FROM with LATERAL VIEW.");
    if (first && first->kind == BCJ_TERM_STAR && first->operand && bcj_word_in(call->name, "count") &&
        !bcj_resolve_column(p, scope->columns, first->operand))
        bcj_error_hint(BCJ_REFUSE(p, "INVALID_USAGE_OF_STAR_WITH_TABLE_IDENTIFIER_IN_COUNT", call->span,
                                  "count() does not take a table's *"),
                       "Write count(*) for all rows, or name the columns that must not be NULL.");
}

static const bcj_expr *bind_call(bcj_planner *p, const bcj_scope *scope, const bcj_term *call) {
    refuse_misplaced(p, scope, call);
    if (call->over || bcj_is_window_name(call->name)) return bcj_bind_window(p, scope, call);
    if (bcj_is_identifier_clause(call->name, call->args))
        return bcj_bind_term(p, scope, bcj_identifier(p, call->args.items[0]));
    if (bcj_is_aggregate(call)) return bcj_bind_aggregate(p, bcj_home_of(p, scope, call), call, NULL);
    if (call->within_group.n) bcj_refuse(p, call->span, "%s() takes no WITHIN GROUP", call->name);
    if (bcj_word_in(call->name, "monotonically_increasing_id")) return bind_row_id(p, scope, call);
    if (bcj_word_in(call->name, "spark_partition_id")) return bind_partition_id(p, scope, call);
    if (bcj_word_in(call->name, "struct") && !call->distinct && !call->operand) return bind_struct(p, scope, call);
    bcj_exprs args = bcj_bind_arguments(p, scope, call);
    if (bcj_call_takes_position(call->name, args.n) && scope->inputs[0] && !scope->inputs[1])
        BCJ_PUSH(p->arena, args, bcj_number_rows(p, scope->inputs[0]));
    bcj_error *err = bcj_planner_error(p);
    const bcj_expr *value = bcj_call_list(p, call->span, call->name, args);
    if (p->failed && err == p->err && strcmp(err->condition, "UNRESOLVED_ROUTINE") == 0)
        bcj_suggest_function(p, call->name, err);
    if (call->distinct || call->operand)
        bcj_refuse(p, call->span, "%s() is not an aggregate, so it takes no DISTINCT or FILTER", call->name);
    return value;
}

static const bcj_expr *bind_cast(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    const bcj_expr *value = bcj_bind_term(p, scope, term->args.items[0]);
    bool tries = strcmp(term->name, "try_cast") == 0;
    bcj_expr_context strict = p->context, *context = strcmp(term->name, "ansi_cast") == 0 ? &strict : &p->context;
    strict.settings.is_lenient = false;
    if (!p->failed) bcj_planner_check(p, bcj_expr_cast(context, value, term->type, tries, term->span, &value, p->err));
    return p->failed ? nothing(p) : value;
}

static const bcj_expr *bind_kind(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    switch (term->kind) {
    case BCJ_TERM_NAME:
    case BCJ_TERM_COLUMN: return bcj_bind_name(p, scope, term);
    case BCJ_TERM_LITERAL:
        if (term->name) return bcj_cast(p, term->span, bcj_text(p, term->name), term->type);
        return bcj_expr_literal(p->arena, term->type, term->value);
    case BCJ_TERM_CALL: return bind_call(p, scope, term);
    case BCJ_TERM_OPERATOR: return bind_operator(p, scope, term);
    case BCJ_TERM_CAST: return bind_cast(p, scope, term);
    case BCJ_TERM_TUPLE: return bind_struct(p, scope, term);
    case BCJ_TERM_SCALAR:
    case BCJ_TERM_EXISTS:
    case BCJ_TERM_IN_QUERY: return bcj_bind_subquery(p, scope, term, BCJ_WANT_VALUE);
    case BCJ_TERM_ALIAS: return bcj_bind_term(p, scope, term->args.items[0]);
    case BCJ_TERM_PARAMETER: return bcj_bind_parameter(p, term);
    default:
        bcj_refuse(p, term->span, "%s is not allowed in this place", term->name ? term->name : "a sort key");
        return nothing(p);
    }
}

/* In ORDER BY such a name does not mean what it does in GROUP BY. In HAVING, as in Spark, a whole key comes first. */
static bool may_name_output(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    if (term->kind == BCJ_TERM_NAME && !term->args.n) return bcj_first_column(p, scope->outputs, term->name);
    for (uint32_t i = 0; i < term->args.n; i++)
        if (may_name_output(p, scope, term->args.items[i])) return true;
    return term->operand && may_name_output(p, scope, term->operand);
}

const bcj_expr *bcj_bind_term(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    if (!bcj_planner_enter(p, term->span)) return nothing(p);
    const bcj_expr *expr = scope->parameters ? NULL : bcj_written_key(p, scope->grouping, term, false);
    if (!expr || may_name_output(p, scope, term)) expr = bind_kind(p, scope, term);
    p->depth--;
    return expr;
}

const bcj_expr *bcj_bind_expr(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    const bcj_expr *expr = bcj_bind_term(p, scope, term);
    if (!bcj_planner_spend(p, expr->n_nodes, term->span)) return nothing(p);
    return bcj_grouped(p, scope->grouping, expr, term->span);
}

static const bcj_expr *bind_conjunct(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    const bcj_term *inner = term;
    bool is_negated = false;
    for (; bcj_term_is_operator(inner, "not"); inner = inner->args.items[0]) is_negated = !is_negated;
    if (inner->kind == BCJ_TERM_IN_QUERY || inner->kind == BCJ_TERM_EXISTS) {
        const bcj_expr *found = bcj_bind_subquery(p, scope, inner, is_negated ? BCJ_WANT_FALSE : BCJ_WANT_TRUE);
        return is_negated ? BCJ_CALL(p, term->span, "not", found) : found;
    }
    const bcj_expr *expr = bcj_bind_expr(p, scope, term);
    if (expr->type.kind != BCJ_BOOLEAN && expr->type.kind != BCJ_VOID)
        BCJ_REFUSE(p, "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN", term->span, "the condition in %s must be BOOLEAN, not %s",
                   scope->clause, bcj_type_name(expr->type).text);
    return bcj_cast(p, term->span, expr, bcj_type_of(BCJ_BOOLEAN));
}

static bool has_subquery(const bcj_term *term) {
    for (uint32_t i = 0; i < term->args.n; i++)
        if (has_subquery(term->args.items[i])) return true;
    return term->query;
}

static bool equates_columns(const bcj_term *term) {
    return bcj_term_is_operator(term, "=") && term->args.items[0]->kind == BCJ_TERM_NAME &&
           term->args.items[1]->kind == BCJ_TERM_NAME;
}

/* What joins the tables goes before any subquery, whose domain may be taken from those rows. */
bcj_exprs bcj_bind_condition(bcj_planner *p, const bcj_scope *scope, const bcj_term *term, bool filters) {
    bcj_exprs conjuncts = {0};
    if (bcj_term_is_operator(term, "and")) {
        bool hoists = filters && has_subquery(term);
        for (int goes_first = hoists; goes_first >= 0; goes_first--)
            for (uint32_t i = 0; i < term->args.n; i++)
                if ((hoists && equates_columns(term->args.items[i])) == goes_first)
                    bcj_add_exprs(p, &conjuncts, bcj_bind_condition(p, scope, term->args.items[i], filters));
        return conjuncts;
    }
    BCJ_PUSH(p->arena, conjuncts, bind_conjunct(p, scope, term));
    if (filters) *scope->inputs[0] = bcj_filter_over(p, *scope->inputs[0], conjuncts);
    return conjuncts;
}

void bcj_require_order(bcj_planner *p, bcj_type type, bcj_span span) {
    bcj_planner_check(p, bcj_doubt_check(type, BCJ_USE_ORDER, span, bcj_planner_error(p)));
    if (type.kind == BCJ_MAP || type.kind == BCJ_INTERVAL)
        BCJ_REFUSE(p, "DATATYPE_MISMATCH.INVALID_ORDERING_TYPE", span, "values of %s have no order",
                   bcj_type_name(type).text);
    for (uint32_t i = 0; i < type.n_fields; i++) bcj_require_order(p, type.fields[i].type, span);
}

int64_t bcj_bind_integer(bcj_planner *p, const bcj_term *term, const char *clause) {
    const bcj_expr *expr = bcj_bind_expr(p, &(bcj_scope){.clause = clause}, term);
    if (expr->kind == BCJ_EXPR_LITERAL && bcj_type_is_integer(expr->type) && !expr->value.is_null)
        return (int64_t)expr->value.integer;
    bcj_refuse(p, term->span, "%s takes a constant integer", clause);
    return 1;
}
