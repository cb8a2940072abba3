#!/usr/bin/env bash
# Runs bcjoin as several ranks on this machine. They divide its cores and memory, and share each broadcast table.
# usage: [BCJOIN=PROGRAM] laptop.sh RANKS BCJOIN_OPTION...
set -euo pipefail
(($# >= 2)) || { sed -n 's/^# usage/usage/p' "$0" >&2; exit 2; }

exec mpirun -n "$1" --oversubscribe --bind-to none "${BCJOIN:-bcjoin}" "${@:2}"
