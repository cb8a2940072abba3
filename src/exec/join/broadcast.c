/* Collect, build, broadcast: the staged rows go to the driver, which builds the relation in its final place. */
#include "base/units.h"
#include "exec/join/resident.h"
#include "exec/shuffle/exchange.h"

/* Below both, waking threads and borrowing cores costs more than it gains. */
#define PARALLEL_BUILD_ROWS 50000
#define PARALLEL_BUILD_BYTES BCJ_MIB
/* What a build may need beside the image, per row. */
#define DRAFT_BYTES_PER_ROW 16

typedef struct {
    bcj_chunks chunks;
    bcj_allocate_fn allocate;
    void *context;
} chunk_input;

static bcj_status read_chunk(void *context, uint64_t chunk, bcj_buffer *spare, bcj_bytes *out, bcj_error *err) {
    const bcj_chunks *chunks = &((chunk_input *)context)->chunks;
    return bcj_store_read(chunks->store, chunks->partition, chunks->first_chunk + chunk, spare, out, err);
}

static bcj_status allocate_for_input(void *context, size_t size_bytes, uint8_t **out, bcj_error *err) {
    const chunk_input *input = context;
    return input->allocate(input->context, size_bytes, out, err);
}

bcj_status bcj_join_build(const bcj_join_run *join, bcj_chunks chunks, bcj_pool *pool, bcj_allocate_fn allocate,
                          void *context, bcj_error *err) {
    chunk_input source = {chunks, allocate, context};
    bcj_relation_input input = {chunks.end_chunk - chunks.first_chunk, read_chunk, allocate_for_input, &source};
    return bcj_relation_build(&join->spec, &input, pool, join->query->team->budget, err);
}

typedef struct {
    bcj_join_run *join;
    uint64_t max_bytes, refused_bytes;
    bcj_image *image;
    uint8_t *data;
    unsigned n_threads; /* that built it */
} building;

static bcj_status allocate_image(void *context, size_t size_bytes, uint8_t **out, bcj_error *err) {
    building *run = context;
    const bcj_query_state *query = run->join->query;
    bcj_image_free(run->image);
    run->image = NULL;
    run->refused_bytes = size_bytes > run->max_bytes ? size_bytes : 0;
    if (run->refused_bytes) return bcj_fail_memory(err);
    BCJ_TRY(bcj_spill_make_room(query->spill, size_bytes + run->join->n_build_rows * DRAFT_BYTES_PER_ROW, err));
    BCJ_TRY(bcj_image_new(query->cluster, size_bytes, &run->image, &run->data, err));
    *out = run->data;
    return BCJ_OK;
}

static bcj_status build_on_driver(void *context, bcj_pool *pool, bcj_error *err) {
    building *run = context;
    const bcj_join_run *join = run->join;
    bcj_chunks chunks = bcj_whole_partition(join->staged, 0);
    if (join->n_build_rows < PARALLEL_BUILD_ROWS && join->build_bytes < PARALLEL_BUILD_BYTES) pool = NULL;
    run->n_threads = bcj_pool_n_threads(pool);
    BCJ_TRY(bcj_join_build(join, chunks, pool, allocate_image, run, err));
    return bcj_join_check_duplicates(join, chunks, run->data, err);
}

static bcj_status settle(bcj_join_run *join, bcj_image *image, bcj_error *err) {
    bcj_resident *resident = NULL;
    bcj_status st = bcj_agree(join->query->team, bcj_resident_new(join, image, &resident, err), err);
    if (st != BCJ_OK) {
        bcj_resident_free(resident);
        return st;
    }
    const bcj_relation_info *relation = bcj_relation_describe(resident->relations[0]);
    bcj_join_stats *stats = join->stats;
    stats->index = relation->index_name;
    stats->relation_bytes = relation->size_bytes;
    /* The ranks' counts are summed at the end. */
    stats->duplicate_build_keys = join->query->team->rank == 0 && join->node->join.keys.n ? relation->n_duplicates : 0;
    resident->stats = *stats;
    bcj_resident_register(join, join->resident = resident);
    return BCJ_OK;
}

bcj_status bcj_join_broadcast(bcj_join_run *join, uint64_t max_bytes, uint64_t *size_bytes, bcj_error *err) {
    bcj_query_state *query = join->query;
    bcj_join_stats *stats = join->stats;
    double start = bcj_now_seconds();
    if (!join->is_staged_on_driver) BCJ_TRY(bcj_exchange_gather(query, "collect", join->staged, err));
    join->is_staged_on_driver = true;
    stats->collect_seconds += bcj_now_seconds() - start;

    building run = {.join = join, .max_bytes = max_bytes};
    start = bcj_now_seconds();
    bcj_status st = bcj_cluster_on_driver(query->cluster, build_on_driver, &run, err);
    stats->build_seconds = bcj_query_note_phase(query, "build", start, query->team->rank == 0);
    bcj_query_stats_of(query, join->node)->nanoseconds += (uint64_t)(stats->build_seconds * 1e9 * run.n_threads);
    start = bcj_now_seconds();
    st =
        bcj_image_broadcast(query->cluster, st, &query->engine->settings.broadcast, &run.image, &stats->broadcast, err);
    bcj_query_note_phase(query, "broadcast", start, false);
    if (st == BCJ_OK) return settle(join, run.image, err);
    bcj_image_free(run.image);
    *size_bytes = run.refused_bytes;
    if (st == BCJ_NO_MEMORY) BCJ_TRY(bcj_cluster_reduce(query->cluster, BCJ_OK, BCJ_REDUCE_MAX, size_bytes, 1, err));
    return st;
}
