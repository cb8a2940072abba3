/* A path that means other files on another node would give half the rows, or twice. */
#include <stdlib.h>

#include "base/file.h"
#include "base/hash.h"
#include "format/table/catalog.h"

#define PIECE_BYTES (64 * BCJ_KIB)

/* A file that a node has a copy of, rather than the driver's own. */
typedef struct {
    uint64_t file, node, modified_ns, checksum;
} copy;

typedef struct {
    const bcj_table_file *files;
    copy *copies;
} checksum_job;

/* Device numbers of a network file system differ from client to client, so they count only where both are known. */
static bool may_share_device(const bcj_table_file *a, const bcj_table_file *b) {
    return !a->identity.device || !b->identity.device || a->identity.device == b->identity.device;
}

static int compare_stamps(const bcj_table_file *a, const bcj_table_file *b) {
    uint64_t left[] = {a->identity.inode, a->identity.changed_ns, a->input.modified_ns, a->input.size_bytes};
    uint64_t right[] = {b->identity.inode, b->identity.changed_ns, b->input.modified_ns, b->input.size_bytes};
    return memcmp(left, right, sizeof left);
}

/* Object stores mounted through FUSE number their inodes anew on each client. */
static bool is_same_file(const bcj_table_file *a, const bcj_table_file *b) {
    if (!a->identity.device && !b->identity.device) return a->input.modified_ns == b->input.modified_ns;
    return may_share_device(a, b) && compare_stamps(a, b) == 0;
}

static bcj_status take_checksum(void *context, size_t index, unsigned thread, bcj_error *err) {
    (void)thread;
    const checksum_job *job = context;
    copy *c = &job->copies[index];
    const bcj_input_file *input = &job->files[c->file].input;
    uint8_t piece[PIECE_BYTES];
    int fd;
    bcj_status st = bcj_input_open(input, &fd, err);
    for (uint64_t at = 0; st == BCJ_OK && at < input->size_bytes; at += PIECE_BYTES) {
        size_t size = BCJ_MIN(PIECE_BYTES, input->size_bytes - at);
        st = bcj_read_at(fd, input->path, piece, size, at, err);
        if (st == BCJ_OK) c->checksum = bcj_hash_combine(c->checksum, bcj_hash_bytes(piece, size));
    }
    bcj_input_close(&fd);
    return st;
}

static bcj_status fail_different(const bcj_table *table, const char *path, const char *how, const char *where,
                                 bcj_error *err) {
    bcj_status st = bcj_fail(err, "the files of table \"%s\" differ between nodes: \"%s\" %s %s", table->info.name,
                             path, how, where);
    bcj_error_hint(err, "Put them where all nodes see them, or use --local-table if each node has its own part.");
    return st;
}

static bcj_status find_copies(const bcj_table *table, const bcj_team *team, const bcj_inventory *mine,
                              bcj_buffer *copies, bcj_error *err) {
    const bcj_inventory *all = &table->all;
    for (uint64_t i = 0; i < BCJ_MAX(all->n_files, mine->n_files); i++) {
        const bcj_table_file *theirs = all->files + i, *own = mine->files + i;
        int order = i == all->n_files ? 1 : i == mine->n_files ? -1 : strcmp(theirs->input.path, own->input.path);
        if (order < 0) return fail_different(table, theirs->input.path, "is missing on", team->host, err);
        if (order > 0)
            return fail_different(table, own->input.path, "is missing on the first node, but not on", team->host, err);
        if (own->input.size_bytes != theirs->input.size_bytes)
            return fail_different(table, own->input.path, "has another size on", team->host, err);
        if (!is_same_file(own, theirs))
            bcj_buffer_add(copies, &(copy){i, team->node, own->input.modified_ns, 0}, sizeof(copy));
    }
    BCJ_TRY(bcj_buffer_check(copies, err));
    checksum_job job = {mine->files, (copy *)copies->data};
    return bcj_pool_for_each(team->pool, copies->size / sizeof(copy), take_checksum, &job, err);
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
    BCJ_TRY(bcj_pool_for_each(team->pool, n, take_checksum, &(checksum_job){table->all.files, originals}, err));
    for (unsigned rank = 0; rank < team->n_ranks; rank++)
        for (size_t i = 0; i < reported[rank].size / sizeof(copy); i++) {
            copy c = ((const copy *)reported[rank].data)[i];
            if (c.checksum != originals[places[c.file] - 1].checksum)
                return fail_different(table, table->all.files[c.file].input.path, "has other contents on",
                                      "one of them", err);
        }
    return BCJ_OK;
}

bcj_status bcj_check_files_agree(bcj_table *table, const bcj_team *team, const bcj_inventory *mine, bcj_error *err) {
    bcj_arena arena = {.budget = team->budget};
    bcj_buffer copies = {.budget = team->budget};
    const bcj_bytes *reported = NULL;
    bcj_status st = mine && team->node ? find_copies(table, team, mine, &copies, err) : BCJ_OK;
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
