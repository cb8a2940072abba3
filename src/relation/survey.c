/* The first pass of a build: what the columns hold decides how they are stored. */
#include "relation/builder.h"
#include "relation/keys.h"

/* Numbering is given up once so many strings are distinct that it would save little. */
#define STRINGS_BEFORE_JUDGING 8192
#define MOST_DISTINCT_PERCENT 85
#define STRINGS_WORTH_THREADS 16384

BCJ_CLONES static void widen_range(const int64_t *values, const uint8_t *nulls, uint32_t n, bcj_column_survey *survey) {
    int64_t low = survey->low, high = survey->high;
    for (size_t i = 0; i < n; i++) {
        int64_t value = values[i], null = -(int64_t)nulls[i];
        int64_t for_low = (value & ~null) | (INT64_MAX & null), for_high = (value & ~null) | (INT64_MIN & null);
        low = BCJ_MIN(low, for_low);
        high = BCJ_MAX(high, for_high);
    }
    survey->low = low;
    survey->high = high;
}

static uint64_t survey_strings(const bcj_vector *column, const uint8_t *nulls, uint32_t n, bcj_column_survey *survey) {
    const bcj_dictionary *dictionary = column->dictionary;
    const bcj_string *strings = dictionary ? dictionary->entries : column->values;
    const uint32_t *places = dictionary ? column->codes : bcj_rows_ascending();
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < n; i++) size_bytes += bcj_stored_string_size(strings[places[i]].size);
    for (size_t i = 0; i < (dictionary ? dictionary->n_entries : n) && !survey->has_many_strings; i++)
        survey->has_many_strings = (dictionary || !nulls[i]) && !bcj_string_set_add(&survey->distinct, strings[i]);
    survey->n_strings_seen += n;
    uint64_t n_distinct = survey->distinct.n_strings;
    if (n_distinct > STRINGS_BEFORE_JUDGING && n_distinct * 100 > survey->n_strings_seen * MOST_DISTINCT_PERCENT)
        survey->has_many_strings = true;
    if (survey->has_many_strings) bcj_string_set_free(&survey->distinct);
    return size_bytes;
}

static bcj_status survey_block(const bcj_builder_block *block, bcj_error *err) {
    (void)err;
    bcj_builder *builder = block->builder;
    builder->first_rows[block->chunk] += block->n_rows;
    for (uint32_t c = 0; c < builder->spec->n_columns; c++) {
        const bcj_vector *column = &block->columns[c];
        const uint8_t *nulls = column->nulls ? column->nulls : (const uint8_t *)bcj_rows_zero();
        bcj_column_survey *survey = &block->thread->surveys[c];
        survey->has_nulls |= column->nulls != NULL;
        if (column->layout == BCJ_LAYOUT_BYTES) {
            if (c < builder->spec->first_payload)
                bcj_affixes_note(&survey->affixes, column->values, nulls, block->n_rows);
            builder->string_bytes[c * builder->input->n_chunks + block->chunk] +=
                survey_strings(column, nulls, block->n_rows, survey);
        } else if (column->layout != BCJ_LAYOUT_I128) {
            int64_t values[BCJ_BATCH_ROWS];
            bcj_keys_order(column, block->n_rows, values);
            widen_range(values, nulls, block->n_rows, survey);
        }
    }
    return BCJ_OK;
}

static void merge_survey(bcj_column_survey *all, bcj_column_survey *part) {
    all->low = BCJ_MIN(all->low, part->low);
    all->high = BCJ_MAX(all->high, part->high);
    all->has_nulls |= part->has_nulls;
    all->has_many_strings |= part->has_many_strings;
    bcj_affixes_merge(&all->affixes, &part->affixes);
    for (uint32_t i = 0; i < part->distinct.n_strings && !all->has_many_strings; i++)
        all->has_many_strings = !bcj_string_set_add(&all->distinct, part->distinct.strings[i]);
    bcj_string_set_free(&part->distinct);
}

/* One round of a tournament: the threads that are `distance` apart merge their surveys, a column to a task. */
typedef struct {
    const bcj_builder *builder;
    size_t distance;
} merging;

static bcj_status merge_pair(void *context, size_t task, unsigned thread, bcj_error *err) {
    (void)thread, (void)err;
    const merging *run = context;
    size_t n_columns = run->builder->spec->n_columns, column = task % n_columns;
    const bcj_builder_thread *first = &run->builder->threads[task / n_columns * 2 * run->distance];
    merge_survey(&first->surveys[column], &first[run->distance].surveys[column]);
    return BCJ_OK;
}

static bcj_status merge_surveys(const bcj_builder *builder, bcj_error *err) {
    uint64_t n_strings = 0;
    for (unsigned t = 1; t < builder->n_threads; t++)
        for (uint32_t c = 0; c < builder->spec->n_columns; c++)
            n_strings += builder->threads[t].surveys[c].distinct.n_strings;
    for (merging run = {builder, 1}; run.distance < builder->n_threads; run.distance *= 2) {
        size_t n_pairs = bcj_divide_up(builder->n_threads - run.distance, 2 * run.distance);
        BCJ_TRY(bcj_pool_for_each(n_strings > STRINGS_WORTH_THREADS ? builder->pool : NULL,
                                  n_pairs * builder->spec->n_columns, merge_pair, &run, err));
    }
    return BCJ_OK;
}

static uint8_t code_width_for(uint64_t greatest, size_t value_width) {
    uint8_t width = greatest <= UINT8_MAX ? 1 : greatest <= UINT16_MAX ? 2 : greatest <= UINT32_MAX ? 4 : 8;
    return width < value_width ? width : 0;
}

static bcj_image_column choose_form(const bcj_relation_spec *spec, uint32_t c, const bcj_column_survey *survey) {
    bcj_image_column column = {.layout = spec->layouts[c], .has_nulls = survey->has_nulls};
    column.null_safe = spec->null_safe[c];
    column.is_stored = c >= spec->first_payload;
    if (survey->low <= survey->high) column.low = survey->low, column.high = survey->high;
    column.affixes = survey->affixes;
    int64_t greatest_stem = bcj_affixes_settle(&column.affixes);
    /* Numbers are dearer to find than stems, but leave room in the word for other keys. */
    column.has_stems =
        greatest_stem && spec->strips_affixes && (survey->has_many_strings || spec->key_sets->n_columns == 1);
    if (column.has_stems) column.low = 1, column.high = greatest_stem;
    else if (bcj_layout_is_integer(column.layout))
        column.code_width =
            code_width_for((uint64_t)column.high - (uint64_t)column.low, bcj_layout_width(column.layout));
    else if (column.layout == BCJ_LAYOUT_BYTES && !survey->has_many_strings) {
        column.n_values = BCJ_MAX(survey->distinct.n_strings, 1);
        column.high = (int64_t)column.n_values - 1;
        column.code_width = code_width_for(column.n_values - 1, sizeof(uint64_t));
    }
    return column;
}

bcj_status bcj_builder_survey(bcj_builder *builder, bcj_error *err) {
    const bcj_relation_spec *spec = builder->spec;
    BCJ_TRY(bcj_builder_pass(builder, (bcj_key_set){0, spec->n_columns}, survey_block, err));
    for (uint64_t chunk = 0; chunk < builder->input->n_chunks; chunk++) {
        uint64_t n_rows = builder->first_rows[chunk];
        builder->first_rows[chunk] = builder->plan->n_rows;
        builder->plan->n_rows += n_rows;
    }
    BCJ_TRY(merge_surveys(builder, err));
    for (uint32_t c = 0; c < spec->n_columns; c++)
        bcj_image_columns(builder->plan)[c] = choose_form(spec, c, &builder->threads[0].surveys[c]);
    return BCJ_OK;
}
