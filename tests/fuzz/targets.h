/* Feeds arbitrary bytes to a parser, and on through the engine. Any answer or refusal is right; a crash, a leak or a
 * query that ignores an interrupt aborts. */
#ifndef BCJ_TESTS_FUZZ_TARGETS_H
#define BCJ_TESTS_FUZZ_TARGETS_H

#include "base/macros.h"

/* `target` is "sql", "csv" or "parquet". Keeps its files in `folder`. Link with --wrap=bcj_table_open. */
void fuzz_start(const char *target, const char *folder);
void fuzz_try(bcj_bytes input);

#endif
