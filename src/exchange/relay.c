#include "exchange/relay.h"

#include "base/frame.h"

static bcj_relay_edge new_edge(bcj_relay *relay, unsigned peer) {
    bcj_relay_edge edge = {.peer = (int)peer, .requests = relay->requests + relay->n_requests};
    for (unsigned i = 0; i < relay->schedule.window; i++) relay->requests[relay->n_requests++] = MPI_REQUEST_NULL;
    return edge;
}

void bcj_relay_init(bcj_relay *relay, const bcj_schedule *schedule, unsigned node, const unsigned *ranks,
                    unsigned n_users, MPI_Comm comm, int tag) {
    *relay = (bcj_relay){.schedule = *schedule, .is_root = node == 0, .comm = comm, .tag = tag};
    uint64_t n_slots = BCJ_MIN(2 * schedule->window + n_users, BCJ_MAX_RELAY_SLOTS);
    relay->n_slots = (unsigned)BCJ_MIN(n_slots, schedule->n_blocks / schedule->n_lanes + 1);
    relay->slot_bytes = bcj_align_up(BCJ_FRAME_HEADER_BYTES + schedule->block_bytes, 64);
    relay->memory_bytes = relay->slot_bytes * relay->n_slots * schedule->n_lanes;
    for (unsigned i = 0; i < schedule->n_lanes; i++) {
        bcj_lane *lane = &relay->lanes[i];
        bcj_route route = bcj_schedule_route(schedule->shape, schedule->n_nodes, node, i);
        lane->n_blocks = (schedule->n_blocks + schedule->n_lanes - 1 - i) / schedule->n_lanes;
        if (!relay->is_root) lane->parent = new_edge(relay, ranks[route.parent]);
        lane->n_children = route.n_children;
        for (unsigned k = 0; k < route.n_children; k++) lane->children[k] = new_edge(relay, ranks[route.children[k]]);
    }
}

uint8_t *bcj_relay_frame(const bcj_relay *relay, unsigned lane, uint64_t index) {
    return relay->memory + ((uint64_t)lane * relay->n_slots + index % relay->n_slots) * relay->slot_bytes;
}

size_t *bcj_relay_frame_size(bcj_relay *relay, unsigned lane, uint64_t index) {
    return &relay->lanes[lane].frame_sizes[index % relay->n_slots];
}

void bcj_relay_complete(bcj_relay *relay, int request, const MPI_Status *status) {
    unsigned window = relay->schedule.window, position = (unsigned)request % window;
    for (unsigned i = 0; i < relay->schedule.n_lanes; i++) {
        const bcj_relay_edge *parent = &relay->lanes[i].parent;
        if (parent->requests != relay->requests + request - position) continue;
        int size;
        MPI_Get_count(status, MPI_BYTE, &size);
        *bcj_relay_frame_size(relay, i, parent->n_done + (position + window - parent->n_done % window) % window) =
            (size_t)size;
    }
}

/* The blocks whose slots are free again. */
static uint64_t n_released(const bcj_relay *relay, const bcj_lane *lane) {
    uint64_t n = relay->is_root ? lane->n_filled : lane->n_used;
    for (unsigned k = 0; k < lane->n_children; k++) n = BCJ_MIN(n, lane->children[k].n_done);
    return n;
}

static uint64_t n_with_room(const bcj_relay *relay, const bcj_lane *lane) {
    return BCJ_MIN(n_released(relay, lane) + relay->n_slots, lane->n_blocks);
}

uint64_t bcj_relay_limit(const bcj_relay *relay, unsigned lane) {
    return relay->is_root ? n_with_room(relay, &relay->lanes[lane]) : relay->lanes[lane].n_filled;
}

static MPI_Request *request_of(const bcj_relay *relay, const bcj_relay_edge *edge, uint64_t index) {
    return &edge->requests[index % relay->schedule.window];
}

static bool is_oldest_done(const bcj_relay *relay, const bcj_relay_edge *edge) {
    return edge->n_done < edge->n_begun && *request_of(relay, edge, edge->n_done) == MPI_REQUEST_NULL;
}

/* Sends are synchronous: MPI would otherwise hoard, outside any budget, the frames that a slow node is not ready for.
 */
static void send_frames(bcj_relay *relay, unsigned lane, bcj_relay_edge *child) {
    while (is_oldest_done(relay, child)) child->bytes_under_way -= *bcj_relay_frame_size(relay, lane, child->n_done++);
    uint64_t end = BCJ_MIN(relay->lanes[lane].n_filled, child->n_done + relay->schedule.window);
    for (; child->n_begun < end && child->bytes_under_way < relay->schedule.window_bytes; child->n_begun++) {
        size_t size = *bcj_relay_frame_size(relay, lane, child->n_begun);
        child->bytes_under_way += size;
        MPI_Issend(bcj_relay_frame(relay, lane, child->n_begun), (int)size, MPI_BYTE, child->peer,
                   relay->tag + (int)lane, relay->comm, request_of(relay, child, child->n_begun));
    }
}

static void receive_frames(bcj_relay *relay, unsigned lane) {
    bcj_relay_edge *parent = &relay->lanes[lane].parent;
    uint64_t end = BCJ_MIN(n_with_room(relay, &relay->lanes[lane]), parent->n_done + relay->schedule.window);
    for (; parent->n_begun < end; parent->n_begun++)
        MPI_Irecv(bcj_relay_frame(relay, lane, parent->n_begun), (int)relay->slot_bytes, MPI_BYTE, parent->peer,
                  relay->tag + (int)lane, relay->comm, request_of(relay, parent, parent->n_begun));
}

void bcj_relay_advance(bcj_relay *relay) {
    for (unsigned i = 0; i < relay->schedule.n_lanes; i++) {
        bcj_lane *lane = &relay->lanes[i];
        while (is_oldest_done(relay, &lane->parent)) lane->n_filled = ++lane->parent.n_done;
        for (unsigned k = 0; k < lane->n_children; k++) send_frames(relay, i, &lane->children[k]);
        if (!relay->is_root) receive_frames(relay, i);
    }
}

bool bcj_relay_is_done(const bcj_relay *relay) {
    for (unsigned i = 0; i < relay->schedule.n_lanes; i++)
        if (n_released(relay, &relay->lanes[i]) < relay->lanes[i].n_blocks) return false;
    return true;
}
