#include "expr/functions/json_path.h"

#include "column/text.h"
#include "expr/functions/utf8.h"

typedef struct bcj_json_step {
    enum { END, KEY, INDEX, EVERY } kind;
    bcj_string key;
    int64_t index;
} step;

static bool take(bcj_string *rest, const char *prefix) {
    size_t size = strlen(prefix);
    bool is_there = rest->size >= size && memcmp(rest->data, prefix, size) == 0;
    if (is_there) *rest = bcj_string_from(*rest, size);
    return is_there;
}

/* Spaces before a name are not part of it. */
static bcj_string take_name(bcj_string *rest, const char *stops) {
    while (take(rest, " ")) continue;
    return bcj_take_until(rest, stops);
}

static bool take_step(bcj_string *rest, step *out) {
    *out = (step){.kind = KEY};
    if (take(rest, ".*") || take(rest, "['*']")) return false; /* Spark reads these, but they match nothing */
    if (take(rest, ".")) return (out->key = take_name(rest, ".[")).size;
    if (take(rest, "['")) return (out->key = take_name(rest, "'?")).size && take(rest, "']");
    out->kind = take(rest, "[*]") ? EVERY : INDEX;
    if (out->kind == EVERY) return true;
    if (!take(rest, "[")) return false;
    bcj_string digits = take_name(rest, "]");
    return digits.size && bcj_digit_value(*digits.data) < 10 && bcj_parse_integer(digits, &out->index) &&
           take(rest, "]");
}

const bcj_json_path *bcj_json_path_compile(bcj_string text, bcj_arena *arena) {
    if (!take(&text, "$")) return NULL;
    step *steps = BCJ_ARENA_NEW(arena, step, text.size / 2 + 2);
    for (step *at = steps; text.size; at++)
        if (!take_step(&text, at)) return NULL;
    return steps;
}

/* A string at the top is given bare. Below [*][*], arrays are merged into the one around them. */
typedef enum { BARE, QUOTED, FLATTENED } style;

static void start_value(bcj_buffer *out) {
    if (out->size && out->data[out->size - 1] != '[') bcj_buffer_add_byte(out, ',');
}

static bool follow(const step *path, const bcj_json_node *node, style how, bcj_buffer *room, bcj_buffer *out);

static size_t follow_each(const step *path, const bcj_json_node *array, style how, bcj_buffer *room, bcj_buffer *out) {
    size_t n_found = 0;
    BCJ_JSON_EACH_ELEMENT(element, array) { n_found += follow(path, element, how, room, out); }
    return n_found;
}

/* The outermost [*] gives a lone match without brackets. */
static bool follow_every(const step *path, const bcj_json_node *array, style how, bcj_buffer *room, bcj_buffer *out) {
    bool is_double = path[1].kind == EVERY, keeps_brackets = is_double || how == QUOTED;
    size_t before = out->size;
    start_value(out);
    size_t bracket = out->size;
    bcj_buffer_add_byte(out, '[');
    size_t n_found =
        follow_each(path + 1 + is_double, array, is_double || how == FLATTENED ? FLATTENED : QUOTED, room, out);
    if (keeps_brackets || n_found > 1 || out->failed) bcj_buffer_add_byte(out, ']');
    else if (!n_found) out->size = before;
    else memmove(out->data + bracket, out->data + bracket + 1, --out->size - bracket);
    return n_found;
}

static bool follow(const step *path, const bcj_json_node *node, style how, bcj_buffer *room, bcj_buffer *out) {
    if (path->kind == END) {
        if (node->kind == BCJ_JSON_ARRAY && how == FLATTENED) return follow_each(path, node, how, room, out);
        start_value(out);
        if (node->kind == BCJ_JSON_STRING && how == BARE) bcj_json_add_string(node, out);
        else bcj_json_add_compact(node, out);
        return true;
    }
    if (node->kind != (path->kind == KEY ? BCJ_JSON_OBJECT : BCJ_JSON_ARRAY)) return false;
    if (path->kind == EVERY) return follow_every(path, node, how, room, out);
    if (path->kind == KEY) {
        BCJ_JSON_EACH_KEY(key, node) {
            if (bcj_string_equal(bcj_json_string(key, room), path->key) && key[1].kind != BCJ_JSON_NULL &&
                follow(path + 1, key + 1, how, room, out))
                return true;
        }
        return false;
    }
    int64_t index = 0;
    BCJ_JSON_EACH_ELEMENT(element, node) {
        if (index++ == path->index) return follow(path + 1, element, path[1].kind == EVERY ? QUOTED : how, room, out);
    }
    return false;
}

bool bcj_json_path_follow(const bcj_json_path *path, const bcj_json_node *root, bcj_buffer *room, bcj_buffer *out) {
    bool is_found = follow(path, root, BARE, room, out);
    if (!is_found) out->size = 0;
    return is_found;
}
