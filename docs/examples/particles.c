/* A simulation looks up its particles' masses at every step. Rank 0 has other work, so the rest join on a
 * communicator of their own. The particles go in and come out as Arrow streams, and the table of species is cached, so
 * its relation is built and sent once.
 *
 *     mpicc particles.c -o particles $(pkg-config --cflags --libs bcjoin)
 *     mpirun -n 3 ./particles */
#include <bcjoin/bcjoin.h>
#include <mpi.h>
#include <stdio.h>

#define N_PARTICLES 90000
#define N_STEPS 3

typedef struct {
    int32_t species[N_PARTICLES];
    double speed[N_PARTICLES];
} particles;

/* A stream of one batch that points into the particles. Programs that use nanoarrow or Arrow get this from them. */
typedef struct {
    const void *buffers[2][2], *no_buffers[1];
    struct ArrowSchema fields[2], *field_list[2];
    struct ArrowArray columns[2], *column_list[2];
    bool is_read;
} particle_stream;

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }
static void release_stream(struct ArrowArrayStream *stream) { stream->release = NULL; }

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    particle_stream *state = stream->private_data;
    *out = (struct ArrowSchema){"+s", .n_children = 2, .children = state->field_list, .release = release_schema};
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    particle_stream *state = stream->private_data;
    *out = (struct ArrowArray){.length = N_PARTICLES,
                               .n_buffers = 1,
                               .buffers = state->no_buffers,
                               .n_children = 2,
                               .children = state->column_list,
                               .release = state->is_read ? NULL : release_array};
    state->is_read = true;
    return 0;
}

static struct ArrowArrayStream stream_of(const particles *mine, particle_stream *state) {
    *state = (particle_stream){
        .buffers = {{NULL, mine->species}, {NULL, mine->speed}},
        .fields = {{"i", "species", .release = release_schema}, {"g", "speed", .release = release_schema}}};
    for (int i = 0; i < 2; i++) {
        state->columns[i] =
            (struct ArrowArray){N_PARTICLES, .n_buffers = 2, .buffers = state->buffers[i], .release = release_array};
        state->field_list[i] = &state->fields[i];
        state->column_list[i] = &state->columns[i];
    }
    return (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, state};
}

static void check(bcj_code code) {
    if (code == BCJ_SUCCESS) return;
    fprintf(stderr, "particles: %s\n", bcj_last_error()->message);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static double sum_and_release(struct ArrowArrayStream *stream) {
    double sum = 0;
    for (;;) {
        struct ArrowArray batch;
        if (stream->get_next(stream, &batch) != 0) MPI_Abort(MPI_COMM_WORLD, 1);
        if (!batch.release) break;
        const double *values = batch.children[0]->buffers[1];
        for (int64_t i = 0; i < batch.length; i++) sum += values[batch.children[0]->offset + i];
        batch.release(&batch);
    }
    stream->release(stream);
    return sum;
}

static double kinetic_energy(bcj_session *session, bcj_df *species, const particles *mine) {
    particle_stream state;
    struct ArrowArrayStream in = stream_of(mine, &state), out;
    bcj_df *rows = bcj_read_arrow(session, &in);
    bcj_df *joined = bcj_df_join_using(rows, species, "species", "inner");
    bcj_df *energies = bcj_df_select(joined, "mass * speed * speed / 2");
    check(bcj_df_to_arrow(energies, &out));
    bcj_df_free(energies);
    bcj_df_free(joined);
    bcj_df_free(rows); /* the particles are ours to change again */
    return sum_and_release(&out);
}

static void simulate(MPI_Comm workers) {
    static particles mine;
    bcj_session *session;
    check(bcj_session_open(&(bcj_session_options){.communicator = &workers}, &session));
    bcj_df *species = bcj_sql(session, "SELECT * FROM VALUES (0, 1D), (1, 4D), (2, 12D) AS t(species, mass)");
    check(bcj_df_cache(species));
    species = bcj_df_broadcast(species);

    for (int i = 0; i < N_PARTICLES; i++) mine.species[i] = i % 3;
    for (int step = 1; step <= N_STEPS; step++) {
        for (int i = 0; i < N_PARTICLES; i++) mine.speed[i] += 1;
        double energy = kinetic_energy(session, species, &mine);
        MPI_Allreduce(MPI_IN_PLACE, &energy, 1, MPI_DOUBLE, MPI_SUM, workers);
        if (bcj_session_rank(session) == 0) printf("step %d: energy %.0f\n", step, energy);
    }
    bcj_session_close(session);
}

int main(int argc, char **argv) {
    int rank, size, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    bool is_worker = rank > 0 || size == 1;
    MPI_Comm group;
    MPI_Comm_split(MPI_COMM_WORLD, is_worker, rank, &group);
    if (is_worker) simulate(group);
    MPI_Comm_free(&group);
    return MPI_Finalize();
}
