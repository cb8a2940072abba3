/* The types of a CSV table's columns, from the traits of their values. */
#include "format/csv/table.h"

/* A file that has none of the columns before it belongs to another table, or has no header. */
static bcj_status add_shape(bcj_table *table, const bcj_shape *shape, bool *is_seen, const bcj_shape **first,
                            bcj_error *err) {
    bcj_csv_table_column *columns = bcj_csv_table_of(table)->columns;
    bool has_any = false, shares_any = false;
    for (uint32_t i = 0; i < table->info.schema.n_fields; i++) {
        if (shape->fields[i] == BCJ_ABSENT) continue;
        columns[i].reading.traits &= bcj_csv_traits_of(shape)[shape->fields[i]];
        shares_any |= is_seen[i];
        is_seen[i] = has_any = true;
    }
    if (has_any && !*first) *first = shape;
    if (!has_any || shares_any || *first == shape) return BCJ_OK;
    bcj_status st =
        bcj_fail(err, "\"%s\" has none of the columns of \"%s\"", table->all.files[shape->first_file].input.path,
                 table->all.files[(*first)->first_file].input.path);
    bcj_error_hint(err, "Leave it out with a glob, or set the option header=false if the files have no headers.");
    return st;
}

/* Earlier morsels keep their counts. */
static void make_room_for_counts(bcj_table *table) {
    bcj_csv_table *csv = bcj_csv_table_of(table);
    _Atomic uint64_t *counts = BCJ_ARENA_NEW(&table->arena, _Atomic uint64_t, table->all.n_morsels *BCJ_N_ODDITIES);
    for (uint64_t i = 0; i < csv->n_counted_morsels * BCJ_N_ODDITIES; i++) counts[i] = csv->n_odd[i];
    csv->n_odd = counts;
    csv->n_counted_morsels = table->all.n_morsels;
}

static bcj_status make_columns(void *context, bcj_error *err) {
    bcj_table *table = context;
    uint32_t n = table->info.schema.n_fields;
    bcj_csv_table_column *columns = bcj_csv_table_of(table)->columns =
        BCJ_ARENA_NEW(&table->arena, bcj_csv_table_column, n);
    bool infers = table->options.infers_types && !table->options.schema.n_fields;
    for (uint32_t i = 0; i < n; i++)
        columns[i].reading = (bcj_csv_column){table->fields[i].name, table->fields[i].type,
                                              infers && !table->columns[i].partition, .traits = BCJ_ALL_TRAITS};
    bool *is_seen = BCJ_ARENA_NEW(&table->arena, bool, n);
    const bcj_shape *first = NULL;
    for (uint64_t i = 0; i < table->all.n_shapes; i++)
        BCJ_TRY(add_shape(table, &table->all.shapes[i], is_seen, &first, err));
    make_room_for_counts(table);
    bcj_table_settle_types(table);
    return BCJ_OK;
}

bcj_status bcj_csv_settle(bcj_table *table, const bcj_team *team, bcj_error *err) {
    return bcj_agree(team, bcj_arena_guard(&table->arena, make_columns, table, err), err);
}

bool bcj_table_settle_types(bcj_table *table) {
    uint32_t n = table->info.schema.n_fields;
    bool has_commas = false, has_points = false, has_changed = false, has_semicolons = false,
         has_comma_separated = false;
    for (const bcj_table_file *file = table->all.files; file < table->all.files + table->all.n_files; file++) {
        has_semicolons |= bcj_csv_layout_of(file)->n_fields > 1 && bcj_csv_layout_of(file)->separator[0] == ';';
        has_comma_separated |= bcj_csv_layout_of(file)->n_fields > 1 && bcj_csv_layout_of(file)->separator[0] == ',';
    }
    for (uint32_t i = 0; i < n; i++) {
        const bcj_csv_column *column = &bcj_csv_table_of(table)->columns[i].reading;
        has_commas |= column->is_inferred && bcj_spelling_shows_mark(column->traits, BCJ_READS_COMMA);
        has_points |= column->is_inferred && bcj_spelling_shows_mark(column->traits, BCJ_READS_POINT);
    }
    for (uint32_t i = 0; i < n; i++) {
        bcj_csv_column *column = &bcj_csv_table_of(table)->columns[i].reading;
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
