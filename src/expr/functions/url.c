/* URLs, read as java.net.URI reads them, and the encoding of HTML forms. */
#include <arpa/inet.h>
#include <utf8proc.h>

#include "expr/function.h"
#include "expr/functions/utf8.h"

#define MARKS "-_.!~*'()"
#define IN_USER MARKS ";:&=+$,"
#define IN_AUTHORITY IN_USER "@"
#define IN_PATH IN_AUTHORITY "/"
#define IN_QUERY IN_PATH "?[]"

enum { PROTOCOL, AUTHORITY, USERINFO, HOST, PATH, QUERY, FILE_PART, REF, N_PARTS };
static const char *const part_names[] = {"PROTOCOL", "AUTHORITY", "USERINFO", "HOST", "PATH", "QUERY", "FILE", "REF"};

static bool is_among(char c, const char *set) { return c && strchr(set, c); }
static bool is_alphanumeric(char c) { return bcj_digit_value(c) < 36; }
static bool is_letter(char c) { return is_alphanumeric(c) && c > '9'; }

static bool is_escape(bcj_string text, size_t at) {
    return at + 2 < text.size && bcj_digit_value(text.data[at + 1]) < 16 && bcj_digit_value(text.data[at + 2]) < 16;
}

/* Whether it has only letters, digits, the marks given, escapes, and visible characters beyond ASCII. */
static bool is_made_of(bcj_string text, const char *marks) {
    for (size_t at = 0; at < text.size; at = bcj_char_end(text, at)) {
        char c = text.data[at];
        if (is_alphanumeric(c) || is_among(c, marks) || (c == '%' && is_escape(text, at))) continue;
        if (!(c & 0x80)) return false;
        utf8proc_category_t category = utf8proc_category(bcj_char_code(bcj_char_at(text, at)));
        if (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_CC) return false;
    }
    return true;
}

static bool is_number(bcj_string digits, int64_t limit) {
    int64_t number;
    return digits.size && bcj_digit_value(*digits.data) < 10 && bcj_parse_integer(digits, &number) && number <= limit;
}

static bool is_host(bcj_string rest) {
    size_t n_labels = 0, n_bytes = 0;
    bool ends_in_name = false, ends_in_dot = false;
    for (; rest.size; n_labels++) {
        bcj_string label = bcj_take_until(&rest, ".");
        if (!label.size || *label.data == '-' || label.data[label.size - 1] == '-') return false;
        for (size_t i = 0; i < label.size; i++)
            if (!is_alphanumeric(label.data[i]) && label.data[i] != '-') return false;
        n_bytes += is_number(label, UINT8_MAX);
        ends_in_name = is_letter(*label.data);
        ends_in_dot = bcj_take_mark(&rest, '.');
    }
    return n_labels == 1 || ends_in_name || (n_labels == 4 && n_bytes == 4 && !ends_in_dot);
}

static bool is_ipv6(bcj_string rest) {
    bcj_string address = bcj_take_until(&rest, "%");
    char text[INET6_ADDRSTRLEN] = {0};
    memcpy(text, address.data, BCJ_MIN(address.size, sizeof text - 1));
    return address.size < sizeof text && rest.size != 1 && inet_pton(AF_INET6, text, &(struct in6_addr){0}) == 1;
}

/* An authority that is not [user@]host[:port] has neither user nor host, but may still be valid. */
static bool parse_server(bcj_string rest, bcj_string *parts) {
    bcj_string user = {0}, host;
    if (memchr(rest.data, '@', rest.size)) user = bcj_take_until(&rest, "@");
    bcj_take_mark(&rest, '@');
    if (rest.size && *rest.data == '[') {
        host = bcj_take_until(&rest, "]");
        if (!bcj_take_mark(&rest, ']') || !is_ipv6(bcj_string_from(host, 1))) return false;
        host.size++;
    } else if (!is_host(host = bcj_take_until(&rest, ":"))) {
        return false;
    }
    if (rest.size && (!bcj_take_mark(&rest, ':') || (rest.size && !is_number(rest, INT32_MAX)))) return false;
    if (!is_made_of(user, IN_USER)) return false;
    parts[USERINFO] = user;
    parts[HOST] = host;
    return true;
}

static bool is_scheme(bcj_string scheme) {
    for (size_t i = 0; i < scheme.size; i++)
        if (!is_alphanumeric(scheme.data[i]) && !is_among(scheme.data[i], "+-.")) return false;
    return scheme.size && is_letter(*scheme.data);
}

/* The parts that are missing keep their NULL `data`. */
static bool parse(bcj_string url, bcj_string *parts) {
    bcj_string rest = bcj_take_until(&url, "#"), after_scheme = rest, scheme = bcj_take_until(&after_scheme, ":/?");
    if (bcj_take_mark(&url, '#') && !is_made_of(parts[REF] = url, IN_QUERY)) return false;
    if (bcj_take_mark(&after_scheme, ':')) {
        rest = after_scheme;
        if (!is_scheme(parts[PROTOCOL] = scheme) || !rest.size) return false;
        if (*rest.data != '/') return is_made_of(rest, IN_QUERY); /* such as mailto:, which has no path */
    }
    if (rest.size >= 2 && rest.data[0] == '/' && rest.data[1] == '/') {
        rest = bcj_string_from(rest, 2);
        bcj_string authority = bcj_take_until(&rest, "/?");
        if (authority.size) parts[AUTHORITY] = authority;
        if (authority.size ? !parse_server(authority, parts) && !is_made_of(authority, IN_AUTHORITY)
                           : !rest.size && !parts[REF].data)
            return false;
    }
    parts[FILE_PART] = rest;
    parts[PATH] = bcj_take_until(&rest, "?");
    if (bcj_take_mark(&rest, '?')) parts[QUERY] = rest;
    return is_made_of(parts[PATH], IN_PATH) && is_made_of(rest, IN_QUERY);
}

static bcj_status parse_url(bcj_call *call, size_t row) {
    bcj_string parts[N_PARTS] = {0}, name = bcj_arg_string(call, 1, row);
    bool has_key = call->expr->n_args == 3;
    size_t part = 0;
    while (part < N_PARTS && !bcj_string_equal(name, (bcj_string){part_names[part], strlen(part_names[part])})) part++;
    if (has_key && part != QUERY) return bcj_put_null(call, row);
    if (!parse(bcj_arg_string(call, 0, row), parts)) return bcj_call_fail(call, row, "the URL is invalid");
    if (part == N_PARTS || !parts[part].data) return bcj_put_null(call, row);
    if (!has_key) return bcj_put_string(call, row, parts[part]);
    bcj_string key = bcj_arg_string(call, 2, row), rest = parts[QUERY];
    do {
        bcj_string pair = bcj_take_until(&rest, "&");
        if (pair.size > key.size && bcj_starts_with(pair, key) && pair.data[key.size] == '=')
            return bcj_put_string(call, row, bcj_string_from(pair, key.size + 1));
    } while (bcj_take_mark(&rest, '&'));
    return bcj_put_null(call, row);
}

static bcj_status url_encode(bcj_call *call, size_t row) {
    bcj_string text = bcj_well_formed(bcj_arg_string(call, 0, row), call->scratch);
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i], escape[] = {'%', BCJ_DIGITS[(uint8_t)c >> 4], BCJ_DIGITS[c & 15]};
        if (is_alphanumeric(c) || is_among(c, ".-*_ ")) bcj_buffer_add_byte(call->buffer, c == ' ' ? '+' : (uint8_t)c);
        else bcj_buffer_add(call->buffer, escape, sizeof escape);
    }
    return bcj_put_buffer(call, row);
}

static bcj_status url_decode(bcj_call *call, size_t row) {
    bcj_string text = bcj_arg_string(call, 0, row);
    char *out = bcj_put_new_string(call, row, text.size);
    size_t size = 0;
    for (size_t at = 0; at < text.size; at++) {
        unsigned byte = text.data[at] == '+' ? ' ' : (uint8_t)text.data[at];
        if (byte == '%') {
            if (!is_escape(text, at)) return bcj_call_fail(call, row, "a % lacks its two hexadecimal digits");
            byte = bcj_digit_value(text.data[at + 1]) << 4 | bcj_digit_value(text.data[at + 2]);
            at += 2;
        }
        out[size++] = (char)byte;
    }
    return bcj_put_string(call, row, bcj_well_formed((bcj_string){out, size}, call->scratch));
}

// clang-format off
static const bcj_function rows[] = {
    {"parse_url", "parse_url(url, part[, key])",
     "The `PROTOCOL`, `AUTHORITY`, `USERINFO`, `HOST`, `PATH`, `QUERY`, `FILE` or `REF`; or a key's value in the query.",
     .takes = "ss?s", .row = parse_url, .can_fail = bcj_always, .nulls_if_lenient = true, .condition = "INVALID_URL",
     .hint = "Use try_parse_url to get NULL."},
    {"try_parse_url", "try_parse_url(url, part[, key])", "The same, with NULL for an invalid URL.",
     .takes = "ss?s", .row = parse_url, .nulls_on_failure = true},
    {"url_encode", "url_encode(s)", "As a form sends it: `+` for a space, `%2F` for a slash.", .takes = "s", .row = url_encode},
    {"url_decode", "url_decode(s)", "The reverse.", .takes = "s", .row = url_decode, .can_fail = bcj_always,
     .condition = "CANNOT_DECODE_URL", .hint = "Use try_url_decode to get NULL."},
    {"try_url_decode", "try_url_decode(s)", "The same, with NULL for a malformed escape.",
     .takes = "s", .row = url_decode, .nulls_on_failure = true},
};
// clang-format on

const bcj_function_rows bcj_url_functions = {"Encodings", rows, BCJ_COUNT(rows)};
