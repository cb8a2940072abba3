#include "harness.h"

#include "exec/aggregate/coder.h"
#include "exec/aggregate/packed.h"

enum { N_KEYS = 2, N_NAMES = 30 };

static const bcj_expr number_key = {.type.kind = BCJ_BIGINT}, name_key = {.type.kind = BCJ_STRING};
static const bcj_expr *const key_exprs[N_KEYS] = {&number_key, &name_key};
static const char letters[N_NAMES + 64] = "the quick brown fox jumps over the lazy dog";

typedef struct {
    int64_t numbers[BCJ_BATCH_ROWS + BCJ_PADDING];
    uint8_t nulls[N_KEYS][BCJ_BATCH_ROWS + BCJ_PADDING];
    uint32_t codes[BCJ_BATCH_ROWS + BCJ_PADDING];
    bcj_string names[BCJ_BATCH_ROWS + BCJ_PADDING], entries[N_NAMES + BCJ_PADDING];
    bcj_dictionary dictionary;
    bcj_vector keys[N_KEYS];
} batch_data;

/* Every few batches the range moves, the dictionary changes or gives way to flat strings, and NULLs come or go. */
static void make_batch(batch_data *data, uint64_t index, uint64_t *seed) {
    static const int64_t bases[] = {0, 30, -100, INT64_MAX - 49, INT64_MIN, 5};
    uint64_t era = index / 20, shape = bcj_hash_word(index / 3);
    if (index % 5 == 0) {
        for (size_t i = 0; i < N_NAMES; i++)
            data->entries[i] = (bcj_string){letters, test_random(seed) % (era % 2 ? 40 : 20)};
        data->dictionary = (bcj_dictionary){bcj_dictionary_new_id(), N_NAMES, data->entries};
    }
    for (size_t i = 0; i < BCJ_BATCH_ROWS; i++) {
        data->numbers[i] = bases[era % BCJ_COUNT(bases)] + (int64_t)(test_random(seed) % (30 + index % 20));
        data->codes[i] = (uint32_t)(test_random(seed) % N_NAMES);
        data->names[i] = data->entries[data->codes[i]];
        for (size_t k = 0; k < N_KEYS; k++) data->nulls[k][i] = test_random(seed) % 9 == 0;
    }
    data->keys[0] = (bcj_vector){BCJ_LAYOUT_I64, shape & 1 ? data->nulls[0] : NULL, .values = data->numbers};
    data->keys[1] = (bcj_vector){BCJ_LAYOUT_BYTES, shape & 2 ? data->nulls[1] : NULL, .values = data->names};
    if (shape & 4)
        data->keys[1] = (bcj_vector){BCJ_LAYOUT_BYTES, data->keys[1].nulls, NULL, &data->dictionary, data->codes};
}

static bool keys_equal(const bcj_vector *left, uint32_t i, const bcj_vector *right, uint32_t j) {
    for (size_t k = 0; k < N_KEYS; k++) {
        bcj_value a = bcj_vector_value(&left[k], i), b = bcj_vector_value(&right[k], j);
        if (a.is_null != b.is_null || (!a.is_null && bcj_value_compare(left[k].layout, a, b) != 0)) return false;
    }
    return true;
}

/* Counts the rows whose group has other keys, and the groups that a plain table would not have kept apart. */
static uint32_t count_wrong_groups(size_t array_bytes) {
    static batch_data data;
    bcj_budget budget = {0};
    bcj_arena scratch = {.budget = &budget};
    bcj_groups plain = {.exprs = {N_KEYS, key_exprs}, .keys.budget = &budget};
    bcj_key_coder *coder = bcj_key_coder_new(&budget, plain.exprs, array_bytes);
    bcj_packed_groups *packed = bcj_packed_groups_new(&budget, N_KEYS, array_bytes);
    const bcj_rows *kept = bcj_packed_groups_keys(packed);
    uint32_t ids[BCJ_BATCH_ROWS], n_wrong = 0;
    uint64_t hashes[BCJ_BATCH_ROWS] = {0};
    for (uint64_t index = 0, seed = 0; index < 160; index++) {
        make_batch(&data, index, &seed);
        uint32_t n = index % 4 ? BCJ_BATCH_ROWS : 1 + (uint32_t)(test_random(&seed) % 100);
        bcj_vector keys[N_KEYS] = {data.keys[0], data.keys[1]};
        CU_ASSERT_FATAL(bcj_groups_find(&plain, keys, NULL, n, &scratch, ids));
        CU_ASSERT_FATAL(bcj_key_coder_encode(coder, keys, n, false, NULL, &scratch));
        CU_ASSERT_FATAL(bcj_packed_groups_find(packed, keys, n, &scratch, ids));
        for (uint32_t k = 0; k < N_KEYS; k++)
            CU_ASSERT_FATAL(bcj_vector_take(&kept->columns[k], ids, n, &scratch, &keys[k]) &&
                            bcj_key_coder_decode(coder, NULL, k, &keys[k], n, &scratch, hashes));
        for (uint32_t i = 0; i < n; i++) n_wrong += !keys_equal(data.keys, i, keys, i);
        bcj_arena_reset(&scratch);
    }
    n_wrong += kept->n_rows != plain.keys.n_rows || kept->n_rows < 1000;
    bcj_packed_groups_free(packed);
    bcj_key_coder_free(coder);
    bcj_groups_free(&plain);
    bcj_arena_free(&scratch);
    CU_ASSERT(budget.used_bytes == 0);
    return n_wrong;
}

TEST(groups, each_key_has_one_group_whatever_its_vectors) {
    CU_ASSERT(count_wrong_groups(BCJ_MIB) == 0);
    CU_ASSERT(count_wrong_groups(0) == 0);
}

TEST(groups, a_string_hashes_alike_encoded_or_not) {
    static batch_data data;
    static uint64_t hashes[2][BCJ_BATCH_ROWS];
    bcj_budget budget = {0};
    bcj_arena scratch = {.budget = &budget};
    bcj_key_coder *coder = bcj_key_coder_new(&budget, (bcj_exprs){N_KEYS, key_exprs}, true);
    for (uint64_t index = 0, seed = 0; index < 30; index++) {
        make_batch(&data, index, &seed);
        bcj_vector keys[N_KEYS] = {data.keys[0], data.keys[1]};
        CU_ASSERT_FATAL(bcj_key_coder_encode(coder, keys, BCJ_BATCH_ROWS, false, NULL, &scratch));
        CU_ASSERT_FATAL(bcj_key_coder_decode(coder, NULL, 1, &keys[1], BCJ_BATCH_ROWS, &scratch, hashes[0]));
        CU_ASSERT_FATAL(bcj_key_coder_decode(coder, NULL, 1, &data.keys[1], BCJ_BATCH_ROWS, &scratch, hashes[1]));
        bcj_arena_reset(&scratch);
    }
    CU_ASSERT(hashes[0][0] != 0 && memcmp(hashes[0], hashes[1], sizeof *hashes) == 0);
    bcj_key_coder_free(coder);
    bcj_arena_free(&scratch);
}

TEST(groups, keys_with_one_hash_stay_apart) {
    static const bcj_expr *const numbers[N_KEYS] = {&number_key, &number_key};
    static uint64_t firsts[64 + BCJ_PADDING], seconds[64 + BCJ_PADDING];
    for (size_t i = 0; i < 64; i++) {
        firsts[i] = i % 16;
        seconds[i] = -(bcj_hash_word(firsts[i]) * UINT64_C(0x9e3779b97f4a7c15));
    }
    bcj_vector keys[N_KEYS] = {{BCJ_LAYOUT_I64, .values = firsts}, {BCJ_LAYOUT_I64, .values = seconds}};
    bcj_budget budget = {0};
    bcj_arena scratch = {.budget = &budget};
    bcj_groups groups = {.exprs = {N_KEYS, numbers}, .keys.budget = &budget};
    uint32_t ids[64];
    CU_ASSERT_FATAL(bcj_groups_find(&groups, keys, NULL, 64, &scratch, ids));
    CU_ASSERT(groups.keys.n_rows == 16 && groups.hashes[0] == groups.hashes[15]);
    for (uint32_t i = 0; i < 64; i++) CU_ASSERT(keys_equal(keys, i, groups.keys.columns, ids[i]));
    bcj_groups_free(&groups);
    bcj_arena_free(&scratch);
}
