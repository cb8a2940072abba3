/* CUnit tests that register themselves. `unit-tests [SUITE...]` runs them. */
#ifndef BCJ_TESTS_HARNESS_H
#define BCJ_TESTS_HARNESS_H

#include <CUnit/CUnit.h>

#include "base/error.h"
#include "base/hash.h"

void test_register(const char *suite, const char *name, void (*body)(void));
bool test_is_ok(bcj_status status, const bcj_error *err);

#define TEST(suite, name)                                                                                              \
    static void suite##_##name(void);                                                                                  \
    __attribute__((constructor)) static void register_##suite##_##name(void) {                                         \
        test_register(#suite, #name, suite##_##name);                                                                  \
    }                                                                                                                  \
    static void suite##_##name(void)

/* Ends the test, showing the message, unless the call succeeds. */
#define ASSERT_OK(call, err) CU_ASSERT_FATAL(test_is_ok(call, err))

/* The next of a repeatable series. */
static inline uint64_t test_random(uint64_t *seed) { return bcj_hash_word(*seed += UINT64_C(0x9e3779b97f4a7c15)); }

#endif
