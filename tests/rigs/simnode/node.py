"""A model's CPUs: their numbers, which are online, and what they share."""
from __future__ import annotations

import itertools
from typing import NamedTuple

from . import cpulist
from .models.model import WHOLE_SOCKET, Model
from .models.pmu import Domain, Pmu

FIRST_DYNAMIC_PMU_TYPE = 9


class Cpu(NamedTuple):
    number: int
    socket: int
    core: int  # within the socket
    apic_id: int


def places(model: Model) -> list[tuple[int, int, int]]:
    """Thread, socket and core, in the order in which Linux numbers CPUs.

    All first threads come before their siblings, except on a hybrid, where a core's are adjacent.
    """
    every = itertools.product(range(model.threads), range(model.sockets), range(model.cores))
    present = [(thread, socket, core) for thread, socket, core in every
               if thread < model.core_type(core).threads]
    return sorted(present, key=lambda place: place[1:]) if model.efficient else present


class Node:
    def __init__(self, model: Model, tsc_mhz: int, offline: str = "") -> None:
        self.model = model
        self.tsc_mhz = tsc_mhz
        self.brand = model.brand.format(ghz=f"{tsc_mhz / 1000:.2f}")
        # The widths of the fields of an APIC id, the second including the first.
        self.thread_bits = (model.threads - 1).bit_length()
        self.package_bits = self.thread_bits + (model.cores - 1).bit_length()

        self.cpus = [
            Cpu(number, socket, core,
                (socket << self.package_bits) | (core << self.thread_bits) | thread)
            for number, (thread, socket, core) in enumerate(places(model))
        ]
        self.offline = cpulist.parse(offline, len(self.cpus))
        if 0 in self.offline:
            raise ValueError("CPU 0 cannot be offline on x86")
        self.online = [cpu for cpu in self.cpus if cpu.number not in self.offline]
        self.online_sockets = sorted({cpu.socket for cpu in self.online})
        self.pmus = {
            pmu.type or FIRST_DYNAMIC_PMU_TYPE + index: pmu
            for index, pmu in enumerate(model.pmus)
            if pmu.socket is None or pmu.socket in self.online_sockets
        }
        self._blocks: dict[tuple[int, int, int], tuple[Cpu, ...]] = {}

    def socket_cpus(self, socket: int) -> list[Cpu]:
        return [cpu for cpu in self.online if cpu.socket == socket]

    def sharing(self, cpu: Cpu, cores: int) -> tuple[Cpu, ...]:
        """The online CPUs of the block of `cores` cores (or the WHOLE_SOCKET) around `cpu`."""
        cores = cores or self.model.cores
        key = (cpu.socket, cores, cpu.core // cores)
        if key not in self._blocks:
            self._blocks[key] = tuple(other for other in self.socket_cpus(cpu.socket)
                                      if other.core // cores == cpu.core // cores)
        return self._blocks[key]

    def domain_cpus(self, cpu: Cpu, domain: Domain) -> tuple[Cpu, ...]:
        if domain is Domain.CPU:
            return (cpu,)
        if domain is Domain.LAST_CACHE:
            return self.sharing(cpu, self.model.caches[-1].cores)
        return self.sharing(cpu, 1 if domain is Domain.CORE else WHOLE_SOCKET)

    def memory_node(self, cpu: Cpu) -> int:
        model = self.model
        return (cpu.socket * model.cores + cpu.core) * model.memory_nodes // model.cores

    def home(self, pmu: Pmu, cpu: Cpu) -> int | None:
        """The CPU to which the kernel moves an event that is opened on `cpu`, if there is one."""
        if pmu.socket not in (None, cpu.socket):
            return None
        if pmu.cores is not None and cpu.core not in pmu.cores:
            return None
        if pmu.domain is not Domain.CPU and cpu.number in self.offline:
            return None
        return self.domain_cpus(cpu, pmu.domain)[0].number
