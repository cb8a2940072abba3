/* A flag for each entry of a dictionary, arranged so that a batch of codes finds its flags quickly. */
#ifndef BCJ_EXPR_FLAG_TABLE_H
#define BCJ_EXPR_FLAG_TABLE_H

#include "base/macros.h"

#define BCJ_FLAG_TABLE_WORDS 128

typedef struct {
    const uint8_t *flags;
    uint32_t n_entries;
    bool is_run;                         /* the entries unlike the first are consecutive */
    uint32_t run_start, run_length;      /* and these are they */
    uint32_t bits[BCJ_FLAG_TABLE_WORDS]; /* the flags again, if registers can hold them */
} bcj_flag_table;

/* Borrows `flags`, each 0 or 1. */
void bcj_flag_table_init(bcj_flag_table *table, const uint8_t *flags, uint32_t n_entries);
/* `codes` and `out` are padded. */
void bcj_flag_table_look_up(const bcj_flag_table *table, const uint32_t *codes, size_t n, uint8_t *out);

#endif
