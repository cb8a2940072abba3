/* Spreads samples, or all morsels, over the ranks and threads, and brings together what they find. */
#include "format/lines/table.h"

#define WHOLE_TABLE_BYTES BCJ_MIB /* a table up to this size is read whole rather than guessed */
#define N_SAMPLES 8
#define USUAL_PACKING_RATIO 4

typedef struct {
    bcj_table *table;
    const bcj_team *team;
    const bcj_surveyor *surveyor;
    bool is_whole;
    bcj_arena arena;
    size_t n_samples;
    bcj_sample *samples; /* this rank's */
    const bcj_bytes *found;
} survey;

bcj_text_share bcj_text_share_of(const bcj_table *table, const bcj_team *team) {
    if (table->info.is_local) return (bcj_text_share){team->rank_on_node, team->n_ranks_on_node};
    return (bcj_text_share){team->rank, team->n_ranks};
}

/* Evenly spread, with the first and the last, and one in each shape. */
static bcj_status choose_samples(void *context, bcj_error *err) {
    (void)err;
    survey *s = context;
    const bcj_table *table = s->table;
    bcj_text_share share = bcj_text_share_of(table, s->team);
    bool is_small = table->info.size_bytes <= WHOLE_TABLE_BYTES;
    uint64_t n = table->info.n_morsels,
             step = s->is_whole || is_small || !n ? 1 : BCJ_MAX((n - 1) / (N_SAMPLES - 1), 1);
    uint64_t most_bytes = s->is_whole ? BCJ_TEXT_END : is_small ? WHOLE_TABLE_BYTES + 1 : 1, n_chosen = 0;
    bool *has_sample = BCJ_ARENA_NEW(&s->arena, bool, table->all.n_shapes);
    s->samples = BCJ_ARENA_NEW(&s->arena, bcj_sample, (n / step + 2 + table->all.n_shapes) / share.n_places + 1);
    for (uint64_t i = 0; i < n; i++) {
        uint32_t shape = bcj_file_of_morsel(table, table->first_morsel + i)->shape;
        bool is_chosen = i % step == 0 || i == n - 1 || !has_sample[shape];
        if (is_chosen && n_chosen++ % share.n_places == share.place)
            s->samples[s->n_samples++] = (bcj_sample){table->first_morsel + i, .most_bytes = most_bytes};
        has_sample[shape] = true;
    }
    return BCJ_OK;
}

static bcj_status take_sample(void *context, size_t index, unsigned thread, bcj_error *err) {
    const survey *s = context;
    bcj_sample *sample = &s->samples[index];
    const bcj_table_file *file = bcj_file_of_morsel(s->table, sample->morsel);
    BCJ_TRY(bcj_table_open_file(s->table, file, &sample->fd, err));
    bcj_status st = s->surveyor->read(s->surveyor->context, thread, sample, err);
    bcj_table_close_file(s->table, file);
    return st;
}

static double estimate_bytes(const bcj_table_file *file) {
    double ratio = bcj_text_details_of(file)->packing == BCJ_UNPACKED ? 1 : USUAL_PACKING_RATIO;
    return (double)file->input.size_bytes * ratio / (double)file->n_morsels;
}

static bcj_bytes samples_of(const survey *s, unsigned rank) {
    bcj_cursor cursor = bcj_cursor_over(s->found[rank]);
    return bcj_cursor_sized(&cursor);
}

static void estimate_rows(survey *s) {
    bcj_table *table = s->table;
    uint64_t n_rows = 1, size_bytes = 1, n_whole = 0;
    bool *is_counted = BCJ_ARENA_NEW(&table->arena, bool, table->all.n_morsels);
    for (unsigned rank = 0; rank < s->team->n_ranks; rank++)
        for (bcj_cursor cursor = bcj_cursor_over(samples_of(s, rank)); cursor.left;) {
            bcj_sample sample;
            bcj_cursor_read(&cursor, &sample, sizeof sample);
            n_rows += sample.n_rows;
            size_bytes += sample.size_bytes;
            n_whole += is_counted[sample.morsel] = sample.is_whole;
            if (sample.is_whole) table->all.morsels[sample.morsel].n_rows = sample.n_rows;
        }
    table->info.n_rows = 0;
    for (uint64_t i = 0; i < table->all.n_morsels; i++) {
        double share = estimate_bytes(bcj_file_of_morsel(table, i)) / (double)size_bytes;
        if (!is_counted[i]) table->all.morsels[i].n_rows = (uint64_t)(share * (double)n_rows) + 1;
        table->info.n_rows += table->all.morsels[i].n_rows;
    }
    s->is_whole = n_whole == table->all.n_morsels;
}

static bcj_status digest(void *context, bcj_error *err) {
    survey *s = context;
    bcj_table *table = s->table;
    if (!s->is_whole) { /* a scan may have divided its work by the estimates */
        bcj_text_table *state = table->format_state;
        state->n_odd = BCJ_ARENA_NEW(&table->arena, _Atomic uint64_t, table->all.n_morsels *BCJ_N_ODDITIES);
        estimate_rows(s);
    }
    for (unsigned rank = 0; s->surveyor->unpack && rank < s->team->n_ranks; rank++) {
        bcj_cursor cursor = bcj_cursor_over(s->found[rank]);
        bcj_cursor_sized(&cursor);
        if (cursor.left) BCJ_TRY(s->surveyor->unpack(s->surveyor->context, &cursor, err));
    }
    return BCJ_OK;
}

bcj_status bcj_text_survey(bcj_table *table, const bcj_team *team, bcj_status mine, const bcj_surveyor *surveyor,
                           bool *is_whole, bcj_error *err) {
    survey s = {table, team, surveyor, *is_whole, .arena.budget = team->budget};
    bcj_buffer message = {.budget = team->budget};
    bcj_status st = mine == BCJ_OK ? bcj_arena_guard(&s.arena, choose_samples, &s, err) : mine;
    if (st == BCJ_OK) st = bcj_pool_for_each(s.n_samples > 1 ? team->pool : NULL, s.n_samples, take_sample, &s, err);
    if (st == BCJ_OK) bcj_buffer_add_sized(&message, s.samples, s.is_whole ? 0 : s.n_samples * sizeof *s.samples);
    if (st == BCJ_OK && s.n_samples && surveyor->pack) surveyor->pack(surveyor->context, &message);
    st = bcj_share_buffer(team, st, &message, &s.arena, &s.found, err);
    if (st == BCJ_OK) st = bcj_agree(team, bcj_arena_guard(&table->arena, digest, &s, err), err);
    bcj_arena_free(&s.arena);
    *is_whole = s.is_whole;
    return st;
}
