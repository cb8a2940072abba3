#include "sql/catalog_statement.h"

/* As in Spark, the option `path` is another way to give the location. */
static void take_path(bcj_parser *parser, bcj_span span, bcj_catalog_clauses *clauses) {
    bcj_options kept = {0};
    for (uint32_t i = 0; i < clauses->options.n; i++) {
        bcj_option option = clauses->options.items[i];
        if (!bcj_word_in(option.key, "path")) BCJ_PUSH(parser->arena, kept, option);
        else if (clauses->location) bcj_parser_fail(parser, span, "the path is given twice");
        else clauses->location = option.value;
    }
    clauses->options = kept;
}

static bool lists(bcj_terms terms, const char *name) {
    for (uint32_t i = 0; i < terms.n; i++)
        if (bcj_name_equal(terms.items[i]->name, name)) return true;
    return false;
}

/* A partition column has its type in either list. */
static void take_columns(bcj_parser *parser, bcj_catalog_clauses *clauses) {
    bcj_terms all = {0}, listed = clauses->columns;
    for (uint32_t i = 0; i < listed.n; i++) {
        if (lists((bcj_terms){i, listed.items}, listed.items[i]->name))
            bcj_parser_fail(parser, listed.items[i]->span, "the column \"%s\" is given twice", listed.items[i]->name);
        if (!lists(clauses->partition_by, listed.items[i]->name)) BCJ_PUSH(parser->arena, all, listed.items[i]);
    }
    for (uint32_t i = 0; i < clauses->partition_by.n; i++) {
        const bcj_term *key = clauses->partition_by.items[i];
        BCJ_PUSH(parser->arena, clauses->partition_names, key->name);
        for (uint32_t j = 0; !key->args.n && j < listed.n; j++)
            if (bcj_name_equal(listed.items[j]->name, key->name)) key = listed.items[j];
        BCJ_PUSH(parser->arena, all, key);
    }
    if (listed.n) clauses->schema = bcj_make_schema_text(parser, all);
}

static void check_clauses(bcj_parser *parser, bcj_span span, bcj_catalog_clauses *clauses) {
    const char *location = clauses->location;
    if (location && *location && location[strlen(location) - 1] != '/')
        clauses->location = bcj_arena_printf(parser->arena, "%s/", location);
    if (clauses->format) clauses->file_format = bcj_make_format(parser, span, clauses->format);
    if (clauses->verb == BCJ_CREATE_TABLE) take_columns(parser, clauses);
    if (clauses->verb == BCJ_INSERT_DIRECTORY && (!location || !clauses->format || clauses->partition_by.n))
        bcj_parser_fail(parser, span,
                        "syntax error: INSERT OVERWRITE DIRECTORY takes a path, USING and a format, and no partitions");
    if (clauses->verb == BCJ_CREATE_DATABASE && location)
        bcj_error_hint(bcj_parser_fail(parser, span, "a database cannot have a LOCATION of its own"),
                       "Set spark.sql.warehouse.dir, or give each table its LOCATION.");
}

static bcj_statement *make(bcj_parser *parser, bcj_catalog_verb verb, const char *name, bcj_span span,
                           bcj_catalog_clauses clauses) {
    bcj_statement *statement = bcj_make_statement(parser, BCJ_STATEMENT_CATALOG, name, span, NULL);
    statement->catalog = BCJ_ARENA_NEW(parser->arena, bcj_catalog_clauses, 1);
    take_path(parser, span, &clauses);
    clauses.verb = verb;
    check_clauses(parser, span, &clauses);
    *statement->catalog = clauses;
    return statement;
}

bcj_statement *bcj_make_catalog_statement(bcj_parser *parser, bcj_catalog_verb verb, const bcj_query *table,
                                          bcj_catalog_clauses clauses) {
    if (!table) return make(parser, verb, NULL, parser->token.span, clauses);
    if (table->kind != BCJ_QUERY_TABLE)
        bcj_error_hint(bcj_parser_fail(parser, table->span, "this statement takes a table's name, not a path"),
                       "Name the path with CREATE TABLE ... LOCATION, or write INSERT OVERWRITE DIRECTORY.");
    return make(parser, verb, table->name, table->span, clauses);
}

bcj_statement *bcj_make_database_statement(bcj_parser *parser, bcj_catalog_verb verb, const bcj_term *path,
                                           bcj_catalog_clauses clauses) {
    if (!path) return make(parser, verb, NULL, parser->token.span, clauses);
    if (path->args.n && !bcj_term_is_name(path->args.items[0], "spark_catalog"))
        bcj_parser_fail(parser, path->span, "unknown catalog: the only one is spark_catalog");
    return make(parser, verb, path->name, path->span, clauses);
}

bcj_catalog_clauses bcj_join_clauses(bcj_parser *parser, bcj_span span, bcj_catalog_clauses earlier,
                                     bcj_catalog_clauses next) {
    if ((earlier.format && next.format) || (earlier.location && next.location) ||
        (earlier.partition_by.n && next.partition_by.n) || (earlier.options.n && next.options.n))
        bcj_parser_fail(parser, span, "syntax error: this clause is given twice");
    if (next.format) earlier.format = next.format;
    if (next.location) earlier.location = next.location;
    if (next.partition_by.n) earlier.partition_by = next.partition_by;
    if (next.options.n) earlier.options = next.options;
    return earlier;
}
