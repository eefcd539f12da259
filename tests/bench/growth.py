"""Whether time and memory grow faster than the work.

A large fixed part would hide that, so the CPUs grow in two steps, and the groups and series have
the node to themselves.
"""
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from bench.meters import MILLI, cpu_seconds, each_interval
from bench.rotation import ROUNDS, Cost, cost_of, simulated
from bench.row import Baseline, Goal, Row
from support.costs import BARE_NODE, FLOOR, Case, with_groups
from support.programs import words

INTERVAL_SECONDS = 0.5


def floor_of(case: Case, folder: Path) -> Baseline:
    command = case.simulation(Path(mkdtemp(dir=folder))).command(
        'sh', '-c', 'echo $$; exec "$@"', 'sh',
        *words([FLOOR, 2 * ROUNDS, int(INTERVAL_SECONDS * MILLI), *case.floor_groups]))
    with subprocess.Popen(command, stdout=subprocess.PIPE) as floor:
        assert floor.stdout
        pid = int(floor.stdout.readline())
        spent, = each_interval(INTERVAL_SECONDS, ROUNDS, [], lambda: [cpu_seconds(pid) * MILLI])
    assert floor.returncode == 0
    return Baseline('the floor', spent)


def compare(what: str, small: int, large: int, costs: dict[int, Cost]) -> list[Row]:
    name, goal = f'with {small}', Goal('≤', large / small)
    return [Row(f'A rotation and a scrape with {large} {what}', 'ms', costs[large].milliseconds,
                Baseline(name, costs[small].milliseconds), goal),
            Row('Its resident memory', 'MiB', costs[large].mebibytes,
                Baseline(name, costs[small].mebibytes), goal)]


def compare_groups(folder: Path) -> list[Row]:
    """At each switch the simulated kernel walks over all groups of the CPU, so here the work is the
    floor's. On more CPUs, fifty groups would pass a common limit on descriptors."""
    cases = {count: with_groups(folder, count, 1, cpus=64) for count in (5, 50)}
    costs = {count: cost_of(case, folder, INTERVAL_SECONDS) for count, case in cases.items()}
    few, many = (Row(f'A rotation and a scrape with {count} groups in turn', 'ms',
                     costs[count].milliseconds, floor_of(case, folder))
                 for count, case in cases.items())
    assert few.ratio
    many.goal = Goal('≤', few.ratio)
    return [few, many, compare('groups', 5, 50, costs)[1]]


def measure(folder: Path) -> list[Row]:
    def costs(cases: dict[int, Case]) -> dict[int, Cost]:
        return {size: cost_of(case, folder, INTERVAL_SECONDS) for size, case in cases.items()}

    cpus = costs({count: replace(BARE_NODE, cpus=count) for count in (16, 128, 512)})
    jobs = costs({count: replace(BARE_NODE, jobs=count) for count in (16, 160)})
    metrics = costs({count: with_groups(folder, 1, count, cpus=384) for count in (4, 40)})
    return simulated([*compare('CPUs', 16, 128, cpus), *compare('CPUs', 128, 512, cpus),
                      *compare('jobs', 16, 160, jobs),
                      *compare('series for each CPU', 4, 40, metrics), *compare_groups(folder)])
