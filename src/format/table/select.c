/* Which of a table's files a query reads. Those of a lazy table are inspected only once they are needed. */
#include "column/text.h"
#include "format/table/methods.h"

/* If so many files in a row are damaged or empty, the others are unlikely to be better. */
#define MAX_PEEKS 8

bool bcj_table_is_partitioned_by(const bcj_table *table, uint32_t column) { return table->columns[column].partition; }

/* A file outside the folders may have the column itself, which inspecting it would refuse. */
const bcj_value *bcj_table_partition_value(const bcj_table *table, uint32_t column, uint64_t file) {
    const bcj_partition *partition = table->columns[column].partition;
    return partition->has_folder[file] || table->all.files[file].is_inspected ? &partition->values[file] : NULL;
}

bool bcj_file_is_ruled_out(const bcj_table *table, const bcj_table_file *file, const bcj_scan *scan) {
    for (uint32_t i = 0; i < scan->n_bounds; i++) {
        const bcj_bound *bound = &scan->bounds[i];
        const bcj_partition *partition = table->columns[bound->column].partition;
        if (!partition) {
            if (file->is_inspected && table->all.shapes[file->shape].fields[bound->column] == BCJ_ABSENT) return true;
            continue;
        }
        if (!bcj_table_partition_value(table, bound->column, file->index)) continue;
        bcj_layout layout = bcj_type_layout(partition->field.type);
        bcj_value value = partition->values[file->index];
        if (value.is_null || (!bound->low.is_null && bcj_value_compare(layout, value, bound->low) < 0) ||
            (!bound->high.is_null && bcj_value_compare(layout, value, bound->high) > 0))
            return true;
    }
    return false;
}

void bcj_table_rule_out(const bcj_table *table, const bcj_scan *scan, uint8_t *is_wanted) {
    for (uint64_t i = 0; scan->n_bounds && i < table->all.n_files; i++)
        if (is_wanted[i] && bcj_file_is_ruled_out(table, &table->all.files[i], scan)) is_wanted[i] = false;
}

uint64_t bcj_table_list_morsels(const bcj_table *table, const uint8_t *is_wanted, bcj_buffer *morsels) {
    uint64_t n_files = 0;
    for (const bcj_table_file *file = table->all.files; file < table->all.files + table->all.n_files; file++) {
        if (is_wanted && !is_wanted[file->index]) continue;
        n_files++;
        for (uint64_t i = 0; file->index - table->first_file < table->n_files && i < file->n_morsels; i++)
            bcj_buffer_add_u64(morsels, file->first_morsel - table->first_morsel + i);
    }
    return n_files;
}

static bool is_needed(const bcj_table *table, const uint8_t *is_wanted, uint64_t file) {
    return (!is_wanted || is_wanted[file]) && !bcj_file_is_unlisted(&table->all.files[file]);
}

/* Collective. */
static bcj_status inspect_wanted(bcj_table *table, const bcj_team *team, const uint8_t *is_wanted, bool skips_damaged,
                                 bcj_error *err) {
    uint64_t n = 0, *indexes = BCJ_NEW(team->budget, uint64_t, table->all.n_files);
    for (uint64_t i = 0; indexes && i < table->all.n_files; i++)
        if (!table->all.files[i].is_inspected && is_needed(table, is_wanted, i)) indexes[n++] = i;
    bcj_status st = bcj_agree(team, indexes ? BCJ_OK : bcj_fail_memory(err), err);
    uint64_t n_shapes = table->all.n_shapes;
    if (st == BCJ_OK && n) st = bcj_inspect_files(table, team, indexes, n, skips_damaged, err);
    bcj_free(indexes);
    if (st == BCJ_OK && (!n_shapes || table->all.n_shapes > n_shapes)) st = bcj_table_digest(table, team, err);
    table->has_failed = st != BCJ_OK;
    return st;
}

bcj_status bcj_table_need(bcj_table *table, const bcj_team *team, const uint8_t *is_wanted, bcj_error *err) {
    bool has_new = false, has_unwanted = false, has_wanted = false;
    for (uint64_t i = 0; table->info.is_partial && i < table->all.n_files; i++) {
        bool needs_it = is_needed(table, is_wanted, i);
        has_wanted |= needs_it && table->all.files[i].is_inspected;
        has_new |= needs_it && !table->all.files[i].is_inspected;
        has_unwanted |= !needs_it && table->all.files[i].is_inspected;
    }
    /* The file that was peeked at must leave no trace, or the columns would depend on which it was. */
    if (table->is_peeked && has_new && has_unwanted) bcj_table_forget_files(table);
    table->is_peeked &= !has_new && !has_wanted;
    return has_new ? inspect_wanted(table, team, is_wanted, false, err) : BCJ_OK;
}

bcj_status bcj_table_need_all_sound(bcj_table *table, const bcj_team *team, bcj_error *err) {
    table->is_peeked = false;
    return table->info.is_partial ? inspect_wanted(table, team, NULL, true, err) : BCJ_OK;
}

static bool is_same_value(bcj_type type, bcj_value value, const char *text) {
    if (value.is_null) return false;
    if (type.kind == BCJ_STRING) return bcj_string_equal(value.string, (bcj_string){text, strlen(text)});
    char printed[BCJ_TEXT_MAX] = "";
    if (bcj_type_is_integer(type)) *bcj_print_integer(printed, (int64_t)value.integer) = '\0';
    if (type.kind == BCJ_DATE) *bcj_print_date(printed, (int32_t)value.integer) = '\0';
    return strcmp(printed, text + (bcj_type_is_integer(type) && text[0] == '0' && text[1])) == 0;
}

/* The first of those whose folders match the most hints. */
static uint64_t likeliest_file(const bcj_table *table, const bcj_option *hints, uint32_t n_hints) {
    uint64_t best = 0;
    uint32_t best_score = 0;
    for (uint64_t file = 0; file < table->all.n_files; file++) {
        uint32_t score = !bcj_file_is_unlisted(&table->all.files[file]);
        if (!score) continue;
        for (const bcj_partition *p = table->partitions; p < table->partitions + table->n_partitions; p++) {
            uint32_t at = 0;
            while (at < n_hints && !(bcj_name_equal(hints[at].key, p->field.name) &&
                                     is_same_value(p->field.type, p->values[file], hints[at].value)))
                at++;
            score += at < n_hints;
        }
        if (score > best_score) best = file;
        best_score = BCJ_MAX(best_score, score);
    }
    return best;
}

bcj_status bcj_table_peek(bcj_table *table, const bcj_team *team, const bcj_option *hints, uint32_t n_hints,
                          bcj_error *err) {
    uint64_t n_files = table->all.n_files, likeliest = likeliest_file(table, hints, n_hints);
    /* Neighbours may be damaged alike, so the later tries are spread over the table. */
    for (uint64_t n_tries = BCJ_MIN(n_files, MAX_PEEKS), i = 0; i < n_tries; i++) {
        uint64_t index = (likeliest + i * n_files / n_tries) % n_files;
        if (bcj_file_is_unlisted(&table->all.files[index])) continue;
        bcj_status st = bcj_inspect_files(table, team, &index, 1, false, err);
        if (st == BCJ_OK && table->all.n_morsels) st = bcj_table_digest(table, team, err);
        if (st != BCJ_OK && st != BCJ_FAILED) return st;
        table->is_peeked = st == BCJ_OK && table->all.n_morsels;
        if (table->is_peeked) return BCJ_OK;
        bcj_table_forget_files(table);
    }
    BCJ_TRY(inspect_wanted(table, team, NULL, true, err));
    if (table->all.n_morsels) return BCJ_OK;
    if (table->n_unlisted) return bcj_fail(err, "the listed folders have no rows");
    bcj_table_forget_files(table);
    return inspect_wanted(table, team, NULL, false, err);
}
