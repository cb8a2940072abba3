#include "cli/options.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_MAX_ROWS 100
#define MAX_THREADS 4096

const char bcj_command_help[] = "bcjoin -t sales=sales/ -t stores=stores.csv -o out/ \\\n"
                                "       -e 'SELECT * FROM sales JOIN stores USING (store_id)'\n"
                                "\n"
                                "Joins Parquet, CSV and JSON files with Spark SQL, alone or under mpirun or srun.\n"
                                "\n"
                                "  -t, --table NAME=PATH     a file, folder or glob that every rank sees\n"
                                "  --local-table NAME=PATH   each node's own files; {host} is the node's name\n"
                                "  --option NAME.KEY=VALUE   a reader option, such as stores.encoding=latin1\n"
                                "  -e SQL, -f FILE           statements separated by ; (-f - reads stdin)\n"
                                "  -o PATH                   the last query goes to this file, or folder/\n"
                                "  --format FORMAT           table, csv, jsonl, parquet or text\n"
                                "  --overwrite, --append     replace an earlier output, or add to it\n"
                                "  --partition-by A,B        write a folder for each value, as A=1/B=x/\n"
                                "  --write-option KEY=VALUE  a writer option, such as compression=zstd or sep=';'\n"
                                "  --resume                  keep the finished parts of an interrupted run\n"
                                "  --max-rows N              rows that the table format shows (100)\n"
                                "  --conf KEY=VALUE          as SET KEY=VALUE; -e SET lists the settings\n"
                                "  --hivevar KEY=VALUE       the value of ${KEY} in the SQL\n"
                                "  --threads N, --memory-limit SIZE   per rank (its share of the node)\n"
                                "  --temp-dir DIR            for spill files ($TMPDIR)\n"
                                "  --metrics, --report FILE  the run's figures as JSON, or as a page with advice\n"
                                "  -h, --help, --version\n"
                                "\n"
                                "Exit status: 0 done, 1 the query, its data or its output failed, 2 wrong usage.\n";

enum {
    LOCAL_TABLE = 256,
    OPTION,
    FORMAT,
    OVERWRITE,
    APPEND,
    RESUME,
    PARTITION_BY,
    WRITE_OPTION,
    MAX_ROWS,
    CONF,
    VARIABLE,
    THREADS,
    MEMORY_LIMIT,
    TEMP_DIR,
    METRICS,
    REPORT,
    VERSION,
};

static const struct option long_options[] = {
    {"table", required_argument, NULL, 't'},
    {"local-table", required_argument, NULL, LOCAL_TABLE},
    {"option", required_argument, NULL, OPTION},
    {"output", required_argument, NULL, 'o'},
    {"format", required_argument, NULL, FORMAT},
    {"overwrite", no_argument, NULL, OVERWRITE},
    {"append", no_argument, NULL, APPEND},
    {"partition-by", required_argument, NULL, PARTITION_BY},
    {"write-option", required_argument, NULL, WRITE_OPTION},
    {"resume", no_argument, NULL, RESUME},
    {"max-rows", required_argument, NULL, MAX_ROWS},
    {"conf", required_argument, NULL, CONF},
    {"hivevar", required_argument, NULL, VARIABLE},
    {"threads", required_argument, NULL, THREADS},
    {"memory-limit", required_argument, NULL, MEMORY_LIMIT},
    {"temp-dir", required_argument, NULL, TEMP_DIR},
    {"metrics", required_argument, NULL, METRICS},
    {"report", required_argument, NULL, REPORT},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, VERSION},
    {0},
};

typedef struct {
    bcj_command *command;
    char *next_copy;
    size_t n_partition_names, n_write_texts;
} parser;

__attribute__((format(printf, 2, 3))) static void refuse(bcj_command *command, const char *format, ...) {
    if (*command->mistake) return;
    va_list args;
    va_start(args, format);
    vsnprintf(command->mistake, sizeof command->mistake, format, args);
    va_end(args);
}

static void add(bcj_command *command, bcj_argument argument) { command->arguments[command->n_arguments++] = argument; }

/* Copies are split, so that `ps` still shows the command as it was typed. */
static char *copy(parser *state, const char *text) {
    char *start = state->next_copy;
    state->next_copy = stpcpy(start, text) + 1;
    return start;
}

static void add_partition_names(parser *state, const char *text) {
    for (char *rest = copy(state, text), *name; (name = strsep(&rest, ","));) {
        name += strspn(name, " ");
        if (*name) state->command->partition_by[state->n_partition_names++] = name;
        else refuse(state->command, "write --partition-by COLUMN[,COLUMN...], not \"%s\"", text);
    }
}

static void add_write_option(parser *state, const char *text) {
    char *value = copy(state, text), *key = strsep(&value, "=");
    if (!value || !*key) refuse(state->command, "write --write-option KEY=VALUE, not \"%s\"", text);
    state->command->write_options[state->n_write_texts++] = key;
    state->command->write_options[state->n_write_texts++] = value;
}

static void set_mode(bcj_command *command, const char *mode) {
    if (command->target.mode && strcmp(command->target.mode, mode) != 0)
        refuse(command, "give --overwrite or --append, not both");
    command->target.mode = mode;
}

static void add_pair(parser *state, bcj_argument_kind kind, const char *usage, const char *text) {
    char *left = copy(state, text);
    char *equals = strchr(left, '=');
    if (equals) *equals = '\0';
    char *dot = kind == BCJ_ARGUMENT_OPTION ? strrchr(left, '.') : NULL;
    if (dot) *dot = '\0';
    bcj_argument argument = {kind, left, dot ? dot + 1 : left, equals ? equals + 1 : NULL};
    bool is_whole = equals && *left && *argument.key && (dot || kind != BCJ_ARGUMENT_OPTION);
    if (is_whole && (*argument.value || !bcj_argument_is_table(&argument))) add(state->command, argument);
    else refuse(state->command, "write %s, not \"%s\"", usage, text);
}

static unsigned long parse_count(bcj_command *command, const char *option, const char *text, unsigned long most) {
    char *end;
    unsigned long n = strtoul(text, &end, 10);
    if (!*end && *text >= '0' && *text <= '9' && n >= 1 && n <= most) return n;
    refuse(command, "%s takes a whole number from 1 to %lu, not \"%s\"", option, most, text);
    return 0;
}

static const char *parse_format(bcj_command *command, const char *text) {
    static const char *const formats[] = {"table", "csv", "jsonl", "json", "parquet", "text"};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (!strcasecmp(text, formats[i])) return formats[i];
    refuse(command, "--format takes table, csv, jsonl, parquet or text, not \"%s\"", text);
    return NULL;
}

static void set_path(bcj_command *command, const char *option, const char **place, const char *path) {
    if (*place) refuse(command, "%s is given twice", option);
    if (!*path) refuse(command, "%s needs a path", option);
    *place = path;
}

static void take_option(parser *state, int option, const char *value) {
    bcj_command *command = state->command;
    switch (option) {
    case 't': add_pair(state, BCJ_ARGUMENT_TABLE, "-t NAME=PATH", value); break;
    case LOCAL_TABLE: add_pair(state, BCJ_ARGUMENT_LOCAL_TABLE, "--local-table NAME=PATH", value); break;
    case OPTION: add_pair(state, BCJ_ARGUMENT_OPTION, "--option NAME.KEY=VALUE", value); break;
    case CONF: add_pair(state, BCJ_ARGUMENT_SETTING, "--conf KEY=VALUE", value); break;
    case VARIABLE: add_pair(state, BCJ_ARGUMENT_SETTING, "--hivevar KEY=VALUE", value); break;
    case 'e': add(command, (bcj_argument){BCJ_ARGUMENT_SQL, .value = value}); break;
    case 'f': add(command, (bcj_argument){BCJ_ARGUMENT_SQL_FILE, .value = value}); break;
    case 'o': set_path(command, "-o", &command->target.path, value); break;
    case FORMAT: command->target.format = parse_format(command, value); break;
    case OVERWRITE: set_mode(command, "overwrite"); break;
    case APPEND: set_mode(command, "append"); break;
    case PARTITION_BY: add_partition_names(state, value); break;
    case WRITE_OPTION: add_write_option(state, value); break;
    case RESUME: command->target.resume = true; break;
    case MAX_ROWS: command->max_rows = parse_count(command, "--max-rows", value, 1000000); break;
    case THREADS: command->session.n_threads = (unsigned)parse_count(command, "--threads", value, MAX_THREADS); break;
    case MEMORY_LIMIT: command->session.memory_limit = value; break;
    case TEMP_DIR: set_path(command, "--temp-dir", &command->session.temp_dir, value); break;
    case METRICS: set_path(command, "--metrics", &command->metrics_path, value); break;
    case REPORT: set_path(command, "--report", &command->report_path, value); break;
    case VERSION: command->wants_version = true; break;
    default: command->wants_help = true; break;
    }
}

bool bcj_argument_is_table(const bcj_argument *argument) {
    return argument->kind == BCJ_ARGUMENT_TABLE || argument->kind == BCJ_ARGUMENT_LOCAL_TABLE;
}

static size_t count_tables(const bcj_command *command, const char *name) {
    size_t n = 0;
    for (size_t i = 0; i < command->n_arguments; i++)
        n += bcj_argument_is_table(&command->arguments[i]) && !strcasecmp(command->arguments[i].name, name);
    return n;
}

static void check_together(bcj_command *command) {
    bool has_sql = false;
    for (size_t i = 0; i < command->n_arguments; i++) {
        const bcj_argument *argument = &command->arguments[i];
        has_sql |= argument->kind == BCJ_ARGUMENT_SQL || argument->kind == BCJ_ARGUMENT_SQL_FILE;
        if (bcj_argument_is_table(argument) && count_tables(command, argument->name) > 1)
            refuse(command, "the table \"%s\" is given twice", argument->name);
        if (argument->kind == BCJ_ARGUMENT_OPTION && count_tables(command, argument->name) == 0)
            refuse(command, "--option names the table \"%s\", which no -t or --local-table gives", argument->name);
    }
    const bcj_save_options *target = &command->target;
    if (!has_sql) refuse(command, "there is nothing to run: give -e SQL or -f FILE");
    const char *for_output = target->resume ? "resume" : *target->partition_by ? "partition-by" : target->mode;
    if (!target->path && for_output) refuse(command, "--%s needs -o", for_output);
    if (target->path && target->format && !strcmp(target->format, "table"))
        refuse(command, "--format table is for standard output; -o takes csv, jsonl or parquet");
}

void bcj_command_parse(int argc, char **argv, bcj_command *out) {
    size_t size = 1;
    for (int i = 1; i < argc; i++) size += strlen(argv[i]) + 1;
    *out = (bcj_command){calloc((size_t)argc + 1, sizeof *out->arguments), .copies = malloc(size),
                         .max_rows = DEFAULT_MAX_ROWS};
    out->target.partition_by = out->partition_by = (const char **)calloc(size, sizeof *out->partition_by);
    out->target.options = out->write_options = (const char **)calloc(2 * (size_t)argc + 1, sizeof *out->write_options);
    if (!out->arguments || !out->copies || !out->partition_by || !out->write_options) {
        refuse(out, "out of memory");
        return;
    }
    parser state = {out, out->copies, 0, 0};
    opterr = optind = 0;
    for (int option, at = 1; (option = getopt_long(argc, argv, "+:t:e:f:o:h", long_options, NULL)) != -1; at = optind) {
        if (option == ':') refuse(out, "%s needs a value", argv[at]);
        else if (option == '?') refuse(out, "unknown option \"%s\"", argv[at]);
        else take_option(&state, option, optarg);
    }
    if (optind < argc) refuse(out, "unexpected argument \"%s\"; SQL follows -e, in quotes", argv[optind]);
    if (!out->wants_help && !out->wants_version) check_together(out);
    out->session.record_metrics = out->metrics_path || out->report_path;
}

void bcj_command_free(bcj_command *command) {
    free(command->arguments);
    free(command->copies);
    free((void *)command->partition_by);
    free((void *)command->write_options);
}
