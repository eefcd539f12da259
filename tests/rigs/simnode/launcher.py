"""Runs a command on the simulated machine."""
from __future__ import annotations

import dataclasses
import itertools
import json
import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import image, namespace, powercap, procfs, state, sysfs
from .host import Host
from .models.model import ARM
from .simulation import Simulation
from .workload import Workload

PR_SET_PDEATHSIG = 1
SI_KERNEL = 0x80
KEYBOARD_SIGNALS = {signal.SIGINT, signal.SIGQUIT}
RELAYED_SIGNALS = {signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, *KEYBOARD_SIGNALS}


def furnish(root: Path, simulation: Simulation, workload: Workload, host: Host,
            trap_cpuid: bool) -> None:
    """Makes the simulated /proc and /sys, and the files that the shim looks for."""
    proc = procfs.files(workload, simulation.watchdog, simulation.paranoid, simulation.virtual)
    namespace.cover(root, proc,
                    itertools.chain(sysfs.entries(workload), powercap.entries(workload)))
    powercap.install_meters(workload, readable=not simulation.unreadable_powercap)
    (root / "model").write_bytes(image.build(
        workload, trap_cpuid=trap_cpuid, watchdog=simulation.watchdog,
        paranoid=simulation.paranoid))
    shutil.copyfile(host.shim, root / "libsimnode.so")
    own_state = state.create(root)
    if simulation.state_dir:
        simulation.state_dir.mkdir(parents=True, exist_ok=True)
        namespace.bind(state.create(simulation.state_dir), own_state)
    if simulation.log:
        (root / "log").touch()
        (root / "log").chmod(0o666)


def environment(root: Path, trap_cpuid: bool) -> dict[str, str]:
    variables = dict(os.environ, SIMNODE_DIR=str(root), SIMNODE_CPUID=str(int(trap_cpuid)))
    for name, value in (("LD_PRELOAD", str(root / "libsimnode.so")),
                        ("ASAN_OPTIONS", "verify_asan_link_order=0")):
        variables[name] = ":".join(filter(None, (value, variables.get(name))))
    if not trap_cpuid:
        variables["HWLOC_COMPONENTS"] = "-x86"  # or hwloc believes the host's CPUID
    return variables


def supervise(command: Sequence[str], variables: dict[str, str]) -> int:
    """Passes signals on, so that the caller can treat the launcher as the command itself."""
    awaited = {signal.SIGCHLD, *RELAYED_SIGNALS}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    original_mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)

    def prepare_child() -> None:
        namespace.call("prctl", PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, original_mask)

    child = subprocess.Popen(command, env=variables, close_fds=False, preexec_fn=prepare_child)
    while (status := child.poll()) is None:
        info = signal.sigwaitinfo(awaited)
        # The terminal has told the child itself.
        typed = info.si_signo in KEYBOARD_SIGNALS and info.si_code == SI_KERNEL
        if info.si_signo in RELAYED_SIGNALS and not typed:
            child.send_signal(info.si_signo)
    return status if status >= 0 else 128 - status


def write_log(root: Path, log: Path) -> None:
    totals = state.totals(root)
    summary = {"op": "summary", **dataclasses.asdict(totals), "syscalls": totals.syscalls}
    log.write_text((root / "log").read_text() + json.dumps(summary) + "\n")


def run(simulation: Simulation, workload: Workload, host: Host, command: Sequence[str]) -> int:
    """Returns the command's exit status."""
    if simulation.cpuid == "on" and not host.can_trap_cpuid:
        raise OSError("this host cannot trap CPUID")
    has_cpuid = workload.node.model.vendor != ARM
    trap_cpuid = has_cpuid and simulation.cpuid != "off" and host.can_trap_cpuid
    if simulation.log:
        simulation.log.write_text("")  # fail before the command, not after it

    with namespace.private_folder() as root:
        if simulation.hostname:
            namespace.rename_host(simulation.hostname)
        umask = os.umask(0o022)
        furnish(root, simulation, workload, host, trap_cpuid)
        os.umask(umask)
        status = supervise(command, environment(root, trap_cpuid))
        if simulation.log:
            write_log(root, simulation.log)
    return status
