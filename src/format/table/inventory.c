/* An inventory as bytes. They come from another rank of this same program, so they are trusted. */
#include "format/table/methods.h"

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

static size_t file_details_size(const bcj_table *table, const bcj_inventory *inventory) {
    return inventory->format == BCJ_FORMAT_AUTO ? 0 : table->methods->file_details_size;
}

static size_t shape_details_size(const bcj_table *table, const bcj_shape *shape) {
    return shape->schema.n_fields ? shape->schema.n_fields * table->methods->field_details_size : 0;
}

void bcj_inventory_pack(const bcj_table *table, const bcj_inventory *inventory, bcj_buffer *out) {
    bcj_buffer_add(out, inventory, sizeof *inventory);
    const char *witness = table->format_witness ? table->format_witness : "";
    bcj_buffer_add_sized(out, witness, strlen(witness));
    for (const bcj_table_file *file = inventory->files; file < inventory->files + inventory->n_files; file++) {
        bcj_buffer_add(out, file, sizeof *file);
        bcj_buffer_add(out, file->details, file_details_size(table, inventory));
    }
    for (uint64_t i = 0; i < inventory->n_morsels; i++) {
        bcj_morsel morsel = inventory->morsels[i];
        morsel.file = inventory->files[morsel.file].index;
        bcj_buffer_add(out, &morsel, sizeof morsel);
    }
    for (const bcj_shape *shape = inventory->shapes; shape < inventory->shapes + inventory->n_shapes; shape++) {
        bcj_buffer_add_u64(out, inventory->files[shape->first_file].index);
        bcj_schema_pack(shape->schema, out);
        bcj_buffer_add(out, shape->details, shape_details_size(table, shape));
        bcj_buffer_add_sized(out, shape->summaries, shape->n_summaries * sizeof *shape->summaries);
    }
}

/* `size` bytes of `data`, then zeros up to `room`. */
static void *copy_into(bcj_arena *arena, const void *data, size_t size, size_t room) {
    void *copy = bcj_arena_zeroed(arena, room, 1);
    return size ? memcpy(copy, data, size) : copy;
}

static bcj_status append_shape(bcj_table *table, bcj_cursor *cursor, bcj_error *err) {
    bcj_shape *shape = &table->all.shapes[table->all.n_shapes++];
    shape->first_file = bcj_cursor_u64(cursor);
    if (!bcj_schema_unpack(cursor, &table->arena, &shape->schema)) return bcj_fail_memory(err);
    size_t size = shape_details_size(table, shape);
    shape->details = copy_into(&table->arena, bcj_cursor_take(cursor, size), size, size);
    bcj_bytes summaries = bcj_cursor_sized(cursor);
    shape->n_summaries = (uint32_t)(summaries.size / sizeof *shape->summaries);
    if (summaries.size) shape->summaries = copy_into(&table->arena, summaries.data, summaries.size, summaries.size);
    return BCJ_OK;
}

static bcj_status append(bcj_table *table, const bcj_team *team, bcj_bytes packed, bcj_error *err) {
    bcj_inventory *all = &table->all, added;
    bcj_cursor cursor = bcj_cursor_over(packed);
    bcj_cursor_read(&cursor, &added, sizeof added);
    const char *witness = unpack_text(&cursor, &table->arena);
    if (added.format != BCJ_FORMAT_AUTO) BCJ_TRY(bcj_table_adopt_format(table, team, added.format, witness, err));
    size_t details_size = file_details_size(table, &added);
    for (uint64_t i = 0; i < added.n_files; i++) {
        bcj_table_file found;
        bcj_cursor_read(&cursor, &found, sizeof found);
        bcj_table_file *file = &all->files[found.index];
        found.input.path = file->input.path;
        found.input.location = file->input.location;
        found.details =
            details_size ? copy_into(&table->arena, bcj_cursor_take(&cursor, details_size), details_size, details_size)
                         : file->details;
        found.shape += (uint32_t)all->n_shapes;
        found.first_morsel += all->n_morsels;
        found.is_inspected = true;
        found.original_ns = found.input.modified_ns;
        *file = found;
    }
    bcj_cursor_read(&cursor, all->morsels + all->n_morsels, added.n_morsels * sizeof *all->morsels);
    all->n_morsels += added.n_morsels;
    for (uint64_t i = 0; i < added.n_shapes; i++) BCJ_TRY(append_shape(table, &cursor, err));
    all->is_guessed |= added.is_guessed;
    return BCJ_OK;
}

bcj_status bcj_inventory_join(bcj_table *table, const bcj_team *team, const bcj_bytes *packed, bcj_error *err) {
    bcj_inventory *all = &table->all, total = *all, one;
    for (unsigned rank = 0; rank < team->n_ranks; rank++) {
        if (!packed[rank].size) continue;
        memcpy(&one, packed[rank].data, sizeof one);
        total.n_shapes += one.n_shapes;
        total.n_morsels += one.n_morsels;
    }
    all->shapes =
        copy_into(&table->arena, all->shapes, all->n_shapes * sizeof(bcj_shape), total.n_shapes * sizeof(bcj_shape));
    all->morsels = copy_into(&table->arena, all->morsels, all->n_morsels * sizeof(bcj_morsel),
                             total.n_morsels * sizeof(bcj_morsel));
    for (unsigned rank = 0; rank < team->n_ranks; rank++)
        if (packed[rank].size) BCJ_TRY(append(table, team, packed[rank], err));
    return BCJ_OK;
}

bcj_status bcj_share_buffer(const bcj_team *team, bcj_status mine, bcj_buffer *bytes, bcj_arena *arena,
                            const bcj_bytes **all, bcj_error *err) {
    if (mine == BCJ_OK) mine = bcj_buffer_check(bytes, err);
    bcj_status st = team->share(team, mine, bcj_buffer_bytes(bytes), arena, all, err);
    bcj_buffer_free(bytes);
    return st == BCJ_OK ? mine : st;
}
