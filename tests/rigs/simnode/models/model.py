"""What describes a machine."""
from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .pmu import Pmu

INTEL, AMD, ARM = "GenuineIntel", "AuthenticAMD", "Arm"
WHOLE_SOCKET = 0
LINE_BYTES = 64


class Cache(NamedTuple):
    level: int
    kind: str  # as sysfs names it
    kib: int
    ways: int
    cores: int = 1  # that share it, or WHOLE_SOCKET

    @property
    def sets(self) -> int:
        return self.kib * 1024 // LINE_BYTES // self.ways


class Registers(NamedTuple):
    eax: int = 0
    ebx: int = 0
    ecx: int = 0
    edx: int = 0


class CoreType(NamedTuple):
    """The fields are those of Model."""

    cores: int
    threads: int
    caches: Sequence[Cache]
    slots_per_cycle: float


@dataclass(frozen=True)
class Model:
    name: str
    vendor: str
    family: int
    model: int
    stepping: int
    brand: str  # {ghz} stands for the nominal clock
    cores: int  # per socket
    caches: Sequence[Cache]
    last_leaf: int  # of CPUID's basic range
    perfmon_leaf: Registers  # CPUID 0xa on Intel, 0x80000022 on AMD
    flags: Sequence[str]  # of /proc/cpuinfo, besides the host's instruction sets
    pmus: Sequence[Pmu]
    watts: Mapping[str, Sequence[float]]  # by RAPL domain, then by socket
    sockets: int = 2
    threads: int = 2  # per core
    memory_nodes: int = 1  # per socket
    vector_bits: int = 512
    powercap: bool = False  # whether `watts` are also in /sys/class/powercap
    slots_per_cycle: float = 0  # a thread's share of the pipeline, where top-down is counted
    smt_contention: float = 0  # the share of those slots that goes to the sibling, as on AMD
    efficient: CoreType | None = None  # a hybrid's last cores, which `cores` includes

    def core_type(self, core: int) -> CoreType:
        others = self.cores - (self.efficient.cores if self.efficient else 0)
        if self.efficient and core >= others:
            return self.efficient
        return CoreType(others, self.threads, self.caches, self.slots_per_cycle)
