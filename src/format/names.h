/* Finds a column by its name, whatever the letter case, in constant time. */
#ifndef BCJ_FORMAT_NAMES_H
#define BCJ_FORMAT_NAMES_H

#include "column/type.h"

typedef struct {
    const char *name;
    uint32_t column;
} bcj_name_slot;

typedef struct {
    uint32_t n_slots;
    bcj_name_slot *slots;
} bcj_names;

/* Room for `n` names. `arena` is guarded. */
bcj_names bcj_names_make(uint32_t n, bcj_arena *arena);
/* The name's slot, or the empty one that it would take. */
bcj_name_slot *bcj_names_find(const bcj_names *names, const char *name);
/* The column that has this name already; else `column`, which has it from now on. Borrows `name`. */
uint32_t bcj_names_claim(bcj_names *names, const char *name, uint32_t column);

#endif
