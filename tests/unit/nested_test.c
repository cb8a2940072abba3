#include "harness.h"

#include "column/nested.h"
#include "column/nested_view.h"

#define N_ROWS 700

static bcj_value random_value(bcj_layout layout, uint64_t *seed) {
    static const char letters[128] = "the quick brown fox jumps over the lazy dog, and then once again";
    uint64_t word = test_random(seed);
    if (word % 7 == 0) return (bcj_value){.is_null = true};
    if (layout == BCJ_LAYOUT_BYTES) return (bcj_value){.string = {letters + word % 5, word % 59}};
    if (layout == BCJ_LAYOUT_F64) return (bcj_value){.real = (double)(word % 1000) / 8};
    return (bcj_value){.integer = layout == BCJ_LAYOUT_BOOL ? word & 1 : word >> 34};
}

static void check_round_trip(bcj_type type, uint64_t seed) {
    bcj_budget budget = {0};
    bcj_arena arena = {.budget = &budget};
    bcj_buffer bytes = {.budget = &budget};
    bcj_string rows[N_ROWS];
    uint8_t nulls[N_ROWS];
    size_t lengths[N_ROWS];
    uint64_t replay = seed;
    for (size_t row = 0; row < N_ROWS; row++, bytes.size = 0) {
        nulls[row] = row % 11 == 3;
        lengths[row] = nulls[row] ? 0 : type.kind == BCJ_STRUCT ? 1 : row * row % 23;
        for (size_t i = 0; i < lengths[row] * type.n_fields; i++) {
            bcj_layout layout = bcj_type_layout(type.fields[i % type.n_fields].type);
            bcj_nested_add(&bytes, layout, random_value(layout, &seed));
        }
        rows[row] = (bcj_string){bcj_arena_copy(&arena, bytes.data, bytes.size), bytes.size};
    }
    bcj_vector packed = {BCJ_LAYOUT_BYTES, nulls, .values = rows}, again;
    bcj_nested_view view;
    CU_ASSERT_FATAL(bcj_nested_unpack(type, &packed, N_ROWS, &arena, &view));
    CU_ASSERT_FATAL(bcj_nested_pack(&view, &arena, &again));
    for (size_t row = 0; row < N_ROWS; row++) {
        size_t first = view.offsets ? view.offsets[row] : row;
        CU_ASSERT(view.offsets ? view.offsets[row + 1] - first == lengths[row]
                               : !nulls[row] || bcj_vector_value(view.children, row).is_null);
        for (size_t i = 0; i < lengths[row] * type.n_fields; i++) {
            const bcj_vector *child = &view.children[i % type.n_fields];
            bcj_value got = bcj_vector_value(child, first + i / type.n_fields);
            bcj_value wanted = random_value(child->layout, &replay);
            CU_ASSERT(got.is_null == wanted.is_null && (got.is_null || !bcj_value_compare(child->layout, got, wanted)));
        }
        CU_ASSERT(bcj_string_equal(((const bcj_string *)again.values)[row], rows[row]));
    }
    bcj_buffer_free(&bytes);
    bcj_arena_free(&arena);
}

TEST(nested, a_view_holds_the_items_and_packs_to_the_same_bytes) {
    const bcj_field fields[] = {{"a", bcj_type_of(BCJ_BOOLEAN)}, {"b", bcj_type_of(BCJ_INT)},
                                {"c", bcj_type_of(BCJ_STRING)},  {"d", bcj_type_of(BCJ_DOUBLE)},
                                {"e", bcj_type_decimal(30, 2)},  {"f", bcj_type_of(BCJ_BIGINT)}};
    for (uint32_t i = 0; i < BCJ_COUNT(fields); i++) {
        check_round_trip((bcj_type){.kind = BCJ_LIST, .n_fields = 1, .fields = fields + i}, i);
        if (i) check_round_trip((bcj_type){.kind = BCJ_MAP, .n_fields = 2, .fields = fields + i - 1}, i);
        check_round_trip((bcj_type){.kind = BCJ_STRUCT, .n_fields = i + 1, .fields = fields}, i);
    }
}
