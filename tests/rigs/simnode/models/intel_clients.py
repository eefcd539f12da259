"""Intel's desktops and laptops: one socket, and from Alder Lake on two types of core."""
from dataclasses import replace

from . import intel_cores as cores
from . import intel_uncore as uncore
from .intel import FLAGS, MSR_WITH_PPERF, VERSION_4, VERSION_5, caches, pmus
from .model import INTEL, CoreType, Model, Registers

WATTS = {"cores": (17,), "pkg": (26,), "gpu": (2,), "psys": (41,)}
WATTS_WITH_RAM = {**WATTS, "ram": (3,)}
CONTROLLERS = (*uncore.TWO_CONTROLLERS, *uncore.PROGRAMMABLE_CONTROLLERS)
SLICES_AND_ARBITERS = uncore.client(4, arbiters=2)
ALDER_LAKE_UNCORE = (*SLICES_AND_ARBITERS, uncore.CLIENT_CLOCK, *CONTROLLERS)
# The clock counter has moved to a unit of another name.
METEOR_LAKE_UNCORE = (*SLICES_AND_ARBITERS, replace(uncore.CLIENT_CLOCK, name="uncore_cncu"),
                      *CONTROLLERS)

SKYLAKE = Model(
    name="skl",
    vendor=INTEL, family=6, model=0x5E, stepping=3,
    brand="Intel(R) Core(TM) i7-6700 CPU @ {ghz}GHz",
    sockets=1, cores=4, caches=caches((32, 8), (256, 4), (8192, 16)),
    last_leaf=0x16, perfmon_leaf=VERSION_4, flags=FLAGS,
    vector_bits=256, slots_per_cycle=4 / 2, watts=WATTS_WITH_RAM,
    pmus=pmus([cores.SKYLAKE], WATTS_WITH_RAM,
              [*uncore.client(4, clock_in_cbox=True), *uncore.ONE_CONTROLLER], MSR_WITH_PPERF),
)
ICE_LAKE = replace(
    SKYLAKE, name="icl", model=0x7E, stepping=5,
    brand="Intel(R) Core(TM) i7-1065G7 CPU @ {ghz}GHz",
    caches=caches((48, 12), (512, 8), (8192, 16)),
    last_leaf=0x1B, perfmon_leaf=VERSION_5, vector_bits=512, slots_per_cycle=5 / 2, watts=WATTS,
    pmus=pmus([cores.SUNNY_COVE], WATTS,
              [*uncore.client(4), uncore.CLIENT_CLOCK, *uncore.ONE_CONTROLLER], MSR_WITH_PPERF),
)
TIGER_LAKE = replace(
    ICE_LAKE, name="tgl", model=0x8C, stepping=1,
    brand="11th Gen Intel(R) Core(TM) i7-1165G7 @ {ghz}GHz",
    caches=caches((48, 12), (1280, 20), (12288, 12)),
    pmus=pmus([cores.SUNNY_COVE], WATTS,
              [*uncore.client(4), uncore.CLIENT_CLOCK, *uncore.TWO_CONTROLLERS], MSR_WITH_PPERF),
)


def efficient(l2_kib: int, slots_per_cycle: int) -> CoreType:
    """One cluster of four."""
    levels = caches((32, 8), (l2_kib, 16), (12288, 12), l1i_kib=64, l2_cores=4)
    return CoreType(cores=4, threads=1, caches=levels, slots_per_cycle=slots_per_cycle)


GRACEMONT = efficient(2048, 5)
ALDER_LAKE = replace(
    TIGER_LAKE, name="adl", model=0x9A, stepping=3, brand="12th Gen Intel(R) Core(TM) i5-12450H",
    cores=8, efficient=GRACEMONT, caches=caches((48, 12), (1280, 10), (12288, 12)),
    last_leaf=0x20, perfmon_leaf=Registers(eax=0x07300605, ecx=0x7, edx=0x8603),
    flags=(*FLAGS, "hybrid_cpu"), vector_bits=256, slots_per_cycle=6 / 2,
    pmus=pmus(cores.hybrid(cores.golden_cove("alderlake_hybrid"),
                           cores.gracemont("alderlake_hybrid"), cores=8, efficient=4),
              WATTS, ALDER_LAKE_UNCORE, MSR_WITH_PPERF),
)
ALDER_LAKE_N = replace(
    ALDER_LAKE, name="adln", model=0xBE, stepping=0, brand="Intel(R) Core(TM) i3-N305",
    threads=1, efficient=None, caches=GRACEMONT.caches, flags=FLAGS, slots_per_cycle=5,
    pmus=pmus([cores.gracemont("gracemont")], WATTS, ALDER_LAKE_UNCORE, MSR_WITH_PPERF),
)
METEOR_LAKE = replace(
    ALDER_LAKE, name="mtl", model=0xAA, stepping=4, brand="Intel(R) Core(TM) Ultra 5 125H",
    efficient=efficient(2048, 6), caches=caches((48, 12), (2048, 16), (12288, 12), l1i_kib=64),
    last_leaf=0x23, perfmon_leaf=Registers(eax=0x08300805, ecx=0x7, edx=0x8603),
    pmus=pmus(cores.hybrid(cores.golden_cove("meteorlake_hybrid"),
                           cores.crestmont("meteorlake_hybrid", retiring_alias=0xC2),
                           cores=8, efficient=4),
              WATTS, METEOR_LAKE_UNCORE, MSR_WITH_PPERF),
)
LION_COVE_AND_SKYMONT = cores.hybrid(cores.LION_COVE, cores.SKYMONT, cores=8, efficient=4)
ARROW_LAKE = replace(
    METEOR_LAKE, name="arl", model=0xC6, stepping=2, brand="Intel(R) Core(TM) Ultra 5 225",
    threads=1, efficient=efficient(4096, 8), slots_per_cycle=8,
    caches=caches((48, 12), (3072, 12), (12288, 12), l1i_kib=64),
    pmus=pmus(LION_COVE_AND_SKYMONT, WATTS, METEOR_LAKE_UNCORE),
)
LUNAR_LAKE = replace(
    ARROW_LAKE, name="lnl", model=0xBD, stepping=1, brand="Intel(R) Core(TM) Ultra 7 258V",
    caches=caches((48, 12), (2560, 10), (12288, 12), l1i_kib=64),
    pmus=pmus(LION_COVE_AND_SKYMONT, WATTS,
              [*SLICES_AND_ARBITERS, replace(uncore.CLIENT_CLOCK, name="uncore_sncu"),
               *CONTROLLERS]),
)
PANTHER_LAKE = replace(
    ARROW_LAKE, name="ptl", model=0xCC, stepping=2, brand="Intel(R) Core(TM) Ultra 7 365",
    pmus=pmus(cores.hybrid(cores.LION_COVE, cores.darkmont("pantherlake_hybrid"), cores=8,
                           efficient=4),
              WATTS, [*uncore.client(4), *CONTROLLERS]),
)

MODELS = (SKYLAKE, ICE_LAKE, TIGER_LAKE, ALDER_LAKE, ALDER_LAKE_N, METEOR_LAKE, LUNAR_LAKE,
          ARROW_LAKE, PANTHER_LAKE)
