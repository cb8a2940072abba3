#include "format/csv/convert.h"

#include "column/text.h"
#include "column/zone.h"

#define SHOWN_BYTES 40

int bcj_csv_shown_size(bcj_string text) {
    return (int)bcj_utf8_valid_prefix(text.data, BCJ_MIN(text.size, SHOWN_BYTES));
}

/* Such as nullValue=-99, which a kernel would take at its face value. */
static bool gives_numbers_a_meaning(const bcj_read_options *options) {
    const char *specials[] = {options->dialect.nan_text, options->dialect.infinity_text,
                              options->dialect.minus_infinity_text};
    for (size_t i = 0; i < BCJ_COUNT(specials); i++)
        if (specials[i] && strpbrk(specials[i], "0123456789")) return true;
    for (uint32_t i = 0; i < options->n_null_texts; i++)
        if (strpbrk(options->null_texts[i].data, "0123456789")) return true;
    return false;
}

bcj_kernel bcj_csv_choose_kernel(const bcj_read_options *options, bcj_kind kind, bcj_csv_form form) {
    if (gives_numbers_a_meaning(options)) return (bcj_kernel){0};
    bcj_kernel moments = {.kind = kind == BCJ_DATE ? BCJ_KERNEL_DATE : BCJ_KERNEL_TIMESTAMP};
    if ((form.needed & BCJ_READS_DATE) == BCJ_READS_DAY_FIRST) moments.order = BCJ_DAY_FIRST;
    if ((form.needed & BCJ_READS_DATE) == BCJ_READS_MONTH_FIRST) moments.order = BCJ_MONTH_FIRST;
    switch (kind) {
    case BCJ_TINYINT: return (bcj_kernel){BCJ_KERNEL_INT32, .max_magnitude = INT8_MAX};
    case BCJ_SMALLINT: return (bcj_kernel){BCJ_KERNEL_INT32, .max_magnitude = INT16_MAX};
    case BCJ_INT: return (bcj_kernel){BCJ_KERNEL_INT32, .max_magnitude = INT32_MAX};
    case BCJ_BIGINT: return (bcj_kernel){BCJ_KERNEL_INT64, .max_magnitude = INT64_MAX};
    case BCJ_DOUBLE:
        return (bcj_kernel){BCJ_KERNEL_DOUBLE, form.needed & BCJ_READS_COMMA ? ',' : '.', .scales = form.scales};
    case BCJ_DATE:
    case BCJ_TIMESTAMP: return options->date_pattern || options->timestamp_pattern ? (bcj_kernel){0} : moments;
    default: return (bcj_kernel){0};
    }
}

bool bcj_csv_column_can_misfit(const bcj_csv_column *column) {
    return column->is_inferred && (column->form.needed || column->form.size);
}

static bcj_status fail_value(const bcj_csv_rows *rows, uint32_t field, const bcj_csv_column *column, uint32_t row,
                             bcj_spelling_result result, bcj_error *err) {
    bcj_field_extents extents = bcj_csv_extents_of(rows, field);
    bcj_string text = bcj_csv_field_at(rows, extents, row).text;
    bcj_kind kind = column->type.kind;
    bool is_moment = kind == BCJ_DATE || kind == BCJ_TIMESTAMP, is_wrong = result == BCJ_SPELLING_WRONG;
    const char *option = kind == BCJ_DATE ? "dateFormat" : "timestampFormat",
               *time = kind == BCJ_DATE ? "" : " HH:mm:ss";
    if (is_wrong) (void)bcj_fail(err, "is not a valid %s", bcj_type_name(column->type).text);
    else if (is_moment) (void)bcj_fail(err, "reads both day first and month first, and no %s says which", option);
    else (void)bcj_fail(err, "has a mark that could start a fraction or part thousands");
    bcj_error_prefix(err, "\"%.*s\" in column \"%s\" ", bcj_csv_shown_size(text), text.data, column->name);
    if (is_moment)
        bcj_error_hint(err, "Set the option %s, such as 'dd/MM/yyyy%s' or 'MM/dd/yyyy%s'.", option, time, time);
    else if (is_wrong)
        bcj_error_hint(err, "Declare another type, name the spellings of NULL with the option nullValues, or set "
                            "mode=DROPMALFORMED to skip such rows.");
    else bcj_error_hint(err, "Set the option decimalMark=, or decimalMark=. to say which mark starts a fraction.");
    return bcj_text_window_blame(&rows->window, bcj_field_extent_at(extents, row).start, err);
}

static void find_simple_texts(const bcj_csv_rows *rows, bcj_field_extents extents, const uint32_t *listed, uint32_t n,
                              bcj_string *restrict texts, uint8_t *restrict nulls) {
    const char *text = rows->window.text;
    for (uint32_t i = 0; i < n; i++) {
        bcj_field_extent extent = bcj_field_extent_at(extents, listed[i]);
        texts[i] = (bcj_string){text + extent.start, extent.end - extent.start};
        nulls[i] = extent.end == extent.start;
    }
    if (!rows->has_quotes) return;
    int quote = rows->file.options->dialect.quote;
    uint8_t is_empty_null = bcj_csv_takes_empty_for_null(&rows->file);
    for (uint32_t i = 0; i < n; i++) {
        size_t is_quoted = *texts[i].data == quote;
        texts[i] = (bcj_string){texts[i].data + is_quoted, texts[i].size - 2 * is_quoted};
        nulls[i] |= is_empty_null & (texts[i].size == 0);
    }
}

static bool find_texts(const bcj_csv_rows *rows, uint32_t field, const uint32_t *listed, uint32_t n, bcj_arena *scratch,
                       bcj_string *texts, uint8_t *nulls) {
    const bcj_csv_file *file = &rows->file;
    const bcj_read_options *options = file->options;
    bcj_field_extents extents = bcj_csv_extents_of(rows, field);
    if (rows->is_simple && !file->layout.is_padded && !options->dialect.trims_start && !options->dialect.trims_end) {
        find_simple_texts(rows, extents, listed, n, texts, nulls);
    } else {
        bool is_empty_null = bcj_csv_takes_empty_for_null(file);
        for (uint32_t i = 0; i < n; i++) {
            bcj_csv_field found = bcj_csv_field_at(rows, extents, listed[i]);
            if (!bcj_csv_unescape(file, &found, scratch)) return false;
            texts[i] = found.text;
            nulls[i] = !found.text.size && (!found.is_quoted || is_empty_null);
        }
    }
    if (options->dialect.empty_text) {
        bcj_string stand_in = {options->dialect.empty_text, strlen(options->dialect.empty_text)};
        for (uint32_t i = 0; i < n; i++) texts[i] = texts[i].size ? texts[i] : stand_in;
    }
    for (uint32_t i = 0; options->n_null_texts && i < n; i++) nulls[i] |= bcj_spelling_is_null(options, texts[i]);
    return true;
}

/* A column may be text for want of any value, or sort as text because its values have one size. */
static bcj_status check_texts(const bcj_csv_rows *rows, uint32_t field, const bcj_csv_column *column,
                              const uint32_t *listed, uint32_t n, const bcj_vector *found, bcj_error *err) {
    const bcj_string *texts = found->values;
    for (uint32_t i = 0; i < n; i++) {
        if (found->nulls[i] || !texts[i].size || texts[i].size == column->form.size) continue;
        bcj_traits traits = bcj_spelling_traits(rows->file.options, texts[i]);
        if (column->form.size || (traits && !(traits & BCJ_IS_MISSING)))
            return fail_value(rows, field, column, listed[i], BCJ_SPELLING_WRONG, err);
    }
    return BCJ_OK;
}

static bool keeps_to_scales(bcj_scales scales, bcj_string text) {
    bcj_digits digits = bcj_number_digits(bcj_csv_trim(text));
    return digits.is_all_zeros ||
           (BCJ_MAX(digits.scale, 1) >= scales.least && (!digits.ends_in_zero || digits.scale <= scales.most_padded));
}

static bcj_spelling_result read_value(const bcj_read_options *options, const bcj_csv_column *column, bcj_string text,
                                      bcj_value *out) {
    if (!column->is_inferred) return bcj_spelling_cast(options, column->type, column->form.needed, text, out);
    if (column->form.scales.least && !keeps_to_scales(column->form.scales, text)) return BCJ_SPELLING_WRONG;
    return bcj_spelling_read(options, column->type, column->form.needed, text, out);
}

static bcj_status read_odd_values(const bcj_csv_rows *rows, uint32_t field, const bcj_csv_column *column,
                                  const uint32_t *listed, uint32_t n, uint8_t *rejected, bcj_kernel_output out,
                                  bcj_error *err) {
    bcj_field_extents extents = bcj_csv_extents_of(rows, field);
    bcj_layout layout = bcj_type_layout(column->type);
    uint32_t odd[BCJ_BATCH_ROWS + BCJ_PADDING], n_odd = bcj_select(out.odd, n, true, odd);
    for (uint32_t k = 0; k < n_odd; k++) {
        uint32_t i = odd[k];
        bcj_value value;
        bcj_spelling_result result =
            read_value(rows->file.options, column, bcj_csv_field_at(rows, extents, listed[i]).text, &value);
        if (result == BCJ_SPELLING_WRONG && rejected && !column->is_inferred)
            rejected[listed[i]] = value.is_null = true;
        else if (result != BCJ_SPELLING_READ) return fail_value(rows, field, column, listed[i], result, err);
        out.nulls[i] = value.is_null;
        bcj_value_store(layout, value, out.values, i);
    }
    return BCJ_OK;
}

/* The kernel takes every timestamp for UTC. */
static void move_to_zone(const bcj_csv_rows *rows, uint32_t field, const uint32_t *listed, uint32_t n,
                         bcj_kernel_output out) {
    int64_t *micros = out.values;
    for (uint32_t i = 0; i < n; i++) {
        if (out.odd[i] || out.nulls[i]) continue;
        bcj_string text = bcj_csv_field_at(rows, bcj_csv_extents_of(rows, field), listed[i]).text;
        if (text.data[text.size - 1] != 'Z')
            micros[i] = bcj_zone_to_instant(rows->file.options->zone, micros[i], BCJ_MICROS_PER_SECOND);
    }
}

bcj_status bcj_csv_convert(const bcj_csv_rows *rows, uint32_t field, const bcj_csv_column *column,
                           const uint32_t *listed, uint32_t n, uint8_t *rejected, bcj_arena *scratch, bcj_vector *out,
                           bcj_error *err) {
    bcj_layout layout = bcj_type_layout(column->type);
    void *values = bcj_arena_vector(scratch, n, bcj_layout_width(layout));
    uint8_t *nulls = bcj_arena_vector(scratch, n, 1), odd[BCJ_BATCH_ROWS + BCJ_PADDING];
    if (!values || !nulls) return bcj_fail_memory(err);
    *out = (bcj_vector){.layout = layout, .nulls = nulls, .values = values};
    if (layout == BCJ_LAYOUT_BYTES) {
        if (!find_texts(rows, field, listed, n, scratch, values, nulls)) return bcj_fail_memory(err);
        if (rows->window.is_tentative && bcj_csv_column_can_misfit(column))
            BCJ_TRY(check_texts(rows, field, column, listed, n, out, err));
    } else {
        bcj_kernel_output output = {values, nulls, odd};
        bcj_kernel kernel = bcj_csv_choose_kernel(rows->file.options, column->type.kind, column->form);
        bcj_kernel_run(kernel, bcj_csv_kernel_input(rows, field), listed, n, output);
        if (kernel.kind == BCJ_KERNEL_TIMESTAMP && rows->file.options->zone && !column->type.zoneless)
            move_to_zone(rows, field, listed, n, output);
        if (memchr(odd, 1, n)) BCJ_TRY(read_odd_values(rows, field, column, listed, n, rejected, output, err));
    }
    if (!memchr(nulls, 1, n)) out->nulls = NULL;
    return BCJ_OK;
}
