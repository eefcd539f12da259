"""Rows as a Markdown table."""
from statistics import median
from typing import Sequence

from bench.row import Row

HEADING = ['Work', 'Simulated', 'hpmon', 'Baseline', 'Ratio', 'Goal']


def number(value: float) -> str:
    return f'{value:,.0f}' if value >= 100 else f'{float(f"{value:.3g}"):g}'


def figure(values: Sequence[float], unit: str) -> str:
    """The median, and the range if there is one."""
    low, high = number(min(values)), number(max(values))
    return f'{number(median(values))} {unit}' + (f' ({low} to {high})' if low != high else '')


def goal(row: Row) -> str:
    if not row.goal:
        return ''
    bound = f'{row.goal.bound:.3g}' + ('' if row.goal.of_ratio else f' {row.unit}')
    return f'{row.goal.relation} {bound}: {"MISSED" if row.is_missed else "met"}'


def line(cells: Sequence[str]) -> str:
    return '| ' + ' | '.join(cells) + ' |'


def heading() -> str:
    return line(HEADING) + '\n' + '|---' * len(HEADING) + '|'


def render(row: Row) -> str:
    baseline = row.baseline and f'{row.baseline.name}: {figure(row.baseline.values, row.unit)}'
    return line([row.work, row.rig or 'no', figure(row.ours, row.unit), baseline or '',
                 '' if row.ratio is None else f'{float(f"{row.ratio:.2g}"):g}', goal(row)])
