#!/usr/bin/env bash
# Checks the sources' syntax with RHEL 8's compiler and C library headers, from conda-forge. Needs micromamba.
# usage: [BUILD=FOLDER] tests/gcc8.sh
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../tools/setup.sh"
old=${GCC8:-$build/gcc8}

configure_once "$build"
quietly make -C "$build" src/sql/lexer.c
[[ -d $old/bin ]] ||
    quietly micromamba create -y -p "$old" -c conda-forge gcc_impl_linux-64=8 gxx_impl_linux-64=8 sysroot_linux-64=2.28
cd "$build"
read -ra flags < <(make -s print-flags | sed 's/ -std=[^ ]*//')
# The libraries' headers are this system's, but come after the old ones.
flags+=(-fsyntax-only -idirafter /usr/include -idirafter "/usr/include/$(gcc -dumpmachine)")
find "$root/src" src/sql -name '*.c' -print0 |
    xargs -0 -n 20 -P "$(nproc)" "$old"/bin/*-conda-linux-gnu-gcc -std=gnu11 -Werror=implicit-function-declaration \
        "${flags[@]}"
find "$root/src" -name '*.cc' -print0 | xargs -0 "$old"/bin/*-conda-linux-gnu-g++ -std=c++17 "${flags[@]}"
