/* The logical plan: the tree that the binder makes and each later pass rewrites in place, until lower.c copies it into
 * the physical plan. A pass knows the few operators that it is about, and meets the rest through their methods. */
#ifndef BCJ_PLAN_LOGICAL_H
#define BCJ_PLAN_LOGICAL_H

#include "exec/operator.h"

typedef struct bcj_logical bcj_logical;
typedef struct bcj_planner bcj_planner;
typedef struct bcj_printer bcj_printer;

typedef enum { BCJ_HINT_BROADCAST, BCJ_HINT_MERGE, BCJ_HINT_SHUFFLE_HASH, BCJ_HINT_REPLICATE } bcj_hint_kind;

typedef struct {
    bcj_hint_kind kind;
    const char *text; /* such as "BROADCAST(s)" */
} bcj_hint;

typedef struct {
    double rows, unfiltered_rows;
    double spark_rows; /* Spark's size over its size of a row, which carries over when columns are dropped */
} bcj_estimate;

struct bcj_logical {
    bcj_node_kind kind;
    uint32_t n_children;
    bcj_logical **children; /* a join's are left and right */
    /* Those that a leaf or a union defines; and after pruning, of any node, those that the nodes above use. */
    bcj_slots outputs;
    union {
        BCJ_OPERATOR_DETAILS
        bcj_operator_details details;
    };

    const char *name;              /* the table's, or an alias */
    const bcj_hint *hint;          /* until it moves to its join */
    const bcj_hint *side_hints[2]; /* of a join */
    bool is_precomputed;           /* a projection that was moved below a join */
    bool is_subquery;              /* a join that stands for one; hints on its left pass it by */

    bcj_estimate estimate;
    double row_bytes;
    const struct bcj_column_estimate **column_estimates; /* per output */
};

/* A tree and the columns that are taken from it: the statement's, or one that SHARED nodes read. */
typedef struct bcj_subplan {
    bcj_logical *root;
    bcj_slots columns;

    enum { BCJ_SUBPLAN_UNDECIDED, BCJ_SUBPLAN_SHARED, BCJ_SUBPLAN_COPIED } use;

    /* What a pass has learnt from the readers. */
    uint32_t visit, n_readers;
    bool *is_read;     /* per column */
    bcj_exprs filters; /* of the readers so far, over `columns` */
    bool has_runtime_filters;
    struct bcj_shared_plan *lowered;
} bcj_subplan;

BCJ_INLINE bcj_logical *bcj_build_side(const bcj_logical *node) { return node->children[!node->join.build_left]; }
BCJ_INLINE bcj_logical *bcj_probe_side(const bcj_logical *node) { return node->children[node->join.build_left]; }

/* Is shown the parts of a node. Any callback may be NULL. */
typedef struct bcj_visitor bcj_visitor;
struct bcj_visitor {
    bcj_planner *p;
    bool rewrites; /* the first two callbacks may store, since the node's arrays are copied beforehand */
    void (*reads)(bcj_visitor *v, const bcj_expr **expr);
    void (*defines)(bcj_visitor *v, bcj_slot *slot);
    void (*setting)(bcj_visitor *v, uint64_t word); /* whatever else decides the node's rows */
};

/* For `visit` methods. An expression may be NULL. */
void bcj_visit_expr(bcj_visitor *v, const bcj_expr **expr);
void bcj_visit_exprs(bcj_visitor *v, bcj_exprs *exprs);
void bcj_visit_sort_keys(bcj_visitor *v, const bcj_sort_key **keys, uint32_t n_keys);
void bcj_visit_read_slots(bcj_visitor *v, bcj_slots *slots);
void bcj_visit_defined(bcj_visitor *v, bcj_slot *slot);
void bcj_visit_all_defined(bcj_visitor *v, bcj_slots *slots);
void bcj_visit_setting(bcj_visitor *v, uint64_t word);
/* The array to visit, which the node must then point to. */
void *bcj_visit_array(bcj_visitor *v, const void *items, size_t n, size_t width);

typedef struct {
    bcj_planner *p;
    uint32_t first_tag;
} bcj_pruning;

/* For `prune` methods: whether a node above reads the slot. */
bool bcj_slot_is_used(const bcj_pruning *pass, bcj_slot slot);
bcj_slots bcj_used_slots(const bcj_pruning *pass, bcj_slots slots);
/* Of an array with an item per slot, or rows of them, the items whose slots are used. */
void *bcj_used_items(const bcj_pruning *pass, bcj_slots slots, const void *items, size_t width, size_t n_rows);

/* The conjuncts that nodes further up will apply. Rows that they reject need not be padded with NULLs. */
typedef struct bcj_applied_later {
    bcj_exprs conjuncts;
    const struct bcj_applied_later *next;
} bcj_applied_later;

/* For `push` methods. Each returns what takes the node's place. */
bcj_logical *bcj_push(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts, const bcj_applied_later *later);
/* For a parent that does not depend on its input's order. */
bcj_logical *bcj_push_unordered(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts, const bcj_applied_later *later);
bcj_logical *bcj_stop_at(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts);
/* Takes out the conjuncts that `can_pass` (all, if it is NULL) and returns them, written with the replacements in
 * force, which it ends. */
bcj_exprs bcj_take_inlined(bcj_planner *p, bcj_exprs *conjuncts,
                           bool (*can_pass)(const bcj_planner *, const bcj_expr *));
/* Whether every slot has a replacement, and is no real: grouping makes 0.0 of -0.0. */
bool bcj_is_over_keys(const bcj_planner *p, const bcj_expr *expr);

/* For `explain` methods. */
void bcj_print_text(const bcj_printer *pr, const char *format, ...) BCJ_PRINTF(2, 3);
void bcj_print_slot(const bcj_printer *pr, bcj_slot slot);
void bcj_print_slots(const bcj_printer *pr, bcj_slots slots);
void bcj_print_expr(const bcj_printer *pr, const bcj_expr *expr);
void bcj_print_exprs(const bcj_printer *pr, bcj_exprs exprs, const char *separator);
void bcj_print_definitions(const bcj_printer *pr, bcj_exprs exprs, bcj_slots slots);
void bcj_print_sort_keys(const bcj_printer *pr, const bcj_sort_key *keys, uint32_t n_keys);
/* Starts item `i` of `n`. False at the end of the list, or where it is cut short. */
bool bcj_print_next(const bcj_printer *pr, uint32_t i, uint32_t n, const char *separator);

typedef struct {
    const char *name;   /* Spark's, with which the node's line in EXPLAIN begins; NULL if `explain` writes it */
    bool hides_input;   /* the nodes above see none of its children's slots */
    bool is_row_by_row; /* it has one child, whose rows it takes one at a time and keeps in order */
    bool is_costly;     /* it holds rows or picks among them, so a subplan with it is not run twice */

    /* Shows the visitor what the node reads, and then what it defines. */
    void (*visit)(bcj_visitor *v, bcj_logical *node);
    /* Appends the rest of the line. */
    void (*explain)(const bcj_printer *pr, const bcj_logical *node);

    /* The rest are optional. */
    /* Drops the definitions that nothing uses, and returns the node or what takes its place. */
    bcj_logical *(*prune)(const bcj_pruning *pass, bcj_logical *node);
    /* Moves the conjuncts, and the filters below, as far down as they go. Otherwise they stop above the node. */
    bcj_logical *(*push)(bcj_planner *p, bcj_logical *node, bcj_exprs conjuncts, const bcj_applied_later *later);
    /* `input` is the children's sum, which otherwise stands. */
    bcj_estimate (*estimate)(bcj_planner *p, const bcj_logical *node, bcj_estimate input);
    /* An expression over the child with the slot's value, such that dropping the child's rows by that value drops just
     * the node's rows with it; or NULL. A node that acts row by row need answer only for the slots that it defines. */
    const bcj_expr *(*trace)(const bcj_planner *p, const bcj_logical *node, uint32_t child, bcj_slot slot);
} bcj_operator_methods;

const bcj_operator_methods *bcj_methods_of(bcj_node_kind kind);

extern const bcj_operator_methods bcj_scan_methods, bcj_dataset_methods, bcj_values_methods, bcj_range_methods,
    bcj_shared_methods, bcj_filter_methods, bcj_project_methods, bcj_generate_methods, bcj_number_methods,
    bcj_join_methods, bcj_aggregate_methods, bcj_window_methods, bcj_sort_methods, bcj_limit_methods, bcj_union_methods,
    bcj_recursion_methods, bcj_previous_methods;

/* Whether the tree reads the levels of a recursion around it, so that what is made of its rows lasts for one level. */
bool bcj_varies_by_level(bcj_planner *p, const bcj_logical *node);

#endif
