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

static bcj_statement *make(bcj_parser *parser, bcj_catalog_verb verb, const char *name, bcj_span span,
                           bcj_catalog_clauses clauses) {
    bcj_statement *statement = bcj_make_statement(parser, BCJ_STATEMENT_CATALOG, name, span, NULL);
    statement->catalog = BCJ_ARENA_NEW(parser->arena, bcj_catalog_clauses, 1);
    take_path(parser, span, &clauses);
    clauses.verb = verb;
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
