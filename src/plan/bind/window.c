/* SQL's window functions, in terms of the few that the engine runs. */
#include "exec/window/spec.h"
#include "expr/doubt.h"
#include "plan/bind/bind.h"

/* A bound OVER clause. */
struct bcj_framing {
    bcj_logical **input;
    bcj_window window; /* without functions */
    bcj_frame_edge start, end;
};

static const bcj_frame_edge unbounded = {.kind = BCJ_EDGE_UNBOUNDED}, peers = {.kind = BCJ_EDGE_PEERS};

static bcj_frame_edge rows_after(int64_t offset) { return (bcj_frame_edge){BCJ_EDGE_ROWS, .offset = offset}; }

static bool same_edge(const bcj_frame_edge *a, const bcj_frame_edge *b) {
    return a->kind == b->kind && a->offset == b->offset &&
           (a->kind != BCJ_EDGE_VALUE || (bcj_expr_equal(a->key, b->key) && bcj_expr_equal(a->bound, b->bound)));
}

static bool same_function(const bcj_window_function *a, const bcj_window_function *b) {
    return a->kind == b->kind && a->nth == b->nth && a->ignores_nulls == b->ignores_nulls &&
           bcj_aggregate_equal(&a->call, &b->call) && same_edge(&a->start, &b->start) && same_edge(&a->end, &b->end);
}

/* Functions without an order do not mind what order others ask for. */
static bool can_share(const bcj_window *a, const bcj_window *b) {
    bool same = a->partition.n == b->partition.n && (a->n_keys == b->n_keys || !a->n_keys || !b->n_keys);
    for (uint32_t k = 0; same && k < a->partition.n; k++)
        same = bcj_find_expr(b->partition, a->partition.items[k]) < b->partition.n;
    for (uint32_t k = 0; same && k < BCJ_MIN(a->n_keys, b->n_keys); k++)
        same = bcj_expr_equal(a->keys[k].expr, b->keys[k].expr) && a->keys[k].descending == b->keys[k].descending &&
               a->keys[k].nulls_first == b->keys[k].nulls_first;
    return same;
}

static bool uses_results(const bcj_window *wanted, const bcj_window_function *function, const bcj_window *below) {
    for (uint32_t f = 0; f < below->n_functions; f++) {
        bcj_slot slot = below->functions[f].call.slot;
        const bcj_expr *args[] = {function->call.argument, function->call.by};
        for (size_t i = 0; i < BCJ_COUNT(args); i++)
            if (args[i] && bcj_find_slot(args[i], slot, slot + 1)) return true;
        for (uint32_t k = 0; k < wanted->partition.n; k++)
            if (bcj_find_slot(wanted->partition.items[k], slot, slot + 1)) return true;
        for (uint32_t k = 0; k < wanted->n_keys; k++)
            if (bcj_find_slot(wanted->keys[k].expr, slot, slot + 1)) return true;
    }
    return false;
}

static bcj_window *find_window(bcj_planner *p, bcj_logical **input, const bcj_window *wanted,
                               const bcj_window_function *function) {
    for (const bcj_logical *node = *input; node->kind == BCJ_NODE_WINDOW; node = node->children[0]) {
        bcj_window *window = node->window;
        bcj_count_search(p, 16 * window->n_functions);
        if (uses_results(wanted, function, window)) break;
        if (!can_share(window, wanted)) continue;
        if (!window->n_keys) window->keys = wanted->keys;
        window->n_keys = BCJ_MAX(window->n_keys, wanted->n_keys);
        return window;
    }
    if (++p->n_joins > BCJ_MAX_JOINS)
        bcj_refuse(p, (bcj_span){0, 0}, "the query has more than %d joins and windows", BCJ_MAX_JOINS);
    *input = bcj_logical_new(p, BCJ_NODE_WINDOW, *input);
    return (*input)->window = bcj_array_copy(p->arena, wanted, 1, sizeof *wanted);
}

static const bcj_expr *add_function(bcj_planner *p, bcj_logical **input, const bcj_window *wanted,
                                    bcj_window_function function, const char *name, bcj_type type) {
    if (p->failed) return bcj_null(p, type);
    bcj_window *window = find_window(p, input, wanted, &function);
    for (uint32_t f = 0; f < window->n_functions; f++)
        if (same_function(&window->functions[f], &function)) return bcj_slot_expr(p, window->functions[f].call.slot);
    const bcj_expr *slot = bcj_slot_new(p, name, type);
    function.call.slot = slot->slot;
    window->functions =
        bcj_array_append(p->arena, window->functions, window->n_functions++, &function, sizeof function);
    return slot;
}

static bool depends_on_order(const bcj_window_function *function) {
    return function->kind != BCJ_WINDOW_AGGREGATE || function->start.kind == BCJ_EDGE_ROWS ||
           function->end.kind == BCJ_EDGE_ROWS || function->call.kind == BCJ_AGGREGATE_LIST ||
           function->call.kind == BCJ_AGGREGATE_HISTOGRAM;
}

/* Without sort keys all of a partition's rows are peers, and keep the input's order as they do in Spark. */
static const bcj_expr *request(bcj_planner *p, bcj_framing *framing, bcj_window_function function, const char *name,
                               bcj_type type) {
    bcj_window wanted = framing->window;
    if (wanted.n_keys) return add_function(p, framing->input, &wanted, function, name, type);
    if (function.kind == BCJ_WINDOW_RANK || function.kind == BCJ_WINDOW_DENSE_RANK) return bcj_constant(p, BCJ_INT, 1);
    if (function.start.kind >= BCJ_EDGE_PEERS) function.start = unbounded;
    if (function.end.kind >= BCJ_EDGE_PEERS) function.end = unbounded;
    if (depends_on_order(&function)) {
        bcj_logical **below = framing->input;
        while ((*below)->kind == BCJ_NODE_WINDOW) below = &(*below)->children[0];
        wanted.keys =
            bcj_array_copy(p->arena, &(bcj_sort_key){.expr = bcj_number_rows(p, below)}, 1, sizeof *wanted.keys);
        wanted.n_keys = 1;
    }
    return add_function(p, framing->input, &wanted, function, name, type);
}

const bcj_expr *bcj_request_over_frames(bcj_planner *p, bcj_framing *framing, bcj_aggregate function, bcj_type type) {
    return request(p, framing,
                   (bcj_window_function){BCJ_WINDOW_AGGREGATE, function, framing->start, .end = framing->end},
                   bcj_aggregate_name(function.kind), type);
}

const bcj_expr *bcj_request_nth(bcj_planner *p, bcj_framing *framing, const bcj_expr *value, int64_t nth,
                                bool ignores_nulls) {
    bcj_window_function function = {BCJ_WINDOW_NTH_VALUE, {.argument = value}, framing->start, framing->end, nth,
                                    ignores_nulls};
    return request(p, framing, function, "nth_value", value->type);
}

static void add_partition_key(bcj_planner *p, bcj_window *window, const bcj_expr *key) {
    bcj_planner_check(p, bcj_doubt_check(key->type, BCJ_USE_KEY, key->span, bcj_planner_error(p)));
    if (key->kind != BCJ_EXPR_LITERAL && bcj_find_expr(window->partition, key) == window->partition.n)
        BCJ_PUSH(p->arena, window->partition, key);
}

const bcj_expr *bcj_row_number_over(bcj_planner *p, bcj_logical **input, bcj_exprs partition, const bcj_sort_key *keys,
                                    uint32_t n_keys) {
    bcj_window *window = BCJ_ARENA_NEW(p->arena, bcj_window, 1);
    *window = (bcj_window){.n_keys = n_keys, .keys = bcj_array_copy(p->arena, keys, n_keys, sizeof *keys)};
    for (uint32_t k = 0; k < partition.n; k++) add_partition_key(p, window, partition.items[k]);
    const bcj_expr *number = bcj_slot_new(p, "row_number", bcj_type_of(BCJ_INT));
    bcj_window_function function = {BCJ_WINDOW_ROW_NUMBER, .call.slot = number->slot};
    window->functions = bcj_array_copy(p->arena, &function, ++window->n_functions, sizeof function);
    *input = bcj_logical_new(p, BCJ_NODE_WINDOW, *input);
    (*input)->window = window;
    return number;
}

typedef struct {
    bcj_planner *p;
    const bcj_scope *scope;
    const bcj_term *term;
    bcj_framing framing;
} window_call;

#define APPLY(call, name, ...) BCJ_CALL((call)->p, (call)->term->span, name, __VA_ARGS__)

static const bcj_expr *bind_value(const window_call *call, const bcj_term *term) {
    return bcj_computed_once(call->p, call->framing.input, bcj_bind_expr(call->p, call->scope, term));
}

/* An INT, as in Spark. */
static int64_t bind_count(const window_call *call, const bcj_term *term, const char *what, int64_t least) {
    int64_t count = bcj_bind_integer(call->p, term, what);
    if (count >= least && count <= INT32_MAX) return count;
    bcj_refuse(call->p, term->span, "%s must lie between %d and %d", what, (int)least, INT32_MAX);
    return 1;
}

static const bcj_expr *rank_of(window_call *call, bcj_window_kind kind) {
    const char *name = kind == BCJ_WINDOW_ROW_NUMBER ? "row_number" : kind == BCJ_WINDOW_RANK ? "rank" : "dense_rank";
    return request(call->p, &call->framing, (bcj_window_function){.kind = kind}, name, bcj_type_of(BCJ_INT));
}

static const bcj_expr *count_rows_to(window_call *call, bcj_frame_edge end) {
    bcj_window_function count = {BCJ_WINDOW_AGGREGATE, {.kind = BCJ_AGGREGATE_COUNT}, unbounded, .end = end};
    return request(call->p, &call->framing, count, "count", bcj_type_of(BCJ_BIGINT));
}

static const bcj_expr *bind_rank(window_call *call, int kind) { return rank_of(call, (bcj_window_kind)kind); }

static const bcj_expr *bind_share(window_call *call, int is_cumulative) {
    const bcj_expr *n_rows = count_rows_to(call, unbounded), *one = bcj_constant(call->p, BCJ_INT, 1);
    if (is_cumulative) return APPLY(call, "/", count_rows_to(call, peers), n_rows);
    const bcj_expr *n_before = APPLY(call, "-", rank_of(call, BCJ_WINDOW_RANK), one);
    return APPLY(call, "/", n_before, APPLY(call, "greatest", APPLY(call, "-", n_rows, one), one));
}

/* The first tiles have one row more than the others. */
static const bcj_expr *bind_ntile(window_call *call, int variant) {
    (void)variant;
    bcj_planner *p = call->p;
    int64_t wanted = call->term->args.n ? bind_count(call, call->term->args.items[0], "the number of tiles", 1) : 1;
    const bcj_expr *n_tiles = bcj_constant(p, BCJ_BIGINT, wanted), *one = bcj_constant(p, BCJ_BIGINT, 1);
    const bcj_expr *row = APPLY(call, "-", rank_of(call, BCJ_WINDOW_ROW_NUMBER), one),
                   *n_rows = count_rows_to(call, unbounded);
    const bcj_expr *small = APPLY(call, "div", n_rows, n_tiles), *large = APPLY(call, "+", small, one);
    const bcj_expr *n_large = APPLY(call, "%", n_rows, n_tiles);
    const bcj_expr *tile =
        APPLY(call, "case", APPLY(call, "<", row, APPLY(call, "*", n_large, large)), APPLY(call, "div", row, large),
              APPLY(call, "div", APPLY(call, "-", row, n_large), small));
    return bcj_cast(p, call->term->span, APPLY(call, "+", tile, one), bcj_type_of(BCJ_INT));
}

/* lag(x, n) is the nth value from the end of the rows before this one, and lead the nth of those after it. */
static const bcj_expr *bind_shift(window_call *call, int direction) {
    bcj_planner *p = call->p;
    bcj_terms args = call->term->args;
    const bcj_expr *value = bind_value(call, args.items[0]),
                   *otherwise = args.n > 2 ? bind_value(call, args.items[2]) : NULL;
    int64_t nth = direction * (args.n > 1 ? bind_count(call, args.items[1], "the offset", -INT32_MAX) : 1);
    if (otherwise && value->type.kind == BCJ_VOID) value = bcj_cast(p, call->term->span, value, otherwise->type);
    if (otherwise) otherwise = bcj_cast(p, call->term->span, otherwise, value->type);
    if (nth == 0) return value;
    call->framing.start = nth < 0 ? unbounded : rows_after(1);
    call->framing.end = nth < 0 ? rows_after(-1) : unbounded;
    const bcj_expr *found = bcj_request_nth(p, &call->framing, value, nth, call->term->ignores_nulls);
    if (!otherwise) return found;
    if (call->term->ignores_nulls) return APPLY(call, "coalesce", found, otherwise);
    const bcj_expr *n_rows = bcj_request_over_frames(p, &call->framing, (bcj_aggregate){.kind = BCJ_AGGREGATE_COUNT},
                                                     bcj_type_of(BCJ_BIGINT));
    return APPLY(call, "case", APPLY(call, "<", n_rows, bcj_constant(p, BCJ_BIGINT, nth < 0 ? -nth : nth)), otherwise,
                 found);
}

static const bcj_expr *bind_nth(window_call *call, int variant) {
    (void)variant;
    const bcj_expr *value = bind_value(call, call->term->args.items[0]);
    int64_t nth = bind_count(call, call->term->args.items[1], "the offset", 1);
    return bcj_request_nth(call->p, &call->framing, value, nth, call->term->ignores_nulls);
}

typedef struct {
    const char *name;
    const bcj_expr *(*bind)(window_call *call, int variant);
    int variant;
    uint32_t min_args, max_args;
} window_function;

static const window_function functions[] = {
    {"row_number", bind_rank, BCJ_WINDOW_ROW_NUMBER, 0, 0},
    {"rank", bind_rank, BCJ_WINDOW_RANK, 0, 0},
    {"dense_rank", bind_rank, BCJ_WINDOW_DENSE_RANK, 0, 0},
    {"percent_rank", bind_share, false, 0, 0},
    {"cume_dist", bind_share, true, 0, 0},
    {"ntile", bind_ntile, 0, 0, 1},
    {"lag", bind_shift, -1, 1, 3},
    {"lead", bind_shift, 1, 1, 3},
    {"nth_value", bind_nth, 0, 2, 2},
};

static const window_function *find_function(const char *name) {
    for (size_t i = 0; i < BCJ_COUNT(functions); i++)
        if (bcj_word_in(name, functions[i].name)) return &functions[i];
    return NULL;
}

bool bcj_is_window_name(const char *name) { return find_function(name) != NULL; }

static bcj_frame_edge edge_by_value(const window_call *call, const bcj_sort_key *order, const bcj_bound_term *bound) {
    bcj_planner *p = call->p;
    bcj_span span = bound->offset->span;
    const bcj_expr *offset = bcj_bind_expr(p, &(bcj_scope){.clause = "a window's frame"}, bound->offset);
    if (call->term->over->order_by.n != 1)
        bcj_refuse(p, span, "a RANGE frame with an offset needs exactly one key in ORDER BY");
    if (offset->kind != BCJ_EXPR_LITERAL || offset->value.is_null)
        bcj_refuse(p, span, "the offset of a RANGE frame must be a constant, and not NULL");
    if (p->failed) return peers;
    const bcj_expr *key = order->expr;
    bool is_number = bcj_type_is_number(key->type);
    if (is_number && offset->type.kind == BCJ_STRING) offset = bcj_cast(p, span, offset, key->type);
    bool suits =
        is_number ? bcj_type_is_number(offset->type)
                  : key->type.kind != BCJ_STRING && (bcj_type_is_interval(offset->type) ||
                                                     (key->type.kind == BCJ_DATE && bcj_type_is_integer(offset->type)));
    if (!suits)
        bcj_refuse(p, span, "a RANGE frame ordered by %s cannot have an offset of %s", bcj_type_name(key->type).text,
                   bcj_type_name(offset->type).text);
    if (key->type.kind == BCJ_DECIMAL && offset->type.kind == BCJ_DECIMAL && offset->type.scale > key->type.scale)
        offset = bcj_cast(p, span, offset, bcj_type_decimal(offset->type.precision, key->type.scale));
    else if (is_number && key->type.kind != BCJ_DECIMAL)
        offset = bcj_cast(p, span, offset, bcj_type_is_integer(key->type) ? bcj_type_of(BCJ_BIGINT) : key->type);
    else if (!is_number && bcj_type_is_integer(offset->type)) offset = bcj_cast(p, span, offset, bcj_type_of(BCJ_INT));
    bool adds = (bound->kind == BCJ_BOUND_FOLLOWING) != order->descending;
    bcj_frame_edge edge = {BCJ_EDGE_VALUE, 0, key, BCJ_CALL(p, span, adds ? "+" : "-", key, offset)};
    if (!p->failed) bcj_planner_check(p, bcj_expr_comparable(&p->context, &edge.key, &edge.bound, span, p->err));
    return edge;
}

static bcj_frame_edge bind_edge(const window_call *call, const bcj_sort_key *order, const bcj_bound_term *bound) {
    bool by_rows = call->term->over->frame == BCJ_OVER_ROWS;
    if (bound->kind == BCJ_BOUND_CURRENT_ROW) return by_rows ? rows_after(0) : peers;
    if (!bound->offset) return unbounded;
    if (!by_rows) return edge_by_value(call, order, bound);
    int64_t n_rows = bind_count(call, bound->offset, "the offset of a ROWS frame", -INT32_MAX);
    return rows_after(bound->kind == BCJ_BOUND_PRECEDING ? -n_rows : n_rows);
}

static void bind_frame(window_call *call, const bcj_sort_key *order) {
    const bcj_over *over = call->term->over;
    bcj_framing *framing = &call->framing;
    framing->start = unbounded;
    framing->end = peers;
    if (over->frame == BCJ_OVER_DEFAULT) return;
    framing->start = bind_edge(call, order, &over->start);
    framing->end = bind_edge(call, order, &over->end);
    bool is_backwards = over->start.offset && over->end.offset && framing->start.offset > framing->end.offset;
    if (is_backwards || over->start.kind == BCJ_BOUND_UNBOUNDED_FOLLOWING ||
        over->end.kind == BCJ_BOUND_UNBOUNDED_PRECEDING)
        bcj_refuse(call->p, over->span, "the window's frame starts after it ends");
    if (!over->order_by.n && (framing->start.kind == BCJ_EDGE_PEERS || framing->end.kind == BCJ_EDGE_PEERS))
        bcj_refuse(call->p, over->span, "a RANGE frame needs ORDER BY");
}

static void bind_over(window_call *call) {
    bcj_planner *p = call->p;
    const bcj_over *over = call->term->over;
    bcj_window *window = &call->framing.window;
    assert(over);
    for (uint32_t i = 0; i < over->partition_by.n; i++) {
        const bcj_expr *key = bind_value(call, over->partition_by.items[i]);
        if (bcj_type_is_nested(key->type)) bcj_require_order(p, key->type, key->span);
        add_partition_key(p, window, key);
    }
    bcj_sort_key key = {0};
    for (uint32_t i = 0; i < over->order_by.n; i++) {
        const bcj_term *term = over->order_by.items[i];
        key = (bcj_sort_key){bind_value(call, term->args.items[0]), term->descending, term->nulls_first};
        bcj_require_order(p, key.expr->type, term->span);
        if (key.expr->kind != BCJ_EXPR_LITERAL || over->frame == BCJ_OVER_RANGE)
            window->keys = bcj_array_append(p->arena, window->keys, window->n_keys++, &key, sizeof key);
    }
    bind_frame(call, &key);
}

static void check_call(bcj_planner *p, const window_function *function, const bcj_term *term) {
    const bcj_over *over = term->over;
    bool takes_value = function->min_args > 0;
    if (term->args.n < function->min_args || term->args.n > function->max_args)
        bcj_refuse(p, term->span, "%s() does not take %u argument%s", term->name, term->args.n,
                   term->args.n == 1 ? "" : "s");
    if (term->distinct || term->operand || term->within_group.n || (term->ignores_nulls && !takes_value))
        bcj_refuse(p, term->span, "%s() takes no DISTINCT, FILTER%s WITHIN GROUP", term->name,
                   takes_value ? " or" : ", IGNORE NULLS or");
    if (!over->order_by.n) bcj_refuse(p, term->span, "%s() needs an ORDER BY in its window", term->name);
    bool is_implied =
        !takes_value && over->start.kind == BCJ_BOUND_UNBOUNDED_PRECEDING && over->end.kind == BCJ_BOUND_CURRENT_ROW;
    if (function->bind != bind_nth && over->frame != BCJ_OVER_DEFAULT && !is_implied)
        bcj_refuse(p, term->span, "%s() takes no frame", term->name);
}

const bcj_expr *bcj_bind_window(bcj_planner *p, const bcj_scope *scope, const bcj_term *term) {
    const window_function *function = find_function(term->name);
    if (!term->over) bcj_refuse(p, term->span, "the window function %s() needs OVER", term->name);
    else if (!function && !bcj_is_aggregate_name(term->name))
        bcj_refuse(p, term->span, "%s() is neither an aggregate nor a window function, so it takes no OVER",
                   term->name);
    else if (!scope->allows_windows)
        bcj_error_hint(
            bcj_refuse(p, term->span, "the window function %s() is not allowed in %s", term->name, scope->clause),
            "Select it in a subquery, and use its column.");
    else if (function) check_call(p, function, term);
    window_call call = {p, scope, term, {.input = scope->inputs[0]}};
    if (!p->failed) bind_over(&call);
    if (p->failed) return bcj_null(p, bcj_type_of(BCJ_VOID));
    return function ? function->bind(&call, function->variant) : bcj_bind_aggregate(p, scope, term, &call.framing);
}
