/* Numbers the distinct strings of a column, while they are few. */
#ifndef BCJ_RELATION_STRING_SET_H
#define BCJ_RELATION_STRING_SET_H

#include "column/string_word.h"

#define BCJ_STRING_SET_MAX 65535

/* Start one as `(bcj_string_set){.arena = {.budget = budget}}`. */
typedef struct {
    bcj_arena arena;
    bcj_string *strings; /* in the order in which they came */
    uint32_t *slots;     /* 16 bits of hash, then 1 + the string's number */
    uint32_t n_strings, n_slots;
} bcj_string_set;

/* Copies a new string. False if the set is full, or memory is. */
BCJ_NODISCARD bool bcj_string_set_add(bcj_string_set *set, bcj_string string);
/* UINT32_MAX if the string was not added. */
uint32_t bcj_string_set_find(const bcj_string_set *set, bcj_string string);
/* Leaves the set empty and usable. */
void bcj_string_set_free(bcj_string_set *set);

#endif
