#!/usr/bin/env bash
# Runs bcjoin with one rank on each host of a host file, using all its cores. The program and the files must have the
# same paths on every host.
# usage: [BCJOIN=PROGRAM] hosts.sh HOST_FILE BCJOIN_OPTION...
set -euo pipefail
(($# >= 2)) || { sed -n 's/^# usage/usage/p' "$0" >&2; exit 2; }
program=$(command -v "${BCJOIN:-bcjoin}") || { echo "hosts.sh: cannot find ${BCJOIN:-bcjoin}" >&2; exit 2; }

each_host=(--hostfile "$1" --map-by ppr:1:node)
[[ $(mpirun --version) == *"Open MPI"* ]] || each_host=(-f "$1" -ppn 1 -n "$(grep -c '^[^#]' "$1")")
exec mpirun "${each_host[@]}" --bind-to none "$(realpath -s "$program")" "${@:2}"
