/* The public calls that write. */
#include "api/session.h"
#include "api/setting_values.h"
#include "api/tables.h"

static bcj_status parse_format(const char *name, bcj_format *out, bcj_error *err) {
    *out = BCJ_FORMAT_AUTO;
    if (!name || bcj_format_parse(name, out)) return BCJ_OK;
    return bcj_fail_as(err, BCJ_USAGE, "an output's format is parquet, csv, json or text, not \"%s\"", name);
}

static bcj_status parse_mode(const char *name, bcj_output_mode *out, bcj_error *err) {
    static const bcj_output_mode modes[] = {BCJ_OUTPUT_CREATE, BCJ_OUTPUT_CREATE,  BCJ_OUTPUT_CREATE,
                                            BCJ_OUTPUT_IGNORE, BCJ_OUTPUT_REPLACE, BCJ_OUTPUT_APPEND};
    int position = name ? bcj_find_word("error|errorifexists|default|ignore|overwrite|append", name) : 0;
    if (position < 0)
        return bcj_fail_as(err, BCJ_USAGE, "a save mode is error, ignore, append or overwrite, not \"%s\"", name);
    *out = modes[position];
    return BCJ_OK;
}

typedef struct {
    const bcj_save_options *given;
    bcj_arena arena;
    bcj_write write;
} saving;

static bcj_status take_options(void *context, bcj_error *err) {
    saving *work = context;
    const bcj_save_options *given = work->given;
    bcj_definition *target = &work->write.target;
    target->path = given->path;
    BCJ_TRY(parse_format(given->format, &target->format, err));
    BCJ_TRY(parse_mode(given->mode, &work->write.mode, err));
    for (const char *const *name = given->partition_by; name && *name; name++)
        BCJ_PUSH(&work->arena, target->partition_by, *name);
    for (const char *const *pair = given->options; pair && *pair; pair += 2) {
        if (!pair[1]) return bcj_fail_as(err, BCJ_USAGE, "the option \"%s\" has no value", pair[0]);
        if (!target->path && given->spark_defaults && bcj_word_in(pair[0], "path")) target->path = pair[1];
        else BCJ_PUSH(&work->arena, target->options, {pair[0], pair[1]});
    }
    if (given->spark_defaults && !given->table && !target->path)
        return bcj_fail_as(err, BCJ_USAGE, "there is no path to save to");
    if (target->path && (given->spark_defaults || given->table))
        target->path = bcj_as_folder(target->path, &work->arena);
    return BCJ_OK;
}

bcj_code bcj_df_save(bcj_df *df, const bcj_save_options *options) {
    bcj_error err;
    bcj_session *session = df->session;
    saving work = {options,
                   {.budget = session->team->budget},
                   {.fd = options->fd,
                    .resume = options->resume,
                    .spark_defaults = options->spark_defaults,
                    .is_single_part = options->single_part}};
    bcj_write *write = &work.write;
    bcj_status st = bcj_agree(session->team, bcj_arena_guard(&work.arena, take_options, &work, &err), &err);
    if (st == BCJ_OK && options->table) {
        st = options->inserts ? bcj_table_insert(df, options->table, write, &err)
                              : bcj_table_save(df, options->table, write, &err);
    } else if (st == BCJ_OK) {
        if (write->spark_defaults && write->target.format == BCJ_FORMAT_AUTO)
            write->target.format = bcj_default_format(session);
        st = bcj_action_write(df, write, &err);
    }
    bcj_arena_free(&work.arena);
    return bcj_session_conclude(session, st, &err);
}

bcj_code bcj_df_write(bcj_df *df, const bcj_target *target) {
    return bcj_df_save(df, &(bcj_save_options){.path = target->path,
                                               .fd = target->fd,
                                               .format = target->format,
                                               .mode = target->overwrite ? "overwrite" : NULL,
                                               .resume = target->resume});
}
