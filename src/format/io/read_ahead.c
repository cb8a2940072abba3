#include "format/io/read_ahead.h"

#include <fcntl.h>
#include <sys/uio.h>

#include "format/io/threads.h"
#include "format/table/methods.h"
#include "topo/workers.h"

#define PIECE_BYTES BCJ_MIB          /* one thread's request */
#define ADVICE_BYTES (128 * BCJ_KIB) /* Linux cuts longer advice to the device's own read-ahead, often this */
#define SINK_BYTES (16 * BCJ_KIB)
#define TEXT_OVERLAP_BYTES (64 * BCJ_KIB) /* in which the morsel's last row ends */
#define MIN_WINDOW_BYTES (48 * BCJ_MIB)
#define WINDOW_BYTES_PER_WORKER (8 * BCJ_MIB)
#define WINDOW_SHARE_OF_BUDGET 8
#define THREADS_PER_CALL 8
#define QUICK_FETCHES_TO_PAUSE 32
#define RARE_USE 32 /* a column that is asked for in fewer than one of so many batches is left to the decoders */

/* A morsel that is being fetched or has been, and that no worker has finished. */
typedef struct {
    bool is_used, is_started, is_abandoned, has_ranges, holds_file;
    unsigned n_threads; /* at work on it */
    uint64_t place, size_bytes;
    int fd;
    bcj_buffer ranges;
    size_t n_ranges_taken;
} request;

struct bcj_read_ahead {
    bcj_read_ahead_spec spec;
    const bcj_team *team;
    uint64_t window_bytes;
    unsigned n_requests;
    _Atomic bool is_active;
    _Atomic uint64_t n_batches, *n_uses;

    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t has_work;
    bcj_arena arena;
    bool is_ending;
    unsigned n_quick_fetches, n_threads, n_idle;
    pthread_t threads[BCJ_MAX_IO_THREADS];
    bcj_stretch *own, foreseen[2];
    bool *was_requested; /* for each place */
    request *requests;
};

bcj_read_ahead *bcj_read_ahead_new(const bcj_read_ahead_spec *spec, const bcj_team *team) {
    bcj_read_ahead *ahead = BCJ_NEW(team->budget, bcj_read_ahead, 1);
    if (!ahead) return NULL;
    *ahead = (bcj_read_ahead){*spec,
                              team,
                              .window_bytes = BCJ_MAX(MIN_WINDOW_BYTES, spec->n_workers * WINDOW_BYTES_PER_WORKER),
                              .is_active = spec->table->was_slow,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_work = PTHREAD_COND_INITIALIZER,
                              .arena.budget = team->budget};
    if (team->budget->limit_bytes) /* the cache counts towards a job's limit too */
        ahead->window_bytes = BCJ_MIN(ahead->window_bytes, team->budget->limit_bytes / WINDOW_SHARE_OF_BUDGET);
    ahead->n_requests = (unsigned)BCJ_MIN(spec->n_workers + bcj_descriptor_allowance(), spec->n_morsels);
    ahead->n_uses = BCJ_ARENA_NEW(&ahead->arena, _Atomic uint64_t, spec->scan->n_columns);
    ahead->own = BCJ_ARENA_NEW(&ahead->arena, bcj_stretch, spec->n_workers);
    ahead->was_requested = BCJ_ARENA_NEW(&ahead->arena, bool, spec->n_morsels);
    if (ahead->n_uses && ahead->own && ahead->was_requested) return ahead;
    bcj_read_ahead_free(ahead);
    return NULL;
}

static uint64_t morsel_at(const bcj_read_ahead *ahead, uint64_t place) {
    return ahead->spec.table->first_morsel + ahead->spec.morsels[place];
}

static const bcj_table_file *file_at(const bcj_read_ahead *ahead, uint64_t place) {
    const bcj_inventory *all = &ahead->spec.table->all;
    return &all->files[all->morsels[morsel_at(ahead, place)].file];
}

static void drop(const bcj_read_ahead *ahead, request *r) {
    if (r->holds_file) bcj_table_close_file(ahead->spec.table, file_at(ahead, r->place));
    bcj_buffer_free(&r->ranges);
    *r = (request){0};
}

void bcj_read_ahead_free(bcj_read_ahead *ahead) {
    if (!ahead) return;
    pthread_mutex_lock(&ahead->lock);
    ahead->is_ending = true;
    pthread_cond_broadcast(&ahead->has_work);
    pthread_mutex_unlock(&ahead->lock);
    for (unsigned i = 0; i < ahead->n_threads; i++) pthread_join(ahead->threads[i], NULL);
    for (unsigned i = 0; ahead->requests && i < ahead->n_requests; i++) drop(ahead, &ahead->requests[i]);
    bcj_arena_free(&ahead->arena);
    bcj_free(ahead);
}

bool bcj_read_ahead_is_active(const bcj_read_ahead *ahead) { return ahead->is_active; }

void bcj_read_ahead_count_uses(bcj_read_ahead *ahead, uint32_t n_batches, const uint32_t *n_uses) {
    for (uint32_t i = 0; i < ahead->spec.scan->n_columns; i++) ahead->n_uses[i] += n_uses[i];
    ahead->n_batches += n_batches;
}

static void list_text_range(const bcj_read_ahead *ahead, uint64_t place, bcj_buffer *ranges) {
    const bcj_table_file *file = file_at(ahead, place);
    uint64_t index = morsel_at(ahead, place), size = file->input.size_bytes;
    const bcj_morsel *morsel = &ahead->spec.table->all.morsels[index];
    uint64_t from = index == file->first_morsel ? 0 : BCJ_MIN(morsel->first, size);
    uint64_t to = index + 1 == file->first_morsel + file->n_morsels ? size : morsel[1].first + TEXT_OVERLAP_BYTES;
    /* A compressed file is one morsel, however long. The kernel reads ahead in the rest of it. */
    to = BCJ_MIN(BCJ_MIN(BCJ_MAX(to, from), size), from + ahead->window_bytes);
    bcj_buffer_add(ranges, &(bcj_byte_range){from, to - from}, sizeof(bcj_byte_range));
}

/* Runs outside the lock. Any failure is left for the decoder to meet and report. */
static void list_ranges(const bcj_read_ahead *ahead, request *r) {
    const bcj_table *table = ahead->spec.table;
    const bcj_table_file *file = file_at(ahead, r->place);
    const bcj_scan *scan = ahead->spec.scan;
    bcj_error ignored;
    if (bcj_file_is_ruled_out(table, file, scan)) return;
    if (!(r->holds_file = bcj_table_open_file(table, file, &r->fd, &ignored) == BCJ_OK)) return;
    if (!table->methods->list_ranges) {
        list_text_range(ahead, r->place, &r->ranges);
        return;
    }
    uint32_t *fields = BCJ_NEW(r->ranges.budget, uint32_t, scan->n_columns);
    if (!fields) return;
    for (uint32_t i = 0; i < scan->n_columns; i++) {
        bool is_rare = !ahead->spec.uses_all_columns && (ahead->n_uses[i] + 1) * RARE_USE < ahead->n_batches;
        fields[i] = is_rare ? BCJ_ABSENT : table->all.shapes[file->shape].fields[scan->columns[i]];
    }
    bcj_cursor_task task = {morsel_at(ahead, r->place), 0, 1, r->fd, fields};
    if (table->methods->list_ranges(table, scan, &task, &r->ranges, &ignored) != BCJ_OK) r->ranges.size = 0;
    bcj_free(fields);
}

/* False too where the file system cannot tell. */
static bool is_cached(int fd, uint64_t offset) {
    char byte;
    return preadv2(fd, &(struct iovec){&byte, 1}, 1, (off_t)offset, RWF_NOWAIT) == 1;
}

/* NFS and FUSE take the advice, and then have all of the piece under way at once and read nothing around it. Lustre
 * and GPFS fetch only what is really read, so it is, into a small buffer over and over. */
static void fetch(int fd, bcj_byte_range piece) {
    if (is_cached(fd, piece.offset + piece.size / 2) && is_cached(fd, piece.offset + piece.size - 1)) return;
    for (uint64_t at = 0; at < piece.size; at += ADVICE_BYTES)
        posix_fadvise(fd, (off_t)(piece.offset + at), (off_t)BCJ_MIN(ADVICE_BYTES, piece.size - at),
                      POSIX_FADV_WILLNEED);
    char sink[SINK_BYTES];
    struct iovec parts[PIECE_BYTES / SINK_BYTES];
    int n = 0;
    for (uint64_t at = 0; at < piece.size; at += SINK_BYTES)
        parts[n++] = (struct iovec){sink, BCJ_MIN(SINK_BYTES, piece.size - at)};
    if (preadv(fd, parts, n, (off_t)piece.offset) < 0) return;
}

static size_t count_ranges(const request *r) { return r->ranges.size / sizeof(bcj_byte_range); }

static bool has_work(const request *r) {
    if (!r->is_used || r->is_abandoned) return false;
    return r->has_ranges ? r->n_ranges_taken < count_ranges(r) : !r->n_threads;
}

/* The one that will be needed first. */
static request *find_work(const bcj_read_ahead *ahead) {
    request *best = NULL;
    for (request *r = ahead->requests; r < ahead->requests + ahead->n_requests; r++)
        if (has_work(r) && (!best || (r->is_started != best->is_started ? r->is_started : r->place < best->place)))
            best = r;
    return best;
}

static bcj_byte_range take_piece(request *r) {
    bcj_byte_range *range = (bcj_byte_range *)r->ranges.data + r->n_ranges_taken;
    bcj_byte_range piece = {range->offset, BCJ_MIN(range->size, PIECE_BYTES)};
    *range = (bcj_byte_range){range->offset + piece.size, range->size - piece.size};
    r->n_ranges_taken += !range->size;
    return piece;
}

static void *serve(void *argument);

/* A thread that cannot be started only costs time. */
static void call_threads(bcj_read_ahead *ahead, size_t n_wanted) {
    bcj_error ignored;
    for (size_t i = 0; i < BCJ_MIN(n_wanted, ahead->n_idle); i++) pthread_cond_signal(&ahead->has_work);
    for (size_t i = ahead->n_idle; i < n_wanted && i < ahead->n_idle + THREADS_PER_CALL; i++) {
        if (ahead->is_ending || ahead->n_threads == BCJ_MAX_IO_THREADS) return;
        if (bcj_thread_start(&ahead->threads[ahead->n_threads], serve, ahead, &ignored) != BCJ_OK) return;
        ahead->n_threads++;
    }
}

static void plan_request(bcj_read_ahead *ahead, request *r) {
    pthread_mutex_unlock(&ahead->lock);
    list_ranges(ahead, r);
    pthread_mutex_lock(&ahead->lock);
    r->has_ranges = true;
    r->size_bytes = 0;
    size_t n_pieces = 0;
    const bcj_byte_range *ranges = (const bcj_byte_range *)r->ranges.data;
    for (size_t i = 0; i < count_ranges(r); i++) {
        r->size_bytes += ranges[i].size;
        n_pieces += bcj_divide_up(ranges[i].size, PIECE_BYTES);
    }
    if (n_pieces > 1 && !r->is_abandoned) call_threads(ahead, n_pieces - 1);
}

static void fetch_piece(bcj_read_ahead *ahead, request *r) {
    bcj_byte_range piece = take_piece(r);
    pthread_mutex_unlock(&ahead->lock);
    bcj_io_watch watch = bcj_io_watch_start();
    fetch(r->fd, piece);
    bool has_waited = bcj_io_watch_saw_wait(watch);
    pthread_mutex_lock(&ahead->lock);
    ahead->n_quick_fetches = has_waited ? 0 : ahead->n_quick_fetches + 1;
    if (ahead->n_quick_fetches >= QUICK_FETCHES_TO_PAUSE) ahead->is_active = false;
}

static void *serve(void *argument) {
    bcj_read_ahead *ahead = argument;
    pthread_mutex_lock(&ahead->lock);
    while (!ahead->is_ending) {
        request *r = ahead->is_active ? find_work(ahead) : NULL;
        if (!r) {
            ahead->n_idle++;
            pthread_cond_wait(&ahead->has_work, &ahead->lock);
            ahead->n_idle--;
            continue;
        }
        r->n_threads++;
        (r->has_ranges ? fetch_piece : plan_request)(ahead, r);
        if (--r->n_threads == 0 && r->is_abandoned) drop(ahead, r);
    }
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

/* What may still be requested in one call. */
typedef struct {
    uint64_t used_bytes, usual_bytes; /* of the window; and of a morsel, or 0 if that is not known yet */
    unsigned next_request, n_added;
} room;

/* Gives up the morsels that the workers have passed, and measures the others. */
static room tidy(bcj_read_ahead *ahead) {
    uint64_t oldest = UINT64_MAX, n_measured = 0, measured_bytes = 0;
    for (unsigned w = 0; w < ahead->spec.n_workers; w++)
        if (ahead->own[w].end) oldest = BCJ_MIN(oldest, ahead->own[w].first);
    room left = {0};
    for (request *r = ahead->requests; r < ahead->requests + ahead->n_requests; r++) {
        if (!r->is_used) continue;
        n_measured += r->has_ranges;
        measured_bytes += r->has_ranges ? r->size_bytes + 1 : 0;
        r->is_abandoned |= r->place < oldest;
        if (r->is_abandoned && !r->n_threads) drop(ahead, r);
        else if (!r->is_started) left.used_bytes += r->size_bytes;
    }
    left.usual_bytes = n_measured ? measured_bytes / n_measured : 0;
    return left;
}

/* False if there is no room. A morsel that has been started needs none in the window. */
static bool add_request(bcj_read_ahead *ahead, uint64_t place, bool is_started, room *left) {
    if (ahead->was_requested[place]) return true;
    while (left->next_request < ahead->n_requests && ahead->requests[left->next_request].is_used) left->next_request++;
    if (left->next_request == ahead->n_requests || (!is_started && left->used_bytes >= ahead->window_bytes))
        return false;
    const bcj_table_file *file = file_at(ahead, place);
    uint64_t size_bytes = left->usual_bytes ? left->usual_bytes : file->input.size_bytes / file->n_morsels;
    ahead->requests[left->next_request] = (request){.is_used = true,
                                                    .is_started = is_started,
                                                    .place = place,
                                                    .size_bytes = size_bytes,
                                                    .ranges.budget = ahead->team->budget};
    ahead->was_requested[place] = true;
    left->used_bytes += is_started ? 0 : size_bytes;
    left->n_added++;
    return true;
}

/* Whoever reads a small file must open it, which is most of its cost, so it helps little if another rank has. */
static bool is_own_part(const bcj_read_ahead *ahead, uint64_t place) {
    const bcj_team *team = ahead->team;
    return !ahead->spec.is_divided || place % team->n_ranks_on_node == team->rank_on_node ||
           (file_at(ahead, place)->input.size_bytes <= PIECE_BYTES && team->n_ranks_on_node <= THREADS_PER_CALL);
}

/* First what the workers are sure to read, each in turn, and then what is foreseen. */
static void add_requests(bcj_read_ahead *ahead, room *left) {
    bool has_more = true;
    for (uint64_t step = 0; has_more; step++) {
        has_more = false;
        for (const bcj_stretch *own = ahead->own; own < ahead->own + ahead->spec.n_workers; own++) {
            if (own->first + step >= own->end) continue;
            if (!add_request(ahead, own->first + step, step == 0, left)) return;
            has_more = true;
        }
    }
    for (bcj_stretch *next = ahead->foreseen; next < ahead->foreseen + BCJ_COUNT(ahead->foreseen); next++)
        for (; next->first < next->end; next->first++)
            if (is_own_part(ahead, next->first) && !add_request(ahead, next->first, false, left)) return;
}

static void advance(bcj_read_ahead *ahead) {
    if (!ahead->requests && !(ahead->requests = BCJ_ARENA_NEW(&ahead->arena, request, ahead->n_requests))) return;
    room left = tidy(ahead);
    add_requests(ahead, &left);
    call_threads(ahead, left.n_added);
}

void bcj_read_ahead_start_morsel(bcj_read_ahead *ahead, unsigned worker, bcj_stretch own,
                                 const bcj_stretch foreseen[2]) {
    pthread_mutex_lock(&ahead->lock);
    bcj_stretch last = ahead->own[worker];
    ahead->own[worker] = own;
    memcpy(ahead->foreseen, foreseen, sizeof ahead->foreseen);
    for (unsigned i = 0; ahead->is_active && ahead->requests && i < ahead->n_requests; i++) {
        request *r = &ahead->requests[i];
        if (r->is_used && r->place == own.first) r->is_started = true;
        else if (r->is_used && last.end && r->place == last.first) r->is_abandoned = true;
    }
    if (ahead->is_active) advance(ahead);
    pthread_mutex_unlock(&ahead->lock);
}

void bcj_read_ahead_wake(bcj_read_ahead *ahead) {
    pthread_mutex_lock(&ahead->lock);
    ahead->is_active = true;
    ahead->n_quick_fetches = 0;
    advance(ahead);
    pthread_cond_broadcast(&ahead->has_work);
    pthread_mutex_unlock(&ahead->lock);
}
