/* The statements that make, fill, list and drop tables and databases. */
#ifndef BCJ_SQL_CATALOG_STATEMENT_H
#define BCJ_SQL_CATALOG_STATEMENT_H

#include "sql/actions.h"

typedef enum {
    BCJ_CREATE_TABLE,
    BCJ_INSERT_INTO,
    BCJ_INSERT_OVERWRITE,
    BCJ_INSERT_DIRECTORY,
    BCJ_TRUNCATE_TABLE,
    BCJ_DROP_TABLE,
    BCJ_REFRESH_TABLE,
    BCJ_CREATE_DATABASE,
    BCJ_DROP_DATABASE,
    BCJ_USE_DATABASE,
    BCJ_SHOW_TABLES,
    BCJ_SHOW_DATABASES,
    BCJ_SHOW_PARTITIONS,
    BCJ_SHOW_COLUMNS,
    BCJ_ANALYZE_TABLE,
    BCJ_CLEAR_CACHE,
} bcj_catalog_verb;

/* What a BCJ_STATEMENT_CATALOG has beside its `name`, `query`, `or_replace` and `if_exists`. Any part may be absent. */
typedef struct bcj_catalog_clauses {
    bcj_catalog_verb verb;
    const char *format;
    bcj_format file_format; /* the same, parsed */
    const char *location;   /* with a "/" at its end */
    const char *pattern;    /* after LIKE */
    bcj_terms columns;      /* names, each with any type's name as its argument */
    bcj_terms partition_by; /* likewise; in an INSERT, the argument is the partition's value */
    bcj_options options;
    const char *schema; /* of CREATE TABLE: both lists in DDL, the partition columns last; NULL if they have no types */
    struct {
        uint32_t n;
        const char **items;
    } partition_names;
    bool cascades;
} bcj_catalog_clauses;

/* The grammar's actions. `table` is as bcj_make_table gives it, or NULL. */
bcj_statement *bcj_make_catalog_statement(bcj_parser *parser, bcj_catalog_verb verb, const bcj_query *table,
                                          bcj_catalog_clauses clauses);
bcj_statement *bcj_make_database_statement(bcj_parser *parser, bcj_catalog_verb verb, const bcj_term *path,
                                           bcj_catalog_clauses clauses);
/* `columns` are names, each with its type's name as an argument. */
const char *bcj_make_schema_text(bcj_parser *parser, bcj_terms columns);
bcj_format bcj_make_format(bcj_parser *parser, bcj_span span, const char *name);
/* A clause may be given once. */
bcj_catalog_clauses bcj_join_clauses(bcj_parser *parser, bcj_span span, bcj_catalog_clauses earlier,
                                     bcj_catalog_clauses next);

#endif
