/* Regular expressions through PCRE2, set up to read them as Java does. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "column/nested.h"
#include "expr/function.h"
#include "expr/functions/utf8.h"

/* Compiling to machine code pays only for a pattern that is used this often. */
#define USES_BEFORE_JIT 32

typedef struct {
    pcre2_general_context *memory;
    pcre2_compile_context *options;
    pcre2_code *code; /* of `source`, the pattern last met */
    pcre2_match_data *match;
    bcj_buffer source;
    uint32_t n_groups;
    uint64_t n_uses;
    bool is_jitted;
} matcher;

/* A walk over the matches in one row. */
typedef struct {
    bcj_call *call;
    size_t row;
    matcher *matcher;
    bcj_string text;
    size_t next;        /* where to look from */
    const size_t *ends; /* of each group of the current match */
    bcj_status status;
} search;

static void *allocate(size_t size, void *budget) { return bcj_alloc(budget, size); }

static void deallocate(void *memory, void *budget) {
    (void)budget;
    bcj_free(memory);
}

static void forget_pattern(matcher *m) {
    pcre2_match_data_free(m->match);
    pcre2_code_free(m->code);
    m->match = NULL;
    m->code = NULL;
}

static void release(void *state) {
    matcher *m = state;
    forget_pattern(m);
    bcj_buffer_free(&m->source);
    pcre2_compile_context_free(m->options);
    pcre2_general_context_free(m->memory);
}

static bcj_status fail_with_code(bcj_call *call, size_t row, const char *problem, int code) {
    if (code == PCRE2_ERROR_NOMEMORY || code == PCRE2_ERROR_HEAP_FAILED) return bcj_fail_memory(call->err);
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(code, reason, sizeof reason);
    return bcj_call_fail(call, row, bcj_arena_printf(call->scratch, "%s (%s)", problem, (const char *)reason));
}

/* Writes Java's \p{Alpha} and its kin, which match only ASCII, as POSIX classes. Returns the bytes read, or 0. */
static size_t add_ascii_class(bcj_string escape, bool is_in_class, bcj_buffer *out) {
    static const char *const names[] = {"Alpha", "Alnum", "ASCII", "Blank", "Cntrl", "Digit", "Graph",
                                        "Lower", "Print", "Punct", "Space", "Upper", "XDigit"};
    if (escape.size < 3 || bcj_ascii_lower(escape.data[1]) != 'p' || escape.data[2] != '{') return 0;
    for (size_t i = 0; i < BCJ_COUNT(names); i++) {
        size_t size = strlen(names[i]);
        if (escape.size < size + 4 || memcmp(escape.data + 3, names[i], size) != 0 || escape.data[size + 3] != '}')
            continue;
        bcj_buffer_printf(out, "%s[:%s", is_in_class ? "" : "[", escape.data[1] == 'P' ? "^" : "");
        for (size_t j = 0; j < size; j++) bcj_buffer_add_byte(out, (uint8_t)bcj_ascii_lower(names[i][j]));
        bcj_buffer_add_text(out, is_in_class ? ":]" : ":]]");
        return size + 4;
    }
    return 0;
}

/* False for Java's union [a[b]] and intersection [a&&b], where PCRE2 would see plain characters. */
static bool translate(bcj_string rest, bcj_buffer *out) {
    bool is_in_class = false, is_quoted = false;
    for (size_t size; rest.size; rest = bcj_string_from(rest, size)) {
        char c = rest.data[0], next = (char)(rest.size > 1 ? rest.data[1] : 0);
        if (!is_quoted && c == '\\' && (size = add_ascii_class(rest, is_in_class, out))) continue;
        size = c == '\\' && rest.size > 1 && (!is_quoted || next == 'E') ? 2 : 1;
        bcj_buffer_add(out, rest.data, size);
        if (size == 2) is_quoted = next == 'Q';
        if (is_quoted) continue;
        if (is_in_class && (c == '[' || (c == '&' && next == '&'))) return false;
        if (c == '[' || c == ']') is_in_class = c == '[';
    }
    return true;
}

static bcj_status compile(matcher *m, bcj_call *call, size_t row, bcj_string source) {
    forget_pattern(m);
    if (!translate(source, call->buffer))
        return bcj_call_fail(call, row, "a class within a class, or &&, is not supported in a regular expression");
    size_t size = call->buffer->size;
    PCRE2_SPTR translated = (PCRE2_SPTR)bcj_buffer_text(call->buffer);
    call->buffer->size = 0;
    if (!m->memory) m->memory = pcre2_general_context_create(allocate, deallocate, m->source.budget);
    if (m->memory && !m->options) m->options = pcre2_compile_context_create(m->memory);
    m->source.size = 0;
    bcj_buffer_add(&m->source, source.data, source.size);
    if (!m->options || m->source.failed || call->buffer->failed) return bcj_fail_memory(call->err);
    pcre2_set_newline(m->options, PCRE2_NEWLINE_ANYCRLF);
    pcre2_set_compile_extra_options(m->options, PCRE2_EXTRA_ALT_BSUX);
    int code;
    size_t offset;
    m->code = pcre2_compile(translated, size, PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C, &code,
                            &offset, m->options);
    if (!m->code) return fail_with_code(call, row, "invalid regular expression", code);
    pcre2_pattern_info(m->code, PCRE2_INFO_CAPTURECOUNT, &m->n_groups);
    m->n_uses = 0;
    m->is_jitted = false;
    m->match = pcre2_match_data_create_from_pattern(m->code, NULL);
    return m->match ? BCJ_OK : bcj_fail_memory(call->err);
}

/* The text is the first argument and the pattern the second. */
static search start_search(bcj_call *call, size_t row) {
    if (!*call->state) {
        matcher *fresh = *call->state = BCJ_ARENA_NEW(call->lasting, matcher, 1);
        fresh->source.budget = call->lasting->budget;
    }
    matcher *m = *call->state;
    search s = {.call = call, .row = row, .matcher = m, .text = bcj_arg_string(call, 0, row)};
    bcj_string source = bcj_arg_string(call, 1, row);
    if (!m->match || (!bcj_operand_is_constant(call->args[1]) &&
                      !bcj_string_equal(source, (bcj_string){(const char *)m->source.data, m->source.size})))
        s.status = compile(m, call, row, source);
    if (s.status == BCJ_OK && ++m->n_uses == USES_BEFORE_JIT)
        m->is_jitted = pcre2_jit_compile(m->code, PCRE2_JIT_COMPLETE) == 0;
    return s;
}

/* False at the end, or on an error. */
static bool next_match(search *s) {
    if (s->status != BCJ_OK || s->next > s->text.size) return false;
    matcher *m = s->matcher;
    PCRE2_SPTR text = (PCRE2_SPTR)s->text.data;
    int found = m->is_jitted ? pcre2_jit_match(m->code, text, s->text.size, s->next, 0, m->match, NULL) : 0;
    if (!m->is_jitted || found == PCRE2_ERROR_JIT_STACKLIMIT || found == PCRE2_ERROR_JIT_BADOPTION)
        found = pcre2_match(m->code, text, s->text.size, s->next, PCRE2_NO_JIT, m->match, NULL);
    if (found < 0) {
        if (found != PCRE2_ERROR_NOMATCH)
            s->status = fail_with_code(s->call, s->row, "the regular expression gave up", found);
        return false;
    }
    s->ends = pcre2_get_ovector_pointer(m->match);
    s->next = s->ends[1] > s->ends[0] ? s->ends[1] : bcj_char_end(s->text, s->ends[1]);
    return true;
}

static bcj_string group(const search *s, size_t number) {
    size_t from = s->ends[2 * number], to = s->ends[2 * number + 1];
    return from == PCRE2_UNSET ? bcj_string_empty() : bcj_string_slice(s->text, from, to);
}

static bcj_status put_integer_if_ok(const search *s, int64_t value) {
    return s->status == BCJ_OK ? bcj_put_integer(s->call, s->row, value) : s->status;
}

static bcj_status put_buffer_if_ok(const search *s) {
    if (s->status == BCJ_OK) return bcj_put_buffer(s->call, s->row);
    s->call->buffer->size = 0;
    return s->status;
}

static bcj_status rlike(bcj_call *call, size_t row) {
    search s = start_search(call, row);
    return put_integer_if_ok(&s, next_match(&s));
}

static bcj_status count(bcj_call *call, size_t row) {
    search s = start_search(call, row);
    int64_t n = 0;
    while (next_match(&s)) n++;
    return put_integer_if_ok(&s, n);
}

static bcj_status position(bcj_call *call, size_t row) {
    search s = start_search(call, row);
    return put_integer_if_ok(&s,
                             next_match(&s) ? (int64_t)bcj_count_chars(bcj_string_slice(s.text, 0, s.ends[0])) + 1 : 0);
}

static void add_item(bcj_call *call, bcj_string item) {
    bcj_nested_add(call->buffer, BCJ_LAYOUT_BYTES, (bcj_value){.string = item});
}

static bcj_status extract(bcj_call *call, size_t row) {
    search s = start_search(call, row);
    int64_t number = call->expr->n_args == 3 ? bcj_arg_integer(call, 2, row) : 1;
    while (next_match(&s)) {
        if (number < 0 || number > s.matcher->n_groups)
            return bcj_call_fail(call, row, "the pattern has no such group");
        if (call->expr->type.kind == BCJ_STRING) return bcj_put_string(call, row, group(&s, (size_t)number));
        add_item(call, group(&s, (size_t)number));
    }
    return put_buffer_if_ok(&s);
}

static bcj_status bind_substr(bcj_binding *binding) {
    const bcj_expr *args[] = {binding->args[0], binding->args[1], bcj_expr_integer(binding->arena, BCJ_INT, 0)};
    BCJ_TRY(bcj_bind_call(binding, "regexp_extract", args, 3, &args[0]));
    args[1] = bcj_expr_text(binding->arena, "");
    return bcj_bind_replace(binding, "nullif", args, 2);
}

/* Reads what follows a $: a name in braces, or as many digits as name a group. Negative if there is no such group. */
static int64_t take_reference(const search *s, bcj_string *rest) {
    const char *end = rest->size && rest->data[0] == '{' ? memchr(rest->data, '}', rest->size) : NULL;
    if (end) {
        const char *name = bcj_arena_copy(s->call->scratch, rest->data + 1, (size_t)(end - rest->data) - 1);
        *rest = bcj_string_from(*rest, (size_t)(end - rest->data) + 1);
        return pcre2_substring_number_from_name(s->matcher->code, (PCRE2_SPTR)name);
    }
    int64_t number = -1;
    for (; rest->size && rest->data[0] >= '0' && rest->data[0] <= '9'; *rest = bcj_string_from(*rest, 1)) {
        int64_t longer = BCJ_MAX(number, 0) * 10 + (rest->data[0] - '0');
        if (longer > s->matcher->n_groups) break;
        number = longer;
    }
    return number;
}

static bool add_replacement(const search *s, bcj_string rest) {
    while (rest.size) {
        bcj_string part = {rest.data, 1};
        rest = bcj_string_from(rest, 1);
        if (part.data[0] == '$') {
            int64_t number = take_reference(s, &rest);
            if (number < 0) return false;
            part = group(s, (size_t)number);
        } else if (part.data[0] == '\\') {
            if (!rest.size) return false;
            part.data++;
            rest = bcj_string_from(rest, 1);
        }
        bcj_buffer_add(s->call->buffer, part.data, part.size);
    }
    return true;
}

static bcj_status replace(bcj_call *call, size_t row) {
    search s = start_search(call, row);
    int64_t from = call->expr->n_args == 4 ? bcj_arg_integer(call, 3, row) : 1;
    if (from < 1) return bcj_call_fail(call, row, "the position must be positive");
    size_t kept = bcj_skip_chars(s.text, (size_t)from - 1), done = 0;
    if (from > 1 && kept == s.text.size) s.next = SIZE_MAX;
    bcj_buffer_add(call->buffer, s.text.data, kept);
    for (s.text = bcj_string_from(s.text, kept); next_match(&s); done = s.ends[1]) {
        bcj_buffer_add(call->buffer, s.text.data + done, s.ends[0] - done);
        if (!add_replacement(&s, bcj_arg_string(call, 2, row)))
            return bcj_call_fail(call, row, "in a replacement, $ must name a group and \\ must escape a character");
    }
    bcj_buffer_add(call->buffer, s.text.data + done, s.text.size - done);
    return put_buffer_if_ok(&s);
}

static bcj_status split(bcj_call *call, size_t row) {
    search s = start_search(call, row);
    int64_t limit = call->expr->n_args == 3 ? bcj_arg_integer(call, 2, row) : 0;
    bool is_by_character = !bcj_arg_string(call, 1, row).size;
    size_t done = 0;
    for (int64_t n = 1; n != limit && next_match(&s);) {
        if (!s.ends[1] || (is_by_character && s.ends[0] == s.text.size)) continue;
        add_item(call, bcj_string_slice(s.text, done, s.ends[0]));
        done = s.ends[1];
        n++;
    }
    add_item(call, bcj_string_from(s.text, done));
    return put_buffer_if_ok(&s);
}

static bcj_status bind_list(bcj_binding *binding) {
    binding->type = bcj_type_list(binding->arena, bcj_type_of(BCJ_STRING));
    return BCJ_OK;
}

#define REGEX .release = release, .can_fail = bcj_always

// clang-format off
static const bcj_function rows[] = {
    {"rlike", "s RLIKE regex", "Whether the regular expression matches anywhere in `s`.",
     .aliases = {"regexp", "regexp_like"}, .takes = "ss", .gives = BCJ_BOOLEAN, .row = rlike, REGEX, .is_infix = true},
    {"regexp_extract", "regexp_extract(s, regex[, group])",
     "A group of the first match, by default group 1; else the empty string.",
     .takes = "ss?i", .row = extract, REGEX},
    {"regexp_extract_all", "regexp_extract_all(s, regex[, group])", "That group of every match, as an array.",
     .takes = "ss?i", .bind = bind_list, .row = extract, REGEX},
    {"regexp_substr", "regexp_substr(s, regex)", "The first match; else NULL.", .takes = "ss", .bind = bind_substr},
    {"regexp_instr", "regexp_instr(s, regex)", "Where the first match starts, from 1; else 0.",
     .takes = "ss", .gives = BCJ_INT, .row = position, REGEX},
    {"regexp_count", "regexp_count(s, regex)", "The number of matches.",
     .takes = "ss", .gives = BCJ_INT, .row = count, REGEX},
    {"regexp_replace", "regexp_replace(s, regex, new[, from])",
     "With every match replaced. In `new`, `$1` and `${name}` stand for groups.",
     .takes = "sss?i", .row = replace, REGEX},
    {"split", "split(s, regex[, limit])", "The parts between matches, as an array of at most `limit`.",
     .takes = "ss?i", .bind = bind_list, .row = split, REGEX},
};
// clang-format on

const bcj_function_rows bcj_regex_functions = {"Patterns", rows, BCJ_COUNT(rows)};
