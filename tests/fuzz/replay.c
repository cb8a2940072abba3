/* Gives a fuzz target the input on standard input, without libFuzzer.
 *
 * usage: fuzz-replay sql|csv|json|parquet FOLDER <INPUT */
#include <stdio.h>

#include "targets.h"

int main(int argc, char **argv) {
    static uint8_t input[BCJ_MIB];
    if (argc != 3) return 2;
    fuzz_start(argv[1], argv[2]);
    fuzz_try((bcj_bytes){input, fread(input, 1, sizeof input, stdin)});
    return 0;
}
