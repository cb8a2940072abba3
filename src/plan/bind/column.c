/* Finds the columns that names and stars stand for. */
#include "base/suggest.h"
#include "format/names.h"
#include "plan/bind/bind.h"

#define MAX_LISTED_COLUMNS 12
#define MIN_INDEXED_COLUMNS 32

/* The columns that have one name form a chain, in their order. */
struct bcj_column_index {
    bcj_names firsts;
    uint32_t *next;
};

bcj_columns bcj_index_columns(bcj_planner *p, bcj_columns columns) {
    if (columns.n < MIN_INDEXED_COLUMNS) return columns;
    struct bcj_column_index *index = BCJ_ARENA_NEW(p->arena, struct bcj_column_index, 1);
    index->firsts = bcj_names_make(columns.n, p->arena);
    index->next = BCJ_ARENA_NEW(p->arena, uint32_t, columns.n);
    for (uint32_t i = columns.n; i-- > 0;) {
        bcj_name_slot *first = bcj_names_find(&index->firsts, columns.items[i].name);
        index->next[i] = first->name ? first->column : columns.n;
        *first = (bcj_name_slot){columns.items[i].name, i};
    }
    columns.index = index;
    return columns;
}

static uint32_t first_candidate(bcj_columns columns, const char *name) {
    if (!columns.index) return 0;
    const bcj_name_slot *first = bcj_names_find(&columns.index->firsts, name);
    return first->name ? first->column : columns.n;
}

static uint32_t next_candidate(bcj_columns columns, uint32_t at) {
    return columns.index ? columns.index->next[at] : at + 1;
}

static bool belongs_to(const bcj_column *column, const char *qualifier) {
    if (!qualifier) return !column->is_hidden;
    return column->qualifier && bcj_name_equal(column->qualifier, qualifier);
}

static bool has_table(bcj_columns columns, const char *qualifier) {
    for (uint32_t i = 0; i < columns.n; i++)
        if (belongs_to(&columns.items[i], qualifier)) return true;
    return false;
}

static void refuse_ambiguous(bcj_planner *p, const bcj_column *a, const bcj_column *b, bcj_span span) {
    bcj_error *err = bcj_refuse(p, span, "the column \"%s\" is ambiguous", a->name);
    if (a->qualifier && b->qualifier && !bcj_name_equal(a->qualifier, b->qualifier))
        bcj_error_hint(err, "Write %s.%s or %s.%s.", a->qualifier, a->name, b->qualifier, b->name);
    else bcj_error_hint(err, "Two columns have this name. Give one of them, or its table, another with AS.");
}

const bcj_column *bcj_find_column(bcj_planner *p, bcj_columns columns, const char *qualifier, const char *name,
                                  bcj_span span) {
    const bcj_column *found = NULL;
    uint32_t n_tried = 0;
    for (uint32_t i = first_candidate(columns, name); i < columns.n && !p->failed; n_tried++) {
        const bcj_column *column = &columns.items[i];
        i = next_candidate(columns, i);
        if (!bcj_name_equal(column->name, name) || !belongs_to(column, qualifier)) continue;
        if (!found) found = column;
        else if (found->expr->slot != column->expr->slot) refuse_ambiguous(p, found, column, span);
    }
    bcj_count_search(p, n_tried);
    return found;
}

uint32_t bcj_find_alias(bcj_planner *p, bcj_terms items, const bcj_term *name) {
    uint32_t found = items.n;
    bcj_count_search(p, items.n);
    for (uint32_t i = 0; i < items.n && !p->failed; i++) {
        const bcj_term *item = items.items[i];
        if (!item || item->kind != BCJ_TERM_ALIAS || !bcj_term_is_name(name, item->name)) continue;
        if (found < items.n) bcj_refuse(p, name->span, "the alias \"%s\" is ambiguous", name->name);
        found = i;
    }
    return found;
}

void bcj_suggest_column(bcj_columns columns, const char *qualifier, const char *name, bcj_error *err) {
    bcj_suggestion suggestion = {.wanted = name};
    char list[sizeof err->hint] = "";
    size_t size = 0, n = 0;
    for (uint32_t i = 0; i < columns.n; i++) {
        const bcj_column *column = &columns.items[i];
        if (!belongs_to(column, qualifier)) continue;
        bcj_suggestion_offer(&suggestion, column->name);
        bool fits = n++ < MAX_LISTED_COLUMNS && size + strlen(column->name) < sizeof list / 2;
        if (fits) size = (size_t)(stpcpy(stpcpy(list + size, size ? ", " : ""), column->name) - list);
        else n = MAX_LISTED_COLUMNS + 1;
    }
    if (size) bcj_error_hint(err, "The columns are %s%s.", list, n > MAX_LISTED_COLUMNS ? " and more" : "");
    bcj_suggestion_hint(&suggestion, err);
}

static bool is_plain_name(const bcj_term *term) { return term->kind == BCJ_TERM_NAME && term->args.n == 0; }

/* An alias stands for its item, which sees only the aliases before it. */
static const bcj_expr *bind_alias(bcj_planner *p, const bcj_scope *scope, const bcj_term *name) {
    bcj_scope before = *scope;
    before.items.n = bcj_find_alias(p, scope->items, name);
    before.keys_before_aliases = false;
    if (before.items.n == scope->items.n) return NULL;
    return bcj_bind_term(p, &before, scope->items.items[before.items.n]->args.items[0]);
}

static const bcj_column *find_grouped(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    bcj_columns keys = {0};
    for (uint32_t i = first_candidate(scope->columns, term->name); i < scope->columns.n;
         i = next_candidate(scope->columns, i)) {
        const bcj_column *column = &scope->columns.items[i];
        if (bcj_name_equal(column->name, term->name) &&
            bcj_find_expr(scope->grouping->keys, column->expr) < scope->grouping->keys.n)
            BCJ_PUSH(p->arena, keys, *column);
    }
    return bcj_find_column(p, keys, NULL, term->name, term->span);
}

static const bcj_expr *find_plain(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    const bcj_column *column = bcj_find_column(p, scope->outputs, NULL, term->name, term->span);
    if (!column && scope->keys_before_aliases) column = find_grouped(p, scope, term);
    const bcj_expr *alias = !column && scope->keys_before_aliases ? bind_alias(p, scope, term) : NULL;
    if (alias) return alias;
    if (!column) column = bcj_find_column(p, scope->columns, NULL, term->name, term->span);
    return column ? column->expr : bind_alias(p, scope, term);
}

/* NULL if this scope does not have it. */
static const bcj_expr *find_name(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    if (is_plain_name(term)) return find_plain(p, scope, term);
    const bcj_term *base = term->args.items[0];
    if (is_plain_name(base)) {
        const bcj_column *column = bcj_find_column(p, scope->columns, base->name, term->name, term->span);
        if (column) return column->expr;
    }
    const bcj_expr *parent = base->kind == BCJ_TERM_NAME ? find_name(p, scope, base) : bcj_bind_term(p, scope, base);
    if (!parent || (is_plain_name(base) && !bcj_type_is_nested(parent->type))) return NULL;
    return BCJ_CALL(p, term->span, parent->type.kind == BCJ_MAP ? "subscript" : "field", parent,
                    bcj_text(p, term->name));
}

static void refuse_table(bcj_planner *p, const bcj_scope *scope, const char *table, const char *name, bcj_span span) {
    bcj_error *err = bcj_refuse(p, span, "unknown column \"%s.%s\": there is no table \"%s\" here", table, name, table);
    bcj_suggestion suggestion = {.wanted = table};
    for (uint32_t i = 0; i < scope->columns.n; i++)
        if (scope->columns.items[i].qualifier) bcj_suggestion_offer(&suggestion, scope->columns.items[i].qualifier);
    bcj_suggestion_hint(&suggestion, err);
    for (uint32_t i = 0; i < p->named.n; i++) {
        const bcj_named_node *named = &p->named.items[i];
        if (named->table_name && bcj_name_equal(named->table_name, table) && has_table(scope->columns, named->name))
            bcj_error_hint(err, "Its alias hides its name: write %s.%s.", named->name, name);
    }
}

static void refuse_name(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    while (term->args.n && term->args.items[0]->args.n) term = term->args.items[0];
    if (!term->args.n) {
        bcj_error *err = bcj_refuse(p, term->span, "unknown column \"%s\"", term->name);
        bcj_suggest_column(scope->columns, NULL, term->name, err);
        return;
    }
    const char *table = term->args.items[0]->name;
    const bcj_scope *home = scope;
    while (home->surroundings.outer && !has_table(home->columns, table)) home = home->surroundings.outer;
    if (!has_table(home->columns, table)) refuse_table(p, scope, table, term->name, term->span);
    else
        bcj_suggest_column(home->columns, table, term->name,
                           bcj_refuse(p, term->span, "unknown column \"%s.%s\"", table, term->name));
}

const bcj_expr *bcj_bind_name(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    const bcj_expr *found = find_name(p, scope, term);
    for (const bcj_scope *outer = scope->surroundings.outer; outer && !found; outer = outer->surroundings.outer) {
        found = find_name(p, &(bcj_scope){.columns = outer->columns}, term);
        if (found) found = bcj_grouped(p, outer->grouping, found, term->span);
    }
    if (found) return found;
    if (is_plain_name(term) &&
        bcj_word_in(term->name, "current_date current_timestamp current_time current_user user session_user"))
        return bcj_bind_term(p, scope, bcj_term_new(p->arena, BCJ_TERM_CALL, term->span, term->name, 0, NULL));
    refuse_name(p, scope, term);
    return bcj_null(p, bcj_type_of(BCJ_VOID));
}

static bcj_columns fields_of(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    bcj_columns columns = {0};
    if (is_plain_name(term) && !find_plain(p, scope, term)) refuse_table(p, scope, term->name, "*", term->span);
    const bcj_expr *value = bcj_bind_term(p, scope, term);
    if (value->type.kind != BCJ_STRUCT)
        bcj_refuse(p, term->span, ".* needs a table or a struct, not %s", bcj_type_name(value->type).text);
    for (uint32_t i = 0; i < value->type.n_fields && !p->failed; i++) {
        const char *name = value->type.fields[i].name;
        BCJ_PUSH(p->arena, columns, {.name = name, .expr = BCJ_CALL(p, term->span, "field", value, bcj_text(p, name))});
    }
    return columns;
}

/* As in Spark, a table's hidden keys come first. */
static bcj_columns columns_of(bcj_planner *p, bcj_columns all, const char *qualifier) {
    bcj_columns columns = {0};
    for (int wants_hidden = qualifier != NULL; wants_hidden >= 0; wants_hidden--) {
        for (uint32_t i = 0; i < all.n; i++) {
            bcj_column column = all.items[i];
            if (column.is_hidden != wants_hidden || !belongs_to(&column, qualifier)) continue;
            column.is_hidden = false;
            BCJ_PUSH(p->arena, columns, column);
        }
    }
    return columns;
}

static bcj_columns without(bcj_planner *p, bcj_columns columns, const bcj_term *name) {
    if (name->kind != BCJ_TERM_NAME || (name->args.n && !is_plain_name(name->args.items[0]))) {
        bcj_refuse(p, name->span, "EXCEPT takes the names of whole columns");
        return columns;
    }
    const char *qualifier = name->args.n ? name->args.items[0]->name : NULL;
    bcj_columns rest = {0};
    for (uint32_t i = 0; i < columns.n; i++)
        if (!belongs_to(&columns.items[i], qualifier) || !bcj_name_equal(columns.items[i].name, name->name))
            BCJ_PUSH(p->arena, rest, columns.items[i]);
    if (rest.n == columns.n) refuse_name(p, &(bcj_scope){.columns = columns}, name);
    else if (rest.n + 1 < columns.n) bcj_refuse(p, name->span, "the column \"%s\" is ambiguous", name->name);
    bcj_planner_spend(p, rest.n / 4, name->span);
    return rest;
}

bcj_columns bcj_expand_star(bcj_planner *p, const bcj_scope *scope, const bcj_term *star) {
    const bcj_term *of = star->operand;
    bool is_table = !of || (is_plain_name(of) && has_table(scope->columns, of->name));
    bcj_columns columns = is_table ? columns_of(p, scope->columns, of ? of->name : NULL) : fields_of(p, scope, of);
    for (uint32_t i = 0; i < star->args.n && !p->failed; i++) columns = without(p, columns, star->args.items[i]);
    bcj_planner_spend(p, columns.n, star->span);
    return columns;
}
