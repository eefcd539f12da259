"""What a correct tool must report, from the workload alone and never from the encodings."""
from __future__ import annotations

from collections.abc import Sequence
from typing import Optional, TypedDict

from .models.model import LINE_BYTES
from .node import Cpu
from .workload import SCHEDULING, Mode, Rates, Workload, add_up

# Rates per second and ratios, by name. A ratio of nothing is None.
Scope = dict[str, Optional[float]]


TOPDOWN_SHARES = ("retiring", "bad-spec", "fe-bound", "be-bound", "smt-contention")


class Truth(TypedDict):
    model: str
    tsc_mhz: int
    cpus: list[Scope]  # the online ones, each with its "cpu", "core", "socket" and "efficient"
    sockets: list[Scope]  # those with an online CPU, each with its "socket"
    node: Scope


def ratio(dividend: float, divisor: float) -> float | None:
    return dividend / divisor if divisor else None


def vectorization(rates: Rates, *precisions: str) -> float | None:
    packed = sum(rates[f"{precision}_packed"] for precision in precisions)
    scalar = sum(rates[f"{precision}_scalar"] for precision in precisions)
    return ratio(packed, packed + scalar)


def cache_metrics(rates: Rates) -> Scope:
    """A level's traffic is that between it and the level nearer to the core."""
    return {
        "loads_per_instruction": ratio(rates["loads"], rates["instructions"]),
        "stores_per_instruction": ratio(rates["stores"], rates["instructions"]),
        "l2_load_bytes": rates["l1d_fills"] * LINE_BYTES,
        "l2_bytes": (rates["l1d_fills"] + rates["l1d_writebacks"]) * LINE_BYTES,
        "l3_load_bytes": rates["l2_fills"] * LINE_BYTES,
        "l3_bytes": (rates["l2_fills"] + rates["l2_writebacks"]) * LINE_BYTES,
    }


def core_metrics(workload: Workload, cpus: Sequence[Cpu], modes: Sequence[Mode],
                 factor: float) -> Scope:
    rates = workload.of_cpus(cpus, modes, factor)
    both = workload.of_cpus(cpus, Mode, factor)
    tsc_mhz = workload.node.tsc_mhz
    return {
        **rates,
        "ipc": ratio(rates["instructions"], rates["cycles"]),
        "mhz": ratio(tsc_mhz * rates["cycles"], rates["ref_cycles"]),
        "branch_rate": ratio(rates["branches"], rates["instructions"]),
        "branch_miss_ratio": ratio(rates["branch_misses"], rates["branches"]),
        "dp_vectorization_ratio": vectorization(rates, "dp"),
        "sp_vectorization_ratio": vectorization(rates, "sp"),
        "vectorization_ratio": vectorization(rates, "dp", "sp"),
        **cache_metrics(rates),
        **{f"{share}_ratio".replace("-", "_"): ratio(rates[f"topdown-{share}"], rates["slots"])
           for share in TOPDOWN_SHARES},
        # These cannot be measured for user mode alone.
        "busy": ratio(both["ref_cycles"], both["tsc"]),
        "mhz_aperf": ratio(tsc_mhz * both["cycles"], both["ref_cycles"]),
        **{quantity: both[quantity] for quantity in SCHEDULING},
    }


def socket_metrics(workload: Workload, sockets: Sequence[int], factor: float) -> Scope:
    rates = add_up(workload.of_socket(socket, factor) for socket in sockets)
    return {**rates, "mem_bytes": rates["mem_read_bytes"] + rates["mem_write_bytes"]}


def compute(workload: Workload, kernel: bool, factor: float) -> Truth:
    node = workload.node
    modes = list(Mode) if kernel else [Mode.USER]

    def scope(cpus: Sequence[Cpu], sockets: Sequence[int] = (), **identity: int) -> Scope:
        return {
            **identity,
            **core_metrics(workload, cpus, modes, factor),
            **(socket_metrics(workload, sockets, factor) if sockets else {}),
        }

    return Truth(
        model=node.model.name,
        tsc_mhz=node.tsc_mhz,
        cpus=[scope([cpu], cpu=cpu.number, core=cpu.core, socket=cpu.socket,
                    efficient=int(node.model.core_type(cpu.core) is node.model.efficient))
              for cpu in node.online],
        sockets=[scope(node.socket_cpus(socket), [socket], socket=socket)
                 for socket in node.online_sockets],
        node=scope(node.online, node.online_sockets),
    )
