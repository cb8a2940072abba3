/* Gathers, flag tables and blocks, each against the plain loop that it stands for. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "column/block.h"
#include "expr/flag_table.h"
#include "harness.h"

enum { N_VALUES = 2 * BCJ_BATCH_ROWS, MAX_WIDTH = 16 };

static bool gathers(const uint8_t *values, size_t n_values, size_t width, const uint32_t *rows, size_t n) {
    static uint8_t out[(BCJ_BATCH_ROWS + 1) * MAX_WIDTH];
    out[n * width] = 0x5a;
    bcj_gather_among(values, n_values, width, rows, n, out);
    bool is_right = out[n * width] == 0x5a;
    for (size_t i = 0; i < n; i++) is_right &= memcmp(out + i * width, values + rows[i] * width, width) == 0;
    return is_right;
}

/* The values end where the memory does. */
TEST(vector, gathers_few_close_and_scattered_rows) {
    size_t size = (size_t)N_VALUES * MAX_WIDTH, guard = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *memory = mmap(NULL, size + guard, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CU_ASSERT_FATAL(memory != MAP_FAILED && mprotect(memory + size, guard, PROT_NONE) == 0);
    uint32_t rows[BCJ_BATCH_ROWS];
    uint64_t seed = 1;
    for (size_t i = 0; i < size; i++) memory[i] = (uint8_t)test_random(&seed);
    for (size_t width = 1; width <= MAX_WIDTH; width *= 2) {
        for (size_t n_values = 1; n_values < 300; n_values++) {
            size_t n = test_random(&seed) % 200;
            for (size_t i = 0; i < n; i++) rows[i] = (uint32_t)(test_random(&seed) % n_values);
            CU_ASSERT_FATAL(gathers(memory + size - n_values * width, n_values, width, rows, n));
        }
        for (unsigned round = 0; round < 200; round++) {
            size_t n = 1 + test_random(&seed) % 900;
            for (uint32_t i = 0, row = 0; i < n; i++) rows[i] = row += (uint32_t)(test_random(&seed) % (2 + round % 8));
            size_t n_values = rows[n - 1] + 1;
            for (size_t i = 0; i < round % 3; i++)
                rows[test_random(&seed) % n] = (uint32_t)(test_random(&seed) % n_values);
            CU_ASSERT_FATAL(gathers(memory + size - n_values * width, 0, width, rows, n));
        }
        for (unsigned round = 0; round < 100; round++) {
            size_t n = 2 + test_random(&seed) % 900, swapped = test_random(&seed) % (n - 1);
            for (uint32_t i = 0, row = 0; i < n; i++) rows[i] = row += 1 + (test_random(&seed) % 50 == 0);
            size_t n_values = rows[n - 1] + 1;
            rows[swapped] = rows[swapped + round % 2];
            CU_ASSERT_FATAL(gathers(memory + size - n_values * width, 0, width, rows, n));
        }
    }
    munmap(memory, size + guard);
}

TEST(vector, the_largest_is_found_in_any_place) {
    uint32_t values[100] = {0};
    for (uint32_t at = 0; at < BCJ_COUNT(values); at++) {
        values[at] = UINT32_MAX - at;
        CU_ASSERT(bcj_largest(values, BCJ_COUNT(values)) == UINT32_MAX - at && bcj_largest(values, at) == (at > 0));
        values[at] = 1;
    }
}

TEST(vector, flag_tables_of_any_size_give_each_code_its_flag) {
    static uint8_t flags[N_VALUES], found[BCJ_BATCH_ROWS + BCJ_PADDING];
    static uint32_t codes[BCJ_BATCH_ROWS + BCJ_PADDING];
    const uint32_t sizes[] = {1, 2, 32, 33, 1024, 1025, 2049, 3073, 4096, 4097, N_VALUES};
    uint64_t seed = 2;
    for (size_t round = 0; round < 2 * BCJ_COUNT(sizes); round++) {
        uint32_t n_entries = sizes[round / 2], n = BCJ_BATCH_ROWS - (uint32_t)round, n_wrong = 0;
        for (uint32_t e = 0; e < n_entries; e++)
            flags[e] = round % 2 ? test_random(&seed) % 2 : e > n_entries / 3 && e < n_entries / 2;
        for (uint32_t i = 0; i < n; i++) codes[i] = (uint32_t)(test_random(&seed) % n_entries);
        bcj_flag_table table;
        bcj_flag_table_init(&table, flags, n_entries);
        bcj_flag_table_look_up(&table, codes, n, found);
        for (uint32_t i = 0; i < n; i++) n_wrong += found[i] != flags[codes[i]];
        CU_ASSERT(n_wrong == 0);
    }
}

static bool are_same(const bcj_vector *a, const bcj_vector *b, uint32_t n) {
    bool is_same = true;
    for (uint32_t i = 0; i < n; i++) {
        bcj_value x = bcj_vector_value(a, i), y = bcj_vector_value(b, i);
        is_same &= x.is_null == y.is_null &&
                   (x.is_null ||
                    (a->layout == BCJ_LAYOUT_BYTES ? bcj_string_equal(x.string, y.string) : x.integer == y.integer));
    }
    return is_same;
}

static void check_narrow_block(const bcj_vector columns[2], uint32_t n) {
    bcj_budget budget = {0};
    bcj_arena scratch = {.budget = &budget};
    bcj_buffer narrow = {.budget = &budget}, wide = {.budget = &budget};
    bcj_block_pack_narrow(columns, 2, n, &narrow);
    bcj_block_pack(columns, 2, NULL, n, &wide);
    CU_ASSERT(llabs((long long)bcj_block_wide_size(narrow.data) - (long long)wide.size) < 128);
    for (uint32_t c = 0; c < 2; c++) {
        bcj_vector flat, coded;
        if (!bcj_block_column(narrow.data, c, &scratch, &flat) ||
            !bcj_block_coded_column(narrow.data, c, &scratch, &coded)) {
            CU_FAIL("a column of the block cannot be read");
            break;
        }
        CU_ASSERT(!flat.dictionary && are_same(&flat, &columns[c], n) && are_same(&coded, &columns[c], n));
        if (c == 0 && n >= 4 * columns->dictionary->n_entries && n >= 32)
            CU_ASSERT(coded.dictionary && narrow.size < wide.size);
    }
    CU_ASSERT(!memmem(narrow.data, narrow.size, "########", 8));
    bcj_buffer_free(&narrow);
    bcj_buffer_free(&wide);
    bcj_arena_free(&scratch);
}

/* No row has an odd entry, so those must not be kept. */
TEST(vector, narrow_blocks_keep_coded_columns) {
    static const char letters[128] = "abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyzabcdefghij",
                      unused[64] = "########";
    static bcj_string strings[BCJ_BATCH_ROWS];
    static int64_t numbers[BCJ_BATCH_ROWS];
    static uint32_t codes[BCJ_BATCH_ROWS];
    static uint8_t nulls[BCJ_BATCH_ROWS];
    uint64_t seed = 3;
    for (uint32_t e = 0; e < BCJ_BATCH_ROWS; e++) {
        strings[e] = e % 2 ? (bcj_string){unused, 8} : (bcj_string){letters + e % 26, e / 2 % 37};
        numbers[e] = INT64_MAX - (int64_t)e * e;
    }
    for (unsigned round = 0; round < 240; round++) {
        uint32_t n = round % 2 ? BCJ_BATCH_ROWS : 1 + (uint32_t)(test_random(&seed) % BCJ_BATCH_ROWS);
        uint32_t n_entries = 1 + (uint32_t)(test_random(&seed) % (UINT64_C(4) << round % 11));
        for (uint32_t i = 0; i < n; i++) {
            codes[i] = (uint32_t)(test_random(&seed) % n_entries) & ~1U;
            nulls[i] = round % 9 == 0 || test_random(&seed) % 5 == 0;
        }
        bcj_dictionary dictionaries[] = {{1, n_entries, strings}, {2, n_entries, numbers}};
        const uint8_t *flags = round % 3 ? NULL : nulls;
        check_narrow_block((bcj_vector[]){{BCJ_LAYOUT_BYTES, flags, .dictionary = &dictionaries[0], .codes = codes},
                                          {BCJ_LAYOUT_I64, flags, .dictionary = &dictionaries[1], .codes = codes}},
                           n);
    }
}
