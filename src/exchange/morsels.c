#include "exchange/morsels.h"

#include "base/units.h"

/* A rank fetches about this much work at a time, and holds as much in reserve: many round trips, yet little to be left
 * with at the end. It fetches more if a worker has had to wait, or if the dispenser would be asked too often. */
#define MIN_RANGE_SECONDS 0.02
#define MAX_RANGE_SECONDS 0.3
#define MAX_ASKS_PER_SECOND 5000.0
/* No grant is more than this part of the asker's fair share of what is left, so grants shrink towards the end. */
#define GRANTS_PER_SHARE 4
/* From one range to the next: a few quick morsels say little of those that follow. */
#define MAX_GROWTH 4.0

static bool is_in_group(const bcj_cluster *cluster, bcj_sharing sharing, unsigned rank) {
    if (sharing == BCJ_MORSELS_BY_NODE) return cluster->members[rank].node == cluster->team.node;
    return sharing == BCJ_MORSELS_SHARED || rank == cluster->team.rank;
}

void bcj_morsels_init(bcj_morsels *morsels, bcj_cluster *cluster, bcj_sharing sharing, uint64_t n) {
    const bcj_team *team = &cluster->team;
    *morsels = (bcj_morsels){cluster, n, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    morsels->is_on_one_node = team->n_nodes == 1 || sharing != BCJ_MORSELS_SHARED;
    morsels->range_seconds = BCJ_MAX(MIN_RANGE_SECONDS, team->n_ranks / MAX_ASKS_PER_SECOND);
    uint64_t n_before = 0, n_own = bcj_pool_n_threads(team->pool);
    for (unsigned rank = 0; rank < team->n_ranks; rank++) {
        if (!is_in_group(cluster, sharing, rank)) continue;
        if (!morsels->n_group_threads) morsels->dispenser = rank;
        if (rank == team->rank) n_before = morsels->n_group_threads;
        morsels->n_group_threads += cluster->members[rank].n_threads;
    }
    assert(morsels->n_group_threads > 0);
    uint64_t n_dealt = BCJ_MIN(n, morsels->n_group_threads);
    morsels->next_dealt = bcj_divide_up(n_dealt * n_before, morsels->n_group_threads);
    morsels->end_dealt = bcj_divide_up(n_dealt * (n_before + n_own), morsels->n_group_threads);
    morsels->reserve = morsels->n_workers = (unsigned)(morsels->end_dealt - morsels->next_dealt);

    bool is_on_board =
        cluster->island.board && sharing != BCJ_MORSELS_LOCAL && cluster->island.leader == morsels->dispenser;
    if (n == n_dealt || (morsels->dispenser == team->rank && !is_on_board)) morsels->counter = &morsels->own_counter;
    else if (is_on_board) morsels->counter = &cluster->island.board->next_morsel;
    if (n == n_dealt || morsels->dispenser == team->rank) atomic_store(morsels->counter, n_dealt);
}

void bcj_morsels_free(bcj_morsels *morsels) {
    pthread_mutex_destroy(&morsels->lock);
    pthread_cond_destroy(&morsels->changed);
}

static uint64_t length(bcj_morsel_range range) { return range.end - range.first; }

static bool should_ask(const bcj_morsels *morsels) {
    return !morsels->is_asking && !morsels->is_closed && !length(morsels->held[1]) &&
           length(morsels->held[0]) < morsels->reserve;
}

static bool next_fetched(bcj_morsels *morsels, uint64_t *morsel) {
    bcj_morsel_range *held = morsels->held;
    pthread_mutex_lock(&morsels->lock);
    morsels->has_starved |= !length(held[0]);
    while (!length(held[0]) && !morsels->is_closed) pthread_cond_wait(&morsels->changed, &morsels->lock);
    bool found = length(held[0]);
    if (found) *morsel = held[0].first++;
    morsels->n_taken += found;
    if (!length(held[0])) {
        held[0] = held[1];
        held[1].first = held[1].end;
    }
    bool runs_low = should_ask(morsels);
    pthread_mutex_unlock(&morsels->lock);
    if (runs_low) bcj_bell_ring(morsels->cluster->wire.bell);
    return found;
}

bool bcj_morsels_next(bcj_morsels *morsels, uint64_t *morsel) {
    if (atomic_load(&morsels->next_dealt) < morsels->end_dealt &&
        (*morsel = atomic_fetch_add(&morsels->next_dealt, 1)) < morsels->end_dealt)
        return true;
    if (!morsels->counter) return next_fetched(morsels, morsel);
    return (*morsel = atomic_fetch_add(morsels->counter, 1)) < morsels->n;
}

/* Beyond the next few, a counter's morsels may go to other nodes. */
void bcj_morsels_foresee(bcj_morsels *morsels, bcj_morsel_range out[2]) {
    if (morsels->counter) {
        uint64_t first = BCJ_MIN(atomic_load(morsels->counter), morsels->n);
        out[0] = (bcj_morsel_range){first, morsels->is_on_one_node ? morsels->n : first + morsels->n_workers};
        out[1] = (bcj_morsel_range){0};
        return;
    }
    pthread_mutex_lock(&morsels->lock);
    memcpy(out, morsels->held, sizeof morsels->held);
    pthread_mutex_unlock(&morsels->lock);
}

void bcj_morsels_close(bcj_morsels *morsels) {
    pthread_mutex_lock(&morsels->lock);
    morsels->is_closed = true;
    pthread_cond_broadcast(&morsels->changed);
    pthread_mutex_unlock(&morsels->lock);
}

/* From the pace since the last ask. */
static uint64_t next_range_length(bcj_morsels *morsels) {
    double now = bcj_now_seconds(), n_taken = (double)(morsels->n_taken - morsels->n_taken_when_asked);
    double wanted = n_taken * morsels->range_seconds / BCJ_MAX(now - morsels->asked_seconds, 1e-6);
    bool was_growing = wanted > MAX_GROWTH * (double)morsels->reserve;
    if (morsels->has_starved && !was_growing && morsels->range_seconds < MAX_RANGE_SECONDS)
        morsels->range_seconds *= 1.5;
    morsels->has_starved = false;
    morsels->asked_seconds = now;
    morsels->n_taken_when_asked = morsels->n_taken;
    return BCJ_MAX((uint64_t)BCJ_MIN(wanted, MAX_GROWTH * (double)morsels->reserve), morsels->n_workers);
}

bool bcj_morsels_fetch(bcj_morsels *morsels, bcj_notes *notes) {
    if (morsels->counter) return false;
    pthread_mutex_lock(&morsels->lock);
    uint64_t n = should_ask(morsels) ? next_range_length(morsels) : 0;
    bool is_asking = morsels->is_asking |= n > 0;
    pthread_mutex_unlock(&morsels->lock);
    if (n) bcj_notes_send(notes, morsels->dispenser, (bcj_note){BCJ_NOTE_ASK, .n = n});
    return is_asking;
}

void bcj_morsels_answer(bcj_morsels *morsels, bcj_notes *notes, unsigned from, bcj_note ask) {
    uint64_t n_left = morsels->n - BCJ_MIN(morsels->n, atomic_load(morsels->counter));
    uint64_t n_threads = morsels->cluster->members[from].n_threads;
    uint64_t share = bcj_divide_up(n_left * n_threads, morsels->n_group_threads);
    uint64_t n = BCJ_MIN(ask.n, BCJ_MAX(share / GRANTS_PER_SHARE, BCJ_MIN(share, n_threads)));
    uint64_t first = atomic_fetch_add(morsels->counter, n);
    first = BCJ_MIN(first, morsels->n);
    bcj_notes_send(notes, from, (bcj_note){BCJ_NOTE_GRANT, first, BCJ_MIN(n, morsels->n - first)});
}

void bcj_morsels_accept(bcj_morsels *morsels, bcj_note grant) {
    pthread_mutex_lock(&morsels->lock);
    morsels->held[length(morsels->held[0]) > 0] = (bcj_morsel_range){grant.first, grant.first + grant.n};
    morsels->reserve = BCJ_MAX(grant.n, morsels->n_workers);
    morsels->is_asking = false;
    morsels->is_closed |= grant.first + grant.n == morsels->n;
    pthread_cond_broadcast(&morsels->changed);
    pthread_mutex_unlock(&morsels->lock);
}

double bcj_morsels_fraction_taken(bcj_morsels *morsels) {
    pthread_mutex_lock(&morsels->lock);
    uint64_t n_taken = morsels->counter ? atomic_load(morsels->counter) : morsels->held[0].first;
    pthread_mutex_unlock(&morsels->lock);
    return n_taken < morsels->n ? (double)n_taken / (double)morsels->n : 1;
}
