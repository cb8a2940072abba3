/* Hands each morsel to one thread. Every worker's first is dealt in advance. The rest come from a counter: the rank's
 * own, its island's in shared memory, or a dispenser's on another rank, from which ranges are fetched ahead of need. */
#ifndef BCJ_EXCHANGE_MORSELS_H
#define BCJ_EXCHANGE_MORSELS_H

#include "exchange/job.h"
#include "exchange/notes.h"

typedef struct {
    bcj_cluster *cluster;
    uint64_t n;
    unsigned n_workers;       /* on this rank */
    unsigned n_group_threads; /* on all the ranks that share these morsels */
    unsigned dispenser;
    _Atomic uint64_t next_dealt, own_counter;
    uint64_t end_dealt;
    bool is_on_one_node;
    _Atomic uint64_t *counter; /* NULL if ranges must be fetched */

    pthread_mutex_t lock; /* over what follows */
    pthread_cond_t changed;
    bcj_morsel_range held[2]; /* the one in use and the next */
    uint64_t reserve;         /* more are fetched when fewer are held */
    uint64_t n_taken, n_taken_when_asked;
    double asked_seconds, range_seconds;
    bool is_asking, is_closed, has_starved;
} bcj_morsels;

/* Before the job's opening agreement, which publishes an island's counter. */
void bcj_morsels_init(bcj_morsels *morsels, bcj_cluster *cluster, bcj_sharing sharing, uint64_t n);
void bcj_morsels_free(bcj_morsels *morsels);

/* For workers. */
bool bcj_morsels_next(bcj_morsels *morsels, uint64_t *morsel);
void bcj_morsels_foresee(bcj_morsels *morsels, bcj_morsel_range out[2]);
/* From any thread: fetches no more, and releases workers that wait. */
void bcj_morsels_close(bcj_morsels *morsels);

/* For the loop. The first asks for more if it is time, and says whether an answer is awaited. */
bool bcj_morsels_fetch(bcj_morsels *morsels, bcj_notes *notes);
void bcj_morsels_answer(bcj_morsels *morsels, bcj_notes *notes, unsigned from, bcj_note ask);
void bcj_morsels_accept(bcj_morsels *morsels, bcj_note grant);
double bcj_morsels_fraction_taken(bcj_morsels *morsels);

#endif
