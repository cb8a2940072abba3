#include "expr/doubt.h"

bcj_status bcj_doubt_check(bcj_type type, bcj_use use, bcj_span span, bcj_error *err) {
    if (!(type.doubted_uses & use)) return BCJ_OK;
    const char *danger = use == BCJ_USE_ORDER    ? "these values would be ordered by their letters"
                         : use == BCJ_USE_NUMBER ? "a mark between thousands could be taken for a decimal point"
                                                 : "different codes could become one key";
    const char *hint = strrchr(type.doubt, '\n');
    bcj_error_set(err, BCJ_FAILED, span, 0, "%s: %.*s", danger, (int)(hint - type.doubt), type.doubt);
    return bcj_error_hint(err, "%s", hint + 1);
}

static bool is_among(const char *name, const char *const *names) {
    while (*names && strcmp(name, *names) != 0) names++;
    return *names;
}

/* What comparing a value with `other` does to it. */
static unsigned uses_beside(const bcj_expr *other, bool is_ordering) {
    bool is_number = bcj_type_is_number(other->type);
    if (is_ordering) return is_number ? BCJ_USE_NUMBER : other->type.kind == BCJ_STRING ? BCJ_USE_ORDER : 0;
    if (other->kind == BCJ_EXPR_LITERAL) return is_number ? BCJ_USE_NUMBER : 0;
    return BCJ_USE_KEY | (is_number ? BCJ_USE_NUMBER | BCJ_USE_NUMBER_KEY : 0);
}

bcj_status bcj_doubt_check_call(const char *name, const bcj_expr *const *args, uint32_t n_args, bcj_span span,
                                bcj_error *err) {
    static const char *const orderings[] = {"<", "<=", ">", ">=", "between", "greatest", "least", NULL};
    static const char *const equalities[] = {"=", "<>", "<=>", "in", NULL};
    static const char *const sorts[] = {"sort_array", "array_min", "array_max", NULL};
    if (n_args && args[0]->type.kind == BCJ_LIST &&
        (is_among(name, sorts) || (n_args == 1 && !strcmp(name, "array_sort"))))
        return bcj_doubt_check(args[0]->type.fields->type, BCJ_USE_ORDER, span, err);
    for (uint32_t i = 0; i < n_args; i++) {
        if (!args[i]->type.doubted_uses) continue;
        bool is_ordering = is_among(name, orderings);
        if (!is_ordering && !is_among(name, equalities)) break;
        unsigned uses = 0;
        for (uint32_t k = 0; k < n_args; k++) uses |= k == i ? 0 : uses_beside(args[k], is_ordering);
        uses &= args[i]->type.doubted_uses;
        BCJ_TRY(bcj_doubt_check(args[i]->type, (bcj_use)(uses & -uses), span, err));
    }
    return BCJ_OK;
}
