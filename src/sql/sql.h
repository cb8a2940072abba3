/* SQL text to syntax trees. Everything returned lives in `arena` and borrows nothing from the text. These functions
 * guard the arena themselves.
 *
 * A span, in a tree or an error, is `origin` plus a position in the text. A caller that keeps trees from several texts,
 * as views and DataFrames do, gives each text its own range, and can then tell which text a span points into. */
#ifndef BCJ_SQL_SQL_H
#define BCJ_SQL_SQL_H

#include "plan/plan.h"

#define BCJ_MAX_SQL_BYTES (64 * BCJ_MIB)

typedef enum {
    BCJ_STATEMENT_QUERY,
    BCJ_STATEMENT_EXPLAIN,
    BCJ_STATEMENT_DESCRIBE,     /* of `query`; DESCRIBE t has the query that reads t */
    BCJ_STATEMENT_SET,          /* `name` = `value`; with no value it shows the setting, with no name all of them */
    BCJ_STATEMENT_RESET,        /* `name`, or every setting */
    BCJ_STATEMENT_CACHE,        /* `name`; `query` is NULL unless AS was written */
    BCJ_STATEMENT_UNCACHE,      /* `name` */
    BCJ_STATEMENT_CREATE_VIEW,  /* `name` AS `query`, which carries any list of column names */
    BCJ_STATEMENT_CREATE_USING, /* `name`, from `table` */
    BCJ_STATEMENT_DROP_VIEW,    /* `name` */
    BCJ_STATEMENT_CATALOG,      /* as sql/catalog_statement.h says */
} bcj_statement_kind;

typedef struct {
    bcj_statement_kind kind;
    bcj_span span, name_span;
    const bcj_query *query;
    const char *name, *value;
    bcj_explain_mode explain;
    /* `path` is taken out of the options. A list of columns and types becomes the option "schema", in DDL. */
    bcj_table_spec table;
    struct bcj_catalog_clauses *catalog;
    bool extended;              /* of DESCRIBE */
    bool or_replace, if_exists; /* the latter also stands for IF NOT EXISTS */
} bcj_statement;

typedef struct {
    uint32_t n;
    const bcj_statement *items;
} bcj_script;

/* Statements separated by semicolons; there may be none. */
BCJ_NODISCARD bcj_status bcj_sql_parse_script(bcj_arena *arena, const char *text, uint32_t origin, bcj_script *out,
                                              bcj_error *err);
BCJ_NODISCARD bcj_status bcj_sql_parse_expression(bcj_arena *arena, const char *text, uint32_t origin,
                                                  const bcj_term **out, bcj_error *err);
/* What follows SELECT. Blank text gives an empty list. */
BCJ_NODISCARD bcj_status bcj_sql_parse_select_list(bcj_arena *arena, const char *text, uint32_t origin, bcj_terms *out,
                                                   bcj_error *err);
/* What follows ORDER BY. */
BCJ_NODISCARD bcj_status bcj_sql_parse_order_list(bcj_arena *arena, const char *text, uint32_t origin, bcj_terms *out,
                                                  bcj_error *err);

#endif
