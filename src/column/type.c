#include "column/type.h"

#include <stdio.h>
#include <utf8proc.h>

#include "base/hash.h"
#include "column/vector.h"

#define MAX_SPELLING 64

/* The first name of each kind is the one that is printed. */
static const struct {
    const char *name;
    bcj_type type;
} names[] = {
    {"VOID", {.kind = BCJ_VOID}},
    {"BOOLEAN", {.kind = BCJ_BOOLEAN}},
    {"TINYINT", {.kind = BCJ_TINYINT}},
    {"BYTE", {.kind = BCJ_TINYINT}},
    {"SMALLINT", {.kind = BCJ_SMALLINT}},
    {"SHORT", {.kind = BCJ_SMALLINT}},
    {"INT", {.kind = BCJ_INT}},
    {"INTEGER", {.kind = BCJ_INT}},
    {"BIGINT", {.kind = BCJ_BIGINT}},
    {"LONG", {.kind = BCJ_BIGINT}},
    {"FLOAT", {.kind = BCJ_FLOAT}},
    {"REAL", {.kind = BCJ_FLOAT}},
    {"DOUBLE", {.kind = BCJ_DOUBLE}},
    {"DECIMAL", {.kind = BCJ_DECIMAL, .precision = 10}},
    {"DEC", {.kind = BCJ_DECIMAL, .precision = 10}},
    {"NUMERIC", {.kind = BCJ_DECIMAL, .precision = 10}},
    {"DATE", {.kind = BCJ_DATE}},
    {"TIME", {.kind = BCJ_TIME}},
    {"TIMESTAMP", {.kind = BCJ_TIMESTAMP}},
    {"TIMESTAMP_LTZ", {.kind = BCJ_TIMESTAMP}},
    {"TIMESTAMP_NTZ", {.kind = BCJ_TIMESTAMP, .zoneless = true}},
    {"TIMESTAMP_NS", {.kind = BCJ_TIMESTAMP_NS}},
    {"INTERVAL", {.kind = BCJ_INTERVAL}},
    {"STRING", {.kind = BCJ_STRING}},
    {"VARCHAR", {.kind = BCJ_STRING}},
    {"CHAR", {.kind = BCJ_STRING}},
    {"CHARACTER", {.kind = BCJ_STRING}},
    {"BINARY", {.kind = BCJ_BINARY}},
    {"ARRAY", {.kind = BCJ_LIST}},
    {"STRUCT", {.kind = BCJ_STRUCT}},
    {"MAP", {.kind = BCJ_MAP}},
};

static const char *const unit_names[] = {"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"};

static const char *field_name(const bcj_field *field) { return field->name ? field->name : ""; }

bool bcj_type_equal(bcj_type a, bcj_type b) {
    if (a.kind != b.kind || a.zoneless != b.zoneless) return false;
    if (a.first_unit != b.first_unit || a.last_unit != b.last_unit) return false;
    if (a.kind == BCJ_DECIMAL) return a.precision == b.precision && a.scale == b.scale;
    if (a.n_fields != b.n_fields) return false;
    for (uint32_t i = 0; i < a.n_fields; i++) {
        if (a.kind == BCJ_STRUCT && !bcj_name_equal(field_name(&a.fields[i]), field_name(&b.fields[i]))) return false;
        if (!bcj_type_equal(a.fields[i].type, b.fields[i].type)) return false;
    }
    return true;
}

uint64_t bcj_type_hash(bcj_type type) {
    bool is_decimal = type.kind == BCJ_DECIMAL;
    uint8_t traits[] = {(uint8_t)type.kind, type.zoneless, is_decimal ? type.precision : type.first_unit,
                        is_decimal ? type.scale : type.last_unit};
    uint64_t hash = bcj_hash_combine(type.n_fields, bcj_load32(traits));
    for (uint32_t i = 0; i < type.n_fields; i++) {
        if (type.kind == BCJ_STRUCT) hash = bcj_hash_combine(hash, bcj_name_hash(field_name(&type.fields[i])));
        hash = bcj_hash_combine(hash, bcj_type_hash(type.fields[i].type));
    }
    return hash;
}

bcj_type bcj_type_in_zone(bcj_arena *arena, bcj_type type, const bcj_zone *zone) {
    type.zone = bcj_type_is_timestamp(type) && !type.zoneless ? zone : NULL;
    bcj_field *changed = NULL;
    for (uint32_t i = 0; i < type.n_fields; i++) {
        bcj_type inner = bcj_type_in_zone(arena, type.fields[i].type, zone);
        if (inner.zone == type.fields[i].type.zone && inner.fields == type.fields[i].type.fields) continue;
        if (!changed) {
            changed = BCJ_ARENA_NEW(arena, bcj_field, type.n_fields);
            type.fields = memcpy(changed, type.fields, type.n_fields * sizeof *changed);
        }
        changed[i].type = inner;
    }
    return type;
}

static void spell(bcj_type type, void (*add)(void *out, const char *text), void *out) {
    if (type.kind == BCJ_YEAR_MONTH || type.kind == BCJ_DAY_TIME) {
        add(out, "INTERVAL ");
        add(out, unit_names[type.first_unit]);
        if (type.last_unit == type.first_unit) return;
        add(out, " TO ");
        add(out, unit_names[type.last_unit]);
        return;
    }
    size_t at = 0;
    while (names[at].type.kind != type.kind) at++;
    while (type.kind == BCJ_TIMESTAMP && names[at].type.zoneless != type.zoneless) at++;
    add(out, names[at].name);
    if (type.kind == BCJ_DECIMAL) {
        char size[16];
        snprintf(size, sizeof size, "(%u,%u)", type.precision, type.scale);
        add(out, size);
    }
    if (!bcj_type_is_nested(type)) return;
    add(out, "<");
    for (uint32_t i = 0; i < type.n_fields; i++) {
        if (i) add(out, ", ");
        if (type.kind == BCJ_STRUCT) {
            add(out, field_name(&type.fields[i]));
            add(out, ": ");
        }
        spell(type.fields[i].type, add, out);
    }
    add(out, ">");
}

static void add_to_name(void *out, const char *text) {
    bcj_type_text *name = out;
    size_t used = strlen(name->text), room = sizeof name->text - used;
    if ((size_t)snprintf(name->text + used, room, "%s", text) >= room)
        memcpy(name->text + sizeof name->text - sizeof "...", "...", sizeof "...");
}

static void add_to_buffer(void *out, const char *text) { bcj_buffer_add_text(out, text); }

bcj_type_text bcj_type_name(bcj_type type) {
    bcj_type_text name = {""};
    spell(type, add_to_name, &name);
    return name;
}

void bcj_type_print(bcj_type type, bcj_buffer *out) { spell(type, add_to_buffer, out); }

/* Reads "(a)" or "(a,b)" and returns how many numbers there were, or -1. */
static int parse_sizes(const char *text, unsigned sizes[2]) {
    if (!*text) return 0;
    for (int n = 0; n < 2; n++) {
        const char *start = ++text;
        for (; *text >= '0' && *text <= '9' && text - start < 9; text++)
            sizes[n] = sizes[n] * 10 + (unsigned)(*text - '0');
        if (text == start) return -1;
        if (*text != ',') return strcmp(text, ")") == 0 ? n + 1 : -1;
    }
    return -1;
}

/* `word` has no spaces. */
static bool parse_interval(const char *word, bcj_type *out) {
    for (bcj_interval_unit first = BCJ_YEAR; first <= BCJ_SECOND; first++)
        for (bcj_interval_unit last = first; last <= (first <= BCJ_MONTH ? BCJ_MONTH : BCJ_SECOND); last++) {
            char name[MAX_SPELLING];
            snprintf(name, sizeof name, "INTERVAL%s%s%s", unit_names[first], last == first ? "" : "TO",
                     last == first ? "" : unit_names[last]);
            *out = bcj_type_interval(first, last);
            if (bcj_name_equal(word, name)) return true;
        }
    return false;
}

bool bcj_type_parse(bcj_string text, bcj_type *out) {
    char word[MAX_SPELLING] = "";
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == ' ' || text.data[i] == '\t' || text.data[i] == '\n') continue;
        if (size == sizeof word - 1 || !text.data[i]) return false;
        word[size++] = text.data[i];
    }
    char *bracket = strchrnul(word, '(');
    unsigned sizes[2] = {0, 0};
    int n_sizes = parse_sizes(bracket, sizes);
    *bracket = '\0';
    size_t at = 0;
    while (at < BCJ_COUNT(names) && !bcj_name_equal(word, names[at].name)) at++;
    if (n_sizes == 0 && at == BCJ_COUNT(names)) return parse_interval(word, out);
    if (n_sizes < 0 || at == BCJ_COUNT(names) || bcj_type_is_nested(names[at].type)) return false;
    *out = names[at].type;
    if (n_sizes == 0) return true;
    if (out->kind != BCJ_DECIMAL) return n_sizes == 1 && (out->kind == BCJ_STRING || out->kind == BCJ_TIME);
    *out = bcj_type_decimal(sizes[0], sizes[1]);
    return sizes[0] >= 1 && sizes[0] <= BCJ_MAX_PRECISION && sizes[1] <= sizes[0];
}

typedef struct {
    uint8_t kind, precision, scale, flags; /* an interval's units stand in for precision and scale */
    uint32_t n_fields, doubted_uses;
} packed_type;

void bcj_type_pack(bcj_type type, bcj_buffer *out) {
    packed_type packed = {(uint8_t)type.kind, type.precision,
                          type.scale,         (uint8_t)(type.zoneless | type.is_bytes << 1),
                          type.n_fields,      type.doubted_uses};
    if (bcj_type_is_interval(type)) {
        packed.precision = type.first_unit;
        packed.scale = type.last_unit;
    }
    bcj_buffer_add(out, &packed, sizeof packed);
    if (type.doubted_uses) bcj_buffer_add_sized(out, type.doubt, strlen(type.doubt));
    for (uint32_t i = 0; i < type.n_fields; i++) {
        const char *name = field_name(&type.fields[i]);
        bcj_buffer_add_sized(out, name, strlen(name));
        bcj_type_pack(type.fields[i].type, out);
    }
}

static bool is_sound(packed_type packed) {
    if (packed.kind > BCJ_MAP || packed.precision > BCJ_MAX_PRECISION || packed.scale > BCJ_MAX_PRECISION) return false;
    if (bcj_type_is_interval(bcj_type_of(packed.kind)) && BCJ_MAX(packed.precision, packed.scale) > BCJ_SECOND)
        return false;
    return packed.kind == BCJ_STRUCT || packed.n_fields == (packed.kind == BCJ_MAP ? 2U : packed.kind == BCJ_LIST);
}

/* A schema may be packed as a struct, which adds a level. */
static bool unpack(bcj_cursor *cursor, bcj_arena *arena, unsigned depth, bcj_type *out) {
    packed_type packed;
    bcj_cursor_read(cursor, &packed, sizeof packed);
    if (cursor->failed || !is_sound(packed) || packed.n_fields > cursor->left || depth > BCJ_MAX_TYPE_DEPTH + 1)
        return false;
    const char *doubt = NULL;
    if (packed.doubted_uses) {
        bcj_bytes text = bcj_cursor_sized(cursor);
        if (!(doubt = bcj_arena_copy(arena, text.data, text.size))) return false;
    }
    bcj_field *fields = NULL;
    if (packed.n_fields && !(fields = BCJ_ARENA_NEW(arena, bcj_field, packed.n_fields))) return false;
    for (uint32_t i = 0; i < packed.n_fields; i++) {
        bcj_bytes name = bcj_cursor_sized(cursor);
        fields[i].name = bcj_arena_copy(arena, name.data, name.size);
        if (!fields[i].name || !unpack(cursor, arena, depth + 1, &fields[i].type)) return false;
    }
    *out = (bcj_type){.kind = packed.kind,
                      .zoneless = packed.flags & 1,
                      .is_bytes = packed.flags & 2,
                      .n_fields = packed.n_fields,
                      .fields = fields,
                      .doubt = doubt,
                      .doubted_uses = (uint8_t)packed.doubted_uses};
    *(bcj_type_is_interval(*out) ? &out->first_unit : &out->precision) = packed.precision;
    *(bcj_type_is_interval(*out) ? &out->last_unit : &out->scale) = packed.scale;
    return true;
}

bool bcj_type_unpack(bcj_cursor *cursor, bcj_arena *arena, bcj_type *out) { return unpack(cursor, arena, 0, out); }

/* A byte that is not UTF-8 stands for itself, as a negative number. */
static int32_t next_folded(const char **text) {
    uint8_t byte = (uint8_t) * *text;
    int32_t point = 0;
    utf8proc_ssize_t size = byte < 0x80 ? 0 : utf8proc_iterate((const uint8_t *)*text, -1, &point);
    *text += size > 0 ? size : 1;
    if (size > 0) return utf8proc_tolower(utf8proc_toupper(point));
    if (byte >= 0x80) return -byte;
    return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

bool bcj_name_equal(const char *a, const char *b) {
    while (*a && *b)
        if (next_folded(&a) != next_folded(&b)) return false;
    return *a == *b;
}

uint64_t bcj_name_hash(const char *name) {
    uint64_t hash = 0;
    while (*name) hash = bcj_hash_combine(hash, (uint64_t)next_folded(&name));
    return hash;
}

int bcj_value_compare(bcj_layout layout, bcj_value a, bcj_value b) {
    if (layout == BCJ_LAYOUT_BYTES) return bcj_string_compare(a.string, b.string);
    if (layout == BCJ_LAYOUT_F32 || layout == BCJ_LAYOUT_F64) {
        a.integer = bcj_real_order(a.real);
        b.integer = bcj_real_order(b.real);
    }
    return (a.integer > b.integer) - (a.integer < b.integer);
}
