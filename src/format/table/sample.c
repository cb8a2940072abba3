/* Cuts CSV files into morsels, and guesses their types and numbers of rows from a few. */
#include "format/csv/table.h"

#define WHOLE_TABLE_BYTES BCJ_MIB /* a table up to this size is read whole rather than guessed */
#define MIN_MORSEL_BYTES BCJ_MIB
#define MAX_MORSEL_BYTES (4 * BCJ_MIB)
#define WANTED_MORSELS 64
#define N_SAMPLES 8
#define USUAL_PACKING_RATIO 4

typedef struct {
    uint64_t morsel, n_rows, size_bytes;
    bool is_whole;
} sample;

typedef struct {
    const bcj_table *table;
    bcj_inventory *inventory;
    bcj_csv_rows *rows; /* for each thread */
    sample *samples;
    uint64_t sample_bytes; /* a sample is one batch, or as many as reach this size */
} sampling;

static uint64_t total_bytes(const bcj_inventory *inventory) {
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < inventory->n_files; i++) size_bytes += inventory->files[i].input.size_bytes;
    return size_bytes;
}

static bool is_stream(const sampling *in, const bcj_table_file *file) {
    bcj_csv_file csv = bcj_table_csv_file(in->table, file, -1);
    return bcj_csv_is_stream(&csv);
}

/* An estimate for a packed file. */
static uint64_t csv_data_bytes(const sampling *in, const bcj_table_file *file) {
    uint64_t size = file->input.size_bytes;
    if (!bcj_csv_layout_of(file)->n_fields) return 0;
    if (is_stream(in, file))
        return bcj_csv_layout_of(file)->packing == BCJ_CSV_UNPACKED ? size : size * USUAL_PACKING_RATIO;
    return size - BCJ_MIN(size, bcj_csv_layout_of(file)->data_offset);
}

static void cut_morsels(sampling *in, bcj_arena *arena) {
    bcj_inventory *inventory = in->inventory;
    uint64_t even_share = total_bytes(inventory) / WANTED_MORSELS;
    uint64_t morsel_bytes = BCJ_MIN(BCJ_MAX(even_share, MIN_MORSEL_BYTES), MAX_MORSEL_BYTES);
    for (size_t i = 0; i < inventory->n_files; i++) {
        bcj_table_file *file = &inventory->files[i];
        uint64_t n_stretches = bcj_divide_up(csv_data_bytes(in, file), morsel_bytes);
        file->first_morsel = inventory->n_morsels;
        inventory->n_morsels += file->n_morsels = is_stream(in, file) ? n_stretches > 0 : n_stretches;
    }
    bcj_morsel *morsel = inventory->morsels = BCJ_ARENA_NEW(arena, bcj_morsel, inventory->n_morsels);
    for (size_t i = 0; i < inventory->n_files; i++) {
        const bcj_table_file *file = &inventory->files[i];
        for (uint64_t k = 0; k < file->n_morsels; k++) {
            uint64_t offset = bcj_csv_layout_of(file)->data_offset + k * (csv_data_bytes(in, file) / file->n_morsels);
            *morsel++ = (bcj_morsel){.file = i, .first = offset, .is_exact = k == 0};
        }
    }
}

/* Samples start where morsels do, so that a wrong guess of a row's start cannot spoil the types unnoticed. */
static bcj_status read_sample(sampling *in, sample *taken, int fd, bcj_csv_rows *rows, bcj_error *err) {
    const bcj_morsel *morsel = &in->inventory->morsels[taken->morsel];
    const bcj_table_file *file = &in->inventory->files[morsel->file];
    bcj_csv_file csv = bcj_table_csv_file(in->table, file, fd);
    uint64_t start = morsel->first;
    if (!morsel->is_exact) BCJ_TRY(bcj_csv_guess_row_start(&csv, morsel->first, &start, err));
    if (start == BCJ_CSV_END) return BCJ_OK;
    bcj_traits *shared = bcj_csv_traits_of(&in->inventory->shapes[file->shape]);
    uint32_t n_surveyed =
        csv.options->infers_types && !csv.options->schema.n_fields ? bcj_csv_layout_of(file)->n_fields : 0;
    BCJ_TRY(bcj_csv_rows_start(rows, &csv, start, BCJ_CSV_END, !morsel->is_exact, err));
    do {
        BCJ_TRY(bcj_csv_rows_next(rows, err));
        for (uint32_t field = 0; field < n_surveyed; field++) {
            bcj_traits traits = __atomic_load_n(&shared[field], __ATOMIC_RELAXED);
            bcj_csv_survey(rows, field, &traits, 0, NULL);
            __atomic_fetch_and(&shared[field], traits, __ATOMIC_RELAXED);
        }
        taken->n_rows += rows->n_rows;
        taken->size_bytes = bcj_csv_rows_position(rows) - start;
        taken->is_whole = bcj_csv_rows_are_done(rows) && file->n_morsels == 1;
    } while (!bcj_csv_rows_are_done(rows) && taken->size_bytes < in->sample_bytes);
    return BCJ_OK;
}

static bcj_status take_sample(void *context, size_t index, unsigned thread, bcj_error *err) {
    sampling *in = context;
    sample *taken = &in->samples[index];
    int fd;
    const bcj_table_file *file = &in->inventory->files[in->inventory->morsels[taken->morsel].file];
    BCJ_TRY(bcj_table_open_file(in->table, file, &fd, err));
    bcj_status st = read_sample(in, taken, fd, &in->rows[thread], err);
    bcj_table_close_file(in->table, file);
    return st == BCJ_MISFIT ? BCJ_OK : st; /* reading that morsel will fail alike, and settle it */
}

/* Evenly spread, with the first and the last, and one in each shape. */
static size_t choose_samples(sampling *in, bcj_arena *arena) {
    const bcj_inventory *inventory = in->inventory;
    bool is_small = total_bytes(inventory) <= WHOLE_TABLE_BYTES;
    uint64_t last = inventory->n_morsels - 1, step = is_small ? 1 : BCJ_MAX(last / (N_SAMPLES - 1), 1);
    bool *has_sample = BCJ_ARENA_NEW(arena, bool, inventory->n_shapes);
    in->samples = BCJ_ARENA_NEW(arena, sample, last / step + 2 + inventory->n_shapes);
    in->sample_bytes = is_small ? WHOLE_TABLE_BYTES + 1 : 1;
    size_t n = 0;
    for (uint64_t i = 0; i <= last; i++) {
        uint32_t shape = inventory->files[inventory->morsels[i].file].shape;
        if (i % step == 0 || i == last || !has_sample[shape]) in->samples[n++].morsel = i;
        has_sample[shape] = true;
    }
    return n;
}

static void estimate_rows(sampling *in, size_t n_samples) {
    bcj_inventory *inventory = in->inventory;
    uint64_t n_rows = 1, size_bytes = 1, n_whole = 0;
    for (size_t i = 0; i < n_samples; i++) {
        n_rows += in->samples[i].n_rows;
        size_bytes += in->samples[i].size_bytes;
        n_whole += in->samples[i].is_whole;
    }
    for (uint64_t i = 0; i < inventory->n_morsels; i++) {
        const bcj_table_file *file = &inventory->files[inventory->morsels[i].file];
        double share = (double)csv_data_bytes(in, file) / (double)file->n_morsels / (double)size_bytes;
        inventory->morsels[i].n_rows = (uint64_t)(share * (double)n_rows) + 1;
        inventory->is_guessed |= !inventory->morsels[i].is_exact;
    }
    for (size_t i = 0; i < n_samples; i++)
        if (in->samples[i].is_whole) inventory->morsels[in->samples[i].morsel].n_rows = in->samples[i].n_rows;
    const bcj_read_options *options = &in->table->options;
    inventory->is_guessed |= options->infers_types && !options->schema.n_fields && n_whole < inventory->n_morsels;
}

bcj_status bcj_sample_csv_files(const bcj_table *table, bcj_pool *pool, bcj_arena *arena, bcj_inventory *inventory,
                                bcj_error *err) {
    unsigned n_threads = bcj_pool_n_threads(pool);
    sampling in = {table, inventory, .rows = BCJ_ARENA_NEW(arena, bcj_csv_rows, n_threads)};
    for (const bcj_shape *shape = inventory->shapes; shape < inventory->shapes + inventory->n_shapes; shape++)
        for (uint32_t i = 0; i < shape->schema.n_fields; i++) bcj_csv_traits_of(shape)[i] = BCJ_ALL_TRAITS;
    cut_morsels(&in, arena);
    if (!inventory->n_morsels) return BCJ_OK;
    size_t n_samples = choose_samples(&in, arena);
    for (unsigned i = 0; i < n_threads; i++) in.rows[i].source.budget = arena->budget;
    bcj_status st = bcj_pool_for_each(pool, n_samples, take_sample, &in, err);
    for (unsigned i = 0; i < n_threads; i++) bcj_csv_rows_close(&in.rows[i]);
    estimate_rows(&in, n_samples);
    return st;
}
