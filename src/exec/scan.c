#include "exec/join/join.h"
#include "exec/leaves.h"

/* The parts of an output folder come from this many input rows each: about a thousandth of them, within limits. */
#define PARTS_WANTED 1024
#define MIN_PART_ROWS 250000
#define MAX_PART_ROWS 8000000
#define MIN_SHARE_ROWS 50000
#define SHARES_PER_THREAD 2

typedef struct {
    bcj_source base;
    bcj_query_state *query;
    bcj_table *table;
    bcj_scan scan;
    bcj_buffer bounds, tasks;
    unsigned n_shares; /* of each of the table's morsels */
    bcj_reader *readers[];
} scan_source;

static bcj_status start(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err) {
    scan_source *scan = (scan_source *)source;
    bcj_reader **reader = &scan->readers[worker.thread];
    if (!*reader) BCJ_TRY(bcj_reader_new(scan->table, &scan->scan, scan->query->team->budget, reader, err));
    atomic_fetch_add(&scan->query->n_scanned,
                     bcj_table_morsel_rows(scan->table, morsel / scan->n_shares) / scan->n_shares);
    return bcj_reader_start(*reader, morsel / scan->n_shares, (unsigned)(morsel % scan->n_shares), scan->n_shares, err);
}

static bcj_status next(bcj_source *source, bcj_worker worker, uint32_t *n_rows, bcj_error *err) {
    return bcj_reader_next(((scan_source *)source)->readers[worker.thread], n_rows, err);
}

static bcj_status column(bcj_source *source, bcj_worker worker, uint32_t index, const uint32_t *rows, uint32_t n,
                         bcj_arena *scratch, bcj_vector *out, bcj_error *err) {
    return bcj_reader_column(((scan_source *)source)->readers[worker.thread], index, rows, n, scratch, out, err);
}

static struct bcj_parquet_reader *parquet(bcj_source *source, bcj_worker worker) {
    return bcj_reader_parquet(((scan_source *)source)->readers[worker.thread]);
}

static void free_source(bcj_source *source) {
    scan_source *scan = (scan_source *)source;
    for (unsigned t = 0; t < scan->query->n_threads; t++) bcj_reader_free(scan->readers[t]);
    bcj_buffer_free(&scan->bounds);
    bcj_buffer_free(&scan->tasks);
    bcj_free(scan);
}

/* The scan's output that a key is, through renamings and the widening of an integer; or the number of outputs. */
static uint32_t trace_key(const bcj_expr *key, const bcj_node *node, const bcj_link *links) {
    if (bcj_expr_is_call(key, "cast") && !key->can_fail && bcj_type_is_integer(key->type) &&
        bcj_type_is_integer(key->args[0]->type))
        key = key->args[0];
    if (key->kind != BCJ_EXPR_SLOT) return node->outputs.n;
    for (const bcj_link *link = links; link; link = link->above)
        for (uint32_t i = 0; link->node->kind == BCJ_NODE_PROJECT && i < link->node->project.slots.n; i++)
            if (link->node->project.slots.items[i] == key->slot)
                return trace_key(link->node->project.exprs.items[i], node, links);
    uint32_t output = 0;
    while (output < node->outputs.n && node->outputs.items[output] != key->slot) output++;
    return output;
}

static void add_key_bounds(scan_source *scan, const bcj_node *node, const bcj_link *links, const bcj_join_run *join) {
    for (uint32_t k = 0; k < join->node->join.keys.n; k++) {
        uint32_t output = trace_key(join->probe_keys.items[k], node, links);
        int64_t low, high;
        if (output == node->outputs.n || join->spec.null_safe[k] ||
            !bcj_relation_key_range(join->threads[0].relation, k, &low, &high))
            continue;
        if (bcj_type_layout(scan->query->plan->slots[node->outputs.items[output]].type) == BCJ_LAYOUT_I32) {
            low = BCJ_MIN(BCJ_MAX(low, INT32_MIN), INT32_MAX);
            high = BCJ_MIN(BCJ_MAX(high, INT32_MIN), INT32_MAX);
        }
        bcj_bound bound = {scan->scan.columns[output], {.integer = low}, {.integer = high}};
        bcj_buffer_add(&scan->bounds, &bound, sizeof bound);
    }
}

static void find_bounds(scan_source *scan, const bcj_node *node, const bcj_link *links) {
    bcj_buffer_add(&scan->bounds, scan->scan.bounds, scan->scan.n_bounds * sizeof(bcj_bound));
    /* Skipping a row may leave a build row unmatched that it would have matched, so the search ends at such a join.
     * It would also change the numbers of the rows after it. */
    for (const bcj_link *link = links; link;
         link = link->numbering || (link->join && link->join->marks_build_rows) ? NULL : link->above)
        if (link->join && bcj_join_drops_unmatched(link->join) && !link->join->warns_of_no_match)
            add_key_bounds(scan, node, links, link->join);
    scan->scan.bounds = (const bcj_bound *)scan->bounds.data;
    scan->scan.n_bounds = (uint32_t)(scan->bounds.size / sizeof(bcj_bound));
}

/* Parts depend on the table alone. Those that an earlier run finished are left out. */
static void find_tasks(scan_source *scan) {
    const bcj_table_info *table = bcj_table_describe(scan->table);
    uint64_t part_rows = BCJ_MIN(BCJ_MAX(table->n_rows / PARTS_WANTED, MIN_PART_ROWS), MAX_PART_ROWS);
    bcj_buffer_reserve(&scan->tasks, sizeof(bcj_task));
    for (bcj_task task = {0}; task.end_morsel < table->n_morsels; task.part++) {
        task.first_morsel = task.end_morsel;
        for (uint64_t n_rows = 0; task.end_morsel < table->n_morsels && n_rows < part_rows; task.end_morsel++)
            n_rows += bcj_table_morsel_rows(scan->table, task.end_morsel);
        if (!bcj_output_has_part(scan->query->output, task.part)) bcj_buffer_add(&scan->tasks, &task, sizeof task);
    }
    scan->base.tasks = (const bcj_task *)scan->tasks.data;
    scan->base.n_morsels = scan->tasks.size / sizeof(bcj_task);
}

/* A table of few row groups would leave threads idle. But only a whole one can be copied to the output, and rows that
 * another node reads may have to cross the network. */
static unsigned count_shares(const bcj_query_state *query, const bcj_node *node, const bcj_sink *sink) {
    const bcj_table_info *table = bcj_table_describe(node->scan.table);
    uint64_t n_threads =
        query->team->n_ranks_on_node == query->team->n_ranks ? bcj_cluster_total_threads(query->cluster) : 1;
    if (node == query->driver_scan) n_threads = query->n_threads;
    if (!table->has_indexed_rows || !table->n_morsels || n_threads == 1 || table->is_local || sink->begin_copy ||
        node == query->parted_scan)
        return 1;
    return (unsigned)BCJ_MAX(BCJ_MIN(SHARES_PER_THREAD * n_threads, table->n_rows / MIN_SHARE_ROWS) / table->n_morsels,
                             1);
}

bcj_status bcj_scan_source_new(bcj_query_state *query, const bcj_node *node, const bcj_link *links,
                               const bcj_sink *sink, bcj_source **out, bcj_error *err) {
    bcj_budget *budget = query->team->budget;
    scan_source *scan = bcj_alloc_zeroed(budget, 1, sizeof *scan + query->n_threads * sizeof(bcj_reader *));
    if (!scan) return bcj_fail_memory(err);
    const bcj_table_info *table = bcj_table_describe(node->scan.table);
    scan->n_shares = count_shares(query, node, sink);
    scan->base = (bcj_source){.slots = node->outputs,
                              .sharing = table->is_local ? BCJ_MORSELS_BY_NODE : BCJ_MORSELS_SHARED,
                              .n_morsels = table->n_morsels * scan->n_shares,
                              .start = start,
                              .next = next,
                              .column = column,
                              .free = free_source,
                              .parquet = parquet};
    scan->query = query;
    scan->table = node->scan.table;
    scan->scan = node->scan.scan;
    scan->bounds.budget = scan->tasks.budget = budget;
    *out = &scan->base;
    if (node == query->driver_scan) {
        scan->base.sharing = BCJ_MORSELS_LOCAL;
        if (query->team->rank) scan->base.n_morsels = 0;
    }
    find_bounds(scan, node, links);
    if (node == query->parted_scan) find_tasks(scan);
    return scan->bounds.failed || scan->tasks.failed ? bcj_fail_memory(err) : BCJ_OK;
}
