#include "exec/prune.h"

#include "exec/join/join.h"
#include "expr/evaluator.h"

typedef struct {
    const bcj_node *scan;
    uint64_t n_files;
    bcj_arena scratch;
    /* The batch: some of the files, as rows. */
    uint32_t n_rows;
    uint64_t files[BCJ_BATCH_ROWS];
} pruner;

static uint32_t output_of(const bcj_node *scan, bcj_slot slot) {
    uint32_t output = 0;
    while (output < scan->outputs.n && scan->outputs.items[output] != slot) output++;
    return output;
}

/* False too if there is no such output. */
static bool is_partition(const bcj_node *scan, uint32_t output) {
    return output < scan->outputs.n && bcj_table_is_partitioned_by(scan->scan.table, scan->scan.scan.columns[output]);
}

static const bcj_value *value_of(const bcj_node *scan, bcj_slot slot, uint64_t file) {
    return bcj_table_partition_value(scan->scan.table, scan->scan.scan.columns[output_of(scan, slot)], file);
}

static bool is_known(const bcj_node *scan, const bcj_expr *expr, uint64_t file) {
    if (expr->kind == BCJ_EXPR_SLOT) return value_of(scan, expr->slot, file);
    for (uint32_t i = 0; i < expr->n_args; i++)
        if (!is_known(scan, expr->args[i], file)) return false;
    return true;
}

static bool reads_folders_alone(const bcj_node *scan, const bcj_expr *expr) {
    if (expr->kind == BCJ_EXPR_SLOT) return is_partition(scan, output_of(scan, expr->slot));
    for (uint32_t i = 0; i < expr->n_args; i++)
        if (!reads_folders_alone(scan, expr->args[i])) return false;
    return !expr->is_volatile;
}

static bcj_status fetch(void *context, bcj_slot slot, bcj_vector *out, bcj_error *err) {
    pruner *p = context;
    uint32_t output = output_of(p->scan, slot);
    bcj_schema schema = bcj_table_describe(p->scan->scan.table)->schema;
    bcj_layout layout = bcj_type_layout(schema.fields[p->scan->scan.scan.columns[output]].type);
    void *values = bcj_arena_vector(&p->scratch, p->n_rows, bcj_layout_width(layout));
    uint8_t *nulls = bcj_arena_vector(&p->scratch, p->n_rows, 1);
    if (!values || !nulls) return bcj_fail_memory(err);
    for (uint32_t row = 0; row < p->n_rows; row++) {
        bcj_value value = *value_of(p->scan, slot, p->files[row]);
        bcj_value_store(layout, value, values, row);
        nulls[row] = value.is_null;
    }
    *out = (bcj_vector){.layout = layout, .nulls = nulls, .values = values};
    return BCJ_OK;
}

/* Makes a batch of the next wanted files, from *file on, for which the expressions can be worked out. */
static bool next_files(pruner *p, bcj_exprs exprs, const uint8_t *is_wanted, uint64_t *file) {
    for (p->n_rows = 0; *file < p->n_files && p->n_rows < BCJ_BATCH_ROWS; ++*file) {
        bool is_taken = is_wanted[*file];
        for (uint32_t i = 0; is_taken && i < exprs.n; i++) is_taken = is_known(p->scan, exprs.items[i], *file);
        if (is_taken) p->files[p->n_rows++] = *file;
    }
    bcj_arena_reset(&p->scratch);
    return p->n_rows;
}

static bcj_status evaluate(pruner *p, const bcj_expr *condition, uint8_t *is_wanted, bcj_error *err) {
    bcj_evaluator *evaluator = NULL;
    bcj_status st = bcj_evaluator_new(condition, p->scratch.budget, &evaluator, err);
    for (uint64_t file = 0; st == BCJ_OK && next_files(p, (bcj_exprs){1, &condition}, is_wanted, &file);) {
        uint32_t passed[BCJ_BATCH_ROWS + BCJ_PADDING], n_passed;
        st = bcj_evaluator_select(evaluator, &(bcj_input){p->n_rows, fetch, p, &p->scratch}, passed, &n_passed, err);
        for (uint32_t row = 0; st == BCJ_OK && row < p->n_rows; row++) is_wanted[p->files[row]] = false;
        for (uint32_t i = 0; st == BCJ_OK && i < n_passed; i++) is_wanted[p->files[passed[i]]] = true;
    }
    bcj_evaluator_free(evaluator);
    return st == BCJ_FAILED ? BCJ_OK : st; /* the filter itself will fail, if a row gets that far */
}

static bcj_status look_up_batch(pruner *p, const bcj_join_run *join, bcj_evaluator **evaluators, uint8_t *is_wanted,
                                bcj_error *err) {
    bcj_vector *keys = BCJ_ARENA_NEW(&p->scratch, bcj_vector, join->probe_keys.n);
    uint32_t *entries = bcj_arena_vector(&p->scratch, p->n_rows, sizeof *entries);
    if (!keys || !entries) return bcj_fail_memory(err);
    for (uint32_t k = 0; k < join->probe_keys.n; k++)
        BCJ_TRY(bcj_evaluator_run(evaluators[k], &(bcj_input){p->n_rows, fetch, p, &p->scratch}, &keys[k], err));
    if (!bcj_prober_find(join->threads->prober, 0, keys, p->n_rows, &p->scratch, entries)) return bcj_fail_memory(err);
    for (uint32_t row = 0; row < p->n_rows; row++) is_wanted[p->files[row]] = entries[row] != BCJ_NO_ENTRY;
    return BCJ_OK;
}

/* Looks the folders' own values up in the join's relation, if its keys are made of those alone. */
static bcj_status look_up(pruner *p, const bcj_join_run *join, uint8_t *is_wanted, bcj_error *err) {
    bcj_exprs keys = join->probe_keys;
    if (!join->node->join.keys.n) return BCJ_OK;
    for (uint32_t k = 0; k < keys.n; k++)
        if (!reads_folders_alone(p->scan, keys.items[k])) return BCJ_OK;
    bcj_evaluator **evaluators = BCJ_NEW(p->scratch.budget, bcj_evaluator *, keys.n);
    bcj_status st = evaluators ? BCJ_OK : bcj_fail_memory(err);
    for (uint32_t k = 0; st == BCJ_OK && k < keys.n; k++)
        st = bcj_evaluator_new(keys.items[k], p->scratch.budget, &evaluators[k], err);
    for (uint64_t file = 0; st == BCJ_OK && next_files(p, keys, is_wanted, &file);)
        st = look_up_batch(p, join, evaluators, is_wanted, err);
    for (uint32_t k = 0; evaluators && k < keys.n; k++) bcj_evaluator_free(evaluators[k]);
    bcj_free((void *)evaluators);
    return st == BCJ_FAILED ? BCJ_OK : st;
}

static bcj_status apply(pruner *p, const bcj_expr *condition, uint8_t *is_wanted, bcj_error *err);

static bcj_status apply_any(pruner *p, const bcj_expr *alternatives, uint8_t *is_wanted, bcj_error *err) {
    uint8_t *by_one = BCJ_NEW(p->scratch.budget, uint8_t, 2 * p->n_files);
    if (!by_one) return bcj_fail_memory(err);
    uint8_t *by_any = by_one + p->n_files;
    bcj_status st = BCJ_OK;
    for (uint32_t i = 0; st == BCJ_OK && i < alternatives->n_args; i++) {
        st = apply(p, alternatives->args[i], memcpy(by_one, is_wanted, p->n_files), err);
        for (uint64_t file = 0; file < p->n_files; file++) by_any[file] |= by_one[file];
    }
    memcpy(is_wanted, by_any, p->n_files);
    bcj_free(by_one);
    return st;
}

/* A part of the condition that reads other columns too may be true of any file. */
static bcj_status apply(pruner *p, const bcj_expr *condition, uint8_t *is_wanted, bcj_error *err) {
    if (condition->op == BCJ_OP_OR) return apply_any(p, condition, is_wanted, err);
    if (condition->op != BCJ_OP_AND && reads_folders_alone(p->scan, condition))
        return evaluate(p, condition, is_wanted, err);
    for (uint32_t i = 0; condition->op == BCJ_OP_AND && i < condition->n_args; i++)
        BCJ_TRY(apply(p, condition->args[i], is_wanted, err));
    return BCJ_OK;
}

static bool has_partitions(const bcj_node *scan) {
    for (uint32_t output = 0; output < scan->outputs.n; output++)
        if (is_partition(scan, output)) return true;
    return false;
}

/* Skipping a row may leave a build row unmatched that it would have matched, so the search ends at such a join. It
 * would also change the numbers of the rows after it. */
static const bcj_link *search_above(const bcj_link *link) {
    return link->numbering || (link->join && link->join->marks_build_rows) ? NULL : link->above;
}

const bcj_link *bcj_next_dropping_join(const bcj_link *links, const bcj_link *after) {
    const bcj_link *link = after ? search_above(after) : links;
    while (link && !(link->join && bcj_join_drops_unmatched(link->join) && !link->join->warns_of_no_match))
        link = search_above(link);
    return link;
}

bcj_status bcj_prune_files(const bcj_node *scan, const bcj_link *links, bcj_budget *budget, uint8_t *is_wanted,
                           bcj_error *err) {
    if (!has_partitions(scan)) return BCJ_OK;
    pruner p = {scan, bcj_table_describe(scan->scan.table)->n_files, .scratch.budget = budget};
    bcj_status st = BCJ_OK;
    for (const bcj_link *link = NULL; st == BCJ_OK && (link = bcj_next_dropping_join(links, link));)
        st = look_up(&p, link->join, is_wanted, err);
    for (; links && (links->node->kind == BCJ_NODE_FILTER || links->node->kind == BCJ_NODE_PROJECT);
         links = links->above)
        for (uint32_t i = 0; st == BCJ_OK && links->node->kind == BCJ_NODE_FILTER && i < links->node->filter.n; i++)
            st = apply(&p, links->node->filter.items[i], is_wanted, err);
    bcj_arena_free(&p.scratch);
    return st;
}

uint32_t bcj_find_scanned_key(const bcj_expr *key, const bcj_node *scan, const bcj_link *links) {
    if (key->op == BCJ_OP_CAST && !key->can_fail && bcj_type_is_integer(key->type) &&
        bcj_type_is_integer(key->args[0]->type))
        key = key->args[0];
    if (key->kind != BCJ_EXPR_SLOT) return scan->outputs.n;
    for (const bcj_link *link = links; link; link = link->above)
        for (uint32_t i = 0; link->node->kind == BCJ_NODE_PROJECT && i < link->node->project.slots.n; i++)
            if (link->node->project.slots.items[i] == key->slot)
                return bcj_find_scanned_key(link->node->project.exprs.items[i], scan, links);
    return output_of(scan, key->slot);
}

static bool is_folder_key(const bcj_expr *key, const bcj_node *scan, const bcj_link *links) {
    return key && (is_partition(scan, bcj_find_scanned_key(key, scan, links)) || reads_folders_alone(scan, key));
}

static bool probes_by_folders(const bcj_node *scan, const bcj_link *links) {
    for (const bcj_link *link = links; link; link = link->above) {
        const bcj_join *join = &link->node->join;
        if (link->node->kind != BCJ_NODE_JOIN || link->child != join->build_left) continue;
        for (const bcj_join_key *key = join->keys.items; key < join->keys.items + join->keys.n; key++)
            if (is_folder_key(link->child ? key->right : key->left, scan, links)) return true;
        if (is_folder_key(join->interval.probe_low, scan, links) ||
            is_folder_key(join->interval.probe_high, scan, links))
            return true;
    }
    return false;
}

typedef struct {
    const bcj_table *table;
    bcj_budget *budget;
    uint8_t *by_any, *by_one;
    bool *is_deferred;
} search;

static bcj_status visit(const search *s, const bcj_node *node, const bcj_link *links, bcj_error *err) {
    for (uint32_t c = 0; c < node->n_children; c++)
        BCJ_TRY(visit(s, node->children[c], &(bcj_link){.above = links, .node = node, .child = c}, err));
    if (node->kind != BCJ_NODE_SCAN || node->scan.table != s->table) return BCJ_OK;
    if (s->is_deferred && probes_by_folders(node, links)) {
        *s->is_deferred = true;
        return BCJ_OK;
    }
    uint64_t n_files = bcj_table_describe(s->table)->n_files;
    BCJ_TRY(bcj_prune_files(node, links, s->budget, memset(s->by_one, true, n_files), err));
    for (uint64_t file = 0; file < n_files; file++) s->by_any[file] |= s->by_one[file];
    return BCJ_OK;
}

bcj_status bcj_plan_find_files(const bcj_plan *plan, const bcj_table *table, bcj_budget *budget, uint8_t *is_wanted,
                               bool *is_deferred, bcj_error *err) {
    search s = {table, budget, is_wanted, BCJ_NEW(budget, uint8_t, bcj_table_describe(table)->n_files), is_deferred};
    bcj_status st = s.by_one ? visit(&s, plan->root, NULL, err) : bcj_fail_memory(err);
    bcj_free(s.by_one);
    return st;
}
