/* libFuzzer's entry points. run.sh builds them and sets the two variables. */
#include <stdlib.h>

#include "targets.h"

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    fuzz_start(getenv("FUZZ_TARGET"), getenv("FUZZ_FOLDER"));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_try((bcj_bytes){data, size});
    return 0;
}
