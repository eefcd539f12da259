"""Runs the workload `marked` with LIKWID's variables, and reads its result file."""
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Column:
    calls: int
    seconds: float
    events: list[float]


def variables(path: Path, events: str, cpus: str = '0') -> dict[str, str]:
    return {'LIKWID_MODE': '1', 'LIKWID_FILEPATH': str(path), 'LIKWID_EVENTS': events,
            'LIKWID_THREADS': cpus}


def read_regions(path: Path) -> dict[str, dict[int, Column]]:
    """Columns by CPU, by "TAG-SET", both in the file's order."""
    header, *lines = path.read_text().splitlines()
    count = int(header.split()[1])
    tags = [line.split(':', 1)[1] for line in lines[:count]]
    regions: dict[str, dict[int, Column]] = {tag: {} for tag in tags}
    for line in lines[count:]:
        if not line.startswith(('cpu-seconds ', 'thread-seconds ')):
            region, _, cpu, calls, seconds, _, *events = line.split()
            regions[tags[int(region)]][int(cpu)] = Column(int(calls), float(seconds),
                                                          [float(event) for event in events])
    return regions
