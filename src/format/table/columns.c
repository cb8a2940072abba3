/* One schema from the shapes of all files and the names of their folders. */
#include "format/names.h"
#include "format/table/catalog.h"
#include "format/table/widen.h"

typedef struct {
    const bcj_shape *first, *last; /* that have the column */
} origin;

typedef struct {
    bcj_table *table;
    uint32_t n_columns, capacity;
    bcj_names names;
    origin *origins;
} merger;

static const char *path_of(const merger *m, const bcj_shape *shape) {
    return m->table->all.files[shape->first_file].input.path;
}

/* A Parquet file may have two columns of one name, and each then keeps to its own. */
static uint32_t find_column(merger *m, const bcj_shape *shape, const char *name) {
    uint32_t at = bcj_names_claim(&m->names, name, m->n_columns);
    while (at < m->n_columns &&
           (m->origins[at].last == shape || !bcj_name_equal(m->table->columns[at].reading.name, name)))
        at++;
    return at;
}

static bcj_status add_field(merger *m, const bcj_shape *shape, uint32_t field, uint32_t *column, bcj_error *err) {
    const bcj_read_options *options = &m->table->options;
    bcj_field given = shape->schema.fields[field];
    uint32_t at = *column = find_column(m, shape, given.name);
    if (at == m->capacity)
        return bcj_fail(err, "\"%s\" brings the table over the limit of %d columns", path_of(m, shape),
                        BCJ_MAX_COLUMNS);
    bcj_csv_column *known = &m->table->columns[at].reading;
    if (at == m->n_columns) {
        bool is_inferred = m->table->all.format == BCJ_FORMAT_CSV && options->infers_types && !options->schema.n_fields;
        *known = (bcj_csv_column){given.name, given.type, is_inferred, .traits = BCJ_ALL_TRAITS};
        m->origins[m->n_columns++].first = shape;
    }
    m->origins[at].last = shape;
    known->traits &= shape->traits[field];
    bcj_type before = known->type;
    if (bcj_widen_types(before, given.type, &m->table->arena, &known->type)) return BCJ_OK;
    bcj_status st = bcj_fail(err, "column \"%s\" is %s in \"%s\" but %s in \"%s\", and no type holds both", given.name,
                             bcj_type_name(before).text, path_of(m, m->origins[at].first),
                             bcj_type_name(given.type).text, path_of(m, shape));
    bcj_error_hint(err, "Read the files as two tables, and cast the column in one.");
    return st;
}

/* Leaves the column of each field in shape->fields, which is later turned round. */
static bcj_status add_shape(merger *m, bcj_shape *shape, bcj_error *err) {
    uint32_t n_before = m->n_columns, n_fields = shape->schema.n_fields;
    shape->fields = BCJ_ARENA_NEW(&m->table->arena, uint32_t, n_fields);
    for (uint32_t i = 0; i < n_fields; i++) BCJ_TRY(add_field(m, shape, i, &shape->fields[i], err));
    if (m->table->all.format != BCJ_FORMAT_CSV || !n_before || !n_fields || m->n_columns - n_before < n_fields)
        return BCJ_OK;
    bcj_status st =
        bcj_fail(err, "\"%s\" has none of the columns of \"%s\"", path_of(m, shape), path_of(m, m->origins[0].first));
    bcj_error_hint(err, "Leave it out with a glob, or set the option header=false if the files have no headers.");
    return st;
}

static void turn_round(merger *m, bcj_shape *shape) {
    uint32_t *fields = BCJ_ARENA_NEW(&m->table->arena, uint32_t, m->n_columns);
    for (uint32_t i = 0; i < m->n_columns; i++) fields[i] = BCJ_ABSENT;
    for (uint32_t i = 0; i < shape->schema.n_fields; i++)
        if (!m->table->columns[shape->fields[i]].partition_values) fields[shape->fields[i]] = i;
    shape->fields = fields;
}

bcj_status bcj_table_derive_columns(bcj_table *table, bcj_error *err) {
    bcj_table_column *partitions;
    uint32_t n_partitions;
    BCJ_TRY(bcj_table_find_partitions(table, &partitions, &n_partitions, err));
    uint64_t n_fields = 0;
    for (uint64_t i = 0; i < table->all.n_shapes; i++) n_fields += table->all.shapes[i].schema.n_fields;
    uint32_t most = (uint32_t)BCJ_MIN(n_fields + n_partitions, BCJ_MAX_COLUMNS);
    merger m = {table, 0, most - n_partitions, bcj_names_make(most, &table->arena),
                BCJ_ARENA_NEW(&table->arena, origin, most)};
    table->columns = BCJ_ARENA_NEW(&table->arena, bcj_table_column, most);
    for (uint64_t i = 0; i < table->all.n_shapes; i++) BCJ_TRY(add_shape(&m, &table->all.shapes[i], err));
    for (uint32_t i = 0; i < n_partitions; i++) { /* as in Spark, a folder overrides a column of the same name */
        uint32_t at = bcj_names_claim(&m.names, partitions[i].reading.name, m.n_columns);
        table->columns[at] = partitions[i];
        m.n_columns += at == m.n_columns;
    }
    for (uint64_t i = 0; i < table->all.n_shapes; i++) turn_round(&m, &table->all.shapes[i]);
    table->fields = BCJ_ARENA_NEW(&table->arena, bcj_field, m.n_columns);
    table->info.schema = (bcj_schema){m.n_columns, table->fields};
    bcj_table_settle_types(table);
    return BCJ_OK;
}

bool bcj_table_settle_types(bcj_table *table) {
    uint32_t n = table->info.schema.n_fields;
    bool has_commas = false, has_points = false, has_changed = false, has_semicolons = false,
         has_comma_separated = false;
    for (const bcj_table_file *file = table->all.files;
         table->info.format == BCJ_FORMAT_CSV && file < table->all.files + table->all.n_files; file++) {
        has_semicolons |= file->layout.n_fields > 1 && file->layout.separator[0] == ';';
        has_comma_separated |= file->layout.n_fields > 1 && file->layout.separator[0] == ',';
    }
    for (uint32_t i = 0; i < n; i++) {
        const bcj_csv_column *column = &table->columns[i].reading;
        has_commas |= column->is_inferred && bcj_spelling_shows_mark(column->traits, BCJ_READS_COMMA);
        has_points |= column->is_inferred && bcj_spelling_shows_mark(column->traits, BCJ_READS_POINT);
    }
    for (uint32_t i = 0; i < n; i++) {
        bcj_csv_column *column = &table->columns[i].reading;
        if (column->is_inferred) {
            bcj_traits form = bcj_spelling_form(column->traits, has_commas || (has_semicolons && !has_points));
            if (form == BCJ_READS_COMMA && has_semicolons && has_comma_separated)
                form = 0; /* one locale's marks would misread the other's */
            has_changed |= form != column->form;
            column->form = form;
            column->type = bcj_spelling_type(form);
            column->beside_commas = has_commas;
        }
        table->fields[i] = (bcj_field){column->name, column->type};
    }
    return has_changed;
}
