/* The small messages by which a job's ranks ask for morsels, grant them, and tell each other to stop. A send is
 * complete only once it has been received, so none is left over for the next job. */
#ifndef BCJ_EXCHANGE_NOTES_H
#define BCJ_EXCHANGE_NOTES_H

#include "exchange/state.h"

enum { BCJ_NOTE_ASK, BCJ_NOTE_GRANT, BCJ_NOTE_STOP, BCJ_NOTE_FAIL };

typedef struct {
    uint64_t kind;
    uint64_t first, n; /* morsels */
} bcj_note;

typedef struct {
    bcj_cluster *cluster;
    bcj_note *notes;
    MPI_Request *requests;
    unsigned n_slots, n_used; /* those from n_used on are free, and earlier ones may be */
} bcj_notes;

BCJ_NODISCARD bcj_status bcj_notes_init(bcj_notes *notes, bcj_cluster *cluster, bcj_error *err);
void bcj_notes_free(bcj_notes *notes);

void bcj_notes_send(bcj_notes *notes, unsigned to, bcj_note note);
bool bcj_notes_take(bcj_notes *notes, bcj_note *note, unsigned *from);
bool bcj_notes_are_delivered(bcj_notes *notes);

#endif
