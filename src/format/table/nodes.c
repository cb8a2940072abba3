#include "format/table/nodes.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/hash.h"

#define PIECE_BYTES (64 * BCJ_KIB)

/* A file that a node has a copy of, rather than the driver's own. */
typedef struct {
    uint64_t file, node, modified_ns, checksum;
} copy;

typedef struct {
    const bcj_table *table;
    const bcj_team *team;
    copy *copies;
} checksum_job;

/* Device numbers of a network file system differ from client to client, so they count only where both are known. */
static bool may_share_device(const bcj_table_file *a, const bcj_table_file *b) {
    return !a->identity.device || !b->identity.device || a->identity.device == b->identity.device;
}

/* Where inodes say nothing, the path stands in. */
static uint64_t number_of(const bcj_table_file *file) {
    if (file->identity.has_own_inode) return file->identity.inode;
    return bcj_hash_bytes(file->input.path, strlen(file->input.path));
}

static int compare_stamps(const bcj_table_file *a, const bcj_table_file *b) {
    uint64_t left[] = {number_of(a), a->identity.changed_ns, a->input.modified_ns, a->input.size_bytes};
    uint64_t right[] = {number_of(b), b->identity.changed_ns, b->input.modified_ns, b->input.size_bytes};
    return memcmp(left, right, sizeof left);
}

/* Network file systems differ in what they keep alike between clients, but all keep the size and the time. */
static bool is_same_file(const bcj_table_file *a, const bcj_table_file *b) {
    if (a->identity.device || b->identity.device) return may_share_device(a, b) && compare_stamps(a, b) == 0;
    return a->input.modified_ns == b->input.modified_ns && a->input.size_bytes == b->input.size_bytes;
}

bcj_status bcj_find_if_shared(const bcj_table *table, const bcj_team *team, const char *sample, bool *is_shared,
                              bcj_error *err) {
    bcj_table_file seen[] = {{.input.path = table->path}, {.input.path = sample}};
    bcj_arena arena = {.budget = team->budget};
    bcj_bytes message = {(const uint8_t *)seen, team->rank_on_node ? 0 : sizeof seen};
    for (size_t i = 0; message.size && i < BCJ_COUNT(seen); i++) /* what is not there, such as a glob, stays zeros */
        if (bcj_input_examine(&seen[i].input, -1, &seen[i].identity, err) != BCJ_OK) continue;
    const bcj_bytes *all;
    bcj_status st = team->share(team, BCJ_OK, message, &arena, &all, err);
    *is_shared = true;
    for (unsigned rank = 1; st == BCJ_OK && rank < team->n_ranks; rank++)
        for (size_t i = 0; all[rank].size && i < BCJ_COUNT(seen); i++) {
            bcj_table_file drivers = ((const bcj_table_file *)all[0].data)[i];
            bcj_table_file theirs = ((const bcj_table_file *)all[rank].data)[i];
            drivers.input.path = theirs.input.path = seen[i].input.path;
            *is_shared &= is_same_file(&drivers, &theirs);
        }
    bcj_arena_free(&arena);
    return st;
}

static bcj_status fail_different(const bcj_table *table, const char *path, const char *how, const char *where,
                                 bcj_error *err) {
    bcj_status st = bcj_fail(err, "the files of table \"%s\" differ between nodes: \"%s\" %s %s", table->info.name,
                             path, how, where);
    bcj_error_hint(err, "Put them where all nodes see them, or use --local-table if each node has its own part.");
    return st;
}

bcj_status bcj_check_same_paths(const bcj_table *table, const bcj_team *team, const bcj_table_file *mine, uint64_t n,
                                bcj_error *err) {
    const bcj_inventory *all = &table->all;
    for (uint64_t i = 0; i < BCJ_MAX(all->n_files, n); i++) {
        int order = i == all->n_files ? 1 : i == n ? -1 : strcmp(all->files[i].input.path, mine[i].input.path);
        if (order < 0) return fail_different(table, all->files[i].input.path, "is missing on", team->host, err);
        if (order > 0)
            return fail_different(table, mine[i].input.path, "is missing on the first node, but not on", team->host,
                                  err);
    }
    return BCJ_OK;
}

static bcj_status take_checksum(const bcj_input_file *input, uint64_t *checksum, bcj_error *err) {
    uint8_t piece[PIECE_BYTES];
    int fd;
    bcj_status st = bcj_input_open(input, &fd, err);
    for (uint64_t at = 0; st == BCJ_OK && at < input->size_bytes; at += PIECE_BYTES) {
        size_t size = BCJ_MIN(PIECE_BYTES, input->size_bytes - at);
        st = bcj_read_at(fd, input->path, piece, size, at, err);
        if (st == BCJ_OK) *checksum = bcj_hash_combine(*checksum, bcj_hash_bytes(piece, size));
    }
    bcj_input_close(&fd);
    return st;
}

/* Leaves the node at 0, the driver's, if the file is the original itself. */
static bcj_status examine_copy(void *context, size_t index, unsigned thread, bcj_error *err) {
    (void)thread;
    const checksum_job *job = context;
    copy *c = &job->copies[index];
    const bcj_table_file *original = &job->table->all.files[c->file];
    if (!original->is_inspected) return BCJ_OK;
    bcj_table_file own = *original;
    BCJ_TRY(bcj_input_examine(&own.input, -1, &own.identity, err));
    if (own.input.size_bytes != original->input.size_bytes)
        return fail_different(job->table, own.input.path, "has another size on", job->team->host, err);
    if (is_same_file(&own, original)) return BCJ_OK;
    c->node = job->team->node;
    c->modified_ns = own.input.modified_ns;
    return take_checksum(&own.input, &c->checksum, err);
}

static bcj_status find_copies(const bcj_table *table, const bcj_team *team, const uint64_t *indexes, size_t n,
                              bcj_buffer *copies, bcj_error *err) {
    for (size_t i = 0; i < n; i++) bcj_buffer_add(copies, &(copy){.file = indexes[i]}, sizeof(copy));
    BCJ_TRY(bcj_buffer_check(copies, err));
    checksum_job job = {table, team, (copy *)copies->data};
    BCJ_TRY(bcj_pool_for_each(team->pool, n, examine_copy, &job, err));
    size_t n_copies = 0;
    for (size_t i = 0; i < n; i++)
        if (job.copies[i].node) job.copies[n_copies++] = job.copies[i];
    copies->size = n_copies * sizeof(copy);
    return BCJ_OK;
}

static bcj_status examine_original(void *context, size_t index, unsigned thread, bcj_error *err) {
    (void)thread;
    const checksum_job *job = context;
    return take_checksum(&job->table->all.files[job->copies[index].file].input, &job->copies[index].checksum, err);
}

/* On the driver, which reads each original once. */
static bcj_status compare_copies(const bcj_table *table, const bcj_team *team, const bcj_bytes *reported,
                                 bcj_arena *arena, bcj_error *err) {
    uint64_t *places = BCJ_ARENA_NEW(arena, uint64_t, table->all.n_files); /* in `originals`, from 1 */
    copy *originals = BCJ_ARENA_NEW(arena, copy, table->all.n_files);
    if (!places || !originals) return bcj_fail_memory(err);
    uint64_t n = 0;
    for (unsigned rank = 0; rank < team->n_ranks; rank++)
        for (size_t i = 0; i < reported[rank].size / sizeof(copy); i++) {
            uint64_t file = ((const copy *)reported[rank].data)[i].file;
            if (!places[file]) originals[(places[file] = ++n) - 1].file = file;
        }
    BCJ_TRY(bcj_pool_for_each(team->pool, n, examine_original, &(checksum_job){table, team, originals}, err));
    for (unsigned rank = 0; rank < team->n_ranks; rank++)
        for (size_t i = 0; i < reported[rank].size / sizeof(copy); i++) {
            copy c = ((const copy *)reported[rank].data)[i];
            if (c.checksum != originals[places[c.file] - 1].checksum)
                return fail_different(table, table->all.files[c.file].input.path, "has other contents on",
                                      "one of them", err);
        }
    return BCJ_OK;
}

bcj_status bcj_check_same_contents(bcj_table *table, const bcj_team *team, const uint64_t *indexes, size_t n,
                                   bcj_error *err) {
    bcj_arena arena = {.budget = team->budget};
    bcj_buffer copies = {.budget = team->budget};
    const bcj_bytes *reported = NULL;
    bcj_status st = team->node && !team->rank_on_node ? find_copies(table, team, indexes, n, &copies, err) : BCJ_OK;
    st = bcj_share_buffer(team, st, &copies, &arena, &reported, err);
    if (st == BCJ_OK)
        st = bcj_agree(team, team->rank ? BCJ_OK : compare_copies(table, team, reported, &arena, err), err);
    for (unsigned rank = 0; st == BCJ_OK && rank < team->n_ranks; rank++)
        for (size_t i = 0; i < reported[rank].size / sizeof(copy); i++) {
            copy c = ((const copy *)reported[rank].data)[i];
            if (c.node == team->node) table->all.files[c.file].input.modified_ns = c.modified_ns;
        }
    bcj_arena_free(&arena);
    return st;
}

static int compare_files(const void *a, const void *b) { return compare_stamps(a, b); }

bcj_status bcj_check_files_distinct(const bcj_table *table, bcj_error *err) {
    size_t n = table->all.n_files;
    bcj_table_file *sorted = BCJ_NEW(table->arena.budget, bcj_table_file, n);
    if (!sorted) return bcj_fail_memory(err);
    qsort(memcpy(sorted, table->all.files, n * sizeof *sorted), n, sizeof *sorted, compare_files);
    const char *shared = NULL;
    for (size_t i = 0; i < n && !shared; i++)
        for (size_t k = i + 1; k < n && !shared && compare_stamps(&sorted[i], &sorted[k]) == 0; k++)
            if (sorted[i].node != sorted[k].node && may_share_device(&sorted[i], &sorted[k]))
                shared = sorted[i].input.path;
    bcj_free(sorted);
    if (!shared) return BCJ_OK;
    bcj_status st =
        bcj_fail(err, "local table \"%s\" has the same shared file on several nodes: \"%s\"", table->info.name, shared);
    bcj_error_hint(err, "Its rows would count twice. Use -t for shared files, or put {host} in the path.");
    return st;
}
