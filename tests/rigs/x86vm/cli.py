"""The command line."""
from __future__ import annotations

import argparse
import dataclasses
import json
import subprocess
import sys
from pathlib import Path

from rigs.simnode.cli import EXIT_RIG_FAILED

from . import kernels, qemu
from .machine import CHIPS, KERNELS, Machine

USAGE = """x86vm MODEL [options] COMMAND
       x86vm MODEL [options] --truth [--stepped]
       x86vm setup"""


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(usage=USAGE, description="Run a shell command as root under "
                                     "a real Linux, whose PMU drivers see counters of known rates.")
    add = parser.add_argument
    add("model", choices=CHIPS)
    add("command", nargs="?")
    add("--kernel", choices=KERNELS, default=Machine.kernel)
    add("--sockets", type=int, default=Machine.sockets, metavar="N")
    add("--cores", type=int, default=Machine.cores, metavar="N", help="in each socket")
    add("--counters", type=int, metavar="N", help="fewer general counters, as in a cloud")
    add("--skew", action="store_true", help="give each CPU its own load, clock and ratios")
    add("--filtered", action="store_true", help="a hypervisor keeps FLOPs and top-down at 0")
    add("--silent", default="", metavar="LIST", help="events of these quantities stay at 0")
    add("--append", default="", metavar="TEXT", help="kernel parameters")
    add("--console", type=Path, metavar="FILE", help="keep the kernel's console")
    add("--timeout", type=float, default=600, metavar="SECONDS")
    add("--truth", action="store_true", help="print what a correct tool must report, as JSON")
    add("--stepped", action="store_true", help="the truth after 'step 1'")
    return parser


def boot(arguments: list[str]) -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args(arguments)
    if options.truth == bool(options.command):
        parser.error("give either --truth or a command")
    machine = Machine(**{field.name: getattr(options, field.name)
                         for field in dataclasses.fields(Machine)})
    if options.truth:
        print(json.dumps(machine.truth(options.stepped), indent=1))
        return 0
    outcome = qemu.run(machine, options.command, append=options.append, console=options.console,
                       timeout=options.timeout)
    sys.stdout.write(outcome.output)
    return outcome.status


def setup() -> int:
    for series in KERNELS:
        kernels.prepare(series)
    return 0


def main(arguments: list[str]) -> int:
    try:
        return setup() if arguments == ["setup"] else boot(arguments)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        print(f"x86vm: {error}", file=sys.stderr)
        return EXIT_RIG_FAILED
