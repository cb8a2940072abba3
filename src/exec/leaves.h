/* The sources at a plan's leaves. Making one is local. */
#ifndef BCJ_EXEC_LEAVES_H
#define BCJ_EXEC_LEAVES_H

#include "exec/pipeline/pipeline.h"

/* The joins among `links` lend the scan their keys' ranges. */
BCJ_NODISCARD bcj_status bcj_scan_source_new(bcj_query_state *query, const bcj_node *node, const bcj_link *links,
                                             const bcj_sink *sink, bcj_source **out, bcj_error *err);
/* VALUES or range(). */
BCJ_NODISCARD bcj_status bcj_generated_source_new(bcj_query_state *query, const bcj_node *node, bcj_source **out,
                                                  bcj_error *err);

#endif
