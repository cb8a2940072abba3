#include "harness.h"

#include "exec/rows.h"
#include "exec/shuffle/scatter.h"

enum { N_PARTITIONS = 37, N_BATCHES = 60 };

static uint32_t partition_of(int64_t id) {
    return id % 11 == 0 ? BCJ_NO_PARTITION : (uint32_t)(id * id % N_PARTITIONS);
}
static bool is_null(int64_t id) { return id > 20000 && id % 7 == 0; }
static size_t name_size(int64_t id) { return (size_t)id % 50; }
static const char letters[] = "abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyzabcdefghij"
                              "klmnopqrstuvwxyzabcdefghij";

/* Rows are an id and a name that follows from it. */
static bcj_status fill(bcj_store *store, bcj_budget *budget, bcj_error *err) {
    static int64_t ids[BCJ_BATCH_ROWS + BCJ_PADDING];
    static bcj_string names[BCJ_BATCH_ROWS + BCJ_PADDING];
    static uint8_t nulls[BCJ_BATCH_ROWS + BCJ_PADDING];
    uint32_t partitions[BCJ_BATCH_ROWS];
    bcj_arena scratch = {.budget = budget};
    bcj_scatter *scatter;
    bcj_status st = bcj_scatter_new(store, 256 * BCJ_KIB, budget, &scatter, err);
    for (int64_t b = 0; st == BCJ_OK && b < N_BATCHES; b++) {
        for (int64_t i = 0; i < BCJ_BATCH_ROWS; i++) {
            int64_t id = ids[i] = b * BCJ_BATCH_ROWS + i;
            names[i] = (bcj_string){letters + id % 26, name_size(id)};
            nulls[i] = is_null(id);
            partitions[i] = partition_of(id);
        }
        bcj_vector columns[] = {{BCJ_LAYOUT_I64, .values = ids},
                                {BCJ_LAYOUT_BYTES, b < 4 ? NULL : nulls, .values = names}};
        st = bcj_scatter_add(scatter, &(bcj_batch){BCJ_BATCH_ROWS, 2, columns}, partitions, &scratch, err);
        bcj_arena_reset(&scratch);
    }
    if (st == BCJ_OK) st = bcj_scatter_flush(scatter, err);
    bcj_scatter_free(scatter);
    bcj_arena_free(&scratch);
    return st;
}

static void check_partition(bcj_store *store, uint32_t partition, bool is_in_memory) {
    bcj_error err;
    bcj_budget budget = {0};
    bcj_rows rows = {.budget = &budget};
    bcj_store_cursor cursor = {.spare.budget = &budget};
    bcj_arena scratch = {.budget = &budget};
    bcj_store_cursor_seek(&cursor, bcj_whole_partition(store, partition));
    uint64_t n_batches = 0;
    for (bcj_batch batch;; n_batches++) {
        ASSERT_OK(bcj_store_cursor_next_batch(&cursor, 2, &scratch, &batch, &err), &err);
        CU_ASSERT(cursor.first_row == rows.n_rows);
        if (!batch.n_rows) break;
        CU_ASSERT_FATAL(bcj_rows_append(&rows, &batch));
    }
    /* The scatter has room for small blocks only. */
    if (is_in_memory) CU_ASSERT(n_batches <= bcj_store_measure(store, partition).n_chunks / 4);
    uint32_t row = 0, n_wrong = 0;
    for (int64_t id = 0; id < (int64_t)N_BATCHES * BCJ_BATCH_ROWS; id++) {
        if (partition_of(id) != partition) continue;
        if (row++ >= rows.n_rows) continue;
        bcj_value name = bcj_vector_value(&rows.columns[1], row - 1);
        n_wrong += bcj_vector_value(&rows.columns[0], row - 1).integer != id || name.is_null != is_null(id) ||
                   (!name.is_null && !bcj_string_equal(name.string, (bcj_string){letters + id % 26, name_size(id)}));
    }
    CU_ASSERT(n_wrong == 0 && row == rows.n_rows && row == bcj_store_measure(store, partition).n_rows);
    bcj_rows_free(&rows);
    bcj_buffer_free(&cursor.spare);
    bcj_arena_free(&scratch);
}

/* Fills a store, asks for `room_bytes`, and checks what comes back. */
static bcj_status round_trip(bcj_budget *budget, const char *folder, size_t room_bytes, bcj_error *err) {
    bcj_team team = {.n_ranks = 1, .budget = budget, .temp_dir = folder};
    bcj_spill *spill = NULL;
    bcj_store *store = NULL;
    bcj_status st = bcj_spill_new(&team, &spill, err);
    if (st == BCJ_OK) st = bcj_store_new(spill, N_PARTITIONS, &store, err);
    if (st == BCJ_OK) st = fill(store, budget, err);
    if (st == BCJ_OK) st = bcj_spill_make_room(spill, room_bytes, err);
    for (uint32_t p = 0; st == BCJ_OK && p < N_PARTITIONS; p++) check_partition(store, p, !budget->spilled_bytes);
    bcj_store_free(store);
    bcj_spill_free(spill);
    CU_ASSERT(budget->used_bytes == 0);
    return st;
}

TEST(store, keeps_rows_in_order_in_memory) {
    bcj_error err;
    bcj_budget budget = {0};
    ASSERT_OK(round_trip(&budget, ".", 0, &err), &err);
    CU_ASSERT(budget.spilled_bytes == 0);
}

TEST(store, spills_past_half_the_budget) {
    bcj_error err;
    bcj_budget budget = {.limit_bytes = 8 * BCJ_MIB};
    ASSERT_OK(round_trip(&budget, ".", 0, &err), &err);
    CU_ASSERT(budget.spilled_bytes > 0);
}

TEST(store, makes_room_on_request) {
    bcj_error err;
    bcj_budget budget = {.limit_bytes = 64 * BCJ_MIB};
    ASSERT_OK(round_trip(&budget, ".", 63 * BCJ_MIB, &err), &err);
    CU_ASSERT(budget.spilled_bytes > 0);
}

TEST(store, names_a_folder_that_cannot_take_the_spill) {
    bcj_error err;
    bcj_budget budget = {.limit_bytes = 8 * BCJ_MIB};
    CU_ASSERT_FATAL(round_trip(&budget, "no-such-folder", 0, &err) == BCJ_FAILED);
    CU_ASSERT(strstr(err.message, "no-such-folder") && strstr(err.hint, "--temp-dir"));
}

TEST(store, fails_cleanly_in_any_budget) {
    bcj_error err;
    for (size_t limit = 64; limit < 2 * BCJ_MIB; limit += limit / 3) {
        bcj_status st = round_trip(&(bcj_budget){.limit_bytes = limit}, ".", 0, &err);
        CU_ASSERT(st == BCJ_OK || st == BCJ_NO_MEMORY);
    }
}
