/* Measuring, cutting and joining strings. A part of a string is a view of it, not a copy. */
#include "expr/functions/collection.h"
#include "expr/functions/utf8.h"

enum { LEFT = 1, RIGHT = 2, CHARACTERS_LAST = 4 };

/* BINARY counts bytes where STRING counts characters. */
static bool is_binary(const bcj_call *call) { return bcj_arg_type(call, 0).kind == BCJ_BINARY; }

/* The variant is what a byte counts for, or 0 for characters. */
static bcj_status length(bcj_call *call) {
    const bcj_string *texts = call->args[0].values;
    int32_t *out = call->values;
    size_t unit = call->variant ? (size_t)call->variant : is_binary(call);
    for (size_t i = 0, n = call->n_rows; i < n; i++)
        out[i] = (int32_t)(unit ? texts[i].size * unit : bcj_count_chars(texts[i]));
    return BCJ_OK;
}

/* `position` counts from 1, or from the end if negative. */
BCJ_INLINE bcj_string part_of(bcj_string text, bool is_bytes, int64_t position, int64_t n) {
    int64_t first = position - (position > 0);
    if (position < 0) first += (int64_t)(is_bytes ? text.size : bcj_count_chars(text));
    size_t n_before = (size_t)BCJ_MAX(first, 0), n_kept = (size_t)BCJ_MAX(n + BCJ_MIN(first, 0), 0);
    text = bcj_string_from(text, is_bytes ? BCJ_MIN(n_before, text.size) : bcj_skip_chars(text, n_before));
    return bcj_string_slice(text, 0, is_bytes ? BCJ_MIN(n_kept, text.size) : bcj_skip_chars(text, n_kept));
}

/* The same `n` characters of every row, from a position that is positive. */
static void fixed_parts(bcj_call *call, int64_t position, int64_t n) {
    const bcj_string *texts = call->args[0].values;
    bcj_string *restrict out = call->values;
    size_t first = (size_t)position - 1, end = first + (size_t)BCJ_MAX(n, 0);
    uint64_t high_bits = bcj_first_bytes(BCJ_HIGH_BITS, end);
    for (size_t i = 0, n_rows = call->n_rows; i < n_rows; i++) {
        bcj_string head = {texts[i].data, BCJ_MIN(texts[i].size, end)};
        bool is_ascii = end <= 8 ? !(bcj_load64(head.data) & high_bits) : bcj_is_ascii(head);
        out[i] = BCJ_LIKELY(is_ascii) ? bcj_string_from(head, BCJ_MIN(first, head.size))
                                      : part_of(texts[i], false, position, n);
    }
}

static bcj_status substring(bcj_call *call) {
    bool is_bytes = is_binary(call), has_size = call->expr->n_args == 3;
    if (!is_bytes && has_size && bcj_operand_is_constant(call->args[1]) && bcj_operand_is_constant(call->args[2]) &&
        bcj_arg_integer(call, 1, 0) > 0) {
        fixed_parts(call, bcj_arg_integer(call, 1, 0), bcj_arg_integer(call, 2, 0));
        return BCJ_OK;
    }
    for (size_t i = 0; i < call->n_rows; i++) {
        int64_t position = bcj_arg_integer(call, 1, i), n = has_size ? bcj_arg_integer(call, 2, i) : INT32_MAX;
        if (call->variant) {
            n = position <= 0 || call->variant == LEFT ? position : n;
            position = call->variant == LEFT ? 1 : -position;
        }
        bcj_put_string(call, i, part_of(bcj_arg_string(call, 0, i), is_bytes, position, n));
    }
    return BCJ_OK;
}

static size_t count_units(bcj_string text, bool is_bytes) { return is_bytes ? text.size : bcj_count_chars(text); }

/* Two arguments count bytes only if both are BINARY. */
static bcj_status bind_alike(bcj_binding *binding, uint32_t other) {
    if (binding->args[0]->type.kind == binding->args[other]->type.kind) return BCJ_OK;
    binding->type = bcj_type_of(BCJ_STRING);
    BCJ_TRY(bcj_bind_letter(binding, 0, 's'));
    return bcj_bind_letter(binding, other, 's');
}

static bcj_status bind_overlay(bcj_binding *binding) { return bind_alike(binding, 1); }

static bcj_status overlay(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row), patch = bcj_arg_string(call, 1, row);
    int64_t position = bcj_arg_integer(call, 2, row), n = call->expr->n_args > 3 ? bcj_arg_integer(call, 3, row) : -1;
    bool is_bytes = is_binary(call);
    if (n < 0) n = (int64_t)count_units(patch, is_bytes);
    bcj_string parts[] = {part_of(text, is_bytes, 1, position - 1), patch,
                          part_of(text, is_bytes, position + n, INT32_MAX)};
    for (size_t i = 0; i < BCJ_COUNT(parts); i++) bcj_buffer_add(call->buffer, parts[i].data, parts[i].size);
    return bcj_put_buffer(call, row);
}

static bcj_status trim(bcj_call *call, size_t row) {
    bool has_set = call->expr->n_args == 2, is_text_last = has_set && !(call->variant & CHARACTERS_LAST);
    bcj_string text = bcj_arg_string(call, is_text_last, row);
    if (!has_set) {
        while ((call->variant & LEFT) && text.size && text.data[0] == ' ') text = bcj_string_from(text, 1);
        while ((call->variant & RIGHT) && text.size && text.data[text.size - 1] == ' ') text.size--;
        return bcj_put_string(call, row, text);
    }
    bcj_string set = bcj_arg_string(call, !is_text_last, row);
    while ((call->variant & LEFT) && text.size && bcj_find(set, bcj_char_at(text, 0)) != BCJ_NOT_FOUND)
        text = bcj_string_from(text, bcj_char_end(text, 0));
    while ((call->variant & RIGHT) && text.size &&
           bcj_find(set, bcj_string_from(text, bcj_char_start(text, text.size))) != BCJ_NOT_FOUND)
        text.size = bcj_char_start(text, text.size);
    return bcj_put_string(call, row, text);
}

/* Fills `size` bytes with copies of the pattern, the last perhaps in part. */
static void fill(char *out, size_t size, bcj_string pattern) {
    if (pattern.size == 1) {
        memset(out, *pattern.data, size);
        return;
    }
    memcpy(out, pattern.data, BCJ_MIN(size, pattern.size));
    for (size_t done = pattern.size; done < size; done *= 2) memcpy(out + done, out, BCJ_MIN(done, size - done));
}

static bcj_status pad(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row), filler = bcj_arg_string(call, 2, row);
    bool is_bytes = is_binary(call);
    int64_t wanted = bcj_arg_integer(call, 1, row), missing = wanted - (int64_t)count_units(text, is_bytes);
    size_t period = count_units(filler, is_bytes);
    if (missing <= 0 || !period) return bcj_put_string(call, row, part_of(text, is_bytes, 1, wanted));
    size_t size = filler.size == 1 ? (size_t)missing
                                   : (size_t)missing / period * filler.size +
                                         part_of(filler, is_bytes, 1, missing % (int64_t)period).size;
    if (text.size + size > BCJ_MAX_STRING_BYTES) return bcj_call_fail(call, row, BCJ_STRING_TOO_LONG);
    char *out = bcj_put_new_string(call, row, text.size + size);
    fill(call->variant == LEFT ? out : out + text.size, size, filler);
    memcpy(call->variant == LEFT ? out + size : out, text.data, text.size);
    return BCJ_OK;
}

static bcj_status bind_pad(bcj_binding *binding) {
    if (binding->n_args == 3) return bind_alike(binding, 2);
    bcj_value filler = {.string = {binding->type.kind == BCJ_BINARY ? "\0" : " ", 1}};
    const bcj_expr *args[] = {binding->args[0], binding->args[1],
                              bcj_expr_literal(binding->arena, binding->type, filler)};
    return bcj_bind_replace(binding, binding->function->name, args, 3);
}

static bcj_status repeat(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    size_t size = text.size * (size_t)BCJ_MAX(bcj_arg_integer(call, 1, row), 0);
    if (size > BCJ_MAX_STRING_BYTES) return bcj_call_fail(call, row, BCJ_STRING_TOO_LONG);
    fill(bcj_put_new_string(call, row, size), size, text);
    return BCJ_OK;
}

static bcj_status bind_space(bcj_binding *binding) {
    return bcj_bind_replace(binding, "repeat",
                            (const bcj_expr *[]){bcj_expr_text(binding->arena, " "), binding->args[0]}, 2);
}

static bcj_status bind_reverse(bcj_binding *binding) {
    if (binding->type.kind == BCJ_LIST) {
        binding->function = &bcj_function_reverse_array;
        return BCJ_OK;
    }
    binding->type = bcj_type_of(BCJ_STRING);
    return bcj_bind_letter(binding, 0, 's');
}

static bcj_status reverse(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    char *out = bcj_put_new_string(call, row, text.size);
    if (bcj_is_ascii(text)) {
        for (size_t at = 0; at < text.size; at++) out[at] = text.data[text.size - 1 - at];
        return BCJ_OK;
    }
    for (size_t at = 0, end; at < text.size; at = end) {
        end = bcj_char_end(text, at);
        for (size_t i = at; i < end; i++) out[text.size - end + i - at] = text.data[i];
    }
    return BCJ_OK;
}

static bcj_status bind_concat(bcj_binding *binding) {
    if (!binding->n_args) binding->replacement = bcj_expr_text(binding->arena, "");
    bool all_binary = true, has_list = false;
    for (uint32_t i = 0; i < binding->n_args; i++) {
        all_binary &= binding->args[i]->type.kind == BCJ_BINARY;
        has_list |= binding->args[i]->type.kind == BCJ_LIST;
    }
    if (all_binary || has_list) return bcj_bind_common(binding, 0);
    binding->type = bcj_type_of(BCJ_STRING);
    for (uint32_t i = 0; i < binding->n_args; i++) BCJ_TRY(bcj_bind_letter(binding, i, 's'));
    return BCJ_OK;
}

/* Lists too are joined by joining their bytes. */
static bcj_status concat(bcj_call *call) {
    const uint8_t *nulls = bcj_flags_or_zeros(call->nulls);
    size_t size = 0, n_args = call->expr->n_args;
    for (size_t arg = 0; arg < n_args; arg++)
        for (size_t i = 0; i < call->n_rows; i++) size += nulls[i] ? 0 : bcj_arg_string(call, arg, i).size;
    char *at = bcj_arena_vector(call->scratch, size, 1);
    for (size_t i = 0; i < call->n_rows; i++) {
        const char *start = at;
        for (size_t arg = 0; arg < n_args && !nulls[i]; arg++) {
            bcj_string part = bcj_arg_string(call, arg, i);
            bcj_string_copy(at, part);
            at += part.size;
        }
        if ((size_t)(at - start) > BCJ_MAX_STRING_BYTES) return bcj_call_fail(call, i, BCJ_STRING_TOO_LONG);
        bcj_put_string(call, i, (bcj_string){start, (size_t)(at - start)});
    }
    return BCJ_OK;
}

static bcj_status bind_concat_ws(bcj_binding *binding) {
    bcj_type strings = bcj_type_list(binding->arena, bcj_type_of(BCJ_STRING));
    for (uint32_t i = 1; i < binding->n_args; i++)
        BCJ_TRY(binding->args[i]->type.kind == BCJ_LIST ? bcj_bind_cast(binding, &binding->args[i], strings)
                                                        : bcj_bind_letter(binding, i, 's'));
    return BCJ_OK;
}

static void add_separated(bcj_buffer *out, bcj_string separator, bcj_string part, bool *is_first) {
    if (!*is_first) bcj_add_string(out, separator);
    bcj_add_string(out, part);
    *is_first = false;
}

static bcj_status concat_ws(bcj_call *call, size_t row) {
    if (bcj_arg_is_null(call, 0, row)) return bcj_put_null(call, row);
    bcj_string separator = bcj_arg_string(call, 0, row);
    bool is_first = true;
    for (uint32_t arg = 1; arg < call->expr->n_args; arg++) {
        if (bcj_arg_is_null(call, arg, row)) continue;
        bcj_string part = bcj_arg_string(call, arg, row);
        bcj_value item;
        if (bcj_arg_type(call, arg).kind != BCJ_LIST) add_separated(call->buffer, separator, part, &is_first);
        else
            while (bcj_nested_next(&part, BCJ_LAYOUT_BYTES, &item))
                if (!item.is_null) add_separated(call->buffer, separator, item.string, &is_first);
    }
    return bcj_put_buffer(call, row);
}

static bcj_status bind_elt(bcj_binding *binding) {
    bool all_binary = true;
    for (uint32_t i = 1; i < binding->n_args; i++) all_binary &= binding->args[i]->type.kind == BCJ_BINARY;
    for (uint32_t i = 1; i < binding->n_args && !all_binary; i++) BCJ_TRY(bcj_bind_letter(binding, i, 's'));
    binding->type = binding->args[1]->type;
    return BCJ_OK;
}

static bcj_status elt(bcj_call *call, size_t row) {
    if (bcj_arg_is_null(call, 0, row)) return bcj_put_null(call, row);
    int64_t index = bcj_arg_integer(call, 0, row);
    if (index < 1 || index >= call->expr->n_args) return bcj_call_fail(call, row, "the index is out of bounds");
    return bcj_put_value(call, row, bcj_arg_value(call, (size_t)index, row));
}

static bcj_status quote(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    bcj_buffer_add_byte(call->buffer, '\'');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'') bcj_buffer_add_byte(call->buffer, '\\');
        bcj_buffer_add(call->buffer, &text.data[i], 1);
    }
    bcj_buffer_add_byte(call->buffer, '\'');
    return bcj_put_buffer(call, row);
}

// clang-format off
static const bcj_function rows[] = {
    {"length", "length(s)", "The number of characters; of bytes for BINARY.",
     .aliases = {"len", "char_length", "character_length"}, .takes = "y", .gives = BCJ_INT, .kernel = length},
    {"octet_length", "octet_length(s)", "The number of bytes.",
     .takes = "y", .gives = BCJ_INT, .kernel = length, .variant = 1},
    {"bit_length", "bit_length(s)", "The number of bits.",
     .takes = "y", .gives = BCJ_INT, .kernel = length, .variant = 8},
    {"substring", "substring(s, position[, n])",
     "`n` characters from `position`, which counts from 1, or from the end if negative.",
     .aliases = {"substr"}, .takes = "yi?i", .kernel = substring},
    {"left", "left(s, n)", "The first `n` characters.", .takes = "yi", .kernel = substring, .variant = LEFT},
    {"right", "right(s, n)", "The last `n` characters.", .takes = "si", .kernel = substring, .variant = RIGHT},
    {"overlay", "overlay(s, patch, position[, n])",
     "Puts `patch` in place of `n` characters, by default as many as it has.",
     .takes = "yyi?i", .bind = bind_overlay, .row = overlay},
    {"trim", "trim([BOTH characters FROM ]s)", "Without spaces, or any of the characters, at its ends.",
     .takes = "s?s", .row = trim, .variant = LEFT | RIGHT},
    {"ltrim", "ltrim([characters, ]s)", "The same at the start. Also `trim(LEADING characters FROM s)`.",
     .takes = "s?s", .row = trim, .variant = LEFT},
    {"rtrim", "rtrim([characters, ]s)", "The same at the end. Also `trim(TRAILING characters FROM s)`.",
     .takes = "s?s", .row = trim, .variant = RIGHT},
    {"btrim", "btrim(s[, characters])", "The same at both ends.",
     .takes = "s?s", .row = trim, .variant = LEFT | RIGHT | CHARACTERS_LAST},
    {"lpad", "lpad(s, n[, filler])", "Cut to `n` characters, or filled on the left, by default with spaces; BINARY with zero bytes.",
     .takes = "yi?y", .bind = bind_pad, .row = pad, .variant = LEFT},
    {"rpad", "rpad(s, n[, filler])", "The same, filled on the right.",
     .takes = "yi?y", .bind = bind_pad, .row = pad, .variant = RIGHT},
    {"repeat", "repeat(s, n)", "`n` copies.", .takes = "si", .row = repeat},
    {"space", "space(n)", "`n` spaces.", .takes = "i", .bind = bind_space},
    {"reverse", "reverse(s or array)", "The characters, or elements, from last to first.",
     .takes = "x", .bind = bind_reverse, .row = reverse},
    {"concat", "concat(s, ...)", "Strings, or arrays, end to end. NULL if any is.",
     .aliases = {"||"}, .takes = "?x*", .bind = bind_concat, .kernel = concat},
    {"concat_ws", "concat_ws(separator, s, ...)", "Joins strings and arrays of them, leaving out NULLs.",
     .takes = "s?x*", .bind = bind_concat_ws, .row = concat_ws, .sees_nulls = true},
    {"elt", "elt(n, s, ...)", "The `n`th of the strings, from 1; an error if there is none.",
     .takes = "ix*", .bind = bind_elt, .row = elt, .sees_nulls = true, .can_fail = bcj_always, .nulls_if_lenient = true,
     .condition = "INVALID_ARRAY_INDEX"},
    {"quote", "quote(s)", "In single quotes, with a backslash before any inside.", .takes = "s", .row = quote},
};
// clang-format on

const bcj_function_rows bcj_string_functions = {"Strings", rows, BCJ_COUNT(rows)};
