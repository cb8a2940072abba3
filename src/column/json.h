/* JSON text as a tree of nodes, in the dialect that Spark reads. Nothing is copied: a node points into the text, and
 * its number or string is decoded only when someone wants it. */
#ifndef BCJ_COLUMN_JSON_H
#define BCJ_COLUMN_JSON_H

#include "column/json_index.h"
#include "column/vector.h"

typedef enum {
    BCJ_JSON_NULL,
    BCJ_JSON_FALSE,
    BCJ_JSON_TRUE,
    BCJ_JSON_INTEGER, /* of any size */
    BCJ_JSON_REAL,    /* with a fraction or an exponent */
    BCJ_JSON_NOT_FINITE,
    BCJ_JSON_STRING,
    BCJ_JSON_ARRAY,
    BCJ_JSON_OBJECT,
} bcj_json_kind;

/* The nodes within an array or object follow it. A member of an object is a STRING and then its value. */
typedef struct {
    bcj_string text;  /* as written, but a string's without the quotes */
    uint32_t n_nodes; /* this one and all within it */
    uint8_t kind;
    bool has_escapes;
} bcj_json_node;

/* The next node that is not within this one. */
BCJ_INLINE const bcj_json_node *bcj_json_after(const bcj_json_node *node) { return node + node->n_nodes; }
#define BCJ_JSON_EACH_ELEMENT(element, array)                                                                          \
    for (const bcj_json_node *element = (array) + 1; (element) < bcj_json_after(array);                                \
         (element) = bcj_json_after(element))
/* The value is at key + 1. */
#define BCJ_JSON_EACH_KEY(key, object)                                                                                 \
    for (const bcj_json_node *key = (object) + 1; (key) < bcj_json_after(object); (key) = bcj_json_after((key) + 1))

/* Departures from the standard, each named after Spark's option. */
enum {
    BCJ_JSON_SINGLE_QUOTES = 1,
    BCJ_JSON_NON_NUMERIC_NUMBERS = 2,
    BCJ_JSON_UNQUOTED_CONTROL_CHARS = 4,
    BCJ_JSON_UNQUOTED_FIELD_NAMES = 8,
    BCJ_JSON_NUMERIC_LEADING_ZEROS = 16,
    BCJ_JSON_BACKSLASH_ESCAPING_ANY_CHARACTER = 32,
    BCJ_JSON_COMMENTS = 64,
    BCJ_JSON_SPARK_DEFAULTS = BCJ_JSON_SINGLE_QUOTES | BCJ_JSON_NON_NUMERIC_NUMBERS,
};

/* For one thread. Start one as `(bcj_json_parser){.budget = budget, .allows = ...}`; the rest is its own. */
typedef struct {
    bcj_budget *budget;
    unsigned allows;
    bcj_json_indexer *indexer;
    size_t capacity;
    bcj_string text;
    const uint32_t *starts, *starts_end; /* of the tokens that are left; NULL where the text is read byte by byte */
    const char *at, *backslash;          /* the end of the last token, and the first backslash not before it */
    bcj_buffer nodes;
} bcj_json_parser;

/* Starts on a text of any number of values, which is shorter than 4 GB. A few hundred KB stay in the cache. */
BCJ_NODISCARD bcj_status bcj_json_start(bcj_json_parser *parser, bcj_string text, bcj_error *err);
/* Goes to a value of that size, which starts at one of the tokens that `starts` listed after bcj_json_start. */
void bcj_json_seek(bcj_json_parser *parser, const uint32_t *token, size_t size);
/* Whether only white space is left. */
bool bcj_json_is_done(bcj_json_parser *parser);
/* The next value, which lasts until the next call. NULL if it is malformed or missing; start again after that. */
BCJ_NODISCARD bcj_status bcj_json_next(bcj_json_parser *parser, const bcj_json_node **root, bcj_error *err);
/* Leaves the parser usable. */
void bcj_json_parser_free(bcj_json_parser *parser);

/* A STRING's characters: its text, or else what replaces the contents of `room`. */
bcj_string bcj_json_string(const bcj_json_node *node, bcj_buffer *room);
/* Adds those characters. */
void bcj_json_add_string(const bcj_json_node *node, bcj_buffer *out);
/* An INTEGER, REAL or NOT_FINITE. */
double bcj_json_real(const bcj_json_node *node, bool is_float);
/* Adds the value as Spark writes it back: without spaces, and with strings and doubles in their usual spelling. */
void bcj_json_add_compact(const bcj_json_node *node, bcj_buffer *out);
/* Whether the text is one of the spellings of NaN and the infinities. */
bool bcj_json_is_not_finite(bcj_string text);

#endif
