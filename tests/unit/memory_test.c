#include "base/arena.h"
#include "base/page_pool.h"
#include "harness.h"

TEST(memory, pooled_pages_never_overlap) {
    enum { N = 64 };
    bcj_page_pool *pool = bcj_page_pool_new();
    bcj_pages held[N] = {{0}};
    uint64_t seed = 3, n_reused = 0, n_wrong = 0;
    for (unsigned turn = 0; turn < 1500; turn++) {
        uint8_t mark = (uint8_t)(test_random(&seed) % N + 1);
        bcj_pages *pages = &held[mark - 1];
        for (size_t at = 0; pages->data && at < pages->size_bytes; at += 4 * BCJ_KIB)
            n_wrong += pages->data[at] != mark;
        if (pages->data) bcj_pages_give_back(pool, *pages, test_random(&seed) % (32 * BCJ_MIB));
        *pages = bcj_pages_take(pool, test_random(&seed) % (turn % 50 ? 300 * BCJ_KIB : 9 * BCJ_MIB) + 1, false);
        CU_ASSERT_FATAL(pages->data != NULL);
        n_reused += !pages->is_zero;
        for (size_t at = 0; pages->data && at < pages->size_bytes; at += 4 * BCJ_KIB) {
            n_wrong += pages->is_zero && pages->data[at];
            pages->data[at] = mark;
        }
    }
    for (size_t i = 0; i < N; i++)
        if (held[i].data) bcj_pages_give_back(pool, held[i], SIZE_MAX);
    bcj_page_pool_free(pool);
    CU_ASSERT(n_wrong == 0 && n_reused > 1000);
}

/* The freed memory of many threads lies in thousands of pieces. */
TEST(memory, a_pool_keeps_many_pieces_and_joins_them_again) {
    enum { N = 4096, PIECE_BYTES = 64 << 10 };
    bcj_page_pool *pool = bcj_page_pool_new();
    bcj_pages whole = bcj_pages_take(pool, (size_t)N * PIECE_BYTES, false);
    CU_ASSERT_FATAL(whole.data != NULL);
    for (size_t i = 0; i < N; i++) {
        size_t piece = i < N / 2 ? 2 * i : 2 * (i * 37 % (N / 2)) + 1;
        bcj_pages_give_back(pool, (bcj_pages){whole.data + piece * PIECE_BYTES, PIECE_BYTES, .home = whole.home},
                            SIZE_MAX);
    }
    bcj_pages again = bcj_pages_take(pool, whole.size_bytes, false);
    CU_ASSERT(again.home != whole.home || (again.data == whole.data && !again.is_zero));
    bcj_pages_give_back(pool, again, 0);
    bcj_page_pool_free(pool);
}

TEST(memory, reused_memory_is_zeroed_on_request) {
    bcj_budget budget = {.pages = bcj_page_pool_new()};
    bcj_free(memset(bcj_alloc(&budget, BCJ_MIB), 1, BCJ_MIB));
    uint8_t *again = bcj_alloc_zeroed(&budget, BCJ_MIB, 1);
    CU_ASSERT(!memchr(again, 1, BCJ_MIB));
    bcj_free(again);
    bcj_page_pool_free(budget.pages);
    CU_ASSERT_EQUAL(budget.used_bytes, 0);
}

TEST(memory, an_arena_keeps_its_high_water_mark) {
    bcj_budget budget = {0};
    bcj_arena arena = {.budget = &budget};
    for (int round = 0; round < 3; round++) {
        size_t held_bytes = arena.size_bytes;
        for (int column = 0; column < 400; column++) CU_ASSERT(bcj_arena_vector(&arena, 4096, 8) != NULL);
        CU_ASSERT_EQUAL(arena.size_bytes == held_bytes, round > 0);
        bcj_arena_reset(&arena);
    }
    arena.max_bytes = arena.size_bytes + BCJ_MIB;
    CU_ASSERT(!bcj_arena_alloc(&arena, arena.max_bytes) && arena.has_hit_max);
    bcj_arena_free(&arena);
    CU_ASSERT_EQUAL(budget.used_bytes, 0);
}
