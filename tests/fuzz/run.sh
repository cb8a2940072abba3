#!/usr/bin/env bash
# Builds a fuzz target with clang and runs it, until the time is up or it finds something. The corpus is kept.
# Once a finding is fixed, copy it to tests/fuzz/findings/TARGET/, which the tests replay.
# usage: [BUILD=FOLDER] [PYTHON=PROGRAM] tests/fuzz/run.sh sql|csv|parquet SECONDS [LIBFUZZER-OPTION...]
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../../tools/setup.sh"
target=${1:?name a target: sql, csv or parquet} seconds=${2:?give the number of seconds}
build=$(realpath -m "${BUILD:-$root/build-fuzz}")

install_missing "${build_packages[@]}" python3 clang libclang-rt-dev
configure_once "$build" --enable-sanitizers --disable-shared --enable-static CC=clang \
    CFLAGS="-O1 -gline-tables-only -fsanitize=fuzzer-no-link -D__SANITIZE_ADDRESS__"
quietly make -C "$build" -j "$(nproc)" fuzz-program

export FUZZ_TARGET=$target FUZZ_FOLDER=$build/$target/files
mkdir -p "$FUZZ_FOLDER" "$build/$target/corpus"
"${PYTHON:-python3}" "$root/tests/fuzz/seeds.py" "$target" "$build/$target/corpus"
"$build/fuzzer" -max_total_time="$seconds" -rss_limit_mb=2048 -max_len=6000 -print_final_stats=1 \
    -artifact_prefix="$build/$target/" "${@:3}" "$build/$target/corpus"
