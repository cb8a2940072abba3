#!/bin/bash
# Simulates the broadcast on 100 Gbit/s hosts and prints CSV. Needs SimGrid (libsimgrid-dev).
#
# usage: simulate.sh [HOSTS...]     default: 64 256 1024, which takes some minutes
# SIZES lists the sizes, such as "1K 256M".
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
src=$here/../../src
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
(($#)) || set -- 64 256 1024
read -ra sizes <<<"${SIZES:-1K 4K 16K 64K 256K 1M 4M 32M 256M}"
mapfile -t sizes < <(numfmt --from=iec "${sizes[@]}")

smpicc -O2 -I"$src" -o "$work/simulate" "$here/simulate.c" "$src"/exchange/{relay,schedule}.c -lm
echo hosts,bytes,algorithm,block_bytes,seconds,mpi_bcast_seconds,wire_seconds
cd "$work"
for hosts; do
    smpirun -np "$hosts" -platform "$here/cluster.xml" --cfg=smpi/coll-selector:ompi --cfg=smpi/privatization:no \
        --cfg=smpi/shared-malloc-blocksize:$((64 << 20)) --log=root.thres:warning ./simulate "${sizes[@]}"
done
