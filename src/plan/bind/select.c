/* Binds one SELECT with its GROUP BY, HAVING, generators, DISTINCT and ORDER BY. */
#include "plan/bind/bind.h"

typedef struct {
    bcj_planner *p;
    const bcj_query *query;
    bcj_scope scope;
    bcj_bound_query result; /* its node is the top of the plan so far */
    /* Per item, once stars are expanded. A generator is one item until it is bound. */
    bcj_terms items; /* NULL for a whole column of the input, whose expression is known from the start */
    bcj_columns columns;
    uint32_t *key_of;   /* 1 + its position among the keys, if GROUP BY refers to it */
    bcj_exprs computed; /* per column of the result, its expression */
    bcj_grouping grouping;
} selection;

static bool is_position(const bcj_term *term) { return term->kind == BCJ_TERM_LITERAL && term->type.kind == BCJ_INT; }

static uint32_t position_of(bcj_planner *p, const bcj_term *term, uint32_t n_columns, const char *clause) {
    if (term->value.integer >= 1 && term->value.integer <= n_columns) return (uint32_t)term->value.integer - 1;
    BCJ_REFUSE(p, *clause == 'G' ? "GROUP_BY_POS_OUT_OF_RANGE" : "ORDER_BY_POS_OUT_OF_RANGE", term->span,
               "%s position %d is not in the select list, which has %u column%s", clause, (int)term->value.integer,
               n_columns, n_columns == 1 ? "" : "s");
    return n_columns;
}

/* Whether the list is just the word ALL, and no column has that name. */
static bool means_all(bcj_planner *p, const bcj_term *first, uint32_t n_terms, bcj_columns columns) {
    return n_terms == 1 && bcj_term_is_name(first, "all") && !bcj_find_column(p, columns, NULL, "all", first->span);
}

static void list_items(selection *s) {
    bcj_planner *p = s->p;
    for (uint32_t i = 0; i < s->query->terms.n; i++) {
        const bcj_term *term = s->query->terms.items[i];
        if (term->kind == BCJ_TERM_CALL && bcj_is_identifier_clause(term->name, term->args))
            term = bcj_identifier(p, term->args.items[0]);
        if (term->kind != BCJ_TERM_STAR && term->kind != BCJ_TERM_COLUMN) {
            BCJ_PUSH(p->arena, s->items, term);
            BCJ_PUSH(p->arena, s->columns, {.name = bcj_term_name(p, &s->scope, term)});
            continue;
        }
        if (!s->query->inputs.n && !term->operand) bcj_refuse(p, term->span, "* needs a FROM clause");
        const bcj_column *one = term->kind == BCJ_TERM_COLUMN ? bcj_resolve_column(p, s->scope.columns, term) : NULL;
        bcj_columns columns = term->kind == BCJ_TERM_STAR ? bcj_expand_star(p, &s->scope, term)
                                                          : (bcj_columns){.n = one != NULL, .items = (bcj_column *)one};
        for (uint32_t j = 0; j < columns.n; j++) {
            BCJ_PUSH(p->arena, s->items, NULL);
            BCJ_PUSH(p->arena, s->columns, columns.items[j]);
        }
    }
    if (s->items.n > BCJ_MAX_COLUMNS) bcj_refuse(p, s->query->span, "SELECT has over %d columns", BCJ_MAX_COLUMNS);
    s->key_of = BCJ_ARENA_NEW(p->arena, uint32_t, s->items.n);
    s->scope.items = s->items;
    s->scope.item_slots = BCJ_ARENA_NEW(p->arena, const bcj_expr *, s->items.n);
}

static const bcj_expr *bind_item(selection *s, uint32_t at) {
    const bcj_term *term = s->items.items[at];
    if (!term) return bcj_grouped(s->p, s->scope.grouping, s->columns.items[at].expr, s->query->span);
    const bcj_expr *value = bcj_bind_item(s->p, &s->scope, at);
    bcj_planner_spend(s->p, value->n_nodes, term->span);
    return bcj_grouped(s->p, s->scope.grouping, value, term->span);
}

static uint32_t group_by_item(selection *s, uint32_t at) {
    if (!s->key_of[at]) {
        const bcj_expr *key = bind_item(s, at);
        const bcj_term *item = s->scope.item_slots[at] ? NULL : s->items.items[at];
        s->key_of[at] = 1 + bcj_grouping_add_key(s->p, &s->grouping, item ? bcj_unaliased(item) : NULL, key);
    }
    return s->key_of[at] - 1;
}

/* Returns the key's position. */
static uint32_t group_by(selection *s, const bcj_term *term) {
    uint32_t item = s->items.n;
    if (is_position(term)) item = position_of(s->p, term, s->items.n, "GROUP BY");
    else if (term->kind == BCJ_TERM_NAME && !term->args.n && !term->plan_id &&
             !bcj_find_column(s->p, s->scope.columns, NULL, term->name, term->span))
        item = bcj_find_alias(s->p, s->items, term);
    if (item < s->items.n) return group_by_item(s, item);
    return bcj_grouping_add_key(s->p, &s->grouping, term, bcj_bind_expr(s->p, &s->scope, term));
}

/* The set of a key, or of a tuple of keys. */
static uint64_t set_of(selection *s, const bcj_term *term) {
    bcj_terms members = bcj_members_of(&term);
    uint64_t set = 0;
    for (uint32_t i = 0; i < members.n; i++) {
        uint32_t key = group_by(s, members.items[i]);
        if (key < BCJ_MAX_SET_KEYS) set |= UINT64_C(1) << key;
        else bcj_refuse(s->p, term->span, "grouping sets may have at most %d keys", BCJ_MAX_SET_KEYS);
    }
    return set;
}

static void add_set(selection *s, bcj_grouping_sets *sets, uint64_t set) {
    if (sets->n < BCJ_MAX_SETS) BCJ_PUSH(s->p->arena, *sets, set);
    else bcj_refuse(s->p, s->query->span, "GROUP BY has more than %d grouping sets", BCJ_MAX_SETS);
}

static bcj_grouping_sets sets_of(selection *s, const bcj_term *term) {
    bcj_grouping_sets sets = {0};
    bool is_grouping = term->kind == BCJ_TERM_GROUPING, is_list = is_grouping && strcmp(term->name, "sets") == 0;
    if (!is_list) add_set(s, &sets, is_grouping ? 0 : set_of(s, term));
    if (is_list && term->operand) set_of(s, term->operand);
    for (uint32_t i = 0; is_grouping && i < term->args.n && !s->p->failed; i++) {
        bcj_grouping_sets more = is_list ? sets_of(s, term->args.items[i]) : sets;
        uint64_t added = is_list ? 0 : set_of(s, term->args.items[i]);
        uint32_t first = strcmp(term->name, "rollup") == 0 ? more.n - 1 : 0;
        for (uint32_t j = first; j < more.n; j++) add_set(s, &sets, more.items[j] | added);
    }
    return sets;
}

static void group_by_sets(selection *s, bcj_terms terms) {
    add_set(s, &s->grouping.sets, 0);
    for (uint32_t i = 0; i < terms.n && !s->p->failed; i++) {
        bcj_grouping_sets before = s->grouping.sets, these = sets_of(s, terms.items[i]);
        s->grouping.sets = (bcj_grouping_sets){0};
        for (uint32_t j = 0; j < before.n * these.n && !s->p->failed; j++)
            add_set(s, &s->grouping.sets, before.items[j / these.n] | these.items[j % these.n]);
    }
}

/* Whether the item is an aggregate, itself or through an earlier item's alias. */
static bool uses_aggregate(selection *s, const bcj_term *term, const bool *is_aggregate, uint32_t n_before) {
    if (bcj_is_aggregate(term)) return true;
    if (term->kind == BCJ_TERM_NAME && !term->args.n) {
        if (bcj_find_column(s->p, s->scope.columns, NULL, term->name, term->span)) return false;
        uint32_t alias = bcj_find_alias(s->p, (bcj_terms){n_before, s->items.items}, term);
        return alias < n_before && is_aggregate[alias];
    }
    for (uint32_t i = 0; i < term->args.n; i++)
        if (uses_aggregate(s, term->args.items[i], is_aggregate, n_before)) return true;
    return false;
}

static void group_by_all(selection *s) {
    bool *is_aggregate = BCJ_ARENA_NEW(s->p->arena, bool, s->items.n);
    for (uint32_t i = 0; i < s->items.n && !s->p->failed; i++) {
        is_aggregate[i] = s->items.items[i] && uses_aggregate(s, s->items.items[i], is_aggregate, i);
        if (!is_aggregate[i]) group_by_item(s, i);
    }
}

static void bind_keys(selection *s) {
    bcj_terms terms = s->query->group_by;
    bool has_sets = false;
    for (uint32_t i = 0; i < terms.n; i++) has_sets |= terms.items[i]->kind == BCJ_TERM_GROUPING;
    if (has_sets) {
        group_by_sets(s, terms);
    } else if (terms.n && means_all(s->p, terms.items[0], terms.n, s->scope.columns)) {
        group_by_all(s);
    } else {
        for (uint32_t i = 0; i < terms.n; i++) {
            bcj_terms members = bcj_members_of(&terms.items[i]);
            for (uint32_t j = 0; j < members.n; j++) group_by(s, members.items[j]);
        }
    }
}

static void start_grouping(selection *s) {
    bcj_planner *p = s->p;
    bcj_slot first_input = p->slots.n;
    for (uint32_t i = 0; i < s->scope.columns.n; i++)
        first_input = BCJ_MIN(first_input, s->scope.columns.items[i].expr->slot);
    s->result.node = bcj_logical_new(p, BCJ_NODE_AGGREGATE, s->result.node);
    s->grouping = (bcj_grouping){.node = s->result.node, .first_input = first_input, .end_input = p->slots.n};
    s->scope.clause = "GROUP BY";
    s->scope.inputs[0] = &s->grouping.node->children[0];
    bind_keys(s);
    bcj_grouping_start(p, &s->grouping);
    for (uint32_t i = 0; i < s->items.n && !p->failed; i++)
        s->scope.item_slots[i] = s->key_of[i] ? s->grouping.key_slots.items[s->key_of[i] - 1] : NULL;
    s->scope.inputs[0] = &s->result.node;
    s->scope.grouping = &s->grouping;
}

static void bind_having(selection *s) {
    bcj_scope scope = s->scope;
    scope.clause = "HAVING";
    scope.keys_before_aliases = true;
    bcj_bind_condition(s->p, &scope, s->query->condition, true);
}

static const bcj_term *generator_of(const bcj_term *item) {
    const bcj_term *call = item ? bcj_unaliased(item) : NULL;
    return call && call->kind == BCJ_TERM_CALL && bcj_is_generator(call->name) ? call : NULL;
}

static bcj_columns bind_generator(selection *s, uint32_t at) {
    bcj_planner *p = s->p;
    const bcj_term *item = s->items.items[at], *call = generator_of(item);
    bcj_scope scope = s->scope;
    scope.items = (bcj_terms){at, s->items.items};
    bcj_exprs written = bcj_bind_arguments(p, &scope, call), args = {0};
    for (uint32_t i = 0; i < written.n; i++)
        BCJ_PUSH(p->arena, args, bcj_grouped(p, scope.grouping, written.items[i], call->span));
    bcj_columns columns = bcj_bind_generator(p, call, args, &s->result.node);
    if (item == call) return columns;
    bcj_terms names = item->kind == BCJ_TERM_ALIASES ? item->operand->args : (bcj_terms){1, &item};
    if (names.n != columns.n)
        bcj_error_hint(BCJ_REFUSE(p, "UDTF_ALIAS_NUMBER_MISMATCH", item->span,
                                  "%u names are given for the %u columns of %s()", names.n, columns.n, call->name),
                       "Write several names as in AS (k, v).");
    for (uint32_t i = 0; i < columns.n && !p->failed; i++)
        columns.items[i] = (bcj_column){.name = names.items[i]->name,
                                        .expr = bcj_slot_rename(p, columns.items[i].expr->slot, names.items[i]->name)};
    return columns;
}

/* Generators come first, so the other items are computed for each row that they give, and can use their columns. */
static bcj_columns *bind_generators(selection *s) {
    bcj_columns *generated = BCJ_ARENA_NEW(s->p->arena, bcj_columns, s->items.n);
    for (uint32_t i = 0; i < s->items.n && !s->p->failed; i++) {
        if (!generator_of(s->items.items[i])) continue;
        generated[i] = bind_generator(s, i);
        s->scope.dropped = bcj_reach_new(s->p, generated[i], s->scope.dropped);
        ((const bcj_term **)s->items.items)[i] = NULL;
    }
    return generated;
}

/* A column that is selected under its own name is still that column. */
static bcj_column result_column(const selection *s, uint32_t at) {
    const bcj_term *term = s->items.items[at];
    const bcj_column *same = term ? bcj_resolve_column(s->p, s->scope.columns, term) : NULL;
    bcj_column column = same ? *same : s->columns.items[at];
    column.name = s->columns.items[at].name;
    column.is_hidden = false;
    return column;
}

static bool is_outer_column(const selection *s, const bcj_expr *value) {
    for (const bcj_scope *outer = s->scope.surroundings.outer; outer && value->kind == BCJ_EXPR_SLOT;
         outer = outer->surroundings.outer) {
        bcj_count_search(s->p, outer->columns.n);
        for (uint32_t i = 0; i < outer->columns.n; i++)
            if (outer->columns.items[i].expr->slot == value->slot) return true;
        if (outer->grouping && bcj_find_expr(outer->grouping->key_slots, value) < outer->grouping->key_slots.n)
            return true;
    }
    return false;
}

static void bind_items(selection *s, const bcj_columns *generated) {
    bcj_planner *p = s->p;
    bcj_logical *project = bcj_logical_new(p, BCJ_NODE_PROJECT, NULL);
    for (uint32_t i = 0; i < s->items.n && !p->failed; i++) {
        for (uint32_t j = 0; j < generated[i].n; j++) {
            BCJ_PUSH(p->arena, s->computed, generated[i].items[j].expr);
            BCJ_PUSH(p->arena, s->result.columns, generated[i].items[j]);
        }
        if (!s->items.items[i] && !s->columns.items[i].expr) continue;
        const bcj_term *item = s->items.items[i];
        const bcj_expr *value = s->key_of[i] ? s->grouping.key_slots.items[s->key_of[i] - 1] : bind_item(s, i);
        bcj_column column = result_column(s, i);
        bool is_vouched = item && item->is_never_null;
        column.expr = (is_vouched || is_outer_column(s, value) ? bcj_project_copy
                                                               : bcj_project_add)(p, project, column.name, value);
        if (is_vouched) BCJ_PUSH(p->arena, p->binder->never_null, column.expr->slot);
        BCJ_PUSH(p->arena, s->computed, value);
        BCJ_PUSH(p->arena, s->result.columns, column);
    }
    bcj_logical_add_child(p, project, s->result.node);
    if (project->project.slots.n) s->result.node = project;
}

typedef struct {
    uint32_t n;
    bcj_sort_key *items;
} sort_keys;

static sort_keys bind_sort_keys(bcj_planner *p, const bcj_scope *scope, bcj_terms order, bcj_columns columns) {
    bcj_exprs selected = {0};
    for (uint32_t i = 0; i < columns.n; i++)
        if (!columns.items[i].is_hidden) BCJ_PUSH(p->arena, selected, columns.items[i].expr);
    sort_keys keys = {0};
    for (uint32_t i = 0; i < order.n && !p->failed; i++) {
        const bcj_term *key = order.items[i], *term = key->args.items[0];
        bcj_exprs values = selected;
        const bcj_expr *value = NULL;
        if (!means_all(p, term, order.n, columns) || !means_all(p, term, order.n, scope->columns)) {
            uint32_t at = is_position(term) ? position_of(p, term, selected.n, "ORDER BY") : selected.n;
            value = at < selected.n ? selected.items[at] : bcj_bind_expr(p, scope, term);
            values = (bcj_exprs){value->kind != BCJ_EXPR_LITERAL, &value};
        }
        for (uint32_t j = 0; j < values.n; j++) {
            bcj_require_order(p, values.items[j]->type, term->span);
            BCJ_PUSH(p->arena, keys, {values.items[j], key->descending, key->nulls_first});
        }
    }
    return keys;
}

static bcj_logical *sort_over(bcj_planner *p, bcj_logical *child, sort_keys keys) {
    if (!keys.n) return child;
    bcj_logical *node = bcj_limit_over(p, child, 0, BCJ_NO_LIMIT);
    node->kind = BCJ_NODE_SORT;
    node->order.n_keys = keys.n;
    node->order.keys = keys.items;
    return node;
}

void bcj_bind_order(bcj_planner *p, bcj_bound_query *bound, bcj_terms order, bcj_surroundings surroundings) {
    bcj_scope scope = {
        surroundings,           "this ORDER BY",         .columns = bound->columns, .dropped = bound->dropped,
        .allows_windows = true, .inputs = {&bound->node}};
    sort_keys keys = bind_sort_keys(p, &scope, order, bound->columns);
    bound->node = sort_over(p, bound->node, keys);
}

/* The sort comes after DISTINCT, so it can only use what was selected. */
static void make_distinct(selection *s, bcj_terms order, sort_keys keys) {
    bcj_planner *p = s->p;
    bcj_exprs before = s->computed, after = {0};
    for (uint32_t i = 0; i < s->computed.n; i++) BCJ_PUSH(p->arena, before, s->result.columns.items[i].expr);
    bcj_slot first_key = p->slots.n;
    bcj_make_distinct(p, &s->result, s->query->span);
    for (uint32_t i = 0; i < before.n; i++) BCJ_PUSH(p->arena, after, s->result.columns.items[i % s->computed.n].expr);
    for (uint32_t i = 0; i < keys.n; i++) {
        keys.items[i].expr = bcj_match_parts(p, keys.items[i].expr, before, after);
        const bcj_expr *loose = bcj_find_slot(keys.items[i].expr, 0, first_key);
        if (loose)
            bcj_refuse(p, order.items[BCJ_MIN(i, order.n - 1)]->span,
                       "ORDER BY uses \"%s\", which SELECT DISTINCT does not select", loose->name);
    }
}

/* Without groups, the input's columns are still there above the select. A frame also keeps USING's hidden keys. */
static void keep_in_reach(selection *s, bcj_bound_query input) {
    s->result.dropped = bcj_reach_new(s->p, input.columns, input.dropped);
    for (uint32_t i = 0; s->query->plan_id && i < input.columns.n; i++)
        if (input.columns.items[i].is_hidden) BCJ_PUSH(s->p->arena, s->result.columns, input.columns.items[i]);
}

bcj_bound_query bcj_bind_select(bcj_planner *p, const bcj_query *query, bcj_bound_query input, bcj_terms order,
                                bcj_surroundings surroundings) {
    query = bcj_bind_time_windows(p, query, &input, surroundings);
    selection s = {.p = p, .query = query, .result.node = input.node};
    s.scope =
        (bcj_scope){surroundings, "SELECT", .columns = bcj_index_columns(p, input.columns), .inputs = {&s.result.node}};
    list_items(&s);
    if (p->failed) return input;
    if (query->group_by.n || query->condition || bcj_any_has_aggregate(s.items)) start_grouping(&s);
    if (query->condition) bind_having(&s);
    s.scope.clause = "SELECT";
    s.scope.allows_windows = true;
    bind_items(&s, bind_generators(&s));
    if (p->failed) return input;
    if (!s.scope.grouping && !query->distinct) keep_in_reach(&s, input);
    s.result.columns = bcj_add_origin(p, s.result.columns, (bcj_origin){.plan_id = query->plan_id});
    s.scope.clause = "the ORDER BY of a query without groups";
    s.scope.dropped = s.result.dropped;
    if (order.n) s.scope.outputs = bcj_index_columns(p, s.result.columns);
    sort_keys keys = bind_sort_keys(p, &s.scope, order, s.result.columns);
    if (s.scope.grouping) bcj_grouping_finish(p, &s.grouping);
    if (query->distinct) make_distinct(&s, order, keys);
    s.result.node = sort_over(p, s.result.node, keys);
    return s.result;
}
