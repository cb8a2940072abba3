#!/usr/bin/env bash
# Builds against one of conda-forge's MPIs, and runs the cases on three ranks under its launcher. Needs micromamba.
# usage: tests/other_mpi.sh openmpi|mpich
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../tools/setup.sh"
case ${1:-} in
openmpi) package='openmpi>=5' options='--oversubscribe --mca pml ob1' ;;
mpich) package=mpich options= ;;
*) sed -n 's/^# usage/usage/p' "$0" >&2 && exit 2 ;;
esac
build=$root/build-$1
mpi=$build/mpi

[[ -e $mpi/bin/mpicc ]] || quietly micromamba create -y -p "$mpi" -c conda-forge "$package"
configure_once "$build" MPICC="$mpi/bin/mpicc" LDFLAGS="-Wl,-rpath,$mpi/lib" CFLAGS=-O1
quietly make -C "$build" -j "$(nproc)" all
quietly make -C "$build" run-commands
allow_mpirun_as_root
BCJOIN=$build/bcjoin MPIRUN="$mpi/bin/mpirun $options" python3 -B "$root/tests/run_cases.py" --ranks 3 "$root/tests/cases"
