"""Prints what a real or a simulated kernel says of its PMUs, as JSON.

Run it as `python3 -m rigs.pmu_survey CONFIG...`. For each of these raw events of the cores, it
finds how many copies fit into one group.
"""
from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from .perf_events import PMUS, open_event, pmu

MOST_COPIES = 12


def files(folder: Path) -> dict[str, str]:
    paths = [*folder.glob("format/*"), *folder.glob("events/*"), *folder.glob("caps/pmu_name")]
    return {str(path.relative_to(folder)): path.read_text().strip() for path in paths}


def copies_in_a_group(kind: int, config: int, cpu: int) -> int:
    fds: list[int] = []
    while len(fds) < MOST_COPIES:
        fd = open_event(kind, config, cpu=cpu, group=fds[0] if fds else -1)
        if fd < 0:
            break
        fds.append(fd)
    for fd in fds:
        os.close(fd)
    return len(fds)


def copies(folder: Path, configs: list[str]) -> dict[str, str]:
    cpus = folder / "cpus"
    cpu = int(cpus.read_text().replace(",", "-").split("-")[0]) if cpus.exists() else 0
    kind = pmu(folder.name)
    return {f"copies of {config}": str(copies_in_a_group(kind, int(config, 0), cpu))
            for config in configs}


if __name__ == "__main__":
    print(json.dumps({
        folder.name: {**files(folder),
                      **(copies(folder, sys.argv[1:]) if folder.name.startswith("cpu") else {})}
        for folder in PMUS.iterdir()}))
