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

/* What a name says of its column. All but `name` may be absent. */
typedef struct {
    const char *database, *qualifier, *name;
    uint64_t plan_id;
    bcj_span span;
} wanted_column;

static bool is_plain_name(const bcj_term *term) { return term->kind == BCJ_TERM_NAME && term->args.n == 0; }

static bool belongs_to(const bcj_column *column, wanted_column wanted) {
    const bcj_origin *origin = wanted.plan_id ? column->origins : NULL;
    while (origin && origin->plan_id != wanted.plan_id) origin = origin->next;
    if (wanted.plan_id && (!origin || origin->is_outranked)) return false;
    if (!wanted.qualifier) return origin ? !origin->is_hidden : !column->is_hidden;
    if (wanted.database && !bcj_name_equal(wanted.database, column->database ? column->database : "default"))
        return false;
    return column->qualifier && bcj_name_equal(column->qualifier, wanted.qualifier);
}

static bool has_table(bcj_columns columns, wanted_column table) {
    for (uint32_t i = 0; i < columns.n; i++)
        if (belongs_to(&columns.items[i], table)) return true;
    return false;
}

/* Reads `table`, which may be NULL, as a table's name. False if it cannot be one. */
static bool qualify(wanted_column *wanted, const bcj_term *table) {
    if (!table) return true;
    if (table->kind != BCJ_TERM_NAME) return false;
    wanted->qualifier = table->name;
    if (!table->args.n) return true;
    const bcj_term *database = table->args.items[0];
    wanted->database = database->name;
    return database->kind == BCJ_TERM_NAME &&
           (!database->args.n || bcj_term_is_name(database->args.items[0], "spark_catalog"));
}

static const bcj_term *base_of(const bcj_term *name) { return name->args.n ? name->args.items[0] : NULL; }

/* Stores a second column that fits as well, if there is one. */
static const bcj_column *search(bcj_planner *p, bcj_columns columns, wanted_column wanted, const bcj_column **rival) {
    const bcj_column *found = NULL;
    uint32_t n_tried = 0;
    *rival = NULL;
    for (uint32_t i = first_candidate(columns, wanted.name); i < columns.n && !*rival; n_tried++) {
        const bcj_column *column = &columns.items[i];
        i = next_candidate(columns, i);
        if (!bcj_name_equal(column->name, wanted.name) || !belongs_to(column, wanted)) continue;
        if (!found) found = column;
        else if (found->expr->slot != column->expr->slot && found->is_hidden == column->is_hidden) *rival = column;
    }
    bcj_count_search(p, n_tried);
    return found;
}

static const bcj_column *find(bcj_planner *p, bcj_columns columns, wanted_column wanted) {
    const bcj_column *b, *a = search(p, columns, wanted, &b);
    if (!b) return a;
    bcj_error *err = BCJ_REFUSE(p, wanted.plan_id ? "AMBIGUOUS_COLUMN_REFERENCE" : "AMBIGUOUS_REFERENCE", wanted.span,
                                "the column \"%s\" is ambiguous", a->name);
    if (a->qualifier && b->qualifier && !bcj_name_equal(a->qualifier, b->qualifier))
        bcj_error_hint(err, "Write %s.%s or %s.%s.", a->qualifier, a->name, b->qualifier, b->name);
    else if (wanted.plan_id)
        bcj_error_hint(
            err, "Its frame is on both sides of a join. Give each side an alias, and qualify the name with that.");
    else bcj_error_hint(err, "Two columns have this name. Give one of them, or its table, another with AS.");
    return a;
}

const bcj_column *bcj_find_column(bcj_planner *p, bcj_columns columns, const char *qualifier, const char *name,
                                  bcj_span span) {
    return find(p, columns, (wanted_column){.qualifier = qualifier, .name = name, .span = span});
}

const bcj_column *bcj_first_column(bcj_planner *p, bcj_columns columns, const char *name) {
    const bcj_column *rival;
    return search(p, columns, (wanted_column){.name = name}, &rival);
}

static const bcj_column *column_at(bcj_planner *p, bcj_columns columns, const bcj_term *term) {
    bcj_int128 at = term->value.integer;
    if (at >= 0 && at < columns.n && !columns.items[at].is_hidden) return &columns.items[at];
    BCJ_REFUSE(p, "COLUMN_ORDINAL_OUT_OF_BOUNDS", term->span, "there is no column at position %d", (int)at);
    return NULL;
}

const bcj_column *bcj_resolve_column(bcj_planner *p, bcj_columns columns, const bcj_term *term) {
    if (term->kind == BCJ_TERM_COLUMN) return column_at(p, columns, term);
    wanted_column wanted = {.name = term->name, .plan_id = term->plan_id, .span = term->span};
    return term->kind == BCJ_TERM_NAME && qualify(&wanted, base_of(term)) ? find(p, columns, wanted) : NULL;
}

bcj_columns bcj_shown_columns(bcj_planner *p, bcj_columns columns) {
    while (columns.n && columns.items[columns.n - 1].is_hidden) columns.n--;
    return (bcj_columns){.n = columns.n,
                         .items = bcj_array_copy(p->arena, columns.items, columns.n, sizeof(bcj_column))};
}

bcj_columns bcj_add_origin(bcj_planner *p, bcj_columns columns, bcj_origin origin) {
    if (!origin.plan_id) return columns;
    columns.items = bcj_array_copy(p->arena, columns.items, columns.n, sizeof(bcj_column));
    bcj_origin *origins = BCJ_ARENA_NEW(p->arena, bcj_origin, columns.n);
    for (uint32_t i = 0; i < columns.n; i++) {
        origins[i] =
            (bcj_origin){origin.plan_id, columns.items[i].is_hidden, origin.is_outranked, columns.items[i].origins};
        columns.items[i].origins = &origins[i];
    }
    p->n_parts += columns.n;
    return columns;
}

const bcj_reach *bcj_reach_new(bcj_planner *p, bcj_columns columns, const bcj_reach *next) {
    return bcj_array_copy(p->arena, &(bcj_reach){columns, next}, 1, sizeof(bcj_reach));
}

uint32_t bcj_find_alias(bcj_planner *p, bcj_terms items, const bcj_term *name) {
    uint32_t found = items.n;
    bcj_count_search(p, items.n);
    for (uint32_t i = 0; i < items.n && !p->failed; i++) {
        const bcj_term *item = items.items[i];
        if (!item || item->kind != BCJ_TERM_ALIAS || !bcj_term_is_name(name, item->name)) continue;
        if (found < items.n)
            BCJ_REFUSE(p, "AMBIGUOUS_LATERAL_COLUMN_ALIAS", name->span, "the alias \"%s\" is ambiguous", name->name);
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
        if (!belongs_to(column, (wanted_column){.qualifier = qualifier})) continue;
        bcj_suggestion_offer(&suggestion, column->name);
        bool fits = n++ < MAX_LISTED_COLUMNS && size + strlen(column->name) < sizeof list / 2;
        if (fits) size = (size_t)(stpcpy(stpcpy(list + size, size ? ", " : ""), column->name) - list);
        else n = MAX_LISTED_COLUMNS + 1;
    }
    if (size) bcj_error_hint(err, "The columns are %s%s.", list, n > MAX_LISTED_COLUMNS ? " and more" : "");
    bcj_suggestion_hint(&suggestion, err);
}

const bcj_expr *bcj_bind_item(bcj_planner *p, const bcj_scope *scope, uint32_t at) {
    if (scope->item_slots && scope->item_slots[at]) return scope->item_slots[at];
    const bcj_term *item = scope->items.items[at], *term = item->kind == BCJ_TERM_ALIAS ? item->args.items[0] : item;
    bcj_scope before = *scope;
    before.items.n = at;
    before.keys_before_aliases = false;
    before.parameters = NULL;
    const bcj_expr *key = bcj_written_key(p, scope->grouping, term, true);
    const bcj_expr *value = key ? key : bcj_bind_term(p, &before, term);
    if (!value->is_volatile || !scope->item_slots || term == item) return value;
    return scope->item_slots[at] = bcj_drawn_once(p, &before, value, term->span);
}

static const bcj_expr *bind_alias(bcj_planner *p, const bcj_scope *scope, const bcj_term *name) {
    uint32_t at = bcj_find_alias(p, scope->items, name);
    return at < scope->items.n ? bcj_bind_item(p, scope, at) : NULL;
}

static const bcj_column *find_grouped(bcj_planner *p, const bcj_scope *scope, wanted_column wanted) {
    bcj_columns keys = {0};
    for (uint32_t i = first_candidate(scope->columns, wanted.name); i < scope->columns.n;
         i = next_candidate(scope->columns, i)) {
        const bcj_column *column = &scope->columns.items[i];
        if (bcj_name_equal(column->name, wanted.name) &&
            bcj_find_expr(scope->grouping->keys, column->expr) < scope->grouping->keys.n)
            BCJ_PUSH(p->arena, keys, *column);
    }
    return find(p, keys, wanted);
}

static const bcj_column *find_in_reach(bcj_planner *p, const bcj_reach *reach, wanted_column wanted) {
    const bcj_column *column = NULL;
    for (; reach && !column; reach = reach->next) column = find(p, reach->columns, wanted);
    return column;
}

/* As in Spark, ORDER BY turns to the input where the select list's column will not do. */
static const bcj_column *find_output(bcj_planner *p, const bcj_scope *scope, wanted_column wanted, bool is_whole) {
    const bcj_column *rival, *column = search(p, scope->outputs, wanted, &rival);
    bool will_do = column && !rival && (!is_whole || bcj_type_is_nested(column->expr->type));
    if (!column || will_do) return column;
    return search(p, scope->columns, wanted, &rival) ? NULL : find(p, scope->outputs, wanted);
}

static const bcj_expr *find_column(bcj_planner *p, const bcj_scope *scope, const bcj_term *term, wanted_column wanted,
                                   bool is_whole) {
    bool may_be_alias = !wanted.qualifier && !wanted.plan_id, is_in_having = may_be_alias && scope->keys_before_aliases;
    const bcj_column *column = find_in_reach(p, scope->parameters, wanted);
    if (!column) column = find_output(p, scope, wanted, is_whole);
    if (!column && is_in_having) column = find_grouped(p, scope, wanted);
    const bcj_expr *alias = !column && is_in_having ? bind_alias(p, scope, term) : NULL;
    if (!column && !alias) column = find(p, scope->columns, wanted);
    if (!column && !alias && may_be_alias) alias = bind_alias(p, scope, term);
    if (!column && !alias) column = find_in_reach(p, scope->dropped, wanted);
    return column ? column->expr : alias;
}

/* NULL if this scope does not have it. */
static const bcj_expr *find_name(bcj_planner *p, const bcj_scope *scope, const bcj_term *term, uint64_t plan_id,
                                 bool is_whole) {
    const bcj_term *base = base_of(term);
    wanted_column wanted = {.name = term->name, .plan_id = term->plan_id ? term->plan_id : plan_id, .span = term->span};
    bool is_parameter =
        base && is_plain_name(base) && find_in_reach(p, scope->parameters, (wanted_column){.name = base->name});
    const bcj_expr *column =
        !is_parameter && qualify(&wanted, base) ? find_column(p, scope, term, wanted, is_whole) : NULL;
    if (column || !base) return column;
    const bcj_expr *parent =
        base->kind == BCJ_TERM_NAME ? find_name(p, scope, base, wanted.plan_id, true) : bcj_bind_term(p, scope, base);
    if (!parent || (is_plain_name(base) && !bcj_type_is_nested(parent->type))) return NULL;
    return BCJ_CALL(p, term->span, parent->type.kind == BCJ_MAP ? "subscript" : "field", parent,
                    bcj_text(p, term->name));
}

#define UNRESOLVED(columns) ((columns).n ? "UNRESOLVED_COLUMN.WITH_SUGGESTION" : "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION")

static void refuse_table(bcj_planner *p, const bcj_scope *scope, const char *table, const char *name, bcj_span span) {
    bcj_error *err = BCJ_REFUSE(p, *name == '*' ? "CANNOT_RESOLVE_STAR_EXPAND" : UNRESOLVED(scope->columns), span,
                                "unknown column \"%s.%s\": there is no table \"%s\" here", table, name, table);
    bcj_suggestion suggestion = {.wanted = table};
    for (uint32_t i = 0; i < scope->columns.n; i++)
        if (scope->columns.items[i].qualifier) bcj_suggestion_offer(&suggestion, scope->columns.items[i].qualifier);
    bcj_suggestion_hint(&suggestion, err);
    for (uint32_t i = 0; i < p->named.n; i++) {
        const bcj_named_node *named = &p->named.items[i];
        if (named->table_name && bcj_name_equal(named->table_name, table) &&
            has_table(scope->columns, (wanted_column){.qualifier = named->name}))
            bcj_error_hint(err, "Its alias hides its name: write %s.%s.", named->name, name);
    }
}

/* The nearest scope that has the table, or NULL. */
static const bcj_scope *scope_with(const bcj_scope *scope, wanted_column table) {
    while (scope && !has_table(scope->columns, table)) scope = scope->surroundings.outer;
    return scope;
}

static void refuse_frame(bcj_planner *p, const bcj_term *term) {
    bcj_error_hint(BCJ_REFUSE(p, "CANNOT_RESOLVE_DATAFRAME_COLUMN", term->span,
                              "the column \"%s\" of that frame is not among the columns here", term->name),
                   "It is another frame's, or was replaced or dropped on the way. Name it without its frame.");
}

static void refuse_name(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    if (term->plan_id) refuse_frame(p, term);
    while (term->args.n && term->args.items[0]->args.n) term = term->args.items[0];
    if (!term->args.n) {
        bcj_error *err = BCJ_REFUSE(p, UNRESOLVED(scope->columns), term->span, "unknown column \"%s\"", term->name);
        bcj_suggest_column(scope->columns, NULL, term->name, err);
        return;
    }
    const char *table = term->args.items[0]->name;
    const bcj_scope *home = scope_with(scope, (wanted_column){.qualifier = table});
    const bcj_column *flat = home ? NULL : bcj_first_column(p, scope->columns, table);
    if (flat) BCJ_CALL(p, term->span, "field", flat->expr, bcj_text(p, term->name));
    if (!home) refuse_table(p, scope, table, term->name, term->span);
    else
        bcj_suggest_column(
            home->columns, table, term->name,
            BCJ_REFUSE(p, UNRESOLVED(home->columns), term->span, "unknown column \"%s.%s\"", table, term->name));
}

static const bcj_expr *bind_name(bcj_planner *p, const bcj_scope *scope, const bcj_term *term, bool is_whole) {
    const bcj_expr *found = find_name(p, scope, term, 0, is_whole);
    for (const bcj_scope *outer = scope->surroundings.outer; outer && !found; outer = outer->surroundings.outer) {
        found = find_name(p, &(bcj_scope){.columns = outer->columns}, term, 0, is_whole);
        if (found) found = bcj_grouped(p, outer->grouping, found, term->span);
    }
    if (found) return found;
    const char *function = bcj_function_without_brackets(term);
    if (function) return bcj_bind_term(p, scope, bcj_term_new(p->arena, BCJ_TERM_CALL, term->span, function, 0, NULL));
    refuse_name(p, scope, term);
    return bcj_null(p, bcj_type_of(BCJ_VOID));
}

const char *bcj_function_without_brackets(const bcj_term *term) {
    if (bcj_term_is_name(term, "grouping__id")) return "grouping_id";
    return is_plain_name(term) &&
                   bcj_word_in(term->name, "current_date current_timestamp current_time current_user session_user user")
               ? term->name
               : NULL;
}

const bcj_expr *bcj_bind_name(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    if (term->kind == BCJ_TERM_NAME) return bind_name(p, scope, term, false);
    const bcj_column *column = column_at(p, scope->columns, term);
    return column ? column->expr : bcj_null(p, bcj_type_of(BCJ_VOID));
}

const bcj_expr *bcj_bind_whole(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    return term->kind == BCJ_TERM_NAME ? bind_name(p, scope, term, true) : bcj_bind_term(p, scope, term);
}

/* Whether the term has a name of one of these columns, or of a field in one. */
static bool mentions(bcj_planner *p, bcj_columns columns, const bcj_term *term) {
    if (!term) return false;
    if (bcj_resolve_column(p, columns, term)) return true;
    for (uint32_t i = 0; i < term->args.n; i++)
        if (mentions(p, columns, term->args.items[i])) return true;
    return mentions(p, columns, term->operand);
}

const bcj_scope *bcj_home_of(bcj_planner *p, const bcj_scope *scope, const bcj_term *aggregate) {
    const bcj_scope *home = scope;
    while (scope->surroundings.outer && home && !mentions(p, home->columns, aggregate)) home = home->surroundings.outer;
    return home ? home : scope;
}

bcj_columns bcj_fields_of(bcj_planner *p, const bcj_expr *value, bcj_span span) {
    bcj_columns columns = {0};
    for (uint32_t i = 0; i < value->type.n_fields && !p->failed; i++) {
        const char *name = value->type.fields[i].name;
        BCJ_PUSH(p->arena, columns, {.name = name, .expr = BCJ_CALL(p, span, "field", value, bcj_text(p, name))});
    }
    return columns;
}

static bcj_columns expand_struct(bcj_planner *p, const bcj_scope *scope, const bcj_term *term, uint64_t plan_id) {
    const bcj_expr *value = term->kind == BCJ_TERM_NAME ? find_name(p, scope, term, plan_id, true) : NULL;
    if (!value && is_plain_name(term)) refuse_table(p, scope, term->name, "*", term->span);
    if (!value) value = bcj_bind_term(p, scope, term);
    if (value->type.kind != BCJ_STRUCT)
        bcj_refuse(p, term->span, ".* needs a table or a struct, not %s", bcj_type_name(value->type).text);
    return bcj_fields_of(p, value, term->span);
}

/* As in Spark, a table's hidden keys come first. */
static bcj_columns columns_of(bcj_planner *p, bcj_columns all, wanted_column table) {
    bcj_columns columns = {0};
    for (int wants_hidden = 1; wants_hidden >= 0; wants_hidden--) {
        for (uint32_t i = 0; i < all.n; i++) {
            bcj_column column = all.items[i];
            if (column.is_hidden != wants_hidden || !belongs_to(&column, table)) continue;
            column.is_hidden = false;
            BCJ_PUSH(p->arena, columns, column);
        }
    }
    return columns;
}

/* Returns the column that holds the field `name`, and stores its value without that field. */
static const bcj_column *without_field(bcj_planner *p, bcj_columns columns, const bcj_term *name,
                                       const bcj_expr **rest) {
    const char *path = name->name;
    for (const bcj_term *base = base_of(name); base && base->kind == BCJ_TERM_NAME; base = base_of(base)) {
        const bcj_column *column = bcj_resolve_column(p, columns, base);
        if (column) {
            bcj_bind_term(p, &(bcj_scope){.columns = columns}, name);
            *rest = BCJ_CALL(p, name->span, "drop_fields", column->expr, bcj_text(p, path));
            return column;
        }
        path = bcj_arena_printf(p->arena, "%s.%s", base->name, path);
    }
    return NULL;
}

static bcj_columns without(bcj_planner *p, bcj_columns columns, const bcj_term *name) {
    const bcj_expr *rest = NULL;
    if (name->kind != BCJ_TERM_NAME) bcj_refuse(p, name->span, "EXCEPT takes the names of columns and fields");
    const bcj_column *found = bcj_resolve_column(p, columns, name);
    if (!found && !p->failed) found = without_field(p, columns, name, &rest);
    if (!found && !p->failed) refuse_name(p, &(bcj_scope){.columns = columns}, name);
    bcj_columns kept = {0};
    for (uint32_t i = 0; i < columns.n; i++) {
        if (&columns.items[i] != found) BCJ_PUSH(p->arena, kept, columns.items[i]);
        else if (rest) BCJ_PUSH(p->arena, kept, {.name = found->name, .expr = rest});
    }
    bcj_planner_spend(p, kept.n / 4, name->span);
    return kept;
}

bcj_columns bcj_expand_star(bcj_planner *p, const bcj_scope *scope, const bcj_term *star) {
    wanted_column table = {.plan_id = star->plan_id};
    const bcj_scope *home = !qualify(&table, star->operand)  ? NULL
                            : star->operand || star->plan_id ? scope_with(scope, table)
                                                             : scope;
    bcj_columns columns = {0};
    if (home) columns = columns_of(p, home->columns, table);
    else if (star->operand) columns = expand_struct(p, scope, star->operand, star->plan_id);
    else refuse_frame(p, star);
    for (uint32_t i = 0; i < star->args.n && !p->failed; i++) columns = without(p, columns, star->args.items[i]);
    bcj_planner_spend(p, columns.n, star->span);
    return columns;
}
