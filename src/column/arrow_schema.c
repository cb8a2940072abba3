/* Arrow's schemas, in and out. */
#include <stdio.h>

#include "column/arrow_source.h"
#include "column/text_scan.h"

#define MILLIS_PER_DAY 86400000

/* The first of each kind is the one that is exported. A format that ends in a colon takes arguments. */
static const struct {
    const char *format;
    bcj_kind kind;
    bcj_arrow_form form;
    uint32_t width;
    int32_t factor;
} formats[] = {
    {"n", BCJ_VOID, BCJ_ARROW_NULLS, 0, 0},
    {"b", BCJ_BOOLEAN, BCJ_ARROW_BITS, 0, 0},
    {"c", BCJ_TINYINT, BCJ_ARROW_SIGNED, 1, 0},
    {"s", BCJ_SMALLINT, BCJ_ARROW_SIGNED, 2, 0},
    {"i", BCJ_INT, BCJ_ARROW_SIGNED, 4, 0},
    {"l", BCJ_BIGINT, BCJ_ARROW_SIGNED, 8, 0},
    {"d:", BCJ_DECIMAL, BCJ_ARROW_SIGNED, 16, 0},
    {"C", BCJ_SMALLINT, BCJ_ARROW_UNSIGNED, 1, 0},
    {"S", BCJ_INT, BCJ_ARROW_UNSIGNED, 2, 0},
    {"I", BCJ_BIGINT, BCJ_ARROW_UNSIGNED, 4, 0},
    {"L", BCJ_DECIMAL, BCJ_ARROW_UNSIGNED, 8, 0},
    {"f", BCJ_FLOAT, BCJ_ARROW_REAL, 4, 0},
    {"e", BCJ_FLOAT, BCJ_ARROW_REAL, 2, 0},
    {"g", BCJ_DOUBLE, BCJ_ARROW_REAL, 8, 0},
    {"tdD", BCJ_DATE, BCJ_ARROW_SIGNED, 4, 0},
    {"tdm", BCJ_DATE, BCJ_ARROW_SIGNED, 8, -MILLIS_PER_DAY},
    {"ttn", BCJ_TIME, BCJ_ARROW_SIGNED, 8, 0},
    {"ttu", BCJ_TIME, BCJ_ARROW_SIGNED, 8, 1000},
    {"ttm", BCJ_TIME, BCJ_ARROW_SIGNED, 4, 1000000},
    {"tts", BCJ_TIME, BCJ_ARROW_SIGNED, 4, 1000000000},
    {"tsu:", BCJ_TIMESTAMP, BCJ_ARROW_SIGNED, 8, 0},
    {"tsm:", BCJ_TIMESTAMP, BCJ_ARROW_SIGNED, 8, 1000},
    {"tss:", BCJ_TIMESTAMP, BCJ_ARROW_SIGNED, 8, 1000000},
    {"tsn:", BCJ_TIMESTAMP_NS, BCJ_ARROW_SIGNED, 8, 0},
    {"tiM", BCJ_YEAR_MONTH, BCJ_ARROW_SIGNED, 4, 0},
    {"tDu", BCJ_DAY_TIME, BCJ_ARROW_SIGNED, 8, 0},
    {"tDm", BCJ_DAY_TIME, BCJ_ARROW_SIGNED, 8, 1000},
    {"tDs", BCJ_DAY_TIME, BCJ_ARROW_SIGNED, 8, 1000000},
    {"tDn", BCJ_DAY_TIME, BCJ_ARROW_SIGNED, 8, -1000},
    {"u", BCJ_STRING, BCJ_ARROW_BYTES, 4, 0},
    {"U", BCJ_STRING, BCJ_ARROW_BYTES, 8, 0},
    {"vu", BCJ_STRING, BCJ_ARROW_VIEW, 16, 0},
    {"z", BCJ_BINARY, BCJ_ARROW_BYTES, 4, 0},
    {"Z", BCJ_BINARY, BCJ_ARROW_BYTES, 8, 0},
    {"vz", BCJ_BINARY, BCJ_ARROW_VIEW, 16, 0},
    {"w:", BCJ_BINARY, BCJ_ARROW_FIXED_BYTES, 0, 0},
    {"+l", BCJ_LIST, BCJ_ARROW_LIST, 4, 0},
    {"+L", BCJ_LIST, BCJ_ARROW_LIST, 8, 0},
    {"+vl", BCJ_LIST, BCJ_ARROW_LIST_VIEW, 4, 0},
    {"+vL", BCJ_LIST, BCJ_ARROW_LIST_VIEW, 8, 0},
    {"+w:", BCJ_LIST, BCJ_ARROW_FIXED_LIST, 0, 0},
    {"+s", BCJ_STRUCT, BCJ_ARROW_STRUCT, 0, 0},
    {"+m", BCJ_MAP, BCJ_ARROW_LIST, 4, 0},
};

static bool parse_decimal(bcj_text_scan *scan, bcj_arrow_source *out) {
    int32_t precision, scale, bits = 128;
    if (!bcj_text_take_number(scan, 1, 2, &precision) || !bcj_text_take(scan, ',') ||
        !bcj_text_take_number(scan, 1, 2, &scale) ||
        (bcj_text_take(scan, ',') && !bcj_text_take_number(scan, 1, 3, &bits)))
        return false;
    precision = BCJ_MAX(precision, scale);
    out->type = bcj_type_decimal((unsigned)precision, (unsigned)scale);
    out->width = (uint32_t)bits / 8;
    return precision >= 1 && precision <= BCJ_MAX_PRECISION && (bits == 32 || bits == 64 || bits == 128 || bits == 256);
}

static bool parse_format(const char *format, bcj_arrow_source *out) {
    size_t at = 0;
    while (at < BCJ_COUNT(formats) && strncmp(format, formats[at].format, strlen(formats[at].format)) != 0) at++;
    if (at == BCJ_COUNT(formats)) return false;
    bcj_kind kind = formats[at].kind;
    *out = (bcj_arrow_source){.form = formats[at].form, .width = formats[at].width, .factor = formats[at].factor};
    out->type = kind == BCJ_DECIMAL ? bcj_type_decimal(20, 0) : bcj_type_of(kind);
    if (kind == BCJ_YEAR_MONTH) out->type = bcj_type_interval(BCJ_YEAR, BCJ_MONTH);
    if (kind == BCJ_DAY_TIME) out->type = bcj_type_interval(BCJ_DAY, BCJ_SECOND);
    bcj_text_scan scan = {format + strlen(formats[at].format), format + strlen(format)};
    if (kind == BCJ_TIMESTAMP || kind == BCJ_TIMESTAMP_NS) {
        out->type.zoneless = bcj_text_is_done(&scan); /* any zone's values count from 1970 in UTC */
        return true;
    }
    if (*format == 'd' && !parse_decimal(&scan, out)) return false;
    if (out->form == BCJ_ARROW_FIXED_BYTES || out->form == BCJ_ARROW_FIXED_LIST) {
        int32_t width;
        if (!bcj_text_take_number(&scan, 1, 9, &width)) return false;
        out->width = (uint32_t)width;
    }
    return bcj_text_is_done(&scan);
}

static bool has_right_children(const struct ArrowSchema *schema, const bcj_arrow_source *source) {
    if (schema->dictionary && source->form != BCJ_ARROW_SIGNED && source->form != BCJ_ARROW_UNSIGNED) return false;
    if (source->form == BCJ_ARROW_STRUCT) return schema->n_children >= 0 && schema->n_children <= BCJ_MAX_COLUMNS;
    if (schema->n_children != bcj_type_is_nested(source->type)) return false;
    return source->type.kind != BCJ_MAP || schema->children[0]->n_children == 2;
}

/* Metadata is a count of pairs, then each key and value after its size. */
static bcj_string extension_name(const char *metadata) {
    static const char key[] = "ARROW:extension:name";
    const char *at = metadata ? metadata + sizeof(uint32_t) : NULL;
    for (uint32_t n_pairs = metadata ? bcj_load32(metadata) : 0; n_pairs; n_pairs--) {
        bcj_string pair[2];
        for (size_t i = 0; i < BCJ_COUNT(pair); at += sizeof(uint32_t) + pair[i++].size)
            pair[i] = (bcj_string){at + sizeof(uint32_t), bcj_load32(at)};
        if (bcj_string_equal(pair[0], (bcj_string){key, strlen(key)})) return pair[1];
    }
    return bcj_string_empty();
}

static bool is_called(bcj_string name, const char *word) {
    return bcj_string_equal(name, (bcj_string){word, strlen(word)});
}

/* As Arrow specifies, an unknown extension is its storage type. False for those whose storage means something else. */
static bool apply_extension(bcj_string name, bcj_arrow_source *source) {
    source->is_uuid = is_called(name, "arrow.uuid") && source->form == BCJ_ARROW_FIXED_BYTES && source->width == 16;
    if (source->is_uuid) source->type.kind = BCJ_STRING;
    if (is_called(name, "arrow.bool8") && source->type.kind == BCJ_TINYINT) {
        source->type.kind = BCJ_BOOLEAN;
        source->form = BCJ_ARROW_UNSIGNED;
    }
    return !is_called(name, "pandas.period") && !is_called(name, "arrow.opaque") &&
           !is_called(name, "arrow.parquet.variant") && !is_called(name, "arrow.timestamp_with_offset");
}

/* The column shows as BINARY, and fails only the queries that read it. `what` is NULL if there was no memory for it. */
static bcj_status refuse(const char *what, const char *column, bcj_arrow_source *out, bcj_error *err) {
    *out = (bcj_arrow_source){.type.kind = BCJ_BINARY, .column = column, .unsupported = what};
    return what ? BCJ_OK : bcj_fail_memory(err);
}

/* `column` is NULL for the record batch itself. */
static bcj_status read_source(const struct ArrowSchema *schema, const char *column, unsigned depth, bcj_arena *arena,
                              bcj_arrow_source *out, bcj_error *err) {
    if (depth > BCJ_MAX_TYPE_DEPTH)
        return bcj_fail(err, "column \"%s\" is nested more than %d deep", column, BCJ_MAX_TYPE_DEPTH);
    bcj_string extension = extension_name(schema->metadata);
    if (!schema->format || !parse_format(schema->format, out) || !has_right_children(schema, out)) {
        if (!column) return bcj_fail(err, "the Arrow table's schema is malformed");
        return refuse(bcj_arena_printf(arena, "of format \"%s\"", schema->format ? schema->format : ""), column, out,
                      err);
    }
    if (column && !apply_extension(extension, out))
        return refuse(bcj_arena_copy(arena, extension.data, extension.size), column, out, err);
    out->column = column ? column : "";
    out->n_children = (uint32_t)schema->n_children;
    bcj_arrow_source *children = BCJ_ARENA_NEW(arena, bcj_arrow_source, out->n_children + 1);
    bcj_field *fields = BCJ_ARENA_NEW(arena, bcj_field, out->n_children + 1);
    if (!children || !fields) return bcj_fail_memory(err);
    out->children = children;
    if (schema->dictionary) {
        BCJ_TRY(read_source(schema->dictionary, column, depth + 1, arena, children, err));
        if (children->unsupported) return refuse(children->unsupported, column, out, err);
        out->dictionary = children;
        out->type = children->type;
        return BCJ_OK;
    }
    for (uint32_t i = 0; i < out->n_children; i++) {
        const char *name = schema->children[i]->name ? schema->children[i]->name : "";
        if (!(fields[i].name = bcj_arena_copy(arena, name, strlen(name)))) return bcj_fail_memory(err);
        BCJ_TRY(
            read_source(schema->children[i], column ? column : fields[i].name, depth + 1, arena, &children[i], err));
        if (column && children[i].unsupported) return refuse(children[i].unsupported, column, out, err);
        fields[i].type = children[i].type;
    }
    bool is_map = out->type.kind == BCJ_MAP; /* whose one child is the struct of key and value */
    out->type.n_fields = is_map ? children->type.n_fields : out->n_children;
    if (out->n_children) out->type.fields = is_map ? children->type.fields : fields;
    return BCJ_OK;
}

bcj_status bcj_arrow_importer_new(const struct ArrowSchema *schema, bcj_arena *arena, bcj_arrow_importer **out,
                                  bcj_error *err) {
    if (!schema->release || !schema->format || strcmp(schema->format, "+s") != 0)
        return bcj_fail_as(err, BCJ_USAGE, "an Arrow table's schema must be a struct that has not been released");
    if (schema->n_children > BCJ_MAX_COLUMNS)
        return bcj_fail(err, "a table may have at most %d columns", BCJ_MAX_COLUMNS);
    if (!(*out = BCJ_ARENA_NEW(arena, bcj_arrow_importer, 1))) return bcj_fail_memory(err);
    return read_source(schema, NULL, 0, arena, &(*out)->root, err);
}

bcj_schema bcj_arrow_importer_schema(const bcj_arrow_importer *importer) {
    return (bcj_schema){importer->root.type.n_fields, importer->root.type.fields};
}

/* One allocation: this, the children, the pointers to them, and the name. A consumer may move a child away. */
typedef struct {
    char format[16];
    struct ArrowSchema children[];
} exported_schema;

static void release_schema(struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release) schema->children[i]->release(schema->children[i]);
    bcj_free(schema->private_data);
    schema->release = NULL;
}

static void spell_format(bcj_type type, char *out, size_t size) {
    if (type.kind == BCJ_INTERVAL) { /* which is not imported */
        snprintf(out, size, "tin");
        return;
    }
    size_t at = 0;
    while (formats[at].kind != type.kind) at++;
    bool has_zone = (type.kind == BCJ_TIMESTAMP || type.kind == BCJ_TIMESTAMP_NS) && !type.zoneless;
    if (type.kind == BCJ_DECIMAL) snprintf(out, size, "d:%u,%u", type.precision, type.scale);
    else snprintf(out, size, "%s%s", formats[at].format, has_zone ? "UTC" : "");
}

static bool export_field(bcj_field field, bcj_budget *budget, struct ArrowSchema *out) {
    bcj_type type = field.type;
    size_t n = type.kind == BCJ_MAP ? 1 : type.n_fields, name_bytes = strlen(field.name) + 1;
    exported_schema *own = bcj_alloc_zeroed(budget, 1, sizeof *own + n * (sizeof *out + sizeof(void *)) + name_bytes);
    if (!own) return false;
    struct ArrowSchema **children = (struct ArrowSchema **)(own->children + n);
    for (size_t i = 0; i < n; i++) children[i] = &own->children[i];
    spell_format(type, own->format, sizeof own->format);
    *out = (struct ArrowSchema){.format = own->format,
                                .name = memcpy(children + n, field.name, name_bytes),
                                .flags = ARROW_FLAG_NULLABLE,
                                .n_children = (int64_t)n,
                                .children = children,
                                .release = release_schema,
                                .private_data = own};
    if (type.kind == BCJ_LIST) return export_field((bcj_field){"item", type.fields[0].type}, budget, own->children);
    if (type.kind == BCJ_MAP) {
        bcj_field pair[] = {{"key", type.fields[0].type}, {"value", type.fields[1].type}};
        bcj_field entries = {"entries", {.kind = BCJ_STRUCT, .n_fields = 2, .fields = pair}};
        if (!export_field(entries, budget, own->children)) return false;
        own->children->flags = own->children->children[0]->flags = 0;
        return true;
    }
    for (size_t i = 0; i < n; i++)
        if (!export_field(type.fields[i], budget, children[i])) return false;
    return true;
}

bcj_status bcj_arrow_export_schema(bcj_schema schema, bcj_budget *budget, struct ArrowSchema *out, bcj_error *err) {
    *out = (struct ArrowSchema){0};
    bcj_field root = {"", {.kind = BCJ_STRUCT, .n_fields = schema.n_fields, .fields = schema.fields}};
    bool is_whole = export_field(root, budget, out);
    out->flags = 0;
    if (is_whole) return BCJ_OK;
    if (out->release) out->release(out);
    return bcj_fail_memory(err);
}
