/* Learns from a batch of rows how a column is spelled. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "column/text.h"
#include "format/csv/convert.h"

#define KERNEL_ROWS 512
#define SCALAR_ROWS 4
#define N_LOOKS_AT_TEXT 64 /* in a batch, to tell words with a few numbers from numbers with a few words */
#define N_LOOKS_AT_WORDS 4 /* once they plainly prevail */
#define N_TWIN_ROWS 512    /* that are searched, of a file that is larger than a batch and spelled evenly */

typedef struct {
    const bcj_csv_rows *rows;
    const bcj_read_options *options;
    bcj_spellings *seen;
    bcj_tally *tally;
    uint32_t field;
} survey;

/* Empty if it is NULL. */
static bcj_string text_at(const survey *s, uint32_t row) {
    bcj_string text = bcj_csv_field_at(s->rows, bcj_csv_extents_of(s->rows, s->field), row).text;
    return bcj_spelling_is_null(s->options, text) ? bcj_string_empty() : text;
}

static void call_witness(const survey *s, uint32_t row, unsigned weight) {
    bcj_witness *witness = &s->tally->witness;
    if (weight <= witness->weight) return;
    bcj_string text = bcj_csv_trim(text_at(s, row));
    witness->weight = weight;
    witness->offset = s->rows->window.offset + (uint64_t)(text.data - s->rows->window.text);
    snprintf(witness->text, sizeof witness->text, "%.*s", bcj_csv_shown_size(text), text.data);
}

static void note_sizes(bcj_spellings *seen, size_t shortest, size_t longest) {
    if (shortest) seen->shortest = (uint8_t)BCJ_MIN(seen->shortest, shortest);
    seen->longest = (uint8_t)BCJ_MIN(BCJ_MAX(seen->longest, longest), UINT8_MAX);
}

static void note_digits(bcj_spellings *seen, bcj_digits digits) {
    uint8_t scale = BCJ_MAX(digits.scale, 1);
    seen->n_whole = BCJ_MAX(seen->n_whole, digits.n_whole);
    seen->most_scale = BCJ_MAX(seen->most_scale, scale);
    if (digits.is_all_zeros) return;
    seen->least_scale = BCJ_MIN(seen->least_scale, scale);
    if (digits.ends_in_zero) seen->padded_scale = BCJ_MAX(seen->padded_scale, scale);
}

/* A word leaves the other traits alone, so that they still describe the numbers around it. */
static void look_at(const survey *s, uint32_t row, uint32_t n_represented) {
    bcj_string text = text_at(s, row);
    bcj_traits traits = bcj_spelling_traits(s->options, text);
    bcj_spellings *seen = s->seen, before = *seen;
    note_sizes(seen, text.size, text.size);
    if (traits & BCJ_IS_MISSING) return;
    if (!traits) {
        seen->traits &= ~(BCJ_HAS_NO_WORD | BCJ_IS_MISSING);
        /* However often one odd value occurs, it is one; and a mark for a missing value is none. */
        text = bcj_csv_trim(text);
        bool is_known = s->tally->witness.weight == BCJ_WITNESS_WORD && bcj_is_word(text, s->tally->witness.text);
        if (!is_known && text.size && !bcj_is_placeholder(text))
            s->tally->n_words += s->tally->n_words ? n_represented : 1;
        call_witness(s, row, BCJ_WITNESS_WORD);
        return;
    }
    seen->traits &= traits | BCJ_COLUMN_TRAITS;
    *(traits & BCJ_LIKE_QUANTITY ? &s->tally->n_quantities : &s->tally->n_words) += n_represented;
    if (traits & BCJ_READS_NUMBER) {
        bcj_digits digits = bcj_number_digits(bcj_csv_trim(text));
        if (s->options->is_sparks) digits = (bcj_digits){.n_whole = digits.n_whole + digits.scale};
        note_digits(seen, digits);
    }
    bool is_marked = (traits & (BCJ_HAS_NO_MARK | BCJ_IS_NO_CODE)) != (BCJ_HAS_NO_MARK | BCJ_IS_NO_CODE);
    call_witness(s, row, is_marked ? BCJ_WITNESS_MARKED : BCJ_WITNESS_FIRST);
    if (bcj_spellings_are_uneven(*seen) && !bcj_spellings_are_uneven(before) && is_marked)
        call_witness(s, row, BCJ_WITNESS_UNEVEN);
    if (!bcj_traits_mean_text(before.traits) && bcj_traits_mean_text(seen->traits))
        call_witness(s, row, BCJ_WITNESS_MISFIT);
}

/* A kernel that accepts only values which leave all that has been seen as it is. */
static bcj_kernel choose_kernel(const bcj_read_options *options, bcj_spellings seen) {
    bcj_traits traits = seen.traits & ~BCJ_COLUMN_TRAITS;
    bcj_csv_form form = {traits, .scales = {seen.least_scale, seen.most_scale, seen.padded_scale}};
    if (!(traits & ~(BCJ_READS_DATE | BCJ_HAS_NO_TIME | BCJ_LIKE_DATE | BCJ_SORTS_AS_TEXT)))
        return bcj_csv_choose_kernel(options, traits & BCJ_HAS_NO_TIME ? BCJ_DATE : BCJ_TIMESTAMP, form);
    if ((traits & BCJ_READS_BIGINT) && (traits & BCJ_HAS_NO_MARK) && !(traits & ~BCJ_INTEGER_TRAITS)) {
        bcj_kernel kernel = bcj_csv_choose_kernel(options, traits & BCJ_READS_INT ? BCJ_INT : BCJ_BIGINT, form);
        if ((traits & BCJ_READS_DOUBLE) && !options->is_sparks)
            kernel.max_magnitude = BCJ_MIN(kernel.max_magnitude, UINT64_C(1) << DBL_MANT_DIG);
        bcj_int128 counted =
            bcj_power_of_ten(BCJ_MIN(options->is_sparks ? seen.n_whole : BCJ_MAX(seen.n_whole, DBL_DIG), 20));
        kernel.max_magnitude = (uint64_t)BCJ_MIN(kernel.max_magnitude, counted - 1);
        return seen.least_scale == 1 ? kernel : (bcj_kernel){0};
    }
    bcj_traits of_fractions = BCJ_LIKE_NUMBER | BCJ_IS_ROUND | BCJ_HAS_NO_PLUS | BCJ_IS_NO_CODE | BCJ_IS_BARE;
    bcj_traits kinds = BCJ_READS_DOUBLE | (options->is_sparks ? 0 : BCJ_READS_DECIMAL);
    if (options->is_sparks) form.scales = BCJ_ANY_SCALE;
    form.scales.most_padded = BCJ_MAX(form.scales.most_padded, 1);
    if (!(traits & ~(of_fractions | kinds)) || !(traits & ~(of_fractions | kinds << BCJ_COMMA_SHIFT)))
        return bcj_csv_choose_kernel(options, BCJ_DOUBLE, form);
    return (bcj_kernel){0};
}

static void look_at_batch(const survey *s) {
    uint64_t values[KERNEL_ROWS];
    uint8_t nulls[KERNEL_ROWS], odd[KERNEL_ROWS + BCJ_PADDING];
    uint32_t done = 0, n_rows = s->rows->n_rows;
    for (uint32_t n; done < n_rows && !bcj_traits_mean_text(s->seen->traits); done += n) {
        bcj_kernel kernel = choose_kernel(s->options, *s->seen);
        n = BCJ_MIN(n_rows - done, kernel.kind == BCJ_KERNEL_NONE ? SCALAR_ROWS : KERNEL_ROWS);
        bcj_field_sizes sizes = bcj_kernel_run(kernel, bcj_csv_kernel_input(s->rows, s->field),
                                               bcj_rows_ascending() + done, n, (bcj_kernel_output){values, nulls, odd});
        note_sizes(s->seen, sizes.shortest, sizes.longest);
        s->tally->n_quantities += n - bcj_count_flags(odd, n) - bcj_count_flags(nulls, n);
        for (const uint8_t *at = odd; (at = memchr(at, 1, (size_t)(odd + n - at))); at++)
            look_at(s, done + (uint32_t)(at - odd), 1);
    }
    uint32_t next = done;
    bool is_measured = (s->seen->traits & BCJ_SORTS_AS_TEXT) && (s->seen->traits & BCJ_HAS_NO_WORD);
    for (uint32_t row = done; row < n_rows; row = is_measured ? row + 1 : BCJ_MAX(row + 1, next)) {
        size_t size = text_at(s, row).size;
        bool is_due = row >= next;
        if (!size || (!is_due && size >= s->seen->shortest && size <= s->seen->longest)) continue;
        bool are_words = s->tally->n_words > 8 * (s->tally->n_quantities + 1);
        uint32_t step = (n_rows - done) / (are_words ? N_LOOKS_AT_WORDS : N_LOOKS_AT_TEXT) | 1;
        look_at(s, row, is_due ? step : 1);
        if (is_due) next = row + step;
    }
}

/* Without a plus sign, and the zeros at either end that do not change its value. */
static bcj_string shortest_spelling(bcj_string text, char decimal_mark) {
    if (memchr(text.data, decimal_mark, text.size) && bcj_number_digits(text).scale) {
        while (text.data[text.size - 1] == '0') text.size--;
        text.size -= text.data[text.size - 1] == decimal_mark;
    }
    while (text.size && (*text.data == '+' || *text.data == '0')) text = (bcj_string){text.data + 1, text.size - 1};
    return text;
}

/* "0" beside "0.00" and ".5" beside "0.5" are common among amounts, and unknown among codes. */
static void search_for_twins(const survey *s) {
    char mark = (s->seen->traits & BCJ_READS_COMMA) && !(s->seen->traits & BCJ_READS_POINT) ? ',' : '.';
    bool searches_all = s->rows->is_all || bcj_spellings_are_uneven(*s->seen) || !(s->seen->traits & BCJ_READS_ANY);
    uint32_t n_rows = searches_all ? s->rows->n_rows : BCJ_MIN(s->rows->n_rows, N_TWIN_ROWS);
    size_t mask = ((size_t)2 << bcj_bit_width(n_rows - 1)) - 1;
    uint16_t slots[2 * BCJ_BATCH_ROWS]; /* a row, plus 1 */
    memset(slots, 0, (mask + 1) * sizeof *slots);
    for (uint32_t row = 0; row < n_rows; row++) {
        bcj_string text = bcj_csv_trim(text_at(s, row)), key = shortest_spelling(text, mark), other = text;
        if (!text.size || (!key.size && !(s->seen->traits & BCJ_HAS_NO_MARK))) continue;
        size_t at = bcj_hash_bytes(key.data, key.size) & mask;
        for (; slots[at]; at = (at + 1) & mask) {
            other = bcj_csv_trim(text_at(s, slots[at] - 1U));
            if (bcj_string_equal(other, text) || bcj_string_equal(shortest_spelling(other, mark), key)) break;
        }
        if (!slots[at]) slots[at] = (uint16_t)(row + 1);
        if (slots[at] == row + 1 || bcj_string_equal(other, text)) continue;
        uint8_t scale = bcj_number_digits(text).scale, other_scale = bcj_number_digits(other).scale;
        if (scale && scale == other_scale && (*text.data == mark || *other.data == mark)) continue;
        s->seen->traits &= ~(BCJ_HAS_NO_TWINS | (scale && other_scale ? BCJ_HAS_NO_FRACTION_TWINS : 0));
        call_witness(s, text.size > other.size ? row : slots[at] - 1U, BCJ_WITNESS_TWIN);
    }
}

static int compare_texts(const void *a, const void *b) {
    return bcj_string_compare(*(const bcj_string *)a, *(const bcj_string *)b);
}

static bool digits_sort_as_numbers(const survey *s) {
    bcj_string texts[BCJ_BATCH_ROWS];
    uint32_t n = 0;
    for (uint32_t row = 0; row < s->rows->n_rows; row++) n += (texts[n] = text_at(s, row)).size > 0;
    qsort(texts, n, sizeof *texts, compare_texts);
    bcj_string last = bcj_string_empty();
    for (uint32_t i = 0; i < n; i++) {
        bcj_string digits = shortest_spelling(texts[i], '.');
        bool is_less = digits.size != last.size ? digits.size < last.size : bcj_string_compare(digits, last) < 0;
        if (is_less || !bcj_is_digit(*texts[i].data)) return false;
        last = digits;
    }
    return true;
}

void bcj_csv_survey(const bcj_csv_rows *rows, uint32_t field, bcj_spellings *seen, bcj_tally *tally) {
    const survey s = {rows, rows->file.options, seen, tally, field};
    bool is_first = seen->traits & BCJ_IS_MISSING;
    look_at_batch(&s);
    bcj_traits traits = seen->traits;
    if (s.options->is_sparks || (traits & BCJ_IS_MISSING)) return;
    if (!rows->is_all) seen->traits &= ~BCJ_IS_SEARCHED_FOR_TWINS;

    bool is_plainly_whole = (traits & BCJ_READS_BIGINT) && (traits & BCJ_HAS_NO_PLUS);
    bool may_be_grouped = (traits & BCJ_READS_BIGINT << BCJ_COMMA_SHIFT) && !(traits & BCJ_HAS_NO_MARK);
    bool is_of_numbers = (traits & BCJ_LIKE_NUMBER) && tally->n_quantities > tally->n_words;
    if (is_of_numbers && !is_plainly_whole && !may_be_grouped && (traits & BCJ_HAS_NO_FRACTION_TWINS) &&
        (is_first || bcj_spellings_are_uneven(*seen)))
        search_for_twins(&s);
    bool are_codes = is_of_numbers && (traits & BCJ_SORTS_AS_TEXT) && !(traits & BCJ_READS_ANY);
    if (!rows->is_all || !are_codes || !digits_sort_as_numbers(&s)) seen->traits &= ~BCJ_IS_FOUND_TO_SORT;
}
