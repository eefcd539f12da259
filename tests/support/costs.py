"""The nodes on which the agent's cost is counted, and the floor that it is held against."""
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rigs.simnode import Simulation
from rigs.simnode.state import Totals
from support.cgroups import JobTrees
from support.process import NOBODY
from support.programs import BIN, run

FLOOR = BIN / 'floor'


@dataclass(frozen=True)
class Case:
    model: str
    cpus: int
    settings: dict[str, Any]  # of the agent
    jobs: int
    # The fewest kernel groups that give these metrics, from the vendors' event lists: each CPU's
    # core events fit into one, and each memory channel and each socket's energy needs its own.
    floor_groups: tuple[str, ...]

    def simulation(self, state_dir: Path) -> Simulation:
        return Simulation(self.model, skew=True, state_dir=state_dir, cores=self.cpus // 4)

    def config(self, folder: Path) -> dict[str, Any]:
        """Also starts the jobs, which share all CPUs."""
        trees = JobTrees(folder)
        for job in range(self.jobs):
            first, end = (each * self.cpus // self.jobs for each in (job, job + 1))
            trees.start(1 + job, f'{first}-{end - 1}', uid=NOBODY)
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
    'zen4', 384, {}, 16, ('cpu:0xc0,0x76,0x1f03', 'amd_umc_*:0x10a,0x20a', 'power:0x2'))
