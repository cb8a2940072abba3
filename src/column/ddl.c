#include "column/ddl.h"

#include <strings.h>

#define SPACES " \t\r\n"
#define WORD_ENDS SPACES "<>(),:`'\""

typedef struct {
    bcj_arena *arena;
    const char *at;
    unsigned depth;
    bcj_error *err;
} reader;

static bool take_mark(reader *r, char mark) {
    r->at += strspn(r->at, SPACES);
    if (*r->at != mark) return false;
    r->at++;
    return true;
}

static bcj_string peek_word(reader *r) {
    r->at += strspn(r->at, SPACES);
    return (bcj_string){r->at, strcspn(r->at, WORD_ENDS)};
}

static bool is_word(bcj_string text, const char *word) {
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

static bool take_word(reader *r, const char *word) {
    if (!is_word(peek_word(r), word)) return false;
    r->at += strlen(word);
    return true;
}

static bcj_status expect(const reader *r, const char *wanted) {
    if (!*r->at) return bcj_fail(r->err, "expected %s at the end of the type", wanted);
    return bcj_fail(r->err, "expected %s at \"%.*s\"", wanted, (int)BCJ_MAX(strcspn(r->at, WORD_ENDS), 1), r->at);
}

static bcj_status expect_mark(reader *r, char mark) {
    return take_mark(r, mark) ? BCJ_OK : expect(r, (const char[]){'"', mark, '"', '\0'});
}

/* After the opening quote. A doubled quote stands for one. */
static bcj_status read_quoted(reader *r, char quote, const char **out) {
    const char *start = r->at;
    size_t size = 0;
    for (; *r->at && (*r->at != quote || r->at[1] == quote); size++) r->at += 1 + (*r->at == quote);
    char *text = BCJ_ARENA_NEW(r->arena, char, size + 1);
    for (size_t i = 0; i < size; i++, start += 1 + (*start == quote)) text[i] = *start;
    *out = text;
    return expect_mark(r, quote);
}

static bcj_status read_type(reader *r, bcj_type *out);

static bcj_status read_field(reader *r, bcj_field *field) {
    if (take_mark(r, '`')) {
        BCJ_TRY(read_quoted(r, '`', &field->name));
    } else {
        bcj_string word = peek_word(r);
        if (!word.size) return expect(r, "a name");
        field->name = bcj_arena_copy(r->arena, word.data, word.size);
        r->at += word.size;
    }
    take_mark(r, ':');
    BCJ_TRY(read_type(r, &field->type));
    if (take_word(r, "not") && !take_word(r, "null")) return expect(r, "NULL");
    if (!take_word(r, "comment")) return BCJ_OK;
    const char *comment;
    return take_mark(r, '\'') || take_mark(r, '"') ? read_quoted(r, r->at[-1], &comment) : expect(r, "a string");
}

static bcj_status read_fields(reader *r, bcj_type *out) {
    bcj_field *fields = NULL;
    uint32_t n = 0;
    do {
        if (n == BCJ_MAX_COLUMNS) return bcj_fail(r->err, "there are more than %d columns", BCJ_MAX_COLUMNS);
        if ((n & (n - 1)) == 0) {
            bcj_field *larger = BCJ_ARENA_NEW(r->arena, bcj_field, n ? 2 * n : 1);
            fields = n ? memcpy(larger, fields, n * sizeof *fields) : larger;
        }
        BCJ_TRY(read_field(r, &fields[n++]));
    } while (take_mark(r, ','));
    *out = (bcj_type){.kind = BCJ_STRUCT, .n_fields = n, .fields = fields};
    return BCJ_OK;
}

static bcj_status read_members(reader *r, bcj_kind kind, bcj_type *out) {
    *out = bcj_type_of(kind);
    BCJ_TRY(expect_mark(r, '<'));
    if (kind == BCJ_STRUCT) {
        if (take_mark(r, '>')) return BCJ_OK;
        BCJ_TRY(read_fields(r, out));
        return expect_mark(r, '>');
    }
    out->n_fields = kind == BCJ_MAP ? 2 : 1;
    bcj_field *fields = BCJ_ARENA_NEW(r->arena, bcj_field, out->n_fields);
    out->fields = fields;
    for (uint32_t i = 0; i < out->n_fields; i++) {
        fields[i].name = kind == BCJ_LIST ? "element" : i ? "value" : "key";
        BCJ_TRY(read_type(r, &fields[i].type));
        BCJ_TRY(expect_mark(r, i + 1 < out->n_fields ? ',' : '>'));
    }
    return BCJ_OK;
}

/* Its words run up to a field's attributes, as in INTERVAL DAY TO SECOND NOT NULL. */
static bcj_status read_flat(reader *r, bcj_type *out) {
    bcj_string text = peek_word(r);
    if (!text.size) return expect(r, "a type");
    reader ahead = *r;
    if (take_word(&ahead, "timestamp") && take_word(&ahead, "without") && take_word(&ahead, "time") &&
        take_word(&ahead, "zone")) {
        *r = ahead;
        *out = bcj_type_timestamp_ntz();
        return BCJ_OK;
    }
    for (bcj_string word = text; word.size && !is_word(word, "not") && !is_word(word, "comment"); word = peek_word(r)) {
        r->at += word.size;
        text.size = (size_t)(r->at - text.data);
        if (!take_mark(r, '(')) continue;
        r->at += strspn(r->at, SPACES "0123456789,");
        BCJ_TRY(expect_mark(r, ')'));
        text.size = (size_t)(r->at - text.data);
    }
    if (bcj_type_parse(text, out)) return BCJ_OK;
    (void)bcj_fail(r->err, "the type \"%.*s\" is not supported", (int)text.size, text.data);
    bcj_error_condition(r->err, "UNSUPPORTED_DATATYPE");
    return bcj_error_hint(r->err, "Types are BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL(p, s) of "
                                  "up to 38 digits, STRING, BINARY, DATE, TIMESTAMP, TIMESTAMP_NTZ, INTERVAL, "
                                  "ARRAY<...>, MAP<...> and STRUCT<...>.");
}

static bcj_status read_type(reader *r, bcj_type *out) {
    bcj_kind kind = take_word(r, "array")    ? BCJ_LIST
                    : take_word(r, "map")    ? BCJ_MAP
                    : take_word(r, "struct") ? BCJ_STRUCT
                                             : BCJ_VOID;
    if (kind == BCJ_VOID) return read_flat(r, out);
    if (++r->depth > BCJ_MAX_TYPE_DEPTH) return bcj_fail(r->err, "the type is nested too deeply");
    BCJ_TRY(read_members(r, kind, out));
    r->depth--;
    return BCJ_OK;
}

static bcj_status expect_end(reader *r) { return take_mark(r, '\0') ? BCJ_OK : expect(r, "nothing more"); }

bcj_status bcj_ddl_parse_type(bcj_arena *arena, const char *text, bcj_type *out, bcj_error *err) {
    reader r = {arena, text, 0, err};
    BCJ_TRY(read_type(&r, out));
    return expect_end(&r);
}

bcj_status bcj_ddl_parse_schema(bcj_arena *arena, const char *text, bcj_type *out, bcj_error *err) {
    reader r = {arena, text, 0, err};
    bcj_string first = peek_word(&r);
    r.at += first.size;
    bool is_nested = take_mark(&r, '<');
    bcj_status st = bcj_ddl_parse_type(arena, text, out, err);
    if (st == BCJ_OK || is_nested) return st;
    r.at = text;
    BCJ_TRY(read_fields(&r, out));
    return expect_end(&r);
}
