/* Where rows come from: tables, views, WITH queries, VALUES and range(). */
#include "plan/bind/bind.h"

const bcj_with *bcj_with_new(bcj_planner *p, const bcj_query *definition, bcj_surroundings surroundings) {
    bcj_with *with = BCJ_ARENA_NEW(p->arena, bcj_with, 1);
    *with = (bcj_with){definition, surroundings, surroundings.with ? surroundings.with->n_visible + 1 : 1};
    if (with->n_visible > BCJ_MAX_NESTING)
        bcj_refuse(p, definition->span, "there are more than %d WITH queries", BCJ_MAX_NESTING);
    return with;
}

const bcj_with *bcj_find_with(const bcj_with *with, const char *name) {
    while (with && !bcj_name_equal(with->definition->name, name)) with = with->surroundings.with;
    return with;
}

bcj_surroundings bcj_define_with(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    const bcj_with *before = surroundings.with;
    for (uint32_t i = 0; i + 1 < query->inputs.n && !p->failed; i++) {
        const bcj_query *definition = query->inputs.items[i];
        if (bcj_find_with(surroundings.with, definition->name) != bcj_find_with(before, definition->name))
            bcj_refuse(p, definition->span, "WITH defines \"%s\" twice", definition->name);
        surroundings.with = bcj_with_new(p, definition, surroundings);
    }
    return surroundings;
}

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
    if (with) return bcj_bind_sealed(p, with->definition, with->surroundings);
    const bcj_catalog *catalog = p->options->catalog;
    bcj_catalog_entry source = {0};
    catalog->find(catalog->context, query->name, query->format, &source);
    if (source.view && !source.dataset) return bcj_bind_sealed(p, source.view, (bcj_surroundings){0});
    if (source.dataset || source.table) return bind_stored(p, source);
    bcj_refuse(p, query->span, "the table \"%s\" is not open", query->name);
    return bcj_bind_query(p, NULL, surroundings);
}

bcj_bound_query bcj_bind_table(bcj_planner *p, const bcj_query *query, bcj_surroundings surroundings) {
    bcj_bound_query bound = bind_source(p, query, surroundings);
    if (!bound.node->name || bound.node->kind == BCJ_NODE_VALUES) bound.node->name = query->name;
    if (query->kind == BCJ_QUERY_FILES) return bound;
    for (uint32_t i = 0; i < bound.columns.n; i++) bound.columns.items[i].qualifier = query->name;
    BCJ_PUSH(p->arena, p->named, {query->name, NULL, bound.node});
    return bound;
}

static void bind_values_column(bcj_planner *p, bcj_terms rows, uint32_t column, const bcj_expr **cells,
                               bcj_bound_query *bound) {
    const bcj_scope scope = {.clause = "VALUES"};
    size_t width = bcj_members_of(&rows.items[0]).n;
    bcj_type type = bcj_type_of(BCJ_VOID);
    for (uint32_t i = 0; i < rows.n && !p->failed; i++) {
        const bcj_term *term = bcj_members_of(&rows.items[i]).items[column];
        const bcj_expr *cell = cells[i * width + column] = bcj_bind_expr(p, &scope, term);
        bcj_type so_far = type;
        if (!bcj_type_common(&p->context, so_far, cell->type, &type))
            bcj_refuse(p, term->span, "column %u of VALUES mixes %s and %s", column + 1, bcj_type_name(so_far).text,
                       bcj_type_name(cell->type).text);
    }
    for (uint32_t i = 0; i < rows.n && !p->failed; i++)
        cells[i * width + column] = bcj_cast(p, rows.items[i]->span, cells[i * width + column], type);
    add_column(p, bound, bcj_arena_printf(p->arena, "col%u", column + 1), type);
}

bcj_bound_query bcj_bind_values(bcj_planner *p, const bcj_query *query) {
    bcj_terms rows = query->terms;
    uint32_t width = bcj_members_of(&rows.items[0]).n;
    bcj_bound_query bound = {.node = bcj_one_row(p)};
    for (uint32_t i = 1; i < rows.n; i++) {
        uint32_t n = bcj_members_of(&rows.items[i]).n;
        if (n == width) continue;
        bcj_refuse(p, rows.items[i]->span, "this row has %u columns, but the first one has %u", n, width);
        return bound;
    }
    const bcj_expr **cells = BCJ_ARENA_NEW(p->arena, const bcj_expr *, (size_t)rows.n *width);
    for (uint32_t i = 0; i < width && !p->failed; i++) bind_values_column(p, rows, i, cells, &bound);
    bound.node->values.n_rows = rows.n;
    bound.node->values.cells = cells;
    return bound;
}

bcj_bound_query bcj_bind_function(bcj_planner *p, const bcj_query *query) {
    bcj_terms args = query->terms;
    bcj_bound_query bound = {.node = bcj_logical_new(p, BCJ_NODE_RANGE, NULL)};
    if (!bcj_word_in(query->name, "range"))
        bcj_error_hint(bcj_refuse(p, query->span, "the table function %s() is not supported", query->name),
                       "Tables come from range(n), VALUES, parquet.`path` and -t NAME=PATH.");
    else if (args.n < 1 || args.n > 4)
        bcj_refuse(p, query->span, "range() takes an end, or a start, an end and a step");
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
