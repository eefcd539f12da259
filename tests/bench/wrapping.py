"""The CPU time that hpmon-perfctr and `perf stat` take to wrap `true`, with the same events."""
import json
import os
import sys
from pathlib import Path
from typing import Sequence

from bench.meters import MILLI
from bench.row import Baseline, Goal, Row
from rigs.simnode import Simulation
from support.programs import PERFCTR, Command, run

ROUNDS = 31
SOFTWARE = ('PAGE_FAULTS:SW0,CONTEXT_SWITCHES:SW1,CPU_MIGRATIONS:SW2',
            'page-faults,context-switches,cpu-migrations')
BRANCH = 'BRANCH', 'instructions:u,cycles:u,ref-cycles:u,branches:u,branch-misses:u'


def cpu_milliseconds(command: Sequence[str]) -> float:
    """User and system time, with that of the children."""
    silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
    pid = os.posix_spawnp(command[0], list(command), os.environ, file_actions=silence)
    _, status, usage = os.wait4(pid, 0)
    assert not status, f'`{" ".join(command)}` failed; run it to see why'
    return MILLI * float(usage.ru_utime + usage.ru_stime)


def compare(work: str, events: tuple[str, str], our_flags: str, perf_flags: str,
            launcher: Command = ()) -> Row:
    commands = ([str(PERFCTR), *our_flags.split(), '-g', events[0], 'true'],
                ['perf', 'stat', *perf_flags.split(), '-e', events[1], 'true'])
    ours, perfs = zip(*json.loads(
        run(*launcher, sys.executable, '-B', '-m', __name__, json.dumps(commands)).stdout))
    return Row(work, 'ms', ours, Baseline('`perf stat`', perfs), Goal('≤', 1),
               rig='simnode' if launcher else '')


def measure(folder: Path) -> list[Row]:
    # Each trapped CPUID would cost more than a system call.
    server = Simulation('spr', cpuid='off').command()
    return [compare('`hpmon-perfctr` around `true`: the process', SOFTWARE, '--execpid', ''),
            compare('The same: each CPU', SOFTWARE, '', '-a -A'),
            compare('The same: BRANCH on one of 224 CPUs', BRANCH, '-c 0', '-C 0 -A', server),
            compare('The same: BRANCH on each of 224 CPUs', BRANCH, '', '-a -A', server)]


if __name__ == '__main__':  # on the machine that is compared, so that its set-up does not count
    print(json.dumps([[cpu_milliseconds(command) for command in json.loads(sys.argv[1])]
                      for _ in range(ROUNDS)]))
