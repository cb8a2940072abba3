/* Most lines are one flat object with the keys of the line before. Those are walked along simdjson's index of tokens,
 * with one comparison for each key, and without looking inside the values. Any other row is cut out byte by byte and
 * parsed in full. */
#include "format/json/rows.h"

#include "base/hash.h"

#define MOST_EXTENTS (256 * BCJ_KIB)

static bcj_json_key make_key(bcj_string name) {
    bcj_json_key key = {.size = (uint32_t)name.size + 3, .place = BCJ_JSON_UNWANTED, .name = name};
    char text[sizeof key.words + sizeof "\":"] = "\"";
    size_t n_copied = BCJ_MIN(name.size, sizeof key.words - 1);
    stpcpy(mempcpy(text + 1, name.data, n_copied), "\":");
    memset(key.masks, 0xff, BCJ_MIN(key.size, sizeof key.masks));
    for (size_t i = 0; i < BCJ_COUNT(key.words); i++) key.words[i] = bcj_load64(text + 8 * i) & key.masks[i];
    if (strpbrk(name.data, "\"\\")) key.masks[0] = 0; /* never matches, as it is written with escapes */
    return key;
}

void bcj_json_rows_init(bcj_json_rows *rows, const bcj_read_options *options, bcj_json_target *members,
                        const uint32_t *wanted, uint32_t n_wanted, bcj_arena *arena) {
    bcj_budget *budget = arena->budget;
    uint32_t n_keys = members ? members->type.n_fields : 0;
    rows->window.source.budget = rows->converter.room.budget = rows->bytes.budget = budget;
    rows->block_parser = rows->parser = (bcj_json_parser){.budget = budget, .allows = options->dialect.json_allows};
    rows->converter.keeps_spelling = true;
    rows->options = options;
    rows->members = members;
    rows->n_wanted = n_wanted;
    rows->most_rows = (uint32_t)BCJ_MIN(MOST_EXTENTS / (n_wanted + 1), BCJ_BATCH_ROWS);
    rows->starts = BCJ_ARENA_NEW(arena, uint32_t, (size_t)rows->most_rows * (n_wanted + 1));
    rows->ends = BCJ_ARENA_NEW(arena, uint32_t, (size_t)rows->most_rows * (n_wanted + 1));
    rows->tokens = BCJ_ARENA_NEW(arena, uint32_t, (size_t)rows->most_rows * n_wanted);
    rows->keys = BCJ_ARENA_NEW(arena, bcj_json_key, n_keys + 2);
    for (uint32_t i = 0; i < n_keys; i++) rows->keys[i] = make_key(members->fields[i].name);
    rows->keys[n_keys] = rows->keys[n_keys + 1] = (bcj_json_key){{1}, .place = BCJ_JSON_UNWANTED}; /* match nothing */
    for (uint32_t i = 0; i < n_wanted; i++)
        if (wanted[i] != BCJ_JSON_UNWANTED) rows->keys[wanted[i]].place = i;
}

void bcj_json_rows_close(bcj_json_rows *rows) {
    bcj_text_window_close(&rows->window);
    bcj_json_parser_free(&rows->block_parser);
    bcj_json_parser_free(&rows->parser);
    bcj_buffer_free(&rows->converter.room);
    bcj_buffer_free(&rows->bytes);
}

bcj_status bcj_json_rows_start(bcj_json_rows *rows, const bcj_text_file *file, bool spans_lines, uint64_t from,
                               uint64_t to, bcj_error *err) {
    rows->spans_lines = spans_lines;
    rows->is_in_array = false;
    rows->n_rows = 0;
    memset(rows->n_odd, 0, sizeof rows->n_odd);
    return bcj_text_window_start(&rows->window, file, from, to, false, err);
}

static bcj_status parse_alone(bcj_json_rows *rows, bcj_string text, const bcj_json_node **node, bcj_error *err) {
    BCJ_TRY(bcj_json_start(&rows->parser, text, err));
    BCJ_TRY(bcj_json_next(&rows->parser, node, err));
    if (!bcj_json_is_done(&rows->parser)) *node = NULL;
    return BCJ_OK;
}

bcj_status bcj_json_rows_parse(bcj_json_rows *rows, uint32_t place, uint32_t row, const bcj_json_node **node,
                               bcj_error *err) {
    bcj_string text = bcj_json_text_at(rows, place, row);
    uint32_t token = rows->tokens[(size_t)place * rows->most_rows + row];
    if (!token) return parse_alone(rows, text, node, err);
    bcj_json_seek(&rows->block_parser, rows->index + token, text.size);
    BCJ_TRY(bcj_json_next(&rows->block_parser, node, err));
    if (rows->block_parser.at != text.data + text.size) *node = NULL;
    return BCJ_OK;
}

bcj_status bcj_json_rows_fail_malformed(const bcj_json_rows *rows, bcj_string text, bcj_error *err) {
    const bcj_text_window *window = &rows->window;
    bool is_utf16 = text.size > 3 && (!text.data[1] || !text.data[3]);
    (void)bcj_fail(err, "the row is not a well-formed JSON object");
    bcj_error_hint(err, "Set the option %smode=DROPMALFORMED to skip such rows.",
                   rows->spans_lines ? "" : "multiLine=true if a row takes several lines, or ");
    if (is_utf16) bcj_text_fail_encoding(&window->source.file, err);
    return bcj_text_window_blame(window, (uint32_t)(text.data - window->text), err);
}

BCJ_INLINE void place_text(bcj_json_rows *rows, uint32_t place, uint32_t start, uint32_t end) {
    size_t at = (size_t)place * rows->most_rows + rows->n_rows;
    rows->starts[at] = start;
    rows->ends[at] = end;
}

BCJ_INLINE void clear_row(bcj_json_rows *rows) {
    for (uint32_t place = 0; place < rows->n_wanted; place++) place_text(rows, place, 0, 0);
}

BCJ_INLINE bool is_key(const bcj_json_key *key, const char *at) {
    if (((bcj_load64(at) & key->masks[0]) ^ key->words[0]) | ((bcj_load64(at + 8) & key->masks[1]) ^ key->words[1]))
        return false;
    return key->size <= sizeof key->words ||
           (strncmp(at + 1, key->name.data, key->name.size) == 0 && memcmp(at + key->size - 2, "\":", 2) == 0);
}

/* The key at `at`, whose colon is at `colon`, when it is not the expected one. NULL if it needs the parser. */
static bcj_json_key *look_up(bcj_json_rows *rows, const char *at, const char *colon) {
    if (*at != '"' || *colon != ':') return NULL;
    while (*--colon != '"') {
    }
    bcj_string name = {at + 1, (size_t)(colon - at - 1)};
    if (memchr(at, '\\', (size_t)(colon - at))) return NULL;
    const bcj_json_target *members = rows->members;
    for (uint64_t slot = bcj_hash_bytes(name.data, name.size);; slot++) {
        uint32_t number = members->by_hash[slot & members->hash_mask];
        if (!number) return rows->refuses_others && name.size ? NULL : &rows->keys[members->type.n_fields + 1];
        if (bcj_string_equal(rows->keys[number - 1].name, name)) return &rows->keys[number - 1];
    }
}

/* Past the array or object that opens at `token`, or to `last` if it does not close before. */
BCJ_INLINE const uint32_t *skip_nested(const char *text, const uint32_t *token, const uint32_t *last) {
    for (int depth = 0; token < last;) {
        char c = (char)(text[*token++] | 0x20);
        depth += (c == '{') - (c == '}');
        if (!depth) break;
    }
    return token;
}

BCJ_INLINE bool starts_a_value(char c) { return c != ',' && c != ':' && (c | 0x20) != '}' && c != '\''; }

/* Walks the object that opens at *cursor. False if it needs the full parser. */
BCJ_INLINE bool walk_object(bcj_json_rows *rows, const char *text, uint32_t base, const uint32_t **cursor,
                            const uint32_t *last) {
    const uint32_t *token = *cursor;
    bcj_json_key *keys = rows->keys, *key = &keys[rows->members->type.n_fields];
    if (text[*token] != '{') return false;
    do {
        if (last - token < 4) return false;
        bcj_json_key *before = key;
        key = &keys[before->next];
        if (BCJ_UNLIKELY(!is_key(key, text + token[1]))) {
            if (!(key = look_up(rows, text + token[1], text + token[2]))) return false;
            before->next = (uint32_t)(key - keys);
        }
        uint32_t start = token[3], number = (uint32_t)(token + 3 - rows->index);
        char first = text[start];
        if (!starts_a_value(first)) return false;
        token = (first | 0x20) == '{' ? skip_nested(text, token + 3, last) : token + 4;
        if (key->place == BCJ_JSON_UNWANTED) continue;
        uint32_t end = *token;
        while (BCJ_UNLIKELY((uint8_t)text[end - 1] <= ' ') && end > start) end--;
        bool is_null = end - start == 4 && memcmp(text + start, "null", 4) == 0;
        place_text(rows, key->place, base + start, base + (is_null ? start : end));
        rows->tokens[(size_t)key->place * rows->most_rows + rows->n_rows] = number;
    } while (text[*token] == ',');
    *cursor = token;
    return text[*token] == '}';
}

static bool is_blank(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\t' || *at == '\r')) at++;
    return at == end;
}

/* Past the object or array at `at`, or else the rest of the line. NULL if the text ends first. */
static const char *find_row_end(const bcj_json_rows *rows, const char *at, const char *end) {
    bool is_nested = (*at | 0x20) == '{';
    char quote = 0;
    for (int depth = 0; at < end; at++) {
        if (bcj_is_line_end(*at) && !(rows->spans_lines && is_nested)) return at;
        if (quote && *at == '\\') at += at + 1 < end && !bcj_is_line_end(at[1]);
        else if (quote || *at == '"' || *at == '\'') quote = (char)(!quote ? *at : *at == quote ? 0 : quote);
        else if ((*at | 0x20) == '{') depth++;
        else if ((*at | 0x20) == '}' && is_nested && --depth == 0) return at + 1;
    }
    return rows->window.has_ended ? end - 1 : NULL;
}

static bcj_status place_members(bcj_json_rows *rows, const bcj_json_node *object, bcj_error *err) {
    bcj_json_target *members = rows->members;
    bcj_json_match(&rows->converter, members, object);
    uint32_t n_unknown = 0;
    BCJ_JSON_EACH_KEY(key, object) { n_unknown += key->text.size > 0; }
    for (uint32_t i = 0; i < members->type.n_fields; i++) {
        const bcj_json_node *value = members->members[i];
        n_unknown -= value && *members->type.fields[i].name;
        if (!value || value->kind == BCJ_JSON_NULL || rows->keys[i].place == BCJ_JSON_UNWANTED) continue;
        uint32_t start = (uint32_t)(value->text.data - rows->window.text), quote = value->kind == BCJ_JSON_STRING;
        place_text(rows, rows->keys[i].place, start - quote, start + (uint32_t)value->text.size + quote);
        rows->tokens[(size_t)rows->keys[i].place * rows->most_rows + rows->n_rows] = 0;
    }
    if (!n_unknown || !rows->refuses_others) return bcj_buffer_check(&rows->converter.room, err);
    return bcj_fail_as(err, BCJ_MISFIT, "\"%s\" has a key that its samples lack", rows->window.source.file.input->path);
}

/* Moves past spaces, and the brackets and commas of an array of rows. */
static void skip_to_row(bcj_json_rows *rows) {
    bcj_text_window *window = &rows->window;
    for (; window->at < window->size; window->at++) {
        char c = window->text[window->at];
        bool is_line_end = bcj_is_line_end(c);
        if (c == (rows->is_in_array ? ']' : '[')) rows->is_in_array = !rows->is_in_array;
        else if (is_line_end ? rows->is_in_array && !rows->spans_lines : c != ' ' && c != '\t' && c != ',') return;
    }
}

/* Takes the row at window.at, unless the window ends within it. */
static bcj_status take_slowly(bcj_json_rows *rows, bool *is_taken, bcj_error *err) {
    bcj_text_window *window = &rows->window;
    uint32_t before = window->at;
    skip_to_row(rows);
    uint32_t start = window->at;
    bool is_cut_short = rows->is_in_array && bcj_text_window_is_done(window);
    start -= is_cut_short;
    const char *end =
        start < window->size ? find_row_end(rows, window->text + start, window->text + window->size) : NULL;
    *is_taken = end != NULL;
    if (!end) return BCJ_OK;
    bcj_string text = {window->text + start, (size_t)(end - window->text) - start};
    window->at = (uint32_t)(end - window->text);
    BCJ_TRY(bcj_text_window_check(window, start, err));
    const bcj_json_node *object;
    BCJ_TRY(parse_alone(rows, text, &object, err));
    bool is_malformed = !object || object->kind != BCJ_JSON_OBJECT;
    rows->is_malformed[rows->n_rows] = is_malformed;
    clear_row(rows);
    if (is_malformed) {
        if (rows->options->dialect.mode == BCJ_MODE_FAILFAST) return bcj_json_rows_fail_malformed(rows, text, err);
        while (window->at < window->size && !bcj_is_line_end(window->text[window->at])) window->at++;
        start -= start > before && window->text[start - 1] == '['; /* which is part of the corrupt record */
        rows->is_in_array &= rows->spans_lines && !is_cut_short;
        rows->n_odd[BCJ_ROW_MALFORMED]++;
        if (rows->options->dialect.mode == BCJ_MODE_DROPMALFORMED) return BCJ_OK;
        rows->has_malformed = true;
    } else {
        BCJ_TRY(rows->visit ? rows->visit(rows->context, object, err) : place_members(rows, object, err));
    }
    place_text(rows, rows->n_wanted, start, window->at);
    rows->n_rows++;
    return BCJ_OK;
}

/* Shows the visitor the lines from window.at on, up to the first that is not just one object. */
static bcj_status visit_lines(bcj_json_rows *rows, bcj_error *err) {
    bcj_text_window *window = &rows->window;
    while (rows->block_parser.starts && !bcj_json_is_done(&rows->block_parser)) {
        const bcj_json_node *row;
        BCJ_TRY(bcj_json_next(&rows->block_parser, &row, err));
        if (!row || row->kind != BCJ_JSON_OBJECT) break;
        const char *end = row->text.data + row->text.size, *line_end = rawmemchr(row->text.data, '\n');
        if (line_end < end || !is_blank(end, line_end)) break;
        BCJ_TRY(rows->visit(rows->context, row, err));
        window->at = (uint32_t)(line_end - window->text);
        if (++rows->n_rows == rows->most_rows) break;
    }
    return BCJ_OK;
}

/* Takes the whole lines in the window, for as long as the batch has room. */
static bcj_status take_lines(bcj_json_rows *rows, bcj_error *err) {
    bcj_text_window *window = &rows->window;
    uint32_t base = window->at;
    const char *text = window->text + base, *end = memrchr(text, '\n', window->size - base);
    if (!end) return BCJ_OK;
    BCJ_TRY(bcj_json_start(&rows->block_parser, (bcj_string){text, (size_t)(end - text)}, err));
    if (rows->visit) return visit_lines(rows, err);
    const uint32_t *token = rows->index = rows->block_parser.starts, *tokens_end = rows->block_parser.starts_end;
    while (token && token < tokens_end && rows->n_rows < rows->most_rows) {
        const char *start = text + *token, *line_end = rawmemchr(start, '\n');
        window->at = base + *token;
        rows->is_malformed[rows->n_rows] = false;
        clear_row(rows);
        if (BCJ_LIKELY(walk_object(rows, text, base, &token, tokens_end - 1) && text + *token < line_end &&
                       is_blank(text + *token + 1, line_end))) {
            place_text(rows, rows->n_wanted, window->at, base + *token++ + 1);
            window->at = (uint32_t)(line_end - window->text);
            rows->n_rows++;
            continue;
        }
        bool is_taken;
        BCJ_TRY(take_slowly(rows, &is_taken, err));
        if (!is_taken || rows->is_in_array) break;
        for (token = BCJ_MIN(token, tokens_end - 1); token > rows->index && text + *token > start;) token--;
        while (token < tokens_end && base + *token < window->at) token++;
    }
    return BCJ_OK;
}

bcj_status bcj_json_rows_next(bcj_json_rows *rows, bcj_error *err) {
    bcj_text_window *window = &rows->window;
    /* The quick walk would keep a row for which a value that it does not look at is malformed. */
    bool may_walk = !rows->spans_lines && (rows->visit || rows->options->dialect.mode == BCJ_MODE_FAILFAST);
    rows->n_rows = 0;
    rows->has_malformed = false;
    while (!rows->n_rows && !bcj_text_window_is_done(window)) {
        BCJ_TRY(bcj_text_window_top_up(window, err));
        if (may_walk && !rows->is_in_array) BCJ_TRY(take_lines(rows, err));
        if (rows->n_rows) break;
        for (bool is_taken = true; is_taken && rows->n_rows < rows->most_rows;)
            BCJ_TRY(take_slowly(rows, &is_taken, err));
        if (!rows->n_rows && !window->has_ended) BCJ_TRY(bcj_text_window_extend(window, err));
    }
    return BCJ_OK;
}

void bcj_json_rows_remove(bcj_json_rows *rows, const uint8_t *flags) {
    uint32_t kept = 0;
    for (uint32_t row = 0; row < rows->n_rows; row++) {
        for (size_t at = 0; !flags[row] && at <= (size_t)rows->n_wanted * rows->most_rows; at += rows->most_rows) {
            rows->starts[at + kept] = rows->starts[at + row];
            rows->ends[at + kept] = rows->ends[at + row];
        }
        kept += !flags[row];
    }
    rows->n_rows = kept;
}
