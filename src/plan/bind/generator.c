/* The functions that give rows: explode and its siblings. */
#include "plan/bind/bind.h"

typedef struct {
    bcj_planner *p;
    const bcj_term *call;
    bcj_exprs args;
    bcj_logical **node;
    bcj_columns columns;
} generation;

static void add_slot(generation *g, bcj_slot slot) {
    const bcj_expr *expr = bcj_slot_expr(g->p, slot);
    BCJ_PUSH(g->p->arena, g->columns, {.name = expr->name, .expr = expr});
}

/* The node is a projection. */
static void add_value(generation *g, const char *name, const bcj_expr *value) {
    add_slot(g, bcj_project_copy(g->p, *g->node, name, value)->slot);
}

static const bcj_generator *generate(generation *g, bool is_accepted, const char *wanted) {
    if (g->args.n != 1) {
        BCJ_REFUSE(g->p, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION", g->call->span, "%s() takes one argument", g->call->name);
    } else if (!is_accepted) {
        BCJ_REFUSE(g->p, "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", g->call->span, "%s() takes %s, not %s",
                   g->call->name, wanted, bcj_type_name(g->args.items[0]->type).text);
    } else {
        bool is_outer = bcj_word_in(g->call->name, "explode_outer posexplode_outer inline_outer");
        *g->node = bcj_generate_over(g->p, *g->node, g->args.items[0], is_outer);
        return &(*g->node)->generate;
    }
    return NULL;
}

static bcj_type first_type(const generation *g) { return g->args.n ? g->args.items[0]->type : bcj_type_of(BCJ_VOID); }

static void bind_explode(generation *g) {
    bcj_kind kind = first_type(g).kind;
    const bcj_generator *generator = generate(g, kind == BCJ_LIST || kind == BCJ_MAP, "an ARRAY or a MAP");
    if (!generator) return;
    if (bcj_word_in(g->call->name, "posexplode posexplode_outer")) add_slot(g, generator->position);
    for (uint32_t i = 0; i < generator->items.n; i++) add_slot(g, generator->items.items[i]);
}

static void bind_inline(generation *g) {
    bcj_type type = first_type(g);
    bool has_structs = type.kind == BCJ_LIST && type.fields[0].type.kind == BCJ_STRUCT;
    const bcj_generator *generator = generate(g, has_structs, "an ARRAY of STRUCTs");
    if (!generator) return;
    bcj_columns fields = bcj_fields_of(g->p, bcj_slot_expr(g->p, generator->items.items[0]), g->call->span);
    *g->node = bcj_logical_new(g->p, BCJ_NODE_PROJECT, *g->node);
    for (uint32_t i = 0; i < fields.n; i++) add_value(g, fields.items[i].name, fields.items[i].expr);
}

bcj_exprs bcj_stack(bcj_planner *p, bcj_logical **node, bcj_exprs cells, uint32_t n_rows, bcj_span span) {
    bcj_exprs numbers = {0}, columns = {0};
    for (uint32_t row = 0; row < n_rows; row++) BCJ_PUSH(p->arena, numbers, bcj_constant(p, BCJ_INT, row));
    const bcj_expr *list = bcj_call_list(p, span, "array", numbers);
    if (p->failed) return columns;
    *node = bcj_generate_over(p, *node, list, false);
    const bcj_expr *number = bcj_slot_expr(p, (*node)->generate.position);
    uint32_t width = (cells.n + n_rows - 1) / n_rows;
    for (uint32_t column = 0; column < width && !p->failed; column++) {
        bcj_exprs branches = {0};
        for (uint32_t at = column; at < cells.n; at += width)
            bcj_add_exprs(p, &branches,
                          BCJ_EXPRS(BCJ_CALL(p, span, "=", number, numbers.items[at / width]), cells.items[at]));
        BCJ_PUSH(p->arena, columns, bcj_call_list(p, span, "case", branches));
    }
    return columns;
}

static void require_same_types(const generation *g, bcj_exprs cells, uint32_t width) {
    for (uint32_t column = 0; column < width; column++) {
        bcj_type type = bcj_type_of(BCJ_VOID);
        for (uint32_t at = column; at < cells.n; at += width) {
            bcj_type other = cells.items[at]->type;
            if (type.kind == BCJ_VOID) type = other;
            if (other.kind == BCJ_VOID || bcj_type_equal(type, other)) continue;
            bcj_error_hint(BCJ_REFUSE(g->p, "DATATYPE_MISMATCH.STACK_COLUMN_DIFF_TYPES", g->call->span,
                                      "column %u of stack() mixes %s and %s", column + 1, bcj_type_name(type).text,
                                      bcj_type_name(other).text),
                           "Cast the values to one type, or use UNPIVOT.");
            return;
        }
    }
}

static void bind_stack(generation *g) {
    const bcj_expr *count = g->args.n > 1 ? g->args.items[0] : NULL;
    if (!count || count->kind != BCJ_EXPR_LITERAL || count->type.kind != BCJ_INT || count->value.is_null ||
        count->value.integer < 1) {
        bcj_refuse(g->p, g->call->span, "stack() takes a constant number of rows, 1 or more, and then their values");
        return;
    }
    uint32_t n_rows = (uint32_t)count->value.integer;
    if (!bcj_planner_spend(g->p, n_rows, g->call->span)) return;
    bcj_exprs cells = {g->args.n - 1, g->args.items + 1};
    require_same_types(g, cells, (cells.n + n_rows - 1) / n_rows);
    bcj_exprs values = bcj_stack(g->p, g->node, cells, n_rows, g->call->span);
    *g->node = bcj_logical_new(g->p, BCJ_NODE_PROJECT, *g->node);
    for (uint32_t i = 0; i < values.n; i++) add_value(g, bcj_arena_printf(g->p->arena, "col%u", i), values.items[i]);
}

static void bind_json_tuple(generation *g) {
    bool is_text = g->args.n > 1;
    for (uint32_t i = 0; i < g->args.n; i++)
        is_text &= g->args.items[i]->type.kind == BCJ_STRING || g->args.items[i]->type.kind == BCJ_VOID;
    if (!is_text) bcj_refuse(g->p, g->call->span, "json_tuple() takes JSON and one or more keys, each a STRING");
    *g->node = bcj_logical_new(g->p, BCJ_NODE_PROJECT, *g->node);
    for (uint32_t i = 1; i < g->args.n; i++)
        add_value(g, bcj_arena_printf(g->p->arena, "c%u", i - 1),
                  BCJ_CALL(g->p, g->call->span, "json_field", g->args.items[0], g->args.items[i]));
}

static const struct {
    const char *names;
    void (*bind)(generation *g);
} generators[] = {
    {"explode explode_outer posexplode posexplode_outer", bind_explode},
    {"inline inline_outer", bind_inline},
    {"stack", bind_stack},
    {"json_tuple", bind_json_tuple},
};

static size_t find_generator(const char *name) {
    size_t at = 0;
    while (at < BCJ_COUNT(generators) && !bcj_word_in(name, generators[at].names)) at++;
    return at;
}

bool bcj_is_generator(const char *name) { return find_generator(name) < BCJ_COUNT(generators); }

bcj_columns bcj_bind_generator(bcj_planner *p, const bcj_term *call, bcj_exprs args, bcj_logical **node) {
    generation g = {p, call, args, node, {0}};
    if (call->distinct || call->operand || call->over || call->within_group.n)
        bcj_refuse(p, call->span, "%s() is not an aggregate, so it takes no DISTINCT, FILTER or OVER", call->name);
    if (!p->failed) generators[find_generator(call->name)].bind(&g);
    return g.columns;
}
