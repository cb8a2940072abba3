#include "format/csv/convert.h"

#include <float.h>
#include <stdio.h>

#include "column/text.h"
#include "format/csv/kernels.h"

#define SURVEY_ROWS 512
#define SHOWN_BYTES 60

/* The size of as much of a text as a message shows. */
static int shown_size(bcj_string text) {
    return (int)bcj_utf8_valid_prefix(text.data, BCJ_MIN(text.size, SHOWN_BYTES));
}

static bcj_kernel choose_kernel(const bcj_read_options *options, bcj_kind kind, bcj_traits form) {
    const char *own_spellings[] = {options->null_text, options->nan_text, options->infinity_text,
                                   options->minus_infinity_text};
    for (size_t i = 0; i < BCJ_COUNT(own_spellings); i++)
        if (own_spellings[i] && strpbrk(own_spellings[i], "0123456789")) return (bcj_kernel){0};
    bcj_kernel moments = {.kind = kind == BCJ_DATE ? BCJ_KERNEL_DATE : BCJ_KERNEL_TIMESTAMP};
    if ((form & BCJ_READS_DATE) == BCJ_READS_DAY_FIRST) moments.order = BCJ_DAY_FIRST;
    if ((form & BCJ_READS_DATE) == BCJ_READS_MONTH_FIRST) moments.order = BCJ_MONTH_FIRST;
    switch (kind) {
    case BCJ_TINYINT: return (bcj_kernel){BCJ_KERNEL_INT32, .max_magnitude = INT8_MAX};
    case BCJ_SMALLINT: return (bcj_kernel){BCJ_KERNEL_INT32, .max_magnitude = INT16_MAX};
    case BCJ_INT: return (bcj_kernel){BCJ_KERNEL_INT32, .max_magnitude = INT32_MAX};
    case BCJ_BIGINT: return (bcj_kernel){BCJ_KERNEL_INT64, .max_magnitude = INT64_MAX};
    case BCJ_DOUBLE: return (bcj_kernel){BCJ_KERNEL_DOUBLE, .decimal_mark = form == BCJ_READS_COMMA ? ',' : '.'};
    case BCJ_DATE:
    case BCJ_TIMESTAMP: return options->date_pattern || options->timestamp_pattern ? (bcj_kernel){0} : moments;
    default: return (bcj_kernel){0};
    }
}

/* Whether no further value can make a column anything but text. */
static bool is_surely_text(bcj_traits traits) { return !(traits & ~(BCJ_HAS_NO_TIME | BCJ_MAY_BE_GROUPED)); }

bool bcj_csv_column_can_misfit(const bcj_csv_column *column) {
    return column->is_inferred && !is_surely_text(column->traits);
}

static bcj_status fail_value(const bcj_csv_rows *rows, uint32_t field, const bcj_csv_column *column, uint32_t row,
                             bcj_spelling_result result, bcj_error *err) {
    bcj_csv_extents extents = bcj_csv_extents_of(rows, field);
    bcj_string text = bcj_csv_field_at(rows, extents, row).text;
    bcj_kind kind = column->type.kind;
    const char *option = kind == BCJ_DATE ? "dateFormat" : "timestampFormat",
               *time = kind == BCJ_DATE ? "" : " HH:mm:ss";
    if (result == BCJ_SPELLING_AMBIGUOUS)
        (void)bcj_fail(err, "\"%.*s\" in column \"%s\" reads both day first and month first, and no %s says which",
                       shown_size(text), text.data, column->name, option);
    else
        (void)bcj_fail(err, "\"%.*s\" in column \"%s\" is not a valid %s", shown_size(text), text.data, column->name,
                       bcj_type_name(column->type).text);
    if (kind == BCJ_DATE || kind == BCJ_TIMESTAMP)
        bcj_error_hint(err, "Set the option %s, such as 'dd/MM/yyyy%s' or 'MM/dd/yyyy%s'.", option, time, time);
    else
        bcj_error_hint(err, "Change the option schema, name a spelling of NULL with nullValue, or set "
                            "mode=DROPMALFORMED to skip such rows.");
    return bcj_csv_rows_blame(rows, bcj_csv_extent_at(extents, row).start, err);
}

static void find_simple_texts(const bcj_csv_rows *rows, bcj_csv_extents extents, const uint32_t *listed, uint32_t n,
                              bcj_string *restrict texts, uint8_t *restrict nulls) {
    const char *text = rows->text;
    for (uint32_t i = 0; i < n; i++) {
        bcj_csv_extent extent = bcj_csv_extent_at(extents, listed[i]);
        texts[i] = (bcj_string){text + extent.start, extent.end - extent.start};
        nulls[i] = extent.end == extent.start;
    }
    if (!rows->has_quotes) return;
    int quote = rows->source.file.options->quote;
    for (uint32_t i = 0; i < n; i++) {
        size_t is_quoted = *texts[i].data == quote;
        texts[i] = (bcj_string){texts[i].data + is_quoted, texts[i].size - 2 * is_quoted};
    }
}

static bool find_texts(const bcj_csv_rows *rows, bcj_csv_extents extents, const uint32_t *listed, uint32_t n,
                       bcj_arena *scratch, bcj_string *texts, uint8_t *nulls) {
    const bcj_read_options *options = rows->source.file.options;
    if (rows->is_simple && !rows->source.file.layout.is_padded && !options->trims_start && !options->trims_end) {
        find_simple_texts(rows, extents, listed, n, texts, nulls);
    } else {
        for (uint32_t i = 0; i < n; i++) {
            bcj_csv_field field = bcj_csv_field_at(rows, extents, listed[i]);
            if (!bcj_csv_unescape(options, &field, scratch)) return false;
            texts[i] = field.text;
            nulls[i] = !field.text.size && !field.is_quoted;
        }
    }
    if (options->empty_text) {
        bcj_string stand_in = {options->empty_text, strlen(options->empty_text)};
        for (uint32_t i = 0; i < n; i++) texts[i] = texts[i].size ? texts[i] : stand_in;
    }
    if (options->null_text) {
        bcj_string null = {options->null_text, strlen(options->null_text)};
        for (uint32_t i = 0; i < n; i++) nulls[i] |= bcj_string_equal(texts[i], null);
    }
    return true;
}

/* A column that is text only for want of evidence stays so only while no value gives any. */
static bcj_status check_still_text(const bcj_csv_rows *rows, uint32_t field, const bcj_csv_column *column,
                                   const uint32_t *listed, uint32_t n, const bcj_vector *texts, bcj_error *err) {
    for (uint32_t i = 0; i < n; i++) {
        if (texts->nulls[i]) continue;
        bcj_traits traits = bcj_spelling_traits(rows->source.file.options, ((const bcj_string *)texts->values)[i]);
        if (bcj_spelling_form(column->traits & traits, column->beside_commas))
            return fail_value(rows, field, column, listed[i], BCJ_SPELLING_WRONG, err);
    }
    return BCJ_OK;
}

static bcj_status read_odd_values(const bcj_csv_rows *rows, uint32_t field, const bcj_csv_column *column,
                                  const uint32_t *listed, uint32_t n, uint8_t *rejected, bcj_kernel_output out,
                                  bcj_error *err) {
    const bcj_read_options *options = rows->source.file.options;
    bcj_csv_extents extents = bcj_csv_extents_of(rows, field);
    bcj_layout layout = bcj_type_layout(column->type);
    uint32_t odd[BCJ_BATCH_ROWS + BCJ_PADDING], n_odd = bcj_select(out.odd, n, true, odd);
    for (uint32_t k = 0; k < n_odd; k++) {
        uint32_t i = odd[k];
        bcj_string text = bcj_csv_field_at(rows, extents, listed[i]).text;
        bcj_value value;
        bcj_spelling_result result = column->is_inferred ? bcj_spelling_read(options, column->form, text, &value)
                                                         : bcj_spelling_cast(options, column->type, text, &value);
        if (result == BCJ_SPELLING_WRONG && rejected && !column->is_inferred)
            rejected[listed[i]] = value.is_null = true;
        else if (result != BCJ_SPELLING_READ) return fail_value(rows, field, column, listed[i], result, err);
        out.nulls[i] = value.is_null;
        bcj_value_store(layout, value, out.values, i);
    }
    return BCJ_OK;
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
        if (!find_texts(rows, bcj_csv_extents_of(rows, field), listed, n, scratch, values, nulls))
            return bcj_fail_memory(err);
        if (rows->is_tentative && bcj_csv_column_can_misfit(column))
            BCJ_TRY(check_still_text(rows, field, column, listed, n, out, err));
    } else {
        bcj_kernel_output output = {values, nulls, odd};
        bcj_kernel kernel = choose_kernel(rows->source.file.options, column->type.kind, column->form);
        bcj_kernel_run(kernel, rows, field, listed, n, output);
        if (memchr(odd, 1, n)) BCJ_TRY(read_odd_values(rows, field, column, listed, n, rejected, output, err));
    }
    if (!memchr(nulls, 1, n)) out->nulls = NULL;
    return BCJ_OK;
}

/* A kernel that accepts only values which leave the traits as they are. */
static bcj_kernel choose_survey_kernel(const bcj_read_options *options, bcj_traits traits) {
    bcj_traits form = bcj_spelling_form(traits, false);
    bcj_kernel kernel = choose_kernel(options, bcj_spelling_type(form).kind, form);
    if (kernel.kind == BCJ_KERNEL_INT64 && (traits & BCJ_READS_POINT))
        kernel.max_magnitude = UINT64_C(1) << DBL_MANT_DIG;
    bool could_narrow = (kernel.kind == BCJ_KERNEL_DOUBLE || (traits & BCJ_READS_DATE)) && traits != form;
    return could_narrow ? (bcj_kernel){0} : kernel;
}

static void consider_witness(bcj_string text, bcj_traits traits, uint64_t offset, bcj_csv_witness *witness) {
    bcj_csv_witness found = {.weight = traits ? BCJ_WITNESS_TYPED : BCJ_WITNESS_TEXT, .offset = offset};
    snprintf(found.text, sizeof found.text, "%.*s", shown_size(text), text.data);
    if (found.weight > witness->weight) *witness = found;
}

void bcj_csv_survey(const bcj_csv_rows *rows, uint32_t field, bcj_traits *traits, bcj_traits guessed_form,
                    bcj_csv_witness *witness) {
    const bcj_read_options *options = rows->source.file.options;
    bcj_csv_extents extents = bcj_csv_extents_of(rows, field);
    uint64_t values[SURVEY_ROWS];
    uint8_t nulls[SURVEY_ROWS], odd[SURVEY_ROWS];
    for (uint32_t done = 0, n; done < rows->n_rows && !is_surely_text(*traits); done += n) {
        bcj_kernel kernel = choose_survey_kernel(options, *traits);
        n = BCJ_MIN(rows->n_rows - done, kernel.kind == BCJ_KERNEL_NONE ? 16 : SURVEY_ROWS);
        bcj_kernel_run(kernel, rows, field, bcj_rows_ascending() + done, n, (bcj_kernel_output){values, nulls, odd});
        for (const uint8_t *at = odd; (at = memchr(at, 1, (size_t)(odd + n - at))); at++) {
            size_t row = done + (size_t)(at - odd);
            bcj_string text = bcj_csv_field_at(rows, extents, row).text;
            bcj_traits found = bcj_spelling_traits(options, text);
            if (witness && (*traits & ~found) && (guessed_form & ~found))
                consider_witness(text, found, rows->offset + bcj_csv_extent_at(extents, row).start, witness);
            *traits &= found;
        }
    }
}
