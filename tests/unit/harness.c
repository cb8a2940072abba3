#include "harness.h"

#include <CUnit/Basic.h>
#include <stdio.h>

static struct {
    const char *suite, *name;
    void (*body)(void);
} tests[1024];
static size_t n_tests;

void test_register(const char *suite, const char *name, void (*body)(void)) {
    assert(n_tests < BCJ_COUNT(tests));
    tests[n_tests].suite = suite;
    tests[n_tests].name = name;
    tests[n_tests++].body = body;
}

bool test_is_ok(bcj_status status, const bcj_error *err) {
    if (status != BCJ_OK) fprintf(stderr, "unexpected error: %s\n", err->message);
    return status == BCJ_OK;
}

static bool is_wanted(const char *suite, int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], suite) == 0) return true;
    return argc == 1;
}

int main(int argc, char **argv) {
    if (CU_initialize_registry() != CUE_SUCCESS) return 1;
    for (size_t i = 0; i < n_tests; i++) {
        if (!is_wanted(tests[i].suite, argc, argv)) continue;
        CU_pSuite suite = CU_get_suite(tests[i].suite);
        if (!suite) suite = CU_add_suite(tests[i].suite, NULL, NULL);
        if (!CU_add_test(suite, tests[i].name, tests[i].body)) return 1;
    }
    CU_basic_set_mode(CU_BRM_NORMAL);
    CU_basic_run_tests();
    unsigned n_run = CU_get_number_of_tests_run(), n_failed = CU_get_number_of_tests_failed();
    CU_cleanup_registry();
    printf("%u passed, %u failed\n", n_run - n_failed, n_failed);
    return n_failed || !n_run;
}
