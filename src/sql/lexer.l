/* Splits SQL into tokens. Every word comes out as a WORD: the parser decides which of them are keywords. */
%option reentrant prefix="bcj_scanner_" extra-type="bcj_parser *"
%option 8bit never-interactive nodefault noinput nounput noyywrap noyyalloc noyyrealloc noyyfree warn

%{
#include "sql/parser.h"

#define YY_USER_ACTION yyextra->position += (uint32_t)yyleng;
/* Only flex's own checks are fatal: the text is in memory, and the arena's guard catches failed allocations. */
#define YY_FATAL_ERROR(message) ((void)yy_fatal_error, (void)(message), abort())

static bcj_span span_from(const bcj_parser *parser, uint32_t start) {
    return (bcj_span){parser->origin + start, parser->position - start};
}

static int fail(bcj_parser *parser, uint32_t start, const char *problem) {
    bcj_parser_fail(parser, span_from(parser, start), "syntax error: %s", problem);
    return TOKEN_END_OF_TEXT;
}
%}

%s IN_HINT
%x IN_COMMENT IN_SETTING

digits   [0-9]+
decimal  {digits}\.[0-9]*|\.{digits}
exponent [eE][-+]?{digits}
single   '([^'\\]|\\(.|\n)|'')*'
double   \"([^"\\]|\\(.|\n)|\"\")*\"
space    [ \t\r\n\f\v]|\xc2\xa0|\xef\xbb\xbf
letter   [A-Za-z0-9_]|\xc2[\xa1-\xbf]|[\xc3-\xf4][\x80-\xbf]+

%%

{space}+|"--"[^\n]* ;

"/*+"               { BEGIN(IN_HINT); return TOKEN_HINT_OPEN; }
<IN_HINT>"*/"       { BEGIN(INITIAL); return TOKEN_HINT_CLOSE; }
"/*"                { yyextra->comment_start = yyextra->position - 2; yyextra->comment_depth = 1; BEGIN(IN_COMMENT); }
<IN_COMMENT>{
"/*"                { yyextra->comment_depth++; }
"*/"                { if (--yyextra->comment_depth == 0) BEGIN(INITIAL); }
[^*/]+|[*/]         ;
<<EOF>>             { return fail(yyextra, yyextra->comment_start, "this comment is never closed"); }
}

(?i:"re"?"set")     { if (!yyextra->in_statement) BEGIN(IN_SETTING); return TOKEN_WORD; }
<IN_SETTING>{
([^;'"]|{single}|{double}|"--"[^\n]*)+ { BEGIN(INITIAL); return TOKEN_SETTING; }
[;'"]               { yyextra->position--; yyless(0); BEGIN(INITIAL); }
}

{digits}[lLsSyY]?                                  { return TOKEN_NUMBER; }
({digits}|{decimal}){exponent}?([dDfF]|[bB][dD])?  { return TOKEN_NUMBER; }
\.{digits}{letter}+  { yyextra->position -= (uint32_t)yyleng - 1; yyless(1); return TOKEN_DOT; }
{single}|{double}|[rR]'[^']*'|[rR]\"[^"]*\"        { return TOKEN_STRING; }
`([^`]|``)*`        { return TOKEN_NAME; }
{letter}+           { return TOKEN_WORD; }
['"`]               { return fail(yyextra, yyextra->position - 1, "this quote is never closed"); }

"("       { return TOKEN_OPEN; }
")"       { return TOKEN_CLOSE; }
"["       { return TOKEN_OPEN_BRACKET; }
"]"       { return TOKEN_CLOSE_BRACKET; }
","       { return TOKEN_COMMA; }
"."       { return TOKEN_DOT; }
";"       { return TOKEN_SEMICOLON; }
"::"      { return TOKEN_COLONS; }
"->"      { return TOKEN_ARROW; }
"="|"=="  { return TOKEN_EQUAL; }
"<>"|"!=" { return TOKEN_UNEQUAL; }
"<=>"     { return TOKEN_SAME; }
"<"       { return TOKEN_LESS; }
"<="|"!>" { return TOKEN_AT_MOST; }
">"       { return TOKEN_GREATER; }
">="|"!<" { return TOKEN_AT_LEAST; }
"<<"      { return TOKEN_SHIFT_LEFT; }
">>"      { return TOKEN_SHIFT_RIGHT; }
">>>"     { return TOKEN_SHIFT_UNSIGNED; }
":"       { return TOKEN_COLON; }
"?"       { return TOKEN_QUESTION; }
"+"       { return TOKEN_PLUS; }
"-"       { return TOKEN_DASH; }
"*"       { return TOKEN_STAR; }
"/"       { return TOKEN_SLASH; }
"%"       { return TOKEN_MODULO; }
"&"       { return TOKEN_AMPERSAND; }
"|"       { return TOKEN_BAR; }
"||"      { return TOKEN_BARS; }
"^"       { return TOKEN_CARET; }
"~"       { return TOKEN_TILDE; }
"!"       { return TOKEN_NOT; }
"=>"      { return TOKEN_BY_NAME; }
"|>"      { bcj_parser_refuse(yyextra, span_from(yyextra, yyextra->position - 2), "the pipe operator |>"); }
.         { return TOKEN_BCJ_GRAMMAR_UNDEF; }

%%

void *yyalloc(yy_size_t size, yyscan_t scanner) { return bcj_arena_alloc(yyget_extra(scanner)->arena, size); }

/* Flex resizes only when it reads a file or stacks buffers. */
void *yyrealloc(void *memory, yy_size_t size, yyscan_t scanner) {
    (void)memory, (void)size, (void)scanner;
    return NULL;
}

void yyfree(void *memory, yyscan_t scanner) { (void)memory, (void)scanner; }

void bcj_lexer_start(bcj_parser *parser) {
    yylex_init_extra(parser, &parser->lexer);
    yy_scan_string(parser->text, parser->lexer);
}

bcj_token bcj_lexer_next(bcj_parser *parser) {
    int kind = yylex(parser->lexer);
    uint32_t size = kind == TOKEN_END_OF_TEXT ? 0 : (uint32_t)yyget_leng(parser->lexer);
    uint32_t start = parser->position - size;
    bcj_token token = {kind, span_from(parser, start), {parser->text + start, size}};
    parser->in_statement = kind != TOKEN_SEMICOLON;
    if (kind == TOKEN_STRING) token.text = bcj_unquote_string(parser, token.text);
    else if (kind == TOKEN_NAME) token.text = bcj_unquote_name(parser, token.text);
    else token.text.data = bcj_arena_copy(parser->arena, token.text.data, size);
    return token;
}
