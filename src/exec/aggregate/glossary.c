/* On the way, a string's number is its place in its own rank's list, times the ranks, plus that rank. */
#include "exec/aggregate/glossary.h"

#include <pthread.h>

#include "column/block.h"
#include "exec/aggregate/groups.h"

/* For each key, in the job: every rank learns them all, on one thread. */
#define MAX_STRINGS 262144
#define MAX_STRING_BYTES (16 * BCJ_MIB)
/* For each key, on a rank: its threads look theirs up one thread at a time. */
#define MAX_LOOKUPS 524288

typedef struct {
    _Alignas(64) pthread_mutex_t lock;
    _Atomic bool is_open;
    bcj_groups strings; /* this rank's, and after sharing everyone's */
    uint64_t n_lookups;
    bcj_dictionary dictionary;
    bcj_buffer places; /* among `strings`, by number on the way; empty if there is one rank */
} section;

struct bcj_glossary {
    const bcj_team *team;
    bcj_exprs keys;
    size_t max_bytes; /* of a section's own strings */
    section sections[];
};

static bool is_plain_string(bcj_type type) {
    return bcj_type_layout(type) == BCJ_LAYOUT_BYTES && !bcj_type_is_nested(type);
}

/* A lone key's strings are its groups, and are better merged on all threads. */
bool bcj_glossary_pays(const bcj_query_state *query, bcj_exprs keys) {
    for (uint32_t k = 0; keys.n > 1 && k < keys.n; k++)
        if (is_plain_string(keys.items[k]->type)) return bcj_query_uses(query, BCJ_FAST_DIRECT_GROUPS);
    return false;
}

bcj_glossary *bcj_glossary_new(const bcj_query_state *query, bcj_exprs keys) {
    const bcj_team *team = query->team;
    bcj_glossary *glossary = bcj_alloc_zeroed(team->budget, 1, sizeof *glossary + keys.n * sizeof(section));
    if (!glossary) return NULL;
    size_t room_bytes = bcj_cluster_rank_memory(query->cluster) / 64 / BCJ_MAX(keys.n, 1);
    *glossary = (bcj_glossary){team, keys, .max_bytes = BCJ_MIN(room_bytes, MAX_STRING_BYTES) / team->n_ranks};
    for (uint32_t k = 0; k < keys.n; k++)
        glossary->sections[k] =
            (section){PTHREAD_MUTEX_INITIALIZER, is_plain_string(keys.items[k]->type),
                      .strings = {{1, &keys.items[k]}, .keys.budget = team->budget}, .places.budget = team->budget};
    return glossary;
}

void bcj_glossary_free(bcj_glossary *glossary) {
    for (uint32_t k = 0; glossary && k < glossary->keys.n; k++) {
        bcj_groups_free(&glossary->sections[k].strings);
        bcj_buffer_free(&glossary->sections[k].places);
    }
    bcj_free(glossary);
}

bool bcj_glossary_is_open(const bcj_glossary *glossary, uint32_t key) {
    return glossary && glossary->sections[key].is_open;
}

void bcj_glossary_close(bcj_glossary *glossary, uint32_t key) { glossary->sections[key].is_open = false; }

/* Appends the strings' places, adding those that are new. What lies under a NULL is taken as a string. */
static bool find_places(section *self, const bcj_vector *strings, uint32_t first, uint32_t end, bcj_buffer *places) {
    bcj_arena scratch = {.budget = places->budget};
    bool is_ok = true;
    for (uint32_t n; is_ok && first < end; first += n, bcj_arena_reset(&scratch)) {
        n = BCJ_MIN(end - first, BCJ_BATCH_ROWS);
        bcj_vector some = bcj_vector_from(strings, first);
        some.nulls = NULL;
        uint32_t *out = bcj_buffer_extend(places, n * sizeof *out);
        is_ok = out && bcj_groups_find(&self->strings, &some, NULL, n, &scratch, out);
    }
    bcj_arena_free(&scratch);
    return is_ok;
}

static bool has_room(const bcj_glossary *glossary, const section *self, const bcj_string *strings, uint32_t first,
                     uint32_t end) {
    uint32_t max_strings = MAX_STRINGS / glossary->team->n_ranks;
    if (end > max_strings || self->strings.keys.n_rows > max_strings || self->n_lookups + end - first > MAX_LOOKUPS)
        return false;
    size_t size_bytes = 0;
    for (uint32_t i = first; i < end; i++) size_bytes += strings[i].size + sizeof *strings;
    return BCJ_MAX(size_bytes, bcj_rows_size_bytes(&self->strings.keys)) <= glossary->max_bytes;
}

bool bcj_glossary_number(bcj_glossary *glossary, uint32_t key, const bcj_vector *strings, uint32_t n,
                         bcj_buffer *numbers) {
    section *self = &glossary->sections[key];
    uint32_t first = (uint32_t)(numbers->size / sizeof(uint32_t));
    if (first == n || !self->is_open) return true;
    pthread_mutex_lock(&self->lock);
    if (!has_room(glossary, self, strings->values, first, n)) self->is_open = false;
    bool is_open = self->is_open, is_ok = !is_open || find_places(self, strings, first, n, numbers);
    self->n_lookups += n - first;
    pthread_mutex_unlock(&self->lock);
    if (!is_open || !is_ok) return is_ok;
    uint32_t *places = (uint32_t *)numbers->data;
    for (uint32_t i = first; i < n; i++) places[i] = places[i] * glossary->team->n_ranks + glossary->team->rank;
    return true;
}

/* Precedes a section's blocks. */
typedef struct {
    _Alignas(16) uint32_t n_strings;
    uint32_t is_open;
} section_head;

static void pack_section(const section *self, bcj_buffer *out) {
    const bcj_rows *strings = &self->strings.keys;
    section_head head;
    memset(&head, 0, sizeof head);
    head.n_strings = strings->n_rows;
    head.is_open = self->is_open;
    bcj_buffer_add(out, &head, sizeof head);
    for (uint32_t first = 0; first < strings->n_rows && !out->failed; first += BCJ_BATCH_ROWS) {
        bcj_vector some = bcj_vector_from(strings->columns, first);
        bcj_block_pack(&some, 1, NULL, BCJ_MIN(strings->n_rows - first, BCJ_BATCH_ROWS), out);
    }
}

/* Reads the section at *packed, and moves past it. */
static bool learn_section(const bcj_team *team, section *self, unsigned rank, const uint8_t **packed,
                          bcj_arena *scratch) {
    section_head head = *(const section_head *)*packed;
    *packed += sizeof head;
    if (!head.is_open) self->is_open = false;
    size_t needed_bytes = (size_t)BCJ_MAX(head.n_strings, 1) * team->n_ranks * sizeof(uint32_t);
    size_t more = needed_bytes - BCJ_MIN(needed_bytes, self->places.size);
    void *added = bcj_buffer_extend(&self->places, more);
    bool is_ok = added && memset(added, 0, more);
    bcj_buffer found = {.budget = team->budget};
    for (uint32_t n = 0; is_ok && n < head.n_strings; *packed += bcj_block_size(*packed)) {
        bcj_vector strings;
        n += bcj_block_n_rows(*packed);
        bcj_arena_reset(scratch);
        is_ok = bcj_block_column(*packed, 0, scratch, &strings) &&
                find_places(self, &strings, 0, bcj_block_n_rows(*packed), &found);
    }
    for (size_t i = 0; is_ok && i < found.size / sizeof(uint32_t); i++)
        ((uint32_t *)self->places.data)[i * team->n_ranks + rank] = ((const uint32_t *)found.data)[i];
    bcj_buffer_free(&found);
    return is_ok;
}

static bcj_status learn_strings(bcj_glossary *glossary, bcj_error *err) {
    const bcj_team *team = glossary->team;
    bcj_buffer own = {.budget = team->budget};
    bcj_arena received = {.budget = team->budget}, scratch = {.budget = team->budget};
    for (uint32_t k = 0; k < glossary->keys.n; k++) pack_section(&glossary->sections[k], &own);
    const bcj_bytes *all;
    bcj_status st = team->share(team, bcj_buffer_check(&own, err), bcj_buffer_bytes(&own), &received, &all, err);
    bool is_ok = true;
    for (unsigned rank = 0; st == BCJ_OK && rank < team->n_ranks; rank++) {
        const uint8_t *packed = all[rank].data;
        for (uint32_t k = 0; is_ok && k < glossary->keys.n; k++)
            is_ok = learn_section(team, &glossary->sections[k], rank, &packed, &scratch);
    }
    bcj_buffer_free(&own);
    bcj_arena_free(&received);
    bcj_arena_free(&scratch);
    return st == BCJ_OK ? bcj_agree(team, is_ok ? BCJ_OK : bcj_fail_memory(err), err) : st;
}

bcj_status bcj_glossary_share(bcj_glossary *glossary, bcj_error *err) {
    if (glossary->team->n_ranks > 1) BCJ_TRY(learn_strings(glossary, err));
    static const char letters[BCJ_PADDING];
    static const bcj_string no_strings[1 + BCJ_PADDING / sizeof(bcj_string)] = {{letters, 0}};
    for (section *self = glossary->sections; self < glossary->sections + glossary->keys.n; self++) {
        const bcj_rows *strings = &self->strings.keys;
        self->dictionary = (bcj_dictionary){bcj_dictionary_new_id(), BCJ_MAX(strings->n_rows, 1),
                                            strings->n_rows ? strings->columns->values : no_strings};
    }
    return BCJ_OK;
}

bool bcj_glossary_was_unused(const bcj_glossary *glossary, uint32_t key) {
    return !glossary || (!glossary->sections[key].is_open && !glossary->sections[key].strings.keys.n_rows);
}

bcj_vector bcj_glossary_spell(const bcj_glossary *glossary, uint32_t key, const bcj_vector *numbers) {
    return (bcj_vector){BCJ_LAYOUT_BYTES, numbers->nulls, .dictionary = &glossary->sections[key].dictionary,
                        .codes = numbers->values};
}

bool bcj_glossary_unify(const bcj_glossary *glossary, uint32_t key, bcj_vector *column, uint32_t n,
                        bcj_arena *scratch) {
    const section *self = &glossary->sections[key];
    if (column->layout == bcj_type_layout(glossary->keys.items[key]->type)) return true;
    if (self->places.size) {
        uint32_t *places = bcj_arena_vector(scratch, n, sizeof *places);
        if (!places) return false;
        bcj_gather(self->places.data, sizeof *places, column->values, n, places);
        column->values = places;
    }
    if (self->is_open) return true;
    bcj_vector coded = bcj_glossary_spell(glossary, key, column);
    return bcj_vector_flatten(&coded, n, scratch, column);
}
