/* Which columns Spark reports as nullable. Nothing that runs relies on the answer, and in doubt it is yes. */
#include "column/nested.h"
#include "exec/window/spec.h"
#include "expr/function.h"
#include "plan/bind/bind.h"

typedef struct {
    bcj_planner *p;
    bool *is_never_null; /* per slot */
    uint32_t visit;
    uint8_t **parts; /* per slot: what is known of each type within its type, in the order of its text; or NULL */
} analysis;

enum { HAS_VALUE = 1, HAS_NULL = 2 };

static const char never_null[] =
    "<=> isnull isnotnull isnan array struct named_struct map hash xxhash64 rand randn uuid typeof equal_null";
/* These are NULL only where an argument is. */
static const char strict[] =
    "and or not = <> < <= > >= in + - * & | ^ ~ negative abs pow hypot atan2 shiftleft shiftright shiftrightunsigned "
    "bit_count bit_get like ilike rlike contains startswith endswith concat upper lower initcap length bit_length "
    "octet_length trim ltrim rtrim substring substring_index lpad rpad replace translate reverse repeat split instr "
    "locate find_in_set levenshtein soundex ascii chr hex unbase64 base64 format_string regexp_replace regexp_extract "
    "regexp_extract_all regexp_instr md5 sha1 crc32 size sequence slice sort_array array_sort array_distinct "
    "array_join "
    "array_append array_prepend array_insert array_remove array_compact array_repeat array_position array_union "
    "array_except array_intersect arrays_zip map_keys map_values map_entries map_concat map_from_arrays str_to_map "
    "transform filter zip_with map_filter transform_keys transform_values year quarter month day dayofweek dayofyear "
    "weekofyear hour minute second date_add date_sub datediff add_months last_day make_date make_timestamp "
    "timestamp_seconds timestamp_millis timestamp_micros date_from_unix_date";

/* These have only items of those arguments that are of their own type. */
static const char keeps_items[] = "coalesce sort_array array_sort array_distinct slice filter";

static bool is_never_null(const analysis *a, const bcj_expr *expr);

static bool all_never_null(const analysis *a, const bcj_expr *call, uint32_t first, uint32_t step) {
    for (uint32_t i = first; i < call->n_args; i += step)
        if (!is_never_null(a, call->args[i])) return false;
    return true;
}

static bool cast_keeps_values(bcj_type from, bcj_type to) {
    if (to.kind == BCJ_STRING || from.kind == to.kind) return to.kind != BCJ_DECIMAL;
    if (to.kind == BCJ_DECIMAL || from.kind == BCJ_STRING) return to.kind == BCJ_BINARY;
    return !(bcj_type_is_integer(to) && (bcj_type_is_real(from) || from.kind == BCJ_DECIMAL));
}

static bool is_never_null(const analysis *a, const bcj_expr *expr) {
    if (expr->kind == BCJ_EXPR_SLOT) return a->is_never_null[expr->slot];
    if (expr->kind == BCJ_EXPR_LITERAL) return !expr->value.is_null;
    const char *name = expr->function->name;
    if (expr->nulls_on_failure) return false;
    if (bcj_word_in(name, never_null)) return true;
    if (bcj_word_in(name, "cast"))
        return cast_keeps_values(expr->args[0]->type, expr->type) && all_never_null(a, expr, 0, 1);
    if (bcj_word_in(name, "concat_ws")) return is_never_null(a, expr->args[0]);
    if (expr->op == BCJ_OP_CASE)
        return expr->n_args % 2 && all_never_null(a, expr, 1, 2) && is_never_null(a, expr->args[expr->n_args - 1]);
    for (uint32_t i = 0; bcj_word_in(name, "coalesce greatest least") && i < expr->n_args; i++)
        if (is_never_null(a, expr->args[i])) return true;
    return bcj_word_in(name, strict) && all_never_null(a, expr, 0, 1);
}

/* Of the first `n_fields` fields. */
static size_t count_parts(bcj_type type, uint32_t n_fields) {
    size_t n = n_fields;
    for (uint32_t i = 0; i < n_fields; i++) n += count_parts(type.fields[i].type, type.fields[i].type.n_fields);
    return n;
}

static void observe_value(bcj_type type, bcj_value value, uint8_t *parts) {
    bcj_value item;
    for (uint32_t i = 0; type.n_fields && !value.is_null; i = (i + 1) % type.n_fields) {
        if (!bcj_nested_next(&value.string, bcj_type_layout(type.fields[i].type), &item)) break;
        uint8_t *part = parts + count_parts(type, i);
        *part |= item.is_null ? HAS_NULL : HAS_VALUE;
        observe_value(type.fields[i].type, item, part + 1);
    }
}

static void observe(const analysis *a, const bcj_expr *expr, uint8_t *parts) {
    bcj_type type = expr->type;
    bool is_struct = bcj_expr_is_call(expr, "named_struct");
    if (expr->kind == BCJ_EXPR_LITERAL) {
        observe_value(type, expr->value, parts);
    } else if (is_struct || bcj_expr_is_call(expr, "array") || bcj_expr_is_call(expr, "map")) {
        for (uint32_t i = is_struct; i < expr->n_args; i += 1 + is_struct) {
            uint8_t *part = parts + count_parts(type, is_struct ? i / 2 : i % type.n_fields);
            *part |= is_never_null(a, expr->args[i]) ? HAS_VALUE : HAS_NULL;
            observe(a, expr->args[i], part + 1);
        }
    } else if (expr->kind == BCJ_EXPR_CALL && bcj_word_in(expr->function->name, keeps_items)) {
        for (uint32_t i = 0; i < expr->n_args; i++)
            if (bcj_type_equal(expr->args[i]->type, type)) observe(a, expr->args[i], parts);
    } else {
        const uint8_t *known = expr->kind == BCJ_EXPR_SLOT ? a->parts[expr->slot] : NULL;
        bool is_whole = bcj_expr_is_call(expr, "split") || bcj_expr_is_call(expr, "sequence");
        for (size_t i = 0, n = count_parts(type, type.n_fields); i < n; i++)
            parts[i] |= known ? known[i] : is_whole ? HAS_VALUE : HAS_NULL;
    }
}

static void observe_slot(const analysis *a, bcj_slot slot, const bcj_expr *expr) {
    if (!expr->type.n_fields) return;
    if (!a->parts[slot])
        a->parts[slot] = BCJ_ARENA_NEW(a->p->arena, uint8_t, count_parts(expr->type, expr->type.n_fields));
    observe(a, expr, a->parts[slot]);
}

static void define(const analysis *a, bcj_slots slots, bcj_exprs exprs) {
    for (uint32_t i = 0; i < slots.n; i++) {
        a->is_never_null[slots.items[i]] |= is_never_null(a, exprs.items[i]);
        observe_slot(a, slots.items[i], exprs.items[i]);
    }
}

static void analyze_values(const analysis *a, const bcj_logical *node) {
    for (uint32_t column = 0; column < node->outputs.n; column++) {
        bool *all = &a->is_never_null[node->outputs.items[column]];
        *all = true;
        for (size_t row = 0; row < node->values.n_rows; row++) {
            const bcj_expr *cell = node->values.cells[row * node->outputs.n + column];
            *all &= is_never_null(a, cell);
            observe_slot(a, node->outputs.items[column], cell);
        }
    }
}

static void analyze_generator(const analysis *a, const bcj_generator *generator) {
    const bcj_expr *collection = generator->collection;
    if (generator->is_outer) return;
    a->is_never_null[generator->position] = true;
    a->is_never_null[generator->items.items[0]] =
        collection->type.kind == BCJ_MAP || bcj_expr_is_call(collection, "split") ||
        bcj_expr_is_call(collection, "sequence") || bcj_expr_is_call(collection, "time_windows") ||
        (bcj_expr_is_call(collection, "array") && all_never_null(a, collection, 0, 1));
}

static void analyze_join(const analysis *a, const bcj_logical *node) {
    if (node->join.type == BCJ_JOIN_MARK) a->is_never_null[node->join.mark] = !node->join.null_aware;
    for (int side = 0; side < 2 && !bcj_join_hides_right(node->join.type); side++) {
        if (!bcj_join_keeps(node->join.type, !side)) continue;
        bcj_slots padded = {0};
        bcj_add_visible(a->p, &padded, node->children[side]);
        for (uint32_t i = 0; i < padded.n; i++) a->is_never_null[padded.items[i]] = false;
    }
}

static void analyze_union(const analysis *a, const bcj_logical *node) {
    for (uint32_t column = 0; column < node->outputs.n; column++) {
        bool all = true;
        for (uint32_t i = 0; i < node->n_children; i++) all &= a->is_never_null[node->union_inputs[i].items[column]];
        a->is_never_null[node->outputs.items[column]] = all;
    }
}

static void analyze_keys(const analysis *a, const bcj_aggregation *groups) {
    define(a, groups->key_slots, groups->keys);
    for (uint32_t set = 0; set < groups->sets.n; set++)
        for (uint32_t k = 0; k < groups->sets.n_keys; k++)
            a->is_never_null[groups->key_slots.items[k]] &= bcj_set_has_key(&groups->sets, set, k);
}

static void analyze_aggregate(const analysis *a, const bcj_aggregate *function) {
    bool is_list = function->kind == BCJ_AGGREGATE_LIST || function->kind == BCJ_AGGREGATE_SET;
    a->is_never_null[function->slot] = is_list || function->kind == BCJ_AGGREGATE_COUNT;
    if (!is_list) return;
    uint8_t *parts = BCJ_ARENA_NEW(a->p->arena, uint8_t, count_parts(bcj_slot_expr(a->p, function->slot)->type, 1));
    parts[0] = HAS_VALUE;
    observe(a, function->argument, parts + 1);
    a->parts[function->slot] = parts;
}

static void analyze(const analysis *a, const bcj_logical *node);

static void analyze_shared(const analysis *a, const bcj_logical *node) {
    bcj_subplan *subplan = node->shared.subplan;
    if (subplan->visit != a->visit) analyze(a, subplan->root);
    subplan->visit = a->visit;
    for (uint32_t i = 0; i < node->outputs.n; i++) {
        bcj_slot inner = subplan->columns.items[node->shared.columns[i]];
        a->is_never_null[node->outputs.items[i]] = a->is_never_null[inner];
        a->parts[node->outputs.items[i]] = a->parts[inner];
    }
}

static void analyze(const analysis *a, const bcj_logical *node) {
    for (uint32_t i = 0; i < node->n_children; i++) analyze(a, node->children[i]);
    switch (node->kind) {
    case BCJ_NODE_VALUES: analyze_values(a, node); break;
    case BCJ_NODE_RANGE: a->is_never_null[node->outputs.items[0]] = true; break;
    case BCJ_NODE_NUMBER: a->is_never_null[node->number] = true; break;
    case BCJ_NODE_SHARED: analyze_shared(a, node); break;
    case BCJ_NODE_PROJECT: define(a, node->project.slots, node->project.exprs); break;
    case BCJ_NODE_GENERATE: analyze_generator(a, &node->generate); break;
    case BCJ_NODE_JOIN: analyze_join(a, node); break;
    case BCJ_NODE_UNION: analyze_union(a, node); break;
    case BCJ_NODE_AGGREGATE:
        analyze_keys(a, &node->aggregate);
        for (uint32_t i = 0; i < node->aggregate.n_aggregates; i++)
            analyze_aggregate(a, &node->aggregate.aggregates[i]);
        break;
    case BCJ_NODE_WINDOW:
        for (const bcj_window_function *f = node->window->functions;
             f < node->window->functions + node->window->n_functions; f++) {
            if (f->kind == BCJ_WINDOW_AGGREGATE) analyze_aggregate(a, &f->call);
            else a->is_never_null[f->call.slot] = f->kind != BCJ_WINDOW_NTH_VALUE;
        }
        break;
    default: break;
    }
}

const bool *bcj_find_nullable(bcj_planner *p, bcj_bound_query bound, bool *of_columns) {
    analysis a = {p, BCJ_ARENA_NEW(p->arena, bool, p->slots.n), ++p->last_tag,
                  BCJ_ARENA_NEW(p->arena, uint8_t *, p->slots.n)};
    for (uint32_t i = 0; i < p->binder->never_null.n; i++) a.is_never_null[p->binder->never_null.items[i]] = true;
    analyze(&a, bound.node);
    struct {
        uint32_t n;
        bool *items;
    } is_nullable = {0};
    for (uint32_t i = 0; i < bound.columns.n; i++) {
        const bcj_expr *column = bound.columns.items[i].expr;
        const uint8_t *parts = a.parts[column->slot];
        of_columns[i] = !a.is_never_null[column->slot];
        BCJ_PUSH(p->arena, is_nullable, of_columns[i]);
        for (size_t part = 0, n = count_parts(column->type, column->type.n_fields); part < n; part++)
            BCJ_PUSH(p->arena, is_nullable, !parts || parts[part] != HAS_VALUE);
    }
    return is_nullable.items;
}
