"""AMD's servers."""
from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from .common import PERF_TYPE_RAW, SOFTWARE, UNCORE, msr, power
from .model import AMD, LINE_BYTES, Cache, Model, Registers
from .pmu import (Constraint, Count, Domain, Pmu, PmuFlag, RuleFlag, combinable, exact, general,
                  umask_bits)

EVENT = 0xF000000FF
EVEN_COUNTERS = 0b010101
LOCAL_SHARE = 0.9  # of a socket's memory traffic

GENERIC = {
    "cpu-cycles": 0x76, "instructions": 0xC0, "cache-references": 0xFF60, "cache-misses": 0x964,
    "branch-instructions": 0xC2, "branch-misses": 0xC3, "stalled-cycles-frontend": 0xA9,
}
COMMON_COUNTS = [
    *exact(cycles=0x76, instructions=0xC0, uops=0xC1, branches=0xC2, branch_misses=0xC3,
           l1d_fills=0xFF44, l2_requests=0xFF60, l2_fills=0x964),
    *combinable(loads=0x129, stores=0x229),
]
# Additions, multiplications and divisions: FLOPs, not instructions, and of both precisions.
FLOPS_BY_OPERATION = [
    umask_bits("flops", 0x103, 0.55), umask_bits("flops", 0x203, 0.44),
    umask_bits("flops", 0x403, 0.01),
]
FP_OPS_BY_WIDTH = combinable(
    dp_scalar=0x0408, sp_scalar=0x0408, dp_128=0x0808, sp_128=0x0808,
    dp_256=0x1008, sp_256=0x1008, dp_512=0x2008, sp_512=0x2008,
)

L3 = Pmu(
    name="amd_l3",
    flags=UNCORE,
    domain=Domain.LAST_CACHE,
    counters=general(6),
    decoded_bits=0xF0000FFFF,
    formats="event=0-7 umask=8-15 coreid=42-44 enallslices=46 enallcores=47 sliceid=48-50 "
            "threadmask=56-57",
    counts=combinable(l3_misses=0x0104, l3_hits=0xFE04),
)


def core(counts: Sequence[Count], generic: Mapping[str, int]) -> Pmu:
    return Pmu(
        name="cpu",
        type=PERF_TYPE_RAW,
        flags=PmuFlag.CORE,
        counters=general(6),
        decoded_bits=0xFFF84FFFF,
        formats="event=0-7,32-35 umask=8-15 edge=18 inv=23 cmask=24-31",
        files={"rdpmc": 1, "caps/max_precise": 0},
        generic=generic,
        counts=[*COMMON_COUNTS, *counts],
        constraints=[Constraint([0x03], EVEN_COUNTERS, EVENT, RuleFlag.PAIR)],
    )


def data_beats(channels: int) -> Iterator[Count]:
    """The data fabric's {local,remote}_processor_{read,write}_data_beats_csN."""
    local, remote = 0x4 << 24, 0x8 << 24
    for channel in range(channels):
        event = 0x1F + 0x40 * channel
        config = (event & 0xFF) | (event >> 8 << 32) | (0x3 << 24)
        for quantity, umask in (("mem_read_bytes", 0xFE), ("mem_write_bytes", 0xFF)):
            for origin, share in ((local, LOCAL_SHARE), (remote, 1 - LOCAL_SHARE)):
                yield Count(quantity, config | (umask << 8) | origin, share / channels / LINE_BYTES,
                            ignored_bits=(local | remote) & ~origin)


def data_fabric(channels: int) -> Pmu:
    return Pmu(
        name="amd_df",
        flags=UNCORE,
        domain=Domain.SOCKET,
        counters=general(16),
        decoded_bits=0x3F0F00FFFF,
        formats="event=0-7,32-37 umask=8-15,24-27",
        counts=list(data_beats(channels)),
    )


def memory_controllers(sockets: int, channels: int) -> list[Pmu]:
    """They are numbered across the sockets. A rdwrmask of 0 counts reads and writes."""
    lines = 1 / channels / LINE_BYTES
    return [
        Pmu(
            name=f"amd_umc_{box}",
            flags=UNCORE,
            domain=Domain.SOCKET,
            socket=box // channels,
            counters=general(4),
            decoded_bits=0x3FF,
            formats="event=0-7 rdwrmask=8-9",
            counts=[
                Count("dram_cycles", 0x00),
                Count("mem_read_bytes", 0x0A, lines, ignored_bits=0x100),
                Count("mem_write_bytes", 0x0A, lines, ignored_bits=0x200),
            ],
        )
        for box in range(sockets * channels)
    ]


ZEN_4_REF_CYCLES = 0x100000120
ZEN_4 = Model(
    name="zen4",
    vendor=AMD, family=0x19, model=0x11, stepping=1,
    brand="AMD EPYC 9654 96-Core Processor",
    cores=96,
    caches=[Cache(1, "Data", 32, 8), Cache(1, "Instruction", 32, 8), Cache(2, "Unified", 1024, 8),
            Cache(3, "Unified", 32768, 16, cores=8)],
    last_leaf=0x10,
    perfmon_leaf=Registers(eax=1, ebx=6 | (16 << 10) | (48 << 16), ecx=0xFFF),
    flags=("ht", "aperfmperf", "topoext", "perfctr_core", "perfctr_nb", "perfctr_llc",
           "perfmon_v2", "rapl"),
    watts={"pkg": (340, 295)},
    pmus=[
        core([Count("ref_cycles", ZEN_4_REF_CYCLES), *FLOPS_BY_OPERATION, *FP_OPS_BY_WIDTH],
             generic={**GENERIC, "ref-cycles": ZEN_4_REF_CYCLES}),
        SOFTWARE, msr("tsc", "aperf", "mperf", "irperf"), power(["pkg"]),
        L3, data_fabric(channels=12), *memory_controllers(sockets=2, channels=12),
    ],
)

MODELS = (ZEN_4,)
