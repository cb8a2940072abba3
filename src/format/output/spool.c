#include "format/output/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/file.h"
#include "format/output/path.h"
#include "topo/workers.h"

#define DIRECT_ALIGNMENT (4 * BCJ_KIB) /* of addresses, offsets and sizes */
#define MIN_BLOCK_BYTES (64 * BCJ_KIB)
#define MAX_BLOCK_BYTES BCJ_HUGE_PAGE
#define BUDGET_SHARE 16 /* the blocks take about this part of the memory limit, at most */
#define MAX_THREADS 16U
#define BLOCKS_PER_THREAD 2

typedef struct block {
    struct block *next;
    bcj_spool_file *file;
    uint64_t offset;
    size_t size;
    uint8_t *data;
} block;

struct bcj_spool_file {
    bcj_spool *spool;
    int fd;
    block *filling;             /* never NULL while its maker has the file */
    _Atomic unsigned n_holders; /* the maker's block, and those on their way */
    /* The kernel lets one thread at a time write to a file through its cache, and has the others spin. */
    bool takes_turns;
    bool is_large; /* it has filled a block; a smaller one is quicker through the cache */
    pthread_mutex_t turn;
    bool is_finished;
    bcj_path marker;
    uint64_t tail_offset; /* the end of the file, too short to be written directly */
    size_t tail_size;
    uint8_t tail[DIRECT_ALIGNMENT];
};

struct bcj_spool {
    const char *name, *folder;
    bcj_syncs syncs;
    bcj_budget *budget;
    size_t block_bytes, capacity; /* as allocated, and what is left of that for data */
    unsigned n_threads;
    pthread_t threads[MAX_THREADS];

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t has_work, has_room;
    block *first, **last, *spare;
    unsigned n_busy; /* queued or being written */
    bool is_closing;
    _Atomic bool has_failed;
    bcj_error failure;
};

static bcj_status fail_to_write(const bcj_spool *spool, int number, bcj_error *err) {
    return bcj_fail_errno(err, number, "cannot write \"%s\"", spool->name);
}

/* A file system may accept O_DIRECT and then refuse the write, so the page cache gets a second try. */
static bcj_status write_block(const bcj_spool *spool, const block *job, bcj_error *err) {
    ssize_t n = job->size ? pwrite(job->file->fd, job->data, job->size, (off_t)job->offset) : 0;
    if (n == (ssize_t)job->size) return BCJ_OK;
    if (n < 0 && errno != EINVAL && errno != EINTR) return fail_to_write(spool, errno, err);
    fcntl(job->file->fd, F_SETFL, 0);
    return bcj_write_at(job->file->fd, spool->name, job->data, job->size, job->offset, err);
}

static bcj_status complete_file(bcj_spool_file *file, bcj_error *err) {
    bcj_spool *spool = file->spool;
    if (file->is_large) fcntl(file->fd, F_SETFL, 0);
    BCJ_TRY(bcj_write_at(file->fd, spool->name, file->tail, file->tail_size, file->tail_offset, err));
    bool is_deferred = !file->is_large && !*file->marker.text && bcj_syncs_defer(&spool->syncs);
    if (!is_deferred && fdatasync(file->fd) != 0) return fail_to_write(spool, errno, err);
    int number = close(file->fd) == 0 ? 0 : errno;
    file->fd = -1;
    if (!number && *file->marker.text) number = bcj_path_touch(file->marker.text);
    return number ? fail_to_write(spool, number, err) : BCJ_OK;
}

static void note(bcj_spool *spool, bcj_status st, const bcj_error *err) {
    if (st == BCJ_OK) return;
    pthread_mutex_lock(&spool->mutex);
    if (!spool->has_failed) spool->failure = *err;
    spool->has_failed = true;
    pthread_mutex_unlock(&spool->mutex);
}

/* A failure is noted before its block lets go of the file, so the last holder cannot miss it. */
static void carry_out(bcj_spool *spool, const block *job) {
    bcj_error err;
    bcj_spool_file *file = job->file;
    if (file->takes_turns) pthread_mutex_lock(&file->turn);
    if (!spool->has_failed) note(spool, write_block(spool, job, &err), &err);
    if (file->takes_turns) pthread_mutex_unlock(&file->turn);
    if (--file->n_holders) return;
    if (file->is_finished && !spool->has_failed) note(spool, complete_file(file, &err), &err);
    if (file->fd >= 0) close(file->fd);
    bcj_free(file);
}

static void *serve(void *context) {
    bcj_spool *spool = context;
    pthread_mutex_lock(&spool->mutex);
    while (spool->first || !spool->is_closing) {
        block *job = spool->first;
        if (!job) {
            pthread_cond_wait(&spool->has_work, &spool->mutex);
            continue;
        }
        if (!(spool->first = job->next)) spool->last = &spool->first;
        pthread_mutex_unlock(&spool->mutex);
        carry_out(spool, job);
        pthread_mutex_lock(&spool->mutex);
        job->next = spool->spare;
        spool->spare = job;
        spool->n_busy--;
        pthread_cond_broadcast(&spool->has_room);
    }
    pthread_mutex_unlock(&spool->mutex);
    return NULL;
}

bcj_status bcj_spool_new(const char *name, const char *folder, unsigned n_users, bcj_budget *budget, bcj_spool **out,
                         bcj_error *err) {
    bcj_spool *spool = *out = BCJ_NEW(budget, bcj_spool, 1);
    if (!spool) return bcj_fail_memory(err);
    unsigned n_threads = BCJ_MIN(n_users + 2, MAX_THREADS);
    size_t share = bcj_budget_left(budget) / BUDGET_SHARE / (n_users + n_threads * BLOCKS_PER_THREAD);
    size_t size = BCJ_MAX(BCJ_MIN(share, MAX_BLOCK_BYTES), MIN_BLOCK_BYTES) / DIRECT_ALIGNMENT * DIRECT_ALIGNMENT;
    *spool = (bcj_spool){.name = name,
                         .folder = folder,
                         .budget = budget,
                         .block_bytes = size - DIRECT_ALIGNMENT / 2, /* with bcj_alloc's header, one huge page */
                         .capacity = size - 2 * DIRECT_ALIGNMENT,
                         .mutex = PTHREAD_MUTEX_INITIALIZER,
                         .has_work = PTHREAD_COND_INITIALIZER,
                         .has_room = PTHREAD_COND_INITIALIZER,
                         .last = &spool->first};
    for (; spool->n_threads < n_threads; spool->n_threads++) {
        if (bcj_thread_start(&spool->threads[spool->n_threads], serve, spool, err) == BCJ_OK) continue;
        bcj_spool_free(spool);
        *out = NULL;
        return err->status;
    }
    return BCJ_OK;
}

/* Called with the mutex held. */
static bcj_status wait_for(bcj_spool *spool, unsigned max_busy, bcj_error *err) {
    while (spool->n_busy > max_busy) pthread_cond_wait(&spool->has_room, &spool->mutex);
    if (spool->failure.status != BCJ_OK) *err = spool->failure;
    return spool->failure.status;
}

bcj_status bcj_spool_drain(bcj_spool *spool, bcj_error *err) {
    pthread_mutex_lock(&spool->mutex);
    bcj_status st = wait_for(spool, 0, err);
    pthread_mutex_unlock(&spool->mutex);
    int number = st == BCJ_OK ? bcj_syncs_finish(&spool->syncs, spool->folder) : 0;
    return number ? fail_to_write(spool, number, err) : st;
}

void bcj_spool_free(bcj_spool *spool) {
    if (!spool) return;
    pthread_mutex_lock(&spool->mutex);
    spool->is_closing = true;
    pthread_cond_broadcast(&spool->has_work);
    pthread_mutex_unlock(&spool->mutex);
    for (unsigned i = 0; i < spool->n_threads; i++) pthread_join(spool->threads[i], NULL);
    for (block *next; spool->spare; spool->spare = next) {
        next = spool->spare->next;
        bcj_free(spool->spare);
    }
    bcj_free(spool);
}

static void submit(bcj_spool *spool, block *job) {
    pthread_mutex_lock(&spool->mutex);
    *spool->last = job;
    spool->last = &job->next;
    spool->n_busy++;
    pthread_mutex_unlock(&spool->mutex);
    pthread_cond_signal(&spool->has_work);
}

/* Gives the file an empty block, and sends the full one that it had. */
static bcj_status next_block(bcj_spool_file *file, bcj_error *err) {
    bcj_spool *spool = file->spool;
    pthread_mutex_lock(&spool->mutex);
    bcj_status st = wait_for(spool, spool->n_threads * BLOCKS_PER_THREAD - 1, err);
    block *fresh = st == BCJ_OK ? spool->spare : NULL, *full = file->filling;
    if (fresh) spool->spare = fresh->next;
    pthread_mutex_unlock(&spool->mutex);
    BCJ_TRY(st);
    if (!fresh && !(fresh = bcj_alloc(spool->budget, spool->block_bytes))) return bcj_fail_memory(err);
    uint8_t *start = (uint8_t *)(fresh + 1);
    *fresh = (block){.file = file,
                     .offset = full ? full->offset + full->size : 0,
                     .data = start + (-(uintptr_t)start & (DIRECT_ALIGNMENT - 1))};
    file->filling = fresh;
    file->n_holders++;
    if (!full) return BCJ_OK;
    if (!file->is_large) {
        file->takes_turns = fcntl(file->fd, F_SETFL, O_DIRECT) != 0 || bcj_folder_is_in_memory(spool->folder);
        file->is_large = true;
    }
    submit(spool, full);
    return BCJ_OK;
}

bcj_status bcj_spool_adopt(bcj_spool *spool, int fd, bcj_spool_file **out, bcj_error *err) {
    bcj_spool_file *file = BCJ_NEW(spool->budget, bcj_spool_file, 1);
    if (file) {
        file->spool = spool;
        file->turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        file->fd = fd;
    }
    bcj_status st = file ? next_block(file, err) : bcj_fail_memory(err);
    *out = st == BCJ_OK ? file : NULL;
    if (st == BCJ_OK) return BCJ_OK;
    close(fd);
    bcj_free(file);
    return st;
}

bcj_status bcj_spool_append(bcj_spool_file *file, bcj_extent extent, bcj_error *err) {
    size_t capacity = file->spool->capacity;
    for (uint64_t done = 0; done < extent.size;) {
        if (file->filling->size == capacity) BCJ_TRY(next_block(file, err));
        block *to = file->filling;
        size_t n = BCJ_MIN(extent.size - done, capacity - to->size);
        BCJ_TRY(bcj_extent_read(&extent, done, n, to->data + to->size, err));
        to->size += n;
        done += n;
    }
    return BCJ_OK;
}

void bcj_spool_finish(bcj_spool_file *file, const char *marker) {
    block *last = file->filling;
    file->is_finished = true;
    file->marker = bcj_path_printf("%s", marker);
    file->tail_size = file->is_large ? last->size % DIRECT_ALIGNMENT : 0;
    last->size -= file->tail_size;
    file->tail_offset = last->offset + last->size;
    memcpy(file->tail, last->data + last->size, file->tail_size);
    submit(file->spool, last);
}

void bcj_spool_drop(bcj_spool_file *file) {
    file->filling->size = 0;
    submit(file->spool, file->filling);
}
