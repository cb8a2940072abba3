#include "exchange/notes.h"

/* Under way to one peer: a notice to stop, an ask or a grant, and the one before it, whose receipt may be late. */
#define SLOTS_PER_PEER 3

bcj_status bcj_notes_init(bcj_notes *notes, bcj_cluster *cluster, bcj_error *err) {
    const bcj_team *team = &cluster->team;
    *notes = (bcj_notes){cluster, .n_slots = SLOTS_PER_PEER * (team->rank ? team->n_ranks_on_node + 1 : team->n_ranks)};
    notes->notes = BCJ_NEW(team->budget, bcj_note, notes->n_slots);
    notes->requests = BCJ_NEW(team->budget, MPI_Request, notes->n_slots);
    return notes->notes && notes->requests ? BCJ_OK : bcj_fail_memory(err);
}

void bcj_notes_free(bcj_notes *notes) {
    bcj_free(notes->notes);
    bcj_free(notes->requests);
}

static unsigned free_slot(bcj_notes *notes) {
    if (notes->n_used < notes->n_slots) return notes->n_used++;
    unsigned slot = 0;
    while (!bcj_wire_test(&notes->cluster->wire, &notes->requests[slot]) && !bcj_cluster_is_broken(notes->cluster))
        slot = (slot + 1) % notes->n_slots;
    return slot;
}

void bcj_notes_send(bcj_notes *notes, unsigned to, bcj_note note) {
    bcj_wire *wire = &notes->cluster->wire;
    unsigned slot = free_slot(notes);
    notes->notes[slot] = note;
    BCJ_MPI(wire, MPI_Issend(&notes->notes[slot], sizeof note, MPI_BYTE, (int)to, BCJ_TAG_CONTROL, wire->comm,
                             &notes->requests[slot]));
    bcj_cluster_ring(notes->cluster, to);
}

bool bcj_notes_take(bcj_notes *notes, bcj_note *note, unsigned *from) {
    if (!bcj_wire_take_note(&notes->cluster->wire, BCJ_TAG_CONTROL, note, sizeof *note, from)) return false;
    bcj_cluster_ring(notes->cluster, *from);
    return true;
}

bool bcj_notes_are_delivered(bcj_notes *notes) {
    while (notes->n_used && bcj_wire_test(&notes->cluster->wire, &notes->requests[notes->n_used - 1])) notes->n_used--;
    return !notes->n_used;
}
