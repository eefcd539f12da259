"""The parts that Intel's generations share."""
from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from .common import PERF_TYPE_RAW, UNCORE
from .model import LINE_BYTES
from .pmu import (Alias, Constraint, Count, Domain, Pmu, PmuFlag, RuleFlag, combinable, exact,
                  fixed, general, umask_bits)

EVENT, EVENT_AND_UMASK = 0xFF, 0xFFFF
DECODED_BITS = 0xFF84FFFF  # event, umask, edge, inv and cmask or thresh
ANY_THREAD = 1 << 21
UNCORE_FIXED = 0xFF  # the config of a box's clock counter

GENERIC = {
    "cpu-cycles": 0x3C, "instructions": 0xC0, "cache-references": 0x4F2E, "cache-misses": 0x412E,
    "branch-instructions": 0xC4, "branch-misses": 0xC5, "bus-cycles": 0x13C, "ref-cycles": 0x300,
}
COMMON_COUNTS = exact(
    cycles=0x3C, instructions=0xC0, ref_cycles=0x300, branches=0xC4, branch_misses=0xC5,
    l2_fills=0x4F2E, l3_misses=0x412E, loads=0x81D0, stores=0x82D0, l1d_fills=0x151,
)
FP_ARITH_INST_RETIRED = combinable(
    dp_scalar=0x01C7, sp_scalar=0x02C7, dp_128=0x04C7, sp_128=0x08C7,
    dp_256=0x10C7, sp_256=0x20C7, dp_512=0x40C7, sp_512=0x80C7,
)
TOPDOWN_LEVEL_1 = ("retiring", "bad-spec", "fe-bound", "be-bound")
TOPDOWN_LEVEL_2 = (*TOPDOWN_LEVEL_1, "heavy-ops", "br-mispredict", "fetch-lat", "mem-bound")


class Events(NamedTuple):
    counts: Sequence[Count] = ()
    constraints: Sequence[Constraint] = ()
    aliases: Sequence[Alias] = ()


def topdown(metrics: Sequence[str]) -> Events:
    """The slots counter and its metrics, from Ice Lake on."""
    counts = [Count("slots", 0x400), Count("slots", 0x1A4)]
    constraints = [Constraint([0x400], fixed(3))]
    aliases = [Alias("slots", "event=0x00,umask=0x4")]
    for index, metric in enumerate(metrics):
        umask = 0x80 + index
        counts.append(Count(f"topdown-{metric}", umask << 8))
        constraints.append(Constraint([umask << 8], fixed(16 + index), flags=RuleFlag.NEEDS_SLOTS))
        aliases.append(Alias(f"topdown-{metric}", f"event=0x00,umask={umask:#x}"))
    return Events(counts, constraints, aliases)


def core(pmu_name: str, *events: Events, counters: int, max_precise: int, any_thread: bool = False,
         generic: Mapping[str, int] = GENERIC) -> Pmu:
    return Pmu(
        name="cpu",
        type=PERF_TYPE_RAW,
        flags=PmuFlag.CORE,
        counters=general(counters),
        decoded_bits=DECODED_BITS | (ANY_THREAD if any_thread else 0),
        formats="event=0-7 umask=8-15 edge=18 pc=19 inv=23 cmask=24-31 offcore_rsp=config1:0-63 "
                "ldlat=config1:0-15 " + ("any=21" if any_thread else "frontend=config1:0-23"),
        files={"rdpmc": 1, "caps/max_precise": max_precise, "caps/pmu_name": pmu_name},
        generic=generic,
        counts=[*COMMON_COUNTS, *(count for part in events for count in part.counts)],
        constraints=[
            Constraint([0xC0], fixed(0) | general(counters)),
            Constraint([0x3C], fixed(1) | general(counters)),
            Constraint([0x300], fixed(2)),
            *(constraint for part in events for constraint in part.constraints),
        ],
        aliases=[alias for part in events for alias in part.aliases],
    )


def uncore_box(name: str, counters: int, counts: Sequence[Count], aliases: Sequence[Alias] = (),
               wide_umask: bool = False, thresh: str = "24-31") -> Pmu:
    umask = "8-15,32-55" if wide_umask else "8-15"
    return Pmu(
        name=f"uncore_{name}",
        flags=UNCORE | PmuFlag.READ_IN_SOCKET,
        domain=Domain.SOCKET,
        counters=general(counters),
        decoded_bits=DECODED_BITS | (0xFFFFFF << 32 if wide_umask else 0),
        formats=f"event=0-7 umask={umask} edge=18 inv=23 thresh={thresh}",
        counts=counts,
        constraints=[Constraint([UNCORE_FIXED], fixed(0))],
        aliases=aliases,
    )


def ubox(thresh: str = "24-31") -> Pmu:
    return uncore_box("ubox", 2, [Count("uncore_cycles", UNCORE_FIXED)], thresh=thresh)


def memory_controllers(boxes: int, *, read: int, write: int, clocks: Sequence[int],
                       idle: Collection[int] = (), wide_umask: bool = False) -> list[Pmu]:
    """The traffic is spread evenly over the boxes not `idle`. clocks[0] is `clockticks`."""
    def terms(config: int) -> str:
        return f"event={config & 0xFF:#04x},umask={config >> 8:#04x}"

    def counts(active: bool) -> list[Count]:
        lines = active / (boxes - len(idle)) / LINE_BYTES
        return [
            umask_bits("mem_read_bytes", read, lines),
            umask_bits("mem_write_bytes", write, lines),
            *(Count("dram_cycles", config, active) for config in {UNCORE_FIXED, *clocks}),
        ]

    aliases = [
        Alias("clockticks", terms(clocks[0])),
        Alias("cas_count_read", terms(read), "6.103515625e-5", "MiB"),
        Alias("cas_count_write", terms(write), "6.103515625e-5", "MiB"),
    ]
    return [uncore_box(f"imc_{box}", 4, counts(box not in idle), aliases, wide_umask)
            for box in range(boxes)]
