#!/usr/bin/env python3
"""Compares the CPU time that hpmon-perfctr and `perf stat` take to wrap `true`.

The two take turns, with the same software events. Exits with 1 if hpmon-perfctr's median is higher.
"""
import argparse
import os
import statistics
import sys

OURS = 'PAGE_FAULTS:SW0,CONTEXT_SWITCHES:SW1,CPU_MIGRATIONS:SW2'
PERFS = 'page-faults,context-switches,cpu-migrations'
# The flags of hpmon-perfctr, and those of perf stat.
SCOPES = {'one process': ('--execpid', ''), 'whole CPUs': ('', '-a -A')}


def cpu_milliseconds(command: list[str]) -> float:
    """User and system time, with that of the children."""
    silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
    pid = os.posix_spawnp(command[0], command, os.environ, file_actions=silence)
    _, status, usage = os.wait4(pid, 0)
    if status:
        sys.exit(f'`{" ".join(command)}` failed; run it to see why')
    return 1000 * float(usage.ru_utime + usage.ru_stime)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('perfctr', help='the hpmon-perfctr to measure')
    parser.add_argument('--rounds', type=int, default=101)
    options = parser.parse_args()
    slower = False
    for scope, (our_flags, perf_flags) in SCOPES.items():
        commands = ([options.perfctr, *our_flags.split(), '-g', OURS, 'true'],
                    ['perf', 'stat', *perf_flags.split(), '-e', PERFS, 'true'])
        rounds = [[cpu_milliseconds(command) for command in commands]
                  for _ in range(max(options.rounds, 1))]
        ours, perfs = (statistics.median([times[i] for times in rounds]) for i in (0, 1))
        print(f'{scope}: hpmon-perfctr {ours:.1f} ms, perf stat {perfs:.1f} ms')
        slower |= ours > perfs
    return int(slower)


if __name__ == '__main__':
    sys.exit(main())
