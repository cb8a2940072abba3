/* The types of a CSV table's columns, and how each file spells them. */
#include "base/hash.h"
#include "format/csv/state.h"

static bcj_status check_flat(const bcj_table *table, bcj_field column, bcj_error *err) {
    if (!bcj_type_is_nested(column.type)) return BCJ_OK;
    bcj_status st = bcj_fail(err, "table \"%s\" is CSV, so column \"%s\" cannot be %s", table->info.name, column.name,
                             bcj_type_name(column.type).text);
    bcj_error_hint(err, "Read it as STRING, and use CAST or from_json.");
    return st;
}

/* Without a header, a file's columns are known only by their places. */
static bcj_status check_shapes_overlap(const bcj_table *table, bcj_error *err) {
    bool *is_known = BCJ_ARENA_NEW((bcj_arena *)&table->arena, bool, table->info.schema.n_fields);
    const bcj_shape *first = NULL;
    for (const bcj_shape *shape = table->all.shapes; shape < table->all.shapes + table->all.n_shapes; shape++) {
        bool has_any = false, has_known = false;
        for (uint32_t i = 0; i < table->info.schema.n_fields; i++) {
            if (shape->fields[i] == BCJ_ABSENT) continue;
            has_known |= is_known[i];
            has_any = is_known[i] = true;
        }
        if (has_any && !first) first = shape;
        if (!has_any || has_known || shape == first) continue;
        bcj_status st =
            bcj_fail(err, "\"%s\" has none of the columns of \"%s\"", table->all.files[shape->first_file].input.path,
                     table->all.files[first->first_file].input.path);
        bcj_error_hint(err, "Leave it out with a glob, or set the option header=false if the files have no headers.");
        return st;
    }
    return BCJ_OK;
}

bcj_status bcj_csv_declare_columns(bcj_table *table, bcj_error *err) {
    const bcj_read_options *options = &table->options;
    bcj_csv_table *state = bcj_csv_table_of(table);
    BCJ_TRY(check_shapes_overlap(table, err));
    BCJ_TRY(bcj_text_check_declared(table, err));
    state->columns = BCJ_ARENA_NEW(&table->arena, bcj_csv_table_column, table->info.schema.n_fields);
    for (uint32_t i = 0; i < table->info.schema.n_fields; i++) {
        if (table->columns[i].partition) continue;
        const bcj_type *declared = bcj_text_declared_type(options, table->fields[i].name);
        if (declared) table->fields[i].type = *declared;
        BCJ_TRY(check_flat(table, table->fields[i], err));
        bcj_csv_table_column *column = &state->columns[i];
        column->is_inferred = options->infers_types && !options->schema.n_fields && !declared;
        /* A declared type still leaves open the decimal mark, and the order of day and month. */
        column->is_surveyed =
            column->is_inferred || (!options->is_sparks && bcj_type_layout(table->fields[i].type) != BCJ_LAYOUT_BYTES);
    }
    return BCJ_OK;
}

uint32_t bcj_csv_field_of(const bcj_table *table, const bcj_table_file *file, uint32_t column) {
    uint32_t field = table->all.shapes[file->shape].fields[column];
    uint32_t corrupt = bcj_text_corrupt_field(&table->options, table->options.schema);
    return field == BCJ_ABSENT || field == corrupt ? BCJ_ABSENT : field - (corrupt != BCJ_ABSENT && field > corrupt);
}

static bcj_spellings seen_in(const bcj_table *table, const bcj_table_file *file, uint32_t column) {
    const bcj_spellings *fields = bcj_csv_table_of(table)->files[file->index].fields;
    uint32_t field = fields ? bcj_csv_field_of(table, file, column) : BCJ_ABSENT;
    return field == BCJ_ABSENT ? BCJ_NO_SPELLINGS : fields[field];
}

static void find_conventions(const bcj_table *table, const bcj_table_file *file, bcj_csv_evidence *evidence) {
    const bcj_csv_layout *layout = bcj_csv_layout_of(file);
    bcj_traits stated = table->options.decimal_mark == ',' ? BCJ_READS_COMMA : BCJ_READS_POINT, shown = 0;
    for (uint32_t i = 0; evidence->fields && i < layout->n_fields; i++)
        shown |= bcj_spellings_shown_mark(evidence->fields[i]);
    bool is_stated = table->options.decimal_mark || table->options.is_sparks;
    evidence->conventions = (bcj_conventions){layout->separator[0], is_stated ? stated : shown};
}

static bcj_type infer_column(bcj_table *table, uint32_t index) {
    bcj_csv_table *state = bcj_csv_table_of(table);
    bcj_csv_table_column *column = &state->columns[index];
    bcj_guess guess = BCJ_NO_GUESS;
    column->model = NULL;
    for (const bcj_table_file *file = table->all.files; file < table->all.files + table->all.n_files; file++) {
        bcj_spellings seen = seen_in(table, file, index);
        if (seen.traits & BCJ_IS_MISSING) continue;
        bcj_guess_add(&guess, seen, state->files[file->index].conventions);
        if (!column->model) column->model = file;
    }
    if (!column->is_inferred) return table->fields[index].type;
    bcj_field found = {table->fields[index].name, bcj_guess_type(&table->options, &guess)};
    const char *path = table->all.files[column->tally.witness.file].input.path;
    column->cause = bcj_guess_cause(&guess, &column->tally, found, path, &table->arena);
    if (!table->options.is_sparks)
        bcj_guess_doubt(&table->options, &guess, &column->tally, found.name, column->cause, &table->arena, &found.type);
    bcj_traits traits = guess.all.traits;
    bool are_codes = (traits & BCJ_HAS_NO_WORD) && (traits & (BCJ_SORTS_AS_TEXT | BCJ_LIKE_TIME));
    column->deserves_warning = (found.type.doubted_uses & BCJ_USE_ORDER) && !are_codes;
    return found.type;
}

bool bcj_csv_infer_columns(bcj_table *table) {
    bcj_csv_table *state = bcj_csv_table_of(table);
    bool has_changed = false;
    for (uint64_t i = 0; i < table->all.n_files; i++) find_conventions(table, &table->all.files[i], &state->files[i]);
    for (uint32_t i = 0; i < table->info.schema.n_fields; i++) {
        if (!state->columns[i].is_surveyed) continue;
        bcj_type before = table->fields[i].type, type = table->fields[i].type = infer_column(table, i);
        if (bcj_type_equal(before, type) && before.doubted_uses == type.doubted_uses) continue;
        has_changed = true;
        table->info.fingerprint =
            bcj_hash_combine(table->info.fingerprint, (uint64_t)i << 16 | type.scale << 8 | type.kind);
    }
    return has_changed;
}

bcj_csv_column bcj_csv_column_in(const bcj_table *table, const bcj_table_file *file, uint32_t index,
                                 bool *needs_proof) {
    const bcj_csv_table *state = bcj_csv_table_of(table);
    const bcj_csv_table_column *column = &state->columns[index];
    bcj_type type = table->fields[index].type;
    bcj_spellings seen = seen_in(table, file, index);
    bcj_conventions conventions = state->files[file->index].conventions;
    bool is_guessed = table->info.is_guessed && column->is_inferred;
    bool is_moment = type.kind == BCJ_DATE || type.kind == BCJ_TIMESTAMP;
    bool is_open = is_moment ? (seen.traits & BCJ_READS_DATE) == BCJ_READS_DATE : seen.traits & BCJ_IS_MISSING;

    /* A file that no sample has shown is expected to be like the first, and a scan checks that it is. */
    const bcj_table_file *model =
        is_open && (is_guessed || (!is_moment && !column->is_inferred)) ? column->model : NULL;
    if (model &&
        (!bcj_type_is_number(type) || state->files[model->index].conventions.separator == conventions.separator)) {
        seen = seen_in(table, model, index);
        if (!conventions.shown_marks) conventions = state->files[model->index].conventions;
    }
    bcj_csv_form form = bcj_guess_form(type, !column->is_inferred, seen, conventions);
    *needs_proof = model && is_moment && (form.needed & BCJ_READS_DATE) != BCJ_READS_DATE;
    if (table->options.is_sparks) form.needed &= BCJ_READS_ANY | BCJ_HAS_NO_TIME | BCJ_IS_MISSING;
    if (table->options.is_sparks || (!is_guessed && column->is_inferred))
        form = (bcj_csv_form){form.needed, .scales = BCJ_ANY_SCALE};
    if (type.kind == BCJ_STRING && (!is_guessed || (type.doubted_uses & BCJ_USE_NUMBER_KEY) || column->tally.n_words))
        form.size = 0;
    return (bcj_csv_column){table->fields[index].name, type, column->is_inferred, form};
}
