"""What a start and a stop cost in the arm64 guest, whose instruction counts are exact."""
from pathlib import Path
from typing import Mapping

from support.guest import NOBODY, in_guest
from support.marked import read_regions

TWO = 'INST_RETIRED:PMC0,CPU_CYCLES:PMC1'
PAIRS = 1000

# By name: the events and the steps of `marked`.
Runs = Mapping[str, tuple[str, str]]

# By name: whether user-space reads are on, and the step, which names its outer region.
CASES = {'user reads': (1, 'pairs'), 'alternating': (1, 'mixed'), 'system calls': (0, 'pairs')}

# Comparing a tag costs more or less by its alignment. A longer last word shifts it in each repeat.
REPEATS = range(8)
COST_RUNS: Runs = {
    f'{step}{repeat}-': (TWO, f'{step} triad 2 reset {step} {step} triad {PAIRS} '
                              f'sleep {"0" * (repeat + 1)}')
    for step in ('pairs', 'mixed') for repeat in REPEATS}


def run_marked(folder: Path, runs: Runs) -> None:
    """Boots once, and makes each run with user-space reads off (0) and on (1).

    The folder gets the regions as NAME0 and NAME1, and what was printed with .out added.
    """
    commands = '\n'.join(f'''
        LIKWID_EVENTS='{events}' LIKWID_FILEPATH=/tmp/{name}$access \\
            {NOBODY} marked init {steps} >"$OUT/{name}$access.out" 2>&1
        cp /tmp/{name}$access "$OUT"''' for name, (events, steps) in runs.items())
    in_guest(folder, f'''
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        export LIKWID_MODE=1 LIKWID_THREADS=0
        for access in 0 1; do
            echo $access >/proc/sys/kernel/perf_user_access
            {commands}
        done''')


def instructions(folder: Path, run: str, region: str = 'a-0') -> float:
    return read_regions(folder / run)[region][0].events[0]


def pair_costs(folder: Path) -> dict[str, list[float]]:
    """The instructions of a pair in each repeat, by case, after COST_RUNS were made."""
    return {case: [instructions(folder, f'{step}{repeat}-{access}', f'{step}-0') / PAIRS
                   for repeat in REPEATS] for case, (access, step) in CASES.items()}
