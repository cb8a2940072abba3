#include "api/variables.h"

#include <ctype.h>
#include <stdlib.h>

#include "sql/sql.h"

#define MAX_DEPTH 32 /* of values that name other variables */
#define MAX_SUBSTITUTIONS 1000000
#define BLANKS " \t\r\n\f\v"

typedef struct {
    bcj_settings settings; /* as they will be when the statement at hand runs */
    const bcj_warnings *warnings;
    bcj_arena arena; /* of that statement */
    size_t n_substitutions;
    bcj_buffer *out;
} substitution;

/* These two give what follows, or NULL if the text ends first. */
static const char *skip_quoted(const char *at, bool has_escapes) {
    char quote = *at++;
    for (; *at && *at != quote; at++) at += has_escapes && *at == '\\' && at[1];
    return *at ? at + 1 : NULL;
}

static const char *skip_comment(const char *at) {
    for (size_t depth = 0; *at;) {
        int step = !strncmp(at, "/*", 2) - !strncmp(at, "*/", 2);
        at += step ? 2 : 1;
        if (!(depth += (size_t)step)) return at;
    }
    return NULL;
}

static bool is_word_byte(char byte) { return isalnum((unsigned char)byte) || byte == '_'; }

static bool opens_raw_string(const char *start, const char *quote) {
    return quote > start && tolower((unsigned char)quote[-1]) == 'r' &&
           (quote - 1 == start || !is_word_byte(quote[-2]));
}

/* Its semicolon, or the end of the text. NULL if a quote or a comment is never closed. */
static const char *end_of_statement(const char *start) {
    const char *at = start;
    while (at && *at && *at != ';') {
        if (strchr("'\"`", *at)) at = skip_quoted(at, *at != '`' && !opens_raw_string(start, at));
        else if (!strncmp(at, "/*", 2)) at = skip_comment(at);
        else at += strncmp(at, "--", 2) ? 1 : strcspn(at, "\n");
    }
    return at;
}

/* NULL where Spark leaves the reference as it is. */
static const char *look_up(const substitution *work, char *reference) {
    char *colon = strchr(reference, ':');
    const char *name = reference;
    if (colon) {
        *colon = '\0';
        name = colon + 1;
        if (!strcmp(reference, "env")) return getenv(name);
        if (!bcj_word_in(reference, "hivevar hiveconf spark sparkconf")) return NULL;
    }
    const char *value = bcj_settings_get(&work->settings, name);
    if (!value) bcj_warn(work->warnings, "the variable ${%s} is not set, so as in Spark it stands for nothing", name);
    return value ? value : "";
}

static bcj_status expand(substitution *work, const char *text, unsigned depth, bcj_error *err) {
    for (const char *mark; (mark = strstr(text, "${"));) {
        size_t size = strcspn(mark + 2, "}" BLANKS);
        char *reference = bcj_arena_copy(&work->arena, mark + 2, size);
        if (!reference) return bcj_fail_memory(err);
        const char *value = size && mark[2 + size] == '}' ? look_up(work, reference) : NULL;
        bcj_buffer_add(work->out, text, (size_t)(mark - text) + (value ? 0 : 2 + size));
        text = mark + 2 + size + (value != NULL);
        if (!value) continue;
        if (depth == MAX_DEPTH) return bcj_fail(err, "the variable ${%.*s} refers to itself", (int)size, mark + 2);
        if (++work->n_substitutions > MAX_SUBSTITUTIONS || work->out->size > BCJ_MAX_SQL_BYTES)
            return bcj_fail(err, "the variable ${%.*s} makes the SQL too long", (int)size, mark + 2);
        BCJ_TRY(expand(work, value, depth + 1, err));
    }
    bcj_buffer_add_text(work->out, text);
    return bcj_buffer_check(work->out, err);
}

/* Any mistake in the statement is reported when the script is parsed or run. */
static bcj_status follow_setting(substitution *work, const char *statement, bcj_error *err) {
    bcj_script parsed;
    bcj_status st = bcj_sql_parse_script(&work->arena, statement, 0, &parsed, err);
    const bcj_statement *set = st == BCJ_OK && parsed.n ? parsed.items : NULL;
    if (set && (set->kind == BCJ_STATEMENT_RESET || (set->kind == BCJ_STATEMENT_SET && set->value)))
        st = bcj_settings_set(&work->settings, set->name, set->value, &(bcj_warnings){0}, err);
    return st == BCJ_NO_MEMORY ? st : BCJ_OK;
}

static bcj_status add_statement(substitution *work, const char *text, size_t size, bcj_error *err) {
    size_t start = work->out->size;
    bcj_arena_reset(&work->arena);
    const char *written = bcj_arena_copy(&work->arena, text, size);
    if (!written) return bcj_fail_memory(err);
    if (work->settings.substitutes_variables) BCJ_TRY(expand(work, written, 0, err));
    else bcj_buffer_add_text(work->out, written);
    bcj_buffer_add_byte(work->out, ';');
    const char *all = bcj_buffer_text(work->out);
    BCJ_TRY(bcj_buffer_check(work->out, err));
    const char *end = end_of_statement(all + start), *own_end = all + work->out->size - 1;
    bool is_last = !text[size];
    if (end != own_end && !(is_last && (!end || !*end)))
        return bcj_fail(err, "a variable's value has a semicolon, a quote or a comment that would end its statement");
    work->out->size -= is_last;
    return is_last ? BCJ_OK : follow_setting(work, all + start, err);
}

bcj_status bcj_substitute_variables(const bcj_settings *settings, const char *script, const bcj_warnings *warnings,
                                    bcj_buffer *out, bcj_error *err) {
    const char *rest = script, *next_reference = strstr(script, "${");
    substitution work = {
        .settings.given.budget = out->budget, .warnings = warnings, .arena.budget = out->budget, .out = out};
    bcj_status st = next_reference ? bcj_settings_copy(settings, &work.settings, err) : BCJ_OK;
    while (st == BCJ_OK && next_reference) {
        const char *end = end_of_statement(rest);
        if (!end) end = strchr(rest, '\0');
        st = add_statement(&work, rest, (size_t)(end - rest), err);
        rest = end + (*end == ';');
        if (next_reference < rest) next_reference = strstr(rest, "${");
    }
    bcj_settings_reset_all(&work.settings);
    bcj_arena_free(&work.arena);
    BCJ_TRY(st);
    bcj_buffer_add_text(out, rest);
    bcj_buffer_text(out);
    return bcj_buffer_check(out, err);
}
