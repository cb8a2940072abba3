/* What the planner's passes share. They all work on one tree of bcj_node: the binder makes it, and each later pass
 * rewrites it in place (plan.c has the order).
 *
 * The first error is remembered. After it the functions here return harmless stand-ins, so that a run of calls needs
 * one test. */
#ifndef BCJ_PLAN_PLANNER_H
#define BCJ_PLAN_PLANNER_H

#include "plan/list.h"
#include "plan/plan.h"

#define BCJ_MAX_NESTING 1000
#define BCJ_MAX_JOINS 500
#define BCJ_MAX_PARTS 4000000 /* expressions and columns, once views and aliases are written out */

typedef enum { BCJ_HINT_BROADCAST, BCJ_HINT_MERGE, BCJ_HINT_SHUFFLE_HASH, BCJ_HINT_REPLICATE } bcj_hint_kind;

typedef struct {
    bcj_hint_kind kind;
    const char *text; /* such as "BROADCAST(s)" */
} bcj_hint;

/* Every node is the head of one of these. */
typedef struct {
    bcj_node node;
    const char *name;              /* the table's, or an alias */
    const bcj_hint *hint;          /* until it moves to its join */
    const bcj_hint *side_hints[2]; /* of a join */
    bool is_expand;                /* a cross join with a range, which repeats each row for an aggregate */
    bool is_precomputed;           /* a projection that was moved below a join */
    bool is_subquery;              /* a join that stands for one; hints on its left pass it by */
    double unfiltered_rows, row_bytes;
    double spark_bytes; /* Spark's estimate, which ignores filters */
    uint64_t measured_rows;
} bcj_operator;

BCJ_INLINE bcj_operator *bcj_operator_of(const bcj_node *node) { return (bcj_operator *)node; }

typedef struct {
    const bcj_expr *expr, *replacement;
    uint32_t tag;
} bcj_slot_facts;

struct bcj_plan_notes {
    const char *analyzed, *optimized; /* the logical plans, if they were kept */
    struct {
        uint32_t n;
        const char **items;
    } hints; /* about those not applied */
};

typedef struct {
    const char *name, *table_name; /* the second is hidden by the first, an alias */
    bcj_node *node;
} bcj_named_node;

typedef struct {
    bcj_arena *arena;
    const bcj_plan_options *options;
    bcj_error *err, later_error;
    bool failed;
    bcj_buffer text; /* scratch */

    struct {
        uint32_t n;
        bcj_field *items;
    } fields;
    struct {
        uint32_t n;
        bcj_slot_facts *items;
    } slots;
    bcj_slots replaced;
    uint32_t last_tag;
    struct bcj_plan_notes *notes;

    struct {
        uint32_t n;
        bcj_named_node *items;
    } named; /* what a hint can see */
    uint32_t depth, n_joins;
    uint64_t n_parts;
    uint64_t clock_hash;
} bcj_planner;

/* planner.c: errors, limits and slots */

/* Returns the error, to add a hint to. */
bcj_error *bcj_refuse(bcj_planner *p, bcj_span span, const char *format, ...) BCJ_PRINTF(3, 4);
/* Where a callee should write its error; give its status to bcj_planner_check. */
bcj_error *bcj_planner_error(bcj_planner *p);
bool bcj_planner_check(bcj_planner *p, bcj_status st);
/* Both are false after any error. Each bcj_planner_enter that succeeds is undone by `p->depth--`. */
bool bcj_planner_spend(bcj_planner *p, uint64_t n_parts, bcj_span span);
bool bcj_planner_enter(bcj_planner *p, bcj_span span);
/* Moves the scratch text into the arena. */
const char *bcj_planner_take_text(bcj_planner *p);
const bcj_expr *bcj_slot_new(bcj_planner *p, const char *name, bcj_type type);
const bcj_expr *bcj_slot_rename(bcj_planner *p, bcj_slot slot, const char *name);
BCJ_INLINE const bcj_expr *bcj_slot_expr(const bcj_planner *p, bcj_slot slot) { return p->slots.items[slot].expr; }

/* exprs.c: building and searching expressions */

const bcj_expr *bcj_call_list(bcj_planner *p, bcj_span span, const char *name, bcj_exprs args);
#define BCJ_EXPRS(...)                                                                                                 \
    ((bcj_exprs){sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *), (const bcj_expr *[]){__VA_ARGS__}})
#define BCJ_CALL(p, span, name, ...) bcj_call_list(p, span, name, BCJ_EXPRS(__VA_ARGS__))
/* "and" or "or" of any number of operands. */
const bcj_expr *bcj_connect(bcj_planner *p, bcj_span span, const char *name, bcj_exprs operands);
const bcj_expr *bcj_cast(bcj_planner *p, bcj_span span, const bcj_expr *expr, bcj_type type);
const bcj_expr *bcj_constant(bcj_planner *p, bcj_kind kind, int64_t value);
const bcj_expr *bcj_null(bcj_planner *p, bcj_type type);
const bcj_expr *bcj_text(bcj_planner *p, const char *text);
BCJ_INLINE bcj_exprs bcj_args_of(const bcj_expr *call) { return (bcj_exprs){call->n_args, call->args}; }
bool bcj_is_equality(const bcj_expr *expr);
/* 1 for > and >=, -1 for < and <=, 0 for anything else. */
int bcj_inequality_sign(const bcj_expr *expr);
/* Splits ANDs, and leaves out TRUE. */
void bcj_add_conjuncts(bcj_planner *p, bcj_exprs *list, const bcj_expr *condition);
void bcj_add_exprs(bcj_planner *p, bcj_exprs *list, bcj_exprs more);
/* The position of an equal expression, or list.n. */
uint32_t bcj_find_expr(bcj_exprs list, const bcj_expr *expr);

typedef const bcj_expr *(*bcj_mapper)(void *context, const bcj_expr *expr);
const bcj_expr *bcj_map_args(bcj_planner *p, const bcj_expr *expr, bcj_mapper map, void *context);
/* A slot of `expr` in [first, end), or NULL. */
const bcj_expr *bcj_find_slot(const bcj_expr *expr, bcj_slot first, bcj_slot end);

/* One set of replacements is in force at a time. bcj_replaced is a bcj_mapper whose context is the planner. */
void bcj_replace(bcj_planner *p, bcj_slot slot, const bcj_expr *by);
void bcj_replace_all(bcj_planner *p, bcj_slots slots, bcj_exprs by);
const bcj_expr *bcj_replaced(void *planner, const bcj_expr *expr);
void bcj_end_replacing(bcj_planner *p);

/* Tags say which of a few nodes a slot comes from, until the slot is tagged again. Bit i of a mask stands for the tag
 * first + i. */
#define BCJ_MAX_TAGS 63
#define BCJ_UNTAGGED (UINT64_C(1) << BCJ_MAX_TAGS)
enum { BCJ_ON_LEFT = 1, BCJ_ON_RIGHT = 2, BCJ_ON_BOTH = 3 };
/* Tags the slots that are visible above each node, and returns the first tag. */
uint32_t bcj_tag_nodes(bcj_planner *p, bcj_node *const *nodes, uint32_t n);
BCJ_INLINE uint32_t bcj_tag_children(bcj_planner *p, const bcj_node *node) {
    return bcj_tag_nodes(p, node->children, node->n_children);
}
uint64_t bcj_tags_of(const bcj_planner *p, const bcj_expr *expr, uint32_t first);
uint64_t bcj_tags_of_all(const bcj_planner *p, bcj_exprs exprs, uint32_t first);
/* Whether one argument of a comparison is over a join's left side alone, and the other over its right. */
bool bcj_compares_sides(const bcj_planner *p, const bcj_expr *comparison, uint32_t first);
/* Whether `expr` is NULL whenever all slots with that tag are. */
bool bcj_is_null_with(const bcj_planner *p, const bcj_expr *expr, uint32_t tag);

/* nodes.c: building and walking the tree */

bcj_node *bcj_node_new(bcj_planner *p, bcj_node_kind kind, bcj_node *child);
void bcj_node_add_child(bcj_planner *p, bcj_node *node, bcj_node *child);
bcj_node *bcj_one_row(bcj_planner *p);
bcj_node *bcj_join_new(bcj_planner *p, bcj_join_type type, bcj_node *left, bcj_node *right, bcj_exprs conjuncts);
/* Adds to `child` if that is a filter, and returns `child` if there is nothing to add. */
bcj_node *bcj_filter_over(bcj_planner *p, bcj_node *child, bcj_exprs conjuncts);
bcj_node *bcj_limit_over(bcj_planner *p, bcj_node *child, uint64_t offset, uint64_t limit);
/* Each returns the slot that holds the value. */
const bcj_expr *bcj_project_add(bcj_planner *p, bcj_node *project, const char *name, const bcj_expr *value);
const bcj_expr *bcj_group_key_add(bcj_planner *p, bcj_node *aggregate, const bcj_expr *key);
const bcj_expr *bcj_aggregate_add(bcj_planner *p, bcj_node *aggregate, bcj_aggregate function, bcj_type type);
/* Defines a slot that was made earlier. */
void bcj_aggregate_place(bcj_planner *p, bcj_node *aggregate, bcj_aggregate function);
BCJ_INLINE bool bcj_join_hides_right(bcj_join_type type) {
    return type == BCJ_JOIN_SEMI || type == BCJ_JOIN_ANTI || type == BCJ_JOIN_MARK;
}
/* Whether the side's rows come out, or count, even without a match. */
bool bcj_join_keeps(bcj_join_type type, int side);
const char *bcj_aggregate_name(bcj_aggregate_kind kind);
const char *bcj_join_type_name(bcj_join_type type);
BCJ_INLINE bool bcj_is_inner_join(const bcj_node *node) {
    return node->kind == BCJ_NODE_JOIN && node->join.type == BCJ_JOIN_INNER && !bcj_operator_of(node)->is_expand;
}
/* Whether the join has keys, or equalities that will become keys. Tags its children. */
bool bcj_join_has_key(bcj_planner *p, const bcj_node *node);
/* Replaces each of the node's own expressions. */
void bcj_map_node(bcj_planner *p, bcj_node *node, bcj_mapper map, void *context);
/* These two need replacements that are slots. */
bcj_slots bcj_replaced_slots(bcj_planner *p, bcj_slots slots);
void bcj_replace_in_node(bcj_planner *p, bcj_node *node);
/* A copy, before pruning, with new slots, which are left in force as the old ones' replacements. */
bcj_node *bcj_node_clone(bcj_planner *p, const bcj_node *node);

/* The passes */

/* Returns the root, and fills in the plan's schema and result. */
bcj_node *bcj_bind_statement(bcj_planner *p, const bcj_query *query, bcj_plan *plan);
/* Applies HINT terms to the nodes named from `first_named` on, or to `whole`. */
void bcj_apply_hints(bcj_planner *p, bcj_terms hints, uint32_t first_named, bcj_node *whole);
void bcj_move_hints_to_joins(bcj_planner *p, bcj_node *root);
/* Says in EXPLAIN why a hint was not applied, and with `advice` warns of it too. */
void bcj_hint_unused(bcj_planner *p, const char *hint, const char *why, const char *advice);
bcj_node *bcj_push_filters(bcj_planner *p, bcj_node *root);
/* Adds the conjuncts that ORs among them imply, so that those may become keys or filter one side. */
void bcj_derive_from_ors(bcj_planner *p, bcj_exprs *conjuncts, uint32_t first_tag);
/* What an =, an inequality or an IN compares with literals; else NULL. */
const bcj_expr *bcj_compared_with_literals(const bcj_expr *conjunct);
/* Adds to `to` what a join's equalities make of the comparisons with literals in `from`. */
void bcj_derive_across_keys(bcj_planner *p, bcj_exprs conditions, bcj_exprs from, bcj_exprs *to, uint32_t to_tag);
/* Sets every node's outputs, and drops what nothing uses. */
void bcj_prune(bcj_planner *p, bcj_plan *plan);
void bcj_estimate_tree(bcj_planner *p, bcj_node *root);
void bcj_estimate_node(bcj_planner *p, bcj_node *node);
/* What it would cost to build on the node's rows, to compare sides by. */
double bcj_build_weight(const bcj_node *node);
/* The pairs that a join compares one by one, or 0 if it has a key or an index. */
double bcj_all_pairs(const bcj_node *node);
bcj_node *bcj_sink_semi_joins(bcj_planner *p, bcj_node *node);
bcj_node *bcj_order_joins(bcj_planner *p, bcj_node *node);
void bcj_find_keys(bcj_planner *p, bcj_node *node);
void bcj_choose_strategy(bcj_planner *p, bcj_node *node);
/* Sets the interval or the alternatives, once the build side is known. */
void bcj_find_index(bcj_planner *p, bcj_node *node);
void bcj_shrink_payloads(bcj_planner *p, bcj_plan *plan);
void bcj_bound_scan(bcj_planner *p, bcj_node *scan, bcj_exprs conjuncts);
/* The cached table that alone feeds the node, or NULL. */
bcj_dataset *bcj_cache_under(const bcj_node *node);
void bcj_sign_relation(bcj_planner *p, bcj_node *node);
const char *bcj_explain_logical(bcj_planner *p, const bcj_node *root);

#endif
