/* A page's bits of validity, against its levels decoded plainly. */
#include "column/vector.h"
#include "format/parquet/validity.h"
#include "harness.h"

enum { N_LEVELS = 6000 };

static void check_rows(bcj_validity rows, const uint32_t *levels) {
    static uint8_t nulls[BCJ_BATCH_ROWS + BCJ_PADDING], picked_nulls[BCJ_BATCH_ROWS];
    static uint32_t narrow[2][BCJ_BATCH_ROWS + BCJ_PADDING], places[BCJ_BATCH_ROWS];
    static uint64_t wide[2][BCJ_BATCH_ROWS + BCJ_PADDING];
    for (uint32_t i = 0; i < rows.n; i++) wide[0][i] = UINT64_C(0x100000001) * (narrow[0][i] = i + 1);
    uint32_t n_present = bcj_validity_count(rows), n_seen = 0;
    bcj_validity_to_nulls(rows, nulls);
    bcj_validity_spread(rows, narrow[0], 4, narrow[1]);
    bcj_validity_spread(rows, wide[0], 8, wide[1]);
    if (n_present)
        CU_ASSERT_EQUAL(bcj_validity_locate(rows, bcj_rows_ascending(), rows.n, picked_nulls, places),
                        n_present < rows.n);
    bool is_right = true;
    for (uint32_t i = 0; i < rows.n; i++) {
        uint32_t wanted = levels[i] ? ++n_seen : 0;
        is_right &= nulls[i] == !wanted && narrow[1][i] == wanted && wide[1][i] == UINT64_C(0x100000001) * wanted;
        is_right &=
            !n_present || (picked_nulls[i] == !wanted && (wanted ? places[i] + 1 == wanted : places[i] < n_present));
    }
    CU_ASSERT(is_right && n_seen == n_present);
}

TEST(validity, matches_the_levels_at_any_density_and_offset) {
    static uint32_t levels[N_LEVELS + 8];
    static uint8_t bits[N_LEVELS / 8 + BCJ_PADDING];
    bcj_budget budget = {0};
    uint64_t seed = 2;
    for (unsigned round = 0; round < 60; round++) {
        bcj_buffer encoded = {.budget = &budget};
        for (uint32_t at = 0, n; at < N_LEVELS; at += n) {
            uint64_t choice = test_random(&seed);
            n = (uint32_t)BCJ_MIN(8 + choice % (round % 2 ? 5 : 40) * 8, N_LEVELS - at);
            bool repeats = choice >> 20 & 1;
            for (uint32_t i = 0; i < n; i++)
                levels[at + i] = (repeats ? choice >> 32 : test_random(&seed)) % 59 < round;
            if (repeats)
                bcj_runs_write_repeat(levels[at], n = BCJ_MAX(n - (uint32_t)(choice >> 21 & 7), 1), 1, &encoded);
            else bcj_runs_write(levels + at, n, 1, &encoded);
        }
        bcj_runs runs = {.in = bcj_cursor_over(bcj_buffer_bytes(&encoded)), .width = 1}, plain = runs;
        static uint32_t wanted[N_LEVELS + BCJ_PADDING];
        CU_ASSERT_FATAL(bcj_runs_read(&plain, N_LEVELS, wanted) && bcj_validity_decode(runs, N_LEVELS, bits));
        uint32_t n = 1 + (uint32_t)(test_random(&seed) % BCJ_BATCH_ROWS), first = N_LEVELS - n - round % 3 * round;
        check_rows((bcj_validity){bits, first, n}, wanted + first);
        runs.in.left /= 2;
        CU_ASSERT(!bcj_validity_decode(runs, N_LEVELS, bits));
        bcj_buffer_free(&encoded);
    }
    bcj_runs too_high = {.in = bcj_cursor_over((bcj_bytes){(const uint8_t[16]){20, 2}, 16}), .width = 1};
    CU_ASSERT(!bcj_validity_decode(too_high, 10, bits));
}
