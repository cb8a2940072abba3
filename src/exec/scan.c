#include "exec/join/join.h"
#include "exec/leaves.h"
#include "exec/prune.h"
#include "exec/write/parts.h"
#include "format/io/read_ahead.h"

#define MIN_SHARE_ROWS 50000
#define SHARES_PER_THREAD 4
/* Sorting a relation's keys must cost little beside a thread's share of the scan. */
#define ROWS_PER_LISTED_KEY 1024
#define MAX_LISTED_KEYS 65536

typedef struct {
    bcj_source base;
    bcj_query_state *query;
    bcj_node_stats *stats;
    const bcj_output *parted_output; /* whose parts are its tasks, or NULL */
    bcj_table *table;
    bcj_scan scan;
    bcj_buffer bounds, tasks;
    bcj_arena keys;     /* of the bounds */
    bcj_buffer morsels; /* the numbers of those that are to be read, in the table */
    uint64_t n_morsels, n_rows;
    unsigned n_shares; /* of each */
    bcj_read_ahead *ahead;
    bcj_reader *readers[];
} scan_source;

static uint64_t morsel_at(const scan_source *scan, uint64_t place) {
    return ((const uint64_t *)scan->morsels.data)[place];
}

static uint64_t rows_at(const scan_source *scan, uint64_t place) {
    return bcj_table_morsel_rows(scan->table, morsel_at(scan, place));
}

/* The end of the task that has the morsel. */
static uint64_t end_of_task(const scan_source *scan, uint64_t place) {
    uint64_t low = 0;
    for (uint64_t high = scan->base.n_morsels; low < high;) {
        uint64_t middle = (low + high) / 2;
        if (scan->base.tasks[middle].end_morsel <= place) low = middle + 1;
        else high = middle;
    }
    return scan->base.tasks[low].end_morsel;
}

/* The places in `morsels` of the job's morsels, as far as they are this scan's. */
static bcj_stretch places_of(const scan_source *scan, bcj_morsel_range range) {
    uint64_t start = scan->base.first_in_job, first = BCJ_MAX(range.first, start) - start;
    uint64_t end = BCJ_MIN(BCJ_MAX(range.end, start) - start, scan->base.n_morsels);
    if (first >= end) return (bcj_stretch){0};
    const bcj_task *tasks = scan->base.tasks;
    return tasks ? (bcj_stretch){tasks[first].first_morsel, tasks[end - 1].end_morsel}
                 : (bcj_stretch){first / scan->n_shares, bcj_divide_up(end, scan->n_shares)};
}

static void read_ahead(scan_source *scan, bcj_worker worker, uint64_t place) {
    bcj_morsel_range upcoming[2];
    bcj_job_foresee(worker.job, upcoming);
    bcj_stretch own = {place, scan->base.tasks ? end_of_task(scan, place) : place + 1};
    bcj_read_ahead_start_morsel(scan->ahead, worker.thread, own,
                                (bcj_stretch[]){places_of(scan, upcoming[0]), places_of(scan, upcoming[1])});
}

static bcj_status start(bcj_source *source, bcj_worker worker, uint64_t morsel, bcj_error *err) {
    scan_source *scan = (scan_source *)source;
    bcj_reader **reader = &scan->readers[worker.thread];
    if (!*reader) {
        BCJ_TRY(bcj_reader_new(scan->table, &scan->scan, scan->query->team->budget, reader, err));
        bcj_reader_inform(*reader, scan->ahead);
    }
    uint64_t place = morsel / scan->n_shares;
    if (scan->ahead) read_ahead(scan, worker, place);
    return bcj_reader_start(*reader, morsel_at(scan, place), (unsigned)(morsel % scan->n_shares), scan->n_shares, err);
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
    bcj_read_ahead_free(scan->ahead);
    for (unsigned t = 0; t < scan->query->n_threads; t++) {
        bcj_read_counts counts = scan->readers[t] ? bcj_reader_counts(scan->readers[t]) : (bcj_read_counts){0};
        scan->stats->n_files += counts.n_files;
        scan->stats->n_bytes += counts.n_bytes;
        bcj_reader_free(scan->readers[t]);
    }
    bcj_buffer_free(&scan->bounds);
    bcj_arena_free(&scan->keys);
    bcj_buffer_free(&scan->tasks);
    bcj_buffer_free(&scan->morsels);
    bcj_free(scan);
}

static size_t most_listed_keys(const scan_source *scan) {
    const bcj_table_info *table = bcj_table_describe(scan->table);
    uint64_t rows_per_thread = table->n_rows / bcj_cluster_total_threads(scan->query->cluster);
    return table->has_indexed_rows ? BCJ_MIN(rows_per_thread / ROWS_PER_LISTED_KEY, MAX_LISTED_KEYS) : 0;
}

/* Bounds the scan's column that `probed` is by the least or the greatest value of a relation's column, or by both. */
static void add_bound(scan_source *scan, const bcj_node *node, const bcj_link *links, const bcj_expr *probed,
                      const bcj_relation *relation, uint32_t column, bool has_low, bool has_high) {
    uint32_t output = bcj_find_scanned_key(probed, node, links);
    int64_t low, high;
    if (output == node->outputs.n || !bcj_relation_key_range(relation, column, &low, &high)) return;
    if (bcj_type_layout(scan->query->plan->slots[node->outputs.items[output]].type) == BCJ_LAYOUT_I32) {
        low = BCJ_MIN(BCJ_MAX(low, INT32_MIN), INT32_MAX);
        high = BCJ_MIN(BCJ_MAX(high, INT32_MIN), INT32_MAX);
    }
    bcj_bound bound = {scan->scan.columns[output], .low = {.is_null = !has_low, .integer = low},
                       .high = {.is_null = !has_high, .integer = high}};
    if (has_low && has_high)
        bound.keys = bcj_relation_list_keys(relation, column, most_listed_keys(scan), &scan->keys, &bound.n_keys);
    bcj_buffer_add(&scan->bounds, &bound, sizeof bound);
}

static void add_join_bounds(scan_source *scan, const bcj_node *node, const bcj_link *links, const bcj_join_run *join) {
    const bcj_relation *relation = join->threads[0].relation;
    const bcj_interval *interval = &join->node->join.interval;
    for (uint32_t k = 0; k < join->node->join.keys.n; k++)
        if (!join->spec.null_safe[k]) add_bound(scan, node, links, join->probe_keys.items[k], relation, k, true, true);
    if (interval->probe_high)
        add_bound(scan, node, links, interval->probe_high, relation, join->spec.low_column, true, false);
    if (interval->probe_low)
        add_bound(scan, node, links, interval->probe_low, relation, join->spec.high_column, false, true);
}

static void find_bounds(scan_source *scan, const bcj_node *node, const bcj_link *links) {
    bcj_buffer_add(&scan->bounds, scan->scan.bounds, scan->scan.n_bounds * sizeof(bcj_bound));
    for (const bcj_link *link = NULL; (link = bcj_next_dropping_join(links, link));)
        add_join_bounds(scan, node, links, link->join);
    scan->scan.bounds = (const bcj_bound *)scan->bounds.data;
    scan->scan.n_bounds = (uint32_t)(scan->bounds.size / sizeof(bcj_bound));
}

static uint64_t count_morsel_rows(const void *scan, uint64_t morsel) { return rows_at(scan, morsel); }

static void find_tasks(scan_source *scan) {
    const bcj_table_info *table = bcj_table_describe(scan->table);
    double share = (double)scan->n_rows / (double)BCJ_MAX(table->n_rows, 1);
    bcj_parted_input input = {scan->n_morsels, scan->n_rows, (uint64_t)(share * (double)table->size_bytes),
                              count_morsel_rows, scan};
    bcj_buffer_reserve(&scan->tasks, sizeof(bcj_task));
    bcj_list_parts(scan->query, scan->parted_output, &input, &scan->tasks);
    scan->base.tasks = (const bcj_task *)scan->tasks.data;
    scan->base.n_morsels = scan->tasks.size / sizeof(bcj_task);
}

/* A table of few row groups would leave threads idle. But only a whole one can be copied to the output, and rows that
 * another node reads may have to cross the network. Rows' numbers, which seeded random values follow, must not depend
 * on the number of threads. */
static unsigned count_shares(const scan_source *scan, const bcj_node *node, const bcj_link *links,
                             const bcj_sink *sink) {
    for (; links; links = links->above)
        if (links->numbering) return 1;
    const bcj_query_state *query = scan->query;
    const bcj_table_info *table = bcj_table_describe(node->scan.table);
    uint64_t n_threads =
        query->team->n_ranks_on_node == query->team->n_ranks ? bcj_cluster_total_threads(query->cluster) : 1;
    if (!table->has_indexed_rows || !scan->n_morsels || n_threads == 1 || table->is_local || sink->copying ||
        scan->parted_output)
        return 1;
    return (unsigned)BCJ_MAX(BCJ_MIN(SHARES_PER_THREAD * n_threads, scan->n_rows / MIN_SHARE_ROWS) / scan->n_morsels,
                             1);
}

/* Collective if the table is partial. Parts must be numbered alike in every run, so they leave no morsel out. */
static bcj_status choose_morsels(scan_source *scan, bcj_status mine, const bcj_node *node, const bcj_link *links,
                                 bcj_error *err) {
    const bcj_team *team = scan->query->team;
    const bcj_table_info *table = bcj_table_describe(scan->table);
    uint64_t schema_hash = table->schema_hash;
    uint8_t *is_wanted = BCJ_NEW(team->budget, uint8_t, table->n_files);
    bcj_status st = is_wanted ? mine : bcj_fail_memory(err);
    if (st == BCJ_OK) st = bcj_prune_files(node, links, team->budget, memset(is_wanted, true, table->n_files), err);
    if (st == BCJ_OK) bcj_table_rule_out(scan->table, &scan->scan, is_wanted);
    if (table->is_partial) st = bcj_agree(team, st, err);
    if (st == BCJ_OK) st = bcj_table_need(scan->table, team, is_wanted, err);
    if (st == BCJ_OK && table->schema_hash != schema_hash)
        st = bcj_fail_as(err, BCJ_MISFIT, "the files of table \"%s\" have other columns than its first", table->name);
    if (st == BCJ_OK) bcj_table_list_morsels(scan->table, scan->parted_output ? NULL : is_wanted, &scan->morsels);
    bcj_free(is_wanted);
    scan->n_morsels = scan->morsels.size / sizeof(uint64_t);
    for (uint64_t place = 0; place < scan->n_morsels; place++) scan->n_rows += rows_at(scan, place);
    return st == BCJ_OK ? bcj_buffer_check(&scan->morsels, err) : st;
}

static bcj_status start_read_ahead(scan_source *scan, const bcj_sink *sink, bcj_error *err) {
    const bcj_query_state *query = scan->query;
    if (!scan->base.n_morsels || !bcj_fast_path_is_on(query->engine->settings.fast_paths_off, BCJ_FAST_READ_AHEAD))
        return BCJ_OK;
    bcj_read_ahead_spec spec = {
        .table = scan->table,
        .scan = &scan->scan,
        .morsels = (const uint64_t *)scan->morsels.data,
        .n_morsels = scan->n_morsels,
        .n_workers = query->n_threads,
        .is_divided = scan->base.sharing == BCJ_MORSELS_BY_NODE || query->team->n_nodes == 1,
        .uses_all_columns = sink->copying,
    };
    return (scan->ahead = bcj_read_ahead_new(&spec, query->team)) ? BCJ_OK : bcj_fail_memory(err);
}

bcj_status bcj_scan_source_new(bcj_query_state *query, const bcj_node *node, const bcj_link *links,
                               const bcj_sink *sink, bcj_source **out, bcj_error *err) {
    bcj_budget *budget = query->team->budget;
    const bcj_table_info *table = bcj_table_describe(node->scan.table);
    scan_source *scan = bcj_alloc_zeroed(budget, 1, sizeof *scan + query->n_threads * sizeof(bcj_reader *));
    if (!scan) return table->is_partial ? bcj_agree(query->team, bcj_fail_memory(err), err) : bcj_fail_memory(err);
    scan->base = (bcj_source){.slots = node->outputs,
                              .sharing = table->is_local ? BCJ_MORSELS_BY_NODE : BCJ_MORSELS_SHARED,
                              .start = start,
                              .next = next,
                              .column = column,
                              .free = free_source,
                              .parquet = parquet};
    scan->query = query;
    scan->parted_output = sink->parted_output;
    scan->stats = bcj_query_stats_of(query, node);
    scan->table = node->scan.table;
    scan->scan = node->scan.scan;
    scan->bounds.budget = scan->keys.budget = scan->tasks.budget = scan->morsels.budget = budget;
    *out = &scan->base;
    find_bounds(scan, node, links);
    BCJ_TRY(choose_morsels(scan, bcj_buffer_check(&scan->bounds, err), node, links, err));
    scan->n_shares = count_shares(scan, node, links, sink);
    scan->base.n_morsels = scan->n_morsels * scan->n_shares;
    if (scan->parted_output) find_tasks(scan);
    BCJ_TRY(bcj_buffer_check(&scan->tasks, err));
    return start_read_ahead(scan, sink, err);
}
