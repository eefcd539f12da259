"""Writes users' groups in LIKWID's file format."""
from pathlib import Path
from typing import Iterable, Sequence

# Event codes that may use any general counter and that count nothing, in simnode and in armvm.
# Groups share identical events, so groups that must not fit together take different ones.
FILLERS = range(0x90, 0xa0)


def raw_events(codes: Iterable[int], first_counter: int = 0) -> list[str]:
    return [f'PMC{counter}:CONFIG={code:#x} GENERIC_EVENT'
            for counter, code in enumerate(codes, first_counter)]


def write_group(folder: Path, name: str, events: Sequence[str], metrics: Sequence[str]) -> None:
    lines = [f'SHORT The test group {name}', '', 'EVENTSET', *events, '', 'METRICS', *metrics, '',
             'LONG', f'All about {name}.', '']
    (folder / f'{name}.txt').write_text('\n'.join(lines), errors='surrogateescape')


def write_rivals(folder: Path, first_event: str) -> list[str]:
    """Two groups that each fit into five general counters, but not together into eight."""
    for name, fillers in (('LEFT', FILLERS[:4]), ('RIGHT', FILLERS[4:8])):
        write_group(folder, name, [first_event, *raw_events(fillers, 1)],
                    ['Event rate PMC0/time', 'Filler rate (PMC1+PMC2+PMC3+PMC4)/time'])
    return ['LEFT', 'RIGHT']
