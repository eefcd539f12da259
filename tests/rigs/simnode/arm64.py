"""The files by which an arm64 kernel describes its CPUs. The program still runs on x86."""
from __future__ import annotations

from .node import Cpu, Node


def processor(node: Node, cpu: Cpu) -> str:
    """An entry of /proc/cpuinfo."""
    model = node.model
    fields = {
        "processor\t": cpu.number,
        "BogoMIPS\t": "2000.00",
        "Features\t": " ".join(model.flags),
        "CPU implementer\t": f"{model.family:#04x}",
        "CPU architecture": 8,
        "CPU variant\t": "0x0",
        "CPU part\t": f"{model.model:#05x}",
        "CPU revision\t": model.stepping,
    }
    return "".join(f"{name}: {value}\n" for name, value in fields.items())


def midr(node: Node) -> str:
    model = node.model
    return f"{(model.family << 24) | (0xF << 16) | (model.model << 4) | model.stepping:#018x}"
