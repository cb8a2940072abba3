/* Functions of the statement's clock and of the session. Each binds to a literal. */
#include <pwd.h>
#include <unistd.h>

#include "base/hash.h"
#include "expr/functions/datetime.h"

const bcj_expr *bcj_expr_now(bcj_expr_context *context, bcj_type type) {
    int64_t now = context->now_micros;
    if (type.kind != BCJ_BIGINT && (type.kind != BCJ_TIMESTAMP || type.zoneless))
        now = bcj_zone_to_local(context->settings.zone, now, BCJ_MICROS_PER_SECOND);
    if (type.kind == BCJ_DATE) now = bcj_floor_divide(now, BCJ_MICROS_PER_DAY);
    if (type.kind == BCJ_TIME) now = bcj_floor_modulo(now, BCJ_MICROS_PER_DAY) * 1000;
    if (type.kind == BCJ_BIGINT) now /= BCJ_MICROS_PER_SECOND;
    context->clock_hash = bcj_hash_combine(context->clock_hash, (uint64_t)now);
    return bcj_expr_literal(context->arena, bcj_type_in_zone(context->arena, type, context->settings.zone),
                            (bcj_value){.integer = now});
}

static bcj_status bind_now(bcj_binding *binding) {
    binding->type.zoneless = binding->function->variant;
    binding->replacement = bcj_expr_now(binding->context, binding->type);
    return BCJ_OK;
}

static bcj_status replace_by_text(bcj_binding *binding, const char *text) {
    binding->replacement = bcj_expr_text(binding->arena, text);
    return BCJ_OK;
}

static bcj_status bind_zone(bcj_binding *binding) {
    return replace_by_text(binding, bcj_zone_name(binding->context->settings.zone));
}

static bcj_status bind_catalog(bcj_binding *binding) { return replace_by_text(binding, "spark_catalog"); }

static bcj_status bind_schema(bcj_binding *binding) {
    const char *database = binding->context->settings.database;
    return replace_by_text(binding, bcj_arena_printf(binding->arena, "%s", database ? database : "default"));
}

/* Containers often run as a number that has no name. */
static bcj_status bind_user(bcj_binding *binding) {
    struct passwd entry, *found = NULL;
    char text[4096];
    getpwuid_r(geteuid(), &entry, text, sizeof text, &found);
    return replace_by_text(binding, found ? entry.pw_name : bcj_arena_printf(binding->arena, "%u", geteuid()));
}

#define NOW(kind) .takes = "", .gives = (kind), .bind = bind_now

// clang-format off
static const bcj_function rows[] = {
    {"current_timestamp", "current_timestamp()", "When the statement began. The clock is read once.",
     .aliases = {"now"}, NOW(BCJ_TIMESTAMP)},
    {"localtimestamp", "localtimestamp()", "The same as a TIMESTAMP_NTZ.", NOW(BCJ_TIMESTAMP), .variant = true},
    {"current_date", "current_date()", "Its date in the session's zone.", .aliases = {"curdate"}, NOW(BCJ_DATE)},
    {"current_time", "current_time()", "Its time of day there.", NOW(BCJ_TIME)},
    {"current_timezone", "current_timezone()", "The session's zone.", .takes = "", .bind = bind_zone},
    {"current_catalog", "current_catalog()", "`spark_catalog`.", .takes = "", .bind = bind_catalog},
    {"current_schema", "current_schema()", "`default`.",
     .aliases = {"current_database"}, .takes = "", .bind = bind_schema},
    {"current_user", "current_user()", "The name of the account that runs the process.",
     .aliases = {"user", "session_user"}, .takes = "", .bind = bind_user},
};
// clang-format on

const bcj_function_rows bcj_session_functions = {"The clock and the session", rows, BCJ_COUNT(rows)};
