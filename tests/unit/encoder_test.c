/* Batches of every type, flat and coded, through the text encoders and through Arrow and back. */
#include <math.h>

#include "column/arrow.h"
#include "column/nested.h"
#include "column/text.h"
#include "format/encoder.h"
#include "format/text/lines.h"
#include "harness.h"

#define N_ROWS 700
#define N_ENTRIES 1000 /* so that a coded column is spelled row by row in one batch, and by entry in the next */

static const bcj_field pair[] = {{"k", {.kind = BCJ_STRING}}, {"v", {.kind = BCJ_DATE}}};
static const bcj_field element[] = {{"item", {.kind = BCJ_STRUCT, .n_fields = 2, .fields = pair}}};
static const bcj_field fields[] = {
    {"flag", {.kind = BCJ_BOOLEAN}},
    {"tiny", {.kind = BCJ_TINYINT}},
    {"small", {.kind = BCJ_SMALLINT}},
    {"int", {.kind = BCJ_INT}},
    {"big", {.kind = BCJ_BIGINT}},
    {"float", {.kind = BCJ_FLOAT}},
    {"double", {.kind = BCJ_DOUBLE}},
    {"narrow", {.kind = BCJ_DECIMAL, .precision = 18, .scale = 3}},
    {"wide", {.kind = BCJ_DECIMAL, .precision = 38, .scale = 20}},
    {"date", {.kind = BCJ_DATE}},
    {"time", {.kind = BCJ_TIME}},
    {"micros", {.kind = BCJ_TIMESTAMP, .zoneless = true}},
    {"nanos", {.kind = BCJ_TIMESTAMP_NS}},
    {"a \"text\" with a name of more than 32 bytes", {.kind = BCJ_STRING}},
    {"binary", {.kind = BCJ_BINARY}},
    {"list", {.kind = BCJ_LIST, .n_fields = 1, .fields = element}},
    {"struct", {.kind = BCJ_STRUCT, .n_fields = 2, .fields = pair}},
    {"map", {.kind = BCJ_MAP, .n_fields = 2, .fields = pair}},
};
static const bcj_schema schema = {BCJ_COUNT(fields), fields};

typedef struct {
    bcj_budget budget;
    bcj_arena arena;
    uint64_t seed;
    bcj_vector columns[BCJ_COUNT(fields)];
    bcj_dictionary dictionaries[BCJ_COUNT(fields)];
    bcj_batch batch;
} sample;

static bcj_value random_value(sample *s, bcj_type type) {
    static const char *const oddities[] = {",", "\"", "\n", "\r", " ", "\\", "\t", "é", "\xff"};
    static const double reals[] = {NAN, -INFINITY, -0.0, 1e300};
    uint64_t r = test_random(&s->seed);
    int64_t n = (int64_t)test_random(&s->seed) >> r % 64;
    switch (type.kind) {
    case BCJ_BOOLEAN: return (bcj_value){.integer = r & 1};
    case BCJ_TINYINT: return (bcj_value){.integer = n % 128};
    case BCJ_SMALLINT: return (bcj_value){.integer = n % 32768};
    case BCJ_FLOAT:
    case BCJ_DOUBLE: return (bcj_value){.real = r % 9 ? (double)n / 100 : reals[r % 4]};
    case BCJ_DECIMAL: return (bcj_value){.integer = (bcj_int128)(n / 10) * (type.precision > 18 ? r : 1)};
    default:
        if (bcj_type_layout(type) != BCJ_LAYOUT_BYTES) return (bcj_value){.integer = n};
    }
    bcj_buffer text = {.budget = &s->budget};
    for (uint64_t i = 0; !type.n_fields && i < r % 70; i++) {
        uint64_t pick = test_random(&s->seed) % 500;
        bcj_buffer_add_text(&text, pick < BCJ_COUNT(oddities) ? oddities[pick] : "x");
    }
    for (uint64_t i = 0; i < type.n_fields * (type.kind == BCJ_STRUCT ? 1 : r % 3); i++) {
        bcj_type inner = type.fields[i % type.n_fields].type;
        bcj_value item = random_value(s, inner);
        item.is_null = test_random(&s->seed) % 4 == 0 && (type.kind != BCJ_MAP || i % 2);
        bcj_nested_add(&text, bcj_type_layout(inner), item);
    }
    bcj_value value = {.string = {bcj_arena_copy(&s->arena, text.data, text.size), text.size}};
    bcj_buffer_free(&text);
    return value;
}

static void make_sample(sample *s, bool is_coded, bool has_nulls) {
    *s = (sample){.arena.budget = &s->budget, .batch = {N_ROWS, schema.n_fields, s->columns}};
    for (uint32_t c = 0; c < schema.n_fields; c++) {
        bcj_layout layout = bcj_type_layout(fields[c].type);
        void *values = bcj_arena_vector(&s->arena, N_ENTRIES, bcj_layout_width(layout));
        uint32_t *codes = bcj_arena_vector(&s->arena, N_ROWS, sizeof *codes);
        uint8_t *nulls = bcj_arena_vector(&s->arena, N_ROWS, 1);
        for (size_t i = 0; i < N_ENTRIES; i++) bcj_value_store(layout, random_value(s, fields[c].type), values, i);
        for (size_t i = 0; i < N_ROWS; i++) {
            codes[i] = (uint32_t)(test_random(&s->seed) % N_ENTRIES);
            nulls[i] = test_random(&s->seed) % 5 == 0;
        }
        s->dictionaries[c] = (bcj_dictionary){bcj_dictionary_new_id(), N_ENTRIES, values};
        s->columns[c] = is_coded ? (bcj_vector){.layout = layout, .dictionary = &s->dictionaries[c], .codes = codes}
                                 : (bcj_vector){.layout = layout, .values = values};
        s->columns[c].nulls = has_nulls ? nulls : NULL;
    }
}

static void add_plain_field(bcj_type type, bcj_value value, bcj_buffer *out) {
    bcj_buffer text = {.budget = out->budget};
    bcj_value_print(type, value, &text);
    const char *field = bcj_buffer_text(&text);
    bool is_quoted =
        !text.size || strpbrk(field, ",\"\r\n") || strchr(" \t", *field) || strchr(" \t", field[text.size - 1]);
    if (is_quoted) bcj_buffer_add_byte(out, '"');
    for (; *field; field++) bcj_buffer_add(out, *field == '"' ? "\"\"" : field, 1U + (*field == '"'));
    if (is_quoted) bcj_buffer_add_byte(out, '"');
    bcj_buffer_free(&text);
}

/* The slow and plain way to the same lines. */
static void add_plain_lines(const bcj_batch *batch, bool is_json, bcj_buffer *out) {
    for (uint32_t row = 0; row < batch->n_rows; row++) {
        for (uint32_t c = 0; c < schema.n_fields; c++) {
            bcj_value value = bcj_vector_value(&batch->columns[c], row);
            bcj_value name = {.string = {fields[c].name, strlen(fields[c].name)}};
            bcj_buffer_add_text(out, c ? "," : (is_json ? "{" : ""));
            if (is_json) {
                bcj_value_print_json(bcj_type_of(BCJ_STRING), name, out);
                bcj_buffer_add_byte(out, ':');
                bcj_value_print_json(fields[c].type, value, out);
            } else if (!value.is_null) add_plain_field(fields[c].type, value, out);
        }
        bcj_buffer_add_text(out, is_json ? "}\n" : "\n");
    }
}

static bcj_status encode_thrice(const sample *s, bcj_format format, bcj_budget *budget, const bcj_buffer *wanted) {
    bcj_error err;
    bcj_arena scratch = {.budget = budget};
    bcj_encoder *encoder;
    bcj_write_options options = bcj_write_options_of(format);
    bcj_status st = bcj_encoder_new(&options, schema, 64 * BCJ_MIB, budget, &encoder, &err);
    for (int i = 0; st == BCJ_OK && i < 3; i++) {
        bcj_piece piece;
        st = bcj_encoder_add(encoder, &s->batch, &scratch, &err);
        if (st == BCJ_OK) st = bcj_encoder_take(encoder, &piece, &err);
        if (st != BCJ_OK) break;
        CU_ASSERT(piece.n_rows == N_ROWS && piece.extents->size == wanted->size &&
                  memcmp(piece.extents->data, wanted->data, wanted->size) == 0);
    }
    bcj_encoder_free(encoder);
    bcj_arena_free(&scratch);
    return st;
}

TEST(encoder, lines_match_single_values_or_run_out_of_memory) {
    for (int variant = 0; variant < 8; variant++) {
        sample s;
        make_sample(&s, variant & 1, variant & 2);
        bcj_buffer wanted = {.budget = &s.budget};
        add_plain_lines(&s.batch, variant & 4, &wanted);
        bcj_budget budget = {0};
        bcj_status st;
        do {
            budget.limit_bytes += budget.limit_bytes / 3 + 200;
            st = encode_thrice(&s, variant & 4 ? BCJ_FORMAT_JSONL : BCJ_FORMAT_CSV, &budget, &wanted);
            CU_ASSERT(budget.used_bytes == 0);
        } while (st == BCJ_NO_MEMORY);
        CU_ASSERT(st == BCJ_OK);
        bcj_buffer_free(&wanted);
        bcj_arena_free(&s.arena);
    }
}

TEST(encoder, header_quotes_what_could_mislead) {
    bcj_field names[] = {{.name = "a"},   {.name = "b,c"},  {.name = " d"},
                         {.name = "e;f"}, {.name = "g\"|"}, {.name = ""}};
    bcj_buffer text = {.budget = &(bcj_budget){0}};
    bcj_write_options options = bcj_write_options_of(BCJ_FORMAT_CSV);
    bcj_error err;
    ASSERT_OK(bcj_encode_file_start(&options, (bcj_schema){BCJ_COUNT(names), names}, &text, &err), &err);
    CU_ASSERT_STRING_EQUAL(bcj_buffer_text(&text), "a,\"b,c\",\" d\",\"e;f\",\"g\"\"|\",\"\"\n");
    bcj_buffer_free(&text);
}

static bcj_status import_lines(const bcj_arrow_importer *importer, const struct ArrowArray *array, bcj_arena *arena,
                               bcj_buffer *lines, bcj_error *err) {
    const bcj_arrow_rows *rows;
    bcj_vector columns[BCJ_COUNT(fields)];
    bcj_batch batch = {(uint32_t)array->length, schema.n_fields, columns};
    BCJ_TRY(bcj_arrow_rows_new(importer, array, arena, &rows, err));
    for (uint32_t c = 0; c < batch.n_columns; c++)
        BCJ_TRY(bcj_arrow_rows_read(rows, c, 0, batch.n_rows, arena, &columns[c], err));
    add_plain_lines(&batch, true, lines);
    return bcj_buffer_check(lines, err);
}

static bcj_status through_arrow(const sample *s, bcj_budget *budget, bcj_buffer *lines) {
    bcj_error err;
    bcj_arena arena = {.budget = budget};
    struct ArrowSchema described = {0};
    struct ArrowArray array = {0};
    bcj_arrow_importer *importer = NULL;
    bcj_status st = bcj_arrow_export_schema(schema, budget, &described, &err);
    bcj_arrow_exporter exporter = bcj_arrow_exporter_on(budget);
    if (st == BCJ_OK) st = bcj_arrow_export_batch(&exporter, schema, &s->batch, &array, &err);
    bcj_arrow_exporter_close(&exporter);
    if (st == BCJ_OK) st = bcj_arrow_importer_new(&described, &arena, &importer, &err);
    if (described.release) described.release(&described);
    if (st == BCJ_OK) st = import_lines(importer, &array, &arena, lines, &err);
    for (uint32_t c = 0; st == BCJ_OK && c < schema.n_fields; c++) {
        bcj_field field = bcj_arrow_importer_schema(importer).fields[c];
        CU_ASSERT(bcj_type_equal(field.type, fields[c].type) && field.type.zoneless == fields[c].type.zoneless &&
                  strcmp(field.name, fields[c].name) == 0);
    }
    if (array.release) array.release(&array);
    bcj_arena_free(&arena);
    return st;
}

TEST(encoder, arrow_round_trips_or_runs_out_of_memory) {
    for (int variant = 0; variant < 4; variant++) {
        sample s;
        make_sample(&s, variant & 1, variant & 2);
        bcj_buffer wanted = {.budget = &s.budget}, got = wanted;
        add_plain_lines(&s.batch, true, &wanted);
        bcj_budget budget = {0};
        bcj_status st;
        do {
            budget.limit_bytes += budget.limit_bytes / 16 + 200;
            st = through_arrow(&s, &budget, &got);
            CU_ASSERT(budget.used_bytes == 0);
        } while (st == BCJ_NO_MEMORY);
        CU_ASSERT(st == BCJ_OK && strcmp(bcj_buffer_text(&got), bcj_buffer_text(&wanted)) == 0);
        bcj_buffer_free(&wanted);
        bcj_buffer_free(&got);
        bcj_arena_free(&s.arena);
    }
}
