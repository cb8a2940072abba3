#include "format/parquet/spark_types.h"

#include <jansson.h>

#define COLLATED "it has a collation other than UTF8_BINARY, which is not supported"

static void apply_name(const char *name, bcj_parquet_tree *tree, bcj_parquet_node *node) {
    bcj_type type;
    if (strcmp(name, "variant") == 0) node->refusal = BCJ_PARQUET_VARIANT_REFUSAL;
    if (strstr(name, " collate ") && !strstr(name, "UTF8_BINARY")) node->refusal = COLLATED;
    if (strncmp(name, "interval ", strlen("interval ")) != 0 ||
        !bcj_type_parse((bcj_string){name, strlen(name)}, &type))
        return;
    if (node->type.kind != (type.kind == BCJ_YEAR_MONTH ? BCJ_INT : BCJ_BIGINT)) return;
    node->type = ((bcj_parquet_leaf *)tree->leaves)[node->first_leaf].type = type;
}

static bool has_collation(const json_t *field) {
    const char *path;
    json_t *collation;
    json_object_foreach(json_object_get(json_object_get(field, "metadata"), "__COLLATIONS"), path, collation) {
        const char *name = json_string_value(collation);
        if (name && strcmp(name, "spark.UTF8_BINARY") != 0) return true;
    }
    return false;
}

static void apply(const json_t *type, bcj_parquet_tree *tree, bcj_parquet_node *node);

static void apply_field(const json_t *field, bcj_parquet_tree *tree, bcj_parquet_node *node) {
    if (has_collation(field)) node->refusal = COLLATED;
    apply(json_object_get(field, "type"), tree, node);
}

/* Another program may have rewritten the file and kept the record, so fields go by name, though mostly in order. */
static const json_t *find_field(const json_t *type, const char *name, size_t likely) {
    const json_t *fields = json_object_get(type, "fields");
    for (size_t i = 0, n = json_array_size(fields); i < n; i++) {
        const json_t *field = json_array_get(fields, (likely + i) % n);
        const char *own = json_string_value(json_object_get(field, "name"));
        if (own && strcmp(own, name) == 0) return field;
    }
    return NULL;
}

static void apply(const json_t *type, bcj_parquet_tree *tree, bcj_parquet_node *node) {
    if (json_object_get(type, "sqlType")) type = json_object_get(type, "sqlType"); /* of a user's own type */
    if (json_is_string(type)) apply_name(json_string_value(type), tree, node);
    for (uint32_t i = 0; json_is_object(type) && i < node->type.n_fields; i++) {
        bcj_parquet_node *child = (bcj_parquet_node *)&node->children[i];
        bcj_field *field = (bcj_field *)&node->type.fields[i];
        const char *part = node->type.kind == BCJ_LIST ? "elementType" : i ? "valueType" : "keyType";
        if (node->type.kind == BCJ_STRUCT) apply_field(find_field(type, field->name, i), tree, child);
        else apply(json_object_get(type, part), tree, child);
        field->type = child->type;
        if (child->refusal) node->refusal = child->refusal;
    }
}

static bool mentions(bcj_bytes record, const char *word) {
    return record.size && memmem(record.data, record.size, word, strlen(word));
}

bool bcj_parquet_apply_spark_types(bcj_bytes record, bcj_parquet_tree *tree) {
    if (!mentions(record, "\"interval ") && !mentions(record, "\"variant\"") && !mentions(record, "__COLLATIONS") &&
        !mentions(record, " collate "))
        return true;
    json_error_t error;
    json_t *root = json_loadb((const char *)record.data, record.size, 0, &error);
    if (!root) return json_error_code(&error) != json_error_out_of_memory;
    for (uint32_t i = 0; i < tree->schema.n_fields; i++) {
        bcj_parquet_node *column = (bcj_parquet_node *)&tree->columns[i];
        bcj_field *field = (bcj_field *)&tree->schema.fields[i];
        apply_field(find_field(root, field->name, i), tree, column);
        field->type = column->refusal ? bcj_type_of(BCJ_BINARY) : column->type;
    }
    json_decref(root);
    return true;
}
