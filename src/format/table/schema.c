/* One schema from the shapes of the inspected files and the names of their folders. */
#include <stdlib.h>

#include "format/names.h"
#include "format/table/methods.h"
#include "format/table/widen.h"

typedef struct {
    const bcj_shape *first, *last; /* that have the column */
} origin;

typedef struct {
    bcj_table *table;
    uint32_t n_columns, capacity;
    bcj_names names;
    origin *origins;
    bool is_declared; /* the files state their own columns, but the option says which are read, and as what */
} merger;

static const char *path_of(const merger *m, const bcj_shape *shape) {
    return m->table->all.files[shape->first_file].input.path;
}

/* A Parquet file may have two columns of one name, and each then keeps to its own. */
static uint32_t find_column(merger *m, const bcj_shape *shape, const char *name) {
    const bcj_name_slot *slot = bcj_names_find(&m->names, name);
    if (m->is_declared && !slot->name) return m->n_columns;
    uint32_t at = bcj_names_claim(&m->names, name, m->n_columns);
    while (at < m->n_columns && (m->origins[at].last == shape || !bcj_name_equal(m->table->fields[at].name, name)))
        at++;
    return at;
}

static bcj_status add_declared(merger *m, const bcj_shape *shape, bcj_field given, uint32_t *column, bcj_error *err) {
    if (*column >= m->n_columns) {
        *column = BCJ_ABSENT;
        return BCJ_OK;
    }
    m->origins[*column].last = shape;
    bcj_type declared = m->table->fields[*column].type, wide;
    if (bcj_widen_types(declared, given.type, &m->table->arena, &wide) && bcj_type_equal(wide, declared)) return BCJ_OK;
    bcj_status st = bcj_fail(err, "column \"%s\" is %s in \"%s\", which its declared type %s cannot hold", given.name,
                             bcj_type_name(given.type).text, path_of(m, shape), bcj_type_name(declared).text);
    bcj_error_hint(err, "Declare the file's own type, and cast the column.");
    return st;
}

static bcj_status add_field(merger *m, const bcj_shape *shape, uint32_t field, uint32_t *column, bcj_error *err) {
    bcj_field given = shape->schema.fields[field];
    uint32_t at = *column = find_column(m, shape, given.name);
    if (m->is_declared) return add_declared(m, shape, given, column, err);
    if (at == m->capacity)
        return bcj_fail(err, "\"%s\" brings the table over the limit of %d columns", path_of(m, shape),
                        BCJ_MAX_COLUMNS);
    bcj_field *known = &m->table->fields[at];
    if (at == m->n_columns) {
        *known = given;
        m->n_columns++;
    }
    if (!m->origins[at].first) m->origins[at].first = shape;
    m->origins[at].last = shape;
    bcj_type before = known->type;
    if (bcj_widen_types(before, given.type, &m->table->arena, &known->type)) return BCJ_OK;
    bcj_status st = bcj_fail(err, "column \"%s\" is %s in \"%s\" but %s in \"%s\", and no type holds both", given.name,
                             bcj_type_name(before).text, path_of(m, m->origins[at].first),
                             bcj_type_name(given.type).text, path_of(m, shape));
    bcj_error_hint(err, "Read the files as two tables, and cast the column in one.");
    return st;
}

static int compare_shapes(const void *a, const void *b) {
    uint64_t left = (*(bcj_shape *const *)a)->first_file, right = (*(bcj_shape *const *)b)->first_file;
    return (left > right) - (left < right);
}

/* Goes by the order of the files, not of their inspection. Leaves the column of each field in shape->fields. */
static bcj_status add_shapes(merger *m, bcj_error *err) {
    bcj_table *table = m->table;
    bcj_shape **sorted = BCJ_ARENA_NEW(&table->arena, bcj_shape *, table->all.n_shapes);
    for (uint64_t i = 0; i < table->all.n_shapes; i++) sorted[i] = &table->all.shapes[i];
    qsort((void *)sorted, table->all.n_shapes, sizeof(bcj_shape *), compare_shapes);
    for (uint64_t i = 0; i < table->all.n_shapes; i++) {
        bcj_shape *shape = sorted[i];
        shape->fields = BCJ_ARENA_NEW(&table->arena, uint32_t, shape->schema.n_fields);
        for (uint32_t k = 0; k < shape->schema.n_fields; k++) BCJ_TRY(add_field(m, shape, k, &shape->fields[k], err));
    }
    return BCJ_OK;
}

/* A file outside the key=value folders would lose its own values of that column. */
static bcj_status check_folders_cover(const bcj_table *table, uint32_t column, bcj_error *err) {
    const bcj_partition *partition = table->columns[column].partition;
    for (const bcj_table_file *file = table->all.files; file < table->all.files + table->all.n_files; file++) {
        if (!file->is_inspected || partition->has_folder[file->index]) continue;
        const bcj_shape *shape = &table->all.shapes[file->shape];
        for (uint32_t i = 0; i < shape->schema.n_fields; i++) {
            if (shape->fields[i] != column) continue;
            bcj_status st = bcj_fail(err, "\"%s\" has its own column \"%s\", which other files take from their folders",
                                     file->input.path, partition->field.name);
            bcj_error_hint(err,
                           "Leave it out with a glob, or ignore the folders' names with recursiveFileLookup=true.");
            return st;
        }
    }
    return BCJ_OK;
}

/* As in Spark, a folder overrides a column of the same name. */
static bcj_status add_partition(merger *m, const bcj_partition *partition, bcj_error *err) {
    uint32_t at = bcj_names_claim(&m->names, partition->field.name, m->n_columns);
    m->table->fields[at] = partition->field;
    m->table->columns[at].partition = partition;
    if (at < m->n_columns) return check_folders_cover(m->table, at, err);
    m->n_columns++;
    return BCJ_OK;
}

static bcj_members members_of(bcj_table *table, bcj_schema schema) {
    bool are_apart = table->methods && table->methods->stores_members_apart;
    return are_apart ? bcj_members_list(schema, &table->arena) : (bcj_members){schema, NULL};
}

static void add_members(bcj_table *table, uint32_t n_columns) {
    bcj_members members = table->info.members = members_of(table, (bcj_schema){n_columns, table->fields});
    table->fields = (bcj_field *)members.all.fields;
    table->info.schema = (bcj_schema){n_columns, table->fields};
    if (!members.firsts) return;
    bcj_table_column *columns = BCJ_ARENA_NEW(&table->arena, bcj_table_column, members.all.n_fields);
    table->columns = memcpy(columns, table->columns, n_columns * sizeof *columns);
}

/* A member comes after its struct, so one pass finds those of any depth. */
static void match_members(bcj_members wide, bcj_shape *shape) {
    for (uint32_t i = 0; i < wide.all.n_fields; i++) {
        uint32_t own = shape->fields[i], n_own = own == BCJ_ABSENT ? 0 : bcj_members_count(shape->members, own);
        for (uint32_t k = 0; n_own && k < bcj_members_count(wide, i); k++) {
            const char *name = wide.all.fields[i].type.fields[k].name;
            uint32_t at = bcj_widen_find_field(shape->members.all.fields[own].type, name, k);
            if (at < n_own) shape->fields[wide.firsts[i] + k] = shape->members.firsts[own] + at;
        }
    }
}

static void turn_round(merger *m, bcj_shape *shape) {
    uint32_t n = m->table->info.members.all.n_fields, *fields = BCJ_ARENA_NEW(&m->table->arena, uint32_t, n);
    for (uint32_t i = 0; i < n; i++) fields[i] = BCJ_ABSENT;
    for (uint32_t i = 0; i < shape->schema.n_fields; i++)
        if (shape->fields[i] != BCJ_ABSENT && !m->table->columns[shape->fields[i]].partition)
            fields[shape->fields[i]] = i;
    shape->fields = fields;
    shape->members = members_of(m->table, shape->schema);
    match_members(m->table->info.members, shape);
}

static void add_summaries(bcj_table *table, const bcj_shape *shape) {
    for (uint32_t i = 0; shape->summaries && i < table->info.members.all.n_fields; i++) {
        if (shape->fields[i] == BCJ_ABSENT) continue;
        bcj_type own = shape->members.all.fields[shape->fields[i]].type, wide = table->fields[i].type;
        if (bcj_widen_is_needless(own, wide) || (bcj_type_is_integer(own) && bcj_type_is_integer(wide)))
            bcj_summary_merge(&table->columns[i].summary, bcj_type_layout(wide), &shape->summaries[shape->fields[i]]);
    }
}

bcj_status bcj_table_derive_columns(bcj_table *table, bcj_error *err) {
    bcj_schema declared = table->options.schema;
    uint64_t n_fields = declared.n_fields;
    for (uint64_t i = 0; i < table->all.n_shapes; i++) n_fields += table->all.shapes[i].schema.n_fields;
    uint32_t most = (uint32_t)BCJ_MIN(n_fields + table->n_partitions, BCJ_MAX_COLUMNS);
    merger m = {table,
                0,
                most - table->n_partitions,
                bcj_names_make(most, &table->arena),
                BCJ_ARENA_NEW(&table->arena, origin, most),
                declared.n_fields && table->info.has_indexed_rows};
    table->info.schema = (bcj_schema){0};
    table->info.members = (bcj_members){0};
    table->fields = BCJ_ARENA_NEW(&table->arena, bcj_field, most);
    for (; (m.is_declared || !table->all.n_morsels) && m.n_columns < BCJ_MIN(declared.n_fields, m.capacity);
         m.n_columns++) {
        table->fields[m.n_columns] = declared.fields[m.n_columns];
        bcj_names_claim(&m.names, declared.fields[m.n_columns].name, m.n_columns);
    }
    BCJ_TRY(add_shapes(&m, err));
    table->columns = BCJ_ARENA_NEW(&table->arena, bcj_table_column, m.n_columns + table->n_partitions);
    for (uint32_t i = 0; i < table->n_partitions; i++) BCJ_TRY(add_partition(&m, &table->partitions[i], err));
    add_members(table, m.n_columns);
    for (uint64_t i = 0; i < table->all.n_shapes; i++) {
        turn_round(&m, &table->all.shapes[i]);
        add_summaries(table, &table->all.shapes[i]);
    }
    return BCJ_OK;
}

bcj_status bcj_table_set_columns(bcj_table *table, bcj_schema schema, bcj_error *err) {
    for (uint64_t i = 0; i < table->all.n_shapes; i++) {
        assert(!table->all.shapes[i].summaries);
        table->all.shapes[i].schema = schema;
    }
    return bcj_table_derive_columns(table, err);
}

bcj_column_statistics bcj_table_column_statistics(const bcj_table *table, uint32_t column) {
    const bcj_table_column *known = &table->columns[column];
    if (known->partition) return known->partition->statistics;
    return bcj_summary_estimate(&known->summary, bcj_type_layout(table->fields[column].type), table->info.n_rows);
}
