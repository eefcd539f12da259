"""Intel's servers."""
from .common import SOFTWARE, msr, power
from .intel_pmus import (EVENT, EVENT_AND_UMASK, FP_ARITH_INST_RETIRED, GENERIC, TOPDOWN_LEVEL_1,
                         TOPDOWN_LEVEL_2, Events, core, memory_controllers, topdown, ubox)
from .model import INTEL, WHOLE_SOCKET, Cache, Model, Registers
from .pmu import Constraint, combinable, exact, fixed, general, spans

FLAGS = ("ht", "aperfmperf", "arch_perfmon")
MSR = msr("tsc", "aperf", "mperf", "smi")

SANDY_BRIDGE_EVENTS = Events(
    counts=[
        *exact(uops=0x1C2, l1d_writebacks=0x10F0, l2_fills=0x7F1, l2_writebacks=0x40F0,
               bus_cycles=0x13C),
        *combinable(dp_128=0x1010, sp_scalar=0x2010, sp_128=0x4010, dp_scalar=0x8010,
                    sp_256=0x111, dp_256=0x211),
    ],
    constraints=[
        Constraint([0x2A3, 0x6A3], 0b0100, EVENT_AND_UMASK),
        Constraint([0x1C0], 0b0010, EVENT_AND_UMASK),
        Constraint([0x48], 0b0100, EVENT),
        Constraint([0xCD], 0b1000, EVENT),
    ],
)
SANDY_BRIDGE = Model(
    name="snb",
    vendor=INTEL, family=6, model=0x2D, stepping=7,
    brand="Intel(R) Xeon(R) CPU E5-2670 0 @ {ghz}GHz",
    cores=8,
    caches=[Cache(1, "Data", 32, 8), Cache(1, "Instruction", 32, 8), Cache(2, "Unified", 256, 8),
            Cache(3, "Unified", 20480, 20, WHOLE_SOCKET)],
    last_leaf=0xD,
    perfmon_leaf=Registers(eax=0x07300403, edx=0x603),
    flags=FLAGS,
    vector_bits=256,
    watts={"cores": (78, 66), "pkg": (105, 90), "ram": (18, 14)},
    pmus=[
        core("sandybridge", SANDY_BRIDGE_EVENTS, counters=4, max_precise=2, any_thread=True,
             generic={**GENERIC, "stalled-cycles-frontend": 0x180010E,
                      "stalled-cycles-backend": 0x18001B1}),
        SOFTWARE, MSR, power(["cores", "pkg", "ram"]),
        *memory_controllers(4, read=0x0304, write=0x0C04, clocks=[0xFF, 0x00]),
        ubox(thresh="24-28"),
    ],
)

ICE_LAKE_EVENTS = Events(
    counts=[
        *exact(instructions=0x100, uops=0x2C2, l2_fills=0x1FF1, l2_writebacks=0x40F0,
               crystal_cycles=0x13C),
        *FP_ARITH_INST_RETIRED,
    ],
    constraints=[
        Constraint([0x100], fixed(0)),
        Constraint([0x4A3, 0x10A3, 0x14A3], general(8), EVENT_AND_UMASK),
        Constraint(spans((0x03, 0x0A), (0x1F, 0x28), (0x32, 0x32), (0x48, 0x56), (0x60, 0x8B),
                         (0xA3, 0xA3), (0xA8, 0xB0), (0xB7, 0xBD), (0xD0, 0xE6), (0xEF, 0xF4)),
                   general(4), EVENT),
    ],
)
ICE_LAKE_SMALL = Model(
    name="icx-small",
    vendor=INTEL, family=6, model=0x6A, stepping=6,
    brand="Intel(R) Xeon(R) Silver 4309Y CPU @ {ghz}GHz",
    cores=4,
    caches=[Cache(1, "Data", 48, 12), Cache(1, "Instruction", 32, 8), Cache(2, "Unified", 1280, 20),
            Cache(3, "Unified", 12288, 12, WHOLE_SOCKET)],
    last_leaf=0x1B,
    perfmon_leaf=Registers(eax=0x08300805, ecx=0xF, edx=0x8604),
    flags=FLAGS,
    slots_per_cycle=5 / 2,
    watts={"pkg": (95, 80), "ram": (12, 9)},
    pmus=[
        core("icelake", ICE_LAKE_EVENTS, topdown(TOPDOWN_LEVEL_1), counters=8, max_precise=3),
        SOFTWARE, MSR, power(["pkg", "ram"]),
        # Each controller has three PMUs for its two channels. Which one is idle is assumed.
        *memory_controllers(12, read=0x0F04, write=0x3004, clocks=[0x00], idle=[2, 5, 8, 11]),
        ubox(),
    ],
)

GOLDEN_COVE_EVENTS = Events(
    counts=[
        *exact(instructions=0x100, uops=0x2C2, l2_requests=0xFF24, l2_fills=0x1F25,
               l2_writebacks=0x4023, ref_cycles=0x13C),
        *FP_ARITH_INST_RETIRED,
    ],
    constraints=[
        Constraint([0x100], fixed(0)),
        Constraint([0x13C], fixed(2) | general(8)),
        Constraint([0x1A3, 0x2A3, 0x8A3], general(4), EVENT_AND_UMASK),
        Constraint([0x4A4, 0x8A4, 0x2CD], general(1), EVENT_AND_UMASK),
        Constraint([0xCE], general(1), EVENT),
        Constraint([0x2E, 0x3C], general(8), EVENT),
        Constraint(spans((0x01, 0x8F), (0xD0, 0xDF)), general(4), EVENT),
    ],
)
SAPPHIRE_RAPIDS = Model(
    name="spr",
    vendor=INTEL, family=6, model=0x8F, stepping=8,
    brand="Intel(R) Xeon(R) Platinum 8480+",
    cores=56,
    caches=[Cache(1, "Data", 48, 12), Cache(1, "Instruction", 32, 8), Cache(2, "Unified", 2048, 16),
            Cache(3, "Unified", 107520, 15, WHOLE_SOCKET)],
    last_leaf=0x20,
    perfmon_leaf=Registers(eax=0x08300805, ecx=0xF, edx=0x8604),
    flags=FLAGS,
    slots_per_cycle=6 / 2,
    watts={"pkg": (310, 265), "ram": (32, 24)},
    pmus=[
        core("sapphire_rapids", GOLDEN_COVE_EVENTS, topdown(TOPDOWN_LEVEL_2), counters=8,
             max_precise=3, generic={**GENERIC, "ref-cycles": 0x13C}),
        SOFTWARE, MSR, power(["pkg", "ram"]),
        *memory_controllers(8, read=0xCF05, write=0xF005, clocks=[0x01, 0x101], wide_umask=True),
    ],
)

MODELS = (SAPPHIRE_RAPIDS, ICE_LAKE_SMALL, SANDY_BRIDGE)
