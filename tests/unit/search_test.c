#include "harness.h"

#include "expr/functions/search.h"

#define N_TEXTS 300

/* Texts may adjoin, lie apart, overlap or come out of order, and the part may straddle two of them. */
TEST(search, a_batch_is_searched_as_each_text_would_be) {
    static char letters[N_TEXTS * 200];
    uint64_t seed = 3;
    for (size_t i = 0; i < sizeof letters; i++) letters[i] = "aab"[test_random(&seed) % 3];
    for (size_t trial = 0; trial < 200; trial++) {
        bcj_string texts[N_TEXTS], part = {letters + test_random(&seed) % 2000, trial % 4 ? trial % 9 : trial % 41};
        uint8_t flags[N_TEXTS];
        for (size_t i = 0, at = 0; i < N_TEXTS; at += texts[i++].size) {
            at = test_random(&seed) % 50 ? at + test_random(&seed) % (trial % 2 ? 5 : 40) : at / 2;
            texts[i] = (bcj_string){letters + at, test_random(&seed) % 90};
        }
        bcj_flag_containing(texts, N_TEXTS, part, flags);
        for (size_t i = 0; i < N_TEXTS; i++)
            CU_ASSERT(flags[i] == (memmem(texts[i].data, texts[i].size, part.data, part.size) != NULL));
    }
}
