"""The PMUs that both vendors have."""
from __future__ import annotations

from collections.abc import Iterable

from .pmu import Alias, Constraint, Count, Domain, Pmu, PmuFlag, RuleFlag, exact

PERF_TYPE_SOFTWARE, PERF_TYPE_RAW = 1, 4
UNCORE = PmuFlag.CPU_WIDE_ONLY | PmuFlag.NO_EXCLUDE

MSR_EVENTS = {
    "tsc": Count("tsc", 0),
    "aperf": Count("cycles", 1),
    "mperf": Count("ref_cycles", 2),
    "pperf": Count("cycles", 3, weight=0.8),  # those that were productive
    "smi": Count("tsc", 4, weight=0),
    "irperf": Count("instructions", 6),
}
RAPL_CONFIGS = {"cores": 1, "pkg": 2, "ram": 3, "gpu": 4, "psys": 5}

SOFTWARE = Pmu(
    name="software",
    type=PERF_TYPE_SOFTWARE,
    flags=PmuFlag.SOFTWARE | PmuFlag.FREE_RUNNING,
    counters=1,
    counts=[
        Count("nanoseconds", 0, flags=RuleFlag.IGNORES_MODE),  # cpu-clock
        Count("nanoseconds", 1, flags=RuleFlag.IGNORES_MODE),  # task-clock
        *exact(page_faults=2, context_switches=3, cpu_migrations=4, minor_faults=5,
               major_faults=6),
    ],
)


def msr(*names: str) -> Pmu:
    events = {name: MSR_EVENTS[name] for name in names}
    return Pmu(
        name="msr",
        flags=PmuFlag.SOFTWARE | PmuFlag.FREE_RUNNING | PmuFlag.NO_EXCLUDE,
        counters=0,
        formats="event=0-63",
        counts=list(events.values()),
        constraints=[Constraint([count.config for count in events.values()], 1)],
        aliases=[Alias(name, f"event={count.config:#04x}") for name, count in events.items()],
    )


def power(domains: Iterable[str]) -> Pmu:
    configs = {domain: RAPL_CONFIGS[domain] for domain in domains}
    return Pmu(
        name="power",
        flags=UNCORE | PmuFlag.FREE_RUNNING | PmuFlag.READ_IN_SOCKET,
        domain=Domain.SOCKET,
        counters=0,
        formats="event=0-7",
        counts=[Count(f"watts_{domain}", config, 2**32) for domain, config in configs.items()],
        constraints=[Constraint(configs.values(), 1)],
        aliases=[
            Alias(f"energy-{domain}", f"event={config:#04x}", "2.3283064365386962890625e-10",
                  "Joules")
            for domain, config in configs.items()
        ],
    )
