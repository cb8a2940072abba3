/* Numbers the distinct strings of each key that one thread meets, so that it can group by the numbers. A coded column's
 * entries are looked up once each, and so are hashed and compared once however many rows and grouping sets have them.
 */
#ifndef BCJ_EXEC_AGGREGATE_CODER_H
#define BCJ_EXEC_AGGREGATE_CODER_H

#include "exec/aggregate/glossary.h"
#include "exec/aggregate/groups.h"

typedef struct bcj_key_coder bcj_key_coder;

/* Borrows `keys`, for their types. NULL for want of memory. */
bcj_key_coder *bcj_key_coder_new(bcj_budget *budget, bcj_exprs keys, bool takes_shortcuts);
void bcj_key_coder_free(bcj_key_coder *coder);

/* These return false for want of memory. */

/* Turns the columns of strings into INTs. With `only_if_cheap`, those that would be looked up row by row stay, unless
 * they are open in the glossary. */
BCJ_NODISCARD bool bcj_key_coder_encode(bcj_key_coder *coder, bcj_vector *keys, uint32_t n, bool only_if_cheap,
                                        const bcj_glossary *glossary, bcj_arena *scratch);
/* Turns a column of key number `key` back into its values, or into the glossary's numbers if it is open there, and
 * mixes the values into `hashes`. The hashes are the same on every thread, whether the column was encoded or not. */
BCJ_NODISCARD bool bcj_key_coder_decode(bcj_key_coder *coder, bcj_glossary *glossary, uint32_t key, bcj_vector *column,
                                        uint32_t n, bcj_arena *scratch, uint64_t *hashes);

/* Closes the keys that have nearly a string for each of so many groups: numbers would only add to their work. */
void bcj_key_coder_close_unique(const bcj_key_coder *coder, bcj_glossary *glossary, uint64_t n_groups);

size_t bcj_key_coder_size_bytes(const bcj_key_coder *coder);
/* The numbers that were given lose their meaning. */
void bcj_key_coder_clear(bcj_key_coder *coder);

#endif
