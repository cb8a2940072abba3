#include "cli/run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/display.h"
#include "cli/figures.h"
#include "cli/signals.h"
#include "cli/table.h"

#define MAX_SCRIPT_BYTES ((long)65 << 20) /* just past the parser's limit, which it reports */

typedef struct {
    const bcj_command *command;
    bcj_session *session;
    bcj_messages *messages;
    bool has_written_output;
} running;

/* Collective. Fails on every rank, with errno's text, unless `is_done` holds on all of them. */
static bcj_code agree_on_io(bcj_session *session, bool is_done, const char *verb, const char *path) {
    char failure[1024];
    if (is_done) return bcj_session_agree(session, NULL);
    const char *quote = path ? "\"" : "", *reason = strerror(errno);
    snprintf(failure, sizeof failure, "cannot %s %s%s%s: %s", verb, quote, path ? path : "standard output", quote,
             reason);
    return bcj_session_agree(session, failure);
}

static bcj_code declare_table(const running *run, const bcj_argument *table, const char **options) {
    size_t n = 0;
    for (size_t i = 0; i < run->command->n_arguments; i++) {
        const bcj_argument *option = &run->command->arguments[i];
        if (option->kind != BCJ_ARGUMENT_OPTION || strcasecmp(option->name, table->name) != 0) continue;
        options[n++] = option->key;
        options[n++] = option->value;
    }
    options[n] = NULL;
    bcj_df *df = (table->kind == BCJ_ARGUMENT_TABLE ? bcj_read : bcj_read_local)(run->session, table->value, options);
    bcj_code code = bcj_df_create_view(df, table->name);
    bcj_df_free(df);
    return code;
}

static bcj_code declare(const running *run) {
    const char *options[2 * run->command->n_arguments + 1];
    bcj_code code = BCJ_SUCCESS;
    for (size_t i = 0; code == BCJ_SUCCESS && i < run->command->n_arguments; i++) {
        const bcj_argument *argument = &run->command->arguments[i];
        if (bcj_argument_is_table(argument)) code = declare_table(run, argument, options);
        if (argument->kind == BCJ_ARGUMENT_SETTING)
            code = bcj_session_set(run->session, argument->key, argument->value);
    }
    return code;
}

static bool append_file(FILE *script, const char *path) {
    FILE *in = strcmp(path, "-") == 0 ? stdin : fopen(path, "r");
    if (!in) return false;
    char block[1 << 14];
    bool is_text = true, is_first = true;
    for (size_t size; is_text && ftell(script) < MAX_SCRIPT_BYTES && (size = fread(block, 1, sizeof block, in));) {
        size_t mark = is_first && size >= 3 && !memcmp(block, "\xef\xbb\xbf", 3) ? 3 : 0;
        is_text = !memchr(block, '\0', size);
        is_first = false;
        fwrite(block + mark, 1, size - mark, script);
    }
    int reason = is_text ? errno : EILSEQ;
    bool is_read = is_text && !ferror(in);
    if (in != stdin) fclose(in);
    errno = reason;
    return is_read;
}

/* On the driver. Returns the name of what could not be read, or NULL. */
static const char *gather_script(const bcj_command *command, char **text) {
    size_t size;
    FILE *script = open_memstream(text, &size);
    if (!script) return "-e";
    const char *unread = NULL;
    for (size_t i = 0; !unread && i < command->n_arguments; i++) {
        const bcj_argument *part = &command->arguments[i];
        if (part->kind != BCJ_ARGUMENT_SQL && part->kind != BCJ_ARGUMENT_SQL_FILE) continue;
        if (ftell(script) > 0) fputs("\n;", script); /* the line end closes a comment */
        if (part->kind == BCJ_ARGUMENT_SQL) fputs(part->value, script);
        else if (!append_file(script, part->value)) unread = part->value;
        if (ferror(script)) unread = part->value;
    }
    int reason = errno;
    if (fclose(script) != 0) return "-e";
    errno = reason;
    return unread;
}

static bcj_code print_plan(const running *run, const char *plan) {
    while (bcj_session_rank(run->session) == 0 && *plan) {
        size_t size = strcspn(plan, "\n");
        bcj_display_text(stdout, plan, size, SIZE_MAX);
        fputc('\n', stdout);
        plan += size + (plan[size] == '\n');
    }
    return agree_on_io(run->session, fflush(stdout) == 0 && !ferror(stdout), "write", NULL);
}

static bcj_code print_table(const running *run, bcj_df *rows) {
    bcj_preview preview;
    bcj_code code = bcj_df_preview(rows, run->command->max_rows, &preview);
    if (code != BCJ_SUCCESS) return code;
    size_t width = bcj_program_is_launched() ? SIZE_MAX : bcj_display_width(stdout);
    bool is_printed = bcj_session_rank(run->session) != 0 || bcj_print_table(stdout, &preview, width);
    return agree_on_io(run->session, is_printed && fflush(stdout) == 0 && !ferror(stdout), "write", NULL);
}

static bcj_code print_rows(const running *run, bcj_df *rows, bool is_last_query) {
    bool is_terminal = !bcj_program_is_launched() && isatty(STDOUT_FILENO);
    const char *format = run->command->target.format;
    /* Parquet is for the result alone, and not for what is printed on the way. */
    if (!format || (!strcmp(format, "parquet") && !is_last_query)) format = is_terminal ? "table" : "csv";
    if (!strcmp(format, "table")) return print_table(run, rows);
    if (is_terminal && !strcmp(format, "parquet"))
        return bcj_session_agree(run->session, "Parquet is not for a terminal: give -o FILE, or redirect the output");
    run->messages->rows_go_to_terminal = is_terminal;
    bool takes_options = is_last_query && !run->command->target.path;
    bcj_code code =
        bcj_df_save(rows, &(bcj_save_options){.fd = STDOUT_FILENO,
                                              .format = format,
                                              .options = takes_options ? run->command->target.options : NULL});
    run->messages->rows_go_to_terminal = false;
    return code;
}

static bcj_code deliver(void *context, const bcj_answer *answer) {
    running *run = context;
    if (answer->plan) return print_plan(run, answer->plan);
    if (!answer->is_last_query || !run->command->target.path)
        return print_rows(run, answer->rows, answer->is_last_query);
    run->has_written_output = true;
    return bcj_df_save(answer->rows, &run->command->target);
}

static bcj_code run_script(running *run) {
    char *script = NULL;
    const char *unread = bcj_session_rank(run->session) == 0 ? gather_script(run->command, &script) : NULL;
    bcj_code code = agree_on_io(run->session, !unread, "read", unread);
    bcj_signals_watch(run->session); /* until now there was nothing to clean up */
    if (code == BCJ_SUCCESS) code = bcj_run(run->session, script, deliver, run);
    free(script);
    return code;
}

bcj_code bcj_command_run(const bcj_command *command, bcj_session *session, bcj_messages *messages) {
    running run = {command, session, messages, false};
    bcj_code code = declare(&run);
    if (code == BCJ_SUCCESS) code = bcj_figures_check_places(command, session);
    if (code == BCJ_SUCCESS) code = run_script(&run);
    if (code == BCJ_SUCCESS && command->target.path && !run.has_written_output && bcj_session_rank(session) == 0)
        bcj_show_warning(messages, "nothing was written to the place that -o names, as no statement is a query");
    return code;
}
