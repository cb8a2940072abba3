/* The command line. Strings point into argv. */
#ifndef BCJ_CLI_OPTIONS_H
#define BCJ_CLI_OPTIONS_H

#include <bcjoin/bcjoin.h>

typedef enum {
    BCJ_ARGUMENT_TABLE,       /* name, value: the path */
    BCJ_ARGUMENT_LOCAL_TABLE, /* likewise */
    BCJ_ARGUMENT_OPTION,      /* name: the table, key, value */
    BCJ_ARGUMENT_SETTING,     /* key, value */
    BCJ_ARGUMENT_SQL,         /* value */
    BCJ_ARGUMENT_SQL_FILE,    /* value: the path */
} bcj_argument_kind;

/* An option that may be given many times. */
typedef struct {
    bcj_argument_kind kind;
    const char *name, *key, *value;
} bcj_argument;

typedef struct {
    bcj_argument *arguments; /* in the order given */
    size_t n_arguments;
    char *copies; /* of the arguments that are split in place */
    bcj_session_options session;
    bcj_save_options target;
    const char **partition_by, **write_options; /* the arrays of `target` */
    size_t max_rows;
    const char *metrics_path, *report_path;
    bool wants_help, wants_version;
    char mistake[512]; /* the first wrong usage, or empty */
} bcj_command;

/* Prints nothing, since it is not yet known which process may. */
void bcj_command_parse(int argc, char **argv, bcj_command *out);
void bcj_command_free(bcj_command *command);
bool bcj_argument_is_table(const bcj_argument *argument);

extern const char bcj_command_help[];

#endif
