/* From a file's list of elements to SQL columns, by LogicalTypes.md and its rules for older lists and maps. */
#include "format/parquet/schema.h"

/* Of elements. Deeper than any column that is accepted, and low enough for levels to fit a byte. */
#define MAX_DEPTH 250

typedef struct {
    const bcj_parquet_element *next, *end;
    bcj_calendars calendars;
    bcj_arena *arena;
    bcj_parquet_leaf *leaves;
    uint32_t n_leaves;
    const char *path[MAX_DEPTH + 1];
} builder;

typedef struct {
    uint8_t definition, repetition, depth;
    unsigned type_depth;
} place;

/* Passes over one element and its descendants. Once this has succeeded, the rest need check no bounds. */
static bool is_well_formed(const bcj_parquet_element **next, const bcj_parquet_element *end, unsigned depth) {
    if (*next == end || depth > MAX_DEPTH) return false;
    for (int32_t n = (*next)++->n_children; n; n--)
        if (!is_well_formed(next, end, depth + 1)) return false;
    return true;
}

static const bcj_parquet_element *enter(builder *b, place *at) {
    const bcj_parquet_element *element = b->next++;
    b->path[at->depth++] = element->name;
    at->definition += element->repetition != BCJ_REQUIRED;
    at->repetition += element->repetition == BCJ_REPEATED;
    return element;
}

static bcj_parquet_node leaf_node(builder *b, const bcj_parquet_element *element, place at) {
    bcj_parquet_leaf *leaf = &b->leaves[b->n_leaves];
    const char **path = BCJ_ARENA_NEW(b->arena, const char *, at.depth);
    for (size_t i = 0; i < at.depth; i++) path[i] = b->path[i];
    *leaf = (bcj_parquet_leaf){
        .depth = at.depth, .path = path, .max_definition = at.definition, .max_repetition = at.repetition};
    const char *refusal = bcj_parquet_leaf_interpret(element, b->calendars, leaf);
    return (bcj_parquet_node){.type = leaf->type,
                              .definition = at.definition,
                              .first_leaf = b->n_leaves++,
                              .n_leaves = 1,
                              .refusal = refusal};
}

/* A node of `kind` over children that have just been built. */
static bcj_parquet_node parent_node(builder *b, bcj_kind kind, place at, const bcj_parquet_node *children,
                                    bcj_field *fields, uint32_t n) {
    bcj_parquet_node node = {.type = {.kind = kind, .n_fields = n, .fields = fields},
                             .definition = at.definition,
                             .repetition = (uint8_t)(at.repetition + 1),
                             .children = children};
    if (!n) node.refusal = "it holds a group without fields";
    if (at.type_depth >= BCJ_MAX_TYPE_DEPTH) node.refusal = "it is nested more than 64 levels deep";
    for (uint32_t i = 0; i < n; i++) {
        fields[i].type = children[i].type;
        node.n_leaves += children[i].n_leaves;
        if (children[i].refusal) node.refusal = children[i].refusal;
    }
    node.first_leaf = b->n_leaves - node.n_leaves;
    return node;
}

static bcj_parquet_node field_node(builder *b, place at);

static place inside(place at) {
    at.type_depth++;
    return at;
}

/* The next `n` elements, which lie `within`, as the children of a node that lies `at`. */
static bcj_parquet_node group_node(builder *b, bcj_kind kind, place at, place within, uint32_t n) {
    bcj_parquet_node *children = BCJ_ARENA_NEW(b->arena, bcj_parquet_node, n);
    bcj_field *fields = BCJ_ARENA_NEW(b->arena, bcj_field, n);
    for (uint32_t i = 0; i < n; i++) {
        fields[i].name = kind == BCJ_STRUCT ? b->next->name : kind == BCJ_LIST ? "element" : i ? "value" : "key";
        children[i] = field_node(b, within);
    }
    return parent_node(b, kind, at, children, fields, n);
}

/* Whether a list's repeated element is a mere wrapper of the item, not the item itself. */
static bool is_wrapper(const bcj_parquet_element *list, const bcj_parquet_element *repeated) {
    size_t size = strlen(list->name);
    if (repeated->n_children != 1 || repeated[1].repetition == BCJ_REPEATED) return false;
    bool is_tuple = strncmp(repeated->name, list->name, size) == 0 && strcmp(repeated->name + size, "_tuple") == 0;
    return !is_tuple && strcmp(repeated->name, "array") != 0;
}

/* What an element that has been entered holds, its own repetition aside. */
static bcj_parquet_node value_node(builder *b, const bcj_parquet_element *element, place at) {
    if (element->physical != BCJ_PHYSICAL_NONE) return leaf_node(b, element, at);
    const bcj_parquet_element *child = b->next;
    bool repeats = element->n_children == 1 && child->repetition == BCJ_REPEATED;
    bool is_list = repeats && element->logical.kind == BCJ_LOGICAL_LIST;
    bool is_map = repeats && element->logical.kind == BCJ_LOGICAL_MAP && child->n_children && child->n_children <= 2;
    place within = inside(at);
    if (is_map || (is_list && is_wrapper(element, child))) {
        enter(b, &within);
        /* A map without values reads as the list of its keys. */
        return group_node(b, child->n_children == 2 ? BCJ_MAP : BCJ_LIST, at, within, (uint32_t)child->n_children);
    }
    if (is_list) return field_node(b, at);
    bcj_parquet_node node = group_node(b, BCJ_STRUCT, at, within, (uint32_t)element->n_children);
    if (element->logical.kind == BCJ_LOGICAL_VARIANT) node.refusal = BCJ_PARQUET_VARIANT_REFUSAL;
    return node;
}

/* The next element. One that repeats is a list of what it holds. */
static bcj_parquet_node field_node(builder *b, place at) {
    place within = at;
    const bcj_parquet_element *element = enter(b, &within);
    if (element->repetition != BCJ_REPEATED) return value_node(b, element, within);
    bcj_parquet_node *item = BCJ_ARENA_NEW(b->arena, bcj_parquet_node, 1);
    bcj_field *field = BCJ_ARENA_NEW(b->arena, bcj_field, 1);
    *item = value_node(b, element, inside(within));
    field->name = "element";
    return parent_node(b, BCJ_LIST, at, item, field, 1);
}

bcj_status bcj_parquet_tree_of_file(const bcj_parquet_element *elements, uint32_t n_elements, bcj_calendars calendars,
                                    bcj_arena *arena, bcj_parquet_tree *out, bcj_error *err) {
    builder b = {.next = elements, .end = elements + n_elements, .calendars = calendars, .arena = arena};
    if (!is_well_formed(&b.next, b.end, 0) || b.next != b.end)
        return bcj_fail(err, "the schema is corrupt, or more than %d levels deep", MAX_DEPTH);
    uint32_t n_columns = (uint32_t)elements->n_children;
    if (n_columns > BCJ_MAX_COLUMNS) return bcj_fail(err, "there are more than %d columns", BCJ_MAX_COLUMNS);
    b.next = elements + 1;
    b.leaves = BCJ_ARENA_NEW(arena, bcj_parquet_leaf, n_elements);
    bcj_parquet_node *columns = BCJ_ARENA_NEW(arena, bcj_parquet_node, n_columns);
    bcj_field *fields = BCJ_ARENA_NEW(arena, bcj_field, n_columns);
    for (uint32_t i = 0; i < n_columns; i++) {
        fields[i].name = b.next->name;
        columns[i] = field_node(&b, (place){0});
        fields[i].type = columns[i].refusal ? bcj_type_of(BCJ_BINARY) : columns[i].type;
    }
    *out = (bcj_parquet_tree){{n_columns, fields},   columns, b.n_leaves, b.leaves, n_elements, elements,
                              .members.firsts = NULL};
    return BCJ_OK;
}

void bcj_parquet_tree_add_members(bcj_parquet_tree *tree, bcj_arena *arena) {
    bcj_members members = tree->members = bcj_members_list(tree->schema, arena);
    if (!members.firsts) return;
    bcj_parquet_node *nodes = BCJ_ARENA_NEW(arena, bcj_parquet_node, members.all.n_fields);
    tree->columns = memcpy(nodes, tree->columns, tree->schema.n_fields * sizeof *nodes);
    for (uint32_t i = 0; i < members.all.n_fields; i++)
        for (uint32_t k = 0; k < bcj_members_count(members, i); k++)
            nodes[members.firsts[i] + k] = nodes[i].children[k];
}
