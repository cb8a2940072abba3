/* Options by Spark's names, set from a table of rules. */
#ifndef BCJ_COLUMN_OPTION_H
#define BCJ_COLUMN_OPTION_H

#include "base/suggest.h"

#define BCJ_NO_CHARACTER (-1)

/* Where an option has a meaning: for which formats, and for whom. */
enum {
    BCJ_FOR_PARQUET = 1 << 1, /* the formats are numbered as in bcj_format */
    BCJ_FOR_CSV = 1 << 2,
    BCJ_FOR_JSON = 1 << 3,
    BCJ_FOR_TEXT = 1 << 4,
    BCJ_FOR_LINES = BCJ_FOR_CSV | BCJ_FOR_JSON | BCJ_FOR_TEXT,
    BCJ_FOR_ANY_FORMAT = BCJ_FOR_PARQUET | BCJ_FOR_LINES,
};

typedef enum { BCJ_BY_READERS = 1, BCJ_BY_WRITERS = 2, BCJ_BY_FUNCTIONS = 4, BCJ_BY_ALL = 7 } bcj_option_user;

/* Stores a value, which it may borrow, or says what it must be. */
typedef bcj_status (*bcj_option_setter)(const char *value, void *target, bcj_error *err);

typedef struct {
    const char *key;
    unsigned formats;
    bcj_option_setter set;
    size_t offset;      /* of its target in the options */
    unsigned unknown;   /* to these users */
    unsigned fixed;     /* for these, who take only what they do anyway: */
    const char *values; /* those, parted by '|'; or NULL for none */
} bcj_option_rule;

typedef struct {
    const bcj_option_rule *rules;
    size_t n_rules;
    void *options;
} bcj_option_table;

typedef struct {
    bcj_option_user user;
    unsigned formats;
    const char *value;
    bcj_suggestion key;          /* `wanted` is the option's name */
    const bcj_option_rule *rule; /* that was applied; NULL while none knows the name */
} bcj_option_request;

/* Does nothing if an earlier table has known the name. */
BCJ_NODISCARD bcj_status bcj_option_apply(bcj_option_table table, bcj_option_request *request, bcj_error *err);

/* Setters, whose targets are a const char *, a bool, and an int that is a byte or BCJ_NO_CHARACTER. */
bcj_status bcj_option_set_text(const char *value, void *target, bcj_error *err);
bcj_status bcj_option_set_flag(const char *value, void *target, bcj_error *err);
bcj_status bcj_option_set_character(const char *value, void *target, bcj_error *err);
/* A const char * of 1 to 16 bytes, in which "\t" and its like stand for the control characters. */
bcj_status bcj_option_set_delimiter(const char *value, void *target, bcj_error *err);

/* For other setters. The choice is the value's place among `words`, which '|' parts. */
BCJ_NODISCARD bcj_status bcj_option_choose(const char *value, const char *words, unsigned *choice, bcj_error *err);
BCJ_NODISCARD bcj_status bcj_option_parse_integer(const char *value, int64_t least, int64_t most, int64_t *out,
                                                  bcj_error *err);

#endif
