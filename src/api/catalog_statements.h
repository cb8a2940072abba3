/* Runs the statements of sql/catalog_statement.h. */
#ifndef BCJ_API_CATALOG_STATEMENTS_H
#define BCJ_API_CATALOG_STATEMENTS_H

#include "api/df.h"
#include "sql/sql.h"

/* Collective. `rows` is the frame of the statement's query, or NULL if it has none. SHOW sets *answer. */
BCJ_NODISCARD bcj_status bcj_run_catalog_statement(bcj_session *session, const bcj_statement *statement, bcj_df *rows,
                                                   bcj_df **answer, bcj_error *err);

#endif
