/* What the planner's passes share (plan.c has their order).
 *
 * The first error is remembered. After it the functions here return harmless stand-ins, so that a run of calls needs
 * one test. */
#ifndef BCJ_PLAN_PLANNER_H
#define BCJ_PLAN_PLANNER_H

#include "plan/cost/cost.h"
#include "plan/list.h"
#include "plan/logical.h"
#include "plan/plan.h"

#define BCJ_MAX_NESTING 1000
#define BCJ_MAX_JOINS 500
#define BCJ_MAX_PARTS 4000000 /* expressions and columns, once views and aliases are written out */

typedef struct {
    const bcj_expr *expr, *replacement;
    uint32_t tag;
    const bcj_column_estimate *estimate; /* at the node that is being estimated */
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
    bcj_logical *node;
} bcj_named_node;

struct bcj_planner {
    bcj_arena *arena;
    const bcj_plan_options *options;
    bcj_expr_context context;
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
    struct bcj_binder *binder;
    uint32_t depth, n_joins;
    uint64_t n_parts;
};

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

BCJ_INLINE bool bcj_planner_may_use(const bcj_planner *p, bcj_fast_path path) {
    return bcj_fast_path_is_on(p->options->settings.fast_paths_off, path);
}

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
/* Whether only an overflow could make it fail. No condition is written to guard against that. */
bool bcj_can_only_overflow(const bcj_expr *expr);
/* Adds those that the list lacks. */
void bcj_add_slots_of(bcj_planner *p, bcj_exprs *slots, const bcj_expr *expr);
/* Whether they are all among the node's outputs. */
bool bcj_gives_all_slots(const bcj_logical *node, const bcj_expr *expr);
/* slots.n if it is not there. */
uint32_t bcj_position_of(bcj_slots slots, bcj_slot slot);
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
/* Tags the slots that are visible above each node, and returns the first tag. */
uint32_t bcj_tag_nodes(bcj_planner *p, bcj_logical *const *nodes, uint32_t n);
BCJ_INLINE uint32_t bcj_tag_children(bcj_planner *p, const bcj_logical *node) {
    return bcj_tag_nodes(p, node->children, node->n_children);
}
uint64_t bcj_tags_of(const bcj_planner *p, const bcj_expr *expr, uint32_t first);
uint64_t bcj_tags_of_all(const bcj_planner *p, bcj_exprs exprs, uint32_t first);
/* Whether one argument of a comparison is over a join's left side alone, and the other over its right. */
bool bcj_compares_sides(const bcj_planner *p, const bcj_expr *comparison, uint32_t first);
/* Whether `expr` is NULL whenever all slots with that tag are. */
bool bcj_is_null_with(const bcj_planner *p, const bcj_expr *expr, uint32_t tag);

/* operators/: building and walking the tree */

bcj_logical *bcj_logical_new(bcj_planner *p, bcj_node_kind kind, bcj_logical *child);
void bcj_logical_add_child(bcj_planner *p, bcj_logical *node, bcj_logical *child);
bcj_logical *bcj_one_row(bcj_planner *p);
bcj_logical *bcj_join_new(bcj_planner *p, bcj_join_type type, bcj_logical *left, bcj_logical *right,
                          bcj_exprs conjuncts);
/* Adds to `child` if that is a filter, and returns `child` if there is nothing to add. */
bcj_logical *bcj_filter_over(bcj_planner *p, bcj_logical *child, bcj_exprs conjuncts);
bcj_logical *bcj_limit_over(bcj_planner *p, bcj_logical *child, uint64_t offset, uint64_t limit);
/* Has a slot for the position, and for the element or the key and the value, all in its `generate`. */
bcj_logical *bcj_generate_over(bcj_planner *p, bcj_logical *child, const bcj_expr *collection, bool is_outer);
/* Puts a NUMBER node on *input, unless it is one, and returns its slot. */
const bcj_expr *bcj_number_rows(bcj_planner *p, bcj_logical **input);
/* Makes a subplan that is run once, or copied for each reader if nobody could tell. It must not use an outer query's
 * slots, and `root` must not be used otherwise. */
bcj_subplan *bcj_share(bcj_planner *p, bcj_logical *root, bcj_slots columns);
/* A reader, whose `outputs` are new slots for all the columns. */
bcj_logical *bcj_read_shared(bcj_planner *p, bcj_subplan *subplan);
/* Each returns the slot that holds the value. */
const bcj_expr *bcj_project_add(bcj_planner *p, bcj_logical *project, const char *name, const bcj_expr *value);
const bcj_expr *bcj_group_key_add(bcj_planner *p, bcj_logical *aggregate, const bcj_expr *key);
const bcj_expr *bcj_aggregate_add(bcj_planner *p, bcj_logical *aggregate, bcj_aggregate function, bcj_type type);
/* Defines a slot that was made earlier. */
void bcj_aggregate_place(bcj_planner *p, bcj_logical *aggregate, bcj_aggregate function);
BCJ_INLINE bool bcj_join_hides_right(bcj_join_type type) {
    return type == BCJ_JOIN_SEMI || type == BCJ_JOIN_ANTI || type == BCJ_JOIN_MARK;
}
/* The first so many children's slots can be used above the node. */
BCJ_INLINE uint32_t bcj_n_visible_children(const bcj_logical *node) {
    if (bcj_methods_of(node->kind)->hides_input) return 0;
    return node->n_children - (node->kind == BCJ_NODE_JOIN && bcj_join_hides_right(node->join.type));
}
/* Whether the side's rows come out, or count, even without a match. */
bool bcj_join_keeps(bcj_join_type type, int side);
const char *bcj_join_type_name(bcj_join_type type);
BCJ_INLINE bool bcj_is_inner_join(const bcj_logical *node) {
    return node->kind == BCJ_NODE_JOIN && node->join.type == BCJ_JOIN_INNER;
}
/* Whether the child's rows go on through the node as they come. */
BCJ_INLINE bool bcj_streams_input(const bcj_logical *node, uint32_t child) {
    if (node->kind == BCJ_NODE_JOIN) return node->children[child] == bcj_probe_side(node);
    return bcj_methods_of(node->kind)->is_row_by_row;
}
/* The table that the node's rows mostly come from, for messages. */
const char *bcj_name_of(const bcj_logical *node);
/* Whether the join has keys, or equalities that will become keys. Tags its children. */
bool bcj_join_has_key(bcj_planner *p, const bcj_logical *node);
/* Replaces each of the node's own expressions. */
void bcj_map_node(bcj_planner *p, bcj_logical *node, bcj_mapper map, void *context);
/* These two need replacements that are slots. */
bcj_slots bcj_replaced_slots(bcj_planner *p, bcj_slots slots);
void bcj_replace_in_node(bcj_planner *p, bcj_logical *node);
/* If the node is a projection, replaces each slot that merely renames another by that one. */
void bcj_replace_renamed(bcj_planner *p, const bcj_logical *node);
/* A copy, before pruning, with new slots, which are left in force as the old ones' replacements. */
bcj_logical *bcj_logical_clone(bcj_planner *p, const bcj_logical *node);

/* Whether `test` holds for the node or one below it, in the subplans that it reads too. */
bool bcj_tree_has(bcj_planner *p, bcj_logical *node, bool (*test)(bcj_planner *p, bcj_logical *node));
/* Whether one of the node's own expressions is. */
bool bcj_is_volatile(bcj_planner *p, bcj_logical *node);
/* Adds the slots that the nodes above it can use. */
void bcj_add_visible(bcj_planner *p, bcj_slots *slots, const bcj_logical *node);
/* Adds the slots that the node itself defines. */
void bcj_add_defined(bcj_planner *p, bcj_slots *slots, const bcj_logical *node);

/* The passes */

typedef struct {
    uint32_t n;
    bcj_subplan **items;
} bcj_subplans;

/* Each comes after those that it reads, so `statement` is last. Counts their readers. */
bcj_subplans bcj_list_subplans(bcj_planner *p, bcj_subplan *statement);
/* Puts a copy of a shared subplan in place of each reader, unless running it once is quicker or changes the answer. */
void bcj_inline_subplans(bcj_planner *p, bcj_subplan *statement);

/* Returns the root, and fills in the plan's schema and result, and which columns may be NULL. */
bcj_logical *bcj_bind_statement(bcj_planner *p, const bcj_query *query, bcj_planned *out);
/* Applies HINT terms to the nodes named from `first_named` on, or to `whole`. */
void bcj_apply_hints(bcj_planner *p, bcj_terms hints, uint32_t first_named, bcj_logical *whole);
void bcj_move_hints_to_joins(bcj_planner *p, bcj_logical *root);
/* Says in EXPLAIN why a hint was not applied, and with `advice` warns of it too. */
void bcj_hint_unused(bcj_planner *p, const char *hint, const char *why, const char *advice);
/* Reads the fields of scanned structs as columns of their own. */
void bcj_scan_members(bcj_planner *p, bcj_subplan *subplan);
void bcj_push_filters(bcj_planner *p, bcj_subplan *statement);
bcj_logical *bcj_push_into_join(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts, const bcj_applied_later *later);
/* Adds the conjuncts that ORs among them imply, so that those may become keys or filter one side. */
void bcj_derive_from_ors(bcj_planner *p, bcj_exprs *conjuncts, uint32_t first_tag);
/* Conjuncts, each over one slot where that is possible, that hold wherever one of `conditions` does. */
bcj_exprs bcj_wanted_by_any(bcj_planner *p, bcj_exprs conditions);
/* What an =, an inequality or an IN compares with literals; else NULL. */
const bcj_expr *bcj_compared_with_literals(const bcj_expr *conjunct);
/* Adds to `to` what a join's equalities make of the comparisons with literals in `from`. */
void bcj_derive_across_keys(bcj_planner *p, bcj_exprs conditions, bcj_exprs from, bcj_exprs *to, uint32_t to_tag);
/* Sets every node's outputs, and drops what nothing uses. */
void bcj_prune(bcj_planner *p, bcj_subplan *statement);
/* Whether a tree that has just been bound keeps few of the many rows that it scans. */
bool bcj_is_selective(bcj_planner *p, bcj_logical *node);
/* Makes one subplan of the costly subtrees that are written alike. */
void bcj_share_repeats(bcj_planner *p, bcj_subplan *statement);
/* Turns the node into a reader that defines `columns`: of `twin`, or else of a new subplan that has what the node was.
 */
bcj_subplan *bcj_share_in_place(bcj_planner *p, bcj_logical *node, bcj_slots columns, bcj_subplan *twin);
void bcj_order_joins(bcj_planner *p, bcj_subplan *subplan);
void bcj_aggregate_eagerly(bcj_planner *p, bcj_subplan *subplan);
/* Needs the nodes' outputs and estimates, and returns whether it has outdated them. */
bool bcj_join_window_totals(bcj_planner *p, bcj_subplan *statement);
void bcj_drop_dependent_keys(bcj_planner *p, bcj_subplan *subplan);
/* Makes one pass over the rows serve the aggregates without keys that differ only in their filters. */
void bcj_merge_totals(bcj_planner *p, bcj_subplan *statement);
void bcj_add_runtime_filters(bcj_planner *p, bcj_subplan *statement);
/* Puts a runtime filter by the join's own build side on the scan that probes it, if that keeps little enough. */
void bcj_filter_probe_scan(bcj_planner *p, bcj_logical *join, bcj_join_key pair, double max_share_kept);
void bcj_share_twin_scans(bcj_planner *p, bcj_subplan *subplan);
void bcj_find_keys(bcj_planner *p, bcj_logical *node);
void bcj_choose_strategy(bcj_planner *p, bcj_logical *node);
/* Sets the interval or the alternatives, once the build side is known. */
void bcj_find_index(bcj_planner *p, bcj_logical *node);
void bcj_shrink_payloads(bcj_planner *p, bcj_subplan *subplan);
void bcj_bound_scan(bcj_planner *p, bcj_logical *scan, bcj_exprs conjuncts);
/* The cached table that alone feeds the node, or NULL. */
bcj_dataset *bcj_cache_under(const bcj_logical *node);
/* The same for trees that are alike but for their slots' numbers. NULL if it is volatile. */
const char *bcj_sign_tree(bcj_planner *p, bcj_logical *node);
/* Names the relation of a join by its structure. NULL if another run of the build side could give other rows. */
const char *bcj_sign_relation(bcj_planner *p, bcj_logical *node);
/* Fills in the physical plan, but for its schema. */
void bcj_lower(bcj_planner *p, const bcj_subplan *statement, bcj_planned *out);
const char *bcj_explain_logical(bcj_planner *p, bcj_subplan *statement);

#endif
