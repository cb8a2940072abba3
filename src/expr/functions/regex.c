/* Java's regular expressions, run by PCRE2. Malformed text is mended first, as it is in Spark. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>

#include "expr/functions/collection.h"
#include "expr/functions/java_pattern.h"
#include "expr/functions/utf8.h"
#include "expr/memo.h"

/* Compiling to machine code pays only for a pattern that has been run on so many bytes, each text counting for some. */
#define BYTES_BEFORE_JIT 2048
#define BYTES_PER_USE 64
/* About what a matcher holds, most of it the frames for backtracking. */
#define MATCHER_BYTES (24 * BCJ_KIB)

typedef struct {
    pcre2_general_context *memory;
    pcre2_compile_context *options;
    pcre2_code *code; /* of `source`, the pattern last met */
    pcre2_match_data *match;
    bcj_buffer source, translated;
    bcj_string literal; /* all that the pattern is, if it is just some characters */
    size_t literal_ends[2];
    uint32_t n_groups;
    uint64_t n_bytes_seen;
    bool is_jitted;
    bcj_memo others; /* where the pattern varies, a matcher for each; this one takes those that do not fit */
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
    bcj_memo_release(&m->others, release);
    forget_pattern(m);
    bcj_buffer_free(&m->source);
    bcj_buffer_free(&m->translated);
    pcre2_compile_context_free(m->options);
    pcre2_general_context_free(m->memory);
}

static void release_two(void *state) {
    release(state);
    release((matcher *)state + 1);
}

static bcj_status fail_with_code(bcj_call *call, size_t row, const char *problem, int code) {
    if (code == PCRE2_ERROR_NOMEMORY || code == PCRE2_ERROR_HEAP_FAILED) return bcj_fail_memory(call->err);
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(code, reason, sizeof reason);
    return bcj_call_fail(call, row, bcj_arena_printf(call->scratch, "%s (%s)", problem, (const char *)reason));
}

/* Delimiters such as "," and "\\|" need no more than a search. */
static bcj_string literal_of(bcj_string source) {
    bool is_escape = source.size == 2 && source.data[0] == '\\' && ispunct((uint8_t)source.data[1]);
    for (size_t i = 0; !is_escape && i < source.size; i++)
        if (strchr("\\.[](){}*+?^$|", source.data[i])) return bcj_string_empty();
    return bcj_string_from(source, is_escape);
}

static bcj_status compile(matcher *m, bcj_call *call, size_t row, bcj_string source) {
    forget_pattern(m);
    m->source.size = m->translated.size = 0;
    bcj_buffer_add(&m->source, source.data, source.size);
    const char *problem =
        bcj_java_pattern_translate(bcj_well_formed(source, call->scratch), call->scratch, &m->translated);
    PCRE2_SPTR translated = (PCRE2_SPTR)bcj_buffer_text(&m->translated);
    if (!m->memory) m->memory = pcre2_general_context_create(allocate, deallocate, m->source.budget);
    if (m->memory && !m->options) m->options = pcre2_compile_context_create(m->memory);
    if (!m->options || m->source.failed || m->translated.failed) return bcj_fail_memory(call->err);
    if (problem)
        return bcj_call_fail(call, row, bcj_arena_printf(call->scratch, "invalid regular expression (%s)", problem));
    int code;
    size_t offset;
    m->code = pcre2_compile(translated, m->translated.size, PCRE2_UTF, &code, &offset, m->options);
    if (!m->code) return fail_with_code(call, row, "invalid regular expression", code);
    pcre2_pattern_info(m->code, PCRE2_INFO_CAPTURECOUNT, &m->n_groups);
    m->literal = literal_of((bcj_string){(const char *)m->source.data, bcj_is_ascii(source) ? source.size : 0});
    m->n_bytes_seen = 0;
    m->is_jitted = false;
    m->match = pcre2_match_data_create_from_pattern(m->code, NULL);
    return m->match ? BCJ_OK : bcj_fail_memory(call->err);
}

/* A call's patterns are its second and, for str_to_map, its third argument. */
static search search_by(bcj_call *call, size_t row, bcj_string text, size_t pattern_arg) {
    if (!*call->state) *call->state = BCJ_ARENA_NEW(call->lasting, matcher, 2);
    matcher *m = (matcher *)*call->state + pattern_arg - 1;
    bcj_string source = bcj_arg_string(call, pattern_arg, row);
    bool varies = !bcj_operand_is_constant(call->args[pattern_arg]);
    void **own = varies ? bcj_memo_find(&m->others, source, MATCHER_BYTES + 16 * source.size, call->lasting) : NULL;
    if (own && !*own) *own = BCJ_ARENA_NEW(call->lasting, matcher, 1);
    if (own) m = *own;
    m->source.budget = m->translated.budget = call->lasting->budget;
    search s = {.call = call, .row = row, .matcher = m, .text = text};
    if (!m->match ||
        (varies && !own && !bcj_string_equal(source, (bcj_string){(const char *)m->source.data, m->source.size})))
        s.status = compile(m, call, row, source);
    if (s.status == BCJ_OK && !m->literal.size && m->n_bytes_seen < BYTES_BEFORE_JIT &&
        (m->n_bytes_seen += BYTES_PER_USE + text.size) >= BYTES_BEFORE_JIT)
        m->is_jitted = pcre2_jit_compile(m->code, PCRE2_JIT_COMPLETE) == 0;
    return s;
}

static search start_search(bcj_call *call, size_t row) {
    return search_by(call, row, bcj_well_formed(bcj_arg_string(call, 0, row), call->scratch), 1);
}

static bool next_literal(search *s) {
    matcher *m = s->matcher;
    size_t at = bcj_find(bcj_string_from(s->text, s->next), m->literal);
    if (at == BCJ_NOT_FOUND) return false;
    m->literal_ends[0] = s->next + at;
    s->next = m->literal_ends[1] = m->literal_ends[0] + m->literal.size;
    s->ends = m->literal_ends;
    return true;
}

/* False at the end, or on an error. */
static bool next_match(search *s) {
    if (s->status != BCJ_OK || s->next > s->text.size) return false;
    matcher *m = s->matcher;
    if (m->literal.size) return next_literal(s);
    PCRE2_SPTR text = (PCRE2_SPTR)s->text.data;
    int found = m->is_jitted ? pcre2_jit_match(m->code, text, s->text.size, s->next, 0, m->match, NULL) : 0;
    if (!m->is_jitted || found == PCRE2_ERROR_JIT_STACKLIMIT || found == PCRE2_ERROR_JIT_BADOPTION)
        found = pcre2_match(m->code, text, s->text.size, s->next, PCRE2_NO_JIT | PCRE2_NO_UTF_CHECK, m->match, NULL);
    if (found < 0) {
        if (found != PCRE2_ERROR_NOMATCH)
            s->status = fail_with_code(s->call, s->row, "the regular expression gave up", found);
        return false;
    }
    s->ends = pcre2_get_ovector_pointer(m->match);
    s->next = s->ends[1] + (s->ends[1] > s->ends[0] ? 0 : bcj_char_size(s->text.data[s->ends[1]]));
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

/* Spark counts units of UTF-16 here. */
static bcj_status position(bcj_call *call, size_t row) {
    search s = start_search(call, row);
    if (!next_match(&s)) return put_integer_if_ok(&s, 0);
    int64_t n_before = 0;
    for (size_t at = 0; at < s.ends[0]; at = bcj_char_end(s.text, at))
        n_before += 1 + (bcj_char_size(s.text.data[at]) == 4);
    return bcj_put_integer(call, row, n_before + 1);
}

static void add_item(bcj_call *call, bcj_string item) { bcj_nested_add_raw(call->buffer, (bcj_value){.string = item}); }

static bcj_status extract(bcj_call *call, size_t row) {
    search s = start_search(call, row);
    int64_t number = call->expr->n_args == 3 ? bcj_arg_integer(call, 2, row) : 1;
    while (next_match(&s)) {
        if (number < 0 || number > s.matcher->n_groups)
            return bcj_call_fail_as(call, row, "INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX",
                                    "the pattern has no such group");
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

/* Takes the text from *done up to the next delimiter. False, with all the rest, if there is none. */
static bool next_part(search *s, size_t *done, bcj_string *part) {
    while (next_match(s)) {
        if (!s->ends[1] || (!s->matcher->source.size && s->ends[0] == s->text.size)) continue;
        *part = bcj_string_slice(s->text, *done, s->ends[0]);
        *done = s->ends[1];
        return true;
    }
    *part = bcj_string_from(s->text, *done);
    return false;
}

static bcj_status split(bcj_call *call, size_t row) {
    search s = start_search(call, row);
    int64_t limit = call->expr->n_args == 3 ? bcj_arg_integer(call, 2, row) : 0;
    size_t done = 0;
    bcj_string part;
    for (int64_t n = 1; n != limit && next_part(&s, &done, &part); n++) add_item(call, part);
    add_item(call, bcj_string_from(s.text, done));
    return put_buffer_if_ok(&s);
}

static bcj_status bind_str_to_map(bcj_binding *binding) {
    binding->type = bcj_type_map(binding->arena, binding->type, binding->type);
    if (binding->n_args == 3) return BCJ_OK;
    const bcj_expr *args[] = {binding->args[0],
                              binding->n_args > 1 ? binding->args[1] : bcj_expr_text(binding->arena, ","),
                              bcj_expr_text(binding->arena, ":")};
    return bcj_bind_replace(binding, "str_to_map", args, 3);
}

static bcj_status add_entries(bcj_call *call, size_t row) {
    search entries = start_search(call, row);
    bcj_string entry, key;
    for (size_t done = 0, has_more = true; has_more;) {
        has_more = next_part(&entries, &done, &entry);
        BCJ_TRY(entries.status);
        search sides = search_by(call, row, entry, 2);
        size_t value_start = 0;
        bool has_value = next_part(&sides, &value_start, &key);
        BCJ_TRY(sides.status);
        add_item(call, key);
        bcj_nested_add_raw(call->buffer, (bcj_value){!has_value, .string = bcj_string_from(entry, value_start)});
    }
    return bcj_put_buffer(call, row);
}

static bcj_status str_to_map(bcj_call *call) {
    BCJ_TRY(bcj_call_rows(call));
    bcj_item_set keys = bcj_item_set_new(bcj_type_of(BCJ_STRING), call->scratch);
    for (size_t row = 0; row < call->n_rows; row++)
        BCJ_TRY(bcj_put_map(call, row, &keys, ((const bcj_string *)call->values)[row]));
    return BCJ_OK;
}

static bcj_status bind_list(bcj_binding *binding) {
    binding->type = bcj_type_list(binding->arena, bcj_type_of(BCJ_STRING));
    return BCJ_OK;
}

#define REGEX .release = release_two, .can_fail = bcj_always, .condition = "INVALID_PARAMETER_VALUE.PATTERN"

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
     .takes = "ss?i", .gives = BCJ_INT, .row = position, REGEX},
    {"regexp_count", "regexp_count(s, regex)", "The number of matches.",
     .takes = "ss", .gives = BCJ_INT, .row = count, REGEX},
    {"regexp_replace", "regexp_replace(s, regex, new[, from])",
     "With every match replaced. In `new`, `$1` and `${name}` stand for groups.",
     .takes = "sss?i", .row = replace, REGEX},
    {"split", "split(s, regex[, limit])", "The parts between matches, as an array of at most `limit`.",
     .takes = "ss?i", .bind = bind_list, .row = split, REGEX},
    {"str_to_map", "str_to_map(s[, between_entries[, after_key]])",
     "Splits text into a map, by two regular expressions that are by default `,` and `:`.",
     .takes = "s?ss", .bind = bind_str_to_map, .kernel = str_to_map, .row = add_entries, REGEX},
};
// clang-format on

const bcj_function_rows bcj_regex_functions = {"Patterns", rows, BCJ_COUNT(rows)};
