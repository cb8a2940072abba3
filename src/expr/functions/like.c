/* LIKE. A pattern is cut at each % into segments: the first must begin the text, the last end it, and the others
 * are found in turn, each as early as it can be. */
#include "expr/function.h"
#include "expr/functions/search.h"
#include "expr/functions/utf8.h"
#include "expr/memo.h"

typedef struct {
    bcj_string bytes;
    const bool *is_wild;       /* for each byte, whether it is a _; NULL if none is */
    uint64_t n_tried, n_found; /* texts, as a sieve */
} segment;

typedef struct {
    size_t n_segments;
    segment *segments;
} pattern;

/* NULL if the escape character is misused. */
static pattern *compile(bcj_string text, bcj_string escape, bcj_arena *arena) {
    pattern *out = BCJ_ARENA_NEW(arena, pattern, 1);
    size_t n_cuts = 0;
    for (size_t i = 0; i < text.size; i++) n_cuts += text.data[i] == '%';
    segment *last = out->segments = BCJ_ARENA_NEW(arena, segment, n_cuts + 1);
    char *bytes = BCJ_ARENA_NEW(arena, char, text.size);
    bool *is_wild = BCJ_ARENA_NEW(arena, bool, text.size);
    last->bytes.data = bytes;
    for (size_t at = 0, size = 0; at < text.size;) {
        bool is_escaped = bcj_starts_with(bcj_string_from(text, at), escape);
        if (is_escaped && (at += escape.size) == text.size) return NULL;
        bcj_string character = bcj_char_at(text, at);
        char first = character.data[0];
        at += character.size;
        if (is_escaped && first != '%' && first != '_' && !bcj_string_equal(character, escape)) return NULL;
        if (!is_escaped && first == '%') {
            (++last)->bytes.data = bytes + size;
            continue;
        }
        is_wild[size] = !is_escaped && first == '_';
        if (is_wild[size]) last->is_wild = is_wild + (last->bytes.data - bytes);
        memcpy(bytes + size, character.data, character.size);
        size += character.size;
        last->bytes.size += character.size;
    }
    out->n_segments = (size_t)(last - out->segments) + 1;
    return out;
}

/* Each takes a match off one end of the text, and is false if there is none. */
BCJ_INLINE bool take_start(bcj_string *text, segment part) {
    size_t at = part.is_wild ? 0 : part.bytes.size;
    if (!part.is_wild && !bcj_starts_with(*text, part.bytes)) return false;
    for (size_t i = 0; part.is_wild && i < part.bytes.size; i++) {
        if (at == text->size || (!part.is_wild[i] && text->data[at] != part.bytes.data[i])) return false;
        at = part.is_wild[i] ? bcj_char_end(*text, at) : at + 1;
    }
    *text = bcj_string_from(*text, at);
    return true;
}

BCJ_INLINE bool take_end(bcj_string *text, segment part) {
    if (!part.is_wild && !bcj_ends_with(*text, part.bytes)) return false;
    if (!part.is_wild) text->size -= part.bytes.size;
    for (size_t i = part.bytes.size; part.is_wild && i--;) {
        if (!text->size || (!part.is_wild[i] && text->data[text->size - 1] != part.bytes.data[i])) return false;
        text->size = part.is_wild[i] ? bcj_char_start(*text, text->size) : text->size - 1;
    }
    return true;
}

BCJ_INLINE bool take_through(bcj_string *text, segment part) {
    if (!part.is_wild) {
        size_t at = bcj_find(*text, part.bytes);
        if (at != BCJ_NOT_FOUND) *text = bcj_string_from(*text, at + part.bytes.size);
        return at != BCJ_NOT_FOUND;
    }
    for (; text->size; *text = bcj_string_from(*text, bcj_char_end(*text, 0)))
        if (take_start(text, part)) return true;
    return false;
}

BCJ_INLINE bool matches(pattern like, bcj_string text) {
    segment first = like.segments[0], last = like.segments[like.n_segments - 1];
    if (first.bytes.size && !take_start(&text, first)) return false;
    if (like.n_segments == 1) return !text.size;
    if (last.bytes.size && !take_end(&text, last)) return false;
    for (size_t i = 1; i + 1 < like.n_segments; i++)
        if (!take_through(&text, like.segments[i])) return false;
    return true;
}

static bcj_string escape_of(const bcj_expr *const *args, uint32_t n_args) {
    static const char backslash[BCJ_PADDING] = "\\";
    return n_args == 3 ? args[2]->value.string : (bcj_string){backslash, 1};
}

typedef struct {
    pattern *constant;
    bcj_memo varying;
} patterns;

static bcj_status like_row(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 1, row);
    size_t most_bytes = sizeof(pattern) + (text.size + 2) * (sizeof(segment) + 2);
    void **kept = bcj_memo_find(&((patterns *)*call->state)->varying, text, most_bytes, call->lasting);
    pattern *like = kept ? *kept : NULL;
    if (!like)
        like = compile(text, escape_of(call->expr->args, call->expr->n_args), kept ? call->lasting : call->scratch);
    if (kept) *kept = like;
    if (!like) return bcj_call_fail(call, row, "the pattern's escape character must come before %, _ or itself");
    return bcj_put_integer(call, row, matches(*like, bcj_arg_string(call, 0, row)));
}

static double share_found(const segment *part) { return (double)part->n_found / (double)(part->n_tried + 1); }

/* Of the plain segments that may be anywhere, the one that texts have had most seldom. NULL if there is none, or if the
 * pattern has a start or an end, which are quicker to try. */
static segment *sieve_of(pattern like) {
    segment *rarest = NULL;
    if (like.segments[0].bytes.size || like.segments[like.n_segments - 1].bytes.size) return NULL;
    for (segment *part = like.segments; part < like.segments + like.n_segments; part++)
        if (!part->is_wild && part->bytes.size && (!rarest || share_found(part) < share_found(rarest))) rarest = part;
    return rarest;
}

static bcj_status like(bcj_call *call) {
    const bcj_expr *const *args = call->expr->args;
    patterns *known = *call->state;
    if (!known) {
        known = *call->state = BCJ_ARENA_NEW(call->lasting, patterns, 1);
        if (bcj_expr_is_value(args[1]))
            known->constant = compile(args[1]->value.string, escape_of(args, call->expr->n_args), call->lasting);
    }
    if (!known->constant) return bcj_call_rows(call);
    pattern compiled = *known->constant;
    const bcj_string *texts = call->args[0].values;
    uint8_t *restrict out = call->values;
    segment *sieve = sieve_of(compiled);
    if (!sieve) {
        for (size_t i = 0, n = call->n_rows; i < n; i++) out[i] = matches(compiled, texts[i]);
        return BCJ_OK;
    }
    bcj_flag_containing(texts, call->n_rows, sieve->bytes, out);
    if (compiled.n_segments == 3) return BCJ_OK;
    uint32_t *rows = bcj_arena_vector(call->scratch, call->n_rows, sizeof *rows);
    uint32_t n = bcj_select(out, (uint32_t)call->n_rows, true, rows);
    for (uint32_t i = 0; i < n; i++) out[rows[i]] = matches(compiled, texts[rows[i]]);
    sieve->n_tried += call->n_rows;
    sieve->n_found += n;
    return BCJ_OK;
}

static bool can_fail(const bcj_expr *call) {
    return !bcj_expr_is_value(call->args[1]) ||
           bcj_find(call->args[1]->value.string, escape_of(call->args, call->n_args)) != BCJ_NOT_FOUND;
}

static bcj_status bind_like(bcj_binding *binding) {
    if (binding->n_args == 2) return BCJ_OK;
    if (bcj_expr_is_value(binding->args[2]) && bcj_count_chars(binding->args[2]->value.string) == 1) return BCJ_OK;
    return bcj_fail_at(binding->err, binding->span, "the ESCAPE of LIKE must be one constant character");
}

static bcj_status bind_ilike(bcj_binding *binding) {
    for (uint32_t i = 0; i < 2; i++) BCJ_TRY(bcj_bind_call(binding, "lower", &binding->args[i], 1, &binding->args[i]));
    return bcj_bind_replace(binding, "like", binding->args, binding->n_args);
}

// clang-format off
static const bcj_function rows[] = {
    {"like", "s LIKE pattern [ESCAPE character]",
     "`%` matches any characters and `_` any one, unless escaped, by default with a backslash.",
     .takes = "ss?s", .gives = BCJ_BOOLEAN, .bind = bind_like, .kernel = like, .row = like_row, .can_fail = can_fail,
     .is_infix = true},
    {"ilike", "s ILIKE pattern [ESCAPE character]", "The same, whatever the letter case.",
     .takes = "ss?s", .bind = bind_ilike},
};
// clang-format on

const bcj_function_rows bcj_like_functions = {"Patterns", rows, BCJ_COUNT(rows)};
