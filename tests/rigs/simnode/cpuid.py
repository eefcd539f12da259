"""What the CPUID instruction answers. Other leaves read 0; the shim adds each CPU's APIC id."""
from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from .models.model import ARM, INTEL, LINE_BYTES, Model, Registers
from .node import Node
from .workload import CRYSTAL_HERTZ

EXTENDED = 0x80000000
ANY_SUBLEAF = -1
ALL = 0xFFFFFFFF
CACHE_TYPES = {"Data": 1, "Instruction": 2, "Unified": 3}


class Leaf(NamedTuple):
    number: int
    set: Registers = Registers()
    keep: Registers = Registers()  # of the host's answer
    subleaf: int = ANY_SUBLEAF


def vendor_leaf(number: int, last_leaf: int, model: Model) -> Leaf:
    ebx, edx, ecx = struct.unpack("3I", model.vendor.encode())
    return Leaf(number, Registers(last_leaf, ebx, ecx, edx))


def signature(model: Model) -> int:
    extended = (max(model.family - 15, 0) << 20) | (model.model >> 4 << 16)
    return extended | (min(model.family, 15) << 8) | ((model.model & 15) << 4) | model.stepping


def cache_leaves(node: Node, number: int, eax: int = 0) -> Iterator[Leaf]:
    for index, cache in enumerate(node.model.caches):
        sharers = (cache.cores << node.thread_bits) or (1 << node.package_bits)
        identity = CACHE_TYPES[cache.kind] | (cache.level << 5) | 0x100 | ((sharers - 1) << 14)
        geometry = ((cache.ways - 1) << 22) | (LINE_BYTES - 1)
        yield Leaf(number, Registers(eax | identity, geometry, cache.sets - 1), subleaf=index)


def common_leaves(node: Node) -> Iterator[Leaf]:
    model = node.model
    package_threads = model.cores * model.threads
    yield vendor_leaf(0, model.last_leaf, model)
    yield Leaf(1, Registers(signature(model), (package_threads << 16) | 0x800, edx=1 << 28),
               keep=Registers(ecx=ALL >> 1, edx=ALL))  # without the hypervisor bit
    yield Leaf(6, Registers(eax=4, ecx=1))  # APERF and MPERF
    for number in (7, 0xD, EXTENDED + 7):  # instruction sets, XSAVE and the TSC are the host's
        yield Leaf(number, keep=Registers(ALL, ALL, ALL, ALL))
    for number in (0xB, 0x1F):
        if number <= model.last_leaf:
            yield Leaf(number, Registers(node.thread_bits, model.threads, 0x100), subleaf=0)
            yield Leaf(number, Registers(node.package_bits, package_threads, 0x201), subleaf=1)
    brand = node.brand.encode().ljust(48, b"\0")
    for index, words in enumerate(struct.iter_unpack("4I", brand)):
        yield Leaf(EXTENDED + 2 + index, Registers(*words))


def intel_leaves(node: Node) -> Iterator[Leaf]:
    core_ids = 1 << (node.package_bits - node.thread_bits)
    yield Leaf(2, Registers(0x00FEFF01, 0xF0))  # "see leaf 4"
    yield from cache_leaves(node, 4, eax=(core_ids - 1) << 26)
    yield Leaf(0xA, node.model.perfmon_leaf)
    if node.model.last_leaf >= 0x16:
        yield Leaf(0x15, Registers(int(CRYSTAL_HERTZ / 1e6), node.tsc_mhz, int(CRYSTAL_HERTZ)))
        yield Leaf(0x16, Registers(node.tsc_mhz, node.tsc_mhz + 1000, 100))
    yield Leaf(EXTENDED, Registers(EXTENDED + 8))
    yield Leaf(EXTENDED + 1, keep=Registers(ecx=0x121, edx=0x2C100800))
    yield Leaf(EXTENDED + 8, keep=Registers(eax=0xFFFF))  # address widths


def amd_leaves(node: Node) -> Iterator[Leaf]:
    model = node.model
    topology_and_counters = 0x11C00000
    package = (node.package_bits << 12) | (model.cores * model.threads - 1)
    yield vendor_leaf(EXTENDED, EXTENDED + 0x22, model)
    yield Leaf(EXTENDED + 1, Registers(signature(model), ecx=topology_and_counters),
               keep=Registers(ecx=ALL, edx=ALL))
    yield Leaf(EXTENDED + 8, Registers(ecx=package), keep=Registers(eax=0xFFFF))
    yield from cache_leaves(node, EXTENDED + 0x1D)
    yield Leaf(EXTENDED + 0x1E, Registers(ebx=(model.threads - 1) << 8))
    yield Leaf(EXTENDED + 0x22, model.perfmon_leaf)


def leaves(node: Node) -> list[Leaf]:
    if node.model.vendor == ARM:
        return [Leaf(0)]  # the launcher leaves CPUID to the host
    vendor_leaves = intel_leaves if node.model.vendor == INTEL else amd_leaves
    return [*common_leaves(node), *vendor_leaves(node)]
