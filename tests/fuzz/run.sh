#!/usr/bin/env bash
# Builds the fuzzer with clang and runs one target, until the time is up or it finds something. The corpus is kept.
# Once a finding is fixed, copy it to tests/fuzz/findings/TARGET/, which the tests replay.
# usage: [BUILD=FOLDER] [PYTHON=PROGRAM] tests/fuzz/run.sh sql|csv|json|parquet SECONDS [LIBFUZZER-OPTION...]
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../../tools/setup.sh"
target=${1:?name a target: sql, csv, json or parquet} seconds=${2:?give the number of seconds}
build=$(realpath -m "${BUILD:-$root/build-fuzz}")
libraries=(ompi-c hwloc liblz4 libzstd snappy libbrotlidec libdeflate libisal libutf8proc jansson libpcre2-8
    simdjson libmd)

build_fuzzer() (
    read -ra flags < <(pkg-config --cflags "${libraries[@]}")
    read -ra linked < <(pkg-config --libs "${libraries[@]}")
    flags+=(-O1 -gline-tables-only "-fsanitize=fuzzer,address,undefined" -fno-sanitize-recover=undefined
        -fno-sanitize=pointer-overflow # which objects to NULL + 0, the end of an empty array
        -D_GNU_SOURCE -D__SANITIZE_ADDRESS__ '-DPACKAGE_VERSION=""' -I"$root/src" -I"$root/include" -I"$build")
    rm -rf "$build/objects" && mkdir -p "$build/objects" "$build/sql" && cd "$build/objects"
    bison -d -o "$build/sql/parser.c" "$root/src/sql/parser.y"
    flex -o "$build/sql/lexer.c" "$root/src/sql/lexer.l"
    # shellcheck disable=SC2016
    find "$root/src" "$root/tests/fuzz" "$build"/sql/*.c \( -name '*.c' -o -name '*.cc' \) ! -path '*/cli/*' ! -name replay.c -print0 |
        xargs -0 -P "$(nproc)" -I FILE bash -c 'clang "$@" -c "$0" -o "${0//\//_}.o"' FILE "${flags[@]}"
    clang++ "${flags[@]}" ./*.o -Wl,--wrap=bcj_table_open "${linked[@]}" -o "$build/fuzzer"
)

install_missing "${build_packages[@]}" python3 clang libclang-rt-dev
if [[ ! -e $build/fuzzer || $(find "$root/src" "$root/tests/fuzz" -name '*.[chly]' -newer "$build/fuzzer") ]]; then
    build_fuzzer
fi

export FUZZ_TARGET=$target FUZZ_FOLDER=$build/$target/files UBSAN_OPTIONS=print_stacktrace=1
mkdir -p "$FUZZ_FOLDER" "$build/$target/corpus"
"${PYTHON:-python3}" "$root/tests/fuzz/seeds.py" "$target" "$build/$target/corpus"
"$build/fuzzer" -max_total_time="$seconds" -rss_limit_mb=2048 -max_len=6000 -print_final_stats=1 \
    -artifact_prefix="$build/$target/" "${@:3}" "$build/$target/corpus"
