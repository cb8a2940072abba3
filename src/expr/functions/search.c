/* Finding one string in another. */
#include "expr/functions/search.h"

#include "expr/function.h"
#include "expr/functions/utf8.h"

enum { AT_START, AT_END, ANYWHERE };

/* As many bytes as may be read past a string's end. */
typedef uint8_t block __attribute__((vector_size(32), aligned(1), may_alias));
typedef uint64_t block_words __attribute__((vector_size(sizeof(block))));

/* Whether the second string follows so closely that all between the two can be read. */
BCJ_INLINE bool adjoins(bcj_string first, bcj_string second) {
    return (uintptr_t)second.data - (uintptr_t)(first.data + first.size) <= sizeof(block);
}

/* Searches strings that adjoin as if they were one, so that no branch depends on where each ends. A block of places is
 * tried at once, by the part's first, middle and last bytes. */
BCJ_INLINE void flag_run(const bcj_string *texts, size_t n, bcj_string part, uint8_t *flags) {
    const char *start = texts->data;
    size_t size = (size_t)(texts[n - 1].data + texts[n - 1].size - start), middle = part.size / 2, last = part.size - 1;
    const uint8_t *bytes = (const uint8_t *)part.data;
    block firsts = (block){0} + bytes[0], middles = (block){0} + bytes[middle], lasts = (block){0} + bytes[last];
    for (size_t from = 0, row = 0; from + part.size <= size; from += sizeof(block)) {
        const char *at = start + from;
        block_words hits = (block_words)((*(const block *)at == firsts) & (*(const block *)(at + middle) == middles) &
                                         (*(const block *)(at + last) == lasts));
        if (BCJ_LIKELY(!(hits[0] | hits[1] | hits[2] | hits[3]))) continue;
        uint32_t places = 0;
        for (unsigned i = 0; i < 4; i++)
            places |= (uint32_t)((hits[i] & BCJ_HIGH_BITS) * UINT64_C(0x2040810204081) >> 56) << 8 * i;
        for (; places; places &= places - 1) {
            const char *place = at + __builtin_ctz(places);
            while (texts[row].data + texts[row].size < place + part.size)
                if (++row == n) return;
            if (place >= texts[row].data && !flags[row]) flags[row] = bcj_same_bytes(place, part.data, part.size);
        }
    }
}

BCJ_CLONES void bcj_flag_containing(const bcj_string *texts, size_t n, bcj_string part, uint8_t *flags) {
    memset(flags, !part.size, n);
    for (size_t first = 0, end; part.size && first < n; first = end) {
        for (end = first + 1; end < n && adjoins(texts[end - 1], texts[end]);) end++;
        flag_run(texts + first, end - first, part, flags + first);
    }
}

BCJ_INLINE void contains_body(bcj_call *call, int where) {
    uint8_t *restrict out = call->values;
    const bcj_string *texts = call->args[0].values, *parts = call->args[1].values;
    size_t text_mask = call->args[0].row_mask, part_mask = call->args[1].row_mask;
    for (size_t i = 0, n = call->n_rows; i < n; i++) {
        bcj_string text = texts[i & text_mask], part = parts[i & part_mask];
        out[i] = where == AT_START ? bcj_starts_with(text, part)
                 : where == AT_END ? bcj_ends_with(text, part)
                                   : bcj_find(text, part) != BCJ_NOT_FOUND;
    }
}

static bcj_status contains(bcj_call *call) {
    if (call->variant == AT_START) contains_body(call, AT_START);
    else if (call->variant == AT_END) contains_body(call, AT_END);
    else if (!bcj_operand_is_constant(call->args[1])) contains_body(call, ANYWHERE);
    else bcj_flag_containing(call->args[0].values, call->n_rows, bcj_arg_string(call, 1, 0), call->values);
    return BCJ_OK;
}

static int64_t position_of(bcj_string text, bcj_string part, int64_t from) {
    if (from < 1 || !part.size) return from >= 1;
    size_t skipped = bcj_skip_chars(text, (size_t)from - 1), at = bcj_find(bcj_string_from(text, skipped), part);
    return at == BCJ_NOT_FOUND ? 0 : (int64_t)bcj_count_chars(bcj_string_slice(text, 0, skipped + at)) + 1;
}

static bcj_status instr(bcj_call *call, size_t row) {
    return bcj_put_integer(call, row, position_of(bcj_arg_string(call, 0, row), bcj_arg_string(call, 1, row), 1));
}

static bcj_status locate(bcj_call *call, size_t row) {
    bool has_start = call->expr->n_args == 3;
    if (has_start && bcj_arg_is_null(call, 2, row)) return bcj_put_integer(call, row, 0);
    if (bcj_arg_is_null(call, 0, row) || bcj_arg_is_null(call, 1, row)) return bcj_put_null(call, row);
    int64_t from = has_start ? bcj_arg_integer(call, 2, row) : 1;
    return bcj_put_integer(call, row, position_of(bcj_arg_string(call, 1, row), bcj_arg_string(call, 0, row), from));
}

/* Takes what comes before the next delimiter off `rest`. False if it was the last part. */
BCJ_INLINE bool take_part(bcj_string *rest, bcj_string delimiter, bcj_string *part) {
    size_t at = delimiter.size ? bcj_find(*rest, delimiter) : BCJ_NOT_FOUND;
    *part = bcj_string_slice(*rest, 0, BCJ_MIN(at, rest->size));
    *rest = bcj_string_from(*rest, at == BCJ_NOT_FOUND ? rest->size : at + delimiter.size);
    return at != BCJ_NOT_FOUND;
}

static bcj_status replace(bcj_call *call, size_t row) {
    bcj_string rest = bcj_arg_string(call, 0, row), old = bcj_arg_string(call, 1, row), part;
    bcj_string fresh = call->expr->n_args == 3 ? bcj_arg_string(call, 2, row) : bcj_string_empty();
    if (!take_part(&rest, old, &part)) return bcj_put_string(call, row, part);
    bcj_add_string(call->buffer, part);
    for (bool has_more = true; has_more;) {
        has_more = take_part(&rest, old, &part);
        bcj_add_string(call->buffer, fresh);
        bcj_add_string(call->buffer, part);
    }
    return bcj_put_buffer(call, row);
}

static bcj_status split_part(bcj_call *call, size_t row) {
    bcj_string rest = bcj_arg_string(call, 0, row), delimiter = bcj_arg_string(call, 1, row), part;
    int64_t number = bcj_arg_integer(call, 2, row);
    if (!number) return bcj_call_fail(call, row, "the index 0 is invalid, since parts count from 1");
    if (number < 0) {
        number += 2;
        for (bcj_string counted = rest; take_part(&counted, delimiter, &part);) number++;
    }
    while (take_part(&rest, delimiter, &part) && number > 1) number--;
    return bcj_put_string(call, row, number == 1 ? part : bcj_string_empty());
}

static bool split_part_can_fail(const bcj_expr *call) {
    return !bcj_expr_is_value(call->args[2]) || !call->args[2]->value.integer;
}

/* Unlike split_part, Spark lets these delimiters overlap. */
static bcj_status substring_index(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row), delimiter = bcj_arg_string(call, 1, row);
    int64_t count = bcj_arg_integer(call, 2, row);
    if (!count || !delimiter.size) return bcj_put_string(call, row, bcj_string_empty());
    for (size_t i = 0; i + delimiter.size <= text.size; i++) {
        size_t at = count > 0 ? i : text.size - delimiter.size - i;
        if (!bcj_same_bytes(text.data + at, delimiter.data, delimiter.size)) continue;
        if (count == 1) return bcj_put_string(call, row, bcj_string_slice(text, 0, at));
        if (count == -1) return bcj_put_string(call, row, bcj_string_from(text, at + delimiter.size));
        count += count > 0 ? -1 : 1;
    }
    return bcj_put_string(call, row, text);
}

static bcj_status find_in_set(bcj_call *call, size_t row) {
    static const char comma[BCJ_PADDING] = ",";
    bcj_string wanted = bcj_arg_string(call, 0, row), rest = bcj_arg_string(call, 1, row), part;
    for (int64_t number = 1, has_more = true; has_more; number++) {
        has_more = take_part(&rest, (bcj_string){comma, 1}, &part);
        if (bcj_string_equal(part, wanted)) return bcj_put_integer(call, row, number);
    }
    return bcj_put_integer(call, row, 0);
}

/* What each byte becomes, and whether it stays at all, if both alphabets are constant and ASCII. */
typedef struct {
    bool is_usable;
    uint8_t to[256], is_kept[256];
} byte_map;

static const byte_map *byte_map_of(bcj_call *call, bcj_string from, bcj_string to) {
    if (*call->state) return *call->state;
    byte_map *map = *call->state = BCJ_ARENA_NEW(call->lasting, byte_map, 1);
    map->is_usable = bcj_expr_is_value(call->expr->args[1]) && bcj_expr_is_value(call->expr->args[2]) &&
                     bcj_is_ascii(from) && bcj_is_ascii(to);
    for (size_t byte = 0; byte < sizeof map->to; byte++) {
        const char *found = memchr(from.data, (int)byte, from.size);
        map->is_kept[byte] = !found || (size_t)(found - from.data) < to.size;
        map->to[byte] = found && map->is_kept[byte] ? (uint8_t)to.data[found - from.data] : (uint8_t)byte;
    }
    return map;
}

static bcj_status translate(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row), from = bcj_arg_string(call, 1, row);
    bcj_string to = bcj_arg_string(call, 2, row);
    const byte_map *map = byte_map_of(call, from, to);
    if (map->is_usable) {
        char *out = bcj_put_new_string(call, row, text.size);
        size_t size = 0;
        for (size_t at = 0; at < text.size; size += map->is_kept[(uint8_t)text.data[at++]])
            out[size] = (char)map->to[(uint8_t)text.data[at]];
        return bcj_put_string(call, row, (bcj_string){out, size});
    }
    for (size_t at = 0; at < text.size; at = bcj_char_end(text, at)) {
        bcj_string character = bcj_char_at(text, at);
        int64_t position = position_of(from, character, 1);
        if (position) {
            size_t start = bcj_skip_chars(to, (size_t)position - 1);
            character = start < to.size ? bcj_char_at(to, start) : bcj_string_empty();
        }
        bcj_buffer_add(call->buffer, character.data, character.size);
    }
    return bcj_put_buffer(call, row);
}

static bcj_status levenshtein(bcj_call *call, size_t row) {
    bcj_string a = bcj_arg_string(call, 0, row), b = bcj_arg_string(call, 1, row);
    uint32_t *distances = (uint32_t *)bcj_buffer_reserve(call->buffer, (b.size + 1) * sizeof *distances), n = 0;
    if (!distances) return bcj_fail_memory(call->err);
    distances[0] = 0;
    for (size_t at = 0; at < b.size; at = bcj_char_end(b, at), n++) distances[n + 1] = n + 1;
    for (size_t a_at = 0; a_at < a.size; a_at = bcj_char_end(a, a_at)) {
        bcj_string character = bcj_char_at(a, a_at);
        uint32_t diagonal = distances[0]++;
        for (size_t at = 0, j = 1; at < b.size; at = bcj_char_end(b, at), j++) {
            uint32_t changed = diagonal + !bcj_starts_with(bcj_string_from(b, at), character);
            diagonal = distances[j];
            distances[j] = BCJ_MIN(changed, BCJ_MIN(diagonal, distances[j - 1]) + 1);
        }
    }
    bool is_over = call->expr->n_args == 3 && distances[n] > bcj_arg_integer(call, 2, row);
    return bcj_put_integer(call, row, is_over ? -1 : (int64_t)distances[n]);
}

#define CONTAINS(where) .takes = "yy", .gives = BCJ_BOOLEAN, .kernel = contains, .variant = (where)

// clang-format off
static const bcj_function rows[] = {
    {"contains", "contains(s, part)", "Whether `part` occurs in `s`.", CONTAINS(ANYWHERE)},
    {"startswith", "startswith(s, part)", "Whether `s` begins with `part`.", CONTAINS(AT_START)},
    {"endswith", "endswith(s, part)", "Whether `s` ends with `part`.", CONTAINS(AT_END)},
    {"instr", "instr(s, part)", "Where `part` first occurs, counting characters from 1; else 0.",
     .takes = "ss", .gives = BCJ_INT, .row = instr},
    {"locate", "locate(part, s[, from])", "The same, looking from a position on.",
     .aliases = {"position"}, .takes = "ss?i", .gives = BCJ_INT, .row = locate, .sees_nulls = true},
    {"replace", "replace(s, old[, new])", "With each `old` replaced, or removed.", .takes = "ss?s", .row = replace},
    {"translate", "translate(s, from, to)", "With each character of `from` replaced by its match in `to`, or removed.",
     .takes = "sss", .row = translate},
    {"split_part", "split_part(s, delimiter, n)",
     "The `n`th part, from 1, or from the end if negative; else the empty string.",
     .takes = "ssi", .row = split_part, .can_fail = split_part_can_fail},
    {"substring_index", "substring_index(s, delimiter, n)",
     "All before the `n`th delimiter; if negative, all after the `n`th from the end.",
     .takes = "ssi", .row = substring_index},
    {"find_in_set", "find_in_set(s, list)", "The place of `s` in a comma-separated list, from 1; else 0.",
     .takes = "ss", .gives = BCJ_INT, .row = find_in_set},
    {"levenshtein", "levenshtein(a, b[, limit])", "The edit distance; -1 if it is above the limit.",
     .takes = "ss?i", .gives = BCJ_INT, .row = levenshtein},
};
// clang-format on

const bcj_function_rows bcj_search_functions = {"Strings", rows, BCJ_COUNT(rows)};
