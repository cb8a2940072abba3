#!/usr/bin/env bash
# Cross-compiles for aarch64, and runs the unit tests and the cases, on two ranks, under qemu-user. Needs Debian.
# usage: [CFLAGS=-O1] tests/aarch64.sh
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../tools/setup.sh"
triple=aarch64-linux-gnu
build=$root/build-aarch64
system=$build/system
libraries=$system/usr/lib/$triple

# Debian's arm64 libraries, unpacked into the build folder with an apt state of their own: nothing is installed.
unpack_libraries() {
    local state=$build/apt package wanted=(libopenmpi3)
    local apt=(apt-get -y -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
        -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state")
    for package in "${build_packages[@]}"; do
        [[ $package != lib*-dev || $package == libopenmpi-dev ]] || wanted+=("$package")
    done
    mkdir -p "$state"/{lists,archives}/partial "$state/unpacked"
    touch "$state/status"
    quietly "${apt[@]}" update
    quietly "${apt[@]}" install --download-only --no-install-recommends "${wanted[@]}"
    (cd "$state/archives" && quietly "${apt[@]}" download libopenmpi-dev) # without the Fortran compiler that it needs
    for package in "$state"/archives/*.deb; do dpkg-deb -x "$package" "$state/unpacked"; done
    find "$state/unpacked" -type l -lname '/*' -exec sh -c 'for link; do ln -sfn "$0$(readlink "$link")" "$link"; done' \
        "$system" {} +
    mv "$state/unpacked" "$system"
    rm -r "$state"
}

install_missing "${build_packages[@]}" python3 "g++-$triple" qemu-user
[[ -d $system ]] || unpack_libraries
export PKG_CONFIG_SYSROOT_DIR=$system PKG_CONFIG_LIBDIR=$libraries/pkgconfig:$system/usr/share/pkgconfig
configure_once "$build" --host="$triple" CFLAGS="${CFLAGS:--O1}" CPPFLAGS="--sysroot=$system" \
    LDFLAGS="--sysroot=$system -Wl,-rpath-link,$libraries:$system/lib/$triple" \
    MPI_CFLAGS="-isystem $libraries/openmpi/include" MPI_LIBS="-L$libraries/openmpi/lib -lmpi"
quietly make -C "$build" src/sql/lexer.c
quietly make -C "$build" -j "$(nproc)" WERROR=-Werror unit-tests run-commands

export QEMU_LD_PREFIX=$system
mkdir -p "$build/emulated"
printf '#!/usr/bin/env bash\nexec qemu-aarch64 %q "$@"\n' "$build/run-commands" >"$build/emulated/run-commands"
chmod +x "$build/emulated/run-commands"
allow_mpirun_as_root
qemu-aarch64 "$build/unit-tests"
BCJOIN=$build/emulated/bcjoin MPIRUN='mpirun --oversubscribe --mca pml ob1' \
    python3 -B "$root/tests/run_cases.py" --ranks 2 "$root/tests/cases"
