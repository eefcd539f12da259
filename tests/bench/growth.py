"""Whether time and memory grow faster than the work.

A large fixed part would hide that, so the CPUs grow in two steps, and the groups and series have
the node to themselves.
"""
from dataclasses import replace
from pathlib import Path

from bench.rotation import Cost, cost_of, simulated
from bench.row import Baseline, Goal, Row
from support.costs import SHARED_NODE, Case
from support.groups import FILLERS, write_group

INTERVAL_SECONDS = 0.5
BARE_NODE = replace(SHARED_NODE, jobs=0).with_settings(host={'enabled': False})


def with_groups(folder: Path, groups: int, metrics: int) -> Case:
    """No two of the groups fit together, and every metric has a series on every CPU."""
    names = [f'USER{groups}_{metrics}_{number}' for number in range(groups)]
    for number, name in enumerate(names):
        write_group(folder, name,
                    ['PMC0 RETIRED_INSTRUCTIONS',
                     *(f'PMC{counter}:CONFIG={code:#x}:UMASK={number:#x} GENERIC_EVENT'
                       for counter, code in enumerate(FILLERS[:4], 1))],
                    [f'Rate {each} ({each + 1}.1*PMC0+PMC1+PMC2+PMC3+PMC4)/time'
                     for each in range(metrics)])
    return BARE_NODE.with_settings(group_paths=[folder], groups=names, cpu_metrics=['all'])


def compare(what: str, small: int, large: int, costs: dict[int, Cost]) -> list[Row]:
    name, goal = f'{small} {what}', Goal('≤', large / small)
    return [Row(f'A rotation and a scrape with {large} {what}', 'ms', costs[large].milliseconds,
                Baseline(name, costs[small].milliseconds), goal),
            Row('Its resident memory', 'MiB', costs[large].mebibytes,
                Baseline(name, costs[small].mebibytes), goal)]


def measure(folder: Path) -> list[Row]:
    def costs(cases: dict[int, Case]) -> dict[int, Cost]:
        return {size: cost_of(case, folder, INTERVAL_SECONDS) for size, case in cases.items()}

    cpus = costs({count: replace(BARE_NODE, cpus=count) for count in (16, 128, 512)})
    jobs = costs({count: replace(BARE_NODE, jobs=count) for count in (16, 160)})
    # On more CPUs, fifty groups would pass a common limit on descriptors.
    groups = costs({count: replace(with_groups(folder, count, 1), cpus=64) for count in (5, 50)})
    metrics = costs({count: with_groups(folder, 1, count) for count in (4, 40)})
    return simulated([*compare('CPUs', 16, 128, cpus), *compare('CPUs', 128, 512, cpus),
                      *compare('jobs', 16, 160, jobs), *compare('groups', 5, 50, groups),
                      *compare('series for each CPU', 4, 40, metrics)])
