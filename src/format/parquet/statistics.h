/* A footer's statistics as values. */
#ifndef BCJ_FORMAT_PARQUET_STATISTICS_H
#define BCJ_FORMAT_PARQUET_STATISTICS_H

#include "format/parquet/footer.h"
#include "format/table/summary.h"

/* *out is NULL if the stored minimum or maximum is no usable value. False only if there is no memory. */
BCJ_NODISCARD bool bcj_parquet_decode_extreme(const bcj_parquet_leaf *leaf, bcj_bytes stored, bcj_arena *arena,
                                              bcj_value *out);

/* One for each column, in `arena`. NULL if there is no memory. */
bcj_summary *bcj_parquet_summarize(const bcj_parquet_footer *footer, bcj_arena *arena);

#endif
