/* Finds a table's files. The driver starts alone, and once it has many folders before it, the ranks divide them. So the
 * file system is asked about each folder once, however many nodes there are. Each node lists its own part of a local
 * table. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "format/output/mend.h"
#include "format/table/nodes.h"
#include "format/table/scope.h"

#define FOLDERS_WORTH_DIVIDING 512

static const bcj_table_source *const sources[] = {&bcj_pipe_source, &bcj_glob_source, &bcj_stream_sink_source,
                                                  &bcj_folder_source};

typedef struct {
    bcj_table *table;
    const bcj_team *team;
    const bcj_listing_scope *scope;
    bcj_arena arena;
    const bcj_bytes *first, *second; /* each rank's packed listing of either step; the second may be NULL */
} lister;

/* A packed listing, read in place. */
typedef struct {
    uint64_t node, root_size;
    bool is_path_missing;
    const char *host, *location;
    bcj_bytes files, pending;
} report;

static bcj_listing empty_listing(bcj_budget *budget) {
    return (bcj_listing){.files.budget = budget, .pending.budget = budget};
}

static bcj_status list_path(const lister *l, size_t enough, bcj_listing *out, bcj_error *err) {
    const bcj_table *table = l->table;
    const bcj_team *team = l->team;
    const char *path = table->path, *base = table->options.base_path;
    if (base && strncmp(path, base, strlen(base)) != 0)
        return bcj_fail(err, "\"%s\" does not start with the basePath \"%s\"", path, base);
    BCJ_TRY(bcj_mend_path(path, err));
    struct stat found = {0};
    if (stat(path, &found) != 0 && errno != ENOENT) return bcj_fail_errno(err, errno, "cannot open \"%.900s\"", path);
    size_t at = 0;
    while (at < BCJ_COUNT(sources) && !sources[at]->claims(path, found.st_mode)) at++;
    out->is_path_missing = at == BCJ_COUNT(sources);
    out->root_size = strlen(path);
    if (!out->is_path_missing)
        BCJ_TRY(sources[at]->list(&(bcj_listing_request){path, &table->spec, &table->options, team}, out, err));
    if (l->scope && S_ISDIR(found.st_mode) && out->pending.size) {
        BCJ_TRY(bcj_listing_walk(out, &table->options, team, SIZE_MAX, 1, err));
        bcj_listing_narrow(out, l->scope);
    }
    return bcj_listing_walk(out, &table->options, team, enough, UINT_MAX, err);
}

/* Collective. Frees `listing`, which is sent only if this rank `has_listed`. */
static bcj_status share_listing(lister *l, bcj_status mine, bool has_listed, bcj_listing *listing,
                                const bcj_bytes **all, bcj_error *err) {
    bcj_buffer packed = {.budget = l->team->budget};
    if (has_listed) {
        bcj_buffer_add(&packed, (uint64_t[]){l->team->node, listing->root_size, listing->is_path_missing},
                       3 * sizeof(uint64_t));
        bcj_buffer_add_sized(&packed, l->team->host, strlen(l->team->host));
        bcj_buffer_add_sized(&packed, listing->location, strlen(listing->location));
        bcj_buffer_add_sized(&packed, listing->files.data, listing->files.size);
        bcj_buffer_add_sized(&packed, listing->pending.data, listing->pending.size);
    }
    bcj_buffer_free(&listing->files);
    bcj_buffer_free(&listing->pending);
    return bcj_share_buffer(l->team, mine, &packed, &l->arena, all, err);
}

/* Empty if the rank sent nothing. */
static report read_report(bcj_bytes packed) {
    bcj_cursor cursor = bcj_cursor_over(packed);
    report out;
    out.node = bcj_cursor_u64(&cursor);
    out.root_size = bcj_cursor_u64(&cursor);
    out.is_path_missing = bcj_cursor_u64(&cursor);
    out.host = (const char *)bcj_cursor_sized(&cursor).data;
    out.location = (const char *)bcj_cursor_sized(&cursor).data;
    out.files = bcj_cursor_sized(&cursor);
    out.pending = bcj_cursor_sized(&cursor);
    return out;
}

/* Takes the first of `paths`; NULL if none is left. */
static const char *next_path(bcj_bytes *paths) {
    if (!paths->size) return NULL;
    const char *path = (const char *)paths->data;
    size_t size = strlen(path) + 1;
    *paths = (bcj_bytes){paths->data + size, paths->size - size};
    return path;
}

/* Collective. */
static bcj_status finish_walk(lister *l, report begun, bcj_error *err) {
    unsigned n_walkers = l->table->is_shared ? l->team->n_ranks : 1;
    bcj_listing listing = empty_listing(l->team->budget);
    listing.root_size = begun.root_size;
    size_t index = 0;
    for (const char *marked; (marked = next_path(&begun.pending)); index++)
        if (index % n_walkers == l->team->rank) bcj_listing_add_pending(&listing, *marked, marked + 1);
    bcj_status st = bcj_listing_walk(&listing, &l->table->options, l->team, SIZE_MAX, UINT_MAX, err);
    return share_listing(l, st, listing.files.size, &listing, &l->second, err);
}

static int compare_files(const void *a, const void *b) {
    const bcj_table_file *left = a, *right = b;
    if (left->node != right->node) return left->node < right->node ? -1 : 1;
    return strcmp(left->input.path, right->input.path);
}

/* Adds the files of a report to `files`, unless that is NULL, and counts them. `arena` is guarded. */
static void add_files(const bcj_table *table, report found, bcj_arena *arena, bcj_table_file *files, uint64_t *n) {
    size_t root_size = table->options.base_path ? strlen(table->options.base_path) : found.root_size;
    const char *location =
        files && found.location && *found.location ? bcj_arena_printf(arena, "%s", found.location) : NULL;
    for (const char *path; (path = next_path(&found.files)); ++*n)
        if (files)
            files[*n] = (bcj_table_file){.input.path = bcj_arena_copy(arena, path, strlen(path)),
                                         .input.location = location,
                                         .root_size = (uint32_t)strnlen(path, root_size),
                                         .node = table->info.is_local ? (uint32_t)found.node : 0,
                                         .shape = BCJ_ABSENT};
}

/* A glob's braces may name a file twice. */
static uint64_t sort_uniquely(bcj_table_file *files, uint64_t n) {
    qsort(files, n, sizeof *files, compare_files);
    uint64_t n_kept = 0;
    for (uint64_t i = 0; i < n; i++)
        if (!n_kept || compare_files(&files[n_kept - 1], &files[i]) != 0) files[n_kept++] = files[i];
    return n_kept;
}

static uint64_t add_reported_files(const lister *l, bcj_table_file *files) {
    uint64_t n = 0;
    for (unsigned rank = 0; rank < l->team->n_ranks; rank++) {
        add_files(l->table, read_report(l->first[rank]), &l->table->arena, files, &n);
        if (l->second) add_files(l->table, read_report(l->second[rank]), &l->table->arena, files, &n);
    }
    return n;
}

static void warn_of_missing_paths(const lister *l) {
    unsigned n_missing = 0;
    const char *example = NULL;
    for (unsigned rank = 0; rank < l->team->n_ranks; rank++) {
        report found = read_report(l->first[rank]);
        if (found.is_path_missing && !n_missing++) example = found.host;
    }
    if (n_missing && l->table->all.n_files)
        bcj_warn(&l->team->warnings, "the path of local table \"%s\" does not exist on %u of %u nodes, such as %s",
                 l->table->info.name, n_missing, l->team->n_nodes, example);
}

static bcj_status adopt_files(void *context, bcj_error *err) {
    (void)err;
    const lister *l = context;
    bcj_table *table = l->table;
    bcj_table_file *files = BCJ_ARENA_NEW(&table->arena, bcj_table_file, add_reported_files(l, NULL));
    uint64_t n = sort_uniquely(files, add_reported_files(l, files));
    uint32_t own_node = table->info.is_local ? l->team->node : 0;
    table->descriptors = BCJ_ARENA_NEW(&table->arena, bcj_descriptor, n);
    for (uint64_t i = 0; i < n; i++) {
        files[i].index = i;
        table->n_unlisted += bcj_file_is_unlisted(&files[i]);
        table->descriptors[i] = BCJ_CLOSED_DESCRIPTOR;
        table->first_file += files[i].node < own_node;
        table->n_files += files[i].node == own_node;
    }
    table->all = (bcj_inventory){.n_files = n, .files = files};
    warn_of_missing_paths(l);
    return BCJ_OK;
}

typedef struct {
    lister *lister;
    bcj_listing listing;
} own_listing;

static bcj_status compare_listing(void *context, bcj_error *err) {
    own_listing *own = context;
    lister *l = own->lister;
    report found = {.files = bcj_buffer_bytes(&own->listing.files)};
    uint64_t n_listed = 0, n = 0;
    add_files(l->table, found, NULL, NULL, &n_listed);
    bcj_table_file *files = BCJ_ARENA_NEW(&l->arena, bcj_table_file, n_listed);
    add_files(l->table, found, &l->arena, files, &n);
    return bcj_check_same_paths(l->table, l->team, files, sort_uniquely(files, n), err);
}

/* Where nodes have copies, each lists its own disk. */
static bcj_status check_copied_paths(lister *l, bcj_error *err) {
    own_listing own = {l, empty_listing(l->team->budget)};
    bcj_status st = list_path(l, SIZE_MAX, &own.listing, err);
    if (st == BCJ_OK) st = bcj_arena_guard(&l->arena, compare_listing, &own, err);
    bcj_buffer_free(&own.listing.files);
    bcj_buffer_free(&own.listing.pending);
    return st;
}

static bcj_status list_together(lister *l, bcj_error *err) {
    bcj_table *table = l->table;
    const bcj_team *team = l->team;
    bool is_local = table->info.is_local, starts = is_local ? team->rank_on_node == 0 : team->rank == 0;
    size_t enough = is_local || team->n_ranks == 1 ? SIZE_MAX : FOLDERS_WORTH_DIVIDING;
    bcj_listing listing = empty_listing(team->budget);
    bcj_status st = starts ? list_path(l, enough, &listing, err) : BCJ_OK;
    BCJ_TRY(share_listing(l, st, starts, &listing, &l->first, err));

    report begun = read_report(l->first[0]);
    const char *sample = begun.pending.size ? (const char *)begun.pending.data + 1 : (const char *)begun.files.data;
    is_local = table->info.is_local |= begun.location && *begun.location;
    table->is_path_missing = begun.is_path_missing;
    table->is_shared = !is_local;
    if (!is_local && team->n_nodes > 1) BCJ_TRY(bcj_find_if_shared(table, team, sample, &table->is_shared, err));
    if (begun.pending.size) BCJ_TRY(finish_walk(l, begun, err));
    st = bcj_arena_guard(&table->arena, adopt_files, l, err);
    if (st == BCJ_OK && !is_local && !table->is_shared && team->node && !team->rank_on_node && table->all.n_files)
        st = check_copied_paths(l, err);
    return bcj_agree(team, st, err);
}

bcj_status bcj_table_list(bcj_table *table, const bcj_team *team, const bcj_listing_scope *scope, bcj_error *err) {
    lister l = {table, team, scope, .arena.budget = team->budget};
    bcj_status st = list_together(&l, err);
    bcj_arena_free(&l.arena);
    return st;
}
