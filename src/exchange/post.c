#include "exchange/post.h"

#include <stdlib.h>

#include "base/frame.h"
#include "base/hash.h"

#define MIN_BYTES_UNDER_WAY (16 * BCJ_MIB) /* unless memory is short */
#define BYTES_UNDER_WAY_PER_THREAD BCJ_MIB
#define MAX_PARCELS_UNDER_WAY 32
#define MIN_PARCELS_TO_A_PEER 4
#define PEER_CLASSES 256 /* peers that are equal modulo this share an allowance */
#define PIECE_BYTES (64 * BCJ_MIB)

/* On the wire, a message is this, and then for each piece of it the size of a frame and the frame. */
typedef struct {
    uint64_t label, size_bytes, checksum;
} envelope;

struct bcj_parcel {
    bcj_parcel *next;
    MPI_Request request;
    unsigned peer;
    bool is_outside_budget;
    size_t size_bytes, reserved_bytes;
    _Alignas(16) uint8_t data[];
};

static void push(bcj_parcel_queue *queue, bcj_parcel *parcel) {
    parcel->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = parcel;
    queue->last = parcel;
    queue->n++;
    queue->size_bytes += parcel->size_bytes;
}

static bcj_parcel *pop(bcj_parcel_queue *queue) {
    bcj_parcel *parcel = queue->first;
    if (!parcel) return NULL;
    queue->first = parcel->next;
    queue->n--;
    queue->size_bytes -= parcel->size_bytes;
    return parcel;
}

static void free_parcel(bcj_parcel *parcel) {
    if (parcel->is_outside_budget) free(parcel);
    else bcj_free(parcel);
}

static void discard(bcj_parcel_queue *queue) {
    while (queue->first) free_parcel(pop(queue));
}

void bcj_post_init(bcj_post *post, bcj_cluster *cluster, const bcj_job_spec *spec) {
    size_t useful_bytes =
        BCJ_MAX(MIN_BYTES_UNDER_WAY, bcj_pool_n_threads(cluster->team.pool) * BYTES_UNDER_WAY_PER_THREAD);
    *post = (bcj_post){cluster,
                       spec,
                       BCJ_MIN(useful_bytes, cluster->least_rank_memory / 32),
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .has_room = PTHREAD_COND_INITIALIZER,
                       .has_mail = PTHREAD_COND_INITIALIZER};
}

void bcj_post_free(bcj_post *post) {
    discard(&post->waiting);
    discard(&post->sending);
    discard(&post->receiving);
    discard(&post->inbox);
    pthread_mutex_destroy(&post->lock);
    pthread_cond_destroy(&post->has_room);
    pthread_cond_destroy(&post->has_mail);
}

static size_t packed_bound(size_t size_bytes) {
    size_t framing = bcj_divide_up(size_bytes, PIECE_BYTES) * (sizeof(uint64_t) + BCJ_FRAME_HEADER_BYTES);
    return bcj_align_up(sizeof(envelope) + framing + size_bytes, BCJ_UNIT_BYTES);
}

static size_t pack(uint64_t label, bcj_bytes message, bool compress, uint8_t *out) {
    envelope head = {label, message.size, bcj_hash_combine(label, message.size)};
    memcpy(out, &head, sizeof head);
    size_t size = sizeof head;
    for (size_t at = 0; at < message.size; at += PIECE_BYTES) {
        bcj_bytes piece = {message.data + at, BCJ_MIN(PIECE_BYTES, message.size - at)};
        uint64_t frame_size = bcj_frame_pack(piece, compress, out + size + sizeof frame_size);
        memcpy(out + size, &frame_size, sizeof frame_size);
        size += sizeof frame_size + frame_size;
    }
    memset(out + size, 0, -size % BCJ_UNIT_BYTES);
    return bcj_align_up(size, BCJ_UNIT_BYTES);
}

/* *out lies in the parcel if it came uncompressed, and else in `spare`. */
static bcj_status unpack(const bcj_parcel *parcel, uint64_t *label, bcj_buffer *spare, bcj_bytes *out, bcj_error *err) {
    bcj_cursor cursor = bcj_cursor_over((bcj_bytes){parcel->data, parcel->size_bytes});
    envelope head;
    bcj_cursor_read(&cursor, &head, sizeof head);
    if (head.checksum != bcj_hash_combine(head.label, head.size_bytes))
        return bcj_fail(err, "a shuffle block is corrupt: its checksum is wrong");
    *label = head.label;
    *out = (bcj_bytes){parcel->data, head.size_bytes};
    for (size_t at = 0; at < head.size_bytes; at += PIECE_BYTES) {
        size_t frame_size = bcj_cursor_u64(&cursor);
        const uint8_t *frame = bcj_cursor_take(&cursor, frame_size);
        bcj_bytes piece = {frame, frame ? frame_size : 0};
        if (!at && (out->data = bcj_frame_view(piece, head.size_bytes))) break;
        if (!at && !(out->data = bcj_buffer_extend(spare, head.size_bytes))) return bcj_fail_memory(err);
        BCJ_TRY(bcj_frame_unpack(piece, spare->data + at, BCJ_MIN(PIECE_BYTES, head.size_bytes - at), "shuffle", err));
    }
    return BCJ_OK;
}

/* Frees the parcel. */
static bcj_status deliver(bcj_post *post, unsigned thread, bcj_parcel *parcel, bcj_error *err) {
    const bcj_job_spec *spec = post->spec;
    bcj_buffer spare = {.budget = &post->cluster->budget};
    uint64_t label;
    bcj_bytes message;
    bcj_status st = unpack(parcel, &label, &spare, &message, err);
    if (st == BCJ_OK)
        st = spec->receive ? spec->receive(spec->context, parcel->peer, label, message, err)
                           : spec->unpacker.unpack(spec->unpacker.context, thread, message, err);
    bcj_buffer_free(&spare);
    free_parcel(parcel);
    return st;
}

/* Under the lock, which it releases meanwhile. */
static bcj_status unpack_one(bcj_post *post, unsigned thread, bcj_error *err) {
    bool was_full = post->inbox.size_bytes > post->max_bytes / 2;
    bcj_parcel *parcel = pop(&post->inbox);
    post->has_arrivals = post->inbox.first;
    pthread_mutex_unlock(&post->lock);
    if (was_full) bcj_bell_ring(post->cluster->wire.bell);
    bcj_status st = deliver(post, thread, parcel, err);
    pthread_mutex_lock(&post->lock);
    return st;
}

bcj_status bcj_post_unpack(bcj_post *post, unsigned thread, bool until_closed, bcj_error *err) {
    bcj_status st = BCJ_OK;
    pthread_mutex_lock(&post->lock);
    while (st == BCJ_OK && (post->inbox.first || (until_closed && !post->is_inbox_closed))) {
        if (post->inbox.first) st = unpack_one(post, thread, err);
        else {
            post->n_awaiting_mail++;
            pthread_cond_wait(&post->has_mail, &post->lock);
            post->n_awaiting_mail--;
        }
    }
    pthread_mutex_unlock(&post->lock);
    return st;
}

void bcj_post_close_inbox(bcj_post *post) {
    pthread_mutex_lock(&post->lock);
    post->is_inbox_closed = true;
    pthread_cond_broadcast(&post->has_mail);
    pthread_mutex_unlock(&post->lock);
}

/* A sender that waits unpacks, or ranks whose workers all send could wait for each other for ever. */
static bcj_status reserve_room(bcj_post *post, unsigned thread, size_t size_bytes, bcj_error *err) {
    bcj_status st = BCJ_OK;
    pthread_mutex_lock(&post->lock);
    while (st == BCJ_OK && !post->is_cancelled && post->outgoing_bytes &&
           post->outgoing_bytes + size_bytes > post->max_bytes) {
        if (post->inbox.first) st = unpack_one(post, thread, err);
        else pthread_cond_wait(&post->has_room, &post->lock);
    }
    if (st == BCJ_OK && post->is_cancelled) st = bcj_fail_as(err, BCJ_CANCELLED, "cancelled");
    if (st == BCJ_OK) post->outgoing_bytes += size_bytes;
    pthread_mutex_unlock(&post->lock);
    return st;
}

static void release_room(bcj_post *post, size_t size_bytes) {
    pthread_mutex_lock(&post->lock);
    post->outgoing_bytes -= size_bytes;
    pthread_cond_broadcast(&post->has_room);
    pthread_mutex_unlock(&post->lock);
}

bcj_status bcj_post_send(bcj_post *post, unsigned thread, unsigned to, uint64_t label, bcj_bytes message,
                         bcj_error *err) {
    bcj_cluster *cluster = post->cluster;
    assert(to != cluster->team.rank && to < cluster->team.n_ranks);
    size_t reserved_bytes = sizeof(bcj_parcel) + packed_bound(message.size);
    BCJ_TRY(reserve_room(post, thread, reserved_bytes, err));
    bcj_parcel *parcel = bcj_alloc(&cluster->budget, reserved_bytes);
    if (!parcel) {
        release_room(post, reserved_bytes);
        return bcj_fail_memory(err);
    }
    unsigned n_packers = BCJ_MAX(cluster->total_threads / cluster->team.n_nodes / 2, 1); /* the rest have work to do */
    bool compress =
        cluster->members[to].node != cluster->team.node && bcj_link_is_slower_than_lz4(cluster->link, n_packers);
    *parcel = (bcj_parcel){.peer = to, .reserved_bytes = reserved_bytes};
    parcel->size_bytes = pack(label, message, compress, parcel->data);
    pthread_mutex_lock(&post->lock);
    if (post->is_cancelled) free_parcel(parcel); /* earlier ones were dropped, and a receiver must see no gap */
    else push(&post->waiting, parcel);
    pthread_mutex_unlock(&post->lock);
    bcj_bell_ring(cluster->wire.bell);
    return BCJ_OK;
}

void bcj_post_cancel(bcj_post *post) {
    pthread_mutex_lock(&post->lock);
    post->is_cancelled = true;
    discard(&post->waiting);
    discard(&post->inbox);
    pthread_cond_broadcast(&post->has_room);
    pthread_mutex_unlock(&post->lock);
    bcj_post_close_inbox(post);
}

/* Each peer has an equal allowance. Otherwise the parcels for the slowest would take all the places, and its answers
 * would wait behind them while the other links stand idle. */
static bcj_parcel_queue choose_sends(bcj_post *post) {
    unsigned allowance = BCJ_MAX(MAX_PARCELS_UNDER_WAY / (post->cluster->team.n_ranks - 1), MIN_PARCELS_TO_A_PEER);
    uint8_t n_under_way[PEER_CLASSES] = {0};
    for (const bcj_parcel *parcel = post->sending.first; parcel; parcel = parcel->next)
        n_under_way[parcel->peer % PEER_CLASSES]++;
    bcj_parcel_queue chosen = {0};
    pthread_mutex_lock(&post->lock);
    for (unsigned n = post->waiting.n; n > 0; n--) {
        bcj_parcel *parcel = pop(&post->waiting);
        uint8_t *count = &n_under_way[parcel->peer % PEER_CLASSES];
        bool may_go = *count < allowance && post->sending.n + chosen.n < MAX_PARCELS_UNDER_WAY;
        *count += may_go;
        push(may_go ? &chosen : &post->waiting, parcel);
    }
    pthread_mutex_unlock(&post->lock);
    return chosen;
}

static void start_sends(bcj_post *post, bool *progressed) {
    if (post->sending.n == MAX_PARCELS_UNDER_WAY) return;
    bcj_wire *wire = &post->cluster->wire;
    for (bcj_parcel_queue chosen = choose_sends(post); chosen.first; *progressed = true) {
        bcj_parcel *parcel = pop(&chosen);
        BCJ_MPI(wire, MPI_Issend(parcel->data, (int)(parcel->size_bytes / BCJ_UNIT_BYTES), wire->unit,
                                 (int)parcel->peer, BCJ_TAG_MESSAGE, wire->comm, &parcel->request));
        bcj_cluster_ring(post->cluster, parcel->peer);
        push(&post->sending, parcel);
    }
}

/* In any order, so that one slow receiver does not hold up the others. */
static void finish_sends(bcj_post *post, bool *progressed) {
    MPI_Request requests[MAX_PARCELS_UNDER_WAY];
    int n = 0, n_done, done[MAX_PARCELS_UNDER_WAY];
    for (const bcj_parcel *parcel = post->sending.first; parcel; parcel = parcel->next) requests[n++] = parcel->request;
    if (!n) return;
    BCJ_MPI(&post->cluster->wire, MPI_Testsome(n, requests, &n_done, done, MPI_STATUSES_IGNORE));
    for (int i = 0; i < n; i++) {
        bcj_parcel *parcel = pop(&post->sending);
        if (requests[i] != MPI_REQUEST_NULL) {
            push(&post->sending, parcel);
            continue;
        }
        size_t reserved_bytes = parcel->reserved_bytes;
        free_parcel(parcel);
        release_room(post, reserved_bytes);
        *progressed = true;
    }
}

/* MPI cannot refuse a message. One that the budget has no room for is received beside it and dropped. */
static bcj_status start_receive(bcj_post *post, const MPI_Status *status, bcj_error *err) {
    bcj_wire *wire = &post->cluster->wire;
    int n_units;
    BCJ_MPI(wire, MPI_Get_count(status, wire->unit, &n_units));
    size_t size_bytes = (size_t)n_units * BCJ_UNIT_BYTES;
    bcj_parcel *parcel = bcj_alloc(&post->cluster->budget, sizeof *parcel + size_bytes);
    bcj_status st = parcel ? BCJ_OK : bcj_fail_memory(err);
    if (!parcel && !(parcel = malloc(sizeof *parcel + size_bytes))) {
        bcj_wire_break(wire, err);
        return st;
    }
    *parcel = (bcj_parcel){.peer = (unsigned)status->MPI_SOURCE, .is_outside_budget = st != BCJ_OK, size_bytes};
    BCJ_MPI(wire, MPI_Irecv(parcel->data, n_units, wire->unit, status->MPI_SOURCE, BCJ_TAG_MESSAGE, wire->comm,
                            &parcel->request));
    push(&post->receiving, parcel);
    return st;
}

static bcj_status start_receives(bcj_post *post, bool *progressed, bcj_error *err) {
    bcj_wire *wire = &post->cluster->wire;
    pthread_mutex_lock(&post->lock);
    size_t inbox_bytes = post->inbox.size_bytes;
    pthread_mutex_unlock(&post->lock);
    while (post->receiving.n < MAX_PARCELS_UNDER_WAY && inbox_bytes + post->receiving.size_bytes <= post->max_bytes) {
        int found;
        MPI_Status status;
        BCJ_MPI(wire, MPI_Iprobe(MPI_ANY_SOURCE, BCJ_TAG_MESSAGE, wire->comm, &found, &status));
        if (!found) break;
        *progressed = true;
        BCJ_TRY(start_receive(post, &status, err));
    }
    return BCJ_OK;
}

/* In order. The loop itself delivers one at a time, so that a slow receiver leaves it free for its other duties. */
static bcj_status finish_receives(bcj_post *post, bool *progressed, bcj_error *err) {
    while (post->receiving.first && bcj_wire_test(&post->cluster->wire, &post->receiving.first->request)) {
        bcj_parcel *parcel = pop(&post->receiving);
        bcj_cluster_ring(post->cluster, parcel->peer);
        *progressed = true;
        pthread_mutex_lock(&post->lock);
        bool is_wanted = !post->is_cancelled && !parcel->is_outside_budget;
        if (is_wanted && !post->spec->receive) {
            push(&post->inbox, parcel);
            post->has_arrivals = true;
            pthread_cond_signal(post->n_awaiting_mail ? &post->has_mail : &post->has_room);
        }
        pthread_mutex_unlock(&post->lock);
        if (!is_wanted) free_parcel(parcel);
        else if (post->spec->receive) return deliver(post, 0, parcel, err);
    }
    return BCJ_OK;
}

bcj_status bcj_post_advance(bcj_post *post, bool *progressed, bcj_error *err) {
    if (!post->spec->receive && !post->spec->unpacker.unpack) return BCJ_OK;
    finish_sends(post, progressed);
    start_sends(post, progressed);
    BCJ_TRY(start_receives(post, progressed, err));
    return finish_receives(post, progressed, err);
}

bool bcj_post_is_quiet(bcj_post *post) {
    pthread_mutex_lock(&post->lock);
    bool has_waiting = post->waiting.n;
    pthread_mutex_unlock(&post->lock);
    return !has_waiting && !post->sending.n && !post->receiving.n;
}
