"""Runs benchmarks, and prints their rows as a table. Fails if one misses its goal."""
import argparse
import contextlib
import io
import sys
import tempfile
from pathlib import Path
from statistics import median

from bench import host
from bench.row import Row

BENCHMARKS = {'host': host.measure}


def ratio(row: Row) -> float:
    return median(row.ours) / median(row.theirs)


def with_range(middle: float, values: list[float], form: str) -> str:
    return f'{middle:{form}} ({min(values):{form}} to {max(values):{form}})'


def cells(row: Row) -> list[str]:
    ratios = [ours / theirs for ours, theirs in zip(row.ours, row.theirs)]
    return [row.what, row.unit, with_range(median(row.ours), row.ours, '.0f'), row.peer,
            with_range(median(row.theirs), row.theirs, '.0f'), with_range(ratio(row), ratios, '.2f'),
            f'{row.goal:.2f}: {"met" if ratio(row) <= row.goal else "MISSED"}']


def run(name: str) -> list[Row]:
    """The servers' logs are shown only with a failure."""
    logs = io.StringIO()
    try:
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(logs):
            return BENCHMARKS[name](Path(folder))
    except BaseException:
        print(logs.getvalue(), file=sys.stderr)
        raise


def main() -> int:
    parser = argparse.ArgumentParser(prog='./dev bench', description=__doc__)
    parser.add_argument('names', nargs='*', help=f'of {", ".join(BENCHMARKS)}; by default all')
    names = parser.parse_args().names or list(BENCHMARKS)
    for unknown in set(names) - set(BENCHMARKS):
        parser.error(f'there is no benchmark {unknown}; there are {", ".join(BENCHMARKS)}')
    rows = [row for name in names for row in run(name)]
    heading = ['Cost', 'Unit', 'hpmon: median (range)', 'Peer', 'Its median (range)', 'Ratio', 'Goal']
    for line in heading, ['---'] * len(heading), *map(cells, rows):
        print('|', ' | '.join(line), '|')
    return any(ratio(row) > row.goal for row in rows)


if __name__ == '__main__':
    sys.exit(main())
