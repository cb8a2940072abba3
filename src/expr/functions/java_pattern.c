#include "expr/functions/java_pattern.h"

#include <utf8proc.h>

#include "expr/functions/utf8.h"

#define MAX_DEPTH 200
#define MAX_COUNT 65535
#define UNBOUNDED (MAX_COUNT + 1)
/* PCRE2 looks behind only for alternatives of fixed length, so others are multiplied out, up to so many. */
#define MAX_ALTERNATIVES 256

#define OTHER_LINE_ENDS "\\r\\x{85}\\x{2028}\\x{2029}"
#define ANY "(?s:.)"
#define NOTHING "(?:(?!))"

/* In the order of their letters. */
enum {
    IGNORE_CASE = 1,
    UNIX_LINES = 2,
    MULTILINE = 4,
    DOT_ALL = 8,
    UNICODE_CASE = 16,
    COMMENTS = 32,
    UNICODE_CLASSES = 64
};
static const char flag_letters[] = "idmsuxU";
enum { END = -1 };

typedef struct {
    const int32_t *at; /* code points, up to END */
    unsigned flags, depth, n_groups;
    bool is_quoting; /* between \Q and \E */
    const char *problem;
    bcj_arena *arena;
    bcj_buffer *out;
} reader;

static void refuse(reader *r, const char *problem) {
    static const int32_t ends[] = {END, END, END, END};
    if (!r->problem) r->problem = problem;
    r->at = ends;
    r->is_quoting = false;
}

static void emit(const reader *r, const char *text) { bcj_buffer_add_text(r->out, text); }

/* Takes back what has been written since `start`. */
static const char *cut(const reader *r, size_t start) {
    size_t size = r->out->size - start;
    r->out->size = start;
    return bcj_arena_copy(r->arena, size ? r->out->data + start : NULL, size);
}

static bool is_among(int32_t c, const char *set) { return c > 0 && c < 128 && strchr(set, c); }
static bool is_digit(int32_t c) { return c >= '0' && c <= '9'; }
static bool is_letter(int32_t c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; }

/* Moves on to what comes next, past comments and the marks of quoting. */
static void settle(reader *r) {
    for (;;) {
        if (r->at[0] == '\\' && r->at[1] == (r->is_quoting ? 'E' : 'Q')) {
            r->is_quoting = !r->is_quoting;
            r->at += 2;
        } else if (r->is_quoting || !(r->flags & COMMENTS) || !is_among(*r->at, " \t\n\v\f\r#")) {
            return;
        } else if (*r->at++ == '#') {
            while (*r->at != END && *r->at != '\n' && (*r->at != '\r' || r->flags & UNIX_LINES)) r->at++;
        }
    }
}

/* Whether one of these comes next, and has its special meaning. */
static bool sees(reader *r, const char *set) {
    settle(r);
    return *r->at == END ? false : !r->is_quoting && is_among(*r->at, set);
}

static bool takes(reader *r, const char *set) {
    bool is_seen = sees(r, set);
    r->at += is_seen;
    return is_seen;
}

static bool is_at_end(reader *r) {
    settle(r);
    return *r->at == END;
}

static int32_t read_number(reader *r, int base, unsigned least_digits, unsigned most_digits, int32_t limit) {
    int32_t number = 0;
    unsigned n = 0;
    for (; n < most_digits; n++, r->at++) {
        int32_t digit = is_digit(*r->at) ? *r->at - '0' : is_letter(*r->at) ? (*r->at | 32) - 'a' + 10 : base;
        if (digit >= base || number * base + digit > limit) break;
        number = number * base + digit;
    }
    if (n < least_digits) refuse(r, "digits are missing");
    return number;
}

static const char *read_name(reader *r, int32_t closer) {
    size_t start = r->out->size;
    for (; is_letter(*r->at) || is_digit(*r->at) || is_among(*r->at, "_= -"); r->at++)
        bcj_buffer_add_byte(r->out, (uint8_t)*r->at);
    if (*r->at == closer) r->at++;
    else refuse(r, "a name is not closed");
    return cut(r, start);
}

static int32_t read_utf16(reader *r) {
    int32_t high = read_number(r, 16, 4, 4, 0xffff);
    if (high >> 10 != 0xd800 >> 10 || r->at[0] != '\\' || r->at[1] != 'u') return high;
    const int32_t *second = r->at;
    r->at += 2;
    int32_t low = read_number(r, 16, 4, 4, 0xffff);
    if (low >> 10 == 0xdc00 >> 10) return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
    if (!r->problem) r->at = second;
    return high;
}

/* One character, perhaps written as an escape. */
static int32_t read_character(reader *r) {
    static const char letters[] = "tnrfae", meanings[] = "\t\n\r\f\a\033";
    if (is_at_end(r) || (!r->is_quoting && r->at[0] == '\\' && r->at[1] == END)) {
        refuse(r, "it ends too soon");
        return 0;
    }
    int32_t c = *r->at++;
    if (c != '\\' || r->is_quoting) return c;
    c = *r->at++;
    if (is_among(c, letters)) return meanings[strchr(letters, c) - letters];
    if (c == '0') return read_number(r, 8, 1, 3, 0377);
    if (c == 'u') return read_utf16(r);
    if (c == 'c' && *r->at != END) return *r->at++ ^ 64;
    if (c == 'x' && *r->at != '{') return read_number(r, 16, 2, 2, 0xff);
    if (c == 'x') {
        r->at++;
        c = read_number(r, 16, 1, UINT32_MAX, 0x10ffff);
        if (!takes(r, "}")) refuse(r, "\\x{ is not closed, or is beyond Unicode");
    } else if (is_letter(c) || is_digit(c)) {
        refuse(r, bcj_arena_printf(r->arena, "\\%c is not supported here", (char)c));
    }
    return c;
}

/* For \d, \p{L} and the like: the inside of a class, as bcj_java_property gives it. NULL if something else comes next.
 */
static const char *read_named_class(reader *r) {
    if (!sees(r, "\\") || !is_among(r->at[1], "dDsSwWhHvVpP")) return NULL;
    int32_t letter = r->at[1] | 32;
    bool is_negated = r->at[1] != letter;
    r->at += 2;
    const char *name = letter == 'd' ? "Digit" : letter == 's' ? "Space" : "Word", *inside;
    if (letter == 'p' && takes(r, "{")) name = read_name(r, '}');
    else if (letter == 'p') name = is_letter(*r->at) ? bcj_arena_printf(r->arena, "%c", (char)*r->at++) : "";
    if (letter == 'h' || letter == 'v') inside = letter == 'h' ? "\\h" : "\\v";
    else inside = bcj_java_property(name, r->flags & UNICODE_CLASSES, r->flags & IGNORE_CASE, r->arena);
    if (!inside) refuse(r, bcj_arena_printf(r->arena, "the property \"%.40s\" is not known", name));
    if (!inside || !is_negated) return inside ? inside : "";
    return *inside == '^' ? inside + 1 : bcj_arena_printf(r->arena, "^%s", inside);
}

static bool folds_unicode(const reader *r) { return r->flags & IGNORE_CASE && r->flags & UNICODE_CASE; }
static bool is_surrogate(int32_t c) { return c >= 0xd800 && c <= 0xdfff; }

static void emit_plain_range(const reader *r, int32_t first, int32_t last) {
    if (is_surrogate(first)) first = 0xe000;
    if (is_surrogate(last)) last = 0xd7ff;
    if (first <= last) bcj_buffer_printf(r->out, first < last ? "\\x{%x}-\\x{%x}" : "\\x{%x}", first, last);
}

/* Without the flag u, only ASCII letters have case. */
static void emit_range(const reader *r, int32_t first, int32_t last) {
    emit_plain_range(r, first, last);
    for (int32_t a = 'A'; r->flags & IGNORE_CASE && a <= 'a'; a += 32)
        if (first <= a + 25 && last >= a) emit_plain_range(r, BCJ_MAX(first, a) ^ 32, BCJ_MIN(last, a + 25) ^ 32);
}

/* What matches one character that is in `inside`, or that any of `others` matches; those each start with a bar. */
static const char *union_of(const reader *r, const char *inside, const char *others) {
    const char *plain = *inside ? bcj_arena_printf(r->arena, folds_unicode(r) ? "(?i:[%s])" : "[%s]", inside) : NOTHING;
    return *others ? bcj_arena_printf(r->arena, "(?>%s%s)", plain, others) : plain;
}

static void read_range(reader *r) {
    int32_t first = read_character(r), last = first;
    if (sees(r, "-") && r->at[1] != '[' && r->at[1] != ']') {
        r->at++;
        last = read_character(r);
    }
    if (last < first) refuse(r, "a range of characters runs backwards");
    emit_range(r, first, last);
}

/* From after the [ through the ]. Returns what matches one character of the class. */
static const char *read_class(reader *r) {
    if (++r->depth > MAX_DEPTH) refuse(r, "it is nested too deeply");
    bool is_negated = *r->at == '^';
    r->at += is_negated;
    size_t start = r->out->size;
    const char *others = "", *required = "", *named;
    bool is_empty = true;
    for (bool is_first = true; !r->problem && (is_first || !takes(r, "]")); is_first = false) {
        if (sees(r, "&") && r->at[1] == '&') {
            r->at += 2;
            if (!is_empty)
                required = bcj_arena_printf(r->arena, "%s(?=%s)", required, union_of(r, cut(r, start), others));
            others = "";
            is_empty = true;
            continue;
        }
        if (takes(r, "[")) others = bcj_arena_printf(r->arena, "%s|%s", others, read_class(r));
        else if (!(named = read_named_class(r))) read_range(r);
        else if (*named == '^') others = bcj_arena_printf(r->arena, "%s|[%s]", others, named);
        else emit(r, named);
        is_empty = false;
    }
    r->depth--;
    const char *inside = cut(r, start);
    if (is_negated && *inside && !*others && !*required)
        return union_of(r, bcj_arena_printf(r->arena, "^%s", inside), "");
    const char *whole = is_empty ? ANY : union_of(r, inside, others);
    if (*required) whole = bcj_arena_printf(r->arena, "(?:%s%s)", required, whole);
    return is_negated ? bcj_arena_printf(r->arena, "(?:(?!%s)" ANY ")", whole) : whole;
}

static void read_literal(reader *r) {
    int32_t c = read_character(r);
    if (r->flags & IGNORE_CASE && (is_letter(c) || (c > 127 && folds_unicode(r)))) {
        size_t start = r->out->size;
        emit_range(r, c, c);
        emit(r, union_of(r, cut(r, start), ""));
    } else if (is_surrogate(c)) {
        emit(r, NOTHING);
    } else {
        emit_plain_range(r, c, c);
    }
}

static void emit_line_end(const reader *r, bool is_any_line) {
    if (r->flags & UNIX_LINES) emit(r, is_any_line ? "(?:(?=\\n|\\z))" : "(?:(?=\\n?\\z))");
    else if (is_any_line) emit(r, "(?:(?=\\z|(?<!\\r)\\n|[" OTHER_LINE_ENDS "]))");
    else emit(r, "(?:\\z|(?=(?:\\r\\n|(?<!\\r)\\n|[" OTHER_LINE_ENDS "])\\z))");
}

static void emit_line_start(const reader *r) {
    if (!(r->flags & MULTILINE)) emit(r, "(?:\\A)");
    else if (r->flags & UNIX_LINES) emit(r, "(?:(?<![^\\n])(?!\\z))");
    else emit(r, "(?:(?<![^\\n" OTHER_LINE_ENDS "])(?!\\z|(?<=\\r)\\n))");
}

/* Unlike \w, it knows the letters of all scripts. */
static void emit_boundary(const reader *r, bool is_wanted) {
    const char *word =
        r->flags & UNICODE_CLASSES ? bcj_java_property("Word", true, false, r->arena) : "\\w\\p{L}\\p{Nd}\\p{Mn}";
    bcj_buffer_printf(r->out, "(?:(?(?<=[%s])(?%c[%s])|(?%c[%s])))", word, is_wanted ? '!' : '=', word,
                      is_wanted ? '=' : '!', word);
}

/* False if the escape stands for a character. */
static bool read_special_escape(reader *r) {
    if (!sees(r, "\\") || !is_among(r->at[1], "123456789AbBGkRXzZ")) return false;
    int32_t c = r->at[1];
    const char *folding = r->flags & IGNORE_CASE ? "i" : "";
    r->at += 2;
    if (is_digit(c)) {
        unsigned number = (unsigned)c - '0';
        while (is_digit(*r->at) && number * 10 + (unsigned)*r->at - '0' <= r->n_groups)
            number = number * 10 + (unsigned)*r->at++ - '0';
        bcj_buffer_printf(r->out, "(?%s:\\g{%u})", folding, number);
    } else if (c == 'k') {
        if (!takes(r, "<")) refuse(r, "\\k is not followed by <name>");
        bcj_buffer_printf(r->out, "(?%s:\\k<%s>)", folding, read_name(r, '>'));
    } else if (c == 'b' || c == 'B') {
        emit_boundary(r, c == 'b');
    } else if (c == 'Z') {
        emit_line_end(r, false);
    } else {
        bcj_buffer_printf(r->out, c == 'R' ? "(?:\\r\\n|\\v)" : "(?:\\%c)", (char)c);
    }
    return true;
}

static void read_group(reader *r);

/* Writes one item that a quantifier may follow. */
static void read_atom(reader *r) {
    const char *named = read_named_class(r);
    if (named) bcj_buffer_printf(r->out, "[%s]", named);
    else if (takes(r, "(")) read_group(r);
    else if (takes(r, "[")) emit(r, read_class(r));
    else if (takes(r, "."))
        emit(r, r->flags & DOT_ALL ? ANY : r->flags & UNIX_LINES ? "[^\\n]" : "[^\\n" OTHER_LINE_ENDS "]");
    else if (takes(r, "^")) emit_line_start(r);
    else if (takes(r, "$")) emit_line_end(r, r->flags & MULTILINE);
    else if (sees(r, "*+?")) refuse(r, "a quantifier follows nothing that it can repeat");
    else if (sees(r, "{")) emit(r, "(?:)");
    else if (!read_special_escape(r)) read_literal(r);
}

typedef struct {
    int32_t least, most;
    const char *manner;
} quantifier;

static quantifier read_quantifier(reader *r) {
    quantifier q = {1, 1, ""};
    if (sees(r, "*+?")) {
        q = (quantifier){*r->at == '+', *r->at == '?' ? 1 : UNBOUNDED, ""};
        r->at++;
    } else if (takes(r, "{")) {
        q.least = q.most = read_number(r, 10, 1, UINT32_MAX, MAX_COUNT);
        if (takes(r, ",")) q.most = sees(r, "}") ? UNBOUNDED : read_number(r, 10, 1, UINT32_MAX, MAX_COUNT);
        if (!takes(r, "}") || q.most < q.least) refuse(r, "a count in braces is malformed or too large");
    } else {
        return q;
    }
    q.manner = takes(r, "?") ? "?" : takes(r, "+") ? "+" : "";
    return q;
}

static bool ends_branch(reader *r) { return is_at_end(r) || sees(r, "|)"); }

static void read_alternatives(reader *r) {
    for (bool has_more = true; has_more;) {
        while (!ends_branch(r)) {
            read_atom(r);
            quantifier q = read_quantifier(r);
            if (q.most == UNBOUNDED) bcj_buffer_printf(r->out, "{%d,}%s", q.least, q.manner);
            else if (q.least != 1 || q.most != 1) bcj_buffer_printf(r->out, "{%d,%d}%s", q.least, q.most, q.manner);
        }
        if ((has_more = takes(r, "|"))) emit(r, "|");
    }
}

/* Alternatives, each of one length. */
typedef struct {
    const char *items[MAX_ALTERNATIVES];
    size_t n;
} choice;

static void add_choice(reader *r, choice *to, const char *item) {
    if (to->n < MAX_ALTERNATIVES) to->items[to->n++] = item;
    else refuse(r, "a look-behind may have too many lengths");
}

static const choice *only(reader *r, const char *item) {
    choice *one = BCJ_ARENA_NEW(r->arena, choice, 1);
    add_choice(r, one, item);
    return one;
}

static const choice *product(reader *r, const choice *firsts, const choice *seconds) {
    choice *all = BCJ_ARENA_NEW(r->arena, choice, 1);
    for (size_t i = 0; i < firsts->n * seconds->n && !r->problem; i++)
        add_choice(r, all,
                   bcj_arena_printf(r->arena, "%s%s", firsts->items[i / seconds->n], seconds->items[i % seconds->n]));
    return all;
}

static const choice *repeated(reader *r, const choice *once, quantifier q) {
    if (q.least == 1 && q.most == 1) return once;
    choice *all = BCJ_ARENA_NEW(r->arena, choice, 1);
    const choice *several = only(r, "");
    for (int32_t n = once->n == 1 ? q.least : 0; n <= q.most && !r->problem; n++) {
        if (once->n == 1) several = only(r, bcj_arena_printf(r->arena, "(?:%s){%d}", once->items[0], n));
        else if (n) several = product(r, several, once);
        for (size_t i = 0; n >= q.least && i < several->n; i++) add_choice(r, all, several->items[i]);
    }
    return all;
}

static const choice *read_choice(reader *r);

static const choice *read_choice_item(reader *r) {
    size_t start = r->out->size;
    bool captures = sees(r, "(") && r->at[1] != '?';
    if (!captures && !(sees(r, "(") && r->at[2] == ':')) {
        read_atom(r);
        return only(r, cut(r, start));
    }
    r->at += captures ? 1 : 3;
    r->n_groups += captures;
    unsigned flags = r->flags;
    const choice *inner = read_choice(r);
    r->flags = flags;
    if (!takes(r, ")")) refuse(r, "a group is not closed");
    return captures ? product(r, product(r, only(r, "("), inner), only(r, ")")) : inner;
}

static const choice *read_choice(reader *r) {
    choice *all = BCJ_ARENA_NEW(r->arena, choice, 1);
    if (++r->depth > MAX_DEPTH) refuse(r, "it is nested too deeply");
    unsigned n_groups = r->n_groups;
    do {
        if (r->n_groups > n_groups) refuse(r, "in a look-behind, a group can capture only in the last alternative");
        const choice *branch = only(r, "");
        while (!ends_branch(r)) {
            unsigned n_before = r->n_groups;
            const choice *item = read_choice_item(r);
            quantifier q = read_quantifier(r);
            if (r->n_groups > n_before && q.least != q.most)
                refuse(r, "in a look-behind, a repeated group cannot capture");
            branch = product(r, branch, repeated(r, item, q));
        }
        for (size_t i = 0; i < branch->n; i++) add_choice(r, all, branch->items[i]);
    } while (takes(r, "|"));
    r->depth--;
    return all;
}

/* Each alternative numbers its groups anew. */
static void read_look_behind(reader *r, bool is_negated) {
    const choice *all = read_choice(r);
    emit(r, is_negated ? "(?!(?|" : "(?>(?|");
    for (size_t i = 0; i < all->n; i++) bcj_buffer_printf(r->out, "%s(?<=%s)", i ? "|" : "", all->items[i]);
    emit(r, ")");
}

static void read_flags(reader *r) {
    for (bool is_on = true; sees(r, "idmsuxU") || (is_on && sees(r, "-")); r->at++) {
        if (*r->at == '-') {
            is_on = false;
            continue;
        }
        unsigned flag = 1U << (strchr(flag_letters, *r->at) - flag_letters);
        if (flag == UNICODE_CLASSES) flag |= UNICODE_CASE;
        r->flags = is_on ? r->flags | flag : r->flags & ~flag;
    }
}

/* From after the ( through the ). */
static void read_group(reader *r) {
    unsigned outer_flags = r->flags;
    bool looks_behind = false;
    if (++r->depth > MAX_DEPTH) refuse(r, "it is nested too deeply");
    if (!takes(r, "?")) {
        r->n_groups++;
        emit(r, "(");
    } else if (sees(r, "=!>")) {
        bcj_buffer_printf(r->out, "(?%c", (char)*r->at++);
    } else if (!takes(r, "<")) {
        read_flags(r);
        if (sees(r, ")")) outer_flags = r->flags;
        else if (!takes(r, ":")) refuse(r, "(? is followed by an unknown flag");
        emit(r, "(?:");
    } else if ((looks_behind = sees(r, "=!"))) {
        read_look_behind(r, *r->at++ == '!');
    } else {
        r->n_groups++;
        bcj_buffer_printf(r->out, "(?<%s>", read_name(r, '>'));
    }
    if (!looks_behind) read_alternatives(r);
    if (!takes(r, ")")) refuse(r, "a group is not closed");
    emit(r, ")");
    r->flags = outer_flags;
    r->depth--;
}

const char *bcj_java_pattern_translate(bcj_string pattern, bcj_arena *arena, bcj_buffer *out) {
    enum { LOOK_AHEAD = 4 };
    int32_t *codes = BCJ_ARENA_NEW(arena, int32_t, pattern.size + LOOK_AHEAD), *end = codes;
    for (size_t at = 0; at < pattern.size; at = bcj_char_end(pattern, at))
        utf8proc_iterate((const uint8_t *)pattern.data + at, (utf8proc_ssize_t)(pattern.size - at), end++);
    for (size_t i = 0; i < LOOK_AHEAD; i++) end[i] = END;
    reader r = {.at = codes, .arena = arena, .out = out};
    read_alternatives(&r);
    if (!is_at_end(&r)) refuse(&r, "a ) closes no group");
    return r.problem;
}
