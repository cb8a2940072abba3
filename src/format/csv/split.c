#include "format/csv/split.h"

#include "base/file.h"

#define GUESS_BYTES ((size_t)32 << 10)
#define CONVINCING_ROWS 4

BCJ_INLINE bool is_separator(const bcj_csv_layout *layout, const char *at, const char *end) {
    size_t size = layout->separator_size;
    return *at == layout->separator[0] &&
           (size == 1 || ((size_t)(end - at) >= size && memcmp(at, layout->separator, size) == 0));
}

BCJ_INLINE const char *skip_spaces(const bcj_csv_layout *layout, const char *at, const char *end) {
    while (at < end && bcj_csv_is_space(*at) && *at != layout->separator[0]) at++;
    return at;
}

BCJ_INLINE const char *skip_padding(const bcj_csv_file *file, const char *at, const char *end) {
    return file->layout.is_padded || file->options->dialect.trims_start ? skip_spaces(&file->layout, at, end) : at;
}

BCJ_INLINE bool is_escape_pair(int quote, int escape, const char *at) {
    return (at[0] == quote && at[1] == quote) || ((uint8_t)at[0] == escape && (at[1] == quote || at[1] == at[0]));
}

/* From after an opening quote to after the closing one, or to the end. */
static const char *skip_quoted(int quote, int escape, const char *at, const char *end) {
    for (; end - at >= 2; at++) {
        if ((uint8_t)*at != quote && (uint8_t)*at != escape) continue;
        if (is_escape_pair(quote, escape, at)) at++;
        else if (*at == quote) return at + 1;
    }
    return end;
}

static const char *find_line_end(const char *at, const char *end) {
    while (at < end && !bcj_is_line_end(*at)) at++;
    return at;
}

bcj_csv_row bcj_csv_split_row(const bcj_csv_file *file, const char *text, uint32_t from, uint32_t size, uint32_t *ends,
                              uint32_t capacity) {
    const bcj_csv_layout *layout = &file->layout;
    const char *start = text + from, *at = start, *end = text + size;
    int quote = file->options->dialect.quote;
    bcj_csv_row row = {0};
    if (at < end && (uint8_t)*at == file->options->dialect.comment) {
        at = find_line_end(at, end);
        return (bcj_csv_row){.next = (uint32_t)(at + 1 - text), .is_whole = at < end, .is_blank = true};
    }
    for (;; at += layout->separator_size) {
        at = skip_padding(file, at, end);
        bool is_quoted = at < end && (uint8_t)*at == quote;
        if (is_quoted) at = skip_spaces(layout, skip_quoted(quote, bcj_csv_escape(file), at + 1, end), end);
        const char *unquoted = at;
        for (; at < end && !bcj_is_line_end(*at) && !is_separator(layout, at, end); at++)
            row.has_stray_quote |= (uint8_t)*at == quote;
        if (at == end) return row;
        row.is_broken |= is_quoted && at != unquoted;
        if (row.n_fields < capacity) ends[row.n_fields] = (uint32_t)(at - text);
        row.n_fields++;
        if (bcj_is_line_end(*at)) break;
    }
    row.is_whole = true;
    row.next = (uint32_t)(at + 1 - text);
    row.is_blank = (size_t)(at - start) == (size_t)(row.n_fields - 1) * layout->separator_size ||
                   skip_spaces(layout, start, at) == at;
    return row;
}

bcj_string bcj_csv_trim(bcj_string text) {
    while (text.size && bcj_csv_is_space(text.data[text.size - 1])) text.size--;
    while (text.size && bcj_csv_is_space(*text.data)) text = (bcj_string){text.data + 1, text.size - 1};
    return text;
}

bcj_csv_field bcj_csv_field_between(const bcj_csv_file *file, const char *start, const char *end) {
    start = skip_padding(file, start, end);
    bool is_quoted = start < end && (uint8_t)*start == file->options->dialect.quote;
    const char *last = end;
    if (is_quoted || file->options->dialect.trims_end)
        while (last > start && bcj_csv_is_space(last[-1])) last--;
    if (is_quoted && last - start >= 2 && last[-1] == *start)
        return (bcj_csv_field){{start + 1, (size_t)(last - start) - 2}, last - start > 2 || last == end};
    return (bcj_csv_field){{start, (size_t)(last - start)}, false};
}

/* The first quote or escape character from `at` on, or `size`. A word at a time, as most fields are short. */
BCJ_INLINE size_t find_escape(int quote, int escape, const char *text, size_t at, size_t size) {
    const uint64_t ones = UINT64_C(0x0101010101010101), quotes = ones * (uint8_t)quote;
    uint64_t escapes = escape == BCJ_NO_CHARACTER ? quotes : ones * (uint8_t)escape;
    for (; at < size; at += 8) {
        uint64_t a = bcj_load64(text + at) ^ quotes, b = bcj_load64(text + at) ^ escapes;
        uint64_t found = (((a - ones) & ~a) | ((b - ones) & ~b)) & ones << 7;
        if (found) return BCJ_MIN(at + (size_t)__builtin_ctzll(found) / 8, size);
    }
    return size;
}

bool bcj_csv_unescape(const bcj_csv_file *file, bcj_csv_field *field, bcj_arena *scratch) {
    int quote = file->options->dialect.quote, escape = bcj_csv_escape(file);
    const char *text = field->text.data;
    size_t size = field->text.size, n = 0;
    if (!field->is_quoted || find_escape(quote, escape, text, 0, size) == size) return true;
    char *copy = bcj_arena_vector(scratch, size, 1);
    if (!copy) return false;
    for (size_t at = 0; at < size;) {
        size_t next = find_escape(quote, escape, text, at, size);
        bcj_string_copy(copy + n, (bcj_string){text + at, next - at});
        n += next - at;
        if (next == size) break;
        at = next + (next + 1 < size && is_escape_pair(quote, escape, text + next));
        copy[n++] = text[at++];
    }
    field->text = (bcj_string){copy, n};
    return true;
}

/* A line inside quotes may look like a row, but not the one on which those quotes close. So the guess is the place
 * after a few well-formed rows that reach past the first quote. */
static uint32_t find_convincing_start(const bcj_csv_file *file, const char *text, uint32_t first, uint32_t size) {
    const char *quote = memchr(text + first, file->options->dialect.quote, size - first);
    uint32_t at = first, n_good = 0;
    while (quote && at < size && n_good < CONVINCING_ROWS) {
        bcj_csv_row row = bcj_csv_split_row(file, text, at, size, NULL, 0);
        if (!row.is_whole) break;
        if (row.is_blank || (row.n_fields == file->layout.n_fields && !row.is_broken && !row.has_stray_quote)) {
            at = row.next;
            n_good += !row.is_blank && text + at > quote;
        } else {
            at = (uint32_t)(find_line_end(text + at, text + size) + 1 - text);
            n_good = 0;
        }
    }
    return n_good ? at : first;
}

bcj_status bcj_csv_guess_row_start(const bcj_csv_file *file, uint64_t offset, uint64_t *start, bcj_error *err) {
    char text[GUESS_BYTES];
    size_t size = BCJ_MIN(GUESS_BYTES, file->text.input->size_bytes - offset);
    BCJ_TRY(bcj_read_at(file->text.fd, file->text.input->path, text, size, offset, err));
    size_t first = (size_t)(find_line_end(text, text + size) - text) + 1;
    *start = first > size ? BCJ_TEXT_END : offset + find_convincing_start(file, text, (uint32_t)first, (uint32_t)size);
    return BCJ_OK;
}
