#include "harness.h"

#include <math.h>
#include <stdlib.h>

#include "column/nested.h"
#include "column/nested_key.h"
#include "exec/sort/splitters.h"
#include "exec/sort/top.h"

TEST(sort, radix_is_ordered_and_stable) {
    uint64_t seed = 1;
    for (uint32_t n = 0; n < 200000; n = 3 * n + 1)
        for (unsigned bits = 1; bits <= 64; bits += 9) {
            bcj_sort_pair *pairs = malloc((2 * (size_t)n + 1) * sizeof *pairs);
            uint64_t sum = 0, base = test_random(&seed);
            for (uint32_t i = 0; i < n; i++) {
                uint64_t key =
                    i % 100 == 7 && bits % 2 ? test_random(&seed) : base + (test_random(&seed) >> (64 - bits));
                pairs[i] = (bcj_sort_pair){key, i};
                sum += bcj_hash_combine(key, i);
            }
            bcj_radix_sort(pairs, n, pairs + n);
            uint32_t n_wrong = 0;
            for (uint32_t i = 0; i < n; i++) sum -= bcj_hash_combine(pairs[i].key, pairs[i].row);
            for (uint32_t i = 1; i < n; i++)
                n_wrong += pairs[i - 1].key > pairs[i].key ||
                           (pairs[i - 1].key == pairs[i].key && pairs[i - 1].row > pairs[i].row);
            CU_ASSERT(n_wrong == 0 && sum == 0);
            free(pairs);
        }
}

/* Few values, so that they tie, among them the extremes. */
static bcj_value random_value(bcj_layout layout, uint64_t *seed) {
    static const double reals[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0, 1.5, -1.5, 2};
    static const char text[96] = "aaaaaaaaaaaaaaaaaaaaaaaa\0\0\0\0\0\0\0\0\0\xff\xff\xff\xff\xff\xff\xff\xff\xff"
                                 "b";
    static const int64_t integers[] = {INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX, -1, 0, 1, 2};
    uint64_t r = test_random(seed);
    int64_t integer = integers[r % BCJ_COUNT(integers)];
    switch (layout) {
    case BCJ_LAYOUT_BOOL: return (bcj_value){.integer = r & 1};
    case BCJ_LAYOUT_I32: return (bcj_value){.integer = (int32_t)integer};
    case BCJ_LAYOUT_I64: return (bcj_value){.integer = integer};
    case BCJ_LAYOUT_I128: return (bcj_value){.integer = (bcj_int128)integer * integers[(r >> 8) % BCJ_COUNT(integers)]};
    case BCJ_LAYOUT_BYTES: return (bcj_value){.string = {text + r % 36, (r >> 8) % 24}};
    default: return (bcj_value){.real = reals[r % BCJ_COUNT(reals)]};
    }
}

enum { N_KEYS = 3, N_ROWS = 3000 };

typedef struct {
    bcj_budget budget;
    bcj_arena arena;
    bcj_sort_key keys[N_KEYS];
    bcj_order order;
    bcj_rows rows;
    bcj_buffer space;
    const uint32_t *sorted;
} example;

static void make_example(example *e, uint64_t seed) {
    *e = (example){
        .arena.budget = &e->budget, .order = {N_KEYS, e->keys}, .rows.budget = &e->budget, .space.budget = &e->budget};
    bcj_vector columns[N_KEYS];
    for (size_t k = 0; k < N_KEYS; k++) {
        uint64_t r = test_random(&seed);
        e->keys[k] = (bcj_sort_key){NULL, r >> 8 & 1, r >> 9 & 1};
        uint8_t *nulls = bcj_arena_vector(&e->arena, N_ROWS, 1);
        void *values = bcj_arena_vector(&e->arena, N_ROWS, 16);
        columns[k] = (bcj_vector){(bcj_layout)(r % 7), r >> 10 & 1 ? nulls : NULL, .values = values};
        for (size_t i = 0; i < N_ROWS; i++) {
            nulls[i] = test_random(&seed) % 5 == 0;
            bcj_value_store(columns[k].layout, random_value(columns[k].layout, &seed), values, i);
        }
    }
    CU_ASSERT_FATAL(bcj_rows_append(&e->rows, &(bcj_batch){N_ROWS, N_KEYS, columns}));
    e->sorted = bcj_order_sort(e->order, &e->rows, &e->space);
}

static void free_example(example *e) {
    bcj_rows_free(&e->rows);
    bcj_buffer_free(&e->space);
    bcj_arena_free(&e->arena);
    CU_ASSERT(e->budget.used_bytes == 0);
}

static int compare(bcj_order order, const bcj_rows *left, uint32_t i, const bcj_rows *right, uint32_t j) {
    for (size_t k = 0; k < order.n_keys; k++) {
        bcj_value a = bcj_vector_value(&left->columns[k], i), b = bcj_vector_value(&right->columns[k], j);
        if (a.is_null != b.is_null) return a.is_null == order.keys[k].nulls_first ? -1 : 1;
        int sign = a.is_null ? 0 : bcj_value_compare(left->columns[k].layout, a, b);
        if (sign) return order.keys[k].descending ? -sign : sign;
    }
    return 0;
}

TEST(sort, words_order_as_values_do) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        example e;
        make_example(&e, seed);
        uint32_t n_wrong = 0;
        for (uint32_t i = 1; i < N_ROWS; i++) {
            int sign = compare(e.order, &e.rows, e.sorted[i - 1], &e.rows, e.sorted[i]);
            n_wrong += sign > 0 || (sign == 0 && e.sorted[i - 1] >= e.sorted[i]);
        }
        CU_ASSERT(n_wrong == 0);
        free_example(&e);
    }
}

TEST(sort, rows_fall_between_their_splitters) {
    for (uint64_t seed = 0; seed < 100; seed++) {
        example e;
        bcj_error err;
        make_example(&e, seed);
        bcj_splitters splitters = {.rows.budget = &e.budget};
        ASSERT_OK(bcj_splitters_choose(e.order, &e.rows, (uint32_t)seed + 1, 1, &splitters, &err), &err);
        uint32_t lows[N_ROWS], highs[N_ROWS], ranges[N_ROWS], n_wrong = 0, n = splitters.rows.n_rows;
        bcj_batch batch = {300, N_KEYS, e.rows.columns};
        CU_ASSERT_FATAL(bcj_splitters_assign(e.order, &splitters, &batch, seed, &e.arena, ranges));
        CU_ASSERT_FATAL(!n || bcj_splitters_locate(e.order, splitters.rows.columns, n, &batch, &e.arena, lows, highs));
        for (uint32_t i = 0; i < batch.n_rows; i++) {
            n_wrong += n ? ranges[i] < lows[i] || ranges[i] > highs[i] : ranges[i] != 0;
            for (uint32_t s = 0; s < n; s++) {
                int sign = compare(e.order, &splitters.rows, s, &e.rows, i);
                n_wrong += (sign < 0) != (s < lows[i]) || (sign <= 0) != (s < highs[i]);
            }
        }
        CU_ASSERT(n_wrong == 0);
        bcj_splitters_free(&splitters);
        free_example(&e);
    }
}

TEST(sort, top_keeps_the_first_rows) {
    for (uint64_t seed = 0; seed < 100; seed++) {
        example e;
        make_example(&e, seed);
        bcj_top top = {e.order, 1 + seed * seed / 8, .rows.budget = &e.budget};
        for (uint32_t first = 0; first < N_ROWS; first += 150) {
            bcj_vector columns[N_KEYS];
            for (size_t k = 0; k < N_KEYS; k++) columns[k] = bcj_vector_from(&e.rows.columns[k], first);
            CU_ASSERT_FATAL(bcj_top_add(&top, &(bcj_batch){150, N_KEYS, columns}, &e.arena));
        }
        CU_ASSERT_FATAL(bcj_top_trim(&top) && top.rows.n_rows == top.n_wanted);
        bcj_buffer space = {.budget = &e.budget};
        const uint32_t *sorted = bcj_order_sort(e.order, &top.rows, &space);
        uint32_t n_wrong = 0;
        for (uint32_t i = 0; i < top.n_wanted; i++)
            n_wrong += compare(e.order, &top.rows, sorted[i], &e.rows, e.sorted[i]) != 0;
        CU_ASSERT(n_wrong == 0);
        bcj_buffer_free(&space);
        bcj_rows_free(&top.rows);
        free_example(&e);
    }
}

/* A list of up to two doubles, in which INFINITY stands for NULL. */
static bcj_string list_of(bcj_arena *arena, size_t n, double first, double second) {
    bcj_buffer items = {.budget = arena->budget};
    for (size_t i = 0; i < n; i++) {
        double real = i ? second : first;
        bcj_nested_add(&items, BCJ_LAYOUT_F64, (bcj_value){.is_null = isinf(real), .real = real});
    }
    bcj_string list = {bcj_arena_copy(arena, items.data, items.size), items.size};
    bcj_buffer_free(&items);
    return list;
}

TEST(sort, lists_order_and_group_by_their_items) {
    bcj_budget budget = {0};
    bcj_arena arena = {.budget = &budget};
    bcj_type type = {BCJ_LIST, .n_fields = 1, .fields = &(bcj_field){"element", {.kind = BCJ_DOUBLE}}};
    bcj_string lists[16] = {list_of(&arena, 0, 0, 0),        list_of(&arena, 1, INFINITY, 0),
                            list_of(&arena, 2, INFINITY, 1), list_of(&arena, 1, -2, 0),
                            list_of(&arena, 2, -1, 5),       list_of(&arena, 1, 0, 0),
                            list_of(&arena, 2, 0, INFINITY), list_of(&arena, 2, 0, 3),
                            list_of(&arena, 2, 0, NAN),      list_of(&arena, 2, -0.0, -NAN)};
    bcj_vector vector = {BCJ_LAYOUT_BYTES, .values = lists}, keys, canonical;
    CU_ASSERT_FATAL(bcj_nested_order_keys(type, &vector, 10, &arena, &keys));
    CU_ASSERT_FATAL(bcj_nested_canonical(type, &vector, 10, &arena, &canonical));
    const bcj_string *words = keys.values, *same = canonical.values;
    for (size_t i = 1; i < 9; i++)
        CU_ASSERT(bcj_string_compare(words[i - 1], words[i]) < 0 && bcj_string_equal(same[i], lists[i]));
    CU_ASSERT(bcj_string_equal(words[8], words[9]) && bcj_string_equal(same[8], same[9]));
    bcj_arena_free(&arena);
}
