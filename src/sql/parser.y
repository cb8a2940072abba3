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
#include "sql/actions.h"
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
#define NO_TERMS ((bcj_terms){0})
}

%token END_OF_TEXT 0 "the end of the text"
%token START_SCRIPT START_EXPRESSION START_SELECT_LIST START_ORDER_LIST WORD
%token <const char *> NAME "a name" NUMBER "a number" UNIT "a unit of time" SETTING "a setting"
%token <bcj_string> STRING "a string"
%token OPEN "(" CLOSE ")" OPEN_BRACKET "[" CLOSE_BRACKET "]" COMMA "," DOT "." SEMICOLON ";" COLONS "::" ARROW "->"
%token EQUAL "=" UNEQUAL "<>" SAME "<=>" LESS "<" AT_MOST "<=" GREATER ">" AT_LEAST ">=" SHIFT_LEFT "<<"
%token SHIFT_RIGHT ">>" PLUS "+" DASH "-" STAR "*" SLASH "/" PERCENT "%" AMPERSAND "&" BAR "|" BARS "||" CARET "^"
%token TILDE "~" HINT_OPEN "/*+" HINT_CLOSE "*/"

/* These are names only after AS or a dot. */
%token AND AS DISTINCT ELSE FALSE FROM HAVING JOIN NOT NULL ON OR SELECT THEN TRUE UNION WHEN WHERE

%token ALL ANALYZE ANTI ANY ASC BETWEEN BOTH BY CACHE CASE CLUSTER COST CREATE CROSS CUBE DESC DESCRIBE DISTRIBUTE DIV
%token DROP END ESCAPE EXCEPT EXISTS EXPLAIN EXTENDED FILTER FIRST FOR FORMATTED FULL GLOBAL GROUP GROUPING IF IGNORE
%token ILIKE IN INNER INTERSECT INTERVAL IS LAST LATERAL LAZY LEADING LEFT LIKE LIMIT MINUS NATURAL NULLS OFFSET OPTIONS
%token ORDER OUTER OVER PIVOT POSITION QUALIFY QUERY RECURSIVE REGEXP REPLACE RESET RESPECT RIGHT RLIKE ROLLUP SEMI SET
%token SETS SOME SORT TABLE TABLESAMPLE TEMP TEMPORARY TO TRAILING UNCACHE UNKNOWN UNPIVOT USING VALUES VIEW WINDOW WITHIN
%token WITH

%precedence SHORTER /* a rule that gives way to a longer one */
%left UNION EXCEPT MINUS
%left INTERSECT
%precedence "," ")" IGNORE
%left OR
%left AND
%precedence NOT
%left "=" "<>" "<=>" "<" "<=" ">" ">="
%left "|"
%left "^"
%left "&"
%left "<<" ">>"
%left "+" "-" "||"
%left "*" "/" "%" DIV
%precedence SIGN

%type <bcj_statement *> statement view_head
%type <bcj_explain_mode> explain_mode
%type <bcj_options> options option_list
%type <const char *> option_key option_value type like quantifier trim_side amount amounts
%type <const bcj_query *> query bare_query nested_query ordered operand simple_query values from_clause relations
%type <const bcj_query *> joined relation table named_query
%type <bcj_queries> named_queries
%type <bcj_join_words> join join_type
%type <const bcj_term *> expression predicate value primary literal star item sort_key group_key hint name column
%type <const bcj_term *> where having limit offset alias filter else escape optional_expression grouping_set
%type <bcj_term *> call
%type <bcj_terms> expressions arguments items sort_keys order_by group_by group_keys hints hint_list names
%type <bcj_terms> column_names columns column_list branches strings grouping_sets more_items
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
  | describe described table   { $$ = STATEMENT(DESCRIBE, NULL, @3, $3); }
  | describe QUERY query       { $$ = STATEMENT(DESCRIBE, NULL, @3, $3); }
  | describe query             { $$ = STATEMENT(DESCRIBE, NULL, @2, $2); }
  | SET                        { $$ = STATEMENT(SET, NULL, @1, NULL); }
  | SET SETTING                { $$ = bcj_make_setting(parser, BCJ_STATEMENT_SET, @2, $2); }
  | RESET                      { $$ = STATEMENT(RESET, NULL, @1, NULL); }
  | RESET SETTING              { $$ = bcj_make_setting(parser, BCJ_STATEMENT_RESET, @2, $2); }
  | CACHE lazy TABLE NAME options          { $$ = STATEMENT(CACHE, $4, @4, NULL); }
  | CACHE lazy TABLE NAME options as query { $$ = STATEMENT(CACHE, $4, @4, $7); }
  | UNCACHE TABLE if_exists NAME           { $$ = STATEMENT(UNCACHE, $4, @4, NULL); $$->if_exists = $3; }
  | DROP VIEW if_exists NAME               { $$ = STATEMENT(DROP_VIEW, $4, @4, NULL); $$->if_exists = $3; }
  | view_head columns AS query { $$ = $1; $$->query = $2.n ? bcj_make_alias(parser, @2, $4, LIST(NAME, @2, NULL, NULL, $2)) : $4; }
  | view_head columns USING NAME options   { $$ = $1; bcj_make_table_spec(parser, $$, $4, @4, $2, $5); }
  | CREATE or_replace lasting  { $$ = NULL; REFUSE(@$, "CREATE of anything but a TEMPORARY VIEW"); }
  | DROP NAME                  { $$ = NULL; REFUSE(@$, "DROP of anything but a VIEW"); }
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
described: %empty | EXTENDED | FORMATTED | TABLE EXTENDED ; /* DESCRIBE TABLE t describes the query TABLE t */
lazy: %empty | LAZY ;
as: %empty | AS ;
temporary: TEMPORARY | TEMP ;
lasting: NAME | VIEW | GLOBAL | temporary NAME ;
or_replace: %empty { $$ = false; } | OR REPLACE { $$ = true; } ;
if_exists: %empty { $$ = false; } | IF EXISTS { $$ = true; } ;
if_not_exists: %empty { $$ = false; } | IF NOT EXISTS { $$ = true; } ;

columns: %empty { $$ = NO_TERMS; } | "(" column_list ")" { $$ = $2; } ;
column_list: column { $$ = NO_TERMS; PUSH($$, $1); } | column_list "," column { $$ = $1; PUSH($$, $3); } ;
column: name | NAME type { $$ = TERM(NAME, @$, $1, TERM(NAME, @2, $2, NULL, NULL, NULL), NULL, NULL); } ;

options: %empty { $$ = (bcj_options){0}; } | OPTIONS "(" option_list ")" { $$ = $3; } ;
option_list:
    option_key equals option_value                 { $$ = (bcj_options){0}; PUSH($$, {$1, $3}); }
  | option_list "," option_key equals option_value { $$ = $1; PUSH($$, {$3, $5}); }
  ;
equals: %empty | "=" ;
option_key: NAME | STRING { $$ = $1.data; } | option_key "." NAME { $$ = bcj_arena_printf(parser->arena, "%s.%s", $1, $3); } ;
option_value: STRING { $$ = $1.data; } | NUMBER | TRUE { $$ = "true"; } | FALSE { $$ = "false"; } ;

/* Queries. Those in parentheses are kept apart, so that ((SELECT 1)) has one reading wherever it stands. */

query: bare_query | nested_query ;
nested_query: "(" bare_query ")" { $$ = $2; } | "(" nested_query ")" { $$ = $2; } ;

bare_query:
    ordered
  | WITH named_queries ordered      { bcj_query *with = QUERY(WITH, @$, NULL); PUSH($2, $3); with->inputs = $2; $$ = with; }
  | WITH named_queries nested_query { bcj_query *with = QUERY(WITH, @$, NULL); PUSH($2, $3); with->inputs = $2; $$ = with; }
  | WITH RECURSIVE                  { $$ = NULL; REFUSE(@$, "WITH RECURSIVE"); }
  ;
named_queries:
    named_query                   { $$ = (bcj_queries){0}; PUSH($$, $1); }
  | named_queries "," named_query { $$ = $1; PUSH($$, $3); }
  ;
named_query:
    NAME column_names AS nested_query { $$ = bcj_make_alias(parser, @1, $4, LIST(NAME, @1, $1, NULL, $2)); }
  | NAME nested_query                 { $$ = bcj_make_alias(parser, @1, $2, LIST(NAME, @1, $1, NULL, NO_TERMS)); }
  ;

ordered:
    simple_query
  | operand order_by limit offset {
        $$ = bcj_make_limit(parser, cover(@3, @4), bcj_make_clause(parser, BCJ_QUERY_ORDER, @2, $1, $2), $3, $4);
    }
  | operand LIMIT expression offset { $$ = bcj_make_limit(parser, cover(@2, @4), $1, $3, $4); }
  | operand OFFSET expression       { $$ = bcj_make_limit(parser, cover(@2, @3), $1, NULL, $3); }
  | operand SORT BY                 { $$ = NULL; REFUSE(cover(@2, @3), "SORT BY"); }
  | operand CLUSTER BY              { $$ = NULL; REFUSE(cover(@2, @3), "CLUSTER BY"); }
  | operand DISTRIBUTE BY           { $$ = NULL; REFUSE(cover(@2, @3), "DISTRIBUTE BY"); }
  | operand WINDOW NAME             { $$ = NULL; REFUSE(@2, "a WINDOW clause"); }
  | operand QUALIFY                 { $$ = NULL; REFUSE(@2, "QUALIFY, which filters on window functions,"); }
  ;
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
    SELECT hints distinct items from_clause where group_by having {
        bcj_query *select = QUERY(SELECT, @$, $6 ? bcj_query_filter(parser->arena, $5, $6) : $5);
        select->distinct = $3;
        select->terms = $4;
        select->group_by = $7;
        select->condition = $8;
        $$ = bcj_make_clause(parser, BCJ_QUERY_HINT, @2, select, $2);
    }
  | values
  | TABLE table                   { $$ = $2; }
  | operand UNION all operand     { $$ = bcj_make_set_operation(parser, BCJ_QUERY_UNION, @2, !$3, $1, $4); }
  | operand INTERSECT all operand { $$ = bcj_make_set_operation(parser, BCJ_QUERY_INTERSECT, @2, !$3, $1, $4); }
  | operand EXCEPT all operand    { $$ = bcj_make_set_operation(parser, BCJ_QUERY_EXCEPT, @2, !$3, $1, $4); }
  | operand MINUS all operand     { $$ = bcj_make_set_operation(parser, BCJ_QUERY_EXCEPT, @2, !$3, $1, $4); }
  ;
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
item: expression | expression as NAME { $$ = TERM(ALIAS, @$, $3, $1, NULL, NULL); } ;
more_items: %empty { $$ = NO_TERMS; } | "," items { $$ = $2; } ;
from_clause: %empty { $$ = NULL; } | FROM relations { $$ = $2; } ;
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

/* Relations. As in Spark, a comma binds as tightly as JOIN. */

relations: relation | joined ;
joined:
    relations "," relation                       { $$ = bcj_make_join(parser, @2, $1, $3, (bcj_join_words){0}, NULL, false); }
  | relations join relation                      { $$ = bcj_make_join(parser, @2, $1, $3, $2, NULL, false); }
  | relations join relation ON expression        { $$ = bcj_make_join(parser, @2, $1, $3, $2, $5, false); }
  | relations join relation USING "(" names ")"  { $$ = bcj_make_join(parser, @2, $1, $3, $2, LIST(TUPLE, @6, NULL, NULL, $6), true); }
  | relations LATERAL                            { $$ = NULL; REFUSE(@2, "LATERAL VIEW"); }
  | relations PIVOT                              { $$ = NULL; REFUSE(@2, "PIVOT"); }
  | relations UNPIVOT                            { $$ = NULL; REFUSE(@2, "UNPIVOT"); }
  | relations TABLESAMPLE                        { $$ = NULL; REFUSE(@2, "TABLESAMPLE"); }
  ;
join: join_type JOIN | NATURAL join_type JOIN { $$ = $2; $$.natural = true; } ;
join_type:
    inner       { $$ = (bcj_join_words){.type = BCJ_JOIN_INNER}; }
  | LEFT outer  { $$ = (bcj_join_words){.type = BCJ_JOIN_LEFT}; }
  | RIGHT outer { $$ = (bcj_join_words){.type = BCJ_JOIN_RIGHT}; }
  | FULL outer  { $$ = (bcj_join_words){.type = BCJ_JOIN_FULL}; }
  | left SEMI   { $$ = (bcj_join_words){.type = BCJ_JOIN_SEMI}; }
  | left ANTI   { $$ = (bcj_join_words){.type = BCJ_JOIN_ANTI}; }
  ;
inner: %empty | INNER | CROSS ;
outer: %empty | OUTER ;
left: %empty | LEFT ;

relation:
    table alias          { $$ = $2 ? bcj_make_alias(parser, @2, $1, $2) : $1; }
  | nested_query alias   { $$ = bcj_make_alias(parser, @2, $1, $2); }
  | "(" joined ")" alias { $$ = $4 ? bcj_make_alias(parser, @4, $2, $4) : $2; }
  | "(" table alias ")" alias { $$ = $5 || $3 ? bcj_make_alias(parser, @$, $2, $5 ? $5 : $3) : $2; }
  | values
  | NAME "(" arguments ")" alias {
        bcj_query *function = QUERY(FUNCTION, cover(@1, @4), NULL);
        function->name = $1;
        function->terms = $3;
        $$ = $5 ? bcj_make_alias(parser, @5, function, $5) : function;
    }
  | LATERAL              { $$ = NULL; REFUSE(@1, "a LATERAL subquery"); }
  ;
table: NAME { $$ = bcj_make_table(parser, @$, NULL, $1); } | NAME "." NAME { $$ = bcj_make_table(parser, @$, $1, $3); } ;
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
arguments: %empty { $$ = NO_TERMS; } | expressions ;
optional_expression: %empty { $$ = NULL; } | expression ;

expression:
    predicate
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
  | "+" value %prec SIGN { $$ = $2; }
  | "~" value %prec SIGN { $$ = OPERATOR(@$, "~", $2, NULL); }
  | value "*" value      { $$ = OPERATOR(@$, "*", $1, $3); }
  | value "/" value      { $$ = OPERATOR(@$, "/", $1, $3); }
  | value "%" value      { $$ = OPERATOR(@$, "%", $1, $3); }
  | value DIV value      { $$ = OPERATOR(@$, "div", $1, $3); }
  | value "+" value      { $$ = OPERATOR(@$, "+", $1, $3); }
  | value "-" value      { $$ = OPERATOR(@$, "-", $1, $3); }
  | value "||" value     { $$ = OPERATOR(@$, "||", $1, $3); }
  | value "<<" value     { $$ = TERM(CALL, @$, "shiftleft", $1, $3, NULL); }
  | value ">>" value     { $$ = TERM(CALL, @$, "shiftright", $1, $3, NULL); }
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
  | "(" expression "," expressions ")"  { $$ = LIST(TUPLE, @$, NULL, $2, $4); }
  | nested_query %prec SHORTER          { $$ = bcj_make_subquery(parser, BCJ_TERM_SCALAR, @$, NULL, $1); }
  | EXISTS nested_query                 { $$ = bcj_make_subquery(parser, BCJ_TERM_EXISTS, @$, NULL, $2); }
  | CASE optional_expression branches else END {
        if ($4) PUSH($3, $4);
        $$ = LIST(OPERATOR, @$, $2 ? "case_of" : "case", $2, $3);
    }
  | call filter ignore_nulls            { $1->operand = $2; $1->ignores_nulls |= $3; $$ = $1; }
  | call filter ignore_nulls OVER       { $$ = NULL; REFUSE(@$, bcj_arena_printf(parser->arena, "the window function %s() OVER", $1->name)); }
  | call WITHIN GROUP                   { $$ = NULL; REFUSE(@$, bcj_arena_printf(parser->arena, "%s() WITHIN GROUP", $1->name)); }
  | NAME "(" expressions "->"           { $$ = NULL; REFUSE(@$, bcj_arena_printf(parser->arena, "the higher-order function %s(), with a lambda,", $1)); }
  | EXISTS "(" expression ","           { $$ = NULL; REFUSE(@$, "the higher-order function exists(), with a lambda,"); }
  | NAME "(" expression AS NAME "," items ")" { $$ = LIST(CALL, @$, $1, TERM(ALIAS, @5, $5, $3, NULL, NULL), $7); }
  | NAME "(" expressions "," expression AS NAME more_items ")" {
        PUSH($3, TERM(ALIAS, @7, $7, $5, NULL, NULL));
        for (uint32_t i = 0; i < $8.n; i++) PUSH($3, $8.items[i]);
        $$ = LIST(CALL, @$, $1, NULL, $3);
    }
  | NAME "(" expression AS NAME "<"     { $$ = NULL; REFUSE(@5, bcj_arena_printf(parser->arena, "a cast to %s", $5)); }
  | NAME "(" expression AS type ")"     { $$ = bcj_make_cast(parser, @$, $1, $3, $5, @5); }
  | NAME "(" expression FROM expression ")"                { $$ = bcj_make_call_from(parser, @$, $1, $3, $5, NULL); }
  | NAME "(" expression FROM expression FOR expression ")" { $$ = bcj_make_call_from(parser, @$, $1, $3, $5, $7); }
  | NAME "(" trim_side optional_expression FROM expression ")" {
        if (!bcj_word_in($1, "trim")) bcj_parser_fail(parser, @3, "syntax error: only trim() takes this word");
        $$ = TERM(CALL, @$, $3, $4, $6, NULL);
    }
  | POSITION "(" value IN value ")"        { $$ = TERM(CALL, @$, "locate", $3, $5, NULL); }
  | POSITION "(" value "," expressions ")" { $$ = LIST(CALL, @$, "locate", $3, $5); }
  ;

call:
    NAME "(" arguments ")"                { $$ = LIST(CALL, @$, $1, NULL, $3); }
  | NAME "(" ALL expressions ")"          { $$ = LIST(CALL, @$, $1, NULL, $4); }
  | NAME "(" DISTINCT expressions ")"     { $$ = LIST(CALL, @$, $1, NULL, $4); $$->distinct = true; }
  | NAME "(" expressions IGNORE NULLS ")" { $$ = LIST(CALL, @$, $1, NULL, $3); $$->ignores_nulls = true; }
  ;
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
  | INTERVAL amount UNIT TO UNIT { $$ = bcj_make_interval_range(parser, @$, $2, $3, $5); }
  ;
strings:
    STRING         { $$ = NO_TERMS; PUSH($$, bcj_make_string(parser, @1, $1)); }
  | strings STRING { $$ = $1; PUSH($$, bcj_make_string(parser, @2, $2)); }
  ;
amounts:
    amount UNIT         { $$ = bcj_arena_printf(parser->arena, "%s %s", $1, $2); }
  | amounts amount UNIT { $$ = bcj_arena_printf(parser->arena, "%.*s %s %s", BCJ_MAX_INTERVAL_TEXT, $1, $2, $3); }
  ;
amount: NUMBER | STRING { $$ = $1.data; } ;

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
