"""The file that a simulation's processes share: `struct state` of shim/shim.h."""
from __future__ import annotations

import fcntl
import math
import os
import struct
import time
from dataclasses import astuple, dataclass
from pathlib import Path

FILE_NAME = "state"
FILE_BYTES = 16 << 20  # sparse

TOTALS = struct.Struct("9Q")
SEQUENCE, SEQUENCE_OFFSET = struct.Struct("Q"), TOTALS.size
LOAD, LOAD_OFFSET = struct.Struct("Qdd"), SEQUENCE_OFFSET + SEQUENCE.size


@dataclass(frozen=True)
class Totals:
    """Over all processes, since the start. Subtract two for an interval."""

    open: int
    read: int
    ioctl: int
    close: int
    ipis: int  # the interrupts that the kernel would send for those calls
    failed_opens: int
    unknown_opens: int  # of events that the model lacks, which count 0
    setaffinity: int
    cpuid: int

    @property
    def syscalls(self) -> int:
        return self.open + self.read + self.ioctl + self.close

    def __sub__(self, earlier: Totals) -> Totals:
        return Totals(*(now - then for now, then in zip(astuple(self), astuple(earlier))))


def create(directory: Path) -> Path:
    """Makes a fresh state, which appears whole."""
    draft = directory / f"{FILE_NAME}.{os.getpid()}"
    draft.write_bytes(bytes(LOAD_OFFSET) + LOAD.pack(time.monotonic_ns(), 0, 1))
    os.truncate(draft, FILE_BYTES)
    draft.chmod(0o666)  # the command may drop its privileges
    return draft.replace(directory / FILE_NAME)


def totals(directory: Path) -> Totals:
    with open(directory / FILE_NAME, "rb") as file:
        return Totals(*TOTALS.unpack(file.read(TOTALS.size)))


def checked_factor(factor: float) -> float:
    if not 0 <= factor < math.inf:
        raise ValueError(f"a load factor is a number from 0 up, not {factor}")
    return factor


def step(directory: Path, factor: float) -> int:
    """Makes the work `factor` times that at the start. Returns when, in CLOCK_MONOTONIC ns."""
    checked_factor(factor)
    with open(directory / FILE_NAME, "r+b") as file:
        fd = file.fileno()
        fcntl.flock(fd, fcntl.LOCK_EX)
        (sequence,) = SEQUENCE.unpack(os.pread(fd, SEQUENCE.size, SEQUENCE_OFFSET))
        since_ns, work_ns, old_factor = LOAD.unpack(os.pread(fd, LOAD.size, LOAD_OFFSET))
        # The shim waits while the sequence is odd, so nothing is counted across the instant.
        os.pwrite(fd, SEQUENCE.pack(sequence + 1), SEQUENCE_OFFSET)
        try:
            now_ns = time.monotonic_ns()
            work_ns += (now_ns - since_ns) * old_factor
            os.pwrite(fd, LOAD.pack(now_ns, work_ns, factor), LOAD_OFFSET)
        finally:
            os.pwrite(fd, SEQUENCE.pack(sequence + 2), SEQUENCE_OFFSET)
    return now_ns
