"""An Intel server that is newer than every event list. Only its kernel knows its encodings.

Instructions, cycles and branches are architectural, and `ref-cycles`, `slots` and the top-down
metrics are the kernel's own pseudo-events, so they keep their codes. Everything else has a code, a
field and a scale that no real CPU has: a guess opens, reads 0 and is logged as unknown.
"""
from .common import PERF_TYPE_RAW, SOFTWARE, UNCORE, msr
from .intel_cores import DECODED_BITS, GENERIC, TOPDOWN_LEVEL_2, topdown_metrics
from .model import INTEL, WHOLE_SOCKET, Cache, Model, Registers
from .pmu import Alias, Constraint, Count, Domain, Pmu, PmuFlag, exact, fixed, general

COUNTERS, CHANNELS = 8, 3
BURST_BYTES = 128
JOULES_PER_COUNT = 2**-24
ENERGY_CONFIGS = {"pkg": 0x21, "ram": 0x22}
TOPDOWN = topdown_metrics(TOPDOWN_LEVEL_2)

CORE = Pmu(
    name="cpu",
    type=PERF_TYPE_RAW,
    flags=PmuFlag.CORE,
    counters=general(COUNTERS),
    decoded_bits=DECODED_BITS | (0xFF << 40),
    formats="event=0-7 umask=8-15,40-47 edge=18 inv=23 cmask=24-31",
    files={"rdpmc": 1, "caps/max_precise": 3, "caps/pmu_name": "generic_arch_v5+"},
    generic={name: config for name, config in GENERIC.items() if name != "bus-cycles"},
    counts=[
        *exact(cycles=0x3C, instructions=0xC0, ref_cycles=0x300, branches=0xC4, branch_misses=0xC5,
               l2_fills=0x4F2E, l3_misses=0x412E),
        *TOPDOWN.counts,
    ],
    constraints=[
        Constraint([0xC0], fixed(0) | general(COUNTERS)),
        Constraint([0x3C], fixed(1) | general(COUNTERS)),
        Constraint([0x300], fixed(2)),
        *TOPDOWN.constraints,
    ],
    aliases=TOPDOWN.aliases,
)

POWER = Pmu(
    name="power",
    flags=UNCORE | PmuFlag.FREE_RUNNING | PmuFlag.READ_IN_SOCKET,
    domain=Domain.SOCKET,
    counters=1,
    formats="event=0-7",
    counts=[Count(f"watts_{domain}", config, 1 / JOULES_PER_COUNT)
            for domain, config in ENERGY_CONFIGS.items()],
    aliases=[Alias(f"energy-{domain}", f"event={config:#x}", repr(JOULES_PER_COUNT), "Joules")
             for domain, config in ENERGY_CONFIGS.items()],
)


def memory_controller(box: int) -> Pmu:
    bursts, mebibytes = 1 / CHANNELS / BURST_BYTES, repr(BURST_BYTES / 2**20)
    return Pmu(
        name=f"uncore_imc_{box}",
        flags=UNCORE | PmuFlag.READ_IN_SOCKET,
        domain=Domain.SOCKET,
        counters=general(4),
        formats="event=0-7 umask=8-11,32-35 edge=18 inv=23 thresh=24-31",
        counts=[Count("mem_read_bytes", 0x5_0000_0A6B, bursts),
                Count("mem_write_bytes", 0x9_0000_036B, bursts)],
        aliases=[Alias("cas_count_read", "event=0x6b,umask=0x5a", mebibytes, "MiB"),
                 Alias("cas_count_write", "event=0x6b,umask=0x93", mebibytes, "MiB")],
    )


UNKNOWN = Model(
    name="unknown",
    vendor=INTEL, family=6, model=0xF3, stepping=0,
    brand="Genuine Intel(R) CPU 0000",
    cores=4,
    caches=[Cache(1, "Data", 64, 16), Cache(1, "Instruction", 64, 16),
            Cache(2, "Unified", 4096, 16), Cache(3, "Unified", 32768, 16, WHOLE_SOCKET)],
    last_leaf=0x20,
    perfmon_leaf=Registers(eax=0x08300805, ecx=0xF, edx=0x8604),
    flags=("ht", "aperfmperf", "arch_perfmon"),
    slots_per_cycle=10 / 2,
    watts={"pkg": (210, 185), "ram": (26, 19)},
    powercap=True,
    pmus=[CORE, SOFTWARE, msr("tsc", "aperf", "mperf", "smi"), POWER,
          *map(memory_controller, range(CHANNELS))],
)

MODELS = (UNKNOWN,)
