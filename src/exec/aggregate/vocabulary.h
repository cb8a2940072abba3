/* Gives codes to a column's strings while they are few and short, as the categories in a CSV file are. */
#ifndef BCJ_EXEC_AGGREGATE_VOCABULARY_H
#define BCJ_EXEC_AGGREGATE_VOCABULARY_H

#include "column/vector.h"

#define BCJ_VOCABULARY_SIZE 1024

typedef struct bcj_vocabulary bcj_vocabulary;

/* NULL for want of memory. Free it with bcj_free. */
bcj_vocabulary *bcj_vocabulary_new(bcj_budget *budget);
/* Codes count from 0 and never change. False if a string is too long, or one too many. */
bool bcj_vocabulary_code(bcj_vocabulary *vocabulary, const bcj_string *strings, uint32_t n, int32_t *codes);
/* Its id stays as it grows, so only the entries of codes that have been given may be relied on. */
bcj_dictionary bcj_vocabulary_entries(const bcj_vocabulary *vocabulary);

#endif
