/* The store's chunks are set aside and dealt out again, oldest first: that reads a spill file in order, frees the slabs
 * one by one, and mixes the targets. A message is a run of chunks, each after an envelope. */
#include "exec/shuffle.h"

#define CHUNKS_PER_MORSEL 64
#define MESSAGE_BYTES (512 * BCJ_KIB)

typedef struct {
    uint64_t partition, size_bytes;
} envelope;

typedef struct {
    const bcj_team *team;
    bcj_store *store, *outgoing;
    const uint32_t *owners;
    bcj_chunk_name *names;
    uint64_t n_names;
    size_t message_bytes;
    _Atomic uint64_t sent_bytes;
} shuffle;

typedef struct {
    shuffle *shuffle;
    bcj_job *job;
    bcj_buffer *messages; /* by rank */
    bcj_buffer spare;
} sender;

static bcj_status send_message(sender *self, unsigned to, bcj_error *err) {
    bcj_bytes message = bcj_buffer_bytes(&self->messages[to]);
    self->messages[to].size = 0;
    self->shuffle->sent_bytes += message.size;
    bcj_status st = message.size ? bcj_job_send(self->job, to, 0, message, err) : BCJ_OK;
    if (message.size > 2 * self->shuffle->message_bytes) bcj_buffer_free(&self->messages[to]);
    return st;
}

static bcj_status deliver(sender *self, unsigned to, uint32_t partition, bcj_bytes blocks, bcj_error *err) {
    if (to == self->shuffle->team->rank) return bcj_store_add(self->shuffle->store, partition, blocks, err);
    bcj_buffer *message = &self->messages[to];
    bcj_buffer_add(message, &(envelope){partition, blocks.size}, sizeof(envelope));
    bcj_buffer_add(message, blocks.data, blocks.size);
    BCJ_TRY(bcj_buffer_check(message, err));
    return message->size >= self->shuffle->message_bytes ? send_message(self, to, err) : BCJ_OK;
}

static bcj_status move_chunk(sender *self, bcj_chunk_name name, bcj_error *err) {
    const bcj_team *team = self->shuffle->team;
    uint32_t owner = self->shuffle->owners[name.partition];
    bcj_bytes blocks;
    BCJ_TRY(bcj_store_read(self->shuffle->outgoing, name.partition, name.chunk, &self->spare, &blocks, err));
    if (owner == BCJ_OWNER_EVERY)
        for (unsigned i = 1; i <= team->n_ranks; i++)
            BCJ_TRY(deliver(self, (team->rank + i) % team->n_ranks, name.partition, blocks, err));
    else BCJ_TRY(deliver(self, owner == BCJ_OWNER_EACH ? team->rank : owner, name.partition, blocks, err));
    bcj_store_release(self->shuffle->outgoing, name.partition, name.chunk);
    return BCJ_OK;
}

static bcj_status move_chunks(sender *self, bcj_error *err) {
    const shuffle *all = self->shuffle;
    for (uint64_t morsel; bcj_job_next(self->job, &morsel);)
        for (uint64_t i = morsel * CHUNKS_PER_MORSEL; i < BCJ_MIN((morsel + 1) * CHUNKS_PER_MORSEL, all->n_names); i++)
            BCJ_TRY(move_chunk(self, all->names[i], err));
    for (unsigned i = 1; i < all->team->n_ranks; i++)
        BCJ_TRY(send_message(self, (all->team->rank + i) % all->team->n_ranks, err));
    return BCJ_OK;
}

static bcj_status work(void *context, bcj_job *job, unsigned thread, bcj_error *err) {
    (void)thread;
    const bcj_team *team = ((shuffle *)context)->team;
    sender self = {context, job, BCJ_NEW(team->budget, bcj_buffer, team->n_ranks), {.budget = team->budget}};
    if (!self.messages) return bcj_fail_memory(err);
    for (unsigned r = 0; r < team->n_ranks; r++) self.messages[r].budget = team->budget;
    bcj_status st = move_chunks(&self, err);
    for (unsigned r = 0; r < team->n_ranks; r++) bcj_buffer_free(&self.messages[r]);
    bcj_free(self.messages);
    bcj_buffer_free(&self.spare);
    return st;
}

static bcj_status receive(void *context, unsigned from, uint64_t label, bcj_bytes message, bcj_error *err) {
    (void)from, (void)label;
    for (size_t at = 0; at < message.size;) {
        const envelope *head = (const envelope *)(message.data + at);
        bcj_bytes blocks = {(const uint8_t *)(head + 1), head->size_bytes};
        BCJ_TRY(bcj_store_add(((shuffle *)context)->store, (uint32_t)head->partition, blocks, err));
        at += sizeof *head + blocks.size;
    }
    return BCJ_OK;
}

bcj_status bcj_shuffle(bcj_query_state *query, bcj_status mine, const char *phase, bcj_store *store,
                       const uint32_t *owners, uint64_t *sent_bytes, bcj_error *err) {
    const bcj_team *team = query->team;
    if (team->n_ranks == 1) return bcj_agree(team, mine, err);
    size_t room_bytes = bcj_query_thread_memory(query) / 4 / team->n_ranks;
    shuffle all = {team, store, .owners = owners, .message_bytes = BCJ_MIN(room_bytes, MESSAGE_BYTES)};
    if (mine == BCJ_OK) mine = bcj_store_detach(store, &all.outgoing, &all.names, &all.n_names, err);
    bcj_job_spec spec = {BCJ_MORSELS_LOCAL, bcj_divide_up(all.n_names, CHUNKS_PER_MORSEL), &all, work,
                         .receive = receive};
    bcj_status st = bcj_query_run_job(query, mine, phase, &spec, err);
    if (sent_bytes) *sent_bytes += all.sent_bytes;
    bcj_free(all.names);
    bcj_store_free(all.outgoing);
    return st;
}
