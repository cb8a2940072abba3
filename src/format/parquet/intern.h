/* The dictionary of a chunk being written. It numbers values in order of first use, so it holds none that no row has.
 */
#ifndef BCJ_FORMAT_PARQUET_INTERN_H
#define BCJ_FORMAT_PARQUET_INTERN_H

#include "column/vector.h"

typedef struct {
    bcj_layout layout;
    uint32_t n_entries;
    bcj_buffer entries; /* in their layout; strings as PLAIN has them */
    bcj_buffer starts;  /* of each string in `entries` */
    uint64_t *slots;    /* the hash's high half and the code plus 1; or 0 */
    unsigned n_slot_bits;
    /* Our code for each entry of the input's dictionary that a row has used. */
    uint64_t mapped_id;
    bcj_buffer map;
} bcj_interner;

void bcj_interner_init(bcj_interner *interner, bcj_layout layout, bcj_budget *budget);
void bcj_interner_release(bcj_interner *interner);
void bcj_interner_clear(bcj_interner *interner);

/* These take at most BCJ_BATCH_ROWS values without NULLs, and are false when out of memory. */
BCJ_NODISCARD bool bcj_interner_add(bcj_interner *interner, const bcj_vector *values, uint32_t n, bcj_arena *scratch,
                                    uint32_t *codes);
BCJ_NODISCARD bool bcj_interner_look_up(const bcj_interner *interner, const uint32_t *codes, uint32_t n,
                                        bcj_arena *scratch, bcj_vector *out);

/* The size that the values with these codes would have as PLAIN. */
uint64_t bcj_interner_plain_bytes(const bcj_interner *interner, const uint32_t *codes, size_t n);

/* Writes a string as PLAIN has it, at a place with 32 bytes to spare, and returns the end. */
BCJ_INLINE uint8_t *bcj_plain_put_string(uint8_t *out, bcj_string string) {
    uint32_t size = (uint32_t)string.size;
    memcpy(out, &size, sizeof size);
    bcj_string_copy(out + sizeof size, string);
    return out + sizeof size + string.size;
}

BCJ_INLINE bcj_string bcj_plain_string_at(const uint8_t *at) {
    return (bcj_string){(const char *)at + 4, bcj_load32(at)};
}

#endif
