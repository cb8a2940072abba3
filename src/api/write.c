#include "api/write.h"

#include "api/actions.h"
#include "api/session.h"
#include "api/write_columns.h"
#include "base/hash.h"

typedef struct {
    const bcj_write *write;
    bool is_stream;
    bcj_write_options options;
    bcj_written_columns columns;
    bcj_buffer ddl, definition;
} writing;

static bcj_status reshape(bcj_execution *execution, void *context, const bcj_query **query, bcj_error *err) {
    writing *work = context;
    BCJ_TRY(bcj_write_arrange_columns(execution, work->write, &work->options, &work->columns, err));
    *query = work->columns.query;
    work->options.text.holds_json = work->columns.holds_json;
    if (!work->write->is_table) return BCJ_OK;
    bcj_definition table = work->write->target;
    work->ddl.size = work->definition.size = 0;
    bcj_print_columns(work->columns.schema.fields, work->columns.schema.n_fields, &work->ddl);
    table.columns = bcj_buffer_text(&work->ddl);
    bcj_definition_print(&table, &work->definition);
    bcj_buffer_text(&work->definition);
    return work->ddl.failed || work->definition.failed ? bcj_fail_memory(err) : BCJ_OK;
}

static uint64_t mix_text(uint64_t hash, const char *text) {
    return bcj_hash_combine(hash, bcj_hash_bytes(text, strlen(text)));
}

/* Parts written under a wrong guess, on another day or with other options are no parts of the result. */
static uint64_t fingerprint_of(const bcj_execution *execution, const writing *work) {
    const bcj_definition *target = &work->write->target;
    uint64_t hash =
        bcj_hash_combine(execution->fingerprint + execution->planned.clock_hash, execution->has_wrong_guess);
    for (uint32_t i = 0; i < target->options.n; i++)
        hash = mix_text(mix_text(hash, target->options.items[i].key), target->options.items[i].value);
    for (uint32_t i = 0; i < target->partition_by.n; i++) hash = mix_text(hash, target->partition_by.items[i]);
    if (work->write->spark_defaults) hash = mix_text(hash, "spark");
    return work->write->mode == BCJ_OUTPUT_APPEND ? mix_text(hash, "append") : hash;
}

static void narrow_replacing(const writing *work, bcj_output_spec *spec) {
    const bcj_written_columns *columns = &work->columns;
    bool is_dynamic = work->options.replaces_written_partitions && !work->write->replaces_whole &&
                      columns->n_fixed_partitions < columns->n_partition_columns;
    if (spec->mode != BCJ_OUTPUT_REPLACE || !(is_dynamic || columns->fixed_partition)) return;
    spec->mode = BCJ_OUTPUT_REPLACE_PARTITIONS;
    if (!is_dynamic) spec->replaced_partition = columns->fixed_partition;
}

/* Whether one table can have files of both. */
static bool can_mix(bcj_type a, bcj_type b) {
    if (a.kind == BCJ_VOID || b.kind == BCJ_VOID || (bcj_type_is_nested(a) && a.kind == b.kind)) return true;
    return a.kind == b.kind || (bcj_type_is_integer(a) && bcj_type_is_integer(b)) ||
           (bcj_type_is_real(a) && bcj_type_is_real(b)) || (bcj_type_is_timestamp(a) && bcj_type_is_timestamp(b));
}

static bcj_status compare_columns(const bcj_write_options *options, bcj_schema theirs, bcj_schema ours,
                                  bcj_error *err) {
    bool is_parquet = options->format == BCJ_FORMAT_PARQUET;
    bool may_differ = is_parquet && (options->merges_schemas || options->spark_defaults);
    if (!may_differ && theirs.n_fields != ours.n_fields)
        return bcj_fail(err, "it has %u columns, and the new rows %u", theirs.n_fields, ours.n_fields);
    for (uint32_t i = 0; (is_parquet || options->text.has_header) && i < ours.n_fields; i++) {
        const bcj_field *own = &ours.fields[i], *other = is_parquet ? NULL : &theirs.fields[i];
        for (uint32_t j = 0; !other && j < theirs.n_fields; j++)
            if (bcj_name_equal(own->name, theirs.fields[j].name)) other = &theirs.fields[j];
        if (other && !bcj_name_equal(own->name, other->name))
            return bcj_fail(err, "its column %u is \"%s\", and that of the new rows \"%s\"", i + 1, other->name,
                            own->name);
        if (!other && !may_differ) return bcj_fail(err, "it has no column \"%s\"", own->name);
        if (other && is_parquet && !can_mix(own->type, other->type))
            return bcj_fail(err, "its column \"%s\" is %s, and that of the new rows %s", own->name,
                            bcj_type_name(other->type).text, bcj_type_name(own->type).text);
    }
    return BCJ_OK;
}

/* Collective. Rows with other columns would make the output unreadable, or be read under the wrong names. */
static bcj_status check_earlier_file(const bcj_team *team, const bcj_output_info *info, bcj_error *err) {
    const bcj_write_options *options = &info->spec->options;
    bool is_csv = options->format == BCJ_FORMAT_CSV;
    if (!info->earlier_file || (is_csv ? options->spark_defaults : options->format != BCJ_FORMAT_PARQUET))
        return BCJ_OK;
    const char quote[] = {options->text.quote, '\0'}, escape[] = {options->text.escape, '\0'};
    const bcj_option dialect[] = {{"sep", options->text.separator},
                                  {"quote", quote},
                                  {"escape", escape},
                                  {"header", options->text.has_header ? "true" : "false"}};
    bcj_table_spec spec = {.name = info->spec->path,
                           .path = info->earlier_file,
                           .format = options->format,
                           .spark_defaults = true,
                           .n_options = is_csv ? BCJ_COUNT(dialect) : 0,
                           .options = dialect};
    bcj_table *table;
    BCJ_TRY(bcj_table_open(&spec, team, &table, err));
    bcj_status st = compare_columns(options, bcj_table_describe(table)->schema, info->file_schema, err);
    bcj_table_close(table);
    if (st == BCJ_OK) return BCJ_OK;
    bcj_error_hint(
        err, "%s",
        is_csv
            ? "Give the same columns, separator and header option."
            : "Give the same columns and types. To add or leave out columns, set the write option mergeSchema=true.");
    return bcj_error_prefix(err, "cannot add to \"%s\": ", info->spec->path);
}

static bcj_status attempt_write(bcj_execution *execution, void *context, bcj_error *err) {
    const writing *work = context;
    const bcj_write *write = work->write;
    const bcj_team *team = execution->session->team;
    const bcj_plan *plan = &execution->planned.plan;
    bcj_output_spec spec = {
        .path = write->target.path,
        .fd = write->fd,
        .options = work->options,
        .mode = write->mode,
        .resume = write->resume,
        .is_single_part = write->is_single_part,
        .schema = plan->schema,
        .n_partition_columns = work->columns.n_partition_columns,
        .definition = write->target.is_managed ? (const char *)work->definition.data : NULL,
        .fingerprint = fingerprint_of(execution, work),
        .parts_are_independent = bcj_plan_is_resumable(plan) && !write->is_single_part,
        .input_paths = bcj_buffer_bytes(&execution->input_paths),
    };
    narrow_replacing(work, &spec);
    /* What goes to a descriptor, a pipe or a device cannot be taken back. */
    bcj_destination destination = {.hold_back = work->is_stream && bcj_execution_has_guesses(execution)};
    BCJ_TRY(bcj_output_open(&spec, team, &destination.output, err));

    bcj_output_info info = *bcj_output_describe(destination.output);
    bcj_status st = info.is_finished ? BCJ_OK : check_earlier_file(team, &info, err);
    if (st == BCJ_OK && !info.is_finished) st = bcj_execution_run(execution, &destination, err);
    execution->n_rows += info.n_resumed_rows;
    execution->n_resumed_parts = info.n_resumed_parts;
    return bcj_output_close(destination.output, st, err);
}

/* Collective. */
static bcj_status choose_options(bcj_session *session, writing *work, bcj_error *err) {
    const bcj_definition *target = &work->write->target;
    const bcj_write_settings *settings = &session->settings.write;
    uint64_t is_stream = !target->path;
    if (target->path) {
        is_stream = session->team->rank == 0 && bcj_output_is_stream(target->path, session->team->host);
        BCJ_TRY(bcj_cluster_reduce(session->cluster, BCJ_OK, BCJ_REDUCE_OR, &is_stream, 1, err));
    }
    work->is_stream = is_stream;
    bcj_write_request request = {
        .path = target->path,
        .is_stream = is_stream,
        .format = target->format,
        .spark_defaults = work->write->spark_defaults,
        .passes_over_options = work->write->spark_defaults || work->write->is_table,
        .n_options = target->options.n,
        .options = target->options.items,
        .parquet_codec = bcj_word_in(settings->parquet_codec, "snappy") ? NULL : settings->parquet_codec,
        .max_file_rows = settings->max_file_rows,
        .replaces_written_partitions = settings->replaces_written_partitions,
    };
    return bcj_write_options_parse(&request, &work->options, err);
}

bcj_status bcj_action_write(bcj_df *df, const bcj_write *write, bcj_error *err) {
    bcj_budget *budget = df->session->team->budget;
    writing work = {write, .ddl.budget = budget, .definition.budget = budget};
    /* A resumed run skips the morsels of finished parts, so it could not find a wrong guess by itself. */
    bcj_action action = {.will_run = true,
                         .confirm_first = write->resume,
                         .attempt = attempt_write,
                         .context = &work,
                         .reshape = reshape};
    BCJ_TRY(choose_options(df->session, &work, err));
    bcj_status st = bcj_action_perform(df, &action, err);
    if (write->columns) *write->columns = work.ddl;
    else bcj_buffer_free(&work.ddl);
    bcj_buffer_free(&work.definition);
    return st;
}
