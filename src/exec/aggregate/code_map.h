/* Remembers a number for each combination of some columns' codes, for as long as their dictionaries stay. Whatever it
 * takes to find the number is then done once for a combination, and a row costs one look into an array. */
#ifndef BCJ_EXEC_AGGREGATE_CODE_MAP_H
#define BCJ_EXEC_AGGREGATE_CODE_MAP_H

#include "column/vector.h"

#define BCJ_CODE_MAP_COLUMNS 4

/* Start one as `(bcj_code_map){.numbers.budget = budget}`, and free `numbers`. */
typedef struct {
    uint64_t dictionary_ids[BCJ_CODE_MAP_COLUMNS];
    uint64_t n_rows; /* that have had these dictionaries */
    uint64_t n_slots;
    bcj_buffer numbers; /* empty until it is first used */
} bcj_code_map;

/* Takes note of a batch. False if it is not for this map, or not yet worth an array of up to `max_bytes`. */
bool bcj_code_map_meet(bcj_code_map *map, const bcj_vector *columns, uint32_t n_columns, uint32_t n, size_t max_bytes);

/* Numbers `n` rows of the columns. It may replace the vectors. False for want of memory. */
typedef bool (*bcj_numbering_fn)(void *context, bcj_vector *columns, uint32_t n, bcj_arena *scratch, uint32_t *numbers);
/* Numbers the batch that was last met. Only the first row of a new combination goes to `number`. */
BCJ_NODISCARD bool bcj_code_map_number(bcj_code_map *map, const bcj_vector *columns, uint32_t n_columns, uint32_t n,
                                       bcj_numbering_fn number, void *context, bcj_arena *scratch, uint32_t *numbers);

BCJ_INLINE void bcj_code_map_forget(bcj_code_map *map) { map->numbers.size = map->n_rows = 0; }

#endif
