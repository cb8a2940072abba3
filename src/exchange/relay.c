#include "exchange/relay.h"

#include "base/frame.h"

static bcj_edge new_edge(bcj_relay *relay, unsigned peer) {
    bcj_edge edge = {.peer = (int)peer, .requests = relay->requests + relay->n_requests};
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
        const bcj_edge *parent = &relay->lanes[i].parent;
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

static void count_done(bcj_edge *edge, unsigned window) {
    while (edge->n_done < edge->n_begun && edge->requests[edge->n_done % window] == MPI_REQUEST_NULL) edge->n_done++;
}

/* Sends are synchronous: MPI would otherwise hoard, outside any budget, the frames that a slow node is not ready for.
 */
static void advance_lane(bcj_relay *relay, unsigned i) {
    bcj_lane *lane = &relay->lanes[i];
    unsigned window = relay->schedule.window;
    count_done(&lane->parent, window);
    if (!relay->is_root) lane->n_filled = lane->parent.n_done;
    for (bcj_edge *child = lane->children; child < lane->children + lane->n_children; child++) {
        count_done(child, window);
        for (uint64_t end = BCJ_MIN(lane->n_filled, child->n_done + window); child->n_begun < end; child->n_begun++)
            MPI_Issend(bcj_relay_frame(relay, i, child->n_begun), (int)*bcj_relay_frame_size(relay, i, child->n_begun),
                       MPI_BYTE, child->peer, relay->tag + (int)i, relay->comm,
                       &child->requests[child->n_begun % window]);
    }
    if (relay->is_root) return;
    bcj_edge *parent = &lane->parent;
    for (uint64_t end = BCJ_MIN(n_with_room(relay, lane), parent->n_done + window); parent->n_begun < end;
         parent->n_begun++)
        MPI_Irecv(bcj_relay_frame(relay, i, parent->n_begun), (int)relay->slot_bytes, MPI_BYTE, parent->peer,
                  relay->tag + (int)i, relay->comm, &parent->requests[parent->n_begun % window]);
}

void bcj_relay_advance(bcj_relay *relay) {
    for (unsigned i = 0; i < relay->schedule.n_lanes; i++) advance_lane(relay, i);
}

bool bcj_relay_is_done(const bcj_relay *relay) {
    for (unsigned i = 0; i < relay->schedule.n_lanes; i++)
        if (n_released(relay, &relay->lanes[i]) < relay->lanes[i].n_blocks) return false;
    return true;
}
