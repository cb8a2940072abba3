# shellcheck shell=bash
# Sourced by the quick start, the tests and CI: installs what is missing, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# autoconf refuses a second build folder once the source tree itself has been configured.
if [[ -e $root/config.status ]]; then build=$root; else build=$root/build; fi
build=$(realpath -m "${BUILD:-$build}")

build_packages=(gcc g++ libc6-dev make autoconf automake libtool pkg-config flex bison libhwloc-dev liblz4-dev libzstd-dev
    libsnappy-dev libbrotli-dev libdeflate-dev libisal-dev libxxhash-dev libutf8proc-dev libjansson-dev libpcre2-dev
    libsimdjson-dev libmd-dev tzdata libcunit1-dev)
[[ -n ${MPICC:-} ]] || build_packages+=(libopenmpi-dev openmpi-bin)

# install_missing PACKAGE...: on other systems than Debian's, configure names what is needed instead.
install_missing() {
    command -v dpkg-query >/dev/null || return 0
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == *i\ * ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# quietly COMMAND...: shows the output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# configure_once FOLDER [OPTION...]
configure_once() {
    [[ -e $root/configure ]] || quietly autoreconf -i "$root" || return
    [[ -e $1/Makefile ]] || (mkdir -p "$1" && cd "$1" && quietly "$root/configure" "${@:2}")
}

# build_project TARGET
build_project() {
    echo "Building in $build"
    configure_once "$build"
    quietly make -C "$build" -j "$(nproc)" "$1"
}

allow_mpirun_as_root() {
    ((EUID != 0)) || export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
}
