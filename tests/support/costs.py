"""The nodes on which the agent's cost is counted, and the floor that it is held against."""
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rigs.simnode import Simulation
from rigs.simnode.state import Totals
from support.cgroups import SCOPE, USAGE_FILES, JobTrees
from support.groups import FILLERS, write_group
from support.process import NOBODY
from support.programs import BIN, run

FLOOR = BIN / 'floor'


@dataclass(frozen=True)
class Case:
    model: str
    cpus: int
    settings: dict[str, Any]  # of the agent
    jobs: int
    # The fewest kernel groups that give these metrics, from the vendors' event lists: a CPU's core
    # events take turns if they do not fit into one, and each memory channel and each socket's
    # energy needs its own.
    floor_groups: tuple[str, ...]

    def simulation(self, state_dir: Path) -> Simulation:
        return Simulation(self.model, skew=True, state_dir=state_dir, cores=self.cpus // 4)

    def config(self, folder: Path) -> dict[str, Any]:
        """Also starts the jobs, which share all CPUs."""
        trees = JobTrees(folder)
        for job in range(self.jobs):
            first, end = (each * self.cpus // self.jobs for each in (job, job + 1))
            files = trees.slurm_v2_files(1 + job, NOBODY, f'{first}-{end - 1}')
            trees.add(f'{SCOPE}/job_{1 + job}', {**files, **USAGE_FILES})
        return {'jobs': trees.settings(), **self.settings}

    def floor(self) -> Totals:
        """The calls of one rotation."""
        def calls(rotations: int) -> Totals:
            with TemporaryDirectory() as folder:
                node = self.simulation(Path(folder))
                run(*node.command(FLOOR, str(rotations), '0', *self.floor_groups))
                return node.totals()
        return calls(2) - calls(1)

    def with_settings(self, **settings: object) -> 'Case':
        return replace(self, settings={**self.settings, **settings})


FLOPS_AND_MEMORY = Case(
    'spr', 224, {'groups': ['FLOPS_DP', 'MEM'], 'host': {'enabled': False}}, 0,
    ('cpu:0xc0,0x3c,0x300,0x1c7,0x4c7,0x10c7,0x40c7', 'uncore_imc_[0-9]*:0xcf05,0xf005'))
SHARED_NODE = Case(
    'zen4', 384, {}, 16,
    ('amd_umc_*:0x10a,0x20a', 'power:0x2',
     '--turns', 'cpu:0xc0,0x76,0x1f03,0x4843,0xff72', 'cpu:0xc0,0x76,0x1f03,0x408,0x3808'))
BARE_NODE = replace(SHARED_NODE, jobs=0).with_settings(host={'enabled': False})


def with_groups(folder: Path, groups: int, metrics: int, cpus: int) -> Case:
    """No two of the groups fit together, and every metric has a series on every CPU."""
    names = [f'USER{groups}_{metrics}_{number}' for number in range(groups)]
    for number, name in enumerate(names):
        write_group(folder, name,
                    ['PMC0 RETIRED_INSTRUCTIONS',
                     *(f'PMC{counter}:CONFIG={code:#x}:UMASK={number:#x} GENERIC_EVENT'
                       for counter, code in enumerate(FILLERS[:4], 1))],
                    [f'Rate {each} ({each + 1}.1*PMC0+PMC1+PMC2+PMC3+PMC4)/time'
                     for each in range(metrics)])
    events = ['cpu:0xc0,' + ','.join(hex(number << 8 | code) for code in FILLERS[:4])
              for number in range(groups)]
    case = replace(BARE_NODE, cpus=cpus, floor_groups=(*['--turns'] * (groups > 1), *events))
    return case.with_settings(group_paths=[folder], groups=names, cpu_metrics=['all'])
