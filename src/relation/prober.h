/* One thread's lookups in a relation. A lookup gives each probe row an entry: the number of its key. Unless the
 * relation is direct, a walk then lists the rows behind the entries. */
#ifndef BCJ_RELATION_PROBER_H
#define BCJ_RELATION_PROBER_H

#include "relation/relation.h"

typedef struct bcj_prober bcj_prober;

BCJ_NODISCARD bcj_status bcj_prober_new(const bcj_relation *relation, bcj_budget *budget, bcj_prober **out,
                                        bcj_error *err);
void bcj_prober_free(bcj_prober *prober);

/* Writes `n` entries, BCJ_NO_ENTRY where the key is absent. The calls that take `scratch` are false if it fails. */
BCJ_NODISCARD bool bcj_prober_find(bcj_prober *prober, uint32_t key_set, const bcj_vector *keys, uint32_t n,
                                   bcj_arena *scratch, uint32_t *entries);

/* Whether it is quicker to learn which of the keys are present than to find their entries; and that test. */
bool bcj_prober_can_test(const bcj_prober *prober, const bcj_vector *keys);
BCJ_NODISCARD bool bcj_prober_test(bcj_prober *prober, const bcj_vector *keys, uint32_t n, bcj_arena *scratch,
                                   uint8_t *is_found);

/* Where intervals are disjoint: turns each entry into the only row whose interval could hold the point. */
BCJ_NODISCARD bool bcj_prober_pick_intervals(const bcj_prober *prober, const bcj_vector *points, uint32_t n,
                                             bcj_arena *scratch, uint32_t *entries);

/* Returns how many are found. */
uint32_t bcj_entries_flag(const uint32_t *entries, uint32_t n, uint8_t *is_found);
/* The first of an entry's rows, where there is one key set. */
uint32_t bcj_prober_first_row(const bcj_prober *prober, uint32_t entry);

/* The order in which a merging relation wants its probe rows. */
BCJ_NODISCARD bool bcj_prober_sort_keys(const bcj_prober *prober, const bcj_vector *keys, uint32_t n,
                                        bcj_arena *scratch, uint64_t *words);

/* Starts a walk over the candidates of `n` rows. `entries` has an array per key set, and is borrowed. `low` and `high`
 * bound each row's interval; either may be NULL. */
BCJ_NODISCARD bool bcj_prober_begin(bcj_prober *prober, const uint32_t *const *entries, const bcj_vector *low,
                                    const bcj_vector *high, uint32_t n, bcj_arena *scratch);
/* Writes the next pairs, at most BCJ_BATCH_ROWS and each once, and returns their number: 0 at the end. Both arrays are
 * padded. Probe rows that are flagged in `settled`, if given, get no more. */
uint32_t bcj_prober_next(bcj_prober *prober, const uint8_t *settled, uint32_t *probe_rows, uint32_t *build_rows);

#endif
