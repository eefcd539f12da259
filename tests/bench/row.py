"""What a benchmark gives, and ways to measure."""
import ctypes
import time
from typing import NamedTuple


class Row(NamedTuple):
    """One cost, measured in pairs of ours and the peer's. Less is better."""
    what: str
    unit: str
    ours: list[float]
    peer: str
    theirs: list[float]
    goal: float  # the highest ratio of the medians that will do


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads, by the scheduler's clock and not in ticks."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value)
