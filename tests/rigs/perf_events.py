"""perf_event_open through the C library, for the checks of a real or a simulated kernel."""
from __future__ import annotations

import ctypes
import os
import struct
import time
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)
PMUS = Path("/sys/bus/event_source/devices")
SYS_PERF_EVENT_OPEN = 298  # on x86-64
ATTR_SIZE = 128

HARDWARE, SOFTWARE, RAW = 0, 1, 4
CYCLES, INSTRUCTIONS, BRANCH_MISSES, REF_CYCLES = 0, 1, 5, 9
CPU_CLOCK, PAGE_FAULTS, CONTEXT_SWITCHES = 0, 2, 3
TSC, APERF, MPERF = 0, 1, 2

DISABLED, PINNED, EXCLUDE_USER, EXCLUDE_KERNEL, EXCLUDE_GUEST = 1, 4, 16, 32, 1 << 20
FORMAT_TIMES, FORMAT_ID, FORMAT_GROUP = 3, 4, 8
ENABLE, DISABLE, RESET, GET_ID = 0x2400, 0x2401, 0x2403, 0x80082407
WHOLE_GROUP = 1


def pmu(name: str) -> int:
    return int((PMUS / name / "type").read_text())


def open_event(kind: int, config: int, *, cpu: int = 0, pid: int = -1, group: int = -1,
               bits: int = 0, read_format: int = FORMAT_TIMES) -> int:
    """Returns a descriptor or -errno."""
    attr = struct.pack("IIQ16xQQ", kind, ATTR_SIZE, config, read_format, bits)
    fd: int = LIBC.syscall(SYS_PERF_EVENT_OPEN, attr.ljust(ATTR_SIZE, b"\0"), pid, cpu, group,
                           ctypes.c_long(0))
    return fd if fd >= 0 else -ctypes.get_errno()


def control(fd: int, request: int, argument: object = 0) -> None:
    if LIBC.ioctl(fd, ctypes.c_ulong(request), argument):
        raise OSError(ctypes.get_errno(), "ioctl")


def read_words(fd: int) -> list[int]:
    """By default the count, the time enabled and the time running."""
    return [word for (word,) in struct.iter_unpack("Q", os.read(fd, 4096))]


def rates(fds: list[int], seconds: float = 0.01) -> list[float]:
    """Lets the events run, closes them, and gives their counts per second of running."""
    time.sleep(seconds)
    readings = [read_words(fd) for fd in fds]
    for fd in fds:
        os.close(fd)
    return [count / running * 1e9 for count, _, running in readings]


def rate(kind: int, config: int, **options: int) -> float:
    return rates([open_event(kind, config, **options)])[0]
