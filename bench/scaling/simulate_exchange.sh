#!/bin/bash
# Simulates an exchange among 100 Gbit/s hosts and prints CSV. Needs SimGrid (libsimgrid-dev), and 8 GB for 256 hosts.
#
# usage: simulate_exchange.sh [HOSTS...]     default: 16 64 256
# MESSAGES lists how many messages each host sends to each other one. A test of one request takes TEST_SECONDS and a
# probe PROBE_SECONDS; quicker ones make the simulation slower.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
src=$here/../../src
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
(($#)) || set -- 16 64 256
read -ra messages <<<"${MESSAGES:-1}"

smpicc -O2 -D_GNU_SOURCE -DSMPI_NO_OVERRIDE_MALLOC -I"$src" -o "$work/simulate" \
    "$here/simulate_exchange.c" "$src"/exchange/{post,schedule,wire}.c "$src"/exec/shuffle/layout.c "$src"/topo/bell.c \
    "$src"/base/{buffer,error,idle_runs,memory,page_pool,units}.c -lm
echo hosts,bytes_per_host,message_bytes,seconds,wire_seconds
cd "$work"
# Each poll takes a fixed time, and does not grow slower while nothing comes.
for hosts; do
    smpirun -np "$hosts" -platform "$here/cluster.xml" --cfg=smpi/privatization:no --cfg=smpi/grow-injected-times:no \
        --cfg=smpi/test:"${TEST_SECONDS:-2e-6}" --cfg=smpi/iprobe:"${PROBE_SECONDS:-1e-5}" \
        --log=root.thres:warning ./simulate "${messages[@]}"
done
