"""The kernel's two notations for a set of CPUs."""
from __future__ import annotations

import re
from collections.abc import Iterable


def parse(text: str, limit: int) -> frozenset[int]:
    """Reads a list such as 1,4-7, of numbers below `limit`."""
    numbers: set[int] = set()
    for part in text.split(",") if text else ():
        match = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
        if not match:
            raise ValueError(f"'{text}' is not a list of CPUs such as 1,4-7")
        first, last = int(match[1]), int(match[2] or match[1])
        if not first <= last < limit:
            raise ValueError(f"'{part}' is not a range of the CPUs 0-{limit - 1}")
        numbers.update(range(first, last + 1))
    return frozenset(numbers)


def as_list(numbers: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(f"{first}-{last}" if first < last else str(first) for first, last in runs)


def as_mask(numbers: Iterable[int], limit: int) -> str:
    digits = f"{sum(1 << number for number in numbers):0{(limit + 3) // 4}x}"
    return ",".join(digits[max(end - 8, 0):end] for end in reversed(range(len(digits), 0, -8)))
