/* Vectors as Arrow arrays, of the types that bcj_arrow_export_schema names. Each array owns its buffers, because a
 * consumer may move a child away and release the rest. */
#include "column/arrow.h"
#include "column/nested.h"

typedef struct ArrowArray arrow_array;

/* The pointers to the children follow them. */
typedef struct {
    void *buffers[3];
    arrow_array children[];
} exported_array;

static void release_array(arrow_array *array) {
    exported_array *own = array->private_data;
    for (int64_t i = 0; i < array->n_children; i++)
        if (own->children[i].release) own->children[i].release(&own->children[i]);
    for (size_t i = 0; i < BCJ_COUNT(own->buffers); i++) bcj_carved_free(own->buffers[i]);
    bcj_carved_free(own);
    array->release = NULL;
}

static bool begin_array(size_t n_rows, size_t n_children, bcj_carver *carver, arrow_array *out) {
    size_t size = sizeof(exported_array) + n_children * (sizeof *out + sizeof(void *));
    exported_array *own = bcj_carve(carver, size);
    if (!own) return false;
    memset(own, 0, size);
    *out = (arrow_array){.length = (int64_t)n_rows,
                         .n_buffers = 1,
                         .n_children = (int64_t)n_children,
                         .buffers = (const void **)own->buffers,
                         .children = (arrow_array **)(own->children + n_children),
                         .release = release_array,
                         .private_data = own};
    for (size_t i = 0; i < n_children; i++) out->children[i] = &own->children[i];
    return true;
}

static void *add_buffer(arrow_array *array, size_t size, bcj_carver *carver) {
    return ((exported_array *)array->private_data)->buffers[array->n_buffers++] = bcj_carve(carver, size + BCJ_PADDING);
}

/* Returns the number of bits set. */
static size_t pack_bits(const uint8_t *flags, size_t n, bool invert, uint8_t *bits) {
    size_t n_set = 0;
    for (size_t i = 0; i < n; i += 8) {
        uint64_t ones = (bcj_load64(flags + i) ^ -(uint64_t)invert) & UINT64_C(0x0101010101010101);
        if (n - i < 8) ones &= (UINT64_C(1) << (n - i) * 8) - 1;
        bits[i / 8] = (uint8_t)(ones * UINT64_C(0x0102040810204080) >> 56);
        n_set += ones * UINT64_C(0x0101010101010101) >> 56;
    }
    return n_set;
}

static bool is_null(const bcj_vector *vector, size_t row) { return vector->nulls && vector->nulls[row]; }

static bcj_status fail_too_large(bcj_error *err) {
    return bcj_fail(err, "a column has more than 2 GiB in one batch of rows, which an Arrow array cannot hold");
}

static bcj_status export_fixed(bcj_type type, const bcj_vector *vector, size_t n, bcj_carver *carver, arrow_array *out,
                               bcj_error *err) {
    size_t own_width = bcj_layout_width(vector->layout), width = own_width;
    if (type.kind == BCJ_TINYINT || type.kind == BCJ_SMALLINT) width = type.kind == BCJ_TINYINT ? 1 : 2;
    if (type.kind == BCJ_DECIMAL) width = sizeof(bcj_int128);
    uint8_t *values = add_buffer(out, n * width, carver);
    if (!values) return bcj_fail_memory(err);
    if (type.kind == BCJ_BOOLEAN) pack_bits(vector->values, n, false, values);
    else if (width > own_width)
        for (size_t i = 0; i < n; i++) ((bcj_int128 *)values)[i] = ((const int64_t *)vector->values)[i];
    else if (width < own_width)
        for (size_t i = 0; i < n; i++) memcpy(values + i * width, (const int32_t *)vector->values + i, sizeof(int16_t));
    else if (n) memcpy(values, vector->values, n * width);
    /* What lies under a NULL may come from a row that the result lacks. */
    for (size_t i = 0; vector->nulls && i < n; i++) {
        if (!vector->nulls[i]) continue;
        if (type.kind == BCJ_BOOLEAN) values[i / 8] &= (uint8_t) ~(1U << i % 8);
        else memset(values + i * width, 0, width);
    }
    for (size_t i = 0; type.kind == BCJ_INTERVAL && i < n; i++) {
        int64_t *micros = (int64_t *)values + 2 * i + 1; /* Arrow's months and days are followed by nanoseconds */
        if (__builtin_mul_overflow(*micros, 1000, micros))
            return bcj_fail(err, "an INTERVAL has too many hours for Arrow");
    }
    return BCJ_OK;
}

static bcj_status export_strings(const bcj_vector *vector, size_t n, bcj_carver *carver, arrow_array *out,
                                 bcj_error *err) {
    const bcj_string *strings = vector->values;
    int32_t *offsets = add_buffer(out, (n + 1) * sizeof *offsets, carver);
    if (!offsets) return bcj_fail_memory(err);
    size_t size = offsets[0] = 0;
    for (size_t i = 0; i < n; i++) {
        size += strings[i].size & ((size_t)is_null(vector, i) - 1);
        offsets[i + 1] = (int32_t)size;
    }
    if (size > INT32_MAX) return fail_too_large(err);
    char *bytes = add_buffer(out, size, carver);
    if (!bytes) return bcj_fail_memory(err);
    for (size_t i = 0; i < n; i++)
        bcj_string_copy(bytes + offsets[i], (bcj_string){strings[i].data, (size_t)(offsets[i + 1] - offsets[i])});
    return BCJ_OK;
}

static bcj_status export_array(bcj_type type, const bcj_vector *vector, size_t n, bcj_arrow_exporter *exporter,
                               arrow_array *out, bcj_error *err);

static bcj_string items_at(const bcj_vector *vector, size_t row) {
    return is_null(vector, row) ? bcj_string_empty() : ((const bcj_string *)vector->values)[row];
}

/* Takes the next item of each of `n` runs as a child array. A run that has ended gives NULL. */
static bcj_status export_next_items(bcj_type type, bcj_string *runs, size_t n, bcj_arrow_exporter *exporter,
                                    arrow_array *out, bcj_error *err) {
    bcj_layout layout = bcj_type_layout(type);
    void *values = bcj_arena_vector(&exporter->scratch, n, bcj_layout_width(layout));
    uint8_t *nulls = bcj_arena_vector(&exporter->scratch, n, 1);
    if (!values || !nulls) return bcj_fail_memory(err);
    for (size_t i = 0; i < n; i++) {
        bcj_value item;
        if (!bcj_nested_next(&runs[i], layout, &item)) item = (bcj_value){.is_null = true};
        nulls[i] = item.is_null;
        bcj_value_store(layout, item, values, i);
    }
    return export_array(type, &(bcj_vector){.layout = layout, .nulls = nulls, .values = values}, n, exporter, out, err);
}

static bcj_status export_fields(bcj_type type, bcj_string *runs, size_t n, bcj_arrow_exporter *exporter,
                                arrow_array *out, bcj_error *err) {
    for (uint32_t i = 0; i < type.n_fields; i++)
        BCJ_TRY(export_next_items(type.fields[i].type, runs, n, exporter, out->children[i], err));
    return BCJ_OK;
}

/* Passes over one element of a list, or one entry of a map. */
static bool skip_element(bcj_type type, bcj_string *items) {
    for (uint32_t i = 0; i < type.n_fields; i++)
        if (!bcj_nested_next(items, BCJ_LAYOUT_BYTES, &(bcj_value){0})) return false;
    return true;
}

static bcj_status export_lists(bcj_type type, const bcj_vector *vector, size_t n, bcj_arrow_exporter *exporter,
                               arrow_array *out, bcj_error *err) {
    int32_t *offsets = add_buffer(out, (n + 1) * sizeof *offsets, &exporter->carver);
    if (!offsets) return bcj_fail_memory(err);
    size_t n_elements = 0;
    offsets[0] = 0;
    for (size_t i = 0; i < n; i++) {
        for (bcj_string items = items_at(vector, i); skip_element(type, &items);) n_elements++;
        if (n_elements > INT32_MAX) return fail_too_large(err);
        offsets[i + 1] = (int32_t)n_elements;
    }
    bcj_string *runs = bcj_arena_vector(&exporter->scratch, n_elements, sizeof *runs), *run = runs;
    if (!runs) return bcj_fail_memory(err);
    for (size_t i = 0; i < n; i++)
        for (bcj_string items = items_at(vector, i), rest = items; skip_element(type, &rest); items = rest)
            *run++ = items;
    if (type.kind == BCJ_LIST) return export_fields(type, runs, n_elements, exporter, out, err);
    if (!begin_array(n_elements, type.n_fields, &exporter->carver, out->children[0])) return bcj_fail_memory(err);
    return export_fields(type, runs, n_elements, exporter, out->children[0], err);
}

static bcj_status export_array(bcj_type type, const bcj_vector *vector, size_t n, bcj_arrow_exporter *exporter,
                               arrow_array *out, bcj_error *err) {
    bcj_carver *carver = &exporter->carver;
    if (!begin_array(n, type.kind == BCJ_MAP ? 1 : type.n_fields, carver, out)) return bcj_fail_memory(err);
    if (type.kind == BCJ_VOID) {
        out->n_buffers = 0;
        out->null_count = out->length;
        return BCJ_OK;
    }
    if (vector->nulls) {
        uint8_t *validity = ((exported_array *)out->private_data)->buffers[0] = bcj_carve(carver, bcj_divide_up(n, 8));
        if (!validity) return bcj_fail_memory(err);
        out->null_count = (int64_t)(n - pack_bits(vector->nulls, n, true, validity));
    }
    if (vector->layout != BCJ_LAYOUT_BYTES) return export_fixed(type, vector, n, carver, out, err);
    if (!bcj_type_is_nested(type)) return export_strings(vector, n, carver, out, err);
    if (type.kind != BCJ_STRUCT) return export_lists(type, vector, n, exporter, out, err);
    bcj_string *runs = bcj_arena_vector(&exporter->scratch, n, sizeof *runs);
    if (!runs) return bcj_fail_memory(err);
    for (size_t i = 0; i < n; i++) runs[i] = items_at(vector, i);
    return export_fields(type, runs, n, exporter, out, err);
}

bcj_arrow_exporter bcj_arrow_exporter_on(bcj_budget *budget) {
    return (bcj_arrow_exporter){.carver.budget = budget, .scratch.budget = budget};
}

void bcj_arrow_exporter_close(bcj_arrow_exporter *exporter) {
    bcj_carver_close(&exporter->carver);
    bcj_arena_free(&exporter->scratch);
}

bcj_status bcj_arrow_export_batch(bcj_arrow_exporter *exporter, bcj_schema schema, const bcj_batch *batch,
                                  struct ArrowArray *out, bcj_error *err) {
    *out = (arrow_array){0};
    if (!begin_array(batch->n_rows, schema.n_fields, &exporter->carver, out)) return bcj_fail_memory(err);
    bcj_status st = BCJ_OK;
    for (uint32_t i = 0; st == BCJ_OK && i < schema.n_fields; i++) {
        bcj_vector flat = {.layout = bcj_type_layout(schema.fields[i].type)};
        bcj_arena_reset(&exporter->scratch);
        if (batch->n_rows && !bcj_vector_flatten(&batch->columns[i], batch->n_rows, &exporter->scratch, &flat))
            st = bcj_fail_memory(err);
        else st = export_array(schema.fields[i].type, &flat, batch->n_rows, exporter, out->children[i], err);
    }
    if (st != BCJ_OK) out->release(out);
    return st;
}
