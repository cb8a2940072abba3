/* A frame's schema, from binding alone. */
#include "api/actions.h"
#include "api/session.h"
#include "column/spark_schema.h"

static bcj_status print_schema(bcj_execution *execution, void *json, bcj_error *err) {
    bcj_buffer text = {.budget = execution->arena.budget};
    bcj_schema_print_spark(execution->planned.plan.schema, execution->planned.is_nullable, false, &text);
    bcj_status st = bcj_session_return_text(execution->session, BCJ_OK, &text, json, err);
    bcj_buffer_free(&text);
    return st;
}

bcj_code bcj_df_schema(bcj_df *df, const char **json) {
    bcj_error err;
    bcj_action action = {.only_binds = true, .confirm_first = true, .attempt = print_schema, .context = (void *)json};
    *json = "";
    return bcj_session_conclude(df->session, bcj_action_perform(df, &action, &err), &err);
}
