/* Gives a call's arguments the types that its function takes. */
#include "expr/function.h"

#include "expr/doubt.h"
#include "expr/registry.h"

bool bcj_always(const bcj_expr *call) {
    (void)call;
    return true;
}

bcj_status bcj_bind_usage(const bcj_binding *binding) {
    bcj_error_hint(binding->err, "Write it as %s.", binding->function->signature);
    return BCJ_FAILED;
}

bcj_status bcj_bind_refuse(const bcj_binding *binding) {
    const char *types = "";
    for (uint32_t i = 0; i < BCJ_MIN(binding->n_args, 8); i++) {
        const char *separator = !i ? "" : i + 1 == binding->n_args ? " and " : ", ";
        types =
            bcj_arena_printf(binding->arena, "%s%s%s", types, separator, bcj_type_name(binding->args[i]->type).text);
    }
    bcj_error_set(binding->err, BCJ_FAILED, binding->span, 0, "\"%s\" cannot be applied to %s", binding->function->name,
                  types);
    return bcj_bind_usage(binding);
}

static bool is_kept(char letter, bcj_type type) {
    return letter == 'x' || (letter == 'n' && bcj_type_is_number(type)) ||
           (letter == 'w' && bcj_type_is_integer(type)) || (letter == 'y' && type.kind == BCJ_BINARY) ||
           (letter == 'T' && bcj_type_is_timestamp(type));
}

static bool casts_implicitly(bcj_type from, bcj_type to) {
    if (from.kind == to.kind || from.kind == BCJ_VOID || from.kind == BCJ_STRING) return true;
    if (to.kind == BCJ_STRING) return !bcj_type_is_nested(from);
    return (bcj_type_is_number(from) && bcj_type_is_number(to)) ||
           (bcj_type_is_datetime(from) && bcj_type_is_datetime(to));
}

bcj_status bcj_bind_letter(bcj_binding *binding, uint32_t arg, char letter) {
    static const bcj_kind kinds[128] = {
        ['b'] = BCJ_BOOLEAN, ['i'] = BCJ_INT,       ['l'] = BCJ_BIGINT,   ['w'] = BCJ_BIGINT,
        ['f'] = BCJ_DOUBLE,  ['n'] = BCJ_DOUBLE,    ['s'] = BCJ_STRING,   ['y'] = BCJ_STRING,
        ['d'] = BCJ_DATE,    ['t'] = BCJ_TIMESTAMP, ['T'] = BCJ_TIMESTAMP};
    bcj_type from = binding->args[arg]->type, to = bcj_type_of(kinds[(uint8_t)letter]);
    if (is_kept(letter, from)) return BCJ_OK;
    if (casts_implicitly(from, to) && (letter != 'w' || !bcj_type_is_number(from)))
        return bcj_bind_cast(binding, &binding->args[arg], to);
    bcj_span span = binding->args[arg]->span.length ? binding->args[arg]->span : binding->span;
    const char *wanted = letter == 'n'   ? "a number"
                         : letter == 'w' ? "an integer"
                                         : bcj_arena_printf(binding->arena, "%s", bcj_type_name(to).text);
    bcj_error_set(binding->err, BCJ_FAILED, span, 0, "argument %u of \"%s\" must be %s, not %s", arg + 1,
                  binding->function->name, wanted, bcj_type_name(from).text);
    return bcj_bind_usage(binding);
}

static bcj_status bind_letters(bcj_binding *binding) {
    const char *takes = binding->function->takes;
    size_t n_required = strcspn(takes, "?*"), n_letters = strcspn(takes, "*") - (takes[n_required] == '?');
    if (binding->n_args < n_required || (binding->n_args > n_letters && !strchr(takes, '*'))) {
        bcj_error_set(binding->err, BCJ_FAILED, binding->span, 0, "\"%s\" cannot take %u argument%s",
                      binding->function->name, binding->n_args, binding->n_args == 1 ? "" : "s");
        return bcj_bind_usage(binding);
    }
    for (uint32_t i = 0; i < binding->n_args; i++) {
        size_t at = BCJ_MIN(i, n_letters - 1);
        BCJ_TRY(bcj_bind_letter(binding, i, takes[at + (at >= n_required)]));
    }
    return BCJ_OK;
}

bcj_status bcj_expr_call(bcj_expr_context *context, const char *name, const bcj_expr *const *args, uint32_t n_args,
                         bcj_span span, const bcj_expr **out, bcj_error *err) {
    const bcj_function *function;
    BCJ_TRY(bcj_function_find(name, span, &function, err));
    bcj_arena *arena = context->arena;
    bcj_binding binding = bcj_binding_start(context, span, err);
    binding.function = function;
    binding.n_args = n_args;
    binding.args = BCJ_ARENA_NEW(arena, const bcj_expr *, n_args);
    for (uint32_t i = 0; i < n_args; i++) binding.args[i] = args[i];
    BCJ_TRY(bcj_doubt_check_call(function->name, args, n_args, span, err));
    BCJ_TRY(bind_letters(&binding));
    binding.type = function->gives == BCJ_VOID && n_args ? binding.args[0]->type : bcj_type_of(function->gives);
    if (function->bind) BCJ_TRY(function->bind(&binding));
    if (binding.type.kind != BCJ_STRING) binding.type.doubted_uses = 0; /* a computed number is no code */
    if (!binding.replacement) return bcj_binding_finish(&binding, out);
    *out = bcj_expr_as_folded(arena, binding.replacement);
    return BCJ_OK;
}

bcj_status bcj_bind_call(const bcj_binding *binding, const char *name, const bcj_expr *const *args, uint32_t n_args,
                         const bcj_expr **out) {
    return bcj_expr_call(binding->context, name, args, n_args, binding->span, out, binding->err);
}

bcj_status bcj_bind_replace(bcj_binding *binding, const char *name, const bcj_expr *const *args, uint32_t n_args) {
    return bcj_bind_call(binding, name, args, n_args, &binding->replacement);
}

bcj_status bcj_bind_apply(const bcj_binding *binding, const bcj_function *function, bcj_type type,
                          const bcj_expr **expr) {
    if (bcj_type_is_number(type)) BCJ_TRY(bcj_doubt_check((*expr)->type, BCJ_USE_NUMBER, binding->span, binding->err));
    bcj_binding inner = bcj_binding_start(binding->context, binding->span, binding->err);
    inner.function = function;
    inner.args = expr;
    inner.n_args = 1;
    inner.type = type;
    return bcj_binding_finish(&inner, expr);
}

bcj_status bcj_bind_word(const bcj_binding *binding, uint32_t arg, bcj_string *out) {
    const bcj_expr *word = binding->args[arg];
    if (!bcj_expr_is_value(word) || word->type.kind != BCJ_STRING) {
        bcj_error_set(binding->err, BCJ_FAILED, binding->span, 0, "argument %u of \"%s\" must be a constant string",
                      arg + 1, binding->function->name);
        return bcj_bind_usage(binding);
    }
    *out = word->value.string;
    return BCJ_OK;
}
