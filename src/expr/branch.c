/* AND, OR, CASE and coalesce: an argument matters only on the rows that those before it left open. */
#include "expr/compiled.h"

static uint8_t *new_flags(const bcj_selection *scope, bool value) {
    return memset(bcj_arena_vector(scope->scratch, scope->n_rows, 1), value, scope->n_rows);
}

/* out = a & (b ^ flip), kept to 0 or 1 whatever lay under a NULL. `out` may be `a`. */
BCJ_CLONES static void and_flags(const uint8_t *a, const uint8_t *b, uint8_t flip, size_t n, uint8_t *out) {
    for (size_t i = 0; i < n; i++) out[i] = a[i] & (b[i] ^ flip) & 1;
}

const uint8_t *bcj_flags_true(bcj_vector condition, const bcj_selection *scope) {
    if (!condition.nulls) return condition.values;
    uint8_t *flags = bcj_arena_vector(scope->scratch, scope->n_rows, 1);
    and_flags(condition.values, condition.nulls, 1, scope->n_rows, flags);
    return flags;
}

BCJ_INLINE void scatter_body(const char *values, size_t width, const uint32_t *rows, size_t n, char *out) {
    for (size_t i = 0; i < n; i++) memcpy(out + rows[i] * width, values + i * width, width);
}

/* The other rows are zeros or empty strings. */
static void *scattered(const void *values, bcj_layout layout, const uint32_t *rows, size_t n,
                       const bcj_selection *scope) {
    size_t width = bcj_layout_width(layout);
    char *out = bcj_arena_vector(scope->scratch, scope->n_rows, width);
    bcj_string empty = bcj_string_empty();
    if (layout != BCJ_LAYOUT_BYTES) memset(out, 0, scope->n_rows * width);
    else
        for (size_t i = 0; i < scope->n_rows; i++) ((bcj_string *)out)[i] = empty;
    switch (width) {
    case 1: scatter_body(values, 1, rows, n, out); break;
    case 4: scatter_body(values, 4, rows, n, out); break;
    case 8: scatter_body(values, 8, rows, n, out); break;
    default: scatter_body(values, 16, rows, n, out);
    }
    return out;
}

static bcj_status run_on_some(bcj_compiled *node, const bcj_selection *scope, const uint8_t *wanted, bcj_vector *out) {
    uint32_t *rows = bcj_arena_vector(scope->scratch, scope->n_rows, sizeof *rows);
    bcj_selection some = *scope;
    some.n_rows = bcj_select(wanted, scope->n_rows, true, rows);
    some.rows = rows;
    if (scope->rows) {
        uint32_t *of_input = bcj_arena_vector(scope->scratch, some.n_rows, sizeof *of_input);
        bcj_gather(scope->rows, sizeof *of_input, rows, some.n_rows, of_input);
        some.rows = of_input;
    }
    BCJ_TRY(bcj_compiled_run_flat(node, &some, out));
    out->values = scattered(out->values, out->layout, rows, some.n_rows, scope);
    if (out->nulls) out->nulls = scattered(out->nulls, BCJ_LAYOUT_BOOL, rows, some.n_rows, scope);
    return BCJ_OK;
}

/* A flat vector of all the scope's rows, of which only the wanted ones, at least one, may be used. A cheap argument
 * is computed for every row; if that fails, the error may be from a row that is not wanted, and is not yet final. */
static bcj_status run_where(bcj_compiled *node, const bcj_selection *scope, const uint8_t *wanted, bcj_vector *out) {
    if (!memchr(wanted, 0, scope->n_rows)) return bcj_compiled_run_flat(node, scope, out);
    if (!node->has_failed && (node->is_cheap || bcj_entry_cache_is_filled(node->cache))) {
        bcj_status st = bcj_compiled_run_flat(node, scope, out);
        if (st != BCJ_FAILED || scope->evaluator->input_failed) return st;
        node->has_failed = true;
    }
    return run_on_some(node, scope, wanted, out);
}

static bool any(const uint8_t *flags, const bcj_selection *scope) { return memchr(flags, 1, scope->n_rows); }

/* A row stays open until some argument is `decisive`. If none is, a NULL among them makes it NULL. */
static bcj_status run_connective(bcj_compiled *node, const bcj_selection *scope, bool decisive, bcj_vector *out) {
    size_t n = scope->n_rows;
    uint8_t *open = new_flags(scope, true), *unknown = NULL;
    bool nulls_decide = !decisive && scope->filter == node && !node->cache;
    for (uint32_t i = 0; i < node->n_args && any(open, scope); i++) {
        BCJ_TRY(run_where(&node->args[i], scope, open, out));
        const uint8_t *values = out->values;
        if (out->nulls && (decisive || nulls_decide)) values = bcj_flags_true(*out, scope);
        else if (out->nulls) values = bcj_flags_union(values, out->nulls, n, scope->scratch);
        and_flags(open, values, decisive, n, open);
        if (!out->nulls || nulls_decide) continue;
        if (!unknown) unknown = new_flags(scope, false);
        bcj_blend((bcj_operand){BCJ_LAYOUT_BOOL, out->nulls, NULL, SIZE_MAX}, out->nulls, n, unknown);
    }
    if (unknown) and_flags(unknown, open, 0, n, unknown);
    if (decisive) bcj_flags_invert(open, n, open);
    *out = (bcj_vector){.layout = BCJ_LAYOUT_BOOL, .nulls = unknown, .values = open};
    return BCJ_OK;
}

/* A result that is put together from its arguments. The first that has values stands for every row, and is copied only
 * if another has some too. */
typedef struct {
    bcj_operand so_far; /* no values until then */
    bool is_own;
    const uint8_t *nulls; /* among the rows that are filled */
    uint8_t *open, *taken;
} patchwork;

static patchwork start_patchwork(const bcj_selection *scope) {
    return (patchwork){.open = new_flags(scope, true), .taken = bcj_arena_vector(scope->scratch, scope->n_rows, 1)};
}

static void make_own(patchwork *result, const bcj_selection *scope) {
    if (result->is_own) return;
    bcj_operand from = result->so_far;
    size_t size = scope->n_rows * bcj_layout_width(from.layout);
    char *values = bcj_arena_vector(scope->scratch, size, 1);
    if (!bcj_operand_is_constant(from)) memcpy(values, from.values, size);
    else
        for (size_t at = 0; at < size; at += BCJ_CONSTANT_BYTES) memcpy(values + at, from.values, BCJ_CONSTANT_BYTES);
    result->so_far = (bcj_operand){from.layout, values, NULL, SIZE_MAX};
    result->is_own = true;
}

static bcj_status operand_where(bcj_compiled *node, uint32_t arg, const bcj_selection *scope, const uint8_t *wanted,
                                bcj_operand *out) {
    bcj_vector vector;
    *out = node->operands[arg];
    if (node->args[arg].expr->kind == BCJ_EXPR_LITERAL) return BCJ_OK;
    BCJ_TRY(run_where(&node->args[arg], scope, wanted, &vector));
    *out = bcj_operand_of(vector);
    return BCJ_OK;
}

/* Fills and closes the rows in `taken`. */
static void patch(patchwork *result, bcj_operand from, const bcj_selection *scope) {
    size_t n = scope->n_rows;
    and_flags(result->open, result->taken, 1, n, result->open);
    bool is_null = bcj_operand_is_constant(from) && from.nulls;
    if (!result->so_far.values || (bcj_operand_is_constant(result->so_far) && result->so_far.nulls)) {
        result->so_far = from;
    } else if (!is_null) {
        if (from.layout < result->so_far.layout) from = bcj_operand_widened(from, n, scope->scratch);
        if (from.layout > result->so_far.layout)
            result->so_far = bcj_operand_widened(result->so_far, n, scope->scratch);
        make_own(result, scope);
        bcj_blend(from, result->taken, n, (void *)result->so_far.values);
    }
}

static bcj_status finish_patchwork(const bcj_compiled *node, patchwork *result, const bcj_selection *scope,
                                   bcj_vector *out) {
    if (!result->so_far.values) {
        bool is_made = bcj_vector_repeat(bcj_type_layout(node->expr->type), (bcj_value){.is_null = true}, scope->n_rows,
                                         scope->scratch, out);
        return is_made ? BCJ_OK : bcj_fail_memory(scope->err);
    }
    if (bcj_operand_is_constant(result->so_far)) make_own(result, scope);
    const uint8_t *unfilled = any(result->open, scope) ? result->open : NULL;
    *out = (bcj_vector){.layout = result->so_far.layout,
                        .values = result->so_far.values,
                        .nulls = bcj_flags_union(result->nulls, unfilled, scope->n_rows, scope->scratch)};
    return BCJ_OK;
}

static bcj_status run_case(bcj_compiled *node, const bcj_selection *scope, bcj_vector *out) {
    uint32_t n_args = node->n_args, n = scope->n_rows;
    patchwork result = start_patchwork(scope);
    for (uint32_t i = 0; i < n_args && any(result.open, scope); i++) {
        const uint8_t *chosen = result.open;
        if (i + 1 < n_args) {
            BCJ_TRY(run_where(&node->args[i++], scope, result.open, out));
            chosen = bcj_flags_true(*out, scope);
        }
        and_flags(result.open, chosen, 0, n, result.taken);
        if (!any(result.taken, scope)) continue;
        bcj_operand value;
        BCJ_TRY(operand_where(node, i, scope, result.taken, &value));
        patch(&result, value, scope);
        if (!value.nulls) continue;
        uint8_t *nulls = bcj_arena_vector(scope->scratch, n, 1);
        and_flags(result.taken, value.nulls, 0, n, nulls);
        result.nulls = bcj_flags_union(result.nulls, nulls, n, scope->scratch);
    }
    BCJ_TRY(finish_patchwork(node, &result, scope, out));
    if (node->labels) *out = (bcj_vector){BCJ_LAYOUT_BYTES, out->nulls, NULL, node->labels, out->values};
    return BCJ_OK;
}

static bcj_status run_coalesce(bcj_compiled *node, const bcj_selection *scope, bcj_vector *out) {
    BCJ_TRY(bcj_compiled_run(&node->args[0], scope, out));
    if (!out->nulls) return BCJ_OK;
    if (!bcj_vector_flatten(out, scope->n_rows, scope->scratch, out)) return bcj_fail_memory(scope->err);
    bcj_operand value = bcj_operand_of(*out);
    patchwork result = start_patchwork(scope);
    for (uint32_t next = 1;; next++) {
        and_flags(result.open, bcj_flags_or_zeros(value.nulls), 1, scope->n_rows, result.taken);
        patch(&result, value, scope);
        if (next == node->n_args || !any(result.open, scope)) break;
        BCJ_TRY(operand_where(node, next, scope, result.open, &value));
    }
    return finish_patchwork(node, &result, scope, out);
}

static bcj_status run_null_test(bcj_compiled *node, const bcj_selection *scope, bool is_negated, bcj_vector *out) {
    BCJ_TRY(bcj_compiled_run(&node->args[0], scope, out));
    uint8_t *flags = bcj_arena_vector(scope->scratch, scope->n_rows, 1);
    and_flags(bcj_flags_filled(true), bcj_flags_or_zeros(out->nulls), is_negated, scope->n_rows, flags);
    *out = (bcj_vector){.layout = BCJ_LAYOUT_BOOL, .values = flags};
    return BCJ_OK;
}

bcj_status bcj_compiled_compute_form(bcj_compiled *node, const bcj_selection *scope, bcj_vector *out) {
    bcj_form form = node->expr->function->form;
    switch (form) {
    case BCJ_FORM_AND:
    case BCJ_FORM_OR: return run_connective(node, scope, form == BCJ_FORM_OR, out);
    case BCJ_FORM_CASE: return run_case(node, scope, out);
    case BCJ_FORM_COALESCE: return run_coalesce(node, scope, out);
    default: return run_null_test(node, scope, form == BCJ_FORM_IS_NOT_NULL, out);
    }
}
