/* Each counter runs a majority vote among the sampled hashes that fall on it. A heavy hash far outnumbers the others
 * there, and keeps the counter for good once it has won by enough. */
#include "exec/shuffle/heavy_keys.h"

#include "base/hash.h"

#define ROWS_PER_SAMPLE 32
#define HEAVY_PART_OF_SHARE 8 /* a key is heavy from this fraction of a rank's fair share of the rows */
#define COUNTERS_PER_HEAVY_KEY 4
#define MIN_COUNTERS 256
#define MIN_HEAVY_SAMPLES 256 /* so that neither chance nor a short run of one key makes it heavy */

typedef struct {
    uint64_t hash;
    uint32_t lead;
    bool is_heavy;
} counter;

struct bcj_heavy_keys {
    uint64_t n_samples, most_heavy_keys;
    uint32_t n_counters, n_heavy;
    counter counters[];
};

bcj_heavy_keys *bcj_heavy_keys_new(unsigned n_ranks, bcj_budget *budget) {
    uint32_t most = n_ranks * HEAVY_PART_OF_SHARE, n_counters = BCJ_MAX(most * COUNTERS_PER_HEAVY_KEY, MIN_COUNTERS);
    bcj_heavy_keys *keys = bcj_alloc_zeroed(budget, 1, sizeof *keys + n_counters * sizeof(counter));
    if (keys) *keys = (bcj_heavy_keys){.most_heavy_keys = most, .n_counters = n_counters};
    return keys;
}

static void sample(bcj_heavy_keys *keys, uint64_t hash) {
    counter *vote = &keys->counters[bcj_hash_reduce(hash, keys->n_counters)];
    keys->n_samples++;
    if (vote->is_heavy) return;
    if (!vote->lead) vote->hash = hash;
    vote->lead = vote->hash == hash ? vote->lead + 1 : vote->lead - 1;
    vote->is_heavy = vote->lead >= MIN_HEAVY_SAMPLES && vote->lead * keys->most_heavy_keys >= keys->n_samples;
    keys->n_heavy += vote->is_heavy;
}

void bcj_heavy_keys_divert(bcj_heavy_keys *keys, const uint64_t *hashes, uint32_t n, uint32_t heavy_partition,
                           uint32_t *partitions) {
    /* At random places, since keys often come in cycles. */
    for (uint32_t i = 0; i < n; i += ROWS_PER_SAMPLE)
        sample(keys, hashes[bcj_hash_reduce(bcj_hash_word(keys->n_samples + 1), n)]);
    for (uint32_t i = 0; keys->n_heavy && i < n; i++) {
        const counter *vote = &keys->counters[bcj_hash_reduce(hashes[i], keys->n_counters)];
        partitions[i] = vote->is_heavy & (vote->hash == hashes[i]) ? heavy_partition : partitions[i];
    }
}

void bcj_heavy_keys_list(const bcj_heavy_keys *keys, bcj_buffer *out) {
    for (uint32_t i = 0; i < keys->n_counters; i++)
        if (keys->counters[i].is_heavy) bcj_buffer_add_u64(out, keys->counters[i].hash);
}
