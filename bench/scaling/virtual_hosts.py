#!/usr/bin/env python3
"""Several MPI hosts on one machine: network namespaces on a bridge of their own, with shaped links. Needs root.

usage: virtual_hosts.py N RATE COMMAND...    runs COMMAND on the first host, where mpirun puts a rank on each host
"""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

# mpirun calls this in place of ssh.
ENTER = """#!/bin/sh
state=$(dirname "$0") host=host${1##*.}
shift
exec ip netns exec "$(basename "$state")-$host" unshare --uts sh -c \\
    'hostname "$2" && mount --bind "$1/$2" "$1/local" && exec sh -c "$3"' sh "$state" "$host" "$*"
"""


def call(command: str) -> str:
    return subprocess.run(command.split(), check=True, capture_output=True, text=True).stdout


def are_possible() -> bool:
    """Root and iproute2 are not enough in a chroot, or in most containers."""
    try:
        with Hosts(1, "1gbit"):
            return True
    except (OSError, subprocess.CalledProcessError):
        return False


class Hosts:
    """The hosts are named host1, host2 and so on. They share cores and files, but for the folder `local`."""

    def __init__(self, count: int, rate: str) -> None:
        self.names = [f"host{k}" for k in range(1, count + 1)]
        with ExitStack() as undo:
            self.state = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix="hosts")))
            self.local = self.state / "local"
            self.local.mkdir()
            self._add_namespace("switch", undo)
            call(f"ip -n {self._namespace('switch')} link add bridge up type bridge")
            for k, name in enumerate(self.names, 1):
                self._add_host(name, f"10.1.0.{k}", rate, undo)
            self.host_file = self.state / "hosts"
            self.host_file.write_text("".join(f"10.1.0.{k + 1} slots=1\n" for k in range(count)))
            (self.state / "enter").write_text(ENTER)
            (self.state / "enter").chmod(0o755)
            self._undo = undo.pop_all()

    def __enter__(self) -> "Hosts":
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def _namespace(self, name: str) -> str:
        return f"{self.state.name}-{name}"

    def _add_namespace(self, name: str, undo: ExitStack) -> None:
        call(f"ip netns add {self._namespace(name)}")
        undo.callback(self._remove_namespace, name)
        call(f"ip -n {self._namespace(name)} link set lo up")

    def _remove_namespace(self, name: str) -> None:
        for process in self.processes_on(name):
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
        call(f"ip netns delete {self._namespace(name)}")

    def _add_host(self, name: str, address: str, rate: str, undo: ExitStack) -> None:
        host, switch = self._namespace(name), self._namespace("switch")
        self._add_namespace(name, undo)
        self.disk_of(name).mkdir()
        call(f"ip -n {host} link add eth0 mtu 9000 type veth peer name {name} mtu 9000 netns {switch}")
        call(f"ip -n {switch} link set {name} master bridge up")
        call(f"ip -n {host} address add {address}/24 dev eth0")
        call(f"ip -n {host} link set eth0 up")
        call(f"ip -n {host} route replace 10.1.0.0/24 dev eth0 congctl reno")  # the same on every kernel
        for namespace, device in (host, "eth0"), (switch, name):
            call(f"tc -n {namespace} qdisc add dev {device} root tbf rate {rate} burst 128kb limit 16mb")

    def disk_of(self, name: str) -> Path:
        """What that host sees as `local`."""
        return self.state / name

    def processes_on(self, name: str) -> list[int]:
        return [int(process) for process in call(f"ip netns pids {self._namespace(name)}").split()]

    def bytes_sent(self) -> list[int]:
        counter = "cat /sys/class/net/eth0/statistics/tx_bytes"
        return [int(call(f"ip netns exec {self._namespace(name)} {counter}")) for name in self.names]

    def cut_off(self, name: str) -> None:
        call(f"ip -n {self._namespace('switch')} link set {name} nomaster")

    def start(self, command: list[str], **options: Any) -> subprocess.Popen[str]:
        settings = {
            "plm_rsh_agent": str(self.state / "enter"),
            "plm_rsh_no_tree_spawn": "1",
            "orte_default_hostfile": str(self.host_file),
            "rmaps_base_oversubscribe": "1",
            "hwloc_base_binding_policy": "none",  # else every host's rank would get the same core
            "pml": "ob1",
            "btl": "self,vader,tcp",
        }
        environment = os.environ | {f"OMPI_MCA_{key}": value for key, value in settings.items()}
        environment |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        enter = [str(self.state / "enter"), "10.1.0.1", "exec", shlex.join(command)]
        return subprocess.Popen(enter, env=environment, text=True, **options)

    def run(self, command: list[str], **options: Any) -> subprocess.CompletedProcess[str]:
        process = self.start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        output, errors = process.communicate(timeout=600)
        return subprocess.CompletedProcess(command, process.returncode, output, errors)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    with Hosts(int(sys.argv[1]), sys.argv[2]) as hosts:
        sys.exit(hosts.start(sys.argv[3:]).wait())
