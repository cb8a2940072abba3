/* Spark SQL's grammar. As in Spark, nearly any keyword can also be a name. The grammar has no rules for that: tokens are
 * pushed into it (see feed.c), and a word is pushed as a keyword only where the parser can take that keyword. */
%require "3.6"
%define api.pure full
%define api.push-pull push
%define api.prefix {bcj_grammar_}
%define api.token.prefix {TOKEN_}
%define api.token.raw
%define api.value.type union
%define api.location.type {bcj_span}
%define parse.lac full
%define parse.error custom
%locations
%parse-param {bcj_parser *parser}
%expect 0

%code requires {
#include "sql/catalog_statement.h"
}

%code provides {
#define TOKEN_FIRST_KEYWORD TOKEN_AND
#define TOKEN_LAST_RESERVED TOKEN_WHERE
#define TOKEN_LAST_KEYWORD TOKEN_WITH

const char *bcj_grammar_token_name(int kind);
/* Sets accepts[kind] for each token that can come next. It has room for TOKEN_LAST_KEYWORD. */
void bcj_grammar_accepts(const bcj_parser *parser, bool *accepts);
void bcj_grammar_syntax_error(bcj_parser *parser);
}

%code {
#define YYMAXDEPTH 4000

/* From the first to the last symbol that has any text. */
#define YYLLOC_DEFAULT(span, rhs, n)                                                                                   \
    do {                                                                                                               \
        (span) = (bcj_span){0, 0};                                                                                     \
        for (int i = 1; i <= (n); i++) (span) = cover(span, YYRHSLOC(rhs, i));                                         \
    } while (0)

static bcj_span cover(bcj_span first, bcj_span last) {
    if (!first.length || !last.length) return first.length ? first : last;
    return (bcj_span){first.offset, last.offset + last.length - first.offset};
}

/* Bison calls this only when its stack is full. */
static void yyerror(const bcj_span *span, bcj_parser *parser, const char *message) {
    (void)message;
    bcj_parser_fail(parser, *span, "the statement is nested too deeply");
}

#define PUSH(list, ...) BCJ_PUSH(parser->arena, list, __VA_ARGS__)
#define TERM(kind, span, name, a, b, c) bcj_make_term(parser, BCJ_TERM_##kind, span, name, a, b, c)
#define LIST(kind, span, name, first, list) bcj_make_list(parser, BCJ_TERM_##kind, span, name, first, list)
#define OPERATOR(span, name, a, b) TERM(OPERATOR, span, name, a, b, NULL)
#define NEGATED(negate, term) bcj_make_negated(parser, negate, term)
#define QUERY(kind, span, input) bcj_query_new(parser->arena, BCJ_QUERY_##kind, span, input, NULL)
#define STATEMENT(kind, name, span, query) bcj_make_statement(parser, BCJ_STATEMENT_##kind, name, span, query)
#define REFUSE(span, feature) do { bcj_parser_refuse(parser, span, feature); YYABORT; } while (0)
#define CLAUSES(...) ((bcj_catalog_clauses){__VA_ARGS__})
#define ON_TABLE(verb, table, clauses) bcj_make_catalog_statement(parser, BCJ_##verb, table, clauses)
#define ON_DATABASE(verb, path, clauses) bcj_make_database_statement(parser, BCJ_##verb, path, clauses)
#define NO_TERMS ((bcj_terms){0})
}

%token END_OF_TEXT 0 "the end of the text"
%token START_SCRIPT START_EXPRESSION START_SELECT_LIST START_ORDER_LIST WORD
%token <const char *> NAME "a name" NUMBER "a number" UNIT "a unit of time" TYPE "a type" SETTING "a setting"
%token <bcj_string> STRING "a string"
%token OPEN "(" CLOSE ")" OPEN_BRACKET "[" CLOSE_BRACKET "]" COMMA "," DOT "." SEMICOLON ";" COLONS "::" ARROW "->"
%token EQUAL "=" UNEQUAL "<>" SAME "<=>" LESS "<" AT_MOST "<=" GREATER ">" AT_LEAST ">=" SHIFT_LEFT "<<"
%token SHIFT_RIGHT ">>" PLUS "+" DASH "-" STAR "*" SLASH "/" MODULO "%" AMPERSAND "&" BAR "|" BARS "||" CARET "^"
%token SHIFT_UNSIGNED ">>>" COLON ":" QUESTION "?" TILDE "~" BY_NAME "=>" HINT_OPEN "/*+" HINT_CLOSE "*/"

/* These are names only after AS or a dot. */
%token AND AS DISTINCT ELSE FALSE FROM HAVING JOIN NOT NULL ON OR SELECT THEN TRUE UNION WHEN WHERE

%token ALL ANALYZE ANTI ANY ASC BETWEEN BOTH BUCKET BY CACHE CASE CLUSTER COLLATE COST CREATE CROSS CUBE CURRENT DESC
%token DESCRIBE DISTRIBUTE DIV DROP END ESCAPE EXCEPT EXCLUDE EXISTS EXPLAIN EXTENDED FILTER FIRST FOLLOWING FOR FORMATTED
%token FULL GLOBAL GROUP GROUPING IF IGNORE ILIKE IN INCLUDE INNER INTERSECT INTERVAL IS LAST LATERAL LAZY LEADING LEFT
%token LEVEL LIKE LIMIT MAX MINUS NATURAL NULLS OF OFFSET OPTIONS ORDER OUT OUTER OVER PARTITION PERCENT PIVOT PLACING
%token POSITION PRECEDING QUALIFY QUERY RANGE RECURSION RECURSIVE REGEXP REPEATABLE REPLACE RESET RESPECT RIGHT RLIKE ROLLUP
%token ROW ROWS SEMI SET SETS SOME SORT STREAM TABLE TABLESAMPLE TEMP TEMPORARY TO TRAILING UNBOUNDED UNCACHE UNKNOWN
%token UNPIVOT USING VALUES VIEW WINDOW WITHIN
%token CASCADE CLEAR COMMENT DATABASE DATABASES DIRECTORY EXTERNAL INSERT INTO LOCAL LOCATION MSCK OVERWRITE
%token PARTITIONED PURGE REFRESH REPAIR RESTRICT SCHEMA SCHEMAS SHOW STORED TABLES TBLPROPERTIES TRUNCATE USE
%token BUCKETS CLUSTERED COLUMNS COMPUTE NOSCAN PARTITIONS SORTED STATISTICS
%token WITH

%precedence SHORTER /* a rule that gives way to a longer one */
%left UNION EXCEPT MINUS
%left INTERSECT
%precedence "," ")" IGNORE RESPECT
%precedence "->"
%left OR
%left AND
%precedence NOT
%left "=" "<>" "<=>" "<" "<=" ">" ">="
%left "|"
%left "^"
%left "&"
%left "<<" ">>" ">>>"
%left "+" "-" "||"
%left "*" "/" "%" DIV
%precedence SIGN

%type <bcj_statement *> statement view_head
%type <bcj_statement *> catalog_statement table_head insert insert_head
%type <bcj_catalog_clauses> table_clauses table_clause
%type <bcj_terms> partition partition_values
%type <const bcj_term *> partition_value in_database
%type <const char *> pattern directory
%type <bool> cascade
%type <bcj_explain_mode> explain_mode
%type <bcj_options> options option_list
%type <const char *> option_key option_value type like quantifier trim_side first_amount amount amounts
%type <const bcj_query *> query bare_query nested_query ordered operand simple_query values from_clause relations
%type <const bcj_query *> joined relation table named_query viewed function arranged
%type <bcj_select_clause> select
%type <bcj_filter_clauses> filters
%type <bcj_query *> reshaping
%type <bcj_over *> over window frame
%type <bcj_bound_term> edge
%type <bcj_named_windows> windows window_list
%type <bcj_table_sample> sample portion
%type <const bcj_term *> argument view_names max_level seed path length
%type <bcj_terms> call_arguments named_arguments argument_list partition_by window_order within_group sort_by
%type <bool> lateral recursive outer include_nulls described frame_unit
%type <bcj_queries> named_queries
%type <bcj_join_words> join join_type
%type <const bcj_term *> expression predicate value primary literal star item sort_key group_key hint name column
%type <const bcj_term *> where having limit offset alias filter else escape optional_expression grouping_set
%type <bcj_term *> call modified_call
%type <bcj_terms> expressions arguments items sort_keys order_by group_by group_keys hints hint_list names
%type <bcj_terms> column_names columns column_list branches strings grouping_sets
%type <bool> not distinct all descending or_replace if_exists if_not_exists ignore_nulls

%%

start:
    START_SCRIPT script
  | START_EXPRESSION expression { PUSH(parser->terms, $2); }
  | START_SELECT_LIST
  | START_SELECT_LIST items     { parser->terms = $2; }
  | START_ORDER_LIST sort_keys  { parser->terms = $2; }
  ;

/* Statements */

script: optional_statement | script ";" optional_statement ;
optional_statement: %empty | statement { $1->span = @1; PUSH(parser->script, *$1); } ;

statement:
    query                      { $$ = STATEMENT(QUERY, NULL, @1, $1); }
  | EXPLAIN explain_mode query { $$ = STATEMENT(EXPLAIN, NULL, @3, $3); $$->explain = $2; }
  | describe described table   { $$ = STATEMENT(DESCRIBE, NULL, @3, $3); $$->extended = $2; }
  | describe QUERY query       { $$ = STATEMENT(DESCRIBE, NULL, @3, $3); }
  | describe query             { $$ = STATEMENT(DESCRIBE, NULL, @2, $2); }
  | SET                        { $$ = STATEMENT(SET, NULL, @1, NULL); }
  | SET SETTING                { $$ = bcj_make_setting(parser, BCJ_STATEMENT_SET, @2, $2); }
  | RESET                      { $$ = STATEMENT(RESET, NULL, @1, NULL); }
  | RESET SETTING              { $$ = bcj_make_setting(parser, BCJ_STATEMENT_RESET, @2, $2); }
  | CACHE lazy TABLE table options          { $$ = STATEMENT(CACHE, $4->name, @4, NULL); }
  | CACHE lazy TABLE table options as query { $$ = STATEMENT(CACHE, $4->name, @4, $7); }
  | UNCACHE TABLE if_exists table           { $$ = STATEMENT(UNCACHE, $4->name, @4, NULL); $$->if_exists = $3; }
  | DROP VIEW if_exists NAME               { $$ = STATEMENT(DROP_VIEW, $4, @4, NULL); $$->if_exists = $3; }
  | view_head columns AS query { $$ = $1; $$->query = $2.n ? bcj_make_alias(parser, @2, $4, LIST(NAME, @2, NULL, NULL, $2)) : $4; }
  | view_head columns USING NAME options   { $$ = $1; bcj_make_table_spec(parser, $$, $4, @4, $2, $5); }
  | catalog_statement
  | CREATE or_replace lasting {
        $$ = NULL;
        bcj_error_hint(bcj_parser_refuse(parser, @$, bcj_parser_text(parser, @$)),
                       "CREATE makes a TABLE, a DATABASE or a TEMPORARY VIEW. There are no user-defined functions and no streaming.");
        YYABORT;
    }
  | DROP NAME                  { $$ = NULL; REFUSE(@$, "DROP of anything but a TABLE, a DATABASE or a VIEW"); }
  | NAME                       { $$ = NULL; bcj_refuse_statement(parser, @1, $1); YYABORT; }
  ;

explain_mode:
    %empty    { $$ = BCJ_EXPLAIN_PLAIN; }
  | FORMATTED { $$ = BCJ_EXPLAIN_PLAIN; }
  | EXTENDED  { $$ = BCJ_EXPLAIN_EXTENDED; }
  | COST      { $$ = BCJ_EXPLAIN_COST; }
  | ANALYZE   { $$ = BCJ_EXPLAIN_ANALYZE; }
  ;

view_head:
    CREATE or_replace temporary VIEW if_not_exists NAME {
        $$ = STATEMENT(CREATE_VIEW, $6, @6, NULL);
        $$->or_replace = $2;
        $$->if_exists = $5;
    } ;

describe: DESCRIBE | DESC ;
described: /* DESCRIBE TABLE t describes the query TABLE t */
    %empty { $$ = false; } | EXTENDED { $$ = true; } | FORMATTED { $$ = true; } | TABLE EXTENDED { $$ = true; } ;
lazy: %empty | LAZY ;
as: %empty | AS ;
temporary: TEMPORARY | TEMP ;
lasting: NAME | VIEW | GLOBAL | temporary NAME ;
or_replace: %empty { $$ = false; } | OR REPLACE { $$ = true; } ;
if_exists: %empty { $$ = false; } | IF EXISTS { $$ = true; } ;
if_not_exists: %empty { $$ = false; } | IF NOT EXISTS { $$ = true; } ;

columns: %empty { $$ = NO_TERMS; } | "(" column_list ")" { $$ = $2; } ;
column_list: column remarks { $$ = NO_TERMS; PUSH($$, $1); } | column_list "," column remarks { $$ = $1; PUSH($$, $3); } ;
remarks: %empty | remarks NOT NULL | remarks COMMENT STRING ; /* as in Spark, a column of files may always be NULL */
column: name | NAME type { $$ = TERM(NAME, @$, $1, TERM(NAME, @2, $2, NULL, NULL, NULL), NULL, NULL); } ;

options: %empty { $$ = (bcj_options){0}; } | OPTIONS "(" option_list ")" { $$ = $3; } ;
option_list:
    option_key equals option_value                 { $$ = (bcj_options){0}; PUSH($$, {$1, $3}); }
  | option_list "," option_key equals option_value { $$ = $1; PUSH($$, {$3, $5}); }
  ;
equals: %empty | "=" ;
option_key: NAME | STRING { $$ = $1.data; } | option_key "." NAME { $$ = bcj_arena_printf(parser->arena, "%s.%s", $1, $3); } ;
option_value: STRING { $$ = $1.data; } | NUMBER | TRUE { $$ = "true"; } | FALSE { $$ = "false"; } ;

/* Tables and databases */

catalog_statement:
    table_head
  | table_head AS query                 { $$ = $1; $$->query = $3; }
  | insert
  | WITH recursive named_queries insert { $$ = $4; $$->query = bcj_make_with(parser, @$, $2, $3, $4->query); }
  | TRUNCATE TABLE table                { $$ = ON_TABLE(TRUNCATE_TABLE, $3, CLAUSES(0)); }
  | DROP TABLE if_exists table purge    { $$ = ON_TABLE(DROP_TABLE, $4, CLAUSES(0)); $$->if_exists = $3; }
  | REFRESH TABLE table                 { $$ = ON_TABLE(REFRESH_TABLE, $3, CLAUSES(0)); }
  | MSCK REPAIR TABLE table             { $$ = ON_TABLE(REFRESH_TABLE, $4, CLAUSES(0)); }
  | ANALYZE TABLE table partition COMPUTE STATISTICS analyzed { $$ = ON_TABLE(ANALYZE_TABLE, $3, CLAUSES(0)); }
  | SHOW PARTITIONS table               { $$ = ON_TABLE(SHOW_PARTITIONS, $3, CLAUSES(0)); }
  | SHOW COLUMNS in path in_database {
        $$ = ON_TABLE(SHOW_COLUMNS, bcj_make_table(parser, $5 ? TERM(NAME, @4, $4->name, $5, NULL, NULL) : $4), CLAUSES(0));
    }
  | CLEAR CACHE                         { $$ = ON_TABLE(CLEAR_CACHE, NULL, CLAUSES(0)); }
  | CREATE or_replace database if_not_exists path table_clauses {
        $$ = ON_DATABASE(CREATE_DATABASE, $5, $6);
        $$->or_replace = $2;
        $$->if_exists = $4;
    }
  | DROP database if_exists path cascade { $$ = ON_DATABASE(DROP_DATABASE, $4, CLAUSES(.cascades = $5)); $$->if_exists = $3; }
  | USE path                            { $$ = ON_DATABASE(USE_DATABASE, $2, CLAUSES(0)); }
  | USE database path                   { $$ = ON_DATABASE(USE_DATABASE, $3, CLAUSES(0)); }
  | SHOW TABLES in_database pattern     { $$ = ON_DATABASE(SHOW_TABLES, $3, CLAUSES(.pattern = $4)); }
  | SHOW databases pattern              { $$ = ON_DATABASE(SHOW_DATABASES, NULL, CLAUSES(.pattern = $3)); }
  ;
table_head:
    CREATE or_replace external TABLE if_not_exists table columns table_clauses {
        $8.columns = $7;
        $$ = ON_TABLE(CREATE_TABLE, $6, $8);
        $$->or_replace = $2;
        $$->if_exists = $5;
    } ;
table_clauses: %empty { $$ = CLAUSES(0); } | table_clauses table_clause { $$ = bcj_join_clauses(parser, @2, $1, $2); } ;
table_clause:
    USING NAME                         { $$ = CLAUSES(.format = $2); }
  | STORED AS NAME                     { $$ = CLAUSES(.format = $3); }
  | OPTIONS "(" option_list ")"        { $$ = CLAUSES(.options = $3); }
  | PARTITIONED BY "(" column_list ")" { $$ = CLAUSES(.partition_by = $4); }
  | LOCATION STRING                    { $$ = CLAUSES(.location = $2.data); }
  | COMMENT STRING                     { $$ = CLAUSES(0); }
  | TBLPROPERTIES "(" option_list ")"  { $$ = CLAUSES(0); }
  | CLUSTERED BY "(" names ")" sorted INTO NUMBER BUCKETS { $$ = CLAUSES(0); }
  ;
insert:
    insert_head query               { $$ = $1; $$->query = $2; }
  | insert_head "(" names ")" query { $$ = $1; $$->catalog->columns = $3; $$->query = $5; }
  ;
insert_head:
    INSERT INTO the_table table partition      { $$ = ON_TABLE(INSERT_INTO, $4, CLAUSES(.partition_by = $5)); }
  | INSERT OVERWRITE the_table table partition { $$ = ON_TABLE(INSERT_OVERWRITE, $4, CLAUSES(.partition_by = $5)); }
  | INSERT OVERWRITE directory table_clauses {
        $$ = ON_TABLE(INSERT_DIRECTORY, NULL, bcj_join_clauses(parser, @4, CLAUSES(.location = $3), $4));
    }
  ;
directory: local_directory { $$ = NULL; } | local_directory STRING { $$ = $2.data; } ;
local_directory: DIRECTORY | LOCAL DIRECTORY ;
partition: %empty { $$ = NO_TERMS; } | PARTITION "(" partition_values ")" { $$ = $3; } ;
partition_values:
    partition_value                      { $$ = NO_TERMS; PUSH($$, $1); }
  | partition_values "," partition_value { $$ = $1; PUSH($$, $3); }
  ;
partition_value: name | NAME "=" literal { $$ = TERM(NAME, @$, $1, $3, NULL, NULL); } ;
in_database: %empty { $$ = NULL; } | in path { $$ = $2; } ;
in: IN | FROM ;
analyzed: %empty | NOSCAN | FOR COLUMNS names | FOR ALL COLUMNS ;
sorted: %empty | SORTED BY "(" sort_keys ")" ;
pattern: %empty { $$ = NULL; } | STRING { $$ = $1.data; } | LIKE STRING { $$ = $2.data; } ;
cascade: %empty { $$ = false; } | RESTRICT { $$ = false; } | CASCADE { $$ = true; } ;
database: DATABASE | SCHEMA ;
databases: DATABASES | SCHEMAS ;
external: %empty | EXTERNAL ;
the_table: %empty | TABLE ;
purge: %empty | PURGE ;

/* Queries. Those in parentheses are kept apart, so that ((SELECT 1)) has one reading wherever it stands. */

query: bare_query | nested_query ;
nested_query: "(" bare_query ")" { $$ = $2; } | "(" nested_query ")" { $$ = $2; } ;

bare_query:
    ordered
  | WITH recursive named_queries ordered      { $$ = bcj_make_with(parser, @$, $2, $3, $4); }
  | WITH recursive named_queries nested_query { $$ = bcj_make_with(parser, @$, $2, $3, $4); }
  ;
recursive: %empty { $$ = false; } | RECURSIVE { $$ = true; } ;
named_queries:
    named_query                   { $$ = (bcj_queries){0}; PUSH($$, $1); }
  | named_queries "," named_query { $$ = $1; PUSH($$, $3); }
  ;
named_query:
    NAME column_names max_level AS nested_query {
        bcj_query *definition = bcj_make_alias(parser, @1, $5, LIST(NAME, @1, $1, NULL, $2));
        definition->limit = $3;
        $$ = definition;
    }
  | NAME nested_query { $$ = bcj_make_alias(parser, @1, $2, LIST(NAME, @1, $1, NULL, NO_TERMS)); }
  ;
max_level: %empty { $$ = NULL; } | MAX RECURSION LEVEL NUMBER { $$ = bcj_make_number(parser, @4, $4); } ;

ordered:
    simple_query
  | arranged limit offset           { $$ = bcj_make_limit(parser, cover(@2, @3), $1, $2, $3); }
  | operand LIMIT expression offset { $$ = bcj_make_limit(parser, cover(@2, @4), $1, $3, $4); }
  | operand OFFSET expression       { $$ = bcj_make_limit(parser, cover(@2, @3), $1, NULL, $3); }
  | operand QUALIFY {
        $$ = NULL;
        bcj_error_hint(bcj_parser_refuse(parser, @2, "QUALIFY"), "Filter on the window function in a query around this one.");
        YYABORT;
    }
  ;
arranged:
    operand order_by windows { bcj_define_windows(parser, @$, $3); $$ = bcj_make_clause(parser, BCJ_QUERY_ORDER, @2, $1, $2); }
  | operand SORT BY sort_keys                 { $$ = bcj_make_distribute(parser, @4, $1, NO_TERMS, $4); }
  | operand DISTRIBUTE BY expressions sort_by { $$ = bcj_make_distribute(parser, @4, $1, $4, $5); }
  | operand CLUSTER BY expressions            { $$ = bcj_make_distribute(parser, @4, $1, $4, NO_TERMS); }
  ;
sort_by: %empty { $$ = NO_TERMS; } | SORT BY sort_keys { $$ = $3; } ;
order_by: ORDER BY sort_keys { $$ = $3; } ;
limit: %empty { $$ = NULL; } | LIMIT expression { $$ = $2; } ;
offset: %empty { $$ = NULL; } | OFFSET expression { $$ = $2; } ;

sort_keys: sort_key { $$ = NO_TERMS; PUSH($$, $1); } | sort_keys "," sort_key { $$ = $1; PUSH($$, $3); } ;
sort_key:
    expression descending             { $$ = bcj_make_sort_key(parser, $1, $2, !$2); }
  | expression descending NULLS FIRST { $$ = bcj_make_sort_key(parser, $1, $2, true); }
  | expression descending NULLS LAST  { $$ = bcj_make_sort_key(parser, $1, $2, false); }
  ;
descending: %empty { $$ = false; } | ASC { $$ = false; } | DESC { $$ = true; } ;

operand: simple_query | nested_query ;
simple_query:
    select from_clause filters windows { bcj_define_windows(parser, @$, $4); $$ = bcj_make_select(parser, @$, $1, $2, $3); }
  | FROM viewed select filters windows { bcj_define_windows(parser, @$, $5); $$ = bcj_make_select(parser, @$, $3, $2, $4); }
  | values
  | TABLE table                   { $$ = $2; }
  | operand UNION all operand     { $$ = bcj_make_set_operation(parser, BCJ_QUERY_UNION, @2, !$3, $1, $4); }
  | operand INTERSECT all operand { $$ = bcj_make_set_operation(parser, BCJ_QUERY_INTERSECT, @2, !$3, $1, $4); }
  | operand EXCEPT all operand    { $$ = bcj_make_set_operation(parser, BCJ_QUERY_EXCEPT, @2, !$3, $1, $4); }
  | operand MINUS all operand     { $$ = bcj_make_set_operation(parser, BCJ_QUERY_EXCEPT, @2, !$3, $1, $4); }
  ;
select: SELECT hints distinct items { $$ = (bcj_select_clause){$2, @2, $3, $4}; } ;
filters: where group_by having { $$ = (bcj_filter_clauses){$1, $2, $3}; } ;
all: %empty { $$ = false; } | DISTINCT { $$ = false; } | ALL { $$ = true; } ;
distinct: %empty { $$ = false; } | ALL { $$ = false; } | DISTINCT { $$ = true; } ;

hints: %empty { $$ = NO_TERMS; } | hint_list "*/" ;
hint_list:
    hints "/*+"    { $$ = $1; }
  | hint_list hint { $$ = $1; PUSH($$, $2); }
  | hint_list ","
  ;
hint:
    NAME                   { $$ = LIST(HINT, @$, $1, NULL, NO_TERMS); }
  | NAME "(" arguments ")" { $$ = LIST(HINT, @$, $1, NULL, $3); }
  ;

items: item { $$ = NO_TERMS; PUSH($$, $1); } | items "," item { $$ = $1; PUSH($$, $3); } ;
item:
    expression
  | expression as NAME          { $$ = TERM(ALIAS, @$, $3, $1, NULL, NULL); }
  | expression AS "(" names ")" { $$ = bcj_make_aliases(parser, @$, $1, $4); }
  | call "(" names ")"          { $$ = bcj_make_aliases(parser, @$, $1, $3); }
  ;
from_clause: %empty { $$ = NULL; } | FROM viewed { $$ = $2; } ;
where: %empty { $$ = NULL; } | WHERE expression { $$ = $2; } ;
having: %empty { $$ = NULL; } | HAVING expression { $$ = $2; } ;

group_by:
    %empty                          { $$ = NO_TERMS; }
  | GROUP BY group_keys             { $$ = $3; }
  | GROUP BY group_keys WITH ROLLUP { $$ = NO_TERMS; PUSH($$, LIST(GROUPING, @3, "rollup", NULL, $3)); }
  | GROUP BY group_keys WITH CUBE   { $$ = NO_TERMS; PUSH($$, LIST(GROUPING, @3, "cube", NULL, $3)); }
  | GROUP BY group_keys GROUPING SETS "(" grouping_sets ")" {
        bcj_term *sets = LIST(GROUPING, @7, "sets", NULL, $7);
        sets->operand = LIST(TUPLE, @3, NULL, NULL, $3);
        $$ = NO_TERMS;
        PUSH($$, sets);
    }
  ;
group_keys: group_key { $$ = NO_TERMS; PUSH($$, $1); } | group_keys "," group_key { $$ = $1; PUSH($$, $3); } ;
group_key:
    expression                          { $$ = bcj_make_group_key($1); }
  | GROUPING SETS "(" grouping_sets ")" { $$ = LIST(GROUPING, @$, "sets", NULL, $4); }
  ;
grouping_sets: grouping_set { $$ = NO_TERMS; PUSH($$, $1); } | grouping_sets "," grouping_set { $$ = $1; PUSH($$, $3); } ;
grouping_set: group_key | "(" ")" { $$ = LIST(TUPLE, @$, NULL, NULL, NO_TERMS); } ;

/* Windows */

windows: %empty { $$ = (bcj_named_windows){0}; } | WINDOW window_list { $$ = $2; } ;
window_list:
    NAME AS over                 { $$ = (bcj_named_windows){0}; PUSH($$, {$1, $3}); }
  | window_list "," NAME AS over { $$ = $1; PUSH($$, {$3, $5}); }
  ;
over:
    NAME           { $$ = bcj_make_window_name(parser, @1, $1); }
  | "(" NAME ")"   { $$ = bcj_make_window_name(parser, @2, $2); }
  | "(" window ")" { $$ = $2; $$->span = @$; }
  ;
window:
    partition_by window_order frame { $$ = $3; $$->partition_by = $1; $$->order_by = $2; }
  | CLUSTER BY expressions frame    { $$ = $4; $$->partition_by = $3; }
  ;
partition_by: %empty { $$ = NO_TERMS; } | PARTITION BY expressions { $$ = $3; } | DISTRIBUTE BY expressions { $$ = $3; } ;
window_order: sort_by | order_by ;
frame:
    %empty                           { $$ = bcj_make_window(parser); }
  | frame_unit edge                  { $$ = bcj_make_frame(parser, $1, $2, (bcj_bound_term){.kind = BCJ_BOUND_CURRENT_ROW}); }
  | frame_unit BETWEEN edge AND edge { $$ = bcj_make_frame(parser, $1, $3, $5); }
  ;
frame_unit: ROWS { $$ = true; } | RANGE { $$ = false; } ;
edge:
    UNBOUNDED PRECEDING { $$ = (bcj_bound_term){BCJ_BOUND_UNBOUNDED_PRECEDING, NULL}; }
  | value PRECEDING     { $$ = (bcj_bound_term){BCJ_BOUND_PRECEDING, $1}; }
  | CURRENT ROW         { $$ = (bcj_bound_term){BCJ_BOUND_CURRENT_ROW, NULL}; }
  | value FOLLOWING     { $$ = (bcj_bound_term){BCJ_BOUND_FOLLOWING, $1}; }
  | UNBOUNDED FOLLOWING { $$ = (bcj_bound_term){BCJ_BOUND_UNBOUNDED_FOLLOWING, NULL}; }
  ;

/* Relations. As in Spark, a comma binds as tightly as JOIN. */

viewed:
    relations
  | viewed LATERAL VIEW outer function view_names {
        bcj_join_words words = {.type = $4 ? BCJ_JOIN_LEFT : BCJ_JOIN_INNER, .lateral = true};
        $$ = bcj_make_join(parser, cover(@2, @3), $1, bcj_make_alias(parser, @6, $5, $6), words, NULL, false);
    }
  ;
view_names:
    name
  | NAME as names { $$ = LIST(NAME, @$, $1, NULL, $3); }
  | AS names      { $$ = LIST(NAME, @$, NULL, NULL, $2); }
  ;

relations: relation | LATERAL relation { $$ = $2; } | joined ;
joined:
    relations "," lateral relation               { $$ = bcj_make_join(parser, @2, $1, $4, (bcj_join_words){.lateral = $3}, NULL, false); }
  | relations join relation                      { $$ = bcj_make_join(parser, @2, $1, $3, $2, NULL, false); }
  | relations join relation ON expression        { $$ = bcj_make_join(parser, @2, $1, $3, $2, $5, false); }
  | relations join relation USING "(" names ")"  { $$ = bcj_make_join(parser, @2, $1, $3, $2, LIST(TUPLE, @6, NULL, NULL, $6), true); }
  | relations reshaping alias { PUSH($2->inputs, $1); $$ = $3 ? bcj_make_alias(parser, @3, $2, $3) : $2; }
  ;
reshaping:
    PIVOT "(" items FOR primary IN "(" items ")" ")" {
        $$ = QUERY(PIVOT, @1, NULL);
        $$->terms = $3;
        $$->keys = bcj_make_members(parser, $5);
        $$->values = $8;
    }
  | UNPIVOT include_nulls "(" primary FOR NAME IN "(" items ")" ")" {
        $$ = QUERY(UNPIVOT, @1, NULL);
        $$->keeps_nulls = $2;
        $$->terms = bcj_make_members(parser, $4);
        $$->name = $6;
        $$->values = $9;
    }
  ;
include_nulls: %empty { $$ = false; } | EXCLUDE NULLS { $$ = false; } | INCLUDE NULLS { $$ = true; } ;
lateral: %empty { $$ = false; } | LATERAL { $$ = true; } ;
join:
    join_type JOIN lateral         { $$ = $1; $$.lateral = $3; }
  | NATURAL join_type JOIN lateral { $$ = $2; $$.lateral = $4; $$.natural = true; }
  ;
join_type:
    inner       { $$ = (bcj_join_words){.type = BCJ_JOIN_INNER}; }
  | LEFT outer  { $$ = (bcj_join_words){.type = BCJ_JOIN_LEFT}; }
  | RIGHT outer { $$ = (bcj_join_words){.type = BCJ_JOIN_RIGHT}; }
  | FULL outer  { $$ = (bcj_join_words){.type = BCJ_JOIN_FULL}; }
  | left SEMI   { $$ = (bcj_join_words){.type = BCJ_JOIN_SEMI}; }
  | left ANTI   { $$ = (bcj_join_words){.type = BCJ_JOIN_ANTI}; }
  ;
inner: %empty | INNER | CROSS ;
outer: %empty { $$ = false; } | OUTER { $$ = true; } ;
left: %empty | LEFT ;

relation:
    table sample alias          { $$ = bcj_make_relation(parser, $1, $2, $3); }
  | nested_query sample alias   { $$ = bcj_make_alias(parser, @3, bcj_make_relation(parser, $1, $2, NULL), $3); }
  | "(" joined ")" sample alias { $$ = bcj_make_relation(parser, $2, $4, $5); }
  | "(" table sample alias ")" alias { $$ = bcj_make_relation(parser, $2, $3, $6 ? $6 : $4); }
  | function sample alias       { $$ = bcj_make_relation(parser, $1, $2, $3); }
  | "(" function sample alias ")" alias { $$ = bcj_make_relation(parser, $2, $3, $6 ? $6 : $4); }
  | values
  | STREAM                      { $$ = NULL; REFUSE(@1, "streaming"); }
  ;
function:
    NAME "(" call_arguments ")" {
        bcj_query *function = QUERY(FUNCTION, @$, NULL);
        function->name = $1;
        function->terms = bcj_place_arguments(parser, $1, $3);
        $$ = function;
    } ;
sample: %empty { $$ = (bcj_table_sample){0}; } | TABLESAMPLE "(" portion ")" seed { $$ = $3; $$.span = @$; $$.seed = $5; } ;
portion:
    expression ROWS             { $$ = (bcj_table_sample){.n_rows = $1}; }
  | expression PERCENT          { $$ = (bcj_table_sample){.part = $1, .whole = bcj_make_number(parser, @2, "100")}; }
  | BUCKET NUMBER OUT OF NUMBER { $$ = (bcj_table_sample){.part = bcj_make_number(parser, @2, $2), .whole = bcj_make_number(parser, @5, $5)}; }
  ;
seed: %empty { $$ = NULL; } | REPEATABLE "(" NUMBER ")" { $$ = bcj_make_number(parser, @3, $3); } ;
table: path { $$ = bcj_make_table(parser, $1); } ;
path: name | path "." NAME { $$ = TERM(NAME, @$, $3, $1, NULL, NULL); } ;
values:
    VALUES expressions alias {
        const bcj_query *rows = bcj_make_clause(parser, BCJ_QUERY_VALUES, @1, NULL, $2);
        $$ = $3 ? bcj_make_alias(parser, @3, rows, $3) : rows;
    } ;
alias: %empty %prec SHORTER { $$ = NULL; } | as NAME column_names { $$ = LIST(NAME, @$, $2, NULL, $3); } ;
column_names: %empty { $$ = NO_TERMS; } | "(" names ")" { $$ = $2; } ;
names: name { $$ = NO_TERMS; PUSH($$, $1); } | names "," name { $$ = $1; PUSH($$, $3); } ;
name: NAME { $$ = TERM(NAME, @1, $1, NULL, NULL, NULL); } ;

/* Expressions */

expressions: expression { $$ = NO_TERMS; PUSH($$, $1); } | expressions "," expression { $$ = $1; PUSH($$, $3); } ;
arguments: %empty { $$ = NO_TERMS; } | argument_list ;
argument_list: argument { $$ = NO_TERMS; PUSH($$, $1); } | argument_list "," argument { $$ = $1; PUSH($$, $3); } ;
argument:
    expression
  | expression AS type         { $$ = TERM(ALIAS, @3, $3, $1, NULL, NULL); } /* a field's name, or a cast's type */
  | expression AS type COLLATE { $$ = NULL; REFUSE(@4, "COLLATE, like collations as a whole,"); }
  ;
call_arguments: arguments | named_arguments | argument_list "," named_arguments { $$ = $1; for (uint32_t i = 0; i < $3.n; i++) PUSH($$, $3.items[i]); } ;
named_arguments:
    NAME "=>" expression                     { $$ = NO_TERMS; PUSH($$, TERM(HINT, @1, $1, $3, NULL, NULL)); }
  | named_arguments "," NAME "=>" expression { $$ = $1; PUSH($$, TERM(HINT, @3, $3, $5, NULL, NULL)); }
  ;
optional_expression: %empty { $$ = NULL; } | expression ;

expression:
    predicate
  | primary "->" expression   { $$ = bcj_make_lambda(parser, @$, $1, $3); }
  | NOT expression            { $$ = OPERATOR(@$, "not", $2, NULL); }
  | expression AND expression { $$ = bcj_make_chain(parser, @$, "and", $1, $3); }
  | expression OR expression  { $$ = bcj_make_chain(parser, @$, "or", $1, $3); }
  ;

predicate:
    value
  | value not BETWEEN value AND value { $$ = NEGATED($2, TERM(OPERATOR, @$, "between", $1, $4, $6)); }
  | value not IN "(" expressions ")"  { $$ = NEGATED($2, LIST(OPERATOR, @$, "in", $1, $5)); }
  | value not IN nested_query         { $$ = NEGATED($2, bcj_make_subquery(parser, BCJ_TERM_IN_QUERY, @$, $1, $4)); }
  | value not like value escape       { $$ = NEGATED($2, TERM(OPERATOR, @$, $3, $1, $4, $5)); }
  | value not like quantifier "(" expressions ")" { $$ = bcj_make_like_list(parser, @$, $3, $4, $2, $1, $6); }
  | value IS not unknown              { $$ = OPERATOR(@$, $3 ? "isnotnull" : "isnull", $1, NULL); }
  | value IS not TRUE                 { $$ = NEGATED($3, OPERATOR(@$, "<=>", $1, bcj_make_boolean(parser, @4, true))); }
  | value IS not FALSE                { $$ = NEGATED($3, OPERATOR(@$, "<=>", $1, bcj_make_boolean(parser, @4, false))); }
  | value IS not DISTINCT FROM value  { $$ = NEGATED(!$3, OPERATOR(@$, "<=>", $1, $6)); }
  ;
not: %empty { $$ = false; } | NOT { $$ = true; } ;
like: LIKE { $$ = "like"; } | ILIKE { $$ = "ilike"; } | RLIKE { $$ = "rlike"; } | REGEXP { $$ = "rlike"; } ;
quantifier: ANY { $$ = "or"; } | SOME { $$ = "or"; } | ALL { $$ = "and"; } ;
escape: %empty { $$ = NULL; } | ESCAPE STRING { $$ = bcj_make_string(parser, @2, $2); } ;
unknown: NULL | UNKNOWN ;

value:
    primary
  | star
  | "-" value %prec SIGN { $$ = OPERATOR(@$, "negative", $2, NULL); }
  | "+" value %prec SIGN { $$ = TERM(CALL, @$, "positive", $2, NULL, NULL); }
  | "~" value %prec SIGN { $$ = OPERATOR(@$, "~", $2, NULL); }
  | value "*" value      { $$ = OPERATOR(@$, "*", $1, $3); }
  | value "/" value      { $$ = OPERATOR(@$, "/", $1, $3); }
  | value "%" value      { $$ = OPERATOR(@$, "%", $1, $3); }
  | value DIV value      { $$ = OPERATOR(@$, "div", $1, $3); }
  | value "+" value      { $$ = OPERATOR(@$, "+", $1, $3); }
  | value "-" value      { $$ = OPERATOR(@$, "-", $1, $3); }
  | value "||" value     { $$ = OPERATOR(@$, "||", $1, $3); }
  | value "<<" value     { $$ = OPERATOR(@$, "<<", $1, $3); }
  | value ">>" value     { $$ = OPERATOR(@$, ">>", $1, $3); }
  | value ">>>" value    { $$ = OPERATOR(@$, ">>>", $1, $3); }
  | value "&" value      { $$ = OPERATOR(@$, "&", $1, $3); }
  | value "^" value      { $$ = OPERATOR(@$, "^", $1, $3); }
  | value "|" value      { $$ = OPERATOR(@$, "|", $1, $3); }
  | value "=" value      { $$ = OPERATOR(@$, "=", $1, $3); }
  | value "<>" value     { $$ = OPERATOR(@$, "<>", $1, $3); }
  | value "<=>" value    { $$ = OPERATOR(@$, "<=>", $1, $3); }
  | value "<" value      { $$ = OPERATOR(@$, "<", $1, $3); }
  | value "<=" value     { $$ = OPERATOR(@$, "<=", $1, $3); }
  | value ">" value      { $$ = OPERATOR(@$, ">", $1, $3); }
  | value ">=" value     { $$ = OPERATOR(@$, ">=", $1, $3); }
  ;

star:
    "*" %prec SHORTER                          { $$ = bcj_make_star(parser, @$, NULL, NO_TERMS); }
  | "*" EXCEPT "(" expressions ")"             { $$ = bcj_make_star(parser, @$, NULL, $4); }
  | primary "." "*" %prec SHORTER              { $$ = bcj_make_star(parser, @$, $1, NO_TERMS); }
  | primary "." "*" EXCEPT "(" expressions ")" { $$ = bcj_make_star(parser, @$, $1, $6); }
  ;

primary:
    literal
  | name
  | primary "." NAME                    { $$ = TERM(NAME, @$, $3, $1, NULL, NULL); }
  | primary "[" expression "]"          { $$ = OPERATOR(@$, "subscript", $1, $3); }
  | primary "::" type                   { $$ = bcj_make_cast(parser, @$, "cast", $1, $3, @3); }
  | "(" expression ")"                  { $$ = $2; }
  | "(" argument "," argument_list ")"  { $$ = LIST(TUPLE, @$, NULL, $2, $4); }
  | ":" NAME                            { $$ = bcj_make_parameter(parser, @$, $2); }
  | "?"                                 { $$ = bcj_make_parameter(parser, @$, NULL); }
  | primary ":"                         { $$ = NULL; REFUSE(@2, "the path into a VARIANT"); }
  | primary COLLATE                     { $$ = NULL; REFUSE(@2, "COLLATE, like collations as a whole,"); }
  | nested_query %prec SHORTER          { $$ = bcj_make_subquery(parser, BCJ_TERM_SCALAR, @$, NULL, $1); }
  | EXISTS nested_query                 { $$ = bcj_make_subquery(parser, BCJ_TERM_EXISTS, @$, NULL, $2); }
  | CASE optional_expression branches else END {
        if ($4) PUSH($3, $4);
        $$ = LIST(OPERATOR, @$, $2 ? "case_of" : "case", $2, $3);
    }
  | modified_call                       { $$ = bcj_finish_call(parser, $1); }
  | modified_call OVER over             { $1->over = $3; $1->span = @$; $$ = $1; }
  | EXISTS "(" expression "," expression ")" { $$ = TERM(CALL, @$, "exists", $3, $5, NULL); }
  | NAME "(" expression PLACING expression FROM expression length ")" {
        if (!bcj_word_in($1, "overlay")) bcj_parser_fail(parser, @4, "syntax error: only overlay() takes PLACING");
        bcj_term *overlay = TERM(CALL, @$, $1, $3, $5, $7);
        if ($8) PUSH(overlay->args, $8);
        $$ = overlay;
    }
  | NAME "(" expression FROM expression length ")" { $$ = bcj_make_call_from(parser, @$, $1, $3, $5, $6); }
  | NAME "(" trim_side optional_expression FROM expression ")" {
        if (!bcj_word_in($1, "trim")) bcj_parser_fail(parser, @3, "syntax error: only trim() takes this word");
        $$ = TERM(CALL, @$, $3, $4, $6, NULL);
    }
  | POSITION "(" value IN value ")"        { $$ = TERM(CALL, @$, "locate", $3, $5, NULL); }
  | POSITION "(" value "," expressions ")" { $$ = LIST(CALL, @$, "position", $3, $5); }
  ;

modified_call:
    call within_group filter ignore_nulls { $$ = $1; $$->within_group = $2; $$->operand = $3; $$->ignores_nulls |= $4; } ;
call:
    NAME "(" call_arguments ")"           { $$ = LIST(CALL, @$, $1, NULL, bcj_place_arguments(parser, $1, $3)); }
  | NAME "(" ALL expressions ")"          { $$ = LIST(CALL, @$, $1, NULL, $4); }
  | NAME "(" DISTINCT expressions ")"     { $$ = LIST(CALL, @$, $1, NULL, $4); $$->distinct = true; }
  | NAME "(" argument_list IGNORE NULLS ")"  { $$ = LIST(CALL, @$, $1, NULL, $3); $$->ignores_nulls = true; }
  | NAME "(" argument_list RESPECT NULLS ")" { $$ = LIST(CALL, @$, $1, NULL, $3); }
  ;
within_group: %empty { $$ = NO_TERMS; } | WITHIN GROUP "(" order_by ")" { $$ = $4; } ;
length: %empty { $$ = NULL; } | FOR expression { $$ = $2; } ;
filter: %empty { $$ = NULL; } | FILTER "(" WHERE expression ")" { $$ = $4; } ;
ignore_nulls: %empty %prec SHORTER { $$ = false; } | IGNORE NULLS { $$ = true; } | RESPECT NULLS { $$ = false; } ;
trim_side: BOTH { $$ = "trim"; } | LEADING { $$ = "ltrim"; } | TRAILING { $$ = "rtrim"; } ;

branches:
    WHEN expression THEN expression          { $$ = NO_TERMS; PUSH($$, $2); PUSH($$, $4); }
  | branches WHEN expression THEN expression { $$ = $1; PUSH($$, $3); PUSH($$, $5); }
  ;
else: %empty { $$ = NULL; } | ELSE expression { $$ = $2; } ;

type:
    NAME
  | TYPE
  | NAME "(" NUMBER ")"            { $$ = bcj_arena_printf(parser->arena, "%s(%s)", $1, $3); }
  | NAME "(" NUMBER "," NUMBER ")" { $$ = bcj_arena_printf(parser->arena, "%s(%s,%s)", $1, $3, $5); }
  ;

literal:
    NUMBER            { $$ = bcj_make_number(parser, @1, $1); }
  | strings           { $$ = bcj_make_strings(parser, @1, $1); }
  | NAME STRING       { $$ = bcj_make_typed_literal(parser, @$, $1, $2); }
  | TRUE              { $$ = bcj_make_boolean(parser, @1, true); }
  | FALSE             { $$ = bcj_make_boolean(parser, @1, false); }
  | NULL              { $$ = bcj_term_literal(parser->arena, @1, bcj_type_of(BCJ_VOID), (bcj_value){.is_null = true}); }
  | INTERVAL STRING   { $$ = bcj_make_interval(parser, @$, $2.data); }
  | INTERVAL amounts  { $$ = bcj_make_interval(parser, @$, $2); }
  | INTERVAL first_amount UNIT TO UNIT { $$ = bcj_make_interval_range(parser, @$, $2, $3, $5); }
  ;
strings:
    STRING         { $$ = NO_TERMS; PUSH($$, bcj_make_string(parser, @1, $1)); }
  | strings STRING { $$ = $1; PUSH($$, bcj_make_string(parser, @2, $2)); }
  ;
amounts:
    first_amount UNIT   { $$ = bcj_arena_printf(parser->arena, "%s %s", $1, $2); }
  | amounts amount UNIT { $$ = bcj_arena_printf(parser->arena, "%.*s %s %s", BCJ_MAX_INTERVAL_TEXT, $1, $2, $3); }
  ;
amount: NUMBER | STRING { $$ = $1.data; } ;
first_amount:
    amount
  | "-" STRING { $$ = $2.data[0] == '-' ? $2.data + 1 : bcj_arena_printf(parser->arena, "-%s", $2.data + ($2.data[0] == '+')); }
  ;

%%

const char *bcj_grammar_token_name(int kind) { return yysymbol_name((yysymbol_kind_t)kind); }

void bcj_grammar_accepts(const bcj_parser *parser, bool *accepts) {
    yysymbol_kind_t kinds[YYNTOKENS];
    int n = yypstate_expected_tokens(parser->grammar, kinds, YYNTOKENS);
    for (int i = 0; i < n; i++) accepts[kinds[i]] = true;
}

static int yyreport_syntax_error(const yypcontext_t *context, bcj_parser *parser) {
    (void)context, (void)yypcontext_expected_tokens;
    bcj_grammar_syntax_error(parser);
    return 0;
}
