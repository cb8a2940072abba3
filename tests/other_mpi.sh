#!/usr/bin/env bash
# Builds against one of conda-forge's MPIs, and runs the cases on three ranks under its launcher. Also checks that the
# manual's command lines use every core. Needs micromamba.
# usage: tests/other_mpi.sh openmpi|mpich
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/../tools/setup.sh"
case ${1:-} in
openmpi) package='openmpi>=5' options='--oversubscribe --mca pml ob1' each_node='--map-by ppr:1:node --bind-to none' ;;
mpich) package=mpich options='' each_node='-ppn 1' ;;
*) sed -n 's/^# usage/usage/p' "$0" >&2 && exit 2 ;;
esac
build=$root/build-$1
mpi=$build/mpi

[[ -e $mpi/bin/mpicc ]] || quietly micromamba create -y -p "$mpi" -c conda-forge "$package"
configure_once "$build" MPICC="$mpi/bin/mpicc" LDFLAGS="-Wl,-rpath,$mpi/lib" CFLAGS=-O1
quietly make -C "$build" -j "$(nproc)" all
quietly make -C "$build" run-commands
allow_mpirun_as_root

# count_threads LAUNCHER...
count_threads() {
    "$@" "$build/bcjoin" -e 'SELECT 1' -o /dev/null --metrics "$build/metrics.json" </dev/null
    python3 -c 'import json, sys; print(sum(rank["threads"] for rank in json.load(sys.stdin)["placement"]))' <"$build/metrics.json"
}
n_threads=$(count_threads env)
for line in '' '-n 1' '-n 2' "-n 1 $each_node"; do
    read -ra words <<<"$line"
    found=$(count_threads "$mpi/bin/mpiexec" "${words[@]}")
    echo "mpiexec $line: $found of $n_threads threads"
    ((found == n_threads))
done

BCJOIN=$build/bcjoin MPIRUN="$mpi/bin/mpirun $options" python3 -B "$root/tests/run_cases.py" --ranks 3 "$root/tests/cases"
