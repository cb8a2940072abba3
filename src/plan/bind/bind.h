/* The binder looks names up and gives a syntax tree its types, making the first tree of nodes. Subqueries become joins
 * as it meets them, and last of all those joins are unnested. */
#ifndef BCJ_PLAN_BIND_BIND_H
#define BCJ_PLAN_BIND_BIND_H

#include "plan/bind/grouping.h"
#include "plan/bind/window.h"

/* The queries that have a plan id and give a column unchanged, the nearest first. */
typedef struct bcj_origin {
    uint64_t plan_id;
    bool is_hidden;    /* there */
    bool is_outranked; /* that query is also a join's other side, and names mean that one */
    const struct bcj_origin *next;
} bcj_origin;

typedef struct {
    const char *qualifier, *name;
    const bcj_expr *expr; /* a slot */
    bool is_hidden;       /* a side's own key under USING, which only a qualified name finds. These come last. */
    const char *database; /* of the table `qualifier`, if it was written with one */
    const bcj_origin *origins;
} bcj_column;

typedef struct {
    uint32_t n;
    bcj_column *items;
    const struct bcj_column_index *index; /* may be NULL */
} bcj_columns;

/* Lists of columns, of which the first that has a name wins. */
typedef struct bcj_reach {
    bcj_columns columns;
    const struct bcj_reach *next;
} bcj_reach;

typedef struct {
    bcj_logical *node;
    bcj_columns columns;
    const bcj_reach *dropped; /* by selects, but still there for a filter or a sort right above */
} bcj_bound_query;

typedef struct {
    bcj_subplan *subplan; /* NULL until the first use */
    bcj_columns columns;
    double n_parts; /* if all that it reads were written out */
    /* While a query of WITH RECURSIVE is being bound, `columns` are its anchor's. */
    bool is_being_bound, is_recursive;
    uint32_t recursion_id;
} bcj_shared_query;

typedef struct bcj_binder {
    struct {
        uint32_t n;
        struct {
            const bcj_query *query;
            bcj_shared_query *shared;
        } * items;
    } views;
    uint32_t n_recursions, n_drawn;
    double n_shared_parts; /* that the later uses of shared queries stand for */
    bcj_terms parameters;
    bcj_slots never_null; /* as far as the result's schema goes */
} bcj_binder;

typedef struct bcj_with bcj_with;

/* What a query sees of those around it. */
typedef struct {
    const bcj_with *with;
    const bcj_scope *outer;
} bcj_surroundings;

struct bcj_with {
    const bcj_query *definition; /* an alias */
    bcj_surroundings surroundings;
    uint32_t n_visible;
    bcj_shared_query *shared;
    bool sees_itself;
};

/* What an expression sees. */
struct bcj_scope {
    bcj_surroundings surroundings;
    const char *clause;  /* for messages */
    bcj_columns outputs; /* in ORDER BY, the select list, which comes before `columns` */
    bcj_columns columns;
    bcj_terms items;             /* the select items whose aliases may be used; they come after `columns`... */
    bool keys_before_aliases;    /* ...or, in HAVING, after the grouped ones only */
    const bcj_expr **item_slots; /* per item, once it is computed and must not be again; the array may be NULL too */
    const bcj_reach *parameters; /* of the lambdas around; they come first */
    const bcj_reach *dropped;    /* these come last */
    bcj_grouping *grouping;      /* where aggregates are allowed */
    bool allows_windows;
    bcj_logical **inputs[2]; /* what a subquery is joined to: one node, none, or either side of an outer join */
};

/* Lists are searched one by one. Counting that among the query's parts bounds the time that vast lists can take. */
BCJ_INLINE void bcj_count_search(bcj_planner *p, uint32_t n_items) { p->n_parts += n_items / 256; }

/* As bcj_refuse, with Spark's name for the condition. */
#define BCJ_REFUSE(p, condition, span, ...) bcj_with_condition(bcj_refuse(p, span, __VA_ARGS__), condition)
BCJ_INLINE bcj_error *bcj_with_condition(bcj_error *err, const char *condition) {
    bcj_error_condition(err, condition);
    return err;
}

/* relation.c. A query that is NULL has one row and no columns. */
bcj_bound_query bcj_bind_query(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings);
/* Hides the tables inside from hints, and the hidden columns from everything. */
bcj_bound_query bcj_bind_sealed(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings);
/* Gives them the names that the alias lists, if it lists any. */
void bcj_rename_columns(bcj_planner *p, const bcj_query *alias, bcj_columns columns);

/* set_operation.c */
bcj_bound_query bcj_bind_set_operation(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings);
void bcj_require_same_width(bcj_planner *p, bcj_columns first, bcj_columns other, bcj_span span);
/* UNION ALL of inputs of one width. */
bcj_bound_query bcj_unite(bcj_planner *p, bcj_bound_query *inputs, uint32_t n_inputs, bcj_span span);
/* Groups by all the columns, and points them at the keys. */
void bcj_make_distinct(bcj_planner *p, bcj_bound_query *bound, bcj_span span);

/* source.c */
bcj_bound_query bcj_bind_table(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings);
bcj_bound_query bcj_bind_values(bcj_planner *p, const bcj_query *query);
bcj_bound_query bcj_bind_function(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings);

/* shared.c */
bcj_bound_query bcj_bind_with_query(bcj_planner *p, const bcj_with *with, bcj_span span);
bcj_bound_query bcj_bind_view(bcj_planner *p, const char *name, const bcj_query *view);
bcj_with *bcj_with_new(bcj_planner *p, const bcj_query *definition, bcj_surroundings surroundings);
/* The WITH query of that name, or NULL. */
const bcj_with *bcj_find_with(const bcj_with *with, const char *name);
/* What the query after WITH's definitions sees; each definition sees those before it. */
bcj_surroundings bcj_define_with(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings);

/* recursion.c */
bcj_bound_query bcj_bind_recursive(bcj_planner *p, const bcj_with *with);
bcj_bound_query bcj_bind_previous_level(bcj_planner *p, const bcj_with *with, bcj_span span);

/* join.c */
bcj_bound_query bcj_bind_join(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings);

/* pivot.c and verbs.c. `input` is the query's, already bound. */
bcj_bound_query bcj_bind_pivot(bcj_planner *p, const bcj_query *query, bcj_bound_query input,
                               bcj_surroundings surroundings);
bcj_bound_query bcj_bind_unpivot(bcj_planner *p, const bcj_query *query, bcj_bound_query input,
                                 bcj_surroundings surroundings);
bcj_bound_query bcj_bind_with_columns(bcj_planner *p, const bcj_query *query, bcj_bound_query input,
                                      bcj_surroundings surroundings);
bcj_bound_query bcj_bind_drop(bcj_planner *p, const bcj_query *query, bcj_bound_query input);
bcj_bound_query bcj_bind_rename(bcj_planner *p, const bcj_query *query, bcj_bound_query input);
bcj_bound_query bcj_bind_deduplicate(bcj_planner *p, const bcj_query *query, bcj_bound_query input,
                                     bcj_surroundings surroundings);
bcj_bound_query bcj_bind_recall(bcj_planner *p, const bcj_query *query, bcj_bound_query input);
/* The terms of a RECALL. */
bcj_terms bcj_lineage_of(bcj_planner *p, bcj_columns columns, const bool *is_nullable);
const bcj_term *bcj_term_column(bcj_planner *p, bcj_span span, uint32_t position);

/* generator.c */
bool bcj_is_generator(const char *name);
/* Puts the generator on *node, and returns the columns that it adds. */
bcj_columns bcj_bind_generator(bcj_planner *p, const bcj_term *call, bcj_exprs args, bcj_logical **node);
/* Repeats each row of *node, and returns the columns that `cells` fill row by row. */
bcj_exprs bcj_stack(bcj_planner *p, bcj_logical **node, bcj_exprs cells, uint32_t n_rows, bcj_span span);

/* select.c. `order` may be empty. */
bcj_bound_query bcj_bind_select(bcj_planner *p, const bcj_query *query, bcj_bound_query input, bcj_terms order,
                                bcj_surroundings surroundings);
void bcj_bind_order(bcj_planner *p, bcj_bound_query *bound, bcj_terms order, bcj_surroundings surroundings);

/* column.c */
/* NULL if there is none. */
const bcj_column *bcj_find_column(bcj_planner *p, bcj_columns columns, const char *qualifier, const char *name,
                                  bcj_span span);
/* Likewise, but the first of several. */
const bcj_column *bcj_first_column(bcj_planner *p, bcj_columns columns, const char *name);
/* The whole column that a term names, or NULL. */
const bcj_column *bcj_resolve_column(bcj_planner *p, bcj_columns columns, const bcj_term *term);
const bcj_expr *bcj_bind_name(bcj_planner *p, const bcj_scope *scope, const bcj_term *term);
/* The function that a name such as current_date calls unless it is a column's; else NULL. */
const char *bcj_function_without_brackets(const bcj_term *term);
/* For what is to be taken apart by a field's name or a subscript. */
const bcj_expr *bcj_bind_whole(bcj_planner *p, const bcj_scope *scope, const bcj_term *term);
/* The scope whose rows an aggregate is over: an outer one if it reads only that one's columns. */
const bcj_scope *bcj_home_of(bcj_planner *p, const bcj_scope *scope, const bcj_term *aggregate);
/* A copy without the hidden ones. */
bcj_columns bcj_shown_columns(bcj_planner *p, bcj_columns columns);
/* A copy of the columns, with one more origin unless its plan id is 0. */
bcj_columns bcj_add_origin(bcj_planner *p, bcj_columns columns, bcj_origin origin);
const bcj_reach *bcj_reach_new(bcj_planner *p, bcj_columns columns, const bcj_reach *next);
bcj_columns bcj_fields_of(bcj_planner *p, const bcj_expr *value, bcj_span span);
/* The value of one of the scope's items, which sees only the aliases before it. */
const bcj_expr *bcj_bind_item(bcj_planner *p, const bcj_scope *scope, uint32_t at);
/* The position of the item with that alias, or items.n. */
uint32_t bcj_find_alias(bcj_planner *p, bcj_terms items, const bcj_term *name);
/* A copy in which names are found in constant time, and which must not be changed. */
bcj_columns bcj_index_columns(bcj_planner *p, bcj_columns columns);
/* Their expressions need not be slots. */
bcj_columns bcj_expand_star(bcj_planner *p, const bcj_scope *scope, const bcj_term *star);
void bcj_suggest_column(bcj_columns columns, const char *qualifier, const char *name, bcj_error *err);

/* term.c */
/* Leaves columns as they are, even where they must be grouped. */
const bcj_expr *bcj_bind_term(bcj_planner *p, const bcj_scope *scope, const bcj_term *term);
/* Likewise a call's arguments, with stars expanded. */
bcj_exprs bcj_bind_arguments(bcj_planner *p, const bcj_scope *scope, const bcj_term *call);
/* A volatile value as a slot, where the scope has an input to compute it on. */
const bcj_expr *bcj_drawn_once(bcj_planner *p, const bcj_scope *scope, const bcj_expr *value, bcj_span span);
/* A whole expression, in terms of what the scope's input gives. */
const bcj_expr *bcj_bind_expr(bcj_planner *p, const bcj_scope *scope, const bcj_term *term);
/* The conjuncts; they also filter the scope's input, one by one, if `filters` is set. */
bcj_exprs bcj_bind_condition(bcj_planner *p, const bcj_scope *scope, const bcj_term *term, bool filters);
void bcj_require_order(bcj_planner *p, bcj_type type, bcj_span span);
int64_t bcj_bind_integer(bcj_planner *p, const bcj_term *term, const char *clause);
/* The members of a tuple, or the term alone. */
bcj_terms bcj_members_of(const bcj_term *const *term);
/* The same for a row, which as in Spark may also be written struct(a, b). */
bcj_terms bcj_cells_of(const bcj_term *const *row);

/* parameter.c */
/* NULL if it has none. */
const bcj_term *bcj_parameter_value(const bcj_planner *p, const bcj_term *parameter);
const bcj_expr *bcj_bind_parameter(bcj_planner *p, const bcj_term *parameter);
bool bcj_is_identifier_clause(const char *name, bcj_terms args);
/* The name, with its qualifiers, that the clause's argument spells. */
const bcj_term *bcj_identifier(bcj_planner *p, const bcj_term *text);
/* The query itself unless it is such a clause. */
const bcj_query *bcj_table_of_identifier(bcj_planner *p, const bcj_query *query);

/* naming.c: the name that Spark gives a select item. */
const char *bcj_term_name(bcj_planner *p, const bcj_scope *scope, const bcj_term *term);

/* subquery.c */
/* A filter needs less than the three values of IN, and can then use a plain semi or anti join. */
typedef enum { BCJ_WANT_VALUE, BCJ_WANT_TRUE, BCJ_WANT_FALSE } bcj_wanted;
const bcj_expr *bcj_bind_subquery(bcj_planner *p, const bcj_scope *scope, const bcj_term *term, bcj_wanted wanted);

/* unnest.c: leaves no join under *link whose right side reads its left. *link itself reads no outer column. */
void bcj_unnest(bcj_planner *p, bcj_logical **link);

/* nullable.c */
/* For each column and then each of its nested parts. `of_columns` gets those of the columns alone. */
const bool *bcj_find_nullable(bcj_planner *p, bcj_bound_query bound, bool *of_columns);

/* slots.c */
/* Those that the tree reads but does not define: an outer query's. */
bcj_exprs bcj_free_slots(bcj_planner *p, bcj_logical *node);
/* As bcj_project_add, but even a slot gets a new one. */
const bcj_expr *bcj_project_copy(bcj_planner *p, bcj_logical *project, const char *name, const bcj_expr *value);
/* As bcj_find_expr, but a + b is b + a, and a < b is b > a. */
uint32_t bcj_find_equivalent(bcj_exprs list, const bcj_expr *expr);

/* time_window.c */

/* The select with each window() replaced by a column, which is added to *input. */
const bcj_query *bcj_bind_time_windows(bcj_planner *p, const bcj_query *select, bcj_bound_query *input,
                                       bcj_surroundings surroundings);

#endif
