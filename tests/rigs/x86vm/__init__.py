"""Linux's own x86 PMU drivers, in QEMU, on counters of known rates. See README.md."""
from .machine import CHIPS, KERNELS, Machine
from .qemu import run

__all__ = ["CHIPS", "KERNELS", "Machine", "run"]
