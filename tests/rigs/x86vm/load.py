"""What the counters see: simnode's workload and its events, before and after a step."""
from __future__ import annotations

import functools
from collections.abc import Sequence

from rigs.simnode import truth
from rigs.simnode.models.pmu import Domain, Pmu
from rigs.simnode.node import Cpu, Node
from rigs.simnode.workload import Mode, Rates, Workload

from .board import Rule

# After the step, this much work is done, and so many more slots are wasted.
STEP_FACTOR, STEP_WASTE = 0.5, 2.4
USER_BIT, KERNEL_BIT = 1 << 16, 1 << 17  # of an event selector, on both vendors' cores


class Load:
    """`silent` has patterns of quantities that happen, but that no counter sees."""

    def __init__(self, node: Node, skew: bool, silent: Sequence[str]) -> None:
        self.node = node
        first, stepped = Workload(node, skew), Workload(node, skew)
        for patterns in silent:
            first.silence(patterns)
        self._silent = first.silent
        for cpu, profile in stepped.profiles.items():
            stepped.profiles[cpu] = profile._replace(waste_weight=STEP_WASTE)
        self._phases = ((first, 1.0), (stepped, STEP_FACTOR))

    def truth(self, stepped: bool) -> truth.Truth:
        workload, factor = self._phases[stepped]
        return truth.compute(workload, False, factor)

    def pmu(self, name: str) -> Pmu:
        return next(pmu for pmu in self.node.model.pmus if pmu.name == name)

    def core_rules(self, pmu: Pmu, cpu: Cpu, enable: int) -> list[Rule]:
        """For a general counter of a core, if `enable` is set."""
        return [rule for count in pmu.counts for rule in self.by_mode(
            cpu, count.quantity, USER_BIT, KERNEL_BIT, count.weight,
            pmu.decoded_bits & ~count.ignored_bits | enable, count.config | enable)]

    def by_mode(self, cpu: Cpu, quantity: str, user_bit: int = 0, kernel_bit: int = 0,
                weight: float = 1, mask: int = 0, match: int = 0) -> list[Rule]:
        """Each mode counts if the control word has its bit."""
        return [self._rule(self._of_cpus((cpu,), (mode,)), quantity, weight, mask | bit,
                           match | bit)
                for mode, bit in ((Mode.USER, user_bit), (Mode.KERNEL, kernel_bit))]

    def uncore_rules(self, pmu: Pmu, cpu: Cpu, enable: int = 0) -> list[Rule]:
        """For a general counter of the unit that serves `cpu`, if `enable` is set."""
        rates = (self._of_socket(cpu.socket) if pmu.domain is Domain.SOCKET else
                 self._of_cpus(self.node.domain_cpus(cpu, pmu.domain), tuple(Mode)))
        return [self._rule(rates, count.quantity, count.weight,
                           pmu.decoded_bits & ~count.ignored_bits | enable, count.config | enable)
                for count in pmu.counts]

    def of_socket(self, socket: int, quantity: str, weight: float = 1, enable: int = 0) -> Rule:
        return self._rule(self._of_socket(socket), quantity, weight, enable, enable)

    def _rule(self, phases: Sequence[Rates], quantity: str, weight: float, mask: int,
              match: int) -> Rule:
        before, after = (0 if quantity in self._silent else rates[quantity] * weight
                         for rates in phases)
        return Rule(mask, match, before, after)

    @functools.cache
    def _of_cpus(self, cpus: tuple[Cpu, ...], modes: tuple[Mode, ...]) -> list[Rates]:
        return [workload.of_cpus(cpus, modes, factor) for workload, factor in self._phases]

    @functools.cache
    def _of_socket(self, socket: int) -> list[Rates]:
        return [workload.of_socket(socket, factor) for workload, factor in self._phases]
