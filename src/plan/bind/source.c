/* Where rows come from: tables, VALUES and table functions. */
#include "plan/bind/bind.h"

static void add_column(bcj_planner *p, bcj_bound_query *bound, const char *name, bcj_type type) {
    const bcj_expr *slot = bcj_slot_new(p, name, type);
    BCJ_PUSH(p->arena, bound->node->outputs, slot->slot);
    BCJ_PUSH(p->arena, bound->columns, {.name = name, .expr = slot});
}

static bcj_bound_query bind_stored(bcj_planner *p, bcj_catalog_entry source) {
    bcj_bound_query bound = {.node = bcj_logical_new(p, source.dataset ? BCJ_NODE_DATASET : BCJ_NODE_SCAN, NULL)};
    bcj_schema schema =
        source.dataset ? bcj_dataset_describe(source.dataset)->schema : bcj_table_describe(source.table)->schema;
    uint32_t *columns = BCJ_ARENA_NEW(p->arena, uint32_t, schema.n_fields);
    for (uint32_t i = 0; i < schema.n_fields; i++) {
        add_column(p, &bound, schema.fields[i].name, schema.fields[i].type);
        columns[i] = i;
    }
    if (source.dataset) {
        bound.node->dataset.dataset = source.dataset;
        bound.node->dataset.columns = columns;
    } else {
        bound.node->scan.table = source.table;
        bound.node->scan.scan = (bcj_scan){.n_columns = schema.n_fields, .columns = columns};
    }
    return bound;
}

static bcj_bound_query bind_source(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    const bcj_with *with = query->kind == BCJ_QUERY_TABLE ? bcj_find_with(surroundings.with, query->name) : NULL;
    if (with) return bcj_bind_with_query(p, with, query->span);
    const bcj_catalog *catalog = p->options->catalog;
    bcj_catalog_entry source = {0};
    catalog->find(catalog->context, query->name, query->format, &source);
    if (source.view && !source.dataset) return bcj_bind_view(p, query->name, source.view);
    if (source.dataset || source.table) return bind_stored(p, source);
    bcj_refuse(p, query->span, "the table \"%s\" is not open", query->name);
    return bcj_bind_query(p, NULL, surroundings);
}

bcj_bound_query bcj_bind_table(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    bcj_bound_query bound = bind_source(p, query, surroundings);
    const char *name = query->database ? query->name + strlen(query->database) + 1 : query->name;
    if (!bound.node->name) bound.node->name = name;
    if (query->kind == BCJ_QUERY_FILES) return bound;
    for (uint32_t i = 0; i < bound.columns.n; i++) {
        bound.columns.items[i].qualifier = name;
        bound.columns.items[i].database = query->database;
    }
    BCJ_PUSH(p->arena, p->named, {name, NULL, bound.node});
    return bound;
}

static void bind_values_column(bcj_planner *p, bcj_terms rows, uint32_t column, const bcj_expr **cells,
                               bcj_bound_query *bound) {
    const bcj_scope scope = {.clause = "VALUES"};
    size_t width = bcj_cells_of(&rows.items[0]).n;
    bcj_type type = bcj_type_of(BCJ_VOID);
    for (uint32_t i = 0; i < rows.n && !p->failed; i++) {
        const bcj_term *term = bcj_unaliased(bcj_cells_of(&rows.items[i]).items[column]);
        const bcj_expr *cell = cells[i * width + column] = bcj_bind_expr(p, &scope, term);
        bcj_type so_far = type;
        if (!bcj_type_common(&p->context, so_far, cell->type, &type))
            BCJ_REFUSE(p, "INVALID_INLINE_TABLE.INCOMPATIBLE_TYPES_IN_INLINE_TABLE", term->span,
                       "column %u of VALUES mixes %s and %s", column + 1, bcj_type_name(so_far).text,
                       bcj_type_name(cell->type).text);
    }
    for (uint32_t i = 0; i < rows.n && !p->failed; i++)
        cells[i * width + column] = bcj_cast(p, rows.items[i]->span, cells[i * width + column], type);
    add_column(p, bound, bcj_arena_printf(p->arena, "col%u", column + 1), type);
}

bcj_bound_query bcj_bind_values(bcj_planner *p, const bcj_query *query) {
    bcj_terms rows = query->terms;
    uint32_t width = bcj_cells_of(&rows.items[0]).n;
    bcj_bound_query bound = {.node = bcj_one_row(p)};
    for (uint32_t i = 1; i < rows.n; i++) {
        uint32_t n = bcj_cells_of(&rows.items[i]).n;
        if (n == width) continue;
        BCJ_REFUSE(p, "INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH", rows.items[i]->span,
                   "this row has %u columns, but the first one has %u", n, width);
        return bound;
    }
    const bcj_expr **cells = BCJ_ARENA_NEW(p->arena, const bcj_expr *, (size_t)rows.n *width);
    for (uint32_t i = 0; i < width && !p->failed; i++) bind_values_column(p, rows, i, cells, &bound);
    bound.node->values.n_rows = rows.n;
    bound.node->values.cells = cells;
    return bound;
}

static bcj_bound_query bind_range(bcj_planner *p, const bcj_query *query) {
    bcj_terms args = query->terms;
    bcj_bound_query bound = {.node = bcj_logical_new(p, BCJ_NODE_RANGE, NULL)};
    if (args.n < 1 || args.n > 4) bcj_refuse(p, query->span, "range() takes an end, or a start, an end and a step");
    if (p->failed) return bound;
    int64_t start = args.n > 1 ? bcj_bind_integer(p, args.items[0], "range()") : 0;
    int64_t end = bcj_bind_integer(p, args.items[args.n > 1], "range()");
    int64_t step = args.n > 2 ? bcj_bind_integer(p, args.items[2], "range()") : 1;
    if (step == 0) {
        bcj_refuse(p, query->span, "the step of range() must not be 0");
        return bound;
    }
    bcj_int128 n_rows = ((bcj_int128)end - start + step - (step > 0 ? 1 : -1)) / step;
    bound.node->range.start = start;
    bound.node->range.step = step;
    bound.node->range.n_rows = (uint64_t)BCJ_MAX(n_rows, 0);
    add_column(p, &bound, "id", bcj_type_of(BCJ_BIGINT));
    return bound;
}

bcj_bound_query bcj_bind_function(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    if (bcj_word_in(query->name, "range")) return bind_range(p, query);
    bcj_bound_query bound = {.node = bcj_one_row(p)};
    if (!bcj_is_generator(query->name)) {
        bcj_error_hint(BCJ_REFUSE(p, "UNRESOLVABLE_TABLE_VALUED_FUNCTION", query->span,
                                  "the table function %s() is not supported", query->name),
                       "The table functions are range, explode, posexplode, inline, stack and json_tuple.");
        return bound;
    }
    const bcj_term call = {.kind = BCJ_TERM_CALL, .span = query->span, .name = query->name, .args = query->terms};
    bcj_scope scope = {surroundings, "a table function", .inputs = {&bound.node}};
    bcj_exprs args = bcj_bind_arguments(p, &scope, &call);
    bound.columns = bcj_bind_generator(p, &call, args, &bound.node);
    return bound;
}
