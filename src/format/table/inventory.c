/* An inventory as bytes. They come from another rank of this same program, so they are trusted. */
#include "format/table/catalog.h"

void bcj_schema_pack(bcj_schema schema, bcj_buffer *out) {
    bcj_buffer_add_u64(out, schema.n_fields);
    for (uint32_t i = 0; i < schema.n_fields; i++) {
        bcj_buffer_add_sized(out, schema.fields[i].name, strlen(schema.fields[i].name));
        bcj_type_pack(schema.fields[i].type, out);
    }
}

static const char *unpack_text(bcj_cursor *cursor, bcj_arena *arena) {
    bcj_bytes text = bcj_cursor_sized(cursor);
    return bcj_arena_copy(arena, text.data, text.size);
}

bool bcj_schema_unpack(bcj_cursor *cursor, bcj_arena *arena, bcj_schema *out) {
    uint32_t n = (uint32_t)bcj_cursor_u64(cursor);
    bcj_field *fields = BCJ_ARENA_NEW(arena, bcj_field, n);
    for (uint32_t i = 0; fields && i < n; i++)
        if (!(fields[i].name = unpack_text(cursor, arena)) || !bcj_type_unpack(cursor, arena, &fields[i].type))
            return false;
    *out = (bcj_schema){n, fields};
    return fields;
}

void bcj_inventory_pack(const bcj_inventory *inventory, const bcj_team *team, bcj_buffer *out) {
    bcj_buffer_add(out, inventory, sizeof *inventory);
    bcj_buffer_add_u64(out, team->node);
    bcj_buffer_add_sized(out, team->host, strlen(team->host));
    bcj_buffer_add(out, inventory->morsels, inventory->n_morsels * sizeof *inventory->morsels);
    for (const bcj_table_file *file = inventory->files; file < inventory->files + inventory->n_files; file++) {
        bcj_buffer_add(out, file, sizeof *file);
        bcj_buffer_add_sized(out, file->input.path, strlen(file->input.path));
    }
    for (const bcj_shape *shape = inventory->shapes; shape < inventory->shapes + inventory->n_shapes; shape++) {
        bcj_buffer_add_u64(out, shape->first_file);
        bcj_schema_pack(shape->schema, out);
        bcj_buffer_add(out, shape->traits, shape->schema.n_fields * sizeof *shape->traits);
    }
}

/* The nodes on which a local table's path does not exist. */
typedef struct {
    unsigned n_nodes;
    const char *first_host;
} absence;

static bcj_status append(bcj_table *table, unsigned own_node, bcj_bytes packed, absence *absent, bcj_error *err) {
    bcj_inventory *all = &table->all, before = *all, added;
    bcj_cursor cursor = bcj_cursor_over(packed);
    bcj_cursor_read(&cursor, &added, sizeof added);
    uint32_t node = (uint32_t)bcj_cursor_u64(&cursor);
    const char *host = (const char *)bcj_cursor_sized(&cursor).data;
    if (added.is_path_missing && !absent->n_nodes++) absent->first_host = host;
    bcj_cursor_read(&cursor, all->morsels + before.n_morsels, added.n_morsels * sizeof *all->morsels);
    for (uint64_t i = 0; i < added.n_morsels; i++) all->morsels[all->n_morsels++].file += before.n_files;
    for (uint64_t i = 0; i < added.n_files; i++) {
        bcj_table_file *file = &all->files[all->n_files++];
        bcj_cursor_read(&cursor, file, sizeof *file);
        file->input.path = unpack_text(&cursor, &table->arena);
        file->node = node;
        file->shape += (uint32_t)before.n_shapes;
        file->first_morsel += before.n_morsels;
    }
    for (uint64_t i = 0; i < added.n_shapes; i++) {
        bcj_shape *shape = &all->shapes[all->n_shapes++];
        shape->first_file = before.n_files + bcj_cursor_u64(&cursor);
        if (!bcj_schema_unpack(&cursor, &table->arena, &shape->schema)) return bcj_fail_memory(err);
        shape->traits = BCJ_ARENA_NEW(&table->arena, bcj_traits, shape->schema.n_fields);
        bcj_cursor_read(&cursor, shape->traits, shape->schema.n_fields * sizeof *shape->traits);
    }
    if (!table->info.is_local || node == own_node) {
        table->first_file = before.n_files;
        table->n_files = added.n_files;
        table->first_morsel = before.n_morsels;
        table->info.n_morsels = added.n_morsels;
    }
    all->is_guessed |= added.is_guessed;
    if (all->format == BCJ_FORMAT_AUTO) all->format = added.format;
    if (added.format == BCJ_FORMAT_AUTO || added.format == all->format) return BCJ_OK;
    return bcj_fail(err, "table \"%s\" is Parquet on some nodes and CSV on others", table->info.name);
}

bcj_status bcj_inventory_join(bcj_table *table, const bcj_team *team, const bcj_bytes *packed, bcj_error *err) {
    bcj_inventory total = {0}, one;
    for (unsigned rank = 0; rank < team->n_ranks; rank++) {
        if (!packed[rank].size) continue;
        memcpy(&one, packed[rank].data, sizeof one);
        total.n_files += one.n_files;
        total.n_shapes += one.n_shapes;
        total.n_morsels += one.n_morsels;
    }
    table->all = (bcj_inventory){.files = BCJ_ARENA_NEW(&table->arena, bcj_table_file, total.n_files),
                                 .shapes = BCJ_ARENA_NEW(&table->arena, bcj_shape, total.n_shapes),
                                 .morsels = BCJ_ARENA_NEW(&table->arena, bcj_morsel, total.n_morsels)};
    absence absent = {0};
    for (unsigned rank = 0; rank < team->n_ranks; rank++)
        if (packed[rank].size) BCJ_TRY(append(table, team->node, packed[rank], &absent, err));
    if (absent.n_nodes && total.n_files)
        bcj_warn(&team->warnings, "the path of local table \"%s\" does not exist on %u of %u nodes, such as %s",
                 table->info.name, absent.n_nodes, team->n_nodes, absent.first_host);
    return BCJ_OK;
}

bcj_status bcj_share_buffer(const bcj_team *team, bcj_status mine, bcj_buffer *bytes, bcj_arena *arena,
                            const bcj_bytes **all, bcj_error *err) {
    if (mine == BCJ_OK) mine = bcj_buffer_check(bytes, err);
    bcj_status st = team->share(team, mine, bcj_buffer_bytes(bytes), arena, all, err);
    bcj_buffer_free(bytes);
    return st == BCJ_OK ? mine : st;
}
